//! Global value numbering: removes computations and loads whose values are already at hand.
//!
//! Blocks are visited in the dominator tree's preorder and replacements are made at once, so equal
//! values have equal operands and a value is its own number. At a join, a value that all
//! predecessors have, or all but one, becomes a phi.

mod loads;

use std::hash::{Hash, Hasher};

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHasher};
use smallvec::SmallVec;
use swell_analysis::{DomTree, MemorySsa, MemoryState};
use swell_ir::{Block, Body, Family, FloatPred, Inst, IntPred, Intrinsic, Op, Position, Value, ValueKind};
use swell_pass::Context;

use self::loads::Loads;
use crate::utils::branches::fold_constant_branch;
use crate::utils::dead::{is_dead, remove_if_dead};
use crate::utils::edges::{merge_values, remove_unreachable_blocks};
use crate::utils::fold::Format;
use crate::utils::merge::merge_into;
use crate::utils::pattern::Match;
use crate::utils::simplify::simplify;

/// Joins of more predecessors get no new phis.
const MAX_PREDS: usize = 4;
/// How many equal computations in other blocks are tried.
const MAX_EQUALS: usize = 4;
/// Nothing is learnt from a larger switch.
const MAX_CASES: usize = 64;

type Operands = SmallVec<[Value; 4]>;

pub fn run(body: &mut Body, cx: &Context) {
    let dominators = cx.analyses.dominators(body);
    let reads = body.has(Family::Load) || body.has(Family::Call);
    let ssa = reads.then(|| cx.analyses.memory_ssa(body, cx.symbols));
    let mut gvn = Gvn {
        cx,
        ssa: ssa.as_deref(),
        dominators: &dominators,
        latest: FxHashMap::with_capacity_and_hasher(body.inst_count(), Default::default()),
        earlier: FxHashMap::default(),
        facts: vec![None; body.params().len() + body.inst_limit()],
        orphans: Vec::new(),
    };
    let mut loads =
        ssa.as_deref().filter(|_| body.has(Family::Load)).map(|ssa| Loads::new(body, cx, &dominators, ssa));
    for &block in dominators.preorder() {
        gvn.learn_from_edge(body, block);
        loads.iter_mut().for_each(|loads| loads.enter(block));
        let mut next = body.first_inst(block);
        while let Some(inst) = next {
            next = body.next(inst);
            gvn.apply_facts(body, inst);
            if body.intrinsic(inst) == Some(Intrinsic::Assume) {
                gvn.learn(body, block, body.operand(inst, 0), true);
            }
            let value = gvn.known_value(body, inst).or_else(|| loads.as_mut()?.visit(body, inst));
            if let Some(value) = value.filter(|&value| value != inst.into()) {
                body.replace_uses(inst, value);
                if is_dead(body, cx.symbols, inst) {
                    gvn.orphans.extend(body.operands(inst).iter().filter_map(|operand| operand.as_inst()));
                    body.remove(inst);
                }
            }
        }
    }
    if let Some(loads) = loads.as_mut().filter(|_| body.has(Family::Phi)) {
        gvn.orphans.extend(loads.look_through_phis(body));
    }
    let folded = dominators.preorder().iter().filter(|&&block| fold_constant_branch(body, block)).count();
    for orphan in gvn.orphans {
        if !body.is_removed(orphan) {
            remove_if_dead(body, cx.symbols, orphan);
        }
    }
    if folded != 0 {
        remove_unreachable_blocks(body);
    }
}

struct Gvn<'a, 'c> {
    cx: &'a Context<'c>,
    dominators: &'a DomTree,
    ssa: Option<&'a MemorySsa>,
    /// The latest instruction with each hash, and for each instruction the one before.
    latest: FxHashMap<u64, Inst>,
    earlier: FxHashMap<Inst, Inst>,
    /// By [`place`] of a value: a constant that it equals in a block and in all that the block dominates.
    facts: Vec<Option<(Block, Value)>>,
    /// Operands of removed instructions.
    orphans: Vec<Inst>,
}

impl Gvn<'_, '_> {
    fn learn_from_edge(&mut self, body: &mut Body, block: Block) {
        let &[pred] = body.preds(block) else { return };
        let branch = body.terminator(pred);
        let Some(&tested) = body.operands(branch).first().filter(|_| body.succs(pred).len() <= MAX_CASES)
        else {
            return;
        };
        let mut edges = (0..body.succs(pred).len()).filter(|&index| body.succs(pred)[index] == block);
        match (body.op(branch), edges.next(), edges.next()) {
            (Op::CondBr, Some(index), None) => self.learn(body, block, tested, index == 0),
            (Op::Switch, Some(index @ 1..), None) => {
                self.note(body, block, tested, body.operand(branch, index))
            }
            _ => {}
        }
    }

    /// Notes what follows in a block from the outcome of a condition.
    fn learn(&mut self, body: &mut Body, block: Block, condition: Value, holds: bool) {
        let mut pending = SmallVec::<[_; 8]>::from_slice(&[(condition, holds)]);
        for _ in 0..8 {
            let Some((condition, holds)) = pending.pop() else { break };
            let outcome = body.bool(holds);
            self.note(body, block, condition, outcome);
            if let Some((_, a, b)) = body.logical(condition).filter(|parts| holds == (parts.0 == Op::And)) {
                pending.extend([(a, holds), (b, holds)]);
            }
            pending.extend(body.not(condition).map(|inverse| (inverse, !holds)));
            let Some((_, op, &[value, constant])) = body.def(condition) else { continue };
            let is_equal = match (op, holds) {
                (Op::ICmp(IntPred::Eq), true) | (Op::ICmp(IntPred::Ne), false) => {
                    body.as_int(constant).is_some()
                }
                // Both zeros are equal to a zero, and to a denormal that is flushed.
                (Op::FCmp(FloatPred::Oeq), true) | (Op::FCmp(FloatPred::Une), false) => {
                    let format = Format::of(body.ty(constant));
                    body.splat_bits(constant)
                        .is_some_and(|bits| format.decode(bits) != 0.0 && !format.is_denormal(bits))
                }
                _ => false,
            };
            if is_equal {
                self.note(body, block, value, constant);
            }
        }
    }

    fn note(&mut self, body: &Body, block: Block, value: Value, constant: Value) {
        if let Some(fact) = place(body, value).and_then(|place| self.facts.get_mut(place)) {
            *fact = Some((block, constant));
        }
    }

    /// The state of memory that a call which only reads depends on.
    fn state_read(&self, body: &Body, inst: Inst) -> Option<MemoryState> {
        self.ssa.filter(|_| body.op(inst) == Op::Call)?.before(inst)
    }

    #[inline]
    fn apply_facts(&self, body: &mut Body, inst: Inst) {
        for index in 0..body.operands(inst).len() {
            let fact = place(body, body.operand(inst, index)).and_then(|place| *self.facts.get(place)?);
            if let Some((scope, constant)) = fact
                && body.op(inst) != Op::Phi
                && self.dominators.dominates(scope, body.block_of(inst))
            {
                body.set_operand(inst, index, constant);
            }
        }
    }

    fn known_value(&mut self, body: &mut Body, inst: Inst) -> Option<Value> {
        if let Some(value) = simplify(body, self.cx, inst) {
            return Some(value);
        }
        if !self.is_numbered(body, inst) {
            return None;
        }
        let (operands, block) = (canonical(body, inst, body.copied_operands(inst)), body.block_of(inst));
        let hash = hash(body, inst, &operands);
        if let Some(equal) = self.find(body, inst, &operands, hash, block) {
            merge_into(body, equal, inst);
            return Some(equal.into());
        }
        let merged = self.merge_from_preds(body, inst, &operands);
        if merged.is_none() {
            self.record(inst, hash);
        }
        merged
    }

    fn is_numbered(&self, body: &Body, inst: Inst) -> bool {
        match body.op(inst) {
            Op::Call | Op::Intrinsic(_) => {
                let effects = body.memory_effects(inst, self.cx.symbols);
                (effects.is_empty() || !effects.writes() && self.state_read(body, inst).is_some())
                    && !body.is_convergent(inst, self.cx.symbols)
                    && body.ty(inst) != swell_ir::Type::VOID
            }
            Op::Alloca(..) | Op::Fence(..) => false,
            op => op.access().is_none() && !op.is_terminator(),
        }
    }

    fn record(&mut self, inst: Inst, hash: u64) {
        if let Some(earlier) = self.latest.insert(hash, inst) {
            self.earlier.insert(inst, earlier);
        }
    }

    /// An instruction that does what `like` does to `operands`, and is available at the end of `block`.
    fn find(&self, body: &Body, like: Inst, operands: &[Value], hash: u64, block: Block) -> Option<Inst> {
        let candidates = std::iter::successors(self.latest.get(&hash), |inst| self.earlier.get(inst));
        candidates.take(MAX_EQUALS).copied().find(|&other| {
            !body.is_removed(other)
                && self.dominators.dominates(body.block_of(other), block)
                && (body.op(other), body.ty(other)) == (body.op(like), body.ty(like))
                && canonical(body, other, body.copied_operands(other))[..] == *operands
                && body.block_operands(other) == body.block_operands(like)
                && (body.op(like) != Op::Call
                    || body.memory_effects(like, self.cx.symbols).is_empty()
                    || self.state_read(body, other) == self.state_read(body, like))
                && (body.op(like) != Op::Phi || body.block_of(other) == block)
        })
    }

    /// Partial redundancy elimination, where it makes no path longer and needs no new block.
    fn merge_from_preds(&mut self, body: &mut Body, inst: Inst, operands: &Operands) -> Option<Value> {
        let (block, op) = (body.block_of(inst), body.op(inst));
        let is_local = |value: &Value| {
            value.as_inst().is_some_and(|def| body.block_of(def) == block && body.op(def) != Op::Phi)
        };
        // A phi of addresses hides their offsets, and one of conditions costs more than a comparison.
        let is_worthwhile = op.is_binary() && body.ty(inst).scalar_bits() > 1
            || matches!(op, Op::Intrinsic(_)) && !operands.is_empty();
        if !(2..=MAX_PREDS).contains(&body.preds(block).len())
            || !is_worthwhile
            || operands.iter().any(is_local)
        {
            return None;
        }
        let mut found = SmallVec::<[(Block, Value); MAX_PREDS]>::new();
        let mut missing = None;
        for &pred in body.preds(block) {
            let translate = |&value: &Value| match value.as_inst().filter(|&def| body.block_of(def) == block)
            {
                Some(phi) => body.incoming_from(phi, pred),
                None => value,
            };
            let translated = canonical(body, inst, operands.iter().map(translate).collect());
            match self.find(body, inst, &translated, hash(body, inst, &translated), pred) {
                _ if self.dominators.dominates(block, pred) => return None,
                Some(equal) => found.push((pred, equal.into())),
                None if missing.is_none() && body.succs(pred).len() == 1 => {
                    missing = Some((pred, translated))
                }
                None => return None,
            }
        }
        if missing.is_some() && !body.is_speculatable(inst, self.cx.symbols) {
            return None;
        }
        found.iter().filter_map(|found| found.1.as_inst()).for_each(|equal| merge_into(body, equal, inst));
        if let Some((pred, mut translated)) = missing {
            let hash = hash(body, inst, &translated);
            if op.is_commutative() && translated[0].is_constant() {
                translated.swap(0, 1);
            }
            let copy =
                body.insert(Position::Before(body.terminator(pred)), body.head(inst), &translated, &[]);
            // In a block that is still to come, the instructions above the copy would find it.
            if self.dominators.preorder_index(pred) < self.dominators.preorder_index(block) {
                self.record(copy, hash);
            }
            found.push((pred, copy.into()));
        }
        Some(merge_values(body, block, &found))
    }
}

/// Parameters come first, then instructions.
#[inline]
fn place(body: &Body, value: Value) -> Option<usize> {
    match value.kind() {
        ValueKind::Param(index) => Some(index),
        ValueKind::Inst(inst) => Some(body.params().len() + inst.index()),
        ValueKind::Const(_) => None,
    }
}
fn canonical(body: &Body, inst: Inst, mut operands: Operands) -> Operands {
    if body.op(inst).is_commutative() && operands[0] > operands[1] {
        operands.swap(0, 1);
    }
    operands
}

fn hash(body: &Body, inst: Inst, operands: &[Value]) -> u64 {
    let mut hasher = FxHasher::default();
    (body.op(inst), body.ty(inst), operands).hash(&mut hasher);
    hasher.finish()
}
