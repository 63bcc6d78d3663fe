//! A loop in canonical form, as the passes that copy loops see it.

use swell_analysis::{AliasAnalysis, Loop, LoopAccess, Loops, ScalarEvolution, loop_accesses};
use swell_ir::{Attr, Block, Body, Inst, Op, Position, Value};
use swell_pass::Context;

use super::carried_loads::MAX_ACCESSES;
use super::hints;
use crate::utils::loop_form::{form_lcssa, simplify_loops};

pub(super) struct Shape<'a> {
    pub loops: &'a Loops,
    pub evolution: &'a ScalarEvolution,
    pub id: Loop,
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
    pub phis: Vec<Inst>,
}

impl<'a> Shape<'a> {
    pub fn of(body: &Body, loops: &'a Loops, evolution: &'a ScalarEvolution, id: Loop) -> Option<Shape<'a>> {
        let (preheader, latch, header) =
            (loops.preheader(id, body)?, loops.latch(id, body)?, loops.header(id));
        Some(Shape { loops, evolution, id, preheader, header, latch, phis: body.phis(header).collect() })
    }

    pub fn blocks(&self) -> &[Block] {
        self.loops.blocks(self.id)
    }

    pub fn contains(&self, block: Block) -> bool {
        self.loops.contains(self.id, block)
    }

    pub fn hint(&self, body: &Body, name: &str) -> Option<u64> {
        hints::hint(body, self.latch, name)
    }

    /// Where the latch leaves to.
    pub fn exit(&self, body: &Body) -> Block {
        *body.succs(self.latch).iter().find(|&&succ| succ != self.header).expect("the latch exits")
    }

    pub fn initial_values(&self, body: &Body) -> Vec<Value> {
        self.phis.iter().map(|&phi| body.incoming_from(phi, self.preheader)).collect()
    }

    /// Phis like the header's in another block, with just their entries for the preheader.
    pub fn copy_phis(&self, body: &mut Body, block: Block) -> Vec<Inst> {
        let values = self.initial_values(body);
        let copy =
            |(&phi, value)| body.insert(Position::End(block), body.head(phi), &[value], &[self.preheader]);
        self.phis.iter().zip(values).map(copy).collect()
    }
}

/// Calls `transform` on the loops of one block whose iterations may be regrouped, with their accesses.
/// It does nothing unless some loop has a hint that starts with `prefix`.
pub(super) fn for_each_hinted_loop(
    body: &mut Body,
    cx: &Context,
    prefix: &str,
    transform: fn(&mut Body, &Shape, &mut AliasAnalysis, &[LoopAccess]) -> Option<()>,
) {
    if !hints::any_has(body, prefix) {
        return;
    }
    simplify_loops(body, cx.analyses);
    form_lcssa(body, cx.analyses);
    let (loops, evolution) = (cx.analyses.loops(body), cx.analyses.scalar_evolution(body));
    let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
    for id in loops.inner_first().filter(|&id| loops.blocks(id).len() == 1) {
        let Some(shape) = Shape::of(body, &loops, &evolution, id) else { continue };
        let is_pinned = |inst| {
            body.is_convergent(inst, cx.symbols) || body.call_has(inst, Attr::NO_DUPLICATE, cx.symbols)
        };
        let exits = body.op(body.terminator(shape.latch)) == Op::CondBr && !loops.exits(id, body).is_empty();
        if exits
            && !body.insts(shape.header).any(is_pinned)
            && let Some(accesses) = loop_accesses(body, cx.symbols, &mut aliases, &loops, id)
            && accesses.len() <= MAX_ACCESSES
        {
            transform(body, &shape, &mut aliases, &accesses);
        }
    }
}
