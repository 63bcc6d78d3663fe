//! Runs short conditional blocks unconditionally, so that their branches can go.

use cranelift_entity::EntityRef;
use swell_ir::{Block, Inst, IntPred, Intrinsic, Op, Position, Value};

use super::{Blocks, Pass};
use crate::utils::cost::{cost, select_cost};
use crate::utils::edges::phis_of;
use crate::utils::merge::drop_assumptions;

/// What the speculated instructions and their selects may cost, in machine instructions.
const BRANCH_BUDGET: u32 = 8;
const CONDITION_BUDGET: u32 = 5;
const MAX_CASES: usize = 8;
const MAX_SPECULATED: usize = 24;

impl Pass<'_, '_> {
    /// The cost of running a block's instructions early, if they all may.
    fn early_cost(&self, block: Block) -> Option<u32> {
        let mut total = 0;
        for (index, inst) in
            self.body.insts(block).enumerate().filter(|entry| !self.body.op(entry.1).is_terminator())
        {
            let is_hint =
                matches!(self.body.intrinsic(inst), Some(Intrinsic::Assume | Intrinsic::NoaliasScopeDecl));
            if index >= MAX_SPECULATED || !is_hint && !self.body.is_speculatable(inst, self.cx.symbols) {
                return None;
            }
            total += cost(self.body, inst);
        }
        Some(total)
    }

    fn run_early(&mut self, block: Block, before: Inst) {
        while let Some(inst) = self.body.first_inst(block).filter(|&inst| !self.body.op(inst).is_terminator())
        {
            if self.body.op(inst) == Op::Intrinsic(Intrinsic::Assume) {
                self.body.remove(inst);
            } else {
                drop_assumptions(self.body, inst);
                self.body.move_inst(inst, Position::Before(before));
            }
        }
    }

    /// Turns a branch or a switch into selects, if each target is one block or a short way to it.
    pub(super) fn speculate(&mut self, head: Block) -> bool {
        let branch = self.body.terminator(head);
        if self.body.succs(head).len() > MAX_CASES + 1 || !self.cx.params.flag("speculate-blocks", true) {
            return false;
        }
        let targets = Blocks::from_slice(self.body.succs(head));
        let onward = |target: Block| match *self.body.succs(target) {
            [next]
                if self.body.preds(target).len() == 1
                    && target != head
                    && self.body.op(self.body.terminator(target)) == Op::Br =>
            {
                next
            }
            _ => target,
        };
        let leads_to = |join: Block| targets.iter().all(|&target| target == join || onward(target) == join);
        let Some(join) = [onward(targets[0]), targets[0]].into_iter().find(|&join| leads_to(join)) else {
            return false;
        };
        let mut arms: Blocks = targets.iter().copied().filter(|&target| target != join).collect();
        arms.sort_unstable();
        arms.dedup();
        let Some(mut total) = arms.iter().map(|&arm| self.early_cost(arm)).sum::<Option<u32>>() else {
            return false;
        };
        let edge = |target: Block| if target == join { head } else { target };
        let phis = phis_of(self.body, join);
        for &phi in &phis {
            let mut values = targets.iter().map(|&target| self.body.incoming_from(phi, edge(target)));
            let fallback = values.next();
            total += values.filter(|&value| Some(value) != fallback).count() as u32
                * select_cost(self.body.ty(phi));
        }
        if total > BRANCH_BUDGET + 2 * (targets.len() as u32 - 2) {
            return false;
        }
        let hints = arms
            .iter()
            .chain([&head])
            .find_map(|&block| self.body.attachments(self.body.terminator(block)).get("llvm.loop"))
            .cloned();
        for index in 0..targets.len() {
            if targets[index] != join {
                self.run_early(targets[index], branch);
            }
        }
        let tests = self.tests_of(branch, !phis.is_empty());
        for phi in phis {
            let value_for = |pass: &Self, index: usize| pass.body.incoming_from(phi, edge(targets[index]));
            let fallback = value_for(self, usize::from(self.body.op(branch) == Op::CondBr));
            let mut result = fallback;
            for &(index, test) in &tests {
                let value = value_for(self, index);
                result = if value == fallback { result } else { self.select(branch, test, value, result) };
            }
            self.body.remove_incoming(phi, head);
            self.body.add_incoming(phi, head, result);
        }
        let jump = self.body.set_terminator(head, Op::Br, &[], &[join]);
        if let Some(hints) = hints {
            self.body.set_attachments(jump, self.body.attachments(jump).with("llvm.loop", hints));
        }
        arms.into_iter().for_each(|arm| self.body.remove_block(arm));
        true
    }

    /// For each target but the one taken otherwise, its place and the condition for going there.
    fn tests_of(&mut self, branch: Inst, is_needed: bool) -> Vec<(usize, Value)> {
        let operands = self.body.operands(branch).to_vec();
        if self.body.op(branch) == Op::CondBr {
            return vec![(0, operands[0])];
        }
        let cases = 1..if is_needed { operands.len() } else { 1 };
        cases
            .map(|index| (index, self.body.before(branch).icmp(IntPred::Eq, operands[0], operands[index])))
            .collect()
    }

    /// Joins two branches in a row that share a target, as those of `a && b` do.
    pub(super) fn join_conditions(&mut self, head: Block) -> bool {
        let first = self.body.terminator(head);
        let &[yes, no] = self.body.block_operands(first) else { return false };
        let candidate = |(next, common): &(Block, Block)| {
            self.body.preds(*next).len() == 1
                && *next != head
                && self.body.op(self.body.terminator(*next)) == Op::CondBr
                && self.body.succs(*next).iter().filter(|&succ| succ == common).count() == 1
        };
        let Some((next, common)) = [(yes, no), (no, yes)].into_iter().find(candidate) else { return false };
        let Some(early) = self.early_cost(next) else { return false };
        let differs = |&phi: &Inst| self.body.incoming_from(phi, head) != self.body.incoming_from(phi, next);
        let differing: Vec<Inst> = self.body.phis(common).filter(differs).collect();
        let selects: u32 = differing.iter().map(|&phi| select_cost(self.body.ty(phi))).sum();
        // A loop's exits are easier to count apart, and two back edges may belong to two loops.
        let is_loop_test = self.is_header[head.index()]
            || self.body.succs(next).iter().any(|succ| self.is_header[succ.index()]);
        let is_too_dear =
            early + selects > if is_loop_test { 2 } else { CONDITION_BUDGET } || is_loop_test && selects > 0;
        if is_too_dear || self.is_header[common.index()] || !self.cx.params.flag("simplify-cond-branch", true)
        {
            return false;
        }
        self.run_early(next, first);
        let (second, condition) = (self.body.terminator(next), self.body.operand(first, 0));
        let by_side = |on_next: Value, on_common: Value| {
            if next == yes { (on_next, on_common) } else { (on_common, on_next) }
        };
        for phi in differing {
            let index = self.body.incoming_index(phi, next).expect("an entry for each predecessor");
            let (a, b) = by_side(self.body.operand(phi, index), self.body.incoming_from(phi, head));
            let merged = self.select(first, condition, a, b);
            self.body.set_operand(phi, index, merged);
        }
        let shortcut = self.body.bool(self.body.succs(next)[0] == common);
        let (a, b) = by_side(self.body.operand(second, 0), shortcut);
        let joined = self.select(first, condition, a, b);
        self.body.set_operand(second, 0, joined);
        self.body.set_attachments(second, self.body.attachments(second).filtered(|kind, _| kind != "prof"));
        self.body.remove_phi_entries(common, head);
        self.body.set_terminator(head, Op::Br, &[], &[next]);
        self.body.merge_into_pred(next);
        true
    }
}
