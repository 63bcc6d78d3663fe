//! Strength reduction: an address that each iteration moves by the same amount becomes a phi.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_analysis::{Extension, Loop, Loops, Term, Uniformity, known_bits, operand_extension};
use swell_ir::{Block, Body, Builder, Flags, Head, Inst, Op, Position, Type, Value, index_type, space};
use swell_pass::Context;

use super::sums::Sum;
use super::{Access, Rewriter, Root};
use crate::utils::dead::remove_if_dead;
use crate::utils::simplify::simplify_op;

/// Each new phi takes registers throughout its loop.
const MAX_PER_LOOP: usize = 24;
/// Further 64-bit pointers in VGPRs that take one step are left to `loop-reduce`, which has them share a phi.
const MAX_PER_STEP: usize = 2;
/// The most instructions that one address may take in a loop.
const MAX_INSTS: usize = 24;

#[derive(Default)]
pub(super) struct Counters {
    /// By header, first value and step.
    made: FxHashMap<(Block, Value, Value), Inst>,
    counts: FxHashMap<Block, usize>,
    /// By header and step, how many are 64 bits in VGPRs.
    wide_counts: FxHashMap<(Block, Value), usize>,
    /// The values computed in preheaders.
    computed: FxHashMap<(Block, Op, Type, Vec<Value>), Value>,
    /// The loops' own counters that addresses have used, with their next values.
    relieved: Vec<(Inst, Inst)>,
}

impl Counters {
    pub fn remove_unused(&self, body: &mut Body, cx: &Context) {
        for &(phi, next) in &self.relieved {
            if !body.is_removed(phi)
                && body.has_one_use(phi)
                && body.has_one_use(next)
                && body.operands(next).contains(&phi.into())
            {
                let poison = body.poison(body.ty(phi));
                body.replace(phi, poison);
                remove_if_dead(body, cx.symbols, next);
            }
        }
        let mut computed: Vec<Inst> = self.computed.values().filter_map(|value| value.as_inst()).collect();
        computed.sort_unstable();
        for inst in computed {
            if !body.is_removed(inst) {
                remove_if_dead(body, cx.symbols, inst);
            }
        }
    }
}

/// How values change from one iteration of a loop to the next.
struct Evolution<'a, 'c> {
    cx: &'a Context<'c>,
    loops: &'a Loops,
    id: Loop,
    preheader: Block,
    latch: Block,
    /// The type of offsets.
    wide: Type,
    counters: &'a mut Counters,
}

impl Rewriter<'_, '_> {
    /// Gives accesses of one stem in one loop a phi for their root, if that saves work.
    pub(super) fn count_up(&mut self, body: &mut Body, accesses: &[Access]) -> bool {
        let (loops, dominators, first) = (self.places.loops, self.places.dominators, accesses[0]);
        let Some(id) = loops.loop_of(body.block_of(first.inst)) else { return false };
        let (Some(preheader), Some(latch)) = (loops.entering(id, body), loops.latch(id, body)) else {
            return false;
        };
        let (header, wide) = (loops.header(id), index_type(first.space));
        // A narrow index is sure not to wrap only in the iterations that use it, and the first must be one.
        let later = accesses.iter().map(|access| body.block_of(access.inst));
        if !first.is_narrow()
            && !later.chain([latch]).all(|block| dominators.dominates(body.block_of(first.inst), block))
        {
            return false;
        }
        let sum = Sum::of(body, self.cx.header, first.pointer, false);
        let is_full = self.counters.counts.get(&header).is_some_and(|&count| count >= MAX_PER_LOOP);
        let mut evolution =
            Evolution { cx: self.cx, loops, id, preheader, latch, wide, counters: &mut self.counters };
        let mut budget = MAX_INSTS;
        let varies = |value| !loops.is_invariant(id, body, value);
        if is_full
            || !sum.terms.iter().any(|term| varies(term.value))
            || !evolution.is_affine(body, sum.base, Extension::None, &mut budget)
            || !sum
                .terms
                .iter()
                .all(|term| evolution.is_affine(body, term.value, term.extension, &mut budget))
        {
            return false;
        }
        let (mut start, step) = evolution.of_sum(body, &sum);
        let end = body.terminator(preheader);
        let lane_terms = self.take_lane_offsets(body, &mut start, step, &first);
        let differs_by_lane = |it: &(Arc<Uniformity>, Inst)| !is_uniform(body, it, first.pointer, 8);
        if wide == Type::I64 && lane_terms.is_none() && self.uniformity.as_ref().is_some_and(differs_by_lane)
        {
            let count = self.counters.wide_counts.entry((header, step)).or_default();
            *count += 1;
            if *count > MAX_PER_STEP {
                return false;
            }
        }
        let initial = self.sums.build(body, self.places, &start, end);
        let phi = *self.counters.made.entry((header, initial, step)).or_insert_with(|| {
            *self.counters.counts.entry(header).or_default() += 1;
            let phi = body.add_phi(header, body.ty(initial), &[(preheader, initial)]);
            let next = body.before(body.terminator(latch)).ptr_add(phi.into(), step, Flags::empty());
            body.add_incoming(phi, latch, next);
            phi
        });
        let mut pointer = phi.into();
        if let Some(offset) = lane_terms {
            pointer =
                body.before(self.places.before_all(body, accesses)).ptr_add(pointer, offset, Flags::empty());
        }
        let root = Root { pointer, offset: first.offset.wrapping_sub(sum.constant) };
        accesses.iter().for_each(|access| access.rebase(body, root));
        true
    }

    /// If an address is a uniform pointer plus 32 bits that differ by lane, takes those out and adds them
    /// up. Then the phi is in scalar registers, and instructions add the two for free.
    fn take_lane_offsets(
        &mut self,
        body: &mut Body,
        start: &mut Sum,
        step: Value,
        model: &Access,
    ) -> Option<Value> {
        if !matches!(model.space, space::GLOBAL | space::CONSTANT) {
            return None;
        }
        let uniformity = self.uniformity.as_ref()?;
        let is_uniform = |value| is_uniform(body, uniformity, value, 8);
        let (uniform, by_lane) =
            start.terms.iter().copied().partition::<SmallVec<[Term; 4]>, _>(|term| is_uniform(term.value));
        let most = by_lane.iter().try_fold(0_u128, |sum, term: &Term| {
            let known = known_bits(body, self.cx.header, term.value);
            let is_exact = known.is_non_negative() || term.extension == Extension::Zero;
            known.umax().checked_mul(u128::try_from(term.scale).ok().filter(|_| is_exact)?)?.checked_add(sum)
        });
        if by_lane.is_empty() || !is_uniform(start.base) || !is_uniform(step) || most? > u32::MAX.into() {
            return None;
        }
        start.terms = uniform;
        let preheader =
            self.places.loops.entering(self.places.loops.loop_of(body.block_of(model.inst))?, body)?;
        let mut at = body.before(body.terminator(preheader));
        let scaled = |at: &mut Builder, term: &Term| {
            let value = at.resize(term.value, Type::I32, false);
            at.binary_int(Op::Mul, value, term.scale.into())
        };
        let first = scaled(&mut at, &by_lane[0]);
        let sum = by_lane[1..].iter().fold(first, |sum, term| {
            let term = scaled(&mut at, term);
            at.binary(Op::Add, sum, term)
        });
        Some(at.cast(Op::ZExt, sum, Type::I64))
    }
}

/// A guess that knows the instructions made since the analysis. Only speed depends on it.
fn is_uniform(body: &Body, uniformity: &(Arc<Uniformity>, Inst), value: Value, depth: u32) -> bool {
    match body.def(value) {
        Some((inst, _, operands)) if inst >= uniformity.1 => {
            depth > 0 && operands.iter().all(|&operand| is_uniform(body, uniformity, operand, depth - 1))
        }
        _ => uniformity.0.is_uniform(value),
    }
}

impl Evolution<'_, '_> {
    fn is_invariant(&self, body: &Body, value: Value) -> bool {
        self.loops.is_invariant(self.id, body, value)
    }

    /// For a counter of the loop, the instruction that advances it.
    fn increment(&self, body: &Body, phi: Inst) -> Option<Inst> {
        let is_own = body.block_of(phi) == self.loops.header(self.id);
        let (next, op, &[a, b]) = body.def(is_own.then(|| body.incoming_from(phi, self.latch))?)? else {
            return None;
        };
        let adds = a == phi.into() && self.is_invariant(body, b)
            || op == Op::Add && b == phi.into() && self.is_invariant(body, a);
        (matches!(op, Op::Add | Op::Sub | Op::Gep(_)) && adds).then_some(next)
    }

    /// How the operands of an instruction are extended when its result is, if it is linear in them.
    fn inner_extension(&self, body: &Body, inst: Inst, outer: Extension) -> Option<Extension> {
        let flags = body.flags(inst);
        let inner = match body.op(inst) {
            Op::SExt if outer != Extension::Zero => Extension::Sign,
            Op::ZExt if flags.contains(Flags::NNEG) => Extension::Either,
            Op::ZExt => Extension::Zero,
            Op::Trunc if outer == Extension::None => outer,
            Op::Gep(_) => Extension::Sign,
            op => operand_extension(op, flags, outer)?,
        };
        let operand = body.ty(*body.operands(inst).last()?);
        Some(if operand.bits() >= self.wide.bits() { Extension::None } else { inner })
    }

    fn is_affine(&self, body: &Body, value: Value, extension: Extension, budget: &mut usize) -> bool {
        let Some((inst, op, operands)) = body.def(value).filter(|_| !self.is_invariant(body, value)) else {
            return true;
        };
        *budget = budget.saturating_sub(1);
        if op == Op::Phi {
            return self
                .increment(body, inst)
                .is_some_and(|next| self.inner_extension(body, next, extension).is_some());
        }
        let is_linear = match op {
            Op::Mul => operands.iter().any(|&factor| self.is_invariant(body, factor)),
            Op::Shl => body.as_int(operands[1]).is_some_and(|shift| shift < self.wide.bits().into()),
            _ => !matches!(op, Op::Gep(_)),
        };
        let Some(inner) = self.inner_extension(body, inst, extension).filter(|_| is_linear && *budget > 0)
        else {
            return false;
        };
        operands.iter().all(|&operand| self.is_affine(body, operand, inner, budget))
    }

    /// A sum in the first iteration, and the bytes that each iteration adds.
    fn of_sum(&mut self, body: &mut Body, sum: &Sum) -> (Sum, Value) {
        let mut step = self.step(body, sum.base, Extension::None);
        let mut start = Sum { base: self.first(body, sum.base), terms: sum.terms.clone(), constant: 0 };
        for term in &mut start.terms {
            let (own, scale) =
                (self.step(body, term.value, term.extension), body.int(self.wide, term.scale.into()));
            let scaled = self.compute(body, Op::Mul, self.wide, &[own, scale]);
            step = self.compute(body, Op::Add, self.wide, &[step, scaled]);
            term.value = self.first(body, term.value);
        }
        start.terms.retain(|term| body.as_int(term.value) != Some(0));
        (start, step)
    }

    fn first(&mut self, body: &mut Body, value: Value) -> Value {
        let Some(inst) = value.as_inst().filter(|_| !self.is_invariant(body, value)) else { return value };
        if body.op(inst) == Op::Phi {
            return body.incoming_from(inst, self.preheader);
        }
        let mut operands = body.operands(inst).to_vec();
        operands.iter_mut().for_each(|operand| *operand = self.first(body, *operand));
        // Only the iterations that use a disjoint `or` know it to be a sum.
        let op = if body.op(inst) == Op::Or { Op::Add } else { body.op(inst) };
        self.compute(body, op, body.ty(inst), &operands)
    }

    fn step(&mut self, body: &mut Body, value: Value, extension: Extension) -> Value {
        let (wide, zero) = (self.wide, body.int(self.wide, 0));
        let Some(mut inst) = value.as_inst().filter(|_| !self.is_invariant(body, value)) else { return zero };
        let is_counter = body.op(inst) == Op::Phi;
        if is_counter {
            inst = self.increment(body, inst).expect("an affine value");
            self.counters.relieved.extend(value.as_inst().map(|phi| (phi, inst)));
        }
        let (op, inner) =
            (body.op(inst), self.inner_extension(body, inst, extension).expect("an affine value"));
        let mut parts = body.operands(inst).to_vec();
        for part in &mut parts {
            let is_factor = self.is_invariant(body, *part) && (is_counter || matches!(op, Op::Mul | Op::Shl));
            *part = match () {
                _ if is_factor => self.extend(body, *part, inner),
                _ if is_counter => zero,
                _ => self.step(body, *part, inner),
            };
        }
        match op {
            Op::Gep(element) => {
                let size = body.int(wide, element.size().into());
                self.compute(body, Op::Mul, wide, &[parts[1], size])
            }
            _ if op.is_cast() => parts[0],
            _ => self.compute(body, if op == Op::Or { Op::Add } else { op }, wide, &parts),
        }
    }

    fn extend(&mut self, body: &mut Body, value: Value, extension: Extension) -> Value {
        let op = match body.ty(value).bits().cmp(&self.wide.bits()) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Greater => Op::Trunc,
            _ if extension == Extension::Zero => Op::ZExt,
            _ => Op::SExt,
        };
        self.compute(body, op, self.wide, &[value])
    }

    /// Computes a value at the end of the preheader, once.
    fn compute(&mut self, body: &mut Body, op: Op, ty: Type, operands: &[Value]) -> Value {
        *self.counters.computed.entry((self.preheader, op, ty, operands.to_vec())).or_insert_with(|| {
            let (head, end) = (Head::new(op, ty), Position::Before(body.terminator(self.preheader)));
            simplify_op(body, self.cx, head, operands)
                .unwrap_or_else(|| body.insert(end, head, operands, &[]).into())
        })
    }
}
