//! Integer and float literals.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert};
use swell_ir::{Constant, Type, low_mask};

/// Longer literals are refused, as reading one takes quadratic time.
const MAX_LITERAL_BYTES: usize = 5000;

#[inline]
pub(super) fn decimal(digits: &[u8]) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0_u64, |number, byte| {
        number.checked_mul(10)?.checked_add(byte.is_ascii_digit().then(|| byte - b'0')?.into())
    })
}

/// Like LLVM, this truncates a number that is too wide.
pub(super) fn integer(text: &[u8], ty: Type) -> Option<Constant> {
    let (negative, digits) = text.strip_prefix(b"-").map_or((false, text), |digits| (true, digits));
    if let Some(small) = decimal(digits) {
        return Some(Constant::int(ty, if negative { -i128::from(small) } else { small.into() }));
    }
    let (radix, digits) = digits.strip_prefix(b"u0x").map_or((10, digits), |digits| (16, digits));
    if digits.is_empty() || digits.len() > MAX_LITERAL_BYTES {
        return None;
    }
    let mut words = vec![0_u64; ty.bits().div_ceil(64) as usize];
    let multiply_add = |words: &mut [u64], factor: u32, mut carry: u128| {
        for word in words {
            carry += u128::from(*word) * u128::from(factor);
            (*word, carry) = (carry as u64, carry >> 64);
        }
    };
    for &digit in digits {
        multiply_add(&mut words, radix, char::from(digit).to_digit(radix)?.into());
    }
    if negative {
        words.iter_mut().for_each(|word| *word = !*word);
        multiply_add(&mut words, 1, 1);
    }
    Some(Constant::from_words(ty, words))
}

/// A number that the type cannot hold exactly is rounded to nearest.
pub(super) fn float(text: &[u8], ty: Type) -> Option<Constant> {
    let text = str::from_utf8(text).ok().filter(|text| text.len() <= MAX_LITERAL_BYTES)?;
    let bits = match ty {
        Type::F16 => float_bits::<Half>(text, "0xH"),
        Type::BF16 => float_bits::<BFloat>(text, "0xR"),
        Type::F32 => float_bits::<Single>(text, "f0x"),
        _ => float_bits::<Double>(text, "f0x"),
    };
    bits.filter(|&bits| bits <= low_mask(ty.bits())).map(|bits| Constant::from_bits(ty, bits))
}

/// The bits of an `fp128`. After `0xL` the low half comes first.
pub(super) fn quad(text: &[u8]) -> Option<u128> {
    let text = str::from_utf8(text).ok().filter(|text| text.len() <= MAX_LITERAL_BYTES)?;
    match text.strip_prefix("0xL") {
        Some(digits) => u128::from_str_radix(digits, 16).ok().map(|bits| bits.rotate_left(64)),
        None if text.contains(['.', 'p']) => text.parse::<Quad>().ok().map(Quad::to_bits),
        None => float_bits::<Quad>(text, "f0x").filter(|_| !text.starts_with("0x")),
    }
}

/// `raw_prefix` introduces the bits in the type's own format, as `f0x` does for all types.
fn float_bits<F: Float>(text: &str, raw_prefix: &str) -> Option<u128>
where
    Double: FloatConvert<F>,
{
    if let Some(digits) = text.strip_prefix(raw_prefix).or(text.strip_prefix("f0x")) {
        return u128::from_str_radix(digits, 16).ok();
    }
    if let Some(digits) = text.strip_prefix("0x").filter(|digits| !digits.contains(['.', 'p', 'P'])) {
        return Some(from_double::<F>(u64::from_str_radix(digits, 16).ok()?));
    }
    let (sign, magnitude) =
        (u128::from(text.starts_with('-')) << (F::BITS - 1), text.strip_prefix(['+', '-']).unwrap_or(text));
    let payload =
        |name: &str| u128::from_str_radix(magnitude.strip_prefix(name)?.strip_suffix(')')?, 16).ok();
    let value = match magnitude.as_bytes() {
        b"inf" => F::INFINITY,
        b"qnan" => F::NAN,
        [b'n', ..] => F::qnan(Some(payload("nan(0x")?)),
        [b's', ..] => F::snan(Some(payload("snan(0x")?)),
        [b'0', b'x', ..] => magnitude.parse().ok()?,
        [b'0'..=b'9', ..] if F::BITS == 32 => F::from_bits(magnitude.parse::<f32>().ok()?.to_bits().into()),
        [b'0'..=b'9', ..] => F::from_bits(from_double::<F>(magnitude.parse::<f64>().ok()?.to_bits())),
        _ => return None,
    };
    Some(sign | value.to_bits())
}

/// A NaN keeps the top of its payload, and so stays signalling if it was.
fn from_double<F: Float>(bits: u64) -> u128
where
    Double: FloatConvert<F>,
{
    let double = Double::from_bits(bits.into());
    if !double.is_nan() {
        let converted: F = double.convert(&mut false).value;
        return converted.to_bits();
    }
    let payload = (u128::from(bits) & low_mask(52)) >> (53 - F::PRECISION);
    u128::from(bits >> 63) << (F::BITS - 1)
        | if payload == 0 { F::NAN.to_bits() } else { F::INFINITY.to_bits() | payload }
}
