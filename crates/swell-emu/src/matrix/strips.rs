//! Matrix products with 32-bit results, sixteen columns at a time.
//!
//! In every layout, the sixteen results of such a strip are one dword of neighbouring lanes, and their
//! columns of B are in neighbouring lanes too. The sums are those of `Matrix::multiply`, in its order.

use std::cell::RefCell;
use std::sync::LazyLock;

use super::{Element, Fragment, Layout, Matrix, MatrixOptions};
use crate::alu::{MAX_LANES, Type};
use crate::float::{BF16, F16, F32, Fp8};
use crate::simd::{Row, Simd, widen_half};

const STRIP: usize = 16;
const MAX_PER_LANE: usize = 32;

/// An element of A or B for each lane.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Numbers([f64; MAX_LANES]);

thread_local! {
    static UNPACKED: RefCell<Vec<Numbers>> = RefCell::new(vec![Numbers([0.0; MAX_LANES]); 2 * MAX_PER_LANE]);
}

impl Matrix {
    /// False if the product is not of this kind, and then nothing has changed.
    pub(super) fn multiply_strips(
        &self,
        inputs: [&Fragment; 2],
        accumulator: &mut Fragment,
        options: MatrixOptions,
    ) -> bool {
        let per_lane = self.per_lane(0);
        let fits = self.size >= STRIP && self.result.bits() == 32 && per_lane <= MAX_PER_LANE;
        let Some(simd) = Simd::detect().filter(|_| fits && options.neg & 4 == 0) else { return false };
        UNPACKED.with_borrow_mut(|unpacked| {
            let (a, b) = unpacked[..2 * per_lane].split_at_mut(per_lane);
            let unpacks = |which: usize, numbers: &mut [Numbers]| {
                let neg = options.neg >> which & 1 != 0;
                unpack(simd, self.inputs[which], neg, inputs[which], self.lanes, numbers).is_some()
            };
            let is_known = unpacks(0, a) && unpacks(1, b);
            if is_known {
                simd.run(
                    #[inline(always)]
                    || self.accumulate(a, b, accumulator, options),
                );
            }
            is_known
        })
    }

    #[inline(always)]
    fn accumulate(&self, a: &[Numbers], b: &[Numbers], accumulator: &mut Fragment, options: MatrixOptions) {
        let groups = self.depth / a.len();
        // Two rows share their lanes of B, and keep twice as many sums in flight.
        let apart = if self.layout == Layout::Replicated { self.lanes / STRIP } else { 1 };
        for block in 0..self.blocks {
            for row in (0..self.size).filter(|row| row & apart == 0) {
                let (first_lane, bit) = self.result_place(block, row, 0, options);
                let [upper, lower] = accumulator[bit / 32..].first_chunk_mut().expect("rows come in pairs");
                for column in (0..self.size).step_by(STRIP) {
                    let lane = first_lane + column;
                    let upper = upper[lane..].first_chunk_mut().expect("a strip is in the wave");
                    let lower = lower[lane..].first_chunk_mut().expect("a strip is in the wave");
                    let (mut upper_sums, mut lower_sums) = (self.widen_strip(upper), self.widen_strip(lower));
                    for group in 0..groups {
                        let (a_lane, b_lane) = self.input_lanes(block, [row, column], group, lane, options);
                        for (a, b) in a.iter().zip(b) {
                            let columns = b.0[b_lane..].first_chunk().expect("a strip is in the wave");
                            add_product(&mut upper_sums, a.0[a_lane], columns);
                            add_product(&mut lower_sums, a.0[a_lane + apart], columns);
                        }
                    }
                    self.narrow_strip(&upper_sums, upper, options.clamp);
                    self.narrow_strip(&lower_sums, lower, options.clamp);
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
fn convert<T: Copy, U>(from: &[T], to: &mut [U], conversion: impl Fn(T) -> U) {
    for (to, &from) in to.iter_mut().zip(from) {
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
        || {
            for (index, numbers) in numbers.iter_mut().enumerate() {
                let row: &Row = fragment.get(index * bits / 32)?;
                let (from, to, shift) = (&row[..lanes], &mut numbers.0[..lanes], index * bits % 32);
                let (above, unused) = (32usize.checked_sub(shift + bits)?, 32 - bits);
                match (element, neg) {
                    (Element::Plain(Type::Float(F16)), false) => {
                        convert(from, to, |dword| widen_half(dword >> shift).into())
                    }
                    (Element::Plain(Type::Float(BF16 | F32)), false) => {
                        convert(from, to, |dword| f32::from_bits(dword >> shift << unused).into())
                    }
                    (Element::Plain(Type::Unsigned(_)), true) | (Element::Plain(Type::Signed(_)), _) => {
                        convert(from, to, |dword| ((dword << above) as i32 >> unused).into())
                    }
                    (Element::Plain(Type::Unsigned(_)), false) => {
                        convert(from, to, |dword| ((dword << above >> unused) as i32).into())
                    }
                    (Element::Fp8(format), _) => {
                        let table = fp8_table(format);
                        convert(from, to, |dword| table[usize::from((dword >> shift) as u8)]);
                    }
                    _ => return None,
                }
            }
            Some(())
        },
    )
}

fn fp8_table(format: Fp8) -> &'static [f64; 256] {
    static TABLES: LazyLock<[[[f64; 256]; 2]; 2]> = LazyLock::new(|| {
        let table = |format: Fp8| std::array::from_fn(|byte| format.widen(byte as u8));
        [4, 5].map(|exponent_bits| [false, true].map(|fnuz| table(Fp8 { exponent_bits, fnuz })))
    });
    &TABLES[format.exponent_bits as usize - 4][usize::from(format.fnuz)]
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
                let (mut ours, mut expected) = (c, c);
                matrix.multiply_elements(&a, &b, &mut expected, options);
                if Simd::detect().is_some() {
                    assert!(matrix.multiply_strips([&a, &b], &mut ours, options), "{name}");
                    assert!(ours == expected, "{name} in {lanes} lanes");
                }
            }
        }
    }
}
