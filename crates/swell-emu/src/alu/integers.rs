//! The integer and bitwise operations, vector and scalar.

use super::{Env, Row, Type, low_bits, outcome};

#[rustfmt::skip]
pub(super) const ROWS: &[Row<i64>] = &[
    ("mov movk movrels movreld movrelsd movrelsd_2 cvt sext accvgpr_read accvgpr_write accvgpr_mov", "d:s", |_, a, _, _| a),
    ("cndmask", "d:ss", |e, a, b, _| if e.flag { b } else { a }),
    ("cselect cmov cmovk", "d:ss", |e, a, b, _| if e.flag { a } else { b }),
    ("cmp", "-:ss", |e, a, b, _| outcome(Some(e.order(a, b))) as i64),

    ("add add_nc add_co addk", "d:ss", |e, a, b, _| e.carry(a.wrapping_add(b))),
    ("sub sub_nc sub_co", "d:ss", |e, a, b, _| e.carry(a.wrapping_sub(b))),
    ("subrev subrev_nc subrev_co", "d:ss", |e, a, b, _| e.carry(b - a)),
    ("add_co_ci addc", "d:ss", |e, a, b, _| e.carry(a + b + i64::from(e.flag))),
    ("sub_co_ci subb", "d:ss", |e, a, b, _| e.carry(a - b - i64::from(e.flag))),
    ("subrev_co_ci", "d:ss", |e, a, b, _| e.carry(b - a - i64::from(e.flag))),
    ("add3", "d:sss", |_, a, b, c| a + b + c),
    ("abs", "d:s", |_, a, _, _| a.abs()),
    ("absdiff", "d:ss", |_, a, b, _| i64::from((a - b) as i32).abs()),
    ("mul mul_lo mulk", "d:ss", |_, a, b, _| a.wrapping_mul(b)),
    ("mul_hi", "d:ss", |_, a, b, _| a.wrapping_mul(b) >> 32),
    ("mad mad_legacy", "d:ssd", |_, a, b, c| a * b + c),
    ("mad_u64_u32", "d:ssd", |e, a, b, c| e.bit_64(i128::from(a) * i128::from(b) + i128::from(c as u64))),
    ("mad_i64_i32", "d:ssd", |e, a, b, c| e.bit_64(i128::from(a) * i128::from(b) + i128::from(c))),

    ("min", "d:ss", |e, a, b, _| e.pick(a < b, a, b)),
    ("max", "d:ss", |e, a, b, _| e.pick(a > b, a, b)),
    ("min3", "d:sss", |_, a, b, c| a.min(b).min(c)),
    ("max3", "d:sss", |_, a, b, c| a.max(b).max(c)),
    ("med3", "d:sss", |_, a, b, c| a.min(b).max(a.max(b).min(c))),
    ("minmax", "d:sss", |_, a, b, c| a.min(b).max(c)),
    ("maxmin", "d:sss", |_, a, b, c| a.max(b).min(c)),

    ("not", "d:s", |_, a, _, _| !a),
    ("and", "d:ss", |_, a, b, _| a & b),
    ("or", "d:ss", |_, a, b, _| a | b),
    ("xor", "d:ss", |_, a, b, _| a ^ b),
    ("nand", "d:ss", |_, a, b, _| !(a & b)),
    ("nor", "d:ss", |_, a, b, _| !(a | b)),
    ("xnor", "d:ss", |_, a, b, _| !(a ^ b)),
    ("and_not0", "d:ss", |_, a, b, _| !a & b),
    ("and_not1", "d:ss", |_, a, b, _| a & !b),
    ("or_not0", "d:ss", |_, a, b, _| !a | b),
    ("or_not1", "d:ss", |_, a, b, _| a | !b),
    ("or3", "d:sss", |_, a, b, c| a | b | c),
    ("xor3", "d:sss", |_, a, b, c| a ^ b ^ c),
    ("and_or", "d:sss", |_, a, b, c| a & b | c),
    ("xad", "d:sss", |_, a, b, c| (a ^ b) + c),
    ("bfi", "d:sss", |_, a, b, c| a & b | !a & c),

    ("lshl", "d:sw", |e, a, b, _| a << e.shift(b)),
    ("lshr", "d:sw", |e, a, b, _| (a as u64 >> e.shift(b)) as i64),
    ("ashr", "d:sw", |e, a, b, _| a >> e.shift(b)),
    ("lshlrev", "d:es", |e, a, b, _| b << e.shift(a)),
    ("lshrrev", "d:es", |e, a, b, _| (b as u64 >> e.shift(a)) as i64),
    ("ashrrev", "d:es", |e, a, b, _| b >> e.shift(a)),
    ("lshl_add_u64", "d:sws", |_, a, b, c| (a << (b & 7)).wrapping_add(c)),
    ("lshl_add", "d:sss", |e, a, b, c| (a << e.shift(b)).wrapping_add(c)),
    ("lshl_or", "d:sss", |e, a, b, c| a << e.shift(b) | c),
    ("add_lshl", "d:sss", |e, a, b, c| (a + b) << e.shift(c)),
    ("lshl1_add", "d:ss", |e, a, b, _| e.carry((a << 1) + b)),
    ("lshl2_add", "d:ss", |e, a, b, _| e.carry((a << 2) + b)),
    ("lshl3_add", "d:ss", |e, a, b, _| e.carry((a << 3) + b)),
    ("lshl4_add", "d:ss", |e, a, b, _| e.carry((a << 4) + b)),
    ("alignbit", "d:sss", |_, a, b, c| (a << 32 | b) >> (c & 31)),
    ("alignbyte", "d:sss", |_, a, b, c| (a << 32 | b) >> ((c & 3) * 8)),
    ("perm", "d:sss", |_, a, b, c| gather(8, |shift| permuted_byte(a << 32 | b, c >> shift & 0xff))),

    ("bfe", "d:sww", |e, a, b, c| e.field(a, b, c & 31)),
    ("scalar_bfe", "d:sw", |e, a, b, _| e.field(a, b, b >> 16 & 0x7f)),
    ("bfm", "d:ww", |e, a, b, _| (low_bits(e.shift(a)) << e.shift(b)) as i64),
    ("bfrev brev", "d:s", |e, a, _, _| a.reverse_bits() >> (64 - e.source.bits())),
    ("bcnt", "d:ss", |_, a, b, _| i64::from(a.count_ones()) + b),
    ("bcnt1", "d:s", |_, a, _, _| a.count_ones().into()),
    ("bcnt0", "d:s", |e, a, _, _| (e.source.bits() - a.count_ones()).into()),
    ("mbcnt_lo", "d:ss", |e, a, b, _| i64::from((a as u64 & low_bits(e.lane as u32)).count_ones()) + b),
    ("mbcnt_hi", "d:ss", |e, a, b, _| i64::from(((a as u64) << 32 & low_bits(e.lane as u32)).count_ones()) + b),
    ("clz", "d:s", |e, a, _, _| e.leading_zeros(a)),
    ("cls", "d:s", |e, a, _, _| e.leading_zeros(a ^ a >> 63)),
    ("ctz", "d:s", |_, a, _, _| if a == 0 { -1 } else { a.trailing_zeros().into() }),
    ("ff0", "d:s", |e, a, _, _| if a.trailing_ones() >= e.source.bits() { -1 } else { a.trailing_ones().into() }),
    ("bitset0", "d:wd", |e, a, b, _| b & !(1 << e.shift(a))),
    ("bitset1", "d:wd", |e, a, b, _| b | 1 << e.shift(a)),
    ("bitcmp0", "-:sw", |e, a, b, _| e.pick(a >> e.shift(b) & 1 == 0, 0, 0)),
    ("bitcmp1", "-:sw", |e, a, b, _| e.pick(a >> e.shift(b) & 1 == 1, 0, 0)),
    ("bitreplicate", "d:s", |_, a, _, _| (0..32).fold(0, |all, bit| all | ((a >> bit & 1) * 3) << (bit * 2))),
    ("quadmask", "d:s", |_, a, _, _| (0..16).fold(0, |all, quad| all | any_in_quad(a, quad) << quad)),
    ("wqm", "d:s", |_, a, _, _| (0..16).fold(0, |all, quad| all | (any_in_quad(a, quad) * 15) << (quad * 4))),

    ("pack_ll", "d:ww", |_, a, b, _| b << 16 | a & 0xffff),
    ("pack_lh", "d:ww", |_, a, b, _| b & !0xffff | a & 0xffff),
    ("pack_hl", "d:ww", |_, a, b, _| b << 16 | a >> 16),
    ("pack_hh", "d:ww", |_, a, b, _| b & !0xffff | a >> 16),
    ("cvt_pk", "p:ss", |_, a, _, _| a),
    ("ashr_pk_i8_i32", "w:ssw", |_, a, b, c| (a >> (c & 31)).clamp(-128, 127) & 0xff | ((b >> (c & 31)).clamp(-128, 127) & 0xff) << 8),
    ("ashr_pk_u8_i32", "w:ssw", |_, a, b, c| (a >> (c & 31)).clamp(0, 255) | (b >> (c & 31)).clamp(0, 255) << 8),
    ("prng", "d:s", |_, a, _, _| (a << 1) ^ ((a >> 31) * 197)),
    ("bitop3", "d:sss", |e, a, b, c| gather(1, |at| i64::from(e.immediate) >> ((a >> at & 1) * 4 + (b >> at & 1) * 2 + (c >> at & 1)) & 1)),
    ("sat_pk", "s:w", |_, a, _, _| i64::from((a as i16).clamp(0, 255)) | i64::from(((a >> 16) as i16).clamp(0, 255)) << 8),

    ("lerp", "w:www", |_, a, b, c| gather(8, |at| ((a >> at & 0xff) + (b >> at & 0xff) + (c >> at & 1)) >> 1)),
    ("sad_u8", "w:www", |_, a, b, c| differences(8, a, b, false) + c),
    ("sad_hi_u8", "w:www", |_, a, b, c| (differences(8, a, b, false) << 16) + c),
    ("sad_u16", "w:www", |_, a, b, c| differences(16, a, b, false) + c),
    ("sad_u32", "w:www", |_, a, b, c| (a - b).abs() + c),
    ("msad_u8", "w:www", |_, a, b, c| differences(8, a, b, true) + c),
    ("qsad_pk", "q:qwq", |_, a, b, c| sliding_differences(a, b, c, false)),
    ("mqsad_pk", "q:qwq", |_, a, b, c| sliding_differences(a, b, c, true)),
    ("dot2_i32_i16 dot2c_i32_i16", "d:wwd", |_, a, b, c| dot(a, Type::Signed(16), b, Type::Signed(16)) + c),
    ("dot2_u32_u16", "d:wwd", |_, a, b, c| dot(a, Type::Unsigned(16), b, Type::Unsigned(16)) + c),
    ("dot4_i32_i8 dot4c_i32_i8 dot4_ii", "d:wwd", |_, a, b, c| dot(a, Type::Signed(8), b, Type::Signed(8)) + c),
    ("dot4_u32_u8 dot4_uu", "d:wwd", |_, a, b, c| dot(a, Type::Unsigned(8), b, Type::Unsigned(8)) + c),
    ("dot4_iu", "d:wwd", |_, a, b, c| dot(a, Type::Signed(8), b, Type::Unsigned(8)) + c),
    ("dot4_ui", "d:wwd", |_, a, b, c| dot(a, Type::Unsigned(8), b, Type::Signed(8)) + c),
    ("dot8_i32_i4 dot8c_i32_i4 dot8_ii", "d:wwd", |_, a, b, c| dot(a, Type::Signed(4), b, Type::Signed(4)) + c),
    ("dot8_u32_u4 dot8_uu", "d:wwd", |_, a, b, c| dot(a, Type::Unsigned(4), b, Type::Unsigned(4)) + c),
    ("dot8_iu", "d:wwd", |_, a, b, c| dot(a, Type::Signed(4), b, Type::Unsigned(4)) + c),
    ("dot8_ui", "d:wwd", |_, a, b, c| dot(a, Type::Unsigned(4), b, Type::Signed(4)) + c),
];

impl Env {
    /// Flags a result that its type cannot hold: a carry, a borrow or a signed overflow.
    fn carry(&mut self, value: i64) -> i64 {
        self.flag = self.result.extend(value as u64) != value;
        value
    }

    fn bit_64(&mut self, value: i128) -> i64 {
        self.flag = value >> 64 & 1 != 0;
        value as i64
    }

    fn pick(&mut self, first: bool, a: i64, b: i64) -> i64 {
        self.flag = first;
        if first { a } else { b }
    }

    fn order(&self, a: i64, b: i64) -> std::cmp::Ordering {
        if matches!(self.source, Type::Signed(_)) { a.cmp(&b) } else { (a as u64).cmp(&(b as u64)) }
    }

    fn shift(&self, count: i64) -> u32 {
        count as u32 & (self.result.bits().min(64) - 1)
    }

    fn field(&self, value: i64, offset: i64, width: i64) -> i64 {
        let (offset, width) = (self.shift(offset), width.min(64) as u32);
        match self.result {
            _ if width == 0 => 0,
            Type::Signed(_) => Type::Signed(width).extend((value >> offset) as u64),
            _ => Type::Unsigned(width).extend(value as u64 >> offset),
        }
    }

    fn leading_zeros(&self, value: i64) -> i64 {
        if value == 0 { -1 } else { (value.leading_zeros() + self.source.bits() - 64).into() }
    }
}

/// A dword made of fields of `bits` bits, each computed from its position.
fn gather(bits: usize, field: impl Fn(usize) -> i64) -> i64 {
    (0..32).step_by(bits).fold(0, |all, shift| all | field(shift) << shift)
}

fn permuted_byte(bytes: i64, selector: i64) -> i64 {
    match selector {
        0..8 => bytes >> (selector * 8) & 0xff,
        8..12 => (bytes >> ((selector - 8) * 16 + 15) & 1) * 0xff,
        12 => 0,
        _ => 0xff,
    }
}

fn any_in_quad(bits: i64, quad: i64) -> i64 {
    (bits >> (quad * 4) & 15 != 0).into()
}

fn fields(value: i64, ty: Type) -> impl Iterator<Item = i64> {
    (0..32).step_by(ty.bits() as usize).map(move |shift| ty.extend(value as u64 >> shift))
}

/// The sum of absolute differences; when `masked`, zero fields of `b` are left out.
fn differences(bits: u32, a: i64, b: i64, masked: bool) -> i64 {
    let pairs = fields(a, Type::Unsigned(bits)).zip(fields(b, Type::Unsigned(bits)));
    pairs.filter(|&(_, b)| !masked || b != 0).map(|(a, b)| (a - b).abs()).sum()
}

fn sliding_differences(a: i64, b: i64, sums: i64, masked: bool) -> i64 {
    let sum =
        |place: i64| (differences(8, a >> (place * 8), b, masked) + (sums >> (place * 16) & 0xffff)) & 0xffff;
    (0..4).fold(0, |all, place| all | sum(place) << (place * 16))
}

fn dot(a: i64, a_type: Type, b: i64, b_type: Type) -> i64 {
    fields(a, a_type).zip(fields(b, b_type)).map(|(a, b)| a * b).sum()
}
