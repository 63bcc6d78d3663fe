//! Raises the alignment that loads and stores state to what their addresses prove.

use cranelift_entity::EntityRef;
use swell_analysis::{Address, BitAnalysis, gep_step};
use swell_ir::{Align, Body, Family, Inst, Intrinsic, Op, Value};
use swell_pass::Context;

/// How many address computations one question looks through before those already answered.
const DEPTH: u32 = 16;

pub fn run(body: &mut Body, cx: &Context) {
    if !body.has(Family::Load) && !body.has(Family::Store) {
        return;
    }
    let mut alignments = Alignments::new(body.inst_limit(), cx);
    let is_access = |&inst: &Inst| matches!(body.op(inst), Op::Load(_) | Op::Store(_));
    for inst in body.all_insts().filter(is_access).collect::<Vec<_>>() {
        let align = alignments.of(body, body.pointer(inst).expect("an access"));
        raise(body, inst, align);
    }
}

pub fn run_on_assumptions(body: &mut Body, cx: &Context) {
    if !body.has(Family::Intrinsic) {
        return;
    }
    let mut facts = Vec::new();
    for assume in body.all_insts().filter(|&inst| body.intrinsic(inst) == Some(Intrinsic::Assume)) {
        let mut rest = &body.operands(assume)[1..];
        for (tag, count) in &body.call_site(assume).bundles {
            let operands;
            (operands, rest) = rest.split_at(*count as usize);
            if let ("align", &[pointer, align, ref offset @ ..]) = (tag.as_str(), operands) {
                let offset = offset.first().map_or(Some(0), |&offset| body.as_int(offset));
                let align = body.as_int(align).filter(|align| align.is_power_of_two()).zip(offset);
                facts.extend(
                    align.map(|(align, offset)| (assume, pointer, Align::of((align | offset) as u64))),
                );
            }
        }
    }
    for (assume, pointer, align) in facts {
        let (dominators, alignments) = (cx.analyses.dominators(body), Alignments::new(0, cx));
        let mut pending = vec![(pointer, align)];
        while let Some((pointer, align)) = pending.pop() {
            for user in body.users(pointer).collect::<Vec<_>>() {
                if let Some(step) = gep_step(body, user) {
                    pending.push((user.into(), alignments.after_step(body, align, &step)));
                } else if body.pointer(user) == Some(pointer)
                    && dominators.value_dominates(body, assume.into(), user)
                {
                    raise(body, user, align);
                }
            }
        }
    }
}

fn raise(body: &mut Body, inst: Inst, align: Align) {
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
    /// It remembers the answers for instructions numbered below `limit`.
    pub fn new(limit: usize, cx: &Context<'a>) -> Self {
        Alignments { bits: BitAnalysis::new(cx.header, Some(cx.symbols)), known: vec![None; limit] }
    }

    pub fn of(&mut self, body: &Body, pointer: Value) -> Align {
        self.within(body, pointer, DEPTH)
    }

    fn after_step(&self, body: &Body, base: Align, step: &Address) -> Align {
        step.terms.iter().fold(base.at_offset(step.offset as u64), |align, &(index, scale)| {
            match scale.trailing_zeros() {
                zeros if zeros >= align.log2() => align,
                zeros => align.min(Align::from_log2(zeros + self.bits.of(body, index).trailing_zeros())),
            }
        })
    }

    fn within(&mut self, body: &Body, pointer: Value, depth: u32) -> Align {
        let slot = pointer.as_inst().map(Inst::index).filter(|&slot| slot < self.known.len());
        if let Some(known) = slot.and_then(|slot| self.known[slot]) {
            return known;
        }
        let align = match pointer.as_inst().filter(|_| depth > 0).and_then(|inst| gep_step(body, inst)) {
            Some(step) => {
                let base = self.within(body, step.base, depth - 1);
                self.after_step(body, base, &step)
            }
            None => Align::from_log2(self.bits.of(body, pointer).trailing_zeros()),
        };
        if let Some(slot) = slot {
            self.known[slot] = Some(align);
        }
        align
    }
}
