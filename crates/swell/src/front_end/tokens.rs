//! Cuts C++ into words and signs, well enough to tell which names a file has in it.

use super::directives::{Directive, is_word_byte, line_end};

#[derive(Clone, Copy)]
pub enum Token<'a> {
    Word(&'a [u8]),
    Sign(u8),
    /// A number, a character or a string.
    Literal,
    /// It ends with its line, even if a comment that starts in it does not.
    Directive(Directive<'a>),
}

pub struct Tokens<'a> {
    rest: &'a [u8],
    /// Otherwise `#` is a sign, and the words of directives come one by one.
    joins_directives: bool,
}

pub fn tokens(text: &[u8]) -> Tokens<'_> {
    Tokens { rest: text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text), joins_directives: true }
}

/// Those in directives too.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let tokens = Tokens { joins_directives: false, ..tokens(text) };
    tokens.filter_map(|token| if let Token::Word(word) = token { Some(word) } else { None })
}

impl<'a> Tokens<'a> {
    fn take(&mut self, count: usize) -> &'a [u8] {
        self.rest.split_off(..count.min(self.rest.len())).unwrap_or_default()
    }

    fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a [u8] {
        self.take(self.rest.iter().take_while(|&&byte| test(byte)).count())
    }

    fn skip_past(&mut self, end: &[u8]) {
        self.take(memchr::memmem::find(self.rest, end).map_or(usize::MAX, |start| start + end.len()));
    }

    /// One that is not closed ends with its line, as the apostrophe in `#error don't` does.
    fn skip_quoted(&mut self, quote: u8) {
        let mut end = 1;
        while self.rest.get(end).is_some_and(|&byte| byte != quote && byte != b'\n') {
            end += if self.rest[end] == b'\\' { 2 } else { 1 };
        }
        self.take(end + 1);
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            match *self.rest {
                [] => return None,
                [b' ' | b'\t' | b'\r' | b'\n' | b'\x0c', ..] => _ = self.take(1),
                [b'/', b'/', ..] => _ = self.take(line_end(self.rest, 0)),
                [b'/', b'*', ..] => {
                    self.take(2);
                    self.skip_past(b"*/");
                }
                [b'#', ..] if self.joins_directives => {
                    return Some(Token::Directive(Directive::new(&self.take(line_end(self.rest, 0))[1..])));
                }
                [quote @ (b'"' | b'\''), ..] => {
                    self.skip_quoted(quote);
                    return Some(Token::Literal);
                }
                [b'0'..=b'9', ..] => {
                    self.take_while(|byte| is_word_byte(byte) || byte == b'\'' || byte == b'.');
                    return Some(Token::Literal);
                }
                [byte, ..] if is_word_byte(byte) => {
                    let word = self.take_while(is_word_byte);
                    if !matches!((word, self.rest), (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", [b'"', ..])) {
                        return Some(Token::Word(word));
                    }
                    let delimiter = &self.take_while(|byte| byte != b'(')[1..];
                    self.skip_past(&[b")", delimiter, b"\""].concat());
                    return Some(Token::Literal);
                }
                _ => return Some(Token::Sign(self.take(1)[0])),
            }
        }
    }
}
