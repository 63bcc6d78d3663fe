//! DWARF for the functions that have source locations: a line table, and the tree of inlined calls.
//!
//! Variables and types are not described. An instruction without a location counts as part of the
//! one before it.

use std::ops::Range;
use std::sync::Arc;

use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, FileId, LineProgram, LineString, RangeList,
    RelocateWriter, RelocationTarget, Sections, UnitEntryId,
};
use gimli::{DwAt, DwTag, Encoding, Format, LittleEndian, constants as dw};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use swell_ir::{Location, Origin, SourceFile, SourceMap, Subprogram};
use swell_object::{Object, Relocation, RelocationKind, SectionKind, Symbol};

use crate::emit::Compiled;

const ENCODING: Encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 5 };

/// A function that has been placed in the object.
pub(super) struct Placed<'a> {
    pub(super) symbol: usize,
    pub(super) compiled: &'a Compiled,
    pub(super) source: &'a SourceMap,
    pub(super) subprogram: &'a Arc<Subprogram>,
}

struct Describer<'a> {
    dwarf: DwarfUnit,
    /// The label that all addresses count from, and its offset in the section.
    base: (usize, u64),
    files: FxHashMap<&'a SourceFile, FileId>,
    /// What the inlined copies of each function refer to.
    abstracts: FxHashMap<&'a Subprogram, UnitEntryId>,
    /// Those of the current function.
    calls: IndexMap<CallKey<'a>, InlinedCall, FxBuildHasher>,
}

/// The inlined call that holds the call, if any, the callee, and the call's file, line and column.
type CallKey<'a> = (Option<usize>, &'a Subprogram, &'a SourceFile, u32, u32);

struct InlinedCall {
    entry: UnitEntryId,
    ranges: Vec<Range<u64>>,
}

/// `functions` are in one section, in order of address.
pub(super) fn add_debug_info(object: &mut Object, functions: &[Placed<'_>]) {
    let Some(first) = functions.first() else { return };
    let place = object.symbols[first.symbol].place;
    let base = object.add_symbol(Symbol { name: ".Ldebug_code".into(), place, ..Symbol::default() });
    let start_of =
        |function: &Placed<'_>| object.symbols[function.symbol].place.expect("it has been placed").1;
    let mut describer = Describer::new(&first.subprogram.file, (base, start_of(first)));
    let mut end = 0;
    for function in functions {
        let start = start_of(function) - describer.base.1;
        end = start + function.compiled.code.len() as u64;
        describer.add_function(function, start..end);
    }
    describer.set_extent(describer.dwarf.unit.root(), 0..end);
    let mut sections =
        Sections::new(SectionWriter { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
    describer.dwarf.write(&mut sections).expect("the entries are well formed");
    add_sections(object, &sections);
}

/// DWARF's strings end at a zero byte.
fn bytes_of(text: &str) -> Vec<u8> {
    text.bytes().filter(|&byte| byte != 0).collect()
}

impl<'a> Describer<'a> {
    fn new(file: &SourceFile, base: (usize, u64)) -> Self {
        let mut dwarf = DwarfUnit::new(ENCODING);
        let [directory, name] = [&file.directory, &file.name].map(|text| LineString::String(bytes_of(text)));
        dwarf.unit.line_program = LineProgram::new(ENCODING, Default::default(), directory, None, name, None);
        let mut describer = Describer {
            dwarf,
            base,
            files: FxHashMap::default(),
            abstracts: FxHashMap::default(),
            calls: IndexMap::default(),
        };
        let root = describer.dwarf.unit.root();
        describer.set_text(root, dw::DW_AT_producer, "swell");
        describer.set_text(root, dw::DW_AT_name, &file.name);
        describer.set_text(root, dw::DW_AT_comp_dir, &file.directory);
        describer
    }

    fn set(&mut self, entry: UnitEntryId, attribute: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(attribute, value);
    }

    fn set_text(&mut self, entry: UnitEntryId, attribute: DwAt, text: &str) {
        self.set(entry, attribute, AttributeValue::String(bytes_of(text)));
    }

    fn address(&self, offset: u64) -> Address {
        Address::Symbol { symbol: self.base.0, addend: offset as i64 }
    }

    fn set_extent(&mut self, entry: UnitEntryId, extent: Range<u64>) {
        self.set(entry, dw::DW_AT_low_pc, AttributeValue::Address(self.address(extent.start)));
        self.set(entry, dw::DW_AT_high_pc, AttributeValue::Udata(extent.end - extent.start));
    }

    fn file(&mut self, file: &'a SourceFile) -> FileId {
        let lines = &mut self.dwarf.unit.line_program;
        *self.files.entry(file).or_insert_with(|| {
            let directory = lines.add_directory(LineString::String(bytes_of(&file.directory)));
            lines.add_file(LineString::String(bytes_of(&file.name)), directory, None)
        })
    }

    fn add_entry(
        &mut self,
        parent: UnitEntryId,
        tag: DwTag,
        file: (DwAt, &'a SourceFile),
        numbers: &[(DwAt, u32)],
    ) -> UnitEntryId {
        let (entry, id) = (self.dwarf.unit.add(parent, tag), self.file(file.1));
        self.set(entry, file.0, AttributeValue::FileIndex(Some(id)));
        for &(attribute, number) in numbers.iter() {
            self.set(entry, attribute, AttributeValue::Udata(number.into()))
        }
        entry
    }

    fn add_subprogram(&mut self, subprogram: &'a Subprogram) -> UnitEntryId {
        let (file, line) = ((dw::DW_AT_decl_file, &subprogram.file), (dw::DW_AT_decl_line, subprogram.line));
        let entry = self.add_entry(self.dwarf.unit.root(), dw::DW_TAG_subprogram, file, &[line]);
        self.set_text(entry, dw::DW_AT_name, &subprogram.name);
        subprogram.linkage_name.iter().for_each(|name| self.set_text(entry, dw::DW_AT_linkage_name, name));
        entry
    }

    fn add_function(&mut self, function: &Placed<'a>, extent: Range<u64>) {
        let entry = self.add_subprogram(function.subprogram);
        self.set_extent(entry, extent.clone());
        let located = |&(offset, origin): &(u32, u32)| {
            Some((u64::from(offset), &**function.source.location(Origin(origin))?))
        };
        let rows: Vec<(u64, &Location)> = function.compiled.origins.iter().filter_map(located).collect();
        let address = self.address(extent.start);
        self.dwarf.unit.line_program.begin_sequence(Some(address));
        let mut position = None;
        let opening = (0, (&function.subprogram.file, function.subprogram.line, 0));
        let positions = rows.iter().map(|&(offset, at)| (offset, (&at.file, at.line, at.column)));
        for (offset, new) in
            rows.first().is_none_or(|row| row.0 != 0).then_some(opening).into_iter().chain(positions)
        {
            if position.replace(new) != Some(new) {
                self.add_row(offset, new);
            }
        }
        self.dwarf.unit.line_program.end_sequence(extent.end - extent.start);
        let ends = rows.iter().skip(1).map(|row| extent.start + row.0).chain([extent.end]);
        for (&(offset, location), end) in
            rows.iter().zip(ends).filter(|((offset, _), end)| extent.start + offset < *end)
        {
            self.add_to_calls(entry, location, extent.start + offset..end);
        }
        for call in std::mem::take(&mut self.calls).into_values() {
            let pairs = call
                .ranges
                .into_iter()
                .map(|range| gimli::write::Range::OffsetPair { begin: range.start, end: range.end });
            let list = self.dwarf.unit.ranges.add(RangeList(pairs.collect()));
            self.set(call.entry, dw::DW_AT_ranges, AttributeValue::RangeListRef(list));
        }
    }

    fn add_row(&mut self, offset: u64, (file, line, column): (&'a SourceFile, u32, u32)) {
        let file = self.file(file);
        let lines = &mut self.dwarf.unit.line_program;
        let row = lines.row();
        (row.address_offset, row.file, row.line, row.column) = (offset, file, line.into(), column.into());
        lines.generate_row();
    }

    /// Adds code to each inlined call that it is in. The innermost of very many are left out, so that
    /// the work stays linear.
    fn add_to_calls(&mut self, function: UnitEntryId, location: &'a Location, code: Range<u64>) {
        const MAX_CALLS: usize = 64;
        let chain: Vec<&Location> =
            std::iter::successors(Some(location), |at| at.inlined_at.as_deref()).collect();
        let mut outer = None;
        for &[callee, call] in chain.array_windows().rev().take(MAX_CALLS) {
            let key = (outer, &*callee.subprogram, &call.file, call.line, call.column);
            let index = self.calls.get_index_of(&key).unwrap_or_else(|| {
                let entry = self.add_call(
                    outer.map_or(function, |outer| self.calls[outer].entry),
                    &callee.subprogram,
                    call,
                );
                self.calls.insert_full(key, InlinedCall { entry, ranges: Vec::new() }).0
            });
            match &mut self.calls[index].ranges[..] {
                [.., last] if last.end == code.start => last.end = code.end,
                _ => self.calls[index].ranges.push(code.clone()),
            }
            outer = Some(index);
        }
    }

    fn add_call(&mut self, parent: UnitEntryId, callee: &'a Subprogram, call: &'a Location) -> UnitEntryId {
        let origin = self.abstracts.get(callee).copied().unwrap_or_else(|| {
            let origin = self.add_subprogram(callee);
            self.set(origin, dw::DW_AT_inline, AttributeValue::Inline(dw::DW_INL_inlined));
            *self.abstracts.entry(callee).or_insert(origin)
        });
        let numbers = [(dw::DW_AT_call_line, call.line), (dw::DW_AT_call_column, call.column)];
        let entry = self.add_entry(
            parent,
            dw::DW_TAG_inlined_subroutine,
            (dw::DW_AT_call_file, &call.file),
            &numbers,
        );
        self.set(entry, dw::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
        entry
    }
}

#[derive(Clone)]
struct SectionWriter {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<gimli::write::Relocation>,
}

impl RelocateWriter for SectionWriter {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        self.relocations.push(relocation);
    }
}

/// Each section gets a label, as a linker that joins several moves what they refer to in each other.
fn add_sections(object: &mut Object, sections: &Sections<SectionWriter>) {
    let mut added = Vec::new();
    let Ok(()) = sections.for_each(|id, writer| {
        if !writer.bytes.slice().is_empty() {
            let section = object.section(id.name(), SectionKind::Info);
            object.sections[section].append(writer.bytes.slice());
            let label = Symbol {
                name: format!(".L{}", &id.name()[1..]),
                place: Some((section, 0)),
                ..Symbol::default()
            };
            added.push((id, section, object.add_symbol(label), writer));
        }
        Ok::<(), std::convert::Infallible>(())
    });
    for &(_, section, _, writer) in &added {
        let relocations = &mut object.sections[section].relocations;
        relocations.extend(writer.relocations.iter().map(|relocation| Relocation {
            offset: relocation.offset as u64,
            kind: if relocation.size == 8 { RelocationKind::Abs64 } else { RelocationKind::Abs32 },
            symbol: match relocation.target {
                RelocationTarget::Symbol(symbol) => symbol,
                RelocationTarget::Section(id) => {
                    added.iter().find(|other| other.0 == id).expect("it has content").2
                }
            },
            addend: relocation.addend,
        }));
        relocations.sort_by_key(|relocation| relocation.offset);
    }
}
