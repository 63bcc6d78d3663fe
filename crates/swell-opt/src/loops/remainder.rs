//! Puts before a loop whose trips are known only when it starts a new one that makes as many whole
//! groups of iterations as fit. The old loop makes the rest.

use swell_analysis::{CountedExit, Extension, phi_step};
use swell_ir::{Block, Body, Inst, IntPred, Metadata, Op, Position, Value};

use super::shape::Shape;
use super::{expand, hints};
use crate::utils::edges::phis_of;

/// The count of a loop that only its latch leaves, and a phi that steps as the tested value does.
pub(super) struct Counter {
    exit: CountedExit,
    /// Its place among the header's phis.
    phi: usize,
}

impl Counter {
    pub fn of(body: &Body, shape: &Shape) -> Option<Counter> {
        let exit = shape.evolution.only_exit(shape.id).filter(|exit| exit.exiting == shape.latch)?;
        let keeps_step = |&phi: &Inst| {
            body.ty(phi) == body.ty(exit.counter)
                && phi_step(body, phi, body.incoming_from(phi, shape.latch), Extension::None)
                    == Some(exit.step)
        };
        Some(Counter { exit: exit.clone(), phi: shape.phis.iter().position(keeps_step)? })
    }

    pub fn bits(&self) -> u32 {
        self.exit.start.bits
    }
}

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
    pub fn put_before(self, body: &mut Body, shape: &Shape, counter: &Counter) {
        let start = body.incoming_from(shape.phis[counter.phi], shape.preheader);
        let mut at = body.before(body.terminator(shape.preheader));
        let back_edges = expand::count(&mut at, &counter.exit);
        let trips = at.binary_int(Op::Add, back_edges, 1);
        let rest = at.binary_int(Op::And, trips, i128::from(self.count - 1));
        let grouped = at.binary_int(Op::And, trips, -i128::from(self.count));
        let distance = at.binary_int(Op::Mul, grouped, counter.exit.step.into());
        let limit = at.binary(Op::Add, start, distance);
        let has_group = at.icmp_int(IntPred::Uge, back_edges, i128::from(self.count - 1));

        let (after, before_rest) = (body.add_block_before(shape.header), body.add_block_before(shape.header));
        let goes_on = body.at(Position::End(self.latch)).icmp(IntPred::Ne, self.next[counter.phi], limit);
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
