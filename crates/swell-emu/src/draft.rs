//! What some workgroups would do to global memory, while other threads read it too.
//!
//! A draft keeps its stores to itself, in copies of the pages that they hit, and notes where it reads. If
//! no earlier workgroup has meanwhile written there, it is what running in order would have given.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::memory::{GlobalMemory, Region};

const PAGE_BYTES: usize = 4096;
/// Reads that lie closer than this are noted as one, with all that is between them.
const READ_GAP_BYTES: u64 = 4096;
/// A draft that reads more places than this is given up.
const MAX_READS: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Draft {
    /// By address. A region's pages count from its start.
    pages: FxHashMap<u64, Page>,
    /// For each region that has stores, its address and a range that holds them all.
    stored: Vec<(u64, Range<u64>)>,
    reads: Vec<Range<u64>>,
    /// Set by `finish`, in order of address: a page's address, and a part of it.
    writes: Vec<(u64, Range<usize>)>,
}

struct Page {
    bytes: Vec<u8>,
    is_written: Vec<bool>,
}

impl Draft {
    /// The bytes as they are in `global`, unless the draft may have changed them.
    #[inline]
    pub fn read<'a>(&mut self, global: &'a GlobalMemory, address: u64, size: usize) -> Option<&'a [u8]> {
        let (bytes, range) = (global.window(address, size)?, address..address + size as u64);
        if self.stored.iter().any(|(_, stored)| overlap(stored, &range)) {
            return None;
        }
        self.note_read(range)?;
        Some(bytes)
    }

    /// The draft's own copy of the bytes, for reading or for writing them all. Nothing if they lie in two pages.
    pub fn bytes(
        &mut self,
        global: &GlobalMemory,
        address: u64,
        size: usize,
        write: bool,
    ) -> Option<&mut [u8]> {
        // An atomic reads what it writes.
        self.note_read(address..address + size as u64)?;
        self.write(global, address, size, write.then_some(0).into_iter(), size)
    }

    /// As `bytes`, for writing `piece_bytes` at each of some offsets.
    pub fn write(
        &mut self,
        global: &GlobalMemory,
        address: u64,
        size: usize,
        offsets: impl Iterator<Item = usize>,
        piece_bytes: usize,
    ) -> Option<&mut [u8]> {
        let mut offsets = offsets.peekable();
        let (region, writes) = (global.find(address)?, offsets.peek().is_some());
        let range = region.check(address, size, writes).ok()?;
        let (first, within) = (range.start / PAGE_BYTES * PAGE_BYTES, range.start % PAGE_BYTES);
        if within + size > PAGE_BYTES {
            return None;
        }
        if writes {
            self.note_store(region, address..address + size as u64);
        }
        let page = self.pages.entry(region.base + first as u64).or_insert_with(|| {
            let bytes = region.bytes[first..region.bytes.len().min(first + PAGE_BYTES)].to_vec();
            Page { is_written: vec![false; bytes.len()], bytes }
        });
        for offset in offsets {
            page.is_written[within + offset..][..piece_bytes].fill(true);
        }
        Some(&mut page.bytes[within..within + size])
    }

    #[inline]
    fn note_read(&mut self, range: Range<u64>) -> Option<()> {
        let around = range.start.saturating_sub(READ_GAP_BYTES)..range.end.saturating_add(READ_GAP_BYTES);
        match self.reads.iter_mut().rev().take(8).find(|known| overlap(known, &around)) {
            Some(known) => cover(known, range),
            None => self.reads.push(range),
        }
        (self.reads.len() <= MAX_READS).then_some(())
    }

    fn note_store(&mut self, region: &Region, range: Range<u64>) {
        match self.stored.iter_mut().find(|(base, _)| *base == region.base) {
            Some((_, known)) => cover(known, range),
            None => self.stored.push((region.base, range)),
        }
    }

    /// Lists what has been written. This is apart from `commit`, so that each thread does its own.
    pub fn finish(&mut self) {
        for (&address, page) in &self.pages {
            let mut start = 0;
            for run in page.is_written.chunk_by(bool::eq) {
                if run[0] {
                    self.writes.push((address, start..start + run.len()));
                }
                start += run.len();
            }
        }
        self.writes.sort_unstable_by_key(|(page, part)| (*page, part.start));
    }

    /// Whether this may have read what `earlier` wrote.
    pub fn depends_on(&self, earlier: &Draft) -> bool {
        let addresses = |(page, part): &(u64, Range<usize>)| page + part.start as u64..page + part.end as u64;
        self.reads.iter().any(|read| {
            let next = earlier.writes.partition_point(|write| addresses(write).end <= read.start);
            earlier.writes.get(next).is_some_and(|write| overlap(&addresses(write), read))
        })
    }

    pub fn commit(&self, global: &mut GlobalMemory) {
        for (page, part) in &self.writes {
            let place = global.bytes(page + part.start as u64, part.len(), false);
            place
                .expect("a draft writes within regions")
                .copy_from_slice(&self.pages[page].bytes[part.clone()]);
        }
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

fn cover(known: &mut Range<u64>, range: Range<u64>) {
    *known = known.start.min(range.start)..known.end.max(range.end);
}
