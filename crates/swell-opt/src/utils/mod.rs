//! Transformations that several passes share.

pub mod edges;
pub mod loop_form;
pub mod ssa;
