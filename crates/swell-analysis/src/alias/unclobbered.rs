//! Finds the loads that see memory as it was when the kernel started. Only those may go through the
//! scalar cache, which vector stores do not update.
//!
//! Writes are sorted into at most 62 classes by what they may touch, and a bit for each flows forwards.

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;
use swell_ir::{
    Attachments, Block, Body, Cfg, Header, Inst, MemoryEffects, Op, ScopeLevel, Symbols, Traits, space,
};

use super::{
    ANY_SIZE, AliasAnalysis, Location, declared_scopes, mentioned_scopes, scope_number, spaces_overlap,
    synchronizes,
};
use crate::Loops;

const MAX_CLASSES: usize = 62;
const SYNCHRONIZED: u64 = 1 << 62;
const EVERYTHING: u64 = 1 << 63;

/// The plain loads, by instruction number, of constant memory, or in a kernel of global memory that
/// it cannot have written before.
pub fn unclobbered_loads(body: &Body, header: &Header, symbols: &dyn Symbols) -> FixedBitSet {
    let mut classes = Classes {
        aliases: AliasAnalysis::new(header, symbols),
        members: Vec::new(),
        renewed: renewed_scopes(body),
    };
    let mut events: Vec<(Block, Inst, u64)> = Vec::new();
    let mut made = vec![0; body.block_limit()];
    for inst in body.all_insts() {
        let bits = classes.bits(body, symbols, inst);
        if bits != 0 || is_candidate(body, inst) {
            made[body.block_of(inst).index()] |= bits;
            events.push((body.block_of(inst), inst, bits));
        }
    }
    let mut state = reaching(body, &made, if header.is_kernel() { 0 } else { EVERYTHING });
    // What one wave writes before a barrier, another may see after a different one.
    let mut published = 0;
    let mut loads = Vec::new();
    for (block, inst, bits) in events {
        let state = &mut state[block.index()];
        *state |= bits;
        published |= if bits & SYNCHRONIZED != 0 { *state } else { 0 };
        loads.extend((bits == 0).then_some((inst, *state)));
    }
    let mut unclobbered = FixedBitSet::with_capacity(body.inst_limit());
    for (load, before) in loads {
        let before = if before & SYNCHRONIZED != 0 { before | published } else { before };
        unclobbered.set(load.index(), !classes.clobber(body, load, before));
    }
    unclobbered
}

/// The scopes that may have several instances in one call.
fn renewed_scopes(body: &Body) -> FxHashSet<u32> {
    let (mut seen, mut renewed, mut cycles) = (FxHashSet::default(), FxHashSet::default(), None);
    for inst in body.all_insts() {
        for scope in declared_scopes(body, inst).iter().filter_map(scope_number) {
            let cycles = cycles.get_or_insert_with(|| Loops::cycles(&Cfg::of(body)));
            if !seen.insert(scope) || cycles.loop_of(body.block_of(inst)).is_some() {
                renewed.insert(scope);
            }
        }
    }
    renewed
}
fn is_candidate(body: &Body, inst: Inst) -> bool {
    matches!(body.op(inst), Op::Load(access) if access.is_plain())
        && matches!(
            body.ty(body.operand(inst, 0)).space(),
            Some(space::GLOBAL | space::CONSTANT | space::CONSTANT_32BIT)
        )
}

/// The bits at the start of each block. A block is visited again only when it gains one.
fn reaching(body: &Body, made: &[u64], at_entry: u64) -> Vec<u64> {
    let mut state = vec![0; made.len()];
    state[body.entry().index()] = at_entry;
    let mut pending = body.reverse_postorder();
    pending.reverse();
    while let Some(block) = pending.pop() {
        let out = state[block.index()] | made[block.index()];
        for &succ in body.succs(block) {
            if out & !state[succ.index()] != 0 {
                state[succ.index()] |= out;
                pending.push(succ);
            }
        }
    }
    state
}

struct Classes<'a> {
    aliases: AliasAnalysis<'a>,
    members: Vec<Location>,
    renewed: FxHashSet<u32>,
}

impl Classes<'_> {
    fn bits(&mut self, body: &Body, symbols: &dyn Symbols, inst: Inst) -> u64 {
        let (op, effects) = (body.op(inst), body.memory_effects(inst, symbols) - MemoryEffects::HIDDEN);
        if !effects.writes() || body.intrinsic(inst).is_some_and(|intrinsic| intrinsic.is(Traits::MARKER)) {
            return 0;
        }
        let from_afar = match op {
            Op::Fence(ordering, scope) => ordering.acquires() && scope.level > ScopeLevel::Workgroup,
            _ => op.access().is_some_and(|access| {
                access.ordering.acquires() && access.scope.level > ScopeLevel::Workgroup
            }),
        };
        let ordered = if synchronizes(body, inst) { SYNCHRONIZED } else { 0 };
        match op {
            _ if from_afar => EVERYTHING | ordered,
            Op::Load(_) => ordered,
            _ if let Some(pointer) = body.pointer(inst) => ordered | self.class(body, inst, pointer),
            _ if ordered != 0 => ordered,
            _ if let Some(transfer) = super::Transfer::of(body, inst) => {
                self.class(body, inst, transfer.destination)
            }
            _ if MemoryEffects::ARGS.contains(effects & MemoryEffects::WRITE) => {
                let pointers = body.args(inst).iter().filter(|&&arg| body.ty(arg).space().is_some());
                pointers.fold(0, |bits, &pointer| bits | self.class(body, inst, pointer))
            }
            _ => EVERYTHING | SYNCHRONIZED,
        }
    }

    fn class(&mut self, body: &Body, inst: Inst, pointer: swell_ir::Value) -> u64 {
        let location = Location { inst: Some(inst), ..self.aliases.locate(body, pointer, ANY_SIZE) };
        let stem = self.aliases.stem(location.stem);
        if !spaces_overlap(stem.space, space::GLOBAL) {
            return 0;
        }
        let is_alike = |member: &Location, agree: &dyn Fn(&Attachments) -> bool| {
            self.aliases.stem(member.stem).object == stem.object
                && member.inst.is_some_and(|other| agree(body.attachments(other)))
        };
        let own = body.attachments(inst);
        let mut known = self.members.iter().position(|member| is_alike(member, &|other| other == own));
        // Each copy of an inlined function has scopes of its own, which must not use up the classes.
        if known.is_none() && self.members.len() >= MAX_CLASSES / 2 {
            known = self
                .members
                .iter()
                .position(|member| is_alike(member, &|other| other.get("tbaa") == own.get("tbaa")));
            known.into_iter().for_each(|class| self.members[class].scoped = false);
        }
        match known {
            Some(class) => 1 << class,
            None if self.members.len() == MAX_CLASSES => EVERYTHING,
            None => {
                self.members.push(location);
                1 << (self.members.len() - 1)
            }
        }
    }

    fn clobber(&mut self, body: &Body, load: Inst, before: u64) -> bool {
        if before & !SYNCHRONIZED == 0 {
            return false;
        }
        let mut location = self.aliases.location(body, load).expect("a load");
        let mut scopes = mentioned_scopes(body.attachments(load)).filter_map(scope_number);
        location.scoped = !scopes.any(|scope| self.renewed.contains(&scope));
        let mut written = self.members.iter().enumerate().filter(|(class, _)| before >> class & 1 != 0);
        !self.aliases.is_constant(body, &location)
            && (before & EVERYTHING != 0
                || written.any(|(_, member)| self.aliases.may_alias(body, member, &location)))
    }
}
