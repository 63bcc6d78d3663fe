//! Attributes, their groups, and calling conventions.

use swell_ir::spelling::{ACCESS_KINDS, CALL_CONVS, MEMORY_LOCATIONS, POINTEES};
use swell_ir::{Attrs, CallConv, Hashed, MemoryEffects};

use super::lexer::Kind;
use super::parser::Parser;
use crate::Result;
use crate::upgrade::AttrsBuilder;

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn at_attribute(&self) -> bool {
        match self.token.kind {
            Kind::Word => AttrsBuilder::is_keyword(self.token.text()),
            Kind::Hash => self.token.id().is_some(),
            kind => kind == Kind::String,
        }
    }

    /// Those of a parameter or a result.
    pub(super) fn attrs(&mut self) -> Result<Attrs> {
        self.attributes().map(AttrsBuilder::finish)
    }

    pub(super) fn function_attrs(&mut self) -> Result<Attrs> {
        self.attributes().map(AttrsBuilder::finish_function)
    }

    fn attributes(&mut self) -> Result<AttrsBuilder> {
        let mut builder = AttrsBuilder::default();
        while self.at_attribute() {
            match self.token.kind {
                Kind::Hash => self.group()?.into_iter().for_each(|group| builder.merge(group)),
                _ => self.attribute(&mut builder)?,
            }
        }
        Ok(builder)
    }

    /// As in LLVM, a group that is not defined is empty.
    pub(super) fn group(&mut self) -> Result<Option<&'a Attrs>> {
        let entity = self.bump().id().and_then(|id| self.text.groups.get(&id));
        let Some(entity) = self.text.noting_absence(entity) else { return Ok(None) };
        if entity.value.get().is_none() {
            let attrs = self.detour(entity.offset, |p| {
                let mut builder = AttrsBuilder::default();
                p.expect(b'{')?;
                while !p.eat(b'}') {
                    p.attribute(&mut builder)?;
                }
                Ok(builder.finish_function())
            })?;
            _ = entity.value.set(attrs);
        }
        Ok(entity.value.get())
    }

    fn attribute(&mut self, builder: &mut AttrsBuilder) -> Result<()> {
        if self.token.kind == Kind::String {
            let key = self.string()?;
            let value = if self.eat(b'=') { self.string()? } else { Default::default() };
            builder.string(&String::from_utf8_lossy(&key), &String::from_utf8_lossy(&value));
            return Ok(());
        }
        if self.token.kind != Kind::Word || !self.at_attribute() {
            return Err(self.unexpected("an attribute"));
        }
        let word = self.bump().text();
        let attrs = &mut builder.attrs;
        match (word, POINTEES.parse(word)) {
            (b"align", _) if !self.at(b'(') => {
                self.eat(b'=');
                attrs.align = Some(self.alignment()?);
            }
            (b"align", _) => attrs.align = Some(self.parenthesized(Self::alignment)?),
            (b"dereferenceable", _) => attrs.dereferenceable = self.parenthesized(Self::unsigned)?,
            (b"memory", _) => attrs.memory = self.parenthesized(Self::memory_effects)?,
            (b"range", _) => {
                let (low, high) = self
                    .parenthesized(|p| {
                        let low = p.typed_constant()?;
                        p.expect(b',')?;
                        Ok((p.constant(low.ty)?, low))
                    })
                    .map(|(high, low)| (low, high))?;
                attrs.range =
                    low.as_int().zip(high.as_int()).map(|(from, to)| Hashed::new((low.ty, from, to)));
            }
            (_, Some(kind)) => attrs.pointee = Some((kind, self.parenthesized(Self::ty)?)),
            _ if self.eat(b'=') => builder.keyword(word, &self.unsigned()?.to_string()),
            _ if self.at(b'(') => builder.keyword(word, &String::from_utf8_lossy(self.bracketed(b'(')?)),
            _ => builder.keyword(word, ""),
        }
        Ok(())
    }

    fn parenthesized<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let value = read(self)?;
        self.expect(b')')?;
        Ok(value)
    }

    fn memory_effects(&mut self) -> Result<MemoryEffects> {
        let mut effects = MemoryEffects::empty();
        loop {
            let location = (self.token.kind == Kind::Label).then(|| self.bump().spelling());
            let access = if self.eat_word(b"none") {
                MemoryEffects::empty()
            } else {
                self.expect_keyword(&ACCESS_KINDS, "`none`, `read`, `write` or `readwrite`")?
            };
            effects = match location.map(|name| (name, MEMORY_LOCATIONS.parse(name))) {
                None => access,
                Some((_, Some(location))) => (effects - location) | (access & location),
                // `errno` was part of the default before it had a name. Other locations are other targets'.
                Some((b"errnomem", _)) => effects | (access - MemoryEffects::ARGS - MemoryEffects::HIDDEN),
                Some(_) => effects,
            };
            if !self.eat(b',') {
                return Ok(effects);
            }
        }
    }

    pub(super) fn call_conv(&mut self) -> Result<CallConv> {
        match self.token.word() {
            b"cc" => {
                self.token.bump();
                Ok(CallConv(
                    u16::try_from(self.unsigned()?)
                        .map_err(|_| self.error("there is no such calling convention"))?,
                ))
            }
            b"ptx_kernel" | b"ptx_device" => Err(self.unsupported()),
            _ => Ok(self.eat_keyword(&CALL_CONVS).unwrap_or_default()),
        }
    }
}
