//! The canonical forms of loops, which loop passes rely on.

use rustc_hash::FxHashMap;
use swell_analysis::{Analyses, DomTree, Loop, Loops};
use swell_ir::{Block, Body, Inst, Op, Symbols, Use, Value};

use super::dead::{is_removable, remove_if_dead};
use super::edges::{phis_of, split_preds};

/// The most instructions that the step of an unused counter is followed through.
const MAX_COUNTER_INSTS: usize = 8;

/// Gives each loop a preheader, one latch, and exits that only it leads to.
pub fn simplify_loops(body: &mut Body, analyses: &Analyses) {
    if body.block_count() == 1 {
        return;
    }
    let loops = analyses.loops(body);
    if loops.is_empty() {
        return;
    }
    // Only the work on a block changes its predecessors, so `loops` knows them all until then.
    for &block in loops.order() {
        let headed = loops.headed_by(block);
        let leaves = |&pred: &Block| loops.loop_of(pred).is_some_and(|of| !loops.contains(of, block));
        if headed.is_none() && (body.preds(block).len() == 1 || !body.preds(block).iter().any(leaves)) {
            continue;
        }
        let is_latch = |pred| headed.is_some_and(|of| loops.contains(of, pred));
        let mut latches: Vec<Block> =
            body.preds(block).iter().copied().filter(|&pred| is_latch(pred)).collect();
        for preds in shared_exit_edges(body, &loops, block) {
            let exit = split_preds(body, block, &preds);
            if is_latch(preds[0]) {
                latches.retain(|latch| loops.loop_of(*latch) != loops.loop_of(preds[0]));
                latches.push(exit);
            }
        }
        if headed.is_none() {
            continue;
        }
        if let [.., last] = latches[..]
            && latches.len() > 1
        {
            let latch = split_preds(body, block, &latches);
            for old in std::mem::replace(&mut latches, vec![latch]) {
                move_loop_hints(body, old, latch);
            }
            body.move_block_after(latches[0], last);
        }
        let entering: Vec<Block> =
            body.preds(block).iter().copied().filter(|&pred| pred != latches[0]).collect();
        if entering.len() > 1 || body.succs(entering[0]).len() > 1 {
            split_preds(body, block, &entering);
        }
    }
}

/// The predecessors that leave a loop for `block`, by loop, unless one loop has the block to itself.
fn shared_exit_edges(body: &Body, loops: &Loops, block: Block) -> Vec<Vec<Block>> {
    let left = |&pred: &Block| Some((loops.loop_of(pred).filter(|&of| !loops.contains(of, block))?, pred));
    let mut edges: Vec<(Loop, Block)> = body.preds(block).iter().filter_map(left).collect();
    if edges.len() == body.preds(block).len() && edges.iter().all(|edge| edge.0 == edges[0].0) {
        return Vec::new();
    }
    edges.sort_by_key(|edge| edge.0);
    edges.chunk_by(|a, b| a.0 == b.0).map(|group| group.iter().map(|edge| edge.1).collect()).collect()
}

/// Makes every value leave its loop through a phi of an exit: loop-closed SSA form.
pub fn form_lcssa(body: &mut Body, analyses: &Analyses) {
    if body.block_count() == 1 {
        return;
    }
    let loops = analyses.loops(body);
    let mut work = Vec::new();
    for &block in loops.outermost().iter().flat_map(|&of| loops.blocks(of)) {
        let inner = loops.loop_of(block).expect("a loop's block");
        let is_inside = |user| body.block_of(user) == block || loops.contains(inner, body.block_of(user));
        for inst in body.insts(block) {
            // A phi in the loop can read it only on an edge of the loop.
            if !body.users(inst).all(is_inside) && escaping_uses(body, &loops, inst).next().is_some() {
                work.push(inst);
            }
        }
    }
    if work.is_empty() {
        return;
    }
    let dominators = analyses.dominators(body);
    while let Some(inst) = work.pop() {
        close(body, &loops, &dominators, inst, &mut work);
    }
}

/// The reachable uses of an instruction outside its innermost loop.
fn escaping_uses(body: &Body, loops: &Loops, inst: Inst) -> impl Iterator<Item = Use> {
    let inner = loops.loop_of(body.block_of(inst));
    let is_outside =
        move |block| inner.is_some_and(|of| !loops.contains(of, block)) && loops.position(block).is_some();
    body.uses(inst).filter(move |&at| is_outside(body.use_block(at)))
}

/// Each use reads a phi in its highest dominator that follows the loop. The new phis may be in loops
/// themselves, so they join `work`.
fn close(body: &mut Body, loops: &Loops, dominators: &DomTree, inst: Inst, work: &mut Vec<Inst>) {
    let Some(inner) = loops.loop_of(body.block_of(inst)) else { return };
    let is_not_past =
        |block| loops.contains(inner, block) || dominators.dominates(block, loops.header(inner));
    let mut phis = FxHashMap::<Block, Inst>::default();
    let mut uses: Vec<Use> = escaping_uses(body, loops, inst).collect();
    while let Some(at) = uses.pop() {
        let first_past = |block| dominators.idom(block).is_none_or(is_not_past);
        let block = dominators.find_ancestor(body.use_block(at), first_past);
        let phi = *phis.entry(block).or_insert_with(|| {
            let incoming: Vec<(Block, Value)> =
                body.preds(block).iter().map(|&pred| (pred, inst.into())).collect();
            let is_closed = |phi: &Inst| {
                body.incoming(*phi).all(|(pred, v)| v == inst.into() && loops.contains(inner, pred))
            };
            let known = body
                .users(inst)
                .filter(|&user| body.block_of(user) == block && body.op(user) == Op::Phi)
                .find(is_closed);
            known.unwrap_or_else(|| {
                let phi = body.add_phi(block, body.ty(inst), &incoming);
                let is_past = |pred| !loops.contains(inner, pred) && dominators.is_reachable(pred);
                uses.extend(
                    (0..incoming.len())
                        .filter(|&i| is_past(incoming[i].0))
                        .map(|index| Use { inst: phi, index }),
                );
                phi
            })
        });
        body.set_operand(at.inst, at.index, phi.into());
        work.extend((work.last() != Some(&phi)).then_some(phi));
    }
}

/// Runs an edit and, if it changed anything, brings the loops back into both forms. Says whether it did.
pub fn restoring_forms(body: &mut Body, analyses: &Analyses, edit: impl FnOnce(&mut Body)) -> bool {
    let before = body.version();
    edit(body);
    if body.version() == before {
        return false;
    }
    simplify_loops(body, analyses);
    form_lcssa(body, analyses);
    true
}

/// Moves `!llvm.loop` to the branch of a new latch.
pub fn move_loop_hints(body: &mut Body, from: Block, to: Block) {
    let (old, new) = (body.terminator(from), body.terminator(to));
    if let Some(hints) = body.attachments(old).get("llvm.loop").cloned() {
        body.set_attachments(old, body.attachments(old).filtered(|kind, _| kind != "llvm.loop"));
        body.set_attachments(new, body.attachments(new).with("llvm.loop", hints));
    }
}

/// Removes the phis of a header that only their own next values depend on.
pub fn remove_dead_counters(body: &mut Body, symbols: &dyn Symbols, header: Block) {
    for phi in phis_of(body, header) {
        let (mut members, mut done) = (vec![phi], 0);
        while let Some(&member) = members.get(done).filter(|_| members.len() <= MAX_COUNTER_INSTS)
            && !body.is_removed(member)
            && is_removable(body, symbols, member)
        {
            for user in body.users(member).take(MAX_COUNTER_INSTS + 1) {
                members.extend((!members.contains(&user)).then_some(user));
            }
            done += 1;
        }
        let is_closed = |&member: &Inst| body.users(member).all(|user| members.contains(&user));
        if done == members.len() && members.iter().all(is_closed) {
            let inputs: Vec<Value> =
                members.iter().flat_map(|&member| body.operands(member)).copied().collect();
            members.into_iter().for_each(|member| body.remove(member));
            for input in inputs.into_iter().filter_map(Value::as_inst) {
                if !body.is_removed(input) {
                    remove_if_dead(body, symbols, input);
                }
            }
        }
    }
}
