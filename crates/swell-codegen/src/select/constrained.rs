//! Arithmetic that rounds as the mode register says, or in a mode of its own.

use swell_ir::{Family, Inst, Op};

use super::Selector;
use super::emit::{Rounding, Strictness, Words};

const ROUNDINGS: [(&str, Rounding); 4] = [
    ("round.tonearest", Rounding::NearestEven),
    ("round.upward", Rounding::Upward),
    ("round.downward", Rounding::Downward),
    ("round.towardzero", Rounding::TowardZero),
];

impl Selector<'_> {
    pub(super) fn constrained(&self, inst: Inst) -> Words {
        let Some(plain) = self.body.constrained(inst) else {
            return self.refuse("this comparison needs a predicate such as `oeq`");
        };
        let mut operation = self.operation(inst);
        operation.op = plain.op;
        operation.args.truncate(plain.operands);
        // Later passes know that an instruction may change the mode, but not that a callee may.
        let ordered = plain.raises || plain.rounds_dynamically && self.body.has(Family::Call);
        let strictness = Strictness { in_place: true, ordered, rounds_dynamically: plain.rounds_dynamically };
        self.e.strictly(strictness, || self.compute(&operation))
    }

    pub(super) fn truncate_with_rounding(&self, inst: Inst) -> Words {
        let name = self.body.metadata_text(self.body.operand(inst, 1)).unwrap_or_default();
        let Some(&(_, rounding)) = ROUNDINGS.iter().find(|row| row.0 == name) else {
            return self.refuse(format!("`llvm.fptrunc.round` is not supported with `{name}`"));
        };
        let mut operation = self.operation(inst);
        operation.op = Op::FpTrunc;
        operation.args.truncate(1);
        self.e.with_rounding(rounding, || self.compute(&operation))
    }
}
