//! What to compile, and how.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// Such as `gfx1100`. Without it, the IR must name its GPU.
    pub gpu: Option<String>,
    /// Such as `+wavefrontsize64,+cumode`. They override the IR's.
    pub features: String,
    pub level: Level,
    pub emit: Emit,
    /// Zero uses all cores.
    pub threads: usize,
    /// Treats hidden functions as internal, as a linker does, so that unused ones are dropped.
    #[serde(default)]
    pub internalize: bool,
    #[serde(default)]
    pub budgets: Budgets,
    /// Runs the back end's checkers, which is slower. What they find is a bug in swell.
    #[serde(default)]
    pub verify: bool,
}

/// Limits for every kernel. The compiler works within them, and fails the build where it cannot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Budgets {
    /// AGPRs count too.
    pub max_vgprs: Option<u32>,
    /// In waves for each SIMD.
    pub min_occupancy: Option<u32>,
    pub no_spills: bool,
    /// For each lane.
    pub max_scratch_bytes: Option<u32>,
}

/// How hard to optimize, and for what.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Level {
    O0,
    O1,
    O2,
    #[default]
    O3,
    Os,
    Oz,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Emit {
    /// A linked code object, ready to load.
    #[default]
    Hsaco,
    /// A relocatable object.
    Object,
    Assembly,
    /// The optimized IR as text. It carries the names of values, so it is never built incrementally.
    Llvm,
}

/// One module of IR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) bytes: Arc<Vec<u8>>,
    pub(crate) is_library: bool,
}

impl Source {
    /// `name` is what diagnostics call it.
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Source {
        Source { name: name.into(), bytes: Arc::new(bytes.into()), is_library: false }
    }

    /// A module of which only what the others use is linked in.
    pub fn library(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Source {
        Source { is_library: true, ..Source::new(name, bytes) }
    }
}

impl From<Level> for swell_pass::Level {
    fn from(level: Level) -> Self {
        swell_pass::Level::ALL[level as usize]
    }
}
