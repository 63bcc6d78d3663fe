//! All of memory as one SSA variable: each instruction that may write defines a new state of it.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use swell_ir::{Block, Body, Inst, Symbols};

use crate::{AliasAnalysis, Analyses, Analysis, Location, Shape};

/// How many states a search for a clobber passes.
const BUDGET: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryState {
    Entry,
    After(Inst),
    /// The merge of different states at the start of a block.
    Phi(Block),
}

pub struct MemorySsa {
    before: FxHashMap<Inst, MemoryState>,
    /// By block.
    at_start: Vec<MemoryState>,
    at_end: Vec<MemoryState>,
}

impl Analyses<'_> {
    pub fn memory_ssa(&self, body: &Body, symbols: &dyn Symbols) -> std::sync::Arc<MemorySsa> {
        let accesses = |block| {
            let effects = body.insts(block).map(|inst| (inst, body.memory_effects(inst, symbols)));
            effects
                .filter(|access| !access.1.is_empty())
                .map(|(inst, effects)| (inst, effects.writes()))
                .collect()
        };
        self.of_body(body, || (0..body.block_limit()).map(Block::new).map(accesses).collect())
    }
}

impl Analysis for MemorySsa {
    const NAME: &'static str = "MemorySSAAnalysis";
    /// By block: its accesses, and whether each may write.
    type Input = Vec<Vec<(Inst, bool)>>;

    fn compute(accesses: &Self::Input, shape: &Shape) -> MemorySsa {
        let dominators = shape.dominators();
        let frontiers = dominators.frontiers(shape.cfg(), accesses.len());
        let mut at_start = vec![MemoryState::Entry; accesses.len()];
        let writes = |block: &Block| accesses[block.index()].iter().any(|access| access.1);
        let mut pending: Vec<Block> = dominators.preorder().iter().copied().filter(writes).collect();
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block.index()] {
                if std::mem::replace(&mut at_start[join.index()], MemoryState::Phi(join))
                    == MemoryState::Entry
                {
                    pending.push(join);
                }
            }
        }
        let mut ssa = MemorySsa { before: FxHashMap::default(), at_end: at_start.clone(), at_start };
        for &block in dominators.preorder() {
            if let Some(idom) = dominators.idom(block).filter(|_| !ssa.has_phi(block)) {
                ssa.at_start[block.index()] = ssa.at_end[idom.index()];
            }
            let mut state = ssa.at_start[block.index()];
            for &(inst, writes) in &accesses[block.index()] {
                ssa.before.insert(inst, state);
                state = if writes { MemoryState::After(inst) } else { state };
            }
            ssa.at_end[block.index()] = state;
        }
        ssa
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
    pub fn before(&self, inst: Inst) -> Option<MemoryState> {
        self.before.get(&inst).copied()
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
        let mut states = vec![state];
        let (mut found, mut first_phi) = (None, None);
        let mut done = 0;
        while let Some(&state) = states.get(done) {
            done += 1;
            // Above the place where the address is computed, the same stem is another address.
            let computes = |stem: &crate::Stem| stem.values().any(|value| value.as_inst().is_some());
            let earlier = match state {
                _ if states.len() > BUDGET => return first_phi.unwrap_or(state),
                MemoryState::After(inst) if location.is_redeclared_by(body, inst) => {
                    return self.clobber(body, aliases, states[0], &location.across(body, &[inst]));
                }
                MemoryState::After(inst) if !aliases.may_write(body, inst, location) => {
                    vec![self.before[&inst]]
                }
                MemoryState::Phi(block) if !computes(aliases.stem(location.stem)) => {
                    first_phi.get_or_insert(state);
                    body.preds(block).iter().map(|&pred| self.at_end(pred)).collect()
                }
                _ if found.replace(state).is_some() => return first_phi.unwrap_or(state),
                _ => continue,
            };
            for state in earlier {
                if !states.contains(&state) {
                    states.push(state);
                }
            }
        }
        found.unwrap_or(state)
    }
}
