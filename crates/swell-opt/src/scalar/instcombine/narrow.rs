//! Does arithmetic in fewer bits. A 64-bit operation takes two or more instructions, a 64-bit
//! division over a hundred, and taking the low half of a value takes none.

use swell_ir::{Flags, Head, IntPred, Op, Type, Value};

use super::{Combiner, Operands};
use crate::utils::conditions::unsigned_predicate;
use crate::utils::pattern::Match;

const DEPTH: u32 = 5;

impl Combiner<'_, '_> {
    /// Computes `trunc value` from truncated operands, where that needs no more instructions.
    pub(super) fn truncation(&mut self, ty: Type, value: Value) -> Option<Value> {
        let width = ty.scalar_bits();
        let operands = self.narrowable_operands(value, width).filter(|_| width >= 8)?;
        let opaque = operands.iter().filter(|&&operand| !self.narrows_freely(operand, width, DEPTH)).count();
        if opaque > if width == 32 { 2 } else { 0 } {
            return None;
        }
        let (_, op, operands) = self.body.def(value)?;
        let mut operands = Operands::from_slice(operands);
        for operand in &mut operands[usize::from(op == Op::Select)..] {
            *operand = self.op(Op::Trunc, ty, &[*operand]);
        }
        Some(self.op(op, ty, &operands))
    }

    fn narrows_freely(&self, value: Value, width: u32, depth: u32) -> bool {
        value.is_constant()
            || matches!(self.body.def(value), Some((_, Op::ZExt | Op::SExt | Op::Trunc, _)))
            || depth > 0
                && self.narrowable_operands(value, width).is_some_and(|operands| {
                    operands.iter().all(|&operand| self.narrows_freely(operand, width, depth - 1))
                })
    }

    fn narrowable_operands(&self, value: Value, width: u32) -> Option<&[Value]> {
        let inst = value.as_inst().filter(|&inst| self.body.has_one_use(inst))?;
        crate::scalar::aggressive_instcombine::narrowable_operands(self.body, &self.facts.bits, inst, width)
    }

    /// A 64-bit operation whose operands and result all fit 32 bits.
    pub(super) fn wide_arithmetic(&mut self, head: Head, a: Value, b: Value) -> Option<Value> {
        if head.op == Op::Sub
            && let Some(difference) = self.pointer_difference(head.ty, a, b)
        {
            return Some(difference);
        }
        if head.ty.scalar_bits() != 64 || head.op.is_shift() && self.known(b).umax() >= 32 {
            return None;
        }
        let known = [self.known(a), self.known(b), self.known(self.at.into())];
        let (unsigned, signed) = match head.op {
            Op::UDiv | Op::URem | Op::LShr => (true, false),
            // The quotient of the least number and -1 must fit too.
            Op::SDiv | Op::SRem => (false, known[0].smin() > i32::MIN.into() || known[1].is_non_negative()),
            Op::AShr => (false, true),
            _ => (true, true),
        };
        let is_unsigned = unsigned && known.iter().all(|known| known.unsigned_bits() <= 32);
        let fits = is_unsigned || signed && known.iter().all(|known| known.signed_bits() <= 32);
        let pays = head.op.is_int_division() || self.is_extended(a) && self.is_extended(b);
        if !fits || !pays {
            return None;
        }
        let narrow = head.ty.with_scalar(Type::I32);
        let operands = [a, b].map(|operand| self.op(Op::Trunc, narrow, &[operand]));
        let kept = head.flags & (Flags::EXACT | Flags::DISJOINT);
        let result = self.make(Head::new(head.op, narrow).with_flags(kept), &operands);
        Some(self.resize(result, head.ty, !is_unsigned))
    }

    /// A comparison of 64-bit values that fit 32 bits.
    pub(super) fn wide_comparison(&mut self, pred: IntPred, a: Value, b: Value) -> Option<Value> {
        let ty = self.body.ty(a);
        if ty.scalar() != Type::I64 || !self.is_extended(a) || !self.is_extended(b) {
            return None;
        }
        let known = [self.known(a), self.known(b)];
        let pred = if known.iter().all(|known| known.unsigned_bits() <= 32) {
            unsigned_predicate(pred)
        } else {
            known.iter().all(|known| known.signed_bits() <= 32).then_some(pred)?
        };
        let operands = [a, b].map(|operand| self.op(Op::Trunc, ty.with_scalar(Type::I32), &[operand]));
        Some(self.op(Op::ICmp(pred), ty.with_scalar(Type::I1), &operands))
    }

    fn is_extended(&self, value: Value) -> bool {
        self.body.splat_bits(value).is_some()
            || self.body.unary(value, Op::ZExt).or(self.body.unary(value, Op::SExt)).is_some()
    }
}
