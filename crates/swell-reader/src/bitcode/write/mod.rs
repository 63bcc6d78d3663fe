//! Writes a module as bitcode that LLVM 22 reads. As in printing, debug information is left out.
//!
//! Everything gets its number when it is first mentioned, but the numbers of values depend on how
//! many there are in all. So the module is encoded twice, and the first time only fills the tables.

mod attrs;
mod bits;
mod body;
mod tables;

use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use swell_ir::{Align, AttrList, Attrs, Constant, Header, Metadata, Module, Name, Scope, Symbol, Type};

use self::bits::{Bits, Block, characters};
use super::codes::{self, block, metadata, module as code};

/// Things numbered by first mention.
struct Numbering<T>(IndexSet<T, FxBuildHasher>);

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Numbering(IndexSet::default())
    }
}

impl<T: Hash + Eq> Numbering<T> {
    fn of(&mut self, item: T) -> u64 {
        self.0.insert_full(item).0 as u64
    }

    /// For a field in which 0 means none.
    fn of_optional(&mut self, item: Option<T>) -> u64 {
        item.map_or(0, |item| self.of(item) + 1)
    }

    fn len(&self) -> u64 {
        self.0.len() as u64
    }
}

#[derive(Default)]
struct Writer {
    globals: Numbering<Name>,
    /// Their declarations come after the module's own symbols.
    intrinsics: IndexMap<Name, Type, FxBuildHasher>,
    constants: Numbering<Constant>,
    types: Numbering<Type>,
    /// Each with its slot.
    attr_groups: Numbering<(u64, Attrs)>,
    attr_lists: Numbering<Vec<u64>>,
    strings: Numbering<Name>,
    /// Each with the symbol whose `distinct` nodes it holds, if it holds any.
    nodes: Numbering<(u32, Metadata)>,
    /// The symbol whose metadata is being numbered.
    owner: u32,
    kinds: Numbering<Name>,
    scopes: Numbering<Scope>,
    bundle_tags: Numbering<Name>,
    sections: Numbering<Name>,
    comdats: Numbering<Name>,
    string_table: Vec<u8>,
}

/// The module as bitcode.
pub fn write_bitcode(module: &Module) -> Vec<u8> {
    let mut writer = Writer::default();
    writer
        .globals
        .0
        .extend(module.variables.keys().chain(module.functions.keys()).chain(module.aliases.keys()).cloned());
    // These two have fixed numbers.
    writer
        .scopes
        .0
        .extend([Scope { level: swell_ir::ScopeLevel::SingleThread, one_space: false }, Scope::SYSTEM]);
    writer.module_block(module);
    (writer.owner, writer.string_table) = (0, Vec::new());
    let module_block = writer.module_block(module);
    let (mut identification, mut strings) = (Block::new(block::IDENTIFICATION), Block::new(block::STRINGS));
    identification.record(1, characters("swell"));
    identification.record(2, [0]);
    strings.blob(1, &[], writer.string_table);
    let mut bits = Bits::default();
    bits.bytes.extend(codes::MAGIC);
    [identification, module_block, strings].iter().for_each(|block| bits.block(block, 2));
    bits.bytes
}

fn position<T: PartialEq>(table: &[T], value: T) -> u64 {
    table.iter().position(|entry| *entry == value).expect("the table is complete") as u64
}

fn align_field(align: Option<Align>) -> u64 {
    align.map_or(0, |align| u64::from(align.log2()) + 1)
}

impl Writer {
    /// Makes each part after those that mention its entries, and writes it before them.
    fn module_block(&mut self, module: &Module) -> Block {
        let mut bodies = Block::new(block::MODULE);
        for function in module.functions.values() {
            function.body.iter().for_each(|revision| bodies.block(body::write(self, function, revision)));
        }
        let (symbols, metadata_tail) = self.symbols(module);
        let metadata = self.metadata_block(metadata_tail);
        let constants = self.constants_block();
        let [groups, lists] = self.attr_blocks();
        let mut out = Block::new(block::MODULE);
        out.record(code::VERSION, [2]);
        [self.types_block(), groups, lists].into_iter().for_each(|block| out.block(block));
        let texts = [
            (code::TRIPLE, &module.triple),
            (code::DATA_LAYOUT, &module.data_layout),
            (code::SOURCE_FILENAME, &module.source_filename),
        ];
        for (code, text) in texts.iter() {
            if let Some(text) = text {
                out.record(*code, characters(text));
            }
        }
        self.sections.0.iter().for_each(|section| out.record(code::SECTION, characters(section)));
        for comdat in self.comdats.0.clone() {
            out.record(code::COMDAT, self.name_fields(&comdat).into_iter().chain([1]));
        }
        out.append(symbols);
        out.block(constants);
        for block in self.name_blocks().into_iter().chain([metadata]) {
            out.block(block);
        }
        out.append(bodies);
        out
    }

    fn name_fields(&mut self, name: &str) -> [u64; 2] {
        self.string_table.extend(name.bytes());
        [self.string_table.len() - name.len(), name.len()].map(|field| field as u64)
    }

    /// The linkage, visibility, `unnamed_addr`, preemption, alignment, section and comdat.
    fn symbol_fields(&mut self, symbol: &Symbol, defined: bool) -> [u64; 7] {
        [
            codes::LINKAGES[position(&codes::LINKAGES.map(|(_, linkage)| linkage), symbol.linkage) as usize]
                .0,
            position(&codes::VISIBILITIES, symbol.visibility),
            position(&codes::UNNAMED_ADDRS, symbol.unnamed_addr),
            symbol.dso_local.into(),
            align_field(symbol.align),
            self.sections.of_optional(symbol.section.clone()),
            self.comdats.of_optional(symbol.comdat.clone().filter(|_| defined)),
        ]
    }

    /// The symbols' records, and those that end the metadata block.
    fn symbols(&mut self, module: &Module) -> (Block, Block) {
        let (mut out, mut tail) = (Block::new(block::MODULE), Block::new(block::METADATA));
        for variable in module.variables.values() {
            let (symbol, ty) = (&variable.symbol, self.ty(variable.ty));
            let [linkage, visibility, unnamed_addr, local, align, section, comdat] =
                self.symbol_fields(symbol, variable.initializer.is_some());
            let flags = u64::from(variable.constant) | 2 | u64::from(symbol.space) << 2;
            let initializer =
                variable.initializer.as_ref().map_or(0, |initializer| self.constant(initializer) + 1);
            let attrs = self.attr_list(&AttrList { function: variable.attrs.clone(), ..AttrList::default() });
            let external = variable.externally_initialized.into();
            let fields = [
                ty,
                flags,
                initializer,
                linkage,
                align,
                section,
                visibility,
                0,
                unnamed_addr,
                external,
                0,
                comdat,
                attrs,
                local,
            ];
            out.record(code::VARIABLE, self.name_fields(&symbol.name).into_iter().chain(fields));
        }
        for function in module.functions.values() {
            self.function(&mut out, &function.header, function.body.is_some());
        }
        for alias in module.aliases.values() {
            let [linkage, visibility, unnamed_addr, local, ..] = self.symbol_fields(&alias.symbol, false);
            let fields = [
                self.ty(alias.ty),
                alias.symbol.space.into(),
                self.constant(&alias.target),
                linkage,
                visibility,
                0,
                0,
                unnamed_addr,
                local,
            ];
            out.record(code::ALIAS, self.name_fields(&alias.symbol.name).into_iter().chain(fields));
        }
        for (name, ty) in self.intrinsics.clone() {
            out.record(
                code::FUNCTION,
                self.name_fields(&name).into_iter().chain([self.ty(ty), 0, 1]).chain([0; 14]),
            );
        }
        let declarations = module
            .functions
            .values()
            .filter(|function| function.body.is_none())
            .map(|function| &function.header.symbol);
        for symbol in module
            .variables
            .values()
            .map(|variable| &variable.symbol)
            .chain(declarations)
            .filter(|symbol| !symbol.metadata.is_empty())
        {
            self.owner += 1;
            tail.record(
                metadata::SYMBOL_ATTACHMENT,
                [self.globals.of(symbol.name.clone())].into_iter().chain(self.attachments(&symbol.metadata)),
            );
        }
        self.owner += 1;
        for (name, nodes) in &module.named_metadata {
            tail.record(metadata::NAME, characters(name));
            tail.record(metadata::NAMED_NODE, nodes.iter().map(|node| self.metadata(node, self.owner)));
        }
        (out, tail)
    }

    fn function(&mut self, out: &mut Block, header: &Header, defined: bool) {
        let [linkage, visibility, unnamed_addr, local, align, section, comdat] =
            self.symbol_fields(&header.symbol, defined);
        let (ty, attrs) = (
            self.ty(Type::function(header.ret, &header.params, header.variadic)),
            self.attr_list(&header.attrs),
        );
        let (conv, declared, space) = (header.conv.0.into(), (!defined).into(), header.symbol.space.into());
        let fields = [
            ty,
            conv,
            declared,
            linkage,
            attrs,
            align,
            section,
            visibility,
            0,
            unnamed_addr,
            0,
            0,
            comdat,
            0,
            0,
            local,
            space,
        ];
        out.record(code::FUNCTION, self.name_fields(header.name()).into_iter().chain(fields));
    }

    fn name_blocks(&self) -> [Block; 3] {
        let [mut kinds, mut tags, mut scopes] =
            [block::METADATA_KINDS, block::BUNDLE_TAGS, block::SYNC_SCOPES].map(Block::new);
        for (id, kind) in (0..).zip(&self.kinds.0) {
            kinds.record(metadata::KIND, [id].into_iter().chain(characters(kind)));
        }
        self.bundle_tags.0.iter().for_each(|tag| tags.record(1, characters(tag)));
        self.scopes.0.iter().for_each(|scope| scopes.record(1, characters(&scope.to_string())));
        [kinds, tags, scopes]
    }
}
