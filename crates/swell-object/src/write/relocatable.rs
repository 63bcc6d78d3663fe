//! The relocatable object, for another linker.

use object::elf;
use object::write::elf::{Rel, SectionHeader};

use super::file::{File, encoder};
use crate::SectionKind::*;
use crate::{Binding, Object};

impl Object {
    pub fn to_relocatable(&self) -> Vec<u8> {
        let mut file = File::new(self);
        [ReadOnly, Code, Data, Zeroed, Info].into_iter().for_each(|kind| file.add_sections(kind));
        // A name that starts with `.L` is of no use to anyone unless a relocation refers to it.
        let mut kept: Vec<bool> = self
            .symbols
            .iter()
            .map(|symbol| !symbol.name.starts_with(".L") && symbol.place.is_some())
            .collect();
        for it in self.sections.iter().flat_map(|section| &section.relocations) {
            kept[it.symbol] = true;
        }
        let mut order: Vec<usize> = (0..kept.len()).filter(|&index| kept[index]).collect();
        order.sort_by_key(|&index| self.symbols[index].binding != Binding::Local);
        let mut numbers = vec![0; kept.len()];
        for (&index, number) in order.iter().zip(1..) {
            numbers[index] = number;
        }
        let symbols: Vec<_> =
            order.iter().map(|&index| (&self.symbols[index], self.symbols[index].binding)).collect();
        let table = file.add_symbols(&symbols);
        for (index, section) in self.sections.iter().enumerate().filter(|(_, it)| !it.relocations.is_empty())
        {
            let mut entries = Vec::new();
            for relocation in &section.relocations {
                let entry = Rel {
                    r_offset: relocation.offset,
                    r_sym: numbers[relocation.symbol],
                    r_type: elf::RelocationType(relocation.kind as u32),
                    r_addend: relocation.addend,
                };
                encoder().relocation(&mut entries, true, &entry);
            }
            let header = SectionHeader {
                sh_flags: elf::SHF_INFO_LINK,
                sh_link: table as u32,
                sh_info: file.indices[index] as u32,
                ..encoder().relocation_section_header(true)
            };
            file.add(&format!(".rela{}", section.name), header, entries);
        }
        file.finish(elf::ET_REL, &[])
    }
}
