//! How the interpreter holds values: flattened to their scalars, each of up to 128 bits or poison.

use swell_ir::{Type, TypeKind, low_mask, sign_extend};

use crate::float::{BF16, F16, F32, F64, Format};
use crate::memory::garbage;

/// A scalar's bits, or `None` for poison. `undef` is some fixed garbage.
pub(super) type Cell = Option<u128>;

/// Its cell has the offset and the resource's low 96 bits. The rest is taken to be [`RAW_BUFFER`].
pub(super) const BUFFER_POINTER: Type = Type::ptr(swell_ir::space::BUFFER_FAT);
/// The last dword of a resource whose accesses are checked against its size in bytes.
pub(super) const RAW_BUFFER: u128 = 0x3102_7000;

const MAX_CELLS: u64 = 1 << 16;

/// An operand, in one lane.
#[derive(Clone, Copy)]
pub(super) struct Arg<'a> {
    pub ty: Type,
    pub cells: &'a [Cell],
}

impl Arg<'_> {
    /// A vector's element, or the scalar that stands for all of them.
    #[inline]
    pub fn at(&self, index: usize) -> Cell {
        self.cells[if self.ty.is_vector() { index } else { 0 }]
    }

    pub fn signed_at(&self, index: usize) -> Option<i128> {
        Some(sign_extend(self.at(index)?, self.ty.scalar_bits()))
    }

    /// A scalar on which poison is undefined behaviour.
    pub fn defined(&self, what: &str) -> Result<u128, String> {
        self.cells[0].ok_or_else(|| format!("undefined behaviour: {what} is poison"))
    }

    /// A value of at most 128 bits as one number.
    pub fn packed(&self) -> Cell {
        self.cells
            .iter()
            .rev()
            .try_fold(0u128, |all, &cell| Some(all.unbounded_shl(self.ty.scalar_bits()) | cell?))
    }
}

/// Splits a number into the elements of `ty`.
pub(super) fn unpack(ty: Type, bits: Cell, out: &mut Vec<Cell>) {
    let width = ty.scalar_bits();
    out.extend((0..ty.lanes()).map(|index| Some(bits?.unbounded_shr(index * width) & low_mask(width))));
}

pub(super) fn format_of(ty: Type) -> Format {
    match ty.scalar().kind() {
        TypeKind::Half => F16,
        TypeKind::BFloat => BF16,
        TypeKind::Float => F32,
        _ => F64,
    }
}

/// What stands in for poison or `undef` where some value is needed.
pub(super) fn arbitrary(seed: u64) -> u128 {
    u128::from(garbage(seed)) * 0x1_0000_0003_0000_0005_0000_0007
}

/// The number of scalars in a value, if the interpreter can hold it.
pub(super) fn cell_count(ty: Type) -> Result<usize, String> {
    let count = match ty.kind() {
        TypeKind::Void => 0,
        TypeKind::Array(element, length) => length.saturating_mul(cell_count(element)? as u64),
        TypeKind::Struct { fields, .. } => {
            fields.iter().map(|&field| cell_count(field)).sum::<Result<usize, _>>()? as u64
        }
        _ if ty.scalar_bits() > 128 => u64::MAX,
        _ => ty.lanes().max(1).into(),
    };
    if count <= MAX_CELLS {
        Ok(count as usize)
    } else {
        Err(format!("the interpreter cannot hold a value of type {ty}"))
    }
}

/// The same for the result of an instruction, which may also be a buffer pointer.
pub(super) fn result_cell_count(ty: Type) -> Result<usize, String> {
    if ty == BUFFER_POINTER { Ok(1) } else { cell_count(ty) }
}

/// The start of a resource. Nothing if it is swizzled or adds the lane's number.
pub(super) fn buffer_pointer(resource: u128) -> Cell {
    (resource & (1 << 63 | 1 << 119) == 0).then_some(resource << 32)
}

/// Calls `visit` with each scalar's first bit in memory and its type.
pub(super) fn for_each_scalar(ty: Type, first_bit: usize, visit: &mut dyn FnMut(usize, Type)) {
    if ty.is_aggregate() {
        let members = (0..ty.member_count())
            .filter_map(|index| Some((ty.member(index)?, ty.member_offset(index) as usize)));
        members.for_each(|(member, offset)| for_each_scalar(member, first_bit + offset * 8, visit));
    } else {
        (0..ty.lanes()).for_each(|index| visit(first_bit + (index * ty.scalar_bits()) as usize, ty.scalar()));
    }
}

pub(super) fn from_bytes(ty: Type, bytes: &[u8], out: &mut Vec<Cell>) {
    for_each_scalar(ty, 0, &mut |first, ty| {
        let bits = ty.bits();
        out.push(Some(if (first | bits as usize).is_multiple_of(8) {
            bytes[first / 8..][..bits as usize / 8]
                .iter()
                .rev()
                .fold(0, |value, &byte| value << 8 | u128::from(byte))
        } else {
            (first..first + bits as usize)
                .rev()
                .fold(0, |value, bit| value << 1 | u128::from(bytes[bit / 8] >> (bit % 8) & 1))
        }));
    });
}

/// Memory holds no poison: garbage is stored in its place.
pub(super) fn to_bytes(value: Arg, bytes: &mut [u8]) {
    let mut cells = value.cells.iter();
    for_each_scalar(value.ty, 0, &mut |first, ty| {
        let bits = ty.bits();
        let value = cells.next().copied().flatten().unwrap_or_else(|| arbitrary(first as u64));
        if (first | bits as usize).is_multiple_of(8) {
            return bytes[first / 8..][..bits as usize / 8]
                .copy_from_slice(&value.to_le_bytes()[..bits as usize / 8]);
        }
        for bit in first..first + bits as usize {
            // The unused bits of the last byte end up clear.
            bytes[bit / 8] =
                bytes[bit / 8] & !(0xff << (bit % 8)) | ((value >> (bit - first)) as u8 & 1) << (bit % 8);
        }
    });
}

/// An element of the result is poison if any of its bits comes from poison.
pub(super) fn bitcast(value: Arg, ty: Type, out: &mut Vec<Cell>) {
    let (from, to) = (value.ty.scalar_bits(), ty.scalar_bits());
    out.extend((0..ty.lanes()).map(|index| {
        let first = index * to;
        let bits = (first / from..(first + to).div_ceil(from)).try_fold(0, |all, source| {
            let part = value.cells[source as usize]?;
            Some(
                all | if source * from >= first {
                    part << (source * from - first)
                } else {
                    part >> (first - source * from)
                },
            )
        });
        Some(bits? & low_mask(to))
    }));
}
