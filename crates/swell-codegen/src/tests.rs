//! Single passes on listings of machine IR.

use expect_test::{Expect, expect};
use swell_isa::Target;

use crate::analyses::Analyzed;
use crate::budget::Budget;
use crate::mir::Function;
use crate::{layout, pack_floats, pressure, schedule, verify};

/// Runs a pass with so many VGPRs, and as many AGPRs if the GPU has any.
#[track_caller]
fn check(gpu: &str, vgprs: u32, pass: impl FnOnce(&mut Analyzed, &Budget), text: &str, expected: Expect) {
    let target = Target::from_name(gpu).unwrap();
    let budget = Budget {
        sgprs: 100,
        vgprs,
        vector: vgprs + target.max_agprs().min(vgprs),
        waves: target.max_waves(),
    };
    let mut func = Analyzed::new(Function::read(text, &target), target);
    verify::verify(&func, &target).unwrap();
    pass(&mut func, &budget);
    verify::verify(&func, &target).unwrap();
    let listing = func.to_string();
    assert_eq!(Function::read(&listing, &target).to_string(), listing);
    expected.assert_eq(&listing);
}

#[test]
fn a_listing_reads_back() {
    let text = "\
%stack.0: size 16 align 4
bb0:
  %0:v1@v0, %1:s2@s4 = Entry
  %2:s2 = SymbolAddress @table, -4
  %3:v4 = scratch_load_b128 off, %stack.0+8 offset:-16 cache:1 space:5 access:2 turn:3
  %4:v1 = v_add_f32 %3[2], 0xffffffffc0490fdb neg:1 abs:1 clamp:1 omod:2 dpp:0x111f35 dual:1
  %5:a4 = RegSequence %3[0:1], undef.2
  exec = s_and_b64 exec, vcc
  m0 = s_mov_b32 s7
  v[4:7] = ds_load_b128 a3 offen:1
  s_cbranch_scc1 bb1
  s_branch bb0
bb1:
  scratch_store_b32 off, %4, Outgoing+4
  s_endpgm
";
    let func = Function::read(text, &Target::from_name("gfx942").unwrap());
    assert_eq!(func.to_string(), text);
    assert_eq!(func.blocks.values().map(|block| block.succs.len()).collect::<Vec<_>>(), [2, 0]);
}

#[test]
fn floats_are_packed_where_they_lie_side_by_side() {
    check(
        "gfx942",
        64,
        |func, _| pack_floats::pack_floats(func.edit(), &Target::from_name("gfx942").unwrap()),
        "bb0:
          %0:v1@v0 = Entry
          %1:v4 = ds_load_b128 %0
          %2:v1 = v_mul_f32 %1[1], %0
          %3:v1 = v_mul_f32 %1[0], %0 neg:1
          %4:v1 = v_sub_f32 %3, %1[3]
          %5:v1 = v_add_f32 %2, %1[2]
          %6:v1 = v_mul_f32 %1[2], %4 abs:1
          %7:v1 = v_mul_f32 %1[3], %4
          %8:v1 = v_fma_f32 %5, %6, %7
          ds_store_b32 %0, %8
          s_endpgm",
        expect![[r#"
            bb0:
              %0:v1@v0 = Entry
              %1:v4 = ds_load_b128 %0
              %9:v2 = RegSequence %0, undef
              %10:v2 = v_pk_mul_f32 %1[0:1], %9 neg:1 op_sel_hi:5
              %11:v2 = v_pk_add_f32 %10, %1[2:3] neg:2 op_sel:2 op_sel_hi:5
              %6:v1 = v_mul_f32 %1[2], %11[0] abs:1
              %7:v1 = v_mul_f32 %1[3], %11[0]
              %8:v1 = v_fma_f32 %11[1], %6, %7
              ds_store_b32 %0, %8
              s_endpgm
        "#]],
    );
}

/// `%2` is read before its neighbour's other source is there, so the two have no common place.
#[test]
fn floats_that_depend_on_each_other_stay_apart() {
    check(
        "gfx942",
        64,
        |func, _| pack_floats::pack_floats(func.edit(), &Target::from_name("gfx942").unwrap()),
        "bb0:
          %0:v1@v0 = Entry
          %1:v2 = ds_load_b64 %0
          %2:v1 = v_add_f32 %1[0], %1[0]
          %3:v2 = ds_load_b64 %2
          %4:v1 = v_add_f32 %1[1], %3[0]
          ds_store_b32 %0, %4
          s_endpgm",
        expect![[r#"
            bb0:
              %0:v1@v0 = Entry
              %1:v2 = ds_load_b64 %0
              %2:v1 = v_add_f32 %1[0], %1[0]
              %3:v2 = ds_load_b64 %2
              %4:v1 = v_add_f32 %1[1], %3[0]
              ds_store_b32 %0, %4
              s_endpgm
        "#]],
    );
}

#[test]
fn loads_run_ahead_of_products() {
    check(
        "gfx942",
        64,
        schedule::schedule,
        "bb0:
          %0:v1@v0 = Entry
          %1:v4 = ds_load_b128 %0 space:3
          %2:v4 = v_mfma_f32_16x16x16_f16 %1[0:1], %1[2:3], 0
          %3:v4 = ds_load_b128 %0 offset:16 space:3
          %4:v4 = v_mfma_f32_16x16x16_f16 %3[0:1], %3[2:3], %2
          %5:v1 = v_add_nc_u32 64, %0
          ds_store_b128 %5, %4 space:3
          s_endpgm",
        expect![[r#"
            bb0:
              %0:v1@v0 = Entry
              %1:v4 = ds_load_b128 %0 space:3
              %5:v1 = v_add_nc_u32 64, %0
              %3:v4 = ds_load_b128 %0 offset:16 space:3
              %2:v4 = v_mfma_f32_16x16x16_f16 %1[0:1], %1[2:3], 0
              %4:v4 = v_mfma_f32_16x16x16_f16 %3[0:1], %3[2:3], %2
              ds_store_b128 %5, %4 space:3
              s_endpgm
        "#]],
    );
}

#[test]
fn only_the_kinds_that_a_barrier_names_cross_it() {
    let text = |kinds: u32| {
        format!(
            "bb0:
              %0:v1@v0 = Entry
              %1:v1 = ds_load_b32 %0 space:3
              %2:v1 = v_mul_f32 %1, %1
              ScheduleBarrier {kinds}
              %3:v1 = ds_load_b32 %0 offset:4 space:3
              ds_store_b32 %2, %3 space:3
              s_endpgm"
        )
    };
    check(
        "gfx1100",
        64,
        schedule::schedule,
        &text(0),
        expect![[r#"
        bb0:
          %0:v1@v0 = Entry
          %1:v1 = ds_load_b32 %0 space:3
          %2:v1 = v_mul_f32 %1, %1
          ScheduleBarrier 0
          %3:v1 = ds_load_b32 %0 offset:4 space:3
          ds_store_b32 %2, %3 space:3
          s_endpgm
    "#]],
    );
    check(
        "gfx1100",
        64,
        schedule::schedule,
        &text(0x100),
        expect![[r#"
        bb0:
          %0:v1@v0 = Entry
          %1:v1 = ds_load_b32 %0 space:3
          %3:v1 = ds_load_b32 %0 offset:4 space:3
          %2:v1 = v_mul_f32 %1, %1
          ScheduleBarrier 256
          ds_store_b32 %2, %3 space:3
          s_endpgm
    "#]],
    );
}

#[test]
fn groups_set_the_order() {
    check(
        "gfx942",
        64,
        schedule::schedule,
        "bb0:
          %0:v1@v0 = Entry
          %1:v1 = ds_load_b32 %0 space:3
          %2:v1 = ds_load_b32 %0 offset:4 space:3
          %3:v1 = v_mul_f32 %0, %0
          %4:v1 = v_mul_f32 %3, %3
          ScheduleGroup 2, 1
          ScheduleGroup 0x100, 1
          ScheduleGroup 2, 1
          ScheduleGroup 0x100, 1
          %5:v1 = v_fma_f32 %1, %2, %4
          ds_store_b32 %0, %5 space:3
          s_endpgm",
        expect![[r#"
            bb0:
              %0:v1@v0 = Entry
              %3:v1 = v_mul_f32 %0, %0
              %1:v1 = ds_load_b32 %0 space:3
              %4:v1 = v_mul_f32 %3, %3
              %2:v1 = ds_load_b32 %0 offset:4 space:3
              ScheduleGroup 2, 1
              ScheduleGroup 256, 1
              ScheduleGroup 2, 1
              ScheduleGroup 256, 1
              %5:v1 = v_fma_f32 %1, %2, %4
              ds_store_b32 %0, %5 space:3
              s_endpgm
        "#]],
    );
}

/// A loop that needs about 22 VGPRs, with values from before it that it reads and that it only carries.
const CROWDED_LOOP: &str = "
    bb0:
      %0:v1@v0 = Entry
      %1:v1 = v_or_b32 16, %0
      %2:v1 = v_or_b32 32, %0
      %3:v4 = ds_load_b128 %0 space:3
      %4:v4 = ds_load_b128 %0 offset:16 space:3
      s_branch bb1
    bb1:
      %5:v4 = Phi %4, bb0, %9, bb1
      %6:v4 = ds_load_b128 %1 space:3
      %7:v4 = ds_load_b128 %0 offset:64 space:3
      %8:v4 = v_mfma_f32_16x16x16_f16 %6[0:1], %7[0:1], %5
      ds_store_2addr_b64 %0, %6[2:3], %7[2:3] space:3
      %9:v4 = v_mfma_f32_16x16x16_f16 %3[0:1], %3[2:3], %8
      s_cmp_eq_u32 0, 1
      s_cbranch_scc1 bb1
      s_branch bb2
    bb2:
      ds_store_b128 %2, %9 space:3
      s_endpgm";

#[test]
fn a_cheap_value_is_computed_after_a_crowded_loop() {
    check(
        "gfx942",
        16,
        pressure::rematerialize,
        CROWDED_LOOP,
        expect![[r#"
        bb0:
          %0:v1@v0 = Entry
          %1:v1 = v_or_b32 16, %0
          %3:v4 = ds_load_b128 %0 space:3
          %4:v4 = ds_load_b128 %0 offset:16 space:3
          s_branch bb1
        bb1:
          %5:v4 = Phi %4, bb0, %9, bb1
          %6:v4 = ds_load_b128 %1 space:3
          %7:v4 = ds_load_b128 %0 offset:64 space:3
          %8:v4 = v_mfma_f32_16x16x16_f16 %6[0:1], %7[0:1], %5
          ds_store_2addr_b64 %0, %6[2:3], %7[2:3] space:3
          %9:v4 = v_mfma_f32_16x16x16_f16 %3[0:1], %3[2:3], %8
          s_cmp_eq_u32 0, 1
          s_cbranch_scc1 bb1
          s_branch bb2
        bb2:
          %10:v1 = v_or_b32 32, %0
          ds_store_b128 %10, %9 space:3
          s_endpgm
    "#]],
    );
}

#[test]
fn accumulators_go_to_agprs_when_vgprs_are_short() {
    check(
        "gfx942",
        16,
        |func, budget| pressure::choose_accumulators(func, Some(budget)),
        CROWDED_LOOP,
        expect![[r#"
        bb0:
          %0:v1@v0 = Entry
          %1:v1 = v_or_b32 16, %0
          %10:v1 = v_or_b32 32, %0
          %2:a1 = v_accvgpr_write_b32 %10 op_sel_hi:7
          %3:a4 = ds_load_b128 %0 space:3
          %4:a4 = ds_load_b128 %0 offset:16 space:3
          s_branch bb1
        bb1:
          %5:a4 = Phi %4, bb0, %9, bb1
          %6:v4 = ds_load_b128 %1 space:3
          %7:v4 = ds_load_b128 %0 offset:64 space:3
          %8:a4 = v_mfma_f32_16x16x16_f16 %6[0:1], %7[0:1], %5
          ds_store_2addr_b64 %0, %6[2:3], %7[2:3] space:3
          %9:a4 = v_mfma_f32_16x16x16_f16 %3[0:1], %3[2:3], %8
          s_cmp_eq_u32 0, 1
          s_cbranch_scc1 bb1
          s_branch bb2
        bb2:
          %11:v1 = v_accvgpr_read_b32 %2 op_sel_hi:7
          ds_store_b128 %11, %9 space:3
          s_endpgm
    "#]],
    );
}

#[test]
fn invariants_leave_a_crowded_loop() {
    check(
        "gfx942",
        14,
        |func, budget| _ = pressure::spill_invariants(func, budget),
        CROWDED_LOOP,
        expect![[r#"
        %stack.0: size 16 align 4
        bb0:
          %0:v1@v0 = Entry
          %3:v4 = ds_load_b128 %0 space:3
          scratch_store_b128 off, %3, %stack.0+0 space:5
          %4:v4 = ds_load_b128 %0 offset:16 space:3
          s_branch bb1
        bb1:
          %5:v4 = Phi %4, bb0, %9, bb1
          %10:v1 = v_or_b32 16, %0
          %6:v4 = ds_load_b128 %10 space:3
          %7:v4 = ds_load_b128 %0 offset:64 space:3
          %8:v4 = v_mfma_f32_16x16x16_f16 %6[0:1], %7[0:1], %5
          ds_store_2addr_b64 %0, %6[2:3], %7[2:3] space:3
          %11:v2 = scratch_load_b64 off, %stack.0+0 space:5 access:1
          %12:v2 = scratch_load_b64 off, %stack.0+8 space:5 access:1
          %9:v4 = v_mfma_f32_16x16x16_f16 %11, %12, %8
          s_cmp_eq_u32 0, 1
          s_cbranch_scc1 bb1
          s_branch bb2
        bb2:
          %13:v1 = v_or_b32 32, %0
          ds_store_b128 %13, %9 space:3
          s_endpgm
    "#]],
    );
}

#[test]
fn a_tuple_is_gathered_once() {
    check(
        "gfx942",
        64,
        |func, _| pressure::gather_early(func),
        "bb0:
          %0:v1@v0 = Entry
          %1:v1 = ds_load_b32 %0
          %2:v1 = ds_load_b32 %0 offset:64
          s_cmp_eq_u32 0, 1
          s_cbranch_scc1 bb2
          s_branch bb1
        bb1:
          %3:v2 = RegSequence %1, %2
          %4:v4 = v_mfma_f32_16x16x16_f16 %3, %3, 0
          ds_store_b128 %0, %4
          s_branch bb2
        bb2:
          %5:v2 = RegSequence %1, %2
          ds_store_b64 %2, %5
          s_endpgm",
        expect![[r#"
            bb0:
              %0:v1@v0 = Entry
              %1:v1 = ds_load_b32 %0
              %2:v1 = ds_load_b32 %0 offset:64
              %3:v2 = RegSequence %1, %2
              s_cmp_eq_u32 0, 1
              s_cbranch_scc1 bb2
              s_branch bb1
            bb1:
              %4:v4 = v_mfma_f32_16x16x16_f16 %3, %3, 0
              ds_store_b128 %0, %4
              s_branch bb2
            bb2:
              ds_store_b64 %3[1], %3
              s_endpgm
        "#]],
    );
}

#[test]
fn many_constants_are_made_on_their_own_edge() {
    check(
        "gfx942",
        64,
        |func, _| layout::lay_out(func.edit()),
        "bb0:
          %0:v1@v0 = Entry
          s_cmp_eq_u32 0, 1
          s_cbranch_scc1 bb2
          s_branch bb1
        bb1:
          %1:v2 = ds_load_b64 %0
          %2:v16 = v_mfma_f32_32x32x8_f16 %1, %1, 0
          s_branch bb2
        bb2:
          %3:v16 = Phi 0, bb0, %2, bb1
          ds_store_b128 %0, %3[0:3]
          s_endpgm",
        expect![[r#"
            bb0:
              %0:v1@v0 = Entry
              s_cmp_eq_u32 0, 1
              s_cbranch_scc1 bb2
              s_branch bb1
            bb1:
              %1:v2 = ds_load_b64 %0
              %2:v16 = v_mfma_f32_32x32x8_f16 %1, %1, 0
              s_branch bb3
            bb2:
              s_branch bb3
            bb3:
              %3:v16 = Phi 0, bb2, %2, bb1
              ds_store_b128 %0, %3[0:3]
              s_endpgm
        "#]],
    );
}
