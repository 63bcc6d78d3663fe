//! Metadata and debug locations, made on demand.

use swell_ir::{Metadata, Name};

use super::codes::metadata as code;
use super::stream::{Fields, Stream, text_of};
use super::{Record, Resolver, Table, damaged, too_deep};
use crate::nodes::{DebugNode, Resolved, Tree};
use crate::{Result, upgrade};

/// The records of a metadata block that are not nodes.
#[derive(Default)]
pub(super) struct Extras {
    pub(super) named: Vec<(Name, Vec<u64>)>,
    /// A symbol's value number, then pairs of a kind and a node.
    pub(super) attachments: Vec<Vec<u64>>,
}

impl Table<Resolved> {
    /// A string's record holds its range in `bytes`.
    pub(super) fn read_metadata(
        &mut self,
        bytes: &[u8],
        mut stream: Stream<'_>,
        extras: &mut Extras,
    ) -> Result<()> {
        let mut name = Name::default();
        while let Some(code) = stream.next_record()? {
            match code {
                code::STRINGS => self.read_strings(bytes, &stream)?,
                code::NAME => name = text_of(&stream.operands).as_str().into(),
                code::NAMED_NODE => extras.named.push((name.clone(), stream.operands.clone())),
                code::SYMBOL_ATTACHMENT => extras.attachments.push(stream.operands.clone()),
                code::KIND | code::INDEX_OFFSET | code::INDEX => {}
                code::STRING => return Err(damaged("a string is in a form older than LLVM 4")),
                code::VALUE | code::NODE | code::DISTINCT_NODE => self.push(code, 0, &stream.operands),
                _ => self.push(code, 0, &stream.operands[..stream.operands.len().min(DEBUG_FIELDS)]),
            }
        }
        Ok(())
    }

    /// The blob holds the lengths and then, from an offset on, the characters.
    fn read_strings(&mut self, bytes: &[u8], stream: &Stream<'_>) -> Result<()> {
        let ([count, offset], blob) = (Fields(&stream.operands).padded(), stream.blob.clone());
        let too_long = || damaged("strings do not fit their record");
        if offset > blob.len() as u64 || count > offset * 2 {
            return Err(too_long());
        }
        let mut start = blob.start as u64 + offset;
        let mut lengths = Stream::over(bytes, blob.start..start as usize);
        for _ in 0..count {
            let end = start
                .checked_add(lengths.vbr(6))
                .filter(|&end| end <= blob.end as u64)
                .ok_or_else(too_long)?;
            self.push(code::STRING, 0, &[std::mem::replace(&mut start, end), end]);
        }
        Ok(())
    }
}

/// How many fields of a node of debug information are ever read.
const DEBUG_FIELDS: usize = 6;

impl<'a> Resolver<'a> {
    fn record(&self, id: u64) -> Result<(&'a Record<Resolved>, Fields<'a>)> {
        let found = self.module.metadata.get(id).or_else(|| self.local.metadata.get(id));
        found.ok_or_else(|| damaged(&format!("there is no metadata number {id}")))
    }

    /// `None` if it is dropped.
    pub(super) fn metadata(&mut self, id: u64) -> Result<Option<Metadata>> {
        Ok(self.tree(id)?.and_then(|tree| tree.metadata))
    }

    /// From pairs of a kind and a node.
    pub(super) fn attachments(&mut self, pairs: &[u64]) -> Result<Vec<(Name, Metadata)>> {
        let mut entries = Vec::new();
        for &[kind, node] in pairs.as_chunks().0 {
            let kind =
                self.module.kinds.get(&kind).ok_or_else(|| damaged("a kind of metadata has no name"))?;
            if !upgrade::is_positional(kind.as_bytes()) {
                let node = self.metadata(node)?.filter(|node| matches!(node, Metadata::Node(_)));
                entries.extend(node.map(|node| (kind.clone(), node)));
            }
        }
        Ok(entries)
    }

    /// `None` for debug information.
    fn tree(&mut self, id: u64) -> Result<Option<Tree>> {
        let (record, fields) = self.record(id)?;
        if let Some(Resolved::Tree(tree)) = record.made.get() {
            return Ok(Some(tree.clone()));
        }
        let tree = match (record.code, fields.padded()) {
            (code::STRING, [start, end]) => {
                Tree::leaf(Some(Metadata::String(self.module.string(start as usize..end as usize))))
            }
            (code::VALUE, [_, value]) => Tree::leaf(Some(Metadata::constant(self.constant(value)?))),
            (code::NODE | code::DISTINCT_NODE, _) => {
                match Tree::back_reference(&self.open_nodes, id as u32) {
                    Some(tree) => return Ok(Some(tree)),
                    None => self.nested(|resolver| {
                        resolver.node(id as u32, record.code == code::DISTINCT_NODE, fields.0)
                    })?,
                }
            }
            _ => return Ok(None),
        };
        _ = record.made.set(Resolved::Tree(tree.clone()));
        Ok(Some(tree))
    }

    fn node(&mut self, id: u32, distinct: bool, operands: &[u64]) -> Result<Tree> {
        self.open_nodes.push(id);
        let mut children = Vec::with_capacity(operands.len());
        for operand in operands {
            children.extend(match operand.checked_sub(1) {
                Some(child) => self.tree(child)?,
                None => Some(Tree::leaf(Some(Metadata::Null))),
            });
        }
        self.open_nodes.pop();
        Tree::node(children, Some((id, distinct))).ok_or_else(too_deep)
    }

    /// By a field in which 0 means none, like the next.
    fn debug_string(&mut self, field: u64) -> Result<Option<Name>> {
        Ok(match field.checked_sub(1).map(|id| self.metadata(id)).transpose()?.flatten() {
            Some(Metadata::String(text)) => Some(text),
            _ => None,
        })
    }

    pub(super) fn debug_node(&mut self, field: u64) -> Result<DebugNode> {
        let Some(id) = field.checked_sub(1) else { return Ok(DebugNode::Other) };
        let (record, fields) = self.record(id)?;
        if let Some(Resolved::Debug(node)) = record.made.get() {
            return Ok(node.clone());
        }
        let node = self.nested(|r| {
            Ok(match (record.code, fields.padded::<DEBUG_FIELDS>()) {
                (code::LOCATION, [_, line, column, scope, inlined_at, _]) => {
                    r.location([line, column, scope.wrapping_add(1), inlined_at])?
                }
                (code::FILE, [_, name, directory, ..]) => {
                    DebugNode::file(r.debug_string(directory)?, r.debug_string(name)?)
                }
                (code::SUBPROGRAM, [_, _, name, linkage_name, file, line]) => DebugNode::subprogram(
                    r.debug_string(name)?,
                    r.debug_string(linkage_name)?,
                    r.debug_node(file)?,
                    line as u32,
                ),
                (code::LEXICAL_BLOCK | code::LEXICAL_BLOCK_FILE, [_, scope, file, ..]) => {
                    r.debug_node(scope)?.block(r.debug_node(file)?)
                }
                _ => DebugNode::Other,
            })
        })?;
        if !matches!(record.code, code::STRING | code::VALUE | code::NODE | code::DISTINCT_NODE) {
            _ = record.made.set(Resolved::Debug(node.clone()));
        }
        Ok(node)
    }

    pub(super) fn location(&mut self, [line, column, scope, inlined_at]: [u64; 4]) -> Result<DebugNode> {
        Ok(self.debug_node(scope)?.location(line as u32, column as u32, self.debug_node(inlined_at)?))
    }
}
