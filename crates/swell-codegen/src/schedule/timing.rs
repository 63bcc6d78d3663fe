//! What the scheduler takes instructions to cost.
//!
//! The figures are for a wave that shares its memory pipes with others, and are no promise about any GPU.

use swell_isa::{Feature, Flags, Generation, Opcode, Target, Unit, Waits};

use crate::mir::{Bank, Function, Inst, Milestone, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pipe {
    /// A copy that is expected to vanish.
    None,
    Scalar,
    Vector,
    /// CDNA's matrix unit, which works beside the vector unit.
    Matrix,
    Lds,
    Memory,
    ScalarMemory,
}

impl Pipe {
    pub const COUNT: usize = 7;

    /// Whether its results come back in order, some time after they were asked for.
    pub fn is_queue(self) -> bool {
        matches!(self, Pipe::Lds | Pipe::Memory | Pipe::ScalarMemory)
    }

    pub fn bit(self) -> u8 {
        1 << self as u8
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Timing {
    pub pipe: Pipe,
    /// The cycles for which it takes its pipe, and those until its result can be read.
    pub issue: u16,
    pub latency: u16,
    /// The pipes that must be empty first.
    pub drains: u8,
}

impl Timing {
    pub const FREE: Timing = Timing { pipe: Pipe::None, issue: 0, latency: 0, drains: 0 };

    pub fn of(inst: &Inst, func: &Function, target: &Target) -> Timing {
        let is_cdna = target.generation() == Generation::Gfx9;
        // CDNA takes four cycles over a wave, which hides the depth of its pipeline.
        let (beat, depth) = if is_cdna { (4, 0) } else { (u16::from(target.mask_dwords()), 4) };
        let timed = |pipe, issue, more| Timing { pipe, issue, latency: issue + more, drains: 0 };
        let Some(opcode) = inst.opcode() else {
            let bank = inst.defined().next().map_or(Bank::Sgpr, |def| func.bank(def));
            let moved =
                inst.sources().iter().filter(|it| it.part().is_none_or(|part| func.bank(part) != bank));
            return match (inst.op, moved.count() as u16) {
                (Op::RegSequence, 0) | (Op::ScheduleBarrier | Op::ScheduleGroup, _) => Timing::FREE,
                (Op::RegSequence, moves) if bank != Bank::Sgpr => timed(Pipe::Vector, moves * beat, depth),
                (Op::Milestone(Milestone::Await(0)), _) => {
                    Timing { drains: Pipe::Memory.bit(), ..timed(Pipe::Scalar, 1, 0) }
                }
                (Op::Assembly { .. }, _) => timed(Pipe::Vector, beat, depth),
                _ => timed(Pipe::Scalar, 1, 1),
            };
        };
        let dwords = inst.operands().iter().filter_map(|operand| operand.part());
        let dwords = dwords.filter(|&part| func.bank(part) != Bank::Sgpr).map(|part| u16::from(part.dwords));
        let transfer = 2 * dwords.max().unwrap_or(1) * u16::from(target.mask_dwords());
        if let Some(waits) = Waits::of(opcode, inst.modifiers.imm, target) {
            let counts =
                [(Pipe::Lds, waits.lds), (Pipe::Memory, waits.load), (Pipe::ScalarMemory, waits.scalar)];
            let drains = counts.iter().filter(|it| it.1 == 0).fold(0, |all, it| all | it.0.bit());
            return Timing { drains, ..timed(Pipe::Scalar, 1, 0) };
        }
        match opcode.unit() {
            Unit::Valu if opcode.is(Flags::MATRIX) && is_cdna => {
                timed(Pipe::Matrix, 4 * u16::from(opcode.passes(target.isa())), 0)
            }
            Unit::Valu if opcode.is(Flags::MATRIX) => {
                let issue = if target.has(Feature::SplitWaitCounters) { 16 } else { 32 };
                timed(Pipe::Vector, issue, 36 - issue)
            }
            Unit::Valu if opcode.is(Flags::TRANS) && is_cdna => timed(Pipe::Vector, 4 * beat, beat),
            // A vector instruction must wait two turns to read an SGPR that another has written.
            Unit::Valu if is_cdna && inst.defined().any(|def| func.bank(def) == Bank::Sgpr) => {
                timed(Pipe::Vector, beat, 2 * beat)
            }
            Unit::Valu if opcode.is(Flags::TRANS) => timed(Pipe::Vector, 2 * beat, 8),
            Unit::Valu => timed(Pipe::Vector, beat, depth),
            Unit::Control if matches!(opcode, Opcode::S_BARRIER | Opcode::S_BARRIER_WAIT) => {
                timed(Pipe::Scalar, 16, 0)
            }
            Unit::Salu | Unit::Control => timed(Pipe::Scalar, 1, 1),
            Unit::Smem => timed(Pipe::ScalarMemory, 1, 60),
            Unit::Lds => timed(Pipe::Lds, transfer, 56),
            Unit::Vmem if opcode.is(Flags::EFFECT) => timed(Pipe::Scalar, 1, 0),
            Unit::Vmem => timed(Pipe::Memory, transfer, 350),
        }
    }
}
