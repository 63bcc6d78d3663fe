//! Applies the peephole rules with the bounds that dominating branches put on values.

use smallvec::SmallVec;
use swell_analysis::{BitAnalysis, KnownBits};
use swell_ir::{Body, Flags, Inst, IntPred, Intrinsic, Op, Value};
use swell_pass::Context;

use crate::utils::dead::remove_if_dead;
use crate::utils::guards::Guards;
use crate::utils::pattern::Match;
use crate::utils::rules::Site;
use crate::utils::simplify::Simplifier;

pub fn run(body: &mut Body, cx: &Context) {
    if body.block_count() < 3 {
        return;
    }
    let tree = cx.analyses.dominators(body);
    let mut facts = Simplifier::new(cx.header, cx.symbols);
    let mut guards = Guards::default();
    // How many assumptions there were before each guard.
    let mut heights: Vec<usize> = Vec::new();
    let mut replaced = Vec::new();
    for &block in tree.preorder() {
        let kept = guards.enter(body, &tree, block);
        facts.bits.assumed.truncate(heights.drain(kept..).next().unwrap_or(usize::MAX));
        for guard in &guards.0[kept..] {
            heights.push(facts.bits.assumed.len());
            assume(body, &mut facts.bits, guard.left, guard.pred, guard.right);
            assume(body, &mut facts.bits, guard.right, guard.pred.swapped(), guard.left);
        }
        let mut cursor = body.first_inst(block).filter(|_| !facts.bits.assumed.is_empty());
        while let Some(inst) = cursor {
            cursor = body.next(inst);
            if let Some(value) = improve(body, &facts, inst) {
                body.replace_uses(inst, value);
                replaced.push(inst);
            }
        }
    }
    replaced.into_iter().for_each(|inst| remove_if_dead(body, cx.symbols, inst));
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

fn improve(body: &mut Body, facts: &Simplifier, inst: Inst) -> Option<Value> {
    use Intrinsic::*;
    let head = body.head(inst);
    match (head.op, body.operands(inst)) {
        (Op::Add | Op::Mul | Op::Shl, &[a, b])
            if b.is_constant() && !head.flags.contains(Flags::NSW | Flags::NUW) =>
        {
            let proved = facts.bits.of(body, a).no_wrap(head.op, facts.bits.of(body, b));
            body.set_flags(inst, head.flags | proved);
            None
        }
        (Op::ICmp(_), _) => facts.inst(body, inst),
        (Op::SDiv | Op::SRem | Op::UDiv | Op::URem | Op::AShr | Op::SExt | Op::SiToFp, operands)
        | (Op::Intrinsic(Smin | Smax | Umin | Umax | Abs), operands) => {
            let operands = SmallVec::<[Value; 2]>::from_slice(operands);
            facts.apply_rules(body, Site { head, operands: &operands, before: Some(inst) })
        }
        _ => None,
    }
}
