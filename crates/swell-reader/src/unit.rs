//! One input, read as far as its symbols.

use std::sync::Arc;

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
}

impl Unit {
    pub fn open(bytes: Vec<u8>, options: Options) -> Result<Unit, Diagnostic> {
        if bytes.len() >= MAX_INPUT_BYTES {
            return Err(Diagnostic::new(Place::Nowhere, "the input is larger than the limit of 2 GiB"));
        }
        let (text, mut module) = Text::open(bytes, options).map_err(|error| *error)?;
        upgrade::triple(&mut module);
        let unit = Unit { module, text };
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
        let mut module = self.module.clone();
        for (name, function) in module.functions.iter_mut().filter(|(name, _)| self.is_defined(name)) {
            let (revision, source) = self.body(name)?;
            (function.body, function.source) = (Some(revision), Some(source));
        }
        Ok(module)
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
