//! Metadata nodes and attachments. Nodes of debug information are left out of them.

use swell_ir::{Attachments, Metadata, Name};

use super::debug::DebugNode;
use super::lexer::{Kind, Lexer};
use super::parser::{Parser, name_of};
use crate::{MAX_DEPTH, MAX_WEIGHT, Result, upgrade};

/// What a numbered node turned out to be.
pub(super) enum Resolved {
    Tree(Tree),
    Debug(DebugNode),
}

/// Metadata with the measures that keep recursion over it bounded.
#[derive(Clone)]
pub(super) struct Tree {
    /// `None` if it leads into a cycle, which no tree can hold. It is then dropped, as metadata may be.
    pub(super) metadata: Option<Metadata>,
    depth: u32,
    /// The number of nodes that renumbering visits.
    weight: u32,
}

impl Tree {
    fn leaf(metadata: Option<Metadata>) -> Tree {
        Tree { metadata, depth: 0, weight: 0 }
    }
}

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
            None if self.open_nodes.last() == Some(&id) => {
                return Ok(Some(Tree::leaf(Some(Metadata::Itself))));
            }
            None if self.open_nodes.contains(&id) => return Ok(Some(Tree::leaf(None))),
            None => self.open_nodes.push(id),
        }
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
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        let weight = children.iter().fold(1_u32, |sum, child| sum.saturating_add(child.weight));
        if depth > MAX_DEPTH {
            return Err(self.too_deep());
        }
        let operands: Option<Vec<Metadata>> = children.into_iter().map(|child| child.metadata).collect();
        let metadata = operands.and_then(|operands| {
            let holds_itself = operands.contains(&Metadata::Itself);
            let distinct = numbered.filter(|&(_, distinct)| distinct || holds_itself).map(|(id, _)| id);
            (numbered.is_some() || !holds_itself).then(|| Metadata::node(distinct, operands))
        });
        let weight = if metadata.as_ref().is_some_and(Metadata::has_distinct) { weight } else { 0 };
        Ok(Tree { metadata: metadata.filter(|_| weight <= MAX_WEIGHT), depth, weight })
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

/// The attachments of a function or a variable.
pub(super) fn symbol_attachments(entries: Vec<(Name, Metadata)>) -> Attachments {
    upgrade::attachments(entries).renumbered(&mut upgrade::first_use_numbering())
}
