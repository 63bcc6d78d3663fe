//! One input, text or bitcode, read as far as its symbols.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use swell_ir::{
    Diagnostic, Function, Hashed, Header, Module, Name, Names, Place, Revision, SourceMap, Symbol,
    verify_function, verify_symbols,
};

use crate::bitcode::{Bitcode, is_bitcode};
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
    form: Form,
    /// The bodies that linking has read, which are those of a library.
    kept: Mutex<FxHashMap<Name, ReadBody>>,
}

enum Form {
    Text(Box<Text>),
    Bitcode(Box<Bitcode>),
}

type ReadBody = (Revision, Arc<SourceMap>);

impl Unit {
    /// Tells text from bitcode by the first bytes.
    pub fn open(bytes: impl Into<Arc<Vec<u8>>>, options: Options) -> Result<Unit, Diagnostic> {
        Unit::open_after(None, bytes.into(), options)
    }

    /// As [`Unit::open`], but faster where `earlier` is a text that differs only in some functions.
    pub fn open_after(
        earlier: Option<&Unit>,
        bytes: Arc<Vec<u8>>,
        options: Options,
    ) -> Result<Unit, Diagnostic> {
        let mut unit = Unit::open_library(earlier, bytes, options)?;
        if let Form::Bitcode(bitcode) = &unit.form {
            for header in bitcode.headers() {
                let header = header.map_err(|error| *error)?.clone();
                unit.module
                    .functions
                    .insert(header.name().clone(), Function { header, body: None, source: None });
            }
        }
        upgrade::gpu_from_triple(&mut unit.module);
        verify_symbols(&unit.module).map_err(|error| unit.locate(error))?;
        Ok(unit)
    }

    /// Verifies no symbol, and leaves bitcode's functions out of [`Unit::symbols`].
    pub(crate) fn open_library(
        earlier: Option<&Unit>,
        bytes: Arc<Vec<u8>>,
        options: Options,
    ) -> Result<Unit, Diagnostic> {
        let refuse = |message| Err(Diagnostic::new(Place::Nowhere, message));
        let opened = match &bytes[..] {
            _ if bytes.len() >= MAX_INPUT_BYTES => {
                return refuse("the input is larger than the limit of 2 GiB");
            }
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, 1..=127, 0, ..] => {
                return refuse("the text is in UTF-16; save it as UTF-8");
            }
            [0x7f, b'E', b'L', b'F', ..] => return refuse("this is an ELF file, not LLVM IR or bitcode"),
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
                return refuse("this is a compressed file, not LLVM IR or bitcode");
            }
            start if is_bitcode(start) => Bitcode::open(bytes, options)
                .map(|(bitcode, module)| (Form::Bitcode(Box::new(bitcode)), module)),
            _ => Text::open(bytes, options, earlier.and_then(Unit::text))
                .map(|(text, module)| (Form::Text(Box::new(text)), module)),
        };
        let (form, module) = opened.map_err(|error| *error)?;
        Ok(Unit { module, form, kept: Mutex::default() })
    }

    /// Takes the next version of a text in place, if it differs only within bodies, and says in which.
    /// Otherwise nothing changes.
    pub(crate) fn amend(&mut self, bytes: &Arc<Vec<u8>>) -> Option<Vec<Name>> {
        match &mut self.form {
            Form::Text(text) if bytes.len() < MAX_INPUT_BYTES => text.amend(bytes),
            _ => None,
        }
    }

    /// The module without any body. [`Unit::is_defined`] tells definitions from declarations.
    /// Of a library in bitcode it has no functions.
    pub fn symbols(&self) -> &Module {
        &self.module
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.form {
            Form::Text(text) => text.bytes(),
            Form::Bitcode(bitcode) => bitcode.bytes(),
        }
    }

    /// Whether this is the name of a function with a body.
    pub fn is_defined(&self, name: &Name) -> bool {
        match &self.form {
            Form::Text(text) => text.is_defined(name),
            Form::Bitcode(bitcode) => bitcode.is_defined(name),
        }
    }

    pub(crate) fn header(&self, name: &Name) -> Result<Option<&Hashed<Header>>, Diagnostic> {
        match (self.module.functions.get(name), &self.form) {
            (None, Form::Bitcode(bitcode)) => bitcode.header(name).map_err(|error| *error),
            (function, _) => Ok(function.map(|function| &function.header)),
        }
    }

    pub(crate) fn symbol(&self, name: &Name) -> Result<Option<&Symbol>, Diagnostic> {
        Ok(self.header(name)?.map(|header| &header.symbol).or_else(|| self.module.symbol(name)))
    }

    /// Reads and verifies the body of a defined function.
    pub fn body(&self, name: &Name) -> Result<ReadBody, Diagnostic> {
        if let Some(body) = self.kept().get(name) {
            return Ok(body.clone());
        }
        let header = self.header(name)?.expect("the function is defined");
        let read = match &self.form {
            Form::Text(text) => text.body(header),
            Form::Bitcode(bitcode) => bitcode.body(header),
        };
        let (revision, source) = read.map_err(|error| *error)?;
        verify_function(header, &revision, Some(&source)).map_err(|error| source.locate(error))?;
        Ok((revision, Arc::new(source)))
    }

    /// All that is wrong with the body of a defined function.
    pub fn errors(&self, name: &Name) -> Vec<Diagnostic> {
        let Err(first) = self.body(name) else { return Vec::new() };
        let all = self.text().zip(self.module.functions.get(name)).map(|(text, it)| text.errors(&it.header));
        all.filter(|all| !all.is_empty()).unwrap_or_else(|| vec![first])
    }

    /// Far cheaper than [`Unit::body`]. Equal keys, from any two units, mean equal revisions.
    /// Names and positions may still differ.
    pub fn key(&self, name: &Name) -> u128 {
        if let Some((revision, _)) = self.kept().get(name) {
            return revision.content_hash();
        }
        let header = self.header(name).ok().flatten().expect("the function is defined");
        match &self.form {
            Form::Text(text) => text.key(header),
            Form::Bitcode(bitcode) => bitcode.key(header),
        }
    }

    /// The names of a defined function's parameters. Bitcode has them only at the end of the body.
    pub fn param_names(&self, name: &Name) -> Names {
        let from_body = || self.body(name).map(|(_, source)| source.params.clone()).unwrap_or_default();
        self.text().map_or_else(from_body, |text| text.param_names(name))
    }

    /// Whether a defined function may have debug locations. Its key says nothing about those.
    pub fn has_locations(&self, name: &Name) -> bool {
        match &self.form {
            Form::Text(text) => text.has_locations(name),
            Form::Bitcode(bitcode) => bitcode.has_locations,
        }
    }

    /// Reads every body.
    pub fn to_module(&self) -> Result<Module, Diagnostic> {
        with_bodies(&self.module, |name| self.is_defined(name).then(|| self.body(name)))
    }

    fn text(&self) -> Option<&Text> {
        if let Form::Text(text) = &self.form { Some(text) } else { None }
    }

    fn kept(&self) -> MutexGuard<'_, FxHashMap<Name, ReadBody>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The symbols that a symbol's definition mentions. A body that this reads is kept.
    pub(crate) fn references(&self, name: &Name) -> Result<Vec<Name>, Diagnostic> {
        let mut names = Vec::new();
        let visit = &mut |name: &Name| names.push(name.clone());
        if self.is_defined(name) {
            let body = self.body(name)?;
            body.0.for_each_global(visit);
            self.kept().insert(name.clone(), body);
        }
        let initializer = self.module.variables.get(name).and_then(|variable| variable.initializer.as_ref());
        let target = self.module.aliases.get(name).map(|alias| &alias.target);
        initializer.into_iter().chain(target).for_each(|constant| constant.for_each_global(visit));
        Ok(names)
    }

    /// Gives a diagnostic about a symbol, or about an instruction of a body as read, its place in the text.
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        match (&diagnostic.place, self.text()) {
            (Place::Inst(name, _), Some(_)) if self.is_defined(name) => match self.body(name) {
                Ok((_, source)) => source.locate(diagnostic),
                Err(_) => diagnostic,
            },
            (Place::Symbol(name), Some(text)) => {
                Diagnostic { place: text.place_of(name).unwrap_or(diagnostic.place), ..diagnostic }
            }
            _ => diagnostic,
        }
    }

    /// Refuses a module whose triple or data layout is not an AMD GPU's.
    pub fn check_target(&self) -> Result<(), Diagnostic> {
        let (triple_place, layout_place) =
            self.text().map_or((Place::Nowhere, Place::Nowhere), Text::target_places);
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
