//! Integers and addresses as polynomials in a loop's iteration and in values that it leaves alone.

use smallvec::{SmallVec, smallvec};
use swell_ir::{Block, Body, Flags, Op, Value, index_type, sign_extend};

use super::expressions::{Expressions, Form, Node};
use crate::{Loop, Loops};

/// Limits on one polynomial, and on the instructions read for it.
const MAX_TERMS: usize = 8;
const MAX_STEPS: u32 = 48;

/// How a value is brought to the width of a polynomial that is wider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Widening {
    /// It is at least as wide, so wrapping does not matter.
    None,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Factor {
    /// How often the back edge has been taken.
    Iteration,
    /// A value from outside the loop.
    Value(Value, Widening),
    /// The phi whose step is being worked out.
    Phi,
}

pub type Factors = SmallVec<[Factor; 2]>;

/// A sum of products, modulo 2^bits. Terms are sorted, and none is zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Polynomial {
    pub bits: u32,
    pub terms: SmallVec<[(Factors, i64); 2]>,
}

impl Polynomial {
    pub fn constant(bits: u32, value: i64) -> Polynomial {
        Polynomial::new(bits, [(Factors::new(), value)])
    }

    pub fn factor(bits: u32, factor: Factor) -> Polynomial {
        Polynomial { bits, terms: smallvec![(smallvec![factor], 1)] }
    }

    fn new(bits: u32, terms: impl IntoIterator<Item = (Factors, i64)>) -> Polynomial {
        let mut terms: SmallVec<[(Factors, i64); 2]> = terms.into_iter().collect();
        terms.sort_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|next, last| {
            last.1 = last.1.wrapping_add(if last.0 == next.0 { next.1 } else { 0 });
            last.0 == next.0
        });
        terms.retain(|term| {
            term.1 = sign_extend(term.1 as u64 as u128, bits) as i64;
            term.1 != 0
        });
        Polynomial { bits, terms }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.iter().all(|term| term.0.is_empty()).then(|| self.offset())
    }

    /// The constant term.
    pub fn offset(&self) -> i64 {
        self.terms.first().filter(|term| term.0.is_empty()).map_or(0, |term| term.1)
    }

    /// `self + other * scale`.
    pub fn plus(&self, other: &Polynomial, scale: i64) -> Polynomial {
        let scaled = other.terms.iter().map(|(factors, value)| (factors.clone(), value.wrapping_mul(scale)));
        Polynomial::new(self.bits, self.terms.iter().cloned().chain(scaled))
    }

    pub fn plus_constant(&self, value: i64) -> Polynomial {
        self.plus(&Polynomial::constant(self.bits, value), 1)
    }

    pub fn times(&self, other: &Polynomial) -> Polynomial {
        let pairs = self.terms.iter().flat_map(|a| other.terms.iter().map(move |b| (a, b)));
        Polynomial::new(
            self.bits,
            pairs.map(|(a, b)| {
                let mut factors: Factors = a.0.iter().chain(&b.0).copied().collect();
                factors.sort();
                (factors, a.1.wrapping_mul(b.1))
            }),
        )
    }

    /// The terms that pass a test, and the others.
    pub fn partition(&self, test: impl Fn(&Factors) -> bool) -> (Polynomial, Polynomial) {
        let part = |wanted| {
            Polynomial::new(self.bits, self.terms.iter().filter(|term| test(&term.0) == wanted).cloned())
        };
        (part(true), part(false))
    }

    fn has(&self, factor: Factor) -> bool {
        self.terms.iter().any(|term| term.0.contains(&factor))
    }
}

/// A value that is `start + step * iteration`, or poison.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recurrence {
    pub start: Polynomial,
    pub step: Polynomial,
}

impl Recurrence {
    /// Of an integer of at most 64 bits or of a pointer, in a loop with a preheader and one latch.
    /// With a widening, the result also says that the value never wraps in that sense.
    pub fn of(body: &Body, loops: &Loops, id: Loop, value: Value, widening: Widening) -> Option<Recurrence> {
        let ty = body.ty(value);
        let bits =
            if ty.is_ptr() { index_type(ty.space()?).bits() } else { ty.is_int().then(|| ty.bits())? };
        Recurrence::read(body, loops, id, value, widening, bits)
    }

    /// With polynomials of `bits` bits.
    pub(super) fn read(
        source: &impl Expressions,
        loops: &Loops,
        id: Loop,
        value: Value,
        widening: Widening,
        bits: u32,
    ) -> Option<Recurrence> {
        let mut reader = Reader { source, loops, id, bits, steps: 0, phi: None };
        let whole = reader.value(value, widening).filter(|_| bits <= 64)?;
        let (mut step, start) = whole.partition(|factors| factors.contains(&Factor::Iteration));
        step.terms.iter_mut().for_each(|term| _ = term.0.remove(0));
        (!step.has(Factor::Iteration)).then_some(Recurrence { start, step })
    }

    pub fn is_invariant(&self) -> bool {
        self.step.terms.is_empty()
    }
}

struct Reader<'a, E> {
    source: &'a E,
    loops: &'a Loops,
    id: Loop,
    bits: u32,
    steps: u32,
    phi: Option<(Value, Widening)>,
}

impl<E: Expressions> Reader<'_, E> {
    fn value(&mut self, value: Value, widening: Widening) -> Option<Polynomial> {
        let (node, bits) = (self.source.node(value), self.bits.min(64));
        self.steps += 1;
        if let Form::Int(number) = node.form {
            let is_unsigned = widening == Widening::Unsigned;
            let number = if is_unsigned { number as i128 } else { sign_extend(number, node.ty.bits()) };
            return Some(Polynomial::constant(bits, number as i64));
        }
        if node.block.is_some_and(|block| self.loops.contains(self.id, block)) {
            let result = (self.steps <= MAX_STEPS).then(|| self.inst(value, node, widening))?;
            return result.filter(|result| result.terms.len() <= MAX_TERMS);
        }
        // Outside the loop, only what shows two values to be a constant or a stride apart is looked into.
        let is_simple = match node.form {
            Form::Binary(Op::Add | Op::Or | Op::Mul | Op::Shl, _, amount) => amount.is_constant(),
            Form::Gep => self.source.address(value).is_some_and(|step| step.terms.is_empty()),
            Form::Cast(op, _) => op != Op::Trunc,
            _ => false,
        };
        let read = (is_simple && self.steps <= MAX_STEPS).then(|| self.inst(value, node, widening)).flatten();
        let widening = if node.ty.is_int() && node.ty.bits() < bits { widening } else { Widening::None };
        read.or_else(|| {
            (node.form != Form::Undefined).then(|| Polynomial::factor(bits, Factor::Value(value, widening)))
        })
    }

    fn inst(&mut self, value: Value, node: Node, widening: Widening) -> Option<Polynomial> {
        let (source, flags) = (self.source, node.flags);
        let is_negative = |operand| {
            let Node { ty, form, .. } = source.node(operand);
            matches!(form, Form::Int(bits) if sign_extend(bits, ty.bits()) < 0)
        };
        let is_exact = match widening {
            Widening::None => true,
            Widening::Signed => flags.contains(Flags::NSW),
            // A huge step would be read as a small one downwards.
            Widening::Unsigned => {
                flags.contains(Flags::NUW)
                    && !matches!(node.form, Form::Binary(_, a, b) if is_negative(a) || is_negative(b))
            }
        };
        match node.form {
            Form::Phi(entries) if node.block == Some(self.loops.header(self.id)) => {
                self.phi(value, entries, widening)
            }
            Form::Binary(Op::Or, a, b) if flags.contains(Flags::DISJOINT) => {
                Some(self.value(a, widening)?.plus(&self.value(b, widening)?, 1))
            }
            Form::Cast(Op::SExt | Op::ZExt, narrow)
                if widening == Widening::None && source.node(narrow).ty.bits() >= self.bits =>
            {
                self.value(narrow, widening)
            }
            Form::Cast(Op::SExt, narrow) if widening != Widening::Unsigned => {
                self.value(narrow, Widening::Signed)
            }
            Form::Cast(Op::ZExt, narrow) => {
                let signed = flags.contains(Flags::NNEG) && widening != Widening::Unsigned;
                self.value(narrow, Widening::Unsigned)
                    .or_else(|| self.value(narrow, Widening::Signed).filter(|_| signed))
            }
            _ if !is_exact => None,
            Form::Binary(Op::Add, a, b) => Some(self.value(a, widening)?.plus(&self.value(b, widening)?, 1)),
            Form::Binary(Op::Sub, a, b) => Some(self.value(a, widening)?.plus(&self.value(b, widening)?, -1)),
            Form::Binary(Op::Mul, a, b) => Some(self.value(a, widening)?.times(&self.value(b, widening)?)),
            Form::Binary(Op::Shl, a, amount) if let Form::Int(amount) = source.node(amount).form => {
                let scale = 1_i64.checked_shl(amount.try_into().ok()?)?;
                Some(self.value(a, widening)?.times(&Polynomial::constant(self.bits.min(64), scale)))
            }
            Form::Cast(Op::Trunc, wide) => self.value(wide, widening),
            Form::Gep if widening == Widening::None => self.address(value),
            _ => None,
        }
    }

    fn address(&mut self, gep: Value) -> Option<Polynomial> {
        let step = self.source.address(gep)?;
        let base = self.value(step.base, Widening::None)?.plus_constant(step.offset);
        step.terms.iter().try_fold(base, |sum, &(index, scale)| {
            let is_narrow = self.source.node(index).ty.bits() < self.bits;
            Some(
                sum.plus(
                    &self.value(index, if is_narrow { Widening::Signed } else { Widening::None })?,
                    scale,
                ),
            )
        })
    }

    /// A phi of the header that comes back with the same amount added each time.
    fn phi(&mut self, phi: Value, entries: [(Block, Value); 2], widening: Widening) -> Option<Polynomial> {
        let own = Polynomial::factor(self.bits, Factor::Phi);
        if let Some(open) = self.phi {
            return (open == (phi, widening)).then_some(own);
        }
        let [first, again] = match entries.map(|entry| self.loops.contains(self.id, entry.0)) {
            [false, true] => [entries[0].1, entries[1].1],
            [true, false] => [entries[1].1, entries[0].1],
            _ => return None,
        };
        self.phi = Some((phi, widening));
        let next = self.value(again, widening);
        self.phi = None;
        let step = Some(next?.plus(&own, -1)).filter(|step| !step.has(Factor::Phi))?;
        let start = self.value(first, widening)?;
        Some(start.plus(&step.times(&Polynomial::factor(self.bits, Factor::Iteration)), 1))
    }
}
