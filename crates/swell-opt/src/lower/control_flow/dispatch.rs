//! Turns a tangle of irreducible cycles into one loop around a switch.
//!
//! Giving each nested cycle a header of its own takes code quadratic in the depth of the nest, as every
//! level must carry every target. Here all edges between *states* go through one hub instead. A state is
//! a block at which paths from different places in the tangle meet, with the blocks that only it leads to.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use swell_analysis::{Loop, Loops};
use swell_ir::{Block, Body, Inst, Op, Use};
use swell_pass::Context;

use crate::utils::ssa::SsaUpdater;

/// Up to this many entries, over all levels, each level gets its own header, which runs faster.
const MAX_NESTED_ENTRIES: usize = 12;

/// The edges that must go through the hub, if `cycle` is such a tangle. All values cross them in phis.
pub(super) fn state_edges(
    body: &mut Body,
    cx: &Context,
    cycles: &Loops,
    cycle: Loop,
) -> Option<Vec<(Block, Block)>> {
    let blocks = cycles.blocks(cycle);
    // The cycles that are irreducible or hold one that is.
    let (mut tangled, mut entries) = (FxHashSet::default(), FxHashSet::default());
    for inner in blocks.iter().rev().filter_map(|&block| cycles.headed_by(block)) {
        if !cycles.is_reducible(inner) || tangled.contains(&inner) {
            tangled.extend([Some(inner), cycles.parent(inner)].into_iter().flatten());
            entries.extend(cycles.entries(inner).iter().copied());
        }
    }
    // Lanes whose paths meet again would come to a state in different iterations.
    let is_convergent = |inst| body.is_convergent(inst, cx.symbols);
    if entries.len() <= MAX_NESTED_ENTRIES
        || blocks.iter().flat_map(|&block| body.insts(block)).any(is_convergent)
    {
        return None;
    }
    let (mut state_of, mut edges) = (FxHashMap::<Block, Block>::default(), Vec::new());
    for &block in blocks {
        let plain_loop = cycles.headed_by(block).filter(|inner| !tangled.contains(inner));
        let preds = body
            .preds(block)
            .iter()
            .filter(|&&pred| plain_loop.is_none_or(|inner| !cycles.contains(inner, pred)));
        let mut states = preds.clone().map(|pred| state_of.get(pred).copied());
        let first = states.next().flatten().filter(|_| !entries.contains(&block));
        let state = first.filter(|_| states.all(|other| other == first)).unwrap_or(block);
        state_of.insert(block, state);
        edges.extend(preds.filter(|_| state == block).map(|&pred| (pred, block)));
    }
    for inst in blocks.iter().flat_map(|&block| body.insts(block)).collect::<Vec<_>>() {
        pass_in_phis(body, &state_of, inst);
    }
    Some(edges)
}

/// Gives a value a phi in each state that it is alive at the start of.
fn pass_in_phis(body: &mut Body, state_of: &FxHashMap<Block, Block>, inst: Inst) {
    let home = body.block_of(inst);
    let mut uses: Vec<Use> =
        body.uses(inst).filter(|&at| state_of.get(&body.use_block(at)) != state_of.get(&home)).collect();
    let mut alive: IndexSet<Block, FxBuildHasher> = uses.iter().map(|&at| body.use_block(at)).collect();
    let mut done = 0;
    while let Some(&block) = alive.get_index(done) {
        done += 1;
        alive.extend(body.preds(block).iter().filter(|&&pred| pred != home));
    }
    let mut updater = SsaUpdater::new(body.ty(inst));
    updater.define(home, inst.into());
    let mut phis = FxHashMap::default();
    for block in alive.into_iter().filter(|block| state_of.get(block) == Some(block)) {
        let incoming: Vec<_> = body.preds(block).iter().map(|&pred| (pred, inst.into())).collect();
        let phi = body.add_phi(block, body.ty(inst), &incoming);
        updater.define(block, phi.into());
        phis.insert(block, phi);
        uses.extend((0..incoming.len()).map(|index| Use { inst: phi, index }));
    }
    for at in uses {
        match phis.get(&body.block_of(at.inst)).filter(|_| body.op(at.inst) != Op::Phi) {
            Some(&phi) => body.set_operand(at.inst, at.index, phi.into()),
            None => updater.rewrite(body, at),
        }
    }
}
