//! Links modules by their symbols alone, so that bodies are still read on demand.

mod input;
mod select;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use swell_ir::{
    Body, Constant, Diagnostic, Flags, Function, Hashed, Linkage, Metadata, Module, Name, Op, Place,
    Revision, SourceMap, Symbol, Type, Variable, Visibility, content_hash,
};

pub use self::input::{Error, Input, Role, device_libraries};
use self::select::{Key, Selection, select, symbol};

/// Linked inputs. It offers what a [`Unit`](crate::Unit) does, under the names that linking gave.
pub struct Program {
    inputs: Vec<Input>,
    module: Module,
    /// Where each symbol of the module is from.
    homes: FxHashMap<Name, Key>,
    /// For each input, the symbols that have another name or address space in the program.
    replacements: Vec<Replacements>,
}

#[derive(Default)]
struct Replacements {
    by_name: FxHashMap<Name, Constant>,
    hash: u128,
}

impl Replacements {
    fn insert(&mut self, name: &Name, replacement: Constant) {
        self.hash = content_hash(&(self.hash, name, &replacement));
        self.by_name.insert(name.clone(), replacement);
    }

    fn apply(&self, constant: &Constant) -> Option<Constant> {
        constant.replace_globals(&mut |name| self.by_name.get(name).cloned())
    }
}

impl Program {
    /// There must be at least one input. Symbols that stay undefined remain as declarations.
    pub fn link(inputs: Vec<Input>) -> Result<Program, Error> {
        let selection = select(&inputs)?;
        let replacements = inputs.iter().map(|_| Replacements::default()).collect();
        let mut program =
            Program { inputs, module: Module::default(), homes: FxHashMap::default(), replacements };
        for (name, key) in program.assign_names(&selection) {
            program.add_symbol(name, key)?;
        }
        selection.whole.iter().for_each(|&index| program.add_module_facts(index));
        if program.inputs.iter().any(|input| input.role == Role::Library) {
            swell_ir::verify_symbols(&program.module).map_err(|error| program.error(error))?;
        }
        Ok(program)
    }

    /// Gives an input that is linked whole its next version, if that is a text that differs only within
    /// bodies and nothing else holds the input. Says which of the program's functions those are.
    pub fn amend(&mut self, index: usize, bytes: &Arc<Vec<u8>>) -> Option<Vec<Name>> {
        let input = Some(&mut self.inputs[index]).filter(|input| input.role == Role::Whole)?;
        let names = Arc::get_mut(&mut input.unit)?.amend(bytes)?;
        let in_program = |name: Name| {
            let renamed = self.replacements[index].by_name.get(&name).and_then(Constant::as_global);
            Some(renamed.cloned().unwrap_or(name)).filter(|name| self.input_of(name) == Some(index))
        };
        Some(names.into_iter().filter_map(in_program).collect())
    }

    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The module without any body. [`Program::is_defined`] tells definitions from declarations.
    pub fn symbols(&self) -> &Module {
        &self.module
    }

    /// The place among the inputs of the one that a symbol is from.
    pub fn input_of(&self, name: &Name) -> Option<usize> {
        self.homes.get(name).map(|home| home.0)
    }

    pub fn is_defined(&self, name: &Name) -> bool {
        self.homes.get(name).is_some_and(|(index, name)| self.inputs[*index].unit.is_defined(name))
    }

    /// Reads and verifies the body of a defined function. Any thread may call it.
    pub fn body(&self, name: &Name) -> Result<(Revision, Arc<SourceMap>), Error> {
        let (index, name) = &self.homes[name];
        let (input, replacements) = (&self.inputs[*index], &self.replacements[*index]);
        let (revision, source) = input.unit.body(name).map_err(|error| input.error(error))?;
        if replacements.by_name.is_empty()
            || revision.constants().all(|(_, constant)| replacements.apply(constant).is_none())
        {
            return Ok((revision, source));
        }
        let mut body = Body::clone(&revision);
        body.replace_constants(|constant| replacements.apply(constant));
        Ok((body.seal().0, source))
    }

    /// Far cheaper than [`Program::body`]. Equal keys, from any two programs, mean equal revisions.
    pub fn key(&self, name: &Name) -> u128 {
        let (index, name) = &self.homes[name];
        self.inputs[*index].unit.key(name) ^ self.replacements[*index].hash
    }

    /// The names of a defined function's parameters.
    pub fn param_names(&self, name: &Name) -> swell_ir::Names {
        let (index, name) = &self.homes[name];
        self.inputs[*index].unit.param_names(name)
    }

    /// Whether a defined function may have debug locations. Its key says nothing about those.
    pub fn has_locations(&self, name: &Name) -> bool {
        let (index, name) = &self.homes[name];
        self.inputs[*index].unit.has_locations(name)
    }

    /// Reads every body.
    pub fn to_module(&self) -> Result<Module, Error> {
        crate::unit::with_bodies(&self.module, |name| self.is_defined(name).then(|| self.body(name)))
    }

    /// Refuses inputs whose triple or data layout is not an AMD GPU's.
    pub fn check_target(&self) -> Result<(), Error> {
        self.inputs.iter().try_for_each(|input| input.unit.check_target().map_err(|error| input.error(error)))
    }

    /// Places a diagnostic about a symbol, or about an instruction of a body as read, in its input.
    pub fn error(&self, mut diagnostic: Diagnostic) -> Error {
        let mut input = &self.inputs[0];
        if let Place::Symbol(name) | Place::Inst(name, _) = &mut diagnostic.place
            && let Some((index, original)) = self.homes.get(name)
        {
            (input, *name) = (&self.inputs[*index], original.clone());
        }
        input.error(diagnostic)
    }

    /// The symbols to add, each with its name in the program. A local one gives way to any other.
    fn assign_names(&mut self, selection: &Selection) -> Vec<(Name, Key)> {
        let mut used: FxHashSet<Name> = selection.providers.keys().cloned().collect();
        let mut kept = Vec::with_capacity(selection.taken.len());
        for key in &selection.taken {
            let (own, replacements) = (symbol(&self.inputs, key), &mut self.replacements[key.0]);
            let mut name = own.name.clone();
            if own.linkage.is_local() {
                while !used.insert(name.clone()) {
                    name = format!("{name}.{}", key.0).as_str().into();
                }
                if name != own.name {
                    replacements.insert(&own.name, Constant::global(name.clone(), own.space));
                }
            } else if selection.providers[&name] != key.0 && own.linkage != Linkage::Appending {
                let space = symbol(&self.inputs, &(selection.providers[&name], name.clone())).space;
                if space != own.space {
                    let provided = vec![Constant::global(name, space)];
                    replacements.insert(
                        &own.name,
                        Constant::expr(Op::AddrSpaceCast, Flags::empty(), Type::ptr(own.space), provided),
                    );
                }
                continue;
            }
            kept.push((name, key.clone()));
        }
        kept
    }

    fn add_symbol(&mut self, name: Name, key: Key) -> Result<(), Error> {
        let (input, replacements) = (&self.inputs[key.0], &self.replacements[key.0]);
        let from = input.unit.symbols();
        let changed = name != key.1 || input.role == Role::Library;
        let adopt = |symbol: &mut Symbol, defined: bool| {
            symbol.name = name.clone();
            if input.role == Role::Library && defined && !symbol.linkage.is_local() {
                (symbol.linkage, symbol.visibility) = (Linkage::Internal, Visibility::Default);
                (symbol.comdat, symbol.dso_local) = (None, true);
            }
        };
        if let Some(header) = input.unit.header(&key.1).map_err(|error| input.error(error))? {
            let header = if changed {
                header.edited(|header| adopt(&mut header.symbol, input.unit.is_defined(&key.1)))
            } else {
                header.clone()
            };
            self.module.functions.insert(name.clone(), Function { header, body: None, source: None });
        } else if let Some(variable) = from.variables.get(&key.1) {
            let mut variable = variable.edited(|variable| {
                adopt(&mut variable.symbol, variable.initializer.is_some());
                variable.initializer =
                    variable.initializer.take().map(|old| replacements.apply(&old).unwrap_or(old));
            });
            if let Some(earlier) = self.module.variables.get(&name) {
                let message = format!("`@{name}` cannot be appended to the one in an earlier input");
                variable = appended(earlier, &variable)
                    .ok_or_else(|| input.error(Diagnostic::new(Place::Symbol(name.clone()), message)))?;
            }
            self.module.variables.insert(name.clone(), variable);
        } else {
            let alias = from.aliases[&key.1].edited(|alias| {
                adopt(&mut alias.symbol, true);
                alias.target = replacements.apply(&alias.target).unwrap_or_else(|| alias.target.clone());
            });
            self.module.aliases.insert(name.clone(), alias);
        }
        self.homes.insert(name, key);
        Ok(())
    }

    /// The first input to give a triple, a data layout or a module flag decides it.
    fn add_module_facts(&mut self, index: usize) {
        let (module, from) = (&mut self.module, self.inputs[index].unit.symbols());
        module.source_filename = module.source_filename.take().or(from.source_filename.clone());
        module.triple = module.triple.take().or(from.triple.clone());
        module.data_layout = module.data_layout.take().or(from.data_layout.clone());
        for (name, nodes) in &from.named_metadata {
            let identity = |node: &Metadata| {
                node.operands()
                    .get(1)
                    .filter(|_| name.as_str() == "llvm.module.flags")
                    .unwrap_or(node)
                    .clone()
            };
            let list = module.named_metadata.entry(name.clone()).or_default();
            let known: FxHashSet<Metadata> = list.iter().map(identity).collect();
            list.extend(nodes.iter().filter(|node| !known.contains(&identity(node))).cloned());
        }
    }
}

/// Two arrays with `appending` linkage as one.
fn appended(first: &Hashed<Variable>, second: &Variable) -> Option<Hashed<Variable>> {
    let element =
        first.ty.member(0).filter(|&element| second.ty == Type::array(element, second.ty.member_count()))?;
    let mut members = Vec::new();
    for variable in [&**first, second] {
        let array =
            variable.initializer.as_ref().filter(|_| variable.symbol.linkage == Linkage::Appending)?;
        (array.ty.member_count() <= crate::MAX_WEIGHT.into()).then_some(())?;
        members.extend((0..array.ty.member_count()).filter_map(|index| array.member(index)));
    }
    let ty = Type::array(element, members.len() as u64);
    Some(first.edited(|variable| {
        (variable.ty, variable.initializer) = (ty, Some(Constant::aggregate(ty, members)))
    }))
}
