use expect_test::{Expect, expect};
use swell_isa::Target;

use super::MirFile;

/// Compares the body after divergence lowering, or the error.
fn check(body: &str, expected: Expect) {
    let (text, target) =
        (format!("---\nname: f\nbody: |\n  {body}\n...\n"), Target::from_name("gfx1010").unwrap());
    let printed = MirFile::parse(&text, &target).and_then(|mut file| {
        file.verify(&target)?;
        file.lower_divergence();
        file.verify(&target)?;
        Ok(file.to_string())
    });
    match printed {
        Ok(printed) => {
            assert_eq!(MirFile::parse(&printed, &target).unwrap().to_string(), printed);
            let lines = printed
                .lines()
                .skip_while(|line| !line.starts_with("body"))
                .skip(1)
                .take_while(|line| *line != "...");
            expected.assert_eq(
                &lines.map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"),
            );
        }
        Err(error) => expected.assert_eq(&error.message),
    }
}

#[test]
fn carries_unknown_opcodes_and_renumbers_blocks_and_registers() {
    check(
        "bb.4.start:
          liveins: $sgpr0
          %9:_(p1) = COPY $sgpr0_sgpr1 ; a comment
          %7:_(s1), %low:_(s32) = nuw G_NOVEL %9(p1), 3 :: (load (s32) from %ir.\"a;%b\", addrspace 1)
        bb.2:
          S_ENDPGM 0, implicit %low(s32)",
        expect![[r#"
            bb.0.start:
            successors: %bb.1(0x80000000)
            liveins: $sgpr0
            %0:_(p1) = COPY $sgpr0_sgpr1
            %1:_(s1), %low:_(s32) = nuw G_NOVEL %0(p1), 3 :: (load (s32) from %ir."a;%b", addrspace 1)
            bb.1:
            S_ENDPGM 0, implicit %low(s32)"#]],
    );
}

#[test]
fn a_bool_that_leaves_a_loop_is_gathered_over_its_iterations() {
    check(
        "bb.0:
          %0:_(s32) = COPY $vgpr0
          %1:_(s32) = G_CONSTANT i32 0
        bb.1:
          %2:_(s32) = G_PHI %1(s32), %bb.0, %3(s32), %bb.1
          %4:_(s1) = G_TRUNC %0(s32)
          %3:sreg_32(s32) = G_INTRINSIC intrinsic(@llvm.amdgcn.if.break), %4(s1), %2(s32)
          SI_LOOP %3(s32), %bb.1
          G_BR %bb.2
        bb.2:
          %5:_(s1) = G_PHI %4(s1), %bb.1
          S_ENDPGM 0, implicit %5(s1)",
        expect![[r#"
            bb.0:
            successors: %bb.1(0x80000000)
            %0:_(s32) = COPY $vgpr0
            %1:_(s32) = G_CONSTANT i32 0
            %6:sreg_32(s1) = IMPLICIT_DEF
            bb.1:
            successors: %bb.1(0x40000000), %bb.2(0x40000000)
            %8:sreg_32(s1) = PHI %6(s1), %bb.0, %7(s1), %bb.1
            %2:_(s32) = G_PHI %1(s32), %bb.0, %3(s32), %bb.1
            %9:sreg_32(s1) = COPY %8(s1)
            %4:_(s1) = G_TRUNC %0(s32)
            %10:sreg_32(s1) = COPY %4(s1)
            %3:sreg_32(s32) = G_INTRINSIC intrinsic(@llvm.amdgcn.if.break), %4(s1), %2(s32)
            %11:sreg_32(s1) = S_ANDN2_B32 %9(s1), $exec_lo, implicit-def $scc
            %12:sreg_32(s1) = S_AND_B32 $exec_lo, %10(s1), implicit-def $scc
            %7:sreg_32(s1) = S_OR_B32 %11(s1), %12(s1), implicit-def $scc
            SI_LOOP %3(s32), %bb.1
            G_BR %bb.2
            bb.2:
            %5:sreg_32(s1) = COPY %7(s1)
            S_ENDPGM 0, implicit %5(s1)"#]],
    );
}

#[test]
fn refuses_broken_structure() {
    check("bb.0:\n  G_BR %bb.1", expect!["there is no such block"]);
    check(
        "bb.0:\n  %0:_(s1) = G_PHI %bb.0",
        expect!["a phi takes one result, and pairs of a register and a block"],
    );
    check(
        "bb.0:\n  %0:_(s32) = G_ADD %1, %1",
        expect!["bad machine code: bb0: a register is never defined: `%0 = G_ADD %1, %1`"],
    );
    check("%0:_(s32) = COPY $vgpr0", expect!["expected a block's label"]);
}

#[test]
fn text_survives_mutation() {
    const TEXT: &str = "---\nname: f\nregisters:\n  - { id: 0, class: _ }\nbody: |
  bb.0:
    successors: %bb.1(0x80000000)
    liveins: $vgpr0
    %0:_(s32) = COPY $vgpr0
    %1:_(s32) = G_CONSTANT i32 0
    %6:_(s1) = G_TRUNC %1(s32)
  bb.1:
    successors: %bb.1, %bb.2
    %2:_(s32) = G_PHI %1(s32), %bb.0, %3(s32), %bb.1
    %7:_(s1) = G_PHI %6(s1), %bb.0, %4(s1), %bb.1
    %4:_(s1) = G_TRUNC %0(s32)
    %3:sreg_32(s32) = G_INTRINSIC intrinsic(@llvm.amdgcn.if.break), %7(s1), %2(s32)
    SI_LOOP %3(s32), %bb.1, implicit-def $exec
    G_BR %bb.2
  bb.2:
    %5:_(s1) = G_PHI %4(s1), %bb.1
    S_ENDPGM 0, implicit %5(s1)\n...\n";
    let (target, mut survivors) = (Target::from_name("gfx1010").unwrap(), 0);
    for seed in 0..std::env::var("SWELL_MUTATIONS").map_or(3000, |count| count.parse().unwrap()) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pieces: Vec<&str> = TEXT.split_inclusive([' ', '\n', '(', '.', ':']).collect();
        for _ in 0..rng.usize(1..3) {
            let [a, b] = [(); 2].map(|()| rng.usize(..pieces.len()));
            let similar = pieces[b..].iter().find(|other| other.bytes().next() == pieces[a].bytes().next());
            let choices =
                ["", "é", "4000000000", pieces[b], similar.unwrap_or(&"%9 "), similar.unwrap_or(&"9")];
            pieces[a] = choices[rng.usize(..choices.len())];
        }
        let text = pieces.concat();
        match MirFile::parse(&text, &target).and_then(|file| file.verify(&target).map(|()| file)) {
            Err(error) => assert!(error.render("f.mir", text.as_bytes()).starts_with("error: f.mir")),
            Ok(mut file) => {
                file.lower_divergence();
                assert!(file.to_string().starts_with("---"), "{text}");
                survivors += 1;
            }
        }
    }
    assert!(survivors > 100, "{survivors}");
}
