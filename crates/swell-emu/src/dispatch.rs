//! What the runtime does before a kernel starts: it checks the launch against the kernel, places the
//! buffers, and fills in the arguments, the dispatch packet and the queue.

use swell_object::{Argument, KernelMetadata, ValueKind};

use crate::device::Storage;
use crate::launch::{Arg, Launch};
use crate::memory::{GlobalMemory, PRIVATE_APERTURE, Region, SHARED_APERTURE, garbage_bytes};

const BUFFER_ALIGN: u64 = 256;
const MAX_KERNARG_BYTES: u32 = 1 << 20;
const PRINTF_BUFFER_BYTES: u32 = 1 << 20;
/// HIP gives a kernel with a dynamic stack the larger of this and its fixed size.
const DEFAULT_STACK_BYTES: u32 = 1024;

pub(crate) struct Dispatch {
    pub kernarg_address: u64,
    pub packet_address: u64,
    pub queue_address: u64,
    pub lds_bytes: u32,
    /// For each work-item.
    pub scratch_bytes: u32,
    /// The address of each argument that is a buffer, and then of the launch's further buffers.
    pub buffers: Vec<Option<u64>>,
}

impl Dispatch {
    pub fn new(
        launch: &Launch,
        kernel: &KernelMetadata,
        max_lds_bytes: u32,
        memory: &mut GlobalMemory,
    ) -> Result<Dispatch, String> {
        check_shape(launch, kernel)?;
        let stack = if kernel.uses_dynamic_stack == Some(true) {
            launch.stack_bytes.unwrap_or(DEFAULT_STACK_BYTES)
        } else {
            0
        };
        let mut dispatch = Dispatch {
            kernarg_address: 0,
            packet_address: 0,
            queue_address: memory.add("the queue".into(), queue(), false, 256),
            lds_bytes: kernel.group_segment_fixed_size.saturating_add(launch.dynamic_lds_bytes),
            scratch_bytes: kernel.private_segment_fixed_size.max(stack).min(1 << 24).next_multiple_of(4),
            buffers: Vec::new(),
        };
        let kernargs = dispatch.arguments(launch, kernel, memory)?;
        for (base, arg) in &launch.memory {
            let Arg::Buffer { contents, .. } = arg else { return Err("`memory` holds only buffers".into()) };
            let (name, bytes) = (launch.buffer_name(dispatch.buffers.len()), contents.bytes.clone());
            let writable = Vec::from_iter(Some(0..bytes.len()));
            memory
                .lasting
                .insert(*base, Region { name, base: *base, bytes: Storage::Owned(bytes), writable });
            dispatch.buffers.push(Some(*base));
        }
        if dispatch.lds_bytes > max_lds_bytes {
            return Err(format!(
                "the launch needs {} bytes of LDS; the GPU has {max_lds_bytes}",
                dispatch.lds_bytes
            ));
        }
        dispatch.kernarg_address = memory.add("the kernel arguments".into(), kernargs, false, 4096);
        dispatch.packet_address =
            memory.add("the dispatch packet".into(), dispatch.packet(launch), false, 64);
        Ok(dispatch)
    }

    /// Takes the buffers out of `memory`.
    pub fn results(&self, memory: &mut GlobalMemory) -> Vec<Option<Vec<u8>>> {
        self.buffers.iter().map(|address| Some(memory.region_mut((*address)?).bytes.take())).collect()
    }

    fn arguments(
        &mut self,
        launch: &Launch,
        kernel: &KernelMetadata,
        memory: &mut GlobalMemory,
    ) -> Result<Vec<u8>, String> {
        let (hidden, explicit): (Vec<_>, Vec<_>) =
            kernel.args.iter().partition(|arg| arg.value_kind.is_hidden());
        if explicit.len() != launch.args.len() {
            return Err(format!(
                "`{}` takes {} arguments, but the launch gives {}",
                kernel.name,
                explicit.len(),
                launch.args.len()
            ));
        }
        // Scalar loads may read a little past the last argument.
        let size = kernel.kernarg_segment_size.min(MAX_KERNARG_BYTES) as usize;
        let mut bytes: Vec<u8> = garbage_bytes(0..size.next_multiple_of(64) + 64, 1).collect();
        let mut store = |slot: &Argument, value: &[u8]| {
            let place = bytes[..size].get_mut(slot.offset as usize..slot.offset as usize + value.len());
            place
                .map(|place| place.copy_from_slice(value))
                .ok_or("an argument lies outside the kernel's argument segment")
        };
        for (index, (slot, arg)) in explicit.into_iter().zip(&launch.args).enumerate() {
            let value = self.explicit_value(index, slot, arg, memory);
            store(slot, &value.map_err(|error| format!("argument {index} of `{}` {error}", kernel.name))?)?;
        }
        for slot in hidden {
            let value = self.hidden_value(slot.value_kind, launch, kernel, memory);
            store(slot, &value.to_le_bytes()[..slot.size.min(8) as usize])?;
        }
        Ok(bytes)
    }

    fn explicit_value(
        &mut self,
        index: usize,
        slot: &Argument,
        arg: &Arg,
        memory: &mut GlobalMemory,
    ) -> Result<Vec<u8>, String> {
        let mut buffer = None;
        let value = match (arg, slot.value_kind == ValueKind::DynamicSharedPointer) {
            (Arg::Value(bytes), _) => bytes.clone(),
            (Arg::Buffer { contents, .. }, false) => {
                let address =
                    memory.add(format!("argument {index}"), contents.bytes.clone(), true, BUFFER_ALIGN);
                buffer.insert(address).to_le_bytes().into()
            }
            (Arg::Local(bytes), true) => {
                let align = slot.pointee_align.unwrap_or(1).max(1);
                let offset = self.lds_bytes.checked_next_multiple_of(align).unwrap_or(u32::MAX);
                self.lds_bytes = offset.saturating_add(*bytes);
                offset.to_le_bytes().into()
            }
            (Arg::Buffer { .. }, true) => return Err("points to LDS: give it as `local`".into()),
            (Arg::Local(_), false) => {
                return Err("does not point to LDS, but the launch gives `local`".into());
            }
        };
        self.buffers.push(buffer);
        if value.len() != slot.size as usize {
            return Err(format!("has {} bytes, but the launch gives {}", slot.size, value.len()));
        }
        Ok(value)
    }

    fn hidden_value(
        &self,
        kind: ValueKind,
        launch: &Launch,
        kernel: &KernelMetadata,
        memory: &mut GlobalMemory,
    ) -> u64 {
        if let Some(&(_, value)) = launch.services.iter().find(|service| service.0 == kind) {
            return value;
        }
        match kind {
            ValueKind::HiddenBlockCountX => launch.grid[0].into(),
            ValueKind::HiddenBlockCountY => launch.grid[1].into(),
            ValueKind::HiddenBlockCountZ => launch.grid[2].into(),
            ValueKind::HiddenGroupSizeX => launch.block[0].into(),
            ValueKind::HiddenGroupSizeY => launch.block[1].into(),
            ValueKind::HiddenGroupSizeZ => launch.block[2].into(),
            ValueKind::HiddenGlobalOffsetX => launch.global_offset[0],
            ValueKind::HiddenGlobalOffsetY => launch.global_offset[1],
            ValueKind::HiddenGlobalOffsetZ => launch.global_offset[2],
            ValueKind::HiddenGridDims => dimensions(launch).into(),
            ValueKind::HiddenDynamicLdsSize => (self.lds_bytes - kernel.group_segment_fixed_size).into(),
            ValueKind::HiddenPrivateBase => PRIVATE_APERTURE >> 32,
            ValueKind::HiddenSharedBase => SHARED_APERTURE >> 32,
            ValueKind::HiddenQueuePtr => self.queue_address,
            ValueKind::HiddenPrintfBuffer => {
                // The bytes used so far, then the capacity, then the data.
                let mut bytes = vec![0; PRINTF_BUFFER_BYTES as usize + 8];
                bytes[4..8].copy_from_slice(&PRINTF_BUFFER_BYTES.to_le_bytes());
                memory.add("the printf buffer".into(), bytes, true, BUFFER_ALIGN)
            }
            _ => 0,
        }
    }

    /// An `hsa_kernel_dispatch_packet_t`.
    fn packet(&self, launch: &Launch) -> Vec<u8> {
        const KERNEL_DISPATCH: u16 = 2;
        let [x, y, z] = launch.block.map(|size| size as u16);
        let [width, height, depth] = [0, 1, 2].map(|axis| launch.grid[axis] * launch.block[axis]);
        let halves = [KERNEL_DISPATCH, dimensions(launch), x, y, z, 0].map(u16::to_le_bytes);
        let dwords = [width, height, depth, self.scratch_bytes, self.lds_bytes].map(u32::to_le_bytes);
        let pointers = [0, self.kernarg_address, 0, 0].map(u64::to_le_bytes);
        [halves.as_flattened(), dwords.as_flattened(), pointers.as_flattened()].concat()
    }
}

/// An `amd_queue_t`, of which kernels read only the apertures.
fn queue() -> Vec<u8> {
    let mut bytes = vec![0; 256];
    bytes[0x40..0x48].copy_from_slice(&(SHARED_APERTURE >> 32 | PRIVATE_APERTURE).to_le_bytes());
    bytes
}

fn dimensions(launch: &Launch) -> u16 {
    launch.dimensions.unwrap_or_else(|| dimensions_in_use(launch))
}

fn dimensions_in_use(Launch { grid, block, global_offset, .. }: &Launch) -> u16 {
    let is_used = |&axis: &usize| grid[axis] > 1 || block[axis] > 1 || global_offset[axis] > 0;
    (1..3).rfind(is_used).map_or(1, |axis| axis as u16 + 1)
}

fn check_shape(launch: &Launch, kernel: &KernelMetadata) -> Result<(), String> {
    let Launch { grid, block, .. } = launch;
    let (name, limit) = (&kernel.name, kernel.max_flat_workgroup_size.min(1024));
    let work_items = block.iter().fold(1u32, |all, &size| all.saturating_mul(size));
    if grid.contains(&0) || block.contains(&0) {
        Err("`grid` and `block` need at least 1 in each dimension".into())
    } else if (0..3).any(|axis| grid[axis].checked_mul(block[axis]).is_none()) {
        Err("a dimension of the grid has more than 2^32 - 1 work-items".into())
    } else if !(dimensions_in_use(launch)..=3).contains(&dimensions(launch)) {
        Err(format!("`dimensions` must be from {} to 3 for this launch", dimensions_in_use(launch)))
    } else if work_items > limit {
        Err(format!("the block has {work_items} work-items, but `{name}` allows at most {limit}"))
    } else if let Some(required) =
        kernel.reqd_workgroup_size.filter(|required| required != block && *required != [0; 3])
    {
        Err(format!("the block is {block:?}, but `{name}` requires {required:?}"))
    } else {
        Ok(())
    }
}

/// The coordinates of the `index`th cell of a grid or block, with x changing fastest.
pub(crate) fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

pub(crate) fn cells(size: [u32; 3]) -> u64 {
    size.iter().fold(1, |all, &size| all.saturating_mul(size.into()))
}

/// Finds the kernel that a launch names, or says which there are.
pub(crate) fn find_kernel<'a, T>(
    wanted: &str,
    kernels: impl Iterator<Item = (&'a str, T)>,
) -> Result<T, String> {
    let mut names = Vec::new();
    for (name, kernel) in kernels {
        if name == wanted {
            return Ok(kernel);
        }
        names.push(format!("`{name}`"));
    }
    let more = if names.len() > 8 { ", ..." } else { "" };
    names.truncate(8);
    let listed = if names.is_empty() { "none".into() } else { names.join(", ") };
    Err(format!("there is no kernel `{wanted}`; the kernels are: {listed}{more}"))
}
