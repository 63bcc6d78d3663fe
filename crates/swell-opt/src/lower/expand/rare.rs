//! Intrinsics too rare for a selection rule of their own, in terms of common operations.

use swell_ir::Intrinsic::{self, *};
use swell_ir::{Align, Body, Builder, Constant, Flags, Inst, Op, Type, Value};
use swell_pass::Context;

/// Builds the result from the intrinsic, its type and its arguments.
type Formula = fn(&mut Builder, Intrinsic, Type, &[Value]) -> Value;

pub fn formula(intrinsic: Intrinsic) -> Option<Formula> {
    Some(match intrinsic {
        Sincos => |b, _, ty, args| {
            (0..).zip([Sin, Cos]).fold(b.body.poison(ty), |pair, (index, function)| {
                let member = b.intrinsic(function, b.body.ty(args[0]), args);
                b.insert_value(pair, member, index)
            })
        },
        SmulFix | SmulFixSat | UmulFix | UmulFixSat => multiply_fixed,
        Clmul => multiply_without_carries,
        LoadRelative => |b, _, _, args| {
            let entry = b.ptr_add(args[0], args[1], Flags::empty());
            let distance = b.load(Type::I32, entry, Align::DWORD);
            b.ptr_add(args[0], distance, Flags::empty())
        },

        VectorReverse => {
            |b, _, ty, args| b.shuffle(args[0], args[0], &(0..ty.lanes()).rev().map(Some).collect::<Vec<_>>())
        }
        _ => return None,
    })
}

pub fn expand(body: &mut Body, _: &Context, inst: Inst) {
    let (intrinsic, ty) = (body.intrinsic(inst).expect("an intrinsic"), body.ty(inst));
    let args = body.operands(inst).to_vec();
    let result = formula(intrinsic).expect("a rare one")(&mut body.before(inst), intrinsic, ty, &args);
    body.replace(inst, result);
}

fn multiply_fixed(b: &mut Builder, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Value {
    let (signed, bits) = (matches!(intrinsic, SmulFix | SmulFixSat), ty.scalar_bits());
    let wide = ty.with_scalar(Type::int(2 * bits));
    let [x, y] = [args[0], args[1]].map(|factor| b.resize(factor, wide, signed));
    let (product, scale) = (b.binary(Op::Mul, x, y), b.body.as_int(args[2]).unwrap_or(0));
    let mut result = b.binary_int(if signed { Op::AShr } else { Op::LShr }, product, scale as i128);
    if matches!(intrinsic, SmulFixSat | UmulFixSat) {
        let ones = b.int(wide, -1);
        let most = b.binary_int(Op::LShr, ones, (bits + u32::from(signed)).into());
        result = b.intrinsic(if signed { Smin } else { Umin }, wide, &[result, most]);
        if signed {
            let least = b.not(most);
            result = b.intrinsic(Smax, wide, &[result, least]);
        }
    }
    b.resize(result, ty, false)
}

fn multiply_without_carries(b: &mut Builder, _: Intrinsic, ty: Type, args: &[Value]) -> Value {
    (0..ty.scalar_bits()).fold(b.body.constant(Constant::zero(ty)), |sum, place| {
        let shifted = b.binary_int(Op::LShr, args[1], place.into());
        let bit = b.cast(Op::Trunc, shifted, ty.with_scalar(Type::I1));
        let (term, zero) =
            (b.binary_int(Op::Shl, args[0], place.into()), b.body.constant(Constant::zero(ty)));
        let term = b.select(bit, term, zero);
        b.binary(Op::Xor, sum, term)
    })
}
