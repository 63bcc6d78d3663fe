//! Finds the implicit inputs that each function needs, itself or for its callees, and marks the others
//! with `amdgpu-no-*` attributes. Internal functions also learn their callers' largest workgroup.

use swell_analysis::strip_constant_offset;
use swell_ir::{Attr, Body, Family, Header, Inst, Intrinsic, Module, Op, Switch, Value, key};
use swell_pass::ModuleContext;

use crate::ipo::call_graph::CallGraph;

/// A set of inputs, each as the switch that rules it out.
type Inputs = Switch;

/// Each input, the intrinsic that reads its input, and its offset among the implicit arguments.
const INPUTS: [(Inputs, Option<Intrinsic>, Option<i64>); 16] = [
    (Switch::NO_WORKITEM_X, Some(Intrinsic::WorkitemIdX), None),
    (Switch::NO_WORKITEM_Y, Some(Intrinsic::WorkitemIdY), None),
    (Switch::NO_WORKITEM_Z, Some(Intrinsic::WorkitemIdZ), None),
    (Switch::NO_WORKGROUP_X, Some(Intrinsic::WorkgroupIdX), None),
    (Switch::NO_WORKGROUP_Y, Some(Intrinsic::WorkgroupIdY), None),
    (Switch::NO_WORKGROUP_Z, Some(Intrinsic::WorkgroupIdZ), None),
    (Switch::NO_DISPATCH_PTR, Some(Intrinsic::DispatchPtr), None),
    (Switch::NO_DISPATCH_ID, Some(Intrinsic::DispatchId), None),
    (Switch::NO_IMPLICIT_ARGUMENTS, Some(Intrinsic::ImplicitargPtr), None),
    (Switch::NO_LDS_KERNEL_ID, Some(Intrinsic::LdsKernelId), None),
    (Switch::NO_QUEUE_PTR, Some(Intrinsic::QueuePtr), Some(200)),
    (Switch::NO_HOSTCALL_PTR, None, Some(80)),
    (Switch::NO_MULTIGRID_SYNC, None, Some(88)),
    (Switch::NO_HEAP_PTR, None, Some(96)),
    (Switch::NO_DEFAULT_QUEUE, None, Some(104)),
    (Switch::NO_COMPLETION_ACTION, None, Some(112)),
];

const MAX_WORKGROUP_SIZE: u32 = 1024;

pub fn run(module: &mut Module, cx: &ModuleContext) {
    let graph = CallGraph::new(module, cx);
    let (components, own) = (graph.components(), cx.summarize_all(module, own_inputs));
    super::denormal_modes::propagate(module, cx, &graph, &components);
    let mut needs = vec![Inputs::empty(); module.functions.len()];
    for component in &components {
        let need = |&index: &usize| {
            let function = &module.functions[index];
            let own = match (&graph.summaries[index], own[index].as_deref()) {
                // Which inputs a function gets decides where its `inreg` arguments are, which other objects assume.
                _ if has_inreg_parameter(&function.header) && !graph.knows_callers(module, index) => {
                    Switch::NO_INPUTS - function.header.settings().switches
                }
                (Some(summary), Some(own)) if !summary.calls_indirectly => *own,
                _ if function.header.name().starts_with("llvm.") => Inputs::empty(),
                _ => Switch::NO_INPUTS,
            };
            graph.callees[index].iter().fold(own, |all, &callee| all | needs[callee])
        };
        let all = Inputs::from_iter(component.iter().map(need));
        component.iter().for_each(|&index| needs[index] = all);
    }
    let mut largest = vec![0; needs.len()];
    for component in components.iter().rev() {
        let is_closed = component.iter().all(|&index| graph.knows_callers(module, index));
        let inherited =
            component.iter().map(|&index| largest[index]).max().filter(|&size| is_closed && size > 0);
        for &index in component {
            let function = &mut module.functions[index];
            if function.body.is_some() && (is_closed || !has_inreg_parameter(&function.header)) {
                function.header = cx.edited_header(function, (needs[index], inherited), mark);
            }
            let size = function.header.settings().workgroup_size[1].unwrap_or(MAX_WORKGROUP_SIZE);
            graph.callees[index].iter().for_each(|&callee| largest[callee] = size.max(largest[callee]));
        }
    }
}

fn mark(header: &mut Header, &(needs, workgroup_size): &(Inputs, Option<u32>)) {
    let attrs = &mut header.attrs.function;
    attrs.set_switches(Switch::NO_INPUTS, !needs);
    if let Some(size) = workgroup_size.filter(|_| attrs.settings().workgroup_size == [None; 2]) {
        attrs.set_text(key::WORKGROUP_SIZE, Some(&format!("1,{size}")));
    }
}

fn has_inreg_parameter(header: &Header) -> bool {
    !header.is_kernel() && header.attrs.params.iter().any(|param| param.has(Attr::INREG))
}

fn rows(select: impl Fn(Option<Intrinsic>, Option<i64>) -> bool) -> Inputs {
    INPUTS.iter().filter(|row| select(row.1, row.2)).map(|row| row.0).collect()
}

fn own_inputs(_: &Header, body: &Body) -> Inputs {
    let intrinsics = body.all_insts().filter_map(|inst| Some((inst, body.intrinsic(inst)?)));
    let mut inputs = Inputs::empty();
    for (inst, intrinsic) in intrinsics.take(body.count(Family::Intrinsic)) {
        inputs |= rows(|reader, _| reader == Some(intrinsic));
        if intrinsic == Intrinsic::ImplicitargPtr {
            inputs |= implicit_arguments(body, inst).unwrap_or_else(|| rows(|_, offset| offset.is_some()));
        }
    }
    inputs
}

/// The pointers among the implicit arguments that are loaded; `None` if there is no telling.
fn implicit_arguments(body: &Body, base: Inst) -> Option<Inputs> {
    let mut inputs = Inputs::empty();
    let mut pointers = vec![Value::from(base)];
    while let Some(pointer) = pointers.pop() {
        let (_, start) =
            Some(strip_constant_offset(body, pointer)).filter(|(root, _)| *root == base.into())?;
        for user in body.users(pointer) {
            match body.op(user) {
                Op::Gep(_) => pointers.push(user.into()),
                Op::Load(_) => {
                    let end = start.saturating_add_unsigned(body.ty(user).store_size());
                    inputs |=
                        rows(|_, offset| offset.is_some_and(|offset| offset < end && start < offset + 8));
                }
                _ => return None,
            }
        }
    }
    Some(inputs)
}
