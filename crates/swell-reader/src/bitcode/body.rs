//! Reads a function block: its tables, the numbering of its values, and its names and attachments.

use rustc_hash::FxHashMap;
use swell_ir::{
    Attachments, Block, CallSite, Hashed, Header, Inst, Metadata, Name, Names, Revision, SourceMap, Type,
    Value,
};

use super::codes::{block, inst as code};
use super::metadata::Extras;
use super::stream::{BlockSpan, Entry, Fields, Stream, text_of};
use super::{Bitcode, LocalTables, Resolver, Table, damaged, fields, unsupported};
use crate::assemble::Assembler;
use crate::{Result, upgrade};

pub(super) struct BodyReader<'a> {
    pub(super) module: &'a Bitcode,
    pub(super) resolver: Resolver<'a>,
    pub(super) out: Assembler,
    /// The number of the first parameter. Constants of the function follow, and then results.
    first_local: u32,
    locals: Vec<Option<Value>>,
    /// The module's values that were used.
    globals: FxHashMap<u32, Value>,
    forward: FxHashMap<u32, Value>,
    blocks: Vec<Block>,
    started_blocks: usize,
    /// For each instruction of the input: what it became, and the number of its value.
    insts: Vec<(Option<Inst>, Option<u32>)>,
    /// By the fields for attributes and markers, and the number of fixed parameters.
    pub(super) sites: FxHashMap<(u64, u64, Option<u32>), Hashed<CallSite>>,
    /// Those of the next call.
    pub(super) bundles: Vec<(Name, Vec<Value>)>,
}

/// The blocks that follow a function's instructions.
#[derive(Default)]
pub(super) struct Trailer {
    names: Option<BlockSpan>,
    attachments: Option<BlockSpan>,
}

/// Reads up to the first instruction: gives the tables, the number of blocks and that first entry.
fn prologue(
    module: &Bitcode,
    header: &Header,
    stream: &mut Stream<'_>,
) -> Result<(LocalTables, u64, Option<Entry>)> {
    let constants = Table::starting_at(module.constants.end() + header.params.len() as u64);
    let mut tables = LocalTables { constants, metadata: Table::starting_at(module.metadata.end()) };
    let mut block_count = 0;
    loop {
        match stream.next()? {
            Some(Entry::Record(code::BLOCK_COUNT)) => block_count = Fields(&stream.operands).next()?,
            Some(Entry::Block(span)) if span.id == block::CONSTANTS => {
                tables.constants.read_constants(module.enter(&span))?
            }
            Some(Entry::Block(span)) if span.id == block::METADATA => {
                tables.metadata.read_metadata(&module.bytes, module.enter(&span), &mut Extras::default())?
            }
            _ if block_count == 0 || block_count > stream.bits_left() as u64 + 1 => {
                return Err(damaged("the number of blocks is wrong"));
            }
            entry => return Ok((tables, block_count, entry)),
        }
    }
}

impl Trailer {
    fn note(&mut self, span: BlockSpan) {
        match span.id {
            block::NAMES => self.names = Some(span),
            block::ATTACHMENTS => self.attachments = Some(span),
            _ => {}
        }
    }

    /// The function's own attachments, found without building its body.
    pub(super) fn skim(module: &Bitcode, header: &Header, span: &BlockSpan) -> Result<Vec<(Name, Metadata)>> {
        let mut stream = module.enter(span);
        let (tables, ..) = prologue(module, header, &mut stream)?;
        while let Some(entry) = stream.next()? {
            if let Entry::Block(span @ BlockSpan { id: block::ATTACHMENTS, .. }) = entry {
                let mut inner = module.enter(&span);
                if inner.next_record()?.is_some() && inner.operands.len().is_multiple_of(2) {
                    return Resolver::new(module, &tables).attachments(&inner.operands);
                }
            }
        }
        Ok(Vec::new())
    }
}

pub(super) fn read(module: &Bitcode, header: &Header, span: &BlockSpan) -> Result<(Revision, SourceMap)> {
    let mut stream = module.enter(span);
    let (tables, block_count, mut next) = prologue(module, header, &mut stream)?;
    let mut out = Assembler::new(&header.params, span.bytes.len() / 6);
    let params = (0..header.params.len()).map(|index| Some(Value::param(index)));
    let mut reader = BodyReader {
        module,
        resolver: Resolver::new(module, &tables),
        first_local: module.constants.end() as u32,
        locals: params.chain(tables.constants.records.iter().map(|_| None)).collect(),
        globals: FxHashMap::default(),
        forward: FxHashMap::default(),
        blocks: (0..block_count).map(|_| out.new_block()).collect(),
        started_blocks: 0,
        insts: Vec::new(),
        sites: FxHashMap::default(),
        bundles: Vec::new(),
        out,
    };
    let (mut trailer, mut location) = (Trailer::default(), None);
    while let Some(entry) = next {
        let fields = Fields(&stream.operands);
        match entry {
            Entry::Block(span) => trailer.note(span),
            Entry::Record(code @ (code::LOCATION | code::SAME_LOCATION)) if !reader.insts.is_empty() => {
                if code == code::LOCATION {
                    location = reader.resolver.location(fields.padded())?.into_location();
                }
                reader.out.set_location(location.clone());
            }
            Entry::Record(code::FIRST_DEBUG_RECORD..=code::LAST_DEBUG_RECORD) => {}
            Entry::Record(code) => reader.statement(code, fields)?,
        }
        next = stream.next()?;
    }
    reader.finish(header, trailer)
}

impl BodyReader<'_> {
    fn statement(&mut self, code: u64, fields: Fields<'_>) -> Result<()> {
        if !self.out.is_in_block() {
            self.out.start_block(self.block(self.started_blocks as u64)?, None);
            self.started_blocks += 1;
        }
        if code == code::BUNDLE {
            return self.bundle(fields);
        }
        self.out.start_inst(0);
        let value = self.instruction(code, fields)?.filter(|&value| self.out.ty(value) != Type::VOID);
        self.insts.push((self.out.last(), value.map(|_| self.next_id())));
        let Some(value) = value else { return Ok(()) };
        if let Some(placeholder) = self.forward.remove(&self.next_id()) {
            if self.out.ty(placeholder) != self.out.ty(value) {
                return Err(damaged("a value is used with another type than it has"));
            }
            self.out.resolve(placeholder, value);
        }
        self.locals.push(Some(value));
        Ok(())
    }

    fn finish(mut self, header: &Header, trailer: Trailer) -> Result<(Revision, SourceMap)> {
        if self.out.is_in_block() || self.started_blocks != self.blocks.len() || !self.forward.is_empty() {
            return Err(damaged("a body lacks some of its blocks or values"));
        }
        self.out.drop_tokens().map_err(|_| unsupported(upgrade::STRAY_TOKEN))?;
        if let Some(span) = trailer.attachments {
            self.attachments(&span)?;
        }
        if let Some(span) = trailer.names {
            self.names(header, &span)?;
        }
        Ok(self.out.finish())
    }

    fn attachments(&mut self, span: &BlockSpan) -> Result<()> {
        let mut stream = self.module.enter(span);
        let mut known: FxHashMap<Vec<u64>, Attachments> = FxHashMap::default();
        while stream.next_record()?.is_some() {
            if let (pairs, []) = stream.operands.as_chunks() {
                let is_debug = |[kind, _]: &&[u64; 2]| {
                    self.module.kinds.get(kind).is_some_and(|kind| kind.as_str() == "dbg")
                };
                let field = pairs.iter().find(is_debug).map_or(0, |[_, node]| node.wrapping_add(1));
                self.out.source.subprogram = self.resolver.debug_node(field)?.into_subprogram();
                continue;
            }
            let (&(inst, _), pairs) =
                (fields::select(&self.insts, stream.operands[0], "instruction")?, &stream.operands[1..]);
            if !known.contains_key(pairs) {
                known.insert(pairs.to_vec(), upgrade::attachments(self.resolver.attachments(pairs)?));
            }
            inst.into_iter().for_each(|inst| self.out.attach_to(inst, known[pairs].clone()));
        }
        Ok(())
    }

    fn names(&mut self, header: &Header, span: &BlockSpan) -> Result<()> {
        let mut stream = self.module.enter(span);
        let (mut values, mut blocks) = (vec![None; self.locals.len()], vec![None; self.blocks.len()]);
        while let Some(code) = stream.next_record()? {
            let mut fields = Fields(&stream.operands);
            let id = fields.next()? as usize;
            let entry = if code == 2 {
                blocks.get_mut(id)
            } else {
                values.get_mut(id.wrapping_sub(self.first_local as usize))
            };
            *entry.ok_or_else(|| damaged("a name belongs to nothing"))? = Some(text_of(fields.0));
        }
        let source = &mut self.out.source;
        source.params = values[..header.params.len()].iter().map(Option::as_ref).collect();
        source.blocks = Names::from_iter(blocks);
        source.insts =
            self.insts.iter().map(|&(_, id)| values[(id? - self.first_local) as usize].as_ref()).collect();
        Ok(())
    }

    #[inline]
    pub(super) fn next_id(&self) -> u32 {
        self.first_local + self.locals.len() as u32
    }

    /// Most operands count back from the instruction's own number.
    #[inline]
    pub(super) fn absolute(&self, relative: u64) -> u32 {
        self.next_id().wrapping_sub(relative as u32)
    }

    pub(super) fn block(&self, id: u64) -> Result<Block> {
        fields::select(&self.blocks, id, "block").copied()
    }

    /// `ty` is the type that the value must have, which a later one needs.
    #[inline]
    pub(super) fn value_by_id(&mut self, id: u32, ty: Option<Type>) -> Result<Value> {
        let value = match self.locals.get(id.wrapping_sub(self.first_local) as usize) {
            Some(&Some(value)) => value,
            _ => self.unseen_value(id, ty)?,
        };
        if ty.is_some_and(|ty| ty != self.out.ty(value)) {
            return Err(damaged("a value is used with another type than it has"));
        }
        Ok(value)
    }

    fn unseen_value(&mut self, id: u32, ty: Option<Type>) -> Result<Value> {
        if id >= self.next_id() {
            let ty = ty.ok_or_else(|| damaged("a value is used before its definition"))?;
            return Ok(*self.forward.entry(id).or_insert_with(|| self.out.placeholder(ty)));
        }
        if let Some(&value) = self.globals.get(&id) {
            return Ok(value);
        }
        let value = self.resolver.constant(id.into()).map(|constant| self.out.constant(constant))?;
        match id.checked_sub(self.first_local) {
            Some(local) => self.locals[local as usize] = Some(value),
            None => _ = self.globals.insert(id, value),
        }
        Ok(value)
    }

    /// An operand whose type the instruction implies.
    #[inline]
    pub(super) fn value(&mut self, fields: &mut Fields<'_>, ty: Type) -> Result<Value> {
        self.value_by_id(self.absolute(fields.next()?), Some(ty))
    }

    /// An operand that is followed by its type if it is defined later.
    #[inline]
    pub(super) fn typed_value(&mut self, fields: &mut Fields<'_>) -> Result<Value> {
        let id = self.absolute(fields.next()?);
        let ty = if id >= self.next_id() { Some(self.module.types.of_value(fields.next()?)?) } else { None };
        self.value_by_id(id, ty)
    }
}
