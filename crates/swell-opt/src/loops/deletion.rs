//! Removes loops that end and have no effect, and back edges that are never taken.

use swell_analysis::{Loop, Loops, ScalarEvolution};
use swell_ir::{Attr, Body, Op};
use swell_pass::Context;

use super::hints::hint;
use crate::utils::branches::jump_to;
use crate::utils::edges::{phis_of, remove_unreachable_blocks};

pub fn run(body: &mut Body, cx: &Context) {
    let (loops, evolution) = (cx.analyses.loops(body), cx.analyses.scalar_evolution(body));
    let mut is_idle = vec![false; loops.len()];
    for id in loops.inner_first() {
        let children_are = loops.children(id).iter().all(|child| is_idle[child.as_u32() as usize]);
        is_idle[id.as_u32() as usize] = children_are && is_finite_and_pure(body, cx, &loops, &evolution, id);
    }
    let (mut work, before) = (loops.outermost().to_vec(), body.version());
    while let Some(id) = work.pop() {
        if is_idle[id.as_u32() as usize] && bypass(body, &loops, id).is_some() {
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

/// Looks at the blocks that are in no inner loop.
fn is_finite_and_pure(
    body: &Body,
    cx: &Context,
    loops: &Loops,
    evolution: &ScalarEvolution,
    id: Loop,
) -> bool {
    let own_blocks = || loops.blocks(id).iter().copied().filter(|&block| loops.loop_of(block) == Some(id));
    let has_effect = |inst| !body.op(inst).is_terminator() && body.has_side_effects(inst, cx.symbols);
    if own_blocks().flat_map(|block| body.insts(block)).any(has_effect) {
        return false;
    }
    let is_promised =
        loops.latch(id, body).is_some_and(|latch| hint(body, latch, "llvm.loop.mustprogress").is_some());
    let goes_back = |from, to| {
        loops.position(to) <= loops.position(from)
            && loops.headed_by(to).is_none_or(|of| !loops.contains(of, from))
    };
    let has_tangle = loops
        .blocks(id)
        .iter()
        .any(|&from| body.succs(from).iter().any(|&to| loops.contains(id, to) && goes_back(from, to)));
    cx.header.has(Attr::MUST_PROGRESS)
        || !has_tangle && (is_promised || !evolution.counted_exits(id).is_empty())
}

/// Sends the preheader to the only exit, if that gets nothing from the loop.
fn bypass(body: &mut Body, loops: &Loops, id: Loop) -> Option<()> {
    let (preheader, &[exit]) = (loops.preheader(id, body)?, &loops.exits(id, body)[..]) else { return None };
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
