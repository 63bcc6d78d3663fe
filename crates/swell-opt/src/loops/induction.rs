//! `indvars`: decides comparisons by a counter's range, merges counters that run in step, and
//! computes outside a loop the values with which counters leave it.

use rustc_hash::FxHashMap;
use swell_analysis::{CountedExit, KnownBits, Loop, Loops, Recurrence, Widening, known_bits};
use swell_ir::{Body, Inst, IntPred, Op, Value};
use swell_pass::Context;

use super::expand;
use crate::utils::dead::remove_dead_code;
use crate::utils::edges::phis_of;
use crate::utils::loop_form::remove_dead_counters;

pub fn run(body: &mut Body, cx: &Context) {
    let (loops, evolution) = (cx.analyses.loops(body), cx.analyses.scalar_evolution(body));
    let before = body.version();
    // Nothing is removed before the end, since the analysis names values.
    for id in loops.inner_first() {
        merge_counters(body, &loops, id);
        if let Some(most) = evolution.most_back_edges(id) {
            decide_comparisons(body, cx, &loops, id, most);
        }
        if let Some(exit) = evolution.only_exit(id) {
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

fn decide_comparisons(body: &mut Body, cx: &Context, loops: &Loops, id: Loop, most: u64) {
    let own_blocks = loops.blocks(id).iter().filter(|&&block| loops.loop_of(block) == Some(id));
    let insts: Vec<Inst> = own_blocks.flat_map(|&block| body.insts(block)).collect();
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
