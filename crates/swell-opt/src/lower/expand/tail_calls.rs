//! Leaves `musttail` only on calls that can be a jump.
//!
//! A jump never comes back, so every lane that entered the function must take it. Where some have gone another
//! way, the call is an ordinary one. Each such call has fewer lanes than its caller, so they nest no deeper than a
//! wave is wide.

use swell_ir::{Body, Family, Inst, IntPred, Intrinsic, Op, Position, TailKind, Type, Value};
use swell_pass::Context;

use super::shapes::branch;

fn is_must_tail(body: &Body, inst: Inst) -> bool {
    body.op(inst) == Op::Call && body.call_site(inst).tail == TailKind::MustTail
}

fn make_ordinary(body: &mut Body, call: Inst) {
    body.set_call_site(call, body.call_site(call).edited(|site| site.tail = TailKind::None));
}

/// Unmarks the calls whose result is no longer what the function returns. Says whether any is left.
pub fn keep_those_in_place(body: &mut Body, cx: &Context) -> bool {
    if !body.has(Family::Call) {
        return false;
    }
    let mut is_any_left = false;
    for call in body.all_insts().filter(|&inst| is_must_tail(body, inst)).collect::<Vec<_>>() {
        let returns_it = body.next(call).is_some_and(|ret| {
            body.op(ret) == Op::Ret && body.operands(ret).iter().all(|&value| value == Value::from(call))
        });
        if returns_it && !cx.header.is_kernel() && body.ty(call) == cx.header.ret {
            is_any_left = true;
        } else {
            make_ordinary(body, call);
        }
    }
    is_any_left
}

pub fn guard(body: &mut Body, cx: &Context) {
    let (mask, yes) = (Type::int(cx.target.wave_size()), body.bool(true));
    let entered = body.at(Position::Start(body.entry())).intrinsic(Intrinsic::Ballot, mask, &[yes]);
    for call in body.all_insts().filter(|&inst| is_must_tail(body, inst)).collect::<Vec<_>>() {
        let has_result = body.ty(call) != Type::VOID;
        let nothing = body.poison(if has_result { body.ty(call) } else { Type::I32 });
        let mut b = body.before(call);
        let active = b.intrinsic(Intrinsic::Ballot, mask, &[yes]);
        let are_all_here = b.icmp(IntPred::Eq, active, entered);
        let jump = |body: &mut Body, at| {
            body.duplicate(call, Position::Before(at));
            [nothing]
        };
        let come_back = |body: &mut Body, at| {
            let copy = body.duplicate(call, Position::Before(at));
            make_ordinary(body, copy);
            [if has_result { copy.into() } else { nothing }]
        };
        let [result] = branch(body, call, are_all_here, jump, come_back);
        if has_result {
            body.replace_uses(call, result);
        }
        body.remove(call);
    }
}
