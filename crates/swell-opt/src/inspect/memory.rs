//! Prints the answers of alias analysis, memory SSA, and the dependences in loops.

use indexmap::{IndexMap, IndexSet};
use swell_analysis::{Alias, AliasAnalysis, Dependence, Location, MemoryState, loop_accesses};
use swell_ir::{Body, FunctionPrinter, Inst, Op};
use swell_pass::Context;

/// `aa-eval`: asks about every pair of accessed pointers, and of a store and another access.
pub fn evaluate_aliases(body: &mut Body, cx: &Context) {
    let printer = FunctionPrinter::new(cx.header, body, cx.source);
    let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
    let accesses: Vec<(Inst, Location)> =
        body.all_insts().filter_map(|inst| Some((inst, aliases.location(body, inst)?))).collect();
    let mut pointers = IndexMap::new();
    for &(inst, location) in &accesses {
        let pointer = body.pointer(inst).expect("an access");
        let text = (printer.value(pointer).to_string(), printer.typed_value(pointer).to_string());
        pointers.entry((text, location.size)).or_insert(Location { inst: None, ..location });
    }
    cx.print(format_args!("Function: {}: {} pointers\n", cx.header.name(), pointers.len()));
    let mut answer = |a: &Location, b: &Location| match aliases.alias(body, a, b) {
        Alias::No => "NoAlias",
        Alias::May => "MayAlias",
        Alias::Partial => "PartialAlias",
        Alias::Must => "MustAlias",
    };
    for (index, ((text, _), location)) in pointers.iter().enumerate() {
        for ((other_text, _), other) in pointers.iter().take(index) {
            cx.print(format_args!(
                "  {}:\t{}, {}\n",
                answer(location, other),
                text.min(other_text).1,
                text.max(other_text).1
            ));
        }
    }
    let is_store = |inst| matches!(body.op(inst), Op::Store(_));
    for (store, written) in accesses.iter().filter(|access| is_store(access.0) && cx.params.has("metadata")) {
        for (inst, location) in accesses.iter().filter(|access| !is_store(access.0) || access.0 < *store) {
            cx.print(format_args!(
                "  {}: {} <-> {}\n",
                answer(location, written),
                printer.inst(*inst),
                printer.inst(*store)
            ));
        }
    }
}

/// `print<memoryssa>`.
pub fn print_memory_ssa(body: &mut Body, cx: &Context) {
    let (printer, ssa) =
        (FunctionPrinter::new(cx.header, body, cx.source), cx.analyses.memory_ssa(body, cx.symbols));
    let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
    let writers = body.all_insts().filter(|&inst| body.memory_effects(inst, cx.symbols).writes());
    let phis = body.blocks().filter(|&block| ssa.has_phi(block));
    let states: IndexSet<MemoryState> =
        writers.map(MemoryState::After).chain(phis.map(MemoryState::Phi)).collect();
    let name =
        |state| states.get_index_of(&state).map_or("liveOnEntry".into(), |index| (index + 1).to_string());
    let label = |block| printer.block(block).to_string().replacen('%', "", 1);
    cx.print(format_args!("MemorySSA for function: {}\n", cx.header.name()));
    for block in body.blocks() {
        cx.print(format_args!("{}:\n", label(block)));
        if ssa.has_phi(block) {
            let entries: Vec<_> = body
                .preds(block)
                .iter()
                .map(|&pred| format!("{{{},{}}}", label(pred), name(ssa.at_end(pred))))
                .collect();
            cx.print(format_args!(
                "; {} = MemoryPhi({})\n",
                name(MemoryState::Phi(block)),
                entries.join(",")
            ));
        }
        for inst in body.insts(block) {
            match ssa.before(inst) {
                Some(before) if states.contains(&MemoryState::After(inst)) => {
                    cx.print(format_args!(
                        "; {} = MemoryDef({})\n",
                        name(MemoryState::After(inst)),
                        name(before)
                    ));
                }
                Some(before) => {
                    let clobber = aliases
                        .location(body, inst)
                        .map(|location| ssa.clobber(body, &mut aliases, before, &location));
                    cx.print(format_args!("; MemoryUse({})\n", name(clobber.unwrap_or(before))));
                }
                None => {}
            }
            cx.print(format_args!("  {}\n", printer.inst(inst)));
        }
    }
}

/// `print<access-info>`.
pub fn print_loop_accesses(body: &mut Body, cx: &Context) {
    let (printer, loops) = (FunctionPrinter::new(cx.header, body, cx.source), cx.analyses.loops(body));
    let text = |inst| printer.inst(inst).to_string().trim().to_owned();
    let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
    cx.print(format_args!("Printing analysis 'Loop Access Analysis' for function '{}':\n", cx.header.name()));
    for id in loops.inner_first() {
        cx.print(format_args!("  Loop {}:\n", printer.block(loops.header(id))));
        let Some(accesses) = loop_accesses(body, cx.symbols, &mut aliases, &loops, id) else {
            cx.print("    It has several latches, or effects other than plain loads and stores.\n");
            continue;
        };
        for (index, access) in accesses.iter().enumerate() {
            let stride = access.stride.map_or("unknown".into(), |stride| stride.to_string());
            cx.print(format_args!("    {}  ; stride {stride}\n", text(access.inst)));
            for earlier in &accesses[..index] {
                let dependence = match earlier.dependence(body, &mut aliases, access) {
                    Dependence::None => continue,
                    Dependence::Distance(iterations) => format!("distance {iterations}"),
                    Dependence::Unknown => "unknown distance".into(),
                };
                cx.print(format_args!("      {dependence} from {}\n", text(earlier.inst)));
            }
        }
    }
}
