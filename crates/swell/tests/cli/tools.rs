//! `swell opt` and its instruments.

mod founding;

use expect_test::{Expect, expect};

use super::Folder;

const IR: &str = "define i32 @f(i32 %x) {
  %slot = alloca i32, addrspace(5)
  store i32 %x, ptr addrspace(5) %slot
  %v = load i32, ptr addrspace(5) %slot
  ret i32 %v
}
define i32 @g() {
  %r = call i32 @f(i32 1)
  ret i32 %r
}";

fn check(flags: &str, expected: Expect) {
    let folder = Folder::new();
    folder.write("in.ll", IR);
    expected.assert_eq(&folder.run(&format!("opt in.ll -disable-output {flags}")));
}

#[test]
fn a_trace_shows_the_order_and_what_was_settled() {
    check(
        "-passes=cgscc(inline,function(sroa,no-op-function,no-op-function)),globaldce -debug-pass-manager",
        expect![[r#"
            Running pass: InlinerPass on (f) (1 node)
            Running pass: SROAPass on f (4 instructions)
            Running pass: NoOpFunctionPass on f (1 instruction)
            Running pass: NoOpFunctionPass on f (1 instruction): settled
            Running pass: InlinerPass on (g) (1 node)
            Running pass: SROAPass on g (1 instruction)
            Running pass: NoOpFunctionPass on g (1 instruction)
            Running pass: NoOpFunctionPass on g (1 instruction): settled
            Running pass: GlobalDCEPass on [module]
            exit 0
        "#]],
    );
}

#[test]
fn a_change_of_signature_is_shown() {
    let folder = Folder::new();
    folder.write(
        "in.ll",
        "define internal i32 @f(ptr %p) { %v = load i32, ptr %p  ret i32 %v }
        define i32 @g(ptr %p) { %r = call i32 @f(ptr %p)  ret i32 %r }",
    );
    let said = folder.run("opt in.ll -disable-output -passes=argpromotion -print-changed=quiet");
    assert!(said.contains("After ArgumentPromotionPass on [module]") && said.contains("@f(i32 "), "{said}");
}

#[test]
fn changes_are_shown_as_differences() {
    check(
        "-passes=sroa,inline -print-changed=diff-quiet",
        expect![[r#"
        *** IR Dump After SROAPass on f ***
         define i32 @f(i32 %x) {
        -  %slot = alloca i32, align 4, addrspace(5)
        -  store i32 %x, ptr addrspace(5) %slot, align 4
        -  %v = load i32, ptr addrspace(5) %slot, align 4
        -  ret i32 %v
        +  ret i32 %x
         }
        *** IR Dump After InlinerPass on (g) ***
         define i32 @g() {
        -  %r = call i32 @f(i32 1)
        -  ret i32 %r
        +  ret i32 1
         }
        exit 0
    "#]],
    );
}

#[test]
fn bisecting_skips_the_later_passes() {
    check(
        "-passes=sroa,inline -opt-bisect-limit=1 -print-after=inline -filter-print-funcs=g",
        expect![[r#"
        BISECT: running pass (1) SROAPass on f
        BISECT: NOT running pass (2) SROAPass on g
        BISECT: NOT running pass (3) InlinerPass on (f)
        BISECT: NOT running pass (4) InlinerPass on (g)
        exit 0
    "#]],
    );
}

#[test]
fn remarks_are_filtered_by_pass() {
    check(
        "-passes=inline -pass-remarks=inl.*",
        expect![[r#"
        remark: in.ll:7:12: 'f' inlined into 'g'
        exit 0
    "#]],
    );
    check(
        "-passes=inline -pass-remarks=gvn",
        expect![[r#"
        exit 0
    "#]],
    );
}

#[test]
fn watching_changes_nothing() {
    let folder = Folder::new();
    folder.write("in.ll", IR);
    folder.run("opt in.ll -O3 -o plain.ll");
    folder.run("opt in.ll -O3 -o watched.ll -print-changed -print-module-scope -verify-each -time-passes");
    assert!(folder.read("plain.ll") == folder.read("watched.ll"));
}

#[test]
fn a_link_named_opt_is_opt() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_swell"), folder.path("opt-22")).unwrap();
    let output = std::process::Command::new(folder.path("opt-22"))
        .args(["-passes=sroa", "-print-pipeline-passes"])
        .output();
    assert_eq!(output.unwrap().stdout, b"function(sroa)\n");
}

#[test]
fn llc_stops_in_either_ir() {
    let folder = Folder::new();
    assert!(folder.run("llc k.ll -o - -stop-after=amdgpu-attributor").contains("\"amdgpu-no-dispatch-ptr\""));
    assert!(folder.run("llc k.ll -o - -stop-before=regalloc").contains("global_store_b32"));
    assert_eq!(
        folder.run("llc k.ll -o - -stop-after=nothing"),
        "error: no pass named `nothing` ran\nexit 2\n"
    );
}
