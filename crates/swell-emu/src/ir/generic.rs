//! The target-independent intrinsics that compute a value.

use swell_ir::{Intrinsic, Op, Traits, low_mask, sign_extend};

use super::arithmetic::{Context, integer, overflowing, to_integer};
use super::cell::{Arg, Cell, format_of};
use crate::float::{self, Rounding};

/// Appends the result to `out`. False if the intrinsic is not one of these.
pub(super) fn evaluate(intrinsic: Intrinsic, cx: Context, args: &[Arg], out: &mut Vec<Cell>) -> bool {
    use Intrinsic::*;
    match intrinsic {
        Expect | ExpectWithProbability | LaunderInvariantGroup | StripInvariantGroup | ArithmeticFence => {
            out.extend(args[0].cells)
        }
        IsConstant | InvariantStart => out.push(Some(0)),
        Objectsize => out.push(Some(if args[1].at(0) == Some(1) { 0 } else { low_mask(cx.ty.bits()) })),
        _ if intrinsic.name().starts_with("vector.reduce") => out.push(reduce(intrinsic, cx, args)),
        _ if intrinsic.is(Traits::ELEMENTWISE) => {
            let parts =
                if cx.ty.is_aggregate() { [cx.ty.member(0), cx.ty.member(1)] } else { [Some(cx.ty), None] };
            for (part, ty) in parts.into_iter().flatten().enumerate() {
                for index in 0..ty.lanes() as usize {
                    let Some(cell) = element(intrinsic, Context { ty, ..cx }, args, index, part) else {
                        return false;
                    };
                    out.push(cell.map(|bits| bits & low_mask(ty.scalar_bits())));
                }
            }
        }
        _ => return super::rare::evaluate(intrinsic, cx, args, out),
    }
    true
}

/// An element of the `part`th member of the result, if the intrinsic is known.
fn element(intrinsic: Intrinsic, cx: Context, args: &[Arg], index: usize, part: usize) -> Option<Cell> {
    if args
        .iter()
        .any(|arg| arg.at(index).is_none() || arg.ty.scalar().is_float() && cx.float(arg, index).is_none())
    {
        return Some(None);
    }
    let bits = |place: usize| args.get(place).and_then(|arg| arg.at(index)).unwrap_or(0);
    if !args[0].ty.scalar().is_float() {
        return integer_element(intrinsic, args[0].ty.scalar_bits(), [0, 1, 2].map(bits), part);
    }
    let number = |place: usize| match args.get(place) {
        Some(arg) if arg.ty.scalar().is_float() => cx.float(arg, index),
        other => other.and_then(|arg| arg.signed_at(index)).map(|integer| integer as f64),
    };
    let (format, width) = (format_of(args[0].ty), cx.ty.scalar_bits());
    let ([a, b, c], sign) =
        ([0, 1, 2].map(|place| number(place).unwrap_or(0.0)), u128::from(format.sign_bit()));
    let whole = match cx.rounding(args[0].ty) {
        Rounding::NearestEven => a.round_ties_even(),
        Rounding::Up => a.ceil(),
        Rounding::Down => a.floor(),
        Rounding::Zero => a.trunc(),
    };
    let saturated = |least: u128, most: u128| {
        Some(if a.is_nan() {
            0
        } else if a < 0.0 {
            least
        } else {
            most
        })
    };
    Some(match intrinsic {
        Intrinsic::Fabs => Some(bits(0) & !sign),
        Intrinsic::Copysign => Some(bits(0) & !sign | bits(1) & sign),
        Intrinsic::IsFpclass => {
            Some((u128::from(format.class(format.widen(bits(0) as u64))) & bits(1) != 0).into())
        }
        Intrinsic::Frexp if part == 1 => Some(float::frexp(a).1 as u128),
        Intrinsic::Lround | Intrinsic::Llround => to_integer(a.round(), width, true).or(Some(0)),
        Intrinsic::Lrint | Intrinsic::Llrint => to_integer(whole, width, true).or(Some(0)),
        Intrinsic::FptosiSat => {
            to_integer(a.trunc(), width, true).or(saturated(1 << (width - 1), low_mask(width - 1)))
        }
        Intrinsic::FptouiSat => to_integer(a.trunc(), width, false).or(saturated(0, u128::MAX)),
        Intrinsic::Fma | Intrinsic::Fmuladd => cx.rounded(format.fma(a, b, c, cx.rounding(cx.ty))),
        Intrinsic::Sqrt => cx.rounded_with(a.sqrt(), || (-a.sqrt()).mul_add(a.sqrt(), a)),
        Intrinsic::Rint | Intrinsic::Nearbyint => cx.rounded(whole),
        _ => cx.rounded(real_function(intrinsic, a, b)?),
    })
}

fn real_function(intrinsic: Intrinsic, a: f64, b: f64) -> Option<f64> {
    use Intrinsic::*;
    Some(match intrinsic {
        Canonicalize => a,
        Floor => a.floor(),
        Ceil => a.ceil(),
        Trunc => a.trunc(),
        Roundeven => a.round_ties_even(),
        Round => a.round(),
        Exp => a.exp(),
        Exp2 => a.exp2(),
        Exp10 => 10f64.powf(a),
        Log => a.ln(),
        Log2 => a.log2(),
        Log10 => a.log10(),
        Sin => a.sin(),
        Cos => a.cos(),
        Pow | Powi => a.powf(b),
        Ldexp => float::ldexp(a, b as i32),
        Frexp => float::frexp(a).0,
        Minnum | Minimumnum | ReduceFmin => float::minimum_number(a, b),
        Maxnum | Maximumnum | ReduceFmax => float::maximum_number(a, b),
        Minimum | ReduceFminimum => float::minimum(a, b),
        Maximum | ReduceFmaximum => float::maximum(a, b),
        ReduceFadd => a + b,
        ReduceFmul => a * b,
        _ => return None,
    })
}

fn integer_element(intrinsic: Intrinsic, bits: u32, [a, b, c]: [u128; 3], part: usize) -> Option<Cell> {
    use Intrinsic::*;
    let (x, y, least) = (sign_extend(a, bits), sign_extend(b, bits), 1u128 << (bits - 1));
    let checked = |op: Op, signed: bool| {
        let (value, unsigned_overflow, signed_overflow) = overflowing(op, bits, a, b);
        (value, if signed { signed_overflow } else { unsigned_overflow })
    };
    let with_flag = |(value, overflows): (u128, bool)| if part == 0 { value } else { overflows.into() };
    let limited = |(value, overflows): (u128, bool), limit: u128| if overflows { limit } else { value };
    let (signed_limit, shift) = (if x < 0 { least } else { least - 1 }, (c % u128::from(bits)) as u32);
    Some(Some(match intrinsic {
        Abs if a == least && b == 1 => return Some(None),
        Ctlz | Cttz if a == 0 && b == 1 => return Some(None),
        UshlSat | SshlSat if b >= bits.into() => return Some(None),
        Abs => x.unsigned_abs(),
        Ctlz => (a.leading_zeros() + bits - 128).into(),
        Cttz => a.trailing_zeros().min(bits).into(),
        Ctpop => a.count_ones().into(),
        Bswap => a.swap_bytes() >> (128 - bits),
        Bitreverse => a.reverse_bits() >> (128 - bits),
        Fshl => a << shift | b.unbounded_shr(bits - shift),
        Fshr => a.unbounded_shl(bits - shift) | b >> shift,
        Smin | ReduceSmin => x.min(y) as u128,
        Smax | ReduceSmax => x.max(y) as u128,
        Umin | ReduceUmin => a.min(b),
        Umax | ReduceUmax => a.max(b),
        Ucmp => a.cmp(&b) as i128 as u128,
        Scmp => x.cmp(&y) as i128 as u128,
        Ptrmask => a & b,
        UaddSat => limited(checked(Op::Add, false), u128::MAX),
        UsubSat => limited(checked(Op::Sub, false), 0),
        UshlSat => limited(checked(Op::Shl, false), u128::MAX),
        SaddSat => limited(checked(Op::Add, true), signed_limit),
        SsubSat => limited(checked(Op::Sub, true), signed_limit),
        SshlSat => limited(checked(Op::Shl, true), signed_limit),
        UaddWithOverflow | SaddWithOverflow => with_flag(checked(Op::Add, intrinsic == SaddWithOverflow)),
        UsubWithOverflow | SsubWithOverflow => with_flag(checked(Op::Sub, intrinsic == SsubWithOverflow)),
        UmulWithOverflow | SmulWithOverflow => with_flag(checked(Op::Mul, intrinsic == SmulWithOverflow)),
        _ => return None,
    }))
}

/// Folds from the left, starting with any initial value.
fn reduce(intrinsic: Intrinsic, cx: Context, args: &[Arg]) -> Cell {
    use Intrinsic::*;
    let ops = [
        (ReduceAdd, Op::Add),
        (ReduceMul, Op::Mul),
        (ReduceAnd, Op::And),
        (ReduceOr, Op::Or),
        (ReduceXor, Op::Xor),
    ];
    let float = |cell: u128| cx.float(&Arg { ty: cx.ty, cells: &[Some(cell)] }, 0);
    let combine = |a: u128, b: u128| match ops.iter().find(|row| row.0 == intrinsic) {
        Some(&(_, op)) => integer(op, cx, a, b),
        None if cx.ty.is_float() => cx.rounded(real_function(intrinsic, float(a)?, float(b)?)?),
        None => integer_element(intrinsic, cx.ty.bits(), [a, b, 0], 0)?,
    };
    let mut cells = args.iter().flat_map(|arg| arg.cells).copied();
    let first = cells.next()??;
    cells.try_fold(first, |all, cell| Some(combine(all, cell?)? & low_mask(cx.ty.bits())))
}
