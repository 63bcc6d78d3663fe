//! Numbers what a module prints once and mentions often: attribute groups, metadata, intrinsics.

use std::fmt::{self, Display, Write};

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::constant::metadata_name;
use super::{Quoted, separated};
use crate::{Attachments, Attrs, Hashed, Metadata, Module, Name, Node, Type};

/// LLVM prints these kinds of attachment first, in this order.
const KIND_ORDER: [&str; 16] = [
    "tbaa",
    "prof",
    "fpmath",
    "range",
    "tbaa.struct",
    "invariant.load",
    "alias.scope",
    "noalias",
    "nontemporal",
    "nonnull",
    "dereferenceable",
    "align",
    "llvm.loop",
    "callees",
    "llvm.access.group",
    "noundef",
];

#[derive(Default)]
pub(super) struct Slots {
    groups: IndexSet<Attrs, FxBuildHasher>,
    /// With the scope of each node that holds a `distinct` one, and 0 for the others.
    nodes: IndexSet<(u32, Hashed<Node>), FxBuildHasher>,
    /// `distinct` nodes have their numbers within one function or variable.
    scope: u32,
    intrinsics: IndexMap<String, (Type, Vec<Type>), FxBuildHasher>,
    /// Unknown when a function is printed by itself.
    symbols: Option<FxHashSet<Name>>,
}

impl Slots {
    pub(super) fn of(module: &Module) -> Slots {
        let names = module.functions.keys().chain(module.variables.keys()).chain(module.aliases.keys());
        Slots { symbols: Some(names.cloned().collect()), ..Slots::default() }
    }

    pub(super) fn start_scope(&mut self) {
        self.scope += 1;
    }

    pub(super) fn add_group(&mut self, attrs: &Attrs) {
        if !attrs.is_empty() && !self.groups.contains(attrs) {
            self.groups.insert(attrs.clone());
        }
    }

    pub(super) fn add_intrinsic(&mut self, name: String, ret: Type, params: Vec<Type>) {
        self.intrinsics.entry(name).or_insert((ret, params));
    }

    pub(super) fn add_attachments(&mut self, attachments: &Attachments) {
        in_order(attachments).for_each(|(_, value)| self.add_metadata(value));
    }

    pub(super) fn add_metadata(&mut self, metadata: &Metadata) {
        if let Some(key) = key(self.scope, metadata)
            && self.nodes.insert(key)
        {
            metadata.operands().iter().for_each(|operand| self.add_metadata(operand));
        }
    }

    /// ` #N`, or nothing.
    pub(super) fn group(&self, attrs: &Attrs) -> impl Display + use<> {
        let number = self.groups.get_index_of(attrs);
        fmt::from_fn(move |f| number.map_or(Ok(()), |number| write!(f, " #{number}")))
    }

    pub(super) fn metadata<'a>(&'a self, metadata: &'a Metadata) -> impl Display {
        fmt::from_fn(move |f| self.write_metadata(f, metadata, self.scope, 0))
    }

    pub(super) fn write_attachments(
        &self,
        out: &mut dyn Write,
        attachments: &Attachments,
        separator: &str,
    ) -> fmt::Result {
        in_order(attachments).try_for_each(|(kind, value)| {
            write!(out, "{separator}!{} {}", metadata_name(kind), self.metadata(value))
        })
    }

    pub(super) fn declarations(&self) -> String {
        let lines = self.intrinsics.iter();
        lines
            .map(|(name, (ret, params))| format!("declare {ret} @{name}({})\n", separated(params.iter())))
            .collect()
    }

    pub(super) fn attribute_groups(&self) -> String {
        self.groups
            .iter()
            .enumerate()
            .map(|(number, attrs)| format!("attributes #{number} = {{ {attrs} }}\n"))
            .collect()
    }

    pub(super) fn metadata_lines(&self) -> String {
        let mut out = String::new();
        for (number, (scope, node)) in self.nodes.iter().enumerate() {
            let distinct = if node.distinct.is_some() { "distinct " } else { "" };
            _ = writeln!(
                out,
                "!{number} = {distinct}{}",
                fmt::from_fn(|f| self.write_node(f, node, *scope, number))
            );
        }
        out
    }

    fn write_node(&self, f: &mut fmt::Formatter<'_>, node: &Node, scope: u32, itself: usize) -> fmt::Result {
        let operands = node
            .operands
            .iter()
            .map(|operand| fmt::from_fn(move |f| self.write_metadata(f, operand, scope, itself)));
        write!(f, "!{{{}}}", separated(operands))
    }

    fn write_metadata(
        &self,
        f: &mut fmt::Formatter<'_>,
        metadata: &Metadata,
        scope: u32,
        itself: usize,
    ) -> fmt::Result {
        match metadata {
            Metadata::Null => f.write_str("null"),
            _ if self.symbols.as_ref().is_some_and(|all| metadata.dangles(|name| all.contains(name))) => {
                f.write_str("null")
            }
            Metadata::String(text) => write!(f, "!{}", Quoted(text.as_bytes())),
            Metadata::Constant(constant) => constant.typed().fmt(f),
            Metadata::Itself => write!(f, "!{itself}"),
            Metadata::Node(node) => {
                match key(scope, metadata).and_then(|key| self.nodes.get_index_of(&key)) {
                    Some(number) => write!(f, "!{number}"),
                    None => self.write_node(f, node, scope, itself),
                }
            }
        }
    }
}

fn key(scope: u32, metadata: &Metadata) -> Option<(u32, Hashed<Node>)> {
    let Metadata::Node(node) = metadata else { return None };
    Some((if metadata.has_distinct() { scope } else { 0 }, node.clone()))
}

fn in_order(attachments: &Attachments) -> impl Iterator<Item = &(Name, Metadata)> {
    let mut list: Vec<_> = attachments.iter().collect();
    list.sort_by_key(|(kind, _)| {
        KIND_ORDER.iter().position(|known| *known == kind.as_str()).unwrap_or(usize::MAX)
    });
    list.into_iter()
}
