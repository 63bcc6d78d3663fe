//! WMMA and MFMA: `D = A * B + C` on matrices that are spread over a wave's registers.
//!
//! Sums are exact to `f64` and rounded once; the hardware's order of accumulation is not published.

mod irregular;
mod strips;

pub(crate) use self::irregular::Extras;
use crate::alu::{MAX_LANES, Type, low_bits};
use crate::float::{F32, F64, Fp8, Rounding};
use crate::narrow;
use crate::simd::Simd;

/// The dwords of an operand, each for all lanes.
pub(crate) type Fragment = [[u32; MAX_LANES]];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// gfx11: each group of 16 lanes holds all of A and B, and a result takes a whole dword.
    Replicated,
    /// gfx12: the groups of 16 lanes share out the inner dimension.
    Split,
    Mfma,
}

#[derive(Clone, Copy)]
enum Element {
    Plain(Type),
    Fp8(Fp8),
}

#[derive(Clone, Copy)]
pub(crate) struct Matrix {
    layout: Layout,
    lanes: usize,
    /// The results are `size` by `size`, each a sum of `depth` products.
    pub size: usize,
    depth: usize,
    pub blocks: usize,
    inputs: [Element; 2],
    result: Type,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct MatrixOptions {
    /// A bit each for A, B and C: an integer input is signed; a float is negated.
    pub neg: u8,
    pub clamp: bool,
    /// gfx11's 16-bit results are in the high halves.
    pub high: bool,
    /// MFMA's `cbsz | abid << 3 | blgp << 7`.
    pub broadcast: u16,
}

impl Matrix {
    /// From the words after `wmma` or `mfma`, as in `f32_32x32x4_2b_f16`.
    pub fn named(name: &str, layout: Layout, lanes: usize, fnuz: bool) -> Option<Matrix> {
        let (result, rest) = name.split_once('_')?;
        let (shape, types) =
            rest.split_at(rest.find(|letter: char| letter != 'x' && !letter.is_ascii_digit())?);
        let (shape, types) = if types.starts_with("f32") && shape.ends_with('x') {
            (&shape[..shape.len() - 1], "f32")
        } else {
            (shape, types)
        };
        let (size, depth): (usize, usize) =
            (shape.split('x').next()?.parse().ok()?, shape.rsplit('x').next()?.parse().ok()?);
        let element = |word: &str| match word {
            "fp8" | "bf8" => {
                Some(Element::Fp8(Fp8 { exponent_bits: if word == "fp8" { 4 } else { 5 }, fnuz }))
            }
            "xf32" => Some(Element::Plain(Type::Float(F32))),
            _ => Type::parse(&word.replace("iu", "u")).map(Element::Plain),
        };
        let elements: Vec<Element> = types.split('_').filter_map(element).collect();
        let inputs = [*elements.first()?, *elements.last()?];
        // With little depth, independent blocks fill the lanes. Each lane holds a dword or two of A.
        let per_lane = match inputs[0].bits() {
            16 if !types.starts_with("bf16") || name.ends_with("1k") => 4,
            bits => 32usize.div_ceil(bits),
        };
        let blocks = if layout == Layout::Mfma { (lanes * per_lane / (size * depth)).max(1) } else { 1 };
        Some(Matrix { layout, lanes, size, depth, blocks, inputs, result: Type::parse(result)? })
    }

    /// Which set of indices a sparse MFMA uses, given its `cbsz | abid << 3`.
    pub fn index_set(broadcast: u16) -> usize {
        if broadcast & 7 == 0 { usize::from(broadcast >> 3 & 3) } else { 0 }
    }

    /// The accumulator that an inline constant stands for, given its value as a dword.
    pub fn splat(&self, constant: u32, dwords: usize) -> Vec<[u32; MAX_LANES]> {
        let is_float = (constant as i32).unsigned_abs() > 64;
        let bits = match self.result {
            Type::Float(format) if is_float => {
                format.narrow(F32.widen(constant.into()), Rounding::NearestEven)
            }
            _ => constant as i32 as u64 & low_bits(self.result.bits()),
        };
        let pair = (0..64).step_by(self.result.bits() as usize).fold(0, |pair, shift| pair | bits << shift);
        (0..dwords).map(|dword| [(pair >> (dword % 2 * 32)) as u32; MAX_LANES]).collect()
    }

    /// Turns `accumulator` from C into D. Gives the bits of each dword that are no part of it.
    pub fn multiply(
        &self,
        a: &Fragment,
        b: &Fragment,
        accumulator: &mut Fragment,
        options: MatrixOptions,
    ) -> u32 {
        if Simd::detect().is_some_and(|simd| self.multiply_strips(simd, [a, b], accumulator, options)) {
            0
        } else {
            self.multiply_elements(a, b, accumulator, options)
        }
    }

    fn multiply_elements(
        &self,
        a: &Fragment,
        b: &Fragment,
        accumulator: &mut Fragment,
        options: MatrixOptions,
    ) -> u32 {
        let (a, b) = (self.unpack(0, a, options), self.unpack(1, b, options));
        let per_lane = a.len() / self.lanes;
        for (block, row, column) in (0..self.blocks * self.size * self.size)
            .map(|index| (index / self.size / self.size, index / self.size % self.size, index % self.size))
        {
            let (lane, bit) = self.result_place(block, row, column, options);
            let mut sum = self.number(
                Element::Plain(self.result),
                field(accumulator, lane, bit, self.result.bits()),
                options.neg & 4 != 0,
            );
            for group in 0..self.depth / per_lane {
                let (a_lane, b_lane) = self.input_lanes(block, [row, column], group, lane, options);
                let pairs = a[a_lane * per_lane..][..per_lane].iter().zip(&b[b_lane * per_lane..]);
                sum =
                    pairs.fold(
                        sum,
                        |sum, (a, b)| if self.result.bits() == 64 { a.mul_add(*b, sum) } else { a * b + sum },
                    );
            }
            self.set_result(accumulator, (lane, bit), sum, options);
        }
        if self.layout == Layout::Replicated && self.result.bits() == 16 {
            0xffff_0000 >> (16 * u32::from(options.high))
        } else {
            0
        }
    }

    fn set_result(
        &self,
        accumulator: &mut Fragment,
        (lane, bit): (usize, usize),
        sum: f64,
        options: MatrixOptions,
    ) {
        let bits = match self.result {
            Type::Float(format) => format.narrow(sum, Rounding::NearestEven),
            _ if options.clamp => sum as i32 as u64,
            _ => sum as i64 as u64,
        };
        narrow::set_field(
            accumulator.iter_mut().map(|row| &mut row[lane]),
            bit,
            self.result.bits() as usize,
            bits,
        );
    }

    /// How many elements of A or B each lane holds.
    fn per_lane(&self, which: usize) -> usize {
        match self.layout {
            Layout::Replicated => self.depth,
            _ => (self.size * self.depth * self.blocks / self.lanes).max(32 / self.inputs[which].bits()),
        }
    }

    /// The elements of A or B, lane by lane.
    fn unpack(&self, which: usize, fragment: &Fragment, options: MatrixOptions) -> Vec<f64> {
        let (element, neg) = (self.inputs[which], options.neg >> which & 1 != 0);
        let (bits, per_lane) = (element.bits(), self.per_lane(which));
        let value = |index: usize| field(fragment, index / per_lane, index % per_lane * bits, bits as u32);
        (0..self.lanes * per_lane).map(|index| self.number(element, value(index), neg)).collect()
    }

    fn number(&self, element: Element, bits: u64, neg: bool) -> f64 {
        match element {
            Element::Fp8(format) => format.widen(bits as u8),
            Element::Plain(Type::Float(format)) => {
                format.widen(if neg { bits ^ format.sign_bit() } else { bits })
            }
            Element::Plain(ty) if neg => Type::Signed(ty.bits()).extend(bits) as f64,
            Element::Plain(ty) => ty.extend(bits) as f64,
        }
    }

    /// The lanes that hold the `group`th part of a row of A and a column of B.
    #[inline(always)]
    fn input_lanes(
        &self,
        block: usize,
        [row, column]: [usize; 2],
        group: usize,
        result_lane: usize,
        options: MatrixOptions,
    ) -> (usize, usize) {
        if self.layout == Layout::Replicated {
            return (result_lane & !15 | row, result_lane);
        }
        let lane = |place: usize, block: usize| {
            place + self.size * (block & (self.blocks - 1) | (self.blocks * group))
        };
        let broadcast = usize::from(options.broadcast);
        let shared = (1 << (broadcast & 7)) - 1;
        let b_lane = lane(column, block);
        let b_lane = match broadcast >> 7 & 7 {
            0 => b_lane,
            pattern @ (1 | 2) => b_lane % 32 + (pattern - 1) * 32,
            3 => (b_lane + 16) % 64,
            pattern => b_lane % 16 + (pattern - 4) * 16,
        };
        (lane(row, block & !shared | broadcast >> 3 & shared), b_lane)
    }

    /// The lane of an element of C and D, and its first bit in that lane.
    #[inline(always)]
    fn result_place(
        &self,
        block: usize,
        row: usize,
        column: usize,
        options: MatrixOptions,
    ) -> (usize, usize) {
        let (groups, bits) = (self.lanes / 16, self.result.bits() as usize);
        match self.layout {
            Layout::Replicated => {
                let (dword, group) = divide(row, groups);
                (group * 16 + column, dword * 32 + usize::from(options.high && bits == 16) * 16)
            }
            Layout::Split if groups == 2 => (row / 8 * 16 + column, row % 8 * bits),
            Layout::Split => ((row / 8 + (row & 4) / 2) * 16 + column, row % 4 * bits),
            Layout::Mfma if self.result == Type::Float(F64) && self.size == 4 => {
                (column + 4 * block + 16 * row, 0)
            }
            Layout::Mfma => {
                let height = if bits == 64 { 1 } else { 4 };
                let (strip, within) = divide(block * self.size + row, height);
                let (turn, group) = divide(strip, divide(self.lanes, self.size).0);
                (group * self.size + column, (turn * height + within) * bits)
            }
        }
    }
}

impl Element {
    fn bits(self) -> usize {
        if let Element::Plain(ty) = self { ty.bits() as usize } else { 8 }
    }
}

/// The quotient and the remainder, for a power of two.
#[inline(always)]
fn divide(number: usize, divisor: usize) -> (usize, usize) {
    (number >> divisor.trailing_zeros(), number & (divisor - 1))
}

fn field(fragment: &Fragment, lane: usize, first_bit: usize, bits: u32) -> u64 {
    narrow::field(|dword| Some(&fragment.get(dword)?[lane]), first_bit, bits as usize)
}
