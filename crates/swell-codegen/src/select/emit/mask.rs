//! Lane masks, which hold every `i1`, and selection by them.
//!
//! The bits of inactive lanes are garbage. An *exact* mask has all bits set or none.

use smallvec::smallvec;
use swell_isa::Opcode::{self, *};
use swell_isa::Reg;

use super::wide::{any_vector, is_aligned_pair};
use super::{Emitter, Extra, Kind, Logic, Val, Words};
use crate::mir::Operand;

impl Val {
    pub fn is_exact(self) -> bool {
        self.signed_bits == 1
    }
}

impl Emitter<'_> {
    pub fn mask(&self, value: bool) -> Val {
        Val::new(Operand::Imm(-i64::from(value)), self.target.mask_dwords()).extending(1)
    }

    pub fn exec(&self) -> Val {
        Val::fixed(Reg::EXEC, self.target.mask_dwords())
    }

    fn for_wave(&self, opcodes: [Opcode; 2]) -> Opcode {
        opcodes[usize::from(self.target.is_wave64())]
    }

    pub fn mask_logic(&self, logic: Logic, a: Val, b: Val) -> Val {
        let (a, b) = if a.imm().is_some() { (b, a) } else { (a, b) };
        let opcodes = match (logic, b.imm()) {
            (Logic::And, Some(-1)) | (Logic::Or | Logic::Xor, Some(0)) => return a,
            (Logic::And, Some(0)) | (Logic::Or, Some(-1)) => return b,
            (Logic::Xor, Some(-1)) => return self.mask_not(a),
            (Logic::And, _) => [S_AND_B32, S_AND_B64],
            (Logic::Or, _) => [S_OR_B32, S_OR_B64],
            (Logic::Xor, _) => [S_XOR_B32, S_XOR_B64],
        };
        self.commutative(self.for_wave(opcodes), a, b).extending(a.signed_bits.max(b.signed_bits).into())
    }

    pub fn mask_and(&self, a: Val, b: Val) -> Val {
        self.mask_logic(Logic::And, a, b)
    }

    pub fn mask_or(&self, a: Val, b: Val) -> Val {
        self.mask_logic(Logic::Or, a, b)
    }

    pub fn mask_not(&self, mask: Val) -> Val {
        if let Some(bits) = mask.imm() {
            return Val { operand: Operand::Imm(!bits), ..mask };
        }
        let not = self.for_wave([S_NOT_B32, S_NOT_B64]);
        let inverted =
            self.inputs_of(mask, not).map(|[inner, ..]| inner).or_else(|| self.inverse_compare(mask));
        inverted.unwrap_or_else(|| self.op(not, &[mask]).extending(mask.signed_bits.into()))
    }

    pub fn mask_select(&self, condition: Val, a: Val, b: Val) -> Val {
        let not = || self.mask_not(condition);
        match (a.imm(), b.imm()) {
            _ if a.is_undef() => b,
            _ if b.is_undef() => a,
            (Some(-1), _) => self.mask_or(condition, b),
            (Some(0), _) => self.mask_and(not(), b),
            (_, Some(-1)) => self.mask_or(not(), a),
            (_, Some(0)) => self.mask_and(condition, a),
            _ if condition.is_exact() => {
                self.scalar_select(condition, a, b).extending(a.signed_bits.max(b.signed_bits).into())
            }
            _ => self.mask_logic(Logic::Xor, self.mask_and(condition, self.mask_logic(Logic::Xor, a, b)), b),
        }
    }

    /// A mask that is not a negation, and whether it equals the one given.
    pub fn without_not(&self, mask: Val) -> (Val, bool) {
        let inner = self.inputs_of(mask, self.for_wave([S_NOT_B32, S_NOT_B64]));
        inner.map_or((mask, true), |[inner, ..]| (inner.uniform_if(mask.uniform), false))
    }

    /// Whether a vector instruction of this block made the mask, which then has no inactive lane set.
    pub fn is_fresh_comparison(&self, mask: Val) -> bool {
        let by_vector_unit =
            |kind| matches!(kind, Kind::Op(opcode, _) if opcode.unit() == swell_isa::Unit::Valu);
        self.source(mask).is_some_and(|source| source.nearby && by_vector_unit(source.kind))
    }

    /// The mask with its inactive lanes clear, as a number.
    pub fn ballot(&self, mask: Val) -> Val {
        if self.is_fresh_comparison(mask) {
            return mask.bare().uniform_if(true);
        }
        self.emit_plain(self.for_wave([S_AND_B32, S_AND_B64]), &[mask, self.exec()])[0].uniform_if(true)
    }

    /// An exact mask for a uniform condition.
    pub fn exact(&self, mask: Val) -> Val {
        if mask.is_exact() || mask.is_undef() {
            return mask;
        }
        self.set_scc(mask);
        self.mask_from_scc()
    }

    /// The result of a scalar comparison.
    pub(super) fn scalar_compare(&self, opcode: Opcode, a: Val, b: Val) -> Val {
        self.numbered(Kind::Scc(opcode), &[a, b], || {
            self.emit_plain(opcode, &[a, b]);
            smallvec![self.mask_from_scc()]
        })[0]
    }

    fn mask_from_scc(&self) -> Val {
        let select = self.for_wave([S_CSELECT_B32, S_CSELECT_B64]);
        let mask =
            self.emit_plain(select, &[self.mask(true), self.mask(false)])[0].extending(1).uniform_if(true);
        self.scc.set(Some((self.block.get(), mask)));
        mask
    }

    /// Makes SCC hold a uniform condition. Repeating a nearby comparison leaves its mask dead.
    pub fn set_scc(&self, mask: Val) {
        let wanted = Some((self.block.get(), mask));
        if self.scc.get() == wanted {
            return;
        }
        match self.source(mask).filter(|source| source.nearby && mask.is_exact()) {
            Some(super::Source {
                kind: Kind::Scc(opcode) | Kind::Op(opcode, Extra::NONE), inputs, ..
            }) => self.emit_plain(opcode, &inputs[..opcode.info().sources.len()]),
            _ if mask.is_exact() => self.emit_plain(S_CMP_LG_U32, &[mask.dword(0), Val::ZERO]),
            _ => self.emit_plain(self.for_wave([S_AND_B32, S_AND_B64]), &[mask, self.exec()]),
        };
        self.scc.set(wanted);
    }

    fn scalar_select(&self, condition: Val, a: Val, b: Val) -> Val {
        let opcode = if a.dwords == 2 { S_CSELECT_B64 } else { S_CSELECT_B32 };
        let ready = |val: Val| if val.imm().is_some() { val } else { self.in_sgpr(val) };
        let (a, b) = (ready(a), ready(b));
        self.numbered(Kind::Sequence(opcode), &[condition, a, b], || {
            self.set_scc(condition);
            self.emit_plain(opcode, &[a, b])
        })[0]
    }

    /// `condition ? a : b` for a dword or a double.
    pub fn select(&self, condition: Val, a: Val, b: Val) -> Val {
        match condition.imm() {
            _ if a == b || b.is_undef() || condition.is_undef() => return a,
            _ if a.is_undef() => return b,
            Some(-1) => return a,
            Some(0) => return b,
            _ => {}
        }
        if let (inner, false) = self.without_not(condition) {
            return self.select(inner, b, a);
        }
        if a.dwords == 2 {
            let halves =
                |val: Val| [val.bare().dword(0), Val { neg: val.neg, abs: val.abs, ..val.bare().dword(1) }];
            return self.tuple(&self.wide_select(condition, &halves(a), &halves(b)));
        }
        // Whatever reads the upper half of a register can do so after the choice as well as before.
        let upper_half = |val: Val| match val.constant() {
            Some(bits @ (0 | 65..=0xffff)) => Some(Val::int(bits << 16)),
            _ => (val.shift == 16 && val.vector && !val.neg && !val.abs).then(|| val.bare()),
        };
        if let (Some(high_a), Some(high_b), true) = (upper_half(a), upper_half(b), a.vector || b.vector) {
            return self.lshr(self.select(condition, high_a, high_b), 16).at_most(a.max.max(b.max).into());
        }
        let chosen = if condition.uniform && !a.vector && !b.vector {
            self.scalar_select(condition, a, b)
        } else {
            self.op(V_CNDMASK_B32, &[b, a, condition])
        };
        chosen.at_most(a.max.max(b.max).into()).extending(a.signed_bits.max(b.signed_bits).into())
    }

    pub fn wide_select(&self, condition: Val, a: &[Val], b: &[Val]) -> Words {
        let is_pair =
            |words: &[Val]| is_aligned_pair(words) || words.len() == 2 && words.iter().all(|word| word.is(0));
        if condition.uniform && !any_vector(a) && !any_vector(b) && is_pair(a) && is_pair(b) {
            return self.scalar_select(condition, self.tuple(a), self.tuple(b)).split();
        }
        a.iter().zip(b).map(|(&a, &b)| self.select(condition, a, b)).collect()
    }

    /// 0 or 1, or with `signed` 0 or -1.
    pub fn mask_to_int(&self, mask: Val, signed: bool) -> Val {
        self.select(mask, Val::signed(if signed { -1 } else { 1 }), Val::ZERO)
    }

    /// The lowest bit.
    pub fn int_to_mask(&self, value: Val) -> Val {
        self.compare(swell_ir::IntPred::Ne, self.zext(value, 1), Val::ZERO)
    }
}
