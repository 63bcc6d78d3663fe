//! Builds from files: once, on every save, or in a daemon.
//!
//! Internal to swell: this API may change in any release.

mod client;
mod daemon;
mod files;
mod protocol;
mod sessions;
mod watch;

pub use client::Client;
pub use daemon::{Limits, serve};
pub use files::*;
pub use protocol::{Reply, SessionStatus, Status};
pub use watch::watch;
