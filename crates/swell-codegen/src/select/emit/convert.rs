//! Conversions between floats, and between floats and integers. Each rounds once.

use smallvec::smallvec;
use swell_ir::{FloatPred, IntPred, Type};
use swell_isa::Opcode::*;

use super::Precision::{self, Double, Half, Single};
use super::wide::constant;
use super::{Emitter, MinMax, Shift, Val, Words, word_count};

impl Emitter<'_> {
    pub fn widen_half(&self, value: Val) -> Val {
        match value.constant() {
            Some(bits) => Val::f32(half::f16::from_bits(bits as u16).to_f32()),
            None => self.float_op(V_CVT_F32_F16, &[value]),
        }
    }

    pub fn convert_float(&self, value: Val, from: Type, to: Type) -> Val {
        match (from, to) {
            _ if from == to => value,
            (Type::F16, _) => self.convert_float(self.widen_half(value), Type::F32, to),
            (Type::BF16, _) => self.convert_float(self.shl(value, 16), Type::F32, to),
            (Type::F32, Type::F64) => self.op(V_CVT_F64_F32, &[value]),
            (Type::F32, Type::F16) => self.float_op(V_CVT_F16_F32, &[value]),
            (Type::F32, _) => self.round_to_bfloat(value),
            (_, Type::F32) => self.op(V_CVT_F32_F64, &[value]),
            _ => self.convert_float(self.round_to_odd(value), Type::F32, to),
        }
    }

    fn round_to_bfloat(&self, value: Val) -> Val {
        if self.rounds_dynamically() {
            return self.lshr(self.bfloat_by_mode(value), 16);
        }
        if self.supports(V_CVT_PK_BF16_F32) {
            return self.op(V_CVT_PK_BF16_F32, &[value, Val::ZERO]);
        }
        let value = Val { shared: true, ..self.plain(value) };
        let odd = self.zext(self.lshr(value, 16), 1);
        let rounded = match value.vector {
            true => self.op(V_ADD3_U32, &[odd, value, Val::int(0x7fff)]),
            false => self.add(self.add(odd, value), Val::int(0x7fff)),
        };
        let ordered = self.fcompare(Single, FloatPred::Ord, value, value);
        self.lshr(self.select(ordered, rounded, Val::f32(f32::NAN)), 16)
    }

    /// A float whose last bit says whether anything was lost, so that rounding it again is exact.
    fn round_to_odd(&self, value: Val) -> Val {
        let nearest = self.op(V_CVT_F32_F64, &[value]);
        let back = self.op(V_CVT_F64_F32, &[nearest]);
        let too_large =
            self.fcompare(Double, FloatPred::Ogt, back.magnitude(Double), value.magnitude(Double));
        let inexact = self.fcompare(Double, FloatPred::One, back, value);
        self.or(self.add(nearest, self.mask_to_int(too_large, true)), self.mask_to_int(inexact, false))
    }

    /// The same for `a * b + c`, of floats that hold bfloats. Taking the sum from its larger term is exact.
    pub fn fma_rounded_to_odd(&self, terms: [Val; 3]) -> Val {
        let terms = terms.map(|term| Val { shared: true, ..self.plain(term) });
        self.in_standard_mode(Single, || self.sum_rounded_to_odd(terms))
    }

    fn sum_rounded_to_odd(&self, [a, b, c]: [Val; 3]) -> Val {
        let sum = Val { shared: true, ..self.fma(Single, a, b, c) };
        let (back, product) = (sum.negated(Single), self.fmul(Single, a, b));
        let lost = self.select(
            self.fcompare(Single, FloatPred::Oge, c.magnitude(Single), product.magnitude(Single)),
            self.fma(Single, a, b, self.fadd(Single, c, back, false)),
            self.fadd(Single, self.fma(Single, a, b, back), c, false),
        );
        let inexact = self.fcompare(Single, FloatPred::One, lost, Val::ZERO);
        let truncated = self.add(sum, self.ashr(self.xor(lost, sum), 31));
        self.select(inexact, self.or(truncated, Val::int(1)), sum)
    }

    pub fn int_to_float(&self, words: &[Val], bits: u32, signed: bool, to: Type) -> Val {
        if bits == 16 && to == Type::F16 {
            return self.op(if signed { V_CVT_F16_I16 } else { V_CVT_F16_U16 }, words);
        }
        let words = self.resize(words, bits, signed, words.len());
        let (words, signed) = match *words {
            [low, high] if high.is(0) => (smallvec![low], false),
            [low, _] if signed && self.is_sign_extended(&words) => (smallvec![low], true),
            _ => (words, signed),
        };
        // An integer that a float rounds overflows a half anyway; a bfloat would be rounded twice.
        let exact_enough =
            to != Type::F64 && (to != Type::BF16 || words.len() == 1 && words[0].signed_bits <= 24 && signed);
        // A mode that rounds in one direction must see the sign, which a wide integer gets last.
        let sign_comes_late = self.rounds_dynamically() && signed && words.len() > 1;
        if sign_comes_late && to == Type::F64 && words.len() > 2 {
            self.refuse(
                "a signed integer of more than 64 bits cannot become a `double` in a dynamic rounding mode",
            );
        }
        let (precision, ty) =
            if exact_enough && !sign_comes_late { (Single, Type::F32) } else { (Double, Type::F64) };
        let value = match *words {
            [word] => self.word_to_float(precision, word, signed),
            [low, high] if to == Type::F64 => {
                let [low, high] = [(low, false), (high, signed)]
                    .map(|(word, signed)| self.word_to_float(Double, word, signed));
                self.fma(Double, high, Val::f64(2_f64.powi(32)), low)
            }
            _ => {
                let magnitude = if signed { self.wide_abs(&words) } else { words.clone() };
                let value = self.normalized(precision, &magnitude, if to == Type::F64 { 2 } else { 1 });
                let sign = words[words.len() - 1];
                let sign = if precision == Double { self.tuple(&[Val::UNDEF, sign]) } else { sign };
                if signed { self.copy_sign(precision, value, sign) } else { value }
            }
        };
        self.convert_float(value, ty, to)
    }

    fn word_to_float(&self, precision: Precision, word: Val, signed: bool) -> Val {
        if precision == Single && word.vector && word.fits(8) {
            let (whole, offset) = match (self.inputs_of(word, V_BFE_U32), self.inputs_of(word, V_AND_B32)) {
                (Some([whole, offset, width]), _) if width.is(8) && offset.imm().is_some() => {
                    (whole, offset.max)
                }
                (_, Some([mask, whole, _])) if mask.is(0xff) => (whole, 0),
                _ => (word.bare(), word.shift.into()),
            };
            let opcodes = [V_CVT_F32_UBYTE0, V_CVT_F32_UBYTE1, V_CVT_F32_UBYTE2, V_CVT_F32_UBYTE3];
            if offset % 8 == 0 {
                return self.op(opcodes[offset as usize / 8 % 4], &[whole]);
            }
        }
        let opcodes = [[V_CVT_F32_U32, V_CVT_F32_I32], [V_CVT_F64_U32, V_CVT_F64_I32]];
        self.float_op(opcodes[usize::from(precision == Double)][usize::from(signed)], &[word])
    }

    /// Converts the leading `kept` dwords of an unsigned integer, with one bit standing for all the rest.
    fn normalized(&self, precision: Precision, words: &[Val], kept: usize) -> Val {
        let spare = Val::int(32 * (words.len() - kept) as u32);
        let zeros = self.min_max(MinMax::UMin, self.find_first(&words[kept..], true), spare);
        let shifted = self.wide_shift(Shift::Left, words, zeros);
        let (rest, leading) = shifted.split_at(words.len() - kept);
        let sticky = self.min_max(
            MinMax::UMin,
            rest.iter().fold(Val::ZERO, |all, &word| self.or(all, word)),
            Val::int(1),
        );
        let mut leading = Words::from_slice(leading);
        leading[0] = self.or(leading[0], sticky);
        let ty = if precision == Double { Type::F64 } else { Type::F32 };
        self.ldexp(
            precision,
            self.int_to_float(&leading, 32 * kept as u32, false, ty),
            self.sub(spare, zeros),
        )
    }

    /// Out of range the result is unspecified, except that one dword saturates and takes NaN to 0.
    pub fn float_to_int(&self, value: Val, from: Type, bits: u32, signed: bool) -> Words {
        let (precision, value) = self.at_least_single(value, from);
        let count = word_count(bits);
        if count == 1 || from == Type::F16 {
            let opcodes = [[V_CVT_U32_F32, V_CVT_I32_F32], [V_CVT_U32_F64, V_CVT_I32_F64]];
            let word =
                self.float_op(opcodes[usize::from(precision == Double)][usize::from(signed)], &[value]);
            return self.resize(&[word], 32, signed, count);
        }
        let magnitude =
            self.split_magnitude(precision, self.ftrunc(precision, value.magnitude(precision)), count);
        let value = self.plain(value);
        if signed {
            self.with_sign(&magnitude, self.ashr(value.dword(value.dwords - 1), 31))
        } else {
            magnitude
        }
    }

    fn at_least_single(&self, value: Val, from: Type) -> (Precision, Val) {
        match Precision::of(from) {
            Half => (Single, self.convert_float(value, from, Type::F32)),
            precision => (precision, value),
        }
    }

    /// The dwords of a float that is not negative. Each step is exact, as it only drops leading bits.
    pub(super) fn split_magnitude(&self, precision: Precision, mut rest: Val, count: usize) -> Words {
        let mut words = constant(0, count);
        let to_word = |value| self.float(precision, [V_CVT_U32_F32, V_CVT_U32_F32, V_CVT_U32_F64], &[value]);
        for index in (1..count.min(if precision == Double { 32 } else { 4 })).rev() {
            let unit = 2_f64.powi(32 * index as i32);
            let digit = self.ftrunc(precision, self.fmul(precision, rest, precision.constant(1.0 / unit)));
            words[index] = to_word(digit);
            rest = self.fma(precision, digit, precision.constant(-unit), rest);
        }
        words[0] = to_word(rest);
        words
    }

    pub fn float_to_int_saturating(&self, value: Val, from: Type, bits: u32, signed: bool) -> Words {
        let (precision, value) = self.at_least_single(value, from);
        let words =
            self.float_to_int(value, if precision == Double { Type::F64 } else { Type::F32 }, bits, signed);
        let [least, most] = self.limits(bits, signed);
        if bits <= 32 {
            return smallvec![self.clamp(words[0], bits, signed)];
        }
        let bound = 2_f64.powi((bits - u32::from(signed)) as i32);
        let is = |pred, limit: f64| self.fcompare(precision, pred, value, precision.constant(limit));
        let words = self.wide_select(is(FloatPred::Olt, if signed { -bound } else { 0.0 }), &least, &words);
        let words = self.wide_select(is(FloatPred::Oge, bound), &most, &words);
        self.wide_select(is(FloatPred::Ord, 0.0), &words, &constant(0, words.len()))
    }

    /// The least and the greatest integer of `bits` bits, extended to whole dwords.
    pub fn limits(&self, bits: u32, signed: bool) -> [Words; 2] {
        let count = word_count(bits);
        let ones = self.wide_shift(Shift::Left, &constant(-1, count + 1), Val::int(bits - u32::from(signed)));
        let most = ones[..count].iter().map(|&word| self.xor(word, Val::signed(-1))).collect();
        [if signed { Words::from_slice(&ones[..count]) } else { constant(0, count) }, most]
    }

    /// Limits a dword to the range of at most 32 bits.
    pub fn clamp(&self, word: Val, bits: u32, signed: bool) -> Val {
        let [least, most] = self.limits(bits, signed).map(|limit| limit[0]);
        match (bits, signed) {
            (32, _) => word,
            (_, false) => self.min_max(MinMax::UMin, word, most),
            _ if word.vector => self.op(V_MED3_I32, &[word, least, most]).extending(bits),
            _ => self.min_max(MinMax::SMin, self.min_max(MinMax::SMax, word, least), most).extending(bits),
        }
    }

    /// Whether a sign bit is set.
    pub fn is_negative(&self, words: &[Val]) -> Val {
        self.compare(IntPred::Slt, words[words.len() - 1], Val::ZERO)
    }
}
