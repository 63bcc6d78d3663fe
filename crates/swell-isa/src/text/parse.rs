//! Reads one instruction of assembly text.

use super::expression::{Scope, Value};
use super::immediate::{immediate, number};
use super::{modifier, operand, shown_sources, shows_data_only};
use crate::{
    Cache, Feature, Flags, Format, Instruction, Kinds, Modifiers, Opcode, Operand, OperandInfo, OperandType,
    Packet, Sdwa, Target, Unit, fits_short,
};

/// An instruction, with the expression that still has to go into it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parsed<'a> {
    pub packet: Packet,
    /// The target of a branch, or the value of a literal, where that is not yet a known constant.
    pub pending: Option<&'a str>,
}

/// Reads an instruction that names no symbols. It is not validated until it is encoded.
pub fn parse<'a>(target: &Target, text: &'a str) -> Result<Parsed<'a>, String> {
    parse_in(target, text, &mut |name, _| Err::<Value, _>(format!("unknown name `{name}`")))
}

/// Reads an instruction, without label or comment, whose constants may use the names of `scope`.
pub fn parse_in<'a>(target: &Target, text: &'a str, scope: Scope) -> Result<Parsed<'a>, String> {
    let mut parser = Parser { target, scope, pending: None };
    let packet = match text.split_once("::") {
        Some((first, second)) => Packet {
            first: parser.instruction(first, true)?,
            second: Some(Box::new(parser.instruction(second, true)?)),
        },
        None => parser.instruction(text, false)?.into(),
    };
    Ok(Parsed { packet, pending: parser.pending })
}

/// Splits at commas and spaces outside brackets, but not at the spaces around an operator.
pub fn split_operands(text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let (mut start, mut depth, mut quoted) = (0, 0_i32, false);
    for (at, char) in text.char_indices().chain([(text.len(), ',')]) {
        quoted ^= char == '"';
        depth += if quoted { 0 } else { i32::from("([".contains(char)) - i32::from(")]".contains(char)) };
        let ends = match char {
            _ if at == text.len() => true,
            _ if depth > 0 || quoted => false,
            ' ' | '\t' if !text[at + 1..].starts_with([' ', '\t']) => {
                let (before, after) = (text[start..at].trim_end(), &text[at + 1..]);
                let joins_next =
                    before.ends_with(['+', '-', '*', '/', '&', '<', '>', ':']) || before.ends_with(" |");
                !joins_next
                    && !after.starts_with(['+', '*', '/', '&', '<', '>', ':'])
                    && !after.starts_with("- ")
                    && !after.starts_with("| ")
            }
            _ => char == ',',
        };
        if ends {
            pieces.extend(Some(text[start..at].trim()).filter(|piece| !piece.is_empty()));
            start = (at + 1).min(text.len());
        }
    }
    pieces
}

struct Parser<'a, 't, 's> {
    target: &'t Target,
    scope: Scope<'s>,
    pending: Option<&'a str>,
}

impl<'a> Parser<'a, '_, '_> {
    fn instruction(&mut self, text: &'a str, dual: bool) -> Result<Instruction, String> {
        let (mnemonic, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
        let mut mnemonic = mnemonic.to_ascii_lowercase();
        if dual {
            mnemonic = format!(
                "v_{}",
                mnemonic.strip_prefix("v_dual_").ok_or("both halves of a pair must be `v_dual_*`")?
            );
        }
        let suffix = ["_e64_dpp", "_e32", "_e64", "_dpp", "_sdwa"]
            .into_iter()
            .find(|it| mnemonic.ends_with(it))
            .unwrap_or("");
        let lds_bit = rest.split([' ', '\t', ',']).any(|word| word == "lds");
        let mut inst =
            Instruction::new(self.opcode(&mnemonic[..mnemonic.len() - suffix.len()], lds_bit)?, &[], &[]);
        if inst.opcode.format() == Format::Sopp {
            if inst.opcode.is(Flags::IMM) || !rest.is_empty() && inst.opcode == Opcode::S_ENDPGM {
                inst.modifiers.imm = self.immediate(inst.opcode, rest.trim())?;
            } else if !rest.is_empty() {
                return Err(format!("`{mnemonic}` takes no operands"));
            }
            return Ok(inst);
        }
        let mut operands = split_operands(rest);
        let modifiers = operands
            .split_off(operands.iter().position(|it| modifier::is_modifier(it)).unwrap_or(operands.len()));
        let is_sdwa =
            |text: &&str| ["dst_sel:", "src0_sel:", "src1_sel:"].iter().any(|name| text.starts_with(name));
        if suffix == "_sdwa" || modifiers.iter().any(is_sdwa) {
            let dst_unused = if inst.opcode.is(Flags::FP8) { 0 } else { 2 };
            inst.modifiers.sdwa =
                Some(Sdwa { dst_sel: Sdwa::DWORD, dst_unused, src_sel: [Sdwa::DWORD; 2], sext: 0 });
        }
        modifiers.iter().try_for_each(|text| modifier::apply(self.target, &mut inst, text, self.scope))?;
        self.operands(&mut inst, operands)?;
        let short = fits_short(self.target, &inst);
        let has_zero_offset =
            inst.modifiers.offset == 0 && modifiers.iter().any(|it| it.starts_with("offset:"));
        let is_gfx9_smem = inst.opcode.format() == crate::Format::Smem
            && self.target.generation() == crate::Generation::Gfx9;
        inst.modifiers.long_form = short && suffix.starts_with("_e64") || is_gfx9_smem && has_zero_offset;
        if suffix == "_e32" && !short || suffix.ends_with("_dpp") && inst.modifiers.dpp.is_none() {
            return Err(format!("these operands do not fit `{mnemonic}`"));
        }
        Ok(inst)
    }

    fn opcode(&self, name: &str, lds_bit: bool) -> Result<Opcode, String> {
        let (candidates, isa) = (Opcode::spelled(name), self.target.isa());
        let supported = || {
            candidates
                .iter()
                .copied()
                .filter(|&it| self.target.supports(it) && it.has_lds_bit(isa) == lds_bit)
        };
        // Another generation's spelling will do, unless that generation orders the operands differently.
        let found = supported()
            .find(|it| it.mnemonic(isa) == name)
            .or_else(|| supported().find(|it| !it.is(Flags::CMPSTORE)));
        found.ok_or_else(|| match candidates.first() {
            Some(&opcode) if !self.target.supports(opcode) => self.target.lacks(name, opcode),
            Some(_) if lds_bit => format!("`{name}` cannot load to LDS on {}", self.target.name()),
            _ => format!("unknown instruction `{name:.60}`"),
        })
    }

    fn operands(&mut self, inst: &mut Instruction, mut texts: Vec<&'a str>) -> Result<(), String> {
        let (opcode, info) = (inst.opcode, inst.opcode.info());
        if opcode.is(Flags::IMM) && !texts.is_empty() {
            let first = matches!(opcode, Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32);
            inst.modifiers.imm =
                self.immediate(opcode, texts.remove(if first { 0 } else { texts.len() - 1 }))?;
        }
        if opcode.is(Flags::RAY) {
            inst.modifiers.imm |= crate::ImageMode::of_rays(self.target).imm();
        }
        let has_result = match info.defs.first() {
            Some(def) if def.optional && opcode.unit() == Unit::Valu => {
                !self.target.has(Feature::CmpxOnlyExec)
            }
            Some(def) if def.optional => inst.modifiers.cache.contains(Cache::GLC),
            _ => true,
        };
        inst.modifiers
            .cache
            .set(Cache::GLC, inst.modifiers.cache.contains(Cache::GLC) && !opcode.is(Flags::ATOMIC));
        let defs = if has_result && !shows_data_only(opcode) { info.defs } else { &[] };
        let sources: Vec<usize> = shown_sources(opcode, self.target).collect();
        let count = defs.len() + sources.len();
        // The short forms may leave out `vcc`, and a scalar load its offset.
        let masks_implied = texts.len() < count;
        if info.format == Format::Smem && texts.len() == 2 {
            texts.push("0");
        }
        let mut texts = texts.into_iter();
        let miscounted = || format!("`{}` takes {count} operands", opcode.mnemonic(self.target.isa()));
        let mut next = |expected: &OperandInfo| match expected.ty {
            OperandType::Mask if masks_implied => Ok(if self.target.is_wave64() { "vcc" } else { "vcc_lo" }),
            _ => texts.next().ok_or_else(miscounted),
        };
        let def_texts = defs.iter().map(&mut next).collect::<Result<Vec<_>, _>>()?;
        let source_texts =
            sources.iter().map(|&index| next(&info.sources[index])).collect::<Result<Vec<_>, _>>()?;
        if texts.next().is_some() {
            return Err(miscounted());
        }
        for (expected, text) in defs.iter().zip(def_texts) {
            inst.defs.push(self.operand(text, expected, &mut inst.modifiers, Modifiers::OP_SEL_RESULT)?);
        }
        inst.sources.resize(info.sources.len(), inst.defs.first().copied().unwrap_or(Operand::Off));
        for (index, text) in sources.into_iter().zip(source_texts) {
            inst.sources[index] = self.source(text, inst, index)?;
        }
        if let (true, Some(&Operand::Reg(reg, dwords))) =
            (has_result && shows_data_only(opcode), inst.sources.first())
        {
            inst.defs.push(Operand::Reg(
                reg,
                if info.format == Format::Image { dwords } else { info.defs[0].dwords(self.target) },
            ));
        }
        if info.sources.get(2).is_some_and(|source| source.tied && source.ty.is_16_bit()) {
            inst.modifiers.op_sel |= inst.modifiers.op_sel >> 1 & 4;
        }
        Ok(())
    }

    fn source(&mut self, mut text: &'a str, inst: &mut Instruction, index: usize) -> Result<Operand, String> {
        let (expected, modifiers, bit) =
            (&inst.opcode.info().sources[index], &mut inst.modifiers, 1 << index);
        let mut unwrap = |open: &str, close: &str| {
            let inner = text.strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
            let is_number =
                |inner: &&str| open == "-" && !inner.starts_with(['|', 'a', 'v', 's', 't', 'e', 'm']);
            inner.filter(|inner| !is_number(inner)).map_or(0, |inner| {
                text = inner.trim();
                bit
            })
        };
        if inst.opcode.unit() == Unit::Valu {
            modifiers.neg |= unwrap("neg(", ")") | unwrap("-", "");
            modifiers.abs |= unwrap("abs(", ")") | unwrap("|", "|");
            if let Some(sdwa) = &mut modifiers.sdwa {
                sdwa.sext |= unwrap("sext(", ")");
            }
        }
        if inst.opcode.format() == Format::Smem && index == 1 && operand::register(text, self.scope).is_none()
        {
            modifiers.offset =
                number(text, self.scope)?.try_into().map_err(|_| "the offset is out of range")?;
            return Ok(Operand::Off);
        }
        self.operand(text, expected, modifiers, bit)
    }

    fn operand(
        &mut self,
        text: &'a str,
        expected: &OperandInfo,
        modifiers: &mut Modifiers,
        op_sel: u8,
    ) -> Result<Operand, String> {
        if let Some(register) = operand::register(text, self.scope) {
            let (reg, dwords, high) = register?;
            if high && !(expected.ty.is_16_bit() && reg.is_vgpr() && self.target.has(Feature::True16)) {
                return Err(format!("`{text}` cannot be half a register"));
            }
            modifiers.op_sel |= if high { op_sel } else { 0 };
            return Ok(Operand::Reg(reg, if dwords == 0 { expected.dwords(self.target) } else { dwords }));
        }
        if text == "off" {
            return Ok(Operand::Off);
        }
        if let Some(inner) = text.strip_prefix("lit(").and_then(|rest| rest.strip_suffix(')')) {
            return Ok(Operand::Literal(number(inner, self.scope)? as u32));
        }
        if let Some(float) = operand::float(text, expected.ty) {
            return float;
        }
        match number(text, self.scope) {
            Ok(value) => operand::integer(value, expected),
            Err(_) if expected.kinds.contains(Kinds::LITERAL) && self.pending.is_none() => {
                self.pending = Some(text);
                Ok(Operand::Literal(0))
            }
            Err(why) => Err(why),
        }
    }

    fn immediate(&mut self, opcode: Opcode, text: &'a str) -> Result<u16, String> {
        immediate(self.target, opcode, text, self.scope).or_else(|why| {
            self.pending = Some(text);
            if opcode.is(Flags::BRANCH) && !text.is_empty() { Ok(0) } else { Err(why) }
        })
    }
}
