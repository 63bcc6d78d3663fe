//! Prints an instruction so that LLVM's assembler, and ours, give back its encoding.

use std::fmt::{self, Display, Formatter, Write};

use super::{names, op_sel_bits, shown_sources, shows_data_only};
use crate::codec::address_parts;
use crate::{
    Cache, Dpp, DppControl, Feature, Flags, Format, Generation, IMAGE_DIMENSIONS, ImageMode, Instruction,
    Kinds, Modifiers, Opcode, Operand, OperandInfo, OperandType, Packet, Reg, Target, Unit, Waits,
    fits_short, has_short_form,
};

/// An instruction or a pair, ready to be displayed.
#[derive(Clone, Copy)]
pub struct Printed<'a> {
    target: &'a Target,
    inst: &'a Instruction,
    second: Option<&'a Instruction>,
    dual: bool,
    substitute: Substitute<'a>,
}

/// Text to print in place of a number.
#[derive(Clone, Copy, Default)]
pub enum Substitute<'a> {
    #[default]
    None,
    /// For a branch's offset.
    Label(&'a str),
    /// For an `Operand::Literal`.
    Literal(&'a str),
}

impl Instruction {
    pub fn display<'a>(&'a self, target: &'a Target) -> Printed<'a> {
        Printed { target, inst: self, second: None, dual: false, substitute: Substitute::None }
    }
}

impl Packet {
    pub fn display<'a>(&'a self, target: &'a Target) -> Printed<'a> {
        Printed { second: self.second.as_deref(), dual: self.second.is_some(), ..self.first.display(target) }
    }
}

impl Display for Printed<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.mnemonic(f)?;
        self.operands(f)?;
        match self.inst.opcode.unit() {
            Unit::Valu => self.vector_modifiers(f)?,
            _ if self.inst.opcode.format() == Format::Image => self.image_modifiers(f)?,
            Unit::Smem | Unit::Lds | Unit::Vmem => self.memory_modifiers(f)?,
            Unit::Salu | Unit::Control => {}
        }
        match self.second {
            Some(inst) => write!(f, " :: {}", Printed { inst, second: None, ..*self }),
            None => Ok(()),
        }
    }
}

impl<'a> Printed<'a> {
    pub fn substituting(self, substitute: Substitute<'a>) -> Self {
        Self { substitute, ..self }
    }

    fn mnemonic(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (inst, modifiers) = (self.inst, &self.inst.modifiers);
        let name = inst.opcode.mnemonic(self.target.isa());
        if self.dual {
            return write!(f, "v_dual_{}", &name[2..]);
        }
        let short = fits_short(self.target, inst) && !modifiers.long_form;
        let vop3_only = !has_short_form(self.target, inst.opcode);
        let suffix = match inst.opcode.format() {
            _ if modifiers.sdwa.is_some() => "_sdwa",
            _ if modifiers.dpp.is_some() => ["_e64_dpp", "_dpp"][usize::from(short)],
            Format::Valu if vop3_only || inst.opcode.is(Flags::SHORT) || short && inst.sources.is_empty() => {
                ""
            }
            Format::Valu => ["_e64", "_e32"][usize::from(short)],
            _ => "",
        };
        write!(f, "{name}{suffix}")
    }

    fn operands(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (inst, info) = (self.inst, self.inst.opcode.info());
        let mut separators = std::iter::once(" ").chain(std::iter::repeat(", "));
        let mut next = |f: &mut Formatter<'_>| f.write_str(separators.next().unwrap_or_default());
        let imm_first = matches!(inst.opcode, Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32);
        if imm_first {
            next(f)?;
            self.immediate(f)?;
        }
        for (&def, expected) in inst.defs.iter().zip(info.defs).filter(|_| !shows_data_only(inst.opcode)) {
            next(f)?;
            self.operand(f, def, expected, Modifiers::OP_SEL_RESULT)?;
        }
        for index in shown_sources(inst.opcode, self.target) {
            if !(self.dual && info.sources[index].ty == OperandType::Mask) {
                next(f)?;
                self.source(f, index)?;
            }
        }
        if inst.opcode.is(Flags::IMM) && !imm_first {
            next(f)?;
            self.immediate(f)?;
        }
        Ok(())
    }

    fn source(&self, f: &mut Formatter<'_>, index: usize) -> fmt::Result {
        let (inst, bit) = (self.inst, 1 << index);
        let (modifiers, expected) = (&inst.modifiers, &inst.opcode.info().sources[index]);
        let Some(&operand) = inst.sources.get(index) else { return f.write_str("?") };
        if inst.opcode.format() == Format::Smem && operand == Operand::Off {
            let sign = if modifiers.offset < 0 { "-" } else { "" };
            return write!(f, "{sign}{:#x}", modifiers.offset.unsigned_abs());
        }
        let scattered = inst.sources.get(inst.opcode.info().sources.len()..).unwrap_or_default();
        if expected.ty == OperandType::Address && !scattered.is_empty() {
            for (index, &part) in std::iter::once(&operand).chain(scattered).enumerate() {
                f.write_str(if index == 0 { "[" } else { ", " })?;
                self.operand(f, part, expected, 0)?;
            }
            return f.write_char(']');
        }
        if let (Format::Image, OperandType::Address, Operand::Reg(mut next, _)) =
            (inst.opcode.format(), expected.ty, operand)
            && let parts @ [_, _, ..] = &address_parts(self.target, inst, 0)[..]
        {
            for (index, &dwords) in parts.iter().enumerate() {
                f.write_str(if index == 0 { "[" } else { ", " })?;
                next.write_tuple(dwords, f)?;
                next = next.offset(dwords.into());
            }
            return f.write_char(']');
        }
        let inline = inst.opcode.format() == Format::Valu || expected.ty == OperandType::Mix;
        let (neg, abs) = (inline && modifiers.neg & bit != 0, modifiers.abs & bit != 0);
        let (open, close) = match (neg, abs) {
            _ if modifiers.sdwa.is_some_and(|sdwa| sdwa.sext & bit != 0) => ("sext(", ")"),
            (true, true) => ("-|", "|"),
            (true, false) if operand.reg().is_none() => ("neg(", ")"),
            (true, false) => ("-", ""),
            (false, true) => ("|", "|"),
            (false, false) => ("", ""),
        };
        f.write_str(open)?;
        self.operand(f, operand, expected, bit)?;
        f.write_str(close)
    }

    fn shows_half(&self, operand: Operand, expected: &OperandInfo) -> bool {
        let is_named = self.inst.modifiers.op_sel != 0 || !self.target.has(Feature::UnnamedHalves);
        operand.is_vgpr()
            && expected.ty.is_16_bit()
            && self.target.has(Feature::True16)
            && is_named
            && !self.inst.opcode.is(Flags::FP8)
    }

    fn operand(
        &self,
        f: &mut Formatter<'_>,
        operand: Operand,
        expected: &OperandInfo,
        op_sel: u8,
    ) -> fmt::Result {
        let gfx12_buffer =
            self.inst.opcode.format() == Format::Mubuf && self.target.generation() == Generation::Gfx12;
        match (operand, self.substitute) {
            (Operand::Off, _) => f.write_str("off"),
            (Operand::Reg(reg @ Reg(102..104), dwords), _)
                if self.target.generation() == Generation::Gfx9 =>
            {
                let half = if dwords == 2 { "" } else { ["_lo", "_hi"][usize::from(reg.0 & 1)] };
                write!(f, "flat_scratch{half}")
            }
            (Operand::Reg(reg, dwords), _) => {
                reg.write_tuple(dwords, f)?;
                let half = if self.inst.modifiers.op_sel & op_sel != 0 { ".h" } else { ".l" };
                f.write_str(if self.shows_half(operand, expected) { half } else { "" })
            }
            (Operand::Literal(_), Substitute::Literal(text)) => f.write_str(text),
            (Operand::Literal(dword), _) if expected.kinds == Kinds::LITERAL => write!(f, "{dword:#x}"),
            (Operand::Literal(dword), _) => write!(f, "lit({dword:#x})"),
            (Operand::Const(0), _) if gfx12_buffer => f.write_str("null"),
            (Operand::Const(bits), _) => constant(f, bits, expected),
        }
    }

    fn immediate(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (opcode, imm) = (self.inst.opcode, self.inst.modifiers.imm);
        match (opcode, self.substitute) {
            (_, Substitute::Label(label)) => f.write_str(label),
            (Opcode::S_WAITCNT, _) => waitcnt(f, imm, self.target),
            (Opcode::S_DELAY_ALU, _) => delay(f, imm),
            (Opcode::S_GETREG_B32 | Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32, _) => {
                write!(f, "hwreg({}, {}, {})", imm & 63, imm >> 6 & 31, (imm >> 11) + 1)
            }
            (Opcode::S_SENDMSG, _) if imm == 3 && self.target.generation() >= Generation::Gfx11 => {
                f.write_str("sendmsg(MSG_DEALLOC_VGPRS)")
            }
            _ if opcode.is(Flags::BRANCH) || opcode == Opcode::S_BARRIER_WAIT => write!(f, "{}", imm as i16),
            _ if imm < 10 && opcode.format() == Format::Sopp && opcode != Opcode::S_CLAUSE => {
                write!(f, "{imm}")
            }
            _ => write!(f, "{imm:#x}"),
        }
    }

    fn vector_modifiers(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (inst, info, modifiers) = (self.inst, self.inst.opcode.info(), &self.inst.modifiers);
        let bits = op_sel_bits(inst);
        let operands = inst.sources.iter().zip(info.sources).zip([1, 2, 4]);
        let operands = operands.chain(inst.defs.iter().zip(info.defs).zip([Modifiers::OP_SEL_RESULT]));
        let shown = operands.filter(|&((&operand, expected), _)| self.shows_half(operand, expected));
        if modifiers.op_sel & !shown.fold(0, |mask, (_, bit)| mask | bit) != 0 {
            match inst.opcode {
                opcode if opcode.is(Flags::SPARSE) => write!(f, " index_key:{}", modifiers.op_sel)?,
                opcode if opcode.is(Flags::BYTE) && self.target.has(Feature::True16) => {
                    write!(f, " byte_sel:{}", modifiers.op_sel >> 2)?
                }
                opcode if opcode.is(Flags::PERMUTE) && opcode.is(Flags::EXCHANGE) => {
                    flag(f, "bound_ctrl:1", modifiers.op_sel & 2 != 0)?;
                    flag(f, "fi:1", modifiers.op_sel & 1 != 0)?;
                }
                _ => bit_list(f, "op_sel", modifiers.op_sel, bits)?,
            }
        }
        if info.format == Format::Vop3p {
            let default = Modifiers::default_for(inst.opcode).op_sel_hi;
            if inst.opcode.is(Flags::SCALED)
                || bits.iter().any(|bit| (modifiers.op_sel_hi ^ default) & bit != 0)
            {
                bit_list(f, "op_sel_hi", modifiers.op_sel_hi, bits)?;
            }
            for (name, mask) in [("neg_lo", modifiers.neg), ("neg_hi", modifiers.neg_hi)] {
                if mask != 0 && info.sources[0].ty != OperandType::Mix {
                    bit_list(f, name, mask, bits)?;
                }
            }
            for (name, shift, width) in names::MFMA_FIELDS {
                number(f, name, modifiers.imm >> shift & ((1 << width) - 1))?;
            }
        } else {
            number(f, "bitop3", modifiers.imm)?;
        }
        flag(f, "clamp", modifiers.clamp)?;
        flag(f, names::OMODS[modifiers.omod as usize], modifiers.omod as usize != 0)?;
        if let Some(sdwa) = modifiers.sdwa {
            let selector = |selector: u8| names::SDWA_SELECTORS[usize::from(selector)];
            if info.defs[0].ty != OperandType::Mask && !inst.opcode.is(Flags::FP8) {
                let unused = names::SDWA_UNUSED[usize::from(sdwa.dst_unused)];
                write!(f, " dst_sel:{} dst_unused:{unused}", selector(sdwa.dst_sel))?;
            }
            for index in 0..info.sources.len().min(2) {
                write!(f, " src{index}_sel:{}", selector(sdwa.src_sel[index]))?;
            }
        }
        modifiers.dpp.map_or(Ok(()), |dpp| self.dpp(f, dpp))
    }

    fn dpp(&self, f: &mut Formatter<'_>, dpp: Dpp) -> fmt::Result {
        let bits = dpp.control.bits();
        match dpp.control {
            DppControl::Lanes8(_) => list(f, "dpp8", (0..8).map(|lane| bits >> (3 * lane) & 7))?,
            DppControl::QuadPerm(_) => list(f, "quad_perm", (0..4).map(|lane| bits >> (2 * lane) & 3))?,
            control => {
                for (name, base) in names::dpp_numbered(self.target) {
                    if bits & !15 == base {
                        write!(f, " {name}:{}", bits & 15)?;
                    }
                }
                names::DPP_FIXED.iter().try_for_each(|&(name, fixed)| flag(f, name, fixed == control))?;
            }
        }
        if !matches!(dpp.control, DppControl::Lanes8(_)) {
            write!(f, " row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask)?;
            flag(f, "bound_ctrl:1", dpp.bound_ctrl)?;
        }
        flag(f, "fi:1", dpp.fetch_inactive)
    }

    fn image_modifiers(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mode = ImageMode::from_imm(self.inst.modifiers.imm);
        if self.inst.opcode.is(Flags::RAY) {
            return flag(f, "a16", mode.a16);
        }
        let has_dimension = self.target.generation() != Generation::Gfx9;
        write!(f, " dmask:{:#x}", mode.dmask)?;
        if has_dimension {
            write!(f, " dim:SQ_RSRC_IMG_{}", IMAGE_DIMENSIONS[usize::from(mode.dim)])?;
        }
        flag(f, "unorm", mode.unorm)?;
        self.memory_modifiers(f)?;
        [
            ("r128", mode.r128),
            ("a16", mode.a16),
            ("tfe", mode.tfe),
            ("lwe", mode.lwe),
            ("da", !has_dimension && mode.dim != 0),
            ("d16", mode.d16),
        ]
        .into_iter()
        .try_for_each(|(name, set)| flag(f, name, set))
    }

    fn memory_modifiers(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (inst, modifiers) = (self.inst, &self.inst.modifiers);
        if inst.opcode.is(Flags::TYPED) && modifiers.imm != 0 {
            write!(f, " format:{}", modifiers.imm ^ Modifiers::DEFAULT_FORMAT)?;
        }
        flag(f, "idxen", modifiers.idxen)?;
        flag(f, "offen", modifiers.offen)?;
        if inst.opcode.format() == Format::Smem && modifiers.long_form {
            f.write_str(" offset:0x0")?;
        } else if inst.opcode.format() != Format::Smem || inst.sources.get(1) != Some(&Operand::Off) {
            number(f, if inst.opcode.is(Flags::PAIR) { "offset0" } else { "offset" }, modifiers.offset)?;
        }
        number(f, "offset1", modifiers.offset1)?;
        flag(f, "gds", inst.opcode.is(Flags::GDS))?;
        let mut cache = modifiers.cache;
        if inst.opcode.is(Flags::ATOMIC) && inst.opcode.unit() == Unit::Vmem {
            cache.set(Cache::GLC, !inst.defs.is_empty());
        }
        if !self.target.has(Feature::TemporalHints) {
            let mut bits = names::cache_bits(self.target, inst.opcode).iter();
            bits.try_for_each(|&(name, bit)| flag(f, name, cache.contains(bit)))?;
            return flag(f, "lds", inst.opcode.has_lds_bit(self.target.isa()));
        }
        let (hint, scope) = (usize::from(cache.bits() & 7), usize::from(cache.bits() >> 3));
        if hint != 0 {
            let (prefix, hints) = names::temporal_hints(inst.opcode, scope == 3);
            write!(f, " th:{prefix}{}", hints[hint])?;
        }
        if scope != 0 {
            write!(f, " scope:{}", names::SCOPES[scope])?;
        }
        Ok(())
    }
}

fn constant(f: &mut Formatter<'_>, bits: u64, expected: &OperandInfo) -> fmt::Result {
    let ty = expected.ty;
    match ty.inline_number(bits).filter(|_| expected.kinds != Kinds::LITERAL) {
        Some(number @ 128..=192) => write!(f, "{}", number - 128),
        Some(number @ 193..=208) => write!(f, "-{}", number - 192),
        Some(248) if ty.truncate(u64::MAX) == u64::MAX => f.write_str("0.15915494309189532"),
        Some(number) => f.write_str(names::FLOATS[usize::from(number - 240)]),
        None => write!(f, "{:#x}", ty.literal_for(bits).map_or(bits, u64::from)),
    }
}

fn waitcnt(f: &mut Formatter<'_>, imm: u16, target: &Target) -> fmt::Result {
    let waits = Waits::of(Opcode::S_WAITCNT, imm, target).unwrap_or(Waits::NONE);
    let counters = [("vmcnt", waits.load), ("expcnt", waits.export), ("lgkmcnt", waits.lds)];
    let mut separator = "";
    if waits.waitcnt_imm(target) == imm {
        for (name, count) in counters.into_iter().filter(|&(_, count)| count != Waits::ANY) {
            write!(f, "{}{name}({count})", std::mem::replace(&mut separator, " "))?;
        }
    }
    if separator.is_empty() { write!(f, "{imm:#x}") } else { Ok(()) }
}

fn delay(f: &mut Formatter<'_>, imm: u16) -> fmt::Result {
    let fields = names::DELAY_FIELDS.map(|(name, shift, width, values)| {
        let value = usize::from(imm >> shift & ((1 << width) - 1));
        (name, value, values.get(value))
    });
    if imm == 0 || imm >> 11 != 0 || fields.iter().any(|field| field.2.is_none()) {
        return write!(f, "{imm:#x}");
    }
    let mut separator = "";
    for (name, _, value) in fields.into_iter().filter(|field| field.1 != 0) {
        write!(f, "{}{name}({})", std::mem::replace(&mut separator, " | "), value.unwrap_or(&""))?;
    }
    Ok(())
}

fn flag(f: &mut Formatter<'_>, name: &str, set: bool) -> fmt::Result {
    if set { write!(f, " {name}") } else { Ok(()) }
}

fn number(f: &mut Formatter<'_>, name: &str, value: impl Into<i32>) -> fmt::Result {
    match value.into() {
        0 => Ok(()),
        value => write!(f, " {name}:{value}"),
    }
}

fn bit_list(f: &mut Formatter<'_>, name: &str, mask: u8, bits: &[u8]) -> fmt::Result {
    list(f, name, bits.iter().map(|bit| u32::from(mask & bit != 0)))
}

fn list(f: &mut Formatter<'_>, name: &str, values: impl Iterator<Item = u32>) -> fmt::Result {
    write!(f, " {name}:")?;
    for (index, value) in values.enumerate() {
        write!(f, "{}{value}", if index == 0 { '[' } else { ',' })?;
    }
    f.write_char(']')
}
