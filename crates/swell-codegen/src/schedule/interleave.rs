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
const NEVER: u32 = u32::MAX;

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
        ready_at: vec![NEVER; count],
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
        let waits = graph.kind(head) == Kind::Alu && !it.can_start(head, it.clock);
        let other =
            if waits { it.find(it.clock, |node| graph.nodes[node as usize].latency > 0) } else { None };
        let first = other.unwrap_or(head);
        it.emit(first, false);
        let Some(half) = graph.nodes[first as usize].half else { continue };
        let pairs = |node: NodeId| {
            let fits = graph.nodes[node as usize].half.is_some_and(|other| Half::can_pair(half, other));
            fits && !graph.preds(node).contains(&first)
        };
        if let Some(second) = it.find(it.clock + 2, pairs) {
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
    /// When the result of each node can be read; `NEVER` until it is emitted.
    ready_at: Vec<u32>,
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
            self.order.get(self.head).filter(|&&node| self.ready_at[node as usize] != NEVER)
        {
            self.all_early = self.all_early - self.early[node as usize];
            self.head += 1;
        }
        self.head < self.order.len()
    }

    fn can_start(&self, node: NodeId, time: u32) -> bool {
        self.graph.preds(node).iter().all(|&pred| self.ready_at[pred as usize] <= time)
    }

    /// The first ready arithmetic in the window that is `wanted` and could start by `latest`.
    fn find(&self, latest: u32, wanted: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        let graph = self.graph;
        let (mut peak, mut passes) = (Pressure::default(), false);
        let window = self.head..self.order.len().min(self.head + WINDOW);
        for (&node, &pressure) in self.order[window.clone()].iter().zip(&self.pressures[window]) {
            if self.ready_at[node as usize] != NEVER {
                continue;
            }
            match graph.kind(node) {
                Kind::Barrier => return None,
                Kind::Alu if self.can_start(node, latest) && wanted(node) => {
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
        let start = graph.preds(node).iter().map(|&pred| self.ready_at[pred as usize]).max().unwrap_or(0);
        assert!(start != NEVER, "the node is not ready");
        // A copy is expected to vanish, so it just passes the wait for its source on.
        let is_free = latency == 0 && graph.kind(node) == Kind::Alu;
        if !is_free && !is_second {
            self.clock = self.clock.max(start) + 1;
        }
        self.ready_at[node as usize] = if is_free { start } else { self.clock - 1 + u32::from(latency) };
        self.out.push(node);
    }
}
