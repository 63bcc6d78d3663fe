//! A machine value: an operand, with work that is still pending and what is known of it.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;
use swell_isa::Reg;

use crate::mir::{Bank, Operand, Part};

/// The values that make up an integer, a vector or an aggregate, lowest first.
pub type Words = SmallVec<[Val; 2]>;

/// How many dwords hold this many bits.
pub fn word_count(bits: u32) -> usize {
    bits.div_ceil(32) as usize
}

/// Stands for `operand >> shift`, with `abs` and then `neg` applied. Many instructions do those for
/// free, so they are emitted only for one that cannot. Equality ignores the fields after them.
#[derive(Clone, Copy, Debug)]
pub struct Val {
    pub operand: Operand,
    pub dwords: u8,
    pub shift: u8,
    pub neg: bool,
    pub abs: bool,
    /// `neg` and `abs` are those of a 16-bit float.
    pub half: bool,
    /// It is in a VGPR.
    pub vector: bool,
    /// All active lanes agree on it.
    pub uniform: bool,
    /// It has other uses, so absorbing it into one saves nothing.
    pub shared: bool,
    /// It is a product that may fuse with a sum.
    pub contract: bool,
    /// The dword is the sign extension of this many bits. A mask with 1 here is all lanes or none.
    pub signed_bits: u8,
    /// The dword, unsigned, is at most this.
    pub max: u32,
}

impl Val {
    pub const UNDEF: Val = Val::undef(1);
    pub const OFF: Val = Val::new(Operand::Off, 0);
    pub const ZERO: Val = Val::int(0);

    pub const fn new(operand: Operand, dwords: u8) -> Val {
        Val {
            operand,
            dwords,
            shift: 0,
            neg: false,
            abs: false,
            half: false,
            vector: false,
            uniform: true,
            shared: false,
            contract: false,
            signed_bits: 32,
            max: u32::MAX,
        }
    }

    pub const fn undef(dwords: u8) -> Val {
        Val::new(Operand::Undef(dwords), dwords)
    }

    /// Not known to be uniform, since an SGPR may hold a mask.
    pub fn register(part: Part, bank: Bank) -> Val {
        Val { vector: bank != Bank::Sgpr, uniform: false, ..Val::new(part.into(), part.dwords) }
    }

    pub fn fixed(reg: Reg, dwords: u8) -> Val {
        Val::new(Operand::Reg(reg, dwords), dwords)
    }

    pub const fn int(bits: u32) -> Val {
        let redundant = (bits ^ ((bits as i32) >> 31) as u32).leading_zeros();
        Val {
            max: bits,
            signed_bits: (33 - redundant) as u8,
            ..Val::new(Operand::Imm(bits as i32 as i64), 1)
        }
    }

    pub const fn signed(value: i32) -> Val {
        Val::int(value as u32)
    }

    pub const fn long(bits: u64) -> Val {
        Val::new(Operand::Imm(bits as i64), 2)
    }

    pub const fn f32(value: f32) -> Val {
        Val::int(value.to_bits())
    }

    pub const fn f64(value: f64) -> Val {
        Val::long(value.to_bits())
    }

    /// A constant's low dword. Constants never have work pending.
    pub fn constant(self) -> Option<u32> {
        self.imm().map(|bits| bits as u32)
    }

    pub fn imm(self) -> Option<i64> {
        if let Operand::Imm(bits) = self.operand { Some(bits) } else { None }
    }

    pub fn is(self, constant: u32) -> bool {
        self.constant() == Some(constant)
    }

    pub fn is_undef(self) -> bool {
        matches!(self.operand, Operand::Undef(_))
    }

    pub fn is_plain(self) -> bool {
        self.shift == 0 && !self.neg && !self.abs
    }

    pub fn bank(self) -> Bank {
        if self.vector { Bank::Vgpr } else { Bank::Sgpr }
    }

    pub fn is_non_negative(self) -> bool {
        self.max >> 31 == 0
    }

    /// Whether the dword has no bit set beyond the lowest `bits`.
    pub fn fits(self, bits: u32) -> bool {
        32 - self.max.leading_zeros() <= bits
    }

    /// Adds the knowledge that the dword is at most `max`.
    pub fn at_most(self, max: u64) -> Val {
        let max = max.min(self.max.into()) as u32;
        if max == 0 {
            return Val::ZERO;
        }
        Val { max, ..self }.extending(33 - max.leading_zeros())
    }

    /// Adds the knowledge that the dword is the sign extension of `bits` bits.
    pub fn extending(self, bits: u32) -> Val {
        Val { signed_bits: bits.clamp(1, self.signed_bits.into()) as u8, ..self }
    }

    pub fn uniform_if(self, uniform: bool) -> Val {
        Val { uniform: self.uniform || uniform, ..self }
    }

    /// The register or constant alone, with nothing pending and nothing known of its bits.
    pub fn bare(self) -> Val {
        Val { vector: self.vector, uniform: self.uniform, ..Val::new(self.operand, self.dwords) }
    }

    /// One dword of a plain value.
    pub fn dword(self, index: u8) -> Val {
        let operand = match self.operand {
            _ if self.dwords == 1 => return self,
            Operand::Virtual(part) => part.dword(index).into(),
            Operand::Imm(bits) => return Val::int((bits >> (32 * u32::from(index)).min(63)) as u32),
            Operand::Reg(reg, _) => Operand::Reg(reg.offset(index.into()), 1),
            _ => return Val::UNDEF,
        };
        Val { operand, dwords: 1, shared: self.shared, ..self.bare() }
    }

    /// The dwords of a plain value.
    pub fn split(self) -> Words {
        (0..self.dwords).map(|index| self.dword(index)).collect()
    }

    fn identity(&self) -> (Operand, u32) {
        let modifiers = u8::from(self.neg) | u8::from(self.abs) << 1;
        let half = u8::from(self.half && modifiers != 0);
        (self.operand, u32::from_le_bytes([self.dwords, self.shift, modifiers, half]))
    }
}

impl PartialEq for Val {
    fn eq(&self, other: &Val) -> bool {
        self.identity() == other.identity()
    }
}

impl Hash for Val {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
