//! Loop unrolling: in full, by a count that the trips allow, or with a remainder loop.
//!
//! A round unrolls the loops none of whose inner loops it has changed, so one loop analysis serves
//! the whole round.

mod copier;
mod policy;
mod runtime;
#[cfg(test)]
mod tests;
mod trips;

use cranelift_entity::EntityRef;
use swell_analysis::{Loop, Loops};
use swell_ir::{Block, Body, Inst, Metadata, Position, Value};
use swell_pass::{Context, Remark};

use self::copier::Copier;
use self::policy::Plan;
use self::trips::Trips;
use crate::utils::dead::remove_if_dead;
use crate::utils::edges::{phis_of, remove_unreachable_blocks};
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

/// A loop in canonical form.
struct Shape<'a> {
    loops: &'a Loops,
    id: Loop,
    preheader: Block,
    header: Block,
    latch: Block,
    phis: Vec<Inst>,
}

impl Shape<'_> {
    fn blocks(&self) -> &[Block] {
        self.loops.blocks(self.id)
    }

    fn contains(&self, block: Block) -> bool {
        self.loops.contains(self.id, block)
    }

    fn initial_values(&self, body: &Body) -> Vec<Value> {
        self.phis.iter().map(|&phi| body.incoming_from(phi, self.preheader)).collect()
    }
}

fn unroll_all(body: &mut Body, cx: &Context, partially: bool) {
    let limit = GROWTH.0 + GROWTH.1 * body.inst_count();
    for _ in 0..MAX_ROUNDS {
        let (loops, dominators) = (cx.analyses.loops(body), cx.analyses.dominators(body));
        let mut changed = vec![false; loops.len()];
        let mut copier = None;
        let mut again = false;
        for id in loops.inner_first() {
            let (Some(preheader), Some(latch)) = (loops.preheader(id, body), loops.latch(id, body)) else {
                continue;
            };
            if changed[id.index()] || body.inst_count() > limit {
                continue;
            }
            let header = loops.header(id);
            let shape =
                Shape { loops: &loops, id, preheader, header, latch, phis: phis_of(body, header).to_vec() };
            let Some(plan) = policy::decide(body, cx, &shape, &dominators, partially) else { continue };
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
        Plan::Partial { count, trips } => {
            copier.cx.remark(Remark::Passed, format_args!("unrolled a loop by a factor of {count}"));
            unroll_partially(body, copier, shape, count, trips);
        }
        Plan::Runtime { count, induction } => {
            copier.cx.remark(
                Remark::Passed,
                format_args!("unrolled a loop by a factor of {count}, with a remainder"),
            );
            runtime::unroll(body, copier, shape, count, &induction);
            return copier.finish(body);
        }
    }
    copier.finish(body);
    shape.blocks().iter().for_each(|&block| body.remove_block(block));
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
    let phis = start_loop(body, copier, shape, header);
    let mut values: Vec<Value> = phis.iter().map(|&phi| phi.into()).collect();
    let mut open = header;
    for copy in 0..count {
        let stays =
            trips.filter(|trips| (trips.most - 1) % count != copy).map(|trips| (trips.exiting, false));
        let Some(next) = copier.copy(body, shape, open, &mut values, stays) else { return };
        open = next;
    }
    let latch = copier.close(body, open, header);
    phis.iter().zip(values).for_each(|(&phi, value)| body.add_incoming(phi, latch, value));
    set_loop_metadata(body, latch, metadata);
}

/// Phis like the header's in another block, with just their entries for the preheader.
fn copy_phis(body: &mut Body, shape: &Shape, block: Block) -> Vec<Inst> {
    let values = shape.initial_values(body);
    let copy =
        |(&phi, value)| body.insert(Position::End(block), body.head(phi), &[value], &[shape.preheader]);
    shape.phis.iter().zip(values).map(copy).collect()
}

/// Gives the header of the unrolled loop its phis.
fn start_loop(body: &mut Body, copier: &mut Copier, shape: &Shape, header: Block) -> Vec<Inst> {
    let phis = copy_phis(body, shape, header);
    phis.iter().zip(&shape.phis).for_each(|(&copy, &phi)| copier.await_back_edge(body, copy, phi));
    phis
}

/// A loop's metadata, with its wishes about unrolling replaced by a ban.
fn finished_metadata(body: &mut Body, shape: &Shape) -> Metadata {
    let is_about_unrolling = |hint: &Metadata| {
        hint.operands()
            .first()
            .and_then(Metadata::as_str)
            .is_some_and(|name| name.starts_with("llvm.loop.unroll."))
    };
    let others = policy::hints(body, shape).iter().filter(|hint| !is_about_unrolling(hint)).cloned();
    let ban = Metadata::node(None, vec![Metadata::String("llvm.loop.unroll.disable".into())]);
    let operands = [Metadata::Itself].into_iter().chain(others).chain([ban]).collect();
    Metadata::node(Some(body.fresh_distinct()), operands)
}

fn set_loop_metadata(body: &mut Body, latch: Block, metadata: Metadata) {
    let branch = body.terminator(latch);
    body.set_attachments(branch, body.attachments(branch).with("llvm.loop", metadata));
}
