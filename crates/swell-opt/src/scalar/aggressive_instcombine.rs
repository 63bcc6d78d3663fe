//! Narrows whole graphs of arithmetic of which only the low bits are ever used.
//!
//! `instcombine` narrows trees. Here values may have several users and run through phis, as a
//! 64-bit index does that is always truncated in the end.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use swell_analysis::BitAnalysis;
use swell_ir::{Body, Head, Inst, Op, Position, Type, Value};
use swell_pass::Context;

use crate::utils::dead::remove_if_dead;
use crate::utils::simplify::Simplifier;

pub fn run(body: &mut Body, cx: &Context) {
    let is_root = |inst| {
        body.op(inst) == Op::Trunc && body.ty(body.operand(inst, 0)) == Type::I64 && {
            body.def(body.operand(inst, 0))
                .is_some_and(|(_, op, _)| op.is_int_binary() || matches!(op, Op::Phi | Op::Select))
        }
    };
    if !body.all_insts().any(is_root) {
        return;
    }
    let facts = Simplifier::new(cx.header, cx.symbols);
    let members = closed_graph(body, &facts.bits);
    let mut narrow: Vec<Option<Value>> = vec![None; body.inst_limit()];
    let unknown = body.poison(Type::I32);
    for &inst in &members {
        let operands = SmallVec::<[Value; 4]>::from_elem(unknown, body.operands(inst).len());
        let blocks = body.block_operands(inst).to_vec();
        narrow[inst.index()] = Some(
            body.insert(Position::Before(inst), Head::new(body.op(inst), Type::I32), &operands, &blocks)
                .into(),
        );
    }
    let mut leaves = Vec::new();
    for &inst in &members {
        let new = narrow[inst.index()].and_then(Value::as_inst).expect("a copy of each member");
        for index in 0..body.operands(inst).len() {
            let old = body.operand(inst, index);
            let known = if body.ty(old) == Type::I64 {
                old.as_inst().and_then(|def| narrow[def.index()])
            } else {
                Some(old)
            };
            let operand = known.unwrap_or_else(|| {
                let before = body.block_operands(inst).get(index).map_or(new, |&pred| body.terminator(pred));
                leaves.push(old);
                low_half(body, &facts, old, before)
            });
            body.set_operand(new, index, operand);
        }
    }
    for &inst in &members {
        let new = narrow[inst.index()].expect("a copy of each member");
        for user in body.users(inst).filter(|&user| body.op(user) == Op::Trunc).collect::<Vec<_>>() {
            if body.ty(user) == Type::I32 { body.replace(user, new) } else { body.set_operand(user, 0, new) }
        }
    }
    members.iter().for_each(|&inst| body.remove(inst));
    leaves.into_iter().for_each(|leaf| remove_if_dead(body, cx.symbols, leaf));
}

/// The 64-bit instructions that could work in 32 bits, and whose users are all such or truncations.
fn closed_graph(body: &Body, bits: &BitAnalysis) -> Vec<Inst> {
    let is_candidate = |&inst: &Inst| {
        body.ty(inst) == Type::I64
            && (body.op(inst) == Op::Phi || narrowable_operands(body, bits, inst, 32).is_some())
    };
    let mut members: Vec<Inst> = body.all_insts().filter(is_candidate).collect();
    let mut is_member = vec![false; body.inst_limit()];
    members.iter().for_each(|inst| is_member[inst.index()] = true);
    let truncates = |user: Inst| body.op(user) == Op::Trunc && body.ty(user).bits() <= 32;
    let escapes = |&inst: &Inst| body.users(inst).any(|user| !is_member[user.index()] && !truncates(user));
    let mut dropped: Vec<Inst> = members.iter().copied().filter(escapes).collect();
    while let Some(inst) = dropped.pop() {
        if std::mem::take(&mut is_member[inst.index()]) {
            dropped.extend(body.operands(inst).iter().filter_map(|operand| operand.as_inst()));
        }
    }
    members.retain(|inst| is_member[inst.index()]);
    members
}

fn low_half(body: &mut Body, facts: &Simplifier, value: Value, before: Inst) -> Value {
    match body.def(value) {
        Some((_, op @ (Op::ZExt | Op::SExt), &[source])) => {
            body.before(before).resize(source, Type::I32, op == Op::SExt)
        }
        _ => facts
            .fold_values(body, Head::new(Op::Trunc, Type::I32), &[value])
            .unwrap_or_else(|| body.before(before).cast(Op::Trunc, value, Type::I32)),
    }
}

/// The operands to truncate, if the low `width` bits of the result follow from theirs.
pub(crate) fn narrowable_operands<'a>(
    body: &'a Body,
    bits: &BitAnalysis,
    inst: Inst,
    width: u32,
) -> Option<&'a [Value]> {
    let operands = body.operands(inst);
    let known = |index: usize| bits.of(body, operands[index]);
    let is_sound = match body.op(inst) {
        Op::Select => return Some(&operands[1..]),
        Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => true,
        op if op.is_shift() && known(1).umax() >= width.into() => false,
        Op::Shl => true,
        Op::LShr => known(0).unsigned_bits() <= width,
        Op::AShr => known(0).signed_bits() <= width,
        Op::UDiv | Op::URem => known(0).unsigned_bits().max(known(1).unsigned_bits()) <= width,
        _ => false,
    };
    is_sound.then_some(operands)
}
