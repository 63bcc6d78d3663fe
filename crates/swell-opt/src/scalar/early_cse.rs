//! Merges equal computations, and loads of what is known to be in memory, down the dominator tree.
//!
//! Memory is told apart only by address space. Each space has
//! a generation, which any write there and any join of paths advances.

use std::hash::{Hash, Hasher};

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::{FxHashMap, FxHasher};
use swell_ir::{Block, Body, Inst, Intrinsic, Op, Traits, Type, Value, space};
use swell_pass::Context;

use crate::utils::dead::{is_dead, remove_if_dead};
use crate::utils::merge::merge_into;
use crate::utils::rules::{is_swappable, swap_predicate};
use crate::utils::simplify::Simplifier;

/// The last writes to global memory, LDS and the stack. Constant memory stays at zero.
type Generations = [u32; 4];

pub fn run(body: &mut Body, cx: &Context) {
    let tree = (body.block_count() > 1).then(|| cx.analyses.dominators(body));
    let entry = [body.entry()];
    let order = tree.as_ref().map_or(&entry[..], |tree| tree.preorder());
    let mut table = Table {
        slots: vec![Default::default(); (2 * body.inst_count()).next_power_of_two()],
        memory: FxHashMap::default(),
        conditions: FxHashMap::default(),
        dominates: &|a, b| a == b || tree.as_ref().is_some_and(|tree| tree.dominates(a, b)),
        generations: [0; 4],
        clock: 0,
        unread_store: None,
    };
    let simplifier = Simplifier::new(cx.header, cx.symbols);
    let mut at_end = vec![[0; 4]; body.block_limit()];
    let mut released = Vec::new();
    for &block in order {
        table.enter(body, block, &at_end);
        let mut cursor = body.first_inst(block);
        while let Some(inst) = cursor {
            cursor = body.next(inst);
            let is_redundant = is_dead(body, cx.symbols, inst)
                || match table.visit(body, cx, inst).or_else(|| simplifier.unsettled(body, inst)) {
                    Some(value) => {
                        body.replace_uses(inst, value);
                        true
                    }
                    None => false,
                };
            if is_redundant {
                released.extend_from_slice(body.operands(inst));
                body.remove(inst);
            }
        }
        at_end[block.index()] = table.generations;
    }
    released.into_iter().for_each(|value| remove_if_dead(body, cx.symbols, value));
}

/// In a preorder walk, an entry that does not dominate the present block will never dominate a later
/// one. So entries are overwritten rather than scoped.
struct Table<'a> {
    /// Open addressing, by the hash of an operation and its operands.
    slots: Vec<(PackedOption<Inst>, u32)>,
    /// The last load or store of a type at an address, with the generation just after it.
    memory: FxHashMap<(Value, Type), (Inst, u32)>,
    /// The value of a branch's condition within the block that it leads to.
    conditions: FxHashMap<Value, (Block, bool)>,
    dominates: &'a dyn Fn(Block, Block) -> bool,
    generations: Generations,
    clock: u32,
    /// The last store, if nothing since could have seen it.
    unread_store: Option<Inst>,
}

fn memory_of(pointer: Type) -> &'static [usize] {
    match pointer.space() {
        Some(space::GLOBAL | space::BUFFER_FAT) => &[0],
        Some(space::LDS) => &[1],
        Some(space::PRIVATE) => &[2],
        Some(space::CONSTANT | space::CONSTANT_32BIT) => &[3],
        _ => &[0, 1, 2],
    }
}

impl Table<'_> {
    fn enter(&mut self, body: &Body, block: Block, at_end: &[Generations]) {
        self.unread_store = None;
        let &[pred] = body.preds(block) else { return self.clobber(&[0, 1, 2]) };
        self.generations = at_end[pred.index()];
        let branch = body.terminator(pred);
        if let (Op::CondBr, &[yes, no]) = (body.op(branch), body.block_operands(branch))
            && yes != no
        {
            self.conditions.insert(body.operand(branch, 0), (block, block == yes));
        }
    }

    fn clobber(&mut self, memories: &[usize]) {
        self.clock += 1;
        memories.iter().for_each(|&memory| self.generations[memory] = self.clock);
    }

    fn generation(&self, memories: &[usize]) -> u32 {
        memories.iter().map(|&memory| self.generations[memory]).max().unwrap_or(0)
    }

    /// What replaces the instruction. For a redundant store that is the store itself.
    fn visit(&mut self, body: &mut Body, cx: &Context, inst: Inst) -> Option<Value> {
        let op = body.op(inst);
        match op {
            Op::Load(access) if access.is_plain() => return self.load(body, inst),
            Op::Store(access) if access.is_plain() => return self.store(body, inst),
            Op::Alloca(..) => return None,
            Op::Intrinsic(Intrinsic::Assume | Intrinsic::NoaliasScopeDecl | Intrinsic::Sideeffect) => {
                return None;
            }
            _ if op.is_terminator() => return None,
            _ => {}
        }
        let effects = body.memory_effects(inst, cx.symbols);
        if !effects.is_empty() || !body.returns(inst, cx.symbols) {
            self.unread_store = None;
        }
        if effects.writes() {
            let is_marker = matches!(op, Op::Intrinsic(intrinsic) if intrinsic.is(Traits::MARKER));
            self.clobber(if is_marker { memory_of(body.ty(body.operand(inst, 0))) } else { &[0, 1, 2] });
            return None;
        }
        // State that no pointer reaches, such as the mask of active lanes, has no generation.
        if body.ty(inst) == Type::VOID || effects.reads() && body.is_convergent(inst, cx.symbols) {
            return None;
        }
        let generation = if effects.reads() { self.generation(&[0, 1, 2]) } else { 0 };
        let is_local = op == Op::Phi || body.is_convergent(inst, cx.symbols);
        let twin = self.find_or_add(body, inst, generation, is_local)?;
        if let Some(&(block, holds)) = self.conditions.get(&twin.into()).filter(|_| body.ty(inst) == Type::I1)
            && (self.dominates)(block, body.block_of(inst))
        {
            return Some(body.bool(holds));
        }
        merge_into(body, twin, inst);
        Some(twin.into())
    }

    /// A local instruction equals only those in its own block.
    fn find_or_add(&mut self, body: &Body, inst: Inst, generation: u32, is_local: bool) -> Option<Inst> {
        let (block, mask) = (body.block_of(inst), self.slots.len() - 1);
        let mut index = hash(body, inst, is_local) as usize & mask;
        while let (other, other_generation) = self.slots[index]
            && let Some(other) = other.expand()
        {
            if !body.is_removed(other) && are_equal(body, inst, other) {
                let home = body.block_of(other);
                if other_generation == generation
                    && (home == block || !is_local && (self.dominates)(home, block))
                {
                    return Some(other);
                }
                break;
            }
            index = (index + 1) & mask;
        }
        self.slots[index] = (inst.into(), generation);
        None
    }

    /// The load or store whose value is still at the address.
    fn known_content(&self, body: &Body, pointer: Value, ty: Type, at: Inst) -> Option<(Inst, Value)> {
        let &(inst, generation) = self.memory.get(&(pointer, ty))?;
        let is_current = generation == self.generation(memory_of(body.ty(pointer)));
        (is_current && !body.is_removed(inst) && (self.dominates)(body.block_of(inst), body.block_of(at)))
            .then(|| {
                (inst, if let Op::Store(_) = body.op(inst) { body.operand(inst, 0) } else { inst.into() })
            })
    }

    fn load(&mut self, body: &mut Body, load: Inst) -> Option<Value> {
        let (pointer, ty) = (body.operand(load, 0), body.ty(load));
        if let Some((source, value)) = self.known_content(body, pointer, ty, load) {
            if value == source.into() {
                merge_into(body, source, load);
            }
            return Some(value);
        }
        self.unread_store = None;
        self.memory.insert((pointer, ty), (load, self.generation(memory_of(body.ty(pointer)))));
        None
    }

    fn store(&mut self, body: &mut Body, store: Inst) -> Option<Value> {
        let (value, pointer) = (body.operand(store, 0), body.operand(store, 1));
        let ty = body.ty(value);
        let known = self.known_content(body, pointer, ty, store);
        if known.is_some_and(|(source, known)| {
            known == value && swell_analysis::have_same_type(body, source, store)
        }) {
            return Some(store.into());
        }
        if let Some(last) = self.unread_store.replace(store)
            && body.operand(last, 1) == pointer
            && body.ty(body.operand(last, 0)) == ty
        {
            body.remove(last);
        }
        let memories = memory_of(body.ty(pointer));
        self.clobber(memories);
        self.memory.insert((pointer, ty), (store, self.clock));
        None
    }
}

fn hash(body: &Body, inst: Inst, is_local: bool) -> u64 {
    let (op, operands) = (body.op(inst), body.operands(inst));
    let mut hasher = FxHasher::default();
    match operands {
        [a, b, rest @ ..] if a > b && is_swappable(op) => (swap_predicate(op), b, a, rest).hash(&mut hasher),
        [a, b, rest @ ..] => (op, a, b, rest).hash(&mut hasher),
        _ => (op, operands).hash(&mut hasher),
    }
    is_local.then(|| body.block_of(inst)).hash(&mut hasher);
    hasher.finish()
}

fn are_equal(body: &Body, inst: Inst, other: Inst) -> bool {
    let (op, ours, theirs) = (body.op(inst), body.operands(inst), body.operands(other));
    let is_swapped = || match (ours, theirs) {
        ([a, b, rest @ ..], [c, d, other_rest @ ..]) => (a, b, rest) == (d, c, other_rest),
        _ => false,
    };
    body.ty(inst) == body.ty(other)
        && (op == body.op(other) && ours == theirs && body.block_operands(inst) == body.block_operands(other)
            || is_swappable(op) && swap_predicate(op) == body.op(other) && is_swapped())
}
