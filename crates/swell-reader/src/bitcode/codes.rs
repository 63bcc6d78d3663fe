//! The numbers of LLVM's bitcode format, for the reader and the writer alike.

use swell_ir::{Flags, Linkage, Op, Ordering, UnnamedAddr, Visibility};

pub(super) const MAGIC: &[u8] = b"BC\xc0\xde";
pub(super) const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
pub(super) const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// Kinds of block.
pub(super) mod block {
    pub const INFO: u64 = 0;
    pub const MODULE: u64 = 8;
    pub const ATTR_LISTS: u64 = 9;
    pub const ATTR_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const IDENTIFICATION: u64 = 13;
    pub const NAMES: u64 = 14;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const BUNDLE_TAGS: u64 = 21;
    pub const METADATA_KINDS: u64 = 22;
    pub const STRINGS: u64 = 23;
    pub const SYNC_SCOPES: u64 = 26;
}

/// Records of the module block.
pub(super) mod module {
    pub const VERSION: u64 = 1;
    pub const TRIPLE: u64 = 2;
    pub const DATA_LAYOUT: u64 = 3;
    pub const ASM: u64 = 4;
    pub const SECTION: u64 = 5;
    pub const VARIABLE: u64 = 7;
    pub const FUNCTION: u64 = 8;
    pub const COMDAT: u64 = 12;
    pub const ALIAS: u64 = 14;
    pub const SOURCE_FILENAME: u64 = 16;
    pub const IFUNC: u64 = 18;
}

/// Records of the type block.
pub(super) mod ty {
    pub const COUNT: u64 = 1;
    pub const VOID: u64 = 2;
    pub const FLOAT: u64 = 3;
    pub const DOUBLE: u64 = 4;
    pub const LABEL: u64 = 5;
    pub const OPAQUE: u64 = 6;
    pub const INTEGER: u64 = 7;
    pub const TYPED_POINTER: u64 = 8;
    pub const HALF: u64 = 10;
    pub const ARRAY: u64 = 11;
    pub const VECTOR: u64 = 12;
    pub const X86_FP80: u64 = 13;
    pub const FP128: u64 = 14;
    pub const METADATA: u64 = 16;
    pub const STRUCT: u64 = 18;
    pub const STRUCT_NAME: u64 = 19;
    pub const NAMED_STRUCT: u64 = 20;
    pub const FUNCTION: u64 = 21;
    pub const TOKEN: u64 = 22;
    pub const BFLOAT: u64 = 23;
    pub const POINTER: u64 = 25;
    pub const TARGET: u64 = 26;
    pub const BYTE: u64 = 27;
}

/// Records of a constants block.
pub(super) mod constant {
    pub const SET_TYPE: u64 = 1;
    pub const NULL: u64 = 2;
    pub const UNDEF: u64 = 3;
    pub const INTEGER: u64 = 4;
    pub const WIDE_INTEGER: u64 = 5;
    pub const FLOAT: u64 = 6;
    pub const AGGREGATE: u64 = 7;
    pub const STRING: u64 = 8;
    pub const C_STRING: u64 = 9;
    pub const BINARY: u64 = 10;
    pub const CAST: u64 = 11;
    pub const OLD_GEP: u64 = 12;
    pub const SELECT: u64 = 13;
    pub const EXTRACT_ELEMENT: u64 = 14;
    pub const INSERT_ELEMENT: u64 = 15;
    pub const COMPARE: u64 = 17;
    pub const SHUFFLE: u64 = 19;
    pub const OLD_INBOUNDS_GEP: u64 = 20;
    pub const BLOCK_ADDRESS: u64 = 21;
    pub const LOCAL_EQUIVALENT: u64 = 27;
    pub const NO_CFI: u64 = 29;
    pub const DATA: u64 = 22;
    pub const OLD_RANGED_GEP: u64 = 24;
    pub const POISON: u64 = 26;
    pub const ASM: u64 = 30;
    pub const RANGED_GEP: u64 = 31;
    pub const GEP: u64 = 32;
}

/// Records of a metadata block.
pub(super) mod metadata {
    pub const STRING: u64 = 1;
    pub const VALUE: u64 = 2;
    pub const NODE: u64 = 3;
    pub const NAME: u64 = 4;
    pub const DISTINCT_NODE: u64 = 5;
    pub const KIND: u64 = 6;
    pub const LOCATION: u64 = 7;
    pub const NAMED_NODE: u64 = 10;
    pub const ATTACHMENT: u64 = 11;
    pub const FILE: u64 = 16;
    pub const SUBPROGRAM: u64 = 21;
    pub const LEXICAL_BLOCK: u64 = 22;
    pub const LEXICAL_BLOCK_FILE: u64 = 23;
    pub const STRINGS: u64 = 35;
    pub const SYMBOL_ATTACHMENT: u64 = 36;
    pub const INDEX_OFFSET: u64 = 38;
    pub const INDEX: u64 = 39;
}

/// Records of a function block.
pub(super) mod inst {
    pub const BLOCK_COUNT: u64 = 1;
    pub const BINARY: u64 = 2;
    pub const CAST: u64 = 3;
    pub const EXTRACT_ELEMENT: u64 = 6;
    pub const INSERT_ELEMENT: u64 = 7;
    pub const SHUFFLE: u64 = 8;
    pub const RET: u64 = 10;
    pub const BR: u64 = 11;
    pub const SWITCH: u64 = 12;
    pub const INVOKE: u64 = 13;
    pub const UNREACHABLE: u64 = 15;
    pub const PHI: u64 = 16;
    pub const ALLOCA: u64 = 19;
    pub const LOAD: u64 = 20;
    pub const VA_ARG: u64 = 23;
    pub const EXTRACT_VALUE: u64 = 26;
    pub const INSERT_VALUE: u64 = 27;
    pub const COMPARE: u64 = 28;
    pub const SELECT: u64 = 29;
    pub const INDIRECT_BR: u64 = 31;
    pub const SAME_LOCATION: u64 = 33;
    pub const CALL: u64 = 34;
    pub const LOCATION: u64 = 35;
    pub const FENCE: u64 = 36;
    pub const ATOMIC_LOAD: u64 = 41;
    pub const GEP: u64 = 43;
    pub const STORE: u64 = 44;
    pub const ATOMIC_STORE: u64 = 45;
    pub const CMPXCHG: u64 = 46;
    pub const BUNDLE: u64 = 55;
    pub const UNARY: u64 = 56;
    pub const CALL_BR: u64 = 57;
    pub const FREEZE: u64 = 58;
    pub const ATOMIC_RMW: u64 = 59;
    pub const FIRST_DEBUG_RECORD: u64 = 61;
    pub const LAST_DEBUG_RECORD: u64 = 66;
}

/// Bits of a call's second field, which also holds its convention from bit 1 on.
pub(super) mod call {
    pub const TAIL: u64 = 1;
    pub const MUST_TAIL: u64 = 1 << 14;
    pub const EXPLICIT_TYPE: u64 = 1 << 15;
    pub const NO_TAIL: u64 = 1 << 16;
    pub const HAS_FLAGS: u64 = 1 << 17;
}

/// Attributes' keywords by number, from 1 on.
pub(super) const ATTRIBUTES: &str = "align alwaysinline byval inlinehint inreg minsize naked nest noalias nobuiltin nocapture \
    noduplicate noimplicitfloat noinline nonlazybind noredzone noreturn nounwind optsize readnone \
    readonly returned returns_twice signext alignstack ssp sspreq sspstrong sret sanitize_address \
    sanitize_thread sanitize_memory uwtable zeroext builtin cold optnone inalloca nonnull jumptable \
    dereferenceable dereferenceable_or_null convergent safestack argmemonly swiftself swifterror \
    norecurse inaccessiblememonly inaccessiblemem_or_argmemonly allocsize writeonly speculatable \
    strictfp sanitize_hwaddress nocf_check optforfuzzing shadowcallstack speculative_load_hardening \
    immarg willreturn nofree nosync sanitize_memtag preallocated nomerge null_pointer_is_valid \
    noundef byref mustprogress nocallback hot noprofile vscale_range swiftasync nosanitize_coverage \
    elementtype disable_sanitizer_instrumentation nosanitize_bounds allocalign allocptr allockind \
    presplitcoroutine fn_ret_thunk_extern skipprofile memory nofpclass optdebug writable \
    coro_only_destroy_when_complete dead_on_unwind range sanitize_numerical_stability initializes \
    hybrid_patchable sanitize_realtime sanitize_realtime_blocking coro_elide_safe noext \
    nodivergencesource sanitize_type captures dead_on_return sanitize_alloc_token \
    nocreateundeforpoison denormal_fpenv";

pub(super) const CASTS: [Op; 14] = {
    use Op::*;
    [
        Trunc,
        ZExt,
        SExt,
        FpToUi,
        FpToSi,
        UiToFp,
        SiToFp,
        FpTrunc,
        FpExt,
        PtrToInt,
        IntToPtr,
        BitCast,
        AddrSpaceCast,
        PtrToInt,
    ]
};

pub(super) const INT_BINARY_OPS: [Op; 13] = {
    use Op::*;
    [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor]
};

pub(super) const FLOAT_BINARY_OPS: [(u64, Op); 5] =
    [(0, Op::FAdd), (1, Op::FSub), (2, Op::FMul), (4, Op::FDiv), (6, Op::FRem)];

pub(super) const ORDERINGS: [Ordering; 7] = {
    use Ordering::*;
    [NotAtomic, Unordered, Monotonic, Acquire, Release, AcqRel, SeqCst]
};

pub(super) const LINKAGES: [(u64, Linkage); 11] = {
    use Linkage::*;
    [
        (0, External),
        (2, Appending),
        (3, Internal),
        (7, ExternWeak),
        (8, Common),
        (9, Private),
        (12, AvailableExternally),
        (16, Weak),
        (17, WeakOdr),
        (18, LinkOnce),
        (19, LinkOnceOdr),
    ]
};

pub(super) const VISIBILITIES: [Visibility; 3] =
    [Visibility::Default, Visibility::Hidden, Visibility::Protected];
pub(super) const UNNAMED_ADDRS: [UnnamedAddr; 3] =
    [UnnamedAddr::None, UnnamedAddr::Global, UnnamedAddr::Local];

/// The classes of `nofpclass`, in the order of printing.
pub(super) const FLOAT_CLASSES: [(u64, &str); 16] = [
    (0x3ff, "all"),
    (0x3, "nan"),
    (0x1, "snan"),
    (0x2, "qnan"),
    (0x204, "inf"),
    (0x4, "ninf"),
    (0x200, "pinf"),
    (0x60, "zero"),
    (0x20, "nzero"),
    (0x40, "pzero"),
    (0x90, "sub"),
    (0x10, "nsub"),
    (0x80, "psub"),
    (0x108, "norm"),
    (0x8, "nnorm"),
    (0x100, "pnorm"),
];

/// What each bit of an instruction's flags field means, given the flags that it may have.
pub(super) fn flag_bits(allowed: Flags) -> &'static [Flags] {
    const INBOUNDS: Flags = Flags::INBOUNDS.union(Flags::NSW);
    match allowed {
        Flags::FAST => &[
            Flags::FAST,
            Flags::NNAN,
            Flags::NINF,
            Flags::NSZ,
            Flags::ARCP,
            Flags::CONTRACT,
            Flags::AFN,
            Flags::REASSOC,
        ],
        Flags::EXACT => &[Flags::EXACT],
        Flags::DISJOINT => &[Flags::DISJOINT],
        Flags::NNEG => &[Flags::NNEG],
        Flags::SAME_SIGN => &[Flags::SAME_SIGN],
        _ if allowed.contains(INBOUNDS) => &[INBOUNDS, Flags::NSW, Flags::NUW],
        _ if allowed.contains(Flags::NUW) => &[Flags::NUW, Flags::NSW],
        _ => &[],
    }
}
