//! The linked code object that the runtime loads.
//!
//! It has up to three segments: read-only, code, and writable. Every reference is resolved here,
//! except that the loader adds its base to the addresses that are stored in data.

use std::collections::HashMap;

use object::elf;
use object::write::elf::{ProgramHeader, Rel, SectionHeader};

use super::file::{File, HEADER_BYTES, RELOCATION_BYTES, SYMBOL_BYTES, encoder};
use crate::RelocationKind::*;
use crate::SectionKind::*;
use crate::{Binding, Object, R_AMDGPU_RELATIVE64, Relocation, Symbol, Visibility};

const PAGE_BYTES: u64 = 0x1000;

impl Object {
    /// Fails on an undefined symbol, or a reference that the loader could not follow.
    pub fn to_shared(&self) -> Result<Vec<u8>, String> {
        let mut relocations = self.sections.iter().flat_map(|section| &section.relocations);
        if relocations.any(|relocation| matches!(relocation.kind, GotPcRel32Lo | GotPcRel32Hi)) {
            return self.with_offset_table().to_shared();
        }
        let is_exported =
            |symbol: &Symbol| symbol.binding != Binding::Local && symbol.visibility != Visibility::Hidden;
        let defined =
            || self.symbols.iter().filter(|symbol| symbol.place.is_some() && !symbol.name.starts_with(".L"));
        let exported: Vec<_> = defined().filter(|it| is_exported(it)).map(|it| (it, it.binding)).collect();

        let mut file = File::new(self);
        let tables = DynamicTables::add(self, &mut file, &exported);
        file.add_sections(ReadOnly);
        file.add_sections(Code);
        let dynamic_header = encoder().dynamic_section_header(tables.strings as u32);
        let dynamic = file.add(".dynamic", dynamic_header, tables.dynamic_section(&file));
        [Data, Zeroed, Info].into_iter().for_each(|kind| file.add_sections(kind));
        let segments = lay_out(&mut file);

        file.contents[tables.symbols] = file.symbol_table(&exported).0.into();
        file.contents[dynamic] = tables.dynamic_section(&file).into();
        let for_loader = self.relocate(&mut file)?;
        if let Some(index) = tables.relocations {
            file.contents[index] = for_loader.into();
        }
        let local = defined().filter(|symbol| !is_exported(symbol)).map(|symbol| (symbol, Binding::Local));
        file.add_symbols(&local.chain(exported).collect::<Vec<_>>());
        Ok(file.finish(elf::ET_DYN, &segments))
    }

    /// A copy in which references through the global offset table are plain ones to a new section.
    fn with_offset_table(&self) -> Object {
        let mut object = self.clone();
        let got = object.section(".got", Data);
        let start = object.sections[got].align(8);
        let base = object.add_symbol(Symbol {
            name: ".Lgot".into(),
            place: Some((got, start)),
            ..Symbol::default()
        });
        let (mut slots, mut entries) = (HashMap::new(), Vec::new());
        for relocation in object.sections.iter_mut().flat_map(|section| &mut section.relocations) {
            relocation.kind = match relocation.kind {
                GotPcRel32Lo => Rel32Lo,
                GotPcRel32Hi => Rel32Hi,
                _ => continue,
            };
            let symbol = std::mem::replace(&mut relocation.symbol, base);
            relocation.addend += *slots.entry(symbol).or_insert_with(|| {
                let offset = 8 * entries.len() as u64;
                entries.push(Relocation { offset: start + offset, kind: Abs64, symbol, addend: 0 });
                offset as i64
            });
        }
        object.sections[got].append_zeros(8 * entries.len() as u64);
        object.sections[got].relocations.extend(entries);
        object
    }

    /// Whether the loader must finish a relocation of a loaded section.
    fn needs_loader(&self, relocation: &Relocation) -> bool {
        relocation.kind == Abs64 && self.symbols[relocation.symbol].place.is_some()
    }

    /// Applies the relocations, and gives the entries of those left to the loader.
    fn relocate(&self, file: &mut File) -> Result<Vec<u8>, String> {
        let mut for_loader = Vec::new();
        for (section, index) in self.sections.iter().zip(file.indices.clone()) {
            for relocation in &section.relocations {
                let symbol = &self.symbols[relocation.symbol];
                let null = (symbol.binding == Binding::Weak && relocation.kind == Abs64).then_some(0);
                let base = file
                    .address(symbol)
                    .or(null)
                    .ok_or_else(|| format!("undefined symbol `{}`", symbol.name))?;
                let target = base.wrapping_add_signed(relocation.addend);
                let place = file.headers[index].sh_addr + relocation.offset;
                let value = match relocation.kind {
                    Rel32 | Rel32Lo | Rel64 => target.wrapping_sub(place),
                    Rel32Hi => target.wrapping_sub(place) >> 32,
                    Abs32 | Abs64 if section.kind == Info => target,
                    Abs64 if self.needs_loader(relocation) => {
                        let r_type = elf::RelocationType(R_AMDGPU_RELATIVE64);
                        let entry = Rel { r_offset: place, r_sym: 0, r_type, r_addend: target as i64 };
                        encoder().relocation(&mut for_loader, true, &entry);
                        0
                    }
                    Abs64 => target,
                    _ => return Err(format!("the address of `{}` does not fit in 32 bits", symbol.name)),
                };
                let (offset, size) = (relocation.offset as usize, relocation.kind.size_bytes());
                file.contents[index].to_mut()[offset..offset + size]
                    .copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
        Ok(for_loader)
    }
}

/// The indices of the sections that `.dynamic` points to.
struct DynamicTables {
    symbols: usize,
    strings: usize,
    hash: usize,
    relocations: Option<usize>,
}

impl DynamicTables {
    /// Adds them at their final sizes. The symbols and relocations are filled in after layout.
    fn add(object: &Object, file: &mut File, exported: &[(&Symbol, Binding)]) -> DynamicTables {
        let (table, names) = file.symbol_table(exported);
        let symbols = file.headers.len();
        file.add(".dynsym", encoder().dynsym_section_header(symbols as u32 + 2, 1), table);
        let hash = file.add(".hash", encoder().hash_section_header(symbols as u32), hash_table(exported));
        let strings = file.add(".dynstr", encoder().dynstr_section_header(), names);
        let loaded = object.sections.iter().filter(|section| section.kind != Info);
        let count =
            loaded.flat_map(|section| &section.relocations).filter(|it| object.needs_loader(it)).count();
        let header = encoder().relocation_section_header(true);
        let header = SectionHeader { sh_flags: elf::SHF_ALLOC, sh_link: symbols as u32, ..header };
        let relocations =
            (count > 0).then(|| file.add(".rela.dyn", header, vec![0; count * RELOCATION_BYTES]));
        DynamicTables { symbols, strings, hash, relocations }
    }

    fn dynamic_section(&self, file: &File) -> Vec<u8> {
        let mut entries = vec![
            (elf::DT_SYMTAB, file.headers[self.symbols].sh_addr),
            (elf::DT_SYMENT, SYMBOL_BYTES as u64),
            (elf::DT_STRTAB, file.headers[self.strings].sh_addr),
            (elf::DT_STRSZ, file.headers[self.strings].sh_size),
            (elf::DT_HASH, file.headers[self.hash].sh_addr),
        ];
        if let Some(header) = self.relocations.map(|index| &file.headers[index]) {
            entries.extend([(elf::DT_RELA, header.sh_addr), (elf::DT_RELASZ, header.sh_size)]);
            entries.push((elf::DT_RELAENT, RELOCATION_BYTES as u64));
        }
        let mut bytes = Vec::new();
        for (tag, value) in entries.into_iter().chain([(elf::DT_NULL, 0)]) {
            encoder().dynamic(&mut bytes, tag, value).expect("a 64-bit entry holds any value");
        }
        bytes
    }
}

/// The System V hash table, with as many buckets as symbols.
fn hash_table(symbols: &[(&Symbol, Binding)]) -> Vec<u8> {
    let count = symbols.len() + 1;
    let (mut buckets, mut chains) = (vec![0; count], vec![0; count]);
    for ((symbol, _), index) in symbols.iter().zip(1u32..) {
        let bucket = &mut buckets[elf::hash(symbol.name.as_bytes()) as usize % count];
        chains[index as usize] = std::mem::replace(bucket, index);
    }
    [count as u32; 2].into_iter().chain(buckets).chain(chains).flat_map(u32::to_le_bytes).collect()
}

/// Gives the loaded sections their offsets and addresses. Each segment starts a page further from
/// its place in the file than the last, so that segments share no page and the file has no gaps.
fn lay_out(file: &mut File) -> Vec<ProgramHeader> {
    let loaded = file.headers.iter().filter(|header| header.sh_flags.contains(elf::SHF_ALLOC)).count();
    let headers = &mut file.headers[1..=loaded];
    let described = |header: &SectionHeader| match header.sh_type {
        elf::SHT_NOTE => Some(elf::PT_NOTE),
        elf::SHT_DYNAMIC => Some(elf::PT_DYNAMIC),
        _ => None,
    };
    let page = headers.iter().map(|header| header.sh_addralign).fold(PAGE_BYTES, u64::max);
    let count = 1
        + headers.chunk_by(|a, b| a.sh_flags == b.sh_flags).count()
        + headers.iter().filter_map(described).count();
    let table_bytes = encoder().program_header_size() * count as u64;
    let mut segments = vec![segment(elf::PT_PHDR, elf::PF_R, HEADER_BYTES, HEADER_BYTES, table_bytes, 8)];
    let (mut end, mut shift) = (HEADER_BYTES + table_bytes, 0);
    for group in headers.chunk_by_mut(|a, b| a.sh_flags == b.sh_flags) {
        let start = if shift == 0 { 0 } else { end.next_multiple_of(group[0].sh_addralign.max(1)) };
        let mut load = segment(elf::PT_LOAD, permissions(&group[0]), start, start + shift, 0, page);
        for header in group {
            header.sh_offset = end.next_multiple_of(header.sh_addralign.max(1));
            header.sh_addr = header.sh_offset + shift;
            end = header.sh_offset + header.sh_size;
            load.p_memsz = end - start;
            if header.sh_type != elf::SHT_NOBITS {
                load.p_filesz = load.p_memsz;
            }
        }
        segments.push(load);
        shift += page;
    }
    segments.extend(headers.iter().filter_map(|it| {
        Some(segment(described(it)?, permissions(it), it.sh_offset, it.sh_addr, it.sh_size, it.sh_addralign))
    }));
    segments
}

fn permissions(header: &SectionHeader) -> elf::ProgramFlags {
    match header.sh_flags {
        flags if flags.contains(elf::SHF_EXECINSTR) => elf::PF_R | elf::PF_X,
        flags if flags.contains(elf::SHF_WRITE) => elf::PF_R | elf::PF_W,
        _ => elf::PF_R,
    }
}

fn segment(
    p_type: elf::ProgramType,
    p_flags: elf::ProgramFlags,
    p_offset: u64,
    address: u64,
    size: u64,
    p_align: u64,
) -> ProgramHeader {
    ProgramHeader {
        p_type,
        p_flags,
        p_offset,
        p_vaddr: address,
        p_paddr: address,
        p_filesz: size,
        p_memsz: size,
        p_align,
    }
}
