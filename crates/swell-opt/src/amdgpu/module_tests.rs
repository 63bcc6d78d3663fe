use expect_test::expect;

use crate::testing::{check, optimize};

const LAY_OUT: &str = "amdgpu-lower-module-lds<addresses>";

#[test]
fn a_callee_sees_its_lds_at_one_address_in_all_kernels() {
    check(
        LAY_OUT,
        "@shared = internal addrspace(3) global i32 poison
         @apart = internal addrspace(3) global [10000 x i32] poison
         @tile = internal addrspace(3) global [10000 x i32] poison
         define void @common() { store i32 1, ptr addrspace(3) @shared  ret void }
         define void @helper() { store i32 2, ptr addrspace(3) @apart  ret void }
         define amdgpu_kernel void @a() { call void @common()  call void @helper()  ret void }
         define amdgpu_kernel void @b() { call void @common()  store i32 3, ptr addrspace(3) @tile  ret void }",
        expect![[r#"
            define void @common() {
              store i32 1, ptr addrspace(3) inttoptr (i32 0 to ptr addrspace(3)), align 4
              ret void
            }

            define void @helper() {
              store i32 2, ptr addrspace(3) inttoptr (i32 16 to ptr addrspace(3)), align 4
              ret void
            }

            define amdgpu_kernel void @a() #0 {
              call void @common()
              call void @helper()
              ret void
            }

            define amdgpu_kernel void @b() #0 {
              call void @common()
              store i32 3, ptr addrspace(3) inttoptr (i32 16 to ptr addrspace(3)), align 4
              ret void
            }

            attributes #0 = { "amdgpu-lds-size"="40016" }
        "#]],
    );
}

#[test]
fn kernels_that_share_dynamic_lds_through_a_callee_each_give_it_their_own() {
    check(
        LAY_OUT,
        "@dynamic = external addrspace(3) global [0 x i64], align 8
         @flag = internal addrspace(3) global i8 poison
         define void @helper() { store i64 1, ptr addrspace(3) @dynamic  ret void }
         define amdgpu_kernel void @a() { call void @helper()  store i8 1, ptr addrspace(3) @flag  ret void }
         define amdgpu_kernel void @b(ptr %f) { call void %f(ptr @helper)  ret void }
         define amdgpu_kernel void @alone() { store i64 2, ptr addrspace(3) @dynamic  ret void }",
        expect![[r#"
            @llvm.amdgcn.lds.offset.table = internal addrspace(4) constant [2 x [1 x i32]] [[1 x i32] [i32 8], [1 x i32] zeroinitializer]

            define void @helper() {
              %1 = call i32 @llvm.amdgcn.lds.kernel.id()
              %2 = getelementptr inbounds nuw [1 x i32], ptr addrspace(4) @llvm.amdgcn.lds.offset.table, i32 %1, i32 0
              %3 = load i32, ptr addrspace(4) %2, align 4
              %4 = inttoptr i32 %3 to ptr addrspace(3)
              store i64 1, ptr addrspace(3) %4, align 8
              ret void
            }

            define amdgpu_kernel void @a() #0 !llvm.amdgcn.lds.kernel.id !0 {
              call void @helper()
              store i8 1, ptr addrspace(3) inttoptr (i32 0 to ptr addrspace(3)), align 1
              ret void
            }

            define amdgpu_kernel void @b(ptr %f) #1 !llvm.amdgcn.lds.kernel.id !1 {
              call void %f(ptr @helper)
              ret void
            }

            define amdgpu_kernel void @alone() #1 {
              store i64 2, ptr addrspace(3) inttoptr (i32 0 to ptr addrspace(3)), align 8
              ret void
            }

            declare i32 @llvm.amdgcn.lds.kernel.id()

            attributes #0 = { "amdgpu-dynamic-lds" "amdgpu-lds-size"="8" }
            attributes #1 = { "amdgpu-dynamic-lds" "amdgpu-lds-size"="0" }

            !0 = !{i32 0}
            !1 = !{i32 1}
        "#]],
    );
}

#[test]
fn lds_that_cannot_be_had_is_refused() {
    check(
        LAY_OUT,
        "@large = addrspace(3) global [65537 x i8] poison
         @zeroed = addrspace(3) global i32 0
         define amdgpu_kernel void @a() { store i8 1, ptr addrspace(3) @large  ret void }
         define amdgpu_kernel void @b() { store i32 1, ptr addrspace(3) @zeroed  ret void }",
        expect![[r#"
            error: `@a` needs 65537 bytes of LDS, 65537 of them for `@large`; gfx1100 has 65536
            error: `@zeroed` has an initializer, but LDS starts out undefined; use `poison`
        "#]],
    );
}

#[test]
fn callers_need_the_inputs_of_their_callees() {
    let module = optimize(
        "amdgpu-attributor",
        r#"define internal i32 @leaf() { %y = call i32 @llvm.amdgcn.workitem.id.y()  ret i32 %y }
           define amdgpu_kernel void @k() "amdgpu-flat-work-group-size"="1,64" "amdgpu-no-workitem-id-y" {
             call i32 @leaf()
             %args = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
             %at = getelementptr i8, ptr addrspace(4) %args, i64 80
             load i64, ptr addrspace(4) %at
             ret void }
           define amdgpu_kernel void @indirect(ptr %f) { call void %f()  ret void }"#,
    );
    let lacks = |function: usize, input| {
        module.functions[function].header.attrs.function.text(&format!("amdgpu-no-{input}")).is_some()
    };
    let inputs = ["workitem-id-y", "implicitarg-ptr", "hostcall-ptr", "heap-ptr"];
    assert_eq!(inputs.map(|input| lacks(0, input)), [false, true, true, true]);
    assert_eq!(inputs.map(|input| lacks(1, input)), [false, false, false, true]);
    assert_eq!(inputs.map(|input| lacks(2, input)), [false; 4]);
    assert_eq!(module.functions[0].header.attrs.function.text("amdgpu-flat-work-group-size"), Some("1,64"));
}

#[test]
fn printf_writes_its_arguments_to_the_buffer() {
    check(
        "amdgpu-printf-runtime-binding,amdgpu-unify-metadata,globaldce",
        r#"@format = private addrspace(4) constant [15 x i8] c"%hhu: %s%% %f\0A\00"
           @word = private addrspace(4) constant [5 x i8] c"four\00"
           declare i32 @printf(ptr addrspace(4), ...)
           define i32 @f(i8 %c, double %d) {
             %r = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, i8 %c, ptr addrspace(4) @word, double %d)
             ret i32 %r }
           !opencl.ocl.version = !{!0, !1}
           !0 = !{i32 2, i32 0}
           !1 = !{i32 1, i32 2}"#,
        expect![[r#"
            define i32 @f(i8 %c, double %d) {
              %1 = call ptr addrspace(1) @__printf_alloc(i32 24)
              %2 = icmp eq ptr addrspace(1) %1, null
              %3 = sext i1 %2 to i32
              br i1 %2, label %10, label %4

            4:                                                ; preds = %0
              %5 = zext i8 %c to i32
              store i32 1, ptr addrspace(1) %1, align 4
              %6 = getelementptr i8, ptr addrspace(1) %1, i64 4
              store i32 %5, ptr addrspace(1) %6, align 4
              %7 = getelementptr i8, ptr addrspace(1) %1, i64 8
              store i32 1920298854, ptr addrspace(1) %7, align 4
              %8 = getelementptr i8, ptr addrspace(1) %1, i64 12
              store i32 0, ptr addrspace(1) %8, align 4
              %9 = getelementptr i8, ptr addrspace(1) %1, i64 16
              store double %d, ptr addrspace(1) %9, align 4
              br label %10

            10:                                               ; preds = %4, %0
              ret i32 %3
            }

            declare ptr addrspace(1) @__printf_alloc(i32)

            !opencl.ocl.version = !{!0}
            !llvm.printf.fmts = !{!1}

            !0 = !{i32 2, i32 0}
            !1 = !{!"1:3:4:8:8:%hhu\\72 %s%% %f\\n"}
        "#]],
    );
}
