//! The HSA code object: kernel descriptors, the metadata note and ELF.
//!
//! Internal to swell: this API may change in any release.

mod descriptor;
mod metadata;
mod read;

pub use descriptor::{Field, KernelDescriptor};
pub use metadata::{Argument, KernelMetadata, Metadata, ValueKind};
pub use read::{CodeObject, FunctionSymbol, LoadRelocation, LoadedKernel, Segment};
