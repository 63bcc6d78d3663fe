//! Chooses what to evict: the value whose next use is furthest away, as in Belady's rule for caches.
//!
//! Distances follow the layout, go round loops, and grow a lot where they leave one.

use super::assign::Walker;
use crate::liveness::{Position, Value};
use crate::mir::{Index, RegSet};

/// How far away leaving a loop counts as.
const LOOP_EXIT: Position = 1 << 20;
/// How much further away a value counts as if it is a constant, or is in its slot already.
const CONSTANT_FACTOR: u32 = 8;
const STORED_FACTOR: u32 = 2;

impl Walker<'_> {
    /// The position of the next use of `value`, as if loops were unrolled.
    pub fn next_use(&self, value: Value) -> Position {
        let live = &self.ctx.live;
        let uses = live.uses(value);
        let later = uses.partition_point(|&position| position <= self.position);
        let (previous, next) = (uses[..later].last(), uses.get(later));
        let mut detour: Position = 0;
        for around in self.ctx.loops.around(self.block).take(8) {
            let (start, end) = (live.block_start(around.header), live.block_end(around.last));
            if next.is_some_and(|&next| next < end) {
                break;
            }
            if live.def(value) < start && previous.is_some_and(|&previous| previous >= start) {
                return detour + end + (uses[uses.partition_point(|&position| position < start)] - start);
            }
            detour += LOOP_EXIT;
        }
        detour + next.map_or(self.position + LOOP_EXIT, |&next| next)
    }

    /// How little the value in `reg` would be missed.
    pub fn distance(&mut self, reg: Index) -> u32 {
        let value = self.holders[usize::from(reg)];
        if self.next_uses[usize::from(reg)] <= self.position {
            self.next_uses[usize::from(reg)] = self.next_use(value);
        }
        let factor = match self.needs_slot[value as usize] {
            true => STORED_FACTOR,
            false if self.constants[value as usize].is_some() => CONSTANT_FACTOR,
            false => 1,
        };
        (self.next_uses[usize::from(reg)] - self.position).saturating_mul(factor)
    }

    /// Frees a register outside `avoid`, unless every value there is needed before position `after`.
    pub fn evict_one(&mut self, avoid: RegSet, after: Position) -> Option<Index> {
        let candidates = self.occupied() & self.file.general & !avoid;
        let (distance, reg) = candidates.iter().map(|reg| (self.distance(reg), reg)).max()?;
        (distance >= after.saturating_sub(self.position)).then(|| {
            self.origins.push((self.holders[usize::from(reg)], reg));
            self.release(self.holders[usize::from(reg)]);
            reg
        })
    }
}
