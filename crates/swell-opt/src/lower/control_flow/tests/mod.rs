mod random;
mod wave;

use expect_test::{Expect, expect};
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

fn check(blocks: &str, expected: Expect) {
    let ir = format!(
        "define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %n, i1 %uniform) {{
        entry: %lane = call i32 @llvm.amdgcn.workitem.id.x()  %low = icmp ult i32 %lane, %n  {blocks} }}"
    );
    let text = crate::testing::optimize("amdgpu-lower-control-flow", &ir).to_string();
    expected.assert_eq(text.split_once("entry:\n").and_then(|(_, rest)| rest.split_once("\n}")).unwrap().0);
}

#[test]
fn two_sides_become_an_if_and_an_else_and_a_uniform_branch_stays() {
    check(
        "br i1 %low, label %left, label %right
        left: br i1 %uniform, label %extra, label %join
        extra: store i32 0, ptr addrspace(1) %p  br label %join
        right: br label %join
        join: %x = phi i32 [1, %left], [2, %extra], [3, %right]  store i32 %x, ptr addrspace(1) %p  ret void",
        expect![[r#"
              %lane = call i32 @llvm.amdgcn.workitem.id.x()
              %low = icmp ult i32 %lane, %n
              %0 = call { i1, i32 } @llvm.amdgcn.if.i32(i1 %low)
              %1 = extractvalue { i1, i32 } %0, 0
              %2 = extractvalue { i1, i32 } %0, 1
              br i1 %1, label %left, label %5

            left:                                             ; preds = %entry
              br i1 %uniform, label %extra, label %3

            extra:                                            ; preds = %left
              store i32 0, ptr addrspace(1) %p, align 4
              br label %3

            3:                                                ; preds = %extra, %left
              %4 = phi i32 [ 1, %left ], [ 2, %extra ]
              br label %5

            5:                                                ; preds = %3, %entry
              %6 = phi i32 [ poison, %entry ], [ %4, %3 ]
              %7 = call { i1, i32 } @llvm.amdgcn.else.i32.i32(i32 %2)
              %8 = extractvalue { i1, i32 } %7, 0
              %9 = extractvalue { i1, i32 } %7, 1
              br i1 %8, label %right, label %10

            right:                                            ; preds = %5
              br label %10

            10:                                               ; preds = %right, %5
              %11 = phi i32 [ %6, %5 ], [ 3, %right ]
              call void @llvm.amdgcn.end.cf.i32(i32 %9)
              store i32 %11, ptr addrspace(1) %p, align 4
              ret void"#]],
    );
}

#[test]
fn a_break_leaves_through_the_latch() {
    check(
        "br label %loop
        loop: %i = phi i32 [0, %entry], [%next, %latch]  %found = icmp eq i32 %i, %lane  br i1 %found, label %exit, label %latch
        latch: %next = add i32 %i, 1  %more = icmp ult i32 %next, %n  br i1 %more, label %loop, label %exit
        exit: store i32 %i, ptr addrspace(1) %p  ret void",
        expect![[r#"
              %lane = call i32 @llvm.amdgcn.workitem.id.x()
              %low = icmp ult i32 %lane, %n
              br label %loop

            loop:                                             ; preds = %4, %entry
              %0 = phi i32 [ 0, %entry ], [ %7, %4 ]
              %i = phi i32 [ 0, %entry ], [ %6, %4 ]
              %found = icmp ne i32 %i, %lane
              %1 = call { i1, i32 } @llvm.amdgcn.if.i32(i1 %found)
              %2 = extractvalue { i1, i32 } %1, 0
              %3 = extractvalue { i1, i32 } %1, 1
              br i1 %2, label %latch, label %4

            latch:                                            ; preds = %loop
              %next = add i32 %i, 1
              %more = icmp uge i32 %next, %n
              br label %4

            4:                                                ; preds = %latch, %loop
              %5 = phi i1 [ true, %loop ], [ %more, %latch ]
              %6 = phi i32 [ poison, %loop ], [ %next, %latch ]
              call void @llvm.amdgcn.end.cf.i32(i32 %3)
              %7 = call i32 @llvm.amdgcn.if.break.i32(i1 %5, i32 %0)
              %8 = call i1 @llvm.amdgcn.loop.i32(i32 %7)
              br i1 %8, label %9, label %loop

            9:                                                ; preds = %4
              %10 = phi i32 [ %i, %4 ]
              call void @llvm.amdgcn.end.cf.i32(i32 %7)
              store i32 %10, ptr addrspace(1) %p, align 4
              ret void"#]],
    );
}

#[test]
fn lanes_that_trap_need_no_guard_after_them() {
    check(
        "br i1 %low, label %fine, label %bad
        bad: call void @llvm.trap()  unreachable
        fine: store i32 0, ptr addrspace(1) %p  ret void",
        expect![[r#"
              %lane = call i32 @llvm.amdgcn.workitem.id.x()
              %low = icmp ult i32 %lane, %n
              %0 = call { i1, i32 } @llvm.amdgcn.if.i32(i1 %low)
              %1 = extractvalue { i1, i32 } %0, 0
              %2 = extractvalue { i1, i32 } %0, 1
              br i1 %1, label %fine, label %3

            fine:                                             ; preds = %entry
              store i32 0, ptr addrspace(1) %p, align 4
              br label %3

            3:                                                ; preds = %fine, %entry
              %4 = call { i1, i32 } @llvm.amdgcn.else.i32.i32(i32 %2)
              %5 = extractvalue { i1, i32 } %4, 0
              %6 = extractvalue { i1, i32 } %4, 1
              br i1 %5, label %bad, label %7

            bad:                                              ; preds = %3
              call void @llvm.trap()
              br label %7

            7:                                                ; preds = %bad, %3
              call void @llvm.amdgcn.end.cf.i32(i32 %6)
              ret void"#]],
    );
}
