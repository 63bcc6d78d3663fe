//! A HIP runtime on the emulator.
//!
//! The program loads a small stand-in for `libamdhip64` (`library/`), which passes each call over a socket to
//! the process that started it. So the emulator is compiled once, the `swell` binary alone holds all that is
//! needed, and neither process can damage the other's memory.
//!
//! Internal to swell: this API may change in any release.

mod api;
mod calls;
mod client;
mod error;
mod exec;
mod image;
mod runtime;
mod services;
mod shared;

pub use exec::exec;
pub use services::{Module, Output, Services};

/// The stand-in, as a shared library. Empty where HIP programs do not run.
pub const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.so"));

/// How to run a program.
#[derive(Clone, Copy)]
pub struct Settings {
    /// By default, the first that the program has code for.
    pub gpu: Option<swell_isa::Target>,
    pub compute_units: u32,
    /// For each launch.
    pub emulation: swell_emu::Options,
    /// Whether a fault only fails its launch, where it would end the program.
    pub keep_going: bool,
    /// Gives a kernel's name in the source.
    pub demangle: fn(&str) -> String,
}
