//! The instructions that compute a value from their operands alone, as LLVM's LangRef defines them.

use std::cmp::Ordering;

use swell_ir::{Flags, IntPred, Op, Type, low_mask, sign_extend};

use super::cell::{Arg, Cell, arbitrary, bitcast, cell_count, format_of};
use crate::alu::Mode;
use crate::float::{F64, Rounding};
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};

pub(super) const LDS_SPACE: u32 = 3;
pub(super) const PRIVATE_SPACE: u32 = 5;

/// What decides an instruction's result, besides its operands.
#[derive(Clone, Copy)]
pub(super) struct Context {
    pub ty: Type,
    pub flags: Flags,
    pub mode: Mode,
}

impl Context {
    /// An element of a float operand; nothing if it is poison, or the flags make it so.
    pub fn float(&self, arg: &Arg, index: usize) -> Option<f64> {
        let (format, bits) = (format_of(arg.ty), arg.at(index)? as u64);
        self.allowed(format.widen(if self.mode.keeps_input_denormals(format) {
            bits
        } else {
            format.flush(bits)
        }))
    }

    /// Rounds a result to the instruction's type.
    pub fn rounded(&self, value: f64) -> Cell {
        let format = format_of(self.ty);
        let bits = format.narrow(value, self.rounding(self.ty));
        self.allowed(format.widen(bits))?;
        Some(if self.mode.keeps_output_denormals(format) { bits } else { format.flush(bits) }.into())
    }

    pub fn rounding(&self, ty: Type) -> Rounding {
        Rounding::from_bits(if format_of(ty).exponent_bits == 8 { self.mode.0 } else { self.mode.0 >> 2 })
    }

    /// Rounds a result that is the nearest double, given a number with the sign of what it lacks.
    pub fn rounded_with(&self, nearest: f64, error: impl FnOnce() -> f64) -> Cell {
        let rounding = self.rounding(self.ty);
        if rounding == Rounding::NearestEven || format_of(self.ty) != F64 {
            return self.rounded(nearest);
        }
        match error() {
            error if error == 0.0 || error.is_nan() => self.rounded(nearest),
            error => self.rounded(F64.fma(nearest, 1.0, f64::from_bits(1).copysign(error), rounding)),
        }
    }

    fn allowed(&self, value: f64) -> Option<f64> {
        let excluded = self.flags.contains(Flags::NNAN) && value.is_nan()
            || self.flags.contains(Flags::NINF) && value.is_infinite();
        (!excluded).then_some(value)
    }

    /// Poison if the instruction has `flag` and what that promises does not hold.
    fn promise(&self, flag: Flags, holds: bool) -> Option<()> {
        (holds || !self.flags.contains(flag)).then_some(())
    }
}

/// Appends the result to `out`. An error is undefined behaviour.
pub(super) fn evaluate(op: Op, cx: Context, args: &[Arg], out: &mut Vec<Cell>) -> Result<(), String> {
    let elements = 0..cx.ty.lanes() as usize;
    match op {
        Op::BitCast => bitcast(args[0], cx.ty, out),
        Op::Freeze => out.extend(args[0].cells.iter().map(|cell| cell.or(Some(0)))),
        Op::Select if args[0].ty.is_vector() => {
            out.extend(elements.map(|index| args[2 - args[0].at(index)? as usize].at(index)))
        }
        Op::Select => {
            out.extend((0..args[1].cells.len()).map(|index| args[2 - args[0].at(0)? as usize].cells[index]))
        }
        Op::ExtractElement => out.push(position(args[1], args[0]).and_then(|index| args[0].cells[index])),
        Op::InsertElement => {
            let place = position(args[2], args[0]);
            out.extend(elements.map(|index| if place? == index { args[1].at(0) } else { args[0].at(index) }));
        }
        Op::ShuffleVector => {
            let both = args[0].cells.iter().chain(args[1].cells);
            out.extend(args[2].cells.iter().map(|&pick| *both.clone().nth(pick? as usize)?));
        }
        Op::ExtractValue => {
            out.extend(&args[0].cells[member_start(args[0].ty, &args[1..])?..][..cell_count(cx.ty)?])
        }
        Op::InsertValue => {
            let start = out.len() + member_start(args[0].ty, &args[2..])?;
            out.extend(args[0].cells);
            out[start..][..args[1].cells.len()].copy_from_slice(args[1].cells);
        }
        _ => {
            for index in elements {
                if op.is_int_division() {
                    check_division(op, args, index)?;
                }
                out.push(element(op, cx, args, index).map(|bits| bits & low_mask(cx.ty.scalar_bits())));
            }
        }
    }
    Ok(())
}

fn position(index: Arg, vector: Arg) -> Option<usize> {
    usize::try_from(index.at(0)?).ok().filter(|&index| index < vector.cells.len())
}

/// The first cell of the member that `indices` lead to.
fn member_start(mut ty: Type, indices: &[Arg]) -> Result<usize, String> {
    let mut start = 0;
    for index in indices {
        let index = index.defined("an index")? as u64;
        start +=
            (0..index).filter_map(|before| ty.member(before)).map(cell_count).sum::<Result<usize, _>>()?;
        ty = ty.member(index).ok_or("an index is out of range")?;
    }
    Ok(start)
}

fn check_division(op: Op, args: &[Arg], index: usize) -> Result<(), String> {
    let least = i128::MIN >> (128 - args[0].ty.scalar_bits());
    match (args[0].signed_at(index), args[1].signed_at(index)) {
        (_, None) => Err("undefined behaviour: the divisor is poison".into()),
        (_, Some(0)) => Err("undefined behaviour: division by zero".into()),
        (dividend, Some(-1))
            if matches!(op, Op::SDiv | Op::SRem) && dividend.is_none_or(|dividend| dividend == least) =>
        {
            Err("undefined behaviour: the signed division overflows".into())
        }
        _ => Ok(()),
    }
}

fn element(op: Op, cx: Context, args: &[Arg], index: usize) -> Cell {
    let float = |place: usize| cx.float(&args[place], index);
    let fma = |a, b, c| cx.rounded(format_of(cx.ty).fma(a, b, c, cx.rounding(cx.ty)));
    match op {
        _ if op.is_int_binary() => integer(op, cx, args[0].at(index)?, args[1].at(index)?),
        Op::FAdd => fma(float(0)?, 1.0, float(1)?),
        Op::FSub => fma(float(0)?, 1.0, -float(1)?),
        Op::FMul => {
            let (a, b) = (float(0)?, float(1)?);
            cx.rounded_with(a * b, || a.mul_add(b, -(a * b)))
        }
        Op::FDiv => {
            let (a, b) = (float(0)?, float(1)?);
            cx.rounded_with(a / b, || (-a / b).mul_add(b, a) * b.signum())
        }
        Op::FRem => cx.rounded(float(0)? % float(1)?),
        Op::FNeg => float(0).and(Some(args[0].at(index)? ^ u128::from(format_of(cx.ty).sign_bit()))),
        Op::ICmp(predicate) => {
            cx.promise(Flags::SAME_SIGN, (args[0].signed_at(index)? < 0) == (args[1].signed_at(index)? < 0))?;
            Some(
                compare_integers(predicate, args[0].ty.scalar_bits(), args[0].at(index)?, args[1].at(index)?)
                    .into(),
            )
        }
        Op::FCmp(predicate) => Some(compare_floats(predicate as u32, float(0)?, float(1)?).into()),
        Op::Gep(source) => address(source, cx, args, index),
        _ => cast(op, cx, &args[0], index),
    }
}

pub(super) fn compare_integers(predicate: IntPred, bits: u32, a: u128, b: u128) -> bool {
    let order =
        if predicate.is_signed() { sign_extend(a, bits).cmp(&sign_extend(b, bits)) } else { a.cmp(&b) };
    match predicate {
        IntPred::Eq => order.is_eq(),
        IntPred::Ne => order.is_ne(),
        IntPred::Ugt | IntPred::Sgt => order.is_gt(),
        IntPred::Uge | IntPred::Sge => order.is_ge(),
        IntPred::Ult | IntPred::Slt => order.is_lt(),
        IntPred::Ule | IntPred::Sle => order.is_le(),
    }
}

pub(super) fn compare_floats(predicate: u32, a: f64, b: f64) -> bool {
    let outcome = match a.partial_cmp(&b) {
        Some(Ordering::Equal) => 1,
        Some(Ordering::Greater) => 2,
        Some(Ordering::Less) => 4,
        None => 8,
    };
    predicate & outcome != 0
}

/// The wrapped result of `add`, `sub`, `mul` or `shl`, and whether it overflows as unsigned and as
/// signed.
pub(super) fn overflowing(op: Op, bits: u32, a: u128, b: u128) -> (u128, bool, bool) {
    let (x, y) = (sign_extend(a, bits), sign_extend(b, bits));
    let ((value, unsigned), (exact, signed)) = match op {
        Op::Add => (a.overflowing_add(b), x.overflowing_add(y)),
        Op::Sub => (a.overflowing_sub(b), x.overflowing_sub(y)),
        Op::Mul => (a.overflowing_mul(b), x.overflowing_mul(y)),
        _ => ((a << b, a << b >> b != a), (x << b, x << b >> b != x)),
    };
    (value & low_mask(bits), unsigned || value > low_mask(bits), signed || exact != sign_extend(value, bits))
}

pub(super) fn integer(op: Op, cx: Context, a: u128, b: u128) -> Cell {
    let bits = cx.ty.scalar_bits();
    let (x, y) = (sign_extend(a, bits), sign_extend(b, bits));
    if op.is_shift() && b >= bits.into() {
        return None;
    }
    let (value, flag, holds) = match op {
        Op::UDiv => (a / b, Flags::EXACT, a.is_multiple_of(b)),
        Op::SDiv => ((x / y) as u128, Flags::EXACT, x % y == 0),
        Op::LShr => (a >> b, Flags::EXACT, a >> b << b == a),
        Op::AShr => ((x >> b) as u128, Flags::EXACT, a >> b << b == a),
        Op::Or => (a | b, Flags::DISJOINT, a & b == 0),
        Op::URem => return Some(a % b),
        Op::SRem => return Some((x % y) as u128),
        Op::And => return Some(a & b),
        Op::Xor => return Some(a ^ b),
        _ => {
            let (value, unsigned, signed) = overflowing(op, bits, a, b);
            cx.promise(Flags::NUW, !unsigned)?;
            (value, Flags::NSW, !signed)
        }
    };
    cx.promise(flag, holds).and(Some(value))
}

/// Whether an address stays in its object is checked when it is accessed, not here.
fn address(source: Type, cx: Context, args: &[Arg], element: usize) -> Cell {
    let bits = swell_ir::index_type(cx.ty.space()?).bits();
    let (mut address, mut outer) = (args[0].at(element)?, None::<Type>);
    for index in &args[1..] {
        let index = index.signed_at(element)? as u64;
        let offset = outer.map_or(source.size().wrapping_mul(index), |outer| outer.member_offset(index));
        let offset = u128::from(offset) & low_mask(bits);
        let (sum, wraps, _) = overflowing(Op::Add, bits, address & low_mask(bits), offset);
        cx.promise(Flags::NUW, !wraps)?;
        address = address & !low_mask(bits) | sum;
        outer = Some(outer.map_or(Some(source), |outer| outer.member(index))?);
    }
    Some(address)
}

/// The integer that a whole float is, if it fits in `bits`.
pub(super) fn to_integer(value: f64, bits: u32, signed: bool) -> Cell {
    let limit = 2f64.powi(bits as i32 - i32::from(signed));
    let fits = value < limit && value >= if signed { -limit } else { 0.0 };
    fits.then_some(if signed { value as i128 as u128 } else { value as u128 })
}

fn cast(op: Op, cx: Context, arg: &Arg, index: usize) -> Cell {
    let (value, signed, bits) = (arg.at(index)?, arg.signed_at(index)?, cx.ty.scalar_bits());
    cx.promise(Flags::NNEG, signed >= 0)?;
    let to_float = |size: u128| {
        // A narrower format rounds again, so it needs to know whether anything was cut off.
        let cut = if format_of(cx.ty) == F64 { 0 } else { (128 - size.leading_zeros()).saturating_sub(53) };
        ((size >> cut | u128::from(size & low_mask(cut) != 0)) << cut) as f64
    };
    match op {
        Op::Trunc => {
            cx.promise(Flags::NUW, value <= low_mask(bits))?;
            cx.promise(Flags::NSW, signed == sign_extend(value, bits)).and(Some(value))
        }
        Op::SExt => Some(signed as u128),
        Op::FpTrunc | Op::FpExt => cx.rounded(cx.float(arg, index)?),
        Op::FpToUi | Op::FpToSi => to_integer(cx.float(arg, index)?.trunc(), bits, op == Op::FpToSi),
        Op::UiToFp => {
            cx.rounded_with(to_float(value), || value.wrapping_sub(value as f64 as u128) as i128 as f64)
        }
        Op::SiToFp => cx.rounded_with(to_float(signed.unsigned_abs()).copysign(signed as f64), || {
            signed.wrapping_sub(signed as f64 as i128) as f64
        }),
        Op::AddrSpaceCast if cx.ty == super::cell::BUFFER_POINTER => super::cell::buffer_pointer(value),
        Op::AddrSpaceCast => Some(
            change_space(value as u64, arg.ty.space()?, cx.ty.space()?)
                .map_or_else(|| arbitrary(7), u128::from),
        ),
        _ => Some(value),
    }
}

/// The null pointer of LDS and scratch is all ones. Nothing for a cast that has no meaning.
fn change_space(address: u64, from: u32, to: u32) -> Option<u64> {
    const SEGMENT_NULL: u64 = 0xffff_ffff;
    let aperture = |space| {
        [(LDS_SPACE, SHARED_APERTURE), (PRIVATE_SPACE, PRIVATE_APERTURE)]
            .into_iter()
            .find(|row| row.0 == space)
    };
    match (aperture(from), aperture(to)) {
        (Some((_, aperture)), None) => Some(if address == SEGMENT_NULL { 0 } else { aperture | address }),
        (None, Some(_)) => Some(if address == 0 { SEGMENT_NULL } else { address }),
        (None, None) => Some(address),
        (Some(_), Some(_)) => None,
    }
}
