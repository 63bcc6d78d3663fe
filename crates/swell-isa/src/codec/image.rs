//! An image's address registers may be named one by one. swell encodes only consecutive ones; when it
//! decodes others, those after the first become sources beyond the opcode's own.

use smallvec::{SmallVec, smallvec};

use crate::{Flags, Generation, ImageMode, Instruction, Operand, OperandType, Target};

/// The dwords of each address register that the encoding names. Before gfx12, it has room for `further` after the first.
pub(crate) fn address_parts(target: &Target, inst: &Instruction, further: usize) -> SmallVec<[u8; 5]> {
    let (mode, generation) = (ImageMode::from_imm(inst.modifiers.imm), target.generation());
    let most = match generation {
        Generation::Gfx12 if inst.opcode.is(Flags::SAMPLE) => 4,
        Generation::Gfx12 => 5,
        _ => 1 + further,
    };
    if let Some(parts) = mode.ray_parts(inst.opcode).filter(|_| most > 1 && generation >= Generation::Gfx11) {
        return parts.into();
    }
    let dwords = mode.address_dwords(inst.opcode);
    let mut parts = smallvec![1; usize::from(dwords).min(most) - 1];
    parts.push(dwords - parts.len() as u8);
    parts
}

/// The fields for the second to fourth address registers, and for the fifth.
pub(super) fn further_addresses(target: &Target, inst: &Instruction, first: u32) -> (u32, u32) {
    let (parts, mut registers) = (address_parts(target, inst, 0), [0; 5]);
    for index in 1..parts.len() {
        registers[index] = first + u32::from(parts[..index].iter().sum::<u8>());
    }
    (registers[1] | registers[2] << 8 | registers[3] << 16, registers[4])
}

/// Gives the address's later parts the registers of `numbers`.
pub(super) fn scatter_address(target: &Target, inst: &mut Instruction, numbers: &[u8]) -> Option<()> {
    let index = inst.opcode.info().sources.iter().position(|it| it.ty == OperandType::Address)?;
    let Operand::Reg(first, 2..) = inst.sources[index] else { return None };
    let parts = address_parts(target, inst, numbers.len());
    inst.sources[index] = Operand::Reg(first, parts[0]);
    for (&width, &number) in parts[1..].iter().zip(numbers) {
        number.checked_add(width - 1)?;
        inst.sources.push(Operand::vgpr(number.into(), width));
    }
    Some(())
}
