//! A rough count of the machine instructions that an instruction becomes.

use swell_ir::{Body, Flags, Inst, Intrinsic, Op, Traits, Type};

/// Meant for instructions that may be speculated.
pub fn cost(body: &Body, inst: Inst) -> u32 {
    use Intrinsic::*;
    let (op, operands) = (body.op(inst), body.operands(inst));
    let Some(&first) = operands.first() else { return 0 };
    let ty = if matches!(op, Op::ICmp(_) | Op::FCmp(_)) { body.ty(first) } else { body.ty(inst) };
    let words = ty.scalar_bits().div_ceil(32).max(1);
    let by_constant = operands[1..].iter().all(|operand| operand.is_constant());
    let each = match op {
        Op::Trunc
        | Op::BitCast
        | Op::Freeze
        | Op::PtrToInt
        | Op::IntToPtr
        | Op::FNeg
        | Op::Intrinsic(Fabs) => 0,
        Op::ExtractValue | Op::InsertValue | Op::Phi => 0,
        Op::Gep(_) | Op::ExtractElement if by_constant => 0,
        Op::InsertElement if operands[2].is_constant() => return 1,
        Op::InsertElement | Op::ExtractElement => return body.ty(first).lanes(),
        Op::ZExt
        | Op::SExt
        | Op::ICmp(_)
        | Op::FCmp(_)
        | Op::FAdd
        | Op::FSub
        | Op::FMul
        | Op::FpExt
        | Op::FpTrunc => 1,
        Op::Mul => words * words,
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem => words * words * if by_constant { 4 } else { 25 },
        Op::FDiv | Op::Intrinsic(Sqrt) if ty.scalar() != Type::F64 && is_approximate(body, inst) => 4,
        Op::FDiv | Op::Intrinsic(Sqrt) => 12,
        Op::FRem | Op::Call | Op::Intrinsic(Pow | Powi) => 25,
        Op::Intrinsic(Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Sin | Cos | Round) => 8,
        Op::Intrinsic(intrinsic) if intrinsic.is(Traits::MARKER) => 0,
        Op::Intrinsic(intrinsic) if !intrinsic.is(Traits::ELEMENTWISE) => return body.ty(first).lanes(),
        Op::Intrinsic(_) if ty.scalar().is_float() => 1,
        Op::FpToSi | Op::FpToUi if words > 1 => 10,
        Op::SiToFp | Op::UiToFp if body.ty(first).scalar_bits() > 32 => 10,
        _ => words,
    };
    each * if ty.scalar_bits() == 16 { ty.lanes().div_ceil(2) } else { ty.lanes() }
}

/// The cost of choosing between two values of a type.
pub fn select_cost(ty: Type) -> u32 {
    ty.store_size().div_ceil(4).min(1 << 16) as u32
}

fn is_approximate(body: &Body, inst: Inst) -> bool {
    body.flags(inst).contains(Flags::AFN) || body.attachments(inst).get("fpmath").is_some()
}
