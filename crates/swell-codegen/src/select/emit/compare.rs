//! Comparisons, which give lane masks.

use swell_ir::{FloatPred, IntPred};
use swell_isa::Opcode::{self, *};

use super::wide::any_vector;
use super::{Emitter, Extra, Kind, Logic, Precision, Val};

/// By `IntPred`: the scalar opcode, and the vector ones for 16, 32 and 64 bits.
const INT: [[Opcode; 4]; 10] = [
    [S_CMP_EQ_U32, V_CMP_EQ_U16, V_CMP_EQ_U32, V_CMP_EQ_U64],
    [S_CMP_LG_U32, V_CMP_NE_U16, V_CMP_NE_U32, V_CMP_NE_U64],
    [S_CMP_GT_U32, V_CMP_GT_U16, V_CMP_GT_U32, V_CMP_GT_U64],
    [S_CMP_GE_U32, V_CMP_GE_U16, V_CMP_GE_U32, V_CMP_GE_U64],
    [S_CMP_LT_U32, V_CMP_LT_U16, V_CMP_LT_U32, V_CMP_LT_U64],
    [S_CMP_LE_U32, V_CMP_LE_U16, V_CMP_LE_U32, V_CMP_LE_U64],
    [S_CMP_GT_I32, V_CMP_GT_I16, V_CMP_GT_I32, V_CMP_GT_I64],
    [S_CMP_GE_I32, V_CMP_GE_I16, V_CMP_GE_I32, V_CMP_GE_I64],
    [S_CMP_LT_I32, V_CMP_LT_I16, V_CMP_LT_I32, V_CMP_LT_I64],
    [S_CMP_LE_I32, V_CMP_LE_I16, V_CMP_LE_I32, V_CMP_LE_I64],
];

/// The same by `FloatPred`, from `Oeq` on.
const FLOAT: [[Opcode; 4]; 14] = [
    [S_CMP_EQ_F32, V_CMP_EQ_F16, V_CMP_EQ_F32, V_CMP_EQ_F64],
    [S_CMP_GT_F32, V_CMP_GT_F16, V_CMP_GT_F32, V_CMP_GT_F64],
    [S_CMP_GE_F32, V_CMP_GE_F16, V_CMP_GE_F32, V_CMP_GE_F64],
    [S_CMP_LT_F32, V_CMP_LT_F16, V_CMP_LT_F32, V_CMP_LT_F64],
    [S_CMP_LE_F32, V_CMP_LE_F16, V_CMP_LE_F32, V_CMP_LE_F64],
    [S_CMP_LG_F32, V_CMP_LG_F16, V_CMP_LG_F32, V_CMP_LG_F64],
    [S_CMP_O_F32, V_CMP_O_F16, V_CMP_O_F32, V_CMP_O_F64],
    [S_CMP_U_F32, V_CMP_U_F16, V_CMP_U_F32, V_CMP_U_F64],
    [S_CMP_NLG_F32, V_CMP_NLG_F16, V_CMP_NLG_F32, V_CMP_NLG_F64],
    [S_CMP_NLE_F32, V_CMP_NLE_F16, V_CMP_NLE_F32, V_CMP_NLE_F64],
    [S_CMP_NLT_F32, V_CMP_NLT_F16, V_CMP_NLT_F32, V_CMP_NLT_F64],
    [S_CMP_NGE_F32, V_CMP_NGE_F16, V_CMP_NGE_F32, V_CMP_NGE_F64],
    [S_CMP_NGT_F32, V_CMP_NGT_F16, V_CMP_NGT_F32, V_CMP_NGT_F64],
    [S_CMP_NEQ_F32, V_CMP_NEQ_F16, V_CMP_NEQ_F32, V_CMP_NEQ_F64],
];

fn unsigned(pred: IntPred) -> IntPred {
    if pred.is_signed() { IntPred::ALL[pred as usize - 4] } else { pred }
}

fn holds(pred: IntPred, a: u32, b: u32) -> bool {
    let order = if pred.is_signed() { (a as i32).cmp(&(b as i32)) } else { a.cmp(&b) };
    let outcomes = [order.is_eq(), order.is_ne(), order.is_gt(), order.is_ge(), order.is_lt(), order.is_le()];
    outcomes[unsigned(pred) as usize]
}

fn inverse(opcode: Opcode) -> Option<Opcode> {
    let find = |table: &[[Opcode; 4]]| table.as_flattened().iter().position(|&other| other == opcode);
    let int = find(&INT).map(|at| INT[IntPred::ALL[at / 4].inverse() as usize][at % 4]);
    int.or_else(|| find(&FLOAT).map(|at| FLOAT[FLOAT.len() - 1 - at / 4][at % 4]))
}

impl Emitter<'_> {
    pub fn compare(&self, pred: IntPred, a: Val, b: Val) -> Val {
        let [scalar, _, vector, _] = INT[pred as usize];
        match (a.constant(), b.constant()) {
            (Some(a), Some(b)) => self.mask(holds(pred, a, b)),
            (None, Some(b)) if b > a.max && (!pred.is_signed() || b >> 31 == 0) => {
                self.mask(holds(pred, 0, b))
            }
            _ if a.vector || b.vector => self.op(vector, &[a, b]),
            (None, Some(0)) if pred.is_equality() => {
                self.test_bit(pred, a).unwrap_or_else(|| self.scalar_compare(scalar, a, b))
            }
            _ => self.scalar_compare(scalar, a, b),
        }
    }

    fn test_bit(&self, pred: IntPred, masked: Val) -> Option<Val> {
        let [value, bit, _] = self.inputs_of(masked, S_AND_B32)?;
        let bit = bit.constant().filter(|bit| bit.is_power_of_two())?;
        let opcode = if pred == IntPred::Eq { S_BITCMP0_B32 } else { S_BITCMP1_B32 };
        Some(self.scalar_compare(opcode, value, Val::int(bit.trailing_zeros())))
    }

    /// Compares integers of `bits` bits, whatever lies above them.
    pub fn compare_bits(&self, pred: IntPred, a: &[Val], b: &[Val], bits: u32) -> Val {
        let clean = |val: Val| val.is_plain() && val.fits(if pred.is_signed() { 15 } else { 16 });
        if bits == 16 && (a[0].vector || b[0].vector) && !(clean(a[0]) && clean(b[0])) {
            return self.op(INT[pred as usize][1], &[a[0], b[0]]);
        }
        let extend = |words| self.resize(words, bits, pred.is_signed(), a.len());
        self.wide_compare(pred, &extend(a), &extend(b))
    }

    pub fn wide_compare(&self, pred: IntPred, a: &[Val], b: &[Val]) -> Val {
        let last = a.len() - 1;
        let scalar = !any_vector(a) && !any_vector(b);
        let tests_sign = matches!(pred, IntPred::Slt | IntPred::Sge) && b.iter().all(|word| word.is(0))
            || matches!(pred, IntPred::Sgt | IntPred::Sle) && b.iter().all(|word| word.is(u32::MAX));
        match last {
            _ if last == 0 || tests_sign => self.compare(pred, a[last], b[last]),
            _ if a[last] == b[last] => self.wide_compare(unsigned(pred), &a[..last], &b[..last]),
            1 if self.is_sign_extended(a) && self.is_sign_extended(b) => self.compare(pred, a[0], b[0]),
            1 if scalar && pred.is_equality() => {
                let opcode = if pred == IntPred::Eq { S_CMP_EQ_U64 } else { S_CMP_LG_U64 };
                self.scalar_compare(opcode, self.tuple(a), self.tuple(b))
            }
            1 => self.op(INT[pred as usize][3], &[self.tuple(a), self.tuple(b)]).uniform_if(scalar),
            _ if pred.is_equality() => {
                let differences = self.wide_logic(Logic::Xor, a, b).into_iter();
                self.compare(pred, differences.fold(Val::ZERO, |all, word| self.or(all, word)), Val::ZERO)
            }
            _ => {
                let ((a_low, a_high), (b_low, b_high)) = (a.split_at(2), b.split_at(2));
                let by_low = self.wide_compare(unsigned(pred), a_low, b_low);
                self.mask_select(
                    self.wide_compare(IntPred::Eq, a_high, b_high),
                    by_low,
                    self.wide_compare(pred, a_high, b_high),
                )
            }
        }
    }

    pub fn fcompare(&self, precision: Precision, pred: FloatPred, a: Val, b: Val) -> Val {
        if let FloatPred::False | FloatPred::True = pred {
            return self.mask(pred == FloatPred::True);
        }
        let row = FLOAT[pred as usize - 1];
        if self.suits_scalar_unit(precision, row[0], &[a, b]) {
            return self.scalar_compare(row[0], a, b);
        }
        self.op(row[1 + precision as usize], &[a, b])
    }

    /// The opposite of a comparison that nothing else needs.
    pub(super) fn inverse_compare(&self, mask: Val) -> Option<Val> {
        let source = self.source(mask).filter(|source| source.nearby && !mask.shared)?;
        let [a, b, _] = source.inputs;
        match source.kind {
            Kind::Op(opcode, Extra::NONE) => {
                Some(self.op(inverse(opcode)?, &[a, b]).uniform_if(mask.uniform))
            }
            Kind::Scc(opcode) => Some(self.scalar_compare(inverse(opcode)?, a, b)),
            _ => None,
        }
    }
}
