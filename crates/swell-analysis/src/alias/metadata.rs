//! What front ends promise in `!tbaa`, `!alias.scope` and `!noalias`.

use std::iter::successors;

use rustc_hash::{FxHashMap, FxHashSet};
use swell_ir::{Attachments, Body, Inst, Metadata, Op};

use super::scopes::{excluding, scope_number, split_scopes};

/// What keeps two accesses apart.
#[derive(Clone, Copy)]
struct Separation {
    by_types: bool,
    by_scopes: bool,
}

#[derive(Default)]
pub(super) struct Cache {
    pairs: FxHashMap<(Attachments, Attachments), Separation>,
    split: Option<FxHashSet<u32>>,
}

impl Cache {
    /// Whether their metadata says that two accesses do not overlap. Scopes count if they are `scoped`.
    pub fn separates(&mut self, body: &Body, a: Inst, b: Inst, scoped: bool) -> bool {
        // A store may give memory another type, as in a union. So stores keep their order.
        let are_stores = [a, b].iter().all(|&inst| matches!(body.op(inst), Op::Store(_)));
        let (a, b) = (body.attachments(a), body.attachments(b));
        if a.is_empty() || b.is_empty() || a == b {
            return false;
        }
        let separation = *self.pairs.entry((a.clone(), b.clone())).or_insert_with(|| {
            let mut is_whole = |scope| !self.split.get_or_insert_with(|| split_scopes(body)).contains(&scope);
            let mut exclusions = excluding(a, b).chain(excluding(b, a));
            Separation {
                by_types: types_differ(a, b) == Some(true),
                by_scopes: exclusions.any(|scopes| scopes.into_iter().all(&mut is_whole)),
            }
        });
        separation.by_types && !are_stores || separation.by_scopes && scoped
    }

    /// Whether some block holds two instances of a scope.
    pub fn is_split(&mut self, body: &Body, scope: &Metadata) -> bool {
        let split = self.split.get_or_insert_with(|| split_scopes(body));
        scope_number(scope).is_some_and(|scope| split.contains(&scope))
    }
}

/// Whether two accesses take memory for one type. If not, a store of the same bits still changes something.
pub fn have_same_type(body: &Body, a: Inst, b: Inst) -> bool {
    let [a, b] = [a, b].map(|inst| Tag::of(body.attachments(inst)).map(|tag| tag.access));
    a == b
}

/// An access to the scalar type `access`, at `offset` in the type `base`.
#[derive(Clone, Copy)]
struct Tag<'a> {
    base: &'a Metadata,
    access: &'a Metadata,
    offset: u128,
}

impl<'a> Tag<'a> {
    fn of(attachments: &'a Attachments) -> Option<Tag<'a>> {
        let [base, access, offset, ..] = attachments.get("tbaa")?.operands() else { return None };
        // The format whose types start with their parent is not read.
        base.operands().first()?.as_str()?;
        Some(Tag { base, access, offset: offset.as_int()? })
    }

    /// The types that enclose the access, outermost first, each with the offset in it.
    fn path(self) -> impl Iterator<Item = (&'a Metadata, u128)> {
        successors(Some((self.base, self.offset)), |&(ty, offset)| {
            let fields = ty.operands().get(1..)?.chunks(2);
            let fields =
                fields.map(|field| (&field[0], field.get(1).and_then(Metadata::as_int).unwrap_or(0)));
            fields.take_while(|field| field.1 <= offset).last().map(|(field, start)| (field, offset - start))
        })
    }

    fn may_enclose(self, other: Tag) -> bool {
        let is_scalar = |tag: Tag| tag.base == tag.access;
        ancestors(other.access).any(|ty| ty == self.access) && is_scalar(self)
            || self.path().any(|(ty, offset)| {
                ty == other.base && (offset == other.offset || ty == self.access || is_scalar(other))
            })
    }
}

fn ancestors(ty: &Metadata) -> impl Iterator<Item = &Metadata> {
    successors(Some(ty), |ty| ty.operands().get(1))
}

fn types_differ(a: &Attachments, b: &Attachments) -> Option<bool> {
    let (a, b) = (Tag::of(a)?, Tag::of(b)?);
    Some(ancestors(a.access).last() == ancestors(b.access).last() && !a.may_enclose(b) && !b.may_enclose(a))
}
