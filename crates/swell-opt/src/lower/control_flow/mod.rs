//! Brings control flow into the form that a wave can execute: two-way branches, reducible loops, and
//! every divergent branch an `if`, an `else` or a `loop` that masks lanes off and on again.

mod annotate;
mod dispatch;
mod groups;
pub mod hubs;
pub mod locks;
mod structurize;
pub mod switch;
#[cfg(test)]
mod tests;
mod tidy;
mod verify;

use cranelift_entity::EntityRef;
use swell_analysis::{Analyses, Uniformity, branch_marker};
use swell_ir::{Block, Body, Diagnostic, Op, Place, Type};
use swell_pass::Context;

use self::annotate::Annotator;
use self::structurize::structurize;
use crate::utils::edges::remove_unreachable_blocks;
use crate::utils::loop_form::{form_lcssa, simplify_loops};

/// Attempts after which no branch is taken to be uniform any more.
const PRECISE_ATTEMPTS: usize = 3;

/// The whole preparation, which every build runs last before selection.
pub fn run(body: &mut Body, cx: &Context) {
    if body.block_count() == 1 && body.op(body.terminator(body.entry())) != Op::Switch {
        return;
    }
    if body.blocks().any(|block| branch_marker(body, block).is_some()) {
        if let Err(fault) = verify::structure(body, cx, cx.analyses) {
            let message =
                format!("hand-written `llvm.amdgcn.if` and `llvm.amdgcn.loop` are not supported: {fault}");
            cx.refuse(Diagnostic::new(Place::Symbol(cx.header.name().clone()), message));
        }
        return;
    }
    make_reducible(body, cx);
    let uniformity = branch_uniformity(body, cx, cx.analyses);
    let Some(uniformity) = uniformity.filter(|uniformity| uniformity.has_divergent_branches()) else {
        return simplify_loops(body, cx.analyses);
    };
    let mut divergent = divergent_branches(body, &uniformity);
    form_lcssa(body, cx.analyses);
    let annotator = Annotator(Some(Type::int(cx.target.wave_size())));
    // A value that comes to pass a join on its way can turn a uniform branch divergent.
    for attempt in 1.. {
        let mut copy = body.clone();
        structurize(&mut copy, &cx.analyses.shape(body), &divergent, &uniformity, annotator);
        let analyses = cx.analyses.for_another_body();
        simplify_loops(&mut copy, &analyses);
        let missed = verify::unmarked_branches(&copy, cx, &analyses);
        if missed.is_empty() {
            verify::structure(&copy, cx, &analyses)
                .unwrap_or_else(|fault| panic!("after structurizing, {fault}"));
            *body = copy;
            return;
        }
        assert!(attempt <= PRECISE_ATTEMPTS, "structurizing left a divergent branch");
        missed.into_iter().for_each(|branch| divergent[body.block_of(branch).index()] = true);
        if attempt == PRECISE_ATTEMPTS {
            divergent.fill(true);
        }
    }
}

/// The structurizer alone, without marks. Unless told otherwise it takes every branch to be divergent.
pub fn structurize_only(body: &mut Body, cx: &Context) {
    make_reducible(body, cx);
    let Some(uniformity) = branch_uniformity(body, cx, cx.analyses) else { return };
    let divergent = match cx.params.has("skip-uniform-regions") {
        true => divergent_branches(body, &uniformity),
        false => vec![true; body.block_limit()],
    };
    form_lcssa(body, cx.analyses);
    let shape = cx.analyses.shape(body);
    structurize(body, &shape, &divergent, &uniformity, Annotator(None));
}

fn make_reducible(body: &mut Body, cx: &Context) {
    remove_unreachable_blocks(body);
    switch::run(body, cx);
    hubs::fix_irreducible(body, cx);
}

fn divergent_branches(body: &Body, uniformity: &Uniformity) -> Vec<bool> {
    (0..body.block_limit()).map(|index| uniformity.has_divergent_branch(Block::new(index))).collect()
}

/// Asks for the analysis only if some branch has no mark yet.
fn branch_uniformity(body: &Body, cx: &Context, analyses: &Analyses) -> Option<std::sync::Arc<Uniformity>> {
    let is_plain = |block| body.succs(block).len() > 1 && branch_marker(body, block).is_none();
    body.blocks().any(is_plain).then(|| analyses.uniformity(body, cx.header))
}
