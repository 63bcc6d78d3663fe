//! What feeds matrix kernels: loads that go straight to LDS, and loads that transpose across lanes.

use swell_ir::Intrinsic::{self, *};
use swell_ir::{Align, Inst, space};
use swell_isa::Opcode::{self, *};
use swell_isa::{Cache, Modifiers};

use super::Address;
use super::access::{Path, Transfer};
use crate::mir::{self, Direct, Memory, Milestone};
use crate::select::Selector;
use crate::select::emit::{Val, Words};

/// Bytes per lane, with the opcodes for global memory and for a buffer.
const DIRECT_LOADS: [(u32, [Opcode; 2]); 5] = [
    (1, [GLOBAL_LOAD_LDS_U8, BUFFER_LOAD_LDS_U8]),
    (2, [GLOBAL_LOAD_LDS_U16, BUFFER_LOAD_LDS_U16]),
    (4, [GLOBAL_LOAD_LDS_B32, BUFFER_LOAD_LDS_B32]),
    (12, [GLOBAL_LOAD_LDS_B96, BUFFER_LOAD_LDS_B96]),
    (16, [GLOBAL_LOAD_LDS_B128, BUFFER_LOAD_LDS_B128]),
];

impl Selector<'_> {
    pub(in crate::select) fn matrix_load(&self, inst: Inst, intrinsic: Intrinsic) -> Option<Words> {
        let transposed = |opcode, path| self.transposing_load(inst, opcode, path);
        Some(match intrinsic {
            DsReadTr4 => transposed(DS_LOAD_B64_TR_B4, Path::Lds),
            DsReadTr6 => transposed(DS_LOAD_B96_TR_B6, Path::Lds),
            DsReadTr8 => transposed(DS_LOAD_B64_TR_B8, Path::Lds),
            DsReadTr16 => transposed(DS_LOAD_B64_TR_B16, Path::Lds),
            GlobalLoadTrB64 => transposed(GLOBAL_LOAD_TR_B64, Path::Global),
            GlobalLoadTrB128 => transposed(GLOBAL_LOAD_TR_B128, Path::Global),
            Asyncmark => self.milestone(Milestone::Mark),
            WaitAsyncmark => self.milestone(Milestone::Await(self.immediate(inst, 0) as u16)),
            _ if intrinsic.loads_to_lds() => self.load_to_lds(inst, intrinsic),
            _ => return None,
        })
    }

    fn transposing_load(&self, inst: Inst, opcode: Opcode, path: Path) -> Words {
        let (ty, target) = (self.body.ty(inst), &self.e.target);
        let bits = 32 * u32::from(opcode.info().defs[0].dwords(target));
        if !self.require(inst, opcode) {
            return Words::new();
        }
        if ty.bits() != bits {
            let lanes = target.wave_size();
            return self
                .refuse(format!("this transposing load gives {bits} bits in wave{lanes}, not `{ty}`"));
        }
        let space = if path == Path::Lds { space::LDS } else { space::GLOBAL };
        let transfer = Transfer {
            path,
            address: self.address(self.body.operand(inst, 0)),
            align: Align::DWORD,
            cache: Cache::empty(),
            memory: self.memory(inst, space, mir::Access::Plain),
            buffer: None,
        };
        self.value_of_dwords(ty, &self.access(transfer, opcode, &[], true)[0].split())
    }

    /// The instruction's offset moves the place in LDS too, so no other constant can be folded into it.
    fn load_to_lds(&self, inst: Inst, intrinsic: Intrinsic) -> Words {
        let (e, body, operands) = (self.e, self.body, self.body.operands(inst));
        let is_buffer = intrinsic.buffer_resource(operands.len()).is_some();
        let (bytes, source) = (self.immediate(inst, 2), body.ty(operands[0]));
        let Some(opcode) =
            DIRECT_LOADS.iter().find(|row| row.0 == bytes).map(|row| row.1[usize::from(is_buffer)])
        else {
            return self
                .refuse(format!("`llvm.{}` cannot load {bytes} bytes for each lane", intrinsic.name()));
        };
        // A flat pointer must point to global memory, where it has the same bits.
        if !is_buffer && !matches!(source.space().and_then(Path::of), Some(Path::Global | Path::Flat)) {
            return self.refuse(format!("`llvm.{}` cannot load through `{source}`", intrinsic.name()));
        }
        if !self.require(inst, opcode) {
            return Words::new();
        }
        let [offset, flags] = [2, 1].map(|back| self.immediate(inst, operands.len() - back) as i32);
        let folded = if offset >= 0 && e.target.offset_range(opcode).contains(&offset) { offset } else { 0 };
        let rest = offset - folded;
        let mut modifiers =
            Modifiers { cache: self.stated_policy(flags as u8) - Cache::SCOPE_SE, ..Modifiers::default() };
        let is_volatile = body.is_volatile_intrinsic(inst);
        if is_volatile {
            modifiers.cache |= self.volatile_policy(false);
        }
        let sources = if is_buffer {
            let index = (operands.len() == 8).then(|| self.operand(inst, 3));
            let buffer = self.buffer_of(operands[0], index, operands[operands.len() - 3]);
            let vector = e.add(self.operand(inst, operands.len() - 4), Val::signed(rest));
            Words::from_slice(&self.buffer_operands(buffer, Address::new(&[vector]), opcode, &mut modifiers))
        } else {
            let address = self.address(operands[0]).plus(rest.into());
            let at = self.addressing(self.without_offset(address), opcode);
            Words::from_slice(&[at.vector, at.scalar])
        };
        modifiers.offset = folded;
        let (load, _) = e.build(opcode, modifiers, &sources, false);
        self.set_m0(e.add(e.scalar(e.plain(self.operand(inst, 1))), Val::signed(rest)));
        let access = if is_volatile { mir::Access::Ordered } else { mir::Access::Plain };
        e.push(load.with_memory(Memory { direct: Direct::Is, ..Memory::new(0, access) }));
        if intrinsic.name().contains(".async.") { Words::new() } else { self.milestone(Milestone::Implicit) }
    }

    fn milestone(&self, milestone: Milestone) -> Words {
        let marker = mir::Inst::new(mir::Op::Milestone(milestone), &[], &[]);
        let memory = match milestone {
            Milestone::Mark => Memory { direct: Direct::Is, ..Memory::default() },
            _ => Memory::new(0, mir::Access::Ordered),
        };
        self.e.push(marker.with_memory(memory));
        Words::new()
    }
}
