//! Machine IR and its passes, from IR to encoded bytes.
//!
//! Internal to swell: this API may change in any release.

pub mod abi;
mod analyses;
mod assembly;
mod branches;
mod budget;
mod canonicalize;
mod compile;
mod dead_code;
pub mod divergence;
pub mod emit;
mod exec;
mod frame;
mod layout;
pub mod link;
mod liveness;
pub mod mir;
mod pack_floats;
mod pipeline;
mod pressure;
mod regalloc;
mod schedule;
mod select;
mod sides;
#[cfg(test)]
mod tests;
pub mod text;
mod verify;
mod whole_wave;

pub use compile::{compile_function, observe_function};
pub use pipeline::{MACHINE_PASSES, MachinePass, Options};
pub use regalloc::{Observed, Pressure, Spill};
pub use verify::verify;
