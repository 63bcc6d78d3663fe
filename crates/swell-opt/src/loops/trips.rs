//! How often a loop runs.
//!
//! A counter with a constant step has a formula. Any other exit test is run on known bits and
//! bounds, one iteration after another, which also counts loops that halve, or that start at a
//! work-item's number.

use swell_analysis::{BitAnalysis, DomTree, Extension, KnownBits, phi_step};
use swell_ir::{Block, Body, Flags, Inst, IntPred, Op, Value, low_mask};

use super::shape::Shape;

const MAX_TEST_INSTS: usize = 24;
const MAX_EXITS: usize = 8;

/// An exit that every iteration passes. The header has run `least` to `most` times when it is taken.
#[derive(Clone, Copy)]
pub(super) struct Trips {
    pub exiting: Block,
    pub least: u64,
    pub most: u64,
}

/// An exit test by which the loop goes on while `counter pred bound`. The counter never wraps.
pub(super) struct Induction {
    /// The counter's place among the header's phis.
    pub phi: usize,
    pub start: Value,
    pub step: i64,
    /// Whether the test sees the counter after its step.
    pub stepped: bool,
    pub pred: IntPred,
    pub bound: Value,
}

/// Of the exits that are sure to be taken, the earliest. Tests are run for `limits.0` iterations at
/// most, and for `limits.1` once the outcome of one has been in doubt.
pub(super) fn count(
    body: &Body,
    bits: &mut BitAnalysis,
    shape: &Shape,
    dominators: &DomTree,
    limits: (u64, u64),
) -> Option<Trips> {
    let passed = std::iter::successors(Some(shape.latch), |&block| dominators.idom(block));
    let passed = passed.take_while(|&block| shape.contains(block));
    let exits = passed.filter(|&block| {
        shape.loops.loop_of(block) == Some(shape.id) && exit_test(body, shape, block).is_some()
    });
    let counts = exits.take(MAX_EXITS).filter_map(|exiting| {
        match Induction::of(body, shape, exiting).and_then(|induction| induction.trips(body)) {
            Some(trips) => Some(Trips { exiting, least: trips, most: trips }),
            None => run_test(body, bits, shape, exiting, limits),
        }
    });
    counts.min_by_key(|trips| trips.most)
}

/// The condition of an exiting block's branch, and the value for which it leaves.
fn exit_test(body: &Body, shape: &Shape, block: Block) -> Option<(Value, bool)> {
    let (branch, &[if_true, if_false]) = (body.terminator(block), body.succs(block)) else { return None };
    (body.op(branch) == Op::CondBr && shape.contains(if_true) != shape.contains(if_false))
        .then(|| (body.operand(branch, 0), shape.contains(if_false)))
}

impl Induction {
    pub fn of(body: &Body, shape: &Shape, exiting: Block) -> Option<Induction> {
        let (condition, leaves_on) = exit_test(body, shape, exiting)?;
        let (compare, Op::ICmp(pred), &[a, b]) = body.def(condition)? else { return None };
        let pred = if leaves_on { pred.inverse() } else { pred };
        let is_invariant = |value| shape.loops.is_invariant(shape.id, body, value);
        let (counter, pred, bound) = if is_invariant(b) { (a, pred, b) } else { (b, pred.swapped(), a) };
        let next = |phi: Inst| body.incoming_from(phi, shape.latch);
        let place = shape.phis.iter().position(|&phi| counter == phi.into() || counter == next(phi))?;
        let phi = shape.phis[place];
        let (add, Op::Add, &[from, step]) = body.def(next(phi))? else { return None };
        let step = i64::try_from(body.as_signed(step)?)
            .ok()
            .filter(|step| (1..1 << 31).contains(&step.unsigned_abs()))?;
        let (signed, unsigned) =
            (body.flags(add).contains(Flags::NSW), step > 0 && body.flags(add).contains(Flags::NUW));
        let same_sign = body.flags(compare).contains(Flags::SAME_SIGN) && (signed || unsigned);
        let no_wrap = same_sign || if pred.is_signed() { signed } else { unsigned };
        let ends = match pred {
            IntPred::Ne => step.abs() == 1 || signed || unsigned,
            IntPred::Ult | IntPred::Slt => step == 1 || step > 0 && no_wrap,
            IntPred::Ugt | IntPred::Sgt => step == -1 || step < 0 && no_wrap,
            IntPred::Ule | IntPred::Sle => step > 0 && no_wrap,
            IntPred::Uge | IntPred::Sge => step < 0 && no_wrap,
            IntPred::Eq => false,
        };
        let start = body.incoming_from(phi, shape.preheader);
        (ends && from == phi.into() && is_invariant(bound) && body.ty(phi).bits() <= 64)
            .then_some(Induction { phi: place, start, step, stepped: counter != phi.into(), pred, bound })
    }

    pub fn includes_bound(&self) -> bool {
        matches!(self.pred, IntPred::Ule | IntPred::Sle | IntPred::Uge | IntPred::Sge)
    }

    /// The trips, if the start and the bound are a constant apart.
    fn trips(&self, body: &Body) -> Option<u64> {
        let (bits, step) = (body.ty(self.start).bits(), i128::from(self.step));
        let number = |value| {
            if self.pred.is_signed() { body.as_signed(value) } else { body.as_int(value).map(|n| n as i128) }
        };
        let no_wrap = match self.pred {
            IntPred::Ne => Flags::empty(),
            pred if pred.is_signed() => Flags::NSW,
            _ => Flags::NUW,
        };
        let split = |value: Value| match body.def(value) {
            _ if let Some(constant) = number(value) => (None, constant),
            Some((inst, op @ (Op::Add | Op::Or), &[base, offset]))
                if let Some(offset) = number(offset)
                    && body.flags(inst).contains(if op == Op::Or { Flags::DISJOINT } else { no_wrap }) =>
            {
                (Some(base), offset)
            }
            _ => (Some(value), 0),
        };
        let ((base, start), (bound_base, bound)) = (split(self.start), split(self.bound));
        let first = start + if self.stepped { step } else { 0 };
        let distance = (bound - first) * step.signum();
        let back_edges = match self.pred {
            _ if base != bound_base => return None,
            IntPred::Ne => {
                let distance = (distance as u128 & low_mask(bits)) as i128;
                (distance % step == 0).then(|| distance / step.abs())?
            }
            // A first step beyond the bound may have wrapped.
            _ if distance < 0 => return None,
            _ => (distance - i128::from(!self.includes_bound()) + step.abs()) / step.abs(),
        };
        u64::try_from(back_edges + 1).ok()
    }
}

/// If `test` compares a counter that never comes back with its start, what it gives after the first iteration.
pub(super) fn asks_if_first(body: &Body, shape: &Shape, phi: Inst, test: Inst) -> Option<bool> {
    let (Op::ICmp(pred), &[counter, other]) = (body.op(test), body.operands(test)) else { return None };
    let start = body.incoming_from(phi, shape.preheader);
    if !pred.is_equality() || counter != phi.into() || other != start || !shape.contains(body.block_of(test))
    {
        return None;
    }
    let next = body.incoming_from(phi, shape.latch);
    let steps = |extension| phi_step(body, phi, next, extension).is_some_and(|step| step != 0);
    let is_bounded = || {
        Induction::of(body, shape, shape.latch).is_some_and(|own| shape.phis[own.phi] == phi && own.stepped)
    };
    (body.ty(phi).is_int() && (steps(Extension::Sign) || steps(Extension::Zero) || is_bounded()))
        .then_some(pred == IntPred::Ne)
}

/// The instructions of the loop that an exit test depends on, each after its operands, and the phis.
fn test_slice(body: &Body, shape: &Shape, condition: Value) -> Option<(Vec<Inst>, Vec<Inst>)> {
    let (mut insts, mut phis) = (Vec::new(), Vec::new());
    let mut roots = vec![condition];
    while let Some(root) = roots.pop() {
        let mut pending = vec![(root, false)];
        while let Some((value, ready)) = pending.pop() {
            let Some(inst) = value.as_inst().filter(|&inst| shape.contains(body.block_of(inst))) else {
                continue;
            };
            match body.op(inst) {
                _ if insts.contains(&inst) || phis.contains(&inst) || !body.ty(inst).is_int() => {}
                _ if insts.len() + phis.len() + pending.len() > MAX_TEST_INSTS => return None,
                Op::Phi if body.block_of(inst) == shape.header => {
                    phis.push(inst);
                    roots.push(body.incoming_from(inst, shape.latch));
                }
                Op::Phi | Op::Load(_) | Op::Call => {}
                _ if ready => insts.push(inst),
                _ => {
                    pending.push((value, true));
                    pending.extend(body.operands(inst).iter().map(|&operand| (operand, false)));
                }
            }
        }
    }
    (!phis.is_empty() || condition.is_constant()).then_some((insts, phis))
}

fn run_test(
    body: &Body,
    bits: &mut BitAnalysis,
    shape: &Shape,
    exiting: Block,
    (exact, bounded): (u64, u64),
) -> Option<Trips> {
    let (condition, leaves_on) = exit_test(body, shape, exiting)?;
    let (insts, phis) = test_slice(body, shape, condition)?;
    bits.forget_all();
    let mut least = None;
    let mut from = shape.preheader;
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
        from = shape.latch;
    }
    None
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
