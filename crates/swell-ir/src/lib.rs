//! Types, constants, function bodies and modules, with their verifier and printer.
//!
//! Internal to swell: this API may change in any release.
