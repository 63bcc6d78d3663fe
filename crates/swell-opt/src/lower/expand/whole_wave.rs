//! Arithmetic whose expansion would branch, where it is part of a whole-wave computation.
//!
//! Inactive lanes take no side of a divergent branch, so they would get no result. Such an operation is done for
//! one lane after another instead, which makes its operands and so its branches uniform.

use rustc_hash::FxHashSet;
use swell_ir::Intrinsic::{Powi, Readfirstlane, Readlane, SetInactive, StrictWwm, Writelane};
use swell_ir::{Body, Family, Inst, IntPred, Op, Position, Type};
use swell_pass::Context;

use super::shapes::repeat;

pub fn serialize_branching_arithmetic(body: &mut Body, cx: &Context) {
    if !body.has(Family::Intrinsic) {
        return;
    }
    let mut pending: Vec<Inst> =
        body.all_insts().filter(|&inst| body.intrinsic(inst) == Some(SetInactive)).collect();
    let mut reached = FxHashSet::default();
    while let Some(inst) = pending.pop() {
        let users = body.users(inst).filter(|&user| body.intrinsic(user) != Some(StrictWwm));
        pending.extend(users.filter(|&user| reached.insert(user)));
    }
    if reached.is_empty() {
        return;
    }
    let branches = |inst: Inst| match body.op(inst) {
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem => body.ty(inst).scalar_bits() > 32,
        op => matches!(op, Op::FRem | Op::Intrinsic(Powi)),
    };
    let chosen: Vec<Inst> =
        body.all_insts().filter(|inst| reached.contains(inst) && branches(*inst)).collect();
    for inst in chosen.into_iter().rev() {
        serialize(body, inst, cx.target.wave_size());
    }
}

fn serialize(body: &mut Body, inst: Inst, lanes: u32) {
    let ty = body.ty(inst);
    let first = [body.int(Type::I32, 0), body.poison(ty)];
    let [_, all] = repeat(body, inst, first, |body, at, [lane, so_far]| {
        let mut operands = body.operands(inst).to_vec();
        for operand in operands.iter_mut().filter(|operand| !operand.is_constant()) {
            let (ty, mut b) = (body.ty(*operand), body.before(at));
            let in_lane = b.intrinsic(Readlane, ty, &[*operand, lane]);
            let whole = b.intrinsic(StrictWwm, ty, &[in_lane]);
            *operand = b.intrinsic(Readfirstlane, ty, &[whole]);
        }
        let copy = body.duplicate(inst, Position::Before(at));
        for (index, operand) in operands.into_iter().enumerate() {
            body.set_operand(copy, index, operand);
        }
        let mut b = body.before(at);
        let next = [b.binary_int(Op::Add, lane, 1), b.intrinsic(Writelane, ty, &[copy.into(), lane, so_far])];
        (next, b.icmp_int(IntPred::Ne, next[0], lanes.into()))
    });
    let result = body.before(inst).intrinsic(StrictWwm, ty, &[all]);
    body.replace(inst, result);
}
