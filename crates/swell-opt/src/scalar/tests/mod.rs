//! The small passes on values, and random expressions through all of them.

use expect_test::expect;

use crate::testing::{check, check_unchanged};

mod random;

#[test]
fn forwards_memory_across_another_address_space() {
    check(
        "early-cse",
        "define i32 @f(ptr addrspace(1) %p, ptr addrspace(3) %q, i32 %x) {
          store i32 %x, ptr addrspace(1) %p
          store i32 0, ptr addrspace(3) %q
          %v = load i32, ptr addrspace(1) %p
          %a = add nsw i32 %v, 1
          %b = add i32 1, %x
          %r = mul i32 %a, %b
          ret i32 %r
        }",
        expect![[r#"
            define i32 @f(ptr addrspace(1) %p, ptr addrspace(3) %q, i32 %x) {
              store i32 %x, ptr addrspace(1) %p, align 4
              store i32 0, ptr addrspace(3) %q, align 4
              %a = add i32 %x, 1
              %r = mul i32 %a, %a
              ret i32 %r
            }
        "#]],
    );
}

#[test]
fn keeps_loads_across_a_barrier_and_ballots_across_blocks() {
    check_unchanged(
        "early-cse",
        "define void @f(ptr addrspace(3) %p, i1 %c) {
          %a = load i32, ptr addrspace(3) %p
          %all = call i32 @llvm.amdgcn.ballot.i32(i1 true)
          call void @llvm.amdgcn.s.barrier()
          %b = load i32, ptr addrspace(3) %p
          br i1 %c, label %then, label %exit
        then:
          %some = call i32 @llvm.amdgcn.ballot.i32(i1 true)
          call void @use(i32 %a, i32 %b, i32 %all, i32 %some)
          br label %exit
        exit:
          ret void
        }
        declare void @use(i32, i32, i32, i32)",
    );
}

#[test]
fn adds_uniform_values_first() {
    check(
        "reassociate",
        "define amdgpu_kernel void @f(i32 %a, i32 %b, ptr addrspace(1) %p) {
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %x = add i32 %id, %a
          %y = sub i32 %x, 4
          %z = add i32 %y, %b
          store i32 %z, ptr addrspace(1) %p
          ret void
        }",
        expect![[r#"
            define amdgpu_kernel void @f(i32 %a, i32 %b, ptr addrspace(1) %p) {
              %id = call i32 @llvm.amdgcn.workitem.id.x()
              %1 = add i32 %a, %b
              %2 = add i32 %1, -4
              %3 = add i32 %2, %id
              store i32 %3, ptr addrspace(1) %p, align 4
              ret void
            }

            declare i32 @llvm.amdgcn.workitem.id.x()
        "#]],
    );
}

#[test]
fn keeps_a_loop_that_may_not_end() {
    check_unchanged(
        "adce",
        "define void @f(i1 %c) {
        entry:
          br label %loop
        loop:
          br i1 %c, label %loop, label %exit
        exit:
          ret void
        }",
    );
}

#[test]
fn does_not_apply_a_guard_to_an_earlier_trip() {
    check_unchanged(
        "correlated-propagation",
        "define i1 @f(ptr %p) {
        entry:
          br label %loop
        loop:
          %last = phi i32 [ 0, %entry ], [ %now, %loop ]
          %now = load volatile i32, ptr %p
          %small = icmp ult i32 %now, 10
          br i1 %small, label %exit, label %loop
        exit:
          %r = icmp ult i32 %last, 10
          ret i1 %r
        }",
    );
}

#[test]
fn follows_a_chain_of_bounds() {
    check(
        "constraint-elimination",
        "define i1 @f(i32 %i, i32 %n) {
          %end = add nsw i32 %i, 4
          %fits = icmp sle i32 %end, %n
          br i1 %fits, label %then, label %exit
        then:
          %third = add nsw i32 %i, 3
          %r = icmp slt i32 %third, %n
          ret i1 %r
        exit:
          ret i1 false
        }",
        expect![[r#"
            define i1 @f(i32 %i, i32 %n) {
              %end = add nsw i32 %i, 4
              %fits = icmp sle i32 %end, %n
              br i1 %fits, label %then, label %exit

            then:                                             ; preds = %0
              ret i1 true

            exit:                                             ; preds = %0
              ret i1 false
            }
        "#]],
    );
}

#[test]
fn follows_a_constant_round_a_loop() {
    check(
        "sccp",
        "define i32 @f(i1 %c) {
        entry:
          br label %loop
        loop:
          %x = phi i32 [ 1, %entry ], [ %y, %loop ]
          %y = mul i32 %x, %x
          br i1 %c, label %loop, label %exit
        exit:
          ret i32 %y
        }",
        expect![[r#"
            define i32 @f(i1 %c) {
            entry:
              br label %loop

            loop:                                             ; preds = %loop, %entry
              br i1 %c, label %loop, label %exit

            exit:                                             ; preds = %loop
              ret i32 1
            }
        "#]],
    );
}

#[test]
fn folds_a_required_size() {
    check(
        "amdgpu-lower-kernel-attributes",
        "define amdgpu_kernel void @f(ptr addrspace(1) %p) !reqd_work_group_size !{i32 64, i32 2, i32 1} {
          %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
          %field = getelementptr i8, ptr addrspace(4) %packet, i64 6
          %size = load i16, ptr addrspace(4) %field
          store i16 %size, ptr addrspace(1) %p
          ret void
        }",
        expect![[r#"
            define amdgpu_kernel void @f(ptr addrspace(1) %p) !reqd_work_group_size !0 {
              store i16 2, ptr addrspace(1) %p, align 2
              ret void
            }

            !0 = !{i32 64, i32 2, i32 1}
        "#]],
    );
}

#[test]
fn cubes_only_where_approximation_is_allowed() {
    check(
        "amdgpu-simplifylib",
        "declare float @_Z4pownfi(float, i32)
        define float @f(float %x) {
          %a = call afn float @_Z4pownfi(float %x, i32 3)
          %b = call float @_Z4pownfi(float %a, i32 3)
          ret float %b
        }",
        expect![[r#"
            declare float @_Z4pownfi(float, i32)

            define float @f(float %x) {
              %1 = fmul afn float %x, %x
              %2 = fmul afn float %1, %x
              %b = call float @_Z4pownfi(float %2, i32 3)
              ret float %b
            }
        "#]],
    );
}

#[test]
fn answers_hints() {
    check(
        "lower-expect,lower-constant-intrinsics",
        "define i64 @f(i64 %x) {
          %slot = alloca [10 x i8], addrspace(5)
          %inner = getelementptr i8, ptr addrspace(5) %slot, i32 3
          %size = call i64 @llvm.objectsize.i64.p5(ptr addrspace(5) %inner, i1 false, i1 true, i1 false)
          %hinted = call i64 @llvm.expect.i64(i64 %x, i64 0)
          %rare = icmp ne i64 %hinted, 0
          br i1 %rare, label %yes, label %no
        yes:
          ret i64 %size
        no:
          ret i64 0
        }",
        expect![[r#"
            define i64 @f(i64 %x) {
              %slot = alloca [10 x i8], align 1, addrspace(5)
              %inner = getelementptr i8, ptr addrspace(5) %slot, i32 3
              %rare = icmp ne i64 %x, 0
              br i1 %rare, label %yes, label %no, !prof !0

            yes:                                              ; preds = %0
              ret i64 7

            no:                                               ; preds = %0
              ret i64 0
            }

            !0 = !{!"branch_weights", i32 1, i32 2000}
        "#]],
    );
}

#[test]
fn multiplies_bytes_as_integers() {
    check(
        "float2int",
        "define i32 @f(i8 %a) {
          %x = sitofp i8 %a to float
          %y = fmul float %x, -3.0
          %r = fptosi float %y to i32
          ret i32 %r
        }",
        expect![[r#"
            define i32 @f(i8 %a) {
              %1 = sext i8 %a to i32
              %2 = mul i32 %1, -3
              ret i32 %2
            }
        "#]],
    );
}
