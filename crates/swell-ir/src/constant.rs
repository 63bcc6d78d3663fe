//! Constants: self-contained trees that mean the same in any body and any module.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::sharing::ByAddress;
use crate::{Flags, Hashed, Metadata, Name, Op, Type};

/// Build one with the constructors, which keep each value to one spelling.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Constant {
    pub ty: Type,
    pub kind: ConstKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ConstKind {
    /// An integer below 2^128, with the bits beyond its width clear.
    Int(u128),
    /// An integer of 2^128 or more, lowest word first.
    WideInt(#[serde(with = "ByAddress")] Arc<[u64]>),
    /// A float's bits in its own format.
    Float(u64),
    /// `null`, `none`, or the `zeroinitializer` of a vector or an aggregate.
    Zero,
    Undef,
    Poison,
    /// The members of a vector, an array or a struct.
    Aggregate(Hashed<Members>),
    /// An array of `i8`, not all zero.
    Bytes(Hashed<Vec<u8>>),
    /// The address of a function, a variable or an alias.
    Global(Name),
    Expr(Hashed<ConstExpr>),
    /// An intrinsic's metadata argument.
    Metadata(Metadata),
    /// The callee of an inline-assembly call.
    Asm(Hashed<InlineAsm>),
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Members {
    list: Vec<Constant>,
    /// Saves each search for references a walk through a table of numbers.
    mentions_globals: bool,
}

impl std::ops::Deref for Members {
    type Target = Vec<Constant>;

    fn deref(&self) -> &Vec<Constant> {
        &self.list
    }
}

/// An operation on constants that involves an address, such as a cast of a global.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ConstExpr {
    pub op: Op,
    pub flags: Flags,
    pub operands: Vec<Constant>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InlineAsm {
    pub text: String,
    pub constraints: String,
    pub side_effects: bool,
}

/// The low `bits` bits set; all of them from 128 on.
#[inline]
pub const fn low_mask(bits: u32) -> u128 {
    if bits >= 128 { u128::MAX } else { (1 << bits) - 1 }
}

/// Reads the low `bits` bits of `value` as a signed number.
#[inline]
pub const fn sign_extend(value: u128, bits: u32) -> i128 {
    let unused = 128_u32.saturating_sub(bits);
    ((value << unused) as i128) >> unused
}

impl Constant {
    /// The integer or float with these bits, truncated to fit; for a vector type, its splat.
    pub fn from_bits(ty: Type, bits: u128) -> Constant {
        let bits = bits & low_mask(ty.scalar_bits());
        let kind = if ty.scalar().is_float() { ConstKind::Float(bits as u64) } else { ConstKind::Int(bits) };
        Constant::splat(ty, Constant { ty: ty.scalar(), kind })
    }

    /// A signed integer of any width; for a vector type, its splat.
    pub fn int(ty: Type, value: i128) -> Constant {
        if value >= 0 || ty.scalar_bits() <= 128 {
            return Constant::from_bits(ty, value as u128);
        }
        let mut words = vec![u64::MAX; ty.scalar_bits().div_ceil(64) as usize];
        words[..2].copy_from_slice(&[value as u64, (value >> 64) as u64]);
        Constant::splat(ty, Constant::from_words(ty.scalar(), words))
    }

    /// An integer from its 64-bit words, lowest first, truncated to fit.
    pub fn from_words(ty: Type, mut words: Vec<u64>) -> Constant {
        words.resize(ty.bits().div_ceil(64).max(2) as usize, 0);
        for (index, word) in words.iter_mut().enumerate() {
            *word &= low_mask(ty.bits().saturating_sub(64 * index as u32)) as u64;
        }
        if words[2..].iter().all(|&word| word == 0) {
            return Constant::from_bits(ty, u128::from(words[0]) | u128::from(words[1]) << 64);
        }
        Constant { ty, kind: ConstKind::WideInt(words.into()) }
    }

    pub fn bool(value: bool) -> Constant {
        Constant::from_bits(Type::I1, value.into())
    }

    pub fn zero(ty: Type) -> Constant {
        if ty.is_int() || ty.is_float() {
            return Constant::from_bits(ty, 0);
        }
        Constant { ty, kind: ConstKind::Zero }
    }

    pub fn undef(ty: Type) -> Constant {
        Constant { ty, kind: ConstKind::Undef }
    }

    pub fn poison(ty: Type) -> Constant {
        Constant { ty, kind: ConstKind::Poison }
    }

    pub fn global(name: Name, address_space: u32) -> Constant {
        Constant { ty: Type::ptr(address_space), kind: ConstKind::Global(name) }
    }

    pub fn expr(op: Op, flags: Flags, ty: Type, operands: Vec<Constant>) -> Constant {
        Constant { ty, kind: ConstKind::Expr(Hashed::new(ConstExpr { op, flags, operands })) }
    }

    /// `element` in every lane of a vector type; for a scalar type, `element` itself.
    pub fn splat(ty: Type, element: Constant) -> Constant {
        if ty.is_vector() { Constant::aggregate(ty, vec![element; ty.lanes() as usize]) } else { element }
    }

    /// A vector, an array or a struct.
    pub fn aggregate(ty: Type, members: Vec<Constant>) -> Constant {
        let is_byte = |member: &Constant| member.ty == Type::I8 && member.as_int().is_some();
        let kind = if members.iter().all(Constant::is_zero) {
            ConstKind::Zero
        } else if members.iter().all(|member| member.kind == ConstKind::Poison) {
            ConstKind::Poison
        } else if members.iter().all(|member| member.kind == ConstKind::Undef) {
            ConstKind::Undef
        } else if members.iter().all(is_byte) && ty == Type::array(Type::I8, members.len() as u64) {
            return Constant::bytes(
                members.iter().filter_map(Constant::as_int).map(|byte| byte as u8).collect(),
            );
        } else {
            let mentions_globals = members.iter().any(Constant::may_mention_globals);
            ConstKind::Aggregate(Hashed::new(Members { list: members, mentions_globals }))
        };
        Constant { ty, kind }
    }

    pub fn bytes(bytes: Vec<u8>) -> Constant {
        let ty = Type::array(Type::I8, bytes.len() as u64);
        if bytes.iter().all(|&byte| byte == 0) {
            return Constant::zero(ty);
        }
        Constant { ty, kind: ConstKind::Bytes(Hashed::new(bytes)) }
    }

    /// Whether every bit is clear, as it is in `null` and not in `-0.0`.
    #[inline]
    pub fn is_zero(&self) -> bool {
        matches!(self.kind, ConstKind::Int(0) | ConstKind::Float(0) | ConstKind::Zero)
    }

    #[inline]
    pub fn is_undef_or_poison(&self) -> bool {
        matches!(self.kind, ConstKind::Undef | ConstKind::Poison)
    }

    /// A scalar integer of at most 128 bits, zero-extended.
    #[inline]
    pub fn as_int(&self) -> Option<u128> {
        match self.kind {
            ConstKind::Int(value) if self.ty.bits() <= 128 => Some(value),
            _ => None,
        }
    }

    /// The bits of an integer or a float, or of each lane of a splat.
    #[inline]
    pub fn splat_bits(&self) -> Option<u128> {
        match self.kind {
            ConstKind::Int(_) => self.as_int(),
            ConstKind::Float(bits) => Some(bits.into()),
            _ => self.lane_bits(),
        }
    }

    fn lane_bits(&self) -> Option<u128> {
        match &self.kind {
            ConstKind::Zero if self.ty.is_vector() && self.ty.space().is_none() => {
                (self.ty.scalar_bits() <= 128).then_some(0)
            }
            ConstKind::Aggregate(lanes) if self.ty.is_vector() => {
                lanes[0].splat_bits().filter(|_| lanes.iter().all(|lane| *lane == lanes[0]))
            }
            _ => None,
        }
    }

    #[inline]
    pub fn as_global(&self) -> Option<&Name> {
        match &self.kind {
            ConstKind::Global(name) => Some(name),
            _ => None,
        }
    }

    /// A member of a vector, an array or a struct. `None` out of range, or for an expression.
    pub fn member(&self, index: u64) -> Option<Constant> {
        let ty = self.ty.member(index).filter(|_| index < self.ty.member_count())?;
        match &self.kind {
            ConstKind::Zero => Some(Constant::zero(ty)),
            ConstKind::Undef | ConstKind::Poison => Some(Constant { ty, kind: self.kind.clone() }),
            ConstKind::Aggregate(members) => Some(members[index as usize].clone()),
            ConstKind::Bytes(bytes) => Some(Constant::from_bits(ty, bytes[index as usize].into())),
            _ => None,
        }
    }

    /// An aggregate's members or an expression's operands.
    pub fn children(&self) -> &[Constant] {
        match &self.kind {
            ConstKind::Aggregate(members) => members,
            ConstKind::Expr(expr) => &expr.operands,
            _ => &[],
        }
    }

    #[inline]
    pub(crate) fn may_mention_globals(&self) -> bool {
        match &self.kind {
            ConstKind::Aggregate(members) => members.mentions_globals,
            kind => matches!(kind, ConstKind::Global(_) | ConstKind::Expr(_)),
        }
    }

    /// Calls `visit` on each mention of a global.
    #[inline]
    pub fn for_each_global(&self, visit: &mut dyn FnMut(&Name)) {
        if let Some(name) = self.as_global() {
            visit(name);
        } else if self.may_mention_globals() {
            self.children().iter().for_each(|child| child.for_each_global(visit));
        }
    }

    /// A copy in which `replace` has substituted the globals it knows, or `None` if it knew none.
    pub fn replace_globals(&self, replace: &mut dyn FnMut(&Name) -> Option<Constant>) -> Option<Constant> {
        if let Some(name) = self.as_global() {
            return replace(name);
        }
        if !self.may_mention_globals() {
            return None;
        }
        let mut changed: Option<Vec<Constant>> = None;
        for (index, child) in self.children().iter().enumerate() {
            if let Some(new) = child.replace_globals(replace) {
                changed.get_or_insert_with(|| self.children().to_vec())[index] = new;
            }
        }
        Some(match &self.kind {
            ConstKind::Expr(expr) => Constant::expr(expr.op, expr.flags, self.ty, changed?),
            _ => Constant::aggregate(self.ty, changed?),
        })
    }
}
