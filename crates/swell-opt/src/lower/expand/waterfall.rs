//! Loops over the different values of an operand that the hardware needs to be uniform.
//!
//! Each turn takes the first active lane's callee, `inreg` argument or buffer resource and serves the lanes that share it.
//! No pass may thread the loop's two branches afterwards, so this runs just before structurizing.

use swell_ir::{Attr, Body, Family, Inst, IntPred, Intrinsic, Op, Position, Type, Use, Value};
use swell_pass::Context;

use super::shapes::{branch, repeat};
use super::tail_calls;

pub fn run(body: &mut Body, cx: &Context) {
    let has_tail_calls = tail_calls::keep_those_in_place(body, cx);
    loop_over_operands(body, cx);
    if has_tail_calls {
        tail_calls::guard(body, cx);
    }
}

fn loop_over_operands(body: &mut Body, cx: &Context) {
    if !body.has(Family::Call) && !body.has(Family::Intrinsic) {
        return;
    }
    let calls = body.all_insts().filter(|&inst| matches!(body.op(inst), Op::Call | Op::Intrinsic(_)));
    let mut uses: Vec<Use> =
        calls.flat_map(|inst| inreg_arguments(body, cx, inst).chain(scalar_operands(body, inst))).collect();
    if uses.is_empty() {
        return;
    }
    let uniformity = cx.analyses.uniformity(body, cx.header);
    uses.retain(|&at| uniformity.is_divergent_use(body, at));
    for uses in uses.chunk_by(|a, b| a.inst == b.inst).rev() {
        loop_over(body, uses);
    }
}

/// Selection refuses an aggregate that differs between lanes.
fn inreg_arguments(body: &Body, cx: &Context, inst: Inst) -> impl Iterator<Item = Use> {
    let count = if body.op(inst) == Op::Call { body.args(inst).len() } else { 0 };
    let is_inreg = move |&index: &usize| {
        let arg = body.operand(inst, index);
        body.argument_attrs(inst, index, cx.symbols).has(Attr::INREG)
            && !arg.is_constant()
            && !body.ty(arg).is_aggregate()
    };
    (0..count).filter(is_inreg).map(move |index| Use { inst, index })
}

fn scalar_operands(body: &Body, inst: Inst) -> impl Iterator<Item = Use> {
    let count = body.operands(inst).len();
    let indices = match body.op(inst) {
        Op::Call
            if body.direct_callee(inst).is_some_and(|name| name.starts_with("llvm.amdgcn.image.bvh")) =>
        {
            [count.checked_sub(2), None]
        }
        Op::Call if body.direct_callee(inst).is_some_and(|name| name.starts_with("llvm.amdgcn.image.")) => {
            let is_dwords =
                |index: usize, dwords| body.ty(body.operand(inst, index)) == Type::vector(Type::I32, dwords);
            let resource = (0..count - 1).rfind(|&index| is_dwords(index, 8));
            [resource, resource.map(|resource| resource + 1).filter(|&sampler| is_dwords(sampler, 4))]
        }
        Op::Call => [Some(count - 1), None],
        Op::Intrinsic(Intrinsic::SBufferLoad) => [Some(0), Some(1)],
        Op::Intrinsic(intrinsic) => intrinsic
            .buffer_resource(count)
            .map_or([None; 2], |resource| [Some(resource), Some(intrinsic.buffer_scalar_offset(count))]),
        _ => [None; 2],
    };
    indices
        .into_iter()
        .flatten()
        .filter(move |&index| !body.operand(inst, index).is_constant())
        .map(move |index| Use { inst, index })
}

fn loop_over(body: &mut Body, uses: &[Use]) {
    let inst = uses[0].inst;
    let has_result = body.ty(inst) != Type::VOID;
    let nothing = body.poison(if has_result { body.ty(inst) } else { Type::I32 });
    let (yes, no) = (body.bool(true), body.bool(false));
    let [result] = repeat(body, inst, [nothing], |body, at, _| {
        let mut served = yes;
        let mut b = body.before(at);
        let mut first_lane = |&Use { index, .. }: &Use| {
            let (value, ty) = (b.body.operand(inst, index), b.body.ty(b.body.operand(inst, index)));
            let first = b.intrinsic(Intrinsic::Readfirstlane, ty, &[value]);
            let [own, firsts] = [value, first].map(|it| {
                b.cast(if ty.is_ptr() { Op::PtrToInt } else { Op::BitCast }, it, Type::int(ty.bits()))
            });
            let same = b.icmp(IntPred::Eq, own, firsts);
            served = b.binary(Op::And, served, same);
            first
        };
        let firsts: Vec<Value> = uses.iter().map(&mut first_lane).collect();
        let serve = |body: &mut Body, at| {
            let copy = body.duplicate(inst, Position::Before(at));
            uses.iter().zip(firsts).for_each(|(at, first)| body.set_operand(copy, at.index, first));
            [if has_result { copy.into() } else { nothing }]
        };
        let result = branch(body, at, served, serve, |_, _| [nothing]);
        (result, body.before(at).icmp(IntPred::Eq, served, no))
    });
    if has_result {
        body.replace_uses(inst, result);
    }
    body.remove(inst);
}
