//! The inliner, and its variant that heeds only `alwaysinline`.
//!
//! On a GPU a call is very dear: it ties down registers, hides uniformity and address spaces, and puts
//! whatever is passed by address in scratch memory. So all but large functions with several calls are
//! inlined. Callees are finished first, so their size is that of optimized code.

use swell_ir::{
    Attr, Body, Family, Function, Hashed, Header, Inst, Module, Name, NameMap, Op, Revision, Switch, Value,
};
use swell_pass::{Known, Level, ModuleContext, Remark, Scc, SccContext, components};

use super::call_graph::{CallGraph, summarize};
use crate::utils::inline::{inline_call, obstacle};

/// Callees up to this many instructions are no larger than the code for a call.
const TINY: usize = 20;
/// The largest callee that is inlined at several calls, when optimizing for speed.
const LARGE: usize = 900;
/// The same if it is passed the address of a variable, which may then live in registers.
const LARGE_WITH_STACK: usize = 10 * LARGE;
/// A caller takes in at most this much, and so many times its own size.
const GROWTH: (usize, usize) = (20_000, 10);
/// Smaller functions are simplified before they are inlined even at their only call. The code of
/// their caller then does not depend on whether another function calls them too.
const DEFERRED_SIZE: usize = 150;

/// Marks the functions that are to be inlined at their only call.
pub fn plan(module: &mut Module, cx: &ModuleContext) -> bool {
    let graph = CallGraph::new(module, cx);
    // The number of calls of each function, or more than one if one of them cannot be inlined.
    let mut counts = vec![0; module.functions.len()];
    for (caller, function) in module.functions.values().enumerate() {
        for (callee, calls) in graph.calls(module, caller) {
            let stays = calls.flags.contains(Attr::NO_INLINE)
                || refusal(&function.header, &module.functions[callee].header).is_some();
            counts[callee] += calls.count + usize::from(stays);
        }
    }
    let mut sizes = vec![0_usize; counts.len()];
    for component in graph.components().iter().filter(|component| !graph.is_recursive(component)) {
        let (index, function) = (component[0], &module.functions[component[0]]);
        if function.body.is_none() || counts[index] == 0 || !is_inlinable(&function.header) {
            continue;
        }
        let inlined = graph.calls(module, index).map(|(callee, calls)| sizes[callee] * calls.count);
        sizes[index] = (cx.size_up_to(function, DEFERRED_SIZE) + inlined.sum::<usize>()).min(DEFERRED_SIZE);
        if counts[index] == 1 && sizes[index] == DEFERRED_SIZE && graph.knows_callers(module, index) {
            module.functions[index].header = cx.edited_header(function, (), |header, ()| {
                header.attrs.function.set_switch(Switch::INLINE_ONCE, true)
            });
        }
    }
    true
}

fn is_inlinable(header: &Header) -> bool {
    !header.has(Attr::NO_INLINE) && !header.settings().has(Switch::PRESPLIT)
}

pub fn run(scc: &mut Scc, cx: &SccContext) {
    if !scc.members.iter().any(|member| member.body.has(Family::Call)) {
        return;
    }
    let recursive = recursive_members(scc);
    for caller in 0..scc.members.len() {
        let size = scc.members[caller].body.inst_count();
        let mut inliner =
            Inliner { scc, cx, caller, recursive: &recursive, budget: GROWTH.0 + GROWTH.1 * size };
        inliner.run();
    }
}

struct Inliner<'a> {
    scc: &'a mut Scc,
    cx: &'a SccContext<'a>,
    caller: usize,
    /// By member, whether it lies on a cycle of direct calls.
    recursive: &'a [bool],
    budget: usize,
}

impl Inliner<'_> {
    fn run(&mut self) {
        let only_mandatory = self.cx.params.has("only-mandatory");
        let mut calls = calls_of(&self.scc.members[self.caller].body);
        while let Some(call) = calls.pop() {
            let member = &self.scc.members[self.caller];
            let Some(name) = member.body.direct_callee(call).filter(|name| !name.starts_with("llvm.")) else {
                continue;
            };
            let Some(Known::Function { header, finished }) = self.scc.env.0.get(name).cloned() else {
                continue;
            };
            let mandatory = is_mandatory(&member.body, call, &header);
            if only_mandatory && !mandatory {
                continue;
            }
            let decision = self.decide(call, &header, mandatory);
            self.remark(&header, decision.as_ref().err());
            let Ok(callee) = decision else { continue };
            finished.iter().for_each(|finished| self.scc.env.absorb(&finished.env));
            let member = &mut self.scc.members[self.caller];
            calls.extend(inline_call(&mut member.body, call, &header, &callee));
            merge_attributes(&mut member.header, &header);
        }
    }

    /// The body to inline, or the reason not to.
    fn decide(&mut self, call: Inst, header: &Header, mandatory: bool) -> Result<Revision, &'static str> {
        let member = &self.scc.members[self.caller];
        let reason =
            obstacle(&member.body, call, header).or(refusal(&member.header, header).filter(|_| !mandatory));
        reason.map_or(Ok(()), Err)?;
        let callee = self
            .scc
            .inlinable(header.name())
            .and_then(|callee| callee.body.clone())
            .ok_or("it has no body here")?;
        let recurses = matches!(&self.scc.env.0[header.name()], Known::Function { finished: Some(it), .. } if it.recursive);
        if recurses || self.scc.position(header.name()).is_some_and(|member| self.recursive[member]) {
            return Err("it is recursive");
        }
        let size = callee.inst_count();
        if header.settings().has(Switch::INLINE_ONCE) {
            self.budget += GROWTH.1 * size;
            return Ok(callee);
        }
        if !mandatory && size > threshold(&member.body, call, self.cx.level) {
            return Err("it is too large");
        }
        // Through function pointers even tiny or mandatory callees could unfold without end.
        let cost = match (mandatory || size <= TINY, callee.has(Family::Call)) {
            (true, false) if size <= MAX_MANDATORY_SIZE => 0,
            (true, true) if size <= MAX_MANDATORY_SIZE => callee.count(Family::Call),
            _ => size,
        };
        self.budget = self.budget.checked_sub(cost).ok_or("the caller has grown too much")?;
        Ok(callee)
    }

    fn remark(&self, callee: &Header, reason: Option<&&str>) {
        let (callee, caller) = (callee.name(), self.scc.members[self.caller].header.name());
        let (kind, message) = match reason {
            None => (Remark::Passed, format_args!("'{callee}' inlined into '{caller}'")),
            Some(_) => (Remark::Missed, format_args!("'{callee}' not inlined into '{caller}' because ")),
        };
        self.cx.output.remark(kind, "inline", caller, format_args!("{message}{}", reason.unwrap_or(&"")));
    }
}

fn recursive_members(scc: &Scc) -> Vec<bool> {
    let mut recursive = vec![false; scc.members.len()];
    if scc.members.iter().all(|member| !scc.env.0.contains_key(member.header.name())) {
        return recursive;
    }
    let callees = |body: &Body, header| {
        summarize(header, body).calls.keys().filter_map(|name| scc.position(name)).collect()
    };
    let edges: Vec<Vec<usize>> =
        scc.members.iter().map(|member| callees(&member.body, &member.header)).collect();
    let cycles =
        components(&edges).into_iter().filter(|cycle| cycle.len() > 1 || edges[cycle[0]].contains(&cycle[0]));
    cycles.flatten().for_each(|index| recursive[index] = true);
    recursive
}

fn calls_of(body: &Body) -> Vec<Inst> {
    body.all_insts().filter(|&inst| body.op(inst) == Op::Call).take(body.count(Family::Call)).collect()
}

fn is_mandatory(body: &Body, call: Inst, callee: &Header) -> bool {
    callee.has(Attr::ALWAYS_INLINE) || body.call_site(call).attrs.function.has(Attr::ALWAYS_INLINE)
}

/// Why only `alwaysinline` could have one function inlined into another.
fn refusal(caller: &Header, callee: &Header) -> Option<&'static str> {
    if callee.has(Attr::NO_INLINE) || callee.has(Attr::OPT_NONE) {
        Some("it is `noinline`")
    } else if caller.has(Attr::OPT_NONE) {
        Some("the caller is `optnone`")
    } else if callee.symbol.linkage.is_interposable() {
        Some("linking may replace it")
    } else if callee.has(Attr::NULL_POINTER_IS_VALID) && !caller.has(Attr::NULL_POINTER_IS_VALID) {
        Some("it may access address zero")
    } else {
        None
    }
}

fn threshold(body: &Body, call: Inst, level: Level) -> usize {
    let (base, with_stack) = match level {
        Level::Oz => (TINY, 3 * TINY),
        Level::Os => (5 * TINY, 15 * TINY),
        _ => (LARGE, LARGE_WITH_STACK),
    };
    let passes_stack = body.args(call).iter().any(|&arg| points_to_stack(body, arg));
    if passes_stack { with_stack } else { base }
}

fn points_to_stack(body: &Body, pointer: Value) -> bool {
    let base = |&value: &Value| match body.def(value)? {
        (_, Op::Gep(_) | Op::AddrSpaceCast, operands) => Some(operands[0]),
        _ => None,
    };
    let mut chain = std::iter::successors(Some(pointer), base).take(8);
    chain.any(|value| matches!(body.def(value), Some((_, Op::Alloca(..), _))))
}

/// A caller keeps a licence for all its arithmetic only if the inlined code had it too.
fn merge_attributes(caller: &mut Hashed<Header>, callee: &Header) {
    let [ours, theirs] = [&**caller, callee].map(|header| header.attrs.function.settings().switches);
    let lost = (ours - theirs) & Switch::FAST_MATH;
    if !lost.is_empty() {
        *caller = caller.edited(|caller| caller.attrs.function.set_switch(lost, false));
    }
}

/// `always-inline`.
pub fn run_mandatory(module: &mut Module, cx: &ModuleContext) {
    let graph = CallGraph::new(module, cx);
    let mut inlinable = vec![false; module.functions.len()];
    for component in graph.components() {
        for &caller in &component {
            let forced = graph.calls(module, caller).filter_map(|(callee, calls)| {
                let Function { header, body, .. } = &module.functions[callee];
                let forced = header.has(Attr::ALWAYS_INLINE) || calls.flags.contains(Attr::ALWAYS_INLINE);
                Some((header.clone(), body.clone().filter(|_| forced && inlinable[callee])?))
            });
            let callees: Vec<(Hashed<Header>, Revision)> = forced.collect();
            if !callees.is_empty() {
                let name = module.functions[caller].header.name().clone();
                callees
                    .iter()
                    .for_each(|(callee, _)| merge_attributes(&mut module.functions[caller].header, callee));
                cx.rewrite(module, &name, callees, |body, callees| inline_mandatory(body, callees));
            }
        }
        let small = |body: &Revision| body.inst_count() <= MAX_MANDATORY_SIZE;
        inlinable[component[0]] =
            !graph.is_recursive(&component) && module.functions[component[0]].body.iter().all(small);
    }
}

/// Nested mandatory calls can double a function's size at each level.
const MAX_MANDATORY_SIZE: usize = 200_000;

fn inline_mandatory(body: &mut Body, callees: &[(Hashed<Header>, Revision)]) {
    let by_name: NameMap<_> = callees.iter().map(|callee| (Name::clone(callee.0.name()), callee)).collect();
    for call in calls_of(body).into_iter().rev() {
        if let Some((header, callee)) = body.direct_callee(call).and_then(|name| by_name.get(name))
            && is_mandatory(body, call, header)
            && obstacle(body, call, header).is_none()
        {
            inline_call(body, call, header, callee);
        }
    }
}
