//! Counts with an integer where a loop counts with whole floating-point numbers, so that its trips are known.

use swell_analysis::{Loop, Loops};
use swell_ir::{Body, Flags, FloatPred, Inst, IntPred, Op, Type, Value};

use crate::utils::edges::phis_of;
use crate::utils::fold::Format;

/// Sums of two whole numbers below this are exact in `float`.
const LIMIT: f64 = (1 << 23) as f64;

pub(super) fn convert_all(body: &mut Body, loops: &Loops) {
    for id in loops.inner_first() {
        for phi in phis_of(body, loops.header(id)) {
            if matches!(body.ty(phi), Type::F32 | Type::F64) {
                convert(body, loops, id, phi);
            }
        }
    }
}

fn whole_number(body: &Body, value: Value) -> Option<i128> {
    let (format, bits) = (Format::of(body.ty(value)), body.splat_bits(value)?);
    let number = format.decode(bits);
    (number.fract() == 0.0 && number.abs() < LIMIT && bits != format.sign_bit()).then_some(number as i128)
}

/// No operand is a NaN, so the ordered and the unordered forms agree.
fn on_integers(pred: FloatPred) -> Option<IntPred> {
    use IntPred::*;
    [None, Some(Eq), Some(Sgt), Some(Sge), Some(Slt), Some(Sle), Some(Ne), None][pred as usize & 7]
}

fn convert(body: &mut Body, loops: &Loops, id: Loop, phi: Inst) -> Option<()> {
    let (entering, latch, header) = (loops.entering(id, body)?, loops.latch(id, body)?, loops.header(id));
    let (next, Op::FAdd, &[from, step]) = body.def(body.incoming_from(phi, latch))? else { return None };
    let exiting = if body.succs(latch).len() == 2 { latch } else { header };
    let branch = Some(body.terminator(exiting)).filter(|&branch| body.op(branch) == Op::CondBr)?;
    let (test, Op::FCmp(pred), &[tested, bound]) = body.def(body.operand(branch, 0))? else { return None };
    let (stays_on_true, stays_on_false) =
        (loops.contains(id, body.succs(exiting)[0]), loops.contains(id, body.succs(exiting)[1]));
    if from != phi.into() || tested != phi.into() && tested != next.into() || stays_on_true == stays_on_false
    {
        return None;
    }
    let start = whole_number(body, body.incoming_from(phi, entering))?;
    let (step, bound, pred) = (whole_number(body, step)?, whole_number(body, bound)?, on_integers(pred)?);
    let distance = bound - start - if tested == next.into() { step } else { 0 };
    let ends = match if stays_on_true { pred } else { pred.inverse() } {
        IntPred::Slt | IntPred::Sle => step > 0,
        IntPred::Sgt | IntPred::Sge => step < 0,
        IntPred::Ne => step != 0 && distance % step == 0 && distance / step >= 0,
        _ => false,
    };
    // A test of the value before its step lets the counter go two steps beyond the bound.
    if !ends || step.abs() as f64 >= LIMIT / 2.0 {
        return None;
    }
    let (ty, start) = (body.ty(phi), body.int(Type::I32, start));
    let counter = body.add_phi(header, Type::I32, &[(entering, start)]);
    let step = body.int(Type::I32, step);
    let stepped = body.before(next).flagged(Op::Add, Flags::NSW, Type::I32, &[counter.into(), step]);
    body.add_incoming(counter, latch, stepped);
    let outcome =
        body.before(test).icmp_int(pred, if tested == phi.into() { counter.into() } else { stepped }, bound);
    body.replace(test, outcome);
    let float = body.before(next).op(Op::SiToFp, ty, &[stepped]);
    body.replace(next, float);
    let float = body.before(body.first_non_phi(header)).op(Op::SiToFp, ty, &[counter.into()]);
    body.replace(phi, float);
    Some(())
}
