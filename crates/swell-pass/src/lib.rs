//! Passes, pipelines and their instrumentation.
//!
//! A pipeline alternates between module passes and stages. A stage runs on each function, or on each
//! component of the call graph, as a pure function of a [`Unit`]. That is what the engine memoizes.
//!
//! Internal to swell: this API may change in any release.

pub mod atomics;
mod context;
mod graph;
mod instruments;
mod journal;
mod module;
mod parse;
mod pass;
mod pipeline;
mod stage;
mod subject;
mod unit;

pub use context::*;
pub use graph::*;
pub use instruments::*;
pub use journal::Journal;
pub use module::*;
pub use parse::*;
pub use pass::*;
pub use pipeline::*;
pub use stage::*;

pub use unit::*;
