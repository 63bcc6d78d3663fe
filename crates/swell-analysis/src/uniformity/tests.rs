use std::iter::{empty, once};

use swell_ir::Cfg;

use super::*;
use crate::Analyses;
use crate::graph::testing::{blocks, cfg, random_cfg, reaches};

fn analyze(cfg: &Cfg, divergent: impl IntoIterator<Item = usize>) -> std::sync::Arc<Uniformity> {
    let lane = cfg.block_limit();
    let mut flow = DataFlow::new(lane + 1);
    flow.describe(lane, cfg.entry(), Source::Divergent, empty());
    for block in divergent {
        flow.describe(block, Block::new(block), Source::Branch, once(lane));
    }
    Analyses::detached().shape_of(cfg.clone()).run(flow)
}

/// The joins, and the headers of the cycles with a divergent exit.
fn check(succs: &[&[u32]], branch: usize, joins: &[usize], left: &[usize]) {
    let cfg = cfg(succs);
    let result = analyze(&cfg, [branch]);
    assert_eq!(result.joins.ones().collect::<Vec<_>>(), joins);
    let headers = result.exits.ones().map(|cycle| result.cycles.header(Loop::new(cycle)).index());
    assert_eq!(headers.collect::<Vec<_>>(), left);
}

#[test]
fn a_uniform_diamond_inside_a_divergent_one_has_no_join() {
    check(&[&[1, 5], &[2, 3], &[4], &[4], &[5], &[]], 0, &[5], &[]);
}

#[test]
fn a_diamond_inside_a_loop_leaves_its_exit_uniform() {
    check(&[&[1], &[2, 3], &[3], &[1, 4], &[]], 1, &[3], &[]);
}

#[test]
fn a_uniform_break_under_a_divergent_branch_is_a_divergent_exit() {
    check(&[&[1], &[2, 3], &[3, 4], &[1], &[]], 1, &[3], &[1]);
}

#[test]
fn a_break_out_of_two_loops_leaves_both() {
    check(&[&[1], &[2], &[3, 5], &[2, 4], &[1], &[]], 2, &[], &[2, 1]);
}

#[test]
fn entering_an_irreducible_cycle_twice_tangles_it() {
    check(&[&[1, 2], &[2], &[1, 3], &[]], 0, &[1, 2], &[2]);
}

/// By Menger's theorem, two disjoint paths exist unless one block cuts them all.
#[test]
fn joins_of_an_acyclic_graph_are_the_ends_of_disjoint_paths() {
    for seed in 0..300 {
        let any = random_cfg(seed);
        let forward = |block: Block| any.succs(block).iter().copied().filter(move |&succ| succ > block);
        let cfg = Cfg::new(any.entry(), any.block_limit(), forward);
        for branch in cfg.reverse_postorder() {
            let result = analyze(&cfg, [branch.index()]);
            for join in blocks(&cfg) {
                let ways = cfg.preds(join).iter().filter(|&&pred| reaches(&cfg, branch, pred, |_| true));
                let mut cuts = blocks(&cfg).filter(|&cut| cut != branch && cut != join);
                let is_join = ways.count() > 1 && cuts.all(|cut| reaches(&cfg, branch, join, |b| b != cut));
                assert_eq!(result.is_divergent_join(join), is_join, "seed {seed}: {branch} to {join}");
            }
        }
    }
}

#[test]
fn a_ladder_beyond_the_budget_keeps_all_its_joins() {
    let count = 3000;
    let rungs: Vec<Vec<u32>> = (0..count).map(|n| (n + 1..count.min(n + 3)).collect()).collect();
    assert!(analyze(&cfg(&rungs), 0..count as usize - 2).joins.contains_all_in_range(2..));
}
