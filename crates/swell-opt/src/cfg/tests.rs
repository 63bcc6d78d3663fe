//! The small passes on control flow.

use expect_test::expect;

use crate::testing::{check, check_unchanged};

#[test]
fn loops_instead_of_recursing() {
    check("tailcallelim", "define i32 @f(i32 %n) {
        entry:
          %done = icmp ult i32 %n, 10
          br i1 %done, label %exit, label %again
        again:
          %m = lshr i32 %n, 1
          %deeper = call i32 @f(i32 %m)
          br label %exit
        exit:
          %r = phi i32 [ %n, %entry ], [ %deeper, %again ]
          ret i32 %r
        }", expect![[r#""#]]);
}

#[test]
fn threads_an_edge_and_repairs_uses() {
    check("jump-threading", r#"define i32 @f(i1 %c, i1 %d, i32 %x) "amdgpu-flat-work-group-size"="1,1" {
        entry:
          br i1 %c, label %side, label %join
        side:
          br label %join
        join:
          %go = phi i1 [ true, %side ], [ %d, %entry ]
          %y = add i32 %x, 1
          br i1 %go, label %yes, label %no
        yes:
          ret i32 %y
        no:
          ret i32 0
        }"#, expect![[r#""#]]);
}

#[test]
fn lifts_arithmetic_but_no_load() {
    check("speculative-execution", "define void @f(i1 %c, i32 %x, ptr %p) {
          br i1 %c, label %then, label %exit
        then:
          %v = load i32, ptr %p
          %y = shl i32 %x, 1
          %z = add i32 %y, %v
          store i32 %z, ptr %p
          br label %exit
        exit:
          ret void
        }", expect![[r#""#]]);
}

#[test]
fn splits_a_call_with_its_result() {
    check("callsite-splitting", "declare i32 @g(i32)
        define i32 @f(i1 %c) {
        entry:
          br i1 %c, label %side, label %join
        side:
          br label %join
        join:
          %k = phi i32 [ 1, %side ], [ 2, %entry ]
          %r = call i32 @g(i32 %k)
          ret i32 %r
        }", expect![[r#""#]]);
}

#[test]
fn guards_an_unused_arc_sine() {
    check("libcalls-shrinkwrap", "declare float @asinf(float)
        define void @f(float %x) {
          call float @asinf(float %x)
          ret void
        }", expect![[r#""#]]);
}

#[test]
fn copies_a_biased_run() {
    check("chr", r#"define i32 @f(i1 noundef %a, i1 noundef %b) !prof !0 {
        entry:
          br i1 %a, label %first, label %middle, !prof !1
        first:
          br label %middle
        middle:
          %x = phi i32 [ 1, %first ], [ 2, %entry ]
          br i1 %b, label %second, label %exit, !prof !1
        second:
          br label %exit
        exit:
          ret i32 %x
        }
        !0 = !{!"function_entry_count", i64 1000}
        !1 = !{!"branch_weights", i32 999, i32 1}"#, expect![[r#""#]]);
}

#[test]
fn does_not_thread_where_lanes_diverge() {
    check_unchanged("jump-threading", "define i32 @f(i1 %c, i1 %d) {
        entry:
          br i1 %c, label %side, label %join
        side:
          br label %join
        join:
          %go = phi i1 [ true, %side ], [ %d, %entry ]
          br i1 %go, label %yes, label %no
        yes:
          ret i32 1
        no:
          ret i32 0
        }");
}
