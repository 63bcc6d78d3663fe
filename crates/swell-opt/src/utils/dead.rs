//! Removes instructions that have no use and no effect.

use smallvec::{SmallVec, smallvec};
use swell_ir::{Body, Inst, Intrinsic, Op, Symbols, Value};

#[inline]
pub fn is_dead(body: &Body, symbols: &dyn Symbols, inst: Inst) -> bool {
    body.is_unused(inst) && is_removable(body, symbols, inst)
}

/// Whether an instruction could go if nothing used it.
pub fn is_removable(body: &Body, symbols: &dyn Symbols, inst: Inst) -> bool {
    match body.op(inst) {
        Op::Intrinsic(Intrinsic::Assume) => body.as_int(body.operand(inst, 0)) == Some(1),
        Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => {
            body.operand(inst, 0).is_constant()
        }
        Op::Intrinsic(Intrinsic::Stacksave) => true,
        _ => !body.has_side_effects(inst, symbols),
    }
}

/// Removes a value if it is a dead instruction, and then whatever only it kept alive.
pub fn remove_if_dead(body: &mut Body, symbols: &dyn Symbols, value: impl Into<Value>) {
    let mut work: SmallVec<[Value; 16]> = smallvec![value.into()];
    while let Some(value) = work.pop() {
        if let Some(inst) =
            value.as_inst().filter(|&inst| !body.is_removed(inst) && is_dead(body, symbols, inst))
        {
            work.extend_from_slice(body.operands(inst));
            body.remove(inst);
        }
    }
}

/// Removes every dead instruction, apart from cycles of phis.
pub fn remove_dead_code(body: &mut Body, symbols: &dyn Symbols) {
    let dead: Vec<Inst> = body.all_insts().filter(|&inst| is_dead(body, symbols, inst)).collect();
    dead.into_iter().for_each(|inst| remove_if_dead(body, symbols, inst));
}
