//! Packing and unpacking lanes.

use expect_test::expect;

use crate::testing::{check, check_unchanged};

#[test]
fn packs_two_accumulators() {
    check(
        "slp-vectorizer,instcombine",
        "define void @f(ptr addrspace(1) %p, half %k) {
        entry:
          br label %loop
        loop:
          %a = phi half [ 0.0, %entry ], [ %a1, %loop ]
          %b = phi half [ 0.0, %entry ], [ %b1, %loop ]
          %v = load volatile <2 x half>, ptr addrspace(1) %p
          %x = extractelement <2 x half> %v, i32 0
          %y = extractelement <2 x half> %v, i32 1
          %a1 = call half @llvm.fma.f16(half %x, half %k, half %a)
          %b1 = call half @llvm.fma.f16(half %y, half %k, half %b)
          %again = load volatile i1, ptr addrspace(1) %p
          br i1 %again, label %loop, label %exit
        exit:
          %q = getelementptr i8, ptr addrspace(1) %p, i64 2
          store half %a1, ptr addrspace(1) %p
          store half %b1, ptr addrspace(1) %q
          ret void
        }",
        expect![[r#"
            define void @f(ptr addrspace(1) %p, half %k) {
            entry:
              br label %loop

            loop:                                             ; preds = %loop, %entry
              %a = phi <2 x half> [ zeroinitializer, %entry ], [ %a1, %loop ]
              %v = load volatile <2 x half>, ptr addrspace(1) %p, align 4
              %0 = insertelement <2 x half> poison, half %k, i64 0
              %1 = insertelement <2 x half> %0, half %k, i64 1
              %a1 = call <2 x half> @llvm.fma.v2f16(<2 x half> %v, <2 x half> %1, <2 x half> %a)
              %again = load volatile i1, ptr addrspace(1) %p, align 1
              br i1 %again, label %loop, label %exit

            exit:                                             ; preds = %loop
              store <2 x half> %a1, ptr addrspace(1) %p, align 2
              ret void
            }

            declare <2 x half> @llvm.fma.v2f16(<2 x half>, <2 x half>, <2 x half>)
        "#]],
    );
}

#[test]
fn keeps_a_chain_of_dependent_operations() {
    check_unchanged(
        "slp-vectorizer",
        "define <2 x half> @f(half %x) {
          %a = fadd half %x, 1.0
          %b = fadd half %a, 1.0
          %low = insertelement <2 x half> poison, half %a, i32 0
          %r = insertelement <2 x half> %low, half %b, i32 1
          ret <2 x half> %r
        }",
    );
}

#[test]
fn loads_one_lane() {
    check(
        "vector-combine",
        "define float @f(ptr addrspace(3) %p) {
          %v = load <4 x float>, ptr addrspace(3) %p
          %r = extractelement <4 x float> %v, i32 2
          ret float %r
        }",
        expect![[r#"
            define float @f(ptr addrspace(3) %p) {
              %1 = getelementptr inbounds nuw float, ptr addrspace(3) %p, i32 2
              %v = load float, ptr addrspace(3) %1, align 8
              ret float %v
            }
        "#]],
    );
}

#[test]
fn halves_that_only_go_round_a_loop_share_a_phi() {
    check(
        "slp-vectorizer,instcombine",
        "define void @f(ptr addrspace(1) %p, ptr addrspace(3) %q) {
        entry:
          br label %loop
        loop:
          %a = phi half [ 0.0, %entry ], [ %x, %loop ]
          %b = phi half [ 0.0, %entry ], [ %y, %loop ]
          %low = insertelement <2 x half> poison, half %a, i32 0
          %both = insertelement <2 x half> %low, half %b, i32 1
          store volatile <2 x half> %both, ptr addrspace(3) %q
          %v = load volatile <2 x half>, ptr addrspace(1) %p
          %x = extractelement <2 x half> %v, i32 0
          %y = extractelement <2 x half> %v, i32 1
          br label %loop
        }",
        expect![[r#"
            define void @f(ptr addrspace(1) %p, ptr addrspace(3) %q) {
            entry:
              br label %loop

            loop:                                             ; preds = %loop, %entry
              %a = phi <2 x half> [ zeroinitializer, %entry ], [ %v, %loop ]
              store volatile <2 x half> %a, ptr addrspace(3) %q, align 4
              %v = load volatile <2 x half>, ptr addrspace(1) %p, align 4
              br label %loop
            }
        "#]],
    );
}
