//! What to put in a buffer.

use fastrand::Rng;
use swell_emu::Element;

/// Contents repeat after this, which is a multiple of 8 and of no larger power of two.
const PERIOD_BYTES: usize = 8 * 2051;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fill {
    /// Any bits, with the values at which arithmetic changes its ways more often than by chance.
    Bits,
    /// Bits that make a finite float of moderate size in any format, as mixed records need.
    Tame,
    /// Integers of so many bytes, below a limit.
    Below(usize, u64),
    /// Integers of so many bytes that grow by a step, as the offsets of rows do.
    Rising(usize, u64),
    Floats(Element),
    Positive(Element),
    /// Floats of all sizes, with zeros, infinities and NaNs.
    Extreme(Element),
}

impl Fill {
    /// Another that may suit the same buffer.
    pub fn varied(self, random: &mut Rng) -> Fill {
        let bytes = match self {
            Fill::Floats(element) | Fill::Positive(element) | Fill::Extreme(element)
                if random.u8(..8) != 0 =>
            {
                return [Fill::Floats, Fill::Positive, Fill::Extreme][random.usize(..3)](element);
            }
            Fill::Below(bytes, _) | Fill::Rising(bytes, _) if random.bool() => bytes,
            _ => [1, 4, 4, 4, 8][random.usize(..5)],
        };
        match random.u8(..10) {
            0 | 1 => Fill::Bits,
            2 => Fill::Tame,
            3 => Fill::Floats([Element::F32, Element::F32, Element::F16][random.usize(..3)]),
            4 | 5 => Fill::Rising(bytes, 1 << random.u8(..7)),
            _ => Fill::Below(bytes, [1, 2, 4, 16, 64, 256][random.usize(..6)]),
        }
    }

    pub fn make(self, size: usize, seed: u64) -> Vec<u8> {
        let (mut random, mut bytes) = (Rng::with_seed(seed), Vec::with_capacity(size + 8));
        while bytes.len() < size.min(PERIOD_BYTES) {
            let (value, width) = match self {
                Fill::Bits => (any_bits(&mut random), 8),
                Fill::Tame => (
                    random.u64(..) & 0x8fff_8fff_8fff_8fff
                        | 0x3000_3000_3000_3000
                        | random.u64(..) & 0x0c00 << 16,
                    8,
                ),
                Fill::Below(width, limit) => (random.u64(..limit), width),
                Fill::Rising(width, step) => ((bytes.len() / width) as u64 * step, width),
                Fill::Floats(element) | Fill::Positive(element) | Fill::Extreme(element) => {
                    (element.encode(self.number(&mut random)).unwrap_or(0), element.bytes())
                }
            };
            bytes.extend_from_slice(&value.to_le_bytes()[..width]);
        }
        while bytes.len() < size {
            bytes.extend_from_within(..bytes.len().min(size - bytes.len()));
        }
        bytes.truncate(size);
        bytes
    }

    pub fn number(self, random: &mut Rng) -> f64 {
        let (sign, size) = (if random.bool() { 1.0 } else { -1.0 }, random.f64());
        match self {
            Fill::Positive(_) => size + 1.0 / 64.0,
            Fill::Extreme(_) => match random.u8(..16) {
                0 => sign * [0.0, 0.0, 1.0, 0.5, f64::INFINITY, f64::NAN][random.usize(..6)],
                1 => sign * (1.0 + size) * 2f64.powi(random.i32(-140..127)),
                2..6 => f64::from(random.i16(-300..300)) / 2.0,
                _ => sign * (1.0 + size) * 2f64.powi(random.i32(-8..24)),
            },
            _ => sign * size * 2.0,
        }
    }
}

fn any_bits(random: &mut Rng) -> u64 {
    let mut dword = || match random.u8(..16) {
        0 => [0, 0, 1, u32::MAX, 1 << 31, u32::MAX >> 1, 0x8000, 0xff][random.usize(..8)],
        1 | 2 => random.u32(..) >> random.u8(..32),
        _ => random.u32(..),
    };
    let (low, high) = (dword(), dword());
    let pair = u64::from(high) << 32 | u64::from(low);
    if random.u8(..8) == 0 { (pair as i64 >> random.u8(..64)) as u64 } else { pair }
}
