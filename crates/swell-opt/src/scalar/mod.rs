//! Passes that simplify the computation of values.

mod adce;
mod aggressive_instcombine;
mod bdce;
mod early_cse;
mod instcombine;
mod instsimplify;
pub mod sccp;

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
        .omits("`memssa` changes nothing: memory is told apart by address space alone.")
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
];
