//! Makes variables, aliases and headers from their records.

use rustc_hash::FxHashMap;
use swell_ir::{
    Alias, AttrList, CallConv, Hashed, Header, Module, Name, Symbol, TypeKind, Variable, Visibility,
};

use super::body::Trailer;
use super::codes::{self, module as code};
use super::fields::{self, select, select_optional};
use super::stream::Fields;
use super::{Bitcode, LocalTables, Resolver, damaged, fault, in_symbol, unsupported};
use crate::Result;
use crate::nodes::symbol_attachments;

impl Bitcode {
    fn fields_at<const N: usize>(&self, number: usize) -> [u64; N] {
        Fields(&self.module_block.operands(&self.bytes, self.globals[number].position)).padded()
    }

    pub(super) fn add_variables_and_aliases(&self, module: &mut Module) -> Result<()> {
        let local = LocalTables::default();
        let resolver = &mut Resolver::new(self, &local);
        for (number, global) in self.globals.iter().enumerate().filter(|(_, global)| !global.is_function()) {
            let name = self.name_at(number);
            if module.symbol(name).is_some() || self.function_number(name).is_some() {
                return Err(fault(format!("`@{name}` is defined twice")));
            }
            let placed = |error| in_symbol(name, error);
            if u64::from(global.code) == code::VARIABLE {
                module
                    .variables
                    .insert(name.clone(), Hashed::new(self.variable(number, resolver).map_err(placed)?));
            } else {
                module
                    .aliases
                    .insert(name.clone(), Hashed::new(self.alias(number, resolver).map_err(placed)?));
            }
        }
        Ok(())
    }

    /// Gives variables new names, and forgets what was made with the old.
    pub(super) fn rename(&mut self, renames: &FxHashMap<Name, Name>) {
        if renames.is_empty() {
            return;
        }
        for name in self.globals.iter_mut().filter_map(|global| global.name.get_mut()) {
            if let Some(new) = renames.get(name) {
                *name = new.clone();
            }
        }
        for record in self.constants.records.iter_mut() {
            record.made = Default::default();
        }
        for record in self.metadata.records.iter_mut() {
            record.made = Default::default();
        }
    }

    /// The fields are the linkage, visibility, `unnamed_addr`, preemption, alignment, section and comdat.
    fn symbol(&self, number: usize, fields: [u64; 7], resolver: &mut Resolver<'_>) -> Result<Symbol> {
        let [linkage, visibility, unnamed_addr, dso_local, align, section, comdat] = fields;
        let linkage = codes::LINKAGES
            .iter()
            .find(|&&(code, _)| code == linkage)
            .ok_or_else(|| damaged("a linkage is unknown"))?
            .1;
        let visibility = *select(&codes::VISIBILITIES, visibility, "visibility")?;
        let pairs = self.symbol_attachments.get(&(number as u64)).map_or(&[][..], Vec::as_slice);
        Ok(Symbol {
            name: self.name_at(number).clone(),
            linkage,
            visibility,
            unnamed_addr: *select(&codes::UNNAMED_ADDRS, unnamed_addr, "`unnamed_addr`")?,
            dso_local: dso_local != 0 || linkage.is_local() || visibility != Visibility::Default,
            space: self.globals[number].space,
            align: fields::align(align)?,
            section: select_optional(&self.sections, section, "section")?.cloned(),
            comdat: select_optional(&self.comdats, comdat, "comdat")?.map(|range| self.string(range.clone())),
            metadata: symbol_attachments(resolver.attachments(pairs)?),
        })
    }

    pub(super) fn attr_list(&self, field: u64) -> Result<AttrList> {
        Ok(select_optional(&self.attr_lists, field, "attribute list")?.cloned().unwrap_or_default())
    }

    fn variable(&self, number: usize, resolver: &mut Resolver<'_>) -> Result<Variable> {
        let [
            _,
            _,
            ty,
            flags,
            initializer,
            linkage,
            align,
            section,
            visibility,
            thread_local,
            unnamed_addr,
            external,
            _,
            comdat,
            attrs,
            dso_local,
        ] = self.fields_at(number);
        if initializer == 0 && !matches!(linkage, 0 | 7) {
            return Err(damaged("a definition has no initializer"));
        }
        if thread_local != 0 {
            return Err(unsupported("`thread_local`"));
        }
        Ok(Variable {
            symbol: self.symbol(
                number,
                [linkage, visibility, unnamed_addr, dso_local, align, section, comdat],
                resolver,
            )?,
            ty: self.types.of_value(ty)?,
            initializer: initializer.checked_sub(1).map(|id| resolver.constant(id)).transpose()?,
            constant: flags & 1 != 0,
            externally_initialized: external != 0,
            attrs: self.attr_list(attrs)?.function,
        })
    }

    fn alias(&self, number: usize, resolver: &mut Resolver<'_>) -> Result<Alias> {
        let [_, _, ty, _, target, linkage, visibility, _, _, unnamed_addr, dso_local] =
            self.fields_at(number);
        let symbol =
            self.symbol(number, [linkage, visibility, unnamed_addr, dso_local, 0, 0, 0], resolver)?;
        let target = resolver.constant(target)?;
        if target.ty != swell_ir::Type::ptr(symbol.space) {
            return Err(damaged("an alias does not have its target's type"));
        }
        Ok(Alias { symbol, ty: self.ty(ty)?, target })
    }

    pub(super) fn header_at(&self, number: usize) -> Result<&Hashed<Header>> {
        let made = &self.globals[number].header;
        if let Some(header) = made.get() {
            return Ok(header);
        }
        let header = self.make_header(number).map_err(|error| in_symbol(self.name_at(number), error))?;
        Ok(made.get_or_init(|| Hashed::new(header)))
    }

    fn make_header(&self, number: usize) -> Result<Header> {
        let [
            _,
            _,
            ty,
            conv,
            _,
            linkage,
            attrs,
            align,
            section,
            visibility,
            gc,
            unnamed_addr,
            prologue,
            _,
            comdat,
            prefix,
            personality,
            dso_local,
        ] = self.fields_at(number);
        let TypeKind::Function { ret, params, variadic } = self.ty(ty)?.kind() else {
            return Err(damaged("a function has no function type"));
        };
        let refused =
            [(gc, "`gc`"), (prologue, "`prologue`"), (prefix, "`prefix`"), (personality, "`personality`")];
        if let Some((_, what)) = refused.into_iter().find(|&(field, _)| field != 0) {
            return Err(unsupported(what));
        }
        let fields = [linkage, visibility, unnamed_addr, dso_local, align, section, comdat];
        let symbol = self.symbol(number, fields, &mut Resolver::new(self, &LocalTables::default()))?;
        let mut header = Header {
            symbol,
            ret,
            params: params.to_vec(),
            variadic,
            conv: CallConv(conv as u16 & 0x3ff),
            attrs: self.attr_list(attrs)?,
        };
        // A definition's attachments are at the end of its body. Only a kernel's have a meaning.
        if let Some(span) = self.body_at(number).filter(|_| header.is_kernel()) {
            header.symbol.metadata = symbol_attachments(Trailer::skim(self, &header, span)?);
        }
        Ok(header)
    }
}
