//! The rules on operands that hold whatever the encoding.

use smallvec::SmallVec;

use super::EncodeError;
use crate::{
    DppControl, Feature, Flags, Format, Generation, ImageMode, Implicit, Instruction, Kinds, Opcode, Operand,
    OperandInfo, OperandType, Reg, Target, Unit,
};

/// Checks that the target has the opcode, and the operands' number, kinds, widths and alignment,
/// ties, addressing mode and use of the constant bus.
pub fn validate(target: &Target, inst: &Instruction) -> Result<(), EncodeError> {
    let info = inst.opcode.info();
    if !target.supports(inst.opcode) {
        return Err(target.lacks(info.name, inst.opcode).into());
    }
    let required = info.defs.iter().filter(|def| !def.optional).count();
    if !(required..=info.defs.len()).contains(&inst.defs.len()) || inst.sources.len() < info.sources.len() {
        return Err(format!("expected {} results and {} sources", info.defs.len(), info.sources.len()).into());
    }
    let operands = inst.defs.iter().zip(info.defs).chain(inst.sources.iter().zip(info.sources));
    for (index, (&operand, expected)) in operands.enumerate() {
        check_operand(target, inst, operand, expected)
            .map_err(|why| format!("operand {} {why}", index + 1))?;
        if expected.tied && inst.defs.first().is_some_and(|def| def.reg() != operand.reg()) {
            return Err(format!("operand {} must be in the result's register", index + 1).into());
        }
    }
    if inst.opcode.unit() == Unit::Valu {
        if constant_bus_uses(target, inst) > target.constant_bus_limit(inst.opcode) {
            return Err("too many scalar operands for the constant bus".into());
        }
        check_lane_modifiers(target, inst)?;
    }
    if !inst.defs.is_empty() && !target.can_return(inst.opcode) {
        return Err("this atomic cannot return a value on this GPU".into());
    }
    if info.format == Format::Scratch {
        let (vector, scalar) = (inst.sources[0], inst.sources[1 + usize::from(inst.opcode.is(Flags::STORE))]);
        let allowed = match (vector, scalar) {
            (Operand::Off, Operand::Off) => target.has(Feature::ScratchNoAddress),
            (Operand::Reg(..), Operand::Reg(..)) => target.has(Feature::ScratchBothAddresses),
            _ => true,
        };
        if !allowed {
            return Err("a scratch access needs exactly one address register on this GPU".into());
        }
    }
    Ok(())
}

fn check_operand(
    target: &Target,
    inst: &Instruction,
    operand: Operand,
    expected: &OperandInfo,
) -> Result<(), &'static str> {
    let (kind, complaint) = match operand {
        Operand::Off if expected.optional => (Kinds::all(), ""),
        Operand::Off => return Err("is missing"),
        Operand::Const(bits) if expected.ty.is_inline(bits) => {
            (Kinds::INLINE | Kinds::LITERAL, "cannot be a constant")
        }
        Operand::Const(bits) if expected.ty.literal_for(bits).is_none() => {
            return Err("does not fit in a 32-bit literal");
        }
        Operand::Const(_) | Operand::Literal(_) => (Kinds::LITERAL, "cannot be a literal"),
        Operand::Reg(reg, _) if reg.is_vgpr() => (Kinds::VGPR, "cannot be a VGPR"),
        Operand::Reg(reg, _) if reg.is_agpr() => (Kinds::AGPR, "cannot be an AGPR"),
        Operand::Reg(..) => (Kinds::SGPR, "cannot be a scalar register"),
    };
    if !expected.kinds.intersects(kind) {
        return Err(complaint);
    }
    let width = operand_width(target, inst, expected);
    let Operand::Reg(reg, dwords) = operand else {
        return if expected.ty == OperandType::Address && width != 0 { Err("is missing") } else { Ok(()) };
    };
    if reg == Reg::NULL && !target.has(Feature::NullRegister) || reg.is_agpr() && !target.has(Feature::Agprs)
    {
        return Err("is a register that this GPU lacks");
    }
    if operand.reg_numbers().is_empty() {
        return Ok(());
    }
    let (alignment, end) = match reg.is_scalar() {
        true => (dwords.next_power_of_two().min(4), if reg.is_sgpr() { Reg::VCC.0 } else { 256 }),
        false => (
            1 + u8::from(
                (dwords > 1 || inst.opcode.is(Flags::GDS)) && target.has(Feature::AlignedVgprTuples),
            ),
            256,
        ),
    };
    // LLVM prints a whole tuple even where the elements are narrow.
    if dwords != width && !(dwords == 8 && expected.ty.factor_bits(0).is_some()) {
        Err("has the wrong width")
    } else if reg.0 & u16::from(alignment - 1) != 0 {
        Err("is not aligned")
    } else if reg.index() + u16::from(dwords) > end {
        Err("goes past the last register")
    } else {
        Ok(())
    }
}

/// The width of a register operand, given the instruction's addressing mode.
pub(super) fn operand_width(target: &Target, inst: &Instruction, expected: &OperandInfo) -> u8 {
    match expected.ty {
        OperandType::Texel => ImageMode::from_imm(inst.modifiers.imm).data_dwords(inst.opcode),
        OperandType::Address if inst.opcode.format() == Format::Image => {
            let mode = ImageMode::from_imm(inst.modifiers.imm);
            // gfx9 takes the dimension from the resource, so an address may have any width.
            match inst.sources.get(usize::from(inst.opcode.is(Flags::STORE | Flags::ATOMIC))) {
                _ if target.generation() != Generation::Gfx9 => mode.address_dwords(inst.opcode),
                Some(&Operand::Reg(_, dwords)) => dwords,
                _ => 1,
            }
        }
        OperandType::Address if inst.opcode.format() == Format::Mubuf => {
            u8::from(inst.modifiers.offen) + u8::from(inst.modifiers.idxen)
        }
        OperandType::Address => {
            2 - u8::from(inst.sources.iter().take(3).any(|source| source.reg().is_some_and(Reg::is_scalar)))
        }
        ty => ty.factor_bits(inst.modifiers.imm).unwrap_or(expected.dwords(target)),
    }
}

/// The scalar registers and literals that a vector instruction reads, each once.
pub(super) fn scalar_inputs(target: &Target, inst: &Instruction, inputs: &mut SmallVec<[Operand; 8]>) {
    let info = inst.opcode.info();
    let explicit = inst.sources.iter().zip(info.sources).filter_map(|(&source, expected)| match source {
        // The lane selector reaches the ALU by a path of its own when it is in `m0`.
        Operand::Reg(Reg::M0, _) if inst.opcode == Opcode::V_WRITELANE_B32 => None,
        Operand::Reg(reg, _) => (reg.is_scalar() && reg != Reg::NULL).then_some(source),
        Operand::Const(bits) if expected.kinds != Kinds::LITERAL && expected.ty.is_inline(bits) => None,
        Operand::Const(bits) => expected.ty.literal_for(bits).map(Operand::Literal),
        _ => Some(source),
    });
    let vcc = info.reads.contains(Implicit::VCC).then(|| target.vcc());
    let m0 = info.reads.contains(Implicit::M0).then_some(Operand::Reg(Reg::M0, 1));
    for input in explicit.chain(vcc).chain(m0) {
        if !inputs.contains(&input) {
            inputs.push(input);
        }
    }
}

/// How many different scalar registers and literals a vector instruction reads.
pub fn constant_bus_uses(target: &Target, inst: &Instruction) -> u32 {
    let mut inputs = SmallVec::new();
    scalar_inputs(target, inst, &mut inputs);
    inputs.len() as u32
}

fn check_lane_modifiers(target: &Target, inst: &Instruction) -> Result<(), &'static str> {
    if inst.modifiers.sdwa.is_some() && (!target.has(Feature::Sdwa) || inst.modifiers.dpp.is_some()) {
        return Err("SDWA is not available here");
    }
    let Some(dpp) = inst.modifiers.dpp else { return Ok(()) };
    let cdna = target.generation() == Generation::Gfx9;
    let available = match dpp.control {
        DppControl::Lanes8(_) => target.has(Feature::Dpp8),
        DppControl::RowShare(_) => {
            target.has(Feature::DppRowShare) || target.has(Feature::UnifiedRegisterFile)
        }
        DppControl::RowXmask(_) => target.has(Feature::DppRowShare),
        DppControl::WaveShl | DppControl::WaveRol | DppControl::WaveShr | DppControl::WaveRor => cdna,
        DppControl::RowBcast15 | DppControl::RowBcast31 => cdna,
        _ => true,
    };
    if !available || cdna && dpp.fetch_inactive {
        return Err("this GPU lacks that DPP control");
    }
    let second_is_vector = inst.opcode.info().sources.len() < 2 || inst.sources[1].is_vgpr();
    if !inst.sources.first().is_some_and(|source| source.is_vgpr())
        || !second_is_vector && !target.has(Feature::ScalarFloat)
    {
        return Err("DPP needs VGPR sources");
    }
    Ok(())
}
