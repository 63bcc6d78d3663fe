//! Inline assembly, which becomes ordinary instructions on virtual registers.
//!
//! Each operand is given a stand-in register, the text is parsed, and the instructions are then followed
//! to see which value each register holds. So waits and hazards are handled as for any other code, and
//! clobbers need no care. Labels, branches and changes of `exec` are refused.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use swell_ir::{InlineAsm, Inst, Type};
use swell_isa::{Flags, Implicit, Instruction, Operand, Reg};

use super::Selector;
use super::emit::{Val, Words};
use crate::mir::{self, Access, Bank, Memory};

/// What `$N` stands for.
#[derive(Clone, Copy)]
enum Binding {
    Registers(Reg, u8),
    Constant(i64),
}

struct Statement {
    bindings: Vec<Binding>,
    contents: FxHashMap<Reg, Val>,
    /// Stand-ins are taken downwards from these, away from any registers that the text names.
    next_sgpr: u16,
    next_vgpr: u16,
}

impl Selector<'_> {
    pub(super) fn inline_assembly(&self, inst: Inst, asm: &InlineAsm) -> Words {
        self.assemble(inst, asm).unwrap_or_else(|reason| self.refuse(format!("inline assembly: {reason}")))
    }

    fn assemble(&self, inst: Inst, asm: &InlineAsm) -> Result<Words, String> {
        let mut statement = Statement {
            bindings: Vec::new(),
            contents: FxHashMap::default(),
            next_sgpr: 100,
            next_vgpr: 256,
        };
        let result = self.body.ty(inst);
        let outputs: Vec<Type> = super::values::leaves(result).iter().map(|leaf| leaf.ty).collect();
        let mut args = self.body.args(inst).iter();
        let constraints =
            asm.constraints.split(',').filter(|code| !code.is_empty() && !code.starts_with('~'));
        for (index, code) in constraints.enumerate() {
            let binding = if let Some(code) = code.strip_prefix('=') {
                let &ty = outputs.get(index).ok_or("there are more outputs than results")?;
                statement.reserve(code.trim_start_matches('&'), self.asm_dwords(ty))?
            } else {
                let &arg = args.next().ok_or("there are more inputs than arguments")?;
                let is_mask = self.body.ty(arg) == Type::I1;
                let dwords =
                    if is_mask { self.e.ballot(self.words(arg)[0]).split() } else { self.dwords(arg) };
                self.bind_input(&mut statement, code, &dwords)?
            };
            statement.bindings.push(binding);
        }
        let orders_memory = asm.constraints.contains("~{memory}");
        orders_memory.then(|| self.order_memory());
        for line in statement.substitute(&asm.text)?.lines() {
            let line =
                line.split(';').next().and_then(|line| line.split("//").next()).unwrap_or_default().trim();
            if !line.is_empty() {
                let line = line.to_lowercase();
                let packet = swell_isa::parse(&self.e.target, &line)
                    .map_err(|reason| format!("`{line}`: {reason}"))?
                    .packet;
                let written = packet
                    .instructions()
                    .map(|inst| self.follow(&statement, inst))
                    .collect::<Result<Vec<_>, _>>();
                statement.contents.extend(written.map_err(|reason| format!("`{line}`: {reason}"))?.concat());
            }
        }
        orders_memory.then(|| self.order_memory());
        let mut words = Words::new();
        for (index, &ty) in outputs.iter().enumerate() {
            let Some(&Binding::Registers(first, dwords)) = statement.bindings.get(index) else {
                return Err("there are more results than outputs".into());
            };
            let dwords: Words = statement.read(first, dwords).iter().map(|dword| dword.bare()).collect();
            if ty == Type::I1 {
                words.push(Val { uniform: false, ..self.e.in_sgpr(self.e.tuple(&dwords)) });
            } else {
                words.extend(self.value_of_dwords(ty, &dwords));
            }
        }
        Ok(words)
    }

    fn asm_dwords(&self, ty: Type) -> usize {
        if ty == Type::I1 { self.e.target.mask_dwords().into() } else { Self::dword_count(ty) }
    }

    fn bind_input(&self, statement: &mut Statement, code: &str, dwords: &[Val]) -> Result<Binding, String> {
        let constant = super::emit::as_constant(dwords)
            .map(|bits| if dwords.len() == 1 { (bits as i32).into() } else { bits as i64 });
        let binding = match (code.parse::<usize>(), constant) {
            (Ok(output), _) => *statement.bindings.get(output).ok_or("an input is tied to no output")?,
            (_, Some(constant)) if !code.contains(['v', 's', 'r', 'a', '{']) => Binding::Constant(constant),
            _ => statement.reserve(code, dwords.len())?,
        };
        if let Binding::Registers(first, count) = binding {
            for (index, &dword) in (0..count.into()).zip(dwords) {
                let dword = self.e.plain(dword);
                let dword = if first.is_scalar() { self.e.scalar(dword) } else { dword };
                if first == Reg::M0 {
                    self.e.push(mir::Inst::copy(mir::Operand::Reg(first, 1), dword.operand));
                }
                statement.contents.insert(first.offset(index), dword);
            }
        }
        Ok(binding)
    }

    /// Emits one instruction, and returns the registers that it writes with their new values.
    fn follow(&self, statement: &Statement, inst: &Instruction) -> Result<Vec<(Reg, Val)>, String> {
        let (e, info) = (self.e, inst.opcode.info());
        let is_renamed = |reg: Reg| !reg.is_scalar() || reg <= Reg::VCC_HI;
        let writes_fixed = |def: &Operand| {
            def.reg().is_some_and(|reg| !is_renamed(reg) && reg != Reg::NULL && reg != Reg::M0)
        };
        if inst.opcode.is(Flags::BRANCH | Flags::JUMP | Flags::CALL)
            || info.writes.contains(Implicit::EXEC)
            || inst.defs.iter().any(writes_fixed)
        {
            return Err("branches and changes of `exec` are not supported".into());
        }
        if inst.opcode.is(Flags::EXCHANGE)
            || info.reads.contains(Implicit::VCC)
            || info.name.contains("movrel")
            || inst.modifiers.sdwa.is_some()
        {
            return Err("this instruction is not supported".into());
        }
        swell_isa::encode(&e.target, inst).map_err(|error| error.to_string())?;
        let source = |operand: Operand| match operand {
            Operand::Reg(first, dwords) if is_renamed(first) => {
                let tuple = e.tuple(&statement.read(first, dwords)).bare();
                if first.is_scalar() { e.in_sgpr(tuple) } else { e.in_vgpr(tuple) }.operand
            }
            Operand::Reg(first, dwords) => mir::Operand::Reg(first, dwords),
            Operand::Const(bits) => mir::Operand::Imm(bits as i64),
            Operand::Literal(bits) => mir::Operand::Imm((bits as i32).into()),
            Operand::Off => mir::Operand::Off,
        };
        let old = inst
            .defs
            .first()
            .filter(|def| inst.modifiers.dpp.is_some() && def.is_vgpr() && info.tied_source().is_none());
        let sources: Vec<mir::Operand> =
            inst.sources.iter().take(info.sources.len()).chain(old).copied().map(source).collect();
        let mut written = Vec::new();
        let def = |&def: &Operand| match def {
            Operand::Reg(first, dwords) if is_renamed(first) => {
                let result = e.fresh(if first.is_scalar() { Bank::Sgpr } else { Bank::Vgpr }, dwords);
                written.extend((0..).map(|index| first.offset(index)).zip(result.split()));
                result.operand
            }
            fixed => source(fixed),
        };
        let defs: Vec<mir::Operand> = inst.defs.iter().map(def).collect();
        let access = if inst.opcode.is(Flags::LOAD | Flags::STORE | Flags::ATOMIC) {
            Access::Ordered
        } else {
            Access::Plain
        };
        e.push(
            mir::Inst::new(inst.opcode, &defs, &sources)
                .with_modifiers(inst.modifiers)
                .with_memory(Memory::new(0, access)),
        );
        Ok(written)
    }
}

impl Statement {
    /// Registers for an operand with the constraint `code`.
    fn reserve(&mut self, code: &str, dwords: usize) -> Result<Binding, String> {
        let dwords = u8::try_from(dwords)
            .ok()
            .filter(|dwords| (1..=32).contains(dwords))
            .ok_or("an operand has no register of its size")?;
        let take = |next: &mut u16, floor: u16| {
            let alignment = u16::from(dwords).next_power_of_two().min(4);
            *next = next.checked_sub(dwords.into()).filter(|&first| first >= floor)? / alignment * alignment;
            Some(*next)
        };
        let first = match code.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
            Some(name) => named_register(name),
            None if code.contains('v') => take(&mut self.next_vgpr, 32).map(Reg::vgpr),
            None if code.contains('a') => take(&mut self.next_vgpr, 32).map(Reg::agpr),
            None if code.contains(['s', 'r']) => take(&mut self.next_sgpr, 32).map(Reg::sgpr),
            None => None,
        };
        first
            .map(|first| Binding::Registers(first, dwords))
            .ok_or_else(|| format!("the constraint `{code}` cannot be met"))
    }

    fn read(&self, first: Reg, dwords: u8) -> Words {
        (0..dwords.into())
            .map(|index| self.contents.get(&first.offset(index)).copied().unwrap_or(Val::UNDEF))
            .collect()
    }

    /// Replaces `$N` and `${N:modifier}`.
    fn substitute(&self, mut text: &str) -> Result<String, String> {
        let mut out = String::new();
        while let Some((before, rest)) = text.split_once('$') {
            out.push_str(before);
            let (name, after) = match rest.strip_prefix('{') {
                Some(braced) => braced.split_once('}').ok_or("a `${` is not closed")?,
                None => rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())),
            };
            let number = name.split(':').next().and_then(|number| number.parse::<usize>().ok());
            _ = match number.and_then(|number| self.bindings.get(number)) {
                Some(&Binding::Registers(first, dwords)) => first.write_tuple(dwords, &mut out),
                Some(Binding::Constant(value)) => write!(out, "{value}"),
                None => return Err(format!("`${name}` is not an operand")),
            };
            text = after;
        }
        Ok(out + text)
    }
}

/// The first register of `v4`, `s[2:3]`, `vcc` or `m0`.
fn named_register(name: &str) -> Option<Reg> {
    let index =
        || name.get(1..)?.trim_start_matches('[').split([':', ']']).next()?.parse::<u8>().ok().map(u16::from);
    match name {
        "vcc" | "vcc_lo" => Some(Reg::VCC),
        "m0" => Some(Reg::M0),
        _ if name.starts_with('v') => index().map(Reg::vgpr),
        _ if name.starts_with('s') => index().map(Reg::sgpr).filter(|reg| reg.is_sgpr()),
        _ => None,
    }
}
