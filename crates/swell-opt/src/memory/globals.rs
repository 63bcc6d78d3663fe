//! Finds the internal variables whose addresses are only ever accessed through, and marks them, so that
//! alias analysis can tell them from any pointer that is passed or loaded. Each function that is called
//! is marked with those that it may read and write.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use swell_analysis::constant_address;
use swell_ir::{Body, Header, MemoryEffects, Module, Name, Op, Use, Variable, content_hash, key};
use swell_pass::ModuleContext;

use crate::ipo::call_graph::CallGraph;

/// Each mention of a global, with what is done through it; `None` if its address may be passed on.
type Mentions = Vec<(Name, Option<MemoryEffects>)>;

pub fn run(module: &mut Module, cx: &ModuleContext) {
    let is_candidate = |variable: &Variable| variable.symbol.linkage.is_local() && !variable.constant;
    if !module.variables.values().any(|variable| is_candidate(variable)) {
        return;
    }
    let mentions: Vec<_> =
        cx.summarize_all(module, mentions).into_iter().map(Option::unwrap_or_default).collect();
    let passed_on = mentions.iter().flat_map(|own| own.iter()).filter(|mention| mention.1.is_none());
    let mut shared: FxHashSet<Name> = passed_on.map(|mention| mention.0.clone()).collect();
    let initializers = module.variables.values().filter_map(|variable| variable.initializer.as_ref());
    for constant in initializers.chain(module.aliases.values().map(|alias| &alias.target)) {
        constant.for_each_global(&mut |name| _ = shared.insert(name.clone()));
    }
    for (name, variable) in &mut module.variables {
        let mark = (is_candidate(variable) && !shared.contains(name)).then(|| class(name));
        if variable.attrs.settings().unshared_class != mark {
            let mark = mark.map(|class| class.to_string());
            *variable =
                variable.edited(|variable| variable.attrs.set_text(key::UNSHARED_CLASS, mark.as_deref()));
        }
    }
    let graph = CallGraph::new(module, cx);
    for (key, effect) in
        [(key::READS_UNSHARED, MemoryEffects::READ), (key::WRITES_UNSHARED, MemoryEffects::WRITE)]
    {
        let counts =
            |(_, effects): &&(Name, Option<MemoryEffects>)| effects.is_some_and(|it| it.intersects(effect));
        let own =
            |index: usize| mentions[index].iter().filter(counts).fold(0, |mask, it| mask | 1 << class(&it.0));
        let masks = with_callees(module, &graph, own);
        for (function, mask) in module.functions.values_mut().zip(masks) {
            let mask = if function.header.is_kernel() { u64::MAX } else { mask };
            let now = function.header.attrs.function.settings();
            if mask != if effect == MemoryEffects::READ { now.reads_unshared } else { now.writes_unshared } {
                let mark = (mask != u64::MAX).then(|| mask.to_string());
                function.header =
                    function.header.edited(|header| header.attrs.function.set_text(key, mark.as_deref()));
            }
        }
    }
}

/// It follows from the name alone, so that adding a variable changes no other's.
fn class(name: &Name) -> u8 {
    (content_hash(name) % 64) as u8
}

/// By function, the union of its own mask and those of all that it calls. Unknown code may call anything.
fn with_callees(module: &Module, graph: &CallGraph, own: impl Fn(usize) -> u64) -> Vec<u64> {
    let mut masks = vec![0; module.functions.len()];
    for component in graph.components() {
        let of_member = |&index: &usize| match &graph.summaries[index] {
            Some(summary)
                if !summary.calls_indirectly
                    && summary.calls.len() == graph.callees[index].len()
                    && !module.functions[index].header.symbol.linkage.is_interposable() =>
            {
                graph.callees[index].iter().fold(own(index), |mask, &callee| mask | masks[callee])
            }
            _ => u64::MAX,
        };
        let mask = component.iter().map(of_member).fold(0, |all, mask| all | mask);
        component.iter().for_each(|&index| masks[index] = mask);
    }
    masks
}

fn mentions(_: &Header, body: &Body) -> Mentions {
    let mut mentions = Vec::new();
    for inst in body.all_insts() {
        for (index, &operand) in body.operands(inst).iter().enumerate() {
            let Some(constant) = body.as_constant(operand) else { continue };
            let is_plain = || constant_address(constant).0.as_global().is_some();
            let effects = || is_plain().then(|| accesses(body, Use { inst, index })).flatten();
            constant.for_each_global(&mut |name| mentions.push((name.clone(), effects())));
        }
    }
    mentions
}

/// What is done through an operand, if it is just the address of accesses, after any arithmetic.
fn accesses(body: &Body, start: Use) -> Option<MemoryEffects> {
    let (mut pending, mut effects) = (SmallVec::<[_; 8]>::from_slice(&[start]), MemoryEffects::empty());
    while let Some(at) = pending.pop() {
        match body.op(at.inst) {
            Op::Gep(_) => pending.extend(body.uses(at.inst)),
            op if op.pointer_index() != Some(at.index) => return None,
            Op::Load(access) if access.is_plain() => effects |= MemoryEffects::READ,
            Op::Store(access) if access.is_plain() => effects |= MemoryEffects::WRITE,
            _ => effects = MemoryEffects::ALL,
        }
    }
    Some(effects)
}
