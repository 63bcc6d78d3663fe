//! Floating-point formats, and rounding between them.
//!
//! Every narrower format is computed in `f64`. A result that `f64` cannot hold exactly is rounded to
//! odd, so that rounding it again to the narrow format gives what a single rounding would.

use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float, FloatConvert, Round};

/// In the order of the mode register's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Rounding {
    #[default]
    NearestEven,
    Up,
    Down,
    Zero,
}

impl Rounding {
    pub fn from_bits(bits: u32) -> Rounding {
        [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::Zero][bits as usize & 3]
    }
}

/// An IEEE binary format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
}

pub(crate) const F16: Format = Format { exponent_bits: 5, fraction_bits: 10 };
pub(crate) const BF16: Format = Format { exponent_bits: 8, fraction_bits: 7 };
pub(crate) const F32: Format = Format { exponent_bits: 8, fraction_bits: 23 };
pub(crate) const F64: Format = Format { exponent_bits: 11, fraction_bits: 52 };

const QUIET: u64 = 1 << 51;

impl Format {
    pub fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    fn infinity_bits(self) -> u64 {
        self.sign_bit() - (1 << self.fraction_bits)
    }

    pub fn min_normal(self) -> f64 {
        power_of_two(1 - self.bias())
    }

    pub fn max_finite(self) -> f64 {
        self.widen(self.infinity_bits() - 1)
    }

    /// The exponent field that `value` has in this format.
    pub fn exponent_field(self, value: f64) -> i32 {
        ((self.narrow(value, Rounding::Zero) & self.infinity_bits()) >> self.fraction_bits) as i32
    }

    /// Turns a denormal into a zero of the same sign.
    #[inline]
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity_bits() == 0 { bits & self.sign_bit() } else { bits }
    }

    /// The value of the low bits of `bits`. A signalling NaN stays one.
    #[inline]
    pub fn widen(self, bits: u64) -> f64 {
        match self {
            F64 => f64::from_bits(bits),
            F32 if !f32::from_bits(bits as u32).is_nan() => f32::from_bits(bits as u32).into(),
            _ => self.widen_by_fields(bits),
        }
    }

    fn widen_by_fields(self, bits: u64) -> f64 {
        let fraction = bits & ((1 << self.fraction_bits) - 1);
        let exponent = bits & self.infinity_bits();
        let magnitude = if exponent == 0 {
            (fraction as f64 * power_of_two(1 - self.bias() - self.fraction_bits as i32)).to_bits()
        } else {
            let biased = (exponent >> self.fraction_bits) + (1023 - self.bias()) as u64;
            let biased = if exponent == self.infinity_bits() { 0x7ff } else { biased };
            biased << 52 | fraction << (52 - self.fraction_bits)
        };
        f64::from_bits(magnitude | u64::from(bits & self.sign_bit() != 0) << 63)
    }

    /// The bits of `value`, rounded to this format. A NaN comes out quiet.
    #[inline]
    pub fn narrow(self, value: f64, rounding: Rounding) -> u64 {
        match self {
            F64 => value.to_bits() | if value.is_nan() { QUIET } else { 0 },
            F32 if rounding == Rounding::NearestEven && !value.is_nan() => (value as f32).to_bits().into(),
            _ => self.narrow_by_fields(value, rounding),
        }
    }

    fn narrow_by_fields(self, value: f64, rounding: Rounding) -> u64 {
        let negative = value.is_sign_negative();
        let sign = if negative { self.sign_bit() } else { 0 };
        if !value.is_finite() {
            let payload = (F64.narrow(value, rounding) & ((1 << 52) - 1)) >> (52 - self.fraction_bits);
            return sign | self.infinity_bits() | payload;
        }
        let exponent =
            ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).clamp(1 - self.bias(), self.bias() + 1);
        let units = value.abs() * power_of_two(self.fraction_bits as i32 - exponent);
        let outwards = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let (units, limit) = match rounding {
            // The last place of 2^52 is one. Larger numbers only overflow.
            Rounding::NearestEven => (units + power_of_two(52) - power_of_two(52), self.infinity_bits()),
            _ if outwards => (units.ceil(), self.infinity_bits()),
            _ => (units.floor(), self.infinity_bits() - 1),
        };
        // The leading one of `units` carries into the exponent field.
        let below = ((exponent + self.bias() - 1) as u64) << self.fraction_bits;
        sign | below.saturating_add(units as u64).min(limit)
    }

    pub fn round(self, value: f64, rounding: Rounding) -> f64 {
        self.widen(self.narrow(value, rounding))
    }

    /// `a * b + c`, ready to be narrowed to this format, which holds `a` and `b` or is `F64`.
    #[inline]
    pub fn fma(self, a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
        match (self, rounding) {
            (F64, Rounding::NearestEven) => a.mul_add(b, c),
            (F64, _) => directed_fma(a, b, c, rounding),
            // An exact zero is negative when rounding down.
            (_, Rounding::Down) => -sum_to_odd(-(a * b), -c),
            _ => sum_to_odd(a * b, c),
        }
    }

    /// The one bit of a class mask, as `v_cmp_class` and `llvm.is.fpclass` number them, for `value`.
    pub fn class(self, value: f64) -> u32 {
        if value.is_nan() {
            return if is_signalling(value) { 1 } else { 2 };
        }
        let size = value.abs();
        let rank =
            u32::from(size > 0.0) + u32::from(size >= self.min_normal()) + u32::from(size.is_infinite());
        if value.is_sign_negative() { 32 >> rank } else { 64 << rank }
    }
}

/// An eight-bit float. CDNA 3's kind has one more bias, and a NaN in the place of -0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fp8 {
    pub exponent_bits: u32,
    pub fnuz: bool,
}

impl Fp8 {
    pub fn widen(self, byte: u8) -> f64 {
        let fraction_bits = 7 - self.exponent_bits;
        if !self.fnuz && self.exponent_bits == 5 {
            return F16.widen(u64::from(byte) << 8);
        }
        if if self.fnuz { byte == 0x80 } else { byte & 0x7f == 0x7f } {
            return f64::NAN;
        }
        let (exponent, fraction) =
            (i32::from((byte & 0x7f) >> fraction_bits), byte & ((1 << fraction_bits) - 1));
        let bias = (1 << (self.exponent_bits - 1)) - i32::from(!self.fnuz);
        let units = f64::from(fraction | u8::from(exponent > 0) << fraction_bits);
        units
            * power_of_two(exponent.max(1) - bias - fraction_bits as i32)
            * if byte < 0x80 { 1.0 } else { -1.0 }
    }

    /// Rounds to nearest. What is too large becomes an infinity or a NaN, unless it `saturates`.
    pub fn narrow(self, value: f64, saturates: bool) -> u8 {
        let top = match (self.fnuz, self.exponent_bits) {
            (true, _) => 0x7f,
            (false, 4) => 0x7e,
            (false, _) => 0x7b,
        };
        // With one more bit of exponent, no value in reach is special.
        let wider = Format { exponent_bits: self.exponent_bits + 1, fraction_bits: 7 - self.exponent_bits };
        let bias = (1 << (self.exponent_bits - 1)) - i32::from(!self.fnuz);
        let size = wider.narrow(value.abs() * power_of_two(bias - wider.bias()), Rounding::NearestEven);
        let byte = size.min(top + u64::from(!saturates || value.is_infinite())) as u8;
        match value.is_nan() {
            true if self.fnuz => 0x80,
            true => 0x7f,
            false => byte | u8::from(value.is_sign_negative() && !(self.fnuz && byte == 0)) << 7,
        }
    }
}

#[inline]
fn sum_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    if error == 0.0 || !sum.is_finite() || sum.to_bits() & 1 == 1 {
        sum
    } else if error > 0.0 {
        sum.next_up()
    } else {
        sum.next_down()
    }
}

fn soft(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}

fn directed_fma(a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
    let round = match rounding {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::Up => Round::TowardPositive,
        Rounding::Down => Round::TowardNegative,
        Rounding::Zero => Round::TowardZero,
    };
    f64::from_bits(soft(a).mul_add_r(soft(b), soft(c), round).value.to_bits() as u64)
}

/// `(a * b + c) * 2^scale`, not rounded to `f64` before it is scaled.
pub(crate) fn scaled_fma(a: f64, b: f64, c: f64, scale: i32) -> f64 {
    let wide = |value: f64| -> Quad { soft(value).convert(&mut false).value };
    // Rounding to odd first leaves the second rounding as good as a single one.
    let sum = wide(a).mul_add_r(wide(b), wide(c), Round::TowardZero);
    let odd = Quad::from_bits(
        sum.value.to_bits() | u128::from(sum.status.contains(rustc_apfloat::Status::INEXACT)),
    );
    let result: Double = odd.scalbn(scale).convert(&mut false).value;
    f64::from_bits(result.to_bits() as u64)
}

pub(crate) fn quiet(nan: f64) -> f64 {
    f64::from_bits(nan.to_bits() | QUIET)
}

pub(crate) fn is_signalling(value: f64) -> bool {
    value.is_nan() && value.to_bits() & QUIET == 0
}

/// For exponents of normal numbers.
#[inline]
pub(crate) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

pub(crate) fn ldexp(value: f64, exponent: i32) -> f64 {
    if exponent.unsigned_abs() < 1000 {
        return value * power_of_two(exponent);
    }
    f64::from_bits(soft(value).scalbn(exponent.clamp(-5000, 5000)).to_bits() as u64)
}

/// A fraction in [0.5, 1) and its exponent; zeros, infinities and NaNs have exponent 0.
pub(crate) fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let exponent = soft(value).ilogb() + 1;
    (ldexp(value, -exponent), exponent)
}

/// IEEE 754's `minimumNumber`: a NaN loses, and -0 is below +0.
pub(crate) fn minimum_number(a: f64, b: f64) -> f64 {
    if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_lt() { a } else { b }
}

pub(crate) fn maximum_number(a: f64, b: f64) -> f64 {
    -minimum_number(-a, -b)
}

/// IEEE 754's `minimum`: a NaN wins.
pub(crate) fn minimum(a: f64, b: f64) -> f64 {
    [a, b].into_iter().find(|value| value.is_nan()).map_or(minimum_number(a, b), quiet)
}

pub(crate) fn maximum(a: f64, b: f64) -> f64 {
    -minimum(-a, -b)
}

#[cfg(test)]
mod tests {
    use rustc_apfloat::ieee::Half;

    use super::*;

    #[test]
    fn every_half_survives_widening() {
        for bits in (0..=0xffff).filter(|&bits| !is_signalling(F16.widen(bits))) {
            assert_eq!(F16.narrow(F16.widen(bits), Rounding::Zero), bits);
        }
    }

    #[test]
    fn eight_bit_floats_round_to_the_nearest_and_ties_to_even() {
        for format in
            [4, 5].map(|exponent_bits| [false, true].map(|fnuz| Fp8 { exponent_bits, fnuz })).concat()
        {
            let top = (0..0x80).rfind(|&byte| format.widen(byte).is_finite()).unwrap();
            for byte in 0..top {
                let middle = (format.widen(byte) + format.widen(byte + 1)) / 2.0;
                let bytes = [middle.next_down(), middle, middle.next_up()].map(|it| format.narrow(it, false));
                assert_eq!(bytes, [byte, byte + byte % 2, byte + 1], "{format:?}");
            }
            for large in [format.widen(top) * 1.2, 1e30] {
                assert_eq!([true, false].map(|saturates| format.narrow(large, saturates)), [top, top + 1]);
            }
            assert_eq!(format.narrow(f64::INFINITY, true), top + 1);
        }
    }

    #[test]
    fn fma_of_halves_rounds_once_in_every_mode() {
        let mut random = fastrand::Rng::with_seed(1);
        let modes =
            [Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative, Round::TowardZero];
        for turn in 0..20_000 {
            let inputs = [(); 3].map(|()| random.u64(..0x7c00) | u64::from(random.bool()) << 15);
            let [a, b, c] = inputs.map(|bits| Half::from_bits(bits.into()));
            let expected = a.mul_add_r(b, c, modes[turn % 4]).value.to_bits() as u64;
            let ([a, b, c], rounding) =
                (inputs.map(|bits| F16.widen(bits)), Rounding::from_bits(turn as u32));
            assert_eq!(
                F16.narrow(F16.fma(a, b, c, rounding), rounding),
                expected,
                "{inputs:x?} {rounding:?}"
            );
        }
    }
}
