//! The checks that make the emulator stricter than hardware, where a missing wait usually goes
//! unnoticed. They share no rules with the compiler.

mod counters;
mod hazards;
mod sharing;
mod wait_states;

use swell_isa::{Opcode, Target};

use self::counters::Counters;
pub(super) use self::counters::{Queue, queues};
use self::hazards::Hazards;
pub(super) use self::sharing::Sharing;
pub(super) use self::wait_states::passes;
use super::Touch;
use super::program::Step;

/// Watches one wave.
pub(super) struct Watch<'p> {
    counters: Counters<'p>,
    hazards: Hazards<'p>,
}

impl<'p> Watch<'p> {
    /// Stores need no watching unless the workgroup `has_other_waves`.
    pub fn new(target: &Target, has_other_waves: bool) -> Watch<'p> {
        Watch { counters: Counters::new(target, has_other_waves), hazards: Hazards::new(target) }
    }

    pub fn before(&mut self, step: &'p Step) -> Result<(), String> {
        self.counters.check_reads(step)?;
        self.hazards.advance(step)
    }

    pub fn after(
        &mut self,
        step: &'p Step,
        wave: usize,
        touched: &[Touch],
        sharing: &mut Sharing<'p>,
    ) -> Result<(), String> {
        if let Opcode::S_BARRIER | Opcode::S_BARRIER_SIGNAL = step.opcode() {
            self.counters
                .outstanding_stores()
                .for_each(|(store, touch)| sharing.arrive_with(wave, store, touch));
        }
        self.counters.advance(step, touched)
    }
}
