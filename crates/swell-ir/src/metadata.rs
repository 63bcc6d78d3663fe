//! Metadata as structural trees. Debug information is not here: it belongs to the source map.

use serde::{Deserialize, Serialize};

use crate::{Constant, Hashed, Name};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Metadata {
    Null,
    String(Name),
    Constant(Hashed<Constant>),
    Node(Hashed<Node>),
    /// The node that holds this operand, as in a loop's or an alias scope's first operand.
    Itself,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    /// A `distinct` node's number within its body. Sealing numbers them by first use.
    pub distinct: Option<u32>,
    pub operands: Vec<Metadata>,
    has_distinct: bool,
}

impl Metadata {
    pub fn node(distinct: Option<u32>, operands: Vec<Metadata>) -> Metadata {
        let has_distinct = distinct.is_some() || operands.iter().any(Metadata::has_distinct);
        Metadata::Node(Hashed::new(Node { distinct, operands, has_distinct }))
    }

    pub fn constant(constant: Constant) -> Metadata {
        Metadata::Constant(Hashed::new(constant))
    }

    /// A node's operands; none for anything else.
    pub fn operands(&self) -> &[Metadata] {
        match self {
            Metadata::Node(node) => &node.operands,
            _ => &[],
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Metadata::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_constant(&self) -> Option<&Constant> {
        match self {
            Metadata::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<u128> {
        self.as_constant()?.as_int()
    }

    pub fn has_distinct(&self) -> bool {
        matches!(self, Metadata::Node(node) if node.has_distinct)
    }

    /// Whether this is a constant that names a deleted symbol. An attachment keeps no symbol alive, so
    /// such a constant is written as `null`.
    pub fn dangles(&self, exists: impl Fn(&Name) -> bool) -> bool {
        let mut dangles = false;
        self.as_constant().inspect(|constant| constant.for_each_global(&mut |name| dangles |= !exists(name)));
        dangles
    }

    /// A copy whose `distinct` nodes have new numbers.
    pub fn renumbered(&self, number: &mut dyn FnMut(u32) -> u32) -> Metadata {
        match self {
            Metadata::Node(node) if node.has_distinct => {
                let distinct = node.distinct.map(&mut *number);
                Metadata::node(
                    distinct,
                    node.operands.iter().map(|operand| operand.renumbered(number)).collect(),
                )
            }
            _ => self.clone(),
        }
    }
}

/// The metadata attached to an instruction or a global, by kind: `tbaa`, `llvm.loop` and so on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attachments(Option<Hashed<Vec<(Name, Metadata)>>>);

impl Attachments {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// In order of kind.
    pub fn iter(&self) -> impl Iterator<Item = &(Name, Metadata)> {
        self.0.iter().flat_map(|list| list.iter())
    }

    pub fn get(&self, kind: &str) -> Option<&Metadata> {
        self.iter().find(|(name, _)| name.as_str() == kind).map(|(_, value)| value)
    }

    pub fn with(&self, kind: &str, value: Metadata) -> Attachments {
        self.iter().filter(|(name, _)| name.as_str() != kind).cloned().chain([(kind.into(), value)]).collect()
    }

    pub fn filtered(&self, mut keep: impl FnMut(&str, &Metadata) -> bool) -> Attachments {
        self.iter().filter(|(kind, value)| keep(kind, value)).cloned().collect()
    }

    pub fn renumbered(&self, number: &mut dyn FnMut(u32) -> u32) -> Attachments {
        if !self.iter().any(|(_, value)| value.has_distinct()) {
            return self.clone();
        }
        self.iter().map(|(kind, value)| (kind.clone(), value.renumbered(number))).collect()
    }
}

impl FromIterator<(Name, Metadata)> for Attachments {
    fn from_iter<I: IntoIterator<Item = (Name, Metadata)>>(entries: I) -> Self {
        let mut list: Vec<_> = entries.into_iter().collect();
        list.sort_by(|a, b| a.0.cmp(&b.0));
        Attachments((!list.is_empty()).then(|| Hashed::new(list)))
    }
}
