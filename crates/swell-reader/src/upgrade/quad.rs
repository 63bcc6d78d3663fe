//! `fp128`, which no GPU computes with. As data it is a vector of the same size and alignment.

use swell_ir::{Constant, Flags, Intrinsic, Op, Type, Value};

use crate::assemble::Assembler;

/// No front end has a use of its own for this one.
pub(crate) const TYPE: Type = Type::vector(Type::I128, 1);
const SIGN: u128 = 1 << 127;

pub(crate) fn constant(bits: u128) -> Constant {
    Constant::from_bits(TYPE, bits)
}

/// What an operation on floats becomes if it involves `fp128`: only work on the sign can be done.
#[inline]
pub(crate) fn operation(
    out: &mut Assembler,
    op: Op,
    ty: Type,
    operands: &[Value],
) -> Option<Result<Value, String>> {
    let first = out.ty(*operands.first()?);
    let wants_float = match op {
        _ if ty != TYPE && first != TYPE => false,
        Op::FpToSi | Op::FpToUi | Op::FCmp(_) => first == TYPE,
        Op::SiToFp | Op::UiToFp => ty == TYPE,
        Op::Intrinsic(intrinsic) => {
            let params: Vec<Type> = operands.iter().map(|&operand| out.ty(operand)).collect();
            intrinsic.signature().contains('F') && !intrinsic.accepts(ty, &params)
        }
        _ => op.is_float_binary() || matches!(op, Op::FNeg | Op::FpExt | Op::FpTrunc),
    };
    wants_float.then(|| on_sign(out, op, operands))
}

fn on_sign(out: &mut Assembler, op: Op, operands: &[Value]) -> Result<Value, String> {
    let mut with_bits = |op, value, bits| {
        let bits = out.constant(constant(bits));
        out.push(op, TYPE, Flags::empty(), &[value, bits], &[])
    };
    match (op, operands) {
        (Op::FNeg, &[value]) => Ok(with_bits(Op::Xor, value, SIGN)),
        (Op::Intrinsic(Intrinsic::Fabs), &[value]) => Ok(with_bits(Op::And, value, !SIGN)),
        (Op::Intrinsic(Intrinsic::Copysign), &[value, sign]) => {
            let parts = [with_bits(Op::And, value, !SIGN), with_bits(Op::And, sign, SIGN)];
            Ok(out.push(Op::Or, TYPE, Flags::empty(), &parts, &[]))
        }
        _ => Err("arithmetic on `fp128` is not supported; its values can only be copied".into()),
    }
}
