//! The parts of an instruction that are not operands.

use bitflags::bitflags;

use crate::{Flags, Format, Opcode, OperandType};

/// The masks have a bit per source, from bit 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Modifiers {
    /// VOP3P's `neg_lo` too.
    pub neg: u8,
    /// `v_fma_mix*` uses this, not `neg_hi`.
    pub abs: u8,
    pub neg_hi: u8,
    /// Picks the high half of a 16-bit source, or with `OP_SEL_RESULT` of the result. In VOP3P, the
    /// half that feeds the low result. `v_permlane*` has `fi` in bit 0 and `bound_ctrl` in bit 1.
    pub op_sel: u8,
    /// VOP3P's half that feeds the high result. Plain packed arithmetic sets all three bits.
    pub op_sel_hi: u8,
    pub clamp: bool,
    pub omod: Omod,
    /// Keeps to VOP3 where a shorter encoding would do, or to an offset of 0 beside an SGPR in gfx9's SMEM.
    pub long_form: bool,
    /// The immediate of SOPK, SOPP and `s_sendmsg_rtn`; MFMA's `cbsz | abid << 3 | blgp << 7`;
    /// `v_bitop3`'s truth table.
    pub imm: u16,
    /// In bytes, but in elements for `Flags::PAIR`. Also `ds_swizzle_b32`'s pattern.
    pub offset: i32,
    pub offset1: u8,
    /// Leave out an atomic's `GLC`: it follows from the result.
    pub cache: Cache,
    /// A buffer access's `vaddr` holds an offset, after the index if there is one.
    pub offen: bool,
    pub idxen: bool,
    pub dpp: Option<Dpp>,
    pub sdwa: Option<Sdwa>,
}

impl Modifiers {
    pub const OP_SEL_RESULT: u8 = 8;
    /// The data format that assembly leaves out. `imm` holds a typed access's format XOR this.
    pub const DEFAULT_FORMAT: u16 = 1;

    /// The modifiers of an instruction that names none. Differs from `default()` for VOP3P.
    pub fn default_for(opcode: Opcode) -> Self {
        let info = opcode.info();
        let packed = info.format == Format::Vop3p
            && !opcode.is(Flags::MATRIX)
            && info.sources[0].ty != OperandType::Mix;
        Self { op_sel_hi: if packed { 7 } else { 0 }, ..Self::default() }
    }

    pub fn imm(imm: u16) -> Self {
        Self { imm, ..Self::default() }
    }

    pub fn offset(offset: i32) -> Self {
        Self { offset, ..Self::default() }
    }

    /// Exchanges the bits of the first two sources.
    pub fn commute(&mut self) {
        for mask in [&mut self.neg, &mut self.abs, &mut self.neg_hi, &mut self.op_sel, &mut self.op_sel_hi] {
            *mask = *mask & !3 | (*mask & 1) << 1 | *mask >> 1 & 1;
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Omod {
    #[default]
    None,
    Mul2,
    Mul4,
    Div2,
}

bitflags! {
    /// Cache policy bits. Each generation has its own names for them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Cache: u8 {
        const GLC = 1;
        const SLC = 2;
        const DLC = 4;
        const SC0 = 1;
        const NT = 2;
        const SC1 = 16;
        /// gfx12's temporal hint, a three-bit number.
        const TH = 7;
        const TH_NT = 1;
        const SCOPE_SE = 8;
        const SCOPE_DEV = 16;
        const SCOPE_SYS = 24;
    }
}

/// Makes the first source come from another lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dpp {
    pub control: DppControl,
    pub row_mask: u8,
    pub bank_mask: u8,
    /// A lane without a source reads 0, rather than being skipped.
    pub bound_ctrl: bool,
    pub fetch_inactive: bool,
}

impl Dpp {
    /// Enables every row and bank.
    pub fn new(control: DppControl) -> Self {
        Self { control, row_mask: 15, bank_mask: 15, bound_ctrl: false, fetch_inactive: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DppControl {
    /// Two bits per lane of a quad.
    QuadPerm(u8),
    RowShl(u8),
    RowShr(u8),
    RowRor(u8),
    WaveShl,
    WaveRol,
    WaveShr,
    WaveRor,
    RowMirror,
    RowHalfMirror,
    RowBcast15,
    RowBcast31,
    /// CDNA's `row_newbcast` too.
    RowShare(u8),
    RowXmask(u8),
    /// DPP8: three bits per lane of a group of eight, little-endian. Has no masks or `bound_ctrl`.
    Lanes8([u8; 3]),
}

impl DppControl {
    const FIXED: [(u16, DppControl); 8] = [
        (0x130, Self::WaveShl),
        (0x134, Self::WaveRol),
        (0x138, Self::WaveShr),
        (0x13c, Self::WaveRor),
        (0x140, Self::RowMirror),
        (0x141, Self::RowHalfMirror),
        (0x142, Self::RowBcast15),
        (0x143, Self::RowBcast31),
    ];

    /// Reads the `dpp_ctrl` field, as `llvm.amdgcn.update.dpp` takes it.
    pub fn from_bits(bits: u16) -> Option<Self> {
        let low = bits as u8 & 15;
        Some(match bits {
            0..=0xff => Self::QuadPerm(bits as u8),
            0x101..=0x10f => Self::RowShl(low),
            0x111..=0x11f => Self::RowShr(low),
            0x121..=0x12f => Self::RowRor(low),
            0x150..=0x15f => Self::RowShare(low),
            0x160..=0x16f => Self::RowXmask(low),
            _ => Self::FIXED.iter().find(|&&(fixed, _)| fixed == bits)?.1,
        })
    }

    /// DPP8 with a 24-bit selector.
    pub fn lanes8(selector: u32) -> Self {
        let [low, middle, high, _] = selector.to_le_bytes();
        Self::Lanes8([low, middle, high])
    }

    /// The `dpp_ctrl` field, or DPP8's selector.
    pub fn bits(self) -> u32 {
        match self {
            Self::QuadPerm(lanes) => u32::from(lanes),
            Self::RowShl(count) => 0x100 + u32::from(count),
            Self::RowShr(count) => 0x110 + u32::from(count),
            Self::RowRor(count) => 0x120 + u32::from(count),
            Self::RowShare(lane) => 0x150 + u32::from(lane),
            Self::RowXmask(mask) => 0x160 + u32::from(mask),
            Self::Lanes8([low, middle, high]) => u32::from_le_bytes([low, middle, high, 0]),
            _ => Self::FIXED.iter().find(|&&(_, fixed)| fixed == self).map_or(0, |&(bits, _)| bits.into()),
        }
    }
}

/// Sub-dword addressing, before gfx11. A selector is a byte (0 to 3), a word (4, 5) or `DWORD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sdwa {
    pub dst_sel: u8,
    /// The result's other bits: 0 zeroes them, 1 sign-extends, 2 preserves them.
    pub dst_unused: u8,
    pub src_sel: [u8; 2],
    /// Sign-extends a source; a bit each.
    pub sext: u8,
}

impl Sdwa {
    pub const DWORD: u8 = 6;
}
