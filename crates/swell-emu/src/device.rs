//! A GPU whose memory lasts from one launch to the next, for a runtime to build on.

use std::ops::{Deref, DerefMut};

use swell_object::CodeObject;

use crate::memory::{GlobalMemory, Region};
use crate::{Kernel, Launch, Options, Outcome, gpu};

pub(crate) const MAX_IMAGE_BYTES: u64 = 1 << 31;
/// Linux puts nothing here, so these addresses differ from those of mapped host memory, and a host that
/// reads through one faults.
const FIRST_ADDRESS: u64 = 0x2800_0000_0000;
const ALIGN_BYTES: u64 = 1 << 16;
/// What is left unused after each region.
const GAP_BYTES: u64 = 1 << 20;

/// What the host does while a wave sleeps, as one does that waits for an answer to a call. An error
/// is a fault of that wave. It hears of each sleep once, in the order of the workgroups, on the thread
/// that launched them.
pub type HostCall<'a> = &'a mut dyn FnMut(&mut Device) -> Result<(), String>;

#[derive(Default)]
pub struct Device {
    pub(crate) memory: GlobalMemory,
    /// What the clocks show when a launch starts: the instructions of those before it.
    pub(crate) time: u64,
    /// An address is never used twice, so a use after free faults.
    pub(crate) used_addresses: u64,
    pub(crate) notes: Option<gpu::Notes>,
}

/// The bytes of a region.
pub enum Storage {
    Owned(Vec<u8>),
    /// Memory of the host, which the device sees at the host's own address.
    Mapped(&'static mut [u8]),
}

impl Device {
    /// Adds a region, which faults call `name`, and gives its address.
    pub fn add(&mut self, name: String, bytes: Storage) -> u64 {
        let base = match &bytes {
            Storage::Mapped(bytes) => bytes.as_ptr() as u64,
            Storage::Owned(bytes) => self.place(bytes.len() as u64),
        };
        self.add_at(base, name, bytes);
        base
    }

    /// Adds a region that stands for memory of another process, at its address there.
    pub fn add_at(&mut self, base: u64, name: String, bytes: Storage) {
        let writable = Vec::from_iter(Some(0..bytes.len()));
        self.memory.lasting.insert(base, Region { name, base, bytes, writable });
    }

    /// Whether `address` is one that a device gives to its own memory.
    pub fn owns(address: u64) -> bool {
        (FIRST_ADDRESS..2 * FIRST_ADDRESS).contains(&address)
    }

    /// While addresses are plenty, a multiple of 4 GiB falls in the middle of each region, so that code
    /// that drops the carry of an address faults.
    fn place(&mut self, size: u64) -> u64 {
        let (mut start, half) = (self.used_addresses, size / 2 / ALIGN_BYTES * ALIGN_BYTES);
        if start < 1 << 42 {
            start = (start + half).next_multiple_of(1 << 32) - half;
        }
        self.used_addresses = start + size.next_multiple_of(ALIGN_BYTES) + GAP_BYTES;
        FIRST_ADDRESS + start
    }

    /// Takes out the region that starts at `address`.
    pub fn remove(&mut self, address: u64) -> Option<Storage> {
        self.memory.lasting.remove(&address).map(|region| region.bytes)
    }

    /// The `size` bytes at `address`, or why they lie in no one region.
    pub fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8], String> {
        self.memory.bytes(address, size, false).map_err(|reason| format!("address {address:#x} {reason}"))
    }

    /// Lays out and relocates `object` in a new region, and gives its address.
    pub fn load(&mut self, object: &CodeObject) -> Result<u64, String> {
        let ends = object.segments.iter().map(|segment| segment.address.saturating_add(segment.size));
        let end = ends.max().unwrap_or(0);
        if end > MAX_IMAGE_BYTES {
            return Err(format!(
                "the code object needs {end} bytes of memory; the limit is {MAX_IMAGE_BYTES}"
            ));
        }
        // A loader maps whole pages.
        let pages = vec![0; end.next_multiple_of(4096) as usize];
        let base = self.add("the code object".into(), Storage::Owned(pages));
        let Region { bytes, writable, .. } = self.memory.region_mut(base);
        writable.clear();
        for segment in &object.segments {
            let start = segment.address as usize;
            bytes[start..][..segment.bytes.len()].copy_from_slice(segment.bytes);
            if segment.writable {
                writable.push(start..start + segment.size as usize);
            }
        }
        for relocation in &object.relocations {
            let place = bytes.get_mut(relocation.address as usize..).and_then(<[u8]>::first_chunk_mut);
            *place.ok_or("a relocation lies outside the code object")? =
                base.wrapping_add(relocation.target).to_le_bytes();
        }
        Ok(base)
    }

    /// Runs `kernel` to its end. An error is a launch that does not fit the kernel, or a fault.
    pub fn launch(
        &mut self,
        kernel: &Kernel,
        launch: &Launch,
        options: &Options,
        host: Option<HostCall>,
    ) -> Result<Outcome, String> {
        let outcome = gpu::run(kernel, launch, options, self, host.map(|host| host as HostCall));
        self.memory.regions.clear();
        outcome
    }
}

impl Storage {
    pub(crate) fn take(&mut self) -> Vec<u8> {
        match self {
            Storage::Owned(bytes) => std::mem::take(bytes),
            Storage::Mapped(bytes) => bytes.to_vec(),
        }
    }
}

impl Deref for Storage {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Storage::Owned(bytes) => bytes,
            Storage::Mapped(bytes) => bytes,
        }
    }
}

impl DerefMut for Storage {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Storage::Owned(bytes) => bytes,
            Storage::Mapped(bytes) => bytes,
        }
    }
}
