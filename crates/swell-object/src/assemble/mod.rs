//! The assembler: a whole file of assembly text, as LLVM's back end or swell prints it, to an [`Object`].
//!
//! It reads the text once. What names a later symbol is noted and filled in at the end, which works
//! because such a value always takes a literal, so no size depends on it.
//! Only RDNA 1 can need another reading, to pad the branches by 0x3f dwords, which it gets wrong.

mod directive;
mod expand;
mod kernel;
mod symbols;
mod yaml;

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use swell_isa::{Flags, Target, encode_packet, parse_in, split_name};

use self::expand::Line;
use self::kernel::Kernel;
use self::symbols::{Fixup, FixupKind, Meaning};
use crate::{Object, Section, SectionKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssemblyError {
    /// From 1.
    pub line: usize,
    pub message: String,
}

pub fn assemble(target: &Target, text: &str) -> Result<Object, AssemblyError> {
    let expanded = expand::expand(text)?;
    let mut padded = BTreeSet::new();
    loop {
        let mut object = Object::new(*target, 6);
        let section = Some(object.section(".text", SectionKind::Code));
        let lines = expanded.iter();
        let (names, fixups, kernels, known) = (HashMap::new(), Vec::new(), Vec::new(), padded.len());
        let mut assembler = Assembler {
            object,
            section,
            keeps_debug_sections: true,
            lines,
            line: 0,
            names,
            fixups,
            kernels,
            numeric_labels: HashMap::new(),
            padded,
        };
        match assembler.statements().and_then(|()| assembler.finish()) {
            Ok(()) if assembler.padded.len() > known => padded = assembler.padded,
            Ok(()) => return Ok(assembler.object),
            Err(message) => return Err(AssemblyError { line: assembler.line, message }),
        }
    }
}

struct Assembler<'a> {
    object: Object,
    /// `None` in a section that is dropped.
    section: Option<usize>,
    /// Text with `.file` leaves the line table to the assembler, which makes none, so the rest is of no use.
    keeps_debug_sections: bool,
    lines: std::slice::Iter<'a, Line<'a>>,
    /// The line that an error is reported on.
    line: usize,
    names: HashMap<String, Meaning>,
    fixups: Vec<Fixup<'a>>,
    kernels: Vec<Kernel<'a>>,
    /// How many times each numeric label has been defined.
    numeric_labels: HashMap<u32, usize>,
    /// The branches that get an `s_nop` after them, by their numbers among the fixups.
    padded: BTreeSet<usize>,
}

impl<'a> Assembler<'a> {
    fn next_line(&mut self) -> Option<&'a str> {
        let line = self.lines.next()?;
        self.line = line.number;
        Some(&line.text)
    }

    fn statements(&mut self) -> Result<(), String> {
        while let Some(line) = self.next_line() {
            self.statement(line)?;
        }
        Ok(())
    }

    fn statement(&mut self, mut text: &'a str) -> Result<(), String> {
        while !text.is_empty() {
            let (name, rest) =
                split_name(text).ok_or_else(|| format!("expected a statement, not `{text:.40}`"))?;
            let rest = rest.trim();
            if let Some(value) = rest.strip_prefix('=') {
                return self.set(name, value);
            }
            match rest.strip_prefix(':') {
                Some(rest) => text = self.label(name).map(|()| rest.trim_start())?,
                None if name.starts_with('.') => return self.directive(name, rest),
                None => return self.instruction(text),
            }
        }
        Ok(())
    }

    fn instruction(&mut self, text: &'a str) -> Result<(), String> {
        let target = self.object.target;
        let parsed = parse_in(&target, text, &mut |name, arguments| self.known(name, arguments))?;
        let encoded = encode_packet(&target, &parsed.packet).map_err(|error| error.0)?;
        self.append(&encoded.bytes().collect::<Vec<u8>>())?;
        let kind = if parsed.packet.first.opcode.is(Flags::BRANCH) {
            FixupKind::Branch
        } else {
            FixupKind::Value(4)
        };
        let Some(expression) = parsed.pending else { return Ok(()) };
        self.fix_later(kind, expression)?;
        if self.padded.contains(&(self.fixups.len() - 1)) { self.instruction("s_nop 0") } else { Ok(()) }
    }

    fn current(&mut self) -> Result<&mut Section, String> {
        self.section
            .map(|index| &mut self.object.sections[index])
            .ok_or_else(|| "this section is not loaded".into())
    }

    fn append(&mut self, bytes: &[u8]) -> Result<(), String> {
        let section = self.current()?;
        match section.kind {
            SectionKind::Zeroed if bytes.iter().any(|&byte| byte != 0) => {
                return Err(format!("`{}` can hold only zeros", section.name));
            }
            SectionKind::Zeroed => section.append_zeros(bytes.len() as u64),
            _ => section.append(bytes),
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), String> {
        self.resolve_assignments();
        std::mem::take(&mut self.kernels).into_iter().try_for_each(|kernel| self.finish_kernel(kernel))?;
        std::mem::take(&mut self.fixups).into_iter().try_for_each(|fixup| self.fix(fixup))?;
        self.object.sections.iter_mut().for_each(|section| section.relocations.sort_by_key(|it| it.offset));
        Ok(())
    }
}

impl fmt::Display for AssemblyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for AssemblyError {}
