//! The floating-point operations and conversions, vector and scalar.
//!
//! Approximations (`rcp`, `exp`, `sin` and so on) are correctly rounded for `f16` and `f32`, where
//! the hardware may be off by one in the last place.

use std::f64::consts::TAU;

use super::{Env, Mode, Row, outcome};
use crate::float::{self, BF16, F16, F32, F64, Format, Fp8, Rounding, frexp, ldexp, maximum, minimum};

#[rustfmt::skip]
pub(super) const ROWS: &[Row<f64>] = &[
    ("add", "d:ss", |e, a, b, _| e.fma(a, 1.0, b)),
    ("sub", "d:ss", |e, a, b, _| e.fma(a, 1.0, -b)),
    ("subrev", "d:ss", |e, a, b, _| e.fma(b, 1.0, -a)),
    ("mul", "d:ss", |e, a, b, _| e.product(a, b)),
    ("fma fmac fmaak fmamk fma_legacy_f16", "d:sss", |e, a, b, c| e.fma(a, b, c)),
    ("fma_mix fma_mixlo fma_mixhi", "d:sss", |e, a, b, c| F32.round(F32.fma(a, b, c, e.rounding), e.rounding)),
    ("mad_mix mad_mixlo mad_mixhi", "d:sss", |e, a, b, c| F32.round(F32.fma(F32.round(a * b, e.rounding), 1.0, c, e.rounding), e.rounding)),
    ("mad mac madak madmk mad_legacy_f16", "d:sss flush", |e, a, b, c| e.unfused(a * b, c)),
    ("mul_dx9_zero", "d:ss", |_, a, b, _| zero_wins(a, b)),
    ("fma_dx9_zero fmac_dx9_zero", "d:sss", |e, a, b, c| e.fma(zero_wins(a, b), 1.0, c)),
    ("mad_legacy mac_legacy", "d:sss flush", |e, a, b, c| e.unfused(zero_wins(a, b), c)),
    ("mullit", "d:sss", |_, a, b, c| if b > -F32.max_finite() && c > 0.0 { zero_wins(a, b) } else { -F32.max_finite() }),
    ("ldexp", "d:se", |_, a, b, _| ldexp(a, b.clamp(-4000.0, 4000.0) as i32)),
    ("dot2_f32_f16 dot2acc_f32_f16 dot2c_f32_f16 dot2_f16_f16", "d:wwd", |_, a, b, c| dot(F16, a, b) + c),
    ("dot2_f32_bf16 dot2acc_f32_bf16 dot2c_f32_bf16 dot2_bf16_bf16", "d:wwd", |_, a, b, c| dot(BF16, a, b) + c),

    ("cmp", "-:ss", |_, a, b, _| f64::from_bits(outcome(a.partial_cmp(&b)))),
    ("class", "-:se keep", |e, a, b, _| e.flagged(e.format().class(a) & b as i32 as u32 != 0, 0.0)),
    ("min", "d:ss", |e, a, b, _| e.min(a, b)),
    ("max", "d:ss", |e, a, b, _| e.max(a, b)),
    ("min3", "d:sss", |e, a, b, c| e.min(e.min(a, b), c)),
    ("max3", "d:sss", |e, a, b, c| e.max(e.max(a, b), c)),
    ("minmax", "d:sss", |e, a, b, c| e.max(e.min(a, b), c)),
    ("maxmin", "d:sss", |e, a, b, c| e.min(e.max(a, b), c)),
    ("med3", "d:sss", |e, a, b, c| e.median(a, b, c)),
    ("minimum", "d:ss", |_, a, b, _| minimum(a, b)),
    ("maximum", "d:ss", |_, a, b, _| maximum(a, b)),
    ("minimum3", "d:sss", |_, a, b, c| minimum(minimum(a, b), c)),
    ("maximum3", "d:sss", |_, a, b, c| maximum(maximum(a, b), c)),
    ("minimummaximum", "d:sss", |_, a, b, c| maximum(minimum(a, b), c)),
    ("maximumminimum", "d:sss", |_, a, b, c| minimum(maximum(a, b), c)),

    ("trunc", "d:s", |_, a, _, _| a.trunc()),
    ("ceil", "d:s", |_, a, _, _| a.ceil()),
    ("floor cvt_floor", "d:s", |_, a, _, _| a.floor()),
    ("rndne", "d:s", |_, a, _, _| a.round_ties_even()),
    ("fract", "d:s", |e, a, _, _| minimum(a - a.floor(), e.format().round(1f64.next_down(), Rounding::Zero))),
    ("frexp_mant", "d:s", |_, a, _, _| frexp(a).0),
    ("frexp_exp", "d:s", |_, a, _, _| frexp(a).1.into()),

    ("rcp rcp_iflag", "d:s flush", |e, a, _, _| e.reciprocal(a)),
    ("rsq", "d:s flush", |e, a, _, _| e.approximate(1.0 / a.sqrt())),
    ("sqrt", "d:s flush", |e, a, _, _| e.approximate(a.sqrt())),
    ("exp exp_legacy", "d:s flush", |_, a, _, _| a.exp2()),
    ("log log_legacy", "d:s flush", |_, a, _, _| a.log2()),
    ("sin", "d:s", |_, a, _, _| if a == 0.0 { a } else { sine_of_turns(a) }),
    ("cos", "d:s", |_, a, _, _| sine_of_turns(a.fract() + 0.25)),
    ("trig_preop", "d:sw", |_, a, b, _| two_over_pi_segment(a, b as u32 & 31)),
    ("div_scale", "d:sss", scale_for_division),
    ("div_fmas", "d:sss keep", finish_division),
    ("div_fixup div_fixup_legacy", "d:sss", fix_quotient),

    ("cvt", "d:s", |_, a, _, _| a),
    ("cvt_nearest", "d:s", |_, a, _, _| (a + 0.5).floor()),
    ("cvt_off", "d:s", |_, a, _, _| a / 16.0),
    ("cvt_hi", "d:w", |_, a, _, _| F16.widen(a as u64 >> 16)),
    ("cvt_ubyte0", "d:w", |_, a, _, _| (a as u32 & 0xff).into()),
    ("cvt_ubyte1", "d:w", |_, a, _, _| (a as u32 >> 8 & 0xff).into()),
    ("cvt_ubyte2", "d:w", |_, a, _, _| (a as u32 >> 16 & 0xff).into()),
    ("cvt_ubyte3", "d:w", |_, a, _, _| (a as u32 >> 24).into()),
    ("cvt_norm", "d:s", normalize),
    ("cvt_pk_norm", "p:ss", normalize),
    ("cvt_pk", "p:ss", |_, a, _, _| a),
    ("cvt_pk_rtz", "p:ss zero", |_, a, _, _| a),
    ("pack", "P:ss", |_, a, _, _| a),
    ("cvt_pk_u8_f32", "w:sww", |_, a, b, c| insert_byte(a.round_ties_even() as u8, b as u32 & 3, c as u32).into()),
    ("cvt_f32_fp8 cvt_pk_f32_fp8", "d:w", |e, a, _, _| e.fp8(4).widen(a as u32 as u8)),
    ("cvt_f32_bf8 cvt_pk_f32_bf8", "d:w", |e, a, _, _| e.fp8(5).widen(a as u32 as u8)),
    ("cvt_pk_fp8_f32", "w:ss", |e, a, b, _| e.pack_fp8(4, a, b)),
    ("cvt_pk_bf8_f32", "w:ss", |e, a, b, _| e.pack_fp8(5, a, b)),
    ("dot4_fp8_fp8", "d:wwd", |e, a, b, c| dot_fp8(e.fp8(4), a, e.fp8(4), b) + c),
    ("dot4_fp8_bf8", "d:wwd", |e, a, b, c| dot_fp8(e.fp8(4), a, e.fp8(5), b) + c),
    ("dot4_bf8_fp8", "d:wwd", |e, a, b, c| dot_fp8(e.fp8(5), a, e.fp8(4), b) + c),
    ("dot4_bf8_bf8", "d:wwd", |e, a, b, c| dot_fp8(e.fp8(5), a, e.fp8(5), b) + c),

    ("cubeid", "d:sss", |_, x, y, z| cube_face(x, y, z)[0]),
    ("cubesc", "d:sss", |_, x, y, z| cube_face(x, y, z)[1]),
    ("cubetc", "d:sss", |_, x, y, z| cube_face(x, y, z)[2]),
    ("cubema", "d:sss", |_, x, y, z| cube_face(x, y, z)[3]),
];

impl Env {
    fn format(&self) -> Format {
        self.source.format()
    }

    fn fp8(&self, exponent_bits: u32) -> Fp8 {
        Fp8 { exponent_bits, fnuz: self.mode.0 & Mode::FNUZ != 0 }
    }

    fn pack_fp8(&self, exponent_bits: u32, low: f64, high: f64) -> f64 {
        let saturates = self.mode.0 & Mode::FP16_OVERFLOW != 0;
        u16::from_le_bytes([low, high].map(|value| self.fp8(exponent_bits).narrow(value, saturates))).into()
    }

    fn flagged(&mut self, flag: bool, value: f64) -> f64 {
        self.flag = flag;
        value
    }

    fn fma(&self, a: f64, b: f64, c: f64) -> f64 {
        self.result.format().fma(a, b, c, self.rounding)
    }

    fn product(&self, a: f64, b: f64) -> f64 {
        // The zero that leaves either zero as it is.
        self.fma(a, b, if self.rounding == Rounding::Down { 0.0 } else { -0.0 })
    }

    fn unfused(&self, product: f64, c: f64) -> f64 {
        let format = self.format();
        self.fma(format.widen(format.flush(format.narrow(product, self.rounding))), 1.0, c)
    }

    /// The source that wins a minimum or maximum by signalling.
    fn signalling(&self, a: f64, b: f64) -> Option<f64> {
        [a, b]
            .into_iter()
            .find(|&value| self.mode.0 & Mode::IEEE != 0 && float::is_signalling(value))
            .map(float::quiet)
    }

    fn min(&self, a: f64, b: f64) -> f64 {
        self.signalling(a, b).unwrap_or(float::minimum_number(a, b))
    }

    fn max(&self, a: f64, b: f64) -> f64 {
        self.signalling(a, b).unwrap_or(float::maximum_number(a, b))
    }

    fn median(&self, a: f64, b: f64, c: f64) -> f64 {
        if a.is_nan() || b.is_nan() || c.is_nan() {
            return self.min(self.min(a, b), c);
        }
        maximum(minimum(a, b), minimum(maximum(a, b), c))
    }

    /// The hardware gives only about half the bits of an `f64`, so code that fails to refine them
    /// must fail here too.
    fn approximate(&self, value: f64) -> f64 {
        if self.format() == F64 && value.is_normal() {
            f64::from_bits(value.to_bits() >> 27 << 27)
        } else {
            value
        }
    }

    /// Newton's method stops one bit short for a significand of all ones, unless it starts from the
    /// answer. AMD's sequence for division rounds correctly and has no step for that case.
    fn reciprocal(&self, value: f64) -> f64 {
        if value.to_bits().trailing_ones() >= 52 { 1.0 / value } else { self.approximate(1.0 / value) }
    }
}

fn zero_wins(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

fn dot(format: Format, a: f64, b: f64) -> f64 {
    let product = |shift: u32| format.widen(a as u64 >> shift) * format.widen(b as u64 >> shift);
    product(0) + product(16)
}

fn dot_fp8(a_format: Fp8, a: f64, b_format: Fp8, b: f64) -> f64 {
    let pairs = (a as u32).to_le_bytes().into_iter().zip((b as u32).to_le_bytes());
    pairs.map(|(a, b)| a_format.widen(a) * b_format.widen(b)).sum()
}

fn insert_byte(byte: u8, place: u32, dword: u32) -> u32 {
    dword & !(0xff << (place * 8)) | u32::from(byte) << (place * 8)
}

fn normalize(env: &mut Env, value: f64, _: f64, _: f64) -> f64 {
    (value.clamp(-1.0, 1.0) * env.result.range().1 as f64).round_ties_even()
}

/// Reduces to a quarter turn first, so that half turns give exactly zero.
fn sine_of_turns(turns: f64) -> f64 {
    let turns = turns - turns.round_ties_even();
    let folded = if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns };
    (folded * TAU).sin()
}

/// The face, its two coordinates and twice the major axis.
fn cube_face(x: f64, y: f64, z: f64) -> [f64; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, 2.0 * z] } else { [4.0, x, -y, 2.0 * z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, 2.0 * y] } else { [2.0, x, z, 2.0 * y] }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}

/// The power of two by which a division's operands are scaled.
fn division_scale(format: Format) -> i32 {
    if format == F64 { 128 } else { 64 }
}

/// Scales `value`, which is one of the other two, so that refining the quotient meets no denormal.
/// The flag says that the quotient itself is scaled.
fn scale_for_division(env: &mut Env, value: f64, denominator: f64, numerator: f64) -> f64 {
    let format = env.format();
    let (scale, huge_ratio) = (division_scale(format), if format == F64 { 768 } else { 96 });
    let tiny = |value: f64| value.abs() < format.min_normal();
    if numerator == 0.0 || denominator == 0.0 {
        return env.flagged(false, f64::NAN);
    }
    let (numerator_scale, denominator_scale) =
        if format.exponent_field(numerator) - format.exponent_field(denominator) >= huge_ratio {
            (0, scale)
        } else if tiny(denominator) {
            (scale, scale)
        } else {
            match (tiny(1.0 / denominator), tiny(numerator / denominator)) {
                (true, true) => (0, -scale),
                (true, false) => (-scale, -scale),
                (false, true) => (scale, 0),
                _ if format.exponent_field(numerator) <= format.fraction_bits as i32 + 1 => (scale, scale),
                _ => (0, 0),
            }
        };
    let scaled = ldexp(value, if value == denominator { denominator_scale } else { numerator_scale });
    env.flagged(numerator_scale != denominator_scale, scaled)
}

/// A scaled quotient is either huge or tiny, which tells the direction in which to scale it back.
fn finish_division(env: &mut Env, a: f64, b: f64, quotient: f64) -> f64 {
    let scale = division_scale(env.format()) * if quotient.abs() >= 2.0 { 1 } else { -1 };
    match (env.flag, env.format()) {
        (false, _) => env.fma(a, b, quotient),
        (true, F64) => float::scaled_fma(a, b, quotient, scale),
        (true, _) => ldexp(env.fma(a, b, quotient), scale),
    }
}

fn fix_quotient(env: &mut Env, quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let format = env.format();
    let special = |value: f64| value == 0.0 || !value.is_finite();
    if special(numerator) || special(denominator) {
        return numerator / denominator;
    }
    let ratio = format.exponent_field(numerator) - format.exponent_field(denominator);
    let size = match quotient {
        _ if ratio < -format.bias() - format.fraction_bits as i32 => 0.0,
        _ if quotient.is_nan() => f64::INFINITY,
        _ => quotient,
    };
    size.copysign(numerator.signum() * denominator.signum())
}

/// The first 1,201 bits of the fraction of 2/pi.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
];

/// The `segment`th 53 bits of 2/pi, counted from the first that matters to `value`.
fn two_over_pi_segment(value: f64, segment: u32) -> f64 {
    let exponent = F64.exponent_field(value);
    let first = segment as i32 * 53 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(*TWO_OVER_PI.get(index as usize).unwrap_or(&0));
    let bits = (word(first / 64) << 64 | word(first / 64 + 1)) << (first % 64) >> 75;
    ldexp(bits as f64, -53 - first + if exponent >= 1968 { 128 } else { 0 })
}
