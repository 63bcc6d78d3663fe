//! Assembly text for single instructions, in LLVM's syntax.

mod expression;
mod immediate;
mod modifier;
mod names;
mod operand;
mod parse;
mod print;

pub use expression::{Anchor, Scope, Value, evaluate, split_name};
pub use parse::{Parsed, parse, parse_in, split_operands};
pub use print::{Printed, Substitute};

use crate::{Flags, Format, Generation, Instruction, Opcode, Target};

/// The indices of the sources that assembly shows, in its order.
fn shown_sources(opcode: Opcode, target: &Target) -> impl Iterator<Item = usize> {
    let info = opcode.info();
    let swapped = opcode.is(Flags::CMPSTORE) && target.generation() < Generation::Gfx11;
    let shown =
        (0..info.sources.len()).filter(move |&index| !info.sources[index].tied || shows_data_only(opcode));
    shown.map(move |index| if swapped && index > 0 { 3 - index } else { index })
}

/// Whether assembly shows the data operand and leaves the result implied.
fn shows_data_only(opcode: Opcode) -> bool {
    matches!(opcode.format(), Format::Mubuf | Format::Image) && opcode.is(Flags::ATOMIC)
}

/// The bit of `Modifiers::op_sel` for each element of an `op_sel:[…]` list.
fn op_sel_bits(inst: &Instruction) -> &'static [u8] {
    let info = inst.opcode.info();
    // A conversion into half a register has no element for the rest of it.
    let hidden =
        inst.opcode.is(Flags::PARTIAL) && !inst.opcode.is(Flags::BYTE) && info.format == Format::Valu;
    let count = info.sources.iter().filter(|source| source.ty != crate::OperandType::Mask).count()
        - usize::from(hidden);
    match (info.format, count) {
        _ if inst.opcode.is(Flags::CROSSLANE) && !inst.opcode.is(Flags::MATRIX) => &[1, 2],
        (Format::Vop3p, 2) => &[1, 2],
        (Format::Vop3p, _) => &[1, 2, 4],
        (_, 1) => &[1, 8],
        (_, 2) => &[1, 2, 8],
        _ => &[1, 2, 4, 8],
    }
}
