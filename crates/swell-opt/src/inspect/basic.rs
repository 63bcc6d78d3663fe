//! Passes that do nothing, verify or print.

use swell_ir::{Body, FunctionPrinter, Module, verify_function};
use swell_pass::{Context, ModuleContext};

use crate::ipo::call_graph::CallGraph;

pub fn verify(body: &mut Body, cx: &Context) {
    if let Err(fault) = verify_function(cx.header, body, cx.source) {
        cx.refuse(fault);
    }
}

pub fn print(body: &mut Body, cx: &Context) {
    cx.print(FunctionPrinter::new(cx.header, body, cx.source));
}

pub fn print_call_graph(module: &mut Module, cx: &ModuleContext) {
    let graph = CallGraph::new(module, cx);
    for (index, (name, summary)) in module.functions.keys().zip(&graph.summaries).enumerate() {
        let note = if graph.address_taken[index] { " (its address is taken)" } else { "" };
        cx.print(format_args!("Call graph node for function: '{name}'{note}\n"));
        for (callee, calls) in summary.iter().flat_map(|summary| &summary.calls) {
            cx.print(format_args!("  calls function '{callee}' #calls={}\n", calls.count));
        }
        if summary.as_ref().is_none_or(|summary| summary.calls_indirectly) {
            cx.print("  calls external node\n");
        }
    }
}
