//! Reads the file's outer blocks and the module's own records.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use swell_ir::{Module, Name, Scope, content_hash};

use super::codes::{self, block, module as code};
use super::metadata::Extras;
use super::stream::{BlockInfo, BlockSpan, Entry, Fields, Stream, text_of};
use super::types::Types;
use super::{Bitcode, Global, LocalTables, Resolver, attrs, damaged, fault, fields, unsupported};
use crate::upgrade::Builtin;
use crate::{Options, Result, layout, upgrade};

/// What is needed only while the module block is read.
#[derive(Default)]
struct Reader {
    bitcode: Bitcode,
    module: Module,
    /// These blocks need the types, which may come later.
    attr_blocks: Vec<BlockSpan>,
    extras: Extras,
    /// How many functions have a body.
    defined: u32,
    unnamed_count: u32,
}

pub(super) fn read(bytes: Arc<Vec<u8>>, options: Options) -> Result<(Bitcode, Module)> {
    let (span, strings) = outer_blocks(&bytes)?;
    let mut reader = Reader {
        bitcode: Bitcode { bytes: bytes.clone(), strings, ..Bitcode::default() },
        ..Reader::default()
    };
    // Growing would touch twice the memory, and for a library that is most of the time.
    let symbols = (reader.bitcode.strings.len() / 16).min(1 << 16);
    reader.bitcode.globals.reserve(symbols);
    reader.bitcode.bodies.reserve(symbols);
    let mut stream = Stream::enter(&bytes, &span, &BlockInfo::default());
    while let Some(entry) = stream.next()? {
        match entry {
            Entry::Record(code @ (code::VARIABLE | code::FUNCTION | code::ALIAS)) => {
                reader.symbol(code, &stream.operands, stream.entry_start)?
            }
            Entry::Record(code) => reader.record(code, &stream.operands)?,
            Entry::Block(span) => reader.block(&bytes, span)?,
        }
    }
    reader.bitcode.module_block = stream.into_replay();
    reader.finish(options)
}

/// The module and the string table.
fn outer_blocks(bytes: &[u8]) -> Result<(BlockSpan, Range<usize>)> {
    let word = |offset: usize| {
        bytes
            .get(offset..)
            .and_then(|rest| rest.first_chunk())
            .map_or(0, |&word| u32::from_le_bytes(word) as usize)
    };
    let range =
        if bytes.starts_with(codes::WRAPPER_MAGIC) { word(8)..word(8) + word(12) } else { 0..bytes.len() };
    if range.start % 4 != 0 || !bytes.get(range.clone()).is_some_and(|inner| inner.starts_with(codes::MAGIC))
    {
        return Err(damaged("its wrapper does not point at bitcode"));
    }
    let mut stream = Stream::over(bytes, range.start + codes::MAGIC.len()..range.end);
    let (mut module, mut strings) = (None, 0..0);
    // Tools pad the file with a few bytes.
    while stream.bits_left() > 64
        && let Some(entry) = stream.next()?
    {
        let Entry::Block(span) = entry else { return Err(damaged("a record is outside any block")) };
        match span.id {
            block::MODULE if module.is_some() => return Err(unsupported("bitcode with several modules")),
            block::MODULE => module = Some(span),
            block::STRINGS => {
                let mut inner = Stream::enter(bytes, &span, &BlockInfo::default());
                strings = inner.next_record().map(|_| inner.blob)?;
            }
            block::IDENTIFICATION => {
                let mut inner = Stream::enter(bytes, &span, &BlockInfo::default());
                while let Some(code) = inner.next_record()? {
                    if code == 2 && inner.operands != [0] {
                        return Err(unsupported("this epoch of the bitcode format"));
                    }
                }
            }
            _ => {}
        }
    }
    Ok((module.ok_or_else(|| damaged("it holds no module"))?, strings))
}

impl Reader {
    fn record(&mut self, code: u64, operands: &[u64]) -> Result<()> {
        let text = || Name::new(&text_of(operands));
        match code {
            code::VERSION if operands != [2] => return Err(unsupported("bitcode from before LLVM 5")),
            code::TRIPLE => self.module.triple = Some(text()),
            code::SOURCE_FILENAME => self.module.source_filename = Some(text()),
            code::DATA_LAYOUT => {
                self.bitcode.alloca_space =
                    fields::space(layout::alloca_space(&text()).map_err(fault)?.into())?;
                self.module.data_layout = Some(text());
            }
            code::SECTION => self.bitcode.sections.push(text()),
            code::COMDAT => self.bitcode.comdats.push(self.name_range(operands)?),

            code::ASM => return Err(unsupported("`module asm`")),
            code::IFUNC => return Err(unsupported("`ifunc`")),
            _ => {}
        }
        Ok(())
    }

    /// Where the name that a record starts with is.
    fn name_range(&self, operands: &[u64]) -> Result<Range<usize>> {
        let ([offset, size], strings) = (Fields(operands).padded(), &self.bitcode.strings);
        if offset.saturating_add(size) > strings.len() as u64 {
            return Err(damaged("a name is outside the string table"));
        }
        Ok(strings.start + offset as usize..strings.start + (offset + size) as usize)
    }

    fn symbol(&mut self, code: u64, operands: &[u64], position: usize) -> Result<()> {
        let (spelling, number) = (self.name_range(operands)?, self.bitcode.globals.len());
        let field = |index: usize| operands.get(index).copied().unwrap_or(0);
        let space = fields::space(match code {
            code::VARIABLE => field(3) >> 2,
            code::FUNCTION => field(18),
            _ => field(3),
        })?;
        let mut global = Global {
            spelling: spelling.clone(),
            name: OnceLock::new(),
            space,
            builtin: None,
            code: code as u8,
            position,
            header: OnceLock::new(),
            body: None,
        };
        let mut name = str::from_utf8(&self.bitcode.bytes[spelling])
            .map_err(|_| fault("a symbol's name must be UTF-8".into()))?;
        if name.is_empty() {
            name = global.name.get_or_init(|| self.unnamed_count.to_string().as_str().into());
            self.unnamed_count += 1;
        }
        if code == code::FUNCTION {
            let builtin = Builtin::from_name(name);
            if builtin.is_none()
                && self.bitcode.functions.insert(content_hash(name.as_bytes()), number).is_some()
            {
                return Err(fault(format!("`@{name}` is defined twice")));
            }
            global.builtin = builtin;
            global.body = (field(4) == 0).then_some(self.defined);
            self.defined += u32::from(global.body.is_some());
        }
        if !self.bitcode.constants.records.is_empty() {
            return Err(damaged("a symbol comes after the constants"));
        }
        self.bitcode.globals.push(global);

        self.bitcode.constants.first += 1;
        Ok(())
    }

    fn block(&mut self, bytes: &[u8], span: BlockSpan) -> Result<()> {
        if span.id == block::FUNCTION {
            self.bitcode.bodies.push(span);
            return Ok(());
        }
        let bitcode = &mut self.bitcode;
        let mut stream = Stream::enter(bytes, &span, &bitcode.info);
        match span.id {
            block::INFO => bitcode.info = BlockInfo::read(bytes, &span)?,
            block::TYPES => bitcode.types = Types::read(stream)?,
            block::ATTR_GROUPS | block::ATTR_LISTS => self.attr_blocks.push(span.clone()),
            block::CONSTANTS => bitcode.constants.read_constants(stream)?,
            block::METADATA => bitcode.metadata.read_metadata(bytes, stream, &mut self.extras)?,
            block::METADATA_KINDS | block::BUNDLE_TAGS | block::SYNC_SCOPES => {
                while stream.next_record()?.is_some() {
                    let mut fields = Fields(&stream.operands);
                    match span.id {
                        block::METADATA_KINDS => {
                            _ = bitcode.kinds.insert(fields.next()?, text_of(fields.0).as_str().into())
                        }
                        block::BUNDLE_TAGS => bitcode.bundle_tags.push(text_of(fields.0).as_str().into()),
                        _ => bitcode.scopes.push(
                            Scope::from_name(text_of(fields.0).as_bytes()).ok_or_else(|| text_of(fields.0)),
                        ),
                    }
                }
            }
            _ => return Ok(()),
        }
        bitcode.context.push(span.bytes);
        Ok(())
    }

    fn finish(self, options: Options) -> Result<(Bitcode, Module)> {
        let Reader { mut bitcode, mut module, attr_blocks, extras, defined, .. } = self;
        if defined as usize != bitcode.bodies.len() {
            return Err(damaged("the bodies do not match the functions"));
        }
        let of_kind = |id| attr_blocks.iter().find(|span| span.id == id);
        if let Some((groups, lists)) = of_kind(block::ATTR_GROUPS).zip(of_kind(block::ATTR_LISTS)) {
            let groups = attrs::read_groups(bitcode.enter(groups), &bitcode.types)?;
            bitcode.attr_lists = attrs::read_lists(bitcode.enter(lists), &groups)?;
        }
        bitcode.symbol_attachments.extend(
            extras
                .attachments
                .iter()
                .filter_map(|record| record.split_first())
                .map(|(&id, pairs)| (id, pairs.to_vec())),
        );
        bitcode.add_variables_and_aliases(&mut module)?;
        if options.content_names {
            bitcode.rename(&upgrade::name_by_content(&mut module));
        }
        let local = LocalTables::default();
        let mut resolver = Resolver::new(&bitcode, &local);
        let has_locations = extras.named.iter().any(|(name, _)| name.as_str() == "llvm.dbg.cu");
        for (name, ids) in extras.named {
            let nodes: Vec<_> = ids.into_iter().map(|id| resolver.metadata(id)).collect::<Result<_>>()?;
            upgrade::add_named_metadata(&mut module, name, nodes.into_iter().flatten());
        }
        Ok((Bitcode { has_locations, ..bitcode }, module))
    }
}
