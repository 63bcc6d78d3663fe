//! What the analyses need of a control flow graph, and a compact table of lists.

use swell_ir::{Block, Body, Cfg};

/// The edges of a body or of a bare [`Cfg`]. Successors may repeat.
pub trait Graph {
    fn succs(&self, block: Block) -> &[Block];
    fn preds(&self, block: Block) -> &[Block];
}

impl Graph for Cfg {
    fn succs(&self, block: Block) -> &[Block] {
        self.succs(block)
    }

    fn preds(&self, block: Block) -> &[Block] {
        self.preds(block)
    }
}

impl Graph for Body {
    fn succs(&self, block: Block) -> &[Block] {
        self.succs(block)
    }

    fn preds(&self, block: Block) -> &[Block] {
        self.preds(block)
    }
}

/// One list for each index, all in one allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Lists<T> {
    /// Groups items by their index, which is below `count`. Each list keeps the order of `pairs`.
    pub fn new(count: usize, pairs: &[(u32, T)]) -> Self {
        let mut starts = vec![0_u32; count + 1];
        pairs.iter().for_each(|&(index, _)| starts[index as usize] += 1);
        (0..count).for_each(|index| starts[index + 1] += starts[index]);
        let mut items: Vec<T> = pairs.iter().map(|pair| pair.1).collect();
        for &(index, item) in pairs.iter().rev() {
            starts[index as usize] -= 1;
            items[starts[index as usize] as usize] = item;
        }
        Lists { starts, items }
    }

    #[inline]
    pub fn of(&self, index: usize) -> &[T] {
        &self.items[self.starts[index] as usize..self.starts[index + 1] as usize]
    }
}

pub(crate) const NONE: u32 = u32::MAX;

/// A depth-first search that takes the last successor first, so that the first one comes first in
/// reverse postorder.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Search {
    pub preorder: Vec<Block>,
    pub postorder: Vec<Block>,
    /// By block: its place in `preorder`, or `NONE`.
    pub number: Vec<u32>,
    /// By number: the parent's number, and one more than the last descendant's.
    pub parent: Vec<u32>,
    pub end: Vec<u32>,
}

impl Search {
    pub fn new(cfg: &Cfg) -> Search {
        let limit = cfg.block_limit();
        let mut search = Search {
            preorder: Vec::with_capacity(limit),
            postorder: Vec::with_capacity(limit),
            number: vec![NONE; limit],
            parent: Vec::with_capacity(limit),
            end: vec![0; limit],
        };
        let mut stack = Vec::with_capacity(limit);
        stack.push((search.enter(cfg.entry(), 0), cfg.succs(cfg.entry()).iter()));
        while let Some((number, rest)) = stack.last_mut() {
            let number = *number;
            match rest.rfind(|succ| search.number_of(**succ) == NONE) {
                Some(&succ) => stack.push((search.enter(succ, number), cfg.succs(succ).iter())),
                None => {
                    search.end[number as usize] = search.preorder.len() as u32;
                    search.postorder.push(search.preorder[number as usize]);
                    stack.pop();
                }
            }
        }
        search
    }

    fn enter(&mut self, block: Block, parent: u32) -> u32 {
        let number = self.preorder.len() as u32;
        self.number[block.as_u32() as usize] = number;
        self.preorder.push(block);
        self.parent.push(parent);
        number
    }

    #[inline]
    pub fn number_of(&self, block: Block) -> u32 {
        self.number[block.as_u32() as usize]
    }

    /// A block is its own ancestor.
    pub fn is_ancestor(&self, ancestor: Block, block: Block) -> bool {
        let first = self.number_of(ancestor);
        (first..self.end[first as usize]).contains(&self.number_of(block))
    }
}

#[cfg(test)]
pub(crate) mod testing {
    use super::*;

    pub fn cfg(succs: &[impl AsRef<[u32]>]) -> Cfg {
        let targets = |block: Block| succs[block.as_u32() as usize].as_ref().iter().copied();
        Cfg::new(Block::from_u32(0), succs.len(), |block| targets(block).map(Block::from_u32))
    }

    /// Any graph in which no edge leads to the entry.
    pub fn random_cfg(seed: u64) -> Cfg {
        let mut rng = fastrand::Rng::with_seed(seed);
        let count = rng.u32(2..12);
        let succs = |_| (0..[0, 1, 1, 2, 2, 2, 3][rng.usize(..7)]).map(|_| rng.u32(1..count)).collect();
        cfg(&(0..count).map(succs).collect::<Vec<Vec<u32>>>())
    }

    pub fn blocks(cfg: &Cfg) -> impl Iterator<Item = Block> + use<> {
        (0..cfg.block_limit() as u32).map(Block::from_u32)
    }

    /// Whether a path leads from `from` to `to` through allowed blocks alone.
    pub fn reaches(cfg: &Cfg, from: Block, to: Block, allowed: impl Fn(Block) -> bool) -> bool {
        let (mut seen, mut work) = (Vec::new(), vec![from]);
        while let Some(block) = work.pop() {
            if allowed(block) && !seen.contains(&block) {
                seen.push(block);
                work.extend(cfg.succs(block));
            }
        }
        seen.contains(&to)
    }
}
