//! Instructions to machine code and back.
//!
//! Both directions go through `Fields`: `layout` says where each generation puts each field, and
//! `source_fields` which field an operand goes in.

mod check;
mod decode;
mod dual;
mod encode;
mod image;
mod layout;
mod scales;

pub use check::{constant_bus_uses, validate};
pub use decode::{DecodeError, decode};
pub use dual::{can_lead_pair, can_pair, encode_pair, fits_pair};
pub use encode::{EncodeError, Encoded, encode, encode_packet, fits_short};
pub(crate) use image::address_parts;

use crate::{
    Flags, Format, Generation, Kinds, Opcode, OpcodeInfo, OperandInfo, OperandType, Reg, Target, Unit,
};
use layout::{Encoding, Field};

/// Source operand numbers that announce a further dword.
const LITERAL: u32 = 255;
const DPP16: u32 = 250;
const SDWA: u32 = 249;
const DPP8: u32 = 233;
const DPP8_FETCH_INACTIVE: u32 = 234;

/// How much more a typed buffer access's number is in the table than in `Encoding::Mtbuf`.
const TYPED_NUMBERS: u32 = 0x200;

/// The field of each source. `None` for those that are implied or are the literal.
fn source_fields(info: &OpcodeInfo, generation: Generation) -> impl Iterator<Item = Option<Field>> {
    let swapped = info.flags.contains(Flags::CMPSTORE) && generation < Generation::Gfx11;
    let mut numbered = if swapped {
        [Field::Src1, Field::Src0, Field::Src2]
    } else {
        [Field::Src0, Field::Src1, Field::Src2]
    }
    .into_iter();
    let memory = matches!(info.format.unit(), Unit::Lds | Unit::Vmem);
    info.sources.iter().enumerate().map(move |(index, source)| match source.kinds {
        Kinds::DATA if matches!(info.format, Format::Mubuf | Format::Image) => Some(Field::Dst),
        _ if source.tied => None,
        Kinds::LITERAL => None,
        Kinds::SGPR if info.format == Format::Sopk => Some(Field::Dst),
        Kinds::SGPR if info.format == Format::Image && index == 2 && info.flags.contains(Flags::SAMPLE) => {
            numbered.next()
        }
        Kinds::VGPR if memory => Some(Field::Address),
        Kinds::SGPR if memory => Some(Field::Base),
        _ => numbered.next(),
    })
}

/// The field of a result. A compare's mask takes the place of a vector result; a carry has its own.
fn def_field(index: usize) -> Field {
    if index == 0 { Field::Dst } else { Field::Sdst }
}

/// Translates between `Reg`'s numbers and the target's, which differ in where `m0` and `null` are.
#[inline]
fn renumber(number: u16, target: &Target) -> u16 {
    let swapped = target.generation() < Generation::Gfx11 && number & !1 == Reg::NULL.0;
    number ^ u16::from(swapped)
}

/// The value of a scalar address field that holds no register.
fn no_base(format: Format, target: &Target) -> u32 {
    match target.generation() {
        Generation::Gfx9 if format == Format::Flat => 0,
        Generation::Gfx9 => 0x7f,
        _ => renumber(Reg::NULL.0, target).into(),
    }
}

/// The short encodings, each with the VOP3 number that its opcode 0 has and how many opcodes it has.
fn short_encodings(target: &Target) -> [(Encoding, u16, u16); 3] {
    let vop1 = if target.generation() == Generation::Gfx9 { 0x140 } else { 0x180 };
    [(Encoding::Vopc, 0, 256), (Encoding::Vop2, 0x100, 62), (Encoding::Vop1, vop1, 128)]
}

/// The short encoding that has `opcode`, with the opcode's number in it.
fn short_form(target: &Target, opcode: Opcode) -> Option<(Encoding, u16)> {
    let number = opcode.number(target.isa()).filter(|_| opcode.format() == Format::Valu)?;
    let within =
        |(encoding, first, count)| Some((encoding, number.checked_sub(first).filter(|&it| it < count)?));
    short_encodings(target).into_iter().find_map(within)
}

/// Whether the opcode has a VOP1, VOP2 or VOPC encoding.
pub fn has_short_form(target: &Target, opcode: Opcode) -> bool {
    short_form(target, opcode).is_some()
}

/// Whether a short encoding holds this operand as seven bits of register and one of half.
fn is_half(info: &OperandInfo, target: &Target) -> bool {
    info.ty.is_16_bit() && target.has(crate::Feature::True16)
}

fn is_mix(info: &OpcodeInfo) -> bool {
    info.sources.first().is_some_and(|source| source.ty == OperandType::Mix)
}

/// Whether the offset field of a memory format is signed.
fn has_signed_offset(format: Format, target: &Target) -> bool {
    !matches!(format, Format::Ds | Format::Image)
        && (format != Format::Mubuf || target.generation() == Generation::Gfx12)
}
