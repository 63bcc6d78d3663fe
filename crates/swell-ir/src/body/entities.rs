//! The handles into a body's tables.

use std::fmt;

use cranelift_entity::entity_impl;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inst(u32);
entity_impl!(Inst, "inst");

/// A basic block, of IR or of machine IR.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// An operand: an instruction's result, a parameter or a constant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Inst(Inst),
    Param(usize),
    /// A place in the body's table of constants.
    Const(usize),
}

const PARAM: u32 = 1 << 30;
const CONST: u32 = 1 << 31;

impl Value {
    #[inline]
    pub fn param(index: usize) -> Value {
        Value(PARAM | index as u32)
    }

    #[inline]
    pub(super) fn constant(index: usize) -> Value {
        Value(CONST | index as u32)
    }

    #[inline]
    pub fn kind(self) -> ValueKind {
        match self.0 {
            ..PARAM => ValueKind::Inst(Inst(self.0)),
            PARAM..CONST => ValueKind::Param((self.0 - PARAM) as usize),
            CONST.. => ValueKind::Const((self.0 - CONST) as usize),
        }
    }

    #[inline]
    pub fn as_inst(self) -> Option<Inst> {
        (self.0 < PARAM).then_some(Inst(self.0))
    }

    #[inline]
    pub fn as_param(self) -> Option<usize> {
        (PARAM..CONST).contains(&self.0).then(|| (self.0 - PARAM) as usize)
    }

    #[inline]
    pub fn is_constant(self) -> bool {
        self.0 >= CONST
    }
}

impl From<Inst> for Value {
    #[inline]
    fn from(inst: Inst) -> Value {
        Value(inst.0)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            ValueKind::Inst(inst) => inst.fmt(f),
            ValueKind::Param(index) => write!(f, "param{index}"),
            ValueKind::Const(index) => write!(f, "const{index}"),
        }
    }
}

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    pub inst: Inst,
    pub index: usize,
}

/// Where an instruction goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Before(Inst),
    After(Inst),
    Start(Block),
    End(Block),
}

/// Which instruction of the last sealed revision, or of a body inlined since, an instruction stands
/// for. Names and source positions hang on it. It never influences a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin(pub u32);

const NEAR: u32 = 1 << 31;

impl Origin {
    pub const NONE: Origin = Origin(u32::MAX);

    pub fn index(self) -> Option<usize> {
        (self != Origin::NONE).then_some((self.0 & !NEAR) as usize)
    }

    /// The origin of an instruction made beside this one: it shares the position but not the name.
    pub fn near(self) -> Origin {
        Origin(self.0 | NEAR)
    }

    pub fn is_near(self) -> bool {
        self.0 & NEAR != 0
    }

    pub(super) fn shifted(self, by: u32) -> Origin {
        if self == Origin::NONE { self } else { Origin(self.0 + by) }
    }
}
