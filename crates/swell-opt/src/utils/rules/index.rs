//! Finds the few rules that could match an instruction, from a glance at its operands.
//!
//! An operation's index is built when it is first met, so a small kernel pays for few of them.

use std::sync::OnceLock;

use swell_ir::{Body, Intrinsic, Op, Value, ValueKind, low_mask};

use super::{Literal, Node, ROOTS, RULES, Rule, Term, set_bits, swap_predicate};

const KEYS: usize = 64;
const FIRST_INTRINSIC_KEY: usize = 40;

const FIRST_INTRINSIC_ROOT: usize = FIRST_INTRINSIC_KEY + 26;
const ROOT_KEYS: usize = FIRST_INTRINSIC_ROOT + Intrinsic::COUNT;

/// By [`root_key`], the rules for an operation.
static INDEX: [OnceLock<Vec<Chunk>>; ROOT_KEYS] = [const { OnceLock::new() }; ROOT_KEYS];

/// Up to 64 rules, each with one choice of swaps. A mask has a bit for each.
struct Chunk {
    entries: Vec<(u16, u8)>,
    operands: [Masks; 3],
    simplifying: u64,
    /// Those that need some value twice among the operands and their operands.
    repeating: u64,
}

/// What the entries ask of one operand.
#[derive(Clone, Copy)]
struct Masks {
    /// By key, those that could match.
    admits: [u64; KEYS],
    single_use: u64,
    /// Those that need the operand's own second operand to be a constant.
    constant: u64,
}

/// Offers `apply` each rule that could match, with its swaps, until one gives a result.
#[inline]
pub(super) fn find(
    body: &mut Body,
    op: Op,
    operands: &[Value],
    only_simplifying: bool,
    mut apply: impl FnMut(&mut Body, &Rule, u32) -> Option<Value>,
) -> Option<Value> {
    for chunk in INDEX[root_key(op)].get_or_init(|| chunks(op)) {
        let mut open = if only_simplifying { chunk.simplifying } else { u64::MAX };
        for (masks, &value) in chunk.operands.iter().zip(operands) {
            open &= masks.admits[ANY] | masks.admits[value_key(body, value)];
            if let Some((inst, _, inner)) = body.def(value) {
                open &= if inner.get(1).is_some_and(|it| it.is_constant()) { !0 } else { !masks.constant };
                open &= if open & masks.single_use == 0 || body.has_one_use(inst) {
                    !0
                } else {
                    !masks.single_use
                };
            }
        }
        if open & chunk.repeating != 0 && !has_repeat(body, operands) {
            open &= !chunk.repeating;
        }
        for (rule, swaps) in set_bits(open).map(|entry| chunk.entries[entry]) {
            if let Some(result) = apply(body, &RULES[usize::from(rule)], swaps.into()) {
                #[cfg(debug_assertions)]
                super::census::note(rule);
                return Some(result);
            }
        }
    }
    None
}

fn has_repeat(body: &Body, operands: &[Value]) -> bool {
    let (mut seen, mut count) = ([Value::param(0); 12], 0);
    for &operand in operands.iter().take(3) {
        let inner = body.def(operand).map_or(&[][..], |def| &def.2[..def.2.len().min(3)]);
        for &value in inner.iter().chain([&operand]) {
            if seen[..count].contains(&value) {
                return true;
            }
            seen[count] = value;
            count += 1;
        }
    }
    false
}

fn chunks(op: Op) -> Vec<Chunk> {
    let (mut chunks, swapped) = (Vec::<Chunk>::new(), swap_predicate(op));
    let roots = ROOTS.iter().filter(|(kind, _)| kind.matches(op) || kind.matches(swapped));
    let mut numbers: Vec<usize> = roots.flat_map(|root| root.1).map(|&number| number.into()).collect();
    numbers.sort_unstable();
    for (number, rule) in numbers.into_iter().map(|number| (number, &RULES[number])) {
        for swaps in 0..1_u32 << rule.swaps {
            if rule.pattern.kind.matches(if swaps & rule.pattern.swap != 0 { swapped } else { op }) {
                if chunks.last().is_none_or(|chunk| chunk.entries.len() == 64) {
                    let operands = [Masks { admits: [0; KEYS], single_use: 0, constant: 0 }; 3];
                    chunks.push(Chunk { entries: Vec::new(), operands, simplifying: 0, repeating: 0 });
                }
                chunks.last_mut().expect("a chunk with room").add(number, rule, swaps);
            }
        }
    }
    chunks
}

impl Chunk {
    fn add(&mut self, number: usize, rule: &Rule, swaps: u32) {
        let bit = 1 << self.entries.len();
        let when = |holds: bool| if holds { bit } else { 0 };
        self.entries.push((number as u16, swaps as u8));
        self.simplifying |= when(rule.simplifies);
        self.repeating |= when(rule.pattern.repeats());
        for (position, masks) in self.operands.iter_mut().enumerate() {
            let term = rule.pattern.operand(position, swaps);
            set_bits(term.map_or(1 << ANY, Term::keys)).for_each(|key| masks.admits[key] |= bit);
            if let Some(Term::Node(node)) = term {
                masks.single_use |= when(node.single_use);
                masks.constant |=
                    when(matches!(node.operand(1, swaps), Some(Term::Constant(_) | Term::Literal(_))));
            }
        }
    }
}

impl Node {
    /// The term that an instruction's operand is matched against.
    fn operand(&self, position: usize, swaps: u32) -> Option<&Term> {
        self.operands.get(if swaps & self.swap != 0 && position < 2 { 1 - position } else { position })
    }

    fn repeats(&self) -> bool {
        let inner = self.operands.iter().flat_map(|term| match term {
            Term::Node(node) => &node.operands[..],
            _ => &[],
        });
        let mut seen = 0_u32;
        self.operands.iter().chain(inner).any(|term| match *term {
            Term::Value(slot, _) | Term::Constant(slot) => {
                let before = seen;
                seen |= 1 << slot;
                seen == before
            }
            _ => false,
        })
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
            Term::Value(..) => 1 << ANY,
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

/// The operations without details. An operation's key is five more than its place here.
macro_rules! plain_ops {
    ($($op:ident)*) => {
        #[inline]
        fn op_key(op: Op) -> usize {
            enum Place { $($op),* }
            let first = match op {
                $(Op::$op => 5 + Place::$op as usize,)*
                Op::ICmp(_) => FIRST_INTRINSIC_KEY - 2,
                Op::FCmp(_) => FIRST_INTRINSIC_KEY - 1,
                Op::Intrinsic(_) => FIRST_INTRINSIC_KEY,
                _ => ANY,
            };
            // A match of constants alone becomes a table.
            first + if let Op::Intrinsic(which) = op { which as usize % (KEYS - FIRST_INTRINSIC_KEY) } else { 0 }
        }
    };
}

plain_ops! {
    Add Sub Mul UDiv SDiv URem SRem Shl LShr AShr And Or Xor FAdd FSub FMul FDiv FNeg
    Trunc ZExt SExt FpTrunc FpExt FpToUi FpToSi UiToFp SiToFp BitCast Select
}

/// Unlike an operand's key, this tells predicates and intrinsics apart.
#[inline]
fn root_key(op: Op) -> usize {
    match op {
        Op::ICmp(pred) => FIRST_INTRINSIC_KEY + pred as usize,
        Op::FCmp(pred) => FIRST_INTRINSIC_KEY + 10 + pred as usize,
        Op::Intrinsic(intrinsic) => FIRST_INTRINSIC_ROOT + intrinsic as usize,
        _ => op_key(op),
    }
}
