//! Lets private variables that are never alive together share their scratch memory.
//!
//! A variable's life is the stretch of the loop-aware block order that holds all the places between its
//! `lifetime.start` and `lifetime.end`. Stretches are then packed from first to last.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use cranelift_entity::EntityRef;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use swell_analysis::alloca_size;
use swell_ir::{Block, Body, Family, Inst, Intrinsic, Op, Position, Type, space};
use swell_pass::Context;

use super::sroa::root_alloca;

/// How many blocks the walks may pass, for each instruction of the body.
const STEPS: usize = 32;

struct Life {
    first: u32,
    last: u32,
    alloca: Inst,
    size: u64,
}

pub fn run(body: &mut Body, cx: &Context) {
    if body.count(Family::Alloca) < 2 {
        return;
    }
    let Some(mut lives) = lives(body, cx.analyses.cycles(body).order()) else { return };
    lives.sort_by_key(|life| life.first);
    let mut free = BTreeSet::<(u64, Inst)>::new();
    let mut taken = BinaryHeap::<Reverse<(u32, u64, Inst)>>::new();
    let before = body.version();
    for Life { first, last, alloca, size } in lives {
        while let Some(&Reverse((_, size, slot))) = taken.peek().filter(|top| top.0.0 < first) {
            free.insert((size, slot));
            taken.pop();
        }
        let best = free.range((size, Inst::new(0))..).next().or(free.last()).copied();
        let (room, slot) = best.unwrap_or((size, alloca));
        if free.remove(&(room, slot)) {
            share(body, slot, alloca, room.max(size));
        }
        taken.push(Reverse((last, room.max(size), slot)));
    }
    if body.version() != before {
        forget_separations(body);
    }
}

fn share(body: &mut Body, slot: Inst, alloca: Inst, size: u64) {
    let (Op::Alloca(_, own), Op::Alloca(_, other)) = (body.op(slot), body.op(alloca)) else { return };
    let one = body.int(Type::I32, 1);
    body.set_op(slot, Op::Alloca(Type::array(Type::I8, size), own.max(other)));
    body.set_operand(slot, 0, one);
    body.move_inst(slot, Position::Start(body.entry()));
    body.replace(alloca, slot);
}

/// Accesses to what were two variables may now meet, whatever their types and scopes.
fn forget_separations(body: &mut Body) {
    let may_be_private = |&inst: &Inst| {
        body.pointer(inst).is_some_and(|it| matches!(body.ty(it).space(), Some(space::PRIVATE | space::FLAT)))
    };
    for inst in body.all_insts().filter(may_be_private).collect::<Vec<_>>() {
        let kept =
            body.attachments(inst).filtered(|kind, _| !matches!(kind, "tbaa" | "alias.scope" | "noalias"));
        body.set_attachments(inst, kept);
    }
}

/// `None` if some marker's variable is not known.
fn lives(body: &Body, order: &[Block]) -> Option<Vec<Life>> {
    let mut places = vec![0; body.inst_limit()];
    let mut markers = IndexMap::<Inst, Vec<Inst>, FxBuildHasher>::default();
    for (inst, place) in order.iter().flat_map(|&block| body.insts(block)).zip(0..) {
        places[inst.index()] = place;
        if let Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) = body.intrinsic(inst)
            && let Some(&pointer) = body.operands(inst).last().filter(|pointer| !pointer.is_constant())
        {
            markers.entry(root_alloca(body, pointer)?).or_default().push(inst);
        }
    }
    let mut budget = STEPS * body.inst_count();
    let life = |(&alloca, markers): (&Inst, &Vec<Inst>)| {
        let size = alloca_size(body, alloca).filter(|_| body.block_of(alloca) == body.entry())?;
        let is_whole = |&marker: &Inst| body.operands(marker) == [alloca.into()];
        let (first, last) =
            markers.iter().all(is_whole).then(|| stretch(body, &places, markers, &mut budget))??;
        Some(Life { first, last, alloca, size })
    };
    Some(markers.iter().filter_map(life).collect())
}

/// The first and the last place of a variable's markers, and of all that a start reaches before an end.
fn stretch(body: &Body, places: &[u32], markers: &[Inst], budget: &mut usize) -> Option<(u32, u32)> {
    let is_start = |marker: Inst| body.intrinsic(marker) == Some(Intrinsic::LifetimeStart);
    markers.iter().find(|&&marker| is_start(marker))?;
    let last_markers: FxHashMap<Block, Inst> =
        markers.iter().map(|&marker| (body.block_of(marker), marker)).collect();
    let (mut first, mut last) = (places[markers[0].index()], places[markers[markers.len() - 1].index()]);
    let leaves_alive = |&&marker: &&Inst| is_start(marker) && last_markers[&body.block_of(marker)] == marker;
    let mut pending: Vec<Block> =
        markers.iter().filter(leaves_alive).map(|&marker| body.block_of(marker)).collect();
    let mut seen = FxHashSet::default();
    while let Some(block) = pending.pop() {
        *budget = budget.checked_sub(1 + body.succs(block).len())?;
        last = last.max(places[body.terminator(block).index()]);
        for &succ in body.succs(block).iter().filter(|&&succ| seen.insert(succ)) {
            first = first.min(places[body.first_inst(succ)?.index()]);
            pending.extend((!last_markers.contains_key(&succ)).then_some(succ));
        }
    }
    Some((first, last))
}
