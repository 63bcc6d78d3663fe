//! Prints constants, strings and identifiers.

use std::fmt::{self, Display, Formatter, Write};

use super::attrs::keyword_and_flags;
use super::{Slots, separated};
use crate::{ConstExpr, ConstKind, Constant, Op, Type, TypeKind, sign_extend};

/// A string in quotes, with LLVM's escapes.
pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b'\\' => f.write_str("\\\\")?,
                b' '..=b'~' if byte != b'"' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    }
}

/// A name without its sigil, quoted if it has to be.
pub struct Identifier<'a>(pub &'a str);

impl Display for Identifier<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let plain = self.0.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if plain && self.0.starts_with(|first: char| !first.is_ascii_digit()) {
            f.write_str(self.0)
        } else {
            Quoted(self.0.as_bytes()).fmt(f)
        }
    }
}

/// The name of a kind of metadata or of a list of it, which is escaped but never quoted.
pub(super) fn metadata_name(name: &str) -> impl Display {
    fmt::from_fn(move |f| {
        name.bytes().enumerate().try_for_each(|(index, byte)| match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'-' | b'.' | b'_' => f.write_char(byte.into()),
            b'0'..=b'9' if index != 0 => f.write_char(byte.into()),
            _ => write!(f, "\\{byte:02X}"),
        })
    })
}

impl Constant {
    /// The type and then the value.
    pub fn typed(&self) -> impl Display {
        fmt::from_fn(move |f| write!(f, "{} {self}", self.ty))
    }
}

/// The value without its type.
impl Display for Constant {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ty = self.ty;
        match &self.kind {
            ConstKind::Int(value) if ty == Type::I1 => write!(f, "{}", *value != 0),
            ConstKind::Int(value) if ty.bits() > 128 => write!(f, "{value}"),
            ConstKind::Int(value) => write!(f, "{}", sign_extend(*value, ty.bits())),
            ConstKind::WideInt(words) => {
                f.write_str("u0x")?;
                words.iter().rev().try_for_each(|word| write!(f, "{word:016X}"))
            }
            ConstKind::Float(bits) => write_float(f, ty, *bits),
            ConstKind::Zero if ty.is_ptr() => f.write_str("null"),
            ConstKind::Zero if ty == Type::TOKEN => f.write_str("none"),
            ConstKind::Zero => f.write_str("zeroinitializer"),
            ConstKind::Undef => f.write_str("undef"),
            ConstKind::Poison => f.write_str("poison"),
            ConstKind::Aggregate(members) if self.splat_bits().is_some() => {
                write!(f, "splat ({})", members[0].typed())
            }
            ConstKind::Aggregate(members) => {
                let (open, close) = match ty.kind() {
                    TypeKind::Vector(..) => ("<", ">"),
                    TypeKind::Array(..) => ("[", "]"),
                    TypeKind::Struct { packed: true, .. } => ("<{ ", " }>"),
                    _ => ("{ ", " }"),
                };
                write!(f, "{open}{}{close}", separated(members.iter().map(Constant::typed)))
            }
            ConstKind::Bytes(bytes) => write!(f, "c{}", Quoted(bytes)),
            ConstKind::Global(name) => write!(f, "@{}", Identifier(name)),
            ConstKind::Expr(expr) => write_expr(f, ty, expr),
            ConstKind::Metadata(metadata) => Slots::default().metadata(metadata).fmt(f),
            ConstKind::Asm(asm) => {
                let effects = if asm.side_effects { "sideeffect " } else { "" };
                write!(
                    f,
                    "asm {effects}{}, {}",
                    Quoted(asm.text.as_bytes()),
                    Quoted(asm.constraints.as_bytes())
                )
            }
        }
    }
}

fn write_expr(f: &mut Formatter<'_>, ty: Type, expr: &ConstExpr) -> fmt::Result {
    let operands = separated(expr.operands.iter().map(Constant::typed));
    write!(f, "{} ", keyword_and_flags(expr.op, expr.flags, ty))?;
    match expr.op {
        Op::Gep(source) => write!(f, "({source}, {operands})"),
        Op::ICmp(pred) => write!(f, "{} ({operands})", crate::spelling::INT_PREDICATES.spell(pred)),
        op if op.is_cast() => write!(f, "({operands} to {ty})"),
        _ => write!(f, "({operands})"),
    }
}

/// Seven digits if they are exact, and otherwise the bits of the equal double.
fn write_float(f: &mut Formatter<'_>, ty: Type, bits: u64) -> fmt::Result {
    let single = f32::from_bits(bits as u32);
    let double = match ty {
        Type::F16 => return write!(f, "0xH{bits:04X}"),
        Type::BF16 => return write!(f, "0xR{bits:04X}"),
        // A conversion would make a signalling NaN quiet.
        Type::F32 if single.is_nan() => {
            f64::from_bits(bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29)
        }
        Type::F32 => single.into(),
        _ => f64::from_bits(bits),
    };
    let short = format!("{double:.6e}");
    match short.split_once('e') {
        Some((digits, exponent)) if short.parse() == Ok(double) => {
            write!(f, "{digits}e{:+03}", exponent.parse::<i32>().map_err(|_| fmt::Error)?)
        }
        _ => write!(f, "0x{:016X}", double.to_bits()),
    }
}
