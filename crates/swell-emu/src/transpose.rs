//! Loads that exchange their elements between lanes, so that each gets a column of what the rows held.

use swell_isa::Opcode;

use crate::alu::MAX_LANES;

#[derive(Clone, Copy)]
pub(crate) struct Transpose {
    element_bits: usize,
    from_lds: bool,
}

impl Transpose {
    pub fn of(opcode: Opcode) -> Option<Transpose> {
        let (element_bits, from_lds) = match opcode {
            Opcode::DS_LOAD_B64_TR_B4 => (4, true),
            Opcode::DS_LOAD_B96_TR_B6 => (6, true),
            Opcode::DS_LOAD_B64_TR_B8 => (8, true),
            Opcode::DS_LOAD_B64_TR_B16 => (16, true),
            Opcode::GLOBAL_LOAD_TR_B64 => (8, false),
            Opcode::GLOBAL_LOAD_TR_B128 => (16, false),
            _ => return None,
        };
        Some(Transpose { element_bits, from_lds })
    }

    /// How much a lane reads.
    pub fn bytes(self) -> usize {
        match self.element_bits {
            6 => 12,
            16 if !self.from_lds => 16,
            _ => 8,
        }
    }

    /// The lanes that read. From global memory, a wave64 reads no more than a wave32.
    pub fn readers(self) -> u64 {
        if self.from_lds { u64::MAX } else { u32::MAX.into() }
    }

    /// What each lane gets of the `rows` that the lanes have read.
    pub fn columns(self, rows: &[u128; MAX_LANES]) -> [u128; MAX_LANES] {
        let mut columns = [0; MAX_LANES];
        for (lane, column) in columns.iter_mut().enumerate() {
            *column = match self {
                // The usual one, whose rows have 64 bits.
                Transpose { element_bits: 16, from_lds: true } => {
                    let half = |index: usize| {
                        (rows[lane & !15 | (lane % 16 / 4 + index * 4)] as u64 >> (lane % 4 * 16)) & 0xffff
                    };
                    (half(0) | half(1) << 16 | half(2) << 32 | half(3) << 48).into()
                }
                _ => self.column(rows, lane),
            };
        }
        columns
    }

    #[inline(always)]
    pub fn column(self, rows: &[u128; MAX_LANES], lane: usize) -> u128 {
        let (bits, count) = (self.element_bits, self.bytes() * 8 / self.element_bits);
        let source = |index: usize| match bits {
            _ if !self.from_lds => (lane & 24) + (index + lane / 32 * 4) % 8,
            4 => (lane & 32) + (lane & 16) / 2 + index % 8 + index / 8 * 16,
            6 => (lane & 32) + (lane & 16) / 4 + index % 4 + index / 4 * 8,
            _ => (lane & !15) + lane % 16 / count + index * (16 / count),
        };
        let element = |index| rows[source(index)] >> (lane % count * bits) & ((1 << bits) - 1);
        (0..count).map(|index| element(index) << (index * bits)).sum()
    }
}
