//! Recognizes the shapes of values. Constants may be splats, and stand on the right as they do in
//! canonical form.

use smallvec::SmallVec;
use swell_ir::{Body, ConstKind, Flags, Inst, IntPred, Op, Traits, Value, low_mask};

/// A shuffle's mask. `None` is a poison lane.
pub type Mask = SmallVec<[Option<u32>; 16]>;

pub trait Match {
    /// The operand of a cast or another operation with one.
    fn unary(&self, value: Value, op: Op) -> Option<Value>;
    fn binary(&self, value: Value, op: Op) -> Option<(Value, Value)>;
    /// `x op constant`.
    fn with_int(&self, value: Value, op: Op) -> Option<(Value, u128)>;
    /// The `x` of `x ^ -1`.
    fn not(&self, value: Value) -> Option<Value>;
    fn icmp(&self, value: Value) -> Option<(IntPred, Value, Value)>;
    fn select(&self, value: Value) -> Option<(Value, Value, Value)>;
    /// `And` or `Or` of two booleans, also when written as a `select` that stops poison.
    fn logical(&self, value: Value) -> Option<(Op, Value, Value)>;
    /// The lanes of a `shufflevector`'s last operand.
    fn mask(&self, mask: Value) -> Mask;
    fn has_flags(&self, value: Value, flags: Flags) -> bool;
    /// Whether each lane of the result depends on no other lane of the operands.
    fn is_lanewise(&self, inst: Inst) -> bool;
    fn is_poison(&self, value: Value) -> bool;
    /// Whether a value is a constant with all bits clear.
    fn is_zero(&self, value: Value) -> bool;
}

impl Match for Body {
    fn is_lanewise(&self, inst: Inst) -> bool {
        match self.op(inst) {
            Op::Intrinsic(intrinsic) => intrinsic.is(Traits::ELEMENTWISE),
            Op::BitCast => self.ty(self.operand(inst, 0)).lanes() == self.ty(inst).lanes(),
            op => {
                op.is_binary()
                    || op.is_cast()
                    || matches!(op, Op::ICmp(_) | Op::FCmp(_) | Op::Select | Op::FNeg)
            }
        }
    }

    #[inline]
    fn unary(&self, value: Value, op: Op) -> Option<Value> {
        value.as_inst().filter(|&inst| self.op(inst) == op).map(|inst| self.operand(inst, 0))
    }

    #[inline]
    fn binary(&self, value: Value, op: Op) -> Option<(Value, Value)> {
        let operands = self.operands(value.as_inst().filter(|&inst| self.op(inst) == op)?);
        Some((operands[0], operands[1]))
    }

    #[inline]
    fn with_int(&self, value: Value, op: Op) -> Option<(Value, u128)> {
        let (x, constant) = self.binary(value, op)?;
        Some((x, self.splat_bits(constant)?))
    }

    fn not(&self, value: Value) -> Option<Value> {
        let (x, bits) = self.with_int(value, Op::Xor)?;
        (bits == low_mask(self.ty(value).scalar_bits())).then_some(x)
    }

    #[inline]
    fn icmp(&self, value: Value) -> Option<(IntPred, Value, Value)> {
        match self.def(value)? {
            (_, Op::ICmp(pred), &[a, b]) => Some((pred, a, b)),
            _ => None,
        }
    }

    #[inline]
    fn select(&self, value: Value) -> Option<(Value, Value, Value)> {
        match self.def(value)? {
            (_, Op::Select, &[condition, a, b]) => Some((condition, a, b)),
            _ => None,
        }
    }

    fn logical(&self, value: Value) -> Option<(Op, Value, Value)> {
        let (inst, op, operands) = self.def(value)?;
        let ty = self.ty(inst);
        match (op, operands) {
            _ if ty.scalar_bits() != 1 => None,
            (Op::And | Op::Or, &[a, b]) => Some((op, a, b)),
            (Op::Select, &[a, ..]) if self.ty(a) != ty => None,
            (Op::Select, &[a, b, no]) if self.splat_bits(no) == Some(0) => Some((Op::And, a, b)),
            (Op::Select, &[a, yes, b]) if self.splat_bits(yes) == Some(1) => Some((Op::Or, a, b)),
            _ => None,
        }
    }

    fn mask(&self, mask: Value) -> Mask {
        let mask = self.as_constant(mask).expect("a constant mask");
        match &mask.kind {
            ConstKind::Aggregate(lanes) => {
                lanes.iter().map(|lane| lane.as_int().map(|lane| lane as u32)).collect()
            }
            _ => SmallVec::from_elem(mask.is_zero().then_some(0), mask.ty.lanes() as usize),
        }
    }

    #[inline]
    fn has_flags(&self, value: Value, flags: Flags) -> bool {
        flags.is_empty() || value.as_inst().is_some_and(|inst| self.flags(inst).contains(flags))
    }

    #[inline]
    fn is_poison(&self, value: Value) -> bool {
        self.as_constant(value).is_some_and(|constant| constant.kind == ConstKind::Poison)
    }

    #[inline]
    fn is_zero(&self, value: Value) -> bool {
        self.as_constant(value).is_some_and(|constant| constant.is_zero())
    }
}
