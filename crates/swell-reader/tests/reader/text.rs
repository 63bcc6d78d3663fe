//! Text that is read, and how it is printed.

use expect_test::{Expect, expect};
use swell_ir::{Location, Origin};

use crate::{DEBUG, EVERYTHING, OLD, read};

fn check(input: &str, expected: Expect) {
    expected.assert_eq(&read(input).to_string());
}

#[test]
fn prints_what_it_reads() {
    assert_eq!(read(EVERYTHING).to_string(), EVERYTHING);
}

#[test]
fn takes_any_line_ends_and_spacing() {
    let variants = [
        EVERYTHING.replace('\n', "\r\n"),
        EVERYTHING.replace('\n', "\r"),
        EVERYTHING.replace('\n', " ; a \"comment with a { brace\n"),
        EVERYTHING.replace("  ", "\t"),
        format!("\u{feff}{}", EVERYTHING.trim_end()),
    ];
    for variant in variants {
        assert_eq!(read(variant).to_string(), EVERYTHING);
    }
}

#[test]
fn reads_quoted_names_and_gaps_in_numbers() {
    check(
        r#"define i32 @"größe"(i32 %"a b", i32) { %7 = add i32 %"a\20b", %0  add i32 %7, 1  br label %"9 x"
           "9 x": %4000000000 = add i32 %8, 2  ret i32 %4000000000 }"#,
        expect![[r#"
            define i32 @"gr\C3\B6\C3\9Fe"(i32 %"a b", i32 %0) {
              %2 = add i32 %"a b", %0
              %3 = add i32 %2, 1
              br label %"9 x"

            "9 x":                                            ; preds = %1
              %"4000000000" = add i32 %3, 2
              ret i32 %"4000000000"
            }
        "#]],
    );
}

#[test]
fn upgrades_old_spellings() {
    check(
        OLD,
        expect![[r#"
        target triple = "amdgcn-amd-amdhsa"

        @table = addrspace(1) global [2 x i32] [i32 1, i32 2]

        ; Function Attrs: nounwind memory(argmem: readwrite)
        define void @f(ptr readonly captures(none) %list, ptr addrspace(1) %counter) #0 {
          %1 = alloca i32, align 4, addrspace(5)
          %slot = addrspacecast ptr addrspace(5) %1 to ptr
          %bytes = bitcast ptr %slot to ptr
          call void @llvm.lifetime.start.p5(ptr addrspace(5) %1)
          %old = atomicrmw uinc_wrap ptr addrspace(1) %counter, i32 7 syncscope("agent") monotonic, align 4, !amdgpu.no.fine.grained.memory !0
          %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %old)
          %scaled = call float @llvm.ldexp.f32.i32(float 1.000000e+00, i32 %first)
          store i32 %first, ptr addrspace(1) getelementptr inbounds ([2 x i32], ptr addrspace(1) @table, i64 0, i64 1), align 4
          ret void
        }

        declare void @llvm.lifetime.start.p5(ptr addrspace(5))
        declare i32 @llvm.amdgcn.readfirstlane.i32(i32)
        declare float @llvm.ldexp.f32.i32(float, i32)

        attributes #0 = { nounwind memory(argmem: readwrite) }

        !0 = !{}
    "#]],
    );
}

#[test]
fn takes_undeclared_and_misnamed_intrinsics() {
    check(
        "define float @f(float* %p, float %x) { %y = call float @llvm.sqrt.float(float %x)
           %r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0(ptr %p, i16 0, i32 -1, i32 0)  ret float %y }",
        expect![[r#"
            define float @f(ptr %p, float %x) {
              %y = call float @llvm.sqrt.f32(float %x)
              %r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0(ptr %p, i16 0, i64 4294967295, i32 0)
              ret float %y
            }

            declare float @llvm.sqrt.f32(float)
            declare ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0(ptr, i16, i64, i32)
        "#]],
    );
}

#[test]
fn downgrades_newer_spellings() {
    check(
        r#"target triple = "amdgpu9.0a-amd-amdhsa"
           @g = global [6 x float] [float f0x3FB8AA3B, float -inf, float +qnan, float 0x1.8p3, float 0.1, float -snan(0x1)]
           define void @f(b8 %x) denormal_fpenv(float: preservesign) { ret void }"#,
        expect![[r#"
            target triple = "amdgcn-amd-amdhsa"

            @g = global [6 x float] [float 0x3FF7154760000000, float 0xFFF0000000000000, float 0x7FF8000000000000, float 1.200000e+01, float 0x3FB99999A0000000, float 0xFFF0000020000000]

            define void @f(i8 %x) #0 {
              ret void
            }

            attributes #0 = { "denormal-fp-math-f32"="preserve-sign,preserve-sign" "target-cpu"="gfx90a" }
        "#]],
    );
}

#[test]
fn drops_metadata_that_is_cyclic() {
    check(
        "define void @f() { ret void, !a !0, !b !2 }  !0 = !{!1}  !1 = !{!0}  !2 = !{!2}",
        expect![[r#"
        define void @f() {
          ret void, !b !0
        }

        !0 = distinct !{!0}
    "#]],
    );
}

#[test]
fn keeps_debug_information_out_of_the_body() {
    let plain = "define void @k(ptr addrspace(1) %p, i32 %n) { %a = shl i32 %n, 1  br label %b
                 b: store i32 %a, ptr addrspace(1) %p  br label %b }";
    assert_eq!(read(DEBUG).functions[0].body, read(plain).functions[0].body);
}

#[test]
fn records_locations_with_their_inlining() {
    let module = read(DEBUG);
    let source = module.functions[0].source.as_ref().unwrap();
    let describe =
        |at: &Location| format!("{} {}:{}:{}", at.subprogram.name, at.file.name, at.line, at.column);
    let chain = |inst| std::iter::successors(source.location(Origin(inst)), |at| at.inlined_at.as_ref());
    let lines: Vec<_> =
        (0..3).map(|inst| chain(inst).map(|at| describe(at)).collect::<Vec<_>>().join(" in ")).collect();
    assert_eq!(lines, ["twice util.h:3:14 in k k.c:12:8", "", "k k.c:12:8"]);
}
