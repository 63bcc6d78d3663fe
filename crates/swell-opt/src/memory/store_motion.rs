//! Two ways of moving stores down: from both arms of a diamond to its join, and from the entry to the
//! branch that first uses an automatically initialized variable.

use swell_analysis::{AliasAnalysis, Location, Object};
use swell_ir::{Block, Body, Family, Inst, Intrinsic, Op, Position};
use swell_pass::Context;

use super::accessed_type;
use crate::utils::dead::remove_if_dead;
use crate::utils::edges::merge_values;
use crate::utils::merge::merge_paths;

/// How far from the end of an arm stores are looked for.
const MAX_DISTANCE: usize = 32;
/// Bounds the initializations of one function that are looked at, as each costs a scan of it.
const MAX_INITIALIZATIONS: usize = 32;

/// `mldst-motion`.
pub fn merge_arms(body: &mut Body, cx: &Context) {
    if body.count(Family::Store) < 2 || body.block_count() < 4 {
        return;
    }
    let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
    for join in body.blocks().collect::<Vec<_>>() {
        let &[left, right] = body.preds(join) else { continue };
        let is_arm = |arm: Block| body.succs(arm).len() == 1 && body.preds(arm).len() == 1;
        if !is_arm(left) || !is_arm(right) || body.preds(left) != body.preds(right) {
            continue;
        }
        while let Some((kept, dropped)) = matching_stores(body, cx, &mut aliases, left, right) {
            let value =
                merge_values(body, join, &[(left, body.operand(kept, 0)), (right, body.operand(dropped, 0))]);
            let (address, other_address) = (body.operand(kept, 1), body.operand(dropped, 1));
            merge_paths(body, kept, dropped);
            body.remove(dropped);
            body.set_operand(kept, 0, value);
            body.move_inst(kept, Position::Before(body.first_non_phi(join)));
            if let (Some(own), Some(other), true) =
                (address.as_inst(), other_address.as_inst(), address != other_address)
            {
                let shared = body.duplicate(own, Position::Before(kept));
                merge_paths(body, shared, other);
                body.set_operand(kept, 1, shared.into());
                [own, other].into_iter().for_each(|inst| remove_if_dead(body, cx.symbols, inst));
            }
        }
    }
}

/// A store of each arm to the same address, such that both can go to the ends of their arms.
fn matching_stores(
    body: &Body,
    cx: &Context,
    aliases: &mut AliasAnalysis,
    left: Block,
    right: Block,
) -> Option<(Inst, Inst)> {
    let stores = |arm| {
        let last =
            body.insts_reversed(arm).take(MAX_DISTANCE).take_while(|&inst| body.returns(inst, cx.symbols));
        last.filter(|&inst| matches!(body.op(inst), Op::Store(access) if access.is_plain()))
    };
    let same_address = |a: Inst, b: Inst| match (body.def(body.operand(a, 1)), body.def(body.operand(b, 1))) {
        _ if body.operand(a, 1) == body.operand(b, 1) => true,
        (Some((_, op @ Op::Gep(_), own)), Some((_, other_op, other))) => op == other_op && own == other,
        _ => false,
    };
    let mut is_last = |store: Inst| {
        let location = aliases.location(body, store).expect("a store");
        !std::iter::successors(body.next(store), |&inst| body.next(inst))
            .any(|inst| aliases.may_access(body, inst, &location))
    };
    stores(left).find_map(|a| {
        let b = stores(right)
            .find(|&b| same_address(a, b) && accessed_type(body, a) == accessed_type(body, b))?;
        (is_last(a) && is_last(b)).then_some((a, b))
    })
}

/// `move-auto-init`.
pub fn delay_initializations(body: &mut Body, cx: &Context) {
    if !body.has(Family::Alloca) || body.block_count() == 1 {
        return;
    }
    let is_automatic = |&inst: &Inst| {
        let notes = body.attachments(inst).get("annotation");
        notes.is_some_and(|notes| notes.operands().iter().any(|note| note.as_str() == Some("auto-init")))
    };
    let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
    for inst in
        body.insts_reversed(body.entry()).filter(is_automatic).take(MAX_INITIALIZATIONS).collect::<Vec<_>>()
    {
        let source = swell_analysis::Transfer::of(body, inst).and_then(|transfer| transfer.source);
        let Some(written) = aliases.overwritten(body, inst) else { continue };
        let written = Location { scoped: false, ..written };
        let read = source.map(|source| aliases.locate(body, source, written.size));
        if !matches!(aliases.stem(written.stem).object, Object::Alloca(_))
            || read.is_some_and(|read| !aliases.is_constant(body, &read))
        {
            continue;
        }
        let (dominators, cycles) = (cx.analyses.dominators(body), cx.analyses.cycles(body));
        let is_marker =
            |other| matches!(body.intrinsic(other), Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd));
        let users = dominators.preorder().iter().copied().filter(|&block| {
            body.insts(block)
                .any(|other| other != inst && !is_marker(other) && aliases.may_access(body, other, &written))
        });
        let Some(common) = users.reduce(|a, b| dominators.nearest_common(a, b)) else { continue };
        let target = std::iter::successors(Some(common), |&block| dominators.idom(block))
            .find(|&block| cycles.loop_of(block).is_none());
        if let Some(target) = target.filter(|&target| target != body.entry()) {
            body.move_inst(inst, Position::Before(body.first_non_phi(target)));
        }
    }
}
