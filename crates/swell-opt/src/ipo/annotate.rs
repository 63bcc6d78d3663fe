//! Passes that only add attributes or metadata.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use indexmap::IndexSet;
use swell_ir::{
    Attr, Block, Body, Constant, Family, Header, Inst, Intrinsic, Metadata, Module, Name, NameMap, Op,
    TextAttr, Type, space,
};
use swell_pass::{Context, ModuleContext, Remark};

use super::call_graph::CallGraph;
use crate::utils::calls::{c_string, header};

const MAX_CALLEES: usize = 4;

/// `forceattrs`. Each parameter is `ATTRIBUTE` or `FUNCTION:ATTRIBUTE`.
pub fn force_attributes(module: &mut Module, cx: &ModuleContext) {
    for param in cx.params.iter() {
        let (only, keyword) =
            param.rsplit_once(':').map_or((None, param), |(function, keyword)| (Some(function), keyword));
        let force = |header: &mut Header| match Attr::KEYWORDS.iter().find(|known| known.1 == keyword) {
            Some(&(flag, _)) => header.attrs.function.flags |= flag,
            None => {
                let attr = TextAttr { quoted: false, key: keyword.into(), value: Name::default() };
                header.attrs.function.set_texts([header.attrs.function.texts(), &[attr]].concat());
            }
        };
        for (_, function) in
            module.functions.iter_mut().filter(|(name, _)| only.is_none_or(|only| only == name.as_str()))
        {
            function.header = function.header.edited(force);
        }
    }
}

/// `inferattrs`.
pub fn infer_for_declarations(module: &mut Module, _: &ModuleContext) {
    for function in module.functions.values_mut().filter(|function| function.body.is_none()) {
        let attrs = &function.header.attrs.function;
        let mut implied = Attr::empty();
        implied.set(Attr::NO_FREE, !attrs.memory.writes());
        implied.set(Attr::NO_SYNC, attrs.memory.is_empty() && !attrs.has(Attr::CONVERGENT));
        implied.set(Attr::MUST_PROGRESS, attrs.has(Attr::WILL_RETURN));
        if !attrs.has(implied) {
            function.header = function.header.edited(|header| header.attrs.function.flags |= implied);
        }
    }
}

/// `called-value-propagation`.
pub fn list_callees(module: &mut Module, cx: &ModuleContext) {
    let graph = CallGraph::new(module, cx);
    for index in (0..graph.summaries.len())
        .filter(|&index| graph.summaries[index].iter().any(|it| it.calls_indirectly))
    {
        let name = module.functions[index].header.name().clone();
        cx.rewrite(module, &name, (), |body, ()| {
            let lists: Vec<_> =
                body.all_insts().filter_map(|inst| Some((inst, possible_callees(body, inst)?))).collect();
            for (call, list) in lists {
                body.set_attachments(call, body.attachments(call).with("callees", list));
            }
        });
    }
}

fn possible_callees(body: &Body, call: Inst) -> Option<Metadata> {
    let mut values = IndexSet::from([body.callee(call).filter(|callee| !callee.is_constant())?]);
    let (mut callees, mut next) = (BTreeMap::new(), 0);
    while let Some(&value) = values.get_index(next) {
        match (body.def(value), body.as_constant(value)) {
            _ if values.len() > 8 * MAX_CALLEES => return None,
            (Some((_, Op::Select, [_, choices @ ..]) | (_, Op::Phi, choices)), _) => values.extend(choices),
            (_, constant) => {
                _ = callees.insert(constant?.as_global()?, Metadata::constant(constant?.clone()))
            }
        }
        next += 1;
    }
    (callees.len() <= MAX_CALLEES).then(|| Metadata::node(None, callees.into_values().collect()))
}

/// `annotation2metadata`. Only remarks read the result.
pub fn spread_annotations(module: &mut Module, cx: &ModuleContext) {
    let list =
        module.variables.get(&Name::new("llvm.global.annotations")).and_then(|list| list.initializer.clone());
    for entry in list.iter().flat_map(Constant::children).filter(|_| cx.wants_remarks()) {
        let [function, text, ..] = entry.children() else { continue };
        if let (Some(name), Some(text)) =
            (function.as_global().filter(|name| module.functions.contains_key(*name)), c_string(module, text))
        {
            cx.rewrite(
                module,
                name,
                Metadata::String(Name::new(&String::from_utf8_lossy(&text))),
                |body, text| {
                    for inst in body.all_insts().collect::<Vec<_>>() {
                        let mut texts = annotations(body, inst).to_vec();
                        texts.extend((!texts.contains(text)).then(|| text.clone()));
                        body.set_attachments(
                            inst,
                            body.attachments(inst).with("annotation", Metadata::node(None, texts)),
                        );
                    }
                },
            );
        }
    }
}

fn annotations(body: &Body, inst: Inst) -> &[Metadata] {
    body.attachments(inst).get("annotation").map_or(&[], Metadata::operands)
}

/// `annotation-remarks`.
pub fn count_annotations(body: &mut Body, cx: &Context) {
    if cx.output.wants_remarks {
        let mut counts = BTreeMap::new();
        let texts = body.all_insts().flat_map(|inst| annotations(body, inst)).filter_map(Metadata::as_str);
        texts.for_each(|text| *counts.entry(text).or_insert(0) += 1);
        for (text, count) in counts {
            cx.remark(Remark::Analysis, format_args!("Annotated {count} instructions with {text}"));
        }
    }
}

/// `cg-profile`.
pub fn record_call_counts(module: &mut Module, cx: &ModuleContext) {
    let address = |name: &Name| Metadata::constant(Constant::global(name.clone(), space::FLAT));
    let mut edges = Vec::new();
    for (name, function) in
        module.functions.iter().filter(|(_, it)| it.header.symbol.metadata.get("prof").is_some())
    {
        for (callee, count) in cx.summarize(function, call_counts).iter().flat_map(|counts| counts.iter()) {
            let count = Metadata::constant(Constant::int(Type::I64, *count));
            edges.push(Metadata::node(None, vec![address(name), address(callee), count]));
        }
    }
    if !edges.is_empty() {
        const APPEND: i128 = 5;
        let flag = vec![
            Metadata::constant(Constant::int(Type::I32, APPEND)),
            Metadata::String("CG Profile".into()),
            Metadata::node(None, edges),
        ];
        let flags = module.named_metadata.entry("llvm.module.flags".into()).or_default();
        flags.retain(|old| old.operands().get(1) != flag.get(1));
        flags.push(Metadata::node(None, flag));
    }
}

/// Shares the entry count out along forward edges, by their weights.
fn call_counts(header: &Header, body: &Body) -> Vec<(Name, i128)> {
    let numbers = |profile: Option<&Metadata>| -> Vec<f64> {
        profile
            .map_or(&[][..], Metadata::operands)
            .iter()
            .filter_map(Metadata::as_int)
            .map(|it| it as f64)
            .collect()
    };
    let (mut counts, mut calls) = (SecondaryMap::<Block, f64>::new(), NameMap::<f64>::default());
    counts[body.entry()] = numbers(header.symbol.metadata.get("prof")).first().copied().unwrap_or(0.0);
    for block in body.reverse_postorder() {
        let (count, succs) = (counts[block], body.succs(block));
        for callee in body.insts(block).filter_map(|inst| body.direct_callee(inst)).filter(|_| count >= 0.5) {
            *calls.entry(callee.clone()).or_default() += count;
        }
        let mut weights = numbers(body.attachments(body.terminator(block)).get("prof"));
        weights.resize(succs.len(), 1.0);
        let total = weights.iter().sum::<f64>().max(1.0);
        succs.iter().zip(weights).for_each(|(&succ, weight)| counts[succ] += count * weight / total);
    }
    calls.into_iter().map(|(callee, count)| (callee, count.round() as i128)).collect()
}

/// `inject-tli-mappings`. No vector library exists for AMD GPUs, so it acts only if one is named.
pub fn list_vector_variants(body: &mut Body, cx: &Context) {
    use Intrinsic::{Ceil, Cos, Exp, Fabs, Floor, Log, Log10, Sin, Sqrt};
    if !cx.params.has("Accelerate") || !body.has(Family::Intrinsic) {
        return;
    }
    for inst in body.all_insts().filter(|&inst| body.ty(inst) == Type::F32).collect::<Vec<_>>() {
        let Some(intrinsic @ (Ceil | Cos | Exp | Fabs | Floor | Log | Log10 | Sin | Sqrt)) =
            body.intrinsic(inst)
        else {
            continue;
        };
        let (name, vector) = (intrinsic.name(), Type::vector(Type::F32, 4));
        cx.declare(header(&format!("v{name}f"), vector, &[vector]));
        let variant = format!("_ZGV_LLVM_N4v_llvm.{name}.f32(v{name}f)");
        body.set_call_site(
            inst,
            body.call_site(inst)
                .edited(|site| site.attrs.function.set_text("vector-function-abi-variant", Some(&variant))),
        );
    }
}
