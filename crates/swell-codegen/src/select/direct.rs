//! Intrinsics that are one pure instruction on their arguments, in order.

use swell_ir::Intrinsic::*;
use swell_ir::{Inst, Intrinsic, Type};
use swell_isa::Opcode::{self, *};
use swell_isa::{Format, Modifiers};

use super::Selector;
use super::emit::{Extra, Val, Words};

/// A last argument of type `i1` asks for clamping. Any other says that the next argument is signed.
const DIRECT: &[(Intrinsic, Opcode)] = &[
    (MbcntLo, V_MBCNT_LO_U32_B32),
    (MbcntHi, V_MBCNT_HI_U32_B32),
    (Perm, V_PERM_B32),
    (Alignbyte, V_ALIGNBYTE_B32),
    (Lerp, V_LERP_U8),
    (Prng, V_PRNG_B32),
    (AshrPkI8, V_ASHR_PK_I8_I32),
    (AshrPkU8, V_ASHR_PK_U8_I32),
    (SadU8, V_SAD_U8),
    (SadHiU8, V_SAD_HI_U8),
    (SadU16, V_SAD_U16),
    (MsadU8, V_MSAD_U8),
    (QsadPk, V_QSAD_PK_U16_U8),
    (MqsadPk, V_MQSAD_PK_U16_U8),
    (MqsadU32, V_MQSAD_U32_U8),
    (CvtOff, V_CVT_OFF_F32_I4),
    (Ubfe, V_BFE_U32),
    (Sbfe, V_BFE_I32),
    (Sffbh, V_CLS_I32),
    (MulhiU24, V_MUL_HI_U32_U24),
    (MulhiI24, V_MUL_HI_I32_I24),
    (FmulLegacy, V_MUL_DX9_ZERO_F32),
    (FmaLegacy, V_FMA_DX9_ZERO_F32),
    (Cubeid, V_CUBEID_F32),
    (Cubema, V_CUBEMA_F32),
    (Cubesc, V_CUBESC_F32),
    (Cubetc, V_CUBETC_F32),
    (CvtPkrtz, V_CVT_PK_RTZ_F16_F32),
    (CvtPknormI16, V_CVT_PK_NORM_I16_F32),
    (CvtPknormU16, V_CVT_PK_NORM_U16_F32),
    (CvtPkI16, V_CVT_PK_I16_I32),
    (CvtPkU16, V_CVT_PK_U16_U32),
    (CvtPkU8F32, V_CVT_PK_U8_F32),
    (Fdot2, V_DOT2_F32_F16),
    (Fdot2F16F16, V_DOT2_F16_F16),
    (Fdot2Bf16Bf16, V_DOT2_BF16_BF16),
    (Fdot2F32Bf16, V_DOT2_F32_BF16),
    (Dot4Fp8Fp8, V_DOT4_F32_FP8_FP8),
    (Dot4Fp8Bf8, V_DOT4_F32_FP8_BF8),
    (Dot4Bf8Fp8, V_DOT4_F32_BF8_FP8),
    (Dot4Bf8Bf8, V_DOT4_F32_BF8_BF8),
    (Sdot2, V_DOT2_I32_I16),
    (Udot2, V_DOT2_U32_U16),
    (Sdot4, V_DOT4_I32_I8),
    (Udot4, V_DOT4_U32_U8),
    (Sdot8, V_DOT8_I32_I4),
    (Udot8, V_DOT8_U32_U4),
    (Sudot4, V_DOT4_I32_IU8),
    (Sudot8, V_DOT8_I32_IU4),
];

impl Selector<'_> {
    /// `llvm.amdgcn.bitop3`. Bits above a narrower value do not matter, so one opcode serves.
    pub(super) fn truth_table(&self, inst: Inst) -> Words {
        let ty = self.body.ty(inst);
        if ty.bits() > 32 || ty.is_vector() {
            return self.refuse(format!("`llvm.amdgcn.bitop3` is not supported for `{ty}`"));
        }
        if !self.require(inst, V_BITOP3_B32) {
            return Words::new();
        }
        let sources = [0, 1, 2].map(|index| self.operand(inst, index));
        self.e.emit(V_BITOP3_B32, Modifiers::imm(self.immediate(inst, 3) as u16 & 255), &sources)
    }

    pub(super) fn direct(&self, inst: Inst, intrinsic: Intrinsic) -> Option<Words> {
        let (e, body, ty) = (self.e, self.body, self.body.ty(inst));
        let mut opcode = DIRECT.iter().find(|row| row.0 == intrinsic)?.1;
        if ty.bits() > 32 * u32::from(opcode.info().defs[0].dwords(&e.target)) {
            return Some(self.refuse(format!("`llvm.{}` is not supported for `{ty}`", intrinsic.name())));
        }
        let mut extra = Extra::NONE;
        // Newer chips have one instruction for any mix of signs.
        if !e.supports(opcode) && matches!(intrinsic, Sdot4 | Sdot8) {
            (opcode, extra.neg) = (if intrinsic == Sdot4 { V_DOT4_I32_IU8 } else { V_DOT8_I32_IU4 }, 3);
        }
        if !self.require(inst, opcode) {
            return Some(Words::new());
        }
        if opcode.format() == Format::Vop3p {
            extra.op_sel_hi = Modifiers::default_for(opcode).op_sel_hi;
        }
        let mut sources = Words::new();
        for &arg in body.operands(inst) {
            match body.ty(arg) {
                Type::I1 if sources.len() == opcode.info().sources.len() => {
                    extra.clamp = !self.words(arg)[0].is(0)
                }
                Type::I1 => extra.neg |= u8::from(!self.words(arg)[0].is(0)) << sources.len(),
                ty if ty.bits() > 32 => sources.push(e.tuple(&self.dwords(arg))),
                ty if ty.is_vector() => sources.push(self.dwords(arg)[0]),
                _ => sources.push(self.words(arg)[0]),
            }
        }
        let mut result = e.op_with(opcode, extra, &sources)[0];
        if let MbcntLo | MbcntHi = intrinsic {
            result = Val { uniform: false, ..result.at_most(u64::from(sources[1].max) + 32) };
        }
        Some(if intrinsic == MbcntHi && !e.target.is_wave64() {
            self.words(body.operand(inst, 1))
        } else {
            e.unpack(ty, &result.split())
        })
    }
}
