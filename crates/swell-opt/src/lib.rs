//! Every pass from IR to IR, and the pipelines that they form.
//!
//! Each folder's `PASSES` table registers its passes.
//!
//! Internal to swell: this API may change in any release.

pub mod amdgpu;
pub mod cfg;
pub mod inspect;
pub mod ipo;
pub mod loops;
pub mod lower;
pub mod memory;
mod pipelines;
#[cfg(test)]
mod registry_tests;
pub mod scalar;
#[cfg(test)]
pub mod testing;
pub mod utils;
pub mod vector;

pub use pipelines::*;
use swell_pass::Pass;
#[cfg(debug_assertions)]
pub use utils::rules::census::rules_fired;

/// The registry, by topic.
pub const PASSES: &[(&str, &[Pass])] = &[
    ("Values", scalar::PASSES),
    ("Control flow", cfg::PASSES),
    ("Memory", memory::PASSES),
    ("Loops", loops::PASSES),
    ("Vectors", vector::PASSES),
    ("Across functions", ipo::PASSES),
    ("AMDGPU", amdgpu::PASSES),
    ("Lowering", lower::PASSES),
    ("Inspection", inspect::PASSES),
];
