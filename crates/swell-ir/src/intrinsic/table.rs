//! One row for each intrinsic. Rows are grouped by their traits and their effects on memory.

use super::{Row, Traits};
use crate::MemoryEffects;

macro_rules! intrinsics {
    ($([$($traits:ident)*] [$($memory:ident)*] { $($rows:tt)* })*) => {
        intrinsics!(@rows $(
            (Traits::empty()$(.union(Traits::$traits))*, MemoryEffects::empty()$(.union(MemoryEffects::$memory))*)
            { $($rows)* }
        )*);
    };
    (@rows $(($traits:expr, $memory:expr) { $($variant:ident $name:literal $signature:literal)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[repr(u16)]
        pub enum Intrinsic { $($($variant,)*)* }

        pub(super) static ROWS: &[Row] = &[$($(
            Row { intrinsic: Intrinsic::$variant, name: $name, signature: $signature, traits: $traits, memory: $memory },
        )*)*];
    };
}

intrinsics! {
    // Arithmetic.
    [SPECULATABLE ELEMENTWISE] [] {
        Fabs "fabs" "F =0"
        Sqrt "sqrt" "F =0"
        Floor "floor" "F =0"
        Ceil "ceil" "F =0"
        Trunc "trunc" "F =0"
        Rint "rint" "F =0"
        Nearbyint "nearbyint" "F =0"
        Round "round" "F =0"
        Roundeven "roundeven" "F =0"
        Canonicalize "canonicalize" "F =0"
        Exp "exp" "F =0"
        Exp2 "exp2" "F =0"
        Exp10 "exp10" "F =0"
        Log "log" "F =0"
        Log2 "log2" "F =0"
        Log10 "log10" "F =0"
        Sin "sin" "F =0"
        Cos "cos" "F =0"
        ArithmeticFence "arithmetic.fence" "F =0"
        Copysign "copysign" "F =0 =0"
        Pow "pow" "F =0 =0"
        Powi "powi" "F =0 I"
        Ldexp "ldexp" "F =0 I"
        Frexp "frexp" "{F,I} =0"
        IsFpclass "is.fpclass" "b0 F #i32"
        Lround "lround" "I F"
        Llround "llround" "I F"
        Lrint "lrint" "I F"
        Llrint "llrint" "I F"
        FptosiSat "fptosi.sat" "I F"
        FptouiSat "fptoui.sat" "I F"
        Abs "abs" "I =0 #i1"
        Ctlz "ctlz" "I =0 #i1"
        Cttz "cttz" "I =0 #i1"
        Ctpop "ctpop" "I =0"
        Bswap "bswap" "I =0"
        Bitreverse "bitreverse" "I =0"
        Fshl "fshl" "I =0 =0 =0"
        Fshr "fshr" "I =0 =0 =0"
        UsubSat "usub.sat" "I =0 =0"
        SsubSat "ssub.sat" "I =0 =0"
        UshlSat "ushl.sat" "I =0 =0"
        SshlSat "sshl.sat" "I =0 =0"
        UsubWithOverflow "usub.with.overflow" "{I,b0} =0 =0"
        SsubWithOverflow "ssub.with.overflow" "{I,b0} =0 =0"
        Ucmp "ucmp" "I I =1"
        Scmp "scmp" "I I =1"
        Ptrmask "ptrmask" "P =0 I"
    }
    [SPECULATABLE] [] {
        Sincos "sincos" "{F,=0} =0"
        SmulFix "smul.fix" "I =0 =0 #i32"
        SmulFixSat "smul.fix.sat" "I =0 =0 #i32"
        UmulFix "umul.fix" "I =0 =0 #i32"
        UmulFixSat "umul.fix.sat" "I =0 =0 #i32"
        Clmul "clmul" "I =0 =0"
        VectorReverse "vector.reverse" "V =0"
    }
    [SPECULATABLE ELEMENTWISE COMMUTATIVE] [] {
        Fma "fma" "F =0 =0 =0"
        Fmuladd "fmuladd" "F =0 =0 =0"
        Minnum "minnum" "F =0 =0"
        Maxnum "maxnum" "F =0 =0"
        Minimum "minimum" "F =0 =0"
        Maximum "maximum" "F =0 =0"
        Minimumnum "minimumnum" "F =0 =0"
        Maximumnum "maximumnum" "F =0 =0"
        Smin "smin" "I =0 =0"
        Smax "smax" "I =0 =0"
        Umin "umin" "I =0 =0"
        Umax "umax" "I =0 =0"
        UaddSat "uadd.sat" "I =0 =0"
        SaddSat "sadd.sat" "I =0 =0"
        UaddWithOverflow "uadd.with.overflow" "{I,b0} =0 =0"
        SaddWithOverflow "sadd.with.overflow" "{I,b0} =0 =0"
        UmulWithOverflow "umul.with.overflow" "{I,b0} =0 =0"
        SmulWithOverflow "smul.with.overflow" "{I,b0} =0 =0"
    }
    [SPECULATABLE] [] {
        ReduceAdd "vector.reduce.add" "e0 I"
        ReduceMul "vector.reduce.mul" "e0 I"
        ReduceAnd "vector.reduce.and" "e0 I"
        ReduceOr "vector.reduce.or" "e0 I"
        ReduceXor "vector.reduce.xor" "e0 I"
        ReduceSmax "vector.reduce.smax" "e0 I"
        ReduceSmin "vector.reduce.smin" "e0 I"
        ReduceUmax "vector.reduce.umax" "e0 I"
        ReduceUmin "vector.reduce.umin" "e0 I"
        ReduceFadd "vector.reduce.fadd" "e0 e0 F"
        ReduceFmul "vector.reduce.fmul" "e0 e0 F"
        ReduceFmax "vector.reduce.fmax" "e0 F"
        ReduceFmin "vector.reduce.fmin" "e0 F"
        ReduceFmaximum "vector.reduce.fmaximum" "e0 F"
        ReduceFminimum "vector.reduce.fminimum" "e0 F"
    }

    [SPECULATABLE] [] {
        FptruncRound "fptrunc.round" "F F md"
        ConvertToFp16 "convert.to.fp16" "i16 F"
        ConvertFromFp16 "convert.from.fp16" "F i16"
        Stepvector "stepvector" "V"
        ActiveLaneMask "get.active.lane.mask" "V I =1"
        VectorExtract "vector.extract" "V V #i64"
        VectorInsert "vector.insert" "V =0 V #i64"
        VectorInterleave2 "vector.interleave2" "V V =1"
        VectorDeinterleave2 "vector.deinterleave2" "{V,=0} V"
        VectorSpliceLeft "vector.splice.left" "V =0 =0 #i32"
        VectorSpliceRight "vector.splice.right" "V =0 =0 #i32"
    }

    // The floating-point environment, and arithmetic that keeps its place among changes to it.
    [UNIFORM] [READ_HIDDEN] {
        GetRounding "get.rounding" "i32"
        GetFpenv "get.fpenv" "I"
        GetFpmode "get.fpmode" "I"
    }
    [] [HIDDEN] {
        SetRounding "set.rounding" "void i32"
        SetFpenv "set.fpenv" "void I"
    }
    [CONSTRAINED] [HIDDEN] {
        StrictFadd "experimental.constrained.fadd" "F =0 =0 md md"
        StrictFsub "experimental.constrained.fsub" "F =0 =0 md md"
        StrictFmul "experimental.constrained.fmul" "F =0 =0 md md"
        StrictFdiv "experimental.constrained.fdiv" "F =0 =0 md md"
        StrictFrem "experimental.constrained.frem" "F =0 =0 md md"
        StrictPow "experimental.constrained.pow" "F =0 =0 md md"
        StrictFma "experimental.constrained.fma" "F =0 =0 =0 md md"
        StrictFmuladd "experimental.constrained.fmuladd" "F =0 =0 =0 md md"
        StrictSqrt "experimental.constrained.sqrt" "F =0 md md"
        StrictSin "experimental.constrained.sin" "F =0 md md"
        StrictCos "experimental.constrained.cos" "F =0 md md"
        StrictExp "experimental.constrained.exp" "F =0 md md"
        StrictExp2 "experimental.constrained.exp2" "F =0 md md"
        StrictLog "experimental.constrained.log" "F =0 md md"
        StrictLog2 "experimental.constrained.log2" "F =0 md md"
        StrictLog10 "experimental.constrained.log10" "F =0 md md"
        StrictRint "experimental.constrained.rint" "F =0 md md"
        StrictNearbyint "experimental.constrained.nearbyint" "F =0 md md"
        StrictPowi "experimental.constrained.powi" "F =0 i32 md md"
        StrictLdexp "experimental.constrained.ldexp" "F =0 I md md"
        StrictCeil "experimental.constrained.ceil" "F =0 md"
        StrictFloor "experimental.constrained.floor" "F =0 md"
        StrictRound "experimental.constrained.round" "F =0 md"
        StrictRoundeven "experimental.constrained.roundeven" "F =0 md"
        StrictTrunc "experimental.constrained.trunc" "F =0 md"
        StrictMaxnum "experimental.constrained.maxnum" "F =0 =0 md"
        StrictMinnum "experimental.constrained.minnum" "F =0 =0 md"
        StrictMaximum "experimental.constrained.maximum" "F =0 =0 md"
        StrictMinimum "experimental.constrained.minimum" "F =0 =0 md"
        StrictFptosi "experimental.constrained.fptosi" "I F md"
        StrictFptoui "experimental.constrained.fptoui" "I F md"
        StrictLround "experimental.constrained.lround" "I F md"
        StrictLlround "experimental.constrained.llround" "I F md"
        StrictLrint "experimental.constrained.lrint" "I F md md"
        StrictLlrint "experimental.constrained.llrint" "I F md md"
        StrictSitofp "experimental.constrained.sitofp" "F I md md"
        StrictUitofp "experimental.constrained.uitofp" "F I md md"
        StrictFptrunc "experimental.constrained.fptrunc" "F F md md"
        StrictFpext "experimental.constrained.fpext" "F F md"
        StrictFcmp "experimental.constrained.fcmp" "b0 F =0 md md"
        StrictFcmps "experimental.constrained.fcmps" "b0 F =0 md md"
    }

    // Variable arguments and the stack.
    [] [ALL] {
        VaStart "va_start" "void P"
        VaCopy "va_copy" "void P =0"
    }
    [MARKER] [ARGS] {
        VaEnd "va_end" "void P"
    }
    [] [] {
        Returnaddress "returnaddress" "p0 #i32"
        DynamicAreaOffset "get.dynamic.area.offset" "I"
    }
    [] [HIDDEN] {
        Stackaddress "stackaddress" "P"
    }
    [CONVERGENT] [HIDDEN] {
        ReadVolatileRegister "read_volatile_register" "I md"
        WriteRegister "write_register" "void md I"
    }

    // Memory.
    [] [ARGS] {
        MemcpyAtomic "memcpy.element.unordered.atomic" "void P P I #i32"
        MemmoveAtomic "memmove.element.unordered.atomic" "void P P I #i32"
        MemsetAtomic "memset.element.unordered.atomic" "void P i8 I #i32"
    }
    [VOLATILE_FLAG] [WRITE_ARGS] {
        MemsetPattern "experimental.memset.pattern" "void P A I #i1"
    }
    [VOLATILE_FLAG] [ARGS] {
        Memcpy "memcpy" "void P P I #i1"
        MemcpyInline "memcpy.inline" "void P P I #i1"
        Memmove "memmove" "void P P I #i1"
    }
    [VOLATILE_FLAG] [WRITE_ARGS] {
        Memset "memset" "void P i8 I #i1"
        MemsetInline "memset.inline" "void P i8 I #i1"
    }
    [] [READ_ARGS] {
        LoadRelative "load.relative" "p0 p0 I"
    }
    [DIVERGENT] [READ_ARGS] {
        MaskedLoad "masked.load" "V P b0 =0"
        MaskedExpandload "masked.expandload" "V p0 b0 =0"
    }
    [] [WRITE_ARGS] {
        MaskedStore "masked.store" "void V P b0"
        MaskedCompressstore "masked.compressstore" "void V p0 b0"
    }
    [DIVERGENT] [READ] {
        MaskedGather "masked.gather" "V P b0 =0"
    }
    [] [WRITE] {
        MaskedScatter "masked.scatter" "void V P b0"
    }
    [] [HIDDEN] {
        Stacksave "stacksave" "P"
        Readcyclecounter "readcyclecounter" "i64"
        Readsteadycounter "readsteadycounter" "i64"
        Debugtrap "debugtrap" "void"
    }
    [] [ALL] {
        Stackrestore "stackrestore" "void P"
    }
    [CONVERGENT] [READ_HIDDEN] {
        ReadRegister "read_register" "I md"
    }
    [MAY_NOT_RETURN] [WRITE_HIDDEN] {
        Trap "trap" "void"
        Ubsantrap "ubsantrap" "void #i8"
        Endpgm "amdgcn.endpgm" "void"
    }

    // Hints.
    [MARKER] [ARGS] {
        LifetimeStart "lifetime.start" "void P"
        LifetimeEnd "lifetime.end" "void P"
        InvariantEnd "invariant.end" "void p0 #i64 P"
    }
    [] [ARGS] {
        InvariantStart "invariant.start" "p0 #i64 P"
    }
    [MARKER] [WRITE_HIDDEN] {
        Assume "assume" "void i1"
        Sideeffect "sideeffect" "void"
        NoaliasScopeDecl "experimental.noalias.scope.decl" "void md"
        Prefetch "prefetch" "void P #i32 #i32 #i32"
    }
    [MARKER] [] {
        Donothing "donothing" "void"
    }
    [SPECULATABLE] [] {
        Expect "expect" "I =0 =0"
        ExpectWithProbability "expect.with.probability" "I =0 =0 #f64"
        IsConstant "is.constant" "i1 A"
        Objectsize "objectsize" "I P #i1 #i1 #i1"
        LaunderInvariantGroup "launder.invariant.group" "P =0"
        StripInvariantGroup "strip.invariant.group" "P =0"
    }

    // What a wave is launched with.
    [SPECULATABLE DIVERGENT] [] {
        WorkitemIdX "amdgcn.workitem.id.x" "i32"
        WorkitemIdY "amdgcn.workitem.id.y" "i32"
        WorkitemIdZ "amdgcn.workitem.id.z" "i32"
        MbcntLo "amdgcn.mbcnt.lo" "i32 i32 i32"
        MbcntHi "amdgcn.mbcnt.hi" "i32 i32 i32"
    }
    [SPECULATABLE UNIFORM] [] {
        WorkgroupIdX "amdgcn.workgroup.id.x" "i32"
        WorkgroupIdY "amdgcn.workgroup.id.y" "i32"
        WorkgroupIdZ "amdgcn.workgroup.id.z" "i32"
        WaveId "amdgcn.wave.id" "i32"
        Wavefrontsize "amdgcn.wavefrontsize" "i32"
        Groupstaticsize "amdgcn.groupstaticsize" "i32"
        LdsKernelId "amdgcn.lds.kernel.id" "i32"
        DispatchPtr "amdgcn.dispatch.ptr" "p4"
        QueuePtr "amdgcn.queue.ptr" "p4"
        ImplicitargPtr "amdgcn.implicitarg.ptr" "p4"
        KernargSegmentPtr "amdgcn.kernarg.segment.ptr" "p4"
        DispatchId "amdgcn.dispatch.id" "i64"
    }

    // AMD arithmetic.
    [SPECULATABLE] [] {
        Rcp "amdgcn.rcp" "F =0"
        Rsq "amdgcn.rsq" "F =0"
        RsqClamp "amdgcn.rsq.clamp" "F =0"
        AmdSqrt "amdgcn.sqrt" "F =0"
        AmdExp2 "amdgcn.exp2" "F =0"
        AmdLog "amdgcn.log" "F =0"
        AmdSin "amdgcn.sin" "F =0"
        AmdCos "amdgcn.cos" "F =0"
        Fract "amdgcn.fract" "F =0"
        FrexpMant "amdgcn.frexp.mant" "F =0"
        FrexpExp "amdgcn.frexp.exp" "I F"
        Class "amdgcn.class" "i1 F i32"
        Fmed3 "amdgcn.fmed3" "F =0 =0 =0"
        TrigPreop "amdgcn.trig.preop" "F =0 i32"
        DivScale "amdgcn.div.scale" "{F,i1} =0 =0 #i1"
        DivFmas "amdgcn.div.fmas" "F =0 =0 =0 i1"
        DivFixup "amdgcn.div.fixup" "F =0 =0 =0"
        FdivFast "amdgcn.fdiv.fast" "f32 f32 f32"
        FmulLegacy "amdgcn.fmul.legacy" "f32 f32 f32"
        FmaLegacy "amdgcn.fma.legacy" "f32 f32 f32 f32"
        Cubeid "amdgcn.cubeid" "f32 f32 f32 f32"
        Cubema "amdgcn.cubema" "f32 f32 f32 f32"
        Cubesc "amdgcn.cubesc" "f32 f32 f32 f32"
        Cubetc "amdgcn.cubetc" "f32 f32 f32 f32"
        Perm "amdgcn.perm" "i32 i32 i32 i32"
        Bitop3 "amdgcn.bitop3" "I =0 =0 =0 #i32"
        Alignbyte "amdgcn.alignbyte" "i32 i32 i32 i32"
        Prng "amdgcn.prng.b32" "i32 i32"
        AshrPkI8 "amdgcn.ashr.pk.i8.i32" "i16 i32 i32 i32"
        AshrPkU8 "amdgcn.ashr.pk.u8.i32" "i16 i32 i32 i32"
        Lerp "amdgcn.lerp" "i32 i32 i32 i32"
        SadU8 "amdgcn.sad.u8" "i32 i32 i32 i32"
        SadHiU8 "amdgcn.sad.hi.u8" "i32 i32 i32 i32"
        SadU16 "amdgcn.sad.u16" "i32 i32 i32 i32"
        MsadU8 "amdgcn.msad.u8" "i32 i32 i32 i32"
        QsadPk "amdgcn.qsad.pk.u16.u8" "i64 i64 i32 i64"
        MqsadPk "amdgcn.mqsad.pk.u16.u8" "i64 i64 i32 i64"
        MqsadU32 "amdgcn.mqsad.u32.u8" "v4i32 i64 i32 v4i32"
        CvtOff "amdgcn.cvt.off.f32.i4" "f32 i32"
        Ubfe "amdgcn.ubfe" "I =0 i32 i32"
        Sbfe "amdgcn.sbfe" "I =0 i32 i32"
        Sffbh "amdgcn.sffbh" "I =0"
        MulU24 "amdgcn.mul.u24" "I i32 i32"
        MulI24 "amdgcn.mul.i24" "I i32 i32"
        MulhiU24 "amdgcn.mulhi.u24" "i32 i32 i32"
        MulhiI24 "amdgcn.mulhi.i24" "i32 i32 i32"
        CvtPkrtz "amdgcn.cvt.pkrtz" "v2f16 f32 f32"
        CvtPknormI16 "amdgcn.cvt.pknorm.i16" "v2i16 f32 f32"
        CvtPknormU16 "amdgcn.cvt.pknorm.u16" "v2i16 f32 f32"
        CvtPkI16 "amdgcn.cvt.pk.i16" "v2i16 i32 i32"
        CvtPkU16 "amdgcn.cvt.pk.u16" "v2i16 i32 i32"
        CvtPkU8F32 "amdgcn.cvt.pk.u8.f32" "i32 f32 i32 i32"
        Fdot2 "amdgcn.fdot2" "f32 v2f16 v2f16 f32 #i1"
        Fdot2F16F16 "amdgcn.fdot2.f16.f16" "f16 v2f16 v2f16 f16"
        Fdot2Bf16Bf16 "amdgcn.fdot2.bf16.bf16" "bf16 v2bf16 v2bf16 bf16"
        Fdot2F32Bf16 "amdgcn.fdot2.f32.bf16" "f32 v2bf16 v2bf16 f32 #i1"
        Dot4Fp8Fp8 "amdgcn.dot4.f32.fp8.fp8" "f32 i32 i32 f32"
        Dot4Fp8Bf8 "amdgcn.dot4.f32.fp8.bf8" "f32 i32 i32 f32"
        Dot4Bf8Fp8 "amdgcn.dot4.f32.bf8.fp8" "f32 i32 i32 f32"
        Dot4Bf8Bf8 "amdgcn.dot4.f32.bf8.bf8" "f32 i32 i32 f32"
        FmadFtz "amdgcn.fmad.ftz" "F =0 =0 =0"
        Sdot2 "amdgcn.sdot2" "i32 v2i16 v2i16 i32 #i1"
        Udot2 "amdgcn.udot2" "i32 v2i16 v2i16 i32 #i1"
        Sdot4 "amdgcn.sdot4" "i32 i32 i32 i32 #i1"
        Udot4 "amdgcn.udot4" "i32 i32 i32 i32 #i1"
        Sdot8 "amdgcn.sdot8" "i32 i32 i32 i32 #i1"
        Udot8 "amdgcn.udot8" "i32 i32 i32 i32 #i1"
        Sudot4 "amdgcn.sudot4" "i32 #i1 i32 #i1 i32 i32 #i1"
        Sudot8 "amdgcn.sudot8" "i32 #i1 i32 #i1 i32 i32 #i1"
        IsShared "amdgcn.is.shared" "i1 p0"
        IsPrivate "amdgcn.is.private" "i1 p0"
        MakeBufferRsrc "amdgcn.make.buffer.rsrc" "P P i16 i64 i32"
    }

    // Across lanes.
    [CONVERGENT UNIFORM] [] {
        Ballot "amdgcn.ballot" "I i1"
        AmdIcmp "amdgcn.icmp" "I I =1 #i32"
        AmdFcmp "amdgcn.fcmp" "I F =1 #i32"
        Readfirstlane "amdgcn.readfirstlane" "A =0"
        Readlane "amdgcn.readlane" "A =0 i32"
        SBitreplicate "amdgcn.s.bitreplicate" "i64 i32"
        SQuadmask "amdgcn.s.quadmask" "I =0"
        SWqm "amdgcn.s.wqm" "I =0"
        WaveReduceAdd "amdgcn.wave.reduce.add" "I =0 #i32"
        WaveReduceSub "amdgcn.wave.reduce.sub" "I =0 #i32"
        WaveReduceAnd "amdgcn.wave.reduce.and" "I =0 #i32"
        WaveReduceOr "amdgcn.wave.reduce.or" "I =0 #i32"
        WaveReduceXor "amdgcn.wave.reduce.xor" "I =0 #i32"
        WaveReduceMin "amdgcn.wave.reduce.min" "I =0 #i32"
        WaveReduceMax "amdgcn.wave.reduce.max" "I =0 #i32"
        WaveReduceUmin "amdgcn.wave.reduce.umin" "I =0 #i32"
        WaveReduceUmax "amdgcn.wave.reduce.umax" "I =0 #i32"
        WaveReduceFadd "amdgcn.wave.reduce.fadd" "F =0 #i32"
        WaveReduceFsub "amdgcn.wave.reduce.fsub" "F =0 #i32"
        WaveReduceFmin "amdgcn.wave.reduce.fmin" "F =0 #i32"
        WaveReduceFmax "amdgcn.wave.reduce.fmax" "F =0 #i32"
    }
    [CONVERGENT DIVERGENT] [] {
        InverseBallot "amdgcn.inverse.ballot" "i1 I"
        WaveShuffle "amdgcn.wave.shuffle" "A =0 i32"
        Writelane "amdgcn.writelane" "A =0 i32 =0"
        DsBpermute "amdgcn.ds.bpermute" "i32 i32 i32"
        DsPermute "amdgcn.ds.permute" "i32 i32 i32"
        DsSwizzle "amdgcn.ds.swizzle" "i32 i32 #i32"
        Permlane16 "amdgcn.permlane16" "A =0 =0 i32 i32 #i1 #i1"
        Permlanex16 "amdgcn.permlanex16" "A =0 =0 i32 i32 #i1 #i1"
        Permlane16Swap "amdgcn.permlane16.swap" "{i32,i32} i32 i32 #i1 #i1"
        Permlane32Swap "amdgcn.permlane32.swap" "{i32,i32} i32 i32 #i1 #i1"
        Permlane16Var "amdgcn.permlane16.var" "i32 i32 i32 i32 #i1 #i1"
        Permlanex16Var "amdgcn.permlanex16.var" "i32 i32 i32 i32 #i1 #i1"
        DsBpermuteFi "amdgcn.ds.bpermute.fi.b32" "i32 i32 i32"
        Permlane64 "amdgcn.permlane64" "A =0"
        UpdateDpp "amdgcn.update.dpp" "A =0 =0 #i32 #i32 #i32 #i1"
        MovDpp "amdgcn.mov.dpp" "I =0 #i32 #i32 #i32 #i1"
        MovDpp8 "amdgcn.mov.dpp8" "A =0 #i32"
        SetInactive "amdgcn.set.inactive" "A =0 =0"
        StrictWwm "amdgcn.strict.wwm" "A =0"
        WmmaF3216x16x16F16 "amdgcn.wmma.f32.16x16x16.f16" "F A =1 =0"
        WmmaF3216x16x16Bf16 "amdgcn.wmma.f32.16x16x16.bf16" "F A =1 =0"
        WmmaF1616x16x16F16 "amdgcn.wmma.f16.16x16x16.f16" "A A =1 =0 #i1"
        WmmaBf1616x16x16Bf16 "amdgcn.wmma.bf16.16x16x16.bf16" "A A =1 =0 #i1"
        WmmaF1616x16x16F16Tied "amdgcn.wmma.f16.16x16x16.f16.tied" "A A =1 =0 #i1"
        WmmaBf1616x16x16Bf16Tied "amdgcn.wmma.bf16.16x16x16.bf16.tied" "A A =1 =0 #i1"
        WmmaI3216x16x16Iu8 "amdgcn.wmma.i32.16x16x16.iu8" "I #i1 I #i1 =1 =0 #i1"
        WmmaI3216x16x16Iu4 "amdgcn.wmma.i32.16x16x16.iu4" "I #i1 I #i1 =1 =0 #i1"
        MfmaF3216x16x16f16 "amdgcn.mfma.f32.16x16x16f16" "v4f32 v4f16 v4f16 v4f32 #i32 #i32 #i32"
        MfmaF3232x32x8f16 "amdgcn.mfma.f32.32x32x8f16" "v16f32 v4f16 v4f16 v16f32 #i32 #i32 #i32"
    }

    [CONVERGENT DIVERGENT] [] {
        Wqm "amdgcn.wqm" "A =0"
        Softwqm "amdgcn.softwqm" "A =0"
        StrictWqm "amdgcn.strict.wqm" "A =0"
        WqmVote "amdgcn.wqm.vote" "i1 i1"
    }

    // Buffers.
    [VOLATILE_FLAG] [READ_ARGS] {
        RawPtrTbufferLoad "amdgcn.raw.ptr.tbuffer.load" "A p8 i32 i32 #i32 #i32"
        StructPtrTbufferLoad "amdgcn.struct.ptr.tbuffer.load" "A p8 i32 i32 i32 #i32 #i32"
        RawPtrBufferLoad "amdgcn.raw.ptr.buffer.load" "A p8 i32 i32 #i32"
        RawPtrBufferLoadFormat "amdgcn.raw.ptr.buffer.load.format" "A p8 i32 i32 #i32"
        StructPtrBufferLoad "amdgcn.struct.ptr.buffer.load" "A p8 i32 i32 i32 #i32"
        StructPtrBufferLoadFormat "amdgcn.struct.ptr.buffer.load.format" "A p8 i32 i32 i32 #i32"
    }
    [VOLATILE_FLAG] [WRITE_ARGS] {
        RawPtrTbufferStore "amdgcn.raw.ptr.tbuffer.store" "void A p8 i32 i32 #i32 #i32"
        StructPtrTbufferStore "amdgcn.struct.ptr.tbuffer.store" "void A p8 i32 i32 i32 #i32 #i32"
        RawPtrBufferStore "amdgcn.raw.ptr.buffer.store" "void A p8 i32 i32 #i32"
        RawPtrBufferStoreFormat "amdgcn.raw.ptr.buffer.store.format" "void A p8 i32 i32 #i32"
        StructPtrBufferStore "amdgcn.struct.ptr.buffer.store" "void A p8 i32 i32 i32 #i32"
        StructPtrBufferStoreFormat "amdgcn.struct.ptr.buffer.store.format" "void A p8 i32 i32 i32 #i32"
    }
    [VOLATILE_FLAG] [READ] {
        RawTbufferLoad "amdgcn.raw.tbuffer.load" "A v4i32 i32 i32 #i32 #i32"
        StructTbufferLoad "amdgcn.struct.tbuffer.load" "A v4i32 i32 i32 i32 #i32 #i32"
        RawBufferLoad "amdgcn.raw.buffer.load" "A v4i32 i32 i32 #i32"
        RawBufferLoadFormat "amdgcn.raw.buffer.load.format" "A v4i32 i32 i32 #i32"
        StructBufferLoad "amdgcn.struct.buffer.load" "A v4i32 i32 i32 i32 #i32"
        StructBufferLoadFormat "amdgcn.struct.buffer.load.format" "A v4i32 i32 i32 i32 #i32"
    }
    [VOLATILE_FLAG] [WRITE] {
        RawTbufferStore "amdgcn.raw.tbuffer.store" "void A v4i32 i32 i32 #i32 #i32"
        StructTbufferStore "amdgcn.struct.tbuffer.store" "void A v4i32 i32 i32 i32 #i32 #i32"
        RawBufferStore "amdgcn.raw.buffer.store" "void A v4i32 i32 i32 #i32"
        RawBufferStoreFormat "amdgcn.raw.buffer.store.format" "void A v4i32 i32 i32 #i32"
        StructBufferStore "amdgcn.struct.buffer.store" "void A v4i32 i32 i32 i32 #i32"
        StructBufferStoreFormat "amdgcn.struct.buffer.store.format" "void A v4i32 i32 i32 i32 #i32"
    }
    [DIVERGENT VOLATILE_FLAG] [ARGS] {
        RawPtrBufferAtomicCondSubU32 "amdgcn.raw.ptr.buffer.atomic.cond.sub.u32" "A =0 p8 i32 i32 #i32"
        StructPtrBufferAtomicCondSubU32 "amdgcn.struct.ptr.buffer.atomic.cond.sub.u32" "A =0 p8 i32 i32 i32 #i32"
        RawPtrBufferAtomicSwap "amdgcn.raw.ptr.buffer.atomic.swap" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicAdd "amdgcn.raw.ptr.buffer.atomic.add" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicSub "amdgcn.raw.ptr.buffer.atomic.sub" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicSubClampU32 "amdgcn.raw.ptr.buffer.atomic.sub.clamp.u32" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicSmin "amdgcn.raw.ptr.buffer.atomic.smin" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicUmin "amdgcn.raw.ptr.buffer.atomic.umin" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicSmax "amdgcn.raw.ptr.buffer.atomic.smax" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicUmax "amdgcn.raw.ptr.buffer.atomic.umax" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicAnd "amdgcn.raw.ptr.buffer.atomic.and" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicOr "amdgcn.raw.ptr.buffer.atomic.or" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicXor "amdgcn.raw.ptr.buffer.atomic.xor" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicInc "amdgcn.raw.ptr.buffer.atomic.inc" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicDec "amdgcn.raw.ptr.buffer.atomic.dec" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicFadd "amdgcn.raw.ptr.buffer.atomic.fadd" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicFmin "amdgcn.raw.ptr.buffer.atomic.fmin" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicFmax "amdgcn.raw.ptr.buffer.atomic.fmax" "A =0 p8 i32 i32 #i32"
        RawPtrBufferAtomicCmpswap "amdgcn.raw.ptr.buffer.atomic.cmpswap" "I =0 =0 p8 i32 i32 #i32"
        RawPtrAtomicBufferLoad "amdgcn.raw.ptr.atomic.buffer.load" "A p8 i32 i32 #i32"
        StructPtrBufferAtomicSwap "amdgcn.struct.ptr.buffer.atomic.swap" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicAdd "amdgcn.struct.ptr.buffer.atomic.add" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicSub "amdgcn.struct.ptr.buffer.atomic.sub" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicSubClampU32 "amdgcn.struct.ptr.buffer.atomic.sub.clamp.u32" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicSmin "amdgcn.struct.ptr.buffer.atomic.smin" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicUmin "amdgcn.struct.ptr.buffer.atomic.umin" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicSmax "amdgcn.struct.ptr.buffer.atomic.smax" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicUmax "amdgcn.struct.ptr.buffer.atomic.umax" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicAnd "amdgcn.struct.ptr.buffer.atomic.and" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicOr "amdgcn.struct.ptr.buffer.atomic.or" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicXor "amdgcn.struct.ptr.buffer.atomic.xor" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicInc "amdgcn.struct.ptr.buffer.atomic.inc" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicDec "amdgcn.struct.ptr.buffer.atomic.dec" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicFadd "amdgcn.struct.ptr.buffer.atomic.fadd" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicFmin "amdgcn.struct.ptr.buffer.atomic.fmin" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicFmax "amdgcn.struct.ptr.buffer.atomic.fmax" "A =0 p8 i32 i32 i32 #i32"
        StructPtrBufferAtomicCmpswap "amdgcn.struct.ptr.buffer.atomic.cmpswap" "I =0 =0 p8 i32 i32 i32 #i32"
        StructPtrAtomicBufferLoad "amdgcn.struct.ptr.atomic.buffer.load" "A p8 i32 i32 i32 #i32"
    }
    [DIVERGENT VOLATILE_FLAG] [ALL] {
        RawBufferAtomicCondSubU32 "amdgcn.raw.buffer.atomic.cond.sub.u32" "A =0 v4i32 i32 i32 #i32"
        StructBufferAtomicCondSubU32 "amdgcn.struct.buffer.atomic.cond.sub.u32" "A =0 v4i32 i32 i32 i32 #i32"
        RawBufferAtomicSwap "amdgcn.raw.buffer.atomic.swap" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicAdd "amdgcn.raw.buffer.atomic.add" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicSub "amdgcn.raw.buffer.atomic.sub" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicSubClampU32 "amdgcn.raw.buffer.atomic.sub.clamp.u32" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicSmin "amdgcn.raw.buffer.atomic.smin" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicUmin "amdgcn.raw.buffer.atomic.umin" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicSmax "amdgcn.raw.buffer.atomic.smax" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicUmax "amdgcn.raw.buffer.atomic.umax" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicAnd "amdgcn.raw.buffer.atomic.and" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicOr "amdgcn.raw.buffer.atomic.or" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicXor "amdgcn.raw.buffer.atomic.xor" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicInc "amdgcn.raw.buffer.atomic.inc" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicDec "amdgcn.raw.buffer.atomic.dec" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicFadd "amdgcn.raw.buffer.atomic.fadd" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicFmin "amdgcn.raw.buffer.atomic.fmin" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicFmax "amdgcn.raw.buffer.atomic.fmax" "A =0 v4i32 i32 i32 #i32"
        RawBufferAtomicCmpswap "amdgcn.raw.buffer.atomic.cmpswap" "I =0 =0 v4i32 i32 i32 #i32"
        RawAtomicBufferLoad "amdgcn.raw.atomic.buffer.load" "A v4i32 i32 i32 #i32"
        StructBufferAtomicSwap "amdgcn.struct.buffer.atomic.swap" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicAdd "amdgcn.struct.buffer.atomic.add" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicSub "amdgcn.struct.buffer.atomic.sub" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicSubClampU32 "amdgcn.struct.buffer.atomic.sub.clamp.u32" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicSmin "amdgcn.struct.buffer.atomic.smin" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicUmin "amdgcn.struct.buffer.atomic.umin" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicSmax "amdgcn.struct.buffer.atomic.smax" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicUmax "amdgcn.struct.buffer.atomic.umax" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicAnd "amdgcn.struct.buffer.atomic.and" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicOr "amdgcn.struct.buffer.atomic.or" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicXor "amdgcn.struct.buffer.atomic.xor" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicInc "amdgcn.struct.buffer.atomic.inc" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicDec "amdgcn.struct.buffer.atomic.dec" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicFadd "amdgcn.struct.buffer.atomic.fadd" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicFmin "amdgcn.struct.buffer.atomic.fmin" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicFmax "amdgcn.struct.buffer.atomic.fmax" "A =0 v4i32 i32 i32 i32 #i32"
        StructBufferAtomicCmpswap "amdgcn.struct.buffer.atomic.cmpswap" "I =0 =0 v4i32 i32 i32 i32 #i32"
        StructAtomicBufferLoad "amdgcn.struct.atomic.buffer.load" "A v4i32 i32 i32 i32 #i32"
    }
    [] [] {
        SBufferLoad "amdgcn.s.buffer.load" "A v4i32 i32 #i32"
    }

    // Control of the wave.
    [CONVERGENT] [ALL] {
        SBarrier "amdgcn.s.barrier" "void"
        WaveBarrier "amdgcn.wave.barrier" "void"
        SBarrierSignal "amdgcn.s.barrier.signal" "void #i32"
        SBarrierWait "amdgcn.s.barrier.wait" "void #i16"
        SClusterBarrier "amdgcn.s.cluster.barrier" "void"
        SBarrierInit "amdgcn.s.barrier.init" "void p3 i32"
        SBarrierJoin "amdgcn.s.barrier.join" "void p3"
        SBarrierLeave "amdgcn.s.barrier.leave" "void #i16"
        SBarrierSignalVar "amdgcn.s.barrier.signal.var" "void p3 i32"
        SWaitcnt "amdgcn.s.waitcnt" "void #i32"
        SWaitLoadcnt "amdgcn.s.wait.loadcnt" "void #i16"
        SWaitStorecnt "amdgcn.s.wait.storecnt" "void #i16"
        SWaitDscnt "amdgcn.s.wait.dscnt" "void #i16"
        SWaitKmcnt "amdgcn.s.wait.kmcnt" "void #i16"
        SWaitSamplecnt "amdgcn.s.wait.samplecnt" "void #i16"
        SWaitBvhcnt "amdgcn.s.wait.bvhcnt" "void #i16"
        SWaitExpcnt "amdgcn.s.wait.expcnt" "void #i16"
        SSendmsg "amdgcn.s.sendmsg" "void #i32 i32"
        SSendmsghalt "amdgcn.s.sendmsghalt" "void #i32 i32"
        SchedBarrier "amdgcn.sched.barrier" "void #i32"
        SchedGroupBarrier "amdgcn.sched.group.barrier" "void #i32 #i32 #i32"
        IglpOpt "amdgcn.iglp.opt" "void #i32"
        DsGwsInit "amdgcn.ds.gws.init" "void i32 i32"
        DsGwsBarrier "amdgcn.ds.gws.barrier" "void i32 i32"
        DsGwsSemaBr "amdgcn.ds.gws.sema.br" "void i32 i32"
        DsGwsSemaP "amdgcn.ds.gws.sema.p" "void i32"
        DsGwsSemaV "amdgcn.ds.gws.sema.v" "void i32"
        DsGwsSemaReleaseAll "amdgcn.ds.gws.sema.release.all" "void i32"
    }
    [CONVERGENT DIVERGENT] [ARGS] {
        DsAppend "amdgcn.ds.append" "i32 P #i1"
        DsConsume "amdgcn.ds.consume" "i32 P #i1"
    }
    [] [ALL] {
        SDcacheInv "amdgcn.s.dcache.inv" "void"
        SDcacheInvVol "amdgcn.s.dcache.inv.vol" "void"
        SDcacheWb "amdgcn.s.dcache.wb" "void"
        SDcacheWbVol "amdgcn.s.dcache.wb.vol" "void"
        BufferWbinvl1 "amdgcn.buffer.wbinvl1" "void"
        BufferWbinvl1Vol "amdgcn.buffer.wbinvl1.vol" "void"
    }
    [CONVERGENT UNIFORM] [ALL] {
        SBarrierSignalIsfirst "amdgcn.s.barrier.signal.isfirst" "i1 #i32"
        SGetBarrierState "amdgcn.s.get.barrier.state" "i32 i32"
        SGetNamedBarrierState "amdgcn.s.get.named.barrier.state" "i32 p3"
    }
    [CONVERGENT DIVERGENT] [ALL] {
        BvhStack "amdgcn.ds.bvh.stack.rtn" "{i32,i32} i32 i32 v4i32 #i32"
        BvhStackPush4 "amdgcn.ds.bvh.stack.push4.pop1.rtn" "{i32,i32} i32 i32 v4i32 #i32"
        BvhStackPush8 "amdgcn.ds.bvh.stack.push8.pop1.rtn" "{i32,i32} i32 i32 v8i32 #i32"
        BvhStackPop2 "amdgcn.ds.bvh.stack.push8.pop2.rtn" "{i64,i32} i32 i32 v8i32 #i32"
        DsOrderedAdd "amdgcn.ds.ordered.add" "i32 p2 i32 #i32 #i32 #i1 #i32 #i1 #i1"
        DsOrderedSwap "amdgcn.ds.ordered.swap" "i32 p2 i32 #i32 #i32 #i1 #i32 #i1 #i1"
        GlobalAtomicOrderedAdd "amdgcn.global.atomic.ordered.add.b64" "i64 p1 i64"
    }
    [MARKER] [WRITE_HIDDEN] {
        SPrefetchData "amdgcn.s.prefetch.data" "void P i32"
        SBufferPrefetchData "amdgcn.s.buffer.prefetch.data" "void p8 #i32 i32"
    }
    [] [HIDDEN] {
        SSleep "amdgcn.s.sleep" "void #i32"
        SSleepVar "amdgcn.s.sleep.var" "void i32"
        SSetprio "amdgcn.s.setprio" "void #i16"
        SNop "amdgcn.s.nop" "void #i16"
        SSethalt "amdgcn.s.sethalt" "void #i32"
        SSetreg "amdgcn.s.setreg" "void #i32 i32"
        SIncperflevel "amdgcn.s.incperflevel" "void #i32"
        SDecperflevel "amdgcn.s.decperflevel" "void #i32"
        STtracedata "amdgcn.s.ttracedata" "void i32"
        STtracedataImm "amdgcn.s.ttracedata.imm" "void #i16"
    }
    [UNIFORM] [HIDDEN] {
        SGetreg "amdgcn.s.getreg" "i32 #i32"
        SGetWaveid "amdgcn.s.get.waveid.in.workgroup" "i32"
        SGetpc "amdgcn.s.getpc" "i64"
        SMemtime "amdgcn.s.memtime" "i64"
        SMemrealtime "amdgcn.s.memrealtime" "i64"
        SSendmsgRtn "amdgcn.s.sendmsg.rtn" "I #i32"
    }

    // Loads straight to LDS, and loads that transpose.
    [VOLATILE_FLAG] [ARGS] {
        GlobalLoadLds "amdgcn.global.load.lds" "void p1 p3 #i32 #i32 #i32"
        GlobalLoadAsyncLds "amdgcn.global.load.async.lds" "void p1 p3 #i32 #i32 #i32"
        LoadToLds "amdgcn.load.to.lds" "void P p3 #i32 #i32 #i32"
        LoadAsyncToLds "amdgcn.load.async.to.lds" "void P p3 #i32 #i32 #i32"
        RawPtrBufferLoadLds "amdgcn.raw.ptr.buffer.load.lds" "void p8 p3 #i32 i32 i32 #i32 #i32"
        RawPtrBufferLoadAsyncLds "amdgcn.raw.ptr.buffer.load.async.lds" "void p8 p3 #i32 i32 i32 #i32 #i32"
        StructPtrBufferLoadLds "amdgcn.struct.ptr.buffer.load.lds" "void p8 p3 #i32 i32 i32 i32 #i32 #i32"
        StructPtrBufferLoadAsyncLds "amdgcn.struct.ptr.buffer.load.async.lds" "void p8 p3 #i32 i32 i32 i32 #i32 #i32"
    }
    [VOLATILE_FLAG] [ALL] {
        RawBufferLoadLds "amdgcn.raw.buffer.load.lds" "void v4i32 p3 #i32 i32 i32 #i32 #i32"
        RawBufferLoadAsyncLds "amdgcn.raw.buffer.load.async.lds" "void v4i32 p3 #i32 i32 i32 #i32 #i32"
        StructBufferLoadLds "amdgcn.struct.buffer.load.lds" "void v4i32 p3 #i32 i32 i32 i32 #i32 #i32"
        StructBufferLoadAsyncLds "amdgcn.struct.buffer.load.async.lds" "void v4i32 p3 #i32 i32 i32 i32 #i32 #i32"
    }
    [] [ALL] {
        Asyncmark "amdgcn.asyncmark" "void"
        WaitAsyncmark "amdgcn.wait.asyncmark" "void #i16"
    }
    [CONVERGENT DIVERGENT] [READ_ARGS] {
        DsReadTr4 "amdgcn.ds.read.tr4.b64" "A p3"
        DsReadTr6 "amdgcn.ds.read.tr6.b96" "A p3"
        DsReadTr8 "amdgcn.ds.read.tr8.b64" "A p3"
        DsReadTr16 "amdgcn.ds.read.tr16.b64" "A p3"
        GlobalLoadTrB64 "amdgcn.global.load.tr.b64" "A p1"
        GlobalLoadTrB128 "amdgcn.global.load.tr.b128" "A p1"
    }

    // Marks of structured control flow.
    [CONVERGENT] [HIDDEN] {
        AmdIf "amdgcn.if" "{i1,I} i1"
        AmdElse "amdgcn.else" "{i1,I} I"
        AmdLoop "amdgcn.loop" "i1 I"
        EndCf "amdgcn.end.cf" "void I"
        AmdUnreachable "amdgcn.unreachable" "void"
    }
    [CONVERGENT UNIFORM] [] {
        IfBreak "amdgcn.if.break" "I i1 =0"
    }
}
