//! Definitions, references, symbols and renaming. They need only tokens, so they work in broken text.

use std::ops::Range;
use std::sync::Arc;

use gen_lsp_types::{
    DocumentSymbol, Location, PrepareRenamePlaceholder, SymbolKind, TextEdit, WorkspaceEdit,
};
use swell_ir::Identifier;
use swell_reader::{Checker, Mention, Namespace, mentions};

use crate::document::Document;

pub struct Names<'a> {
    document: &'a Document,
    pub all: Vec<Mention<'a>>,
}

impl<'a> Names<'a> {
    pub fn of(document: &'a Document) -> Names<'a> {
        let all = if document.file.is_ir { mentions(document.text.content.as_bytes()) } else { Vec::new() };
        Names { document, all }
    }

    /// The cursor may stand just after a name.
    pub fn at(&self, offset: usize) -> Option<&Mention<'a>> {
        self.all[..self.all.partition_point(|it| it.span.start <= offset)]
            .last()
            .filter(|it| offset <= it.span.end)
    }

    /// Every mention of what is at `offset`.
    pub fn alike(&self, offset: usize) -> impl Iterator<Item = &Mention<'a>> {
        let wanted = self.at(offset).map(|it| (it.namespace, &it.name));
        self.all.iter().filter(move |it| Some((it.namespace, &it.name)) == wanted)
    }

    /// The name of the function whose text holds `offset`.
    pub fn function_at(&self, offset: usize) -> Option<&Mention<'a>> {
        self.globals().find(|it| it.entity.contains(&offset) && self.is_function(it))
    }

    pub fn globals(&self) -> impl Iterator<Item = &Mention<'a>> {
        self.all.iter().filter(|it| it.is_definition && it.namespace == Namespace::Global)
    }

    pub fn definition(&self, offset: usize) -> Option<Location> {
        self.alike(offset).find(|it| it.is_definition).map(|it| self.location(it))
    }

    pub fn references(&self, offset: usize, with_definition: bool) -> Vec<Location> {
        self.alike(offset)
            .filter(|it| with_definition || !it.is_definition)
            .map(|it| self.location(it))
            .collect()
    }

    /// Types, variables and functions, the last with their blocks.
    pub fn symbols(&self) -> Vec<DocumentSymbol> {
        let text = &self.document.text;
        #[allow(deprecated, reason = "the type has no default for its old field")]
        let symbol = |it: &Mention, kind, whole: &Range<usize>| DocumentSymbol {
            name: text.content[it.span.clone()].into(),
            kind,
            range: text.span(whole.clone()),
            selection_range: text.span(it.span.clone()),
            children: Some(Vec::new()),
            detail: None,
            tags: None,
            deprecated: None,
        };
        let mut symbols = Vec::new();
        for it in self.all.iter().filter(|it| it.is_definition) {
            match it.namespace {
                Namespace::Global if self.is_function(it) => {
                    symbols.push(symbol(it, SymbolKind::Function, &it.entity))
                }
                Namespace::Global => symbols.push(symbol(it, SymbolKind::Variable, &it.entity)),
                Namespace::Type => symbols.push(symbol(it, SymbolKind::Struct, &it.entity)),
                Namespace::Local(_) if self.sigil(it).is_empty() => {
                    if let Some(DocumentSymbol { children: Some(blocks), .. }) = symbols.last_mut() {
                        blocks.push(symbol(it, SymbolKind::Key, &it.span));
                    }
                }
                _ => {}
            }
        }
        symbols
    }

    pub fn prepare_rename(&self, offset: usize) -> Option<PrepareRenamePlaceholder> {
        let name = self.renamable(offset)?;
        let placeholder = String::from_utf8_lossy(&name.name).into();
        Some(PrepareRenamePlaceholder { range: self.document.text.span(self.bare(name)), placeholder })
    }

    pub fn rename(&self, offset: usize, wish: &str) -> Result<WorkspaceEdit, String> {
        let old = self.renamable(offset).ok_or("there is no value, block, type or global here")?;
        let name = wish.strip_prefix(['%', '@', '$']).unwrap_or(wish);
        if name.is_empty() {
            return Err("a name cannot be empty".into());
        }
        if *old.name != *name.as_bytes()
            && self.all.iter().any(|it| it.namespace == old.namespace && *it.name == *name.as_bytes())
        {
            return Err(format!("`{name}` is taken"));
        }
        let (text, spelling) = (&self.document.text, Identifier(name).to_string());
        let spans: Vec<Range<usize>> = self.alike(offset).map(|it| self.bare(it)).collect();
        let (mut renamed, mut copied) = (String::new(), 0);
        for span in &spans {
            renamed.extend([&text.content[copied..span.start], &spelling]);
            copied = span.end;
        }
        renamed += &text.content[copied..];
        // A block without a label takes its number from the values before it, and intrinsics go by their names.
        let mut checker = Checker::default();
        let [before, after] =
            [text.content.clone(), renamed].map(|it| checker.check(Arc::new(it.into_bytes())));
        if let Some(error) = after.first().filter(|_| before.is_empty()) {
            return Err(format!("the new name would break the file: {error}"));
        }
        let edits = spans.into_iter().map(|it| TextEdit { range: text.span(it), new_text: spelling.clone() });
        let changes = [(self.document.file.uri.as_str().into(), edits.collect())].into();
        Ok(WorkspaceEdit { changes: Some(changes), ..WorkspaceEdit::default() })
    }

    fn renamable(&self, offset: usize) -> Option<&Mention<'a>> {
        self.at(offset).filter(|it| !matches!(it.namespace, Namespace::Metadata | Namespace::Attributes))
    }

    fn is_function(&self, global: &Mention) -> bool {
        global.entity.start != global.span.start
    }

    /// Empty for a label.
    fn sigil(&self, mention: &Mention) -> &str {
        let rest = &self.document.text.content[mention.span.start..];
        let is_label = matches!(mention.namespace, Namespace::Local(_)) && !rest.starts_with('%');
        &rest[..usize::from(!is_label)]
    }

    fn bare(&self, mention: &Mention) -> Range<usize> {
        mention.span.start + self.sigil(mention).len()..mention.span.end
    }

    fn location(&self, mention: &Mention) -> Location {
        Location {
            uri: self.document.file.uri.as_str().into(),
            range: self.document.text.span(mention.span.clone()),
        }
    }
}
