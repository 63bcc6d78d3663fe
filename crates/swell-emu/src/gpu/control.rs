//! Scalar instructions: arithmetic, branches, barriers and the hardware registers.

use swell_isa::{Flags, Format, Implicit, Instruction, Opcode, Operand, Reg};

use super::vector::resolved;
use super::wave::{State, Wave};
use crate::Fault;
use crate::alu::{Lanes, Operation, Type, low_bits, split_types};
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};

pub(super) enum Control {
    Arithmetic(Scalar),
    Jump,
    /// A wait or a hint, which has no effect here.
    Idle,
    /// It reads a clock or sleeps.
    Timed,
    /// Everything else that the emulator knows; the opcode says what.
    Other,
}

pub(super) struct Scalar {
    operation: Operation,
    sources: [Operand; 3],
    scc: Option<SccRule>,
    exec: Option<ExecRule>,
}

#[derive(Clone, Copy)]
enum SccRule {
    /// The operation's carry or condition.
    Flag,
    NonZero,
}

/// What the result register gets when the operation's value goes to `exec`.
#[derive(Clone, Copy)]
enum ExecRule {
    Old,
    New,
}

const FLAG_SETTERS: [&str; 7] = ["add", "sub", "min", "max", "cmp", "bitcmp", "lshl"];
const HW_MODE: u16 = 1;
const HW_MEMORY_BASES: u16 = 15;
const HW_FLAT_SCRATCH: u16 = 20;
const HW_CYCLES: u16 = 29;
const DEBUG_TRAP: u16 = 3;

impl Control {
    pub fn plan(instruction: &Instruction) -> Option<Control> {
        use Opcode::*;
        let opcode = instruction.opcode;
        let is_arithmetic =
            matches!(opcode.format(), Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk)
                && !opcode.is(Flags::EFFECT | Flags::JUMP | Flags::CALL)
                && opcode != S_GETPC_B64;
        match opcode {
            _ if is_arithmetic => Scalar::plan(instruction).map(Control::Arithmetic),
            DS_ORDERED_COUNT | S_GET_WAVEID_IN_WORKGROUP => None,
            S_RFE_B64
            | S_SETKILL
            | S_SETHALT
            | S_SENDMSGHALT
            | S_BARRIER_SIGNAL_ISFIRST
            | S_BARRIER_INIT
            | S_BARRIER_JOIN
            | S_BARRIER_LEAVE
            | S_GET_BARRIER_STATE => None,
            _ if opcode.is(Flags::BRANCH | Flags::JUMP | Flags::CALL) => Some(Control::Jump),
            S_NOP | S_DELAY_ALU | S_CLAUSE => Some(Control::Idle),
            _ if opcode.name().starts_with("s_wait") => Some(Control::Idle),
            S_SLEEP | S_MEMTIME | S_MEMREALTIME | S_SENDMSG_RTN_B32 | S_SENDMSG_RTN_B64 => {
                Some(Control::Timed)
            }
            S_GETREG_B32 if instruction.modifiers.imm & 63 == HW_CYCLES => Some(Control::Timed),
            _ => Some(Control::Other),
        }
    }

    #[inline]
    pub fn depends_on_time(&self) -> bool {
        matches!(self, Control::Timed)
    }

    /// `clock` is what the counters of time give.
    #[inline]
    pub fn execute(
        &self,
        instruction: &Instruction,
        wave: &mut Wave,
        lanes: &mut Lanes,
        clock: u64,
    ) -> Result<(), Fault> {
        match self {
            Control::Arithmetic(scalar) => scalar.execute(instruction, wave, lanes),
            Control::Jump => jump(instruction, wave),
            Control::Idle => {}
            Control::Timed | Control::Other => return effect(instruction, wave, clock),
        }
        Ok(())
    }
}

impl Scalar {
    fn plan(instruction: &Instruction) -> Option<Scalar> {
        let (name, info) = (&instruction.opcode.name()[2..], instruction.opcode.info());
        let rules = [("_saveexec", ExecRule::Old), ("_wrexec", ExecRule::New)];
        let exec = rules.into_iter().find(|(word, _)| name.contains(word));
        let name = exec.map_or(name.into(), |(word, _)| name.replace(word, "")).replace("bfe", "scalar_bfe");
        let operation = Operation::named(&name)?;
        let mut sources: Vec<Operand> = instruction
            .sources
            .iter()
            .zip(info.sources)
            .map(|(&operand, info)| resolved(operand, info.ty))
            .collect();
        if exec.is_some() {
            sources.push(Operand::Reg(Reg::EXEC, operation.result.bits() as u8 / 32));
        }
        if info.format == Format::Sopk {
            let extension = if matches!(operation.sources[0], Type::Signed(_)) {
                Type::Signed(16)
            } else {
                Type::Unsigned(16)
            };
            let place = usize::from(name.starts_with("cmpk"));
            sources.insert(place, Operand::int(extension.extend(instruction.modifiers.imm.into())));
        }
        let base = split_types(&name).0;
        let sets_flag = base != "lshl" && FLAG_SETTERS.iter().any(|start| base.starts_with(start));
        (sources.len() >= operation.arity).then(|| Scalar {
            operation,
            sources: std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Operand::Off)),
            scc: info.writes.contains(Implicit::SCC).then_some(if sets_flag {
                SccRule::Flag
            } else {
                SccRule::NonZero
            }),
            exec: exec.map(|(_, rule)| rule),
        })
    }

    fn execute(&self, instruction: &Instruction, wave: &mut Wave, lanes: &mut Lanes) {
        let [a, b, c] = self.sources;
        let sources = [wave.scalar(a), wave.scalar(b), wave.scalar(c)];
        let (value, flag) = self.operation.run_once(lanes, sources, wave.scc(), wave.float_mode());
        if let Some(&def) = instruction.defs.first() {
            wave.set_scalar(def, if let Some(ExecRule::Old) = self.exec { sources[1] } else { value });
        }
        if self.exec.is_some() {
            wave.set_scalar(self.sources[1], value);
        }
        match self.scc {
            Some(SccRule::Flag) => wave.set_scc(flag),
            Some(SccRule::NonZero) => wave.set_scc(value != 0),
            None => {}
        }
    }
}

fn jump(instruction: &Instruction, wave: &mut Wave) {
    let taken = match instruction.opcode {
        Opcode::S_CBRANCH_SCC0 => !wave.scc(),
        Opcode::S_CBRANCH_SCC1 => wave.scc(),
        Opcode::S_CBRANCH_VCCZ => wave.mask(Reg::VCC) == 0,
        Opcode::S_CBRANCH_VCCNZ => wave.mask(Reg::VCC) != 0,
        Opcode::S_CBRANCH_EXECZ => wave.exec() == 0,
        Opcode::S_CBRANCH_EXECNZ => wave.exec() != 0,
        Opcode::S_ENDPGM | Opcode::S_ENDPGM_SAVED => return wave.state = State::Ended,
        _ => true,
    };
    let relative = wave.pc.wrapping_add_signed(i64::from(instruction.modifiers.imm as i16) * 4);
    let destination = instruction.sources.first().map_or(relative, |&address| wave.scalar(address));
    if let Some(&link) = instruction.defs.first() {
        wave.set_scalar(link, wave.pc);
    }
    if taken {
        wave.pc = destination;
    }
}

/// Hints and cache controls have no effect here, since memory is always up to date.
fn effect(instruction: &Instruction, wave: &mut Wave, clock: u64) -> Result<(), Fault> {
    use Opcode::*;
    let imm = instruction.modifiers.imm;
    let source = instruction.sources.first().map_or(0, |&source| wave.scalar(source));
    let def = instruction.defs.first().copied().unwrap_or(Operand::Off);
    // The register, first bit and width that `s_getreg` and `s_setreg` name.
    let (register, shift, mask) = (imm & 63, imm >> 6 & 31, low_bits(u32::from(imm >> 11) + 1) as u32);
    let insert = |old: u32| old & !(mask << shift) | (source as u32 & mask) << shift;
    match instruction.opcode {
        S_BARRIER => (wave.signalled, wave.state) = (true, State::AtBarrier),
        S_BARRIER_SIGNAL if source as i32 != -1 => return Err("the emulator has no named barriers".into()),
        S_BARRIER_SIGNAL => wave.signalled = true,
        S_BARRIER_WAIT if wave.signalled => wave.state = State::AtBarrier,
        S_TRAP if imm != DEBUG_TRAP => return Err("it reached a trap".into()),
        S_CODE_END => return Err("it ran past the end of the code".into()),
        S_GETPC_B64 => wave.set_scalar(def, wave.pc),
        S_MEMTIME | S_MEMREALTIME | S_SENDMSG_RTN_B32 | S_SENDMSG_RTN_B64 => wave.set_scalar(def, clock),
        S_ROUND_MODE => wave.mode = wave.mode & !0xf | u32::from(imm & 15),
        S_DENORM_MODE => wave.mode = wave.mode & !0xf0 | u32::from(imm & 15) << 4,
        S_GETREG_B32 => {
            let value = match register {
                HW_MODE => wave.mode,
                HW_MEMORY_BASES => (SHARED_APERTURE >> 32 | PRIVATE_APERTURE >> 48) as u32,
                HW_CYCLES => clock as u32,
                _ => 0,
            };
            wave.set_scalar(def, (value >> shift & mask).into());
        }
        S_SETREG_B32 | S_SETREG_IMM32_B32 if register == HW_MODE => wave.mode = insert(wave.mode),
        S_SETREG_B32 | S_SETREG_IMM32_B32 if register & !1 == HW_FLAT_SCRATCH => {
            let half = &mut wave.flat_scratch[usize::from(register & 1)];
            *half = insert(*half);
        }
        S_SET_GPR_IDX_ON => {
            wave.indexing = true;
            wave.set_scalar(
                Operand::Reg(Reg::M0, 1),
                u64::from(wave.m0() & !0xf0ff) | u64::from(imm & 15) << 12 | source & 0xff,
            );
        }
        S_SET_GPR_IDX_OFF => wave.indexing = false,
        S_MOVRELS_B32 | S_MOVRELS_B64 => {
            wave.set_scalar(def, wave.scalar(relative(instruction.sources[0], wave.m0())))
        }
        S_MOVRELD_B32 | S_MOVRELD_B64 => wave.set_scalar(relative(def, wave.m0()), source),
        S_MOVRELSD_2_B32 => {
            let value = wave.scalar(relative(instruction.sources[0], wave.m0() & 0x3ff));
            wave.set_scalar(relative(def, wave.m0() >> 16 & 0x3ff), value);
        }
        _ => {}
    }
    Ok(())
}

/// The SGPRs `offset` further on, or none if there are not that many.
fn relative(operand: Operand, offset: u32) -> Operand {
    let Operand::Reg(reg, dwords) = operand else { return operand };
    let moved = u16::try_from(offset.wrapping_add(reg.0.into())).map(Reg);
    moved.ok().filter(|reg| reg.is_sgpr()).map_or(Operand::Off, |reg| Operand::Reg(reg, dwords))
}
