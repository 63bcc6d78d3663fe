//! The small passes on control flow.

use expect_test::expect;

use crate::testing::{check, check_unchanged};

#[test]
fn loops_instead_of_recursing() {
    check(
        "tailcallelim",
        "define i32 @f(i32 %n) {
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
        }",
        expect![[r#"
            define i32 @f(i32 %n) {
              br label %entry

            entry:                                            ; preds = %again, %0
              %1 = phi i32 [ %n, %0 ], [ %m, %again ]
              %done = icmp ult i32 %1, 10
              br i1 %done, label %exit, label %again

            again:                                            ; preds = %entry
              %m = lshr i32 %1, 1
              br label %entry

            exit:                                             ; preds = %entry
              %r = phi i32 [ %1, %entry ]
              ret i32 %r
            }
        "#]],
    );
}

#[test]
fn threads_an_edge_and_repairs_uses() {
    check(
        "jump-threading",
        r#"define i32 @f(i1 %c, i1 %d, i32 %x) "amdgpu-flat-work-group-size"="1,1" {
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
        }"#,
        expect![[r#"
            define i32 @f(i1 %c, i1 %d, i32 %x) #0 {
            entry:
              br i1 %c, label %side, label %join

            side:                                             ; preds = %entry
              br label %0

            0:                                                ; preds = %side
              %y = add i32 %x, 1
              br label %yes

            join:                                             ; preds = %entry
              %go = phi i1 [ %d, %entry ]
              %y.1 = add i32 %x, 1
              br i1 %go, label %yes, label %no

            yes:                                              ; preds = %join, %0
              %1 = phi i32 [ %y.1, %join ], [ %y, %0 ]
              ret i32 %1

            no:                                               ; preds = %join
              ret i32 0
            }

            attributes #0 = { "amdgpu-flat-work-group-size"="1,1" }
        "#]],
    );
}

#[test]
fn lifts_arithmetic_but_no_load() {
    check(
        "speculative-execution",
        "define void @f(i1 %c, i32 %x, ptr %p) {
          br i1 %c, label %then, label %exit
        then:
          %v = load i32, ptr %p
          %y = shl i32 %x, 1
          %z = add i32 %y, %v
          store i32 %z, ptr %p
          br label %exit
        exit:
          ret void
        }",
        expect![[r#"
            define void @f(i1 %c, i32 %x, ptr %p) {
              %y = shl i32 %x, 1
              br i1 %c, label %then, label %exit

            then:                                             ; preds = %0
              %v = load i32, ptr %p, align 4
              %z = add i32 %y, %v
              store i32 %z, ptr %p, align 4
              br label %exit

            exit:                                             ; preds = %then, %0
              ret void
            }
        "#]],
    );
}

#[test]
fn splits_a_call_with_its_result() {
    check(
        "callsite-splitting",
        "declare i32 @g(i32)
        define i32 @f(i1 %c) {
        entry:
          br i1 %c, label %side, label %join
        side:
          br label %join
        join:
          %k = phi i32 [ 1, %side ], [ 2, %entry ]
          %r = call i32 @g(i32 %k)
          ret i32 %r
        }",
        expect![[r#"
            declare i32 @g(i32)

            define i32 @f(i1 %c) {
            entry:
              br i1 %c, label %side, label %0

            0:                                                ; preds = %entry
              %r = call i32 @g(i32 2)
              br label %join

            side:                                             ; preds = %entry
              br label %1

            1:                                                ; preds = %side
              %r.1 = call i32 @g(i32 1)
              br label %join

            join:                                             ; preds = %1, %0
              %2 = phi i32 [ %r, %0 ], [ %r.1, %1 ]
              %k = phi i32 [ 1, %1 ], [ 2, %0 ]
              ret i32 %2
            }
        "#]],
    );
}

#[test]
fn guards_an_unused_arc_sine() {
    check(
        "libcalls-shrinkwrap",
        "declare float @asinf(float)
        define void @f(float %x) {
          call float @asinf(float %x)
          ret void
        }",
        expect![[r#"
            declare float @asinf(float)

            define void @f(float %x) {
              %1 = fcmp olt float %x, -1.000000e+00
              %2 = fcmp ogt float %x, 1.000000e+00
              %3 = or i1 %1, %2
              br i1 %3, label %4, label %6

            4:                                                ; preds = %0
              %5 = call float @asinf(float %x)
              br label %6

            6:                                                ; preds = %4, %0
              ret void
            }
        "#]],
    );
}

#[test]
fn copies_a_biased_run() {
    check(
        "chr",
        r#"define i32 @f(i1 noundef %a, i1 noundef %b) !prof !0 {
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
        !1 = !{!"branch_weights", i32 999, i32 1}"#,
        expect![[r#"
            define i32 @f(i1 noundef %a, i1 noundef %b) !prof !0 {
            entry:
              %0 = and i1 %a, true
              %1 = and i1 %b, %0
              br i1 %1, label %2, label %3

            2:                                                ; preds = %entry
              br label %first

            first:                                            ; preds = %2
              br label %middle

            middle:                                           ; preds = %first
              %x = phi i32 [ 1, %first ]
              br label %second

            second:                                           ; preds = %middle
              br label %exit

            3:                                                ; preds = %entry
              br i1 %a, label %first.1, label %middle.1, !prof !1

            first.1:                                          ; preds = %3
              br label %middle.1

            middle.1:                                         ; preds = %first.1, %3
              %x.1 = phi i32 [ 1, %first.1 ], [ 2, %3 ]
              br i1 %b, label %second.1, label %exit, !prof !1

            second.1:                                         ; preds = %middle.1
              br label %exit

            exit:                                             ; preds = %second.1, %middle.1, %second
              %4 = phi i32 [ %x.1, %middle.1 ], [ %x.1, %second.1 ], [ %x, %second ]
              ret i32 %4
            }

            !0 = !{!"function_entry_count", i64 1000}
            !1 = !{!"branch_weights", i32 999, i32 1}
        "#]],
    );
}

#[test]
fn does_not_thread_where_lanes_diverge() {
    check_unchanged(
        "jump-threading",
        "define i32 @f(i1 %c, i1 %d) {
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
        }",
    );
}
