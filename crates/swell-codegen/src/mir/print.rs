//! The listing of machine IR, which `-print-after` shows and tests read back.

use std::fmt::{self, Display, Formatter};
use std::num::NonZeroU16;

use swell_isa::{Cache, Dpp, DppControl, Omod};

use super::{Access, Bank, Direct, Function, Inst, Op, Operand, Part, Slot};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (object, layout) in &self.stack {
            writeln!(f, "{object}: size {} align {}", layout.size_bytes, layout.align_bytes)?;
        }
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
        for field in FIELDS.iter().filter(|field| (field.get)(inst) != 0) {
            write!(f, " {}:", field.name)?;
            write_number((field.get)(inst), f)?;
        }
        Ok(())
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
            Operand::Imm(value) => write_number(value, f),
            Operand::Symbol(symbol) => write!(f, "@{}", self.symbols[symbol]),
            Operand::Slot(Slot::Object(object), offset) => write!(f, "{object}{offset:+}"),
            Operand::Slot(area, offset) => write!(f, "{area:?}{offset:+}"),
            Operand::Block(block) => write!(f, "bb{}", block.as_u32()),
            Operand::Undef(1) => f.write_str("undef"),
            Operand::Undef(dwords) => write!(f, "undef.{dwords}"),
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

/// A field of an instruction, as a number that the listing shows unless it is 0.
pub(super) struct Field {
    pub name: &'static str,
    get: fn(&Inst) -> i64,
    #[cfg_attr(not(test), expect(dead_code, reason = "only tests read listings"))]
    pub set: fn(&mut Inst, i64),
}

macro_rules! field {
    ($($path:ident).+ as $name:literal) => {
        Field { name: $name, get: |inst| inst.$($path).+ as i64, set: |inst, value| inst.$($path).+ = value as _ }
    };
    ($($path:ident).+ is $name:literal) => {
        Field { name: $name, get: |inst| inst.$($path).+.into(), set: |inst, value| inst.$($path).+ = value != 0 }
    };
}

pub(super) const FIELDS: &[Field] = &[
    field!(modifiers.neg as "neg"),
    field!(modifiers.neg_hi as "neg_hi"),
    field!(modifiers.abs as "abs"),
    field!(modifiers.op_sel as "op_sel"),
    field!(modifiers.op_sel_hi as "op_sel_hi"),
    field!(modifiers.clamp is "clamp"),
    Field {
        name: "omod",
        get: |inst| inst.modifiers.omod as i64,
        set: |inst, value| {
            inst.modifiers.omod = [Omod::None, Omod::Mul2, Omod::Mul4, Omod::Div2][value as usize]
        },
    },
    field!(modifiers.imm as "imm"),
    field!(modifiers.offset as "offset"),
    field!(modifiers.offset1 as "offset1"),
    Field {
        name: "cache",
        get: |inst| inst.modifiers.cache.bits().into(),
        set: |inst, value| inst.modifiers.cache = Cache::from_bits_retain(value as _),
    },
    field!(modifiers.offen is "offen"),
    field!(modifiers.idxen is "idxen"),
    Field {
        name: "dpp",
        get: |inst| inst.modifiers.dpp.map_or(0, dpp_number),
        set: |inst, value| inst.modifiers.dpp = dpp_of_number(value),
    },
    field!(memory.space as "space"),
    Field {
        name: "access",
        get: |inst| inst.memory.access as i64,
        set: |inst, value| {
            inst.memory.access = [Access::Plain, Access::Invariant, Access::Ordered][value as usize]
        },
    },
    Field {
        name: "turn",
        get: |inst| inst.memory.turn.map_or(0, |turn| turn.get().into()),
        set: |inst, value| inst.memory.turn = NonZeroU16::new(value as u16),
    },
    Field {
        name: "direct",
        get: |inst| inst.memory.direct as i64,
        set: |inst, value| inst.memory.direct = [Direct::Unknown, Direct::Is, Direct::Apart][value as usize],
    },
    field!(is_second_half is "dual"),
];

/// In hexadecimal digits: the control, the row mask, the bank mask, and flags that are never all clear.
fn dpp_number(dpp: Dpp) -> i64 {
    let form = if matches!(dpp.control, DppControl::Lanes8(_)) { 8 } else { 4 };
    let flags = form | u8::from(dpp.fetch_inactive) << 1 | u8::from(dpp.bound_ctrl);
    i64::from(dpp.control.bits()) << 12 | i64::from(dpp.row_mask) << 8 | i64::from(dpp.bank_mask << 4 | flags)
}

fn dpp_of_number(number: i64) -> Option<Dpp> {
    let bits = (number >> 12) as u32;
    Some(Dpp {
        control: if number & 8 != 0 { DppControl::lanes8(bits) } else { DppControl::from_bits(bits as u16)? },
        row_mask: (number >> 8) as u8 & 15,
        bank_mask: number as u8 >> 4,
        bound_ctrl: number & 1 != 0,
        fetch_inactive: number & 2 != 0,
    })
}

fn write_number(value: i64, f: &mut Formatter<'_>) -> fmt::Result {
    if (-4096..4096).contains(&value) { write!(f, "{value}") } else { write!(f, "{value:#x}") }
}
