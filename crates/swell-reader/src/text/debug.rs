//! The part of debug information that line tables need: locations, scopes and files.

use swell_ir::Name;

use super::lexer::Kind;
use super::parser::Parser;
use crate::Result;
use crate::nodes::{DebugNode, Resolved};

/// The fields that matter, of any kind of node.
#[derive(Default)]
struct Fields {
    name: Option<Name>,
    linkage_name: Option<Name>,
    directory: Option<Name>,
    line: u32,
    column: u32,
    file: DebugNode,
    scope: DebugNode,
    inlined_at: DebugNode,
}

impl Parser<'_> {
    pub(super) fn debug_node(&mut self) -> Result<DebugNode> {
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
        Ok(match kind {
            b"!DIFile" => DebugNode::file(directory, name),
            b"!DISubprogram" => DebugNode::subprogram(name, linkage_name, file, line),
            b"!DILocation" => scope.location(line, column, inlined_at),
            _ => scope.block(file),
        })
    }

    fn debug_field(&mut self, kind: &[u8], fields: &mut Fields) -> Result<()> {
        match self.expect_kind(Kind::Label, "a field's name")?.spelling() {
            b"line" => fields.line = self.unsigned()? as u32,
            b"column" => fields.column = self.unsigned()? as u32,
            b"name" | b"filename" => fields.name = Some(self.string_name()?),
            b"linkageName" => fields.linkage_name = Some(self.string_name()?),
            b"directory" => fields.directory = Some(self.string_name()?),
            b"inlinedAt" => fields.inlined_at = self.debug_node()?,
            b"file" => fields.file = self.debug_node()?,
            b"scope" if kind != b"!DISubprogram" => fields.scope = self.debug_node()?,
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
