//! How one version of a module differs from another.

use rustc_hash::FxHashSet;
use swell_ir::{Function, Module, Name, NameMap};

#[derive(Default)]
pub enum Change {
    /// In nothing but the bodies or the source maps of these definitions.
    Bodies(FxHashSet<Name>),
    #[default]
    Any,
}

impl Change {
    pub fn none() -> Change {
        Change::Bodies(FxHashSet::default())
    }

    /// The order of symbols counts, since it is that of the output.
    pub fn between(old: &Module, new: &Module) -> Change {
        let Module { source_filename, triple, data_layout, functions, variables, aliases, named_metadata } =
            new;
        let is_rest_equal = functions.len() == old.functions.len()
            && (source_filename, triple, data_layout)
                == (&old.source_filename, &old.triple, &old.data_layout)
            && is_equal(variables, &old.variables)
            && is_equal(aliases, &old.aliases)
            && is_equal(named_metadata, &old.named_metadata);
        if !is_rest_equal {
            return Change::Any;
        }
        let mut change = Change::none();
        for (old, new) in old.functions.values().zip(functions.values()) {
            change.add_function(old, new);
        }
        change
    }

    pub fn add_function(&mut self, old: &Function, new: &Function) {
        let Change::Bodies(names) = self else { return };
        let is_body_equal = match (&old.body, &new.body) {
            _ if old.header != new.header => return *self = Change::Any,
            (Some(old), Some(new)) => old.is_same(new),
            (None, None) if old.source == new.source => return,
            _ => return *self = Change::Any,
        };
        if !is_body_equal || old.source != new.source {
            names.insert(new.header.name().clone());
        }
    }

    pub fn add(&mut self, later: Change) {
        match (&mut *self, later) {
            (Change::Bodies(names), Change::Bodies(more)) => names.extend(more),
            _ => *self = Change::Any,
        }
    }
}

fn is_equal<T: PartialEq>(first: &NameMap<T>, second: &NameMap<T>) -> bool {
    first.as_slice() == second.as_slice()
}
