//! Checks the structure of machine IR, in SSA form or on physical registers.
//!
//! - Blocks: phis come first and match the predecessors, terminators come last and match the successors.
//! - Virtual registers: one definition, which dominates every use; parts lie within their register.
//! - Target instructions: the chip has the opcode; operands have the number, kind, width and alignment
//!   that its table gives; the constant bus and the literal are not overused; offsets fit; SCC is set.
//!
//! Generic instructions are opaque apart from their registers.

#[cfg(test)]
mod tests;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use swell_analysis::DomTree;
use swell_isa::{
    Feature, Flags, Format, ImageMode, Implicit, Kinds, Opcode, OperandInfo, OperandType, Reg, Target, Unit,
};

use crate::mir::{Bank, Block, Class, Function, Inst, Op, Operand, Part, VReg};

type Checked = Result<(), String>;

fn ensure(holds: bool, fault: &str) -> Checked {
    if holds { Ok(()) } else { Err(fault.into()) }
}

/// Describes the first fault, if there is one.
pub fn verify(func: &Function, target: &Target) -> Checked {
    let cfg = func.cfg();
    let mut verifier = Verifier { func, target, dominators: DomTree::new(&cfg), defs: SecondaryMap::new() };
    let located =
        |block: Block, inst: &Inst, fault| format!("bb{}: {fault}: `{}`", block.as_u32(), func.display(inst));
    for (block, data) in &func.blocks {
        for (index, inst) in data.insts.iter().enumerate() {
            verifier.record_defs(inst, (block, index)).map_err(|fault| located(block, inst, fault))?;
        }
    }
    for block in cfg.reverse_postorder() {
        let mut has_scc = false;
        for (index, inst) in func.blocks[block].insts.iter().enumerate() {
            verifier
                .check_place(block, index, cfg.preds(block))
                .and_then(|()| verifier.check_uses(inst, block, index))
                .and_then(|()| ensure(has_scc || !inst.reads_scc(), "nothing in the block sets SCC"))
                .and_then(|()| {
                    inst.opcode().map_or_else(
                        || verifier.check_pseudo(inst),
                        |opcode| verifier.check_target(inst, opcode),
                    )
                })
                .map_err(|fault| located(block, inst, fault))?;
            has_scc |= inst.writes_scc();
        }
    }
    Ok(())
}

struct Verifier<'a> {
    func: &'a Function,
    target: &'a Target,
    dominators: DomTree,
    defs: SecondaryMap<VReg, Option<(Block, usize)>>,
}

impl Verifier<'_> {
    fn record_defs(&mut self, inst: &Inst, place: (Block, usize)) -> Checked {
        for def in inst.defined() {
            ensure(def == self.func.whole(def.vreg), "only a part of a register is defined")?;
            ensure(self.defs[def.vreg].replace(place).is_none(), "a register is defined twice")?;
        }
        Ok(())
    }

    fn check_place(&self, block: Block, index: usize, preds: &[Block]) -> Checked {
        let data = &self.func.blocks[block];
        let inst = &data.insts[index];
        if inst.is_phi() {
            ensure(index == 0 || data.insts[index - 1].is_phi(), "a phi follows another instruction")?;
            let mut incoming: Vec<Block> = inst.incoming().map(|(_, from)| from).collect();
            incoming.sort_unstable();
            ensure(incoming == preds, "a phi's blocks are not the predecessors")
        } else {
            ensure(
                inst.targets().all(|target| data.succs.contains(&target)),
                "a branch's target is not a successor",
            )?;
            let is_last =
                data.insts[index + 1..].iter().take(1).all(|next| next.is_terminator() || next.is_inserted);
            ensure(is_last || inst.target().is_none(), "an instruction follows a terminator")
        }
    }

    fn check_uses(&self, inst: &Inst, block: Block, index: usize) -> Checked {
        let check = |part: Part, block: Block, index: usize| {
            ensure(
                part.dwords > 0 && part.offset + part.dwords <= self.func.vregs[part.vreg].dwords,
                "a part lies outside its register",
            )?;
            let (defined_in, defined_at) = self.defs[part.vreg].ok_or("a register is never defined")?;
            let dominates = if defined_in == block {
                defined_at < index
            } else {
                self.dominators.dominates(defined_in, block)
            };
            ensure(dominates, "a definition does not dominate its use")
        };
        if inst.is_phi() {
            let mut incoming = inst.incoming().filter_map(|(source, from)| Some((source.part()?, from)));
            incoming.try_for_each(|(part, from)| check(part, from, usize::MAX))
        } else {
            inst.used().try_for_each(|part| check(part, block, index))
        }
    }

    /// The class of a register operand.
    fn class(&self, operand: Operand) -> Option<Class> {
        match operand {
            Operand::Virtual(part) | Operand::Pinned(part, _) => {
                Some(Class { bank: self.func.bank(part), dwords: part.dwords })
            }
            Operand::Reg(reg, dwords) => Some(Class { bank: Bank::of(reg), dwords }),
            _ => None,
        }
    }

    fn check_pseudo(&self, inst: &Inst) -> Checked {
        let mut classes = inst.operands().iter().filter_map(|&operand| self.class(operand));
        if classes.clone().any(|class| class.bank == Bank::Generic) {
            return Ok(());
        }
        match inst.op {
            Op::Phi | Op::Copy | Op::RegSequence => {
                let def = classes.next().ok_or("a copy has no result")?;
                let is_scalar = |class: Class| class.bank == Bank::Sgpr;
                ensure(
                    !is_scalar(def) || classes.clone().all(is_scalar),
                    "a vector register is copied to a scalar one",
                )?;
                match inst.op {
                    Op::RegSequence => ensure(
                        inst.sources().iter().map(Operand::dwords).sum::<u8>() == def.dwords,
                        "the pieces do not fill the result",
                    ),
                    _ => ensure(classes.all(|class| class.dwords == def.dwords), "a copy changes width"),
                }
            }
            Op::If | Op::Else | Op::IfBreak | Op::Loop | Op::LoopWhile | Op::EndCf | Op::EndIf => {
                ensure(classes.all(|class| class == self.func.mask_class()), "an operand is not a lane mask")
            }
            _ => Ok(()),
        }
    }

    fn check_target(&self, inst: &Inst, opcode: Opcode) -> Checked {
        let info = opcode.info();
        ensure(self.target.supports(opcode), "the chip lacks the opcode")?;
        let required = info.defs.iter().filter(|def| !def.optional).count();
        ensure((required..=info.defs.len()).contains(&inst.defs().len()), "wrong number of results")?;
        ensure(inst.sources().len() >= info.sources.len(), "too few sources")?;
        let operands = inst
            .defs()
            .iter()
            .zip(info.defs.iter().map(|def| crate::mir::allocated_as(opcode, def)))
            .chain(inst.sources().iter().zip(info.sources));
        for (index, (&operand, expected)) in operands.enumerate() {
            let image = || ImageMode::from_imm(inst.modifiers.imm);
            let dwords = match expected.ty {
                OperandType::Texel => image().data_dwords(opcode),
                // gfx9 takes the dimension from the resource, so any width up to the largest is right.
                OperandType::Address
                    if info.format == Format::Image
                        && self.target.generation() == swell_isa::Generation::Gfx9 =>
                {
                    16
                }
                OperandType::Address if info.format == Format::Image => image().address_dwords(opcode),
                ty => ty.factor_bits(inst.modifiers.imm).unwrap_or(expected.dwords(self.target)),
            };
            self.check_operand(operand, expected, dwords)
                .map_err(|fault| format!("operand {index} {fault}"))?;
        }
        let has_slot = inst.sources().iter().any(|source| matches!(source, Operand::Slot(..)));
        ensure(!has_slot || info.format == Format::Scratch, "only a scratch instruction takes a slot")?;
        if opcode.is(Flags::LOAD | Flags::STORE | Flags::ATOMIC) && !has_slot {
            ensure(
                self.target.offset_range(opcode).contains(&inst.modifiers.offset),
                "the offset does not fit",
            )?;
        }
        self.check_constants(inst, opcode)
    }

    fn check_operand(&self, operand: Operand, expected: &OperandInfo, dwords: u8) -> Checked {
        let Some(class) = self.class(operand) else {
            return match operand {
                Operand::Off => ensure(expected.optional, "is missing"),
                Operand::Imm(_) if expected.tied => Ok(()),
                Operand::Imm(value) if expected.ty.is_inline(value as u64) => {
                    ensure(expected.kinds.intersects(Kinds::INLINE | Kinds::LITERAL), "cannot be a constant")
                }
                Operand::Imm(value) => {
                    ensure(expected.kinds.contains(Kinds::LITERAL), "cannot be a literal")?;
                    ensure(expected.ty.literal_for(value as u64).is_some(), "does not fit a literal")
                }
                _ => Ok(()),
            };
        };
        let kind = match class.bank {
            Bank::Sgpr => Kinds::SGPR,
            Bank::Vgpr => Kinds::VGPR,
            Bank::Agpr => Kinds::AGPR,
            Bank::Generic => return Ok(()),
        };
        ensure(expected.kinds.contains(kind) || expected.tied, "is in the wrong file")?;
        let is_special = matches!(operand, Operand::Reg(Reg::NULL | Reg(128..256), _));
        ensure(
            class.dwords == dwords
                || is_special
                || expected.ty == OperandType::Address && class.dwords < dwords,
            "has the wrong width",
        )?;
        match operand {
            Operand::Reg(reg, _) if !is_special => {
                ensure(reg.index().is_multiple_of(class.alignment(self.target).into()), "is misaligned")
            }
            _ => Ok(()),
        }
    }

    fn check_constants(&self, inst: &Inst, opcode: Opcode) -> Checked {
        let info = opcode.info();
        let (mut literals, mut scalars) = (SmallVec::<[u32; 3]>::new(), SmallVec::<[Operand; 3]>::new());
        for (&source, expected) in
            inst.sources().iter().zip(info.sources).filter(|(_, expected)| !expected.tied)
        {
            match source {
                Operand::Imm(value) if !expected.ty.is_inline(value as u64) => {
                    literals.extend(expected.ty.literal_for(value as u64))
                }
                Operand::Reg(Reg::NULL, _) => {}
                _ if self.class(source).is_some_and(|class| class.bank == Bank::Sgpr)
                    && !scalars.contains(&source) =>
                {
                    scalars.push(source)
                }
                _ => {}
            }
        }
        literals.dedup();
        ensure(literals.len() <= 1, "two different literals")?;
        if opcode.unit() != Unit::Valu || opcode == Opcode::V_WRITELANE_B32 {
            return Ok(());
        }
        let is_long = info.format == Format::Vop3p
            || info.sources.len() > 2 && !opcode.is(Flags::SHORT) && info.tied_source().is_none();
        ensure(
            literals.is_empty() || !is_long || self.target.has(Feature::Vop3Literal),
            "VOP3 cannot have a literal",
        )?;
        let reads = scalars.len() + literals.len() + usize::from(info.reads.contains(Implicit::VCC));
        ensure(reads as u32 <= self.target.constant_bus_limit(opcode), "the constant bus is overused")
    }
}
