//! Does arithmetic in integers where it starts and ends in them and no float on the way rounds.

use swell_analysis::known_bits;
use swell_ir::{Body, Family, Inst, Op, Type, Value};
use swell_pass::Context;

use crate::utils::dead::remove_if_dead;
use crate::utils::fold::Format;

const DEPTH: u32 = 6;

pub fn run(body: &mut Body, cx: &Context) {
    if !body.has(Family::FloatArithmetic) {
        return;
    }
    let is_root = |&inst: &Inst| {
        matches!(body.op(inst), Op::FpToSi | Op::FpToUi)
            && body.ty(inst).is_int()
            && magnitude(body, cx, body.operand(inst, 0), DEPTH).is_some()
    };
    for root in body.all_insts().filter(is_root).collect::<Vec<_>>() {
        let (whole, ty) = (as_integer(body, body.operand(root, 0)), body.ty(root));
        let result = body.before(root).resize(whole, ty, true);
        body.replace_uses(root, result);
        remove_if_dead(body, cx.symbols, root);
    }
}

/// A bound on a float that is sure to be a whole number, exact in its type and in 32 bits.
fn magnitude(body: &Body, cx: &Context, value: Value, depth: u32) -> Option<u128> {
    let format = Format::of(body.ty(value));
    let bound = match body.def(value) {
        None => {
            Some(format.decode(body.splat_bits(value)?).abs()).filter(|number| number.fract() == 0.0)? as u128
        }
        Some((_, Op::UiToFp, &[source])) => known_bits(body, cx.header, source).umax(),
        Some((_, Op::SiToFp, &[source])) => {
            let known = known_bits(body, cx.header, source);
            known.smin().unsigned_abs().max(known.smax().unsigned_abs())
        }
        Some((inst, op, operands)) if depth > 0 && body.has_one_use(inst) => {
            let operand = |index: usize| magnitude(body, cx, operands[index], depth - 1);
            match op {
                Op::FNeg => operand(0)?,
                Op::FAdd | Op::FSub => operand(0)? + operand(1)?,
                Op::FMul => operand(0)? * operand(1)?,
                _ => return None,
            }
        }
        _ => return None,
    };
    (bound < 1 << format.precision.min(31)).then_some(bound)
}

fn as_integer(body: &mut Body, value: Value) -> Value {
    let Some((inst, op, operands)) = body.def(value) else {
        let number = Format::of(body.ty(value)).decode(body.splat_bits(value).expect("a constant"));
        return body.int(Type::I32, number as i128);
    };
    let (first, last) = (operands[0], operands[operands.len() - 1]);
    let (op, a) = match op {
        Op::UiToFp | Op::SiToFp => return body.before(inst).resize(first, Type::I32, op == Op::SiToFp),
        Op::FNeg => (Op::Sub, body.int(Type::I32, 0)),
        Op::FAdd => (Op::Add, as_integer(body, first)),
        Op::FSub => (Op::Sub, as_integer(body, first)),
        _ => (Op::Mul, as_integer(body, first)),
    };
    let b = as_integer(body, last);
    body.before(inst).binary(op, a, b)
}
