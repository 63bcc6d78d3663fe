//! Scalar evolution: how values change from one iteration of a loop to the next, and when it ends.
//!
//! The analysis finds the counted exits of every loop. The [`Recurrence`] of a single value is cheap, and
//! worked out on demand.

mod polynomial;

use std::sync::Arc;

use cranelift_entity::EntityRef;
use swell_ir::{Block, Body, Flags, IntPred, Op, low_mask, sign_extend};

pub use self::polynomial::{Factor, Factors, Polynomial, Recurrence, Widening};
use crate::{Analyses, Loop, Loops, Shape};

/// The exits of one loop that are examined.
const MAX_EXITS: usize = 8;

pub struct ScalarEvolution {
    exits: Vec<Vec<CountedExit>>,
}

/// An exit that every iteration passes, and that is sure to be taken unless another is first. The loop
/// goes on while `counter pred bound`, where the counter is `start + step * iteration`.
#[derive(Clone, Debug)]
pub struct CountedExit {
    pub exiting: Block,
    /// Whether the loop has no other exit.
    pub is_only: bool,
    pub start: Polynomial,
    pub step: i64,
    /// `ne`, or an order that the counter moves against without wrapping.
    pub pred: IntPred,
    pub bound: Polynomial,
}

impl Analyses<'_> {
    /// Its loops are those of [`Analyses::loops`].
    pub fn scalar_evolution(&self, body: &Body) -> Arc<ScalarEvolution> {
        self.of_whole_body(body, "ScalarEvolutionAnalysis", |shape| ScalarEvolution::new(body, shape))
    }
}

impl ScalarEvolution {
    fn new(body: &Body, shape: &Shape) -> ScalarEvolution {
        let (loops, dominators) = (shape.loops(), shape.dominators());
        let counted = |id| {
            let (Some(latch), exiting) = (loops.latch(id, body), loops.exiting(id, body)) else {
                return Vec::new();
            };
            let is_passed =
                |&&block: &&Block| loops.loop_of(block) == Some(id) && dominators.dominates(block, latch);
            let passed = exiting.iter().filter(is_passed).take(MAX_EXITS);
            passed.filter_map(|&block| CountedExit::of(body, &loops, id, block, exiting.len() == 1)).collect()
        };
        ScalarEvolution { exits: loops.inner_first().map(counted).collect() }
    }

    pub fn counted_exits(&self, of: Loop) -> &[CountedExit] {
        &self.exits[of.index()]
    }

    /// The exit of a loop that has no other.
    pub fn only_exit(&self, of: Loop) -> Option<&CountedExit> {
        self.counted_exits(of).first().filter(|exit| exit.is_only)
    }

    /// The most often that the back edge is taken.
    pub fn most_back_edges(&self, of: Loop) -> Option<u64> {
        self.counted_exits(of).iter().filter_map(CountedExit::constant_count).min()
    }
}

impl CountedExit {
    fn of(body: &Body, loops: &Loops, id: Loop, exiting: Block, is_only: bool) -> Option<CountedExit> {
        let branch = Some(body.terminator(exiting)).filter(|&branch| body.op(branch) == Op::CondBr)?;
        let (compare, Op::ICmp(pred), &[a, b]) = body.def(body.operand(branch, 0))? else { return None };
        let pred = if loops.contains(id, body.succs(exiting)[0]) { pred } else { pred.inverse() };
        let (counter, pred, bound) =
            if loops.is_invariant(id, body, b) { (a, pred, b) } else { (b, pred.swapped(), a) };
        let read = |value, widening| {
            Recurrence::of(body, loops, id, value, widening).filter(|_| body.ty(a).is_int())
        };
        let Recurrence { start, step } = read(counter, Widening::None)?;
        let bound = read(bound, Widening::None).filter(Recurrence::is_invariant)?.start;
        let step = step.as_constant().filter(|&step| step != 0 && step != i64::MIN)?;
        let keeps_to =
            |widening| read(counter, widening).is_some_and(|exact| exact.step.as_constant() == Some(step));
        let is_either = pred == IntPred::Ne || body.flags(compare).contains(Flags::SAME_SIGN);
        let never_wraps = || {
            (pred.is_signed() || pred == IntPred::Ne) && keeps_to(Widening::Signed)
                || (!pred.is_signed() || is_either && step > 0) && keeps_to(Widening::Unsigned)
        };
        let exit = CountedExit { exiting, is_only, start, step, pred, bound };
        let ends = match pred {
            IntPred::Eq => false,
            IntPred::Ne => step.abs() == 1 || exit.constant_count().is_some() || is_only && never_wraps(),
            _ if exit.is_rising() != (step > 0) => false,
            _ => step.abs() == 1 && !exit.includes_bound() || exit.has_headroom() || never_wraps(),
        };
        ends.then_some(exit)
    }

    fn is_rising(&self) -> bool {
        matches!(self.pred, IntPred::Ult | IntPred::Ule | IntPred::Slt | IntPred::Sle)
    }

    pub fn includes_bound(&self) -> bool {
        matches!(self.pred, IntPred::Ule | IntPred::Sle | IntPred::Uge | IntPred::Sge)
    }

    /// A constant as the comparison reads it.
    fn number(&self, bits: i128) -> i128 {
        let unsigned = bits as u128 & low_mask(self.bound.bits);
        if self.pred.is_signed() { sign_extend(unsigned, self.bound.bits) } else { unsigned as i128 }
    }

    /// Whether a step from the last value that passes the test cannot wrap.
    fn has_headroom(&self) -> bool {
        self.bound.as_constant().is_some_and(|bound| {
            let last = self.number(bound.into())
                - i128::from(self.step.signum()) * i128::from(!self.includes_bound());
            self.number(last + i128::from(self.step)) == last + i128::from(self.step)
        })
    }

    /// How far a counter that is tested with `ne` has to go.
    pub fn distance(&self) -> Polynomial {
        if self.step > 0 { self.bound.plus(&self.start, -1) } else { self.start.plus(&self.bound, -1) }
    }

    /// How often the back edge is taken before this exit is.
    pub fn constant_count(&self) -> Option<u64> {
        let step = i128::from(self.step.abs());
        if self.pred == IntPred::Ne {
            let distance = self.number(self.distance().as_constant()?.into());
            return (distance % step == 0).then_some((distance / step) as u64);
        }
        let (start, bound) =
            (self.number(self.start.as_constant()?.into()), self.number(self.bound.as_constant()?.into()));
        let distance = (bound - start) * i128::from(self.step.signum()) + i128::from(self.includes_bound());
        ((distance.max(0) + step - 1) / step).try_into().ok()
    }
}
