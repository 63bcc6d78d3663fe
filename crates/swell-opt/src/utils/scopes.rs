//! Keeps alias scopes true where code is copied, moved or comes to run repeatedly.

use cranelift_entity::EntityRef;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use swell_analysis::{AliasAnalysis, Object, SCOPE_LISTS, declared_scopes, mentioned_scopes, scope_number};
use swell_ir::{
    Attr, Body, ConstKind, Constant, Family, Header, Inst, Intrinsic, Metadata, Module, Position, Type,
};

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
/// they need a declaration once that call is part of another. One stands for all that have only a name.
pub fn undeclared_scopes(body: &Body, insts: impl Iterator<Item = Inst>) -> Vec<Metadata> {
    let mut mentioned = IndexMap::<Option<u32>, &Metadata, FxBuildHasher>::default();
    let mut declared = FxHashSet::default();
    for inst in insts {
        declared.extend(declared_scopes(body, inst).iter().map(scope_number));
        let scopes = mentioned_scopes(body.attachments(inst));
        mentioned.extend(scopes.map(|scope| (scope_number(scope), scope)));
    }
    mentioned.into_iter().filter(|entry| !declared.contains(&entry.0)).map(|entry| entry.1.clone()).collect()
}

/// What the `noalias` parameters of a callee promise, as scopes of its inlined copy.
pub struct ParameterScopes {
    /// The parameters that get a scope.
    params: Vec<usize>,
    /// For each access by its place in the callee, the object that it touches.
    accesses: Vec<(usize, Object)>,
    /// The parameters from which a loaded pointer may come.
    escaping: Vec<usize>,
}

impl ParameterScopes {
    /// `None` unless the scopes would keep some access apart from a write.
    pub fn of(callee: &Body, header: &Header, is_wanted: impl Fn(usize) -> bool) -> Option<ParameterScopes> {
        let is_restricted =
            |&index: &usize| header.attrs.param(index).has(Attr::NO_ALIAS) && is_wanted(index);
        let mut params: Vec<usize> = (0..header.params.len()).filter(is_restricted).collect();
        if params.is_empty() || !callee.has(Family::Store) {
            return None;
        }
        let symbols = Module::default();
        let mut aliases = AliasAnalysis::new(header, &symbols);
        let object = |(place, inst)| {
            let location = aliases.location(callee, inst)?;
            Some((place, aliases.stem(location.stem).object))
        };
        let mut accesses: Vec<(usize, Object)> = callee.all_insts().enumerate().filter_map(object).collect();
        accesses.retain(|access| !matches!(access.1, Object::Unknown | Object::Alloca(_)));
        params.retain(|&param| accesses.iter().any(|access| access.1 == Object::Restricted(param)));
        let escaping = params
            .iter()
            .copied()
            .filter(|&param| aliases.escapes(callee, Object::Restricted(param)))
            .collect();
        let separates = !params.is_empty() && accesses.iter().any(|access| access.1 != accesses[0].1);
        separates.then_some(ParameterScopes { params, accesses, escaping })
    }

    /// Marks a copy whose instructions are numbered from `first`, and declares the scopes before `call`.
    pub fn apply(&self, body: &mut Body, call: Inst, first: Inst) {
        let domain = Metadata::node(Some(body.fresh_distinct()), vec![Metadata::Itself]);
        let mut scopes = Vec::new();
        for &param in &self.params {
            let scope = Metadata::node(Some(body.fresh_distinct()), vec![Metadata::Itself, domain.clone()]);
            declare_scope(body, Position::Before(call), scope.clone());
            scopes.push((param, scope));
        }
        let mut made = FxHashMap::default();
        for &(place, object) in &self.accesses {
            let inst = Inst::new(first.index() + place);
            let marked = made.entry((body.attachments(inst).clone(), object)).or_insert_with(|| {
                let mut attachments = body.attachments(inst).clone();
                for (param, scope) in &scopes {
                    let kind = match object {
                        Object::Restricted(own) if own == *param => "alias.scope",
                        Object::Loaded if self.escaping.contains(param) => continue,
                        _ => "noalias",
                    };
                    let list = attachments.get(kind).map_or(&[][..], Metadata::operands);
                    attachments = attachments
                        .with(kind, Metadata::node(None, [list, std::slice::from_ref(scope)].concat()));
                }
                attachments
            });
            body.set_attachments(inst, marked.clone());
        }
    }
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
        if !declared_scopes(body, inst).iter().any(|scope| scope_number(scope).is_none_or(separates)) {
            body.remove(inst);
        }
    }
}
