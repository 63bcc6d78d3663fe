//! The kernel ABI: where a kernel's arguments and implicit inputs arrive.
//!
//! It follows "Initial Kernel Execution State" and code object V5's arguments in LLVM's AMDGPUUsage.

mod arguments;
mod inputs;

pub use self::arguments::HIDDEN_ARGUMENTS;
pub use self::arguments::{ArgumentLayout, ArgumentSlot, HiddenArgument, hidden_offset};
pub use self::inputs::{Arrival, InputLayout, Inputs};

use serde::{Deserialize, Serialize};
use swell_ir::{Header, Switch};

/// What selection found that a kernel needs of its launch, its callees included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launch {
    pub inputs: Inputs,
    /// How many dwords from the start of the arguments arrive in SGPRs.
    pub preloaded: u16,
    /// The LDS variables of known size, padded to the alignment of any that follow.
    pub lds_bytes: u32,
    pub dynamic_lds: bool,
}

swell_ir::serialize_as_bits!(Inputs);

/// The most work-items that a workgroup running this function may have.
pub fn max_workgroup_size(header: &Header) -> u32 {
    header.settings().workgroup_size[1].filter(|max| (1..=1024).contains(max)).unwrap_or(1024)
}

/// A function's `!reqd_work_group_size` or `!work_group_size_hint`.
pub fn dimensions(header: &Header, kind: &str) -> Option<[u32; 3]> {
    let [x, y, z] = header.symbol.metadata.get(kind)?.operands() else { return None };
    Some([x.as_int()?, y.as_int()?, z.as_int()?].map(|size| size as u32))
}

/// The mode register's settings, which a kernel's descriptor fixes for all that it calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    /// Bit 0 keeps denormal inputs and bit 1 denormal results, as in the register.
    pub denormals_32: u8,
    pub denormals_16_64: u8,
    pub ieee: bool,
    pub dx10_clamp: bool,
}

impl FloatMode {
    pub fn of(header: &Header) -> FloatMode {
        let settings = header.settings();
        FloatMode {
            denormals_32: settings.denormals_f32.register_bits(),
            denormals_16_64: settings.denormals.register_bits(),
            ieee: !settings.has(Switch::NO_IEEE_MODE),
            dx10_clamp: !settings.has(Switch::NO_DX10_CLAMP),
        }
    }
}
