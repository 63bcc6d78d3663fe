//! One input, read as far as its symbols.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use swell_ir::{Diagnostic, Module, Name, Place, Revision, SourceMap, verify_function, verify_symbols};

use crate::text::Text;
use crate::{MAX_INPUT_BYTES, layout, upgrade};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Names each `private unnamed_addr` constant after its content, so that a front end's
    /// renumbering of `@.str.9` changes no body.
    pub content_names: bool,
}

/// A module whose bodies are read on demand.
pub struct Unit {
    module: Module,
    text: Text,
    /// The bodies that linking has read, which are those of a library.
    kept: Mutex<FxHashMap<Name, ReadBody>>,
}

type ReadBody = (Revision, Arc<SourceMap>);

impl Unit {
    pub fn open(bytes: impl Into<Arc<Vec<u8>>>, options: Options) -> Result<Unit, Diagnostic> {
        let bytes = bytes.into();
        if bytes.len() >= MAX_INPUT_BYTES {
            return Err(Diagnostic::new(Place::Nowhere, "the input is larger than the limit of 2 GiB"));
        }
        let (text, mut module) = Text::open(bytes, options).map_err(|error| *error)?;
        upgrade::triple(&mut module);
        let unit = Unit { module, text, kept: Mutex::default() };
        verify_symbols(&unit.module).map_err(|error| unit.locate(error))?;
        Ok(unit)
    }

    /// The module without any body. [`Unit::is_defined`] tells definitions from declarations.
    pub fn symbols(&self) -> &Module {
        &self.module
    }

    pub fn bytes(&self) -> &[u8] {
        self.text.bytes()
    }

    /// Whether this is the name of a function with a body.
    pub fn is_defined(&self, name: &Name) -> bool {
        self.text.is_defined(name)
    }

    /// Reads and verifies the body of a defined function.
    pub fn body(&self, name: &Name) -> Result<(Revision, Arc<SourceMap>), Diagnostic> {
        if let Some(body) = self.kept().get(name) {
            return Ok(body.clone());
        }
        let header = &self.module.functions[name].header;
        let (revision, source) = self.text.body(header).map_err(|error| *error)?;
        verify_function(header, &revision, Some(&source)).map_err(|error| source.locate(error))?;
        Ok((revision, Arc::new(source)))
    }

    /// Far cheaper than [`Unit::body`]. Equal keys, from any two units, mean equal revisions.
    /// Names and positions may still differ.
    pub fn key(&self, name: &Name) -> u128 {
        self.text.key(&self.module.functions[name].header)
    }

    /// Reads every body.
    pub fn to_module(&self) -> Result<Module, Diagnostic> {
        with_bodies(&self.module, |name| self.is_defined(name).then(|| self.body(name)))
    }

    fn kept(&self) -> std::sync::MutexGuard<'_, FxHashMap<Name, ReadBody>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The symbols that a symbol's definition mentions. A body that this reads is kept.
    pub(crate) fn references(&self, name: &Name) -> Result<Vec<Name>, Diagnostic> {
        let mut names = Vec::new();
        let visit = &mut |name: &Name| names.push(name.clone());
        if self.is_defined(name) {
            let body = self.body(name)?;
            body.0.constants().for_each(|(_, constant)| constant.for_each_global(visit));
            self.kept().insert(name.clone(), body);
        }
        let initializer = self.module.variables.get(name).and_then(|variable| variable.initializer.as_ref());
        let target = self.module.aliases.get(name).map(|alias| &alias.target);
        initializer.into_iter().chain(target).for_each(|constant| constant.for_each_global(visit));
        Ok(names)
    }

    /// Gives a diagnostic about a symbol, or about an instruction of a body as read, its place in the text.
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        match &diagnostic.place {
            Place::Inst(name, _) if self.is_defined(name) => match self.body(name) {
                Ok((_, source)) => source.locate(diagnostic),
                Err(_) => diagnostic,
            },
            Place::Symbol(name) => {
                Diagnostic { place: self.text.place_of(name).unwrap_or(diagnostic.place), ..diagnostic }
            }
            _ => diagnostic,
        }
    }

    /// Refuses a module whose triple or data layout is not an AMD GPU's.
    pub fn check_target(&self) -> Result<(), Diagnostic> {
        let (triple_place, layout_place) = self.text.target_places();
        let triple = self.module.triple.as_deref().unwrap_or_default();
        layout::check_triple(triple).map_err(|message| Diagnostic::new(triple_place, message))?;
        let data_layout = self.module.data_layout.as_deref().unwrap_or_default();
        layout::check_amdgcn(data_layout).map_err(|message| Diagnostic::new(layout_place, message))
    }
}

/// A copy of `symbols` with each body that `read` gives.
pub(crate) fn with_bodies<E>(
    symbols: &Module,
    read: impl Fn(&Name) -> Option<Result<ReadBody, E>>,
) -> Result<Module, E> {
    let mut module = symbols.clone();
    for (name, function) in &mut module.functions {
        (function.body, function.source) = read(name).transpose()?.unzip();
    }
    Ok(module)
}
