//! Reads the top-level entities: the target, variables, aliases, headers and named metadata.

use swell_ir::spelling::{LINKAGES, UNNAMED_ADDRS, VISIBILITIES};
use swell_ir::{
    Alias, AttrList, Function, Hashed, Header, Linkage, Metadata, Module, Name, Symbol, Type, Variable,
    Visibility, content_hash,
};

use super::lexer::Kind;
use super::parser::{Parser, error_at, name_of};
use super::scan::{Entity, EntityKind};
use super::{Definition, Text};
use crate::nodes::symbol_attachments;
use crate::{Options, Result, layout, upgrade};

impl Text {
    pub(super) fn read_symbols(
        &mut self,
        entities: &[Entity],
        options: Options,
        earlier: Option<&Text>,
    ) -> Result<Module> {
        let mut module = Module::default();
        let (variables, others): (Vec<&Entity>, Vec<_>) =
            entities.iter().partition(|entity| entity.kind == EntityKind::Variable);
        variables.into_iter().try_for_each(|entity| self.read_variable(entity, earlier, &mut module))?;
        if options.content_names {
            for (old, new) in upgrade::name_by_content(&mut module) {
                self.globals.get_mut(old.as_bytes()).expect("the scan saw each variable").name = new;
            }
        }
        self.note_spaces(&module);
        let earlier = earlier.filter(|earlier| self.extends(earlier));
        for entity in others {
            let same = match (&entity.kind, earlier) {
                (EntityKind::Function(Some(name)), Some(earlier)) => {
                    self.same_function(earlier, name, &entity.span)
                }
                _ => None,
            };
            match same {
                Some(function) => self.add_function(entity, function, &mut module),
                None => self.read_entity(entity, &mut module)?,
            }
        }
        self.declare_undeclared(&mut module);
        self.note_spaces(&module);
        if let Some(earlier) = earlier {
            self.forget_outdated_keys(earlier);
        }
        self.unclosed_error().map_or(Ok(module), Err)
    }

    /// Large tables seldom change, and usually mention no type, symbol, node or group.
    fn read_variable(&mut self, entity: &Entity, earlier: Option<&Text>, module: &mut Module) -> Result<()> {
        let spelling = &self.bytes[entity.span.start + 1..entity.span.end];
        let is_plain =
            memchr::memchr3(b'@', b'%', b'!', spelling).or(memchr::memchr(b'#', spelling)).is_none();
        let key = is_plain.then(|| content_hash(spelling));
        match key.and_then(|key| earlier?.plain_variables.get(&key)) {
            Some(same) => _ = module.variables.insert(same.symbol.name.clone(), same.clone()),
            None => self.read_entity(entity, module)?,
        }
        self.plain_variables.extend(key.zip(module.variables.last().map(|(_, variable)| variable.clone())));
        Ok(())
    }

    fn note_spaces(&mut self, module: &Module) {
        for global in self.globals.values_mut().filter(|global| global.space.is_none()) {
            global.space = module.symbol(&global.name).map(|symbol| symbol.space);
        }
    }

    fn read_entity(&mut self, entity: &Entity, module: &mut Module) -> Result<()> {
        let mut parser = self.parser(entity.span.start);
        let (mut function, mut target) = (None, None);
        match entity.kind {
            EntityKind::Target => target = parser.target(module)?,
            EntityKind::NamedMetadata => parser.named_metadata(module)?,
            EntityKind::Variable => {
                let variable = parser.variable()?;
                module.variables.insert(variable.symbol.name.clone(), Hashed::new(variable));
            }
            EntityKind::Alias => {
                let alias = parser.alias()?;
                module.aliases.insert(alias.symbol.name.clone(), Hashed::new(alias));
            }
            EntityKind::Function(_) => {
                let (header, definition) = parser.function()?;
                function = Some((Hashed::new(header), definition));
            }
        }
        if parser.token.start < entity.span.end {
            return Err(parser.unexpected("the next definition"));
        }
        match target {
            Some((true, span)) => self.triple = Some(span),
            Some((false, span)) => self.data_layout = Some(span),
            None => function.into_iter().for_each(|function| self.add_function(entity, function, module)),
        }
        Ok(())
    }

    fn add_function(
        &mut self,
        entity: &Entity,
        (header, definition): (Hashed<Header>, Option<Definition>),
        module: &mut Module,
    ) {
        let name = header.name().clone();
        self.definitions.extend(definition.map(|definition| (name.clone(), definition)));
        self.functions.insert(name.clone(), (entity.span.clone(), header.clone()));
        module.functions.insert(name, Function { header, body: None, source: None });
    }
}

impl Parser<'_> {
    /// For a triple or a data layout, whether it is the former, and its place.
    fn target(&mut self, module: &mut Module) -> Result<Option<(bool, std::ops::Range<usize>)>> {
        if self.token.word() == b"module" {
            return Err(self.error("`module asm` is not supported"));
        }
        self.eat_word(b"target");
        let key = self.token.word();
        let field = match key {
            b"source_filename" => &mut module.source_filename,
            b"triple" => &mut module.triple,
            b"datalayout" => &mut module.data_layout,
            _ => return Err(self.unexpected("`triple` or `datalayout`")),
        };
        self.token.bump();
        self.expect(b'=')?;
        let token = self.token;
        let value = field.insert(self.string_name()?);
        if key == b"datalayout" {
            layout::alloca_space(value).map_err(|message| error_at(&token, message))?;
        }
        Ok((key != b"source_filename").then_some((key == b"triple", token.start..token.end)))
    }

    fn named_metadata(&mut self, module: &mut Module) -> Result<()> {
        let name = name_of(&self.bump())?;
        b"=!{".iter().try_for_each(|&punct| self.expect(punct))?;
        let nodes = self.list(b'}', Self::metadata)?;
        upgrade::add_named_metadata(module, name, nodes.into_iter().flatten());
        Ok(())
    }

    /// The keywords that may start any symbol. Also says whether a linkage was given.
    fn symbol_prefix(&mut self) -> Result<(Symbol, bool)> {
        let linkage = self.eat_keyword(&LINKAGES);
        let dso_local = self.eat_word(b"dso_local");
        self.eat_word(b"dso_preemptable");
        let visibility = self.eat_keyword(&VISIBILITIES).unwrap_or_default();
        if matches!(self.token.word(), b"thread_local" | b"dllimport" | b"dllexport") {
            return Err(self.unsupported());
        }
        let mut symbol = Symbol { linkage: linkage.unwrap_or_default(), visibility, ..Symbol::default() };
        symbol.dso_local = dso_local || symbol.linkage.is_local() || visibility != Visibility::Default;
        symbol.unnamed_addr = self.eat_keyword(&UNNAMED_ADDRS).unwrap_or_default();
        Ok((symbol, linkage.is_some()))
    }

    /// From `@name =` to the keyword that says what the symbol is.
    fn named_symbol(&mut self) -> Result<(Symbol, bool)> {
        let name = name_of(&self.bump())?;
        self.token.bump();
        self.symbol_prefix().map(|(symbol, has_linkage)| (Symbol { name, ..symbol }, has_linkage))
    }

    /// A section, a comdat, an alignment or an attachment. False if none is next.
    fn symbol_property(
        &mut self,
        symbol: &mut Symbol,
        attachments: &mut Vec<(Name, Metadata)>,
    ) -> Result<bool> {
        if self.at_attachment() {
            let kind = self.bump();
            attachments.extend(self.attachment(&kind)?);
        } else if self.eat_word(b"section") {
            symbol.section = Some(self.string_name()?);
        } else if self.eat_word(b"align") {
            symbol.align = Some(self.alignment()?);
        } else if self.eat_word(b"comdat") {
            symbol.comdat = Some(symbol.name.clone());
            if self.eat(b'(') {
                symbol.comdat = Some(name_of(&self.expect_kind(Kind::Comdat, "a comdat's name")?)?);
                self.expect(b')')?;
            }
        } else if matches!(
            self.token.word(),
            b"personality" | b"gc" | b"prefix" | b"prologue" | b"partition" | b"code_model"
        ) {
            return Err(self.unsupported());
        } else {
            return Ok(self.eat_word(b"no_sanitize_address") || self.eat_word(b"no_sanitize_hwaddress"));
        }
        Ok(true)
    }

    fn variable(&mut self) -> Result<Variable> {
        let (mut symbol, has_linkage) = self.named_symbol()?;
        symbol.space = self.address_space()?.unwrap_or(0);
        let externally_initialized = self.eat_word(b"externally_initialized");
        let constant = self.eat_word(b"constant");
        if !constant && !self.eat_word(b"global") {
            return Err(if self.token.word() == b"ifunc" {
                self.unsupported()
            } else {
                self.unexpected("`global` or `constant`")
            });
        }
        let ty = self.ty()?;
        let declared = has_linkage && matches!(symbol.linkage, Linkage::External | Linkage::ExternWeak);
        let initializer = if declared { None } else { Some(self.constant(ty)?) };
        let mut attachments = Vec::new();
        while self.eat(b',') {
            if !self.symbol_property(&mut symbol, &mut attachments)? {
                return Err(self.unexpected("`align`, `section`, `comdat` or metadata"));
            }
        }
        symbol.metadata = symbol_attachments(attachments);
        Ok(Variable { symbol, ty, initializer, constant, externally_initialized, attrs: self.attrs()? })
    }

    fn alias(&mut self) -> Result<Alias> {
        let (mut symbol, _) = self.named_symbol()?;
        self.expect_word(b"alias")?;
        let ty = self.any_type()?;
        self.expect(b',')?;
        let token = self.token;
        let untyped = token.word() == b"getelementptr" || Self::cast_op(token.word()).is_some();
        let target = if untyped { self.expression(None)? } else { self.typed_constant()? };
        symbol.space =
            target.ty.space().ok_or_else(|| error_at(&token, "an alias must stand for a pointer"))?;
        Ok(Alias { symbol, ty, target })
    }

    fn function(&mut self) -> Result<(Header, Option<Definition>)> {
        let defined = self.bump().word() == b"define";
        let mut attachments = Vec::new();
        while !defined && self.at_attachment() {
            self.symbol_property(&mut Symbol::default(), &mut attachments)?;
        }
        let (mut symbol, _) = self.symbol_prefix()?;
        let conv = self.call_conv()?;
        let attrs = AttrList { ret: self.attrs()?, ..AttrList::default() };
        let ret = self.any_type()?;
        let name = self.expect_kind(Kind::Global, "the function's name")?;
        symbol.name = name_of(&name)?;
        let mut header = Header { symbol, ret, params: Vec::new(), variadic: false, conv, attrs };
        self.expect(b'(')?;
        let params = self.list(b')', |p| p.param(&mut header))?;
        let symbol = &mut header.symbol;
        symbol.unnamed_addr = self.eat_keyword(&UNNAMED_ADDRS).unwrap_or_default();
        symbol.space = self.address_space()?.unwrap_or(0);
        header.attrs.function = self.function_attrs()?;
        symbol.align = header.attrs.function.align.take();
        let mut subprogram = None;
        loop {
            if self.token.text() == b"!dbg" {
                subprogram = Some(self.token.end);
            }
            if !self.symbol_property(symbol, &mut attachments)? {
                break;
            }
        }
        symbol.metadata = symbol_attachments(attachments);
        if !defined {
            return Ok((header, None));
        }
        let mut definition = Definition {
            name: name.start,
            params,
            subprogram,
            body: self.token.end..self.token.end,
            key: Default::default(),
        };
        if self.text.unclosed == Some(self.token.start) {
            // Reading the body finds a better place for the error than its opening brace.
            definition.body.end = self.text.bytes.len();
            super::body::read(self.text, &header, &definition)?;
        }
        definition.body.end += self.bracketed(b'{')?.len();
        Ok((header, Some(definition)))
    }

    /// Adds a parameter to the header, and returns where its name is.
    fn param(&mut self, header: &mut Header) -> Result<Option<usize>> {
        if header.variadic {
            return Err(self.error("nothing can follow `...`"));
        }
        header.variadic = self.eat_word(b"...");
        if header.variadic {
            return Ok(None);
        }
        let ty: Type = self.ty()?;
        header.attrs.set_param(header.params.len(), self.attrs()?);
        header.params.push(ty);
        Ok((self.token.kind == Kind::Local).then(|| self.bump().start))
    }
}
