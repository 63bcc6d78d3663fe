//! Turns parallel moves into instructions, and puts them in the code. None of them changes SCC.

use rustc_hash::FxHashMap;
use swell_isa::{Opcode, OperandType, Reg};

use super::slots::Slots;
use super::{Allocation, Assignment, Context, EdgeMoves, Move, NO_REG, Place};
use crate::frame::scratch_access;
use crate::liveness::Position;
use crate::mir::{Bank, Class, Function, Inst, ObjectLayout, Op, Operand, RegSets, Slot, StackObject, abi};

pub(super) fn emit(
    func: &mut Function,
    ctx: &Context,
    slots: Slots,
    assignments: &[Assignment],
) -> Allocation {
    let mut emitter = Emitter {
        ctx,
        object: func.stack.next_key(),
        frame_dwords: slots.vector_dwords() + slots.scalar_count - slots.lane_count,
        slots,
        exec: func.exec(),
        bank: Bank::Sgpr,
        temporary: None,
        temporaries: func.temporaries,
        used: RegSets::default(),
        out: Vec::new(),
    };
    let mut allocation =
        Allocation { edges: vec![Default::default(); func.blocks.len()], ..Allocation::default() };
    let mut insertions: Vec<(Position, Inst)> = Vec::new();
    for assignment in assignments {
        let bank = assignment.file.bank;
        emitter.bank = bank;
        emitter.temporary =
            if bank == Bank::Sgpr { Some(func.temporaries.value().0) } else { assignment.temporary };
        emitter.used[bank] = assignment.used;
        for (position, stores) in emitter.stores(func, assignment) {
            insertions.extend(emitter.parallel(&stores).into_iter().map(|inst| (position, inst)));
        }
        for (position, moves) in &assignment.shuffles {
            let moves = emitter.numbered(&assignment.moves[moves.clone()], assignment);
            insertions.extend(emitter.parallel(&moves).into_iter().map(|inst| (*position, inst)));
        }
        for edge in &assignment.edges {
            let code = &mut allocation.edges[edge.from.as_u32() as usize][edge.successor];
            let EdgeMoves { insts, is_confined } =
                if bank == Bank::Sgpr { &mut code.scalar } else { &mut code.vector };
            let moves = emitter.numbered(&assignment.moves[edge.moves.clone()], assignment);
            insts.extend(emitter.parallel(&moves));
            *is_confined |= edge.is_confined;
        }
        allocation.spills[usize::from(bank != Bank::Sgpr)] += assignment.evicted.len() as u32;
    }
    insert(func, ctx, insertions);

    emitter.bank = Bank::Sgpr;
    let saves = emitter
        .slots
        .saved_sgprs
        .iter()
        .zip(0..)
        .map(|(&reg, slot)| Move { to: Place::Slot(slot), from: Place::Reg(reg) });
    let saves: Vec<Move> = saves.collect();
    let restores: Vec<Move> = saves.iter().map(|save| Move { to: save.from, from: save.to }).collect();
    (allocation.save_sgprs, allocation.restore_sgprs) =
        (emitter.parallel(&saves), emitter.parallel(&restores));
    let layout = ObjectLayout { size_bytes: 4 * emitter.frame_dwords, align_bytes: 4 };
    allocation.spill_object = (emitter.frame_dwords != 0).then(|| func.stack.push(layout));
    allocation.carrier = emitter
        .slots
        .lane_vgprs
        .last()
        .copied()
        .filter(|_| emitter.slots.scalar_count > emitter.slots.lane_count);
    Allocation { used: emitter.used, lane_vgprs: emitter.slots.lane_vgprs, ..allocation }
}

/// Puts each instruction before whatever reads at or after its position, and drops phis and copies.
fn insert(func: &mut Function, ctx: &Context, mut insertions: Vec<(Position, Inst)>) {
    insertions.sort_by_cached_key(|&(position, _)| position);
    let mut insertions = insertions.into_iter().peekable();
    let is_kept = |inst: &Inst| !inst.vanishes() && inst.op != Op::Entry;
    for (block, data) in &mut func.blocks {
        let end = ctx.live.block_end(block);
        if insertions.peek().is_none_or(|&(position, _)| position >= end) {
            data.insts.retain(is_kept);
            continue;
        }
        let mut insts = Vec::with_capacity(data.insts.len() + 8);
        for (index, inst) in data.insts.drain(..).enumerate() {
            while let Some((_, added)) =
                insertions.next_if(|&(position, _)| position <= ctx.live.position(block, index))
            {
                insts.push(added.with_origin(inst.origin));
            }
            insts.extend(Some(inst).filter(is_kept));
        }
        insts.extend(
            std::iter::from_fn(|| insertions.next_if(|&(position, _)| position < end)).map(|(_, inst)| inst),
        );
        data.insts = insts;
    }
}

struct Emitter<'a> {
    ctx: &'a Context<'a>,
    slots: Slots,
    object: StackObject,
    frame_dwords: u32,
    exec: Operand,
    bank: Bank,
    temporary: Option<u16>,
    temporaries: abi::Temporaries,
    used: RegSets,
    out: Vec<Inst>,
}

impl Emitter<'_> {
    /// The stores of evicted values, grouped by the position that they follow.
    fn stores(&self, func: &Function, assignment: &Assignment) -> Vec<(Position, Vec<Move>)> {
        let live = &self.ctx.live;
        let mut stores: Vec<(Position, Vec<Move>)> = Vec::new();
        for &(value, reg) in assignment.evicted.iter().filter(|&&(_, reg)| reg != NO_REG) {
            let mut position = live.def(value) | 1;
            let block = live.block_at(position);
            if position == live.block_start(block) && self.bank != Bank::Sgpr {
                position = live.position(block, func.blocks[block].body_start()) - 1;
            }
            let store = Move { to: Place::Slot(self.slots.of(self.ctx, value)), from: Place::Reg(reg) };
            match stores.last_mut() {
                Some((last, group)) if *last == position => group.push(store),
                _ => stores.push((position, vec![store])),
            }
        }
        stores
    }

    /// Replaces values by their slots' numbers.
    fn numbered(&self, moves: &[Move], assignment: &Assignment) -> Vec<Move> {
        let number = |place| match place {
            Place::Slot(value) => {
                debug_assert!(assignment.evicted.binary_search_by_key(&value, |&(value, _)| value).is_ok());
                Place::Slot(self.slots.of(self.ctx, value))
            }
            other => other,
        };
        let moves = moves.iter().map(|step| Move { to: number(step.to), from: number(step.from) });
        moves
            .filter(|step| step.to != step.from && !matches!(step.from, Place::Outside(Operand::Undef(_))))
            .collect()
    }

    /// Orders moves so that nothing is overwritten before it is read.
    fn parallel(&mut self, moves: &[Move]) -> Vec<Inst> {
        if let [only] = moves {
            self.sequence(&[*only]);
            return self.take();
        }
        let mut pending: FxHashMap<Place, (Place, u32)> =
            moves.iter().map(|step| (step.to, (step.from, 0))).collect();
        for step in moves {
            pending.entry(step.from).and_modify(|(_, readers)| *readers += 1);
        }
        let mut ordered = Vec::with_capacity(moves.len());
        for step in moves {
            let mut to = step.to;
            while let Some(&(from, 0)) = pending.get(&to) {
                pending.remove(&to);
                pending.entry(from).and_modify(|(_, readers)| *readers -= 1);
                ordered.push(Move { to, from });
                to = from;
            }
        }
        self.sequence(&ordered);
        for step in moves {
            let (mut cycle, mut to) = (Vec::new(), step.to);
            while let Some((from, _)) = pending.remove(&to) {
                cycle.push(std::mem::replace(&mut to, from));
            }
            if !cycle.is_empty() {
                self.rotate(&cycle);
            }
        }
        self.take()
    }

    fn take(&mut self) -> Vec<Inst> {
        self.out.iter_mut().for_each(|inst| inst.is_inserted = true);
        std::mem::take(&mut self.out)
    }

    /// Gives each place the value of the next, and the last that of the first.
    fn rotate(&mut self, cycle: &[Place]) {
        let is_in_registers = cycle.iter().all(|place| matches!(place, Place::Reg(_)));
        if self.bank == Bank::Vgpr && is_in_registers {
            for pair in cycle.windows(2) {
                self.out.push(Inst::new(
                    Opcode::V_SWAP_B32,
                    &[self.operand(pair[0], 1)],
                    &[self.operand(pair[1], 1)],
                ));
            }
            return;
        }
        let parked = if self.bank == Bank::Sgpr {
            Place::Reg(self.temporaries.cycle().0)
        } else if let Some(temporary) = self.temporary.filter(|_| is_in_registers) {
            self.used[self.bank].insert(temporary);
            Place::Reg(temporary)
        } else {
            let dword = self.slots.vector_dwords() + self.slots.scalar_count - self.slots.lane_count;
            self.frame_dwords = dword + 1;
            Place::Slot(self.slots.agpr_count + dword)
        };
        let chain: Vec<Place> = [parked].into_iter().chain(cycle.iter().copied()).chain([parked]).collect();
        let moves: Vec<Move> = chain.windows(2).map(|pair| Move { to: pair[0], from: pair[1] }).collect();
        moves.chunks(1).for_each(|step| self.sequence(step));
    }

    /// Emits moves one after another, several at a time where an instruction can.
    fn sequence(&mut self, mut moves: &[Move]) {
        while let Some(&Move { to, from }) = moves.first() {
            let dwords = self.run_length(moves);
            match (to, from) {
                (Place::Slot(slot), Place::Reg(_)) => self.transfer(slot, self.operand(from, dwords), true),
                (Place::Reg(_), Place::Slot(slot)) => self.transfer(slot, self.operand(to, dwords), false),
                (Place::Slot(_), _) => {
                    let temporary = self.temporary.expect("only a tight file has phis in slots");
                    self.used[self.bank].insert(temporary);
                    self.sequence(&[Move { to: Place::Reg(temporary), from }]);
                    self.sequence(&[Move { to, from: Place::Reg(temporary) }]);
                }
                _ => self.out.push(move_inst(self.operand(to, dwords), self.operand(from, dwords))),
            }
            moves = &moves[usize::from(dwords)..];
        }
    }

    /// How many of `moves` one instruction can do.
    fn run_length(&self, moves: &[Move]) -> u8 {
        let Move { to, from } = moves[0];
        let most = match (self.bank, to, from) {
            (
                Bank::Sgpr,
                Place::Reg(_),
                Place::Reg(_) | Place::Outside(Operand::Imm(_) | Operand::Reg(..)),
            ) => 2,
            (Bank::Vgpr, Place::Reg(_), Place::Reg(_) | Place::Outside(Operand::Imm(_)))
                if self.ctx.target.supports(Opcode::V_MOV_B64) =>
            {
                2
            }
            (Bank::Vgpr | Bank::Agpr, Place::Reg(_), Place::Slot(slot))
            | (Bank::Vgpr | Bank::Agpr, Place::Slot(slot), Place::Reg(_))
                if slot >= self.slots.agpr_count =>
            {
                4
            }
            _ => return 1,
        };
        let advanced = |place, by: u16| match place {
            Place::Reg(index) => Some(Place::Reg(index + by)),
            Place::Slot(slot) => Some(Place::Slot(slot + u32::from(by))),
            Place::Outside(Operand::Reg(reg, 1)) => Some(Place::Outside(Operand::Reg(reg.offset(by), 1))),
            Place::Outside(Operand::Imm(value)) if OperandType::B64.is_inline(value as u64) => {
                Some(Place::Outside(Operand::Imm(value >> 63)))
            }
            Place::Outside(_) => None,
        };
        let follows = |&(step, by): &(&Move, u16)| {
            Some(step.to) == advanced(to, by) && Some(step.from) == advanced(from, by)
        };
        let dwords = 1 + moves[1..].iter().zip(1..most).take_while(follows).count() as u8;
        let alignment = u16::from(Class { bank: self.bank, dwords }.alignment(self.ctx.target));
        let is_aligned = |place| match place {
            Place::Reg(index) | Place::Outside(Operand::Reg(Reg(index), _)) => {
                u16::is_multiple_of(index, alignment)
            }
            _ => true,
        };
        if is_aligned(to) && is_aligned(from) { dwords } else { 1 }
    }

    fn operand(&self, place: Place, dwords: u8) -> Operand {
        match place {
            Place::Reg(index) => Operand::Reg(self.bank.reg(index), dwords),
            Place::Outside(Operand::Reg(reg, _)) => Operand::Reg(reg, dwords),
            Place::Outside(operand) => operand,
            Place::Slot(_) => unreachable!("a slot is not an operand"),
        }
    }

    /// Stores `data` to a slot, or loads it from there.
    fn transfer(&mut self, slot: u32, data: Operand, is_store: bool) {
        let object = Slot::Object(self.object);
        if self.bank != Bank::Sgpr {
            let agpr = Operand::Reg(Reg::agpr((self.slots.first_agpr + slot) as u8 as u16), 1);
            return self.out.push(match slot.checked_sub(self.slots.agpr_count) {
                Some(dword) => scratch_access(data, object, 4 * dword, is_store),
                None if is_store => move_inst(agpr, data),
                None => move_inst(data, agpr),
            });
        }
        let lanes = self.ctx.target.wave_size();
        let in_memory = slot.checked_sub(self.slots.lane_count);
        let (vgpr, lane) = if in_memory.is_some() {
            (self.slots.lane_vgprs.len() - 1, 0)
        } else {
            ((slot / lanes) as usize, slot % lanes)
        };
        let (vgpr, lane) = (Operand::Reg(self.slots.lane_vgprs[vgpr], 1), Operand::Imm(lane.into()));
        if is_store {
            self.out.push(Inst::new(Opcode::V_WRITELANE_B32, &[vgpr], &[data, lane, vgpr]));
        }
        if let Some(index) = in_memory {
            let saved = Operand::Reg(self.temporaries.pair(), self.ctx.target.mask_dwords());
            let access = scratch_access(vgpr, object, 4 * (self.slots.vector_dwords() + index), is_store);
            self.out.extend([
                move_inst(saved, self.exec),
                move_inst(self.exec, Operand::Imm(1)),
                access,
                move_inst(self.exec, saved),
            ]);
        }
        if !is_store {
            self.out.push(Inst::new(Opcode::V_READLANE_B32, &[data], &[vgpr, lane]));
        }
    }
}

/// A move to physical registers. A stack address stays a `Copy` until the frame is laid out.
pub(crate) fn move_inst(to: Operand, from: Operand) -> Inst {
    let Operand::Reg(reg, dwords) = to else { unreachable!("a move writes a register") };
    let from_agpr = matches!(from, Operand::Reg(source, _) if source.is_agpr());
    let opcode = match from {
        Operand::Slot(..) => return Inst::copy(to, from),
        _ if reg.is_scalar() => [Opcode::S_MOV_B32, Opcode::S_MOV_B64][usize::from(dwords) - 1],
        _ if reg.is_agpr() => {
            [Opcode::V_ACCVGPR_WRITE_B32, Opcode::V_ACCVGPR_MOV_B32][usize::from(from_agpr)]
        }
        _ if dwords == 2 => Opcode::V_MOV_B64,
        _ => [Opcode::V_MOV_B32, Opcode::V_ACCVGPR_READ_B32][usize::from(from_agpr)],
    };
    Inst::new(opcode, &[to], &[from])
}
