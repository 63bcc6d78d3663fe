//! Turns divergent branches into properly nested guards and loops, and leaves uniform ones alone.
//!
//! The walk goes down the dominator tree, children in topological order, with the blocks after a
//! loop counted as children of the whole loop. Every edge out of the visited part dangles as a
//! [`Group`]. If only united groups wait for a block, they branch straight to it. Otherwise the block
//! and all that it dominates go under a guard, whose join collects the lanes that skipped it and all
//! that leave it. So no block is copied and dominance is kept; only the arguments of phis have to be
//! carried through joins. A loop in which a group is divided gets one latch, where lanes leave.
//!
//! Requires reducible control flow without switches or unreachable blocks, in LCSSA form.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_analysis::{DomTree, Lists, Loops, Shape, Uniformity};
use swell_ir::{Block, Body, Inst, Op, Value};

use super::annotate::{Annotator, rejoin};
use super::groups::{Arguments, Bound, Condition, Group, Merger, Target, pass_arguments};
use super::tidy::tidy;
use crate::utils::edges::phis_of;

/// `divergent` says by block which branches are. Those that stay keep their instruction numbers.
pub(super) fn structurize(
    body: &mut Body,
    shape: &Shape,
    divergent: &[bool],
    uniformity: &Uniformity,
    annotator: Annotator,
) {
    let (dominators, cycles) = (shape.dominators(), shape.cycles());
    let children = nest(&dominators, &cycles, body.block_limit());
    let (first_new_inst, first_new_block) = (body.next_new_inst(), body.block_limit());
    let mut this = Structurizer {
        arguments: take_arguments(body),
        last_placed: body.entry(),
        body,
        dominators: &dominators,
        annotator,
        first_new_inst,
        groups: Vec::new(),
        open: Vec::new(),
        waiting: vec![SmallVec::new(); first_new_block],
        otherwise: FxHashMap::default(),
        merger: Merger::default(),
    };
    let mut steps = vec![Step::Enter(dominators.root())];
    while let Some(step) = steps.pop() {
        match step {
            Step::Enter(block) => {
                steps.extend(this.enter(block).map(Step::CloseGuard));
                let enter_all = |list| children.of(list).iter().rev().map(|&child| Step::Enter(child));
                if let Some(cycle) = cycles.headed_by(block) {
                    steps.extend(enter_all(first_new_block + cycle.index()));
                    steps.push(Step::CloseLoop(block, this.open.len()));
                }
                this.leave(block, divergent[block.index()]);
                steps.extend(enter_all(block.index()));
            }
            Step::CloseGuard(guard) => this.close_guard(guard),
            Step::CloseLoop(header, mark) => this.close_loop(header, mark),
        }
    }
    this.finish();
    tidy(body, uniformity, first_new_inst, first_new_block);
}

enum Step {
    Enter(Block),
    CloseGuard(Guard),
    /// With the length of `open` at the header.
    CloseLoop(Block, usize),
}

struct Guard {
    block: Block,
    condition: Condition,
    is_else: bool,
    mask: Option<Value>,
    join: Block,
    /// The lanes that skip the block.
    outer: GroupId,
    /// The length of `open` outside the guard.
    mark: usize,
}

type GroupId = usize;

struct Structurizer<'a> {
    body: &'a mut Body,
    dominators: &'a DomTree,
    annotator: Annotator,
    first_new_inst: Inst,
    last_placed: Block,
    /// By edge of the original graph.
    arguments: FxHashMap<(Block, Block), Arguments>,
    /// A group that has been led somewhere is `None`, and stays in the lists below.
    groups: Vec<Option<Group>>,
    open: Vec<GroupId>,
    waiting: Vec<SmallVec<[GroupId; 2]>>,
    /// For the join of an `if`: the block that just its skipping lanes are bound for, and its `end.cf`.
    otherwise: FxHashMap<Block, (Target, Inst)>,
    merger: Merger,
}

/// The children of each block, and after those lists the blocks that follow each loop.
fn nest(dominators: &DomTree, cycles: &Loops, block_limit: usize) -> Lists<Block> {
    let place = |&block: &Block| {
        let parent = dominators.idom(block)?;
        let left = cycles.around(parent).take_while(|&cycle| !cycles.contains(cycle, block)).last();
        Some((left.map_or(parent.index(), |cycle| block_limit + cycle.index()) as u32, block))
    };
    Lists::new(block_limit + cycles.len(), &cycles.order().iter().filter_map(place).collect::<Vec<_>>())
}

/// Empties all phis.
fn take_arguments(body: &mut Body) -> FxHashMap<(Block, Block), Arguments> {
    let mut arguments = FxHashMap::<_, Arguments>::default();
    for block in body.blocks().collect::<Vec<_>>() {
        for phi in phis_of(body, block) {
            for (pred, value) in body.incoming(phi) {
                arguments.entry((pred, block)).or_default().push(value);
            }
            body.set_incoming(phi, &[]);
        }
    }
    arguments
}

impl Structurizer<'_> {
    /// Leads the lanes that wait for a block to it.
    fn enter(&mut self, block: Block) -> Option<Guard> {
        let mut waiting = std::mem::take(&mut self.waiting[block.index()]);
        waiting.retain(|id| self.groups[*id].is_some());
        if waiting.iter().all(|&id| self.group(id).is_united()) {
            waiting.into_iter().for_each(|id| self.connect(id, block));
            self.place(block);
            return None;
        }
        let outer = self.funnel(&waiting);
        let (head, bound) = self.take_bound(outer, block);
        let end_of_if = self.otherwise.remove(&head).filter(|side| side.0 == Some(block)).map(|side| side.1);
        let (condition, mask) = match end_of_if {
            Some(end) => self.annotator.begin_else(self.body, head, end),
            None => {
                let condition = self.merger.value(self.body, bound.when);
                self.annotator.begin_if(self.body, head, condition)
            }
        };
        let join = self.new_block(head);
        self.body.set_terminator(head, Op::CondBr, &[condition], &[block, join]);
        pass_arguments(self.body, head, block, &bound.arguments);
        self.place(block);
        let (is_else, mark) = (end_of_if.is_some(), self.open.len());
        Some(Guard { block, condition: bound.when, is_else, mask, join, outer, mark })
    }

    /// Makes groups of the lanes that leave a block.
    fn leave(&mut self, from: Block, is_divergent: bool) {
        let terminator = self.body.terminator(from);
        let always = Condition { value: self.body.bool(true), holds: true };
        let mut to = |target, when| {
            (
                Some(target),
                Bound { when, arguments: self.arguments.remove(&(from, target)).unwrap_or_default() },
            )
        };
        let group = |edge, bound: Vec<_>| Group { from, edge, bound: bound.into_iter().collect() };
        let groups = match *self.body.succs(from) {
            [yes, no] if yes != no => {
                let value = self.body.operand(terminator, 0);
                let (yes, no) =
                    (to(yes, Condition { value, holds: true }), to(no, Condition { value, holds: false }));
                match is_divergent {
                    true => [Some(group(None, vec![yes, no])), None],
                    false => [Some(group(Some(0), vec![yes])), Some(group(Some(1), vec![no]))],
                }
            }
            [target, ..] => [Some(group(None, vec![to(target, always)])), None],
            // No lane gets past `unreachable`, so its lanes may go wherever the others do.
            [] if self.body.op(terminator) == Op::Unreachable => [Some(group(None, vec![])), None],
            [] => {
                let arguments = self.body.operands(terminator).into();
                [Some(group(None, vec![(None, Bound { when: always, arguments })])), None]
            }
        };
        for group in groups.into_iter().flatten() {
            self.add(group);
        }
    }

    fn close_guard(&mut self, guard: Guard) {
        let Guard { block, join, .. } = guard;
        let inside = self.open_since(guard.mark);
        let inner = (!inside.is_empty()).then(|| self.funnel(&inside)).and_then(|id| self.groups[id].take());
        self.open.truncate(guard.mark);
        self.place(join);
        let mut outer =
            self.groups[guard.outer].take().expect("the lanes that skip a guard wait for its join");
        let mut other_side =
            outer.bound.keys().next().copied().filter(|_| outer.is_united() && !guard.is_else);
        if let Some(inner) = inner {
            inner.lead_to(self.body, join);
            other_side = other_side.filter(|target| !inner.bound.contains_key(target));
            // The conditions of all other targets are false in the guarded lanes already.
            let merge = |&target: &Target| {
                let when = match (outer.is_bound_for(target), inner.is_bound_for(target)) {
                    (Ok(false), Ok(true)) => guard.condition,
                    _ => self.merger.condition(self.body, join, &[&outer, &inner], target),
                };
                let dominates = |body: &Body, value| {
                    is_defined_above(body, self.dominators, self.first_new_inst, value, block)
                };
                (
                    target,
                    Bound {
                        when,
                        arguments: Merger::arguments(self.body, join, &[&outer, &inner], target, dominates),
                    },
                )
            };
            for (target, bound) in inner.bound.keys().map(merge).collect::<Vec<_>>() {
                if let (None, Some(target)) = (outer.bound.insert(target, bound), target) {
                    self.waiting[target.index()].push(guard.outer);
                }
            }
        }
        if let (Some(end), Some(target)) = (rejoin(self.body, join, guard.mask), other_side) {
            self.otherwise.insert(join, (target, end));
        }
        self.groups[guard.outer] = Some(Group { from: join, ..outer });
    }

    fn close_loop(&mut self, header: Block, mark: usize) {
        let inside = self.open_since(mark);
        if inside.iter().all(|&id| self.group(id).is_united()) {
            for id in inside {
                if self.group(id).bound.contains_key(&Some(header)) {
                    self.connect(id, header);
                }
            }
            return;
        }
        let id = self.funnel(&inside);
        let (latch, back) = self.take_bound(id, header);
        let mut group = self.groups[id].take().expect("a divided group has lanes that leave");
        let leaves = match group.is_united() {
            true => group.bound[0].when,
            false => Condition { holds: !back.when.holds, ..back.when },
        };
        pass_arguments(self.body, latch, header, &back.arguments);
        let leaves = self.merger.value(self.body, leaves);
        let (is_done, mask) = self.annotator.end_loop(self.body, header, latch, leaves);
        let exit = self.new_block(latch);
        self.place(exit);
        self.body.set_terminator(latch, Op::CondBr, &[is_done], &[exit, header]);
        let mut closed = FxHashMap::<Value, Value>::default();
        for bound in group.bound.values_mut() {
            for value in bound.arguments.iter_mut().chain([&mut bound.when.value]) {
                if !is_defined_above(self.body, self.dominators, self.first_new_inst, *value, header) {
                    let close = || self.body.add_phi(exit, self.body.ty(*value), &[(latch, *value)]).into();
                    *value = *closed.entry(*value).or_insert_with(close);
                }
            }
        }
        rejoin(self.body, exit, mask);
        self.groups[id] = Some(Group { from: exit, ..group });
    }

    /// All that is left is bound for the return, or for nowhere.
    fn finish(&mut self) {
        for group in self.groups.iter().flatten() {
            if let Some(bound) = group.bound.get(&None) {
                self.body.set_terminator(group.from, Op::Ret, &bound.arguments, &[]);
            }
        }
    }

    /// Makes one group of several. A wave is only ever in one of them.
    fn funnel(&mut self, ids: &[GroupId]) -> GroupId {
        if let &[only] = ids {
            return only;
        }
        let mut groups: Vec<Group> = Vec::new();
        for group in ids.iter().filter_map(|&id| self.groups[id].take()) {
            match groups.last_mut() {
                // The two edges of a uniform branch have consecutive numbers.
                Some(last) if last.from == group.from => {
                    (last.edge, _) = (None, last.bound.extend(group.bound))
                }
                _ => groups.push(group),
            }
        }
        if groups.len() == 1 {
            return self.add(groups.remove(0));
        }
        let from = self.new_block(groups[0].from);
        self.place(from);
        let groups: Vec<&Group> = groups.iter().collect();
        groups.iter().for_each(|group| group.lead_to(self.body, from));
        let mut merged = Group { from, edge: None, bound: Default::default() };
        for &target in groups.iter().flat_map(|group| group.bound.keys()) {
            merged.bound.entry(target).or_insert_with(|| Bound {
                when: self.merger.condition(self.body, from, &groups, target),
                arguments: Merger::arguments(self.body, from, &groups, target, |_, value| {
                    value.as_inst().is_none()
                }),
            });
        }
        self.add(merged)
    }

    fn connect(&mut self, id: GroupId, block: Block) {
        let (from, bound) = self.take_bound(id, block);
        self.groups[id].take().expect("a group is led on once").lead_to(self.body, block);
        pass_arguments(self.body, from, block, &bound.arguments);
    }

    fn take_bound(&mut self, id: GroupId, block: Block) -> (Block, Bound) {
        let group = self.groups[id].as_mut().expect("an open group");
        (group.from, group.bound.swap_remove(&Some(block)).expect("the group waits for the block"))
    }

    fn add(&mut self, group: Group) -> GroupId {
        let id = self.groups.len();
        for target in group.bound.keys().flatten() {
            self.waiting[target.index()].push(id);
        }
        self.groups.push(Some(group));
        self.open.push(id);
        id
    }

    fn group(&self, id: GroupId) -> &Group {
        self.groups[id].as_ref().expect("an open group")
    }

    fn open_since(&mut self, mark: usize) -> Vec<GroupId> {
        let ids: Vec<GroupId> = self.open.drain(mark..).filter(|&id| self.groups[id].is_some()).collect();
        self.open.extend(&ids);
        ids
    }

    fn new_block(&mut self, near: Block) -> Block {
        let block = self.body.add_block();
        let end = self.body.set_terminator(block, Op::Unreachable, &[], &[]);
        self.body.set_origin(end, self.body.origin(self.body.terminator(near)).near());
        block
    }

    fn place(&mut self, block: Block) {
        self.body.move_block_after(block, self.last_placed);
        self.last_placed = block;
    }
}

fn is_defined_above(body: &Body, dominators: &DomTree, first_new: Inst, value: Value, block: Block) -> bool {
    value
        .as_inst()
        .is_none_or(|inst| inst < first_new && dominators.strictly_dominates(body.block_of(inst), block))
}
