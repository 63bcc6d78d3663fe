//! Intrinsics that compute a value and that few front ends use.

use swell_ir::Intrinsic::{self, *};
use swell_ir::{Op, Type, low_mask};

use super::arithmetic::{self, Context};
use super::cell::{Arg, Cell};

/// Appends the result to `out`. False if the intrinsic is not one of these.
pub(super) fn evaluate(intrinsic: Intrinsic, cx: Context, args: &[Arg], out: &mut Vec<Cell>) -> bool {
    let (lanes, bits) = (cx.ty.lanes() as usize, cx.ty.scalar_bits());
    let index = args.last().and_then(|last| last.at(0)).unwrap_or(0) as u32 as usize;
    // The elements of the vector operands, one after another.
    let element = |index: usize| {
        args.iter().filter(|arg| arg.ty.is_vector()).flat_map(|arg| arg.cells).nth(index).copied().flatten()
    };
    let mut each = |value: &dyn Fn(usize) -> Cell| {
        out.extend((0..lanes).map(|lane| Some(value(lane)? & low_mask(bits))))
    };
    match intrinsic {
        VectorReverse => each(&|lane| element(lanes - 1 - lane)),
        VectorExtract | VectorSpliceLeft => each(&|lane| element(index + lane)),
        VectorSpliceRight => each(&|lane| element(lanes.checked_sub(index)? + lane)),
        VectorInsert => each(&|lane| {
            lane.checked_sub(index)
                .and_then(|inner| args[1].cells.get(inner).copied())
                .unwrap_or(args[0].at(lane))
        }),
        VectorInterleave2 => each(&|lane| *args[lane % 2].cells.get(lane / 2)?),
        Stepvector => each(&|lane| Some(lane as u128)),
        ActiveLaneMask => {
            each(&|lane| Some((args[0].at(0)?.checked_add(lane as u128)? < args[1].at(0)?).into()))
        }
        DynamicAreaOffset | Returnaddress => each(&|_| Some(0)),
        Clmul => each(&|lane| {
            let (a, b) = (args[0].at(lane)?, args[1].at(lane)?);
            Some((0..bits).filter(|place| b >> place & 1 != 0).fold(0, |sum, place| sum ^ a << place))
        }),
        SmulFix | SmulFixSat if bits <= 64 => each(&|lane| {
            let (product, most) = (
                (args[0].signed_at(lane)? * args[1].signed_at(lane)?) >> index.min(64),
                low_mask(bits - 1) as i128,
            );
            Some(if intrinsic == SmulFixSat { product.clamp(!most, most) } else { product } as u128)
        }),
        UmulFix | UmulFixSat if bits <= 64 => each(&|lane| {
            let product = (args[0].at(lane)? * args[1].at(lane)?) >> index.min(64);
            Some(if intrinsic == UmulFixSat { product.min(low_mask(bits)) } else { product })
        }),
        VectorDeinterleave2 => {
            let count = cx.ty.member(0).map_or(0, Type::lanes) as usize;
            out.extend((0..2 * count).map(|place| element(place % count * 2 + place / count)));
        }
        Sincos => {
            for function in [Sin, Cos] {
                super::generic::evaluate(function, Context { ty: args[0].ty, ..cx }, args, out);
            }
        }
        ConvertToFp16 => {
            return arithmetic::evaluate(Op::FpTrunc, Context { ty: Type::F16, ..cx }, args, out).is_ok();
        }
        ConvertFromFp16 => {
            return arithmetic::evaluate(Op::FpExt, cx, &[Arg { ty: Type::F16, ..args[0] }], out).is_ok();
        }
        _ => return false,
    }
    true
}
