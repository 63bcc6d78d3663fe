//! Divergence lowering: turns each divergent `i1` phi into arithmetic on a lane mask.
//!
//! A lane mask is one scalar register for the whole wave, so a plain phi would keep only what the
//! last predecessor to run gave it. Instead, a predecessor that may run after another one blends its
//! lanes into the mask so far, `(so far & !exec) | (value & exec)`, and ordinary phis carry that mask
//! along the wave's path.
//!
//! This is right only if each divergent loop has its own header, one latch with its `if.break` and a
//! dedicated exit, through whose phis all its values leave.

mod loop_masks;
mod masks;
mod plan;
#[cfg(test)]
mod tests;

use swell_analysis::{Analyses, Definitions};

pub use self::loop_masks::save_loop_masks;
use self::masks::Masks;
use self::plan::{Planner, Role};
use crate::mir::{Block, Function, Inst, Op, Operand, Part, VReg};

/// The pass's name on the command line.
pub const NAME: &str = "amdgpu-global-isel-divergence-lowering";

/// The kind of machine IR that the pass works on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// From the selector. The conditions above have been verified, so lanes meet only in the join of
    /// an `if` and the exit of a loop. Constants and undefined values are folded.
    Selected,
    /// From MIR text. Nothing is assumed of where a phi is used, nothing is folded, and values are
    /// copied to registers of a lane mask's class, all as in LLVM.
    Generic,
}

/// For each new register, the one whose class it shares, if any.
pub type NewRegisters = Vec<(VReg, Option<VReg>)>;

/// The selector makes an [`Op::GenericPhi`] of each divergent `i1` phi, and of nothing else.
pub fn lower_selected(func: &mut Function) {
    lower(func, Form::Selected, &|_| true);
}

/// Lowers the generic phis whose result passes the test.
pub fn lower(func: &mut Function, form: Form, is_divergent_bool: &dyn Fn(VReg) -> bool) -> NewRegisters {
    let mut phis = Vec::new();
    for (block, data) in &func.blocks {
        let generic = data.insts[..data.phi_count()].iter().filter(|phi| phi.op == Op::GenericPhi);
        phis.extend(generic.map(|phi| (block, result_of(phi))).filter(|phi| is_divergent_bool(phi.1.vreg)));
    }
    if phis.is_empty() {
        return Vec::new();
    }
    let shape = Analyses::detached().shape_of(func.cfg());
    let planner = Planner::new(func, &shape, form);
    let mut masks = Masks::new(func, shape.cfg(), form);
    phis.into_iter().for_each(|(block, result)| lower_phi(&mut masks, &planner, block, result));
    masks.finish()
}

fn result_of(phi: &Inst) -> Part {
    phi.defined().next().expect("a phi has a result")
}

fn lower_phi(masks: &mut Masks, planner: &Planner, block: Block, result: Part) {
    let phi = masks.begin(block, result);
    let plan = planner.plan(masks.func, block, &phi);
    let mut so_far = Definitions::<Operand>::default();
    for &entry in &plan.undefined {
        so_far.define(entry, masks.undefined_at_end(entry));
    }
    let mut blends = Vec::new();
    for &(value, pred, role) in &plan.incoming {
        let mask = match role {
            Role::Starts => masks.start(pred, value),
            Role::Follows(earlier) => masks.blend_folded(pred, earlier, value),
            Role::Accumulates => {
                let mask = masks.new_mask();
                blends.push((pred, mask, value));
                mask.into()
            }
        };
        so_far.define(pred, mask);
    }
    let mut at_start = |masks: &mut Masks, block| {
        if planner.preds(block).is_empty() {
            return masks.undefined_at_end(block);
        }
        if plan.incoming.iter().any(|incoming| incoming.1 == block) {
            planner.preds(block).iter().for_each(|&pred| _ = so_far.at_end(masks, pred));
        }
        so_far.at_start(masks, block)
    };
    for (pred, mask, value) in blends {
        let earlier = at_start(masks, pred);
        masks.blend(pred, mask, earlier, value);
    }
    let mask = at_start(masks, block);
    masks.end(block, mask);
}
