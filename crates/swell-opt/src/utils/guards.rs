//! The comparisons known to hold in a block because branches on the way to it tested them.

use swell_analysis::DomTree;
use swell_ir::{Block, Body, IntPred, Op, Value};

use super::pattern::Match;

const DEPTH: u32 = 4;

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
pub struct Guards(pub Vec<Guard>);

impl Guards {
    /// Returns how many of the earlier guards still hold.
    pub fn enter(&mut self, body: &Body, tree: &DomTree, block: Block) -> usize {
        while self.0.pop_if(|guard| !tree.dominates(guard.block, block)).is_some() {}
        let kept = self.0.len();
        if let &[pred] = body.preds(block)
            && let (Op::CondBr, &[yes, no]) = (body.op(body.terminator(pred)), body.succs(pred))
            && yes != no
        {
            self.add(body, block, body.operand(body.terminator(pred), 0), block == yes, DEPTH);
        }
        kept
    }

    fn add(&mut self, body: &Body, block: Block, condition: Value, holds: bool, depth: u32) {
        if let Some((pred, left, right)) = body.icmp(condition) {
            let guard = Guard { block, pred: if holds { pred } else { pred.inverse() }, left, right };
            self.0.extend((body.ty(left).is_int() && body.ty(left).bits() <= 64).then_some(guard));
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
