//! Reads relocatable objects and joins them, which is all of linking but the final layout.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use object::read::elf::{ElfFile64, ElfSection64, SectionHeader as _};
use object::{
    LittleEndian, Object as _, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, elf,
};
use swell_isa::{Setting, Target};

use crate::calls::{self, Calls};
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
        // LLVM marks every object so, and keeps the names of sections with those of symbols.
        let is_foreign =
            file.section_by_name(".note.GNU-stack").is_some() || file.section_by_name(".shstrtab").is_none();
        if is_foreign {
            let mut calls = object.calls()?.unwrap_or_default();
            calls.add(Calls::foreign());
            let kernel = object.metadata.as_ref().and_then(|metadata| metadata.kernels.first());
            calls.wave_size = kernel.map_or(calls.wave_size, |kernel| kernel.wavefront_size);
            object.set_calls(&calls);
        }
        Ok(object)
    }

    /// Joins objects for one GPU. Of several weak definitions, the first counts.
    pub fn merge(objects: Vec<Object>) -> Result<Object, String> {
        let first = objects.first().ok_or("there is nothing to link")?;
        let mut merged = Object::new(first.target, first.version);
        let mut globals: HashMap<String, usize> = HashMap::new();
        // For each symbol, the member that defines it.
        let (mut members, mut owners) = (Vec::new(), Vec::new());
        for mut object in objects {
            merged.target = join_targets(merged.target, object.target)?;
            members.push(Member::of(&mut object, &merged)?);
            let starts: Vec<(usize, u64)> =
                object.sections.iter().map(|section| merged.append_section(section)).collect();
            let (mut indices, mut defines) = (Vec::new(), Vec::new());
            for mut symbol in object.symbols {
                symbol.place =
                    symbol.place.map(|(section, offset)| (starts[section].0, starts[section].1 + offset));
                let (place, was_defined) = (symbol.place, symbol.place.is_some());
                indices.push(merged.resolve(symbol, &mut globals)?);
                let index = indices[indices.len() - 1];
                owners.resize(merged.symbols.len(), 0);
                if was_defined && merged.symbols[index].place == place {
                    owners[index] = members.len() - 1;
                }
                defines.push(was_defined);
            }
            let relocations = object
                .sections
                .iter()
                .filter(|it| it.kind != SectionKind::Info)
                .flat_map(|it| &it.relocations);
            let member = members.last_mut().expect("it was just added");
            member.uses = relocations.map(|it| (indices[it.symbol], defines[it.symbol])).collect();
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
        merged.connect(members, &owners)?;
        if let Some(metadata) = &mut merged.metadata {
            let mut seen = HashSet::new();
            metadata.kernels.retain(|kernel| seen.insert(kernel.symbol.clone()));
            if let Some(triple) = metadata.target.split("--").next().filter(|triple| !triple.is_empty()) {
                metadata.target = format!("{triple}--{}", merged.target);
            }
        }
        Ok(merged)
    }

    /// Checks the calls between the members of this object, and gives their kernels room for the callees.
    fn connect(&mut self, members: Vec<Member>, owners: &[usize]) -> Result<(), String> {
        for (number, member) in members.iter().enumerate() {
            for &(index, has_own) in &member.uses {
                let (symbol, owner) = (&self.symbols[index], &members[owners[index]]);
                let is_twin = has_own && member.calls.is_none() && owner.calls.is_none();
                if symbol.kind == SymbolKind::Function
                    && symbol.place.is_some()
                    && owners[index] != number
                    && !is_twin
                {
                    calls::check(member.calls.as_ref(), owner.calls.as_ref(), &symbol.name, &self.target)?;
                }
            }
        }
        let mut all = Calls::default();
        members.iter().filter_map(|member| member.calls.clone()).for_each(|calls| all.add(calls));
        let is_missing = |symbol: &Symbol| symbol.place.is_none() && symbol.binding == Binding::Global;
        let settled = if self.symbols.iter().any(is_missing) {
            Vec::new()
        } else {
            std::mem::take(&mut all.open_kernels)
        };
        let registers = members.iter().fold(calls::Registers::default(), |most, it| most.max(it.registers));
        for (number, member) in members.iter().enumerate().filter(|_| members.len() > 1) {
            let mut others = Calls::default();
            for (_, other) in members.iter().enumerate().filter(|&(other, _)| other != number) {
                others.add(other.calls.clone().unwrap_or_default());
            }
            let has_other_callees = member.lost_a_function(self, owners, number);
            for index in member.kernels.clone() {
                let kernel = &self.metadata.as_ref().expect("a kernel has metadata").kernels[index];
                // A call through a pointer leaves no relocation, but it does ask for a dynamic stack.
                if has_other_callees || kernel.uses_dynamic_stack == Some(true) {
                    self.widen_kernel(index, registers, others.stack_bytes, settled.contains(&kernel.name))?;
                }
            }
        }
        let lacks_record = |member: &Member| member.calls.is_none() && member.has_functions;
        if members.iter().any(|member| member.calls.is_some()) && !members.iter().any(lacks_record) {
            self.set_calls(&all);
        }
        Ok(())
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

/// What is remembered of an object once it has been joined to others.
struct Member {
    calls: Option<Calls>,
    registers: calls::Registers,
    /// Whether it defines a function that is not a kernel, or uses one that it does not define.
    has_functions: bool,
    /// Its kernels in the metadata of the whole.
    kernels: Range<usize>,
    /// The symbols of the whole that it refers to, each with whether it had a definition of its own.
    uses: BTreeSet<(usize, bool)>,
}

impl Member {
    /// Takes the record of calls out of `object`, which is about to join `whole`.
    fn of(object: &mut Object, whole: &Object) -> Result<Member, String> {
        let calls = object.calls()?;
        for section in object.sections.iter_mut().filter(|section| section.name == calls::SECTION) {
            (section.bytes, section.size_bytes, section.relocations) = Default::default();
        }
        let count = |object: &Object| object.metadata.as_ref().map_or(0, |metadata| metadata.kernels.len());
        let functions = object.symbols.iter().filter(|it| it.kind == SymbolKind::Function).count();
        Ok(Member {
            registers: object.callee_registers(calls.as_ref().map_or(0, |calls| calls.wave_size)),
            calls,
            has_functions: functions > count(object),
            kernels: count(whole)..count(whole) + count(object),
            uses: BTreeSet::new(),
        })
    }

    /// Whether a weak definition of member `number` lost to another's, whose needs may differ.
    fn lost_a_function(&self, whole: &Object, owners: &[usize], number: usize) -> bool {
        let is_function = |symbol: usize| whole.symbols[symbol].kind == SymbolKind::Function;
        self.uses.iter().any(|&(symbol, has_own)| has_own && owners[symbol] != number && is_function(symbol))
    }
}

/// The target on which code for both runs.
fn join_targets(ours: Target, theirs: Target) -> Result<Target, String> {
    let clash = || format!("cannot link code for {ours} with code for {theirs}");
    if ours.name() != theirs.name() {
        return Err(clash());
    }
    let mut features = String::new();
    for (name, own, other) in
        [("xnack", ours.xnack(), theirs.xnack()), ("sramecc", ours.sramecc(), theirs.sramecc())]
    {
        match (own, other) {
            (Setting::On, Setting::Off) | (Setting::Off, Setting::On) => return Err(clash()),
            (Setting::Any, Setting::On) => features += &format!("+{name},"),
            (Setting::Any, Setting::Off) => features += &format!("-{name},"),
            _ => {}
        }
    }
    ours.with_features(&features).map_err(|error| error.0)
}

fn read_section(input: &InputSection) -> Result<Option<Section>, String> {
    let (name, header) = (input.name().map_err(malformed)?, input.elf_section_header());
    let is_kept = name.starts_with(".debug_") || [calls::SECTION, ".comment"].contains(&name);
    let kind = match header.sh_flags(LittleEndian) {
        flags if !flags.contains(elf::SHF_ALLOC) && is_kept => SectionKind::Info,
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
