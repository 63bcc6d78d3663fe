//! The HSA code object: kernel descriptors, the metadata note and ELF.
//!
//! Internal to swell: this API may change in any release.

mod assemble;
mod bundle;
mod calls;
mod descriptor;
mod directives;
mod embedded;
mod lines;
mod merge;
mod metadata;
mod model;
mod occupancy;
mod read;
mod write;

pub use assemble::{AssemblyError, assemble};
pub use bundle::{Bundle, BundleError, offload_bundle};
pub use calls::{ASSUMED_STACK_BYTES, Calls};
pub use descriptor::{Field, KernelDescriptor};
pub use directives::special_sgprs;
pub use embedded::{DeviceCode, find_device_code, may_hold_device_code};
pub use metadata::{Argument, KernelMetadata, Metadata, ValueKind};
pub use model::{
    Binding, Object, Relocation, RelocationKind, Section, SectionKind, Symbol, SymbolKind, Visibility,
};
pub use occupancy::{NextStep, Occupancy, Resource, Saving};
pub use read::{CodeObject, FunctionSymbol, LoadRelocation, LoadedKernel, Segment};

const NT_AMDGPU_METADATA: u32 = 32;
const R_AMDGPU_RELATIVE64: u32 = 13;
