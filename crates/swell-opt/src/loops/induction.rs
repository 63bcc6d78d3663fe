//! `indvars`: simplifies by a counter's range and by its exit test, merges counters that run in step, and
//! computes outside a loop the values with which counters leave it.

use rustc_hash::FxHashMap;
use swell_analysis::{CountedExit, DomTree, KnownBits, Loop, Loops, Recurrence, Widening, known_bits};
use swell_ir::{Block, Body, Flags, Inst, IntPred, Op, Value};
use swell_pass::Context;

use super::{expand, float_counters};
use crate::utils::conditions::follows;
use crate::utils::dead::remove_dead_code;
use crate::utils::edges::phis_of;
use crate::utils::loop_form::remove_dead_counters;
use crate::utils::pattern::Match;

/// How far above a loop its guard is looked for.
const MAX_GUARD_DISTANCE: usize = 4;

pub fn run(body: &mut Body, cx: &Context) {
    let (loops, dominators) = (cx.analyses.loops(body), cx.analyses.dominators(body));
    let before = body.version();
    float_counters::convert_all(body, &loops);
    let evolution = cx.analyses.scalar_evolution(body);
    // Nothing is removed before the end, since the analysis names values.
    for id in loops.inner_first() {
        for exit in evolution.counted_exits(id) {
            if loops.is_invariant(id, body, exit.limit) {
                use_exit_test(body, cx, (&loops, &dominators), id, exit);
            }
        }
        merge_counters(body, &loops, id);
        if let Some(most) = evolution.most_back_edges(id) {
            decide_comparisons(body, cx, &loops, id, most);
        }
        for exit in evolution.counted_exits(id).iter().filter(|exit| exit.is_whole) {
            compute_exit_values(body, cx, &loops, id, exit);
        }
    }
    if body.version() != before {
        remove_dead_code(body, cx.symbols);
        loops.inner_first().for_each(|id| remove_dead_counters(body, cx.symbols, loops.header(id)));
    }
}

/// The counter that stays keeps only the promises that both make, as either may be poison unnoticed.
fn merge_counters(body: &mut Body, loops: &Loops, id: Loop) {
    let Some(latch) = loops.latch(id, body) else { return };
    let mut known = FxHashMap::default();
    for phi in phis_of(body, loops.header(id)) {
        let Some((step, op, &[from, _])) = body.def(body.incoming_from(phi, latch)) else { continue };
        let recurrence =
            Recurrence::of(body, loops, id, phi.into(), Widening::None).filter(|_| from == phi.into());
        let Some(recurrence) = recurrence else { continue };
        let starts: Vec<Value> =
            body.incoming(phi).filter(|entry| entry.0 != latch).map(|entry| entry.1).collect();
        let (kept, kept_step) =
            *known.entry((starts, op, body.operand(step, 1), recurrence.step)).or_insert((phi, step));
        if kept != phi {
            body.set_flags(kept_step, body.flags(kept_step) & body.flags(step));
            body.replace_uses(phi, kept);
        }
    }
}

/// The test holds for the rest of an iteration that has passed it. If it is of a phi's next value, and a
/// guard makes it for the first, it holds for the phi throughout.
fn use_exit_test(
    body: &mut Body,
    cx: &Context,
    (loops, dominators): (&Loops, &DomTree),
    id: Loop,
    exit: &CountedExit,
) {
    let has_passed = |block| loops.contains(id, block) && dominators.strictly_dominates(exit.exiting, block);
    use_bound(body, cx, exit.counter, exit.pred, exit.limit, has_passed);
    let (Some(entering), Some(latch)) = (loops.entering(id, body), loops.latch(id, body)) else { return };
    let Some(phi) = body.phis(loops.header(id)).find(|&phi| body.incoming_from(phi, latch) == exit.counter)
    else {
        return;
    };
    // A counter that starts below its bound and rises by one stays below it until they are equal.
    let rises = exit.step == 1 && body.binary(exit.counter, Op::Add).is_some_and(|sum| sum.0 == phi.into());
    let preds =
        if exit.pred == IntPred::Ne && rises { &[IntPred::Slt, IntPred::Ult][..] } else { &[exit.pred] };
    for &pred in preds {
        if holds_after(body, cx, entering, body.incoming_from(phi, entering), pred, exit.limit) {
            use_bound(body, cx, phi.into(), pred, exit.limit, |block| loops.contains(id, block));
        }
    }
}

/// Whether `a pred b` is sure at the end of a block.
fn holds_after(body: &Body, cx: &Context, mut block: Block, a: Value, pred: IntPred, b: Value) -> bool {
    let (known_a, mut known_b) = (known_bits(body, cx.header, a), known_bits(body, cx.header, b));
    for _ in 0..MAX_GUARD_DISTANCE {
        let &[above] = body.preds(block) else { break };
        if let (Op::CondBr, &[yes, no]) = (body.op(body.terminator(above)), body.succs(above))
            && let Some((test, left, right)) = body.icmp(body.operand(body.terminator(above), 0))
            && yes != no
        {
            let test = if block == yes { test } else { test.inverse() };
            let (test, left, right) =
                if left == b { (test.swapped(), right, left) } else { (test, left, right) };
            if (left, right) == (a, b) && follows(test, pred) == Some(true) {
                return true;
            } else if right == b {
                known_b = known_b.given(test.swapped(), known_bits(body, cx.header, left));
            }
        }
        block = above;
    }
    known_a.compare(pred, known_b) == Some(true)
}

/// Simplifies the users of `value` in the blocks where `value pred limit`.
fn use_bound(
    body: &mut Body,
    cx: &Context,
    value: Value,
    pred: IntPred,
    limit: Value,
    holds_in: impl Fn(Block) -> bool,
) {
    let users: Vec<Inst> = body.users(value).filter(|&user| holds_in(body.block_of(user))).collect();
    for user in users {
        let &[a, b] = body.operands(user) else { continue };
        let is_index = || pred == IntPred::Slt && known_bits(body, cx.header, value).is_non_negative();
        let is_below = |op| {
            (a, b) == (value, limit)
                && (pred == IntPred::Ult && matches!(op, Op::URem | Op::UDiv) || is_index())
        };
        let result = match body.op(user) {
            Op::ICmp(asked) if (a, b) == (value, limit) => follows(pred, asked).map(|holds| body.bool(holds)),
            Op::ICmp(asked) if (b, a) == (value, limit) => {
                follows(pred, asked.swapped()).map(|holds| body.bool(holds))
            }
            op @ (Op::URem | Op::SRem) if is_below(op) => Some(value),
            op @ (Op::UDiv | Op::SDiv) if is_below(op) => Some(body.int(body.ty(user), 0)),
            Op::Add => {
                let proved = match (pred, body.as_signed(b)) {
                    (IntPred::Slt, Some(1)) | (IntPred::Sgt, Some(-1)) => Flags::NSW,
                    (IntPred::Ult, Some(1)) => Flags::NUW,
                    _ => Flags::empty(),
                };
                body.set_flags(user, body.flags(user) | proved);
                None
            }
            _ => None,
        };
        result.into_iter().for_each(|result| body.replace_uses(user, result));
    }
}
fn decide_comparisons(body: &mut Body, cx: &Context, loops: &Loops, id: Loop, most: u64) {
    let insts: Vec<Inst> = loops.own_blocks(id).flat_map(|block| body.insts(block)).collect();
    for inst in insts {
        let (Op::ICmp(pred), &[a, b]) = (body.op(inst), body.operands(inst)) else { continue };
        let ranges = [a, b].map(|value| range(body, loops, id, value, most));
        if ranges.iter().all(Option::is_none) {
            continue;
        }
        let or_known =
            |index: usize| ranges[index].unwrap_or_else(|| known_bits(body, cx.header, [a, b][index]));
        if let Some(holds) = or_known(0).compare(pred, or_known(1)) {
            let holds = body.bool(holds);
            body.replace_uses(inst, holds);
        }
    }
}

/// The bounds of a counter with a constant start and step, if it does not wrap on the way.
fn range(body: &Body, loops: &Loops, id: Loop, value: Value, most: u64) -> Option<KnownBits> {
    let is_counter = body.ty(value).is_int() && !loops.is_invariant(id, body, value);
    let Recurrence { start, step } =
        is_counter.then(|| Recurrence::of(body, loops, id, value, Widening::None))??;
    let first = i128::from(start.as_constant()?);
    let last = i128::from(step.as_constant()?).checked_mul(most.into())?.checked_add(first)?;
    let fits = matches!(last >> (start.bits - 1), 0 | -1);
    fits.then(|| KnownBits::unknown(start.bits).with_signed(first.min(last), first.max(last)))
}

/// Worth it if the count comes cheap, or if the loop may then have nothing left to do.
fn compute_exit_values(body: &mut Body, cx: &Context, loops: &Loops, id: Loop, exit: &CountedExit) {
    let Some(preheader) = loops.preheader(id, body) else { return };
    let Some(&after) = body.succs(exit.exiting).iter().find(|&&succ| !loops.contains(id, succ)) else {
        return;
    };
    if body.preds(after).len() > 1 || !exit.is_only && exit.constant_count().is_none() {
        return;
    }
    let is_cheap = exit.constant_count().is_some() || exit.pred == IntPred::Ne && exit.step.abs() == 1;
    let has_effect = |inst| !body.op(inst).is_terminator() && body.has_side_effects(inst, cx.symbols);
    let leaving: Vec<_> = body
        .phis(after)
        .filter(|&phi| !body.is_unused(phi))
        .map(|phi| (phi, body.incoming_from(phi, exit.exiting)))
        .collect();
    let leaving = leaving.into_iter().filter(|&(_, value)| !loops.is_invariant(id, body, value));
    let recurrences: Vec<_> =
        leaving.map(|(phi, value)| (phi, Recurrence::of(body, loops, id, value, Widening::None))).collect();
    let frees_loop = || {
        recurrences.iter().all(|entry| entry.1.is_some())
            && !loops.blocks(id).iter().flat_map(|&block| body.insts(block)).any(has_effect)
    };
    if recurrences.iter().all(|entry| entry.1.is_none()) || !is_cheap && !frees_loop() {
        return;
    }
    let mut builder = body.before(body.terminator(preheader));
    let count = expand::count(&mut builder, exit);
    for (phi, recurrence) in recurrences.into_iter().filter_map(|(phi, recurrence)| Some((phi, recurrence?)))
    {
        let last = expand::at_iteration(&mut builder, &recurrence, count);
        if last.is_constant() {
            builder.body.replace_uses(phi, last);
        }
        builder.body.set_incoming(phi, &[(exit.exiting, last)]);
    }
}
