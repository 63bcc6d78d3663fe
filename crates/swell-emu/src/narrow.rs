//! Conversions to and from floats of 8, 6 and 4 bits, with a scale or with rounding at random.

use std::sync::OnceLock;

use smallvec::{SmallVec, smallvec};
use swell_isa::{Feature, Target};

use crate::alu::low_bits;
use crate::float::{BF16, F16, F32, Format, Fp8, Rounding, frexp, power_of_two};

/// One lane's share of an operand.
pub(crate) type Dwords = SmallVec<[u32; 4]>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Encoding {
    Ieee(Format),
    Fp8(Fp8),
    /// Without infinities and NaNs.
    Finite(Format),
}

impl Encoding {
    pub fn named(word: &str, fnuz: bool) -> Option<Encoding> {
        let finite = |exponent_bits, fraction_bits| Encoding::Finite(Format { exponent_bits, fraction_bits });
        Some(match word {
            "f32" => Encoding::Ieee(F32),
            "f16" => Encoding::Ieee(F16),
            "bf16" => Encoding::Ieee(BF16),
            "fp8" => Encoding::Fp8(Fp8 { exponent_bits: 4, fnuz }),
            "bf8" => Encoding::Fp8(Fp8 { exponent_bits: 5, fnuz }),
            "fp6" => finite(2, 3),
            "bf6" => finite(3, 2),
            "fp4" => finite(2, 1),
            _ => return None,
        })
    }

    fn fields(self) -> Format {
        match self {
            Encoding::Ieee(format) | Encoding::Finite(format) => format,
            Encoding::Fp8(Fp8 { exponent_bits, .. }) => {
                Format { exponent_bits, fraction_bits: 7 - exponent_bits }
            }
        }
    }

    pub fn bits(self) -> usize {
        self.fields().sign_bit().ilog2() as usize + 1
    }

    /// For an encoding of at most eight bits: the value of each byte's low bits.
    pub fn values(self) -> &'static [f64; 256] {
        static TABLES: [OnceLock<[f64; 256]>; 8] = [const { OnceLock::new() }; _];
        // The sizes of their exponents tell the encodings of one width apart.
        let number = match self {
            Encoding::Fp8(Fp8 { exponent_bits, fnuz }) => exponent_bits as usize + 2 * usize::from(fnuz),
            _ if self.bits() == 6 => self.fields().exponent_bits as usize,
            _ => 0,
        };
        let mask = low_bits(self.bits() as u32);
        TABLES[number].get_or_init(|| std::array::from_fn(|byte| self.widen(byte as u64 & mask)))
    }

    pub fn widen(self, bits: u64) -> f64 {
        match self {
            Encoding::Ieee(format) => format.widen(bits),
            Encoding::Fp8(format) => format.widen(bits as u8),
            Encoding::Finite(format) => {
                // With one more bit of exponent, no value is special.
                let wider = Format { exponent_bits: format.exponent_bits + 1, ..format };
                let size = wider.widen(bits % format.sign_bit()) * power_of_two(wider.bias() - format.bias());
                if bits & format.sign_bit() == 0 { size } else { -size }
            }
        }
    }

    /// Rounds to nearest. Those without infinities always saturate.
    fn narrow(self, value: f64, saturates: bool) -> u64 {
        match self {
            Encoding::Ieee(format) => format.narrow(value, Rounding::NearestEven),
            Encoding::Fp8(format) => format.narrow(value, saturates).into(),
            Encoding::Finite(format) => {
                let wider = Format { exponent_bits: format.exponent_bits + 1, ..format };
                let size = value.abs() * power_of_two(format.bias() - wider.bias());
                let bits = wider.narrow(size, Rounding::NearestEven).min(format.sign_bit() - 1);
                bits | if value.is_sign_negative() { format.sign_bit() } else { 0 }
            }
        }
    }

    /// The magnitude of `value` in this precision, rounded down after `chance` of its last place is added.
    fn round_by_chance(self, value: f64, chance: f64) -> f64 {
        let format = self.fields();
        let bias = format.bias() + i32::from(matches!(self, Encoding::Fp8(Fp8 { fnuz: true, .. })));
        let unit = power_of_two((frexp(value).1 - 1).max(1 - bias) - format.fraction_bits as i32);
        (value.abs() / unit + chance).floor() * unit
    }
}

/// The power of two that a biased exponent of eight bits stands for.
pub(crate) fn scale(exponent: u8) -> f64 {
    if exponent == u8::MAX { f64::NAN } else { power_of_two(i32::from(exponent) - 127) }
}

#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    from: Encoding,
    to: Encoding,
    count: usize,
    is_scaled: bool,
    is_stochastic: bool,
}

/// What a conversion takes besides its sources.
#[derive(Clone, Copy)]
pub(crate) struct Choices {
    /// Which part of its dword a narrower source, or result, is.
    pub source_part: usize,
    pub result_part: usize,
    /// The dword that a narrower result goes into.
    pub old: u32,
    pub saturates: bool,
}

impl Conversion {
    /// From the name of an instruction or an intrinsic, such as `cvt.scalef32.sr.pk.fp4.f32`.
    pub fn named(name: &str, target: &Target) -> Option<Conversion> {
        if !name.starts_with("cvt") {
            return None;
        }
        let words: Vec<&str> = name.split(['.', '_']).collect();
        let &["cvt", .., to, from] = &words[..] else { return None };
        let encoding = |word| Encoding::named(word, target.has(Feature::FnuzFloats));
        let has = |word| words.contains(&word);
        let count = if has("pk32") || has("2xpk16") { 32 } else { 1 + usize::from(has("pk")) };
        let (from, to, is_stochastic) = (encoding(from)?, encoding(to)?, has("sr"));
        let conversion = Conversion { from, to, count, is_scaled: has("scalef32"), is_stochastic };
        (is_stochastic || from.bits().min(to.bits()) <= 8).then_some(conversion)
    }

    pub fn is_plain(&self) -> bool {
        !self.is_scaled && !self.is_stochastic
    }

    /// Whether this is one of CDNA 3's, which have eight bits and no scale.
    pub fn is_oldest(&self) -> bool {
        !self.is_scaled && self.from.bits().min(self.to.bits()) == 8
    }

    /// Whether the result is less than a dword.
    pub fn is_partial(&self) -> bool {
        self.count * self.to.bits() < 32
    }

    /// How many sources take turns to give the values.
    fn value_sources(&self) -> usize {
        1 + usize::from(self.from.bits() == 32 && self.count > 1 && !self.is_stochastic)
    }

    /// Those with the values, and then any seed and any scale.
    pub fn sources(&self) -> usize {
        self.value_sources() + usize::from(self.is_stochastic) + usize::from(self.is_scaled)
    }

    /// The sources and the result are one lane's dwords.
    pub fn run(&self, sources: &[Dwords], choices: Choices) -> Dwords {
        let (from_bits, to_bits, turns) = (self.from.bits(), self.to.bits(), self.value_sources());
        let factor = if self.is_scaled { scale((sources[self.sources() - 1][0] >> 23) as u8) } else { 1.0 };
        let mut seed = if self.is_stochastic { sources[turns][0] } else { 0 };
        let mut result: Dwords = smallvec![choices.old; (self.count * to_bits).div_ceil(32)];
        let first_read = choices.source_part * self.count * from_bits % 32;
        let first_written = choices.result_part * self.count * to_bits % 32;
        for index in 0..self.count {
            let (source, place) = if turns == 1 { (0, index) } else { (index % 2, index / 2) };
            let bits = field(|dword| sources[source].get(dword), first_read + place * from_bits, from_bits);
            let value =
                if from_bits <= 8 { self.from.values()[bits as usize] } else { self.from.widen(bits) };
            let mut value = if to_bits < from_bits { value / factor } else { value * factor };
            if self.is_stochastic && value.is_finite() {
                let chance = f64::from(seed) * power_of_two(-32);
                value = self.to.round_by_chance(value, chance).copysign(value);
            }
            seed = seed << 1 ^ ((seed >> 31) * 197);
            let bits = self.to.narrow(value, choices.saturates);
            set_field(result.iter_mut(), first_written + index * to_bits, to_bits, bits);
        }
        result
    }
}

/// Some bits of a lane's dwords.
#[inline(always)]
pub(crate) fn field<'a>(dwords: impl Fn(usize) -> Option<&'a u32>, first_bit: usize, bits: usize) -> u64 {
    let dword = |index: usize| dwords(first_bit / 32 + index).map_or(0, |&dword| u64::from(dword));
    (dword(1) << 32 | dword(0)) >> (first_bit % 32) & low_bits(bits as u32)
}

#[inline(always)]
pub(crate) fn set_field<'a>(
    dwords: impl Iterator<Item = &'a mut u32>,
    first_bit: usize,
    bits: usize,
    value: u64,
) {
    let (mask, value) = (low_bits(bits as u32) << (first_bit % 32), value << (first_bit % 32));
    for (dword, shift) in dwords.skip(first_bit / 32).zip([0, 32]) {
        *dword = *dword & !(mask >> shift) as u32 | ((value & mask) >> shift) as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(name: &str, sources: &[&[u32]], result_part: usize) -> Vec<u32> {
        let conversion = Conversion::named(name, &Target::from_name("gfx950").unwrap()).unwrap();
        let sources: Vec<Dwords> = sources.iter().map(|&dwords| dwords.into()).collect();
        conversion
            .run(&sources, Choices { source_part: 0, result_part, old: 0xaaaa_aaaa, saturates: false })
            .to_vec()
    }

    #[test]
    fn small_formats_have_the_values_of_the_microscaling_standard() {
        let values = |word| (0..8).map(move |bits| Encoding::named(word, false).unwrap().widen(bits));
        assert!(values("fp4").eq([0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0]));
        for (word, least, most) in [("fp6", 0.125, 7.5), ("bf6", 0.0625, 28.0)] {
            let encoding = Encoding::named(word, false).unwrap();
            assert_eq!([1, 31, 63].map(|bits| encoding.widen(bits)), [least, most, -most]);
            assert!((0..64).all(|bits| encoding.narrow(encoding.widen(bits), false) == bits));
        }
    }

    #[test]
    fn narrowing_divides_by_the_scale_and_widening_multiplies() {
        // Only the scale's exponent counts. 2.5 is a tie, and -50 is too large.
        let [a, b, scale] = [5.0f32, -100.0, 3.0].map(|value| [value.to_bits()]);
        assert_eq!(convert("cvt_scalef32_pk_fp4_f32", &[&a, &b, &scale], 2), [0xaaf4_aaaa]);
        let widened = convert("cvt_scalef32_pk_f32_fp4", &[&[0xf4], &scale], 0);
        assert_eq!(widened, [4.0f32, -12.0].map(f32::to_bits));
    }

    #[test]
    fn a_value_rounds_up_for_its_share_of_the_seeds() {
        let quarter_past_one = [1.03125f32.to_bits()];
        let byte = |seed| convert("cvt_sr_fp8_f32", &[&quarter_past_one, &[seed]], 0)[0] as u8;
        assert_eq!([0, 0xbfff_ffff, 0xc000_0000].map(byte), [0x38, 0x38, 0x39]);
    }
}
