//! Joins a block's loads, and its stores, of neighbouring addresses into wide ones.
//!
//! Accesses are grouped by the stem of their address and sorted by offset. Loads join where the first
//! stood and stores where the last did, if nothing that they pass on the way touches their bytes.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use swell_analysis::{
    AliasAnalysis, Location, StemId, Uniformity, strip_constant_offset, synchronizes, unclobbered_loads,
};
use swell_ir::{Access, Align, Block, Body, Family, Flags, Head, Inst, Op, Position, Type, Value, space};
use swell_pass::Context;

use super::alignment::Alignments;
use super::{accessed_type, bytes};
use crate::utils::dead::remove_if_dead;

const VECTOR_BYTES: u64 = 16;
const SCALAR_BYTES: u64 = 64;
/// A scalar load may fetch so many unwanted bytes between two wanted ones.
const MAX_GAP: u64 = 8;
/// How many other accesses one may pass.
const MAX_DISTANCE: usize = 256;

pub fn run(body: &mut Body, cx: &Context) {
    if body.count(Family::Load) < 2 && body.count(Family::Store) < 2 {
        return;
    }
    let (aliases, alignments) =
        (AliasAnalysis::new(cx.header, cx.symbols), Alignments::new(body.inst_limit(), cx));
    let mut vectorizer =
        Vectorizer { cx, aliases, alignments, scalar: None, obstacles: Vec::new(), plans: Vec::new() };
    // A load and a store could cross unnoticed if both moved on the strength of the same order.
    for loads in [true, false] {
        body.blocks().for_each(|block| vectorizer.plan_block(body, block, loads));
        let mut addresses = Vec::new();
        for plan in std::mem::take(&mut vectorizer.plans) {
            addresses.extend(plan.members.iter().filter_map(|member| body.pointer(member.inst)?.as_inst()));
            plan.apply(body, loads);
        }
        for address in addresses {
            if !body.is_removed(address) {
                remove_if_dead(body, cx.symbols, address);
            }
        }
    }
}

struct Vectorizer<'a, 'c> {
    cx: &'a Context<'c>,
    aliases: AliasAnalysis<'a>,
    alignments: Alignments<'a>,
    scalar: Option<(Arc<Uniformity>, FixedBitSet)>,
    /// The block's instructions that the accesses at hand may be unable to pass.
    obstacles: Vec<Inst>,
    plans: Vec<Plan>,
}

#[derive(Clone, Copy)]
struct Member {
    group: u32,
    inst: Inst,
    location: Location,
    /// Its place in the block, and the number of obstacles before it.
    order: usize,
    obstacles: usize,
}

impl Member {
    fn end(&self) -> i64 {
        self.location.offset.saturating_add(self.location.size as i64)
    }
}

struct Plan {
    /// In order of offset.
    members: Vec<Member>,
    align: Align,
}

impl Vectorizer<'_, '_> {
    fn plan_block(&mut self, body: &Body, block: Block, loads: bool) {
        self.obstacles.clear();
        let mut members = Vec::new();
        // A group ends where an address comes again, or at an instruction that nothing passes.
        let mut groups: FxHashMap<(StemId, Type), (u32, usize)> = FxHashMap::default();
        let mut seen = FxHashSet::default();
        let mut walls = 0;
        for (order, inst) in body.insts(block).enumerate() {
            if is_candidate(body, inst, loads) {
                let location = self.aliases.location(body, inst).expect("an access");
                let era = if self.aliases.is_constant(body, &location) { 0 } else { walls };
                let fresh = (members.len() as u32, era);
                let group = groups
                    .entry((location.stem, body.ty(body.pointer(inst).expect("an access"))))
                    .or_insert(fresh);
                if group.1 != era || !seen.insert((group.0, location.offset)) {
                    *group = fresh;
                    seen.insert((group.0, location.offset));
                }
                members.push(Member {
                    group: group.0,
                    inst,
                    location,
                    order,
                    obstacles: self.obstacles.len(),
                });
            }
            let effects = body.memory_effects(inst, self.cx.symbols);
            if effects.writes() || !loads && effects.reads() {
                self.obstacles.push(inst);
                walls += usize::from(synchronizes(body, inst));
            }
            if !body.returns(inst, self.cx.symbols) {
                groups.clear();
            }
        }
        members.sort_unstable_by_key(|member| (member.group, member.location.offset));
        for group in members.chunk_by(|a, b| a.group == b.group).filter(|group| group.len() > 1) {
            self.plan_group(body, group, loads);
        }
    }

    fn plan_group(&mut self, body: &Body, group: &[Member], loads: bool) {
        if group.windows(2).all(|pair| pair[1].location.offset.saturating_sub(pair[0].end()) > MAX_GAP as i64)
        {
            return;
        }
        let pointer = |member: &Member| body.pointer(member.inst).expect("an access");
        let space = body.ty(pointer(&group[0])).space().expect("a pointer");
        let stated = |member: &Member| body.op(member.inst).access().expect("an access").align;
        let aligned = group
            .iter()
            .map(|member| (stated(member).max(self.alignments.of(body, pointer(member))), member));
        let (best_align, best) = aligned.max_by_key(|pair| pair.0).expect("a group");
        let is_scalar = loads && self.is_scalar(body, group, space);
        let mut rest = group;
        while let [first, _, ..] = rest {
            let align = best_align
                .at_offset(first.location.offset.wrapping_sub(best.location.offset) as u64)
                .max(stated(first));
            let (most, gap) = if is_scalar { (SCALAR_BYTES, MAX_GAP as i64) } else { (VECTOR_BYTES, 0) };
            let size = |last: &Member| last.end().wrapping_sub(first.location.offset) as u64;
            let follows = |pair: &&[Member]| {
                (0..=gap).contains(&pair[1].location.offset.wrapping_sub(pair[0].end()))
                    && size(&pair[1]) <= most
            };
            let longest = 1 + rest.windows(2).take_while(follows).count();
            let fits = |count: &usize| is_one_instruction(space, size(&rest[count - 1]), align, is_scalar);
            let count =
                (2..=longest).rev().filter(fits).find(|&count| self.can_meet(body, &rest[..count], loads));
            self.plans.extend(count.map(|count| Plan { members: rest[..count].to_vec(), align }));
            rest = &rest[count.unwrap_or(1)..];
        }
    }

    /// Whether a group's loads will go through the scalar cache.
    fn is_scalar(&mut self, body: &Body, group: &[Member], space: u32) -> bool {
        if !matches!(space, space::GLOBAL | space::CONSTANT | space::CONSTANT_32BIT) {
            return false;
        }
        let Context { header, symbols, analyses, .. } = *self.cx;
        let (uniformity, unclobbered) = self.scalar.get_or_insert_with(|| {
            (analyses.uniformity(body, header), unclobbered_loads(body, header, symbols))
        });
        group
            .iter()
            .all(|member| uniformity.is_uniform(member.inst) && unclobbered.contains(member.inst.index()))
    }

    fn can_meet(&mut self, body: &Body, members: &[Member], loads: bool) -> bool {
        let place = meeting_place(members, loads).obstacles;
        members.iter().all(|member| {
            if loads {
                let passed = &self.obstacles[place..member.obstacles];
                self.aliases.is_constant(body, &member.location)
                    || passed.len() <= MAX_DISTANCE
                        && !passed.iter().any(|&other| self.aliases.may_write(body, other, &member.location))
            } else {
                let passed = &self.obstacles[member.obstacles..=place][1..];
                passed.len() <= MAX_DISTANCE
                    && !passed.iter().any(|&other| self.aliases.may_access(body, other, &member.location))
            }
        })
    }
}

fn is_candidate(body: &Body, inst: Inst, loads: bool) -> bool {
    let is_plain = match body.op(inst) {
        Op::Load(access) => loads && access.is_plain(),
        Op::Store(access) => !loads && access.is_plain(),
        _ => false,
    };
    is_plain && {
        let ty = accessed_type(body, inst);
        bytes::has_bytes(ty) && matches!(ty.scalar_bits(), 8 | 16 | 32 | 64) && ty.store_size() < SCALAR_BYTES
    }
}

fn is_one_instruction(space: u32, size: u64, align: Align, is_scalar: bool) -> bool {
    match (space, size) {
        (space::REGION | space::BUFFER_FAT.., _) => false,
        (space::LDS, 2) => align >= Align::of(2),
        (_, 2) => true,
        _ if !size.is_multiple_of(4) => false,
        _ if is_scalar && align >= Align::DWORD => size.is_power_of_two(),
        // Two dwords or two pairs of them can be read from an address each.
        (space::LDS, 12) => align >= Align::of(16),
        (space::LDS, 16) => align >= Align::of(8),
        (space::LDS, _) => align >= Align::DWORD,
        // The HSA runtime enables unaligned access.
        _ => size <= VECTOR_BYTES,
    }
}

fn meeting_place(members: &[Member], loads: bool) -> &Member {
    let by_order = |member: &&Member| member.order;
    let place = if loads { members.iter().min_by_key(by_order) } else { members.iter().max_by_key(by_order) };
    place.expect("at least two members")
}

impl Plan {
    fn apply(&self, body: &mut Body, loads: bool) {
        let (start, place) = (self.members[0].location.offset, meeting_place(&self.members, loads));
        let ty = self.joint_type(body);
        let shared = |kind: &str, value: &_| {
            !matches!(kind, "range" | "nonnull" | "align" | "noundef" | "dereferenceable")
                && self.members.iter().all(|member| body.attachments(member.inst).get(kind) == Some(value))
        };
        let metadata = body.attachments(place.inst).filtered(shared);
        let pointer = body.pointer(place.inst).expect("an access");
        let (base, offset) = strip_constant_offset(body, pointer);
        let mut at = body.at(Position::Before(place.inst));
        let address = match start.wrapping_sub(place.location.offset) {
            0 => pointer,
            distance => at.ptr_add_int(base, offset.wrapping_add(distance), Flags::empty()),
        };
        let within = |member: &Member| member.location.offset.wrapping_sub(start) as u64;
        let joint = if loads {
            let joint = at.inst(Head::new(Op::Load(Access::plain(self.align)), ty), &[address]);
            for member in &self.members {
                let ty = at.body.ty(member.inst);
                let value = bytes::extract(&mut at, joint.into(), within(member), ty);
                at.body.replace_uses(member.inst, value);
            }
            joint
        } else {
            let mut value: Value = at.body.poison(ty);
            for member in &self.members {
                let part = at.body.operand(member.inst, 0);
                value = bytes::insert(&mut at, value, within(member), part);
            }
            at.store(value, address, self.align)
        };
        body.set_attachments(joint, metadata);
        self.members.iter().for_each(|member| body.remove(member.inst));
    }

    /// A vector of the members' own element if they agree, and else of integers that tile them all.
    fn joint_type(&self, body: &Body) -> Type {
        let start = self.members[0].location.offset;
        let size = self.members[self.members.len() - 1].end().wrapping_sub(start) as u64;
        let elements = || self.members.iter().map(|member| accessed_type(body, member.inst).scalar());
        let offsets = self
            .members
            .iter()
            .fold(0, |all, member| all | member.location.offset.wrapping_sub(start) as u64);
        let unit = 1 << elements().fold(offsets, |all, element| all | element.store_size()).trailing_zeros();
        let first = accessed_type(body, self.members[0].inst).scalar();
        let is_common = first.store_size() == unit && elements().all(|element| element == first);
        let element = if is_common { first } else { Type::int(8 * unit.min(4) as u32) };
        Type::vector(element, (size / element.store_size()) as u32)
    }
}
