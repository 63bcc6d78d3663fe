//! How loops are counted and copied.

use expect_test::expect;

use crate::testing::{check, check_unchanged};

#[test]
fn a_halving_loop_is_counted() {
    check(
        "loop-unroll-full",
        "define void @f(ptr addrspace(1) %p, i32 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 4, %entry ], [ %next, %loop ]
          store volatile i32 %i, ptr addrspace(1) %p
          %next = lshr i32 %i, 1
          %more = icmp ne i32 %next, 0
          br i1 %more, label %loop, label %exit
        exit:
          ret void
        }",
        expect![[r#"
            define void @f(ptr addrspace(1) %p, i32 %n) {
            entry:
              br label %0

            0:                                                ; preds = %entry
              store volatile i32 4, ptr addrspace(1) %p, align 4
              store volatile i32 2, ptr addrspace(1) %p, align 4
              store volatile i32 1, ptr addrspace(1) %p, align 4
              br label %exit

            exit:                                             ; preds = %0
              ret void
            }
        "#]],
    );
}

#[test]
fn a_loop_from_the_lane_number_is_counted() {
    check(
        "loop-unroll-full",
        "define void @f(ptr addrspace(1) %p, i32 %n) {
        entry:
          %lane = and i32 %n, 31
          br label %loop
        loop:
          %i = phi i32 [ %lane, %entry ], [ %next, %loop ]
          store volatile i32 %i, ptr addrspace(1) %p
          %next = add i32 %i, 32
          %more = icmp ult i32 %next, 80
          br i1 %more, label %loop, label %exit
        exit:
          ret void
        }",
        expect![[r#"
            define void @f(ptr addrspace(1) %p, i32 %n) {
            entry:
              %lane = and i32 %n, 31
              br label %0

            0:                                                ; preds = %entry
              store volatile i32 %lane, ptr addrspace(1) %p, align 4
              %next = add i32 %lane, 32
              store volatile i32 %next, ptr addrspace(1) %p, align 4
              %next.1 = add i32 %lane, 64
              %more = icmp ult i32 %next.1, 80
              br i1 %more, label %1, label %exit

            1:                                                ; preds = %0
              store volatile i32 %next.1, ptr addrspace(1) %p, align 4
              br label %exit

            exit:                                             ; preds = %1, %0
              ret void
            }
        "#]],
    );
}

#[test]
fn a_remainder_loop_makes_the_last_trips() {
    check(
        "loop-unroll",
        r#"define void @f(ptr addrspace(1) %p, i32 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          store volatile i32 %i, ptr addrspace(1) %p
          %next = add nsw i32 %i, 3
          %more = icmp slt i32 %next, %n
          br i1 %more, label %loop, label %exit, !llvm.loop !0
        exit:
          ret void
        }
        !0 = distinct !{!0, !1}
        !1 = !{!"llvm.loop.unroll.count", i32 2}"#,
        expect![[r#"
            define void @f(ptr addrspace(1) %p, i32 %n) {
            entry:
              %0 = add i32 %n, -4
              %1 = udiv i32 %0, 3
              %2 = icmp slt i32 3, %n
              %3 = add i32 %1, 1
              %4 = select i1 %2, i32 %3, i32 0
              %5 = add i32 %4, 1
              %6 = and i32 %5, 1
              %7 = and i32 %5, -2
              %8 = mul i32 %7, 3
              %9 = add i32 0, %8
              %10 = icmp uge i32 %4, 1
              br i1 %10, label %11, label %15

            11:                                               ; preds = %11, %entry
              %i = phi i32 [ 0, %entry ], [ %next.1, %11 ]
              store volatile i32 %i, ptr addrspace(1) %p, align 4
              %next = add nsw i32 %i, 3
              store volatile i32 %next, ptr addrspace(1) %p, align 4
              %next.1 = add nsw i32 %i, 6
              %12 = icmp ne i32 %next.1, %9
              br i1 %12, label %11, label %13, !llvm.loop !0

            13:                                               ; preds = %11
              %14 = icmp ne i32 %6, 0
              br i1 %14, label %15, label %exit

            15:                                               ; preds = %13, %entry
              %i.1 = phi i32 [ 0, %entry ], [ %next.1, %13 ]
              br label %loop

            loop:                                             ; preds = %loop, %15
              %i.2 = phi i32 [ %next.2, %loop ], [ %i.1, %15 ]
              store volatile i32 %i.2, ptr addrspace(1) %p, align 4
              %next.2 = add nsw i32 %i.2, 3
              %more = icmp slt i32 %next.2, %n
              br i1 %more, label %loop, label %exit, !llvm.loop !2

            exit:                                             ; preds = %loop, %13
              ret void
            }

            !0 = distinct !{!0, !1}
            !1 = !{!"llvm.loop.unroll.disable"}
            !2 = distinct !{!2, !1}
        "#]],
    );
}

#[test]
fn one_copy_keeps_the_exit_of_a_known_count() {
    check(
        "loop-unroll",
        r#"define void @f(ptr addrspace(1) %p, i32 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          store volatile i32 %i, ptr addrspace(1) %p
          %next = add i32 %i, 1
          %more = icmp ne i32 %next, 101
          br i1 %more, label %loop, label %exit, !llvm.loop !0
        exit:
          ret void
        }
        !0 = distinct !{!0, !1}
        !1 = !{!"llvm.loop.unroll.count", i32 2}"#,
        expect![[r#"
            define void @f(ptr addrspace(1) %p, i32 %n) {
            entry:
              br label %0

            0:                                                ; preds = %1, %entry
              %i = phi i32 [ 0, %entry ], [ %next.1, %1 ]
              store volatile i32 %i, ptr addrspace(1) %p, align 4
              %next = add i32 %i, 1
              %more = icmp ne i32 %next, 101
              br i1 %more, label %1, label %exit

            1:                                                ; preds = %0
              store volatile i32 %next, ptr addrspace(1) %p, align 4
              %next.1 = add i32 %i, 2
              br label %0, !llvm.loop !0

            exit:                                             ; preds = %0
              ret void
            }

            !0 = distinct !{!0, !1}
            !1 = !{!"llvm.loop.unroll.disable"}
        "#]],
    );
}

#[test]
fn a_barrier_gets_no_remainder_loop() {
    check_unchanged(
        "loop-unroll",
        r#"define void @f(ptr addrspace(1) %p, i32 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          call void @llvm.amdgcn.s.barrier()
          %next = add i32 %i, 1
          %more = icmp ult i32 %next, %n
          br i1 %more, label %loop, label %exit, !llvm.loop !0
        exit:
          ret void
        }
        !0 = distinct !{!0, !1}
        !1 = !{!"llvm.loop.unroll.count", i32 2}"#,
    );
}
