//! Intrinsics' names and types: finding one by name, checking a call, and adding the type suffixes.

use std::fmt::Write;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Intrinsic, Traits};
use crate::{Type, TypeKind};

/// One word of [`Intrinsic::signature`].
enum Pattern {
    Fixed(Type),
    /// An overloaded type of the class `I`, `F`, `P`, `V` or `A`.
    Overloaded(u8),
    Same(usize),
    ElementOf(usize),
    MaskOf(usize),
    Struct(Vec<Pattern>),
}

struct Signature {
    /// The result and then the parameters.
    patterns: Vec<Pattern>,
    /// One bit for each parameter that must be a constant.
    immediates: u64,
}

type Overloads = SmallVec<[Type; 4]>;

static SIGNATURES: LazyLock<Vec<std::sync::OnceLock<Signature>>> =
    LazyLock::new(|| Intrinsic::all().map(|_| std::sync::OnceLock::new()).collect());

static BY_NAME: LazyLock<FxHashMap<&str, Intrinsic>> =
    LazyLock::new(|| Intrinsic::all().map(|intrinsic| (intrinsic.name(), intrinsic)).collect());

impl Intrinsic {
    /// The intrinsic that a function's name stands for. Its type suffixes need not be the right ones.
    pub fn from_name(name: &str) -> Option<Intrinsic> {
        let full = name.strip_prefix("llvm.")?;
        let mut stem = full;
        loop {
            if let Some(&intrinsic) = BY_NAME.get(stem) {
                let overloaded = || intrinsic.signature().contains(['I', 'F', 'P', 'V', 'A']);
                return (stem == full || overloaded()).then_some(intrinsic);
            }
            stem = stem.rsplit_once('.').filter(|(_, suffix)| is_type_suffix(suffix))?.0;
        }
    }

    /// Whether a call may have these types.
    pub fn accepts(self, ret: Type, params: &[Type]) -> bool {
        self.overloads(ret, params).is_some()
    }

    pub fn param_count(self) -> usize {
        self.parsed().patterns.len() - 1
    }

    /// Whether a parameter must be a constant.
    pub fn is_immediate(self, param: usize) -> bool {
        param < 64 && self.parsed().immediates >> param & 1 != 0
    }

    /// The name under which LLVM knows the intrinsic at these types.
    pub fn mangled_name(self, ret: Type, params: &[Type]) -> String {
        let mut name = format!("llvm.{}", self.name());
        for ty in self.overloads(ret, params).unwrap_or_default() {
            name.push('.');
            push_suffix(&mut name, ty);
        }
        name
    }

    fn parsed(self) -> &'static Signature {
        SIGNATURES[self as usize].get_or_init(|| {
            let words = || self.signature().split(' ');
            Signature {
                patterns: words().map(|word| Pattern::parse(word.trim_start_matches('#'))).collect(),
                immediates: words()
                    .skip(1)
                    .enumerate()
                    .map(|(i, word)| u64::from(word.starts_with('#')) << i)
                    .sum(),
            }
        })
    }

    fn overloads(self, ret: Type, params: &[Type]) -> Option<Overloads> {
        let patterns = &self.parsed().patterns;
        let pairs = || patterns.iter().zip(std::iter::once(&ret).chain(params));
        let mut overloads = Overloads::new();
        let fits = patterns.len() == params.len() + 1
            && pairs().all(|(pattern, &ty)| pattern.bind(ty, &mut overloads))
            && pairs().all(|(pattern, &ty)| pattern.matches(ty, &overloads));
        (fits && self.has_right_shapes(ret, params)).then_some(overloads)
    }

    /// A masked access has one pointer, or one for each element. Work on each element needs equal counts.
    fn has_right_shapes(self, ret: Type, params: &[Type]) -> bool {
        match self {
            Intrinsic::MaskedLoad => params[0].is_ptr(),
            Intrinsic::MaskedStore => params[1].is_ptr(),
            Intrinsic::MaskedGather => params[0].with_scalar(Type::I1) == ret.with_scalar(Type::I1),
            Intrinsic::MaskedScatter => params[1].with_scalar(Type::I1) == params[2],
            _ if self.is(Traits::ELEMENTWISE)
                || self.is(Traits::CONSTRAINED)
                || self == Intrinsic::FptruncRound =>
            {
                let result = if ret.is_aggregate() { ret.member(0).unwrap_or(ret) } else { ret };
                params.iter().all(|param| !param.is_vector() || param.lanes() == result.lanes())
            }
            _ => true,
        }
    }
}

impl Pattern {
    fn parse(word: &str) -> Pattern {
        match word.as_bytes() {
            &[class @ (b'I' | b'F' | b'P' | b'V' | b'A')] => Pattern::Overloaded(class),
            &[b'=', digit] => Pattern::Same(usize::from(digit - b'0')),
            &[b'e', digit] => Pattern::ElementOf(usize::from(digit - b'0')),
            &[b'b', digit] => Pattern::MaskOf(usize::from(digit - b'0')),
            [b'{', .., b'}'] => {
                Pattern::Struct(word[1..word.len() - 1].split(',').map(Pattern::parse).collect())
            }
            _ => Pattern::Fixed(parse_suffix(word).unwrap_or_else(|| panic!("`{word}` in a signature"))),
        }
    }

    /// Gathers the overloaded types, which other patterns may mention before or after them.
    fn bind(&self, ty: Type, overloads: &mut Overloads) -> bool {
        match (self, ty.kind()) {
            (Pattern::Overloaded(class), _) => {
                overloads.push(ty);
                match class {
                    b'I' => ty.scalar().is_int(),
                    b'F' => ty.scalar().is_float(),
                    b'P' => ty.scalar().is_ptr(),
                    b'V' => ty.is_vector(),
                    _ => ty.is_sized(),
                }
            }
            (Pattern::Struct(members), TypeKind::Struct { fields, packed: false }) => {
                members.len() == fields.len()
                    && members.iter().zip(fields).all(|(member, &field)| member.bind(field, overloads))
            }
            _ => !matches!(self, Pattern::Struct(_)),
        }
    }

    fn matches(&self, ty: Type, overloads: &[Type]) -> bool {
        match *self {
            Pattern::Fixed(fixed) => ty == fixed,
            Pattern::Overloaded(_) => true,
            Pattern::Same(index) => ty == overloads[index],
            Pattern::ElementOf(index) => overloads[index].is_vector() && ty == overloads[index].scalar(),
            Pattern::MaskOf(index) => ty == overloads[index].with_scalar(Type::I1),
            Pattern::Struct(ref members) => (0..).zip(members).all(|(index, member)| {
                ty.member(index).is_some_and(|field| member.matches(field, overloads))
            }),
        }
    }
}

const NAMED_SUFFIXES: [(Type, &str); 7] = [
    (Type::F16, "f16"),
    (Type::BF16, "bf16"),
    (Type::F32, "f32"),
    (Type::F64, "f64"),
    (Type::VOID, "void"),
    (Type::METADATA, "md"),
    (Type::TOKEN, "token"),
];

fn parse_suffix(word: &str) -> Option<Type> {
    if let Some(&(ty, _)) = NAMED_SUFFIXES.iter().find(|(_, name)| *name == word) {
        return Some(ty);
    }
    let (kind, rest) = word.split_at_checked(1)?;
    let (number, element) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    match (kind, number.parse().ok()?) {
        ("i", bits) => Some(Type::int(bits)),
        ("p", space) => Some(Type::ptr(space)),
        ("v", lanes) => Some(Type::vector(parse_suffix(element)?, lanes)),
        _ => None,
    }
}

/// Anything else after a known name makes another intrinsic, as in `buffer.load.format`.
fn is_type_suffix(word: &str) -> bool {
    matches!(word.as_bytes(), [b'i' | b'f' | b'p' | b'v' | b'a', b'0'..=b'9', ..] | [b's', b'l', b'_', ..])
        || matches!(word, "bf16" | "half" | "bfloat" | "float" | "double")
}

fn push_suffix(name: &mut String, ty: Type) {
    match ty.kind() {
        TypeKind::Int(bits) => _ = write!(name, "i{bits}"),
        TypeKind::Ptr(space) => _ = write!(name, "p{space}"),
        TypeKind::Vector(element, _) | TypeKind::Array(element, _) => {
            _ = write!(name, "{}{}", if ty.is_vector() { 'v' } else { 'a' }, ty.member_count());
            push_suffix(name, element);
        }
        TypeKind::Struct { fields, .. } => {
            name.push_str("sl_");
            fields.iter().for_each(|&field| push_suffix(name, field));
            name.push('s');
        }
        _ => name.extend(NAMED_SUFFIXES.iter().filter(|(named, _)| *named == ty).map(|(_, suffix)| *suffix)),
    }
}
