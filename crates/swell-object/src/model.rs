//! An unlinked code object in memory. The compiler and the assembler build one; `write` gives it
//! its three forms.

use serde::{Deserialize, Serialize};
use swell_isa::{Generation, Instruction, Opcode, Target, encode};

use crate::Metadata;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub target: Target,
    /// The code object version: 5 or 6.
    pub version: u8,
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
    pub metadata: Option<Metadata>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    pub name: String,
    pub kind: SectionKind,
    pub align_bytes: u64,
    /// Empty in a `Zeroed` section.
    pub bytes: Vec<u8>,
    pub size_bytes: u64,
    /// In order of offset.
    pub relocations: Vec<Relocation>,
}

/// In the order in which a linked file has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SectionKind {
    ReadOnly,
    Code,
    Data,
    Zeroed,
    /// Not loaded, like debug information.
    Info,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    pub binding: Binding,
    pub visibility: Visibility,
    /// The index of a section and an offset in it. `None` if undefined.
    pub place: Option<(usize, u64)>,
    pub size_bytes: u64,
}

/// Numbered as in ELF, like the next three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    #[default]
    Label = 0,
    Variable = 1,
    Function = 2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    #[default]
    Local = 0,
    Global = 1,
    Weak = 2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default = 0,
    Hidden = 2,
    Protected = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RelocationKind {
    Abs32Lo = 1,
    Abs32Hi = 2,
    Abs64 = 3,
    Rel32 = 4,
    Rel64 = 5,
    Abs32 = 6,
    GotPcRel32Lo = 8,
    GotPcRel32Hi = 9,
    Rel32Lo = 10,
    Rel32Hi = 11,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u64,
    pub kind: RelocationKind,
    /// An index into [`Object::symbols`].
    pub symbol: usize,
    pub addend: i64,
}

impl Relocation {
    /// Fills in the distance from the descriptor at `offset` to its kernel.
    pub fn kernel_entry(offset: u64, kernel: usize) -> Relocation {
        const FIELD_OFFSET: u8 = 16;
        Relocation {
            offset: offset + u64::from(FIELD_OFFSET),
            kind: RelocationKind::Rel64,
            symbol: kernel,
            addend: FIELD_OFFSET.into(),
        }
    }
}

impl RelocationKind {
    /// Each kind with what follows a symbol's name to ask for it in assembly.
    pub(crate) const SUFFIXES: [(RelocationKind, &str); 10] = [
        (Self::Abs64, ""),
        (Self::Abs32, ""),
        (Self::Abs32Lo, "@abs32@lo"),
        (Self::Abs32Hi, "@abs32@hi"),
        (Self::Rel32, "@rel32"),
        (Self::Rel64, "@rel64"),
        (Self::GotPcRel32Lo, "@gotpcrel32@lo"),
        (Self::GotPcRel32Hi, "@gotpcrel32@hi"),
        (Self::Rel32Lo, "@rel32@lo"),
        (Self::Rel32Hi, "@rel32@hi"),
    ];

    /// What follows a symbol's name in assembly.
    pub fn suffix(self) -> &'static str {
        Self::SUFFIXES.iter().find(|entry| entry.0 == self).map_or("", |entry| entry.1)
    }

    pub fn size_bytes(self) -> usize {
        if matches!(self, Self::Abs64 | Self::Rel64) { 8 } else { 4 }
    }
}

impl Object {
    pub fn new(target: Target, version: u8) -> Object {
        Object { target, version, sections: Vec::new(), symbols: Vec::new(), metadata: None }
    }

    /// The index of the section with this name, which is added if it is new.
    pub fn section(&mut self, name: &str, kind: SectionKind) -> usize {
        self.sections.iter().position(|section| section.name == name).unwrap_or_else(|| {
            let (bytes, relocations) = Default::default();
            self.sections.push(Section {
                name: name.into(),
                kind,
                align_bytes: 1,
                bytes,
                size_bytes: 0,
                relocations,
            });
            self.sections.len() - 1
        })
    }

    pub fn add_symbol(&mut self, symbol: Symbol) -> usize {
        self.symbols.push(symbol);
        self.symbols.len() - 1
    }

    /// Ends a section of code with what the instruction prefetcher may read beyond the last function.
    pub fn pad_code(&mut self, section: usize) {
        let (filler, line_bytes, lines) = match self.target.generation() {
            Generation::Gfx9 => (Opcode::S_NOP, 64, 16),
            Generation::Gfx10 => (Opcode::S_CODE_END, 64, 3),
            Generation::Gfx11 | Generation::Gfx12 => (Opcode::S_CODE_END, 128, 3),
        };
        let filler =
            encode(&self.target, &Instruction::with_imm(filler, 0)).expect("the filler has no operands");
        let section = &mut self.sections[section];
        section.align_with(line_bytes, filler.dwords()[0]);
        section.append(&filler.dwords()[0].to_le_bytes().repeat(line_bytes as usize * lines / 4));
    }
}

impl Section {
    /// Pads to a multiple of `align_bytes`, in code with `s_nop`, and gives the new size.
    pub fn align(&mut self, align_bytes: u64) -> u64 {
        const S_NOP: u32 = 0xbf80_0000;
        self.align_with(align_bytes, if self.kind == SectionKind::Code { S_NOP } else { 0 })
    }

    pub fn align_with(&mut self, align_bytes: u64, filler: u32) -> u64 {
        self.align_bytes = self.align_bytes.max(align_bytes);
        let padding = self.size_bytes..self.size_bytes.next_multiple_of(align_bytes);
        self.size_bytes = padding.end;
        if self.kind != SectionKind::Zeroed {
            self.bytes.extend(padding.map(|offset| filler.to_le_bytes()[offset as usize % 4]));
        }
        self.size_bytes
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.size_bytes += bytes.len() as u64;
    }

    pub fn append_zeros(&mut self, count: u64) {
        self.size_bytes += count;
        if self.kind != SectionKind::Zeroed {
            self.bytes.resize(self.size_bytes as usize, 0);
        }
    }
}
