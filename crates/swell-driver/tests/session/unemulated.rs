//! Instructions that the emulator lacks, as they are written.

use expect_test::expect;
use swell_driver::{Emit, Options, Session, Source};

/// The lines of assembly that have one of these words.
fn lines(text: &str, gpu: &str, words: &[&str]) -> String {
    let mut options = Options::default();
    (options.gpu, options.emit, options.verify) = (Some(gpu.into()), Emit::Assembly, true);
    let mut session = Session::new(options).unwrap();
    session.set_sources([Source::new("k.ll", text)]);
    let assembly = String::from_utf8(session.compile().unwrap().output).unwrap();
    let wanted = assembly.lines().filter(|line| words.iter().any(|word| line.contains(word)));
    wanted.map(|line| format!("{}\n", line.trim())).collect()
}

#[test]
fn each_step_of_a_ray_is_awaited() {
    let text = "define i32 @f(i64 %node, float %extent, <3 x float> %origin, <3 x half> %direction, <4 x i32> inreg %tree) {
          %hits = call <4 x i32> @llvm.amdgcn.image.bvh.intersect.ray.i64.v3f16(i64 %node, float %extent,
              <3 x float> %origin, <3 x half> %direction, <3 x half> zeroinitializer, <4 x i32> %tree)
          %step = call { i32, i32 } @llvm.amdgcn.ds.bvh.stack.rtn(i32 64, i32 0, <4 x i32> %hits, i32 16)
          %top = extractvalue { i32, i32 } %step, 1
          ret i32 %top
        }";
    let both = ["gfx1100", "gfx1201"].map(|gpu| lines(text, gpu, &["bvh", "s_wait", "v_mov_b32_e32 v0"]));
    expect![[r#"
        s_waitcnt vmcnt(0) lgkmcnt(0)
        image_bvh64_intersect_ray v[9:12], v[0:8], s[0:3] a16
        s_waitcnt vmcnt(0)
        ds_bvh_stack_rtn_b32 v15, v14, v13, v[9:12] offset:16
        s_waitcnt lgkmcnt(0)
        v_mov_b32_e32 v0, v14

        s_wait_bvhcnt 0
        s_wait_loadcnt_dscnt 0
        s_wait_kmcnt 0
        s_wait_samplecnt 0
        image_bvh64_intersect_ray v[1:4], [v[8:9], v10, v[11:13], v[14:16]], s[0:3] a16
        s_wait_bvhcnt 0
        ds_bvh_stack_push4_pop1_rtn_b32 v6, v0, v5, v[1:4] offset:16
        s_wait_dscnt 0
        s_wait_alu 0xfffe
    "#]]
    .assert_eq(&both.join("\n"));
}

#[test]
fn named_barriers_are_numbered_from_one_and_take_no_lds() {
    let text = r#"@a = internal addrspace(3) global [2 x target("amdgcn.named.barrier", 0)] poison
        @b = internal addrspace(3) global target("amdgcn.named.barrier", 0) poison
        define amdgpu_kernel void @k() {
          %second = getelementptr target("amdgcn.named.barrier", 0), ptr addrspace(3) @a, i32 1
          call void @llvm.amdgcn.s.barrier.init(ptr addrspace(3) %second, i32 5)
          call void @llvm.amdgcn.s.barrier.join(ptr addrspace(3) @b)
          ret void
        }"#;
    expect![[r#"
        s_mov_b32 m0, 0x50002
        s_barrier_init m0
        s_mov_b32 m0, 3
        s_barrier_join m0
        .amdhsa_group_segment_fixed_size 0
    "#]]
    .assert_eq(&lines(text, "gfx1201", &["m0", ".amdhsa_group_segment"]));
}

#[test]
fn cache_bits_that_a_gpu_lacks_are_dropped() {
    let text = "define i32 @f(<4 x i32> inreg %buffer) {
          %a = call i32 @llvm.amdgcn.raw.buffer.load.i32(<4 x i32> %buffer, i32 0, i32 0, i32 31)
          %b = call i32 @llvm.amdgcn.s.buffer.load.i32(<4 x i32> %buffer, i32 0, i32 7)
          %sum = add i32 %a, %b
          ret i32 %sum
        }";
    let all = ["gfx906", "gfx942", "gfx1030"].map(|gpu| lines(text, gpu, &["buffer_load"]));
    expect![[r#"
        s_buffer_load_dword s5, s[0:3], s4 glc
        buffer_load_dword v0, off, s[0:3], 0 glc slc
        s_buffer_load_dword s5, s[0:3], s4 glc
        buffer_load_dword v0, off, s[0:3], 0 sc0 nt sc1
        s_buffer_load_dword s4, s[0:3], s4 glc dlc
        buffer_load_dword v0, off, s[0:3], 0 glc slc dlc
    "#]]
    .assert_eq(&all.concat());
}
