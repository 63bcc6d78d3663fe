//! Moves computations down to the branches that need them, so that other paths skip them.
//!
//! Nothing enters a loop, where it would run more often, or leaves one, as lanes may leave at
//! different times and would need in vector registers what was uniform.

use swell_analysis::AliasAnalysis;
use swell_ir::{Block, Body, Inst, Op, Position};
use swell_pass::Context;

/// A load passes no more writes than this.
const MAX_WRITES: usize = 16;

pub fn run(body: &mut Body, cx: &Context) {
    if body.block_count() == 1 {
        return;
    }
    let (dominators, cycles) = (cx.analyses.dominators(body), cx.analyses.cycles(body));
    let post_dominators = cx.analyses.post_dominators(body);
    let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
    let mut writes = Vec::new();
    for &block in
        dominators.reverse_postorder().iter().rev().filter(|&&block| !dominators.children(block).is_empty())
    {
        writes.clear();
        let mut next = body.prev(body.terminator(block));
        while let Some(inst) = next.filter(|&inst| body.op(inst) != Op::Phi) {
            next = body.prev(inst);
            let effects = body.memory_effects(inst, cx.symbols);
            writes.extend(effects.writes().then_some(inst));
            let uses =
                || body.uses(inst).map(|at| body.use_block(at)).filter(|&user| dominators.is_reachable(user));
            if uses().any(|user| user == block)
                || body.has_side_effects(inst, cx.symbols)
                || body.is_convergent(inst, cx.symbols)
                || matches!(body.op(inst), Op::Alloca(..))
            {
                continue;
            }
            let Some(mut target) = uses().reduce(|a, b| dominators.nearest_common(a, b)) else { continue };
            if effects.reads() && !is_constant_load(body, &mut aliases, inst) {
                // It may go one step, to where only this block's own writes lie between.
                let leads_there =
                    |&succ: &Block| body.preds(succ) == [block] && dominators.dominates(succ, target);
                let step = body.succs(block).iter().copied().find(leads_there);
                let Some(succ) = step.filter(|_| passes(body, &mut aliases, inst, &writes)) else { continue };
                target = succ;
            }
            while target != block && cycles.loop_of(target) != cycles.loop_of(block) {
                let outside = cycles
                    .loop_of(target)
                    .filter(|&inner| !cycles.contains(inner, block))
                    .map(|inner| cycles.header(inner));
                let from = outside.filter(|&header| dominators.dominates(header, target)).unwrap_or(target);
                target = dominators.idom(from).expect("the block dominates it");
            }
            if !post_dominators.post_dominates(target, block) {
                body.move_inst(inst, Position::Before(body.first_non_phi(target)));
            }
        }
    }
}

fn is_constant_load(body: &Body, aliases: &mut AliasAnalysis, inst: Inst) -> bool {
    aliases.location(body, inst).is_some_and(|location| aliases.is_constant(body, &location))
}

fn passes(body: &Body, aliases: &mut AliasAnalysis, load: Inst, writes: &[Inst]) -> bool {
    let location = aliases.location(body, load).filter(|_| writes.len() <= MAX_WRITES);
    location.is_some_and(|location| !writes.iter().any(|&write| aliases.may_write(body, write, &location)))
}
