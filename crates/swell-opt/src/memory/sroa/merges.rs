//! Moves accesses through a phi or a select of addresses to the addresses themselves.

use smallvec::SmallVec;
use swell_analysis::is_within_alloca;
use swell_ir::{Body, Inst, Op, Position, Value};

use super::uses::constant_step;

/// How far a load may stand from its phi.
const MAX_DISTANCE: usize = 64;

/// Replaces all of `merges`, or else changes nothing.
pub(super) fn resolve(body: &mut Body, merges: &[Inst]) -> bool {
    if !merges.iter().all(|&merge| only_choice(body, merge).is_some() || can_split(body, merge, merge, 0)) {
        return false;
    }
    for &merge in merges {
        match only_choice(body, merge) {
            Some(value) => body.replace(merge, value),
            None => split(body, merge),
        }
    }
    true
}

fn choices(body: &Body, merge: Inst) -> &[Value] {
    &body.operands(merge)[usize::from(body.op(merge) == Op::Select)..]
}

fn only_choice(body: &Body, merge: Inst) -> Option<Value> {
    if body.op(merge) == Op::Select
        && let Some(condition) = body.as_int(body.operand(merge, 0))
    {
        return Some(body.operand(merge, 2 - condition as usize));
    }
    let mut others = choices(body, merge).iter().copied().filter(|&value| value != merge.into());
    others.next().filter(|&first| others.all(|other| other == first))
}

/// Whether every use of `address`, which is computed from `merge`, can be made once for each choice.
fn can_split(body: &Body, merge: Inst, address: Inst, depth: u32) -> bool {
    let is_select = body.op(merge) == Op::Select;
    depth < 8
        && body.uses(address).all(|at| match body.op(at.inst) {
            Op::Load(access) => access.is_plain() && (is_select || follows_directly(body, merge, at.inst)),
            Op::Store(access) => access.is_plain() && is_select && at.index == 1,
            Op::AddrSpaceCast => can_split(body, merge, at.inst, depth + 1),
            Op::Gep(_) => {
                constant_step(body, at.inst).is_some() && can_split(body, merge, at.inst, depth + 1)
            }
            _ => false,
        })
}

/// Whether a load runs whenever the phi's block does, and sees memory as it was on entry.
fn follows_directly(body: &Body, phi: Inst, load: Inst) -> bool {
    let harmless = |&inst: &Inst| match body.op(inst) {
        Op::Load(access) => access.is_plain(),
        Op::Intrinsic(intrinsic) => intrinsic.memory().is_empty(),
        Op::Call | Op::Fence(..) => false,
        op => op.access().is_none(),
    };
    let following = std::iter::successors(Some(phi), |&inst| body.next(inst));
    following.take(MAX_DISTANCE).take_while(harmless).any(|inst| inst == load)
}

fn split(body: &mut Body, merge: Inst) {
    let mut addresses = vec![merge];
    let mut done = 0;
    while let Some(&address) = addresses.get(done) {
        done += 1;
        for user in body.users(address).collect::<SmallVec<[Inst; 8]>>() {
            match body.op(user) {
                op if op.access().is_none() => addresses.push(user),
                _ if body.op(merge) == Op::Phi => split_over_phi(body, merge, user),
                _ => split_over_select(body, merge, user),
            }
        }
    }
    addresses.iter().for_each(|&address| body.remove(address));
}

/// Copies `inst` and the computation of its address, with `choice` in place of `merge`.
fn copy_for(body: &mut Body, inst: Inst, merge: Inst, choice: Value, before: Inst) -> Value {
    if inst == merge {
        return choice;
    }
    let index = body.op(inst).pointer_index().unwrap_or(0);
    let address = body.operand(inst, index).as_inst().expect("computed from the merge");
    let address = copy_for(body, address, merge, choice, before);
    let copy = body.duplicate(inst, Position::Before(before));
    body.set_operand(copy, index, address);
    copy.into()
}

/// Whether a load from a choice is harmless where the program would not have made it.
fn is_safe(body: &Body, load: Value) -> bool {
    load.as_inst()
        .is_some_and(|load| is_within_alloca(body, body.operand(load, 0), body.ty(load).store_size()))
}

fn split_over_phi(body: &mut Body, phi: Inst, load: Inst) {
    let block = body.block_of(phi);
    let merged = body.add_phi(block, body.ty(load), &[]);
    for index in 0..body.operands(phi).len() {
        let mut pred = body.block_operands(phi)[index];
        let value = copy_for(body, load, phi, body.operand(phi, index), body.terminator(pred));
        if body.succs(pred).len() > 1 && !is_safe(body, value) {
            pred = body.split_edge(pred, block);
            body.move_inst(value.as_inst().expect("a load"), Position::Start(pred));
        }
        body.add_incoming(merged, pred, value);
    }
    body.replace(load, merged);
}

fn split_over_select(body: &mut Body, select: Inst, access: Inst) {
    let condition = body.operand(select, 0);
    let copies = [1, 2].map(|index| copy_for(body, access, select, body.operand(select, index), access));
    let is_load = matches!(body.op(access), Op::Load(_));
    if is_load && copies.iter().all(|&copy| is_safe(body, copy)) {
        let value = body.before(access).select(condition, copies[0], copies[1]);
        return body.replace(access, value);
    }
    let head = body.block_of(access);
    let tail = body.split_block(access);
    let arms = copies.map(|copy| {
        let arm = body.add_block_before(tail);
        body.move_inst(copy.as_inst().expect("an access"), Position::End(arm));
        body.set_terminator(arm, Op::Br, &[], &[tail]);
        arm
    });
    body.set_terminator(head, Op::CondBr, &[condition], &arms);
    if is_load {
        let phi = body.add_phi(tail, body.ty(access), &[(arms[0], copies[0]), (arms[1], copies[1])]);
        body.replace_uses(access, phi);
    }
    body.remove(access);
}
