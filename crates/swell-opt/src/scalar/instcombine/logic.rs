//! Comparisons, the logic that joins them, and the selects and branches that use them.

use swell_ir::{FloatPred, Head, Inst, IntPred, Op, Type, Value, low_mask};

use super::Combiner;
use crate::utils::branches::swap_targets;
use crate::utils::conditions::{Interval, implied, outcomes};
use crate::utils::pattern::Match;
use crate::utils::poison::poison_implies;

impl Combiner<'_, '_> {
    pub(super) fn comparison(&mut self, inst: Inst, pred: IntPred, a: Value, b: Value) -> Option<Value> {
        if self.body.ty(a).is_ptr() {
            return self.pointer_comparison(pred, a, b);
        }
        if let Some((x, interval)) = Interval::tested(self.body, inst.into())
            && x != a
            && let Some((pred, bound)) = interval.as_comparison()
        {
            return Some(self.with_int(Op::ICmp(pred), x, bound));
        }
        self.wide_comparison(pred, a, b)
    }

    /// `a op b` on booleans. If `guarded`, poison in `b` counts only where `a` leaves the outcome open.
    pub(super) fn logic(&mut self, op: Op, a: Value, b: Value, guarded: bool) -> Option<Value> {
        if op == Op::Xor {
            return self.body.splat_bits(b).and_then(|_| self.negation(a));
        }
        if let Some(joined) = self.joined_comparisons(op, a, b) {
            return Some(joined);
        }
        // Two tests of one value are often parted by a third.
        for (pair, single) in [(a, b), (b, a)].into_iter().take(if guarded { 1 } else { 2 }) {
            let Some((_, first, second)) = self.body.logical(pair).filter(|inner| inner.0 == op) else {
                continue;
            };
            if self.body.has_one_use(pair)
                && let Some(joined) = self.joined_comparisons(op, second, single)
            {
                let is_plain = !guarded && self.body.binary(pair, op).is_some();
                return Some(if is_plain {
                    self.op(op, self.body.ty(a), &[first, joined])
                } else {
                    self.guarded(op, first, joined)
                });
            }
        }
        None
    }

    fn guarded(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = self.body.ty(a);
        let decisive = self.constant(ty, (op == Op::Or).into());
        self.op(Op::Select, ty, &if op == Op::Or { [a, decisive, b] } else { [a, b, decisive] })
    }

    /// Moves a negation into comparisons, which invert for free.
    fn negation(&mut self, value: Value) -> Option<Value> {
        let (op, a, b) = self.body.logical(value).filter(|_| self.body.has_one_use(value))?;
        let is_free = |part: Value| {
            self.body.not(part).is_some()
                || self.body.has_one_use(part)
                    && matches!(self.body.def(part), Some((_, Op::ICmp(_) | Op::FCmp(_), _)))
        };
        if !is_free(a) || !is_free(b) {
            return None;
        }
        let [a, b] = [a, b].map(|part| self.with_int(Op::Xor, part, 1));
        let dual = if op == Op::And { Op::Or } else { Op::And };
        Some(if self.body.select(value).is_some() {
            self.guarded(dual, a, b)
        } else {
            self.op(dual, self.body.ty(a), &[a, b])
        })
    }

    /// One comparison for two of the same values. It has no flags, so it is poison only if both are.
    fn joined_comparisons(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let ((_, first, left), (_, second, right)) = (self.body.def(a)?, self.body.def(b)?);
        let (&[x, y], ty) = (left, self.body.ty(a)) else { return None };
        let join = |p: u8, q: u8| if op == Op::And { p & q } else { p | q };
        let second = if right == [x, y] {
            Some(second)
        } else {
            (right == [y, x]).then(|| super::swap_predicate(second))
        };
        match (first, second) {
            (Op::FCmp(p), Some(Op::FCmp(q))) => {
                Some(self.op(Op::FCmp(FloatPred::ALL[usize::from(join(p as u8, q as u8))]), ty, &[x, y]))
            }
            (Op::ICmp(p), Some(Op::ICmp(q)))
                if p.is_equality() || q.is_equality() || p.is_signed() == q.is_signed() =>
            {
                let (both, signed) = (join(outcomes(p), outcomes(q)), p.is_signed() || q.is_signed());
                let fits = |pred: &IntPred| {
                    outcomes(*pred) == both && (pred.is_equality() || pred.is_signed() == signed)
                };
                Some(match IntPred::ALL.into_iter().find(fits) {
                    Some(pred) => self.op(Op::ICmp(pred), ty, &[x, y]),
                    None => self.constant(ty, (both != 0).into()),
                })
            }
            _ => self.joined_intervals(op, a, b),
        }
    }

    fn joined_intervals(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let ((x, p), (_, q)) =
            Interval::tested(self.body, a).zip(Interval::tested(self.body, b)).filter(|(p, q)| p.0 == q.0)?;
        let frees_one = self.body.has_one_use(a) || self.body.has_one_use(b);
        let Some(joined) = (if op == Op::And { p.intersection(q) } else { p.union(q) }) else {
            // Two values that differ in one bit.
            let (p, q) = if op == Op::And { (p.complement(), q.complement()) } else { (p, q) };
            let bit = p.start ^ q.start;
            return (frees_one && p.count == 1 && q.count == 1 && bit.is_power_of_two()).then(|| {
                let masked = self.with_int(Op::And, x, !bit);
                self.with_int(
                    Op::ICmp(if op == Op::And { IntPred::Ne } else { IntPred::Eq }),
                    masked,
                    p.start & !bit,
                )
            });
        };
        if joined.count == 0 || joined.is_full() {
            return Some(self.constant(self.body.ty(a), joined.is_full().into()));
        }
        if let Some((pred, bound)) = joined.as_comparison() {
            return Some(self.with_int(Op::ICmp(pred), x, bound));
        }
        frees_one.then(|| {
            let offset = self.with_int(Op::Add, x, joined.start.wrapping_neg() & low_mask(joined.width));
            self.with_int(Op::ICmp(IntPred::Ult), offset, joined.count)
        })
    }

    pub(super) fn select(&mut self, inst: Inst, condition: Value, a: Value, b: Value) -> Option<Value> {
        let ty = self.body.ty(inst);
        if let Some((op, first, second)) = self.body.logical(inst.into()) {
            if poison_implies(self.body, self.cx.header, second, first) {
                return Some(self.op(op, ty, &[first, second]));
            }
            if let Some(value) = self.logic(op, first, second, true) {
                return Some(value);
            }
        }
        for (index, arm, other) in [(1, a, b), (2, b, a)] {
            if self.body.is_undef_or_poison(arm) {
                return Some(self.op(Op::Freeze, ty, &[other]));
            }
            if let Some((inner, yes, no)) = self.body.select(arm)
                && let Some(holds) = implied(self.body, condition, index == 1, inner)
            {
                return self.set_operand(inst, index, if holds { yes } else { no });
            }
            if let Some(phi) = self.choice_of_branch(arm, condition, [a, b]) {
                return Some(phi);
            }
        }
        if let Some(inverse) = self.body.not(condition).filter(|_| self.body.logical(inst.into()).is_none()) {
            return Some(self.make(self.body.head(inst), &[inverse, b, a]));
        }
        self.choice_of_addresses(ty, condition, a, b)
    }

    /// Chooses between two offsets rather than two addresses, which are twice as wide.
    fn choice_of_addresses(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        let ((first, op @ Op::Gep(_), &[base, i]), (second, other, &[other_base, j])) =
            (self.body.def(a)?, self.body.def(b)?)
        else {
            return None;
        };
        let is_alike = (op, base, self.body.ty(i)) == (other, other_base, self.body.ty(j));
        (is_alike && ty.is_ptr() && self.body.has_one_use(a) && self.body.has_one_use(b)).then(|| {
            let index = self.op(Op::Select, self.body.ty(i), &[condition, i, j]);
            self.make(
                Head::new(op, ty).with_flags(self.body.flags(first) & self.body.flags(second)),
                &[base, index],
            )
        })
    }

    pub(super) fn branch(&mut self, inst: Inst, condition: Value) -> Option<Value> {
        let inverse = self.body.not(condition)?;
        swap_targets(self.body, inst);
        self.set_operand(inst, 0, inverse)
    }
}
