//! The encoder. It picks the shortest legal encoding, and refuses what has none.

use std::fmt;

use super::image::further_addresses;
use super::layout::{Encoding, Field, Fields};
use super::{DPP8, DPP8_FETCH_INACTIVE, DPP16, LITERAL, SDWA};
use super::{def_field, has_signed_offset, is_half, no_base, renumber, short_form, source_fields, validate};
use crate::{
    Cache, DppControl, Feature, Flags, Format, Generation, Instruction, Kinds, Modifiers, Omod, Opcode,
    Operand, OperandInfo, OperandType, Packet, Reg, Target,
};

/// The dwords of one instruction. A literal is the last of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoded {
    dwords: [u32; 5],
    len: u8,
}

impl Encoded {
    pub fn dwords(&self) -> &[u32] {
        &self.dwords[..usize::from(self.len)]
    }

    pub fn bytes(&self) -> impl Iterator<Item = u8> {
        self.dwords().iter().flat_map(|dword| dword.to_le_bytes())
    }

    pub(super) fn push(&mut self, dword: u32) {
        self.dwords[usize::from(self.len)] = dword;
        self.len += 1;
    }

    #[inline]
    pub(super) fn pack(
        &mut self,
        encoding: Encoding,
        fields: Fields,
        target: &Target,
    ) -> Result<(), EncodeError> {
        let layout = encoding.layout(target.generation());
        let bits = layout.pack(fields).map_err(|field| match field {
            Field::Src0 => "an operand has no encoding here".to_owned(),
            _ => format!("the {} modifier has no encoding here", format!("{field:?}").to_lowercase()),
        })?;
        (0..layout.dwords).for_each(|index| self.push((bits >> (32 * index)) as u32));
        Ok(())
    }
}

/// Why an instruction has no encoding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodeError(pub String);

pub fn encode_packet(target: &Target, packet: &Packet) -> Result<Encoded, EncodeError> {
    match &packet.second {
        Some(second) => super::dual::encode_pair(target, &packet.first, second),
        None => encode(target, &packet.first),
    }
}

pub fn encode(target: &Target, inst: &Instruction) -> Result<Encoded, EncodeError> {
    validate(target, inst)?;
    let mut encoder = Encoder::new(target, inst)?;
    let encoding = match inst.opcode.format() {
        Format::Sop1 => encoder.scalar(Encoding::Sop1, Field::Src0),
        Format::Sop2 => Encoding::Sop2,
        Format::Sopc => encoder.scalar(Encoding::Sopc, Field::Src1),
        Format::Sopk => encoder.scalar(Encoding::Sopk, Field::Imm),
        Format::Sopp => encoder.scalar(Encoding::Sopp, Field::Imm),
        Format::Valu | Format::Vop3p => encoder.vector()?,
        _ => encoder.memory()?,
    };
    let mut encoded = Encoded::default();
    if inst.opcode.is(Flags::SCALED) {
        let scale = &inst.opcode.info().sources[3];
        let scales = [encoder.operand(inst.sources[3], scale)?, encoder.operand(inst.sources[4], scale)?];
        encoded.pack(
            Encoding::Vop3p,
            super::scales::split(&mut encoder.fields, scales, &inst.modifiers),
            target,
        )?;
    }
    encoded.pack(encoding, encoder.fields, target)?;
    if let Some((encoding, fields)) = encoder.extension {
        encoded.pack(encoding, fields, target)?;
    }
    if let Some(literal) = encoder.literal {
        let long = encoded.len > 1;
        if encoder.extension.is_some()
            || long && !target.has(Feature::Vop3Literal)
            || inst.opcode.format() == Format::Mubuf
        {
            return Err("this form of the instruction cannot have a literal".into());
        }
        encoded.push(literal);
    }
    Ok(encoded)
}

/// Whether a vector instruction can be VOP1, VOP2 or VOPC.
pub fn fits_short(target: &Target, inst: &Instruction) -> bool {
    short_encoding(target, inst).is_some()
}

/// The short encoding that `inst` fits, with the opcode's number in it.
fn short_encoding(target: &Target, inst: &Instruction) -> Option<(Encoding, u16)> {
    let (info, modifiers) = (inst.opcode.info(), &inst.modifiers);
    let (encoding, number) = short_form(target, inst.opcode)?;
    let sdwa = modifiers.sdwa.is_some();
    let dpp16 = modifiers.dpp.is_some_and(|dpp| !matches!(dpp.control, DppControl::Lanes8(_)));
    let input_modifiers = (modifiers.neg | modifiers.abs) >> if sdwa || dpp16 { 2 } else { 0 };
    if input_modifiers != 0 || !sdwa && (modifiers.clamp || modifiers.omod != Omod::None) {
        return None;
    }
    let fits = |operand: Operand, expected: &OperandInfo, op_sel: u8| match operand {
        _ if expected.ty == OperandType::Mask => {
            operand.reg() == Some(Reg::VCC) || sdwa && encoding == Encoding::Vopc
        }
        Operand::Reg(reg, _) if reg.is_vgpr() && is_half(expected, target) => reg.index() < 128,
        _ => modifiers.op_sel & op_sel == 0,
    };
    let defs_fit = inst.defs.iter().zip(info.defs).all(|(&def, expected)| fits(def, expected, 8));
    let sources = inst.sources.iter().zip(info.sources).zip(source_fields(info, target.generation()));
    let sources_fit = sources.enumerate().all(|(index, ((&source, expected), field))| {
        fits(source, expected, 1 << index) && (field != Some(Field::Src1) || source.is_vgpr() || sdwa)
    });
    let selectable = ((1 << info.sources.len()) - 1) | Modifiers::OP_SEL_RESULT;
    (defs_fit && sources_fit && modifiers.op_sel & !selectable == 0).then_some((encoding, number))
}

pub(super) struct Encoder<'a> {
    target: &'a Target,
    inst: &'a Instruction,
    pub fields: Fields,
    pub literal: Option<u32>,
    extension: Option<(Encoding, Fields)>,
}

impl<'a> Encoder<'a> {
    /// Fills in the opcode and the operands, with vector sources numbered from 256.
    #[inline(always)]
    pub fn new(target: &'a Target, inst: &'a Instruction) -> Result<Self, EncodeError> {
        let mut this = Self { target, inst, fields: Fields::default(), literal: None, extension: None };
        let info = inst.opcode.info();
        this.fields[Field::Opcode] = inst.opcode.number(target.isa()).unwrap_or_default().into();
        for (index, (&def, expected)) in inst.defs.iter().zip(info.defs).enumerate() {
            this.fields[def_field(index)] = this.operand(def, expected)? & 255;
        }
        let fields = source_fields(info, target.generation());
        for ((&source, expected), field) in inst.sources.iter().zip(info.sources).zip(fields) {
            let number = this.operand(source, expected)?;
            if let Some(field) = field {
                this.fields[field] = number;
            }
        }
        Ok(this)
    }

    #[inline(always)]
    fn operand(&mut self, operand: Operand, expected: &OperandInfo) -> Result<u32, EncodeError> {
        let literal = match operand {
            Operand::Off if expected.kinds == Kinds::SGPR => {
                return Ok(no_base(self.inst.opcode.format(), self.target));
            }
            Operand::Off => return Ok(0),
            Operand::Reg(reg, _) if reg.is_agpr() => return Ok(u32::from(reg.0 - 256)),
            Operand::Reg(reg, _) => return Ok(renumber(reg.0, self.target).into()),
            Operand::Literal(dword) => dword,
            Operand::Const(bits) => match expected.ty.inline_number(bits) {
                Some(number) if expected.kinds != Kinds::LITERAL => return Ok(number.into()),
                _ => expected.ty.literal_for(bits).ok_or("the constant does not fit in a literal")?,
            },
        };
        if self.literal.replace(literal).is_some_and(|other| other != literal) {
            return Err("an instruction can have only one literal".into());
        }
        Ok(LITERAL)
    }

    fn scalar(&mut self, encoding: Encoding, imm_field: Field) -> Encoding {
        self.fields[imm_field] |= u32::from(self.inst.modifiers.imm);
        encoding
    }

    fn vector(&mut self) -> Result<Encoding, EncodeError> {
        let Self { target, inst, .. } = *self;
        let modifiers = &inst.modifiers;
        let only_short = inst.opcode.is(Flags::SHORT) || modifiers.sdwa.is_some();
        let short = short_encoding(target, inst).filter(|_| only_short || !modifiers.long_form);
        let encoding = match short {
            Some((encoding, number)) => self.short(encoding, number),
            None if only_short || modifiers.dpp.is_some() && !target.has(Feature::Vop3Dpp) => {
                return Err("these operands and modifiers need VOP3, which this form lacks".into());
            }
            None => self.long()?,
        };
        if let Some(dpp) = modifiers.dpp {
            let mut fields = Fields::default();
            fields[Field::Src0] = self.fields[Field::Src0] & 255;
            fields[Field::Imm] = dpp.control.bits();
            if matches!(dpp.control, DppControl::Lanes8(_)) {
                self.fields[Field::Src0] = if dpp.fetch_inactive { DPP8_FETCH_INACTIVE } else { DPP8 };
                self.extension = Some((Encoding::Dpp8, fields));
            } else {
                fields[Field::Mode] = u32::from(dpp.fetch_inactive) | u32::from(dpp.bound_ctrl) << 1;
                fields[Field::Offset] = u32::from(dpp.bank_mask) | u32::from(dpp.row_mask) << 4;
                if short.is_some() {
                    (fields[Field::Neg], fields[Field::Abs]) = (modifiers.neg.into(), modifiers.abs.into());
                }
                self.fields[Field::Src0] = DPP16;
                self.extension = Some((Encoding::Dpp16, fields));
            }
        }
        Ok(encoding)
    }

    fn short(&mut self, encoding: Encoding, number: u16) -> Encoding {
        let (info, op_sel) = (self.inst.opcode.info(), u32::from(self.inst.modifiers.op_sel));
        if let Some(sdwa) = self.inst.modifiers.sdwa {
            self.sdwa(sdwa, encoding == Encoding::Vopc);
        }
        for (index, field) in source_fields(info, self.target.generation()).enumerate() {
            if let Some(field) = field {
                self.fields[field] |= (op_sel >> index & 1) << 7;
            }
        }
        self.fields[Field::Dst] |= op_sel >> 3 << 7;
        self.fields[Field::Opcode] = number.into();
        self.fields[Field::Src1] &= 255;
        // What remains of the masks is `vcc`, which is implied.
        (self.fields[Field::Sdst], self.fields[Field::Src2]) = (0, 0);
        if encoding == Encoding::Vopc {
            self.fields[Field::Dst] = 0;
        }
        encoding
    }

    fn sdwa(&mut self, sdwa: crate::Sdwa, compare: bool) {
        let mut fields = Fields::default();
        set_float_modifiers(&mut fields, &self.inst.modifiers);
        fields[Field::OpSel] = sdwa.sext.into();
        for (index, field) in [Field::Src0, Field::Src1].into_iter().take(self.inst.sources.len()).enumerate()
        {
            fields[Field::Imm] |= u32::from(sdwa.src_sel[index]) << (3 * index);
            fields[Field::Mode] |= u32::from(self.fields[field] < 256) << index;
        }
        fields[Field::Src0] = std::mem::replace(&mut self.fields[Field::Src0], SDWA) & 255;
        if !compare {
            fields[Field::Dst] = u32::from(sdwa.dst_sel | sdwa.dst_unused << 3);
        } else if self.inst.defs.first().is_some_and(|def| def.reg() != Some(Reg::VCC)) {
            fields[Field::Sdst] = self.fields[Field::Dst] | 128;
        }
        self.extension = Some((if compare { Encoding::SdwaCompare } else { Encoding::Sdwa }, fields));
    }

    fn long(&mut self) -> Result<Encoding, EncodeError> {
        let Self { target, inst, .. } = *self;
        let (info, modifiers) = (inst.opcode.info(), &inst.modifiers);
        let fields = &mut self.fields;
        set_float_modifiers(fields, modifiers);
        fields[Field::Imm] = modifiers.imm.into();
        fields[Field::OpSel] = modifiers.op_sel.into();
        // An accumulator is in the result's half.
        if info.sources.get(2).is_some_and(|source| source.tied && source.ty.is_16_bit()) {
            fields[Field::OpSel] &= !4;
        }
        if inst.defs.is_empty() && !info.defs.is_empty() {
            fields[Field::Dst] = Reg::EXEC.0.into();
        }
        let encoding = long_encoding(inst.opcode, target);
        if encoding == Encoding::Mfma {
            let is_agpr = |operand: &Operand| operand.reg().is_some_and(Reg::is_agpr);
            let accumulator = inst.sources.get(2 + usize::from(inst.opcode.is(Flags::SPARSE)));
            let accumulator = accumulator.filter(|source| source.reg().is_some());
            if accumulator.is_some_and(|source| is_agpr(source) != is_agpr(&inst.defs[0])) {
                return Err("the accumulator and the result must be in the same register file".into());
            }
            let mut agprs = [&inst.sources[1], &inst.sources[0], &inst.defs[0]].map(is_agpr);
            // Where the result can only be in AGPRs, no bit says so.
            if !target.has(Feature::UnifiedRegisterFile) && !std::mem::take(&mut agprs[2]) {
                return Err("the result must be in AGPRs on this GPU".into());
            }
            fields[Field::Agpr] = agprs.into_iter().fold(0, |bits, agpr| bits << 1 | u32::from(agpr));
        } else if encoding == Encoding::Vop3p {
            let unused = if inst.opcode.is(Flags::MATRIX) { 7 } else { 7 << info.sources.len() & 7 };
            fields[Field::OpSelHi] = u32::from(modifiers.op_sel_hi) | unused;
            fields[Field::Abs] |= u32::from(modifiers.neg_hi);
        }
        Ok(encoding)
    }

    fn memory(&mut self) -> Result<Encoding, EncodeError> {
        let Self { target, inst, .. } = *self;
        let (format, modifiers) = (inst.opcode.format(), &inst.modifiers);
        let fields = &mut self.fields;
        let mut cache = modifiers.cache;
        if inst.opcode.is(Flags::ATOMIC) && format != Format::Ds {
            cache.set(Cache::GLC, !inst.defs.is_empty());
        }
        fields[Field::Cache] = cache.bits().into();
        let encoding = match format {
            Format::Smem => Encoding::Smem,
            Format::Ds => Encoding::Ds,
            Format::Mubuf if fields[Field::Opcode] >= super::TYPED_NUMBERS => {
                fields[Field::Opcode] -= super::TYPED_NUMBERS;
                Encoding::Mtbuf
            }
            Format::Mubuf => Encoding::Mubuf,
            Format::Image if inst.opcode.is(Flags::SAMPLE) => Encoding::Sample,
            Format::Image => Encoding::Image,
            _ => Encoding::Flat,
        };
        fields[Field::Offset] = offset_field(target, inst, encoding)?;
        for field in [Field::Dst, Field::Address, Field::Src0, Field::Src1] {
            fields[field] &= 255;
        }
        let operands = inst
            .defs
            .iter()
            .zip(inst.opcode.info().defs)
            .chain(inst.sources.iter().zip(inst.opcode.info().sources));
        let mut agprs = operands
            .filter(|(_, expected)| expected.kinds == Kinds::DATA)
            .map(|(operand, _)| !operand.is_vgpr());
        let agpr = agprs.next().unwrap_or_default();
        if agprs.any(|other| other != agpr) {
            return Err("all data must be in the same register file".into());
        }
        if agpr && !target.has(Feature::UnifiedRegisterFile) {
            return Err("memory instructions cannot reach AGPRs on this GPU".into());
        }
        fields[Field::Agpr] = agpr.into();
        self.addressing_mode();
        Ok(encoding)
    }

    fn addressing_mode(&mut self) {
        let Self { target, inst, .. } = *self;
        let (format, generation) = (inst.opcode.format(), target.generation());
        let fields = &mut self.fields;
        match format {
            Format::Smem if generation == Generation::Gfx9 && !inst.sources.is_empty() => {
                (fields[Field::Mode], fields[Field::Offset], fields[Field::Src1]) = match inst.sources[1] {
                    Operand::Off => (1, fields[Field::Offset], 0),
                    _ if inst.modifiers.offset == 0 && !inst.modifiers.long_form => {
                        (0, fields[Field::Src1], 0)
                    }
                    _ => (3, fields[Field::Offset], fields[Field::Src1]),
                };
            }
            Format::Mubuf => {
                fields[Field::Mode] = u32::from(inst.modifiers.offen) | u32::from(inst.modifiers.idxen) << 1;
                if generation == Generation::Gfx12 || inst.opcode.is(Flags::TYPED) {
                    fields[Field::Segment] = (inst.modifiers.imm ^ Modifiers::DEFAULT_FORMAT).into();
                }
                if generation == Generation::Gfx12
                    && Some(fields[Field::Src0] as u16) == OperandType::B32.inline_number(0)
                {
                    fields[Field::Src0] = Reg::NULL.0.into();
                }
            }
            Format::Ds => fields[Field::Mode] = inst.opcode.is(Flags::GDS).into(),
            Format::Image => {
                fields[Field::Imm] = inst.modifiers.imm.into();
                (fields[Field::Src1], fields[Field::Src2]) =
                    further_addresses(target, inst, fields[Field::Address]);
            }
            Format::Scratch => {
                fields[Field::Segment] = 1;
                let vector = inst.sources[0] != Operand::Off;
                if target.has(Feature::ScratchBothAddresses) {
                    fields[Field::Mode] = vector.into();
                } else if !vector && fields[Field::Base] == no_base(format, target) {
                    fields[Field::Base] = Reg::EXEC_HI.0.into();
                }
            }
            Format::Flat | Format::Global => {
                fields[Field::Segment] = if format == Format::Flat { 0 } else { 2 };
                if generation == Generation::Gfx9 && inst.opcode.has_lds_bit(target.isa()) {
                    fields[Field::Opcode] -= u32::from(Opcode::VARIANT);
                    fields[Field::Mode] = 1;
                }
                if format == Format::Flat || inst.sources.is_empty() {
                    fields[Field::Base] = no_base(format, target);
                }
            }
            _ => {}
        }
    }
}

/// Which variant of VOP3 or VOP3P an opcode has.
pub(super) fn long_encoding(opcode: Opcode, target: &Target) -> Encoding {
    match opcode.format() {
        Format::Vop3p if opcode.is(Flags::MATRIX) && target.has(Feature::Agprs) => Encoding::Mfma,
        Format::Vop3p => Encoding::Vop3p,
        _ if matches!(opcode, Opcode::V_BITOP3_B16 | Opcode::V_BITOP3_B32) => Encoding::Bitop,
        _ if opcode.info().defs.len() == 2 => Encoding::Vop3b,
        _ => Encoding::Vop3,
    }
}

fn set_float_modifiers(fields: &mut Fields, modifiers: &Modifiers) {
    fields[Field::Neg] = modifiers.neg.into();
    fields[Field::Abs] = modifiers.abs.into();
    fields[Field::Clamp] = modifiers.clamp.into();
    fields[Field::Omod] = modifiers.omod as u32;
}

fn offset_field(target: &Target, inst: &Instruction, encoding: Encoding) -> Result<u32, EncodeError> {
    let (offset, format) = (inst.modifiers.offset, inst.opcode.format());
    let bits = encoding.layout(target.generation()).width(Field::Offset);
    // A few scratch offsets that the compiler avoids are still encodable.
    let encodable = format == Format::Scratch
        && has_signed_offset(format, target)
        && (-1 << (bits - 1)..0).contains(&offset);
    if !encodable && !target.offset_range(inst.opcode).contains(&offset) {
        return Err(format!("offset {offset} is out of range").into());
    }
    Ok(offset as u32 & ((1 << bits) - 1) | u32::from(inst.modifiers.offset1) << 8)
}

impl From<String> for EncodeError {
    fn from(message: String) -> Self {
        Self(message)
    }
}

impl From<&str> for EncodeError {
    fn from(message: &str) -> Self {
        Self(message.to_owned())
    }
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for EncodeError {}
