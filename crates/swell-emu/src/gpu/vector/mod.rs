//! Vector ALU instructions: fetches the sources with their modifiers, has `alu` compute, and writes
//! the results.

#[cfg(test)]
mod tests;
pub(super) mod whole;

use swell_isa::{
    Dpp, Generation, Implicit, Instruction, Modifiers, Omod, Opcode, Operand, OperandType, Reg, Sdwa, Target,
};

use super::wave::Wave;
use crate::alu::{Lanes, Operation, Output, Type, low_bits};
use crate::crosslane::{self, PerLane};
use crate::float::{F16, F32};

/// What a plain instruction needs comes first.
#[repr(C)]
pub(super) struct Vector {
    plain: Option<whole::Plain>,
    flags_from: Operand,
    flags_to: [Operand; 2],
    result: Operand,
    placement: Placement,
    operation: Operation,
    /// The sources of the result, and of its high half if the instruction is packed.
    low: Vec<Source>,
    high: Option<Vec<Source>>,
    output: Output,
    dpp: Option<Dpp>,
    /// A bit for each source and bit 3 for the result, if M0 is added to its register number.
    relative: u32,
    opcode: Opcode,
}

#[derive(Clone, Copy)]
struct Source {
    operand: Operand,
    shift: u32,
    /// The part that SDWA takes.
    part: Option<Type>,
    cleared: u64,
    flipped: u64,
}

/// Where in its register a result goes.
#[derive(Clone, Copy, Default)]
struct Placement {
    shift: u32,
    part: Option<Type>,
    kept: u32,
}

struct Results {
    values: PerLane,
    flags: u64,
    enabled: u64,
}

/// The halves of a VOPD pair both read before either writes.
pub(super) fn execute(first: &Vector, second: Option<&Vector>, wave: &mut Wave, lanes: &mut Lanes) {
    let waiting = second.map(|second| {
        let enabled = second.compute(wave, lanes);
        (second, Results { values: lanes.results, flags: lanes.flags, enabled })
    });
    let enabled = first.compute(wave, lanes);
    first.commit(wave, &lanes.results, lanes.flags, enabled);
    if let Some((second, results)) = &waiting {
        second.commit(wave, &results.values, results.flags, results.enabled);
    }
}

/// The operand, with a literal as the bits that an operand of type `ty` sees.
pub(super) fn resolved(operand: Operand, ty: OperandType) -> Operand {
    match operand {
        Operand::Literal(_) if !ty.is_16_bit() => Operand::Const(operand.constant(ty).unwrap_or(0)),
        _ => operand,
    }
}

impl Vector {
    pub fn plan(instruction: &Instruction, target: &Target) -> Option<Vector> {
        let Instruction { opcode, modifiers, .. } = *instruction;
        let info = opcode.info();
        let mut operation = find_operation(opcode, &modifiers)?;
        let is_packed = opcode.name().starts_with("v_pk_");
        let of_type_mask = |operands: &[Operand], infos: &[swell_isa::OperandInfo]| {
            operands
                .iter()
                .zip(infos)
                .find(|(_, info)| info.ty == OperandType::Mask)
                .map_or(Operand::Off, |(&operand, _)| operand)
        };
        let mut low = Vec::with_capacity(operation.arity);
        for index in 0..operation.arity {
            low.push(Source::plan(instruction, index, &mut operation.sources[index], false)?);
        }
        let high = (0..operation.arity)
            .map(|index| Source::plan(instruction, index, &mut operation.sources[index], true));
        let mut high = if is_packed { Some(high.collect::<Option<Vec<_>>>()?) } else { None };
        match opcode {
            Opcode::V_PK_MOV_B32 => {
                high = Some(vec![Source::plan(instruction, 1, &mut operation.sources[0], false)?])
            }
            Opcode::V_CVT_PK_F32_FP8 | Opcode::V_CVT_PK_F32_BF8 => {
                high = Some(vec![Source { shift: low[0].shift + 8, ..low[0] }])
            }
            // The two bits of `op_sel` number the byte, the other way round.
            Opcode::V_CVT_F32_FP8 | Opcode::V_CVT_F32_BF8 if modifiers.sdwa.is_none() => {
                low[0].shift = u32::from(modifiers.op_sel.reverse_bits() >> 6) * 8;
            }
            _ => {}
        }
        let relative = match opcode {
            Opcode::V_MOVRELS_B32 => 1,
            Opcode::V_MOVRELD_B32 => 8,
            Opcode::V_MOVRELSD_B32 | Opcode::V_MOVRELSD_2_B32 => 9,
            _ => 0,
        };
        let scale = match modifiers.omod {
            Omod::None => 0,
            Omod::Mul2 => 1,
            Omod::Mul4 => 2,
            Omod::Div2 => -1,
        };
        let mut vector = Vector {
            operation,
            low,
            high,
            output: Output { clamp: modifiers.clamp, scale },
            dpp: modifiers.dpp,
            flags_from: if info.reads.contains(Implicit::VCC) {
                target.vcc()
            } else {
                of_type_mask(&instruction.sources, info.sources)
            },
            flags_to: [
                of_type_mask(&instruction.defs, info.defs),
                if info.writes.contains(Implicit::EXEC) { target.exec() } else { Operand::Off },
            ],
            result: if operation.has_result { *instruction.defs.first()? } else { Operand::Off },
            placement: if operation.has_result {
                Placement::plan(instruction, target)
            } else {
                Placement::default()
            },
            relative,
            opcode,
            plain: None,
        };
        if !vector.suits_routine() {
            vector.operation.routine = None;
        }
        vector.plain = whole::Plain::plan(&vector);
        Some(vector)
    }

    /// Leaves the results in `lanes`, and gives the lanes that are to take them.
    fn compute(&self, wave: &Wave, lanes: &mut Lanes) -> u64 {
        let mut enabled = self.compute_part(&self.low, wave, lanes);
        if let Some(high) = &self.high {
            let low = lanes.results;
            enabled = self.compute_part(high, wave, lanes);
            let shift = self.operation.result.bits();
            lanes.results.iter_mut().zip(low).for_each(|(high, low)| *high = *high << shift | low);
        }
        let Placement { shift, part, .. } = self.placement;
        if shift != 0 || part.is_some() {
            let place = |value: u64| part.map_or(value, |part| part.extend(value) as u64) << shift;
            lanes.results.iter_mut().for_each(|value| *value = place(*value));
        }
        enabled
    }

    fn compute_part(&self, sources: &[Source], wave: &Wave, lanes: &mut Lanes) -> u64 {
        for (index, (source, values)) in sources.iter().zip(&mut lanes.sources).enumerate() {
            wave.read(self.indexed(source.operand, index, wave), values);
            source.modify(&mut values[..wave.lanes]);
        }
        let mut enabled = if self.result.reg().is_some_and(Reg::is_scalar) { 1 } else { wave.exec() };
        if let Some(dpp) = self.dpp {
            (lanes.sources[0], enabled) = crosslane::dpp(dpp, &lanes.sources[0], enabled, wave.lanes);
        }
        lanes.flags = wave.scalar(self.flags_from);
        self.operation.run(lanes, enabled, wave.float_mode(), self.output);
        enabled
    }

    fn commit(&self, wave: &mut Wave, values: &PerLane, flags: u64, enabled: u64) {
        match self.result.reg() {
            Some(reg) if reg.is_scalar() => wave.set_scalar(self.result, values[0]),
            Some(_) => wave.write(self.indexed(self.result, 3, wave), values, enabled, self.placement.kept),
            None => {}
        }
        self.flags_to.iter().for_each(|&operand| wave.set_scalar(operand, flags));
    }

    /// The operand in `place` (3 is the result), after any indexing by M0.
    #[inline]
    fn indexed(&self, operand: Operand, place: usize, wave: &Wave) -> Operand {
        if self.relative == 0 && !wave.indexing {
            return operand;
        }
        let (places, offset) = match self.opcode {
            _ if wave.indexing => (wave.m0() >> 12, wave.m0() & 0xff),
            Opcode::V_MOVRELSD_2_B32 => (self.relative, wave.m0() >> if place == 3 { 16 } else { 0 } & 0x3ff),
            _ => (self.relative, wave.m0()),
        };
        match operand {
            Operand::Reg(reg, dwords) if !reg.is_scalar() && places >> place & 1 != 0 => {
                match u8::try_from(offset.wrapping_add(reg.index().into())) {
                    Ok(index) => Operand::Reg(Reg(reg.0 & !255 | u16::from(index)), dwords),
                    Err(_) => Operand::Off,
                }
            }
            _ => operand,
        }
    }
}

fn find_operation(opcode: Opcode, modifiers: &Modifiers) -> Option<Operation> {
    let name = &opcode.name()[2..];
    let name = name.strip_prefix("pk_").or(name.strip_prefix("s_")).unwrap_or(name);
    if let Opcode::V_DOT4_I32_IU8 | Opcode::V_DOT8_I32_IU4 = opcode {
        let signs = ["uu", "iu", "ui", "ii"][usize::from(modifiers.neg & 3)];
        return Operation::named(&format!("{}_{signs}_i32", &name[..4]));
    }
    let mut operation = Operation::named(name)?;
    operation.immediate = modifiers.imm as u8;
    Some(operation)
}

/// The shift and width of an SDWA selector.
fn sdwa_part(selector: u8) -> (u32, u32) {
    match selector {
        0..4 => (u32::from(selector) * 8, 8),
        4 | 5 => (u32::from(selector - 4) * 16, 16),
        _ => (0, 32),
    }
}

impl Source {
    /// Source `index`, for the `high` half of a packed result or else. A mixed source sets its type.
    fn plan(instruction: &Instruction, index: usize, ty: &mut Type, high: bool) -> Option<Source> {
        let Instruction { opcode, modifiers, .. } = *instruction;
        let operand_type = opcode.info().sources.get(index)?.ty;
        let bit = |mask: u8| u64::from(mask >> index & 1);
        let mut operand = resolved(*instruction.sources.get(index)?, operand_type);
        let (mut select, mut neg) = (bit(modifiers.op_sel) as u32, bit(modifiers.neg));
        let mut shift = 0;
        match operand_type {
            OperandType::Mix if bit(modifiers.op_sel_hi) == 1 => {
                (*ty, shift) = (Type::Float(F16), select * 16);
                if let Operand::Const(bits) = instruction.sources[index] {
                    let half = operand_type
                        .inline_number(bits)
                        .and_then(|number| OperandType::F16.inline_value(number));
                    operand = Operand::Const(half.unwrap_or(bits));
                }
            }
            OperandType::Mix => *ty = Type::Float(F32),
            _ if opcode.name().starts_with("v_pk_") => {
                if high {
                    (select, neg) = (
                        bit(modifiers.op_sel_hi) as u32 | u32::from(opcode == Opcode::V_PK_FMAC_F16),
                        bit(modifiers.neg_hi),
                    );
                }
                shift = select * ty.bits();
            }
            _ if operand_type.is_16_bit() => shift = select * 16,
            _ => {}
        }
        let sign = 1 << (if operand_type.is_16_bit() { 16 } else { ty.bits() } - 1);
        let mut source =
            Source { operand, shift, part: None, cleared: sign * bit(modifiers.abs), flipped: sign * neg };
        if opcode.name().starts_with("v_dot") && !matches!(ty, Type::Float(_)) {
            source.flipped =
                if operand_type.is_float() { neg << 15 | bit(modifiers.neg_hi) << 31 } else { 0 };
        }
        if let Some(sdwa) = modifiers.sdwa.filter(|sdwa| index < 2 && sdwa.src_sel[index] != Sdwa::DWORD) {
            let (shift, bits) = sdwa_part(sdwa.src_sel[index]);
            source.shift = shift;
            source.part = Some(if bit(sdwa.sext) == 1 { Type::Signed(bits) } else { Type::Unsigned(bits) });
        }
        Some(source)
    }

    #[inline]
    fn modify(&self, values: &mut [u64]) {
        if self.shift != 0 {
            values.iter_mut().for_each(|value| *value >>= self.shift);
        }
        if let Some(part) = self.part {
            values.iter_mut().for_each(|value| *value = part.extend(*value) as u64);
        }
        if self.cleared | self.flipped != 0 {
            values.iter_mut().for_each(|value| *value = *value & !self.cleared ^ self.flipped);
        }
    }
}

impl Placement {
    fn plan(instruction: &Instruction, target: &Target) -> Placement {
        let Instruction { opcode, modifiers, .. } = *instruction;
        let half = |high: bool| Placement {
            shift: 16 * u32::from(high),
            part: None,
            kept: if high { 0xffff } else { 0xffff_0000 },
        };
        if let Some(sdwa) = modifiers.sdwa.filter(|sdwa| sdwa.dst_sel != Sdwa::DWORD) {
            let (shift, bits) = sdwa_part(sdwa.dst_sel);
            let part = Some(if sdwa.dst_unused == 1 { Type::Signed(bits) } else { Type::Unsigned(bits) });
            return Placement {
                shift,
                part,
                kept: if sdwa.dst_unused == 2 { !((low_bits(bits) as u32) << shift) } else { 0 },
            };
        }
        // On gfx9 the instructions that lack `op_sel` zero the high half.
        let has_op_sel = instruction.sources.len() == 3
            && opcode.info().tied_source().is_none()
            && !opcode.is(swell_isa::Flags::SHORT)
            || matches!(
                opcode,
                Opcode::V_ADD_NC_I16
                    | Opcode::V_SUB_NC_I16
                    | Opcode::V_CVT_PK_FP8_F32
                    | Opcode::V_CVT_PK_BF8_F32
            );
        match opcode {
            Opcode::V_FMA_MIXLO_F16 | Opcode::V_MAD_MIXLO_F16 => half(false),
            Opcode::V_FMA_MIXHI_F16 | Opcode::V_MAD_MIXHI_F16 => half(true),
            _ if opcode.info().defs[0].ty.is_16_bit()
                && modifiers.sdwa.is_none()
                && (has_op_sel || target.generation() != Generation::Gfx9) =>
            {
                half(modifiers.op_sel & Modifiers::OP_SEL_RESULT != 0)
            }
            _ => Placement::default(),
        }
    }
}
