//! Walks the function for one register file and puts each operand in physical registers.
//!
//! At an instruction, sources are gathered first and results are placed next. Whatever was in their way
//! *floats* until both are done, and then takes a free register or is evicted. All of that becomes one
//! parallel move before the instruction, so every move reads the state from before it.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::boundary::BlockStates;
use super::plan::Plan;
use super::{Assignment, Context, File, Move, NO_REG, Place};
use crate::liveness::{NO_VALUE, Position, Value};
use crate::mir::{Bank, Block, Class, Function, Inst, Op, Operand, Part};
use crate::mir::{Index, RegSet};

pub(super) fn assign(func: &mut Function, ctx: &Context, mut file: File, plan: Plan) -> Assignment {
    let spare = file.general & !func.pinned_by_assembly[file.bank];
    let mut temporary = spare.last().filter(|_| !plan.complete && file.bank != Bank::Sgpr);
    temporary.into_iter().for_each(|index| file.remove(index));
    let pressure =
        if plan.complete { Vec::new() } else { ctx.live.pressure(ctx.values.in_bank(func, file.bank)) };
    let mut walker = Walker {
        ctx,
        free: !RegSet::EMPTY,
        low: file.general & RegSet::range(0, plan.ceiling),
        file,
        is_tight: !plan.complete,
        homes: plan.homes,
        pressure,
        holders: [NO_VALUE; 256],
        next_uses: [0; 256],
        regs: vec![NO_REG; ctx.values.len()],
        born_in: vec![NO_REG; ctx.values.len()],
        needs_slot: vec![false; ctx.values.len()],
        constants: vec![None; ctx.values.len()],
        used: RegSet::EMPTY,
        block: Block::from_u32(0),
        position: 0,
        read: RegSet::EMPTY,
        written: RegSet::EMPTY,
        origins: Vec::new(),
        floating: Vec::new(),
        moves: Vec::new(),
    };
    let mut states = BlockStates::new(func);
    let mut shuffles = Vec::new();
    for block in func.blocks.keys() {
        walker.enter(func, block, &mut states);
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        for (index, inst) in insts.iter_mut().enumerate().filter(|(_, inst)| !inst.is_phi()) {
            let first_move = walker.moves.len();
            walker.position = ctx.live.position(block, index);
            walker.visit(func, inst);
            if walker.moves.len() > first_move {
                shuffles.push((walker.position, first_move..walker.moves.len()));
            }
        }
        func.blocks[block].insts = insts;
        walker.leave(&mut states);
    }
    let edges = walker.resolve_edges(func, &states);
    // No instruction swaps two AGPRs, so a cycle of moves goes through a third.
    if walker.file.bank == Bank::Agpr && walker.moves.iter().any(|step| matches!(step.from, Place::Reg(_))) {
        temporary = temporary.or((walker.file.general & !walker.used).first());
    }
    let evicted = (0..).zip(&walker.born_in).filter(|&(value, _)| walker.needs_slot[value as usize]);
    let evicted = evicted.map(|(value, &reg)| (value, reg)).collect();
    Assignment {
        file: walker.file,
        used: walker.used,
        temporary,
        moves: walker.moves,
        shuffles,
        edges,
        evicted,
        born_in: walker.born_in,
    }
}

pub(super) struct Walker<'a> {
    pub ctx: &'a Context<'a>,
    pub file: File,
    /// The registers that cost nothing more to use.
    low: RegSet,
    /// Some web has no home, so homes change as the walk goes.
    pub is_tight: bool,
    homes: Vec<Index>,
    /// By gap, if `is_tight`.
    pub pressure: Vec<i32>,

    /// The registers that hold no value, in the file or not.
    pub free: RegSet,
    pub holders: [Value; 256],
    /// When each register's value is next needed, or 0 if that has not been worked out.
    pub next_uses: [Position; 256],
    pub regs: Vec<Index>,
    pub born_in: Vec<Index>,
    pub needs_slot: Vec<bool>,
    /// The values that can be made again instead of being loaded.
    pub constants: Vec<Option<Operand>>,
    used: RegSet,

    pub block: Block,
    pub position: Position,
    /// The registers that the current instruction reads, and those that it writes.
    read: RegSet,
    written: RegSet,
    /// Where the values that have moved for the current instruction were before it.
    pub origins: Vec<(Value, Index)>,
    floating: Vec<Value>,
    pub moves: Vec<Move>,
}

/// An operand in the walker's file.
#[derive(Clone, Copy)]
struct Group {
    operand: usize,
    part: Part,
    pin: Option<Index>,
    /// A result will overwrite this source before the others are read.
    is_exclusive: bool,
    first: Index,
}

type Groups = SmallVec<[Group; 4]>;

impl Walker<'_> {
    fn visit(&mut self, func: &Function, inst: &mut Inst) {
        let (mut defs, mut uses) = (Groups::new(), Groups::new());
        for (index, operand) in inst.operands().iter().enumerate() {
            let Some(part) = operand.part().filter(|&part| func.bank(part) == self.file.bank) else {
                continue;
            };
            let pin = if let Operand::Pinned(_, reg) = operand { Some(reg.index()) } else { None };
            let groups = if index < inst.defs().len() { &mut defs } else { &mut uses };
            groups.push(Group { operand: index, part, pin, is_exclusive: false, first: NO_REG });
        }
        if defs.is_empty() && uses.is_empty() && !matches!(inst.op, Op::Call | Op::Assembly { .. }) {
            return;
        }
        let (defs, uses) = (&mut defs[..], &mut uses[..]);
        (self.read, self.written) = (RegSet::EMPTY, RegSet::EMPTY);
        if inst.op == Op::RegSequence && !defs.is_empty() {
            self.copy(func, defs[0].part, inst.sources());
        } else {
            let tied_to = |def: &Group| inst.tied_to(def.operand).map(|index| index + inst.defs().len());
            for def in defs.iter().filter(|def| inst.clobbers_early(def.operand, self.ctx.target)) {
                if let Some(source) = uses.iter_mut().find(|source| Some(source.operand) == tied_to(def)) {
                    source.is_exclusive = true;
                }
            }
            let mut overwritten = RegSet::EMPTY;
            if inst.is_assembly() {
                overwritten = inst.clobbers()[self.file.bank];
                for def in defs.iter() {
                    overwritten |=
                        def.pin.map_or(RegSet::EMPTY, |pin| RegSet::range(pin, def.part.dwords.into()));
                }
                self.used |= overwritten;
            }
            self.gather(uses, overwritten);
            uses.iter().for_each(|group| self.release_dead(group.part));
            if inst.op == Op::Call {
                overwritten = self.file.clobbered;
            }
            self.clear(overwritten);
            for def in defs.iter_mut() {
                let tied = tied_to(def).and_then(|tied| uses.iter().find(|group| group.operand == tied));
                let early = inst.clobbers_early(def.operand, self.ctx.target);
                def.first = match def.pin.or(tied.map(|group| group.first)) {
                    Some(first) => first,
                    None => self.choose(func, def.part, if early { self.read } else { RegSet::EMPTY }),
                };
                self.ctx
                    .values
                    .of(def.part)
                    .zip(def.first..)
                    .for_each(|(value, reg)| self.define(value, reg));
            }
            let operands = inst.operands_mut();
            uses.iter().chain(&*defs).for_each(|group| {
                operands[group.operand] = Operand::Reg(self.file.bank.reg(group.first), group.part.dwords);
            });
        }
        self.land_floating();
        self.origins.clear();
        for def in defs {
            for value in self.ctx.values.of(def.part) {
                if self.regs[value as usize] != NO_REG && !self.ctx.live.is_live(value, self.position + 2) {
                    self.release(value);
                }
            }
        }
    }

    /// Places the dwords of a copy that coalescing left, as part of the parallel move.
    fn copy(&mut self, func: &Function, def: Part, sources: &[Operand]) {
        let ctx = self.ctx;
        let mut copies = SmallVec::<[(u8, Place); 4]>::new();
        for ((value, offset), source) in ctx.values.of(def).zip(0..).zip(sources) {
            if ctx.leader(value) == value && !ctx.live.uses(value).is_empty() {
                let from =
                    source.part().map_or(Place::Outside(*source), |part| self.origin(ctx.leaders(part)[0]));
                copies.push((offset, from));
            }
        }
        for part in copies.iter().filter_map(|&(offset, _)| sources[usize::from(offset)].part()) {
            self.release_dead(part);
        }
        for (offset, from) in copies {
            let value = ctx.values.of(def.dword(offset)).start;
            let reg = self.choose(func, def.dword(offset), RegSet::EMPTY);
            self.define(value, reg);
            self.moves.push(Move { to: Place::Reg(reg), from });
            if let Place::Outside(constant @ (Operand::Imm(_) | Operand::Undef(_) | Operand::Slot(..))) = from
            {
                self.constants[value as usize] = Some(constant);
            }
        }
    }

    /// Where `group` is, if it can be read from there.
    fn in_place(&self, group: &Group) -> Option<Index> {
        let values = self.ctx.leaders(group.part);
        let first = self.regs[values[0] as usize];
        let is_tuple = || {
            values.iter().zip(first..).all(|(&value, reg)| self.regs[value as usize] == reg)
                && first & Index::from(self.alignment(group.part) - 1) == 0
        };
        (first != NO_REG && group.pin.is_none_or(|pin| pin == first) && (values.len() == 1 || is_tuple()))
            .then_some(first)
    }

    fn alignment(&self, part: Part) -> u8 {
        Class { bank: self.file.bank, dwords: part.dwords }.alignment(self.ctx.target)
    }

    /// Brings every source into consecutive registers. Only a pinned one may be in those that are `overwritten`.
    fn gather(&mut self, uses: &mut [Group], overwritten: RegSet) {
        uses.iter_mut().for_each(|group| group.first = self.in_place(group).unwrap_or(NO_REG));
        if overwritten.is_empty() && uses.iter().all(|group| group.first != NO_REG && !group.is_exclusive) {
            return uses.iter().for_each(|group| self.note_read(group));
        }
        uses.sort_by_key(|group| (group.pin.is_none(), !group.is_exclusive, Reverse(group.part.dwords)));
        let mut unshared = overwritten;
        for group in uses {
            let values = self.ctx.leaders(group.part);
            let taken = if group.is_exclusive { unshared | self.read } else { unshared };
            let is_usable = |&first: &Index| {
                group.pin.is_some() || !taken.intersects(RegSet::range(first, group.part.dwords.into()))
            };
            group.first = match self.in_place(group).filter(is_usable) {
                Some(first) => first,
                None => {
                    let (alignment, avoid) = (self.alignment(group.part), self.read | overwritten);
                    let first = group.pin.unwrap_or_else(|| self.best_window(values, alignment, avoid));
                    for (&value, reg) in values.iter().zip(first..) {
                        self.bring(value, reg, group.pin.is_some());
                    }
                    first
                }
            };
            self.note_read(group);
            if group.is_exclusive {
                unshared |= RegSet::range(group.first, group.part.dwords.into());
            }
        }
    }

    fn note_read(&mut self, group: &Group) {
        for reg in group.first..group.first + Index::from(group.part.dwords) {
            self.read.insert(reg);
            self.next_uses[usize::from(reg)] = 0;
        }
    }

    /// Makes `reg` hold `value` when the instruction starts.
    fn bring(&mut self, value: Value, reg: Index, is_pinned: bool) {
        let now = self.regs[value as usize];
        self.read.insert(reg);
        if now == reg {
            return;
        }
        self.displace(reg);
        let from = self.origin(value);
        self.moves.push(Move { to: Place::Reg(reg), from });
        self.used.insert(reg);
        let stays = now != NO_REG
            && (self.read.contains(now) || is_pinned || !self.is_tight && now == self.home(value));
        if !stays {
            self.origins.push((value, now));
            self.floating.retain(|&other| other != value);
            self.release(value);
            self.hold(value, reg);
        }
    }

    /// Chooses the registers of a result, outside `avoid`.
    fn choose(&mut self, func: &Function, def: Part, avoid: RegSet) -> Index {
        let ctx = self.ctx;
        let value = ctx.values.of(def).start;
        let (avoid, home) = (avoid | self.written, self.home(value));
        let mut window = (home..NO_REG).take(def.dwords.into());
        let is_allowed =
            home != NO_REG && window.clone().all(|reg| self.file.all.contains(reg) && !avoid.contains(reg));
        if is_allowed && (!self.is_tight || window.all(|reg| self.free.contains(reg))) {
            return home;
        }
        let web = ctx.web(func, value);
        if is_allowed && web.dwords > def.dwords {
            return home;
        }
        if home == NO_REG && web.dwords > def.dwords {
            let first =
                self.best_window(&[NO_VALUE; 32][..web.dwords.into()], self.alignment(web), RegSet::EMPTY);
            self.set_home(web, first);
            return self.choose(func, def, avoid);
        }
        let first = self.best_window(&[NO_VALUE; 32][..def.dwords.into()], self.alignment(def), avoid);
        if self.is_tight && web.dwords == def.dwords {
            self.set_home(web, first);
        }
        first
    }

    pub fn set_home(&mut self, web: Part, first: Index) {
        self.ctx.values.of(web).zip(first..).for_each(|(column, reg)| self.homes[column as usize] = reg);
    }

    pub fn home(&self, value: Value) -> Index {
        self.homes[self.ctx.column(value) as usize]
    }

    /// A free register outside `avoid` for `value`, away from the homes that are handed out first.
    pub fn free_register(&self, value: Value, avoid: RegSet) -> Option<Index> {
        let free = self.free & self.file.all & !avoid;
        let home = if value == NO_VALUE { NO_REG } else { self.home(value) };
        if home != NO_REG && free.contains(home) {
            return Some(home);
        }
        (free & self.low).last().or((free & self.file.general).first())
    }

    /// The cheapest registers outside `avoid` to gather `values` in, or to write a result to.
    fn best_window(&mut self, values: &[Value], alignment: u8, avoid: RegSet) -> Index {
        if let &[value] = values {
            let reg = self.free_register(value, avoid).or_else(|| self.evict_one(avoid | self.read, 0));
            return reg.expect("the file is larger than any instruction needs");
        }
        let home = if values[0] == NO_VALUE { NO_REG } else { self.home(values[0]) };
        let windows = (self.file.general & !avoid).windows(values.len() as u8, alignment);
        let is_full = (self.free & self.file.general).len() < values.len();
        let cost = |&first: &Index| {
            let costs =
                values.iter().zip(first..).map(|(&value, reg)| match self.holders[usize::from(reg)] {
                    NO_VALUE => 4 + u32::from(!self.low.contains(reg)) * 2,
                    holder if holder == value => 0,
                    _ if is_full => 8 + 256 / (self.distance(reg) + 16),
                    _ => 12,
                });
            (costs.sum::<u32>(), first != home)
        };
        windows.iter().min_by_key(cost).expect("the file is larger than any instruction needs")
    }

    /// Makes `reg` hold `value` when the instruction ends.
    fn define(&mut self, value: Value, reg: Index) {
        self.displace(reg);
        self.written.insert(reg);
        self.born_in[value as usize] = reg;
        self.hold(value, reg);
    }

    fn clear(&mut self, regs: RegSet) {
        if !regs.is_empty() {
            (regs & self.used).iter().for_each(|reg| self.displace(reg));
            self.written |= regs;
        }
    }

    fn displace(&mut self, reg: Index) {
        let value = self.holders[usize::from(reg)];
        if value != NO_VALUE {
            self.origins.push((value, reg));
            self.release(value);
            self.floating.push(value);
        }
    }

    /// Finds registers for the displaced values that are needed soonest.
    fn land_floating(&mut self) {
        if self.floating.is_empty() {
            return;
        }
        let mut avoid = self.read | self.written;
        let floating = std::mem::take(&mut self.floating);
        let mut floating: Vec<_> = floating.into_iter().map(|value| (self.next_use(value), value)).collect();
        floating.sort_unstable();
        for (next_use, value) in floating {
            if !self.ctx.live.is_live(value, self.position + 1) || self.constants[value as usize].is_some() {
                continue;
            }
            // Moving this value and evicting another pays only if the other is needed much later.
            let much_later = self.position.saturating_add((next_use - self.position).saturating_mul(2));
            if let Some(reg) = self.free_register(value, avoid).or_else(|| self.evict_one(avoid, much_later))
            {
                let from = self.origin(value);
                self.moves.push(Move { to: Place::Reg(reg), from });
                self.hold(value, reg);
                avoid.insert(reg);
            }
        }
    }

    /// Where `value` was before the current instruction's moves.
    fn origin(&mut self, value: Value) -> Place {
        let moved = self.origins.iter().find(|&&(moved, _)| moved == value);
        self.place(value, moved.map_or(self.regs[value as usize], |&(_, reg)| reg))
    }

    /// Where to read `value` from, given the register that it is in, if any.
    pub fn place(&mut self, value: Value, reg: Index) -> Place {
        if reg != NO_REG {
            return Place::Reg(reg);
        }
        self.constants[value as usize].map(Place::Outside).unwrap_or_else(|| {
            self.needs_slot[value as usize] = true;
            Place::Slot(value)
        })
    }

    fn release_dead(&mut self, part: Part) {
        for &value in self.ctx.leaders(part) {
            if !self.ctx.live.is_live(value, self.position + 1) {
                self.release(value);
            }
        }
    }

    pub fn hold(&mut self, value: Value, reg: Index) {
        self.holders[usize::from(reg)] = value;
        self.next_uses[usize::from(reg)] = 0;
        self.regs[value as usize] = reg;
        self.free.remove(reg);
        self.used.insert(reg);
    }

    pub fn release(&mut self, value: Value) {
        let reg = std::mem::replace(&mut self.regs[value as usize], NO_REG);
        if reg != NO_REG {
            self.holders[usize::from(reg)] = NO_VALUE;
            self.free.insert(reg);
        }
    }

    /// The registers that hold a value.
    pub fn occupied(&self) -> RegSet {
        self.used & !self.free
    }
}
