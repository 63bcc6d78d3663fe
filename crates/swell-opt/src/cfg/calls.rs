//! Puts calls under branches: `callsite-splitting` and `libcalls-shrinkwrap`.

use swell_ir::{Attr, Block, Body, Constant, Family, FloatPred, Inst, Op, Position, TailKind, Value};
use swell_pass::Context;

use crate::utils::fold::Format;

/// Gives each of two predecessors its own copy of a call whose argument is a different constant for
/// each, so that the constant can reach the callee.
pub fn split_call_sites(body: &mut Body, cx: &Context) {
    if !body.has(Family::Call) || !body.has(Family::Phi) {
        return;
    }
    let candidate = |block: Block| {
        let (call, &[first, second]) = (body.first_non_phi(block), body.preds(block)) else { return None };
        let is_choice = |&arg: &Value| {
            body.def(arg).is_some_and(|(phi, op, options)| {
                op == Op::Phi
                    && body.block_of(phi) == block
                    && options.iter().all(|option| option.is_constant())
            })
        };
        let may_copy = body.direct_callee(call).is_some()
            && !body.is_convergent(call, cx.symbols)
            && !body.call_has(call, Attr::NO_DUPLICATE, cx.symbols)
            && body.call_site(call).tail != TailKind::MustTail;
        (may_copy && body.args(call).iter().any(is_choice)).then_some((call, [first, second]))
    };
    for (call, preds) in body.blocks().filter_map(candidate).collect::<Vec<_>>() {
        let block = body.block_of(call);
        let results = preds.map(|pred| {
            let edge = body.split_edge(pred, block);
            let copy = body.duplicate(call, Position::Start(edge));
            for index in 0..body.operands(call).len() {
                if let Some(phi) =
                    body.operand(call, index).as_inst().filter(|&def| body.block_of(def) == block)
                {
                    body.set_operand(copy, index, body.incoming_from(phi, edge));
                }
            }
            (edge, copy.into())
        });
        if !body.is_unused(call) {
            let phi = body.add_phi(block, body.ty(call), &results);
            body.replace_uses(call, phi);
        }
        body.remove(call);
    }
}

/// C's functions of one float, with the arguments for which they set `errno`.
const DOMAINS: [(&str, &[(FloatPred, f64)]); 9] = [
    ("sqrt", &[(FloatPred::Olt, 0.0)]),
    ("log", &[(FloatPred::Ole, 0.0)]),
    ("log2", &[(FloatPred::Ole, 0.0)]),
    ("log10", &[(FloatPred::Ole, 0.0)]),
    ("log1p", &[(FloatPred::Ole, -1.0)]),
    ("acosh", &[(FloatPred::Olt, 1.0)]),
    ("acos", &[(FloatPred::Olt, -1.0), (FloatPred::Ogt, 1.0)]),
    ("asin", &[(FloatPred::Olt, -1.0), (FloatPred::Ogt, 1.0)]),
    ("atanh", &[(FloatPred::Ole, -1.0), (FloatPred::Oge, 1.0)]),
];

/// Runs a maths call whose result is unused only where it would set `errno`.
pub fn shrink_wrap(body: &mut Body, cx: &Context) {
    if !body.has(Family::Call) {
        return;
    }
    let domain = |call: Inst| {
        let ty = body.ty(call);
        let name = body.direct_callee(call).filter(|_| ty.is_float() && body.is_unused(call))?;
        let name = if ty.bits() == 32 { name.strip_suffix('f')? } else { name };
        let is_library = body.args(call).iter().map(|&arg| body.ty(arg)).eq([ty])
            && body.callee_header(call, cx.symbols).is_some_and(|callee| !callee.symbol.linkage.is_local())
            && !body.call_has(call, Attr::NO_BUILTIN, cx.symbols)
            && !body.is_convergent(call, cx.symbols);
        DOMAINS.iter().find(|row| row.0 == name && is_library).map(|row| (call, row.1))
    };
    for (call, errors) in body.all_insts().filter_map(domain).collect::<Vec<_>>() {
        let (head, x, ty) = (body.block_of(call), body.operand(call, 0), body.ty(call));
        let mut fails = None;
        for &(pred, bound) in errors {
            let bound = body.constant(Constant::from_bits(ty, Format::of(ty).encode(bound)));
            let test = body.before(call).fcmp(pred, x, bound);
            fails = Some(fails.map_or(test, |other| body.before(call).binary(Op::Or, other, test)));
        }
        let guarded = body.split_block(call);
        let rest = body.split_block(body.next(call).expect("a call is not a terminator"));
        body.set_terminator(head, Op::CondBr, fails.as_slice(), &[guarded, rest]);
    }
}
