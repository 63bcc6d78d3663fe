//! Scalar replacement of aggregates: cuts private variables into pieces and makes those SSA values.
//!
//! A round looks at each `alloca` once and ends in one sweep of the [`Promoter`]. Another follows
//! while promoting a variable may have freed the `alloca` whose address it held.

mod merges;
mod pieces;
mod rewrite;
#[cfg(test)]
mod tests;
mod uses;

use cranelift_entity::EntityRef;
use swell_ir::{Body, Family, Inst, Op};
use swell_pass::Context;

use self::pieces::Piece;
pub(crate) use self::uses::root_alloca;
use self::uses::{Kind, Uses};
use super::promote::Promoter;

/// Bounds the chain of variables that hold each other's addresses which one run resolves.
const MAX_ROUNDS: usize = 12;
/// Bounds how often the uses of one `alloca` are simplified and gathered again.
const MAX_ATTEMPTS: usize = 8;

pub fn run(body: &mut Body, cx: &Context) {
    run_rounds(body, cx, true);
}

/// `mem2reg`: promotes only the variables that are always accessed whole, as one type.
pub fn run_mem2reg(body: &mut Body, cx: &Context) {
    run_rounds(body, cx, false);
}

pub(crate) fn allocas(body: &Body) -> Vec<Inst> {
    let all = body.all_insts().filter(|&inst| matches!(body.op(inst), Op::Alloca(..)));
    all.take(body.count(Family::Alloca)).collect()
}

fn run_rounds(body: &mut Body, cx: &Context, split: bool) {
    for _ in 0..MAX_ROUNDS {
        if !body.has(Family::Alloca) {
            return;
        }
        let mut round = Round { split, ..Round::default() };
        round.run(body);
        if !round.promoter.is_empty() {
            round.promoter.run(body, cx);
        }
        round.dead.iter().for_each(|&inst| body.remove(inst));
        if round.dead.is_empty() || !round.any_stored {
            return;
        }
    }
}

#[derive(Default)]
struct Round {
    split: bool,
    promoter: Promoter,
    /// The replaced `alloca`s and the addresses computed from them.
    dead: Vec<Inst>,
    /// By instruction: whether it is a replaced `alloca`.
    replaced: Vec<bool>,
    /// Whether an `alloca` was left because its address is stored.
    any_stored: bool,
    /// `alloca`s whose copies have become loads and stores.
    revisit: Vec<Inst>,
    uses: Uses,
    pieces: Vec<Piece>,
}

impl Round {
    fn run(&mut self, body: &mut Body) {
        self.replaced = vec![false; body.inst_limit()];
        let mut waiting = allocas(body);
        // A variable that is only copied takes its shape from the one at the other end, so it waits.
        for patient in [true, false] {
            waiting.retain(|&alloca| {
                let waits = self.visit(body, alloca, patient);
                while let Some(other) = self.revisit.pop() {
                    self.visit(body, other, true);
                }
                waits
            });
        }
    }

    /// Replaces an `alloca` if it can. Returns whether it had better wait.
    fn visit(&mut self, body: &mut Body, alloca: Inst, patient: bool) -> bool {
        if self.replaced.get(alloca.index()) != Some(&false) || !self.gather(body, alloca) {
            return false;
        }
        let Op::Alloca(ty, _) = body.op(alloca) else { unreachable!("only allocas are visited") };
        let first = self.promoter.next_variable();
        if let Some(ty) = self.uses.single_type() {
            self.promoter.add_variable(ty);
            self.uses.slices.iter().for_each(|slice| self.promoter.assign(slice.inst, first));
        } else {
            if !self.split || !pieces::plan(&mut self.uses, ty, &mut self.pieces) {
                return false;
            }
            let is_copy = |kind| matches!(kind, Kind::CopyIn | Kind::CopyOut);
            let copies = self.uses.slices.iter().filter(|slice| is_copy(slice.kind));
            let mut others = copies.filter_map(|slice| root_alloca(body, slice.other_end(body))).peekable();
            if patient && self.pieces.iter().any(|piece| piece.guessed) && others.peek().is_some() {
                return true;
            }
            self.revisit.extend(others);
            rewrite::rewrite(body, alloca, &self.uses, &mut self.pieces, &mut self.promoter);
        }
        for &start in &self.uses.starts {
            self.promoter.reset(start, first..self.promoter.next_variable());
        }
        self.uses.remove_useless(body, first == self.promoter.next_variable());
        self.dead.extend(self.uses.addresses.iter().map(|&(inst, _)| inst));
        self.replaced[alloca.index()] = true;
        false
    }

    /// Gathers the uses, first simplifying those that hide plain loads and stores.
    fn gather(&mut self, body: &mut Body, alloca: Inst) -> bool {
        for _ in 0..MAX_ATTEMPTS {
            if let Err(blocker) = self.uses.gather(body, alloca) {
                self.any_stored |= matches!(body.op(blocker), Op::Store(_));
                return false;
            }
            if self.uses.merges.is_empty() && self.uses.compound.is_empty() {
                return true;
            }
            if !self.split || !merges::resolve(body, &self.uses.merges) {
                return false;
            }
            self.uses.compound.iter().for_each(|&inst| rewrite::expand(body, inst));
            // Other variables may have been waiting for the same merges.
            self.any_stored |= !self.uses.merges.is_empty();
        }
        false
    }
}
