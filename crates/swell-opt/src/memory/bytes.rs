//! Views a scalar or a vector as the bytes that a store of it would write.

use smallvec::SmallVec;
use swell_ir::{Builder, Constant, Op, Type, Value, space};

/// Whether a value's bytes can be taken apart and read as another type.
pub(crate) fn has_bytes(ty: Type) -> bool {
    // Buffer pointers are not integers.
    ty.bits() != 0 && ty.store_size() <= 1024 && (ty.space().is_none() || ty.scalar_bits() <= 64)
}

/// An integer, or above 64 bits a vector of them, that fills so many bytes.
pub(crate) fn type_of_size(size: u64) -> Type {
    if size <= 8 { Type::int(8 * size as u32) } else { vector_of_units(size, 0) }
}

/// The vector of the widest integers, up to a dword, that divide both `size` and `boundaries`.
fn vector_of_units(size: u64, boundaries: u64) -> Type {
    let unit = 1 << (size | boundaries | 4).trailing_zeros();
    Type::vector(Type::int(8 * unit), size as u32 / unit)
}

/// A vector's element size, if its elements are whole bytes.
fn lane_size(ty: Type) -> Option<u64> {
    (ty.is_vector() && ty.scalar_bits().is_multiple_of(8)).then(|| ty.scalar().store_size())
}

/// Whether these are a global or constant pointer and a flat one, which then has the same bits.
pub(crate) fn is_global_as_flat(from: Type, to: Type) -> bool {
    to == Type::ptr(space::FLAT) && [space::GLOBAL, space::CONSTANT].map(Type::ptr).contains(&from)
}

/// Reads a value as another type of the same stored size.
pub(crate) fn convert(at: &mut Builder, mut value: Value, to: Type) -> Value {
    let from = at.body.ty(value);
    if from == to {
        return value;
    }
    if at.body.is_undef_or_poison(value) {
        return at.body.constant(Constant::undef(to));
    }
    if is_global_as_flat(from, to) {
        return at.cast(Op::AddrSpaceCast, value, to);
    }
    let as_numbers =
        |ty: Type| if ty.space().is_some() { ty.with_scalar(Type::int(ty.scalar_bits())) } else { ty };
    value = at.cast(Op::PtrToInt, value, as_numbers(from));
    if from.bits() != to.bits() {
        value = at.cast(Op::BitCast, value, Type::int(from.bits()));
        value = at.resize(value, Type::int(to.bits()), false);
    }
    value = at.cast(Op::BitCast, value, as_numbers(to));
    at.cast(Op::IntToPtr, value, to)
}

/// Reads the bytes of `whole` from `offset` on as a `ty`.
pub(crate) fn extract(at: &mut Builder, whole: Value, offset: u64, ty: Type) -> Value {
    let (whole_ty, size) = (at.body.ty(whole), ty.store_size());
    if size == whole_ty.store_size() {
        return convert(at, whole, ty);
    }
    let part = match lane_size(whole_ty) {
        Some(lane) if offset % lane + size <= lane => {
            let element = at.extract_element(whole, (offset / lane) as u32);
            return extract(at, element, offset % lane, ty);
        }
        Some(lane) if offset.is_multiple_of(lane) && size.is_multiple_of(lane) => {
            let lanes: SmallVec<[_; 16]> =
                (offset / lane..(offset + size) / lane).map(|n| Some(n as u32)).collect();
            let poison = at.body.poison(whole_ty);
            at.shuffle(whole, poison, &lanes)
        }
        Some(_) => {
            let units = convert(at, whole, vector_of_units(whole_ty.store_size(), offset | size));
            return extract(at, units, offset, ty);
        }
        None => {
            let mut bits = convert(at, whole, Type::int(8 * whole_ty.store_size() as u32));
            if offset != 0 {
                bits = at.binary_int(Op::LShr, bits, 8 * i128::from(offset));
            }
            at.cast(Op::Trunc, bits, Type::int(8 * size as u32))
        }
    };
    convert(at, part, ty)
}

/// `whole` with the bytes of `part` from `offset` on.
pub(crate) fn insert(at: &mut Builder, whole: Value, offset: u64, part: Value) -> Value {
    let (ty, size) = (at.body.ty(whole), at.body.ty(part).store_size());
    if size == ty.store_size() {
        return convert(at, part, ty);
    }
    let changed = match lane_size(ty) {
        Some(lane) if offset % lane + size <= lane => {
            let index = (offset / lane) as u32;
            let old =
                if size < lane { at.extract_element(whole, index) } else { at.body.poison(ty.scalar()) };
            let new = insert(at, old, offset % lane, part);
            at.insert_element(whole, new, index)
        }
        Some(lane) if offset.is_multiple_of(lane) && size.is_multiple_of(lane) => {
            insert_lanes(at, whole, (offset / lane) as u32, (size / lane) as u32, part)
        }
        Some(_) => {
            let units = convert(at, whole, vector_of_units(ty.store_size(), offset | size));
            insert(at, units, offset, part)
        }
        None => insert_bits(at, whole, offset, part),
    };
    convert(at, changed, ty)
}

fn insert_lanes(at: &mut Builder, whole: Value, first: u32, count: u32, part: Value) -> Value {
    let ty = at.body.ty(whole);
    let part = convert(at, part, Type::vector(ty.scalar(), count));
    let own = |lane: u32| lane.checked_sub(first).filter(|&index| index < count);
    let poison = at.body.poison(at.body.ty(part));
    let widened = at.shuffle(part, poison, &(0..ty.lanes()).map(own).collect::<Vec<_>>());
    let blend = |lane| Some(if own(lane).is_some() { ty.lanes() + lane } else { lane });
    at.shuffle(whole, widened, &(0..ty.lanes()).map(blend).collect::<Vec<_>>())
}

fn insert_bits(at: &mut Builder, whole: Value, offset: u64, part: Value) -> Value {
    let (whole_size, size) = (at.body.ty(whole).store_size(), at.body.ty(part).store_size());
    let ty = Type::int(8 * whole_size as u32);
    let part = convert(at, part, Type::int(8 * size as u32));
    let mut placed = at.cast(Op::ZExt, part, ty);
    if offset != 0 {
        placed = at.binary_int(Op::Shl, placed, 8 * i128::from(offset));
    }
    if at.body.is_undef_or_poison(whole) {
        return placed;
    }
    let mut words = vec![u64::MAX; whole_size.div_ceil(8) as usize];
    (offset..offset + size).for_each(|byte| words[byte as usize / 8] &= !(0xff << (byte % 8 * 8)));
    let mask = at.body.constant(Constant::from_words(ty, words));
    let whole = convert(at, whole, ty);
    let kept = at.binary(Op::And, whole, mask);
    at.binary(Op::Or, kept, placed)
}

/// The `ty` each of whose bytes is `byte`.
pub(crate) fn splat(at: &mut Builder, byte: Value, ty: Type) -> Value {
    let size = ty.store_size() as u32;
    match at.body.as_int(byte) {
        Some(0) => at.body.constant(Constant::zero(ty)),
        Some(byte)
            if ty.space().is_none() && ty.scalar_bits().is_multiple_of(8) && ty.scalar_bits() <= 128 =>
        {
            at.body.constant(Constant::from_bits(ty, u128::MAX / 0xff * byte))
        }
        _ if size == 1 => convert(at, byte, ty),
        _ => {
            let poison = at.body.poison(Type::vector(Type::I8, 1));
            let one = at.insert_element(poison, byte, 0);
            let bytes = at.shuffle(one, poison, &vec![Some(0); size as usize]);
            convert(at, bytes, ty)
        }
    }
}
