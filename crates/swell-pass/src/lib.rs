//! Passes, pipelines and their instrumentation.
//!
//! Internal to swell: this API may change in any release.

mod context;
mod pass;

pub use context::*;
pub use pass::*;
