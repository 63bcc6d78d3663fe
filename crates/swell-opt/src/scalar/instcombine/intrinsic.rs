//! Intrinsics whose rewrites depend on the target or on the meaning of a constant operand.

use swell_ir::{Flags, FloatPred, Head, IntPred, Intrinsic, Op, Type, Value, low_mask};

use super::Combiner;
use crate::utils::classes::{self, negated, possible_classes};
use crate::utils::fold::Format;
use crate::utils::pattern::Match;

impl Combiner<'_, '_> {
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, head: Head, args: &[Value]) -> Option<Value> {
        use Intrinsic::*;
        match (intrinsic, args) {
            (Memcpy | MemcpyInline | Memmove | Memset | MemsetInline, &[target, source, length, _]) => {
                self.small_transfer(target, source, length)
            }
            (Wavefrontsize, _) => Some(self.constant(head.ty, self.cx.target.wave_size().into())),
            (MbcntHi, &[_, base]) if !self.cx.target.is_wave64() => Some(base),
            (Readfirstlane | Readlane, &[value, ..]) => {
                let (inst, op, operands) = self.body.def(value)?;
                if let (true, &[x, constant]) = (op.is_int_binary() && !op.is_int_division(), operands)
                    && constant.is_constant()
                    && self.body.has_one_use(inst)
                {
                    // After the read, the operation runs on the scalar unit.
                    let read = self.op(head.op, head.ty, &[&[x], &args[1..]].concat());
                    return Some(self.make(self.body.head(inst), &[read, constant]));
                }
                let Op::Intrinsic(source) = op else { return None };
                // Lanes that leave a loop at different times hold different results of one read.
                (matches!(source, Readfirstlane | Readlane | Ballot)
                    && self.body.block_of(inst) == self.body.block_of(self.at))
                .then_some(value)
            }
            (AmdIcmp | AmdFcmp, &[a, b, code]) if head.ty.bits() == self.cx.target.wave_size() => {
                let code = self.body.as_int(code)? as usize;
                let op = match intrinsic {
                    AmdIcmp => Op::ICmp(*IntPred::ALL.get(code.checked_sub(32)?)?),
                    _ => Op::FCmp(*FloatPred::ALL.get(code)?),
                };
                let holds = self.op(op, Type::I1, &[a, b]);
                Some(self.op(Op::Intrinsic(Ballot), head.ty, &[holds]))
            }
            (IsFpclass | Class, &[value, mask]) => {
                self.class_test(intrinsic, head.ty, value, self.body.as_int(mask)? as u32 & classes::ALL)
            }
            (Ubfe | Sbfe, &[value, offset, count]) if head.ty == Type::I32 => {
                let (offset, count) = (self.body.as_int(offset)? & 31, self.body.as_int(count)? & 31);
                if count == 0 {
                    return Some(self.constant(head.ty, 0));
                }
                let shifted = self.with_int(
                    if intrinsic == Ubfe { Op::LShr } else { Op::Shl },
                    value,
                    if intrinsic == Ubfe { offset } else { 32_u128.saturating_sub(offset + count) },
                );
                Some(if intrinsic == Ubfe {
                    self.with_int(Op::And, shifted, low_mask(count as u32))
                } else {
                    self.with_int(Op::AShr, shifted, offset.max(32 - count))
                })
            }
            (Rcp, &[value])
                if head.flags.contains(Flags::CONTRACT) && self.body.has_flags(value, Flags::CONTRACT) =>
            {
                let x = self
                    .body
                    .unary(value, Op::Intrinsic(AmdSqrt))
                    .filter(|_| self.body.has_one_use(value))?;
                Some(self.make(Head::new(Op::Intrinsic(Rsq), head.ty).with_flags(head.flags), &[x]))
            }
            _ => None,
        }
    }

    fn class_test(&mut self, intrinsic: Intrinsic, ty: Type, value: Value, mask: u32) -> Option<Value> {
        let possible = possible_classes(self.body, value);
        if mask & possible == 0 || !mask & possible == 0 {
            return Some(self.constant(ty, (mask & possible != 0).into()));
        }
        let float = self.body.ty(value);
        let (x, mask) = match self.body.def(value) {
            _ if mask == classes::NAN || mask == classes::ALL & !classes::NAN => {
                let zero = self.constant(float, Format::of(float).encode(0.0));
                let pred = if mask == classes::NAN { FloatPred::Uno } else { FloatPred::Ord };
                return Some(self.op(Op::FCmp(pred), ty, &[value, zero]));
            }
            Some((_, Op::FNeg, &[x])) => (x, negated(mask)),
            Some((_, Op::Intrinsic(Intrinsic::Fabs), &[x])) => {
                (x, mask & !classes::NEGATIVE | negated(mask & classes::POSITIVE))
            }
            _ => return None,
        };
        let mask = self.constant(Type::I32, mask.into());
        Some(self.op(Op::Intrinsic(intrinsic), ty, &[x, mask]))
    }
}
