//! The `.amdhsa_*` directives, which spell a kernel descriptor in assembly.

use swell_isa::{Feature, Generation, Target};

use crate::{Field, KernelDescriptor};

/// A directive that sets one field: its name after `.amdhsa_`, the field, and its default.
pub(crate) type Directive = (&'static str, Field, u64);

/// The directives that the target has, apart from those that count registers.
pub(crate) fn directives(target: &Target) -> impl Iterator<Item = Directive> {
    let (rdna, cdna) = (target.has(Feature::Wave32), target.has(Feature::UnifiedRegisterFile));
    let (architected, ieee) = (target.has(Feature::ArchitectedFlatScratch), target.has(Feature::IeeeMode));
    let generation = target.generation();
    [
        (true, "group_segment_fixed_size", Field::GROUP_SEGMENT_FIXED_SIZE, 0),
        (true, "private_segment_fixed_size", Field::PRIVATE_SEGMENT_FIXED_SIZE, 0),
        (true, "kernarg_size", Field::KERNARG_SIZE, 0),
        (true, "user_sgpr_count", Field::USER_SGPR_COUNT, 0),
        (!architected, "user_sgpr_private_segment_buffer", Field::SGPR_PRIVATE_SEGMENT_BUFFER, 0),
        (true, "user_sgpr_dispatch_ptr", Field::SGPR_DISPATCH_PTR, 0),
        (true, "user_sgpr_queue_ptr", Field::SGPR_QUEUE_PTR, 0),
        (true, "user_sgpr_kernarg_segment_ptr", Field::SGPR_KERNARG_SEGMENT_PTR, 0),
        (true, "user_sgpr_dispatch_id", Field::SGPR_DISPATCH_ID, 0),
        (!architected, "user_sgpr_flat_scratch_init", Field::SGPR_FLAT_SCRATCH_INIT, 0),
        (cdna, "user_sgpr_kernarg_preload_length", Field::KERNARG_PRELOAD_LENGTH, 0),
        (cdna, "user_sgpr_kernarg_preload_offset", Field::KERNARG_PRELOAD_OFFSET, 0),
        (true, "user_sgpr_private_segment_size", Field::SGPR_PRIVATE_SEGMENT_SIZE, 0),
        (rdna, "wavefront_size32", Field::WAVEFRONT_SIZE32, u64::from(!target.is_wave64())),
        (true, "uses_dynamic_stack", Field::USES_DYNAMIC_STACK, 0),
        (architected, "enable_private_segment", Field::ENABLE_PRIVATE_SEGMENT, 0),
        (!architected, "system_sgpr_private_segment_wavefront_offset", Field::ENABLE_PRIVATE_SEGMENT, 0),
        (true, "system_sgpr_workgroup_id_x", Field::SGPR_WORKGROUP_ID_X, 1),
        (true, "system_sgpr_workgroup_id_y", Field::SGPR_WORKGROUP_ID_Y, 0),
        (true, "system_sgpr_workgroup_id_z", Field::SGPR_WORKGROUP_ID_Z, 0),
        (true, "system_sgpr_workgroup_info", Field::SGPR_WORKGROUP_INFO, 0),
        (true, "system_vgpr_workitem_id", Field::VGPR_WORKITEM_ID, 0),
        (true, "float_round_mode_32", Field::FLOAT_ROUND_MODE_32, 0),
        (true, "float_round_mode_16_64", Field::FLOAT_ROUND_MODE_16_64, 0),
        (true, "float_denorm_mode_32", Field::FLOAT_DENORM_MODE_32, 0),
        (true, "float_denorm_mode_16_64", Field::FLOAT_DENORM_MODE_16_64, 3),
        (ieee, "dx10_clamp", Field::DX10_CLAMP, 1),
        (ieee, "ieee_mode", Field::IEEE_MODE, 1),
        (!ieee, "round_robin_scheduling", Field::DX10_CLAMP, 0),
        (true, "fp16_overflow", Field::FP16_OVERFLOW, 0),
        (cdna, "tg_split", Field::TG_SPLIT, 0),
        (rdna, "workgroup_processor_mode", Field::WGP_MODE, u64::from(!target.cu_mode())),
        (rdna, "memory_ordered", Field::MEMORY_ORDERED, 1),
        (rdna, "forward_progress", Field::FORWARD_PROGRESS, 1),
        (rdna && ieee, "shared_vgpr_count", Field::SHARED_VGPR_COUNT, 0),
        (generation == Generation::Gfx11, "inst_pref_size", Field::INST_PREF_SIZE_GFX11, 0),
        (generation == Generation::Gfx12, "inst_pref_size", Field::INST_PREF_SIZE_GFX12, 0),
    ]
    .into_iter()
    .filter_map(|(present, name, field, default)| present.then_some((name, field, default)))
}

/// The special registers that count as a wave's SGPRs, after the numbered ones.
pub fn special_sgprs(target: &Target) -> u32 {
    if target.generation() == Generation::Gfx9 { 6 } else { 2 }
}

impl KernelDescriptor {
    /// Records how many registers a wave needs. `vgprs` includes any AGPRs, and `sgprs` the special ones.
    pub fn set_register_counts(&mut self, target: &Target, vgprs: u32, sgprs: u32) {
        self.set(Field::GRANULATED_VGPR_COUNT, vgprs.max(1).div_ceil(target.vgpr_encoding_granule()) - 1);
        // Later generations give every wave all its SGPRs.
        if target.generation() == Generation::Gfx9 {
            self.set(Field::GRANULATED_SGPR_COUNT, sgprs.max(1).div_ceil(8) - 1);
        }
    }
}
