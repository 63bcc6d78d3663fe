//! Decides which predecessors of a phi start a lane mask, and which add their lanes to one.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use swell_analysis::{Lists, Shape};

use super::Form;
use crate::mir::{Block, Function, Inst, Op, Operand};

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// No lane has come to the phi before the wave runs this predecessor.
    Starts,
    /// Just the lanes of one other predecessor have, with this value.
    Follows(Operand),
    /// Any of the predecessors may have run before, this one too.
    Accumulates,
}

pub(super) struct Plan {
    pub incoming: Vec<(Operand, Block, Role)>,
    /// The blocks from which the wave enters the region in which lanes accumulate.
    pub undefined: Vec<Block>,
}

type Blocks = IndexSet<Block, FxBuildHasher>;

pub(super) struct Planner<'a> {
    shape: &'a Shape<'a>,
    form: Form,
    /// For generic IR: by register, the blocks that use it.
    users: Lists<Block>,
}

/// The pseudo-instruction with which a block parts lanes.
fn divergent_branch(func: &Function, block: Block) -> Option<&Inst> {
    let mut terminators = func.blocks[block].insts.iter().rev().take_while(|inst| inst.is_terminator());
    terminators.find(|inst| matches!(inst.op, Op::If | Op::Else | Op::Loop))
}

impl<'a> Planner<'a> {
    pub fn new(func: &Function, shape: &'a Shape<'a>, form: Form) -> Self {
        let mut uses = Vec::new();
        for (block, data) in func.blocks.iter().filter(|_| form == Form::Generic) {
            uses.extend(data.insts.iter().flat_map(Inst::used).map(|part| (part.vreg.as_u32(), block)));
        }
        Planner { shape, form, users: Lists::new(if uses.is_empty() { 0 } else { func.vregs.len() }, &uses) }
    }

    pub fn preds(&self, block: Block) -> &[Block] {
        self.shape.cfg().preds(block)
    }

    pub fn plan(&self, func: &Function, block: Block, phi: &Inst) -> Plan {
        let incoming = phi.incoming().map(|(value, pred)| (value, pred, Role::Starts)).collect();
        let mut plan = Plan { incoming, undefined: Vec::new() };
        if self.form == Form::Selected {
            self.plan_structured(func, block, &mut plan);
            return plan;
        }
        let dominators = self.shape.dominators();
        plan.incoming.sort_by_key(|incoming| dominators.preorder_index(incoming.1));
        let users = self.users.of(super::result_of(phi).vreg.as_u32() as usize);
        match self.repeated_region(block, users) {
            Some(region) => self.plan_repeated(region, &mut plan),
            None => self.plan_once(func, block, &mut plan),
        }
        plan
    }

    /// What the two plans below come to when every value leaves its loop through a phi.
    fn plan_structured(&self, func: &Function, block: Block, plan: &mut Plan) {
        let parting =
            |&(value, pred, _): &(Operand, Block, Role)| Some((value, pred, divergent_branch(func, pred)?));
        for (value, pred, branch) in plan.incoming.iter().filter_map(parting).collect::<Vec<_>>() {
            let target = branch.targets().next().expect("a branch has a target");
            if branch.op != Op::Loop && target == block {
                plan.incoming
                    .iter_mut()
                    .filter(|other| other.1 != pred)
                    .for_each(|other| other.2 = Role::Follows(value));
            } else if branch.op == Op::Loop && target != block && value.part().is_some() {
                let cycles = self.shape.cycles();
                let cycle = cycles.headed_by(target).expect("a `Loop` branches to a header");
                plan.undefined
                    .extend(self.preds(target).iter().filter(|&&entry| !cycles.contains(cycle, entry)));
                plan.incoming[0].2 = Role::Accumulates;
            }
        }
    }

    /// For a phi whose lanes are all read before it runs again. A predecessor accumulates if the wave
    /// can come to it from a divergent branch whose lanes all end up at the phi.
    fn plan_once(&self, func: &Function, block: Block, plan: &mut Plan) {
        let (cfg, post_dominators) = (self.shape.cfg(), self.shape.post_dominators());
        let mut region = Blocks::from_iter([block]);
        let mut work = Vec::new();
        for &(_, pred, _) in plan.incoming.iter().filter(|incoming| incoming.1 != block) {
            region.insert(pred);
            if divergent_branch(func, pred).is_some() && post_dominators.post_dominates(block, pred) {
                work.extend(cfg.succs(pred));
            }
        }
        while let Some(next) = work.pop() {
            if region.insert(next) {
                work.extend(cfg.succs(next));
            }
        }
        let is_reached = |inner: Block| cfg.preds(inner).iter().any(|pred| region.contains(pred));
        let entries = region.iter().filter(|&&inner| is_reached(inner)).flat_map(|&inner| cfg.preds(inner));
        plan.undefined.extend(entries.copied().filter(|entry| !region.contains(entry)).collect::<Blocks>());
        for (_, pred, role) in &mut plan.incoming {
            if is_reached(*pred) && *pred != block {
                *role = Role::Accumulates;
            }
        }
    }

    /// For a phi that may run again, for other lanes, before its result is read.
    fn plan_repeated(&self, mut region: Blocks, plan: &mut Plan) {
        let dominators = self.shape.dominators();
        region.extend(plan.incoming.iter().map(|incoming| incoming.1));
        let top =
            region.iter().copied().reduce(|a, b| dominators.nearest_common(a, b)).expect("the phi's block");
        match region.contains(&top) {
            true => plan.undefined.extend(self.preds(top).iter().filter(|pred| !region.contains(*pred))),
            false => plan.undefined.push(top),
        }
        plan.incoming.iter_mut().for_each(|incoming| incoming.2 = Role::Accumulates);
    }

    /// The blocks from the phi's to the first post-dominator short of which the wave can come back to
    /// it, if the uses do not all come before that one.
    fn repeated_region(&self, block: Block, users: &[Block]) -> Option<Blocks> {
        let (cfg, post_dominators) = (self.shape.cfg(), self.shape.post_dominators());
        let last = users.iter().try_fold(block, |last, &user| post_dominators.nearest_common(last, user));
        let mut region = Blocks::from_iter([block]);
        let mut bound = Some(block);
        while let Some(passed) = bound.filter(|_| bound != last) {
            bound = post_dominators.ipdom(passed);
            let (mut work, mut comes_back) = (vec![passed], false);
            while let Some(next) = work.pop() {
                for &succ in cfg.succs(next) {
                    comes_back |= succ == block;
                    if region.insert(succ) {
                        work.extend((Some(succ) != bound).then_some(succ));
                    }
                }
            }
            if comes_back {
                return Some(region);
            }
        }
        None
    }
}
