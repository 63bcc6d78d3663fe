//! Gives physical VGPRs to the registers that are written in all lanes, by a linear scan.

use cranelift_entity::{EntityRef, SecondaryMap};
use swell_isa::{Opcode, Reg};

use crate::layout::Loops;
use crate::mir::{Bank, Class, Function, Index, Inst, Op, Operand, RegSet, VReg, abi};
use crate::pipeline::Refusal;
use crate::regalloc::move_inst;

/// Above the arguments, and leaving most of the file to the allocator.
const POOL: std::ops::Range<Index> = 32..160;

/// Requires each loop to be laid out in one piece.
pub(super) fn place(func: &mut Function, wide: &[VReg]) -> Result<(), Refusal> {
    let has_calls = func.insts().any(|inst| inst.op == Op::Call);
    let pool: RegSet = POOL.filter(|&index| !has_calls || abi::is_callee_saved(Bank::Vgpr, index)).collect();
    let pool = pool & !func.pinned_by_assembly.with(func.clobbered_by_assembly)[Bank::Vgpr];
    let mut homes = SecondaryMap::<VReg, Option<Reg>>::new();
    let mut active: Vec<(usize, RegSet)> = Vec::new();
    for (start, end, vreg) in lifetimes(func, wide) {
        active.retain(|&(until, _)| until >= start);
        let free = active.iter().fold(pool, |free, &(_, taken)| free & !taken);
        let dwords = func.vregs[vreg].dwords;
        let first = free.windows(dwords, dwords.min(2)).first();
        let first = first.ok_or_else(|| Refusal::new("a whole-wave computation needs too many registers"))?;
        homes[vreg] = Some(Reg::vgpr(first));
        active.push((end, RegSet::range(first, dwords.into())));
        func.whole_wave_vgprs |= RegSet::range(first, dwords.into());
    }
    func.reserved[Bank::Vgpr] |= func.whole_wave_vgprs;
    for block in func.blocks.keys() {
        let mut out = Vec::new();
        for mut inst in std::mem::take(&mut func.blocks[block].insts) {
            let mut is_changed = false;
            for operand in inst.operands_mut() {
                if let Some(part) = operand.part()
                    && let Some(home) = homes[part.vreg]
                {
                    (*operand, is_changed) =
                        (Operand::Reg(home.offset(part.offset.into()), part.dwords), true);
                }
            }
            if is_changed { push_physical(func, inst, &mut out) } else { out.push(inst) }
        }
        func.blocks[block].insts = out;
    }
    Ok(())
}

/// The first and last instruction of each register's life, in order of the first.
fn lifetimes(func: &Function, wide: &[VReg]) -> Vec<(usize, usize, VReg)> {
    let mut starts = vec![0];
    for data in func.blocks.values() {
        starts.push(starts[starts.len() - 1] + data.insts.len());
    }
    let loops = Loops::new(func);
    let mut spans = SecondaryMap::<VReg, Option<(usize, usize)>>::new();
    for (block, data) in &func.blocks {
        for (inst, position) in data.insts.iter().zip(starts[block.index()]..) {
            for part in inst.operands().iter().filter_map(Operand::part) {
                let (start, mut end) = spans[part.vreg].unwrap_or((position, position));
                end = end.max(position);
                // What a loop reads from before it lives through all of the loop.
                for around in loops.around(block).filter(|around| start < starts[around.header.index()]) {
                    end = end.max(starts[around.last.index() + 1]);
                }
                spans[part.vreg] = Some((start, end));
            }
        }
    }
    let mut lifetimes: Vec<_> =
        wide.iter().filter_map(|&vreg| spans[vreg].map(|(start, end)| (start, end, vreg))).collect();
    lifetimes.sort_unstable();
    lifetimes
}

/// Does for an instruction on physical VGPRs what the allocator does for others: copies and tied sources.
fn push_physical(func: &mut Function, mut inst: Inst, out: &mut Vec<Inst>) {
    let (to, origin) = (inst.defs()[0], inst.origin);
    let mut copy = |sources: &[Operand]| {
        let dwords = sources.iter().flat_map(|source| match source {
            Operand::Imm(_) if sources.len() == 1 => source.split(to.dwords()),
            _ => source.split(source.dwords()),
        });
        for (to, mut from) in to.split(to.dwords()).zip(dwords) {
            if let Operand::Slot(..) = from {
                let address = func.add_vreg(Class::sgpr(1)).into();
                out.push(Inst::copy(address, std::mem::replace(&mut from, address)).with_origin(origin));
            }
            out.extend((from != Operand::Undef(1)).then(|| move_inst(to, from).with_origin(origin)));
        }
    };
    match (inst.op, to) {
        (Op::Copy | Op::RegSequence, Operand::Reg(..)) => copy(inst.sources()),
        (Op::Copy, _) => out.push(Inst::new(Opcode::V_MOV_B32, &[to], inst.sources()).with_origin(origin)),
        _ => {
            if let (Some(tied), Operand::Reg(..)) = (inst.tied_to(0), to) {
                copy(&[std::mem::replace(&mut inst.sources_mut()[tied], to)]);
            }
            out.push(inst);
        }
    }
}
