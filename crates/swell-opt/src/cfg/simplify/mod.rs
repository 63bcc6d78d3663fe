//! Merges blocks, removes branches that decide nothing, and turns short branches into selects.
//!
//! A divergent branch costs three or more instructions to enter and leave, and the wave usually runs
//! both sides anyway. So more is speculated here than would pay on a CPU. No rewrite copies or moves
//! a convergent operation.

mod common;
mod forward;
mod speculate;
mod switch;
#[cfg(test)]
mod tests;
mod turns;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use swell_ir::{Attr, Block, Body, Family, Inst, Intrinsic, Op, TailKind, Type, Value};
use swell_pass::Context;

use self::turns::Turns;
use super::thread::{Threading, known_target};
use crate::utils::branches::{
    cut_block_at, fold_constant_branch, jump_to, remove_unreachable_blocks, swap_targets,
};
use crate::utils::conditions::implied;
use crate::utils::dead::remove_if_dead;
use crate::utils::pattern::Match;

type Blocks = SmallVec<[Block; 4]>;

/// Around a block with more neighbours than this, a change does not queue them all.
const MAX_NEIGHBOURS: usize = 16;

pub fn run(body: &mut Body, cx: &Context) {
    cut_after_dead_ends(body, cx);
    if body.block_count() == 1 {
        return;
    }
    remove_unreachable_blocks(body);
    merge_returns(body);
    let mut work = body.reverse_postorder();
    let is_header = loop_headers(body, &work);
    let mut pass = Pass {
        has_loops: is_header.contains(&true),
        is_header,
        queued: vec![true; body.block_limit()],
        work: Vec::new(),
        turns: None,
        body,
        cx,
    };
    work.reverse();
    pass.work = work;
    let start = pass.body.version();
    while let Some(block) = pass.work.pop() {
        pass.queued[block.index()] = false;
        pass.step(block);
    }
    if body.version().cfg_edits != start.cfg_edits && remove_unreachable_blocks(body) {
        // A cycle that nothing enters any more has kept its exits' phis and edges alive.
        run(body, cx);
    }
}

/// Whether each block is the target of an edge that runs against `order`.
pub(super) fn loop_headers(body: &Body, order: &[Block]) -> Vec<bool> {
    let (mut seen, mut is_header) = (vec![false; body.block_limit()], vec![false; body.block_limit()]);
    for &block in order {
        seen[block.index()] = true;
        body.succs(block).iter().for_each(|succ| is_header[succ.index()] |= seen[succ.index()]);
    }
    is_header
}

/// Nothing runs after a call that never returns or an assumption that is false.
fn cut_after_dead_ends(body: &mut Body, cx: &Context) {
    if !body.has(Family::Call) && !body.has(Family::Intrinsic) {
        return;
    }
    let dead_from = |inst: Inst| match body.op(inst) {
        Op::Intrinsic(Intrinsic::Assume) if body.is_zero(body.operand(inst, 0)) => Some(inst),
        Op::Call if body.call_has(inst, Attr::NO_RETURN, cx.symbols) => {
            body.next(inst).filter(|&next| body.op(next) != Op::Unreachable)
        }
        _ => None,
    };
    let cuts: Vec<Inst> = body.blocks().filter_map(|block| body.insts(block).find_map(dead_from)).collect();
    cuts.into_iter().for_each(|first| cut_block_at(body, first));
}

/// With one return, an early one is a branch like any other.
fn merge_returns(body: &mut Body) {
    let must_stay = |ret| body.prev(ret).is_some_and(|call| body.call_site(call).tail == TailKind::MustTail);
    let returns: SmallVec<[Inst; 4]> = body
        .blocks()
        .map(|block| body.terminator(block))
        .filter(|&last| body.op(last) == Op::Ret && !must_stay(last))
        .collect();
    if returns.len() < 2 {
        return;
    }
    let exit = body.add_block();
    let values: Vec<(Block, Value)> =
        returns.iter().filter_map(|&ret| Some((body.block_of(ret), *body.operands(ret).first()?))).collect();
    let result =
        values.first().map(|entry| body.ty(entry.1)).map(|ty| Value::from(body.add_phi(exit, ty, &values)));
    let ret = body.set_terminator(exit, Op::Ret, result.as_slice(), &[]);
    body.set_origin(ret, body.origin(returns[returns.len() - 1]));
    for ret in returns {
        body.set_terminator(body.block_of(ret), Op::Br, &[], &[exit]);
    }
}

struct Pass<'a, 'cx> {
    body: &'a mut Body,
    cx: &'a Context<'cx>,
    is_header: Vec<bool>,
    queued: Vec<bool>,
    work: Vec<Block>,
    turns: Option<Turns>,
    has_loops: bool,
}

impl Pass<'_, '_> {
    fn step(&mut self, block: Block) {
        if self.body.is_block_removed(block) {
            return;
        }
        let few = |blocks: &[Block]| Blocks::from_slice(&blocks[..blocks.len().min(MAX_NEIGHBOURS)]);
        let (preds, succs) = (few(self.body.preds(block)), Blocks::from_slice(self.body.succs(block)));
        let condition = self.body.operands(self.body.terminator(block)).first().copied();
        if !self.simplify(block) {
            return;
        }
        if let Some(condition) = condition {
            remove_if_dead(self.body, self.cx.symbols, condition);
        }
        self.is_header.resize(self.body.block_limit(), false);
        self.queued.resize(self.body.block_limit(), false);
        let (new_preds, new_succs) = (few(self.body.preds(block)), few(self.body.succs(block)));
        for neighbour in [succs, new_succs, preds, new_preds].into_iter().flatten().chain([block]) {
            self.queue(neighbour);
        }
    }

    fn queue(&mut self, block: Block) {
        if !std::mem::replace(&mut self.queued[block.index()], true) {
            self.work.push(block);
        }
    }

    fn simplify(&mut self, block: Block) -> bool {
        if block != self.body.entry() && self.body.preds(block).iter().all(|&pred| pred == block) {
            self.body.remove_block(block);
            return true;
        }
        if self.remove_trivial_phis(block) || fold_constant_branch(self.body, block) {
            return true;
        }
        let last = self.body.terminator(block);
        let changed = match self.body.op(last) {
            Op::Br => self.absorb_successors(block) || self.bypass(block),
            Op::CondBr => {
                self.strip_negation(last) || self.fold_implied(block) || self.join_conditions(block)
            }
            Op::Switch => self.switch(block),
            Op::Unreachable => self.avoid(block),
            _ => false,
        };
        changed
            || self.body.succs(block).len() > 1
                && (self.thread(block) || self.hoist_common(block) || self.speculate(block))
            || self.sink_common(block)
    }

    fn remove_trivial_phis(&mut self, block: Block) -> bool {
        let (mut cursor, mut changed) = (self.body.first_inst(block), false);
        while let Some(phi) = cursor.filter(|&inst| self.body.op(inst) == Op::Phi) {
            cursor = self.body.next(phi);
            let mut values = self.body.operands(phi).iter().copied().filter(|&value| value != phi.into());
            let first = values.next();
            if self.body.is_unused(phi) || values.all(|value| Some(value) == first) {
                let value = first.unwrap_or_else(|| self.body.poison(self.body.ty(phi)));
                self.body.replace(phi, value);
                changed = true;
            }
        }
        changed
    }

    fn absorb_successors(&mut self, block: Block) -> bool {
        let mut changed = false;
        while let &[succ] = self.body.succs(block)
            && self.body.op(self.body.terminator(block)) == Op::Br
            && succ != block
            && self.body.preds(succ).len() == 1
        {
            self.remove_trivial_phis(succ);
            self.body.merge_into_pred(succ);
            changed = true;
        }
        changed
    }

    fn strip_negation(&mut self, branch: Inst) -> bool {
        let Some(inverse) = self
            .body
            .not(self.body.operand(branch, 0))
            .filter(|&inverse| inverse != self.body.operand(branch, 0))
        else {
            return false;
        };
        swap_targets(self.body, branch);
        self.body.set_operand(branch, 0, inverse);
        true
    }

    /// A branch that one shortly before has decided.
    fn fold_implied(&mut self, block: Block) -> bool {
        let branch = self.body.terminator(block);
        let mut below = block;
        for _ in 0..4 {
            let &[above] = self.body.preds(below) else { break };
            let test = self.body.terminator(above);
            if let (Op::CondBr, &[yes, no]) = (self.body.op(test), self.body.block_operands(test))
                && yes != no
                && let Some(holds) =
                    implied(self.body, self.body.operand(test, 0), below == yes, self.body.operand(branch, 0))
            {
                jump_to(self.body, block, self.body.block_operands(branch)[usize::from(!holds)]);
                return true;
            }
            below = above;
        }
        false
    }

    /// Sends a predecessor past a block whose branch it decides. Two `if`s on one condition become one.
    fn thread(&mut self, block: Block) -> bool {
        const MAX_COST: u32 = 4;
        if self.is_header[block.index()] || self.body.preds(block).len() < 2 {
            return false;
        }
        let decided = |&pred: &Block| Some((pred, known_target(self.body, pred, block)?));
        let edges: SmallVec<[_; 4]> =
            self.body.preds(block).iter().take(MAX_NEIGHBOURS).filter_map(decided).collect();
        let threading = Threading { max_cost: MAX_COST, repairs_ssa: false };
        // An edge to where the branch's sides meet leaves the flow structured.
        let best = edges.iter().rev().max_by_key(|edge| self.body.preds(edge.1).len());
        let Some(&(pred, target)) = best else { return false };
        if self.has_loops {
            let turns = self.turns.get_or_insert_with(|| Turns::new(self.body, self.cx));
            if !turns.allow(self.body, self.cx, block, &edges) {
                return false;
            }
        }
        let Some(copy) = threading.run(self.body, self.cx, pred, block, target) else { return false };
        self.queued.resize(self.body.block_limit(), false);
        self.queue(copy);
        true
    }

    /// Steers branches away from a block that holds nothing but `unreachable`.
    fn avoid(&mut self, block: Block) -> bool {
        let (end, mut changed) = (self.body.terminator(block), false);
        while let Some(inst) =
            self.body.prev(end).filter(|&inst| !self.body.has_side_effects(inst, self.cx.symbols))
        {
            if !self.body.is_unused(inst) {
                let poison = self.body.poison(self.body.ty(inst));
                self.body.replace_uses(inst, poison);
            }
            self.body.remove(inst);
            changed = true;
        }
        if self.body.prev(end).is_some() {
            return changed;
        }
        for pred in Blocks::from_slice(self.body.preds(block)) {
            let last = self.body.terminator(pred);
            let condition = self.body.operands(last).first().copied();
            match (self.body.op(last), self.body.succs(pred).iter().copied().rfind(|&succ| succ != block)) {
                (Op::Switch, Some(other)) => self.body.replace_successor(pred, block, other),
                (_, Some(other)) => jump_to(self.body, pred, other),
                (_, None) => cut_block_at(self.body, last),
            }
            condition.into_iter().for_each(|condition| remove_if_dead(self.body, self.cx.symbols, condition));
            self.queue(pred);
            changed = true;
        }
        changed
    }

    /// A `select`, unless it is plain what it would give.
    fn select(&mut self, before: Inst, condition: Value, a: Value, b: Value) -> Value {
        let is_condition =
            self.body.ty(a) == Type::I1 && (self.body.as_int(a), self.body.as_int(b)) == (Some(1), Some(0));
        if a == b || self.body.is_poison(b) {
            a
        } else if self.body.is_poison(a) {
            b
        } else if is_condition {
            condition
        } else {
            self.body.before(before).select(condition, a, b)
        }
    }
}
