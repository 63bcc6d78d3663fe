//! Rewrites short sequences of instructions into cheaper or canonical ones.
//!
//! One sweep in reverse postorder visits each instruction after its operands, recording its known
//! bits. A rewrite queues only what the sweep has already passed. Most rewrites are the rules of
//! `utils/rules`; the files here hold those that need loops or types.
//!
//! An instruction that no rewrite fits is marked with a fingerprint of its known bits. Later runs try
//! the rewrites only near an instruction that has lost its mark, or whose known bits have changed.

mod address;
mod aggregate;
mod demanded;
mod intrinsic;
mod logic;
mod memory;
mod narrow;
mod phi;
mod sink;
#[cfg(test)]
mod tests;
mod vector;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use swell_analysis::KnownBits;
use swell_ir::{
    Block, Body, ConstKind, Constant, Family, Flags, FunctionPrinter, Head, Inst, Op, Type, Value,
};
use swell_pass::Context;

use crate::utils::branches::remove_unreachable_blocks;
use crate::utils::dead::is_dead;
use crate::utils::merge::merge_into;
use crate::utils::rules::{Site, is_swappable, swap_predicate};
use crate::utils::simplify::Simplifier;

type Operands = SmallVec<[Value; 4]>;

/// Rewrites for each instruction, at most. Only rules that undo each other could use them up.
const FUEL: usize = 64;
/// How many levels of instructions a rewrite looks at, its own included.
const REACH: u8 = 3;
/// The mark of an instruction that has no known bits.
const SETTLED: u32 = 1;

pub fn run(body: &mut Body, cx: &Context) {
    let blocks = body.reverse_postorder();
    if blocks.len() != body.block_count() {
        remove_unreachable_blocks(body);
    }
    let mut order = Vec::with_capacity(body.inst_count());
    blocks.iter().for_each(|&block| order.extend(body.insts(block)));
    let mut states = Vec::with_capacity(body.inst_limit() + body.inst_count() / 2);
    states.resize(body.inst_limit(), State::default());
    for (place, &inst) in order.iter().enumerate().rev() {
        states[inst.index()] = State { place: place as u32, pending: true, ..State::default() };
        if is_dead(body, cx.symbols, inst) {
            body.remove(inst);
        }
    }
    let (facts, at, fuel) = (Simplifier::new(cx.header, cx.symbols), order[0], FUEL * (order.len() + 64));
    let mut combiner = Combiner { body, cx, facts, states, work: Vec::new(), at, fingerprint: SETTLED, fuel };
    for inst in order {
        if combiner.body.is_removed(inst) || combiner.stays_settled(inst) {
            continue;
        }
        combiner.step(inst);
        while let Some(inst) = combiner.work.pop() {
            combiner.step(inst);
        }
    }

    sink::run(body, cx, &blocks);
}

#[derive(Clone, Copy, Default)]
struct State {
    /// Never falls along a block. A new instruction shares the place of the one after it.
    place: u32,
    /// It will be visited, by the sweep or from the queue.
    pending: bool,
    made: bool,
    /// For how many levels of users a change here or among the operands matters.
    heat: u8,
}

struct Combiner<'a, 'cx> {
    body: &'a mut Body,
    cx: &'a Context<'cx>,
    facts: Simplifier<'cx>,
    states: Vec<State>,
    work: Vec<Inst>,
    /// The instruction being visited. New ones go before it.
    at: Inst,
    /// Of the known bits of the instruction being visited.
    fingerprint: u32,
    fuel: usize,
}

impl Combiner<'_, '_> {
    /// Whether the sweep can pass over an instruction, having recorded its known bits.
    #[inline]
    fn stays_settled(&mut self, inst: Inst) -> bool {
        let (op, mark) = (self.body.op(inst), self.body.mark(inst));
        let heat_of = |value: &Value| value.as_inst().map_or(0, |def| self.states[def.index()].heat);
        let near = self.body.operands(inst).iter().map(heat_of).max().unwrap_or(0);
        // Rewrites see through any number of insertions and address steps.
        let fading = u8::from(!matches!(op.family(), Family::Vector | Family::Aggregate | Family::Gep));
        let own = if mark == 0 { REACH } else { self.states[inst.index()].heat };
        let mut heat = own.max(near.saturating_sub(fading));
        // These depend on more than their operands.
        let is_open = heat > 0 || matches!(op, Op::Phi | Op::Alloca(..) | Op::Load(_) | Op::PtrToInt);
        let stays = !is_open && {
            self.fingerprint = SETTLED;
            if self.has_known_bits(inst) {
                self.fingerprint = self.facts.bits.record(self.body, inst).fingerprint();
            }
            heat = if self.fingerprint == mark { 0 } else { REACH - 1 };
            heat == 0
        };
        let state = &mut self.states[inst.index()];
        (state.heat, state.pending) = (heat, !stays);
        stays
    }

    #[inline]
    fn has_known_bits(&self, inst: Inst) -> bool {
        self.body.ty(inst).scalar().is_int()
            && !matches!(self.body.op(inst), Op::ICmp(_) | Op::FCmp(_) | Op::Call)
    }

    fn step(&mut self, inst: Inst) {
        self.states[inst.index()].pending = false;
        if self.body.is_removed(inst) || self.fuel == 0 {
            return;
        }
        if is_dead(self.body, self.cx.symbols, inst) {
            return self.erase(inst);
        }
        self.at = inst;
        let (first_new, block) = (self.body.inst_limit(), self.body.block_of(inst));
        self.fingerprint = SETTLED;
        let Some(result) = self.visit(inst) else {
            if self.body.mark(inst) != self.fingerprint {
                self.body.set_mark(inst, self.fingerprint);
                let heat = &mut self.states[inst.index()].heat;
                *heat = (*heat).max(REACH - 1);
            }
            debug_assert_eq!(first_new, self.body.inst_limit(), "a failed rewrite left instructions behind");
            return;
        };
        self.fuel -= 1;
        debug_assert!(self.fuel > 0, "rewrites undo each other at {}", self.describe(inst));
        self.place_new(first_new, block);
        if !self.body.is_removed(inst) {
            self.queue_users(inst);
            if result == inst.into() {
                self.queue(result);
            } else {
                if let Some(new) = result.as_inst().filter(|new| new.index() >= first_new) {
                    self.body.set_origin(new, self.body.origin(inst));
                }
                self.body.replace_uses(inst, result);
                self.erase(inst);
            }
        }
        self.work.extend((first_new..self.body.inst_limit()).rev().map(Inst::new));
    }

    /// Gives the instructions from `first_new` on their states. A rewrite may put them anywhere.
    fn place_new(&mut self, first_new: usize, block: Block) {
        let fresh = State { place: u32::MAX, pending: true, made: false, heat: REACH };
        self.states.resize(self.body.inst_limit(), fresh);
        for new in (first_new..self.body.inst_limit()).rev().map(Inst::new) {
            if !self.body.is_removed(new) {
                let later = std::iter::successors(self.body.next(new), |&inst| self.body.next(inst));
                let place = later.map(|inst| self.place(inst)).find(|&place| place != u32::MAX);
                let made = self.body.block_of(new) == block && self.body.op(new) != Op::Phi;
                self.states[new.index()] =
                    State { place: place.unwrap_or(self.place(self.at)), made, ..fresh };
            }
        }
    }

    /// The value that replaces `inst`, or `inst` itself after changing or erasing it.
    fn visit(&mut self, inst: Inst) -> Option<Value> {
        let op = self.body.op(inst);
        let is_int = self.body.ty(inst).scalar().is_int();
        if op == Op::Phi {
            let simpler = self.facts.inst(self.body, inst);
            return simpler
                .or_else(|| is_int.then(|| self.known_constant(inst)).flatten())
                .or_else(|| self.phi(inst));
        }
        if matches!(op, Op::Call | Op::Br | Op::Ret) {
            return None;
        }
        self.normalize_operands(inst);
        let operands = self.body.copied_operands(inst);
        if let Some(value) = self.facts.without_rules(self.body, self.body.head(inst), &operands) {
            return Some(value);
        }
        if self.has_known_bits(inst) {
            self.infer_flags(inst, &operands);
            if let Some(constant) = self.known_constant(inst) {
                return Some(constant);
            }
        }
        let head = self.body.head(inst);
        (self.facts.apply_rules(self.body, Site { head, operands: &operands, before: Some(inst) }))
            .or_else(|| self.by_family(inst, head, &operands))
            .or_else(|| self.through_choice(head, &operands))
            .or_else(|| self.states[inst.index()].made.then(|| self.earlier_twin(inst, &operands)).flatten())
    }

    fn by_family(&mut self, inst: Inst, head: Head, operands: &[Value]) -> Option<Value> {
        match (head.op, operands) {
            (Op::And | Op::Or | Op::Xor, &[a, b]) if head.ty.scalar_bits() == 1 => {
                self.logic(head.op, a, b, false)
            }
            (Op::Trunc, &[value]) => self.truncation(head.ty, value).or_else(|| self.demanded_operands(inst)),
            (Op::ICmp(pred), &[a, b]) => self.comparison(inst, pred, a, b),
            (op, &[a, b]) if op.is_int_binary() => {
                self.demanded_operands(inst).or_else(|| self.wide_arithmetic(head, a, b))
            }
            (Op::Select, &[condition, a, b]) => self.select(inst, condition, a, b),
            (Op::Gep(_), _) => self.gep(inst, head, operands),
            (Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast, &[value]) => self.pointer_cast(head, value),
            (Op::BitCast, &[value]) => self.bitcast(head.ty, value),
            (Op::Load(access), &[pointer]) if access.is_plain() => self.load(head, access, pointer),
            (Op::Store(access), &[value, pointer]) if access.is_plain() => {
                self.store(head, access, value, pointer)
            }
            (Op::Alloca(..), _) => self.alloca(inst),
            (Op::ExtractElement, &[vector, index]) => self.extract_element(vector, index),
            (Op::InsertElement, _) => self.insert_element(inst),
            (Op::ShuffleVector, &[a, b, mask]) => self.shuffle(a, b, mask),
            (Op::ExtractValue, &[aggregate, ref path @ ..]) => self.extract_value(head, aggregate, path),
            (Op::Intrinsic(intrinsic), _) => self.intrinsic(intrinsic, head, operands),
            (Op::CondBr, &[condition]) => self.branch(inst, condition),
            _ => None,
        }
    }

    /// Puts a constant on the right, and reads `undef` as zero in integer arithmetic.
    fn normalize_operands(&mut self, inst: Inst) {
        let (op, &[a, b, ..]) = (self.body.op(inst), self.body.operands(inst)) else { return };
        if a.is_constant() && !b.is_constant() && is_swappable(op) {
            self.body.set_op(inst, swap_predicate(op));
            self.body.set_operand(inst, 0, b);
            self.body.set_operand(inst, 1, a);
        }
        for index in 0..if op.is_int_binary() { 2 } else { 0 } {
            if let Some(&Constant { ty, kind: ConstKind::Undef }) =
                self.body.as_constant(self.body.operand(inst, index))
            {
                let zero = self.body.int(ty, 0);
                self.body.set_operand(inst, index, zero);
            }
        }
    }

    /// Adds the promises that known bits prove.
    fn infer_flags(&mut self, inst: Inst, operands: &[Value]) {
        let (op, flags) = (self.body.op(inst), self.body.flags(inst));
        let known = |index: usize| self.known(operands[index]);
        let when = |holds: bool, flag: Flags| if holds { flag } else { Flags::empty() };
        let proved = match op {
            _ if flags.contains(Flags::NUW | Flags::NSW) => return,
            Op::Add | Op::Sub | Op::Mul | Op::Shl => known(0).no_wrap(op, known(1)),
            Op::Or => when(known(0).is_disjoint(known(1)), Flags::DISJOINT),
            Op::LShr | Op::AShr => when(known(1).umax() <= known(0).trailing_zeros().into(), Flags::EXACT),
            Op::ZExt => when(known(0).is_non_negative(), Flags::NNEG),
            Op::Trunc => {
                let (known, width) = (known(0), self.body.ty(inst).scalar_bits());
                when(known.unsigned_bits() <= width, Flags::NUW)
                    | when(known.signed_bits() <= width, Flags::NSW)
            }
            _ => return,
        };
        let stays_positive = matches!(op, Op::Add | Op::Mul | Op::Shl)
            && flags.contains(Flags::NSW)
            && known(0).is_non_negative()
            && known(1).is_non_negative();
        self.body.set_flags(inst, flags | proved | when(stays_positive, Flags::NUW));
    }

    fn known_constant(&mut self, inst: Inst) -> Option<Value> {
        let known = self.facts.bits.record(self.body, inst);
        self.fingerprint = known.fingerprint();
        let bits = known.as_constant()?;
        (!self.body.has_side_effects(inst, self.cx.symbols)).then(|| self.constant(self.body.ty(inst), bits))
    }

    /// An equal instruction shortly before in the block. Rewrites of similar instructions often
    /// make the same new ones, and no other pass may follow to merge them.
    fn earlier_twin(&mut self, inst: Inst, operands: &[Value]) -> Option<Value> {
        const MAX_USERS: usize = 6;
        let body = &*self.body;
        let anchor = *operands.iter().rfind(|operand| !operand.is_constant())?;
        let twin = body.users(anchor).take(MAX_USERS).find(|&other| {
            self.place(other) < self.place(inst)
                && (body.op(other), body.ty(other), body.operands(other))
                    == (body.op(inst), body.ty(inst), operands)
                && body.block_of(other) == body.block_of(inst)
        })?;
        if !body.is_speculatable(inst, self.cx.symbols) {
            return None;
        }
        if !body.flags(inst).contains(body.flags(twin)) {
            self.facts.bits.forget_all();
        }
        merge_into(self.body, twin, inst);
        Some(twin.into())
    }

    /// An instruction with those that define its operands.
    fn describe(&self, inst: Inst) -> String {
        let printer = FunctionPrinter::new(self.cx.header, self.body, None);
        let operands = self.body.operands(inst).iter().filter_map(|operand| operand.as_inst());
        operands.chain([inst]).map(|inst| printer.inst(inst).to_string()).collect::<Vec<_>>().join("\n")
    }

    fn place(&self, inst: Inst) -> u32 {
        self.states[inst.index()].place
    }

    fn known(&self, value: Value) -> KnownBits {
        self.facts.bits.of(self.body, value)
    }

    fn constant(&mut self, ty: Type, bits: u128) -> Value {
        self.body.constant(Constant::from_bits(ty, bits))
    }

    /// Makes an instruction, unless it folds or is a cast that changes nothing.
    fn make(&mut self, head: Head, operands: &[Value]) -> Value {
        if head.op.is_cast() && self.body.ty(operands[0]) == head.ty {
            return operands[0];
        }
        let folded = self.facts.fold_values(self.body, head, operands);
        folded.unwrap_or_else(|| self.body.before(self.at).inst(head, operands).into())
    }

    fn op(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.make(Head::new(op, ty), operands)
    }

    fn with_int(&mut self, op: Op, value: Value, bits: u128) -> Value {
        let ty = self.body.ty(value);
        let constant = self.constant(ty, bits);
        let result = if let Op::ICmp(_) = op { ty.with_scalar(Type::I1) } else { ty };
        self.op(op, result, &[value, constant])
    }

    fn resize(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let narrows = ty.scalar_bits() < self.body.ty(value).scalar_bits();
        self.op(
            if narrows {
                Op::Trunc
            } else if signed {
                Op::SExt
            } else {
                Op::ZExt
            },
            ty,
            &[value],
        )
    }

    /// Changes one operand, and reports `inst` as changed.
    fn set_operand(&mut self, inst: Inst, index: usize, value: Value) -> Option<Value> {
        let old = self.body.operand(inst, index);
        self.body.set_operand(inst, index, value);
        self.release(old);
        Some(inst.into())
    }

    fn erase(&mut self, inst: Inst) {
        let operands = self.body.copied_operands(inst);
        self.body.remove(inst);
        operands.into_iter().for_each(|operand| self.release(operand));
    }

    /// Erases the instruction being visited, which has no uses, and reports that.
    fn erase_visited(&mut self) -> Option<Value> {
        self.erase(self.at);
        Some(self.at.into())
    }

    /// After losing a use, a value may be dead, or free for its last user to absorb.
    fn release(&mut self, value: Value) {
        let Some(inst) = value.as_inst().filter(|&inst| !self.body.is_removed(inst)) else { return };
        if self.body.is_unused(inst) {
            // Even if the sweep has yet to reach it, its uses must not hold up other rewrites.
            self.work.push(inst);
        } else if self.body.has_one_use(inst) {
            self.queue_users(inst);
        }
    }

    fn queue(&mut self, value: Value) {
        if let Some(inst) = value.as_inst() {
            self.states.get_mut(inst.index()).into_iter().for_each(|it| it.queue(inst, &mut self.work));
        }
    }

    fn queue_users(&mut self, inst: Inst) {
        for user in self.body.users(inst) {
            self.states.get_mut(user.index()).into_iter().for_each(|it| it.queue(user, &mut self.work));
        }
    }
}

impl State {
    fn queue(&mut self, inst: Inst, work: &mut Vec<Inst>) {
        self.heat = self.heat.max(1);
        work.extend((!std::mem::replace(&mut self.pending, true)).then_some(inst));
    }
}
