//! Keeps in their loop the operations for which it matters that lanes run them in turns.
//!
//! In `while (!done) { if (mine) { work; done = true; } }`, the edge from `work` decides the exit test.
//! Threading it would leave `work` outside the loop, where all lanes run it together once the last has
//! left. That changes what a convergent operation sees, and a lock would be released too late.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use swell_analysis::{Loop, Loops};
use swell_ir::{Block, Body, Inst};
use swell_pass::Context;

/// In a larger cycle, any such operation forbids threading out of it.
const MAX_BLOCKS: usize = 256;

/// Cycles only shrink while `simplifycfg` runs, so those of one moment serve for the rest of it.
pub(super) struct Turns {
    cycles: Arc<Loops>,
    has_any: FxHashMap<Loop, bool>,
}

impl Turns {
    pub fn new(body: &Body, cx: &Context) -> Turns {
        Turns { cycles: cx.analyses.cycles(body), has_any: FxHashMap::default() }
    }

    /// Whether any of `edges`, each a predecessor of `block` with the target that it decides, may be
    /// threaded. Once those that stay in the cycle are gone, the branch would fold for the others too.
    pub fn allow(&mut self, body: &Body, cx: &Context, block: Block, edges: &[(Block, Block)]) -> bool {
        let cycles = &*self.cycles;
        let Some(cycle) = cycles.loop_of(block) else { return true };
        let leaving: Vec<Block> =
            edges.iter().filter(|edge| !cycles.contains(cycle, edge.1)).map(|edge| edge.0).collect();
        if leaving.is_empty() {
            return true;
        }
        let takes_turns = |inst: Inst| {
            body.is_convergent(inst, cx.symbols)
                || body.op(inst).access().is_some_and(|access| !access.is_plain())
        };
        let holds_one = |block: &Block| body.insts(*block).any(takes_turns);
        if !*self.has_any.entry(cycle).or_insert_with(|| cycles.blocks(cycle).iter().any(holds_one)) {
            return true;
        }
        if cycles.blocks(cycle).len() > MAX_BLOCKS {
            return false;
        }
        // Blocks that are newer than the analysis are copies on the cycle's edges.
        let is_inside = |block| cycles.contains(cycle, block) || cycles.position(block).is_none();
        let reaching = |ends: &[Block]| {
            let (mut found, mut pending) = (FxHashSet::from_iter(ends.iter().copied()), ends.to_vec());
            while let Some(to) = pending.pop() {
                let stays = |from: &&Block| is_inside(**from) && !(to == block && leaving.contains(from));
                pending.extend(body.preds(to).iter().filter(stays).filter(|&&from| found.insert(from)));
            }
            found
        };
        !reaching(&leaving).difference(&reaching(&[cycles.header(cycle)])).any(holds_one)
    }
}
