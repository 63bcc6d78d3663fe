//! What a kernel needs, and how many of its workgroups a compute unit holds.

use super::module::Function;
use super::properties::MAX_WORKGROUP_SIZE;
use crate::calls::Calls;
use crate::error::{Code, Result};
use crate::runtime::Runtime;

const MAX_DYNAMIC_LDS_ATTRIBUTE: u32 = 8;

pub(super) fn add_calls(calls: &mut Calls) {
    calls.add("hipFuncGetAttribute", |rt: &mut Runtime, out: u64, attribute: u32, function: u64| {
        let value = *attributes(rt, function)?.get(attribute as usize).ok_or(Code::InvalidValue)?;
        rt.client.write_int(out, value)
    });
    calls.add("hipFuncGetAttributes", |rt: &mut Runtime, out: u64, function: u64| {
        let [threads, lds, constant, scratch, registers, ptx, binary, cache, dynamic_lds, carveout] =
            attributes(rt, function)?;
        let fields = [
            binary,
            cache,
            constant,
            0,
            scratch,
            0,
            dynamic_lds,
            threads,
            registers,
            carveout,
            ptx,
            0,
            lds,
            0,
        ];
        rt.client.write(out, fields.map(u32::to_le_bytes).as_flattened())
    });
    // A kernel may always use all of the LDS.
    calls.add("hipFuncSetAttribute", |rt: &mut Runtime, function: u64, attribute: u32, value: u32| {
        let most = attributes(rt, function)?[MAX_DYNAMIC_LDS_ATTRIBUTE as usize];
        Code::InvalidValue.unless(attribute != MAX_DYNAMIC_LDS_ATTRIBUTE || value <= most)
    });
    calls.add("hipFuncSetCacheConfig hipFuncSetSharedMemConfig", |rt: &mut Runtime, function: u64| {
        rt.function(function).map(|_| ())
    });
    calls.add(
        "hipOccupancyMaxActiveBlocksPerMultiprocessor hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
        hipModuleOccupancyMaxActiveBlocksPerMultiprocessor hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
        |rt: &mut Runtime, out: u64, function: u64, work_items: u32, lds_bytes: u64| {
            Code::InvalidValue.unless(work_items as i32 > 0)?;
            let function = rt.function(function)?;
            let workgroups = active_workgroups(rt, &function, work_items, lds_bytes);
            rt.client.write_int(out, workgroups)
        },
    );
    calls.add(
        "hipOccupancyMaxPotentialBlockSize hipModuleOccupancyMaxPotentialBlockSize
        hipModuleOccupancyMaxPotentialBlockSizeWithFlags",
        best_block,
    );
}

/// In the order of `hipFunction_attribute`.
fn attributes(rt: &mut Runtime, function: u64) -> Result<[u32; 10]> {
    let kernel = &rt.function(function)?.kernel.loaded.metadata;
    let (lds, scratch) = (kernel.group_segment_fixed_size, kernel.private_segment_fixed_size);
    let dynamic_lds = rt.gpu().max_lds_bytes().saturating_sub(lds);
    Ok([kernel.max_flat_workgroup_size, lds, 0, scratch, kernel.vgpr_count, 0, 0, 0, dynamic_lds, 0])
}

pub(super) fn active_workgroups(
    rt: &mut Runtime,
    function: &Function,
    work_items: u32,
    dynamic_lds_bytes: u64,
) -> u32 {
    let kernel = &function.kernel.loaded.metadata;
    let gpu = rt.gpu().with_wave_size(kernel.wavefront_size);
    if work_items > MAX_WORKGROUP_SIZE {
        return 0;
    }
    let waves = gpu.occupancy_for_vgprs(kernel.vgpr_count).min(gpu.occupancy_for_sgprs(kernel.sgpr_count));
    let for_registers = waves * gpu.simds_per_workgroup() / work_items.div_ceil(gpu.wave_size());
    let lds_bytes = dynamic_lds_bytes.saturating_add(kernel.group_segment_fixed_size.into());
    for_registers.min((u64::from(gpu.max_lds_bytes()) / lds_bytes.max(1)) as u32)
}

/// The largest block among those that keep the most work-items active, and the grid that fills the device with it.
fn best_block(rt: &mut Runtime, grid: u64, block: u64, function: u64, lds_bytes: u64, limit: u32) -> Result {
    let function = rt.function(function)?;
    let kernel = &function.kernel.loaded.metadata;
    let largest = kernel.max_flat_workgroup_size.min(if limit == 0 { MAX_WORKGROUP_SIZE } else { limit });
    let sizes = (1..=largest).filter(|&size| size == largest || size.is_multiple_of(kernel.wavefront_size));
    let choices = sizes.map(|size| (size, active_workgroups(rt, &function, size, lds_bytes)));
    let (size, workgroups) =
        choices.max_by_key(|(size, workgroups)| size * workgroups).ok_or(Code::InvalidValue)?;
    rt.client.write_int(grid, workgroups * rt.server.settings.compute_units)?;
    rt.client.write_int(block, size)
}
