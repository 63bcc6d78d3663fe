//! The hints in a loop's `!llvm.loop` metadata, which hangs on its latch's branch.

use swell_ir::{Block, Body, Metadata};

fn all(body: &Body, latch: Block) -> &[Metadata] {
    let id = body.attachments(body.terminator(latch)).get("llvm.loop");
    id.and_then(|id| id.operands().get(1..)).unwrap_or(&[])
}

fn name(hint: &Metadata) -> &str {
    hint.operands().first().and_then(Metadata::as_str).unwrap_or("")
}

/// A hint's value; 1 if it has none.
pub(crate) fn hint(body: &Body, latch: Block, wanted: &str) -> Option<u64> {
    let found = all(body, latch).iter().find(|hint| name(hint) == wanted)?;
    Some(found.operands().get(1).and_then(Metadata::as_int).map_or(1, |value| value as u64))
}

/// Whether any branch has a hint. This needs no analysis.
pub(crate) fn any_has(body: &Body, prefix: &str) -> bool {
    body.blocks().any(|block| all(body, block).iter().any(|hint| name(hint).starts_with(prefix)))
}

/// New metadata for a loop: its hints without those that start with `prefix`, and with `added`.
pub(crate) fn fulfilled(body: &mut Body, latch: Block, prefix: &str, added: Option<&str>) -> Metadata {
    let others = all(body, latch).iter().filter(|hint| !name(hint).starts_with(prefix)).cloned();
    let added = added.map(|name| Metadata::node(None, vec![Metadata::String(name.into())]));
    let operands = [Metadata::Itself].into_iter().chain(others).chain(added).collect();
    Metadata::node(Some(body.fresh_distinct()), operands)
}

pub(crate) fn set(body: &mut Body, latch: Block, metadata: Metadata) {
    let branch = body.terminator(latch);
    body.set_attachments(branch, body.attachments(branch).with("llvm.loop", metadata));
}
