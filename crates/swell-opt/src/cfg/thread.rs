//! Sends an edge past a block whose branch it decides: `jump-threading`, and the part of it that
//! `simplifycfg` does.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use swell_analysis::max_workgroup_size;
use swell_ir::{Attr, Block, Body, Family, Inst, Op, Use, Value};
use swell_pass::Context;

use super::simplify::loop_headers;
use crate::utils::branches::{jump_to, remove_unreachable_blocks, target_for};
use crate::utils::conditions::implied;
use crate::utils::cost::cost;
use crate::utils::dead::remove_if_dead;
use crate::utils::edges::{fold_single_entry_phis, phis_of};
use crate::utils::fold::compare_ints;
use crate::utils::ssa::SsaUpdater;

const MAX_COPIED: usize = 48;

/// Threading takes away the point at which lanes would reconverge, and so it is for functions whose
/// branches cannot diverge.
pub fn run(body: &mut Body, cx: &Context) {
    if !body.has(Family::Phi) && body.block_count() < 4
        || (0..3).any(|axis| max_workgroup_size(cx.header, axis) > 1)
    {
        return;
    }
    remove_unreachable_blocks(body);
    let order = body.reverse_postorder();
    let is_header = loop_headers(body, &order);
    // Each repair of SSA form may walk the whole function.
    let mut budget = 64;
    for block in order.into_iter().filter(|block| !is_header[block.index()]) {
        for pred in body.preds(block).to_vec() {
            if budget > 0
                && let Some(target) = known_target(body, pred, block)
            {
                budget -= 1;
                if body.preds(block).len() == 1 {
                    let condition = body.operand(body.terminator(block), 0);
                    jump_to(body, block, target);
                    fold_single_entry_phis(body, block);
                    remove_if_dead(body, cx.symbols, condition);
                } else {
                    Threading { max_cost: 12, repairs_ssa: true }.run(body, cx, pred, block, target);
                }
            }
        }
    }
    remove_unreachable_blocks(body);
}

/// Where a block's branch goes when control comes from `pred`, if that is certain.
pub(super) fn known_target(body: &Body, pred: Block, block: Block) -> Option<Block> {
    let branch = body.terminator(block);
    let &condition = body.operands(branch).first().filter(|_| body.op(branch) != Op::Ret)?;
    let is_local = |value: Value| value.as_inst().is_some_and(|inst| body.block_of(inst) == block);
    let on_edge = |value: Value| match body.def(value) {
        Some((phi, Op::Phi, _)) if is_local(value) => body.incoming_from(phi, pred),
        _ => value,
    };
    let holds = match body.def(condition) {
        _ if on_edge(condition).is_constant() => return target_for(body, branch, on_edge(condition)),
        _ if body.op(branch) != Op::CondBr => return None,
        Some((_, Op::ICmp(test), &[a, b])) if is_local(condition) => {
            compare_ints(test, body.ty(a).bits(), body.as_int(on_edge(a))?, body.as_int(on_edge(b))?)
        }
        _ => {
            let (from, to) = match body.preds(pred) {
                &[above] if body.succs(pred).len() == 1 => (above, pred),
                _ => (pred, block),
            };
            let earlier = body.terminator(from);
            let &[yes, no] = body.block_operands(earlier) else { return None };
            // Whatever is computed after that test may differ from its value in an earlier trip.
            let is_older =
                on_edge(condition).as_inst().is_none_or(|inst| ![block, to].contains(&body.block_of(inst)));
            let is_test = body.op(earlier) == Op::CondBr && yes != no && is_older;
            implied(
                body,
                *body.operands(earlier).first().filter(|_| is_test)?,
                to == yes,
                on_edge(condition),
            )?
        }
    };
    Some(body.block_operands(branch)[usize::from(!holds)])
}

pub(super) struct Threading {
    pub max_cost: u32,
    /// Without this, the block's values may be used beyond it only if it heads an `if` that `target` ends.
    pub repairs_ssa: bool,
}

impl Threading {
    /// Gives `pred` a copy of `block` that goes straight to `target`, and returns that.
    pub(super) fn run(
        &self,
        body: &mut Body,
        cx: &Context,
        pred: Block,
        block: Block,
        target: Block,
    ) -> Option<Block> {
        let branch = body.terminator(block);
        let copied = body.insts(block).filter(|&inst| body.op(inst) != Op::Phi && inst != branch);
        let copied: SmallVec<[Inst; 8]> = copied.take(MAX_COPIED).collect();
        let cost_of =
            |&inst: &Inst| if body.is_speculatable(inst, cx.symbols) { cost(body, inst) } else { 2 };
        let is_side = |&side: &Block| body.preds(side) == [block] && body.succs(side) == [target];
        let side = body.succs(block).iter().copied().find(is_side).filter(|_| {
            body.succs(block).len() == 2
                && body.preds(target).len() == 2
                && body.phis(block).nth(MAX_COPIED).is_none()
        });
        let is_pinned = |&inst: &Inst| {
            body.is_convergent(inst, cx.symbols)
                || body.op(inst) == Op::Call && body.call_has(inst, Attr::NO_DUPLICATE, cx.symbols)
        };
        let is_outside =
            |body: &Body, at: &Use| body.use_block(*at) != block && Some(body.use_block(*at)) != side;
        if copied.len() == MAX_COPIED
            || copied.iter().map(cost_of).sum::<u32>() > self.max_cost
            || target == block
            || pred == block
            || copied.iter().any(is_pinned)
            || !self.repairs_ssa
                && side.is_none()
                && body.insts(block).any(|inst| body.uses(inst).any(|at| is_outside(body, &at)))
        {
            return None;
        }
        let copy = body.add_block_after(pred);
        let jump = body.set_terminator(copy, Op::Br, &[], &[target]);
        body.set_attachments(jump, body.attachments(branch).filtered(|kind, _| kind == "llvm.loop"));
        let mut copies: Vec<(Inst, Value)> =
            body.phis(block).map(|phi| (phi, body.incoming_from(phi, pred))).collect();
        let copy_of = |copies: &[(Inst, Value)], value: Value| {
            copies.iter().find(|entry| value == entry.0.into()).map_or(value, |entry| entry.1)
        };
        for &inst in &copied {
            let (head, operands) =
                (body.head(inst), body.operands(inst).iter().map(|&operand| copy_of(&copies, operand)));
            let operands: SmallVec<[Value; 4]> = operands.collect();
            copies.push((inst, body.before(jump).inst(head, &operands).into()));
        }
        for phi in phis_of(body, target) {
            body.add_incoming(phi, copy, copy_of(&copies, body.incoming_from(phi, block)));
        }
        body.remove_phi_entries(block, pred);
        body.replace_successor(pred, block, copy);
        for &(inst, new) in &copies {
            let outside: SmallVec<[Use; 4]> = body.uses(inst).filter(|at| is_outside(body, at)).collect();
            if outside.is_empty() {
                continue;
            }
            if let Some(side) = side {
                let phi = body.add_phi(
                    target,
                    body.ty(inst),
                    &[(block, inst.into()), (side, inst.into()), (copy, new)],
                );
                outside.into_iter().for_each(|at| body.set_operand(at.inst, at.index, phi.into()));
            } else {
                let mut updater = SsaUpdater::new(body.ty(inst));
                updater.define(block, inst.into());
                updater.define(copy, new);
                outside.into_iter().for_each(|at| updater.rewrite(body, at));
            }
        }
        for entry in copies[copies.len() - copied.len()..].iter().rev() {
            remove_if_dead(body, cx.symbols, entry.1);
        }
        Some(copy)
    }
}
