//! What only a GPU or its loader would show: errata that selection avoids, modes, and a change of GPU.

use swell_driver::{Emit, Options, Session, Source};

/// `gpu` may be followed by a space and features.
fn build(gpu: &str, emit: Emit, text: &str) -> Result<Vec<u8>, String> {
    let (gpu, features) = gpu.split_once(' ').unwrap_or((gpu, ""));
    let mut options = Options::default();
    (options.gpu, options.features) = (Some(gpu.into()), features.into());
    (options.emit, options.threads, options.verify) = (emit, 1, true);
    let mut session = Session::new(options).unwrap();
    session.set_sources([Source::new("k.ll", text)]);
    session.compile_once().map(|build| build.output).map_err(|error| error.to_string())
}

pub fn assembly(gpu: &str, text: &str) -> String {
    String::from_utf8(build(gpu, Emit::Assembly, text).unwrap()).unwrap()
}

/// The assembly has each of `parts`, in order.
#[track_caller]
pub fn check(gpu: &str, text: &str, parts: &[&str]) {
    let assembly = assembly(gpu, text);
    parts.iter().fold(&assembly[..], |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in its place in\n{assembly}")).1
    });
}

#[test]
fn an_atomic_is_one_instruction_only_where_it_works_in_any_memory() {
    let loops = |gpu, operation: &str, tail: &str| {
        let text = format!(
            "define void @f(ptr addrspace(1) %p) {{ %r = atomicrmw {operation} {tail}  ret void }}  !0 = !{{}}"
        );
        assembly(gpu, &text).contains("cmpswap")
    };
    let (or, fadd) = ("or ptr addrspace(1) %p, i32 1", "fadd ptr addrspace(1) %p, float 1.0");
    let agent = r#"syncscope("agent") monotonic"#;
    assert!(loops("gfx90a", or, agent) && loops("gfx1100", or, agent) && loops("gfx1100", fadd, agent));
    assert!(!loops("gfx942", or, agent) && !loops("gfx1201", fadd, agent));
    assert!(loops("gfx942", or, "monotonic") && loops("gfx1201", fadd, "monotonic"));
    assert!(!loops("gfx1100", or, "monotonic, !amdgpu.no.remote.memory !0"));
    assert!(loops("gfx90a", fadd, "monotonic, !amdgpu.no.fine.grained.memory !0"));
}

#[test]
fn a_split_workgroup_synchronizes_through_the_shared_cache() {
    let kernel = |attributes| {
        format!(
            r#"define amdgpu_kernel void @k(ptr addrspace(1) %p) {attributes} {{
            store i32 1, ptr addrspace(1) %p
            %v = load atomic i32, ptr addrspace(1) %p syncscope("workgroup") acquire, align 4
            store i32 %v, ptr addrspace(1) null
            ret void }}"#
        )
    };
    check("gfx90a +tgsplit", &kernel(""), &["glc", "vmcnt(0)", "buffer_wbinvl1", "tg_split 1"]);
    check("gfx942", &kernel(r#""target-features"="+tgsplit""#), &["sc0", "buffer_inv sc0", "tg_split 1"]);
    assert!(!assembly("gfx942", &kernel("")).contains("buffer_inv"));
}

#[test]
fn precise_memory_is_a_functions_own_choice() {
    let text = r#"
        define amdgpu_kernel void @a() "target-features"="+precise-memory" { store i32 1, ptr addrspace(1) null  ret void }
        define amdgpu_kernel void @b() { store i32 1, ptr addrspace(1) null  ret void }"#;
    assert_eq!(assembly("gfx942", text).matches("vmcnt(0)").count(), 1);
    assert_eq!(assembly("gfx942 +precise-memory", text).matches("vmcnt(0)").count(), 2);
}

#[test]
fn a_store_stays_behind_a_scalar_load_of_its_place() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) %p, ptr addrspace(1) %q) {
        %old = load i32, ptr addrspace(1) %p
        store i32 0, ptr addrspace(1) %p
        store i32 %old, ptr addrspace(1) %q
        ret void }";
    check("gfx1201", text, &["s_load_b32", "s_wait_kmcnt 0", "global_store"]);
}

#[test]
fn selection_avoids_errata() {
    let copy = "define void @f(ptr %a, ptr %b) { %v = load i128, ptr %a, align 8  store i128 %v, ptr %b, align 4  ret void }";
    check("gfx1010", copy, &["flat_load_dwordx2", "flat_load_dwordx2", "flat_store_dword "]);
    check("gfx1010 +cumode", copy, &["flat_load_dwordx4", "flat_store_dwordx4"]);
    let sync = "define void @f(i32 %unused, i32 %n) { call void @llvm.amdgcn.ds.gws.barrier(i32 %n, i32 0)  ret void }";
    check("gfx90a", sync, &["ds_gws_barrier v0"]);
    let clock = "define i64 @f() { %c = call i64 @llvm.readcyclecounter()  ret i64 %c }";
    check("gfx1201", clock, &["hwreg(30, 0, 32)", "hwreg(29, 0, 32)", "hwreg(30, 0, 32)"]);
    let mix = "define float @f(half %h, float %c) {
        %x = fpext half %h to float
        %r = call float @llvm.fma.f32(float %x, float 0x3FC45F3060000000, float %c)
        ret float %r }";
    assert!(
        !assembly("gfx1100", mix).lines().any(|line| line.contains("v_fma_mix") && line.contains("0.159"))
    );
    let image = "define void @f(<4 x float> %v, i32 %x, <8 x i32> %d) {
        call void @llvm.amdgcn.image.store.1d.v4f32.i32(<4 x float> %v, i32 15, i32 %x, <8 x i32> %d, i32 0, i32 0)
        ret void }";
    check("gfx1201", image, &["image_store"]);
}

#[test]
fn the_loader_takes_a_large_zeroed_variable() {
    let text = "@pool = protected addrspace(1) global [4096 x i32] zeroinitializer, align 4096
        define amdgpu_kernel void @k() { store i32 1, ptr addrspace(1) @pool  ret void }";
    let mut bytes = build("gfx942", Emit::Hsaco, text).unwrap();
    swell_emu::check_paths(&bytes).unwrap();
    let table = usize::from_le_bytes(*bytes[40..].first_chunk().unwrap());
    let zeroed = bytes[table..].chunks_mut(64).find(|header| header[4] == 8).unwrap();
    zeroed[24..32].copy_from_slice(&(table + 1).to_le_bytes());
    assert!(swell_emu::check_paths(&bytes).unwrap_err().contains("loader refuses"));
}

#[test]
fn the_target_id_wins_over_the_ir() {
    let text = r#"define amdgpu_kernel void @k() "target-features"="+xnack,+sramecc" { ret void }"#;
    check("gfx942:xnack-", text, &["gfx942:sramecc+:xnack-"]);
}

#[test]
fn another_gpu_is_refused_where_it_changes_a_result() {
    let moved = |from: &str, to, call: &str| {
        let text = format!(r#"define i32 @f(i32 %x) "target-cpu"="{from}" {{ %r = {call}  ret i32 %r }}"#);
        build(to, Emit::Assembly, &text).err().unwrap_or_default()
    };
    let narrow = "call i32 @llvm.amdgcn.cvt.pk.fp8.f32(float 1.0, float 2.0, i32 %x, i1 false)";
    assert!(moved("gfx942", "gfx950", narrow).contains("differs in the format of 8-bit floats"));
    assert_eq!(moved("gfx950", "gfx1201", narrow), "");
    assert!(moved("gfx950", "gfx9-4-generic", narrow).contains("does not have"));
    let lanes = "call i32 @llvm.amdgcn.readlane.i32(i32 %x, i32 40)";
    assert!(moved("gfx942", "gfx1100", lanes).contains("differs in the number of lanes"));
    assert_eq!(moved("gfx942", "gfx1100 +wavefrontsize64", lanes), "");
    assert!(
        moved("gfx1100", "gfx1201", "call i32 @llvm.amdgcn.s.getreg(i32 4)").contains("hardware registers")
    );
    assert_eq!(moved("gfx1100", "gfx942", "add i32 %x, 1"), "");
}
