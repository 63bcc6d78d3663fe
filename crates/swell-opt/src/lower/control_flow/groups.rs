//! Groups of lanes that have left the part of the graph structurized so far, and where they are bound.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use swell_ir::{Block, Body, Intrinsic, Op, Position, Value};

use crate::utils::edges::{merge_values, phis_of};

/// A block, or with `None` the function's return.
pub(super) type Target = Option<Block>;

/// A value for each phi of a target, or the value to return.
pub(super) type Arguments = SmallVec<[Value; 4]>;

/// An `i1` or its negation, which is made only when something needs it.
#[derive(Clone, Copy)]
pub(super) struct Condition {
    pub value: Value,
    pub holds: bool,
}

/// The lanes of a group that are bound for one target.
pub(super) struct Bound {
    pub when: Condition,
    pub arguments: Arguments,
}

/// All lanes that are active when the wave is on one dangling edge.
pub(super) struct Group {
    pub from: Block,
    /// One of the edges of a uniform branch; otherwise the block's terminator is still to be written.
    pub edge: Option<usize>,
    pub bound: IndexMap<Target, Bound, FxBuildHasher>,
}

impl Group {
    /// Whether its lanes all go the same way.
    pub fn is_united(&self) -> bool {
        self.bound.len() <= 1
    }

    /// The answer for every lane of the group to whether it is bound for `target`, if there is one.
    pub fn is_bound_for(&self, target: Target) -> Result<bool, Condition> {
        match self.bound.get(&target) {
            Some(bound) if !self.is_united() => Err(bound.when),
            bound => Ok(bound.is_some()),
        }
    }

    pub fn lead_to(&self, body: &mut Body, block: Block) {
        let terminator = body.terminator(self.from);
        match self.edge.or((body.op(terminator) == Op::Br).then_some(0)) {
            Some(edge) => body.set_successor(terminator, edge, block),
            None => _ = body.set_terminator(self.from, Op::Br, &[], &[block]),
        }
    }
}

/// Gives phis the values that a predecessor brings.
pub(super) fn pass_arguments(body: &mut Body, from: Block, to: Block, arguments: &[Value]) {
    for (phi, &value) in phis_of(body, to).into_iter().zip(arguments) {
        body.add_incoming(phi, from, value);
    }
}

/// Makes the phis and negations that carry conditions and arguments through joins.
#[derive(Default)]
pub(super) struct Merger {
    negations: FxHashMap<Value, Value>,
}

impl Merger {
    /// Where lanes of `groups` meet in `block`: whether each is bound for `target`.
    pub fn condition(
        &mut self,
        body: &mut Body,
        block: Block,
        groups: &[&Group],
        target: Target,
    ) -> Condition {
        let mut answer = |group: &&Group| match group.is_bound_for(target) {
            Ok(answer) => (group.from, body.bool(answer)),
            Err(condition) => (group.from, self.value(body, condition)),
        };
        let incoming: SmallVec<[_; 2]> = groups.iter().map(&mut answer).collect();
        Condition { value: merge_values(body, block, &incoming), holds: true }
    }

    /// Lanes that are bound elsewhere bring poison. A value that `dominates` the block needs no phi
    /// to merge it with that.
    pub fn arguments(
        body: &mut Body,
        block: Block,
        groups: &[&Group],
        target: Target,
        dominates: impl Fn(&Body, Value) -> bool,
    ) -> Arguments {
        let brought: SmallVec<[_; 2]> = groups.iter().map(|group| group.bound.get(&target)).collect();
        let first = brought.iter().flatten().next().expect("some lanes are bound for the target");
        let merge = |(index, &value): (usize, &Value)| {
            let poison = body.poison(body.ty(value));
            let values = brought.iter().map(|bound| bound.map_or(poison, |bound| bound.arguments[index]));
            let is_only = values.clone().all(|other| other == value || other == poison);
            if is_only && dominates(body, value) {
                return value;
            }
            let incoming: SmallVec<[_; 2]> = groups.iter().map(|group| group.from).zip(values).collect();
            merge_values(body, block, &incoming)
        };
        first.arguments.iter().enumerate().map(merge).collect()
    }

    /// A negation is made once, right after what it negates.
    pub fn value(&mut self, body: &mut Body, condition: Condition) -> Value {
        let Condition { value, holds } = condition;
        if holds {
            return value;
        }
        if let Some(bit) = body.as_int(value) {
            return body.bool(bit == 0);
        }
        let position = match body.def(value) {
            Some((_, Op::Xor, &[inner, one])) if body.as_int(one) == Some(1) => return inner,
            Some((phi, Op::Phi, _)) => match body.first_non_phi(body.block_of(phi)) {
                first if body.intrinsic(first) == Some(Intrinsic::EndCf) => Position::After(first),
                first => Position::Before(first),
            },
            Some((inst, ..)) => Position::After(inst),
            None => Position::Start(body.entry()),
        };
        *self.negations.entry(value).or_insert_with(|| body.at(position).not(value))
    }
}
