//! Finds the implicit inputs that each function needs, itself or for its callees, and marks the others
//! with `amdgpu-no-*` attributes. Internal functions also learn their callers' largest workgroup.

use std::sync::LazyLock;

use swell_analysis::strip_constant_offset;
use swell_ir::{Attr, Body, Family, Header, Inst, Intrinsic, Module, Name, Op, TextAttr, Value};
use swell_pass::ModuleContext;

use crate::ipo::call_graph::CallGraph;

/// A set of rows of [`INPUTS`].
type Inputs = u32;

/// Each attribute, the intrinsic that reads its input, and its offset among the implicit arguments.
const INPUTS: [(&str, Option<Intrinsic>, Option<i64>); 16] = [
    ("amdgpu-no-workitem-id-x", Some(Intrinsic::WorkitemIdX), None),
    ("amdgpu-no-workitem-id-y", Some(Intrinsic::WorkitemIdY), None),
    ("amdgpu-no-workitem-id-z", Some(Intrinsic::WorkitemIdZ), None),
    ("amdgpu-no-workgroup-id-x", Some(Intrinsic::WorkgroupIdX), None),
    ("amdgpu-no-workgroup-id-y", Some(Intrinsic::WorkgroupIdY), None),
    ("amdgpu-no-workgroup-id-z", Some(Intrinsic::WorkgroupIdZ), None),
    ("amdgpu-no-dispatch-ptr", Some(Intrinsic::DispatchPtr), None),
    ("amdgpu-no-dispatch-id", Some(Intrinsic::DispatchId), None),
    ("amdgpu-no-implicitarg-ptr", Some(Intrinsic::ImplicitargPtr), None),
    ("amdgpu-no-lds-kernel-id", Some(Intrinsic::LdsKernelId), None),
    ("amdgpu-no-queue-ptr", Some(Intrinsic::QueuePtr), Some(200)),
    ("amdgpu-no-hostcall-ptr", None, Some(80)),
    ("amdgpu-no-multigrid-sync-arg", None, Some(88)),
    ("amdgpu-no-heap-ptr", None, Some(96)),
    ("amdgpu-no-default-queue", None, Some(104)),
    ("amdgpu-no-completion-action", None, Some(112)),
];

const WORKGROUP_SIZE: &str = "amdgpu-flat-work-group-size";
const MAX_WORKGROUP_SIZE: u32 = 1024;

static ATTRIBUTES: LazyLock<Vec<TextAttr>> = LazyLock::new(|| {
    INPUTS.iter().map(|row| TextAttr { quoted: true, key: row.0.into(), value: Name::default() }).collect()
});

pub fn run(module: &mut Module, cx: &ModuleContext) {
    let graph = CallGraph::new(module, cx);
    let (components, own) = (graph.components(), cx.summarize_all(module, own_inputs));
    super::denormal_modes::propagate(module, cx, &graph, &components);
    let mut needs = vec![0; module.functions.len()];
    for component in &components {
        let need = |&index: &usize| {
            let function = &module.functions[index];
            let own = match (&graph.summaries[index], own[index].as_deref()) {
                // Which inputs a function gets decides where its `inreg` arguments are, which other objects assume.
                _ if has_inreg_parameter(&function.header) && !graph.knows_callers(module, index) => {
                    rows_allowed_by(&function.header)
                }
                (Some(summary), Some(own)) if !summary.calls_indirectly => *own,
                _ if function.header.name().starts_with("llvm.") => 0,
                _ => Inputs::MAX,
            };
            graph.callees[index].iter().fold(own, |all, &callee| all | needs[callee])
        };
        let all = component.iter().map(need).fold(0, |all, inputs| all | inputs);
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
            let size = function
                .header
                .text(WORKGROUP_SIZE)
                .and_then(|range| range.split(',').nth(1)?.trim().parse().ok());
            let size = size.unwrap_or(MAX_WORKGROUP_SIZE);
            graph.callees[index].iter().for_each(|&callee| largest[callee] = size.max(largest[callee]));
        }
    }
}

fn mark(header: &mut Header, &(needs, workgroup_size): &(Inputs, Option<u32>)) {
    let attrs = &mut header.attrs.function;
    let others = attrs.texts().iter().filter(|attr| ATTRIBUTES.iter().all(|ours| ours.key != attr.key));
    let unneeded =
        ATTRIBUTES.iter().enumerate().filter(|(row, _)| needs & 1 << row == 0).map(|(_, attr)| attr);
    attrs.set_texts(others.chain(unneeded).cloned().collect());
    if let Some(size) = workgroup_size.filter(|_| attrs.text(WORKGROUP_SIZE).is_none()) {
        attrs.set_text(WORKGROUP_SIZE, Some(&format!("1,{size}")));
    }
}

fn has_inreg_parameter(header: &Header) -> bool {
    !header.is_kernel() && header.attrs.params.iter().any(|param| param.has(Attr::INREG))
}

fn rows_allowed_by(header: &Header) -> Inputs {
    INPUTS.iter().enumerate().filter(|(_, row)| header.text(row.0).is_none()).map(|(row, _)| 1 << row).sum()
}

fn rows(select: impl Fn(Option<Intrinsic>, Option<i64>) -> bool) -> Inputs {
    INPUTS.iter().enumerate().filter(|(_, row)| select(row.1, row.2)).map(|(row, _)| 1 << row).sum()
}

fn own_inputs(_: &Header, body: &Body) -> Inputs {
    let intrinsics = body.all_insts().filter_map(|inst| Some((inst, body.intrinsic(inst)?)));
    let mut inputs = 0;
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
    let mut inputs = 0;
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
