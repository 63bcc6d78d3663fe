//! Lays out the stack frame, adds prologue and epilogues, and lowers calls and stack addresses.
//!
//! From its base, a frame holds the caller's stack arguments, the saved VGPRs, the evicted values, and the
//! objects from small to large, so that most offsets fit in an instruction. A kernel's base is address 0.

use cranelift_entity::SecondaryMap;
use swell_isa::{Feature, Opcode, Reg, Target};

use crate::mir::abi::{self, ALIGNED_POINTER, FRAME_POINTER, STACK_ALIGN_BYTES, STACK_POINTER};
use crate::mir::{Bank, Block, Function, Inst, Memory, Op, Operand, Slot, StackObject};
use crate::regalloc::{Allocation, move_inst};

const PRIVATE_SPACE: u8 = 5;

/// Returns the bytes of stack per lane that the function takes, its callees and dynamic objects aside.
pub(crate) fn lower_frame(func: &mut Function, target: &Target, allocation: &Allocation) -> u64 {
    if func.is_kernel && func.stack.is_empty() && !func.insts().any(Inst::uses_stack_pointer) {
        return 0;
    }
    let frame = Frame::new(func, target, allocation);
    let exec = func.exec();
    for (block, data) in &mut func.blocks {
        let is_entry = block == Block::from_u32(0);
        if !is_entry && !data.insts.iter().any(needs_lowering) {
            continue;
        }
        let mut out = if is_entry { frame.prologue(exec, allocation) } else { Vec::new() };
        out.reserve(data.insts.len());
        for inst in data.insts.drain(..) {
            if matches!(inst.op, Op::Return | Op::TailCall) {
                out.extend(
                    frame.epilogue(exec, allocation).into_iter().map(|added| added.with_origin(inst.origin)),
                );
            }
            out.push(inst);
        }
        let scc_is_live = scc_liveness(&out);
        for (inst, keeps_scc) in out.into_iter().zip(scc_is_live) {
            let (first, origin) = (data.insts.len(), inst.origin);
            frame.lower(inst, keeps_scc, &mut data.insts);
            data.insts[first..].iter_mut().for_each(|inst| inst.origin = origin);
        }
    }
    frame.size_bytes
}

fn needs_lowering(inst: &Inst) -> bool {
    matches!(inst.op, Op::Return | Op::TailCall)
        || inst.uses_stack_pointer()
        || inst.sources().iter().any(|source| matches!(source, Operand::Slot(..)))
}

/// The callee-saved stack registers that the prologue of a function that is not a kernel sets.
pub(crate) fn pointers_written(func: &Function) -> impl Iterator<Item = Reg> + use<> {
    let moves = func.insts().any(Inst::uses_stack_pointer);
    let realigns = func.stack.values().any(|object| object.align_bytes > STACK_ALIGN_BYTES);
    [(moves, FRAME_POINTER), (realigns, ALIGNED_POINTER)]
        .into_iter()
        .filter(|&(is_set, _)| is_set)
        .map(|(_, reg)| reg)
}

/// The registers that point into the stack while the function runs.
pub(crate) fn pointers_in_use(func: &Function) -> impl Iterator<Item = Reg> + use<> {
    let has_stack_pointer = !func.is_kernel || func.insts().any(Inst::uses_stack_pointer);
    let is_kernel = func.is_kernel;
    pointers_written(func).filter(move |_| !is_kernel).chain(has_stack_pointer.then_some(STACK_POINTER))
}

/// Stores up to four vector registers to the frame, or loads them from it.
pub(crate) fn scratch_access(data: Operand, slot: Slot, offset_bytes: u32, is_store: bool) -> Inst {
    use Opcode::*;
    let Operand::Reg(_, dwords) = data else { unreachable!("the data is in registers") };
    let (width, address) = (usize::from(dwords) - 1, Operand::Slot(slot, offset_bytes as i32));
    let inst = if is_store {
        let opcodes = [SCRATCH_STORE_B32, SCRATCH_STORE_B64, SCRATCH_STORE_B96, SCRATCH_STORE_B128];
        Inst::new(opcodes[width], &[], &[Operand::Off, data, address])
    } else {
        let opcodes = [SCRATCH_LOAD_B32, SCRATCH_LOAD_B64, SCRATCH_LOAD_B96, SCRATCH_LOAD_B128];
        Inst::new(opcodes[width], &[data], &[Operand::Off, address])
    };
    inst.with_memory(Memory { space: PRIVATE_SPACE, ..Memory::default() })
}

struct Frame<'a> {
    target: &'a Target,
    is_kernel: bool,
    temporaries: abi::Temporaries,
    moves_stack_pointer: bool,
    /// Each object's offset from the base, or if it `is_realigned`, from the aligned pointer.
    offsets: SecondaryMap<StackObject, u32>,
    is_realigned: SecondaryMap<StackObject, bool>,
    /// The offset that is rounded up to give the aligned pointer, and that alignment.
    realignment: Option<(u32, u32)>,
    /// The runs of callee-saved VGPRs, and the VGPRs that are saved in all lanes, with their offsets.
    saved: Vec<(Operand, u32)>,
    saved_whole: Vec<(Operand, u32)>,
    size_bytes: u64,
}

fn sgpr(reg: Reg) -> Operand {
    Operand::Reg(reg, 1)
}

fn scalar(opcode: Opcode, def: Operand, a: Operand, b: impl Into<i64>) -> Inst {
    Inst::new(opcode, &[def], &[a, Operand::Imm((b.into() as i32).into())])
}

impl<'a> Frame<'a> {
    fn new(func: &Function, target: &'a Target, allocation: &Allocation) -> Frame<'a> {
        let mut size = u64::from(func.incoming_bytes);
        let mut reserve = |bytes: u32, align: u32| {
            let offset = size.next_multiple_of(align.max(4).into());
            size = offset + u64::from(bytes);
            offset as u32
        };
        let (mut saved, mut saved_whole) = (Vec::<(Operand, u32)>::new(), Vec::new());
        if !func.is_kernel {
            saved_whole = allocation
                .lane_vgprs
                .iter()
                .copied()
                .chain(func.whole_wave_vgprs.iter().map(Reg::vgpr))
                .map(|reg| (Operand::Reg(reg, 1), reserve(4, 4)))
                .collect();
            for bank in [Bank::Vgpr, Bank::Agpr] {
                for index in allocation.used[bank].iter().filter(|&index| abi::is_callee_saved(bank, index)) {
                    let (reg, offset) = (bank.reg(index), reserve(4, 4));
                    match saved.last_mut() {
                        Some((Operand::Reg(first, dwords), _))
                            if first.offset((*dwords).into()) == reg && first.0 % 2 == 0 && *dwords < 4 =>
                        {
                            *dwords += 1
                        }
                        _ => saved.push((Operand::Reg(reg, 1), offset)),
                    }
                }
            }
        }
        let (mut offsets, mut is_realigned) = (SecondaryMap::new(), SecondaryMap::new());
        let mut objects: Vec<_> = func.stack.iter().collect();
        objects.sort_by_key(|&(object, layout)| (Some(object) != allocation.spill_object, layout.size_bytes));
        let (plain, aligned): (Vec<_>, Vec<_>) = objects
            .into_iter()
            .partition(|(_, layout)| func.is_kernel || layout.align_bytes <= STACK_ALIGN_BYTES);
        for (object, layout) in plain {
            offsets[object] = reserve(layout.size_bytes, layout.align_bytes);
        }
        let realignment = aligned
            .iter()
            .map(|(_, layout)| layout.align_bytes)
            .max()
            .map(|align| (reserve(align, 4), align));
        let mut aligned_size = 0_u64;
        for (object, layout) in aligned {
            let offset = aligned_size.next_multiple_of(layout.align_bytes.into());
            (offsets[object], is_realigned[object]) = (offset as u32, true);
            aligned_size = offset + u64::from(layout.size_bytes);
        }
        let moves_stack_pointer = func.insts().any(Inst::uses_stack_pointer);
        let align = if moves_stack_pointer { STACK_ALIGN_BYTES } else { 4 };
        let size_bytes = (size + aligned_size).next_multiple_of(align.into());
        Frame {
            target,
            is_kernel: func.is_kernel,
            temporaries: func.temporaries,
            moves_stack_pointer,
            offsets,
            is_realigned,
            realignment,
            saved,
            saved_whole,
            size_bytes,
        }
    }

    fn prologue(&self, exec: Operand, allocation: &Allocation) -> Vec<Inst> {
        let (stack, size) = (sgpr(STACK_POINTER), self.size_bytes as u32);
        if self.is_kernel {
            return Vec::from_iter(
                self.moves_stack_pointer.then(|| move_inst(stack, Operand::Imm(size.into()))),
            );
        }
        let mut out = self.transfer_whole(exec, true);
        out.extend(
            self.saved.iter().map(|&(regs, offset)| scratch_access(regs, Slot::Outgoing, offset, true)),
        );
        out.extend_from_slice(&allocation.save_sgprs);
        if let Some((offset, align)) = self.realignment {
            let aligned = sgpr(ALIGNED_POINTER);
            out.push(scalar(Opcode::S_ADD_I32, aligned, stack, offset.wrapping_add(align - 1)));
            out.push(scalar(Opcode::S_AND_B32, aligned, aligned, -i64::from(align)));
        }
        if self.moves_stack_pointer {
            out.extend([
                move_inst(sgpr(FRAME_POINTER), stack),
                scalar(Opcode::S_ADD_I32, stack, stack, size),
            ]);
        }
        out
    }

    /// With the stack pointer back where it was on entry, the frame is where a callee's would be.
    fn epilogue(&self, exec: Operand, allocation: &Allocation) -> Vec<Inst> {
        let mut out = Vec::from_iter(
            self.moves_stack_pointer.then(|| move_inst(sgpr(STACK_POINTER), sgpr(FRAME_POINTER))),
        );
        out.extend_from_slice(&allocation.restore_sgprs);
        out.extend(
            self.saved.iter().map(|&(regs, offset)| scratch_access(regs, Slot::Outgoing, offset, false)),
        );
        out.extend(self.transfer_whole(exec, false));
        out
    }

    fn transfer_whole(&self, exec: Operand, is_store: bool) -> Vec<Inst> {
        if self.saved_whole.is_empty() {
            return Vec::new();
        }
        let saved = Operand::Reg(self.temporaries.pair(), self.target.mask_dwords());
        let enable =
            if self.target.is_wave64() { Opcode::S_OR_SAVEEXEC_B64 } else { Opcode::S_OR_SAVEEXEC_B32 };
        let accesses = self
            .saved_whole
            .iter()
            .map(|&(reg, offset)| scratch_access(reg, Slot::Outgoing, offset, is_store));
        [Inst::new(enable, &[saved], &[Operand::Imm(-1)])]
            .into_iter()
            .chain(accesses)
            .chain([move_inst(exec, saved)])
            .collect()
    }

    /// The register, if any, and the offset whose sum is an address.
    fn address(&self, slot: Slot, offset: i32) -> (Option<Reg>, i32) {
        let base =
            (!self.is_kernel).then_some(if self.moves_stack_pointer { FRAME_POINTER } else { STACK_POINTER });
        match slot {
            Slot::Object(object) => {
                let base = if self.is_realigned[object] { Some(ALIGNED_POINTER) } else { base };
                (base, offset.wrapping_add_unsigned(self.offsets[object]))
            }
            Slot::Incoming => (base, offset),
            Slot::Outgoing => (Some(STACK_POINTER), offset),
        }
    }

    fn lower(&self, mut inst: Inst, keeps_scc: bool, out: &mut Vec<Inst>) {
        let stack = sgpr(STACK_POINTER);
        match (inst.op, inst.defs(), inst.sources()) {
            (Op::Copy, &[def], &[Operand::Slot(slot, offset)]) => {
                compute_address(def, self.address(slot, offset), keeps_scc, out);
            }
            (Op::Call, _, &[callee, ..]) => {
                out.push(Inst::new(Opcode::S_SWAPPC_B64, &[Operand::Reg(abi::RETURN_ADDRESS, 2)], &[callee]));
            }
            (Op::Return | Op::TailCall, _, &[address, ..]) => {
                out.push(Inst::new(Opcode::S_SETPC_B64, &[], &[address]));
            }
            (Op::ReadStackPointer, &[def], _) => out.push(move_inst(def, stack)),
            (Op::WriteStackPointer, _, &[pointer]) => out.push(move_inst(stack, pointer)),
            _ => {
                for index in 0..inst.sources().len() {
                    if let Operand::Slot(slot, offset) = inst.sources()[index] {
                        let address = self.address(slot, offset.wrapping_add(inst.modifiers.offset));
                        let base = self.scalar_base(&mut inst, address, keeps_scc, out);
                        inst.sources_mut()[index] = base;
                    }
                }
                out.push(inst);
            }
        }
    }

    /// Splits an address between a scratch instruction's offset and the scalar base that is returned.
    fn scalar_base(
        &self,
        inst: &mut Inst,
        (base, offset): (Option<Reg>, i32),
        keeps_scc: bool,
        out: &mut Vec<Inst>,
    ) -> Operand {
        let opcode = inst.opcode().expect("only a copy or a scratch instruction takes a slot");
        let fits = self.target.offset_range(opcode).contains(&offset);
        let needs_base = inst.sources()[0] == Operand::Off && !self.target.has(Feature::ScratchNoAddress);
        inst.modifiers.offset = if fits { offset } else { 0 };
        match base {
            Some(base) if fits => sgpr(base),
            None if fits && !needs_base => Operand::Off,
            _ => {
                let temporary = sgpr(self.temporaries.value());
                compute_address(temporary, (base, offset - inst.modifiers.offset), keeps_scc, out);
                temporary
            }
        }
    }
}

/// For each instruction, whether the rest of the block reads SCC before it writes it.
fn scc_liveness(insts: &[Inst]) -> Vec<bool> {
    let mut is_live = vec![false; insts.len()];
    for (index, next) in insts.iter().enumerate().skip(1).rev() {
        is_live[index - 1] = next.reads_scc() || is_live[index] && !next.writes_scc();
    }
    is_live
}

/// Adds an offset to a base.
fn compute_address(def: Operand, (base, offset): (Option<Reg>, i32), keeps_scc: bool, out: &mut Vec<Inst>) {
    let Some(base) = base.map(sgpr) else { return out.push(move_inst(def, Operand::Imm(offset.into()))) };
    if offset == 0 {
        out.push(move_inst(def, base));
    } else if matches!(def, Operand::Reg(reg, _) if reg.is_vgpr()) {
        out.extend([
            move_inst(def, base),
            Inst::new(Opcode::V_ADD_NC_U32, &[def], &[Operand::Imm(offset.into()), def]),
        ]);
    } else if !keeps_scc {
        out.push(scalar(Opcode::S_ADD_I32, def, base, offset));
    } else {
        // The base is even, so the sum's lowest bit can carry SCC.
        let fix = if offset % 2 == 0 { Opcode::S_BITSET0_B32 } else { Opcode::S_BITSET1_B32 };
        out.push(scalar(Opcode::S_ADDC_U32, def, base, offset & !1));
        out.push(Inst::new(Opcode::S_BITCMP1_B32, &[], &[def, Operand::Imm(0)]));
        out.push(Inst::new(fix, &[def], &[Operand::Imm(0), def]));
    }
}
