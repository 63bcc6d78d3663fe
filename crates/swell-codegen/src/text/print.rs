//! Prints MIR text: what was read as it was written, and new instructions as LLVM spells them.

use std::fmt::{self, Display, Formatter};

use swell_isa::Opcode;

use super::parse::field;
use super::{Document, MirFile, MirFunction};
use crate::mir::{Block, Inst, Op, Operand, VReg};

impl Display for MirFile<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.documents.iter().try_for_each(|document| match document {
            Document::Module(text) => writeln!(f, "{text}\n..."),
            Document::Function(function) => writeln!(f, "---\n{function}..."),
        })
    }
}

impl Display for MirFunction<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for line in &self.keys {
            let old = field(line, "virtual-reg").and_then(|name| name.strip_prefix('%'));
            match self.registers.iter().find(|(_, register)| Some(register.name) == old) {
                Some((vreg, old)) => {
                    writeln!(f, "{}", line.replace(&format!("%{}", old.name), &self.name_of(vreg)))?
                }
                None => writeln!(f, "{line}")?,
            }
        }
        writeln!(f, "registers:")?;
        for (vreg, register) in self.registers.iter().filter(|&(vreg, _)| self.is_numbered(vreg)) {
            writeln!(
                f,
                "  - {{ id: {}, class: {}, preferred-register: '' }}",
                vreg.as_u32(),
                register.class
            )?;
        }
        writeln!(f, "body:             |")?;
        self.func.blocks.keys().try_for_each(|block| self.block(f, block))
    }
}

impl MirFunction<'_> {
    fn block(&self, f: &mut Formatter<'_>, block: Block) -> fmt::Result {
        let (data, text) = (&self.func.blocks[block], &self.blocks[block]);
        let gap = if block.as_u32() == 0 { "" } else { "  \n" };
        writeln!(f, "{gap}  bb.{}{}:", block.as_u32(), text.suffix)?;
        let successor =
            |(succ, probability): (&Block, &u32)| format!("%bb.{}({probability:#010x})", succ.as_u32());
        let successors: Vec<String> = data.succs.iter().zip(&text.probabilities).map(successor).collect();
        let falls_off = data.succs.is_empty()
            && block.as_u32() as usize + 1 < self.func.blocks.len()
            && !self.ends_function(block);
        if !successors.is_empty() || falls_off {
            writeln!(f, "    successors: {}", successors.join(", "))?;
        }
        if !text.live_ins.is_empty() {
            writeln!(f, "    liveins: {}", text.live_ins.join(", "))?;
        }
        if !data.insts.is_empty() && (!successors.is_empty() || falls_off || !text.live_ins.is_empty()) {
            writeln!(f, "  ")?;
        }
        data.insts.iter().try_for_each(|inst| writeln!(f, "    {}", self.instruction(inst)))
    }

    /// A block that does not would be read back as falling through.
    fn ends_function(&self, block: Block) -> bool {
        let last = self.func.blocks[block].insts.last().and_then(|last| self.lines.get(last.origin as usize));
        last.is_some_and(|line| super::parse::is_barrier(line.opcode))
    }

    fn instruction(&self, inst: &Inst) -> String {
        let defs = inst.defs().iter().map(|&def| self.operand(def, true, true));
        let Some(line) = self.lines.get(inst.origin as usize) else {
            let sources: Vec<String> =
                inst.sources().iter().map(|&source| self.operand(source, false, true)).collect();
            let clobber = if inst.writes_scc() { ", implicit-def $scc" } else { "" };
            let text = format!(
                "{} = {} {}{clobber}",
                defs.collect::<String>(),
                spelling(inst.op),
                sources.join(", ")
            );
            return text.trim_end().into();
        };
        let operands = defs.chain(inst.sources().iter().map(|&source| self.operand(source, false, false)));
        line.pieces
            .iter()
            .zip(operands.chain([String::new()]))
            .map(|(piece, operand)| format!("{piece}{operand}"))
            .collect()
    }

    fn operand(&self, operand: Operand, with_class: bool, with_type: bool) -> String {
        match operand {
            Operand::Virtual(part) => {
                let register = &self.registers[part.vreg];
                let class = if with_class { format!(":{}", register.class) } else { String::new() };
                let ty = register.ty.filter(|_| with_type).map_or(String::new(), |ty| format!("({ty})"));
                format!("{}{class}{ty}", self.name_of(part.vreg))
            }
            Operand::Block(block) => format!("%bb.{}", block.as_u32()),
            _ if operand == self.func.exec() => if self.func.wave64 { "$exec" } else { "$exec_lo" }.into(),
            _ => unreachable!("no pass gives generic IR the operand {operand:?}"),
        }
    }

    fn is_numbered(&self, vreg: VReg) -> bool {
        self.registers[vreg].name.bytes().all(|byte| byte.is_ascii_digit())
    }

    fn name_of(&self, vreg: VReg) -> String {
        match self.is_numbered(vreg) {
            true => format!("%{}", vreg.as_u32()),
            false => format!("%{}", self.registers[vreg].name),
        }
    }
}

fn spelling(op: Op) -> String {
    match op {
        Op::Phi => "PHI".into(),
        Op::Copy => "COPY".into(),
        Op::ImplicitDef => "IMPLICIT_DEF".into(),
        Op::Target(opcode) => Opcode::info(opcode).name.to_uppercase().replace("_NOT1", "N2"),
        _ => unreachable!("no pass gives generic IR the instruction {op:?}"),
    }
}
