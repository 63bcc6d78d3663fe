//! Reads a listing back, so that a test of a pass is a few lines of text. It panics on anything else, and on inline
//! assembly, whose text a listing leaves out.

use cranelift_entity::EntityRef;
use swell_isa::{Modifiers, Opcode, Reg, Target};

use super::print::FIELDS;
use super::{Bank, Block, Class, Function, Inst, ObjectLayout, Op, Operand, Part, Slot, StackObject, VReg};

#[rustfmt::skip]
const PSEUDOS: &[Op] = &[
    Op::Phi, Op::Copy, Op::RegSequence, Op::ImplicitDef, Op::If, Op::Else, Op::IfBreak, Op::Loop, Op::LoopWhile,
    Op::EndCf, Op::EndIf, Op::Entry, Op::Call, Op::Return, Op::TailCall, Op::ReadStackPointer, Op::WriteStackPointer,
    Op::SymbolAddress, Op::SetInactive, Op::WholeWave, Op::ScheduleBarrier, Op::ScheduleGroup, Op::GenericPhi,
];

impl Function {
    pub fn read(text: &str, target: &Target) -> Function {
        let mut func = Function::new(text.contains("s_endpgm"), target.wave_size() == 64);
        // A phi may read a register above its definition.
        for (name, class) in text.split([' ', ',', '@', '\n']).filter_map(class_of) {
            while func.vregs.len() <= name.index() {
                func.add_vreg(Class::vgpr(1));
            }
            func.vregs[name] = class;
        }
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if line.starts_with("bb") {
                func.add_block();
            } else if let &[_, "size", size, "align", align] = &line.split(' ').collect::<Vec<_>>()[..] {
                func.stack.push(ObjectLayout {
                    size_bytes: number(size) as u32,
                    align_bytes: number(align) as u32,
                });
            } else {
                let inst = func.read_inst(line);
                func.push(Block::new(func.blocks.len() - 1), inst);
            }
        }
        func
    }

    fn read_inst(&mut self, line: &str) -> Inst {
        let (defs, rest) = line.split_once(" = ").unwrap_or(("", line));
        let mut words = rest.split([' ', ',']).filter(|word| !word.is_empty());
        let name = words.next().expect("an opcode");
        let pseudo = || PSEUDOS.iter().copied().find(|op| format!("{op:?}") == name);
        let op = Opcode::from_name(name)
            .map(Op::Target)
            .or_else(pseudo)
            .unwrap_or_else(|| panic!("no opcode `{name}`"));
        let defs: Vec<Operand> = defs.split_terminator(", ").map(|word| self.read_operand(word)).collect();
        let mut inst = Inst::new(op, &defs, &[]).with_modifiers(Modifiers::default());
        for word in words {
            let field = word
                .split_once(':')
                .and_then(|(name, value)| Some((FIELDS.iter().find(|it| it.name == name)?, value)));
            match field {
                Some((field, value)) => (field.set)(&mut inst, number(value)),
                None => inst.push_source(self.read_operand(word)),
            }
        }
        inst
    }

    fn read_operand(&mut self, word: &str) -> Operand {
        let slot = |slot, offset: &str| Operand::Slot(slot, number(offset) as i32);
        if let Some(name) = word.strip_prefix('@') {
            Operand::Symbol(self.symbols.push(name.into()))
        } else if let Some((part, reg)) = word.split_once('@') {
            Operand::Pinned(self.read_part(part), register(reg).0)
        } else if let Some(rest) = word.strip_prefix("%stack.") {
            let (object, offset) = rest.split_at(rest.find(['+', '-']).expect("an offset"));
            slot(Slot::Object(StackObject::new(number(object) as usize)), offset)
        } else if word.starts_with('%') {
            self.read_part(word).into()
        } else if let Some(offset) = word.strip_prefix("Incoming") {
            slot(Slot::Incoming, offset)
        } else if let Some(offset) = word.strip_prefix("Outgoing") {
            slot(Slot::Outgoing, offset)
        } else if let Some(block) = word.strip_prefix("bb") {
            Block::new(number(block) as usize).into()
        } else if let Some(width) = word.strip_prefix("undef") {
            Operand::Undef(width.strip_prefix('.').map_or(1, number) as u8)
        } else if word == "off" {
            Operand::Off
        } else if word.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            Operand::Imm(number(word))
        } else {
            let (reg, dwords) = register(word);
            Operand::Reg(reg, dwords)
        }
    }

    fn read_part(&self, word: &str) -> Part {
        let (name, rest) = word.split_at(word.find([':', '[']).unwrap_or(word.len()));
        let whole = self.whole(VReg::new(number(&name[1..]) as usize));
        if !rest.starts_with('[') {
            return whole;
        }
        let (first, dwords) = range(rest);
        whole.slice(first as u8, dwords)
    }
}

/// A definition, such as `%3:v4`.
fn class_of(word: &str) -> Option<(VReg, Class)> {
    let (name, class) = word.strip_prefix('%')?.split_once(':')?;
    let (bank, dwords) = class.split_at_checked(1)?;
    let (_, bank) =
        [("s", Bank::Sgpr), ("v", Bank::Vgpr), ("a", Bank::Agpr)].into_iter().find(|it| it.0 == bank)?;
    Some((VReg::new(name.parse().ok()?), Class { bank, dwords: dwords.parse().ok()? }))
}

fn number(text: &str) -> i64 {
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).map(|bits| bits as i64),
        None => text.parse(),
    };
    parsed.unwrap_or_else(|_| panic!("`{text}` is no number"))
}

/// The first index and the count of `4`, `[4]` or `[4:7]`.
fn range(text: &str) -> (u16, u8) {
    let text = text.trim_matches(['[', ']']);
    let (first, last) = text.split_once(':').unwrap_or((text, text));
    (number(first) as u16, (number(last) - number(first) + 1) as u8)
}

fn register(word: &str) -> (Reg, u8) {
    let (first, dwords) =
        word.find(|it: char| it == '[' || it.is_ascii_digit()).map_or((0, 1), |at| range(&word[at..]));
    let numbered = [Reg::sgpr(first), Reg::vgpr(first), Reg::agpr(first)].map(|reg| (reg, dwords));
    let named = (106..256).flat_map(|code| [(Reg(code), 1), (Reg(code), 2)]);
    let is_spelled =
        |&(reg, dwords): &(Reg, u8)| std::fmt::from_fn(|f| reg.write_tuple(dwords, f)).to_string() == word;
    named.chain(numbered).find(is_spelled).unwrap_or_else(|| panic!("no register `{word}`"))
}
