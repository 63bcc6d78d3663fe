//! Reads LLVM IR and links modules.
//!
//! Opening a [`Unit`] reads all of a module but its function bodies. Each body is read on demand,
//! from any thread, and comes verified and sealed. Older and looser spellings are upgraded on the way.
//!
//! Internal to swell: this API may change in any release.

mod assemble;
mod bitcode;
mod check;
mod layout;
mod link;
mod nodes;
mod text;
mod unit;
mod upgrade;

use swell_ir::{Diagnostic, Module};

pub use crate::bitcode::write_bitcode;
pub use crate::check::Checker;
pub use crate::link::{Error, Input, Program, Role, device_libraries};
pub use crate::text::{Mention, Namespace, mentions};
pub use crate::unit::{Options, Unit};

/// Inputs must be smaller than this, so that offsets fit 32 bits with room to spare.
pub const MAX_INPUT_BYTES: usize = 1 << 31;

/// How deep types, constants and metadata may nest.
pub const MAX_DEPTH: u32 = 1000;

/// A check stops when it has found this many errors.
pub const MAX_ERRORS: usize = 20;

/// How many parts a type or a metadata node may have with all that it shares written out.
const MAX_WEIGHT: u32 = 1 << 20;

/// Boxed, so that the results of small functions stay small.
type Result<T> = std::result::Result<T, Box<Diagnostic>>;

/// Reads and verifies a whole module.
pub fn parse(text: &str) -> std::result::Result<Module, Diagnostic> {
    Unit::open(text.as_bytes().to_vec(), Options::default())?.to_module()
}
