//! Passes that look at more than one function.

pub mod call_graph;
mod function_attrs;
pub mod inline;
mod ipsccp;
pub mod linkage;
#[cfg(test)]
mod tests;

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
    Pass::on_sccs("inline", "InlinerPass", inline::run)
        .does("Inlines all but recursive callees and large ones with several calls.")
        .omits("Alias scopes for `noalias` parameters; a cost model that simulates constant arguments."),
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
