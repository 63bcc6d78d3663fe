//! The intrinsics that mark divergent branches and the places where their lanes come back.

use swell_ir::{Block, Body, Inst, Intrinsic, Type, Value};

/// The type of a lane mask; without one, branches get no marks.
#[derive(Clone, Copy)]
pub(super) struct Annotator(pub Option<Type>);

/// A branch's condition, and the mask of the lanes that it disables.
pub(super) type Marked = (Value, Option<Value>);

impl Annotator {
    pub fn begin_if(self, body: &mut Body, block: Block, condition: Value) -> Marked {
        self.begin(body, block, Intrinsic::AmdIf, condition)
    }

    /// Takes the place of the `end.cf` that closed the `if`.
    pub fn begin_else(self, body: &mut Body, block: Block, end: Inst) -> Marked {
        let mask = body.operand(end, 0);
        body.remove(end);
        self.begin(body, block, Intrinsic::AmdElse, mask)
    }

    /// The condition is true when the last lane has left.
    pub fn end_loop(self, body: &mut Body, header: Block, latch: Block, leaves: Value) -> Marked {
        let Some(ty) = self.0 else { return (leaves, None) };
        let none = body.int(ty, 0);
        let entries: Vec<_> =
            body.preds(header).iter().filter(|&&pred| pred != latch).map(|&pred| (pred, none)).collect();
        let before = body.add_phi(header, ty, &entries);
        let mut builder = body.before(body.terminator(latch));
        let mask = builder.intrinsic(Intrinsic::IfBreak, ty, &[leaves, before.into()]);
        let is_done = builder.intrinsic(Intrinsic::AmdLoop, Type::I1, &[mask]);
        body.add_incoming(before, latch, mask);
        (is_done, Some(mask))
    }

    fn begin(self, body: &mut Body, block: Block, intrinsic: Intrinsic, operand: Value) -> Marked {
        let Some(ty) = self.0 else { return (operand, None) };
        let mut builder = body.before(body.terminator(block));
        let pair = builder.intrinsic(intrinsic, Type::structure(&[Type::I1, ty], false), &[operand]);
        (builder.extract_value(pair, 0), Some(builder.extract_value(pair, 1)))
    }
}

/// Enables the lanes of a mask again at the start of a block.
pub(super) fn rejoin(body: &mut Body, block: Block, mask: Option<Value>) -> Option<Inst> {
    body.before(body.first_non_phi(block)).intrinsic(Intrinsic::EndCf, Type::VOID, &[mask?]).as_inst()
}
