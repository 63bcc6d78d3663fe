//! Intrinsics that only speak to the optimizer: `lower-expect` and `lower-constant-intrinsics`.

use swell_analysis::{constant_address, strip_constant_offset};
use swell_ir::{Body, Constant, Family, Inst, IntPred, Intrinsic, Metadata, Op, Type, Value};
use swell_pass::Context;

use super::sccp::propagate_constants;
use crate::utils::fold::Format;
use crate::utils::pattern::Match;

const LIKELY: f64 = 2000.0 / 2001.0;

fn calls_of(body: &Body, intrinsics: [Intrinsic; 2]) -> Vec<Inst> {
    if !body.has(Family::Intrinsic) {
        return Vec::new();
    }
    body.all_insts()
        .filter(|&inst| body.intrinsic(inst).is_some_and(|intrinsic| intrinsics.contains(&intrinsic)))
        .collect()
}

/// Turns each expectation into the weights of the branches that test it.
pub fn lower_expect(body: &mut Body, _: &Context) {
    for call in calls_of(body, [Intrinsic::Expect, Intrinsic::ExpectWithProbability]) {
        let (value, expected) = (body.operand(call, 0), body.operand(call, 1));
        let stated = body.operands(call).get(2).and_then(|&chance| body.splat_bits(chance));
        let chance = stated.map_or(LIKELY, |bits| Format::of(Type::F64).decode(bits));
        let tests = body.users(call).filter_map(|user| match body.icmp(user.into())? {
            (pred, _, other) if pred.is_equality() && other.is_constant() => {
                Some((user, (other == expected) == (pred == IntPred::Eq)))
            }
            _ => None,
        });
        let conditions = tests.chain([(call, !body.is_zero(expected))]).filter(|_| expected.is_constant());
        let branches =
            conditions.flat_map(|(condition, holds)| body.users(condition).map(move |user| (user, holds)));
        for (branch, holds) in branches.filter(|entry| body.op(entry.0) == Op::CondBr).collect::<Vec<_>>() {
            let taken = if holds { chance } else { 1.0 - chance };
            let weight = |share: f64| {
                Metadata::constant(Constant::int(Type::I32, ((share * 2001.0).round() as i128).max(1)))
            };
            let weights = vec![Metadata::String("branch_weights".into()), weight(taken), weight(1.0 - taken)];
            body.set_attachments(
                branch,
                body.attachments(branch).with("prof", Metadata::node(None, weights)),
            );
        }
        body.replace(call, value);
    }
}

/// Gives `is.constant` and `objectsize` their last word, and removes the code that this rules out.
pub fn lower_constant_intrinsics(body: &mut Body, cx: &Context) {
    let calls = calls_of(body, [Intrinsic::IsConstant, Intrinsic::Objectsize]);
    for &call in &calls {
        let (subject, ty) = (body.operand(call, 0), body.ty(call));
        let answer = if body.intrinsic(call) == Some(Intrinsic::IsConstant) {
            let mut is_known = subject.is_constant();
            if let Some(constant) = body.as_constant(subject) {
                constant.for_each_global(&mut |_| is_known = false);
            }
            is_known.into()
        } else {
            let unknown = if body.is_zero(body.operand(call, 1)) { -1 } else { 0 };
            bytes_left(body, cx, subject).map_or(unknown, i128::from)
        };
        let answer = body.int(ty, answer);
        body.replace(call, answer);
    }
    if !calls.is_empty() {
        propagate_constants(body, cx.header, cx.symbols);
    }
}

/// The bytes from a pointer to the end of its object.
fn bytes_left(body: &Body, cx: &Context, pointer: Value) -> Option<u64> {
    let (base, mut offset) = strip_constant_offset(body, pointer);
    let base = body.unary(base, Op::AddrSpaceCast).unwrap_or(base);
    let size = match body.def(base) {
        Some((_, Op::Alloca(ty, _), &[count])) => {
            ty.size().checked_mul(body.as_int(count)?.try_into().ok()?)?
        }
        _ => {
            let (global, more) = constant_address(body.as_constant(base)?);
            offset = offset.wrapping_add(more);
            let variable = cx.symbols.variable(global.as_global()?)?;
            variable.initializer.as_ref().filter(|_| !variable.symbol.linkage.is_interposable())?.ty.size()
        }
    };
    Some(u64::try_from(offset).map_or(0, |offset| size.saturating_sub(offset)))
}
