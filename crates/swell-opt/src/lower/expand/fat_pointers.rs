//! Accesses through `ptr addrspace(7)`, as buffer intrinsics.
//!
//! Such a pointer is a buffer resource above a 32-bit offset. Following the two apart from where the pointer is made
//! lets the resource stay uniform while the offset differs between lanes. Selection handles the pointers that remain.

use rustc_hash::FxHashMap;
use swell_ir::Intrinsic::{self, *};
use swell_ir::{
    Access, Body, Builder, Flags, Inst, IntPred, Op, Ordering, Position, RmwOp, ScopeLevel, Type, TypeKind,
    Value, space,
};
use swell_isa::{Cache, Feature, Isa};
use swell_pass::Context;

use crate::utils::dead::remove_dead_code;

const FAT: Type = Type::ptr(space::BUFFER_FAT);
const RESOURCE: Type = Type::ptr(space::BUFFER_RESOURCE);
const VOLATILE: i128 = 1 << 31;
const MAX_BYTES: u64 = 1 << 16;

const ATOMICS: &[(RmwOp, Intrinsic)] = &[
    (RmwOp::Add, RawPtrBufferAtomicAdd),
    (RmwOp::Sub, RawPtrBufferAtomicSub),
    (RmwOp::And, RawPtrBufferAtomicAnd),
    (RmwOp::Or, RawPtrBufferAtomicOr),
    (RmwOp::Xor, RawPtrBufferAtomicXor),
    (RmwOp::Max, RawPtrBufferAtomicSmax),
    (RmwOp::Min, RawPtrBufferAtomicSmin),
    (RmwOp::UMax, RawPtrBufferAtomicUmax),
    (RmwOp::UMin, RawPtrBufferAtomicUmin),
    (RmwOp::UIncWrap, RawPtrBufferAtomicInc),
    (RmwOp::UDecWrap, RawPtrBufferAtomicDec),
    (RmwOp::USubSat, RawPtrBufferAtomicSubClampU32),
    (RmwOp::FAdd, RawPtrBufferAtomicFadd),
    (RmwOp::FMax, RawPtrBufferAtomicFmax),
    (RmwOp::FMin, RawPtrBufferAtomicFmin),
];

#[derive(Clone, Copy)]
struct Parts {
    resource: Value,
    offset: Value,
    /// More bytes, which are added without wrapping and so may go in the instruction.
    constant: u32,
}

#[derive(Default)]
struct Splitter(FxHashMap<Value, Parts>);

pub fn run(body: &mut Body, cx: &Context) {
    let is_access = |&inst: &Inst| pointer_of(body, inst).is_some_and(|pointer| body.ty(pointer) == FAT);
    let accesses: Vec<Inst> = body.all_insts().filter(is_access).collect();
    if accesses.is_empty() {
        return;
    }
    let loops = cx.analyses.loops(body);
    let insts = loops.order().iter().flat_map(|&block| body.insts(block));
    let pointers: Vec<Inst> = insts.filter(|&inst| body.ty(inst) == FAT).collect();
    let mut splitter = Splitter::default();
    for &pointer in &pointers {
        if let Some(parts) = splitter.split(body, pointer) {
            splitter.0.insert(pointer.into(), parts);
        }
    }
    let phis = pointers.iter().filter(|&&pointer| body.op(pointer) == Op::Phi);
    let resources =
        phis.copied().collect::<Vec<_>>().into_iter().map(|phi| splitter.feed(body, phi)).collect();
    // The parts of one access may be the result of another, so the originals stay until all are rewritten.
    let mut replacements = Vec::new();
    for inst in accesses {
        let pointer = pointer_of(body, inst).expect("an access");
        let parts = splitter.parts(&mut body.before(inst), pointer);
        if body.ty(inst).size() > MAX_BYTES || body.ty(body.operand(inst, 0)).size() > MAX_BYTES {
            return cx.refuse_inst(body, inst, "this value is too large for registers; keep it in memory");
        }
        let Some(result) = rewrite(body, cx, inst, parts) else {
            return cx.refuse_inst(body, inst, "this atomic operation cannot go through a buffer pointer");
        };
        replacements.push((inst, result));
    }
    for (inst, result) in replacements {
        if body.ty(inst) == Type::VOID { body.remove(inst) } else { body.replace(inst, result) }
    }
    remove_trivial_phis(body, resources);
    remove_dead_code(body, cx.symbols);
}

fn pointer_of(body: &Body, inst: Inst) -> Option<Value> {
    match body.intrinsic(inst) {
        Some(LoadToLds | LoadAsyncToLds) => Some(body.operand(inst, 0)),
        _ => body.pointer(inst),
    }
}

impl Splitter {
    /// `None` if there is no more to know than the pointer's bits.
    fn split(&self, body: &mut Body, inst: Inst) -> Option<Parts> {
        let operands = body.operands(inst).to_vec();
        let zero = body.int(Type::I32, 0);
        let (op, flags, block) = (body.op(inst), body.flags(inst), body.block_of(inst));
        let b = &mut body.before(inst);
        let (resource, offset) = match op {
            Op::AddrSpaceCast if b.body.ty(operands[0]) == RESOURCE => (operands[0], zero),
            Op::Intrinsic(MakeBufferRsrc) => (b.op(op, RESOURCE, &operands), zero),
            Op::Gep(source) => {
                let base = self.parts(b, operands[0]);
                return Some(advance(b, base, source, &operands[1..], flags & Flags::NUW));
            }
            Op::Intrinsic(Ptrmask) if b.body.ty(operands[1]) == Type::I32 => {
                let (resource, offset) = self.pair(b, operands[0]);
                (resource, b.binary(Op::And, offset, operands[1]))
            }
            Op::Freeze => {
                let (resource, offset) = self.pair(b, operands[0]);
                (b.op(op, RESOURCE, &[resource]), b.op(op, Type::I32, &[offset]))
            }
            Op::Select => {
                let [first, second] = [1, 2].map(|index| self.pair(b, operands[index]));
                let resource =
                    if first.0 == second.0 { first.0 } else { b.select(operands[0], first.0, second.0) };
                (resource, b.select(operands[0], first.1, second.1))
            }
            Op::Phi => {
                (body.add_phi(block, RESOURCE, &[]).into(), body.add_phi(block, Type::I32, &[]).into())
            }
            _ => return None,
        };
        Some(Parts { resource, offset, constant: 0 })
    }

    /// Fills in the phis that stand for one, and gives that of the resource.
    fn feed(&self, body: &mut Body, phi: Inst) -> Inst {
        let Parts { resource, offset, .. } = self.0[&phi.into()];
        let [resources, offsets] = [resource, offset].map(|part| part.as_inst().expect("a phi"));
        for (pred, value) in body.incoming(phi).collect::<Vec<_>>() {
            let (resource, offset) = self.pair(&mut body.at(Position::Before(body.terminator(pred))), value);
            body.add_incoming(resources, pred, resource);
            body.add_incoming(offsets, pred, offset);
        }
        resources
    }

    fn parts(&self, b: &mut Builder, pointer: Value) -> Parts {
        if let Some(&parts) = self.0.get(&pointer) {
            return parts;
        }
        let bits = b.cast(Op::PtrToInt, pointer, Type::int(FAT.bits()));
        let high = b.binary_int(Op::LShr, bits, 32);
        let high = b.cast(Op::Trunc, high, Type::I128);
        Parts {
            resource: b.cast(Op::IntToPtr, high, RESOURCE),
            offset: b.cast(Op::Trunc, bits, Type::I32),
            constant: 0,
        }
    }

    fn pair(&self, b: &mut Builder, pointer: Value) -> (Value, Value) {
        let parts = self.parts(b, pointer);
        (parts.resource, parts.whole_offset(b))
    }
}

impl Parts {
    fn whole_offset(self, b: &mut Builder) -> Value {
        let constant = b.int(Type::I32, self.constant.into());
        add(b, self.offset, constant, Flags::NUW)
    }
}

fn add(b: &mut Builder, first: Value, second: Value, flags: Flags) -> Value {
    match (b.body.as_int(first), b.body.as_int(second)) {
        (Some(0), _) => second,
        (_, Some(0)) => first,
        (Some(first), Some(second)) => b.int(Type::I32, (first + second) as i128),
        _ => b.flagged(Op::Add, flags, Type::I32, &[first, second]),
    }
}

/// `flags` says whether the `getelementptr` is `nuw`.
fn advance(b: &mut Builder, mut parts: Parts, source: Type, indices: &[Value], flags: Flags) -> Parts {
    let mut ty = Type::array(source, 0);
    for &index in indices {
        let known = b.body.as_signed(index).map(|index| index as u64);
        let is_struct = matches!(ty.kind(), TypeKind::Struct { .. });
        let member =
            ty.member(known.filter(|_| is_struct).unwrap_or(0)).expect("the verifier checks indices");
        if flags.is_empty() {
            parts = Parts { offset: parts.whole_offset(b), constant: 0, ..parts };
        }
        match known.map(|index| ty.member_offset(index) as u32) {
            Some(bytes) if !flags.is_empty() => parts.constant = parts.constant.wrapping_add(bytes),
            Some(bytes) => {
                let bytes = b.int(Type::I32, bytes.into());
                parts.offset = add(b, parts.offset, bytes, flags);
            }
            None => {
                let (index, size) =
                    (b.resize(index, Type::I32, true), b.int(Type::I32, member.size().into()));
                let bytes = if member.size() == 1 {
                    index
                } else {
                    b.flagged(Op::Mul, flags, Type::I32, &[index, size])
                };
                parts.offset = add(b, parts.offset, bytes, flags);
            }
        }
        ty = member;
    }
    parts
}

/// A loop that only advances a pointer leaves a phi of one resource, which would pass for divergent.
fn remove_trivial_phis(body: &mut Body, mut work: Vec<Inst>) {
    while let Some(phi) = work.pop() {
        if body.is_removed(phi) {
            continue;
        }
        let mut others = body.operands(phi).iter().copied().filter(|&value| value != phi.into());
        let Some(only) = others.next() else { continue };
        if others.all(|value| value == only) {
            work.extend(body.users(phi).filter(|&user| body.op(user) == Op::Phi));
            body.replace(phi, only);
        }
    }
}

fn rewrite(body: &mut Body, cx: &Context, inst: Inst, parts: Parts) -> Option<Value> {
    let (op, ty, operands) = (body.op(inst), body.ty(inst), body.operands(inst).to_vec());
    if let (Op::Intrinsic(load), &[_, lds, size, offset, policy]) = (op, &operands[..]) {
        let b = &mut body.before(inst);
        let load = if load == LoadToLds { RawPtrBufferLoadLds } else { RawPtrBufferLoadAsyncLds };
        let operands =
            [parts.resource, lds, size, parts.whole_offset(b), b.int(Type::I32, 0), offset, policy];
        return Some(b.intrinsic(load, ty, &operands));
    }
    let access = op.access().expect("an access");
    let acquires =
        access.ordering.acquires() || matches!(op, Op::CmpXchg { failure, .. } if failure.acquires());
    let policy = policy(body, cx, inst, access);
    let b = &mut body.before(inst);
    let policy = b.int(Type::I32, policy);
    if access.ordering.releases() {
        b.op(Op::Fence(Ordering::Release, access.scope), Type::VOID, &[]);
    }
    let place = Place { parts, policy };
    let result = match op {
        Op::Load(_) if access.ordering != Ordering::NotAtomic => {
            place.call(b, RawPtrAtomicBufferLoad, ty, &[])
        }
        Op::Load(_) => place.load(b, ty),
        Op::Store(_) => {
            place.store(b, operands[0]);
            operands[0]
        }
        Op::AtomicRmw(RmwOp::Xchg, _) => place.on_bits(b, RawPtrBufferAtomicSwap, &operands[1..]),
        Op::AtomicRmw(op, _) => place.call(b, ATOMICS.iter().find(|row| row.0 == op)?.1, ty, &operands[1..]),
        _ => {
            let old = place.on_bits(b, RawPtrBufferAtomicCmpswap, &[operands[2], operands[1]]);
            let (pair, swapped) = (b.body.poison(ty), b.icmp(IntPred::Eq, old, operands[1]));
            let pair = b.insert_value(pair, old, 0);
            b.insert_value(pair, swapped, 1)
        }
    };
    if acquires {
        b.op(Op::Fence(Ordering::Acquire, access.scope), Type::VOID, &[]);
    }
    Some(result)
}

/// The intrinsics' last operand. A volatile load or store is coherent with the whole system, which serves any atomic one.
fn policy(body: &Body, cx: &Context, inst: Inst, access: Access) -> i128 {
    let hints = cx.target.has(Feature::TemporalHints);
    let updates = matches!(body.op(inst), Op::AtomicRmw(..) | Op::CmpXchg { .. });
    let cache = match access.scope.level {
        _ if !updates && !access.is_plain() => return VOLATILE,
        _ if !updates && body.attachments(inst).get("nontemporal").is_none() => Cache::empty(),
        _ if !updates => {
            if hints {
                Cache::TH_NT
            } else {
                Cache::SLC
            }
        }
        ScopeLevel::System if hints => Cache::SCOPE_SYS,
        ScopeLevel::Agent if hints => Cache::SCOPE_DEV,
        ScopeLevel::Workgroup if hints => Cache::SCOPE_SE,
        ScopeLevel::System if matches!(cx.target.isa(), Isa::Gfx942 | Isa::Gfx950) => Cache::SC1,
        _ => Cache::empty(),
    };
    i128::from(cache.bits()) | if access.volatile { VOLATILE } else { 0 }
}

#[derive(Clone, Copy)]
struct Place {
    parts: Parts,
    policy: Value,
}

impl Place {
    fn call(self, b: &mut Builder, intrinsic: Intrinsic, ty: Type, data: &[Value]) -> Value {
        let address = [self.parts.resource, self.parts.whole_offset(b), b.int(Type::I32, 0), self.policy];
        b.intrinsic(intrinsic, ty, &[data, &address].concat())
    }

    /// An atomic operation that does not look at what its values mean.
    fn on_bits(self, b: &mut Builder, intrinsic: Intrinsic, data: &[Value]) -> Value {
        let ty = b.body.ty(data[0]);
        let (to, from) = if ty.is_ptr() { (Op::PtrToInt, Op::IntToPtr) } else { (Op::BitCast, Op::BitCast) };
        let data: Vec<Value> = data.iter().map(|&value| b.cast(to, value, Type::int(ty.bits()))).collect();
        let old = self.call(b, intrinsic, Type::int(ty.bits()), &data);
        b.cast(from, old, ty)
    }

    fn member(self, ty: Type, index: u64) -> Place {
        let constant = self.parts.constant.wrapping_add(ty.member_offset(index) as u32);
        Place { parts: Parts { constant, ..self.parts }, ..self }
    }

    fn load(self, b: &mut Builder, ty: Type) -> Value {
        if !ty.is_aggregate() {
            return self.call(b, RawPtrBufferLoad, ty, &[]);
        }
        let mut whole = b.body.poison(ty);
        for index in 0..ty.member_count() {
            let member = self.member(ty, index).load(b, ty.member(index).expect("a member"));
            whole = b.insert_value(whole, member, index as u32);
        }
        whole
    }

    fn store(self, b: &mut Builder, value: Value) {
        let ty = b.body.ty(value);
        if !ty.is_aggregate() {
            self.call(b, RawPtrBufferStore, Type::VOID, &[value]);
            return;
        }
        for index in 0..ty.member_count() {
            let member = b.extract_value(value, index as u32);
            self.member(ty, index).store(b, member);
        }
    }
}
