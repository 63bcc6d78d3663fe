//! `pow` and `powi` of any base. The hardware's logarithm takes only a positive one.

use swell_ir::Intrinsic::*;
use swell_ir::{Body, Constant, Flags, FloatPred, Inst, IntPred, Op, Type, Value};
use swell_pass::Context;

use super::shapes::{repeat, replace_by_lanes};
use crate::utils::fold::Format;

/// Selection takes a `pow` that may be approximate as `exp2(y * log2(x))`.
pub fn expand_float(body: &mut Body, _: &Context, inst: Inst) {
    let (ty, x, y) = (body.ty(inst), body.operand(inst, 0), body.operand(inst, 1));
    let [zero, half, infinity, nan] = [0.0, 0.5, f64::INFINITY, f64::NAN].map(|value| float(body, ty, value));
    let mut b = body.before(inst);
    let size = b.intrinsic(Fabs, ty, &[x]);
    let power = b.flagged(Op::Intrinsic(Pow), Flags::AFN, ty, &[size, y]);
    let halved = b.binary(Op::FMul, y, half);
    let [is_fraction, is_uneven] = [y, halved].map(|value| {
        let whole = b.intrinsic(Trunc, ty, &[value]);
        b.fcmp(FloatPred::Une, whole, value)
    });
    let (is_odd, signed) =
        (b.binary(Op::Xor, is_uneven, is_fraction), b.intrinsic(Copysign, ty, &[power, x]));
    let power = b.select(is_odd, signed, power);
    let (is_negative, is_finite) = (b.fcmp(FloatPred::Olt, x, zero), b.fcmp(FloatPred::One, size, infinity));
    let is_complex =
        [is_negative, is_finite].into_iter().fold(is_fraction, |all, next| b.binary(Op::And, all, next));
    let result = b.select(is_complex, nan, power);
    body.replace(inst, result);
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
