//! Numbers the slots of evicted values.
//!
//! A vector slot is an AGPR, where a kernel has those to spare. A scalar slot is a lane of a VGPR that is
//! set aside. When either run out, a slot is a dword of the frame. The values of a column share their slot.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use swell_isa::Reg;

use super::{Assignment, Context, File};
use crate::frame;
use crate::liveness::{Position, Value};
use crate::mir::{Bank, Function, abi};
use crate::mir::{Index, RegSet};

pub(super) struct Slots {
    /// By column.
    numbers: Vec<u32>,
    /// The SGPRs that the function must preserve, which take the first scalar slots.
    pub saved_sgprs: Vec<Index>,
    pub scalar_count: u32,
    pub vector_count: u32,
    /// The VGPRs that hold scalar slots, then the one that carries the remaining slots to memory.
    pub lane_vgprs: Vec<Reg>,
    /// How many scalar slots are lanes.
    pub lane_count: u32,
    /// How many vector slots may be AGPRs, and the first of those.
    pub agpr_count: u32,
    pub first_agpr: u32,
}

impl Slots {
    pub fn new(ctx: &Context) -> Slots {
        Slots {
            numbers: vec![0; ctx.values.len()],
            saved_sgprs: Vec::new(),
            scalar_count: 0,
            vector_count: 0,
            lane_vgprs: Vec::new(),
            lane_count: 0,
            agpr_count: 0,
            first_agpr: 0,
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
    pub fn reserve_lane_vgprs(&mut self, func: &Function, file: &mut File, ctx: &Context) {
        let lanes = ctx.target.wave_size();
        let unpinned = file.general & !func.pinned_by_assembly[Bank::Vgpr];
        let mut lasting = unpinned & !func.clobbered_by_assembly[Bank::Vgpr];
        if !ctx.calls.is_empty() {
            lasting &= !file.clobbered;
        }
        let most = (file.general.len() as u32 / 8).clamp(1, 8).min((lasting.len() as u32).saturating_sub(1));
        self.lane_count = self.scalar_count.min(most * lanes);
        for _ in 0..self.lane_count.div_ceil(lanes) + u32::from(self.scalar_count > self.lane_count) {
            // Without calls, they move down once the highest register in use is known.
            let choice = if ctx.calls.is_empty() { lasting.last() } else { lasting.first() };
            // The carrier holds nothing for long, so any register will do.
            let index = choice.or(unpinned.last()).expect("inline assembly leaves a register unpinned");
            lasting.remove(index);
            file.remove(index);
            self.lane_vgprs.push(Reg::vgpr(index));
        }
    }

    /// Makes vector slots of the AGPRs from `first` up to `end`.
    pub fn take_agprs(&mut self, func: &Function, ctx: &Context, first: u32, end: u32) {
        let named = func.clobbered_by_assembly.with(func.pinned_by_assembly)[Bank::Agpr];
        self.first_agpr = first.max(named.end().into());
        if !ctx.has_stack_pointer {
            self.agpr_count = end.min(ctx.target.max_agprs()).saturating_sub(self.first_agpr);
        }
    }

    pub fn add(&mut self, func: &Function, ctx: &Context, assignment: &Assignment) {
        let bank = assignment.file.bank;
        if bank == Bank::Sgpr {
            if !func.is_kernel {
                let written = assignment.used | frame::pointers_written(func).map(Reg::index).collect();
                let is_saved =
                    |&index: &Index| abi::is_callee_saved(bank, index) && index != abi::STACK_POINTER.0;
                self.saved_sgprs = written.iter().filter(is_saved).collect();
                self.scalar_count = self.saved_sgprs.len() as u32;
            }
            self.number(func, ctx, assignment);
        } else if bank == Bank::Vgpr && ctx.calls.is_empty() {
            let unused: RegSet = assignment.file.all & !assignment.used;
            for (reg, lower) in self.lane_vgprs.iter_mut().zip(unused.iter()) {
                *reg = Reg::vgpr(lower);
            }
        }
    }

    /// The VGPRs' slots come first, since only they can be AGPRs.
    pub fn number_vectors(&mut self, func: &Function, ctx: &Context, assignments: &[Assignment]) {
        for assignment in assignments.iter().rev().filter(|it| it.file.bank != Bank::Sgpr) {
            self.number(func, ctx, assignment);
            self.agpr_count = self.agpr_count.min(self.vector_count);
        }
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
