//! Passes that reshape control flow.

mod calls;
mod control_height;
mod simplify;
mod speculative_execution;
mod tail_calls;
#[cfg(test)]
mod tests;
mod thread;

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
    Pass::function("simplifycfg", "SimplifyCFGPass", simplify::run)
        .does("Merges blocks, joins conditions and turns short branches into selects.")
        .omits("Lookup tables in memory; `no-keep-loops`; speculating loads and stores.")
        .idempotent(),
    Pass::function("jump-threading", "JumpThreadingPass", thread::run)
        .does("Sends an edge past a block whose branch it decides, where no branch can diverge.")
        .omits("Ranges of values; loads."),
    Pass::function("speculative-execution", "SpeculativeExecutionPass", speculative_execution::run)
        .does("Lifts a few cheap instructions out of a short `if`.")
        .omits("Branches with two sides."),
    Pass::function("tailcallelim", "TailCallElimPass", tail_calls::run)
        .does("Marks tail calls, and turns tail recursion into a loop.")
        .omits("Accumulators; functions with stack slots.")
        .idempotent(),
    Pass::function("callsite-splitting", "CallSiteSplittingPass", calls::split_call_sites)
        .does("Copies a call onto two edges that give it different constants.")
        .omits("Facts from the branches' conditions."),
    Pass::function("libcalls-shrinkwrap", "LibCallsShrinkWrapPass", calls::shrink_wrap)
        .does("Runs an unused maths call only where it would set `errno`.")
        .omits("Errors of range; `pow`.")
        .idempotent(),
    Pass::function("chr", "ControlHeightReductionPass", control_height::run)
        .does("Guards a copy without branches of a run of `if`s that a profile shows to be biased.")
        .omits("Selects; nested regions."),
];
