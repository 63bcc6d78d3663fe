//! Checks what selection and the lowering of divergent `i1` phis rely on.

use cranelift_entity::EntityRef;
use swell_analysis::{Analyses, branch_marker};
use swell_ir::{Block, Body, Inst, Intrinsic, Op};
use swell_pass::Context;

use super::branch_uniformity;

/// The divergent branches that are no `if`, `else` or `loop`.
pub(super) fn unmarked_branches(body: &Body, cx: &Context, analyses: &Analyses) -> Vec<Inst> {
    let Some(uniformity) = branch_uniformity(body, cx, analyses) else { return Vec::new() };
    let is_missed =
        |&block: &Block| uniformity.has_divergent_branch(block) && branch_marker(body, block).is_none();
    body.blocks().filter(is_missed).map(|block| body.terminator(block)).collect()
}

pub(super) fn structure(body: &Body, cx: &Context, analyses: &Analyses) -> Result<(), &'static str> {
    require(unmarked_branches(body, cx, analyses).is_empty(), "a divergent branch has no mark")?;
    let cycles = &*analyses.cycles(body);
    for cycle in cycles.inner_first() {
        require(cycles.is_reducible(cycle), "a cycle has several entries")?;
        require(cycles.latch(cycle, body).is_some(), "a loop has several latches")?;
    }
    // By loop, the instruction that may be used outside it, if the loop is divergent.
    let mut masks = vec![None; cycles.len()];
    for block in body.blocks() {
        require(body.op(body.terminator(block)) != Op::Switch, "a switch is left")?;
        let Some(mark) = branch_marker(body, block) else { continue };
        require(body.block_of(mark) == block, "a mark is not in the block of its branch")?;
        let second = body.succs(block)[1];
        if body.intrinsic(mark) == Some(Intrinsic::AmdLoop) {
            let cycle = cycles.headed_by(second).filter(|&cycle| cycles.contains(cycle, block));
            let cycle = cycle.ok_or("a `loop` does not end a latch")?;
            require(!cycles.contains(cycle, body.succs(block)[0]), "a divergent loop has no exit")?;
            masks[cycle.index()] = Some(divergent_loop(body, mark)?);
        } else {
            let is_own = body.preds(second).len() <= 2 && cycles.loop_of(second) == cycles.loop_of(block);
            require(is_own, "an `if` or `else` does not have a join of its own")?;
        }
    }
    if masks.iter().all(Option::is_none) {
        return Ok(());
    }
    for block in body.blocks().filter(|&block| cycles.loop_of(block).is_some()) {
        let left = |to: Block| {
            let left = cycles.around(block).take_while(move |&cycle| !cycles.contains(cycle, to));
            left.filter_map(|cycle| masks[cycle.index()])
        };
        for (index, &succ) in body.succs(block).iter().enumerate() {
            let is_own_exit = |mask: Inst| index == 0 && body.block_of(mask) == block;
            require(left(succ).all(is_own_exit), "a divergent loop has several exits")?;
        }
        for inst in body.insts(block) {
            let stays = body.uses(inst).all(|at| left(body.use_block(at)).all(|mask| mask == inst));
            require(stays, "a value leaves a divergent loop without a phi")?;
        }
    }
    Ok(())
}

/// Gives its `if.break`.
fn divergent_loop(body: &Body, mark: Inst) -> Result<Inst, &'static str> {
    let latch = body.block_of(mark);
    let is_break =
        |&mask: &Inst| body.intrinsic(mask) == Some(Intrinsic::IfBreak) && body.block_of(mask) == latch;
    let mask = body.operand(mark, 0).as_inst().filter(is_break).ok_or("an `if.break` is not in its latch")?;
    require(body.preds(body.succs(latch)[0]) == [latch], "a divergent loop shares its exit")?;
    Ok(mask)
}

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(fault) }
}
