//! Which classes a float may belong to, in the bits of `llvm.is.fpclass`'s mask.

use swell_ir::{Body, Flags, Intrinsic, Op, Value};

use super::fold::Format;

pub const NAN: u32 = 0x3;
pub const INFINITE: u32 = 0x204;
pub const NORMAL: u32 = 0x108;
pub const DENORMAL: u32 = 0x90;
pub const ZERO: u32 = 0x60;
pub const MINUS_ZERO: u32 = 0x20;
pub const NEGATIVE: u32 = 0x3c;
pub const POSITIVE: u32 = 0x3c0;
pub const ALL: u32 = 0x3ff;

const DEPTH: u32 = 4;

pub fn possible_classes(body: &Body, value: Value) -> u32 {
    classes(body, value, DEPTH)
}

/// The classes of the negated values.
pub fn negated(classes: u32) -> u32 {
    classes & NAN | u32::from(((classes >> 2) as u8).reverse_bits()) << 2
}

fn classes(body: &Body, value: Value, depth: u32) -> u32 {
    use Intrinsic::*;
    if let Some(bits) = body.splat_bits(value) {
        return Format::of(body.ty(value)).class(bits);
    }
    let Some((inst, op, operands)) = body.def(value).filter(|_| depth > 0) else { return ALL };
    let operand = |index: usize| classes(body, operands[index], depth - 1);
    let signs = |classes: u32| {
        [NAN, NEGATIVE, POSITIVE].into_iter().filter(|group| classes & group != 0).sum::<u32>()
    };
    let mut result = match op {
        Op::UiToFp | Op::SiToFp => {
            let overflows = body.ty(operands[0]).scalar_bits()
                >= if Format::of(body.ty(inst)).precision == 11 { 16 } else { 128 };
            let classes = (NORMAL | ZERO | if overflows { INFINITE } else { 0 }) & !MINUS_ZERO;
            if op == Op::UiToFp { classes & POSITIVE } else { classes }
        }
        Op::FNeg => negated(operand(0)),
        Op::Intrinsic(Fabs) => {
            let classes = operand(0);
            (classes | negated(classes)) & !NEGATIVE
        }
        Op::Select => operand(1) | operand(2),
        Op::FpExt | Op::Intrinsic(Floor | Ceil | Trunc | Rint | Nearbyint | Round | Roundeven) => {
            let classes = operand(0);
            signs(classes) & (classes | !INFINITE)
        }
        Op::FpTrunc => signs(operand(0)),
        Op::FMul if operands[0] == operands[1] => POSITIVE | signs(operand(0)) & NAN,
        Op::FAdd if (operand(0) | operand(1)) & NEGATIVE == 0 => POSITIVE | NAN,
        Op::Intrinsic(Exp | Exp2 | Exp10) => POSITIVE | signs(operand(0)) & NAN,
        Op::Intrinsic(Minnum | Maxnum) => {
            let (a, b) = (operand(0), operand(1));
            let gives_nan = a & NAN != 0 && b & NAN != 0 || (a | b) & 1 != 0;
            signs(a | b) & if gives_nan { ALL } else { !NAN }
        }
        _ => ALL,
    };
    let flags = body.flags(inst);
    if flags.contains(Flags::NSZ) && result & ZERO != 0 {
        result |= ZERO;
    }
    for (flag, excluded) in [(Flags::NNAN, NAN), (Flags::NINF, INFINITE)] {
        result &= if flags.contains(flag) { !excluded } else { ALL };
    }
    result
}
