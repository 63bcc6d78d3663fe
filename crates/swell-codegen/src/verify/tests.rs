use expect_test::{Expect, expect};
use swell_isa::Opcode::*;
use swell_isa::{Modifiers, Reg, Target};

use super::verify;
use crate::mir::{Class, Function, Inst, Op, Operand, Part};

/// Verifies each instruction on its own, after definitions of `%0` (one VGPR) and `%1` (four SGPRs).
fn check(gpu: &str, insts: impl Fn(Operand, Part, Operand) -> Vec<Inst>, expected: Expect) {
    let target = Target::from_name(gpu).unwrap();
    let mut func = Function::new(true, target.is_wave64());
    let block = func.add_block();
    let [vector, scalars, result] =
        [Class::vgpr(1), Class::sgpr(4), Class::vgpr(1)].map(|class| func.add_vreg(class));
    for part in [vector, scalars] {
        func.push(block, Inst::new(Op::ImplicitDef, &[part.into()], &[]));
    }
    let verdict = |inst| {
        let mut func = func.clone();
        func.push(block, inst);
        verify(&func, &target).err().unwrap_or("fine".into()) + "\n"
    };
    expected.assert_eq(
        &insts(vector.into(), scalars, result.into()).into_iter().map(verdict).collect::<String>(),
    );
}

#[test]
fn finds_broken_ssa() {
    let insts = |v, s: Part, result| {
        vec![
            Inst::copy(result, v),
            Inst::copy(v, s.dword(0)),
            Inst::copy(result, result),
            Inst::copy(result, Part { offset: 4, ..s.dword(0) }),
            Inst::new(Op::RegSequence, &[result], &[v, v]),
            Inst::copy(Operand::Reg(Reg::M0, 1), v),
            Inst::new(Op::Phi, &[result], &[]),
        ]
    };
    check(
        "gfx1100",
        insts,
        expect![[r#"
        fine
        bb0: a register is defined twice: `%0:v1 = Copy %1[0]`
        bb0: a definition does not dominate its use: `%2:v1 = Copy %2`
        bb0: a part lies outside its register: `%2:v1 = Copy %1[4]`
        bb0: the pieces do not fill the result: `%2:v1 = RegSequence %0, %0`
        bb0: a vector register is copied to a scalar one: `m0 = Copy %0`
        bb0: a phi follows another instruction: `%2:v1 = Phi`
    "#]],
    );
}

#[test]
fn finds_operands_that_cannot_be_encoded() {
    let insts = |v, s: Part, result| {
        let [a, b, c] = [0, 1, 2].map(|index| s.dword(index).into());
        let load = |address| Inst::new(GLOBAL_LOAD_B32, &[result], &[v, address]);
        vec![
            Inst::new(V_FMA_F32, &[result], &[a, b, a]),
            Inst::new(V_FMA_F32, &[result], &[a, b, c]),
            Inst::new(V_FMA_F32, &[result], &[v, Operand::Imm(100), Operand::Imm(101)]),
            Inst::new(V_ADD_F32, &[result], &[v]),
            Inst::new(V_ADD_F32, &[result], &[v, s.into()]),
            Inst::new(S_CMP_EQ_U32, &[], &[a, v]),
            Inst::new(S_CSELECT_B32, &[Operand::Reg(Reg::M0, 1)], &[a, b]),
            load(Operand::Reg(Reg::sgpr(1), 2)),
            load(s.slice(0, 2).into()).with_modifiers(Modifiers::offset(4096)),
        ]
    };
    check(
        "gfx1100",
        insts,
        expect![[r#"
            fine
            bb0: the constant bus is overused: `%2:v1 = v_fma_f32 %1[0], %1[1], %1[2]`
            bb0: two different literals: `%2:v1 = v_fma_f32 %0, 100, 101`
            bb0: too few sources: `%2:v1 = v_add_f32 %0`
            bb0: operand 2 has the wrong width: `%2:v1 = v_add_f32 %0, %1`
            bb0: operand 1 is in the wrong file: `s_cmp_eq_u32 %1[0], %0`
            bb0: nothing in the block sets SCC: `m0 = s_cselect_b32 %1[0], %1[1]`
            bb0: operand 2 is misaligned: `%2:v1 = global_load_b32 %0, s[1:2]`
            bb0: the offset does not fit: `%2:v1 = global_load_b32 %0, %1[0:1] offset:0x1000`
        "#]],
    );
}

#[test]
fn knows_the_limits_of_each_chip() {
    let insts = |v, s: Part, result| {
        vec![
            Inst::new(V_FMA_F32, &[result], &[s.dword(0).into(), s.dword(1).into(), v]),
            Inst::new(V_FMA_F32, &[result], &[v, v, Operand::Imm(100)]),
            Inst::new(V_PERMLANE64_B32, &[result], &[v]),
            Inst::new(GLOBAL_LOAD_B32, &[result], &[Operand::Reg(Reg::vgpr(1), 2), Operand::Off]),
        ]
    };
    check(
        "gfx942",
        insts,
        expect![[r#"
        bb0: the constant bus is overused: `%2:v1 = v_fma_f32 %1[0], %1[1], %0`
        bb0: VOP3 cannot have a literal: `%2:v1 = v_fma_f32 %0, %0, 100`
        bb0: the chip lacks the opcode: `%2:v1 = v_permlane64_b32 %0`
        bb0: operand 1 is misaligned: `%2:v1 = global_load_b32 v[1:2], off`
    "#]],
    );
}
