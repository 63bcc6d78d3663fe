//! Nests of natural loops, and of cycles, which may have several entries.
//!
//! Both come from one algorithm after Havlak: from the innermost header outwards, walk back from
//! the latches and collapse what is found. The two nests are equal on a reducible graph.

use std::iter::successors;
use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rustc_hash::FxHashSet;
use swell_ir::{Block, Body, Cfg, Value};

use crate::graph::{Lists, NONE, Search};
use crate::{DomTree, Graph};

/// A natural loop or a cycle. An inner one has a lower number than those around it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

/// Unreachable blocks, and blocks made after the analysis, are in no loop. The methods that take
/// a graph read its present edges.
#[derive(Debug, PartialEq, Eq)]
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: Vec<PackedOption<Loop>>,
    /// The last list holds the outermost loops.
    children: Lists<Loop>,
    order: Vec<Block>,
    positions: Vec<u32>,
}

#[derive(Debug, PartialEq, Eq)]
struct LoopData {
    parent: Option<Loop>,
    depth: u32,
    /// Its blocks in `order`.
    start: u32,
    size: u32,
    /// The header first.
    entries: Vec<Block>,
}

impl Loops {
    /// The loops whose header dominates their blocks.
    pub fn natural(cfg: &Cfg, dominators: &DomTree) -> Loops {
        Loops::new(cfg, &dominators.search, |header, block| dominators.dominates(header, block))
    }

    /// All cycles. The header of each is the entry that a depth-first search meets first.
    pub fn cycles(cfg: &Cfg) -> Loops {
        let search = Search::new(cfg);
        Loops::new(cfg, &search, |header, block| search.is_ancestor(header, block))
    }

    fn new(cfg: &Cfg, search: &Search, is_below: impl Fn(Block, Block) -> bool) -> Loops {
        let mut loops = PrimaryMap::<Loop, LoopData>::new();
        let mut innermost = vec![PackedOption::<Loop>::default(); cfg.block_limit()];
        let mut outermost = Vec::new();
        let preds = |block| cfg.preds(block).iter().copied().filter(|&pred| search.number_of(pred) != NONE);
        let mut work = Vec::new();
        for &header in search.preorder.iter().rev() {
            work.extend(preds(header).filter(|&pred| is_below(header, pred)));
            if work.is_empty() {
                continue;
            }
            let this = loops.next_key();
            let mut data = LoopData { parent: None, depth: 1, start: 0, size: 1, entries: vec![header] };
            outermost.push(this);
            innermost[header.index()] = this.into();
            while let Some(block) = work.pop() {
                let entries = match innermost[block.index()].map(|inner| find(&mut outermost, inner)) {
                    Some(child) if child == this => continue,
                    Some(child) => {
                        (outermost[child.index()], loops[child].parent) = (this, Some(this));
                        data.size += loops[child].size;
                        &loops[child].entries[..]
                    }
                    None => {
                        innermost[block.index()] = this.into();
                        data.size += 1;
                        std::slice::from_ref(&block)
                    }
                };
                for &entry in entries {
                    work.extend(preds(entry).filter(|&pred| is_below(header, pred)));
                    data.entries.extend(preds(entry).any(|pred| !is_below(header, pred)).then_some(entry));
                }
            }
            loops.push(data);
        }
        Loops::lay_out(loops, innermost, search)
    }

    /// Goes through the blocks in reverse postorder; each header reserves room for its whole loop.
    fn lay_out(
        mut loops: PrimaryMap<Loop, LoopData>,
        innermost: Vec<PackedOption<Loop>>,
        search: &Search,
    ) -> Loops {
        let top = loops.len();
        let mut next = vec![0_u32; top + 1];
        let mut order = search.postorder.clone();
        let mut positions = vec![NONE; innermost.len()];
        let mut edges = Vec::with_capacity(top);
        for &block in search.postorder.iter().rev() {
            let inner = innermost[block.index()].expand();
            if let Some(inner) = inner.filter(|&inner| loops[inner].entries[0] == block) {
                let parent = loops[inner].parent;
                let around = parent.map_or(top, Loop::index);
                loops[inner].depth += parent.map_or(0, |parent| loops[parent].depth);
                (loops[inner].start, next[inner.index()]) = (next[around], next[around]);
                next[around] += loops[inner].size;
                edges.push((around as u32, inner));
            }
            let position = &mut next[inner.map_or(top, Loop::index)];
            (order[*position as usize], positions[block.index()]) = (block, *position);
            *position += 1;
        }
        Loops { children: Lists::new(top + 1, &edges), loops, innermost, order, positions }
    }

    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    pub fn len(&self) -> usize {
        self.loops.len()
    }

    /// Every loop, inner ones before those around them.
    pub fn inner_first(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        (0..self.loops.len()).map(Loop::new)
    }

    /// In the order of their blocks, as are children.
    pub fn outermost(&self) -> &[Loop] {
        self.children.of(self.loops.len())
    }

    pub fn children(&self, of: Loop) -> &[Loop] {
        self.children.of(of.index())
    }

    #[inline]
    pub fn parent(&self, of: Loop) -> Option<Loop> {
        self.loops[of].parent
    }

    /// One for an outermost loop.
    pub fn depth(&self, of: Loop) -> u32 {
        self.loops[of].depth
    }

    /// The innermost loop around a block.
    #[inline]
    pub fn loop_of(&self, block: Block) -> Option<Loop> {
        self.innermost.get(block.index())?.expand()
    }

    /// The loops around a block, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        successors(self.loop_of(block), |&inner| self.parent(inner))
    }

    /// Zero outside loops.
    pub fn block_depth(&self, block: Block) -> u32 {
        self.loop_of(block).map_or(0, |inner| self.depth(inner))
    }

    #[inline]
    pub fn header(&self, of: Loop) -> Block {
        self.order[self.loops[of].start as usize]
    }

    /// The loop whose header is `block`.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.loop_of(block).filter(|&inner| self.header(inner) == block)
    }

    /// The blocks with a predecessor outside, the header first.
    pub fn entries(&self, of: Loop) -> &[Block] {
        &self.loops[of].entries
    }

    pub fn is_reducible(&self, of: Loop) -> bool {
        self.entries(of).len() == 1
    }

    /// A stretch of [`Loops::order`]: the header first, and the blocks of inner loops too.
    pub fn blocks(&self, of: Loop) -> &[Block] {
        &self.order[self.range(of)]
    }

    /// The blocks of a loop that are in no inner one, and the headers of its children.
    pub fn members(&self, of: Loop) -> impl Iterator<Item = Block> + Clone {
        let Range { start, end } = self.range(of);
        let next = move |&at: &usize| {
            let inner = self.loop_of(self.order[at]).filter(|&inner| inner != of);
            Some(inner.map_or(at + 1, |inner| self.range(inner).end)).filter(|&next| next < end)
        };
        successors(Some(start), next).map(|at| self.order[at])
    }

    /// The blocks of a loop that are in no inner one.
    pub fn own_blocks(&self, of: Loop) -> impl Iterator<Item = Block> + Clone {
        self.members(of).filter(move |&block| self.loop_of(block) == Some(of))
    }

    /// By loop, the edges that leave it. Unlike [`Loops::exit_edges`] for each, this scans no block twice.
    pub fn all_exit_edges(&self, graph: &impl Graph) -> Vec<Vec<(Block, Block)>> {
        let mut edges = vec![Vec::new(); self.len()];
        for &from in self.outermost().iter().flat_map(|&of| self.blocks(of)) {
            for &to in graph.succs(from) {
                let left = self.around(from).take_while(|&of| !self.contains(of, to));
                left.for_each(|of| edges[of.index()].push((from, to)));
            }
        }
        edges
    }
    /// The reachable blocks, each before its successors apart from back edges, and the blocks of
    /// each loop together.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// A reachable block's place in [`Loops::order`].
    #[inline]
    pub fn position(&self, block: Block) -> Option<usize> {
        self.positions.get(block.index()).filter(|&&position| position != NONE).map(|&at| at as usize)
    }

    /// The places of a loop's blocks in [`Loops::order`].
    #[inline]
    pub fn range(&self, of: Loop) -> Range<usize> {
        let data = &self.loops[of];
        data.start as usize..(data.start + data.size) as usize
    }

    /// Constant time.
    #[inline]
    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        self.position(block).is_some_and(|position| self.range(outer).contains(&position))
    }

    /// A loop contains itself.
    pub fn contains_loop(&self, outer: Loop, inner: Loop) -> bool {
        self.contains(outer, self.header(inner))
    }

    /// Whether a value is defined outside a loop.
    #[inline]
    pub fn is_invariant(&self, of: Loop, body: &Body, value: Value) -> bool {
        value.as_inst().is_none_or(|inst| !self.contains(of, body.block_of(inst)))
    }

    /// The header's predecessors inside the loop.
    pub fn latches(&self, of: Loop, graph: &impl Graph) -> impl Iterator<Item = Block> {
        graph.preds(self.header(of)).iter().copied().filter(move |&pred| self.contains(of, pred))
    }

    /// The only latch.
    pub fn latch(&self, of: Loop, graph: &impl Graph) -> Option<Block> {
        only(self.latches(of, graph))
    }

    /// The header's only predecessor outside the loop.
    pub fn entering(&self, of: Loop, graph: &impl Graph) -> Option<Block> {
        only(graph.preds(self.header(of)).iter().copied().filter(|&pred| !self.contains(of, pred)))
    }

    /// The entering block, if it leads nowhere else.
    pub fn preheader(&self, of: Loop, graph: &impl Graph) -> Option<Block> {
        self.entering(of, graph).filter(|&block| graph.succs(block).len() == 1)
    }

    /// The edges that leave a loop, from a scan of its blocks. An edge of a body may repeat.
    pub fn exit_edges(&self, of: Loop, graph: &impl Graph) -> impl Iterator<Item = (Block, Block)> {
        let edges = |&from: &Block| graph.succs(from).iter().map(move |&to| (from, to));
        self.blocks(of).iter().flat_map(edges).filter(move |&(_, to)| !self.contains(of, to))
    }

    /// The blocks inside with a successor outside.
    pub fn exiting(&self, of: Loop, graph: &impl Graph) -> Vec<Block> {
        let mut blocks: Vec<Block> = self.exit_edges(of, graph).map(|edge| edge.0).collect();
        blocks.dedup();
        blocks
    }

    /// The blocks outside with a predecessor inside, each once.
    pub fn exits(&self, of: Loop, graph: &impl Graph) -> Vec<Block> {
        let mut seen = FxHashSet::default();
        self.exit_edges(of, graph).map(|edge| edge.1).filter(|&exit| seen.insert(exit)).collect()
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

/// The representative in a union-find forest, with path halving.
fn find(links: &mut [Loop], mut at: Loop) -> Loop {
    while links[at.index()] != at {
        links[at.index()] = links[links[at.index()].index()];
        at = links[at.index()];
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::testing::{blocks, random_cfg, reaches};

    #[test]
    fn natural_loops_match_their_definition() {
        for seed in 0..500 {
            let cfg = random_cfg(seed);
            let tree = DomTree::new(&cfg);
            let loops = Loops::natural(&cfg, &tree);
            for (&header, block) in tree.preorder().iter().flat_map(|h| blocks(&cfg).map(move |b| (h, b))) {
                let below = |other| tree.is_reachable(other) && tree.dominates(header, other);
                let inside =
                    below(block) && cfg.succs(block).iter().any(|&s| reaches(&cfg, s, header, below));
                let found = loops.headed_by(header).is_some_and(|of| loops.contains(of, block));
                assert_eq!(found, inside, "seed {seed}: {block} under {header}");
            }
        }
    }

    #[test]
    fn only_edges_to_headers_go_back_and_all_entries_are_known() {
        for seed in 0..500 {
            let cfg = random_cfg(seed);
            let cycles = Loops::cycles(&cfg);
            for (&from, &to) in cycles.order().iter().flat_map(|f| cfg.succs(*f).iter().map(move |t| (f, t)))
            {
                let is_back_edge = cycles.headed_by(to).is_some_and(|of| cycles.contains(of, from));
                assert_eq!(cycles.position(to) <= cycles.position(from), is_back_edge, "seed {seed}");
                for entered in cycles.around(to).filter(|&of| !cycles.contains(of, from)) {
                    assert!(cycles.entries(entered).contains(&to), "seed {seed}");
                }
            }
        }
    }
}
