//! Lets one lane make a whole wave's atomic update, when the address and the operand are uniform.
//!
//! The first active lane applies the combined operand. Each lane then works out what it would have
//! read had the lanes gone in order.

use swell_ir::{
    Body, Builder, Family, Inst, IntPred, Intrinsic, Op, Position, RmwOp, Type, Use, Value, space,
};
use swell_pass::Context;

pub fn run(body: &mut Body, cx: &Context) {
    if !body.has(Family::Atomic) {
        return;
    }
    let is_candidate = |&inst: &Inst| {
        matches!(body.op(inst), Op::AtomicRmw(op, access) if combiner(op).is_some() && !access.volatile)
            && matches!(body.ty(inst), Type::I32 | Type::I64)
            && matches!(body.ty(body.operand(inst, 0)).space(), Some(space::GLOBAL | space::LDS))
    };
    let mut atomics: Vec<Inst> = body.all_insts().filter(is_candidate).collect();
    if atomics.is_empty() {
        return;
    }
    let uniformity = cx.analyses.uniformity(body, cx.header);
    atomics.retain(|&inst| {
        (0..2).all(|index| !uniformity.is_divergent_use(body, Use { inst, index }))
            && !has_one_lane(body, inst)
    });
    // From the last on, so that splitting a block moves each instruction once.
    for inst in atomics.into_iter().rev() {
        combine(body, inst, Type::int(cx.target.wave_size()));
    }
}

/// The operation that an update applies.
fn combiner(op: RmwOp) -> Option<Op> {
    Some(match op {
        RmwOp::Add => Op::Add,
        RmwOp::Sub => Op::Sub,
        RmwOp::And => Op::And,
        RmwOp::Or => Op::Or,
        RmwOp::Xor => Op::Xor,
        RmwOp::Max => Op::Intrinsic(Intrinsic::Smax),
        RmwOp::Min => Op::Intrinsic(Intrinsic::Smin),
        RmwOp::UMax => Op::Intrinsic(Intrinsic::Umax),
        RmwOp::UMin => Op::Intrinsic(Intrinsic::Umin),
        _ => return None,
    })
}

/// Whether the program has already picked a lane, by comparing its number with something.
fn has_one_lane(body: &Body, inst: Inst) -> bool {
    let block = body.block_of(inst);
    let &[pred] = body.preds(block) else { return false };
    let branch = body.terminator(pred);
    let Some((_, Op::ICmp(pred), &[lane, other])) =
        body.operands(branch).first().and_then(|&value| body.def(value))
    else {
        return false;
    };
    let is_lane = matches!(
        body.def(lane),
        Some((_, Op::Intrinsic(Intrinsic::WorkitemIdX | Intrinsic::MbcntLo | Intrinsic::MbcntHi), _))
    );
    body.op(branch) == Op::CondBr
        && is_lane
        && other.is_constant()
        && pred.is_equality()
        && (body.block_operands(branch)[0] == block) == (pred == IntPred::Eq)
}

fn combine(body: &mut Body, atomic: Inst, mask_ty: Type) {
    let Op::AtomicRmw(kind, _) = body.op(atomic) else { unreachable!("a candidate") };
    let (op, ty, operand) = (combiner(kind).expect("a candidate"), body.ty(atomic), body.operand(atomic, 1));
    let mut at = body.before(atomic);
    let yes = at.body.bool(true);
    let active = at.intrinsic(Intrinsic::Ballot, mask_ty, &[yes]);
    let rank = lanes_below(&mut at, active);
    let is_first = at.icmp_int(IntPred::Eq, rank, 0);
    if matches!(op, Op::Add | Op::Sub | Op::Xor) {
        let count = at.intrinsic(Intrinsic::Ctpop, mask_ty, &[active]);
        let total = repeated(&mut at, op, operand, count);
        body.set_operand(atomic, 1, total);
    }

    let head = body.block_of(atomic);
    let tail = body.split_block(body.next(atomic).expect("a terminator follows"));
    let single = body.split_block(atomic);
    body.set_terminator(head, Op::CondBr, &[is_first], &[single, tail]);
    if body.is_unused(atomic) {
        return;
    }
    let poison = body.poison(ty);
    let phi = body.add_phi(tail, ty, &[(head, poison)]);
    let mut at = body.at(Position::After(phi));
    let old = at.intrinsic(Intrinsic::Readfirstlane, ty, &[phi.into()]);
    let seen = if matches!(op, Op::Add | Op::Sub | Op::Xor) {
        let earlier = repeated(&mut at, op, operand, rank);
        at.binary(op, old, earlier)
    } else {
        let updated = at.binary(op, old, operand);
        at.select(is_first, old, updated)
    };
    body.replace_uses(atomic, seen);
    body.add_incoming(phi, single, atomic.into());
}

/// How many of a mask's lanes come before this one.
fn lanes_below(at: &mut Builder, mask: Value) -> Value {
    let (low, zero) = (at.cast(Op::Trunc, mask, Type::I32), at.int(Type::I32, 0));
    let count = at.intrinsic(Intrinsic::MbcntLo, Type::I32, &[low, zero]);
    if low == mask {
        return count;
    }
    let shifted = at.binary_int(Op::LShr, mask, 32);
    let high = at.cast(Op::Trunc, shifted, Type::I32);
    at.intrinsic(Intrinsic::MbcntHi, Type::I32, &[high, count])
}

/// The operand whose one application equals `count` of this one.
fn repeated(at: &mut Builder, op: Op, operand: Value, count: Value) -> Value {
    let count = if op == Op::Xor { at.binary_int(Op::And, count, 1) } else { count };
    let count = at.resize(count, at.body.ty(operand), false);
    if at.body.as_int(operand) == Some(1) { count } else { at.binary(Op::Mul, count, operand) }
}
