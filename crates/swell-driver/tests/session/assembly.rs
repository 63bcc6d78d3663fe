//! Inline assembly runs as it was written.

use std::fmt::Write;

use swell_driver::{Emit, Level};

use crate::lanes::{GPUS, check_lanes, compile, compile_to, kernel};

const CDNA: [&str; 2] = ["gfx90a", "gfx942"];

/// One statement, with `|` between its lines, whose result is the lane's.
fn statement(text: &str, constraints: &str, arguments: &str) -> String {
    let text = text.replace(" | ", r"\0A");
    kernel("", &format!(r#"%result = call i32 asm sideeffect "{text}", "{constraints}"({arguments})"#))
}

#[test]
fn operands_of_each_kind() {
    let body = r#"%tied = call i32 asm "", "=v,0"(i32 %id)
        %pair = call {i32, i32} asm "s_add_u32 $1, $3, $4 ; a comment\0A V_LSHLREV_B32 v7, 2, $2\0A v_or_b32 $0, 1, v7", "=&v,=s,v,s,i,~{v7}"(i32 %tied, i32 %seed, i32 900)
        %vector = extractvalue {i32, i32} %pair, 0
        %scalar = extractvalue {i32, i32} %pair, 1
        %result = add i32 %vector, %scalar"#;
    check_lanes(&GPUS, &kernel("", body), |id| 4 * id + 901);
}

#[test]
fn constants_and_their_modifiers() {
    let text = "v_add3_u32 $0, $1, $2, ${3:n} | v_add3_u32 $0, $0, ${4:c}, 0 /* costs $$0 */";
    let program = statement(text, "=v,v,i,n,I", "i32 %id, i16 -3, i32 -10, i1 true");
    check_lanes(&GPUS, &program, |id| id + 8);
}

#[test]
fn a_wide_shift_may_get_its_amount_in_the_last_register() {
    let body = r#"%amount = and i32 %id, 7
        %wide = call i64 asm "v_lshlrev_b64 $0, $1, 3", "={v[2:3]},{v15}"(i32 %amount)
        %result = trunc i64 %wide to i32"#;
    check_lanes(&CDNA, &kernel("", body), |id| 3 << (id & 7));
}

#[test]
fn labels_loops_and_directives() {
    let text = "s_mov_b32 s3, 3 | again${:uid}: v_lshlrev_b32 $0, 1, $0 | s_sub_u32 s3, s3, 1 | s_cmp_lg_u32 s3, 0 \
        | s_cbranch_scc1 again${:uid} | s_branch 1f | v_mov_b32 $0, 0 | 1: | .set n, 0 | .rept 3 | .if n != 1 \
        | v_add3_u32 $0, $0, n, 1 | .endif | .set n, n + 1 | .endr | s_branch 1 | v_mov_b32 $0, 0";
    check_lanes(&GPUS, &statement(text, "=v,0,~{s3},~{scc}", "i32 %id"), |id| 8 * id + 4);
}

#[test]
fn a_statement_with_a_loop_may_be_repeated() {
    let once = |from: &str, to: &str| {
        format!(
            r#"{to} = call i32 asm "s_mov_b32 s9, 2\0Atop: v_lshlrev_b32 $0, 1, $0\0As_sub_u32 s9, s9, 1\0As_cmp_lg_u32 s9, 0\0As_cbranch_scc1 top", "=v,0,~{{s9}}"(i32 {from})"#
        )
    };
    let body = format!(
        "{}\n%odd = trunc i32 %id to i1\nbr i1 %odd, label %then, label %join\nthen:\n{}\nbr label %join\njoin:\n\
         %result = phi i32 [%a, %entry], [%b, %then]",
        once("%id", "%a"),
        once("%a", "%b")
    );
    check_lanes(&GPUS, &kernel("", &body), |id| id << (2 + 2 * (id % 2)));
}

#[test]
fn exec_may_be_written() {
    let text = "s_mov_b32 $1, exec_lo | s_and_b32 exec_lo, exec_lo, 0x55555555 | v_mov_b32 $0, 7 | s_mov_b32 exec_lo, $1";
    let body = format!(
        r#"%pair = call {{i32, i32}} asm sideeffect "{}", "=v,=&s,0"(i32 %id)
        %result = extractvalue {{i32, i32}} %pair, 0"#,
        text.replace(" | ", r"\0A")
    );
    check_lanes(
        &["gfx1030", "gfx1100", "gfx1201"],
        &kernel("", &body),
        |id| if id % 2 == 0 { 7 } else { id },
    );
}

#[test]
fn tied_operands_do_not_share_registers() {
    let body = r#"%five = add i32 %seed, 5
        %all = call {i32, i32, i32} asm "v_swap_b32 $0, $1\0Av_mov_b32 $2, 0\0Av_or_b32 $2, $2, $6", "=v,=v,=v,0,1,2,v"(i32 %id, i32 %five, i32 %id, i32 %id)
        %a = extractvalue {i32, i32, i32} %all, 0
        %b = extractvalue {i32, i32, i32} %all, 1
        %c = extractvalue {i32, i32, i32} %all, 2
        %ab = mul i32 %a, %b
        %abc = add i32 %ab, %c
        %result = add i32 %abc, %id"#;
    check_lanes(&GPUS, &kernel("", body), |id| 7 * id);
}

#[test]
fn half_of_an_output_stays() {
    let text =
        "v_add_u32_sdwa $0, $2, $2 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_0 src1_sel:BYTE_0";
    check_lanes(&CDNA, &statement(text, "=v,0,v", "i32 9, i32 %id"), |id| (2 * id) << 16 | 9);
}

/// Values live across the statement, which overwrites nearly every register.
#[test]
fn values_avoid_what_is_clobbered() {
    let (mut text, mut clobbers) = (String::new(), String::new());
    for index in 0..250 {
        _ = write!(text, r"v_mov_b32 v{index}, -1\0A");
    }
    for index in (0..96).filter(|index| !(32..35).contains(index)) {
        _ = write!(text, r"s_mov_b32 s{index}, -1\0A");
        _ = write!(clobbers, ",~{{s{index}}}");
    }
    let body = format!(
        r#"%square = mul i32 %id, %id
        %three = add i32 %seed, 3
        %sum = call i32 asm sideeffect "{text}v_add3_u32 $0, $1, $2, 0", "=v,v,s{clobbers}"(i32 %square, i32 %three)
        %all = add i32 %sum, %square
        %result = mul i32 %all, %three"#
    );
    check_lanes(&GPUS, &kernel(r#""amdgpu-flat-work-group-size"="1,64""#, &body), |id| 6 * id * id + 9);
}

#[test]
fn a_named_register_keeps_its_value_between_statements() {
    let body = r#"call void asm sideeffect "v_mov_b32 v1, $0", "v,~{v1}"(i32 %id)
        %a = mul i32 %id, %id
        %b = xor i32 %a, 5
        %c = call i32 asm sideeffect "v_mov_b32 $0, $1", "={v2},{v9}"(i32 %b)
        %kept = call i32 asm sideeffect "v_mov_b32 $0, v1", "=v"()
        %ac = add i32 %a, %c
        %result = add i32 %ac, %kept"#;
    check_lanes(&GPUS, &kernel("", body), |id| id * id + ((id * id) ^ 5) + id);
}

#[test]
fn a_callee_restores_what_it_clobbers() {
    let callee = r#"define void @f() noinline {
        call void asm sideeffect "v_mov_b32 v40, 0\0Av_mov_b32 v41, 0\0As_mov_b32 s36, 0\0As_mov_b32 s37, 0\0As_mov_b64 s[30:31], 0", ""()
        ret void }"#;
    let body = "call void @f()\n%result = add i32 %id, 1";
    check_lanes(&GPUS, &(kernel("", body) + callee), |id| id + 1);
}

#[test]
fn an_accumulator_stays_in_its_agpr_round_a_loop() {
    let body = r#"%trips = add i32 %seed, 5
        br label %loop
      loop:
        %i = phi i32 [0, %entry], [%next, %loop]
        %sum = phi i32 [1000, %entry], [%result, %loop]
        %result = call i32 asm "v_accvgpr_read_b32 v9, $0\0Av_add_u32 v9, v9, $2\0Av_accvgpr_write_b32 $0, v9", "=a,0,v,~{v9}"(i32 %sum, i32 %id)
        %next = add i32 %i, 1
        %more = icmp ult i32 %next, %trips
        br i1 %more, label %loop, label %exit
      exit:"#;
    check_lanes(&CDNA, &kernel("", body), |id| 1000 + 5 * id);
    let text = String::from_utf8(compile_to(Emit::Assembly, &kernel("", body), "gfx942", Level::O3).unwrap())
        .unwrap();
    assert_eq!(text.matches("v_accvgpr_").count(), 3, "{text}");
}

#[test]
fn the_text_stays_as_written() {
    let lines = [
        "v_add_f32_e64 v8, v9, v10",
        "v_mov_b32_e32 v11, v8",
        "s_waitcnt vmcnt(3)",
        "v_mov_b32_e32 v12, v13",
    ];
    let program = statement(&lines.join(" | "), "=v", "");
    let text =
        String::from_utf8(compile_to(Emit::Assembly, &program, "gfx1100", Level::O3).unwrap()).unwrap();
    assert!(text.contains(&lines.join("\n\t")), "{text}");
}

#[test]
fn mistakes_are_refused() {
    let cases = [
        ("s_branch 4", "=v", "goes to no instruction"),
        ("s_branch elsewhere", "=v", "elsewhere"),
        ("s_setpc_b64 s[0:1]", "=v", "leaves the statement"),
        ("v_mov_b32 $0, $3", "=v", "`$3` is not an operand"),
        ("v_mov_b32 ${0:n}, 0", "=v", "the modifier `n`"),
        ("v_nonsense $0", "=v", "v_nonsense"),
        (".rept 2 | s_nop 0", "=v", "no `.endr`"),
        (".rept 1 << 40 | .endr", "=v", "expands to over"),
        ("", "=x", "the constraint `=x` cannot be met"),
        ("", "=a", "the constraint `=a` cannot be met on gfx1100"),
        ("", "={v256}", "cannot be met"),
    ];
    for (text, constraints, reason) in cases {
        let error = compile(&statement(text, constraints, ""), "gfx1100", Level::O0).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
