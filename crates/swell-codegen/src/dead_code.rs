//! Removes instructions whose results nothing needs, and the unread dwords of copies.
//!
//! Marks backwards from side effects, dword by dword. Requires the canonical form.

use swell_isa::{Feature, Reg, Target, Unit};

use crate::liveness::{Value, Values};
use crate::mir::{Function, Inst, Op, Operand};

pub(crate) fn eliminate_dead_code(func: &mut Function, target: &Target) {
    let values = Values::new(func);
    let (needed, kept) = mark(func, &values);
    let mut kept = kept.into_iter();
    for block in func.blocks.values_mut() {
        block.insts.retain_mut(|inst| {
            let keep = kept.next() == Some(true);
            if keep {
                trim(inst, &values, &needed, target);
            }
            keep
        });
    }
}

/// Returns which values and which instructions are needed.
fn mark(func: &Function, values: &Values) -> (Vec<bool>, Vec<bool>) {
    let mut insts = Vec::with_capacity(func.blocks.values().map(|block| block.insts.len()).sum());
    func.insts().for_each(|inst| insts.push(inst));
    let mut marker = Marker {
        values,
        needed: vec![false; values.len()],
        kept: vec![false; insts.len()],
        worklist: Vec::new(),
    };
    let mut definers = vec![u32::MAX; values.len()];
    for (index, inst) in insts.iter().enumerate() {
        for value in inst.defined().flat_map(|part| values.of(part)) {
            definers[value as usize] = index as u32;
        }
        if inst.has_effect() {
            marker.keep(&insts, index);
        }
    }
    while let Some(value) = marker.worklist.pop() {
        let index = definers[value as usize] as usize;
        let inst = insts.get(index).expect("a virtual register that is used is defined");
        let offset = (value - values.first(values.vregs[value as usize])) as u8;
        match inst.op {
            Op::RegSequence => {
                marker.kept[index] = true;
                if let Some(part) = inst.sources()[usize::from(offset)].part() {
                    marker.need(values.of(part));
                }
            }
            _ => marker.keep(&insts, index),
        }
    }
    (marker.needed, marker.kept)
}

struct Marker<'a> {
    values: &'a Values,
    needed: Vec<bool>,
    kept: Vec<bool>,
    worklist: Vec<Value>,
}

impl Marker<'_> {
    fn need(&mut self, values: std::ops::Range<Value>) {
        for value in values {
            if !std::mem::replace(&mut self.needed[value as usize], true) {
                self.worklist.push(value);
            }
        }
    }

    /// Keeps an instruction, and the chain of those that it gets SCC from.
    fn keep(&mut self, insts: &[&Inst], mut index: usize) {
        while !std::mem::replace(&mut self.kept[index], true) {
            insts[index].used().for_each(|part| self.need(self.values.of(part)));
            if insts[index].reads_scc() {
                index = insts[..index].iter().rposition(|inst| inst.writes_scc()).expect("SCC has a writer");
            }
        }
    }
}

fn trim(inst: &mut Inst, values: &Values, needed: &[bool], target: &Target) {
    let is_dead =
        |def: &Operand| def.part().is_some_and(|part| values.of(part).all(|value| !needed[value as usize]));
    if let (Op::RegSequence, &[Operand::Virtual(def)]) = (inst.op, inst.defs()) {
        for (source, _) in
            inst.sources_mut().iter_mut().zip(values.of(def)).filter(|&(_, value)| !needed[value as usize])
        {
            *source = Operand::Undef(1);
        }
    } else if let [_, carry] = inst.defs()
        && is_dead(carry)
        && inst.unit() == Some(Unit::Valu)
        && target.has(Feature::NullRegister)
    {
        inst.defs_mut()[1] = Operand::Reg(Reg::NULL, target.mask_dwords());
    }
}
