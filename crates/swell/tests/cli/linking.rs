//! What a code object says of its kernels and holds of its variables.

use expect_test::expect;
use swell_object::{CodeObject, Field};

use super::{BUILD, Folder};

fn built(ir: &str) -> Vec<u8> {
    let folder = Folder::new();
    folder.write("k.ll", ir);
    assert_eq!(folder.run(BUILD), "exit 0\n");
    folder.read("k.hsaco")
}

#[test]
fn arguments_are_described_as_opencl_declares_them() {
    let bytes = built(
        r#"define amdgpu_kernel void @k(i8 %c, ptr addrspace(1) noalias readonly %in, ptr addrspace(3) align 8 %tile,
               ptr addrspace(4) byref({ i32, i16 }) align 16 %pair) !kernel_arg_type_qual !0 { ret void }
           !0 = !{!"", !"const restrict", !"", !""}"#,
    );
    let kernel = &CodeObject::read(&bytes).unwrap().kernels[0].metadata;
    let explicit = kernel.args.iter().filter(|arg| !arg.value_kind.is_hidden());
    let layout = explicit.map(|it| {
        format!("{} {} {:?} {:?} {}\n", it.offset, it.size, it.value_kind, it.pointee_align, it.is_const)
    });
    expect![[r#"
        0 1 ByValue None false
        8 8 GlobalBuffer None true
        16 4 DynamicSharedPointer Some(8) false
        32 8 ByValue None false
    "#]]
    .assert_eq(&layout.collect::<String>());
    assert_eq!(kernel.kernarg_segment_align, 16);
}

#[test]
fn a_kernel_has_the_stack_of_its_callees() {
    let bytes = built(
        "define void @leaf(i32 %i) noinline {
           %a = alloca [100 x i32], addrspace(5)
           %p = getelementptr i32, ptr addrspace(5) %a, i32 %i
           store volatile i32 0, ptr addrspace(5) %p
           ret void
         }
         define void @again(i32 %i) noinline { call void @again(i32 %i)  call void @leaf(i32 %i)  ret void }
         define amdgpu_kernel void @bounded(i32 %i) { call void @leaf(i32 %i)  ret void }
         define amdgpu_kernel void @recursive(i32 %i) { call void @again(i32 %i)  ret void }",
    );
    let object = CodeObject::read(&bytes).unwrap();
    let [bounded, recursive] = [0, 1].map(|index| object.kernels[index].descriptor);
    assert!(bounded.get(Field::PRIVATE_SEGMENT_FIXED_SIZE) >= 400 && !bounded.has(Field::USES_DYNAMIC_STACK));
    assert!(recursive.has(Field::USES_DYNAMIC_STACK) && recursive.has(Field::ENABLE_PRIVATE_SEGMENT));
}

#[test]
fn an_address_in_an_initializer_is_left_to_the_loader() {
    let bytes = built(
        "@table = addrspace(4) constant { i8, <3 x i16>, <4 x i1> } { i8 1, <3 x i16> <i16 2, i16 3, i16 4>, <4 x i1> <i1 1, i1 0, i1 0, i1 1> }
         @pointer = addrspace(1) global ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @table, i64 8)",
    );
    let object = CodeObject::read(&bytes).unwrap();
    assert_eq!(object.bytes_from(object.relocations[0].target)[..9], [2, 0, 3, 0, 4, 0, 0, 0, 9]);
}

#[test]
fn several_gpus_give_a_bundle_of_their_code_objects() {
    let folder = Folder::new();
    assert_eq!(folder.run("build k.ll -o k.hipfb --mcpu gfx942:xnack-,gfx1100"), "exit 0\n");
    assert_eq!(folder.run(BUILD), "exit 0\n");
    let bundle = folder.read("k.hipfb");
    assert!(String::from_utf8_lossy(&bundle[..4096]).contains("hipv4-amdgcn-amd-amdhsa--gfx942:xnack-"));
    assert!(bundle.ends_with(&folder.read("k.hsaco")));
    expect![[r#"
        {"functions":1,"parsed":1,"optimized":2,"generated":2}
        exit 0
    "#]]
    .assert_eq(&folder.run("build k.ll -o k.hipfb --mcpu gfx942,gfx1100 --stats -"));
    assert!(folder.run("build k.ll -o k.s --mcpu gfx942,gfx1100 --emit asm").ends_with("exit 2\n"));
}

#[test]
fn the_list_of_targets_gives_their_limits() {
    let table = Folder::new().run("targets");
    let row = table.lines().find(|line| line.starts_with("gfx1100 ")).unwrap();
    assert_eq!(
        row.split_whitespace().collect::<Vec<_>>().join(" "),
        "gfx1100 RDNA 3 32, 64 1536 64 KiB wmma dual-issue"
    );
}
