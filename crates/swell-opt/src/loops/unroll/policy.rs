//! Decides whether and how far to unroll a loop. Sizes are in instructions that cost something.

use rustc_hash::FxHashSet;
use swell_analysis::{BitAnalysis, DomTree, Extension, Trips, alloca_size, phi_step};
use swell_ir::{Attr, Body, Inst, IntPred, Op, Traits, Value, space};
use swell_pass::{Context, Level};

use super::Shape;
use super::refusal::Refusal;
use crate::loops::remainder::Counter;
use crate::memory::sroa::root_alloca;
use crate::utils::polls::is_poll;

/// The size to which a loop may grow when unrolled in full.
const FULL: u64 = 300;
/// The same if that gives constant offsets to a private array that fits in registers, or to LDS.
const FULL_FOR_PRIVATE: u64 = 2700;
const FULL_FOR_LDS: u64 = 1000;
const MAX_PRIVATE_BYTES: u64 = 960;
/// More for each branch that unrolling decides.
const BRANCH_BONUS: u64 = 200;
/// More for each computation on a counter that only unrolling in full removes, and the most for all.
const ARITHMETIC_BONUS: (u64, u64) = (75, FULL);
const PARTIAL: u64 = 150;
/// The size of the largest loop with loads straight to LDS that is doubled.
const PIPELINED: u64 = 1000;
/// The size of the largest loop whose first iteration is split off.
const PEELED: u64 = 100;
const BY_PRAGMA: u64 = 16 * 1024;
const RUNTIME_COUNT: u64 = 8;
/// In blocks.
const LARGE_NEST: usize = 64;
/// The most trips of a loop that is unrolled in full although they are only bounded.
const MAX_BOUNDED_TRIPS: u64 = 8;

pub(super) const PEELED_MARK: &str = "swell.loop.peeled";

pub(super) enum Plan {
    Full(Trips),
    /// The first iteration alone.
    Peel,
    /// Without exact `trips`, every copy keeps its exits.
    Partial {
        count: u64,
        trips: Option<Trips>,
    },
    Runtime {
        count: u64,
        counter: Box<Counter>,
    },
}

pub(super) fn decide(
    body: &Body,
    cx: &Context,
    shape: &Shape,
    dominators: &DomTree,
    bits: &mut BitAnalysis,
    partially: bool,
) -> Result<Plan, Refusal> {
    let wanted_count = shape.hint(body, "llvm.loop.unroll.count");
    let wanted =
        shape.hint(body, "llvm.loop.unroll.enable").or(shape.hint(body, "llvm.loop.unroll.full")).is_some();
    let unasked = !wanted && wanted_count.is_none();
    if shape.hint(body, "llvm.loop.unroll.disable").is_some()
        || wanted_count.is_some_and(|count| count < 2)
        || unasked && shape.hint(body, "llvm.loop.disable_nonforced").is_some()
    {
        return Err(Refusal::Forbidden);
    }
    let frugal =
        unasked && (cx.level.favors_size() || cx.level == Level::O1 || cx.header.has(Attr::OPT_SIZE));
    // Measuring every level of a deep nest takes quadratic time. Only a remark needs the size of this one.
    if unasked
        && shape.blocks().len() > LARGE_NEST
        && !shape.loops.children(shape.id).is_empty()
        && !cx.output.wants_remarks
        && shape
            .evolution
            .trips(body, bits, (shape.loops, dominators), shape.id, (BY_PRAGMA, 4 * MAX_BOUNDED_TRIPS))
            .is_none()
    {
        return Err(Refusal::Uncopyable);
    }
    let cost = Cost::of(body, cx, shape).ok_or(Refusal::Uncopyable)?;
    let limit = if frugal {
        cost.size
    } else if unasked {
        cost.full_limit(body, cx, shape)
    } else {
        BY_PRAGMA
    };
    let most = (limit / cost.unrolled.max(1)).clamp(1, wanted_count.unwrap_or(BY_PRAGMA));
    let bounded = if unasked && !cost.frees_private {
        most.min(MAX_BOUNDED_TRIPS)
    } else if !unasked && cost.frees_private {
        most.min(MAX_PRIVATE_BYTES / 4)
    } else {
        most.min(4 * MAX_BOUNDED_TRIPS)
    };
    let is_eager = !unasked || cost.frees_private;
    let trips = shape.evolution.trips(body, bits, (shape.loops, dominators), shape.id, (most, bounded));
    let trips = trips.filter(|trips| trips.least == trips.most || trips.most <= bounded || is_eager);
    let refusal = |partly| Refusal::Costly {
        trips: trips.map(|trips| trips.most),
        size: cost.unrolled.max(1),
        most,
        partly,
    };
    match trips {
        Some(trips) if trips.most <= most => return Ok(Plan::Full(trips)),
        _ if unasked && !frugal && cost.size <= PEELED && has_special_start(body, shape) => {
            return Ok(Plan::Peel);
        }
        _ if frugal => return Err(Refusal::Frugal),
        _ if !partially || shape.hint(body, "llvm.loop.unroll.full").is_some() => {
            return Err(refusal("its pragma asks for all or nothing"));
        }
        _ if unasked && !shape.loops.children(shape.id).is_empty() => {
            return Err(refusal("it holds other loops"));
        }
        _ => {}
    }
    // The products of one iteration can then run while the next waits at its barrier and starts its loads.
    if unasked
        && cost.loads_to_lds
        && cost.size <= PIPELINED
        && shape.blocks().len() == 1
        && cx.params.flag("runtime", true)
        && shape.hint(body, "llvm.loop.unroll.runtime.disable").is_none()
        && let Some(counter) = Counter::of(body, shape).filter(|counter| counter.bits() >= 16)
        && !cx.analyses.uniformity(body, cx.header).has_divergent_branch(shape.latch)
    {
        return Ok(Plan::Runtime { count: 2, counter: Box::new(counter) });
    }
    let room = if unasked {
        PARTIAL
    } else if wanted_count.is_some() {
        BY_PRAGMA
    } else {
        2 * FULL_FOR_LDS
    };
    let fitting = (room / cost.size.saturating_sub(2).max(1)).min(wanted_count.unwrap_or(u64::MAX));
    if let Some(trips) =
        trips.filter(|trips| trips.least == trips.most && fitting > 1 && cx.params.flag("partial", true))
    {
        let divisor = (2..=fitting)
            .rev()
            .find(|&count| trips.most.is_multiple_of(count))
            .filter(|_| wanted_count.is_none());
        return Ok(Plan::Partial {
            count: divisor.unwrap_or(fitting.min(wanted_count.unwrap_or(RUNTIME_COUNT))),
            trips: Some(trips),
        });
    }
    // Lanes with different trip counts would make one iteration's convergent operations apart.
    if fitting < 2 || cost.convergent || unasked && !cost.indexes_lds {
        return Err(refusal(match cost {
            _ if fitting < 2 => "it is too large to repeat",
            Cost { convergent: true, .. } => "it has a barrier or a cross-lane operation",
            _ => "it has no `#pragma unroll` and does not index LDS",
        }));
    }
    let count = wanted_count.map_or(1 << fitting.min(RUNTIME_COUNT).ilog2(), |_| fitting);
    let counter = Counter::of(body, shape).filter(|counter| {
        count.is_power_of_two()
            && counter.bits() >= 16
            && shape.loops.children(shape.id).is_empty()
            && shape.hint(body, "llvm.loop.unroll.runtime.disable").is_none()
            && cx.params.flag("runtime", true)
            && !has_poll(body, shape)
    });
    match counter {
        Some(counter) => Ok(Plan::Runtime { count, counter: Box::new(counter) }),
        None => wanted_count
            .map(|_| Plan::Partial { count, trips: None })
            .ok_or(refusal("it has several exits or no simple counter")),
    }
}

/// If `test` compares a counter that never comes back with its start, what it gives after the first iteration.
pub(super) fn asks_if_first(body: &Body, shape: &Shape, phi: Inst, test: Inst) -> Option<bool> {
    let (Op::ICmp(pred), &[counter, other]) = (body.op(test), body.operands(test)) else { return None };
    let start = body.incoming_from(phi, shape.preheader);
    if !pred.is_equality() || counter != phi.into() || other != start || !shape.contains(body.block_of(test))
    {
        return None;
    }
    let next = body.incoming_from(phi, shape.latch);
    let steps = |extension| phi_step(body, phi, next, extension).is_some_and(|step| step != 0);
    // Such a counter meets its bound before it has gone round.
    let is_bounded = || {
        let mut exits = shape.evolution.counted_exits(shape.id).iter();
        exits.any(|exit| exit.counter == next && exit.step.abs() == 1 && !exit.includes_bound())
    };
    (body.ty(phi).is_int() && (steps(Extension::Sign) || steps(Extension::Zero) || is_bounded()))
        .then_some(pred == IntPred::Ne)
}
fn has_poll(body: &Body, shape: &Shape) -> bool {
    shape.blocks().iter().flat_map(|&block| body.insts(block)).any(|inst| is_poll(body, inst))
}
/// Whether the loop asks if it is in its first iteration, by a flag or by a counter.
fn has_special_start(body: &Body, shape: &Shape) -> bool {
    let is_special = |&phi: &Inst| {
        let (start, next) = (body.incoming_from(phi, shape.preheader), body.incoming_from(phi, shape.latch));
        let is_flag = start.is_constant() && next.is_constant() && start != next;
        is_flag || body.users(phi).any(|user| asks_if_first(body, shape, phi, user).is_some())
    };
    shape.loops.children(shape.id).is_empty()
        && shape.hint(body, PEELED_MARK).is_none()
        && shape.phis.iter().any(is_special)
        && !has_poll(body, shape)
}

#[derive(Default)]
struct Cost {
    size: u64,
    /// What is left of an iteration when its counters are constants.
    unrolled: u64,
    decided_branches: u64,
    folded_arithmetic: u64,
    frees_private: bool,
    indexes_lds: bool,
    convergent: bool,
    loads_to_lds: bool,
}

impl Cost {
    /// `None` if the loop cannot be copied.
    fn of(body: &Body, cx: &Context, shape: &Shape) -> Option<Cost> {
        let mut cost = Cost::default();
        // What becomes a constant, and what depends on such a value.
        let mut constant: FxHashSet<Value> = FxHashSet::default();
        let is_counter = |&&phi: &&Inst| {
            let steps = |(_, op, operands): (Inst, Op, &[Value])| {
                op.is_int_binary()
                    && operands.iter().all(|&operand| operand == phi.into() || operand.is_constant())
            };
            body.incoming_from(phi, shape.preheader).is_constant()
                && body.def(body.incoming_from(phi, shape.latch)).is_some_and(steps)
        };
        constant.extend(shape.phis.iter().filter(is_counter).map(|&phi| Value::from(phi)));
        for &block in shape.blocks() {
            let goes_back =
                |&succ: &_| shape.contains(succ) && shape.loops.position(succ) <= shape.loops.position(block);
            if body.succs(block).iter().any(|succ| {
                goes_back(succ)
                    && !shape.loops.headed_by(*succ).is_some_and(|inner| shape.loops.contains(inner, block))
            }) {
                return None;
            }
            for inst in body.insts(block) {
                let (op, operands) = (body.op(inst), body.operands(inst));
                if op == Op::Call && body.call_has(inst, Attr::NO_DUPLICATE, cx.symbols) {
                    return None;
                }
                cost.loads_to_lds |= body.intrinsic(inst).is_some_and(|it| it.loads_to_lds());
                cost.convergent |= body.is_convergent(inst, cx.symbols);
                let is_constant = |operand: &Value| operand.is_constant() || constant.contains(operand);
                let folds = match op {
                    Op::Gep(_) => {
                        cost.note_address(body, shape, operands);
                        operands[1..].iter().all(is_constant)
                    }
                    Op::Select | Op::CondBr | Op::Switch => is_constant(&operands[0]),
                    Op::Phi | Op::Call | Op::Intrinsic(_) | Op::Fence(..) => false,
                    _ => op.access().is_none() && operands.iter().all(is_constant),
                };
                if folds && (op.is_binary() || op.is_cast() || matches!(op, Op::ICmp(_))) {
                    constant.insert(inst.into());
                    // Unrolling in part does away with the step, the test and the indices too.
                    let is_kept = |user| {
                        !matches!(body.op(user), Op::Phi | Op::Gep(_) | Op::Add | Op::Or | Op::ICmp(_))
                            && !body.operands(user).iter().all(|it| it.is_constant() || constant.contains(it))
                    };

                    cost.folded_arithmetic += u64::from(op.is_binary() && body.users(inst).any(is_kept));
                }
                let stays_inside = || body.succs(block).iter().all(|&succ| shape.contains(succ));
                cost.decided_branches +=
                    u64::from(folds && matches!(op, Op::CondBr | Op::Switch) && stays_inside());
                let weight = weight(body, inst);
                cost.size += weight;
                cost.unrolled += if folds { 0 } else { weight };
            }
        }
        Some(cost)
    }

    fn note_address(&mut self, body: &Body, shape: &Shape, operands: &[Value]) {
        let varies = |index: &Value| {
            index.as_inst().is_some_and(|def| shape.loops.loop_of(body.block_of(def)) == Some(shape.id))
        };
        if operands.iter().any(varies) {
            self.indexes_lds |= body.ty(operands[0]).space() == Some(space::LDS);
            let size = || alloca_size(body, root_alloca(body, operands[0])?);
            self.frees_private = self.frees_private || size().is_some_and(|size| size <= MAX_PRIVATE_BYTES);
        }
    }

    fn full_limit(&self, body: &Body, cx: &Context, shape: &Shape) -> u64 {
        let stated = shape.hint(body, "amdgpu.loop.unroll.threshold");
        let base = stated.or(cx.header.settings().unroll_threshold.map(u64::from)).unwrap_or(FULL);
        let raised = match self {
            _ if stated.is_some() => 0,
            Cost { frees_private: true, .. } => FULL_FOR_PRIVATE,
            Cost { indexes_lds: true, .. } => FULL_FOR_LDS,
            _ => 0,
        };
        let arithmetic = (ARITHMETIC_BONUS.0 * self.folded_arithmetic).min(ARITHMETIC_BONUS.1);
        (base + arithmetic + BRANCH_BONUS * self.decided_branches)
            .min(base.max(FULL_FOR_PRIVATE))
            .max(raised)
            .min(BY_PRAGMA)
    }
}

fn weight(body: &Body, inst: Inst) -> u64 {
    match body.op(inst) {
        Op::Phi
        | Op::Br
        | Op::BitCast
        | Op::Trunc
        | Op::Freeze
        | Op::FNeg
        | Op::ExtractValue
        | Op::InsertValue => 0,
        Op::ExtractElement | Op::InsertElement => {
            u64::from(!body.operands(inst).last().is_some_and(|lane| lane.is_constant()))
        }
        Op::Gep(_) => u64::from(!body.operands(inst)[1..].iter().all(|index| index.is_constant())),
        Op::Intrinsic(intrinsic) if intrinsic.is(Traits::MARKER) => 0,
        Op::FDiv | Op::FRem => 8,
        op if op.is_int_division() && !body.operand(inst, 1).is_constant() => 8,
        Op::Call => 4 + body.operands(inst).len() as u64,
        Op::Switch => body.operands(inst).len() as u64,
        op if op.is_binary() => u64::from(body.ty(inst).bits().div_ceil(64)),
        _ => 1,
    }
}
