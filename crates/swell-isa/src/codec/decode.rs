//! The decoder. Encoding its result gives the same bytes again.

use std::fmt;
use std::sync::OnceLock;

use super::check::operand_width;
use super::dual::DUAL_OPCODES;
use super::encode::long_encoding;
use super::image::{address_parts, further_addresses, scatter_address};
use super::layout::{Encoding, Field, Fields};
use super::scales::{self, LOAD_SCALES};
use super::{DPP8, DPP8_FETCH_INACTIVE, DPP16, LITERAL, SDWA};
use super::{
    def_field, fits_short, has_signed_offset, is_half, is_mix, no_base, renumber, short_encodings,
    source_fields,
};
use crate::{
    Cache, Dpp, DppControl, Feature, Flags, Format, Generation, ImageMode, Instruction, Isa, Kinds,
    Modifiers, Omod, Opcode, Operand, OperandInfo, OperandType, Packet, Reg, Sdwa, Target,
};

/// The bytes are cut short, or are no instruction that swell knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecodeError {
    pub first_dword: Option<u32>,
}

/// Decodes the packet at the start of `bytes`, and gives its size in bytes.
///
/// Operands that a short encoding implies, such as `vcc` and tied sources, are filled in. A literal
/// becomes `Operand::Const` unless that would be encoded differently.
pub fn decode(target: &Target, bytes: &[u8]) -> Result<(Packet, usize), DecodeError> {
    let mut decoder = Decoder { target, bytes, size: 0, has_literal: false };
    let packet = decoder.packet().ok_or(DecodeError { first_dword: decoder.dword(0) })?;
    Ok((packet, decoder.size + 4 * usize::from(decoder.has_literal)))
}

fn find_opcode(isa: Isa, format: Format, number: u32) -> Option<Opcode> {
    /// By format, and then by number.
    type Table = Vec<Vec<Option<Opcode>>>;
    static TABLES: [OnceLock<Table>; Isa::COUNT] = [const { OnceLock::new() }; _];
    let table = TABLES[isa as usize].get_or_init(|| {
        let mut table = Table::new();
        for &opcode in Opcode::all() {
            let (format, Some(number)) = (opcode.format() as usize, opcode.number(isa).map(usize::from))
            else {
                continue;
            };
            table.resize(table.len().max(format + 1), Vec::new());
            let row = &mut table[format];
            row.resize(row.len().max(number + 1), None);
            row[number] = Some(opcode);
        }
        table
    });
    *table.get(format as usize)?.get(number as usize)?
}

struct Decoder<'a> {
    target: &'a Target,
    bytes: &'a [u8],
    /// The bytes read so far, not counting a literal.
    size: usize,
    has_literal: bool,
}

impl Decoder<'_> {
    fn dword(&self, at: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.bytes.get(at..)?.first_chunk()?))
    }

    fn unpack(&mut self, encoding: Encoding) -> Option<Fields> {
        let layout = encoding.layout(self.target.generation());
        let mut bits = 0;
        for index in 0..layout.dwords {
            bits |= u128::from(self.dword(self.size)?) << (32 * index);
            self.size += 4;
        }
        layout.unpack(bits)
    }

    fn packet(&mut self) -> Option<Packet> {
        let (target, first) = (self.target, self.dword(0)?);
        let encoding =
            Encoding::LEADING.into_iter().find(|it| it.layout(target.generation()).matches(first))?;
        let mut fields = self.unpack(encoding)?;
        let short = short_encodings(target).into_iter().find(|entry| entry.0 == encoding);
        let format = match encoding {
            Encoding::Sop1 => Format::Sop1,
            Encoding::Sop2 => Format::Sop2,
            Encoding::Sopc => Format::Sopc,
            Encoding::Sopk => Format::Sopk,
            Encoding::Sopp => Format::Sopp,
            Encoding::Smem => Format::Smem,
            Encoding::Vop3p => Format::Vop3p,
            Encoding::Ds => Format::Ds,
            Encoding::Mubuf => Format::Mubuf,
            Encoding::Mtbuf => {
                fields[Field::Opcode] += super::TYPED_NUMBERS;
                Format::Mubuf
            }
            Encoding::Image | Encoding::Sample => Format::Image,
            Encoding::Flat => {
                *[Format::Flat, Format::Scratch, Format::Global].get(fields[Field::Segment] as usize)?
            }
            Encoding::Vopd => return self.pair(fields).filter(|_| target.has(Feature::Vopd)),
            _ => Format::Valu,
        };
        if format == Format::Vop3p && fields[Field::Opcode] == LOAD_SCALES && target.has(Feature::Agprs) {
            return self.scaled(&fields).map(Packet::from);
        }
        if encoding == Encoding::Flat
            && fields[Field::Mode] != 0
            && !target.has(Feature::ScratchBothAddresses)
        {
            fields[Field::Opcode] += u32::from(Opcode::VARIANT);
        }
        let number = fields[Field::Opcode] + short.map_or(0, |entry| entry.1.into());
        let mut inst = Instruction::new(find_opcode(target.isa(), format, number)?, &[], &[]);
        match format {
            Format::Valu if short.is_some() => self.short(&mut inst, fields, encoding == Encoding::Vopc)?,
            Format::Valu | Format::Vop3p => self.long(&mut inst)?,
            Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk | Format::Sopp => {
                if inst.opcode.is(Flags::IMM) && matches!(format, Format::Sop1 | Format::Sopc) {
                    fields[Field::Imm] =
                        fields[if format == Format::Sop1 { Field::Src0 } else { Field::Src1 }];
                }
                inst.modifiers.imm = fields[Field::Imm] as u16;
                self.operands(&mut inst, &fields)?;
            }
            _ => self.memory(&mut inst, fields, encoding)?,
        }
        Some(inst.into())
    }

    /// Reads the MFMA that follows the word with its scales.
    fn scaled(&mut self, prefix: &Fields) -> Option<Instruction> {
        let mut rest = Decoder { bytes: self.bytes.get(self.size..)?, size: 0, ..*self };
        let mut inst =
            rest.packet().map(|packet| packet.first).filter(|it| it.opcode.format() == Format::Vop3p)?;
        self.size += rest.size;
        let number = inst.opcode.number(self.target.isa())? | Opcode::VARIANT;
        inst.opcode =
            find_opcode(self.target.isa(), Format::Vop3p, number.into()).filter(|&it| it != inst.opcode)?;
        for field in [Field::Src0, Field::Src1] {
            inst.sources.push(self.operand(prefix[field], &inst.opcode.info().sources[3], 0)?);
        }
        scales::join(prefix, &mut inst.modifiers);
        Some(inst)
    }

    /// Reads the operands from fields in which a source's VGPR is numbered from 256.
    fn operands(&mut self, inst: &mut Instruction, fields: &Fields) -> Option<()> {
        let info = inst.opcode.info();
        for (index, expected) in info.defs.iter().enumerate() {
            let vector = u32::from(expected.kinds != Kinds::SGPR) << 8;
            inst.defs.push(self.operand(
                fields[def_field(index)] | vector,
                expected,
                fields[Field::Agpr] & 1,
            )?);
        }
        for (expected, field) in info.sources.iter().zip(source_fields(info, self.target.generation())) {
            let agpr_bit = match field {
                Some(Field::Src0) if info.format == Format::Vop3p => 1,
                Some(Field::Src1) if info.format == Format::Vop3p => 2,
                _ => 0,
            };
            let vector = u32::from(Kinds::DATA.contains(expected.kinds)) << 8;
            inst.sources.push(match field {
                Some(Field::Base)
                    if expected.optional && fields[Field::Base] == no_base(info.format, self.target) =>
                {
                    Operand::Off
                }
                Some(field) => {
                    let narrowed = expected
                        .ty
                        .factor_bits(inst.modifiers.imm)
                        .map(|dwords| expected.with_dwords(dwords));
                    let agpr = fields[Field::Agpr] >> agpr_bit & 1;
                    self.operand(fields[field] | vector, narrowed.as_ref().unwrap_or(expected), agpr)?
                }
                None if expected.tied => inst.defs[0],
                None => self.operand(LITERAL, expected, 0)?,
            });
        }
        if info.writes.contains(crate::Implicit::EXEC) && info.format == Format::Valu {
            inst.defs.truncate(usize::from(!self.target.has(Feature::CmpxOnlyExec)));
        }
        Some(())
    }

    fn operand(&mut self, number: u32, expected: &OperandInfo, agpr: u32) -> Option<Operand> {
        let (ty, dwords) = (expected.ty, expected.dwords(self.target));
        let number = number as u16;
        Some(match number {
            256.. => {
                let agpr = expected.kinds == Kinds::AGPR || agpr != 0 && expected.kinds.contains(Kinds::AGPR);
                (number + u16::from(dwords) <= 512).then_some(())?;
                Operand::Reg(Reg(number + 256 * u16::from(agpr)), dwords)
            }
            255 => {
                let dword = self.dword(self.size)?;
                self.has_literal = true;
                let value = ty.literal_value(dword);
                let inline = ty.is_inline(value) && expected.kinds != Kinds::LITERAL;
                if inline || ty.literal_for(value) != Some(dword) {
                    Operand::Literal(dword)
                } else {
                    Operand::Const(value)
                }
            }
            0..128 | 235..=238 | 251..=253 => Operand::Reg(Reg(renumber(number, self.target)), dwords),
            _ => Operand::Const(ty.inline_value(number)?),
        })
    }

    fn short(&mut self, inst: &mut Instruction, mut fields: Fields, compare: bool) -> Option<()> {
        let (info, vcc) = (inst.opcode.info(), u32::from(Reg::VCC.0));
        fields[Field::Src1] |= 256;
        (fields[Field::Sdst], fields[Field::Src2]) = (vcc, vcc);
        if compare {
            fields[Field::Dst] = vcc;
        }
        if fields[Field::Src0] == SDWA && self.target.has(Feature::Sdwa) {
            self.sdwa(&mut inst.modifiers, &mut fields, compare)?;
        } else {
            self.dpp(&mut inst.modifiers, &mut fields)?;
        }
        for (index, (expected, field)) in
            info.sources.iter().zip(source_fields(info, self.target.generation())).enumerate()
        {
            let field =
                field.or(expected.tied.then_some(Field::Dst)).filter(|_| is_half(expected, self.target));
            if let Some(field) = field.filter(|&field| fields[field] >= 256 || expected.tied) {
                inst.modifiers.op_sel |= (fields[field] as u8 >> 7) << index;
                fields[field] &= if expected.tied { !0 } else { !128 };
            }
        }
        if info.defs.first().is_some_and(|def| is_half(def, self.target)) {
            inst.modifiers.op_sel |= (fields[Field::Dst] as u8 >> 7) << 3;
            fields[Field::Dst] &= 127;
        }
        self.operands(inst, &fields)
    }

    /// Reads the DPP dword, if the first source announces one.
    fn dpp(&mut self, modifiers: &mut Modifiers, fields: &mut Fields) -> Option<()> {
        let announced = fields[Field::Src0];
        let extra = match announced {
            DPP16 => self.unpack(Encoding::Dpp16)?,
            DPP8 | DPP8_FETCH_INACTIVE => self.unpack(Encoding::Dpp8)?,
            _ => return Some(()),
        };
        fields[Field::Src0] = extra[Field::Src0] | 256;
        modifiers.neg |= extra[Field::Neg] as u8;
        modifiers.abs |= extra[Field::Abs] as u8;
        modifiers.dpp = Some(if announced == DPP16 {
            Dpp {
                control: DppControl::from_bits(extra[Field::Imm] as u16)?,
                row_mask: extra[Field::Offset] as u8 >> 4,
                bank_mask: extra[Field::Offset] as u8 & 15,
                bound_ctrl: extra[Field::Mode] & 2 != 0,
                fetch_inactive: extra[Field::Mode] & 1 != 0,
            }
        } else {
            Dpp { fetch_inactive: announced != DPP8, ..Dpp::new(DppControl::lanes8(extra[Field::Imm])) }
        });
        Some(())
    }

    fn sdwa(&mut self, modifiers: &mut Modifiers, fields: &mut Fields, compare: bool) -> Option<()> {
        let extra = self.unpack(if compare { Encoding::SdwaCompare } else { Encoding::Sdwa })?;
        read_float_modifiers(modifiers, &extra);
        fields[Field::Src0] = extra[Field::Src0] | (!extra[Field::Mode] & 1) << 8;
        fields[Field::Src1] ^= (extra[Field::Mode] & 2) << 7;
        if extra[Field::Sdst] & 128 != 0 {
            fields[Field::Dst] = extra[Field::Sdst] & 127;
        }
        let (result, sources) = (extra[Field::Dst] as u8, extra[Field::Imm] as u8);
        let sdwa = Sdwa {
            dst_sel: if compare { Sdwa::DWORD } else { result & 7 },
            dst_unused: result >> 3,
            src_sel: [sources & 7, sources >> 3],
            sext: extra[Field::OpSel] as u8,
        };
        modifiers.sdwa = Some(sdwa);
        (sdwa.dst_unused < 3 && ![sdwa.dst_sel, sdwa.src_sel[0], sdwa.src_sel[1]].contains(&7)).then_some(())
    }

    fn long(&mut self, inst: &mut Instruction) -> Option<()> {
        let info = inst.opcode.info();
        self.size = 0;
        let mut fields = self.unpack(long_encoding(inst.opcode, self.target))?;
        let modifiers = &mut inst.modifiers;
        read_float_modifiers(modifiers, &fields);
        modifiers.imm = fields[Field::Imm] as u16;
        modifiers.op_sel = fields[Field::OpSel] as u8;
        if info.sources.get(2).is_some_and(|source| source.tied && source.ty.is_16_bit()) {
            modifiers.op_sel |= modifiers.op_sel >> 1 & 4;
        }
        if info.format == Format::Vop3p && !is_mix(info) {
            modifiers.neg_hi = std::mem::take(&mut modifiers.abs);
        }
        if !inst.opcode.is(Flags::MATRIX) {
            modifiers.op_sel_hi = fields[Field::OpSelHi] as u8;
        }
        if inst.opcode.is(Flags::MATRIX) && self.target.has(Feature::Agprs) {
            fields[Field::Agpr] |= u32::from(!self.target.has(Feature::UnifiedRegisterFile));
        }
        self.dpp(modifiers, &mut fields)?;
        self.operands(inst, &fields)?;
        inst.modifiers.long_form = fits_short(self.target, inst);
        Some(())
    }

    fn pair(&mut self, fields: Fields) -> Option<Packet> {
        let result_y = fields[Field::DstY] | !fields[Field::Dst] & 1;
        let halves = [
            [fields[Field::Opcode], fields[Field::Dst], fields[Field::Src0], fields[Field::Src1]],
            [fields[Field::OpcodeY], result_y, fields[Field::Src0Y], fields[Field::Src1Y]],
        ];
        let [first, second] = halves.map(|[number, result, first, second]| {
            let opcode = DUAL_OPCODES.iter().find(|entry| entry.1 == number)?.0;
            let mut fields = Fields::default();
            (fields[Field::Dst], fields[Field::Src0], fields[Field::Src1]) = (result, first, second | 256);
            fields[Field::Src2] = Reg::VCC.0.into();
            let mut inst = Instruction::new(opcode, &[], &[]);
            self.operands(&mut inst, &fields).map(|()| inst)
        });
        Some(Packet { first: first?, second: Some(Box::new(second?)) })
    }

    fn memory(&mut self, inst: &mut Instruction, mut fields: Fields, encoding: Encoding) -> Option<()> {
        let (target, info, mode) = (self.target, inst.opcode.info(), fields[Field::Mode]);
        let null = no_base(info.format, target);
        let (mut has_address, mut scattered) = (true, Vec::new());
        match info.format {
            Format::Smem if target.generation() == Generation::Gfx9 && !info.sources.is_empty() => match mode
            {
                0 => fields[Field::Src1] = std::mem::take(&mut fields[Field::Offset]) & 127,
                1 => fields[Field::Src1] = null,
                _ => inst.modifiers.long_form = mode == 3 && fields[Field::Offset] == 0,
            },
            Format::Mubuf => (inst.modifiers.offen, inst.modifiers.idxen) = (mode & 1 != 0, mode & 2 != 0),
            Format::Ds => (inst.opcode.is(Flags::GDS) == (mode != 0)).then_some(())?,
            Format::Image => {
                inst.modifiers.imm = fields[Field::Imm] as u16;
                let named = (fields[Field::Src1], fields[Field::Src2]);
                if mode != 0 {
                    scattered = self.bytes.get(self.size..self.size + 4 * mode as usize)?.to_vec();
                    self.size += scattered.len();
                } else if named != further_addresses(target, inst, fields[Field::Address]) {
                    scattered = (named.0 | named.1 << 24).to_le_bytes().to_vec();
                    scattered.truncate(address_parts(target, inst, 0).len().saturating_sub(1).max(1));
                }
            }
            Format::Scratch if target.has(Feature::ScratchBothAddresses) => has_address = mode != 0,
            Format::Scratch => {
                has_address = fields[Field::Base] == null;
                if fields[Field::Base] == u32::from(Reg::EXEC_HI.0) {
                    fields[Field::Base] = null;
                }
            }
            _ => {}
        }
        if inst.opcode.is(Flags::TYPED) {
            inst.modifiers.imm = fields[Field::Segment] as u16 ^ Modifiers::DEFAULT_FORMAT;
        } else if info.format == Format::Mubuf {
            (fields[Field::Segment] <= 1).then_some(())?;
        }
        let unused = 32 - encoding.layout(target.generation()).width(Field::Offset);
        let unused = if has_signed_offset(info.format, target) { unused } else { 0 };
        inst.modifiers.offset = (fields[Field::Offset] << unused) as i32 >> unused;
        if inst.opcode.is(Flags::PAIR) {
            inst.modifiers.offset1 = (inst.modifiers.offset >> 8) as u8;
            inst.modifiers.offset &= 255;
        }
        inst.modifiers.cache = Cache::from_bits_retain(fields[Field::Cache] as u8);
        // The address may be narrower than the table says, so it is decoded apart from the rest.
        let address = Reg::vgpr(std::mem::take(&mut fields[Field::Address]) as u16);
        self.operands(inst, &fields)?;
        if let Some(index) = info.sources.iter().position(|source| source.kinds == Kinds::VGPR) {
            let dwords = match info.format {
                // The width is not encoded there. This is the least that the opcode can read.
                Format::Image if target.generation() == Generation::Gfx9 => {
                    let names = inst.opcode.name().split('_');
                    1 + names.map(|suffix| u8::from(matches!(suffix, "o" | "b" | "c" | "d"))).sum::<u8>()
                }
                _ => operand_width(target, inst, &info.sources[index]),
            };
            (address.index() + u16::from(dwords) <= 256).then_some(())?;
            inst.sources[index] =
                if has_address && dwords != 0 { Operand::Reg(address, dwords) } else { Operand::Off };
        }
        if info.format == Format::Image {
            let dwords = ImageMode::from_imm(inst.modifiers.imm).data_dwords(inst.opcode);
            let data = Operand::vgpr(fields[Field::Dst] as u16, dwords);
            (data.reg_numbers().end <= 512).then_some(())?;
            inst.defs.fill(data);
            inst.sources[..usize::from(info.sources[0].ty == OperandType::Texel)].fill(data);
            if !scattered.is_empty() {
                scatter_address(target, inst, &scattered)?;
            }
        }
        if info.format == Format::Smem && fields[Field::Src1] == null && !inst.sources.is_empty() {
            inst.sources[1] = Operand::Off;
        }
        if info.defs.first().is_some_and(|def| def.optional && def.ty != OperandType::Mask) {
            inst.defs.truncate(usize::from(inst.modifiers.cache.contains(Cache::GLC)));
            inst.modifiers.cache.remove(Cache::GLC);
        }
        Some(())
    }
}

fn read_float_modifiers(modifiers: &mut Modifiers, fields: &Fields) {
    modifiers.neg = fields[Field::Neg] as u8;
    modifiers.abs = fields[Field::Abs] as u8;
    modifiers.clamp = fields[Field::Clamp] != 0;
    modifiers.omod = [Omod::None, Omod::Mul2, Omod::Mul4, Omod::Div2][fields[Field::Omod] as usize];
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.first_dword {
            Some(dword) => write!(f, "unknown or incomplete instruction {dword:#010x}"),
            None => f.write_str("the code ends in the middle of an instruction"),
        }
    }
}

impl std::error::Error for DecodeError {}
