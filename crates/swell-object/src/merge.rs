//! Reads relocatable objects and joins them, which is all of linking but the final layout.

use std::collections::{HashMap, HashSet};

use object::read::elf::{ElfFile64, ElfSection64, SectionHeader as _};
use object::{
    LittleEndian, Object as _, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, elf,
};
use swell_isa::Target;

use crate::read::malformed;
use crate::{
    Binding, Metadata, NT_AMDGPU_METADATA, Object, Relocation, RelocationKind, Section, SectionKind, Symbol,
    SymbolKind, Visibility,
};

const MAX_ALIGN_BYTES: u64 = 1 << 21;
const MAX_SECTION_BYTES: u64 = 1 << 40;

type InputSection<'a> = ElfSection64<'a, 'a, LittleEndian>;

impl Object {
    /// Reads an `ET_REL` file. Of the sections that are not loaded, it keeps the debug information.
    pub fn from_relocatable(bytes: &[u8]) -> Result<Object, String> {
        let file = ElfFile64::<LittleEndian>::parse(bytes).map_err(malformed)?;
        let header = file.elf_header();
        if header.e_machine.get(LittleEndian) != elf::EM_AMDGPU
            || header.e_type.get(LittleEndian) != elf::ET_REL
        {
            return Err("this is not a relocatable object for an AMD GPU".into());
        }
        let target = Target::from_elf_flags(header.e_flags.get(LittleEndian).0)
            .ok_or("this object is for an unknown GPU")?;
        let version = header.e_ident.abi_version.checked_add(2).filter(|version| (5..=6).contains(version));
        let mut object =
            Object::new(target, version.ok_or("only code object versions 5 and 6 are supported")?);
        let mut sections = HashMap::new();
        for input in file.sections() {
            if let Some(mut notes) =
                input.elf_section_header().notes(LittleEndian, bytes).map_err(malformed)?
            {
                while let Some(note) = notes.next().map_err(malformed)? {
                    if note.name() == b"AMDGPU" && note.n_type(LittleEndian).0 == NT_AMDGPU_METADATA {
                        object.metadata = Some(Metadata::from_msgpack(note.desc())?);
                    }
                }
            } else if let Some(section) = read_section(&input)? {
                sections.insert(input.index(), object.sections.len());
                object.sections.push(section);
            }
        }
        let mut symbols = HashMap::new();
        for input in file.symbols().filter(|symbol| symbol.is_undefined() || symbol.section_index().is_some())
        {
            let place = input
                .section_index()
                .and_then(|index| sections.get(&index))
                .map(|&section| (section, input.address()));
            if place.is_some_and(|(section, offset)| offset > object.sections[section].size_bytes) {
                return Err("malformed code object: a symbol is outside its section".into());
            }
            let entry = input.elf_symbol();
            let symbol = Symbol {
                name: Some(input.name().map_err(malformed)?)
                    .filter(|name| !name.is_empty())
                    .unwrap_or(".Lsection")
                    .into(),
                kind: *[SymbolKind::Label, SymbolKind::Variable, SymbolKind::Function]
                    .get(usize::from(entry.st_info.0 & 15))
                    .unwrap_or(&SymbolKind::Label),
                binding: *[Binding::Local, Binding::Global]
                    .get(usize::from(entry.st_info.0 >> 4))
                    .unwrap_or(&Binding::Weak),
                visibility: [
                    Visibility::Default,
                    Visibility::Hidden,
                    Visibility::Hidden,
                    Visibility::Protected,
                ][usize::from(entry.st_other.0 & 3)],
                place,
                size_bytes: input.size(),
            };
            symbols.insert(input.index(), object.add_symbol(symbol));
        }
        for input in file.sections() {
            let Some(section) = sections.get(&input.index()).map(|&index| &mut object.sections[index]) else {
                continue;
            };
            for (offset, entry) in input.relocations() {
                let read = || {
                    let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(symbol)) =
                        (entry.flags(), entry.target())
                    else {
                        return None;
                    };
                    let kind = RelocationKind::SUFFIXES.iter().find(|it| it.0 as u32 == r_type.0)?.0;
                    section.bytes.get(offset as usize..)?.get(..kind.size_bytes())?;
                    Some(Relocation { offset, kind, symbol: *symbols.get(&symbol)?, addend: entry.addend() })
                };
                let relocation = read()
                    .ok_or_else(|| format!("`{}` has a relocation that is not supported", section.name))?;
                section.relocations.push(relocation);
            }
            section.relocations.sort_by_key(|relocation| relocation.offset);
        }
        Ok(object)
    }

    /// Joins objects for one GPU. Of several weak definitions, the first counts.
    pub fn merge(objects: Vec<Object>) -> Result<Object, String> {
        let first = objects.first().ok_or("there is nothing to link")?;
        let mut merged = Object::new(first.target, first.version);
        let mut globals: HashMap<String, usize> = HashMap::new();
        for object in objects {
            if object.target.name() != merged.target.name() {
                return Err(format!(
                    "cannot link code for {} with code for {}",
                    merged.target.name(),
                    object.target.name()
                ));
            }
            let starts: Vec<(usize, u64)> =
                object.sections.iter().map(|section| merged.append_section(section)).collect();
            let mut indices = Vec::new();
            for mut symbol in object.symbols {
                symbol.place =
                    symbol.place.map(|(section, offset)| (starts[section].0, starts[section].1 + offset));
                indices.push(merged.resolve(symbol, &mut globals)?);
            }
            for (section, &(index, start)) in object.sections.iter().zip(&starts) {
                let moved = |it: &Relocation| Relocation {
                    offset: start + it.offset,
                    symbol: indices[it.symbol],
                    ..*it
                };
                merged.sections[index].relocations.extend(section.relocations.iter().map(moved));
            }
            match (&mut merged.metadata, object.metadata) {
                (Some(all), Some(more)) => {
                    all.kernels.extend(more.kernels);
                    all.printf.extend(more.printf);
                }
                (all, more) => *all = all.take().or(more),
            }
        }
        let mut seen = HashSet::new();
        merged
            .metadata
            .iter_mut()
            .for_each(|it| it.kernels.retain(|kernel| seen.insert(kernel.symbol.clone())));
        Ok(merged)
    }

    /// Gives the section that it joined, and where in it.
    fn append_section(&mut self, section: &Section) -> (usize, u64) {
        let name = [".rodata", ".text", ".data", ".bss"]
            .get(section.kind as usize)
            .copied()
            .unwrap_or(&section.name);
        let index = self.section(name, section.kind);
        let joined = &mut self.sections[index];
        let start = joined.align(section.align_bytes);
        joined.append(&section.bytes);
        joined.size_bytes = start + section.size_bytes;
        (index, start)
    }

    fn resolve(&mut self, symbol: Symbol, globals: &mut HashMap<String, usize>) -> Result<usize, String> {
        if symbol.binding == Binding::Local {
            return Ok(self.add_symbol(symbol));
        }
        let Some(&index) = globals.get(&symbol.name) else {
            globals.insert(symbol.name.clone(), self.symbols.len());
            return Ok(self.add_symbol(symbol));
        };
        let strength = |symbol: &Symbol| (symbol.place.is_some(), symbol.binding == Binding::Global);
        if [strength(&symbol), strength(&self.symbols[index])] == [(true, true); 2] {
            return Err(format!("`{}` is defined twice", symbol.name));
        }
        if strength(&symbol) > strength(&self.symbols[index]) {
            self.symbols[index] = symbol;
        }
        Ok(index)
    }
}

fn read_section(input: &InputSection) -> Result<Option<Section>, String> {
    let (name, header) = (input.name().map_err(malformed)?, input.elf_section_header());
    let kind = match header.sh_flags(LittleEndian) {
        flags if !flags.contains(elf::SHF_ALLOC) && name.starts_with(".debug_") => SectionKind::Info,
        flags if !flags.contains(elf::SHF_ALLOC) => return Ok(None),
        _ if header.sh_type(LittleEndian) == elf::SHT_NOBITS => SectionKind::Zeroed,
        flags if flags.contains(elf::SHF_EXECINSTR) => SectionKind::Code,
        flags if flags.contains(elf::SHF_WRITE) => SectionKind::Data,
        _ => SectionKind::ReadOnly,
    };
    let (bytes, align_bytes) = (input.data().map_err(malformed)?.to_vec(), input.align().max(1));
    let size_bytes = if kind == SectionKind::Zeroed { input.size() } else { bytes.len() as u64 };
    if !align_bytes.is_power_of_two() || align_bytes > MAX_ALIGN_BYTES || size_bytes > MAX_SECTION_BYTES {
        return Err(format!("malformed code object: `{name}` has a bad size or alignment"));
    }
    Ok(Some(Section { name: name.into(), kind, align_bytes, bytes, size_bytes, relocations: Vec::new() }))
}
