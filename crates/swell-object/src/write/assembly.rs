//! The object as assembly text, which LLVM's assembler turns into the same bytes.
//!
//! The text is made by decoding the object's own code, so the two cannot disagree.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Write};
use std::ops::Range;

use swell_isa::{Feature, Flags, Packet, Substitute, Target, decode};

use super::yaml::to_yaml;
use crate::directives::{directives, special_sgprs};
use crate::{
    Binding, Field, KernelDescriptor, KernelMetadata, Object, Relocation, Section, SectionKind, Symbol,
    SymbolKind, Visibility,
};

impl Object {
    pub fn to_assembly(&self) -> String {
        let kernels = self.metadata.iter().flat_map(|metadata| &metadata.kernels);
        let kernels = kernels.map(|kernel| (kernel.symbol.as_str(), kernel)).collect();
        // An object that was assembled keeps the labels of its text.
        let taken = self.symbols.iter().filter_map(|it| it.name.strip_prefix(".LBB")?.parse::<u32>().ok());
        let labels = taken.max().map_or(0, |last| last as usize + 1);
        let mut printer = Printer { object: self, kernels, out: String::new(), labels };
        printer.object().expect("writing to a string cannot fail");
        printer.out
    }
}

struct Printer<'a> {
    object: &'a Object,
    /// By the name of the descriptor.
    kernels: HashMap<&'a str, &'a KernelMetadata>,
    out: String,
    /// How many local labels there are so far.
    labels: usize,
}

impl Printer<'_> {
    fn object(&mut self) -> fmt::Result {
        let object = self.object;
        writeln!(self.out, "\t.amdgcn_target \"amdgcn-amd-amdhsa--{}\"", object.target)?;
        writeln!(self.out, "\t.amdhsa_code_object_version {}", object.version)?;
        // Code comes first, because a descriptor's symbol copies what is known of its kernel's.
        let mut order: Vec<usize> = (0..object.sections.len()).collect();
        order.sort_by_key(|&index| object.sections[index].kind != SectionKind::Code);
        order.into_iter().try_for_each(|index| self.section(index))?;
        object.symbols.iter().filter(|symbol| symbol.place.is_none()).try_for_each(|it| self.linkage(it))?;
        match &object.metadata {
            Some(metadata) => {
                writeln!(self.out, "\n\t.amdgpu_metadata\n{}\n\t.end_amdgpu_metadata", to_yaml(metadata))
            }
            None => Ok(()),
        }
    }

    fn section(&mut self, index: usize) -> fmt::Result {
        let section = &self.object.sections[index];
        let attributes = match section.kind {
            SectionKind::ReadOnly => "\"a\",@progbits",
            SectionKind::Code => "\"ax\",@progbits",
            SectionKind::Data => "\"aw\",@progbits",
            SectionKind::Zeroed => "\"aw\",@nobits",
            SectionKind::Info => "\"\",@progbits",
        };
        writeln!(self.out, "\n\t.section {},{attributes}", quoted(&section.name))?;
        writeln!(self.out, "\t.p2align {}", section.align_bytes.ilog2())?;
        let here =
            self.object.symbols.iter().filter_map(|it| Some((it.place.filter(|at| at.0 == index)?.1, it)));
        let mut symbols: Vec<(u64, &Symbol)> = here.collect();
        symbols.sort_by_key(|&(offset, _)| offset);
        // A label may lie inside a function, as those of the line table do.
        let (mut done, mut function) = (0, None);
        for (position, &(start, symbol)) in symbols.iter().enumerate() {
            self.data(section, done..start)?;
            done = start;
            let next = symbols.get(position + 1).map_or(section.size_bytes, |&(offset, _)| offset);
            let kernel = self.kernels.get(symbol.name.as_str()).copied();
            let descriptor = section.bytes.get(start as usize..).and_then(<[u8]>::first_chunk);
            if let Some((kernel, &bytes)) = kernel.zip(descriptor) {
                self.descriptor(kernel, KernelDescriptor(bytes))?;
                done += KernelDescriptor::SIZE as u64;
                continue;
            }
            self.label(symbol)?;
            if section.kind == SectionKind::Code && symbol.kind == SymbolKind::Function {
                function = Some((start + symbol.size_bytes, self.target_of(symbol)));
            }
            if let Some((end, target)) = function.filter(|&(end, _)| start < end) {
                done = self.code(section, start..next.min(end), &target)?;
            }
        }
        self.data(section, done..section.size_bytes)
    }

    fn target_of(&self, function: &Symbol) -> Target {
        let kernel = self.kernels.get(format!("{}.kd", function.name).as_str());
        kernel.map_or(self.object.target, |kernel| self.object.target.with_wave_size(kernel.wavefront_size))
    }

    fn linkage(&mut self, symbol: &Symbol) -> fmt::Result {
        let binding = match symbol.binding {
            Binding::Local => None,
            Binding::Global => Some("globl"),
            Binding::Weak => Some("weak"),
        };
        let visibility = match symbol.visibility {
            Visibility::Default => None,
            Visibility::Hidden => Some("hidden"),
            Visibility::Protected => Some("protected"),
        };
        binding
            .into_iter()
            .chain(visibility)
            .try_for_each(|it| writeln!(self.out, "\t.{it} {}", quoted(&symbol.name)))
    }

    fn label(&mut self, symbol: &Symbol) -> fmt::Result {
        let name = quoted(&symbol.name);
        self.out.push('\n');
        self.linkage(symbol)?;
        if symbol.kind != SymbolKind::Label {
            let kind = if symbol.kind == SymbolKind::Function { "function" } else { "object" };
            writeln!(self.out, "\t.type {name},@{kind}\n\t.size {name}, {}", symbol.size_bytes)?;
        }
        writeln!(self.out, "{name}:")
    }

    /// Prints the instructions in `range`, and gives the end of the last that could be decoded.
    fn code(&mut self, section: &Section, range: Range<u64>, target: &Target) -> Result<u64, fmt::Error> {
        let mut packets: Vec<(Range<u64>, Packet)> = Vec::new();
        let mut end = range.start;
        while let Ok((packet, size)) = decode(target, &section.bytes[end as usize..range.end as usize]) {
            packets.push((end..end + size as u64, packet));
            end += size as u64;
        }
        let destination = |(place, packet): &(Range<u64>, Packet)| {
            let offset = place.end.wrapping_add_signed(4 * i64::from(packet.first.modifiers.imm as i16));
            let starts_packet = || packets.binary_search_by_key(&offset, |(place, _)| place.start).is_ok();
            (packet.first.opcode.is(Flags::BRANCH) && starts_packet()).then_some(offset)
        };
        let labels: Vec<u64> =
            packets.iter().filter_map(destination).collect::<BTreeSet<_>>().into_iter().collect();
        let first_label = self.labels;
        self.labels += labels.len();
        let label = |offset: u64| Some(format!(".LBB{}", first_label + labels.binary_search(&offset).ok()?));
        for entry @ (place, packet) in &packets {
            if let Some(label) = label(place.start) {
                writeln!(self.out, "{label}:")?;
            }
            let label = destination(entry).and_then(label);
            let literal = relocations_in(section, place.clone()).first().map(|it| self.reference(it));
            let substitute =
                label.as_deref().map(Substitute::Label).or(literal.as_deref().map(Substitute::Literal));
            writeln!(self.out, "\t{}", packet.display(target).substituting(substitute.unwrap_or_default()))?;
        }
        Ok(end)
    }

    fn reference(&self, relocation: &Relocation) -> String {
        let suffix = relocation.kind.suffix();
        let addend = if relocation.addend == 0 { String::new() } else { format!("{:+}", relocation.addend) };
        format!("{}{suffix}{addend}", quoted(&self.object.symbols[relocation.symbol].name))
    }

    fn data(&mut self, section: &Section, range: Range<u64>) -> fmt::Result {
        if section.kind == SectionKind::Zeroed {
            return if range.is_empty() {
                Ok(())
            } else {
                writeln!(self.out, "\t.zero {}", range.end - range.start)
            };
        }
        let mut start = range.start as usize;
        for relocation in relocations_in(section, range.clone()) {
            self.bytes(&section.bytes[start..relocation.offset as usize])?;
            let size = relocation.kind.size_bytes();
            writeln!(
                self.out,
                "\t.{} {}",
                if size == 8 { "quad" } else { "long" },
                self.reference(relocation)
            )?;
            start = relocation.offset as usize + size;
        }
        self.bytes(section.bytes.get(start..range.end as usize).unwrap_or_default())
    }

    fn bytes(&mut self, bytes: &[u8]) -> fmt::Result {
        let (dwords, rest) = bytes.as_chunks::<4>();
        for run in dwords.chunk_by(|a, b| a == b) {
            match (run.len(), u32::from_le_bytes(run[0])) {
                (1, value) => writeln!(self.out, "\t.long {value:#x}")?,
                (count, value) => writeln!(self.out, "\t.fill {count}, 4, {value:#x}")?,
            }
        }
        rest.iter().try_for_each(|byte| writeln!(self.out, "\t.byte {byte:#x}"))
    }

    fn descriptor(&mut self, kernel: &KernelMetadata, descriptor: KernelDescriptor) -> fmt::Result {
        let target = &self.object.target;
        let name = kernel.symbol.strip_suffix(".kd").unwrap_or(&kernel.name);
        writeln!(self.out, "\t.amdhsa_kernel {}", quoted(name))?;
        let counts = [
            ("next_free_vgpr", kernel.vgpr_count.max(1).into()),
            ("next_free_sgpr", kernel.sgpr_count.saturating_sub(special_sgprs(target)).into()),
        ];
        let agprs = target
            .has(Feature::UnifiedRegisterFile)
            .then(|| ("accum_offset", 4 * descriptor.get(Field::ACCUM_OFFSET) + 4));
        let fields = directives(target).map(|(name, field, _)| (name, descriptor.get(field)));
        for (name, value) in counts.into_iter().chain(agprs).chain(fields) {
            writeln!(self.out, "\t\t.amdhsa_{name} {value}")?;
        }
        writeln!(self.out, "\t.end_amdhsa_kernel")
    }
}

fn relocations_in(section: &Section, range: Range<u64>) -> &[Relocation] {
    let rest = &section.relocations[section.relocations.partition_point(|it| it.offset < range.start)..];
    &rest[..rest.partition_point(|it| it.offset < range.end)]
}

/// A symbol's name, in quotes if it is no identifier.
fn quoted(name: &str) -> Cow<'_, str> {
    let plain = name.chars().all(|char| char.is_ascii_alphanumeric() || "_.$".contains(char));
    if plain && name.starts_with(|first: char| !first.is_ascii_digit()) {
        return name.into();
    }
    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"")).into()
}
