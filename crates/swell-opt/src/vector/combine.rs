//! Does in scalars what touches a single lane of a vector.

use swell_analysis::known_bits;
use swell_ir::{Access, Body, Family, Flags, Inst, Op, Position, Value, index_type};
use swell_pass::Context;

use crate::utils::dead::remove_if_dead;
use crate::utils::pattern::Match;
use crate::utils::poison::is_never_poison;

/// How far a load may be from the extraction whose index it needs.
const MAX_DISTANCE: usize = 32;

pub fn run(body: &mut Body, cx: &Context) {
    if !body.has(Family::Vector) {
        return;
    }
    let is_candidate = |&inst: &Inst| {
        body.op(inst) == Op::ExtractElement || body.op(inst).is_binary() && body.ty(inst).is_vector()
    };
    for inst in body.all_insts().filter(is_candidate).collect::<Vec<_>>() {
        if body.is_removed(inst) {
            continue;
        }
        let scalar = if body.op(inst) == Op::ExtractElement {
            load_of_one_lane(body, cx, inst)
        } else {
            operation_on_one_lane(body, inst)
        };
        if let Some(value) = scalar {
            body.replace_uses(inst, value);
            remove_if_dead(body, cx.symbols, inst);
        }
    }
}

fn load_of_one_lane(body: &mut Body, cx: &Context, extract: Inst) -> Option<Value> {
    let (index, ty) = (body.operand(extract, 1), body.ty(extract));
    let (load, Op::Load(access), &[pointer]) = body.def(body.operand(extract, 0))? else { return None };
    let known = known_bits(body, cx.header, index);
    let is_safe = known.umax() < body.ty(load).lanes().into() && is_never_poison(body, cx.header, index);
    if !access.is_plain() || !body.has_one_use(load) || u64::from(ty.bits()) != 8 * ty.size() || !is_safe {
        return None;
    }
    let mut between = std::iter::successors(Some(load), |&inst| body.next(inst)).take(MAX_DISTANCE);
    let stop = between.find(|&inst| inst == extract || body.memory_effects(inst, cx.symbols).writes());
    let place = if index.as_inst().is_none() { load } else { stop.filter(|&stop| stop == extract)? };
    let offset = known.as_constant().map_or(ty.size(), |lane| lane as u64 * ty.size());
    let mut head = body.head(load);
    (head.op, head.ty) = (Op::Load(Access { align: access.align.at_offset(offset), ..access }), ty);
    let pointer_ty = body.ty(pointer);
    let mut build = body.at(Position::Before(place));
    let index = build.resize(index, index_type(pointer_ty.space()?), false);
    let address =
        build.flagged(Op::Gep(ty), Flags::INBOUNDS | Flags::NSW | Flags::NUW, pointer_ty, &[pointer, index]);
    Some(build.inst(head, &[address]).into())
}

/// An operation on two vectors that are poison but for the same lane.
fn operation_on_one_lane(body: &mut Body, inst: Inst) -> Option<Value> {
    let lone = |index: usize| match body.def(body.operand(inst, index))? {
        (_, Op::InsertElement, &[rest, element, lane]) if body.is_poison(rest) => Some((rest, element, lane)),
        _ => None,
    };
    let ((rest, a, lane), (_, b, _)) = lone(0).zip(lone(1)).filter(|(a, b)| a.2 == b.2)?;
    let mut head = body.head(inst);
    let ty = std::mem::replace(&mut head.ty, body.ty(a));
    let mut build = body.before(inst);
    let result = build.inst(head, &[a, b]).into();
    Some(build.op(Op::InsertElement, ty, &[rest, result, lane]))
}
