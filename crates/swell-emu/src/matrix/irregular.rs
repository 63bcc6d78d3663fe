//! Products whose factors need more than unpacking: sparse ones, and those with a scale for each block.

use swell_isa::{Feature, Target};

use super::{Element, Fragment, Layout, Matrix, MatrixOptions, field};
use crate::alu::MAX_LANES;
use crate::simd::Row;

/// The most columns of a result.
const MAX_SIZE: usize = 32;

/// The elements of a row of A, each with the place in a column of B that it meets.
type Terms = Vec<(usize, f64)>;

/// What a product takes besides its three matrices.
pub(crate) enum Extras {
    None,
    /// Two bits for each element of A say which of four elements of B it meets. `set` picks among the
    /// sets of them that fit a dword.
    Indices {
        dwords: Row,
        set: usize,
    },
    /// Each lane's byte scales a block of A, or of B.
    Scales([[u8; MAX_LANES]; 2]),
}

impl Extras {
    pub const UNSCALED: Extras = Extras::Scales([[127; MAX_LANES]; 2]);
}

impl Matrix {
    /// From the name of an instruction or an intrinsic, from `wmma`, `mfma` or the like on.
    pub fn of(name: &str, target: &Target) -> Option<Matrix> {
        let is_overload = |word: &str| word.starts_with('v');
        let words = name.split(['.', '_']).skip(1).take_while(|word| !is_overload(word));
        let words = words.filter(|&word| word != "scale").map(|word| word.replace("f8f6f4", "fp8"));
        let (lanes, fnuz) = (target.wave_size() as usize, target.has(Feature::FnuzFloats));
        Matrix::named(&words.collect::<Vec<_>>().join("_"), Layout::of(target), lanes, fnuz)
    }

    /// As `multiply`.
    pub fn multiply_with(
        &self,
        inputs: [&Fragment; 2],
        extras: &Extras,
        accumulator: &mut Fragment,
        options: MatrixOptions,
    ) -> u32 {
        let (rows, columns) = match extras {
            Extras::None => return self.multiply(inputs[0], inputs[1], accumulator, options),
            Extras::Indices { dwords, set } => self.sparse_factors(inputs, dwords, *set, options),
            Extras::Scales(scales) => {
                self.multiply_scaled(inputs, scales, accumulator, options);
                return 0;
            }
        };
        // With B by rows, a whole row of results goes through each term at once.
        let mut b = vec![[0.0; MAX_SIZE]; self.depth];
        for (column, values) in columns.iter().enumerate() {
            for (row, &value) in b.iter_mut().zip(values) {
                row[column] = value;
            }
        }
        for (row, terms) in rows.iter().enumerate() {
            let mut sums = [0.0; MAX_SIZE];
            let sums = &mut sums[..self.size];
            for (column, sum) in sums.iter_mut().enumerate() {
                let (lane, bit) = self.result_place(0, row, column, options);
                let old = field(accumulator, lane, bit, self.result.bits());
                *sum = self.number(Element::Plain(self.result), old, options.neg & 4 != 0);
            }
            for &(place, factor) in terms {
                for (sum, value) in sums.iter_mut().zip(&b[place]) {
                    *sum += factor * value;
                }
            }
            for (column, &sum) in sums.iter().enumerate() {
                self.set_result(accumulator, self.result_place(0, row, column, options), sum, options);
            }
        }
        0
    }

    /// The rows of A and the columns of B.
    fn sparse_factors(
        &self,
        inputs: [&Fragment; 2],
        indices: &Row,
        set: usize,
        options: MatrixOptions,
    ) -> (Vec<Terms>, Vec<Vec<f64>>) {
        let (bits, groups) = (self.inputs[0].bits(), self.lanes / self.size);
        let per_b = self.depth / groups;
        let per_a = (per_b / 2).max(32 / bits);
        let element = |which: usize, lane, index: usize| {
            let value = field(inputs[which], lane, index * bits, bits as u32);
            self.number(self.inputs[which], value, options.neg >> which & 1 != 0)
        };
        let term = |row: usize, number: usize| {
            let (group, index) = (number / per_a, number % per_a);
            let lane = row + group * self.size;
            let within = index / 2 * 4 + (indices[lane] >> (2 * (set * per_a + index) % 32) & 3) as usize;
            // In CDNA 4's wide forms, the first halves of all groups' B come before the second halves.
            let place = if self.layout == Layout::Mfma && per_a * bits == 128 {
                let half = 2 * group + within / per_a;
                half % groups * per_b + half / groups * per_a + within % per_a
            } else {
                (group + within / per_b * 2) * per_b + within % per_b
            };
            (place, element(0, lane, index))
        };
        let row = |row| (0..self.depth / 2).map(|number| term(row, number)).collect();
        let column = |column| {
            (0..self.depth).map(|at| element(1, column + at / per_b * self.size, at % per_b)).collect()
        };
        ((0..self.size).map(row).collect(), (0..self.size).map(column).collect())
    }
}
