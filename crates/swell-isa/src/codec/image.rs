//! An image's address registers may be named one by one. swell encodes only consecutive ones; when it
//! decodes others, those after the first become sources beyond the opcode's own.

use crate::{Flags, Generation, ImageMode, Instruction, Operand, OperandType, Target};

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

/// Gives the address's later dwords the registers of `numbers`, the last of which takes all that are left.
pub(super) fn scatter_address(inst: &mut Instruction, numbers: &[u8]) -> Option<()> {
    let index = inst.opcode.info().sources.iter().position(|it| it.ty == OperandType::Address)?;
    let Operand::Reg(first, dwords @ 2..) = inst.sources[index] else { return None };
    inst.sources[index] = Operand::Reg(first, 1);
    for (named, &number) in (1..dwords).zip(numbers) {
        let width = if usize::from(named) == numbers.len() { dwords - named } else { 1 };
        number.checked_add(width - 1)?;
        inst.sources.push(Operand::vgpr(number.into(), width));
    }
    Some(())
}
