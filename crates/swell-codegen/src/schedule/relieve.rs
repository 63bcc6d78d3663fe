//! Looks for an order of a block that needs fewer registers.
//!
//! Nodes are visited in their first order. One that would raise the pressure is put off until something
//! needs it, and one that would not runs as soon as it can.

use swell_analysis::Lists;

use super::graph::{Graph, Kind, NodeId, Pressure};
use super::products::{Products, is_product};

/// Returns the best order found, which is the first if that stays within `comfortable`, and its pressures.
pub(super) fn relieve(graph: &Graph, comfortable: Pressure) -> (Vec<NodeId>, Vec<Pressure>) {
    // What orders a block of products afterwards only lifts, so it starts from the least pressure.
    let comfortable = if graph.has_products { Pressure { vgprs: 0, ..comfortable } } else { comfortable };
    let excess = |pressures: &[Pressure]| {
        let peak = |of: fn(&Pressure) -> i32| {
            pressures.iter().map(of).max().unwrap_or(0).max(of(&comfortable)) - of(&comfortable)
        };
        4 * peak(|pressure| pressure.vgprs) + peak(|pressure| pressure.sgprs)
    };
    let order: Vec<NodeId> = (0..graph.nodes.len() as NodeId).collect();
    let mut best = (graph.pressures(&order), order);
    for patience in [Patience::Leaves, Patience::Trees] {
        if excess(&best.0) > 0 {
            let order = Lazy::new(graph, patience).run();
            let pressures = graph.pressures(&order);
            if excess(&pressures) < excess(&best.0) {
                best = (pressures, order);
            }
        }
    }
    (best.1, best.0)
}

/// What may be put off.
#[derive(Clone, Copy, PartialEq)]
enum Patience {
    /// A node that frees less than it takes, once its sources have been computed.
    Leaves,
    /// Also one that frees only sources which are themselves put off.
    Trees,
}

struct Lazy<'a> {
    graph: &'a Graph,
    patience: Patience,
    succs: Lists<NodeId>,
    waiting_for: Vec<u32>,
    readers: Vec<u32>,
    /// The exclusive or of each local's remaining readers, which names the last of them.
    reader_sums: Vec<NodeId>,
    is_done: Vec<bool>,
    order: Vec<NodeId>,
    /// The work lists of `demand` and `emit`.
    stack: Vec<(NodeId, usize)>,
    candidates: Vec<NodeId>,
}

impl<'a> Lazy<'a> {
    fn new(graph: &'a Graph, patience: Patience) -> Lazy<'a> {
        let nodes = 0..graph.nodes.len() as NodeId;
        let mut reader_sums = vec![0; graph.locals.len()];
        for node in nodes.clone() {
            graph.uses(node).iter().for_each(|&local| reader_sums[local as usize] ^= node);
        }
        let waiting_for = nodes.clone().map(|node| graph.preds(node).len() as u32).collect();
        Lazy {
            graph,
            patience,
            succs: graph.succs(),
            waiting_for,
            readers: graph.readers(),
            reader_sums,
            is_done: vec![false; nodes.len()],
            order: Vec::with_capacity(nodes.len()),
            stack: Vec::new(),
            candidates: Vec::new(),
        }
    }

    fn run(mut self) -> Vec<NodeId> {
        let count = self.graph.nodes.len() as NodeId;
        let mut products =
            if self.graph.has_products { Products::new(self.graph) } else { Products::default() };
        for node in 0..count {
            while is_product(self.graph, node) && !self.is_done[node as usize] {
                let cheapest = products.cheapest(self.graph, &self.is_done, &mut self.readers);
                self.demand(cheapest.unwrap_or(node));
            }
            let can_wait = matches!(self.graph.kind(node), Kind::Alu | Kind::Load(_)) && node + 1 < count;
            if !can_wait || !self.raises_pressure(node) {
                self.demand(node);
            }
        }
        (0..count).for_each(|node| self.demand(node));
        self.order
    }

    fn raises_pressure(&self, node: NodeId) -> bool {
        let mut change = self.graph.change(node, &self.readers);
        for &index in self.graph.uses(node).iter().filter(|_| self.patience == Patience::Trees) {
            let local = &self.graph.locals[index as usize];
            if self.readers[index as usize] == 1
                && local.definer().is_some_and(|definer| !self.is_done[definer as usize])
            {
                change += local.pressure();
            }
        }
        (change.vgprs, change.sgprs) > (0, 0)
    }

    /// Runs `node`, after all that it depends on.
    fn demand(&mut self, node: NodeId) {
        self.stack.push((node, 0));
        while let Some((node, next)) = self.stack.pop() {
            match self.graph.preds(node).get(next) {
                _ if self.is_done[node as usize] => {}
                Some(&pred) => self.stack.extend([(node, next + 1), (pred, 0)]),
                None => self.emit(node),
            }
        }
    }

    /// Runs `first`, and then whatever that makes worth running.
    fn emit(&mut self, first: NodeId) {
        self.candidates.push(first);
        while let Some(node) = self.candidates.pop() {
            let is_ready =
                self.is_done.get(node as usize) == Some(&false) && self.waiting_for[node as usize] == 0;
            if !is_ready || node != first && self.raises_pressure(node) {
                continue;
            }
            self.is_done[node as usize] = true;
            self.order.push(node);
            for &local in self.graph.uses(node) {
                self.readers[local as usize] -= 1;
                self.reader_sums[local as usize] ^= node;
                self.candidates
                    .extend((self.readers[local as usize] == 1).then_some(self.reader_sums[local as usize]));
            }
            for &succ in self.succs.of(node as usize).iter().rev() {
                self.waiting_for[succ as usize] -= 1;
                self.candidates.push(succ);
            }
        }
    }
}
