//! Transformations that several passes share.

pub mod branches;
pub mod calls;
pub mod classes;
pub mod conditions;
pub mod cost;
pub mod dead;
pub mod edges;
#[cfg(test)]
pub(crate) mod evaluate;
pub mod fold;
pub mod guards;
pub mod inline;
pub mod loop_form;
pub mod merge;
pub mod pattern;
pub mod poison;
pub mod polls;
pub(crate) mod rules;
pub mod scopes;
pub mod simplify;
pub mod ssa;
pub mod translate;
