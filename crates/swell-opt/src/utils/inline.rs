//! Replaces a call by a copy of the callee's body.

use swell_ir::{
    Attr, Block, Body, Family, Header, Inst, Intrinsic, Op, PointeeKind, Position, Switch, TailKind, Type,
    Value, space,
};

use super::scopes::{ParameterScopes, declare_scope, undeclared_scopes};
use crate::memory::sroa::root_alloca;
/// Why a call cannot be inlined whatever it would gain, if there is such a reason.
pub fn obstacle(body: &Body, call: Inst, callee: &Header) -> Option<&'static str> {
    let arg_types = body.args(call).iter().map(|&arg| body.ty(arg));
    if callee.variadic || callee.ret != body.ty(call) || arg_types.ne(callee.params.iter().copied()) {
        Some("the call's type is not the callee's")
    } else if body.call_site(call).attrs.function.has(Attr::NO_INLINE) {
        Some("the call is `noinline`")
    } else if body.call_site(call).tail == TailKind::MustTail {
        Some("the call is `musttail`")
    } else if callee.is_kernel() || callee.settings().has(Switch::PRESPLIT) {
        Some("it is a kernel or a coroutine")
    } else {
        None
    }
}

/// Returns the calls that came along, in layout order. It takes time for the instructions between the
/// call and the end of its block, so inline a block's calls last to first.
pub fn inline_call(body: &mut Body, call: Inst, header: &Header, callee: &Body) -> Vec<Inst> {
    let args: Vec<Value> =
        (0..header.params.len()).map(|index| argument(body, call, header, index)).collect();
    let block = body.block_of(call);
    // A variable of the caller is told apart from other memory anyway.
    let scopes = ParameterScopes::of(callee, header, |index| root_alloca(body, args[index]).is_none());
    let first = body.next_new_inst();
    let copies = body.copy_callee(callee, header.name(), body.origin(call), &args, block);
    for scope in undeclared_scopes(body, copies.iter().flat_map(|&copy| body.insts(copy))) {
        declare_scope(body, Position::Before(call), scope);
    }
    scopes.inspect(|scopes| scopes.apply(body, call, first));
    let mut calls = Vec::new();
    if callee.has(Family::Call) {
        calls.extend(
            copies.iter().flat_map(|&copy| body.insts(copy)).filter(|&inst| body.op(inst) == Op::Call),
        );
        calls.iter().for_each(|&inner| forget_tail(body, inner));
    }
    if callee.has(Family::Alloca) && hoist_allocas(body, copies[0]) < callee.count(Family::Alloca) {
        let saved = body.before(call).intrinsic(Intrinsic::Stacksave, Type::ptr(space::PRIVATE), &[]);
        body.at(Position::After(call)).intrinsic(Intrinsic::Stackrestore, Type::VOID, &[saved]);
    }
    let returns: Vec<Inst> =
        copies.iter().map(|&copy| body.terminator(copy)).filter(|&last| body.op(last) == Op::Ret).collect();
    if let (&[only], &[ret]) = (&copies[..], &returns[..]) {
        splice(body, call, only, ret);
    } else {
        connect(body, call, copies[0], &returns);
    }
    calls
}

/// The callee of a `byval` argument gets a copy, unless it cannot tell the difference.
fn argument(body: &mut Body, call: Inst, callee: &Header, index: usize) -> Value {
    let (arg, attrs) = (body.args(call)[index], callee.attrs.param(index));
    let pointee = attrs.pointee.or(body.call_site(call).attrs.param(index).pointee);
    let Some((PointeeKind::ByVal, ty)) = pointee else { return arg };
    if !callee.attrs.function.memory.writes() && attrs.has(Attr::NO_CAPTURE) && attrs.align.is_none() {
        return arg;
    }
    let (one, size, volatile) =
        (body.int(Type::I32, 1), body.int(Type::I64, ty.size().into()), body.bool(false));
    let slot = Op::Alloca(ty, attrs.align.unwrap_or(ty.align()).max(ty.align()));
    let slot = body.at(Position::Start(body.entry())).op(slot, Type::ptr(space::PRIVATE), &[one]);
    let pointer_type = body.ty(arg);
    let mut builder = body.before(call);
    builder.intrinsic(Intrinsic::Memcpy, Type::VOID, &[slot, arg, size, volatile]);
    builder.cast(Op::AddrSpaceCast, slot, pointer_type)
}

/// `tail` promises that the callee leaves the caller's stack alone, and this is another caller.
fn forget_tail(body: &mut Body, call: Inst) {
    if matches!(body.call_site(call).tail, TailKind::Tail | TailKind::MustTail) {
        body.set_call_site(call, body.call_site(call).edited(|site| site.tail = TailKind::None));
    }
}

/// Moves the fixed allocations of the callee's entry to the caller's. Returns how many.
fn hoist_allocas(body: &mut Body, entry: Block) -> usize {
    let is_fixed =
        |&inst: &Inst| matches!(body.op(inst), Op::Alloca(..)) && body.operand(inst, 0).is_constant();
    let allocas: Vec<Inst> = body.insts_reversed(entry).filter(is_fixed).collect();
    allocas.iter().for_each(|&alloca| body.move_inst(alloca, Position::Start(body.entry())));
    allocas.len()
}

/// A callee of one block needs no branches.
fn splice(body: &mut Body, call: Inst, copy: Block, ret: Inst) {
    while let Some(inst) = body.first_inst(copy).filter(|&inst| inst != ret) {
        body.move_inst(inst, Position::Before(call));
    }
    if let Some(&result) = body.operands(ret).first() {
        body.replace_uses(call, result);
    }
    body.remove(call);
    body.remove_block(copy);
}

fn connect(body: &mut Body, call: Inst, entry: Block, returns: &[Inst]) {
    let block = body.block_of(call);
    let rest = body.split_block(call);
    if let Some(&last) = returns.last() {
        body.move_block_after(rest, body.block_of(last));
    }
    body.replace_successor(block, rest, entry);
    let results: Vec<(Block, Value)> =
        returns.iter().filter_map(|&ret| Some((body.block_of(ret), *body.operands(ret).first()?))).collect();
    for &ret in returns {
        body.set_terminator(body.block_of(ret), Op::Br, &[], &[rest]);
    }
    if !body.is_unused(call) {
        let result = match results[..] {
            [] => body.poison(body.ty(call)),
            [(_, only)] => only,
            _ => body.add_phi(rest, body.ty(call), &results).into(),
        };
        body.replace_uses(call, result);
    }
    body.remove(call);
}
