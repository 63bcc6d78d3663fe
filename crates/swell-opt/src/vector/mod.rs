//! Passes that make and simplify vector operations.

mod combine;
mod slp;
#[cfg(test)]
mod tests;

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
    Pass::function("vector-combine", "VectorCombinePass", combine::run)
        .does("Loads and computes a single lane as a scalar.")
        .omits("Moving shuffles."),
    Pass::function("slp-vectorizer", "SLPVectorizerPass", slp::run)
        .does("Packs pairs of 16-bit operations.")
        .omits("Wider types; reductions."),
];
