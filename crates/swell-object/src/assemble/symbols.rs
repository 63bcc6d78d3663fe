//! Labels, assignments, and the values that depend on them.

use std::borrow::Cow;

use swell_isa::{Anchor, Generation, Value, evaluate};

use super::Assembler;
use crate::{Binding, Relocation, RelocationKind, SectionKind, Symbol};

/// How long a chain of assignments that each name a later one may be.
const MAX_ROUNDS: usize = 100;

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Symbol(usize),
    Constant(i64),
}

pub(super) struct Fixup<'a> {
    line: usize,
    /// Its place among all fixups.
    number: usize,
    /// The section, and the offset just after the bytes to fill in.
    place: (usize, u64),
    kind: FixupKind<'a>,
    expression: Cow<'a, str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FixupKind<'a> {
    Branch,
    /// A number or an address of this many bytes.
    Value(usize),
    Size(usize),
    Assignment(&'a str),
}

impl<'a> Assembler<'a> {
    /// The symbol with this name, which is added if it is new.
    pub(super) fn symbol(&mut self, name: &str) -> Result<usize, String> {
        let Assembler { names, object, .. } = self;
        let new = || Meaning::Symbol(object.add_symbol(Symbol { name: name.into(), ..Symbol::default() }));
        match *names.entry(name.into()).or_insert_with(new) {
            Meaning::Symbol(index) => Ok(index),
            Meaning::Constant(_) => Err(format!("`{name}` is a constant")),
        }
    }

    fn here(&self) -> Option<(usize, u64)> {
        self.section.map(|index| (index, self.object.sections[index].size_bytes))
    }

    pub(super) fn label(&mut self, name: &str) -> Result<(), String> {
        let Some(place) = self.here() else { return Ok(()) };
        let Ok(label) = name.parse::<u32>() else { return self.define(name, place) };
        let count = self.numeric_labels.entry(label).or_default();
        *count += 1;
        let name = numeric_label(label, *count);
        self.define(&name, place)
    }

    /// Replaces `1b` or `1f` by the name of the last or the next label `1`.
    fn with_numeric_label(&self, expression: &'a str) -> Cow<'a, str> {
        let label = expression.strip_suffix(['b', 'f']).and_then(|label| label.parse::<u32>().ok());
        label.map_or(expression.into(), |label| {
            let defined = self.numeric_labels.get(&label).copied().unwrap_or(0);
            numeric_label(label, defined + usize::from(expression.ends_with('f'))).into()
        })
    }

    fn define(&mut self, name: &str, place: (usize, u64)) -> Result<(), String> {
        let index = self.symbol(name)?;
        self.object.symbols[index]
            .place
            .replace(place)
            .map_or(Ok(()), |_| Err(format!("`{name}` is defined twice")))
    }

    /// The value of a name that has one by now, or of one of the functions that LLVM prints.
    pub(super) fn known(&self, name: &str, arguments: Option<&[i64]>) -> Result<Value, String> {
        let target = &self.object.target;
        let address = |symbol, place| Value { anchor: Some(Anchor { symbol, place }), offset: 0 };
        Ok(match (name, arguments, self.names.get(name)) {
            (_, None, Some(&Meaning::Constant(value))) => value.into(),
            (_, None, Some(&Meaning::Symbol(index)))
                if let place @ Some(_) = self.object.symbols[index].place =>
            {
                address(index, place)
            }
            (".", None, _) => address(usize::MAX, self.here()),
            ("max", Some(values), _) => values.iter().copied().fold(i64::MIN, i64::max).into(),
            ("or", Some(values), _) => values.iter().fold(0, |all, value| all | value).into(),
            ("alignto", Some(&[value @ 0..=0xffff_ffff, align @ 1..=0xffff_ffff]), _) => {
                ((value + align - 1) / align * align).into()
            }
            ("totalnumvgprs", Some(&[0, vgprs]), _) => vgprs.into(),
            ("totalnumvgprs", Some(&[agprs @ 0..=256, vgprs @ 0..=256]), _) => {
                i64::from(target.vector_registers(vgprs as u32, agprs as u32)).into()
            }
            ("extrasgprs", Some(&[vcc, _, _]), _) if target.generation() > Generation::Gfx9 => {
                (2 * i64::from(vcc != 0)).into()
            }
            ("extrasgprs", Some(&[vcc, flat_scratch, xnack]), _) => {
                self.extra_sgprs(vcc != 0, flat_scratch != 0, xnack != 0).into()
            }
            _ => return Err(format!("`{name}` is not defined")),
        })
    }

    pub(super) fn number(&self, expression: &str) -> Result<i64, String> {
        evaluate(expression, &mut |name, arguments| self.known(name, arguments))?.number()
    }

    pub(super) fn set(&mut self, name: &'a str, expression: &'a str) -> Result<(), String> {
        self.assign(name, expression).or_else(|_| self.fix_later(FixupKind::Assignment(name), expression))
    }

    fn assign(&mut self, name: &str, expression: &str) -> Result<(), String> {
        let value = evaluate(expression, &mut |name, arguments| self.known(name, arguments))?;
        let Some(Anchor { place: Some((section, start)), .. }) = value.anchor else {
            self.names.insert(name.into(), Meaning::Constant(value.offset));
            return Ok(());
        };
        let offset = start
            .checked_add_signed(value.offset)
            .filter(|&it| it <= self.object.sections[section].size_bytes);
        self.define(name, (section, offset.ok_or_else(|| format!("`{name}` is outside its section"))?))
    }

    /// Notes an expression for the bytes just before here, or for a symbol.
    pub(super) fn fix_later(&mut self, kind: FixupKind<'a>, expression: &'a str) -> Result<(), String> {
        if matches!(kind, FixupKind::Value(_) | FixupKind::Branch)
            && self.current()?.kind == SectionKind::Zeroed
        {
            return Err("this section can hold only zeros".into());
        }
        let (place, expression) = (self.here().unwrap_or_default(), self.with_numeric_label(expression));
        self.fixups.push(Fixup { line: self.line, number: self.fixups.len(), place, kind, expression });
        Ok(())
    }

    /// Carries out the assignments that named later symbols. One that never can is an error only where it is used.
    pub(super) fn resolve_assignments(&mut self) {
        let mut fixups = std::mem::take(&mut self.fixups);
        for _ in 0..MAX_ROUNDS {
            let before = fixups.len();
            fixups.retain(|it| !matches!(it.kind, FixupKind::Assignment(name) if self.assign(name, &it.expression).is_ok()));
            if fixups.len() == before {
                break;
            }
        }
        fixups.retain(|fixup| !matches!(fixup.kind, FixupKind::Assignment(_)));
        self.fixups = fixups;
    }

    pub(super) fn fix(
        &mut self,
        Fixup { line, number, place: (section, end), kind, expression }: Fixup,
    ) -> Result<(), String> {
        self.line = line;
        let suffix =
            RelocationKind::SUFFIXES.iter().rev().find(|it| !it.1.is_empty() && expression.contains(it.1));
        let expression = suffix.map_or(expression.to_string(), |it| expression.replacen(it.1, "", 1));
        let value = evaluate(&expression, &mut |name, arguments| match self.known(name, arguments) {
            _ if name == "." => Err("`.` cannot be used together with a later symbol".into()),
            Err(_) if arguments.is_none() && !name.starts_with(".L") => self.external(name),
            known => known,
        })?;
        let (start, bytes) = match (kind, value.anchor) {
            (FixupKind::Size(symbol), _) => {
                return value.number().map(|size| self.object.symbols[symbol].size_bytes = size as u64);
            }
            (FixupKind::Branch, Some(Anchor { place: Some((to_section, to)), .. }))
                if to_section == section =>
            {
                let dwords = (to as i64).wrapping_add(value.offset).wrapping_sub(end as i64) / 4;
                if dwords == 0x3f && self.object.target.has(swell_isa::Feature::Rdna1Hazards) {
                    self.padded.insert(number);
                }
                (
                    end - 4,
                    i16::try_from(dwords)
                        .map_err(|_| "the branch cannot reach its target")?
                        .to_le_bytes()
                        .to_vec(),
                )
            }
            (FixupKind::Value(size), None) => {
                (end - size as u64, value.offset.to_le_bytes()[..size].to_vec())
            }
            (FixupKind::Value(size), Some(Anchor { symbol, .. })) => {
                let kind = suffix
                    .map_or(if size == 8 { RelocationKind::Abs64 } else { RelocationKind::Abs32 }, |it| it.0);
                if kind.size_bytes() != size {
                    return Err(format!("this address does not fit in {size} bytes"));
                }
                let relocation = Relocation { offset: end - size as u64, kind, symbol, addend: value.offset };
                self.object.sections[section].relocations.push(relocation);
                return Ok(());
            }
            _ => return Err(format!("`{expression}` is not a label of this section")),
        };
        self.object.sections[section].bytes[start as usize..][..bytes.len()].copy_from_slice(&bytes);
        Ok(())
    }

    /// The address of a symbol that another object must define.
    fn external(&mut self, name: &str) -> Result<Value, String> {
        let symbol = self.symbol(name)?;
        let binding = &mut self.object.symbols[symbol].binding;
        *binding = if *binding == Binding::Local { Binding::Global } else { *binding };
        Ok(Value { anchor: Some(Anchor { symbol, place: None }), offset: 0 })
    }
}

fn numeric_label(label: u32, definition: usize) -> String {
    format!(".L{label}.{definition}")
}
