//! Launching kernels, and what follows a fault.

use std::rc::Rc;
use std::sync::atomic::Ordering;

use swell_emu::{Arg, Launch};
use swell_object::ValueKind;

use super::module::Function;
use super::occupancy::active_workgroups;
use super::properties::MAX_WORKGROUP_SIZE;
use super::stream::{Work, record};
use crate::calls::{Arguments, Calls, Parameter, Sizes};
use crate::client::{u32_at, u64_at};
use crate::error::{Code, Result};
use crate::runtime::Runtime;

/// The keys of the list `extra`.
const BUFFER_POINTER: u64 = 1;
const BUFFER_SIZE: u64 = 2;
const COOPERATIVE_ATTRIBUTE: u32 = 2;

/// What stands between `<<<` and `>>>`.
#[derive(Clone, Copy)]
pub(crate) struct Configuration {
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_lds_bytes: u64,
    stream: u64,
}

/// The two ways to give a kernel's arguments: a pointer to each, or a list that names one buffer with them all.
#[derive(Clone, Copy)]
struct Values {
    pointers: u64,
    extra: u64,
}

/// A launch with its arguments read, which a graph can keep.
#[derive(Clone)]
pub(super) struct KernelLaunch {
    pub function: Rc<Function>,
    pub launch: Launch,
}

/// As the calls on modules spell it.
impl Parameter for Configuration {
    fn take(arguments: &mut Arguments) -> Configuration {
        let (Sizes(grid), Sizes(block)) = (Sizes::take(arguments), Sizes::take(arguments));
        Configuration {
            grid,
            block,
            dynamic_lds_bytes: u32::take(arguments).into(),
            stream: u64::take(arguments),
        }
    }
}

impl Parameter for Values {
    fn take(arguments: &mut Arguments) -> Values {
        Values { pointers: u64::take(arguments), extra: u64::take(arguments) }
    }
}

impl KernelLaunch {
    fn new(
        rt: &mut Runtime,
        function: u64,
        configuration: Configuration,
        values: Values,
    ) -> Result<KernelLaunch> {
        let function = rt.function(function)?;
        check_shape(rt, &function, configuration)?;
        let launch = Launch {
            kernel: function.name.clone(),
            grid: configuration.grid,
            block: configuration.block,
            dynamic_lds_bytes: configuration.dynamic_lds_bytes as u32,
            dimensions: Some(3),
            args: read_arguments(rt, &function, values)?,
            ..Launch::default()
        };
        Ok(KernelLaunch { function, launch })
    }

    /// From a `hipKernelNodeParams`.
    pub fn read_node(rt: &mut Runtime, parameters: u64) -> Result<KernelLaunch> {
        let bytes = rt.client.read(parameters, 60)?;
        let (block, grid, dynamic_lds_bytes) =
            (dim3_at(&bytes, 0), dim3_at(&bytes, 32), u32_at(&bytes, 56).into());
        let values = Values { pointers: u64_at(&bytes, 48), extra: u64_at(&bytes, 16) };
        KernelLaunch::new(
            rt,
            u64_at(&bytes, 24),
            Configuration { grid, block, dynamic_lds_bytes, stream: 0 },
            values,
        )
    }

    pub fn perform(&self, rt: &mut Runtime) -> Result {
        let (Function { kernel, module, .. }, settings) = (&*self.function, &rt.server.settings);
        rt.read_registered()?;
        let launch = &mut Launch { stack_bytes: Some(rt.state.stack_bytes()), ..self.launch.clone() };
        let mut print = |output, text: &[u8]| _ = rt.client.print(output, text);
        let outcome =
            rt.services.launch(&mut rt.device, module, kernel, launch, &settings.emulation, &mut print);
        rt.write_registered()?;
        let Err(fault) = outcome else { return Ok(()) };
        eprintln!("error: {fault}");
        if !fault.contains("\n  from ") {
            eprintln!("note: build with -g or -gline-tables-only to see the line in the source");
        }
        // A program that checks no status would go on to pass its test, so it ends here, as it does under ROCm.
        if settings.keep_going {
            rt.server.has_ignored_fault.store(true, Ordering::Relaxed);
        } else {
            rt.client.exit(1)?;
        }
        Err(Code::LaunchFailure.into())
    }
}

pub(super) fn add_calls(calls: &mut Calls) {
    calls.add("__hipPushCallConfiguration", |rt: &mut Runtime, grid, block, dynamic_lds_bytes, stream| {
        rt.thread().configurations.push(Configuration { grid, block, dynamic_lds_bytes, stream });
        Ok(())
    });
    calls.add("__hipPopCallConfiguration", pop_configuration);
    calls.add(
        "hipLaunchKernel",
        |rt: &mut Runtime, function, grid, block, pointers, dynamic_lds_bytes, stream| {
            let configuration = Configuration { grid, block, dynamic_lds_bytes, stream };
            launch(rt, function, configuration, Values { pointers, extra: 0 })
        },
    );
    calls.add(
        "hipExtLaunchKernel",
        |rt: &mut Runtime, function, grid, block, pointers, dynamic_lds_bytes, stream, start, stop| {
            let configuration = Configuration { grid, block, dynamic_lds_bytes, stream };
            launch_timed(rt, function, configuration, Values { pointers, extra: 0 }, start, stop)
        },
    );
    calls.add("hipModuleLaunchKernel", launch);
    calls.add(
        "hipExtModuleLaunchKernel hipHccModuleLaunchKernel
        _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
        _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_",
        launch_work_items,
    );
    calls.add(
        "hipLaunchCooperativeKernel",
        |rt: &mut Runtime, function, grid, block, pointers, lds_bytes: u32, stream| {
            let configuration = Configuration { grid, block, dynamic_lds_bytes: lds_bytes.into(), stream };
            launch_cooperative(rt, function, configuration, pointers)
        },
    );
    calls.add("hipModuleLaunchCooperativeKernel", launch_cooperative);
    calls.add("hipLaunchKernelExC", launch_with_attributes);
}

fn dim3_at(bytes: &[u8], offset: usize) -> [u32; 3] {
    [0, 4, 8].map(|field| u32_at(bytes, offset + field))
}

fn pop_configuration(rt: &mut Runtime, grid: u64, block: u64, lds_bytes: u64, stream: u64) -> Result {
    let configuration = rt.thread().configurations.pop().ok_or(Code::MissingConfiguration)?;
    rt.client.write(grid, configuration.grid.map(u32::to_le_bytes).as_flattened())?;
    rt.client.write(block, configuration.block.map(u32::to_le_bytes).as_flattened())?;
    rt.client.write_word(lds_bytes, configuration.dynamic_lds_bytes)?;
    rt.client.write_word(stream, configuration.stream)
}

fn launch(rt: &mut Runtime, function: u64, configuration: Configuration, values: Values) -> Result {
    let launch = KernelLaunch::new(rt, function, configuration, values)?;
    rt.submit(configuration.stream, Work::Launch(launch))
}

fn launch_timed(
    rt: &mut Runtime,
    function: u64,
    configuration: Configuration,
    values: Values,
    start: u64,
    stop: u64,
) -> Result {
    let mark =
        |rt: &mut Runtime, event| if event == 0 { Ok(()) } else { record(rt, event, configuration.stream) };
    mark(rt, start)?;
    launch(rt, function, configuration, values)?;
    mark(rt, stop)
}

/// The grid counts work-items.
fn launch_work_items(
    rt: &mut Runtime,
    function: u64,
    given: Configuration,
    values: Values,
    start: u64,
    stop: u64,
) -> Result {
    let block = std::array::from_fn(|axis| given.block[axis].min(given.grid[axis]));
    Code::InvalidConfiguration.unless(!block.contains(&0))?;
    if (0..3).any(|axis| !given.grid[axis].is_multiple_of(block[axis])) {
        return Err(Code::NotSupported.because("the emulator runs only whole workgroups"));
    }
    let grid = std::array::from_fn(|axis| given.grid[axis] / block[axis]);
    launch_timed(rt, function, Configuration { grid, block, ..given }, values, start, stop)
}

fn launch_cooperative(
    rt: &mut Runtime,
    function: u64,
    configuration: Configuration,
    pointers: u64,
) -> Result {
    let mut it = KernelLaunch::new(rt, function, configuration, Values { pointers, extra: 0 })?;
    let per_unit = active_workgroups(
        rt,
        &it.function,
        it.launch.block.iter().product(),
        configuration.dynamic_lds_bytes,
    );
    let workgroups = configuration.grid.into_iter().fold(1, u32::saturating_mul);
    Code::CooperativeLaunchTooLarge.unless(workgroups <= per_unit * rt.server.settings.compute_units)?;
    it.launch.is_cooperative = true;
    rt.submit(configuration.stream, Work::Launch(it))
}

/// Takes a `hipLaunchConfig_t`. Its other attributes are hints.
fn launch_with_attributes(rt: &mut Runtime, configuration: u64, function: u64, pointers: u64) -> Result {
    const ATTRIBUTE_BYTES: usize = 72;
    let bytes = rt.client.read(configuration, 52)?;
    let attributes =
        rt.client.read(u64_at(&bytes, 40), u64::from(u32_at(&bytes, 48)) * ATTRIBUTE_BYTES as u64)?;
    let (grid, block) = (dim3_at(&bytes, 0), dim3_at(&bytes, 12));
    let configuration =
        Configuration { grid, block, dynamic_lds_bytes: u64_at(&bytes, 24), stream: u64_at(&bytes, 32) };
    if attributes
        .chunks(ATTRIBUTE_BYTES)
        .any(|it| u32_at(it, 0) == COOPERATIVE_ATTRIBUTE && u32_at(it, 8) != 0)
    {
        launch_cooperative(rt, function, configuration, pointers)
    } else {
        launch(rt, function, configuration, Values { pointers, extra: 0 })
    }
}

/// Few programs look at the status of `<<<...>>>`, so each refusal is also said aloud.
fn check_shape(rt: &mut Runtime, function: &Function, configuration: Configuration) -> Result {
    let (Configuration { grid, block, .. }, name) = (configuration, &function.name);
    let kernel = &function.kernel.loaded.metadata;
    let work_items = block.into_iter().fold(1, u32::saturating_mul);
    let lds_bytes = configuration.dynamic_lds_bytes.saturating_add(kernel.group_segment_fixed_size.into());
    let is_too_long = (0..3).any(|axis| grid[axis].checked_mul(block[axis]).is_none());
    if grid.contains(&0) || is_too_long || !(1..=MAX_WORKGROUP_SIZE).contains(&work_items) {
        Err(Code::InvalidConfiguration
            .because(format_args!("`{name}` gets the grid {grid:?} and the block {block:?}")))
    } else if work_items > kernel.max_flat_workgroup_size {
        let most = kernel.max_flat_workgroup_size;
        Err(Code::LaunchFailure
            .because(format_args!("`{name}` gets {work_items} work-items, and allows {most}")))
    } else if lds_bytes > rt.gpu().max_lds_bytes().into() {
        Err(Code::InvalidValue.because(format_args!("`{name}` needs {lds_bytes} bytes of LDS")))
    } else {
        Ok(())
    }
}

fn read_arguments(rt: &Runtime, function: &Function, Values { pointers, extra }: Values) -> Result<Vec<Arg>> {
    let slots =
        Vec::from_iter(function.kernel.loaded.metadata.args.iter().filter(|it| !it.value_kind.is_hidden()));
    Code::InvalidValue.unless(pointers == 0 || extra == 0)?;
    let values = if extra == 0 {
        let pointers = rt.client.read_words(pointers, slots.len() as u64)?;
        rt.client
            .read_each(&Vec::from_iter(pointers.into_iter().zip(slots.iter().map(|it| it.size.into()))))?
    } else {
        let list = rt.client.read_words(extra, 4)?;
        Code::InvalidValue.unless(list[0] == BUFFER_POINTER && list[2] == BUFFER_SIZE)?;
        // The runtime takes as many bytes as the kernel wants, whatever size the list gives.
        let places = slots.iter().map(|slot| (list[1] + u64::from(slot.offset), slot.size.into()));
        rt.client.read_each(&Vec::from_iter(places))?
    };
    let arguments =
        slots.iter().zip(values).map(|(slot, value)| match (slot.value_kind, value.first_chunk()) {
            (ValueKind::DynamicSharedPointer, Some(&size)) => Arg::Local(u32::from_le_bytes(size)),
            _ => Arg::Value(value),
        });
    Ok(arguments.collect())
}
