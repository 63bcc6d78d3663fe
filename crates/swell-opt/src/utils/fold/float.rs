//! Floating-point arithmetic.
//!
//! A double holds every narrower format exactly, and has over twice its precision. So a basic
//! operation done in doubles and rounded once more is correctly rounded. Every NaN that arithmetic
//! makes is the canonical one. Nothing is folded where flushing denormals could change the result.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{BFloat, Double, Half};
use rustc_apfloat::{Float, FloatConvert};
use swell_ir::{Constant, Denormal, DenormalMode, Flags, Header, Intrinsic, Op, Type, low_mask, sign_extend};

/// The encoding of a float type.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    ty: Type,
    /// The bits of precision, the implicit one included.
    pub precision: u32,
}

impl Format {
    pub fn of(ty: Type) -> Format {
        let precision = match ty.scalar() {
            Type::F16 => 11,
            Type::BF16 => 8,
            Type::F32 => 24,
            _ => 53,
        };
        Format { ty: ty.scalar(), precision }
    }

    pub fn sign_bit(self) -> u128 {
        1 << (self.ty.bits() - 1)
    }

    fn infinity(self) -> u128 {
        self.sign_bit() - (1 << (self.precision - 1))
    }

    fn quiet_bit(self) -> u128 {
        1 << (self.precision - 2)
    }

    /// The bit of `llvm.is.fpclass`'s mask that a value belongs to.
    pub fn class(self, bits: u128) -> u32 {
        let magnitude = bits & !self.sign_bit();
        if magnitude > self.infinity() {
            return if bits & self.quiet_bit() == 0 { 1 } else { 2 };
        }
        let steps =
            [1, 2 * self.quiet_bit(), self.infinity()].iter().filter(|&&least| magnitude >= least).count();
        if magnitude == bits { 64 << steps } else { 32 >> steps }
    }

    pub fn is_denormal(self, bits: u128) -> bool {
        self.class(bits) & 0x90 != 0
    }

    /// Exact, apart from a NaN's payload.
    pub fn decode(self, bits: u128) -> f64 {
        match self.ty {
            Type::F16 => {
                let wide: Double = Half::from_bits(bits).convert(&mut false).value;
                f64::from_bits(wide.to_bits() as u64)
            }
            Type::BF16 => f32::from_bits((bits as u32) << 16).into(),
            Type::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits as u64),
        }
    }

    /// Rounds to nearest, ties to even.
    pub fn encode(self, value: f64) -> u128 {
        let wide = || Double::from_bits(value.to_bits().into());
        match self.ty {
            _ if value.is_nan() => self.infinity() | self.quiet_bit(),
            Type::F16 => FloatConvert::<Half>::convert(wide(), &mut false).value.to_bits(),
            Type::BF16 => FloatConvert::<BFloat>::convert(wide(), &mut false).value.to_bits(),
            Type::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits().into(),
        }
    }

    /// The encoding of a value that needs no rounding.
    pub fn encode_exact(self, value: f64) -> Option<u128> {
        Some(self.encode(value)).filter(|&bits| self.decode(bits) == value)
    }

    /// Rounds an integer's magnitude once.
    fn nearest(self, magnitude: u128) -> f64 {
        match self.ty {
            Type::F16 => self.decode(Half::from_u128(magnitude).value.to_bits()),
            Type::BF16 => self.decode(BFloat::from_u128(magnitude).value.to_bits()),
            Type::F32 => (magnitude as f32).into(),
            _ => magnitude as f64,
        }
    }

    fn fused_multiply_add(self, bits: &[u128]) -> f64 {
        fn soft<F: Float>(bits: &[u128]) -> u128 {
            F::from_bits(bits[0]).mul_add(F::from_bits(bits[1]), F::from_bits(bits[2])).value.to_bits()
        }
        let [a, b, c] = [0, 1, 2].map(|index| self.decode(bits[index]));
        match self.ty {
            Type::F16 => self.decode(soft::<Half>(bits)),
            Type::BF16 => self.decode(soft::<BFloat>(bits)),
            Type::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
            _ => a.mul_add(b, c),
        }
    }
}

pub fn is_signaling(ty: Type, bits: u128) -> bool {
    ty.scalar().is_float() && Format::of(ty).class(bits) == 1
}

/// Whether a function may treat denormals of this type as zero.
pub fn flushes_denormals(header: &Header, ty: Type) -> bool {
    header.settings().denormals_of(ty) != DenormalMode::IEEE
}

pub(super) fn fold(
    op: Op,
    flags: Flags,
    ty: Type,
    operands: &[&Constant],
    bits: &[u128],
    header: &Header,
) -> Option<Constant> {
    let source = operands[0].ty;
    let format = Format::of(source);
    let inputs = || {
        operands.iter().zip(bits).map(|(operand, &bits)| (operand.ty, bits)).filter(|(ty, _)| ty.is_float())
    };
    let breaks_promise = |(ty, bits): (Type, u128)| {
        let class = if ty.is_float() { Format::of(ty).class(bits) } else { 0 };
        flags.contains(Flags::NNAN) && class & 3 != 0 || flags.contains(Flags::NINF) && class & 0x204 != 0
    };
    let may_flush = |(ty, bits): (Type, u128)| {
        let always = op == Op::Intrinsic(Intrinsic::Rcp);
        ty.is_float() && Format::of(ty).is_denormal(bits) && (always || flushes_denormals(header, ty))
    };
    let sign = format.sign_bit();
    let result = match op {
        _ if inputs().any(breaks_promise) => None,
        Op::FNeg => Some(bits[0] ^ sign),
        Op::Intrinsic(Intrinsic::Fabs) => Some(bits[0] & !sign),
        Op::Intrinsic(Intrinsic::Copysign) => Some(bits[0] & !sign | bits[1] & sign),
        Op::Intrinsic(Intrinsic::IsFpclass | Intrinsic::Class) => {
            Some((bits[1] as u32 & format.class(bits[0]) != 0).into())
        }
        Op::Intrinsic(Intrinsic::Canonicalize)
            if format.is_denormal(bits[0])
                && header.settings().denormals_of(ty).results == Denormal::PreserveSign =>
        {
            Some(bits[0] & sign)
        }
        _ if inputs().any(may_flush) || ty.is_aggregate() => return None,
        Op::FCmp(pred) => {
            let outcome = match format.decode(bits[0]).partial_cmp(&format.decode(bits[1])) {
                Some(Ordering::Equal) => 1,
                Some(Ordering::Greater) => 2,
                Some(Ordering::Less) => 4,
                None => 8,
            };
            Some((pred as u8 & outcome != 0).into())
        }
        Op::UiToFp if flags.contains(Flags::NNEG) && sign_extend(bits[0], source.bits()) < 0 => None,
        Op::UiToFp => Some(Format::of(ty).encode(Format::of(ty).nearest(bits[0]))),
        Op::SiToFp => {
            let value = sign_extend(bits[0], source.bits());
            Some(Format::of(ty).encode(Format::of(ty).nearest(value.unsigned_abs()).copysign(value as f64)))
        }
        _ if ty.is_int() => to_int(op, ty.bits(), format.decode(bits[0]))?,
        _ if !source.is_float() => return None,
        _ => {
            let result = Format::of(ty).encode(arithmetic(op, operands, bits)?);
            if may_flush((ty, result)) {
                return None;
            }
            Some(result)
        }
    };
    let result = result.filter(|&bits| !breaks_promise((ty, bits)));
    Some(result.map_or(Constant::poison(ty), |bits| Constant::from_bits(ty, bits)))
}

/// `None` if the operation is not known here, `Some(None)` for poison.
fn to_int(op: Op, width: u32, value: f64) -> Option<Option<u128>> {
    let (whole, limit) = (value.trunc(), 2_f64.powi(width as i32 - 1));
    let max = (low_mask(width) >> 1) as i128;
    Some(match op {
        Op::FpToUi => (whole >= 0.0 && whole < 2.0 * limit).then_some(whole as u128),
        Op::FpToSi => (whole >= -limit && whole < limit).then_some(whole as i128 as u128),
        Op::Intrinsic(Intrinsic::FptouiSat) => Some((whole as u128).min(low_mask(width))),
        Op::Intrinsic(Intrinsic::FptosiSat) => Some((whole as i128).clamp(!max, max) as u128),
        _ => return None,
    })
}

fn arithmetic(op: Op, operands: &[&Constant], bits: &[u128]) -> Option<f64> {
    use Intrinsic::*;
    let ty = operands[0].ty;
    let format = Format::of(ty);
    let a = format.decode(bits[0]);
    let b = || format.decode(bits[1]);
    let intrinsic = match op {
        Op::FAdd => return Some(a + b()),
        Op::FSub => return Some(a - b()),
        Op::FMul => return Some(a * b()),
        Op::FDiv => return Some(a / b()),
        Op::FRem => return Some(a % b()),
        Op::FpExt | Op::FpTrunc => return Some(a),
        Op::Intrinsic(intrinsic) => intrinsic,
        _ => return None,
    };
    let extreme =
        |wanted: Ordering| if b().is_nan() || !a.is_nan() && a.total_cmp(&b()) == wanted { a } else { b() };
    Some(match intrinsic {
        // What these make of a signaling NaN depends on the mode that the wave runs in.
        Minnum | Maxnum if bits.iter().any(|&bits| is_signaling(ty, bits)) => return None,
        Minimum | Maximum if a.is_nan() || b().is_nan() => f64::NAN,
        Minnum | Minimum | Minimumnum => extreme(Ordering::Less),
        Maxnum | Maximum | Maximumnum => extreme(Ordering::Greater),
        Fma | Fmuladd => format.fused_multiply_add(bits),
        Canonicalize => a,
        Sqrt => a.sqrt(),
        Floor => a.floor(),
        Ceil => a.ceil(),
        Trunc => a.trunc(),
        Round => a.round(),
        Rint | Nearbyint | Roundeven => a.round_ties_even(),
        Rcp => 1.0 / a,
        Ldexp => {
            let exponent = sign_extend(bits[1], operands[1].ty.bits()).clamp(-4096, 4096) as i32;
            f64::from_bits(Double::from_bits(a.to_bits().into()).scalbn(exponent).to_bits() as u64)
        }
        // The host's library is not exact to a double's last bit, and hosts differ.
        _ if ty == Type::F64 => return None,
        Exp => a.exp(),
        Exp2 => a.exp2(),
        Exp10 => 10_f64.powf(a),
        Log => a.ln(),
        Log2 => a.log2(),
        Log10 => a.log10(),
        Sin => a.sin(),
        Cos => a.cos(),
        Pow => a.powf(b()),
        _ => return None,
    })
}
