//! What front ends promise in `!tbaa`, `!alias.scope` and `!noalias`.

use std::iter::successors;

use rustc_hash::FxHashMap;
use swell_ir::{Attachments, Body, Inst, Metadata};

#[derive(Default)]
pub(super) struct Cache(FxHashMap<(Attachments, Attachments), bool>);

impl Cache {
    /// Whether their metadata says that two accesses do not overlap.
    pub fn separates(&mut self, body: &Body, a: Inst, b: Inst) -> bool {
        let (a, b) = (body.attachments(a), body.attachments(b));
        if a.is_empty() || b.is_empty() || a == b {
            return false;
        }
        *self.0.entry((a.clone(), b.clone())).or_insert_with(|| {
            types_differ(a, b).unwrap_or(false) || excludes_scopes(a, b) || excludes_scopes(b, a)
        })
    }
}

/// Whether in some domain `a` excludes every scope that `b` is in.
fn excludes_scopes(a: &Attachments, b: &Attachments) -> bool {
    let (Some(excluded), Some(scopes)) = (a.get("noalias"), b.get("alias.scope")) else { return false };
    let (excluded, scopes) = (excluded.operands(), scopes.operands());
    scopes.iter().filter_map(|scope| scope.operands().get(1)).any(|domain| {
        scopes.iter().all(|scope| scope.operands().get(1) != Some(domain) || excluded.contains(scope))
    })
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
