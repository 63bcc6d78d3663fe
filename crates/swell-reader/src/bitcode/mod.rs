//! Reads LLVM's bitcode, as versions 15 to 24 write it.
//!
//! Opening decodes the module's own records into flat tables and steps over the function blocks.
//! Headers, constants and metadata are made from those tables when they are first needed, so a large
//! library costs little more than its list of names.

mod attrs;
mod body;
mod codes;
mod constant;
mod fields;
mod inst;
mod metadata;
mod module;
mod stream;
mod symbols;
mod types;
mod write;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use swell_ir::{
    AttrList, Diagnostic, Hashed, Header, Module, Name, Place, Revision, Scope, SourceMap, Type, content_hash,
};

use self::stream::{BlockInfo, BlockSpan, Fields, Replay, Stream};
pub use self::write::write_bitcode;
use crate::nodes::Resolved;
use crate::upgrade::Builtin;
use crate::{Options, Result};

#[derive(Default)]
pub(crate) struct Bitcode {
    bytes: Arc<Vec<u8>>,
    info: BlockInfo,
    /// The string table, which holds the symbols' names.
    strings: Range<usize>,
    types: types::Types,
    attr_lists: Vec<AttrList>,
    sections: Vec<Name>,
    comdats: Vec<Range<usize>>,
    /// The first values, which the module's constants follow.
    globals: Vec<Global>,
    /// Decodes the records of `globals` again. Few of a library's are ever needed.
    module_block: Replay,
    bodies: Vec<BlockSpan>,
    /// The functions other than builtins, by the hash of their name.
    functions: FxHashMap<u128, usize>,
    constants: Table<constant::Built>,
    metadata: Table<Resolved>,
    /// By value number: pairs of a kind and a node.
    symbol_attachments: FxHashMap<u64, Vec<u64>>,
    kinds: FxHashMap<u64, Name>,
    scopes: Vec<std::result::Result<Scope, String>>,
    bundle_tags: Vec<Name>,
    alloca_space: u32,
    pub(crate) has_locations: bool,
    /// The blocks that a body's meaning depends on, and the hash of all that it does.
    context: Vec<Range<usize>>,
    context_hash: OnceLock<u128>,
}

struct Global {
    /// In the string table, unless `name` is set from the start.
    spelling: Range<usize>,
    name: OnceLock<Name>,
    space: u32,
    builtin: Option<Builtin>,
    /// Its record's code, and the bit at which that starts.
    code: u8,
    position: usize,
    header: OnceLock<Hashed<Header>>,
    /// Its place in `bodies`.
    body: Option<u32>,
}

impl Global {
    fn is_function(&self) -> bool {
        u64::from(self.code) == codes::module::FUNCTION
    }
}

/// Records that are kept for later, each with what was made of it.
struct Table<T> {
    /// The number of the first record.
    first: u64,
    records: Vec<Record<T>>,
    operands: Vec<u64>,
}

struct Record<T> {
    code: u64,
    /// For a constant, the number of its type.
    ty: u64,
    operands: Range<usize>,
    made: OnceLock<T>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { first: 0, records: Vec::new(), operands: Vec::new() }
    }
}

impl<T> Table<T> {
    fn starting_at(first: u64) -> Self {
        Table { first, ..Table::default() }
    }

    fn end(&self) -> u64 {
        self.first + self.records.len() as u64
    }

    fn push(&mut self, code: u64, ty: u64, operands: &[u64]) {
        let start = self.operands.len();
        self.operands.extend_from_slice(operands);
        self.records.push(Record { code, ty, operands: start..self.operands.len(), made: OnceLock::new() });
    }

    fn get(&self, id: u64) -> Option<(&Record<T>, Fields<'_>)> {
        let record = self.records.get(id.checked_sub(self.first)? as usize)?;
        Some((record, Fields(&self.operands[record.operands.clone()])))
    }
}

/// Makes constants and metadata from the module's tables and from those of one function.
struct Resolver<'a> {
    module: &'a Bitcode,
    local: &'a LocalTables,
    depth: u32,
    /// The metadata nodes that are being made, outermost first.
    open_nodes: Vec<u32>,
}

#[derive(Default)]
struct LocalTables {
    constants: Table<constant::Built>,
    metadata: Table<Resolved>,
}

impl<'a> Resolver<'a> {
    fn new(module: &'a Bitcode, local: &'a LocalTables) -> Resolver<'a> {
        Resolver { module, local, depth: 0, open_nodes: Vec::new() }
    }

    fn nested<T>(&mut self, make: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= crate::MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        let result = make(self);
        self.depth -= 1;
        result
    }
}

pub(crate) fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(codes::MAGIC) || bytes.starts_with(codes::WRAPPER_MAGIC)
}

fn fault(message: String) -> Box<Diagnostic> {
    Box::new(Diagnostic::new(Place::Nowhere, message))
}

#[cold]
fn damaged(how: &str) -> Box<Diagnostic> {
    fault(format!("the bitcode is damaged: {how}"))
}

#[cold]
fn unsupported(what: &str) -> Box<Diagnostic> {
    fault(format!("{what} is not supported"))
}

fn too_deep() -> Box<Diagnostic> {
    fault(format!(
        "a type, a constant or metadata nests deeper than the limit of {}, or contains itself",
        crate::MAX_DEPTH
    ))
}

fn in_symbol(name: &Name, mut error: Box<Diagnostic>) -> Box<Diagnostic> {
    error.place = Place::Symbol(name.clone());
    error
}

impl Bitcode {
    /// The module has no functions yet: [`Bitcode::header`] gives them.
    pub(crate) fn open(bytes: Arc<Vec<u8>>, options: Options) -> Result<(Bitcode, Module)> {
        module::read(bytes, options)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn function_number(&self, name: &Name) -> Option<usize> {
        self.functions.get(&content_hash(name.as_bytes())).copied()
    }

    pub(crate) fn is_defined(&self, name: &Name) -> bool {
        self.function_number(name).is_some_and(|number| self.globals[number].body.is_some())
    }

    pub(crate) fn header(&self, name: &Name) -> Result<Option<&Hashed<Header>>> {
        self.function_number(name).map(|number| self.header_at(number)).transpose()
    }

    /// In the order of the input.
    pub(crate) fn headers(&self) -> impl Iterator<Item = Result<&Hashed<Header>>> {
        let is_function =
            |&number: &usize| self.globals[number].is_function() && self.globals[number].builtin.is_none();
        (0..self.globals.len()).filter(is_function).map(|number| self.header_at(number))
    }

    fn body_at(&self, number: usize) -> Option<&BlockSpan> {
        Some(&self.bodies[self.globals[number].body? as usize])
    }

    fn body_span(&self, header: &Header) -> &BlockSpan {
        self.function_number(header.name())
            .and_then(|number| self.body_at(number))
            .expect("the function is defined")
    }

    pub(crate) fn body(&self, header: &Header) -> Result<(Revision, SourceMap)> {
        body::read(self, header, self.body_span(header)).map_err(|error| in_symbol(header.name(), error))
    }

    /// Numbers in a body count through the module's tables, so any change to those changes every key.
    pub(crate) fn key(&self, header: &Header) -> u128 {
        let context = self.context_hash.get_or_init(|| {
            let blocks: Vec<&[u8]> = self.context.iter().map(|range| &self.bytes[range.clone()]).collect();
            let names: Vec<_> = (0..self.globals.len())
                .map(|number| (self.name_at(number), self.globals[number].space))
                .collect();
            content_hash(&(blocks, names, self.alloca_space))
        });
        content_hash(&(
            context,
            header.ret,
            &header.params,
            &self.bytes[self.body_span(header).bytes.clone()],
        ))
    }

    fn name_at(&self, number: usize) -> &Name {
        let global = &self.globals[number];
        global.name.get_or_init(|| self.string(global.spelling.clone()))
    }

    fn string(&self, range: Range<usize>) -> Name {
        String::from_utf8_lossy(&self.bytes[range]).as_ref().into()
    }

    fn enter(&self, span: &BlockSpan) -> Stream<'_> {
        Stream::enter(&self.bytes, span, &self.info)
    }

    fn ty(&self, id: u64) -> Result<Type> {
        self.types.get(id)
    }
}
