//! Dominance for the verifier, by Cooper, Harvey and Kennedy's iteration. It shares nothing with
//! the analysis that passes use, and so checks it.

use cranelift_entity::EntityRef;

use crate::{Block, Body};

const UNREACHABLE: u32 = u32::MAX;

pub(super) struct Dominance {
    /// Each block's position in reverse postorder.
    positions: Vec<u32>,
    /// By position: where the block's subtree starts in a preorder of the tree, and its size.
    subtrees: Vec<(u32, u32)>,
}

impl Dominance {
    pub(super) fn new(body: &Body) -> Dominance {
        let order = body.reverse_postorder();
        let mut positions = vec![UNREACHABLE; body.block_limit()];
        (0..).zip(&order).for_each(|(position, block)| positions[block.index()] = position);
        let parents = parents(body, &order, &positions);
        let mut subtrees = vec![(0, 1); order.len()];
        for position in (1..order.len()).rev() {
            subtrees[parents[position] as usize].1 += subtrees[position].1;
        }
        let mut next_starts = vec![1; order.len()];
        for position in 1..order.len() {
            let start = next_starts[parents[position] as usize];
            next_starts[parents[position] as usize] += subtrees[position].1;
            (subtrees[position].0, next_starts[position]) = (start, start + 1);
        }
        Dominance { positions, subtrees }
    }

    pub(super) fn is_reachable(&self, block: Block) -> bool {
        self.positions[block.index()] != UNREACHABLE
    }

    /// Everything dominates an unreachable block.
    pub(super) fn dominates(&self, above: Block, below: Block) -> bool {
        let subtree = |block: Block| self.subtrees.get(self.positions[block.index()] as usize);
        match (subtree(above), subtree(below)) {
            (Some(&(start, size)), Some((inner, _))) => (start..start + size).contains(inner),
            (_, below) => below.is_none(),
        }
    }
}

/// The immediate dominators, by position.
fn parents(body: &Body, order: &[Block], positions: &[u32]) -> Vec<u32> {
    let mut parents = vec![UNREACHABLE; order.len()];
    parents[0] = 0;
    let mut preds = Vec::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (position, &block) in order.iter().enumerate().skip(1) {
            preds.clear();
            preds.extend(body.preds(block).iter().map(|pred| positions[pred.index()]));
            preds.retain(|&pred| pred != UNREACHABLE && parents[pred as usize] != UNREACHABLE);
            // Taking the latest first climbs a chain of predecessors once, not once for each.
            preds.sort_unstable();
            let parent = preds.iter().rev().copied().reduce(|mut a, mut b| {
                while a != b {
                    (a, b) = (parents[a.max(b) as usize], a.min(b));
                }
                a
            });
            let parent = parent.expect("some predecessor comes earlier");
            changed |= std::mem::replace(&mut parents[position], parent) != parent;
        }
    }
    parents
}
