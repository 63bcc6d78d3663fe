//! The parser's state and its smallest steps.

use std::borrow::Cow;

use swell_ir::spelling::{FLAGS, Keywords};
use swell_ir::{Align, Diagnostic, Flags, Name, Place, Type};

use super::Text;
use super::lexer::{Kind, Lexer};
use crate::{MAX_DEPTH, Result};

pub(super) struct Parser<'a> {
    pub(super) text: &'a Text,
    pub(super) token: Lexer<'a>,
    depth: u32,
    /// How many types have been read, counting a named one by its parts.
    pub(super) type_weight: u32,
    /// The numbered metadata nodes that are being read, outermost first.
    pub(super) open_nodes: Vec<u32>,
}

#[cold]
pub(super) fn error_at(token: &Lexer<'_>, message: impl Into<String>) -> Box<Diagnostic> {
    Box::new(Diagnostic::new(Place::Text(token.start..token.end), message))
}

#[cold]
pub(super) fn unexpected(token: &Lexer<'_>, expected: &str) -> Box<Diagnostic> {
    let found = match token.kind {
        Kind::End => "the end of the file".into(),
        Kind::Punct(byte) if !byte.is_ascii_graphic() => format!("the byte 0x{byte:02x}"),
        _ => token.quoted(),
    };
    error_at(token, format!("expected {expected}, found {found}"))
}

/// What a name or a string says.
pub(super) fn name_of(token: &Lexer<'_>) -> Result<Name> {
    let content = token.content();
    match str::from_utf8(&content) {
        Ok(text) => Ok(text.into()),
        Err(_) if token.kind == Kind::Global => Err(error_at(token, "a symbol's name must be UTF-8")),
        _ => Ok(String::from_utf8_lossy(&content).as_ref().into()),
    }
}

impl Lexer<'_> {
    /// The token for a message, cut if it is long.
    pub(super) fn quoted(&self) -> String {
        const MAX_BYTES: usize = 100;
        let line = self.text().split(|&byte| byte == b'\n').next().unwrap_or_default();
        let dots = if line.len().min(MAX_BYTES) < self.text().len() { "..." } else { "" };
        format!("`{}{dots}`", String::from_utf8_lossy(&line[..line.len().min(MAX_BYTES)]))
    }
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a Text, offset: usize) -> Parser<'a> {
        Parser {
            text,
            token: Lexer::new(&text.bytes, offset),
            depth: 0,
            type_weight: 0,
            open_nodes: Vec::new(),
        }
    }

    /// Returns the current token and moves on.
    #[inline]
    pub(super) fn bump(&mut self) -> Lexer<'a> {
        let token = self.token;
        self.token.bump();
        token
    }

    pub(super) fn error(&self, message: impl Into<String>) -> Box<Diagnostic> {
        error_at(&self.token, message)
    }

    pub(super) fn unexpected(&self, expected: &str) -> Box<Diagnostic> {
        unexpected(&self.token, expected)
    }

    pub(super) fn unsupported(&self) -> Box<Diagnostic> {
        self.error(format!("{} is not supported", self.token.quoted()))
    }

    /// In a file that was cut short, the cut is the cause.
    pub(super) fn undefined(&self, token: &Lexer<'_>) -> Box<Diagnostic> {
        self.text
            .unclosed_error()
            .unwrap_or_else(|| error_at(token, format!("{} is not defined", token.quoted())))
    }

    #[inline]
    pub(super) fn at(&self, punct: u8) -> bool {
        self.token.kind == Kind::Punct(punct)
    }

    #[inline]
    pub(super) fn eat(&mut self, punct: u8) -> bool {
        let found = self.at(punct);
        if found {
            self.token.bump();
        }
        found
    }

    #[inline]
    pub(super) fn expect(&mut self, punct: u8) -> Result<()> {
        if self.eat(punct) { Ok(()) } else { Err(self.missing(&[punct])) }
    }

    #[inline(always)]
    pub(super) fn eat_word(&mut self, word: &[u8]) -> bool {
        let found = self.token.word() == word;
        if found {
            self.token.bump();
        }
        found
    }

    #[inline(always)]
    pub(super) fn expect_word(&mut self, word: &[u8]) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.missing(word)) }
    }

    #[cold]
    fn missing(&self, text: &[u8]) -> Box<Diagnostic> {
        self.unexpected(&format!("`{}`", String::from_utf8_lossy(text)))
    }

    #[inline]
    pub(super) fn expect_kind(&mut self, kind: Kind, expected: &str) -> Result<Lexer<'a>> {
        if self.token.kind == kind { Ok(self.bump()) } else { Err(self.unexpected(expected)) }
    }

    pub(super) fn eat_keyword<T: Copy + PartialEq>(&mut self, keywords: &Keywords<T>) -> Option<T> {
        let value = keywords.parse(self.token.word())?;
        self.token.bump();
        Some(value)
    }

    pub(super) fn expect_keyword<T: Copy + PartialEq>(
        &mut self,
        keywords: &Keywords<T>,
        expected: &str,
    ) -> Result<T> {
        self.eat_keyword(keywords).ok_or_else(|| self.unexpected(expected))
    }

    pub(super) fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        Ok(self.expect_kind(Kind::String, "a string")?.content())
    }

    pub(super) fn string_name(&mut self) -> Result<Name> {
        name_of(&self.expect_kind(Kind::String, "a string")?)
    }

    pub(super) fn unsigned(&mut self) -> Result<u64> {
        let number = super::number::decimal(self.token.text()).filter(|_| self.token.kind == Kind::Number);
        let number = number.ok_or_else(|| self.unexpected("a number"))?;
        self.token.bump();
        Ok(number)
    }

    /// The number after `align`.
    pub(super) fn alignment(&mut self) -> Result<Align> {
        let token = self.token;
        let bytes = self.unsigned()?;
        if !bytes.is_power_of_two() || bytes > Align::MAX.bytes() {
            return Err(error_at(&token, "an alignment must be a power of two, at most 2^32"));
        }
        Ok(Align::of(bytes))
    }

    /// An optional `addrspace(N)`.
    #[inline]
    pub(super) fn address_space(&mut self) -> Result<Option<u32>> {
        if self.token.word() != b"addrspace" {
            return Ok(None);
        }
        // Nearly every pointer has this form.
        if let [b'(', digit @ b'0'..=b'9', b')', ..] = self.text.bytes[self.token.end..] {
            self.token.end += 3;
            self.token.bump();
            return Ok(Some((digit - b'0').into()));
        }
        self.token.bump();
        self.expect(b'(')?;
        let token = self.token;
        let space = match token.text() {
            b"\"A\"" => self.string().map(|_| 5),
            b"\"G\"" => self.string().map(|_| 1),
            b"\"P\"" => self.string().map(|_| 0),
            _ => self.unsigned(),
        }?;
        if space > Type::LIMIT.into() {
            return Err(error_at(&token, format!("address spaces above {} are not supported", Type::LIMIT)));
        }
        self.expect(b')')?;
        Ok(Some(space as u32))
    }

    pub(super) fn flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        loop {
            flags |= match self.token.word() {
                [] | [b'i', b'0'..=b'9', ..] | b"float" | b"ptr" => return flags,
                b"inbounds" => Flags::INBOUNDS | Flags::NSW,
                b"nusw" => Flags::NSW,
                word => match FLAGS.parse(word) {
                    Some(flag) => flag,
                    None => return flags,
                },
            };
            self.token.bump();
        }
    }

    /// Items with commas between them, up to and with `close`.
    pub(super) fn list<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(b',') {
                return Err(self.unexpected(&format!("`,` or `{}`", char::from(close))));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// From an opening bracket to the token after its partner. Returns what is between them.
    pub(super) fn bracketed(&mut self, open: u8) -> Result<&'a [u8]> {
        if !self.at(open) {
            return Err(self.missing(&[open]));
        }
        let end = (self.text.long_braces.get(&self.token.start).copied())
            .or_else(|| self.token.brackets_end())
            .ok_or_else(|| self.error("this bracket is not closed before the end of the file"))?;
        let inside = &self.text.bytes[self.token.end..end - 1];
        self.token = Lexer::new(&self.text.bytes, end);
        Ok(inside)
    }

    /// Reads something that may hold more of its kind.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            return Err(self.too_deep());
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub(super) fn too_deep(&self) -> Box<Diagnostic> {
        self.error(format!("this nests deeper than the limit of {MAX_DEPTH}, or contains itself"))
    }

    /// Reads something elsewhere in the text and comes back.
    pub(super) fn detour<T>(
        &mut self,
        offset: usize,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let token = std::mem::replace(&mut self.token, Lexer::new(&self.text.bytes, offset));
        let result = read(self);
        self.token = token;
        result
    }
}

impl Text {
    pub(super) fn unclosed_error(&self) -> Option<Box<Diagnostic>> {
        let token = Lexer::new(&self.bytes, self.unclosed?);
        Some(error_at(&token, format!("this {} is not closed before the end of the file", token.quoted())))
    }
}
