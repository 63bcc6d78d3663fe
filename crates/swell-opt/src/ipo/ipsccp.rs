//! Propagates constants into the parameters of internal functions, and out of their results.
//!
//! Arguments flow down the call graph and then results flow up. Each function that learns a constant
//! folds what follows from it at once, so that it can pass more on.

use swell_ir::{
    Attr, Body, Constant, Function, Hashed, Header, Module, Name, NameMap, Op, PointeeKind, Value,
};
use swell_pass::ModuleContext;

use super::call_graph::{CallGraph, summarize};
use crate::utils::branches::{fold_constant_branch, remove_unreachable_blocks};
use crate::utils::fold::fold;

pub fn run(module: &mut Module, cx: &ModuleContext) {
    // A small function gets its constants by being inlined, which does not tie its callers together.
    let min_size = cx.params.value("min-size").unwrap_or(0);
    let is_candidate = |function: &Function| {
        let header = &function.header;
        function.body.is_some()
            && !header.is_kernel()
            && !header.has(Attr::OPT_NONE)
            && !header.symbol.linkage.is_interposable()
            && (header.has(Attr::NO_INLINE) || cx.size_up_to(function, min_size) == min_size)
    };
    let candidates: Vec<bool> = module.functions.values().map(is_candidate).collect();
    if !candidates.contains(&true) {
        return;
    }
    let graph = CallGraph::new(module, cx);
    let components = graph.components();
    pass_arguments(module, cx, &graph, &components, &candidates);
    let mut results: NameMap<Constant> = NameMap::default();
    for index in components.into_iter().flatten() {
        let header = module.functions[index].header.clone();
        let known = graph.calls(module, index).filter_map(|(callee, calls)| {
            let callee = &module.functions[callee].header;
            Some((callee.name().clone(), results.get(callee.name()).filter(|_| calls.fit(callee))?.clone()))
        });
        let known: Vec<(Name, Constant)> = known.collect();
        if !known.is_empty() && !header.has(Attr::OPT_NONE) {
            cx.rewrite(module, header.name(), (header.clone(), known), use_results);
        }
        if candidates[index]
            && let Some(Some(result)) = cx.summarize(&module.functions[index], constant_result).as_deref()
        {
            results.insert(header.name().clone(), result.clone());
        }
    }
}

fn pass_arguments(
    module: &mut Module,
    cx: &ModuleContext,
    graph: &CallGraph,
    components: &[Vec<usize>],
    candidates: &[bool],
) {
    // What the calls seen so far agree on. All calls from outside a component are seen before it.
    let mut arguments: Vec<Option<Vec<Option<Constant>>>> = vec![None; candidates.len()];
    let mut calls = vec![0; candidates.len()];
    for component in components.iter().rev() {
        for &index in component {
            let header = module.functions[index].header.clone();
            let mut summary = graph.summaries[index].clone();
            let inlined_once = calls[index] == 1
                && cx.params.value::<usize>("min-size").is_some()
                && !header.has(Attr::NO_INLINE);
            let known = graph.knows_callers(module, index) && !graph.is_recursive(component) && !inlined_once;
            if let Some(constants) =
                arguments[index].take().filter(|all| known && all.iter().any(Option::is_some))
            {
                cx.rewrite(module, header.name(), (header.clone(), constants), use_arguments);
                summary = cx.summarize(&module.functions[index], summarize);
            }
            for (name, site) in summary.iter().flat_map(|summary| &summary.calls) {
                let Some(callee) = module.functions.get_index_of(name).filter(|&callee| candidates[callee])
                else {
                    continue;
                };
                calls[callee] += site.count;
                let agreed = arguments[callee].get_or_insert_with(|| site.constants.clone());
                agreed
                    .iter_mut()
                    .zip(&site.constants)
                    .filter(|(old, new)| old != new)
                    .for_each(|(old, _)| *old = None);
            }
        }
    }
}

fn use_arguments(body: &mut Body, (header, constants): &(Hashed<Header>, Vec<Option<Constant>>)) {
    let is_copied = |index| matches!(header.attrs.param(index).pointee, Some((PointeeKind::ByVal, _)));
    let known = constants.iter().enumerate().filter(|&(index, _)| !is_copied(index));
    propagate(
        body,
        header,
        known.filter_map(|(index, constant)| Some((Value::param(index), constant.clone()?))).collect(),
    );
}

fn use_results(body: &mut Body, (header, results): &(Hashed<Header>, Vec<(Name, Constant)>)) {
    let results: NameMap<Constant> = results.iter().cloned().collect();
    let known = body
        .all_insts()
        .filter_map(|inst| Some((inst.into(), results.get(body.direct_callee(inst)?)?.clone())));
    let known = known.collect();
    propagate(body, header, known);
}

/// Replaces values by constants, and folds the instructions and branches that then have no other operands.
fn propagate(body: &mut Body, header: &Header, mut known: Vec<(Value, Constant)>) {
    while let Some((value, constant)) = known.pop() {
        let users: Vec<_> = body.users(value).collect();
        let constant = body.constant(constant);
        body.replace_uses(value, constant);
        if let Some(inst) =
            value.as_inst().filter(|&inst| !body.is_removed(inst) && body.op(inst) != Op::Call)
        {
            body.remove(inst);
        }
        for user in users {
            if body.is_removed(user) {
                continue;
            }
            let operands: Option<Vec<&Constant>> =
                body.operands(user).iter().map(|&it| body.as_constant(it)).collect();
            let folded = operands.and_then(|operands| match body.op(user) {
                Op::Phi => {
                    operands.first().copied().filter(|first| operands.iter().all(|it| it == first)).cloned()
                }
                op => fold(op, body.flags(user), body.ty(user), &operands, header),
            });
            known.extend(folded.map(|folded| (user.into(), folded)));
            if matches!(body.op(user), Op::CondBr | Op::Switch) {
                fold_constant_branch(body, body.block_of(user));
            }
        }
    }
    remove_unreachable_blocks(body);
}

fn constant_result(_: &Header, body: &Body) -> Option<Constant> {
    let returns = body.blocks().map(|block| body.terminator(block)).filter(|&last| body.op(last) == Op::Ret);
    let mut values = returns.map(|ret| body.operands(ret).first().copied());
    let first = values.next()??;
    values.all(|value| value == Some(first)).then(|| body.as_constant(first).cloned())?
}
