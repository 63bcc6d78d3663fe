//! The wait counters: which memory operations a wave knows to have finished.
//!
//! Each operation takes a ticket in a queue. A wait for a count of N finishes all but the last N
//! of an ordered queue, and nothing of an unordered one unless N is 0 ("Data Dependency
//! Resolution" in AMD's ISA manuals).

use std::collections::VecDeque;
use std::ops::Range;

use swell_isa::{Feature, Flags, Format, Generation, Opcode, Reg, Target, Unit, Waits};

use super::{Concern, Listener};
use crate::gpu::Touch;
use crate::gpu::program::Step;
use crate::memory::Space;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::gpu) enum Queue {
    Load,
    Store,
    Lds,
    Scalar,
    /// gfx9's flat accesses, which may overtake others on either counter.
    FlatMemory,
    FlatLds,
    /// gfx12's image samples.
    Sample,
}

impl Queue {
    pub const ALL: [Queue; 7] = [
        Queue::Load,
        Queue::Store,
        Queue::Lds,
        Queue::Scalar,
        Queue::FlatMemory,
        Queue::FlatLds,
        Queue::Sample,
    ];

    /// How many of the newest operations may be unfinished after `waits`; any number if `None`.
    pub fn left_by(self, waits: Waits) -> Option<u32> {
        let count = [waits.load, waits.store, waits.lds, waits.scalar, waits.load, waits.lds, waits.sample]
            [self as usize];
        (count == 0 || count != Waits::ANY && self.is_ordered()).then_some(count.into())
    }

    fn is_ordered(self) -> bool {
        matches!(self, Queue::Load | Queue::Store | Queue::Lds | Queue::Sample)
    }
}

/// For each queue, how many of the newest operations may be unfinished.
#[derive(Clone, Copy)]
pub(in crate::gpu) struct Left([u8; Queue::ALL.len()]);

impl Left {
    pub fn by(waits: Waits) -> Left {
        Left(Queue::ALL.map(|queue| queue.left_by(waits).map_or(Waits::ANY, |count| count as u8)))
    }
}

/// The queues that a step joins: one for LDS and one for other memory.
pub(in crate::gpu) fn queues(step: &Step, target: &Target) -> [Option<Queue>; 2] {
    let opcode = step.opcode();
    let returns = !step.instruction().defs.is_empty() || opcode.is(Flags::TO_LDS);
    let memory = if returns || !target.has(Feature::StoreCounter) { Queue::Load } else { Queue::Store };
    match step.unit {
        Unit::Lds => [Some(Queue::Lds), None],
        Unit::Smem => [None, Some(Queue::Scalar)],
        Unit::Salu if matches!(opcode, Opcode::S_SENDMSG_RTN_B32 | Opcode::S_SENDMSG_RTN_B64) => {
            [None, Some(Queue::Scalar)]
        }
        Unit::Vmem if opcode == Opcode::GLOBAL_INV => [None, Some(Queue::Load)],
        Unit::Vmem if opcode.is(Flags::EFFECT) => [None, None],
        Unit::Vmem if opcode.is(Flags::RAY) && target.generation() == Generation::Gfx12 => [None, None],
        Unit::Vmem if opcode.is(Flags::SAMPLE) && target.generation() == Generation::Gfx12 => {
            [None, Some(Queue::Sample)]
        }
        Unit::Vmem if opcode.format() != Format::Flat => [None, Some(memory)],
        Unit::Vmem if target.generation() == Generation::Gfx9 => {
            [Some(Queue::FlatLds), Some(Queue::FlatMemory)]
        }
        Unit::Vmem => [Some(Queue::Lds), Some(memory)],
        _ => [None, None],
    }
}

/// Whether other waves may miss an outstanding store after a barrier. Waves on one compute unit share a
/// cache, which keeps their global accesses in order.
fn is_unsettled_at_barrier(space: Space, target: &Target) -> bool {
    space == Space::Lds || space == Space::Global && !target.workgroup_shares_cache()
}

/// Registers that lie in a few words of a `RegisterSet`.
#[derive(Default)]
pub(in crate::gpu) struct FewRegisters {
    words: [u8; 4],
    masks: [u64; 4],
}

impl FewRegisters {
    pub fn of<'a>(registers: impl Iterator<Item = &'a Reg>) -> Option<FewRegisters> {
        let mut few = FewRegisters::default();
        for reg in registers {
            let word = (reg.0 / 64) as u8;
            let place = (0..4).find(|&place| few.masks[place] == 0 || few.words[place] == word)?;
            (few.words[place], few.masks[place]) = (word, few.masks[place] | 1 << (reg.0 % 64));
        }
        Some(few)
    }
}

#[derive(Clone, Default)]
struct RegisterSet([u64; RegisterSet::WORDS]);

impl RegisterSet {
    /// With a power of two, a remainder stands in for a bounds check.
    const WORDS: usize = (Reg::COUNT / 64).next_power_of_two();

    #[inline]
    fn set(&mut self, reg: Reg, is_member: bool) {
        let word = &mut self.0[usize::from(reg.0 / 64)];
        *word = *word & !(1 << (reg.0 % 64)) | u64::from(is_member) << (reg.0 % 64);
    }

    #[inline]
    fn contains(&self, reg: Reg) -> bool {
        self.0[usize::from(reg.0 / 64)] >> (reg.0 % 64) & 1 != 0
    }
}

#[cold]
fn unawaited(reg: Reg, verb: &str, load: &Step) -> String {
    format!("{reg} is {verb} without a wait for the load into it\n  by {load}")
}

/// A queue and a place in it.
type Ticket = (Queue, u32);

#[derive(Clone)]
struct Operation<'p> {
    step: &'p Step,
    /// It has finished when both have.
    tickets: [Option<Ticket>; 2],
}

#[derive(Clone)]
pub(super) struct Counters<'p> {
    target: Target,
    limits: Left,
    issued: [u32; Queue::ALL.len()],
    finished: [u32; Queue::ALL.len()],
    /// The registers that have not been used since a load into them, and that load.
    loaded: RegisterSet,
    loads: Vec<Option<Operation<'p>>>,
    stores: Option<VecDeque<(Operation<'p>, Vec<Touch>)>>,
    /// The loads straight to LDS that may be unfinished, with each run of bytes that they write.
    to_lds: Vec<(Operation<'p>, Range<u64>)>,
}

impl<'p> Counters<'p> {
    pub fn new(target: &Target, keeps_stores: bool) -> Counters<'p> {
        Counters {
            target: *target,
            limits: Left::by(Waits::limits(target)),
            issued: Default::default(),
            finished: Default::default(),
            loaded: RegisterSet::default(),
            loads: Vec::new(),
            stores: keeps_stores.then(VecDeque::new),
            to_lds: Vec::new(),
        }
    }

    fn unfinished(&self, operation: &Operation) -> impl Iterator<Item = Queue> {
        let tickets = operation.tickets.into_iter().flatten();
        tickets.filter(|&(queue, ticket)| ticket > self.finished[queue as usize]).map(|(queue, _)| queue)
    }

    /// Whether any access but one of LDS may be unfinished.
    pub fn has_memory_outstanding(&self) -> bool {
        let queues = [Queue::Load, Queue::Store, Queue::Scalar, Queue::Sample];
        queues.iter().any(|&queue| self.issued[queue as usize] > self.finished[queue as usize])
    }

    /// A load ages with each operation that joins its queue, if that is ordered.
    pub fn for_each_concern(&self, listener: Listener) {
        for (reg, load) in (0..).map(Reg).zip(&self.loads) {
            for &(queue, ticket) in load.iter().flat_map(|load| load.tickets.iter().flatten()) {
                if ticket > self.finished[queue as usize] {
                    let age = if queue.is_ordered() { self.issued[queue as usize] - ticket } else { 0 };
                    listener(Concern::Load(reg, queue), age);
                }
            }
        }
    }

    #[inline(always)]
    pub fn may_await(&self, step: &Step) -> bool {
        let Some(registers) = &step.registers else { return true };
        let common = |place: usize| {
            self.loaded.0[usize::from(registers.words[place]) % RegisterSet::WORDS] & registers.masks[place]
        };
        common(0) | common(1) | common(2) | common(3) != 0
    }

    #[inline]
    pub fn check_reads(&mut self, step: &Step) -> Result<(), String> {
        if !self.may_await(step) {
            return Ok(());
        }
        step.reads.iter().try_for_each(|&reg| self.check(reg, "read", None))
    }

    /// Fails if a load into `reg` is outstanding in any queue but `behind`.
    #[inline(always)]
    fn check(&mut self, reg: Reg, verb: &str, behind: Option<Queue>) -> Result<(), String> {
        if !self.loaded.contains(reg) {
            return Ok(());
        }
        self.loaded.set(reg, false);
        let Some(load) = self.loads[usize::from(reg.0)].take() else { return Ok(()) };
        let is_open = |ticket: Option<Ticket>| {
            ticket.is_some_and(|(queue, ticket)| {
                ticket > self.finished[queue as usize] && Some(queue) != behind
            })
        };
        if is_open(load.tickets[0]) || is_open(load.tickets[1]) {
            Err(unawaited(reg, verb, load.step))
        } else {
            Ok(())
        }
    }

    /// `touched` is unknown for a step that is not executed.
    #[inline]
    pub fn advance(&mut self, step: &'p Step, touched: Option<&[Touch]>) -> Result<(), String> {
        if step.waits.is_some() {
            Queue::ALL.into_iter().for_each(|queue| self.finish(queue, step.left));
        }
        if step.queues == [None, None] {
            return step.writes.iter().try_for_each(|&reg| self.check(reg, "overwritten", None));
        }
        self.join_queues(step, touched)
    }

    fn join_queues(&mut self, step: &'p Step, touched: Option<&[Touch]>) -> Result<(), String> {
        let queues = step.queues;
        let mut tickets = queues.map(|queue| queue.map(|queue| self.issue(queue)));
        if let ([Some(_), Some(_)], Some(touched)) = (tickets, touched) {
            // A flat access counts on both, but its data come only from where its lanes went.
            let went = |lds: bool| touched.iter().any(|touch| (touch.place.space == Space::Lds) == lds);
            tickets = [tickets[0].filter(|_| went(true)), tickets[1].filter(|_| went(false))];
        }
        // Loads of one queue write their registers in order, apart from gfx12's vector loads.
        let behind = match tickets {
            [Some((queue, _)), None] | [None, Some((queue, _))] => Some(queue).filter(|&queue| {
                queue.is_ordered() && (queue == Queue::Lds || self.target.generation() < Generation::Gfx12)
            }),
            _ => None,
        };
        if tickets == [None, None] {
            return Ok(());
        }
        for &reg in &step.writes {
            self.check(reg, "overwritten", behind)?;
            if self.loads.len() <= usize::from(reg.0) {
                self.loads.resize(usize::from(reg.0 + 1).next_multiple_of(128), None);
            }
            self.loaded.set(reg, true);
            self.loads[usize::from(reg.0)] = Some(Operation { step, tickets });
        }
        if let Some(touched) = touched.filter(|_| self.has_loads_to_lds() || step.opcode().is(Flags::TO_LDS))
        {
            self.follow_loads_to_lds(Operation { step, tickets }, touched)?;
        }
        if let Some(touched) = touched.filter(|_| step.opcode().is(Flags::STORE | Flags::ATOMIC)) {
            self.remember_store(Operation { step, tickets }, touched);
        }
        Ok(())
    }

    #[inline]
    pub fn has_loads_to_lds(&self) -> bool {
        !self.to_lds.is_empty()
    }

    /// What a load writes to LDS arrives late, even for its own wave.
    fn follow_loads_to_lds(&mut self, operation: Operation<'p>, touched: &[Touch]) -> Result<(), String> {
        let mut loads = std::mem::take(&mut self.to_lds);
        loads.retain(|(load, _)| self.unfinished(load).next().is_some());
        for &Touch { place, bytes } in touched.iter().filter(|touch| touch.place.space == Space::Lds) {
            let (start, end) = (place.address, place.address + bytes as u64);
            if operation.step.opcode().is(Flags::TO_LDS) {
                match loads.last_mut() {
                    Some((load, run)) if load.tickets == operation.tickets && run.end == start => {
                        run.end = end
                    }
                    _ => loads.push((operation.clone(), start..end)),
                }
            } else if let Some((load, _)) = loads.iter().find(|(_, run)| run.start < end && start < run.end) {
                return Err(format!(
                    "it accesses {place} without a wait for the load into it\n  by {}",
                    load.step
                ));
            }
        }
        self.to_lds = loads;
        Ok(())
    }

    fn issue(&mut self, queue: Queue) -> Ticket {
        self.issued[queue as usize] += 1;
        // A wave stalls rather than overflow a counter.
        self.finish(queue, self.limits);
        (queue, self.issued[queue as usize])
    }

    #[inline(always)]
    fn finish(&mut self, queue: Queue, left: Left) {
        let (queue, left) = (queue as usize, left.0[queue as usize]);
        if left != Waits::ANY {
            self.finished[queue] = self.finished[queue].max(self.issued[queue].saturating_sub(left.into()));
        }
    }

    fn remember_store(&mut self, store: Operation<'p>, touched: &[Touch]) {
        let is_shared = |touch: &Touch| is_unsettled_at_barrier(touch.place.space, &self.target);
        if !touched.iter().any(is_shared) {
            return;
        }
        let Some(mut stores) = self.stores.take() else { return };
        while stores.front().is_some_and(|(store, _)| self.unfinished(store).next().is_none()) {
            stores.pop_front();
        }
        if stores.len() > 128 {
            stores.retain(|(store, _)| self.unfinished(store).next().is_some());
        }
        // Only gfx9's unordered flat stores can outnumber the counters.
        if stores.len() > 128 {
            stores.pop_front();
        }
        stores.push_back((store, touched.to_vec()));
        self.stores = Some(stores);
    }

    pub fn outstanding_stores(&self) -> impl Iterator<Item = (&'p Step, Touch)> {
        self.stores.iter().flatten().flat_map(|(store, touched)| {
            let is_outstanding = |touch: &&Touch| {
                is_unsettled_at_barrier(touch.place.space, &self.target)
                    && self.unfinished(store).any(|queue| {
                        let writes_lds = matches!(queue, Queue::Lds | Queue::FlatLds)
                            || store.step.opcode().is(Flags::TO_LDS);
                        writes_lds == (touch.place.space == Space::Lds)
                    })
            };
            let touched = if self.unfinished(store).next().is_some() { &touched[..] } else { &[] };
            touched.iter().filter(is_outstanding).map(|&touch| (store.step, touch))
        })
    }
}
