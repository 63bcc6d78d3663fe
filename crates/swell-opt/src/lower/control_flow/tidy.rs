//! Takes out what the structurizer made and did not come to need.

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use swell_analysis::Uniformity;
use swell_ir::{Block, Body, Inst, Op, Value};

use crate::utils::edges::{fold_single_entry_phis, phis_of};

/// `uniformity` is that of the body before it was structurized.
pub(super) fn tidy(body: &mut Body, uniformity: &Uniformity, first_new_inst: Inst, first_new_block: usize) {
    let mut uniform_phis = FxHashSet::default();
    for block in body.blocks().collect::<Vec<_>>() {
        if block.index() >= first_new_block {
            share_phis(body, block, uniformity, &mut uniform_phis);
            continue;
        }
        fold_single_entry_phis(body, block);
        if let &[pred] = body.preds(block)
            && pred.index() >= first_new_block
            && body.succs(pred).len() == 1
        {
            body.merge_into_pred(block);
        }
    }
    tidy_conditions(body, first_new_inst);
}

/// A value that is on its way to several targets needs one phi. One with poison for the lanes that
/// skipped it can be any phi that brings it, unless it could stay uniform.
fn share_phis(body: &mut Body, block: Block, uniformity: &Uniformity, uniform_phis: &mut FxHashSet<Value>) {
    let mut phis = phis_of(body, block);
    phis.retain(|phi| !body.is_unused(*phi));
    phis.sort_by_key(|&phi| body.is_undef_or_poison(body.operand(phi, 0)));
    let mut by_operands = FxHashMap::<Vec<Value>, Inst>::default();
    let mut by_second = FxHashMap::<Value, Inst>::default();
    for phi in phis {
        let mut shared = *by_operands.entry(body.operands(phi).to_vec()).or_insert(phi);
        if let &[first, second] = body.operands(phi) {
            let other = *by_second.entry(second).or_insert(phi);
            if body.is_undef_or_poison(first) {
                match uniformity.is_uniform(second) || uniform_phis.contains(&second) {
                    true => _ = uniform_phis.insert(phi.into()),
                    false => shared = other,
                }
            }
        }
        if shared != phi {
            body.replace(phi, shared);
        }
    }
}

fn tidy_conditions(body: &mut Body, first_new_inst: Inst) {
    let new = || (first_new_inst.index()..body.inst_limit()).map(Inst::new);
    let carriers: Vec<Inst> =
        new().filter(|&inst| !body.is_removed(inst) && matches!(body.op(inst), Op::Phi | Op::Xor)).collect();
    for &inst in carriers.iter().rev() {
        if body.is_unused(inst) {
            body.remove(inst);
        }
    }
    for inst in carriers {
        if !body.is_removed(inst) && body.op(inst) == Op::Xor {
            fold_negation(body, inst);
        }
    }
}

fn fold_negation(body: &mut Body, not: Inst) {
    let (compare, inverse) = match body.def(body.operand(not, 0)) {
        Some((compare, Op::ICmp(pred), _)) => (compare, Op::ICmp(pred.inverse())),
        Some((compare, Op::FCmp(pred), _)) => (compare, Op::FCmp(pred.inverse())),
        _ => return,
    };
    if body.has_one_use(compare) {
        body.set_op(compare, inverse);
        body.replace(not, compare);
    }
}
