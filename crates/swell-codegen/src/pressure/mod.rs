//! Lowers the number of VGPRs that are live at once, before they are scheduled and allocated.
//!
//! In order of cost: [`rematerialize`] computes values again after a loop, [`accumulators`] moves them to AGPRs,
//! and [`spill`] makes loop invariants again, or loads them, where they are used. What those two add is in place
//! before scheduling, which can then hide its latency. The allocator evicts whatever is still too much.

mod accumulators;
mod rematerialize;
mod spill;
mod tuples;

use std::ops::Range;

pub(crate) use self::accumulators::choose_accumulators;
pub(crate) use self::rematerialize::rematerialize;
pub(crate) use self::spill::spill_invariants;
pub(crate) use self::tuples::gather_early;
use crate::analyses::Live;
use crate::liveness::Value;

/// Values that could leave the VGPRs together, and what that would cost.
struct Victim<T> {
    what: T,
    /// The gaps in which each of its dwords is live.
    lives: Vec<Range<usize>>,
    cost: u32,
}

fn lives(live: &Live, values: Range<Value>) -> impl Iterator<Item = Range<usize>> {
    values.flat_map(|value| live.liveness.segments(value)).map(|segment| segment.gaps())
}

/// The pressure above a limit, which chosen victims bring down.
struct Excess {
    /// The gaps that were above the limit at first, in order, each with by how much it still is.
    gaps: Vec<(usize, i32)>,
}

impl Excess {
    fn new(pressure: &[i32], limit: i32) -> Excess {
        let gaps = pressure.iter().enumerate().filter(|&(_, &count)| count > limit);
        Excess { gaps: gaps.map(|(gap, &count)| (gap, count - limit)).collect() }
    }

    fn within(&self, life: &Range<usize>) -> Range<usize> {
        let index = |bound: usize| self.gaps.partition_point(|&(gap, _)| gap < bound);
        index(life.start)..index(life.end)
    }

    /// Sorts victims by their cost for each gap that they relieve, and drops those that relieve none.
    fn rank<T>(&self, victims: &mut Vec<Victim<T>>) {
        let relief =
            |victim: &Victim<T>| victim.lives.iter().map(|life| self.within(life).len() as u64).sum::<u64>();
        victims.retain(|victim| relief(victim) > 0);
        victims.sort_by_cached_key(|victim| ((u64::from(victim.cost) + 1) << 24) / relief(victim));
    }

    /// Whether the victim is live in a gap that is still more than `slack` above the limit.
    fn is_relieved_by<T>(&self, victim: &Victim<T>, slack: i32) -> bool {
        victim.lives.iter().any(|life| self.gaps[self.within(life)].iter().any(|&(_, excess)| excess > slack))
    }

    fn remove<T>(&mut self, victim: &Victim<T>) {
        for life in &victim.lives {
            let within = self.within(life);
            self.gaps[within].iter_mut().for_each(|(_, excess)| *excess -= 1);
        }
    }
}
