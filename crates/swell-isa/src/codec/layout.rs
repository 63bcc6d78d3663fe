//! Where each encoding of each generation keeps its fields.

use std::ops::{Index, IndexMut};

use crate::Generation::{self, *};
use Field::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Sop1,
    Sopc,
    Sopp,
    Sopk,
    Sop2,
    Smem,
    Vop1,
    Vopc,
    Vop2,
    Vop3p,
    Vop3,
    Vopd,
    Ds,
    Flat,
    Mubuf,
    /// A typed buffer access, before gfx12.
    Mtbuf,
    Image,
    /// An image access with a sampler, which has its own encoding from gfx12 on.
    Sample,
    /// VOP3 with a carry-out.
    Vop3b,
    /// VOP3P as MFMA uses it.
    Mfma,
    /// VOP3 with a truth table in place of the float modifiers.
    Bitop,
    /// The dword that follows an instruction with DPP or SDWA.
    Dpp16,
    Dpp8,
    Sdwa,
    SdwaCompare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Opcode,
    Dst,
    Sdst,
    Src0,
    Src1,
    Src2,
    /// The vector and the scalar part of an address.
    Address,
    Base,
    Imm,
    Neg,
    Abs,
    OpSel,
    OpSelHi,
    Clamp,
    Omod,
    Offset,
    Cache,
    /// `offen` and `idxen`; `gds`; a scratch access's `sve`, or `lds` before that; gfx9 SMEM's `imm` and `soe`; which SDWA
    /// sources are scalar; DPP's `bound_ctrl` and `fi`.
    Mode,
    /// Flat, scratch or global; a buffer access's data format.
    Segment,
    /// Which operands are AGPRs: the data or accumulator, then MFMA's first two sources.
    Agpr,
    /// The second half of a VOPD pair.
    OpcodeY,
    DstY,
    Src0Y,
    Src1Y,
}

/// The value of every field, indexed by `Field`.
#[derive(Clone, Copy, Default)]
pub(super) struct Fields([u32; 24]);

impl Index<Field> for Fields {
    type Output = u32;
    #[inline]
    fn index(&self, field: Field) -> &u32 {
        &self.0[field as usize]
    }
}

impl IndexMut<Field> for Fields {
    #[inline]
    fn index_mut(&mut self, field: Field) -> &mut u32 {
        &mut self.0[field as usize]
    }
}

/// A field, the instruction's bit where a piece of it starts, the piece's width, and the field's
/// bit where it starts.
type Piece = (Field, u8, u8, u8);

#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// The leading bits of the first dword, and how many they are.
    prefix: (u32, u32),
    pub dwords: usize,
    pieces: &'static [Piece],
}

impl Layout {
    pub fn matches(&self, first_dword: u32) -> bool {
        first_dword >> (32 - self.prefix.1) == self.prefix.0
    }

    /// Fails with a field that has bits for which there is no place.
    pub fn pack(&self, mut fields: Fields) -> Result<u128, Field> {
        let mut bits = u128::from(self.prefix.0) << (32 - self.prefix.1);
        for &(field, at, width, from) in self.pieces {
            let value = fields[field] >> from & ((1 << width) - 1);
            fields[field] ^= value << from;
            bits |= u128::from(value) << at;
        }
        if fields.0.iter().fold(0, |all, value| all | value) == 0 {
            return Ok(bits);
        }
        let named = [Neg, Abs, OpSel, OpSelHi, Clamp, Omod, Offset, Cache, Imm];
        Err(named.into_iter().find(|&field| fields[field] != 0).unwrap_or(Src0))
    }

    /// Fails if a bit outside the fields is set.
    pub fn unpack(&self, bits: u128) -> Option<Fields> {
        let mut fields = Fields::default();
        let mut rest = bits ^ u128::from(self.prefix.0) << (32 - self.prefix.1);
        for &(field, at, width, from) in self.pieces {
            let value = (bits >> at) as u32 & ((1 << width) - 1);
            fields[field] |= value << from;
            rest ^= u128::from(value) << at;
        }
        (rest == 0).then_some(fields)
    }

    pub fn width(&self, field: Field) -> u32 {
        self.pieces.iter().filter(|piece| piece.0 == field).map(|piece| u32::from(piece.2)).sum()
    }
}

impl Encoding {
    /// The encodings that a first dword can announce, longer prefixes before those that they extend.
    pub const LEADING: [Encoding; 18] = {
        use Encoding::*;
        [
            Sop1, Sopc, Sopp, Sopk, Sop2, Smem, Vop1, Vopc, Vop2, Vop3p, Vop3, Vopd, Ds, Flat, Mubuf, Mtbuf,
            Image, Sample,
        ]
    };

    #[rustfmt::skip]
    pub fn layout(self, generation: Generation) -> Layout {
        use Encoding as E;
        let vop3 = if generation == Gfx9 { (0b110100, 6) } else { (0b110101, 6) };
        let vop3p = if generation == Gfx9 { (0b110100111, 9) } else { (0b110011000, 9) };
        let (prefix, dwords, pieces): (_, _, &[Piece]) = match (self, generation) {
            (E::Sop1, _) => ((0b101111101, 9), 1, &[(Src0, 0, 8, 0), (Opcode, 8, 8, 0), (Dst, 16, 7, 0)]),
            (E::Sopc, _) => ((0b101111110, 9), 1, &[(Src0, 0, 8, 0), (Src1, 8, 8, 0), (Opcode, 16, 7, 0)]),
            (E::Sopp, _) => ((0b101111111, 9), 1, &[(Imm, 0, 16, 0), (Opcode, 16, 7, 0)]),
            (E::Sopk, _) => ((0b1011, 4), 1, &[(Imm, 0, 16, 0), (Dst, 16, 7, 0), (Opcode, 23, 5, 0)]),
            (E::Sop2, _) => ((0b10, 2), 1, &[(Src0, 0, 8, 0), (Src1, 8, 8, 0), (Dst, 16, 7, 0), (Opcode, 23, 7, 0)]),
            (E::Smem, Gfx9) => ((0b110000, 6), 2, &[
                (Src0, 0, 6, 1), (Dst, 6, 7, 0), (Mode, 14, 1, 1), (Cache, 16, 1, 0), (Mode, 17, 1, 0),
                (Opcode, 18, 8, 0), (Offset, 32, 21, 0), (Src1, 57, 7, 0)]),
            (E::Smem, Gfx10) => ((0b111101, 6), 2, &[
                (Src0, 0, 6, 1), (Dst, 6, 7, 0), (Cache, 14, 1, 2), (Cache, 16, 1, 0),
                (Opcode, 18, 8, 0), (Offset, 32, 21, 0), (Src1, 57, 7, 0)]),
            (E::Smem, Gfx11) => ((0b111101, 6), 2, &[
                (Src0, 0, 6, 1), (Dst, 6, 7, 0), (Cache, 13, 1, 2), (Cache, 14, 1, 0),
                (Opcode, 18, 8, 0), (Offset, 32, 21, 0), (Src1, 57, 7, 0)]),
            (E::Smem, Gfx12) => ((0b111101, 6), 2, &[
                (Src0, 0, 6, 1), (Dst, 6, 7, 0), (Opcode, 13, 6, 0), (Cache, 21, 2, 3), (Cache, 23, 2, 0),
                (Offset, 32, 24, 0), (Src1, 57, 7, 0)]),
            (E::Vop1, _) => ((0b0111111, 7), 1, &[(Src0, 0, 9, 0), (Opcode, 9, 7, 0), (Dst, 17, 8, 0)]),
            (E::Vopc, _) => ((0b0111110, 7), 1, &[(Src0, 0, 9, 0), (Src1, 9, 8, 0), (Opcode, 17, 8, 0)]),
            (E::Vop2, _) => ((0, 1), 1, &[(Src0, 0, 9, 0), (Src1, 9, 8, 0), (Dst, 17, 8, 0), (Opcode, 25, 6, 0)]),
            (E::Vop3, _) => (vop3, 2, &[
                (Dst, 0, 8, 0), (Abs, 8, 3, 0), (OpSel, 11, 4, 0), (Clamp, 15, 1, 0), (Opcode, 16, 10, 0),
                (Src0, 32, 9, 0), (Src1, 41, 9, 0), (Src2, 50, 9, 0), (Omod, 59, 2, 0), (Neg, 61, 3, 0)]),
            (E::Vop3b, _) => (vop3, 2, &[
                (Dst, 0, 8, 0), (Sdst, 8, 7, 0), (Clamp, 15, 1, 0), (Opcode, 16, 10, 0),
                (Src0, 32, 9, 0), (Src1, 41, 9, 0), (Src2, 50, 9, 0), (Omod, 59, 2, 0), (Neg, 61, 3, 0)]),
            (E::Bitop, _) => (vop3, 2, &[
                (Dst, 0, 8, 0), (Imm, 8, 3, 3), (OpSel, 11, 4, 0), (Opcode, 16, 10, 0),
                (Src0, 32, 9, 0), (Src1, 41, 9, 0), (Src2, 50, 9, 0), (Imm, 59, 2, 6), (Imm, 61, 3, 0)]),
            (E::Vop3p, _) => (vop3p, 2, &[
                (Dst, 0, 8, 0), (Abs, 8, 3, 0), (OpSel, 11, 3, 0), (OpSelHi, 14, 1, 2), (Clamp, 15, 1, 0),
                (Opcode, 16, 7, 0), (Src0, 32, 9, 0), (Src1, 41, 9, 0), (Src2, 50, 9, 0), (OpSelHi, 59, 2, 0),
                (Neg, 61, 3, 0)]),
            (E::Mfma, _) => (vop3p, 2, &[
                (Dst, 0, 8, 0), (Imm, 8, 7, 0), (Agpr, 15, 1, 0), (Opcode, 16, 7, 0),
                (Src0, 32, 9, 0), (Src1, 41, 9, 0), (Src2, 50, 9, 0), (Agpr, 59, 2, 1), (Imm, 61, 3, 7)]),
            (E::Vopd, _) => ((0b110010, 6), 2, &[
                (Src0, 0, 9, 0), (Src1, 9, 8, 0), (OpcodeY, 17, 5, 0), (Opcode, 22, 4, 0),
                (Src0Y, 32, 9, 0), (Src1Y, 41, 8, 0), (DstY, 49, 7, 1), (Dst, 56, 8, 0)]),
            (E::Ds, Gfx9) => ((0b110110, 6), 2, &[
                (Offset, 0, 16, 0), (Mode, 16, 1, 0), (Opcode, 17, 8, 0), (Agpr, 25, 1, 0),
                (Address, 32, 8, 0), (Src0, 40, 8, 0), (Src1, 48, 8, 0), (Dst, 56, 8, 0)]),
            (E::Ds, _) => ((0b110110, 6), 2, &[
                (Offset, 0, 16, 0), (Mode, 17, 1, 0), (Opcode, 18, 8, 0),
                (Address, 32, 8, 0), (Src0, 40, 8, 0), (Src1, 48, 8, 0), (Dst, 56, 8, 0)]),
            (E::Flat, Gfx9) => ((0b110111, 6), 2, &[
                (Offset, 0, 13, 0), (Mode, 13, 1, 0), (Segment, 14, 2, 0), (Cache, 16, 2, 0), (Opcode, 18, 7, 0),
                (Cache, 25, 1, 4), (Address, 32, 8, 0), (Src0, 40, 8, 0), (Base, 48, 7, 0), (Agpr, 55, 1, 0),
                (Dst, 56, 8, 0)]),
            (E::Flat, Gfx10) => ((0b110111, 6), 2, &[
                (Offset, 0, 12, 0), (Cache, 12, 1, 2), (Segment, 14, 2, 0), (Cache, 16, 2, 0), (Opcode, 18, 7, 0),
                (Address, 32, 8, 0), (Src0, 40, 8, 0), (Base, 48, 7, 0), (Dst, 56, 8, 0), (Opcode, 13, 1, 8)]),
            (E::Flat, Gfx11) => ((0b110111, 6), 2, &[
                (Offset, 0, 13, 0), (Cache, 13, 1, 2), (Cache, 14, 2, 0), (Segment, 16, 2, 0), (Opcode, 18, 7, 0),
                (Address, 32, 8, 0), (Src0, 40, 8, 0), (Base, 48, 7, 0), (Mode, 55, 1, 0), (Dst, 56, 8, 0)]),
            (E::Flat, Gfx12) => ((0b111011, 6), 3, &[
                (Base, 0, 7, 0), (Opcode, 14, 8, 0), (Segment, 24, 2, 0), (Dst, 32, 8, 0), (Mode, 49, 1, 0),
                (Cache, 50, 2, 3), (Cache, 52, 3, 0), (Src0, 55, 8, 0), (Address, 64, 8, 0), (Offset, 72, 24, 0)]),
            (E::Mubuf, Gfx9) => ((0b111000, 6), 2, &[
                (Offset, 0, 12, 0), (Mode, 12, 2, 0), (Cache, 14, 1, 0), (Cache, 15, 1, 4), (Cache, 17, 1, 1),
                (Opcode, 18, 7, 0), (Address, 32, 8, 0), (Dst, 40, 8, 0), (Base, 48, 5, 2), (Agpr, 55, 1, 0),
                (Src0, 56, 8, 0), (Opcode, 16, 1, 8)]),
            (E::Mubuf, Gfx10) => ((0b111000, 6), 2, &[
                (Offset, 0, 12, 0), (Mode, 12, 2, 0), (Cache, 14, 1, 0), (Cache, 15, 1, 2), (Opcode, 18, 8, 0),
                (Address, 32, 8, 0), (Dst, 40, 8, 0), (Base, 48, 5, 2), (Cache, 54, 1, 1), (Src0, 56, 8, 0),
                (Opcode, 16, 1, 8)]),
            (E::Mubuf, Gfx11) => ((0b111000, 6), 2, &[
                (Offset, 0, 12, 0), (Cache, 12, 2, 1), (Cache, 14, 1, 0), (Opcode, 18, 8, 0),
                (Address, 32, 8, 0), (Dst, 40, 8, 0), (Base, 48, 5, 2), (Mode, 54, 2, 0), (Src0, 56, 8, 0)]),
            (E::Mtbuf, Gfx9) => ((0b111010, 6), 2, &[
                (Offset, 0, 12, 0), (Mode, 12, 2, 0), (Cache, 14, 1, 0), (Opcode, 15, 4, 0), (Segment, 19, 7, 0),
                (Address, 32, 8, 0), (Dst, 40, 8, 0), (Base, 48, 5, 2), (Cache, 53, 1, 4), (Cache, 54, 1, 1),
                (Agpr, 55, 1, 0), (Src0, 56, 8, 0)]),
            (E::Mtbuf, Gfx10) => ((0b111010, 6), 2, &[
                (Offset, 0, 12, 0), (Mode, 12, 2, 0), (Cache, 14, 1, 0), (Cache, 15, 1, 2), (Opcode, 16, 3, 0),
                (Segment, 19, 7, 0), (Address, 32, 8, 0), (Dst, 40, 8, 0), (Base, 48, 5, 2), (Opcode, 53, 1, 3),
                (Cache, 54, 1, 1), (Src0, 56, 8, 0)]),
            (E::Mtbuf, Gfx11 | Gfx12) => ((0b111010, 6), 2, &[
                (Offset, 0, 12, 0), (Cache, 12, 2, 1), (Cache, 14, 1, 0), (Opcode, 15, 4, 0), (Segment, 19, 7, 0),
                (Address, 32, 8, 0), (Dst, 40, 8, 0), (Base, 48, 5, 2), (Mode, 54, 2, 0), (Src0, 56, 8, 0)]),
            // Untyped accesses have the default format.
            (E::Mubuf, Gfx12) => ((0b110001, 6), 3, &[
                (Src0, 0, 7, 0), (Opcode, 14, 8, 0), (Dst, 32, 8, 0), (Base, 41, 7, 0), (Cache, 50, 2, 3),
                (Cache, 52, 3, 0), (Segment, 55, 7, 0), (Mode, 62, 2, 0), (Address, 64, 8, 0), (Offset, 72, 24, 0)]),
            (E::Image | E::Sample, Gfx9) => ((0b111100, 6), 2, &[
                (Imm, 8, 4, 0), (Imm, 12, 1, 7), (Cache, 13, 1, 0), (Imm, 14, 1, 6), (Imm, 15, 1, 11), (Imm, 16, 2, 9),
                (Opcode, 18, 7, 0), (Cache, 25, 1, 1),
                (Address, 32, 8, 0), (Dst, 40, 8, 0), (Base, 48, 5, 2), (Src0, 53, 5, 2), (Imm, 63, 1, 8)]),
            // `Mode` counts the dwords that follow with further address registers.
            (E::Image | E::Sample, Gfx10) => ((0b111100, 6), 2, &[
                (Opcode, 0, 1, 7), (Mode, 1, 2, 0), (Imm, 62, 1, 11), (Imm, 3, 3, 4), (Cache, 7, 1, 2), (Imm, 8, 4, 0), (Imm, 12, 1, 7),
                (Cache, 13, 1, 0), (Imm, 15, 1, 12), (Imm, 16, 2, 9), (Opcode, 18, 7, 0), (Cache, 25, 1, 1),
                (Address, 32, 8, 0), (Dst, 40, 8, 0), (Base, 48, 5, 2), (Src0, 53, 5, 2), (Imm, 63, 1, 8)]),
            (E::Image | E::Sample, Gfx11) => ((0b111100, 6), 2, &[
                (Imm, 2, 3, 4), (Imm, 7, 1, 7), (Imm, 8, 4, 0), (Cache, 12, 2, 1), (Cache, 14, 1, 0),
                (Mode, 0, 1, 0), (Imm, 15, 1, 12), (Imm, 16, 1, 11), (Imm, 17, 1, 8), (Opcode, 18, 8, 0),
                (Address, 32, 8, 0), (Dst, 40, 8, 0), (Base, 48, 5, 2), (Imm, 53, 2, 9), (Src0, 58, 5, 2)]),
            // `Src1` and `Src2` hold the second to the fifth address register.
            (E::Image, Gfx12) => ((0b110100, 6), 3, &[
                (Imm, 0, 3, 4), (Imm, 4, 1, 12), (Imm, 5, 1, 8), (Imm, 6, 1, 11), (Opcode, 14, 8, 0), (Imm, 22, 4, 0), (Dst, 32, 8, 0),
                (Base, 41, 7, 0), (Cache, 50, 2, 3), (Cache, 52, 3, 0), (Imm, 55, 1, 9), (Src2, 56, 8, 0),
                (Address, 64, 8, 0), (Src1, 72, 24, 0)]),
            (E::Sample, Gfx12) => ((0b111001, 6), 3, &[
                (Imm, 0, 3, 4), (Imm, 3, 1, 9), (Imm, 5, 1, 8), (Imm, 6, 1, 11), (Imm, 13, 1, 7), (Opcode, 14, 8, 0),
                (Imm, 22, 4, 0), (Dst, 32, 8, 0), (Imm, 40, 1, 10), (Base, 41, 7, 0), (Cache, 50, 2, 3),
                (Cache, 52, 3, 0), (Src0, 55, 7, 0), (Address, 64, 8, 0), (Src1, 72, 24, 0)]),
            // `Offset` is the bank mask and then the row mask.
            (E::Dpp16, _) => ((0, 0), 1, &[
                (Src0, 0, 8, 0), (Imm, 8, 9, 0), (Mode, 18, 2, 0), (Neg, 20, 1, 0), (Abs, 21, 1, 0),
                (Neg, 22, 1, 1), (Abs, 23, 1, 1), (Offset, 24, 8, 0)]),
            (E::Dpp8, _) => ((0, 0), 1, &[(Src0, 0, 8, 0), (Imm, 8, 24, 0)]),
            // `Imm` is the two source selectors, `Dst` the result's with `dst_unused`, `OpSel` `sext`.
            (E::Sdwa, _) => ((0, 0), 1, &[
                (Src0, 0, 8, 0), (Dst, 8, 5, 0), (Clamp, 13, 1, 0), (Omod, 14, 2, 0),
                (Imm, 16, 3, 0), (OpSel, 19, 1, 0), (Neg, 20, 1, 0), (Abs, 21, 1, 0), (Mode, 23, 1, 0),
                (Imm, 24, 3, 3), (OpSel, 27, 1, 1), (Neg, 28, 1, 1), (Abs, 29, 1, 1), (Mode, 31, 1, 1)]),
            (E::SdwaCompare, _) => ((0, 0), 1, &[
                (Src0, 0, 8, 0), (Sdst, 8, 8, 0),
                (Imm, 16, 3, 0), (OpSel, 19, 1, 0), (Neg, 20, 1, 0), (Abs, 21, 1, 0), (Mode, 23, 1, 0),
                (Imm, 24, 3, 3), (OpSel, 27, 1, 1), (Neg, 28, 1, 1), (Abs, 29, 1, 1), (Mode, 31, 1, 1)]),
        };
        Layout { prefix, dwords, pieces }
    }
}
