//! Control height reduction: one test guards a copy without branches of a run of `if`s that a
//! profile shows to go almost always one way.

use swell_ir::{Attr, Block, Body, Inst, Op, Position, Use, Value};
use swell_pass::Context;

use crate::utils::branches::{jump_to, remove_unreachable_blocks};
use crate::utils::edges::phis_of;
use crate::utils::merge::drop_assumptions;
use crate::utils::poison::frozen;
use crate::utils::ssa::SsaUpdater;

const BIAS_PERCENT: u128 = 99;
const MAX_RUN: usize = 8;
const MAX_COPIED: usize = 256;

/// `head` goes to `join`, through `side` or not.
struct If {
    head: Block,
    side: Block,
    join: Block,
    usually_true: bool,
}

pub fn run(body: &mut Body, cx: &Context) {
    if cx.header.symbol.metadata.get("prof").is_none() {
        return;
    }
    let mut changed = false;
    let mut done: Vec<Block> = Vec::new();
    for block in body.reverse_postorder() {
        let start = biased_if(body, block).filter(|_| !done.contains(&block));
        let follows = |last: &If| biased_if(body, last.join).filter(|_| body.preds(last.join).len() == 2);
        let run: Vec<If> = std::iter::successors(start, follows).take(MAX_RUN).collect();
        if run.len() > 1 && merge(body, cx, &run).is_some() {
            done = run.iter().map(|link| link.head).collect();
            changed = true;
        }
    }
    if changed {
        remove_unreachable_blocks(body);
    }
}

fn biased_if(body: &Body, head: Block) -> Option<If> {
    let branch = body.terminator(head);
    let (Op::CondBr, &[yes, no]) = (body.op(branch), body.succs(head)) else { return None };
    let [.., taken, untaken] = body.attachments(branch).get("prof")?.operands() else { return None };
    let (taken, untaken) = (taken.as_int()?, untaken.as_int()?);
    let (side, join) = [(yes, no), (no, yes)]
        .into_iter()
        .find(|&(side, join)| body.preds(side) == [head] && body.succs(side) == [join])?;
    (100 * taken.max(untaken) >= BIAS_PERCENT * (taken + untaken) && join != head).then_some(If {
        head,
        side,
        join,
        usually_true: taken > untaken,
    })
}

fn merge(body: &mut Body, cx: &Context, run: &[If]) -> Option<()> {
    let mut blocks: Vec<Block> = run.iter().flat_map(|link| [link.head, link.side]).collect();
    let exit = run.last()?.join;
    let inner = || blocks[1..].iter().flat_map(|&block| body.insts(block));
    let is_pinned = |inst: Inst| {
        body.is_convergent(inst, cx.symbols)
            || body.op(inst) == Op::Call && body.call_has(inst, Attr::NO_DUPLICATE, cx.symbols)
    };
    let is_inside =
        |value: Value| value.as_inst().is_some_and(|inst| blocks[1..].contains(&body.block_of(inst)));
    let conditions: Vec<Value> = run.iter().map(|link| body.operand(body.terminator(link.head), 0)).collect();
    let late: Vec<Inst> = conditions
        .iter()
        .filter(|&&condition| is_inside(condition))
        .filter_map(|condition| condition.as_inst())
        .collect();
    let may_lift = |&inst: &Inst| {
        body.is_speculatable(inst, cx.symbols)
            && !body.operands(inst).iter().any(|&operand| is_inside(operand))
    };
    if blocks.contains(&exit)
        || inner().count() > MAX_COPIED
        || inner().any(is_pinned)
        || !late.iter().all(may_lift)
    {
        return None;
    }
    let (top, first) = (blocks[0], body.terminator(blocks[0]));
    for inst in late {
        drop_assumptions(body, inst);
        body.move_inst(inst, Position::Before(first));
    }
    let mut all_usual = body.bool(true);
    for (link, condition) in run.iter().zip(conditions) {
        let condition = frozen(body, cx.header, condition, first);
        let mut build = body.before(first);
        let usual = if link.usually_true { condition } else { build.not(condition) };
        all_usual = build.binary(Op::And, usual, all_usual);
    }
    blocks[0] = body.split_block(first);
    let copies = body.copy_blocks(&blocks, top);
    body.set_terminator(top, Op::CondBr, &[all_usual], &[copies.block(blocks[0]), blocks[0]]);
    for phi in phis_of(body, exit) {
        for &pred in &blocks[blocks.len() - 2..] {
            body.add_incoming(phi, copies.block(pred), copies.value(body.incoming_from(phi, pred)));
        }
    }
    for inst in blocks.iter().flat_map(|&block| body.insts(block)).collect::<Vec<_>>() {
        let mut updater = SsaUpdater::new(body.ty(inst));
        updater.define(body.block_of(inst), inst.into());
        updater.define(copies.block(body.block_of(inst)), copies.value(inst.into()));
        let outside: Vec<Use> = body.uses(inst).filter(|&at| !blocks.contains(&body.use_block(at))).collect();
        outside.into_iter().for_each(|at| updater.rewrite(body, at));
    }
    for (link, &head) in run.iter().zip(blocks.iter().step_by(2)) {
        let hot = copies.block(head);
        jump_to(body, hot, body.succs(hot)[usize::from(!link.usually_true)]);
    }
    Some(())
}
