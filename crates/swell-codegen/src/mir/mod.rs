//! Machine IR: target instructions and a few pseudo-instructions over SSA virtual registers.
//!
//! What selection must produce, and the passes after it may assume:
//!
//! - **Values.** Each virtual register has one definition, which dominates its uses. A use may name a
//!   sub-range of its dwords. 16-bit values sit in the low half. An `i1` is a lane mask of one or two
//!   SGPRs whose inactive bits are garbage. Dead instructions and repeated constants are allowed.
//! - **Operands** come in the order of the opcode table, in the general (VOP3) form, already legal for
//!   the constant bus and literals. Tied operands, early clobbers and alignment are the allocator's job.
//! - **Physical registers.** Only `exec`, `m0`, `null` and other registers that are never allocated appear
//!   as [`Operand::Reg`]. SCC is implicit. The writer of SCC or `m0` is in the same block as its readers.
//!   A value that must be in `vcc`, or in an argument register, is [`Operand::Pinned`].
//! - **Blocks** start with their phis and end with explicit terminators: nothing falls through. The first
//!   block is the entry and has no predecessor; the order of the others is free.
//! - **One CFG**, structurized: the path of every lane and the path of the wave are both paths in it. A
//!   VGPR lives along a lane's path and an SGPR along the wave's. What an instruction reads from an
//!   inactive lane of a VGPR is undefined.
//! - **Calls** pass arguments in pinned registers and the return address in `s[30:31]`; see [`abi`]. Stack
//!   arguments are plain stores to [`Slot::Outgoing`].
//!
//! [`Op`] gives the operands of each pseudo-instruction.

pub mod abi;
mod effects;
mod half;
mod inst;
mod print;
#[cfg(test)]
mod read;
mod set;
mod statement;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;
pub use swell_ir::Block;
use swell_ir::{Cfg, Name};
use swell_isa::{Feature, Flags, Opcode, Reg, Target};

pub use self::effects::{allocated_as, swaps_rows, writes_half};
pub use self::half::Half;
pub use self::inst::{Access, Direct, Inst, Memory, Milestone, Op, Operand, Part, Slot};
pub use self::set::{Index, RegSet, RegSets};
pub use self::statement::{Piece, Reach, Statement};

/// A virtual register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VReg(u32);
entity_impl!(VReg, "%");

/// An object in the function's stack frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StackObject(u32);
entity_impl!(StackObject, "%stack.");

/// An entry of [`Function::symbols`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Symbol(u32);
entity_impl!(Symbol, "@");

/// An entry of [`Function::texts`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Text(u32);
entity_impl!(Text, "text");

/// An entry of [`Function::statements`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StatementId(u32);
entity_impl!(StatementId, "asm");

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    Sgpr,
    Vgpr,
    /// Selection makes none: the pass that relieves the VGPRs moves registers here.
    Agpr,
    /// No file yet: a register of MIR text that has only an LLVM type.
    Generic,
}

/// Where a virtual register lives and how wide it is (1 to 32 dwords).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    pub bank: Bank,
    pub dwords: u8,
}

impl Bank {
    pub const FILES: [Bank; 3] = [Bank::Sgpr, Bank::Agpr, Bank::Vgpr];

    pub fn of(reg: Reg) -> Bank {
        if reg.is_scalar() {
            Bank::Sgpr
        } else if reg.is_vgpr() {
            Bank::Vgpr
        } else {
            Bank::Agpr
        }
    }

    /// How many numbered registers the file has.
    pub fn size(self, target: &Target) -> u32 {
        match self {
            Bank::Sgpr => target.max_sgprs(),
            Bank::Agpr => target.max_agprs(),
            _ => target.max_vgprs(),
        }
    }

    /// The register at `index` in this file.
    pub fn reg(self, index: u16) -> Reg {
        match self {
            Bank::Sgpr => Reg::sgpr(index),
            Bank::Vgpr => Reg::vgpr(index),
            Bank::Agpr => Reg::agpr(index),
            Bank::Generic => unreachable!("a generic register has no file"),
        }
    }
}

impl Class {
    /// What the index of the first register must be a multiple of.
    pub fn alignment(self, target: &Target) -> u8 {
        match (self.bank, self.dwords) {
            (_, 1) => 1,
            (Bank::Sgpr, 2) => 2,
            (Bank::Sgpr, _) => 4,
            _ => 1 + u8::from(target.has(Feature::AlignedVgprTuples)),
        }
    }

    pub const fn sgpr(dwords: u8) -> Class {
        Class { bank: Bank::Sgpr, dwords }
    }

    pub const fn vgpr(dwords: u8) -> Class {
        Class { bank: Bank::Vgpr, dwords }
    }
}

/// Size and alignment of a [`StackObject`], per lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObjectLayout {
    pub size_bytes: u32,
    pub align_bytes: u32,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub insts: Vec<Inst>,
    /// Without repeats. [`Function::push`] adds the targets of branches.
    pub succs: SmallVec<[Block; 2]>,
}

impl BlockData {
    /// How many phis the block starts with.
    pub fn phi_count(&self) -> usize {
        self.insts.iter().take_while(|inst| inst.is_phi()).count()
    }

    /// Puts each instruction before the one that now has its index, keeping the order of those for one place.
    pub fn insert_all(&mut self, mut added: Vec<(usize, Inst)>) {
        if added.is_empty() {
            return;
        }
        added.sort_by_key(|&(index, _)| index);
        let mut added = added.into_iter().peekable();
        let old = std::mem::take(&mut self.insts);
        for (index, inst) in old.into_iter().enumerate() {
            while let Some((_, new)) = added.next_if(|&(before, _)| before <= index) {
                self.insts.push(new);
            }
            self.insts.push(inst);
        }
    }

    /// The index of the first instruction that runs with the block's own `exec`.
    pub fn body_start(&self) -> usize {
        self.insts.iter().take_while(|inst| matches!(inst.op, Op::Phi | Op::EndCf | Op::EndIf)).count()
    }

    /// The index of the first terminator, or the length of a block that has none.
    pub fn first_terminator(&self) -> usize {
        self.insts.len() - self.insts.iter().rev().take_while(|inst| inst.is_terminator()).count()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub is_kernel: bool,
    pub wave64: bool,
    /// In layout order.
    pub blocks: PrimaryMap<Block, BlockData>,
    pub vregs: PrimaryMap<VReg, Class>,
    pub stack: PrimaryMap<StackObject, ObjectLayout>,
    /// The size of the [`Slot::Incoming`] area.
    pub incoming_bytes: u32,
    /// The size of the largest [`Slot::Outgoing`] area.
    pub outgoing_bytes: u32,
    /// Whether the stack grows by more than the frame.
    pub has_dynamic_stack: bool,
    /// Whether it has a matrix instruction.
    pub has_products: bool,
    /// Whether `exec` changes within a block.
    pub changes_exec: bool,
    /// The VGPRs that computations in all lanes work in.
    pub whole_wave_vgprs: RegSet,
    /// What is never allocated: those, and the registers in which inline assembly leaves values for itself.
    pub reserved: RegSets,
    /// The registers that inline assembly has an operand in, and those that it overwrites.
    pub pinned_by_assembly: RegSets,
    pub clobbered_by_assembly: RegSets,
    pub temporaries: abi::Temporaries,
    pub statements: PrimaryMap<StatementId, Statement>,
    pub symbols: PrimaryMap<Symbol, Name>,
    /// Opcodes and operands of MIR text that no pass looks into.
    pub texts: PrimaryMap<Text, Box<str>>,
}

impl Function {
    pub fn new(is_kernel: bool, wave64: bool) -> Function {
        Function { is_kernel, wave64, ..Function::default() }
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// A new virtual register, as the part that covers all of it.
    pub fn add_vreg(&mut self, class: Class) -> Part {
        Part { vreg: self.vregs.push(class), offset: 0, dwords: class.dwords }
    }

    /// The part that covers all of `vreg`.
    pub fn whole(&self, vreg: VReg) -> Part {
        Part { vreg, offset: 0, dwords: self.vregs[vreg].dwords }
    }

    pub fn bank(&self, part: Part) -> Bank {
        self.vregs[part.vreg].bank
    }

    /// The class of a lane mask.
    pub fn mask_class(&self) -> Class {
        Class::sgpr(1 + u8::from(self.wave64))
    }

    /// Appends `inst` to `block`, and records the blocks that it branches to as successors.
    pub fn push(&mut self, block: Block, inst: Inst) {
        self.has_products |= inst.is(Flags::MATRIX);
        let data = &mut self.blocks[block];
        if inst.is_terminator() {
            for target in inst.targets() {
                if !data.succs.contains(&target) {
                    data.succs.push(target);
                }
            }
        }
        data.insts.push(inst);
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.values().flat_map(|block| &block.insts)
    }

    pub fn insts_mut(&mut self) -> impl Iterator<Item = &mut Inst> {
        self.blocks.values_mut().flat_map(|block| &mut block.insts)
    }

    /// `exec`, at the width of a lane mask.
    pub fn exec(&self) -> Operand {
        Operand::Reg(Reg::EXEC, self.mask_class().dwords)
    }

    /// Chooses between the forms of a scalar opcode for 32 and for 64 lanes.
    pub fn mask_opcode(&self, wave32: Opcode, wave64: Opcode) -> Opcode {
        if self.wave64 { wave64 } else { wave32 }
    }

    pub fn cfg(&self) -> Cfg {
        Cfg::new(Block::from_u32(0), self.blocks.len(), |block| self.blocks[block].succs.iter().copied())
    }
}
