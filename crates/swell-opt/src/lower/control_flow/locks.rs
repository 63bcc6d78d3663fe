//! Lets the lanes of one wave take turns at a spin lock.
//!
//! A lane that leaves a loop waits at its exit for the others. If it holds a lock for which they spin,
//! they all wait for ever. So the way from such a loop to the next write of the address that it polls
//! becomes part of the loop, through a back edge that is never taken. No lane's own path changes.
//!
//! Nothing that folds constant branches may run afterwards.

use std::hash::{Hash, Hasher};

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashSet, FxHasher};
use swell_analysis::{DomTree, Loop, Loops};
use swell_ir::{Block, Body, Inst, Op, Value};
use swell_pass::Context;

use crate::memory::sroa::root_alloca;
use crate::utils::edges::phis_of;
use crate::utils::polls::is_poll;

/// How deep locks may nest.
const MAX_ROUNDS: usize = 4;
const ADDRESS_DEPTH: u32 = 6;
/// How many variables an address is followed through, and how many users of each are looked at.
const MAX_VARIABLES: usize = 8;
const MAX_USERS: usize = 64;
/// How many times a round may look at each instruction.
const VISITS: usize = 16;

pub fn run(body: &mut Body, cx: &Context) {
    for _ in 0..MAX_ROUNDS {
        if body.block_count() == 1 || !extend_loops(body, cx) {
            return;
        }
    }
}

/// Extends loops that do not overlap. Says whether there were any.
fn extend_loops(body: &mut Body, cx: &Context) -> bool {
    let polls: Vec<Inst> = body.all_insts().filter(|&inst| is_poll(body, inst)).collect();
    if polls.is_empty() {
        return false;
    }
    let (loops, dominators) = (cx.analyses.loops(body), cx.analyses.dominators(body));
    let released: FxHashSet<u64> =
        body.all_insts().filter(|&inst| is_release(body, inst)).map(|inst| address(body, inst)).collect();
    let mut search =
        Search { body, cx, loops: &loops, dominators: &dominators, budget: VISITS * body.inst_count() };
    let mut is_taken = vec![false; body.block_limit()];
    let (mut edges, mut tried) = (Vec::new(), FxHashSet::default());
    for poll in polls {
        let Some(id) = loops.loop_of(body.block_of(poll)) else { continue };
        let lock = address(body, poll);
        if !released.contains(&lock) || !waits(body, &loops, id, poll) || !tried.insert((id, lock)) {
            continue;
        }
        let releases = search.releases(id, lock);
        let Some(mut blocks) = search.section(id, &releases) else { continue };
        blocks.push(loops.header(id));
        if !releases.is_empty() && !blocks.iter().any(|block| is_taken[block.index()]) {
            blocks.iter().for_each(|block| is_taken[block.index()] = true);
            edges.extend(releases.into_iter().map(|release| (release, loops.header(id))));
        }
    }
    for &(release, header) in &edges {
        let block = body.block_of(release);
        let rest = body.split_block(body.next(release).expect("a terminator follows"));
        let never = body.bool(false);
        body.set_terminator(block, Op::CondBr, &[never], &[header, rest]);
        for phi in phis_of(body, header) {
            let poison = body.poison(body.ty(phi));
            body.add_incoming(phi, block, poison);
        }
    }
    !edges.is_empty()
}

/// A compare-and-swap that expects what an earlier try found makes progress without another lane's help.
fn waits(body: &Body, loops: &Loops, id: Loop, poll: Inst) -> bool {
    let Op::CmpXchg { .. } = body.op(poll) else { return true };
    let expected = body.operand(poll, 1);
    // Unoptimized code keeps even a constant in a variable.
    loops.is_invariant(id, body, expected)
        || matches!(body.def(expected), Some((_, Op::Load(access), _)) if access.is_plain())
}

fn is_release(body: &Body, inst: Inst) -> bool {
    matches!(body.op(inst), Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg { .. }) && !is_poll(body, inst)
}

/// A hash of how an access's address is computed. Two that are equal by chance only cost time.
fn address(body: &Body, access: Inst) -> u64 {
    let mut hasher = FxHasher::default();
    describe(body, body.pointer(access).expect("an access"), ADDRESS_DEPTH, &mut hasher);
    hasher.finish()
}

/// What a load of a variable with one store gives. Unoptimized code has such a variable for each parameter.
fn only_content(body: &Body, value: Value) -> Option<Value> {
    let (_, Op::Load(_), &[variable]) = body.def(value)? else { return None };
    root_alloca(body, variable)?;
    let writes = |&user: &Inst| matches!(body.op(user), Op::Store(_)) && body.operand(user, 1) == variable;
    let mut stores = body.users(variable).take(MAX_USERS).filter(writes);
    stores.next().filter(|_| stores.next().is_none()).map(|store| body.operand(store, 0))
}

fn describe(body: &Body, value: Value, depth: u32, hasher: &mut FxHasher) {
    let contents = std::iter::successors(Some(value), |&value| only_content(body, value));
    let value = contents.take(MAX_VARIABLES).last().unwrap_or(value);
    match body.def(value).filter(|_| depth > 0) {
        Some((_, Op::Phi | Op::AddrSpaceCast, &[source])) => describe(body, source, depth - 1, hasher),
        Some((_, op, operands))
            if op.is_int_binary() || op.is_cast() || matches!(op, Op::Gep(_) | Op::Load(_)) =>
        {
            std::mem::discriminant(&op).hash(hasher);
            operands.iter().for_each(|&operand| describe(body, operand, depth - 1, hasher));
        }
        _ => value.hash(hasher),
    }
}

struct Search<'a, 'c> {
    body: &'a Body,
    cx: &'a Context<'c>,
    loops: &'a Loops,
    dominators: &'a DomTree,
    budget: usize,
}

impl Search<'_, '_> {
    /// The first write of `lock` on each way out of a loop, unless the lock is polled anew before.
    fn releases(&mut self, id: Loop, lock: u64) -> Vec<Inst> {
        let (body, loops, header) = (self.body, self.loops, self.loops.header(id));
        let (mut pending, mut seen, mut releases) = (loops.exits(id, body), FxHashSet::default(), Vec::new());
        while let Some(block) = pending.pop().filter(|_| self.budget > 0) {
            if !self.dominators.strictly_dominates(header, block) || !seen.insert(block) {
                continue;
            }
            let is_elsewhere = loops.loop_of(block).is_some_and(|other| !loops.contains(other, header));
            let ends = |&inst: &Inst| {
                self.budget = self.budget.saturating_sub(1);
                (is_release(body, inst) || is_elsewhere && is_poll(body, inst)) && address(body, inst) == lock
            };
            match body.insts(block).find(ends) {
                Some(end) => releases.extend(is_release(body, end).then_some(end)),
                None => pending.extend_from_slice(body.succs(block)),
            }
        }
        releases
    }

    /// The blocks between a loop and `releases`. `None` if the lanes must run something there together.
    fn section(&self, id: Loop, releases: &[Inst]) -> Option<Vec<Block>> {
        let body = self.body;
        let mut blocks: Vec<Block> = releases.iter().map(|&release| body.block_of(release)).collect();
        let (mut pending, mut seen) = (releases.to_vec(), FxHashSet::default());
        while let Some(last) = pending.pop() {
            let mut before = std::iter::successors(Some(last), |&inst| body.prev(inst));
            if before.any(|inst| body.is_convergent(inst, self.cx.symbols)) {
                return None;
            }
            for &pred in body.preds(body.block_of(last)) {
                if !self.loops.contains(id, pred) && self.dominators.is_reachable(pred) && seen.insert(pred) {
                    blocks.push(pred);
                    pending.push(body.terminator(pred));
                }
            }
        }
        Some(blocks)
    }
}
