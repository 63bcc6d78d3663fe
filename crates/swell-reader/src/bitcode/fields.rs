//! Decodes the fields that instructions, constants and symbols have in common.

use swell_ir::{Align, Flags, FloatPred, IntPred, Op, Type};

use super::{codes, damaged};
use crate::Result;

/// The entry of a table that a field selects.
#[inline]
pub(super) fn select<'a, T>(table: &'a [T], index: u64, what: &str) -> Result<&'a T> {
    table.get(index as usize).ok_or_else(|| damaged(&format!("there is no {what} number {index}")))
}

/// The same for a field in which 0 means none.
pub(super) fn select_optional<'a, T>(table: &'a [T], field: u64, what: &str) -> Result<Option<&'a T>> {
    field.checked_sub(1).map(|index| select(table, index, what)).transpose()
}

/// The sign is in the lowest bit.
pub(super) fn signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 == 1 => -((field >> 1) as i64),
        _ => (field >> 1) as i64,
    }
}

pub(super) fn align(field: u64) -> Result<Option<Align>> {
    match field {
        0 => Ok(None),
        1..=33 => Ok(Some(Align::from_log2(field as u32 - 1))),
        _ => Err(damaged("an alignment is too large")),
    }
}

pub(super) fn space(field: u64) -> Result<u32> {
    if field > Type::LIMIT.into() {
        Err(super::unsupported(&format!("address space {field}")))
    } else {
        Ok(field as u32)
    }
}

#[inline]
pub(super) fn flags(op: Op, ty: Type, field: u64) -> Flags {
    if field == 0 {
        return Flags::empty();
    }
    codes::flag_bits(op.allowed_flags(ty))
        .iter()
        .enumerate()
        .filter(|(bit, _)| field >> bit & 1 != 0)
        .map(|(_, &flag)| flag)
        .collect()
}

pub(super) fn binary_op(field: u64, ty: Type) -> Result<Op> {
    let float_op = codes::FLOAT_BINARY_OPS.iter().find(|&&(code, _)| code == field && ty.scalar().is_float());
    float_op.map_or_else(|| select(&codes::INT_BINARY_OPS, field, "operation").copied(), |&(_, op)| Ok(op))
}

pub(super) fn comparison(field: u64) -> Result<Op> {
    match field.checked_sub(32) {
        Some(index) => Ok(Op::ICmp(*select(&IntPred::ALL, index, "predicate")?)),
        None => Ok(Op::FCmp(*select(&FloatPred::ALL, field, "predicate")?)),
    }
}
