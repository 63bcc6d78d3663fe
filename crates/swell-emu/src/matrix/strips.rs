//! Matrix products with 32-bit results, sixteen columns at a time.
//!
//! In every layout, the sixteen results of such a strip are one dword of neighbouring lanes, and their
//! columns of B are in neighbouring lanes too. The sums are those of `Matrix::multiply`, in its order.

use std::cell::RefCell;
use std::hint::black_box;

use super::{Element, Fragment, Layout, Matrix, MatrixOptions, divide};
use crate::alu::{MAX_LANES, Type};
use crate::float::{BF16, F16, F32};
use crate::narrow::{Encoding, scale};
use crate::simd::{Aligned, BATCH, Row, Simd, batches, widen_half};

const STRIP: usize = 16;
const MAX_PER_LANE: usize = 32;
/// How many elements of a scaled product share a scale. A lane holds as many.
const BLOCK: usize = 32;
/// The formats that `cbsz` and `blgp` number.
const FORMATS: [&str; 5] = ["fp8", "bf8", "fp6", "bf6", "fp4"];

/// An element of A or B for each lane.
type Numbers = Aligned<[f64; MAX_LANES]>;

impl Numbers {
    #[inline(always)]
    fn fill(&mut self, row: &Row, lanes: usize, value: impl Fn(u32) -> f32) {
        for first in batches(lanes) {
            let mut values = Aligned([0.0; BATCH]);
            for (lane, new) in values.0.iter_mut().enumerate() {
                *new = value(row[first + lane]);
            }
            let values = black_box(&values).0;
            for (number, value) in self.0[first..first + BATCH].iter_mut().zip(values) {
                *number = value.into();
            }
        }
    }
}

thread_local! {
    static UNPACKED: RefCell<Vec<Numbers>> = const { RefCell::new(Vec::new()) };
}

/// Lends room for the elements that each lane holds of A and of B.
fn with_room<T>(per_lane: usize, work: impl FnOnce(&mut [Numbers], &mut [Numbers]) -> T) -> T {
    UNPACKED.with_borrow_mut(|room| {
        room.resize(room.len().max(2 * per_lane), Aligned([0.0; MAX_LANES]));
        let (a, b) = room[..2 * per_lane].split_at_mut(per_lane);
        work(a, b)
    })
}

impl Matrix {
    /// False if the product is not of this kind, and then nothing has changed.
    pub(super) fn multiply_strips(
        &self,
        simd: Simd,
        inputs: [&Fragment; 2],
        accumulator: &mut Fragment,
        options: MatrixOptions,
    ) -> bool {
        let per_lane = self.per_lane(0);
        if self.size < STRIP || self.result.bits() != 32 || per_lane > MAX_PER_LANE || options.neg & 4 != 0 {
            return false;
        }
        with_room(per_lane, |a, b| {
            let unpacks = |which: usize, numbers: &mut [Numbers]| {
                let neg = options.neg >> which & 1 != 0;
                unpack(simd, self.inputs[which], neg, inputs[which], self.lanes, numbers).is_some()
            };
            let is_known = unpacks(0, a) && unpacks(1, b);
            if is_known {
                self.accumulate_with(Some(simd), a, b, accumulator, options);
            }
            is_known
        })
    }

    /// For the products that have a scale for each block, and whose `broadcast` gives the formats.
    pub(super) fn multiply_scaled(
        &self,
        inputs: [&Fragment; 2],
        scales: &[[u8; MAX_LANES]; 2],
        accumulator: &mut Fragment,
        options: MatrixOptions,
    ) {
        if options.neg & 4 != 0 {
            accumulator.as_flattened_mut().iter_mut().for_each(|bits| *bits ^= 1 << 31);
        }
        with_room(BLOCK, |a, b| {
            self.unpack_scaled(inputs[0], options.broadcast & 7, &scales[0], a);
            self.unpack_scaled(inputs[1], options.broadcast >> 7 & 7, &scales[1], b);
            self.accumulate_with(Simd::detect(), a, b, accumulator, MatrixOptions::default());
        });
    }

    /// Leaves each lane with one block. It has that of smaller elements already, but of bytes it has two
    /// runs of 16 from different blocks.
    fn unpack_scaled(
        &self,
        fragment: &Fragment,
        format: u16,
        scales: &[u8; MAX_LANES],
        numbers: &mut [Numbers],
    ) {
        let word = FORMATS[usize::from(format).min(FORMATS.len() - 1)];
        let encoding = Encoding::named(word, false).expect("these formats have names");
        let (bits, values, scales) = (encoding.bits(), encoding.values(), scales.map(scale));
        let groups = self.lanes / self.size;
        for (index, numbers) in numbers.iter_mut().enumerate() {
            for block in 0..groups {
                let (turn, group) = divide(2 * block + index / 16, groups);
                let (group, place) = if bits == 8 { (group, turn * 16 + index % 16) } else { (block, index) };
                let (dword, shift) = divide(place * bits, 32);
                let [low, high] = [dword, dword + 1]
                    .map(|dword| &fragment.get(dword).unwrap_or(&[0; MAX_LANES])[group * self.size..]);
                let lanes = block * self.size..(block + 1) * self.size;
                let (to, from) =
                    (numbers.0[lanes.clone()].iter_mut().zip(&scales[lanes]), low.iter().zip(high));
                for ((number, scale), (&low, &high)) in to.zip(from) {
                    let byte = ((u64::from(high) << 32 | u64::from(low)) >> shift) as u8;
                    *number = values[usize::from(byte)] * scale;
                }
            }
        }
    }

    fn accumulate_with(
        &self,
        simd: Option<Simd>,
        a: &[Numbers],
        b: &[Numbers],
        accumulator: &mut Fragment,
        options: MatrixOptions,
    ) {
        let Some(simd) = simd else { return self.accumulate::<1>(a, b, accumulator, options) };
        simd.run(
            #[inline(always)]
            |is_wide| {
                if is_wide {
                    self.accumulate::<4>(a, b, accumulator, options);
                } else {
                    self.accumulate::<2>(a, b, accumulator, options);
                }
            },
        );
    }

    /// Takes `ROWS` rows at a time, which share their lanes of B and keep the host's multipliers busy.
    #[inline(always)]
    fn accumulate<const ROWS: usize>(
        &self,
        a: &[Numbers],
        b: &[Numbers],
        accumulator: &mut Fragment,
        options: MatrixOptions,
    ) {
        let groups = divide(self.depth, a.len()).0;
        let apart = if self.layout == Layout::Replicated { self.lanes / STRIP } else { 1 };
        for block in 0..self.blocks {
            for first in 0..self.size / ROWS {
                let (run, within) = divide(first, apart);
                let row = run * apart * ROWS + within;
                let (first_lane, bit) = self.result_place(block, row, 0, options);
                let dwords: &mut [Row; ROWS] = accumulator[bit / 32..].first_chunk_mut().expect("whole rows");
                for column in (0..self.size / STRIP).map(|strip| strip * STRIP) {
                    let lane = first_lane + column;
                    let mut tile = Aligned([[0.0; STRIP]; ROWS]);
                    for (sums, dword) in tile.0.iter_mut().zip(&*dwords) {
                        *sums =
                            self.widen_strip(dword[lane..].first_chunk().expect("a strip is in the wave"));
                    }
                    // The compiler finds the vectors only if it sees them come from memory and go there.
                    let mut sums = black_box(&tile).0;
                    for group in 0..groups {
                        let (a_lane, b_lane) = self.input_lanes(block, [row, column], group, lane, options);
                        for (a, b) in a.iter().zip(b) {
                            let columns = b.0[b_lane..].first_chunk().expect("a strip is in the wave");
                            for (row, sums) in sums.iter_mut().enumerate() {
                                add_product(sums, a.0[(a_lane + row * apart) % MAX_LANES], columns);
                            }
                        }
                    }
                    tile.0 = sums;
                    for (sums, dword) in black_box(&tile).0.iter().zip(&mut *dwords) {
                        let strip = dword[lane..].first_chunk_mut().expect("a strip is in the wave");
                        self.narrow_strip(sums, strip, options.clamp);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn widen_strip(&self, strip: &[u32; STRIP]) -> [f64; STRIP] {
        let mut sums = [0.0; STRIP];
        if let Type::Float(_) = self.result {
            convert(strip, &mut sums, |bits| f32::from_bits(bits).into());
        } else {
            convert(strip, &mut sums, |bits| (bits as i32).into());
        }
        sums
    }

    #[inline(always)]
    fn narrow_strip(&self, sums: &[f64; STRIP], strip: &mut [u32; STRIP], clamps: bool) {
        /// Adding this leaves an integer in the low bits.
        const INTEGRAL: f64 = (3u64 << 51) as f64;
        match self.result {
            Type::Float(_) => convert(sums, strip, |sum| (sum as f32).to_bits()),
            _ if clamps => convert(sums, strip, |sum| sum as i32 as u32),
            _ => convert(sums, strip, |sum| (sum + INTEGRAL).to_bits() as u32),
        }
    }
}

#[inline(always)]
fn add_product(sums: &mut [f64; STRIP], factor: f64, columns: &[f64; STRIP]) {
    for (sum, column) in sums.iter_mut().zip(columns) {
        *sum = factor.mul_add(*column, *sum);
    }
}

#[inline(always)]
fn convert<T: Copy, U>(from: &[T; STRIP], to: &mut [U; STRIP], conversion: impl Fn(T) -> U) {
    // Nothing can overlap a copy.
    for (to, from) in to.iter_mut().zip(*from) {
        *to = conversion(from);
    }
}

/// Fills `numbers` from `fragment`, unless its elements are of a rare kind.
fn unpack(
    simd: Simd,
    element: Element,
    neg: bool,
    fragment: &Fragment,
    lanes: usize,
    numbers: &mut [Numbers],
) -> Option<()> {
    let bits = element.bits();
    simd.run(
        #[inline(always)]
        |_| {
            for (index, numbers) in numbers.iter_mut().enumerate() {
                let row: &Row = fragment.get(index * bits / 32)?;
                let shift = index * bits % 32;
                let (above, unused) = (32usize.checked_sub(shift + bits)?, 32 - bits);
                match (element, neg) {
                    (Element::Plain(Type::Float(F16)), false) => {
                        numbers.fill(row, lanes, |dword| widen_half(dword >> shift))
                    }
                    (Element::Plain(Type::Float(BF16 | F32)), false) => {
                        numbers.fill(row, lanes, |dword| f32::from_bits(dword >> shift << unused))
                    }
                    (Element::Plain(Type::Unsigned(..=16)), true)
                    | (Element::Plain(Type::Signed(..=16)), _) => {
                        numbers.fill(row, lanes, |dword| ((dword << above) as i32 >> unused) as f32)
                    }
                    (Element::Plain(Type::Unsigned(..=16)), false) => {
                        numbers.fill(row, lanes, |dword| (dword << above >> unused) as i32 as f32)
                    }
                    (Element::Fp8(format), _) => {
                        let table = Encoding::Fp8(format).values();
                        for (number, dword) in numbers.0.iter_mut().zip(&row[..lanes]) {
                            *number = table[usize::from((dword >> shift) as u8)];
                        }
                    }
                    _ => return None,
                }
            }
            Some(())
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_give_the_bits_that_single_elements_do() {
        let products = [
            (Layout::Replicated, "f32_16x16x16_f16 f32_16x16x16_bf16 i32_16x16x16_iu8 i32_16x16x16_iu4"),
            (Layout::Split, "f32_16x16x16_f16 f32_16x16x16_fp8_bf8 i32_16x16x16_iu8 i32_16x16x32_iu4"),
            (Layout::Mfma, "f32_32x32x8_f16 f32_16x16x32_bf16 f32_32x32x1_2b_f32 f32_16x16x4_4b_f16"),
            (Layout::Mfma, "f32_16x16x4_f32 i32_32x32x16_i8 f32_32x32x16_bf8_fp8 f32_16x16x8_xf32"),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for (layout, name) in products.iter().flat_map(|it| it.1.split(' ').map(|name| (it.0, name))) {
            for turn in 0..8 {
                let lanes = if layout == Layout::Mfma || turn % 2 == 0 { 64 } else { 32 };
                let matrix = Matrix::named(name, layout, lanes, turn % 4 == 0).unwrap();
                // Without this bit of each byte, no float is infinite or a NaN.
                let mask = if name.starts_with('f') { 0xb7b7_b7b7 } else { u32::MAX };
                let [a, b, c] = [(); 3].map(|()| [(); 32].map(|()| [(); 64].map(|()| random.u32(..) & mask)));
                let options = MatrixOptions {
                    neg: if name.starts_with('f') { 0 } else { random.u8(..4) },
                    clamp: random.bool(),
                    high: false,
                    broadcast: if matrix.blocks > 1 {
                        random.u16(..2) | random.u16(..2) << 3 | random.u16(..8) << 7
                    } else {
                        0
                    },
                };
                let mut expected = c;
                matrix.multiply_elements(&a, &b, &mut expected, options);
                for simd in Simd::all() {
                    let mut ours = c;
                    assert!(matrix.multiply_strips(simd, [&a, &b], &mut ours, options), "{name}");
                    assert!(ours == expected, "{name} in {lanes} lanes");
                }
            }
        }
    }
}
