//! Raises the alignment that loads and stores state to what their addresses prove.

use cranelift_entity::EntityRef;
use swell_analysis::{BitAnalysis, gep_step};
use swell_ir::{Align, Body, Family, Inst, Op, Value};
use swell_pass::Context;

/// How many address computations one question looks through before those already answered.
const DEPTH: u32 = 16;

pub fn run(body: &mut Body, cx: &Context) {
    if !body.has(Family::Load) && !body.has(Family::Store) {
        return;
    }
    let mut alignments = Alignments::new(body, cx);
    let is_access = |&inst: &Inst| matches!(body.op(inst), Op::Load(_) | Op::Store(_));
    for inst in body.all_insts().filter(is_access).collect::<Vec<_>>() {
        let align = alignments.of(body, body.pointer(inst).expect("an access"));
        raise(body, inst, align);
    }
}

pub(super) fn raise(body: &mut Body, inst: Inst, align: Align) {
    let op = body.op(inst);
    if let Some(mut access) = op.access().filter(|access| access.align < align) {
        access.align = align;
        body.set_op(inst, op.with_access(access));
    }
}

/// The alignments of pointers, each worked out once. An index is looked at only if it matters.
pub(crate) struct Alignments<'a> {
    bits: BitAnalysis<'a>,
    known: Vec<Option<Align>>,
}

impl<'a> Alignments<'a> {
    pub fn new(body: &Body, cx: &Context<'a>) -> Self {
        Alignments {
            bits: BitAnalysis::new(cx.header, Some(cx.symbols)),
            known: vec![None; body.inst_limit()],
        }
    }

    pub fn of(&mut self, body: &Body, pointer: Value) -> Align {
        self.within(body, pointer, DEPTH)
    }

    fn within(&mut self, body: &Body, pointer: Value, depth: u32) -> Align {
        let slot = pointer.as_inst().map(Inst::index).filter(|&slot| slot < self.known.len());
        if let Some(known) = slot.and_then(|slot| self.known[slot]) {
            return known;
        }
        let align = match pointer.as_inst().filter(|_| depth > 0).and_then(|inst| gep_step(body, inst)) {
            Some(step) => {
                let base = self.within(body, step.base, depth - 1).at_offset(step.offset as u64);
                step.terms.iter().fold(base, |align, &(index, scale)| match scale.trailing_zeros() {
                    zeros if zeros >= align.log2() => align,
                    zeros => align.min(Align::from_log2(zeros + self.bits.of(body, index).trailing_zeros())),
                })
            }
            None => Align::from_log2(self.bits.of(body, pointer).trailing_zeros()),
        };
        if let Some(slot) = slot {
            self.known[slot] = Some(align);
        }
        align
    }
}
