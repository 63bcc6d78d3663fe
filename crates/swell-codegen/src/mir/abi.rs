//! The calling convention: LLVM's for AMD GPUs with flat scratch, apart from four temporary SGPRs.
//!
//! The stack grows upwards and its pointer is a per-lane byte offset. A callee preserves the active lanes
//! of callee-saved VGPRs, and the inactive lanes of all.

use swell_isa::Reg;

use super::Bank;

/// How many SGPRs, from `s0`, may hold arguments or results.
pub const SCALAR_ARGUMENTS: u16 = 24;
/// How many VGPRs, from `v0`, may hold arguments or results.
pub const VECTOR_ARGUMENTS: u16 = 32;

/// Breaks cycles of scalar copies. Like the next two, it is never allocated and never preserved.
pub const CYCLE_TEMPORARY: Reg = Reg::sgpr(24);
/// Holds an address or a value for the next instruction.
pub const TEMPORARY: Reg = Reg::sgpr(25);
/// A pair that holds `exec` while inserted code runs under another mask.
pub const SAVED_EXEC: Reg = Reg::sgpr(26);

/// A pair.
pub const RETURN_ADDRESS: Reg = Reg::sgpr(30);
pub const STACK_POINTER: Reg = Reg::sgpr(32);
/// The stack pointer on entry, in a function that moves it.
pub const FRAME_POINTER: Reg = Reg::sgpr(33);
/// The base of objects that need more than [`STACK_ALIGN_BYTES`].
pub const ALIGNED_POINTER: Reg = Reg::sgpr(34);
pub const STACK_ALIGN_BYTES: u32 = 16;

/// The VGPRs that a function may set aside for computations in all lanes.
pub fn whole_wave_vgprs() -> impl Iterator<Item = Reg> {
    (32..40).chain(48..56).map(Reg::vgpr)
}

/// Whether a call leaves the register at `index` of `bank` as it was.
pub fn is_callee_saved(bank: Bank, index: u16) -> bool {
    match bank {
        Bank::Sgpr => (STACK_POINTER.0..Reg::VCC.0).contains(&index),
        Bank::Vgpr => index >= 40 && index % 16 >= 8,
        Bank::Agpr | Bank::Generic => false,
    }
}
