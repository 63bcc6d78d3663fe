//! Runs a kernel on trial, to learn what a launch reaches and what it lacks.

use rustc_hash::FxHashSet;
use swell_object::CodeObject;

use super::{Kernel, paths};
use crate::{Device, Launch, Options, Outcome};

pub struct Probe<'a> {
    object: &'a CodeObject<'a>,
    pub kernel: Kernel<'a>,
}

pub struct Trial {
    pub outcome: Result<Outcome, String>,
    /// The addresses of the instructions that ran with some lane on, of those that `wave_instructions` counts.
    pub reached: FxHashSet<u64>,
    pub executed: u64,
    /// If a buffer was too small: its place in the outcome's, and the size that it would have needed.
    pub overrun: Option<(usize, u64)>,
}

/// What a device notes during a trial.
#[derive(Default)]
pub(crate) struct Notes {
    pub reached: FxHashSet<u64>,
    pub executed: u64,
}

impl<'a> Probe<'a> {
    pub fn new(object: &'a CodeObject<'a>, name: &str) -> Result<Probe<'a>, String> {
        Ok(Probe { object, kernel: Kernel::new(object, Device::default().load(object)?, name)? })
    }

    /// How many instructions a trial could reach at most, with those of the kernel's callees.
    pub fn instructions(&self) -> Result<usize, String> {
        paths::count_reachable(&self.kernel.program, self.kernel.loaded.entry())
    }

    /// Each trial has a new device, which loads the object at the same address.
    pub fn run(&self, launch: &Launch, options: &Options) -> Trial {
        let mut device = Device { notes: Some(Notes::default()), ..Device::default() };
        let options = Options { threads: 1, ..*options };
        let outcome =
            device.load(self.object).and_then(|_| device.launch(&self.kernel, launch, &options, None));
        let overrun = device.memory.overrun.take().filter(|_| outcome.is_err()).and_then(|(name, bytes)| {
            let buffers = launch.args.len() + launch.memory.len();
            Some(((0..buffers).find(|&index| launch.buffer_name(index) == name)?, bytes))
        });
        let Notes { reached, executed } = device.notes.unwrap_or_default();
        Trial { outcome, reached, executed, overrun }
    }
}
