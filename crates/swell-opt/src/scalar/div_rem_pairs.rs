//! Computes a remainder from the matching quotient, with a multiplication instead of a second division.

use rustc_hash::FxHashMap;
use swell_ir::{Body, Family, Flags, Inst, Op, Position, Value};
use swell_pass::Context;

use crate::utils::poison::frozen;

pub fn run(body: &mut Body, cx: &Context) {
    if body.count(Family::IntDivision) < 2 {
        return;
    }
    let key = |inst: Inst| {
        (matches!(body.op(inst), Op::SDiv | Op::SRem), body.operand(inst, 0), body.operand(inst, 1))
    };
    // For each pair of operands, the division that still lacks a partner.
    let mut first: FxHashMap<(bool, Value, Value), Inst> = FxHashMap::default();
    let mut pairs = Vec::new();
    let tree = cx.analyses.dominators(body);
    let is_quotient = |body: &Body, inst| matches!(body.op(inst), Op::SDiv | Op::UDiv);
    for inst in tree
        .preorder()
        .iter()
        .flat_map(|&block| body.insts(block))
        .filter(|&inst| body.op(inst).is_int_division())
    {
        match first.remove(&key(inst)) {
            Some(earlier)
                if is_quotient(body, earlier) != is_quotient(body, inst)
                    && tree.dominates(body.block_of(earlier), body.block_of(inst)) =>
            {
                pairs.push((earlier, inst));
            }
            _ => _ = first.insert(key(inst), inst),
        }
    }
    for (earlier, later) in pairs {
        let (quotient, remainder) =
            if is_quotient(body, earlier) { (earlier, later) } else { (later, earlier) };
        // Both are undefined for the same operands, so the quotient may run as early as the remainder.
        body.move_inst(quotient, Position::Before(earlier));
        body.set_flags(quotient, Flags::empty());
        let (dividend, divisor) =
            (frozen(body, cx.header, body.operand(quotient, 0), quotient), body.operand(quotient, 1));
        body.set_operand(quotient, 0, dividend);
        let mut build = body.before(remainder);
        let whole = match build.body.splat_bits(divisor).filter(|bits| bits.is_power_of_two()) {
            Some(bits) => build.binary_int(Op::Shl, quotient.into(), bits.ilog2().into()),
            None => build.binary(Op::Mul, quotient.into(), divisor),
        };
        let rest = build.binary(Op::Sub, dividend, whole);
        body.replace(remainder, rest);
    }
}
