//! Turns a loop that is tested at the top into a guard and a loop that is tested at the bottom.
//!
//! The header is copied into the preheader, and then only the latch leads to it. No block is added
//! on the way, so one analysis of the loops serves for all of them.

use swell_analysis::{Loop, Loops};
use swell_ir::{Attr, Block, Body, Inst, Op, Position, Traits, Use, Value};
use swell_pass::Context;

use crate::utils::branches::{jump_to, target_for};
use crate::utils::dead::remove_if_dead;
use crate::utils::edges::{fold_single_entry_phis, phis_of};
use crate::utils::loop_form::{move_loop_hints, restoring_forms};
use crate::utils::polls::is_poll;
use crate::utils::simplify::simplify;

/// The most instructions that are copied.
const MAX_HEADER_INSTS: usize = 16;
/// The most that are run once more, so that the block before the latch can be the latch.
const MAX_LATCH_INSTS: usize = 2;

pub fn run(body: &mut Body, cx: &Context) {
    let loops = cx.analyses.loops(body);
    let may_copy = cx.params.flag("header-duplication", true);
    restoring_forms(body, cx.analyses, |body| {
        let mut rotated = Vec::new();
        for id in loops.inner_first() {
            let Some(latch) = loops.latch(id, body).filter(|&latch| body.succs(latch).len() == 1) else {
                continue;
            };
            if !absorb_latch(body, cx, &loops, id, latch)
                && may_copy
                && rotate(body, cx, &loops, id, latch).is_some()
            {
                rotated.push(loops.header(id));
            }
        }
        for header in rotated {
            body.merge_into_pred(header);
        }
    });
}

/// The successor inside the loop and the one outside, of a block that has one of each.
fn ways(body: &Body, loops: &Loops, id: Loop, block: Block) -> Option<(Block, Block)> {
    let (Op::CondBr, &[a, b]) = (body.op(body.terminator(block)), body.succs(block)) else { return None };
    (loops.contains(id, a) != loops.contains(id, b))
        .then(|| if loops.contains(id, a) { (a, b) } else { (b, a) })
}

/// A latch that only steps a counter after an exit test goes before that test.
fn absorb_latch(body: &mut Body, cx: &Context, loops: &Loops, id: Loop, latch: Block) -> bool {
    let &[pred] = body.preds(latch) else { return false };
    let work: Vec<Inst> = body
        .insts(latch)
        .take_while(|&inst| !body.op(inst).is_terminator())
        .take(MAX_LATCH_INSTS + 1)
        .collect();
    let is_cheap = |&inst: &Inst| {
        let op = body.op(inst);
        (op.is_int_binary() || op.is_cast() || matches!(op, Op::Gep(_)))
            && body.is_speculatable(inst, cx.symbols)
    };
    let is_exiting = loops.loop_of(pred) == Some(id) && ways(body, loops, id, pred).is_some();
    if !is_exiting || work.len() > MAX_LATCH_INSTS || !work.iter().all(is_cheap) {
        return false;
    }
    work.into_iter().for_each(|inst| body.move_inst(inst, Position::Before(body.terminator(pred))));
    move_loop_hints(body, latch, pred);
    body.replace_successor(pred, latch, loops.header(id));
    body.rename_phi_entries(loops.header(id), latch, pred);
    body.remove_block(latch);
    true
}

/// Whether an instruction may exist twice.
pub(super) fn may_duplicate(body: &Body, cx: &Context, inst: Inst) -> bool {
    let forbidden = body.op(inst) == Op::Call && body.call_has(inst, Attr::NO_DUPLICATE, cx.symbols);
    !forbidden && !body.is_convergent(inst, cx.symbols) && !is_poll(body, inst)
}

fn rotate(body: &mut Body, cx: &Context, loops: &Loops, id: Loop, latch: Block) -> Option<()> {
    let (header, preheader) = (loops.header(id), loops.preheader(id, body)?);
    let (next, exit) = ways(body, loops, id, header).filter(|ways| body.preds(ways.0).len() == 1)?;
    let is_free =
        |inst| body.op(inst) == Op::Phi || body.intrinsic(inst).is_some_and(|it| it.is(Traits::MARKER));
    if body.insts(header).filter(|&inst| !is_free(inst)).nth(MAX_HEADER_INSTS).is_some()
        || !body.insts(header).all(|inst| may_duplicate(body, cx, inst))
    {
        return None;
    }
    fold_single_entry_phis(body, next);
    let originals: Vec<Inst> = body.insts(header).collect();
    let later_uses = |inst| body.uses(inst).filter(|&at| body.use_block(at) != header).collect::<Vec<Use>>();
    let later_uses: Vec<Vec<Use>> = originals.iter().map(|&inst| later_uses(inst)).collect();
    let copies = body.copy_blocks(&[header], preheader);
    let guard = copies.block(header);
    for phi in phis_of(body, exit) {
        body.add_incoming(phi, guard, copies.value(body.incoming_from(phi, header)));
    }
    for (&inst, uses) in originals.iter().zip(later_uses).filter(|(_, uses)| !uses.is_empty()) {
        let incoming = [(guard, copies.value(inst.into())), (header, inst.into())];
        let phi = body.add_phi(next, body.ty(inst), &incoming);
        body.set_origin(phi, body.origin(inst));
        uses.into_iter().for_each(|at| body.set_operand(at.inst, at.index, phi.into()));
    }
    for phi in phis_of(body, header) {
        let first: Value =
            body.remove_incoming(phi, preheader).expect("a phi has a value for each predecessor");
        body.replace(copies.insts[&phi], first);
    }
    body.replace_successor(preheader, header, guard);
    simplify_guard(body, cx, guard, next);
    body.merge_into_pred(guard);
    move_loop_hints(body, latch, header);
    Some(())
}

fn simplify_guard(body: &mut Body, cx: &Context, guard: Block, into_loop: Block) {
    let copies: Vec<Inst> = body.insts(guard).collect();
    let (&branch, others) = copies.split_last().expect("a block has a terminator");
    for &inst in others {
        if let Some(simpler) = simplify(body, cx, inst) {
            body.replace_uses(inst, simpler);
        }
    }
    if target_for(body, branch, body.operand(branch, 0)) == Some(into_loop) {
        jump_to(body, guard, into_loop);
    }
    for &inst in others.iter().rev() {
        if !body.is_removed(inst) {
            remove_if_dead(body, cx.symbols, inst);
        }
    }
}
