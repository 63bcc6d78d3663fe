//! A scaled MFMA is two VOP3P words: one that names the scales, and the plain MFMA with `abid` set.

use super::layout::{Field, Fields};
use crate::{Modifiers, Opcode};

/// The number of `v_mfma_ld_scale_b32`, which is never used alone.
pub(super) const LOAD_SCALES: u32 = 0x2c;
/// `abid`, in `Modifiers::imm`.
const USES_SCALES: u32 = 1 << 3;

/// Moves what belongs to the first word out of an MFMA's fields. `scales` are source operand numbers.
pub(super) fn split(product: &mut Fields, scales: [u32; 2], modifiers: &Modifiers) -> Fields {
    let mut prefix = Fields::default();
    prefix[Field::Opcode] = LOAD_SCALES;
    [prefix[Field::Src0], prefix[Field::Src1]] = scales;
    prefix[Field::OpSel] = std::mem::take(&mut product[Field::OpSel]);
    prefix[Field::OpSelHi] = modifiers.op_sel_hi.into();
    product[Field::Opcode] -= u32::from(Opcode::VARIANT);
    product[Field::Imm] |= USES_SCALES;
    prefix
}

/// The inverse of `split`, for the modifiers.
pub(super) fn join(prefix: &Fields, modifiers: &mut Modifiers) {
    modifiers.op_sel = prefix[Field::OpSel] as u8 & 3;
    modifiers.op_sel_hi = prefix[Field::OpSelHi] as u8 & 3;
    modifiers.imm &= !USES_SCALES as u16;
}
