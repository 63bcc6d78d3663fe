//! Where each dword of each virtual register is live, as segments of the function's layout.
//!
//! A *value* is one dword, so the parts of a tuple die separately. A block starts at an odd position,
//! where its phis are defined. Each instruction reads at an even position and writes at the next, and a
//! phi reads at the last position of the predecessor. Requires SSA, with dominators laid out first.

#[cfg(test)]
mod tests;
mod trace;

use std::ops::Range;

use cranelift_entity::EntityRef;
use swell_ir::Cfg;
use swell_isa::Target;

use self::trace::Tracer;
use crate::mir::{Bank, Block, Function, Op, Part, VReg};

/// One dword of a virtual register.
pub(crate) type Value = u32;
pub(crate) type Position = u32;
pub(crate) const NO_VALUE: Value = Value::MAX;

/// Numbers the dwords of all virtual registers consecutively.
pub(crate) struct Values {
    first: Vec<Value>,
    pub vregs: Vec<VReg>,
}

impl Values {
    pub fn new(func: &Function) -> Values {
        let mut values = Values {
            first: Vec::with_capacity(func.vregs.len()),
            vregs: Vec::with_capacity(2 * func.vregs.len()),
        };
        for (vreg, class) in &func.vregs {
            values.first.push(values.vregs.len() as Value);
            (0..class.dwords).for_each(|_| values.vregs.push(vreg));
        }
        values
    }

    pub fn len(&self) -> usize {
        self.vregs.len()
    }

    pub fn first(&self, vreg: VReg) -> Value {
        self.first[vreg.index()]
    }

    pub fn in_bank(&self, func: &Function, bank: Bank) -> impl Iterator<Item = Value> {
        let vregs = func.vregs.iter().filter(move |(_, class)| class.bank == bank);
        vregs.flat_map(|(vreg, _)| self.of(func.whole(vreg)))
    }

    pub fn of(&self, part: Part) -> Range<Value> {
        let start = self.first(part.vreg) + Value::from(part.offset);
        start..start + Value::from(part.dwords)
    }
}

/// The half-open range of positions `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Segment {
    pub start: Position,
    pub end: Position,
}

/// The index of the gap between two instructions that a position lies in.
pub(crate) fn gap(position: Position) -> usize {
    position.div_ceil(2) as usize
}

impl Segment {
    pub fn gaps(self) -> Range<usize> {
        gap(self.start)..gap(self.end - 1) + 1
    }
}

pub(crate) struct Liveness {
    block_starts: Vec<Position>,
    defs: Vec<Position>,
    segments: Lists<Segment>,
    uses: Lists<Position>,
}

/// A list per value, all in one vector.
struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Lists<T> {
    fn range(&self, value: Value) -> Range<usize> {
        self.starts[value as usize] as usize..self.starts[value as usize + 1] as usize
    }
}

impl Liveness {
    /// `leader` maps each value to itself or, if it is a copy that is left out, to the value that it equals.
    pub fn new(
        func: &Function,
        cfg: &Cfg,
        values: &Values,
        target: &Target,
        leader: impl Fn(Value) -> Value,
    ) -> Liveness {
        let mut block_starts = vec![1];
        let mut blocks_by_gap = vec![Block::new(0)];
        block_starts.reserve(func.blocks.len());
        blocks_by_gap.reserve(func.blocks.values().map(|data| data.insts.len() + 1).sum());
        for (block, data) in &func.blocks {
            block_starts.push(block_starts[block.index()] + 2 * data.insts.len() as Position + 2);
            blocks_by_gap.extend(std::iter::repeat_n(block, data.insts.len() + 1));
        }
        let mut live = Liveness {
            block_starts,
            defs: vec![0; values.len()],
            segments: Lists {
                starts: vec![0; values.len() + 1],
                items: Vec::with_capacity(values.len() + values.len() / 4),
            },
            uses: Lists { starts: vec![0; values.len() + 2], items: Vec::new() },
        };
        let uses = live.scan(func, values, target, leader);
        live.group_uses(&uses);
        live.trace_all(cfg, &blocks_by_gap);
        live
    }

    pub fn block_start(&self, block: Block) -> Position {
        self.block_starts[block.index()]
    }

    pub fn block_end(&self, block: Block) -> Position {
        self.block_starts[block.index() + 1]
    }

    pub fn block_at(&self, position: Position) -> Block {
        Block::new(self.block_starts.partition_point(|&start| start <= position) - 1)
    }

    /// Where instruction `index` of `block` reads its sources.
    pub fn position(&self, block: Block, index: usize) -> Position {
        self.block_start(block) + 1 + 2 * index as Position
    }

    pub fn gap_count(&self) -> usize {
        self.block_starts.last().map_or(0, |&end| gap(end))
    }

    pub fn def(&self, value: Value) -> Position {
        self.defs[value as usize]
    }

    /// In order; empty for a value that nothing defines.
    pub fn segments(&self, value: Value) -> &[Segment] {
        &self.segments.items[self.segments.range(value)]
    }

    /// In order.
    pub fn uses(&self, value: Value) -> &[Position] {
        &self.uses.items[self.uses.range(value)]
    }

    pub fn is_live(&self, value: Value, position: Position) -> bool {
        let segments = self.segments(value);
        if let [only] = segments {
            return only.start <= position && position < only.end;
        }
        let next = segments.partition_point(|segment| segment.end <= position);
        segments.get(next).is_some_and(|segment| segment.start <= position)
    }

    /// How many of `values` are live in each gap.
    pub fn pressure(&self, values: impl Iterator<Item = Value>) -> Vec<i32> {
        let mut pressure = vec![0; self.gap_count() + 1];
        values.flat_map(|value| self.segments(value)).for_each(|segment| {
            pressure[segment.gaps().start] += 1;
            pressure[segment.gaps().end] -= 1;
        });
        let mut sum = 0;
        for change in &mut pressure {
            sum += *change;
            *change = sum;
        }
        pressure
    }

    /// Records the definitions and returns the uses.
    fn scan(
        &mut self,
        func: &Function,
        values: &Values,
        target: &Target,
        leader: impl Fn(Value) -> Value,
    ) -> Vec<(Value, Position)> {
        let mut uses = Vec::with_capacity(self.gap_count() * 3);
        for (block, data) in &func.blocks {
            for (index, inst) in data.insts.iter().enumerate() {
                let position = self.position(block, index);
                for (number, def) in inst.defs().iter().enumerate() {
                    let Some(part) = def.part() else { continue };
                    let early = inst.clobbers_early(number, target) && inst.tied_to(number).is_none();
                    let def = if inst.is_phi() {
                        self.block_start(block)
                    } else {
                        position + Position::from(!early)
                    };
                    values
                        .of(part)
                        .filter(|&value| leader(value) == value)
                        .for_each(|value| self.defs[value as usize] = def);
                }
                let mut read = |part, at| values.of(part).for_each(|value| uses.push((leader(value), at)));
                if inst.is_phi() {
                    for (source, from) in inst.incoming() {
                        source.part().into_iter().for_each(|part| read(part, self.block_end(from) - 1));
                    }
                } else if inst.op == Op::RegSequence {
                    let copies = inst.defined().flat_map(|part| values.of(part)).zip(inst.sources());
                    let kept = copies.filter(|&(value, _)| leader(value) == value);
                    kept.filter_map(|(_, source)| source.part()).for_each(|part| read(part, position));
                } else {
                    inst.used().for_each(|part| read(part, position));
                }
            }
        }
        uses
    }

    fn group_uses(&mut self, uses: &[(Value, Position)]) {
        let Lists { starts, items } = &mut self.uses;
        for &(value, _) in uses {
            starts[value as usize + 2] += 1;
        }
        for index in 2..starts.len() {
            starts[index] += starts[index - 1];
        }
        items.resize(uses.len(), 0);
        for &(value, position) in uses {
            let next = &mut starts[value as usize + 1];
            items[*next as usize] = position;
            *next += 1;
        }
    }

    fn trace_all(&mut self, cfg: &Cfg, blocks_by_gap: &[Block]) {
        let mut tracer = Tracer::new(cfg);
        for value in 0..self.defs.len() as Value {
            let (def, range) = (self.def(value), self.uses.range(value));
            let uses = &mut self.uses.items[range];
            if uses.len() > 1 && !uses.is_sorted() {
                uses.sort_unstable();
            }
            assert!(def != 0 || uses.is_empty(), "a virtual register is used but never defined");
            // Even a result that nothing reads takes a register when it is written.
            let last = uses.last().map_or(def, |&last| last.max(def)) | u32::from(uses.is_empty());
            if blocks_by_gap[gap(last)] != blocks_by_gap[gap(def)] {
                let segments = tracer.trace(value, self, blocks_by_gap);
                self.segments.items.extend_from_slice(segments);
            } else if def != 0 {
                self.segments.items.push(Segment { start: def, end: last + 1 });
            }
            self.segments.starts[value as usize + 1] = self.segments.items.len() as u32;
        }
    }
}
