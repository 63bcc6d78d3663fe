//! `memcpy`, `memmove`, `memset` and the copies of `byval` arguments, as loads and stores.

use swell_analysis::Transfer;
use swell_ir::{
    Access, Align, Body, Flags, Inst, IntPred, Intrinsic, Op, PointeeKind, Position, Type, Value, index_type,
    space,
};
use swell_pass::Context;

use super::shapes::{branch, count_up};

const CHUNK: Type = Type::vector(Type::I32, 4);
const CHUNK_BYTES: u64 = 16;
/// Up to here there is no loop, and everything is loaded before anything is stored.
const UNROLLED_BYTES: u64 = 256;

#[derive(Clone, Copy)]
struct Side {
    pointer: Value,
    align: Align,
}

#[derive(Clone, Copy)]
struct Move {
    to: Side,
    /// For `memset`, its byte in place of the pointer.
    from: Side,
    volatile: bool,
    /// The smallest piece that may be accessed by itself.
    unit: Type,
}

pub fn expand(body: &mut Body, cx: &Context, inst: Inst) {
    use Intrinsic::*;
    let intrinsic = body.intrinsic(inst).expect("a transfer");
    let unit = match body.as_int(body.operand(inst, 3)) {
        _ if !matches!(intrinsic, MemcpyAtomic | MemmoveAtomic | MemsetAtomic) => Type::I8,
        Some(bytes @ (1 | 2 | 4 | 8 | 16)) => Type::int(8 * bytes as u32),
        _ => return cx.refuse_inst(body, inst, "the size of an element must be 1, 2, 4, 8 or 16 bytes"),
    };
    let side = |index| Side { pointer: body.operand(inst, index), align: Transfer::align(body, inst, index) };
    let (moved, length) = (
        Move { to: side(0), from: side(1), volatile: body.is_volatile_intrinsic(inst), unit },
        body.operand(inst, 2),
    );
    let spaces = [moved.to, moved.from].map(|side| body.ty(side.pointer).space());
    let segment = |space| if space == Some(space::CONSTANT) { Some(space::GLOBAL) } else { space };
    let may_overlap = matches!(intrinsic, Memmove | MemmoveAtomic)
        && (segment(spaces[0]) == segment(spaces[1]) || spaces.contains(&Some(space::FLAT)));
    let is_long = body.as_int(length).is_none_or(|bytes| bytes > UNROLLED_BYTES.into());
    if matches!(intrinsic, Memmove | MemmoveAtomic) && is_long && spaces.contains(&Some(space::BUFFER_FAT)) {
        return cx.refuse_inst(body, inst, "a long `memmove` cannot go through a buffer pointer");
    }
    if may_overlap && is_long {
        let mut b = body.before(inst);
        let [to, from] = [moved.to, moved.from].map(|side| match spaces[0] == spaces[1] {
            true => side.pointer,
            false => b.cast(Op::AddrSpaceCast, side.pointer, Type::ptr(space::FLAT)),
        });
        let upwards = b.icmp(IntPred::Ugt, to, from);
        let direction = |backwards| {
            move |body: &mut Body, at| {
                moved.all(body, at, length, backwards);
                []
            }
        };
        branch(body, inst, upwards, direction(true), direction(false));
    } else {
        moved.all(body, inst, length, false);
    }
    body.remove(inst);
}

/// The callee may change a `byval` argument, so it gets the address of a copy. Selection passes a private one
/// on the stack.
pub fn copy_by_value_arguments(body: &mut Body, cx: &Context, call: Inst) {
    for index in 0..body.args(call).len() {
        let declared = body.callee_header(call, cx.symbols).map(|callee| callee.attrs.param(index));
        let attrs = [Some(body.call_site(call).attrs.param(index)), declared]
            .into_iter()
            .flatten()
            .find(|it| it.pointee.is_some());
        let Some((Some((PointeeKind::ByVal, ty)), align)) = attrs.map(|attrs| (attrs.pointee, attrs.align))
        else {
            continue;
        };
        let (original, align) = (body.operand(call, index), align.unwrap_or_else(|| ty.align()));
        // A call need not have its callee's signature.
        if !body.ty(original).is_ptr() || body.ty(original).space() == Some(space::PRIVATE) {
            continue;
        }
        let one = body.int(Type::I32, 1);
        let copy = body.at(Position::Start(body.entry())).op(
            Op::Alloca(ty, align),
            Type::ptr(space::PRIVATE),
            &[one],
        );
        self::copy(body, call, (copy, align), original, ty.size());
        let pointer_type = body.ty(original);
        let passed = body.before(call).cast(Op::AddrSpaceCast, copy, pointer_type);
        body.set_operand(call, index, passed);
    }
}

/// Copies a known number of bytes in front of `at`.
pub fn copy(body: &mut Body, at: Inst, (to, align): (Value, Align), from: Value, bytes: u64) {
    let (to, from) = (Side { pointer: to, align }, Side { pointer: from, align: Align::ONE });
    let length = body.int(Type::I64, bytes.into());
    Move { to, from, volatile: false, unit: Type::I8 }.all(body, at, length, false);
}

pub fn fill_with_pattern(body: &mut Body, _: &Context, inst: Inst) {
    let [start, pattern, count] = [0, 1, 2].map(|index| body.operand(inst, index));
    let (ty, pointer_type) = (body.ty(pattern), body.ty(start));
    let align = Transfer::align(body, inst, 0).at_offset(ty.size());
    let access = Access { volatile: body.is_volatile_intrinsic(inst), ..Access::plain(align) };
    count_up(body, inst, count, |body, at, index| {
        let mut b = body.before(at);
        let index = b.resize(index, index_type(pointer_type.space().expect("a pointer")), false);
        let place = b.op(Op::Gep(ty), pointer_type, &[start, index]);
        b.op(Op::Store(access), Type::VOID, &[pattern, place]);
    });
    body.remove(inst);
}

impl Move {
    fn all(self, body: &mut Body, at: Inst, length: Value, backwards: bool) {
        let known = body.as_int(length).map(|bytes| bytes as u64);
        if let Some(bytes) = known.filter(|&bytes| bytes <= UNROLLED_BYTES) {
            return self.unrolled(body, at, 0, bytes);
        }
        let whole_bytes = match known {
            Some(bytes) => body.int(body.ty(length), (bytes - bytes % CHUNK_BYTES).into()),
            None => body.before(at).binary_int(Op::And, length, -i128::from(CHUNK_BYTES)),
        };
        for is_tail in [backwards, !backwards] {
            match (is_tail, known) {
                (true, Some(bytes)) => self.unrolled(body, at, bytes - bytes % CHUNK_BYTES, bytes),
                (true, None) => {
                    let mut count = body.before(at).binary(Op::Sub, length, whole_bytes);
                    if self.unit != Type::I8 {
                        count = body.before(at).binary_int(Op::LShr, count, self.unit.size().ilog2().into());
                    }
                    self.advanced(body, at, whole_bytes, CHUNK_BYTES)
                        .looped(body, at, self.unit, count, backwards);
                }
                (false, Some(bytes)) => {
                    let count = body.int(body.ty(length), (bytes / CHUNK_BYTES).into());
                    self.looped(body, at, CHUNK, count, backwards);
                }
                (false, None) => {
                    let count = body.before(at).binary_int(Op::LShr, length, CHUNK_BYTES.ilog2().into());
                    self.looped(body, at, CHUNK, count, backwards);
                }
            }
        }
    }

    fn unrolled(self, body: &mut Body, at: Inst, start: u64, end: u64) {
        let piece = |offset: u64| {
            let ty = match (end - offset).min(CHUNK_BYTES) as u32 {
                bytes if bytes > 4 && bytes.is_multiple_of(4) => Type::vector(Type::I32, bytes / 4),
                bytes => Type::int(8 * bytes),
            };
            let distance = body.int(Type::I64, offset.into());
            let moved = if offset == 0 { self } else { self.advanced(body, at, distance, offset) };
            (moved, moved.read(body, at, ty))
        };
        let pieces: Vec<_> = (start..end).step_by(CHUNK_BYTES as usize).map(piece).collect();
        pieces.into_iter().for_each(|(moved, value)| moved.write(body, at, value));
    }

    fn looped(self, body: &mut Body, at: Inst, ty: Type, count: Value, backwards: bool) {
        count_up(body, at, count, |body, at, mut index| {
            let mut b = body.before(at);
            if backwards {
                let from_end = b.not(index);
                index = b.binary(Op::Add, count, from_end);
            }
            let distance = b.binary_int(Op::Mul, index, ty.size().into());
            let moved = self.advanced(body, at, distance, ty.size());
            let value = moved.read(body, at, ty);
            moved.write(body, at, value);
        });
    }

    /// `distance` is a multiple of `unit`.
    fn advanced(self, body: &mut Body, at: Inst, distance: Value, unit: u64) -> Move {
        let [to, from] = [self.to, self.from].map(|side| {
            let Some(offset_type) = body.ty(side.pointer).space().map(index_type) else { return side };
            let offset = match body.as_int(distance) {
                Some(bytes) => body.int(offset_type, bytes as i128),
                None => body.before(at).resize(distance, offset_type, false),
            };
            let pointer =
                body.before(at).ptr_add(side.pointer, offset, Flags::INBOUNDS | Flags::NSW | Flags::NUW);
            Side { pointer, align: side.align.at_offset(unit) }
        });
        Move { to, from, ..self }
    }

    fn access(self, side: Side) -> Access {
        Access { volatile: self.volatile, ..Access::plain(side.align) }
    }

    fn read(self, body: &mut Body, at: Inst, ty: Type) -> Value {
        let (source, mut b) = (self.from.pointer, body.before(at));
        if b.body.ty(source).is_ptr() {
            return b.op(Op::Load(self.access(self.from)), ty, &[source]);
        }
        let bytes = b.body.poison(Type::vector(Type::I8, 1));
        let bytes = b.insert_element(bytes, source, 0);
        let bytes = b.shuffle(bytes, bytes, &vec![Some(0); ty.store_size() as usize]);
        b.cast(Op::BitCast, bytes, ty)
    }

    fn write(self, body: &mut Body, at: Inst, value: Value) {
        body.before(at).op(Op::Store(self.access(self.to)), Type::VOID, &[value, self.to.pointer]);
    }
}
