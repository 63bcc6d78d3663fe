//! Fills in a kernel's descriptor.

use swell_ir::Header;
use swell_isa::{Feature, Generation};
use swell_object::{Field, KernelDescriptor, KernelMetadata};

use super::resources::Needs;
use crate::abi::{FloatMode, InputLayout, Inputs};
use crate::emit::Compiled;

const INPUT_FIELDS: [(Inputs, Field); 7] = [
    (Inputs::DISPATCH_PTR, Field::SGPR_DISPATCH_PTR),
    (Inputs::QUEUE_PTR, Field::SGPR_QUEUE_PTR),
    (Inputs::KERNARG_PTR, Field::SGPR_KERNARG_SEGMENT_PTR),
    (Inputs::DISPATCH_ID, Field::SGPR_DISPATCH_ID),
    (Inputs::WORKGROUP_X, Field::SGPR_WORKGROUP_ID_X),
    (Inputs::WORKGROUP_Y, Field::SGPR_WORKGROUP_ID_Y),
    (Inputs::WORKGROUP_Z, Field::SGPR_WORKGROUP_ID_Z),
];

/// The unit in which code is prefetched at launch.
const PREFETCH_BYTES: usize = 128;

pub(super) fn describe(
    header: &Header,
    compiled: &Compiled,
    kernel: &KernelMetadata,
    needs: &Needs,
) -> KernelDescriptor {
    let (target, inputs) = (&compiled.target, compiled.summary.launch.inputs);
    let (layout, mode) = (InputLayout::new(target, &compiled.summary.launch), FloatMode::of(header));
    let mut descriptor = KernelDescriptor::default();
    descriptor.set(Field::GROUP_SEGMENT_FIXED_SIZE, kernel.group_segment_fixed_size);
    descriptor.set(Field::PRIVATE_SEGMENT_FIXED_SIZE, kernel.private_segment_fixed_size);
    descriptor.set(Field::KERNARG_SIZE, kernel.kernarg_segment_size);
    descriptor.set_register_counts(target, kernel.vgpr_count, kernel.sgpr_count);

    INPUT_FIELDS.into_iter().for_each(|(input, field)| descriptor.set(field, inputs.contains(input)));
    descriptor.set(Field::USER_SGPR_COUNT, layout.user_sgprs());
    descriptor.set(Field::KERNARG_PRELOAD_LENGTH, compiled.summary.launch.preloaded);
    descriptor.set(Field::VGPR_WORKITEM_ID, layout.highest_workitem_dimension());
    let sets_up_scratch = layout.scratch_setup().is_some();
    let has_stack = needs.stack_bytes > 0 || needs.dynamic_stack;
    descriptor.set(Field::SGPR_FLAT_SCRATCH_INIT, sets_up_scratch);
    descriptor.set(Field::ENABLE_PRIVATE_SEGMENT, has_stack || sets_up_scratch && compiled.has_calls);
    descriptor.set(Field::USES_DYNAMIC_STACK, needs.dynamic_stack);

    descriptor.set(Field::FLOAT_DENORM_MODE_32, mode.denormals_32);
    descriptor.set(Field::FLOAT_DENORM_MODE_16_64, mode.denormals_16_64);
    if target.has(Feature::IeeeMode) {
        descriptor.set(Field::IEEE_MODE, mode.ieee);
        descriptor.set(Field::DX10_CLAMP, mode.dx10_clamp);
    }
    if target.has(Feature::Wave32) {
        descriptor.set(Field::WAVEFRONT_SIZE32, !target.is_wave64());
        descriptor.set(Field::WGP_MODE, !target.cu_mode());
        descriptor.set(Field::MEMORY_ORDERED, true);
        descriptor.set(Field::FORWARD_PROGRESS, true);
    }
    if target.has(Feature::UnifiedRegisterFile) {
        descriptor.set(Field::ACCUM_OFFSET, needs.first_agpr() / 4 - 1);
        descriptor.set(Field::TG_SPLIT, target.tg_split());
    }
    let lines = compiled.code.len().div_ceil(PREFETCH_BYTES) as u64;
    match target.generation() {
        Generation::Gfx9 | Generation::Gfx10 => {}
        Generation::Gfx11 => descriptor.set(Field::INST_PREF_SIZE_GFX11, lines.min(63)),
        Generation::Gfx12 => descriptor.set(Field::INST_PREF_SIZE_GFX12, lines.min(255)),
    }
    descriptor
}
