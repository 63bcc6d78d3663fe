//! Gives MFMAs their accumulators in AGPRs, on CDNA 1, where they can be nowhere else.
//!
//! A wave there has as many AGPRs as VGPRs. So the allocator places accumulators in VGPRs, and each of those
//! has the AGPR of its own number as a twin. Within a block, a value moves between the two only when an
//! instruction needs it in the other. Between blocks it is in the VGPR.

use swell_isa::Opcode::{V_ACCVGPR_READ_B32, V_ACCVGPR_WRITE_B32};
use swell_isa::{Feature, Flags, Instruction, Operand, Reg, Unit};

use super::item::{Code, Item};

/// Which of a VGPR and its twin hold the value.
#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Vgpr,
    Agpr,
    Both,
}

struct Block {
    items: Vec<Item>,
    holders: [Holder; 256],
    origin: u32,
}

fn is_misplaced(item: &Item) -> bool {
    item.is(Flags::MATRIX) && item.inst.defs[0].is_vgpr()
}

pub(super) fn move_to_agprs(code: &mut Code) -> Result<(), String> {
    let has_two_files = code.target.has(Feature::Agprs) && !code.target.has(Feature::UnifiedRegisterFile);
    if !has_two_files || !code.items().any(is_misplaced) {
        return Ok(());
    }
    if code.items().flat_map(|item| &item.inst.defs).any(|def| def.reg().is_some_and(Reg::is_agpr)) {
        let gpu = code.target.name();
        return Err(format!(
            "on {gpu}, one function cannot have both matrix intrinsics and inline assembly that uses AGPRs"
        ));
    }
    for items in code.blocks.iter_mut().filter(|items| items.iter().any(is_misplaced)) {
        let mut block = Block { items: Vec::new(), holders: [Holder::Vgpr; 256], origin: 0 };
        std::mem::take(items).into_iter().for_each(|item| block.add(item));
        block.settle();
        *items = block.items;
    }
    Ok(())
}

/// The indices of the VGPRs among some register numbers.
fn vgprs(numbers: std::ops::Range<usize>) -> impl Iterator<Item = u16> {
    numbers.map(|number| Reg(number as u16)).filter(|reg| reg.is_vgpr()).map(Reg::index)
}

impl Block {
    fn add(&mut self, mut item: Item) {
        self.origin = item.origin;
        let mut touched = Vec::new();
        if is_misplaced(&item) {
            touched.extend(item.inst.sources[..2].iter().flat_map(|factor| vgprs(factor.reg_numbers())));
            touched.into_iter().for_each(|index| self.fetch(index));
            let (result, accumulator) = (item.inst.defs[0], item.inst.sources[2]);
            // A constant goes through the result's registers, as the instruction cannot take one.
            let home = if accumulator.is_vgpr() { accumulator } else { result };
            for index in vgprs(home.reg_numbers()) {
                if !accumulator.is_vgpr() {
                    self.push(V_ACCVGPR_WRITE_B32, Reg::agpr(index), accumulator);
                } else if self.holders[usize::from(index)] == Holder::Vgpr {
                    self.push(V_ACCVGPR_WRITE_B32, Reg::agpr(index), Operand::vgpr(index, 1));
                    self.holders[usize::from(index)] = Holder::Both;
                }
            }
            vgprs(result.reg_numbers()).for_each(|index| self.holders[usize::from(index)] = Holder::Agpr);
            (item.inst.defs[0], item.inst.sources[2]) = (twin(result), twin(home));
        } else if item.is(Flags::BRANCH | Flags::JUMP | Flags::CALL)
            || item.writes().contains(Reg::EXEC)
            || item.writes().contains(Reg::EXEC_HI)
        {
            // The moves are for the active lanes only.
            self.settle();
        } else if item.unit() != Unit::Salu {
            item.for_each_read(|regs| touched.extend(vgprs(regs)));
            touched.into_iter().for_each(|index| self.fetch(index));
            item.for_each_write(|regs| {
                vgprs(regs).for_each(|index| self.holders[usize::from(index)] = Holder::Vgpr)
            });
        }
        self.items.push(item);
    }

    /// Makes sure that a value is in its VGPR.
    fn fetch(&mut self, index: u16) {
        if self.holders[usize::from(index)] == Holder::Agpr {
            self.push(V_ACCVGPR_READ_B32, Reg::vgpr(index), Operand::Reg(Reg::agpr(index), 1));
            self.holders[usize::from(index)] = Holder::Both;
        }
    }

    fn settle(&mut self) {
        (0..256).for_each(|index| self.fetch(index));
        self.holders.fill(Holder::Vgpr);
    }

    fn push(&mut self, opcode: swell_isa::Opcode, to: Reg, from: Operand) {
        let inst = Instruction::new(opcode, &[Operand::Reg(to, 1)], &[from]);
        self.items.push(Item { origin: self.origin, ..Item::new(inst) });
    }
}

fn twin(operand: Operand) -> Operand {
    match operand {
        Operand::Reg(reg, dwords) => Operand::Reg(Reg::agpr(reg.index()), dwords),
        other => other,
    }
}
