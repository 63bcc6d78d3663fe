//! Machine IR and its passes, from IR to encoded bytes.
//!
//! Internal to swell: this API may change in any release.

pub mod abi;
pub mod mir;
