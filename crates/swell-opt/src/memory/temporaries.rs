//! Builds a value where it is going, instead of in a variable that is then copied there.

use swell_analysis::{AliasAnalysis, Object, Transfer, alloca_size};
use swell_ir::{Body, Family, Inst, Intrinsic, Op, Position, Value};
use swell_pass::Context;

/// Bounds the users of a variable, and the instructions between the first of them and the copy.
const MAX_INSTS: usize = 256;

pub(super) fn build_in_place(body: &mut Body, cx: &Context, copies: &[Inst]) {
    for &copy in copies {
        if body.has(Family::Alloca) && !body.is_removed(copy) {
            merge(body, cx, copy);
        }
    }
}

fn merge(body: &mut Body, cx: &Context, copy: Inst) -> Option<()> {
    let Transfer { destination, source, size } = Transfer::of(body, copy)?;
    let (temporary, Op::Alloca(_, align), _) = body.def(source?)? else { return None };
    if alloca_size(body, temporary) != Some(size?) || body.ty(destination) != body.ty(temporary) {
        return None;
    }
    // Each merge gives the destination new users, which an older analysis would not know.
    let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
    let written = aliases.locate(body, destination, size?);
    let Object::Alloca(home) = aliases.stem(written.stem).object else { return None };
    let (own, others) = (Users::of(body, temporary, copy)?, Users::of(body, home, copy)?);
    let is_whole = destination == home.into();
    if home == temporary
        || !aliases.is_dereferenceable(body, &written)
        || !is_whole && Transfer::align(body, copy, 0) < align
        || [temporary, home].into_iter().any(|alloca| aliases.escapes(body, Object::Alloca(alloca)))
    {
        return None;
    }
    let (dominators, cycles) = (cx.analyses.dominators(body), cx.analyses.cycles(body));
    let precedes = |a: Inst, b: Inst| dominators.value_dominates(body, a.into(), b);
    let block = body.block_of(copy);
    let is_local = own.accesses.iter().all(|&inst| body.block_of(inst) == block);
    // In a cycle, the temporary could bring a value from the iteration before.
    let starts_here = |&marker: &Inst| {
        body.intrinsic(marker) == Some(Intrinsic::LifetimeStart)
            && body.block_of(marker) == block
            && own.accesses.iter().all(|&inst| precedes(marker, inst))
    };
    let is_fresh = cycles.loop_of(block).is_none() || is_local && own.markers.iter().any(starts_here);
    let is_built_before = is_fresh && own.accesses.iter().all(|&inst| precedes(inst, copy));
    let is_available =
        is_whole && body.block_of(home) == body.entry() && body.block_of(temporary) == body.entry()
            || body.users(temporary).all(|user| {
                own.markers.contains(&user) || dominators.value_dominates(body, destination, user)
            });
    if !is_built_before || !is_available {
        return None;
    }
    let is_unused_before = if is_local {
        let earlier = std::iter::successors(body.prev(copy), |&inst| body.prev(inst));
        let (mut left, mut touched) = (own.accesses.len(), false);
        for inst in earlier.take(MAX_INSTS) {
            if left == 0 {
                break;
            }
            left -= usize::from(own.accesses.contains(&inst));
            touched |= others.accesses.contains(&inst) && aliases.may_access(body, inst, &written);
        }
        left == 0 && !touched
    } else {
        others.accesses.iter().all(|&inst| precedes(copy, inst))
    };
    if !is_unused_before {
        return None;
    }
    if is_whole && let Op::Alloca(ty, old) = body.op(home) {
        body.set_op(home, Op::Alloca(ty, old.max(align)));
        if body.block_of(home) == body.entry() {
            body.move_inst(home, Position::Start(body.entry()));
        }
    }
    // What their metadata kept apart may now be the same bytes.
    for &inst in own.accesses.iter().chain(&others.accesses) {
        let kept =
            body.attachments(inst).filtered(|kind, _| !matches!(kind, "tbaa" | "alias.scope" | "noalias"));
        body.set_attachments(inst, kept);
    }
    own.markers.iter().chain(&others.markers).chain([&copy]).for_each(|&inst| body.remove(inst));
    body.replace(temporary, destination);
    Some(())
}

#[derive(Default)]
struct Users {
    accesses: Vec<Inst>,
    markers: Vec<Inst>,
}

impl Users {
    /// Those other than `copy`. `None` if the variable's address is compared or merged with another.
    fn of(body: &Body, alloca: Inst, copy: Inst) -> Option<Users> {
        let (mut users, mut addresses, mut count) = (Users::default(), vec![Value::from(alloca)], 0);
        while let Some(address) = addresses.pop() {
            for user in body.users(address).filter(|&user| user != copy) {
                count += 1;
                match body.op(user) {
                    _ if count > MAX_INSTS => return None,
                    Op::Gep(_) | Op::AddrSpaceCast => addresses.push(user.into()),
                    Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => {
                        users.markers.push(user)
                    }
                    _ if users.accesses.contains(&user) => {}
                    Op::Load(_) | Op::Store(_) | Op::Call | Op::Intrinsic(_) => users.accesses.push(user),
                    _ => return None,
                }
            }
        }
        Some(users)
    }
}
