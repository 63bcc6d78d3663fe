//! The timing model: replays what the waves executed on one workgroup processor of four SIMDs.
//!
//! A wave issues in order, at most once a cycle, when its sources are ready and the unit is free.
//! Workgroups enter as registers and LDS allow. Caches are not modelled: each kind of memory has one
//! latency, and an access occupies its unit by the cache lines or LDS banks that it needs.

mod matrix_use;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use swell_isa::{Flags, Generation, Isa, Opcode, Reg, Target, Unit};

pub use self::matrix_use::{Delay, MatrixLoop, MatrixUse};
use super::Touch;
use super::program::Step;
use super::strict::{Queue, passes};
use crate::memory::Space;

const SIMDS: usize = 4;
const CACHE_LINE_BYTES: u64 = 128;
const LDS_BANKS: usize = 32;
const TAKEN_BRANCH_CYCLES: u64 = 16;

/// The pipelines of a SIMD, then those that the SIMDs share.
#[derive(Clone, Copy, PartialEq)]
enum Pipe {
    Vector,
    Transcendental,
    Scalar,
    None,
    ScalarMemory,
    Lds,
    Memory,
}

/// An instruction that a wave executed.
#[derive(Clone)]
pub(super) struct Event<'p> {
    step: &'p Step,
    /// The cache lines or LDS passes that it needed; for a branch, whether it was taken.
    load: u8,
    went_to_lds: bool,
}

impl<'p> Event<'p> {
    pub fn new(step: &'p Step, touched: &[Touch], jumped: bool) -> Event<'p> {
        let went_to_lds = touched.iter().all(|touch| touch.place.space == Space::Lds);
        let load = match touched {
            [] => jumped.into(),
            _ if went_to_lds => lds_passes(touched),
            _ => cache_lines(touched),
        };
        Event { step, load: load.min(255) as u8, went_to_lds }
    }

    /// The pipe, for how many cycles it is taken, and after how many the result is there.
    fn cost(&self, target: &Target) -> (Pipe, u64, u64) {
        let load = u64::from(self.load).max(1);
        match self.step.unit {
            Unit::Valu => vector_cost(self.step, target),
            Unit::Salu => (Pipe::Scalar, 1, 2),
            Unit::Control => (Pipe::None, 0, 0),
            Unit::Smem => (Pipe::ScalarMemory, 1, 40),
            Unit::Lds => (Pipe::Lds, load, 40 + load),
            Unit::Vmem if self.went_to_lds => (Pipe::Lds, load, 80 + load),
            Unit::Vmem => (Pipe::Memory, load, 320 + load),
        }
    }
}

fn vector_cost(step: &Step, target: &Target) -> (Pipe, u64, u64) {
    use Opcode::*;
    let (opcode, is_cdna) = (step.opcode(), target.generation() == Generation::Gfx9);
    let is_slow_integer =
        matches!(opcode, V_MUL_LO_U32 | V_MUL_HI_U32 | V_MUL_HI_I32 | V_MAD_U64_U32 | V_MAD_I64_I32);
    let (pipe, issue) = match opcode {
        _ if opcode.is(Flags::MATRIX) && is_cdna => (Pipe::Transcendental, passes(step, target.isa())),
        _ if opcode.is(Flags::MATRIX) => {
            return (Pipe::Vector, if target.isa() == Isa::Gfx1200 { 16 } else { 32 }, 36);
        }
        _ if opcode.is(Flags::DOUBLE) && !is_cdna => (Pipe::Vector, 16),
        _ if opcode.is(Flags::TRANS) => (if is_cdna { Pipe::Vector } else { Pipe::Transcendental }, 4),
        _ if is_slow_integer && !is_cdna => (Pipe::Vector, 4),
        V_LSHLREV_B64 | V_LSHRREV_B64 | V_ASHRREV_I64 if !is_cdna => (Pipe::Vector, 2),
        _ => (Pipe::Vector, 1),
    };
    // CDNA's SIMDs have 16 lanes and hide the pipeline's depth; RDNA's have 32.
    let issue = issue * u64::from(target.wave_size()) / if is_cdna { 16 } else { 32 };
    (
        pipe,
        issue,
        issue
            + if is_cdna {
                0
            } else if pipe == Pipe::Transcendental {
                6
            } else {
                4
            },
    )
}

fn distinct(mut values: Vec<u64>) -> Vec<u64> {
    values.sort_unstable();
    values.dedup();
    values
}

fn cache_lines(touched: &[Touch]) -> usize {
    // Scratch interleaves the lanes' dwords.
    let lines = touched.iter().flat_map(|&Touch { place, bytes }| {
        let unit = if place.space == Space::Scratch { 4 } else { CACHE_LINE_BYTES };
        place.address / unit..=(place.address + bytes as u64 - 1) / unit
    });
    distinct(lines.collect()).len()
}

/// The most different dwords that any one bank must give.
fn lds_passes(touched: &[Touch]) -> usize {
    let dwords = touched
        .iter()
        .flat_map(|touch| touch.place.address / 4..=(touch.place.address + touch.bytes as u64 - 1) / 4);
    let mut banks = [0; LDS_BANKS];
    distinct(dwords.collect()).iter().for_each(|&dword| banks[dword as usize % LDS_BANKS] += 1);
    banks.into_iter().max().unwrap_or(1)
}

struct TimedWave<'p> {
    events: std::iter::Peekable<std::vec::IntoIter<Event<'p>>>,
    ready: Vec<u64>,
    /// When each outstanding operation finishes.
    queues: [VecDeque<u64>; Queue::ALL.len()],
    at_barrier: bool,
}

pub(super) struct Model<'p> {
    target: Target,
    waves_per_group: usize,
    /// Wave `i` is of the workgroup in slot `i / waves_per_group`, and on SIMD `i % SIMDS`.
    waves: Vec<Option<TimedWave<'p>>>,
    free_slots: Vec<usize>,
    /// The waves that are not at a barrier, by when they may next try to issue.
    runnable: BinaryHeap<Reverse<(u64, usize)>>,
    pipes: [[u64; 7]; SIMDS],
    now: u64,
}

impl<'p> Model<'p> {
    pub fn new(target: &Target, vgprs: usize, lds_bytes: u32, waves_per_group: usize) -> Model<'p> {
        let lds_pool = target.max_lds_bytes() * if target.generation() == Generation::Gfx9 { 1 } else { 2 };
        let by_registers = target.occupancy_for_vgprs(vgprs as u32) as usize * SIMDS / waves_per_group;
        let slots = by_registers.min((lds_pool / lds_bytes.max(1)) as usize).max(1);
        Model {
            target: *target,
            waves_per_group,
            waves: std::iter::repeat_with(|| None).take(slots * waves_per_group).collect(),
            free_slots: (0..slots).rev().collect(),
            runnable: BinaryHeap::new(),
            pipes: [[0; 7]; SIMDS],
            now: 0,
        }
    }

    /// Starts a workgroup as soon as there is room for it.
    pub fn add_workgroup(&mut self, waves: Vec<Vec<Event<'p>>>) {
        while self.free_slots.is_empty() && self.advance() {}
        let slot = self.free_slots.pop().expect("every workgroup ends");
        for (index, events) in (slot * self.waves_per_group..).zip(waves) {
            let events = events.into_iter().peekable();
            self.waves[index] = Some(TimedWave {
                events,
                ready: vec![0; Reg::COUNT],
                queues: Default::default(),
                at_barrier: false,
            });
            self.runnable.push(Reverse((self.now, index)));
        }
    }

    /// The cycles until the last wave has ended.
    pub fn finish(mut self) -> u64 {
        while self.advance() {}
        self.now
    }

    /// Lets the wave that is next in time try to issue. False if there is none.
    fn advance(&mut self) -> bool {
        let Some(Reverse((now, index))) = self.runnable.pop() else { return false };
        self.now = now;
        match self.try_issue(index) {
            Some(next) => self.runnable.push(Reverse((next, index))),
            None => self.release(index / self.waves_per_group),
        }
        true
    }

    /// When the wave is to try again; never if it has ended or is at a barrier.
    fn try_issue(&mut self, index: usize) -> Option<u64> {
        let (wave, now) = (self.waves[index].as_mut()?, self.now);
        let Some(event) = wave.events.peek() else {
            let drained = wave.queues.iter().flatten().copied().max().filter(|&drained| drained > now);
            if drained.is_none() {
                self.waves[index] = None;
            }
            return drained;
        };
        let (step, jumped, (pipe, issue, latency)) = (event.step, event.load != 0, event.cost(&self.target));
        // Each pair of SIMDs shares its memory pipelines.
        let simd = if pipe as usize > Pipe::None as usize { index % SIMDS / 2 } else { index % SIMDS };
        let free = &mut self.pipes[simd][pipe as usize];
        let start = step
            .reads
            .iter()
            .map(|reg| wave.ready[usize::from(reg.0)])
            .fold(wave.wait(step).max(*free), u64::max);
        if start > now {
            return Some(start);
        }
        wave.events.next();
        *free = now + issue;
        step.writes.iter().for_each(|reg| wave.ready[usize::from(reg.0)] = now + latency);
        for queue in step.queues.into_iter().flatten() {
            let queue = &mut wave.queues[queue as usize];
            queue.retain(|&finish| finish > now);
            queue.push_back(queue.back().map_or(0, |&last| last).max(now + latency));
        }
        wave.at_barrier = matches!(step.opcode(), Opcode::S_BARRIER | Opcode::S_BARRIER_WAIT);
        let stall = match step.opcode() {
            Opcode::S_NOP => 1 + u64::from(step.instruction().modifiers.imm & 15),
            _ if !step.is_counted => 0,
            opcode if jumped && opcode.is(Flags::BRANCH | Flags::JUMP | Flags::CALL) => TAKEN_BRANCH_CYCLES,
            _ => 1,
        };
        (!wave.at_barrier).then_some(now + stall)
    }

    /// Passes the workgroup's barrier, or frees its slot, if it waits for no wave any more.
    fn release(&mut self, slot: usize) {
        let first = slot * self.waves_per_group;
        let waves = &mut self.waves[first..][..self.waves_per_group];
        if waves.iter().all(Option::is_none) {
            self.free_slots.push(slot);
        } else if waves.iter().flatten().all(|wave| wave.at_barrier) {
            for (index, wave) in (first..).zip(waves) {
                let Some(wave) = wave else { continue };
                wave.at_barrier = false;
                self.runnable.push(Reverse((self.now + TAKEN_BRANCH_CYCLES, index)));
            }
        }
    }
}

impl TimedWave<'_> {
    /// When what `step` waits for has finished.
    fn wait(&self, step: &Step) -> u64 {
        if step.waits.is_none() {
            return 0;
        }
        Queue::ALL.into_iter().filter_map(|queue| self.finish(step, queue)).max().unwrap_or(0)
    }

    fn finish(&self, step: &Step, queue: Queue) -> Option<u64> {
        self.queues[queue as usize].iter().nth_back(queue.left_by(step.waits?)? as usize).copied()
    }
}
