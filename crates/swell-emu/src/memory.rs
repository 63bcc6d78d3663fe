//! The memory that a kernel sees: global regions with bounds, a workgroup's LDS and each lane's
//! scratch, and the apertures through which flat addresses reach the last two.

use std::collections::BTreeMap;

use crate::device::Storage;

/// The largest buffer.
pub(crate) const MAX_REGION_BYTES: u64 = 1 << 32;
pub(crate) const SHARED_APERTURE: u64 = 1 << 48;
pub(crate) const PRIVATE_APERTURE: u64 = 2 << 48;

/// Each region has a slot of the address space to itself, so a wild access misses them all.
const SLOT_BITS: u32 = 34;
const FIRST_SLOT: u64 = 0x400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    Global,
    Lds,
    Scratch,
}

impl Space {
    /// The space that a flat address falls in, and the address there.
    pub fn of_flat(address: u64) -> (Space, u64) {
        match address & !0xffff_ffff {
            SHARED_APERTURE => (Space::Lds, address & 0xffff_ffff),
            PRIVATE_APERTURE => (Space::Scratch, address & 0xffff_ffff),
            _ => (Space::Global, address),
        }
    }
}

/// An unpredictable but repeatable value, for what the hardware leaves uninitialized.
pub(crate) fn garbage(seed: u64) -> u32 {
    (seed.wrapping_add(0x51).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 | 0x4000_0100
}

pub(crate) fn garbage_bytes(range: std::ops::Range<usize>, seed: u64) -> impl Iterator<Item = u8> {
    range.map(move |place| (garbage(seed << 32 | place as u64) >> 16) as u8)
}

/// Up to eight little-endian bytes as a number.
pub(crate) fn from_le(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

pub(crate) struct Region {
    pub name: String,
    pub base: u64,
    pub bytes: Storage,
    /// The parts that may be written.
    pub writable: Vec<std::ops::Range<usize>>,
}

#[derive(Default)]
pub(crate) struct GlobalMemory {
    /// Those of one launch, each in its slot.
    pub regions: Vec<Region>,
    /// Those of a [`Device`](crate::Device), which outlive launches, by address.
    pub lasting: BTreeMap<u64, Region>,
}

impl GlobalMemory {
    /// Adds a region and gives its address. A multiple of 4 GiB falls in its middle, so that code
    /// that drops the carry of an address faults.
    pub fn add(&mut self, name: String, bytes: Vec<u8>, writable: bool, align: u64) -> u64 {
        let middle = (FIRST_SLOT + self.regions.len() as u64) << SLOT_BITS | 1 << (SLOT_BITS - 1);
        let base = middle - bytes.len() as u64 / 2 / align * align;
        let writable = Vec::from_iter(writable.then_some(0..bytes.len()));
        self.regions.push(Region { name, base, bytes: Storage::Owned(bytes), writable });
        base
    }

    /// The region that `address` is in or near.
    fn find(&mut self, address: u64) -> Option<&mut Region> {
        const NEAR_BYTES: u64 = 1 << 20;
        let slot = (address >> SLOT_BITS).wrapping_sub(FIRST_SLOT) as usize;
        self.regions.get_mut(slot).or_else(|| {
            let (_, region) = self.lasting.range_mut(..=address).next_back()?;
            (address - region.base < region.bytes.len() as u64 + NEAR_BYTES).then_some(region)
        })
    }

    pub fn region_mut(&mut self, base: u64) -> &mut Region {
        self.find(base).expect("the address of a region")
    }

    /// The whole of the region at `base`, for the loader.
    pub fn contents(&mut self, base: u64) -> &mut [u8] {
        &mut self.region_mut(base).bytes
    }

    pub fn bytes(&mut self, address: u64, size: usize, write: bool) -> Result<&mut [u8], String> {
        let Region { name, base, bytes, writable } = self.find(address).ok_or("is in no buffer")?;
        let (offset, length) = (address.wrapping_sub(*base) as usize, bytes.len());
        if offset > length || size > length - offset {
            return Err(format!(
                "is out of bounds: at offset {} of {name}, which has {length} bytes",
                offset as i64
            ));
        }
        if write && !writable.iter().any(|range| range.start <= offset && offset + size <= range.end) {
            return Err(format!("is read-only: at offset {offset} of {name}"));
        }
        Ok(&mut bytes[offset..offset + size])
    }
}

/// The private memory of a wave's lanes. It grows as it is touched.
pub(crate) struct Scratch {
    lanes: Vec<Vec<u8>>,
    limit_bytes: usize,
}

impl Scratch {
    pub fn new(lanes: usize, limit_bytes: u32) -> Scratch {
        Scratch { lanes: vec![Vec::new(); lanes], limit_bytes: limit_bytes as usize }
    }
}

/// The three spaces, as one wave sees them.
pub(crate) struct Memory<'a> {
    pub global: &'a mut GlobalMemory,
    pub lds: &'a mut [u8],
    pub scratch: &'a mut Scratch,
}

/// A place in memory, as one lane names it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub space: Space,
    pub address: u64,
    pub lane: usize,
}

impl Memory<'_> {
    /// The `size` bytes at `place`, or why they cannot be accessed.
    pub fn bytes(&mut self, place: Place, size: usize, write: bool) -> Result<&mut [u8], String> {
        let Place { space, address, lane } = place;
        let (start, end) = (address as usize, (address as usize).saturating_add(size));
        let found = match space {
            Space::Global => self.global.bytes(address, size, write),
            Space::Lds if end <= self.lds.len() => Ok(&mut self.lds[start..end]),
            Space::Lds => Err(format!("is out of bounds: the workgroup has {} bytes of LDS", self.lds.len())),
            Space::Scratch if end <= self.scratch.limit_bytes => {
                let bytes = &mut self.scratch.lanes[lane];
                bytes.extend(garbage_bytes(bytes.len()..end, lane as u64));
                Ok(&mut bytes[start..end])
            }
            Space::Scratch => Err(format!(
                "is out of bounds: a work-item has {} bytes of scratch",
                self.scratch.limit_bytes
            )),
        };
        found.map_err(|reason| {
            format!("the {} of {size} bytes at {place} {reason}", if write { "store" } else { "load" })
        })
    }

    /// Reads as a machine instruction does. Compilers widen a load up to its alignment, so an
    /// aligned load that starts in bounds may run past the end, where it finds garbage.
    pub fn load_widened(&mut self, place: Place, into: &mut [u8]) -> Result<(), String> {
        let size = into.len();
        let error = match self.bytes(place, size, false) {
            Ok(bytes) => {
                into.copy_from_slice(bytes);
                return Ok(());
            }
            Err(error) => error,
        };
        // Widening to a dword or to a power of two at most doubles an access of a dword or more.
        let least = if size <= 4 { 1 } else { size / 2 + 1 };
        let in_bounds = (least..size).rev().find(|&size| self.bytes(place, size, false).is_ok());
        let Some(valid) =
            in_bounds.filter(|_| place.address.is_multiple_of(size.next_power_of_two().min(16) as u64))
        else {
            return Err(error);
        };
        into[..valid].copy_from_slice(self.bytes(place, valid, false)?);
        into[valid..]
            .iter_mut()
            .zip(garbage_bytes(valid..size, 0))
            .for_each(|(byte, garbage)| *byte = garbage);
        Ok(())
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let space = ["", "LDS ", "scratch "][self.space as usize];
        write!(f, "{space}address {:#x}", self.address)
    }
}
