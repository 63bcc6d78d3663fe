//! Passes that send several edges through one block, which then picks the real destination.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use swell_analysis::{Loop, Loops};
use swell_ir::{Block, Body, Inst, Op, Type, Value};
use swell_pass::Context;

use super::dispatch::state_edges;
use super::switch;
use crate::utils::edges::{phis_of, remove_unreachable_blocks};
use crate::utils::loop_form::{form_lcssa, simplify_loops};

/// Gives each cycle with several entries one header. Each round does the outermost such cycles.
///
/// Dominance is kept: what dominates one entry dominates all, as each is reached from the others.
pub fn fix_irreducible(body: &mut Body, cx: &Context) {
    while body.block_count() > 2 {
        let cycles = cx.analyses.cycles(body);
        let mut work = cycles.outermost().to_vec();
        let mut irreducible = Vec::new();
        while let Some(cycle) = work.pop() {
            match cycles.is_reducible(cycle) {
                true => work.extend(cycles.children(cycle)),
                false => irreducible.push(cycle),
            }
        }
        if irreducible.is_empty() {
            return;
        }
        remove_unreachable_blocks(body);
        let tangles: Vec<_> =
            irreducible.iter().map(|&cycle| state_edges(body, cx, &cycles, cycle)).collect();
        for (cycle, tangle) in irreducible.into_iter().zip(tangles) {
            match tangle {
                Some(edges) => route(body, edges, true),
                None => route(body, entry_edges(body, &cycles, cycle), false),
            }
        }
        switch::run(body, cx);
    }
}

/// The edges from outside, and the back edges to the header.
fn entry_edges(body: &Body, cycles: &Loops, cycle: Loop) -> Vec<(Block, Block)> {
    let edges =
        cycles.entries(cycle).iter().flat_map(|&to| body.preds(to).iter().map(move |&from| (from, to)));
    edges.filter(|&(from, to)| to == cycles.header(cycle) || !cycles.contains(cycle, from)).collect()
}

/// Gives each loop one exit block. Each round does the innermost loops that have several.
pub fn unify_loop_exits(body: &mut Body, cx: &Context) {
    remove_unreachable_blocks(body);
    loop {
        let loops = cx.analyses.loops(body);
        let Some(of) = loops.inner_first().find(|&of| loops.exits(of, body).len() > 1) else { return };
        if loops
            .exits(of, body)
            .iter()
            .any(|&exit| body.preds(exit).iter().any(|&pred| !loops.contains(of, pred)))
        {
            simplify_loops(body, cx.analyses);
            continue;
        }
        form_lcssa(body, cx.analyses);
        let edges: IndexSet<_, FxBuildHasher> = loops.exit_edges(of, body).collect();
        route(body, edges.into_iter().collect(), false);
        switch::run(body, cx);
    }
}

/// Sends distinct edges through a new block that branches on a phi, and gives it their phi entries.
/// With `shares_phis`, one phi there serves a phi of each target.
fn route(body: &mut Body, mut edges: Vec<(Block, Block)>, shares_phis: bool) {
    let mut sources = IndexSet::<Block, FxBuildHasher>::default();
    for (from, to) in &mut edges {
        if !sources.insert(*from) {
            *from = body.split_edge(*from, *to);
        }
    }
    let targets: IndexSet<Block, FxBuildHasher> = edges.iter().map(|edge| edge.1).collect();
    let hub = body.add_block_before(targets[0]);
    let routed: FxHashMap<Block, (usize, Block)> =
        edges.iter().enumerate().map(|(index, &(from, to))| (from, (index, to))).collect();
    let mut carriers = FxHashMap::<Type, Vec<Inst>>::default();
    for &target in &targets {
        let mut taken = FxHashMap::<Type, usize>::default();
        for phi in phis_of(body, target) {
            let ty = body.ty(phi);
            let (known, taken) = (carriers.entry(ty).or_default(), taken.entry(ty).or_default());
            if !shares_phis || *taken == known.len() {
                let poison = body.poison(ty);
                let incoming: Vec<_> = edges.iter().map(|&(from, _)| (from, poison)).collect();
                *taken = known.len();
                known.push(body.add_phi(hub, ty, &incoming));
            }
            let (carrier, mut kept) = (known[*taken], Vec::new());
            *taken += 1;
            for (from, value) in body.incoming(phi).collect::<Vec<_>>() {
                match routed.get(&from) {
                    Some(&(index, to)) if to == target => body.set_operand(carrier, index, value),
                    _ => kept.push((from, value)),
                }
            }
            kept.push((hub, carrier.into()));
            body.set_incoming(phi, &kept);
        }
    }
    let ty = if targets.len() == 2 { Type::I1 } else { Type::I32 };
    let numbers: Vec<Value> = (0..targets.len()).map(|number| body.int(ty, number as i128)).collect();
    let choices: Vec<_> = edges
        .iter()
        .map(|(from, to)| (*from, numbers[targets.get_index_of(to).expect("a target")]))
        .collect();
    let choice = body.add_phi(hub, ty, &choices).into();
    edges.iter().for_each(|&(from, to)| body.replace_successor(from, to, hub));
    let targets: Vec<Block> = targets.into_iter().collect();
    match targets[..] {
        [zero, one] => body.set_terminator(hub, Op::CondBr, &[choice], &[one, zero]),
        _ => body.set_terminator(hub, Op::Switch, &[&[choice], &numbers[1..]].concat(), &targets),
    };
}
