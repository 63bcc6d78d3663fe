//! What an instruction does beyond its operands, and what it demands of their registers.

use swell_isa::{Feature, Flags, Implicit, Opcode, OperandType, Reg, Setting, Target, Unit};

use super::{Access, Inst, Op, Operand, RegSets};

impl Inst {
    /// Whether this is a target instruction with any of `flags`.
    pub fn is(&self, flags: Flags) -> bool {
        self.opcode().is_some_and(|opcode| opcode.is(flags))
    }

    pub fn unit(&self) -> Option<Unit> {
        self.opcode().map(Opcode::unit)
    }

    pub fn reads_scc(&self) -> bool {
        self.opcode().is_some_and(|opcode| opcode.info().reads.contains(Implicit::SCC))
    }

    pub fn writes_scc(&self) -> bool {
        match self.op {
            Op::Target(opcode) => opcode.info().writes.contains(Implicit::SCC),
            Op::If | Op::Else | Op::IfBreak | Op::Loop | Op::LoopWhile | Op::EndCf => true,
            Op::Call | Op::Assembly { .. } | Op::SymbolAddress => true,
            _ => false,
        }
    }

    pub fn uses_stack_pointer(&self) -> bool {
        matches!(self.op, Op::Call | Op::ReadStackPointer | Op::WriteStackPointer)
    }

    /// Whether this must run even if nothing reads its virtual registers or SCC.
    pub fn has_effect(&self) -> bool {
        let writes_physical =
            || self.defs().iter().any(|def| matches!(def, Operand::Reg(reg, _) if *reg != Reg::NULL));
        match self.op {
            Op::Target(opcode) => {
                opcode.is(Flags::STORE
                    | Flags::ATOMIC
                    | Flags::EFFECT
                    | Flags::BRANCH
                    | Flags::JUMP
                    | Flags::CALL)
                    || opcode.unit() == Unit::Control
                    || opcode.info().writes.intersects(Implicit::EXEC | Implicit::M0)
                    || self.memory.access == Access::Ordered
                    || writes_physical()
            }
            Op::Copy => writes_physical(),
            Op::Phi
            | Op::SetInactive
            | Op::WholeWave
            | Op::RegSequence
            | Op::ImplicitDef
            | Op::IfBreak
            | Op::SymbolAddress => false,
            _ => true,
        }
    }

    /// The index of the source that must be in the registers of result `def`.
    pub fn tied_to(&self, def: usize) -> Option<usize> {
        match self.op {
            Op::Assembly { tied, .. } => Some(def).filter(|&def| def < tied.into()),
            _ if def == 0 => self.tied_source(),
            _ => None,
        }
    }

    /// Each result that is tied to a source, with that source's index.
    pub fn ties(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.defs().len()).map_while(|def| Some((def, self.tied_to(def)?)))
    }

    /// The registers that inline assembly overwrites besides its outputs.
    pub fn clobbers(&self) -> RegSets {
        let mut clobbers = RegSets::default();
        for def in self.defs() {
            if let Operand::Reg(first, dwords) = *def {
                clobbers.insert(first, dwords);
            }
        }
        clobbers
    }

    /// Whether allocation leaves nothing of this but, perhaps, moves.
    pub fn vanishes(&self) -> bool {
        matches!(self.op, Op::Phi | Op::RegSequence | Op::ScheduleBarrier | Op::ScheduleGroup)
    }

    pub fn is_assembly(&self) -> bool {
        matches!(self.op, Op::Assembly { .. })
    }

    fn tied_source(&self) -> Option<usize> {
        let info = self.opcode()?.info();
        let index = match info.tied_source() {
            Some(index) => index,
            None if self.modifiers.dpp.is_some() || swaps_rows(self.opcode()?) => info.sources.len(),
            // An accumulator may not overlap the result partly, and is best updated in place.
            None if info.flags.contains(Flags::MATRIX) => 2,
            None => return None,
        };
        let is_register = matches!(self.sources().get(index)?, Operand::Virtual(_) | Operand::Reg(..));
        (is_register && !self.defs().is_empty()).then_some(index)
    }

    /// Whether result `index` is written before all sources but a tied one are read.
    pub fn clobbers_early(&self, index: usize, target: &Target) -> bool {
        let Some(opcode) = self.opcode() else {
            return self.is_assembly() && matches!(self.defs()[index], Operand::Virtual(_));
        };
        match opcode {
            // gfx11 can forward a half-written result to the instruction's own sources.
            Opcode::V_MAD_U64_U32 | Opcode::V_MAD_I64_I32 if index == 0 => target.has(Feature::MadOverlapBug),
            _ if opcode.is(Flags::MATRIX | Flags::EARLY) => true,
            // A load that is replayed after a page fault reads its address again.
            _ if opcode.unit() == Unit::Smem => matches!(target.xnack(), Setting::Any | Setting::On),
            // RDNA runs 64 lanes in two passes, and the first writes its half of the mask.
            _ if target.is_wave64() && target.has(Feature::Wave32) && opcode.unit() == Unit::Valu => {
                let info = opcode.info();
                info.defs.get(index).is_some_and(|def| def.ty == OperandType::Mask)
                    && info.sources.iter().all(|source| source.ty != OperandType::Mask)
            }
            _ => false,
        }
    }
}

/// Whether the result replaces only the first half of the source that it is tied to.
pub fn writes_half(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::BUFFER_ATOMIC_CMPSWAP_B32
            | Opcode::BUFFER_ATOMIC_CMPSWAP_B64
            | Opcode::BUFFER_ATOMIC_CMPSWAP_F32
    )
}

/// Whether this exchanges lanes between two registers. Until it is encoded they are one pair: its result,
/// and an extra source that is tied to that.
pub fn swaps_rows(opcode: Opcode) -> bool {
    opcode.info().flags.contains(Flags::PERMUTE | Flags::EXCHANGE)
}

/// The operand whose registers a result takes until it is encoded.
pub fn allocated_as(opcode: Opcode, def: &'static swell_isa::OperandInfo) -> &'static swell_isa::OperandInfo {
    match opcode {
        _ if writes_half(opcode) => &opcode.info().sources[0],
        _ if swaps_rows(opcode) => &Opcode::V_MOV_B64.info().defs[0],
        _ => def,
    }
}
