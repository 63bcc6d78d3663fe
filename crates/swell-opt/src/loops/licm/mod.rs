//! Loop-invariant code motion: hoists what a loop does not change, sinks what only its exit needs,
//! and keeps in registers the memory that it reads and writes at one address.

mod promotion;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;
use swell_analysis::{AliasAnalysis, DomTree, Location, Loop, Loops, declared_scopes};
use swell_ir::{Block, Body, Inst, Op, Position};
use swell_pass::Context;

use crate::memory::promote::Promoter;
use crate::utils::loop_form::form_lcssa;
use crate::utils::merge::drop_assumptions;
use crate::utils::scopes::forget_scopes;

/// Alias questions for each instruction of the body.
const QUESTIONS_PER_INST: usize = 64;

pub fn run(body: &mut Body, cx: &Context) {
    let (dominators, loops) = (cx.analyses.dominators(body), cx.analyses.loops(body));
    let mut licm = Licm {
        cx,
        dominators: &dominators,
        loops: &loops,
        aliases: AliasAnalysis::new(cx.header, cx.symbols),
        promoter: Promoter::default(),
        budget: QUESTIONS_PER_INST * body.inst_count(),
        speculates: cx.params.flag("allowspeculation", true),
    };
    let mut sank = false;
    let mut sites: Vec<Option<Site>> = Vec::new();
    for (each, exit_edges) in loops.inner_first().zip(loops.all_exit_edges(body)) {
        let site = licm.survey(body, each, &exit_edges, &mut sites);
        if let Some(site) = &site {
            licm.hoist(body, site);
            licm.promote(body, site);
            sank |= licm.sink(body, site);
        }
        sites.push(site);
    }
    let promoted = !licm.promoter.is_empty();
    if promoted {
        licm.promoter.run(body, cx);
    }
    if promoted || sank {
        form_lcssa(body, cx.analyses);
    }
}

struct Licm<'a, 'c> {
    cx: &'a Context<'c>,
    dominators: &'a DomTree,
    loops: &'a Loops,
    aliases: AliasAnalysis<'a>,
    promoter: Promoter,
    budget: usize,
    speculates: bool,
}

/// One loop.
struct Site {
    id: Loop,
    preheader: Block,
    exits: Vec<Block>,
    /// The last block that every iteration passes, whether it leaves or goes on.
    always: Block,
    /// Its instructions that touch memory, and those of them that may write.
    accesses: Vec<Inst>,
    writers: Vec<Inst>,
    /// Its declarations of alias scopes, which speak of one iteration.
    declarations: Vec<Inst>,
    /// Whether an instruction may keep the rest from running.
    may_stop: bool,
}

impl Licm<'_, '_> {
    /// Takes what it can from the sites of the loop's children, so that a deep nest is scanned once.
    fn survey(
        &self,
        body: &Body,
        id: Loop,
        exit_edges: &[(Block, Block)],
        sites: &mut [Option<Site>],
    ) -> Option<Site> {
        let ends = exit_edges.iter().map(|edge| edge.0).chain(self.loops.latches(id, body));
        let mut seen = FxHashSet::default();
        let mut site = Site {
            id,
            preheader: self.loops.preheader(id, body)?,
            exits: exit_edges.iter().map(|edge| edge.1).filter(|&exit| seen.insert(exit)).collect(),
            always: ends.reduce(|a, b| self.dominators.nearest_common(a, b))?,
            accesses: Vec::new(),
            writers: Vec::new(),
            declarations: Vec::new(),
            may_stop: false,
        };
        for block in self.loops.members(id) {
            let Some(inner) = self.loops.loop_of(block).filter(|&inner| inner != id) else {
                body.insts(block).for_each(|inst| self.note(body, &mut site, inst));
                continue;
            };
            let child = sites[inner.as_u32() as usize].take()?;
            let stayed = |&inst: &Inst| self.loops.contains(inner, body.block_of(inst));
            child.accesses.into_iter().filter(stayed).for_each(|inst| self.note(body, &mut site, inst));
            site.declarations.extend(child.declarations);
            site.may_stop |= child.may_stop;
        }
        Some(site)
    }

    fn note(&self, body: &Body, site: &mut Site, inst: Inst) {
        let effects = body.memory_effects(inst, self.cx.symbols);
        if !declared_scopes(body, inst).is_empty() {
            site.declarations.push(inst);
        } else if !effects.is_empty() && !self.promoter.is_assigned(inst) {
            site.accesses.push(inst);
            site.writers.extend(effects.writes().then_some(inst));
        }
        site.may_stop |= !body.returns(inst, self.cx.symbols);
    }

    fn always_runs(&self, site: &Site, block: Block) -> bool {
        !site.may_stop && self.dominators.dominates(block, site.always)
    }

    /// Takes `questions` from the budget, if it has them.
    fn affords(&mut self, questions: usize) -> bool {
        self.budget.checked_sub(questions).inspect(|&rest| self.budget = rest).is_some()
    }

    fn hoist(&mut self, body: &mut Body, site: &Site) {
        let loops = self.loops;
        for block in loops.own_blocks(site.id) {
            let mut at_start = block == loops.header(site.id);
            let mut next = body.first_inst(block);
            while let Some(inst) = next {
                next = body.next(inst);
                at_start = at_start && (!site.may_stop || body.returns(inst, self.cx.symbols));
                if !body.operands(inst).iter().all(|&operand| loops.is_invariant(site.id, body, operand)) {
                    continue;
                }
                let certain = at_start || self.always_runs(site, block);
                if self.can_hoist(body, site, inst, certain) {
                    if !certain {
                        drop_assumptions(body, inst);
                    } else if !site.declarations.is_empty() {
                        forget_scopes(body, inst);
                    }
                    body.move_inst(inst, Position::Before(body.terminator(site.preheader)));
                }
            }
        }
    }

    fn can_hoist(&mut self, body: &Body, site: &Site, inst: Inst, certain: bool) -> bool {
        if matches!(body.op(inst), Op::Load(access) if access.is_plain()) && !self.promoter.is_assigned(inst)
        {
            let location = self.aliases.location(body, inst).expect("a load");
            return (certain || self.speculates && self.aliases.is_dereferenceable(body, &location))
                && self.is_unchanged(body, site, &location);
        }
        self.is_movable(body, inst)
            && (certain || self.speculates && body.is_speculatable(inst, self.cx.symbols))
    }

    fn is_unchanged(&mut self, body: &Body, site: &Site, location: &Location) -> bool {
        self.aliases.is_constant(body, location)
            || self.affords(site.writers.len() + site.declarations.len()) && {
                let location = location.across(body, &site.declarations);
                !site.writers.iter().any(|&writer| self.aliases.may_write(body, writer, &location))
            }
    }

    /// Whether an instruction's result follows from its operands alone.
    fn is_movable(&self, body: &Body, inst: Inst) -> bool {
        !matches!(body.op(inst), Op::Phi | Op::Alloca(..))
            && body.memory_effects(inst, self.cx.symbols).is_empty()
            && !body.has_side_effects(inst, self.cx.symbols)
            && !body.is_convergent(inst, self.cx.symbols)
    }

    /// Moves to a loop's only exit the computations that just the last iteration needs.
    fn sink(&self, body: &mut Body, site: &Site) -> bool {
        let &[exit] = &site.exits[..] else { return false };
        let &[exiting] = body.preds(exit) else { return false };
        let mut pending: Vec<Inst> =
            body.phis(exit).filter_map(|phi| body.operand(phi, 0).as_inst()).collect();
        let mut sank = false;
        while let Some(inst) = pending.pop() {
            if body.is_removed(inst)
                || body.block_of(inst) != exiting
                || !body.users(inst).all(|user| body.block_of(user) == exit)
                || !self.is_movable(body, inst)
            {
                continue;
            }
            while let Some(phi) =
                { body.users(inst).find(|&user| body.op(user) == Op::Phi && body.block_of(user) == exit) }
            {
                body.replace(phi, inst);
            }
            body.move_inst(inst, Position::Before(body.first_non_phi(exit)));
            pending.extend(body.operands(inst).iter().filter_map(|operand| operand.as_inst()));
            sank = true;
        }
        sank
    }
}
