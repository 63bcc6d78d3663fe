//! Tests of the passes that rotate, count, delete, unswitch and reduce loops.

use expect_test::expect;

use crate::testing::{check, check_messages, check_unchanged, optimize};

/// A loop tested at the top, with `head` before the test and `work` after it.
fn while_loop(head: &str, work: &str) -> String {
    format!(
        "declare void @wait() convergent
        define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %n, i1 %flag) {{
        entry: %lane = call i32 @llvm.amdgcn.workitem.id.x()  %mine = icmp eq i32 %lane, %n  br label %head
        head: %i = phi i32 [0, %entry], [%next, %latch]  {head}  %more = icmp slt i32 %i, %n  br i1 %more, label %body, label %exit
        body: {work}  br label %latch
        latch: store volatile i32 %i, ptr addrspace(1) %p  %next = add nsw i32 %i, 1  br label %head
        exit: ret void }}"
    )
}

/// A loop that goes on while `%i pred bound`, and returns `%i`.
fn counted(ty: &str, start: &str, step: &str, pred: &str, bound: &str) -> String {
    format!(
        "define {ty} @f({ty} %a, {ty} %b) {{
        entry: br label %loop
        loop: %i = phi {ty} [{start}, %entry], [%next, %loop]  %next = add {step}  %more = icmp {pred} {ty} %i, {bound}
          br i1 %more, label %loop, label %exit
        exit: %last = phi {ty} [%i, %loop]  ret {ty} %last }}"
    )
}

fn count_in(passes: &str, ir: &str, text: &str) -> usize {
    optimize(passes, ir).to_string().matches(text).count()
}

#[test]
fn rotation_leaves_a_guard_and_a_test_at_the_bottom() {
    check(
        "loop-rotate",
        &while_loop("", ""),
        expect![[r#"
        ; Function Attrs: convergent
        declare void @wait() #0

        define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %n, i1 %flag) {
        entry:
          %lane = call i32 @llvm.amdgcn.workitem.id.x()
          %mine = icmp eq i32 %lane, %n
          %more = icmp slt i32 0, %n
          br i1 %more, label %0, label %exit

        0:                                                ; preds = %entry
          br label %body

        body:                                             ; preds = %latch, %0
          %i = phi i32 [ %next, %latch ], [ 0, %0 ]
          br label %latch

        latch:                                            ; preds = %body
          store volatile i32 %i, ptr addrspace(1) %p, align 4
          %next = add nsw i32 %i, 1
          %more.1 = icmp slt i32 %next, %n
          br i1 %more.1, label %body, label %1

        1:                                                ; preds = %latch
          br label %exit

        exit:                                             ; preds = %1, %entry
          ret void
        }

        declare i32 @llvm.amdgcn.workitem.id.x()

        attributes #0 = { convergent }
    "#]],
    );
}

#[test]
fn rotation_copies_no_convergent_call() {
    assert_eq!(count_in("loop-rotate", &while_loop("call void @wait()", ""), "call void @wait"), 1);
}

#[test]
fn exit_values_of_byte_counters_are_those_of_running_the_loop() {
    let mut rng = fastrand::Rng::with_seed(7);
    type Holds = fn(i8, i8) -> bool;
    let preds: [(&str, Holds); 5] = [
        ("ne", |a, b| a != b),
        ("slt", |a, b| a < b),
        ("sge", |a, b| a >= b),
        ("ule", |a, b| a as u8 <= b as u8),
        ("ugt", |a, b| a as u8 > b as u8),
    ];
    let mut solved = 0;
    for _ in 0..300 {
        let (start, step, bound, (pred, holds)) =
            (rng.i8(..), rng.i8(-9..10), rng.i8(..), preds[rng.usize(..5)]);
        let ir = counted("i8", &start.to_string(), &format!("i8 %i, {step}"), pred, &bound.to_string());
        let text = optimize("loop(indvars,loop-deletion)", &ir).to_string();
        let last =
            (0..256).map(|n| start.wrapping_add(step.wrapping_mul(n as i8))).find(|&i| !holds(i, bound));
        if !text.contains("ret i8 %") {
            assert!(last.is_some_and(|last| text.contains(&format!("ret i8 {last}\n"))), "{ir}\n{text}");
            solved += 1;
        }
    }
    assert!(solved > 100);
}

#[test]
fn a_loop_that_only_counts_becomes_a_formula() {
    check(
        "loop(indvars,loop-deletion)",
        &counted("i32", "%a", "nsw i32 %i, 4", "slt", "%b"),
        expect![[r#"
        define i32 @f(i32 %a, i32 %b) {
        entry:
          %0 = mul i32 %a, -1
          %1 = add i32 %0, %b
          %2 = add i32 %1, -1
          %3 = udiv i32 %2, 4
          %4 = icmp slt i32 %a, %b
          %5 = add i32 %3, 1
          %6 = select i1 %4, i32 %5, i32 0
          %7 = shl i32 %6, 2
          %8 = add i32 %7, %a
          br label %exit

        exit:                                             ; preds = %entry
          %last = phi i32 [ %8, %entry ]
          ret i32 %last
        }
    "#]],
    );
}

#[test]
fn a_counter_that_may_step_over_its_bound_stays() {
    check_unchanged("loop(indvars,loop-deletion)", &counted("i32", "%a", "i32 %i, 4", "slt", "%b"));
}

#[test]
fn prints_recurrences_and_counts() {
    check_messages(
        "print<scalar-evolution>",
        &counted("i32", "%a", "i32 %i, -1", "ne", "%b"),
        expect![[r#"
        Classifying expressions for: @f
          %i = phi i32 [ %a, %entry ], [ %next, %loop ]
          -->  {%a,+,-1}<%loop>
          %next = add i32 %i, -1
          -->  {(-1 + %a),+,-1}<%loop>
        Determining loop execution counts for: @f
        Loop %loop: backedge-taken count is (%a + (-1 * %b))
    "#]],
    );
}

#[test]
fn only_a_uniform_branch_is_worth_a_copy_of_the_loop() {
    let stores = |condition: &str, work: &str| {
        let work =
            format!("br i1 {condition}, label %then, label %join  then: {work}  br label %join  join:");
        count_in("simple-loop-unswitch<nontrivial>", &while_loop("", &work), "store volatile")
    };
    let store = "store i32 0, ptr addrspace(1) %p";
    assert_eq!(
        [stores("%flag", store), stores("%mine", store), stores("%flag", "call void @wait()")],
        [2, 1, 1]
    );
}

#[test]
fn an_exit_test_does_not_move_above_a_store() {
    let tests_before_loop = |head: &str| {
        let ir = while_loop(&format!("{head}  br i1 %mine, label %exit, label %on  on:"), "");
        let text = optimize("simple-loop-unswitch", &ir).to_string();
        text.find("br i1 %mine") < text.find("phi")
    };
    assert!(tests_before_loop("") && !tests_before_loop("store i32 0, ptr addrspace(1) %p"));
}

#[test]
fn a_loop_that_shifts_until_zero_becomes_a_count_of_zeros() {
    let ir = "define i32 @f(i32 %x) {
        entry: br label %loop
        loop: %n = phi i32 [0, %entry], [%n1, %loop]  %v = phi i32 [%x, %entry], [%v1, %loop]
          %n1 = add i32 %n, 1  %v1 = lshr i32 %v, 1  %done = icmp eq i32 %v1, 0  br i1 %done, label %exit, label %loop
        exit: ret i32 %n1 }";
    check(
        "loop(loop-idiom,indvars,loop-deletion)",
        ir,
        expect![[r#"
        define i32 @f(i32 %x) {
        entry:
          %0 = call i32 @llvm.ctlz.i32(i32 %x, i1 false)
          %1 = sub i32 32, %0
          %2 = call i32 @llvm.umax.i32(i32 %1, i32 1)
          %3 = add i32 %2, -1
          %4 = add i32 %3, 1
          br label %exit

        exit:                                             ; preds = %entry
          %5 = phi i32 [ %4, %entry ]
          ret i32 %5
        }

        declare i32 @llvm.ctlz.i32(i32, i1)
        declare i32 @llvm.umax.i32(i32, i32)
    "#]],
    );
}

#[test]
fn a_strided_address_becomes_a_pointer_unless_its_index_may_wrap() {
    let work = |flags: &str| {
        let address = "%wide = sext i32 %at to i64  %q = getelementptr float, ptr addrspace(1) %p, i64 %wide";
        let row = format!("%row = mul {flags} i32 %i, %n  %at = add nsw i32 %row, %lane");
        while_loop("", &format!("{row}  {address}  store float 0.0, ptr addrspace(1) %q"))
    };
    check(
        "loop-reduce",
        &work("nsw"),
        expect![[r#"
        ; Function Attrs: convergent
        declare void @wait() #0

        define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %n, i1 %flag) {
        entry:
          %lane = call i32 @llvm.amdgcn.workitem.id.x()
          %mine = icmp eq i32 %lane, %n
          %0 = sext i32 %lane to i64
          %1 = shl i64 %0, 2
          %2 = getelementptr i8, ptr addrspace(1) %p, i64 %1
          %3 = sext i32 %n to i64
          %4 = shl i64 %3, 2
          br label %head

        head:                                             ; preds = %latch, %entry
          %5 = phi ptr addrspace(1) [ %2, %entry ], [ %6, %latch ]
          %i = phi i32 [ 0, %entry ], [ %next, %latch ]
          %more = icmp slt i32 %i, %n
          br i1 %more, label %body, label %exit

        body:                                             ; preds = %head
          store float 0.000000e+00, ptr addrspace(1) %5, align 4
          br label %latch

        latch:                                            ; preds = %body
          store volatile i32 %i, ptr addrspace(1) %p, align 4
          %next = add nsw i32 %i, 1
          %6 = getelementptr i8, ptr addrspace(1) %5, i64 %4
          br label %head

        exit:                                             ; preds = %head
          ret void
        }

        declare i32 @llvm.amdgcn.workitem.id.x()

        attributes #0 = { convergent }
    "#]],
    );
    check_unchanged("loop-reduce", &work(""));
}

#[test]
fn cleans_up_inside_loops() {
    let work = "%same = or i32 %i, 0  store i32 %same, ptr addrspace(1) %p  br i1 false, label %exit, label %on  on:";
    check(
        "loop(loop-instsimplify,loop-simplifycfg)",
        &while_loop("", work),
        expect![[r#"
        ; Function Attrs: convergent
        declare void @wait() #0

        define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %n, i1 %flag) {
        entry:
          %lane = call i32 @llvm.amdgcn.workitem.id.x()
          %mine = icmp eq i32 %lane, %n
          br label %head

        head:                                             ; preds = %body, %entry
          %i = phi i32 [ 0, %entry ], [ %next, %body ]
          %more = icmp slt i32 %i, %n
          br i1 %more, label %body, label %exit

        body:                                             ; preds = %head
          store i32 %i, ptr addrspace(1) %p, align 4
          store volatile i32 %i, ptr addrspace(1) %p, align 4
          %next = add nsw i32 %i, 1
          br label %head

        exit:                                             ; preds = %head
          ret void
        }

        declare i32 @llvm.amdgcn.workitem.id.x()

        attributes #0 = { convergent }
    "#]],
    );
}

#[test]
fn a_computation_sinks_only_into_a_cold_block() {
    let sinks = |weights: &str| {
        let ir = format!(
            "define void @f(ptr %p, i32 %k, i1 %a, i1 %b) !prof !0 {{
            entry: %m = mul i32 %k, 9  br label %loop
            loop: br i1 %a, label %rare, label %latch, !prof !1
            rare: store i32 %m, ptr %p  br label %latch
            latch: br i1 %b, label %loop, label %exit
            exit: ret void }}
            !0 = !{{!\"function_entry_count\", i64 5}}
            !1 = !{{!\"branch_weights\", {weights}}}"
        );
        let text = optimize("loop-sink", &ir).to_string();
        text.find("mul") > text.find("rare:")
    };
    assert!(sinks("i32 1, i32 50") && !sinks("i32 50, i32 1"));
}
