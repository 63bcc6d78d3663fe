//! The language server.
//!
//! One thread owns the documents, finds the reader's errors and answers requests. Each document has a
//! builder on another thread, whose work an edit cancels. A request that needs a build waits for it.
//!
//! Internal to swell: this API may change in any release.

mod builder;
mod document;
mod hover;
mod lenses;
mod names;
mod requests;
mod server;
mod text;

use std::path::Path;

use swell_driver::{Options, Source};

pub use server::serve;

/// For a file that names no GPU, when the options name none either.
pub const DEFAULT_GPU: &str = "gfx1100";

/// Types and constants may nest a thousand deep. Untouched stack costs no memory.
const STACK_BYTES: usize = 256 << 20;

/// How to build a document.
pub struct Setup {
    pub options: Options,
    pub load: Box<Load>,
}

/// Gives the sources for a path and its text, that of the path first. For `.cl` and `.hip` it runs a front end.
pub type Load = dyn Fn(&Path, Vec<u8>, &Options) -> Result<Vec<Source>, String> + Send + Sync;
