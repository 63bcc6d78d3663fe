//! What the passes on memory do, and what they must leave alone.

use expect_test::expect;

use crate::testing::{check, check_unchanged, optimize};

#[test]
fn a_flat_loop_moves_to_lds_and_an_escaping_use_stays_flat() {
    check(
        "infer-address-spaces",
        "define ptr @f(ptr addrspace(3) %lds, i1 %c) {
        entry:
          %flat = addrspacecast ptr addrspace(3) %lds to ptr
          br label %loop
        loop:
          %p = phi ptr [ %flat, %entry ], [ %next, %loop ]
          store i32 0, ptr %p
          %next = getelementptr i32, ptr %p, i64 1
          br i1 %c, label %loop, label %exit
        exit:
          ret ptr %next
        }",
        expect![[r#"
            define ptr @f(ptr addrspace(3) %lds, i1 %c) {
            entry:
              %flat = addrspacecast ptr addrspace(3) %lds to ptr
              br label %loop

            loop:                                             ; preds = %loop, %entry
              %p = phi ptr [ %flat, %entry ], [ %next, %loop ]
              %p.1 = phi ptr addrspace(3) [ %lds, %entry ], [ %next.1, %loop ]
              store i32 0, ptr addrspace(3) %p.1, align 4
              %next = getelementptr i32, ptr %p, i64 1
              %next.1 = getelementptr i32, ptr addrspace(3) %p.1, i64 1
              br i1 %c, label %loop, label %exit

            exit:                                             ; preds = %loop
              ret ptr %next
            }
        "#]],
    );
}

#[test]
fn a_kernel_gets_global_pointers_from_the_host() {
    check(
        "amdgpu-promote-kernel-arguments,infer-address-spaces",
        "define amdgpu_kernel void @f(ptr addrspace(1) %table) {
          %first = load ptr, ptr addrspace(1) %table
          store i32 1, ptr %first
          %stale = load ptr, ptr addrspace(1) %table
          store i32 2, ptr %stale
          ret void
        }",
        expect![[r#"
            define amdgpu_kernel void @f(ptr addrspace(1) %table) {
              %first = load ptr, ptr addrspace(1) %table, align 8
              %1 = addrspacecast ptr %first to ptr addrspace(1)
              store i32 1, ptr addrspace(1) %1, align 4
              %stale = load ptr, ptr addrspace(1) %table, align 8
              store i32 2, ptr %stale, align 4
              ret void
            }
        "#]],
    );
}

#[test]
fn a_load_missing_on_one_path_is_made_there() {
    check(
        "gvn",
        "define i16 @f(ptr addrspace(1) %p, i1 %c, i32 %x) {
        entry:
          %high = getelementptr i8, ptr addrspace(1) %p, i64 2
          br i1 %c, label %left, label %right
        left:
          store i32 %x, ptr addrspace(1) %p
          br label %join
        right:
          br label %join
        join:
          %r = load i16, ptr addrspace(1) %high
          ret i16 %r
        }",
        expect![[r#"
            define i16 @f(ptr addrspace(1) %p, i1 %c, i32 %x) {
            entry:
              %high = getelementptr i8, ptr addrspace(1) %p, i64 2
              br i1 %c, label %left, label %right

            left:                                             ; preds = %entry
              store i32 %x, ptr addrspace(1) %p, align 4
              %0 = lshr i32 %x, 16
              %1 = trunc i32 %0 to i16
              br label %join

            right:                                            ; preds = %entry
              %r = load i16, ptr addrspace(1) %high, align 2
              br label %join

            join:                                             ; preds = %right, %left
              %2 = phi i16 [ %1, %left ], [ %r, %right ]
              ret i16 %2
            }
        "#]],
    );
}

/// In an irreducible cycle, a join may be numbered before one of its predecessors.
#[test]
fn a_value_made_at_the_end_of_a_block_serves_nothing_above_it() {
    for targets in ["label %left, label %join", "label %join, label %left"] {
        let function = format!(
            "define i32 @f(i32 %x, i32 %y, i1 %c, ptr %p) {{
            entry:
              %first = and i32 %x, 31
              store i32 %first, ptr %p
              br i1 %c, {targets}
            left:
              %a = phi i32 [ %y, %entry ], [ %b, %join ]
              %second = and i32 %a, 31
              store volatile i32 %second, ptr %p
              br label %join
            join:
              %b = phi i32 [ %x, %entry ], [ %a, %left ]
              %third = and i32 %b, 31
              %again = load volatile i1, ptr %p
              br i1 %again, label %left, label %exit
            exit:
              ret i32 %third
            }}"
        );
        assert_eq!(optimize("gvn", &function).to_string().matches(" and ").count(), 2);
    }
}

#[test]
fn a_barrier_hides_lds_but_not_scratch() {
    check(
        "gvn",
        "define i32 @f(ptr addrspace(3) %lds, ptr addrspace(5) %own) {
          store i32 1, ptr addrspace(3) %lds
          store i32 2, ptr addrspace(5) %own
          call void @llvm.amdgcn.s.barrier()
          %a = load i32, ptr addrspace(3) %lds
          %b = load i32, ptr addrspace(5) %own
          %r = add i32 %a, %b
          ret i32 %r
        }",
        expect![[r#"
            define i32 @f(ptr addrspace(3) %lds, ptr addrspace(5) %own) {
              store i32 1, ptr addrspace(3) %lds, align 4
              store i32 2, ptr addrspace(5) %own, align 4
              call void @llvm.amdgcn.s.barrier()
              %a = load i32, ptr addrspace(3) %lds, align 4
              %r = add i32 %a, 2
              ret i32 %r
            }

            declare void @llvm.amdgcn.s.barrier()
        "#]],
    );
}

#[test]
fn an_address_of_the_last_iteration_is_another_address() {
    check_unchanged(
        "gvn,dse",
        "define void @f(ptr addrspace(1) %p, ptr addrspace(1) noalias %out, i1 %c) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %loop ]
          %q = getelementptr i32, ptr addrspace(1) %p, i64 %i
          %v = load i32, ptr addrspace(1) %q
          store volatile i32 %v, ptr addrspace(1) %out
          store i32 1, ptr addrspace(1) %q
          %next = add i64 %i, 1
          br i1 %c, label %loop, label %exit
        exit:
          ret void
        }",
    );
}

#[test]
fn a_store_of_the_next_iteration_overwrites_another_address() {
    check_unchanged(
        "dse",
        "define void @f(ptr addrspace(1) %p, i64 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %latch ]
          %q = getelementptr i32, ptr addrspace(1) %p, i64 %i
          store i32 1, ptr addrspace(1) %q
          %more = icmp ult i64 %i, %n
          br i1 %more, label %latch, label %exit
        latch:
          store i32 2, ptr addrspace(1) %q
          %next = add i64 %i, 1
          br label %loop
        exit:
          ret void
        }",
    );
}

#[test]
fn a_flat_pointer_may_point_into_any_memory() {
    for other in [1, 3, 5].map(|space| format!("ptr addrspace({space})")) {
        for (read, written) in [("ptr", other.as_str()), (other.as_str(), "ptr")] {
            let function = format!(
                "define i32 @f({read} %p, {written} %q) {{
                  store i32 1, {written} %q
                  %before = load i32, {read} %p
                  store i32 2, {written} %q
                  %after = load i32, {read} %p
                  %change = sub i32 %after, %before
                  ret i32 %change
                }}"
            );
            check_unchanged("early-cse,gvn,dse,instcombine,load-store-vectorizer", &function);
        }
    }
}

#[test]
fn ballots_under_different_branches_differ() {
    check_unchanged(
        "gvn,sink",
        "define i32 @f(i1 %c, i1 %v) {
        entry:
          %all = call i32 @llvm.amdgcn.ballot.i32(i1 %v)
          br i1 %c, label %some, label %none
        some:
          %few = call i32 @llvm.amdgcn.ballot.i32(i1 %v)
          %r = sub i32 %all, %few
          ret i32 %r
        none:
          ret i32 0
        }",
    );
}

#[test]
fn a_store_before_a_release_is_not_dead() {
    check_unchanged(
        "dse",
        r#"define void @f(ptr addrspace(1) %p, ptr addrspace(3) %lds) {
          store i32 1, ptr addrspace(1) %p
          fence syncscope("workgroup") release
          store i32 2, ptr addrspace(1) %p
          store volatile i32 3, ptr addrspace(3) %lds
          store i32 4, ptr addrspace(3) %lds
          ret void
        }"#,
    );
}

#[test]
fn covered_restoring_and_final_private_stores_go() {
    check(
        "dse",
        "define void @f(ptr addrspace(1) %p, ptr addrspace(3) %lds, i32 %i) {
          %a = alloca [4 x i32], addrspace(5)
          %own = getelementptr i32, ptr addrspace(5) %a, i32 %i
          store i32 0, ptr addrspace(5) %own
          store i16 1, ptr addrspace(1) %p
          %v = load i32, ptr addrspace(3) %lds
          store i32 2, ptr addrspace(1) %p
          store i32 %v, ptr addrspace(3) %lds
          ret void
        }",
        expect![[r#"
            define void @f(ptr addrspace(1) %p, ptr addrspace(3) %lds, i32 %i) {
              store i32 2, ptr addrspace(1) %p, align 4
              ret void
            }
        "#]],
    );
}

#[test]
fn loads_of_mixed_types_join_across_a_store_elsewhere() {
    check(
        "load-store-vectorizer",
        "define float @f(ptr addrspace(1) %p, ptr addrspace(3) %lds, i32 %i) {
          %j = add nsw i32 %i, 1
          %second = getelementptr i32, ptr addrspace(1) %p, i32 %j
          %b = load i32, ptr addrspace(1) %second
          store i32 %b, ptr addrspace(3) %lds
          %first = getelementptr i32, ptr addrspace(1) %p, i32 %i
          %a = load float, ptr addrspace(1) %first
          ret float %a
        }",
        expect![[r#"
            define float @f(ptr addrspace(1) %p, ptr addrspace(3) %lds, i32 %i) {
              %j = add nsw i32 %i, 1
              %second = getelementptr i32, ptr addrspace(1) %p, i32 %j
              %1 = getelementptr i8, ptr addrspace(1) %second, i64 -4
              %2 = load <2 x i32>, ptr addrspace(1) %1, align 4
              %3 = extractelement <2 x i32> %2, i64 0
              %4 = bitcast i32 %3 to float
              %5 = extractelement <2 x i32> %2, i64 1
              store i32 %5, ptr addrspace(3) %lds, align 4
              ret float %4
            }
        "#]],
    );
}

#[test]
fn stores_do_not_join_past_a_reader_or_a_wrapping_index() {
    check_unchanged(
        "load-store-vectorizer",
        "define i32 @f(ptr addrspace(1) %p, ptr addrspace(1) %q, i32 %i) {
          %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
          store i32 1, ptr addrspace(1) %p
          %v = load i32, ptr addrspace(1) %q
          store i32 2, ptr addrspace(1) %p1
          %j = add i32 %i, 1
          %qi = getelementptr i32, ptr addrspace(1) %q, i32 %i
          %qj = getelementptr i32, ptr addrspace(1) %q, i32 %j
          store i32 3, ptr addrspace(1) %qi
          store i32 4, ptr addrspace(1) %qj
          ret i32 %v
        }",
    );
}

#[test]
fn a_chosen_private_address_becomes_a_lane() {
    check(
        "amdgpu-promote-alloca",
        "define float @f(i32 %i, i1 %c, float %x) {
          %a = alloca [4 x float], addrspace(5)
          call void @llvm.memset.p5.i64(ptr addrspace(5) %a, i8 0, i64 16, i1 false)
          %p = getelementptr float, ptr addrspace(5) %a, i32 %i
          store float %x, ptr addrspace(5) %p
          %last = getelementptr float, ptr addrspace(5) %a, i32 3
          %q = select i1 %c, ptr addrspace(5) %a, ptr addrspace(5) %last
          %r = load float, ptr addrspace(5) %q
          ret float %r
        }",
        expect![[r#"
            define float @f(i32 %i, i1 %c, float %x) {
              %1 = and i32 %i, 1073741823
              %2 = insertelement <4 x float> zeroinitializer, float %x, i32 %1
              %3 = select i1 %c, i32 0, i32 3
              %4 = and i32 %3, 1073741823
              %5 = extractelement <4 x float> %2, i32 %4
              ret float %5
            }
        "#]],
    );
}

#[test]
fn a_copy_of_a_kernel_argument_is_read_in_place() {
    check(
        "memcpyopt",
        "define i32 @f(ptr addrspace(4) %argument, i32 %i) {
          %a = alloca [100 x i32], addrspace(5)
          call void @llvm.memcpy.p5.p4.i64(ptr addrspace(5) %a, ptr addrspace(4) align 4 %argument, i64 400, i1 false)
          %p = getelementptr i32, ptr addrspace(5) %a, i32 %i
          %r = load i32, ptr addrspace(5) %p
          ret i32 %r
        }",
        expect![[r#"
            define i32 @f(ptr addrspace(4) %argument, i32 %i) {
              %1 = mul i32 %i, 4
              %2 = sext i32 %1 to i64
              %3 = getelementptr i8, ptr addrspace(4) %argument, i64 %2
              %r = load i32, ptr addrspace(4) %3, align 4
              ret i32 %r
            }
        "#]],
    );
}

#[test]
fn one_lane_adds_for_the_wave() {
    check(
        "amdgpu-atomic-optimizer",
        "define amdgpu_kernel void @f(ptr addrspace(3) %counter, ptr addrspace(1) %out) {
          %old = atomicrmw add ptr addrspace(3) %counter, i32 2 monotonic
          store i32 %old, ptr addrspace(1) %out
          ret void
        }",
        expect![[r#"
            define amdgpu_kernel void @f(ptr addrspace(3) %counter, ptr addrspace(1) %out) {
              %1 = call i32 @llvm.amdgcn.ballot.i32(i1 true)
              %2 = call i32 @llvm.amdgcn.mbcnt.lo(i32 %1, i32 0)
              %3 = icmp eq i32 %2, 0
              %4 = call i32 @llvm.ctpop.i32(i32 %1)
              %5 = mul i32 %4, 2
              br i1 %3, label %6, label %7

            6:                                                ; preds = %0
              %old = atomicrmw add ptr addrspace(3) %counter, i32 %5 monotonic, align 4
              br label %7

            7:                                                ; preds = %6, %0
              %8 = phi i32 [ poison, %0 ], [ %old, %6 ]
              %9 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %8)
              %10 = mul i32 %2, 2
              %11 = add i32 %9, %10
              store i32 %11, ptr addrspace(1) %out, align 4
              ret void
            }

            declare i32 @llvm.amdgcn.ballot.i32(i1)
            declare i32 @llvm.amdgcn.mbcnt.lo(i32, i32)
            declare i32 @llvm.ctpop.i32(i32)
            declare i32 @llvm.amdgcn.readfirstlane.i32(i32)
        "#]],
    );
}

#[test]
fn addresses_share_a_root() {
    check(
        "separate-const-offset-from-gep",
        "define void @f(ptr addrspace(1) %p, ptr addrspace(3) %lds, i32 %x, i32 %y) {
          %x1 = add nsw i32 %x, 1
          %a = add nsw i32 %x1, %y
          %b = add nsw i32 %x, %y
          %pa = getelementptr i32, ptr addrspace(1) %p, i32 %a
          %pb = getelementptr i32, ptr addrspace(1) %p, i32 %b
          store i32 1, ptr addrspace(1) %pa
          store i32 2, ptr addrspace(1) %pb
          %la = getelementptr i32, ptr addrspace(3) %lds, i32 %a
          %lb = getelementptr i32, ptr addrspace(3) %lds, i32 %b
          store i32 3, ptr addrspace(3) %la
          store i32 4, ptr addrspace(3) %lb
          ret void
        }",
        expect![[r#"
            define void @f(ptr addrspace(1) %p, ptr addrspace(3) %lds, i32 %x, i32 %y) {
              %x1 = add nsw i32 %x, 1
              %a = add nsw i32 %x1, %y
              %pa = getelementptr i32, ptr addrspace(1) %p, i32 %a
              store i32 1, ptr addrspace(1) %pa, align 4
              %1 = getelementptr i8, ptr addrspace(1) %pa, i64 -4
              store i32 2, ptr addrspace(1) %1, align 4
              %2 = getelementptr [4 x i8], ptr addrspace(3) %lds, i32 %x
              %3 = getelementptr [4 x i8], ptr addrspace(3) %2, i32 %y
              %4 = getelementptr i8, ptr addrspace(3) %3, i32 4
              store i32 3, ptr addrspace(3) %4, align 4
              store i32 4, ptr addrspace(3) %3, align 4
              ret void
            }
        "#]],
    );
}

#[test]
fn a_loop_advances_a_uniform_pointer_beside_a_lane_offset() {
    check(
        "separate-const-offset-from-gep",
        "define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %pitch, i32 %n) {
        entry:
          %lane = call i32 @llvm.amdgcn.workitem.id.x()
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %row = mul nsw i32 %i, %pitch
          %index = add nsw i32 %row, %lane
          %q = getelementptr float, ptr addrspace(1) %p, i32 %index
          store float 0.0, ptr addrspace(1) %q
          %next = add nsw i32 %i, 1
          %more = icmp slt i32 %next, %n
          br i1 %more, label %loop, label %exit
        exit:
          ret void
        }",
        expect![[r#"
            define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %pitch, i32 %n) {
            entry:
              %lane = call i32 @llvm.amdgcn.workitem.id.x()
              %0 = sext i32 %pitch to i64
              %1 = mul i64 %0, 4
              %2 = mul i32 %lane, 4
              %3 = zext i32 %2 to i64
              br label %loop

            loop:                                             ; preds = %loop, %entry
              %4 = phi ptr addrspace(1) [ %p, %entry ], [ %6, %loop ]
              %i = phi i32 [ 0, %entry ], [ %next, %loop ]
              %5 = getelementptr i8, ptr addrspace(1) %4, i64 %3
              store float 0.000000e+00, ptr addrspace(1) %5, align 4
              %next = add nsw i32 %i, 1
              %more = icmp slt i32 %next, %n
              %6 = getelementptr i8, ptr addrspace(1) %4, i64 %1
              br i1 %more, label %loop, label %exit

            exit:                                             ; preds = %loop
              ret void
            }

            declare i32 @llvm.amdgcn.workitem.id.x()
        "#]],
    );
}
