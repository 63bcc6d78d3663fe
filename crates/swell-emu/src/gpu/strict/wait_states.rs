//! CDNA's hazards: how many instructions must lie between two that share a register, from the
//! tables "Manually Inserted Wait States" and "Dependency Resolution: Required NOPs" of AMD's manuals.

use swell_isa::{Feature, Flags, Format, Implicit, Isa, Opcode, Operand, Reg, Sdwa, Target, Unit};

use crate::gpu::program::Step;

/// No rule asks for more.
const MAX_WAIT_STATES: u64 = 20;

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
    pub target: &'a Target,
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
    ("v_div_fmas with VCC from the VALU", |p| (p.by_valu() && p.reg == Reg::VCC && matches!(p.second.opcode(), Opcode::V_DIV_FMAS_F32 | Opcode::V_DIV_FMAS_F64)).then_some(4)),
    ("DPP with a VGPR from the VALU", |p| (p.by_valu() && p.reg.is_vgpr() && p.is_dpp()).then_some(2)),
    ("DPP with EXEC from the VALU", |p| (p.by_valu() && p.is_exec() && p.is_dpp()).then_some(5)),
    ("use of M0 from the SALU", |p| (p.first.unit == Unit::Salu && p.reg == Reg::M0 && p.needs_m0_early()).then_some(1)),
    ("use of a transcendental result", |p| (p.forwards() && is(p.first, Flags::TRANS) && !is(p.second, Flags::TRANS)).then_some(1)),
    ("use of a result in part of a register", |p| (p.forwards() && writes_part(p.first)).then_some(1)),
    ("VALU use of an SGPR from the VALU", |p| (p.forwards() && p.reg.is_scalar() && !p.is_exec()).then_some(2)),
    ("reading a lane of a VGPR from the VALU", |p| (p.forwards() && p.reads_lane() && p.reg.is_vgpr()).then_some(1)),
    ("lane access with EXEC from the VALU", |p| (p.forwards() && p.is_exec() && (p.reads_lane() || p.selects_lane())).then_some(4)),
    ("use of a dot product", |p| (p.after_dot() && !(p.first.opcode() == p.second.opcode() && p.is_source(2))).then_some(3)),
    ("MFMA with a result of the VALU", |p| (p.by_valu() && !is(p.first, Flags::MATRIX) && p.feeds_matrix_unit() && !p.reg.is_scalar() && !p.is_apart()).then_some(2)),
    ("swap of lanes with a VGPR from the VALU", |p| (p.by_valu() && is(p.second, Flags::PERMUTE) && p.reg.is_vgpr()).then_some(2)),
    ("swap of lanes with EXEC from the VALU", |p| (p.by_valu() && is(p.second, Flags::PERMUTE) && p.is_exec()).then_some(4)),
    ("use of an AGPR from a move", |p| (p.is_apart() && is(p.first, Flags::AGPR_MOVE)).then(|| if p.is_accumulator() { 1 } else { 3 })),
    ("memory access with a VGPR from an AGPR", |p| (!p.is_unified() && is(p.first, Flags::AGPR_MOVE) && p.is_for_memory()).then_some(2)),
    ("MFMA with EXEC from the VALU", |p| (p.by_valu() && p.is_exec() && p.feeds_matrix_unit()).then_some(4)),
    ("use of an MFMA's result", |p| is(p.first, Flags::MATRIX).then(|| p.after_mfma())),
];

/// Both write the register.
#[rustfmt::skip]
pub(super) const WRITE_AFTER_WRITE: &[Rule] = &[
    ("overwriting an MFMA's result", |p| (is(p.first, Flags::MATRIX) && !is(p.second, Flags::MATRIX)).then(|| p.overwrite_latency())),
    ("overwriting a dot product", |p| (p.after_dot() && p.second.unit == Unit::Valu && p.first.opcode() != p.second.opcode()).then_some(3)),
];

/// The first reads the register late, and the second writes it.
#[rustfmt::skip]
pub(super) const WRITE_AFTER_READ: &[Rule] = &[
    ("overwriting the data of a wide store", |p| (p.first.unit == Unit::Vmem && p.second.unit == Unit::Valu).then_some(if p.is_cdna3() { 2 } else { 1 })),
    ("overwriting an MFMA's accumulator", |p| (is(p.first, Flags::MATRIX) && !is(p.second, Flags::MATRIX) && p.reads_accumulator_late()).then(|| p.passes().saturating_sub(if p.is_unified() { 1 } else { 3 }))),
];

/// The operand that a step goes on reading after it has issued.
pub(super) fn read_late(step: &Step) -> Option<Operand> {
    let sources = &step.instruction().sources;
    let data = match step.opcode().format() {
        _ if is(step, Flags::MATRIX) => return sources.get(accumulator_index(step)).copied(),
        _ if !is(step, Flags::STORE | Flags::ATOMIC) || is(step, Flags::TO_LDS) => return None,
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
        // Formats 0 and 1 have eight bits.
        () if name.ends_with("f8f6f4")
            && [0, 7].iter().any(|at| step.instruction().modifiers.imm >> at & 7 < 2) =>
        {
            passes
        }
        () if !matches!(isa, Isa::Gfx908 | Isa::Gfx90a) && !has_blocks && !name.ends_with("_f32") => {
            passes / 2
        }
        () => passes,
    }
}

fn is(step: &Step, flags: Flags) -> bool {
    step.opcode().is(flags)
}

fn is_double(step: &Step) -> bool {
    is(step, Flags::DOUBLE)
}

fn accumulator_index(step: &Step) -> usize {
    if is(step, Flags::SPARSE) { 3 } else { 2 }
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
        self.is_cdna3() && self.by_valu() && self.second.unit == Unit::Valu
    }

    fn is_cdna3(&self) -> bool {
        self.target.has(Feature::ForwardingHazards)
    }

    fn is_cdna4(&self) -> bool {
        self.target.isa() == Isa::Gfx950
    }

    fn is_unified(&self) -> bool {
        self.target.has(Feature::UnifiedRegisterFile)
    }

    /// Whether the register is in CDNA 1's separate file of AGPRs.
    fn is_apart(&self) -> bool {
        self.reg.is_agpr() && !self.is_unified()
    }

    fn after_dot(&self) -> bool {
        is(self.first, Flags::DOT) && self.is_unified()
    }

    fn feeds_matrix_unit(&self) -> bool {
        is(self.second, Flags::MATRIX)
            || !self.is_unified() && self.second.opcode() == Opcode::V_ACCVGPR_WRITE_B32
    }

    fn is_for_memory(&self) -> bool {
        matches!(self.second.unit, Unit::Vmem | Unit::Lds)
    }

    /// Whether the second is an MFMA that only adds to the register.
    fn is_accumulator(&self) -> bool {
        let others =
            (0..self.second.instruction().sources.len()).filter(|&it| it != accumulator_index(self.second));
        is(self.second, Flags::MATRIX) && !others.into_iter().any(|index| self.is_source(index))
    }

    fn passes(&self) -> u64 {
        passes(self.first, self.target.isa())
    }

    /// Whether an MFMA runs on the matrix core proper, rather than on the ALUs for singles or doubles.
    fn is_on_core(&self, step: &Step) -> bool {
        !(is_double(step) || self.is_cdna3() && is(step, Flags::SINGLE))
    }

    fn reads_accumulator_late(&self) -> bool {
        self.is_on_core(self.first)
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
        self.second.opcode().info().reads.contains(Implicit::M0) && self.second.unit != Unit::Lds
            || is(self.second, Flags::GDS | Flags::LOAD | Flags::STORE) && self.second.unit == Unit::Lds
    }

    fn overwrite_latency(&self) -> u64 {
        match self.passes() {
            passes if !self.is_unified() => passes - 1,
            4 if is_double(self.first) => 6,
            _ if is_double(self.first) => 11,
            passes if !self.is_on_core(self.first) => passes + 2,
            passes => passes + 3 + u64::from(self.is_cdna4() && passes != 2),
        }
    }

    fn after_mfma(&self) -> u64 {
        match self.passes() {
            _ if self.is_accumulator() => self.before_accumulating(),
            _ if !self.is_unified() && is(self.second, Flags::MATRIX) => 4,
            passes if !self.is_unified() => passes + 2,
            4 if is_double(self.first) && self.is_for_memory() => 9,
            8 if is_double(self.first) && self.is_for_memory() => 18,
            8 if is_double(self.first) && self.is_cdna4() => 19,
            _ => self.overwrite_latency(),
        }
    }

    /// An MFMA can go on accumulating in the very registers of the last one, unless that is very short.
    fn before_accumulating(&self) -> u64 {
        let (first, second, passes) = (self.first, self.second, self.passes());
        if first.instruction().defs[0] == second.instruction().sources[accumulator_index(second)] {
            let is_short = if is_double(first) {
                passes == 4 && is_double(second)
            } else {
                passes == 2 && self.is_cdna3()
            };
            return if is_short { passes } else { 0 };
        }
        match passes {
            _ if !self.is_unified() => 2,
            _ if self.is_on_core(second) && !self.is_on_core(first) => 0,
            4 if is_double(first) => 4,
            _ if is_double(first) => 9 + 8 * u64::from(self.is_cdna4()),
            _ if !self.is_cdna3() => passes + u64::from(is_double(second)),
            _ if !self.is_on_core(first) => passes,
            _ => passes + 1 + u64::from(self.is_cdna4() && (passes != 2 || self.is_on_core(second))),
        }
    }
}
