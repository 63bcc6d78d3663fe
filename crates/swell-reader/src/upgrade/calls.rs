//! Calls of `llvm.*` functions, which become intrinsics, instructions or nothing.

use swell_ir::Intrinsic::{MaskedGather, MaskedLoad, MaskedScatter, MaskedStore};
use swell_ir::{
    Access, Align, Attachments, CallSite, Constant, Flags, Hashed, Intrinsic, Metadata, Op, Ordering, RmwOp,
    Scope, ScopeLevel, Type, Value, space,
};

use crate::assemble::Assembler;

/// An `llvm.*` function that needs no declaration in the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    Intrinsic(Intrinsic),
    /// What `atomicrmw` has since replaced.
    Atomic(RmwOp),
    /// A cast of the first argument.
    Cast(Op),
    /// A question that a compiler may always answer with yes.
    True,
    /// A convergence token, which only bundles that are dropped use.
    Token,
    /// Debug information and annotations, whose arguments are not read.
    Debug,
}

/// Retired names and those that stand for something simpler, by how they start.
const RETIRED: &[(&str, Builtin)] = &[
    ("llvm.var.annotation", Builtin::Debug),
    ("llvm.codeview.annotation", Builtin::Debug),
    ("llvm.pseudoprobe", Builtin::Debug),
    ("llvm.fake.use", Builtin::Debug),
    ("llvm.annotation", Builtin::Cast(Op::BitCast)),
    ("llvm.ptr.annotation", Builtin::Cast(Op::BitCast)),
    ("llvm.amdgcn.addrspacecast.nonnull", Builtin::Cast(Op::AddrSpaceCast)),
    ("llvm.allow.runtime.check", Builtin::True),
    ("llvm.allow.ubsan.check", Builtin::True),
    ("llvm.experimental.widenable.condition", Builtin::True),
    ("llvm.amdgcn.global.atomic.csub", Builtin::Atomic(RmwOp::USubSat)),
    ("llvm.dbg.", Builtin::Debug),
    ("llvm.experimental.convergence.", Builtin::Token),
    ("llvm.returnaddress.", Builtin::Intrinsic(Intrinsic::Returnaddress)),
    ("llvm.experimental.stepvector", Builtin::Intrinsic(Intrinsic::Stepvector)),
    ("llvm.experimental.vector.reverse", Builtin::Intrinsic(Intrinsic::VectorReverse)),
    ("llvm.experimental.vector.interleave2", Builtin::Intrinsic(Intrinsic::VectorInterleave2)),
    ("llvm.experimental.vector.deinterleave2", Builtin::Intrinsic(Intrinsic::VectorDeinterleave2)),
    ("llvm.amdgcn.ldexp.", Builtin::Intrinsic(Intrinsic::Ldexp)),
    ("llvm.amdgcn.wwm", Builtin::Intrinsic(Intrinsic::StrictWwm)),
    ("llvm.amdgcn.atomic.inc.", Builtin::Atomic(RmwOp::UIncWrap)),
    ("llvm.amdgcn.atomic.dec.", Builtin::Atomic(RmwOp::UDecWrap)),
    ("llvm.amdgcn.atomic.cond.sub.", Builtin::Atomic(RmwOp::USubCond)),
    ("llvm.amdgcn.ds.fadd", Builtin::Atomic(RmwOp::FAdd)),
    ("llvm.amdgcn.ds.fmin", Builtin::Atomic(RmwOp::FMin)),
    ("llvm.amdgcn.ds.fmax", Builtin::Atomic(RmwOp::FMax)),
    ("llvm.amdgcn.global.atomic.fadd", Builtin::Atomic(RmwOp::FAdd)),
    ("llvm.amdgcn.global.atomic.fmin", Builtin::Atomic(RmwOp::FMin)),
    ("llvm.amdgcn.global.atomic.fmax", Builtin::Atomic(RmwOp::FMax)),
    ("llvm.amdgcn.flat.atomic.fadd", Builtin::Atomic(RmwOp::FAdd)),
    ("llvm.amdgcn.flat.atomic.fmin", Builtin::Atomic(RmwOp::FMin)),
    ("llvm.amdgcn.flat.atomic.fmax", Builtin::Atomic(RmwOp::FMax)),
];

impl Builtin {
    pub(crate) fn from_name(name: &str) -> Option<Builtin> {
        name.strip_prefix("llvm.")?;
        let retired =
            || RETIRED.iter().find(|(start, _)| name.starts_with(start)).map(|&(_, builtin)| builtin);
        Intrinsic::from_name(name).map(Builtin::Intrinsic).or_else(retired)
    }

    /// Emits a call. `None` if it has become nothing, which only one without a result does.
    pub(crate) fn emit(
        self,
        out: &mut Assembler,
        ty: Type,
        flags: Flags,
        args: &[Value],
        site: Option<Hashed<CallSite>>,
    ) -> Result<Option<Value>, String> {
        let value = match (self, args) {
            (Builtin::Debug, _) if ty == Type::VOID => return Ok(None),
            (
                Builtin::Intrinsic(marker @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd)),
                &[.., pointer],
            ) if ty == Type::VOID && args.len() <= 2 => {
                return Ok(lifetime(out, marker, pointer));
            }
            (Builtin::Intrinsic(intrinsic @ Intrinsic::MakeBufferRsrc), &[base, stride, size, format])
                if out.ty(size) == Type::I32 =>
            {
                let size = match out.as_constant(size).and_then(Constant::as_int) {
                    Some(size) => out.constant(Constant::from_bits(Type::I64, size)),
                    None => out.push(Op::ZExt, Type::I64, Flags::empty(), &[size], &[]),
                };
                out.push(Op::Intrinsic(intrinsic), ty, flags, &[base, stride, size, format], &[])
            }
            (Builtin::Cast(op), &[value, ..]) => {
                return Ok(Some(out.push(op, ty, Flags::empty(), &[value], &[])));
            }
            (Builtin::Token, []) if ty == Type::TOKEN => return Ok(Some(out.new_token())),
            (Builtin::True, _) if ty == Type::I1 => {
                let yes = out.constant(Constant::from_bits(ty, 1));
                return Ok(Some(out.push(Op::Freeze, ty, Flags::empty(), &[yes], &[])));
            }
            // Before LLVM 22 the alignment was an argument, after the pointer.
            (Builtin::Intrinsic(MaskedLoad | MaskedStore | MaskedGather | MaskedScatter), [_, _, _, _]) => {
                let (pointer, mut args) = (usize::from(ty == Type::VOID), args.to_vec());
                let bytes = out.as_constant(args.remove(pointer + 1)).and_then(Constant::as_int);
                let align =
                    bytes.filter(|&bytes| bytes.is_power_of_two() && bytes <= Align::MAX.bytes().into());
                let mut site = CallSite::default();
                site.attrs.param_mut(pointer).align = align.map(|bytes| Align::of(bytes as u64));
                return self.emit(out, ty, flags, &args, Some(Hashed::new(site)));
            }
            (Builtin::Intrinsic(intrinsic), _) => {
                match super::quad::operation(out, Op::Intrinsic(intrinsic), ty, args) {
                    Some(result) => return result.map(Some),
                    None => out.push(Op::Intrinsic(intrinsic), ty, flags, args, &[]),
                }
            }
            (Builtin::Atomic(op), &[pointer, value, ref rest @ ..]) if out.ty(value) == ty => {
                return Ok(Some(atomic(out, op, pointer, value, rest)));
            }
            _ => return Err("this call does not have the intrinsic's type".into()),
        };
        if let Some(site) = site {
            out.set_call_site(site);
        }
        Ok(Some(value))
    }
}

/// Before LLVM 22 a marker had a size and took any pointer. Now it takes just an `alloca`.
fn lifetime(out: &mut Assembler, marker: Intrinsic, mut pointer: Value) -> Option<Value> {
    let is_zero = |index: &Value| out.as_constant(*index).is_some_and(Constant::is_zero);
    loop {
        pointer = match out.def(pointer)? {
            (Op::Alloca(..), _) => break,
            (Op::BitCast | Op::AddrSpaceCast | Op::Gep(_), &[base, ref indices @ ..])
                if base < pointer && indices.iter().all(is_zero) =>
            {
                base
            }
            _ => return None,
        };
    }
    Some(out.push(Op::Intrinsic(marker), Type::VOID, Flags::empty(), &[pointer], &[]))
}

/// `rest` may give an ordering, a scope that never worked, and whether the access is volatile.
fn atomic(out: &mut Assembler, op: RmwOp, pointer: Value, mut value: Value, rest: &[Value]) -> Value {
    let number = |index: usize| rest.get(index).and_then(|&arg| out.as_constant(arg)?.as_int());
    let ordering = match number(0) {
        Some(2) => Ordering::Monotonic,
        Some(4) => Ordering::Acquire,
        Some(5) => Ordering::Release,
        Some(6) => Ordering::AcqRel,
        _ => Ordering::SeqCst,
    };
    let volatile = rest.len() > 2 && number(2) != Some(0);
    let (old_ty, none) = (out.ty(value), Flags::empty());
    // Pairs of `bfloat` were passed as integers.
    let ty = if old_ty == Type::vector(Type::I16, 2) { Type::vector(Type::BF16, 2) } else { old_ty };
    if ty != old_ty {
        value = out.push(Op::BitCast, ty, none, &[value], &[]);
    }
    let access = Access {
        align: ty.align(),
        volatile,
        ordering,
        scope: Scope { level: ScopeLevel::Agent, one_space: false },
    };
    let result = out.push(Op::AtomicRmw(op, access), ty, none, &[pointer, value], &[]);
    // The intrinsics always became the hardware's instruction, which these promises allow.
    if out.ty(pointer).space() != Some(space::LDS) {
        let empty = || Metadata::node(None, Vec::new());
        out.attach(Attachments::default().with("amdgpu.no.fine.grained.memory", empty()));
        if op == RmwOp::FAdd && ty == Type::F32 {
            out.attach(Attachments::default().with("amdgpu.ignore.denormal.mode", empty()));
        }
    }
    if ty == old_ty { result } else { out.push(Op::BitCast, old_ty, none, &[result], &[]) }
}
