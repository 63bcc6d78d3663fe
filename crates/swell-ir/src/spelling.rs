//! LLVM's keywords, for the printer and the reader alike.

use std::fmt;

use crate::{
    CallConv, Flags, FloatPred, IntPred, Linkage, MemoryEffects, Op, Ordering, PointeeKind, RmwOp, Scope,
    ScopeLevel, TailKind, UnnamedAddr, Visibility,
};

/// Values with their keywords.
pub struct Keywords<T: 'static>(pub &'static [(T, &'static str)]);

impl<T: Copy + PartialEq> Keywords<T> {
    #[inline]
    pub fn parse(&self, word: &[u8]) -> Option<T> {
        let is_word = |text: &str| text.as_bytes().first() == word.first() && text.as_bytes() == word;
        self.0.iter().find(|(_, text)| is_word(text)).map(|&(value, _)| value)
    }

    /// Empty for a value that is not spelled.
    pub fn spell(&self, value: T) -> &'static str {
        self.0.iter().find(|(other, _)| *other == value).map_or("", |(_, text)| text)
    }
}

macro_rules! keywords {
    ($ty:ident: $($value:ident $text:literal)*) => { Keywords(&[$(($ty::$value, $text)),*]) };
}

pub const BINARY_OPS: Keywords<Op> = keywords! { Op:
    Add "add" Mul "mul" FMul "fmul" FAdd "fadd" And "and" Xor "xor" Sub "sub" FSub "fsub" Shl "shl"
    LShr "lshr" AShr "ashr" Or "or" UDiv "udiv" SDiv "sdiv" URem "urem" SRem "srem" FDiv "fdiv"
    FRem "frem"
};

pub const CASTS: Keywords<Op> = keywords! { Op:
    AddrSpaceCast "addrspacecast" ZExt "zext" SExt "sext" Trunc "trunc" BitCast "bitcast"
    FpTrunc "fptrunc" FpExt "fpext" FpToUi "fptoui" FpToSi "fptosi" UiToFp "uitofp" SiToFp "sitofp"
    PtrToInt "ptrtoint" IntToPtr "inttoptr"
};

/// In the order of printing.
pub const FLAGS: Keywords<Flags> = keywords! { Flags:
    INBOUNDS "inbounds" NUW "nuw" NSW "nsw" EXACT "exact" DISJOINT "disjoint" NNEG "nneg"
    SAME_SIGN "samesign" FAST "fast" REASSOC "reassoc" NNAN "nnan" NINF "ninf" NSZ "nsz" ARCP "arcp"
    CONTRACT "contract" AFN "afn"
};

pub const INT_PREDICATES: Keywords<IntPred> = keywords! { IntPred:
    Eq "eq" Ne "ne" Ugt "ugt" Uge "uge" Ult "ult" Ule "ule" Sgt "sgt" Sge "sge" Slt "slt" Sle "sle"
};

pub const FLOAT_PREDICATES: Keywords<FloatPred> = keywords! { FloatPred:
    False "false" Oeq "oeq" Ogt "ogt" Oge "oge" Olt "olt" Ole "ole" One "one" Ord "ord" Uno "uno"
    Ueq "ueq" Ugt "ugt" Uge "uge" Ult "ult" Ule "ule" Une "une" True "true"
};

pub const ORDERINGS: Keywords<Ordering> = keywords! { Ordering:
    Unordered "unordered" Monotonic "monotonic" Acquire "acquire" Release "release" AcqRel "acq_rel"
    SeqCst "seq_cst"
};

pub const SCOPE_LEVELS: Keywords<ScopeLevel> = keywords! { ScopeLevel:
    SingleThread "singlethread" Wavefront "wavefront" Workgroup "workgroup" Agent "agent" System ""
};

/// In the order of their numbers in bitcode.
pub const RMW_OPS: Keywords<RmwOp> = keywords! { RmwOp:
    Xchg "xchg" Add "add" Sub "sub" And "and" Nand "nand" Or "or" Xor "xor" Max "max" Min "min"
    UMax "umax" UMin "umin" FAdd "fadd" FSub "fsub" FMax "fmax" FMin "fmin" UIncWrap "uinc_wrap"
    UDecWrap "udec_wrap" USubCond "usub_cond" USubSat "usub_sat" FMaximum "fmaximum" FMinimum "fminimum"
};

pub const LINKAGES: Keywords<Linkage> = keywords! { Linkage:
    Internal "internal" LinkOnceOdr "linkonce_odr" Private "private" External "external"
    AvailableExternally "available_externally" LinkOnce "linkonce" Weak "weak" WeakOdr "weak_odr"
    Appending "appending" ExternWeak "extern_weak" Common "common"
};

pub const VISIBILITIES: Keywords<Visibility> = keywords! { Visibility:
    Default "default" Hidden "hidden" Protected "protected"
};

pub const UNNAMED_ADDRS: Keywords<UnnamedAddr> = keywords! { UnnamedAddr:
    Local "local_unnamed_addr" Global "unnamed_addr"
};

pub const TAIL_KINDS: Keywords<TailKind> = keywords! { TailKind:
    Tail "tail" MustTail "musttail" NoTail "notail"
};

pub const POINTEES: Keywords<PointeeKind> = keywords! { PointeeKind:
    ByVal "byval" ByRef "byref" StructRet "sret" ElementType "elementtype"
};

/// What `memory(...)` allows, besides `none`.
pub const ACCESS_KINDS: Keywords<MemoryEffects> = keywords! { MemoryEffects:
    READ "read" WRITE "write" ALL "readwrite"
};

pub const MEMORY_LOCATIONS: Keywords<MemoryEffects> = keywords! { MemoryEffects:
    ARGS "argmem" HIDDEN "inaccessiblemem"
};

pub const CALL_CONVS: Keywords<CallConv> = Keywords(&[
    (CallConv(0), "ccc"),
    (CallConv(8), "fastcc"),
    (CallConv(9), "coldcc"),
    (CallConv(75), "spir_func"),
    (CallConv(76), "spir_kernel"),
    (CallConv(87), "amdgpu_vs"),
    (CallConv(88), "amdgpu_gs"),
    (CallConv(89), "amdgpu_ps"),
    (CallConv(90), "amdgpu_cs"),
    (CallConv(91), "amdgpu_kernel"),
    (CallConv(93), "amdgpu_hs"),
    (CallConv(95), "amdgpu_ls"),
    (CallConv(96), "amdgpu_es"),
    (CallConv(100), "amdgpu_gfx"),
    (CallConv(104), "amdgpu_cs_chain"),
]);

impl Op {
    /// The keyword that starts the instruction.
    pub fn keyword(self) -> &'static str {
        match self {
            Op::FNeg => "fneg",
            Op::ICmp(_) => "icmp",
            Op::FCmp(_) => "fcmp",
            Op::Select => "select",
            Op::Freeze => "freeze",
            Op::Phi => "phi",
            Op::ExtractElement => "extractelement",
            Op::InsertElement => "insertelement",
            Op::ShuffleVector => "shufflevector",
            Op::ExtractValue => "extractvalue",
            Op::InsertValue => "insertvalue",
            Op::Alloca(..) => "alloca",
            Op::Load(_) => "load",
            Op::Store(_) => "store",
            Op::AtomicRmw(..) => "atomicrmw",
            Op::CmpXchg { .. } => "cmpxchg",
            Op::Fence(..) => "fence",
            Op::Switch => "switch",
            Op::Ret => "ret",
            Op::Unreachable => "unreachable",
            Op::Gep(_) => "getelementptr",
            Op::Call | Op::Intrinsic(_) => "call",
            Op::Br | Op::CondBr => "br",
            _ if self.is_cast() => CASTS.spell(self),
            _ => BINARY_OPS.spell(self),
        }
    }

    /// The flags that LLVM allows on this operation with a result of type `ty`.
    pub fn allowed_flags(self, ty: crate::Type) -> Flags {
        match self {
            Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => Flags::NUW | Flags::NSW,
            Op::UDiv | Op::SDiv | Op::LShr | Op::AShr => Flags::EXACT,
            Op::Or => Flags::DISJOINT,
            Op::ZExt | Op::UiToFp => Flags::NNEG,
            Op::ICmp(_) => Flags::SAME_SIGN,
            Op::Gep(_) => Flags::INBOUNDS | Flags::NSW | Flags::NUW,
            Op::FNeg | Op::FCmp(_) | Op::FpTrunc | Op::FpExt => Flags::FAST,
            Op::Phi | Op::Select | Op::Call | Op::Intrinsic(_) if ty.scalar().is_float() => Flags::FAST,
            _ if self.is_float_binary() => Flags::FAST,
            _ => Flags::empty(),
        }
    }
}

impl Scope {
    /// From the string in `syncscope("...")`.
    pub fn from_name(name: &[u8]) -> Option<Scope> {
        let level = if name == b"one-as" { Some(&[][..]) } else { name.strip_suffix(b"-one-as") };
        let one_space = level.is_some();
        let level = match level.unwrap_or(name) {
            // Without clusters in hardware, a cluster is as wide as its agent.
            b"cluster" => ScopeLevel::Agent,
            level => SCOPE_LEVELS.parse(level)?,
        };
        Some(Scope { level, one_space })
    }
}

/// The string in `syncscope("...")`.
impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match (self.one_space, self.level) {
            (false, _) => "",
            (true, ScopeLevel::System) => "one-as",
            (true, _) => "-one-as",
        };
        write!(f, "{}{suffix}", SCOPE_LEVELS.spell(self.level))
    }
}
