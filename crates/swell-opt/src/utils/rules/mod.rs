//! Peephole rules, written as text and matched through an index.
//!
//! A rule is one line, `PATTERN => RESULT if CONDITION...`. `docs/peepholes.md` describes the
//! language. Rules whose result needs no new instruction are *simplifications* and are tried first;
//! otherwise the order is that of the files. The build script turns them into the tables of
//! this module, and a test evaluates every rule.

mod apply;
#[cfg(debug_assertions)]
pub(crate) mod census;
mod index;

#[cfg(test)]
mod tests;

use std::ops::Deref;

use swell_ir::{Flags, FloatPred, IntPred, Intrinsic, Op};

pub(crate) use self::apply::Site;
use super::classes;

// `RULES`, with simplifications first; `ROOTS`, their numbers by what a pattern begins with; `NODES`; `TERMS`.
include!(concat!(env!("OUT_DIR"), "/rules.rs"));

struct Rule {
    pattern: NodeRef,
    result: Term,
    conditions: Terms,
    /// How many of the pattern's operations may be matched with their operands swapped.
    swaps: u32,
    simplifies: bool,
    #[cfg(any(test, debug_assertions))]
    text: &'static str,
}

/// The variables `a` to `z`, then the constants `C` to `H`.
type Slot = usize;
const SLOTS: usize = 32;

enum Term {
    /// With the width that it must have, if any.
    Value(Slot, Option<u32>),
    Constant(Slot),
    Literal(Literal),
    Node(NodeRef),
}

/// A place in `NODES`.
#[derive(Clone, Copy)]
struct NodeRef(u16);

/// A start and a length in `TERMS`.
struct Terms(u16, u8);

impl Deref for NodeRef {
    type Target = Node;

    #[inline]
    fn deref(&self) -> &Node {
        &NODES[usize::from(self.0)]
    }
}

impl Deref for Terms {
    type Target = [Term];

    #[inline]
    fn deref(&self) -> &[Term] {
        &TERMS[usize::from(self.0)..][..usize::from(self.1)]
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Literal {
    Int(i64),
    Float(f64),
    SignedMin,
    SignedMax,
    /// The width, less this.
    Width(u32),
}

struct Node {
    kind: Kind,
    operands: Terms,
    /// In a pattern those that it needs, in a result those that it gets.
    flags: Flags,
    /// In a pattern it lends its flags. In a result it gets those that all lenders have.
    shares_flags: bool,
    single_use: bool,
    name: Option<Slot>,
    /// The variable whose type a cast gives.
    type_of: Option<Slot>,
    /// The bit that says whether to swap the first two operands, or zero.
    swap: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Op(Op),
    /// In a pattern, any of these predicates, one bit for each. In a result, the one that matched.
    IntCompare(u16),
    FloatCompare,
    /// The comparison that matched, inverted.
    Inverse,
    /// The comparison of integers that matched, but unsigned.
    Unsigned,
    Query(Query),
}

/// What a condition may ask beyond integer arithmetic.
#[derive(Clone, Copy, PartialEq)]
enum Query {
    Bits,
    Fits,
    /// No bit is set in both.
    Disjoint,
    SameType,
    /// The operation being rewritten gives this value's type, which has arithmetic of its own.
    Gives,
    IsInt,
    /// At most one bit is set.
    OneBit,
    KeepsDenormals,
    /// None of these float classes.
    Never(u32),
    /// Of float constants: the result neither overflows nor may be flushed.
    HasNormalInverse,
    HaveNormalProduct,
    HasExactInverse,
    /// An integer, read as unsigned or signed, or a float constant is exact in another value's type.
    ExactIn(bool),
}

fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = bits.trailing_zeros() as usize;
        bits &= bits.wrapping_sub(1);
        (index < 64).then_some(index)
    })
}

impl Kind {
    #[inline]
    fn matches(self, op: Op) -> bool {
        match (self, op) {
            (Kind::Op(wanted), _) => wanted == op,
            (Kind::IntCompare(set), Op::ICmp(pred)) => set >> pred as u16 & 1 != 0,
            (Kind::FloatCompare, Op::FCmp(_)) => true,
            _ => false,
        }
    }

    /// The operations that a pattern of this kind matches.
    fn ops(self) -> impl Iterator<Item = Op> {
        let (exact, ints, floats) = match self {
            Kind::Op(op) => (Some(op), 0, 0),
            Kind::IntCompare(set) => (None, set.into(), 0),
            _ => (None, 0, 0xffff),
        };
        let ints = set_bits(ints).map(|index| Op::ICmp(IntPred::ALL[index]));
        exact.into_iter().chain(ints).chain(set_bits(floats).map(|index| Op::FCmp(FloatPred::ALL[index])))
    }
}

/// The operation that gives the same with its first two operands swapped, for one that has such.
pub(crate) fn swap_predicate(op: Op) -> Op {
    match op {
        Op::ICmp(pred) => Op::ICmp(pred.swapped()),
        Op::FCmp(pred) => Op::FCmp(pred.swapped()),
        _ => op,
    }
}

/// The comparison with the opposite outcome; `None` for any other operation.
pub(crate) fn invert_predicate(op: Op) -> Option<Op> {
    match op {
        Op::ICmp(pred) => Some(Op::ICmp(pred.inverse())),
        Op::FCmp(pred) => Some(Op::FCmp(pred.inverse())),
        _ => None,
    }
}

pub(crate) fn is_swappable(op: Op) -> bool {
    matches!(op, Op::ICmp(_) | Op::FCmp(_)) || op.is_commutative()
}
