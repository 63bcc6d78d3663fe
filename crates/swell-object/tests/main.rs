//! Assembling, linking, writing and reading back whole objects.

use expect_test::expect;
use swell_isa::Target;
use swell_object::{CodeObject, Field, Object, assemble};

const KERNEL: &str = r#"
    .amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
    .globl k
    .protected k
    .type k,@function
    .p2align 8
k:  s_getpc_b64 s[0:1]
    s_add_u32 s0, s0, table@rel32@lo+4      ; defined in another object
    s_addc_u32 s1, s1, table@rel32@hi+12
.Lloop:
    s_cbranch_scc0 .Lend
    s_branch .Lloop
.Lend: s_endpgm
    .size k, .-k
    .section .rodata,"a",@progbits
    .p2align 6
    .amdhsa_kernel k
        .amdhsa_next_free_vgpr max(3, k.vgprs)
        .amdhsa_next_free_sgpr 2
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .end_amdhsa_kernel
    .set k.vgprs, 4 * 5
    .amdgpu_metadata
---
amdhsa.kernels:
  - {.name: k, .symbol: k.kd, .group_segment_fixed_size: 0, .kernarg_segment_align: 4, .kernarg_segment_size: 4,
     .max_flat_workgroup_size: 64, .private_segment_fixed_size: 0, .sgpr_count: 4, .vgpr_count: 20,
     .wavefront_size: 32, .args: [{.name: !str 1, .offset: 0, .size: 4, .value_kind: by_value}]}
amdhsa.version: [1, 2]
...
    .end_amdgpu_metadata
"#;

const TABLE: &str = r#"
    .data
    .globl table
    .p2align 3
table: .quad text+1
text: .asciz "a;\n\101"
"#;

fn assembled(text: &str) -> Object {
    assemble(&Target::from_name("gfx1100").unwrap(), text).unwrap()
}

fn linked(texts: &[&str]) -> Result<Vec<u8>, String> {
    let through_file = |text| Object::from_relocatable(&assembled(text).to_relocatable()).unwrap();
    Object::merge(texts.iter().copied().map(through_file).collect())?.to_shared()
}

#[test]
fn a_linked_kernel_finds_its_code_and_data() {
    let bytes = linked(&[KERNEL, TABLE]).unwrap();
    let object = CodeObject::read(&bytes).unwrap();
    let kernel = &object.kernels[0];
    assert_eq!(kernel.metadata.args[0].name.as_deref(), Some("1"));
    assert_eq!(
        [Field::GRANULATED_VGPR_COUNT, Field::USER_SGPR_COUNT].map(|it| kernel.descriptor.get(it)),
        [2, 2]
    );
    assert_eq!(kernel.entry() % 256, 0);

    let distance = u32::from_le_bytes(*object.bytes_from(kernel.entry() + 8).first_chunk().unwrap());
    let [pointer] = &object.relocations[..] else { panic!("expected one relocation") };
    assert_eq!(pointer.address, kernel.entry() + 4 + u64::from(distance));
    assert!(object.bytes_from(pointer.target).starts_with(b";\nA\0"));
}

#[test]
fn printed_assembly_gives_the_same_object() {
    let object = assembled(&[KERNEL, TABLE].concat());
    assert!(assembled(&object.to_assembly()).to_shared().unwrap() == object.to_shared().unwrap());
}

#[test]
fn an_offset_table_entry_is_made_for_each_symbol() {
    let bytes = linked(&[&KERNEL.replace("@rel32", "@gotpcrel32"), TABLE]).unwrap();
    let object = CodeObject::read(&bytes).unwrap();
    let [pointer, entry] = &object.relocations[..] else { panic!("expected two relocations") };
    assert_eq!(entry.target, pointer.address);
}

#[test]
fn linking_needs_one_definition_of_each_symbol() {
    assert_eq!(linked(&[KERNEL]).unwrap_err(), "undefined symbol `table`");
    assert_eq!(linked(&[KERNEL, TABLE, TABLE]).unwrap_err(), "`table` is defined twice");
    assert!(linked(&[KERNEL, &TABLE.replace(".globl", ".weak"), TABLE]).is_ok());
}

#[test]
fn errors_have_their_lines() {
    let error = |text| format!("{}\n", assemble(&Target::from_name("gfx1100").unwrap(), text).unwrap_err());
    let texts = [
        "s_nop 0\ns_branch .Lnowhere\ns_nop 0",
        "a:\na:",
        ".macro m",
        ".amdgcn_target \"amdgcn-amd-amdhsa--gfx942:xnack-\"",
        ".fill 1 << 40, 4, 1",
        ".bss\n.byte 1",
        "\n.amdhsa_kernel k\n.end_amdhsa_kernel",
    ];
    expect![[r#"
        line 2: `.Lnowhere` is not defined
        line 2: `a` is defined twice
        line 1: this has no `.endm`
        line 1: this text is for gfx942, not gfx1100
        line 1: cannot add 1099511627776 values of 4 bytes to `.text`
        line 2: `.bss` can hold only zeros
        line 2: `.amdhsa_next_free_vgpr` is missing
    "#]]
    .assert_eq(&texts.map(error).concat());
}

#[test]
fn damaged_input_never_panics() {
    let (mut rng, target) = (fastrand::Rng::with_seed(3), Target::from_name("gfx1100").unwrap());
    let (text, file) = ([KERNEL, TABLE].concat(), assembled(&[KERNEL, TABLE].concat()).to_relocatable());
    let mut survivors = 0;
    for _ in 0..1500 {
        let (mut text, mut file) = (text.clone().into_bytes(), file.clone());
        let (at_text, at_file) = (rng.usize(..text.len()), rng.usize(..file.len()));
        (text[at_text], file[at_file]) = (text[rng.usize(..text.len())], rng.u8(..));
        let objects =
            [assemble(&target, &String::from_utf8_lossy(&text)).ok(), Object::from_relocatable(&file).ok()];
        survivors += objects
            .into_iter()
            .flatten()
            .filter(|it| Object::merge(vec![it.clone()]).is_ok_and(|it| it.to_shared().is_ok()))
            .count();
    }
    assert!(survivors > 100, "{survivors}");
}

#[test]
fn rdna1_never_branches_by_63_dwords() {
    let text = format!("s_branch .Lend\n{}.Lend: s_endpgm", "s_mov_b32 s0, 0\n".repeat(63));
    for (gpu, offset) in [("gfx1010", 64), ("gfx1030", 63)] {
        let object = assemble(&Target::from_name(gpu).unwrap(), &text).unwrap();
        let code = &object.sections[0].bytes;
        assert_eq!((usize::from(code[0]), code.len()), (offset, 4 * (offset + 2)), "{gpu}");
    }
}

#[test]
fn repetitions_conditionals_and_macros_expand() {
    let expanded = r"
        .macro copy to, from=9
          v_mov_b32 v\to, \from /* a comment
          over two lines */
        .endm
        n = 0
        .rept 2
          .if n == 0
            copy 1
          .elseif n == 1
            copy from=3, to=2
          .else
            s_trap 1
          .endif
          .set n, n + 1
        .endr
        .irp i, 4, 5
        1: s_cbranch_scc0 1b
          s_nop \i
        .endr
        s_branch 1f
        1: s_endpgm";
    let plain = "v_mov_b32 v1, 9\nv_mov_b32 v2, 3\ns_cbranch_scc0 -1\ns_nop 4\ns_cbranch_scc0 -1\ns_nop 5\ns_branch 0\ns_endpgm";
    assert_eq!(assembled(expanded).sections[0].bytes, assembled(plain).sections[0].bytes);
}
