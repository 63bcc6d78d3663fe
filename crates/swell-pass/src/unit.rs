//! Cuts a module into the units that a stage runs on, and puts their outcomes back together.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use swell_ir::{
    Body, ContentHasher, Function, Hashed, Header, Module, Name, NameMap, Symbols, Type, TypeKind, Variable,
};

use crate::{Message, components};

/// An environment follows initializers only until it is this large. Otherwise each of many functions
/// that share a table of pointers would carry the whole table's targets.
const MAX_INDIRECT_SYMBOLS: usize = 256;

/// All that a stage's result depends on, apart from the outcomes for its callees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    /// In order of name.
    pub members: Vec<Function>,
    pub env: Env,
}

/// What is known of the symbols that some bodies mention.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Env(pub NameMap<Known>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Known {
    Variable(Hashed<Variable>),
    Function {
        header: Hashed<Header>,
        /// In a bottom-up stage, what the stage has made of the function.
        finished: Option<Hashed<Finished>>,
    },
}

/// A callee that may be inlined, with the symbols that it would bring along.
#[derive(Debug)]
pub struct Finished {
    pub function: Function,
    pub env: Env,
    /// Whether it still calls into its own component, so that inlining would only unroll a recursion.
    pub recursive: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub members: Vec<Function>,
    /// In a bottom-up stage, what callers learn of each member.
    pub exports: Vec<Export>,
    pub messages: Vec<Message>,
    pub new_functions: Vec<Header>,
    pub new_variables: Vec<Variable>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    pub header: Hashed<Header>,
    pub finished: Option<Hashed<Finished>>,
}

/// A unit, with the places of the earlier units whose exports it needs.
pub struct Piece {
    pub unit: Arc<Unit>,
    pub callees: Vec<usize>,
}

impl Symbols for Env {
    fn function(&self, name: &Name) -> Option<&Header> {
        match self.0.get(name)? {
            Known::Function { header, .. } => Some(header),
            Known::Variable(_) => None,
        }
    }

    fn variable(&self, name: &Name) -> Option<&Variable> {
        match self.0.get(name)? {
            Known::Variable(variable) => Some(variable),
            Known::Function { .. } => None,
        }
    }
}

impl Env {
    /// The symbols that a sealed body mentions, and those that their constant initializers do.
    pub fn of(body: &Body, lookup: &dyn Fn(&Name) -> Option<Known>, pointers: &mut Pointers) -> Env {
        let mut known = NameMap::default();
        let add = |known: &mut NameMap<Known>, name: &Name| {
            if !known.contains_key(name) {
                known.extend(lookup(name).map(|entry| (name.clone(), entry)));
            }
        };
        body.for_each_global(&mut |name| add(&mut known, name));
        let limit = known.len() + MAX_INDIRECT_SYMBOLS;
        let mut next = 0;
        while let Some((_, entry)) = known.get_index(next).filter(|_| known.len() < limit) {
            if let Known::Variable(variable) = entry {
                let names = pointers.of(variable);
                names.iter().take(MAX_INDIRECT_SYMBOLS).for_each(|name| add(&mut known, name));
            }
            next += 1;
        }
        Env(known)
    }

    /// Takes in what a finished callee's outcome says of it.
    pub fn import(&mut self, export: &Export) {
        if let Some(Known::Function { header, finished }) = self.0.get_mut(export.header.name()) {
            (*header, *finished) = (export.header.clone(), export.finished.clone());
        }
    }

    /// Adds the symbols that come with an inlined body.
    pub fn absorb(&mut self, other: &Env) {
        for (name, entry) in &other.0 {
            if !self.0.contains_key(name) {
                self.0.insert(name.clone(), entry.clone());
            }
        }
    }
}

/// The globals in each constant's initializer, which is read only once.
#[derive(Default)]
pub struct Pointers(FxHashMap<Name, Vec<Name>>);

impl Pointers {
    fn of(&mut self, variable: &Variable) -> &[Name] {
        let Some(value) = variable.fixed_value().filter(|_| may_hold_pointer(variable.ty)) else {
            return &[];
        };
        self.0.entry(variable.symbol.name.clone()).or_insert_with(|| {
            let mut names = Vec::new();
            value.for_each_global(&mut |name| names.push(name.clone()));
            names
        })
    }
}

/// Spares reading large tables of numbers. An address hidden in one just stays unknown.
fn may_hold_pointer(ty: Type) -> bool {
    match ty.kind() {
        TypeKind::Array(element, _) => may_hold_pointer(element),
        _ => ty.is_aggregate() || ty.space().is_some(),
    }
}

impl Finished {
    pub fn new(function: Function, env: Env, recursive: bool) -> Hashed<Finished> {
        let mut hasher = ContentHasher::default();
        (&function.header, &function.body, env.0.as_slice(), recursive).hash(&mut hasher);
        // A caller that inlines the body takes its names and locations too.
        function.source.iter().for_each(|source| source.hash_content(&mut hasher));
        Hashed::with_hash(hasher.finish_wide(), Finished { function, env, recursive })
    }
}

impl Unit {
    /// The environment as a stage sees it, once the callees are done.
    pub fn env_with(&self, callees: &[Export]) -> Env {
        let mut env = self.env.clone();
        callees.iter().for_each(|export| env.import(export));
        env
    }

    /// Whether a function would make this unit again, which takes no look at its body.
    fn is_current(&self, function: &Function, module: &Module) -> bool {
        let is_current = |(name, known): (&Name, &Known)| match known {
            Known::Function { header, .. } => {
                module.functions.get(name).is_some_and(|it| it.header == *header)
            }
            Known::Variable(variable) => module.variables.get(name) == Some(variable),
        };
        matches!(&self.members[..], [only] if only == function) && self.env.0.iter().all(is_current)
    }
}

/// One unit for each defined function, in the module's order; or for a bottom-up stage, one for each
/// component of the graph of references, callees first.
///
/// A function's `earlier` unit is shared if it has not changed. That must be of a module without aliases:
/// an environment has no entry for one, so it could not tell when that becomes something else.
pub fn split<'a>(
    module: &Module,
    bottom_up: bool,
    earlier: &dyn Fn(&Name) -> Option<&'a Arc<Unit>>,
) -> Vec<Piece> {
    let lookup = |name: &Name| match module.functions.get(name) {
        Some(function) => Some(Known::Function { header: function.header.clone(), finished: None }),
        None => module.variables.get(name).cloned().map(Known::Variable),
    };
    let pointers = &mut Pointers::default();
    let single = |(name, function): (&Name, &Function)| {
        if let Some(unit) = earlier(name).filter(|unit| unit.is_current(function, module)) {
            return Some(unit.clone());
        }
        let env = Env::of(function.body.as_ref()?, &lookup, pointers);
        Some(Arc::new(Unit { env, members: vec![function.clone()] }))
    };
    let singles: Vec<Option<Arc<Unit>>> = module.functions.iter().map(single).collect();
    if !bottom_up {
        return singles.into_iter().flatten().map(|unit| Piece { unit, callees: Vec::new() }).collect();
    }
    let defined = |name| module.functions.get_index_of(name).filter(|&index| singles[index].is_some());
    let edges: Vec<Vec<usize>> = singles
        .iter()
        .map(|unit| unit.iter().flat_map(|unit| unit.env.0.keys()).filter_map(defined).collect())
        .collect();
    let mut piece_of = vec![usize::MAX; singles.len()];
    let mut pieces = Vec::new();
    for mut members in components(&edges) {
        members.sort_by_key(|&index| module.functions[index].header.name());
        let Some(mut unit) = singles[members[0]].clone() else { continue };
        for other in members[1..].iter().flat_map(|&index| &singles[index]) {
            let Unit { members, env } = Arc::make_mut(&mut unit);
            members.extend_from_slice(&other.members);
            env.absorb(&other.env);
        }
        let callees = members.iter().flat_map(|&index| &edges[index]).map(|&callee| piece_of[callee]);
        let callees = callees.filter(|&piece| piece != usize::MAX).collect();
        members.iter().for_each(|&index| piece_of[index] = pieces.len());
        pieces.push(Piece { unit, callees });
    }
    pieces
}

impl Outcome {
    /// Writes the members and the symbols that passes added into the module.
    pub fn apply(&self, module: &mut Module) {
        for member in &self.members {
            module.functions[member.header.name()] = member.clone();
        }
        for header in &self.new_functions {
            if module.symbol(header.name()).is_none() {
                let function = Function { header: Hashed::new(header.clone()), body: None, source: None };
                module.functions.insert(header.name().clone(), function);
            }
        }
        for variable in &self.new_variables {
            if module.symbol(&variable.symbol.name).is_none() {
                module.variables.insert(variable.symbol.name.clone(), Hashed::new(variable.clone()));
            }
        }
    }
}
