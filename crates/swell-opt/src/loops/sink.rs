//! With a profile, moves computations from a preheader into a block of the loop that runs less often.

use rustc_hash::FxHashMap;
use swell_analysis::{Loop, Loops};
use swell_ir::{Block, Body, Inst, Metadata, Op, Position};
use swell_pass::Context;

/// A block is cold if it runs at most this often for each entry to its loop.
const COLD: f64 = 0.9;

pub fn run(body: &mut Body, cx: &Context) {
    if cx.header.symbol.metadata.get("prof").is_none() {
        return;
    }
    let (loops, dominators) = (cx.analyses.loops(body), cx.analyses.dominators(body));
    for id in loops.inner_first().filter(|&id| loops.children(id).is_empty()) {
        let Some(preheader) = loops.preheader(id, body) else { continue };
        let frequencies = frequencies(body, &loops, id);
        for inst in body.insts_reversed(preheader).collect::<Vec<Inst>>() {
            let is_pure =
                body.is_speculatable(inst, cx.symbols) && body.memory_effects(inst, cx.symbols).is_empty();
            let place =
                body.uses(inst).map(|at| body.use_block(at)).reduce(|a, b| dominators.nearest_common(a, b));
            let is_inside = body.users(inst).all(|user| loops.contains(id, body.block_of(user)));
            if let Some(block) =
                place.filter(|block| frequencies.get(block).is_some_and(|&runs| runs <= COLD))
                && is_pure
                && is_inside
            {
                body.move_inst(inst, Position::Before(body.first_non_phi(block)));
            }
        }
    }
}

/// How often each block of an innermost loop runs for each entry to it.
fn frequencies(body: &Body, loops: &Loops, id: Loop) -> FxHashMap<Block, f64> {
    let mut runs = FxHashMap::from_iter([(loops.header(id), 1.0)]);
    let mut leaving = 0.0;
    for &block in loops.blocks(id) {
        let (own, weights) = (runs.get(&block).copied().unwrap_or(0.0), weights(body, block));
        let total: f64 = weights.iter().sum();
        for (&succ, weight) in
            body.succs(block).iter().zip(weights).filter(|edge| *edge.0 != loops.header(id))
        {
            let sum = if loops.contains(id, succ) { runs.entry(succ).or_default() } else { &mut leaving };
            *sum += own * weight / total;
        }
    }
    runs.values_mut().for_each(|runs| *runs /= leaving);
    runs
}

fn weights(body: &Body, block: Block) -> Vec<f64> {
    let branch = body.terminator(block);
    let profile = body.attachments(branch).get("prof").filter(|_| body.op(branch) != Op::Br);
    let given = profile.into_iter().flat_map(Metadata::operands).filter_map(Metadata::as_int);
    let weights: Vec<f64> = given.map(|weight| weight as f64).collect();
    if weights.len() == body.succs(block).len() { weights } else { vec![1.0; body.succs(block).len()] }
}
