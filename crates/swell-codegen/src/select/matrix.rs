//! Matrix multiplication: WMMA, MFMA and their sparse forms. An intrinsic's name spells its opcode.

use swell_ir::{Inst, Type};
use swell_isa::{Flags, Isa, Modifiers, Opcode};

use super::Selector;
use super::emit::{Val, Words};
use crate::mir::{self, Bank};

/// A name without its separators, its count of blocks and its generation.
fn squashed(name: &str) -> String {
    name.split(['.', '_']).filter(|word| !matches!(*word, "v" | "2b" | "4b" | "16b" | "gfx12")).collect()
}

impl Selector<'_> {
    /// `llvm.amdgcn.permlane16.swap` and its kin, with which results change from one layout to another.
    pub(super) fn swap_rows(&self, inst: Inst, opcode: Opcode) -> Words {
        let e = self.e;
        if !self.require(inst, opcode) {
            return Words::new();
        }
        let pair = e.in_vgpr(e.tuple_in(Bank::Vgpr, &[self.operand(inst, 0), self.operand(inst, 1)]));
        let op_sel = u8::from(self.immediate(inst, 2) != 0) | u8::from(self.immediate(inst, 3) != 0) << 1;
        let result = e.fresh(Bank::Vgpr, 2);
        let swap = mir::Inst::new(opcode, &[result.operand], &[mir::Operand::Undef(1), pair.operand]);
        e.push(swap.with_modifiers(Modifiers { op_sel, ..Modifiers::default() }));
        result.split()
    }

    /// The arguments are A, B and C, the formats of A and B, and for each of those a byte's number and the
    /// dword with its scale. As with LLVM, two scales of constant zero stand for none.
    fn scaled_product(&self, inst: Inst, scaled: Opcode) -> Option<Words> {
        let (e, body, ty) = (self.e, self.body, self.body.ty(inst));
        let &[a, b, c, a_format, b_format, a_byte, a_scale, b_byte, b_scale] = body.args(inst) else {
            return None;
        };
        let small = |value, limit| body.as_int(value).filter(|&it| it <= limit).map(|it| it as u8);
        let mut modifiers =
            Modifiers::imm(u16::from(small(a_format, 4)?) | u16::from(small(b_format, 4)?) << 7);
        let mut sources = Words::new();
        for (factor, info) in [a, b].into_iter().zip(scaled.info().sources) {
            sources.push(e.tuple_in(
                Bank::Vgpr,
                self.dwords(factor).get(..info.ty.factor_bits(modifiers.imm)?.into())?,
            ));
        }
        let bits = 32 * u32::from(scaled.info().defs[0].dwords(&e.target));
        if body.ty(c) != ty
            || ty.bits() != bits
            || [a_scale, b_scale].iter().any(|&it| body.ty(it) != Type::I32)
        {
            return None;
        }
        sources.push(e.tuple_in(Bank::Vgpr, &self.dwords(c)));
        let opcode = if body.as_int(a_scale) == Some(0) && body.as_int(b_scale) == Some(0) {
            Opcode::from_name(&scaled.name().replace("_scale", ""))?
        } else {
            let (a_byte, b_byte) = (small(a_byte, 3)?, small(b_byte, 3)?);
            (modifiers.op_sel, modifiers.op_sel_hi) =
                (a_byte & 1 | (b_byte & 1) << 1, a_byte >> 1 | b_byte & 2);
            // A constant in a scale's place would be read as a float.
            sources.extend([a_scale, b_scale].map(|scale| e.in_vgpr(self.words(scale)[0])));
            scaled
        };
        Some(self.value_of_dwords(ty, &e.emit(opcode, modifiers, &sources)[0].split()))
    }

    /// The opcode with the longest spelling that `name` starts with, preferring one that the target has,
    /// and then one whose first factor has `factor_bits`.
    fn matrix_opcode(&self, name: &str, factor_bits: u32) -> Option<Opcode> {
        let name = squashed(name);
        let matched = |opcode: Opcode| {
            let spellings = [opcode.name(), opcode.mnemonic(Isa::Gfx90a)].map(squashed);
            let length =
                spellings.iter().filter(|spelling| name.starts_with(*spelling)).map(String::len).max()?;
            let fits = 32 * u32::from(opcode.info().sources[0].dwords(&self.e.target)) == factor_bits;
            Some(((length, self.e.supports(opcode), fits), opcode))
        };
        let candidates =
            Opcode::all().iter().copied().filter(|opcode| opcode.is(Flags::MATRIX)).filter_map(matched);
        candidates.max_by_key(|&(rank, _)| rank).map(|(_, opcode)| opcode)
    }

    /// `name` is what follows `llvm.amdgcn.`. `None` if it, or the arguments, have no supported form.
    pub(super) fn matrix(&mut self, inst: Inst, name: &str) -> Option<Words> {
        if !["wmma.", "swmmac.", "mfma.", "smfmac."].iter().any(|family| name.starts_with(family)) {
            return None;
        }
        let (e, body, ty) = (self.e, self.body, self.body.ty(inst));
        let opcode = match self.matrix_opcodes.get(name) {
            Some(&opcode) => opcode,
            None => {
                let factor = body.args(inst).iter().map(|&arg| body.ty(arg)).find(|&ty| ty != Type::I1)?;
                self.matrix_opcode(name, factor.bits())?
            }
        };
        self.matrix_opcodes.insert(name.into(), opcode);
        if !e.supports(opcode) {
            return Some(self.refuse(e.target.lacks(&format!("llvm.amdgcn.{name}"), opcode)));
        }
        if opcode.is(Flags::SCALED) {
            return self.scaled_product(inst, opcode);
        }
        let (infos, mut modifiers, mut sources) =
            (opcode.info().sources, Modifiers::default_for(opcode), Words::new());
        let mut fields = [0, 3, 7].into_iter();
        for &arg in body.args(inst) {
            let is_set = || body.as_int(arg).map(|bit| u8::from(bit != 0));
            match (body.ty(arg), sources.len() == infos.len()) {
                (Type::I1, true) if ty.scalar() == Type::I32 => modifiers.clamp = is_set()? != 0,
                // A 16-bit result takes the low or the high half of each register.
                (Type::I1, true) => modifiers.op_sel = is_set()? << 2,
                (Type::I1, false) => modifiers.neg |= is_set()? << sources.len(),
                (_, true) => modifiers.imm |= (body.as_int(arg)? as u16) << fields.next()?,
                (ty, false) if (1..=1024).contains(&ty.bits()) => {
                    sources.push(e.tuple_in(Bank::Vgpr, &self.dwords(arg)))
                }
                _ => return None,
            }
        }
        // A sparse form's instruction takes the indices before the accumulator.
        if sources.len() == 4 {
            sources.swap(2, 3);
        }
        let sizes = sources.iter().map(|source| source.dwords).chain([Self::dword_count(ty) as u8]);
        if !sizes.eq(infos.iter().chain(opcode.info().defs).map(|info| info.dwords(&e.target))) {
            let (target, lanes) = (e.target.name(), e.target.wave_size());
            return Some(self.refuse(format!(
                "the vectors of `llvm.amdgcn.{name}` do not have the sizes that {target} needs in wave{lanes}"
            )));
        }
        let mut dwords = e.emit(opcode, modifiers, &sources)[0].split();
        if name.contains(".tied") {
            // The other halves keep the accumulator's values.
            let written = Val::int(if modifiers.op_sel == 0 { 0xffff } else { 0xffff_0000 });
            dwords = dwords
                .iter()
                .zip(sources[2].split())
                .map(|(&new, old)| e.op(Opcode::V_BFI_B32, &[written, new, old]))
                .collect();
        }
        Some(self.value_of_dwords(ty, &dwords))
    }
}
