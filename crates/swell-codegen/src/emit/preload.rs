//! The start of a kernel whose first arguments arrive in SGPRs.
//!
//! Firmware that preloads them skips 256 bytes of code. Older firmware runs those, so they load the same
//! registers ("Preloaded Kernel Arguments" in LLVM's AMDGPUUsage).

use swell_isa::Opcode::{S_BRANCH, S_LOAD_B32, S_NOP};
use swell_isa::{Instruction, Modifiers, Operand, Target, Waits};

use crate::abi::{InputLayout, Inputs};

const SKIPPED_DWORDS: usize = 64;

/// Nothing, if no argument is preloaded.
pub(super) fn fallback(target: &Target, inputs: &InputLayout) -> Vec<Instruction> {
    if inputs.preloaded().len() == 0 {
        return Vec::new();
    }
    let arguments = Operand::Reg(inputs.arrival(Inputs::KERNARG_PTR).reg, 2);
    let load = |(reg, dword): (_, i32)| {
        Instruction::new(S_LOAD_B32, &[Operand::Reg(reg, 1)], &[arguments, Operand::Off])
            .with(Modifiers::offset(4 * dword))
    };
    let mut code: Vec<Instruction> = inputs.preloaded().zip(0..).map(load).collect();
    let loads = code.len();
    code.extend(Waits { scalar: 0, ..Waits::NONE }.instructions(target));
    // A load takes two dwords, and the rest one each.
    let padding = SKIPPED_DWORDS - loads - code.len() - 1;
    code.push(Instruction::with_imm(S_BRANCH, padding as u16));
    code.extend(std::iter::repeat_n(Instruction::with_imm(S_NOP, 0), padding));
    code
}
