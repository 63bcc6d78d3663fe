//! The common operations again, on a whole wave at once and in their own types, so that the host's vector
//! instructions do the work.
//!
//! The tables of `integers` and `floats` define every operation, and a test holds these against them. A
//! routine here covers the usual case only: rounding to nearest, no output modifier, no NaN. It names
//! the lanes that it is not sure of, and the instruction then runs the general way.

use crate::simd::{BATCH, Row, Simd, batches, narrow_to_half, spread, widen_half};

pub(crate) type Routine = fn(Simd, &Inputs, &mut [Row; 2]) -> Masks;

pub(crate) struct Inputs<'a> {
    /// The low and high dwords of each source.
    pub sources: [[&'a Row; 2]; 3],
    pub lanes: usize,
    pub flags: u64,
    pub predicate: u8,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Masks {
    pub flags: u64,
    pub unsure: u64,
}

macro_rules! routines {
    ($($names:literal |$($source:ident: $ty:ty),*| $body:expr;)*) => {
        &[$(($names, |simd, inputs, results| simd.run(#[inline(always)] |_| {
            each_lane(inputs.lanes, results, #[inline(always)] |lane| {
                let mut places = 0..;
                $(let $source = <$ty>::fetch(inputs, places.next().unwrap_or(0), lane);)*
                $body
            })
        }))),*]
    };
}

/// By mnemonic, as `Operation::named` takes it. A comparison goes by its type alone.
#[rustfmt::skip]
pub(crate) static ROUTINES: &[(&str, Routine)] = routines! {
    "mov_b32 accvgpr_read_b32 accvgpr_write_b32 accvgpr_mov_b32" |a: u32| a;
    "mov_b16" |a: u16| a;
    "mov_b64" |a: u64| a;
    "cndmask_b32" |a: u32, b: u32, flag: bool| if flag { b } else { a };
    "cndmask_b16" |a: u16, b: u16, flag: bool| if flag { b } else { a };
    "cmp_u16" |a: u16, b: u16, predicate: Predicate| predicate.holds(a, b);
    "cmp_i16" |a: i16, b: i16, predicate: Predicate| predicate.holds(a, b);
    "cmp_u32" |a: u32, b: u32, predicate: Predicate| predicate.holds(a, b);
    "cmp_i32" |a: i32, b: i32, predicate: Predicate| predicate.holds(a, b);
    "cmp_u64" |a: u64, b: u64, predicate: Predicate| predicate.holds(a, b);
    "cmp_i64" |a: i64, b: i64, predicate: Predicate| predicate.holds(a, b);
    "cmp_f16" |a: Half, b: Half, predicate: Predicate| predicate.holds(a.0, b.0);
    "cmp_f32" |a: f32, b: f32, predicate: Predicate| predicate.holds(a, b);
    "cmp_f64" |a: f64, b: f64, predicate: Predicate| predicate.holds(a, b);

    "add_nc_u32 add_nc_i32" |a: u32, b: u32| a.wrapping_add(b);
    "sub_nc_u32 sub_nc_i32" |a: u32, b: u32| a.wrapping_sub(b);
    "subrev_nc_u32" |a: u32, b: u32| b.wrapping_sub(a);
    "add_nc_u16 add_nc_i16 add_u16 add_i16" |a: u16, b: u16| a.wrapping_add(b);
    "sub_nc_u16 sub_nc_i16 sub_u16 sub_i16" |a: u16, b: u16| a.wrapping_sub(b);
    "add_co_u32" |a: u32, b: u32| add_with_carry(a, b, false);
    "add_co_ci_u32" |a: u32, b: u32, carry: bool| add_with_carry(a, b, carry);
    "sub_co_u32" |a: u32, b: u32| subtract_with_borrow(a, b, false);
    "sub_co_ci_u32" |a: u32, b: u32, borrow: bool| subtract_with_borrow(a, b, borrow);
    "add3_u32" |a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c);
    "mul_lo_u16" |a: u16, b: u16| a.wrapping_mul(b);
    "mul_lo_u32" |a: u32, b: u32| a.wrapping_mul(b);
    "mul_hi_u32" |a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32;
    "mul_hi_i32" |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32;
    "mul_u32_u24" |a: u32, b: u32| (a << 8 >> 8).wrapping_mul(b << 8 >> 8);
    "mul_i32_i24" |a: i32, b: i32| (a << 8 >> 8).wrapping_mul(b << 8 >> 8);
    "mad_u32_u24" |a: u32, b: u32, c: u32| (a << 8 >> 8).wrapping_mul(b << 8 >> 8).wrapping_add(c);
    "mad_i32_i24" |a: i32, b: i32, c: i32| (a << 8 >> 8).wrapping_mul(b << 8 >> 8).wrapping_add(c);
    "mad_u64_u32" |a: u32, b: u32, c: u64| { let sum = (u64::from(a) * u64::from(b)).wrapping_add(c); (sum, sum < c) };
    "mad_i64_i32" |a: i32, b: i32, c: i64| signed_sum(i64::from(a) * i64::from(b), c);
    "min_u32" |a: u32, b: u32| a.min(b);
    "max_u32" |a: u32, b: u32| a.max(b);
    "min_i32" |a: i32, b: i32| a.min(b);
    "max_i32" |a: i32, b: i32| a.max(b);
    "dot4_i32_i8 dot4c_i32_i8 dot4_ii_i32" |a: i32, b: i32, c: i32| dot_of_bytes(a, b).wrapping_add(c);

    "not_b32" |a: u32| !a;
    "and_b32" |a: u32, b: u32| a & b;
    "or_b32" |a: u32, b: u32| a | b;
    "xor_b32" |a: u32, b: u32| a ^ b;
    "and_b16" |a: u16, b: u16| a & b;
    "or_b16" |a: u16, b: u16| a | b;
    "or3_b32" |a: u32, b: u32, c: u32| a | b | c;
    "xor3_b32" |a: u32, b: u32, c: u32| a ^ b ^ c;
    "and_or_b32" |a: u32, b: u32, c: u32| a & b | c;
    "xad_u32" |a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c);
    "bfi_b32" |a: u32, b: u32, c: u32| a & b | !a & c;
    "lshlrev_b16" |count: u32, a: u16| a.wrapping_shl(count);
    "lshrrev_b16" |count: u32, a: u16| a.wrapping_shr(count);
    "lshlrev_b32" |count: u32, a: u32| a.wrapping_shl(count);
    "lshrrev_b32" |count: u32, a: u32| a.wrapping_shr(count);
    "ashrrev_i32" |count: u32, a: i32| a.wrapping_shr(count);
    "lshlrev_b64" |count: u32, a: u64| a.wrapping_shl(count);
    "lshrrev_b64" |count: u32, a: u64| a.wrapping_shr(count);
    "ashrrev_i64" |count: u32, a: i64| a.wrapping_shr(count);
    "lshl_add_u32" |a: u32, count: u32, c: u32| a.wrapping_shl(count).wrapping_add(c);
    "lshl_add_u64" |a: u64, count: u32, c: u64| (a << (count & 7)).wrapping_add(c);
    "lshl_or_b32" |a: u32, count: u32, c: u32| a.wrapping_shl(count) | c;
    "add_lshl_u32" |a: u32, b: u32, count: u32| a.wrapping_add(b).wrapping_shl(count);
    "alignbit_b32" |a: u32, b: u32, count: u32| (a << 1).wrapping_shl(!count) | b.wrapping_shr(count);
    "bfe_u32" |a: u32, offset: u32, width: u32| a.wrapping_shr(offset) & !u32::MAX.wrapping_shl(width);
    "bfe_i32" |a: i32, offset: u32, width: u32| signed_field(a.wrapping_shr(offset), width & 31);
    "perm_b32" |a: u32, b: u32, picks: u32| pick(a, b, picks, 0) | pick(a, b, picks, 8) | pick(a, b, picks, 16) | pick(a, b, picks, 24);

    "add_f16" |a: Half, b: Half| Half(a.0 + b.0);
    "sub_f16" |a: Half, b: Half| Half(a.0 - b.0);
    "mul_f16" |a: Half, b: Half| Half(a.0 * b.0);
    "fma_f16 fmac_f16" |a: Half, b: Half, c: Half| Half(sum_to_odd(a.0 * b.0, c.0));
    "add_f32" |a: f32, b: f32| a + b;
    "sub_f32" |a: f32, b: f32| a - b;
    "subrev_f32" |a: f32, b: f32| b - a;
    "mul_f32" |a: f32, b: f32| a * b;
    "fma_f32 fmac_f32 fmaak_f32 fmamk_f32 fma_mix_f32" |a: f32, b: f32, c: f32| a.mul_add(b, c);
    "add_f64" |a: f64, b: f64| a + b;
    "mul_f64" |a: f64, b: f64| a * b;
    "fma_f64 fmac_f64" |a: f64, b: f64, c: f64| a.mul_add(b, c);
    "min_f32" |a: f32, b: f32| -greater(-a, -b);
    "max_f32" |a: f32, b: f32| greater(a, b);
    "max3_f32" |a: f32, b: f32, c: f32| greater(greater(a, b), c);
    "trunc_f32" |a: f32| a.trunc();
    "floor_f32" |a: f32| a.floor();
    "rndne_f32" |a: f32| a.round_ties_even();
    "rcp_f32 rcp_iflag_f32" |a: f32| 1.0 / a;
    "sqrt_f32" |a: f32| a.sqrt();
    "exp_f32" |a: f32| f64::from(a).exp2() as f32;
    "div_scale_f32" |a: f32, b: f32, c: f32| Only(is_moderate(b) & is_moderate(c), a);
    "div_fmas_f32" |a: f32, b: f32, c: f32, scales: bool| Only(!scales, a.mul_add(b, c));
    "div_fixup_f32" |a: f32, b: f32, c: f32| Only(is_moderate(b) & is_moderate(c), a.copysign(b * c));
    "cvt_f32_f16" |a: Half| a.0;
    "cvt_f16_f32" |a: f32| Half(a);
    "cvt_pk_f16_f32" |a: f32, b: f32| [Half(a), Half(b)];
    "cvt_pk_bf16_f32" |a: f32, b: f32| Only((a.is_normal() | (a == 0.0)) & (b.is_normal() | (b == 0.0)), narrow_to_bf16(b) << 16 | narrow_to_bf16(a));
    "pack_b32_f16" |a: Half, b: Half| [a, b];
    "cvt_f32_i32" |a: i32| a as f32;
    "cvt_f32_u32" |a: u32| a as f32;
    "cvt_i32_f32" |a: f32| a as i32;
    "cvt_u32_f32" |a: f32| a as u32;
};

#[inline(always)]
fn narrow_to_bf16(value: f32) -> u32 {
    value.to_bits().wrapping_add(0x7fff + (value.to_bits() >> 16 & 1)) >> 16
}

#[inline(always)]
fn each_lane<T: Answer>(lanes: usize, results: &mut [Row; 2], compute: impl Fn(usize) -> T) -> Masks {
    let mut masks = Masks::default();
    for first in batches(lanes) {
        let (mut low, mut high, mut flags, mut unsure) = ([0; BATCH], [0; BATCH], 0, 0);
        for lane in 0..BATCH {
            let answer = compute(first + lane);
            (low[lane], high[lane]) = (answer.bits() as u32, (answer.bits() >> 32) as u32);
            flags |= u32::from(answer.flag()) << lane;
            unsure |= u32::from(answer.is_unsure()) << lane;
        }
        results[0][first..first + BATCH].copy_from_slice(&low);
        if T::IS_WIDE {
            results[1][first..first + BATCH].copy_from_slice(&high);
        }
        masks.flags |= u64::from(flags) << first;
        masks.unsure |= u64::from(unsure) << first;
    }
    masks
}

/// What a routine can take. A `bool` is the lane's flag.
trait Source {
    fn fetch(inputs: &Inputs, place: usize, lane: usize) -> Self;
}

/// What a routine can give. A `bool` is the lane's flag.
trait Answer: Copy {
    const IS_WIDE: bool = false;

    fn bits(self) -> u64;

    #[inline(always)]
    fn flag(self) -> bool {
        false
    }

    #[inline(always)]
    fn is_unsure(self) -> bool {
        false
    }
}

/// An `f16`. An `f32` has enough digits that a sum or product of two can be rounded twice.
#[derive(Clone, Copy)]
struct Half(f32);

/// An answer that holds only under a condition.
#[derive(Clone, Copy)]
struct Only<T>(bool, T);

#[derive(Clone, Copy)]
struct Predicate(u8);

macro_rules! numbers {
    ($($ty:ty: $from_bits:expr, $to_bits:expr, $is_unsure:expr;)*) => {$(
        impl Source for $ty {
            #[inline(always)]
            fn fetch(inputs: &Inputs, place: usize, lane: usize) -> $ty {
                let [low, high] = inputs.sources[place];
                let high = if Self::IS_WIDE { u64::from(high[lane]) << 32 } else { 0 };
                let convert: fn(u64) -> $ty = $from_bits;
                convert(high | u64::from(low[lane]))
            }
        }

        impl Answer for $ty {
            const IS_WIDE: bool = size_of::<$ty>() == 8;

            #[inline(always)]
            fn bits(self) -> u64 {
                let convert: fn($ty) -> u64 = $to_bits;
                convert(self)
            }

            #[inline(always)]
            fn is_unsure(self) -> bool {
                let test: fn($ty) -> bool = $is_unsure;
                test(self)
            }
        }
    )*};
}

numbers! {
    u16: |bits| bits as u16, u64::from, |_| false;
    i16: |bits| bits as i16, |value| (value as u16).into(), |_| false;
    u32: |bits| bits as u32, u64::from, |_| false;
    i32: |bits| bits as i32, |value| (value as u32).into(), |_| false;
    u64: |bits| bits, |value| value, |_| false;
    i64: |bits| bits as i64, |value| value as u64, |_| false;
    Half: |bits| Half(widen_half(bits as u32)), |value| narrow_to_half(value.0).into(), |value| value.0.is_nan();
    f32: |bits| f32::from_bits(bits as u32), |value| value.to_bits().into(), f32::is_nan;
    f64: f64::from_bits, f64::to_bits, f64::is_nan;
}

impl Source for bool {
    #[inline(always)]
    fn fetch(inputs: &Inputs, _: usize, lane: usize) -> bool {
        spread(inputs.flags, lane) != 0
    }
}

impl Source for Predicate {
    #[inline(always)]
    fn fetch(inputs: &Inputs, _: usize, _: usize) -> Predicate {
        Predicate(inputs.predicate)
    }
}

impl Predicate {
    #[inline(always)]
    fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        let counts = |outcome: u8| self.0 & outcome != 0;
        less & counts(1) | equal & counts(2) | greater & counts(4) | !(less | equal | greater) & counts(8)
    }
}

impl Answer for bool {
    #[inline(always)]
    fn bits(self) -> u64 {
        0
    }

    #[inline(always)]
    fn flag(self) -> bool {
        self
    }
}

impl<T: Answer> Answer for (T, bool) {
    const IS_WIDE: bool = T::IS_WIDE;

    #[inline(always)]
    fn bits(self) -> u64 {
        self.0.bits()
    }

    #[inline(always)]
    fn flag(self) -> bool {
        self.1
    }
}

impl Answer for [Half; 2] {
    #[inline(always)]
    fn bits(self) -> u64 {
        self[1].bits() << 16 | self[0].bits()
    }

    #[inline(always)]
    fn is_unsure(self) -> bool {
        self[0].is_unsure() | self[1].is_unsure()
    }
}

impl<T: Answer> Answer for Only<T> {
    #[inline(always)]
    fn bits(self) -> u64 {
        self.1.bits()
    }

    #[inline(always)]
    fn is_unsure(self) -> bool {
        !self.0 | self.1.is_unsure()
    }
}

#[inline(always)]
fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (a & b | (a | b) & !sum) >> 31 != 0)
}

#[inline(always)]
fn subtract_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    let (difference, carry) = add_with_carry(a, !b, !borrow);
    (difference, !carry)
}

/// The flag is the sign of the sum in 65 bits.
#[inline(always)]
fn signed_sum(a: i64, b: i64) -> (i64, bool) {
    let sum = a.wrapping_add(b);
    (sum, a & b | (a ^ b) & sum < 0)
}

#[inline(always)]
fn signed_field(value: i32, width: u32) -> i32 {
    if width == 0 { 0 } else { value.wrapping_shl(32 - width).wrapping_shr(32 - width) }
}

#[inline(always)]
fn dot_of_bytes(a: i32, b: i32) -> i32 {
    let product = |shift: u32| (a << shift >> 24) * (b << shift >> 24);
    product(0) + product(8) + product(16) + product(24)
}

/// The byte of `v_perm_b32`'s result that starts at bit `shift`.
#[inline(always)]
fn pick(high: u32, low: u32, picks: u32, shift: u32) -> u32 {
    let pick = picks >> shift & 0xff;
    let byte = if pick & 4 == 0 { low } else { high } >> (pick % 4 * 8);
    let sign = (if pick & 2 == 0 { low } else { high } << (!pick % 2 * 16)) as i32 >> 31;
    let other = if pick < 12 { sign as u32 } else { u32::from(pick > 12) * 0xff };
    (if pick < 8 { byte } else { other } & 0xff) << shift
}

/// The greater, where +0 is above -0. A NaN if either is one.
#[inline(always)]
fn greater(a: f32, b: f32) -> f32 {
    let unequal = if a > b { a } else { b };
    let ordered = if a == b { f32::from_bits(a.to_bits() & b.to_bits()) } else { unequal };
    if a.is_nan() { a } else { ordered }
}

/// Whether a division needs no scaling or fixing for this operand.
#[inline(always)]
fn is_moderate(value: f32) -> bool {
    (value.abs() > 1e-12) & (value.abs() < 1e12)
}

/// The sum, with its last bit set if it is not exact, so that it can be rounded again.
#[inline(always)]
fn sum_to_odd(a: f32, b: f32) -> f32 {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    let towards_zero = sum.to_bits().wrapping_sub((error.to_bits() ^ sum.to_bits()) >> 31);
    if error.abs() > 0.0 { f32::from_bits(towards_zero | 1) } else { sum }
}
