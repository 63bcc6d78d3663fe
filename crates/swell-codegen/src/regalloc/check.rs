//! Checks an allocation by running it on symbols. It uses none of the allocator's analyses.
//!
//! Every register and slot holds a set of names. A move carries the names along, a phi adds its own to
//! wherever its source is, and paths meet by intersection. Each source must then find its name in its
//! register. Every lane's path and the wave's are among those followed. Code that claims to be harmless on
//! a branch's other edge, or for the lanes that go there, is also run on that edge.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use swell_isa::{Opcode, Reg, Target};

use super::Allocation;
use crate::mir::{Bank, Block, Function, Inst, Op, Operand, Part, Slot, VReg, abi};

/// `before` is the function as it was given to the allocator.
pub(crate) fn check(
    before: &Function,
    after: &Function,
    allocation: &Allocation,
    target: &Target,
) -> Result<(), String> {
    let mut checker = Checker { before, after, allocation, target, copies: SecondaryMap::new() };
    for inst in before.insts().filter(|inst| inst.op == Op::RegSequence) {
        inst.defined().for_each(|def| checker.copies[def.vreg] = Some(inst.sources()));
    }
    let mut entries: Vec<Option<State>> = vec![None; before.blocks.len()];
    let mut pending = std::collections::BTreeSet::from([Block::new(0)]);
    entries[0] = Some(State::default());
    while let Some(block) = pending.pop_first() {
        let mut state = entries[block.index()].clone().expect("a pending block has been reached");
        checker.run_block(block, &mut state).map_err(|fault| format!("bb{}: {fault}", block.index()))?;
        for (index, &succ) in before.blocks[block].succs.iter().enumerate() {
            for arriving in checker.run_edge(block, index, &state) {
                let changed = match &mut entries[succ.index()] {
                    Some(entry) => entry.meet(&arriving),
                    entry => entry.replace(arriving).is_none(),
                };
                pending.extend(changed.then_some(succ));
            }
        }
    }
    Ok(())
}

/// A dword of a virtual register, or the operand that it is a copy of.
type Name = Operand;
type Names = SmallVec<[Name; 1]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell {
    Reg(Reg),
    Lane(Reg, i64),
    /// By offset in the spill object.
    Memory(i32),
}

#[derive(Clone, Default)]
struct State {
    cells: FxHashMap<Cell, Names>,
    /// The phis that are undefined on every path to here, so that any cell will do.
    undefined: FxHashSet<Name>,
}

impl State {
    fn get(&self, cell: Cell) -> Names {
        self.cells.get(&cell).cloned().unwrap_or_default()
    }

    fn set(&mut self, cell: Cell, names: Names) {
        if let Cell::Reg(reg) = cell
            && reg.is_vgpr()
            && self.cells.contains_key(&Cell::Lane(reg, 0))
        {
            self.cells.retain(|cell, _| !matches!(*cell, Cell::Lane(of, _) if of == reg));
        }
        self.cells.insert(cell, names);
    }

    fn is_undefined(&self, name: Name) -> bool {
        matches!(name, Operand::Undef(_)) || self.undefined.contains(&name)
    }

    fn holds(&self, cell: Cell, name: Name) -> bool {
        self.is_undefined(name) || self.cells.get(&cell).is_some_and(|names| names.contains(&name))
    }

    /// Returns whether anything was lost.
    fn meet(&mut self, other: &State) -> bool {
        let mut changed = false;
        for (&cell, names) in &mut self.cells {
            let count = names.len();
            names.retain(|name| other.holds(cell, *name));
            changed |= names.len() != count;
        }
        for (&cell, names) in &other.cells {
            for name in names.iter().filter(|name| self.undefined.contains(name)) {
                self.cells.entry(cell).or_default().push(*name);
            }
        }
        let count = self.undefined.len();
        self.undefined.retain(|name| other.undefined.contains(name));
        changed || self.undefined.len() != count
    }
}

struct Checker<'a> {
    before: &'a Function,
    after: &'a Function,
    allocation: &'a Allocation,
    target: &'a Target,
    copies: SecondaryMap<VReg, Option<&'a [Operand]>>,
}

fn regs(operand: Operand) -> impl Iterator<Item = Reg> + Clone {
    let (first, dwords) =
        if let Operand::Reg(first, dwords) = operand { (first, dwords) } else { (Reg::NULL, 0) };
    (0..dwords).map(move |index| first.offset(index.into()))
}

impl Checker<'_> {
    fn name(&self, part: Part, index: u8) -> Name {
        let mut name = Operand::Virtual(part.dword(index));
        while let Operand::Virtual(dword) = name
            && let Some(sources) = self.copies[dword.vreg]
        {
            name = sources[usize::from(dword.offset)];
        }
        name
    }

    fn run_block(&self, block: Block, state: &mut State) -> Result<(), String> {
        let mut originals = self.before.blocks[block].insts.iter().filter(|inst| !inst.vanishes()).peekable();
        for def in originals.next_if(|inst| inst.op == Op::Entry).iter().flat_map(|entry| entry.defs()) {
            if let Operand::Pinned(part, reg) = *def {
                self.define(part, Operand::Reg(reg, part.dwords), state);
            }
        }
        for inst in &self.after.blocks[block].insts {
            if inst.is_inserted {
                self.run_move(inst, state);
                continue;
            }
            let original = originals
                .next()
                .filter(|original| original.op == inst.op)
                .ok_or("an instruction was added")?;
            let context = |fault| {
                format!("{fault} in `{}`, now `{}`", self.before.display(original), self.after.display(inst))
            };
            self.check_constraints(original, inst).map_err(context)?;
            self.run_original(original, inst, state).map_err(context)?;
        }
        originals.next().map_or(Ok(()), |lost| Err(format!("`{}` was lost", self.before.display(lost))))
    }

    fn check_constraints(&self, original: &Inst, inst: &Inst) -> Result<(), &'static str> {
        for (&old, &new) in original.operands().iter().zip(inst.operands()) {
            let fits = match (old, new) {
                (Operand::Pinned(part, pin), _) => new == Operand::Reg(pin, part.dwords),
                (Operand::Virtual(part), Operand::Reg(reg, dwords)) => {
                    dwords == part.dwords && reg == self.before.bank(part).reg(reg.index())
                }
                _ => old.part().is_none() && old == new,
            };
            if !fits {
                return Err("an operand is in the wrong kind of register");
            }
        }
        if original.ties().any(|(def, source)| inst.sources()[source] != inst.defs()[def]) {
            return Err("a tied source is apart from its result");
        }
        let overlap = |a, b| regs(a).any(|reg| reg != Reg::NULL && regs(b).any(|other| other == reg));
        for (index, &def) in inst.defs().iter().enumerate() {
            let is_early = original.clobbers_early(index, self.target);
            if !is_early && !original.is_assembly() {
                continue;
            }
            for (number, &source) in inst.sources().iter().enumerate() {
                let is_pinned = matches!(original.sources()[number], Operand::Pinned(..));
                if (is_early || !is_pinned) && original.tied_to(index) != Some(number) && overlap(source, def)
                {
                    return Err("an early result overlaps a source");
                }
            }
            if inst.defs()[..index].iter().any(|&other| overlap(other, def)) {
                return Err("two results overlap");
            }
        }
        Ok(())
    }

    fn run_original(&self, original: &Inst, inst: &Inst, state: &mut State) -> Result<(), &'static str> {
        for (part, &source) in
            original.sources().iter().zip(inst.sources()).filter_map(|(old, new)| Some((old.part()?, new)))
        {
            if !regs(source).zip(0..).all(|(reg, index)| state.holds(Cell::Reg(reg), self.name(part, index)))
            {
                return Err("a source's register holds something else");
            }
        }
        if inst.op == Op::Call {
            state.cells.retain(|cell, _| match *cell {
                Cell::Reg(reg) | Cell::Lane(reg, _) => abi::is_callee_saved(Bank::of(reg), reg.index()),
                Cell::Memory(_) => true,
            });
        }
        for (old, &new) in original.defs().iter().zip(inst.defs()) {
            match old.part() {
                Some(part) => self.define(part, new, state),
                None => regs(new).for_each(|reg| state.set(Cell::Reg(reg), Names::new())),
            }
        }
        Ok(())
    }

    fn define(&self, part: Part, place: Operand, state: &mut State) {
        regs(place)
            .zip(0..)
            .for_each(|(reg, index)| state.set(Cell::Reg(reg), smallvec![self.name(part, index)]));
    }

    fn run_move(&self, inst: &Inst, state: &mut State) {
        let cells = |operand| regs(operand).map(Cell::Reg);
        let memory = |offset: i32| (0..).map(move |index| Cell::Memory(offset + 4 * index));
        let is_spill = |slot| self.allocation.spill_object.map(Slot::Object) == Some(slot);
        let steps: Vec<(Cell, Cell)> = match (inst.opcode(), inst.defs(), inst.sources()) {
            (_, &[], &[Operand::Off, data, Operand::Slot(slot, offset)]) if is_spill(slot) => {
                memory(offset).zip(cells(data)).collect()
            }
            (_, &[data], &[Operand::Off, Operand::Slot(slot, offset)]) if is_spill(slot) => {
                cells(data).zip(memory(offset)).collect()
            }
            (Some(Opcode::V_SWAP_B32), &[a], &[b]) => {
                cells(a).zip(cells(b)).flat_map(|(a, b)| [(a, b), (b, a)]).collect()
            }
            (Some(Opcode::V_WRITELANE_B32), &[Operand::Reg(vgpr, _)], &[data, Operand::Imm(lane), _]) => {
                cells(data).map(|data| (self.lane(vgpr, lane, state), data)).collect()
            }
            (Some(Opcode::V_READLANE_B32), &[data], &[Operand::Reg(vgpr, _), Operand::Imm(lane)]) => {
                cells(data).map(|data| (data, self.lane(vgpr, lane, state))).collect()
            }
            (_, &[to], &[from @ Operand::Reg(reg, _)])
                if reg.is_sgpr() || !reg.is_scalar() || reg.0 & !1 == Reg::VCC.0 =>
            {
                cells(to).zip(cells(from)).collect()
            }
            (_, &[to], &[from]) => {
                for (cell, index) in cells(to).zip(0..) {
                    let name = match from {
                        Operand::Reg(reg, _) => Operand::Reg(reg.offset(index), 1),
                        Operand::Imm(value) => Operand::Imm(((value >> (32 * index)) as i32).into()),
                        other => other,
                    };
                    state.set(cell, smallvec![name]);
                }
                return;
            }
            _ => panic!("`{}` is not a move", self.after.display(inst)),
        };
        let moved: Vec<(Cell, Names)> = steps.into_iter().map(|(to, from)| (to, state.get(from))).collect();
        moved.into_iter().for_each(|(to, names)| state.set(to, names));
    }

    /// The last VGPR may carry SGPRs to memory in its first lane, which is then all that matters of it.
    fn lane(&self, vgpr: Reg, lane: i64, state: &mut State) -> Cell {
        if self.allocation.carrier == Some(vgpr) {
            return Cell::Reg(vgpr);
        }
        state.cells.remove(&Cell::Reg(vgpr));
        state.cells.entry(Cell::Lane(vgpr, 0)).or_default();
        Cell::Lane(vgpr, lane)
    }

    /// The states in which successor `index` of `block` may start.
    fn run_edge(&self, block: Block, index: usize, exit: &State) -> Vec<State> {
        let [own, other] = [index, 1 - index].map(|index| &self.allocation.edges[block.index()][index]);
        let strays = [&other.vector, &other.scalar]
            .into_iter()
            .filter(|code| !code.is_confined)
            .flat_map(|code| &code.insts);
        let strays: Vec<&Inst> = strays.collect();
        let run = |strays: &[&Inst]| {
            let mut state = exit.clone();
            let insts = strays.iter().copied().chain(&own.vector.insts).chain(&own.scalar.insts);
            insts.for_each(|inst| self.run_move(inst, &mut state));
            self.define_phis(block, self.before.blocks[block].succs[index], &mut state);
            state
        };
        if strays.is_empty() { vec![run(&[])] } else { vec![run(&[]), run(&strays)] }
    }

    fn define_phis(&self, from: Block, to: Block, state: &mut State) {
        let mut phis = FxHashMap::<Name, Names>::default();
        for phi in self.before.blocks[to].insts.iter().take_while(|inst| inst.is_phi()) {
            let source = phi.incoming().find(|&(_, pred)| pred == from).and_then(|(source, _)| source.part());
            for (def, index) in phi.defined().flat_map(|def| (0..def.dwords).map(move |index| (def, index))) {
                let source = source.map_or(Operand::Undef(1), |source| self.name(source, index));
                phis.entry(source).or_default().push(self.name(def, index));
            }
        }
        let defined: FxHashSet<Name> = phis.values().flatten().copied().collect();
        for names in state.cells.values_mut() {
            let added: Names = names.iter().filter_map(|name| phis.get(name)).flatten().copied().collect();
            names.retain(|name| !defined.contains(name));
            names.extend(added);
        }
        let undefined: Vec<Name> = phis
            .iter()
            .filter(|&(&source, _)| state.is_undefined(source))
            .flat_map(|(_, defs)| defs.clone())
            .collect();
        state.undefined.retain(|name| !defined.contains(name));
        state.undefined.extend(undefined);
        state.cells.retain(|cell, names| !names.is_empty() || matches!(cell, Cell::Lane(..)));
    }
}
