//! Passes on loops.

#[cfg(test)]
mod canonical_tests;
mod carried_loads;
mod deletion;
mod distribute;
mod expand;
mod float_counters;
mod hints;
mod idiom;
mod induction;
mod licm;
mod reduce;
mod remainder;
mod rotate;
mod shape;
mod sink;
mod tidy;
mod unfulfilled;
mod unroll;
mod unswitch;
mod vectorize;

use crate::utils::loop_form::{form_lcssa, simplify_loops};

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
Pass::function("transform-warning", "WarnMissedTransformationsPass", unfulfilled::run).does("Warns of loops whose metadata demands what has not been done."),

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
        .does("Replaces a loop of few iterations by copies of its body, or peels a first iteration that is special.")
        .omits("Peeling more than one iteration, or the last."),
    Pass::function("loop-unroll", "LoopUnrollPass", unroll::run)
        .does("Unrolls loops in full, in part, or with a remainder loop, by their size and their pragmas.")
        .omits("Remainder loops for steps that are not constants."),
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

Pass::on_loops("loop-rotate", "LoopRotatePass", rotate::run).does("Turns a loop tested at the top into a guard and a loop tested at the bottom.").omits("Rotating a loop whose latch exits already."),
Pass::on_loops("indvars", "IndVarSimplifyPass", induction::run).does("Computes counters' exit values, merges equal counters, makes floating-point counters integers, and simplifies by a counter's range and exit test.").omits("Widening counters and rewriting exit tests, which gain nothing on a GPU."),
Pass::on_loops("loop-deletion", "LoopDeletionPass", deletion::run).does("Removes loops that end and have no effect, and back edges that are never taken."),
Pass::on_loops("simple-loop-unswitch", "SimpleLoopUnswitchPass", unswitch::run).does("Moves invariant exit tests out of a loop; with `nontrivial`, copies a small loop for a uniform invariant test. A test may be a branch's condition, a part of one, or a case of a switch.").omits("Selects, which cost one instruction; conditions that are loaded in the loop."),
Pass::on_loops("loop-instsimplify", "LoopInstSimplifyPass", tidy::simplify_insts).does("Replaces instructions in loops by values that exist already."),
Pass::on_loops("loop-simplifycfg", "LoopSimplifyCFGPass", tidy::simplify_blocks).does("Folds constant branches in loops and merges their blocks."),
Pass::on_loops("loop-idiom", "LoopIdiomRecognizePass", idiom::run).does("Gives loops that count set bits, or shift until zero, a trip count from `ctpop`, `ctlz` or `cttz`.").omits("`memset` and `memcpy`, which would be expanded to loops again."),
Pass::function("loop-sink", "LoopSinkPass", sink::run).does("With a profile, moves preheader computations into a cold block of an innermost loop.").omits("Loads; copies for several cold blocks."),
Pass::on_loops("loop-reduce", "LoopStrengthReducePass", reduce::run).does("Replaces address arithmetic on a counter by a pointer or a buffer offset that steps, where that saves instructions.").omits("Flat and private addresses; rewriting exit tests."),
];
