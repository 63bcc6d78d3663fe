//! What linked and relocatable ELF files share: sections, symbol tables and headers.

use std::borrow::Cow;

use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian, elf};

use crate::{Binding, Object, Section, SectionKind, Symbol};

pub(super) const HEADER_BYTES: u64 = 64;
pub(super) const SYMBOL_BYTES: usize = 24;
pub(super) const RELOCATION_BYTES: usize = 24;

pub(super) fn encoder() -> Encoder<LittleEndian> {
    Encoder::new(LittleEndian, true, elf::EM_AMDGPU)
}

/// A file being put together. Section 0 is the null section.
pub(super) struct File<'a> {
    object: &'a Object,
    pub headers: Vec<SectionHeader>,
    pub contents: Vec<Cow<'a, [u8]>>,
    names: Vec<u8>,
    /// The index in this file of each of the object's sections.
    pub indices: Vec<usize>,
}

impl<'a> File<'a> {
    /// Starts with the metadata note.
    pub fn new(object: &'a Object) -> File<'a> {
        let (headers, contents) = (vec![SectionHeader::default()], vec![Cow::default()]);
        let mut file =
            File { object, headers, contents, names: vec![0], indices: vec![0; object.sections.len()] };
        if let Some(metadata) = &object.metadata {
            let description = metadata.to_msgpack();
            let mut note =
                [7, description.len() as u32, crate::NT_AMDGPU_METADATA].map(u32::to_le_bytes).concat();
            note.extend(b"AMDGPU\0\0".iter().chain(&description));
            note.resize(note.len().next_multiple_of(4), 0);
            let header =
                SectionHeader { sh_type: elf::SHT_NOTE, sh_addralign: 4, ..SectionHeader::default() };
            file.add(".note", SectionHeader { sh_flags: elf::SHF_ALLOC, ..header }, note);
        }
        file
    }

    pub fn add(&mut self, name: &str, header: SectionHeader, content: impl Into<Cow<'a, [u8]>>) -> usize {
        let (content, sh_name) = (content.into(), add_string(&mut self.names, name));
        self.headers.push(SectionHeader {
            sh_name,
            sh_size: header.sh_size.max(content.len() as u64),
            ..header
        });
        self.contents.push(content);
        self.headers.len() - 1
    }

    /// Adds the object's sections of one kind.
    pub fn add_sections(&mut self, kind: SectionKind) {
        for (index, section) in self.object.sections.iter().enumerate().filter(|(_, it)| it.kind == kind) {
            self.indices[index] = self.add(&section.name, section_header(section), &section.bytes[..]);
        }
    }

    /// The address of a symbol, which in a relocatable file is its offset.
    pub fn address(&self, symbol: &Symbol) -> Option<u64> {
        symbol.place.map(|(section, offset)| self.headers[self.indices[section]].sh_addr + offset)
    }

    /// A symbol table and its strings.
    pub fn symbol_table(&self, symbols: &[(&Symbol, Binding)]) -> (Vec<u8>, Vec<u8>) {
        let (mut table, mut strings) = (vec![0; SYMBOL_BYTES], vec![0]);
        for &(symbol, binding) in symbols {
            let entry = Sym {
                section: symbol.place.map(|(section, _)| self.indices[section] as u32),
                st_name: add_string(&mut strings, &symbol.name),
                st_info: elf::SymbolInfo((binding as u8) << 4 | symbol.kind as u8),
                st_other: elf::SymbolOther(symbol.visibility as u8),
                st_shndx: elf::SHN_UNDEF,
                st_value: self.address(symbol).unwrap_or(0),
                st_size: symbol.size_bytes,
            };
            encoder().symbol(&mut table, &entry);
        }
        (table, strings)
    }

    /// Adds `.symtab`, and gives its index. The local symbols must come first.
    pub fn add_symbols(&mut self, symbols: &[(&Symbol, Binding)]) -> usize {
        let (table, strings) = self.symbol_table(symbols);
        let locals = symbols.partition_point(|&(_, binding)| binding == Binding::Local);
        let strings = self.add(".strtab", encoder().strtab_section_header(), strings);
        self.add(".symtab", encoder().symtab_section_header(strings as u32, locals as u32 + 1), table)
    }

    /// Places the sections that have no offset yet after those that do, and writes everything.
    pub fn finish(mut self, e_type: elf::FileType, segments: &[ProgramHeader]) -> Vec<u8> {
        // Code from another compiler has brought its own.
        if !self.object.sections.iter().any(|section| section.name == ".comment") {
            let header = SectionHeader {
                sh_type: elf::SHT_PROGBITS,
                sh_flags: elf::SHF_MERGE | elf::SHF_STRINGS,
                sh_addralign: 1,
                sh_entsize: 1,
                ..SectionHeader::default()
            };
            self.add(
                ".comment",
                header,
                concat!("swell version ", env!("CARGO_PKG_VERSION"), "\0").as_bytes(),
            );
        }
        let names = self.add(".shstrtab", encoder().strtab_section_header(), Vec::new());
        self.headers[names].sh_size = self.names.len() as u64;
        self.contents[names] = self.names.into();
        let start = HEADER_BYTES + encoder().program_header_size() * segments.len() as u64;
        let mut end = start;
        for (header, content) in self.headers.iter_mut().zip(&self.contents).skip(1) {
            if header.sh_offset == 0 {
                header.sh_offset = end.next_multiple_of(header.sh_addralign.clamp(1, 4096));
            }
            if header.sh_type == elf::SHT_NOBITS {
                // ROCm's loader takes the largest offset for the end of the file.
                header.sh_offset = end;
            } else {
                end = header.sh_offset + content.len() as u64;
            }
        }
        let layout = FileHeaderLayout {
            e_phoff: if segments.is_empty() { 0 } else { HEADER_BYTES },
            segment_num: segments.len() as u32,
            e_shoff: end.next_multiple_of(8),
            section_num: self.headers.len() as u32,
            shstrtab_index: names as u32,
        };
        let header = FileHeader {
            os_abi: elf::OsAbi(64),
            abi_version: self.object.version - 2,
            e_type,
            e_machine: elf::EM_AMDGPU,
            e_entry: 0,
            e_flags: elf::FileFlags(self.object.target.elf_flags()),
        };
        let mut out = Vec::with_capacity(end as usize + 64 * (self.headers.len() + 1));
        encoder().file_header(&mut out, &header, &layout).expect("a 64-bit header holds any layout");
        segments.iter().for_each(|segment| encoder().program_header(&mut out, segment));
        for (header, content) in self.headers.iter().zip(&self.contents).filter(|(_, it)| !it.is_empty()) {
            out.resize(header.sh_offset as usize, 0);
            out.extend_from_slice(content);
        }
        out.resize(layout.e_shoff as usize, 0);
        encoder().null_section_header(&mut out, &layout);
        self.headers[1..].iter().for_each(|header| encoder().section_header(&mut out, header));
        out
    }
}

fn add_string(table: &mut Vec<u8>, text: &str) -> u32 {
    let offset = table.len() as u32;
    table.extend(text.bytes().chain([0]));
    offset
}

fn section_header(section: &Section) -> SectionHeader {
    SectionHeader {
        sh_type: if section.kind == SectionKind::Zeroed { elf::SHT_NOBITS } else { elf::SHT_PROGBITS },
        sh_flags: match section.kind {
            SectionKind::ReadOnly => elf::SHF_ALLOC,
            SectionKind::Code => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
            SectionKind::Data | SectionKind::Zeroed => elf::SHF_ALLOC | elf::SHF_WRITE,
            SectionKind::Info => elf::SectionFlags(0),
        },
        sh_size: section.size_bytes,
        sh_addralign: section.align_bytes,
        ..SectionHeader::default()
    }
}
