//! Which values and branches may differ between the lanes of a wave.
//!
//! Divergence spreads in three ways: from operands to results; from a branch to the phis where its
//! paths meet again; and from a cycle that lanes leave at different times to the uses outside it.
//! The algorithm reads a [`DataFlow`], which IR and machine IR can both be reduced to.

mod ir;
mod joins;
#[cfg(test)]
mod tests;

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;
use swell_ir::{Block, Body, Use, Value, ValueKind};

pub use self::ir::branch_marker;
use self::joins::{Effect, Joins};
use crate::graph::NONE;
use crate::{Analysis, Lists, Loop, Loops, Shape};

/// How a node comes to be divergent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// It always is.
    Divergent,
    /// It never is.
    Uniform,
    /// Through an operand.
    Operands,
    /// Through an operand, or because lanes come from different predecessors: a phi of unequal values.
    Merge,
    /// Through an operand, and then lanes part at the end of its block.
    Branch,
}

/// Numbered nodes, each in a block, and which of them read which.
#[derive(Debug, PartialEq, Eq)]
pub struct DataFlow {
    nodes: Vec<(Block, Source)>,
    /// By node, the last of its entries in `reads`.
    last_reads: Vec<u32>,
    /// A user, and the operand's entry before this one.
    reads: Vec<(u32, u32)>,
    /// For IR, the node of the first parameter. Instructions go by their own numbers.
    first_param: usize,
}

impl DataFlow {
    /// A node that is never described is uniform.
    pub fn new(node_count: usize) -> DataFlow {
        let nodes = vec![(Block::new(0), Source::Uniform); node_count];
        let (last_reads, reads) = (vec![NONE; node_count], Vec::with_capacity(2 * node_count));
        DataFlow { nodes, last_reads, reads, first_param: node_count }
    }

    /// A branch that is always divergent is a [`Source::Branch`] that reads a divergent node.
    pub fn describe(
        &mut self,
        node: usize,
        block: Block,
        source: Source,
        operands: impl Iterator<Item = usize>,
    ) {
        self.nodes[node] = (block, source);
        if !matches!(source, Source::Divergent | Source::Uniform) {
            for operand in operands {
                let before = std::mem::replace(&mut self.last_reads[operand], self.reads.len() as u32);
                self.reads.push((node as u32, before));
            }
        }
    }

    /// By cycle, the nodes outside it that read one inside.
    fn escapes(&self, cycles: &Loops) -> Lists<u32> {
        let mut escapes = Vec::new();
        for (&(block, _), node) in self.nodes.iter().zip(0..).filter(|_| !cycles.is_empty()) {
            for user in self.users(node) {
                let to = self.nodes[user as usize].0;
                let left =
                    cycles.around(block).take_while(|&cycle| to != block && !cycles.contains(cycle, to));
                escapes.extend(left.map(|cycle| (cycle.index() as u32, user)));
            }
        }
        Lists::new(cycles.len(), &escapes)
    }

    fn users(&self, node: u32) -> impl Iterator<Item = u32> {
        let entry = |index: u32| self.reads.get(index as usize);
        std::iter::successors(entry(self.last_reads[node as usize]), move |read| entry(read.1))
            .map(|read| read.0)
    }
}

/// Instructions and blocks made after the analysis count as divergent.
#[derive(Debug)]
pub struct Uniformity {
    nodes: FixedBitSet,
    first_param: usize,
    branches: FixedBitSet,
    joins: FixedBitSet,
    exits: FixedBitSet,
    cycles: std::sync::Arc<Loops>,
}

impl Uniformity {
    #[inline]
    pub fn is_divergent(&self, value: impl Into<Value>) -> bool {
        match value.into().kind() {
            ValueKind::Inst(inst) => inst.index() >= self.first_param || self.nodes[inst.index()],
            ValueKind::Param(index) => self.is_divergent_node(self.first_param + index),
            ValueKind::Const(_) => false,
        }
    }

    #[inline]
    pub fn is_uniform(&self, value: impl Into<Value>) -> bool {
        !self.is_divergent(value)
    }

    #[inline]
    pub fn is_divergent_node(&self, node: usize) -> bool {
        node >= self.nodes.len() || self.nodes[node]
    }

    /// Whether lanes may see different values in an operand: it is divergent, or they left its
    /// cycle at different times.
    pub fn is_divergent_use(&self, body: &Body, at: Use) -> bool {
        let value = body.operand(at.inst, at.index);
        let leaves = |def| self.leaves_divergent_cycle(body.block_of(def), body.block_of(at.inst));
        self.is_divergent(value) || value.as_inst().is_some_and(leaves)
    }

    /// Whether a cycle with a divergent exit holds `from` but not `to`.
    pub fn leaves_divergent_cycle(&self, from: Block, to: Block) -> bool {
        let mut left = self.cycles.around(from).take_while(|&cycle| !self.cycles.contains(cycle, to));
        left.any(|cycle| self.has_divergent_exit(cycle))
    }

    pub fn has_divergent_branch(&self, block: Block) -> bool {
        block.index() >= self.branches.len() || self.branches[block.index()]
    }

    pub fn has_divergent_branches(&self) -> bool {
        !self.branches.is_clear()
    }

    /// Whether lanes that parted may come to a block from different predecessors.
    pub fn is_divergent_join(&self, block: Block) -> bool {
        block.index() >= self.joins.len() || self.joins[block.index()]
    }

    /// Whether lanes may leave one of [`Uniformity::cycles`] in different iterations.
    pub fn has_divergent_exit(&self, cycle: Loop) -> bool {
        self.exits[cycle.index()]
    }

    pub fn cycles(&self) -> &Loops {
        &self.cycles
    }
}

impl Analysis for Uniformity {
    const NAME: &'static str = "UniformityInfoAnalysis";
    type Input = DataFlow;

    fn compute(flow: &DataFlow, shape: &Shape) -> Uniformity {
        let (cycles, block_limit) = (shape.cycles(), shape.cfg().block_limit());
        let result = Uniformity {
            nodes: FixedBitSet::with_capacity(flow.nodes.len()),
            first_param: flow.first_param,
            branches: FixedBitSet::with_capacity(block_limit),
            joins: FixedBitSet::with_capacity(block_limit),
            exits: FixedBitSet::with_capacity(cycles.len()),
            cycles,
        };

        let mut solver = Solver { flow, result, work: Vec::new(), branches: Vec::new() };
        let sources = flow.nodes.iter().enumerate().filter(|(_, node)| node.1 == Source::Divergent);
        sources.for_each(|(node, _)| solver.mark(node as u32));
        solver.spread_to_users();
        if !solver.branches.is_empty() {
            solver.follow_branches(shape);
        }
        solver.result
    }
}

struct Solver<'a> {
    flow: &'a DataFlow,
    result: Uniformity,
    /// Divergent nodes and branches whose consequences are still to be drawn.
    work: Vec<u32>,
    branches: Vec<Block>,
}

impl Solver<'_> {
    #[inline]
    fn mark(&mut self, node: u32) {
        if !self.result.nodes.put(node as usize) {
            self.work.push(node);
        }
    }

    fn spread_to_users(&mut self) {
        while let Some(node) = self.work.pop() {
            if let (block, Source::Branch) = self.flow.nodes[node as usize]
                && !self.result.branches.put(block.index())
            {
                self.branches.push(block);
            }
            self.flow.users(node).for_each(|user| self.mark(user));
        }
    }

    fn follow_branches(&mut self, shape: &Shape) {
        let (cycles, dominators) = (shape.cycles(), shape.dominators());
        let placed: Vec<(u32, u32)> =
            self.flow.nodes.iter().enumerate().map(|(index, node)| (node.0.as_u32(), index as u32)).collect();
        let nodes_in = Lists::new(shape.cfg().block_limit(), &placed);
        let escapes = self.flow.escapes(&cycles);
        let mut joins = Joins::new(shape.cfg(), &cycles, &dominators);
        while let Some(block) = self.branches.pop() {
            joins.part_at(block);
            for effect in joins.effects.drain(..) {
                self.apply(effect, &cycles, &nodes_in, &escapes);
            }
            self.spread_to_users();
        }
    }

    fn apply(&mut self, effect: Effect, cycles: &Loops, nodes_in: &Lists<u32>, escapes: &Lists<u32>) {
        let flow = self.flow;
        let nodes_of = |cycle| cycles.blocks(cycle).iter().flat_map(|block| nodes_in.of(block.index()));
        match effect {
            Effect::Join(block) if self.result.joins.put(block.index()) => {}
            Effect::Join(block) => {
                let nodes = nodes_in.of(block.index()).iter();
                for &n in nodes.filter(|&&node| flow.nodes[node as usize].1 == Source::Merge) {
                    self.mark(n);
                }
            }
            Effect::Exit(cycle) => {
                self.result.exits.insert(cycle.index());
                escapes.of(cycle.index()).iter().for_each(|&user| self.mark(user));
            }
            Effect::Tangle(cycle) => {
                self.result.joins.extend(cycles.blocks(cycle).iter().map(|block| block.index()));
                let nodes = nodes_of(cycle).filter(|&&node| flow.nodes[node as usize].1 != Source::Uniform);
                nodes.for_each(|&node| self.mark(node));
            }
        }
    }
}
