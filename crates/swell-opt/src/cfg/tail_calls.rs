//! Marks the calls that cannot touch their caller's stack, and turns tail recursion into a loop.

use swell_ir::{Body, Family, Hashed, Inst, Op, Position, Switch, TailKind, Value};
use swell_pass::Context;

use crate::utils::branches::remove_unreachable_blocks;
use crate::utils::dead::remove_if_dead;
use crate::utils::scopes::{declare_scope, undeclared_scopes};

pub fn run(body: &mut Body, cx: &Context) {
    let has_stack =
        body.has(Family::Alloca) || cx.header.attrs.params.iter().any(|attrs| attrs.pointee.is_some());
    let is_disabled = cx.header.settings().has(Switch::NO_TAIL_CALLS);
    if !body.has(Family::Call) || has_stack || cx.header.variadic || is_disabled {
        return;
    }
    let calls: Vec<Inst> = body.all_insts().filter(|&inst| body.op(inst) == Op::Call).collect();
    for &call in &calls {
        if body.call_site(call).tail == TailKind::None {
            let mut site = (**body.call_site(call)).clone();
            site.tail = TailKind::Tail;
            body.set_call_site(call, Hashed::new(site));
        }
    }
    let is_recursive = |&call: &Inst| {
        body.direct_callee(call) == Some(cx.header.name())
            && !cx.header.symbol.linkage.is_interposable()
            && body.call_site(call).tail != TailKind::NoTail
            && body.ty(call) == cx.header.ret
            && body.args(call).iter().map(|&arg| body.ty(arg)).eq(cx.header.params.iter().copied())
            && is_last(body, call)
    };
    let recursive: Vec<Inst> = calls.iter().copied().filter(is_recursive).collect();
    // In a loop, lanes that stop at different depths would run the last steps together.
    let is_convergent = |inst: Inst| !recursive.contains(&inst) && body.is_convergent(inst, cx.symbols);
    if recursive.is_empty() || recursive.len() > 16 || body.all_insts().any(is_convergent) {
        return;
    }
    let header = body.entry();
    for scope in undeclared_scopes(body, body.all_insts()) {
        declare_scope(body, Position::Start(header), scope);
    }
    let entry = body.add_block_before(header);
    body.set_terminator(entry, Op::Br, &[], &[header]);
    let carry = |param: Value| {
        let phi = body.add_phi(header, body.ty(param), &[]);
        body.replace_uses(param, phi);
        body.add_incoming(phi, entry, param);
        phi
    };
    let phis: Vec<Inst> = (0..cx.header.params.len()).map(Value::param).map(carry).collect();
    for call in recursive {
        let block = body.block_of(call);
        phis.iter()
            .enumerate()
            .for_each(|(index, &phi)| body.add_incoming(phi, block, body.operand(call, index)));
        if let &[exit] = body.succs(block) {
            body.remove_phi_entries(exit, block);
        }
        body.set_terminator(block, Op::Br, &[], &[header]);
        // A return block that only this call led to may still name it.
        if !body.is_unused(call) {
            let poison = body.poison(body.ty(call));
            body.replace_uses(call, poison);
        }
        body.remove(call);
    }
    remove_unreachable_blocks(body);
    phis.into_iter().for_each(|phi| remove_if_dead(body, cx.symbols, phi));
}

/// Whether the function returns the call's result straight away.
fn is_last(body: &Body, call: Inst) -> bool {
    let (block, Some(next)) = (body.block_of(call), body.next(call)) else { return false };
    let ret = if body.op(next) == Op::Br { body.first_non_phi(body.succs(block)[0]) } else { next };
    let arriving = |value: Value| match body.def(value) {
        Some((phi, Op::Phi, _)) if ret != next && body.block_of(phi) == body.block_of(ret) => {
            body.incoming_from(phi, block)
        }
        _ => value,
    };
    body.op(ret) == Op::Ret && body.operands(ret).iter().all(|&value| arriving(value) == call.into())
}
