//! The form of code between allocation and encoding.

use std::ops::{BitOrAssign, Range};

use smallvec::SmallVec;
use swell_ir::{Diagnostic, Header, Place};
use swell_isa::Opcode::{self, *};
use swell_isa::{Flags, Generation, Implicit, Instruction, Modifiers, Operand, Reg, Target, Unit, Waits};
use swell_object::RelocationKind;

use crate::mir::{self, Op};

pub(super) struct Code {
    pub target: Target,
    pub is_kernel: bool,
    /// A pair of SGPRs that holds nothing between blocks.
    pub spare_pair: Reg,
    /// Each memory access is awaited at once.
    pub precise_memory: bool,
    /// In layout order. Each falls through unless it ends in a jump.
    pub blocks: Vec<Vec<Item>>,
}

/// An instruction or a dual-issue pair, with what goes before it, in the order of the fields.
#[derive(Clone, Debug)]
pub(super) struct Item {
    /// The waits that the program itself asks for.
    pub requested: Waits,
    pub waits: Waits,
    pub cure: Cure,
    /// The immediate of an `s_delay_alu`, or 0.
    pub delay: u16,
    /// The immediate of an `s_clause`, or 0.
    pub clause: u8,
    /// [`Item::EMPTY`] if the item only carries waits to the end of its block, or a milestone.
    pub inst: Instruction,
    pub second: Option<Box<Instruction>>,
    pub link: Link,
    pub origin: u32,
    pub access: mir::Access,
    /// Only on an empty item.
    pub milestone: Option<mir::Milestone>,
    pub sets_up_scratch: bool,
    /// It comes from inline assembly, and is encoded as it was written.
    pub is_verbatim: bool,
}

/// What an instruction needs before it to avoid hazards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Cure {
    /// The bits to clear in the immediate of an `s_waitcnt_depctr`.
    pub dependencies: u16,
    /// Idle cycles, by `s_nop`.
    pub wait_states: u8,
    /// A vector instruction that changes nothing.
    pub vector_nop: bool,
    /// A scalar instruction that changes nothing.
    pub scalar_nop: bool,
}

/// What an instruction refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    None,
    Block(u32),
    /// The literal is part of an address relative to the last `s_getpc_b64`.
    Symbol(mir::Symbol, RelocationKind, i64),
}

impl Code {
    pub fn new(target: &Target, is_kernel: bool) -> Code {
        let spare_pair = mir::abi::Temporaries::default().pair();
        Code {
            target: *target,
            is_kernel,
            spare_pair,
            precise_memory: target.precise_memory(),
            blocks: Vec::new(),
        }
    }

    pub fn from_mir(target: &Target, header: &Header, func: &mir::Function) -> Result<Code, Diagnostic> {
        let mut code = Code { spare_pair: func.temporaries.pair(), ..Code::new(target, func.is_kernel) };
        // Links first name a block of `func` or, beyond those, a label of inline assembly.
        let mut labels = vec![0; func.blocks.len()];
        for (number, block) in func.blocks.values().enumerate() {
            labels[number] = code.blocks.len() as u32;
            let mut items = Vec::with_capacity(block.insts.len());
            for inst in &block.insts {
                match inst.op {
                    Op::Target(opcode) if !target.supports(opcode) => {
                        let place = Place::Symbol(header.name().clone());
                        return Err(Diagnostic::new(place, target.lacks(opcode.name(), opcode)));
                    }
                    Op::Target(opcode) => items.push(Item::from_mir(opcode, inst)),
                    Op::Milestone(milestone) => {
                        let empty = Item::new(Instruction::new(Item::EMPTY, &[], &[]));
                        items.push(Item { milestone: Some(milestone), origin: inst.origin, ..empty })
                    }
                    Op::SymbolAddress => symbol_address(target, inst, &mut items),
                    Op::Assembly { statement, .. } => {
                        let refuse = |reason| {
                            let place = Place::Inst(header.name().clone(), swell_ir::Origin(inst.origin));
                            Diagnostic::new(place, format!("inline assembly: {reason}"))
                        };
                        let stretches = super::statement::stretches(
                            target,
                            &func.statements[statement],
                            inst,
                            labels.len(),
                        );
                        for (index, stretch) in stretches.map_err(refuse)?.into_iter().enumerate() {
                            if index > 0 {
                                code.push_block(std::mem::take(&mut items));
                                labels.push(code.blocks.len() as u32);
                            }
                            items.extend(stretch);
                        }
                    }
                    op => panic!("{op:?} survived to emission in @{}", header.name()),
                }
            }
            code.push_block(items);
        }
        if labels.len() > func.blocks.len() {
            for item in code.blocks.iter_mut().flatten() {
                if let Link::Block(label) = &mut item.link {
                    *label = labels[*label as usize];
                }
            }
        }
        Ok(code)
    }

    /// Adds a block, moving each explicit wait onto the item after it.
    pub fn push_block(&mut self, mut items: Vec<Item>) {
        let mut requested = Waits::NONE;
        items.retain_mut(|item| {
            let waits = Waits::of(item.inst.opcode, item.inst.modifiers.imm, &self.target);
            let waits = waits.filter(|_| item.milestone.is_none());
            let waits = waits.filter(|_| !item.is_verbatim);
            match waits {
                Some(waits) => requested = requested.and(waits),
                None if requested == Waits::NONE => {}
                None => item.requested = item.requested.and(std::mem::replace(&mut requested, Waits::NONE)),
            }
            waits.is_none()
        });
        if requested != Waits::NONE {
            items.push(Item { requested, ..Item::new(Instruction::new(Item::EMPTY, &[], &[])) });
        }
        self.blocks.push(items);
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.blocks.iter().flatten()
    }

    /// Starts a kernel by pointing `flat_scratch` at its wave's scratch memory.
    pub fn set_up_scratch(&mut self, base: Reg, wave_offset: Reg) {
        const HWREG_FLAT_SCRATCH: [u16; 2] = [20 | 31 << 11, 21 | 31 << 11];
        let halves = |reg: Reg| [Operand::Reg(reg, 1), Operand::Reg(reg.offset(1), 1)];
        let is_operand = self.target.generation() == Generation::Gfx9;
        let (base, sum) = (halves(base), halves(if is_operand { Reg::FLAT_SCRATCH } else { base }));
        let mut insts = vec![
            Instruction::new(S_ADD_U32, &[sum[0]], &[base[0], Operand::Reg(wave_offset, 1)]),
            Instruction::new(S_ADDC_U32, &[sum[1]], &[base[1], Operand::int(0)]),
        ];
        if !is_operand {
            let set = |(half, imm)| Instruction::new(S_SETREG_B32, &[], &[half]).with(Modifiers::imm(imm));
            insts.extend(sum.into_iter().zip(HWREG_FLAT_SCRATCH).map(set));
        }
        self.blocks[0]
            .splice(0..0, insts.into_iter().map(|inst| Item { sets_up_scratch: true, ..Item::new(inst) }));
    }
}

fn symbol_address(target: &Target, inst: &mir::Inst, items: &mut Vec<Item>) {
    let (&[mir::Operand::Reg(reg, 2)], &[mir::Operand::Symbol(symbol), mir::Operand::Imm(addend), ..]) =
        (inst.defs(), inst.sources())
    else {
        panic!("malformed symbol address {inst:?}");
    };
    let mut push = |new, link| items.push(Item { link, origin: inst.origin, ..Item::new(new) });
    let [low, high] = [Operand::Reg(reg, 1), Operand::Reg(reg.offset(1), 1)];
    push(Instruction::new(S_GETPC_B64, &[Operand::Reg(reg, 2)], &[]), Link::None);
    if target.generation() >= Generation::Gfx12 {
        // The program counter comes zero-extended from 48 bits, but addresses are sign-extended.
        push(Instruction::new(S_SEXT_I32_I16, &[high], &[high]), Link::None);
    }
    for (opcode, half, kind) in
        [(S_ADD_U32, low, RelocationKind::Rel32Lo), (S_ADDC_U32, high, RelocationKind::Rel32Hi)]
    {
        push(
            Instruction::new(opcode, &[half], &[half, Operand::Literal(0)]),
            Link::Symbol(symbol, kind, addend),
        );
    }
}

impl Item {
    /// No other item has this opcode, because explicit waits become [`Item::requested`].
    pub const EMPTY: Opcode = S_WAITCNT;

    pub fn new(inst: Instruction) -> Item {
        Item {
            requested: Waits::NONE,
            waits: Waits::NONE,
            cure: Cure::default(),
            delay: 0,
            clause: 0,
            inst,
            second: None,
            link: Link::None,
            origin: mir::Inst::NO_ORIGIN,
            access: mir::Access::Plain,
            milestone: None,
            sets_up_scratch: false,
            is_verbatim: false,
        }
    }

    fn from_mir(opcode: Opcode, inst: &mir::Inst) -> Item {
        let mut link = Link::None;
        let mut physical = |operand: &mir::Operand| match *operand {
            mir::Operand::Reg(reg, dwords) => Some(Operand::Reg(reg, dwords)),
            mir::Operand::Imm(value) => Some(Operand::int(value)),
            mir::Operand::Off => Some(Operand::Off),
            mir::Operand::Block(block) => {
                link = Link::Block(block.as_u32());
                None
            }
            _ => panic!("an operand of {inst:?} is not physical"),
        };
        let narrowed = |def| match def {
            Operand::Reg(first, dwords) if mir::writes_half(opcode) => Operand::Reg(first, dwords / 2),
            def => def,
        };
        let (mut defs, mut sources): (SmallVec<[Operand; 2]>, SmallVec<[Operand; 4]>) = Default::default();
        inst.defs().iter().filter_map(&mut physical).for_each(|def| defs.push(narrowed(def)));
        inst.sources().iter().filter_map(&mut physical).for_each(|source| sources.push(source));
        if let (true, &[Operand::Reg(pair, 2)]) = (mir::swaps_rows(opcode), &defs[..]) {
            (defs[0], sources[0]) = (Operand::Reg(pair, 1), Operand::Reg(pair.offset(1), 1));
            sources.truncate(1);
        }
        Item {
            link,
            origin: inst.origin,
            access: inst.memory.access,
            ..Item::new(Instruction { opcode, defs, sources, modifiers: inst.modifiers })
        }
    }

    pub fn is(&self, flags: Flags) -> bool {
        self.inst.opcode.is(flags)
    }

    pub fn unit(&self) -> Unit {
        self.inst.opcode.unit()
    }

    pub fn is_empty(&self) -> bool {
        self.inst.opcode == Item::EMPTY
    }

    /// Whether control passes to another function.
    pub fn leaves_function(&self) -> bool {
        self.is(Flags::CALL) || self.inst.opcode == S_SETPC_B64
    }

    /// Calls `visit` on the numbers of each register tuple that is read, implicitly too.
    #[inline]
    pub fn for_each_read(&self, mut visit: impl FnMut(Range<usize>)) {
        for inst in std::iter::once(&self.inst).chain(self.second.as_deref()) {
            inst.sources.iter().for_each(|source| visit(source.reg_numbers()));
            // A write of one half keeps the other, and a lane that DPP skips keeps its value.
            let info = inst.opcode.info();
            let partial =
                inst.modifiers.dpp.is_some() || info.defs.first().is_some_and(|def| def.ty.is_16_bit());
            if let Some(def) = inst.defs.first().filter(|_| partial || inst.opcode.is(Flags::EXCHANGE)) {
                visit(def.reg_numbers());
            }
            for_each_implicit(info.reads, &mut visit);
        }
    }

    #[inline]
    pub fn for_each_write(&self, mut visit: impl FnMut(Range<usize>)) {
        for inst in std::iter::once(&self.inst).chain(self.second.as_deref()) {
            inst.defs.iter().for_each(|def| visit(def.reg_numbers()));
            if inst.opcode.is(Flags::EXCHANGE | Flags::UPDATES) {
                visit(inst.sources[0].reg_numbers());
            }
            for_each_implicit(inst.opcode.info().writes, &mut visit);
        }
    }

    pub fn reads(&self) -> RegSet {
        let mut set = RegSet::default();
        self.for_each_read(|regs| set.insert(regs));
        set
    }

    pub fn writes(&self) -> RegSet {
        let mut set = RegSet::default();
        self.for_each_write(|regs| set.insert(regs));
        set
    }
}

#[inline]
fn for_each_implicit(set: Implicit, visit: &mut impl FnMut(Range<usize>)) {
    const REGISTERS: [(Implicit, Reg, u8); 4] = [
        (Implicit::SCC, Reg::SCC, 1),
        (Implicit::EXEC, Reg::EXEC, 2),
        (Implicit::VCC, Reg::VCC, 2),
        (Implicit::M0, Reg::M0, 1),
    ];
    for (flag, reg, dwords) in REGISTERS {
        if set.contains(flag) {
            visit(Operand::Reg(reg, dwords).reg_numbers());
        }
    }
}

/// A set of registers, by number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct RegSet([u64; Reg::COUNT / 64]);

impl RegSet {
    #[inline]
    pub fn insert(&mut self, regs: Range<usize>) {
        regs.for_each(|reg| self.0[reg / 64] |= 1 << (reg % 64));
    }

    pub fn contains(&self, reg: Reg) -> bool {
        self.0[usize::from(reg.0 / 64)] >> (reg.0 % 64) & 1 != 0
    }

    #[inline]
    pub fn intersects(&self, other: &RegSet) -> bool {
        self.0.iter().zip(&other.0).fold(0, |all, (a, b)| all | a & b) != 0
    }

    /// The SGPRs, `vcc`, `m0` and `exec`.
    pub fn scalars(&self) -> u128 {
        u128::from(self.0[0]) | u128::from(self.0[1]) << 64
    }
}

impl BitOrAssign for RegSet {
    #[inline]
    fn bitor_assign(&mut self, other: RegSet) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }
}
