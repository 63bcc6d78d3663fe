//! The IR interpreter: runs a kernel's IR wave by wave, and stops at undefined behaviour.
//!
//! It computes every operation itself, so that it can judge the optimizer's constant folder.

mod access;
mod amdgpu;
mod arithmetic;
mod cell;
mod control;
mod convergent;
mod environment;
mod freedom;
mod generic;
mod image;
mod ledger;
mod matrix;
mod observe;
mod rare;
mod texels;
mod transfers;

use swell_ir::{FunctionPrinter, Module};
use swell_isa::Target;

use self::control::{Frame, State, Wave};
use self::image::Image;
use self::observe::Observer;
pub use self::observe::{Element, Observation, observe};
use crate::alu::{Lanes, lanes_of};
use crate::dispatch::{Dispatch, cells, coordinates, find_kernel};
use crate::memory::{GlobalMemory, garbage_bytes};
use crate::{Fault, Launch, Options, Outcome};

/// Runs `launch` on a verified module. An error is bad input or undefined behaviour.
pub fn interpret(
    module: &Module,
    target: Target,
    launch: &Launch,
    options: &Options,
) -> Result<Outcome, String> {
    run(module, target, launch, options, None)
}

fn run(
    module: &Module,
    target: Target,
    launch: &Launch,
    options: &Options,
    mut observer: Option<&mut Observer>,
) -> Result<Outcome, String> {
    let kernels =
        module.functions.values().filter(|function| function.header.is_kernel() && function.body.is_some());
    let kernel =
        find_kernel(&launch.kernel, kernels.map(|function| (function.header.name().as_str(), function)))?;

    let mut global = GlobalMemory::default();
    let image = Image::load(module, &mut global, observer.as_ref().map(|observer| observer.variant))?;
    if let Some(observer) = &mut observer {
        observer.ledger.pages.undefined.clone_from(&image.undefined);
    }
    let (metadata, hidden_offset) = image.describe_kernel(&kernel.header);
    // The gaps between variables take room that compiled code does not need.
    let dispatch = Dispatch::new(launch, &metadata, target.max_lds_bytes() + image.lds_bytes, &mut global)?;
    let mut machine = Machine {
        image: &image,
        dispatch: &dispatch,
        target,
        launch,
        options,
        hidden_address: dispatch.kernarg_address + hidden_offset,
        global,
        lds: Vec::new(),
        workgroup: [0; 3],
        lanes: Lanes::default(),
        executed: 0,
        observer,
    };
    let code = image.code(kernel.header.name())?;
    let arguments = machine.kernel_arguments(&kernel.header, &metadata);
    let (lanes, work_items) = (target.wave_size() as usize, cells(launch.block) as usize);
    let mut random = fastrand::Rng::with_seed(options.seed);
    for index in 0..cells(launch.grid) {
        (options.progress)(index, cells(launch.grid));
        machine.workgroup = coordinates(index, launch.grid);
        machine.lds = garbage_bytes(0..dispatch.lds_bytes as usize, 3).collect();
        let wave =
            |index: usize| Wave::new(index, lanes, (work_items - index * lanes).min(lanes), code, &arguments);
        if let Some(observer) = &mut machine.observer {
            observer.ledger.start_workgroup(index, work_items, lanes);
        }
        let ended = machine.run_workgroup((0..work_items.div_ceil(lanes)).map(wave).collect(), &mut random);
        if let Some(observer) = &mut machine.observer {
            (observer.executed, observer.addresses) = (machine.executed, dispatch.buffers.clone());
        }
        ended?;
    }
    Ok(Outcome {
        buffers: dispatch.results(&mut machine.global),
        wave_instructions: machine.executed,
        cycles: None,
    })
}

struct Machine<'m> {
    image: &'m Image<'m>,
    dispatch: &'m Dispatch,
    target: Target,
    launch: &'m Launch,
    options: &'m Options,
    hidden_address: u64,
    global: GlobalMemory,
    lds: Vec<u8>,
    workgroup: [u32; 3],
    lanes: Lanes,
    executed: u64,
    observer: Option<&'m mut Observer>,
}

impl<'m> Machine<'m> {
    fn run_workgroup(&mut self, mut waves: Vec<Wave<'m>>, random: &mut fastrand::Rng) -> Result<(), String> {
        while !waves.is_empty() {
            let turn = self.options.next_round(&mut waves, random);
            for wave in &mut waves {
                self.options.check_stop(self.launch)?;
                for _ in 0..turn {
                    if wave.state != State::Running {
                        break;
                    }
                    self.step(wave).map_err(|fault| self.describe(fault, wave))?;
                }
            }
            waves.retain(|wave| wave.state != State::Ended);
            if waves.iter().all(|wave| wave.signalled) {
                waves.iter_mut().for_each(|wave| (wave.signalled, wave.state) = (false, State::Running));
            }
        }
        Ok(())
    }

    fn describe(&self, fault: Fault, wave: &Wave) -> String {
        let frame = wave.frame();
        let lane = fault.lane.or_else(|| lanes_of(frame.active).next()).unwrap_or(0);
        let place = format!("@{}: {}", frame.code.function.header.name(), frame.describe_inst());
        fault.describe(self.launch, &place, self.workgroup, wave.index, wave.index * wave.lanes + lane)
    }
}

fn unsupported(intrinsic: swell_ir::Intrinsic) -> String {
    format!("the interpreter does not have `llvm.{}`", intrinsic.name())
}

impl Frame<'_> {
    /// The current instruction, on one line.
    fn describe_inst(&self) -> String {
        let printer = FunctionPrinter::new(
            &self.code.function.header,
            self.code.body,
            self.code.function.source.as_deref(),
        );
        printer.inst(self.inst).to_string().lines().map(str::trim).collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests;
