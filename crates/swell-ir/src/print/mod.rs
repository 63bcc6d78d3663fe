//! Prints IR as LLVM 22 spells it. Struct types are printed by their structure, and debug
//! information is left out.

mod attrs;
mod constant;
mod function;
mod inst;
mod slots;

use std::fmt::{self, Display, Formatter, Write};

use indexmap::IndexSet;

pub use self::constant::{Identifier, Quoted};
pub use self::function::FunctionPrinter;
use self::slots::Slots;
use crate::spelling::{LINKAGES, UNNAMED_ADDRS, VISIBILITIES};
use crate::{Alias, Linkage, Module, Name, Symbol, Variable, Visibility};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut slots = Slots::of(self);
        let mut sections = vec![self.target_lines()?, self.comdat_lines()?];
        let variables = self.variables.values().map(|variable| variable_line(variable, &mut slots));
        sections.push(variables.collect::<Result<_, _>>()?);
        sections.push(self.aliases.values().map(|alias| format!("{}\n", **alias)).collect());
        let named_metadata = self.named_metadata_lines(&mut slots);
        for function in self.functions.values() {
            let printer = FunctionPrinter::with_slots(
                &function.header,
                function.body.as_deref(),
                function.source.as_deref(),
                slots,
            );
            sections.push(printer.to_string());
            slots = printer.into_slots();
        }
        sections.extend([
            slots.declarations(),
            slots.attribute_groups(),
            named_metadata,
            slots.metadata_lines(),
        ]);
        if sections.iter().any(|section| section.contains("%opaque")) {
            sections.insert(1, "%opaque = type opaque\n".into());
        }
        sections.retain(|section| !section.is_empty());
        f.write_str(&sections.join("\n"))
    }
}

impl Module {
    fn target_lines(&self) -> Result<String, fmt::Error> {
        let mut out = String::new();
        let lines = [
            ("source_filename", &self.source_filename),
            ("target datalayout", &self.data_layout),
            ("target triple", &self.triple),
        ];
        for (key, value) in lines {
            if let Some(value) = value {
                writeln!(out, "{key} = {}", Quoted(value.as_bytes()))?;
            }
        }
        Ok(out)
    }

    fn comdat_lines(&self) -> Result<String, fmt::Error> {
        let functions = self.functions.values().filter(|function| function.body.is_some());
        let symbols = self.variables.values().map(|variable| &variable.symbol);
        let symbols = symbols.chain(functions.map(|function| &function.header.symbol));
        let comdats: IndexSet<&Name> = symbols.filter_map(|symbol| symbol.comdat.as_ref()).collect();
        let mut out = String::new();
        for name in comdats {
            writeln!(out, "${} = comdat any", Identifier(name))?;
        }
        Ok(out)
    }

    fn named_metadata_lines(&self, slots: &mut Slots) -> String {
        slots.start_scope();
        let mut out = String::new();
        for (name, nodes) in &self.named_metadata {
            nodes.iter().for_each(|node| slots.add_metadata(node));
            let nodes = separated(nodes.iter().map(|node| slots.metadata(node)));
            _ = writeln!(out, "!{} = !{{{nodes}}}", constant::metadata_name(name));
        }
        out
    }
}

fn variable_line(variable: &Variable, slots: &mut Slots) -> Result<String, fmt::Error> {
    let symbol = &variable.symbol;
    let mut out = format!("@{} = ", Identifier(&symbol.name));
    if variable.initializer.is_none() && symbol.linkage == Linkage::External {
        out.push_str("external ");
    }
    write!(out, "{}{}", linkage(symbol), word(UNNAMED_ADDRS.spell(symbol.unnamed_addr)))?;
    if symbol.space != 0 {
        write!(out, "addrspace({}) ", symbol.space)?;
    }
    if variable.externally_initialized {
        out.push_str("externally_initialized ");
    }
    write!(out, "{} {}", if variable.constant { "constant" } else { "global" }, variable.ty)?;
    if let Some(initializer) = &variable.initializer {
        write!(out, " {initializer}")?;
    }
    write_placement(&mut out, symbol, ", ", variable.initializer.is_some())?;
    slots.start_scope();
    slots.add_attachments(&symbol.metadata);
    slots.write_attachments(&mut out, &symbol.metadata, ", ")?;
    slots.add_group(&variable.attrs);
    writeln!(out, "{}", slots.group(&variable.attrs))?;
    Ok(out)
}

impl Display for Alias {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Alias { symbol, ty, target } = self;
        let unnamed_addr = word(UNNAMED_ADDRS.spell(symbol.unnamed_addr));
        write!(f, "@{} = {}{unnamed_addr}alias {ty}, ", Identifier(&symbol.name), linkage(symbol))?;
        // LLVM takes an aliasee's type from the expression, and wants none before it.
        if target.children().is_empty() { write!(f, "{}", target.typed()) } else { write!(f, "{target}") }
    }
}

/// The linkage, preemption and visibility, each with a space after it.
fn linkage(symbol: &Symbol) -> impl Display {
    fmt::from_fn(|f| {
        if symbol.linkage != Linkage::External {
            write!(f, "{} ", LINKAGES.spell(symbol.linkage))?;
        }
        match symbol.visibility {
            _ if symbol.linkage.is_local() => Ok(()),
            Visibility::Default if symbol.dso_local => f.write_str("dso_local "),
            Visibility::Default => Ok(()),
            visibility => write!(f, "{} ", VISIBILITIES.spell(visibility)),
        }
    })
}

/// The section, comdat and alignment.
fn write_placement(out: &mut dyn Write, symbol: &Symbol, separator: &str, defined: bool) -> fmt::Result {
    if let Some(section) = &symbol.section {
        write!(out, "{separator}section {}", Quoted(section.as_bytes()))?;
    }
    match symbol.comdat.as_ref().filter(|_| defined) {
        Some(comdat) if *comdat == symbol.name => write!(out, "{separator}comdat")?,
        Some(comdat) => write!(out, "{separator}comdat(${})", Identifier(comdat))?,
        None => {}
    }
    symbol.align.map_or(Ok(()), |align| write!(out, "{separator}align {}", align.bytes()))
}

/// A word and a space, or nothing for an empty word.
fn word(text: impl AsRef<str>) -> impl Display {
    fmt::from_fn(move |f| if text.as_ref().is_empty() { Ok(()) } else { write!(f, "{} ", text.as_ref()) })
}

/// The items with commas between them.
fn separated(items: impl Iterator<Item: Display> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        items
            .clone()
            .enumerate()
            .try_for_each(|(index, item)| write!(f, "{}{item}", if index == 0 { "" } else { ", " }))
    })
}
