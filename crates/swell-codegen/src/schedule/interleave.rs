//! Mixes independent arithmetic, so that instructions can issue in pairs and need not wait for each other.
//!
//! The order is followed unless a node a little further on is ready and does better: it pairs with the last
//! instruction, or the next one in order would have to wait. Nothing is brought forward that would wait for
//! a load much sooner than before.

use swell_isa::Unit;

use super::graph::{Graph, Kind, NodeId, Pressure};
use crate::mir::Half;

/// How many nodes are looked at for a better one.
const WINDOW: usize = 32;
/// How many loads further on than any so far a node that is brought forward may wait for.
const LOADS_AHEAD: u32 = 2;

/// Returns the new order, and marks the nodes that are meant to pair with the vector instruction before.
pub(super) fn interleave(
    graph: &Graph,
    order: &[NodeId],
    pressures: &[Pressure],
    limit: Pressure,
) -> (Vec<NodeId>, Vec<bool>) {
    let count = order.len();
    let mut it = Interleaver {
        graph,
        order,
        pressures,
        limit,
        head: 0,
        ready_at: vec![None; count],
        load_numbers: vec![0; count],
        issued: [0; 3],
        arrived: [0; 3],
        readers: graph.readers(),
        early: vec![Pressure::default(); count],
        all_early: Pressure::default(),
        clock: 0,
        out: Vec::with_capacity(count),
    };
    let mut is_second = vec![false; count];
    while it.advance() {
        let head = order[it.head];
        let waits = it.start(head).is_some_and(|start| start > it.clock) && graph.kind(head) == Kind::Alu;
        let other = if waits {
            it.find(|node, start| start <= it.clock && graph.nodes[node as usize].latency > 0)
        } else {
            None
        };
        let first = other.unwrap_or(head);
        it.emit(first, false);
        let Some(half) = graph.nodes[first as usize].half else { continue };
        let pairs = |node: NodeId, start| {
            let fits = graph.nodes[node as usize].half.is_some_and(|other| Half::can_pair(half, other));
            fits && start <= it.clock + 2 && !graph.preds(node).contains(&first)
        };
        if let Some(second) = it.find(pairs) {
            it.emit(second, true);
            is_second[second as usize] = true;
        }
    }
    (it.out, is_second)
}

struct Interleaver<'a> {
    graph: &'a Graph,
    order: &'a [NodeId],
    pressures: &'a [Pressure],
    limit: Pressure,
    /// The index in `order` of the first node that has not been emitted.
    head: usize,
    /// When the result of each emitted node can be read.
    ready_at: Vec<Option<u32>>,
    /// Loads are counted per unit: those emitted, and those that something has waited for.
    load_numbers: Vec<u32>,
    issued: [u32; 3],
    arrived: [u32; 3],
    readers: Vec<u32>,
    /// The registers that each node takes ahead of its place in `order`.
    early: Vec<Pressure>,
    all_early: Pressure,
    clock: u32,
    out: Vec<NodeId>,
}

fn counter(kind: Kind) -> Option<usize> {
    match kind {
        Kind::Load(Unit::Smem) => Some(0),
        Kind::Load(Unit::Lds) => Some(1),
        Kind::Load(_) => Some(2),
        _ => None,
    }
}

impl Interleaver<'_> {
    /// Returns whether any node is left.
    fn advance(&mut self) -> bool {
        while let Some(&node) =
            self.order.get(self.head).filter(|&&node| self.ready_at[node as usize].is_some())
        {
            self.all_early = self.all_early - self.early[node as usize];
            self.head += 1;
        }
        self.head < self.order.len()
    }

    /// When `node` could start, if all that it depends on has been emitted.
    fn start(&self, node: NodeId) -> Option<u32> {
        self.graph
            .preds(node)
            .iter()
            .try_fold(0, |start, &pred| Some(self.ready_at[pred as usize]?.max(start)))
    }

    /// The first ready arithmetic in the window that is `wanted`, given when it could start.
    fn find(&self, wanted: impl Fn(NodeId, u32) -> bool) -> Option<NodeId> {
        let graph = self.graph;
        let (mut peak, mut passes) = (Pressure::default(), false);
        for (&node, &pressure) in self.order.iter().zip(self.pressures).skip(self.head).take(WINDOW) {
            if self.ready_at[node as usize].is_some() {
                continue;
            }
            match graph.kind(node) {
                Kind::Barrier => return None,
                Kind::Alu if self.start(node).is_some_and(|start| wanted(node, start)) => {
                    let has_arrived = |&pred: &NodeId| {
                        counter(graph.kind(pred)).is_none_or(|unit| {
                            self.load_numbers[pred as usize] <= self.arrived[unit] + LOADS_AHEAD
                                && self.arrived[unit] > 0
                        })
                    };
                    let fits = || {
                        !(peak + self.all_early).is_exceeded_by(graph.change(node, &self.readers), self.limit)
                    };
                    if !passes || graph.preds(node).iter().all(has_arrived) && fits() {
                        return Some(node);
                    }
                }
                _ => {}
            }
            (peak, passes) = (peak.max(pressure), true);
        }
        None
    }

    fn emit(&mut self, node: NodeId, is_second: bool) {
        let graph = self.graph;
        let latency = graph.nodes[node as usize].latency;
        if node != self.order[self.head] {
            self.early[node as usize] = graph.change(node, &self.readers).max(Pressure::default());
            self.all_early += self.early[node as usize];
        }
        graph.uses(node).iter().for_each(|&local| self.readers[local as usize] -= 1);
        for &pred in graph.preds(node).iter().filter(|_| graph.kind(node) == Kind::Alu) {
            if let Some(unit) = counter(graph.kind(pred)) {
                self.arrived[unit] = self.arrived[unit].max(self.load_numbers[pred as usize]);
            }
        }
        if let Some(unit) = counter(graph.kind(node)) {
            self.issued[unit] += 1;
            self.load_numbers[node as usize] = self.issued[unit];
        }
        let start = self.start(node).expect("the node is ready");
        // A copy is expected to vanish, so it just passes the wait for its source on.
        let is_free = latency == 0 && graph.kind(node) == Kind::Alu;
        if !is_free && !is_second {
            self.clock = self.clock.max(start) + 1;
        }
        self.ready_at[node as usize] =
            Some(if is_free { start } else { self.clock - 1 + u32::from(latency) });
        self.out.push(node);
    }
}
