//! Dominator and post-dominator trees, by Georgiadis's Semi-NCA algorithm.

use cranelift_entity::EntityRef;
use swell_ir::{Block, Body, Cfg, Inst, Op, Value};

use crate::graph::{Lists, NONE, Search};

/// Blocks made after the tree count as unreachable.
#[derive(Debug, PartialEq, Eq)]
pub struct DomTree {
    nodes: Vec<Node>,
    children: Lists<Block>,
    preorder: Vec<Block>,
    reverse_postorder: Vec<Block>,
    /// Loops are found with the same search.
    pub(crate) search: Search,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Node {
    /// The root is its own parent.
    parent: Block,
    /// A farther ancestor, chosen as in Myers's skew-binary lists, for searches in logarithmic time.
    jump: Block,
    depth: u32,
    /// The subtree's range in `preorder`.
    first: u32,
    end: u32,
}

impl DomTree {
    pub fn new(cfg: &Cfg) -> DomTree {
        let search = Search::new(cfg);
        let parents = immediate_dominators(cfg, &search);
        let root = cfg.entry();
        let unreachable = Node { parent: root, jump: root, depth: 0, first: NONE, end: 0 };
        let mut nodes = vec![unreachable; cfg.block_limit()];
        let mut sizes = vec![1_u32; parents.len()];
        for number in (1..parents.len()).rev() {
            sizes[parents[number] as usize] += sizes[number];
        }

        let reverse_postorder: Vec<Block> = search.postorder.iter().rev().copied().collect();
        let mut preorder = vec![root; parents.len()];
        let mut edges = Vec::with_capacity(parents.len());
        // `end` grows as children are placed.
        nodes[root.index()] = Node { first: 0, end: 1, ..unreachable };
        for &block in &reverse_postorder[1..] {
            let number = search.number_of(block) as usize;
            let parent = search.preorder[parents[number] as usize];
            let above = nodes[parent.index()];
            let far = nodes[above.jump.index()];
            let doubles = above.depth - far.depth == far.depth - nodes[far.jump.index()].depth;
            let jump = if doubles { far.jump } else { parent };
            nodes[block.index()] =
                Node { parent, jump, depth: above.depth + 1, first: above.end, end: above.end + 1 };
            nodes[parent.index()].end += sizes[number];
            preorder[above.end as usize] = block;
            edges.push((parent.as_u32(), block));
        }
        DomTree { children: Lists::new(nodes.len(), &edges), nodes, preorder, reverse_postorder, search }
    }

    pub fn root(&self) -> Block {
        self.preorder[0]
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.node(block).is_some()
    }

    /// The immediate dominator; none for the entry and for unreachable blocks.
    #[inline]
    pub fn idom(&self, block: Block) -> Option<Block> {
        self.node(block).map(|node| node.parent).filter(|&parent| parent != block)
    }

    /// In reverse postorder.
    pub fn children(&self, block: Block) -> &[Block] {
        if self.is_reachable(block) { self.children.of(block.index()) } else { &[] }
    }

    /// Zero for the entry.
    pub fn depth(&self, block: Block) -> u32 {
        self.node(block).map_or(0, |node| node.depth)
    }

    /// A block dominates itself, and every block dominates an unreachable one. Constant time.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.node(b).is_none_or(|b| self.node(a).is_some_and(|a| a.first <= b.first && b.first < a.end))
    }

    #[inline]
    pub fn strictly_dominates(&self, a: Block, b: Block) -> bool {
        a != b && self.dominates(a, b)
    }

    /// The deepest block that dominates both.
    pub fn nearest_common(&self, a: Block, b: Block) -> Block {
        if self.is_reachable(a) { self.find_ancestor(a, |above| self.dominates(above, b)) } else { b }
    }

    /// The deepest dominator of a reachable block that passes a test, which all dominators above
    /// such a one must pass too; failing that, the root. Logarithmic time.
    pub fn find_ancestor(&self, mut block: Block, test: impl Fn(Block) -> bool) -> Block {
        while !test(block) && block != self.root() {
            let node = &self.nodes[block.index()];
            block = if test(node.jump) { node.parent } else { node.jump };
        }
        block
    }

    /// The reachable blocks, each followed at once by those that it dominates.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// A block's place in [`DomTree::preorder`].
    pub fn preorder_index(&self, block: Block) -> Option<usize> {
        self.node(block).map(|node| node.first as usize)
    }

    /// A block and all that it dominates, in preorder.
    pub fn subtree(&self, block: Block) -> &[Block] {
        self.node(block).map_or(&[], |node| &self.preorder[node.first as usize..node.end as usize])
    }

    /// By block: the joins that it leads to without strictly dominating them.
    pub fn frontiers(&self, graph: &impl crate::Graph, block_limit: usize) -> Vec<Vec<Block>> {
        let mut frontiers = vec![Vec::new(); block_limit];
        for &join in self.preorder().iter().filter(|&&block| graph.preds(block).len() > 1) {
            for &pred in graph.preds(join).iter().filter(|&&pred| self.is_reachable(pred)) {
                let mut runner = Some(pred);
                while let Some(block) = runner.filter(|_| runner != self.idom(join)) {
                    if frontiers[block.index()].last() == Some(&join) {
                        break;
                    }
                    frontiers[block.index()].push(join);
                    runner = self.idom(block);
                }
            }
        }
        frontiers
    }

    /// That of the control flow graph.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.reverse_postorder
    }

    /// Whether `value` is defined on every path to `at`. Within one block this takes time in
    /// proportion to the distance between the two. A phi stands for the start of its block.
    pub fn value_dominates(&self, body: &Body, value: Value, at: Inst) -> bool {
        let Some(def) = value.as_inst() else { return true };
        if body.block_of(def) != body.block_of(at) {
            return self.dominates(body.block_of(def), body.block_of(at));
        }
        if body.op(at) == Op::Phi || def == at {
            return false;
        }
        let (mut after_def, mut after_at) = (body.next(def), body.next(at));
        while let (Some(a), Some(b)) = (after_def, after_at) {
            if a == at || b == def {
                return a == at;
            }
            (after_def, after_at) = (body.next(a), body.next(b));
        }
        after_def.is_some()
    }

    #[inline]
    fn node(&self, block: Block) -> Option<&Node> {
        self.nodes.get(block.index()).filter(|node| node.first != NONE)
    }
}

/// By preorder number, the number of each block's immediate dominator.
fn immediate_dominators(cfg: &Cfg, search: &Search) -> Vec<u32> {
    let count = search.preorder.len();
    let mut semi: Vec<u32> = (0..count as u32).collect();
    // A forest over the blocks done so far; `least` is the least semidominator on the way to `link`.
    let (mut link, mut least) = (search.parent.clone(), semi.clone());
    let mut path = Vec::new();
    for number in (1..count).rev() {
        for &pred in cfg.preds(search.preorder[number]) {
            let pred = search.number_of(pred) as usize;
            if pred >= count {
                continue;
            }
            let mut top = pred;
            while top > number && link[top] as usize > number {
                path.push(top);
                top = link[top] as usize;
            }
            while let Some(below) = path.pop() {
                (least[below], link[below]) = (least[below].min(least[top]), link[top]);
                top = below;
            }
            semi[number] = semi[number].min(least[pred]);
        }
        least[number] = semi[number];
    }
    let mut parents = search.parent.clone();
    for number in 1..count {
        while parents[number] > semi[number] {
            parents[number] = parents[parents[number] as usize];
        }
    }
    parents
}

/// The tree's root is a virtual exit. It follows every block without successors, and one block of
/// each loop that has no way out.
#[derive(Debug, PartialEq, Eq)]
pub struct PostDomTree(DomTree);

impl PostDomTree {
    pub fn new(cfg: &Cfg) -> PostDomTree {
        let search = Search::new(cfg);
        let is_reachable = |block: &Block| search.number_of(*block) != NONE;
        let mut roots = Vec::new();
        let mut leaves = vec![false; cfg.block_limit()];
        let ends = search.postorder.iter().filter(|&&block| cfg.succs(block).is_empty());
        for &root in ends.chain(&search.postorder) {
            if leaves[root.index()] {
                continue;
            }
            roots.push(root);
            let mut work = vec![root];
            while let Some(block) = work.pop() {
                if !std::mem::replace(&mut leaves[block.index()], true) {
                    work.extend(cfg.preds(block));
                }
            }
        }
        let exit = Block::new(cfg.block_limit());
        let preds = |block| if block == exit { &roots } else { cfg.preds(block) };
        let reversed =
            Cfg::new(exit, exit.index() + 1, |block| preds(block).iter().copied().filter(is_reachable));
        PostDomTree(DomTree::new(&reversed))
    }

    /// The immediate post-dominator, unless that is the virtual exit.
    pub fn ipdom(&self, block: Block) -> Option<Block> {
        self.0.idom(block).filter(|&parent| parent != self.0.root())
    }

    /// Whether every path from `b` to the exit passes `a`.
    pub fn post_dominates(&self, a: Block, b: Block) -> bool {
        self.0.dominates(a, b)
    }

    pub fn nearest_common(&self, a: Block, b: Block) -> Option<Block> {
        Some(self.0.nearest_common(a, b)).filter(|&common| common != self.0.root())
    }

    /// The dominator tree of the reversed graph. Its root is no block of the body.
    pub fn tree(&self) -> &DomTree {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::testing::{blocks, cfg, random_cfg, reaches};

    #[test]
    fn dominance_matches_its_definition() {
        for seed in 0..500 {
            let cfg = random_cfg(seed);
            let tree = DomTree::new(&cfg);
            for (a, b) in blocks(&cfg).flat_map(|a| blocks(&cfg).map(move |b| (a, b))) {
                let avoidable = reaches(&cfg, cfg.entry(), b, |block| block != a);
                assert_eq!(tree.dominates(a, b), !avoidable, "seed {seed}: {a} over {b}");
                if tree.is_reachable(a) && tree.is_reachable(b) {
                    let common = blocks(&cfg).filter(|&c| tree.dominates(c, a) && tree.dominates(c, b));
                    assert_eq!(Some(tree.nearest_common(a, b)), common.max_by_key(|&c| tree.depth(c)));
                }
            }
        }
    }

    #[test]
    fn an_endless_loop_counts_as_an_exit() {
        let tree = PostDomTree::new(&cfg(&[&[1, 3][..], &[2], &[1], &[4, 5], &[5], &[]]));
        let parents: Vec<_> = (0..6).map(|n| tree.ipdom(Block::new(n)).map(Block::index)).collect();
        assert_eq!(parents, [None, Some(2), None, Some(5), Some(5), None]);
    }
}
