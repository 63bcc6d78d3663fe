//! Decides which symbols of which inputs make up the program.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use swell_ir::{Diagnostic, Linkage, Module, Name, Place, Symbol};

use super::{Error, Input, Role};

/// A symbol by its input and its name there.
pub(super) type Key = (usize, Name);

#[derive(Default)]
pub(super) struct Selection {
    /// Every symbol that is taken, with those that lost to another of their name, in order.
    pub(super) taken: Vec<Key>,
    /// The input that provides each name that is not local.
    pub(super) providers: IndexMap<Name, usize, FxBuildHasher>,
    /// The inputs that were taken whole.
    pub(super) whole: Vec<usize>,
    seen: FxHashSet<Key>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    WeakReference,
    Declaration,
    AvailableExternally,
    /// Of common variables the largest wins.
    Common(u64),
    Discardable,
    Weak,
    Strong,
}

fn strength(input: &Input, symbol: &Symbol) -> Strength {
    let (module, name) = (input.unit.symbols(), &symbol.name);
    let initializer = module.variables.get(name).and_then(|variable| variable.initializer.as_ref());
    match symbol.linkage {
        Linkage::ExternWeak => Strength::WeakReference,
        _ if initializer.is_none() && !input.unit.is_defined(name) && !module.aliases.contains_key(name) => {
            Strength::Declaration
        }
        Linkage::AvailableExternally => Strength::AvailableExternally,
        Linkage::Common => Strength::Common(initializer.map_or(0, |initializer| initializer.ty.size())),
        Linkage::LinkOnce | Linkage::LinkOnceOdr => Strength::Discardable,
        Linkage::External if symbol.comdat.is_none() => Strength::Strong,
        _ => Strength::Weak,
    }
}

pub(super) fn symbol<'a>(inputs: &'a [Input], (input, name): &Key) -> &'a Symbol {
    inputs[*input].unit.symbol(name).ok().flatten().expect("the symbol was read when it was taken")
}

fn names(module: &Module) -> impl Iterator<Item = &Name> {
    module.variables.keys().chain(module.functions.keys()).chain(module.aliases.keys())
}

pub(super) fn select(inputs: &[Input]) -> Result<Selection, Error> {
    let mut selection = Selection::default();
    let with_role = |role| (0..inputs.len()).filter(move |&index| inputs[index].role == role);
    with_role(Role::Whole).try_for_each(|index| selection.take_whole(inputs, index))?;
    let defines = |index: usize, name: &Name| -> Result<bool, Error> {
        let symbol = inputs[index].unit.symbol(name).map_err(|error| inputs[index].error(error))?;
        Ok(symbol.is_some_and(|symbol| {
            !symbol.linkage.is_local() && strength(&inputs[index], symbol) > Strength::AvailableExternally
        }))
    };
    let mut members = FxHashMap::default();
    for index in with_role(Role::IfNeeded).rev() {
        members.extend(
            names(inputs[index].unit.symbols())
                .filter(|name| defines(index, name) == Ok(true))
                .map(|name| (name, index)),
        );
    }
    let libraries: Vec<usize> = with_role(Role::Library).collect();
    let mut next = 0;
    while let Some(key) =
        selection.taken.get(next).cloned().filter(|_| !members.is_empty() || !libraries.is_empty())
    {
        next += 1;
        let (index, name) = (key.0, &key.1);
        let provider = selection
            .providers
            .get(name)
            .copied()
            .filter(|_| !symbol(inputs, &key).linkage.is_local())
            .unwrap_or(index);
        if strength(&inputs[provider], symbol(inputs, &(provider, name.clone()))) == Strength::Declaration {
            if let Some(&member) = members.get(name) {
                selection.take_whole(inputs, member)?;
            } else if let Some(&library) =
                libraries.iter().find(|&&library| defines(library, name) != Ok(false))
            {
                selection.take(inputs, (library, name.clone()))?;
            } else if name.as_str() == "printf" {
                // Its calls will become calls of this.
                let allocator = Name::new("__printf_alloc");
                if let Some(&library) =
                    libraries.iter().find(|&&library| defines(library, &allocator) == Ok(true))
                {
                    selection.take(inputs, (library, allocator))?;
                }
            }
        } else if provider == index && inputs[index].role == Role::Library {
            let references =
                inputs[index].unit.references(name).map_err(|error| inputs[index].error(error))?;
            references.into_iter().try_for_each(|name| selection.take(inputs, (index, name)))?;
        }
    }
    Ok(selection)
}

impl Selection {
    fn take_whole(&mut self, inputs: &[Input], index: usize) -> Result<(), Error> {
        self.whole.push(index);
        names(inputs[index].unit.symbols()).try_for_each(|name| self.take(inputs, (index, name.clone())))
    }

    fn take(&mut self, inputs: &[Input], key: Key) -> Result<(), Error> {
        let index = key.0;
        let new = inputs[index]
            .unit
            .symbol(&key.1)
            .map_err(|error| inputs[index].error(error))?
            .expect("a unit declares all that it mentions");
        let is_library = inputs[index].role == Role::Library;
        if is_library && !self.seen.insert(key.clone()) {
            return Ok(());
        }
        self.taken.push(key);
        if new.linkage.is_local() {
            return Ok(());
        }
        let provider = self.providers.entry(new.name.clone()).or_insert(index);
        if *provider == index {
            return Ok(());
        }
        let old = strength(&inputs[*provider], symbol(inputs, &(*provider, new.name.clone())));
        match (old, strength(&inputs[index], new)) {
            (old, _) if is_library && old > Strength::Declaration => {}
            (Strength::Strong, Strength::Strong) if inputs[*provider].role != Role::Library => {
                let at = |index: usize, message: String| {
                    inputs[index].error(Diagnostic::new(Place::Symbol(new.name.clone()), message))
                };
                let first = at(*provider, "the first definition is here".into());
                return Err(at(index, format!("`@{}` is defined twice", new.name)).with_note(first));
            }
            (old, new) if new > old => *provider = index,
            _ => {}
        }
        Ok(())
    }
}
