//! Moves an invariant test out of its loop: a branch's condition, a part of one, or a case of a switch.
//!
//! A test that leaves the loop before it has done anything just moves. For any other the loop is
//! copied, and only if the condition is uniform: a wave would have to run both copies otherwise.

use swell_analysis::{Loop, Loops, Uniformity};
use swell_ir::{Block, Body, Inst, IntPred, Op, Value};
use swell_pass::Context;

use super::rotate::may_duplicate;
use crate::utils::branches::{fold_constant_branch, retain_cases};
use crate::utils::edges::{phis_of, remove_unreachable_blocks};
use crate::utils::loop_form::restoring_forms;
use crate::utils::pattern::Match;
use crate::utils::poison::frozen;

/// The most instructions in a loop that is copied. Each later round allows half as many.
const MAX_COPIED_INSTS: usize = 80;
const ROUNDS: usize = 3;
const MAX_CASES: usize = 8;

pub fn run(body: &mut Body, cx: &Context) {
    for round in 0..ROUNDS {
        let loops = cx.analyses.loops(body);
        let changed = restoring_forms(body, cx.analyses, |body| {
            let moved = loops.inner_first().filter_map(|id| move_exit_test(body, cx, &loops, id)).count();
            if moved == 0 && cx.params.has("nontrivial") && !cx.level.favors_size() {
                copy_loops(body, cx, &loops, MAX_COPIED_INSTS >> round);
            }
        });
        if !changed {
            return;
        }
    }
}

/// An invariant value for one outcome of which a block's branch is sure to go to `target`.
#[derive(Clone, Copy)]
struct Test {
    block: Block,
    value: Value,
    /// A case of a switch, or for a condition `true` or `false`.
    case: Case,
    target: Block,
}

#[derive(Clone, Copy)]
enum Case {
    Condition(bool),
    Equals(Value),
}

fn tests(body: &Body, loops: &Loops, id: Loop, block: Block) -> Vec<Test> {
    let (branch, targets) = (body.terminator(block), body.succs(block));
    let is_invariant = |value: Value| !value.is_constant() && loops.is_invariant(id, body, value);
    let on = |value, holds: bool| Test {
        block,
        value,
        case: Case::Condition(holds),
        target: targets[usize::from(!holds)],
    };
    match (body.op(branch), body.operands(branch)) {
        (Op::CondBr, &[condition]) if is_invariant(condition) => {
            vec![on(condition, true), on(condition, false)]
        }
        (Op::CondBr, &[condition]) if let Some((op, a, b)) = body.logical(condition) => {
            [a, b].into_iter().filter(|&part| is_invariant(part)).map(|part| on(part, op == Op::Or)).collect()
        }
        (Op::Switch, &[value, ref cases @ ..]) if is_invariant(value) && cases.len() <= MAX_CASES => {
            let test = |(&case, &target)| Test { block, value, case: Case::Equals(case), target };
            cases.iter().zip(&targets[1..]).map(test).collect()
        }
        _ => Vec::new(),
    }
}

impl Test {
    /// Computes before the loop whether the outcome is this test's. The loop may never have branched on
    /// a value that is poison.
    fn branch_before(
        self,
        body: &mut Body,
        cx: &Context,
        preheader: Block,
        [matched, other]: [Block; 2],
        is_reached: bool,
    ) {
        let end = body.terminator(preheader);
        let value = if is_reached { self.value } else { frozen(body, cx.header, self.value, end) };
        let (condition, targets) = match self.case {
            Case::Condition(holds) => (value, if holds { [matched, other] } else { [other, matched] }),
            Case::Equals(case) => (body.before(end).icmp(IntPred::Eq, value, case), [matched, other]),
        };
        body.set_terminator(preheader, Op::CondBr, &[condition], &targets);
    }

    /// Tells some instructions whether the outcome is this test's.
    fn settle(self, body: &mut Body, insts: &[Inst], matches: bool) {
        let known = match self.case {
            Case::Condition(holds) => body.bool(holds == matches),
            Case::Equals(case) if matches => case,
            Case::Equals(case) => return retain_cases(body, self.block, |_, other| other != case),
        };
        for &inst in insts {
            for index in 0..body.operands(inst).len() {
                if body.operand(inst, index) == self.value {
                    body.set_operand(inst, index, known);
                }
            }
        }
    }
}

fn move_exit_test(body: &mut Body, cx: &Context, loops: &Loops, id: Loop) -> Option<()> {
    let (header, preheader) = (loops.header(id), loops.preheader(id, body)?);
    let mut block = header;
    loop {
        // The lanes that leave at once still take part in what comes before the test.
        let has_effect = |inst| {
            !body.op(inst).is_terminator() && body.has_side_effects(inst, cx.symbols)
                || body.is_convergent(inst, cx.symbols)
        };
        match *body.succs(block) {
            _ if body.insts(block).any(has_effect) => return None,
            [next] if body.preds(next).len() == 1 && loops.loop_of(next) == Some(id) => block = next,
            _ => break,
        }
    }
    let test = tests(body, loops, id, block).into_iter().find(|test| !loops.contains(id, test.target))?;
    // In the first iteration, a phi of the header is what the preheader gives it.
    let at_entry = |phi| match body.def(body.incoming_from(phi, block)) {
        Some((value, Op::Phi, _)) if body.block_of(value) == header => {
            Some(body.incoming_from(value, preheader))
        }
        _ => Some(body.incoming_from(phi, block)).filter(|&value| loops.is_invariant(id, body, value)),
    };
    let values: Vec<Value> = body.phis(test.target).map(at_entry).collect::<Option<_>>()?;
    if !body.succs(block).iter().any(|&succ| loops.contains(id, succ)) {
        return None;
    }
    for (phi, value) in phis_of(body, test.target).into_iter().zip(values) {
        body.add_incoming(phi, preheader, value);
    }
    let condition = body.operand(body.terminator(block), 0);
    test.branch_before(body, cx, preheader, [test.target, header], condition == test.value);
    let deciding = condition.as_inst().filter(|_| condition != test.value).unwrap_or(body.terminator(block));
    test.settle(body, &[deciding], false);
    fold_constant_branch(body, block);
    Some(())
}

/// Takes the outermost loop that qualifies in each nest.
fn copy_loops(body: &mut Body, cx: &Context, loops: &Loops, limit: usize) {
    let mut uniformity: Option<std::sync::Arc<Uniformity>> = None;
    let (mut work, mut chosen) = (loops.outermost().to_vec(), Vec::new());
    while let Some(id) = work.pop() {
        let insts = || loops.blocks(id).iter().flat_map(|&block| body.insts(block));
        let is_small = insts().nth(limit).is_none() && insts().all(|inst| may_duplicate(body, cx, inst));
        let blocks = loops.blocks(id).iter().filter(|_| is_small);
        let mut candidates = blocks.flat_map(|&block| tests(body, loops, id, block));
        let is_uniform = |test: &Test| {
            let uniformity = uniformity.get_or_insert_with(|| cx.analyses.uniformity(body, cx.header));
            uniformity.is_uniform(test.value)
        };
        match candidates.find(is_uniform) {
            Some(test) => chosen.push((id, test)),
            None => work.extend(loops.children(id)),
        }
    }
    let branches: Vec<Block> =
        chosen.iter().flat_map(|&(id, test)| copy_loop(body, cx, loops, id, test)).collect();
    if !branches.is_empty() {
        branches.into_iter().for_each(|block| _ = fold_constant_branch(body, block));
        remove_unreachable_blocks(body);
    }
}

/// Returns the blocks of both versions.
fn copy_loop(body: &mut Body, cx: &Context, loops: &Loops, id: Loop, test: Test) -> Vec<Block> {
    let Some(preheader) = loops.preheader(id, body) else { return Vec::new() };
    let (blocks, header) = (loops.blocks(id), loops.header(id));
    let exits = loops.exits(id, body);
    let copies = body.copy_blocks(blocks, blocks[blocks.len() - 1]);
    for phi in exits.into_iter().flat_map(|exit| phis_of(body, exit)).collect::<Vec<_>>() {
        for (pred, value) in
            body.incoming(phi).filter(|entry| loops.contains(id, entry.0)).collect::<Vec<_>>()
        {
            body.add_incoming(phi, copies.block(pred), copies.value(value));
        }
    }
    let insts: Vec<Inst> = blocks.iter().flat_map(|&block| body.insts(block)).collect();
    let copied: Vec<Inst> = insts.iter().map(|inst| copies.insts[inst]).collect();
    test.settle(body, &insts, true);
    Test { block: copies.block(test.block), ..test }.settle(body, &copied, false);
    test.branch_before(body, cx, preheader, [header, copies.block(header)], false);
    blocks.iter().flat_map(|&block| [block, copies.block(block)]).collect()
}
