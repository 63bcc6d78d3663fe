//! Computes a value again where it is needed, rather than keep it in a VGPR through code that is short of them.
//!
//! Front ends compute the indices for a kernel's results before its main loop, dozens of them from two or three
//! values. Such a value is *cheap*: it and its kin hold fewer registers as their sources than as themselves.
//! Originals that lose all their uses are removed.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::analyses::{Analyzed, Live, Shape};
use crate::budget::Budget;
use crate::dead_code::eliminate_dead_code;
use crate::mir::{Bank, Block, Function, Inst, Op, Operand, VReg};
use crate::schedule::{changes_mode, movable_result};

/// The most instructions that one value may take to compute again.
const MOST_INSTRUCTIONS: u32 = 12;

/// Requires the canonical form, with dominators laid out first.
pub(crate) fn rematerialize(func: &mut Analyzed, budget: &Budget) {
    if func.blocks.len() == 1 {
        return;
    }
    let (live, shape) = (func.live(), func.shape());
    let peak = live.peak(Bank::Vgpr);
    let threshold = budget.comfortable(&func.target).vgprs.max(peak / 2);
    if peak <= threshold || func.insts().any(changes_mode) {
        return;
    }
    let is_heavy: Vec<bool> =
        func.blocks.keys().map(|block| live.peak_in(block, Bank::Vgpr) > threshold).collect();
    let recipes = recipes(func, &shape, &is_heavy);
    let wanted = wanted(func, &shape, &live, &is_heavy, &recipes);
    if wanted.is_empty() {
        return;
    }
    let mut maker =
        Maker { func: func.edit_insts(), recipes, made: FxHashMap::default(), added: SecondaryMap::new() };
    for Use { block, index, source, place } in wanted {
        let part = maker.func.blocks[block].insts[index].sources()[source].part().expect("a register");
        let before = if place == block && !maker.func.blocks[block].insts[index].is_phi() {
            index
        } else {
            usize::MAX
        };
        let copy = maker.make(part.vreg, place, before);
        maker.func.blocks[block].insts[index].sources_mut()[source].part_mut().expect("a register").vreg =
            copy;
    }
    maker.insert();
    let target = func.target;
    eliminate_dead_code(func.edit_insts(), &target);
}

/// How to compute a cheap value.
#[derive(Clone)]
struct Recipe {
    inst: Inst,
    block: Block,
    /// The VGPRs that it keeps alive when it is put off, sharing each source with that source's other readers.
    weight: f32,
    instructions: u32,
    /// A heavy loop reads it, so it stays alive whatever its other readers do.
    is_kept: bool,
}

fn recipes(func: &Function, shape: &Shape, is_heavy: &[bool]) -> SecondaryMap<VReg, Option<Box<Recipe>>> {
    let (mut readers, mut is_kept) = (vec![0_u32; func.vregs.len()], vec![false; func.vregs.len()]);
    for (block, data) in &func.blocks {
        let keeps = is_heavy[block.index()] && shape.loops.depth(block) > 0;
        for inst in &data.insts {
            for part in inst.used() {
                readers[part.vreg.index()] += 1;
                is_kept[part.vreg.index()] |= keeps && !inst.is_phi();
            }
        }
    }
    let mut recipes = SecondaryMap::<VReg, Option<Box<Recipe>>>::new();
    for (block, data) in &func.blocks {
        for inst in &data.insts {
            let Some(def) = repeatable_result(func, inst) else { continue };
            let (mut weight, mut instructions) = (0.0, 1);
            for source in
                inst.used().filter(|&part| func.bank(part) != Bank::Sgpr && !is_kept[part.vreg.index()])
            {
                let own = recipes[source.vreg].as_ref();
                weight +=
                    own.map_or(source.dwords.into(), |it| it.weight) / readers[source.vreg.index()] as f32;
                instructions += own.map_or(0, |it| it.instructions);
            }
            if weight < 0.75 * f32::from(func.vregs[def].dwords) && instructions <= MOST_INSTRUCTIONS {
                let is_kept = is_kept[def.index()];
                recipes[def] =
                    Some(Box::new(Recipe { inst: inst.clone(), block, weight, instructions, is_kept }));
            }
        }
    }
    recipes
}

/// The VGPR that an instruction defines, if the instruction may run again anywhere that it dominates.
pub(super) fn repeatable_result(func: &Function, inst: &Inst) -> Option<VReg> {
    let def = movable_result(func, inst).filter(|&def| func.bank(def) == Bank::Vgpr)?;
    let gathers = inst.op == Op::RegSequence && inst.used().any(|part| func.bank(part) == Bank::Vgpr);
    (!gathers && inst.tied_to(0).is_none() && inst.defs().len() == 1).then_some(def.vreg)
}

/// A source of an instruction, and the block in which to compute it again.
struct Use {
    block: Block,
    index: usize,
    source: usize,
    place: Block,
}

/// The uses of cheap values that would otherwise keep them alive through a heavy block.
fn wanted(
    func: &Function,
    shape: &Shape,
    live: &Live,
    is_heavy: &[bool],
    recipes: &SecondaryMap<VReg, Option<Box<Recipe>>>,
) -> Vec<Use> {
    let mut heavy_before = vec![0];
    for &is_heavy in is_heavy {
        heavy_before.push(heavy_before[heavy_before.len() - 1] + u32::from(is_heavy));
    }
    let mut wanted = Vec::new();
    for (block, data) in &func.blocks {
        for (index, inst) in data.insts.iter().enumerate() {
            for (source, operand) in inst.sources().iter().enumerate() {
                let Some(part) = operand.part() else { continue };
                let Some(recipe) = recipes[part.vreg].as_ref().filter(|recipe| recipe.block != block) else {
                    continue;
                };
                let user =
                    if inst.is_phi() { inst.sources()[source + 1].block().unwrap_or(block) } else { block };
                let Some(place) = place_for(shape, recipe.block, user) else { continue };
                // A kept value is free until the last heavy loop that reads it.
                let uses = live.liveness.uses(live.values.of(part).start);
                let earlier = uses.partition_point(|&position| position < live.liveness.block_start(place));
                let last = uses[..earlier].last().filter(|_| recipe.is_kept);
                let since = last.map_or(recipe.block, |&position| live.liveness.block_at(position));
                let until = place.index() + usize::from(place == user && !inst.is_phi() && !recipe.is_kept);
                if until > since.index() && heavy_before[until] > heavy_before[since.index() + 1] {
                    wanted.push(Use { block, index, source, place });
                }
            }
        }
    }
    wanted
}

/// The last block on the way to `user` that runs no more often than `home`. There is none if `user` is outside
/// `home`'s loop, whose scalars go on changing after a lane has left.
fn place_for(shape: &Shape, home: Block, user: Block) -> Option<Block> {
    let is_around = |block: Block, header: Block, last: Block| (header..=last).contains(&block);
    let mut place = user;
    while let Some(entered) =
        shape.loops.around(place).filter(|it| !is_around(home, it.header, it.last)).last()
    {
        place = shape.dominators().idom(entered.header)?;
    }
    let stays = shape.loops.around(home).next().is_none_or(|own| is_around(place, own.header, own.last));
    (stays && place > home).then_some(place)
}

struct Maker<'a> {
    func: &'a mut Function,
    recipes: SecondaryMap<VReg, Option<Box<Recipe>>>,
    /// Each copy by its original and block, with its place in `added`.
    made: FxHashMap<(VReg, Block), (VReg, usize)>,
    /// For each block, its new instructions with the index of the one that they must precede.
    added: SecondaryMap<Block, Vec<(usize, Inst)>>,
}

impl Maker<'_> {
    fn make(&mut self, vreg: VReg, place: Block, before: usize) -> VReg {
        if let Some(&(copy, at)) = self.made.get(&(vreg, place))
            && self.added[place][at].0 <= before
        {
            return copy;
        }
        let mut inst = self.recipes[vreg].as_ref().expect("the value is cheap").inst.clone();
        for part in inst.sources_mut().iter_mut().filter_map(Operand::part_mut) {
            let home = self.recipes[vreg].as_ref().map(|recipe| recipe.block);
            // A source from another block may belong to a loop that this block has left.
            if self.recipes[part.vreg].as_ref().is_some_and(|it| !it.is_kept && Some(it.block) == home) {
                part.vreg = self.make(part.vreg, place, before);
            }
        }
        let copy = self.func.add_vreg(self.func.vregs[vreg]);
        inst.defs_mut()[0] = copy.into();
        self.made.insert((vreg, place), (copy.vreg, self.added[place].len()));
        self.added[place].push((before, inst));
        copy.vreg
    }

    fn insert(mut self) {
        for (block, data) in &mut self.func.blocks {
            let end = data.first_terminator();
            let added = std::mem::take(&mut self.added[block]);
            data.insert_all(added.into_iter().map(|(before, inst)| (before.min(end), inst)).collect());
        }
    }
}
