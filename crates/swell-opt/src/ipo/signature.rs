//! Changes the signatures of internal functions, together with all their calls: `deadargelim` drops
//! what is unused, and `argpromotion` passes values in place of pointers to them.

use swell_analysis::strip_constant_offset;
use swell_ir::{
    Align, Attr, AttrList, Attrs, Body, Family, Flags, Header, Inst, Module, Name, NameMap, Op, Switch, Type,
    Value,
};
use swell_pass::{ModuleContext, Scc, SccContext};

use super::call_graph::CallGraph;
use crate::utils::dead::remove_if_dead;

const MAX_PROMOTED_LOADS: usize = 4;

#[derive(Clone, Hash)]
struct Signature {
    params: Vec<Param>,
    drops_result: bool,
}

#[derive(Clone, Copy, PartialEq, Hash)]
enum Param {
    Kept(usize),
    /// The caller loads it through what used to be an argument.
    Loaded {
        pointer: usize,
        offset: i64,
        ty: Type,
        align: Align,
    },
}

pub fn remove_dead_arguments(module: &mut Module, cx: &ModuleContext) {
    if !module.functions.values().any(|it| it.body.is_some() && it.header.symbol.linkage.is_local()) {
        return;
    }
    let graph = CallGraph::new(module, cx);
    let mut result_used = vec![false; module.functions.len()];
    for (callee, calls) in (0..result_used.len()).flat_map(|caller| graph.calls(module, caller)) {
        result_used[callee] |= calls.result_used;
    }
    change_signatures(module, cx, &graph, &|module, index| {
        let function = &module.functions[index];
        let params = Vec::clone(&*cx.summarize(function, used_params)?);
        let drops_result = function.header.ret != Type::VOID && !result_used[index];
        (drops_result || params.len() < function.header.params.len())
            .then_some(Signature { params, drops_result })
    });
}

fn used_params(_: &Header, body: &Body) -> Vec<Param> {
    body.params().filter(|&it| !body.is_unused(it)).filter_map(Value::as_param).map(Param::Kept).collect()
}

/// Picks the candidates while their callees are being inlined. Signatures change once the stage is over
/// and all calls are known.
pub fn find_promotable(scc: &mut Scc, _: &SccContext) {
    for member in scc.members.iter_mut().filter(|member| member.header.symbol.linkage.is_local()) {
        if promoted_signature(&member.header, &member.body).is_some() {
            member.header =
                member.header.edited(|header| header.attrs.function.set_switch(Switch::PROMOTABLE, true));
        }
    }
}

pub fn promote_arguments(module: &mut Module, cx: &ModuleContext) {
    let marked: Vec<bool> =
        module.functions.values().map(|it| it.header.settings().has(Switch::PROMOTABLE)).collect();
    if !marked.contains(&true) {
        return;
    }
    for (function, _) in module.functions.values_mut().zip(&marked).filter(|(_, marked)| **marked) {
        function.header =
            function.header.edited(|header| header.attrs.function.set_switch(Switch::PROMOTABLE, false));
    }
    change_signatures(module, cx, &CallGraph::new(module, cx), &|module, index| {
        Option::clone(
            &*cx.summarize(Some(&module.functions[index]).filter(|_| marked[index])?, promoted_signature)?,
        )
    });
}

/// A pointer is promoted if it is only loaded from, and that before anything else can happen.
fn promoted_signature(header: &Header, body: &Body) -> Option<Signature> {
    if !body.has(Family::Load) {
        return None;
    }
    let none = Module::default();
    let start = || body.insts(body.entry()).take_while(|&inst| !body.has_side_effects(inst, &none));
    let loads: Vec<(Inst, Param)> =
        start().take(32).filter_map(|inst| Some((inst, as_loaded(body, inst)?))).collect();
    let is_load = |inst: Inst| loads.iter().any(|load| load.0 == inst);
    let is_only_loaded =
        |user: Inst| is_load(user) || matches!(body.op(user), Op::Gep(_)) && body.users(user).all(is_load);
    let mut params = Vec::new();
    for index in 0..header.params.len() {
        let is_own = |param: &Param| matches!(param, Param::Loaded { pointer, .. } if *pointer == index);
        let parts: Vec<Param> = loads.iter().map(|load| load.1).filter(is_own).collect();
        let promoted = (1..=MAX_PROMOTED_LOADS).contains(&parts.len())
            && body.users(Value::param(index)).all(is_only_loaded);
        params.extend(if promoted { parts } else { vec![Param::Kept(index)] });
    }
    params
        .iter()
        .any(|param| matches!(param, Param::Loaded { .. }))
        .then_some(Signature { params, drops_result: false })
}

fn as_loaded(body: &Body, inst: Inst) -> Option<Param> {
    let Op::Load(access) = body.op(inst) else { return None };
    let (base, offset) = strip_constant_offset(body, body.operand(inst, 0));
    let pointer = base.as_param().filter(|_| access.is_plain() && !body.ty(inst).is_aggregate())?;
    Some(Param::Loaded { pointer, offset, ty: body.ty(inst), align: access.align })
}

fn change_signatures(
    module: &mut Module,
    cx: &ModuleContext,
    graph: &CallGraph,
    choose: &dyn Fn(&Module, usize) -> Option<Signature>,
) {
    let may_change = |&index: &usize| {
        let header = &module.functions[index].header;
        graph.knows_callers(module, index) && !header.variadic && !header.has(Attr::OPT_NONE)
    };
    let choice = |index: usize| Some((module.functions[index].header.name().clone(), choose(module, index)?));
    let changes: NameMap<Signature> =
        (0..module.functions.len()).filter(may_change).filter_map(choice).collect();
    for (name, signature) in &changes {
        cx.rewrite(module, name, signature.clone(), change_body);
        let function = &mut module.functions[name];
        function.header = function.header.edited(|header| signature.change_header(header));
        if let Some(source) = function.source.as_mut().map(std::sync::Arc::make_mut) {
            source.params = signature.params.iter().map(|param| source.params.get(param.kept()?)).collect();
        }
    }
    for (caller, summary) in graph.summaries.iter().enumerate() {
        let callees = summary.iter().flat_map(|summary| summary.calls.keys());
        let callees: Vec<_> =
            callees.filter_map(|name| Some((name.clone(), changes.get(name)?.clone()))).collect();
        if !callees.is_empty() {
            let name = module.functions[caller].header.name().clone();
            cx.rewrite(module, &name, callees, |body, callees| change_calls(body, callees));
        }
    }
}

impl Param {
    fn kept(self) -> Option<usize> {
        if let Param::Kept(index) = self { Some(index) } else { None }
    }
}

impl Signature {
    fn change_header(&self, header: &mut Header) {
        let ty = |param: &Param| match *param {
            Param::Kept(index) => header.params[index],
            Param::Loaded { ty, .. } => ty,
        };
        header.params = self.params.iter().map(ty).collect();
        header.ret = if self.drops_result { Type::VOID } else { header.ret };
        self.change_attributes(&mut header.attrs);
    }

    fn change_attributes(&self, attrs: &mut AttrList) {
        let param = |param: &Param| param.kept().map(|index| attrs.param(index).clone()).unwrap_or_default();
        attrs.params = self.params.iter().map(param).collect();
        if self.drops_result {
            attrs.ret = Attrs::default();
            attrs.params.iter_mut().for_each(|param| param.flags -= Attr::RETURNED);
        }
    }
}

fn change_body(body: &mut Body, signature: &Signature) {
    let mut kept = Vec::new();
    for &param in &signature.params {
        kept.push(param.kept().unwrap_or(body.params().len()));
        if param.kept().is_none() {
            let load = body
                .insts(body.entry())
                .find(|&inst| as_loaded(body, inst) == Some(param))
                .expect("the load is still there");
            let value = body.add_param(body.ty(load));
            body.replace(load, value);
        }
    }
    for gone in (0..body.params().len()).filter(|index| !kept.contains(index)) {
        let addresses: Vec<Inst> = body.users(Value::param(gone)).collect();
        addresses.into_iter().for_each(|address| body.remove(address));
    }
    body.reorder_params(&kept);
    let returns = body.blocks().map(|block| body.terminator(block)).filter(|&last| body.op(last) == Op::Ret);
    for ret in returns.filter(|_| signature.drops_result).collect::<Vec<_>>() {
        body.set_operands(ret, &[]);
    }
}

fn change_calls(body: &mut Body, callees: &[(Name, Signature)]) {
    let callees: NameMap<&Signature> =
        callees.iter().map(|(name, signature)| (name.clone(), signature)).collect();
    let calls = body.all_insts().filter_map(|inst| Some((inst, *callees.get(body.direct_callee(inst)?)?)));
    let mut dropped = Vec::new();
    for (call, signature) in calls.collect::<Vec<_>>() {
        let old = body.operands(call).to_vec();
        let argument = |param: &Param| match *param {
            Param::Kept(index) => old[index],
            Param::Loaded { pointer, offset, ty, align } => {
                let address = body.before(call).ptr_add_int(old[pointer], offset, Flags::empty());
                body.before(call).load(ty, address, align)
            }
        };
        let operands: Vec<Value> = signature.params.iter().map(argument).chain(old.last().copied()).collect();
        body.set_operands(call, &operands);
        body.set_call_site(
            call,
            body.call_site(call).edited(|site| signature.change_attributes(&mut site.attrs)),
        );
        if signature.drops_result {
            body.set_type(call, Type::VOID);
            body.set_flags(call, Flags::empty());
            body.set_attachments(call, Default::default());
        }
        dropped.extend(old);
    }
    dropped.retain(|value| value.as_inst().is_some_and(|inst| body.op(inst) != Op::Call));
    dropped.into_iter().for_each(|value| remove_if_dead(body, &Module::default(), value));
}
