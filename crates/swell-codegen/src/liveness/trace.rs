//! Walks backwards from the uses of a value to its definition.
//!
//! Block by block, that would take as long as values times blocks. So the walk jumps over *closed* spans:
//! runs of the layout that can only be entered from the block just before them, their *gate*. A value that
//! is defined by then and is live after such a span counts as live in all of it. If the span ends at
//! the header of a loop, it is live in that loop too.

use cranelift_entity::EntityRef;
use swell_ir::Cfg;

use super::{Liveness, NO_VALUE, Position, Segment, Value, gap};
use crate::mir::Block;

/// How many steps the search for one block's gate may take.
const SEARCH_STEPS: usize = 64;

/// A link in a chain of closed spans. `far` skips along the chain as in a skew-binary list.
#[derive(Clone, Copy)]
struct Gate {
    near: Block,
    far: Block,
    /// The last block of the loops whose headers each of the two steps leaves.
    near_reach: Option<Block>,
    far_reach: Option<Block>,
    depth: u32,
}

pub(super) struct Tracer<'a> {
    cfg: &'a Cfg,
    /// A block that has no gate is its own.
    gates: Vec<Gate>,
    /// The last value that was found live into each block.
    live_in: Vec<Value>,
    stack: Vec<(Block, Position)>,
    pieces: Vec<Segment>,
}

impl<'a> Tracer<'a> {
    pub fn new(cfg: &'a Cfg) -> Tracer<'a> {
        let mut gates: Vec<Gate> = Vec::with_capacity(cfg.block_limit());
        for (block, reach) in (0..cfg.block_limit()).map(Block::new).zip(loop_ends(cfg)) {
            let gate = find_gate(cfg, &gates, block, reach.is_some());
            let near = gate.unwrap_or(block);
            let mut link = Gate { near, far: near, near_reach: reach, far_reach: reach, depth: 0 };
            if gate.is_some() {
                let first = gates[near.index()];
                let second = gates[first.far.index()];
                link.depth = first.depth + 1;
                if first.depth > 0
                    && first.depth - second.depth == second.depth - gates[second.far.index()].depth
                {
                    link.far = second.far;
                    link.far_reach = reach.max(first.far_reach).max(second.far_reach);
                }
            }
            gates.push(link);
        }
        Tracer {
            cfg,
            gates,
            live_in: vec![NO_VALUE; cfg.block_limit()],
            stack: Vec::new(),
            pieces: Vec::new(),
        }
    }

    /// The earliest gate of `block` that is not before `home`, or `block` itself. Also the last block that the way
    /// there reaches, if it takes in a loop.
    fn furthest_gate(&self, mut block: Block, home: Block) -> (Block, Option<Block>) {
        let mut last = None;
        loop {
            let Gate { near, far, near_reach, far_reach, .. } = self.gates[block.index()];
            if near == block || near < home {
                return (block, last);
            }
            let (gate, reach) = if far < home { (near, near_reach) } else { (far, far_reach) };
            last = last.max(reach);
            block = gate;
        }
    }

    pub fn trace(&mut self, value: Value, live: &Liveness, blocks_by_gap: &[Block]) -> &[Segment] {
        let def = live.def(value);
        let home = blocks_by_gap[gap(def)];
        self.pieces.clear();
        self.stack.extend(live.uses(value).iter().map(|&used| (blocks_by_gap[gap(used)], used + 1)));
        while let Some((block, end)) = self.stack.pop() {
            let (block, last) = self.furthest_gate(block, home);
            let end = last.map_or(end, |last| end.max(live.block_end(last)));
            let start = if block == home { def } else { live.block_start(block) };
            match self.pieces.last_mut() {
                Some(last) if start <= last.start && last.start <= end => {
                    *last = Segment { start, end: end.max(last.end) };
                }
                _ => self.pieces.push(Segment { start, end }),
            }
            if block != home && std::mem::replace(&mut self.live_in[block.index()], value) != value {
                assert!(block > home, "a virtual register's definition does not dominate its use");
                self.stack.extend(self.cfg.preds(block).iter().map(|&pred| (pred, live.block_end(pred))));
            }
        }
        self.pieces.sort_unstable();
        self.pieces.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        &self.pieces
    }
}

/// The last block such that all after it, up to `block`, have their predecessors between the two.
///
/// Each of those blocks must also lead on to `block`, or the value would seem live on a path that ends elsewhere.
fn find_gate(cfg: &Cfg, gates: &[Gate], block: Block, heads_loop: bool) -> Option<Block> {
    let (mut gate, mut current) = (block, block);
    for _ in 0..SEARCH_STEPS {
        let is_latch = |pred: Block| heads_loop && current == block && pred >= block;
        let preds = cfg.preds(current).iter().copied().filter(|&pred| !is_latch(pred));
        let leads_on =
            current == block || cfg.succs(current).iter().any(|&succ| current < succ && succ <= block);
        if !leads_on || preds.clone().any(|pred| pred >= block) {
            return None;
        }
        // A closed span within this one needs no second look.
        let inner = gates.get(current.index()).map(|inner| inner.near).filter(|&inner| inner < current);
        gate = gate.min(inner.or(preds.min())?);
        current = inner.unwrap_or(Block::new(current.index() - 1));
        if current == gate {
            return Some(gate);
        }
    }
    None
}

/// For each header of a loop that is a run of the layout with no other entry, the last block of the run.
fn loop_ends(cfg: &Cfg) -> Vec<Option<Block>> {
    let mut ends = vec![None; cfg.block_limit()];
    for header in (0..cfg.block_limit()).rev().map(Block::new) {
        let last = cfg.preds(header).iter().copied().max().filter(|&last| last >= header);
        ends[header.index()] = last.filter(|&last| is_loop(cfg, &ends, header, last));
    }
    ends
}

/// Whether each block after `header`, up to `last`, is reached only from there and leads back there.
fn is_loop(cfg: &Cfg, ends: &[Option<Block>], header: Block, last: Block) -> bool {
    let mut block = Block::new(header.index() + 1);
    while block <= last {
        // An inner loop counts as one block.
        let end = ends[block.index()].unwrap_or(block);
        let next = Block::new(end.index() + 1);
        let leads_on = cfg.succs(end).iter().any(|&succ| succ == header || end < succ && succ <= last)
            || next <= last && cfg.preds(next).iter().any(|pred| (block..=end).contains(pred));
        if end > last || !leads_on || !cfg.preds(block).iter().all(|pred| (header..=end).contains(pred)) {
            return false;
        }
        block = next;
    }
    true
}
