//! What an instruction does, apart from its operands.

use serde::{Deserialize, Serialize};

use crate::{Align, Intrinsic, Type};

/// An operation with its immediate details. Two instructions with equal `Op`, type and operands
/// compute the same, up to their flags. Operands are in LLVM's order unless noted.
#[derive(Clone, Copy, Debug, Eq, Hash, Serialize, Deserialize)]
#[expect(clippy::derived_hash_with_manual_eq, reason = "equality is the derived one, written to be inlined")]
pub enum Op {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
    FNeg,
    Trunc,
    ZExt,
    SExt,
    FpTrunc,
    FpExt,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    PtrToInt,
    IntToPtr,
    BitCast,
    AddrSpaceCast,
    ICmp(IntPred),
    FCmp(FloatPred),
    Select,
    Freeze,
    /// One operand and one block for each *distinct* predecessor.
    Phi,
    ExtractElement,
    InsertElement,
    /// `[a, b, mask]`, the mask being a constant vector of `i32`.
    ShuffleVector,
    /// `[aggregate, indices..]`, the indices being `i32` constants.
    ExtractValue,
    /// `[aggregate, value, indices..]`.
    InsertValue,
    /// `[pointer, indices..]` over this source element type.
    Gep(Type),
    /// `[count]`.
    Alloca(Type, Align),
    Load(Access),
    /// `[value, pointer]`.
    Store(Access),
    /// `[pointer, value]`.
    AtomicRmw(RmwOp, Access),
    /// `[pointer, expected, new]`.
    CmpXchg {
        access: Access,
        failure: Ordering,
        weak: bool,
    },
    Fence(Ordering, Scope),
    /// `[arguments.., callee]`.
    Call,
    /// `[arguments..]`. Intrinsics of the table need no declaration.
    Intrinsic(Intrinsic),
    Br,
    /// `[condition]`, with the blocks `[if true, if false]`.
    CondBr,
    /// `[value, cases..]`, with the blocks `[default, targets..]`.
    Switch,
    Ret,
    Unreachable,
}

/// Most comparisons are with a constant, and so come down to the tag. Each variant with fields needs an arm.
impl PartialEq for Op {
    #[inline(always)]
    fn eq(&self, other: &Op) -> bool {
        use Op::*;
        match (*self, *other) {
            _ if std::mem::discriminant(self) != std::mem::discriminant(other) => false,
            (ICmp(a), ICmp(b)) => a == b,
            (FCmp(a), FCmp(b)) => a == b,
            (Gep(a), Gep(b)) => a == b,
            (Alloca(a, x), Alloca(b, y)) => (a, x) == (b, y),
            (Load(a), Load(b)) | (Store(a), Store(b)) => a == b,
            (AtomicRmw(a, x), AtomicRmw(b, y)) => (a, x) == (b, y),
            (CmpXchg { access: a, failure: x, weak: u }, CmpXchg { access: b, failure: y, weak: v }) => {
                (a, x, u) == (b, y, v)
            }
            (Fence(a, x), Fence(b, y)) => (a, x) == (b, y),
            (Intrinsic(a), Intrinsic(b)) => a == b,
            _ => true,
        }
    }
}

/// The kinds of instruction that a body counts, so that a pass can see it has nothing to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Alloca,
    Load,
    Store,
    Atomic,
    Call,
    Intrinsic,
    Phi,
    Select,
    Switch,
    AddrSpaceCast,
    Gep,
    IntDivision,
    FloatArithmetic,
    Vector,
    Aggregate,
    Other,
}

impl Family {
    pub(crate) const COUNT: usize = Family::Other as usize + 1;
}

impl Op {
    #[inline]
    pub fn is_terminator(self) -> bool {
        matches!(self, Op::Br | Op::CondBr | Op::Switch | Op::Ret | Op::Unreachable)
    }

    #[inline]
    pub fn is_int_binary(self) -> bool {
        self.is_int_division()
            || self.is_shift()
            || matches!(self, Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor)
    }

    #[inline]
    pub fn is_int_division(self) -> bool {
        matches!(self, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
    }

    #[inline]
    pub fn is_shift(self) -> bool {
        matches!(self, Op::Shl | Op::LShr | Op::AShr)
    }

    #[inline]
    pub fn is_float_binary(self) -> bool {
        matches!(self, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem)
    }

    #[inline]
    pub fn is_binary(self) -> bool {
        self.is_int_binary() || self.is_float_binary()
    }

    #[inline]
    pub fn is_cast(self) -> bool {
        use Op::*;
        matches!(self, Trunc | ZExt | SExt | FpTrunc | FpExt | FpToUi | FpToSi | UiToFp | SiToFp)
            || matches!(self, PtrToInt | IntToPtr | BitCast | AddrSpaceCast)
    }

    /// Whether the first two operands may be swapped.
    #[inline]
    pub fn is_commutative(self) -> bool {
        match self {
            Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor | Op::FAdd | Op::FMul => true,
            Op::ICmp(pred) => pred == pred.swapped(),
            Op::FCmp(pred) => pred == pred.swapped(),
            Op::Intrinsic(intrinsic) => intrinsic.is(crate::Traits::COMMUTATIVE),
            _ => false,
        }
    }

    /// How a load, a store or an atomic operation touches memory.
    #[inline]
    pub fn access(self) -> Option<Access> {
        match self {
            Op::Load(access) | Op::Store(access) | Op::AtomicRmw(_, access) | Op::CmpXchg { access, .. } => {
                Some(access)
            }
            _ => None,
        }
    }

    /// The same operation with another access.
    pub fn with_access(self, access: Access) -> Op {
        match self {
            Op::Load(_) => Op::Load(access),
            Op::Store(_) => Op::Store(access),
            Op::AtomicRmw(op, _) => Op::AtomicRmw(op, access),
            Op::CmpXchg { failure, weak, .. } => Op::CmpXchg { access, failure, weak },
            _ => panic!("{self:?} does not access memory"),
        }
    }

    /// Which operand of a load, a store or an atomic operation is its address.
    #[inline]
    pub fn pointer_index(self) -> Option<usize> {
        self.access().map(|_| usize::from(matches!(self, Op::Store(_))))
    }

    #[inline]
    pub fn family(self) -> Family {
        match self {
            Op::Alloca(..) => Family::Alloca,
            Op::Load(_) => Family::Load,
            Op::Store(_) => Family::Store,
            Op::AtomicRmw(..) | Op::CmpXchg { .. } | Op::Fence(..) => Family::Atomic,
            Op::Call => Family::Call,
            Op::Intrinsic(_) => Family::Intrinsic,
            Op::Phi => Family::Phi,
            Op::Select => Family::Select,
            Op::Switch => Family::Switch,
            Op::AddrSpaceCast => Family::AddrSpaceCast,
            Op::Gep(_) => Family::Gep,
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => Family::IntDivision,
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FNeg => Family::FloatArithmetic,
            Op::ExtractElement | Op::InsertElement | Op::ShuffleVector => Family::Vector,
            Op::ExtractValue | Op::InsertValue => Family::Aggregate,
            _ => Family::Other,
        }
    }
}

bitflags::bitflags! {
    /// Promises about an instruction. Clearing any of them is always sound.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        const NUW = 1;
        /// On `getelementptr` this is `nusw`, which `INBOUNDS` always comes with.
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAME_SIGN = 1 << 5;
        const INBOUNDS = 1 << 6;
        const REASSOC = 1 << 7;
        const NNAN = 1 << 8;
        const NINF = 1 << 9;
        const NSZ = 1 << 10;
        const ARCP = 1 << 11;
        const CONTRACT = 1 << 12;
        const AFN = 1 << 13;
        const FAST = 0x7f << 7;
        /// Those whose breach gives poison.
        const POISON = 0x7f | Self::NNAN.bits() | Self::NINF.bits();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum IntPred {
    Eq,
    Ne,
    Ugt,
    Uge,
    Ult,
    Ule,
    Sgt,
    Sge,
    Slt,
    Sle,
}

impl IntPred {
    /// In the order of LLVM's numbers, which start at 32.
    pub const ALL: [IntPred; 10] = {
        use IntPred::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]
    };

    /// The predicate that holds when this one does not.
    pub fn inverse(self) -> IntPred {
        use IntPred::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// The predicate for swapped operands.
    pub fn swapped(self) -> IntPred {
        use IntPred::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }

    pub fn is_equality(self) -> bool {
        matches!(self, IntPred::Eq | IntPred::Ne)
    }

    pub fn is_signed(self) -> bool {
        self as u8 >= IntPred::Sgt as u8
    }
}

/// The discriminant's bits say which outcomes hold: 1 equal, 2 greater, 4 less, 8 unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FloatPred {
    False,
    Oeq,
    Ogt,
    Oge,
    Olt,
    Ole,
    One,
    Ord,
    Uno,
    Ueq,
    Ugt,
    Uge,
    Ult,
    Ule,
    Une,
    True,
}

impl FloatPred {
    /// In the order of the discriminants, which are LLVM's numbers.
    pub const ALL: [FloatPred; 16] = {
        use FloatPred::*;
        [False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True]
    };

    pub fn inverse(self) -> FloatPred {
        Self::ALL[self as usize ^ 15]
    }

    pub fn swapped(self) -> FloatPred {
        let bits = self as usize;
        Self::ALL[bits & 9 | (bits & 2) << 1 | (bits & 4) >> 1]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub align: Align,
    pub volatile: bool,
    pub ordering: Ordering,
    pub scope: Scope,
}

impl Access {
    pub const fn plain(align: Align) -> Access {
        Access { align, volatile: false, ordering: Ordering::NotAtomic, scope: Scope::SYSTEM }
    }

    /// Neither volatile nor atomic.
    pub fn is_plain(self) -> bool {
        !self.volatile && self.ordering == Ordering::NotAtomic
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ordering {
    NotAtomic,
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

impl Ordering {
    pub fn acquires(self) -> bool {
        matches!(self, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst)
    }

    pub fn releases(self) -> bool {
        matches!(self, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst)
    }
}

/// A `syncscope`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    pub level: ScopeLevel,
    /// `-one-as`: orders only the address space that the operation touches.
    pub one_space: bool,
}

impl Scope {
    pub const SYSTEM: Scope = Scope { level: ScopeLevel::System, one_space: false };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ScopeLevel {
    SingleThread,
    Wavefront,
    Workgroup,
    Agent,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RmwOp {
    Xchg,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
    UIncWrap,
    UDecWrap,
    USubCond,
    USubSat,
    FMaximum,
    FMinimum,
}
