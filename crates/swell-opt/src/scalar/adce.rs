//! Removes everything that no effect depends on, dead cycles and dead branches included.
//!
//! A branch is live if a live block is control dependent on it (Cytron et al., 1991). Loops stay, as
//! they may not end.

use cranelift_entity::EntityRef;
use swell_ir::{Block, Body, Inst, Op};
use swell_pass::Context;

use crate::utils::branches::{jump_to, remove_unreachable_blocks};
use crate::utils::dead::is_removable;
use crate::utils::scopes::remove_idle_declarations;

pub fn run(body: &mut Body, cx: &Context) {
    remove_unreachable_blocks(body);
    remove_idle_declarations(body);
    let mut marks = Marks {
        insts: vec![false; body.inst_limit()],
        blocks: vec![false; body.block_limit()],
        work: Vec::new(),
    };
    let is_branch = |inst| matches!(body.op(inst), Op::Br | Op::CondBr | Op::Switch);
    body.all_insts()
        .filter(|&inst| !is_branch(inst) && !is_removable(body, cx.symbols, inst))
        .for_each(|inst| marks.inst(inst));
    marks.propagate(body, &[]);
    // Most branches guard a block with something live in it, which is plain without post-dominators.
    let is_settled = |block: Block| match *body.succs(block) {
        [] | [_] => true,
        ref succs => succs
            .iter()
            .any(|&succ| marks.blocks[succ.index()] && (body.preds(succ).len() == 1 || succ == block)),
    };
    let mut shortcuts = Vec::new();
    if body.blocks().all(is_settled) {
        body.blocks().for_each(|block| marks.inst(body.terminator(block)));
        marks.propagate(body, &[]);
    } else {
        shortcuts = dead_branches(body, cx, &mut marks);
    }
    let dead: Vec<Inst> = body
        .all_insts()
        .filter(|&inst| !marks.insts[inst.index()] && !body.op(inst).is_terminator())
        .collect();
    dead.into_iter().for_each(|inst| body.remove(inst));
    for &(block, target) in &shortcuts {
        jump_to(body, block, target);
    }
    if !shortcuts.is_empty() {
        remove_unreachable_blocks(body);
    }
}

/// Finishes the marks. Returns each dead branch's block with the successor to go to instead.
fn dead_branches(body: &Body, cx: &Context, marks: &mut Marks) -> Vec<(Block, Block)> {
    let (post, order) = (cx.analyses.post_dominators(body), body.reverse_postorder());
    let mut position = vec![0; body.block_limit()];
    order.iter().enumerate().for_each(|(index, block)| position[block.index()] = index);
    // The branches that decide whether each block runs.
    let mut controllers: Vec<Vec<Inst>> = vec![Vec::new(); body.block_limit()];
    let mut budget = 16 * order.len();
    for &block in &order {
        let (branch, join) = (body.terminator(block), post.ipdom(block));
        for &succ in body.succs(block) {
            if position[succ.index()] <= position[block.index()] || join.is_none() {
                marks.inst(branch);
            }
            let mut runner = Some(succ);
            while let Some(dependent) = runner.filter(|_| runner != join) {
                if budget == 0 {
                    marks.inst(branch);
                    break;
                }
                budget -= 1;
                controllers[dependent.index()].push(branch);
                runner = post.ipdom(dependent);
            }
        }
    }
    for &block in &order {
        if marks.blocks[block.index()] {
            controllers[block.index()].iter().for_each(|&branch| marks.inst(branch));
        }
    }
    marks.propagate(body, &controllers);
    let is_dead =
        |&block: &Block| body.succs(block).len() > 1 && !marks.insts[body.terminator(block).index()];
    let furthest = |block: Block| body.succs(block).iter().copied().max_by_key(|succ| position[succ.index()]);
    order.iter().copied().filter(is_dead).filter_map(|block| Some((block, furthest(block)?))).collect()
}

struct Marks {
    insts: Vec<bool>,
    blocks: Vec<bool>,
    work: Vec<Inst>,
}

impl Marks {
    fn inst(&mut self, inst: Inst) {
        if !std::mem::replace(&mut self.insts[inst.index()], true) {
            self.work.push(inst);
        }
    }

    fn propagate(&mut self, body: &Body, controllers: &[Vec<Inst>]) {
        while let Some(inst) = self.work.pop() {
            body.operands(inst).iter().filter_map(|operand| operand.as_inst()).for_each(|def| self.inst(def));
            if body.op(inst) == Op::Phi {
                body.block_operands(inst).iter().for_each(|&pred| self.inst(body.terminator(pred)));
            }
            let block = body.block_of(inst).index();
            if !std::mem::replace(&mut self.blocks[block], true) {
                controllers.get(block).into_iter().flatten().for_each(|&branch| self.inst(branch));
            }
        }
    }
}
