//! The shape of a control flow graph alone, for IR and machine IR alike.

use cranelift_entity::EntityRef;
use smallvec::{SmallVec, smallvec};

use crate::{Block, Body};

/// Edges without repeats. Analyses that read nothing else are keyed on this.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cfg {
    entry: Block,
    succs: Adjacency,
    preds: Adjacency,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Adjacency {
    starts: Vec<u32>,
    blocks: Vec<Block>,
}

impl Adjacency {
    #[inline]
    fn of(&self, block: Block) -> &[Block] {
        &self.blocks[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }
}

impl Cfg {
    /// Blocks are numbered below `block_limit`. A removed one is just unreachable.
    pub fn new<I: IntoIterator<Item = Block>>(
        entry: Block,
        block_limit: usize,
        succs_of: impl Fn(Block) -> I,
    ) -> Cfg {
        let mut succs = Adjacency {
            starts: Vec::with_capacity(block_limit + 1),
            blocks: Vec::with_capacity(2 * block_limit),
        };
        let mut last_pred = vec![usize::MAX; block_limit];
        let mut ends = vec![0_u32; block_limit + 1];
        for index in 0..block_limit {
            succs.starts.push(succs.blocks.len() as u32);
            for succ in succs_of(Block::new(index)) {
                if std::mem::replace(&mut last_pred[succ.index()], index) != index {
                    succs.blocks.push(succ);
                    ends[succ.index()] += 1;
                }
            }
        }
        succs.starts.push(succs.blocks.len() as u32);
        for index in 0..block_limit {
            ends[index + 1] += ends[index];
        }
        // Filling each list from its end leaves `starts` at the lists' starts.
        let mut preds = Adjacency { starts: ends, blocks: succs.blocks.clone() };
        for block in (0..block_limit).rev().map(Block::new) {
            for succ in succs.of(block) {
                preds.starts[succ.index()] -= 1;
                preds.blocks[preds.starts[succ.index()] as usize] = block;
            }
        }
        Cfg { entry, succs, preds }
    }

    pub fn of(body: &Body) -> Cfg {
        Cfg::new(body.entry(), body.block_limit(), |block| body.succs(block).iter().copied())
    }

    pub fn entry(&self) -> Block {
        self.entry
    }

    pub fn block_limit(&self) -> usize {
        self.succs.starts.len() - 1
    }

    #[inline]
    pub fn succs(&self, block: Block) -> &[Block] {
        self.succs.of(block)
    }

    /// Unreachable predecessors too.
    #[inline]
    pub fn preds(&self, block: Block) -> &[Block] {
        self.preds.of(block)
    }

    pub fn reverse_postorder(&self) -> Vec<Block> {
        reverse_postorder(self.entry, self.block_limit(), |block| self.succs(block))
    }
}

impl Body {
    /// The reachable blocks, each before its successors apart from back edges.
    pub fn reverse_postorder(&self) -> Vec<Block> {
        reverse_postorder(self.entry(), self.block_limit(), |block| self.succs(block))
    }
}

/// Of two successors that do not reach each other, the first comes first.
pub fn reverse_postorder<'a>(
    entry: Block,
    block_limit: usize,
    succs: impl Fn(Block) -> &'a [Block],
) -> Vec<Block> {
    let mut seen = vec![false; block_limit];
    seen[entry.index()] = true;
    let mut order = Vec::with_capacity(block_limit);
    let mut stack: SmallVec<[_; 32]> = smallvec![(entry, succs(entry).iter())];
    while let Some((block, rest)) = stack.last_mut() {
        match rest.rfind(|succ| !seen[succ.index()]) {
            Some(&succ) => {
                seen[succ.index()] = true;
                stack.push((succ, succs(succ).iter()));
            }
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
