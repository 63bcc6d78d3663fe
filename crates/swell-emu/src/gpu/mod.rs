//! The emulator: runs a code object's kernel, one workgroup after another.
//!
//! The waves of a workgroup take turns. Every instruction takes effect at once; `strict` then checks
//! that the code would also have waited for that on hardware, and `timing` estimates for how long.

mod access;
mod control;
mod lanes;
mod paths;
mod program;
mod setup;
mod strict;
mod timing;
mod vector;
mod wave;

use swell_isa::{Opcode, Target, Unit};
use swell_object::{CodeObject, Field, KernelDescriptor, LoadedKernel};

pub use self::paths::check_paths;
use self::program::{Action, Program, Registers, Step};
use self::setup::Setup;
use self::strict::{Sharing, Watch};
use self::timing::{Event, Model};
use self::wave::{State, Wave};
use crate::alu::{Lanes, lanes_of};
use crate::dispatch::{Dispatch, cells, coordinates, find_kernel};
use crate::memory::{Memory, Place, Scratch, garbage_bytes};
use crate::{Device, Fault, HostCall, Launch, Options, Outcome};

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
    let mut machine = Machine {
        model: options
            .timing
            .then(|| Model::new(&program.target, program.registers.total, dispatch.lds_bytes, setup.waves())),
        program,
        launch,
        options,
        device,
        host,
        random: fastrand::Rng::with_seed(options.seed),
        lanes: Lanes::default(),
        touched: Vec::new(),
        executed: 0,
        wave_instructions: 0,
    };
    let lds: Vec<u8> = garbage_bytes(0..dispatch.lds_bytes as usize, 2).collect();
    for index in 0..cells(launch.grid) {
        (options.progress)(index, cells(launch.grid));
        let id = coordinates(index, launch.grid);
        let sharing = Sharing::new(&program.target, if options.races { lds.len() } else { 0 });
        let waves = (0..setup.waves()).map(|wave| Resident {
            wave: setup.wave(id, wave),
            scratch: Scratch::new(target.wave_size() as usize, setup.scratch_bytes),
            watch: options
                .strict
                .then(|| Watch::new(&program.target, program.registers.total, setup.waves() > 1)),
            events: Vec::new(),
        });
        machine.run_workgroup(Workgroup { id, lds: lds.clone(), sharing }, waves.collect())?;
    }
    Ok(Outcome {
        buffers: dispatch.results(&mut machine.device.memory),
        wave_instructions: machine.wave_instructions,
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

struct Machine<'p> {
    program: &'p Program<'p>,
    launch: &'p Launch,
    options: &'p Options,
    device: &'p mut Device,
    host: Option<HostCall<'p>>,
    random: fastrand::Rng,
    model: Option<Model<'p>>,
    lanes: Lanes,
    /// What the current instruction accessed.
    touched: Vec<Touch>,
    executed: u64,
    wave_instructions: u64,
}

struct Workgroup<'p> {
    id: [u32; 3],
    lds: Vec<u8>,
    sharing: Sharing<'p>,
}

/// A wave, with all that belongs to it.
struct Resident<'p> {
    wave: Wave,
    scratch: Scratch,
    watch: Option<Watch<'p>>,
    events: Vec<Event<'p>>,
}

#[derive(Clone, Copy)]
struct Touch {
    place: Place,
    bytes: usize,
}

impl<'p> Machine<'p> {
    fn run_workgroup(
        &mut self,
        mut group: Workgroup<'p>,
        mut waves: Vec<Resident<'p>>,
    ) -> Result<(), String> {
        let mut order: Vec<usize> = (0..waves.len()).collect();
        while waves.iter().any(|resident| resident.wave.state != State::Ended) {
            let turn = self.options.next_round(&mut order, &mut self.random);
            for &index in &order {
                self.run_turn(&mut group, &mut waves[index], turn)?;
            }
            let mut live = waves
                .iter_mut()
                .map(|resident| &mut resident.wave)
                .filter(|wave| wave.state != State::Ended)
                .collect::<Vec<_>>();
            if live.iter().all(|wave| wave.signalled) {
                group.sharing.pass_barrier();
                live.iter_mut().for_each(|wave| (wave.signalled, wave.state) = (false, State::Running));
            }
        }
        if let Some(model) = &mut self.model {
            model.add_workgroup(waves.into_iter().map(|resident| resident.events).collect());
        }
        Ok(())
    }

    fn run_turn(
        &mut self,
        group: &mut Workgroup<'p>,
        resident: &mut Resident<'p>,
        turn: u32,
    ) -> Result<(), String> {
        for _ in 0..turn {
            if resident.wave.state != State::Running {
                break;
            }
            let pc = resident.wave.pc;
            let step = self.program.step(pc).map_err(Fault::from);
            let result = step.and_then(|step| self.run_step(step, group, resident));
            result.map_err(|fault| self.describe(fault, pc, group, &resident.wave))?;
        }
        Ok(())
    }

    fn run_step(
        &mut self,
        step: &'p Step,
        group: &mut Workgroup<'p>,
        resident: &mut Resident<'p>,
    ) -> Result<(), Fault> {
        let Resident { wave, scratch, watch, events } = resident;
        self.options.count_instruction(&mut self.executed)?;
        self.wave_instructions += u64::from(step.is_counted);
        if let Some(watch) = watch {
            watch.before(step)?;
        }
        self.touched.clear();
        wave.pc += step.size;
        let (next, exec) = (wave.pc, wave.exec());
        let refuse =
            || format!("the emulator does not have `{}`", step.instruction().display(&self.program.target));
        match step.action.as_ref().ok_or_else(refuse)? {
            Action::Vector(first, second) => vector::execute(first, second.as_deref(), wave, &mut self.lanes),
            Action::Lanes(operation) => operation.execute(step.instruction(), wave),
            Action::Control(control) => {
                control.execute(step.instruction(), wave, &mut self.lanes, self.executed)?
            }
            Action::Access(access) => {
                let mut memory = Memory { global: &mut self.device.memory, lds: &mut group.lds, scratch };
                access.execute(step.instruction(), wave, &mut memory, &mut self.touched)?;
            }
        }
        if step.opcode() == Opcode::S_SLEEP
            && let Some(host) = &mut self.host
        {
            host(self.device)?;
        }
        if self.options.trace {
            self.trace(step, exec, group, wave);
        }
        group.sharing.access(step, wave.index, &self.touched, &group.lds)?;
        if let Some(watch) = watch {
            watch.after(step, wave.index, &self.touched, &mut group.sharing)?;
        }
        if self.model.is_some() {
            events.push(Event::new(step, &self.touched, wave.pc != next));
        }
        Ok(())
    }

    fn trace(&self, step: &Step, exec: u64, group: &Workgroup, wave: &Wave) {
        let [x, y, z] = group.id;
        let mut line = format!("[{x},{y},{z}/{}] {step}", wave.index);
        if matches!(step.unit, Unit::Valu | Unit::Vmem | Unit::Lds) {
            line += &format!("  exec={exec:x}");
        }
        for &reg in &step.writes {
            line += &if reg.is_scalar() {
                format!("  {reg}={:x}", wave.sgprs[usize::from(reg.0)])
            } else {
                let values = lanes_of(exec).map(|lane| format!("{:x}", wave.vgpr(reg, 0)[lane]));
                format!("  {reg}={}", crate::lane_list(values.collect()))
            };
        }
        crate::trace(line);
    }

    fn describe(&self, fault: Fault, pc: u64, group: &Workgroup, wave: &Wave) -> String {
        let lane = fault.lane.or_else(|| lanes_of(wave.exec()).next()).unwrap_or(0);
        let mut place = self.program.step(pc).map_or_else(|_| self.program.locate(pc), Step::to_string);
        for position in self.program.object.source_positions(pc.wrapping_sub(self.program.base)) {
            place += &format!("\n  from {position}");
        }
        fault.describe(self.launch, &place, group.id, wave.index, wave.index * wave.lanes + lane)
    }
}

#[cfg(test)]
mod tests;
