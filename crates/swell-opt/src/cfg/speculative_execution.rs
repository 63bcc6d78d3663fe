//! Lifts a few cheap instructions above a branch that a wave will probably run both sides of.

use smallvec::SmallVec;
use swell_ir::{Block, Body, Inst, Op, Position, Value};
use swell_pass::Context;

use crate::utils::cost::cost;
use crate::utils::merge::drop_assumptions;

const MAX_COST: u32 = 4;
const MAX_BLOCK_SIZE: usize = 8;

pub fn run(body: &mut Body, cx: &Context) {
    let mut cursor = Some(body.entry());
    while let Some(head) = cursor {
        cursor = body.next_block(head);
        let &[yes, no] = body.succs(head) else { continue };
        let is_detour = |&(side, join): &(Block, Block)| {
            side != head && body.preds(side) == [head] && body.succs(side) == [join]
        };
        if let Some((side, _)) = [(yes, no), (no, yes)].into_iter().find(is_detour) {
            for inst in liftable(body, cx, side) {
                drop_assumptions(body, inst);
                body.move_inst(inst, Position::Before(body.terminator(head)));
            }
        }
    }
}

/// None unless the block is short and they are cheap.
fn liftable(body: &Body, cx: &Context, block: Block) -> SmallVec<[Inst; MAX_BLOCK_SIZE]> {
    let mut lifted = SmallVec::new();
    if body.insts(block).nth(MAX_BLOCK_SIZE).is_some() {
        return lifted;
    }
    for inst in body
        .insts(block)
        .filter(|&inst| body.is_speculatable(inst, cx.symbols) && !matches!(body.op(inst), Op::Gep(_)))
    {
        let is_ready = |operand: &Value| {
            operand.as_inst().is_none_or(|def| body.block_of(def) != block || lifted.contains(&def))
        };
        if body.operands(inst).iter().all(is_ready) {
            lifted.push(inst);
        }
    }
    if lifted.iter().map(|&inst| cost(body, inst)).sum::<u32>() > MAX_COST {
        lifted.clear();
    }
    lifted
}
