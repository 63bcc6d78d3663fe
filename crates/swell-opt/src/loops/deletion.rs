//! Removes loops that end and have no effect, and back edges that are never taken.

use rustc_hash::FxHashSet;
use swell_analysis::{Loop, Loops, ScalarEvolution};
use swell_ir::{Attr, Block, Body, Op};
use swell_pass::Context;

use super::hints::hint;
use crate::utils::branches::jump_to;
use crate::utils::edges::{phis_of, remove_unreachable_blocks};

pub fn run(body: &mut Body, cx: &Context) {
    let (loops, evolution) = (cx.analyses.loops(body), cx.analyses.scalar_evolution(body));
    let (mut is_idle, tangled) = (vec![false; loops.len()], tangled_loops(body, &loops));
    let exit_edges = loops.all_exit_edges(body);
    for id in loops.inner_first() {
        let children_are = loops.children(id).iter().all(|child| is_idle[child.as_u32() as usize]);
        is_idle[id.as_u32() as usize] =
            children_are && is_finite_and_pure(body, cx, &loops, &evolution, id, tangled.contains(&id));
    }
    let (mut work, before) = (loops.outermost().to_vec(), body.version());
    while let Some(id) = work.pop() {
        if is_idle[id.as_u32() as usize]
            && bypass(body, &loops, id, &exit_edges[id.as_u32() as usize]).is_some()
        {
            continue;
        }
        let at_once = evolution.counted_exits(id).iter().find(|exit| exit.constant_count() == Some(0));
        if let Some(exit) = at_once {
            let after = body.succs(exit.exiting).iter().find(|&&succ| !loops.contains(id, succ));
            jump_to(body, exit.exiting, *after.expect("an exiting block has an exit"));
        }
        work.extend(loops.children(id));
    }
    if body.version() != before {
        remove_unreachable_blocks(body);
    }
}

/// The innermost loop around each cycle that is no loop itself.
fn tangled_loops(body: &Body, loops: &Loops) -> FxHashSet<Loop> {
    let blocks = loops.outermost().iter().flat_map(|&id| loops.blocks(id));
    let edges = blocks.flat_map(|&from| body.succs(from).iter().map(move |&to| (from, to)));
    let goes_back = |&(from, to): &(Block, Block)| {
        loops.position(to) <= loops.position(from)
            && loops.headed_by(to).is_none_or(|of| !loops.contains(of, from))
    };
    edges
        .filter(goes_back)
        .filter_map(|(from, to)| loops.around(from).find(|&id| loops.contains(id, to)))
        .collect()
}
/// Looks at the blocks that are in no inner loop.
fn is_finite_and_pure(
    body: &Body,
    cx: &Context,
    loops: &Loops,
    evolution: &ScalarEvolution,
    id: Loop,
    has_tangle: bool,
) -> bool {
    let has_effect = |inst| !body.op(inst).is_terminator() && body.has_side_effects(inst, cx.symbols);
    if loops.own_blocks(id).flat_map(|block| body.insts(block)).any(has_effect) {
        return false;
    }
    let is_promised =
        loops.latch(id, body).is_some_and(|latch| hint(body, latch, "llvm.loop.mustprogress").is_some());
    cx.header.has(Attr::MUST_PROGRESS)
        || !has_tangle && (is_promised || !evolution.counted_exits(id).is_empty())
}

/// Sends the preheader to the only exit, if that gets nothing from the loop.
fn bypass(body: &mut Body, loops: &Loops, id: Loop, exit_edges: &[(Block, Block)]) -> Option<()> {
    let (preheader, exit) = (loops.preheader(id, body)?, exit_edges.first()?.1);
    exit_edges.iter().all(|edge| edge.1 == exit).then_some(())?;
    let is_fixed = |phi| {
        let values = body.operands(phi);
        loops.is_invariant(id, body, values[0]) && values.iter().all(|&value| value == values[0])
    };
    body.phis(exit).all(is_fixed).then_some(())?;
    phis_of(body, exit).into_iter().for_each(|phi| body.add_incoming(phi, preheader, body.operand(phi, 0)));
    body.remove_phi_entries(loops.header(id), preheader);
    body.set_terminator(preheader, Op::Br, &[], &[exit]);
    Some(())
}
