//! What `swell opt` and `swell llc` need beyond [`Options`]. It may change in any release.

use std::sync::Arc;

pub use swell_codegen::MACHINE_PASSES;
pub use swell_opt::{Extensions, parse_pipeline};
pub use swell_pass::{ChangeStyle, Instruments, Remark, Watch, current_work};

use crate::{Emit, Options};

/// Says whether a pass's remarks of one kind are wanted.
pub type RemarkFilter = Arc<dyn Fn(Remark, &str) -> bool + Send + Sync>;

/// All that a session is to do.
#[derive(Clone, Default)]
pub struct Recipe {
    pub options: Options,
    pub passes: String,
    pub extensions: Extensions,
    /// Reads every function and keeps every name, and takes IR for any target.
    pub verbatim: bool,
    /// Replaces the module's triple.
    pub triple: Option<String>,
    /// For when neither the options nor the IR name a GPU.
    pub fallback_gpu: Option<&'static str>,
    /// A watched run takes one thread, so that its output comes in a fixed order.
    pub instruments: Option<Arc<Instruments>>,
    /// Verifies machine IR after each pass.
    pub verify_machine_code: bool,
    pub remarks: Option<RemarkFilter>,
}

impl Recipe {
    /// What `swell build` does.
    pub fn build(options: Options) -> Recipe {
        let level = options.level;
        let codegen = if options.emit == Emit::Llvm { String::new() } else { format!(",codegen<{level:?}>") };
        let passes = format!("whole-program<{level:?}>,default<{level:?}>{codegen}");
        Recipe { options, passes, ..Recipe::default() }
    }

    pub fn generates(&self) -> bool {
        self.options.emit != Emit::Llvm
    }
}
