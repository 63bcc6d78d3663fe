//! From an address in a code object to its place in the source, by the DWARF tables.

use gimli::{AttributeValue, EndianSlice, LittleEndian, UnitRef};
use object::{Object, ObjectSection};

use crate::CodeObject;
use crate::read::Elf;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

impl CodeObject<'_> {
    /// `file:line` of the instruction at `address`, then of each inlined call that it lies in, from the
    /// inside out. Nothing if the object has no line table that can be read.
    pub fn source_positions(&self, address: u64) -> Vec<String> {
        let Ok(file) = Elf::parse(self.bytes) else { return Vec::new() };
        let load = |id: gimli::SectionId| {
            let bytes = file.section_by_name(id.name()).and_then(|section| section.data().ok());
            Ok(Reader::new(bytes.unwrap_or_default(), LittleEndian))
        };
        let search = |dwarf: gimli::Dwarf<Reader>| -> gimli::Result<Vec<String>> {
            let mut headers = dwarf.units();
            while let Some(header) = headers.next()? {
                let unit = dwarf.unit(header)?;
                if let Some(position) = line_at(unit.unit_ref(&dwarf), address)? {
                    let calls = inlined_calls(unit.unit_ref(&dwarf), address)?;
                    return Ok([position].into_iter().chain(calls.into_iter().rev()).collect());
                }
            }
            Ok(Vec::new())
        };
        gimli::Dwarf::load(load).and_then(search).unwrap_or_default()
    }
}

/// An instruction that the compiler made up has no line, and takes that of the one before it.
fn line_at(unit: UnitRef<Reader>, address: u64) -> gimli::Result<Option<String>> {
    let Some(program) = unit.line_program.clone() else { return Ok(None) };
    let (mut rows, mut last) = (program.rows(), None);
    while let Some((_, row)) = rows.next_row()? {
        if row.address() > address {
            if let Some((file, line)) = last {
                return Ok(position(unit, file, line));
            }
        } else if row.end_sequence() {
            last = None;
        } else if let Some(line) = row.line() {
            last = Some((row.file_index(), line.get()));
        }
    }
    Ok(None)
}

/// From the outside in.
fn inlined_calls(unit: UnitRef<Reader>, address: u64) -> gimli::Result<Vec<String>> {
    let (mut entries, mut calls) = (unit.entries(), Vec::new());
    while let Some(entry) = entries.next_dfs()? {
        let Some(AttributeValue::FileIndex(file)) = entry.attr_value(gimli::DW_AT_call_file) else {
            continue;
        };
        let Some(line) = entry.attr_value(gimli::DW_AT_call_line).and_then(|it| it.udata_value()) else {
            continue;
        };
        let mut ranges = unit.die_ranges(entry)?;
        while let Some(range) = ranges.next()? {
            if (range.begin..range.end).contains(&address) {
                calls.extend(position(unit, file, line));
            }
        }
    }
    Ok(calls)
}

fn position(unit: UnitRef<Reader>, file: u64, line: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(file)?;
    let text = |value| Some(String::from_utf8_lossy(unit.attr_string(value).ok()?.slice()).into_owned());
    // Directory 0 is the one that the compiler ran in.
    let directory = file.directory(header).filter(|_| file.directory_index() > 0).and_then(text);
    let path = std::path::Path::new(&directory.unwrap_or_default()).join(text(file.path_name())?);
    Some(format!("{}:{line}", path.display()))
}
