//! Pairs of integer operations that one instruction does.

use swell_isa::Opcode::{self, *};

use super::{Emitter, Extra, Kind, Val};

/// The fused instruction's sources: 0 and 1 are the inner operation's, 2 is the outer's other one.
type Order = &'static [usize];
const IN_ORDER: Order = &[0, 1, 2];
/// Vector shifts take their amount first.
const SHIFTED: Order = &[1, 0, 2];

/// Outer operation, inner operation, both at once.
const FUSIONS: &[(Opcode, Opcode, Opcode, Order)] = &[
    (V_ADD_NC_U32, V_MUL_U32_U24, V_MAD_U32_U24, IN_ORDER),
    (V_ADD_NC_U32, V_MUL_I32_I24, V_MAD_I32_I24, IN_ORDER),
    (V_ADD_NC_U32, V_LSHLREV_B32, V_LSHL_ADD_U32, SHIFTED),
    (V_ADD_NC_U32, V_ADD_NC_U32, V_ADD3_U32, IN_ORDER),
    (V_ADD_NC_U32, V_XOR_B32, V_XAD_U32, IN_ORDER),
    (V_LSHLREV_B32, V_ADD_NC_U32, V_ADD_LSHL_U32, IN_ORDER),
    (V_OR_B32, V_LSHLREV_B32, V_LSHL_OR_B32, SHIFTED),
    (V_OR_B32, V_AND_B32, V_AND_OR_B32, IN_ORDER),
    (V_OR_B32, V_OR_B32, V_OR3_B32, IN_ORDER),
    (V_XOR_B32, V_XOR_B32, V_XOR3_B32, IN_ORDER),
    (V_XOR_B32, V_NOT_B32, V_XNOR_B32, &[0, 2]),
    (V_MIN_I32, V_MIN_I32, V_MIN3_I32, IN_ORDER),
    (V_MIN_U32, V_MIN_U32, V_MIN3_U32, IN_ORDER),
    (V_MIN_F32, V_MIN_F32, V_MIN3_F32, IN_ORDER),
    (V_MAX_I32, V_MAX_I32, V_MAX3_I32, IN_ORDER),
    (V_MAX_U32, V_MAX_U32, V_MAX3_U32, IN_ORDER),
    (V_MAX_F32, V_MAX_F32, V_MAX3_F32, IN_ORDER),
    (V_MIN_I32, V_MAX_I32, V_MAXMIN_I32, IN_ORDER),
    (V_MIN_U32, V_MAX_U32, V_MAXMIN_U32, IN_ORDER),
    (V_MIN_F32, V_MAX_F32, V_MAXMIN_F32, IN_ORDER),
    (V_MAX_I32, V_MIN_I32, V_MINMAX_I32, IN_ORDER),
    (V_MAX_U32, V_MIN_U32, V_MINMAX_U32, IN_ORDER),
    (V_MAX_F32, V_MIN_F32, V_MINMAX_F32, IN_ORDER),
    (S_AND_B32, S_NOT_B32, S_AND_NOT1_B32, &[2, 0]),
    (S_AND_B64, S_NOT_B64, S_AND_NOT1_B64, &[2, 0]),
    (S_OR_B32, S_NOT_B32, S_OR_NOT1_B32, &[2, 0]),
    (S_OR_B64, S_NOT_B64, S_OR_NOT1_B64, &[2, 0]),
];

impl Emitter<'_> {
    /// A commutative operation, fused with the one that feeds it where that is possible.
    pub(super) fn commutative(&self, opcode: Opcode, a: Val, b: Val) -> Val {
        let fused = self
            .with_dpp(opcode, &[a, b])
            .or_else(|| self.fuse(opcode, a, b))
            .or_else(|| self.fuse(opcode, b, a));
        fused.unwrap_or_else(|| self.op(opcode, &if a.vector && !b.vector { [b, a] } else { [a, b] }))
    }

    pub(super) fn fuse(&self, outer: Opcode, fed: Val, other: Val) -> Option<Val> {
        let (inner, [x, y, z]) = self.absorbable(fed)?;
        let try_op =
            |opcode, sources: &[Val]| self.accepts(opcode, sources).then(|| self.op(opcode, sources));
        match (outer, inner) {
            (S_ADD_I32, S_LSHL_B32) => {
                let opcodes = [S_LSHL1_ADD_U32, S_LSHL2_ADD_U32, S_LSHL3_ADD_U32, S_LSHL4_ADD_U32];
                try_op(*opcodes.get(y.constant()?.checked_sub(1)? as usize)?, &[x, other])
            }
            (V_ADD_NC_U32, V_BCNT_U32_B32) if y.is(0) => try_op(inner, &[x, other]),
            (V_ADD_NC_U32, V_MUL_LO_U32)
                if other.imm().is_none() && self.accepts(V_MAD_U64_U32, &[x, y, other]) =>
            {
                Some(self.op(V_MAD_U64_U32, &[x, y, self.tuple(&[other, Val::UNDEF])]).dword(0))
            }
            (V_ADD_NC_U32, V_CNDMASK_B32) if x.is(0) && (y.is(1) || y.is(u32::MAX)) => {
                try_op(if y.is(1) { V_ADD_CO_CI_U32 } else { V_SUB_CO_CI_U32 }, &[other, Val::ZERO, z])
            }
            (V_OR_B32 | V_XOR_B32 | V_ADD_NC_U32, V_LSHLREV_B32)
                if other.shift != 0 && x.is(32 - u32::from(other.shift)) =>
            {
                try_op(V_ALIGNBIT_B32, &[y, other.bare(), Val::int(other.shift.into())])
            }
            (V_AND_B32, V_NOT_B32) => try_op(V_BFI_B32, &[x, Val::ZERO, other]),
            (V_OR_B32, V_NOT_B32) => try_op(V_BFI_B32, &[x, other, Val::signed(-1)]),
            _ => self.bit_select(outer, inner, [x, y], other).or_else(|| {
                let &(.., fused, order) = FUSIONS.iter().find(|row| (row.0, row.1) == (outer, inner))?;
                let sources: super::Words = order.iter().map(|&index| [x, y, other][index]).collect();
                self.accepts_with_constant(fused, &sources).then(|| self.op(fused, &sources))
            }),
        }
    }

    /// The spellings of `mask ? one : zero`, bit by bit.
    fn bit_select(&self, outer: Opcode, inner: Opcode, [x, y]: [Val; 2], other: Val) -> Option<Val> {
        if inner != V_AND_B32 || !matches!(outer, V_OR_B32 | V_XOR_B32) {
            return None;
        }
        let sources = [(x, y), (y, x)].into_iter().find_map(|(mask, value)| {
            if let Some([cleared, zeros, zero]) = self.inputs_of(other, V_BFI_B32)
                && cleared == mask
                && zeros.is(0)
            {
                return Some([mask, value, zero]);
            }
            if let (Some(bits), Some([opposite, zero, _])) =
                (mask.constant(), self.inputs_of(other, V_AND_B32))
                && opposite.is(!bits)
            {
                return Some([mask, value, zero]);
            }
            let [a, b, _] = self.inputs_of(value, V_XOR_B32).filter(|_| outer == V_XOR_B32)?;
            [(a, b), (b, a)].into_iter().find(|&(_, zero)| zero == other).map(|(one, zero)| [mask, one, zero])
        })?;
        self.accepts(V_BFI_B32, &sources).then(|| self.op(V_BFI_B32, &sources))
    }

    /// The instruction that computed `val`, if nothing else needs it and it is close by.
    pub(super) fn absorbable(&self, val: Val) -> Option<(Opcode, [Val; 3])> {
        let source = self.source(val).filter(|source| source.nearby && !val.shared)?;
        match source.kind {
            Kind::Op(opcode, Extra::NONE) => Some((opcode, source.inputs)),
            _ => None,
        }
    }
}
