//! Allocating and describing memory of each kind.

use std::collections::BTreeMap;
use std::sync::Arc;

use swell_emu::Storage;

use super::properties::PITCH_ALIGN_BYTES;
use crate::calls::Calls;
use crate::error::{Code, Result};
use crate::runtime::Runtime;
use crate::shared::SharedMemory;

pub(super) const TOTAL_BYTES: u64 = 16 << 30;
/// New device memory starts with this byte, so that a kernel that counts on zeros shows it. As a float of any
/// width it is finite.
const GARBAGE: u8 = 0xa5;
/// The rest of a large allocation is left untouched, and so costs the host nothing until it is used.
const GARBAGE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Allocations {
    by_address: BTreeMap<u64, Allocation>,
    used_bytes: u64,
    /// The address of each registered range, and what it held when the running kernel started.
    registered: BTreeMap<u64, Vec<u8>>,
}

struct Allocation {
    kind: Kind,
    size: u64,
    flags: u32,
    /// The device's region refers to this.
    _shared: Option<Arc<SharedMemory>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Device,
    Pinned,
    Managed,
    /// A `__managed__` variable, which is never freed.
    ManagedVariable,
    /// The program's own memory. It is copied in before each kernel, and what changed is copied back.
    Registered,
}

impl Allocations {
    /// The allocation that holds `address`, and where it starts.
    fn find(&self, address: u64) -> Result<(u64, &Allocation)> {
        let found =
            self.by_address.range(..=address).next_back().filter(|(base, it)| address - *base < it.size);
        Ok(found.map(|(&base, allocation)| (base, allocation)).ok_or(Code::InvalidValue)?)
    }

    /// The size of the managed variable that starts at `address`.
    pub(super) fn managed_variable_size(&self, address: u64) -> Option<u64> {
        self.by_address.get(&address).filter(|it| it.kind == Kind::ManagedVariable).map(|it| it.size)
    }
}

impl Runtime<'_> {
    /// Lets the device see `shared` where the program does.
    #[allow(unsafe_code, reason = "the emulator works on mapped memory in place")]
    pub(super) fn share(&mut self, shared: Arc<SharedMemory>, kind: Kind, flags: u32) {
        let name = if kind == Kind::Pinned { "pinned host memory" } else { "managed memory" };
        // SAFETY: the allocation keeps `shared` until `release` has removed the region.
        self.device.add_at(shared.address, name.into(), unsafe { shared.storage() });
        self.record(
            shared.address,
            Allocation { kind, size: shared.size, flags, _shared: Some(shared.clone()) },
        );
    }

    pub(super) fn read_registered(&mut self) -> Result {
        for (&address, before) in &mut self.allocations.registered {
            self.client.read_into(address, before)?;
            self.device.bytes(address, before.len()).map_err(|_| Code::Unknown)?.copy_from_slice(before);
        }
        Ok(())
    }

    /// Writes only the bytes that changed, since other threads of the program may be writing the rest.
    pub(super) fn write_registered(&mut self) -> Result {
        for (&address, before) in &self.allocations.registered {
            let after = &*self.device.bytes(address, before.len()).map_err(|_| Code::Unknown)?;
            let mut start = if after == before { after.len() } else { 0 };
            while start < after.len() {
                let end = (start..after.len()).find(|&at| after[at] == before[at]).unwrap_or(after.len());
                if end > start {
                    self.client.write(address + start as u64, &after[start..end])?;
                }
                start = end + 1;
            }
        }
        Ok(())
    }

    pub(super) fn free_all(&mut self) -> Result {
        let all = self.allocations.by_address.iter().filter(|(_, it)| it.kind != Kind::ManagedVariable);
        Vec::from_iter(all.map(|(&address, _)| address)).into_iter().try_for_each(|it| self.release(it))
    }

    fn record(&mut self, address: u64, allocation: Allocation) {
        self.allocations.used_bytes += allocation.size;
        self.allocations.by_address.insert(address, allocation);
    }

    fn release(&mut self, address: u64) -> Result {
        self.device.remove(address);
        self.allocations.registered.remove(&address);
        let allocation = self.allocations.by_address.remove(&address).ok_or(Code::InvalidValue)?;
        self.allocations.used_bytes -= allocation.size;
        match allocation.kind {
            Kind::Pinned | Kind::Managed => self.client.unmap(address, allocation.size),
            _ => Ok(()),
        }
    }
}

pub(super) fn add_calls(calls: &mut Calls) {
    calls.add("hipMalloc hipExtMallocWithFlags", |rt: &mut Runtime, out: u64, size: u64| {
        allocate(rt, out, size, Kind::Device, 0)
    });
    calls.add("hipMallocHost hipMemAllocHost", |rt: &mut Runtime, out: u64, size: u64| {
        allocate(rt, out, size, Kind::Pinned, 0)
    });
    calls.add("hipHostMalloc hipHostAlloc", |rt: &mut Runtime, out: u64, size: u64, flags: u32| {
        allocate(rt, out, size, Kind::Pinned, flags)
    });
    calls.add("hipMallocManaged", |rt: &mut Runtime, out: u64, size: u64, flags: u32| {
        allocate(rt, out, size, Kind::Managed, flags)
    });
    calls.add(
        "hipMallocPitch hipMemAllocPitch",
        |rt: &mut Runtime, out: u64, pitch: u64, width: u64, height: u64| {
            allocate_rows(rt, out, pitch, width, height)
        },
    );
    calls.add("hipMalloc3D", |rt: &mut Runtime, out: u64, [width, height, depth]: [u64; 3]| {
        allocate_rows(rt, out, out + 8, width, height.saturating_mul(depth))?;
        rt.client.write(out + 16, [width, height].map(u64::to_le_bytes).as_flattened())
    });
    calls.add("hipFree hipHostFree hipFreeHost", free);
    calls.add("hipMallocAsync", |rt: &mut Runtime, out: u64, size: u64, stream: u64| {
        refuse_capture(rt, stream).and_then(|()| allocate(rt, out, size, Kind::Device, 0))
    });
    calls.add("hipFreeAsync", |rt: &mut Runtime, address: u64, stream: u64| {
        refuse_capture(rt, stream).and_then(|()| free(rt, address))
    });
    calls.add("hipHostRegister", register);
    calls.add("hipHostUnregister", |rt: &mut Runtime, address: u64| {
        Code::HostMemoryNotRegistered.unless(rt.allocations.registered.contains_key(&address))?;
        rt.release(address)
    });

    calls.add("hipHostGetDevicePointer", |rt: &mut Runtime, out: u64, address: u64| {
        rt.allocations.find(address).and_then(|_| rt.client.write_word(out, address))
    });
    calls.add("hipHostGetFlags", |rt: &mut Runtime, out: u64, address: u64| {
        rt.client.write_int(out, rt.allocations.find(address)?.1.flags)
    });
    calls.add("hipMemGetInfo", |rt: &mut Runtime, free: u64, total: u64| {
        rt.client.offer(free, &TOTAL_BYTES.saturating_sub(rt.allocations.used_bytes).to_le_bytes())?;
        rt.client.offer(total, &TOTAL_BYTES.to_le_bytes())
    });
    calls.add("hipMemPtrGetInfo", |rt: &mut Runtime, address: u64, out: u64| {
        rt.client.write_word(out, rt.allocations.find(address)?.1.size)
    });
    calls.add("hipMemGetAddressRange", |rt: &mut Runtime, base: u64, size: u64, address: u64| {
        let (start, allocation) = rt.allocations.find(address).map_err(|_| Code::NotFound)?;
        rt.client.offer(base, &start.to_le_bytes())?;
        rt.client.offer(size, &allocation.size.to_le_bytes())
    });
    calls.add("hipPointerGetAttributes", get_attributes);
    calls.add("hipPointerGetAttribute", get_attribute);
    calls.add(
        "hipMemAdvise hipMemPrefetchAsync hipMemAdvise_v2 hipMemPrefetchAsync_v2",
        |rt: &mut Runtime, address: u64| rt.allocations.find(address).map(|_| ()),
    );
}

fn refuse_capture(rt: &mut Runtime, stream: u64) -> Result {
    if rt.streams.get(stream)?.capture.is_some() {
        return Err(Code::NotSupported.because("swell's graphs have no nodes that allocate or free"));
    }
    Ok(())
}

fn allocate(rt: &mut Runtime, out: u64, size: u64, kind: Kind, flags: u32) -> Result {
    Code::InvalidValue.unless(out != 0)?;
    if size == 0 {
        return rt.client.write_word(out, 0);
    }
    Code::OutOfMemory.unless(size <= TOTAL_BYTES.saturating_sub(rt.allocations.used_bytes))?;
    if kind != Kind::Device {
        let shared = Arc::new(SharedMemory::new(&rt.client, size)?);
        rt.client.write_word(out, shared.address)?;
        rt.share(shared, kind, flags);
        return Ok(());
    }
    // Only the form that does not clear the memory can report that there is none.
    Vec::<u8>::new().try_reserve_exact(size as usize).map_err(|_| Code::OutOfMemory)?;
    let mut bytes = vec![0; size as usize];
    bytes[..GARBAGE_BYTES.min(size as usize)].fill(GARBAGE);
    let address = rt.device.add("memory from hipMalloc".into(), Storage::Owned(bytes));
    rt.record(address, Allocation { kind, size, flags, _shared: None });
    rt.client.write_word(out, address)
}

fn allocate_rows(rt: &mut Runtime, out: u64, pitch_out: u64, width: u64, rows: u64) -> Result {
    let pitch = width.checked_next_multiple_of(PITCH_ALIGN_BYTES).ok_or(Code::OutOfMemory)?;
    Code::InvalidValue.unless(pitch_out != 0)?;
    allocate(rt, out, pitch.saturating_mul(rows), Kind::Device, 0)?;
    rt.client.write_word(pitch_out, pitch)
}

fn free(rt: &mut Runtime, address: u64) -> Result {
    match rt.allocations.by_address.get(&address).map(|it| it.kind) {
        Some(Kind::Device | Kind::Pinned | Kind::Managed) => rt.release(address),
        _ => Code::InvalidValue.unless(address == 0),
    }
}

fn register(rt: &mut Runtime, address: u64, size: u64, flags: u32) -> Result {
    Code::InvalidValue.unless(address != 0 && (1..=TOTAL_BYTES).contains(&size))?;
    let later = rt.allocations.by_address.range(address..address.saturating_add(size)).next();
    Code::HostMemoryAlreadyRegistered.unless(later.is_none() && rt.allocations.find(address).is_err())?;
    let contents = rt.client.read(address, size)?;
    rt.device.add_at(address, "registered host memory".into(), Storage::Owned(contents.clone()));
    rt.allocations.registered.insert(address, contents);
    rt.record(address, Allocation { kind: Kind::Registered, size, flags, _shared: None });
    Ok(())
}

/// What the runtime says of a pointer.
#[derive(Default)]
struct Attributes {
    /// A `hipMemoryType`.
    memory_type: u32,
    on_device: u64,
    on_host: u64,
    is_managed: bool,
    flags: u32,
}

fn attributes(rt: &mut Runtime, address: u64) -> Result<Attributes> {
    let (kind, flags) = match rt.allocations.find(address) {
        Ok((_, allocation)) => (allocation.kind, allocation.flags),
        Err(_) if rt.device.bytes(address, 1).is_ok() => (Kind::Device, 0),
        Err(error) => return Err(error),
    };
    let is_managed = matches!(kind, Kind::Managed | Kind::ManagedVariable);
    let memory_type = match kind {
        Kind::Device => 2,
        _ if is_managed && !rt.is_hip_5 => 3,
        _ => 1,
    };
    Ok(Attributes {
        memory_type: memory_type - u32::from(rt.is_hip_5),
        on_device: address,
        on_host: if kind == Kind::Device { 0 } else { address },
        is_managed,
        flags,
    })
}

/// Since HIP 6, memory that the runtime does not know is no error.
fn get_attributes(rt: &mut Runtime, out: u64, address: u64) -> Result {
    let found = attributes(rt, address);
    let it = if rt.is_hip_5 || address == 0 { found? } else { found.unwrap_or_default() };
    let words = [
        it.memory_type.into(),
        it.on_device,
        it.on_host,
        u64::from(it.is_managed) | u64::from(it.flags) << 32,
    ];
    rt.client.write(out, words.map(u64::to_le_bytes).as_flattened())
}

fn get_attribute(rt: &mut Runtime, out: u64, attribute: u32, address: u64) -> Result {
    let it = attributes(rt, address)?;
    match attribute {
        2 => rt.client.write_int(out, it.memory_type),
        3 => rt.client.write_word(out, it.on_device),
        4 => rt.client.write_word(out, it.on_host),
        8 => rt.client.write_int(out, it.is_managed.into()),
        9 => rt.client.write_int(out, 0),
        11 => rt.client.write_word(out, rt.allocations.find(address)?.0),
        12 => rt.client.write_word(out, rt.allocations.find(address)?.1.size),
        13 => rt.client.write_int(out, 1),
        _ => Err(Code::NotSupported.because(format_args!("swell does not have attribute {attribute}"))),
    }
}
