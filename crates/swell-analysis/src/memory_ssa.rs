//! All of memory as one SSA variable: each instruction that may write defines a new state of it.
//!
//! It may be kept while a pass removes accesses and narrows what they touch. A write that is removed
//! must have had no effect on any read.

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::EntityRef;
use smallvec::{SmallVec, smallvec};
use swell_ir::{Block, Body, Inst, Symbols, Value};

use crate::{AliasAnalysis, Analyses, Analysis, DomTree, Location, Shape};

/// How many states a search for a clobber passes.
const BUDGET: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryState {
    Entry,
    After(Inst),
    /// The merge of different states at the start of a block.
    Phi(Block),
}

/// Some instructions of each block, in their order there.
#[derive(Clone, Default, PartialEq)]
pub struct InstsByBlock {
    pub insts: Vec<Inst>,
    /// By block.
    ends: Vec<u32>,
}

impl InstsByBlock {
    /// The places of a block's instructions.
    #[inline]
    pub fn range(&self, block: Block) -> Range<usize> {
        let start = block.index().checked_sub(1).map_or(0, |before| self.ends[before]);
        start as usize..self.ends[block.index()] as usize
    }

    pub fn of(&self, block: Block) -> &[Inst] {
        &self.insts[self.range(block)]
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Accesses {
    /// The instructions that touch memory or may not return.
    pub all: InstsByBlock,
    /// Those that may write.
    pub writers: InstsByBlock,
}

pub struct MemorySsa {
    pub accesses: Accesses,
    dominators: Arc<DomTree>,
    /// By instruction.
    before: Vec<Option<MemoryState>>,
    /// By block.
    at_start: Vec<MemoryState>,
    at_end: Vec<MemoryState>,
}

impl Analyses<'_> {
    pub fn memory_ssa(&self, body: &Body, symbols: &dyn Symbols) -> Arc<MemorySsa> {
        self.of_body(body, || {
            let Accesses { mut all, mut writers } = Accesses::default();
            for block in (0..body.block_limit()).map(Block::new) {
                for inst in body.insts(block) {
                    let effects = body.memory_effects(inst, symbols);
                    if !effects.is_empty() || !body.returns(inst, symbols) {
                        all.insts.push(inst);
                        writers.insts.extend(effects.writes().then_some(inst));
                    }
                }
                all.ends.push(all.insts.len() as u32);
                writers.ends.push(writers.insts.len() as u32);
            }
            Accesses { all, writers }
        })
    }
}

impl Analysis for MemorySsa {
    const NAME: &'static str = "MemorySSAAnalysis";
    type Input = Accesses;

    fn compute(accesses: &Accesses, shape: &Shape) -> MemorySsa {
        let (dominators, block_limit) = (shape.dominators(), accesses.all.ends.len());
        let mut at_start = vec![MemoryState::Entry; block_limit];
        let writes = |&block: &Block| block != dominators.root() && !accesses.writers.of(block).is_empty();
        let mut pending: Vec<Block> = dominators.preorder().iter().copied().filter(writes).collect();
        let frontiers =
            if pending.is_empty() { Vec::new() } else { dominators.frontiers(shape.cfg(), block_limit) };
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block.index()] {
                if std::mem::replace(&mut at_start[join.index()], MemoryState::Phi(join))
                    == MemoryState::Entry
                {
                    pending.push(join);
                }
            }
        }
        let mut before = vec![None; accesses.all.insts.iter().max().map_or(0, |last| last.index() + 1)];
        let mut at_end = at_start.clone();
        for &block in dominators.preorder() {
            if let Some(idom) =
                dominators.idom(block).filter(|_| at_start[block.index()] == MemoryState::Entry)
            {
                at_start[block.index()] = at_end[idom.index()];
            }
            let (mut state, mut writers) =
                (at_start[block.index()], accesses.writers.of(block).iter().peekable());
            for inst in accesses.all.of(block) {
                before[inst.index()] = Some(state);
                state = writers.next_if_eq(&inst).map_or(state, |&writer| MemoryState::After(writer));
            }
            at_end[block.index()] = state;
        }
        MemorySsa { accesses: accesses.clone(), dominators, before, at_start, at_end }
    }
}

impl MemorySsa {
    pub fn has_phi(&self, block: Block) -> bool {
        self.at_start[block.index()] == MemoryState::Phi(block)
    }

    pub fn at_end(&self, block: Block) -> MemoryState {
        self.at_end[block.index()]
    }

    /// The state that a reachable instruction finds, if it touches memory.
    #[inline]
    pub fn before(&self, inst: Inst) -> Option<MemoryState> {
        self.before.get(inst.index()).copied().flatten()
    }

    /// The last state up to `state` that may have changed a location. A phi is passed if all paths
    /// behind it lead to the same one.
    pub fn clobber(
        &self,
        body: &Body,
        aliases: &mut AliasAnalysis,
        state: MemoryState,
        location: &Location,
    ) -> MemoryState {
        self.search(body, aliases, state, location, None)
    }

    /// Whether `at` finds a location as it was in the state `since`, which must dominate it.
    pub fn is_unchanged(
        &self,
        body: &Body,
        aliases: &mut AliasAnalysis,
        location: &Location,
        since: MemoryState,
        at: Inst,
    ) -> bool {
        self.before(at).is_some_and(|state| self.search(body, aliases, state, location, Some(since)) == since)
    }

    fn search(
        &self,
        body: &Body,
        aliases: &mut AliasAnalysis,
        start: MemoryState,
        location: &Location,
        end: Option<MemoryState>,
    ) -> MemoryState {
        let mut states: SmallVec<[MemoryState; 16]> = smallvec![start];
        let (mut found, mut first_phi) = (None, None);
        let mut done = 0;
        while let Some(&state) = states.get(done) {
            done += 1;
            if states.len() > BUDGET {
                return first_phi.unwrap_or(state);
            }
            let earlier: SmallVec<[MemoryState; 4]> = match state {
                _ if Some(state) == end => SmallVec::new(),
                MemoryState::After(inst)
                    if !body.is_removed(inst) && location.is_redeclared_by(body, inst) =>
                {
                    return self.search(body, aliases, start, &location.across(body, &[inst]), end);
                }
                MemoryState::After(inst)
                    if body.is_removed(inst) || !aliases.may_write(body, inst, location) =>
                {
                    self.before(inst).into_iter().collect()
                }
                MemoryState::Phi(block)
                    if self.may_pass(body, aliases.stem(location.stem).values(), block) =>
                {
                    first_phi.get_or_insert(state);
                    let preds = body.preds(block).iter().filter(|&&pred| self.dominators.is_reachable(pred));
                    preds.map(|&pred| self.at_end(pred)).collect()
                }
                _ => SmallVec::new(),
            };
            if earlier.is_empty() && found.replace(state).is_some() {
                return first_phi.unwrap_or(state);
            }
            for state in earlier {
                // Before the first phi, the states form a chain.
                if first_phi.is_none() || !states.contains(&state) {
                    states.push(state);
                }
            }
        }
        found.unwrap_or(start)
    }

    /// Above the place where an address is computed, the same stem is another address.
    fn may_pass(&self, body: &Body, values: impl Iterator<Item = Value>, join: Block) -> bool {
        let is_above =
            |def| !body.is_removed(def) && self.dominators.strictly_dominates(body.block_of(def), join);
        body.preds(join).len() <= BUDGET && values.filter_map(Value::as_inst).all(is_above)
    }
}
