//! Moves computations down to the branches that need them, so that other paths skip them,
//! and those that wait for a load down past other loads.
//!
//! Nothing enters a loop, where it would run more often, or leaves one, as lanes may leave at
//! different times and would need in vector registers what was uniform.

use cranelift_entity::SecondaryMap;
use swell_analysis::{AliasAnalysis, DomTree};
use swell_ir::{Block, Body, Inst, Op, Position, space};
use swell_pass::Context;

/// A load passes no more writes than this.
const MAX_WRITES: usize = 16;
/// These bound the registers that delaying arithmetic takes.
const MAX_DELAYED: u32 = 8;
const MAX_BLOCKS_PASSED: u32 = 16;

pub fn run(body: &mut Body, cx: &Context) {
    if body.block_count() == 1 {
        return;
    }
    let (dominators, cycles) = (cx.analyses.dominators(body), cx.analyses.cycles(body));
    let post_dominators = cx.analyses.post_dominators(body);
    let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
    let mut writes = Vec::new();
    let mut loads = Loads::new(body, &dominators);
    for &block in
        dominators.reverse_postorder().iter().rev().filter(|&&block| !dominators.children(block).is_empty())
    {
        writes.clear();
        loads.enter(body, block);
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
            if post_dominators.post_dominates(target, block) {
                if effects.reads() || !loads.can_delay(inst) {
                    continue;
                }
                let Some(later) = loads.beyond_others(&dominators, block, target) else { continue };
                if cycles.loop_of(later) != cycles.loop_of(block) {
                    continue;
                }
                target = later;
            }
            body.move_inst(inst, Position::Before(body.first_non_phi(target)));
        }
    }
}

/// Knows which arithmetic waits for memory. Doing that after later loads lets them overlap.
struct Loads {
    /// For each block, its place in reverse postorder and how many blocks before it load.
    places: SecondaryMap<Block, (u32, u32)>,
    waits: SecondaryMap<Inst, bool>,
    /// Of the present block's instructions.
    delayed: u32,
}

impl Loads {
    fn new(body: &Body, dominators: &DomTree) -> Loads {
        let (mut places, mut loading) = (SecondaryMap::new(), 0);
        for (&block, place) in dominators.reverse_postorder().iter().zip(0..) {
            places[block] = (place, loading);
            loading += u32::from(body.insts(block).any(|inst| is_slow_load(body, inst)));
        }
        Loads { places, waits: SecondaryMap::new(), delayed: 0 }
    }

    fn enter(&mut self, body: &Body, block: Block) {
        self.delayed = 0;
        for inst in body.insts(block) {
            let mut sources = body.operands(inst).iter().filter_map(|value| value.as_inst());
            let is_near = |source| body.op(inst) == Op::Phi || body.block_of(source) == block;
            self.waits[inst] =
                sources.any(|source| is_near(source) && (is_slow_load(body, source) || self.waits[source]));
        }
    }

    fn can_delay(&mut self, inst: Inst) -> bool {
        self.delayed += u32::from(self.waits[inst]);
        self.waits[inst] && self.delayed <= MAX_DELAYED
    }

    /// The last block on the way to `target` that is near, if some load comes between.
    fn beyond_others(&self, dominators: &DomTree, block: Block, target: Block) -> Option<Block> {
        let place = self.places[block].0;
        let near = dominators.find_ancestor(target, |it| self.places[it].0 <= place + MAX_BLOCKS_PASSED);
        let next = *dominators.reverse_postorder().get(place as usize + 1)?;
        (self.places[near].1 > self.places[next].1).then_some(near)
    }
}

fn is_slow_load(body: &Body, inst: Inst) -> bool {
    matches!(body.op(inst), Op::Load(_)) && body.ty(body.operand(inst, 0)).space() == Some(space::GLOBAL)
}

fn is_constant_load(body: &Body, aliases: &mut AliasAnalysis, inst: Inst) -> bool {
    aliases.location(body, inst).is_some_and(|location| aliases.is_constant(body, &location))
}

fn passes(body: &Body, aliases: &mut AliasAnalysis, load: Inst, writes: &[Inst]) -> bool {
    let location = aliases.location(body, load).filter(|_| writes.len() <= MAX_WRITES);
    location.is_some_and(|location| !writes.iter().any(|&write| aliases.may_write(body, write, &location)))
}
