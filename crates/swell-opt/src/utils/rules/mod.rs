//! Peephole rules, written as text and matched through an index.
//!
//! A rule is one line, `PATTERN => RESULT if CONDITION...`. `docs/peepholes.md` describes the
//! language. Rules whose result needs no new instruction are *simplifications* and are tried first;
//! otherwise the order is that of the files. A test evaluates every rule.

mod apply;
mod parse;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use swell_ir::{Body, Flags, FloatPred, IntPred, Op, Value, ValueKind, low_mask};

pub(crate) use self::apply::Site;

const SOURCES: [&str; 7] = [
    include_str!("arithmetic.rules"),
    include_str!("bitwise.rules"),
    include_str!("shift.rules"),
    include_str!("cast.rules"),
    include_str!("compare.rules"),
    include_str!("select.rules"),
    include_str!("float.rules"),
];

static TABLE: LazyLock<Table> = LazyLock::new(Table::new);

struct Rule {
    pattern: Term,
    result: Term,
    conditions: Vec<Term>,
    /// How many of the pattern's operations may be matched with their operands swapped.
    swaps: u32,
    simplifies: bool,
    #[cfg(test)]
    text: String,
}

/// The variables `a` to `z`, then the constants `C` to `H`.
type Slot = usize;
const SLOTS: usize = 32;

enum Term {
    /// With the width that it must have, if any.
    Value(Slot, Option<u32>),
    Constant(Slot),
    Literal(Literal),
    Node(Box<Node>),
}

#[derive(Clone, Copy, PartialEq)]
enum Literal {
    Int(i128),
    Float(f64),
    SignedMin,
    SignedMax,
    /// The width, less this.
    Width(u32),
}

struct Node {
    kind: Kind,
    operands: Vec<Term>,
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
    SameType,
    /// The operation being rewritten gives this value's type, which has arithmetic of its own.
    Gives,
    IsInt,
    IsScalar,
    NeverPoison,
    /// At most one bit is set.
    OneBit,
    KeepsDenormals,
    /// None of these float classes.
    Never(u32),
    HasExactInverse,
    /// An integer, read as unsigned or signed, or a float constant is exact in another value's type.
    ExactIn(bool),
}

/// A rule with one choice of swaps.
#[derive(Clone, Copy)]
struct Entry {
    rule: u16,
    swaps: u8,
}

const KEYS: usize = 64;
const FIRST_INTRINSIC_KEY: usize = 40;

/// Up to 64 entries, and for each operand and each of its keys, those that could match.
struct Chunk {
    entries: Vec<Entry>,
    admits: [[u64; KEYS]; 3],
    simplifying: u64,
}

struct Table {
    rules: Vec<Rule>,
    by_root: Vec<Vec<Chunk>>,
}

impl Table {
    fn new() -> Table {
        let mut rules: Vec<Rule> = SOURCES.iter().flat_map(|source| parse::rules(source)).collect();
        rules.sort_by_key(|rule| !rule.simplifies);
        let mut by_root: Vec<Vec<Chunk>> = Vec::new();
        for (index, rule) in rules.iter().enumerate() {
            let root = rule.root();
            for swaps in 0..1_u32 << rule.swaps {
                let swapped = swaps & root.swap != 0;
                let keys: [u64; 3] = [0, 1, 2].map(|position| {
                    let operand =
                        root.operands.get(if swapped && position < 2 { 1 - position } else { position });
                    operand.map_or(u64::MAX, Term::keys)
                });
                for op in root.kind.ops() {
                    let key = root_key(if swapped { swap_predicate(op) } else { op });
                    by_root.resize_with(by_root.len().max(key + 1), Vec::new);
                    Chunk::add(
                        &mut by_root[key],
                        Entry { rule: index as u16, swaps: swaps as u8 },
                        keys,
                        rule.simplifies,
                    );
                }
            }
        }
        Table { rules, by_root }
    }
}

impl Chunk {
    fn add(chunks: &mut Vec<Chunk>, entry: Entry, keys: [u64; 3], simplifies: bool) {
        if chunks.last().is_none_or(|chunk| chunk.entries.len() == 64) {
            chunks.push(Chunk { entries: Vec::new(), admits: [[0; KEYS]; 3], simplifying: 0 });
        }
        let chunk = chunks.last_mut().expect("a chunk with room");
        let bit = 1 << chunk.entries.len();
        chunk.entries.push(entry);
        chunk.simplifying |= if simplifies { bit } else { 0 };
        for (admits, keys) in chunk.admits.iter_mut().zip(keys) {
            if keys == u64::MAX {
                admits[ANY] |= bit;
            } else {
                set_bits(keys).for_each(|key| admits[key] |= bit);
            }
        }
    }
}

fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = bits.trailing_zeros() as usize;
        bits &= bits.wrapping_sub(1);
        (index < 64).then_some(index)
    })
}

impl Rule {
    fn root(&self) -> &Node {
        let Term::Node(root) = &self.pattern else { panic!("a pattern is an operation") };
        root
    }
}

impl Kind {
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

// The keys of operands that are not instructions.
const ANY: usize = 0;
const ZERO: usize = 1;
const ONE: usize = 2;
const ALL_ONES: usize = 3;
const OTHER_CONSTANT: usize = 4;
/// The keys that any constant may have. `true` has the key `ONE`.
const CONSTANTS: u64 = 0b11110;

impl Term {
    /// The keys of the operands that could match.
    fn keys(&self) -> u64 {
        match self {
            Term::Value(..) => u64::MAX,
            Term::Literal(Literal::Int(0)) => 1 << ZERO,
            Term::Literal(Literal::Int(1)) => 1 << ONE,
            Term::Literal(Literal::Int(-1)) => 1 << ONE | 1 << ALL_ONES,
            Term::Constant(_) | Term::Literal(_) => CONSTANTS,
            Term::Node(node) => node.kind.ops().fold(0, |keys, op| keys | 1 << op_key(op)),
        }
    }
}

#[inline]
fn value_key(body: &Body, value: Value) -> usize {
    match value.kind() {
        ValueKind::Inst(inst) => op_key(body.op(inst)),
        ValueKind::Param(_) => ANY,
        ValueKind::Const(_) => match body.splat_bits(value) {
            None => ANY,
            Some(0) => ZERO,
            Some(1) => ONE,
            Some(bits) if bits == low_mask(body.ty(value).scalar_bits()) => ALL_ONES,
            Some(_) => OTHER_CONSTANT,
        },
    }
}

/// The operations without details, with their names in rules. An operation's key is five more than
/// its place here.
macro_rules! plain_ops {
    ($($op:ident $name:literal)*) => {
        const PLAIN_OPS: &[(Op, &str)] = &[$((Op::$op, $name)),*];

        #[inline]
        fn op_key(op: Op) -> usize {
            enum Place { $($op),* }
            match op {
                $(Op::$op => 5 + Place::$op as usize,)*
                Op::ICmp(_) => FIRST_INTRINSIC_KEY - 2,
                Op::FCmp(_) => FIRST_INTRINSIC_KEY - 1,
                Op::Intrinsic(intrinsic) => FIRST_INTRINSIC_KEY + intrinsic as usize % (KEYS - FIRST_INTRINSIC_KEY),
                _ => ANY,
            }
        }
    };
}

plain_ops! {
    Add "add" Sub "sub" Mul "mul" UDiv "udiv" SDiv "sdiv" URem "urem" SRem "srem" Shl "shl" LShr "lshr"
    AShr "ashr" And "and" Or "or" Xor "xor" FAdd "fadd" FSub "fsub" FMul "fmul" FDiv "fdiv" FNeg "fneg"
    Trunc "trunc" ZExt "zext" SExt "sext" FpTrunc "fptrunc" FpExt "fpext" FpToUi "fptoui" FpToSi "fptosi"
    UiToFp "uitofp" SiToFp "sitofp" BitCast "bitcast" Select "select"
}

/// Unlike an operand's key, this tells predicates and intrinsics apart.
#[inline]
fn root_key(op: Op) -> usize {
    match op {
        Op::ICmp(pred) => FIRST_INTRINSIC_KEY + pred as usize,
        Op::FCmp(pred) => FIRST_INTRINSIC_KEY + 10 + pred as usize,
        Op::Intrinsic(intrinsic) => FIRST_INTRINSIC_KEY + 26 + intrinsic as usize,
        _ => op_key(op),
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
