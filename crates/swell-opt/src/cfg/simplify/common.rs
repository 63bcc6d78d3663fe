//! Does once what all sides of a branch do first, or what all ways into a block do last.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use swell_ir::{Access, Attr, Block, Inst, Op, Position, Value};

use super::{Blocks, Pass};
use crate::utils::merge::merge_paths;

/// How far a search for a twin looks past instructions that differ.
const LOOKAHEAD: usize = 12;
const MAX_PREDS: usize = 8;

impl Pass<'_, '_> {
    /// Whether two instructions differ at most in their operands, flags, alignment and metadata.
    fn are_alike(&self, a: Inst, b: Inst) -> bool {
        let (body, op) = (&*self.body, self.body.op(a));
        let other = match (op.access(), body.op(b).access()) {
            (Some(ours), Some(theirs)) => body.op(b).with_access(Access { align: ours.align, ..theirs }),
            _ => body.op(b),
        };
        op == other
            && body.ty(a) == body.ty(b)
            && body.operands(a).len() == body.operands(b).len()
            && body.call_site(a) == body.call_site(b)
            && !(op.is_terminator() || matches!(op, Op::Phi | Op::Alloca(..)))
            && !body.is_convergent(a, self.cx.symbols)
// The two sides of a branch may each take and release one lock.
&& op.access().is_none_or(Access::is_plain)
            && !(op == Op::Call && body.call_has(a, Attr::NO_MERGE, self.cx.symbols))
    }

    pub(super) fn hoist_common(&mut self, head: Block) -> bool {
        let branch = self.body.terminator(head);
        let &[left, right] = self.body.block_operands(branch) else { return false };
        if [left, right].iter().any(|&side| self.body.preds(side).len() != 1 || side == head)
            || !self.cx.params.has("hoist-common-insts")
        {
            return false;
        }
        let mut changed = false;
        while let Some((ours, theirs)) = self.hoistable_pair(left, right) {
            merge_paths(self.body, ours, theirs);
            self.body.replace(theirs, ours);
            self.body.move_inst(ours, Position::Before(branch));
            changed = true;
        }
        changed
    }

    fn hoistable_pair(&self, left: Block, right: Block) -> Option<(Inst, Inst)> {
        let body = &*self.body;
        // Those that could be first in their block: any may pass what can run anywhere.
        let leaders = |block: Block| {
            let mut is_first = true;
            body.insts(block).take(LOOKAHEAD).filter(move |&inst| {
                let is_free = body.is_speculatable(inst, self.cx.symbols);
                let may_lead = is_first || is_free;
                is_first &= is_free;
                may_lead
                    && body
                        .operands(inst)
                        .iter()
                        .all(|operand| operand.as_inst().is_none_or(|def| body.block_of(def) != block))
            })
        };
        let theirs: SmallVec<[Inst; LOOKAHEAD]> = leaders(right).collect();
        leaders(left).find_map(|ours| {
            let twin = theirs
                .iter()
                .find(|&&other| body.operands(ours) == body.operands(other) && self.are_alike(ours, other));
            Some((ours, *twin?))
        })
    }

    pub(super) fn sink_common(&mut self, join: Block) -> bool {
        let preds = self.body.preds(join);
        let falls_in = |&pred: &Block| pred != join && self.body.op(self.body.terminator(pred)) == Op::Br;
        if !(2..=MAX_PREDS).contains(&preds.len())
            || !preds.iter().all(falls_in)
            || !self.cx.params.has("sink-common-insts")
        {
            return false;
        }
        let preds = Blocks::from_slice(preds);
        let mut changed = false;
        while !self.is_header[join.index()] && self.sink_last(join, &preds).is_some() {
            changed = true;
        }
        changed
    }

    /// Sinks each predecessor's last instruction, if that takes at most one new phi.
    fn sink_last(&mut self, join: Block, preds: &[Block]) -> Option<()> {
        let body = &*self.body;
        let insts: SmallVec<[Inst; 4]> =
            preds.iter().map(|&pred| body.prev(body.terminator(pred))).collect::<Option<_>>()?;
        let (first, user) = (insts[0], body.users(insts[0]).next());
        let is_used_alike = |&inst: &Inst| body.users(inst).eq(user);
        let joins = |phi: Inst| body.op(phi) == Op::Phi && body.block_of(phi) == join;
        if !insts.iter().all(|inst| self.are_alike(first, *inst) && is_used_alike(inst))
            || !user.is_none_or(joins)
        {
            return None;
        }
        let column = |index: usize| insts.iter().map(move |&inst| body.operand(inst, index));
        let mut differing = (0..body.operands(first).len())
            .filter(|&index| column(index).any(|value| value != body.operand(first, index)));
        let (index, more) = (differing.next(), differing.next());
        let may_vary = |index: usize| {
            let (op, ty) = (body.op(first), body.ty(body.operand(first, index)));
            // A phi of addresses hides what they point to, and a constant often makes its user cheap.
            let takes_constants = matches!(op, Op::Store(_) | Op::Add | Op::FAdd | Op::FMul);
            ty.space().is_none()
                && column(index)
                    .all(|value| body.ty(value) == ty && (takes_constants || !value.is_constant()))
        };
        if more.is_some() || !index.is_none_or(may_vary) {
            return None;
        }
        if let Some(index) = index {
            let entries: Vec<(Block, Value)> = preds.iter().copied().zip(column(index)).collect();
            let phi = self.body.add_phi(join, self.body.ty(entries[0].1), &entries);
            self.body.set_operand(first, index, phi.into());
        }
        self.body.move_inst(first, Position::Before(self.body.first_non_phi(join)));
        if let Some(phi) = user {
            self.body.replace(phi, first);
        }
        for &inst in &insts[1..] {
            merge_paths(self.body, first, inst);
            self.body.remove(inst);
        }
        Some(())
    }
}
