//! Moves an instruction into the one branch that needs it.

use swell_ir::{Block, Body, Inst, Op, Position};
use swell_pass::Context;

const MAX_USES: usize = 16;

/// `blocks` is in reverse postorder, so an instruction can sink through several.
pub(super) fn run(body: &mut Body, cx: &Context, blocks: &[Block]) {
    for &block in blocks {
        if !body.succs(block).iter().any(|&succ| body.preds(succ).len() == 1) {
            continue;
        }
        let mut is_overwritten = false;
        let mut cursor = body.prev(body.terminator(block));
        while let Some(inst) = cursor.filter(|&inst| body.op(inst) != Op::Phi) {
            cursor = body.prev(inst);
            let effects = body.memory_effects(inst, cx.symbols);
            is_overwritten |= effects.writes();
            if let Some(target) = sole_branch(body, inst, block)
                && !(is_overwritten && effects.reads())
                && !matches!(body.op(inst), Op::Alloca(..))
                && !body.has_side_effects(inst, cx.symbols)
                && !body.is_convergent(inst, cx.symbols)
            {
                body.move_inst(inst, Position::Before(body.first_non_phi(target)));
            }
        }
    }
}

/// The successor that holds all uses and has no other predecessor.
fn sole_branch(body: &Body, inst: Inst, block: Block) -> Option<Block> {
    let mut blocks = body.uses(inst).map(|at| body.use_block(at));
    let target = blocks.next().filter(|&target| target != block && body.preds(target) == [block])?;
    (blocks.by_ref().take(MAX_USES).all(|other| other == target) && blocks.next().is_none()).then_some(target)
}
