//! Removes edges that are never taken and blocks that are never reached.

use smallvec::SmallVec;
use swell_ir::{Block, Body, Inst, Metadata, Op, Value};

pub use super::edges::remove_unreachable_blocks;

/// Where a conditional branch or a switch goes if its operand is `value`, when that is a constant.
pub fn target_for(body: &Body, terminator: Inst, value: Value) -> Option<Block> {
    let targets = body.block_operands(terminator);
    if body.is_undef_or_poison(value) {
        return targets.last().copied();
    }
    let bits = body.as_int(value)?;
    Some(match body.op(terminator) {
        Op::CondBr => targets[usize::from(bits == 0)],
        _ => body.operands(terminator)[1..]
            .iter()
            .position(|&case| case == value)
            .map_or(targets[0], |index| targets[index + 1]),
    })
}

/// Makes a branch unconditional if it can only go one way. Its condition may be left dead.
pub fn fold_constant_branch(body: &mut Body, block: Block) -> bool {
    let terminator = body.terminator(block);
    if !matches!(body.op(terminator), Op::CondBr | Op::Switch) {
        return false;
    }
    let targets = body.block_operands(terminator);
    let only = Some(targets[0]).filter(|first| targets.iter().all(|target| target == first));
    let target = only.or_else(|| target_for(body, terminator, body.operand(terminator, 0)));
    target.map(|target| jump_to(body, block, target)).is_some()
}

/// Ends a block with a jump to one of its successors. Updates the phis of the others.
pub fn jump_to(body: &mut Body, block: Block, target: Block) {
    let hints = body.attachments(body.terminator(block)).filtered(|kind, _| kind == "llvm.loop");
    leave_successors(body, block, Some(target));
    let jump = body.set_terminator(block, Op::Br, &[], &[target]);
    if !hints.is_empty() {
        body.set_attachments(jump, hints);
    }
}

/// Drops cases of the switch that ends a block. Updates phis.
pub fn retain_cases(body: &mut Body, block: Block, keep: impl Fn(&Body, Value) -> bool) {
    let switch = body.terminator(block);
    let entries = body.operands(switch).iter().copied().zip(body.succs(block).iter().copied()).enumerate();
    let kept = entries.filter(|&(index, (case, _))| index == 0 || keep(body, case));
    let (operands, targets): (Vec<Value>, Vec<Block>) = kept.map(|entry| entry.1).unzip();
    let old = body.succs(block).to_vec();
    if targets.len() == old.len() {
        return;
    }
    let hints = body.attachments(switch).filtered(|kind, _| kind == "llvm.loop");
    let switch = body.set_terminator(block, Op::Switch, &operands, &targets);
    body.set_attachments(switch, hints);
    for succ in old {
        if !body.preds(succ).contains(&block) {
            body.remove_phi_entries(succ, block);
        }
    }
}
/// Exchanges the targets of a conditional branch, with their weights. The condition stays.
pub fn swap_targets(body: &mut Body, branch: Inst) {
    let &[yes, no] = body.block_operands(branch) else { panic!("{branch} needs two targets") };
    body.set_successor(branch, 0, no);
    body.set_successor(branch, 1, yes);
    if let Some([kind @ .., first, second]) = body.attachments(branch).get("prof").map(Metadata::operands) {
        let weights = Metadata::node(None, kind.iter().chain([second, first]).cloned().collect());
        body.set_attachments(branch, body.attachments(branch).with("prof", weights));
    }
}

/// Replaces an instruction and the rest of its block with `unreachable`. Updates phis.
pub fn cut_block_at(body: &mut Body, first: Inst) {
    let block = body.block_of(first);
    leave_successors(body, block, None);
    while !body.is_removed(first) {
        let last = body.terminator(block);
        if !body.is_unused(last) {
            let poison = body.poison(body.ty(last));
            body.replace_uses(last, poison);
        }
        body.remove(last);
    }
    body.set_terminator(block, Op::Unreachable, &[], &[]);
}

fn leave_successors(body: &mut Body, block: Block, kept: Option<Block>) {
    for succ in SmallVec::<[Block; 4]>::from_slice(body.succs(block)) {
        if Some(succ) != kept {
            body.remove_phi_entries(succ, block);
        }
    }
}
