use expect_test::{Expect, expect};
use swell_isa::{Opcode, Target};

use super::*;

/// Lowers a phi at the join of an `if`. `None` stands for a register.
fn check(skipping: Option<Operand>, taking: Option<Operand>, expected: Expect) {
    let mut func = Function::new(true, false);
    let [head, side, join] = [(); 3].map(|()| func.add_block());
    let [first, second, saved, result] = [(); 4].map(|()| Operand::from(func.add_vreg(func.mask_class())));
    func.push(head, Inst::new(Op::ImplicitDef, &[first], &[]));
    func.push(head, Inst::new(Op::If, &[saved], &[first, join.into()]));
    func.push(head, Inst::branch(side));
    func.push(side, Inst::new(Op::ImplicitDef, &[second], &[]));
    func.push(side, Inst::branch(join));
    let incoming = [skipping.unwrap_or(first), head.into(), taking.unwrap_or(second), side.into()];
    func.push(join, Inst::new(Op::GenericPhi, &[result], &incoming));
    func.push(join, Inst::new(Op::EndCf, &[], &[saved]));
    func.push(join, Inst::new(Opcode::S_ENDPGM, &[], &[]));
    lower_selected(&mut func);
    let is_new = |inst: &&Inst| {
        matches!(inst.op, Op::Phi | Op::Copy) || inst.opcode().is_some() && !inst.is_terminator()
    };
    expected.assert_eq(
        &func
            .insts()
            .filter(is_new)
            .map(|inst| func.display(inst).to_string())
            .collect::<Vec<_>>()
            .join("\n"),
    );
    func.blocks[join].insts.pop();
    crate::verify(&func, &Target::from_name("gfx1100").unwrap()).unwrap();
}

#[test]
fn the_lanes_of_the_side_are_blended_into_those_that_skip_it() {
    check(
        None,
        None,
        expect![[r#"
        %5:s1 = s_and_not1_b32 %0, exec_lo
        %6:s1 = s_and_b32 exec_lo, %1
        %4:s1 = s_or_b32 %5, %6
        %7:s1 = Phi %0, bb0, %4, bb1
        %3:s1 = Copy %7"#]],
    );
}

#[test]
fn a_constant_leaves_one_instruction_and_an_undefined_value_none() {
    check(
        Some(Operand::Imm(-1)),
        None,
        expect![[r#"
        %4:s1 = s_or_not1_b32 %1, exec_lo
        %5:s1 = Phi -1, bb0, %4, bb1
        %3:s1 = Copy %5"#]],
    );
    check(
        None,
        Some(Operand::Imm(0)),
        expect![[r#"
        %4:s1 = s_and_not1_b32 %0, exec_lo
        %5:s1 = Phi %0, bb0, %4, bb1
        %3:s1 = Copy %5"#]],
    );
    check(None, Some(Operand::Undef(1)), expect!["%3:s1 = Copy %0"]);
}
