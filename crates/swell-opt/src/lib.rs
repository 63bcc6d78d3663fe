//! Every pass from IR to IR.
//!
//! Internal to swell: this API may change in any release.
