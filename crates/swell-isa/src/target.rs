//! A chip together with the modes that code for it assumes, and the limits that follow.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::chips::{CHIPS, Chip};
use crate::{Feature, Flags, Format, Generation, Isa, Opcode, Operand, Reg};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    features: u64,
    chip: u8,
    isa: Isa,
    wave64: bool,
    cu_mode: bool,
    tg_split: bool,
    precise_memory: bool,
    xnack: Setting,
    sramecc: Setting,
}

/// What code assumes of a mode that the system chooses, numbered as in the ELF header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Setting {
    Unsupported,
    Any,
    Off,
    On,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetError(pub String);

impl Target {
    /// Every chip, in its default modes.
    pub fn all() -> impl Iterator<Item = Target> {
        CHIPS.iter().zip(0..).map(|(chip, index)| {
            let has = |feature: Feature| chip.features & feature.bit() != 0;
            let setting = |feature| if has(feature) { Setting::Any } else { Setting::Unsupported };
            Target {
                features: chip.features,
                chip: index,
                isa: chip.isa,
                wave64: !has(Feature::Wave32),
                cu_mode: !has(Feature::Wave32),
                tg_split: false,
                precise_memory: false,
                xnack: setting(Feature::Xnack),
                sramecc: setting(Feature::Sramecc),
            }
        })
    }

    /// Looks up a chip's name, or a target id such as `gfx942:sramecc+:xnack-`.
    pub fn from_name(id: &str) -> Result<Target, TargetError> {
        let mut parts = id.split(':');
        let name = parts.next().unwrap_or_default();
        let mut target =
            Self::all().find(|target| target.name() == name).ok_or_else(|| unknown_chip(name))?;
        for part in parts {
            let (setting, on) = match part {
                "xnack+" | "xnack-" => (&mut target.xnack, part.ends_with('+')),
                "sramecc+" | "sramecc-" => (&mut target.sramecc, part.ends_with('+')),
                _ => {
                    return Err(TargetError(format!(
                        "`{part}` in `{id}` is not xnack or sramecc with + or -"
                    )));
                }
            };
            if !setting.choose(on) {
                return Err(TargetError(format!("{name} has no {} mode", &part[..part.len() - 1])));
            }
        }
        Ok(target)
    }

    /// Applies `--mattr` or `"target-features"`, such as `+wavefrontsize64,+cumode`.
    ///
    /// Front ends also list what the chip has anyway, so names that choose no mode are ignored.
    pub fn with_features(mut self, list: &str) -> Result<Target, TargetError> {
        let (name, flexible) = (self.name(), self.has(Feature::Wave32));
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let Some(feature) = item.strip_prefix(['+', '-']) else {
                return Err(TargetError(format!("target feature `{item}` must start with + or -")));
            };
            let on = item.starts_with('+');
            match feature {
                "wavefrontsize32" if on && !flexible => {
                    return Err(TargetError(format!("{name} has no wave32 mode")));
                }
                "wavefrontsize32" if on => self.wave64 = false,
                "wavefrontsize64" if on => self.wave64 = true,
                "cumode" if flexible => self.cu_mode = on,
                "tgsplit" if self.has(Feature::TgSplit) => self.tg_split = on,
                "precise-memory" => self.precise_memory = on,
                "xnack" => _ = self.xnack.choose(on),
                "sramecc" => _ = self.sramecc.choose(on),
                _ => {}
            }
        }
        Ok(self)
    }

    /// Takes over the modes that the target id of `other`, the same chip, turns on or off.
    pub fn with_id_of(self, other: Target) -> Target {
        let pick = |own, named| if named == Setting::Any { own } else { named };
        Target { xnack: pick(self.xnack, other.xnack), sramecc: pick(self.sramecc, other.sramecc), ..self }
    }

    /// The target that an ELF header's `e_flags` name, in its default wave size.
    pub fn from_elf_flags(flags: u32) -> Option<Target> {
        let target = Self::all().find(|target| target.chip().elf_machine == flags as u8)?;
        let setting = |shift: u32| {
            [Setting::Unsupported, Setting::Any, Setting::Off, Setting::On][(flags >> shift & 3) as usize]
        };
        Some(Target { xnack: setting(8), sramecc: setting(10), ..target })
    }

    pub fn elf_flags(&self) -> u32 {
        let modes = (self.xnack as u32) << 8 | (self.sramecc as u32) << 10;
        u32::from(self.chip().elf_machine) | modes | u32::from(self.is_generic()) << 24
    }

    /// The same chip with waves of 32 or 64 lanes, if it has the choice.
    pub fn with_wave_size(self, lanes: u32) -> Target {
        Target { wave64: lanes == 64 || !self.has(Feature::Wave32), ..self }
    }

    fn chip(&self) -> &'static Chip {
        &CHIPS[usize::from(self.chip)]
    }

    pub fn name(&self) -> &'static str {
        self.chip().name
    }

    /// The architecture's marketing name, such as "RDNA 3".
    pub fn family(&self) -> &'static str {
        self.chip().family
    }

    /// Whether this stands for a whole family, which needs code object version 6.
    pub fn is_generic(&self) -> bool {
        self.name().ends_with("generic")
    }

    #[inline]
    pub fn isa(&self) -> Isa {
        self.isa
    }

    #[inline]
    pub fn generation(&self) -> Generation {
        self.isa.generation()
    }

    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        self.features & feature.bit() != 0
    }

    #[inline]
    pub fn supports(&self, opcode: Opcode) -> bool {
        opcode.number(self.isa).is_some()
    }

    /// Whether an opcode with an optional result may have one.
    #[inline]
    pub fn can_return(&self, opcode: Opcode) -> bool {
        use Opcode::*;
        !self.has(Feature::BlindFloatAtomics)
            || !matches!(
                opcode,
                GLOBAL_ATOMIC_ADD_F32
                    | GLOBAL_ATOMIC_PK_ADD_F16
                    | BUFFER_ATOMIC_ADD_F32
                    | BUFFER_ATOMIC_PK_ADD_F16
            )
    }

    /// Says that this chip lacks `what`, for want of `opcode`, and which chips have it.
    pub fn lacks(&self, what: &str, opcode: Opcode) -> String {
        let others = Self::all().filter(|other| other.supports(opcode) && !other.is_generic());
        let names: Vec<&str> = others.map(|other| other.name()).collect();
        format!("{} does not have `{what}`; it is on {}", self.name(), names.join(", "))
    }

    #[inline]
    pub fn is_wave64(&self) -> bool {
        self.wave64
    }

    #[inline]
    pub fn wave_size(&self) -> u32 {
        32 << u32::from(self.wave64)
    }

    /// The width of a lane mask.
    #[inline]
    pub fn mask_dwords(&self) -> u8 {
        1 + u8::from(self.wave64)
    }

    pub fn exec(&self) -> Operand {
        Operand::Reg(Reg::EXEC, self.mask_dwords())
    }

    pub fn vcc(&self) -> Operand {
        Operand::Reg(Reg::VCC, self.mask_dwords())
    }

    /// Whether a workgroup stays on one compute unit, rather than on a pair.
    pub fn cu_mode(&self) -> bool {
        self.cu_mode
    }

    /// Whether the waves of a workgroup may run on any compute units.
    pub fn tg_split(&self) -> bool {
        self.tg_split
    }

    /// Whether all waves of a workgroup reach memory through one cache.
    pub fn workgroup_shares_cache(&self) -> bool {
        self.cu_mode && !self.tg_split
    }

    /// Whether each memory access is awaited at once, so that a debugger finds a fault at its instruction.
    pub fn precise_memory(&self) -> bool {
        self.precise_memory
    }

    pub fn xnack(&self) -> Setting {
        self.xnack
    }

    pub fn sramecc(&self) -> Setting {
        self.sramecc
    }

    /// How many numbered SGPRs a wave can use, `vcc` aside.
    pub fn max_sgprs(&self) -> u32 {
        if self.generation() == Generation::Gfx9 { 102 } else { 106 }
    }

    pub fn max_vgprs(&self) -> u32 {
        256
    }

    pub fn max_agprs(&self) -> u32 {
        if self.has(Feature::Agprs) { 256 } else { 0 }
    }

    /// The vector registers that the waves of one SIMD share, with the AGPRs if those are in the same file.
    pub fn vgpr_file_size(&self) -> u32 {
        if self.generation() == Generation::Gfx9 && !self.has(Feature::UnifiedRegisterFile) {
            return 256;
        }
        (if self.has(Feature::LargeVgprFile) { 1536 } else { 1024 }) >> u32::from(self.wave64)
    }

    /// How much of that file a wave needs. Where the AGPRs have their own, it gets as many of both.
    pub fn vector_registers(&self, vgprs: u32, agprs: u32) -> u32 {
        if agprs > 0 && self.has(Feature::UnifiedRegisterFile) {
            vgprs.max(1).next_multiple_of(4) + agprs
        } else {
            vgprs.max(agprs)
        }
    }

    /// A wave gets a multiple of this many vector registers.
    pub fn vgpr_granule(&self) -> u32 {
        match self.isa {
            Isa::Gfx1010 | Isa::Gfx1011 => self.vgpr_file_size() / 128,
            _ => self.vgpr_file_size() / 64,
        }
    }

    /// The unit of the kernel descriptor's register count.
    pub fn vgpr_encoding_granule(&self) -> u32 {
        if self.wave64 && !self.has(Feature::UnifiedRegisterFile) { 4 } else { 8 }
    }

    /// The most LDS that one workgroup can have.
    pub fn max_lds_bytes(&self) -> u32 {
        if self.isa == Isa::Gfx950 { 160 << 10 } else { 64 << 10 }
    }

    /// The most scratch memory that one work-item can have.
    pub fn max_scratch_bytes(&self) -> u32 {
        let per_wave = match self.generation() {
            Generation::Gfx9 | Generation::Gfx10 => 1024 * ((1 << 13) - 1),
            Generation::Gfx11 => 256 * ((1 << 15) - 1),
            Generation::Gfx12 => 256 * ((1 << 18) - 1),
        };
        per_wave / self.wave_size()
    }

    /// How many different SGPRs and literals a vector instruction may read.
    #[inline]
    pub fn constant_bus_limit(&self, opcode: Opcode) -> u32 {
        let shift = matches!(opcode, Opcode::V_LSHLREV_B64 | Opcode::V_LSHRREV_B64 | Opcode::V_ASHRREV_I64);
        if shift || self.generation() == Generation::Gfx9 { 1 } else { 2 }
    }

    /// The values of `Modifiers::offset` that work for a memory opcode.
    pub fn offset_range(&self, opcode: Opcode) -> RangeInclusive<i32> {
        let generation = self.generation() as usize;
        let bits: u32 = match opcode.format() {
            Format::Ds => return 0..=if opcode.is(Flags::PAIR) { 255 } else { 65535 },
            Format::Flat if self.has(Feature::FlatOffsetBug) => 0,
            Format::Flat | Format::Global | Format::Scratch => [12, 11, 12, 23][generation],
            Format::Smem => [20, 20, 20, 23][generation],
            Format::Mubuf => [12, 12, 12, 23][generation],
            _ => 0,
        };
        let signed = match opcode.format() {
            Format::Global => true,
            // With some negative offsets, gfx9 faults and gfx10 computes a wrong address.
            Format::Scratch => self.generation() > Generation::Gfx10,
            Format::Flat => self.generation() == Generation::Gfx12,
            Format::Smem => opcode.info().sources.first().is_some_and(|base| base.dwords(self) == 2),
            _ => false,
        };
        (if signed { -(1 << bits) } else { 0 })..=(1 << bits) - 1
    }

    /// The most waves that one SIMD holds.
    pub fn max_waves(&self) -> u32 {
        match self.isa {
            _ if self.has(Feature::UnifiedRegisterFile) => 8,
            _ if self.generation() == Generation::Gfx9 => 10,
            Isa::Gfx1010 | Isa::Gfx1011 => 20,
            _ => 16,
        }
    }

    /// Waves per SIMD that a count of vector registers allows.
    pub fn occupancy_for_vgprs(&self, vgprs: u32) -> u32 {
        let allocated = vgprs.max(1).next_multiple_of(self.vgpr_granule());
        (self.vgpr_file_size() / allocated).clamp(1, self.max_waves())
    }

    /// The most vector registers, AGPRs included, that leave room for `waves` per SIMD.
    pub fn vgprs_for_occupancy(&self, waves: u32) -> u32 {
        let share = self.vgpr_file_size() / waves.clamp(1, self.max_waves());
        (share - share % self.vgpr_granule()).min(self.max_vgprs() + self.max_agprs())
    }

    /// Waves per SIMD that a count of SGPRs allows, special ones included.
    pub fn occupancy_for_sgprs(&self, sgprs: u32) -> u32 {
        let waves = match sgprs {
            _ if self.generation() != Generation::Gfx9 => u32::MAX,
            ..=80 => 10,
            81..=88 => 9,
            89..=100 => 8,
            _ => 7,
        };
        waves.min(self.max_waves())
    }

    /// How many SIMDs the waves of one workgroup spread over.
    pub fn simds_per_workgroup(&self) -> u32 {
        if self.cu_mode && self.has(Feature::Wave32) { 2 } else { 4 }
    }

    /// Waves per SIMD that a workgroup's LDS and number of work-items allow.
    pub fn occupancy_for_lds(&self, lds_bytes: u32, workgroup_size: u32) -> u32 {
        let pool = self.max_lds_bytes() << u32::from(!self.cu_mode);
        let waves = (pool / lds_bytes.max(1)).saturating_mul(workgroup_size.div_ceil(self.wave_size()));
        waves.div_ceil(self.simds_per_workgroup()).clamp(1, self.max_waves())
    }
}

impl Setting {
    /// Returns whether the chip has the mode.
    fn choose(&mut self, on: bool) -> bool {
        let supported = *self != Self::Unsupported;
        if supported {
            *self = if on { Self::On } else { Self::Off };
        }
        supported
    }
}

fn unknown_chip(name: &str) -> TargetError {
    let lower = name.to_lowercase();
    let mut names: Vec<&str> = CHIPS.iter().map(|chip| chip.name).collect();
    names.sort_by_key(|known| {
        let shared = known.bytes().zip(lower.bytes()).take_while(|(a, b)| a == b).count();
        (strsim::levenshtein(known, &lower), std::cmp::Reverse(shared))
    });
    TargetError(format!("unknown GPU `{name}`; the nearest names are {}", names[..3].join(", ")))
}

/// Writes the target id.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            match setting {
                Setting::On => write!(f, ":{name}+")?,
                Setting::Off => write!(f, ":{name}-")?,
                Setting::Any | Setting::Unsupported => {}
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} wave{}", self.wave_size())?;
        let modes =
            [(self.cu_mode, "cumode"), (self.tg_split, "tgsplit"), (self.precise_memory, "precise-memory")];
        modes.iter().filter(|mode| mode.0).try_for_each(|mode| write!(f, " {}", mode.1))
    }
}

impl fmt::Display for TargetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for TargetError {}
