//! Keeps memory that a loop stores to at an invariant address in a register.
//!
//! Its loads go if nothing else in the loop may write there. Its stores move to the exits too if
//! nothing else may read it, and if that gives no thread a store that it did not have.

use swell_analysis::Location;
use swell_ir::{Access, Body, Head, Inst, Op, Position, Type, space};

use super::{Licm, Site};
use crate::memory::accessed_type;

impl Licm<'_, '_> {
    pub(super) fn promote(&mut self, body: &mut Body, site: &Site) {
        let is_candidate = |inst: Inst| {
            matches!(body.op(inst), Op::Load(access) | Op::Store(access) if access.is_plain())
                && body.pointer(inst).is_some_and(|pointer| self.loops.is_invariant(site.id, body, pointer))
                && self.loops.contains(site.id, body.block_of(inst))
        };
        if !site.writers.iter().any(|&inst| is_candidate(inst)) {
            return;
        }
        let candidates: Vec<Inst> =
            site.accesses.iter().copied().filter(|&inst| is_candidate(inst)).collect();
        let mut located: Vec<(Location, Inst)> = candidates
            .iter()
            .map(|&inst| (self.aliases.location(body, inst).expect("an access"), inst))
            .collect();
        located.sort_by_key(|(location, _)| (location.stem, location.offset));
        for group in located.chunk_by(|(a, _), (b, _)| (a.stem, a.offset) == (b.stem, b.offset)) {
            let members: Vec<Inst> = group.iter().map(|member| member.1).collect();
            self.promote_group(body, site, group[0].0, &members);
        }
    }

    fn promote_group(&mut self, body: &mut Body, site: &Site, mut location: Location, members: &[Inst]) {
        let is_store = |inst: &&Inst| matches!(body.op(**inst), Op::Store(_));
        let Some(&store) = members.iter().find(is_store) else { return };
        let ty = accessed_type(body, store);
        if members.iter().any(|&member| accessed_type(body, member) != ty) || ty.is_aggregate() {
            return;
        }
        let same_metadata = members.iter().all(|&member| body.attachments(member) == body.attachments(store));
        location.inst = same_metadata.then_some(store);
        location = location.across(body, &site.declarations);
        let always = |inst: &Inst| self.always_runs(site, body.block_of(*inst));
        let is_private = self.aliases.stem(location.stem).space == space::PRIVATE;
        let mut sinks = members.iter().filter(is_store).any(always) || is_private && !site.may_stop;
        if !members.iter().any(always) && !self.aliases.is_dereferenceable(body, &location)
            || !self.affords(site.accesses.len() + members.len() * members.len())
        {
            return;
        }
        // A store of another type must stay behind ours, but gives our loads nothing.
        let load = members.iter().find(|member| !is_store(member)).filter(|_| same_metadata);
        let read = Location { inst: load.copied().or(location.inst), ..location };
        for &other in &site.accesses {
            let counts =
                !self.promoter.is_assigned(other) && self.loops.contains(site.id, body.block_of(other));
            if counts && self.aliases.may_access(body, other, &location) && !members.contains(&other) {
                if self.aliases.may_write(body, other, &read) {
                    return;
                }
                sinks = false;
            }
        }
        if sinks || members.iter().any(|member| !is_store(&member)) {
            self.rewrite(body, site, members, store, sinks);
        }
    }

    fn rewrite(&mut self, body: &mut Body, site: &Site, members: &[Inst], store: Inst, sinks: bool) {
        let (ty, pointer) = (accessed_type(body, store), body.operand(store, 1));
        let align =
            members.iter().filter_map(|&member| body.op(member).access()).map(|access| access.align).min();
        let access = Access::plain(align.expect("a store"));
        let kept = |kind: &str, value: &_| {
            matches!(kind, "tbaa" | "nontemporal")
                && members.iter().all(|&m| body.attachments(m).get(kind) == Some(value))
        };
        let metadata = body.attachments(store).filtered(kept);
        let variable = self.promoter.add_variable(ty);
        let (load_head, store_head) =
            (Head::new(Op::Load(access), ty), Head::new(Op::Store(access), Type::VOID));
        let mut at = body.before(body.terminator(site.preheader));
        let first = at.inst(load_head, &[pointer]);
        self.promoter.assign(at.inst(store_head, &[first.into(), pointer]), variable);
        body.set_attachments(first, metadata.clone());
        for &member in members {
            let stays = !sinks && matches!(body.op(member), Op::Store(_));
            self.promoter.assign(
                if stays { body.duplicate(member, Position::After(member)) } else { member },
                variable,
            );
        }
        for &exit in site.exits.iter().filter(|_| sinks) {
            let mut at = body.before(body.first_non_phi(exit));
            let last = at.inst(load_head, &[pointer]);
            self.promoter.assign(last, variable);
            let sunk = at.inst(store_head, &[last.into(), pointer]);
            body.set_attachments(sunk, metadata.clone());
        }
    }
}
