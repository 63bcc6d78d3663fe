//! Inline constants and literals, whose meaning depends on the operand's type.

use crate::OperandType::{self, *};

/// 0.5, -0.5, 1, -1, 2, -2, 4, -4 and 1/(2π), which have the operand numbers from 240 on.
const FLOATS_F16: [u64; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const FLOATS_BF16: [u64; 9] = [0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22];
const FLOATS_F32: [u64; 9] = {
    let mut floats = FLOATS_BF16;
    let mut index = 0;
    while index < 8 {
        floats[index] <<= 16;
        index += 1;
    }
    floats[8] = 0x3e22_f983;
    floats
};
/// A mixed-precision source gets the constants of f16, widened if it is read as f32.
const FLOATS_MIX: [u64; 9] = {
    let mut floats = FLOATS_F32;
    floats[8] = 0x3e23_0000;
    floats
};
const FLOATS_F64: [u64; 9] = [
    0.5f64.to_bits(),
    (-0.5f64).to_bits(),
    1f64.to_bits(),
    (-1f64).to_bits(),
    2f64.to_bits(),
    (-2f64).to_bits(),
    4f64.to_bits(),
    (-4f64).to_bits(),
    0x3fc4_5f30_6dc9_c882,
];

impl OperandType {
    /// The width of a constant in this operand. A pair of f32 or a tuple takes one dword's worth.
    #[inline]
    fn constant_bits(self) -> u32 {
        match self {
            B16 | F16 | BF16 => 16,
            B64 | I64 | F64 => 64,
            _ => 32,
        }
    }

    #[inline]
    pub fn truncate(self, bits: u64) -> u64 {
        bits & (u64::MAX >> (64 - self.constant_bits()))
    }

    fn inline_floats(self) -> &'static [u64; 9] {
        match self {
            F16 | V2F16 => &FLOATS_F16,
            BF16 | V2BF16 => &FLOATS_BF16,
            B64 | I64 | F64 => &FLOATS_F64,
            Mix => &FLOATS_MIX,
            _ => &FLOATS_F32,
        }
    }

    /// Whether an operand of this type can hold `bits` at no cost.
    ///
    /// A packed operand gets all 32 bits: an f16 constant is in the low half and the high half is 0.
    #[inline]
    pub fn is_inline(self, bits: u64) -> bool {
        self.inline_number(bits).is_some()
    }

    /// The source operand number that gives `bits`.
    #[inline]
    pub fn inline_number(self, bits: u64) -> Option<u16> {
        let unused = 64 - self.constant_bits();
        match (bits << unused) as i64 >> unused {
            value @ 0..=64 => Some(128 + value as u16),
            value @ -16..0 => Some((192 - value) as u16),
            _ => {
                let bits = self.truncate(bits);
                self.inline_floats().iter().position(|&float| float == bits).map(|index| 240 + index as u16)
            }
        }
    }

    /// The value of source operand `number`, if that is an inline constant.
    pub fn inline_value(self, number: u16) -> Option<u64> {
        match number {
            128..=192 => Some(u64::from(number - 128)),
            193..=208 => Some(self.truncate((192 - i64::from(number)) as u64)),
            240..=248 => Some(self.truncate(self.inline_floats()[usize::from(number - 240)])),
            _ => None,
        }
    }

    /// The literal that gives `bits`. Only some 64-bit values have one.
    #[inline]
    pub fn literal_for(self, bits: u64) -> Option<u32> {
        let bits = self.truncate(bits);
        let dword = if self == F64 { bits >> 32 } else { bits } as u32;
        (self.literal_value(dword) == bits).then_some(dword)
    }

    #[inline]
    pub fn literal_value(self, dword: u32) -> u64 {
        match self {
            F64 => u64::from(dword) << 32,
            I64 => dword as i32 as u64,
            _ => self.truncate(u64::from(dword)),
        }
    }
}
