//! Analyses as plain functions, and the queries that memoize them.
//!
//! Internal to swell: this API may change in any release.

mod alias;
mod bits;
mod demanded;
mod gep;

pub use alias::*;
pub use bits::*;
pub use demanded::*;
pub use gep::*;
mod dominators;
mod evolution;
mod graph;
mod loop_accesses;
mod loops;
mod memory_ssa;
mod queries;
mod reaching;
mod uniformity;

pub use dominators::*;
pub use evolution::*;
pub use graph::*;
pub use loop_accesses::*;
pub use loops::*;
pub use memory_ssa::*;
pub use queries::*;
pub use reaching::*;
pub use uniformity::*;
