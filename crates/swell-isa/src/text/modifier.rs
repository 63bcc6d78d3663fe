//! Reads the modifiers that follow an instruction's operands.

use super::expression::Scope;
use super::immediate::number;
use super::{names, op_sel_bits};
use crate::{
    Cache, Dpp, DppControl, Feature, Flags, Format, IMAGE_DIMENSIONS, ImageMode, Instruction, Omod, Target,
    Unit,
};

const FLAGS: [&str; 17] = [
    "a16", "da", "clamp", "offen", "idxen", "glc", "slc", "dlc", "sc0", "sc1", "nt", "gds", "lds", "tfe",
    "lwe", "d16", "unorm",
];

pub(super) fn is_modifier(text: &str) -> bool {
    let name = text.split_once(':').map(|(name, _)| name.trim_end());
    FLAGS.contains(&text)
        || text.starts_with("row_")
        || name.is_some_and(|name| name.chars().all(|char| char.is_ascii_alphanumeric() || char == '_'))
}

pub(super) fn apply(target: &Target, inst: &mut Instruction, text: &str, scope: Scope) -> Result<(), String> {
    let (name, value) = text.split_once(':').unwrap_or((text, ""));
    let mut modifier = Modifier { target, text, name: name.trim(), value: value.trim(), scope };
    let known = match inst.opcode.unit() {
        Unit::Valu => modifier.vector(inst).or_else(|| modifier.dpp(inst)).or_else(|| modifier.sdwa(inst)),
        Unit::Smem | Unit::Lds | Unit::Vmem => modifier.memory(inst).or_else(|| modifier.image(inst)),
        Unit::Salu | Unit::Control => None,
    };
    known.ok_or_else(|| {
        format!("`{text:.60}` is not a valid modifier of `{}`", inst.opcode.mnemonic(target.isa()))
    })
}

/// Each method gives `None` unless the modifier is one of its own and its value is valid.
struct Modifier<'a, 's> {
    target: &'a Target,
    text: &'a str,
    name: &'a str,
    value: &'a str,
    scope: Scope<'s>,
}

impl Modifier<'_, '_> {
    fn unsigned(&mut self, bits: u32) -> Option<u16> {
        u16::try_from(number(self.value, self.scope).ok()?).ok().filter(|value| value >> bits == 0)
    }

    fn list(&mut self, bits: u32) -> Option<Vec<u32>> {
        let items = self.value.strip_prefix('[')?.strip_suffix(']')?.split(',');
        items
            .map(|item| u32::try_from(number(item, self.scope).ok()?).ok().filter(|value| value >> bits == 0))
            .collect()
    }

    /// A list with one element per lane, packed from the low end.
    fn lanes(&mut self, count: usize, bits: u32) -> Option<u32> {
        let lanes = self.list(bits).filter(|lanes| lanes.len() == count)?;
        Some(lanes.iter().rev().fold(0, |all, lane| all << bits | lane))
    }

    fn choice(&self, names: &[&str]) -> Option<u8> {
        names.iter().position(|&name| name == self.value).map(|index| index as u8)
    }

    fn vector(&mut self, inst: &mut Instruction) -> Option<()> {
        let (bits, packed) = (op_sel_bits(inst), inst.opcode.format() == Format::Vop3p);
        let modifiers = &mut inst.modifiers;
        let mask = match self.name {
            "op_sel" => &mut modifiers.op_sel,
            "op_sel_hi" if packed => &mut modifiers.op_sel_hi,
            "neg_lo" if packed => &mut modifiers.neg,
            "neg_hi" if packed => &mut modifiers.neg_hi,
            "clamp" => return self.value.is_empty().then(|| modifiers.clamp = true),
            "fi" | "bound_ctrl" if inst.opcode.is(Flags::PERMUTE) => {
                let bit = if self.name == "fi" { 1 } else { 2 };
                return self.unsigned(1).map(|set| modifiers.op_sel |= bit * set as u8);
            }
            "index_key" => return self.unsigned(2).map(|key| modifiers.op_sel = key as u8),
            "bitop3" => return self.unsigned(8).map(|table| modifiers.imm = table),
            "byte_sel" => {
                let byte = self.unsigned(2)? as u8;
                modifiers.op_sel = if inst.opcode.info().tied_source().is_some() {
                    byte << 2
                } else {
                    byte >> 1 | byte << 1 & 2
                };
                return Some(());
            }
            "mul" | "div" => {
                let omod = [Omod::None, Omod::Mul2, Omod::Mul4, Omod::Div2].into_iter().zip(names::OMODS);
                return omod.clone().find(|it| it.1 == self.text).map(|it| modifiers.omod = it.0);
            }
            name => {
                let &(_, shift, width) = names::MFMA_FIELDS.iter().find(|field| field.0 == name)?;
                return self.unsigned(width).map(|value| modifiers.imm |= value << shift);
            }
        };
        let values = self.list(1).filter(|values| values.len() <= 4)?;
        values.into_iter().zip(bits).for_each(|(value, bit)| *mask = *mask & !bit | (value as u8 * bit));
        Some(())
    }

    fn dpp(&mut self, inst: &mut Instruction) -> Option<()> {
        let Some(dpp) = &mut inst.modifiers.dpp else {
            let control = match self.name {
                "quad_perm" => DppControl::QuadPerm(self.lanes(4, 2)? as u8),
                "dpp8" => DppControl::lanes8(self.lanes(8, 3)?),
                name => match names::dpp_numbered(self.target).into_iter().find(|it| it.0 == name) {
                    Some((_, base)) => DppControl::from_bits(base as u16 + self.unsigned(4)?)?,
                    None => names::DPP_FIXED.iter().find(|it| it.0 == self.text)?.1,
                },
            };
            inst.modifiers.dpp = Some(Dpp::new(control));
            return Some(());
        };
        match self.name {
            "row_mask" => dpp.row_mask = self.unsigned(4)? as u8,
            "bank_mask" => dpp.bank_mask = self.unsigned(4)? as u8,
            // Older assemblers spelled the set bit `bound_ctrl:0`, and that still sets it.
            "bound_ctrl" => dpp.bound_ctrl = self.unsigned(1).map(|_| true)?,
            "fi" => dpp.fetch_inactive = self.unsigned(1)? != 0,
            _ => return None,
        }
        Some(())
    }

    fn sdwa(&mut self, inst: &mut Instruction) -> Option<()> {
        let sdwa = inst.modifiers.sdwa.as_mut()?;
        match self.name {
            "dst_sel" => sdwa.dst_sel = self.choice(&names::SDWA_SELECTORS)?,
            "dst_unused" => sdwa.dst_unused = self.choice(&names::SDWA_UNUSED)?,
            "src0_sel" => sdwa.src_sel[0] = self.choice(&names::SDWA_SELECTORS)?,
            "src1_sel" => sdwa.src_sel[1] = self.choice(&names::SDWA_SELECTORS)?,
            _ => return None,
        }
        Some(())
    }

    fn memory(&mut self, inst: &mut Instruction) -> Option<()> {
        let (opcode, modifiers) = (inst.opcode, &mut inst.modifiers);
        let (pair, hints) = (opcode.is(Flags::PAIR), self.target.has(Feature::TemporalHints));
        match self.name {
            "offset" if !pair => modifiers.offset = number(self.value, self.scope).ok()?.try_into().ok()?,
            "offset0" if pair => modifiers.offset = self.unsigned(8)?.into(),
            "offset1" if pair => modifiers.offset1 = self.unsigned(8)? as u8,
            "offen" if opcode.format() == Format::Mubuf => modifiers.offen = true,
            "idxen" if opcode.format() == Format::Mubuf => modifiers.idxen = true,
            "lds" if opcode.is(Flags::TO_LDS) => {}
            "format" if opcode.is(Flags::TYPED) => {
                modifiers.imm = self.unsigned(7)? ^ crate::Modifiers::DEFAULT_FORMAT
            }
            "gds" if opcode.is(Flags::GDS) => {}
            "scope" if hints => modifiers.cache |= Cache::from_bits_retain(self.choice(&names::SCOPES)? << 3),
            "th" if hints => {
                let hint = [false, true].into_iter().find_map(|system| {
                    let (prefix, hints) = names::temporal_hints(opcode, system);
                    hints
                        .iter()
                        .position(|&hint| !hint.is_empty() && self.value.strip_prefix(prefix) == Some(hint))
                });
                modifiers.cache |= Cache::from_bits_retain(hint? as u8);
            }
            name => {
                modifiers.cache |=
                    names::cache_bits(self.target, opcode).iter().find(|it| it.0 == name && !hints)?.1
            }
        }
        Some(())
    }

    fn image(&mut self, inst: &mut Instruction) -> Option<()> {
        let mut mode = ImageMode::from_imm(inst.modifiers.imm);
        match self.name {
            _ if inst.opcode.format() != Format::Image => return None,
            "dmask" => mode.dmask = self.unsigned(4)? as u8,
            "dim" => {
                self.value = self.value.trim_start_matches("SQ_RSRC_IMG_");
                mode.dim = self.choice(&IMAGE_DIMENSIONS)?;
            }
            "a16" => mode.a16 = true,
            "da" if self.target.generation() == crate::Generation::Gfx9 => mode.dim = ImageMode::LAYERED,
            "unorm" => mode.unorm = true,
            "d16" => mode.d16 = true,
            "tfe" => mode.tfe = true,
            "lwe" => mode.lwe = true,
            _ => return None,
        }
        inst.modifiers.imm = mode.imm();
        Some(())
    }
}
