//! The GPU emulator and the IR interpreter.
//!
//! Internal to swell: this API may change in any release.
