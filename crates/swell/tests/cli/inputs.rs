//! Input as people have it gives the clean file's result.

use std::fs::File;

use super::{Folder, kernel};

const MIR: &str =
    "---\nname: f\nbody: |\n  bb.0:\n    %0:_(s32) = COPY $vgpr0\n    S_ENDPGM 0, implicit %0(s32)\n...\n";
const LAUNCH: &str =
    "{\n  \"kernel\": \"k\", \"grid\": [1, 1, 1], \"block\": [1, 1, 1],\n  \"args\": [{\"zeros\": 4}]\n}\n";

/// `IN` in the command stands for the input.
fn check(command: &str, clean: &str, with_tabs: &str) {
    let (folder, name) = (Folder::new(), "my fïle.txt");
    let run = |text: &str, path: &str| {
        folder.write(name, text);
        let (before, after) = command.split_once(" IN ").unwrap();
        let mut command = folder.command(before);
        command.arg(path).args(after.split(' ')).stdin(File::open(folder.path(name)).unwrap());
        let output = command.output().unwrap();
        assert!(output.status.success(), "{text}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    let expected = run(clean, name);
    assert!(!expected.is_empty() && run(clean, "-") == expected);
    for text in [&clean.replace('\n', "\r\n"), &format!("\u{feff}{clean}"), clean.trim_end(), with_tabs] {
        assert!(run(text, name) == expected, "{text:?}");
    }
}

#[test]
fn ir() {
    let loose = kernel(1)
        .replace(' ', "\t")
        .replace("@k", "@\"k\"")
        .replace("ret", "%\"é x\" = add i8 1, 1 ; ü\nret");
    check("build IN -o - --mcpu gfx1100", &kernel(1), &loose);
}

#[test]
fn mir() {
    check("llc IN -x mir -mcpu=gfx1010 -run-pass=none -o -", MIR, &MIR.replace("$vgpr0", "$vgpr0\t"));
}

#[test]
fn launch_files() {
    check("run k.ll --launch IN --mcpu gfx1100 --stats -", LAUNCH, &LAUNCH.replace(' ', "\t"));
}

#[test]
fn a_debug_build_takes_only_its_own_side_of_a_device_library() {
    let folder = Folder::new();
    folder.write(
        "library.ll",
        "@__oclc_ISA_version = linkonce_odr addrspace(4) constant i32 11000
        define i64 @old_clock() { %time = call i64 @llvm.amdgcn.s.memrealtime() ret i64 %time }
        define i64 @clock() {
          %version = load i32, ptr addrspace(4) @__oclc_ISA_version
          %is_old = icmp slt i32 %version, 11000
          br i1 %is_old, label %old, label %new
        old: %time = call i64 @old_clock() ret i64 %time
        new: ret i64 1
        }",
    );
    folder
        .write("k.ll", "declare i64 @clock() define amdgpu_kernel void @k() { call i64 @clock() ret void }");
    assert_eq!(folder.run("build k.ll --link library.ll -O0 --mcpu gfx1100 -o k.hsaco"), "exit 0\n");
}

#[test]
fn matrix_intrinsics_need_no_declaration() {
    let folder = Folder::new();
    let call = "%r = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float 1.0, float 2.0, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
        store <4 x float> %r";
    folder.write("k.ll", &kernel(1).replace("store i32 1", call));
    assert!(folder.run("build k.ll --mcpu gfx942 --emit asm -o -").contains("v_mfma_f32_16x16x4_f32"));
}

#[test]
fn printf_takes_its_allocator_from_a_library() {
    let folder = Folder::new();
    folder.write(
        "library.ll",
        "define ptr addrspace(1) @__printf_alloc(i32 %size) { ret ptr addrspace(1) null }",
    );
    folder.write("k.ll", r#"@format = addrspace(4) constant [3 x i8] c"%d\00"
        declare i32 @printf(ptr addrspace(4), ...)
        define amdgpu_kernel void @k() { call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, i32 1) ret void }"#);
    let build = "build k.ll --mcpu gfx1100 -o k.hsaco";
    assert!(folder.run(build).contains("undefined symbol `@__printf_alloc`, which `@k` uses"));
    assert_eq!(folder.run(&format!("{build} --link library.ll")), "exit 0\n");
}
