//! Rerouting edges of the control flow graph, with the phis that depend on them.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use swell_ir::{Block, Body, Inst, Op, Value};

/// Whether there were any.
pub fn remove_unreachable_blocks(body: &mut Body) -> bool {
    let order = body.reverse_postorder();
    if order.len() == body.block_count() {
        return false;
    }
    let mut is_reachable = vec![false; body.block_limit()];
    order.iter().for_each(|block| is_reachable[block.index()] = true);
    let dead: Vec<Block> = body.blocks().filter(|block| !is_reachable[block.index()]).collect();
    dead.into_iter().for_each(|block| body.remove_block(block));
    true
}

/// The phis of a block, for a caller that edits the body as it goes through them.
pub fn phis_of(body: &Body, block: Block) -> SmallVec<[Inst; 8]> {
    body.phis(block).collect()
}

/// Sends some of a block's predecessors through a new block, laid out before it, and returns that.
/// The new block gets a phi only where their values differ.
pub fn split_preds(body: &mut Body, block: Block, preds: &[Block]) -> Block {
    let middle = body.add_block_before(block);
    let branch = body.set_terminator(middle, Op::Br, &[], &[block]);
    body.set_origin(branch, body.origin(body.terminator(preds[0])).near());
    preds.iter().for_each(|&pred| body.replace_successor(pred, block, middle));
    let is_moved: FxHashSet<Block> = preds.iter().copied().collect();
    for phi in phis_of(body, block) {
        let (moved, mut kept): (Vec<_>, Vec<_>) =
            body.incoming(phi).partition(|entry| is_moved.contains(&entry.0));
        kept.push((middle, merge_values(body, middle, &moved)));
        body.set_incoming(phi, &kept);
    }
    middle
}

/// The one value that all predecessors bring to a block, or else a new phi.
pub fn merge_values(body: &mut Body, block: Block, incoming: &[(Block, Value)]) -> Value {
    let first = incoming[0].1;
    if incoming.iter().all(|entry| entry.1 == first) {
        return first;
    }
    body.add_phi(block, body.ty(first), incoming).into()
}

/// Replaces the phis of a block that has one predecessor by their values.
pub fn fold_single_entry_phis(body: &mut Body, block: Block) {
    if body.preds(block).len() == 1 {
        phis_of(body, block).into_iter().for_each(|phi| body.replace(phi, body.operand(phi, 0)));
    }
}
