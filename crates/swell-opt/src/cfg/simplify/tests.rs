//! Small control flow graphs, before and after.

use expect_test::expect;

use crate::testing::{check, check_unchanged};

#[test]
fn turns_early_returns_into_selects() {
    check(
        "simplifycfg",
        "define i32 @f(i1 %a, i1 %b, i32 %x) {
          br i1 %a, label %first, label %rest
        first:
          ret i32 1
        rest:
          br i1 %b, label %second, label %third
        second:
          %y = add nsw i32 %x, 1
          ret i32 %y
        third:
          ret i32 %x
        }",
        expect![[r#"
            define i32 @f(i1 %a, i1 %b, i32 %x) {
              %y = add nsw i32 %x, 1
              %1 = select i1 %b, i32 %y, i32 %x
              %2 = select i1 %a, i32 1, i32 %1
              ret i32 %2
            }
        "#]],
    );
}

#[test]
fn joins_conditions() {
    check(
        "simplifycfg",
        "define void @f(i1 %a, i32 %x, ptr %p) {
          br i1 %a, label %next, label %exit
        next:
          %b = icmp slt i32 %x, 5
          br i1 %b, label %body, label %exit
        body:
          store i32 0, ptr %p
          br label %exit
        exit:
          ret void
        }",
        expect![[r#"
            define void @f(i1 %a, i32 %x, ptr %p) {
              %b = icmp slt i32 %x, 5
              %1 = select i1 %a, i1 %b, i1 false
              br i1 %1, label %body, label %exit

            body:                                             ; preds = %0
              store i32 0, ptr %p, align 4
              br label %exit

            exit:                                             ; preds = %body, %0
              ret void
            }
        "#]],
    );
}

#[test]
fn sinks_a_common_store() {
    check(
        "simplifycfg<sink-common-insts>",
        "define void @f(i1 %c, ptr %p) {
          br i1 %c, label %left, label %right
        left:
          store i32 1, ptr %p, align 8
          br label %exit
        right:
          store i32 2, ptr %p, align 4
          br label %exit
        exit:
          ret void
        }",
        expect![[r#"
            define void @f(i1 %c, ptr %p) {
              %1 = select i1 %c, i32 1, i32 2
              store i32 %1, ptr %p, align 4
              ret void
            }
        "#]],
    );
}

#[test]
fn packs_a_switch_into_a_register() {
    check(
        "simplifycfg<switch-to-lookup>",
        "define i32 @f(i32 %x) {
          switch i32 %x, label %never [ i32 4, label %a  i32 5, label %b  i32 6, label %c  i32 7, label %d ]
        a:
          ret i32 3
        b:
          ret i32 9
        c:
          ret i32 1
        d:
          ret i32 6
        never:
          unreachable
        }",
        expect![[r#"
            define i32 @f(i32 %x) {
              %1 = sub i32 %x, 4
              %2 = mul i32 %1, 4
              %3 = lshr i32 24979, %2
              %4 = and i32 %3, 15
              ret i32 %4
            }
        "#]],
    );
}

#[test]
fn keeps_ballots_on_their_sides() {
    check_unchanged(
        "simplifycfg<hoist-common-insts;sink-common-insts>",
        "define i32 @f(i1 %c, i1 %v) {
          br i1 %c, label %left, label %right
        left:
          %a = call i32 @llvm.amdgcn.ballot.i32(i1 %v)
          br label %exit
        right:
          %b = call i32 @llvm.amdgcn.ballot.i32(i1 %v)
          br label %exit
        exit:
          %r = phi i32 [ %a, %left ], [ %b, %right ]
          ret i32 %r
        }",
    );
}

#[test]
fn merges_two_ifs_on_one_condition() {
    check(
        "simplifycfg",
        "define i32 @f(i1 %c, ptr %p, ptr %q) {
        entry:
          br i1 %c, label %first, label %middle
        first:
          %a = load i32, ptr %p
          br label %middle
        middle:
          %x = phi i32 [ %a, %first ], [ 0, %entry ]
          br i1 %c, label %second, label %exit
        second:
          %b = load i32, ptr %q
          br label %exit
        exit:
          %y = phi i32 [ %b, %second ], [ 0, %middle ]
          %r = add i32 %x, %y
          ret i32 %r
        }",
        expect![[r#"
            define i32 @f(i1 %c, ptr %p, ptr %q) {
            entry:
              br i1 %c, label %first, label %exit

            first:                                            ; preds = %entry
              %a = load i32, ptr %p, align 4
              %b = load i32, ptr %q, align 4
              br label %exit

            exit:                                             ; preds = %first, %entry
              %0 = phi i32 [ 0, %entry ], [ %a, %first ]
              %y = phi i32 [ %b, %first ], [ 0, %entry ]
              %r = add i32 %0, %y
              ret i32 %r
            }
        "#]],
    );
}
