//! Passes that simplify the computation of values.

mod adce;
mod aggressive_instcombine;
mod bdce;
mod constraints;
mod correlated;
mod div_rem_pairs;
mod early_cse;
mod float2int;
mod hints;
mod instcombine;
pub(crate) mod instsimplify;
mod reassociate;
pub mod sccp;
#[cfg(test)]
mod tests;

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
    Pass::function("instsimplify", "InstSimplifyPass", instsimplify::run)
        .does("Replaces instructions by constants or by values that exist already.")
        .idempotent(),
    Pass::function("instcombine", "InstCombinePass", instcombine::run)
        .does("Rewrites short sequences into cheaper or canonical ones.")
        .omits("Most of LLVM's thousands of rules; library calls; forwarding stores to loads.")
        .idempotent(),
    Pass::function("aggressive-instcombine", "AggressiveInstCombinePass", aggressive_instcombine::run)
        .does("Does 64-bit arithmetic in 32 bits where only those are used.")
        .omits("Recognizing bit tricks; joining byte loads."),
    Pass::function("early-cse", "EarlyCSEPass", early_cse::run)
        .does("Merges equal computations, and forwards stored and loaded values.")
        .omits("`memssa` changes nothing: memory is told apart by address space alone, and the rest is left to `gvn`.")
        .idempotent(),
    Pass::function("sccp", "SCCPPass", sccp::run)
        .does("Propagates constants along the edges that can run.")
        .omits("Ranges, which `correlated-propagation` follows.")
        .idempotent(),
    Pass::function("adce", "ADCEPass", adce::run)
        .does("Removes all that no effect depends on, dead branches included.")
        .idempotent(),
    Pass::function("bdce", "BDCEPass", bdce::run)
        .does("Removes computations and masks whose bits do not matter."),
    Pass::function("print<demanded-bits>", "DemandedBitsPrinterPass", bdce::print)
        .does("Prints the bits of each integer that matter."),
    Pass::function("reassociate", "ReassociatePass", reassociate::run)
        .does("Regroups chains so that constants combine, terms cancel, common factors and sums at hand are used once, and invariant and uniform operands come first.")
        .omits("Reordering a sum of floats that does not get shorter, since its products would no longer fuse."),
    Pass::function("correlated-propagation", "CorrelatedValuePropagationPass", correlated::run)
        .does("Uses the bounds that branches, switches and assumptions put on values: for comparisons, cases, selects, phis, masks, divisions and overflow.")
        .omits("That a pointer which was accessed is not null; bounds at a join, other than of its phis."),
    Pass::function("constraint-elimination", "ConstraintEliminationPass", constraints::run)
        .does("Decides comparisons that follow from dominating ones.")
        .omits("Facts about more than two variables."),
    Pass::function("div-rem-pairs", "DivRemPairsPass", div_rem_pairs::run)
        .does("Computes a remainder from the matching quotient."),
    Pass::function("float2int", "Float2IntPass", float2int::run)
        .does("Does exact float arithmetic on whole numbers in integers.")
        .omits("Comparisons; values with several uses."),
    Pass::function("lower-expect", "LowerExpectIntrinsicPass", hints::lower_expect)
        .does("Turns `llvm.expect` into branch weights.")
        .omits("Weights for switches and selects.")
        .idempotent(),
    Pass::function(
        "lower-constant-intrinsics",
        "LowerConstantIntrinsicsPass",
        hints::lower_constant_intrinsics,
    )
    .does("Gives `llvm.is.constant` and `llvm.objectsize` their values.")
    .idempotent(),
];
