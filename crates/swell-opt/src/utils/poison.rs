//! Tells where poison cannot be, and where it must spread.

use swell_ir::{
    Attr, Body, ConstKind, Constant, Flags, Header, Inst, Intrinsic, Op, Traits, Value, ValueKind,
};

use super::fold::propagates_poison;
use super::pattern::Match;

const DEPTH: u32 = 5;

/// Whether no part of a value can be poison or undefined.
pub fn is_never_poison(body: &Body, header: &Header, value: Value) -> bool {
    poisons(body, header, value, None, DEPTH)
}

/// Whether each lane of `other` is sure to be poison whenever that lane of `value` is.
pub fn poison_implies(body: &Body, header: &Header, value: Value, other: Value) -> bool {
    poisons(body, header, value, Some(other), DEPTH)
}

/// The value itself if it is never poison, and otherwise a `freeze` of it made before `before`.
pub fn frozen(body: &mut Body, header: &Header, value: Value, before: Inst) -> Value {
    if is_never_poison(body, header, value) {
        return value;
    }
    let ty = body.ty(value);
    body.before(before).op(Op::Freeze, ty, &[value])
}

fn poisons(body: &Body, header: &Header, value: Value, other: Option<Value>, depth: u32) -> bool {
    if other.is_some_and(|other| spreads(body, value, other, 2)) {
        return true;
    }
    let inst = match value.kind() {
        ValueKind::Const(_) => return body.as_constant(value).is_some_and(is_defined),
        // A kernel's arguments come from the host, as plain bytes.
        ValueKind::Param(index) => {
            return header.is_kernel() || header.attrs.param(index).has(Attr::NO_UNDEF);
        }
        ValueKind::Inst(inst) => inst,
    };
    match body.op(inst) {
        Op::Freeze | Op::Alloca(..) => true,
        Op::Load(_) => body.attachments(inst).get("noundef").is_some(),
        Op::Call | Op::Intrinsic(_) if body.call_site(inst).attrs.ret.has(Attr::NO_UNDEF) => true,
        Op::Intrinsic(intrinsic) if intrinsic.is(Traits::SPECULATABLE) && body.operands(inst).is_empty() => {
            true
        }
        op if depth == 0 || may_make_poison(body, inst) || op == Op::Phi && body.operands(inst).len() > 4 => {
            false
        }
        op => {
            // Across a phi, `other` may speak of another trip through a loop.
            let (other, depth) = if op == Op::Phi { (None, depth.min(2)) } else { (other, depth) };
            // A poison lane of an operand must reach the same lane of `other` as of the result.
            let has_vector = || body.operands(inst).iter().any(|&operand| body.ty(operand).is_vector());
            let other = other.filter(|_| body.is_lanewise(inst) || !has_vector());
            body.operands(inst).iter().all(|&operand| poisons(body, header, operand, other, depth - 1))
        }
    }
}

fn spreads(body: &Body, from: Value, to: Value, depth: u32) -> bool {
    let Some((_, op, operands)) = body.def(to).filter(|_| depth > 0 && from != to) else { return from == to };
    let count = if op == Op::Select {
        1
    } else if propagates_poison(op) {
        operands.len()
    } else {
        0
    };
    operands[..count].iter().any(|&operand| spreads(body, from, operand, depth - 1))
}

fn is_defined(constant: &Constant) -> bool {
    !constant.is_undef_or_poison()
        && !matches!(&constant.kind, ConstKind::Expr(expr) if !expr.flags.is_empty())
        && constant.children().iter().all(is_defined)
}

/// Whether the result can be poison although no operand is.
pub fn may_make_poison(body: &Body, inst: Inst) -> bool {
    use Intrinsic::*;
    let is_below = |index: usize, limit: u32| {
        body.splat_bits(body.operand(inst, index)).is_some_and(|bits| bits < limit.into())
    };
    let op = body.op(inst);
    body.flags(inst).intersects(Flags::POISON)
        || match op {
            Op::Shl | Op::LShr | Op::AShr => !is_below(1, body.ty(inst).scalar_bits()),
            Op::FpToSi | Op::FpToUi => true,
            Op::ExtractElement => !is_below(1, body.ty(body.operand(inst, 0)).lanes()),
            Op::InsertElement => !is_below(2, body.ty(inst).lanes()),
            Op::Intrinsic(_) if body.call_site(inst).attrs.ret.range.is_some() => true,
            Op::Intrinsic(Abs | Ctlz | Cttz) => !is_below(1, 1),
            Op::Intrinsic(UshlSat | SshlSat | Lround | Llround | Lrint | Llrint) => true,
            Op::Intrinsic(intrinsic) => !intrinsic.is(Traits::ELEMENTWISE),
            _ => op == Op::Call || op.access().is_some(),
        }
}
