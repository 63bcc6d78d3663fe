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
fn only_a_callee_that_never_writes_shares_its_byval_argument() {
    for (memory, is_copied) in [("read", false), ("readwrite", true), ("write", true)] {
        let module = format!(
            "define internal void @g(ptr addrspace(5) byval(i64) captures(none) %p) memory(argmem: {memory}) {{
               call void @h(ptr addrspace(5) %p)
               ret void }}
             declare void @h(ptr addrspace(5) captures(none)) memory(argmem: {memory})
             define void @f(ptr addrspace(5) %p) {{ call void @g(ptr addrspace(5) byval(i64) %p)  ret void }}"
        );
        let inlined = optimize("inline,globaldce", &module).to_string();
        assert!(!inlined.contains("@g") && inlined.contains("alloca") == is_copied, "{inlined}");
    }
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
fn a_large_function_is_inlined_where_it_gets_a_variable() {
    let stores = "store volatile i32 0, ptr %p\n".repeat(3000);
    let ir = format!(
        "define void @large(ptr %p) {{ {stores} ret void }}
         define void @f(ptr %p) {{
           %own = alloca i32, addrspace(5)  %flat = addrspacecast ptr addrspace(5) %own to ptr
           call void @large(ptr %p)  call void @large(ptr %flat)  ret void }}"
    );
    let expected = expect![[r#"
        remark: 'large' inlined into 'f'
        remark: 'large' not inlined into 'f' because it is too large
    "#]];
    check_messages("inline", &ir, expected);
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

#[test]
fn signatures_lose_what_is_unused_and_take_values_for_pointers() {
    check(
        "deadargelim,argpromotion",
        "define internal i32 @g(i32 %unused, ptr %pair, ptr %later, ptr noundef %out) {
           %at = getelementptr i8, ptr %pair, i64 4
           %a = load i32, ptr %pair  %b = load i32, ptr %at  %sum = add i32 %a, %b
           store i32 %sum, ptr %out
           %c = load volatile i32, ptr %later
           ret i32 %c }
         define void @f(ptr %p, i32 %x) { %y = mul i32 %x, %x  call i32 @g(i32 %y, ptr %p, ptr %p, ptr noundef %p)  ret void }",
        expect![[r#"
            define internal void @g(i32 %0, i32 %1, ptr %later, ptr noundef %out) {
              %sum = add i32 %0, %1
              store i32 %sum, ptr %out, align 4
              %c = load volatile i32, ptr %later, align 4
              ret void
            }

            define void @f(ptr %p, i32 %x) {
              %1 = load i32, ptr %p, align 4
              %2 = getelementptr i8, ptr %p, i64 4
              %3 = load i32, ptr %2, align 4
              call void @g(i32 %1, i32 %3, ptr %p, ptr noundef %p)
              ret void
            }
        "#]],
    );
    check_unchanged(
        "deadargelim,argpromotion",
        "@table = global ptr @escapes
         define internal void @escapes(i32 %unused) { ret void }
         define internal i32 @mistyped(i32 %unused) { ret i32 0 }
         define internal i32 @guarded(ptr %p, i1 %c) { br i1 %c, label %a, label %b  a: %v = load i32, ptr %p  ret i32 %v  b: ret i32 0 }
         define i32 @f(ptr %p, i1 %c) { call i32 @mistyped()  %v = call i32 @guarded(ptr %p, i1 %c)  ret i32 %v }",
    );
}

#[test]
fn variables_that_are_only_read_or_only_written_go() {
    check(
        "globalopt,constmerge",
        "@read = internal global [2 x i32] [i32 5, i32 6]
         @written = internal global [2 x i32] zeroinitializer
         @twin = private unnamed_addr constant i32 1
         @first = private unnamed_addr constant i32 1
         define i32 @f(i32 %i, ptr %out) {
           %at = getelementptr i32, ptr @written, i32 %i  store i32 1, ptr %at
           store ptr @twin, ptr %out  store volatile ptr @first, ptr %out
           %v = load i32, ptr getelementptr (i8, ptr @read, i64 4)  ret i32 %v }",
        expect![[r#"
            @first = private unnamed_addr constant i32 1

            define i32 @f(i32 %i, ptr %out) {
              store ptr @first, ptr %out, align 8
              store volatile ptr @first, ptr %out, align 8
              ret i32 6
            }
        "#]],
    );
    check_unchanged(
        "globalopt",
        "@volatile = internal global i32 0
         @atomic = internal global i32 0
         @escapes = internal global i32 0
         define ptr @f() { store volatile i32 1, ptr @volatile  load atomic i32, ptr @atomic monotonic, align 4  ret ptr @escapes }",
    );
}

#[test]
fn a_coroutine_keeps_its_counter_in_its_frame() {
    check(
        "coro-early,coro-split,coro-cleanup,globaldce",
        "declare token @llvm.coro.id(i32, ptr, ptr, ptr)
         declare ptr @llvm.coro.begin(token, ptr)
         declare i8 @llvm.coro.suspend(token, i1)
         declare void @llvm.coro.resume(ptr)
         define ptr @count(ptr %memory, ptr %out) presplitcoroutine {
         entry: %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
           %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
           br label %loop
         loop: %i = phi i32 [ 0, %entry ], [ %next, %again ]
           store i32 %i, ptr %out
           %how = call i8 @llvm.coro.suspend(token none, i1 false)
           switch i8 %how, label %leave [ i8 0, label %again ]
         again: %next = add i32 %i, 1
           br label %loop
         leave: ret ptr %frame }
         define void @step(ptr %frame) { call void @llvm.coro.resume(ptr %frame)  ret void }",
        expect![[r#"
            define ptr @count(ptr %memory, ptr %out) {
            entry:
              %0 = getelementptr i8, ptr %memory, i64 8
              store ptr @count.destroy, ptr %0, align 8
              store ptr @count.resume, ptr %memory, align 8
              %1 = getelementptr i8, ptr %memory, i64 24
              store ptr %out, ptr %1, align 8
              br label %loop

            loop:                                             ; preds = %again, %entry
              %i = phi i32 [ 0, %entry ], [ %next, %again ]
              %2 = getelementptr i8, ptr %memory, i64 32
              store i32 %i, ptr %2, align 8
              %3 = getelementptr i8, ptr %memory, i64 24
              %4 = load ptr, ptr %3, align 8
              store i32 %i, ptr %4, align 4
              %5 = getelementptr i8, ptr %memory, i64 16
              store i64 0, ptr %5, align 8
              br label %6

            6:                                                ; preds = %loop
              %7 = phi i8 [ -1, %loop ]
              switch i8 %7, label %leave [
                i8 0, label %again
              ]

            again:                                            ; preds = %6
              %8 = getelementptr i8, ptr %memory, i64 32
              %9 = load i32, ptr %8, align 8
              %next = add i32 %9, 1
              br label %loop

            leave:                                            ; preds = %6
              ret ptr %memory
            }

            define void @step(ptr %frame) {
              %1 = load ptr, ptr %frame, align 8
              call fastcc void %1(ptr %frame)
              ret void
            }

            define internal fastcc void @count.resume(ptr %0) {
              %2 = getelementptr i8, ptr %0, i64 16
              %3 = load i64, ptr %2, align 8
              switch i64 %3, label %17 [
                i64 0, label %10
              ]

            4:                                                ; preds = %12
              %5 = phi i32 [ %15, %12 ]
              %6 = getelementptr i8, ptr %0, i64 32
              store i32 %5, ptr %6, align 8
              %7 = getelementptr i8, ptr %0, i64 24
              %8 = load ptr, ptr %7, align 8
              store i32 %5, ptr %8, align 4
              %9 = getelementptr i8, ptr %0, i64 16
              store i64 0, ptr %9, align 8
              br label %10

            10:                                               ; preds = %4, %1
              %11 = phi i8 [ -1, %4 ], [ 0, %1 ]
              switch i8 %11, label %16 [
                i8 0, label %12
              ]

            12:                                               ; preds = %10
              %13 = getelementptr i8, ptr %0, i64 32
              %14 = load i32, ptr %13, align 8
              %15 = add i32 %14, 1
              br label %4

            16:                                               ; preds = %10
              ret void

            17:                                               ; preds = %1
              unreachable
            }

            define internal fastcc void @count.destroy(ptr %0) {
              %2 = getelementptr i8, ptr %0, i64 16
              %3 = load i64, ptr %2, align 8
              switch i64 %3, label %17 [
                i64 0, label %10
              ]

            4:                                                ; preds = %12
              %5 = phi i32 [ %15, %12 ]
              %6 = getelementptr i8, ptr %0, i64 32
              store i32 %5, ptr %6, align 8
              %7 = getelementptr i8, ptr %0, i64 24
              %8 = load ptr, ptr %7, align 8
              store i32 %5, ptr %8, align 4
              %9 = getelementptr i8, ptr %0, i64 16
              store i64 0, ptr %9, align 8
              br label %10

            10:                                               ; preds = %4, %1
              %11 = phi i8 [ -1, %4 ], [ 1, %1 ]
              switch i8 %11, label %16 [
                i8 0, label %12
              ]

            12:                                               ; preds = %10
              %13 = getelementptr i8, ptr %0, i64 32
              %14 = load i32, ptr %13, align 8
              %15 = add i32 %14, 1
              br label %4

            16:                                               ; preds = %10
              ret void

            17:                                               ; preds = %1
              unreachable
            }
        "#]],
    );
}

#[test]
fn openmp_locals_and_queries_are_simplified() {
    check(
        "openmp-opt,openmp-opt-cgscc,globaldce",
        "declare ptr @__kmpc_alloc_shared(i64)
         declare void @__kmpc_free_shared(ptr captures(none), i64)
         declare i32 @omp_get_level()
         define void @f(ptr %out) {
           %own = call ptr @__kmpc_alloc_shared(i64 4)  %lent = call ptr @__kmpc_alloc_shared(i64 4)
           %a = call i32 @omp_get_level()  store i32 %a, ptr %own
           %b = call i32 @omp_get_level()  store i32 %b, ptr %lent  store ptr %lent, ptr %out
           call void @__kmpc_free_shared(ptr %lent, i64 4)  call void @__kmpc_free_shared(ptr %own, i64 4)
           ret void }",
        expect![[r#"
            declare ptr @__kmpc_alloc_shared(i64)

            declare void @__kmpc_free_shared(ptr captures(none), i64)

            declare i32 @omp_get_level()

            define void @f(ptr %out) {
              %a = call i32 @omp_get_level()
              %1 = alloca [4 x i8], align 16, addrspace(5)
              %2 = addrspacecast ptr addrspace(5) %1 to ptr
              %lent = call ptr @__kmpc_alloc_shared(i64 4)
              store i32 %a, ptr %2, align 4
              store i32 %a, ptr %lent, align 4
              store ptr %lent, ptr %out, align 8
              call void @__kmpc_free_shared(ptr %lent, i64 4)
              ret void
            }
        "#]],
    );
}

#[test]
fn calls_and_declarations_are_annotated() {
    check(
        "forceattrs<left:cold>,inferattrs,called-value-propagation,cg-profile,inject-tli-mappings<Accelerate>",
        r#"declare void @left() memory(read)
           declare void @right() convergent memory(none)
           define float @f(i1 %c, float %x) !prof !0 {
             %callee = select i1 %c, ptr @right, ptr @left  call void %callee()
             br i1 %c, label %rare, label %end, !prof !1
           rare: call void @left()  br label %end
           end: %y = call float @llvm.sin.f32(float %x)  ret float %y }
           !0 = !{!"function_entry_count", i64 100}
           !1 = !{!"branch_weights", i32 1, i32 3}"#,
        expect![[r#"
            ; Function Attrs: cold nofree memory(read)
            declare void @left() #0

            ; Function Attrs: convergent nofree memory(none)
            declare void @right() #1

            define float @f(i1 %c, float %x) !prof !3 {
              %callee = select i1 %c, ptr @right, ptr @left
              call void %callee(), !callees !4
              br i1 %c, label %rare, label %end, !prof !5

            rare:                                             ; preds = %0
              call void @left()
              br label %end

            end:                                              ; preds = %rare, %0
              %y = call float @llvm.sin.f32(float %x) #2
              ret float %y
            }

            declare <4 x float> @vsinf(<4 x float>)

            declare float @llvm.sin.f32(float)

            attributes #0 = { cold nofree memory(read) }
            attributes #1 = { convergent nofree memory(none) }
            attributes #2 = { "vector-function-abi-variant"="_ZGV_LLVM_N4v_llvm.sin.f32(vsinf)" }

            !llvm.module.flags = !{!0}

            !0 = !{i32 5, !"CG Profile", !1}
            !1 = !{!2}
            !2 = !{ptr @f, ptr @left, i64 25}
            !3 = !{!"function_entry_count", i64 100}
            !4 = !{ptr @left, ptr @right}
            !5 = !{!"branch_weights", i32 1, i32 3}
        "#]],
    );
}

#[test]
fn annotations_and_unmet_demands_are_reported() {
    check_messages(
        "annotation2metadata,annotation-remarks,transform-warning",
        r#"@text = private constant [4 x i8] c"hot\00"
           @llvm.global.annotations = appending global [1 x { ptr, ptr }] [{ ptr, ptr } { ptr @f, ptr @text }]
           define void @f() { entry: br label %loop  loop: br label %loop, !llvm.loop !0 }
           !0 = distinct !{!0, !1}
           !1 = !{!"llvm.loop.unroll.full"}"#,
        expect![[r#"
            remark: Annotated 2 instructions with hot
            warning: loop not unrolled in `@f`, although its metadata asks for that
        "#]],
    );
}

#[test]
fn a_table_of_pointers_becomes_one_of_offsets() {
    let ir = "@a = private constant i8 1
              @table = private constant [1 x ptr] [ptr @a]
              define ptr @f(i64 %i) { %at = getelementptr [1 x ptr], ptr @table, i64 0, i64 %i  %p = load ptr, ptr %at  ret ptr %p }";
    check(
        "rel-lookup-table-converter",
        ir,
        expect![[r#"
        @a = private constant i8 1
        @table = private constant [1 x i32] [i32 trunc (i64 sub (i64 ptrtoint (ptr @a to i64), i64 ptrtoint (ptr @table to i64)) to i32)], align 4

        define ptr @f(i64 %i) {
          %1 = trunc i64 %i to i32
          %2 = shl i32 %1, 2
          %3 = call ptr @llvm.load.relative.i32(ptr @table, i32 %2)
          ret ptr %3
        }

        declare ptr @llvm.load.relative.i32(ptr, i32)
    "#]],
    );
    check_unchanged("rel-lookup-table-converter", &format!("{ir} @other = global ptr @table"));
}
