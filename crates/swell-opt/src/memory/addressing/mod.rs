//! Rewrites addresses as a shared root plus a constant, which memory instructions hold for free.
//!
//! Addresses with one stem differ by constants. They share a root that is, in order of preference, a
//! new induction variable, an earlier access's address, or their sum built again without its constants.

mod induction;
mod sums;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use swell_analysis::{AliasAnalysis, Base, DomTree, Loops, StemId, Uniformity, strip_constant_offset};
use swell_ir::{Block, Body, Family, Flags, Inst, Position, Value, index_type, space};
use swell_pass::Context;

use self::sums::{Sum, Sums};
use crate::utils::dead::remove_if_dead;

pub fn run(body: &mut Body, cx: &Context) {
    if !body.has(Family::Gep) {
        return;
    }
    let (dominators, loops) = (cx.analyses.dominators(body), cx.analyses.loops(body));
    let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
    let mut accesses = Vec::new();
    for inst in dominators.preorder().iter().flat_map(|&block| body.insts(block)) {
        let Some(pointer) = body.pointer(inst).filter(|pointer| pointer.as_inst().is_some()) else {
            continue;
        };
        // The hardware tells the space of a flat address before it adds the constant.
        let Some(space @ (space::GLOBAL | space::LDS | space::CONSTANT | space::PRIVATE)) =
            body.ty(pointer).space()
        else {
            continue;
        };
        let location = aliases.locate(body, pointer, 1);
        let stem = aliases.stem(location.stem);
        if !stem.terms.is_empty() || matches!(stem.base, Base::Value(base) if base.as_inst().is_some()) {
            accesses.push(Access { inst, pointer, space, stem: location.stem, offset: location.offset });
        }
    }
    accesses.sort_by_key(|access| (access.stem, access.space));
    let places = Places { dominators: &dominators, loops: &loops };
    let uniformity =
        (!loops.is_empty()).then(|| (cx.analyses.uniformity(body, cx.header), body.next_new_inst()));
    let mut rewriter =
        Rewriter { cx, places, uniformity, sums: Sums::default(), counters: Default::default() };
    for group in accesses.chunk_by(|a, b| (a.stem, a.space) == (b.stem, b.space)) {
        // A loop's accesses are together in the dominator tree's preorder, apart from odd shapes.
        let loop_of = |body: &Body, access: &Access| loops.loop_of(body.block_of(access.inst));
        let parts: Vec<&[Access]> = group.chunk_by(|a, b| loop_of(body, a) == loop_of(body, b)).collect();
        let rest: Vec<Access> =
            parts.into_iter().filter(|part| !rewriter.count_up(body, part)).flatten().copied().collect();
        rewriter.share(body, &rest);
    }
    for old in accesses.iter().filter_map(|access| access.pointer.as_inst()) {
        if !body.is_removed(old) {
            remove_if_dead(body, cx.symbols, old);
        }
    }
    rewriter.counters.remove_unused(body, cx);
}

#[derive(Clone, Copy)]
struct Access {
    inst: Inst,
    pointer: Value,
    space: u32,
    stem: StemId,
    /// From the stem.
    offset: i64,
}

/// A pointer, and its offset from the stem at hand.
#[derive(Clone, Copy)]
struct Root {
    pointer: Value,
    offset: i64,
}

impl Access {
    /// Whether its address wraps at 32 bits, as its indices do. Then any regrouping of them is exact.
    fn is_narrow(&self) -> bool {
        index_type(self.space).bits() == 32
    }

    fn rebase(&self, body: &mut Body, root: Root) {
        let distance = self.offset.wrapping_sub(root.offset);
        if strip_constant_offset(body, self.pointer) != (root.pointer, distance) {
            let pointer = body.before(self.inst).ptr_add_int(root.pointer, distance, Flags::empty());
            body.set_operand(self.inst, body.op(self.inst).pointer_index().expect("an access"), pointer);
        }
    }
}

#[derive(Clone, Copy)]
struct Places<'a> {
    dominators: &'a DomTree,
    loops: &'a Loops,
}

impl Places<'_> {
    /// The last instruction that comes before all of some accesses, which are in preorder.
    fn before_all(self, body: &Body, accesses: &[Access]) -> Inst {
        let (first, last) = (accesses[0].inst, accesses[accesses.len() - 1].inst);
        let common = self.dominators.nearest_common(body.block_of(first), body.block_of(last));
        if common == body.block_of(first) { first } else { body.terminator(common) }
    }

    /// `before`, or the end of the outermost preheader at which `operands` are known.
    fn hoisted(self, body: &Body, before: Inst, operands: &[Value]) -> Position {
        let around = self.loops.around(body.block_of(before));
        let unchanged =
            around.take_while(|&id| operands.iter().all(|&value| self.loops.is_invariant(id, body, value)));
        let outside: Option<Block> =
            unchanged.last().and_then(|id| self.dominators.idom(self.loops.header(id)));
        Position::Before(outside.map_or(before, |block| body.terminator(block)))
    }

    fn depth(self, body: &Body, value: Value) -> u32 {
        value.as_inst().map_or(0, |def| self.loops.block_depth(body.block_of(def)))
    }
}

struct Rewriter<'a, 'c> {
    cx: &'a Context<'c>,
    places: Places<'a>,
    sums: Sums,
    counters: induction::Counters,
    /// If the body has loops; with the first instruction that it does not know.
    uniformity: Option<(Arc<Uniformity>, Inst)>,
}

impl Rewriter<'_, '_> {
    /// Gives accesses of one stem as few roots as can be.
    fn share(&mut self, body: &mut Body, accesses: &[Access]) {
        let Some(first) = accesses.first() else { return };
        let sum_of =
            |body: &mut Body, access: &Access, deep| Sum::of(body, self.cx.header, access.pointer, deep);
        let mut alike: Vec<(Sum, Vec<Access>)> = Vec::new();
        let mut places: FxHashMap<_, usize> = FxHashMap::default();
        for access in accesses {
            let sum = sum_of(body, access, false);
            let place = *places.entry((sum.base, sum.terms.clone())).or_insert(alike.len());
            alike.extend((place == alike.len()).then_some((sum, Vec::new())));
            alike[place].1.push(*access);
        }
        if first.is_narrow() {
            let (sum, before) = (sum_of(body, first, true), self.places.before_all(body, accesses));
            let depths = || sum.terms.iter().map(|term| self.places.depth(body, term.value));
            let hoists = depths().filter(|&depth| Some(depth) != depths().max()).count() > 1;
            if (alike.len() > 1 || hoists) && sum.is_known_at(body, self.places, before) {
                alike = vec![(sum, accesses.to_vec())];
            }
        }
        // An address that has been accessed is not poison, so later ones may start from it.
        let mut earlier: Option<(Root, Block)> = None;
        for (sum, members) in alike {
            let before = self.places.before_all(body, &members);
            let usable =
                earlier.filter(|&(_, block)| self.places.dominators.dominates(block, body.block_of(before)));
            let root = usable.map_or_else(|| self.root(body, &sum, &members, before), |(root, _)| root);
            members.iter().for_each(|access| access.rebase(body, root));
            earlier = usable.or(Some((root, body.block_of(members[0].inst))));
        }
    }

    fn root(&mut self, body: &mut Body, sum: &Sum, members: &[Access], before: Inst) -> Root {
        let (stripped, constant) = strip_constant_offset(body, members[0].pointer);
        let is_shared =
            members.iter().all(|access| strip_constant_offset(body, access.pointer).0 == stripped);
        if is_shared && constant == sum.constant && !sum.would_change(body, self.places, stripped) {
            return Root { pointer: stripped, offset: members[0].offset.wrapping_sub(constant) };
        }
        Root {
            pointer: self.sums.build(body, self.places, sum, before),
            offset: members[0].offset.wrapping_sub(sum.constant),
        }
    }
}
