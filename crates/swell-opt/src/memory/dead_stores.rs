//! Removes stores, copies and fills that nothing can read, and stores of what was just loaded there.
//!
//! A write is followed forwards, within a budget, only if another write covers it or it is to a
//! private variable.

use std::ops::Range;

use cranelift_entity::EntityRef;
use swell_analysis::{AliasAnalysis, Location, Object};
use swell_ir::{Block, Body, Family, Inst, Intrinsic, Op, Value};
use swell_pass::Context;

use crate::utils::dead::remove_if_dead;

/// The blocks and accesses that one walk may pass.
const BUDGET: usize = 128;

pub fn run(body: &mut Body, cx: &Context) {
    if !body.has(Family::Store) && !body.has(Family::Alloca) && !body.has(Family::Intrinsic) {
        return;
    }
    let mut walker = Walker {
        cx,
        aliases: AliasAnalysis::new(cx.header, cx.symbols),
        events: Vec::new(),
        events_of: vec![0..0; body.block_limit()],
        walked: vec![0; body.block_limit()],
        walks: 0,
    };
    for block in body.blocks() {
        let start = walker.events.len();
        let matters = |&inst: &Inst| {
            !body.memory_effects(inst, cx.symbols).is_empty() || !body.returns(inst, cx.symbols)
        };
        walker.events.extend(body.insts(block).filter(matters));
        walker.events_of[block.index()] = start..walker.events.len();
    }
    let writes = walker.events.iter().enumerate();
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
            orphans.extend(body.operands(walker.events[event]));
            body.remove(walker.events[event]);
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
    /// The instructions that touch memory or may not return, with a range for each block.
    events: Vec<Inst>,
    events_of: Vec<Range<usize>>,
    /// By block: the number of the last walk that came there.
    walked: Vec<usize>,
    walks: usize,
}

impl Walker<'_, '_> {
    /// Whether a store writes back what a load of its block found there.
    fn restores(&mut self, body: &Body, event: usize, location: &Location) -> bool {
        let store = self.events[event];
        let (Op::Store(_), Some((load, Op::Load(access), _))) =
            (body.op(store), body.def(body.operand(store, 0)))
        else {
            return false;
        };
        if !access.is_plain()
            || self.aliases.location(body, load).is_none_or(|read| read.contains(location).is_none())
        {
            return false;
        }
        let before =
            self.events[self.events_of[body.block_of(store).index()].start..event].iter().rev().take(BUDGET);
        let stops = |&&inst: &&Inst| {
            inst == load || !body.is_removed(inst) && self.aliases.may_write(body, inst, location)
        };
        { before }.find(stops) == Some(&load)
    }

    /// Whether every path from a write overwrites or ends its bytes before anything may read them.
    fn is_unread(&mut self, body: &Body, event: usize, location: &Location) -> bool {
        let object = self.aliases.stem(location.stem).object;
        let is_private = matches!(object, Object::Alloca(_));
        let first = body.block_of(self.events[event]);
        let mut pending: Vec<(Block, usize)> = vec![(first, event + 1)];
        let mut budget = BUDGET;
        self.walks += 1;
        'paths: while let Some((block, start)) = pending.pop() {
            for index in start..self.events_of[block.index()].end {
                let inst = self.events[index];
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
                    |other: Location| inst != self.events[event] && other.contains(location).is_some();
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
                    pending.push((succ, self.events_of[succ.index()].start));
                }
            }
        }
        true
    }
}
