//! The types that each operation takes and gives.

use crate::{Access, ConstKind, Constant, Op, Ordering, RmwOp, Type, TypeKind};

#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub(super) ty: Type,
    pub(super) constant: Option<&'a Constant>,
}

impl Operand<'_> {
    fn as_index(&self) -> Option<u64> {
        self.constant?.splat_bits().filter(|_| self.ty.scalar() == Type::I32).map(|bits| bits as u64)
    }
}

/// The result of an operation whose operands decide it, without checking them all.
pub fn result_type(op: Op, operands: &[Type]) -> Option<Type> {
    Some(match (op, operands) {
        (Op::ICmp(_) | Op::FCmp(_), [a, _]) => a.with_scalar(Type::I1),
        (Op::Select, &[_, ty, _]) | (Op::AtomicRmw(..), &[_, ty]) => ty,
        (Op::ExtractElement, [vector, _]) => vector.scalar(),
        (Op::ShuffleVector, [vector, _, mask]) if vector.is_vector() => mask.with_scalar(vector.scalar()),
        (Op::Gep(_), [base, ..]) if base.scalar().is_ptr() => {
            operands.iter().find(|ty| ty.is_vector()).unwrap_or(base).with_scalar(base.scalar())
        }
        (Op::CmpXchg { .. }, &[_, ty, _]) => Type::structure(&[ty, Type::I1], false),
        (Op::Store(_) | Op::Fence(..), _) => Type::VOID,
        (Op::FNeg | Op::Freeze | Op::InsertElement | Op::InsertValue, &[ty, ..]) => ty,
        (_, &[ty, _]) if op.is_binary() => ty,
        _ if op.is_terminator() => Type::VOID,
        _ => return None,
    })
}

/// Checks that a constant and all its parts have the types that they claim.
pub fn verify_constant(constant: &Constant) -> Result<(), String> {
    let ty = constant.ty;
    let fits = match &constant.kind {
        ConstKind::Int(_) | ConstKind::WideInt(_) => ty.is_int(),
        ConstKind::Float(_) => ty.is_float(),
        ConstKind::Zero => ty == Type::TOKEN || ty.is_sized() && !ty.is_int() && !ty.is_float(),
        ConstKind::Undef | ConstKind::Poison => ty == Type::TOKEN || ty.is_sized(),
        ConstKind::Aggregate(members) => {
            members.len() as u64 == ty.member_count()
                && (0..).zip(members.iter()).all(|(index, member)| ty.member(index) == Some(member.ty))
        }
        ConstKind::Bytes(bytes) => ty.kind() == TypeKind::Array(Type::I8, bytes.len() as u64),
        ConstKind::Global(_) | ConstKind::Asm(_) => ty.is_ptr(),
        ConstKind::Metadata(_) => ty == Type::METADATA,
        ConstKind::Expr(expr) => {
            let operands =
                expr.operands.iter().map(|operand| Operand { ty: operand.ty, constant: Some(operand) });
            check_types(expr.op, ty, &operands.collect::<Vec<_>>())?;
            true
        }
    };
    if !fits {
        return Err(format!("a constant does not fit its type `{ty}`"));
    }
    constant.children().iter().try_for_each(verify_constant)
}

pub(super) fn check_types(op: Op, ty: Type, operands: &[Operand<'_>]) -> Result<(), String> {
    if op.access().is_some_and(|access| !is_valid_ordering(op, access))
        || matches!(op, Op::Fence(ordering, _) if !ordering.acquires() && !ordering.releases())
    {
        return Err(format!("`{}` cannot have this memory ordering", op.keyword()));
    }
    if is_well_typed(op, ty, operands) {
        return Ok(());
    }
    let types: Vec<String> = operands.iter().take(8).map(|operand| operand.ty.to_string()).collect();
    let result = if ty == Type::VOID { String::new() } else { format!(" and give `{ty}`") };
    let hint = match op {
        Op::Gep(_) | Op::ExtractValue | Op::InsertValue => {
            "; each index must select a member, in a struct by an `i32` constant"
        }
        Op::ShuffleVector => "; the mask must be a constant that selects existing lanes",
        _ => "",
    };
    Err(format!("`{}` cannot take operands of type `{}`{result}{hint}", op.keyword(), types.join(", ")))
}

fn is_valid_ordering(op: Op, access: Access) -> bool {
    let is_ordered = |ordering| !matches!(ordering, Ordering::NotAtomic | Ordering::Unordered);
    let suits_load = |ordering| !matches!(ordering, Ordering::Release | Ordering::AcqRel);
    match op {
        Op::Load(_) => suits_load(access.ordering),
        Op::Store(_) => !matches!(access.ordering, Ordering::Acquire | Ordering::AcqRel),
        Op::CmpXchg { failure, .. } => {
            is_ordered(access.ordering) && is_ordered(failure) && suits_load(failure)
        }
        _ => is_ordered(access.ordering),
    }
}

fn is_well_typed(op: Op, ty: Type, operands: &[Operand<'_>]) -> bool {
    let (scalar, void) = (ty.scalar(), ty == Type::VOID);
    match (op, operands) {
        (Op::Load(access), [pointer]) => pointer.ty.is_ptr() && is_accessible(ty, access),
        (Op::Store(access), [value, pointer]) => {
            void && pointer.ty.is_ptr() && is_accessible(value.ty, access)
        }
        (Op::Call, [args @ .., callee]) => {
            let is_passable = |ty: Type| ty.is_sized() || matches!(ty, Type::TOKEN | Type::METADATA);
            callee.ty.is_ptr()
                && (void || is_passable(ty) && ty != Type::METADATA)
                && args.iter().all(|arg| is_passable(arg.ty))
        }
        (Op::Alloca(allocated, _), [count]) => ty.is_ptr() && allocated.is_sized() && count.ty.is_int(),
        (Op::Gep(source), [base, indices @ ..]) => is_valid_gep(source, ty, base.ty, indices),
        (_, [a, b]) if op.is_int_binary() => scalar.is_int() && a.ty == ty && b.ty == ty,
        (_, [a, b]) if op.is_float_binary() => scalar.is_float() && a.ty == ty && b.ty == ty,
        (_, [value]) if op.is_cast() => is_valid_cast(op, value.ty, ty),
        (Op::FNeg, [value]) => scalar.is_float() && value.ty == ty,
        (Op::Freeze, [value]) => ty.is_sized() && value.ty == ty,
        (Op::ICmp(_) | Op::FCmp(_), [a, b]) => {
            let comparable = a.ty.bits() != 0 && a.ty.scalar().is_float() == matches!(op, Op::FCmp(_));
            comparable && a.ty == b.ty && ty == a.ty.with_scalar(Type::I1)
        }
        (Op::Select, [condition, a, b]) => {
            ty.is_sized()
                && a.ty == ty
                && b.ty == ty
                && [Type::I1, ty.with_scalar(Type::I1)].contains(&condition.ty)
        }
        (Op::Phi, _) => ty.is_sized() && operands.iter().all(|operand| operand.ty == ty),
        (Op::ExtractElement, [vector, index]) => {
            vector.ty.is_vector() && ty == vector.ty.scalar() && index.ty.is_int()
        }
        (Op::InsertElement, [vector, element, index]) => {
            ty.is_vector() && vector.ty == ty && element.ty == scalar && index.ty.is_int()
        }
        (Op::ShuffleVector, [a, b, mask]) => a.ty == b.ty && is_valid_shuffle(ty, a.ty, mask),
        (Op::ExtractValue, [aggregate, indices @ ..]) => member_type(aggregate.ty, indices) == Some(ty),
        (Op::InsertValue, [aggregate, value, indices @ ..]) => {
            aggregate.ty == ty && member_type(ty, indices) == Some(value.ty)
        }
        (Op::AtomicRmw(rmw, access), [pointer, value]) => {
            pointer.ty.is_ptr() && value.ty == ty && is_accessible(ty, access) && suits_rmw(rmw, ty)
        }
        (Op::CmpXchg { access, .. }, [pointer, old, new]) => {
            let gives_pair = ty.kind() == TypeKind::Struct { fields: &[old.ty, Type::I1], packed: false };
            let comparable = (old.ty.is_int() || old.ty.is_ptr()) && is_accessible(old.ty, access);
            pointer.ty.is_ptr() && old.ty == new.ty && comparable && gives_pair
        }
        (Op::Fence(..) | Op::Br | Op::Unreachable, []) | (Op::Ret, [] | [_]) => void,
        (Op::CondBr, [condition]) => void && condition.ty == Type::I1,
        (Op::Switch, [value, cases @ ..]) => {
            let is_int =
                |constant: &Constant| matches!(constant.kind, ConstKind::Int(_) | ConstKind::WideInt(_));
            void && value.ty.is_int()
                && cases.iter().all(|case| case.ty == value.ty && case.constant.is_some_and(is_int))
        }
        _ => false,
    }
}

fn is_accessible(ty: Type, access: Access) -> bool {
    if access.ordering == Ordering::NotAtomic {
        ty.is_sized()
    } else {
        ty.bits() >= 8 && ty.bits().is_power_of_two()
    }
}

fn suits_rmw(rmw: RmwOp, ty: Type) -> bool {
    match rmw {
        RmwOp::Xchg => ty.is_scalar(),
        RmwOp::FAdd | RmwOp::FSub | RmwOp::FMax | RmwOp::FMin | RmwOp::FMaximum | RmwOp::FMinimum => {
            ty.scalar().is_float()
        }
        _ => ty.is_int(),
    }
}

fn is_valid_cast(op: Op, from: Type, to: Type) -> bool {
    let (a, b) = (from.scalar(), to.scalar());
    if op == Op::BitCast {
        return from.bits() != 0 && from.bits() == to.bits() && from.space() == to.space();
    }
    from.lanes() == to.lanes()
        && from.is_vector() == to.is_vector()
        && match op {
            Op::Trunc => a.is_int() && b.is_int() && a.bits() > b.bits(),
            Op::ZExt | Op::SExt => a.is_int() && b.is_int() && a.bits() < b.bits(),
            Op::FpTrunc => a.is_float() && b.is_float() && a.bits() > b.bits(),
            Op::FpExt => a.is_float() && b.is_float() && a.bits() < b.bits(),
            Op::FpToUi | Op::FpToSi => a.is_float() && b.is_int(),
            Op::UiToFp | Op::SiToFp => a.is_int() && b.is_float(),
            Op::PtrToInt => a.is_ptr() && b.is_int(),
            Op::IntToPtr => a.is_int() && b.is_ptr(),
            _ => a.is_ptr() && b.is_ptr() && a != b,
        }
}

fn is_valid_gep(source: Type, ty: Type, base: Type, indices: &[Operand<'_>]) -> bool {
    let types = || indices.iter().map(|index| index.ty).chain([base]);
    let shapes_agree = types().all(|other| !other.is_vector() || other.lanes() == ty.lanes())
        && ty.is_vector() == types().any(Type::is_vector);
    let step = |outer: Type, index: &Operand<'_>| match outer.kind() {
        TypeKind::Struct { .. } => outer.member(index.as_index()?),
        _ => outer.member(0),
    };
    shapes_agree
        && source.is_sized()
        && ty.scalar().is_ptr()
        && ty.scalar() == base.scalar()
        && indices.iter().all(|index| index.ty.scalar().is_int())
        && indices.iter().skip(1).try_fold(source, step).is_some()
}

fn is_valid_shuffle(ty: Type, source: Type, mask: &Operand<'_>) -> bool {
    let is_lane = |lane: &Constant| {
        lane.is_undef_or_poison() || lane.as_int().is_some_and(|lane| lane < 2 * u128::from(source.lanes()))
    };
    let selects_lanes =
        |mask: &Constant| !matches!(mask.kind, ConstKind::Expr(_)) && mask.children().iter().all(is_lane);
    source.is_vector()
        && ty.is_vector()
        && ty.scalar() == source.scalar()
        && mask.ty == ty.with_scalar(Type::I32)
        && mask.constant.is_some_and(selects_lanes)
}

fn member_type(aggregate: Type, indices: &[Operand<'_>]) -> Option<Type> {
    indices.first()?;
    indices.iter().try_fold(aggregate, |outer, index| {
        outer.member(index.as_index().filter(|&index| outer.is_aggregate() && index < outer.member_count())?)
    })
}
