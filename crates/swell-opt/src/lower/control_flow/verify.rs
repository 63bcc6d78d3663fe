//! Checks what selection and the lowering of divergent `i1` phis rely on.

use swell_analysis::{Analyses, Loop, Loops, branch_marker};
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
    let cycles = analyses.cycles(body);
    for cycle in cycles.inner_first() {
        require(cycles.is_reducible(cycle), "a cycle has several entries")?;
        require(cycles.latch(cycle, body).is_some(), "a loop has several latches")?;
    }
    for block in body.blocks() {
        require(body.op(body.terminator(block)) != Op::Switch, "a switch is left")?;
        let Some(mark) = branch_marker(body, block) else { continue };
        require(body.block_of(mark) == block, "a mark is not in the block of its branch")?;
        let second = body.succs(block)[1];
        if body.intrinsic(mark) == Some(Intrinsic::AmdLoop) {
            let cycle = cycles.headed_by(second).filter(|&cycle| cycles.contains(cycle, block));
            divergent_loop(body, &cycles, cycle.ok_or("a `loop` does not end a latch")?, mark)?;
        } else {
            let is_own = body.preds(second).len() <= 2 && cycles.loop_of(second) == cycles.loop_of(block);
            require(is_own, "an `if` or `else` does not have a join of its own")?;
        }
    }
    Ok(())
}

fn divergent_loop(body: &Body, cycles: &Loops, cycle: Loop, mark: Inst) -> Result<(), &'static str> {
    let latch = body.block_of(mark);
    let exit = body.succs(latch)[0];
    let is_break =
        |&mask: &Inst| body.intrinsic(mask) == Some(Intrinsic::IfBreak) && body.block_of(mask) == latch;
    let mask = body.operand(mark, 0).as_inst().filter(is_break).ok_or("an `if.break` is not in its latch")?;
    require(cycles.exit_edges(cycle, body).eq([(latch, exit)]), "a divergent loop has several exits")?;
    require(body.preds(exit) == [latch], "a divergent loop shares its exit")?;
    let insts = cycles.blocks(cycle).iter().flat_map(|&block| body.insts(block)).filter(|&inst| inst != mask);
    let mut uses = insts.flat_map(|inst| body.uses(inst));
    require(
        uses.all(|at| cycles.contains(cycle, body.use_block(at))),
        "a value leaves a divergent loop without a phi",
    )
}

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(fault) }
}
