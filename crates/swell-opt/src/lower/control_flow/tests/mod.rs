mod random;
mod wave;

use swell_analysis::Analyses;
use swell_ir::{Body, CallConv, Header, Module, Type};
use swell_isa::Target;
use swell_pass::{Context, FunctionPass};

use super::*;

fn kernel_header() -> Header {
    let (symbol, attrs, params) = (Default::default(), Default::default(), vec![Type::I32, Type::ptr(1)]);
    Header { symbol, ret: Type::I32, params, variadic: false, conv: CallConv::KERNEL, attrs }
}

fn apply(pass: FunctionPass, body: &mut Body) {
    let cx = Context {
        header: &kernel_header(),
        symbols: &Module::default(),
        target: Target::from_name("gfx1100").unwrap(),
        analyses: &Analyses::detached(),
        level: Default::default(),
        params: &Default::default(),
        source: None,
        pass: "test",
        output: &Default::default(),
    };
    pass(body, &cx);
    let dominators = cx.analyses.dominators(body);
    for inst in body.all_insts() {
        assert!(body.uses(inst).all(|at| dominators.dominates(body.block_of(inst), body.use_block(at))));
    }
}

fn lane_by_lane(body: &Body) -> Vec<Vec<u32>> {
    (0..wave::LANES).map(|lane| wave::run(body, None, 1 << lane).swap_remove(lane)).collect()
}

#[test]
fn a_wave_does_what_its_lanes_do_alone() {
    for seed in 0..800 {
        let mut body = random::function(seed);
        let expected = lane_by_lane(&body);
        apply(run, &mut body);
        let uniformity = Analyses::detached().uniformity(&body, &kernel_header());
        assert_eq!(wave::run(&body, Some(&uniformity), (1 << wave::LANES) - 1), expected, "seed {seed}");
    }
}

#[test]
fn each_step_keeps_the_path_of_every_lane() {
    let close_loops: FunctionPass = |body, cx| {
        simplify_loops(body, cx.analyses);
        form_lcssa(body, cx.analyses);
    };
    let passes = [switch::run, hubs::fix_irreducible, hubs::unify_loop_exits, structurize_only, close_loops];
    for seed in 0..250 {
        let mut body = random::function(seed);
        let expected = lane_by_lane(&body);
        apply(passes[seed as usize % passes.len()], &mut body);
        assert_eq!(lane_by_lane(&body), expected, "seed {seed}");
    }
}
