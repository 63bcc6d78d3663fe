//! Errata: instructions that some chips get wrong however long the code waits, and orders of accesses
//! that no register shows. docs/hardware.md lists them.

use swell_isa::Opcode::*;
use swell_isa::{Cache, Feature, Flags, Format, Generation, Instruction, Operand, Reg, Target, Unit};

use super::counters::Counters;
use super::hazards::Hazards;
use super::{Concern, Listener};
use crate::gpu::Touch;
use crate::gpu::program::Step;
use crate::memory::Space;

/// The id of the trap that aborts a kernel.
const ABORT: u16 = 2;
/// More outstanding scalar loads than this are not all remembered.
const MAX_SCALAR_LOADS: usize = 32;

#[derive(Clone)]
pub(super) struct Errata<'p> {
    target: Target,
    vgprs: usize,
    /// An instruction that restricts those soon after it, with the wait states since.
    recent: Option<(&'p Step, u64)>,
    /// The last step if it was for the VALU, and the same of the step before the last MFMA of doubles.
    last_valu: Option<&'p Step>,
    hidden_valu: Option<&'p Step>,
    /// The outstanding scalar loads whose bases are still in their registers.
    scalar_loads: Vec<&'p Step>,
    /// All that are outstanding, with what they read.
    scalar_reads: Vec<(&'p Step, Touch)>,
    /// Only a part of `vcc` was written last.
    is_vccz_stale: bool,
}

fn refuse(broken: bool, what: &str) -> Result<(), String> {
    if broken { Err(format!("hazard: {what}")) } else { Ok(()) }
}

fn is_double_matrix(step: &Step) -> bool {
    step.opcode().info().flags.contains(Flags::MATRIX | Flags::DOUBLE)
}

fn writes_memory(step: &Step) -> bool {
    step.unit == Unit::Vmem
        && step.opcode().is(Flags::STORE | Flags::ATOMIC)
        && !step.opcode().is(Flags::TO_LDS)
}

fn overtakes(load: &Step) -> Result<(), String> {
    Err(format!(
        "it writes memory that a scalar load may not have read yet; that needs a wait for the load\n  by {load}"
    ))
}

/// Whether `advance` may refuse the step, or start to track anything because of it.
pub(super) fn may_apply(step: &Step, target: &Target) -> bool {
    let mut errata = Errata::new(target, 1);
    let is_shift = matches!(step.opcode(), V_LSHLREV_B64 | V_LSHRREV_B64 | V_ASHRREV_I64);
    let applies = match step.unit {
        Unit::Valu => {
            is_shift || is_double_matrix(step) || errata.check_arithmetic(step.instruction()).is_err()
        }
        Unit::Salu => false,
        Unit::Control => {
            errata.is_vccz_stale = target.generation() == Generation::Gfx9;
            step.opcode() == S_TRAP || errata.check_branch(step.instruction()).is_err()
        }
        _ => true,
    };
    applies || target.generation() == Generation::Gfx9 && vcc_def(step, target).is_some()
}

fn vcc_def(step: &Step, target: &Target) -> Option<Operand> {
    step.instruction().defs.iter().copied().find(|def| def.overlaps(target.vcc()))
}

impl<'p> Errata<'p> {
    pub fn new(target: &Target, vgprs: usize) -> Errata<'p> {
        Errata {
            target: *target,
            vgprs,
            recent: None,
            last_valu: None,
            hidden_valu: None,
            scalar_loads: Vec::new(),
            scalar_reads: Vec::new(),
            is_vccz_stale: false,
        }
    }

    /// Takes a step to which no erratum applies, unless an earlier one is still tracked.
    #[inline(always)]
    pub fn skips(&mut self, step: &'p Step) -> bool {
        let is_idle = self.recent.is_none() && self.scalar_loads.is_empty();
        if is_idle {
            self.last_valu = Some(step).filter(|_| step.unit == Unit::Valu);
        }
        is_idle
    }

    #[inline]
    pub fn advance(
        &mut self,
        step: &'p Step,
        counters: &Counters,
        hazards: Option<&Hazards>,
    ) -> Result<(), String> {
        if let Some((first, since)) = self.recent.take() {
            self.check_sequence(first, since, step)?;
        }
        if !self.scalar_loads.is_empty() || !self.scalar_reads.is_empty() {
            self.check_scalar_loads(step, hazards)?;
        }
        let (instruction, target) = (step.instruction(), &self.target);
        if target.generation() == Generation::Gfx9
            && let Some(def) = vcc_def(step, target)
        {
            self.is_vccz_stale = def != target.vcc();
        }
        let restricts = match step.unit {
            Unit::Valu => {
                self.check_arithmetic(instruction)?;
                if is_double_matrix(step) {
                    self.hidden_valu = self.last_valu;
                }
                is_double_matrix(step)
            }
            Unit::Vmem => {
                self.check_offset(instruction)?;
                let is_system_store =
                    step.opcode().is(Flags::STORE) && instruction.modifiers.cache.contains(Cache::SCOPE_SYS);
                target.has(Feature::SystemStoreBug) && is_system_store && counters.has_memory_outstanding()
                    || target.generation() == Generation::Gfx10 && is_float_atomic(instruction)
            }
            Unit::Smem if step.opcode().is(Flags::LOAD) && self.scalar_loads.len() < MAX_SCALAR_LOADS => {
                self.scalar_loads
                    .extend((!instruction.defs[0].overlaps(instruction.sources[0])).then_some(step));
                false
            }
            Unit::Lds if step.opcode().is(Flags::GDS) && target.has(Feature::AlignedVgprTuples) => {
                let is_odd =
                    instruction.sources.first().and_then(|it| it.reg()).is_some_and(|reg| reg.0 % 2 == 1);
                refuse(is_odd, "the count of a global wave sync must be in an even register")
                    .map(|()| false)?
            }
            Unit::Control => {
                self.check_branch(instruction)?;
                target.has(Feature::TrapBug) && step.opcode() == S_TRAP && instruction.modifiers.imm == ABORT
            }
            _ => false,
        };
        self.last_valu = Some(step).filter(|_| step.unit == Unit::Valu);
        if restricts {
            self.recent = Some((step, 0));
        }
        Ok(())
    }

    /// Keeps `first` for as long as it matters.
    fn check_sequence(&mut self, first: &'p Step, since: u64, step: &Step) -> Result<(), String> {
        let opcode = step.opcode();
        let later =
            since + 1 + if opcode == S_NOP { u64::from(step.instruction().modifiers.imm & 15) } else { 0 };
        let still_matters = if is_double_matrix(first) {
            refuse(
                matches!(opcode, V_FMA_F64 | V_FMAC_F64),
                "v_fma_f64 needs 2 wait states after an MFMA of doubles",
            )?;
            let feeds =
                |valu: &Step| valu.writes.iter().any(|reg| !reg.is_scalar() && step.reads.contains(reg));
            let is_access = matches!(step.unit, Unit::Vmem | Unit::Lds);
            refuse(
                self.target.has(Feature::DoubleMatrixBug)
                    && since == 0
                    && is_access
                    && self.hidden_valu.is_some_and(feeds),
                "an MFMA of doubles lies between a VALU result and its use by a memory access; that needs a wait state",
            )?;
            later < 2
        } else if first.opcode() == S_TRAP {
            let ends = matches!(opcode, S_ENDPGM | S_SETPC_B64);
            refuse(
                ends,
                "`s_trap 2` may do nothing on this GPU; the wave must also abort its queue and halt",
            )?;
            !matches!(opcode, S_SENDMSG_RTN_B32 | S_SETHALT)
        } else if first.opcode().is(Flags::ATOMIC) {
            refuse(opcode == S_DENORM_MODE, "s_denorm_mode needs 3 wait states after an atomic on floats")?;
            later < 3 && step.unit != Unit::Valu && step.waits.is_none()
        } else {
            // An atomic store has the same bits and needs no wait. Only a volatile one is awaited at once.
            let is_volatile = step.waits.is_some_and(|waits| waits.store == 0);
            refuse(is_volatile, "a volatile store of system scope must wait for all earlier accesses")?;
            false
        };
        self.recent = still_matters.then_some((first, later));
        Ok(())
    }

    #[inline]
    fn check_arithmetic(&self, instruction: &Instruction) -> Result<(), String> {
        match instruction.opcode {
            V_LSHLREV_B64 | V_LSHRREV_B64 | V_ASHRREV_I64
                if self.target.has(Feature::LastRegisterShiftBug) =>
            {
                refuse(
                    instruction.sources[0].reg() == Some(Reg::vgpr(self.vgprs.min(256) as u16 - 1)),
                    "a 64-bit shift takes its amount from the wave's last VGPR",
                )
            }
            V_CVT_F32_FP8 | V_CVT_F32_BF8 if self.target.has(Feature::Fp8ConversionBug) => refuse(
                instruction.modifiers.sdwa.is_none(),
                "this conversion is reliable only with SDWA on this GPU",
            ),
            _ => Ok(()),
        }
    }

    fn check_offset(&self, instruction: &Instruction) -> Result<(), String> {
        let (offset, target) = (instruction.modifiers.offset, &self.target);
        let has_vector_address = instruction.sources.first().is_some_and(|address| address.is_vgpr());
        let broken = match instruction.opcode.format() {
            Format::Flat => offset != 0 && target.has(Feature::FlatOffsetBug),
            Format::Scratch if target.generation() == Generation::Gfx9 => offset < 0 && !has_vector_address,
            Format::Scratch => {
                offset < 0 && offset % 4 != 0 && has_vector_address && target.has(Feature::Rdna1Hazards)
            }
            _ => false,
        };
        refuse(broken, "this GPU computes a wrong address from such an offset")
    }

    fn check_branch(&self, instruction: &Instruction) -> Result<(), String> {
        let is_by_3f = instruction.opcode.is(Flags::BRANCH) && instruction.modifiers.imm == 0x3f;
        refuse(
            is_by_3f && self.target.has(Feature::Rdna1Hazards),
            "a branch by 0x3f dwords fails on this GPU",
        )?;
        refuse(
            self.is_vccz_stale && matches!(instruction.opcode, S_CBRANCH_VCCZ | S_CBRANCH_VCCNZ),
            "a branch tests VCC after a write of half of it; it needs `s_mov_b64 vcc, vcc` first",
        )
    }

    /// Finds the stores whose operands alone show that they write what a scalar load reads.
    fn check_scalar_loads(&mut self, step: &Step, hazards: Option<&Hazards>) -> Result<(), String> {
        if step.waits.is_some_and(|waits| waits.scalar == 0) {
            self.scalar_loads.clear();
            self.scalar_reads.clear();
        }
        let store = step.instruction();
        if writes_memory(step) && store.opcode.format() == Format::Global && store.sources.len() > 2 {
            let index = store.sources[0].reg().and_then(|reg| constant_in(hazards?.writer(reg)?, reg));
            for load in self
                .scalar_loads
                .iter()
                .filter(|load| load.instruction().sources[..] == [store.sources[2], Operand::Off])
            {
                let start = i64::from(load.instruction().modifiers.offset);
                let read = start..start + 4 * load.writes.len() as i64;
                if index.is_some_and(|index| {
                    read.contains(&(i64::from(index) + i64::from(store.modifiers.offset)))
                }) {
                    return overtakes(load);
                }
            }
        }
        self.scalar_loads
            .retain(|load| !store.defs.iter().any(|def| def.overlaps(load.instruction().sources[0])));
        Ok(())
    }

    /// Checks what only the addresses of a run show.
    #[inline]
    pub fn check_places(&mut self, step: &'p Step, touched: &[Touch]) -> Result<(), String> {
        if touched.is_empty() {
            return Ok(());
        }
        if step.unit == Unit::Smem && self.scalar_reads.len() < MAX_SCALAR_LOADS {
            self.scalar_reads.extend(touched.iter().map(|&touch| (step, touch)));
        } else if writes_memory(step) {
            let end = |touch: &Touch| touch.place.address + touch.bytes as u64;
            let overlap = |read: &Touch, write: &Touch| {
                write.place.space == Space::Global
                    && read.place.address < end(write)
                    && write.place.address < end(read)
            };
            if let Some((load, _)) =
                self.scalar_reads.iter().find(|it| touched.iter().any(|write| overlap(&it.1, write)))
            {
                return overtakes(load);
            }
        }
        let is_misaligned = |touch: &Touch| {
            let alignment = touch.bytes.next_power_of_two() as u64;
            touch.place.space == Space::Lds
                && touch.bytes > 4
                && !touch.place.address.is_multiple_of(alignment)
        };
        refuse(
            self.target.has(Feature::LdsAlignmentBug)
                && !self.target.cu_mode()
                && touched.iter().any(is_misaligned),
            "in WGP mode, an access of several dwords to LDS must be naturally aligned on this GPU",
        )
    }

    pub fn for_each_concern(&self, listener: Listener) {
        let id = |step: &Step| std::ptr::from_ref(step).addr();
        if let Some((step, since)) = self.recent {
            let age = if step.opcode() == S_TRAP { 0 } else { since as u32 };
            listener(Concern::Hazard("sequence", [id(step), 0, 0]), age);
        }
        self.scalar_loads
            .iter()
            .for_each(|&load| listener(Concern::Hazard("scalar load", [id(load), 0, 0]), 0));
        if self.is_vccz_stale {
            listener(Concern::Hazard("vccz", [0; 3]), 0);
        }
    }
}

fn is_float_atomic(instruction: &Instruction) -> bool {
    instruction.opcode.is(Flags::ATOMIC)
        && ["_f32", "_f64"].iter().any(|ty| instruction.opcode.name().ends_with(ty))
}

/// The constant that `writer` moves into `reg`.
fn constant_in(writer: &Step, reg: Reg) -> Option<u32> {
    let mut moves =
        writer.packet.instructions().filter(|it| it.opcode == V_MOV_B32 && it.defs[0].reg() == Some(reg));
    moves.next()?.sources[0].constant(swell_isa::OperandType::B32).map(|bits| bits as u32)
}
