//! Computes at the end of a predecessor what a value of a block will be on coming from there.

use swell_ir::{Block, Body, Op, Position, Value};

use super::scopes::forget_scopes;

const MAX_INSTS: u32 = 16;

/// Whether a value is arithmetic on the phis of a block and on values from above.
pub fn is_translatable(body: &Body, block: Block, value: Value) -> bool {
    let mut budget = MAX_INSTS;
    is_within(body, block, value, &mut budget)
}

fn is_within(body: &Body, block: Block, value: Value, budget: &mut u32) -> bool {
    let Some((_, op, operands)) =
        body.def(value).filter(|def| body.block_of(def.0) == block && def.1 != Op::Phi)
    else {
        return true;
    };
    *budget = budget.saturating_sub(1);
    let is_arithmetic = op.is_int_binary() || op.is_cast() || matches!(op, Op::Gep(_));
    is_arithmetic && *budget > 0 && operands.iter().all(|&operand| is_within(body, block, operand, budget))
}

/// Copies the computation of a value whose operands are translatable.
pub fn translate(body: &mut Body, pred: Block, block: Block, value: Value) -> Value {
    let Some(inst) = value.as_inst().filter(|&inst| body.block_of(inst) == block) else { return value };
    if body.op(inst) == Op::Phi {
        return body.incoming_from(inst, pred);
    }
    let mut operands = body.copied_operands(inst);
    operands.iter_mut().for_each(|operand| *operand = translate(body, pred, block, *operand));
    let copy = body.insert(Position::Before(body.terminator(pred)), body.head(inst), &operands, &[]);
    forget_scopes(body, copy);
    copy.into()
}
