//! How many registers a function may use.

use swell_ir::Header;
use swell_isa::Target;

use crate::Options;
use crate::abi::max_workgroup_size;

/// Beyond these, values are evicted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub sgprs: u32,
    /// VGPRs and AGPRs together.
    pub vector: u32,
    /// As many of those as can be VGPRs.
    pub vgprs: u32,
}

impl Budget {
    /// A whole workgroup must fit on its SIMDs. Attributes and `max_vgprs` may ask for less.
    pub fn new(header: &Header, target: &Target, options: Options) -> Budget {
        let wish = |key| header.text(key).filter(|_| !options.avoid_spills);
        let number =
            |key| wish(key)?.split(',').next()?.trim().parse::<u32>().ok().filter(|&count| count != 0);
        let waves =
            max_workgroup_size(header).div_ceil(target.wave_size()).div_ceil(target.simds_per_workgroup());
        let waves = waves.max(number("amdgpu-waves-per-eu").unwrap_or(1));
        let limits = [number("amdgpu-num-vgpr"), options.max_vgprs];
        let vector = limits.into_iter().flatten().fold(target.vgprs_for_occupancy(waves), u32::min);
        let mut vgprs = vector.min(target.max_vgprs());
        if !header.is_kernel() && !header.symbol.linkage.is_local() && target.max_agprs() > 0 {
            vgprs = vgprs.min(vector - Budget::agprs_of_callees(vector));
        }
        let sgprs = number("amdgpu-num-sgpr")
            .map_or(u32::MAX, |count| count.saturating_sub(6))
            .min(target.max_sgprs());
        Budget { sgprs, vector, vgprs }
    }

    /// The AGPRs that a kernel with `vector` registers sets aside for callees in other objects, since LLVM's
    /// functions save registers there. A function that another object may call keeps out of them.
    pub fn agprs_of_callees(vector: u32) -> u32 {
        (vector / 4).min(64) & !3
    }
}
