//! The checks that make the emulator stricter than hardware, where a missing wait usually goes
//! unnoticed. They share no rules with the compiler.

mod counters;
mod errata;
mod hazards;
mod sharing;
mod wait_states;

use swell_isa::{Opcode, Reg, Target};

use self::counters::Counters;
pub(super) use self::counters::{FewRegisters, Left, Queue, queues};
use self::errata::Errata;
pub(super) use self::hazards::Hazards;
pub(super) use self::sharing::Sharing;
pub(super) use self::wait_states::passes;
use super::Touch;
use super::program::Step;

/// Something in a watch that could make a later instruction fault.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Concern {
    Load(Reg, Queue),
    /// A rule of the hazards, and what it has noted.
    Hazard(&'static str, [usize; 3]),
}

/// Hears of a concern and its age. The younger, the more it can break.
pub(super) type Listener<'a> = &'a mut dyn FnMut(Concern, u32);

fn is_barrier(step: &Step) -> bool {
    matches!(step.opcode(), Opcode::S_BARRIER | Opcode::S_BARRIER_SIGNAL)
}

/// Whether the checks care for more than the step's registers.
pub(super) fn is_watched(step: &Step, target: &Target) -> bool {
    step.waits.is_some() || step.queues != [None; 2] || is_barrier(step) || errata::may_apply(step, target)
}

/// Watches one wave.
#[derive(Clone)]
pub(super) struct Watch<'p> {
    counters: Counters<'p>,
    hazards: Option<Box<Hazards<'p>>>,
    errata: Errata<'p>,
}

impl<'p> Watch<'p> {
    /// Stores need no watching unless the workgroup `has_other_waves`. The wave owns `vgprs` vector registers.
    pub fn new(target: &Target, vgprs: usize, has_other_waves: bool) -> Watch<'p> {
        Watch {
            hazards: Some(Box::new(Hazards::new(target))),
            ..Watch::without_hazards(target, vgprs, has_other_waves)
        }
    }

    /// For a wave that runs, whose hazards `Trails` checks.
    pub fn without_hazards(target: &Target, vgprs: usize, has_other_waves: bool) -> Watch<'p> {
        Watch {
            counters: Counters::new(target, has_other_waves),
            hazards: None,
            errata: Errata::new(target, vgprs),
        }
    }

    /// For a watch without hazards: takes a step if no check could fail on it or remember it. Otherwise that
    /// needs `before` and `after`.
    #[inline(always)]
    pub fn skips(&mut self, step: &'p Step) -> bool {
        !step.is_watched && !self.counters.may_await(step) && self.errata.skips(step)
    }

    #[inline(never)]
    pub fn before(&mut self, step: &'p Step) -> Result<(), String> {
        self.counters.check_reads(step)?;
        self.errata.advance(step, &self.counters, self.hazards.as_deref())?;
        self.hazards.as_mut().map_or(Ok(()), |hazards| hazards.advance(step))
    }

    #[inline(never)]
    pub fn after(
        &mut self,
        step: &'p Step,
        wave: usize,
        touched: &[Touch],
        sharing: &mut Sharing<'p>,
    ) -> Result<(), String> {
        if is_barrier(step) {
            sharing.arrive_at(step);
            self.counters
                .outstanding_stores()
                .for_each(|(store, touch)| sharing.arrive_with(wave, store, touch));
        }
        self.errata.check_places(step, touched)?;
        self.counters.advance(step, Some(touched))
    }

    /// Whether `after` needs to see every lane of a load.
    #[inline]
    pub fn checks_loads(&self) -> bool {
        self.counters.has_loads_to_lds()
    }

    /// Takes a step that is not executed, and so may access any memory.
    pub fn foresee(&mut self, step: &'p Step) -> Result<(), String> {
        self.before(step)?;
        self.counters.advance(step, None)
    }

    pub fn for_each_concern(&self, listener: Listener) {
        self.counters.for_each_concern(listener);
        self.hazards.iter().for_each(|hazards| hazards.for_each_concern(listener));
        self.errata.for_each_concern(listener);
    }
}
