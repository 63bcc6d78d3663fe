//! The GPU emulator and the IR interpreter, which share launches, memory and float rules.
//!
//! Internal to swell: this API may change in any release.

mod alu;
mod atomic;
mod buffer;
mod crosslane;
mod device;
mod dispatch;
mod draft;
mod float;
mod gpu;
mod ir;
mod launch;
mod matrix;
mod memory;
mod narrow;
mod simd;
mod texture;
mod transpose;

use std::sync::atomic::{AtomicBool, Ordering};

pub use device::{Device, HostCall, Storage};
pub use gpu::{Delay, Kernel, MatrixLoop, MatrixUse, Probe, Trial, check_paths, emulate};
pub use ir::{Element, Observation, interpret, observe};
pub use launch::{Arg, Array, Expectation, Launch, Outcome};
pub use texture::{describe_image, describe_sampler};

/// How to run a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Stops the kernel once its waves have executed this many instructions.
    pub max_instructions: u64,
    /// Checks waits, hazards and the stores that cross a barrier.
    pub strict: bool,
    /// Reports races between waves on LDS.
    pub races: bool,
    /// Chooses the order of waves. With 0 they take turns.
    pub seed: u64,
    /// Runs the timing model.
    pub timing: bool,
    /// Prints each instruction and its results on standard error.
    pub trace: bool,
    /// Hears how many workgroups are done, and how many there are.
    pub progress: fn(u64, u64),
    /// How many threads may emulate workgroups; 0 for one on each core. No result depends on it.
    pub threads: usize,
    /// Ends the run with an error soon after it is set.
    pub stop: Option<&'static AtomicBool>,
}

impl Options {
    pub const DEFAULT_MAX_INSTRUCTIONS: u64 = 100_000_000;

    #[inline]
    fn count_instruction(&self, executed: &mut u64) -> Result<(), String> {
        if *executed == self.max_instructions {
            return Err(format!(
                "it has not ended after {executed} instructions; --max-instructions raises the limit"
            ));
        }
        *executed += 1;
        Ok(())
    }

    fn check_stop(&self, launch: &Launch) -> Result<(), String> {
        if self.stop.is_some_and(|stop| stop.load(Ordering::Relaxed)) {
            return Err(format!("kernel `{}` was stopped", launch.kernel));
        }
        Ok(())
    }

    /// Orders the waves for a round of turns, and gives the instructions of each turn. Turns end so
    /// that one wave may spin on another's result.
    fn next_round<T>(&self, waves: &mut [T], random: &mut fastrand::Rng) -> u32 {
        if self.seed == 0 {
            return 4096;
        }
        random.shuffle(waves);
        1 << random.u32(..12)
    }
}

impl Default for Options {
    fn default() -> Options {
        let max_instructions = Options::DEFAULT_MAX_INSTRUCTIONS;
        Options {
            max_instructions,
            strict: true,
            races: false,
            seed: 0,
            timing: false,
            trace: false,
            progress: |_, _| {},
            threads: 0,
            stop: None,
        }
    }
}

/// Why an instruction cannot go on, and in which lane, if one is to blame.
#[derive(Debug)]
struct Fault {
    lane: Option<usize>,
    reason: String,
}

impl Fault {
    fn describe(
        &self,
        launch: &Launch,
        place: &str,
        workgroup: [u32; 3],
        wave: usize,
        work_item: usize,
    ) -> String {
        let [id, workgroup] =
            [dispatch::coordinates(work_item as u64, launch.block), workgroup].map(|[x, y, z]| (x, y, z));
        let (kernel, reason) = (&launch.kernel, &self.reason);
        format!(
            "kernel `{kernel}` faults: {reason}\n  at {place}\n  in work-item {id:?} of workgroup {workgroup:?}, wave {wave}"
        )
    }

    fn in_lane(lane: usize) -> impl Fn(String) -> Fault {
        move |reason| Fault { lane: Some(lane), reason }
    }
}

impl<T: Into<String>> From<T> for Fault {
    fn from(reason: T) -> Fault {
        Fault { lane: None, reason: reason.into() }
    }
}

/// The values of the active lanes for a trace; just one if they are all the same.
fn lane_list(values: Vec<String>) -> String {
    let shown =
        if values.iter().all(|value| *value == values[0]) { values.len().min(1) } else { values.len() };
    format!("[{}]", values[..shown].join(" "))
}

fn trace(line: String) {
    // A reader that has seen enough may close the pipe.
    _ = std::io::Write::write_all(&mut std::io::stderr(), (line + "\n").as_bytes());
}
