//! Passes that print or check, and change nothing.

mod analyses;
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
    Pass::function("print<access-info>", "LoopAccessInfoPrinterPass", memory::print_loop_accesses)
        .does("Prints the stride of each access in a loop, and the dependences between them."),
    Pass::module("print-callgraph", "CallGraphPrinterPass", basic::print_call_graph)
        .does("Prints who calls whom."),
    Pass::function("print<domtree>", "DominatorTreePrinterPass", analyses::dominators)
        .does("Prints the dominator tree."),
    Pass::function("require<domtree>", "RequireAnalysisPass<DominatorTreeAnalysis>", |body, cx| {
        _ = cx.analyses.dominators(body)
    })
    .does("Asks for the dominator tree."),
    Pass::function("print<postdomtree>", "PostDominatorTreePrinterPass", analyses::post_dominators)
        .does("Prints the post-dominator tree."),
    Pass::function("require<postdomtree>", "RequireAnalysisPass<PostDominatorTreeAnalysis>", |body, cx| {
        _ = cx.analyses.post_dominators(body)
    })
    .does("Asks for the post-dominator tree."),
    Pass::function("print<loops>", "LoopPrinterPass", analyses::loops).does("Prints the natural loops."),
    Pass::function("require<loops>", "RequireAnalysisPass<LoopAnalysis>", |body, cx| {
        _ = cx.analyses.loops(body)
    })
    .does("Asks for the natural loops."),
    Pass::function("print<cycles>", "CycleInfoPrinterPass", analyses::cycles)
        .does("Prints the cycles and their entries."),
    Pass::function("require<cycles>", "RequireAnalysisPass<CycleAnalysis>", |body, cx| {
        _ = cx.analyses.cycles(body)
    })
    .does("Asks for the cycles and their entries."),
    Pass::function("print<uniformity>", "UniformityInfoPrinterPass", analyses::uniformity)
        .does("Prints which values and branches are divergent."),
    Pass::function("require<uniformity>", "RequireAnalysisPass<UniformityInfoAnalysis>", |body, cx| {
        _ = cx.analyses.uniformity(body, cx.header)
    })
    .does("Asks which values and branches are divergent."),
    Pass::function("print<scalar-evolution>", "ScalarEvolutionPrinterPass", analyses::scalar_evolution)
        .does("Prints recurrences and trip counts."),
    Pass::function(
        "require<scalar-evolution>",
        "RequireAnalysisPass<ScalarEvolutionAnalysis>",
        |body, cx| _ = cx.analyses.scalar_evolution(body),
    )
    .does("Asks for recurrences and trip counts."),
];
