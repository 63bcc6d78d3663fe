use expect_test::{Expect, expect};
use swell_isa::{Instruction, Opcode, Operand, Target};
use swell_object::{
    Argument, Binding, Field, KernelDescriptor, KernelMetadata, Metadata, Object, SectionKind, Symbol,
    SymbolKind, ValueKind,
};

mod errata;

use super::*;
use crate::memory::from_le;
use crate::{Arg, Array};

/// A kernel that starts with the address of a buffer of 4 KiB in `s[2:3]`, the work-item's id in `v0`
/// and four times that in `v1`. Whatever it leaves in `v2` goes to its place in the buffer.
#[derive(Clone)]
struct Kernel {
    gpu: &'static str,
    work_items: u32,
    workgroups: u32,
    vgprs: u32,
    options: Options,
}

impl Kernel {
    fn on(gpu: &'static str, work_items: u32) -> Kernel {
        Kernel {
            gpu,
            work_items,
            workgroups: 1,
            vgprs: 32,
            options: Options { max_instructions: 100_000, ..Options::default() },
        }
    }

    /// `code` has a semicolon between instructions.
    fn build(&self, code: &str) -> Vec<u8> {
        let target = Target::from_name(self.gpu).unwrap();
        let spell = |opcode: Opcode| opcode.mnemonic(target.isa());
        let wait =
            if target.supports(Opcode::S_WAIT_KMCNT) { "s_wait_kmcnt 0" } else { "s_waitcnt lgkmcnt(0)" };
        let (load, store) = (spell(Opcode::S_LOAD_B64), spell(Opcode::GLOBAL_STORE_B32));
        let text = format!(
            "{load} s[2:3], s[0:1], 0; v_lshlrev_b32 v1, 2, v0; {wait}; s_nop 7; {code}; {store} v1, v2, s[2:3]; s_endpgm"
        );
        let encode = |line: &str| {
            swell_isa::encode_packet(&target, &swell_isa::parse(&target, line.trim()).expect(line).packet)
                .expect(line)
        };
        let code: Vec<u8> =
            text.split(';').flat_map(|line| encode(line).bytes().collect::<Vec<_>>()).collect();

        let mut descriptor = KernelDescriptor::default();
        let fields = [
            (Field::ENTRY_BYTE_OFFSET, 64),
            (Field::GROUP_SEGMENT_FIXED_SIZE, 256),
            (Field::GRANULATED_VGPR_COUNT, self.vgprs / 8 - 1),
            (Field::ACCUM_OFFSET, 3),
            (Field::USER_SGPR_COUNT, 2),
            (Field::SGPR_KERNARG_SEGMENT_PTR, 1),
            (Field::WAVEFRONT_SIZE32, (!target.is_wave64()).into()),
            (Field::WGP_MODE, (!target.is_wave64()).into()),
        ];
        fields.into_iter().for_each(|(field, value)| descriptor.set(field, value));
        let mut object = Object::new(target, 6);
        let section = object.section(".text", SectionKind::Code);
        object.sections[section].append(&[&descriptor.0[..], &code].concat());
        for (name, kind, offset) in [("k.kd", SymbolKind::Variable, 0), ("k", SymbolKind::Function, 64)] {
            object.add_symbol(Symbol {
                name: name.into(),
                kind,
                binding: Binding::Global,
                place: Some((section, offset)),
                ..Symbol::default()
            });
        }
        let args = vec![Argument { size: 8, value_kind: ValueKind::GlobalBuffer, ..Argument::default() }];
        let (name, symbol) = ("k".into(), "k.kd".into());
        let kernel = KernelMetadata {
            name,
            symbol,
            args,
            kernarg_segment_size: 8,
            max_flat_workgroup_size: 1024,
            ..KernelMetadata::default()
        };
        object.metadata = Some(Metadata { kernels: vec![kernel], ..Metadata::default() });
        object.to_shared().unwrap()
    }

    fn launch(&self, object: &[u8]) -> Result<Outcome, String> {
        let args = vec![Arg::Buffer { contents: Array::of_bytes(vec![0; 4096]), expected: None }];
        let launch = Launch {
            kernel: "k".into(),
            grid: [self.workgroups, 1, 1],
            block: [self.work_items, 1, 1],
            args,
            ..Launch::default()
        };
        emulate(object, &launch, &self.options)
    }

    /// Shows the first results, or the fault.
    fn check(&self, code: &str, expected: Expect) {
        let show = |outcome: Outcome| {
            let values = outcome.buffers[0].iter().flat_map(|bytes| bytes.chunks(4)).map(from_le);
            format!("{:x?}", values.take(self.work_items.min(8) as usize).collect::<Vec<_>>())
        };
        expected.assert_eq(&self.launch(&self.build(code)).map_or_else(|error| error, show));
    }

    /// `before` and `after` fault with `reason`, unless `cure` lies between them.
    #[track_caller]
    fn check_needs(&self, before: &str, cure: &str, after: &str, reason: &str) {
        let error = self.launch(&self.build(&format!("{before}; {after}"))).expect_err(reason);
        assert!(error.contains(reason), "{error}");
        self.launch(&self.build(&format!("{before}; {cure}; {after}"))).unwrap();
        check_paths(&self.build(&format!("{before}; {cure}; {after}"))).unwrap();
    }

    fn cycles(&self, code: &str) -> u64 {
        let timed = Kernel { options: Options { timing: true, ..self.options }, ..self.clone() };
        timed.launch(&timed.build(code)).unwrap().cycles.unwrap()
    }
}

#[test]
fn modifiers_pick_halves_and_lanes() {
    let kernel = Kernel::on("gfx1100", 4);
    kernel.check("v_mov_b32 v2, 7; v_add_nc_u16 v2.h, v0.l, 1", expect!["[10007, 20007, 30007, 40007]"]);
    kernel.check(
        "v_mov_b32 v3, 0x3c004000; v_pk_add_f16 v2, v3, v3 op_sel:[1,0] neg_hi:[0,1] clamp",
        expect!["[3c00, 3c00, 3c00, 3c00]"],
    );
    kernel.check("v_mov_b32 v2, 9; v_mov_b32_dpp v2, v0 row_shr:1", expect!["[9, 0, 1, 2]"]);
    Kernel::on("gfx1030", 4).check("v_mov_b32 v3, 0x8000; v_mov_b32_sdwa v2, sext(v3) dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_1", expect!["[ff800000, ff800000, ff800000, ff800000]"]);
}

#[test]
fn both_halves_of_a_pair_read_before_either_writes() {
    let code = "v_mov_b32 v2, 1; v_mov_b32 v3, 2; v_dual_mov_b32 v3, v2 :: v_dual_mov_b32 v2, v3; v_lshl_or_b32 v2, v3, 4, v2";
    Kernel::on("gfx1100", 1).check(code, expect!["[12]"]);
}

#[test]
fn a_buffer_resource_drops_what_is_out_of_range() {
    let resource = "s_mov_b64 s[4:5], s[2:3]; s_mov_b32 s6, 8; s_mov_b32 s7, 0x31004000; v_mov_b32 v2, 5";
    let code = format!(
        "{resource}; buffer_store_b32 v2, v1, s[4:7], 0 offen; buffer_load_b32 v2, v1, s[4:7], 0 offen; s_waitcnt vmcnt(0)"
    );
    Kernel::on("gfx1100", 4).check(&code, expect!["[5, 5, 0, 0]"]);
}

#[test]
fn faults_name_the_instruction_the_work_item_and_the_address() {
    let kernel = Kernel::on("gfx1100", 4);
    kernel.check("global_store_b32 v1, v0, s[2:3] offset:4088", expect![[r#"
        kernel `k` faults: the store of 4 bytes at address 0x101000000800 is out of bounds: at offset 4096 of argument 0, which has 4096 bytes
          at k+0x14: global_store_b32 v1, v0, s[2:3] offset:4088
          in work-item (2, 0, 0) of workgroup (0, 0, 0), wave 0"#]]);
    kernel.check("v_mov_b32 v40, 0", expect![[r#"
        kernel `k` faults: `v_mov_b32_e32 v40, 0` uses more than the 32 VGPRs that the kernel descriptor asks for
          at k+0x14
          in work-item (0, 0, 0) of workgroup (0, 0, 0), wave 0"#]]);
    kernel.check(
        "s_branch -1",
        expect![[r#"
        kernel `k` faults: it has not ended after 100000 instructions; --max-instructions raises the limit
          at k+0x14: s_branch -1
          in work-item (0, 0, 0) of workgroup (0, 0, 0), wave 0"#]],
    );
}

#[test]
fn loads_must_be_waited_for_in_their_own_order() {
    let kernel = Kernel::on("gfx1100", 4);
    let loads = "global_load_b32 v3, v1, s[2:3]; global_load_b32 v2, v1, s[2:3]";
    kernel.check(
        &format!("{loads}; s_waitcnt vmcnt(1); v_mov_b32 v4, v3"),
        expect![[r#"
        kernel `k` faults: v2 is read without a wait for the load into it
          by k+0x1c: global_load_b32 v2, v1, s[2:3]
          at k+0x2c: global_store_b32 v1, v2, s[2:3]
          in work-item (0, 0, 0) of workgroup (0, 0, 0), wave 0"#]],
    );
    kernel.check_needs(loads, "s_waitcnt vmcnt(0)", "v_mov_b32 v2, 0", "v2 is overwritten without a wait");
    let scalar = "s_load_b32 s4, s[2:3], 0; s_load_b32 s5, s[2:3], 0; s_waitcnt lgkmcnt(1)";
    kernel.check_needs(scalar, "s_waitcnt lgkmcnt(0)", "v_mov_b32 v2, s4", "s4 is read without a wait");
    Kernel::on("gfx1201", 4).check_needs(
        "ds_load_b32 v2, v1; s_wait_kmcnt 0",
        "s_wait_dscnt 0",
        "s_nop 0",
        "v2 is read without a wait",
    );
}

const READ_OTHER_WAVE: &str = "v_xor_b32 v3, 128, v1; ds_load_b32 v2, v3; s_waitcnt lgkmcnt(0)";

#[test]
fn a_store_must_finish_before_the_barrier_that_publishes_it() {
    let after = format!("s_barrier; {READ_OTHER_WAVE}");
    Kernel::on("gfx1100", 64).check_needs(
        "ds_store_b32 v1, v0",
        "s_waitcnt lgkmcnt(0)",
        &after,
        "before the barrier",
    );
}

#[test]
fn races_are_reported_on_request_and_the_seed_decides_them() {
    let mut kernel = Kernel::on("gfx1100", 64);
    let object = kernel.build(&format!("ds_store_b32 v1, v0; {READ_OTHER_WAVE}"));
    let results = (0..8).map(|seed| {
        Kernel { options: Options { seed, ..kernel.options }, ..kernel.clone() }
            .launch(&object)
            .unwrap()
            .buffers
    });
    assert!(results.collect::<std::collections::HashSet<_>>().len() > 1);
    kernel.options.races = true;
    kernel.check_needs(
        "ds_store_b32 v1, v0; s_waitcnt lgkmcnt(0)",
        "s_barrier",
        READ_OTHER_WAVE,
        "races with wave 0",
    );
}

#[test]
fn each_hazard_needs_its_cure() {
    let wmma = |result: &str, a: &str| format!("v_wmma_f32_16x16x16_f16 {result}, {a}, {a}, {result}");
    let (first, second) = (wmma("v[16:23]", "v[8:15]"), wmma("v[24:31]", "v[16:23]"));
    let hazards = [
        ("gfx1100", "v_rcp_f32 v3, v0", "s_waitcnt_depctr 0xfff", "v_add_f32 v2, v3, v3", "transcendental"),
        ("gfx1100", "v_cmpx_eq_u32 v0, v0", "v_mov_b32 v2, v2", "v_permlane16_b32 v2, v0, 0, 0", "v_cmpx"),
        ("gfx1100", &first, "v_nop", &second, "WMMA"),
        ("gfx1201", "v_mov_b32 v2, s4; s_mov_b32 s4, 1", "s_wait_alu 0xfffe", "v_mov_b32 v2, s4", "sa_sdst"),
        (
            "gfx1010",
            "s_mov_b64 s[4:5], s[2:3]; global_store_dword v1, v0, s[4:5]",
            "v_nop",
            "s_mov_b32 s4, 0",
            "vm_vsrc",
        ),
        (
            "gfx1010",
            "s_load_dword s6, s[0:1], 0",
            "s_mov_b32 s8, 0",
            "v_readfirstlane_b32 s0, v0",
            "scalar load",
        ),
        ("gfx90a", "v_mov_b32 v3, v0; s_nop 0", "s_nop 0", "v_mov_b32_dpp v2, v3 row_shr:1", "DPP"),
        (
            "gfx90a",
            "v_readfirstlane_b32 s4, v0; s_nop 2",
            "s_nop 0",
            "v_readlane_b32 s5, v0, s4",
            "lane select",
        ),
        (
            "gfx942",
            "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[4:5], 0; s_nop 5",
            "s_nop 0",
            "v_accvgpr_read_b32 v2, a0",
            "MFMA",
        ),
    ];
    for (gpu, before, cure, after, reason) in hazards {
        Kernel::on(gpu, 32).check_needs(before, cure, after, reason);
    }
}

#[test]
fn the_model_charges_for_exposed_latency_dependence_and_low_occupancy() {
    let kernel = Kernel::on("gfx1100", 32);
    let (load, wait) = ("global_load_b32 v2, v1, s[2:3]", "s_waitcnt vmcnt(0)");
    let (chain, apart) = (["v_add_f32 v3, v3, v3"; 20].join(";"), ["v_add_f32 v3, v4, v4"; 20].join(";"));
    assert!(
        kernel.cycles(&format!("{load}; {wait}; {chain}"))
            > kernel.cycles(&format!("{load}; {chain}; {wait}")) + 60
    );
    assert!(kernel.cycles(&chain) > kernel.cycles(&apart) + 60);
    let with_vgprs =
        |vgprs| Kernel { workgroups: 128, vgprs, ..kernel.clone() }.cycles(&format!("{load}; {wait}"));
    assert!(with_vgprs(256) > 2 * with_vgprs(32));
}

#[test]
fn damaged_objects_never_panic() {
    let (kernel, mut random) = (Kernel::on("gfx1100", 2), fastrand::Rng::with_seed(3));
    let object = kernel.build("v_add_co_u32 v2, s4, v0, v1; ds_add_rtn_u32 v2, v1, v0; s_waitcnt lgkmcnt(0)");
    let refused = (0..1500).filter(|_| {
        let mut damaged = object.clone();
        (0..3).for_each(|_| damaged[random.usize(..object.len())] = random.u8(..));
        kernel.launch(&damaged).is_err()
    });
    assert!(refused.count() > 100);
}

#[test]
fn only_these_opcodes_are_not_emulated() {
    let is_missing = |opcode: &&Opcode| {
        let Some(target) = Target::all().find(|target| target.supports(**opcode)) else { return false };
        let operands = |infos: &[swell_isa::OperandInfo]| {
            infos.iter().map(|info| Operand::vgpr(0, info.dwords(&target))).collect::<Vec<_>>()
        };
        let instruction =
            Instruction::new(**opcode, &operands(opcode.info().defs), &operands(opcode.info().sources));
        program::plan(&instruction.into(), &target).is_none()
    };
    let family = |opcode: &Opcode| {
        let families = ["image", "format", "swmmac", "smfmac", "_tr_", "scale"];
        families
            .into_iter()
            .find(|word| opcode.name().contains(word))
            .map_or(opcode.name().into(), |word| format!("*{word}*"))
    };
    let missing: std::collections::BTreeSet<String> =
        Opcode::all().iter().filter(is_missing).map(family).collect();
    expect![[r#"
        *format*
        *image*
        ds_bvh_stack_push8_pop1_rtn_b32
        ds_bvh_stack_push8_pop2_rtn_b64
        ds_bvh_stack_rtn_b32
        ds_condxchg32_rtn_b64
        ds_ordered_count
        global_atomic_ordered_add_b64
        s_barrier_init
        s_barrier_join
        s_barrier_leave
        s_barrier_signal_isfirst
        s_get_barrier_state
        s_get_waveid_in_workgroup
        s_rfe_b64
        s_sendmsghalt
        s_sethalt
        s_setkill
        v_mqsad_u32_u8
        v_swaprel_b32"#]]
    .assert_eq(&Vec::from_iter(missing).join("\n"));
}

/// Each fault lies on a path that the launch does not take, so only the static check can see it.
#[test]
fn faults_are_found_on_paths_that_do_not_run() {
    let load = "global_load_b32 v2, v1, s[2:3]";
    let rows = [
        (
            "gfx1100",
            format!("{load}; s_cbranch_execz 1; s_waitcnt vmcnt(0); CURE"),
            "s_waitcnt vmcnt(0)",
            "v2 is read",
        ),
        (
            "gfx1100",
            format!("{load}; s_cbranch_execz 2; global_load_b32 v3, v1, s[2:3]; s_waitcnt vmcnt(1); CURE"),
            "s_waitcnt vmcnt(0)",
            "v2 is read",
        ),
        (
            "gfx1100",
            format!(
                "v_mov_b32 v2, 0; CURE; v_mov_b32 v3, v2; {load}; s_cbranch_execz 65531; s_waitcnt vmcnt(0)"
            ),
            "s_waitcnt vmcnt(0)",
            "v2 is read",
        ),
        (
            "gfx1100",
            "v_rcp_f32 v3, v1; s_cbranch_execz 1; s_waitcnt_depctr 0xfff; CURE; v_mov_b32 v2, v3".into(),
            "s_waitcnt_depctr 0xfff",
            "transcendental",
        ),
        (
            "gfx942",
            "v_cmp_eq_u32 vcc, v0, v1; s_cbranch_execz 1; s_nop 7; CURE; v_div_fmas_f32 v2, v1, v1, v1"
                .into(),
            "s_nop 2",
            "wait states",
        ),
    ];
    for (gpu, code, cure, reason) in rows {
        let kernel = Kernel::on(gpu, 32);
        let broken = kernel.build(&code.replace("CURE", "s_nop 0"));
        kernel.launch(&broken).unwrap();
        let error = check_paths(&broken).expect_err(&code);
        assert!(error.contains(reason), "{error}");
        check_paths(&kernel.build(&code.replace("CURE", cure))).expect(&code);
    }
}

#[test]
fn a_device_keeps_its_memory_and_calls_the_host() {
    let bytes = Kernel::on("gfx1100", 1)
        .build("s_sleep 1; global_load_b32 v2, v1, s[2:3]; s_waitcnt vmcnt(0); v_add_nc_u32 v2, 1, v2");
    let (object, mut device) = (CodeObject::read(&bytes).unwrap(), Device::default());
    let kernel = crate::Kernel::new(&object, device.load(&object).unwrap(), "k").unwrap();
    let address = device.add("x".into(), crate::Storage::Mapped(vec![1, 0, 0, 0].leak()));
    let args = vec![Arg::Value(address.to_le_bytes().into())];
    let launch = Launch { kernel: "k".into(), grid: [1; 3], block: [1; 3], args, ..Launch::default() };
    let mut host = |device: &mut Device| device.bytes(address, 1).map(|bytes| bytes[0] *= 10);
    for _ in 0..2 {
        device.launch(&kernel, &launch, &Options::default(), Some(&mut host)).unwrap();
    }
    assert_eq!(*device.remove(address).unwrap(), [111, 0, 0, 0]);
    let fault = device.launch(&kernel, &launch, &Options::default(), None).unwrap_err();
    assert!(fault.contains("is in no buffer"), "{fault}");
}

#[test]
fn an_atomic_may_reach_past_the_end_if_it_changes_nothing_there() {
    let object = |last: &str| {
        let code = format!("v_mov_b32 v3, {last}; global_atomic_or_b32 v1, v3, s[2:3] offset:4; s_endpgm");
        Kernel::on("gfx1100", 1).build(&code)
    };
    let args = vec![Arg::Buffer { contents: Array::of_bytes(vec![1; 5]), expected: None }];
    let launch = Launch { kernel: "k".into(), grid: [1; 3], block: [1; 3], args, ..Launch::default() };
    let run = |last| emulate(&object(last), &launch, &Options::default());
    assert_eq!(run("6").unwrap().buffers, [Some(vec![1, 1, 1, 1, 7])]);
    assert!(run("-1").unwrap_err().contains("out of bounds"));
}

/// The workgroup's number is in `s4`, and `v1` is the work-item's own place in the buffer.
fn on_threads(threads: usize, code: &str) -> Result<(Option<Vec<u8>>, u64), String> {
    let mut kernel = Kernel { workgroups: 120, ..Kernel::on("gfx1201", 8) };
    kernel.options.threads = threads;
    let start = "s_mov_b32 s4, ttmp9; v_lshl_add_u32 v1, s4, 5, v1; v_mov_b32 v3, 0";
    let outcome = kernel.launch(&kernel.build(&format!("{start}; {code}")))?;
    Ok((outcome.buffers[0].clone(), outcome.wave_instructions))
}

#[test]
fn results_do_not_depend_on_the_number_of_threads() {
    let after_load = "s_wait_loadcnt 0; v_add3_u32 v2, v2, v1, 1";
    let kernels = [
        "v_mul_lo_u32 v2, v1, v1".to_string(),
        format!("global_store_b32 v1, v1, s[2:3]; global_load_b32 v2, v1, s[2:3]; {after_load}"),
        format!("v_sub_nc_u32 v3, v1, 32 clamp; global_load_b32 v2, v3, s[2:3]; {after_load}"),
        format!("global_load_b32 v2, v1, s[2:3] offset:200; {after_load}"),
        format!("global_atomic_add_u32 v2, v3, v1, s[2:3] offset:4092 th:TH_ATOMIC_RETURN; {after_load}"),
        "global_store_b8 v0, v1, s[2:3] offset:4001; v_mov_b32 v2, 1".into(),
        "s_sendmsg_rtn_b32 s6, 0x83; s_wait_kmcnt 0; v_mov_b32 v2, s6".into(),
        "global_store_b32 v1, v1, s[2:3] offset:1000; v_mov_b32 v2, 1".into(),
        "s_cmp_eq_u32 s4, 77; s_cbranch_scc1 65535; v_mov_b32 v2, 1".into(),
    ];
    for (index, code) in kernels.iter().enumerate() {
        let expected = on_threads(1, code);
        assert_eq!(expected.is_ok(), index < 7, "{code}: {expected:?}");
        assert_eq!(on_threads(2, code), expected, "{code}");
        assert_eq!(on_threads(5, code), expected, "{code}");
    }
}

#[test]
fn a_hazard_is_found_on_a_path_that_only_a_later_wave_takes() {
    let code = "v_rcp_f32 v3, v0; v_cmp_gt_u32 vcc_lo, 64, v0; s_cbranch_vccz 1; s_waitcnt_depctr 0xfff; v_mov_b32 v2, v3";
    let run = |work_items| Kernel::on("gfx1100", work_items).launch(&Kernel::on("gfx1100", 1).build(code));
    run(64).unwrap();
    let error = run(96).unwrap_err();
    assert!(error.contains("transcendental") && error.contains("wave 2"), "{error}");
}

#[test]
fn a_run_can_be_stopped() {
    static STOP: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
    let mut kernel = Kernel::on("gfx1100", 1);
    (kernel.options.stop, kernel.options.max_instructions) = (Some(&STOP), u64::MAX);
    let object = kernel.build("s_branch -1");
    let running = std::thread::spawn(move || kernel.launch(&object));
    STOP.store(true, std::sync::atomic::Ordering::Relaxed);
    assert_eq!(running.join().unwrap().unwrap_err(), "kernel `k` was stopped");
}

#[test]
fn the_workgroups_of_a_cooperative_launch_can_wait_for_later_ones() {
    // Each counts itself at offset 64, and spins until all three have.
    let bytes = Kernel::on("gfx1100", 1).build(
        "v_mov_b32 v2, 1; global_atomic_add_u32 v1, v2, s[2:3] offset:64; global_load_b32 v2, v1, s[2:3] offset:64;
        s_waitcnt vmcnt(0); v_cmp_ne_u32 vcc_lo, 3, v2; s_cbranch_vccnz -5",
    );
    let args = vec![Arg::Buffer { contents: Array::of_bytes(vec![0; 128]), expected: None }];
    let launch = Launch { kernel: "k".into(), grid: [3, 1, 1], block: [1; 3], args, ..Launch::default() };
    let options = Options { max_instructions: 100_000, ..Options::default() };
    assert!(emulate(&bytes, &launch, &options).unwrap_err().contains("has not ended"));
    let outcome = emulate(&bytes, &Launch { is_cooperative: true, ..launch }, &options).unwrap();
    assert_eq!(outcome.buffers[0].as_ref().unwrap()[0], 3);
}
