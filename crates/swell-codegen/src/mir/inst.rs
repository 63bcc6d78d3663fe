//! Instructions of machine IR and their operands.

use std::num::NonZeroU16;

use smallvec::SmallVec;
use swell_isa::{Modifiers, Opcode, Reg};

use super::{Block, Reach, StackObject, StatementId, Symbol, Text, VReg};

/// What an instruction does. Pseudo-instructions are shown as `defs = sources`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A branch takes its target as [`Operand::Block`]; a conditional one is followed by `S_BRANCH`.
    /// Extra sources follow the table's: DPP's old value, or a value pinned to an implicitly read `vcc`.
    Target(Opcode),
    /// `dst = (value, block)...`, one pair per predecessor. A value is whatever [`Op::Copy`] can read.
    Phi,
    /// `dst = source`: a register of any bank (but not vector into scalar), undef, a stack slot's address,
    /// or an immediate, which is sign-extended or truncated to the width of `dst`.
    Copy,
    /// `dst = piece...`, low dwords first. Anything but a register fills one dword.
    RegSequence,
    /// `dst =`
    ImplicitDef,
    /// `saved = condition, skip target`. Disables the lanes whose condition is false. Followed by an
    /// `S_BRANCH` to the block that the others run.
    If,
    /// `saved = the mask of an If, skip target`, at the end of that `If`'s skip target, whose other
    /// instructions run for the lanes of both sides. Followed by an `S_BRANCH` to the else side.
    Else,
    /// `finished = condition, finished before`: adds the active lanes whose condition holds.
    IfBreak,
    /// `= finished, header`. Disables the finished lanes and loops while any is left. Followed by an
    /// `S_BRANCH` to the exit, which has an `EndCf` of the same mask. A third source, if there is one, holds
    /// the lanes that entered the loop; the `EndCf` then takes that, and the first need only hold the new ones.
    Loop,
    /// `= staying, header, entered`. A `Loop` that is given the lanes that go on.
    LoopWhile,
    /// `= mask`. Enables those lanes again, from the start of its block.
    EndCf,
    /// `= the mask of an If`. What an `EndCf` of such a mask becomes, as it holds all lanes to enable.
    EndIf,
    /// `pinned... =`, the first instruction of the function: its arguments and return address.
    Entry,
    /// `pinned results... = callee's address (two SGPRs), pinned arguments...`
    Call,
    /// `= return address (two SGPRs), pinned results...`. A kernel ends with `S_ENDPGM` instead.
    Return,
    /// `= callee's address, return address, arguments...`, all pinned. Leaves the function for good, so every
    /// lane that entered it must be active. What follows in its block is never reached.
    TailCall,
    /// `pointer (SGPR) =`
    ReadStackPointer,
    /// `= pointer (SGPR)`
    WriteStackPointer,
    /// `outputs..., physical registers that are overwritten... = inputs...`. The first `tied` inputs are in the
    /// registers of the first outputs. No other input shares a register with an output, unless both are pinned.
    Assembly { statement: StatementId, tied: u8, reach: Reach },
    /// `address (two SGPRs) = symbol, addend (immediate)`, relative to the program counter. Clobbers SCC.
    SymbolAddress,
    /// `dst (a VGPR) = value for the active lanes, value for the others`, which only a `WholeWave` sees.
    SetInactive,
    /// `dst = source`, one dword, which is computed with every lane enabled.
    WholeWave,
    /// `= kinds (immediate)`. Only instructions of those kinds may be scheduled across it.
    ScheduleBarrier,
    /// `= kinds, count` (immediates). So many earlier instructions of those kinds follow the previous group.
    ScheduleGroup,
    /// No operands and no code: it says when loads straight to LDS must be done.
    Milestone(Milestone),
    /// `G_PHI` of MIR text, laid out as [`Op::Phi`].
    GenericPhi,
    /// Any other opcode of MIR text, by name.
    Generic(Text),
}

/// A point in the stream of loads that go straight to LDS, which no register tracks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Milestone {
    /// Those so far must be done before anything may see LDS.
    Implicit,
    /// Ends a group of them.
    Mark,
    /// Waits until at most this many groups are outstanding.
    Await(u16),
}

impl From<Opcode> for Op {
    fn from(opcode: Opcode) -> Op {
        Op::Target(opcode)
    }
}

/// Consecutive dwords of a virtual register; all of it, when it is being defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub vreg: VReg,
    pub offset: u8,
    pub dwords: u8,
}

impl Part {
    /// The `dwords` dwords that start `offset` into this part.
    pub fn slice(self, offset: u8, dwords: u8) -> Part {
        debug_assert!(offset + dwords <= self.dwords);
        Part { vreg: self.vreg, offset: self.offset + offset, dwords }
    }

    pub fn dword(self, index: u8) -> Part {
        self.slice(index, 1)
    }
}

/// A place in private memory that is known once the frame is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Object(StackObject),
    /// The start of the arguments and results that this function's caller passes in memory.
    Incoming,
    /// The same area for the next call, which the callee sees as `Incoming`.
    Outgoing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Virtual(Part),
    /// A virtual register that must be in this physical one at this instruction.
    Pinned(Part, Reg),
    /// A physical register and its width in dwords.
    Reg(Reg, u8),
    /// An optional operand that is absent.
    Off,
    /// The operand's bits, sign-extended.
    Imm(i64),
    /// A symbol, for [`Op::SymbolAddress`].
    Symbol(Symbol),
    /// The address of a slot plus a byte offset: the source of a copy, or a scratch instruction's scalar base.
    Slot(Slot, i32),
    Block(Block),
    /// This many dwords of no particular value.
    Undef(u8),
    /// An operand of MIR text that no pass looks into.
    Text(Text),
}

impl Operand {
    /// The virtual register that this names, pinned or not.
    pub fn part(&self) -> Option<Part> {
        match *self {
            Operand::Virtual(part) | Operand::Pinned(part, _) => Some(part),
            _ => None,
        }
    }

    pub fn part_mut(&mut self) -> Option<&mut Part> {
        match self {
            Operand::Virtual(part) | Operand::Pinned(part, _) => Some(part),
            _ => None,
        }
    }

    /// The width of a register or of undef. Anything else counts as one dword.
    pub fn dwords(&self) -> u8 {
        match *self {
            Operand::Reg(_, dwords) | Operand::Undef(dwords) => dwords,
            _ => self.part().map_or(1, |part| part.dwords),
        }
    }

    /// One operand for each of the first `dwords` dwords.
    pub fn split(self, dwords: u8) -> impl Iterator<Item = Operand> {
        (0..dwords).map(move |index| match self {
            Operand::Virtual(part) if index < part.dwords => part.dword(index).into(),
            Operand::Virtual(_) | Operand::Undef(_) => Operand::Undef(1),
            Operand::Reg(reg, _) => Operand::Reg(reg.offset(index.into()), 1),
            Operand::Imm(value) => Operand::Imm(((value >> (32 * u32::from(index)).min(63)) as i32).into()),
            other => other,
        })
    }

    pub fn block(&self) -> Option<Block> {
        match *self {
            Operand::Block(block) => Some(block),
            _ => None,
        }
    }
}

impl From<Part> for Operand {
    fn from(part: Part) -> Operand {
        Operand::Virtual(part)
    }
}

impl From<Block> for Operand {
    fn from(block: Block) -> Operand {
        Operand::Block(block)
    }
}

/// How freely a memory instruction may move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Access {
    /// Keeps its order with the accesses to its address space that it may conflict with.
    #[default]
    Plain,
    /// A load of memory that nothing writes while the kernel runs.
    Invariant,
    /// Volatile, atomic or part of a fence: no other access moves across it, and it is never removed.
    Ordered,
}

/// What the scheduler knows of a memory instruction. The default may touch any address space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Memory {
    /// LLVM's number for the address space.
    pub space: u8,
    pub access: Access,
    /// Numbers the plain stores of a block in order. A load has the number of the last that it must follow.
    pub turn: Option<NonZeroU16>,
    pub direct: Direct,
}

/// What an access has to do with loads that go straight to LDS.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Direct {
    #[default]
    Unknown,
    /// It is one, or marks the end of a group of them.
    Is,
    /// It reads nothing that those of its block write.
    Apart,
}

impl Memory {
    pub const MOST_STORES_PASSED: usize = 16;

    pub const fn new(space: u8, access: Access) -> Memory {
        Memory { space, access, turn: None, direct: Direct::Unknown }
    }

    /// Whether this load is known not to read what `store` writes.
    pub fn may_pass(self, store: Memory) -> bool {
        self.turn.is_some() && self.turn < store.turn
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inst {
    pub op: Op,
    def_count: u16,
    /// Definitions, then sources.
    operands: SmallVec<[Operand; 4]>,
    pub modifiers: Modifiers,
    pub memory: Memory,
    /// The IR instruction that this came from, for line tables.
    pub origin: u32,
    /// The register allocator added this to move a value.
    pub is_inserted: bool,
    /// The scheduler means this to issue together with the instruction before it.
    pub is_second_half: bool,
}

impl Inst {
    /// The origin of an instruction that stands for no IR instruction.
    pub const NO_ORIGIN: u32 = u32::MAX;

    pub fn new(op: impl Into<Op>, defs: &[Operand], sources: &[Operand]) -> Inst {
        let count = defs.len() + sources.len();
        let operand = |index: usize| {
            defs.get(index).or_else(|| sources.get(index - defs.len())).copied().unwrap_or(Operand::Off)
        };
        let operands = if count <= 4 {
            SmallVec::from_buf_and_len(std::array::from_fn(operand), count)
        } else {
            [defs, sources].concat().into()
        };
        let op = op.into();
        Inst {
            op,
            def_count: defs.len() as u16,
            operands,
            modifiers: if let Op::Target(opcode) = op {
                Modifiers::default_for(opcode)
            } else {
                Modifiers::default()
            },
            memory: Memory::default(),
            origin: Inst::NO_ORIGIN,
            is_inserted: false,
            is_second_half: false,
        }
    }

    pub fn copy(dst: impl Into<Operand>, source: impl Into<Operand>) -> Inst {
        Inst::new(Op::Copy, &[dst.into()], &[source.into()])
    }

    pub fn branch(target: Block) -> Inst {
        Inst::new(Opcode::S_BRANCH, &[], &[target.into()])
    }

    pub fn with_modifiers(self, modifiers: Modifiers) -> Inst {
        Inst { modifiers, ..self }
    }

    pub fn with_memory(self, memory: Memory) -> Inst {
        Inst { memory, ..self }
    }

    pub fn with_origin(self, origin: u32) -> Inst {
        Inst { origin, ..self }
    }

    pub fn defs(&self) -> &[Operand] {
        &self.operands[..usize::from(self.def_count)]
    }

    pub fn sources(&self) -> &[Operand] {
        &self.operands[usize::from(self.def_count)..]
    }

    /// Definitions, then sources.
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }

    pub fn defs_mut(&mut self) -> &mut [Operand] {
        &mut self.operands[..usize::from(self.def_count)]
    }

    pub fn sources_mut(&mut self) -> &mut [Operand] {
        &mut self.operands[usize::from(self.def_count)..]
    }

    pub fn operands_mut(&mut self) -> &mut [Operand] {
        &mut self.operands
    }

    pub fn push_source(&mut self, source: impl Into<Operand>) {
        self.operands.push(source.into());
    }

    pub fn set_sources(&mut self, sources: &[Operand]) {
        self.operands.truncate(usize::from(self.def_count));
        self.operands.extend_from_slice(sources);
    }

    /// The virtual registers that this defines.
    pub fn defined(&self) -> impl Iterator<Item = Part> {
        self.defs().iter().filter_map(Operand::part)
    }

    /// The virtual registers that this reads.
    pub fn used(&self) -> impl Iterator<Item = Part> {
        self.sources().iter().filter_map(Operand::part)
    }

    /// The blocks that a terminator may branch to.
    pub fn targets(&self) -> impl Iterator<Item = Block> {
        self.sources().iter().filter_map(Operand::block)
    }

    /// The first block that this names.
    pub fn target(&self) -> Option<Block> {
        self.targets().next()
    }

    /// A phi's values, each with the predecessor that it comes from.
    pub fn incoming(&self) -> impl Iterator<Item = (Operand, Block)> {
        self.sources().chunks_exact(2).filter_map(|pair| Some((pair[0], pair[1].block()?)))
    }

    pub fn opcode(&self) -> Option<Opcode> {
        match self.op {
            Op::Target(opcode) => Some(opcode),
            _ => None,
        }
    }

    pub fn is_phi(&self) -> bool {
        matches!(self.op, Op::Phi | Op::GenericPhi)
    }

    /// Whether this ends the function or, not being a phi, names a block.
    pub fn is_terminator(&self) -> bool {
        match self.op {
            Op::Return | Op::Target(Opcode::S_ENDPGM) => true,
            Op::Phi | Op::GenericPhi => false,
            _ => self.targets().next().is_some(),
        }
    }
}
