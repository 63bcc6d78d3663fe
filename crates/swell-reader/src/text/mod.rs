//! Reads LLVM's text form.
//!
//! A first scan finds where each top-level entity is, skipping whatever is in brackets. Symbols are
//! then read at once; named types, attribute groups and metadata when they are first mentioned; and
//! bodies when they are asked for.

mod amend;
mod attrs;
mod body;
mod call;
mod constant;
mod debug;
mod earlier;
mod implicit;
mod inst;
mod key;
mod lexer;
mod mentions;
mod metadata;
mod number;
mod parser;
mod scan;
mod symbols;
mod types;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use swell_ir::{Attrs, Hashed, Header, Module, Name, Place, Revision, SourceMap, Type, Variable};

pub use self::mentions::{Mention, Namespace, mentions};
use self::parser::Parser;
use crate::upgrade::Builtin;
use crate::{Options, Result};

/// A module's text, and where things are in it.
#[derive(Default)]
pub(crate) struct Text {
    bytes: Arc<Vec<u8>>,
    /// Each with its weight.
    types: FxHashMap<Box<[u8]>, Lazy<(Type, u32)>>,
    /// Whether any type has a name such as `%0`, which values usually have.
    numbered_types: bool,
    groups: FxHashMap<u32, Lazy<Attrs>>,
    nodes: FxHashMap<u32, Lazy<crate::nodes::Resolved>>,
    globals: FxHashMap<Box<[u8]>, Global>,
    /// By the names in the module, which may differ from those in the text.
    symbols: FxHashMap<Name, Range<usize>>,
    definitions: FxHashMap<Name, Definition>,
    /// Their names in the order of the text, once it has been amended.
    defined: Vec<Name>,
    /// The whole text and the header of each, declarations too.
    functions: FxHashMap<Name, (Range<usize>, Hashed<Header>)>,
    /// The variables whose text mentions nothing else, by the hash of that text.
    plain_variables: FxHashMap<u128, Hashed<Variable>>,
    /// Whether a header or a key was made of text that mentions something undefined.
    misses_something: AtomicBool,
    triple: Option<Range<usize>>,
    data_layout: Option<Range<usize>>,
    /// Where the scan found each body or other long pair of braces to end, by its start.
    long_braces: FxHashMap<usize, usize>,
    /// A bracket that is never closed, so that whatever seems undefined may have been cut off.
    unclosed: Option<usize>,
}

/// An entity that is read when it is first needed.
struct Lazy<T> {
    /// After the `=`.
    offset: usize,
    /// Where the next entity starts.
    end: usize,
    value: OnceLock<T>,
}

struct Global {
    name: Name,
    /// Unknown until all symbols are read.
    space: Option<u32>,
    builtin: Option<Builtin>,
}

/// Where the parts of a function's definition start, and where it ends.
struct Definition {
    name: usize,
    /// Each parameter's name, if it has one.
    params: Vec<Option<usize>>,
    /// After its `!dbg`.
    subprogram: Option<usize>,
    body: Range<usize>,
    key: OnceLock<u128>,
}

impl Definition {
    fn param_names(&self, bytes: &[u8]) -> swell_ir::Names {
        self.params.iter().map(|offset| body::local_name(&lexer::Lexer::new(bytes, (*offset)?))).collect()
    }
}

impl Text {
    pub(crate) fn open(
        bytes: Arc<Vec<u8>>,
        options: Options,
        earlier: Option<&Text>,
    ) -> Result<(Text, Module)> {
        let (mut text, entities) = scan::scan(bytes)?;
        let module = text.read_symbols(&entities, options, earlier)?;
        Ok((text, module))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn is_defined(&self, name: &Name) -> bool {
        self.definitions.contains_key(name)
    }

    pub(crate) fn body(&self, header: &Header) -> Result<(Revision, SourceMap)> {
        body::read(self, header, &self.definitions[header.name()])
    }

    pub(crate) fn errors(&self, header: &Header) -> Vec<swell_ir::Diagnostic> {
        body::errors(self, header, &self.definitions[header.name()])
    }

    pub(crate) fn key(&self, header: &Header) -> u128 {
        let definition = &self.definitions[header.name()];
        *definition.key.get_or_init(|| key::key(self, header, definition))
    }

    pub(crate) fn param_names(&self, name: &Name) -> swell_ir::Names {
        self.definitions[name].param_names(&self.bytes)
    }

    pub(crate) fn has_locations(&self, name: &Name) -> bool {
        self.definitions[name].subprogram.is_some()
    }

    pub(crate) fn place_of(&self, name: &Name) -> Option<Place> {
        self.symbols.get(name).cloned().map(Place::Text)
    }

    /// Those of the triple and of the data layout.
    pub(crate) fn target_places(&self) -> (Place, Place) {
        let place = |span: &Option<Range<usize>>| span.clone().map_or(Place::Nowhere, Place::Text);
        (place(&self.triple), place(&self.data_layout))
    }

    /// Passes on the result of a look-up, and remembers a failure.
    fn noting_absence<T>(&self, found: Option<T>) -> Option<T> {
        if found.is_none() {
            self.misses_something.store(true, Ordering::Relaxed);
        }
        found
    }

    fn parser(&self, offset: usize) -> Parser<'_> {
        Parser::new(self, offset)
    }
}
