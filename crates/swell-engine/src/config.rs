//! What stays the same for the life of an engine.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use swell_ir::Diagnostic;
use swell_isa::Target;
use swell_pass::{Export, Instruments, Level, Outcome, Pipeline, Setup, Unit};

pub struct Config {
    pub pipeline: Arc<Pipeline>,
    pub target: Target,
    pub level: Level,
    /// What each function goes through after the pipeline. `None` stops at IR.
    pub generator: Option<Generator>,
    /// Whether there will be another run. If not, each result is dropped once the next layer has used it.
    pub remembers: bool,
    pub archive: Option<Box<dyn Archive>>,
    pub wants_remarks: bool,
    /// A watched run takes one thread, so that its output comes in a fixed order.
    pub instruments: Option<Arc<Instruments>>,
    pub cancelled: Arc<AtomicBool>,
    pub progress: Option<Progress>,
}

/// What a [`Generator`] makes of a function. The engine only keeps it.
pub type Code = Arc<dyn Any + Send + Sync>;

pub type Generator = Box<dyn Fn(&Unit, Setup) -> Result<Code, Diagnostic> + Send + Sync>;

/// Hears how far a build has come, as a part of a whole. Any thread may call it.
pub type Progress = fn(u64, u64);

/// The result of one unit of work.
#[derive(Default)]
pub struct Product {
    /// Of code generation, only the messages.
    pub outcome: Outcome,
    pub code: Option<Code>,
}

/// Keeps products beyond the life of an engine.
pub trait Archive: Send + Sync {
    /// What `work` gives, which depends only on the configuration and the other arguments. `step` is that of
    /// a stage, or `None` for code generation.
    fn recall_or(
        &self,
        step: Option<usize>,
        unit: &Unit,
        callees: &[Export],
        work: &dyn Fn() -> Product,
    ) -> Product;

    /// Called before each run.
    fn start_run(&self);
}

impl Config {
    /// For one run of no passes.
    pub fn new(target: Target) -> Config {
        Config {
            pipeline: Arc::default(),
            target,
            level: Level::default(),
            generator: None,
            remembers: false,
            archive: None,
            wants_remarks: false,
            instruments: None,
            cancelled: Arc::default(),
            progress: None,
        }
    }
}
