//! The swell compiler as a library: LLVM IR in, AMD GPU code objects out.
//!
//! A [`Session`] remembers its last build, and compiles again only what an edit has touched. The
//! output is always that of a clean build, whatever came before and however many threads work.

mod budgets;
mod built;
#[doc(hidden)]
pub mod inspect;
mod options;
mod output;
mod read;
mod report;
mod retarget;
mod session;
mod store;
mod target;
mod threads;
#[doc(hidden)]
pub mod tools;

pub use options::{Budgets, Emit, Level, Options, Source};
pub use report::{Build, Diagnostic, Error, Kernel, Redone, Severity, Stats};
pub use session::{Canceller, Session};
