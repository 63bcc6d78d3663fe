//! Decides comparisons that follow from dominating ones.
//!
//! Each fact bounds the difference of two values, read both as signed or both as unsigned. A chain
//! of facts bounds the difference of its ends, so a question is a search for a short path.

use smallvec::SmallVec;
use swell_ir::{Body, Flags, Inst, IntPred, Op, Value, sign_extend};
use swell_pass::Context;

use crate::utils::conditions::outcomes;
use crate::utils::dead::remove_if_dead;
use crate::utils::guards::Guards;
use crate::utils::pattern::Match;

/// Only the innermost guards are used, and chains this long.
const MAX_GUARDS: usize = 16;
const MAX_CHAIN: usize = 4;

/// A value, or `None` for zero, plus a constant.
type Term = (Option<Value>, i128);

/// `low - high <= bound`.
#[derive(Clone, Copy)]
struct Fact {
    signed: bool,
    low: Option<Value>,
    high: Option<Value>,
    bound: i128,
}

pub fn run(body: &mut Body, cx: &Context) {
    if body.block_count() < 3 {
        return;
    }
    let tree = cx.analyses.dominators(body);
    let (mut guards, mut facts) = (Guards::default(), Vec::new());
    let mut decided: Vec<(Inst, bool)> = Vec::new();
    for &block in tree.preorder() {
        guards.enter(body, &tree, block);
        facts.clear();
        for inst in body.insts(block).take_while(|_| !guards.0.is_empty()) {
            let Some((pred, a, b)) = body
                .icmp(inst.into())
                .filter(|parts| body.ty(parts.1).is_int() && body.ty(parts.1).bits() <= 64)
            else {
                continue;
            };
            if facts.is_empty() {
                for guard in guards.0.iter().rev().take(MAX_GUARDS) {
                    facts.extend(consequences(body, guard.pred, guard.left, guard.right));
                }
            }
            let outcome = [true, false]
                .into_iter()
                .find(|&holds| proves(body, &facts, if holds { pred } else { pred.inverse() }, a, b));
            decided.extend(outcome.map(|holds| (inst, holds)));
        }
    }
    for &(inst, holds) in &decided {
        let value = body.bool(holds);
        body.replace_uses(inst, value);
    }
    decided.into_iter().for_each(|(inst, _)| remove_if_dead(body, cx.symbols, inst));
}

fn term(body: &Body, value: Value, signed: bool) -> Term {
    let number = |bits: u128| if signed { sign_extend(bits, body.ty(value).bits()) } else { bits as i128 };
    let sum = body
        .with_int(value, Op::Add)
        .filter(|_| body.has_flags(value, if signed { Flags::NSW } else { Flags::NUW }));
    let sum = sum.or_else(|| body.with_int(value, Op::Or).filter(|_| body.has_flags(value, Flags::DISJOINT)));
    let (base, offset) = sum.map_or((value, 0), |(base, bits)| (base, number(bits)));
    match body.as_int(base) {
        Some(bits) => (None, offset + number(bits)),
        None => (Some(body.unary(base, if signed { Op::SExt } else { Op::ZExt }).unwrap_or(base)), offset),
    }
}

/// `a <= b`, or `a < b` if strict.
fn at_most(body: &Body, a: Value, b: Value, signed: bool, strict: bool) -> Fact {
    let (low, high) = (term(body, a, signed), term(body, b, signed));
    Fact { signed, low: low.0, high: high.0, bound: high.1 - low.1 - i128::from(strict) }
}

/// For an order, the one fact that says the same.
fn consequences(body: &Body, pred: IntPred, a: Value, b: Value) -> SmallVec<[Fact; 4]> {
    let orders = outcomes(pred);
    match pred {
        IntPred::Ne => SmallVec::new(),
        IntPred::Eq => [true, false]
            .into_iter()
            .flat_map(|signed| [(a, b), (b, a)].map(|(a, b)| at_most(body, a, b, signed, false)))
            .collect(),
        _ => {
            let (a, b) = if orders & 4 != 0 { (a, b) } else { (b, a) };
            [at_most(body, a, b, pred.is_signed(), orders & 1 == 0)].into_iter().collect()
        }
    }
}

fn proves(body: &Body, facts: &[Fact], pred: IntPred, a: Value, b: Value) -> bool {
    let any = |preds: &[IntPred]| preds.iter().any(|&pred| proves(body, facts, pred, a, b));
    match pred {
        IntPred::Ne => any(&[IntPred::Ult, IntPred::Ugt, IntPred::Slt, IntPred::Sgt]),
        IntPred::Eq => any(&[IntPred::Sle]) && any(&[IntPred::Sge]),
        _ => follows(facts, consequences(body, pred, a, b)[0]),
    }
}

fn follows(facts: &[Fact], goal: Fact) -> bool {
    // The least known bound on `goal.low - value` for each value reached.
    let mut reached = SmallVec::<[(Option<Value>, i128); 8]>::from_slice(&[(goal.low, 0)]);
    for _ in 0..MAX_CHAIN {
        let mut improved = false;
        for fact in facts.iter().filter(|fact| fact.signed == goal.signed) {
            // No unsigned value is below zero.
            let starts =
                reached.iter().filter(|entry| entry.0 == fact.low || entry.0.is_none() && !goal.signed);
            let Some(bound) = starts.map(|entry| entry.1 + fact.bound).min() else { continue };
            match reached.iter_mut().find(|entry| entry.0 == fact.high) {
                Some(entry) if entry.1 <= bound => continue,
                Some(entry) => entry.1 = bound,
                None => reached.push((fact.high, bound)),
            }
            improved = true;
        }
        if !improved {
            break;
        }
    }
    reached
        .iter()
        .any(|entry| entry.1 <= goal.bound && (entry.0 == goal.high || entry.0.is_none() && !goal.signed))
}
