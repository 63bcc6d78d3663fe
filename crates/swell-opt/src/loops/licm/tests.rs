//! What leaves a loop.

use expect_test::expect;

use crate::testing::{check, check_unchanged};

#[test]
fn a_sum_in_memory_is_kept_in_a_register() {
    check(
        "licm",
        "define void @f(ptr addrspace(1) %p, i32 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %old = load i32, ptr addrspace(1) %p
          %square = mul i32 %n, %n
          %new = add i32 %old, %square
          store i32 %new, ptr addrspace(1) %p
          %next = add i32 %i, 1
          %more = icmp ult i32 %next, %n
          br i1 %more, label %loop, label %exit
        exit:
          ret void
        }",
        expect![[r#"
            define void @f(ptr addrspace(1) %p, i32 %n) {
            entry:
              %square = mul i32 %n, %n
              %0 = load i32, ptr addrspace(1) %p, align 4
              br label %loop

            loop:                                             ; preds = %loop, %entry
              %1 = phi i32 [ %0, %entry ], [ %new, %loop ]
              %i = phi i32 [ 0, %entry ], [ %next, %loop ]
              %new = add i32 %1, %square
              %next = add i32 %i, 1
              %more = icmp ult i32 %next, %n
              br i1 %more, label %loop, label %exit

            exit:                                             ; preds = %loop
              %2 = phi i32 [ %new, %loop ]
              store i32 %2, ptr addrspace(1) %p, align 4
              ret void
            }
        "#]],
    );
}

#[test]
fn a_load_stays_behind_a_barrier_and_a_ballot_in_its_loop() {
    check_unchanged(
        "licm",
        "define void @f(ptr addrspace(1) %p, i32 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          call void @llvm.amdgcn.s.barrier()
          %v = load i32, ptr addrspace(1) %p
          %lanes = call i32 @llvm.amdgcn.ballot.i32(i1 true)
          %next = add i32 %i, %lanes
          %more = icmp ult i32 %next, %v
          br i1 %more, label %loop, label %exit
        exit:
          ret void
        }",
    );
}

#[test]
fn what_may_fault_stays_under_its_condition() {
    check_unchanged(
        "licm",
        "define void @f(ptr addrspace(1) %p, i32 %n, i1 %c) {
        entry:
          br label %loop
        loop:
          br i1 %c, label %then, label %latch
        then:
          %v = load i32, ptr addrspace(1) %p
          %q = udiv i32 7, %n
          %sum = add i32 %v, %q
          store i32 %sum, ptr addrspace(1) %p
          br label %latch
        latch:
          br i1 %c, label %loop, label %exit
        exit:
          ret void
        }",
    );
}
