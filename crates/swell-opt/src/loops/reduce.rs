//! Strength reduction of addresses: a pointer that steps, in place of arithmetic on a counter.
//!
//! A step costs one instruction for each dword of the pointer. That beats widening, scaling and adding
//! a 64-bit index, but not a 32-bit index beside a uniform base, which memory instructions add for
//! free. So each group of addresses is charged the instructions that would die with it, and is
//! rewritten only if they outweigh the step. The offsets of buffer accesses count as addresses.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use swell_analysis::{Loop, Loops, Polynomial, Recurrence, Uniformity, Widening, gep_step, known_bits};
use swell_ir::{Body, Flags, Inst, Op, Type, Use, Value, space};
use swell_pass::Context;

use super::expand;
use crate::utils::dead::remove_if_dead;
use crate::utils::loop_form::remove_dead_counters;

const MAX_GROUPS: usize = 64;
/// The most pointers and distances to keep in registers throughout a loop.
const MAX_KEPT: usize = 16;
/// In instructions for each iteration.
const MIN_GAIN: f32 = 0.5;

/// Addresses that are a constant apart.
struct Group {
    /// Without its constant term.
    start: Polynomial,
    step: Polynomial,
    uses: Vec<(Use, i64)>,
    is_uniform: bool,
    gain: f32,
}

pub fn run(body: &mut Body, cx: &Context) {
    let loops = cx.analyses.loops(body);
    let mut work: Vec<(Loop, Vec<Group>)> =
        loops.inner_first().map(|id| (id, groups(body, &loops, id))).collect();
    work.retain(|(_, groups)| !groups.is_empty());
    if work.is_empty() {
        return;
    }
    let (uniformity, dominators) = (cx.analyses.uniformity(body, cx.header), cx.analyses.dominators(body));
    for (id, groups) in &mut work {
        let latch = loops.latch(*id, body).expect("a loop has one latch");
        let shares = shares(body, cx, &uniformity, &loops, *id, groups);
        for group in groups.iter_mut() {
            let address = |at: Use| body.operand(at.inst, at.index);
            let saved = |&(at, _): &(Use, i64)| {
                let runs = if dominators.dominates(body.block_of(at.inst), latch) { 1.0 } else { 0.5 };
                runs * shares.get(&address(at)).unwrap_or(&0.0)
            };
            group.gain = group.uses.iter().map(saved).sum::<f32>() - group.step.bits.div_ceil(32) as f32;
            // A buffer's offset may wrap when a constant is added, so that takes an instruction too.
            if body.ty(address(group.uses[0].0)).is_int() {
                group.gain -= (FxHashSet::from_iter(group.uses.iter().map(|entry| entry.1)).len() - 1) as f32;
            }
            group.is_uniform = uniformity.is_uniform(address(group.uses[0].0));
        }
        groups.retain(|group| group.gain >= MIN_GAIN);
        groups.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        groups.truncate(MAX_GROUPS);
    }
    let replaced: Vec<Value> =
        work.iter().flat_map(|(id, groups)| rewrite(body, &loops, *id, groups)).collect();
    for inst in replaced.into_iter().filter_map(Value::as_inst) {
        if !body.is_removed(inst) {
            remove_if_dead(body, cx.symbols, inst);
        }
    }
    for (id, _) in work.iter().filter(|(_, groups)| !groups.is_empty()) {
        remove_dead_counters(body, cx.symbols, loops.header(*id));
    }
}

/// The instructions that are in no inner loop.
fn own_insts(body: &Body, loops: &Loops, id: Loop) -> impl Iterator<Item = Inst> {
    loops
        .blocks(id)
        .iter()
        .filter(move |&&block| loops.loop_of(block) == Some(id))
        .flat_map(|&block| body.insts(block))
}

/// The pointer of an access, or the offset into its buffer.
fn address_of(body: &Body, inst: Inst) -> Option<Use> {
    if let Some(index) = body.op(inst).pointer_index() {
        // The hardware checks the base of a flat or private address before it adds the constant.
        let space = body.ty(body.operand(inst, index)).space();
        return matches!(space, Some(space::GLOBAL | space::CONSTANT | space::LDS))
            .then_some(Use { inst, index });
    }
    let (intrinsic, count) = (body.intrinsic(inst)?, body.operands(inst).len());
    intrinsic.buffer_resource(count)?;
    let index = intrinsic.buffer_scalar_offset(count) - 1;
    // Lanes are masked off with an offset that is out of range.
    Some(match body.def(body.operand(inst, index)) {
        Some((select, Op::Select, &[_, _, off])) if off.is_constant() && body.has_one_use(select) => {
            Use { inst: select, index: 1 }
        }
        _ => Use { inst, index },
    })
}

fn groups(body: &Body, loops: &Loops, id: Loop) -> Vec<Group> {
    let mut groups = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
    for inst in own_insts(body, loops, id) {
        let Some(at) = address_of(body, inst) else { continue };
        let address = body.operand(at.inst, at.index);
        if !loops.is_invariant(id, body, address)
            && let Some(Recurrence { start, step }) = Recurrence::of(body, loops, id, address, Widening::None)
            && !step.terms.is_empty()
            && body.ty(address).is_ptr() == expand::split_base(body, &start).is_some()
        {
            let offset = start.offset();
            groups.entry((start.plus_constant(offset.wrapping_neg()), step)).or_default().push((at, offset));
        }
    }
    groups
        .into_iter()
        .map(|((start, step), uses)| Group { start, step, uses, is_uniform: false, gain: 0.0 })
        .collect()
}

/// For each value that only these addresses need: the instructions that go into it, divided among its uses.
fn shares(
    body: &Body,
    cx: &Context,
    uniformity: &Uniformity,
    loops: &Loops,
    id: Loop,
    groups: &[Group],
) -> FxHashMap<Value, f32> {
    let replaced: FxHashSet<Use> = groups.iter().flat_map(|group| &group.uses).map(|entry| entry.0).collect();
    let is_arithmetic = |&inst: &Inst| {
        matches!(body.op(inst), Op::Gep(_) | Op::Phi)
            || body.op(inst).is_int_binary()
            || body.op(inst).is_cast()
    };
    let insts: Vec<Inst> = own_insts(body, loops, id).filter(is_arithmetic).collect();
    let mut needed = FxHashSet::<Inst>::default();
    let candidates: FxHashSet<Inst> = insts.iter().copied().collect();
    let is_wanted =
        |&inst: &Inst| body.uses(inst).any(|at| !replaced.contains(&at) && !candidates.contains(&at.inst));
    let mut work: Vec<Inst> = insts.iter().copied().filter(is_wanted).collect();
    while let Some(inst) = work.pop() {
        if candidates.contains(&inst) && needed.insert(inst) {
            work.extend(body.operands(inst).iter().filter_map(|operand| operand.as_inst()));
        }
    }
    let mut shares = FxHashMap::<Value, f32>::default();
    let is_step = |inst: Inst| body.users(inst).any(|user| body.op(user) == Op::Phi);
    for inst in insts.into_iter().filter(|inst| !needed.contains(inst)) {
        let own = match body.op(inst) {
            // A counter is charged its step.
            Op::Phi => dwords(body.ty(inst)),
            _ if is_step(inst) => 0.0,
            _ => cost(body, cx, uniformity, inst),
        };
        let inherited: f32 = body.operands(inst).iter().filter_map(|operand| shares.get(operand)).sum();
        let is_onward = |&user: &Inst| body.op(user) != Op::Phi && !(is_step(user) && body.has_one_use(user));
        shares.insert(
            inst.into(),
            (own + inherited) / body.users(inst).filter(is_onward).count().max(1) as f32,
        );
    }
    shares
}

fn dwords(ty: Type) -> f32 {
    ty.bits().div_ceil(32) as f32
}

/// About how many machine instructions a piece of an address takes.
fn cost(body: &Body, cx: &Context, uniformity: &Uniformity, inst: Inst) -> f32 {
    let bits_of = |value| known_bits(body, cx.header, value).unsigned_bits();
    let is_wide = |value: Value| body.ty(value).bits() > 32 && bits_of(value) > 32;
    match body.op(inst) {
        Op::Gep(_) => gep_step(body, inst).map_or(0.0, |step| {
            let term = |&(index, scale): &(Value, i64)| {
                let scaling = f32::from(u8::from(scale != 1));
                let is_short = scale > 0 && bits_of(index) + (scale as u64).next_power_of_two().ilog2() <= 32;
                match body.ty(inst).bits() {
                    ..=32 => 1.0,
                    _ if is_short && uniformity.is_uniform(step.base) => scaling,
                    _ => 2.0 + scaling + f32::from(u8::from(body.ty(index).bits() < 64)),
                }
            };
            step.terms.iter().map(term).sum()
        }),
        Op::Trunc | Op::ZExt => 0.0,
        Op::SExt => f32::from(u8::from(is_wide(inst.into()))),
        Op::Mul if is_wide(inst.into()) => 3.0,
        Op::Add | Op::Sub if is_wide(inst.into()) => 2.0,
        _ => 1.0,
    }
}

/// Groups with one base and step share a pointer, and rows that are equally far apart share that distance.
/// Returns the addresses that were replaced.
fn rewrite(body: &mut Body, loops: &Loops, id: Loop, groups: &[Group]) -> Vec<Value> {
    let (Some(preheader), Some(latch)) = (loops.preheader(id, body), loops.latch(id, body)) else {
        return Vec::new();
    };
    let top = body.first_non_phi(loops.header(id));
    let mut families = FxHashMap::<_, Vec<(Value, Polynomial)>>::default();
    let mut distances = FxHashMap::<Polynomial, Value>::default();
    let (mut replaced, mut kept) = (Vec::new(), 0);
    for group in groups {
        let least = group.uses.iter().map(|entry| entry.1).min().expect("a group has a use");
        let start = group.start.plus_constant(least);
        let base = expand::split_base(body, &start).map(|(base, _)| base);
        let family = families.entry((base, &group.step, group.is_uniform)).or_default();
        let known = family
            .iter()
            .find_map(|(from, its_start)| Some((*from, *distances.get(&start.plus(its_start, -1))?)));
        kept += usize::from(known.is_none());
        let mut before = body.before(body.terminator(preheader));
        let pointer = match (known, family.first()) {
            (Some((from, distance)), _) => body.before(top).ptr_add(from, distance, Flags::empty()),
            _ if kept > MAX_KEPT => continue,
            (_, Some((from, its_start))) => {
                let apart = start.plus(its_start, -1);
                let distance =
                    *distances.entry(apart).or_insert_with_key(|apart| expand::integer(&mut before, apart));
                body.before(top).ptr_add(*from, distance, Flags::empty())
            }
            _ => {
                let (first, step) =
                    (expand::value(&mut before, &start), expand::integer(&mut before, &group.step));
                let phi = body.add_phi(loops.header(id), body.ty(first), &[(preheader, first)]);
                let mut end = body.before(body.terminator(latch));
                let next = match base {
                    Some(_) => end.ptr_add(phi.into(), step, Flags::empty()),
                    None => end.binary(Op::Add, phi.into(), step),
                };
                body.add_incoming(phi, latch, next);
                phi.into()
            }
        };
        // An offset takes one instruction to step as well as to derive, and stepping needs no second register.
        family.extend(base.map(|_| (pointer, start)));
        for &(at, offset) in &group.uses {
            let address = match offset.wrapping_sub(least) {
                0 => pointer,
                more if base.is_none() => body.before(at.inst).binary_int(Op::Add, pointer, more.into()),
                more => body.before(at.inst).ptr_add_int(pointer, more, Flags::empty()),
            };
            replaced.push(body.operand(at.inst, at.index));
            body.set_operand(at.inst, at.index, address);
        }
    }
    replaced
}
