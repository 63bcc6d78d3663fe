//! Chooses the matrix product to do next, when the aim is to need few registers.
//!
//! Front ends finish one accumulator before they start the next, which keeps every factor of a tile alive. Doing
//! whichever product adds least to the registers goes through the factors one step of the sum at a time instead.

use super::graph::{Graph, Kind, NodeId};
use super::hints::Kinds;

/// The most nodes that a product may wait for and still be compared, and how many products are.
const MOST_NEEDED: usize = 40;
const MOST_COMPARED: usize = 256;

#[derive(Default)]
pub(super) struct Products {
    /// From the last to the first. Those that are done are dropped as they are met.
    left: Vec<NodeId>,
    needed: Vec<NodeId>,
}

impl Products {
    pub fn new(graph: &Graph) -> Products {
        let nodes = (0..graph.nodes.len() as NodeId).rev();
        Products { left: nodes.filter(|&node| is_product(graph, node)).collect(), needed: Vec::new() }
    }

    /// The product that, with the loads and arithmetic which it still needs, raises the pressure least.
    /// `readers` is as it was afterwards.
    pub fn cheapest(&mut self, graph: &Graph, is_done: &[bool], readers: &mut [u32]) -> Option<NodeId> {
        let mut best: Option<(i32, NodeId)> = None;
        for index in (0..self.left.len()).rev().take(MOST_COMPARED) {
            let product = self.left[index];
            if is_done[product as usize] {
                self.left.remove(index);
            } else if self.find_needed(graph, product, is_done) {
                let growth = self.growth(graph, readers);
                best = best.filter(|best| best.0 <= growth).or(Some((growth, product)));
            }
        }
        best.map(|(_, product)| product)
    }

    /// False if the product waits for another, for an effect, or for too much.
    fn find_needed(&mut self, graph: &Graph, product: NodeId, is_done: &[bool]) -> bool {
        self.needed.clear();
        self.needed.push(product);
        let mut next = 0;
        while let Some(&node) = self.needed.get(next) {
            for &pred in graph.preds(node).iter().filter(|&&pred| !is_done[pred as usize]) {
                let is_plain =
                    matches!(graph.kind(pred), Kind::Alu | Kind::Load(_)) && !is_product(graph, pred);
                if !is_plain || self.needed.len() > MOST_NEEDED {
                    return false;
                }
                if !self.needed.contains(&pred) {
                    self.needed.push(pred);
                }
            }
            next += 1;
        }
        true
    }

    fn growth(&mut self, graph: &Graph, readers: &mut [u32]) -> i32 {
        self.needed.sort_unstable();
        let mut growth = 0;
        for &node in &self.needed {
            growth += graph.change(node, readers).vgprs;
            graph.uses(node).iter().for_each(|&local| readers[local as usize] -= 1);
        }
        for &node in &self.needed {
            graph.uses(node).iter().for_each(|&local| readers[local as usize] += 1);
        }
        growth
    }
}

pub(super) fn is_product(graph: &Graph, node: NodeId) -> bool {
    graph.nodes[node as usize].kinds.contains(Kinds::MATRIX)
}
