//! What ROCm's device libraries expect of a runtime while a kernel runs: `printf`, a heap, and the words that
//! a grid synchronizes on. Each is reached through a hidden argument, and made when a kernel first has that one.

mod format;
mod hostcall;

use rustc_hash::FxHashMap;
use swell_emu::{Device, Kernel, Launch, Options, Outcome, Storage};
use swell_object::{CodeObject, ValueKind};

use self::hostcall::Hostcalls;

/// The allocator's own tables, which start as zeros. It asks the host for the memory that it hands out.
const HEAP_BYTES: usize = 128 << 10;
const PRINTF_BUFFER_BYTES: u32 = 16 << 20;

/// Where a kernel prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Standard,
    Error,
}

type Print<'a> = &'a mut dyn FnMut(Output, &[u8]);

/// A code object in a device's memory.
#[derive(Clone, Copy)]
pub struct Module<'a> {
    pub object: &'a CodeObject<'a>,
    pub base: u64,
}

impl<'a> Module<'a> {
    pub fn load(object: &'a CodeObject<'a>, device: &mut Device) -> Result<Module<'a>, String> {
        Ok(Module { object, base: device.load(object)? })
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel<'a>, String> {
        Kernel::new(self.object, self.base, name)
    }

    /// Its address and size.
    pub fn variable(&self, name: &str) -> Option<(u64, u64)> {
        self.object.variables().get(name).map(|&(address, size)| (self.base + address, size))
    }
}

#[derive(Default)]
pub struct Services {
    heap: Option<u64>,
    /// The regions that the heap has asked for, by the aligned address that it was given.
    slabs: FxHashMap<u64, u64>,
}

impl Services {
    /// Runs a kernel of `module` with the services that it asks for, which it adds to `launch`.
    pub fn launch(
        &mut self,
        device: &mut Device,
        module: &Module,
        kernel: &Kernel,
        launch: &mut Launch,
        options: &Options,
        print: Print,
    ) -> Result<Outcome, String> {
        let wants = |kind| kernel.loaded.metadata.args.iter().any(|arg| arg.value_kind == kind);
        let mut add = |name: &str, bytes| device.add(name.into(), Storage::Owned(bytes));
        if wants(ValueKind::HiddenHeapV1) {
            let heap = *self.heap.get_or_insert_with(|| add("the heap's tables", vec![0; HEAP_BYTES]));
            launch.services.push((ValueKind::HiddenHeapV1, heap));
        }
        let buffer = (wants(ValueKind::HiddenPrintfBuffer) && format::has_hip_formats(module.object))
            .then(|| add("the printf buffer", format::empty_buffer(PRINTF_BUFFER_BYTES)));
        let grid = launch.is_cooperative.then(|| add("the grid's barrier", grid_information(launch)));
        let mut hostcalls = wants(ValueKind::HiddenHostcallBuffer).then(|| Hostcalls::new(device));
        let temporary = [
            (ValueKind::HiddenPrintfBuffer, buffer),
            (ValueKind::HiddenMultigridSyncArg, grid),
            (ValueKind::HiddenHostcallBuffer, hostcalls.as_ref().map(|it| it.address)),
        ];
        launch.services.extend(temporary.iter().filter_map(|&(kind, address)| Some((kind, address?))));

        let outcome = match &mut hostcalls {
            Some(hostcalls) => {
                let mut host = |device: &mut Device| hostcalls.serve(device, &mut self.slabs, print);
                device.launch(kernel, launch, options, Some(&mut host))
            }
            None => device.launch(kernel, launch, options, None),
        };
        let [buffer, ..] = temporary.map(|(_, address)| device.remove(address?));
        if let Some(buffer) = buffer {
            format::print_buffer(&buffer, module.object, print);
        }
        outcome
    }

    pub fn release(self, device: &mut Device) {
        for address in self.heap.into_iter().chain(self.slabs.into_values()) {
            device.remove(address);
        }
    }
}

/// The device libraries' `mg_info` for a grid that is alone: its number and the number of grids, the work-items
/// before it and in all grids, the barrier's two words, and its number of workgroups.
fn grid_information(launch: &Launch) -> Vec<u8> {
    let [workgroups, work_items] =
        [launch.grid, launch.block].map(|it| it.map(u64::from).iter().product::<u64>());
    [0, 1 << 32, 0, workgroups * work_items, 0, workgroups].map(u64::to_le_bytes).concat()
}
