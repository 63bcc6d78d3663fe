//! Keeps alias scopes true where code is copied, moved or comes to run repeatedly.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use swell_analysis::{SCOPE_LISTS, declared_scopes, mentioned_scopes, scope_number};
use swell_ir::{Body, ConstKind, Constant, Inst, Intrinsic, Metadata, Position, Type};

/// For an access that may have moved out of the instance of its scopes.
pub fn forget_scopes(body: &mut Body, inst: Inst) {
    if mentioned_scopes(body.attachments(inst)).next().is_some() {
        body.set_attachments(inst, body.attachments(inst).filtered(|kind, _| !SCOPE_LISTS.contains(&kind)));
    }
}

pub fn declare_scope(body: &mut Body, at: Position, scope: Metadata) {
    let kind = ConstKind::Metadata(Metadata::node(None, vec![scope]));
    let list = body.constant(Constant { ty: Type::METADATA, kind });
    body.at(at).intrinsic(Intrinsic::NoaliasScopeDecl, Type::VOID, &[list]);
}

/// The scopes that the instructions of a function mention and do not declare. They speak of one call, so
/// they need a declaration once that call is part of another.
pub fn undeclared_scopes(body: &Body, insts: impl Iterator<Item = Inst>) -> Vec<Metadata> {
    let mut mentioned = IndexMap::<u32, &Metadata, FxBuildHasher>::default();
    let mut declared = FxHashSet::default();
    for inst in insts {
        declared.extend(declared_scopes(body, inst).iter().filter_map(scope_number));
        let scopes = mentioned_scopes(body.attachments(inst));
        mentioned.extend(scopes.filter_map(|scope| Some((scope_number(scope)?, scope))));
    }
    mentioned.into_iter().filter(|entry| !declared.contains(&entry.0)).map(|entry| entry.1.clone()).collect()
}

/// Removes the declarations of scopes that separate no two accesses.
pub fn remove_idle_declarations(body: &mut Body) {
    let declarations: Vec<Inst> =
        body.all_insts().filter(|&inst| !declared_scopes(body, inst).is_empty()).collect();
    if declarations.is_empty() {
        return;
    }
    let [members, excluded] = SCOPE_LISTS.map(|kind| {
        let lists = body.all_insts().filter_map(|inst| body.attachments(inst).get(kind));
        lists.flat_map(Metadata::operands).filter_map(scope_number).collect::<FxHashSet<u32>>()
    });
    for inst in declarations {
        let separates = |scope| members.contains(&scope) && excluded.contains(&scope);
        if !declared_scopes(body, inst).iter().filter_map(scope_number).any(separates) {
            body.remove(inst);
        }
    }
}
