//! Matrix multiplication: WMMA and MFMA.

use swell_ir::Intrinsic::*;
use swell_ir::{Inst, Intrinsic, Type};
use swell_isa::Modifiers;
use swell_isa::Opcode::{self, *};

use super::Selector;
use super::emit::Words;
use crate::mir::Bank;

/// The opcodes for gfx11 and for gfx12, whose fragments are half as large.
const WMMA: &[(Intrinsic, [Opcode; 2])] = &[
    (WmmaF3216x16x16F16, [V_WMMA_F32_16X16X16_F16, V_WMMA_F32_16X16X16_F16_GFX12]),
    (WmmaF3216x16x16Bf16, [V_WMMA_F32_16X16X16_BF16, V_WMMA_F32_16X16X16_BF16_GFX12]),
    (WmmaF1616x16x16F16, [V_WMMA_F16_16X16X16_F16, V_WMMA_F16_16X16X16_F16_GFX12]),
    (WmmaBf1616x16x16Bf16, [V_WMMA_BF16_16X16X16_BF16, V_WMMA_BF16_16X16X16_BF16_GFX12]),
    (WmmaF1616x16x16F16Tied, [V_WMMA_F16_16X16X16_F16; 2]),
    (WmmaBf1616x16x16Bf16Tied, [V_WMMA_BF16_16X16X16_BF16; 2]),
    (WmmaI3216x16x16Iu8, [V_WMMA_I32_16X16X16_IU8, V_WMMA_I32_16X16X16_IU8_GFX12]),
    (WmmaI3216x16x16Iu4, [V_WMMA_I32_16X16X16_IU4, V_WMMA_I32_16X16X16_IU4_GFX12]),
];

const MFMA: &[(Intrinsic, Opcode)] =
    &[(MfmaF3216x16x16f16, V_MFMA_F32_16X16X16_F16), (MfmaF3232x32x8f16, V_MFMA_F32_32X32X8_F16)];

impl Selector<'_> {
    pub(super) fn matrix(&self, inst: Inst, intrinsic: Intrinsic) -> Option<Words> {
        let (e, body, ty) = (self.e, self.body, self.body.ty(inst));
        let wmma =
            WMMA.iter().find(|row| row.0 == intrinsic).map(|row| row.1[usize::from(!e.supports(row.1[0]))]);
        let opcode = wmma.or_else(|| MFMA.iter().find(|row| row.0 == intrinsic).map(|row| row.1))?;
        if !self.require(inst, opcode) {
            return Some(Words::new());
        }
        let mut modifiers = Modifiers::default_for(opcode);
        let mut sources = Words::new();
        for (index, &arg) in body.operands(inst).iter().enumerate() {
            let is_set = || self.immediate(inst, index) != 0;
            match (body.ty(arg), sources.len()) {
                (Type::I1, 3) if ty.scalar() == Type::I32 => modifiers.clamp = is_set(),
                // A 16-bit result takes the low or the high half of each register.
                (Type::I1, 3) => modifiers.op_sel = u8::from(is_set()) << 2,
                (Type::I1, source) => modifiers.neg |= u8::from(is_set()) << source,
                (_, 3) => modifiers.imm |= (self.immediate(inst, index) as u16) << [0, 3, 7][index - 3],
                _ => sources.push(e.tuple_in(Bank::Vgpr, &self.dwords(arg))),
            }
        }
        if sources
            .iter()
            .zip(opcode.info().sources)
            .any(|(source, info)| source.dwords != info.dwords(&e.target))
        {
            let (name, target, lanes) = (intrinsic.name(), e.target.name(), e.target.wave_size());
            return Some(self.refuse(format!(
                "the vectors of `llvm.{name}` do not have the sizes that {target} needs in wave{lanes}"
            )));
        }
        let mut dwords = e.emit(opcode, modifiers, &sources)[0].split();
        if let WmmaF1616x16x16F16Tied | WmmaBf1616x16x16Bf16Tied = intrinsic {
            // The other halves keep the accumulator's values.
            let written = super::emit::Val::int(if modifiers.op_sel == 0 { 0xffff } else { 0xffff_0000 });
            dwords = dwords
                .iter()
                .zip(sources[2].split())
                .map(|(&new, old)| e.op(V_BFI_B32, &[written, new, old]))
                .collect();
        }
        Some(e.unpack(ty, &dwords))
    }
}
