//! Between a vector's elements and the dwords that it has in memory and in register tuples.
//!
//! Unpacking emits nothing for elements that lie within a dword: each just has a shift pending.
//! Packing them again in their old places emits nothing either.

use smallvec::{SmallVec, smallvec};
use swell_ir::Type;
use swell_isa::Opcode::{self, *};

use super::wide::{any_vector, constant};
use super::{Emitter, Extra, Kind, Precision, Shift, Val, Words, word_count};

/// The selector of `v_perm_b32` for a zero byte.
const ZERO_BYTE: u32 = 0x0c;

impl Emitter<'_> {
    /// How many values stand for one scalar: a float or a mask is one, an integer one per dword.
    pub fn width(ty: Type) -> usize {
        if ty.scalar().is_float() { 1 } else { word_count(ty.scalar_bits()) }
    }

    /// The bits of a scalar or a vector, with garbage above them in the last dword.
    pub fn pack(&self, ty: Type, words: &[Val]) -> Words {
        let bits = ty.scalar_bits();
        let without_modifiers = |&word: &Val| if word.neg || word.abs { self.plain(word) } else { word };
        let words: Words = match bits {
            1 => words.iter().map(|&mask| self.mask_to_int(mask, false)).collect(),
            _ => words.iter().map(without_modifiers).collect(),
        };
        match bits {
            64 if ty.scalar().is_float() => words.iter().flat_map(|double| double.split()).collect(),
            _ if bits.is_multiple_of(32) || ty.lanes() == 1 => words,
            8 | 16 => {
                words.chunks(32 / bits as usize).map(|elements| self.pack_dword(elements, bits)).collect()
            }
            _ => {
                let mut dwords = constant(0, word_count(ty.bits()));
                for (element, start) in words.chunks(word_count(bits)).zip((0..).step_by(bits as usize)) {
                    let extended = self.resize(element, bits, false, word_count(start % 32 + bits));
                    let placed = self.shift_by(Shift::Left, &extended, start % 32);
                    for (dword, piece) in dwords[start as usize / 32..].iter_mut().zip(placed) {
                        *dword = self.or(*dword, piece);
                    }
                }
                dwords
            }
        }
    }

    pub fn unpack(&self, ty: Type, dwords: &[Val]) -> Words {
        let bits = ty.scalar_bits();
        if bits == 64 && ty.scalar().is_float() {
            return dwords.chunks(2).take(ty.lanes() as usize).map(|pair| self.tuple(pair)).collect();
        }
        let mut words = Words::new();
        for start in (0..ty.bits()).step_by(bits as usize) {
            let window = &dwords[start as usize / 32..word_count(start + bits)];
            match *window {
                [dword] if bits == 1 => words.push(self.int_to_mask(self.lshr(dword, start % 32))),
                [dword] => words.push(self.lshr(dword, start % 32)),
                _ => words.extend(
                    self.shift_by(Shift::Right, window, start % 32).into_iter().take(word_count(bits)),
                ),
            }
        }
        words
    }

    /// The dword that these elements form with no instruction.
    pub fn packed_for_free(&self, elements: &[Val], bits: u32) -> Option<Val> {
        let mut known =
            elements.iter().zip((0..).step_by(bits as usize)).filter(|(element, _)| !element.is_undef());
        let Some((first, _)) = known.clone().next() else { return Some(Val::UNDEF) };
        if first.imm().is_some() {
            let add = |all: u32, (element, at): (&Val, u32)| {
                Some(all | (element.constant()? & ((1 << bits) - 1)) << at)
            };
            return known.try_fold(0, add).map(Val::int);
        }
        let uniform = elements.iter().all(|element| element.uniform);
        if let (&[low, high], 16) = (elements, bits)
            && high == (Val { shift: 16, ..high.bare() })
            && self
                .source(high.bare())
                .is_some_and(|source| source.kind == Kind::HighHalf && source.inputs[0] == low)
        {
            return Some(Val { uniform, ..high.bare() });
        }
        known
            .all(|(element, at)| *element == Val { shift: at as u8, ..first.bare() })
            .then(|| Val { uniform, ..first.bare() })
    }

    fn pack_dword(&self, elements: &[Val], bits: u32) -> Val {
        if let Some(dword) = self.packed_for_free(elements, bits) {
            return dword;
        }
        if elements[1..].iter().all(|element| element.is_undef()) {
            return elements[0];
        }
        if let (&[low, high], 16) = (elements, bits)
            && let Some(both) = self.narrow_together(low, high)
        {
            return both;
        }
        if any_vector(elements) {
            return self.gather_bytes(elements, bits / 8);
        }
        if let (&[low, high], 16) = (elements, bits) {
            return match (low.shift, high.shift) {
                (16, 16) => self.op(S_PACK_HH_B32_B16, &[low.bare(), high.bare()]),
                (_, 16) => self.op(S_PACK_LH_B32_B16, &[low, high.bare()]),
                _ => self.op(S_PACK_LL_B32_B16, &[low, high]),
            };
        }
        let placed = elements
            .iter()
            .zip(0..)
            .map(|(&element, index)| self.shl(self.zext(element, bits), index * bits));
        placed.fold(Val::ZERO, |all, piece| self.or(all, piece))
    }

    /// One conversion of two floats, where each half is the conversion of one.
    fn narrow_together(&self, low: Val, high: Val) -> Option<Val> {
        let forms = [(V_CVT_F16_F32, V_CVT_PK_F16_F32), (V_CVT_PK_BF16_F32, V_CVT_PK_BF16_F32)];
        forms.into_iter().filter(|form| self.supports(form.1)).find_map(|(single, both)| {
            Some(self.op(both, &[self.inputs_of(low, single)?[0], self.inputs_of(high, single)?[0]]))
        })
    }

    /// Takes bytes from one more register with each `v_perm_b32`.
    fn gather_bytes(&self, elements: &[Val], size: u32) -> Val {
        let mut sources: SmallVec<[(Val, [u32; 4]); 4]> = SmallVec::new();
        for (&element, index) in
            elements.iter().zip(0..).filter(|(element, _)| !element.is_undef() && !element.is(0))
        {
            let in_place = element.shift % 8 == 0 && u32::from(element.shift) + 8 * size <= 32;
            let element = if in_place { element } else { self.plain(element) };
            let at = sources.iter().position(|(source, _)| *source == element.bare()).unwrap_or_else(|| {
                sources.push((element.bare(), [ZERO_BYTE; 4]));
                sources.len() - 1
            });
            for byte in 0..size {
                sources[at].1[(index * size + byte) as usize] = u32::from(element.shift / 8) + byte;
            }
        }
        if sources.len() == 1 {
            sources.push((Val::ZERO, [ZERO_BYTE; 4]));
        }
        let merge = |(low, low_bytes): (Val, [u32; 4]), (high, high_bytes): (Val, [u32; 4])| {
            let bytes: [u32; 4] = std::array::from_fn(|at| {
                if high_bytes[at] == ZERO_BYTE { low_bytes[at] } else { 4 + high_bytes[at] }
            });
            let selector = Val::int(u32::from_le_bytes(bytes.map(|byte| byte as u8)));
            let filled = std::array::from_fn(|at| if bytes[at] == ZERO_BYTE { ZERO_BYTE } else { at as u32 });
            (self.op(V_PERM_B32, &[high, low, selector]), filled)
        };
        sources.into_iter().reduce(merge).expect("an element is in a register").0
    }

    /// A packed operation on two 16-bit lanes, unless packing the sources would cost more than it saves.
    pub fn packed(&self, opcode: Opcode, clamp: bool, sources: &[[Val; 2]]) -> Option<Words> {
        let is_half = |lane: &Val| lane.shift.is_multiple_of(16) && !lane.abs;
        let in_one = |[low, high]: &[Val; 2]| {
            low.operand == high.operand && low.imm().is_none() && is_half(low) && is_half(high)
        };
        let to_pack =
            sources.iter().filter(|lanes| !in_one(lanes) && self.packed_for_free(*lanes, 16).is_none());
        if to_pack.count() > 1 || !any_vector(sources.as_flattened()) {
            return None;
        }
        let mut extra = Extra { clamp, op_sel_hi: 7, ..Extra::NONE };
        let mut operands = Words::new();
        for (lanes @ [low, high], index) in sources.iter().zip(0..) {
            if in_one(lanes) {
                extra.op_sel |= (low.shift / 16) << index;
                extra.op_sel_hi ^= (1 - high.shift / 16) << index;
                extra.neg |= u8::from(low.neg) << index;
                extra.neg_hi |= u8::from(high.neg) << index;
                operands.push(Val { uniform: low.uniform && high.uniform, ..low.bare() });
            } else if low == high && low.imm().is_some() {
                extra.op_sel_hi ^= 1 << index;
                operands.push(self.zext(*low, 16));
            } else {
                operands.push(self.pack(Type::vector(Type::I16, 2), lanes)[0]);
            }
        }
        let result = self.op_with(opcode, extra, &operands)[0];
        Some(smallvec![result, self.lshr(result, 16)])
    }

    /// Adds to both lanes of a packed product without rounding it.
    pub fn packed_multiply_add(&self, [low, high]: [Val; 2], addend: [Val; 2]) -> Option<Words> {
        let whole = low.bare();
        let in_place = [(low, 0), (high, 16)]
            .iter()
            .all(|&(lane, shift)| lane.contract && Val { neg: false, ..lane } == Val { shift, ..whole });
        let source = self.source(whole).filter(|_| in_place)?;
        let Kind::Op(V_PK_MUL_F16, extra) = source.kind else { return None };
        let factor = |index: usize, negate: [bool; 2]| {
            [(extra.op_sel, extra.neg, negate[0]), (extra.op_sel_hi, extra.neg_hi, negate[1])].map(
                |(halves, negs, negate)| {
                    let lane = self.lshr(source.inputs[index], 16 * u32::from(halves >> index & 1));
                    if (negs >> index & 1 != 0) == negate { lane } else { lane.negated(Precision::Half) }
                },
            )
        };
        self.packed(V_PK_FMA_F16, false, &[factor(0, [low.neg, high.neg]), factor(1, [false; 2]), addend])
    }
}
