//! Integer operations on one dword.

use swell_isa::Opcode::{self, *};

use super::{Emitter, Val};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Left,
    Right,
    Arithmetic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MinMax {
    SMin,
    SMax,
    UMin,
    UMax,
}

/// An operation's scalar opcode and its vector opcode.
type Units = [Opcode; 2];

fn unit(opcodes: Units, sources: &[Val]) -> Opcode {
    opcodes[usize::from(sources.iter().any(|source| source.vector))]
}

/// Puts a constant second.
fn ordered(a: Val, b: Val) -> (Val, Val) {
    if a.imm().is_some() { (b, a) } else { (a, b) }
}

/// All bits up to the highest one set.
fn smear(bits: u32) -> u32 {
    u32::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

impl Emitter<'_> {
    pub fn either(&self, opcodes: Units, sources: &[Val]) -> Val {
        self.op(unit(opcodes, sources), sources)
    }

    pub fn add(&self, a: Val, b: Val) -> Val {
        let (a, b) = ordered(a, b);
        match (a.constant(), b.constant()) {
            (Some(a), Some(b)) => Val::int(a.wrapping_add(b)),
            (_, Some(0)) => a,
            _ => self
                .commutative(unit([S_ADD_I32, V_ADD_NC_U32], &[a, b]), a, b)
                .at_most(u64::from(a.max) + u64::from(b.max))
                .extending(u32::from(a.signed_bits.max(b.signed_bits)) + 1),
        }
    }

    pub fn sub(&self, a: Val, b: Val) -> Val {
        if let Some(b) = b.constant() {
            return self.add(a, Val::int(b.wrapping_neg()));
        }
        let max = a.constant().filter(|&a| a >= b.max).unwrap_or(u32::MAX);
        let difference = self.either([S_SUB_I32, V_SUB_NC_U32], &[a, b]);
        difference.at_most(max.into()).extending(u32::from(a.signed_bits.max(b.signed_bits)) + 1)
    }

    /// The product, of which only the low `bits` bits need be right.
    pub fn mul_low(&self, a: Val, b: Val, bits: u32) -> Val {
        let (a, b) = ordered(a, b);
        let opcode = match (a.constant(), b.constant()) {
            (Some(a), Some(b)) => return Val::int(a.wrapping_mul(b)),
            (_, Some(0)) => return b,
            (_, Some(u32::MAX)) => return self.sub(Val::ZERO, a),
            (_, Some(b)) if b.is_power_of_two() => return self.shl(a, b.trailing_zeros()),
            _ if !a.vector && !b.vector => S_MUL_I32,
            _ if a.fits(24) && b.fits(24) => V_MUL_U32_U24,
            _ if a.signed_bits <= 24 && b.signed_bits <= 24 => V_MUL_I32_I24,
            _ if bits <= 24 => return self.commutative(V_MUL_U32_U24, a, b),
            (_, Some(b)) if (b - 1).is_power_of_two() => {
                return self
                    .add(self.shl(a, (b - 1).trailing_zeros()), a)
                    .at_most(u64::from(a.max) * u64::from(b));
            }
            _ => V_MUL_LO_U32,
        };
        let product = self.commutative(opcode, a, b);
        product.at_most(u64::from(a.max) * u64::from(b.max)).extending((a.signed_bits + b.signed_bits).into())
    }

    pub fn mul(&self, a: Val, b: Val) -> Val {
        self.mul_low(a, b, 32)
    }

    /// The high half of the unsigned product.
    pub fn mul_high(&self, a: Val, b: Val) -> Val {
        let (a, b) = ordered(a, b);
        let max = (u64::from(a.max) * u64::from(b.max)) >> 32;
        match (a.constant(), b.constant()) {
            _ if max == 0 => Val::ZERO,
            (Some(_), Some(_)) => Val::int(max as u32),
            (_, Some(b)) if b.is_power_of_two() => self.lshr(a, 32 - b.trailing_zeros()),
            _ => {
                let vector = if a.fits(24) && b.fits(24) { V_MUL_HI_U32_U24 } else { V_MUL_HI_U32 };
                self.either([S_MUL_HI_U32, vector], &[a, b]).at_most(max)
            }
        }
    }

    pub fn logic(&self, logic: Logic, a: Val, b: Val) -> Val {
        let (a, b) = ordered(a, b);
        let (opcodes, max) = match (logic, a.constant(), b.constant()) {
            (Logic::And, Some(a), Some(b)) => return Val::int(a & b),
            (Logic::Or, Some(a), Some(b)) => return Val::int(a | b),
            (Logic::Xor, Some(a), Some(b)) => return Val::int(a ^ b),
            (Logic::And, _, Some(b)) if b & smear(a.max) == 0 => return Val::ZERO,
            (Logic::And, _, Some(b)) if b == smear(b) => return self.zext(a, b.count_ones()),
            (Logic::Or | Logic::Xor, _, Some(0)) => return a,
            (Logic::Or, _, Some(u32::MAX)) => return b,
            (Logic::Xor, _, Some(u32::MAX)) => {
                return self.either([S_NOT_B32, V_NOT_B32], &[a]).extending(a.signed_bits.into());
            }
            (Logic::And, ..) => ([S_AND_B32, V_AND_B32], a.max.min(b.max)),
            (Logic::Or, ..) => ([S_OR_B32, V_OR_B32], smear(a.max | b.max).min(a.max.saturating_add(b.max))),
            (Logic::Xor, ..) => ([S_XOR_B32, V_XOR_B32], smear(a.max | b.max)),
        };
        let result = self.commutative(unit(opcodes, &[a, b]), a, b);
        result.at_most(max.into()).extending(a.signed_bits.max(b.signed_bits).into())
    }

    pub fn and(&self, a: Val, b: Val) -> Val {
        self.logic(Logic::And, a, b)
    }

    pub fn or(&self, a: Val, b: Val) -> Val {
        self.logic(Logic::Or, a, b)
    }

    pub fn xor(&self, a: Val, b: Val) -> Val {
        self.logic(Logic::Xor, a, b)
    }

    /// The hardware reads the low five bits of the amount.
    pub fn shift(&self, shift: Shift, value: Val, amount: Val) -> Val {
        match (shift, amount.constant()) {
            _ if value.is(0) => value,
            (Shift::Left, Some(amount)) => self.shl(value, amount % 32),
            (Shift::Right, Some(amount)) => self.lshr(value, amount % 32),
            (Shift::Arithmetic, Some(amount)) => self.ashr(value, amount % 32),
            (Shift::Left, _) => {
                let shifted = self.shift_op([S_LSHL_B32, V_LSHLREV_B32], value, self.unmasked(amount, 31));
                shifted.at_most(u64::from(value.max) << amount.max.min(31))
            }
            (Shift::Right, _) => self
                .shift_op([S_LSHR_B32, V_LSHRREV_B32], value, self.unmasked(amount, 31))
                .at_most(value.max.into()),
            (Shift::Arithmetic, _) => self
                .shift_op([S_ASHR_I32, V_ASHRREV_I32], value, self.unmasked(amount, 31))
                .extending(value.signed_bits.into()),
        }
    }

    /// A shift amount without an `and` that keeps all of `read`, the bits that the hardware reads.
    pub(super) fn unmasked(&self, amount: Val, read: u32) -> Val {
        let inputs = self.inputs_of(amount, unit([S_AND_B32, V_AND_B32], &[amount]));
        let masked = inputs.map(|[a, b, _]| ordered(a, b));
        masked
            .filter(|(_, mask)| mask.constant().is_some_and(|mask| mask & read == read))
            .map_or(amount, |pair| pair.0)
    }

    pub(super) fn shift_op(&self, [scalar, vector]: Units, value: Val, amount: Val) -> Val {
        if !value.vector && !amount.vector {
            return self.op(scalar, &[value, amount]);
        }
        self.fuse(vector, value, amount).unwrap_or_else(|| self.op(vector, &[amount, value]))
    }

    pub fn shl(&self, value: Val, amount: u32) -> Val {
        match value.constant() {
            _ if amount == 0 => value,
            Some(value) => Val::int(value << amount),
            None if u32::from(value.shift) == amount && !value.neg && !value.abs => {
                self.and(value.bare(), Val::int(u32::MAX << amount)).at_most(u64::from(value.max) << amount)
            }
            None => self
                .shift_op([S_LSHL_B32, V_LSHLREV_B32], value, Val::int(amount))
                .at_most(u64::from(value.max) << amount)
                .extending(u32::from(value.signed_bits) + amount),
        }
    }

    /// Emits nothing: the shift stays pending.
    pub fn lshr(&self, value: Val, amount: u32) -> Val {
        match value.constant() {
            _ if amount == 0 || value.is_undef() => value,
            Some(value) => Val::int(value >> amount),
            None if value.neg || value.abs => self.lshr(self.plain(value), amount),
            None => {
                let shifted = Val { shift: value.shift + amount as u8, ..value.bare() };
                shifted.at_most(u64::from(value.max.min(u32::MAX >> value.shift) >> amount))
            }
        }
    }

    pub fn ashr(&self, value: Val, amount: u32) -> Val {
        match value.constant() {
            _ if amount == 0 || value.signed_bits == 1 => value,
            Some(value) => Val::signed(value as i32 >> amount),
            None if value.is_non_negative() => self.lshr(value, amount),
            None => match self.absorbable(value) {
                Some((V_LSHLREV_B32, [left, inner, _]) | (S_LSHL_B32, [inner, left, _]))
                    if left.constant().is_some_and(|left| left <= amount) =>
                {
                    self.sext(self.lshr(inner, amount - left.max), 32 - amount)
                }
                _ => self
                    .shift_op([S_ASHR_I32, V_ASHRREV_I32], value, Val::int(amount))
                    .extending(u32::from(value.signed_bits).saturating_sub(amount)),
            },
        }
    }

    /// Clears all but the low `bits` bits.
    pub fn zext(&self, value: Val, bits: u32) -> Val {
        if value.fits(bits) {
            return value;
        }
        let mask = (1 << bits) - 1;
        match value.constant() {
            Some(value) => Val::int(value & mask),
            None if value.is_undef() => Val::ZERO,
            None if value.shift == 0 => self
                .commutative(unit([S_AND_B32, V_AND_B32], &[value]), value, Val::int(mask))
                .at_most(mask.into()),
            None => self.bit_field([S_BFE_U32, V_BFE_U32], value, bits).at_most(mask.into()),
        }
    }

    /// Extends the sign of the low `bits` bits.
    pub fn sext(&self, value: Val, bits: u32) -> Val {
        match value.constant() {
            _ if u32::from(value.signed_bits) <= bits => value,
            Some(value) => Val::signed((value << (32 - bits)) as i32 >> (32 - bits)),
            None if value.is_undef() => Val::ZERO,
            None if u32::from(value.shift) + bits == 32 => self.ashr(value.bare(), value.shift.into()),
            None => self.bit_field([S_BFE_I32, V_BFE_I32], value, bits).extending(bits),
        }
    }

    pub fn extend(&self, value: Val, bits: u32, signed: bool) -> Val {
        if signed { self.sext(value, bits) } else { self.zext(value, bits) }
    }

    fn bit_field(&self, [scalar, vector]: Units, value: Val, bits: u32) -> Val {
        let value = if value.neg || value.abs { self.plain(value) } else { value };
        let offset = u32::from(value.shift);
        if value.vector {
            self.op(vector, &[value.bare(), Val::int(offset), Val::int(bits)])
        } else {
            self.op(scalar, &[value.bare(), Val::int(offset | bits << 16)])
        }
    }

    /// The low dword of `high:low` shifted right by the low five bits of `amount`.
    pub fn funnel(&self, high: Val, low: Val, amount: Val) -> Val {
        let scalar = !high.vector && !low.vector && !amount.vector;
        match amount.constant().map(|amount| amount % 32) {
            Some(0) => low,
            Some(amount) if scalar || high.is(0) || low.fits(amount) => {
                self.or(self.shl(high, 32 - amount), self.lshr(low, amount))
            }
            _ if scalar => self.op(S_LSHR_B64, &[self.tuple(&[low, high]), self.zext(amount, 5)]).dword(0),
            _ => self.op(V_ALIGNBIT_B32, &[high, low, self.unmasked(amount, 31)]),
        }
    }

    pub fn min_max(&self, which: MinMax, a: Val, b: Val) -> Val {
        let (opcodes, max) = match which {
            MinMax::UMin if b.constant().is_some_and(|b| a.max <= b) => return a,
            MinMax::SMax if a.is_non_negative() && b.is(0) => return a,
            MinMax::UMin => ([S_MIN_U32, V_MIN_U32], a.max.min(b.max)),
            MinMax::UMax => ([S_MAX_U32, V_MAX_U32], a.max.max(b.max)),
            MinMax::SMin if a.is_non_negative() && b.is_non_negative() => {
                ([S_MIN_I32, V_MIN_I32], a.max.min(b.max))
            }
            MinMax::SMin => ([S_MIN_I32, V_MIN_I32], u32::MAX),
            MinMax::SMax if a.is_non_negative() || b.is_non_negative() => {
                ([S_MAX_I32, V_MAX_I32], a.max.max(b.max).min(u32::MAX >> 1))
            }
            MinMax::SMax => ([S_MAX_I32, V_MAX_I32], u32::MAX),
        };
        let result = self.commutative(unit(opcodes, &[a, b]), a, b);
        result.at_most(max.into()).extending(a.signed_bits.max(b.signed_bits).into())
    }

    pub fn abs(&self, value: Val) -> Val {
        let magnitude = match value.constant() {
            Some(value) => return Val::int((value as i32).unsigned_abs()),
            None if value.is_non_negative() => return value,
            None if value.vector => self.op(V_MAX_I32, &[value, self.sub(Val::ZERO, value)]),
            None => self.op(S_ABS_I32, &[value]),
        };
        magnitude.at_most(1 << (value.signed_bits - 1))
    }

    pub fn count_ones(&self, value: Val) -> Val {
        match value.constant() {
            Some(value) => Val::int(value.count_ones()),
            None if value.vector => self.op(V_BCNT_U32_B32, &[value, Val::ZERO]).at_most(32),
            None => self.op(S_BCNT1_I32_B32, &[value]).at_most(32),
        }
    }

    pub fn swap_bytes(&self, value: Val) -> Val {
        let swapped = self.op(V_PERM_B32, &[Val::ZERO, value, Val::int(0x0001_0203)]);
        if value.vector { swapped } else { self.scalar(swapped) }
    }
}
