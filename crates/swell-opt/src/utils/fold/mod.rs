//! Evaluates operations on constants.
//!
//! Where arithmetic meets `undef` it reads zero, so that all uses of one `undef` agree.

mod float;
mod int;
mod memory;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;
use swell_analysis::{constant_address, constant_gep_offset};
use swell_ir::{
    ConstKind, Constant, Flags, Header, IntPred, Intrinsic, Op, Traits, Type, index_type, low_mask, space,
};

pub use self::float::{Format, flushes_denormals, is_signaling};
pub use self::int::{compare_ints, fold_int_binary, fold_int_intrinsic, overflow_operation};
pub use self::memory::{fold_load, read_constant};

/// The result of an operation that touches no memory, if it can be told. `header` gives the
/// denormal modes.
pub fn fold(op: Op, flags: Flags, ty: Type, operands: &[&Constant], header: &Header) -> Option<Constant> {
    let index = |constant: &Constant| u64::try_from(constant.as_int()?).ok();
    match (op, operands) {
        (Op::Freeze, [value]) => freeze(value),
        (Op::Select, [condition, a, b]) if !condition.ty.is_vector() => match condition.kind {
            ConstKind::Poison => Some(Constant::poison(ty)),
            _ => Some((*if lane_bits(condition)? != 0 { a } else { b }).clone()),
        },
        (Op::BitCast, [value]) => memory::bitcast(value, ty),
        (Op::Gep(source), [base, indices @ ..]) if ty.is_ptr() => gep(source, flags, base, indices),
        (Op::ExtractElement, [vector, lane]) => match index(lane) {
            Some(lane) if lane < vector.ty.lanes().into() => vector.member(lane),
            _ => (lane.is_undef_or_poison() || lane.as_int().is_some()).then(|| Constant::poison(ty)),
        },
        (Op::InsertElement, [vector, element, lane]) => match index(lane)? {
            lane if lane < ty.lanes().into() => with_member(vector, &[lane], element),
            _ => Some(Constant::poison(ty)),
        },
        (Op::ShuffleVector, [a, b, mask]) => map_members(ty, |lane| {
            let count = u64::from(a.ty.lanes());
            match index(&mask.member(lane)?) {
                Some(source) if source < count => a.member(source),
                Some(source) => b.member(source - count),
                None => Some(Constant::poison(ty.scalar())),
            }
        }),
        (Op::ExtractValue, [aggregate, path @ ..]) => {
            path.iter().try_fold((*aggregate).clone(), |value, step| value.member(index(step)?))
        }
        (Op::InsertValue, [aggregate, member, path @ ..]) => {
            with_member(aggregate, &path.iter().map(|step| index(step)).collect::<Option<Vec<_>>>()?, member)
        }
        (Op::Intrinsic(intrinsic), _) if !intrinsic.is(Traits::SPECULATABLE) => None,
        (Op::Intrinsic(intrinsic), [vector])
            if vector.ty.is_vector() && !intrinsic.is(Traits::ELEMENTWISE) =>
        {
            let step = reduction_step(intrinsic)?;
            (1..vector.ty.lanes()).try_fold(vector.member(0)?, |sum, lane| {
                fold(step, flags, ty, &[&sum, &vector.member(lane.into())?], header)
            })
        }
        (Op::Intrinsic(intrinsic), _) if ty.is_vector() && !intrinsic.is(Traits::ELEMENTWISE) => None,
        (Op::Phi | Op::Call | Op::Alloca(..), _) | (_, []) => None,
        _ if op.access().is_some() || op.is_terminator() => None,
        _ if ty.is_vector() => map_members(ty, |lane| {
            let of = |operand: &&Constant| {
                if operand.ty.is_vector() { operand.member(lane) } else { Some((*operand).clone()) }
            };
            let lanes: SmallVec<[Constant; 3]> = operands.iter().map(of).collect::<Option<_>>()?;
            fold(op, flags, ty.scalar(), &lanes.iter().collect::<SmallVec<[_; 3]>>(), header)
        }),
        _ => scalar(op, flags, ty, operands, header),
    }
}

/// The operation that an unordered reduction applies from lane to lane.
pub fn reduction_step(intrinsic: Intrinsic) -> Option<Op> {
    use Intrinsic::*;
    Some(match intrinsic {
        ReduceAdd => Op::Add,
        ReduceMul => Op::Mul,
        ReduceAnd => Op::And,
        ReduceOr => Op::Or,
        ReduceXor => Op::Xor,
        ReduceSmax => Op::Intrinsic(Smax),
        ReduceSmin => Op::Intrinsic(Smin),
        ReduceUmax => Op::Intrinsic(Umax),
        ReduceUmin => Op::Intrinsic(Umin),
        ReduceFmax => Op::Intrinsic(Maxnum),
        ReduceFmin => Op::Intrinsic(Minnum),
        _ => return None,
    })
}

/// Whether the result is poison as soon as any operand is.
pub fn propagates_poison(op: Op) -> bool {
    match op {
        Op::ICmp(_) | Op::FCmp(_) | Op::FNeg | Op::Gep(_) => true,
        Op::Intrinsic(intrinsic) => intrinsic.is(Traits::ELEMENTWISE),
        _ => op.is_binary() || op.is_cast() && op != Op::BitCast,
    }
}

fn scalar(op: Op, flags: Flags, ty: Type, operands: &[&Constant], header: &Header) -> Option<Constant> {
    if propagates_poison(op) && operands.iter().any(|operand| operand.kind == ConstKind::Poison) {
        return Some(Constant::poison(ty));
    }
    let source = operands[0].ty;
    if source.is_ptr() || ty.is_ptr() {
        return pointer(op, ty, operands);
    }
    if ty.bits() > 128 {
        return None;
    }
    let bits: SmallVec<[u128; 4]> =
        operands.iter().map(|operand| lane_bits(operand)).collect::<Option<_>>()?;
    let width = source.bits();
    let result = match op {
        _ if source.is_float() || ty.is_float() => {
            return float::fold(op, flags, ty, operands, &bits, header);
        }
        Op::Intrinsic(intrinsic) if ty.is_aggregate() => {
            return int::with_overflow(intrinsic, ty, width, &bits);
        }
        Op::Intrinsic(intrinsic) => fold_int_intrinsic(intrinsic, width, &bits)?,
        Op::ICmp(_) if flags.contains(Flags::SAME_SIGN) && (bits[0] ^ bits[1]) >> (width - 1) != 0 => None,
        Op::ICmp(pred) => Some(compare_ints(pred, width, bits[0], bits[1]).into()),
        Op::Trunc | Op::ZExt | Op::SExt => int::resize(op, flags, width, ty.bits(), bits[0]),
        _ if op.is_int_binary() => fold_int_binary(op, flags, width, bits[0], bits[1]),
        _ => return None,
    };
    Some(result.map_or(Constant::poison(ty), |bits| Constant::from_bits(ty, bits)))
}

fn lane_bits(constant: &Constant) -> Option<u128> {
    match constant.kind {
        _ if !constant.ty.is_scalar() || constant.ty.bits() > 128 => None,
        ConstKind::Undef => Some(0),
        _ => constant.splat_bits(),
    }
}

fn map_members(ty: Type, member: impl FnMut(u64) -> Option<Constant>) -> Option<Constant> {
    Some(Constant::aggregate(ty, (0..ty.member_count()).map(member).collect::<Option<_>>()?))
}

fn with_member(aggregate: &Constant, path: &[u64], new: &Constant) -> Option<Constant> {
    /// Filling a long array one member at a time would take quadratic time.
    const MAX_MEMBERS: u64 = 256;
    let Some((&first, rest)) = path.split_first() else { return Some(new.clone()) };
    if aggregate.ty.member_count() > MAX_MEMBERS {
        return None;
    }
    map_members(aggregate.ty, |index| {
        let old = aggregate.member(index)?;
        if index == first { with_member(&old, rest, new) } else { Some(old) }
    })
}

fn freeze(value: &Constant) -> Option<Constant> {
    match &value.kind {
        ConstKind::Undef | ConstKind::Poison => Some(Constant::zero(value.ty)),
        ConstKind::Aggregate(members) => map_members(value.ty, |index| freeze(&members[index as usize])),
        _ => Some(value.clone()),
    }
}

/// Every constant address comes out as one offset in bytes from its base.
fn gep(source: Type, flags: Flags, base: &Constant, indices: &[&Constant]) -> Option<Constant> {
    if base.is_undef_or_poison() {
        return Some(base.clone());
    }
    let indices: SmallVec<[Constant; 4]> = indices.iter().map(|&index| index.clone()).collect();
    let (root, inner) = constant_address(base);
    let offset = Constant::int(
        index_type(base.ty.space()?),
        constant_gep_offset(source, &indices)?.wrapping_add(inner).into(),
    );
    let flags = match &base.kind {
        ConstKind::Expr(expr) if root != base && (flags & expr.flags).contains(Flags::INBOUNDS) => {
            flags & expr.flags
        }
        _ if root != base => Flags::empty(),
        _ => flags,
    };
    Some(if offset.is_zero() {
        root.clone()
    } else {
        Constant::expr(Op::Gep(Type::I8), flags, base.ty, vec![root.clone(), offset])
    })
}

fn pointer(op: Op, ty: Type, operands: &[&Constant]) -> Option<Constant> {
    let value = operands[0];
    let inner = |wanted: Op| match &value.kind {
        ConstKind::Expr(expr) if expr.op == wanted => Some(&expr.operands[0]),
        _ => None,
    };
    let wrapped = || Some(Constant::expr(op, Flags::empty(), ty, vec![value.clone()]));
    match op {
        Op::ICmp(pred) => compare_pointers(pred, value, operands[1]).map(Constant::bool),
        _ if op.is_cast() && value.kind == ConstKind::Undef => Some(Constant::zero(ty)),
        Op::IntToPtr | Op::PtrToInt if value.is_zero() => Some(Constant::zero(ty)),
        Op::IntToPtr => value.as_int().and_then(|_| wrapped()),
        Op::PtrToInt if ty.bits() <= 128 => {
            let bits = inner(Op::IntToPtr)?.as_int()? & low_mask(value.ty.bits());
            Some(Constant::from_bits(ty, bits))
        }
        Op::AddrSpaceCast if value.is_zero() && has_zero_null(value.ty) && has_zero_null(ty) => {
            Some(Constant::zero(ty))
        }
        Op::AddrSpaceCast => match inner(Op::AddrSpaceCast) {
            Some(original) if original.ty == ty && value.ty.bits() >= ty.bits() => Some(original.clone()),
            _ => wrapped(),
        },
        Op::Intrinsic(Intrinsic::IsShared | Intrinsic::IsPrivate) if value.is_zero() => {
            Some(Constant::bool(false))
        }
        _ => None,
    }
}

/// Whether no object lies at address zero of this pointer type.
pub fn has_zero_null(pointer: Type) -> bool {
    matches!(pointer.space(), Some(space::FLAT | space::GLOBAL | space::CONSTANT))
}

fn compare_pointers(pred: IntPred, a: &Constant, b: &Constant) -> Option<bool> {
    let ((a, a_offset), (b, b_offset)) = (constant_address(a), constant_address(b));
    let width = index_type(a.ty.space()?).bits();
    let is_exact = pred.is_equality() || a_offset == b_offset || a.is_zero();
    let bits = |offset: i64| offset as u128 & low_mask(width);
    (a == b && is_exact).then(|| compare_ints(pred, width, bits(a_offset), bits(b_offset)))
}
