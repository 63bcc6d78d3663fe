//! Numbers the slots of evicted values.
//!
//! A vector slot is an AGPR, where a kernel has those to spare. A scalar slot is a lane of a VGPR that is
//! set aside. When either run out, a slot is a dword of the frame. The values of a column share their slot.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use swell_isa::Reg;

use super::set::{Index, RegSet};
use super::{Assignment, Context, File};
use crate::frame;
use crate::liveness::{Position, Value};
use crate::mir::{Bank, Function, abi};

pub(super) struct Slots {
    /// By column.
    numbers: Vec<u32>,
    /// The SGPRs that the function must preserve, which take the first scalar slots.
    pub saved_sgprs: Vec<Index>,
    pub scalar_count: u32,
    pub vector_count: u32,
    /// The VGPRs that hold scalar slots, then the one that carries the remaining slots to memory.
    pub lane_vgprs: Vec<Reg>,
    lane_vgpr_count: usize,
    /// How many scalar slots are lanes.
    pub lane_count: u32,
    /// How many vector slots may be AGPRs.
    pub agpr_count: u32,
}

impl Slots {
    pub fn new(ctx: &Context, agpr_count: u32) -> Slots {
        Slots {
            numbers: vec![0; ctx.values.len()],
            saved_sgprs: Vec::new(),
            scalar_count: 0,
            vector_count: 0,
            lane_vgprs: Vec::new(),
            lane_vgpr_count: 0,
            lane_count: 0,
            agpr_count,
        }
    }

    pub fn of(&self, ctx: &Context, value: Value) -> u32 {
        self.numbers[ctx.column(value) as usize]
    }

    /// How many dwords of the frame are vector slots. Scalar ones follow.
    pub fn vector_dwords(&self) -> u32 {
        self.vector_count.saturating_sub(self.agpr_count)
    }

    /// Takes the VGPRs for scalar slots out of `file`.
    pub fn reserve_lane_vgprs(&mut self, file: &mut File, ctx: &Context) {
        let lanes = ctx.target.wave_size();
        let most = (file.general.len() as u32 / 8).clamp(1, 8);
        self.lane_count = self.scalar_count.min(most * lanes);
        self.lane_vgpr_count =
            self.lane_count.div_ceil(lanes) as usize + usize::from(self.scalar_count > self.lane_count);
        if ctx.calls.is_empty() {
            // Which ones they are is settled when the highest register in use is known.
            (0..self.lane_vgpr_count).for_each(|_| file.remove(file.general.end() - 1));
        } else {
            let preserved = (file.general & !file.clobbered).iter().take(self.lane_vgpr_count);
            self.lane_vgprs = preserved.inspect(|&index| file.remove(index)).map(Reg::vgpr).collect();
        }
    }

    pub fn add(&mut self, func: &Function, ctx: &Context, assignment: &Assignment) {
        let bank = assignment.file.bank;
        if bank == Bank::Sgpr && !func.is_kernel {
            let written = assignment.used | frame::pointers_written(func).map(Reg::index).collect();
            self.saved_sgprs = written.iter().filter(|&index| abi::is_callee_saved(bank, index)).collect();
            self.scalar_count = self.saved_sgprs.len() as u32;
        }
        if bank == Bank::Vgpr && ctx.calls.is_empty() {
            let usable = assignment.file.all | assignment.temporary.into_iter().collect();
            let unused = usable & !assignment.used & !assignment.temporary.into_iter().collect::<RegSet>();
            self.lane_vgprs =
                unused.iter().chain(usable.end()..).take(self.lane_vgpr_count).map(Reg::vgpr).collect();
        }
        self.number(func, ctx, assignment);
    }

    /// A linear scan. The slots of a vector web are consecutive, so that its loads and stores can be wide.
    fn number(&mut self, func: &Function, ctx: &Context, assignment: &Assignment) {
        let is_scalar = assignment.file.bank == Bank::Sgpr;
        let mut spans = BTreeMap::<(Value, Value), (Position, Position)>::new();
        for &(value, _) in &assignment.evicted {
            let column = ctx.column(value);
            let columns = if is_scalar { column..column + 1 } else { ctx.values.of(ctx.web(func, value)) };
            let span = spans.entry((columns.start, columns.end)).or_insert((Position::MAX, 0));
            for segment in ctx.live.segments(value) {
                *span = (span.0.min(segment.start), span.1.max(segment.end));
            }
        }
        let mut spans: Vec<_> = spans.into_iter().map(|(columns, span)| (span, columns)).collect();
        spans.sort_unstable();
        let count = if is_scalar { &mut self.scalar_count } else { &mut self.vector_count };
        let mut by_width = vec![BinaryHeap::new(); 33];
        for ((start, end), (first_column, end_column)) in spans {
            let taken = &mut by_width[(end_column - first_column) as usize];
            let first = match taken.peek() {
                Some(&Reverse((free_from, first))) if free_from <= start => {
                    taken.pop();
                    first
                }
                _ => std::mem::replace(count, *count + end_column - first_column),
            };
            taken.push(Reverse((end, first)));
            (first_column..end_column)
                .zip(first..)
                .for_each(|(column, slot)| self.numbers[column as usize] = slot);
        }
    }
}
