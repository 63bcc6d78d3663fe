//! Builds from files: once, on every save, or in a daemon.
//!
//! Internal to swell: this API may change in any release.

mod client;
mod daemon;
mod files;
mod monitor;
mod output;
mod protocol;
mod sessions;
mod stamp;
mod supervisor;
mod watch;

pub use client::{Client, Content, default_daemon};
pub use daemon::{Limits, serve};
pub use files::*;
pub use output::{check_outputs, folder_of, protect_input, write_output};
pub use protocol::{Reply, SessionStatus, Status};
pub use stamp::Stamp;
pub use supervisor::supervise;
pub use watch::{Loaded, watch};

/// Two builds of swell with the same version give the same output.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_HASH"));
