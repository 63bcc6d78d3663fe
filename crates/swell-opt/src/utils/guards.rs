//! The comparisons known to hold in a block because branches on the way to it tested them.

use swell_analysis::DomTree;
use swell_ir::{Block, Body, IntPred, Op, Value};

use super::pattern::Match;

const DEPTH: u32 = 4;
/// A larger switch tells nothing.
const MAX_CASES: usize = 32;

/// `left pred right` holds in `block` and all that it dominates.
#[derive(Clone, Copy)]
pub struct Guard {
    pub block: Block,
    pub pred: IntPred,
    pub left: Value,
    pub right: Value,
}

/// Outermost first. Blocks must be entered in the dominator tree's preorder.
#[derive(Default)]
pub struct Guards(pub Vec<Guard>, bool);

impl Guards {
    /// By default, only comparisons of integers are kept.
    pub fn with_pointers() -> Guards {
        Guards(Vec::new(), true)
    }
    /// Returns how many of the earlier guards still hold.
    pub fn enter(&mut self, body: &Body, tree: &DomTree, block: Block) -> usize {
        while self.0.pop_if(|guard| !tree.dominates(guard.block, block)).is_some() {}
        let kept = self.0.len();
        if let &[pred] = body.preds(block) {
            self.add_edge(body, pred, block);
        }
        kept
    }

    /// Adds what holds on the way from `from` to `block`.
    pub fn add_edge(&mut self, body: &Body, from: Block, block: Block) {
        let branch = body.terminator(from);
        match (body.op(branch), body.operands(branch), body.succs(from)) {
            (Op::CondBr, &[condition], &[yes, no]) if yes != no => {
                self.add(body, block, condition, block == yes, DEPTH)
            }
            (Op::Switch, &[left, ref cases @ ..], &[default, ref targets @ ..])
                if cases.len() <= MAX_CASES =>
            {
                let cases = cases.iter().zip(targets).filter(|case| (*case.1 == block) != (block == default));
                let cases = cases.map(|case| *case.0);
                let mut add = |pred, right| self.push(body, Guard { block, pred, left, right });
                if block == default {
                    cases.take(DEPTH as usize).for_each(|case| add(IntPred::Ne, case));
                } else {
                    cases
                        .clone()
                        .min_by_key(|&case| body.as_int(case))
                        .into_iter()
                        .for_each(|least| add(IntPred::Uge, least));
                    cases
                        .max_by_key(|&case| body.as_int(case))
                        .into_iter()
                        .for_each(|most| add(IntPred::Ule, most));
                }
            }
            _ => {}
        }
    }

    /// Adds a condition that holds in the rest of `block`.
    pub fn assume(&mut self, body: &Body, block: Block, condition: Value) {
        self.add(body, block, condition, true, DEPTH);
    }

    fn push(&mut self, body: &Body, guard: Guard) {
        let ty = body.ty(guard.left);
        self.0.extend(((ty.is_int() || ty.is_ptr() && self.1) && ty.bits() <= 64).then_some(guard));
    }

    fn add(&mut self, body: &Body, block: Block, condition: Value, holds: bool, depth: u32) {
        if let Some((pred, left, right)) = body.icmp(condition) {
            let guard = Guard { block, pred: if holds { pred } else { pred.inverse() }, left, right };
            self.push(body, guard);
        } else if depth == 0 {
        } else if let Some(inverse) = body.not(condition) {
            self.add(body, block, inverse, !holds, depth - 1);
        } else if let Some((_, a, b)) = body.logical(condition).filter(|parts| holds == (parts.0 == Op::And))
        {
            self.add(body, block, a, holds, depth - 1);
            self.add(body, block, b, holds, depth - 1);
        }
    }
}
