//! What the rules alone cannot show: the rewrites that are written as code.

use expect_test::expect;

use crate::testing::{check, check_unchanged};

#[test]
fn moves_constants_to_the_end_of_an_address() {
    check(
        "instcombine",
        "define ptr addrspace(1) @f(ptr addrspace(1) %p, i32 %i) {
          %next = add nsw i32 %i, 3
          %q = getelementptr inbounds [8 x float], ptr addrspace(1) %p, i32 1, i32 %next
          ret ptr addrspace(1) %q
        }",
        expect![[r#"
            define ptr addrspace(1) @f(ptr addrspace(1) %p, i32 %i) {
              %1 = sext i32 %i to i64
              %2 = getelementptr [4 x i8], ptr addrspace(1) %p, i64 %1
              %q = getelementptr i8, ptr addrspace(1) %2, i64 44
              ret ptr addrspace(1) %q
            }
        "#]],
    );
}

#[test]
fn divides_small_wide_numbers_in_32_bits() {
    check(
        "instcombine",
        "define i64 @f(i64 %a, i64 %b) {
          %x = lshr i64 %a, 40
          %y = and i64 %b, 65535
          %q = sdiv i64 %x, %y
          ret i64 %q
        }",
        expect![[r#"
            define i64 @f(i64 %a, i64 %b) {
              %x = lshr i64 %a, 40
              %1 = trunc nuw nsw i64 %x to i32
              %2 = trunc i64 %b to i32
              %3 = and i32 %2, 65535
              %4 = udiv i32 %1, %3
              %q = zext nneg i32 %4 to i64
              ret i64 %q
            }
        "#]],
    );
}

#[test]
fn joins_two_bounds() {
    check(
        "instcombine",
        "define i1 @f(i32 %x) {
          %low = icmp sge i32 %x, 10
          %high = icmp slt i32 %x, 20
          %both = select i1 %low, i1 %high, i1 false
          ret i1 %both
        }",
        expect![[r#"
            define i1 @f(i32 %x) {
              %1 = add i32 %x, -10
              %both = icmp ult i32 %1, 10
              ret i1 %both
            }
        "#]],
    );
}

#[test]
fn splits_a_phi_of_structs() {
    check(
        "instcombine",
        "define i32 @f(i1 %c, i32 %x) {
        entry:
          %s = insertvalue { i32, float } poison, i32 %x, 0
          br i1 %c, label %then, label %join
        then:
          br label %join
        join:
          %p = phi { i32, float } [ %s, %entry ], [ zeroinitializer, %then ]
          %r = extractvalue { i32, float } %p, 0
          ret i32 %r
        }",
        expect![[r#"
            define i32 @f(i1 %c, i32 %x) {
            entry:
              br i1 %c, label %then, label %join

            then:                                             ; preds = %entry
              br label %join

            join:                                             ; preds = %then, %entry
              %0 = phi i32 [ %x, %entry ], [ 0, %then ]
              ret i32 %0
            }
        "#]],
    );
}

#[test]
fn reads_a_copied_table_in_place() {
    check(
        "instcombine",
        "@table = addrspace(4) constant [3 x i32] [i32 5, i32 7, i32 11]
        define i32 @f(i32 %i) {
          %copy = alloca [3 x i32], addrspace(5)
          call void @llvm.memcpy.p5.p4.i64(ptr addrspace(5) %copy, ptr addrspace(4) @table, i64 12, i1 false)
          %p = getelementptr inbounds i32, ptr addrspace(5) %copy, i32 %i
          %r = load i32, ptr addrspace(5) %p
          ret i32 %r
        }",
        expect![[r#"
            @table = addrspace(4) constant [3 x i32] [i32 5, i32 7, i32 11]

            define i32 @f(i32 %i) {
              %1 = sext i32 %i to i64
              %p = getelementptr inbounds [4 x i8], ptr addrspace(4) @table, i64 %1
              %r = load i32, ptr addrspace(4) %p, align 4
              ret i32 %r
            }
        "#]],
    );
}

#[test]
fn sees_that_a_vector_is_rebuilt() {
    check(
        "instcombine",
        "define <2 x half> @f(<2 x half> %v) {
          %a = extractelement <2 x half> %v, i32 0
          %b = extractelement <2 x half> %v, i32 1
          %low = insertelement <2 x half> undef, half %a, i32 0
          %r = insertelement <2 x half> %low, half %b, i32 1
          ret <2 x half> %r
        }",
        expect![[r#"
            define <2 x half> @f(<2 x half> %v) {
              ret <2 x half> %v
            }
        "#]],
    );
}

#[test]
fn keeps_a_select_that_stops_poison() {
    check_unchanged(
        "instcombine",
        "define i1 @f(i1 %a, i1 %b) {
          %r = select i1 %a, i1 %b, i1 false
          ret i1 %r
        }",
    );
}

#[test]
fn keeps_a_denormal_product_where_it_may_flush() {
    check_unchanged(
        "instcombine",
        r#"define float @f() "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
          %r = fmul float 0x3810000000000000, 0.25
          ret float %r
        }"#,
    );
}

#[test]
fn keeps_volatile_accesses_and_a_ballot_in_place() {
    check_unchanged(
        "instcombine",
        "define i32 @f(ptr addrspace(1) %p, i1 %c) {
          %v = load volatile i32, ptr addrspace(1) %p
          store volatile i32 %v, ptr addrspace(1) %p
          %mask = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
          br i1 %c, label %use, label %skip
        use:
          ret i32 %mask
        skip:
          ret i32 0
        }",
    );
}

#[test]
fn loads_the_type_that_is_wanted() {
    check(
        "instcombine",
        "define i32 @f(ptr addrspace(1) %p) {
          %address = ptrtoint ptr addrspace(1) %p to i64
          %flat = inttoptr i64 %address to ptr
          %v = load float, ptr %flat
          %r = bitcast float %v to i32
          ret i32 %r
        }",
        expect![[r#"
            define i32 @f(ptr addrspace(1) %p) {
              %flat = addrspacecast ptr addrspace(1) %p to ptr
              %v = load i32, ptr %flat, align 4
              ret i32 %v
            }
        "#]],
    );
}

#[test]
fn counts_the_steps_of_a_pointer() {
    check(
        "instcombine",
        "define void @f(ptr addrspace(3) %first) {
        entry:
          %end = getelementptr i8, ptr addrspace(3) %first, i32 64
          br label %loop
        loop:
          %p = phi ptr addrspace(3) [ %first, %entry ], [ %next, %loop ]
          store i32 0, ptr addrspace(3) %p
          %next = getelementptr i8, ptr addrspace(3) %p, i32 4
          %done = icmp eq ptr addrspace(3) %next, %end
          br i1 %done, label %exit, label %loop
        exit:
          ret void
        }",
        expect![[r#"
            define void @f(ptr addrspace(3) %first) {
            entry:
              br label %loop

            loop:                                             ; preds = %loop, %entry
              %0 = phi i32 [ 0, %entry ], [ %2, %loop ]
              %1 = getelementptr i8, ptr addrspace(3) %first, i32 %0
              store i32 0, ptr addrspace(3) %1, align 4
              %done = icmp eq i32 %0, 60
              %2 = add i32 %0, 4
              br i1 %done, label %exit, label %loop

            exit:                                             ; preds = %loop
              ret void
            }
        "#]],
    );
}

/// Lanes are computed where their vectors were, so equal ones need not come in the order they are made.
#[test]
fn takes_no_later_instruction_for_a_twin() {
    check(
        "instcombine",
        "define i32 @f(<4 x i16> %v, ptr %p) {
          store <4 x i16> %v, ptr %p
          %wide = sext <4 x i16> %v to <4 x i32>
          %short = extractelement <4 x i16> %v, i64 3
          %small = icmp ult i16 %short, 2
          %lane = extractelement <4 x i32> %wide, i64 3
          %less = add nsw i32 %lane, -2
          %chosen = select i1 %small, i32 %lane, i32 %less
          ret i32 %chosen
        }",
        expect![[r#"
            define i32 @f(<4 x i16> %v, ptr %p) {
              store <4 x i16> %v, ptr %p, align 8
              %1 = extractelement <4 x i16> %v, i64 3
              %lane = sext i16 %1 to i32
              %short = extractelement <4 x i16> %v, i64 3
              %small = icmp ult i16 %short, 2
              %less = add nsw i32 %lane, -2
              %chosen = select i1 %small, i32 %lane, i32 %less
              ret i32 %chosen
            }
        "#]],
    );
}

#[test]
fn a_bitcast_to_booleans_stays_after_a_phi() {
    check(
        "instcombine",
        "define <8 x i1> @f(i1 %c, i8 %x) {
        entry:
          br i1 %c, label %other, label %join
        other:
          br label %join
        join:
          %bits = phi i8 [ 14, %entry ], [ %x, %other ]
          %lanes = bitcast i8 %bits to <8 x i1>
          ret <8 x i1> %lanes
        }",
        expect![[r#"
            define <8 x i1> @f(i1 %c, i8 %x) {
            entry:
              br i1 %c, label %other, label %join

            other:                                            ; preds = %entry
              br label %join

            join:                                             ; preds = %other, %entry
              %bits = phi i8 [ 14, %entry ], [ %x, %other ]
              %lanes = bitcast i8 %bits to <8 x i1>
              ret <8 x i1> %lanes
            }
        "#]],
    );
}

#[test]
fn moved_lanes_leave_their_conditions_behind() {
    for moved in [
        "shufflevector <2 x i8> %v, <2 x i8> poison, <2 x i32> <i32 1, i32 0>",
        "call <2 x i8> @llvm.vector.reverse(<2 x i8> %v)",
    ] {
        let function = format!(
            "define <2 x i8> @f(<2 x i1> %c) {{
              %v = select <2 x i1> %c, <2 x i8> <i8 1, i8 2>, <2 x i8> <i8 3, i8 4>
              %moved = {moved}
              ret <2 x i8> %moved
            }}"
        );
        check_unchanged("instcombine", &function);
    }
}

/// As an `and`, a false lane of `%c` would take in the poison of the other lane.
#[test]
fn a_select_still_stops_the_poison_of_another_lane() {
    check_unchanged(
        "instcombine",
        "define <2 x i1> @f(<2 x i1> %c) {
          %other = shufflevector <2 x i1> %c, <2 x i1> zeroinitializer, <2 x i32> <i32 1, i32 2>
          %both = select <2 x i1> %c, <2 x i1> %other, <2 x i1> zeroinitializer
          ret <2 x i1> %both
        }",
    );
}

#[test]
fn a_select_repeats_no_choice_of_a_branch() {
    let function = |tested: &str| {
        format!(
            "define i32 @f(i1 %c, i1 %d, i32 %old, ptr %p) {{
            entry:
              br i1 {tested}, label %then, label %join
            then:
              %new = load volatile i32, ptr %p
              br label %join
            join:
              %phi = phi i32 [ %new, %then ], [ %old, %entry ]
              %again = select i1 %c, i32 %phi, i32 %old
              ret i32 %again
            }}"
        )
    };
    check(
        "instcombine",
        &function("%c"),
        expect![[r#"
        define i32 @f(i1 %c, i1 %d, i32 %old, ptr %p) {
        entry:
          br i1 %c, label %then, label %join

        then:                                             ; preds = %entry
          %new = load volatile i32, ptr %p, align 4
          br label %join

        join:                                             ; preds = %then, %entry
          %again = phi i32 [ %new, %then ], [ %old, %entry ]
          ret i32 %again
        }
    "#]],
    );
    check_unchanged("instcombine", &function("%d"));
}
