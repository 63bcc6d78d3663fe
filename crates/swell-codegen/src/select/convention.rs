//! Where a call's arguments and results go: LLVM 22's rules for the C convention.
//!
//! A value is cut into *pieces* of one dword. Aggregates go member by member and vectors element by element,
//! except that 16-bit elements go two to a piece. Each piece takes the next free register, then the next
//! dword of the stack.

use swell_ir::{Align, Attr, Attrs, Header, PointeeKind, Switch, Type, space};
use swell_isa::Reg;

use super::emit::{Emitter, Val, Words, word_count};
use super::values::leaves;

/// `v31` holds the work-item ids on the way in, and may hold a result.
const ARGUMENT_VGPRS: u16 = 31;
const RESULT_VGPRS: usize = 32;
const ARGUMENT_SGPRS: u16 = 30;

/// The SGPRs of the implicit inputs, which `inreg` arguments get only if the attribute frees them.
const INPUT_SGPRS: [(Switch, std::ops::Range<u16>); 8] = [
    (Switch::NO_DISPATCH_PTR, 4..6),
    (Switch::NO_QUEUE_PTR, 6..8),
    (Switch::NO_IMPLICIT_ARGUMENTS, 8..10),
    (Switch::NO_DISPATCH_ID, 10..12),
    (Switch::NO_WORKGROUP_X, 12..13),
    (Switch::NO_WORKGROUP_Y, 13..14),
    (Switch::NO_WORKGROUP_Z, 14..15),
    (Switch::NO_LDS_KERNEL_ID, 15..16),
];

#[derive(Clone, Copy)]
pub enum Location {
    Register(Reg),
    /// Bytes from the stack pointer at the call.
    Stack(u32),
}

pub enum Passing {
    Pieces(Vec<Location>),
    /// A `byval` argument: what it points to is copied to this offset of the stack.
    Copied {
        offset: u32,
        size_bytes: u32,
        align: Align,
    },
}

pub struct Convention {
    /// A result that is too large for registers is written through a pointer, which comes in `v0`.
    pub returns_in_memory: bool,
    pub arguments: Vec<Passing>,
    pub stack_bytes: u32,
}

impl Convention {
    /// `callee` is the function's header, where it is known.
    pub fn new<'a>(
        result: Type,
        parameters: impl Iterator<Item = (Type, &'a Attrs)>,
        callee: Option<&Header>,
    ) -> Convention {
        let returns_in_memory = piece_count(result) > RESULT_VGPRS;
        let is_input = |index: &u16| {
            let holds = |(unless, sgprs): &(Switch, std::ops::Range<u16>)| {
                sgprs.contains(index) && callee.is_none_or(|callee| !callee.settings().has(*unless))
            };
            INPUT_SGPRS.iter().any(holds)
        };
        let mut sgprs = (0..ARGUMENT_SGPRS).filter(|index| !is_input(index)).map(Reg::sgpr);
        let mut vgprs = (u16::from(returns_in_memory)..ARGUMENT_VGPRS).map(Reg::vgpr);
        let (mut arguments, mut stack_bytes) = (Vec::new(), 0_u32);
        for (ty, attrs) in parameters {
            if let Some((PointeeKind::ByVal, pointee)) = attrs.pointee
                && ty.space() == Some(space::PRIVATE)
            {
                // The bounds keep the sum small. A frame anywhere near them is refused.
                let align = attrs.align.unwrap_or_else(|| pointee.align()).min(Align::of(1 << 20));
                let size_bytes = pointee.size().min(1 << 24) as u32;
                let offset = align.max(Align::DWORD).round_up(stack_bytes.into()) as u32;
                stack_bytes = (offset + size_bytes.max(4).next_multiple_of(4)).min(1 << 30);
                arguments.push(Passing::Copied { offset, size_bytes, align });
                continue;
            }
            let mut locations = Vec::new();
            for _ in 0..piece_count(ty) {
                let sgpr = if attrs.has(Attr::INREG) { sgprs.next() } else { None };
                locations.push(match sgpr.or_else(|| vgprs.next()) {
                    Some(reg) => Location::Register(reg),
                    None => {
                        stack_bytes += 4;
                        Location::Stack(stack_bytes - 4)
                    }
                });
            }
            arguments.push(Passing::Pieces(locations));
        }
        Convention { returns_in_memory, arguments, stack_bytes }
    }
}

/// The parts of a scalar or a vector that each start a new piece: their type, and how many there are.
fn parts(leaf: Type) -> (Type, usize) {
    if leaf.scalar_bits() == 16 { (leaf, 1) } else { (leaf.scalar(), leaf.lanes() as usize) }
}

pub fn piece_count(ty: Type) -> usize {
    leaves(ty).iter().map(|leaf| parts(leaf.ty)).map(|(part, count)| count * word_count(part.bits())).sum()
}

impl Emitter<'_> {
    /// The pieces of a value, which `signext` or `zeroext` among `attrs` extend to whole dwords.
    pub(super) fn pieces(&self, ty: Type, words: &[Val], attrs: &Attrs) -> Words {
        let (signed, mut pieces) = (attrs.has(Attr::SIGN_EXT), Words::new());
        for leaf in leaves(ty) {
            let (part, count) = parts(leaf.ty);
            for words in words[leaf.words.clone()].chunks(leaf.words.len() / count) {
                let dwords = self.pack(part, words);
                if part.is_int() && (signed || attrs.has(Attr::ZERO_EXT)) {
                    pieces.extend(self.resize(&dwords, part.bits(), signed, dwords.len()));
                } else {
                    pieces.extend(dwords);
                }
            }
        }
        pieces
    }

    pub(super) fn value_of_pieces(&self, ty: Type, mut pieces: &[Val]) -> Words {
        let mut words = Words::new();
        for leaf in leaves(ty) {
            let (part, count) = parts(leaf.ty);
            for _ in 0..count {
                let dwords = pieces.split_off(..word_count(part.bits())).expect("enough pieces");
                words.extend(self.unpack(part, dwords));
            }
        }
        words
    }
}
