//! What is in registers when a block starts, and the moves that each edge needs to bring that about.
//!
//! A block with one predecessor carries on from it. Where paths join, every value goes home. If registers
//! are short, a join keeps what all earlier paths have in registers, and a loop's header makes room for
//! what the loop uses.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::assign::Walker;
use super::{EdgeShuffle, Move, NO_REG, Place, edge_number};
use crate::layout::Loop;
use crate::liveness::{NO_VALUE, Segment, Value, gap};
use crate::mir::{Block, Function, Inst, Operand};
use crate::mir::{Index, RegSet};

/// The contents of the registers at the start of each join and at the end of each block.
pub(super) struct BlockStates {
    contents: Vec<(Index, Value)>,
    entries: Vec<Range<usize>>,
    exits: Vec<Range<usize>>,
}

impl BlockStates {
    pub fn new(func: &Function) -> BlockStates {
        BlockStates {
            contents: Vec::new(),
            entries: vec![0..0; func.blocks.len()],
            exits: vec![0..0; func.blocks.len()],
        }
    }

    fn entry(&self, block: Block) -> &[(Index, Value)] {
        &self.contents[self.entries[block.index()].clone()]
    }

    fn exit(&self, block: Block) -> &[(Index, Value)] {
        &self.contents[self.exits[block.index()].clone()]
    }
}

impl Walker<'_> {
    pub fn enter(&mut self, func: &Function, block: Block, states: &mut BlockStates) {
        let ctx = self.ctx;
        (self.block, self.position) = (block, ctx.live.block_start(block));
        let preds = ctx.cfg.preds(block);
        let earlier = || preds.iter().copied().filter(|&pred| pred < block);
        let Some(main) = earlier().max() else { return };
        let goes_home = preds.len() > 1 && !self.is_tight;
        for &(reg, value) in states
            .exit(main)
            .iter()
            .filter(|&&(_, value)| ctx.live.is_live(value, ctx.live.block_start(block)))
        {
            self.hold(value, if goes_home { self.home(value) } else { reg });
        }
        if preds.len() == 1 {
            return;
        }
        if self.is_tight {
            for pred in earlier().filter(|&pred| pred != main) {
                let regs = states.exit(pred).iter().map(|&(_, value)| self.regs[value as usize]);
                let shared: RegSet = regs.filter(|&reg| reg != NO_REG).collect();
                (self.occupied() & !shared)
                    .iter()
                    .for_each(|reg| self.release(self.holders[usize::from(reg)]));
            }
        }
        let missing = match ctx.loops.headed_by(block) {
            Some(headed) if self.is_tight => self.make_room_for_loop(func, headed),
            _ => Vec::new(),
        };
        self.place_phis(func, states.exit(main), main);
        for value in missing {
            if let Some(reg) = self.free_register(value, RegSet::EMPTY) {
                self.hold(value, reg);
            }
        }
        states.entries[block.index()] = self.record(&mut states.contents);
    }

    pub fn leave(&mut self, states: &mut BlockStates) {
        states.exits[self.block.index()] = self.record(&mut states.contents);
        states.exit(self.block).iter().for_each(|&(_, value)| self.release(value));
    }

    fn record(&self, contents: &mut Vec<(Index, Value)>) -> Range<usize> {
        let start = contents.len();
        contents.extend(self.occupied().iter().map(|reg| (reg, self.holders[usize::from(reg)])));
        start..contents.len()
    }

    /// The dwords that the phis of `block` define and something reads, each with its phi and its offset.
    fn phi_values<'f>(&self, func: &'f Function, block: Block) -> Vec<(Value, &'f Inst, u8)> {
        let mut values = Vec::new();
        for phi in func.blocks[block].insts.iter().take_while(|inst| inst.is_phi()) {
            for def in phi.defined().filter(|&def| func.bank(def) == self.file.bank) {
                let read = self
                    .ctx
                    .values
                    .of(def)
                    .zip(0..)
                    .filter(|&(value, _)| !self.ctx.live.uses(value).is_empty());
                values.extend(read.map(|(value, offset)| (value, phi, offset)));
            }
        }
        values
    }

    /// A phi that gets no register lives in its slot.
    fn place_phis(&mut self, func: &Function, exit: &[(Index, Value)], main: Block) {
        let mut homeless = Vec::new();
        for (value, phi, offset) in self.phi_values(func, self.block) {
            let mut reg = self.home(value);
            let mut was_evicted = false;
            if self.is_tight
                && let Some(source) =
                    phi.incoming().find(|&(_, from)| from == main).and_then(|(source, _)| source.part())
            {
                let source = self.ctx.leaders(source)[usize::from(offset)];
                match exit.iter().find(|&&(_, held)| held == source) {
                    Some(&(held_in, _)) if (self.free & self.file.all).contains(held_in) => reg = held_in,
                    Some(_) => {}
                    None => was_evicted = self.constants[source as usize].is_none(),
                }
            }
            if was_evicted && self.ctx.loops.headed_by(self.block).is_none() {
                self.needs_slot[value as usize] = true;
            } else if reg != NO_REG && (self.free & self.file.all).contains(reg) {
                self.place_phi(func, value, reg);
            } else {
                homeless.push((self.next_use(value), value));
            }
        }
        homeless.sort_unstable();
        let mut is_full = false;
        for (next_use, value) in homeless {
            let free = self.free_register(value, RegSet::EMPTY);
            match free.or_else(|| if is_full { None } else { self.evict_one(RegSet::EMPTY, next_use + 1) }) {
                Some(reg) => self.place_phi(func, value, reg),
                None => is_full = true,
            }
        }
        self.origins.clear();
        for (value, ..) in self.phi_values(func, self.block) {
            self.born_in[value as usize] = self.regs[value as usize];
            self.needs_slot[value as usize] |= self.regs[value as usize] == NO_REG;
        }
    }

    fn place_phi(&mut self, func: &Function, value: Value, reg: Index) {
        self.hold(value, reg);
        let web = self.ctx.web(func, value);
        if web.dwords == 1 {
            self.set_home(web, reg);
        }
    }

    /// Evicts the values that merely pass through a loop, as far as the loop needs their registers.
    /// Returns the evicted values that it uses, if there is room for them all.
    fn make_room_for_loop(&mut self, func: &Function, headed: &Loop) -> Vec<Value> {
        let ctx = self.ctx;
        let span = Segment { start: self.position, end: ctx.live.block_end(headed.last) };
        let blocks = (headed.header.index()..=headed.last.index()).map(Block::new);
        let parts = blocks
            .flat_map(|block| &func.blocks[block].insts)
            .filter(|inst| !inst.is_phi())
            .flat_map(Inst::used);
        let values =
            parts.filter(|&part| func.bank(part) == self.file.bank).flat_map(|part| ctx.leaders(part));
        let mut used: Vec<Value> = values
            .copied()
            .filter(|&value| ctx.live.def(value) < span.start && ctx.live.is_live(value, span.start))
            .collect();
        used.sort_unstable();
        used.dedup();
        let phis = self.phi_values(func, headed.header).len();
        let passing = self.pressure[gap(span.start)] - (used.len() + phis) as i32;
        let peak = self.pressure[span.gaps()].iter().max().map_or(0, |peak| peak - passing);
        let room = self.file.general.len() as i32 - peak;

        let is_passing = |&reg: &Index| used.binary_search(&self.holders[usize::from(reg)]).is_err();
        let mut idle: Vec<Index> = self.occupied().iter().filter(is_passing).collect();
        idle.sort_by_cached_key(|&reg| self.distance(reg));
        let has_call = ctx.has_call(span);
        for (rank, reg) in (0..).zip(idle) {
            if rank >= room || has_call && self.file.clobbered.contains(reg) {
                self.release(self.holders[usize::from(reg)]);
            }
        }
        used.retain(|&value| room >= 0 && !has_call && self.regs[value as usize] == NO_REG);
        used
    }

    pub fn resolve_edges(&mut self, func: &Function, states: &BlockStates) -> Vec<EdgeShuffle> {
        let phi_moves = self.phi_moves(func);
        let mut shuffles = Vec::new();
        for (from, data) in &func.blocks {
            if data.succs.iter().all(|&succ| self.ctx.cfg.preds(succ).len() == 1) {
                continue;
            }
            states.exit(from).iter().for_each(|&(reg, value)| self.hold(value, reg));
            for (successor, &to) in data.succs.iter().enumerate() {
                let start = self.moves.len();
                let entry = self.ctx.live.block_start(to);
                for &(reg, value) in
                    states.entry(to).iter().filter(|&&(_, value)| self.ctx.live.def(value) != entry)
                {
                    self.move_on_edge(Place::Reg(reg), value);
                }
                for &(phi, source) in &phi_moves[edge_number(from, successor)] {
                    let reg = self.born_in[phi as usize];
                    self.move_on_edge(if reg == NO_REG { Place::Slot(phi) } else { Place::Reg(reg) }, source);
                }
                if self.moves.len() > start {
                    let other = data
                        .succs
                        .get(1 - successor)
                        .map(|&other| (other, &phi_moves[edge_number(from, 1 - successor)][..]));
                    let is_confined =
                        other.is_some_and(|(other, phis)| self.harms(func, from, start, other, phis));
                    shuffles.push(EdgeShuffle {
                        from,
                        successor,
                        moves: start..self.moves.len(),
                        is_confined,
                    });
                }
            }
            states.exit(from).iter().for_each(|&(_, value)| self.release(value));
        }
        shuffles
    }

    /// For each edge, the phis that it defines with their sources.
    fn phi_moves(&self, func: &Function) -> Vec<Vec<(Value, Value)>> {
        let mut moves = vec![Vec::new(); 2 * func.blocks.len()];
        for block in func.blocks.keys() {
            for (value, phi, offset) in self.phi_values(func, block) {
                for (source, from) in phi.incoming() {
                    let Some(source) = source.part() else { continue };
                    let successor = usize::from(func.blocks[from].succs[0] != block);
                    moves[edge_number(from, successor)]
                        .push((value, self.ctx.leaders(source)[usize::from(offset)]));
                }
            }
        }
        moves
    }

    fn move_on_edge(&mut self, to: Place, value: Value) {
        let from = self.place(value, self.regs[value as usize]);
        if from != to {
            self.moves.push(Move { to, from });
        }
    }

    /// Whether the moves from `start` on overwrite something that the branch or its other edge needs.
    fn harms(
        &self,
        func: &Function,
        from: Block,
        start: usize,
        other: Block,
        phis: &[(Value, Value)],
    ) -> bool {
        let mut needed: RegSet =
            phis.iter().map(|&(_, source)| self.regs[source as usize]).filter(|&reg| reg != NO_REG).collect();
        let data = &func.blocks[from];
        for operand in data.insts[data.first_terminator()..].iter().flat_map(Inst::operands) {
            if let Operand::Reg(reg, dwords) = *operand
                && reg == self.file.bank.reg(reg.index())
            {
                needed |= RegSet::range(reg.index(), dwords.into());
            }
        }
        self.moves[start..].iter().any(|step| {
            let Place::Reg(reg) = step.to else { return true };
            let holder = self.holders[usize::from(reg)];
            needed.contains(reg)
                || holder != NO_VALUE && self.ctx.live.is_live(holder, self.ctx.live.block_start(other))
        })
    }
}
