use swell_analysis::DomTree;

use super::*;
use crate::mir::{Class, Inst};

/// Each block defines one value, and reads some of its dominators'.
fn random_function(random: &mut fastrand::Rng) -> Function {
    let (mut func, count) = (Function::new(true, false), random.usize(2..20));
    for index in 0..count {
        let block = func.add_block();
        let targets = [Some(index + 1), random.bool().then(|| random.usize(1..count))];
        let targets = targets.into_iter().flatten().filter(|&to| to < count);
        func.blocks[block].succs.extend(targets.map(Block::new));
        if random.u8(..4) == 0 && func.blocks[block].succs.len() > 1 {
            func.blocks[block].succs.remove(0);
        }
    }
    let order = swell_analysis::Loops::cycles(&func.cfg()).order().to_vec();
    crate::layout::reorder(&mut func, &order);
    let dominators = DomTree::new(&func.cfg());
    for block in func.blocks.keys() {
        let is_read =
            |&other: &Block| other != block && dominators.dominates(other, block) && random.u8(..6) == 0;
        let sources = Vec::from_iter(
            func.blocks.keys().filter(is_read).map(|it| func.whole(VReg::new(it.index())).into()),
        );
        let def = func.add_vreg(Class::vgpr(1));
        func.push(block, Inst::new(Op::ImplicitDef, &[def.into()], &sources));
    }
    func
}

#[test]
fn jumping_over_spans_and_loops_finds_what_a_walk_block_by_block_does() {
    let target = Target::from_name("gfx1100").unwrap();
    for seed in 0..3000 {
        let func = random_function(&mut fastrand::Rng::with_seed(seed));
        let cfg = func.cfg();
        let live = Liveness::new(&func, &cfg, &Values::new(&func), &target, |value| value);
        for home in func.blocks.keys() {
            let value = home.index() as Value;
            let mut is_live_in = vec![false; func.blocks.len()];
            let mut work = Vec::from_iter(live.uses(value).iter().map(|&used| live.block_at(used)));
            while let Some(block) = work.pop() {
                if block != home && !std::mem::replace(&mut is_live_in[block.index()], true) {
                    work.extend(cfg.preds(block));
                }
            }
            for block in func.blocks.keys() {
                let is_live_out = cfg.succs(block).iter().any(|succ| is_live_in[succ.index()]);
                let found =
                    [live.block_start(block), live.block_end(block) - 1].map(|at| live.is_live(value, at));
                assert_eq!(found, [is_live_in[block.index()], is_live_out], "seed {seed}: {home} in {block}");
            }
        }
    }
}
