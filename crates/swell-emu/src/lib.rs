//! The GPU emulator and the IR interpreter, which share launches, memory and float rules.
//!
//! Internal to swell: this API may change in any release.

mod alu;
mod atomic;
mod buffer;
mod crosslane;
mod dispatch;
mod float;
mod gpu;
mod launch;
mod matrix;
mod memory;

pub use gpu::emulate;
pub use launch::{Arg, Array, Expectation, Launch, Outcome};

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
}

impl Options {
    pub const DEFAULT_MAX_INSTRUCTIONS: u64 = 100_000_000;
}

impl Default for Options {
    fn default() -> Options {
        let max_instructions = Options::DEFAULT_MAX_INSTRUCTIONS;
        Options { max_instructions, strict: true, races: false, seed: 0, timing: false, trace: false }
    }
}

/// Why an instruction cannot go on, and in which lane, if one is to blame.
#[derive(Debug)]
struct Fault {
    lane: Option<usize>,
    reason: String,
}

impl Fault {
    fn in_lane(lane: usize) -> impl Fn(String) -> Fault {
        move |reason| Fault { lane: Some(lane), reason }
    }
}

impl<T: Into<String>> From<T> for Fault {
    fn from(reason: T) -> Fault {
        Fault { lane: None, reason: reason.into() }
    }
}
