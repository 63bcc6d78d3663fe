//! Passes that remove, move and merge memory accesses.

mod address_spaces;
mod addressing;
mod alignment;
pub(crate) mod bytes;
mod copies;
mod dead_stores;
mod fills;
mod globals;
mod gvn;
mod kernel_pointers;
mod private_arrays;
pub(crate) mod promote;
#[cfg(test)]
mod random_tests;
mod sink;
mod slots;
pub(crate) mod sroa;
mod store_motion;
mod temporaries;
#[cfg(test)]
mod tests;
mod vectorizer;

use swell_ir::{Align, Body, Inst, Op, Position, Type, Value};
use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
    Pass::function("sroa", "SROAPass", sroa::run)
        .does("Cuts private variables into pieces and turns those into SSA values.")
        .idempotent(),
    Pass::function("mem2reg", "PromotePass", sroa::run_mem2reg)
        .does("Turns private variables that are always accessed whole into SSA values.")
        .idempotent(),
    Pass::function(
        "amdgpu-promote-alloca-to-vector",
        "AMDGPUPromoteAllocaToVectorPass",
        private_arrays::run_early,
    )
    .does("Keeps a kernel's small private arrays in vectors, if they are indexed by variables outside loops.")
    .idempotent(),
    Pass::function("amdgpu-promote-alloca", "AMDGPUPromoteAllocaPass", private_arrays::run)
        .does("Keeps private arrays of up to 128 bytes in vectors, and reads copies of constants in place.")
        .omits("Moving arrays to LDS, where one too large for a vector would cost occupancy."),
    Pass::function("stack-coloring", "StackColoringPass", slots::run)
        .does("Lets private variables that are never alive together share their scratch memory.")
        .omits("Variables without lifetime markers."),
Pass::function("gvn", "GVNPass", gvn::run)
        .does("Removes computations, loads and reading calls whose values are at hand, with phis where paths differ, also round a loop. Uses the constants that branches and assumptions give.")
        .omits("Splitting an edge to make room for a load; equalities of two variables."),
    Pass::function("dse", "DSEPass", dead_stores::run)
        .does("Removes writes that nothing can read.")
        .omits("Shortening a write that is overwritten in part.")
        .idempotent(),
    Pass::function("memcpyopt", "MemCpyOptPass", copies::run)
        .does("Makes a copy of a copy or a `byval` argument read the original, and reads copies of constants in place. Forms fills from stores and from copies of fills. Builds a temporary in the variable that it is copied to.")
        .omits("Building in a destination that is no private variable; trimming a fill that a copy overwrites."),
    Pass::function("mldst-motion", "MergedLoadStoreMotionPass", store_motion::merge_arms)
        .does("Sinks stores to one address from both arms of a diamond to its join.")
        .idempotent(),
    Pass::function("move-auto-init", "MoveAutoInitPass", store_motion::delay_initializations)
        .does("Moves the automatic initialization of a variable to the branch that uses it.")
        .idempotent(),
    Pass::function("sink", "SinkingPass", sink::run)
        .does("Moves computations and loads down to the branches that need them.")
        .idempotent(),
    Pass::function("separate-const-offset-from-gep", "SeparateConstOffsetFromGEPPass", addressing::run)
        .does("Makes addresses share a root and differ by constants, and turns those that a loop advances into phis.")
        .omits("Flat addresses.")
        .idempotent(),
    Pass::function("load-store-vectorizer", "LoadStoreVectorizerPass", vectorizer::run)
        .titled("GPU Load and Store Vectorizer")
        .does("Joins a block's accesses to neighbouring addresses: up to 16 bytes, or 64 for scalar loads.")
        .idempotent(),
    Pass::function("infer-address-spaces", "InferAddressSpacesPass", address_spaces::run)
        .does("Gives flat accesses the address space that their pointer is sure to have.")
        .omits("Arithmetic on pointers as integers, and facts from `llvm.assume`.")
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
    Pass::function(
        "alignment-from-assumptions",
        "AlignmentFromAssumptionsPass",
        alignment::run_on_assumptions,
    )
    .does("Raises the alignment of accesses from the `align` bundles of `llvm.assume`.")
    .omits("Addresses that pass through a phi.")
    .idempotent(),
    Pass::module("recompute-globalsaa", "RecomputeGlobalsAAPass", globals::run)
        .does("Marks the internal variables whose addresses are never passed on, and which of them each function may read and write.")
        .omits("Telling more than 64 classes of variables apart."),
];

/// The type that a load or a store moves.
pub(crate) fn accessed_type(body: &Body, inst: Inst) -> Type {
    if let Op::Store(_) = body.op(inst) { body.ty(body.operand(inst, 0)) } else { body.ty(inst) }
}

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
