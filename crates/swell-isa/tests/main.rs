//! The assembler, encoder, decoder and printer together. The expected encodings are `llvm-mc`'s.

use expect_test::{Expect, expect};
use swell_isa::{Instruction, Opcode, Target, Waits, decode, encode_packet, parse};

/// Assembles each line, and shows its dwords with what they decode to, or the error.
fn check(gpu: &str, text: &str, expected: Expect) {
    let target = Target::from_name(gpu).unwrap();
    let assemble = |line| {
        let encoded = encode_packet(&target, &parse(&target, line)?.packet).map_err(|error| error.0)?;
        let (packet, size) = decode(&target, &encoded.bytes().collect::<Vec<_>>()).unwrap();
        assert_eq!(size, 4 * encoded.dwords().len());
        Ok(format!("{:08x?} {}\n", encoded.dwords(), packet.display(&target)))
    };
    let lines = text.trim().lines().map(|line| assemble(line).unwrap_or_else(|why: String| why + "\n"));
    expected.assert_eq(&lines.collect::<String>());
}

#[test]
fn picks_the_shortest_encoding() {
    check(
        "gfx1100",
        "v_add_f32 v1, 1.0, v2
         v_add_f32 v1, v2, 1.0
         v_add_f32_e64 v1, v2, v3
         v_cndmask_b32 v1, v2, v3
         v_add_f16 v1.h, v2.h, v3.l
         v_add_f16 v200, v2, v3
         V_MUL_F64 v[0:1], -|v[2:3]|, 0x40090000 clamp
         s_mov_b32 s0, 4 * (2 + 1)
         s_mov_b32 s0, lit(1)",
        expect![[r#"
            [060204f2] v_add_f32_e32 v1, 1.0, v2
            [d5030001, 0001e502] v_add_f32_e64 v1, v2, 1.0
            [d5030001, 00020702] v_add_f32_e64 v1, v2, v3
            [02020702] v_cndmask_b32_e32 v1, v2, v3, vcc_lo
            [65020782] v_add_f16_e32 v1.h, v2.h, v3.l
            [d53200c8, 00020702] v_add_f16_e64 v200.l, v2.l, v3.l
            [d7288100, 2001ff02, 40090000] v_mul_f64 v[0:1], -|v[2:3]|, 0x40090000 clamp
            [be80008c] s_mov_b32 s0, 12
            [be8000ff, 00000001] s_mov_b32 s0, lit(0x1)
        "#]],
    );
}

#[test]
fn encodes_pairs_lanes_and_memory() {
    check(
        "gfx1100",
        "v_dual_mov_b32 v0, v1 :: v_dual_fmaak_f32 v1, v2, v3, 0x1234
         v_mov_b32 v0, v1 row_shr:1 bound_ctrl:1 fi:1
         v_pk_add_f16 v1, v2, v3 op_sel_hi:[0,1]
         s_load_b32 s0, s[2:3], s4 offset:8 glc dlc
         global_atomic_add_u32 v0, v1, v2, s[4:5] offset:-8 glc
         ds_swizzle_b32 v7, v6 offset:swizzle(BROADCAST,32,15)
         image_sample_lz v[0:3], v[4:5], s[8:15], s[16:19] dmask:0xf dim:SQ_RSRC_IMG_2D
         s_waitcnt vmcnt(3) & lgkmcnt(0)",
        expect![[r#"
            [ca020101, 00000702, 00001234] v_dual_mov_b32 v0, v1 :: v_dual_fmaak_f32 v1, v2, v3, 0x1234
            [7e0002fa, ff0d1101] v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf bound_ctrl:1 fi:1
            [cc0f4001, 10020702] v_pk_add_f16 v1, v2, v3 op_sel_hi:[0,1]
            [f4006001, 08000008] s_load_b32 s0, s[2:3], s4 offset:8 glc dlc
            [dcd65ff8, 00040201] global_atomic_add_u32 v0, v1, v2, s[4:5] offset:-8 glc
            [d8d401e0, 07000006] ds_swizzle_b32 v7, v6 offset:480
            [f07c0f04, 10020004] image_sample_lz v[0:3], v[4:5], s[8:15], s[16:19] dmask:0xf dim:SQ_RSRC_IMG_2D
            [bf890c07] s_waitcnt vmcnt(3) lgkmcnt(0)
        "#]],
    );
}

#[test]
fn each_generation_has_its_own_spelling_and_layout() {
    let text = "global_load_b32 v1, v2, s[4:5] offset:-1\n s_mov_b32 m0, 0";
    check(
        "gfx942",
        text,
        expect![[r#"
        [dc509fff, 01040002] global_load_dword v1, v2, s[4:5] offset:-1
        [befc0080] s_mov_b32 m0, 0
    "#]],
    );
    check(
        "gfx1030",
        text,
        expect![[r#"
        [dc308fff, 01040002] global_load_dword v1, v2, s[4:5] offset:-1
        [befc0380] s_mov_b32 m0, 0
    "#]],
    );
    check(
        "gfx1200",
        text,
        expect![[r#"
        [ee050004, 00000001, ffffff02] global_load_b32 v1, v2, s[4:5] offset:-1
        [befd0080] s_mov_b32 m0, 0
    "#]],
    );
}

#[test]
fn says_why_an_instruction_is_invalid() {
    check(
        "gfx1100",
        "v_fma_f32 v0, s0, s1, s2
         v_add_f32 v0, 0x1234, 0x5678
         s_load_b64 s[1:2], s[4:5], 0
         global_load_b32 v0, v[2:3], off offset:4096
         v_dual_add_f32 v0, v1, v2 :: v_dual_add_f32 v1, v5, v3
         v_pk_add_f32 v[0:1], v[2:3], v[4:5]
         v_mov_b32 v256, 0
         v_mov_b32 v0, v1 glc
         v_frobnicate v0",
        expect![[r#"
            too many scalar operands for the constant bus
            an instruction can have only one literal
            operand 1 is not aligned
            offset 4096 is out of range
            the halves of a dual-issue pair share a register bank, or read too many scalars
            gfx1100 does not have `v_pk_add_f32`; it is on gfx90a, gfx942, gfx950
            `v256` is out of range
            `glc` is not a valid modifier of `v_mov_b32`
            unknown instruction `v_frobnicate`
        "#]],
    );
}

#[test]
fn random_bytes_decode_to_text_that_reads_back() {
    let (mut rng, mut checked) = (fastrand::Rng::with_seed(1), 0);
    for target in Target::all() {
        for _ in 0..2000 {
            // Most fields must be zero in most instructions, so set bits are made scarce.
            let mut dwords = [0; 4].map(|_| rng.u32(..) & rng.u32(..) & rng.u32(..));
            dwords[0] ^= rng.u32(..) << 24;
            let Ok((packet, _)) = decode(&target, dwords.map(u32::to_le_bytes).as_flattened()) else {
                continue;
            };
            let text = packet.display(&target).to_string();
            if let (Ok(_), Ok(parsed)) = (encode_packet(&target, &packet), parse(&target, &text)) {
                // Text cannot show bits that belong to no operand, so those are lost here.
                let Ok(encoded) = encode_packet(&target, &parsed.packet) else { continue };
                let (again, _) = decode(&target, &encoded.bytes().collect::<Vec<_>>()).unwrap();
                assert_eq!(
                    again.display(&target).to_string(),
                    parsed.packet.display(&target).to_string(),
                    "{target:?} {text}"
                );
                assert_eq!(
                    (&again.first.defs, again.first.opcode),
                    (&packet.first.defs, packet.first.opcode),
                    "{text}"
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 10_000, "{checked}");
}

#[test]
fn waits_survive_their_encoding() {
    for target in Target::all() {
        let waits = Waits { load: 17, store: 2, lds: 5, scalar: 0, ..Waits::NONE };
        let read = |inst: Instruction| Waits::of(inst.opcode, inst.modifiers.imm, &target).unwrap();
        let decoded = waits.instructions(&target).into_iter().map(read).fold(Waits::NONE, Waits::and);
        assert_eq!(decoded, waits.normalized(&target), "{target:?}");
    }
}

#[test]
fn commuting_twice_changes_nothing() {
    for &opcode in Opcode::all() {
        let Some(other) = opcode.info().commuted else { continue };
        assert_eq!(other.info().commuted, Some(opcode));
        assert_eq!(opcode.info().sources[0].ty, opcode.info().sources[1].ty, "{opcode}");
    }
}

#[test]
fn reads_target_ids_and_features() {
    let read = |id, features| Target::from_name(id).and_then(|target| target.with_features(features));
    let results = [
        read("gfx942:xnack-:sramecc+", ""),
        read("gfx1100", "+wavefrontsize64,+cumode,+dot7-insts"),
        read("gfx1110", ""),
        read("gfx1100:xnack+", ""),
        read("gfx90a", "+wavefrontsize32"),
    ];
    expect![[r#"
        Ok(gfx942:sramecc+:xnack- wave64 cumode)
        Ok(gfx1100 wave64 cumode)
        Err(TargetError("unknown GPU `gfx1110`; the nearest names are gfx1100, gfx1150, gfx1010"))
        Err(TargetError("gfx1100 has no xnack mode"))
        Err(TargetError("gfx90a has no wave32 mode"))
    "#]]
    .assert_eq(&results.map(|result| format!("{result:?}\n")).concat());
}

#[test]
fn occupancy_and_register_budgets_agree() {
    for target in Target::all().flat_map(|target| [target, target.with_wave_size(64)]) {
        for waves in 1..=target.max_waves() {
            assert!(target.occupancy_for_vgprs(target.vgprs_for_occupancy(waves)) >= waves);
        }
    }
    let gfx1100 = Target::from_name("gfx1100").unwrap();
    assert_eq!([96, 97, 256].map(|vgprs| gfx1100.occupancy_for_vgprs(vgprs)), [16, 12, 5]);
}

#[test]
fn an_image_address_may_be_in_any_registers() {
    let target = Target::from_name("gfx1100").unwrap();
    let bytes = [0xf07c0f05, 0x3406245a, 0x1d].map(u32::to_le_bytes);
    let (packet, size) = decode(&target, bytes.as_flattened()).unwrap();
    let text = "image_sample_lz v[36:39], [v90, v29], s[24:31], s[52:55] dmask:0xf dim:SQ_RSRC_IMG_2D";
    assert_eq!((packet.display(&target).to_string().as_str(), size), (text, 12));
    assert!(encode_packet(&target, &packet).is_err());
}

#[test]
fn comparisons_are_the_opcodes_named_so() {
    for opcode in swell_isa::Opcode::all() {
        assert_eq!(opcode.is_comparison(), opcode.name().starts_with("v_cmp_"), "{opcode}");
    }
}
