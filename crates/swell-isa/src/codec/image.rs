//! gfx12 names an image's address registers one by one; swell keeps them consecutive.

use crate::{Flags, Generation, ImageMode, Instruction, Target};

/// How many address registers the encoding names. The last may start a tuple.
pub(crate) fn named_addresses(target: &Target, inst: &Instruction) -> u8 {
    let most = match target.generation() {
        Generation::Gfx12 if inst.opcode.is(Flags::SAMPLE) => 4,
        Generation::Gfx12 => 5,
        _ => 1,
    };
    ImageMode::from_imm(inst.modifiers.imm).address_dwords(inst.opcode).min(most)
}

/// The fields for the second to fourth address registers, and for the fifth.
pub(super) fn further_addresses(target: &Target, inst: &Instruction, first: u32) -> (u32, u32) {
    let count = u32::from(named_addresses(target, inst));
    let register = |index: u32| if index < count { first + index } else { 0 };
    (register(1) | register(2) << 8 | register(3) << 16, register(4))
}
