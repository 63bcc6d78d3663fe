//! Reads registers and constants.

use rustc_apfloat::ieee::{BFloat, Double, Half};
use rustc_apfloat::{Float, FloatConvert};

use super::expression::Scope;
use super::immediate::number;
use crate::register::SPECIAL;
use crate::{Kinds, Operand, OperandInfo, OperandType, Reg};

/// A register or tuple, and whether `.h` follows it. `None` if `text` does not look like one.
pub(super) fn register(text: &str, scope: Scope) -> Option<Result<(Reg, u8, bool), String>> {
    let high = text.ends_with(".h");
    let text = text.strip_suffix(".h").or(text.strip_suffix(".l")).unwrap_or(text);
    let is_named = |name: &str| name == text || name.strip_prefix("src_") == Some(text);
    if let Some(&(_, reg, dwords)) = SPECIAL.iter().chain(&FLAT_SCRATCH).find(|entry| is_named(entry.0)) {
        return Some(Ok((reg, dwords, high)));
    }
    if let Some(list) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
        return Some(consecutive(list, scope).map(|(reg, dwords)| (reg, dwords, false)));
    }
    let files = [
        ("ttmp", Reg::ttmp(0), 16),
        ("acc", Reg::agpr(0), 256),
        ("v", Reg::vgpr(0), 256),
        ("s", Reg::sgpr(0), 106),
        ("a", Reg::agpr(0), 256),
    ];
    let (rest, base, count) = files
        .into_iter()
        .find_map(|(prefix, base, count)| Some((text.strip_prefix(prefix)?, base, count)))?;
    let bounds = match rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(range) => {
            let (first, last) = range.split_once(':').unwrap_or((range, range));
            number(first, scope).and_then(|first| Ok((first, number(last, scope)?)))
        }
        None => Ok(rest
            .parse::<u32>()
            .ok()
            .filter(|_| !rest.starts_with('+'))
            .map(|index| (index.into(), index.into()))?),
    };
    Some(bounds.and_then(|(first, last)| {
        match 0 <= first && first <= last && last < count && last - first < 32 {
            true => Ok((base.offset(first as u16), (last - first + 1) as u8, high)),
            false => Err(format!("`{text}` is out of range")),
        }
    }))
}

const FLAT_SCRATCH: [(&str, Reg, u8); 3] = [
    ("flat_scratch", Reg::FLAT_SCRATCH, 2),
    ("flat_scratch_lo", Reg::FLAT_SCRATCH, 1),
    ("flat_scratch_hi", Reg::FLAT_SCRATCH.offset(1), 1),
];

fn consecutive(list: &str, scope: Scope) -> Result<(Reg, u8), String> {
    let mut tuple: Option<(Reg, u8)> = None;
    for item in list.split(',').map(str::trim) {
        let found = (!item.starts_with('[')).then(|| register(item, scope)).flatten();
        let (reg, dwords, _) = found.ok_or(format!("`{item}` is not a register"))??;
        tuple = Some(match tuple {
            None => (reg, dwords),
            Some((first, count)) if first.offset(count.into()) == reg && count < 32 => {
                (first, count + dwords)
            }
            Some(_) => return Err("the registers of a list must be consecutive".into()),
        });
    }
    tuple.ok_or_else(|| "expected a register".into())
}

/// A decimal number with a point or an exponent, in the operand's format.
pub(super) fn float(text: &str, ty: OperandType) -> Option<Result<Operand, String>> {
    use OperandType::*;
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_float =
        digits.starts_with(|first: char| first.is_ascii_digit()) && digits.contains(['.', 'e', 'E']);
    let value: f64 = text.parse().ok().filter(|_| is_float)?;
    let single = u64::from((value as f32).to_bits());
    let inline = F32
        .inline_number(single)
        .filter(|&number| number >= 240 && (number == 248 || f64::from(value as f32) == value));
    let (bits, finite) = match ty {
        B64 | I64 | F64 => (value.to_bits(), ty == F64 || F64.is_inline(value.to_bits())),
        _ if let Some(bits) = inline.and_then(|number| ty.inline_value(number)).filter(|_| ty != B16) => {
            (bits, true)
        }
        B16 | F16 | V2B16 | V2F16 => narrow::<Half>(value),
        BF16 | V2BF16 => narrow::<BFloat>(value),
        _ => (single, (value as f32).is_finite()),
    };
    Some(if finite { Ok(Operand::Const(bits)) } else { Err(format!("{text} does not fit the operand")) })
}

/// The bits of `value` in a narrower format, and whether it is finite there.
fn narrow<F: Float>(value: f64) -> (u64, bool)
where
    Double: FloatConvert<F>,
{
    let narrowed: F = Double::from_bits(value.to_bits().into()).convert(&mut false).value;
    (narrowed.to_bits() as u64, narrowed.is_finite())
}

/// An integer, which for a 64-bit operand is an inline constant or else the literal's own 32 bits.
pub(super) fn integer(value: i64, expected: &OperandInfo) -> Result<Operand, String> {
    let (ty, bits) = (expected.ty, value as u64);
    let is_wide = ty.truncate(u64::MAX) == u64::MAX;
    let width = if ty.is_16_bit() && expected.kinds != Kinds::LITERAL { 16 } else { 32 };
    if is_wide && ty.is_inline(bits) {
        return Ok(Operand::Const(bits));
    }
    if !(-(1 << (width - 1))..1 << width).contains(&value) {
        return if is_wide && ty.literal_for(bits).is_some() {
            Ok(Operand::Const(bits))
        } else {
            Err(format!("{value:#x} does not fit the operand"))
        };
    }
    let seen = ty.literal_value(value as u32);
    let is_literal =
        is_wide && ty.is_inline(seen) || width == 32 && ty.literal_for(seen) != Some(value as u32);
    Ok(if is_literal { Operand::Literal(value as u32) } else { Operand::Const(seen) })
}
