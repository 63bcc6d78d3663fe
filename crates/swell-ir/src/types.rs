//! Structural types.
//!
//! Scalars and vectors are spelled out in the handle's bits. Arrays, structs and function types
//! live in one table for the whole process, which grows only with the number of distinct ones.
//! Handles have no order and hash by content, so the table's order cannot reach the output.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Layout, content_hash, sharing};

/// The address spaces of the amdgcn target.
pub mod space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const REGION: u32 = 2;
    pub const LDS: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
    pub const CONSTANT_32BIT: u32 = 6;
    pub const BUFFER_FAT: u32 = 7;
    pub const BUFFER_RESOURCE: u32 = 8;
    pub const BUFFER_STRIDED: u32 = 9;
}

/// From the lowest bit: a tag, an integer's width or a pointer's address space, a vector's lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type(u32);

const TAG_BITS: u32 = 4;
const LANES_SHIFT: u32 = 18;
const PAYLOAD: u32 = Type::LIMIT << TAG_BITS;
const INT: u32 = 1;
const PTR: u32 = 6;
const COMPOUND: u32 = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind<'a> {
    Void,
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    Ptr(u32),
    Metadata,
    Token,
    Label,
    /// A struct without a body. It has no size.
    Opaque,
    Vector(Type, u32),
    Array(Type, u64),
    Struct {
        fields: &'a [Type],
        packed: bool,
    },
    Function {
        ret: Type,
        params: &'a [Type],
        variadic: bool,
    },
}

pub(crate) struct Compound {
    kind: TypeKind<'static>,
    hash: u128,
    depth: u32,
    pub(crate) layout: Option<Layout>,
}

static COMPOUNDS: boxcar::Vec<Compound> = boxcar::Vec::new();
static COMPOUNDS_BY_HASH: LazyLock<Mutex<FxHashMap<u128, Type>>> = LazyLock::new(Mutex::default);

impl Type {
    /// The largest integer width, address space and lane count.
    pub const LIMIT: u32 = (1 << (LANES_SHIFT - TAG_BITS)) - 1;

    pub const VOID: Type = Type(0);
    pub const I1: Type = Type::int(1);
    pub const I8: Type = Type::int(8);
    pub const I16: Type = Type::int(16);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const I128: Type = Type::int(128);
    pub const F16: Type = Type(2);
    pub const BF16: Type = Type(3);
    pub const F32: Type = Type(4);
    pub const F64: Type = Type(5);
    pub const METADATA: Type = Type(7);
    pub const TOKEN: Type = Type(8);
    pub const LABEL: Type = Type(9);
    pub const OPAQUE: Type = Type(10);
    /// Stands for `target("amdgcn.named.barrier", 0)`. It has the same 16 bytes, and no front end has a use for it.
    pub const NAMED_BARRIER: Type = Type::vector(Type::int(127), 1);

    pub const fn int(bits: u32) -> Type {
        assert!(bits >= 1 && bits <= Self::LIMIT);
        Type(INT | bits << TAG_BITS)
    }

    pub const fn ptr(space: u32) -> Type {
        assert!(space <= Self::LIMIT);
        Type(PTR | space << TAG_BITS)
    }

    pub const fn vector(element: Type, lanes: u32) -> Type {
        assert!(lanes >= 1 && lanes <= Self::LIMIT && element.is_scalar());
        Type(element.0 | lanes << LANES_SHIFT)
    }

    pub fn array(element: Type, len: u64) -> Type {
        Self::intern(TypeKind::Array(element, len))
    }

    pub fn structure(fields: &[Type], packed: bool) -> Type {
        Self::intern(TypeKind::Struct { fields, packed })
    }

    pub fn function(ret: Type, params: &[Type], variadic: bool) -> Type {
        Self::intern(TypeKind::Function { ret, params, variadic })
    }

    fn intern(kind: TypeKind<'_>) -> Type {
        let hash = content_hash(&kind);
        let mut known = COMPOUNDS_BY_HASH.lock().unwrap_or_else(PoisonError::into_inner);
        *known.entry(hash).or_insert_with(|| {
            let deepest = |types: &[Type]| types.iter().map(|ty| ty.depth()).max().unwrap_or(0);
            let (kind, depth) = match kind {
                TypeKind::Array(element, len) => (TypeKind::Array(element, len), element.depth()),
                TypeKind::Struct { fields, packed } => {
                    (TypeKind::Struct { fields: fields.to_vec().leak(), packed }, deepest(fields))
                }
                TypeKind::Function { ret, params, variadic } => {
                    let depth = deepest(params).max(ret.depth());
                    (TypeKind::Function { ret, params: params.to_vec().leak(), variadic }, depth)
                }
                _ => unreachable!("only compound types are interned"),
            };
            let index = COMPOUNDS.push(Compound { kind, hash, depth: depth + 1, layout: Layout::of(kind) });
            Type(COMPOUND | (index as u32) << TAG_BITS)
        })
    }

    #[inline]
    const fn tag(self) -> u32 {
        self.0 & ((1 << TAG_BITS) - 1)
    }

    #[inline]
    const fn payload(self) -> u32 {
        self.0 >> TAG_BITS & Self::LIMIT
    }

    #[inline]
    pub(crate) fn compound(self) -> Option<&'static Compound> {
        (self.tag() == COMPOUND).then(|| &COMPOUNDS[(self.0 >> TAG_BITS) as usize])
    }

    #[inline]
    pub fn kind(self) -> TypeKind<'static> {
        if let Some(compound) = self.compound() {
            return compound.kind;
        }
        match self {
            _ if self.is_vector() => TypeKind::Vector(self.scalar(), self.lanes()),
            _ if self.tag() == INT => TypeKind::Int(self.payload()),
            _ if self.tag() == PTR => TypeKind::Ptr(self.payload()),
            Type::F16 => TypeKind::Half,
            Type::BF16 => TypeKind::BFloat,
            Type::F32 => TypeKind::Float,
            Type::F64 => TypeKind::Double,
            Type::METADATA => TypeKind::Metadata,
            Type::TOKEN => TypeKind::Token,
            Type::LABEL => TypeKind::Label,
            Type::OPAQUE => TypeKind::Opaque,
            _ => TypeKind::Void,
        }
    }

    /// How many arrays, structs and function types nest here.
    pub fn depth(self) -> u32 {
        self.compound().map_or(0, |compound| compound.depth)
    }

    /// An integer, a float or a pointer.
    #[inline]
    pub const fn is_scalar(self) -> bool {
        self.tag() >= INT && self.tag() <= PTR && !self.is_vector()
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.tag() != COMPOUND && self.0 >> LANES_SHIFT != 0
    }

    /// An array or a struct.
    #[inline]
    pub fn is_aggregate(self) -> bool {
        self.compound().is_some_and(|compound| !matches!(compound.kind, TypeKind::Function { .. }))
    }

    /// A scalar integer. Ask `ty.scalar().is_int()` to admit vectors.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.0 & !PAYLOAD == INT
    }

    /// A scalar float of any width.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.0 >= Self::F16.0 && self.0 <= Self::F64.0
    }

    /// A scalar pointer.
    #[inline]
    pub const fn is_ptr(self) -> bool {
        self.0 & !PAYLOAD == PTR
    }

    /// A vector's element type; any other type itself.
    #[inline]
    pub const fn scalar(self) -> Type {
        if self.tag() == COMPOUND { self } else { Type(self.0 & ((1 << LANES_SHIFT) - 1)) }
    }

    /// A vector's length; 1 for any other type.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { self.0 >> LANES_SHIFT } else { 1 }
    }

    /// `scalar`, as a vector of this length if this is a vector.
    #[inline]
    pub const fn with_scalar(self, scalar: Type) -> Type {
        if self.is_vector() { Type::vector(scalar, self.lanes()) } else { scalar }
    }

    /// The address space of a pointer or a vector of pointers.
    #[inline]
    pub const fn space(self) -> Option<u32> {
        if self.tag() == PTR { Some(self.payload()) } else { None }
    }

    /// The width of a scalar or of a vector's element; 0 for any other type.
    #[inline]
    pub const fn scalar_bits(self) -> u32 {
        const FLOAT_BITS_BY_TAG: [u8; 1 << TAG_BITS] = [0, 0, 16, 16, 32, 64, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        match self.tag() {
            INT => self.payload(),
            PTR => crate::pointer_bits(self.payload()),
            tag => FLOAT_BITS_BY_TAG[tag as usize] as u32,
        }
    }

    /// The width of a scalar or a whole vector; 0 for any other type.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.scalar_bits() * self.lanes()
    }

    /// The number of members of a vector, an array or a struct.
    pub fn member_count(self) -> u64 {
        match self.kind() {
            TypeKind::Vector(_, lanes) => lanes.into(),
            TypeKind::Array(_, len) => len,
            TypeKind::Struct { fields, .. } => fields.len() as u64,
            _ => 0,
        }
    }

    /// A member's type. Only a struct checks the index, as `getelementptr` may leave an array.
    pub fn member(self, index: u64) -> Option<Type> {
        match self.kind() {
            TypeKind::Vector(element, _) | TypeKind::Array(element, _) => Some(element),
            TypeKind::Struct { fields, .. } => fields.get(usize::try_from(index).ok()?).copied(),
            _ => None,
        }
    }
}

/// A compound type by its content, since its handle means nothing in another process.
#[derive(Serialize, Deserialize)]
enum Structure {
    Array(Type, u64),
    Struct(Vec<Type>, bool),
    Function(Type, Vec<Type>, bool),
}

struct CompoundType(Type);

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let handle: Result<u32, _> =
            if self.compound().is_some() { Err(CompoundType(*self)) } else { Ok(self.0) };
        handle.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Type, D::Error> {
        Ok(Result::<u32, CompoundType>::deserialize(deserializer)?.map_or_else(|compound| compound.0, Type))
    }
}

impl Serialize for CompoundType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let structure = || match self.0.kind() {
            TypeKind::Array(element, len) => Structure::Array(element, len),
            TypeKind::Struct { fields, packed } => Structure::Struct(fields.to_vec(), packed),
            TypeKind::Function { ret, params, variadic } => {
                Structure::Function(ret, params.to_vec(), variadic)
            }
            _ => unreachable!("the type is compound"),
        };
        sharing::write::<Type, _, S>(self.0.0.into(), structure, serializer)
    }
}

impl<'de> Deserialize<'de> for CompoundType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<CompoundType, D::Error> {
        let intern = |structure| match structure {
            Structure::Array(element, len) => Type::array(element, len),
            Structure::Struct(fields, packed) => Type::structure(&fields, packed),
            Structure::Function(ret, params, variadic) => Type::function(ret, &params, variadic),
        };
        sharing::read(intern, deserializer).map(CompoundType)
    }
}

impl Hash for Type {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.compound() {
            Some(compound) => {
                state.write_u32(COMPOUND);
                state.write_u128(compound.hash);
            }
            None => state.write_u32(self.0),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        match self.kind() {
            _ if *self == Type::NAMED_BARRIER => f.write_str("target(\"amdgcn.named.barrier\", 0)"),
            TypeKind::Void => f.write_str("void"),
            TypeKind::Int(bits) => write!(f, "i{bits}"),
            TypeKind::Half => f.write_str("half"),
            TypeKind::BFloat => f.write_str("bfloat"),
            TypeKind::Float => f.write_str("float"),
            TypeKind::Double => f.write_str("double"),
            TypeKind::Ptr(space::FLAT) => f.write_str("ptr"),
            TypeKind::Ptr(space) => write!(f, "ptr addrspace({space})"),
            TypeKind::Metadata => f.write_str("metadata"),
            TypeKind::Token => f.write_str("token"),
            TypeKind::Label => f.write_str("label"),
            TypeKind::Opaque => f.write_str("%opaque"),
            TypeKind::Vector(element, lanes) => write!(f, "<{lanes} x {element}>"),
            TypeKind::Array(element, len) => write!(f, "[{len} x {element}]"),
            TypeKind::Struct { fields: [], packed } => f.write_str(if packed { "<{}>" } else { "{}" }),
            TypeKind::Struct { fields, packed: true } => write!(f, "<{{ {} }}>", list(fields)),
            TypeKind::Struct { fields, packed: false } => write!(f, "{{ {} }}", list(fields)),
            TypeKind::Function { ret, params: [], variadic: true } => write!(f, "{ret} (...)"),
            TypeKind::Function { ret, params, variadic } => {
                write!(f, "{ret} ({}{})", list(params), if variadic { ", ..." } else { "" })
            }
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
