//! What a statement's instructions do besides using its operands.
//!
//! The text is assembled twice, with its operands in different registers. A register that is the same both
//! times is one that the text names.

use swell_isa::{Flags, Implicit, Instruction, Operand, Reg, Target, Unit};

use crate::assembly::assemble;
use crate::mir::{Class, Reach, RegSets, Statement};

#[derive(Clone, Copy)]
pub struct Effects {
    pub written: RegSets,
    /// The registers that it reads before it has written them.
    pub expected: RegSets,
    pub reach: Reach,
    pub writes_exec: bool,
}

impl Effects {
    pub fn of(statement: &Statement, operands: &[Class], target: &Target) -> Result<Effects, String> {
        let trial = |shift: u16| {
            // Neighbours get different banks, which dual issue needs.
            let place = |index: usize| {
                let class = operands[index];
                (class.bank.reg(shift + if class.dwords == 1 { index as u16 % 64 } else { 0 }), class.dwords)
            };
            assemble(target, &statement.text(place))
        };
        let mut effects = Effects {
            written: RegSets::default(),
            expected: RegSets::default(),
            reach: Reach::Registers,
            writes_exec: false,
        };
        for (line, other) in trial(0)?.iter().zip(&trial(4)?) {
            for (inst, other) in line.packet.instructions().zip(other.packet.instructions()) {
                effects.add(inst, other, target);
            }
        }
        Ok(effects)
    }

    fn add(&mut self, inst: &Instruction, other: &Instruction, target: &Target) {
        let info = inst.opcode.info();
        let mut reads = named(&inst.sources, &other.sources, info.reads, target);
        let mut writes = named(&inst.defs, &other.defs, info.writes, target);
        if inst.opcode.is(Flags::EXCHANGE) {
            reads.extend_from_slice(&writes);
            writes.clone_from(&reads);
        }
        let mut read = RegSets::default();
        for &(first, dwords) in &reads {
            read.insert(first, dwords);
        }
        self.expected = self.expected.with(read.without(self.written));
        let mut uses_state = reads.iter().any(|&(first, _)| first == Reg::M0);
        for &(first, dwords) in &writes {
            self.written.insert(first, dwords);
            self.writes_exec |= matches!(first, Reg::EXEC | Reg::EXEC_HI);
            uses_state |= first.is_scalar() && first > Reg::VCC_HI && first != Reg::NULL;
        }
        let is_arithmetic = matches!(inst.opcode.unit(), Unit::Salu | Unit::Valu);
        let is_wait = swell_isa::Waits::of(inst.opcode, 0, target).is_some();
        let has_other_effect = inst.opcode.is(Flags::EFFECT | Flags::BRANCH | Flags::JUMP) && !is_wait;
        self.reach = self.reach.max(if uses_state || has_other_effect {
            Reach::Everything
        } else if is_arithmetic && !is_wait {
            Reach::Registers
        } else {
            Reach::Memory
        });
    }
}

/// The registers that both lists have in the same place, and the implicit ones.
fn named(operands: &[Operand], others: &[Operand], implicit: Implicit, target: &Target) -> Vec<(Reg, u8)> {
    let mut registers = Vec::new();
    for (operand, other) in operands.iter().zip(others) {
        if let Operand::Reg(first, dwords) = *operand
            && operand == other
        {
            registers.push((first, dwords));
        }
    }
    let mask = target.mask_dwords();
    for (flag, first, dwords) in
        [(Implicit::VCC, Reg::VCC, mask), (Implicit::EXEC, Reg::EXEC, mask), (Implicit::M0, Reg::M0, 1)]
    {
        if implicit.contains(flag) {
            registers.push((first, dwords));
        }
    }
    registers
}
