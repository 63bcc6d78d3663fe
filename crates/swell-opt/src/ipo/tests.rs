use expect_test::expect;

use crate::testing::{check, check_messages, check_unchanged, optimize};

#[test]
fn inlining_joins_returns_and_hoists_allocas() {
    check(
        "inline,globaldce",
        "define internal i32 @pick(i1 %c, i32 %x) {
         entry: %slot = alloca i32, addrspace(5)
           store volatile i32 %x, ptr addrspace(5) %slot
           br i1 %c, label %a, label %b
         a: ret i32 %x
         b: ret i32 7 }
         define i32 @f(i1 %c, i32 %y) {
         start: br label %body
         body: %r = call i32 @pick(i1 %c, i32 %y)
           br label %end
         end: %p = phi i32 [ %r, %body ]
           ret i32 %p }",
        expect![[r#"
            define i32 @f(i1 %c, i32 %y) {
            start:
              %slot = alloca i32, align 4, addrspace(5)
              br label %body

            body:                                             ; preds = %start
              br label %0

            0:                                                ; preds = %body
              store volatile i32 %y, ptr addrspace(5) %slot, align 4
              br i1 %c, label %1, label %2

            1:                                                ; preds = %0
              br label %3

            2:                                                ; preds = %0
              br label %3

            3:                                                ; preds = %2, %1
              %4 = phi i32 [ %y, %1 ], [ 7, %2 ]
              br label %end

            end:                                              ; preds = %3
              %p = phi i32 [ %4, %3 ]
              ret i32 %p
            }
        "#]],
    );
}

#[test]
fn inlining_copies_byval_and_restores_a_dynamic_stack() {
    check(
        "inline,globaldce",
        "define internal void @g(ptr addrspace(5) byval(i64) %p, i32 %n) {
           %buffer = alloca i8, i32 %n, addrspace(5)
           store ptr addrspace(5) %buffer, ptr addrspace(5) %p
           tail call void @h(ptr addrspace(5) %p)
           ret void }
         declare void @h(ptr addrspace(5))
         define void @f(ptr addrspace(5) %p, i32 %n) { call void @g(ptr addrspace(5) byval(i64) %p, i32 %n)  ret void }",
        expect![[r#"
            declare void @h(ptr addrspace(5))

            define void @f(ptr addrspace(5) %p, i32 %n) {
              %1 = alloca i64, align 8, addrspace(5)
              call void @llvm.memcpy.p5.p5.i64(ptr addrspace(5) %1, ptr addrspace(5) %p, i64 8, i1 false)
              %2 = call ptr addrspace(5) @llvm.stacksave.p5()
              %buffer = alloca i8, i32 %n, align 1, addrspace(5)
              store ptr addrspace(5) %buffer, ptr addrspace(5) %1, align 4
              call void @h(ptr addrspace(5) %1)
              call void @llvm.stackrestore.p5(ptr addrspace(5) %2)
              ret void
            }

            declare void @llvm.memcpy.p5.p5.i64(ptr addrspace(5), ptr addrspace(5), i64, i1)
            declare ptr addrspace(5) @llvm.stacksave.p5()
            declare void @llvm.stackrestore.p5(ptr addrspace(5))
        "#]],
    );
}

#[test]
fn the_inliner_says_why_calls_stay() {
    check_messages(
        "inline",
        "define void @pinned() noinline { ret void }
         define weak void @weak() { ret void }
         define void @ping() { call void @pong()  ret void }
         define void @pong() { call void @ping()  ret void }
         define void @small() { ret void }
         define void @f() {
           call void @pinned()  call void @weak()  call void @ping()
           call void @small(i32 1)  call void @small() noinline  call void @small()
           ret void }",
        expect![[r#"
            remark: 'pong' not inlined into 'ping' because it is recursive
            remark: 'ping' not inlined into 'pong' because it is recursive
            remark: 'small' inlined into 'f'
            remark: 'small' not inlined into 'f' because the call is `noinline`
            remark: 'small' not inlined into 'f' because the call's type is not the callee's
            remark: 'ping' not inlined into 'f' because it is recursive
            remark: 'weak' not inlined into 'f' because linking may replace it
            remark: 'pinned' not inlined into 'f' because it is `noinline`
        "#]],
    );
}

#[test]
fn inlining_through_pointers_comes_to_an_end() {
    let ir = "define internal void @apply(ptr %f) { call void %f(ptr %f)  ret void }
              define void @f() { call void @apply(ptr @apply)  ret void }";
    assert_eq!(optimize("inline", ir).functions[1].body.as_ref().unwrap().inst_count(), 2);
}

#[test]
fn a_large_function_is_inlined_only_at_its_only_call() {
    let stores = "store volatile i32 0, ptr %p\n".repeat(1000);
    let module = |calls: usize| {
        let calls = "call void @large(ptr %p)\n".repeat(calls);
        let ir = format!(
            "define internal void @large(ptr %p) {{ {stores} ret void }} define void @f(ptr %p) {{ {calls} ret void }}"
        );
        optimize("inliner-wrapper(inline),globaldce", &ir)
    };
    assert_eq!((module(1).functions.len(), module(2).functions.len()), (1, 2));
}

#[test]
fn mandatory_inlining_nests_and_stops_at_recursion() {
    check(
        "always-inline,globaldce",
        "define internal i32 @inner(i32 %x) alwaysinline { %r = add i32 %x, 1  ret i32 %r }
         define internal i32 @outer(i32 %x) alwaysinline { %r = call i32 @inner(i32 %x)  %s = call i32 @again(i32 %r)  ret i32 %s }
         define internal i32 @again(i32 %x) alwaysinline { %r = call i32 @again(i32 %x)  ret i32 %r }
         define i32 @f(i32 %y) noinline optnone { %t = call i32 @outer(i32 %y)  ret i32 %t }",
        expect![[r#"
            ; Function Attrs: alwaysinline
            define internal i32 @again(i32 %x) #0 {
              %r = call i32 @again(i32 %x)
              ret i32 %r
            }

            ; Function Attrs: noinline optnone
            define i32 @f(i32 %y) #1 {
              %r = add i32 %y, 1
              %s = call i32 @again(i32 %r)
              ret i32 %s
            }

            attributes #0 = { alwaysinline }
            attributes #1 = { noinline optnone }
        "#]],
    );
}

#[test]
fn attributes_follow_from_bodies() {
    check(
        "function-attrs",
        "@g = addrspace(1) global i32 0
         define void @copy(ptr %to, ptr %from, ptr %unused) convergent { %v = load i32, ptr %from  store i32 %v, ptr %to  ret void }
         define i32 @own_stack(ptr %p) { %s = alloca i32  call void @copy(ptr %s, ptr %p, ptr null)  %v = load i32, ptr %s  ret i32 %v }
         define void @waits() convergent { call void @llvm.amdgcn.s.barrier()  ret void }
         define void @spins(ptr %p) { entry: br label %l  l: store volatile i32 0, ptr addrspace(1) @g  store ptr %p, ptr %p  br label %l }
         define linkonce_odr void @inexact() { ret void }",
        expect![[r#"
            @g = addrspace(1) global i32 0

            ; Function Attrs: nofree norecurse nosync nounwind willreturn memory(argmem: readwrite)
            define void @copy(ptr writeonly captures(none) %to, ptr readonly captures(none) %from, ptr readnone captures(none) %unused) #0 {
              %v = load i32, ptr %from, align 4
              store i32 %v, ptr %to, align 4
              ret void
            }

            ; Function Attrs: nofree norecurse nosync nounwind willreturn memory(readwrite, inaccessiblemem: none)
            define i32 @own_stack(ptr readonly captures(none) %p) #1 {
              %1 = alloca i32, align 4, addrspace(5)
              %s = addrspacecast ptr addrspace(5) %1 to ptr
              call void @copy(ptr %s, ptr %p, ptr null)
              %v = load i32, ptr %s, align 4
              ret i32 %v
            }

            ; Function Attrs: convergent nofree norecurse nounwind willreturn memory(readwrite, argmem: none)
            define void @waits() #2 {
              call void @llvm.amdgcn.s.barrier()
              ret void
            }

            ; Function Attrs: nofree norecurse nounwind memory(readwrite, argmem: write)
            define void @spins(ptr %p) #3 {
            entry:
              br label %l

            l:                                                ; preds = %l, %entry
              store volatile i32 0, ptr addrspace(1) @g, align 4
              store ptr %p, ptr %p, align 8
              br label %l
            }

            define linkonce_odr void @inexact() {
              ret void
            }

            declare void @llvm.amdgcn.s.barrier()

            attributes #0 = { nofree norecurse nosync nounwind willreturn memory(argmem: readwrite) }
            attributes #1 = { nofree norecurse nosync nounwind willreturn memory(readwrite, inaccessiblemem: none) }
            attributes #2 = { convergent nofree norecurse nounwind willreturn memory(readwrite, argmem: none) }
            attributes #3 = { nofree norecurse nounwind memory(readwrite, argmem: write) }
        "#]],
    );
}

#[test]
fn constants_cross_calls_only_if_all_agree() {
    check(
        "ipsccp",
        "define internal i32 @inner(i32 %same, i32 %differs, ptr %p) { store i32 %differs, ptr %p  %r = mul i32 %same, 2  ret i32 %r }
         define internal i32 @outer(i32 %x, ptr %p) { %y = add i32 %x, 1  %r = call i32 @inner(i32 %y, i32 1, ptr %p)  ret i32 %r }
         define i32 @f(ptr %p) { %a = call i32 @outer(i32 4, ptr %p)  %b = call i32 @inner(i32 5, i32 2, ptr %p)  %c = add i32 %a, %b  ret i32 %c }",
        expect![[r#"
            define internal i32 @inner(i32 %same, i32 %differs, ptr %p) {
              store i32 %differs, ptr %p, align 4
              ret i32 10
            }

            define internal i32 @outer(i32 %x, ptr %p) {
              %r = call i32 @inner(i32 5, i32 1, ptr %p)
              ret i32 10
            }

            define i32 @f(ptr %p) {
              %a = call i32 @outer(i32 4, ptr %p)
              %b = call i32 @inner(i32 5, i32 2, ptr %p)
              ret i32 20
            }
        "#]],
    );
    check_unchanged(
        "ipsccp",
        "@table = global ptr @escapes
         define internal i32 @escapes(i32 %x) { ret i32 %x }
         define i32 @visible(i32 %x) { ret i32 %x }
         define internal i32 @recursive(i32 %x) { %r = call i32 @recursive(i32 2)  %s = add i32 %r, %x  ret i32 %s }
         define void @f() { call i32 @escapes(i32 1)  call i32 @visible(i32 1)  call i32 @recursive(i32 1)  ret void }",
    );
}

#[test]
fn a_whole_program_keeps_kernels_and_what_they_reach() {
    check(
        "whole-program<O3>",
        "@first = internal alias void (), ptr @second
         @second = internal alias void (), ptr @target
         @unused = internal global ptr @dead
         define available_externally void @borrowed() { ret void }
         define linkonce_odr void @target() { call void @borrowed()  ret void }
         define internal void @dead() { call void @dead()  ret void }
         define internal amdgpu_kernel void @k() { call void @first()  ret void }",
        expect![[r#"
            define internal void @borrowed() {
              ret void
            }

            define internal void @target() {
              call void @borrowed()
              ret void
            }

            define internal amdgpu_kernel void @k() {
              call void @target()
              ret void
            }
        "#]],
    );
}
