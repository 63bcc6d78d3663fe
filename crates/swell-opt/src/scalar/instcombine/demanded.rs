//! Simplifies an operand of which only some bits matter.

use swell_analysis::{KnownBits, demanded_of_operand};
use swell_ir::{Flags, Inst, Op, Value, low_mask};

use super::Combiner;
use crate::utils::pattern::Match;

const DEPTH: u32 = 4;

impl Combiner<'_, '_> {
    pub(super) fn demanded_operands(&mut self, inst: Inst) -> Option<Value> {
        let narrows = match self.body.op(inst) {
            Op::Trunc => true,
            Op::And | Op::Or | Op::Shl | Op::LShr | Op::AShr => self.body.operand(inst, 1).is_constant(),
            _ => false,
        };
        // A flag speaks of the very bits that would be free to change.
        let is_free = !self.body.flags(inst).intersects(Flags::POISON);
        let all = low_mask(self.body.ty(inst).scalar_bits());
        (narrows && is_free && self.simplify_operands(inst, all, 1, DEPTH)).then_some(inst.into())
    }

    /// Changes one of the first `count` operands, keeping the `demanded` bits of the result.
    fn simplify_operands(&mut self, inst: Inst, demanded: u128, count: usize, depth: u32) -> bool {
        let first = usize::from(self.body.op(inst) == Op::Select);
        for index in first..first + count {
            let operand = self.body.operand(inst, index);
            let width = self.body.ty(operand).scalar_bits();
            if operand.as_inst().is_none() || width > 64 {
                continue;
            }
            let needed = demanded_of_operand(self.body, inst, index, demanded);
            if needed != low_mask(width)
                && let Some(new) = self.simplify_demanded(operand, needed, depth)
            {
                self.body.set_flags(inst, self.body.flags(inst) - Flags::POISON);
                self.set_operand(inst, index, new);
                self.facts.bits.record(self.body, inst);
                self.queue(inst.into());
                return true;
            }
        }
        false
    }

    /// Another value that agrees in the demanded bits, or this one after changing it.
    fn simplify_demanded(&mut self, value: Value, demanded: u128, depth: u32) -> Option<Value> {
        let (known, ty) = (self.known(value), self.body.ty(value));
        if demanded & !(known.zero() | known.one()) == 0 {
            return Some(self.constant(ty, known.one() & demanded));
        }
        let (inst, op, operands) = self.body.def(value)?;
        let width = ty.scalar_bits();
        let carried = low_mask(128 - demanded.leading_zeros());
        if let (Op::And | Op::Or | Op::Xor | Op::Add | Op::Sub, &[a, b]) = (op, operands) {
            let (left, right) = (self.known(a), self.known(b));
            let is_idle = |idle: KnownBits, other: KnownBits| match op {
                Op::And => demanded & !(idle.one() | other.zero()) == 0,
                Op::Or => demanded & !(idle.zero() | other.one()) == 0,
                Op::Xor => demanded & !idle.zero() == 0,
                _ => carried & !idle.zero() == 0,
            };
            if is_idle(right, left) {
                return Some(a);
            } else if op != Op::Sub && is_idle(left, right) {
                return Some(b);
            }
        }
        if let Some((shifted, amount)) = self.body.with_int(value, Op::AShr)
            && let Some((x, _)) = self.body.with_int(shifted, Op::Shl).filter(|inner| inner.1 == amount)
            && amount < width.into()
            && demanded >> (width - amount as u32) == 0
        {
            return Some(x);
        }
        if depth == 0 || !self.body.has_one_use(inst) {
            return None;
        }
        let fills_unseen = match op {
            Op::SExt => demanded >> self.body.ty(operands[0]).scalar_bits() == 0,
            Op::AShr => self
                .body
                .splat_bits(operands[1])
                .is_some_and(|amount| amount < width.into() && demanded >> (width - amount as u32) == 0),
            _ => false,
        };
        if fills_unseen {
            self.body.set_op(inst, if op == Op::SExt { Op::ZExt } else { Op::LShr });
            self.facts.bits.record(self.body, inst);
            self.queue(value);
            return Some(value);
        }
        let count = match op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Select => 2,
            Op::Trunc | Op::ZExt | Op::SExt | Op::Shl | Op::LShr | Op::AShr => 1,
            _ => return None,
        };
        self.simplify_operands(inst, demanded, count, depth - 1).then_some(value)
    }
}
