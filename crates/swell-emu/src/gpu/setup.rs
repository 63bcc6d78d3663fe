//! The state in which a wave starts, as "Initial Kernel Execution State" in LLVM's AMDGPUUsage
//! gives it. What the descriptor does not ask for stays garbage.

use swell_isa::{Feature, Operand, Reg};
use swell_object::{Field, KernelDescriptor, KernelMetadata, LoadedKernel};

use super::program::Program;
use super::wave::Wave;
use crate::Launch;
use crate::alu::{MAX_LANES, low_bits};
use crate::buffer::Resource;
use crate::dispatch::{Dispatch, cells, coordinates};
use crate::memory::{GlobalMemory, from_le};
use crate::simd::{Row, update};

/// Where scratch is for targets whose kernels set up their own access to it. They must add the
/// wave's offset to the base, with a carry.
pub(super) const WAVE_SCRATCH: u64 = 0x200_0000_0000;
const WAVE_OFFSET: u32 = 0x4000_0000;
const SCRATCH_BASE: u64 = WAVE_SCRATCH - WAVE_OFFSET as u64;
/// A kernel that preloads arguments starts with this much code for firmware that cannot.
const PRELOAD_HEADER_BYTES: u64 = 256;

/// The kernel's metadata, with the sizes that the runtime takes from its descriptor.
pub(super) fn as_the_hardware_sees(kernel: &LoadedKernel) -> KernelMetadata {
    KernelMetadata {
        group_segment_fixed_size: kernel.descriptor.get(Field::GROUP_SEGMENT_FIXED_SIZE) as u32,
        private_segment_fixed_size: kernel.descriptor.get(Field::PRIVATE_SEGMENT_FIXED_SIZE) as u32,
        uses_dynamic_stack: Some(kernel.descriptor.has(Field::USES_DYNAMIC_STACK)),
        ..kernel.metadata.clone()
    }
}

pub(super) struct Setup {
    descriptor: KernelDescriptor,
    block: [u32; 3],
    /// What all waves have in common.
    template: Wave,
    /// For each wave of a workgroup, the ids of its work-items in each dimension.
    ids: Vec<[Row; 3]>,
    pub scratch_bytes: u32,
}

impl Setup {
    pub fn new(
        program: &Program,
        kernel: &LoadedKernel,
        launch: &Launch,
        dispatch: &Dispatch,
        global: &mut GlobalMemory,
    ) -> Result<Setup, String> {
        let descriptor = kernel.descriptor;
        let mut wave = Wave::new(program.target, program.registers);
        let user_sgprs =
            user_sgprs(&descriptor, dispatch, wave.lanes, global.contents(dispatch.kernarg_address));
        if user_sgprs.len() as u64 > descriptor.get(Field::USER_SGPR_COUNT) {
            return Err(format!(
                "the descriptor of `{}` enables more user SGPRs than it counts",
                launch.kernel
            ));
        }
        wave.sgprs[..user_sgprs.len()].copy_from_slice(&user_sgprs);
        let skipped = if descriptor.has(Field::KERNARG_PRELOAD_LENGTH) { PRELOAD_HEADER_BYTES } else { 0 };
        wave.pc = kernel.entry().wrapping_add(program.base + skipped);
        let mode_fields = [
            (Field::FLOAT_ROUND_MODE_32, 0),
            (Field::FLOAT_ROUND_MODE_16_64, 2),
            (Field::FLOAT_DENORM_MODE_32, 4),
            (Field::FLOAT_DENORM_MODE_16_64, 6),
            (Field::DX10_CLAMP, 8),
            (Field::IEEE_MODE, 9),
            (Field::FP16_OVERFLOW, 23),
        ];
        wave.mode = mode_fields.iter().map(|&(field, shift)| (descriptor.get(field) as u32) << shift).sum();
        let scratch_bytes =
            if descriptor.has(Field::ENABLE_PRIVATE_SEGMENT) { dispatch.scratch_bytes } else { 0 };
        let ids = (0..cells(launch.block)).step_by(wave.lanes).map(|first| {
            let ids: [[u32; 3]; MAX_LANES] =
                std::array::from_fn(|lane| coordinates(first + lane as u64, launch.block));
            [0, 1, 2].map(|axis| ids.map(|id| id[axis]))
        });
        Ok(Setup { descriptor, block: launch.block, ids: ids.collect(), template: wave, scratch_bytes })
    }

    pub fn entry(&self) -> u64 {
        self.template.pc
    }

    /// In a workgroup.
    pub fn waves(&self) -> usize {
        self.ids.len()
    }

    pub fn wave(&self, workgroup: [u32; 3], index: usize) -> Wave {
        let mut wave = self.template.clone();
        wave.index = index;
        let first = index * wave.lanes;
        let exec = low_bits((cells(self.block) as usize - first).min(wave.lanes) as u32);
        wave.set_scalar(Operand::Reg(Reg::EXEC, 2), exec);
        self.set_system_sgprs(&mut wave, workgroup);

        let dimensions = self.descriptor.get(Field::VGPR_WORKITEM_ID).min(2) as usize + 1;
        let mut packed = [0; MAX_LANES];
        for (axis, ids) in self.ids[index].iter().enumerate().take(dimensions) {
            if wave.target.has(Feature::PackedWorkitemIds) {
                update(&mut packed, wave.lanes, |lane, others| others | ids[lane] << (10 * axis));
                wave.write_row(Reg::vgpr(0), 0, &packed, exec, 0);
            } else {
                wave.write_row(Reg::vgpr(0), axis, ids, exec, 0);
            }
        }
        wave
    }

    fn set_system_sgprs(&self, wave: &mut Wave, [x, y, z]: [u32; 3]) {
        if wave.target.has(Feature::ArchitectedSgprs) {
            for (ttmp, value) in [(7, y & 0xffff | z << 16), (8, (wave.index as u32) << 25), (9, x)] {
                wave.set_scalar(Operand::Reg(Reg::ttmp(ttmp), 1), value.into());
            }
            return;
        }
        let has = |field| self.descriptor.has(field);
        let info = u32::from(wave.index == 0) << 31 | (wave.index as u32 * 0x10_0040) | self.waves() as u32;
        let values = [
            (has(Field::SGPR_WORKGROUP_ID_X), x),
            (has(Field::SGPR_WORKGROUP_ID_Y), y),
            (has(Field::SGPR_WORKGROUP_ID_Z), z),
            (has(Field::SGPR_WORKGROUP_INFO), info),
            (
                has(Field::ENABLE_PRIVATE_SEGMENT) && !wave.target.has(Feature::ArchitectedFlatScratch),
                WAVE_OFFSET,
            ),
        ];
        let sgprs = &mut wave.sgprs[self.descriptor.get(Field::USER_SGPR_COUNT) as usize..];
        sgprs.iter_mut().zip(values.iter().filter(|row| row.0)).for_each(|(sgpr, row)| *sgpr = row.1);
    }
}

fn user_sgprs(descriptor: &KernelDescriptor, dispatch: &Dispatch, lanes: usize, kernargs: &[u8]) -> Vec<u32> {
    let inputs: [(Field, u128, usize); 7] = [
        (Field::SGPR_PRIVATE_SEGMENT_BUFFER, Resource::for_scratch(SCRATCH_BASE, lanes), 4),
        (Field::SGPR_DISPATCH_PTR, dispatch.packet_address.into(), 2),
        (Field::SGPR_QUEUE_PTR, dispatch.queue_address.into(), 2),
        (Field::SGPR_KERNARG_SEGMENT_PTR, dispatch.kernarg_address.into(), 2),
        (Field::SGPR_DISPATCH_ID, 0, 2),
        (Field::SGPR_FLAT_SCRATCH_INIT, SCRATCH_BASE.into(), 2),
        (Field::SGPR_PRIVATE_SEGMENT_SIZE, dispatch.scratch_bytes.into(), 1),
    ];
    let enabled = inputs.into_iter().filter(|&(field, ..)| descriptor.has(field));
    let dwords =
        enabled.flat_map(|(_, value, dwords)| (0..dwords).map(move |dword| (value >> (32 * dword)) as u32));
    let preloaded = kernargs.chunks(4).skip(descriptor.get(Field::KERNARG_PRELOAD_OFFSET) as usize);
    let preloaded = preloaded.take(descriptor.get(Field::KERNARG_PRELOAD_LENGTH) as usize);
    dwords.chain(preloaded.map(|bytes| from_le(bytes) as u32)).collect()
}
