//! Finds an instruction again after control flow was structurized.
//!
//! Each instruction of a traced build knows the one that was read, and the calls that it was inlined through.
//! Unrolling makes several of one; structurizing keeps their order.

use std::mem::{Discriminant, discriminant};

use rustc_hash::FxHashMap;
use swell_analysis::branch_marker;
use swell_ir::{Inst, Intrinsic, Location, Op};

use crate::reasons::{View, origin_of};

#[derive(PartialEq, Eq, Hash)]
struct Ancestry<'a> {
    location: Option<&'a Location>,
    /// False for what a pass made beside the instruction that was read.
    is_own: bool,
    /// `None` for a terminator, which may become another kind.
    op: Option<Discriminant<Op>>,
}

/// For instructions of `before`, the same one in `after`. Those that cannot be told apart are left out.
pub fn counterparts(before: &View, after: &View) -> FxHashMap<Inst, Inst> {
    let (mut found, mut later) = (FxHashMap::default(), by_ancestry(after));
    for (ancestry, mut earlier) in by_ancestry(before) {
        let Some(later) = later.get_mut(&ancestry) else { continue };
        if earlier.len() != later.len() {
            if ancestry.op.is_some() {
                continue;
            }
            // The terminators of new blocks borrow the ancestry of old ones.
            earlier.retain(|&inst| !only_joins(before, inst));
            later.retain(|&inst| !only_joins(after, inst));
        }
        found.extend(earlier.into_iter().zip(later.iter().copied()));
    }
    found
}

/// Whether a terminator's block neither computes nor tests anything of its own.
fn only_joins(View { body, .. }: &View, terminator: Inst) -> bool {
    body.insts(body.block_of(terminator)).all(|inst| match body.op(inst) {
        Op::Phi | Op::ExtractValue | Op::Intrinsic(Intrinsic::EndCf | Intrinsic::AmdElse) => true,
        Op::CondBr => branch_marker(body, body.block_of(inst)).is_some(),
        op => op == Op::Br,
    })
}

fn by_ancestry<'a>(view: &View<'a>) -> FxHashMap<Ancestry<'a>, Vec<Inst>> {
    let mut groups: FxHashMap<Ancestry, Vec<Inst>> = FxHashMap::default();
    let (body, Some(source)) = (view.body, &view.function.source) else { return groups };
    for block in body.reverse_postorder() {
        for inst in body.insts(block) {
            let op = body.op(inst);
            let ancestry = Ancestry {
                location: source.location(origin_of(inst)).map(|location| &**location),
                is_own: source.inst_name(origin_of(inst)).is_some(),
                op: (!op.is_terminator()).then(|| discriminant(&op)),
            };
            groups.entry(ancestry).or_default().push(inst);
        }
    }
    groups
}
