//! The registers of the calling convention, which is LLVM 22's for AMD GPUs with flat scratch.
//!
//! The stack grows upwards and its pointer is a per-lane byte offset. A callee preserves the active lanes
//! of callee-saved VGPRs, and the inactive lanes of all.

use swell_isa::Reg;

use super::{Bank, RegSet};

/// A pair.
pub const RETURN_ADDRESS: Reg = Reg::sgpr(30);
pub const STACK_POINTER: Reg = Reg::sgpr(32);
/// The stack pointer on entry, in a function that moves it.
pub const FRAME_POINTER: Reg = Reg::sgpr(33);
/// The base of objects that need more than [`STACK_ALIGN_BYTES`].
pub const ALIGNED_POINTER: Reg = Reg::sgpr(34);
/// The pair that holds the target of a tail call: no argument, and nothing that an epilogue restores.
pub const TAIL_CALLEE: Reg = Reg::sgpr(40);
pub const STACK_ALIGN_BYTES: u32 = 16;

/// Four SGPRs that a function never allocates and never preserves. They hold nothing between two instructions
/// of the function as it was selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Temporaries(Reg);

impl Temporaries {
    const CHOICES: [u16; 7] = [44, 56, 60, 72, 76, 88, 92];

    /// The first choice that has none of `taken`.
    pub fn outside(taken: RegSet) -> Option<Temporaries> {
        let mut choices = Self::CHOICES.into_iter().map(|first| Temporaries(Reg::sgpr(first)));
        choices.find(|choice| !choice.set().intersects(taken))
    }

    pub fn set(self) -> RegSet {
        RegSet::range(self.0.index(), 4)
    }

    /// Breaks cycles of scalar copies.
    pub fn cycle(self) -> Reg {
        self.0
    }

    /// Holds an address or a value for the next instruction.
    pub fn value(self) -> Reg {
        self.0.offset(1)
    }

    /// A pair that holds `exec` while inserted code runs under another mask, or the target of a long branch.
    pub fn pair(self) -> Reg {
        self.0.offset(2)
    }
}

impl Default for Temporaries {
    fn default() -> Temporaries {
        Temporaries(Reg::sgpr(Self::CHOICES[0]))
    }
}

/// Whether a call leaves the register at `index` of `bank` as it was.
pub fn is_callee_saved(bank: Bank, index: u16) -> bool {
    match bank {
        Bank::Sgpr => (32..96).contains(&index) && index % 16 < 8 || (96..Reg::VCC.0).contains(&index),
        Bank::Vgpr => index >= 40 && index % 16 >= 8,
        Bank::Agpr => index >= 32,
        Bank::Generic => false,
    }
}
