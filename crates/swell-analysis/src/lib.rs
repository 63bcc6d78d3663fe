//! Analyses as plain functions, and the queries that memoize them.
//!
//! Internal to swell: this API may change in any release.
