//! How many registers a function may use.

use swell_ir::Header;
use swell_isa::Target;

use crate::Options;
use crate::abi::max_workgroup_size;
use crate::mir::Function;
use crate::schedule::Pressure;

/// Beyond these, values are evicted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub sgprs: u32,
    /// VGPRs and AGPRs together.
    pub vector: u32,
    /// As many of those as can be VGPRs.
    pub vgprs: u32,
    /// The most waves for each SIMD that anything but registers allows.
    pub waves: u32,
}

impl Budget {
    /// A whole workgroup must fit on its SIMDs. Attributes and `max_vgprs` may ask for less.
    pub fn new(header: &Header, target: &Target, options: Options) -> Budget {
        let settings = header.settings();
        let wish = |count: Option<u32>| count.filter(|&count| count != 0 && !options.avoid_spills);
        let [least_waves, most_waves] = settings.waves_per_simd.map(wish);
        let waves =
            max_workgroup_size(header).div_ceil(target.wave_size()).div_ceil(target.simds_per_workgroup());
        let waves = waves.max(least_waves.unwrap_or(1));
        let limits = [wish(settings.max_vgprs), options.max_vgprs];
        let vector = limits.into_iter().flatten().fold(target.vgprs_for_occupancy(waves), u32::min);
        let mut vgprs = vector.min(target.max_vgprs());
        if !header.is_kernel() && !header.symbol.linkage.is_local() && target.max_agprs() > 0 {
            vgprs = vgprs.min(vector - Budget::agprs_of_callees(vector));
        }
        let sgprs = wish(settings.max_sgprs)
            .map_or(u32::MAX, |count| count.saturating_sub(6))
            .min(target.max_sgprs());
        let waves = most_waves.filter(|&most| most >= waves).unwrap_or(u32::MAX).min(target.max_waves());
        Budget { sgprs, vector, vgprs, waves }
    }

    /// Takes into account that a kernel has this much LDS, so that matrix code may use the registers that leaves free.
    pub fn with_lds(self, bytes: u32, header: &Header, target: &Target) -> Budget {
        Budget { waves: self.waves.min(target.occupancy_for_lds(bytes, max_workgroup_size(header))), ..self }
    }

    /// The pressure up to which registers cost no occupancy.
    pub fn comfortable(&self, target: &Target) -> Pressure {
        self.within(target.vgprs_for_occupancy(self.waves), false)
    }

    /// The pressure above which values must leave the registers.
    pub fn most(&self, func: &Function) -> Pressure {
        self.within(self.vgprs, func.has_products)
    }

    /// The pressure to aim for with this many VGPRs. Tuples leave gaps between them, though few if most are the
    /// regular ones of matrix products.
    pub fn within(&self, vgprs: u32, has_products: bool) -> Pressure {
        let usable = |registers: u32, share: u32| (registers - registers / share) as i32;
        Pressure {
            vgprs: usable(vgprs.min(self.vgprs), if has_products { 32 } else { 12 }),
            sgprs: usable(self.sgprs.saturating_sub(8), 12),
        }
    }

    /// The AGPRs that a kernel with `vector` registers sets aside for callees in other objects, since LLVM's
    /// functions save registers there. A function that another object may call keeps out of them.
    pub fn agprs_of_callees(vector: u32) -> u32 {
        (vector / 4).min(64) & !3
    }
}
