//! Reads a linked code object, from any compiler, as a loader sees it.

use std::collections::HashMap;

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader, Rela, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolIndex, SymbolKind, elf};

use crate::{Field, KernelDescriptor, KernelMetadata, Metadata, NT_AMDGPU_METADATA, R_AMDGPU_RELATIVE64};

const R_AMDGPU_ABS64: u32 = 3;

pub(crate) type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// The contents of a code object. Addresses are relative to wherever it is loaded.
#[derive(Clone, Debug)]
pub struct CodeObject<'a> {
    /// The whole file.
    pub bytes: &'a [u8],
    /// `e_flags`: the GPU and its features.
    pub flags: u32,
    pub segments: Vec<Segment<'a>>,
    pub relocations: Vec<LoadRelocation>,
    /// The defined functions, by address.
    pub functions: Vec<FunctionSymbol<'a>>,
    pub kernels: Vec<LoadedKernel>,
    /// The formats of `printf` that the metadata lists.
    pub printf: Vec<String>,
    /// The size of `.text`.
    pub text_bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Segment<'a> {
    pub address: u64,
    /// Zeros follow these, up to `size`.
    pub bytes: &'a [u8],
    pub size: u64,
    pub writable: bool,
    pub executable: bool,
}

/// The loader stores `target` plus the load address in the eight bytes at `address`.
#[derive(Clone, Copy, Debug)]
pub struct LoadRelocation {
    pub address: u64,
    pub target: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct FunctionSymbol<'a> {
    pub name: &'a str,
    pub address: u64,
    pub size: u64,
}

#[derive(Clone, Debug)]
pub struct LoadedKernel {
    pub metadata: KernelMetadata,
    pub descriptor: KernelDescriptor,
    pub descriptor_address: u64,
}

impl LoadedKernel {
    /// The address of the first instruction.
    pub fn entry(&self) -> u64 {
        self.descriptor_address.wrapping_add(self.descriptor.get(Field::ENTRY_BYTE_OFFSET))
    }
}

impl<'a> CodeObject<'a> {
    pub fn is_elf(bytes: &[u8]) -> bool {
        bytes.starts_with(&elf::ELFMAG)
    }

    pub fn read(bytes: &'a [u8]) -> Result<CodeObject<'a>, String> {
        let file = Elf::parse(bytes).map_err(malformed)?;
        let header = file.elf_header();
        if header.e_machine(LittleEndian) != elf::EM_AMDGPU {
            return Err("this ELF file is not for an AMD GPU".into());
        }
        if header.e_type(LittleEndian) != elf::ET_DYN {
            return Err("this object is not linked; link it with `swell ld.lld -shared`".into());
        }
        let mut object = CodeObject {
            bytes,
            flags: header.e_flags(LittleEndian).0,
            segments: read_segments(&file)?,
            relocations: read_relocations(&file)?,
            functions: Vec::new(),
            kernels: Vec::new(),
            printf: Vec::new(),
            text_bytes: file.section_by_name(".text").map_or(0, |section| section.size()),
        };
        let mut addresses = HashMap::new();
        for symbol in file.symbols().chain(file.dynamic_symbols()).filter(|symbol| !symbol.is_undefined()) {
            let (name, address) = (symbol.name().map_err(malformed)?, symbol.address());
            if addresses.insert(name, address) != Some(address) && symbol.kind() == SymbolKind::Text {
                object.functions.push(FunctionSymbol { name, address, size: symbol.size() });
            }
        }
        object.functions.sort_by_key(|function| function.address);
        let Metadata { kernels, printf, .. } = read_metadata(&file)?;
        object.printf = printf;
        for metadata in kernels {
            let missing = || format!("the kernel descriptor `{}` is missing", metadata.symbol);
            let descriptor_address = *addresses.get(&*metadata.symbol).ok_or_else(missing)?;
            let descriptor = object.bytes_from(descriptor_address).first_chunk().ok_or_else(missing)?;
            let descriptor = KernelDescriptor(*descriptor);
            object.kernels.push(LoadedKernel { metadata, descriptor, descriptor_address });
        }
        Ok(object)
    }

    /// Fails where ROCm's loader would. It takes the section with the largest offset for the end of the file.
    pub fn check_loadable(&self) -> Result<(), String> {
        let file = Elf::parse(self.bytes).map_err(malformed)?;
        let table = file.elf_header().e_shoff(LittleEndian);
        let is_beyond = |section: &&elf::SectionHeader64<LittleEndian>| {
            section.sh_type.get(LittleEndian) == elf::SHT_NOBITS
                && section.sh_offset.get(LittleEndian) > table
        };
        match file.elf_section_table().iter().find(is_beyond) {
            Some(_) => {
                Err("a section starts beyond the section headers, so ROCm's loader refuses this code object"
                    .into())
            }
            None => Ok(()),
        }
    }

    /// The bytes from `address` to the end of its segment; none if no segment holds it.
    pub fn bytes_from(&self, address: u64) -> &'a [u8] {
        let tail =
            |segment: &Segment<'a>| segment.bytes.get(address.checked_sub(segment.address)? as usize..);
        self.segments.iter().filter_map(tail).find(|bytes| !bytes.is_empty()).unwrap_or_default()
    }

    /// The address and size of each variable that a runtime can look up, by name.
    pub fn variables(&self) -> HashMap<&'a str, (u64, u64)> {
        let Ok(file) = Elf::parse(self.bytes) else { return HashMap::new() };
        let symbols = file.dynamic_symbols().filter(|it| !it.is_undefined() && it.kind() == SymbolKind::Data);
        symbols.filter_map(|it| Some((it.name().ok()?, (it.address(), it.size())))).collect()
    }

    /// The last function that starts at or before `address`.
    pub fn function_at(&self, address: u64) -> Option<&FunctionSymbol<'a>> {
        self.functions[..self.functions.partition_point(|function| function.address <= address)].last()
    }
}

pub(crate) fn malformed(error: object::Error) -> String {
    format!("malformed code object: {error}")
}

fn read_segments<'a>(file: &Elf<'a>) -> Result<Vec<Segment<'a>>, String> {
    let loaded =
        file.elf_program_headers().iter().filter(|header| header.p_type(LittleEndian) == elf::PT_LOAD);
    loaded
        .map(|header| {
            let bytes = header.data(LittleEndian, file.data()).ok();
            let size = header.p_memsz(LittleEndian);
            let flags = header.p_flags(LittleEndian);
            Ok(Segment {
                address: header.p_vaddr(LittleEndian),
                bytes: bytes
                    .filter(|bytes| bytes.len() as u64 <= size)
                    .ok_or("malformed code object: a segment has a bad size")?,
                size,
                writable: flags.contains(elf::PF_W),
                executable: flags.contains(elf::PF_X),
            })
        })
        .collect()
}

fn read_relocations(file: &Elf) -> Result<Vec<LoadRelocation>, String> {
    let mut relocations = Vec::new();
    let loaded = |section: &&elf::SectionHeader64<_>| section.sh_flags(LittleEndian).contains(elf::SHF_ALLOC);
    for section in file.elf_section_table().iter().filter(loaded) {
        let Some((entries, _)) = section.rela(LittleEndian, file.data()).map_err(malformed)? else {
            continue;
        };
        for entry in entries {
            let base = match entry.r_type(LittleEndian, false).0 {
                R_AMDGPU_RELATIVE64 => 0,
                R_AMDGPU_ABS64 => dynamic_symbol_address(file, entry.r_sym(LittleEndian, false))?,
                other => return Err(format!("dynamic relocations of type {other} are not supported")),
            };
            let target = base.wrapping_add_signed(entry.r_addend(LittleEndian));
            relocations.push(LoadRelocation { address: entry.r_offset(LittleEndian), target });
        }
    }
    Ok(relocations)
}

fn dynamic_symbol_address(file: &Elf, index: u32) -> Result<u64, String> {
    let table = file.elf_dynamic_symbol_table();
    let symbol = table.symbol(SymbolIndex(index as usize)).map_err(malformed)?;
    if symbol.st_shndx.get(LittleEndian) == elf::SHN_UNDEF {
        let name = table.symbol_name(LittleEndian, symbol).map_err(malformed)?;
        return Err(format!(
            "the code object needs the undefined symbol `{}`",
            String::from_utf8_lossy(name)
        ));
    }
    Ok(symbol.st_value.get(LittleEndian))
}

/// A linker that joins several objects keeps a note for each.
fn read_metadata(file: &Elf) -> Result<Metadata, String> {
    let mut all = Metadata::default();
    for header in file.elf_program_headers() {
        let Some(mut notes) = header.notes(LittleEndian, file.data()).map_err(malformed)? else { continue };
        while let Some(note) = notes.next().map_err(malformed)? {
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian).0 == NT_AMDGPU_METADATA {
                let Metadata { kernels, printf, .. } = Metadata::from_msgpack(note.desc())?;
                all.kernels.extend(kernels);
                all.printf.extend(printf);
            }
        }
    }
    Ok(all)
}
