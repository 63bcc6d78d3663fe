//! The table of GPUs.

/// A family of encodings. GCN 5 and all of CDNA are `Gfx9`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// A set of opcodes, named after the first chip that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Isa {
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx900,
    Gfx906,
    Gfx908,
    Gfx1010,
    Gfx1011,
    Gfx1030,
    Gfx1100,
    Gfx1150,
    Gfx1200,
    Gfx9Generic,
    Gfx94Generic,
}

impl Isa {
    pub const COUNT: usize = 14;

    #[inline]
    pub fn generation(self) -> Generation {
        match self {
            Self::Gfx900 | Self::Gfx906 | Self::Gfx908 | Self::Gfx9Generic => Generation::Gfx9,
            Self::Gfx90a | Self::Gfx942 | Self::Gfx950 | Self::Gfx94Generic => Generation::Gfx9,
            Self::Gfx1010 | Self::Gfx1011 | Self::Gfx1030 => Generation::Gfx10,
            Self::Gfx1100 | Self::Gfx1150 => Generation::Gfx11,
            Self::Gfx1200 => Generation::Gfx12,
        }
    }
}

/// Something that a chip has. For an instruction, ask `Target::supports` instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    /// Runs waves of 32 lanes as well as 64, and workgroups on a pair of compute units.
    Wave32,
    /// Half as many vector registers again.
    LargeVgprFile,
    Agprs,
    /// VGPRs and AGPRs share one file, and matrix and memory instructions take either.
    UnifiedRegisterFile,
    /// A tuple of vector registers starts at an even one.
    AlignedVgprTuples,
    NullRegister,
    /// VOP3 and VOP3P may have a literal.
    Vop3Literal,
    /// Every 16-bit operand and result may be either half of a register; the other half is preserved.
    True16,
    /// LLVM's tools take `v0` for a low half, and know the high halves only with `+real-true16`.
    UnnamedHalves,
    Sdwa,
    Dpp8,
    /// DPP's `row_share` and `row_xmask`, in place of wave shifts and row broadcasts.
    DppRowShare,
    /// DPP on VOP3, VOP3P and compares.
    Vop3Dpp,
    /// Pairs of vector instructions, in wave32.
    Vopd,
    ScalarFloat,
    /// `v_cmpx` writes no mask besides `exec`.
    CmpxOnlyExec,
    /// The three work-item ids arrive in `v0`, ten bits each.
    PackedWorkitemIds,
    /// The hardware sets up the base of scratch memory.
    ArchitectedFlatScratch,
    /// Workgroup ids arrive in `ttmp9` and `ttmp7`.
    ArchitectedSgprs,
    KernargPreload,
    /// A scratch access may have neither a vector nor a scalar address.
    ScratchNoAddress,
    /// A scratch access may have both a vector and a scalar address.
    ScratchBothAddresses,
    /// Vector stores have a counter of their own.
    StoreCounter,
    /// LDS, scalar memory and sampling have counters of their own.
    SplitWaitCounters,
    SplitBarriers,
    /// The cache bits are `sc0`, `sc1` and `nt`.
    ScopeCacheBits,
    /// The cache bits are a scope and a temporal hint.
    TemporalHints,
    /// The mode register has the IEEE and DX10 clamp bits.
    IeeeMode,
    Xnack,
    Sramecc,
    /// The waves of a workgroup can be spread over compute units, in a mode that a kernel asks for.
    TgSplit,
    /// Every atomic of at most agent scope works in the fine-grained memory of the host or a peer.
    RemoteAtomics,
    /// An atomic addition of floats in global memory keeps denormals.
    AtomicDenormals,
    /// An atomic on floats in global memory cannot return the old value.
    BlindFloatAtomics,
    /// The cycle counter has a high half.
    WideCycleCounter,
    /// 8-bit floats have no infinity and no negative zero, and a bias that is one more than OCP's.
    FnuzFloats,
    /// A wave may wait at a barrier with memory accesses outstanding.
    BackOffBarrier,
    /// Results of the matrix unit come a cycle later than on CDNA 3, and those of doubles eight.
    LateMatrixResults,
    /// A store of system scope may overtake the accesses before it.
    SystemStoreBug,
    /// `s_trap 2` does nothing in a wave that runs with privileges.
    TrapBug,
    /// `v_cvt_f32_fp8` and `v_cvt_f32_bf8` are reliable only with SDWA.
    Fp8ConversionBug,
    /// A 64-bit shift cannot take its amount from the wave's last VGPR.
    LastRegisterShiftBug,
    /// A double-precision MFMA hides the vector instruction before it from a memory access after it.
    DoubleMatrixBug,
    /// On a pair of compute units, an access of several dwords to LDS must be naturally aligned.
    LdsAlignmentBug,
    /// The offset field of a `flat_*` access does not work.
    FlatOffsetBug,
    /// A wave32 kernel must have 16 user and system SGPRs.
    UserSgprInitBug,
    /// The result of `v_mad_u64_u32` and `v_mad_i64_i32` may not overlap a source.
    MadOverlapBug,
    /// With both scratch addresses, a carry out of their low two bits swizzles wrongly.
    ScratchSwizzleBug,
    /// A vector instruction may read a transcendental result before it is written.
    TransUseHazard,
    /// Several kinds of vector result are not forwarded to the very next instruction.
    ForwardingHazards,
    /// Scalar registers can be overwritten before they are read, and a branch by 0x3f dwords fails.
    Rdna1Hazards,
}

impl Feature {
    #[inline]
    pub(crate) const fn bit(self) -> u64 {
        1 << self as u32
    }
}

const fn set(features: &[Feature]) -> u64 {
    match features {
        [] => 0,
        [first, rest @ ..] => first.bit() | set(rest),
    }
}

use Feature::*;
use serde::{Deserialize, Serialize};

const GCN: u64 = set(&[Sdwa, IeeeMode, Xnack]);
const CDNA: u64 = GCN | set(&[Sramecc, Agprs]);
const UNIFIED: u64 = CDNA
    | set(&[
        UnifiedRegisterFile,
        AlignedVgprTuples,
        PackedWorkitemIds,
        KernargPreload,
        TgSplit,
        BackOffBarrier,
    ]);
const CDNA2: u64 = UNIFIED | set(&[LastRegisterShiftBug, DoubleMatrixBug]);
const CDNA3: u64 = UNIFIED
    | set(&[ArchitectedFlatScratch, ScratchNoAddress, ScratchBothAddresses, ScopeCacheBits])
    | set(&[ForwardingHazards, RemoteAtomics, AtomicDenormals]);
const RDNA: u64 =
    set(&[Wave32, NullRegister, Vop3Literal, Dpp8, DppRowShare, CmpxOnlyExec, StoreCounter, BackOffBarrier]);
const RDNA1: u64 = RDNA | set(&[Sdwa, IeeeMode, Xnack, FlatOffsetBug, LdsAlignmentBug, Rdna1Hazards]);
const RDNA2: u64 = RDNA | set(&[Sdwa, IeeeMode, ScratchNoAddress]);
const DUAL_ISSUE: u64 = RDNA
    | set(&[True16, Vop3Dpp, Vopd, PackedWorkitemIds, ArchitectedFlatScratch])
    | set(&[ScratchNoAddress, ScratchBothAddresses, AtomicDenormals]);
const RDNA3: u64 = DUAL_ISSUE | set(&[IeeeMode, MadOverlapBug, ScratchSwizzleBug, TransUseHazard, TrapBug]);
const RDNA3_5: u64 = DUAL_ISSUE | set(&[IeeeMode, ScalarFloat, ScratchSwizzleBug]);
const RDNA4: u64 = DUAL_ISSUE
    | set(&[ScalarFloat, ArchitectedSgprs, SplitWaitCounters, SplitBarriers, TemporalHints, UnnamedHalves])
    | set(&[RemoteAtomics, WideCycleCounter, SystemStoreBug]);
const LARGE: u64 = LargeVgprFile.bit();

pub(crate) struct Chip {
    pub name: &'static str,
    pub family: &'static str,
    pub isa: Isa,
    /// The `EF_AMDGPU_MACH` value of the ELF header's flags.
    pub elf_machine: u8,
    pub features: u64,
}

const fn chip(name: &'static str, family: &'static str, isa: Isa, elf_machine: u8, features: u64) -> Chip {
    Chip { name, family, isa, elf_machine, features }
}

pub(crate) static CHIPS: [Chip; 35] = [
    chip("gfx900", "GCN 5", Isa::Gfx900, 0x2c, GCN),
    chip("gfx902", "GCN 5", Isa::Gfx900, 0x2d, GCN),
    chip("gfx906", "GCN 5", Isa::Gfx906, 0x2f, GCN | Sramecc.bit()),
    chip("gfx909", "GCN 5", Isa::Gfx900, 0x31, GCN),
    chip("gfx90c", "GCN 5", Isa::Gfx900, 0x32, GCN),
    chip("gfx9-generic", "GCN 5", Isa::Gfx9Generic, 0x51, GCN),
    chip("gfx908", "CDNA 1", Isa::Gfx908, 0x30, CDNA | BlindFloatAtomics.bit()),
    chip("gfx90a", "CDNA 2", Isa::Gfx90a, 0x3f, CDNA2),
    chip("gfx942", "CDNA 3", Isa::Gfx942, 0x4c, CDNA3 | set(&[FnuzFloats, Fp8ConversionBug])),
    chip("gfx950", "CDNA 4", Isa::Gfx950, 0x4f, CDNA3 | LateMatrixResults.bit()),
    chip("gfx9-4-generic", "CDNA 3", Isa::Gfx94Generic, 0x5f, CDNA3 | LateMatrixResults.bit()),
    chip("gfx1010", "RDNA 1", Isa::Gfx1010, 0x33, RDNA1),
    chip("gfx1011", "RDNA 1", Isa::Gfx1011, 0x34, RDNA1),
    chip("gfx1012", "RDNA 1", Isa::Gfx1011, 0x35, RDNA1),
    chip("gfx10-1-generic", "RDNA 1", Isa::Gfx1010, 0x52, RDNA1),
    chip("gfx1030", "RDNA 2", Isa::Gfx1030, 0x36, RDNA2),
    chip("gfx1031", "RDNA 2", Isa::Gfx1030, 0x37, RDNA2),
    chip("gfx1032", "RDNA 2", Isa::Gfx1030, 0x38, RDNA2),
    chip("gfx1033", "RDNA 2", Isa::Gfx1030, 0x39, RDNA2),
    chip("gfx1034", "RDNA 2", Isa::Gfx1030, 0x3e, RDNA2),
    chip("gfx1035", "RDNA 2", Isa::Gfx1030, 0x3d, RDNA2),
    chip("gfx1036", "RDNA 2", Isa::Gfx1030, 0x45, RDNA2),
    chip("gfx10-3-generic", "RDNA 2", Isa::Gfx1030, 0x53, RDNA2),
    chip("gfx1100", "RDNA 3", Isa::Gfx1100, 0x41, RDNA3 | LARGE | UserSgprInitBug.bit()),
    chip("gfx1101", "RDNA 3", Isa::Gfx1100, 0x46, RDNA3 | LARGE),
    chip("gfx1102", "RDNA 3", Isa::Gfx1100, 0x47, RDNA3 | UserSgprInitBug.bit()),
    chip("gfx1103", "RDNA 3", Isa::Gfx1100, 0x44, RDNA3),
    chip("gfx11-generic", "RDNA 3", Isa::Gfx1100, 0x54, RDNA3 | UserSgprInitBug.bit()),
    chip("gfx1150", "RDNA 3.5", Isa::Gfx1150, 0x43, RDNA3_5),
    chip("gfx1151", "RDNA 3.5", Isa::Gfx1150, 0x4a, RDNA3_5 | LARGE),
    chip("gfx1152", "RDNA 3.5", Isa::Gfx1150, 0x55, RDNA3_5),
    chip("gfx1153", "RDNA 3.5", Isa::Gfx1150, 0x58, RDNA3_5),
    chip("gfx1200", "RDNA 4", Isa::Gfx1200, 0x48, RDNA4 | LARGE),
    chip("gfx1201", "RDNA 4", Isa::Gfx1200, 0x4e, RDNA4 | LARGE),
    chip("gfx12-generic", "RDNA 4", Isa::Gfx1200, 0x59, RDNA4),
];
