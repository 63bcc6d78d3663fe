//! Transformations that several passes share.

pub mod edges;
pub mod loop_form;
pub mod ssa;
pub mod branches;
pub mod classes;
pub mod conditions;
pub mod dead;
#[cfg(test)]
pub(crate) mod evaluate;
pub mod fold;
pub mod merge;
pub mod pattern;
pub mod poison;
pub(crate) mod rules;
pub mod simplify;
