//! The opcodes of every generation, and what each reads, writes and does.
//!
//! The rows come from `opcodes/*.txt`. Operands are in gfx11's assembly order:
//!
//! | format | results | sources |
//! |---|---|---|
//! | `Valu` | vdst, then any carry-out; a compare's lane mask | src0, src1, src2 (a carry-in or selector too) |
//! | `Sopk`, `Sopp` | sdst | the register, if it is read; the constant is `Modifiers::imm` |
//! | `Smem` | sdata | sbase, soffset or `Off` |
//! | `Ds` | vdst | addr, data0, data1 |
//! | `Flat` | vdst | vaddr, data |
//! | `Global` | vdst | vaddr (one dword if there is an saddr, else two), data, saddr or `Off` |
//! | `Scratch` | vdst | vaddr or `Off`, data, saddr or `Off` |
//! | `Mubuf` | vdata | vdata, vaddr or `Off`, srsrc, soffset |
//! | `Image` | vdata | vdata, vaddr (one tuple), resource, sampler; `Modifiers::imm` is an `ImageMode` |
//!
//! A flat or buffer atomic returns the old value exactly if it has a result. A tied source that
//! assembly does not show (`v_fmac_f32`, `v_writelane_b32`, d16 loads) comes last.

use std::collections::HashMap;
use std::fmt;
use std::sync::OnceLock;

use bitflags::bitflags;

use crate::{Isa, Target};

include!(concat!(env!("OUT_DIR"), "/opcodes.rs"));

impl Opcode {
    pub fn all() -> &'static [Opcode] {
        &ALL
    }

    #[inline]
    pub fn info(self) -> &'static OpcodeInfo {
        &INFO[self as usize]
    }

    /// The lower-case name of the variant.
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// How `isa`'s assembly spells this opcode.
    pub fn mnemonic(self, isa: Isa) -> &'static str {
        let spelling = self.info().spellings.iter().find(|(isas, _)| isas >> isa as u16 & 1 != 0);
        spelling.map_or(self.name(), |&(_, spelling)| spelling)
    }

    /// The opcode whose own name is `name`, in lower case.
    pub fn from_name(name: &str) -> Option<Opcode> {
        Self::spelled(name).iter().copied().find(|opcode| opcode.name() == name)
    }

    /// Every opcode that some generation spells as `mnemonic`.
    pub fn spelled(mnemonic: &str) -> &'static [Opcode] {
        static BY_SPELLING: OnceLock<HashMap<&str, Vec<Opcode>>> = OnceLock::new();
        let by_spelling = BY_SPELLING.get_or_init(|| {
            let mut map: HashMap<&str, Vec<Opcode>> = HashMap::new();
            for &opcode in &ALL {
                let others = opcode.info().spellings.iter().map(|&(_, spelling)| spelling);
                others.chain([opcode.name()]).for_each(|name| map.entry(name).or_default().push(opcode));
            }
            map
        });
        by_spelling.get(mnemonic).map_or(&[], Vec::as_slice)
    }

    /// The value of the encoding's opcode field; for `Format::Valu`, of VOP3's.
    #[inline]
    pub fn number(self, isa: Isa) -> Option<u16> {
        Some(self.info().numbers[isa as usize]).filter(|&number| number != u16::MAX)
    }

    /// Whether this shares its number and mnemonic with a plain load, and differs in the `lds` bit.
    pub fn has_lds_bit(self, isa: Isa) -> bool {
        self.is(Flags::TO_LDS) && self.number(isa).is_some_and(|number| number & Self::VARIANT != 0)
    }

    /// The bit of a number that lies outside the opcode field.
    pub(crate) const VARIANT: u16 = 0x100;

    /// For an MFMA, how many times four cycles it keeps the matrix unit busy. Otherwise 0.
    #[inline]
    pub fn passes(self, isa: Isa) -> u8 {
        self.info().passes[match isa {
            Isa::Gfx942 | Isa::Gfx94Generic => 1,
            Isa::Gfx950 => 2,
            _ => 0,
        }]
    }

    /// Whether this is a vector comparison that leaves `exec` alone. Comparisons have VOP3's lowest numbers.
    pub fn is_comparison(self) -> bool {
        let OpcodeInfo { format, numbers, writes, .. } = self.info();
        *format == Format::Valu
            && !writes.contains(Implicit::EXEC)
            && numbers.iter().any(|&number| number < 256)
    }

    /// Whether the opcode has any of `flags`.
    #[inline]
    pub fn is(self, flags: Flags) -> bool {
        self.info().flags.intersects(flags)
    }

    #[inline]
    pub fn format(self) -> Format {
        self.info().format
    }

    #[inline]
    pub fn unit(self) -> Unit {
        self.format().unit()
    }
}

impl Format {
    #[inline]
    pub fn unit(self) -> Unit {
        match self {
            Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk => Unit::Salu,
            Format::Sopp => Unit::Control,
            Format::Smem => Unit::Smem,
            Format::Valu | Format::Vop3p => Unit::Valu,
            Format::Ds => Unit::Lds,
            Format::Flat | Format::Global | Format::Scratch | Format::Mubuf | Format::Image => Unit::Vmem,
        }
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name().to_uppercase())
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Debug)]
pub struct OpcodeInfo {
    pub name: &'static str,
    pub format: Format,
    pub defs: &'static [OperandInfo],
    pub sources: &'static [OperandInfo],
    pub flags: Flags,
    pub reads: Implicit,
    pub writes: Implicit,
    /// The opcode that gives the same result with the first two sources exchanged.
    pub commuted: Option<Opcode>,
    numbers: [u16; Isa::COUNT],
    spellings: &'static [(u16, &'static str)],
    passes: [u8; 3],
}

impl OpcodeInfo {
    /// The index of the source that must be in the first result's register.
    #[inline]
    pub fn tied_source(&self) -> Option<usize> {
        self.sources.iter().position(|source| source.tied)
    }
}

/// A family of encodings. `Valu` covers VOP1, VOP2, VOPC and VOP3, among which the encoder chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Valu,
    Vop3p,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    Image,
}

/// The part of the GPU that executes an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Salu,
    Control,
    Smem,
    Valu,
    Lds,
    Vmem,
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        const LOAD = 1;
        const STORE = 1 << 1;
        /// Reads and writes memory. Does not imply `LOAD` or `STORE`.
        const ATOMIC = 1 << 2;
        /// Has an effect that its operands and the other flags do not describe.
        const EFFECT = 1 << 3;
        /// May go to the dword offset in `Modifiers::imm`.
        const BRANCH = 1 << 4;
        /// Never falls through.
        const JUMP = 1 << 5;
        const CALL = 1 << 6;
        /// Reads or writes other lanes.
        const CROSSLANE = 1 << 7;
        /// Runs on the transcendental unit.
        const TRANS = 1 << 8;
        /// Runs on the double-precision unit.
        const DOUBLE = 1 << 9;
        /// WMMA or MFMA.
        const MATRIX = 1 << 10;
        /// Takes `Modifiers::imm`.
        const IMM = 1 << 11;
        /// Has no VOP3 encoding.
        const SHORT = 1 << 12;
        /// An LDS access to two addresses, `offset` and `offset1` elements from the base.
        const PAIR = 1 << 13;
        /// An LDS compare-and-store. The sources are always address, new value and expected value,
        /// although generations before gfx11 encode and print the last two the other way round.
        const CMPSTORE = 1 << 14;
        /// Also reads its result's register and writes its source's.
        const EXCHANGE = 1 << 15;
        /// An image access that takes a sampler.
        const SAMPLE = 1 << 16;
        /// Synchronizes workgroups through the global data share.
        const GDS = 1 << 17;
        /// A dot product, which CDNA runs on the matrix unit.
        const DOT = 1 << 18;
        /// One of the `v_permlane*` family.
        const PERMUTE = 1 << 19;
        /// A matrix product whose first factor is sparse. Its third source holds the indices.
        const SPARSE = 1 << 20;
        /// An MFMA with single-precision factors, which CDNA 3 runs on the ordinary ALUs.
        const SINGLE = 1 << 21;
        /// Reads or makes 8-bit floats, in the format that the chip has.
        const FP8 = 1 << 22;
        /// Writes only some bits of its result's register, whatever the modifiers.
        const PARTIAL = 1 << 23;
        /// A move from or to an AGPR.
        const AGPR_MOVE = 1 << 24;
        /// Writes the byte of its result that the top two bits of `op_sel` number.
        const BYTE = 1 << 25;
        /// Starts writing its result before it has read all of its sources.
        const EARLY = 1 << 26;
        /// An MFMA whose last two sources scale its factors. `op_sel` and `op_sel_hi` pick a byte of each.
        const SCALED = 1 << 27;
        /// Loads from memory and stores to LDS, at `m0` plus its offset plus the lane's place.
        const TO_LDS = 1 << 28;
        /// A buffer access that names its data format, in `Modifiers::imm`.
        const TYPED = 1 << 29;
        /// Intersects a ray with a node of a bounding volume hierarchy. gfx12 counts those apart from loads.
        const RAY = 1 << 30;
        /// Also writes its address registers.
        const UPDATES = 1 << 31;
    }
}

bitflags! {
    /// Registers that an opcode uses without naming them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Implicit: u8 {
        const SCC = 1;
        const EXEC = 2;
        const VCC = 4;
        const M0 = 8;
    }
}

bitflags! {
    /// What an operand may be in the opcode's most general encoding. The constant bus, and whether
    /// VOP3 takes a literal, limit this further.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Kinds: u8 {
        /// Includes the special scalar registers.
        const SGPR = 1;
        const VGPR = 2;
        const AGPR = 4;
        const INLINE = 8;
        const LITERAL = 16;
        const SCALAR = Self::SGPR.bits() | Self::INLINE.bits() | Self::LITERAL.bits();
        const ANY = Self::SCALAR.bits() | Self::VGPR.bits();
        const DATA = Self::VGPR.bits() | Self::AGPR.bits();
        const ACCUMULATOR = Self::DATA.bits() | Self::INLINE.bits();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandInfo {
    pub kinds: Kinds,
    pub ty: OperandType,
    /// Dwords in wave32 and in wave64.
    widths: [u8; 2],
    /// A source that may be `Operand::Off`, or a result that may be left out.
    pub optional: bool,
    /// A source that is in the first result's register.
    pub tied: bool,
}

impl OperandInfo {
    pub const fn with_dwords(self, dwords: u8) -> OperandInfo {
        OperandInfo { widths: [dwords; 2], ..self }
    }

    /// The width of a register operand. An `Address` may be narrower.
    #[inline]
    pub fn dwords(&self, target: &Target) -> u8 {
        self.widths[usize::from(target.is_wave64())]
    }
}

/// How an operand's bits are read, which decides what a constant in its place means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandType {
    B16,
    F16,
    BF16,
    B32,
    F32,
    /// 64 bits, to which a literal is zero-extended.
    B64,
    /// 64 bits, to which a literal is sign-extended.
    I64,
    /// A double, whose high half a literal gives.
    F64,
    V2B16,
    V2F16,
    V2BF16,
    V2F32,
    /// A source of `v_fma_mix*`: f16 if its `op_sel_hi` bit is set, else f32.
    Mix,
    /// One bit per lane.
    Mask,
    /// A vector address, whose width depends on the addressing mode.
    Address,
    /// The data of an image access, whose width `ImageMode` gives.
    Texel,
    /// A factor of an MFMA whose `cbsz`, or `blgp`, says whether its elements have 8, 6 or 4 bits.
    LeftFactor,
    RightFactor,
    /// More than two dwords, or a matrix fragment.
    Tuple,
}

impl OperandType {
    /// For a factor whose elements vary: their bits, given `Modifiers::imm`. A lane holds 32 of them, so
    /// that is its width in dwords too.
    pub fn factor_bits(self, imm: u16) -> Option<u8> {
        let format = match self {
            Self::LeftFactor => imm & 7,
            Self::RightFactor => imm >> 7 & 7,
            _ => return None,
        };
        Some(8 - 2 * (format as u8 / 2).min(2))
    }

    pub fn is_16_bit(self) -> bool {
        matches!(self, Self::B16 | Self::F16 | Self::BF16)
    }

    /// Whether the operand takes `neg` and `abs`.
    pub fn is_float(self) -> bool {
        use OperandType::*;
        matches!(self, F16 | BF16 | F32 | F64 | V2F16 | V2BF16 | V2F32 | Mix)
    }
}
