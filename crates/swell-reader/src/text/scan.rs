//! The first pass: finds the top-level entities without reading them.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use swell_ir::Name;

use super::lexer::{Kind, Lexer};
use super::parser::{error_at, name_of, unexpected};
use super::{Global, Lazy, Text};
use crate::Result;
use crate::upgrade::Builtin;

/// In bytes. Finding the end of anything shorter again costs no more than noting it.
const LONG_BRACES: usize = 256;

/// An entity that is read as soon as the scan is over. Its span runs up to the next one.
pub(super) struct Entity {
    pub(super) kind: EntityKind,
    pub(super) span: Range<usize>,
}

#[derive(PartialEq, Eq)]
pub(super) enum EntityKind {
    Target,
    Variable,
    Alias,
    /// Without a name it is an error.
    Function(Option<Name>),
    NamedMetadata,
}

pub(super) fn scan(bytes: Arc<Vec<u8>>) -> Result<(Text, Vec<Entity>)> {
    let (mut text, mut entities) = (Text::default(), Vec::new());
    let mut lexer = Lexer::new(&bytes, if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 });
    while lexer.kind != Kind::End && text.unclosed.is_none() {
        let start = lexer.start;
        if let Some(kind) = text.scan_entity(&mut lexer)? {
            entities.push(Entity {
                kind,
                span: start..if text.unclosed.is_some() { bytes.len() } else { lexer.start },
            });
        }
    }
    text.bytes = bytes;
    Ok((text, entities))
}

fn starts_entity(lexer: &Lexer<'_>) -> bool {
    match lexer.kind {
        // A type starts so too.
        Kind::Word if lexer.text() == b"target" => lexer.peek().kind != Kind::Punct(b'('),
        Kind::Word => matches!(
            lexer.text(),
            b"define"
                | b"declare"
                | b"attributes"
                | b"source_filename"
                | b"module"
                | b"uselistorder"
                | b"uselistorder_bb"
        ),
        Kind::Local | Kind::Global | Kind::Comdat | Kind::Meta => lexer.peek().kind == Kind::Punct(b'='),
        kind => matches!(kind, Kind::End | Kind::Punct(b'^')),
    }
}

impl Text {
    fn scan_entity(&mut self, lexer: &mut Lexer<'_>) -> Result<Option<EntityKind>> {
        if !starts_entity(lexer) {
            return Err(unexpected(lexer, "LLVM IR, such as `define`, `declare` or `@name =`"));
        }
        let first = *lexer;
        lexer.bump();
        let mut kind = None;
        match (first.kind, first.word(), first.id()) {
            (Kind::Meta, _, Some(id)) => define(&mut self.nodes, id, &first, lexer)?,
            (Kind::Meta, ..) => kind = Some(EntityKind::NamedMetadata),
            (Kind::Local, ..) => {
                self.numbered_types |= first.spelling()[0].is_ascii_digit();
                define(&mut self.types, first.content().into(), &first, lexer)?;
            }
            (Kind::Global, ..) => {
                self.declare(&first)?;
                kind = Some(EntityKind::Variable);
            }
            (_, b"attributes", _) => {
                let id = lexer
                    .id()
                    .filter(|_| lexer.kind == Kind::Hash)
                    .ok_or_else(|| unexpected(lexer, "`#` and a number"))?;
                define(&mut self.groups, id, lexer, &lexer.peek())?;
            }
            (_, b"define" | b"declare", _) => {
                self.skip_until(lexer, |lexer| lexer.kind == Kind::Global);
                let (name, is_builtin) =
                    (lexer.kind == Kind::Global).then(|| self.declare(lexer)).transpose()?.unzip();
                let is_builtin = is_builtin == Some(true);
                if is_builtin && first.word() == b"define" {
                    return Err(error_at(lexer, "an intrinsic cannot be defined"));
                }
                kind = (!is_builtin).then_some(EntityKind::Function(name));
            }
            (_, b"target" | b"source_filename" | b"module", _) => kind = Some(EntityKind::Target),
            _ => {}
        }
        if kind == Some(EntityKind::Variable) && self.skip_until(lexer, |lexer| lexer.word() == b"alias") {
            kind = Some(EntityKind::Alias);
        }
        // Only the entities that are read at once notice stray words after their end.
        if kind.is_none() && matches!((first.kind, first.word()), (Kind::Meta, _) | (_, b"attributes")) {
            self.skip_until(lexer, |lexer| matches!(lexer.kind, Kind::Punct(b'{' | b'(')));
            self.skip_brackets(lexer);
        } else {
            self.skip_until(lexer, |_| false);
        }
        if let Some(end) = self.end_of(&first).filter(|end| **end < lexer.start) {
            *end = lexer.start;
        }
        Ok(kind)
    }

    /// Of the type, group or node whose definition starts with this token.
    fn end_of(&mut self, first: &Lexer<'_>) -> Option<&mut usize> {
        Some(match (first.kind, first.word()) {
            (Kind::Meta, _) => &mut self.nodes.get_mut(&first.id()?)?.end,
            (Kind::Local, _) => &mut self.types.get_mut(&*first.content())?.end,
            (_, b"attributes") => &mut self.groups.get_mut(&first.peek().id()?)?.end,
            _ => return None,
        })
    }

    /// Whether the token was found before the next entity.
    fn skip_until(&mut self, lexer: &mut Lexer<'_>, found: impl Fn(&Lexer<'_>) -> bool) -> bool {
        while !starts_entity(lexer) && self.unclosed.is_none() {
            if found(lexer) {
                return true;
            }
            if !self.skip_brackets(lexer) {
                lexer.bump();
            }
        }
        false
    }

    /// Whether the current token was an opening bracket.
    fn skip_brackets(&mut self, lexer: &mut Lexer<'_>) -> bool {
        let Kind::Punct(open @ (b'{' | b'(' | b'[')) = lexer.kind else { return false };
        let start = lexer.start;
        match lexer.skip_brackets() {
            Some(end) if open == b'{' && end - start >= LONG_BRACES => {
                _ = self.long_braces.insert(start, end)
            }
            Some(_) => {}
            None => self.unclosed = Some(start),
        }
        true
    }

    /// The name, and whether it is a builtin's. Those may be declared more than once.
    fn declare(&mut self, token: &Lexer<'_>) -> Result<(Name, bool)> {
        let name = name_of(token)?;
        let builtin = Builtin::from_name(&name);
        if builtin.is_none() && self.symbols.insert(name.clone(), token.start..token.end).is_some() {
            return Err(error_at(token, format!("`@{name}` is defined twice")));
        }
        self.globals.insert(token.content().into(), Global { name: name.clone(), space: None, builtin });
        Ok((name, builtin.is_some()))
    }
}

fn define<K: Hash + Eq, T>(
    table: &mut FxHashMap<K, Lazy<T>>,
    key: K,
    name: &Lexer<'_>,
    equals: &Lexer<'_>,
) -> Result<()> {
    if equals.kind != Kind::Punct(b'=') {
        return Err(unexpected(equals, "`=`"));
    }
    match table.entry(key) {
        Entry::Vacant(entry) => {
            _ = entry.insert(Lazy { offset: equals.end, end: equals.end, value: OnceLock::new() })
        }
        Entry::Occupied(_) => return Err(error_at(name, format!("{} is defined twice", name.quoted()))),
    }
    Ok(())
}
