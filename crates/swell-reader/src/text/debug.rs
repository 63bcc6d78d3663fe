//! The part of debug information that line tables need: locations, scopes and files.

use std::sync::Arc;

use swell_ir::{Location, Name, SourceFile, Subprogram};

use super::lexer::Kind;
use super::metadata::Resolved;
use super::parser::Parser;
use crate::Result;

#[derive(Clone)]
pub(super) enum DebugNode {
    Location(Arc<Location>),
    /// A function, or a block of one with its own file.
    Scope(Arc<Subprogram>, SourceFile),
    File(SourceFile),
    Other,
}

/// The fields that matter, of any kind of node.
#[derive(Default)]
struct Fields {
    name: Option<Name>,
    linkage_name: Option<Name>,
    directory: Option<Name>,
    line: u32,
    column: u32,
    file: Option<SourceFile>,
    scope: Option<(Arc<Subprogram>, SourceFile)>,
    inlined_at: Option<Arc<Location>>,
}

impl Parser<'_> {
    pub(super) fn location(&mut self) -> Result<Option<Arc<Location>>> {
        Ok(match self.debug_node()? {
            DebugNode::Location(location) => Some(location),
            _ => None,
        })
    }

    pub(super) fn subprogram(&mut self) -> Result<Option<Arc<Subprogram>>> {
        Ok(match self.debug_node()? {
            DebugNode::Scope(subprogram, _) => Some(subprogram),
            _ => None,
        })
    }

    fn debug_node(&mut self) -> Result<DebugNode> {
        let Some(id) = self.token.id().filter(|_| self.token.kind == Kind::Meta) else {
            return self.nested(Self::debug_definition);
        };
        let token = self.bump();
        let entity = self.text.nodes.get(&id).ok_or_else(|| self.undefined(&token))?;
        if let Some(Resolved::Debug(node)) = entity.value.get() {
            return Ok(node.clone());
        }
        let node = self.detour(entity.offset, |p| p.nested(Self::debug_definition))?;
        if !matches!(node, DebugNode::Other) {
            _ = entity.value.set(Resolved::Debug(node.clone()));
        }
        Ok(node)
    }

    fn debug_definition(&mut self) -> Result<DebugNode> {
        self.eat_word(b"distinct");
        let kind = self.token.text();
        if !matches!(
            kind,
            b"!DILocation" | b"!DISubprogram" | b"!DILexicalBlock" | b"!DILexicalBlockFile" | b"!DIFile"
        ) {
            return self.skip_field().map(|()| DebugNode::Other);
        }
        self.token.bump();
        self.expect(b'(')?;
        let mut fields = Fields::default();
        self.list(b')', |p| p.debug_field(kind, &mut fields))?;
        let Fields { name, linkage_name, directory, line, column, file, scope, inlined_at } = fields;
        let name = || name.unwrap_or_default();
        Ok(match (kind, scope) {
            (b"!DIFile", _) => {
                DebugNode::File(SourceFile { directory: directory.unwrap_or_default(), name: name() })
            }
            (b"!DISubprogram", _) => {
                let file = file.unwrap_or_default();
                DebugNode::Scope(
                    Arc::new(Subprogram { name: name(), linkage_name, file: file.clone(), line }),
                    file,
                )
            }
            (b"!DILocation", Some((subprogram, file))) => {
                DebugNode::Location(Arc::new(Location { file, line, column, subprogram, inlined_at }))
            }
            (_, Some((subprogram, outer_file))) => DebugNode::Scope(subprogram, file.unwrap_or(outer_file)),
            (_, None) => DebugNode::Other,
        })
    }

    fn debug_field(&mut self, kind: &[u8], fields: &mut Fields) -> Result<()> {
        match self.expect_kind(Kind::Label, "a field's name")?.spelling() {
            b"line" => fields.line = self.unsigned()? as u32,
            b"column" => fields.column = self.unsigned()? as u32,
            b"name" | b"filename" => fields.name = Some(self.string_name()?),
            b"linkageName" => fields.linkage_name = Some(self.string_name()?),
            b"directory" => fields.directory = Some(self.string_name()?),
            b"inlinedAt" => fields.inlined_at = self.location()?,
            field @ (b"file" | b"scope") if field == b"file" || kind != b"!DISubprogram" => {
                match self.debug_node()? {
                    DebugNode::File(file) if field == b"file" => fields.file = Some(file),
                    DebugNode::Scope(subprogram, file) => fields.scope = Some((subprogram, file)),
                    _ => {}
                }
            }
            _ => self.skip_field()?,
        }
        Ok(())
    }

    /// Skips one value, such as `null`, `!{}`, `!DIExpression()` or `DIFlagA | DIFlagB`.
    fn skip_field(&mut self) -> Result<()> {
        loop {
            let token = self.bump();
            match (token.kind, self.token.kind) {
                (Kind::End, _) => return Err(self.unexpected("a value")),
                (Kind::Meta | Kind::Punct(b'!'), Kind::Punct(open @ (b'(' | b'{'))) => {
                    _ = self.bracketed(open)?
                }
                _ => {}
            }
            if !self.eat(b'|') {
                return Ok(());
            }
        }
    }
}
