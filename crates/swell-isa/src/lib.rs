//! AMD GPU targets, their opcode table, and its encoder, decoder and assembly text.
//!
//! Internal to swell: this API may change in any release.
