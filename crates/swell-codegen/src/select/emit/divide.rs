//! Integer division of one or two dwords, which the hardware lacks.
//!
//! A constant divisor becomes a multiplication (Granlund and Montgomery, 1994). Any other goes through
//! a float reciprocal that Newton's method refines (Rodeheffer, "Software Integer Division", 2008).
//! Every routine gives the quotient and the remainder; the unused one dies.

use smallvec::smallvec;
use swell_ir::{FloatPred, IntPred};
use swell_isa::Opcode::*;

use super::wide::{as_constant, constant};
use super::{Emitter, Logic, Precision, Shift, Val, Words};

const TWO_TO_32: f32 = 4_294_967_296.0;

/// The least `(multiplier, shift)` with `n / divisor == n * multiplier >> (bits + shift)` for all `n`
/// up to `max`, if the multiplier fits in `bits` bits.
fn multiplier(divisor: u128, max: u128, bits: u32) -> Option<(u128, u32)> {
    (0..=divisor.ilog2()).find_map(|shift| {
        let scale = 1_u128 << (bits + shift);
        let multiplier = scale.div_ceil(divisor);
        ((multiplier * divisor - scale) * max < scale && multiplier >> bits == 0)
            .then_some((multiplier, shift))
    })
}

impl Emitter<'_> {
    /// The quotient and the remainder.
    pub fn divide(&self, signed: bool, a: &[Val], b: &[Val]) -> [Words; 2] {
        let last = a.len() - 1;
        if !signed || a[last].is_non_negative() && b[last].is_non_negative() {
            return self.divide_unsigned(a, b);
        }
        if let Some(divisor) = as_constant(b).filter(|_| b[last].is_non_negative())
            && let Some(quotient) = self.signed_by_constant(a, divisor)
        {
            return self.with_remainder(a, b, quotient);
        }
        let (a_sign, b_sign) = (self.ashr(a[last], 31), self.ashr(b[last], 31));
        let [quotient, remainder] = self.divide_unsigned(&self.wide_abs(a), &self.wide_abs(b));
        [self.with_sign(&quotient, self.xor(a_sign, b_sign)), self.with_sign(&remainder, a_sign)]
    }

    fn signed_by_constant(&self, a: &[Val], divisor: u128) -> Option<Words> {
        let (bits, sign) = (32 * a.len() as u32, self.ashr(a[a.len() - 1], 31));
        if divisor.is_power_of_two() {
            let bias = self.wide_logic(
                Logic::And,
                &Words::from_elem(sign, a.len()),
                &constant(divisor as i128 - 1, a.len()),
            );
            return Some(self.wide_shift(
                Shift::Arithmetic,
                &self.wide_add(a, &bias),
                Val::int(divisor.ilog2()),
            ));
        }
        let &[a] = a else { return None };
        let (multiplier, shift) = multiplier(Some(divisor).filter(|&divisor| divisor > 2)?, 1 << 31, bits)?;
        let high = self.either([S_MUL_HI_I32, V_MUL_HI_I32], &[a, Val::int(multiplier as u32)]);
        // The instruction took a multiplier of 2^31 or more for a negative one.
        let high = if multiplier >> 31 == 0 { high } else { self.add(high, a) };
        let quotient = self.sub(self.ashr(high, shift), sign);
        Some(smallvec![quotient.extending(u32::from(a.signed_bits).saturating_sub(divisor.ilog2()))])
    }

    fn with_remainder(&self, a: &[Val], b: &[Val], quotient: Words) -> [Words; 2] {
        let remainder = self.wide_sub(a, &self.wide_mul(&quotient, b));
        [quotient, remainder]
    }

    fn divide_unsigned(&self, a: &[Val], b: &[Val]) -> [Words; 2] {
        let [mut quotient, mut remainder] = match (a, b, as_constant(b)) {
            (&[a, a_high], &[b, b_high], _) if a_high.is(0) && b_high.is(0) => {
                return self.divide_unsigned(&[a], &[b]).map(|result| smallvec![result[0], Val::ZERO]);
            }
            (.., Some(0)) => return [constant(0, a.len()), constant(0, a.len())],
            (.., Some(divisor)) if divisor.is_power_of_two() => {
                let remainder = self.wide_logic(Logic::And, a, &constant(divisor as i128 - 1, a.len()));
                return [self.wide_shift(Shift::Right, a, Val::int(divisor.ilog2())), remainder];
            }
            (.., Some(divisor)) => self.with_remainder(a, b, self.unsigned_by_constant(a, divisor)),
            (&[a], &[b], _) if a.fits(22) && b.fits(22) => {
                self.with_remainder(&[a], &[b], smallvec![self.divide_small(a, b)])
            }
            _ => self.divide_by_reciprocal(a, b),
        };
        let last = a.len() - 1;
        let least_divisor = b[last].constant().unwrap_or(1).max(1);
        quotient[last] = quotient[last].at_most((a[last].max / least_divisor).into());
        let below_divisor = if last == 0 { b[0].max - 1 } else { b[last].max };
        remainder[last] = remainder[last].at_most(below_divisor.min(a[last].max).into());
        [quotient, remainder]
    }

    fn unsigned_by_constant(&self, a: &[Val], divisor: u128) -> Words {
        let bits = 32 * a.len() as u32;
        let max = a.iter().rev().fold(0, |high, word| high << 32 | u128::from(word.max));
        let right = |value: &[Val], amount: u32| self.wide_shift(Shift::Right, value, Val::int(amount));
        let times = |multiplier: u128| self.wide_mul_high(a, &constant(multiplier as i128, a.len()));
        if let Some((multiplier, shift)) = multiplier(divisor, max, bits) {
            return right(&times(multiplier), shift);
        }
        if divisor.is_multiple_of(2) {
            return self.unsigned_by_constant(
                &right(a, divisor.trailing_zeros()),
                divisor >> divisor.trailing_zeros(),
            );
        }
        // The multiplier needs one more bit, which stands for adding `a` once.
        let shift = divisor.ilog2();
        let high = times((((2 << shift) - divisor) << bits) / divisor + 1);
        right(&self.wide_add(&right(&self.wide_sub(a, &high), 1), &high), shift)
    }

    fn wide_mul_high(&self, a: &[Val], b: &[Val]) -> Words {
        match (a, b) {
            (&[a], &[b]) => smallvec![self.mul_high(a, b)],
            _ => Words::from_slice(&self.long_multiply(a, b, 2 * a.len())[a.len()..]),
        }
    }

    /// Below 2^22 the float quotient's error is less than `1 / b`, so its floor is right or one short.
    fn divide_small(&self, a: Val, b: Val) -> Val {
        let (a, b) = (self.op(V_CVT_F32_U32, &[a]), self.op(V_CVT_F32_U32, &[b]));
        let estimate = self.op(V_TRUNC_F32, &[self.op(V_MUL_F32, &[a, self.op(V_RCP_IFLAG_F32, &[b])])]);
        let rest = self.op(V_FMA_F32, &[estimate.negated(Precision::Single), b, a]);
        let short = self.fcompare(Precision::Single, FloatPred::Oge, rest, b);
        let quotient = self.op(V_ADD_CO_CI_U32, &[Val::ZERO, self.op(V_CVT_U32_F32, &[estimate]), short]);
        quotient.at_most(1 << 22)
    }

    /// The estimate of the quotient is at most two short.
    fn divide_by_reciprocal(&self, a: &[Val], b: &[Val]) -> [Words; 2] {
        let mut reciprocal = self.estimate_reciprocal(b);
        if !super::wide::any_vector(b) {
            reciprocal.iter_mut().for_each(|word| *word = self.scalar(*word));
        }
        for _ in 0..b.len() {
            let error = self.wide_mul(&self.wide_neg(b), &reciprocal);
            reciprocal = self.wide_add(&reciprocal, &self.wide_mul_high(&reciprocal, &error));
        }
        let [mut quotient, mut remainder] = self.with_remainder(a, b, self.wide_mul_high(a, &reciprocal));
        for _ in 0..2 {
            let (more, less) =
                (self.wide_add(&quotient, &constant(1, a.len())), self.wide_sub(&remainder, b));
            let short = self.wide_compare(IntPred::Uge, &remainder, b);
            quotient = self.wide_select(short, &more, &quotient);
            remainder = self.wide_select(short, &less, &remainder);
        }
        [quotient, remainder]
    }

    /// A little less than 2^32 or 2^64 over `b`: the scales leave room for the float errors.
    fn estimate_reciprocal(&self, b: &[Val]) -> Words {
        let low = self.op(V_CVT_F32_U32, &[b[0]]);
        let times = |value, scale: f32| self.op(V_MUL_F32, &[Val::f32(scale), value]);
        let Some(&high) = b.get(1) else {
            let scaled = times(self.op(V_RCP_IFLAG_F32, &[low]), TWO_TO_32 - 512.0);
            return smallvec![self.op(V_CVT_U32_F32, &[scaled])];
        };
        let whole = self.op(V_FMA_F32, &[self.op(V_CVT_F32_U32, &[high]), Val::f32(TWO_TO_32), low]);
        let scaled = times(self.op(V_RCP_F32, &[whole]), (TWO_TO_32 - 1024.0) * TWO_TO_32);
        self.split_magnitude(Precision::Single, scaled, 2)
    }
}
