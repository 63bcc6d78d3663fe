//! Hazards: sequences that the hardware gets wrong unless the code keeps their parts apart.
//!
//! CDNA's are in `wait_states`. RDNA's are here, each with its trigger and its cure. AMD's manuals
//! give the WMMA and `v_cmpx` rules; the others are errata that its compilers work around.

use swell_isa::{
    Feature, Flags, Format, Generation, Instruction, Isa, Opcode, Operand, OperandType, Reg, Target, Unit,
};

use super::wait_states::{self, Pair};
use super::{Concern, Listener};
use crate::gpu::program::Step;

/// How much a wave has issued.
#[derive(Clone, Copy, Default)]
struct Clock {
    states: u64,
    valus: u64,
    transcendentals: u64,
    /// How often the VALU has been waited for, as every memory instruction does. AMD's compiler
    /// counts on calls and returns to take long enough too.
    drains: u64,
}

/// A step, and the time just after it.
type Stamp<'p> = (&'p Step, Clock);

/// A set of scalar registers.
type Sgprs = u128;

const EXEC: Sgprs = 3 << Reg::EXEC.0;
const VCC: Sgprs = 3 << Reg::VCC.0;

/// The fields of `s_waitcnt_depctr`, which waits for those that are zero.
const SA_SDST: u16 = 1;
const VA_VCC: u16 = 1 << 1;
const VM_VSRC: u16 = 7 << 2;
const VA_SDST: u16 = 7 << 9;
const VA_VDST: u16 = 15 << 12;

/// No rule of RDNA's looks back over more VALU instructions.
const MAX_VALUS: u64 = 8;

type Check<'p> = fn(&mut Hazards<'p>, &'p Step) -> Result<(), String>;

#[derive(Clone, Default)]
pub(in crate::gpu) struct Hazards<'p> {
    /// Whether results of any VALU instruction can be a hazard while they are forwarded.
    forwards_partially: bool,
    checks: Vec<Check<'p>>,
    target: Option<Target>,
    clock: Clock,
    writers: Vec<Option<Stamp<'p>>>,
    late_readers: Vec<Option<Stamp<'p>>>,
    last_valu: Option<&'p Step>,
    last_real_valu: Option<&'p Step>,
    last_setreg: Option<Stamp<'p>>,
    read_by_vmem: Sgprs,
    read_by_smem: Sgprs,
    read_by_valu: Sgprs,
    unsettled_by_salu: Sgprs,
    unsettled_by_valu: Sgprs,
    salu_read_exec: bool,
    /// The unit of the last vector memory access, and whether a branch has followed.
    last_access: Option<(Unit, bool)>,
}

fn sgprs(regs: &[Reg]) -> Sgprs {
    regs.iter().filter(|reg| reg.0 < 128).fold(0, |set, reg| set | 1 << reg.0)
}

fn waits_for(step: &Step, field: u16) -> bool {
    step.opcode() == Opcode::S_WAITCNT_DEPCTR && step.instruction().modifiers.imm & field == 0
}

fn is_memory(step: &Step) -> bool {
    matches!(step.unit, Unit::Vmem | Unit::Lds)
}

/// Whether `reader` takes only the half of `reg` that `writer` left alone.
fn uses_other_half(writer: &Step, reader: &Step, reg: Reg) -> bool {
    let (writer, whole) = (writer.instruction(), Operand::Reg(reg, 1));
    let is_other = |reader: &Instruction, index: usize| {
        let select = if reader.opcode.info().tied_source() == Some(index) { 3 } else { index };
        reader.opcode.info().sources[index].ty.is_16_bit()
            && reader.modifiers.op_sel >> select & 1 != writer.modifiers.op_sel >> 3 & 1
    };
    writer.opcode.info().defs[0].ty.is_16_bit()
        && reader.packet.instructions().all(|reader| {
            reader
                .sources
                .iter()
                .enumerate()
                .all(|(index, source)| !source.overlaps(whole) || is_other(reader, index))
        })
}

fn refuse(broken: bool, what: &str) -> Result<(), String> {
    if broken { Err(format!("hazard: {what}")) } else { Ok(()) }
}

impl<'p> Hazards<'p> {
    pub fn new(target: &Target) -> Hazards<'p> {
        let generation = target.generation();
        let (is_rdna1, is_gfx11) =
            (matches!(target.isa(), Isa::Gfx1010 | Isa::Gfx1011), generation == Generation::Gfx11);
        let checks: [(bool, Check<'p>); 13] = [
            (generation == Generation::Gfx9, Self::wait_states),
            (generation == Generation::Gfx9, Self::hardware_register),
            (is_rdna1, Self::scalar_write_after_vmem),
            (is_rdna1, Self::vector_write_after_smem),
            (is_rdna1, Self::cmpx_after_exec_read),
            (is_rdna1, Self::lds_branch_vmem),
            (is_rdna1 || generation >= Generation::Gfx11, Self::permlane_after_cmpx),
            (generation >= Generation::Gfx11, Self::wmma_after_wmma),
            (target.has(Feature::TransUseHazard), Self::transcendental_use),
            (target.has(Feature::MadOverlapBug), Self::mad_overlap),
            (is_gfx11 && target.is_wave64(), Self::partial_forwarding),
            (is_gfx11 && target.is_wave64(), Self::mask_write),
            (generation == Generation::Gfx12, Self::sgpr_after_valu_read),
        ];
        Hazards {
            checks: checks.into_iter().filter(|check| check.0).map(|check| check.1).collect(),
            target: Some(*target),
            forwards_partially: is_gfx11 && target.is_wave64(),
            writers: vec![None; Reg::COUNT],
            late_readers: vec![None; if generation == Generation::Gfx9 { Reg::COUNT } else { 0 }],
            ..Hazards::default()
        }
    }

    pub fn advance(&mut self, step: &'p Step) -> Result<(), String> {
        for index in 0..self.checks.len() {
            self.checks[index](self, step)?;
        }
        let opcode = step.opcode();
        self.clock.states +=
            1 + if opcode == Opcode::S_NOP { u64::from(step.instruction().modifiers.imm & 15) } else { 0 };
        self.clock.drains += u64::from(
            is_memory(step)
                || opcode.is(Flags::CALL | Flags::JUMP) && !opcode.is(Flags::BRANCH)
                || waits_for(step, VA_VDST),
        );
        if step.unit == Unit::Valu {
            self.clock.valus += 1;
            self.clock.transcendentals += u64::from(opcode.is(Flags::TRANS));
            self.last_valu = Some(step);
            self.last_real_valu = if opcode == Opcode::V_NOP { self.last_real_valu } else { Some(step) };
        }
        step.writes.iter().for_each(|reg| self.writers[usize::from(reg.0)] = Some((step, self.clock)));
        Ok(())
    }

    /// The last step that wrote `reg`.
    pub fn writer(&self, reg: Reg) -> Option<&'p Step> {
        self.writers[usize::from(reg.0)].map(|(step, _)| step)
    }

    pub fn for_each_concern(&self, listener: Listener) {
        let mut note = |rule, what, age: u64| listener(Concern::Hazard(rule, what), age as u32);
        let (now, id) = (self.clock, |step: &Step| std::ptr::from_ref(step).addr());
        let counts_states = !self.late_readers.is_empty();
        let exec = self.writers[usize::from(Reg::EXEC.0)].filter(|_| self.forwards_partially);
        for (rule, stamps) in [("write", &self.writers), ("late read", &self.late_readers)] {
            for (reg, (step, then)) in stamps.iter().enumerate().filter_map(|(reg, it)| Some((reg, (*it)?))) {
                let (states, valus) = (now.states - then.states, now.valus - then.valus);
                let is_forwarded = step.unit == Unit::Valu && then.drains == now.drains && valus <= MAX_VALUS;
                if counts_states && states < wait_states::reach(step) {
                    note(rule, [reg, id(step), 0], states);
                } else if is_forwarded && !counts_states && (exec.is_some() || step.opcode().is(Flags::TRANS))
                {
                    let since_exec = exec.map_or(0, |(_, exec)| (now.valus - exec.valus).min(MAX_VALUS));
                    let context = (now.transcendentals - then.transcendentals) << 8 | since_exec << 4 | valus;
                    note(rule, [reg, id(step), context as usize], 0);
                }
            }
        }
        if let Some((step, then)) = self.last_setreg.filter(|(_, then)| now.states - then.states <= 2) {
            note("setreg", [id(step), 0, 0], now.states - then.states);
        }
        let flags = [
            ("wmma", self.last_valu.filter(|step| step.opcode().is(Flags::MATRIX)).map(id)),
            ("cmpx", self.last_real_valu.filter(|step| step.writes.contains(&Reg::EXEC)).map(|_| 0)),
            ("exec read", self.salu_read_exec.then_some(0)),
            ("access", self.last_access.map(|(unit, branched)| 2 * unit as usize + usize::from(branched))),
        ];
        flags
            .into_iter()
            .for_each(|(rule, what)| what.into_iter().for_each(|what| note(rule, [what, 0, 0], 0)));
        let sets = [
            self.read_by_vmem,
            self.read_by_smem,
            self.read_by_valu,
            self.unsettled_by_salu,
            self.unsettled_by_valu,
        ];
        for (index, set) in sets.into_iter().enumerate().filter(|&(_, set)| set != 0) {
            (0..128).filter(|reg| set >> reg & 1 != 0).for_each(|reg| note("sgpr", [index, reg, 0], 0));
        }
    }

    fn wait_states(&mut self, second: &'p Step) -> Result<(), String> {
        let target = &self.target.expect("set by `new`");
        // Lane accesses ignore EXEC, yet must wait for it.
        let exec = [Reg::EXEC];
        let tables = [
            (&second.reads[..], &self.writers, wait_states::READ_AFTER_WRITE),
            (&exec[..usize::from(second.unit == Unit::Valu)], &self.writers, wait_states::READ_AFTER_WRITE),
            (&second.writes, &self.writers, wait_states::WRITE_AFTER_WRITE),
            (&second.writes, &self.late_readers, wait_states::WRITE_AFTER_READ),
        ];
        let Instruction { defs, sources, .. } = second.instruction();
        let is_edge = |reg: Reg| {
            let mut ranges = defs.iter().chain(sources).map(|operand| operand.reg_numbers());
            reg.is_scalar() || ranges.any(|it| [it.start, it.end].contains(&reg.0.into()))
        };
        for (regs, stamps, rules) in tables {
            let mut last = None;
            for &reg in regs {
                let Some((first, then)) = stamps[usize::from(reg.0)] else { continue };
                let (pair, between) = (Pair { target, first, second, reg }, self.clock.states - then.states);
                if between >= wait_states::reach(first) {
                    continue;
                }
                // No rule tells apart the vector registers that two operands have in common.
                if last.replace((reg.0 + 1, then.states)) == Some((reg.0, then.states)) && !is_edge(reg) {
                    continue;
                }
                for (what, rule) in rules {
                    if let Some(needed) = rule(&pair).filter(|&needed| between < needed) {
                        return Err(format!(
                            "hazard on {reg}: {what} needs {needed} wait states, but has {between}\n  after {first}"
                        ));
                    }
                }
            }
        }
        let stamp = Some((second, Clock { states: self.clock.states + 1, ..self.clock }));
        wait_states::read_late(second)
            .into_iter()
            .flat_map(Operand::reg_numbers)
            .for_each(|number| self.late_readers[number] = stamp);
        Ok(())
    }

    fn hardware_register(&mut self, step: &'p Step) -> Result<(), String> {
        let sets = matches!(step.opcode(), Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32);
        let register = |step: &Step| step.instruction().modifiers.imm & 63;
        let too_soon = (sets || step.opcode() == Opcode::S_GETREG_B32)
            && self.last_setreg.is_some_and(|(first, then)| {
                register(first) == register(step) && self.clock.states - then.states <= 2
            });
        if sets {
            self.last_setreg = Some((step, self.clock));
        }
        refuse(too_soon, "a hardware register needs 2 wait states after s_setreg")
    }

    fn scalar_write_after_vmem(&mut self, step: &'p Step) -> Result<(), String> {
        let waits_for_all = step.waits.is_some_and(|waits| waits.load == 0 && waits.lds == 0);
        if step.unit == Unit::Valu || waits_for(step, VM_VSRC) || waits_for_all {
            self.read_by_vmem = 0;
        } else if is_memory(step) && !step.opcode().is(Flags::EFFECT) {
            self.read_by_vmem |= sgprs(&step.reads) | EXEC;
        }
        let is_read = |def: &Operand| {
            def.reg_numbers().any(|number| number < 128 && self.read_by_vmem >> number & 1 != 0)
        };
        let broken =
            matches!(step.unit, Unit::Salu | Unit::Smem) && step.instruction().defs.iter().any(is_read);
        refuse(
            broken,
            "a scalar instruction overwrites an SGPR that a memory access reads; it needs a VALU instruction or vm_vsrc(0) first",
        )
    }

    fn vector_write_after_smem(&mut self, step: &'p Step) -> Result<(), String> {
        if step.unit == Unit::Smem {
            self.read_by_smem |= sgprs(&step.reads);
        } else if step.waits.map_or(step.unit == Unit::Salu, |waits| waits.scalar == 0) {
            self.read_by_smem = 0;
        }
        let broken = step.unit == Unit::Valu && sgprs(&step.writes) & self.read_by_smem != 0;
        refuse(
            broken,
            "the VALU overwrites an SGPR that a scalar load reads; it needs an SALU instruction first",
        )
    }

    fn cmpx_after_exec_read(&mut self, step: &'p Step) -> Result<(), String> {
        let writes = if step.unit == Unit::Valu { sgprs(&step.writes) } else { 0 };
        refuse(
            self.salu_read_exec && writes & EXEC != 0,
            "the VALU writes EXEC after the SALU has read it; it needs sa_sdst(0) first",
        )?;
        let writes_null =
            step.unit == Unit::Valu && step.instruction().defs.iter().any(|def| def.reg() == Some(Reg::NULL));
        self.salu_read_exec &= writes == 0 && !writes_null && !waits_for(step, SA_SDST);
        self.salu_read_exec |= step.unit == Unit::Salu && sgprs(&step.reads) & EXEC != 0;
        Ok(())
    }

    fn lds_branch_vmem(&mut self, step: &'p Step) -> Result<(), String> {
        // The erratum is about reading a source too late, and a function has its results before it returns.
        let returns = step.opcode() == Opcode::S_SETPC_B64 && step.reads.contains(&Reg(30));
        if returns || step.opcode() == Opcode::S_WAITCNT_VSCNT && step.instruction().modifiers.imm == 0 {
            self.last_access = None;
        } else if step.opcode().is(Flags::BRANCH) {
            self.last_access = self.last_access.map(|(unit, _)| (unit, true));
        } else if is_memory(step) && step.opcode().format() != Format::Flat {
            let broken = self
                .last_access
                .replace((step.unit, false))
                .is_some_and(|(unit, branched)| branched && unit != step.unit);
            refuse(
                broken,
                "LDS and vector memory are accessed on either side of a branch; that needs `s_waitcnt_vscnt null, 0`",
            )?;
        }
        Ok(())
    }

    fn permlane_after_cmpx(&mut self, step: &'p Step) -> Result<(), String> {
        let broken = step.opcode().is(Flags::PERMUTE)
            && self.last_real_valu.is_some_and(|last| last.writes.contains(&Reg::EXEC));
        refuse(broken, "v_permlane follows v_cmpx; it needs a VALU instruction other than v_nop between")
    }

    fn wmma_after_wmma(&mut self, step: &'p Step) -> Result<(), String> {
        let is_wmma = |step: &Step| step.opcode().is(Flags::MATRIX);
        let feeds = |last: &Step| {
            step.instruction().sources[..2].iter().any(|source| source.overlaps(last.instruction().defs[0]))
        };
        let broken = is_wmma(step) && self.last_valu.is_some_and(|last| is_wmma(last) && feeds(last));
        refuse(
            broken,
            "a WMMA multiplies the result of the WMMA before it; it needs a VALU instruction between",
        )
    }

    /// The VALU results that `step` reads and that may still be in flight, with their ages in
    /// VALU instructions.
    fn forwarded(&self, step: &Step) -> impl Iterator<Item = (Reg, Stamp<'p>, u64)> + Clone {
        let reads = if step.unit == Unit::Valu { &step.reads[..] } else { &[] };
        reads.iter().filter(|reg| reg.is_vgpr()).filter_map(|&reg| {
            let (writer, then) = self.writers[usize::from(reg.0)]?;
            (writer.unit == Unit::Valu
                && then.drains == self.clock.drains
                && !uses_other_half(writer, step, reg))
            .then_some((reg, (writer, then), self.clock.valus - then.valus))
        })
    }

    fn transcendental_use(&mut self, step: &'p Step) -> Result<(), String> {
        for (reg, (writer, then), age) in self.forwarded(step) {
            if age <= 5
                && writer.opcode().is(Flags::TRANS)
                && self.clock.transcendentals - then.transcendentals <= 1
            {
                return Err(format!(
                    "hazard on {reg}: a transcendental result is used too soon; it needs va_vdst(0) first\n  after {writer}"
                ));
            }
        }
        Ok(())
    }

    fn mad_overlap(&mut self, step: &'p Step) -> Result<(), String> {
        let instruction = step.instruction();
        let broken = matches!(instruction.opcode, Opcode::V_MAD_U64_U32 | Opcode::V_MAD_I64_I32)
            && instruction.sources[..2].iter().any(|source| source.overlaps(instruction.defs[0]));
        refuse(broken, "the result of a 64-bit multiply-add overlaps a factor")
    }

    fn partial_forwarding(&mut self, step: &'p Step) -> Result<(), String> {
        let exec_write =
            self.writers[usize::from(Reg::EXEC.0)].filter(|(writer, _)| writer.unit == Unit::Salu);
        let Some((_, exec)) = exec_write else { return Ok(()) };
        // As AMD's compiler has the erratum, an operand is as old as its newest register, and on each side
        // the newest operand counts.
        let newest = |source: &Operand| {
            let parts = self.forwarded(step).filter(|read| source.overlaps(Operand::Reg(read.0, 1)));
            parts.map(|(_, (_, then), age)| (age, then.states > exec.states)).min()
        };
        let age = |after: bool| {
            step.instruction()
                .sources
                .iter()
                .filter_map(newest)
                .filter(|it| it.1 == after)
                .map(|it| it.0)
                .min()
        };
        let broken = age(true).zip(age(false)).is_some_and(|(newer, older)| {
            newer <= 4 && older - newer - 1 <= 2 && self.clock.valus - exec.valus - newer <= 2
        });
        refuse(
            broken,
            "two VALU results from either side of a write of EXEC are used together; that needs va_vdst(0) first",
        )
    }

    fn mask_write(&mut self, step: &'p Step) -> Result<(), String> {
        let (instruction, reads) = (step.instruction(), sgprs(&step.reads) & !EXEC);
        let broken = matches!(step.unit, Unit::Salu | Unit::Valu) && reads & self.unsettled_by_salu != 0;
        if waits_for(step, SA_SDST) {
            self.unsettled_by_salu = 0;
        } else if step.unit == Unit::Salu {
            self.unsettled_by_salu |= sgprs(&step.writes) & self.read_by_valu;
            self.read_by_valu &= !sgprs(&step.writes);
        } else if step.unit == Unit::Valu {
            let operands = || instruction.sources.iter().zip(instruction.opcode.info().sources);
            let has_literal = operands()
                .any(|(source, info)| source.constant(info.ty).is_some_and(|bits| !info.ty.is_inline(bits)));
            if reads | sgprs(&step.writes) != 0 || has_literal {
                let masks = operands()
                    .filter(|(_, info)| info.ty == OperandType::Mask)
                    .flat_map(|(mask, _)| mask.reg_numbers());
                self.read_by_valu =
                    masks.filter(|&number| number < 126).fold(0, |set, number| set | 1 << number);
            }
        }
        refuse(
            broken,
            "an SGPR is read that the SALU overwrote while the VALU read it as a mask; it needs sa_sdst(0) first",
        )
    }

    /// Once the VALU has read a pair of SGPRs, later writes to them must be waited for.
    fn sgpr_after_valu_read(&mut self, step: &'p Step) -> Result<(), String> {
        let ordinary: Sgprs = (1 << 108) - 1;
        let (reads, writes) = (sgprs(&step.reads) & ordinary, sgprs(&step.writes) & ordinary);
        // AMD's compiler counts on these accesses to wait for the writes, but not on flat, global or scratch ones.
        let settles = matches!(step.opcode().format(), Format::Smem | Format::Mubuf | Format::Image);
        for (field, by_salu, by_valu) in [(SA_SDST, ordinary, 0), (VA_VCC, 0, VCC), (VA_SDST, 0, !VCC)] {
            if waits_for(step, field) || settles {
                self.unsettled_by_salu &= !by_salu;
                self.unsettled_by_valu &= !by_valu;
            }
        }
        match step.unit {
            Unit::Salu | Unit::Control => {
                // The SALU waits for the VALU's results by itself: for VCC, or for all other SGPRs.
                for group in [VCC, !VCC].into_iter().filter(|group| reads & group != 0) {
                    self.unsettled_by_valu &= !group;
                }
                self.unsettled_by_salu |= writes & self.read_by_valu;
                self.unsettled_by_valu &= !writes;
            }
            Unit::Valu => {
                refuse(
                    reads & self.unsettled_by_salu != 0,
                    "the VALU reads an SGPR that the SALU overwrote; it needs sa_sdst(0) first",
                )?;
                refuse(
                    reads & self.unsettled_by_valu != 0,
                    "the VALU reads an SGPR that it overwrote; it needs va_sdst(0) or va_vcc(0) first",
                )?;
                let even = (reads | reads >> 1) & (Sgprs::MAX / 3);
                self.read_by_valu |= even | even << 1;
                self.unsettled_by_valu |= writes & self.read_by_valu;
                self.unsettled_by_salu &= !writes;
            }
            _ => {}
        }
        Ok(())
    }
}
