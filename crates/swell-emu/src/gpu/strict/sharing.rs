//! Checks what the waves of a workgroup pass to each other through memory.

use rustc_hash::FxHashMap;
use swell_isa::Flags;

use crate::Fault;
use crate::gpu::Touch;
use crate::gpu::program::Step;
use crate::memory::Space;

/// Who accessed something.
#[derive(Clone, Copy)]
struct Party<'p> {
    wave: usize,
    step: &'p Step,
}

/// What happened to a byte of LDS since a barrier.
#[derive(Clone, Copy, Default)]
struct History<'p> {
    barrier: u64,
    writer: Option<Party<'p>>,
    written: u8,
    /// Of two different waves, so that one differs from any writer.
    readers: [Option<Party<'p>>; 2],
}

pub(in crate::gpu) struct Sharing<'p> {
    /// The stores that were outstanding when their waves reached the next barrier.
    arriving: Vec<(Party<'p>, Touch)>,
    /// Those of the last barrier: for each dword, the store and a mask of its bytes.
    unsettled: FxHashMap<(Space, u64), (Party<'p>, u8)>,
    barriers: u64,
    /// The instruction at which a wave has reached the next barrier, and whether another did so elsewhere.
    meeting: Option<(&'p Step, bool)>,
    /// Empty unless races are looked for.
    lds: Vec<History<'p>>,
}

/// The dwords that an access touches, each with a mask of its bytes.
fn dwords(touch: Touch) -> impl Iterator<Item = ((Space, u64), u8)> {
    let start = touch.place.address;
    let mask = ((1u128 << touch.bytes) - 1) << (start % 4);
    (0..(start % 4 + touch.bytes as u64).div_ceil(4))
        .map(move |dword| ((touch.place.space, start / 4 + dword), (mask >> (4 * dword)) as u8 & 15))
}

impl<'p> Sharing<'p> {
    pub fn new(raced_lds_bytes: usize) -> Sharing<'p> {
        let lds = vec![History::default(); raced_lds_bytes];
        Sharing { arriving: Vec::new(), unsettled: FxHashMap::default(), barriers: 0, meeting: None, lds }
    }

    pub(super) fn arrive_at(&mut self, barrier: &'p Step) {
        let (first, is_staggered) = self.meeting.get_or_insert((barrier, false));
        *is_staggered |= first.location != barrier.location;
    }

    /// Notes that `wave` reached a barrier with `step`'s store outstanding.
    pub(super) fn arrive_with(&mut self, wave: usize, step: &'p Step, touch: Touch) {
        self.arriving.push((Party { wave, step }, touch));
    }

    pub fn pass_barrier(&mut self) {
        self.barriers += 1;
        self.unsettled.clear();
        // Triton keeps half of the waves a barrier behind, and counts on their loads to LDS being done
        // by the time that the others wait for theirs. That is reported only with the other races.
        if self.meeting.take().is_some_and(|(_, is_staggered)| is_staggered) && self.lds.is_empty() {
            self.arriving.retain(|(party, _)| !party.step.opcode().is(Flags::TO_LDS));
        }
        for (party, touch) in self.arriving.drain(..) {
            for (dword, mask) in dwords(touch) {
                let entry = self.unsettled.entry(dword).or_insert((party, 0));
                *entry = (party, mask | if entry.0.wave == party.wave { entry.1 } else { 0 });
            }
        }
    }

    /// Whether `access` needs to see every lane of a load.
    #[inline]
    pub fn checks_loads(&self) -> bool {
        !self.unsettled.is_empty() || !self.lds.is_empty()
    }

    /// Checks the accesses that `step` has just made.
    #[inline]
    pub fn access(
        &mut self,
        step: &'p Step,
        wave: usize,
        touched: &[Touch],
        lds: &[u8],
    ) -> Result<(), Fault> {
        if !self.unsettled.is_empty() && step.opcode().is(Flags::LOAD) {
            let is_read =
                |touch: &&Touch| touch.place.space != Space::Lds || !step.opcode().is(Flags::TO_LDS);
            touched.iter().filter(is_read).try_for_each(|&touch| {
                self.check_settled(wave, touch).map_err(Fault::in_lane(touch.place.lane))
            })?;
        }
        if !self.lds.is_empty() {
            for &touch in touched.iter().filter(|touch| touch.place.space == Space::Lds) {
                self.check_race(Party { wave, step }, touch, lds)
                    .map_err(Fault::in_lane(touch.place.lane))?;
            }
        }
        Ok(())
    }

    fn check_settled(&self, wave: usize, touch: Touch) -> Result<(), String> {
        for (dword, mask) in dwords(touch) {
            if let Some((writer, _)) = self
                .unsettled
                .get(&dword)
                .filter(|(writer, stored)| writer.wave != wave && stored & mask != 0)
            {
                let (place, other) = (touch.place, writer.wave);
                return Err(format!(
                    "it reads {place}, but wave {other} did not wait for its store there before the barrier\n  by {}",
                    writer.step
                ));
            }
        }
        Ok(())
    }

    /// Atomics do not race with each other, nor do stores of the same value.
    fn check_race(&mut self, party: Party<'p>, touch: Touch, lds: &[u8]) -> Result<(), String> {
        let is = |party: Party, flags| party.step.opcode().is(flags);
        let reads = is(party, Flags::LOAD) && !is(party, Flags::TO_LDS);
        let histories = self.lds.iter_mut().zip(lds).skip(touch.place.address as usize).take(touch.bytes);
        for (history, &value) in histories {
            if history.barrier != self.barriers {
                *history = History { barrier: self.barriers, ..History::default() };
            }
            let harmless = |other: Party| {
                is(party, Flags::ATOMIC) && is(other, Flags::ATOMIC)
                    || is(party, Flags::STORE) && is(other, Flags::STORE) && value == history.written
            };
            let readers = history.readers.into_iter().flatten().filter(|_| !reads);
            if let Some(other) = history
                .writer
                .into_iter()
                .chain(readers)
                .find(|&other| other.wave != party.wave && !harmless(other))
            {
                return Err(format!(
                    "it races with wave {} for {}: no barrier lies between them\n  by {}",
                    other.wave, touch.place, other.step
                ));
            }
            if reads {
                let slot = usize::from(history.readers[0].is_some_and(|first| first.wave != party.wave));
                history.readers[slot] = Some(party);
            } else {
                (history.writer, history.written) = (Some(party), value);
            }
        }
        Ok(())
    }
}
