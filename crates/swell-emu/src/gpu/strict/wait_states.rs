//! CDNA's hazards: how many instructions must lie between two that share a register, from the
//! tables "Manually Inserted Wait States" and "Dependency Resolution: Required NOPs" of AMD's manuals.

use swell_isa::{Flags, Format, Isa, Opcode, Operand, Reg, Sdwa, Unit};

use crate::gpu::program::Step;

/// No rule asks for more.
pub(super) const MAX_WAIT_STATES: u64 = 20;

/// The most that a rule asks for after `first`.
pub(super) fn reach(first: &Step) -> u64 {
    match first.unit {
        Unit::Valu if is(first, Flags::MATRIX) => MAX_WAIT_STATES,
        Unit::Valu => 5,
        _ => 2,
    }
}

/// Two instructions and a register that both use.
pub(super) struct Pair<'a> {
    pub isa: Isa,
    pub first: &'a Step,
    pub second: &'a Step,
    pub reg: Reg,
}

type Rule = (&'static str, fn(&Pair) -> Option<u64>);

/// The first writes the register and the second reads it.
#[rustfmt::skip]
pub(super) const READ_AFTER_WRITE: &[Rule] = &[
    ("memory access with an SGPR from the VALU", |p| (p.by_valu() && p.reg.is_scalar() && !p.is_exec() && p.second.unit == Unit::Vmem).then_some(5)),
    ("lane select from the VALU", |p| (p.by_valu() && p.selects_lane() && p.is_source(1)).then_some(4)),
    ("v_div_fmas with VCC from the VALU", |p| (p.by_valu() && p.reg == Reg::VCC && p.second.opcode().name().starts_with("v_div_fmas")).then_some(4)),
    ("DPP with a VGPR from the VALU", |p| (p.by_valu() && p.reg.is_vgpr() && p.is_dpp()).then_some(2)),
    ("DPP with EXEC from the VALU", |p| (p.by_valu() && p.is_exec() && p.is_dpp()).then_some(5)),
    ("use of M0 from the SALU", |p| (p.first.unit == Unit::Salu && p.reg == Reg::M0 && p.needs_m0_early()).then_some(1)),
    ("use of a transcendental result", |p| (p.forwards() && is(p.first, Flags::TRANS) && !is(p.second, Flags::TRANS)).then_some(1)),
    ("use of a result in part of a register", |p| (p.forwards() && writes_part(p.first)).then_some(1)),
    ("VALU use of an SGPR from the VALU", |p| (p.forwards() && p.reg.is_scalar() && !p.is_exec()).then_some(2)),
    ("reading a lane of a VGPR from the VALU", |p| (p.forwards() && p.reads_lane() && p.reg.is_vgpr()).then_some(1)),
    ("lane access with EXEC from the VALU", |p| (p.forwards() && p.is_exec() && (p.reads_lane() || p.selects_lane())).then_some(4)),
    ("use of a dot product", |p| (is_dot(p.first) && !(p.first.opcode() == p.second.opcode() && p.is_source(2))).then_some(3)),
    ("MFMA with a result of the VALU", |p| (p.by_valu() && !is(p.first, Flags::MATRIX) && is(p.second, Flags::MATRIX) && !p.reg.is_scalar()).then_some(2)),
    ("MFMA with EXEC from the VALU", |p| (p.by_valu() && p.is_exec() && is(p.second, Flags::MATRIX)).then_some(4)),
    ("use of an MFMA's result", |p| is(p.first, Flags::MATRIX).then(|| p.after_mfma())),
];

/// Both write the register.
#[rustfmt::skip]
pub(super) const WRITE_AFTER_WRITE: &[Rule] = &[
    ("overwriting an MFMA's result", |p| (is(p.first, Flags::MATRIX) && !is(p.second, Flags::MATRIX)).then(|| p.mfma_latency())),
    ("overwriting a dot product", |p| (is_dot(p.first) && p.second.unit == Unit::Valu && p.first.opcode() != p.second.opcode()).then_some(3)),
];

/// The first reads the register late, and the second writes it.
#[rustfmt::skip]
pub(super) const WRITE_AFTER_READ: &[Rule] = &[
    ("overwriting the data of a wide store", |p| (p.first.unit == Unit::Vmem && p.second.unit == Unit::Valu).then_some(if p.isa == Isa::Gfx90a { 1 } else { 2 })),
    ("overwriting an MFMA's accumulator", |p| (is(p.first, Flags::MATRIX) && !is(p.second, Flags::MATRIX) && !is_double(p.first)).then(|| passes(p.first, p.isa) - 1)),
];

/// The operand that a step goes on reading after it has issued.
pub(super) fn read_late(step: &Step) -> Option<Operand> {
    let sources = &step.instruction().sources;
    let data = match step.opcode().format() {
        _ if is(step, Flags::MATRIX) => return sources.get(2).copied(),
        _ if !is(step, Flags::STORE | Flags::ATOMIC) => return None,
        Format::Flat | Format::Global | Format::Scratch => sources[1],
        Format::Mubuf if sources[3].reg().is_none() => sources[0],
        _ => return None,
    };
    Some(data).filter(|data| data.reg_numbers().len() > 2)
}

/// How many times four cycles an MFMA takes.
pub(in crate::gpu) fn passes(step: &Step, isa: Isa) -> u64 {
    let name = step.opcode().name();
    let passes = if name.contains("_4x4x") {
        2
    } else if name.contains("_16x16x") {
        8
    } else {
        16
    };
    let has_blocks = name.contains("b_");
    match () {
        () if is_double(step) => passes.max(4),
        () if isa != Isa::Gfx90a && !has_blocks && !name.ends_with("_f32") => passes / 2,
        () => passes,
    }
}

fn is(step: &Step, flags: Flags) -> bool {
    step.opcode().is(flags)
}

fn is_dot(step: &Step) -> bool {
    step.opcode().name().starts_with("v_dot")
}

fn is_double(step: &Step) -> bool {
    step.opcode().name().ends_with("f64")
}

fn writes_part(step: &Step) -> bool {
    let modifiers = &step.instruction().modifiers;
    let has_result = step.instruction().defs.first().is_some_and(|def| def.is_vgpr());
    has_result
        && (modifiers.sdwa.is_some_and(|sdwa| sdwa.dst_sel != Sdwa::DWORD)
            || step.opcode().format() == Format::Valu && modifiers.op_sel & 8 != 0)
}

impl Pair<'_> {
    fn by_valu(&self) -> bool {
        self.first.unit == Unit::Valu
    }

    /// CDNA 3 forwards results between VALU instructions, with gaps.
    fn forwards(&self) -> bool {
        self.isa != Isa::Gfx90a && self.by_valu() && self.second.unit == Unit::Valu
    }

    fn is_exec(&self) -> bool {
        matches!(self.reg, Reg::EXEC | Reg::EXEC_HI)
    }

    fn is_dpp(&self) -> bool {
        self.second.instruction().modifiers.dpp.is_some()
    }

    fn is_source(&self, index: usize) -> bool {
        self.second
            .instruction()
            .sources
            .get(index)
            .is_some_and(|source| source.overlaps(Operand::Reg(self.reg, 1)))
    }

    fn selects_lane(&self) -> bool {
        matches!(self.second.opcode(), Opcode::V_READLANE_B32 | Opcode::V_WRITELANE_B32)
    }

    fn reads_lane(&self) -> bool {
        matches!(self.second.opcode(), Opcode::V_READLANE_B32 | Opcode::V_READFIRSTLANE_B32)
    }

    fn needs_m0_early(&self) -> bool {
        ["movrel", "addtid", "sendmsg"].iter().any(|word| self.second.opcode().name().contains(word))
    }

    fn mfma_latency(&self) -> u64 {
        let is_fast = is_double(self.first) && passes(self.first, self.isa) == 4
            || self.isa != Isa::Gfx90a && self.first.opcode().name().ends_with("_f32");
        passes(self.first, self.isa) + if is_fast { 2 } else { 3 }
    }

    /// An MFMA can go on accumulating in the very registers of the last one.
    fn after_mfma(&self) -> u64 {
        if !is(self.second, Flags::MATRIX) || self.is_source(0) || self.is_source(1) {
            self.mfma_latency()
        } else if self.first.instruction().defs[0] == self.second.instruction().sources[2] {
            0
        } else {
            passes(self.first, self.isa)
        }
    }
}
