//! Who calls whom, from a summary of each function. Functions are known by their place in the module.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use swell_ir::{
    Attr, Body, ConstKind, Constant, Family, Header, Inst, Module, Name, NameMap, Type, ValueKind,
};
use swell_pass::{ModuleContext, components};

pub struct CallGraph {
    /// `None` for a declaration.
    pub summaries: Vec<Option<Arc<Summary>>>,
    /// Each direct callee once, in the order of [`Summary::calls`].
    pub callees: Vec<Vec<usize>>,
    /// The functions that are used otherwise than by calls of their own type.
    pub address_taken: FixedBitSet,
}

#[derive(Default)]
pub struct Summary {
    pub calls: NameMap<Calls>,
    /// The globals that it mentions other than as callees.
    pub addresses: Vec<Name>,
    pub calls_indirectly: bool,
}

impl Hash for Summary {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Summary { calls, addresses, calls_indirectly } = self;
        (calls.as_slice(), addresses, calls_indirectly).hash(state);
    }
}

/// What all direct calls from one function to another have in common.
#[derive(Hash)]
pub struct Calls {
    pub count: usize,
    /// Each argument that is the same constant in all of them.
    pub constants: Vec<Option<Constant>>,
    /// The types of the arguments and the result, unless the calls differ in them.
    types: Option<(Vec<Type>, Type)>,
    /// The flags that any of them has.
    pub flags: Attr,
    pub result_used: bool,
}

impl Calls {
    pub fn fit(&self, callee: &Header) -> bool {
        !callee.variadic
            && self.types.as_ref().is_some_and(|(args, ret)| *args == callee.params && *ret == callee.ret)
    }
}

impl CallGraph {
    pub fn new(module: &Module, cx: &ModuleContext) -> CallGraph {
        let summaries = cx.summarize_all(module, summarize);
        let mut address_taken = FixedBitSet::with_capacity(summaries.len());
        let mut take = |name: &Name| address_taken.extend(module.functions.get_index_of(name));
        let values = module.variables.values().filter_map(|variable| variable.initializer.as_ref());
        values
            .chain(module.aliases.values().map(|alias| &alias.target))
            .for_each(|value| value.for_each_global(&mut take));
        let mut callees = vec![Vec::new(); summaries.len()];
        for (summary, callees) in summaries.iter().zip(&mut callees) {
            let Some(summary) = summary else { continue };
            summary.addresses.iter().for_each(&mut take);
            for (name, calls) in &summary.calls {
                let Some((index, _, callee)) = module.functions.get_full(name) else { continue };
                callees.push(index);
                if !calls.fit(&callee.header) {
                    take(name);
                }
            }
        }
        CallGraph { summaries, callees, address_taken }
    }

    /// The cycles of direct calls, and each other function alone; callees first.
    pub fn components(&self) -> Vec<Vec<usize>> {
        components(&self.callees)
    }

    pub fn is_recursive(&self, component: &[usize]) -> bool {
        component.len() > 1 || self.callees[component[0]].contains(&component[0])
    }

    /// Whether the calls in this graph are all that can reach a function.
    pub fn knows_callers(&self, module: &Module, function: usize) -> bool {
        let header = &module.functions[function].header;
        header.symbol.linkage.is_local() && !header.is_kernel() && !self.address_taken[function]
    }

    /// Each callee of a function, with the calls to it.
    pub fn calls<'a>(
        &'a self,
        module: &'a Module,
        caller: usize,
    ) -> impl Iterator<Item = (usize, &'a Calls)> {
        let calls = self.summaries[caller].iter().flat_map(|summary| &summary.calls);
        calls.filter_map(|(name, calls)| Some((module.functions.get_index_of(name)?, calls)))
    }
}

pub fn summarize(_: &Header, body: &Body) -> Summary {
    let mut summary = Summary::default();
    let mut mentions_any = false;
    body.for_each_global(&mut |_| mentions_any = true);
    if !mentions_any && !body.has(Family::Call) {
        return summary;
    }
    let mut used = FixedBitSet::with_capacity(body.constants().len());
    for inst in body.all_insts() {
        let operands = match (body.direct_callee(inst), body.callee(inst)) {
            (Some(callee), _) => {
                note_call(&mut summary, body, inst, callee);
                body.args(inst)
            }
            (None, callee) => {
                let is_asm =
                    |callee| body.as_constant(callee).is_some_and(|it| matches!(it.kind, ConstKind::Asm(_)));
                summary.calls_indirectly |= callee.is_some_and(|callee| !is_asm(callee));
                body.operands(inst)
            }
        };
        for operand in operands {
            if let ValueKind::Const(index) = operand.kind() {
                used.insert(index);
            }
        }
    }
    for (_, (_, constant)) in body.constants().enumerate().filter(|&(index, _)| used[index]) {
        constant.for_each_global(&mut |name| summary.addresses.push(name.clone()));
    }
    summary
}

fn note_call(summary: &mut Summary, body: &Body, call: Inst, callee: &Name) {
    let args = body.args(call);
    let types = || args.iter().map(|&arg| body.ty(arg));
    let calls = summary.calls.entry(callee.clone()).or_insert_with(|| Calls {
        count: 0,
        constants: args.iter().map(|&arg| body.as_constant(arg).cloned()).collect(),
        types: Some((types().collect(), body.ty(call))),
        flags: Attr::empty(),
        result_used: false,
    });
    calls.count += 1;
    calls.result_used |= !body.is_unused(call);
    calls.flags |= body.call_site(call).attrs.function.flags;
    calls.types.take_if(|(known, ret)| *ret != body.ty(call) || types().ne(known.iter().copied()));
    for (known, &arg) in calls.constants.iter_mut().zip(args) {
        known.take_if(|known| body.as_constant(arg) != Some(known));
    }
}
