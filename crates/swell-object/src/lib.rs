//! The HSA code object: kernel descriptors, the metadata note and ELF.
//!
//! Internal to swell: this API may change in any release.
