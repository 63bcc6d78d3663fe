//! Atomic operations that the hardware lacks: as loops around a compare-and-swap of whole dwords, or in
//! private memory, which nobody shares, as a load and a store.

use swell_ir::{
    Access, Align, Body, Builder, Inst, IntPred, Intrinsic, Op, Ordering, Position, RmwOp, Type, Value,
    index_type, space,
};
use swell_pass::Context;
use swell_pass::atomics::atomic_opcode;

use super::shapes::{branch, repeat};

pub fn expand(body: &mut Body, cx: &Context, inst: Inst) {
    let (pointer, ty) = (body.operand(inst, 0), body.ty(body.operand(inst, 1)));
    let access = body.op(inst).access().expect("an atomic operation");
    let native = atomic_opcode(&cx.target, cx.header, body, inst).is_some();
    if access.align.bytes() < ty.store_size() || ty.bits() > 64 {
        return;
    }
    let shared = |body: &mut Body, at| {
        if !native {
            return [swap_until_unchanged(body, at, inst, access)];
        }
        let copy = body.duplicate(inst, Position::Before(at)).into();
        [if body.ty(copy) == ty { copy } else { body.before(at).extract_value(copy, 0) }]
    };
    let [old] = match body.ty(pointer).space() {
        Some(space::PRIVATE) => in_private(body, inst, inst),
        // A 64-bit flat atomic does nothing to private memory.
        Some(space::FLAT) if ty.bits() == 64 && !excludes_private(body, inst) => {
            let private = body.before(inst).intrinsic(Intrinsic::IsPrivate, Type::I1, &[pointer]);
            branch(body, inst, private, |body, at| in_private(body, at, inst), shared)
        }
        _ if native => return,
        _ => shared(body, inst),
    };
    let mut result = old;
    if let Op::CmpXchg { .. } = body.op(inst) {
        let (expected, pair) = (body.operand(inst, 1), body.poison(body.ty(inst)));
        let mut b = body.before(inst);
        let (pair, swapped) = (b.insert_value(pair, old, 0), b.icmp(IntPred::Eq, old, expected));
        result = b.insert_value(pair, swapped, 1);
    }
    body.replace(inst, result);
}

fn excludes_private(body: &Body, inst: Inst) -> bool {
    let ranges = body.attachments(inst).get("noalias.addrspace").map_or(&[][..], |ranges| ranges.operands());
    let covers = |range: &[swell_ir::Metadata]| {
        Some((range[0].as_int()?..range[1].as_int()?).contains(&space::PRIVATE.into()))
    };
    ranges.chunks_exact(2).any(|range| covers(range) == Some(true))
}

fn in_private(body: &mut Body, at: Inst, atomic: Inst) -> [Value; 1] {
    let (pointer, ty) = (body.operand(atomic, 0), body.ty(body.operand(atomic, 1)));
    let mut b = body.before(at);
    let pointer = b.cast(Op::AddrSpaceCast, pointer, Type::ptr(space::PRIVATE));
    let old = b.load(ty, pointer, ty.align());
    let new = updated(&mut b, atomic, old);
    b.store(new, pointer, ty.align());
    [old]
}

/// Returns the old value. One smaller than a dword is replaced within the dword around it.
fn swap_until_unchanged(body: &mut Body, at: Inst, atomic: Inst, access: Access) -> Value {
    let (mut pointer, ty) = (body.operand(atomic, 0), body.ty(body.operand(atomic, 1)));
    let (bits, word) = (Type::int(ty.bits()), Type::int(ty.bits().max(32)));
    let mut b = body.before(at);
    let mut shift = b.int(word, 0);
    if access.align < Align::DWORD {
        let pointer_type = b.body.ty(pointer);
        let (address, mask) = (
            b.cast(Op::PtrToInt, pointer, word),
            b.int(index_type(pointer_type.space().expect("a pointer")), -4),
        );
        let byte = b.binary_int(Op::And, address, 3);
        (shift, pointer) =
            (b.binary_int(Op::Shl, byte, 3), b.intrinsic(Intrinsic::Ptrmask, pointer_type, &[pointer, mask]));
    }
    let access = Access { align: access.align.max(Align::DWORD), ..access };
    let field = |b: &mut Builder, whole| {
        let shifted = b.binary(Op::LShr, whole, shift);
        let narrow = b.cast(Op::Trunc, shifted, bits);
        b.cast(if ty.is_ptr() { Op::IntToPtr } else { Op::BitCast }, narrow, ty)
    };
    let guess = b.load(word, pointer, access.align);
    let [seen] = repeat(body, at, [guess], |body, at, [expected]| {
        let failure = match body.op(atomic) {
            Op::CmpXchg { failure, .. } => failure,
            _ => Ordering::Monotonic,
        };
        let mut b = body.before(at);
        let old = field(&mut b, expected);
        let new = updated(&mut b, atomic, old);
        let mut new = b.cast(if ty.is_ptr() { Op::PtrToInt } else { Op::BitCast }, new, bits);
        if bits != word {
            let (wide, ones) = (b.cast(Op::ZExt, new, word), b.int(word, (1 << ty.bits()) - 1));
            let (placed, mask) = (b.binary(Op::Shl, wide, shift), b.binary(Op::Shl, ones, shift));
            let others = b.not(mask);
            let kept = b.binary(Op::And, expected, others);
            new = b.binary(Op::Or, placed, kept);
        }
        let swap = b.op(
            Op::CmpXchg { access, failure, weak: false },
            Type::structure(&[word, Type::I1], false),
            &[pointer, expected, new],
        );
        let seen = b.extract_value(swap, 0);
        ([seen], b.icmp(IntPred::Ne, seen, expected))
    });
    field(&mut body.before(at), seen)
}

/// What the operation leaves in memory that held `old`.
fn updated(b: &mut Builder, atomic: Inst, old: Value) -> Value {
    let (value, ty) = (b.body.operand(atomic, 1), b.body.ty(old));
    let Op::AtomicRmw(op, _) = b.body.op(atomic) else {
        let (new, matches) = (b.body.operand(atomic, 2), b.icmp(IntPred::Eq, old, value));
        return b.select(matches, new, old);
    };
    if let Some(&(_, plain)) = PLAIN.iter().find(|row| row.0 == op) {
        return b.op(plain, ty, &[old, value]);
    }
    let (wraps, wrapped, next) = match op {
        RmwOp::Xchg => return value,
        RmwOp::Nand => {
            let both = b.binary(Op::And, old, value);
            return b.not(both);
        }
        RmwOp::UIncWrap => (b.icmp(IntPred::Uge, old, value), b.int(ty, 0), b.binary_int(Op::Add, old, 1)),
        RmwOp::UDecWrap => {
            let less = b.binary_int(Op::Add, old, -1);
            (b.icmp(IntPred::Uge, less, value), value, less)
        }
        _ => (b.icmp(IntPred::Ult, old, value), old, b.binary(Op::Sub, old, value)),
    };
    b.select(wraps, wrapped, next)
}

const PLAIN: &[(RmwOp, Op)] = &[
    (RmwOp::Add, Op::Add),
    (RmwOp::Sub, Op::Sub),
    (RmwOp::And, Op::And),
    (RmwOp::Or, Op::Or),
    (RmwOp::Xor, Op::Xor),
    (RmwOp::FAdd, Op::FAdd),
    (RmwOp::FSub, Op::FSub),
    (RmwOp::Max, Op::Intrinsic(Intrinsic::Smax)),
    (RmwOp::Min, Op::Intrinsic(Intrinsic::Smin)),
    (RmwOp::UMax, Op::Intrinsic(Intrinsic::Umax)),
    (RmwOp::UMin, Op::Intrinsic(Intrinsic::Umin)),
    (RmwOp::FMax, Op::Intrinsic(Intrinsic::Maxnum)),
    (RmwOp::FMin, Op::Intrinsic(Intrinsic::Minnum)),
    (RmwOp::FMaximum, Op::Intrinsic(Intrinsic::Maximum)),
    (RmwOp::FMinimum, Op::Intrinsic(Intrinsic::Minimum)),
    (RmwOp::USubSat, Op::Intrinsic(Intrinsic::UsubSat)),
];
