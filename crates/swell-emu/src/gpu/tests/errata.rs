//! Each erratum is reported by a run and, where the bytes show it, by the check of every path.

use super::*;

impl Kernel {
    /// The check of every path fails on `wrong` with `reason`, and passes `right`.
    #[track_caller]
    fn check_paths_only(&self, wrong: &str, right: &str, reason: &str) {
        let error = check_paths(&self.build(wrong)).expect_err(reason);
        assert!(error.contains(reason), "{error}");
        check_paths(&self.build(right)).unwrap();
    }

    #[track_caller]
    fn check_run_only(&self, wrong: &str, right: &str, reason: &str) {
        let error = self.launch(&self.build(wrong)).expect_err(reason);
        assert!(error.contains(reason), "{error}");
        self.launch(&self.build(right)).unwrap();
    }

    #[track_caller]
    fn check_both(&self, wrong: &str, right: &str, reason: &str) {
        self.check_paths_only(wrong, right, reason);
        self.check_run_only(wrong, right, reason);
    }
}

#[test]
fn products_of_doubles_delay_what_follows() {
    let (kernel, product) = (Kernel::on("gfx90a", 64), "v_mfma_f64_4x4x4f64 v[4:5], v[6:7], v[6:7], 0");
    let fma = "v_fma_f64 v[8:9], v[6:7], v[6:7], v[6:7]";
    kernel.check_both(
        &format!("{product}; s_nop 0; {fma}"),
        &format!("{product}; s_nop 1; {fma}"),
        "v_fma_f64 needs",
    );
    kernel.check_both(
        &format!("v_mov_b32 v2, 1; {product}"),
        &format!("v_mov_b32 v2, 1; {product}; s_nop 0"),
        "lies between",
    );
    let store = "global_store_dword v1, v4, s[2:3]";
    kernel.check_both(
        &format!("{product}; s_nop 7; {store}"),
        &format!("{product}; s_nop 8; {store}"),
        "9 wait states",
    );
}

#[test]
fn some_forms_do_not_work() {
    let small = Kernel { vgprs: 8, ..Kernel::on("gfx90a", 64) };
    small.check_both("v_lshlrev_b64 v[2:3], v7, v[2:3]", "v_lshlrev_b64 v[2:3], v6, v[2:3]", "last VGPR");
    let branch = "s_cbranch_vccz 0";
    small.check_both(
        &format!("s_mov_b32 vcc_lo, 0; {branch}"),
        &format!("s_mov_b64 vcc, 0; {branch}"),
        "half of it",
    );
    let kernel = Kernel::on("gfx942", 64);
    kernel.check_both("v_cvt_f32_fp8 v2, v0", "v_cvt_f32_fp8_sdwa v2, v0 src0_sel:BYTE_0", "only with SDWA");
    let load = |offset| format!("scratch_load_dword v3, off, s2 offset:{offset}");
    kernel.check_paths_only(&load(-4), &load(4), "wrong address");
    let abort = "s_trap 2; s_sendmsg_rtn_b32 s0, 0x80; s_sethalt 5";
    Kernel::on("gfx1100", 1).check_paths_only("s_trap 2", abort, "may do nothing");
    let atomic = "global_atomic_fmax v1, v0, s[2:3]";
    let wrong = format!("{atomic}; s_denorm_mode 15");
    Kernel::on("gfx1030", 1).check_both(
        &wrong,
        &format!("{atomic}; s_nop 2; s_denorm_mode 15"),
        "3 wait states",
    );
}

#[test]
fn a_mixed_precision_source_gets_the_constant_of_a_half() {
    Kernel::on("gfx1100", 1).check("v_fma_mix_f32 v2, 1.0, 0.15915494, 0", expect!["[3e230000]"]);
}

#[test]
fn wide_accesses_to_lds_must_be_aligned_on_rdna1() {
    let store = |offset| format!("ds_write_b64 v1, v[2:3] offset:{offset}");
    Kernel::on("gfx1010", 1).check_run_only(&store(4), &store(8), "naturally aligned");
}

#[test]
fn writes_must_not_overtake() {
    let (kernel, load) = (Kernel::on("gfx1201", 4), "s_load_b32 s4, s[2:3], 8");
    kernel.check_run_only(load, &format!("{load}; s_wait_kmcnt 0"), "scalar load may not");
    let store = |index| format!("{load}; v_mov_b32 v1, {index}");
    kernel.check_both(&store(8), &store(12), "scalar load may not");
    let data = "global_store_b32 v1, v0, s[2:3]";
    let flag = "global_store_b32 v1, v0, s[2:3] offset:64 scope:SCOPE_SYS; s_wait_storecnt 0";
    kernel.check_both(
        &format!("{data}; {flag}"),
        &format!("{data}; s_wait_storecnt 0; {flag}"),
        "system scope",
    );
}

#[test]
fn a_load_to_lds_must_be_awaited() {
    let load = "s_mov_b32 m0, 0; s_nop 0; global_load_lds_dword v1, s[2:3]";
    let read = "ds_read_b32 v2, v1; s_waitcnt lgkmcnt(0)";
    Kernel::on("gfx950", 64).check_run_only(
        &format!("{load}; {read}"),
        &format!("{load}; s_waitcnt vmcnt(0); {read}"),
        "without a wait for the load into it",
    );
}
