//! Which register banks would keep the scheduler's dual-issue pairs apart.
//!
//! The halves of a pair write registers of opposite parity, and read each port from different banks.

use super::{Context, NO_REG};
use crate::liveness::{NO_VALUE, Value};
use crate::mir::Index;
use crate::mir::{Function, Half, Inst, Part};

pub(super) const BANKS: usize = 4;

/// The columns of each half's result and of its two ports.
struct Pair {
    halves: [[Value; 3]; 2],
    can_exchange: bool,
    weight: u32,
}

pub(super) struct Pairs {
    pairs: Vec<Pair>,
    /// Each column with the index of a pair that it is in, sorted.
    by_column: Vec<(Value, u32)>,
}

impl Pairs {
    pub fn new(func: &Function, ctx: &Context) -> Pairs {
        let column = |part: Option<Part>| part.map_or(NO_VALUE, |part| ctx.column(ctx.values.of(part).start));
        let columns = |inst: &Inst| {
            let Half { mut ports, commutes, .. } = Half::of(inst, func, ctx.target)?;
            // Only the first port takes anything but a VGPR.
            if commutes && ports[1].is_none() {
                ports.swap(0, 1);
            }
            Some(([inst.defined().next(), ports[0], ports[1]].map(column), commutes && ports[0].is_some()))
        };
        let mut pairs = Vec::new();
        for (block, data) in &func.blocks {
            let weight = 1 << (3 * ctx.loops.depth(block).min(4));
            for insts in data.insts.windows(2).filter(|insts| insts[1].is_second_half) {
                if let (Some(first), Some(second)) = (columns(&insts[0]), columns(&insts[1])) {
                    pairs.push(Pair {
                        halves: [first.0, second.0],
                        can_exchange: first.1 || second.1,
                        weight,
                    });
                }
            }
        }
        let mut by_column: Vec<(Value, u32)> = Vec::new();
        for (pair, index) in pairs.iter().zip(0..) {
            by_column.extend(pair.halves.as_flattened().iter().map(|&column| (column, index)));
        }
        by_column.sort_unstable();
        by_column.dedup();
        Pairs { pairs, by_column }
    }

    /// The weight of the pairs that are lost if the web of `columns` starts in each bank.
    pub fn costs(&self, columns: std::ops::Range<Value>, homes: &[Index]) -> [u32; BANKS] {
        let mut costs = [0_u32; BANKS];
        let first = self.by_column.partition_point(|&(column, _)| column < columns.start);
        for &(_, index) in self.by_column[first..].iter().take_while(|&&(column, _)| column < columns.end) {
            let pair = &self.pairs[index as usize];
            for (bank, cost) in (0..).zip(&mut costs) {
                let reg = |column: Value| match columns.contains(&column) {
                    true => bank + (column - columns.start) as Index,
                    false => homes.get(column as usize).copied().unwrap_or(NO_REG),
                };
                let [x, y] = pair.halves.map(|half| half.map(reg));
                let differ = |a: Index, b: Index, mask| a == NO_REG || b == NO_REG || (a ^ b) & mask != 0;
                let ports_differ = |y1, y2| differ(x[1], y1, 3) && differ(x[2], y2, 3);
                let fits = differ(x[0], y[0], 1)
                    && (ports_differ(y[1], y[2]) || pair.can_exchange && ports_differ(y[2], y[1]));
                *cost = cost.saturating_add(if fits { 0 } else { pair.weight });
            }
        }
        costs
    }
}
