//! `pow` and `powi` of any base. The hardware's logarithm takes only a positive one.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use swell_ir::Intrinsic::*;
use swell_ir::{Body, Builder, Constant, Flags, FloatPred, Inst, IntPred, Op, Type, Value};
use swell_pass::Context;

use super::shapes::{repeat, replace_by_lanes};
use crate::utils::classes::{NEGATIVE, possible_classes};
use crate::utils::fold::Format;

/// Beyond this exponent, products are dearer and less accurate than a logarithm.
const MAX_FACTORS: f64 = 16.0;

/// Selection takes a `pow` that may be approximate as `exp2(y * log2(x))`.
pub fn expand_float(body: &mut Body, _: &Context, inst: Inst) {
    let (ty, x, y) = (body.ty(inst), body.operand(inst, 0), body.operand(inst, 1));
    let flags = body.flags(inst);
    let is_approximate = flags.contains(Flags::AFN);
    let exponent = body.splat_bits(y).map(|bits| Format::of(ty.scalar()).decode(bits));
    if is_approximate && let Some(count) = exponent.filter(|y| y.fract() == 0.0 && y.abs() <= MAX_FACTORS) {
        let count = body.int(Type::I32, count as i128);
        let product = body.before(inst).flagged(Op::Intrinsic(Powi), flags, ty, &[x, count]);
        return body.replace(inst, product);
    }
    if is_approximate
        && (exponent.is_some_and(|y| y.fract() != 0.0) || possible_classes(body, x) & NEGATIVE == 0)
    {
        return;
    }
    let [zero, half, infinity, nan] = [0.0, 0.5, f64::INFINITY, f64::NAN].map(|value| float(body, ty, value));
    let mut b = body.before(inst);
    let size = b.intrinsic(Fabs, ty, &[x]);
    let mut power = b.flagged(Op::Intrinsic(Pow), Flags::AFN, ty, &[size, y]);
    // That is exact for zeros and infinities, and has bits to spare for the 16-bit types.
    if ty.scalar() == Type::F32 && !is_approximate {
        let exponent_size = b.intrinsic(Fabs, ty, &[y]);
        let mut is_ordinary = b.fcmp(FloatPred::Ogt, size, zero);
        for value in [size, exponent_size] {
            let is_finite = b.fcmp(FloatPred::Olt, value, infinity);
            is_ordinary = b.binary(Op::And, is_ordinary, is_finite);
        }
        let accurate = accurate_power(&mut b, size, y);
        power = b.select(is_ordinary, accurate, power);
    }
    let halved = b.binary(Op::FMul, y, half);
    let [is_fraction, is_uneven] = [y, halved].map(|value| {
        let whole = b.intrinsic(Trunc, ty, &[value]);
        b.fcmp(FloatPred::Une, whole, value)
    });
    let (is_odd, signed) =
        (b.binary(Op::Xor, is_uneven, is_fraction), b.intrinsic(Copysign, ty, &[power, x]));
    let power = b.select(is_odd, signed, power);
    if flags.contains(Flags::NNAN) {
        return body.replace(inst, power);
    }
    let (is_negative, is_finite) = (b.fcmp(FloatPred::Olt, x, zero), b.fcmp(FloatPred::One, size, infinity));
    let is_complex =
        [is_negative, is_finite].into_iter().fold(is_fraction, |all, next| b.binary(Op::And, all, next));
    let result = b.select(is_complex, nan, power);
    body.replace(inst, result);
}

/// A power of a positive float, to less than two units in the last place. The product of the exponent and the
/// logarithm loses up to seven bits to its whole part, so it is computed in double precision.
fn accurate_power(b: &mut Builder, x: Value, y: Value) -> Value {
    let ty = b.body.ty(x);
    let (wide, integer) = (ty.with_scalar(Type::F64), ty.with_scalar(Type::I32));
    let [x, y] = [x, y].map(|value| b.cast(Op::FpExt, value, wide));
    let [one, half_root, limit] = [1.0, FRAC_1_SQRT_2, 300.0].map(|value| float(b.body, wide, value));
    // x = m * 2^e, with m between the roots of a half and of two.
    let shifted = b.binary(Op::FMul, x, half_root);
    let e = b.intrinsic(FrexpExp, integer, &[shifted]);
    let zero = b.int(integer, 0);
    let back = b.binary(Op::Sub, zero, e);
    let m = b.intrinsic(Ldexp, wide, &[x, back]);
    // ln m = 2 (s + s^3 / 3 + ...), where |s| is below 0.172.
    let (below, above) = (b.binary(Op::FSub, m, one), b.binary(Op::FAdd, m, one));
    let s = b.flagged(Op::FDiv, Flags::AFN | Flags::NINF, wide, &[below, above]);
    let square = b.binary(Op::FMul, s, s);
    let [mut series, terms @ ..] =
        [13, 11, 9, 7, 5, 3, 1].map(|n| float(b.body, wide, 2.0 * LOG2_E / f64::from(n)));
    for term in terms {
        series = b.intrinsic(Fma, wide, &[series, square, term]);
    }
    let e = b.cast(Op::SiToFp, e, wide);
    let logarithm = b.intrinsic(Fma, wide, &[series, s, e]);
    let (product, least) = (b.binary(Op::FMul, y, logarithm), b.op(Op::FNeg, wide, &[limit]));
    let product = b.intrinsic(Minnum, wide, &[product, limit]);
    let product = b.intrinsic(Maxnum, wide, &[product, least]);
    let whole = b.intrinsic(Roundeven, wide, &[product]);
    let fraction = b.binary(Op::FSub, product, whole);
    let (fraction, whole) = (b.cast(Op::FpTrunc, fraction, ty), b.cast(Op::FpToSi, whole, integer));
    let significand = b.intrinsic(AmdExp2, ty, &[fraction]);
    b.intrinsic(Ldexp, ty, &[significand, whole])
}

/// Squares and multiplies, for each bit of the exponent.
pub fn expand_integer(body: &mut Body, _: &Context, inst: Inst) {
    replace_by_lanes(body, inst, |body, x, exponent| {
        let (one, no, integer) = (float(body, body.ty(x), 1.0), body.bool(false), body.ty(exponent));
        let count = body.before(inst).intrinsic(Abs, integer, &[exponent, no]);
        let [power, ..] = repeat(body, inst, [one, x, count], |body, at, [power, square, count]| {
            let mut b = body.before(at);
            let (is_odd, product) = (b.cast(Op::Trunc, count, Type::I1), b.binary(Op::FMul, power, square));
            let rest = b.binary_int(Op::LShr, count, 1);
            (
                [b.select(is_odd, product, power), b.binary(Op::FMul, square, square), rest],
                b.icmp_int(IntPred::Ne, rest, 0),
            )
        });
        let mut b = body.before(inst);
        let (is_negative, inverse) = (b.icmp_int(IntPred::Slt, exponent, 0), b.binary(Op::FDiv, one, power));
        b.select(is_negative, inverse, power)
    });
}

fn float(body: &mut Body, ty: Type, value: f64) -> Value {
    body.constant(Constant::from_bits(ty, Format::of(ty.scalar()).encode(value)))
}
