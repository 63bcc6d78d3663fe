//! What text and bitcode share in making metadata: trees of bounded size, and debug scopes.

use std::sync::Arc;

use swell_ir::{Attachments, Location, Metadata, Name, SourceFile, Subprogram};

use crate::{MAX_DEPTH, MAX_WEIGHT, upgrade};

/// What a numbered node turned out to be.
pub(crate) enum Resolved {
    Tree(Tree),
    Debug(DebugNode),
}

/// Metadata with the measures that keep recursion over it bounded.
#[derive(Clone)]
pub(crate) struct Tree {
    /// `None` if it leads into a cycle, which no tree can hold. It is then dropped, as metadata may be.
    pub(crate) metadata: Option<Metadata>,
    depth: u32,
    /// The number of nodes that renumbering visits.
    weight: u32,
}

impl Tree {
    pub(crate) fn leaf(metadata: Option<Metadata>) -> Tree {
        Tree { metadata, depth: 0, weight: 0 }
    }

    /// What a mention of node `id` is while the nodes in `open` are being read, if it is one of them.
    pub(crate) fn back_reference(open: &[u32], id: u32) -> Option<Tree> {
        open.contains(&id).then(|| Tree::leaf((open.last() == Some(&id)).then_some(Metadata::Itself)))
    }

    /// `numbered` gives the node's number and whether it is `distinct`. `None` if it nests too deep.
    pub(crate) fn node(children: Vec<Tree>, numbered: Option<(u32, bool)>) -> Option<Tree> {
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        let weight = children.iter().fold(1_u32, |sum, child| sum.saturating_add(child.weight));
        let operands: Option<Vec<Metadata>> = children.into_iter().map(|child| child.metadata).collect();
        let metadata = operands.and_then(|operands| {
            let holds_itself = operands.contains(&Metadata::Itself);
            let distinct = numbered.filter(|&(_, distinct)| distinct || holds_itself).map(|(id, _)| id);
            (numbered.is_some() || !holds_itself).then(|| Metadata::node(distinct, operands))
        });
        let weight = if metadata.as_ref().is_some_and(Metadata::has_distinct) { weight } else { 0 };
        (depth <= MAX_DEPTH).then(|| Tree {
            metadata: metadata.filter(|_| weight <= MAX_WEIGHT),
            depth,
            weight,
        })
    }
}

/// The attachments of a function or a variable.
pub(crate) fn symbol_attachments(entries: Vec<(Name, Metadata)>) -> Attachments {
    upgrade::attachments(entries).renumbered(&mut upgrade::first_use_numbering())
}

/// The part of debug information that line tables need.
#[derive(Clone, Default)]
pub(crate) enum DebugNode {
    Location(Arc<Location>),
    /// A function, or a block of one with its own file.
    Scope(Arc<Subprogram>, SourceFile),
    File(SourceFile),
    #[default]
    Other,
}

impl DebugNode {
    pub(crate) fn subprogram(
        name: Option<Name>,
        linkage_name: Option<Name>,
        file: DebugNode,
        line: u32,
    ) -> DebugNode {
        let file = file.into_file().unwrap_or_default();
        DebugNode::Scope(
            Arc::new(Subprogram { name: name.unwrap_or_default(), linkage_name, file: file.clone(), line }),
            file,
        )
    }

    pub(crate) fn file(directory: Option<Name>, name: Option<Name>) -> DebugNode {
        DebugNode::File(SourceFile {
            directory: directory.unwrap_or_default(),
            name: name.unwrap_or_default(),
        })
    }

    /// A block of this scope.
    pub(crate) fn block(self, file: DebugNode) -> DebugNode {
        let DebugNode::Scope(subprogram, outer_file) = self else { return DebugNode::Other };
        DebugNode::Scope(subprogram, file.into_file().unwrap_or(outer_file))
    }

    /// A location in this scope.
    pub(crate) fn location(self, line: u32, column: u32, inlined_at: DebugNode) -> DebugNode {
        let DebugNode::Scope(subprogram, file) = self else { return DebugNode::Other };
        DebugNode::Location(Arc::new(Location {
            file,
            line,
            column,
            subprogram,
            inlined_at: inlined_at.into_location(),
        }))
    }

    pub(crate) fn into_location(self) -> Option<Arc<Location>> {
        if let DebugNode::Location(location) = self { Some(location) } else { None }
    }

    pub(crate) fn into_subprogram(self) -> Option<Arc<Subprogram>> {
        if let DebugNode::Scope(subprogram, _) = self { Some(subprogram) } else { None }
    }

    fn into_file(self) -> Option<SourceFile> {
        if let DebugNode::File(file) = self { Some(file) } else { None }
    }
}
