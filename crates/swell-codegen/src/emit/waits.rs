//! Waits for each load just before its register is next used, and no further than necessary.
//!
//! A counter holds the number of its operations that are outstanding. While they complete in order,
//! an operation with `n` later ones is done once the counter is at most `n`. Scalar loads complete in
//! any order, and a flat access counts on two counters at once, so those need a wait for zero.
//!
//! A function waits for all loads before it returns and when it is entered, so no register is
//! pending across a call. Only stores are.
//!
//! A load straight to LDS is taken to write a register beyond the real ones, which its milestones copy to others.
//!
//! Some waits are for memory, not for a register: see `Tracker::ordering`.

use swell_isa::Opcode::*;
use swell_isa::{Cache, Feature, Flags, Format, Generation, Instruction, Reg, Target, Unit, Waits};

use super::dataflow::{self, Forward};
use super::item::{Code, Item, Link};
use crate::mir::{Access, Milestone};

const LOAD: usize = 0;
const STORE: usize = 1;
const LDS: usize = 2;
const SCALAR: usize = 3;
const SAMPLE: usize = 4;
const COUNTERS: usize = 5;

/// The registers that stand for the latest load to LDS, the latest that every access of LDS must follow,
/// and the latest before each mark, newest first. Older marks share the last.
const LATEST_TO_LDS: usize = Reg::COUNT;
const IMPLICIT_TO_LDS: usize = Reg::COUNT + 1;
const MARKS: std::ops::Range<usize> = Reg::COUNT + 2..Reg::COUNT + 34;

/// With `release_vgprs`, a kernel that ends with stores in flight first gives up its registers.
pub(super) fn insert_waits(code: &mut Code, release_vgprs: bool) {
    let target = code.target;
    let mut entry = State::default();
    if !code.is_kernel {
        entry.busy = (1 << COUNTERS) - 1;
        if let Some(first) = code.blocks.iter_mut().flatten().next() {
            first.requested = first.requested.and(all_but_stores(&target));
        }
        // LLVM's callers leave this to the callee too.
        if target.supports(S_WAIT_BVHCNT) {
            code.blocks[0].insert(0, Item::new(Instruction::with_imm(S_WAIT_BVHCNT, 0)));
        }
    }
    if code.precise_memory {
        code.blocks.iter_mut().for_each(await_each_access);
    }
    if target.has(Feature::SplitWaitCounters) {
        await_lds_before_loops(&mut code.blocks);
    }
    let writes_in_order =
        !target.has(Feature::SplitWaitCounters) && !code.items().any(|item| item.is(Flags::SAMPLE));
    let has_gds = code.items().any(|item| item.is(Flags::GDS));
    let mut pass = Tracker {
        target,
        has_gds,
        writes_in_order,
        counters: Default::default(),
        issued_at: vec![[0; COUNTERS]; MARKS.end],
        pending: Vec::new(),
        reads_variable: false,
    };
    dataflow::run(&mut pass, &mut code.blocks, entry);
    code.blocks.iter_mut().for_each(|items| merge_waits(items));
    if release_vgprs && target.generation() >= Generation::Gfx11 {
        release_vgprs_at_end(code);
    }
}

/// A milestone has no instruction, so its wait and that of the next item are one.
fn merge_waits(items: &mut [Item]) {
    for index in 1..items.len() {
        if items[index - 1].milestone.is_some() && !items[index].is_verbatim {
            let earlier = std::mem::replace(&mut items[index - 1].waits, Waits::NONE);
            items[index].waits = items[index].waits.and(earlier);
        }
    }
}

/// What a block loads from LDS for the loop that it falls into is awaited once, and not in each iteration.
fn await_lds_before_loops(blocks: &mut [Vec<Item>]) {
    let mut is_header = vec![false; blocks.len() + 1];
    for (block, items) in blocks.iter().enumerate() {
        for item in items {
            if let Link::Block(target) = item.link
                && target as usize <= block
            {
                is_header[target as usize] = true;
            }
        }
    }
    for (items, _) in blocks.iter_mut().zip(&is_header[1..]).filter(|(_, is_header)| **is_header) {
        let loads = items.iter().any(|item| item.unit() == Unit::Lds && item.is(Flags::LOAD));
        if loads && items.last().is_some_and(|last| !last.is(Flags::BRANCH | Flags::JUMP)) {
            let requested = Waits { lds: 0, ..Waits::NONE };
            items.push(Item { requested, ..Item::new(Instruction::new(Item::EMPTY, &[], &[])) });
        }
    }
}

fn await_each_access(items: &mut Vec<Item>) {
    let accesses = |item: &Item| matches!(item.unit(), Unit::Smem | Unit::Lds | Unit::Vmem);
    if items.last().is_some_and(accesses) {
        items.push(Item::new(Instruction::new(Item::EMPTY, &[], &[])));
    }
    for index in 1..items.len() {
        if accesses(&items[index - 1]) {
            items[index].requested = Waits::ALL;
        }
    }
}

/// Whether another wave may learn from this that all before it is done.
fn lets_others_go_on(item: &Item) -> bool {
    matches!(item.inst.opcode, S_BARRIER | S_BARRIER_SIGNAL | S_BARRIER_SIGNAL_ISFIRST)
        || item.is(Flags::STORE | Flags::ATOMIC) && item.access == Access::Ordered
}

fn may_access_lds(item: &Item) -> bool {
    matches!(item.inst.opcode.format(), Format::Ds | Format::Flat)
        && item.is(Flags::LOAD | Flags::STORE | Flags::ATOMIC)
}

fn all_but_stores(target: &Target) -> Waits {
    Waits { load: 0, lds: 0, scalar: 0, sample: 0, ..Waits::NONE }.normalized(target)
}

/// A wave keeps its registers until its stores are done, unless it says that it no longer needs them.
/// That also frees its scratch memory, so it must not have stored there.
fn release_vgprs_at_end(code: &mut Code) {
    const MSG_DEALLOC_VGPRS: u16 = 3;
    let stores_to = |item: &Item, formats: &[Format]| {
        item.is(Flags::STORE | Flags::ATOMIC) && formats.contains(&item.inst.opcode.format())
    };
    if code.items().any(|item| item.is(Flags::CALL) || stores_to(item, &[Format::Scratch, Format::Flat]))
        || !code.items().any(|item| stores_to(item, &[Format::Global, Format::Mubuf, Format::Image]))
    {
        return;
    }
    for block in &mut code.blocks {
        if let Some(end) = block.last_mut().filter(|item| item.inst.opcode == S_ENDPGM) {
            let end = std::mem::replace(&mut end.inst, Instruction::with_imm(S_NOP, 0));
            block.extend([Instruction::with_imm(S_SENDMSG, MSG_DEALLOC_VGPRS), end].map(Item::new));
        }
    }
}

/// What is outstanding at the start of a block. The masks have a bit per counter.
#[derive(Default)]
struct State {
    /// Each pending register and counter, sorted, with the fewest operations issued since its own.
    loads: Vec<((u16, u8), u8)>,
    unordered: u8,
    busy: u8,
    reads_variable: bool,
}

#[derive(Clone, Copy, Default)]
struct Counter {
    /// The number of the latest operation, and of the latest that is known to be done with all before it.
    issued: u32,
    done: u32,
    /// An outstanding operation may complete out of order.
    unordered: bool,
    /// The counter may be above zero. Unlike `issued`, this covers what callers and caches add to it.
    busy: bool,
}

struct Tracker {
    target: Target,
    /// Before gfx12, vector loads write their registers in order, unless some go through a sampler.
    writes_in_order: bool,
    /// Only the global data share uses the export counter.
    has_gds: bool,
    counters: [Counter; COUNTERS],
    /// The number of the last operation on each counter that writes each register.
    issued_at: Vec<[u32; COUNTERS]>,
    /// The registers with an entry there.
    pending: Vec<u16>,
    /// A scalar load of memory that the kernel may write is outstanding.
    reads_variable: bool,
}

impl Tracker {
    fn scalar_counter(&self) -> usize {
        if self.target.has(Feature::SplitWaitCounters) { SCALAR } else { LDS }
    }

    /// The counters that an instruction adds to, as a mask, and whether it may complete out of order.
    fn events(&self, item: &Item) -> (u8, bool) {
        let only_writes = item.inst.defs.is_empty() && !item.is(Flags::TO_LDS);
        let vector = if only_writes && self.target.has(Feature::StoreCounter) { STORE } else { LOAD };
        match item.inst.opcode.format() {
            Format::Ds => (1 << LDS, false),
            Format::Flat => (1 << vector | 1 << LDS, true),
            _ if item.is(Flags::RAY) && self.target.has(Feature::SplitWaitCounters) => (0, false),
            _ if item.is(Flags::SAMPLE) && self.target.has(Feature::SplitWaitCounters) => {
                (1 << SAMPLE, false)
            }
            _ if item.unit() == Unit::Vmem => (1 << vector, false),
            Format::Smem => (1 << self.scalar_counter(), true),
            _ => match item.inst.opcode {
                S_SENDMSG
                | S_SENDMSGHALT
                | S_SENDMSG_RTN_B32
                | S_SENDMSG_RTN_B64
                | S_GET_BARRIER_STATE
                | S_BARRIER_SIGNAL_ISFIRST => (1 << self.scalar_counter(), true),
                _ => (0, false),
            },
        }
    }

    /// The highest count of each counter at which `item` may issue.
    fn needed(&self, item: &Item, events: (u8, bool)) -> [u8; COUNTERS] {
        let mut counts = [Waits::ANY; COUNTERS];
        if self.counters.iter().all(|counter| counter.issued == counter.done) {
            return counts;
        }
        let mut require = |regs: std::ops::Range<usize>, exempt: Option<usize>| {
            for (index, counter) in
                self.counters.iter().enumerate().filter(|&(index, _)| Some(index) != exempt)
            {
                let latest = self.issued_at[regs.clone()].iter().map(|numbers| numbers[index]).max();
                if let Some(number) = latest.filter(|&number| number > counter.done) {
                    let later = if counter.unordered { 0 } else { (counter.issued - number).min(254) as u8 };
                    counts[index] = counts[index].min(later);
                }
            }
        };
        if item.is(Flags::LOAD)
            && item.unit() != Unit::Smem
            && let Some(kept) = item.inst.opcode.info().tied_source()
        {
            // A load into half a register does not read the other half.
            let sources = item.inst.sources.iter().enumerate().filter(|&(index, _)| index != kept);
            sources.for_each(|(_, source)| require(source.reg_numbers(), None));
        } else {
            item.for_each_read(|regs| require(regs, None));
        }
        if let Some(Milestone::Await(groups)) = item.milestone {
            require((MARKS.start + usize::from(groups)).min(MARKS.end - 1)..MARKS.end, None);
        } else if self.issued_at[IMPLICIT_TO_LDS][LOAD] != 0
            && (may_access_lds(item) || lets_others_go_on(item))
        {
            require(IMPLICIT_TO_LDS..IMPLICIT_TO_LDS + 1, None);
        }
        let is_behind =
            |&counter: &usize| events == (1 << counter, false) && !self.counters[counter].unordered;
        // LLVM counts on the order of writes only for loads from memory, not for those from LDS.
        let queue = Some(LOAD).filter(|_| self.writes_in_order).filter(is_behind);
        item.for_each_write(|regs| require(regs, queue));
        counts
    }

    /// What must be done before `item`, so that memory sees the accesses in the program's order.
    fn ordering(&self, item: &Item) -> Waits {
        let (opcode, target) = (item.inst.opcode, &self.target);
        let is_vector_write =
            item.is(Flags::STORE | Flags::ATOMIC) && item.unit() == Unit::Vmem && !item.is(Flags::TO_LDS);
        match opcode {
            S_SETPC_B64 => all_but_stores(target),
            S_BARRIER if !target.has(Feature::BackOffBarrier) => Waits::ALL,
            _ if item.is(Flags::STORE)
                && target.has(Feature::SystemStoreBug)
                && item.inst.modifiers.cache.contains(Cache::SCOPE_SYS) =>
            {
                Waits { lds: Waits::ANY, ..Waits::ALL }
            }
            // Scalar loads go through a cache of their own, so a later write can overtake them.
            _ if self.reads_variable
                && (is_vector_write && opcode.format() != Format::Scratch || lets_others_go_on(item)) =>
            {
                Waits { scalar: 0, ..Waits::NONE }.normalized(target)
            }
            _ => Waits::NONE,
        }
    }

    /// Performs a wait, leaving out the counters that are known to be zero.
    fn wait(&mut self, needed: [u8; COUNTERS], requested: Waits) -> Waits {
        let limits = Waits::limits(&self.target);
        let requested = [requested.load, requested.store, requested.lds, requested.scalar, requested.sample];
        let limits = [limits.load, limits.store, limits.lds, limits.scalar, limits.sample];
        let split = self.target.has(Feature::SplitWaitCounters);
        let exists = [true, self.target.has(Feature::StoreCounter), true, split, split];
        let [load, store, lds, scalar, sample] = std::array::from_fn(|index| {
            let (counter, count) = (&mut self.counters[index], needed[index].min(requested[index]));
            if count == Waits::ANY || !counter.busy || !exists[index] {
                return Waits::ANY;
            }
            let count = count.min(limits[index] - 1);
            if count == 0 {
                *counter =
                    Counter { issued: counter.issued, done: counter.issued, unordered: false, busy: false };
            } else if !counter.unordered {
                counter.done = counter.done.max(counter.issued.saturating_sub(count.into()));
            }
            count
        });
        Waits { load, store, lds, scalar, sample, ..Waits::NONE }
    }

    fn issue(&mut self, item: &Item, (mask, unordered): (u8, bool)) {
        for index in (0..COUNTERS).filter(|index| mask >> index & 1 != 0) {
            let counter = &mut self.counters[index];
            counter.issued += 1;
            counter.busy = true;
            counter.unordered |= unordered;
            let number = counter.issued;
            item.for_each_write(|regs| regs.for_each(|reg| self.mark(reg, index, number)));
            if item.is(Flags::TO_LDS) {
                self.mark(LATEST_TO_LDS, index, number);
            }
        }
    }

    /// Loads complete in order, so the latest one stands for all before it.
    fn pass(&mut self, milestone: Milestone) {
        let mut copy = |from: usize, to: usize| {
            let number = self.issued_at[from][LOAD];
            if number != 0 {
                self.mark(to, LOAD, number);
            }
        };
        match milestone {
            Milestone::Implicit => copy(LATEST_TO_LDS, IMPLICIT_TO_LDS),
            Milestone::Mark => {
                (MARKS.start + 1..MARKS.end).rev().for_each(|mark| copy(mark - 1, mark));
                copy(LATEST_TO_LDS, MARKS.start);
            }
            Milestone::Await(_) => {}
        }
    }

    fn mark(&mut self, reg: usize, counter: usize, number: u32) {
        if self.issued_at[reg] == [0; COUNTERS] {
            self.pending.push(reg as u16);
        }
        self.issued_at[reg][counter] = number;
    }

    fn mask(&self, property: impl Fn(&Counter) -> bool) -> u8 {
        self.counters.iter().rev().fold(0, |mask, counter| mask << 1 | u8::from(property(counter)))
    }
}

/// Ages stop counting here, which is above what any wait can express.
const OLDEST: u32 = 64;

impl Forward for Tracker {
    type State = State;

    fn restore(&mut self, state: &State) {
        self.reads_variable = state.reads_variable;
        self.pending.drain(..).for_each(|reg| self.issued_at[usize::from(reg)] = [0; COUNTERS]);
        for (index, counter) in self.counters.iter_mut().enumerate() {
            let [unordered, busy] = [state.unordered, state.busy].map(|mask| mask >> index & 1 != 0);
            *counter = Counter { issued: OLDEST + 1, done: OLDEST + 1, unordered, busy };
        }
        for &((reg, counter), age) in &state.loads {
            self.counters[usize::from(counter)].done = 0;
            self.mark(reg.into(), counter.into(), OLDEST + 1 - u32::from(age));
        }
    }

    fn step(&mut self, item: &mut Item) {
        let events = self.events(item);
        let needed = self.needed(item, events);
        let requested = item.requested.and(self.ordering(item));
        let waits = needed != [Waits::ANY; COUNTERS] || requested != Waits::NONE;
        item.waits = if waits { self.wait(needed, requested) } else { Waits::NONE };
        if item.is_verbatim && item.is_empty() {
            item.waits = item.waits.and(requested);
        }
        self.reads_variable &= self.counters[self.scalar_counter()].busy;
        self.reads_variable |=
            item.unit() == Unit::Smem && item.is(Flags::LOAD) && item.access != Access::Invariant;
        if self.has_gds {
            item.waits.export = requested.export;
        }
        if item.is(Flags::CALL) {
            self.restore(&State { busy: 1 << STORE, ..State::default() });
        } else if item.unit() == Unit::Vmem && item.is(Flags::EFFECT) {
            // Whether another cache operation is counted varies, so it is awaited but never relied on.
            if !matches!(item.inst.opcode, BUFFER_GL0_INV | BUFFER_GL1_INV) {
                self.counters[LOAD].busy = true;
                self.counters[STORE].busy = true;
            }
        } else if let Some(milestone) = item.milestone {
            self.pass(milestone);
        } else if events.0 != 0 {
            self.issue(item, events);
        }
    }

    fn save(&self) -> State {
        let mut loads = Vec::new();
        for &reg in &self.pending {
            for ((&number, counter), index) in
                self.issued_at[usize::from(reg)].iter().zip(&self.counters).zip(0..)
            {
                if number > counter.done {
                    loads.push(((reg, index), (counter.issued - number).min(OLDEST) as u8));
                }
            }
        }
        loads.sort_unstable();
        State {
            loads,
            unordered: self.mask(|counter| counter.unordered),
            busy: self.mask(|counter| counter.busy),
            reads_variable: self.reads_variable,
        }
    }

    fn join(state: &mut State, other: State) -> bool {
        let masks = (
            state.unordered | other.unordered,
            state.busy | other.busy,
            state.reads_variable | other.reads_variable,
        );
        let changed = masks != (state.unordered, state.busy, state.reads_variable);
        (state.unordered, state.busy, state.reads_variable) = masks;
        dataflow::join_sorted(&mut state.loads, other.loads) | changed
    }
}
