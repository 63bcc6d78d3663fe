//! Constants read as raw memory: loads from constant globals, and bit casts.

use swell_analysis::constant_address;
use swell_ir::{ConstKind, Constant, Op, Symbols, Type, TypeKind};

use super::{lane_bits, map_members};

const MAX_READ_BYTES: u64 = 1024;

/// What a load of `ty` from a constant address gives, if that memory never changes.
pub fn fold_load(mut pointer: &Constant, ty: Type, symbols: &dyn Symbols) -> Option<Constant> {
    let mut offset = 0_i64;
    loop {
        let (base, step) = constant_address(pointer);
        offset = offset.wrapping_add(step);
        match &base.kind {
            ConstKind::Expr(expr) if expr.op == Op::AddrSpaceCast => pointer = &expr.operands[0],
            ConstKind::Global(name) => {
                return read_constant(symbols.variable(name)?.fixed_value()?, offset.try_into().ok()?, ty);
            }
            _ => return None,
        }
    }
}

/// The value of type `ty` that lies `offset` bytes into a constant in memory.
pub fn read_constant(constant: &Constant, offset: u64, ty: Type) -> Option<Constant> {
    let size = ty.store_size();
    if offset.checked_add(size)? > constant.ty.store_size() {
        return None;
    }
    match constant.kind {
        _ if constant.ty == ty => return Some(constant.clone()),
        _ if constant.is_zero() => return Some(Constant::zero(ty)),
        ConstKind::Undef | ConstKind::Poison => return Some(Constant { ty, kind: constant.kind.clone() }),
        _ if !has_whole_bytes(constant.ty) => return None,
        _ => {}
    }
    if let Some((start, member)) = member_at(constant, offset)
        && offset + size <= start + member.ty.store_size()
    {
        return read_constant(&member, offset - start, ty);
    }
    if size > MAX_READ_BYTES || !has_whole_bytes(ty) {
        None
    } else if !ty.is_scalar() {
        map_members(ty, |index| read_constant(constant, offset + ty.member_offset(index), ty.member(index)?))
    } else if ty.is_ptr() || size > 16 {
        None
    } else {
        let bits =
            (0..size).rev().try_fold(0, |high, index| Some(high << 8 | byte_at(constant, offset + index)?));
        Some(Constant::from_bits(ty, bits?))
    }
}

/// Whether a scalar fills its bytes, and a vector's lanes lie as an array's members would.
fn has_whole_bytes(ty: Type) -> bool {
    ty.is_aggregate() || u64::from(ty.scalar_bits()) == 8 * ty.scalar().size()
}

/// The last member that starts at or before `offset`, with its start.
fn member_at(constant: &Constant, offset: u64) -> Option<(u64, Constant)> {
    let ty = constant.ty;
    let index = match ty.kind() {
        TypeKind::Array(element, _) | TypeKind::Vector(element, _) => offset.checked_div(element.size())?,
        TypeKind::Struct { fields, .. } => {
            (0..fields.len() as u64).rfind(|&index| ty.member_offset(index) <= offset)?
        }
        _ => return None,
    };
    Some((ty.member_offset(index), constant.member(index)?))
}

/// Padding reads as zero.
fn byte_at(constant: &Constant, offset: u64) -> Option<u128> {
    if offset >= constant.ty.store_size() || constant.is_zero() || constant.is_undef_or_poison() {
        Some(0)
    } else if constant.ty.is_scalar() {
        Some(lane_bits(constant)? >> (8 * offset) & 0xff)
    } else {
        let (start, member) = member_at(constant, offset).filter(|_| has_whole_bytes(constant.ty))?;
        byte_at(&member, offset - start)
    }
}

pub(super) fn bitcast(value: &Constant, ty: Type) -> Option<Constant> {
    let (from, to) = (value.ty.scalar_bits(), ty.scalar_bits());
    match value.kind {
        _ if value.ty == ty => return Some(value.clone()),
        _ if value.is_zero() => return Some(Constant::zero(ty)),
        ConstKind::Undef | ConstKind::Poison => return Some(Constant { ty, kind: value.kind.clone() }),
        _ if to > 128 || ty.space().is_some() => return None,
        _ => {}
    }
    let source = |lane: u32| match value.member(lane.into()) {
        Some(member) if member.kind == ConstKind::Poison => Some(0),
        Some(member) => lane_bits(&member),
        None => lane_bits(value),
    };
    let lane = |lane: u64| {
        let (start, mut bits, mut filled) = (lane as u32 * to, 0, 0);
        while filled < to {
            let skipped = (start + filled) % from;
            bits |= source((start + filled) / from)? >> skipped << filled;
            filled += from - skipped;
        }
        Some(Constant::from_bits(ty.scalar(), bits))
    };
    if ty.is_vector() { map_members(ty, lane) } else { lane(0) }
}
