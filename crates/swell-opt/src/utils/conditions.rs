//! What one condition says about another.

use swell_ir::{Body, IntPred, Op, Value, low_mask};

use super::pattern::Match;

const DEPTH: u32 = 3;

/// `count` consecutive values from `start`, wrapping around at a width of at most 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub start: u128,
    pub count: u128,
    pub width: u32,
}

impl Interval {
    /// The values for which `x pred constant` holds.
    pub fn of(pred: IntPred, width: u32, constant: u128) -> Interval {
        let start = if pred.is_signed() { 1 << (width - 1) } else { 0 };
        let below = constant ^ start;
        match pred {
            IntPred::Eq => Interval { start: constant, count: 1, width },
            IntPred::Ult | IntPred::Slt => Interval { start, count: below, width },
            IntPred::Ule | IntPred::Sle => Interval { start, count: below + 1, width },
            _ => Interval::of(pred.inverse(), width, constant).complement(),
        }
    }

    /// The value that a comparison with a constant tests, less any constant added to it, and where
    /// it lies if the comparison holds.
    pub fn tested(body: &Body, condition: Value) -> Option<(Value, Interval)> {
        let (pred, x, constant) = body.icmp(condition)?;
        let (constant, width) = (body.splat_bits(constant)?, body.ty(x).scalar_bits());
        let interval = (width <= 64).then(|| Interval::of(pred, width, constant))?;
        let (x, offset) = body.with_int(x, Op::Add).unwrap_or((x, 0));
        Some((x, Interval { start: interval.start.wrapping_sub(offset) & low_mask(width), ..interval }))
    }

    /// The predicate and the constant that test for this interval, if one comparison can.
    pub fn as_comparison(self) -> Option<(IntPred, u128)> {
        let (sign, before) = (1 << (self.width - 1), self.start.wrapping_sub(1) & low_mask(self.width));
        Some(match (self.start, self.end()) {
            _ if self.count == 0 || self.is_full() => return None,
            (start, _) if self.count == 1 => (IntPred::Eq, start),
            (_, end) if self.complement().count == 1 => (IntPred::Ne, end),
            (start, end) if start == sign => (IntPred::Slt, end),
            (_, end) if end == sign => (IntPred::Sgt, before),
            (0, end) => (IntPred::Ult, end),
            (_, 0) => (IntPred::Ugt, before),
            _ => return None,
        })
    }

    pub fn is_full(self) -> bool {
        self.count >> self.width != 0
    }

    pub fn end(self) -> u128 {
        (self.start + self.count) & low_mask(self.width)
    }

    pub fn complement(self) -> Interval {
        Interval { start: self.end(), count: (1 << self.width) - self.count, ..self }
    }

    fn distance_to(self, value: u128) -> u128 {
        value.wrapping_sub(self.start) & low_mask(self.width)
    }

    pub fn contains(self, other: Interval) -> bool {
        self.is_full() || other.count == 0 || self.distance_to(other.start) + other.count <= self.count
    }

    /// The union, if it is an interval.
    pub fn union(self, other: Interval) -> Option<Interval> {
        let extended = |first: Interval, second: Interval| {
            let gap = if second.count == 0 { 0 } else { first.distance_to(second.start) };
            let count = first.count.max(gap + second.count).min(1 << first.width);
            (gap <= first.count).then_some(Interval { count, ..first })
        };
        extended(self, other).or_else(|| extended(other, self))
    }

    pub fn intersection(self, other: Interval) -> Option<Interval> {
        self.complement().union(other.complement()).map(Interval::complement)
    }
}

pub fn unsigned_predicate(pred: IntPred) -> IntPred {
    if pred.is_signed() { IntPred::ALL[pred as usize - 4] } else { pred }
}

pub fn signed_predicate(pred: IntPred) -> IntPred {
    if pred.is_signed() || pred.is_equality() { pred } else { IntPred::ALL[pred as usize + 4] }
}
/// The orders in which a predicate holds: 1 for equal, 2 for greater, 4 for less.
pub fn outcomes(pred: IntPred) -> u8 {
    [1, 6, 2, 3, 4, 5][unsigned_predicate(pred) as usize]
}

/// Whether `a asked b` if `a given b`, where that follows.
pub fn follows(given: IntPred, asked: IntPred) -> Option<bool> {
    let comparable = given.is_equality() || asked.is_equality() || given.is_signed() == asked.is_signed();
    let both = outcomes(given) & outcomes(asked);
    (comparable && (both == 0 || both == outcomes(given))).then_some(both != 0)
}
/// The value of `asked` when `given` has the value `holds`, if that follows.
pub fn implied(body: &Body, given: Value, holds: bool, asked: Value) -> Option<bool> {
    if body.ty(given) != body.ty(asked) {
        return None;
    }
    implied_within(body, given, holds, asked, DEPTH)
}

fn implied_within(body: &Body, given: Value, holds: bool, asked: Value, depth: u32) -> Option<bool> {
    if given == asked {
        return Some(holds);
    }
    let depth = depth.checked_sub(1)?;
    if let Some(given) = body.not(given) {
        return implied_within(body, given, !holds, asked, depth);
    }
    if let Some(asked) = body.not(asked) {
        return implied_within(body, given, holds, asked, depth).map(|value| !value);
    }
    if let Some((op, a, b)) = body.logical(given) {
        let mut parts = [a, b].into_iter().filter(|_| holds == (op == Op::And));
        return parts.find_map(|part| implied_within(body, part, holds, asked, depth));
    }
    if let Some((op, a, b)) = body.logical(asked) {
        let decisive = Some(op == Op::Or);
        return [a, b]
            .into_iter()
            .find(|&part| implied_within(body, given, holds, part, depth) == decisive)
            .and(decisive);
    }
    let ((pred, a, b), (other, c, d)) = (body.icmp(given)?, body.icmp(asked)?);
    let pred = if holds { pred } else { pred.inverse() };
    if ((a, b) == (c, d) || (a, b) == (d, c))
        && let Some(outcome) = follows(pred, if a == c { other } else { other.swapped() })
    {
        return Some(outcome);
    }
    let ((x, known), (y, wanted)) = (Interval::tested(body, given)?, Interval::tested(body, asked)?);
    let known = if holds { known } else { known.complement() };
    (x == y && (wanted.contains(known) || wanted.complement().contains(known)))
        .then(|| wanted.contains(known))
}
