//! Orders the instructions of each block, before registers are allocated.
//!
//! 1. A block that needs too many VGPRs for full occupancy gets the order that needs fewest ([`relieve`]).
//! 2. The neediest block then sets the function's occupancy, and so how many registers are there anyway.
//! 3. Those registers buy time. A block with matrix instructions is run against a clock ([`overlap`]). In any
//!    other, loads are lifted above their uses ([`lift`]) and independent arithmetic is mixed ([`interleave`]).
//!
//! Instructions that an author has put in groups keep the order of those ([`hints`]).

mod graph;
mod hints;
mod hoist;
mod interleave;
mod lift;
mod overlap;
mod peaks;
mod products;
mod relieve;
mod timing;

pub(crate) use self::graph::Pressure;
use self::graph::{Graph, NodeId, Scratch};
pub(crate) use self::hoist::{changes_mode, hoist_invariants, movable_result};
use crate::analyses::Analyzed;
use crate::budget::Budget;
use crate::mir::{Bank, Block, Inst};

/// The VGPRs beyond its least need that a function with matrix instructions gets, even at the cost of occupancy.
const ROOM_FOR_PRODUCTS: u32 = 10;

/// A block's graph, with the order that needs fewest registers and the pressure after each node of it.
struct Ordered {
    block: Block,
    graph: Graph,
    order: Vec<NodeId>,
    pressures: Vec<Pressure>,
}

fn relieved_blocks(func: &Analyzed, budget: &Budget, is_wanted: impl Fn(Block) -> bool) -> Vec<Ordered> {
    let (live, comfortable) = (func.live(), budget.comfortable(&func.target));
    let mut scratch = Scratch::new(&live);
    let mut blocks = Vec::with_capacity(func.blocks.len());
    for (block, data) in func.blocks.iter().filter(|&(block, _)| is_wanted(block)) {
        if !data.insts[data.phi_count()..].iter().all(Inst::is_terminator) {
            let mut graph = Graph::new(func, block, &func.target, &mut scratch);
            let (order, pressures) = if graph.has_groups {
                let (order, members) = hints::grouped_order(&graph);
                graph.keep_in_order(&members);
                let pressures = graph.pressures(&order);
                (order, pressures)
            } else {
                relieve::relieve(&graph, comfortable)
            };
            blocks.push(Ordered { block, graph, order, pressures });
        }
    }
    blocks
}

/// Reorders the blocks that need more VGPRs than there are, so that the passes which take values out of them see
/// the true need. Requires the canonical form, with dominators laid out first.
pub(crate) fn reduce_pressure(func: &mut Analyzed, budget: &Budget) {
    let (live, limit) = (func.live(), budget.most(func).vgprs);
    if live.peak(Bank::Vgpr) > limit {
        for it in relieved_blocks(func, budget, |block| live.peak_in(block, Bank::Vgpr) > limit * 2 / 3) {
            it.graph.apply(&it.order, &mut func.edit_insts().blocks[it.block].insts);
        }
    }
}

/// Requires the canonical form, with dominators laid out first.
pub(crate) fn schedule(func: &mut Analyzed, budget: &Budget) {
    let (target, blocks) = (func.target, relieved_blocks(func, budget, |_| true));
    let peak =
        blocks.iter().flat_map(|it| &it.pressures).map(|pressure| pressure.vgprs).max().unwrap_or(0) as u32;
    let has_agprs = func.vregs.values().any(|class| class.bank == Bank::Agpr);
    let agprs = if has_agprs { func.live().peak(Bank::Agpr) as u32 } else { 0 };
    let waves_with =
        |room: u32| target.occupancy_for_vgprs((peak + room).min(budget.vgprs) + agprs).min(budget.waves);
    let waves = match waves_with(2 * ROOM_FOR_PRODUCTS) {
        _ if !func.has_products => waves_with(2),
        // The last quarter of the waves hides less than loads that start early do.
        waves if waves >= target.max_waves() * 3 / 4 => waves,
        _ => waves_with(ROOM_FOR_PRODUCTS),
    };
    let vgprs = target.vgprs_for_occupancy(waves).min(budget.vector).saturating_sub(agprs);
    let limit = budget.within(vgprs, func.has_products);
    for Ordered { block, graph, mut order, mut pressures } in blocks {
        let (order, is_second) = if graph.has_products {
            overlap::overlap(&graph, &order, &pressures, limit)
        } else if graph.has_groups {
            (order, Vec::new())
        } else {
            lift::lift_loads(&graph, &mut order, &mut pressures, limit);
            interleave::interleave(&graph, &order, &pressures, limit)
        };
        let insts = &mut func.edit_insts().blocks[block].insts;
        for (node, is_second) in graph.nodes.iter().zip(is_second) {
            insts[node.insts.start as usize].is_second_half = is_second;
        }
        graph.apply(&order, insts);
    }
}
