//! Rewrites instructions into forms with shorter encodings, now that their registers are known.

use swell_isa::Opcode::{self, *};
use swell_isa::{
    Feature, Format, Instruction, Modifiers, Operand, OperandType, Target, fits_short, has_short_form,
    validate,
};

use super::item::Code;

/// Each multiply-add, then its forms that add to the result, add a literal, and multiply by one.
const MULTIPLY_ADDS: [(Opcode, Opcode, Option<[Opcode; 2]>); 5] = [
    (V_FMA_F32, V_FMAC_F32, Some([V_FMAAK_F32, V_FMAMK_F32])),
    (V_FMA_F16, V_FMAC_F16, Some([V_FMAAK_F16, V_FMAMK_F16])),
    (V_MAD_F32, V_MAC_F32, Some([V_MADAK_F32, V_MADMK_F32])),
    (V_FMA_F64, V_FMAC_F64, None),
    (V_DOT2_F32_F16, V_DOT2ACC_F32_F16, None),
];

/// Scalar opcodes, their forms with a 16-bit immediate, and whether that is sign-extended.
const WITH_IMMEDIATE: [(Opcode, Opcode, bool); 17] = [
    (S_MOV_B32, S_MOVK_I32, true),
    (S_ADD_I32, S_ADDK_I32, true),
    (S_MUL_I32, S_MULK_I32, true),
    (S_CMP_EQ_I32, S_CMPK_EQ_I32, true),
    (S_CMP_LG_I32, S_CMPK_LG_I32, true),
    (S_CMP_GT_I32, S_CMPK_GT_I32, true),
    (S_CMP_GE_I32, S_CMPK_GE_I32, true),
    (S_CMP_LT_I32, S_CMPK_LT_I32, true),
    (S_CMP_LE_I32, S_CMPK_LE_I32, true),
    (S_CMP_EQ_U32, S_CMPK_EQ_I32, true),
    (S_CMP_LG_U32, S_CMPK_LG_I32, true),
    (S_CMP_EQ_U32, S_CMPK_EQ_U32, false),
    (S_CMP_LG_U32, S_CMPK_LG_U32, false),
    (S_CMP_GT_U32, S_CMPK_GT_U32, false),
    (S_CMP_GE_U32, S_CMPK_GE_U32, false),
    (S_CMP_LT_U32, S_CMPK_LT_U32, false),
    (S_CMP_LE_U32, S_CMPK_LE_U32, false),
];

pub(super) fn shrink(code: &mut Code) {
    let target = &code.target;
    for inst in code.blocks.iter_mut().flatten().filter(|item| !item.is_verbatim).map(|item| &mut item.inst) {
        let shorter = match inst.opcode.format() {
            Format::Valu | Format::Vop3p if inst.modifiers.dpp.is_some() || inst.modifiers.sdwa.is_some() => {
                None
            }
            Format::Valu if inst.modifiers.neg != 0 => without_negation(target, inst),
            Format::Valu if has_short_form(target, inst.opcode) => {
                let second_is_scalar = inst.sources.get(1).is_some_and(|source| !source.is_vgpr());
                second_is_scalar.then(|| commuted(target, inst)).flatten().filter(|it| fits_short(target, it))
            }
            Format::Valu | Format::Vop3p => multiply_add(target, inst),
            Format::Sop1 | Format::Sop2 | Format::Sopc => with_immediate(target, inst),
            _ => None,
        };
        if let Some(shorter) = shorter {
            *inst = shorter;
        }
    }
}

/// The same computation with the first two sources exchanged.
pub(super) fn commuted(target: &Target, inst: &Instruction) -> Option<Instruction> {
    let opcode = inst.opcode.info().commuted.filter(|&opcode| target.supports(opcode))?;
    let mut inst = Instruction { opcode, ..inst.clone() };
    inst.sources.swap(0, 1);
    inst.modifiers.commute();
    Some(inst)
}

/// `a + -b` as `a - b`.
fn without_negation(target: &Target, inst: &Instruction) -> Option<Instruction> {
    let opcode = match inst.opcode {
        V_ADD_F32 => V_SUB_F32,
        V_ADD_F16 => V_SUB_F16,
        _ => return None,
    };
    let inst = if inst.modifiers.neg == 1 { commuted(target, inst)? } else { inst.clone() };
    let modifiers = Modifiers { neg: inst.modifiers.neg ^ 2, ..inst.modifiers };
    let plain = Instruction { opcode, modifiers, ..inst };
    let other = commuted(target, &plain);
    [plain].into_iter().chain(other).find(|it| fits_short(target, it))
}

fn multiply_add(target: &Target, inst: &Instruction) -> Option<Instruction> {
    let &(_, accumulate, with_literal) = MULTIPLY_ADDS.iter().find(|entry| entry.0 == inst.opcode)?;
    let &[a, b, addend] = &inst.sources[..] else { return None };
    if inst.modifiers != Modifiers::default_for(inst.opcode) {
        return None;
    }
    // An inline constant is worth a literal's place only if that lets the instruction pair up.
    let ty = inst.opcode.info().sources[0].ty;
    let pairs = inst.opcode == V_FMA_F32 && target.has(Feature::Vopd) && !target.is_wave64();
    let is_literal = |operand: Operand| operand.constant(ty).is_some_and(|bits| pairs || !ty.is_inline(bits));
    let (a, b) = if b.is_vgpr() { (a, b) } else { (b, a) };
    let (opcode, sources) = match with_literal {
        _ if addend == inst.defs[0] => (accumulate, [a, b, addend]),
        Some([add, _]) if is_literal(addend) => (add, [a, b, addend]),
        Some([_, multiply]) if is_literal(a) => (multiply, [b, a, addend]),
        _ => return None,
    };
    let shorter = Instruction::new(opcode, &inst.defs, &sources);
    let literals = sources.iter().filter(|source| source.constant(ty).is_some()).count();
    (literals <= 1 && fits_short(target, &shorter) && validate(target, &shorter).is_ok()).then_some(shorter)
}

fn with_immediate(target: &Target, inst: &Instruction) -> Option<Instruction> {
    let is_literal =
        |source: &Operand| matches!(*source, Operand::Const(bits) if !OperandType::B32.is_inline(bits));
    let position = inst.sources.iter().position(is_literal)?;
    let value = inst.sources[position].constant(OperandType::B32)? as u32;
    let other = inst.sources.get(1 - position.min(1)).copied();
    let opcode = if position == 0 && other.is_some() { inst.opcode.info().commuted? } else { inst.opcode };
    let fits =
        |signed| if signed { i16::try_from(value as i32).is_ok() } else { u16::try_from(value).is_ok() };
    let Some(&(_, short, _)) = WITH_IMMEDIATE.iter().find(|entry| entry.0 == opcode && fits(entry.2)) else {
        let reversed = Operand::Const(value.reverse_bits().into());
        return (opcode == S_MOV_B32 && !is_literal(&reversed))
            .then(|| Instruction::new(S_BREV_B32, &inst.defs, &[reversed]));
    };
    let shorter = Instruction::new(short, &inst.defs, other.as_slice()).with(Modifiers::imm(value as u16));
    let encodable = other.is_none_or(|other| other.reg().is_some_and(|reg| reg.0 < 128));
    let tied = short.info().tied_source().is_none() || inst.defs.first() == other.as_ref();
    (encodable && tied && target.supports(short)).then_some(shorter)
}
