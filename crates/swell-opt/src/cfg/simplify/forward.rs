//! Removes blocks that only pass control on.

use cranelift_entity::EntityRef;
use swell_ir::{Block, Body, Op, Use, Value};

use super::{Blocks, Pass};
use crate::utils::edges::phis_of;

impl Pass<'_, '_> {
    /// Sends the predecessors of a block of phis straight to its successor.
    pub(super) fn bypass(&mut self, block: Block) -> bool {
        let (jump, succ) = (self.body.terminator(block), self.body.succs(block)[0]);
        let is_empty = self.body.prev(jump).is_none_or(|last| self.body.op(last) == Op::Phi);
        // Lanes reconverge at a loop's latch and in front of its header.
        let shapes_a_loop =
            self.is_header[block.index()] || self.is_header[succ.index()] && self.body.preds(block).len() > 1;
        if !is_empty || succ == block || block == self.body.entry() || shapes_a_loop {
            return false;
        }
        let feeds_succ = |at: Use| self.body.block_of(at.inst) == succ && self.body.use_block(at) == block;
        if !self.body.phis(block).all(|phi| self.body.uses(phi).all(feeds_succ)) {
            return false;
        }
        let phis = phis_of(self.body, succ);
        let passed: Vec<Value> = phis.iter().map(|&phi| self.body.incoming_from(phi, block)).collect();
        let hints = self.body.attachments(jump).get("llvm.loop").cloned();
        let mut changed = false;
        for pred in Blocks::from_slice(self.body.preds(block)) {
            let is_linked = self.body.succs(pred).contains(&succ);
            let from_pred = |body: &Body, value: Value| match value.as_inst() {
                Some(inner) if body.block_of(inner) == block => body.incoming_from(inner, pred),
                _ => value,
            };
            let agrees = |(&phi, &value)| self.body.incoming_from(phi, pred) == from_pred(self.body, value);
            let last = self.body.terminator(pred);
            let closes_two_loops = hints.is_some() && self.body.attachments(last).get("llvm.loop").is_some();
            if is_linked && !phis.iter().zip(&passed).all(agrees) || closes_two_loops {
                continue;
            }
            for (&phi, &value) in phis.iter().zip(&passed).filter(|_| !is_linked) {
                self.body.add_incoming(phi, pred, from_pred(self.body, value));
            }
            self.body.remove_phi_entries(block, pred);
            self.body.replace_successor(pred, block, succ);
            if let Some(hints) = &hints {
                self.body.set_attachments(last, self.body.attachments(last).with("llvm.loop", hints.clone()));
            }
            self.queue(pred);
            changed = true;
        }
        if self.body.preds(block).is_empty() {
            self.body.remove_block(block);
        }
        changed
    }
}
