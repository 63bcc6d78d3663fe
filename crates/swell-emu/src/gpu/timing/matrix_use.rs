//! How busy the timing model keeps the matrix unit in a loop, and what it waits for.
//!
//! Every wave takes the same way round the loop for some turns. The model is only watched, so its cycles are those
//! of a run. Each gap between two matrix instructions of a SIMD is put down to what the wave that ends it was doing
//! meanwhile. Without a launch there are no addresses, so the lanes of an access are taken to lie side by side.

use std::cmp::Reverse;

use swell_isa::{Flags, Format, Opcode, Packet, Reg, Target, Unit};

use super::{Event, Model, Pipe, SIMDS, TimedWave};
use crate::alu::split_types;
use crate::gpu::Touch;
use crate::gpu::program::Step;
use crate::gpu::strict::Queue;
use crate::memory::{Place, Space};

/// Long loops and many waves get fewer turns, down to a number at which the first does not count for much.
const EVENTS: usize = 100_000;
const MIN_TURNS: usize = 6;
const MAX_TURNS: usize = 32;

/// One turn of a loop, and what its kernel needs.
pub struct MatrixLoop<'a> {
    pub target: Target,
    /// Each instruction, and whether it jumps.
    pub turn: &'a [(Packet, bool)],
    pub vgprs: u32,
    pub lds_bytes: u32,
    pub waves_per_group: usize,
}

/// What a wave does while the matrix unit is idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delay {
    Memory,
    Lds,
    ScalarMemory,
    Barrier,
    /// It needs the result of a matrix instruction.
    MatrixResult,
    Valu,
    /// Scalar instructions and branches.
    Salu,
    Nop,
}

impl Delay {
    pub const ALL: [Delay; 8] = [
        Self::Memory,
        Self::Lds,
        Self::ScalarMemory,
        Self::Barrier,
        Self::MatrixResult,
        Self::Valu,
        Self::Salu,
        Self::Nop,
    ];

    fn of(step: &Step) -> Delay {
        match step.unit {
            Unit::Valu if step.opcode().is(Flags::MATRIX) => Delay::MatrixResult,
            Unit::Valu => Delay::Valu,
            Unit::Vmem => Delay::Memory,
            Unit::Lds => Delay::Lds,
            Unit::Smem => Delay::ScalarMemory,
            _ if step.opcode() == Opcode::S_NOP => Delay::Nop,
            Unit::Salu | Unit::Control => Delay::Salu,
        }
    }
}

/// Cycles, summed over the SIMDs.
#[derive(Debug, Default)]
pub struct MatrixUse {
    pub workgroups: usize,
    pub busy: u64,
    /// By [`Delay`].
    pub idle: [u64; Delay::ALL.len()],
}

/// What is known of a wave beside what the model keeps.
#[derive(Clone)]
struct Watched {
    /// By register, the kind of instruction that last wrote it.
    writers: Vec<Delay>,
    /// Since its last matrix instruction: when it began each thing.
    doings: Vec<(u64, Delay)>,
}

impl MatrixLoop<'_> {
    /// With as many workgroups as fit, up to `most`. The turn must have a matrix instruction.
    pub fn model(&self, most: usize) -> MatrixUse {
        let steps: Vec<_> = self
            .turn
            .iter()
            .map(|(packet, _)| Step::new(packet.clone(), 0, self.target, Default::default()))
            .collect();
        let event = |(step, &(_, jumps))| Event::new(step, &touches(step, &self.target), jumps);
        let turn: Vec<Event> = steps.iter().zip(self.turn).map(event).collect();
        let mut model = Model::new(&self.target, self.vgprs as usize, self.lds_bytes, self.waves_per_group);
        let workgroups = model.free_slots.len().min(most);
        let turns = (EVENTS / (turn.len() * workgroups * self.waves_per_group)).clamp(MIN_TURNS, MAX_TURNS);
        // From the first matrix instruction of one turn to that of a later one is a whole number of turns.
        let first = steps.iter().position(|step| step.opcode().is(Flags::MATRIX)).expect("a matrix loop");
        let trace: Vec<Event> = turn.iter().cycle().take(turns * turn.len() + first + 1).cloned().collect();
        for _ in 0..workgroups {
            model.add_workgroup(vec![trace.clone(); self.waves_per_group]);
        }
        MatrixUse { workgroups, ..watch(model) }
    }
}

fn watch(mut model: Model) -> MatrixUse {
    let mut used = MatrixUse::default();
    let mut watched =
        vec![Watched { writers: vec![Delay::Valu; Reg::COUNT], doings: Vec::new() }; model.waves.len()];
    // For each SIMD, the cycles of its last matrix instruction.
    let mut last: [Option<(u64, u64)>; SIMDS] = [None; SIMDS];
    while let Some(&Reverse((now, index))) = model.runnable.peek() {
        let left = |model: &Model| model.waves[index].as_ref().map_or(0, |wave| wave.events.len());
        let next = model.waves[index].as_mut().and_then(|wave| wave.events.peek()).cloned();
        let before = left(&model);
        model.advance();
        let (Some(event), watched) = (next, &mut watched[index]) else { continue };
        let (step, (pipe, issue, _)) = (event.step, event.cost(&model.target));
        if left(&model) == before {
            let wave = model.waves[index].as_ref().expect("it has an instruction left");
            watched.doings.push((now, watched.obstacle(wave, step, pipe, now)));
            continue;
        }
        if step.opcode().is(Flags::MATRIX) {
            if let Some((start, end)) = last[index % SIMDS].replace((now, now + issue)) {
                used.busy += end - start;
                watched.blame(end, now, &mut used);
            }
            watched.doings.clear();
        }
        for reg in &step.writes {
            watched.writers[usize::from(reg.0)] = Delay::of(step);
        }
        let is_barrier = matches!(step.opcode(), Opcode::S_BARRIER | Opcode::S_BARRIER_WAIT);
        watched.doings.push((now, if is_barrier { Delay::Barrier } else { Delay::of(step) }));
    }
    used
}

impl Watched {
    /// Why a wave cannot issue `step`: the last of the things that it needs, or else others' use of the pipe.
    fn obstacle(&self, wave: &TimedWave, step: &Step, pipe: Pipe, now: u64) -> Delay {
        let mut latest = (now, if pipe == Pipe::Vector { Delay::Valu } else { Delay::of(step) });
        for reg in &step.reads {
            let index = usize::from(reg.0);
            if wave.ready[index] > latest.0 {
                latest = (wave.ready[index], self.writers[index]);
            }
        }
        for queue in Queue::ALL {
            let delay = match queue {
                Queue::Lds | Queue::FlatLds => Delay::Lds,
                Queue::Scalar => Delay::ScalarMemory,
                Queue::Load | Queue::Store | Queue::FlatMemory | Queue::Sample => Delay::Memory,
            };
            if let Some(finish) = wave.finish(step, queue).filter(|&finish| finish > latest.0) {
                latest = (finish, delay);
            }
        }
        latest.1
    }

    fn blame(&self, start: u64, mut end: u64, used: &mut MatrixUse) {
        for &(since, delay) in self.doings.iter().rev() {
            used.idle[delay as usize] += end.saturating_sub(since.max(start));
            end = since;
        }
    }
}

fn touches(step: &Step, target: &Target) -> Vec<Touch> {
    let opcode = step.opcode();
    let space = match opcode.format() {
        Format::Ds => Space::Lds,
        Format::Scratch => Space::Scratch,
        _ => Space::Global,
    };
    if step.unit == Unit::Smem || !opcode.is(Flags::LOAD | Flags::STORE | Flags::ATOMIC) {
        return Vec::new();
    }
    let element_bytes = split_types(opcode.name()).1.first().map_or(4, |ty| ty.bits() as usize / 8).max(1);
    let bytes = element_bytes * if opcode.is(Flags::PAIR) { 2 } else { 1 };
    // Each lane has a scratch space of its own.
    let stride = if space == Space::Scratch { 0 } else { bytes as u64 };
    let touch = |lane| Touch { place: Place { space, address: lane as u64 * stride, lane }, bytes };
    (0..target.wave_size() as usize).map(touch).collect()
}
