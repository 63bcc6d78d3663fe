//! What a session compiles again after each kind of edit, and that the output is a clean build's.

mod arithmetic;
mod assembly;
mod calls;
mod constructs;
mod damage;
mod float_modes;
mod hardware;
mod kernels;
mod lanes;
mod lines;
mod matrices;
mod optimizer;
mod random;
mod registers;
mod store;
mod unemulated;
mod whole_wave;

use std::fmt::Write;

use expect_test::{Expect, expect};
use swell_driver::{Build, Error, Level, Options, Session, Source};

const PROGRAM: &str = r#"
@scale = internal addrspace(4) constant i32 3
@tile = internal addrspace(3) global [8 x i32] poison
@.str.1 = private unnamed_addr addrspace(4) constant [3 x i8] c"ab\00"
define internal i32 @inlined(i32 %x) #0 { %r = add i32 %x, 11  ret i32 %r }
define internal i32 @called(i32 %x) noinline { %r = xor i32 %x, 22  ret i32 %r }
define internal i32 @dead(i32 %x) { ret i32 99 }
define amdgpu_kernel void @a(ptr addrspace(1) %out, i32 %n) { %v = call i32 @inlined(i32 %n)  %unused = mul i32 %n, 33  store i32 %v, ptr addrspace(1) %out, !nontemporal !0  ret void }
define amdgpu_kernel void @b(ptr addrspace(1) %out, i32 %n) { %v = call i32 @called(i32 %n)  store i32 %v, ptr addrspace(1) %out  store ptr addrspace(4) @.str.1, ptr addrspace(1) null  ret void }
define amdgpu_kernel void @c() { %s = load i32, ptr addrspace(4) @scale  store i32 %s, ptr addrspace(3) @tile  ret void }
attributes #0 = { nounwind }
!0 = !{i32 1}
"#;

fn session(level: Level, threads: usize) -> Session {
    let mut options = Options::default();
    (options.gpu, options.level, options.threads) = (Some("gfx1100".into()), level, threads);
    options.verify = true;
    Session::new(options).unwrap()
}

fn compile(session: &mut Session, text: &str) -> Result<Build, Error> {
    session.set_sources([Source::new("test.ll", text)]);
    session.compile()
}

/// As the command does, remembering nothing.
fn compile_clean(level: Level, text: &str) -> Result<Build, Error> {
    let mut session = session(level, 2);
    session.set_sources([Source::new("test.ll", text)]);
    session.compile_once()
}

/// Applies the replacements to [`PROGRAM`] after a first build.
fn check(replacements: &[(&str, &str)], expected: Expect) {
    let edited = replacements.iter().fold(PROGRAM.to_string(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    });
    let mut warm = session(Level::O3, 1);
    compile(&mut warm, PROGRAM).unwrap();
    let Build { output, stats, redone, .. } = compile(&mut warm, &edited).unwrap();
    assert!(output == compile_clean(Level::O3, &edited).unwrap().output);
    let mut text =
        format!("parsed {}, optimized {}, generated {}\n", stats.parsed, stats.optimized, stats.generated);
    for it in redone {
        _ = writeln!(
            text,
            "{} {}: {}",
            if it.generated { "generated" } else { "optimized" },
            it.function,
            it.cause
        );
    }
    expected.assert_eq(&text);
}

#[test]
fn comments_and_white_space() {
    check(
        &[("define", "; a comment\n\ndefine"), ("  ret", " ; done\n  ret")],
        expect![[r#"
        parsed 5, optimized 0, generated 0
    "#]],
    );
}

#[test]
fn names_of_values() {
    check(
        &[("%v", "%value"), ("%out", "%result")],
        expect![[r#"
        parsed 2, optimized 0, generated 0
    "#]],
    );
}

#[test]
fn the_order_of_functions() {
    let kernel = PROGRAM.lines().find(|line| line.contains("@c()")).unwrap();
    check(
        &[(kernel, ""), ("@scale =", &format!("{kernel}\n@scale ="))],
        expect![[r#"
        parsed 0, optimized 0, generated 0
    "#]],
    );
}

#[test]
fn renumbered_attributes_metadata_and_strings() {
    check(
        &[("#0", "#7"), ("!0", "!12"), (".str.1", ".str.9")],
        expect![[r#"
        parsed 0, optimized 0, generated 0
    "#]],
    );
}

#[test]
fn a_function_that_nothing_reaches() {
    check(
        &[("99", "98")],
        expect![[r#"
        parsed 0, optimized 0, generated 0
    "#]],
    );
}

#[test]
fn dead_code() {
    check(
        &[("33", "34")],
        expect![[r#"
            parsed 1, optimized 1, generated 0
            optimized a: its body changed
        "#]],
    );
}

#[test]
fn an_inlined_callee() {
    check(
        &[("i32 %x, 11", "i32 %x, 12")],
        expect![[r#"
        parsed 1, optimized 2, generated 1
        generated a: it calls or mentions `@inlined`, which changed
        optimized inlined: its body changed
    "#]],
    );
}

#[test]
fn a_callee_that_stays_a_call() {
    check(
        &[("22", "23")],
        expect![[r#"
        parsed 1, optimized 1, generated 1
        generated called: its body changed
    "#]],
    );
}

#[test]
fn a_constant() {
    check(
        &[("constant i32 3", "constant i32 4")],
        expect![[r#"
        parsed 0, optimized 1, generated 1
        generated c: it uses `@scale`, which changed
    "#]],
    );
}

#[test]
fn the_size_of_lds() {
    check(
        &[("[8 x i32]", "[9 x i32]")],
        expect![[r#"
        parsed 0, optimized 1, generated 1
        generated c: it uses `@tile`, which changed
    "#]],
    );
}

#[test]
fn a_new_kernel() {
    check(
        &[(
            "attributes",
            "define amdgpu_kernel void @d() { call i32 @inlined(i32 1)  ret void }\nattributes",
        )],
        expect![[r#"
            parsed 1, optimized 1, generated 1
            generated d: it is new
        "#]],
    );
}

#[test]
fn a_broken_edit_or_a_cancellation_loses_nothing() {
    let mut session = session(Level::O3, 2);
    let first = compile(&mut session, PROGRAM).unwrap();
    let Err(Error::Input(errors)) = compile(&mut session, &PROGRAM.replace("xor i32 %x", "xor i32 %y"))
    else {
        panic!()
    };
    assert_eq!((errors[0].file.as_str(), errors[0].position), ("test.ll", Some((6, 61))));
    session.set_sources([Source::new("test.ll", PROGRAM.replace("22", "23"))]);
    session.canceller().cancel();
    assert_eq!(session.compile(), Err(Error::Cancelled));
    let last = compile(&mut session, PROGRAM).unwrap();
    assert!(last.output == first.output && last.stats.generated == 0);
}

#[test]
fn libraries_give_only_what_is_used() {
    let mut session = session(Level::O3, 1);
    let kernel = "declare i32 @used()  define amdgpu_kernel void @k(ptr %p) { %v = call i32 @used()  store i32 %v, ptr %p  ret void }";
    let error = compile(&mut session, kernel).unwrap_err().to_string();
    assert!(error.contains("undefined symbol `@used`"), "{error}");
    let library = "define i32 @used() { ret i32 1 }  define i32 @other() { ret i32 2 }";
    session.set_sources([Source::new("k.ll", kernel), Source::library("lib.ll", library)]);
    let stats = session.compile().unwrap().stats;
    assert_eq!((stats.functions, stats.generated), (2, 1));
}
