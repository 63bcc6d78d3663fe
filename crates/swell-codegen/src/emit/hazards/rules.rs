//! The hazards that pass with time, each with its trigger and its cure.
//!
//! CDNA's are those of the section "Manually Inserted Wait States" in its ISA manuals.

use std::ops::Range;

use swell_isa::Opcode::*;
use swell_isa::{Feature, Flags, Generation, Implicit, Kinds, Operand, Reg, Target, Unit};

use super::dependency::VALU_VGPR_WRITES;
use super::window::Window;
use super::{agprs, matrix};
use crate::emit::item::Item;

/// Opens a window on some registers, with a tag.
pub(super) type Open<'a> = &'a mut dyn FnMut(Range<usize>, u8);

pub(super) struct Rule {
    pub applies: fn(&Target) -> bool,
    pub opens: fn(&Target, &Item, Open),
    /// The age at which a window can no longer matter.
    pub length: fn(&Target, Window) -> u8,
    /// Whether an instruction could ever need a distance.
    pub concerns: fn(&Item) -> bool,
    /// The age that the window must have before the instruction.
    pub distance: fn(&Target, Window, &Item) -> u8,
    pub remedy: Remedy,
}

/// How a window is closed early, which also decides how it ages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Remedy {
    WaitStates,
    VectorNop,
    DrainVectorWrites,
}

impl Remedy {
    /// How much older a window is after this item and its cure.
    pub fn progress(self, item: &Item) -> u8 {
        let vector = u8::from(is_valu(item) && item.inst.opcode != V_NOP);
        match self {
            Remedy::WaitStates if item.inst.opcode == S_NOP => 1 + (item.inst.modifiers.imm as u8 & 15),
            Remedy::WaitStates => 1 + item.cure.wait_states,
            Remedy::VectorNop => vector + u8::from(item.cure.vector_nop),
            // Memory instructions wait for all vector writes before they issue.
            Remedy::DrainVectorWrites if item.cure.dependencies & VALU_VGPR_WRITES != 0 => u8::MAX,
            Remedy::DrainVectorWrites if matches!(item.unit(), Unit::Vmem | Unit::Lds) => u8::MAX,
            Remedy::DrainVectorWrites => vector,
        }
    }
}

const EXEC: Range<usize> = Reg::EXEC.0 as usize..Reg::EXEC.0 as usize + 2;
/// Stands in where a rule does not look at its window's registers.
const NO_REGISTER: Range<usize> = 0..1;

#[rustfmt::skip]
pub(super) static RULES: [Rule; 15] = [
    // A vector instruction that reads a transcendental result within five others may get the old value.
    Rule {
        applies: |target| target.has(Feature::TransUseHazard),
        opens: |_, item, open| if item.is(Flags::TRANS) { item.for_each_write(|regs| open(regs, 0)) },
        length: |_, _| 6,
        concerns: is_valu,
        distance: |_, window, item| 6 * u8::from(reads(item, window)),
        remedy: Remedy::DrainVectorWrites,
    },
    // In wave64, results from both sides of a scalar write of `exec` cannot be forwarded together.
    // The window is on `exec`, and any instruction that reads two VGPRs is taken to be at risk.
    Rule {
        applies: |target| target.generation() == Generation::Gfx11 && target.is_wave64(),
        opens: |_, item, open| if item.unit() == Unit::Salu && writes_exec(item) { open(EXEC, 0) },
        length: |_, _| 8,
        concerns: |item| is_valu(item) && vgprs_read(item) > 1,
        distance: |_, _, _| 8,
        remedy: Remedy::DrainVectorWrites,
    },
    // `v_permlane*` straight after `v_cmpx` sees the old `exec`.
    Rule {
        applies: |target| target.has(Feature::Wave32),
        opens: |_, item, open| if is_valu(item) && writes_exec(item) { open(EXEC, 0) },
        length: |_, _| 1,
        concerns: |item| item.is(Flags::PERMUTE),
        distance: |_, _, _| 1,
        remedy: Remedy::VectorNop,
    },
    // WMMA cannot take a factor from the WMMA just before it.
    Rule {
        applies: |target| target.has(Feature::Vopd),
        opens: |_, item, open| if item.is(Flags::MATRIX) { item.for_each_write(|regs| open(regs, 0)) },
        length: |_, _| 1,
        concerns: |item| item.is(Flags::MATRIX),
        distance: |_, window, item| {
            let factors = item.inst.opcode.info().sources.len() - 1;
            u8::from(item.inst.sources[..factors].iter().any(|&source| overlaps(source, window)))
        },
        remedy: Remedy::VectorNop,
    },
    // Scalar registers that a vector instruction writes reach their other readers late.
    Rule {
        applies: is_gfx9,
        opens: |_, item, open| if is_valu(item) { item.for_each_write(|regs| if regs.start < 256 { open(regs, 0) }) },
        length: |_, _| 5,
        concerns: |item| is_valu(item) || item.unit() == Unit::Vmem,
        distance: after_scalar_result,
        remedy: Remedy::WaitStates,
    },
    // So do vector registers, for readers in other lanes and where only part of one was written.
    Rule {
        applies: is_gfx9,
        opens: |target, item, open| if is_valu(item) && !item.is(Flags::MATRIX) {
            let late = target.has(Feature::ForwardingHazards) && (item.is(Flags::TRANS) || writes_part(item));
            item.for_each_write(|regs| if regs.start >= 256 { open(regs, u8::from(late)) });
        },
        length: |_, _| 2,
        concerns: is_valu,
        distance: after_vector_result,
        remedy: Remedy::WaitStates,
    },
    // LLVM keeps DPP as far from a load of its source, although the manuals name only vector instructions.
    Rule {
        applies: is_gfx9,
        opens: |_, item, open| if matches!(item.unit(), Unit::Lds | Unit::Vmem) { item.for_each_write(|regs| open(regs, 0)) },
        length: |_, _| 2,
        concerns: |item| item.inst.modifiers.dpp.is_some(),
        distance: |_, window, item| 2 * u8::from(reads(item, window)),
        remedy: Remedy::WaitStates,
    },
    // A store of more than 64 bits reads its data late.
    Rule {
        applies: is_gfx9,
        opens: |_, item, open| if item.unit() == Unit::Vmem && item.is(Flags::STORE | Flags::ATOMIC) {
            let data = item.inst.sources.iter().map(|source| source.reg_numbers());
            data.filter(|regs| regs.start >= 256 && regs.len() > 2).for_each(|regs| open(regs, 0));
        },
        length: |_, _| 2,
        concerns: is_valu,
        distance: |target, window, item| u8::from(writes(item, window)) * (1 + u8::from(target.has(Feature::ForwardingHazards))),
        remedy: Remedy::WaitStates,
    },
    // Implicit readers of `m0` need a cycle after a scalar write.
    Rule {
        applies: is_gfx9,
        opens: |_, item, open| if item.inst.defs.first() == Some(&Operand::Reg(Reg::M0, 1)) { open(item.inst.defs[0].reg_numbers(), 0) },
        length: |_, _| 1,
        concerns: |item| item.inst.opcode.info().reads.contains(Implicit::M0),
        distance: |_, _, _| 1,
        remedy: Remedy::WaitStates,
    },
    // A hardware register takes two cycles to set.
    Rule {
        applies: is_gfx9,
        opens: |_, item, open| if matches!(item.inst.opcode, S_SETREG_B32 | S_SETREG_IMM32_B32) { open(NO_REGISTER, 0) },
        length: |_, _| 2,
        concerns: |item| is_valu(item) || matches!(item.inst.opcode, S_SETREG_B32 | S_SETREG_IMM32_B32 | S_GETREG_B32),
        distance: |_, _, _| 2,
        remedy: Remedy::WaitStates,
    },
    // Results of the matrix unit have no interlock at all.
    Rule {
        applies: |target| target.has(Feature::UnifiedRegisterFile),
        opens: matrix::opens,
        length: matrix::length,
        concerns: is_vector,
        distance: matrix::distance,
        remedy: Remedy::WaitStates,
    },
    // Nor have the AGPRs, where they are a file of their own.
    Rule {
        applies: |target| target.has(Feature::Agprs) && !target.has(Feature::UnifiedRegisterFile),
        opens: agprs::opens,
        length: agprs::length,
        concerns: is_vector,
        distance: agprs::distance,
        remedy: Remedy::WaitStates,
    },
    // An MFMA of doubles keeps their multiplier for two more cycles.
    Rule {
        applies: |target| target.supports(V_MFMA_F64_16X16X4_F64),
        opens: after_double_matrix,
        length: |_, _| 2,
        concerns: |item| matches!(item.inst.opcode, V_FMA_F64 | V_FMAC_F64),
        distance: |_, _, _| 2,
        remedy: Remedy::WaitStates,
    },
    // A memory access straight after one does not wait for the vector instruction before that.
    Rule {
        applies: |target| target.has(Feature::DoubleMatrixBug),
        opens: after_double_matrix,
        length: |_, _| 1,
        concerns: |item| matches!(item.unit(), Unit::Vmem | Unit::Lds),
        distance: |_, _, _| 1,
        remedy: Remedy::WaitStates,
    },
    // An atomic on floats reads the denormal mode up to three cycles after it has issued.
    Rule {
        applies: |target| target.generation() == Generation::Gfx10,
        opens: |_, item, open| if item.is(Flags::ATOMIC) && item.unit() == Unit::Vmem { open(NO_REGISTER, 0) },
        length: |_, _| 3,
        concerns: |item| item.inst.opcode == S_DENORM_MODE,
        distance: |_, _, _| 3,
        remedy: Remedy::WaitStates,
    },
];

fn after_double_matrix(_: &Target, item: &Item, open: Open) {
    if item.is(Flags::MATRIX) && item.is(Flags::DOUBLE) {
        open(NO_REGISTER, 0);
    }
}

fn after_scalar_result(target: &Target, window: Window, item: &Item) -> u8 {
    let (inst, forwarding) = (&item.inst, target.has(Feature::ForwardingHazards));
    if window.regs().start >= EXEC.start {
        return match inst.opcode {
            _ if inst.modifiers.dpp.is_some() => 5,
            _ if item.is(Flags::MATRIX) || forwarding && item.is(Flags::CROSSLANE) => 4,
            V_ACCVGPR_WRITE_B32 if !target.has(Feature::UnifiedRegisterFile) => 4,
            _ if item.unit() == Unit::Vmem => 5,
            _ => 2 * u8::from(forwarding && inst.sources.iter().any(|&source| overlaps(source, window))),
        };
    }
    match inst.opcode {
        _ if !reads(item, window) => 0,
        _ if item.unit() == Unit::Vmem => 5,
        V_DIV_FMAS_F32 | V_DIV_FMAS_F64 => 4,
        V_READLANE_B32 | V_WRITELANE_B32 if overlaps(inst.sources[1], window) => 4,
        _ => 2 * u8::from(forwarding),
    }
}

fn after_vector_result(target: &Target, window: Window, item: &Item) -> u8 {
    let late = window.tag != 0;
    if !reads(item, window) {
        return u8::from(late && writes(item, window));
    }
    match item.inst.opcode {
        _ if item.inst.modifiers.dpp.is_some() || item.is(Flags::MATRIX) || item.is(Flags::PERMUTE) => 2,
        V_ACCVGPR_WRITE_B32 if !target.has(Feature::UnifiedRegisterFile) => 2,
        V_READLANE_B32 | V_READFIRSTLANE_B32 => u8::from(target.has(Feature::ForwardingHazards)),
        _ => u8::from(late),
    }
}

/// Whether the result goes to only some bits of its register.
fn writes_part(item: &Item) -> bool {
    let (inst, modifiers) = (&item.inst, &item.inst.modifiers);
    modifiers.sdwa.is_some_and(|sdwa| sdwa.dst_sel != swell_isa::Sdwa::DWORD)
        || modifiers.op_sel & swell_isa::Modifiers::OP_SEL_RESULT != 0
        || item.is(Flags::PARTIAL)
        || modifiers.op_sel_hi & 1 != 0
            && inst.opcode.info().defs.first().is_some_and(|def| def.kinds == Kinds::VGPR)
            && !item.is(Flags::AGPR_MOVE)
}

fn vgprs_read(item: &Item) -> usize {
    let mut count = 0;
    item.for_each_read(|regs| count += if regs.start >= 256 { regs.len() } else { 0 });
    count
}

fn is_gfx9(target: &Target) -> bool {
    target.generation() == Generation::Gfx9
}

pub(super) fn is_valu(item: &Item) -> bool {
    item.unit() == Unit::Valu
}

fn is_vector(item: &Item) -> bool {
    matches!(item.unit(), Unit::Valu | Unit::Vmem | Unit::Lds)
}

fn writes_exec(item: &Item) -> bool {
    item.inst.opcode.info().writes.contains(Implicit::EXEC)
        || item.inst.defs.iter().any(|def| def.overlaps(Operand::Reg(Reg::EXEC, 2)))
}

fn intersect(a: Range<usize>, b: Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

pub(super) fn overlaps(operand: Operand, window: Window) -> bool {
    intersect(operand.reg_numbers(), window.regs())
}

pub(super) fn reads(item: &Item, window: Window) -> bool {
    let mut found = false;
    item.for_each_read(|regs| found |= intersect(regs, window.regs()));
    found
}

pub(super) fn writes(item: &Item, window: Window) -> bool {
    let mut found = false;
    item.for_each_write(|regs| found |= intersect(regs, window.regs()));
    found
}
