//! Unrolls a loop whose trips are known only when it starts. A new loop makes as many whole groups
//! of iterations as fit, and the old one makes the rest.

use swell_ir::{Body, Builder, IntPred, Op, Position, Value};

use super::trips::Induction;
use super::{Copier, Shape, copy_phis, finished_metadata, set_loop_metadata, start_loop};
use crate::utils::edges::phis_of;

/// `count` is a power of two, and the latch is the only exiting block.
pub(super) fn unroll(body: &mut Body, copier: &mut Copier, shape: &Shape, count: u64, induction: &Induction) {
    let exit = *body.succs(shape.latch).iter().find(|&&succ| succ != shape.header).expect("the latch exits");
    let (metadata, rest_metadata) = (finished_metadata(body, shape), finished_metadata(body, shape));

    let mut at = body.before(body.terminator(shape.preheader));
    let back_edges = back_edges(&mut at, induction);
    let trips = at.binary_int(Op::Add, back_edges, 1);
    let rest = at.binary_int(Op::And, trips, i128::from(count - 1));
    let grouped = at.binary(Op::Sub, trips, rest);
    let distance = at.binary_int(Op::Mul, grouped, induction.step.into());
    let limit = at.binary(Op::Add, induction.start, distance);
    let has_group = at.icmp_int(IntPred::Uge, back_edges, i128::from(count - 1));

    let header = copier.add_block(body);
    let phis = start_loop(body, copier, shape, header);
    let mut values: Vec<Value> = phis.iter().map(|&phi| phi.into()).collect();
    let mut latch = header;
    for _ in 0..count {
        let copied = copier.copy(body, shape, latch, &mut values, Some((shape.latch, false)));
        latch = copied.expect("a loop without inner loops or other exits reaches its latch");
    }
    let (after, before_rest) = (copier.add_block(body), copier.add_block(body));
    let goes_on = body.at(Position::End(latch)).icmp(IntPred::Ne, values[induction.phi], limit);
    body.set_terminator(latch, Op::CondBr, &[goes_on], &[header, after]);
    phis.iter().zip(&values).for_each(|(&phi, &value)| body.add_incoming(phi, latch, value));

    let has_rest = body.at(Position::End(after)).icmp_int(IntPred::Ne, rest, 0);
    body.set_terminator(after, Op::CondBr, &[has_rest], &[before_rest, exit]);
    for phi in phis_of(body, exit) {
        let value = copier.value(body, shape, body.incoming_from(phi, shape.latch));
        body.add_incoming(phi, after, value);
    }

    body.set_terminator(shape.preheader, Op::CondBr, &[has_group], &[header, before_rest]);
    let resumed = copy_phis(body, shape, before_rest);
    body.set_terminator(before_rest, Op::Br, &[], &[shape.header]);
    for ((&phi, resumed), value) in shape.phis.iter().zip(resumed).zip(values) {
        body.add_incoming(resumed, after, value);
        body.remove_incoming(phi, shape.preheader);
        body.add_incoming(phi, before_rest, resumed.into());
    }
    set_loop_metadata(body, latch, metadata);
    set_loop_metadata(body, shape.latch, rest_metadata);
}

/// How often the back edge is taken.
fn back_edges(at: &mut Builder, induction: &Induction) -> Value {
    let &Induction { start, step, stepped, pred, bound, .. } = induction;
    let first = if stepped { at.binary_int(Op::Add, start, step.into()) } else { start };
    let mut distance =
        if step > 0 { at.binary(Op::Sub, bound, first) } else { at.binary(Op::Sub, first, bound) };
    if pred == IntPred::Ne {
        return at.binary_int(Op::UDiv, distance, step.abs().into());
    }
    if !induction.includes_bound() {
        distance = at.binary_int(Op::Add, distance, -1);
    }
    let further = at.binary_int(Op::UDiv, distance, step.abs().into());
    let taken = at.binary_int(Op::Add, further, 1);
    let (goes_on, zero) = (at.icmp(pred, first, bound), at.int(at.body.ty(start), 0));
    at.select(goes_on, taken, zero)
}
