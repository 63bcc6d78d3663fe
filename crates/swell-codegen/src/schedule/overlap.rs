//! Schedules a block with matrix instructions against a clock, so that the matrix unit waits as little as it can.
//!
//! It starts from the order that needs fewest registers. Each node has a *deadline*: when that order would reach it
//! if nothing ever waited, or earlier if what depends on it needs the time. Of the nodes that can start soonest,
//! the one with the earliest deadline goes next. A node may go ahead of its place only if its results fit in the
//! registers all the way there, so the limit holds and the next node in order is always possible.

use std::collections::BTreeSet;

use swell_analysis::Lists;

use super::graph::{Graph, NodeId, Pressure};
use super::peaks::Peaks;
use super::timing::{Pipe, Timing};
use crate::mir::Half;

/// How many ready nodes of each pipe are compared.
const WINDOW: usize = 10;
/// How long before its deadline a node may take registers. Twice that on CDNA, whose instructions take longer.
const HORIZON: i32 = 96;
/// The VGPRs that a load from memory leaves for the shorter waits on LDS.
const RESERVE: i32 = 12;

/// How long the accesses of a loop's last round are taken to go on in the next.
const CARRIED: i32 = 64;

/// Returns the new order, and marks the nodes that are meant to pair with the vector instruction before.
pub(super) fn overlap(
    graph: &Graph,
    order: &[NodeId],
    pressures: &[Pressure],
    limit: Pressure,
) -> (Vec<NodeId>, Vec<bool>) {
    let mut it = Scheduler::new(graph, order, pressures, limit);
    let mut is_second = vec![false; order.len()];
    while it.out.len() < order.len() {
        let first = it.choose();
        it.emit(first, false);
        if let Some(second) = it.partner(first) {
            it.emit(second, true);
            is_second[second as usize] = true;
        }
    }
    (it.out, is_second)
}

struct Scheduler<'a> {
    graph: &'a Graph,
    order: &'a [NodeId],
    limit: Pressure,
    horizon: i32,
    succs: Lists<NodeId>,
    /// By node: its index in `order`, when that order reaches it, and its deadline.
    places: Vec<u32>,
    times: Vec<i32>,
    deadlines: Vec<i32>,
    /// By local, the place of its last reader.
    last_reads: Vec<u32>,

    /// The place of the first node that has not been emitted.
    head: usize,
    waiting_for: Vec<u32>,
    is_done: Vec<bool>,
    /// By pipe, the nodes whose predecessors have been emitted, by deadline.
    ready: [BTreeSet<(i32, NodeId)>; Pipe::COUNT],
    readers: Vec<u32>,
    pressure: Pressure,
    peaks: Peaks,

    clock: i32,
    /// By node, when its sources are there.
    sources_at: Vec<i32>,
    /// By pipe: when it is free, and when its last result is there.
    free_at: [i32; Pipe::COUNT],
    drained_at: [i32; Pipe::COUNT],
    /// When what the round before has left in the pipes is there.
    carried: i32,
    out: Vec<NodeId>,
}

impl<'a> Scheduler<'a> {
    fn new(graph: &'a Graph, order: &'a [NodeId], pressures: &[Pressure], limit: Pressure) -> Scheduler<'a> {
        let count = order.len();
        let (mut places, mut times, mut last_reads) =
            (vec![0; count], vec![0; count], vec![0; graph.locals.len()]);
        let mut end = 0;
        for (&node, place) in order.iter().zip(0..) {
            (places[node as usize], times[node as usize]) = (place, end);
            let timing = graph.timing(node);
            end += if timing.pipe.is_queue() { 1 } else { i32::from(timing.issue) };
            graph.uses(node).iter().for_each(|&local| last_reads[local as usize] = place);
        }
        let mut deadlines = times.clone();
        // By pipe, when the next wait for all of it comes.
        let mut drains = [end; Pipe::COUNT];
        for &node in order.iter().rev() {
            let own = graph.timing(node);
            let deadline = deadlines[node as usize].min(drains[own.pipe as usize] - planned_latency(own));
            deadlines[node as usize] = deadline;
            for pipe in (0..Pipe::COUNT).filter(|pipe| own.drains >> pipe & 1 != 0) {
                drains[pipe] = deadline;
            }
            for &pred in graph.preds(node) {
                let timing = graph.timing(pred);
                let lead =
                    if graph.reads(node, pred) { planned_latency(timing) } else { timing.issue.into() };
                deadlines[pred as usize] = deadlines[pred as usize].min(deadline - lead);
            }
        }
        let mut it = Scheduler {
            graph,
            order,
            limit,
            horizon: HORIZON << u8::from(order.iter().any(|&node| graph.timing(node).pipe == Pipe::Matrix)),
            succs: graph.succs(),
            places,
            times,
            deadlines,
            last_reads,
            head: 0,
            waiting_for: (0..count as NodeId).map(|node| graph.preds(node).len() as u32).collect(),
            is_done: vec![false; count],
            ready: Default::default(),
            readers: graph.readers(),
            pressure: graph.entry,
            peaks: Peaks::new(pressures.iter().map(|pressure| pressure.vgprs)),
            clock: 0,
            sources_at: vec![0; count],
            free_at: [0; Pipe::COUNT],
            drained_at: [0; Pipe::COUNT],
            carried: if graph.repeats { CARRIED } else { 0 },
            out: Vec::with_capacity(count),
        };
        (0..count as NodeId)
            .filter(|&node| graph.preds(node).is_empty())
            .for_each(|node| it.make_ready(node));
        it
    }

    fn make_ready(&mut self, node: NodeId) {
        self.ready[self.graph.timing(node).pipe as usize].insert((self.deadlines[node as usize], node));
    }

    fn start(&self, node: NodeId) -> i32 {
        let timing = self.graph.timing(node);
        if timing.pipe == Pipe::None {
            return self.clock;
        }
        let drained = (0..Pipe::COUNT)
            .filter(|pipe| timing.drains >> pipe & 1 != 0)
            .map(|pipe| self.drained_at[pipe].max(self.carried));
        drained.fold(
            self.clock.max(self.sources_at[node as usize]).max(self.free_at[timing.pipe as usize]),
            i32::max,
        )
    }

    fn choose(&self) -> NodeId {
        // The matrix unit works on by itself, so feeding it costs the others nothing.
        let rank = |node: NodeId| {
            (self.start(node), self.graph.timing(node).pipe != Pipe::Matrix, self.deadlines[node as usize])
        };
        let head = self.order[self.head];
        let mut best = (rank(head), head);
        for &(_, node) in self.ready.iter().flat_map(|ready| ready.iter().take(WINDOW)) {
            let rank = rank(node);
            if rank < best.0 && self.may_go_early(node) {
                best = (rank, node);
            }
        }
        best.1
    }

    fn may_go_early(&self, node: NodeId) -> bool {
        let (change, pipe) = (self.graph.change(node, &self.readers), self.graph.timing(node).pipe);
        if self.pressure.is_exceeded_by(change, self.limit) {
            return false;
        }
        if change.vgprs <= 0 {
            return true;
        }
        let now = self.times[self.order[self.head] as usize];
        if self.deadlines[node as usize] > now + self.horizon && pipe != Pipe::Matrix {
            return false;
        }
        let is_far = self.times[node as usize] > now + 2 * HORIZON;
        let reserve = if pipe == Pipe::Memory && is_far { RESERVE } else { 0 };
        self.peaks.most(self.head..self.places[node as usize] as usize) + change.vgprs + reserve
            <= self.limit.vgprs
    }

    /// A node that can issue together with `first`, which has just been emitted.
    fn partner(&self, first: NodeId) -> Option<NodeId> {
        let half = self.graph.nodes[first as usize].half?;
        let pairs = |&node: &NodeId| {
            self.graph.nodes[node as usize].half.is_some_and(|other| Half::can_pair(half, other))
                && self.sources_at[node as usize] <= self.clock + 1
                && (node == self.order[self.head] || self.may_go_early(node))
        };
        self.ready[Pipe::Vector as usize].iter().take(2 * WINDOW).map(|&(_, node)| node).find(pairs)
    }

    fn emit(&mut self, node: NodeId, is_second: bool) {
        let (graph, timing) = (self.graph, self.graph.timing(node));
        let (pipe, start) = (timing.pipe as usize, if is_second { self.clock - 1 } else { self.start(node) });
        let mut result_at = start + i32::from(timing.latency);
        if timing.pipe == Pipe::None {
            result_at = self.sources_at[node as usize];
        } else if !is_second {
            (self.clock, self.free_at[pipe]) = (start + 1, start + i32::from(timing.issue));
        }
        if timing.pipe.is_queue() {
            result_at = result_at.max(self.drained_at[pipe]);
            self.drained_at[pipe] = result_at;
        }
        self.account_for(node);
        self.ready[pipe].remove(&(self.deadlines[node as usize], node));
        for index in 0..self.succs.of(node as usize).len() {
            let succ = self.succs.of(node as usize)[index];
            if self.sources_at[succ as usize] < result_at && graph.reads(succ, node) {
                self.sources_at[succ as usize] = result_at;
            }
            self.waiting_for[succ as usize] -= 1;
            if self.waiting_for[succ as usize] == 0 {
                self.make_ready(succ);
            }
        }
        self.is_done[node as usize] = true;
        self.out.push(node);
        while self.head + 1 < self.order.len() && self.is_done[self.order[self.head] as usize] {
            self.head += 1;
        }
    }

    /// The node's results are live from now on, and the sources that it is the last to read no longer.
    fn account_for(&mut self, node: NodeId) {
        let (graph, change) = (self.graph, self.graph.change(node, &self.readers));
        self.pressure += change;
        let mut at_own_place = change.vgprs;
        for &local in graph.uses(node) {
            self.readers[local as usize] -= 1;
            let last_read = self.last_reads[local as usize];
            let vgprs = graph.locals[local as usize].pressure().vgprs;
            if self.readers[local as usize] == 0 && last_read != self.places[node as usize] && vgprs != 0 {
                self.peaks.add_before(last_read as usize, -vgprs);
                at_own_place += vgprs;
            }
        }
        if at_own_place != 0 {
            self.peaks.add_before(self.places[node as usize] as usize, at_own_place);
        }
    }
}

/// Memory is given twice its usual time, since other waves compete for it.
fn planned_latency(timing: Timing) -> i32 {
    i32::from(timing.latency) * if timing.pipe.is_queue() { 2 } else { 1 }
}
