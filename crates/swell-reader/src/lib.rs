//! Reads LLVM IR and links modules.
//!
//! Internal to swell: this API may change in any release.
