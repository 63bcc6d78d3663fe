//! What allocation saw and did, for reports. A build never asks for it.
//!
//! Machine values go by their origin, the IR instruction that they came from.

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use swell_ir::Origin;
use swell_isa::Reg;

use super::{Assignment, Context, NO_REG, Place};
use crate::liveness::{Position, Value, gap};
use crate::mir::{Bank, Block, Function, Inst, VReg};

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// For each machine instruction, before anything is evicted.
    pub pressure: Vec<Pressure>,
    /// The first place in `pressure` with the most VGPRs.
    pub peak: usize,
    /// What makes up `pressure`.
    pub lives: Vec<Life>,
    pub spills: Vec<Spill>,
    /// The registers that each origin's result is written to, in order of origin.
    pub results: Vec<(Origin, Reg)>,
}

/// How many dwords are live around an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Pressure {
    pub origin: Origin,
    pub vgprs: u32,
    pub sgprs: u32,
}

/// Dwords of one origin that are live together.
#[derive(Clone, Debug)]
pub struct Life {
    pub origin: Origin,
    pub is_scalar: bool,
    pub dwords: u32,
    /// Places in `pressure`.
    pub points: Range<usize>,
}

/// The evicted dwords of one origin.
#[derive(Clone, Copy, Debug)]
pub struct Spill {
    pub origin: Origin,
    pub is_scalar: bool,
    pub dwords: u32,
    /// How many loops are around the deepest store or reload.
    pub depth: u32,
    /// The branch that closes the innermost of them.
    pub latch: Origin,
}

/// Holds what is lost once the operands are physical.
pub(super) struct Observer {
    origins: SecondaryMap<VReg, u32>,
    /// By value, whether an instruction of another origin reads it.
    is_result: Vec<bool>,
}

impl Observer {
    pub fn new(func: &Function, ctx: &Context) -> Observer {
        let mut origins = SecondaryMap::with_default(Inst::NO_ORIGIN);
        for inst in func.insts() {
            inst.defined().for_each(|part| origins[part.vreg] = inst.origin);
        }
        let mut is_result = vec![false; ctx.values.len()];
        for inst in func.insts() {
            let foreign = inst.used().filter(|part| origins[part.vreg] != inst.origin);
            foreign.flat_map(|part| ctx.values.of(part)).for_each(|value| is_result[value as usize] = true);
        }
        Observer { origins, is_result }
    }

    /// To be called before any instruction is added or removed.
    pub fn finish(&self, func: &Function, ctx: &Context, assignments: &[Assignment]) -> Observed {
        let in_bank = |bank| ctx.values.in_bank(func, bank);
        let vgprs = ctx.live.pressure(in_bank(Bank::Vgpr).chain(in_bank(Bank::Agpr)));
        let sgprs = ctx.live.pressure(in_bank(Bank::Sgpr));
        let (mut observed, mut peak_gap) = (Observed::default(), 0);
        let (mut vgpr_gaps, mut sgpr_gaps) = (Vec::new(), Vec::new());
        for (block, data) in &func.blocks {
            for (index, inst) in data.insts.iter().enumerate().filter(|(_, inst)| !inst.is_phi()) {
                let before = gap(ctx.live.position(block, index));
                let fullest = |counts: &[i32]| before + usize::from(counts[before + 1] > counts[before]);
                let at = fullest(&vgprs);
                if inst.origin != Inst::NO_ORIGIN && (peak_gap == 0 || vgprs[at] > vgprs[peak_gap]) {
                    (observed.peak, peak_gap) = (observed.pressure.len(), at);
                }
                vgpr_gaps.push(at);
                sgpr_gaps.push(fullest(&sgprs));
                let (vgprs, sgprs) = (vgprs[at] as u32, sgprs[fullest(&sgprs)] as u32);
                observed.pressure.push(Pressure { origin: Origin(inst.origin), vgprs, sgprs });
            }
        }
        observed.lives = self.lives(func, ctx, false, &vgpr_gaps);
        observed.lives.extend(self.lives(func, ctx, true, &sgpr_gaps));
        for assignment in assignments {
            observed.spills.extend(self.spills(func, ctx, assignment));
            let bank = assignment.file.bank;
            let result = |value| {
                let index = assignment.born_in[ctx.leader(value) as usize];
                (self.is_result[value as usize] && index != NO_REG)
                    .then(|| (self.origin(ctx, value), bank.reg(index)))
            };
            observed.results.extend(in_bank(bank).filter_map(result));
        }
        observed.results.sort_by_key(|(origin, _)| origin.0);
        observed
    }

    /// `gaps` has, for each place in `pressure`, the gap at which these registers were counted.
    fn lives(&self, func: &Function, ctx: &Context, is_scalar: bool, gaps: &[usize]) -> Vec<Life> {
        let point = |gap: usize| gaps.partition_point(|&counted| counted < gap);
        let mut dwords = BTreeMap::new();
        let vregs = func.vregs.iter().filter(|(_, class)| (class.bank == Bank::Sgpr) == is_scalar);
        for value in vregs.flat_map(|(vreg, _)| ctx.values.of(func.whole(vreg))) {
            for segment in ctx.live.segments(value) {
                let (start, end) = (point(segment.gaps().start), point(segment.gaps().end));
                if start < end {
                    *dwords.entry((self.origin(ctx, value).0, start, end)).or_default() += 1;
                }
            }
        }
        let life = |((origin, start, end), dwords)| Life {
            origin: Origin(origin),
            is_scalar,
            dwords,
            points: start..end,
        };
        dwords.into_iter().map(life).collect()
    }

    fn origin(&self, ctx: &Context, value: Value) -> Origin {
        Origin(self.origins[ctx.values.vregs[value as usize]])
    }

    fn spills(&self, func: &Function, ctx: &Context, assignment: &Assignment) -> Vec<Spill> {
        let block_at = |position: Position| ctx.live.block_at(position);
        let mut spills = BTreeMap::new();
        let mut note = |value: Value, block: Block, dwords: u32| {
            let (origin, is_scalar) = (self.origin(ctx, value), assignment.file.bank == Bank::Sgpr);
            let first = Spill { origin, is_scalar, dwords: 0, depth: 0, latch: Origin::NONE };
            let spill = spills.entry(origin.0).or_insert(first);
            spill.dwords += dwords;
            if let Some(around) =
                ctx.loops.around(block).next().filter(|_| ctx.loops.depth(block) > spill.depth)
            {
                let blocks = (around.header.index()..=around.last.index()).rev().map(Block::new);
                let mut origins = blocks.flat_map(|block| func.blocks[block].insts.iter().rev());
                let latch = origins.find(|inst| inst.origin != Inst::NO_ORIGIN);
                spill.latch = latch.map_or(Origin::NONE, |inst| Origin(inst.origin));
                spill.depth = ctx.loops.depth(block);
            }
        };
        assignment.evicted.iter().for_each(|&(value, _)| note(value, block_at(ctx.live.def(value)), 1));
        let within = assignment.shuffles.iter().map(|(position, moves)| (block_at(*position), moves));
        let between = assignment.edges.iter().map(|edge| {
            let ends = [edge.from, func.blocks[edge.from].succs[edge.successor]];
            (std::cmp::min_by_key(ends[0], ends[1], |&block| ctx.loops.depth(block)), &edge.moves)
        });
        for (block, moves) in within.chain(between) {
            for step in &assignment.moves[moves.clone()] {
                if let (Place::Slot(value), Place::Reg(_)) = (step.from, step.to) {
                    note(value, block, 0);
                }
            }
        }
        spills.into_values().collect()
    }
}
