//! The passes after allocation, from assembly text to the disassembly of what they encode.

use expect_test::{Expect, expect};
use swell_isa::{Flags, Opcode, Target, decode, parse};

use super::item::{Code, Item, Link};
use super::{Registers, encode, errata, finish};
use crate::mir::Access;

/// Blocks are separated by `--`, and a branch's operand is the number of one. A function that
/// returns is not a kernel.
fn emitted(gpu: &str, text: &str, optimize: bool) -> Vec<String> {
    let (name, features) = gpu.split_once(' ').unwrap_or((gpu, ""));
    let target = Target::from_name(name).and_then(|target| target.with_features(features)).unwrap();
    let mut code = Code::new(&target, !text.contains("s_setpc"));
    for block in text.split("--") {
        let items = block.lines().filter(|line| !line.trim().is_empty()).map(|line| {
            let inst = parse(&target, line).unwrap().packet.first;
            let link = if inst.opcode.is(Flags::BRANCH) {
                Link::Block(inst.modifiers.imm.into())
            } else {
                Link::None
            };
            // A scalar load from `s[0:1]` is of a kernel's arguments.
            let access = if line.contains("s_load") && line.contains("s[0:1]") {
                Access::Invariant
            } else {
                Access::Plain
            };
            Item { link, access, ..Item::new(inst) }
        });
        code.push_block(items.collect());
    }
    errata::work_around(&mut code);
    let mut registers = Registers::default();
    code.items().for_each(|item| registers.count(item));
    finish(&mut code, registers, optimize);
    let Ok(encoded) = encode::encode(&mut code, &[], &Default::default()) else { panic!("cannot encode") };
    let mut rest = &encoded.bytes[..];
    let mut next = || {
        let (packet, size) = decode(&target, rest).ok()?;
        rest = &rest[size..];
        Some(packet.display(&target).to_string() + "\n")
    };
    std::iter::from_fn(&mut next).collect()
}

fn check(gpu: &str, text: &str, expected: Expect) {
    expected.assert_eq(&emitted(gpu, text, false).concat());
}

fn check_optimized(gpu: &str, text: &str, expected: Expect) {
    expected.assert_eq(&emitted(gpu, text, true).concat());
}

#[test]
fn waits_only_for_the_load_that_is_needed() {
    let text = "global_load_b32 v1, v0, s[0:1]
                global_load_b32 v2, v0, s[0:1] offset:4
                ds_load_b32 v3, v0
                s_load_b32 s2, s[0:1], 0
                v_not_b32 v1, v1
                v_not_b32 v3, v3
                v_mov_b32 v2, 0";
    check(
        "gfx1100",
        text,
        expect![[r#"
        global_load_b32 v1, v0, s[0:1]
        global_load_b32 v2, v0, s[0:1] offset:4
        ds_load_b32 v3, v0
        s_load_b32 s2, s[0:1], 0x0
        s_waitcnt vmcnt(1)
        v_not_b32_e32 v1, v1
        s_waitcnt lgkmcnt(0)
        v_not_b32_e32 v3, v3
        s_waitcnt vmcnt(0)
        v_mov_b32_e32 v2, 0
    "#]],
    );
    check(
        "gfx1200",
        text,
        expect![[r#"
        global_load_b32 v1, v0, s[0:1]
        global_load_b32 v2, v0, s[0:1] offset:4
        ds_load_b32 v3, v0
        s_load_b32 s2, s[0:1], 0x0
        s_wait_loadcnt 1
        v_not_b32_e32 v1, v1
        s_wait_dscnt 0
        v_not_b32_e32 v3, v3
        s_wait_loadcnt 0
        v_mov_b32_e32 v2, 0
    "#]],
    );
}

#[test]
fn a_load_is_awaited_around_a_back_edge() {
    let text = "s_nop 0
                --
                v_not_b32 v3, v1
                global_load_b32 v1, v0, s[0:1]
                global_load_b32 v2, v0, s[0:1]
                s_cbranch_scc0 1
                --
                s_endpgm";
    check(
        "gfx1100",
        text,
        expect![[r#"
        s_nop 0
        s_waitcnt vmcnt(1)
        v_not_b32_e32 v3, v1
        global_load_b32 v1, v0, s[0:1]
        global_load_b32 v2, v0, s[0:1]
        s_cbranch_scc0 -7
        s_endpgm
    "#]],
    );
}

#[test]
fn a_requested_wait_keeps_only_the_busy_counters() {
    let text = "ds_store_b32 v0, v1
                s_waitcnt vmcnt(0) lgkmcnt(0)
                s_waitcnt_vscnt null, 0
                s_barrier
                s_waitcnt lgkmcnt(0)";
    check(
        "gfx1100",
        text,
        expect![[r#"
        ds_store_b32 v0, v1
        s_waitcnt lgkmcnt(0)
        s_barrier
    "#]],
    );
}

#[test]
fn no_load_is_pending_across_a_function_boundary() {
    let text = "flat_load_b32 v0, v[0:1]
                s_waitcnt_vscnt null, 0
                ds_load_b32 v1, v2
                s_setpc_b64 s[30:31]";
    check(
        "gfx1100",
        text,
        expect![[r#"
        s_waitcnt vmcnt(0) lgkmcnt(0)
        flat_load_b32 v0, v[0:1]
        s_waitcnt_vscnt null, 0x0
        ds_load_b32 v1, v2
        s_waitcnt vmcnt(0) lgkmcnt(0)
        s_setpc_b64 s[30:31]
    "#]],
    );
}

#[test]
fn picks_shorter_forms() {
    let text = "v_fma_f32 v0, v1, s2, v0
                v_fma_f32 v0, v1, v2, 0x40490fdb
                v_fma_f32 v0, v1, 0x40490fdb, v2
                v_fma_f32 v0, -v1, v2, v0
                v_sub_f32 v0, v1, s0
                v_add_f32 v0, -v1, s0
                v_cmp_lt_u32 vcc_lo, v1, 5
                s_mov_b32 s0, -1000
                s_mov_b32 s0, 0x80000000
                s_add_i32 s1, 100, s1
                s_add_i32 s1, s2, 100
                s_cmp_lt_u32 0xffff, s0";
    check(
        "gfx1100",
        text,
        expect![[r#"
            v_fmac_f32_e32 v0, s2, v1
            v_fmaak_f32 v0, v1, v2, 0x40490fdb
            v_fmamk_f32 v0, v1, 0x40490fdb, v2
            v_fma_f32 v0, -v1, v2, v0
            v_subrev_f32_e32 v0, s0, v1
            v_sub_f32_e32 v0, s0, v1
            v_cmp_gt_u32_e32 vcc_lo, 5, v1
            s_movk_i32 s0, 0xfc18
            s_brev_b32 s0, 1
            s_addk_i32 s1, 0x64
            s_add_i32 s1, s2, 0x64
            s_cmpk_gt_u32 s0, 0xffff
        "#]],
    );
}

#[test]
fn pairs_independent_instructions_whose_banks_allow_it() {
    let text = "v_add_f32 v0, v4, v9
                v_not_b32 v20, v21
                v_mul_f32 v1, v8, v6
                v_mov_b32 v10, v11
                v_add_f32 v13, v10, v12";
    check_optimized(
        "gfx1100",
        text,
        expect![[r#"
        v_dual_add_f32 v0, v9, v4 :: v_dual_mul_f32 v1, v8, v6
        v_not_b32_e32 v20, v21
        v_mov_b32_e32 v10, v11
        s_delay_alu instid0(VALU_DEP_1)
        v_add_f32_e32 v13, v10, v12
    "#]],
    );
}

#[test]
fn pairing_does_not_cross_a_change_of_exec() {
    let text = "v_mov_b32 v0, 0\n s_mov_b32 exec_lo, s0\n v_mov_b32 v1, 0";
    assert!(!emitted("gfx1100", text, true).concat().contains("v_dual"));
}

#[test]
fn hints_mark_clauses_and_dependences() {
    let text = "global_load_b32 v200, v0, s[0:1]
                global_load_b32 v2, v0, s[0:1] offset:4
                v_not_b32 v3, v0
                v_not_b32 v3, v3
                v_not_b32 v3, v3
                global_store_b32 v0, v3, s[0:1]
                s_endpgm";
    check_optimized(
        "gfx1100",
        text,
        expect![[r#"
        s_clause 0x1
        global_load_b32 v200, v0, s[0:1]
        global_load_b32 v2, v0, s[0:1] offset:4
        v_not_b32_e32 v3, v0
        s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)
        v_not_b32_e32 v3, v3
        v_not_b32_e32 v3, v3
        global_store_b32 v0, v3, s[0:1]
        s_nop 0
        s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)
        s_endpgm
    "#]],
    );
}

#[test]
fn rdna3_hazards_are_cured_across_blocks() {
    let text = "v_rcp_f32 v0, v1
                --
                v_not_b32 v2, v0
                v_cmpx_eq_u32 0, v2
                v_permlane16_b32 v3, v4, s0, s1";
    check(
        "gfx1100",
        text,
        expect![[r#"
        v_rcp_f32_e32 v0, v1
        s_waitcnt_depctr 0xfff
        v_not_b32_e32 v2, v0
        v_cmpx_eq_u32_e32 0, v2
        v_mov_b32_e32 v4, v4
        v_permlane16_b32 v3, v4, s0, s1
    "#]],
    );
}

#[test]
fn cdna_counts_wait_states() {
    let text = "v_readfirstlane_b32 s0, v0
                v_not_b32 v1, v1
                global_load_dword v2, v0, s[0:1]
                v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]
                v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]
                v_accvgpr_read_b32 v1, a0
                v_mov_b32 v3, v1 row_shr:1";
    check(
        "gfx942",
        text,
        expect![[r#"
        v_readfirstlane_b32 s0, v0
        v_not_b32_e32 v1, v1
        s_nop 3
        global_load_dword v2, v0, s[0:1]
        v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]
        v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]
        s_nop 6
        v_accvgpr_read_b32 v1, a0
        s_nop 1
        v_mov_b32_dpp v3, v1 row_shr:1 row_mask:0xf bank_mask:0xf
    "#]],
    );
}

#[test]
fn a_scalar_write_after_a_vector_read_is_awaited() {
    let text = "v_cndmask_b32 v0, v1, v2, s[0:1]\n s_mov_b64 s[0:1], 0\n s_mov_b32 s2, s1";
    check(
        "gfx1100 +wavefrontsize64",
        text,
        expect![[r#"
        v_cndmask_b32_e64 v0, v1, v2, s[0:1]
        s_mov_b64 s[0:1], 0
        s_waitcnt_depctr 0xfffe
        s_mov_b32 s2, s1
    "#]],
    );
}

#[test]
fn a_branch_that_cannot_reach_becomes_a_jump() {
    let filler = format!("{} 0\n", Opcode::S_SLEEP).repeat(0x8000);
    let lines = emitted("gfx1030", &format!("s_cbranch_execz 2\n--\n{filler}--\ns_endpgm"), false);
    expect![[r#"
        s_cbranch_execnz 6
        s_getpc_b64 s[46:47]
        s_add_u32 s46, s46, 0x20014
        s_addc_u32 s47, s47, lit(0x0)
        s_setpc_b64 s[46:47]
    "#]]
    .assert_eq(&lines[..5].concat());
}

#[test]
fn a_scalar_load_of_a_variable_is_done_before_anyone_can_write_it() {
    let text = "s_load_b32 s4, s[0:1], 0
                global_store_b32 v0, v1, s[2:3]
                s_load_b32 s5, s[2:3], 4
                ds_store_b32 v0, v1
                --
                global_store_b32 v0, v1, s[2:3] offset:4
                s_load_b32 s6, s[2:3], 8
                s_barrier_signal -1";
    check(
        "gfx1201",
        text,
        expect![[r#"
        s_load_b32 s4, s[0:1], 0x0
        global_store_b32 v0, v1, s[2:3]
        s_load_b32 s5, s[2:3], 0x4
        ds_store_b32 v0, v1
        s_wait_kmcnt 0
        global_store_b32 v0, v1, s[2:3] offset:4
        s_load_b32 s6, s[2:3], 0x8
        s_wait_kmcnt 0
        s_barrier_signal -1
    "#]],
    );
}

#[test]
fn a_store_of_system_scope_waits_for_all_before_it() {
    let text = "global_load_b32 v2, v0, s[0:1]
                global_store_b32 v0, v1, s[0:1] scope:SCOPE_DEV
                buffer_store_b32 v1, off, s[4:7], null scope:SCOPE_SYS";
    check(
        "gfx1201",
        text,
        expect![[r#"
        global_load_b32 v2, v0, s[0:1]
        global_store_b32 v0, v1, s[0:1] scope:SCOPE_DEV
        s_wait_loadcnt 0
        s_wait_storecnt 0
        buffer_store_b32 v1, off, s[4:7], null scope:SCOPE_SYS
    "#]],
    );
}

#[test]
fn precise_memory_awaits_each_access() {
    let text =
        "s_load_b32 s4, s[0:1], 0\n global_store_b32 v0, v1, s[0:1]\n ds_store_b32 v0, v1\n--\ns_endpgm";
    check_optimized(
        "gfx1100 +precise-memory",
        text,
        expect![[r#"
        s_load_b32 s4, s[0:1], 0x0
        s_waitcnt lgkmcnt(0)
        global_store_b32 v0, v1, s[0:1]
        s_waitcnt_vscnt null, 0x0
        ds_store_b32 v0, v1
        s_waitcnt lgkmcnt(0)
        s_endpgm
    "#]],
    );
}

#[test]
fn a_trap_aborts_the_queue_itself_where_the_handler_may_not_run() {
    check(
        "gfx1100",
        "s_trap 2",
        expect![[r#"
        s_trap 2
        s_sendmsg_rtn_b32 s0, 0x80
        s_waitcnt lgkmcnt(0)
        s_and_b32 s0, s0, 0x3ff
        s_or_b32 m0, s0, 0x400
        s_sendmsg 1
        s_sethalt 5
        s_branch -2
    "#]],
    );
    assert_eq!(emitted("gfx1151", "s_trap 2", false), ["s_trap 2\n"]);
}

#[test]
fn a_shift_avoids_the_last_register() {
    let text = "v_lshlrev_b64 v[0:1], v7, v[2:3]
                v_lshrrev_b64 v[0:1], v7, v[0:1]
                v_ashrrev_i64 v[6:7], v7, v[6:7]
                v_lshlrev_b64 v[16:17], v15, v[0:1]";
    check(
        "gfx90a",
        text,
        expect![[r#"
        v_mov_b32_e32 v0, v7
        v_lshlrev_b64 v[0:1], v0, v[2:3]
        v_swap_b32 v2, v7
        v_lshrrev_b64 v[0:1], v2, v[0:1]
        v_swap_b32 v2, v7
        v_swap_b32 v0, v6
        v_swap_b32 v1, v7
        v_ashrrev_i64 v[0:1], v1, v[0:1]
        v_swap_b32 v0, v6
        v_swap_b32 v1, v7
        v_lshlrev_b64 v[16:17], v15, v[0:1]
    "#]],
    );
}

#[test]
fn eight_bit_floats_are_converted_with_sdwa() {
    check(
        "gfx942",
        "v_cvt_f32_fp8 v0, s0\n v_cvt_f32_bf8 v1, 0x77",
        expect![[r#"
        v_cvt_f32_fp8_sdwa v0, s0 src0_sel:BYTE_0
        v_mov_b32_e32 v1, 0x77
        v_cvt_f32_bf8_sdwa v1, v1 src0_sel:BYTE_0
    "#]],
    );
}

#[test]
fn a_branch_on_vcc_follows_a_write_of_all_of_it() {
    let text = "s_mov_b32 vcc_hi, s0\n s_cbranch_vccz 1\n--\n s_mov_b64 vcc, s[0:1]\n s_cbranch_vccz 0";
    check(
        "gfx90a",
        text,
        expect![[r#"
        s_mov_b32 vcc_hi, s0
        s_mov_b64 vcc, vcc
        s_cbranch_vccz 0
        s_mov_b64 vcc, s[0:1]
        s_cbranch_vccz -5
    "#]],
    );
}

#[test]
fn a_product_of_doubles_delays_unrelated_instructions() {
    let text = "v_mfma_f64_4x4x4f64 v[0:1], v[2:3], v[2:3], 0
                v_fma_f64 v[4:5], v[2:3], v[2:3], v[2:3]
                v_mfma_f64_4x4x4f64 v[6:7], v[2:3], v[2:3], 0
                ds_write_b32 v2, v4
                v_dot4_i32_i8 v8, v2, v2, v8
                v_dot4_i32_i8 v8, v2, v2, v8
                v_not_b32 v8, v8";
    check(
        "gfx90a",
        text,
        expect![[r#"
        v_mfma_f64_4x4x4f64 v[0:1], v[2:3], v[2:3], 0
        s_nop 1
        v_fma_f64 v[4:5], v[2:3], v[2:3], v[2:3]
        v_mfma_f64_4x4x4f64 v[6:7], v[2:3], v[2:3], 0
        s_nop 0
        ds_write_b32 v2, v4
        v_dot4_i32_i8 v8, v2, v2, v8
        v_dot4_i32_i8 v8, v2, v2, v8
        s_nop 2
        v_not_b32_e32 v8, v8
    "#]],
    );
}

#[test]
fn the_denormal_mode_stays_for_an_atomic() {
    check(
        "gfx1030",
        "global_atomic_fmax v0, v1, s[0:1]\n s_denorm_mode 15",
        expect![[r#"
        global_atomic_fmax v0, v1, s[0:1]
        s_nop 2
        s_denorm_mode 0xf
    "#]],
    );
}

#[test]
fn loads_do_not_overwrite_what_the_stores_of_their_run_read() {
    let text = "global_store_dword v[0:1], v2, off
        global_store_dword v[0:1], v3, off offset:4
        global_load_dword v4, v[0:1], off offset:8
        global_load_dword v2, v[0:1], off offset:12
        s_endpgm";
    assert_eq!(emitted("gfx942", text, true)[3].trim(), "s_nop 0");
}

#[test]
fn lds_is_awaited_before_a_loop_on_rdna4() {
    let text = "ds_load_b32 v1, v0
        --
        v_add_f32 v2, v2, v1
        s_cbranch_scc1 1
        --
        s_endpgm";
    let lines = emitted("gfx1201", text, false);
    assert_eq!(lines[1].trim(), "s_wait_dscnt 0");
    assert!(["s_cbranch_scc1 -2", "s_cbranch_scc1 65534"].contains(&lines[3].trim()), "{lines:?}");
}
