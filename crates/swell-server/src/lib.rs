//! Builds from files: once, on every save, or in a daemon.
//!
//! Internal to swell: this API may change in any release.

mod client;
mod daemon;
mod files;
mod protocol;
mod sessions;
mod watch;

pub use client::{Client, Content, default_daemon};
pub use daemon::{Limits, serve};
pub use files::*;
pub use protocol::{Reply, SessionStatus, Status};
pub use watch::{Loaded, watch};

/// Two builds of swell with the same version give the same output.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_HASH"));
