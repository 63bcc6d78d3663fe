//! Integer operations on any number of dwords. Operands have the same length, and so has the result.

use smallvec::smallvec;
use swell_ir::IntPred;
use swell_isa::Opcode::*;

use super::{Emitter, Kind, Logic, MinMax, Shift, Val, Words, word_count};

/// A constant of `count` dwords, sign-extended.
pub fn constant(value: i128, count: usize) -> Words {
    (0..count).map(|index| Val::int((value >> (32 * index).min(127)) as u32)).collect()
}

/// The value of at most four constant dwords.
pub fn as_constant(words: &[Val]) -> Option<u128> {
    let value = words.iter().rev().try_fold(0, |high, word| Some(high << 32 | u128::from(word.constant()?)));
    value.filter(|_| words.len() <= 4)
}

pub fn any_vector(words: &[Val]) -> bool {
    words.iter().any(|word| word.vector)
}

fn top(words: &[Val]) -> Val {
    words[words.len() - 1]
}

impl Emitter<'_> {
    pub fn wide_constant(&self, value: i128, count: usize) -> Words {
        constant(value, count)
    }

    /// Extends or truncates an integer of `bits` bits to `count` full dwords.
    pub fn resize(&self, words: &[Val], bits: u32, signed: bool, count: usize) -> Words {
        let mut words = Words::from_slice(&words[..word_count(bits).min(count)]);
        if let Some(last) = words.get_mut(bits as usize / 32) {
            *last = self.extend(*last, bits % 32, signed);
        }
        if count > words.len() {
            words.resize(count, if signed { self.ashr(top(&words), 31) } else { Val::ZERO });
        }
        words
    }

    /// Whether the second of two dwords holds just the sign of the first.
    pub fn is_sign_extended(&self, words: &[Val]) -> bool {
        let &[low, high] = words else { return false };
        if let Some(low) = low.constant() {
            return high.is((low as i32 >> 31) as u32);
        }
        let (vector, scalar) = (self.inputs_of(high, V_ASHRREV_I32), self.inputs_of(high, S_ASHR_I32));
        high.is(0) && low.is_non_negative()
            || high == low && low.signed_bits == 1
            || vector.is_some_and(|[amount, value, _]| amount.is(31) && value == low)
            || scalar.is_some_and(|[value, amount, _]| amount.is(31) && value == low)
    }

    /// Two dwords from one whose bound shows that it cannot have overflowed as a signed number.
    fn sign_extended(&self, low: Val) -> Words {
        smallvec![low, self.ashr(low, 31)]
    }

    pub fn wide_logic(&self, logic: Logic, a: &[Val], b: &[Val]) -> Words {
        a.iter().zip(b).map(|(&a, &b)| self.logic(logic, a, b)).collect()
    }

    pub fn wide_add(&self, a: &[Val], b: &[Val]) -> Words {
        if let Some(sum) = self.multiply_add(a, b).or_else(|| self.multiply_add(b, a)) {
            return sum;
        }
        if a.len() == 2
            && a[0].signed_bits.max(b[0].signed_bits) < 32
            && [a, b].iter().all(|x| self.is_sign_extended(x))
        {
            return self.sign_extended(self.add(a[0], b[0]));
        }
        let mut sum = Words::new();
        for index in 0..a.len() {
            let constants = a[index].imm().is_some() && b[index].imm().is_some();
            match a[index].max.overflowing_add(b[index].max) {
                (low, true) if constants && index + 2 == a.len() => {
                    sum.extend([Val::int(low), self.add(self.add(top(a), top(b)), Val::int(1))]);
                }
                (_, true) if index + 1 < a.len() => {
                    sum.extend(self.carry_chain(false, &a[index..], &b[index..]));
                    if index + 2 == a.len() {
                        sum[index + 1] =
                            sum[index + 1].at_most(u64::from(top(a).max) + u64::from(top(b).max) + 1);
                    }
                }
                _ => {
                    sum.push(self.add(a[index], b[index]));
                    continue;
                }
            }
            break;
        }
        sum
    }

    fn multiply_add(&self, product: &[Val], addend: &[Val]) -> Option<Words> {
        let &[low, high] = product else { return None };
        let part = low.operand.part().filter(|part| part.offset == 0 && high.is_plain())?;
        let (opcode, [a, b, zero]) = self.absorbable(low)?;
        let whole = high.operand == crate::mir::Part { offset: 1, ..part }.into();
        (whole && matches!(opcode, V_MAD_U64_U32 | V_MAD_I64_I32) && zero.imm() == Some(0))
            .then(|| self.op(opcode, &[a, b, self.tuple(addend)]).split())
    }

    pub fn wide_sub(&self, a: &[Val], b: &[Val]) -> Words {
        match (a, as_constant(b)) {
            (&[a], _) => smallvec![self.sub(a, b[0])],
            (_, Some(b)) => self.wide_add(a, &constant((b as i128).wrapping_neg(), a.len())),
            _ => self.carry_chain(true, a, b),
        }
    }

    pub fn wide_neg(&self, a: &[Val]) -> Words {
        match as_constant(a) {
            Some(value) => constant((value as i128).wrapping_neg(), a.len()),
            None => self.wide_sub(&constant(0, a.len()), a),
        }
    }

    /// CDNA 3 adds 64 bits at once, and can shift one side left by up to 4 first.
    fn add_pairs(&self, a: &[Val], b: &[Val]) -> Words {
        let shifted = |words: &[Val], other: &[Val]| {
            let (opcode, [amount, value, _]) = self.absorbable(words[0])?;
            let sources = [value, amount, self.tuple(other)];
            let fits = opcode == V_LSHLREV_B64 && is_aligned_pair(words) && amount.constant()? <= 4;
            (fits && self.accepts(V_LSHL_ADD_U64, &sources)).then_some(sources)
        };
        let sources = shifted(a, b).or_else(|| shifted(b, a));
        self.op(V_LSHL_ADD_U64, &sources.unwrap_or_else(|| [self.tuple(a), Val::ZERO, self.tuple(b)])).split()
    }

    fn carry_chain(&self, subtract: bool, a: &[Val], b: &[Val]) -> Words {
        let opcodes = if subtract {
            [V_SUB_CO_U32, V_SUB_CO_CI_U32, S_SUB_U32, S_SUBB_U32, S_SUB_NC_U64]
        } else {
            [V_ADD_CO_U32, V_ADD_CO_CI_U32, S_ADD_U32, S_ADDC_U32, S_ADD_NC_U64]
        };
        let [vector_first, vector_next, scalar_first, scalar_next, scalar_pair] = opcodes;
        if any_vector(a) || any_vector(b) {
            let is_pair = |words: &[Val]| is_aligned_pair(words) || words.len() == 2 && !any_vector(words);
            if !subtract && self.supports(V_LSHL_ADD_U64) && is_pair(a) && is_pair(b) {
                return self.add_pairs(a, b);
            }
            let mut carry: Option<Val> = None;
            let step = |(&a, &b): (&Val, &Val)| {
                let results = match carry {
                    None => self.op_with(vector_first, super::Extra::NONE, &[a, b]),
                    Some(carry) => self.op_with(vector_next, super::Extra::NONE, &[a, b, carry]),
                };
                carry = Some(results[1]);
                results[0]
            };
            return a.iter().zip(b).map(step).collect();
        }
        if a.len() == 2 && self.supports(scalar_pair) {
            return self.op(scalar_pair, &[self.tuple(a), self.tuple(b)]).split();
        }
        // Nothing that writes SCC may be emitted inside the chain.
        let ready = |&word: &Val| if word.imm().is_some() { word } else { self.in_sgpr(word) };
        let inputs: Words = a.iter().chain(b).map(ready).collect();
        self.numbered(Kind::Sequence(scalar_first), &inputs, || {
            let step = |index: usize| {
                let opcode = if index == 0 { scalar_first } else { scalar_next };
                self.emit_plain(opcode, &[inputs[index], inputs[a.len() + index]])[0]
            };
            (0..a.len()).map(step).collect()
        })
    }

    /// Both dwords of an unsigned product.
    pub fn mul_full(&self, a: Val, b: Val) -> Words {
        let high = (u64::from(a.max) * u64::from(b.max)) >> 32;
        if high == 0 || !a.vector && !b.vector {
            return smallvec![self.mul(a, b), self.mul_high(a, b)];
        }
        let product = self.op(V_MAD_U64_U32, &[a, b, Val::long(0)]);
        smallvec![product.dword(0), product.dword(1).at_most(high)]
    }

    pub fn wide_mul(&self, a: &[Val], b: &[Val]) -> Words {
        let vector = any_vector(a) || any_vector(b);
        match (a, b) {
            (&[a], &[b]) => smallvec![self.mul(a, b)],
            (&[a0, a1], &[b0, b1])
                if !(a1.is(0) && b1.is(0)) && self.is_sign_extended(a) && self.is_sign_extended(b) =>
            {
                if a0.signed_bits + b0.signed_bits <= 32 {
                    self.sign_extended(self.mul(a0, b0))
                } else if vector {
                    self.op(V_MAD_I64_I32, &[a0, b0, Val::long(0)]).split()
                } else {
                    smallvec![self.mul(a0, b0), self.op(S_MUL_HI_I32, &[a0, b0])]
                }
            }
            (&[_, a1], _) if !a1.is(0) && as_constant(b).is_some_and(u128::is_power_of_two) => {
                self.shift_by(Shift::Left, a, as_constant(b).map_or(0, u128::trailing_zeros))
            }
            (&[a0, a1], &[b0, b1]) => {
                let product = self.mul_full(a0, b0);
                smallvec![product[0], self.add(self.add(product[1], self.mul(a0, b1)), self.mul(a1, b0))]
            }
            _ => self.long_multiply(a, b, a.len()),
        }
    }

    /// The low `count` dwords of an unsigned product. No step overflows: (2^32 - 1)^2 + 2 (2^32 - 1) < 2^64.
    pub fn long_multiply(&self, a: &[Val], b: &[Val], count: usize) -> Words {
        let mut sum = constant(0, count);
        for (i, &a) in a.iter().enumerate().filter(|(_, a)| !a.is(0)) {
            let mut carry = Val::ZERO;
            for (j, total) in sum.iter_mut().skip(i).enumerate() {
                let addend = self.wide_add(&[*total, Val::ZERO], &[carry, Val::ZERO]);
                let step = self.wide_add(&self.mul_full(a, b.get(j).copied().unwrap_or(Val::ZERO)), &addend);
                (*total, carry) = (step[0], step[1]);
            }
        }
        sum
    }

    pub fn wide_shift(&self, shift: Shift, value: &[Val], amount: Val) -> Words {
        match (value, amount.constant()) {
            (&[value], _) => smallvec![self.shift(shift, value, amount)],
            (_, Some(amount)) => self.shift_by(shift, value, amount),
            (&[_, _], None) => self.shift_pair(shift, value, self.unmasked(amount, 63)),
            _ => {
                let mut value = Words::from_slice(value);
                for step in (0..)
                    .map(|log| 32 << log)
                    .take_while(|&step| step < 32 * value.len() as u32)
                    .collect::<Vec<_>>()
                {
                    let wanted = self.compare(IntPred::Ne, self.and(amount, Val::int(step)), Val::ZERO);
                    value = self.wide_select(wanted, &self.shift_by(shift, &value, step), &value);
                }
                let (rest, fill) = (self.zext(amount, 5), self.fill(shift, &value));
                let word = |index: usize| value.get(index).copied().unwrap_or(fill);
                let shifted = |index: usize| match shift {
                    Shift::Left => {
                        self.shift_pair(shift, &[word(index.wrapping_sub(1)), word(index)], rest)[1]
                    }
                    _ => self.funnel(word(index + 1), word(index), rest),
                };
                (0..value.len()).map(shifted).collect()
            }
        }
    }

    pub fn shift_by(&self, shift: Shift, value: &[Val], amount: u32) -> Words {
        let (whole, rest) = (amount as usize / 32, amount % 32);
        if let (&[low, high], 1..32) = (value, amount) {
            let narrow = high.is(0) || self.is_sign_extended(value);
            match shift {
                // As a product it can absorb the addition that usually follows.
                Shift::Left if narrow && low.vector && amount < 31 => {
                    return self.wide_mul(value, &constant(1 << amount, 2));
                }
                Shift::Arithmetic if self.is_sign_extended(value) => {
                    return smallvec![self.ashr(low, amount), high];
                }
                _ if high.imm().is_none() && low.imm().is_none() && !high.fits(amount) => {
                    let pair = self.shift_pair(shift, value, Val::int(amount));
                    let max = match shift {
                        Shift::Left => (u64::from(high.max) + 1) << amount,
                        _ if shift == Shift::Right || high.is_non_negative() => (high.max >> amount).into(),
                        _ => u64::MAX,
                    };
                    return smallvec![pair[0], pair[1].at_most(max)];
                }
                _ => {}
            }
        }
        let word = |index: usize| value.get(index).copied().unwrap_or_else(|| self.fill(shift, value));
        let shifted = |index: usize| match shift {
            Shift::Left if rest == 0 => word(index.wrapping_sub(whole)),
            Shift::Left => {
                let (high, low) = (word(index.wrapping_sub(whole)), word(index.wrapping_sub(whole + 1)));
                self.funnel(high, low, Val::int(32 - rest))
            }
            Shift::Arithmetic if index + whole + 1 >= value.len() => self.ashr(word(index + whole), rest),
            _ => self.funnel(word(index + whole + 1), word(index + whole), Val::int(rest)),
        };
        (0..value.len()).map(shifted).collect()
    }

    /// The dword that a shift brings in.
    fn fill(&self, shift: Shift, value: &[Val]) -> Val {
        if shift == Shift::Arithmetic { self.ashr(top(value), 31) } else { Val::ZERO }
    }

    fn shift_pair(&self, shift: Shift, value: &[Val], amount: Val) -> Words {
        let opcodes = [[S_LSHL_B64, V_LSHLREV_B64], [S_LSHR_B64, V_LSHRREV_B64], [S_ASHR_I64, V_ASHRREV_I64]];
        self.shift_op(opcodes[shift as usize], self.tuple(value), amount).split()
    }

    /// `value` if `sign` is 0, its negation if `sign` is -1.
    pub fn with_sign(&self, value: &[Val], sign: Val) -> Words {
        let signs: Words = smallvec![sign; value.len()];
        self.wide_sub(&self.wide_logic(Logic::Xor, value, &signs), &signs)
    }

    pub fn wide_abs(&self, value: &[Val]) -> Words {
        match *value {
            [value] => smallvec![self.abs(value)],
            [low, _] if self.is_sign_extended(value) => smallvec![self.abs(low), Val::ZERO],
            _ => self.with_sign(value, self.ashr(top(value), 31)),
        }
    }

    pub fn wide_min_max(&self, which: MinMax, a: &[Val], b: &[Val]) -> Words {
        if let (&[a], &[b]) = (a, b) {
            return smallvec![self.min_max(which, a, b)];
        }
        let pred = [IntPred::Slt, IntPred::Sgt, IntPred::Ult, IntPred::Ugt][which as usize];
        self.wide_select(self.wide_compare(pred, a, b), a, b)
    }

    /// The zeros above the highest set bit, or below the lowest; all ones if no bit is set.
    pub fn find_first(&self, value: &[Val], leading: bool) -> Val {
        let [scalar, vector, scalar_pair] = if leading {
            [S_CLZ_I32_U32, V_CLZ_I32_U32, S_CLZ_I32_U64]
        } else {
            [S_CTZ_I32_B32, V_CTZ_I32_B32, S_CTZ_I32_B64]
        };
        if value.len() == 2 && !any_vector(value) {
            return self.op(scalar_pair, &[self.tuple(value)]);
        }
        let found = value.iter().enumerate().map(|(index, &word)| {
            let passed = if leading { value.len() - 1 - index } else { index };
            self.or(self.either([scalar, vector], &[word]), Val::int(32 * passed as u32))
        });
        found.reduce(|a, b| self.min_max(MinMax::UMin, a, b)).expect("an integer has a dword")
    }
}

/// Whether two words can be read as one operand without a copy.
pub(super) fn is_aligned_pair(words: &[Val]) -> bool {
    let (&[low, high], Some(part)) = (words, words[0].operand.part()) else { return false };
    let next = crate::mir::Part { offset: part.offset + 1, ..part };
    low.is_plain() && high.is_plain() && part.offset % 2 == 0 && high.operand == next.into()
}
