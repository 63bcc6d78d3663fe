//! The choices that the IR leaves to a compiler in floating-point arithmetic, for an observed run.
//!
//! Variant 0 computes each operation exactly. Every other makes different choices: it fuses or does not,
//! is off by a few units in the last place where that is allowed, and picks other signs for NaNs and zeros.
//! The later the variant, the larger its errors. A choice depends only on values, so equal operations agree.

use swell_ir::{Flags, Inst, Intrinsic, Op, Switch, Traits};

use super::arithmetic::Context;
use super::cell::{Arg, Cell, format_of};
use super::image::Code;
use crate::float::{self, F64, Format, Rounding};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It only moves bits.
    Move,
    Exact,
    /// A product that may not be rounded by itself.
    Product,
    /// A sum whose terms may be added in another order.
    Sum,
    MultiplyAdd,
    Extreme,
    Approximate,
    /// Approximate, but for 1.
    Reciprocal,
    /// The error grows with the operand, relative to the result or to 1.
    Exponential,
    Periodic,
}

#[derive(Clone, Copy)]
pub(super) struct Freedom {
    kind: Kind,
    ignores_zero_sign: bool,
}

impl Freedom {
    /// Nothing for an instruction that has none.
    pub fn of(code: &Code, inst: Inst) -> Option<Freedom> {
        let (body, op) = (code.body, code.body.op(inst));
        if !body.ty(inst).scalar().is_float() {
            return None;
        }
        let is_unsafe = code.function.header.settings().has(Switch::UNSAFE_FP_MATH);
        let flags = if is_unsafe { Flags::FAST } else { body.flags(inst) };
        let is_loose = flags.intersects(Flags::AFN | Flags::ARCP | Flags::REASSOC)
            || body.attachments(inst).get("fpmath").is_some();
        let kind = match op {
            Op::FMul if flags.intersects(Flags::CONTRACT | Flags::REASSOC) => Kind::Product,
            Op::FAdd | Op::FSub if flags.contains(Flags::REASSOC) => Kind::Sum,
            // A quotient may be contracted with the root that it divides by.
            Op::FDiv | Op::FRem if is_loose || flags.contains(Flags::CONTRACT) => Kind::Approximate,
            Op::FpTrunc if is_loose || flags.contains(Flags::CONTRACT) => Kind::Approximate,
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FpTrunc | Op::FpExt => Kind::Exact,
            Op::Intrinsic(intrinsic) => kind_of(intrinsic, is_loose),
            _ => Kind::Move,
        };
        let ignores_zero_sign = flags.contains(Flags::NSZ) || kind == Kind::Extreme;
        (kind != Kind::Move || ignores_zero_sign).then_some(Freedom { kind, ignores_zero_sign })
    }

    /// Changes one lane's results to a variant's. Tells whether any variant may round differently.
    pub fn vary(self, variant: u32, cx: Context, args: &[Arg], results: &mut [Cell]) -> bool {
        let (format, mut is_inexact) = (format_of(cx.ty), false);
        if self.kind == Kind::Reciprocal {
            let is_one = args[0].at(0).is_some_and(|bits| format.widen(bits as u64) == 1.0);
            return !is_one && Freedom { kind: Kind::Approximate, ..self }.vary(variant, cx, args, results);
        }
        for (index, cell) in results.iter_mut().enumerate() {
            let Some(bits) = *cell else { continue };
            let operand = |place: usize| {
                let arg = args
                    .get(place)
                    .filter(|arg| arg.ty.scalar().is_float() && arg.ty.lanes() == cx.ty.lanes());
                arg.and_then(|arg| Some(format_of(arg.ty).widen(arg.at(index)? as u64))).unwrap_or(0.0)
            };
            let (exact, operands) = (format.widen(bits as u64), [0, 1, 2].map(operand));
            let Some(error) = self.error(format, exact, operands) else {
                *cell = None;
                continue;
            };
            is_inexact |= error != 0.0;
            if variant == 0 {
                continue;
            }
            // The same quotient of other operands may come out with another error.
            let inputs = if self.kind == Kind::Approximate { operands[0].to_bits() } else { 0 };
            let mut random =
                fastrand::Rng::with_seed((bits as u64).rotate_left(17) ^ inputs ^ u64::from(variant));
            let sign = if random.bool() { 1.0 } else { -1.0 };
            let value = match self.kind {
                Kind::Move if exact != 0.0 => continue,
                _ if exact.is_nan() => f64::from_bits(f64::NAN.to_bits() | random.u64(..)),
                Kind::MultiplyAdd if random.bool() => {
                    format.round(operands[0] * operands[1], Rounding::NearestEven) + operands[2]
                }
                Kind::Approximate | Kind::Exponential
                    if exact.abs() < format.min_normal() && random.bool() =>
                {
                    0.0 * exact
                }
                _ if exact == 0.0 && error == 0.0 && self.ignores_zero_sign => 0.0 * sign,
                _ if error == 0.0 => continue,
                _ => exact + sign * error * (0.6 + random.f64()) * f64::from(1 << (variant / 6).min(3)),
            };
            *cell = Some(format.narrow(value, Rounding::NearestEven).into());
        }
        is_inexact
    }

    /// About how far from `exact` a result may be; nothing if it may be anything.
    fn error(self, format: Format, exact: f64, [a, b, c]: [f64; 3]) -> Option<f64> {
        let epsilon = float::power_of_two(-(format.fraction_bits as i32));
        let unit = |value: f64| epsilon * value.abs().max(format.min_normal());
        let is_extreme = |value: f64| {
            value.is_finite()
                && value != 0.0
                && !(format.min_normal()..format.max_finite() / 16.0).contains(&value.abs())
        };
        let is_short =
            |value: f64| format.narrow(value, Rounding::Zero).trailing_zeros() >= format.fraction_bits / 3;
        let loses_a_term = || a != 0.0 && b != 0.0 && a.abs().min(b.abs()) < unit(exact);
        let overflows = |value: f64| a.is_finite() && b.is_finite() && value.abs() > format.max_finite();
        let rounds_product = || {
            if format == F64 {
                a.mul_add(b, -(a * b)) != 0.0
            } else {
                format.round(a * b, Rounding::Zero) != a * b
            }
        };
        Some(match self.kind {
            Kind::Extreme if [a, b, c].into_iter().any(float::is_signalling) => return None,
            Kind::Product | Kind::MultiplyAdd if overflows(a * b) => return None,
            Kind::Sum if overflows(exact) => return None,
            Kind::Approximate | Kind::Exponential | Kind::Periodic if is_extreme(a) || is_extreme(b) => {
                return None;
            }
            _ if !exact.is_finite() => 0.0,
            Kind::Product | Kind::MultiplyAdd if rounds_product() => unit(a * b),
            Kind::Sum if ![a, b, exact].into_iter().all(is_short) || loses_a_term() => {
                unit(a.abs().max(b.abs()).max(exact.abs()))
            }
            Kind::Approximate if exact != 0.0 => 2.0 * unit(exact),
            Kind::Exponential if exact != 0.0 => unit(exact) * (2.0 + exact.abs().log2().abs()),
            Kind::Periodic => unit(1.0 + a.abs()),
            _ => 0.0,
        })
    }
}

fn kind_of(intrinsic: Intrinsic, is_loose: bool) -> Kind {
    let name = intrinsic.name();
    match name.strip_prefix("amdgcn.").unwrap_or(name) {
        "fmuladd" => Kind::MultiplyAdd,
        "fma" if is_loose => Kind::MultiplyAdd,
        "minnum" | "maxnum" | "fmed3" | "vector.reduce.fmin" | "vector.reduce.fmax" => Kind::Extreme,
        "exp" | "exp2" | "exp10" | "pow" | "powi" => Kind::Exponential,
        "sin" | "cos" => Kind::Periodic,
        "sqrt" if !is_loose && name == "sqrt" => Kind::Exact,
        "rcp" => Kind::Reciprocal,
        "sqrt" | "rsq" | "log" | "log2" | "log10" | "fdiv.fast" => Kind::Approximate,
        "vector.reduce.fadd" | "vector.reduce.fmul" if is_loose => Kind::Approximate,
        "fabs" | "copysign" => Kind::Move,
        _ if name.contains("load") || intrinsic.is(Traits::CONVERGENT) => Kind::Move,
        _ => Kind::Exact,
    }
}
