//! Writes an index as a sum of scaled values and a constant, looking through extensions where no
//! wrapping forbids it.

use smallvec::SmallVec;
use swell_ir::{Body, Flags, Header, Op, Value};

use crate::known_bits;

/// How many nested sums of two variables are taken apart. Constants cost no depth, so that `x + 1`
/// has the terms of `x`.
const DEPTH: u32 = 4;
const MAX_STEPS: usize = 24;

/// How a term's value is brought to the width of the sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Extension {
    /// It is at least as wide.
    None,
    Sign,
    Zero,
    /// It is not negative, so both give the same.
    Either,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    pub value: Value,
    pub extension: Extension,
    pub scale: i64,
}

/// A wrapping sum, of at most 64 bits.
#[derive(Clone, Debug, Default)]
pub struct Linear {
    pub terms: SmallVec<[Term; 4]>,
    pub constant: i64,
}

impl Linear {
    /// Adds `index * scale` to a sum of `bits` bits, extending the index by its sign. Unless it is `deep`,
    /// a sum of two variables stays one term.
    pub fn add_index(
        &mut self,
        body: &Body,
        header: &Header,
        index: Value,
        scale: i64,
        bits: u32,
        deep: bool,
    ) {
        let extension = if body.ty(index).bits() < bits { Extension::Sign } else { Extension::None };
        self.add(body, header, Term { value: index, extension, scale }, bits, if deep { DEPTH } else { 0 });
    }

    /// Adds a term, taken apart as an index is.
    pub fn add_term(&mut self, body: &Body, header: &Header, term: Term, bits: u32) {
        self.add(body, header, term, bits, DEPTH);
    }
    /// Sorts and merges the terms, and wraps everything to `bits` bits.
    pub fn normalize(&mut self, body: &Body, bits: u32) {
        let wrap = |value: i64| value << (64 - bits) >> (64 - bits);
        for term in &mut self.terms {
            if body.ty(term.value).bits() >= bits {
                term.extension = Extension::None;
            }
        }
        self.terms.sort_unstable();
        self.terms.dedup_by(|next, kept| {
            let same = (next.value, next.extension) == (kept.value, kept.extension);
            kept.scale = kept.scale.wrapping_add(if same { next.scale } else { 0 });
            same
        });
        self.terms.retain(|term| {
            term.scale = wrap(term.scale);
            term.scale != 0
        });
        self.constant = wrap(self.constant);
    }

    fn add(&mut self, body: &Body, header: &Header, mut term: Term, bits: u32, mut depth: u32) {
        for _ in 0..MAX_STEPS {
            if let Some(constant) = extended_constant(body, term.value, term.extension) {
                self.constant = self.constant.wrapping_add(constant.wrapping_mul(term.scale));
                return;
            }
            let Some((inst, op, operands)) = body.def(term.value) else { break };
            let flags = body.flags(inst);
            let inner = operand_extension(op, flags, term.extension);
            let factor = || extended_constant(body, operands[1], inner?);
            match (op, inner) {
                (Op::SExt, _) if term.extension != Extension::Zero => term.extension = Extension::Sign,
                (Op::ZExt, _) if flags.contains(Flags::NNEG) => term.extension = Extension::Either,
                (Op::ZExt, _) => term.extension = Extension::Zero,
                (Op::Trunc, _) if term.extension == Extension::None => {}
                (Op::Add | Op::Sub | Op::Or, Some(extension)) if depth > 0 || operands[1].is_constant() => {
                    depth -= u32::from(!operands[1].is_constant());
                    let scale = if op == Op::Sub { term.scale.wrapping_neg() } else { term.scale };
                    self.add(body, header, Term { value: operands[1], extension, scale }, bits, depth);
                    term.extension = extension;
                }
                (Op::Mul, Some(extension)) if let Some(factor) = factor() => {
                    (term.extension, term.scale) = (extension, term.scale.wrapping_mul(factor));
                }
                (Op::Shl, Some(extension)) if let Some(shift @ 0..64) = factor() => {
                    (term.extension, term.scale) = (extension, term.scale << shift);
                }
                _ => break,
            }
            term.value = operands[0];
            if body.ty(term.value).bits() >= bits {
                term.extension = Extension::None;
            }
        }
        // One spelling for a value that is not negative, however it was extended.
        if term.extension == Extension::Either
            || term.extension == Extension::Zero && known_bits(body, header, term.value).is_non_negative()
        {
            term.extension = Extension::Sign;
        }
        self.terms.push(term);
    }
}

fn extended_constant(body: &Body, value: Value, extension: Extension) -> Option<i64> {
    match extension {
        Extension::Zero => body.as_int(value).map(|bits| bits as i64),
        _ => body.as_signed(value).map(|bits| bits as i64),
    }
}

/// How to extend an operation's operands so that the wide operation gives the extended result.
pub fn operand_extension(op: Op, flags: Flags, outer: Extension) -> Option<Extension> {
    let (nsw, nuw) = match op {
        Op::Or if flags.contains(Flags::DISJOINT) => (true, true),
        Op::Add | Op::Sub | Op::Mul | Op::Shl => (flags.contains(Flags::NSW), flags.contains(Flags::NUW)),
        _ => return None,
    };
    match outer {
        Extension::None => Some(Extension::None),
        Extension::Sign | Extension::Either if nsw => Some(Extension::Sign),
        Extension::Zero | Extension::Either if nuw => Some(Extension::Zero),
        _ => None,
    }
}
