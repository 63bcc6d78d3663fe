//! Passes on loops.

mod carried_loads;
mod distribute;
mod hints;
mod licm;
mod remainder;
mod shape;
mod trips;
mod unroll;
mod vectorize;

use crate::utils::loop_form::{form_lcssa, simplify_loops};

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
    Pass::function("loop-simplify", "LoopSimplifyPass", |body, cx| simplify_loops(body, cx.analyses))
        .does("Gives each loop a preheader, one latch and exits of its own.")
        .omits("It does not split loops that share a header.")
        .idempotent(),
    Pass::function("lcssa", "LCSSAPass", |body, cx| form_lcssa(body, cx.analyses))
        .does("Makes every value leave its loop through a phi.")
        .idempotent(),
    Pass::on_loops("licm", "LICMPass", licm::run)
        .does("Hoists invariant computations and loads, sinks what only an exit needs, and keeps memory in registers.")
        .omits("Hoisting calls that read memory; regrouping sums to make part of them invariant."),
    Pass::on_loops("loop-unroll-full", "LoopFullUnrollPass", unroll::run_full)
        .does("Replaces a loop of few iterations by copies of its body.")
        .omits("Peeling."),
    Pass::function("loop-unroll", "LoopUnrollPass", unroll::run)
        .does("Unrolls loops in full, in part, or with a remainder loop, by their size and their pragmas.")
        .omits("Peeling; remainder loops for steps that are not constants."),
    Pass::function("loop-load-elim", "LoopLoadEliminationPass", carried_loads::run)
        .does("Carries a stored value to the next iteration's load in a phi.")
        .omits("Checks for overlap at run time.")
        .idempotent(),
    Pass::function("loop-distribute", "LoopDistributePass", distribute::run)
        .does("Splits a recurrence through memory off a loop that asks for it.")
        .omits("Loops of several blocks; more than two parts; checks for overlap at run time."),
    Pass::function("loop-vectorize", "LoopVectorizePass", vectorize::run)
        .does("Runs several iterations at once in vectors, in a loop that asks for it.")
        .omits("Loops of several blocks or with results; gathers; interleaving; checks for overlap at run time."),
];
