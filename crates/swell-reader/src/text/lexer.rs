//! Splits text into tokens, one at a time.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memchr2, memchr3};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    /// An integer or a float.
    Number,
    String,
    /// Any of the above with a colon after it.
    Label,
    Local,
    Global,
    Comdat,
    /// `!name` or `!12`.
    Meta,
    /// `#12` or `#dbg_value`.
    Hash,
    /// Any other single byte.
    Punct(u8),
    End,
}

/// The current token, which is also all the state there is.
#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    text: &'a [u8],
    pub(super) kind: Kind,
    pub(super) start: usize,
    pub(super) end: usize,
}

pub(super) static IS_WORD_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

impl<'a> Lexer<'a> {
    /// At the first token from `offset` on.
    pub(super) fn new(text: &'a [u8], offset: usize) -> Lexer<'a> {
        let mut lexer = Lexer { text, kind: Kind::End, start: offset, end: offset };
        lexer.bump();
        lexer
    }

    #[inline]
    fn byte(&self, offset: usize) -> u8 {
        self.text.get(offset).copied().unwrap_or(0)
    }

    #[inline]
    fn word_end(&self, mut offset: usize) -> usize {
        while offset < self.text.len() && IS_WORD_BYTE[usize::from(self.text[offset])] {
            offset += 1;
        }
        offset
    }

    /// After the closing quote of the string that opens at `offset`.
    fn string_end(&self, offset: usize) -> Option<usize> {
        memchr(b'"', &self.text[offset + 1..]).map(|length| offset + length + 2)
    }

    fn line_end(&self, offset: usize) -> usize {
        memchr2(b'\n', b'\r', &self.text[offset..]).map_or(self.text.len(), |length| offset + length)
    }

    /// Most tokens are short and follow at most one space or an indent, and need nothing that is called from here.
    pub(super) fn bump(&mut self) {
        let start = match self.text.get(self.end..) {
            Some([b' ', ..]) => self.end + 1,
            Some([b'\n', b' ', b' ', ..]) => self.end + 3,
            _ => self.end,
        };
        (self.kind, self.end) = match self.byte(start) {
            b'a'..=b'z' => self.maybe_label(Kind::Word, self.word_end(start + 1)),
            b'%' if IS_WORD_BYTE[usize::from(self.byte(start + 1))] => {
                (Kind::Local, self.word_end(start + 2))
            }
            b'0'..=b'9' if matches!(self.byte(start + 1), b',' | b')' | b'\n') => (Kind::Number, start + 1),
            first @ (b',' | b'=' | b'(' | b')' | b'[' | b']' | b'<' | b'>') => {
                (Kind::Punct(first), start + 1)
            }
            _ => return self.bump_any(),
        };
        self.start = start;
    }

    #[inline(never)]
    fn bump_any(&mut self) {
        let mut start = self.end;
        let first = loop {
            match self.byte(start) {
                b' ' | b'\n' | b'\t' | b'\r' => start += 1,
                b';' => start = self.line_end(start),
                b'/' if self.byte(start + 1) == b'*' => {
                    match memchr::memmem::find(&self.text[start + 2..], b"*/") {
                        Some(length) => start += length + 4,
                        None => break b'/',
                    }
                }
                first => break first,
            }
        };
        self.start = start;
        (self.kind, self.end) = match first {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' => self.maybe_label(Kind::Word, self.word_end(start + 1)),
            b'%' => self.sigil(Kind::Local),
            b'0'..=b'9' | b'-' | b'+' => {
                let mut end = self.word_end(start + 1);
                if self.byte(end) == b'+' && matches!(self.byte(end - 1), b'e' | b'E' | b'p' | b'P') {
                    end = self.word_end(end + 1);
                }
                self.maybe_label(Kind::Number, end)
            }
            b'!' if self.byte(start + 1) != b'"' => {
                let mut end = self.word_end(start + 1);
                while self.byte(end) == b'\\' {
                    end = self.word_end(end + 1);
                }
                (if end == start + 1 { Kind::Punct(first) } else { Kind::Meta }, end)
            }
            b'@' => self.sigil(Kind::Global),
            b'#' => self.sigil(Kind::Hash),
            b'$' => self.sigil(Kind::Comdat),
            b'"' => self
                .string_end(start)
                .map_or((Kind::Punct(first), start + 1), |end| self.maybe_label(Kind::String, end)),
            0 if start >= self.text.len() => (Kind::End, start),
            _ => (Kind::Punct(first), start + 1),
        };
    }

    #[inline]
    fn maybe_label(&self, kind: Kind, end: usize) -> (Kind, usize) {
        if self.byte(end) == b':' { (Kind::Label, end + 1) } else { (kind, end) }
    }

    #[inline]
    fn sigil(&self, kind: Kind) -> (Kind, usize) {
        let after = self.start + 1;
        let end = if self.byte(after) == b'"' {
            self.string_end(after).unwrap_or(after)
        } else {
            self.word_end(after)
        };
        (if end == after { Kind::Punct(self.byte(self.start)) } else { kind }, end)
    }

    pub(super) fn peek(mut self) -> Lexer<'a> {
        self.bump();
        self
    }

    /// The whole token.
    #[inline]
    pub(super) fn text(&self) -> &'a [u8] {
        &self.text[self.start..self.end]
    }

    /// The token if it is a word, and otherwise nothing.
    #[inline]
    pub(super) fn word(&self) -> &'a [u8] {
        if self.kind == Kind::Word { self.text() } else { &[] }
    }

    /// The token without its sigil or colon, but with its quotes.
    #[inline]
    pub(super) fn spelling(&self) -> &'a [u8] {
        match self.kind {
            Kind::Label => &self.text[self.start..self.end - 1],
            Kind::Local | Kind::Global | Kind::Comdat | Kind::Meta | Kind::Hash => {
                &self.text[self.start + 1..self.end]
            }
            _ => self.text(),
        }
    }

    /// What a name or a string says.
    #[inline]
    pub(super) fn content(&self) -> Cow<'a, [u8]> {
        match self.spelling() {
            [b'"', inner @ .., b'"'] => unescape(inner),
            escaped if self.kind == Kind::Meta => unescape(escaped),
            plain => Cow::Borrowed(plain),
        }
    }

    /// The number in `%12`, `!12`, `#12` or `12:`.
    #[inline]
    pub(super) fn id(&self) -> Option<u32> {
        let digits = self.spelling();
        let digit =
            |number: u32, byte: &u8| byte.is_ascii_digit().then(|| number * 10 + u32::from(byte - b'0'));
        (1..=9).contains(&digits.len()).then(|| digits.iter().try_fold(0, digit))?
    }

    /// From an opening bracket to the token after its partner. Returns where the partner ends, if there is one.
    pub(super) fn skip_brackets(&mut self) -> Option<usize> {
        let end = self.brackets_end()?;
        self.end = end;
        self.bump();
        Some(end)
    }

    /// After the partner of the current bracket. This is what makes skipping a body cheap.
    pub(super) fn brackets_end(&self) -> Option<usize> {
        let open = self.byte(self.start);
        let close = if open == b'(' { b')' } else { open + 2 };
        let (mut offset, mut depth) = (self.end, 1);
        while depth != 0 {
            let stop = offset + memchr3(close, b'"', b';', &self.text[offset..])?;
            depth += memchr_iter(open, &self.text[offset..stop]).count();
            depth -= usize::from(self.text[stop] == close);
            offset = match self.text[stop] {
                b'"' => self.string_end(stop)?,
                b';' => self.line_end(stop),
                _ => stop + 1,
            };
        }
        Some(offset)
    }
}

fn unescape(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return Cow::Borrowed(text);
    }
    let hex = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text);
    loop {
        let (byte, length) = match *rest {
            [] => return Cow::Owned(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (hex(high) << 4 | hex(low), 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
