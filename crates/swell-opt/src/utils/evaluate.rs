//! For tests: random values, and a check that one expression may stand for another.

use fastrand::Rng;
use swell_ir::{Body, ConstKind, Constant, Flags, Header, Type, Value, ValueKind, low_mask};

use super::fold::{Format, fold, fold_int_binary};

/// Favours the values at which arithmetic changes its behaviour.
pub(crate) fn random_bits(rng: &mut Rng, ty: Type) -> u128 {
    let width = ty.scalar_bits();
    if ty.scalar().is_float() {
        let special = [0.0, 0.0, 1.0, 1.0, 2.0, 0.5, 3.0, 0.1, 7.25, 1e4, f64::INFINITY, f64::NAN];
        let sign = if rng.bool() { Format::of(ty).sign_bit() } else { 0 };
        let magnitude =
            rng.choice(special).filter(|_| rng.u8(..8) != 0).map(|value| Format::of(ty).encode(value));
        return magnitude.map_or_else(
            || rng.u128(..=low_mask(width)) >> (rng.u32(..2) * (width / 2)),
            |bits| bits | sign,
        );
    }
    let power = 1_u128 << rng.u32(..width);
    let bits = match rng.u8(..8) {
        0 | 1 => rng.u128(..4),
        2 => rng.u32(..=width).into(),
        3 => power,
        4 => power - 1,
        5 => (1_u128 << (width - 1)).wrapping_add(rng.u128(..3)).wrapping_sub(1),
        _ => rng.u128(..),
    };
    (if rng.u8(..4) == 0 { !bits } else { bits }) & low_mask(width)
}

pub(crate) fn random_constant(rng: &mut Rng, ty: Type) -> Constant {
    if ty.is_vector() {
        Constant::aggregate(ty, (0..ty.lanes()).map(|_| random_constant(rng, ty.scalar())).collect())
    } else if rng.u8(..16) == 0 {
        Constant::poison(ty)
    } else {
        Constant::from_bits(ty, random_bits(rng, ty))
    }
}

/// Every combination of values if they have few bits in all, and `count` random ones in any case.
pub(crate) fn inputs(rng: &mut Rng, types: &[Type], count: usize) -> Vec<Vec<Constant>> {
    let bits: u32 = types.iter().map(|ty| if ty.is_int() { ty.bits() } else { 64 }).sum();
    let combination = |mut rest: u128| {
        let next = |ty: &Type| {
            let after = rest >> ty.bits();
            Constant::from_bits(*ty, std::mem::replace(&mut rest, after))
        };
        types.iter().map(next).collect()
    };
    let mut all: Vec<Vec<Constant>> = (0..if bits <= 6 { 1 << bits } else { 0 }).map(combination).collect();
    all.extend((0..count).map(|_| types.iter().map(|&ty| random_constant(rng, ty)).collect()));
    all
}

#[derive(Debug, PartialEq)]
pub(crate) enum Failure {
    Undefined,
    /// The constant folder declined.
    Unknown,
}

/// Evaluates an expression without phis or memory.
pub(crate) fn evaluate(
    body: &Body,
    header: &Header,
    value: Value,
    args: &[Constant],
) -> Result<Constant, Failure> {
    let inst = match value.kind() {
        ValueKind::Param(index) => return Ok(args[index].clone()),
        ValueKind::Const(_) => return Ok(body.as_constant(value).unwrap().clone()),
        ValueKind::Inst(inst) => inst,
    };
    let operands = body.operands(inst).iter().map(|&operand| evaluate(body, header, operand, args));
    let operands: Vec<Constant> = operands.collect::<Result<_, _>>()?;
    let (op, ty) = (body.op(inst), body.ty(inst));
    let divides = |(a, b): (Constant, Constant)| {
        let dividend = a.as_int().unwrap_or(1 << (ty.scalar_bits() - 1));
        b.as_int()
            .is_some_and(|b| fold_int_binary(op, Flags::empty(), ty.scalar_bits(), dividend, b).is_some())
    };
    if op.is_int_division() && !lanes(&operands[0]).zip(lanes(&operands[1])).all(divides) {
        return Err(Failure::Undefined);
    }
    fold(op, body.flags(inst), ty, &operands.iter().collect::<Vec<_>>(), header).ok_or(Failure::Unknown)
}

fn lanes(constant: &Constant) -> impl Iterator<Item = Constant> {
    (0..constant.ty.lanes()).map(|lane| constant.member(lane.into()).unwrap_or_else(|| constant.clone()))
}

/// Whether `new` may stand for `old`. All NaNs are alike, and `licence` may allow other differences.
pub(crate) fn refines(
    old: &Result<Constant, Failure>,
    new: &Result<Constant, Failure>,
    licence: Flags,
) -> bool {
    let lane_refines = |(old, new): (Constant, Constant)| {
        let floats = old.splat_bits().zip(new.splat_bits()).filter(|_| old.ty.is_float());
        let floats = floats.map(|(a, b)| (Format::of(old.ty).decode(a), Format::of(old.ty).decode(b)));
        let inexact = licence.intersects(Flags::REASSOC | Flags::ARCP);
        old.kind == ConstKind::Poison
            || old == new
            || inexact && new.kind == ConstKind::Poison
            || floats.is_some_and(|(a, b)| {
                a.is_nan() && b.is_nan()
                    || a == b && licence.contains(Flags::NSZ)
                    || inexact && (!(a + b).is_finite() || (a - b).abs() <= 0.02 * (a.abs() + 8.0))
            })
    };
    match (old, new) {
        (Ok(old), Ok(new)) => old.ty == new.ty && lanes(old).zip(lanes(new)).all(lane_refines),
        (Ok(_), Err(failure)) => *failure == Failure::Unknown,
        (Err(_), _) => true,
    }
}
