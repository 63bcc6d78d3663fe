//! Simplifies with what dominating branches, switches and assumptions say of values.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_analysis::{BitAnalysis, DomTree, KnownBits};
use swell_ir::{Block, Body, Flags, Inst, IntPred, Intrinsic, Op, Type, Value};
use swell_pass::Context;

use crate::utils::branches::{remove_unreachable_blocks, retain_cases};
use crate::utils::conditions::{follows, implied};
use crate::utils::dead::remove_if_dead;
use crate::utils::edges::phis_of;
use crate::utils::guards::Guards;
use crate::utils::pattern::Match;
use crate::utils::rules::Site;
use crate::utils::simplify::Simplifier;

/// How many of the innermost facts are searched.
const MAX_FACTS: usize = 24;
/// The phis of a block with more predecessors are left.
const MAX_PREDS: usize = 8;

pub fn run(body: &mut Body, cx: &Context) {
    let assumes = |inst| body.intrinsic(inst) == Some(Intrinsic::Assume);
    if body.block_count() < 3 && !body.all_insts().any(assumes) {
        return;
    }
    let tree = cx.analyses.dominators(body);
    let mut walk = Walk {
        tree: &tree,
        facts: Simplifier::new(cx.header, cx.symbols),
        guards: Guards::with_pointers(),
        heights: Vec::new(),
        arrived: FxHashMap::default(),
        replaced: Vec::new(),
        switches: Vec::new(),
    };
    tree.preorder().iter().for_each(|&block| walk.block(body, block));
    let before = body.version().cfg_edits;
    for (block, known) in walk.switches {
        let may_be =
            |case| known.compare(IntPred::Eq, KnownBits::constant(known.width(), case)) != Some(false);
        retain_cases(body, block, |body, case| body.as_int(case).is_none_or(may_be));
    }
    walk.replaced.into_iter().for_each(|inst| remove_if_dead(body, cx.symbols, inst));
    if body.version().cfg_edits != before {
        remove_unreachable_blocks(body);
    }
}

struct Walk<'a> {
    tree: &'a DomTree,
    facts: Simplifier<'a>,
    guards: Guards,
    /// How many assumptions there were before each guard.
    heights: Vec<usize>,
    /// For a phi: how many of its edges bound their value, and the bounds of those.
    arrived: FxHashMap<Inst, (usize, KnownBits)>,
    replaced: Vec<Inst>,
    /// With what is known of the value that each tests.
    switches: Vec<(Block, KnownBits)>,
}

impl Walk<'_> {
    fn block(&mut self, body: &mut Body, block: Block) {
        let kept = self.guards.enter(body, self.tree, block);
        self.follow_guards(body, kept);
        let mut cursor = body.first_inst(block);
        while let Some(inst) = cursor {
            cursor = body.next(inst);
            match body.op(inst) {
                Op::Phi => self.join(body, inst),
                Op::Select => {
                    let value = self.decided_choice(body, inst).or_else(|| self.chosen_phi(body, inst));
                    self.replace(body, inst, value);
                }
                Op::Intrinsic(Intrinsic::Assume) => {
                    self.guards.assume(body, block, body.operand(inst, 0));
                    self.follow_guards(body, self.heights.len());
                }
                Op::Switch if self.is_bounded(body.operand(inst, 0)) => {
                    self.switches.push((block, self.facts.bits.of(body, body.operand(inst, 0))));
                }
                _ if !self.guards.0.is_empty() => {
                    let value = self.improve(body, inst, false);
                    self.replace(body, inst, value);
                }
                _ => {}
            }
        }
        if let [_] | [_, _] = body.succs(block) {
            SmallVec::<[Block; 2]>::from_slice(body.succs(block))
                .into_iter()
                .for_each(|succ| self.edge(body, block, succ));
        }
    }

    /// Makes the assumptions match the guards, of which the first `kept` are as before.
    fn follow_guards(&mut self, body: &Body, kept: usize) {
        let bits = &mut self.facts.bits;
        bits.assumed.truncate(self.heights.drain(kept..).next().unwrap_or(usize::MAX));
        for guard in &self.guards.0[kept..] {
            self.heights.push(bits.assumed.len());
            if body.ty(guard.left).is_int() {
                assume(body, bits, guard.left, guard.pred, guard.right);
                assume(body, bits, guard.right, guard.pred.swapped(), guard.left);
            }
        }
    }

    fn is_bounded(&self, value: Value) -> bool {
        self.facts.bits.assumed.iter().rev().take(MAX_FACTS).any(|fact| fact.0 == value)
    }

    fn replace(&mut self, body: &mut Body, inst: Inst, value: Option<Value>) {
        if let Some(value) = value {
            body.replace_uses(inst, value);
            self.replaced.push(inst);
        }
    }

    /// Looks at what an edge brings to phis. A back edge's values stay, so that counters keep their form.
    fn edge(&mut self, body: &mut Body, from: Block, to: Block) {
        if !(2..=MAX_PREDS).contains(&body.preds(to).len())
            || body.phis(to).next().is_none()
            || self.tree.dominates(to, from)
        {
            return;
        }
        let kept = self.guards.0.len();
        self.guards.add_edge(body, from, to);
        self.follow_guards(body, kept);
        for phi in phis_of(body, to) {
            let index = body.incoming_index(phi, from).expect("a phi has a value for each predecessor");
            let value = body.operand(phi, index);
            if !body.ty(phi).is_int()
                || body.ty(phi).bits() > 64
                || !value.is_constant() && !self.is_bounded(value)
            {
                continue;
            }
            let known = self.facts.bits.of(body, value);
            if let Some(bits) = known.as_constant().filter(|_| !value.is_constant()) {
                let constant = body.int(body.ty(phi), bits as i128);
                body.set_operand(phi, index, constant);
            }
            if body.succs(from).iter().filter(|&&succ| succ == to).count() == 1 {
                let entry = self.arrived.entry(phi).or_insert((0, known));
                *entry = (entry.0 + 1, entry.1.or_else(known));
            }
        }
        self.guards.0.truncate(kept);
        self.follow_guards(body, kept);
    }

    fn join(&mut self, body: &mut Body, phi: Inst) {
        let Some((count, known)) = self.arrived.remove(&phi) else { return };
        if count == body.operands(phi).len() && !body.operands(phi).iter().all(|value| value.is_constant()) {
            self.facts.bits.set(body, phi, known);
            for user in body.users(phi).take(MAX_FACTS).collect::<SmallVec<[Inst; 8]>>() {
                let value = self.improve(body, user, true);
                self.replace(body, user, value);
            }
        }
    }

    /// The outcome of a comparison of two values that a guard compares too.
    fn guarded(&self, body: &Body, condition: Value) -> Option<bool> {
        let (pred, a, b) = body.icmp(condition)?;
        self.guards.0.iter().rev().take(MAX_FACTS).find_map(|guard| match (guard.left, guard.right) {
            sides if sides == (a, b) => follows(guard.pred, pred),
            sides if sides == (b, a) => follows(guard.pred, pred.swapped()),
            _ => None,
        })
    }

    fn decided_choice(&self, body: &Body, select: Inst) -> Option<Value> {
        let holds = self.guarded(body, body.operand(select, 0))?;
        Some(body.operand(select, if holds { 1 } else { 2 }))
    }

    /// A select that repeats the choice which a branch has made for one of its operands.
    fn chosen_phi(&self, body: &Body, select: Inst) -> Option<Value> {
        let (condition, a, b) = body.select(select.into())?;
        [(a, b, true), (b, a, false)].into_iter().find_map(|(chosen, other, chosen_if)| {
            let (phi, Op::Phi, _) = body.def(chosen)? else { return None };
            let join = Some(body.block_of(phi)).filter(|&join| body.preds(join).len() <= MAX_PREDS)?;
            let fork = self.tree.idom(join)?;
            let (Op::CondBr, &[yes, no]) = (body.op(body.terminator(fork)), body.succs(fork)) else {
                return None;
            };
            let is_older = |value: Value| {
                value.as_inst().is_none_or(|def| self.tree.dominates(body.block_of(def), fork))
            };
            let is_picked = |pred: Block| {
                let comes_by = |side| {
                    if side == join {
                        pred == fork
                    } else {
                        body.preds(side).len() == 1 && self.tree.dominates(side, pred)
                    }
                };
                let tested = body.operand(body.terminator(fork), 0);
                yes != no
                    && [(yes, true), (no, false)].into_iter().any(|(side, holds)| {
                        comes_by(side) && implied(body, tested, holds, condition) == Some(chosen_if)
                    })
            };
            let brings = |(pred, value): (Block, Value)| match body.def(other) {
                Some((twin, Op::Phi, _)) if body.block_of(twin) == join => {
                    body.incoming_from(twin, pred) == value
                }
                _ => value == other && is_older(other),
            };
            (is_older(condition) && body.incoming(phi).all(|entry| brings(entry) || is_picked(entry.0)))
                .then_some(chosen)
        })
    }

    /// `is_fed` says that an operand is known to be bounded.
    fn improve(&self, body: &mut Body, inst: Inst, is_fed: bool) -> Option<Value> {
        use Intrinsic::*;
        let (head, facts) = (body.head(inst), &self.facts);
        let is_fed =
            |body: &Body| is_fed || body.operands(inst).iter().any(|&operand| self.is_bounded(operand));
        let known = |body: &Body, index| facts.bits.of(body, body.operand(inst, index));
        match head.op {
            Op::Add | Op::Sub | Op::Mul | Op::Shl => {
                if !head.flags.contains(Flags::NSW | Flags::NUW)
                    && (body.operand(inst, 1).is_constant() || is_fed(body))
                {
                    body.set_flags(inst, head.flags | known(body, 0).no_wrap(head.op, known(body, 1)));
                }
                None
            }
            Op::ZExt if is_fed(body) && known(body, 0).is_non_negative() => {
                body.set_flags(inst, head.flags | Flags::NNEG);
                None
            }
            Op::ICmp(_) => self
                .guarded(body, inst.into())
                .map(|holds| body.bool(holds))
                .or_else(|| facts.inst(body, inst)),
            Op::And if is_fed(body) => (known(body, 0).maybe_one() & !known(body, 1).one() == 0
                && head.ty.scalar_bits() <= 64)
                .then(|| body.operand(inst, 0)),
            op if op.is_int_division()
                && head.ty == Type::I64
                && (0..2).all(|index| known(body, index).unsigned_bits() <= 32) =>
            {
                Some(narrow_division(body, inst))
            }
            Op::SDiv
            | Op::SRem
            | Op::UDiv
            | Op::URem
            | Op::AShr
            | Op::SExt
            | Op::SiToFp
            | Op::Intrinsic(Smin | Smax | Umin | Umax | Abs) => {
                let operands = body.copied_operands(inst);
                facts.apply_rules(body, Site { head, operands: &operands, before: Some(inst) })
            }
            Op::Intrinsic(intrinsic) => {
                let &(op, flag, _) = CHECKED.iter().find(|row| row.2.contains(&intrinsic))?;
                known(body, 0)
                    .no_wrap(op, known(body, 1))
                    .contains(flag)
                    .then(|| unchecked(body, inst, op, flag))
            }
            _ => None,
        }
    }
}

/// The intrinsics that are a plain operation unless that wraps.
const CHECKED: [(Op, Flags, &[Intrinsic]); 6] = {
    use Intrinsic::*;
    [
        (Op::Add, Flags::NUW, &[UaddSat, UaddWithOverflow]),
        (Op::Add, Flags::NSW, &[SaddSat, SaddWithOverflow]),
        (Op::Sub, Flags::NUW, &[UsubSat, UsubWithOverflow]),
        (Op::Sub, Flags::NSW, &[SsubSat, SsubWithOverflow]),
        (Op::Mul, Flags::NUW, &[UmulWithOverflow]),
        (Op::Mul, Flags::NSW, &[SmulWithOverflow]),
    ]
};

fn unchecked(body: &mut Body, inst: Inst, op: Op, flag: Flags) -> Value {
    let (operands, ty) = (body.copied_operands(inst), body.ty(inst));
    let value_ty = body.ty(operands[0]);
    let result = body.before(inst).flagged(op, flag, value_ty, &operands);
    if ty == value_ty {
        return result;
    }
    let no_overflow = body.constant(swell_ir::Constant::zero(ty));
    body.before(inst).insert_value(no_overflow, result, 0)
}

/// A 64-bit division takes several times as long.
fn narrow_division(body: &mut Body, inst: Inst) -> Value {
    let op = if matches!(body.op(inst), Op::UDiv | Op::SDiv) { Op::UDiv } else { Op::URem };
    let operands = [0, 1].map(|index| match body.as_int(body.operand(inst, index)) {
        Some(bits) => body.int(Type::I32, bits as i128),
        None => {
            let wide = body.operand(inst, index);
            body.before(inst).cast(Op::Trunc, wide, Type::I32)
        }
    });
    let mut at = body.before(inst);
    let narrow = at.op(op, Type::I32, &operands);
    at.cast(Op::ZExt, narrow, Type::I64)
}

fn assume(body: &Body, bits: &mut BitAnalysis, value: Value, pred: IntPred, other: Value) {
    let old = bits.of(body, value);
    let new = old.given(pred, bits.of(body, other));
    if new == old || value.is_constant() {
        return;
    }
    bits.assumed.push((value, new));
    if let Some((x, offset)) = body.with_int(value, Op::Add) {
        let bounds = new.binary(Op::Sub, Flags::empty(), KnownBits::constant(new.width(), offset));
        bits.assumed.push((x, bits.of(body, x).and_also(bounds)));
    }
}
