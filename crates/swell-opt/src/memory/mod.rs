//! Passes that remove, move and merge memory accesses.

mod address_spaces;
mod alignment;
pub(crate) mod bytes;
mod kernel_pointers;
pub(crate) mod promote;
pub(crate) mod sroa;

use swell_ir::{Align, Body, Inst, Op, Position, Value};
use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
    Pass::function("sroa", "SROAPass", sroa::run)
        .does("Cuts private variables into pieces and turns those into SSA values.")
        .idempotent(),
    Pass::function("mem2reg", "PromotePass", sroa::run_mem2reg)
        .does("Turns private variables that are always accessed whole into SSA values.")
        .idempotent(),
    Pass::function("infer-address-spaces", "InferAddressSpacesPass", address_spaces::run)
        .does("Gives flat accesses the address space that their pointer is sure to have.")
        .omits("Pointers that pass through integers, and facts from `llvm.assume`.")
        .idempotent(),
    Pass::function(
        "amdgpu-promote-kernel-arguments",
        "AMDGPUPromoteKernelArgumentsPass",
        kernel_pointers::run,
    )
    .does("Marks the flat pointers that a kernel gets from the host as pointing to global memory.")
    .idempotent(),
    Pass::function("infer-alignment", "InferAlignmentPass", alignment::run)
        .does("Raises the alignment of accesses to what their addresses prove.")
        .idempotent(),
];

/// Gives a copy or a fill another pointer, of which only the alignment is known.
pub(crate) fn retarget_transfer(body: &mut Body, inst: Inst, operand: usize, pointer: Value, align: Align) {
    body.set_operand(inst, operand, pointer);
    let site = body.call_site(inst).edited(|site| {
        let attrs = site.attrs.param_mut(operand);
        *attrs = Default::default();
        attrs.align = Some(align);
    });
    body.set_call_site(inst, site);
    body.set_attachments(inst, Default::default());
}

/// The first place where a value can be used.
pub(crate) fn after_definition(body: &Body, value: Value) -> Position {
    match value.as_inst() {
        Some(phi) if body.op(phi) == Op::Phi => Position::Before(body.first_non_phi(body.block_of(phi))),
        Some(inst) => Position::After(inst),
        None => Position::Start(body.entry()),
    }
}
