//! Separates instructions whose dependence the hardware does not check.
//!
//! `window` handles hazards that pass after a number of instructions, from the table in `rules`.
//! `scalar` handles those on scalar registers that stay until something is done about them.

mod agprs;
mod matrix;
mod rules;
mod scalar;
mod window;

use super::item::Code;

/// The fields of `s_waitcnt_depctr`. Clearing one waits until nothing of its kind is in flight.
pub(super) mod dependency {
    pub const SALU_WRITES: u16 = 1;
    pub const VALU_VCC_WRITES: u16 = 1 << 1;
    pub const VMEM_READS: u16 = 7 << 2;
    pub const VALU_SGPR_WRITES: u16 = 7 << 9;
    pub const VALU_VGPR_WRITES: u16 = 15 << 12;
}

pub(super) fn avoid_hazards(code: &mut Code) {
    scalar::avoid(code);
    window::avoid(code);
}
