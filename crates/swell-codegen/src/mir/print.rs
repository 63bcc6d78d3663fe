//! A plain listing of machine IR, for tests and debugging.

use std::fmt::{self, Display, Formatter};

use swell_isa::Modifiers;

use super::{Bank, Function, Inst, Op, Operand, Part, Slot};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, block) in self.blocks.values().enumerate() {
            writeln!(f, "bb{index}:")?;
            for inst in &block.insts {
                writeln!(f, "  {}", self.display(inst))?;
            }
        }
        Ok(())
    }
}

impl Function {
    /// One instruction as the listing shows it.
    pub fn display(&self, inst: &Inst) -> impl Display {
        fmt::from_fn(move |f| self.write_inst(inst, f))
    }

    fn write_inst(&self, inst: &Inst, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, def) in inst.defs().iter().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            self.write_operand(def, true, f)?;
        }
        f.write_str(if inst.defs().is_empty() { "" } else { " = " })?;
        match inst.op {
            Op::Target(opcode) => write!(f, "{opcode}")?,
            Op::Generic(name) => f.write_str(&self.texts[name])?,
            Op::Assembly { statement, .. } => write!(f, "Assembly {statement}")?,
            pseudo => write!(f, "{pseudo:?}")?,
        }
        for (index, source) in inst.sources().iter().enumerate() {
            f.write_str(if index == 0 { " " } else { ", " })?;
            self.write_operand(source, false, f)?;
        }
        write_modifiers(&inst.modifiers, f)
    }

    fn write_operand(&self, operand: &Operand, is_def: bool, f: &mut Formatter<'_>) -> fmt::Result {
        match *operand {
            Operand::Virtual(part) => self.write_part(part, is_def, f),
            Operand::Pinned(part, reg) => {
                self.write_part(part, is_def, f)?;
                write!(f, "@{reg}")
            }
            Operand::Reg(reg, dwords) => reg.write_tuple(dwords, f),
            Operand::Off => f.write_str("off"),
            Operand::Imm(value @ -4096..4096) => write!(f, "{value}"),
            Operand::Imm(value) => write!(f, "{value:#x}"),
            Operand::Symbol(symbol) => write!(f, "@{}", self.symbols[symbol]),
            Operand::Slot(Slot::Object(object), offset) => write!(f, "{object}{offset:+}"),
            Operand::Slot(area, offset) => write!(f, "{area:?}{offset:+}"),
            Operand::Block(block) => write!(f, "bb{}", block.as_u32()),
            Operand::Undef(_) => f.write_str("undef"),
            Operand::Text(text) => f.write_str(&self.texts[text]),
        }
    }

    fn write_part(
        &self,
        Part { vreg, offset, dwords }: Part,
        is_def: bool,
        f: &mut Formatter<'_>,
    ) -> fmt::Result {
        let class = self.vregs[vreg];
        match class.bank {
            _ if dwords == 1 && class.dwords > 1 => write!(f, "{vreg}[{offset}]"),
            _ if dwords != class.dwords => write!(f, "{vreg}[{offset}:{}]", offset + dwords - 1),
            Bank::Sgpr if is_def => write!(f, "{vreg}:s{dwords}"),
            Bank::Vgpr if is_def => write!(f, "{vreg}:v{dwords}"),
            Bank::Agpr if is_def => write!(f, "{vreg}:a{dwords}"),
            _ => write!(f, "{vreg}"),
        }
    }
}

fn write_modifiers(modifiers: &Modifiers, f: &mut Formatter<'_>) -> fmt::Result {
    let fields = [
        ("neg", i32::from(modifiers.neg)),
        ("neg_hi", modifiers.neg_hi.into()),
        ("abs", modifiers.abs.into()),
        ("op_sel", modifiers.op_sel.into()),
        ("op_sel_hi", modifiers.op_sel_hi.into()),
        ("clamp", modifiers.clamp.into()),
        ("omod", modifiers.omod as i32),
        ("imm", modifiers.imm.into()),
        ("offset", modifiers.offset),
        ("offset1", modifiers.offset1.into()),
        ("cache", modifiers.cache.bits().into()),
    ];
    for (name, value) in fields.into_iter().filter(|&(_, value)| value != 0) {
        write!(f, " {name}:{value}")?;
    }
    modifiers.dpp.map_or(Ok(()), |dpp| write!(f, " dpp:{:?}", dpp.control))
}
