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
        ConvertToFp16 => |b, _, ty, args| {
            let half = b.cast(Op::FpTrunc, args[0], Type::F16);
            b.cast(Op::BitCast, half, ty)
        },
        ConvertFromFp16 => |b, _, ty, args| {
            let half = b.cast(Op::BitCast, args[0], Type::F16);
            b.cast(Op::FpExt, half, ty)
        },
        Stepvector => |b, _, ty, _| steps(b, ty),
        ActiveLaneMask => |b, _, ty, args| {
            let (numbers, lanes) =
                (ty.with_scalar(b.body.ty(args[0]).scalar()), vec![Some(0); ty.lanes() as usize]);
            let [base, limit] = [args[0], args[1]].map(|scalar| {
                let vector = b.body.poison(numbers);
                let vector = b.insert_element(vector, scalar, 0);
                b.shuffle(vector, vector, &lanes)
            });
            let (left, steps) = (b.intrinsic(UsubSat, numbers, &[limit, base]), steps(b, numbers));
            b.icmp(swell_ir::IntPred::Ult, steps, left)
        },
        // The stack grows upwards, so a dynamic `alloca` starts at the stack pointer.
        DynamicAreaOffset => |b, _, ty, _| b.int(ty, 0),
        Stackaddress => |b, _, ty, _| {
            let pointer = b.intrinsic(Stacksave, Type::ptr(swell_ir::space::PRIVATE), &[]);
            b.cast(Op::AddrSpaceCast, pointer, ty)
        },
        WqmVote => |b, _, ty, args| {
            let lanes = b.intrinsic(Ballot, Type::I64, args);
            let quads = b.intrinsic(SWqm, Type::I64, &[lanes]);
            b.intrinsic(InverseBallot, ty, &[quads])
        },
        _ => return None,
    })
}

pub fn expand(body: &mut Body, cx: &Context, inst: Inst) {
    let (intrinsic, ty) = (body.intrinsic(inst).expect("an intrinsic"), body.ty(inst));
    let args = body.operands(inst).to_vec();
    let fits = match intrinsic {
        SmulFix | SmulFixSat | UmulFix | UmulFixSat => 2 * ty.scalar_bits() <= Type::LIMIT,
        Stepvector => ty.scalar().is_int(),
        ActiveLaneMask => ty.scalar() == Type::I1 && body.ty(args[0]).is_int(),
        ConvertToFp16 => matches!(body.ty(args[0]), Type::F32 | Type::F64),
        ConvertFromFp16 => matches!(ty, Type::F32 | Type::F64),
        _ => true,
    };
    if !fits {
        return cx.refuse_inst(
            body,
            inst,
            format!("`llvm.{}` is not supported for these types", intrinsic.name()),
        );
    }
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

fn steps(b: &mut Builder, ty: Type) -> Value {
    let lanes = (0..ty.lanes()).map(|lane| Constant::int(ty.scalar(), lane.into()));
    b.body.constant(Constant::aggregate(ty, lanes.collect()))
}
