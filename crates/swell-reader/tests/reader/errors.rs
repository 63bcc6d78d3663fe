//! What is refused, and with which message.

use expect_test::{Expect, expect};
use swell_ir::Place;
use swell_reader::{Options, Unit};

use crate::{try_read, with_large_stack};

/// Gives each input's message, after the text that it points at.
fn check(inputs: impl IntoIterator<Item = impl AsRef<str>>, expected: Expect) {
    let lines = inputs.into_iter().map(|input| {
        let input = input.as_ref();
        let unit = Unit::open(input.as_bytes().to_vec(), Options::default());
        let error = unit.and_then(|unit| unit.to_module().and(unit.check_target())).expect_err(input);
        let Place::Text(span) = &error.place else { panic!("{error} has no place") };
        format!(
            "{}: {error}\n",
            input[span.start..].split(' ').next().unwrap().chars().take(20).collect::<String>()
        )
    });
    expected.assert_eq(&lines.collect::<String>());
}

fn in_function(body: &str) -> String {
    format!("define void @f(i32 %n, ptr %p, i1 %c) {{ entry: {body} }}")
}

#[test]
fn refuses_wrong_names() {
    let bodies = [
        "%a = add i32 %b, 1  ret void",
        "%n = add i32 1, 1  ret void",
        "br label %nowhere",
        "br label %n",
        "%a = add i64 %n, 1  ret void",
        "br label %b  a: store i64 %x, ptr %p  ret void  b: %x = add i32 1, 1  br label %a",
        "%a = store i32 0, ptr %p  ret void",
        "call void @g()  ret void",
        "call void @llvm.amdgcn.s.barrier.flee()  ret void",
        "ret void, !tag !3",
        "%a = alloca %thing  ret void",
    ];
    check(
        bodies.map(in_function),
        expect![[r#"
        %b,: `%b` is not defined
        %n: `%n` is defined twice
        %nowhere: `%nowhere` is not defined
        %n: `%n` is a value, not a block
        %n,: `%n` has type `i32`, but `i64` is expected
        %x,: `%x` has type `i32`, but `i64` is expected
        %a: an instruction without a result cannot have a name
        @g(): `@g` is not defined
        @llvm.amdgcn.s.barri: `@llvm.amdgcn.s.barrier.flee` is not an intrinsic that swell knows
        !3: `!3` is not defined
        %thing: `%thing` is not defined
    "#]],
    );
}

#[test]
fn refuses_wrong_control_flow() {
    let bodies = [
        "%a = add i32 1, 1  next: ret void",
        "br label %entry",
        "%a = add i32 %a, 1  ret void",
        "br i1 %c, label %a, label %b  a: %x = add i32 1, 1  br label %b  b: store i32 %x, ptr %p  ret void",
        "br i1 %c, label %a, label %b  a: br label %b  b: %x = phi i32 [ 0, %a ]  ret void",
        "br label %a  a: %x = phi i32 [ 0, %entry ], [ 0, %a ]  ret void",
        "br i1 %c, label %a, label %a  a: %x = phi i32 [ 0, %entry ], [ 1, %entry ]  ret void",
        "br label %a  a: fence acquire  %x = phi i32 [ 0, %entry ]  ret void",
        "switch i32 %n, label %a [ i32 1, label %a  i32 1, label %a ]  a: ret void",
        "ret i32 0",
    ];
    check(
        bodies.map(in_function),
        expect![[r#"
        next:: block `%entry` does not end in a terminator such as `br` or `ret`
        br: block `%entry` branches to the entry block
        %a: `%a` does not dominate this use: some path gets here without defining it
        store: `%x` does not dominate this use: some path gets here without defining it
        %x: phi `%x` has no entry for its predecessor `%entry`
        %x: phi `%x` has an entry for `%a`, which is not a predecessor
        phi: this phi has two different values for one predecessor
        %x: block `%a` has a phi after another instruction
        switch: `switch` has the case `1` twice
        ret: this returns `i32`, but the function's result is `void`
    "#]],
    );
}

#[test]
fn refuses_wrong_types() {
    let insts = [
        "fadd i32 %n, %n",
        "zext i32 %n to i16",
        "bitcast ptr %p to i64",
        "select i32 %n, i32 1, i32 2",
        "getelementptr { i32 }, ptr %p, i32 0, i32 %n",
        "extractvalue [2 x i32] poison, 2",
        "shufflevector <2 x i32> poison, <2 x i32> poison, <1 x i32> <i32 4>",
        "load atomic i32, ptr %p release, align 4",
        "load i32, ptr %p, align 3",
        "atomicrmw fadd ptr %p, i32 1 monotonic",
        "add i32 1.5, 1",
        "freeze <2 x i8> <i8 1>",
        "freeze i64 ptrtoint (i32 1 to i64)",
        "call i64 @llvm.amdgcn.workitem.id.x()",
        "call i32 @llvm.ctlz.i32(i32 %n, i1 %c)",
    ];
    check(
        insts.map(|inst| in_function(&format!("%a = {inst}  ret void"))),
        expect![[r#"
        %a: `fadd` cannot take operands of type `i32, i32` and give `i32`
        %a: `zext` cannot take operands of type `i32` and give `i16`
        %a: `bitcast` cannot take operands of type `ptr` and give `i64`
        %a: `select` cannot take operands of type `i32, i32, i32` and give `i32`
        %a: `getelementptr` cannot take operands of type `ptr, i32, i32` and give `ptr`; each index must select a member, in a struct by an `i32` constant
        %a: `extractvalue` cannot take operands of type `[2 x i32], i32` and give `i32`; each index must select a member, in a struct by an `i32` constant
        %a: `shufflevector` cannot take operands of type `<2 x i32>, <2 x i32>, <1 x i32>` and give `<1 x i32>`; the mask must be a constant that selects existing lanes
        %a: `load` cannot have this memory ordering
        3: an alignment must be a power of two, at most 2^32
        %a: `atomicrmw` cannot take operands of type `ptr, i32` and give `i32`
        1.5,: expected a value of type `i32`, found `1.5`
        <i8: `<2 x i8>` has 2 members, but this has 1
        %a: `ptrtoint` cannot take operands of type `i32` and give `i64`
        %a: `llvm.amdgcn.workitem.id.x` cannot have the type `i64 ()`
        %a: argument 2 of `llvm.ctlz` must be a constant
    "#]],
    );
}

#[test]
fn refuses_unsupported_constructs_by_name() {
    let inputs = [
        in_function("invoke void @f() to label %a unwind label %a"),
        in_function("%a = fadd fp128 0xL0, 0xL0"),
        in_function("%a = alloca <vscale x 2 x i32>"),
        in_function("fence syncscope(\"block\") acquire"),
        in_function("call void %p() [ \"deopt\"() ]"),
        in_function(
            "br label %loop loop: %token = call token @llvm.experimental.convergence.loop()
            br i1 %c, label %loop, label %exit
            exit: call void %p() [ \"convergencectrl\"(token %token) ] ret void",
        ),
        "@g = thread_local global i32 0".into(),
        "module asm \"s_nop 0\"".into(),
        "target triple = \"x86_64-pc-linux\"".into(),
        "target datalayout = \"e-p3:64:64\"".into(),
    ];
    check(
        inputs,
        expect![[r#"
        invoke: `invoke` is not supported
        fadd: arithmetic on `fp128` is not supported; its values can only be copied
        vscale: scalable vectors (`vscale`) are not supported
        "block"): `"block"` is not a scope of AMD GPUs
        "deopt"(): the operand bundle `"deopt"` is not supported
        call: a convergence token that is used outside its loop is not supported
        thread_local: `thread_local` is not supported
        module: `module asm` is not supported
        "x86_64-pc-linux": the target triple is `x86_64-pc-linux`, but swell compiles only for `amdgcn-amd-amdhsa`
        "e-p3:64:64": the data layout is not amdgcn's: it has `p3:64:64`
    "#]],
    );
}

#[test]
fn refuses_wrong_symbols() {
    let inputs = [
        "int main() {}",
        "@g = global i32 0  declare void @g()",
        "@g = global i32 0 junk",
        "@g = addrspace(1) global i32 0  @h = global ptr @g",
        "@a = alias i32, ptr @a",
        "define amdgpu_kernel i32 @k() { ret i32 0 }",
        "define amdgpu_kernel void @k(ptr addrspace(3) byref(i32) %p) { ret void }",
        "target datalayout = \"e-p3:3z\"",
        "define void @f() { call void @later()",
        "define void @f() { store i32",
    ];
    check(
        inputs,
        expect![[r#"
            int: expected LLVM IR, such as `define`, `declare` or `@name =`, found `int`
            @g(): `@g` is defined twice
            junk: expected the next definition, found `junk`
            @h: `@g` has type `ptr addrspace(1)`, but is used as `ptr`
            @a: alias `@a` does not lead to a function or a variable
            @k(): kernel `@k` must return `void` and take a fixed number of arguments
            @k(ptr: `ptr addrspace(3)` cannot point to the arguments of kernel `@k`
            "e-p3:3z": `p3:3z` is not a valid part of a data layout
            {: this `{` is not closed before the end of the file
            : expected a value of type `i32`, found the end of the file
        "#]],
    );
}

#[test]
fn refuses_what_exceeds_the_limits() {
    with_large_stack(|| {
        let array = |depth| format!("@g = external global {}i8{}", "[1 x ".repeat(depth), "]".repeat(depth));
        assert!(try_read(array(1000)).is_ok());
        let doubling: String =
            (0..40).map(|level| format!("%t{} = type {{ %t{level}, %t{level} }} ", level + 1)).collect();
        let inputs = [
            array(200_000),
            "%t = type { %t } @g = external global %t".into(),
            format!("%t0 = type i8 {doubling} @g = external global %t40"),
            format!("!n = !{{{}{}}}", "!{".repeat(2000), "}".repeat(2000)),
            format!("@g = global ptr {}null{}", "getelementptr (i8, ptr ".repeat(2000), ")".repeat(2000)),
        ];
        check(
            inputs,
            expect![[r#"
            [1: this nests deeper than the limit of 1000, or contains itself
            %t: this nests deeper than the limit of 1000, or contains itself
            %t19,: `%t19` has more than 1048576 parts
            !{!{!{!{!{!{!{!{!{!{: this nests deeper than the limit of 1000, or contains itself
            getelementptr: this nests deeper than the limit of 1000, or contains itself
        "#]],
        );
    });
}

#[test]
fn shows_only_the_neighbourhood_in_a_long_line() {
    let input = format!("; é\n@\"é\" = global [201 x i8] [{0}i8 oops, {0}]", "i8 1, ".repeat(100));
    expect![[r#"
        error: k.ll:2:630: expected a value of type `i8`, found `oops`
          |
        2 | ...1, i8 1, i8 1, i8 1, i8 1, i8 1, i8 1, i8 1, i8 1, i8 1, i8 oops, i8 1, i8 1, i8 1, i8 1, i8 1, i8 1, i8 1, i8 1, i8 1, i8 1...
          |                                                                ^^^^"#]].assert_eq(&try_read(&input).unwrap_err().render("k.ll", input.as_bytes()));
}
