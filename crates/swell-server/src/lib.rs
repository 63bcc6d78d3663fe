//! Builds from files: once, on every save, or in a daemon.
//!
//! Internal to swell: this API may change in any release.

mod files;

pub use files::*;
