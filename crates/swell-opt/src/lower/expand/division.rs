//! Division of wide integers, and `frem`.

use swell_analysis::known_bits;
use swell_ir::{Body, Constant, FloatPred, Inst, IntPred, Intrinsic, Op, Type, Value};
use swell_pass::{Context, Level};

use super::shapes::{branch, repeat, replace_by_lanes};

/// Wide operands are usually small, so a test for that comes first. Beyond 64 bits the rest is a loop.
pub fn expand_integer(body: &mut Body, cx: &Context, inst: Inst) {
    let (op, ty) = (body.op(inst), body.ty(inst).scalar());
    let narrow = if ty.bits() > 64 { Type::I64 } else { Type::I32 };
    let known = [0, 1].map(|index| known_bits(body, cx.header, body.operand(inst, index)));
    let settled =
        known.iter().all(|it| it.unsigned_bits() <= 32) || known.iter().any(|it| it.umin() >> 32 != 0);
    if ty.bits() <= 64
        && (body.operand(inst, 1).is_constant() || settled || cx.level == Level::O0 || cx.level.favors_size())
    {
        return;
    }
    replace_by_lanes(body, inst, |body, a, b| {
        let mut builder = body.before(inst);
        let [a, b] = [a, b].map(|operand| builder.op(Op::Freeze, ty, &[operand]));
        let both = builder.binary(Op::Or, a, b);
        let high = builder.binary_int(Op::LShr, both, narrow.bits().min(ty.bits() - 1).into());
        let is_large = builder.icmp_int(IntPred::Ne, high, 0);
        let large = |body: &mut Body, at| {
            [if ty.bits() > 64 {
                divide_by_loop(body, at, op, a, b)
            } else {
                body.before(at).binary(op, a, b)
            }]
        };
        let small = |body: &mut Body, at| {
            let mut builder = body.before(at);
            let [a, b] = [a, b].map(|operand| builder.cast(Op::Trunc, operand, narrow));
            let result =
                builder.binary(if matches!(op, Op::UDiv | Op::SDiv) { Op::UDiv } else { Op::URem }, a, b);
            [builder.cast(Op::ZExt, result, ty)]
        };
        branch(body, inst, is_large, large, small)[0]
    });
}

/// Long division, one bit a turn, from the divisor lined up under the dividend's leading bit.
fn divide_by_loop(body: &mut Body, at: Inst, op: Op, a: Value, b: Value) -> Value {
    let (ty, no) = (body.ty(a), body.bool(false));
    let mut builder = body.before(at);
    let signed = matches!(op, Op::SDiv | Op::SRem);
    let [top, bottom] =
        [a, b].map(|value| if signed { builder.intrinsic(Intrinsic::Abs, ty, &[value, no]) } else { value });
    let [top_zeros, bottom_zeros] = [top, bottom].map(|value| {
        let zeros = builder.intrinsic(Intrinsic::Ctlz, ty, &[value, no]);
        builder.cast(Op::Trunc, zeros, Type::I32)
    });
    let steps = builder.intrinsic(Intrinsic::UsubSat, Type::I32, &[bottom_zeros, top_zeros]);
    let amount = builder.cast(Op::ZExt, steps, ty);
    let first = [builder.int(ty, 0), top, builder.binary(Op::Shl, bottom, amount), steps];
    let [quotient, remainder, ..] =
        repeat(body, at, first, |body, at, [quotient, remainder, divisor, steps]| {
            let mut b = body.before(at);
            let (fits, less) =
                (b.icmp(IntPred::Uge, remainder, divisor), b.binary(Op::Sub, remainder, divisor));
            let (doubled, bit) = (b.binary_int(Op::Shl, quotient, 1), b.cast(Op::ZExt, fits, ty));
            let next = [
                b.binary(Op::Or, doubled, bit),
                b.select(fits, less, remainder),
                b.binary_int(Op::LShr, divisor, 1),
                b.binary_int(Op::Sub, steps, 1),
            ];
            (next, b.icmp_int(IntPred::Ne, steps, 0))
        });
    let mut builder = body.before(at);
    let (magnitude, sign) = match op {
        Op::UDiv => return quotient,
        Op::URem => return remainder,
        Op::SDiv => (quotient, builder.binary(Op::Xor, a, b)),
        _ => (remainder, a),
    };
    let (negative, negated) =
        (builder.icmp_int(IntPred::Slt, sign, 0), builder.binary(Op::Sub, first[0], magnitude));
    builder.select(negative, negated, magnitude)
}

/// The exact remainder. Each turn divides by the divisor scaled so that the quotient is a whole number that
/// the format holds. The rounded quotient is right or one too large, and what it leaves is exact.
pub fn expand_float(body: &mut Body, _: &Context, inst: Inst) {
    let narrow = body.ty(inst).scalar();
    let (ty, quotient_bits, infinity, nan) = match narrow {
        Type::F64 => (Type::F64, 48, f64::INFINITY.to_bits(), f64::NAN.to_bits()),
        _ => (Type::F32, 20, f32::INFINITY.to_bits().into(), f32::NAN.to_bits().into()),
    };
    let [zero, infinity, nan] =
        [0, infinity, nan].map(|bits| body.constant(Constant::from_bits(ty, bits.into())));
    let one = body.constant(Constant::from_bits(ty, crate::utils::fold::Format::of(ty).encode(1.0)));
    let exponent = |b: &mut swell_ir::Builder, value| b.intrinsic(Intrinsic::FrexpExp, Type::I32, &[value]);
    replace_by_lanes(body, inst, |body, x, y| {
        let mut b = body.before(inst);
        let [x, y] = [x, y].map(|value| b.cast(Op::FpExt, value, ty));
        let [top, bottom] = [x, y].map(|value| b.intrinsic(Intrinsic::Fabs, ty, &[value]));
        let (finite, nonzero) = (b.fcmp(FloatPred::Olt, top, infinity), b.fcmp(FloatPred::Ogt, bottom, zero));
        let (defined, reducible) = (b.binary(Op::And, finite, nonzero), b.fcmp(FloatPred::Oge, top, bottom));
        let needs_loop = b.binary(Op::And, defined, reducible);
        let reduce = |body: &mut Body, at| {
            repeat(body, at, [top], |body, at, [rest]| {
                let mut b = body.before(at);
                let (rest_exponent, bottom_exponent) = (exponent(&mut b, rest), exponent(&mut b, bottom));
                let (gap, most) =
                    (b.binary(Op::Sub, rest_exponent, bottom_exponent), b.int(Type::I32, quotient_bits));
                let scale = b.intrinsic(Intrinsic::UsubSat, Type::I32, &[gap, most]);
                let divisor = b.intrinsic(Intrinsic::Ldexp, ty, &[bottom, scale]);
                let ratio = b.binary(Op::FDiv, rest, divisor);
                let (quotient, negated) =
                    (b.intrinsic(Intrinsic::Trunc, ty, &[ratio]), b.op(Op::FNeg, ty, &[divisor]));
                let left = b.intrinsic(Intrinsic::Fma, ty, &[quotient, negated, rest]);
                // What is left of an overshot may be denormal, and flushed, where the remainder is not.
                let fewer = b.binary(Op::FSub, quotient, one);
                let restored = b.intrinsic(Intrinsic::Fma, ty, &[fewer, negated, rest]);
                let overshot = b.fcmp(FloatPred::Olt, restored, divisor);
                let rest = b.select(overshot, restored, left);
                ([rest], b.fcmp(FloatPred::Oge, rest, bottom))
            })
        };
        let [rest] = branch(body, inst, needs_loop, reduce, |_, _| [top]);
        let mut b = body.before(inst);
        let signed = b.intrinsic(Intrinsic::Copysign, ty, &[rest, x]);
        let result = b.select(defined, signed, nan);
        b.cast(Op::FpTrunc, result, narrow)
    });
}
