//! Removes stores, copies and fills that nothing can read, and stores of what was just loaded there.
//!
//! A write is followed forwards through the accesses of memory SSA, within a budget, only if another write covers it or it is to a
//! private variable.

use cranelift_entity::EntityRef;
use swell_analysis::{AliasAnalysis, InstsByBlock, Location, MemorySsa, Object};
use swell_ir::{Block, Body, Family, Intrinsic, Op, Value};
use swell_pass::Context;

use crate::utils::dead::remove_if_dead;

/// The blocks and accesses that one walk may pass.
const BUDGET: usize = 128;

pub fn run(body: &mut Body, cx: &Context) {
    if !body.has(Family::Store) && !body.has(Family::Alloca) && !body.has(Family::Intrinsic) {
        return;
    }
    let ssa = cx.analyses.memory_ssa(body, cx.symbols);
    let mut walker = Walker {
        cx,
        aliases: AliasAnalysis::new(cx.header, cx.symbols),
        ssa: &ssa,
        events: &ssa.accesses.all,
        walked: vec![0; body.block_limit()],
        walks: 0,
    };
    let writes = ssa.accesses.all.insts.iter().enumerate();
    let mut writes: Vec<(Location, usize)> =
        writes.filter_map(|(event, &inst)| Some((walker.aliases.overwritten(body, inst)?, event))).collect();
    writes.sort_unstable_by_key(|&(location, event)| (location.stem, location.offset, !location.size, event));
    let mut orphans: Vec<Value> = Vec::new();
    let mut widest: Option<Location> = None;
    for (index, &(location, event)) in writes.iter().enumerate() {
        let covers = |other: Option<Location>| other.is_some_and(|other| other.contains(&location).is_some());
        let is_covered = covers(widest) || covers(writes.get(index + 1).map(|next| next.0));
        widest = if covers(widest) { widest } else { Some(location) };
        let is_private = matches!(walker.aliases.stem(location.stem).object, Object::Alloca(_));
        if walker.restores(body, event, &location)
            || (is_covered || is_private) && walker.is_unread(body, event, &location)
        {
            orphans.extend(body.operands(walker.events.insts[event]));
            body.remove(walker.events.insts[event]);
        }
    }
    for orphan in orphans.into_iter().filter_map(Value::as_inst) {
        if !body.is_removed(orphan) {
            remove_if_dead(body, cx.symbols, orphan);
        }
    }
}

struct Walker<'a, 'c> {
    cx: &'a Context<'c>,
    aliases: AliasAnalysis<'a>,
    ssa: &'a MemorySsa,
    /// The instructions that touch memory or may not return.
    events: &'a InstsByBlock,
    /// By block: the number of the last walk that came there.
    walked: Vec<usize>,
    walks: usize,
}

impl Walker<'_, '_> {
    /// Whether a store writes back what a load found there.
    fn restores(&mut self, body: &Body, event: usize, location: &Location) -> bool {
        let store = self.events.insts[event];
        let (Op::Store(_), Some((load, Op::Load(access), _))) =
            (body.op(store), body.def(body.operand(store, 0)))
        else {
            return false;
        };
        if !access.is_plain()
            || !swell_analysis::have_same_type(body, load, store)
            || self.aliases.location(body, load).is_none_or(|read| read.contains(location).is_none())
        {
            return false;
        }
        self.ssa
            .before(load)
            .is_some_and(|then| self.ssa.is_unchanged(body, &mut self.aliases, location, then, store))
    }

    /// Whether every path from a write overwrites or ends its bytes before anything may read them.
    fn is_unread(&mut self, body: &Body, event: usize, location: &Location) -> bool {
        let object = self.aliases.stem(location.stem).object;
        let is_private = matches!(object, Object::Alloca(_));
        let first = body.block_of(self.events.insts[event]);
        let mut pending: Vec<(Block, usize)> = vec![(first, event + 1)];
        let mut budget = BUDGET;
        self.walks += 1;
        'paths: while let Some((block, start)) = pending.pop() {
            for &inst in &self.events.insts[start..self.events.range(block).end] {
                if body.is_removed(inst) {
                    continue;
                }
                budget = budget.saturating_sub(1);
                if location.is_redeclared_by(body, inst) {
                    return self.is_unread(body, event, &location.across(body, &[inst]));
                }
                if budget == 0
                    || self.aliases.may_read(body, inst, location)
                    || !is_private && !body.returns(inst, self.cx.symbols)
                {
                    return false;
                }
                let ends = body.intrinsic(inst) == Some(Intrinsic::LifetimeEnd) && is_private && {
                    let ended = self.aliases.locate(body, body.operand(inst, 0), 1);
                    self.aliases.stem(ended.stem).object == object
                };
                let overwrites =
                    |other: Location| inst != self.events.insts[event] && other.contains(location).is_some();
                if ends || self.aliases.overwritten(body, inst).is_some_and(overwrites) {
                    continue 'paths;
                }
            }
            budget = budget.saturating_sub(body.succs(block).len());
            if budget == 0 || body.succs(block).is_empty() && !is_private {
                return false;
            }
            for &succ in body.succs(block) {
                // Beyond the place where the address is computed, the same stem is another address.
                let mut computed = self.aliases.stem(location.stem).values().filter_map(Value::as_inst);
                if computed.any(|def| body.block_of(def) == succ) || succ == first && !is_private {
                    return false;
                }
                if std::mem::replace(&mut self.walked[succ.index()], self.walks) != self.walks {
                    pending.push((succ, self.events.range(succ).start));
                }
            }
        }
        true
    }
}
