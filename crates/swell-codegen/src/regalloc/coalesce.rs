//! Joins virtual registers that are best given the same physical ones.
//!
//! A *web* is a tuple together with the registers that were joined to it, each at an offset. The values at
//! one offset form a *column*, and no two different values of a column are live at once. A copy within a
//! column vanishes: its result is known by its source, the *leader*. Webs are only advice to the later
//! stages, which may put any value anywhere.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use swell_isa::{Opcode, Target};

use crate::layout::Loops;
use crate::liveness::{Liveness, NO_VALUE, Segment, Value, Values};
use crate::mir::{Function, Inst, Op, Operand, Part, VReg};

pub(super) struct Webs {
    /// For each value, the dword of its web's widest register that names its column.
    pub columns: Vec<Value>,
    pub leaders: Vec<Value>,
    /// By the web's widest register.
    pub alignments: Vec<u8>,
}

/// Why two values should share a register, the strongest reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    Phi,
    Copy,
    /// The shorter encoding of a multiply-add accumulates in place.
    Accumulator,
}

pub(super) fn coalesce(
    func: &Function,
    values: &Values,
    live: &Liveness,
    loops: &Loops,
    target: &Target,
) -> Webs {
    let mut joiner = Joiner {
        func,
        values,
        live,
        parents: func.vregs.keys().map(|vreg| (vreg, 0)).collect(),
        alignments: func.vregs.values().map(|class| class.alignment(target)).collect(),
        pieces: vec![Vec::new(); values.len()],
        copy_sources: vec![NO_VALUE; values.len()],
        leaders: (0..values.len() as Value).collect(),
    };
    let mut affinities = Vec::new();
    for (block, data) in &func.blocks {
        for inst in &data.insts {
            joiner.visit(inst, |reason, from, a, b| {
                let depth = loops.depth(from.unwrap_or(block));
                affinities.push(((reason == Reason::Accumulator, Reverse(depth), reason), a, b));
            });
        }
    }
    affinities.sort_by_key(|&(rank, ..)| rank);
    for (_, a, b) in affinities {
        joiner.join(a, b);
    }
    joiner.finish()
}

/// A segment in which a column holds a value.
type Piece = (Segment, Value);

struct Joiner<'a> {
    func: &'a Function,
    values: &'a Values,
    live: &'a Liveness,
    /// A union-find forest: the register that each one is a part of, and at which offset.
    parents: Vec<(VReg, u8)>,
    alignments: Vec<u8>,
    /// Each column's pieces in order, filled in when it is first asked about.
    pieces: Vec<Vec<Piece>>,
    copy_sources: Vec<Value>,
    leaders: Vec<Value>,
}

impl Joiner<'_> {
    /// Joins tied operands, and reports the other affinities of `inst`.
    fn visit(
        &mut self,
        inst: &Inst,
        mut affinity: impl FnMut(Reason, Option<crate::mir::Block>, Part, Part),
    ) {
        let Some(def) = inst.defs().first().and_then(Operand::part) else { return };
        let func = self.func;
        let same_bank = |source: &Operand| source.part().filter(|&part| func.bank(part) == func.bank(def));
        match inst.op {
            Op::Phi => {
                for (source, from) in inst.incoming() {
                    same_bank(&source)
                        .into_iter()
                        .for_each(|source| affinity(Reason::Phi, Some(from), def, source));
                }
            }
            Op::RegSequence => {
                for (source, offset) in inst.sources().iter().zip(0..) {
                    let Some(source) = same_bank(source) else { continue };
                    let copy = def.dword(offset);
                    self.copy_sources[self.values.of(copy).start as usize] = self.values.of(source).start;
                    affinity(Reason::Copy, None, copy, source);
                }
            }
            Op::Target(Opcode::V_FMA_F32 | Opcode::V_DOT2_F32_F16)
                if inst.modifiers.neg | inst.modifiers.abs == 0 =>
            {
                if let Some(addend) = same_bank(&inst.sources()[2]) {
                    affinity(Reason::Accumulator, None, def, addend);
                }
            }
            _ => {
                for (def, source) in inst.ties() {
                    if let (Some(def), Some(source)) =
                        (inst.defs()[def].part(), inst.sources()[source].part())
                    {
                        self.join(source, def);
                    }
                }
            }
        }
    }

    fn find(&mut self, vreg: VReg) -> (VReg, u8) {
        let (mut root, mut offset) = (vreg, 0);
        while self.parents[root.index()].0 != root {
            let (parent, step) = self.parents[root.index()];
            let (grandparent, next_step) = self.parents[parent.index()];
            self.parents[root.index()] = (grandparent, step + next_step);
            (root, offset) = (grandparent, offset + step + next_step);
        }
        (root, offset)
    }

    fn leader(&mut self, mut value: Value) -> Value {
        while self.leaders[value as usize] != value {
            let grandparent = self.leaders[self.leaders[value as usize] as usize];
            self.leaders[value as usize] = grandparent;
            value = grandparent;
        }
        value
    }

    /// Joins the webs of `a` and `b` so that they line up, if the narrower fits within the wider.
    fn join(&mut self, a: Part, b: Part) {
        let mut sides = [a, b].map(|part| {
            let (root, offset) = self.find(part.vreg);
            (self.func.whole(root), offset + part.offset)
        });
        if sides[0].0.dwords < sides[1].0.dwords {
            sides.swap(0, 1);
        }
        let [(wide, wide_offset), (narrow, narrow_offset)] = sides;
        let Some(offset) = wide_offset.checked_sub(narrow_offset) else { return };
        let alignment = self.alignments[narrow.vreg.index()];
        if wide == narrow || offset + narrow.dwords > wide.dwords || !offset.is_multiple_of(alignment) {
            return;
        }
        let pairs = self.values.of(wide.slice(offset, narrow.dwords)).zip(self.values.of(narrow));
        if pairs.clone().all(|(into, from)| self.are_compatible(into, from)) {
            pairs.for_each(|(into, from)| self.merge(into, from));
            self.parents[narrow.vreg.index()] = (wide.vreg, offset);
            self.alignments[wide.vreg.index()] = alignment.max(self.alignments[wide.vreg.index()]);
        }
    }

    /// Takes out the pieces of two columns, the longer list first.
    fn take(&mut self, a: Value, b: Value) -> [(Value, Vec<Piece>); 2] {
        let mut lists = [a, b].map(|column| {
            let mut pieces = std::mem::take(&mut self.pieces[column as usize]);
            if pieces.is_empty() {
                pieces.extend(self.live.segments(column).iter().map(|&segment| (segment, column)));
            }
            (column, pieces)
        });
        if lists[0].1.len() < lists[1].1.len() {
            lists.swap(0, 1);
        }
        lists
    }

    fn are_compatible(&mut self, a: Value, b: Value) -> bool {
        let lists = self.take(a, b);
        let [(_, long), (_, short)] = &lists;
        let compatible = short.iter().all(|&(segment, value)| {
            long[overlapping(long, segment)]
                .iter()
                .all(|&(_, other)| self.copy_between(value, other).is_some())
        });
        for (column, pieces) in lists {
            self.pieces[column as usize] = pieces;
        }
        compatible
    }

    /// The leaders of two values as (copy, source), if they are equal or one is a copy of the other.
    fn copy_between(&mut self, a: Value, b: Value) -> Option<(Value, Value)> {
        let (a, b) = (self.leader(a), self.leader(b));
        [(a, b), (b, a)].into_iter().find(|&(copy, source)| {
            let copied = self.copy_sources[copy as usize];
            copy == source || copied != NO_VALUE && self.leader(copied) == source
        })
    }

    fn merge(&mut self, into: Value, from: Value) {
        let [(_, mut long), (_, short)] = self.take(into, from);
        for (mut segment, value) in short {
            let range = overlapping(&long, segment);
            for &(overlap, other) in &long[range.clone()] {
                let (copy, source) = self.copy_between(value, other).expect("the columns are compatible");
                self.leaders[copy as usize] = source;
                segment =
                    Segment { start: segment.start.min(overlap.start), end: segment.end.max(overlap.end) };
            }
            long.splice(range, [(segment, value)]);
        }
        self.pieces[into as usize] = long;
    }

    fn finish(mut self) -> Webs {
        let mut columns = Vec::with_capacity(self.values.len());
        for (vreg, class) in &self.func.vregs {
            let (root, offset) = self.find(vreg);
            columns.extend(self.values.of(self.func.whole(root).slice(offset, class.dwords)));
        }
        for (copy, &source) in self.copy_sources.iter().enumerate() {
            if source != NO_VALUE && columns[copy] == columns[source as usize] {
                self.leaders[copy] = source;
            }
        }
        let leaders = (0..self.values.len() as Value).map(|value| self.leader(value)).collect();
        Webs { columns, leaders, alignments: self.alignments }
    }
}

/// The pieces that overlap `segment`, or where it would go.
fn overlapping(pieces: &[Piece], segment: Segment) -> std::ops::Range<usize> {
    let first = pieces.partition_point(|(piece, _)| piece.end <= segment.start);
    first..first + pieces[first..].iter().take_while(|(piece, _)| piece.start < segment.end).count()
}
