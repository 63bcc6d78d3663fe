//! Loop unrolling: in full, by a count that the trips allow, or with a remainder loop.
//!
//! A round unrolls the loops none of whose inner loops it has changed, so one loop analysis serves
//! the whole round.

mod copier;
mod policy;
mod refusal;
#[cfg(test)]
mod tests;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;
use swell_analysis::{BitAnalysis, Trips};
use swell_ir::{Block, Body, Inst, Metadata, Op, Origin, Value};
use swell_pass::{Context, Remark};

use self::copier::Copier;
use self::policy::{PEELED_MARK, Plan, asks_if_first};
use self::refusal::Refusal;
use super::hints;
use super::remainder::{Counter, Grouped};
use super::shape::Shape;
use crate::utils::dead::remove_if_dead;
use crate::utils::edges::remove_unreachable_blocks;
use crate::utils::loop_form::{form_lcssa, simplify_loops};

const MAX_ROUNDS: usize = 8;
/// A run may add this many instructions, and this many more for each that the body had.
const GROWTH: (usize, usize) = (200_000, 64);

pub fn run_full(body: &mut Body, cx: &Context) {
    unroll_all(body, cx, false);
}

pub fn run(body: &mut Body, cx: &Context) {
    if body.block_count() > 1 && !cx.analyses.loops(body).is_empty() {
        simplify_loops(body, cx.analyses);
        form_lcssa(body, cx.analyses);
        unroll_all(body, cx, true);
    }
}

/// What became of the loops that remain, each known by its closing branch.
#[derive(Default)]
struct Verdicts {
    /// The factor of each loop that was unrolled in part.
    repeated: Vec<(Origin, u64)>,
    /// Those of the last round.
    refused: Vec<(Origin, Refusal)>,
}

fn unroll_all(body: &mut Body, cx: &Context, partially: bool) {
    let mut verdicts = Verdicts::default();
    unroll_in_rounds(body, cx, partially, &mut verdicts);
    if partially && cx.output.wants_remarks {
        // A loop that was unrolled in part is marked so that the next round refuses it.
        let repeated: FxHashSet<_> = verdicts.repeated.iter().map(|(origin, _)| origin.index()).collect();
        for (origin, refusal) in verdicts.refused.iter().filter(|it| !repeated.contains(&it.0.index())) {
            cx.remark_at(Remark::Missed, *origin, format_args!("loop not unrolled: {refusal}"));
        }
        for (origin, count) in verdicts.repeated {
            let message =
                format_args!("loop unrolled only by {count}: its iterations are too many or unknown");
            cx.remark_at(Remark::Analysis, origin, message);
        }
    }
}

fn unroll_in_rounds(body: &mut Body, cx: &Context, partially: bool, verdicts: &mut Verdicts) {
    let limit = GROWTH.0 + GROWTH.1 * body.inst_count();
    let bits = &mut BitAnalysis::new(cx.header, None);
    for _ in 0..MAX_ROUNDS {
        let (loops, dominators) = (cx.analyses.loops(body), cx.analyses.dominators(body));
        let evolution = cx.analyses.scalar_evolution(body);
        let mut changed = vec![false; loops.len()];
        let mut copier = None;
        let mut again = false;
        verdicts.refused.clear();
        for id in loops.inner_first() {
            let Some(shape) =
                (!changed[id.index()]).then(|| Shape::of(body, &loops, &evolution, id)).flatten()
            else {
                continue;
            };
            let origin = body.origin(body.terminator(shape.latch));
            let decision = if body.inst_count() <= limit {
                policy::decide(body, cx, &shape, &dominators, bits, partially)
            } else {
                Err(Refusal::Grown)
            };
            let Ok(plan) = decision.map_err(|refusal| verdicts.refused.push((origin, refusal))) else {
                continue;
            };
            if let Plan::Partial { count, .. } | Plan::Runtime { count, .. } = plan {
                verdicts.repeated.push((origin, count));
            }
            again |= matches!(plan, Plan::Peel);
            apply(body, copier.get_or_insert_with(|| Copier::new(cx)), &shape, plan);
            for outer in std::iter::successors(loops.parent(id), |&inner| loops.parent(inner)) {
                changed[outer.index()] = true;
            }
            again |= loops.parent(id).is_some() || !loops.children(id).is_empty();
        }
        let Some(copier) = copier else { return };
        remove_unreachable_blocks(body);
        for inst in (copier.first_made.index()..body.inst_limit()).rev().map(Inst::new) {
            if !body.is_removed(inst) && body.is_unused(inst) {
                remove_if_dead(body, cx.symbols, inst);
            }
        }
        if !again {
            return;
        }
        simplify_loops(body, cx.analyses);
        form_lcssa(body, cx.analyses);
    }
}

fn apply(body: &mut Body, copier: &mut Copier, shape: &Shape, plan: Plan) {
    copier.prepare(body, shape);
    match plan {
        Plan::Full(trips) => {
            copier.cx.remark(
                Remark::Passed,
                format_args!("completely unrolled a loop of {} iterations", trips.most),
            );
            unroll_fully(body, copier, shape, trips);
        }
        Plan::Peel => {
            copier.cx.remark(Remark::Passed, "peeled a loop's first iteration");
            return peel(body, copier, shape);
        }
        Plan::Partial { count, trips } => {
            copier.cx.remark(Remark::Passed, format_args!("unrolled a loop by a factor of {count}"));
            unroll_partially(body, copier, shape, count, trips);
        }
        Plan::Runtime { count, counter } => {
            copier.cx.remark(
                Remark::Passed,
                format_args!("unrolled a loop by a factor of {count}, with a remainder"),
            );
            unroll_with_remainder(body, copier, shape, count, &counter);
            return copier.finish(body);
        }
    }
    copier.finish(body);
    shape.blocks().iter().for_each(|&block| body.remove_block(block));
}

fn peel(body: &mut Body, copier: &mut Copier, shape: &Shape) {
    let users = shape.phis.iter().flat_map(|&phi| body.users(phi).map(move |user| (phi, user)));
    let tests: Vec<_> =
        users.filter_map(|(phi, test)| Some((test, asks_if_first(body, shape, phi, test)?))).collect();
    let mut values = shape.initial_values(body);
    let first = copier.enter(body, shape);
    let open = copier.copy(body, shape, first, &mut values, None);
    body.remove_phi_entries(shape.header, shape.preheader);
    let Some(open) = open else { return };
    body.set_terminator(open, Op::Br, &[], &[shape.header]);
    shape.phis.iter().zip(values).for_each(|(&phi, value)| body.add_incoming(phi, open, value));
    for (test, outcome) in tests {
        let outcome = body.bool(outcome);
        body.replace(test, outcome);
    }
    let metadata = hints::fulfilled(body, shape.latch, PEELED_MARK, Some(PEELED_MARK));
    hints::set(body, shape.latch, metadata);
}

fn unroll_fully(body: &mut Body, copier: &mut Copier, shape: &Shape, trips: Trips) {
    let mut values = shape.initial_values(body);
    let mut open = Some(copier.enter(body, shape));
    for trip in 1..=trips.most {
        let Some(block) = open else { break };
        let leaves =
            (trip < trips.least || trip == trips.most).then_some((trips.exiting, trip == trips.most));
        open = copier.copy(body, shape, block, &mut values, leaves);
    }
}

fn unroll_partially(body: &mut Body, copier: &mut Copier, shape: &Shape, count: u64, trips: Option<Trips>) {
    let metadata = finished_metadata(body, shape);
    let header = copier.enter(body, shape);
    let (phis, mut values) = start_loop(body, copier, shape, header);
    let mut open = header;
    for copy in 0..count {
        let stays =
            trips.filter(|trips| (trips.most - 1) % count != copy).map(|trips| (trips.exiting, false));
        let Some(next) = copier.copy(body, shape, open, &mut values, stays) else { return };
        open = next;
    }
    let latch = copier.close(body, open, header);
    phis.iter().zip(values).for_each(|(&phi, value)| body.add_incoming(phi, latch, value));
    hints::set(body, latch, metadata);
}

fn unroll_with_remainder(body: &mut Body, copier: &mut Copier, shape: &Shape, count: u64, counter: &Counter) {
    let header = copier.add_block(body);
    let (phis, mut next) = start_loop(body, copier, shape, header);
    let latch = (0..count).fold(header, |open, _| {
        let copied = copier.copy(body, shape, open, &mut next, Some((shape.latch, false)));
        copied.expect("a loop without inner loops or other exits reaches its latch")
    });
    let result = |phi| copier.value(body, shape, body.incoming_from(phi, shape.latch));
    let results: Vec<Value> = body.phis(shape.exit(body)).map(result).collect();
    let metadata = [finished_metadata(body, shape), finished_metadata(body, shape)];
    Grouped { count, header, latch, phis: &phis, next: &next, results: &results, metadata }
        .put_before(body, shape, counter);
}

/// Gives the header of the unrolled loop its phis.
fn start_loop(body: &mut Body, copier: &mut Copier, shape: &Shape, header: Block) -> (Vec<Inst>, Vec<Value>) {
    let phis = shape.copy_phis(body, header);
    phis.iter().zip(&shape.phis).for_each(|(&copy, &phi)| copier.await_back_edge(body, copy, phi));
    let values = phis.iter().map(|&phi| phi.into()).collect();
    (phis, values)
}

fn finished_metadata(body: &mut Body, shape: &Shape) -> Metadata {
    hints::fulfilled(body, shape.latch, "llvm.loop.unroll.", Some("llvm.loop.unroll.disable"))
}
