//! The emulator: runs a code object's kernel, as if one workgroup followed another.
//!
//! Every instruction takes effect at once; `strict` then checks that the code would also have waited for
//! that on hardware, and `timing` estimates for how long.

mod access;
mod control;
mod images;
mod lanes;
mod machine;
mod paths;
mod probe;
mod program;
mod setup;
mod strict;
mod threads;
mod timing;
mod trails;
mod vector;
mod wave;

use swell_isa::Target;
use swell_object::{CodeObject, Field, KernelDescriptor, LoadedKernel};

use self::machine::{Job, Machine};
pub use self::paths::check_paths;
pub(crate) use self::probe::Notes;
pub use self::probe::{Probe, Trial};
use self::program::{Program, Registers};
use self::setup::Setup;
use self::timing::Model;
pub use self::timing::{Delay, MatrixLoop, MatrixUse};
use crate::dispatch::{Dispatch, find_kernel};
use crate::memory::{Place, garbage_bytes};
use crate::{Device, HostCall, Launch, Options, Outcome};

/// Runs `launch` on the code object in `bytes`. An error is bad input or a faulting kernel.
pub fn emulate(bytes: &[u8], launch: &Launch, options: &Options) -> Result<Outcome, String> {
    let object = CodeObject::read(bytes)?;
    if options.strict {
        object.check_loadable()?;
    }
    let mut device = Device::default();
    let kernel = Kernel::new(&object, device.load(&object)?, &launch.kernel)?;
    device.launch(&kernel, launch, options, None)
}

/// A kernel of a loaded code object. It keeps what it has decoded from one launch to the next.
pub struct Kernel<'a> {
    pub loaded: &'a LoadedKernel,
    program: Program<'a>,
}

impl<'a> Kernel<'a> {
    /// `base` is what [`Device::load`] gave for `object`.
    pub fn new(object: &'a CodeObject<'a>, base: u64, name: &str) -> Result<Kernel<'a>, String> {
        let loaded = find_kernel(name, object.kernels.iter().map(|kernel| (&*kernel.metadata.name, kernel)))?;
        let target = target_of(object, &loaded.descriptor)?;
        let program = Program::new(object, Registers::of(&loaded.descriptor, &target), target, base);
        Ok(Kernel { loaded, program })
    }

    /// With the kernel's wave size.
    pub fn target(&self) -> Target {
        self.program.target
    }
}

pub(crate) fn run<'p>(
    Kernel { loaded: kernel, program }: &'p Kernel,
    launch: &'p Launch,
    options: &'p Options,
    device: &'p mut Device,
    host: Option<HostCall<'p>>,
) -> Result<Outcome, String> {
    let (target, global) = (program.target, &mut device.memory);
    let dispatch =
        Dispatch::new(launch, &setup::as_the_hardware_sees(kernel), target.max_lds_bytes(), global)?;
    let setup = Setup::new(program, kernel, launch, &dispatch, global)?;
    let model = options
        .timing
        .then(|| Model::new(&target, program.registers.total, dispatch.lds_bytes, setup.waves()));
    let lds = garbage_bytes(0..dispatch.lds_bytes as usize, 2).collect();
    let job = Job { program, launch, options, setup, lds, start_time: device.time };
    let mut machine = Machine::new(&job, model);
    let ended = threads::run_workgroups(&mut machine, &job, device, host);
    if let Some(notes) = &mut device.notes {
        notes.executed = machine.tally.executed;
    }
    ended?;
    device.time += machine.tally.executed;
    Ok(Outcome {
        buffers: dispatch.results(&mut device.memory),
        wave_instructions: machine.tally.counted,
        cycles: machine.model.map(Model::finish),
    })
}

fn target_of(object: &CodeObject, descriptor: &KernelDescriptor) -> Result<Target, String> {
    let target = Target::from_elf_flags(object.flags)
        .ok_or_else(|| format!("the code object is for an unknown GPU, number {:#x}", object.flags & 0xff))?
        .with_wave_size(if descriptor.has(Field::WAVEFRONT_SIZE32) { 32 } else { 64 });
    target
        .with_features(if descriptor.has(Field::WGP_MODE) { "" } else { "+cumode" })
        .and_then(|target| {
            target.with_features(if descriptor.has(Field::TG_SPLIT) { "+tgsplit" } else { "" })
        })
        .map_err(|error| error.0)
}

/// What one lane accessed.
#[derive(Clone, Copy)]
struct Touch {
    place: Place,
    bytes: usize,
}

#[cfg(test)]
mod tests;
