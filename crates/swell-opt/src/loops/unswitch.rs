//! Moves a branch on an invariant condition out of its loop.
//!
//! A test that leaves the loop before it has done anything just moves. For any other the loop is
//! copied, and only if the condition is uniform: a wave would have to run both copies otherwise.

use swell_analysis::{Loop, Loops, Uniformity};
use swell_ir::{Block, Body, Inst, Op, Value};
use swell_pass::Context;

use super::rotate::may_duplicate;
use crate::utils::branches::{fold_constant_branch, jump_to};
use crate::utils::edges::{phis_of, remove_unreachable_blocks};
use crate::utils::loop_form::restoring_forms;
use crate::utils::poison::frozen;

/// The most instructions in a loop that is copied. Each later round allows half as many.
const MAX_COPIED_INSTS: usize = 80;
const ROUNDS: usize = 3;

pub fn run(body: &mut Body, cx: &Context) {
    for round in 0..ROUNDS {
        let loops = cx.analyses.loops(body);
        let changed = restoring_forms(body, cx.analyses, |body| {
            let moved = loops.inner_first().filter_map(|id| move_exit_test(body, cx, &loops, id)).count();
            if moved == 0 && cx.params.has("nontrivial") && !cx.level.favors_size() {
                copy_loops(body, cx, &loops, MAX_COPIED_INSTS >> round);
            }
        });
        if !changed {
            return;
        }
    }
}

fn invariant_condition(body: &Body, loops: &Loops, id: Loop, block: Block) -> Option<Value> {
    let branch = Some(body.terminator(block)).filter(|&branch| body.op(branch) == Op::CondBr)?;
    let condition = body.operand(branch, 0);
    (!condition.is_constant() && loops.is_invariant(id, body, condition)).then_some(condition)
}

fn move_exit_test(body: &mut Body, cx: &Context, loops: &Loops, id: Loop) -> Option<()> {
    let (header, preheader) = (loops.header(id), loops.preheader(id, body)?);
    let mut block = header;
    let (condition, [yes, no]) = loop {
        let has_effect = |inst| !body.op(inst).is_terminator() && body.has_side_effects(inst, cx.symbols);
        match *body.succs(block) {
            _ if body.insts(block).any(has_effect) => return None,
            [next] if body.preds(next).len() == 1 && loops.loop_of(next) == Some(id) => block = next,
            [yes, no] => break (invariant_condition(body, loops, id, block)?, [yes, no]),
            _ => return None,
        }
    };
    let (inside, exit) = if loops.contains(id, yes) { (yes, no) } else { (no, yes) };
    // In the first iteration, a phi of the header is what the preheader gives it.
    let at_entry = |phi| match body.def(body.incoming_from(phi, block)) {
        Some((value, Op::Phi, _)) if body.block_of(value) == header => {
            Some(body.incoming_from(value, preheader))
        }
        _ => Some(body.incoming_from(phi, block)).filter(|&value| loops.is_invariant(id, body, value)),
    };
    let values: Vec<Value> = body.phis(exit).map(at_entry).collect::<Option<_>>()?;
    if loops.contains(id, exit) || !loops.contains(id, inside) {
        return None;
    }
    phis_of(body, exit)
        .into_iter()
        .zip(values)
        .for_each(|(phi, value)| body.add_incoming(phi, preheader, value));
    body.set_terminator(
        preheader,
        Op::CondBr,
        &[condition],
        &if exit == yes { [exit, header] } else { [header, exit] },
    );
    let hints = body.attachments(body.terminator(block)).filtered(|kind, _| kind == "llvm.loop");
    jump_to(body, block, inside);
    body.set_attachments(body.terminator(block), hints);
    Some(())
}

/// Takes the outermost loop that qualifies in each nest.
fn copy_loops(body: &mut Body, cx: &Context, loops: &Loops, limit: usize) {
    let mut uniformity: Option<std::sync::Arc<Uniformity>> = None;
    let (mut work, mut chosen) = (loops.outermost().to_vec(), Vec::new());
    while let Some(id) = work.pop() {
        let insts = || loops.blocks(id).iter().flat_map(|&block| body.insts(block));
        let is_small = insts().nth(limit).is_none() && insts().all(|inst| may_duplicate(body, cx, inst));
        let blocks = loops.blocks(id).iter().filter(|_| is_small);
        let mut conditions = blocks.filter_map(|&block| invariant_condition(body, loops, id, block));
        let is_uniform = |&condition: &Value| {
            let uniformity = uniformity.get_or_insert_with(|| cx.analyses.uniformity(body, cx.header));
            uniformity.is_uniform(condition)
        };
        match conditions.find(is_uniform) {
            Some(condition) => chosen.push((id, condition)),
            None => work.extend(loops.children(id)),
        }
    }
    let branches: Vec<Block> =
        chosen.iter().flat_map(|&(id, condition)| copy_loop(body, cx, loops, id, condition)).collect();
    if !branches.is_empty() {
        branches.into_iter().for_each(|block| _ = fold_constant_branch(body, block));
        remove_unreachable_blocks(body);
    }
}

/// Returns the blocks of both versions.
fn copy_loop(body: &mut Body, cx: &Context, loops: &Loops, id: Loop, condition: Value) -> Vec<Block> {
    let Some(preheader) = loops.preheader(id, body) else { return Vec::new() };
    let (blocks, header) = (loops.blocks(id), loops.header(id));
    let exits = loops.exits(id, body);
    let copies = body.copy_blocks(blocks, blocks[blocks.len() - 1]);
    for phi in exits.into_iter().flat_map(|exit| phis_of(body, exit)).collect::<Vec<_>>() {
        for (pred, value) in
            body.incoming(phi).filter(|entry| loops.contains(id, entry.0)).collect::<Vec<_>>()
        {
            body.add_incoming(phi, copies.block(pred), copies.value(value));
        }
    }
    let insts: Vec<Inst> = blocks.iter().flat_map(|&block| body.insts(block)).collect();
    let (yes, no) = (body.bool(true), body.bool(false));
    for inst in insts {
        for index in 0..body.operands(inst).len() {
            if body.operand(inst, index) == condition {
                body.set_operand(inst, index, yes);
                body.set_operand(copies.insts[&inst], index, no);
            }
        }
    }
    // The loop may never have reached its branch on a poison condition.
    let condition = frozen(body, cx.header, condition, body.terminator(preheader));
    body.set_terminator(preheader, Op::CondBr, &[condition], &[header, copies.block(header)]);
    blocks.iter().flat_map(|&block| [block, copies.block(block)]).collect()
}
