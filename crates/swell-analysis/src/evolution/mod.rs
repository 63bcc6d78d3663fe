//! Scalar evolution: how values change from one iteration of a loop to the next, and when it ends.
//!
//! The analysis finds the counted exits of every loop. The [`Recurrence`] of a single value is cheap, and
//! worked out on demand. So are the [`Trips`] of a loop whose test has no formula.

mod expressions;
mod polynomial;
mod trips;

use std::sync::Arc;

use cranelift_entity::EntityRef;
use swell_ir::{Block, Body, Flags, IntPred, Op, Value, low_mask, sign_extend};

use self::expressions::{Expressions, Extract};
pub use self::polynomial::{Factor, Factors, Polynomial, Recurrence, Widening};
pub use self::trips::Trips;
use crate::{Analyses, Analysis, Loop, Loops, Shape};

/// The tests of one loop that are examined.
const MAX_EXITS: usize = 8;
/// How many `and`s and `or`s of one test are taken apart.
const MAX_DEPTH: u32 = 2;

pub struct ScalarEvolution {
    exits: Vec<Vec<CountedExit>>,
}

/// An exit that every iteration passes, and that is sure to be taken unless another is first. The loop
/// goes on only while `counter pred limit`, where the counter is `start + step * iteration`.
#[derive(Clone, Debug)]
pub struct CountedExit {
    pub exiting: Block,
    /// Whether the branch tests nothing else.
    pub is_whole: bool,
    /// Whether the loop has no other way to end.
    pub is_only: bool,
    pub counter: Value,
    pub start: Polynomial,
    pub step: i64,
    /// `ne`, or an order that the counter moves against without wrapping.
    pub pred: IntPred,
    pub limit: Value,
    /// The limit as a polynomial.
    pub bound: Polynomial,
    /// `bound - start` without wrapping, if that is a constant.
    gap: Option<i128>,
}

/// The exit tests of a body.
#[derive(Default, PartialEq)]
pub struct ExitTests {
    tests: Vec<Test>,
    operands: Extract,
}

/// A comparison that must hold for a block to stay in its innermost loop.
#[derive(Clone, Copy, PartialEq)]
struct Test {
    exiting: Block,
    is_whole: bool,
    pred: IntPred,
    same_sign: bool,
    operands: [Value; 2],
}

impl Analyses<'_> {
    /// Its loops are those of [`Analyses::loops`].
    pub fn scalar_evolution(&self, body: &Body) -> Arc<ScalarEvolution> {
        let loops = self.loops(body);
        self.of_body(body, || {
            let mut tests = ExitTests::default();
            for &block in loops.outermost().iter().flat_map(|&id| loops.blocks(id)) {
                if let Some((condition, leaves_on)) = exit_test(body, &loops, block) {
                    tests.add(body, &loops, block, condition, !leaves_on, 0);
                }
            }
            tests
        })
    }
}

/// The condition of a branch that may leave its innermost loop, and the value for which it does.
fn exit_test(body: &Body, loops: &Loops, block: Block) -> Option<(Value, bool)> {
    let (id, branch) = (loops.loop_of(block)?, body.terminator(block));
    let (Op::CondBr, &[if_true, if_false]) = (body.op(branch), body.succs(block)) else { return None };
    (loops.contains(id, if_true) != loops.contains(id, if_false))
        .then(|| (body.operand(branch, 0), loops.contains(id, if_false)))
}

impl ExitTests {
    fn add(
        &mut self,
        body: &Body,
        loops: &Loops,
        exiting: Block,
        condition: Value,
        stays_on: bool,
        depth: u32,
    ) {
        let leaves = |value| body.as_int(value) == Some(u128::from(!stays_on));
        let parts = match (body.def(condition), stays_on) {
            (Some((compare, Op::ICmp(pred), &[a, b])), _) if body.ty(a).is_int() => {
                let pred = if stays_on { pred } else { pred.inverse() };
                let same_sign = body.flags(compare).contains(Flags::SAME_SIGN);
                self.tests.push(Test { exiting, is_whole: depth == 0, pred, same_sign, operands: [a, b] });
                return [a, b].into_iter().for_each(|operand| self.operands.add(body, loops, operand));
            }
            _ if depth == MAX_DEPTH => return,
            (Some((_, Op::And, &[a, b])), true) | (Some((_, Op::Or, &[a, b])), false) => [a, b],
            (Some((_, Op::Select, &[a, b, other])), true)
            | (Some((_, Op::Select, &[a, other, b])), false)
                if leaves(other) =>
            {
                [a, b]
            }
            _ => return,
        };
        parts.into_iter().for_each(|part| self.add(body, loops, exiting, part, stays_on, depth + 1));
    }
}

impl Analysis for ScalarEvolution {
    const NAME: &'static str = "ScalarEvolutionAnalysis";
    type Input = ExitTests;

    fn compute(input: &ExitTests, shape: &Shape) -> ScalarEvolution {
        let (cfg, loops, dominators) = (shape.cfg(), shape.loops(), shape.dominators());
        let exit_edges = loops.all_exit_edges(cfg);
        let latches: Vec<Option<Block>> = loops.inner_first().map(|id| loops.latch(id, cfg)).collect();
        let mut exits = vec![Vec::new(); loops.len()];
        for test in &input.tests {
            let id = loops.loop_of(test.exiting).expect("an exiting block is in a loop");
            let is_passed =
                latches[id.index()].is_some_and(|latch| dominators.dominates(test.exiting, latch));
            if is_passed && exits[id.index()].len() < MAX_EXITS {
                let is_only = test.is_whole && exit_edges[id.index()].len() == 1;
                exits[id.index()].extend(CountedExit::of(&input.operands, &loops, id, test, is_only));
            }
        }
        ScalarEvolution { exits }
    }
}

impl ScalarEvolution {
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
    fn of(source: &Extract, loops: &Loops, id: Loop, test: &Test, is_only: bool) -> Option<CountedExit> {
        let &Test { exiting, is_whole, pred, same_sign, operands: [a, b] } = test;
        let varies = source.node(b).block.is_some_and(|block| loops.contains(id, block));
        let (counter, pred, limit) = if varies { (b, pred.swapped(), a) } else { (a, pred, b) };
        let read =
            |value, widening| Recurrence::read(source, loops, id, value, widening, source.node(a).ty.bits());
        let Recurrence { start, step } = read(counter, Widening::None)?;
        let bound = read(limit, Widening::None).filter(Recurrence::is_invariant)?.start;
        let step = step.as_constant().filter(|&step| step != 0 && step != i64::MIN)?;
        let keeps_to =
            |widening| read(counter, widening).is_some_and(|exact| exact.step.as_constant() == Some(step));
        let is_either = pred == IntPred::Ne || same_sign;
        let never_wraps = || {
            (pred.is_signed() || is_either) && keeps_to(Widening::Signed)
                || (!pred.is_signed() || is_either && step > 0) && keeps_to(Widening::Unsigned)
        };
        let mut exit =
            CountedExit { exiting, is_whole, is_only, counter, start, step, pred, limit, bound, gap: None };
        exit.gap = match (exit.start.as_constant(), exit.bound.as_constant()) {
            (Some(start), Some(bound)) => Some(exit.number(bound.into()) - exit.number(start.into())),
            _ if pred == IntPred::Ne || exit.distance().as_constant().is_none() => None,
            _ => exit.exact_gap(source, loops, id),
        };
        let ends = match pred {
            IntPred::Eq => false,
            IntPred::Ne => step.abs() == 1 || exit.constant_count().is_some() || is_only && never_wraps(),
            _ if exit.is_rising() != (step > 0) => false,
            _ => step.abs() == 1 && !exit.includes_bound() || exit.has_headroom() || never_wraps(),
        };
        ends.then_some(exit)
    }

    /// For a start and a bound that add constants to one value.
    fn exact_gap(&self, source: &Extract, loops: &Loops, id: Loop) -> Option<i128> {
        let widening = if self.pred.is_signed() { Widening::Signed } else { Widening::Unsigned };
        let read = |value| Recurrence::read(source, loops, id, value, widening, 64);
        let (start, bound) = (read(self.counter)?.start, read(self.limit)?.start);
        bound.plus(&start, -1).as_constant()?;
        Some(i128::from(bound.offset()) - i128::from(start.offset()))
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
        let distance = self.gap? * i128::from(self.step.signum()) + i128::from(self.includes_bound());
        ((distance.max(0) + step - 1) / step).try_into().ok()
    }
}
