//! How often a loop runs, for those who would copy each iteration.
//!
//! An exit test without a formula is run on known bits and bounds, one iteration after another. That also
//! counts loops that halve, or that start at a work-item's number.

use swell_ir::{Block, Body, Inst, Op, Value};

use super::{MAX_EXITS, ScalarEvolution, exit_test};
use crate::{BitAnalysis, DomTree, KnownBits, Loop, Loops};

const MAX_TEST_INSTS: usize = 24;

/// An exit that every iteration passes. The header has run `least` to `most` times when it is taken.
#[derive(Clone, Copy)]
pub struct Trips {
    pub exiting: Block,
    pub least: u64,
    pub most: u64,
}

impl ScalarEvolution {
    /// Of the exits that are sure to be taken, the earliest. Tests are run for `limits.0` iterations at
    /// most, and for `limits.1` once the outcome of one has been in doubt.
    pub fn trips(
        &self,
        body: &Body,
        bits: &mut BitAnalysis,
        (loops, dominators): (&Loops, &DomTree),
        id: Loop,
        limits: (u64, u64),
    ) -> Option<Trips> {
        let site =
            Site { body, loops, id, entering: loops.entering(id, body)?, latch: loops.latch(id, body)? };
        let mut exits: Vec<Block> = loops.own_blocks(id).collect();
        exits.retain(|&block| {
            dominators.dominates(block, site.latch) && exit_test(body, loops, block).is_some()
        });
        let mut counts = Vec::new();
        for exiting in exits.into_iter().rev().take(MAX_EXITS) {
            let counted =
                self.counted_exits(id).iter().filter(|exit| exit.exiting == exiting).filter_map(|exit| {
                    let most = exit.constant_count()?.checked_add(1)?;
                    Some(Trips { exiting, least: if exit.is_whole { most } else { 1 }, most })
                });
            if !counted.clone().any(|trips| trips.least == trips.most) {
                counts.extend(site.run_test(bits, exiting, limits));
            }
            counts.extend(counted);
        }
        counts.into_iter().min_by_key(|trips| trips.most)
    }
}

struct Site<'a> {
    body: &'a Body,
    loops: &'a Loops,
    id: Loop,
    entering: Block,
    latch: Block,
}

impl Site<'_> {
    /// The instructions of the loop that an exit test depends on, each after its operands; the header's
    /// phis; and the other phis.
    fn test_slice(&self, condition: Value) -> Option<[Vec<Inst>; 3]> {
        let &Site { body, loops, id, latch, .. } = self;
        let (mut insts, mut phis, mut opaque) = (Vec::new(), Vec::new(), Vec::new());
        let mut roots = vec![condition];
        while let Some(root) = roots.pop() {
            let mut pending = vec![(root, false)];
            while let Some((value, ready)) = pending.pop() {
                let Some(inst) = value.as_inst().filter(|_| !loops.is_invariant(id, body, value)) else {
                    continue;
                };
                match body.op(inst) {
                    _ if insts.contains(&inst) || phis.contains(&inst) || !body.ty(inst).is_int() => {}
                    _ if insts.len() + phis.len() + pending.len() > MAX_TEST_INSTS => return None,
                    Op::Phi if body.block_of(inst) == loops.header(id) => {
                        phis.push(inst);
                        roots.push(body.incoming_from(inst, latch));
                    }
                    Op::Phi => opaque.push(inst),
                    Op::Load(_) | Op::Call => {}
                    _ if ready => insts.push(inst),
                    _ => {
                        pending.push((value, true));
                        pending.extend(body.operands(inst).iter().map(|&operand| (operand, false)));
                    }
                }
            }
        }
        (!phis.is_empty() || condition.is_constant()).then_some([insts, phis, opaque])
    }

    fn run_test(
        &self,
        bits: &mut BitAnalysis,
        exiting: Block,
        (exact, bounded): (u64, u64),
    ) -> Option<Trips> {
        let body = self.body;
        let (condition, leaves_on) = exit_test(body, self.loops, exiting)?;
        let [insts, phis, opaque] = self.test_slice(condition)?;
        bits.forget_all();
        // Later, what lies behind these could have a record from another iteration.
        opaque.into_iter().for_each(|phi| _ = bits.record(body, phi));
        let mut least = None;
        let mut from = self.entering;
        for trip in 1..=exact.max(bounded) {
            let carried: Vec<KnownBits> =
                phis.iter().map(|&phi| bits.of(body, body.incoming_from(phi, from))).collect();
            if carried.iter().all(|known| known.is_unknown()) && !phis.is_empty() {
                return None;
            }
            phis.iter().zip(carried).for_each(|(&phi, known)| bits.set(body, phi, known));
            insts.iter().for_each(|&inst| evaluate(body, bits, inst));
            match bits.of(body, condition).as_constant() {
                Some(outcome) if outcome == u128::from(leaves_on) => {
                    return Some(Trips { exiting, least: least.unwrap_or(trip), most: trip });
                }
                Some(_) => {}
                None => _ = least.get_or_insert(trip),
            }
            if trip >= if least.is_some() { bounded } else { exact } {
                return None;
            }
            from = self.latch;
        }
        None
    }
}

fn evaluate(body: &Body, bits: &mut BitAnalysis, inst: Inst) {
    let operand = |index| bits.of(body, body.operand(inst, index));
    let known = match body.op(inst) {
        Op::ICmp(pred) if body.ty(body.operand(inst, 0)).bits() <= 64 => {
            operand(0).compare(pred, operand(1)).map(|holds| KnownBits::constant(1, holds.into()))
        }
        Op::Select => operand(0).as_constant().map(|holds| operand(2 - holds as usize)),
        _ => None,
    };
    match known {
        Some(known) => bits.set(body, inst, known),
        None => _ = bits.record(body, inst),
    }
}
