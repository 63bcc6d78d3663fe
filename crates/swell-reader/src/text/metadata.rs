//! Metadata nodes and attachments. Nodes of debug information are left out of them.

use swell_ir::{Metadata, Name};

use super::lexer::{Kind, Lexer};
use super::parser::{Parser, name_of};
use crate::nodes::{Resolved, Tree};
use crate::{Result, upgrade};

impl<'a> Parser<'a> {
    /// Any metadata. `None` if it is dropped.
    pub(super) fn metadata(&mut self) -> Result<Option<Metadata>> {
        Ok(self.tree()?.and_then(|tree| tree.metadata))
    }

    /// `None` for debug information.
    fn tree(&mut self) -> Result<Option<Tree>> {
        let metadata = match self.token.kind {
            Kind::Meta if self.token.id().is_some() => return self.numbered_node(),
            Kind::Meta => {
                self.token.bump();
                return self.bracketed(b'(').map(|_| None);
            }
            Kind::Punct(b'!') => {
                self.token.bump();
                if self.token.kind != Kind::String {
                    return self.node(None).map(Some);
                }
                Metadata::String(self.string_name()?)
            }
            _ if self.token.word() == b"null" => {
                self.token.bump();
                Metadata::Null
            }
            _ => Metadata::constant(self.typed_constant()?),
        };
        Ok(Some(Tree::leaf(Some(metadata))))
    }

    fn numbered_node(&mut self) -> Result<Option<Tree>> {
        let token = self.bump();
        let id = token.id().expect("the caller saw a number");
        let entity = self.text.nodes.get(&id).ok_or_else(|| self.undefined(&token))?;
        match entity.value.get() {
            Some(Resolved::Tree(tree)) => return Ok(Some(tree.clone())),
            Some(Resolved::Debug(_)) => return Ok(None),
            None => {}
        }
        if let Some(tree) = Tree::back_reference(&self.open_nodes, id) {
            return Ok(Some(tree));
        }
        self.open_nodes.push(id);
        let tree = self.detour(entity.offset, |p| {
            let distinct = p.eat_word(b"distinct");
            if p.token.kind == Kind::Meta {
                return Ok(None);
            }
            p.expect(b'!')?;
            p.node(Some((id, distinct))).map(Some)
        });
        self.open_nodes.pop();
        if let Ok(Some(tree)) = &tree {
            _ = entity.value.set(Resolved::Tree(tree.clone()));
        }
        tree
    }

    /// From `{` on. `numbered` gives the node's number and whether it is `distinct`.
    fn node(&mut self, numbered: Option<(u32, bool)>) -> Result<Tree> {
        self.expect(b'{')?;
        let children: Vec<Tree> = self.nested(|p| p.list(b'}', Self::tree))?.into_iter().flatten().collect();
        Tree::node(children, numbered).ok_or_else(|| self.too_deep())
    }

    /// `!kind !node`, from the token after the kind. `None` if it is dropped.
    pub(super) fn attachment(&mut self, kind: &Lexer<'a>) -> Result<Option<(Name, Metadata)>> {
        if upgrade::is_positional(kind.spelling())
            && self.token.kind == Kind::Meta
            && self.token.id().is_some()
        {
            self.token.bump();
            return Ok(None);
        }
        if !matches!(self.token.kind, Kind::Meta | Kind::Punct(b'!')) {
            return Err(self.unexpected("a metadata node"));
        }
        let node = self
            .metadata()?
            .filter(|node| matches!(node, Metadata::Node(_)) && !upgrade::is_positional(kind.spelling()));
        node.map(|node| Ok((name_of(kind)?, node))).transpose()
    }

    /// Whether `!kind` is next, rather than the `!name =` of another entity.
    pub(super) fn at_attachment(&self) -> bool {
        self.token.kind == Kind::Meta && self.token.peek().kind != Kind::Punct(b'=')
    }
}
