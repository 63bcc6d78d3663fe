//! What is known of one integer: which bits are clear or set, and a signed interval.
//!
//! Each half sharpens the other. Nothing is known of integers wider than 64 bits.

use swell_ir::{IntPred, low_mask, sign_extend};

/// Holds for every lane of a value unless that lane is poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownBits {
    zero: u64,
    one: u64,
    min: i64,
    max: i64,
    width: u32,
}

#[inline]
fn mask(width: u32) -> u64 {
    !u64::MAX.unbounded_shl(width)
}

#[inline]
fn signed(bits: u64, width: u32) -> i64 {
    ((bits << (64 - width)) as i64) >> (64 - width)
}

impl KnownBits {
    #[inline]
    pub fn unknown(width: u32) -> KnownBits {
        let max = (mask(width) >> 1) as i64;
        KnownBits { zero: 0, one: 0, min: !max, max, width }
    }

    #[inline]
    pub fn constant(width: u32, value: u128) -> KnownBits {
        if width > 64 {
            return Self::unknown(width);
        }
        let one = value as u64 & mask(width);
        let value = signed(one, width);
        KnownBits { zero: !one & mask(width), one, min: value, max: value, width }
    }

    pub fn from_bits(width: u32, zero: u128, one: u128) -> KnownBits {
        Self::unknown(width).with_bits(zero, one)
    }

    /// Adds that these bits are clear and those set.
    #[inline]
    pub fn with_bits(self, zero: u128, one: u128) -> KnownBits {
        let all = mask(self.width);
        KnownBits { zero: self.zero | zero as u64 & all, one: self.one | one as u64 & all, ..self }
            .tightened()
    }

    /// Adds that the value, read as signed, lies between these bounds, both included.
    #[inline]
    pub fn with_signed(self, min: i128, max: i128) -> KnownBits {
        let (min, max) = (min.max(self.min.into()), max.min(self.max.into()));
        if min > max {
            return self;
        }
        KnownBits { min: min as i64, max: max as i64, ..self }.tightened()
    }

    /// Adds that the value, read as unsigned, lies between these bounds, both included.
    pub fn with_unsigned(self, min: u128, max: u128) -> KnownBits {
        let (min, max) = (min.max(self.umin()), max.min(self.umax()));
        if self.width > 64 || min > max || (min ^ max) >> (self.width - 1) != 0 {
            return self;
        }
        self.with_signed(sign_extend(min, self.width), sign_extend(max, self.width))
    }

    /// Adds that `self pred other` holds.
    pub fn given(self, pred: IntPred, other: KnownBits) -> KnownBits {
        match pred {
            _ if self.width > 64 => self,
            IntPred::Eq => self.and_also(other),
            IntPred::Ne => match other.as_constant().map(|value| sign_extend(value, self.width)) {
                Some(value) if value == self.smin() => self.with_signed(value + 1, i128::MAX),
                Some(value) if value == self.smax() => self.with_signed(i128::MIN, value - 1),
                _ => self,
            },
            IntPred::Ult => self.with_unsigned(0, other.umax().saturating_sub(1)),
            IntPred::Ule => self.with_unsigned(0, other.umax()),
            IntPred::Ugt => self.with_unsigned(other.umin() + 1, u128::MAX),
            IntPred::Uge => self.with_unsigned(other.umin(), u128::MAX),
            IntPred::Slt => self.with_signed(i128::MIN, other.smax() - 1),
            IntPred::Sle => self.with_signed(i128::MIN, other.smax()),
            IntPred::Sgt => self.with_signed(other.smin() + 1, i128::MAX),
            IntPred::Sge => self.with_signed(other.smin(), i128::MAX),
        }
    }

    /// What follows when both hold of one value.
    pub fn and_also(self, other: KnownBits) -> KnownBits {
        self.with_bits(other.zero(), other.one()).with_signed(other.min.into(), other.max.into())
    }

    /// What holds of a value that is one or the other.
    #[inline]
    pub fn or_else(self, other: KnownBits) -> KnownBits {
        KnownBits {
            zero: self.zero & other.zero,
            one: self.one & other.one,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            width: self.width,
        }
    }

    /// Facts that contradict each other describe poison or dead code. They are dropped, so that
    /// no user has to think of them.
    #[inline]
    fn tightened(self) -> KnownBits {
        let KnownBits { mut zero, mut one, min, max, width } = self;
        if width > 64 {
            return Self::unknown(width);
        }
        let (all, sign) = (mask(width), 1 << (width - 1));
        let min = min.max(signed(one | sign & !zero, width));
        let max = max.min(signed(!zero & (!sign | one), width));
        let common = all & !mask(64 - (min ^ max).leading_zeros());
        zero |= common & !min as u64;
        one |= common & min as u64;
        if min > max || zero & one != 0 {
            Self::unknown(width)
        } else {
            KnownBits { zero, one, min, max, width }
        }
    }

    #[inline]
    pub fn width(self) -> u32 {
        self.width
    }

    /// The bits known to be clear.
    #[inline]
    pub fn zero(self) -> u128 {
        self.zero.into()
    }

    /// The bits known to be set.
    #[inline]
    pub fn one(self) -> u128 {
        self.one.into()
    }

    /// The bits that may be set.
    #[inline]
    pub fn maybe_one(self) -> u128 {
        !self.zero() & low_mask(self.width)
    }

    /// An odd number that most other knowledge does not share.
    #[inline]
    pub fn fingerprint(self) -> u32 {
        let parts = [self.zero, self.one, self.min as u64, self.max as u64];
        let mix = |hash: u64, part: &u64| (hash.rotate_left(23) ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (parts.iter().fold(0, mix) >> 32) as u32 | 1
    }

    #[inline]
    pub fn is_unknown(self) -> bool {
        self == Self::unknown(self.width)
    }

    #[inline]
    pub fn as_constant(self) -> Option<u128> {
        (self.min == self.max).then_some(self.one())
    }

    #[inline]
    pub fn smin(self) -> i128 {
        if self.width > 64 { !self.smax() } else { self.min.into() }
    }

    #[inline]
    pub fn smax(self) -> i128 {
        if self.width > 64 { (low_mask(self.width) >> 1) as i128 } else { self.max.into() }
    }

    #[inline]
    pub fn umin(self) -> u128 {
        if (self.min ^ self.max) >= 0 { (self.min as u64 & mask(self.width)).into() } else { self.one() }
    }

    #[inline]
    pub fn umax(self) -> u128 {
        if (self.min ^ self.max) >= 0 {
            (self.max as u64 & mask(self.width)).into()
        } else {
            self.maybe_one()
        }
    }

    #[inline]
    pub fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        self.max < 0
    }

    pub fn is_non_zero(self) -> bool {
        self.umin() != 0
    }

    #[inline]
    pub fn trailing_zeros(self) -> u32 {
        self.zero.trailing_ones()
    }

    pub fn leading_zeros(self) -> u32 {
        self.width - self.unsigned_bits()
    }

    /// The bits that hold the value as an unsigned number.
    pub fn unsigned_bits(self) -> u32 {
        if self.width > 64 { self.width } else { 128 - self.umax().leading_zeros() }
    }

    /// The bits that hold the value as a signed number.
    pub fn signed_bits(self) -> u32 {
        let magnitude = |value: i64| value ^ (value >> 63);
        if self.width > 64 {
            self.width
        } else {
            65 - (magnitude(self.min) | magnitude(self.max)).leading_zeros()
        }
    }

    /// How many of the top bits equal the sign bit, itself included.
    pub fn sign_bits(self) -> u32 {
        self.width + 1 - self.signed_bits()
    }

    /// Whether no bit can be set in both.
    pub fn is_disjoint(self, other: KnownBits) -> bool {
        self.maybe_one() & other.maybe_one() == 0
    }

    /// The outcome of `self pred other`, if it is certain.
    pub fn compare(self, pred: IntPred, other: KnownBits) -> Option<bool> {
        let decide = |always: bool, never: bool| (always || never).then_some(always);
        match pred {
            _ if self.width > 64 => None,
            IntPred::Eq => decide(
                self.min == self.max && other.min == other.max && self.min == other.min,
                self.zero & other.one | self.one & other.zero != 0
                    || self.max < other.min
                    || other.max < self.min,
            ),
            IntPred::Ult => decide(self.umax() < other.umin(), self.umin() >= other.umax()),
            IntPred::Slt => decide(self.max < other.min, self.min >= other.max),
            IntPred::Ugt | IntPred::Sgt => other.compare(pred.swapped(), self),
            _ => self.compare(pred.inverse(), other).map(|holds| !holds),
        }
    }
}
