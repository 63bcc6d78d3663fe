//! Inline assembly. Each statement becomes one [`Op::Assembly`], which no pass looks into.
//!
//! The allocator keeps operands and other values out of the registers that a statement declares or writes.
//! A register that one statement writes and another reads first is not allocated at all.

mod constraints;
mod effects;
mod template;

use std::cmp::Reverse;

use swell_ir::{InlineAsm, Type, Value, sign_extend};
use swell_isa::{Opcode, Reg};

use self::constraints::{Constraints, Input, Place};
use self::effects::Effects;
use self::template::Binding;
use super::Selector;
use super::emit::{Val, Words, as_constant, word_count};
use super::values::leaves;
use crate::mir::{Access, Bank, Class, Inst, Memory, Op, Operand, Reach, RegSet, RegSets, Statement, abi};

const MAX_OPERAND_DWORDS: usize = 32;

/// What the statements of one function have in common.
#[derive(Default)]
pub struct Statements {
    /// The registers that some statement reads without having been given or written them.
    expected: RegSets,
    /// The registers that some statement writes by name.
    written: RegSets,
    /// Unrolling repeats a statement many times.
    last: Option<(Statement, Vec<Class>, Effects)>,
}

/// An input or an output in registers.
#[derive(Clone, Copy)]
struct Slot {
    /// An operand for AGPRs is still in VGPRs.
    val: Val,
    class: Class,
    pin: Option<Reg>,
    /// For an input, the index of its output among the slots.
    tied_to: Option<usize>,
}

impl Slot {
    fn operand(self) -> Operand {
        let part = self.val.operand.part().expect("a virtual register");
        self.pin.map_or(part.into(), |pin| Operand::Pinned(part, pin))
    }
}

impl Selector<'_> {
    pub(super) fn inline_assembly(&mut self, call: swell_ir::Inst, asm: &InlineAsm) -> Words {
        self.statement(call, asm).unwrap_or_else(|reason| self.refuse(format!("inline assembly: {reason}")))
    }

    fn statement(&mut self, call: swell_ir::Inst, asm: &InlineAsm) -> Result<Words, String> {
        let (e, args) = (self.e, self.body.args(call));
        let constraints = Constraints::parse(&asm.constraints, &e.target)?;
        let results: Vec<Type> = leaves(self.body.ty(call)).iter().map(|leaf| leaf.ty).collect();
        if results.len() != constraints.outputs.len() || args.len() != constraints.inputs.len() {
            return Err("the constraints do not match the results and arguments".into());
        }
        let (mut slots, mut bindings) = (Vec::<Slot>::new(), Vec::new());
        for (&ty, &place) in results.iter().zip(&constraints.outputs) {
            let class = self.operand_class(ty, place)?;
            let bank = if class.bank == Bank::Sgpr { Bank::Sgpr } else { Bank::Vgpr };
            bindings.push(bind(&mut slots, place, class, || e.fresh(bank, class.dwords)));
        }
        let output_count = slots.len();
        for (&arg, &input) in args.iter().zip(&constraints.inputs) {
            let binding = self.bind_input(arg, input, &constraints, &bindings, &mut slots)?;
            bindings.push(binding);
        }
        let classes: Vec<Class> = slots.iter().map(|slot| slot.class).collect();
        let statement =
            Statement { pieces: template::pieces(&asm.text, &bindings)?, accumulators: Vec::new() };
        let effects = match &self.statements.last {
            Some((last, last_classes, effects)) if (last, last_classes) == (&statement, &classes) => *effects,
            _ => Effects::of(&statement, &classes, &e.target)?,
        };
        self.statements.last = Some((statement.clone(), classes, effects));

        let is_fence = asm.side_effects && (results.is_empty() || asm.text.trim().is_empty());
        let is_special = |binding: &Binding| matches!(binding, Binding::Fixed(..));
        let reach = match constraints.reach.max(effects.reach) {
            _ if bindings.iter().any(is_special) => Reach::Everything,
            Reach::Registers if is_fence => Reach::Memory,
            reach => reach,
        };
        let clobbers = constraints.clobbers.with(effects.written);
        for bank in Bank::FILES {
            self.pin_if_crowded(&mut slots, bank, clobbers[bank])?;
        }
        let (outputs, inputs) = slots.split_at(output_count);
        check_pins(outputs).and(check_pins(inputs))?;
        self.statements.expected = self.statements.expected.with(effects.expected.without(pins(inputs)));
        self.statements.written = self.statements.written.with(effects.written).with(pins(outputs));
        e.func.borrow_mut().changes_exec |= effects.writes_exec;
        self.push_statement(statement, &slots, output_count, clobbers.without(pins(outputs)), reach);

        let mut words = Words::new();
        for (&ty, &binding) in results.iter().zip(&bindings) {
            let val = match binding {
                Binding::Fixed(first, dwords) => {
                    let opcode = if dwords == 1 { Opcode::S_MOV_B32 } else { Opcode::S_MOV_B64 };
                    e.emit_plain(opcode, &[Val::fixed(first, dwords)])[0]
                }
                Binding::Operand(index) => slots[index].val,
                Binding::Constant(_) => unreachable!("an output is in registers"),
            };
            if ty == Type::I1 && !val.vector {
                words.push(val);
            } else {
                words.extend(self.value_of_dwords(ty, &val.uniform_if(!val.vector).split()));
            }
        }
        Ok(words)
    }

    /// A statement of the compiler's own that accesses memory. `$0` is its result, `$1` is what it leaves in its
    /// first input, and the inputs follow from `$2`. Gives the dwords of the first two.
    pub(super) fn own_statement(&self, text: &str, dwords: u8, inputs: &[Val]) -> [Words; 2] {
        let outputs = [dwords, inputs[0].dwords].map(|dwords| self.e.fresh(Bank::Vgpr, dwords));
        let mut slots = Vec::new();
        for &val in outputs.iter().chain(inputs) {
            let class = Class { bank: if val.vector { Bank::Vgpr } else { Bank::Sgpr }, dwords: val.dwords };
            slots.push(Slot { val, class, pin: None, tied_to: (slots.len() == 2).then_some(1) });
        }
        let bindings = Vec::from_iter((0..slots.len()).map(Binding::Operand));
        let pieces = template::pieces(text, &bindings).expect("the text names only these operands");
        let statement = Statement { pieces, accumulators: Vec::new() };
        self.push_statement(statement, &slots, 2, RegSets::default(), Reach::Memory);
        outputs.map(Val::split)
    }

    /// In SGPRs, an `i1` is a lane mask.
    fn operand_class(&self, ty: Type, place: Place) -> Result<Class, String> {
        let bank = match place {
            Place::Any(bank) => bank,
            Place::Named(first) => Bank::of(first),
        };
        let is_mask = ty == Type::I1 && bank == Bank::Sgpr;
        let dwords = if is_mask { self.e.target.mask_dwords().into() } else { word_count(ty.bits()) };
        let most = if bank == Bank::Sgpr { MAX_OPERAND_DWORDS / 2 } else { MAX_OPERAND_DWORDS };
        if !(1..=most).contains(&dwords) {
            return Err(format!("no register holds a `{ty}`"));
        }
        let class = Class { bank, dwords: dwords as u8 };
        if let Place::Named(first) = place {
            let end = match first {
                Reg::VCC | Reg::VCC_HI => Reg::VCC_HI.0 + 1,
                Reg::EXEC | Reg::EXEC_HI => Reg::EXEC_HI.0 + 1,
                Reg::M0 => Reg::M0.0 + 1,
                _ => bank.size(&self.e.target) as u16,
            };
            let is_aligned =
                first == Reg::VCC || first.index() % u16::from(class.alignment(&self.e.target)) == 0;
            if first.index() + dwords as u16 > end || !is_aligned {
                return Err(format!("a `{ty}` cannot start at `{first}`"));
            }
        }
        Ok(class)
    }

    fn bind_input(
        &self,
        arg: Value,
        input: Input,
        constraints: &Constraints,
        bindings: &[Binding],
        slots: &mut Vec<Slot>,
    ) -> Result<Binding, String> {
        let (e, ty) = (self.e, self.body.ty(arg));
        let place = match input {
            Input::Tied(output) => constraints.outputs[output],
            Input::Own { place, takes_constant } => {
                if takes_constant && let Some(value) = self.asm_constant(arg) {
                    return Ok(Binding::Constant(value));
                }
                place.ok_or("an operand that must be a constant is not one")?
            }
        };
        let mut class = self.operand_class(ty, place)?;
        let is_mask = ty == Type::I1 && class.bank == Bank::Sgpr;
        let mut dwords = if is_mask { e.ballot(self.words(arg)[0]).split() } else { self.dwords(arg) };
        let mut tied_to = None;
        if let Input::Tied(output) = input
            && let Binding::Operand(index) = bindings[output]
        {
            (class, tied_to) = (slots[index].class, Some(index));
            dwords.resize(class.dwords.into(), Val::UNDEF);
        }
        let val = match class.bank {
            Bank::Sgpr => e.in_sgpr(e.tuple(&dwords.iter().map(|&dword| e.scalar(dword)).collect::<Words>())),
            _ => e.in_vgpr(e.tuple_in(Bank::Vgpr, &dwords)),
        };
        let binding = bind(slots, place, class, || val);
        match binding {
            Binding::Operand(index) => slots[index].tied_to = tied_to,
            Binding::Fixed(Reg::M0, _) => e.push(Inst::copy(Operand::Reg(Reg::M0, 1), val.operand)),
            _ => return Err("an input cannot be in `exec`".into()),
        }
        Ok(binding)
    }

    /// The number that the text gets for a constant. Integers are signed, apart from `i1`.
    fn asm_constant(&self, arg: Value) -> Option<i64> {
        let ty = self.body.ty(arg);
        if !(1..=64).contains(&ty.bits()) {
            return None;
        }
        let bits = as_constant(&self.dwords(arg))?;
        let is_signed = ty.is_int() && ty != Type::I1;
        Some(if is_signed { sign_extend(bits, ty.bits()) as i64 } else { bits as i64 })
    }

    /// The allocator needs some slack. Where a statement leaves it none, its operands are packed here.
    fn pin_if_crowded(&self, slots: &mut [Slot], bank: Bank, clobbers: RegSet) -> Result<(), String> {
        let target = &self.e.target;
        let mut taken = clobbers | pins(slots)[bank];
        if bank == Bank::Sgpr {
            taken |= RegSet::range(abi::STACK_POINTER.0, 3) | abi::Temporaries::default().set();
        }
        let is_free = |slot: &Slot| slot.class.bank == bank && slot.pin.is_none() && slot.tied_to.is_none();
        let mut free: Vec<usize> = (0..slots.len()).filter(|&index| is_free(&slots[index])).collect();
        let Some(widest) = free.iter().map(|&index| slots[index].class.dwords).max() else { return Ok(()) };
        let total: u32 = free.iter().map(|&index| u32::from(slots[index].class.dwords)).sum();
        if taken.size_with_room_for(2 * total + 2 * u32::from(widest) + 16, widest) <= bank.size(target) {
            return Ok(());
        }
        free.sort_by_key(|&index| Reverse(slots[index].class.dwords));
        for index in free {
            let class = slots[index].class;
            let room = RegSet::range(0, bank.size(target) as u16) & !taken;
            let first = room.windows(class.dwords, class.alignment(target)).first();
            let first = first.ok_or("its operands and clobbers need more registers than there are")?;
            taken |= RegSet::range(first, class.dwords.into());
            slots[index].pin = Some(bank.reg(first));
        }
        for index in 0..slots.len() {
            if let Some(output) = slots[index].tied_to {
                slots[index].pin = slots[output].pin;
            }
        }
        Ok(())
    }

    /// Puts the operands in the order of [`Op::Assembly`], where tied pairs come first.
    fn push_statement(
        &self,
        mut statement: Statement,
        slots: &[Slot],
        output_count: usize,
        clobbers: RegSets,
        reach: Reach,
    ) {
        let is_tied = |&input: &usize| slots[input].tied_to.is_some() && slots[input].pin.is_none();
        let (mut inputs, other_inputs): (Vec<usize>, Vec<usize>) =
            (output_count..slots.len()).partition(is_tied);
        let mut outputs: Vec<usize> = inputs.iter().filter_map(|&input| slots[input].tied_to).collect();
        let tied = outputs.len();
        outputs.extend((0..output_count).filter(|output| !outputs.contains(output)).collect::<Vec<_>>());
        inputs.extend(other_inputs);

        let mut defs: Vec<Operand> = outputs.iter().map(|&index| slots[index].operand()).collect();
        for bank in Bank::FILES {
            let runs = clobbers[bank].runs(MAX_OPERAND_DWORDS as u8);
            defs.extend(runs.into_iter().map(|(first, dwords)| Operand::Reg(bank.reg(first), dwords)));
        }
        let sources: Vec<Operand> = inputs.iter().map(|&index| slots[index].operand()).collect();
        let mut numbers = vec![0; slots.len()];
        for (number, &index) in outputs.iter().enumerate().chain((defs.len()..).zip(&inputs)) {
            numbers[index] = number;
            if slots[index].class.bank == Bank::Agpr {
                statement.accumulators.push(number);
            }
        }
        statement.renumber(&numbers);
        let mut func = self.e.func.borrow_mut();
        func.pinned_by_assembly = func.pinned_by_assembly.with(pins(slots));
        func.clobbered_by_assembly = func.clobbered_by_assembly.with(clobbers);
        let op = Op::Assembly { statement: func.statements.push(statement), tied: tied as u8, reach };
        drop(func);
        self.e.push(Inst::new(op, &defs, &sources).with_memory(Memory::new(0, Access::Ordered)));
    }

    /// Settles what concerns all statements, once they have been selected.
    pub(super) fn finish_statements(&self) {
        let mut func = self.e.func.borrow_mut();
        let Statements { expected, written, .. } = self.statements;
        func.reserved = expected.zip(written, |expected, written| expected & written);
        match abi::Temporaries::outside(func.pinned_by_assembly.with(func.reserved)[Bank::Sgpr]) {
            Some(temporaries) => func.temporaries = temporaries,
            None => self.e.refuse("inline assembly: it leaves the compiler no SGPRs of its own"),
        }
        let changed = written.with(func.pinned_by_assembly)[Bank::Sgpr];
        if let Some(pointer) = crate::frame::pointers_in_use(&func).find(|reg| changed.contains(reg.0)) {
            self.e.refuse(format!("inline assembly: it overwrites `{pointer}`, which points to the stack"));
        }
    }
}

/// Adds a slot, unless the operand is in a register that is never allocated.
fn bind(slots: &mut Vec<Slot>, place: Place, class: Class, val: impl FnOnce() -> Val) -> Binding {
    let pin = match place {
        Place::Named(first @ (Reg::M0 | Reg::EXEC | Reg::EXEC_HI)) => {
            return Binding::Fixed(first, class.dwords);
        }
        Place::Named(first) => Some(first),
        Place::Any(_) => None,
    };
    slots.push(Slot { val: val(), class, pin, tied_to: None });
    Binding::Operand(slots.len() - 1)
}

fn check_pins(slots: &[Slot]) -> Result<(), String> {
    let mut taken = RegSets::default();
    for slot in slots {
        let Some(pin) = slot.pin else { continue };
        if taken[slot.class.bank].intersects(RegSet::range(pin.index(), slot.class.dwords.into())) {
            return Err(format!("two operands are in `{pin}`"));
        }
        taken.insert(pin, slot.class.dwords);
    }
    Ok(())
}

fn pins(slots: &[Slot]) -> RegSets {
    let mut pins = RegSets::default();
    for slot in slots {
        if let Some(pin) = slot.pin {
            pins.insert(pin, slot.class.dwords);
        }
    }
    pins
}
