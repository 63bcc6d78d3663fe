//! How many of a kernel's waves a SIMD holds, what limits that, and what would raise it.

use serde::{Deserialize, Serialize};
use swell_isa::Target;

use crate::KernelMetadata;

/// For the largest workgroup that the kernel allows, without LDS that is sized at launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Occupancy {
    pub waves: u32,
    pub max_waves: u32,
    /// Empty at `max_waves`.
    pub limited_by: Vec<Resource>,
    pub next: Option<NextStep>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Vgprs,
    Sgprs,
    LdsBytes,
    /// Only whole workgroups fit.
    WorkgroupSize,
}

/// The least that has to go for more waves to fit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NextStep {
    pub waves: u32,
    pub savings: Vec<Saving>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saving {
    pub resource: Resource,
    pub amount: u32,
}

const RESOURCES: [Resource; 4] =
    [Resource::Vgprs, Resource::Sgprs, Resource::LdsBytes, Resource::WorkgroupSize];

impl Resource {
    /// What follows an amount of it.
    pub fn unit(self) -> &'static str {
        ["VGPRs", "SGPRs", "bytes of LDS", "work-items a workgroup"][self as usize]
    }
}

impl KernelMetadata {
    /// The most work-items that a workgroup may have.
    pub fn workgroup_size(&self) -> u32 {
        let required = self.reqd_workgroup_size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
        required.filter(|&size| size != 0).unwrap_or(self.max_flat_workgroup_size).clamp(1, 1024)
    }

    pub fn amount(&self, resource: Resource) -> u32 {
        [self.vgpr_count, self.sgpr_count, self.group_segment_fixed_size, self.workgroup_size()]
            [resource as usize]
    }

    /// `target` has the kernel's wave size and mode.
    pub fn occupancy(&self, target: &Target) -> Occupancy {
        // A foreign file may claim anything, and more than this changes no result.
        let amounts = RESOURCES.map(|resource| self.amount(resource).min(1 << 20));
        let allowed = |amounts: [u32; 4]| {
            let [vgprs, sgprs, lds_bytes, size] = amounts;
            [
                target.occupancy_for_vgprs(vgprs),
                target.occupancy_for_sgprs(sgprs),
                target.occupancy_for_lds(lds_bytes, size),
                occupancy_for_workgroups(target, size),
            ]
        };
        let least = |amounts| allowed(amounts).into_iter().fold(u32::MAX, u32::min);
        let (waves, max_waves) = (least(amounts), target.max_waves());
        let is_limit =
            |&resource: &Resource| waves < max_waves && allowed(amounts)[resource as usize] == waves;
        let limited_by: Vec<Resource> = RESOURCES.into_iter().filter(is_limit).collect();
        let (mut reduced, mut savings) = (amounts, Vec::new());
        // The size of a workgroup bears on what its LDS allows, so it is settled first.
        for &resource in limited_by.iter().rev() {
            let index = resource as usize;
            while reduced[index] > 1 && allowed(reduced)[index] <= waves {
                reduced[index] -= 1;
            }
            savings.insert(0, Saving { resource, amount: self.amount(resource) - reduced[index] });
        }
        let next = (least(reduced) > waves).then(|| NextStep { waves: least(reduced), savings });
        Occupancy { waves, max_waves, limited_by, next }
    }
}

/// A workgroup of several waves takes one of the barriers, of which a compute unit has 16.
fn occupancy_for_workgroups(target: &Target, size: u32) -> u32 {
    let (waves, simds) = (size.div_ceil(target.wave_size()), target.simds_per_workgroup());
    let barriers = if waves == 1 { u32::MAX } else { 16 << u32::from(!target.cu_mode()) };
    ((target.max_waves() * simds / waves).min(barriers) * waves).div_ceil(simds).clamp(1, target.max_waves())
}
