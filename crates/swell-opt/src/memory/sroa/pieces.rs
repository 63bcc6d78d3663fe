//! Decides where to cut a variable, and which type each piece gets.
//!
//! Loads and stores stay whole, and overlapping ones share a piece. Copies and fills are cut
//! wherever the pieces end, and so are wide integers, as which calling conventions pass structs.

use swell_ir::{Type, TypeKind, Value};

use super::uses::{Kind, Slice, Uses};
use crate::memory::bytes::{has_bytes, type_of_size};
use crate::memory::promote::Variable;

/// A longer stretch that is only copied stays in memory, until its other end shows a shape.
const MAX_GUESSED_BYTES: u64 = 64;

#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub start: u64,
    pub end: u64,
    /// `None` if the piece stays in memory.
    pub ty: Option<Type>,
    /// Whether no load or store gave it its type.
    pub guessed: bool,
    pub home: Home,
}

#[derive(Clone, Copy)]
pub(super) enum Home {
    Undecided,
    Variable(Variable),
    Memory(Value),
}

fn piece(start: u64, end: u64, ty: Option<Type>, guessed: bool) -> Piece {
    Piece { start, end, ty, guessed, home: Home::Undecided }
}

/// Fills `pieces` in order of offset. Bytes that nothing reads may get none. Fails if nothing is gained.
pub(super) fn plan(uses: &mut Uses, allocated: Type, pieces: &mut Vec<Piece>) -> bool {
    pieces.clear();
    if !uses.slices.iter().any(|slice| matches!(slice.kind, Kind::Load | Kind::CopyOut)) {
        return true;
    }
    uses.slices.sort_by_key(|slice| (slice.start, slice.end));
    let (whole, cuttable) = separate(&uses.slices);
    let mut rest = &whole[..];
    while let Some(first) = rest.first() {
        let mut end = first.end;
        let mut count = 0;
        while let Some(slice) = rest.get(count).filter(|slice| slice.start < end) {
            (end, count) = (end.max(slice.end), count + 1);
        }
        let group;
        (group, rest) = rest.split_at(count);
        let Some(ty) = common_type(group, end) else { return false };
        pieces.push(piece(first.start, end, Some(ty), false));
    }
    if !cuttable.is_empty() {
        if !pieces.iter().all(|piece| piece.ty.is_some_and(has_bytes)) {
            return false;
        }
        fill_gaps(&cuttable, allocated, pieces);
    }
    !matches!(pieces[..], [Piece { ty: None, start: 0, end, .. }] if end >= uses.size)
}

/// Sorts slices into those that stay whole and those that may be cut.
fn separate(slices: &[Slice]) -> (Vec<Slice>, Vec<Slice>) {
    let mut boundaries = Vec::new();
    let is_wide = |ty: Type| ty.is_int() && ty.bits() > 32 && ty.bits() <= 256 && ty.bits().is_multiple_of(8);
    if slices.iter().any(|slice| is_wide(slice.ty)) {
        let typed = slices.iter().filter(|slice| slice.ty != Type::VOID);
        boundaries.extend(typed.flat_map(|slice| [slice.start, slice.end]));
        boundaries.sort_unstable();
    }
    let holds_boundary =
        |slice: &Slice| boundaries[boundaries.partition_point(|&at| at <= slice.start)] < slice.end;
    slices.iter().partition(|slice| slice.ty != Type::VOID && !(is_wide(slice.ty) && holds_boundary(slice)))
}

/// The type in which overlapping accesses need the least conversion.
fn common_type(group: &[Slice], end: u64) -> Option<Type> {
    let (first, size) = (&group[0], end - group[0].start);
    if group.iter().all(|slice| slice.ty == first.ty && slice.start == first.start) {
        return Some(first.ty);
    }
    if !group.iter().all(|slice| has_bytes(slice.ty)) || size > 1024 {
        return None;
    }
    let part = group.iter().find(|slice| slice.end - slice.start < size).map(|slice| slice.ty.scalar());
    let full = group.iter().map(|slice| slice.ty).filter(|ty| u64::from(ty.bits()) == 8 * size);
    let merit =
        |ty: &Type| (Some(ty.scalar()) == part, ty.is_ptr() && part.is_none(), ty.is_vector(), !ty.is_int());
    Some(full.max_by_key(merit).unwrap_or_else(|| type_of_size(size)))
}

/// Adds pieces for the bytes that only cuttable slices read.
fn fill_gaps(cuttable: &[Slice], allocated: Type, pieces: &mut Vec<Piece>) {
    let typed = pieces.len();
    let mut cuts: Vec<u64> = cuttable.iter().flat_map(|slice| [slice.start, slice.end]).collect();
    cuts.extend(pieces.iter().flat_map(|piece| [piece.start, piece.end]));
    cuts.sort_unstable();
    cuts.dedup();
    let mut reads =
        cuttable.iter().filter(|slice| matches!(slice.kind, Kind::Load | Kind::CopyOut)).peekable();
    let mut read_until = 0;
    for cut in cuts.windows(2) {
        let (start, end) = (cut[0], cut[1]);
        while let Some(read) = reads.next_if(|read| read.start <= start) {
            read_until = read_until.max(read.end);
        }
        let next = pieces[..typed].get(pieces[..typed].partition_point(|piece| piece.end <= start));
        if read_until < end || next.is_some_and(|piece| piece.start <= start) {
            continue;
        }
        if end - start > MAX_GUESSED_BYTES {
            pieces.push(piece(start, end, None, true));
        } else {
            guess(allocated, start, end, pieces);
        }
    }
    pieces.sort_unstable_by_key(|piece| piece.start);
}

/// Follows the declared type, so that pointers stay pointers, but packs small fields into dwords.
fn guess(allocated: Type, mut start: u64, end: u64, pieces: &mut Vec<Piece>) {
    while start < end {
        let room = end - start;
        let chunk = (1 << (start | 4).trailing_zeros()).min(1 << room.ilog2());
        let ty = match field_at(allocated, start).filter(|&ty| has_bytes(ty) && ty.store_size() <= room) {
            Some(ty) if u64::from(ty.bits()) == 8 * ty.store_size() && ty.store_size() >= chunk => ty,
            Some(ty) if ty.is_float() => Type::vector(ty, 2),
            _ => type_of_size(chunk),
        };
        pieces.push(piece(start, start + ty.store_size(), Some(ty), true));
        start += ty.store_size();
    }
}

/// The scalar or vector that starts at an offset of an array of `ty`.
fn field_at(mut ty: Type, mut offset: u64) -> Option<Type> {
    offset = offset.checked_rem(ty.size())?;
    loop {
        match ty.kind() {
            TypeKind::Array(element, _) => (ty, offset) = (element, offset.checked_rem(element.size())?),
            TypeKind::Struct { fields, .. } => {
                let index = (0..fields.len()).rfind(|&index| ty.member_offset(index as u64) <= offset)?;
                (ty, offset) = (fields[index], offset - ty.member_offset(index as u64));
            }
            _ => return (offset == 0).then_some(ty),
        }
    }
}
