//! Integers and addresses as polynomials in a loop's iteration and in values that it leaves alone.

use smallvec::{SmallVec, smallvec};
use swell_ir::{Body, Flags, Inst, Op, Value, index_type, sign_extend};

use crate::{Loop, Loops, gep_step};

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
        let mut reader = Reader { body, loops, id, bits, steps: 0, phi: None };
        let whole = reader.value(value, widening).filter(|_| bits <= 64)?;
        let (mut step, start) = whole.partition(|factors| factors.contains(&Factor::Iteration));
        step.terms.iter_mut().for_each(|term| _ = term.0.remove(0));
        (!step.has(Factor::Iteration)).then_some(Recurrence { start, step })
    }

    pub fn is_invariant(&self) -> bool {
        self.step.terms.is_empty()
    }
}

struct Reader<'a> {
    body: &'a Body,
    loops: &'a Loops,
    id: Loop,
    bits: u32,
    steps: u32,
    phi: Option<(Inst, Widening)>,
}

impl Reader<'_> {
    fn value(&mut self, value: Value, widening: Widening) -> Option<Polynomial> {
        let (body, bits) = (self.body, self.bits.min(64));
        self.steps += 1;
        let constant = if widening == Widening::Unsigned {
            body.as_int(value).map(|n| n as i128)
        } else {
            body.as_signed(value)
        };
        if let Some(constant) = constant {
            return Some(Polynomial::constant(bits, constant as i64));
        }
        if !self.loops.is_invariant(self.id, body, value) {
            let inst = value.as_inst().filter(|_| self.steps <= MAX_STEPS)?;
            return self.inst(inst, widening).filter(|result| result.terms.len() <= MAX_TERMS);
        }
        // Outside the loop, only what shows two values to be a constant or a stride apart is looked into.
        let is_simple = |&inst: &Inst| {
            let shifts = matches!(body.op(inst), Op::Add | Op::Or | Op::Mul | Op::Shl | Op::Gep(_))
                && body.operands(inst)[1..].iter().all(|v| v.is_constant());
            self.steps <= MAX_STEPS && (shifts || matches!(body.op(inst), Op::SExt | Op::ZExt))
        };
        let read = value.as_inst().filter(is_simple).and_then(|inst| self.inst(inst, widening));
        let widening =
            if body.ty(value).is_int() && body.ty(value).bits() < bits { widening } else { Widening::None };
        read.or_else(|| {
            (!body.is_undef_or_poison(value))
                .then(|| Polynomial::factor(bits, Factor::Value(value, widening)))
        })
    }

    fn inst(&mut self, inst: Inst, widening: Widening) -> Option<Polynomial> {
        let body = self.body;
        let (op, flags, operands) = (body.op(inst), body.flags(inst), body.operands(inst));
        let is_exact = match widening {
            Widening::None => true,
            Widening::Signed => flags.contains(Flags::NSW),
            // A huge step would be read as a small one downwards.
            Widening::Unsigned => {
                flags.contains(Flags::NUW)
                    && operands.iter().all(|&v| body.as_signed(v).is_none_or(|n| n >= 0))
            }
        };
        match (op, operands) {
            (Op::Phi, _) => self.phi(inst, widening),
            (Op::Or, &[a, b]) if flags.contains(Flags::DISJOINT) => {
                Some(self.value(a, widening)?.plus(&self.value(b, widening)?, 1))
            }
            (Op::SExt | Op::ZExt, &[narrow])
                if widening == Widening::None && body.ty(narrow).bits() >= self.bits =>
            {
                self.value(narrow, widening)
            }
            (Op::SExt, &[narrow]) if widening != Widening::Unsigned => self.value(narrow, Widening::Signed),
            (Op::ZExt, &[narrow]) => {
                let signed = flags.contains(Flags::NNEG) && widening != Widening::Unsigned;
                self.value(narrow, Widening::Unsigned)
                    .or_else(|| self.value(narrow, Widening::Signed).filter(|_| signed))
            }
            _ if !is_exact => None,
            (Op::Add, &[a, b]) => Some(self.value(a, widening)?.plus(&self.value(b, widening)?, 1)),
            (Op::Sub, &[a, b]) => Some(self.value(a, widening)?.plus(&self.value(b, widening)?, -1)),
            (Op::Mul, &[a, b]) => Some(self.value(a, widening)?.times(&self.value(b, widening)?)),
            (Op::Shl, &[a, amount]) => {
                let scale = 1_i64.checked_shl(body.as_int(amount)?.try_into().ok()?)?;
                Some(self.value(a, widening)?.times(&Polynomial::constant(self.bits, scale)))
            }
            (Op::Trunc, &[wide]) => self.value(wide, widening),
            (Op::Gep(_), _) if widening == Widening::None => self.address(inst),
            _ => None,
        }
    }

    fn address(&mut self, gep: Inst) -> Option<Polynomial> {
        let step = gep_step(self.body, gep)?;
        let base = self.value(step.base, Widening::None)?.plus_constant(step.offset);
        step.terms.iter().try_fold(base, |sum, &(index, scale)| {
            let widening =
                if self.body.ty(index).bits() < self.bits { Widening::Signed } else { Widening::None };
            Some(sum.plus(&self.value(index, widening)?, scale))
        })
    }

    /// A phi of the header that comes back with the same amount added each time.
    fn phi(&mut self, phi: Inst, widening: Widening) -> Option<Polynomial> {
        let (body, own) = (self.body, Polynomial::factor(self.bits, Factor::Phi));
        if let Some(open) = self.phi {
            return (open == (phi, widening)).then_some(own);
        }
        let (preheader, latch) = (self.loops.entering(self.id, body)?, self.loops.latch(self.id, body)?);
        if body.block_of(phi) != self.loops.header(self.id) {
            return None;
        }
        self.phi = Some((phi, widening));
        let next = self.value(body.incoming_from(phi, latch), widening);
        self.phi = None;
        let step = Some(next?.plus(&own, -1)).filter(|step| !step.has(Factor::Phi))?;
        let start = self.value(body.incoming_from(phi, preheader), widening)?;
        Some(start.plus(&step.times(&Polynomial::factor(self.bits, Factor::Iteration)), 1))
    }
}
