//! Sparse conditional constant propagation (Wegman and Zadeck, 1991): constants are followed only
//! along the edges that can run.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use swell_ir::{Block, Body, Family, Header, Inst, Op, Symbols, Value, ValueKind, low_mask};
use swell_pass::Context;

use crate::utils::branches::{fold_constant_branch, remove_unreachable_blocks, target_for};
use crate::utils::dead::remove_if_dead;
use crate::utils::simplify::Simplifier;

pub fn run(body: &mut Body, cx: &Context) {
    propagate_constants(body, cx.header, cx.symbols);
}

/// Replaces what is found to be constant, and removes the blocks that cannot run.
pub fn propagate_constants(body: &mut Body, header: &Header, symbols: &dyn Symbols) {
    let mut solver = Solver {
        folder: Simplifier::new(header, symbols),
        states: vec![State::Unseen; body.inst_limit()],
        runs: vec![false; body.block_limit()],
        edges: FxHashSet::default(),
        blocks: vec![body.entry()],
        changed: Vec::new(),
        constants: Vec::new(),
    };
    solver.solve(body);
    let mut replaced = solver.constants;
    replaced.retain(|&inst| match solver.states[inst.index()] {
        State::Constant(value) => {
            body.replace_uses(inst, value);
            true
        }
        _ => false,
    });
    replaced.into_iter().for_each(|inst| remove_if_dead(body, symbols, inst));
    let mut folded = false;
    for block in body.blocks().collect::<Vec<_>>() {
        folded |= fold_constant_branch(body, block);
    }
    if folded {
        remove_unreachable_blocks(body);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    Constant(Value),
    Varying,
}

struct Solver<'a> {
    folder: Simplifier<'a>,
    states: Vec<State>,
    runs: Vec<bool>,
    /// Only those into blocks with phis.
    edges: FxHashSet<(Block, Block)>,
    blocks: Vec<Block>,
    changed: Vec<Inst>,
    /// Every instruction that was constant at some time.
    constants: Vec<Inst>,
}

impl State {
    fn meet(self, other: State) -> State {
        match (self, other) {
            (State::Unseen, state) | (state, State::Unseen) => state,
            _ if self == other => self,
            _ => State::Varying,
        }
    }
}

impl Solver<'_> {
    fn solve(&mut self, body: &mut Body) {
        let mut users = Vec::new();
        loop {
            if let Some(inst) = self.changed.pop() {
                users.extend(body.users(inst).filter(|&user| self.runs[body.block_of(user).index()]));
                users.drain(..).for_each(|user| self.visit(body, user, true));
                continue;
            }
            let Some(block) = self.blocks.pop() else { break };
            let is_new = !std::mem::replace(&mut self.runs[block.index()], true);
            let mut cursor = body.first_inst(block);
            while let Some(inst) = cursor.filter(|&inst| is_new || body.op(inst) == Op::Phi) {
                self.visit(body, inst, !is_new);
                cursor = body.next(inst);
            }
        }
    }

    fn state(&self, value: Value) -> State {
        match value.kind() {
            ValueKind::Inst(inst) => self.states[inst.index()],
            ValueKind::Param(_) => State::Varying,
            ValueKind::Const(_) => State::Constant(value),
        }
    }

    /// On a first visit, no user has been seen yet: even a phi waits for its edge.
    fn visit(&mut self, body: &mut Body, inst: Inst, again: bool) {
        let old = self.states[inst.index()];
        if old == State::Varying {
            return;
        }
        let new = old.meet(self.evaluate(body, inst));
        if new != old {
            self.states[inst.index()] = new;
            self.constants.extend((new != State::Varying).then_some(inst));
            self.changed.extend(again.then_some(inst));
        }
    }

    fn evaluate(&mut self, body: &mut Body, inst: Inst) -> State {
        let (head, block) = (body.head(inst), body.block_of(inst));
        let operands = body.operands(inst);
        match head.op {
            Op::Br | Op::CondBr | Op::Switch => return self.branch(body, inst),
            Op::Phi if operands.len() > 256 => return State::Varying,
            Op::Phi => {
                let taken = body.incoming(inst).filter(|entry| self.edges.contains(&(entry.0, block)));
                return taken.fold(State::Unseen, |state, entry| state.meet(self.state(entry.1)));
            }
            Op::Select => {
                let arms = [1, 2].map(|index| self.state(operands[index]));
                return match self.state(operands[0]) {
                    State::Constant(value) if let Some(bits) = body.splat_bits(value) => {
                        arms[usize::from(bits == 0)]
                    }
                    _ => arms[0].meet(arms[1]),
                };
            }
            _ => {}
        }
        let mut constants = SmallVec::<[Value; 4]>::new();
        for &operand in operands {
            if let State::Constant(value) = self.state(operand) {
                let absorbs = match head.op {
                    Op::And | Op::Mul => body.splat_bits(value) == Some(0),
                    Op::Or => body.splat_bits(value) == Some(low_mask(head.ty.scalar_bits())),
                    _ => false,
                };
                if absorbs {
                    return State::Constant(value);
                }
                constants.push(value);
            }
        }
        let is_complete = constants.len() == operands.len();
        is_complete
            .then(|| self.folder.fold_values(body, head, &constants))
            .flatten()
            .map_or(State::Varying, State::Constant)
    }

    fn branch(&mut self, body: &Body, inst: Inst) -> State {
        let only = match body.operands(inst).first().map(|&condition| self.state(condition)) {
            Some(State::Constant(value)) => target_for(body, inst, value),
            _ => None,
        };
        for &target in if only.is_some() { only.as_slice() } else { body.block_operands(inst) } {
            let has_phis = body.has(Family::Phi) && body.phis(target).next().is_some();
            if if has_phis {
                self.edges.insert((body.block_of(inst), target))
            } else {
                !self.runs[target.index()]
            } {
                self.blocks.push(target);
            }
        }
        if only.is_some() { State::Unseen } else { State::Varying }
    }
}
