//! Where the paths from a divergent branch meet again, and which cycles they leave.
//!
//! Each successor starts a label, and labels flow forwards in topological order within the
//! innermost cycle; a block that two labels reach is a join and starts a new one (Rosemann, Moll
//! and Hack, 2021). A label skips to the dominance frontier of its block, as no join lies in
//! between. A cycle with a divergent exit is in turn one divergent branch to all its exits.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;
use swell_ir::{Block, Cfg};

use crate::graph::NONE;
use crate::{DomTree, Lists, Loop, Loops};

/// Steps for each block. Beyond them, all that follows a branch is taken to depend on it.
const BUDGET_PER_BLOCK: usize = 64;
const BUDGET_FLOOR: usize = 1 << 14;

pub(super) enum Effect {
    Join(Block),
    /// Lanes leave this cycle at different times.
    Exit(Loop),
    /// Lanes run through this irreducible cycle out of step, so nothing in it is uniform.
    Tangle(Loop),
}

pub(super) struct Joins<'a> {
    cfg: &'a Cfg,
    cycles: &'a Loops,
    pub effects: Vec<Effect>,
    budget: usize,
    frontiers: Lists<Block>,
    /// By block, the last position among the blocks that it dominates.
    last_dominated: Vec<usize>,
    /// By cycle, the outermost irreducible one that holds it.
    tangles: Vec<Option<Loop>>,
    is_tangled: Vec<bool>,
    is_left: Vec<bool>,
    left: Vec<Loop>,
    /// By position. The position of a cycle's header stands for the end of an iteration.
    labels: Vec<u32>,
    next_label: u32,
    pending: BinaryHeap<Reverse<usize>>,
    /// All positions from here on were given up on.
    given_up: usize,
}

impl<'a> Joins<'a> {
    pub fn new(cfg: &'a Cfg, cycles: &'a Loops, dominators: &DomTree) -> Self {
        let order = cycles.order();
        let mut budget = BUDGET_FLOOR + BUDGET_PER_BLOCK * order.len();
        let mut last_dominated = vec![0; cfg.block_limit()];
        for (position, &block) in order.iter().enumerate().rev() {
            let last = last_dominated[block.index()].max(position);
            for block in [Some(block), dominators.idom(block)].into_iter().flatten() {
                last_dominated[block.index()] = last_dominated[block.index()].max(last);
            }
        }
        let mut tangles = vec![None; cycles.len()];
        for cycle in cycles.inner_first().rev() {
            let outer = cycles.parent(cycle).and_then(|parent| tangles[parent.index()]);
            tangles[cycle.index()] = outer.or((!cycles.is_reducible(cycle)).then_some(cycle));
        }
        Joins {
            cfg,
            cycles,
            effects: Vec::new(),
            frontiers: dominance_frontiers(cfg, dominators, &mut budget),
            budget,
            last_dominated,
            tangles,
            is_tangled: vec![false; cycles.len()],
            is_left: vec![false; cycles.len()],
            left: Vec::new(),
            labels: vec![NONE; order.len()],
            next_label: 0,
            pending: BinaryHeap::new(),
            given_up: order.len(),
        }
    }

    /// Adds to `effects` what follows from a divergent branch at the end of `block`.
    pub fn part_at(&mut self, block: Block) {
        if self.cycles.position(block).is_none() {
            return;
        }
        match self.tangle_of(block) {
            Some(tangle) => self.entangle(tangle),
            None => self.follow(block, self.cycles.loop_of(block), self.cfg.succs(block)),
        }
        while let Some(cycle) = self.left.pop() {
            let (header, exits) = (self.cycles.header(cycle), self.cycles.exits(cycle, self.cfg));
            for &exit in &exits {
                if self.cfg.preds(exit).iter().filter(|&&pred| self.cycles.contains(cycle, pred)).count() > 1
                {
                    self.effects.push(Effect::Join(exit));
                }
            }
            self.follow(header, self.cycles.parent(cycle), &exits);
        }
    }

    /// Follows lanes that part at `from` for `targets`, through one iteration of `within`.
    fn follow(&mut self, from: Block, within: Option<Loop>, targets: &[Block]) {
        if targets.len() < 2 {
            return;
        }
        for &target in targets {
            let label = self.fresh_label();
            self.reach(target, label, within);
        }
        let header = within.map(|cycle| self.cycles.range(cycle).start);
        while let Some(Reverse(position)) = self.pending.pop() {
            let label = std::mem::replace(&mut self.labels[position], NONE);
            let is_alone = self.pending.is_empty() && header.is_none_or(|header| self.labels[header] == NONE);
            let block = self.cycles.order()[position];
            if !is_alone && self.budget != 0 {
                self.advance(block, label, within);
            }
        }
        if let Some(header) = header {
            self.labels[header] = NONE;
        }
        if self.budget == 0 {
            self.give_up(from);
        }
    }

    fn advance(&mut self, block: Block, label: u32, within: Option<Loop>) {
        if let Some(tangle) = self.tangle_of(block) {
            self.entangle(tangle);
            self.budget = self.budget.saturating_sub(self.cycles.blocks(tangle).len());
            for exit in self.cycles.exits(tangle, self.cfg) {
                let label = self.fresh_label();
                self.reach(exit, label, within);
            }
            return;
        }
        if let Some(cycle) = within
            && self.last_dominated[block.index()] >= self.cycles.range(cycle).end
        {
            self.leave(cycle);
        }
        let count = self.frontiers.of(block.index()).len();
        self.budget = self.budget.saturating_sub(1 + count);
        for index in 0..count {
            let target = self.frontiers.of(block.index())[index];
            if target != block {
                self.reach(target, label, within);
            }
        }
    }

    fn reach(&mut self, mut block: Block, label: u32, within: Option<Loop>) {
        if let Some(cycle) = within.filter(|&cycle| !self.cycles.contains(cycle, block)) {
            return self.leave(cycle);
        }
        let tangle = self.tangle_of(block);
        block = tangle.map_or(block, |tangle| self.cycles.header(tangle));
        let position = self.cycles.position(block).expect("a successor of a reachable block");
        if self.labels[position] == NONE {
            self.labels[position] = label;
            if within.is_none_or(|cycle| self.cycles.header(cycle) != block) {
                self.pending.push(Reverse(position));
            }
        } else if self.labels[position] != label {
            self.labels[position] = self.fresh_label();
            self.effects.push(Effect::Join(block));
            tangle.into_iter().for_each(|tangle| self.entangle(tangle));
        }
    }

    fn leave(&mut self, cycle: Loop) {
        if !std::mem::replace(&mut self.is_left[cycle.index()], true) {
            self.effects.push(Effect::Exit(cycle));
            self.left.push(cycle);
        }
    }

    fn entangle(&mut self, tangle: Loop) {
        if !std::mem::replace(&mut self.is_tangled[tangle.index()], true) {
            self.effects.push(Effect::Tangle(tangle));
            self.leave(tangle);
        }
    }

    fn give_up(&mut self, from: Block) {
        let first = self.cycles.around(from).last().map_or(from, |cycle| self.cycles.header(cycle));
        let first = self.cycles.position(first).expect("a reachable block").min(self.given_up);
        for &block in &self.cycles.order()[first..std::mem::replace(&mut self.given_up, first)] {
            self.effects.push(Effect::Join(block));
            self.cycles.headed_by(block).into_iter().for_each(|cycle| self.leave(cycle));
        }
    }

    fn tangle_of(&self, block: Block) -> Option<Loop> {
        self.tangles[self.cycles.loop_of(block)?.index()]
    }

    fn fresh_label(&mut self) -> u32 {
        self.next_label += 1;
        self.next_label
    }
}

/// They are incomplete if they use up the budget.
fn dominance_frontiers(cfg: &Cfg, dominators: &DomTree, budget: &mut usize) -> Lists<Block> {
    let mut pairs = Vec::new();
    let mut latest = vec![None; cfg.block_limit()];
    for &join in dominators.preorder().iter().filter(|&&block| cfg.preds(block).len() > 1) {
        for &pred in cfg.preds(join).iter().filter(|&&pred| dominators.is_reachable(pred)) {
            let mut runner = Some(pred);
            while let Some(block) = runner.filter(|_| runner != dominators.idom(join) && *budget != 0)
                && latest[block.index()].replace(join) != Some(join)
            {
                pairs.push((block.as_u32(), join));
                *budget -= 1;
                runner = dominators.idom(block);
            }
        }
    }
    Lists::new(cfg.block_limit(), &pairs)
}
