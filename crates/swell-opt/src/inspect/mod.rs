//! Passes that print or check, and change nothing.

mod basic;
mod memory;

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
    Pass::function("verify", "VerifierPass", basic::verify).does("Checks that the IR is well formed."),
    Pass::function("print", "PrintFunctionPass", basic::print).does("Prints each function."),
    Pass::module("no-op-module", "NoOpModulePass", |_, _| {}).does("Nothing; it shows in traces."),
    Pass::on_sccs("no-op-cgscc", "NoOpCGSCCPass", |_, _| {}).does("Nothing; it shows in traces."),
    Pass::function("no-op-function", "NoOpFunctionPass", |_, _| {}).does("Nothing; it shows in traces."),
    Pass::on_loops("no-op-loop", "NoOpLoopPass", |_, _| {}).does("Nothing; it shows in traces."),
    Pass::function("aa-eval", "AAEvaluator", memory::evaluate_aliases)
        .does("Prints what alias analysis says of each pair of pointers and of accesses.")
        .omits("Totals; calls."),
    Pass::function("print<memoryssa>", "MemorySSAPrinterPass", memory::print_memory_ssa)
        .does("Prints the state of memory that each access sees."),
];
