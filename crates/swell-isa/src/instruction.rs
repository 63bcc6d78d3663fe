//! Instructions on physical registers.

use smallvec::SmallVec;

use crate::{Modifiers, Opcode, OperandType, Reg};

/// An instruction, with the operands that `Opcode::info` lists.
///
/// The encoder ignores sources beyond those, so a compiler may append what else is read, such as
/// the value that DPP leaves in lanes that it skips.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub opcode: Opcode,
    pub defs: SmallVec<[Operand; 2]>,
    pub sources: SmallVec<[Operand; 4]>,
    pub modifiers: Modifiers,
}

impl Instruction {
    /// An instruction with the opcode's default modifiers.
    pub fn new(opcode: Opcode, defs: &[Operand], sources: &[Operand]) -> Self {
        let modifiers = Modifiers::default_for(opcode);
        Self { opcode, defs: SmallVec::from_slice(defs), sources: SmallVec::from_slice(sources), modifiers }
    }

    /// An instruction whose only operand is its 16-bit immediate.
    pub fn with_imm(opcode: Opcode, imm: u16) -> Self {
        Self::new(opcode, &[], &[]).with(Modifiers::imm(imm))
    }

    /// As `Opcode::passes`, but a product without 8-bit factors is twice as fast as one that could have them.
    pub fn passes(&self, isa: crate::Isa) -> u8 {
        let is_narrow =
            |it: &crate::OperandInfo| it.ty.factor_bits(self.modifiers.imm).is_some_and(|bits| bits < 8);
        self.opcode.passes(isa) >> u8::from(self.opcode.info().sources.iter().take(2).all(is_narrow))
    }

    pub fn with(self, modifiers: Modifiers) -> Self {
        Self { modifiers, ..self }
    }
}

/// What a wave issues at once: one instruction, or the X and Y halves of a VOPD pair.
///
/// The halves are ordinary instructions. Both read their sources before either writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet {
    pub first: Instruction,
    pub second: Option<Box<Instruction>>,
}

impl Packet {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> + Clone {
        std::iter::once(&self.first).chain(self.second.as_deref())
    }
}

impl From<Instruction> for Packet {
    fn from(first: Instruction) -> Self {
        Self { first, second: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The first register of a tuple, and its width in dwords. `Modifiers::op_sel` picks a half.
    Reg(Reg, u8),
    /// The bits that the instruction sees; those beyond the operand's width are ignored. It is
    /// encoded inline if possible, else as a literal.
    Const(u64),
    /// A dword that is encoded as a literal whatever its value, as a relocation needs.
    Literal(u32),
    /// An optional operand that is absent.
    Off,
}

impl Operand {
    pub const fn sgpr(index: u16, dwords: u8) -> Self {
        Self::Reg(Reg::sgpr(index), dwords)
    }

    pub const fn vgpr(index: u16, dwords: u8) -> Self {
        Self::Reg(Reg::vgpr(index), dwords)
    }

    /// A sign-extended constant, which suits an integer operand of any width.
    pub const fn int(value: i64) -> Self {
        Self::Const(value as u64)
    }

    /// The first register, if this is a register operand.
    #[inline]
    pub fn reg(self) -> Option<Reg> {
        if let Self::Reg(reg, _) = self { Some(reg) } else { None }
    }

    #[inline]
    pub fn is_vgpr(self) -> bool {
        self.reg().is_some_and(Reg::is_vgpr)
    }

    /// The numbers of the registers that hold this operand. Empty for `null` and the apertures.
    #[inline]
    pub fn reg_numbers(self) -> std::ops::Range<usize> {
        match self {
            Self::Reg(Reg::NULL | Reg(128..253), _) => 0..0,
            Self::Reg(Reg(first), dwords) => usize::from(first)..usize::from(first) + usize::from(dwords),
            _ => 0..0,
        }
    }

    /// Whether two operands have a register in common.
    #[inline]
    pub fn overlaps(self, other: Operand) -> bool {
        let (a, b) = (self.reg_numbers(), other.reg_numbers());
        a.start < b.end && b.start < a.end
    }

    /// The value of a constant or literal, as an operand of type `ty` sees it.
    pub fn constant(self, ty: OperandType) -> Option<u64> {
        match self {
            Self::Const(bits) => Some(ty.truncate(bits)),
            Self::Literal(dword) => Some(ty.literal_value(dword)),
            _ => None,
        }
    }
}
