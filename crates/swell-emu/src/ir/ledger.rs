//! Which bytes of memory the IR determines, for an observed run.
//!
//! A byte is unknown if it was never written, if poison was stored in it, or if work-items race for it.
//! Loading an unknown byte gives poison. A load may turn out to race only when a later store comes; the
//! ledger then notes its place, and in a second run it gives poison from the start.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use swell_ir::Type;

use super::cell::{Arg, Cell, for_each_scalar};
use super::observe::Element;
use crate::memory::{Place, Space};

const PAGE_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Ledger {
    /// The tags of the value that is being loaded or stored.
    staged: Vec<Element>,
    /// For each work-item of the workgroup.
    stacks: Vec<Vec<Element>>,
    pub pages: Pages,
    clocks: Clocks,
    /// Where loads race with later stores, and whether this run has added to them.
    pub races: FxHashSet<Race>,
    pub has_new_races: bool,
}

#[derive(Default)]
pub(super) struct Pages {
    entries: FxHashMap<(Space, u64), Box<[Entry; PAGE_BYTES]>>,
    /// In order, the parts of global memory that start out unknown.
    pub undefined: Vec<Range<u64>>,
}

/// An address; in LDS, also the workgroup and how many barriers came before.
type Race = (u64, Option<(u32, u32)>);

#[derive(Default)]
struct Clocks {
    workgroup: u32,
    wave: usize,
    lanes: usize,
    /// How many barriers each work-item has passed.
    barriers: Vec<u32>,
    /// How often each wave has ordered the accesses of its own lanes.
    fences: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Entry {
    element: Element,
    /// Tells apart the atomics that commute. Zero for a plain store.
    atomic: u8,
    written: Option<Stamp>,
    read: Option<Stamp>,
}

/// The last of some accesses that nothing orders.
#[derive(Clone, Copy)]
struct Stamp {
    workgroup: u32,
    work_item: u16,
    /// What they all have in common.
    within: Scope,
    barriers: u32,
    fences: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    WorkItem,
    Wave,
    Workgroup,
    Grid,
}

impl Ledger {
    pub fn start_workgroup(&mut self, index: u64, work_items: usize, lanes: usize) {
        let (barriers, fences) = (vec![0; work_items], vec![0; work_items.div_ceil(lanes)]);
        self.clocks = Clocks { workgroup: index as u32, wave: 0, lanes, barriers, fences };
        self.stacks = vec![Vec::new(); work_items];
        self.pages.entries.retain(|&(space, _), _| space == Space::Global);
    }

    pub fn enter_wave(&mut self, wave: usize) {
        self.clocks.wave = wave;
    }

    pub fn fence(&mut self) {
        self.clocks.fences[self.clocks.wave] += 1;
    }

    /// A lane may stay away from barriers, as if it had returned, but it cannot come back.
    pub fn barrier(&mut self, lanes: impl Iterator<Item = usize>) -> Result<(), String> {
        let wave =
            self.clocks.barriers.chunks_mut(self.clocks.lanes).nth(self.clocks.wave).unwrap_or_default();
        let most = wave.iter().copied().max();
        for lane in lanes {
            if Some(wave[lane]) != most {
                return Err("undefined behaviour: the lanes of a wave take different barriers".into());
            }
            wave[lane] += 1;
        }
        Ok(())
    }

    /// Forgets a lane's stack from `address` up.
    pub fn allocate(&mut self, lane: usize, address: u64) {
        self.stacks[self.clocks.work_item(lane)].truncate(address as usize);
    }

    pub fn stage(&mut self, element: Element, bytes: usize) {
        self.staged.clear();
        self.staged.resize(bytes, element);
    }

    pub fn stage_value(&mut self, value: Arg) {
        self.stage(Element::Unknown, value.ty.store_size() as usize);
        let mut cells = value.cells.iter();
        for_each_scalar(value.ty, 0, &mut |first, ty| {
            if cells.next().is_some_and(Option::is_some) {
                self.staged[bytes_of(first, ty)].fill(element_of(ty));
            }
        });
        // Elements of less than a byte share their bytes.
        if !value.ty.is_aggregate()
            && !value.ty.scalar_bits().is_multiple_of(8)
            && value.cells.contains(&None)
        {
            self.staged.fill(Element::Unknown);
        }
    }

    /// Turns those scalars of the staged value into poison that have an unknown byte.
    pub fn hide(&self, ty: Type, cells: &mut [Cell]) {
        if !self.staged.contains(&Element::Unknown) {
            return;
        }
        let mut cells = cells.iter_mut();
        for_each_scalar(ty, 0, &mut |first, ty| {
            if let Some(cell) =
                cells.next().filter(|_| self.staged[bytes_of(first, ty)].contains(&Element::Unknown))
            {
                *cell = None;
            }
        });
    }

    /// Notes a load into the staged value, from its byte `first` on.
    pub fn read(&mut self, place: Place, first: usize, size: usize) {
        let Ledger { staged, pages, clocks, races, stacks, .. } = self;
        let staged = &mut staged[first..first + size];
        if place.space == Space::Scratch {
            let known =
                stacks[clocks.work_item(place.lane)].get(place.address as usize..).unwrap_or_default();
            let (inside, beyond) = staged.split_at_mut(size.min(known.len()));
            inside.copy_from_slice(&known[..inside.len()]);
            return beyond.fill(Element::Unknown);
        }
        let now = clocks.now(place.lane);
        for_each_entry(pages, place, size, |byte, entry| {
            let races = clocks.races_with(entry.written, now)
                || !races.is_empty() && races.contains(&race(place.offset(byte), now));
            staged[byte] = if races { Element::Unknown } else { entry.element };
            entry.read = Some(clocks.joined(entry.read, now));
        });
    }

    /// Has `store` change `bytes`, which become the staged value's from its byte `first` on.
    pub fn write(&mut self, place: Place, first: usize, bytes: &mut [u8], store: impl FnOnce(&mut [u8])) {
        let Ledger { staged, pages, clocks, races, stacks, has_new_races } = self;
        let staged = &staged[first..first + bytes.len()];
        if place.space == Space::Scratch {
            let (stack, start) = (&mut stacks[clocks.work_item(place.lane)], place.address as usize);
            stack.resize(stack.len().max(start + bytes.len()), Element::Unknown);
            stack[start..start + bytes.len()].copy_from_slice(staged);
            return store(bytes);
        }
        let (old, now) = (bytes.to_vec(), clocks.now(place.lane));
        store(bytes);
        for_each_entry(pages, place, bytes.len(), |byte, entry| {
            let is_same =
                old[byte] == bytes[byte] && ![entry.element, staged[byte]].contains(&Element::Unknown);
            if let Some(read) = entry.read.filter(|_| !is_same && clocks.races_with(entry.read, now)) {
                *has_new_races |= races.insert(race(place.offset(byte), read));
            }
            let is_open = clocks.races_with(entry.written, now) && (!is_same || entry.atomic != 0);
            entry.element = if is_open { Element::Unknown } else { staged[byte] };
            (entry.written, entry.atomic) = (Some(clocks.joined(entry.written, now)), 0);
        });
    }

    /// Notes an atomic update with the staged value, and tells whether the old value is known. The final one
    /// is if all that race have the same `commuting` kind, which is zero for those whose order matters.
    pub fn update(&mut self, place: Place, commuting: u8) -> bool {
        let (size, data) = (self.staged.len(), self.staged[0]);
        if place.space == Space::Scratch {
            self.read(place, 0, size);
            let is_known = !self.staged.contains(&Element::Unknown);
            self.stage(if is_known { data } else { Element::Unknown }, size);
            self.write(place, 0, &mut vec![0; size], |_| {});
            return is_known;
        }
        let Ledger { pages, clocks, races, has_new_races, .. } = self;
        let (now, mut is_known, mut stays_known) = (clocks.now(place.lane), true, true);
        for_each_entry(pages, place, size, |byte, entry| {
            for stamp in [entry.read, entry.written] {
                if let Some(other) = stamp.filter(|_| clocks.races_with(stamp, now)) {
                    *has_new_races |= races.insert(race(place.offset(byte), other));
                }
            }
            let is_contended = clocks.races_with(entry.written, now);
            is_known &= entry.element != Element::Unknown && !races.contains(&race(place.offset(byte), now));
            stays_known &= entry.element != Element::Unknown;
            stays_known &= !is_contended || commuting != 0 && entry.atomic == commuting;
            (entry.written, entry.atomic) = (Some(clocks.joined(entry.written, now)), commuting);
        });
        for_each_entry(pages, place, size, |_, entry| {
            entry.element = if stays_known { data } else { Element::Unknown }
        });
        is_known
    }

    /// The bytes of global memory that have been written, in order of address.
    pub fn written(&self) -> Vec<(u64, Element)> {
        let mut written = Vec::new();
        for (&(_, page), entries) in
            self.pages.entries.iter().filter(|((space, _), _)| *space == Space::Global)
        {
            let entries = (page * PAGE_BYTES as u64..).zip(entries.iter());
            written.extend(
                entries.filter(|it| it.1.written.is_some()).map(|(address, entry)| (address, entry.element)),
            );
        }
        written.sort_unstable_by_key(|&(address, _)| address);
        written
    }
}

impl Clocks {
    fn work_item(&self, lane: usize) -> usize {
        self.wave * self.lanes + lane
    }

    fn now(&self, lane: usize) -> Stamp {
        let (workgroup, work_item) = (self.workgroup, self.work_item(lane));
        let (barriers, fences) = (self.barriers[work_item], self.fences[self.wave]);
        Stamp { workgroup, work_item: work_item as u16, within: Scope::WorkItem, barriers, fences }
    }

    fn common_scope(&self, earlier: Stamp, now: Stamp) -> Scope {
        earlier.within.max(if earlier.workgroup != now.workgroup {
            Scope::Grid
        } else if usize::from(earlier.work_item ^ now.work_item) >= self.lanes {
            Scope::Workgroup
        } else if earlier.work_item != now.work_item {
            Scope::Wave
        } else {
            Scope::WorkItem
        })
    }

    fn races_with(&self, earlier: Option<Stamp>, now: Stamp) -> bool {
        let Some(earlier) = earlier else { return false };
        let lacks_barrier =
            || now.barriers.min(self.barriers[usize::from(earlier.work_item)]) <= earlier.barriers;
        match self.common_scope(earlier, now) {
            Scope::WorkItem => false,
            Scope::Wave => earlier.fences == now.fences && lacks_barrier(),
            Scope::Workgroup => lacks_barrier(),
            Scope::Grid => true,
        }
    }

    /// A stamp that races with whatever either does.
    fn joined(&self, earlier: Option<Stamp>, now: Stamp) -> Stamp {
        match earlier {
            Some(stamp) if self.races_with(earlier, now) => {
                Stamp { within: self.common_scope(stamp, now), ..now }
            }
            _ => now,
        }
    }
}

fn race(place: Place, stamp: Stamp) -> Race {
    (place.address, (place.space == Space::Lds).then_some((stamp.workgroup, stamp.barriers)))
}

fn for_each_entry(pages: &mut Pages, place: Place, size: usize, mut visit: impl FnMut(usize, &mut Entry)) {
    let Pages { entries, undefined } = pages;
    let fresh = |address: u64| {
        let next = undefined.get(undefined.partition_point(|range| range.end <= address));
        let is_known = place.space == Space::Global && next.is_none_or(|range| address < range.start);
        let element = if is_known { Element::Bits(1) } else { Element::Unknown };
        Entry { element, atomic: 0, written: None, read: None }
    };
    let mut done = 0;
    while done < size {
        let address = place.address + done as u64;
        let number = address / PAGE_BYTES as u64;
        let page = entries.entry((place.space, number)).or_insert_with(|| {
            Box::new(std::array::from_fn(|byte| fresh(number * PAGE_BYTES as u64 + byte as u64)))
        });
        for entry in page[address as usize % PAGE_BYTES..].iter_mut().take(size - done) {
            visit(done, entry);
            done += 1;
        }
    }
}

fn bytes_of(first_bit: usize, ty: Type) -> Range<usize> {
    first_bit / 8..(first_bit + ty.bits() as usize).div_ceil(8)
}

fn element_of(ty: Type) -> Element {
    match Element::of_float(ty) {
        Some(float) => float,
        None if ty.is_ptr() => Element::Pointer,
        None => Element::Bits(ty.bits().div_ceil(8) as u8),
    }
}
