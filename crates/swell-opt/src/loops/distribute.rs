//! Splits a loop that asks for it in two: one with a recurrence through memory, and one with the rest.

use rustc_hash::FxHashSet;
use swell_analysis::{AliasAnalysis, Dependence, LoopAccess, declared_scopes};
use swell_ir::{Body, Inst, Op};
use swell_pass::Context;

use super::hints;
use super::shape::{Shape, for_each_hinted_loop};

pub fn run(body: &mut Body, cx: &Context) {
    for_each_hinted_loop(body, cx, "llvm.loop.distribute.enable", distribute);
}

fn distribute(
    body: &mut Body,
    shape: &Shape,
    aliases: &mut AliasAnalysis,
    accesses: &[LoopAccess],
) -> Option<()> {
    shape.hint(body, "llvm.loop.distribute.enable").filter(|&enabled| enabled != 0)?;
    let mut depends = |a: &LoopAccess, b: &LoopAccess| a.dependence(body, aliases, b);
    let is_carried = |dependence| !matches!(dependence, Dependence::None | Dependence::Distance(0));
    let seed = accesses.iter().find(|a| a.writes && accesses.iter().any(|b| is_carried(depends(a, b))))?;

    // The first loop takes the recurrence, all that it needs, and every access that depends on any of those.
    let branch = body.terminator(shape.latch);
    let is_common = |&inst: &Inst| inst == branch || !declared_scopes(body, inst).is_empty();
    let common = body.insts(shape.header).filter(is_common);
    let mut first = needed(body, shape, common.clone().chain([seed.inst]));
    while let Some(more) = accesses.iter().find(|a| {
        !first.contains(&a.inst)
            && accesses.iter().any(|b| first.contains(&b.inst) && depends(a, b) != Dependence::None)
    }) {
        first.extend(needed(body, shape, [more.inst]));
    }
    let others: Vec<Inst> = accesses
        .iter()
        .filter(|access| access.writes && !first.contains(&access.inst))
        .map(|access| access.inst)
        .collect();
    let results =
        body.phis(shape.exit(body)).filter_map(|phi| body.incoming_from(phi, shape.latch).as_inst());
    let second = needed(body, shape, results.chain(others.iter().copied()).chain(common));
    if others.is_empty()
        || accesses.iter().any(|access| first.contains(&access.inst) && second.contains(&access.inst))
    {
        return None;
    }

    let copies = body.copy_blocks(shape.blocks(), shape.preheader);
    let copy = copies.block(shape.header);
    let between = body.add_block_after(copy);
    body.replace_successor(shape.preheader, shape.header, copy);
    body.replace_successor(copy, shape.exit(body), between);
    body.set_terminator(between, Op::Br, &[], &[shape.header]);
    body.rename_phi_entries(shape.header, shape.preheader, between);
    for inst in body.insts(shape.header).collect::<Vec<_>>() {
        let unneeded = [(&first, copies.insts[&inst]), (&second, inst)]
            .into_iter()
            .filter(|(kept, _)| !kept.contains(&inst));
        unneeded.for_each(|(_, inst)| body.remove(inst));
    }
    for latch in [copy, shape.latch] {
        let metadata = hints::fulfilled(body, latch, "llvm.loop.distribute.", None);
        hints::set(body, latch, metadata);
    }
    Some(())
}

/// Some instructions, and all of the loop that their operands come from.
fn needed(body: &Body, shape: &Shape, roots: impl IntoIterator<Item = Inst>) -> FxHashSet<Inst> {
    let (mut needed, mut pending) = (FxHashSet::default(), Vec::from_iter(roots));
    while let Some(inst) = pending.pop() {
        if shape.contains(body.block_of(inst)) && needed.insert(inst) {
            pending.extend(body.operands(inst).iter().filter_map(|operand| operand.as_inst()));
        }
    }
    needed
}
