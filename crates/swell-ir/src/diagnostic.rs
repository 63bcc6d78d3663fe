//! What is wrong with the input, and where.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

use crate::{Module, Name, Origin};

/// How many bytes of a long line are shown on either side of the fault.
const CONTEXT_BYTES: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnostic {
    pub message: String,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    Nowhere,
    /// Bytes of the input.
    Text(Range<usize>),
    /// A function or a variable.
    Symbol(Name),
    /// An instruction of a function.
    Inst(Name, Origin),
}

impl Diagnostic {
    pub fn new(place: Place, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), place }
    }

    /// The message as `error: FILE:LINE:COLUMN: ...`, with the line of `text` that it is about.
    /// Places other than [`Place::Text`] are given by name: [`Module::locate`] resolves them.
    pub fn render(&self, path: &str, text: &[u8]) -> String {
        match &self.place {
            Place::Nowhere => format!("error: {path}: {self}"),
            Place::Symbol(name) | Place::Inst(name, _) => format!("error: {path}: in `@{name}`: {self}"),
            Place::Text(span) => self.render_snippet(path, text, span),
        }
    }

    fn render_snippet(&self, path: &str, text: &[u8], span: &Range<usize>) -> String {
        let start = span.start.min(text.len());
        let (line, column) = line_and_column(text, start);
        let is_line_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let before = text[..start].rsplit(is_line_end).next().unwrap_or_default();
        let rest = text[start..].split(is_line_end).next().unwrap_or_default();
        let (marked, after) = rest.split_at(span.len().min(rest.len()).min(CONTEXT_BYTES));
        let lossy = String::from_utf8_lossy;
        let dots = |part: &[u8]| if part.len() > CONTEXT_BYTES { "..." } else { "" };
        let head =
            format!("{}{}", dots(before), lossy(&before[before.len().saturating_sub(CONTEXT_BYTES)..]));
        let marked = lossy(marked);
        let shown =
            format!("{head}{marked}{}{}", lossy(&after[..after.len().min(CONTEXT_BYTES)]), dots(after));
        let mark = AnnotationKind::Primary.span(head.len()..head.len() + marked.len());
        let snippet = Snippet::source(&shown).line_start(line).annotation(mark);
        let title = Level::ERROR.primary_title(format!("{path}:{line}:{column}: {self}"));
        Renderer::plain().term_width(5 * CONTEXT_BYTES).render(&[title.element(snippet)])
    }
}

/// Both count from 1, and the column counts characters.
pub fn line_and_column(text: &[u8], offset: usize) -> (usize, usize) {
    let before = &text[..offset.min(text.len())];
    let before = before.strip_prefix("\u{feff}".as_bytes()).unwrap_or(before);
    let line = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let newlines = memchr::memchr_iter(b'\n', before).count();
    (newlines + 1, String::from_utf8_lossy(line).chars().count() + 1)
}

impl Module {
    /// Gives a diagnostic about a function or an instruction its place in the text, if that is known.
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        let (Place::Symbol(name) | Place::Inst(name, _)) = &diagnostic.place else { return diagnostic };
        match self.functions.get(name).and_then(|function| function.source.as_ref()) {
            Some(source) => source.locate(diagnostic),
            None => diagnostic,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}
