//! Runs several iterations of a loop at once in vector operations, where a pragma asks for it.
//!
//! The lanes of a wave are the GPU's vectors, so this pays only for packed halves and wide accesses.
//! Counters and addresses stay scalar, as of the first iteration of each group.

use rustc_hash::FxHashMap;
use swell_analysis::{AliasAnalysis, Dependence, Extension, LoopAccess, phi_step};
use swell_ir::{Block, Body, Constant, Head, Inst, Intrinsic, Op, Position, Traits, Type, Value};
use swell_pass::Context;

use super::hints;
use super::remainder::{Counter, Grouped};
use super::shape::{Shape, for_each_hinted_loop};
use crate::memory::accessed_type;

const MAX_WIDTH: u64 = 16;

pub fn run(body: &mut Body, cx: &Context) {
    for_each_hinted_loop(body, cx, "llvm.loop.vectorize.", vectorize);
}

fn vectorize(
    body: &mut Body,
    shape: &Shape,
    aliases: &mut AliasAnalysis,
    accesses: &[LoopAccess],
) -> Option<()> {
    let (enabled, width) =
        (shape.hint(body, "llvm.loop.vectorize.enable"), shape.hint(body, "llvm.loop.vectorize.width"));
    let width = width
        .or(enabled.map(|_| 2))
        .filter(|&width| enabled != Some(0) && (2..=MAX_WIDTH).contains(&width) && width.is_power_of_two())?;
    let counter = Counter::of(body, shape).filter(|counter| counter.bits() >= 8)?;
    let step = |&phi: &Inst| phi_step(body, phi, body.incoming_from(phi, shape.latch), Extension::None);
    let steps: Vec<i64> = shape.phis.iter().map(step).collect::<Option<_>>()?;
    for (index, first) in accesses.iter().enumerate() {
        let ty = accessed_type(body, first.inst);
        (is_lane(ty) && u64::from(ty.bits()) == 8 * ty.size() && first.stride == Some(ty.size() as i64))
            .then_some(())?;
        // A later access may meet an earlier one's past iterations, or those of another group.
        let is_safe = |second| match first.dependence(body, aliases, second) {
            Dependence::Distance(distance) => distance >= 0 || distance.unsigned_abs() >= width,
            other => other == Dependence::None,
        };
        accesses[index + 1..].iter().all(is_safe).then_some(())?;
    }
    let can_widen = |inst: Inst| match body.op(inst) {
        Op::Phi | Op::Gep(_) | Op::Load(_) | Op::Store(_) | Op::CondBr => true,
        Op::Intrinsic(Intrinsic::NoaliasScopeDecl) => true,
        Op::Intrinsic(intrinsic) if !intrinsic.is(Traits::ELEMENTWISE) => false,
        Op::Intrinsic(_) => {
            is_lane(body.ty(inst))
                && body
                    .operands(inst)
                    .iter()
                    .all(|&operand| body.ty(operand) == body.ty(inst) && body.ty(inst) != Type::I1)
        }
        Op::Call | Op::Alloca(..) => false,
        _ => is_lane(body.ty(inst)) && body.operands(inst).iter().all(|&operand| is_lane(body.ty(operand))),
    };
    (body.insts(shape.header).all(can_widen) && body.phis(shape.exit(body)).next().is_none()).then_some(())?;

    let block = body.add_block_after(shape.preheader);
    let phis = shape.copy_phis(body, block);
    let next = widen_iteration(body, shape, block, &phis, &steps, width as u32);
    let done = |body: &mut Body| {
        hints::fulfilled(body, shape.latch, "llvm.loop.vectorize.", Some("llvm.loop.isvectorized"))
    };
    let metadata = [done(body), done(body)];
    let grouped = Grouped {
        count: width,
        header: block,
        latch: block,
        phis: &phis,
        next: &next,
        results: &[],
        metadata,
    };
    grouped.put_before(body, shape, &counter);
    Some(())
}

fn is_lane(ty: Type) -> bool {
    ty.is_int() || ty.is_float()
}

/// Fills `block`, and gives the next values of its phis. What turns out unused is left for later passes.
fn widen_iteration(
    body: &mut Body,
    shape: &Shape,
    block: Block,
    phis: &[Inst],
    steps: &[i64],
    width: u32,
) -> Vec<Value> {
    let mut first: FxHashMap<Value, Value> =
        shape.phis.iter().zip(phis).map(|(&old, &new)| (old.into(), new.into())).collect();
    let mut wide: FxHashMap<Value, Value> = FxHashMap::default();
    for ((&old, &phi), &step) in shape.phis.iter().zip(phis).zip(steps) {
        let ty = body.ty(phi);
        if ty.is_int() {
            let lanes =
                (0..width).map(|lane| Constant::int(ty, i128::from(step) * i128::from(lane))).collect();
            let (same, lanes) = (
                splat(body, block, phi.into(), width),
                body.constant(Constant::aggregate(Type::vector(ty, width), lanes)),
            );
            wide.insert(old.into(), body.at(Position::End(block)).binary(Op::Add, same, lanes));
        }
    }
    let is_computation = |&inst: &Inst| {
        !matches!(body.op(inst), Op::Phi | Op::CondBr | Op::Intrinsic(Intrinsic::NoaliasScopeDecl))
    };
    for inst in body.insts(shape.header).filter(is_computation).collect::<Vec<_>>() {
        let (head, operands) = (body.head(inst), body.operands(inst).to_vec());
        let scalar = |operand: &Value| {
            first
                .get(operand)
                .copied()
                .or(shape.loops.is_invariant(shape.id, body, *operand).then_some(*operand))
        };
        let scalars: Vec<Option<Value>> = operands.iter().map(scalar).collect();
        if let Some(scalars) =
            scalars.iter().copied().collect::<Option<Vec<_>>>().filter(|_| head.op.access().is_none())
        {
            first.insert(inst.into(), body.insert(Position::End(block), head, &scalars, &[]).into());
        }
        if head.ty.is_ptr() {
            continue;
        }
        let widen = |(index, operand): (usize, &Value)| match wide.get(operand) {
            _ if head.op.pointer_index() == Some(index) => {
                scalars[index].expect("a strided address comes from counters")
            }
            Some(&vector) => vector,
            None => splat(body, block, *operand, width),
        };
        let vectors: Vec<Value> = operands.iter().enumerate().map(widen).collect();
        let ty = if head.ty == Type::VOID { head.ty } else { Type::vector(head.ty, width) };
        wide.insert(
            inst.into(),
            body.insert(Position::End(block), Head::new(head.op, ty).with_flags(head.flags), &vectors, &[])
                .into(),
        );
    }
    let mut at = body.at(Position::End(block));
    let advance = |(&phi, &step): (&Inst, &i64)| match step.wrapping_mul(width.into()) {
        bytes if at.body.ty(phi).is_ptr() => at.ptr_add_int(phi.into(), bytes, Default::default()),
        step => at.binary_int(Op::Add, phi.into(), step.into()),
    };
    phis.iter().zip(steps).map(advance).collect()
}

fn splat(body: &mut Body, block: Block, value: Value, width: u32) -> Value {
    let ty = Type::vector(body.ty(value), width);
    if let Some(constant) = body.as_constant(value) {
        return body.constant(Constant::splat(ty, constant.clone()));
    }
    let poison = body.poison(ty);
    let mut at = body.at(Position::End(block));
    let one = at.insert_element(poison, value, 0);
    at.shuffle(one, poison, &vec![Some(0); width as usize])
}
