//! VOPD: which instructions may issue as a pair, and the pair's encoding.

use smallvec::SmallVec;

use super::check::scalar_inputs;
use super::encode::Encoder;
use super::layout::{Encoding, Field};
use super::{EncodeError, Encoded, fits_short, validate};
use crate::Opcode::{self, *};
use crate::{Feature, Generation, Instruction, Modifiers, Operand, Target};

/// The opcodes with their VOPD numbers. Those from 16 on can only be the second half.
pub(super) const DUAL_OPCODES: [(Opcode, u32); 16] = [
    (V_FMAC_F32, 0),
    (V_FMAAK_F32, 1),
    (V_FMAMK_F32, 2),
    (V_MUL_F32, 3),
    (V_ADD_F32, 4),
    (V_SUB_F32, 5),
    (V_SUBREV_F32, 6),
    (V_MUL_DX9_ZERO_F32, 7),
    (V_MOV_B32, 8),
    (V_CNDMASK_B32, 9),
    (V_MAX_F32, 10),
    (V_MIN_F32, 11),
    (V_DOT2ACC_F32_F16, 12),
    (V_ADD_NC_U32, 16),
    (V_LSHLREV_B32, 17),
    (V_AND_B32, 18),
];

fn dual_number(opcode: Opcode) -> Option<u32> {
    DUAL_OPCODES.iter().find(|entry| entry.0 == opcode).map(|entry| entry.1)
}

/// Whether `inst` can be a half of some pair.
pub fn fits_pair(target: &Target, inst: &Instruction) -> bool {
    dual_number(inst.opcode).is_some()
        && target.has(Feature::Vopd)
        && !target.is_wave64()
        && inst.modifiers == Modifiers::default()
        && fits_short(target, inst)
}

/// Whether the opcode can be the first half.
pub fn can_lead_pair(opcode: Opcode) -> bool {
    dual_number(opcode).is_some_and(|number| number < 16)
}

/// Whether the register banks and the scalar inputs of two instructions let them be a pair.
/// Both must pass `fits_pair`, and one `can_lead_pair`. Says nothing of dependences between them.
pub fn can_pair(target: &Target, x: &Instruction, y: &Instruction) -> bool {
    let free_moves = [x.opcode, y.opcode] == [V_MOV_B32; 2] && target.generation() >= Generation::Gfx12;
    // Each port reads from one bank per cycle. `v_fmamk_f32`'s addend uses the third port.
    let ports = |inst: &Instruction| {
        let source = |index: usize| inst.sources.get(index).copied().filter(|source| source.is_vgpr());
        let first = source(0).filter(|_| !free_moves);
        [Some(inst.defs[0]), first, source(1), source(2)].map(|operand| operand.and_then(Operand::reg))
    };
    let conflict = ports(x).into_iter().zip(ports(y)).zip([1, 3, 3, 1]).any(|(regs, bank_mask)| match regs {
        (Some(a), Some(b)) => (a.0 ^ b.0) & bank_mask == 0,
        _ => false,
    });
    if conflict {
        return false;
    }
    let mut inputs = SmallVec::new();
    scalar_inputs(target, x, &mut inputs);
    scalar_inputs(target, y, &mut inputs);
    inputs.len() <= 2 && inputs.iter().filter(|input| input.reg().is_none()).count() <= 1
}

pub fn encode_pair(target: &Target, x: &Instruction, y: &Instruction) -> Result<Encoded, EncodeError> {
    validate(target, x)?;
    validate(target, y)?;
    if !(can_lead_pair(x.opcode) && fits_pair(target, x) && fits_pair(target, y)) {
        return Err("these instructions have no dual-issue form".into());
    }
    if !can_pair(target, x, y) {
        return Err("the halves of a dual-issue pair share a register bank, or read too many scalars".into());
    }
    let (first, second) = (Encoder::new(target, x)?, Encoder::new(target, y)?);
    let mut fields = first.fields;
    fields[Field::Opcode] = dual_number(x.opcode).unwrap_or_default();
    fields[Field::OpcodeY] = dual_number(y.opcode).unwrap_or_default();
    fields[Field::Src1] &= 255;
    fields[Field::Src2] = 0;
    fields[Field::DstY] = second.fields[Field::Dst] & !1;
    fields[Field::Src0Y] = second.fields[Field::Src0];
    fields[Field::Src1Y] = second.fields[Field::Src1] & 255;
    let mut encoded = Encoded::default();
    encoded.pack(Encoding::Vopd, fields, target)?;
    if let Some(literal) = first.literal.or(second.literal) {
        encoded.push(literal);
    }
    Ok(encoded)
}
