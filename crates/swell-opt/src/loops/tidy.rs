//! The clean-up passes that run between loop passes: `loop-instsimplify` and `loop-simplifycfg`.

use swell_analysis::Loops;
use swell_ir::{Block, Body, Inst, Op};
use swell_pass::Context;

use crate::utils::branches::fold_constant_branch;
use crate::utils::dead::remove_if_dead;
use crate::utils::edges::remove_unreachable_blocks;
use crate::utils::simplify::simplify;

fn blocks_in_loops(loops: &Loops) -> impl DoubleEndedIterator<Item = Block> {
    loops.outermost().iter().flat_map(|&id| loops.blocks(id)).copied()
}

pub fn simplify_insts(body: &mut Body, cx: &Context) {
    let loops = cx.analyses.loops(body);
    let mut work: Vec<Inst> =
        blocks_in_loops(&loops).rev().flat_map(|block| body.insts_reversed(block)).collect();
    while let Some(inst) = work.pop() {
        if body.is_removed(inst) || body.is_unused(inst) {
            continue;
        }
        let block = body.block_of(inst);
        let closes_loop = body.op(inst) == Op::Phi
            && body.preds(block).iter().any(|&pred| loops.block_depth(pred) > loops.block_depth(block));
        if !closes_loop
            && let Some(simpler) = simplify(body, cx, inst).filter(|&simpler| simpler != inst.into())
        {
            work.extend(body.users(inst).filter(|&user| loops.loop_of(body.block_of(user)).is_some()));
            body.replace_uses(inst, simpler);
            remove_if_dead(body, cx.symbols, inst);
        }
    }
}

pub fn simplify_blocks(body: &mut Body, cx: &Context) {
    let loops = cx.analyses.loops(body);
    if blocks_in_loops(&loops).filter(|&block| fold_constant_branch(body, block)).count() > 0 {
        remove_unreachable_blocks(body);
    }
    for block in blocks_in_loops(&loops) {
        if let &[pred] = body.preds(block)
            && body.succs(pred).len() == 1
            && loops.loop_of(pred) == loops.loop_of(block)
        {
            body.merge_into_pred(block);
        }
    }
}
