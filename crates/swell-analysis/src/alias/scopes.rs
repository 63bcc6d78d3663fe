//! Alias scopes: `!alias.scope`, `!noalias` and `llvm.experimental.noalias.scope.decl`.
//!
//! Each execution of a declaration begins a new instance of its scope, and metadata separates only the
//! accesses of one instance. A scope without a declaration has one instance for each call of the function.

use rustc_hash::FxHashSet;
use swell_ir::{Attachments, Body, ConstKind, Inst, Intrinsic, Metadata};

use super::Location;

/// The kinds of metadata that list scopes.
pub const SCOPE_LISTS: [&str; 2] = ["alias.scope", "noalias"];

/// Stands for all scopes that are known only by a name. They separate nothing once one of them is declared, as
/// inlining does: their copies could not be told apart.
const NAMED: u32 = u32::MAX;

/// A scope's number in its body. One that is known only by a name has none.
pub fn scope_number(scope: &Metadata) -> Option<u32> {
    if let Metadata::Node(node) = scope { node.distinct } else { None }
}

/// The scopes of which an instruction begins a new instance.
#[inline]
pub fn declared_scopes(body: &Body, inst: Inst) -> &[Metadata] {
    if body.intrinsic(inst) != Some(Intrinsic::NoaliasScopeDecl) {
        return &[];
    }
    match body.as_constant(body.operand(inst, 0)).map(|list| &list.kind) {
        Some(ConstKind::Metadata(list)) => list.operands(),
        _ => &[],
    }
}

/// The scopes that an access is in or excludes.
pub fn mentioned_scopes(attachments: &Attachments) -> impl Iterator<Item = &Metadata> {
    SCOPE_LISTS.into_iter().filter_map(|kind| attachments.get(kind)).flat_map(Metadata::operands)
}

impl Location {
    /// Whether an instruction begins a new instance of a scope that this access relies on.
    #[inline]
    pub fn is_redeclared_by(&self, body: &Body, inst: Inst) -> bool {
        let declared = declared_scopes(body, inst);
        !declared.is_empty()
            && self.scoped
            && self
                .inst
                .is_some_and(|own| mentioned_scopes(body.attachments(own)).any(|it| declared.contains(it)))
    }

    /// This location for questions that may reach across any of `insts`.
    pub fn across(self, body: &Body, insts: &[Inst]) -> Location {
        Location {
            scoped: self.scoped && !insts.iter().any(|&inst| self.is_redeclared_by(body, inst)),
            ..self
        }
    }
}

/// The scopes of which one block holds two instances, as a rotated loop's does.
pub(super) fn split_scopes(body: &Body) -> FxHashSet<u32> {
    let (mut split, mut mentioned) = (FxHashSet::default(), FxHashSet::default());
    for block in body.blocks() {
        for inst in body.insts(block) {
            let declared =
                declared_scopes(body, inst).iter().map(|scope| scope_number(scope).unwrap_or(NAMED));
            split.extend(declared.filter(|&scope| scope == NAMED || mentioned.contains(&(block, scope))));
            let own = mentioned_scopes(body.attachments(inst)).filter_map(scope_number);
            mentioned.extend(own.map(|scope| (block, scope)));
        }
    }
    split
}

/// The scopes of which `a` excludes all that `b` is in, for each domain where it does.
pub(super) fn excluding<'a>(a: &'a Attachments, b: &'a Attachments) -> impl Iterator<Item = Vec<u32>> + 'a {
    let list = |attachments: &'a Attachments, kind| attachments.get(kind).map_or(&[][..], Metadata::operands);
    let (excluded, scopes) = (list(a, "noalias"), list(b, "alias.scope"));
    scopes.iter().filter_map(|scope| scope.operands().get(1)).filter_map(move |domain| {
        let members = scopes.iter().filter(|scope| scope.operands().get(1) == Some(domain));
        members.map(|scope| excluded.contains(scope).then(|| scope_number(scope).unwrap_or(NAMED))).collect()
    })
}
