//! Passes that look at more than one function.

mod annotate;
pub mod call_graph;
mod coroutines;
mod function_attrs;
mod global_opt;
pub mod inline;
mod ipsccp;
pub mod linkage;
mod openmp;
mod signature;
#[cfg(test)]
mod tests;
mod variables;

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
Pass::module("deadargelim", "DeadArgumentEliminationPass", signature::remove_dead_arguments).does("Drops the unused parameters and results of internal functions.").omits("Values that are only passed on to other dead parameters; parts of results."),
Pass::on_sccs("argpromotion", "ArgumentPromotionPass", signature::find_promotable).then(signature::promote_arguments).does("Passes an internal function the values that it first loads through a pointer.").omits("Loads after the first side effect or branch."),
Pass::module("globalopt", "GlobalOptPass", global_opt::run).does("Folds loads of the bytes of internal variables that never change, and removes stores that change nothing or that nothing reads. Makes such variables constant, and deletes dead symbols.").omits("LDS; evaluating constructors; changing calling conventions."),
Pass::module("constmerge", "ConstantMergePass", variables::merge_constants).does("Merges equal internal constants whose address does not matter."),
Pass::module("rel-lookup-table-converter", "RelLookupTableConverterPass", variables::make_tables_relative).does("Turns a table of flat pointers into one of 32-bit offsets.").omits("`swell build` keeps the pointers, as the back end has no `llvm.load.relative`."),
Pass::module("forceattrs", "ForceFunctionAttrsPass", annotate::force_attributes).does("Adds the attributes of `-force-attribute`.").omits("Removing attributes."),
Pass::module("inferattrs", "InferFunctionAttrsPass", annotate::infer_for_declarations).does("Gives declarations the attributes that their others imply.").omits("Knowledge of the C library, which GPUs lack."),
Pass::module("called-value-propagation", "CalledValuePropagationPass", annotate::list_callees).does("Lists the possible targets of an indirect call.").omits("Pointers that pass through memory or calls."),
Pass::module("annotation2metadata", "Annotation2MetadataPass", annotate::spread_annotations).does("Copies a function's annotations to its instructions, if remarks are wanted."),
Pass::function("annotation-remarks", "AnnotationRemarksPass", annotate::count_annotations).does("Reports how many instructions carry each annotation.").omits("Details of automatic initializations."),
Pass::module("cg-profile", "CGProfilePass", annotate::record_call_counts).does("Records profiled call counts in a module flag.").omits("Trip counts of loops; indirect calls."),
Pass::function("inject-tli-mappings", "InjectTLIMappings", annotate::list_vector_variants).does("Lists the vector versions of math intrinsics that `-vector-library` offers.").omits("All libraries but Accelerate. None exists for GPUs."),
Pass::module("openmp-opt", "OpenMPOptPass", openmp::run).does("Moves globalized locals that no other thread sees to the stack.").omits("SPMD conversion, state machines and the folding of runtime calls."),
Pass::on_sccs("openmp-opt-cgscc", "OpenMPOptCGSCCPass", openmp::merge_queries).does("Merges a function's repeated queries of the OpenMP runtime.").omits("Deleting and merging parallel regions."),
Pass::module("coro-early", "CoroEarlyPass", coroutines::lower_handles).does("Lowers resuming, destroying and testing a coroutine's handle.").omits("Promises and no-op coroutines."),
Pass::on_sccs("coro-split", "CoroSplitPass", coroutines::check_splittable).then(coroutines::split_all).does("Splits a coroutine into its start, resume and destroy functions, and lays out its frame.").omits("Promises, `alloca`s that live across a suspension, and the async and continuation kinds: all are refused."),
Pass::function("coro-elide", "CoroElidePass", coroutines::call_parts_directly).does("Calls a known coroutine's parts directly.").omits("Moving the frame to the stack."),
Pass::module("coro-cleanup", "CoroCleanupPass", coroutines::clean_up).does("Lowers the coroutine intrinsics that splitting leaves."),

    Pass::on_sccs("inline", "InlinerPass", inline::run).then(linkage::remove_inlined)
        .does("Inlines all but recursive callees and large ones with several calls. `noalias` parameters become alias scopes.")
        .omits("Scopes on calls and copies; a cost model that simulates constant arguments."),
    Pass::module("always-inline", "AlwaysInlinerPass", inline::run_mandatory)
        .does("Inlines `alwaysinline` functions and calls.")
        .omits("Deleting the callees, which is left to `globaldce`."),
    Pass::on_sccs("function-attrs", "PostOrderFunctionAttrsPass", function_attrs::run)
        .does("Infers memory effects, the use of pointer parameters, `norecurse`, `willreturn` and the like.")
        .omits("Attributes of results."),
    Pass::module("rpo-function-attrs", "ReversePostOrderFunctionAttrsPass", function_attrs::run_top_down)
        .does("Marks internal functions `norecurse` if all their callers are."),
    Pass::module("ipsccp", "IPSCCPPass", ipsccp::run)
        .does("Propagates constant arguments and results of internal functions.")
        .omits("Ranges, recursive functions and specialization."),
    Pass::module("globaldce", "GlobalDCEPass", linkage::remove_dead_globals)
        .does("Deletes the symbols that no kernel or visible definition reaches.")
        .omits("Virtual function elimination."),
    Pass::module("internalize", "InternalizePass", linkage::internalize)
        .does("Makes `linkonce_odr` and `available_externally` functions internal.")
        .omits("Hiding `external` definitions."),
    Pass::module("elim-avail-extern", "EliminateAvailableExternallyPass", linkage::drop_available_externally)
        .does("Turns `available_externally` definitions into declarations."),
    Pass::module("resolve-aliases", "ResolveAliasesPass", linkage::resolve_aliases)
        .does("Replaces each use of an alias by its target."),
];
