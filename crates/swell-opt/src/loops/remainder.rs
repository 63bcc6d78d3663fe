//! Puts before a loop whose trips are known only when it starts a new one that makes as many whole
//! groups of iterations as fit. The old loop makes the rest.

use swell_ir::{Block, Body, Builder, Inst, IntPred, Metadata, Op, Position, Value};

use super::hints;
use super::shape::Shape;
use super::trips::Induction;
use crate::utils::edges::phis_of;

/// The new loop, still without its edges.
pub(super) struct Grouped<'a> {
    /// A power of two.
    pub count: u64,
    pub header: Block,
    /// It has no terminator yet.
    pub latch: Block,
    /// In the order of the old loop's, each with its value after a group.
    pub phis: &'a [Inst],
    pub next: &'a [Value],
    /// The values of the exit's phis after a group.
    pub results: &'a [Value],
    /// For the new loop and for the old one.
    pub metadata: [Metadata; 2],
}

impl Grouped<'_> {
    /// The old loop's latch is its only exiting block.
    pub fn put_before(self, body: &mut Body, shape: &Shape, induction: &Induction) {
        let mut at = body.before(body.terminator(shape.preheader));
        let back_edges = back_edges(&mut at, induction);
        let trips = at.binary_int(Op::Add, back_edges, 1);
        let rest = at.binary_int(Op::And, trips, i128::from(self.count - 1));
        let grouped = at.binary_int(Op::And, trips, -i128::from(self.count));
        let distance = at.binary_int(Op::Mul, grouped, induction.step.into());
        let limit = at.binary(Op::Add, induction.start, distance);
        let has_group = at.icmp_int(IntPred::Uge, back_edges, i128::from(self.count - 1));

        let (after, before_rest) = (body.add_block_before(shape.header), body.add_block_before(shape.header));
        let goes_on = body.at(Position::End(self.latch)).icmp(IntPred::Ne, self.next[induction.phi], limit);
        body.set_terminator(self.latch, Op::CondBr, &[goes_on], &[self.header, after]);
        self.phis.iter().zip(self.next).for_each(|(&phi, &value)| body.add_incoming(phi, self.latch, value));

        let exit = shape.exit(body);
        let has_rest = body.at(Position::End(after)).icmp_int(IntPred::Ne, rest, 0);
        body.set_terminator(after, Op::CondBr, &[has_rest], &[before_rest, exit]);
        phis_of(body, exit)
            .into_iter()
            .zip(self.results)
            .for_each(|(phi, &value)| body.add_incoming(phi, after, value));

        body.set_terminator(shape.preheader, Op::CondBr, &[has_group], &[self.header, before_rest]);
        let resumed = shape.copy_phis(body, before_rest);
        body.set_terminator(before_rest, Op::Br, &[], &[shape.header]);
        for ((&phi, resumed), &value) in shape.phis.iter().zip(resumed).zip(self.next) {
            body.add_incoming(resumed, after, value);
            body.remove_incoming(phi, shape.preheader);
            body.add_incoming(phi, before_rest, resumed.into());
        }
        [self.latch, shape.latch]
            .into_iter()
            .zip(self.metadata)
            .for_each(|(latch, id)| hints::set(body, latch, id));
    }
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
