//! What becomes of private variables.

use expect_test::expect;

use crate::testing::{check, check_unchanged};

#[test]
fn a_loop_gets_only_the_phis_that_it_needs() {
    check(
        "mem2reg",
        "define i32 @f(i32 %n) {
        entry:
          %i = alloca i32, addrspace(5)  %t = alloca i32, addrspace(5)
          %p = addrspacecast ptr addrspace(5) %i to ptr
          store i32 0, ptr %p
          br label %loop
        loop:
          %a = load i32, ptr %p
          store i32 %a, ptr addrspace(5) %t
          br label %latch
        latch:
          %b = load i32, ptr addrspace(5) %t
          %c = add i32 %b, 1
          store i32 %c, ptr %p
          %more = icmp ult i32 %c, %n
          br i1 %more, label %loop, label %exit
        exit:
          %r = load i32, ptr %p
          ret i32 %r
        }",
        expect![[r#"
            define i32 @f(i32 %n) {
            entry:
              br label %loop

            loop:                                             ; preds = %latch, %entry
              %0 = phi i32 [ 0, %entry ], [ %c, %latch ]
              br label %latch

            latch:                                            ; preds = %loop
              %c = add i32 %0, 1
              %more = icmp ult i32 %c, %n
              br i1 %more, label %loop, label %exit

            exit:                                             ; preds = %latch
              ret i32 %c
            }
        "#]],
    );
}

#[test]
fn a_variable_goes_once_the_one_that_held_its_address_has() {
    check(
        "sroa",
        "define i32 @f(i32 %x) {
          %v = alloca i32, addrspace(5)  %holder = alloca ptr addrspace(5), addrspace(5)
          store ptr addrspace(5) %v, ptr addrspace(5) %holder
          %p = load ptr addrspace(5), ptr addrspace(5) %holder
          store i32 %x, ptr addrspace(5) %p
          %r = load i32, ptr addrspace(5) %v
          ret i32 %r
        }",
        expect![[r#"
            define i32 @f(i32 %x) {
              ret i32 %x
            }
        "#]],
    );
}

#[test]
fn copies_take_the_shape_of_the_variable_that_is_read() {
    check(
        "sroa",
        "define half @f(ptr addrspace(1) %in) {
          %a = alloca [64 x i32], addrspace(5)  %b = alloca [64 x i32], addrspace(5)
          call void @llvm.memcpy.p5.p1.i64(ptr addrspace(5) %a, ptr addrspace(1) align 4 %in, i64 256, i1 false)
          call void @llvm.memcpy.p5.p5.i64(ptr addrspace(5) %b, ptr addrspace(5) %a, i64 256, i1 false)
          %p = getelementptr i8, ptr addrspace(5) %b, i32 6
          %r = load half, ptr addrspace(5) %p
          ret half %r
        }",
        expect![[r#"
            define half @f(ptr addrspace(1) %in) {
              %1 = getelementptr inbounds nuw i8, ptr addrspace(1) %in, i64 6
              %2 = load half, ptr addrspace(1) %1, align 2
              ret half %2
            }
        "#]],
    );
}

#[test]
fn a_wide_integer_is_cut_and_a_vector_is_not() {
    check(
        "sroa",
        "define <2 x float> @f(i64 %x) {
          %a = alloca i64, addrspace(5)  %v = alloca <2 x float>, addrspace(5)
          store i64 %x, ptr addrspace(5) %a
          %p = getelementptr i8, ptr addrspace(5) %a, i32 4
          %high = load float, ptr addrspace(5) %p
          call void @llvm.memset.p5.i64(ptr addrspace(5) %v, i8 0, i64 8, i1 false)
          store float %high, ptr addrspace(5) %v
          %r = load <2 x float>, ptr addrspace(5) %v
          ret <2 x float> %r
        }",
        expect![[r#"
            define <2 x float> @f(i64 %x) {
              %1 = lshr i64 %x, 32
              %2 = trunc i64 %1 to i32
              %3 = bitcast i32 %2 to float
              %4 = insertelement <2 x float> zeroinitializer, float %3, i64 0
              ret <2 x float> %4
            }
        "#]],
    );
}

#[test]
fn aggregates_are_taken_apart() {
    check(
        "sroa",
        "define i16 @f({ i32, [1 x i16] } %s) {
          %a = alloca { i32, [1 x i16] }, addrspace(5)
          store { i32, [1 x i16] } %s, ptr addrspace(5) %a
          %p = getelementptr i8, ptr addrspace(5) %a, i32 4
          %r = load i16, ptr addrspace(5) %p
          ret i16 %r
        }",
        expect![[r#"
            define i16 @f({ i32, [1 x i16] } %s) {
              %1 = extractvalue { i32, [1 x i16] } %s, 0
              %2 = extractvalue { i32, [1 x i16] } %s, 1, 0
              ret i16 %2
            }
        "#]],
    );
}

#[test]
fn a_selected_global_address_is_loaded_only_when_selected() {
    check(
        "sroa",
        "define i32 @f(i1 %c, ptr %other) {
          %a = alloca i32, addrspace(5)
          %flat = addrspacecast ptr addrspace(5) %a to ptr
          store i32 7, ptr %flat
          %p = select i1 %c, ptr %flat, ptr %other
          %r = load i32, ptr %p
          ret i32 %r
        }",
        expect![[r#"
            define i32 @f(i1 %c, ptr %other) {
              br i1 %c, label %1, label %2

            1:                                                ; preds = %0
              br label %3

            2:                                                ; preds = %0
              %r = load i32, ptr %other, align 4
              br label %3

            3:                                                ; preds = %2, %1
              %4 = phi i32 [ 7, %1 ], [ %r, %2 ]
              ret i32 %4
            }
        "#]],
    );
}

#[test]
fn volatile_indexed_and_escaping_variables_stay() {
    check_unchanged(
        "sroa",
        "declare void @use(ptr addrspace(5))
        define i32 @f(i32 %i) {
          %a = alloca i32, addrspace(5)  %b = alloca [2 x i32], addrspace(5)  %c = alloca i32, addrspace(5)
          store volatile i32 1, ptr addrspace(5) %a
          call void @use(ptr addrspace(5) %c)
          %p = getelementptr i32, ptr addrspace(5) %b, i32 %i
          %r = load i32, ptr addrspace(5) %p
          ret i32 %r
        }",
    );
}
