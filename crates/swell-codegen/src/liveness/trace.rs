//! Walks backwards from the uses of a value to its definition.
//!
//! Block by block, that would take as long as values times blocks. So the walk jumps over *closed* spans:
//! runs of the layout that can only be entered from the block just before them, their *gate*. A value that
//! is defined by then and is live after such a span counts as live in all of it.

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
        for block in (0..cfg.block_limit()).map(Block::new) {
            gates.push(match find_gate(cfg, &gates, block) {
                None => Gate { near: block, far: block, depth: 0 },
                Some(near) => {
                    let first = gates[near.index()];
                    let second = gates[first.far.index()];
                    let is_even =
                        first.depth - second.depth == second.depth - gates[second.far.index()].depth;
                    Gate { near, far: if is_even { second.far } else { near }, depth: first.depth + 1 }
                }
            });
        }
        Tracer {
            cfg,
            gates,
            live_in: vec![NO_VALUE; cfg.block_limit()],
            stack: Vec::new(),
            pieces: Vec::new(),
        }
    }

    /// The earliest gate of `block` that is not before `home`, or `block` itself.
    fn furthest_gate(&self, mut block: Block, home: Block) -> Block {
        loop {
            let Gate { near, far, .. } = self.gates[block.index()];
            if near == block || near < home {
                return block;
            }
            block = if far < home { near } else { far };
        }
    }

    pub fn trace(&mut self, value: Value, live: &Liveness, blocks_by_gap: &[Block]) -> &[Segment] {
        let def = live.def(value);
        let home = blocks_by_gap[gap(def)];
        self.pieces.clear();
        self.stack.extend(live.uses(value).iter().map(|&used| (blocks_by_gap[gap(used)], used + 1)));
        while let Some((block, end)) = self.stack.pop() {
            let block = self.furthest_gate(block, home);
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
fn find_gate(cfg: &Cfg, gates: &[Gate], block: Block) -> Option<Block> {
    let (mut gate, mut current) = (block, block);
    for _ in 0..SEARCH_STEPS {
        let preds = cfg.preds(current);
        let leads_on =
            current == block || cfg.succs(current).iter().any(|&succ| current < succ && succ <= block);
        if !leads_on || preds.iter().any(|&pred| pred >= block) {
            return None;
        }
        // A closed span within this one needs no second look.
        let inner = gates.get(current.index()).map(|inner| inner.near).filter(|&inner| inner < current);
        gate = gate.min(inner.or(preds.iter().copied().min())?);
        current = inner.unwrap_or(Block::new(current.index() - 1));
        if current == gate {
            return Some(gate);
        }
    }
    None
}
