//! Reductions and shuffles across a wave, as loops over its active lanes.

use swell_ir::Intrinsic::{self, *};
use swell_ir::{Body, Builder, Constant, Inst, IntPred, Op, Type, Value};
use swell_pass::Context;

use super::shapes::repeat;

/// How each reduction combines two values, and whether it then negates the total.
const REDUCTIONS: &[(Intrinsic, Op, bool)] = &[
    (WaveReduceAdd, Op::Add, false),
    (WaveReduceSub, Op::Add, true),
    (WaveReduceAnd, Op::And, false),
    (WaveReduceOr, Op::Or, false),
    (WaveReduceXor, Op::Xor, false),
    (WaveReduceMin, Op::Intrinsic(Smin), false),
    (WaveReduceMax, Op::Intrinsic(Smax), false),
    (WaveReduceUmin, Op::Intrinsic(Umin), false),
    (WaveReduceUmax, Op::Intrinsic(Umax), false),
    (WaveReduceFadd, Op::FAdd, false),
    (WaveReduceFsub, Op::FAdd, true),
    (WaveReduceFmin, Op::Intrinsic(Minnum), false),
    (WaveReduceFmax, Op::Intrinsic(Maxnum), false),
];

pub fn is_reduction(intrinsic: Intrinsic) -> bool {
    REDUCTIONS.iter().any(|row| row.0 == intrinsic)
}

pub fn reduce(body: &mut Body, cx: &Context, inst: Inst) {
    let &(_, op, negate) = REDUCTIONS.iter().find(|row| Some(row.0) == body.intrinsic(inst)).expect("a row");
    let (ty, value) = (body.ty(inst), body.operand(inst, 0));
    let mut total = fold_lanes(body, cx, inst, |b, total, lane, is_first| {
        let next = b.intrinsic(Readlane, ty, &[value, lane]);
        let combined = b.op(op, ty, &[total, next]);
        b.select(is_first, next, combined)
    });
    if negate {
        let zero = body.constant(Constant::zero(ty));
        total = body.before(inst).binary(if op == Op::Add { Op::Sub } else { Op::FSub }, zero, total);
    }
    body.replace(inst, total);
}

pub fn shuffle(body: &mut Body, cx: &Context, inst: Inst) {
    let (ty, value, index) = (body.ty(inst), body.operand(inst, 0), body.operand(inst, 1));
    // `ds_bpermute` moves one dword, and on RDNA only within 32 lanes.
    let result = if cx.target.wave_size() == 32 && matches!(ty, Type::I32 | Type::F32) {
        let mut b = body.before(inst);
        let arguments = [b.binary_int(Op::Shl, index, 2), b.cast(Op::BitCast, value, Type::I32)];
        let moved = b.intrinsic(DsBpermute, Type::I32, &arguments);
        b.cast(Op::BitCast, moved, ty)
    } else {
        fold_lanes(body, cx, inst, |b, kept, lane, _| {
            let (next, wanted) =
                (b.intrinsic(Readlane, ty, &[value, lane]), b.icmp(IntPred::Eq, index, lane));
            b.select(wanted, next, kept)
        })
    };
    body.replace(inst, result);
}

/// Computing a value in whole quads changes nothing for the active lanes, unless they read it from others.
pub fn whole_quads(body: &mut Body, cx: &Context, inst: Inst) {
    const MAX_INSTS: usize = 4096;
    let value = body.operand(inst, 0);
    // `softwqm` asks for nothing by itself.
    let mut work = if body.intrinsic(inst) == Some(Softwqm) { Vec::new() } else { vec![value] };
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(value) = work.pop() {
        let Some(def) = value.as_inst().filter(|&def| seen.insert(def)) else { continue };
        if body.op(def) == Op::Call || body.is_convergent(def, cx.symbols) || seen.len() > MAX_INSTS {
            return cx.refuse_inst(
                body,
                inst,
                "whole-quad mode is not supported for a value that may depend on other lanes",
            );
        }
        work.extend(body.operands(def));
    }
    if body.users(inst).any(|user| body.op(user) == Op::Call || body.is_convergent(user, cx.symbols)) {
        return cx.refuse_inst(
            body,
            inst,
            "whole-quad mode is not supported for a value that other lanes may read",
        );
    }
    body.replace(inst, value);
}

/// `step` gets the value so far, the number of an active lane, and whether that is the first.
fn fold_lanes(
    body: &mut Body,
    cx: &Context,
    inst: Inst,
    step: impl FnOnce(&mut Builder, Value, Value, Value) -> Value,
) -> Value {
    let (mask_ty, yes, zero) =
        (Type::int(cx.target.wave_size()), body.bool(true), body.constant(Constant::zero(body.ty(inst))));
    let active = body.before(inst).intrinsic(Ballot, mask_ty, &[yes]);
    let [result, _] = repeat(body, inst, [zero, active], |body, at, [so_far, left]| {
        let mut b = body.before(at);
        let lane = b.intrinsic(Cttz, mask_ty, &[left, yes]);
        let (lane, is_first) = (b.resize(lane, Type::I32, false), b.icmp(IntPred::Eq, left, active));
        let next = step(&mut b, so_far, lane, is_first);
        let below = b.binary_int(Op::Sub, left, 1);
        let rest = b.binary(Op::And, left, below);
        ([next, rest], b.icmp_int(IntPred::Ne, rest, 0))
    });
    result
}
