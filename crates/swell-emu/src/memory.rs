//! The memory that a kernel sees: global regions with bounds, a workgroup's LDS and each lane's
//! scratch, and the apertures through which flat addresses reach the last two.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::alu::lanes_of;
use crate::device::Storage;
use crate::draft::Draft;

/// The largest buffer.
pub(crate) const MAX_REGION_BYTES: u64 = 1 << 32;
pub(crate) const SHARED_APERTURE: u64 = 1 << 48;
pub(crate) const PRIVATE_APERTURE: u64 = 2 << 48;

/// Each region has a slot of the address space to itself, so a wild access misses them all. With a power of two
/// here, a negative index that is taken as unsigned would land in another region.
const SLOT_BYTES: u64 = 7 << 32;
const FIRST_SLOT: u64 = 0x24a;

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

pub(crate) fn garbage_bytes(range: Range<usize>, seed: u64) -> impl Iterator<Item = u8> {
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
    pub writable: Vec<Range<usize>>,
}

#[derive(Default)]
pub(crate) struct GlobalMemory {
    /// Those of one launch, each in its slot.
    pub regions: Vec<Region>,
    /// Those of a [`Device`](crate::Device), which outlive launches, by address.
    pub lasting: BTreeMap<u64, Region>,
    /// The last region that an access missed, and the size that it would have needed.
    pub overrun: Option<(String, u64)>,
}

impl GlobalMemory {
    /// Adds a region and gives its address. A multiple of 4 GiB falls in its middle, so that code
    /// that drops the carry of an address faults.
    pub fn add(&mut self, name: String, bytes: Vec<u8>, writable: bool, align: u64) -> u64 {
        let middle = (FIRST_SLOT + self.regions.len() as u64) * SLOT_BYTES + (3 << 32);
        let base = middle - bytes.len() as u64 / 2 / align * align;
        let writable = Vec::from_iter(writable.then_some(0..bytes.len()));
        self.regions.push(Region { name, base, bytes: Storage::Owned(bytes), writable });
        base
    }

    /// The region that `address` is in or near.
    #[inline]
    pub fn find(&self, address: u64) -> Option<&Region> {
        const NEAR_BYTES: u64 = 1 << 20;
        self.regions.get(slot_of(address)).or_else(|| {
            let (_, region) = self.lasting.range(..=address).next_back()?;
            (address - region.base < region.bytes.len() as u64 + NEAR_BYTES).then_some(region)
        })
    }

    pub fn region_mut(&mut self, base: u64) -> &mut Region {
        let region = self.regions.get_mut(slot_of(base)).or_else(|| self.lasting.get_mut(&base));
        region.expect("the address of a region")
    }

    /// The whole of the region at `base`, for the loader.
    pub fn contents(&mut self, base: u64) -> &mut [u8] {
        &mut self.region_mut(base).bytes
    }

    pub fn bytes(&mut self, address: u64, size: usize, write: bool) -> Result<&mut [u8], String> {
        let region = self.find(address).ok_or("is in no buffer")?;
        match region.check(address, size, write) {
            Ok(range) => Ok(&mut self.contents(region.base)[range]),
            Err(error) => {
                self.overrun = Some((
                    region.name.clone(),
                    address.wrapping_sub(region.base).saturating_add(size as u64),
                ));
                Err(error)
            }
        }
    }

    #[inline]
    pub fn window(&self, address: u64, size: usize) -> Option<&[u8]> {
        let region = self.find(address)?;
        region.bytes.get(address.wrapping_sub(region.base) as usize..)?.get(..size)
    }
}

fn slot_of(address: u64) -> usize {
    (address / SLOT_BYTES).wrapping_sub(FIRST_SLOT) as usize
}

impl Region {
    /// Where an access is in `bytes`, or why it cannot be made.
    pub fn check(&self, address: u64, size: usize, write: bool) -> Result<Range<usize>, String> {
        let Region { name, base, bytes, writable } = self;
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
        Ok(offset..offset + size)
    }
}

/// Global memory, as a workgroup reaches it.
pub(crate) enum Global<'a> {
    Direct(&'a mut GlobalMemory),
    Draft(&'a GlobalMemory, &'a mut Draft),
}

impl Global<'_> {
    fn bytes(&mut self, address: u64, size: usize, write: bool) -> Result<&mut [u8], String> {
        match self {
            Global::Direct(global) => global.bytes(address, size, write),
            Global::Draft(global, draft) => {
                global.find(address).ok_or("is in no buffer")?.check(address, size, write)?;
                draft.bytes(global, address, size, write).ok_or_else(|| "is beyond a draft".into())
            }
        }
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

    /// The memory of each lane, in which the `active` ones have at least `end` bytes.
    pub fn reach(&mut self, active: u64, end: usize) -> Option<&mut [Vec<u8>]> {
        if end > self.limit_bytes {
            return None;
        }
        for lane in lanes_of(active) {
            let bytes = &mut self.lanes[lane];
            if bytes.len() < end {
                bytes.extend(garbage_bytes(bytes.len()..end, lane as u64));
            }
        }
        Some(&mut self.lanes)
    }
}

/// The three spaces, as one wave sees them.
pub(crate) struct Memory<'a> {
    pub global: Global<'a>,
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
            Space::Scratch => {
                let limit = self.scratch.limit_bytes;
                let bytes = self.scratch.reach(1 << lane, end).map(|lanes| &mut lanes[lane][start..end]);
                bytes.ok_or_else(|| format!("is out of bounds: a work-item has {limit} bytes of scratch"))
            }
        };
        found.map_err(|reason| {
            format!("the {} of {size} bytes at {place} {reason}", if write { "store" } else { "load" })
        })
    }

    /// Bytes that all lanes share, for reading. Nothing if that takes more than a check of bounds.
    #[inline]
    pub fn window(&mut self, space: Space, address: u64, size: usize) -> Option<&[u8]> {
        match (space, &mut self.global) {
            (Space::Global, Global::Direct(global)) => global.window(address, size),
            (Space::Global, Global::Draft(global, draft)) => draft.read(global, address, size),
            (Space::Lds, _) => self.lds.get(address as usize..)?.get(..size),
            (Space::Scratch, _) => None,
        }
    }

    /// As `window`, for writing `piece_bytes` at each of some offsets.
    #[inline]
    pub fn window_mut(
        &mut self,
        space: Space,
        address: u64,
        size: usize,
        offsets: impl Iterator<Item = usize>,
        piece_bytes: usize,
    ) -> Option<&mut [u8]> {
        match (space, &mut self.global) {
            (Space::Global, Global::Direct(global)) => global.bytes(address, size, true).ok(),
            (Space::Global, Global::Draft(global, draft)) => {
                draft.write(global, address, size, offsets, piece_bytes)
            }
            (Space::Lds, _) => self.lds.get_mut(address as usize..)?.get_mut(..size),
            (Space::Scratch, _) => None,
        }
    }

    pub fn store(&mut self, place: Place, data: &[u8]) -> Result<(), String> {
        // To a draft, `bytes` counts as a read too.
        match self.window_mut(place.space, place.address, data.len(), [0].into_iter(), data.len()) {
            Some(bytes) => bytes.copy_from_slice(data),
            None => self.bytes(place, data.len(), true)?.copy_from_slice(data),
        }
        Ok(())
    }

    /// Which bytes of the aligned dword at `place` can be accessed, if it is aligned and any can.
    pub fn part_of_dword(&mut self, place: Place, write: bool) -> Option<[bool; 4]> {
        if !place.address.is_multiple_of(4) {
            return None;
        }
        let part = [0, 1, 2, 3].map(|byte| self.bytes(place.offset(byte), 1, write).is_ok());
        part.contains(&true).then_some(part)
    }

    /// The dword at `place`, with garbage for the bytes that are not in `part`.
    pub fn load_part(&mut self, place: Place, part: [bool; 4]) -> Result<[u8; 4], String> {
        let mut dword = [0; 4];
        for (byte, garbage) in garbage_bytes(0..4, 0).enumerate() {
            dword[byte] = if part[byte] { self.bytes(place.offset(byte), 1, false)?[0] } else { garbage };
        }
        Ok(dword)
    }

    /// Reads as a machine instruction does. Compilers widen a load up to its alignment, so an
    /// aligned load that starts in bounds may run past the end, where it finds garbage.
    pub fn load_widened(&mut self, place: Place, into: &mut [u8]) -> Result<(), String> {
        let size = into.len();
        if let Some(bytes) = self.window(place.space, place.address, size) {
            into.copy_from_slice(bytes);
            return Ok(());
        }
        let error = match self.bytes(place, size, false) {
            Ok(bytes) => {
                into.copy_from_slice(bytes);
                return Ok(());
            }
            Err(error) => error,
        };
        if size == 4 {
            let part = self.part_of_dword(place, false).ok_or(error)?;
            into.copy_from_slice(&self.load_part(place, part)?);
            return Ok(());
        }
        // Widening to a power of two at most doubles an access.
        let least = if size < 4 { 1 } else { size / 2 + 1 };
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

impl Place {
    pub fn offset(self, bytes: usize) -> Place {
        Place { address: self.address.wrapping_add(bytes as u64), ..self }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let space = ["", "LDS ", "scratch "][self.space as usize];
        write!(f, "{space}address {:#x}", self.address)
    }
}
