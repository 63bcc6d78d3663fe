//! What the device says of itself, as attributes and in the two layouts of `hipDeviceProp_t`.

use swell_isa::{Setting, Target};

use super::device::{check_device, give_text};
use super::memory::TOTAL_BYTES;
use crate::calls::Calls;
use crate::error::{Code, Result};
use crate::runtime::Runtime;

pub(super) const MAX_WORKGROUP_SIZE: u32 = 1024;
pub(super) const PITCH_ALIGN_BYTES: u64 = 256;
const NAME: &str = "swell emulator";
const CLOCK_KHZ: u64 = 1_000_000;
/// The bits of `hipDeviceArch_t`: all atomics, doubles, votes, shuffles, system fences and 3D grids.
const ARCH_FLAGS: u64 = 0b0_1001_0111_1111_1111;
/// No attribute or field has this number or offset.
const NONE: usize = usize::MAX;

/// The struct up to HIP 5, and the one since.
#[derive(Clone, Copy)]
enum Layout {
    R0000,
    R0600,
}

/// Its number in `hipDeviceAttribute_t`, its offset in each layout, its size there, and its value.
type Property = (usize, [usize; 2], usize, u64);

/// Any other is 0: the device lacks textures, pools, peers and virtual memory, and runs one kernel at a time.
#[rustfmt::skip]
fn properties(gpu: &Target, compute_units: u32) -> Vec<Property> {
    let [major, minor] = version(gpu);
    let (lds, units, most) = (gpu.max_lds_bytes().into(), compute_units.into(), i32::MAX as u64);
    let (block, registers) = (MAX_WORKGROUP_SIZE.into(), u64::from(gpu.vgpr_file_size() * gpu.wave_size()));
    let waves = u64::from(gpu.max_waves() * gpu.simds_per_workgroup());
    vec![
        (3, [388, 400], 4, 1),                     // canMapHostMemory
        (4, [NONE, 684], 4, 1),                    // canUseHostPointerForRegisteredMem
        (5, [308, 348], 4, CLOCK_KHZ),             // clockRate
        (9, [780, 676], 4, 1),                     // concurrentManagedAccess
        (10, [656, 688], 4, 1),                    // cooperativeLaunch
        (13, [776, 708], 4, 1),                    // directManagedMemAccessFromHost
        (19, [340, 616], 4, 4 << 20),              // l2CacheSize
        (23, [328, 360], 4, major),                // major
        (24, [772, 652], 4, 1),                    // managedMemory
        (25, [NONE, 712], 4, waves),               // maxBlocksPerMultiProcessor
        (26, [284, 324], 4, block),                // maxThreadsDim
        (27, [288, 328], 4, block),
        (28, [292, 332], 4, block),
        (29, [296, 336], 4, most),                 // maxGridSize
        (30, [300, 340], 4, 65536),
        (31, [304, 344], 4, 65536),
        (56, [280, 320], 4, block),                // maxThreadsPerBlock
        (57, [344, 624], 4, waves * u64::from(gpu.wave_size())), // maxThreadsPerMultiProcessor
        (58, [712, 312], 8, most),                 // memPitch
        (59, [316, 612], 4, 256),                  // memoryBusWidth
        (60, [312, 608], 4, CLOCK_KHZ),            // memoryClockRate
        (61, [332, 364], 4, minor),                // minor
        (63, [336, 388], 4, units),                // multiProcessorCount
        (71, [272, 304], 4, 4 * registers),        // regsPerBlock
        (72, [NONE, 648], 4, 4 * registers),       // regsPerMultiprocessor
        (74, [264, 296], 8, lds),                  // sharedMemPerBlock
        (75, [NONE, 696], 8, lds),                 // sharedMemPerBlockOptin
        (76, [NONE, 640], 8, lds),                 // sharedMemPerMultiprocessor
        (81, [720, 368], 8, PITCH_ALIGN_BYTES),    // textureAlignment
        (82, [728, 376], 8, PITCH_ALIGN_BYTES),    // texturePitchAlignment
        (83, [320, 352], 8, most),                 // totalConstMem
        (84, [256, 288], 8, TOTAL_BYTES),          // totalGlobalMem
        (85, [NONE, 604], 4, 1),                   // unifiedAddressing
        (87, [276, 308], 4, gpu.wave_size().into()), // warpSize
        (90, [NONE, 728], 4, 1),                   // hostRegisterSupported
        (10000, [352, 1424], 4, CLOCK_KHZ),        // clockInstructionRate
        (10002, [376, 1416], 8, lds),              // maxSharedMemoryPerMultiProcessor
        (10015, [NONE; 2], 4, units),              // PhysicalMultiProcessorCount
        (10016, [NONE; 2], 4, 1),                  // FineGrainSupport
        (10017, [NONE; 2], 4, 1000),               // WallClockRate
        (10018, [NONE; 2], 4, 1),                  // NumberOfXccs
        (10019, [NONE; 2], 4, (gpu.max_vgprs() + gpu.max_agprs()).into()), // MaxAvailableVgprsPerThread
        (NONE, [356, 1428], 4, ARCH_FLAGS),        // arch
        (NONE, [392, NONE], 4, gpu.name()[3..].parse().unwrap_or(0)), // gcnArch
    ]
}

pub(super) fn add_calls(calls: &mut Calls) {
    calls.add(
        "hipGetDeviceProperties hipGetDevicePropertiesR0000",
        |rt: &mut Runtime, out: u64, device: u32| get_properties(rt, out, device, Layout::R0000),
    );
    calls.add("hipGetDevicePropertiesR0600", |rt: &mut Runtime, out: u64, device: u32| {
        rt.is_hip_5 = false;
        get_properties(rt, out, device, Layout::R0600)
    });
    calls.add("hipDeviceGetAttribute", get_attribute);
    calls.add("hipDeviceComputeCapability", |rt: &mut Runtime, major: u64, minor: u64, device: u32| {
        get_attribute(rt, major, 23, device).and_then(|()| get_attribute(rt, minor, 61, device))
    });
    calls.add("hipDeviceGetName", |rt: &mut Runtime, out: u64, size: u32, device: u32| {
        check_device(device).and_then(|()| give_text(rt, out, size, NAME))
    });
    calls.add("hipDeviceTotalMem", |rt: &mut Runtime, out: u64, device: u32| {
        check_device(device).and_then(|()| rt.client.write_word(out, TOTAL_BYTES))
    });
}

fn get_properties(rt: &mut Runtime, out: u64, device: u32, layout: Layout) -> Result {
    check_device(device)?;
    let (size, arch_name) = match layout {
        Layout::R0000 => (792, 396),
        Layout::R0600 => (1472, 1160),
    };
    let (gpu, mut bytes) = (rt.gpu(), vec![0; size]);
    let mut store = |offset: usize, value: &[u8]| bytes[offset..][..value.len()].copy_from_slice(value);
    store(0, NAME.as_bytes());
    store(arch_name, target_id(&gpu).as_bytes());
    for (_, offsets, size, value) in properties(&gpu, rt.server.settings.compute_units) {
        if offsets[layout as usize] != NONE {
            store(offsets[layout as usize], &value.to_le_bytes()[..size]);
        }
    }
    rt.client.write(out, &bytes)
}

fn get_attribute(rt: &mut Runtime, out: u64, attribute: u32, device: u32) -> Result {
    check_device(device)?;
    Code::InvalidValue.unless(matches!(attribute, 0..=91 | 10000..=10020))?;
    let properties = properties(&rt.gpu(), rt.server.settings.compute_units);
    let value = properties.iter().find(|it| it.0 == attribute as usize).map_or(0, |it| it.3);
    rt.client.write_int(out, value.min(i32::MAX as u64) as u32)
}

/// A name is `gfx`, the major version, and a digit each for the minor version and the stepping.
fn version(gpu: &Target) -> [u64; 2] {
    let digits = &gpu.name()[3..gpu.name().len() - 1];
    let (major, minor) = digits.split_at(digits.len() - 1);
    [major, minor].map(|number| number.parse().unwrap_or(0))
}

/// A device is in one mode or the other: by default, those that ROCm's driver starts in.
fn target_id(gpu: &Target) -> String {
    let mode = |name: &str, setting, by_default: bool| match setting {
        Setting::Unsupported => String::new(),
        Setting::On => format!(":{name}+"),
        Setting::Any if by_default => format!(":{name}+"),
        Setting::Any | Setting::Off => format!(":{name}-"),
    };
    format!("{}{}{}", gpu.name(), mode("sramecc", gpu.sramecc(), true), mode("xnack", gpu.xnack(), false))
}
