//! Analyses as plain functions, and the queries that memoize them.
//!
//! Internal to swell: this API may change in any release.

mod bits;
mod gep;

pub use bits::*;
pub use gep::*;
