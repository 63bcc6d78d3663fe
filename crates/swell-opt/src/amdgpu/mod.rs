//! Passes that know the AMD GPU's execution model.

mod atomic_optimizer;
mod attributor;
mod constructors;
mod denormal_modes;
mod kernel_attributes;
mod lds;
mod lds_table;
mod library_calls;
mod library_settings;
#[cfg(test)]
mod module_tests;
mod named_barriers;
mod printf;

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
Pass::module("amdgpu-printf-runtime-binding", "AMDGPUPrintfRuntimeBindingPass", printf::run).does("Turns OpenCL's `printf` into stores to the runtime's buffer."),
Pass::module("amdgpu-unify-metadata", "AMDGPUUnifyMetadataPass", printf::unify_metadata).does("Merges the OpenCL versions and extension lists of linked modules."),

    Pass::module("amdgpu-lower-ctor-dtor", "AMDGPUCtorDtorLoweringPass", constructors::run).does("Makes the kernels that construct and destroy device variables.").omits("`.init_array`: the kernels call the functions directly."),
    Pass::module("amdgpu-lower-module-lds", "AMDGPULowerModuleLDSPass", lds::run).does("Gives each LDS variable an address and each kernel its LDS size."),
Pass::module("amdgpu-attributor", "AMDGPUAttributorPass", attributor::run).does("Marks the implicit inputs that a function does not need, and passes workgroup sizes and denormal modes down to callees.").omits("Narrowing indirect calls; `amdgpu-waves-per-eu`."),
Pass::function("amdgpu-atomic-optimizer", "AMDGPUAtomicOptimizerPass", atomic_optimizer::run).does("Lets one lane make a wave's atomic update of a uniform address.").omits("Divergent operands; floats."),
    Pass::function("amdgpu-lower-kernel-attributes", "AMDGPULowerKernelAttributesPass", kernel_attributes::run)
        .does("Folds a kernel's required and uniform workgroup size into loads of launch sizes.")
        .idempotent(),
    Pass::function("amdgpu-library-settings", "AMDGPULibrarySettingsPass", library_settings::run)
        .does("Folds the branches of ROCm's device libraries on their settings, so that code for other GPUs goes.")
        .idempotent(),
    Pass::function("amdgpu-simplifylib", "AMDGPUSimplifyLibCallsPass", library_calls::simplify)
        .does("Turns OpenCL maths calls into intrinsics, powers and roots into products, square roots or `exp2`, and exact special values into constants.")
        .omits("Rewrites that call another library function, such as `sincos` or `cbrt`, which linking may have left out.")
        .idempotent(),
    Pass::function("amdgpu-usenative", "AMDGPUUseNativeCallsPass", library_calls::use_native)
        .does("Replaces the OpenCL maths calls named by `-amdgpu-use-native` with native ones.")
        .omits("`sincos`.")
        .idempotent(),
];
