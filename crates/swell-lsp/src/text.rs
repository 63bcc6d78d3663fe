//! A document's text, and positions in it as the protocol counts them: in lines and UTF-16 units.

use std::ops::Range;

use gen_lsp_types::{Position, Range as Span, TextDocumentContentChangeEvent as Change};
use line_index::{LineIndex, TextSize, WideEncoding, WideLineCol};

pub struct Text {
    pub content: String,
    index: LineIndex,
}

impl Text {
    pub fn new(content: String) -> Text {
        Text { index: LineIndex::new(&content), content }
    }

    pub fn changed(&self, change: Change) -> Text {
        let (Span { start, end }, text) = match change {
            Change::TextDocumentContentChangePartial(part) => (part.range, part.text),
            Change::TextDocumentContentChangeWholeDocument(whole) => return Text::new(whole.text),
        };
        let (start, end) = (self.offset(start), self.offset(end.max(start)));
        Text::new([&self.content[..start], &text, &self.content[end..]].concat())
    }

    /// Without its line end. A line past the last is empty.
    pub fn line(&self, line: u32) -> Range<usize> {
        let Some(bytes) = self.index.line(line) else { return self.content.len()..self.content.len() };
        let start = usize::from(bytes.start());
        start..start + self.content[bytes].trim_end_matches(['\n', '\r']).len()
    }

    /// A position past the end of its line is at that end.
    pub fn offset(&self, Position { line, character }: Position) -> usize {
        let bytes = self.line(line);
        let wide = WideLineCol { line, col: character.min(bytes.len() as u32) };
        let column = self.index.to_utf8(WideEncoding::Utf16, wide).map_or(0, |it| it.col as usize);
        self.content.floor_char_boundary(bytes.end.min(bytes.start + column))
    }

    pub fn span(&self, bytes: Range<usize>) -> Span {
        let position = |offset: usize| {
            let narrow = self.index.line_col(TextSize::new(offset as u32));
            let wide = self.index.to_wide(WideEncoding::Utf16, narrow);
            Position { line: narrow.line, character: wide.map_or(narrow.col, |it| it.col) }
        };
        let (start, end) =
            (self.content.floor_char_boundary(bytes.start), self.content.ceil_char_boundary(bytes.end));
        Span { start: position(start), end: position(end) }
    }

    /// From a character to the end of its line, or the whole line but its indentation. Both count from 1.
    pub fn rest_of_line(&self, line: usize, column: usize) -> Span {
        let bytes = self.line(line.saturating_sub(1) as u32);
        let mut rest = self.content[bytes.clone()].char_indices().skip(column.saturating_sub(1));
        let start = rest.find(|(_, it)| !it.is_whitespace()).map_or(0, |(offset, _)| offset);
        self.span(bytes.start + start..bytes.end)
    }
}
