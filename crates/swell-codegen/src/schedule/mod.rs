//! Orders the instructions of each block, before registers are allocated.
//!
//! 1. A block that needs too many VGPRs for full occupancy gets the order that needs fewest ([`relieve`]).
//! 2. The neediest block then sets the function's occupancy, and so how many registers are there anyway.
//! 3. Loads are lifted above their uses as far as those registers allow ([`lift`]).
//! 4. Independent arithmetic is mixed, within the same limit ([`interleave`]).

mod graph;
mod hoist;
mod interleave;
mod lift;
mod relieve;

use swell_isa::Target;

use self::graph::{Graph, Pressure, Scratch};
pub(crate) use self::hoist::hoist_invariants;
use crate::budget::Budget;
use crate::liveness::{Liveness, Values};
use crate::mir::{Function, Inst};

/// Requires the canonical form, with dominators laid out first.
pub(crate) fn schedule(func: &mut Function, target: &Target, budget: &Budget) {
    let values = Values::new(func);
    let live = Liveness::new(func, &func.cfg(), &values, target, |value| value);
    let mut scratch = Scratch::new(func, &values, &live);
    let comfortable = comfortable(target, budget);
    let mut blocks = Vec::with_capacity(func.blocks.len());
    let mut peak = 0;
    for (block, data) in &func.blocks {
        if data.insts[data.phi_count()..].iter().all(Inst::is_terminator) {
            continue;
        }
        let graph = Graph::new(func, block, target, &mut scratch);
        let (order, pressures) = relieve::relieve(&graph, comfortable);
        peak = pressures.iter().fold(peak, |peak, pressure| peak.max(pressure.vgprs));
        blocks.push((block, graph, order, pressures));
    }
    let waves = target.occupancy_for_vgprs(peak as u32 + 2);
    let limit =
        Pressure { vgprs: usable(target.vgprs_for_occupancy(waves).min(budget.vgprs)), ..comfortable };
    for (block, graph, mut order, mut pressures) in blocks {
        lift::lift_loads(&graph, &mut order, &mut pressures, limit);
        let (order, is_second) = interleave::interleave(&graph, &order, &pressures, limit);
        let insts = &mut func.blocks[block].insts;
        for (node, is_second) in graph.nodes.iter().zip(is_second) {
            insts[node.insts.start as usize].is_second_half = is_second;
        }
        graph.apply(&order, insts);
    }
}

/// The pressure up to which registers cost no occupancy.
fn comfortable(target: &Target, budget: &Budget) -> Pressure {
    Pressure {
        vgprs: usable(target.vgprs_for_occupancy(target.max_waves()).min(budget.vgprs)),
        sgprs: usable(budget.sgprs.saturating_sub(8)),
    }
}

/// The pressure to aim for with this many registers, since tuples leave gaps between them.
fn usable(registers: u32) -> i32 {
    (registers - registers / 12) as i32
}
