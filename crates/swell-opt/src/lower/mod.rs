//! Passes that expand what instruction selection does not handle.

pub mod control_flow;
mod expand;

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
    Pass::function("amdgpu-expand", "AMDGPUExpandPass", expand::run)
        .does("Expands memory intrinsics, `byval` copies, variable arguments, buffer pointers, missing atomics, wide division and `frem`."),
    Pass::module("expand-variadics", "ExpandVariadicsPass", expand::variadics::add_list_parameters)
        .does("Gives each variadic function a parameter for the list of its variable arguments.")
        .omits("The calls, which `amdgpu-expand` rewrites."),
    Pass::function("amdgpu-waterfall", "AMDGPUWaterfallPass", expand::waterfall::run)
        .does("Loops over the values of a callee or a buffer resource that differs between lanes."),
    Pass::function("amdgpu-spin-locks", "AMDGPUSpinLocksPass", control_flow::locks::run)
        .does("Makes the way from a loop that waits for a lock to the lock's release part of that loop.")
        .omits("Critical sections with convergent operations; locks that are taken or released in a call."),
    Pass::function("lower-switch", "LowerSwitchPass", control_flow::switch::run)
        .does("Replaces switches by a binary search over ranges of cases."),
    Pass::function("fix-irreducible", "FixIrreduciblePass", control_flow::hubs::fix_irreducible)
        .does("Gives each cycle with several entries one header, and makes a large nest of them one loop around a switch."),
    Pass::function("unify-loop-exits", "UnifyLoopExitsPass", control_flow::hubs::unify_loop_exits)
        .does("Sends all exits of a loop through one block."),
    Pass::function("structurizecfg", "StructurizeCFGPass", control_flow::structurize_only)
        .does("Turns branches into nested guards and loops with one exit, without copying a block."),
    Pass::function("amdgpu-lower-control-flow", "AMDGPULowerControlFlowPass", control_flow::run)
        .does("Lowers switches, makes cycles reducible, structurizes divergent branches and marks them.")
        .titled("Structurize control flow"),
];
