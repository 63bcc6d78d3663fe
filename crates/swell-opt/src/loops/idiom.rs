//! Recognizes loops that count bits, and gives them a counter that scalar evolution understands.
//! `indvars` and `loop-deletion` then remove them.

use swell_analysis::{Loop, Loops};
use swell_ir::{Body, Inst, IntPred, Intrinsic, Op, Value};
use swell_pass::Context;

use crate::utils::dead::remove_if_dead;
use crate::utils::loop_form::remove_dead_counters;

/// A loop with more instructions does other work, and would stay.
const MAX_INSTS: usize = 8;

pub fn run(body: &mut Body, cx: &Context) {
    let loops = cx.analyses.loops(body);
    for id in loops.inner_first() {
        count_bits(body, cx, &loops, id);
    }
}

/// Matches `do { next = step(bits) } while (next != 0)`.
fn count_bits(body: &mut Body, cx: &Context, loops: &Loops, id: Loop) -> Option<()> {
    let (&[block], preheader) = (loops.blocks(id), loops.preheader(id, body)?) else { return None };
    let branch = Some(body.terminator(block)).filter(|&branch| body.op(branch) == Op::CondBr)?;
    let (test, Op::ICmp(pred), &[next, zero]) = body.def(body.operand(branch, 0))? else { return None };
    let goes_on = if body.succs(block)[0] == block { pred } else { pred.inverse() };
    let is_pure = body.insts(block).all(|inst| inst == branch || !body.has_side_effects(inst, cx.symbols));
    if goes_on != IntPred::Ne
        || body.as_int(zero) != Some(0)
        || !is_pure
        || body.insts(block).count() > MAX_INSTS
    {
        return None;
    }
    let bits = body.phis(block).find(|&phi| body.incoming_from(phi, block) == next)?;
    let (counter, ty, first) =
        (counting_intrinsic(body, bits, next)?, body.ty(bits), body.incoming_from(bits, preheader));

    let mut b = body.before(body.terminator(preheader));
    let trips = if counter == Intrinsic::Ctpop {
        b.intrinsic(counter, ty, &[first])
    } else {
        let (zero_is_poison, width) = (b.body.bool(false), b.int(ty, ty.bits().into()));
        let zeros = b.intrinsic(counter, ty, &[first, zero_is_poison]);
        b.binary(Op::Sub, width, zeros)
    };
    let one = b.int(ty, 1);
    let trips = b.intrinsic(Intrinsic::Umax, ty, &[trips, one]);
    let left = body.add_phi(block, ty, &[(preheader, trips)]);
    let fewer = body.before(branch).binary_int(Op::Add, left.into(), -1);
    body.add_incoming(left, block, fewer);
    let new_test = body.before(branch).icmp(pred, fewer, zero);
    body.set_operand(branch, 0, new_test);
    remove_if_dead(body, cx.symbols, test);
    remove_dead_counters(body, cx.symbols, block);
    Some(())
}

/// What counts the steps from `bits` to zero: its set bits, or the zeros at the far end of a shift.
fn counting_intrinsic(body: &Body, bits: Inst, next: Value) -> Option<Intrinsic> {
    let bits = Value::from(bits);
    let is_one_less = |value| matches!(body.def(value), Some((_, Op::Add, &[a, b])) if a == bits && body.as_signed(b) == Some(-1));
    match body.def(next).filter(|_| body.ty(bits).bits() >= 8)? {
        (_, Op::And, &[a, b]) if a == bits && is_one_less(b) || b == bits && is_one_less(a) => {
            Some(Intrinsic::Ctpop)
        }
        (_, Op::LShr, &[a, one]) if a == bits && body.as_int(one) == Some(1) => Some(Intrinsic::Ctlz),
        (_, Op::Shl, &[a, one]) if a == bits && body.as_int(one) == Some(1) => Some(Intrinsic::Cttz),
        _ => None,
    }
}
