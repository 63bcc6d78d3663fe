//! Passes, pipelines and their instrumentation.
//!
//! Internal to swell: this API may change in any release.
