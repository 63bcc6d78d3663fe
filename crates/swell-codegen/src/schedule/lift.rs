//! Lifts each load, with the arithmetic that makes its address, as far as registers allow.
//!
//! Loads of one unit keep their order, so that they return in the order in which they are needed. The
//! exception is a load that would otherwise wait behind one whose address had to be loaded first.

use swell_isa::Unit;

use super::graph::{Graph, Kind, NodeId, Pressure};

/// The most nodes that go along with one load.
const MOST_COMPANIONS: usize = 24;

/// How many nodes it is worth passing.
fn reach(unit: Unit) -> usize {
    match unit {
        Unit::Vmem => 200,
        Unit::Smem => 100,
        _ => 48,
    }
}

/// Keeps `pressures`, which has the pressure after each node of `order`, an upper bound.
pub(super) fn lift_loads(graph: &Graph, order: &mut [NodeId], pressures: &mut [Pressure], limit: Pressure) {
    if !graph.nodes.iter().any(|node| matches!(node.kind, Kind::Load(_))) {
        return;
    }
    let mut lifter = Lifter {
        graph,
        limit,
        depths: load_depths(graph),
        needed_by: vec![NodeId::MAX; graph.nodes.len()],
        readers_lifted: vec![(NodeId::MAX, 0); graph.locals.len()],
        lifted: Vec::new(),
        passed: Vec::new(),
    };
    // Scalar loads mostly fetch the others' addresses, so they go last and end up ahead of those.
    for scalar in [false, true] {
        for index in 0..order.len() {
            if let Kind::Load(unit) = graph.kind(order[index])
                && (unit == Unit::Smem) == scalar
            {
                lifter.lift(unit, &mut order[..=index], &mut pressures[..=index]);
            }
        }
    }
}

/// For each node, the longest chain of loads that its sources come from.
fn load_depths(graph: &Graph) -> Vec<u32> {
    let mut depths: Vec<u32> = Vec::with_capacity(graph.nodes.len());
    for node in 0..graph.nodes.len() as NodeId {
        let definers = graph.uses(node).iter().filter_map(|&local| graph.locals[local as usize].definer());
        let depth = definers
            .map(|from| depths[from as usize] + u32::from(matches!(graph.kind(from), Kind::Load(_))))
            .max();
        depths.push(depth.unwrap_or(0));
    }
    depths
}

struct Lifter<'a> {
    graph: &'a Graph,
    limit: Pressure,
    depths: Vec<u32>,
    /// The last load that was found to depend on each node.
    needed_by: Vec<NodeId>,
    /// For each local, how many of its readers go along with which load.
    readers_lifted: Vec<(NodeId, u32)>,
    /// Both from the last to the first.
    lifted: Vec<NodeId>,
    passed: Vec<(NodeId, Pressure)>,
}

impl Lifter<'_> {
    /// Lifts the last node of `order`.
    fn lift(&mut self, unit: Unit, order: &mut [NodeId], pressures: &mut [Pressure]) {
        let graph = self.graph;
        let mut top = order.len() - 1;
        let load = order[top];
        self.lifted.clear();
        self.passed.clear();
        let mut extra = self.take_along(load, load);
        while top > 0 && self.passed.len() < reach(unit) {
            let (node, pressure) = (order[top - 1], pressures[top - 1]);
            if self.needed_by[node as usize] == load {
                let goes_along = graph.kind(node) == Kind::Alu
                    || graph.kind(node) == Kind::Load(Unit::Smem) && unit != Unit::Smem;
                if !goes_along || self.lifted.len() > MOST_COMPANIONS {
                    break;
                }
                extra += self.take_along(node, load);
            } else {
                let keeps_order = graph.kind(node) == Kind::Load(unit)
                    && self.depths[node as usize] <= self.depths[load as usize];
                let before = if top > 1 { pressures[top - 2] } else { graph.entry };
                if keeps_order
                    || pressure.is_exceeded_by(extra, self.limit)
                    || before.is_exceeded_by(extra, self.limit)
                {
                    break;
                }
                self.passed.push((node, pressure + extra));
            }
            top -= 1;
        }
        if self.passed.is_empty() {
            return;
        }
        let at_top = extra + if top > 0 { pressures[top - 1] } else { graph.entry };
        let nodes =
            self.lifted.iter().rev().map(|&node| (node, at_top)).chain(self.passed.iter().rev().copied());
        for (index, (node, pressure)) in (top..).zip(nodes) {
            (order[index], pressures[index]) = (node, pressure);
        }
    }

    /// Adds `node` to those that move, and returns the registers of its results that the others still need.
    fn take_along(&mut self, node: NodeId, load: NodeId) -> Pressure {
        let graph = self.graph;
        self.lifted.push(node);
        graph.preds(node).iter().for_each(|&pred| self.needed_by[pred as usize] = load);
        for &local in graph.uses(node) {
            let (by, count) = &mut self.readers_lifted[local as usize];
            *count = if std::mem::replace(by, load) == load { *count + 1 } else { 1 };
        }
        let escaping = graph.defs(node).iter().filter(|&&local| {
            self.readers_lifted[local as usize] != (load, graph.locals[local as usize].readers)
        });
        escaping.fold(Pressure::default(), |sum, &local| sum + graph.locals[local as usize].pressure())
    }
}
