//! Takes values that do not change in a loop out of its VGPRs, where the loop has too few.
//!
//! Such a value is computed again at each use if that is one instruction on values that stay. Otherwise it is
//! stored once, and loaded at each use.

use cranelift_entity::SecondaryMap;
use swell_isa::Opcode::*;

use super::rematerialize::repeatable_result;
use super::{Excess, Victim, lives};
use crate::analyses::{Analyzed, Live, Shape};
use crate::budget::Budget;
use crate::dead_code::eliminate_dead_code;
use crate::mir::{
    Access, Bank, Block, Class, Function, Inst, Memory, ObjectLayout, Op, Operand, Part, Slot, VReg,
};
use crate::schedule::changes_mode;

/// What a dword costs to load, where computing it costs 1.
const LOAD_COST: u32 = 8;
/// Uses that are this close share one load.
const SHARING_DISTANCE: usize = 12;
const PRIVATE_SPACE: u8 = 5;

#[derive(Clone)]
enum Remedy {
    Compute(Inst),
    Load(Slot),
}

/// What is known of a VGPR that other blocks than its own read.
#[derive(Clone, Default)]
struct Candidate {
    home: Option<(Block, usize)>,
    /// How often those reads run.
    reads: u32,
    /// A phi takes it over, or it is read where its definition could not run again.
    is_unfit: bool,
    /// A value that is computed again needs it.
    must_stay: bool,
}

/// Returns how many dwords went to memory. Requires the canonical form, in an order that needs few registers.
pub(crate) fn spill_invariants(func: &mut Analyzed, budget: &Budget) -> u32 {
    let (live, limit) = (func.live(), budget.most(func).vgprs);
    if live.peak(Bank::Vgpr) <= limit || func.blocks.len() == 1 {
        return 0;
    }
    let shape = func.shape();
    let mut candidates = candidates(func, &shape);
    let can_compute = !func.insts().any(changes_mode);
    let mut victims = victims(func, &shape, &live, &candidates, can_compute);
    let mut excess = Excess::new(live.pressure(Bank::Vgpr), limit);
    excess.rank(&mut victims);
    let mut chosen = Vec::new();
    let mut is_chosen = SecondaryMap::<VReg, bool>::new();
    for victim in victims {
        let (vreg, formula) = &victim.what;
        let lacks_source = formula.iter().flat_map(Inst::used).any(|source| is_chosen[source.vreg]);
        // The allocator copes with the last few registers better than a load for each use would.
        let slack = if formula.is_some() { 0 } else { (budget.vgprs as i32 - limit) / 2 };
        if candidates[*vreg].must_stay || lacks_source || !excess.is_relieved_by(&victim, slack) {
            continue;
        }
        formula.iter().flat_map(Inst::used).for_each(|source| candidates[source.vreg].must_stay = true);
        excess.remove(&victim);
        is_chosen[*vreg] = true;
        chosen.push(victim.what);
    }
    if chosen.is_empty() {
        return 0;
    }
    let target = func.target;
    let func = func.edit_insts();
    let stored = rewrite(func, chosen, &candidates);
    eliminate_dead_code(func, &target);
    stored
}

fn candidates(func: &Function, shape: &Shape) -> SecondaryMap<VReg, Candidate> {
    let mut candidates = SecondaryMap::<VReg, Candidate>::new();
    for (block, data) in &func.blocks {
        for (index, inst) in data.insts.iter().enumerate() {
            for def in inst.defined().filter(|&def| func.bank(def) == Bank::Vgpr) {
                candidates[def.vreg].home = Some((block, index));
            }
            for part in inst.used() {
                let candidate = &mut candidates[part.vreg];
                candidate.is_unfit |= inst.is_phi();
                if candidate.home.is_some_and(|(home, _)| home != block) {
                    candidate.reads += shape.frequency(block) * u32::from(part.dwords.div_ceil(4));
                }
            }
        }
    }
    candidates
}

/// Each with the instruction that computes it again, if there is one.
fn victims(
    func: &Function,
    shape: &Shape,
    live: &Live,
    candidates: &SecondaryMap<VReg, Candidate>,
    can_compute: bool,
) -> Vec<Victim<(VReg, Option<Inst>)>> {
    let mut victims = Vec::new();
    for (vreg, candidate) in candidates.iter().filter(|(_, it)| it.reads > 0 && !it.is_unfit) {
        let Some((home, index)) = candidate.home else { continue };
        let (inst, values) = (&func.blocks[home].insts[index], live.values.of(func.whole(vreg)));
        let elsewhere = live.gaps(home).end;
        let lives: Vec<_> = lives(live, values)
            .map(|life| life.start.max(elsewhere)..life.end)
            .filter(|it| !it.is_empty())
            .collect();
        // A source must be alive anyway, or else be shared with enough others to be worth keeping.
        let is_at_hand = |source: Part| {
            let last = lives.iter().map(|life| life.end).max().unwrap_or(0);
            let is_shared = live.liveness.uses(live.values.of(source).start).len() > 3;
            func.bank(source) == Bank::Sgpr
                || is_shared
                || super::lives(live, live.values.of(source)).any(|life| life.end >= last)
        };
        let is_computed = can_compute
            && shape.loops.depth(home) == 0
            && repeatable_result(func, inst).is_some()
            && inst.used().all(is_at_hand);
        let cost =
            if is_computed { candidate.reads } else { LOAD_COST * (candidate.reads + shape.frequency(home)) };
        victims.push(Victim { what: (vreg, is_computed.then(|| inst.clone())), lives, cost });
    }
    victims
}

fn rewrite(
    func: &mut Function,
    chosen: Vec<(VReg, Option<Inst>)>,
    candidates: &SecondaryMap<VReg, Candidate>,
) -> u32 {
    let mut remedies = SecondaryMap::<VReg, Option<Remedy>>::new();
    let mut added = SecondaryMap::<Block, Vec<(usize, Inst)>>::new();
    let mut stored = 0;
    for (vreg, formula) in chosen {
        let whole = func.whole(vreg);
        let (home, index) = candidates[vreg].home.expect("a victim is defined");
        remedies[vreg] = Some(formula.map(Remedy::Compute).unwrap_or_else(|| {
            let layout = ObjectLayout { size_bytes: 4 * u32::from(whole.dwords), align_bytes: 4 };
            let slot = Slot::Object(func.stack.push(layout));
            let data = &func.blocks[home];
            let (after, origin) = (data.body_start().max(index + 1), data.insts[index].origin);
            for piece in pieces(whole) {
                added[home].push((after, store(piece, slot).with_origin(origin)));
            }
            stored += u32::from(whole.dwords);
            Remedy::Load(slot)
        }));
    }
    for block in func.blocks.keys() {
        // Each part that was brought back lately, its new register, and where it was last read.
        let mut recent: Vec<(Part, Part, usize)> = Vec::new();
        for index in 0..func.blocks[block].insts.len() {
            recent.retain(|&(.., read)| read + SHARING_DISTANCE >= index);
            for source in 0..func.blocks[block].insts[index].sources().len() {
                let inst = &func.blocks[block].insts[index];
                let (Some(part), origin) = (inst.sources()[source].part(), inst.origin) else { continue };
                let is_away = candidates[part.vreg].home.is_some_and(|(home, _)| home != block);
                let Some(remedy) = remedies[part.vreg].as_ref().filter(|_| is_away) else { continue };
                let at = recent.iter().position(|entry| entry.0 == part).unwrap_or_else(|| {
                    let (copy, insts) = bring_back(func, part, remedy);
                    added[block].extend(insts.into_iter().map(|inst| (index, inst.with_origin(origin))));
                    recent.push((part, copy, index));
                    recent.len() - 1
                });
                recent[at].2 = index;
                *func.blocks[block].insts[index].sources_mut()[source].part_mut().expect("a register") =
                    recent[at].1;
            }
        }
        func.blocks[block].insert_all(std::mem::take(&mut added[block]));
    }
    stored
}

/// The parts that one access moves each.
fn pieces(whole: Part) -> impl Iterator<Item = Part> {
    (0..whole.dwords).step_by(4).map(move |offset| whole.slice(offset, (whole.dwords - offset).min(4)))
}

fn store(piece: Part, slot: Slot) -> Inst {
    let opcode = [SCRATCH_STORE_B32, SCRATCH_STORE_B64, SCRATCH_STORE_B96, SCRATCH_STORE_B128];
    let sources = [Operand::Off, piece.into(), Operand::Slot(slot, 4 * i32::from(piece.offset))];
    Inst::new(opcode[usize::from(piece.dwords) - 1], &[], &sources)
        .with_memory(Memory::new(PRIVATE_SPACE, Access::Plain))
}

/// A new register with the value of `part`, and the instructions that define it.
fn bring_back(func: &mut Function, part: Part, remedy: &Remedy) -> (Part, Vec<Inst>) {
    let slot = match remedy {
        Remedy::Compute(formula) => {
            let (mut inst, whole) = (formula.clone(), func.add_vreg(func.vregs[part.vreg]));
            inst.defs_mut()[0] = whole.into();
            return (whole.slice(part.offset, part.dwords), vec![inst]);
        }
        Remedy::Load(slot) => *slot,
    };
    let (mut insts, mut loaded) = (Vec::new(), Vec::new());
    for piece in pieces(part) {
        let opcode = [SCRATCH_LOAD_B32, SCRATCH_LOAD_B64, SCRATCH_LOAD_B96, SCRATCH_LOAD_B128];
        let (def, address) =
            (func.add_vreg(Class::vgpr(piece.dwords)), Operand::Slot(slot, 4 * i32::from(piece.offset)));
        // The store is in an earlier block, and nothing else writes the slot.
        let memory = Memory::new(PRIVATE_SPACE, Access::Invariant);
        insts.push(
            Inst::new(opcode[usize::from(piece.dwords) - 1], &[def.into()], &[Operand::Off, address])
                .with_memory(memory),
        );
        loaded.push(def);
    }
    if let [only] = loaded[..] {
        return (only, insts);
    }
    let whole = func.add_vreg(Class::vgpr(part.dwords));
    let dwords: Vec<Operand> = loaded.iter().flat_map(|&def| Operand::from(def).split(def.dwords)).collect();
    insts.push(Inst::new(Op::RegSequence, &[whole.into()], &dwords));
    (whole, insts)
}
