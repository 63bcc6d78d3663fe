//! Finds a source file's preprocessor directives, whether or not they are in effect.

/// One with its continuation lines.
#[derive(Clone, Copy)]
pub struct Directive<'a> {
    pub name: &'a [u8],
    pub rest: &'a [u8],
}

/// The `name` of `"name"` or `<name>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeaderName<'a> {
    pub name: &'a [u8],
    pub is_quoted: bool,
}

/// Those in comments are among them.
pub fn directives(text: &[u8]) -> impl Iterator<Item = Directive<'_>> {
    memchr::memchr_iter(b'#', text).filter_map(|start| {
        let before = &text[..start];
        let before =
            &before[..before.iter().rposition(|byte| !b" \t\x0c\x0b".contains(byte)).map_or(0, |at| at + 1)];
        let starts_line = matches!(before, [] | b"\xef\xbb\xbf" | [.., b'\n' | b'\r'] | [.., b'*', b'/']);
        starts_line.then(|| Directive::new(&text[start + 1..line_end(text, start)]))
    })
}

/// The place of the next line end that no backslash escapes.
pub fn line_end(text: &[u8], start: usize) -> usize {
    let is_escaped = |end: usize| matches!(text[start..end], [.., b'\\'] | [.., b'\\', b'\r']);
    let mut ends = memchr::memchr_iter(b'\n', &text[start..]).map(|end| start + end);
    ends.find(|&end| !is_escaped(end)).unwrap_or(text.len())
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

impl<'a> Directive<'a> {
    /// `line` starts after the `#`.
    pub fn new(line: &'a [u8]) -> Directive<'a> {
        let line = line.trim_ascii();
        let (name, rest) = line.split_at(line.iter().take_while(|&&byte| is_word_byte(byte)).count());
        Directive { name, rest: rest.trim_ascii_start() }
    }

    pub fn is_include(&self) -> bool {
        matches!(self.name, b"include" | b"include_next" | b"import" | b"embed")
    }

    /// The header that it includes, unless a macro names that.
    pub fn included(&self) -> Option<HeaderName<'a>> {
        HeaderName::at_start_of(self.rest).filter(|_| self.is_include())
    }

    /// Every header that it could include, test for, or give a macro's name to.
    pub fn mentioned(&self) -> Vec<HeaderName<'a>> {
        if let Some(header) = self.included() {
            return vec![header];
        }
        let mut headers = HeaderName::all_in(self.rest);
        match self.name {
            // These are devices and the like.
            b"define" => headers.retain(|header| !header.name.starts_with(b"/")),
            b"if" | b"elif" => {}
            _ if self.is_include() => {}
            _ => headers.clear(),
        }
        headers
    }
}

impl<'a> HeaderName<'a> {
    fn at_start_of(text: &'a [u8]) -> Option<HeaderName<'a>> {
        let (close, rest) = match text {
            [b'"', rest @ ..] => (b'"', rest),
            [b'<', rest @ ..] => (b'>', rest),
            _ => return None,
        };
        let name = &rest[..memchr::memchr(close, rest)?];
        (!name.is_empty()).then_some(HeaderName { name, is_quoted: close == b'"' })
    }

    /// Those that look like a path, and do not directly follow a word as a template's arguments do.
    pub fn all_in(text: &'a [u8]) -> Vec<HeaderName<'a>> {
        let starts =
            memchr::memchr2_iter(b'"', b'<', text).filter(|&at| at == 0 || !is_word_byte(text[at - 1]));
        let is_path =
            |it: &HeaderName| it.name.iter().all(|&byte| is_word_byte(byte) || b"./+-".contains(&byte));
        starts.filter_map(|start| HeaderName::at_start_of(&text[start..])).filter(is_path).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_headers_that_a_file_could_look_for() {
        let text =
            b"\xef\xbb\xbf#include \"a b.h\"\r\n  # if __has_include(<b/c.h>) && \\\r\n HAS(\"d.h\")\n\
            x # include <no.h>\n/* */ #define E <e.h>\n#define F cast<int>(\"a text\")\n#error <no.h>";
        let names = directives(text).flat_map(|it| it.mentioned()).map(|it| str::from_utf8(it.name).unwrap());
        assert_eq!(Vec::from_iter(names), ["a b.h", "b/c.h", "d.h", "e.h"]);
    }
}
