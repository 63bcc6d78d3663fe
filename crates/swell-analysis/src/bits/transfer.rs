//! What is known of an operation's result, from what is known of its operands.

use swell_ir::{Flags, Intrinsic, Op, low_mask, sign_extend};

use super::KnownBits;

impl KnownBits {
    /// The result of an integer binary operation.
    pub fn binary(self, op: Op, flags: Flags, other: KnownBits) -> KnownBits {
        let (a, b, width) = (self, other, self.width());
        let unknown = KnownBits::unknown(width);
        if width > 64 {
            return unknown;
        }
        match op {
            Op::Add | Op::Sub | Op::Xor if a.is_unknown() && !flags.intersects(Flags::NSW | Flags::NUW) => {
                unknown
            }
            Op::Add => a.sum_bits(b.zero(), b.one(), 0).within(a, op, flags, b),
            Op::Sub => a.sum_bits(b.one(), b.zero(), 1).within(a, op, flags, b),
            Op::Mul => a.product_bits(b).within(a, op, flags, b),
            Op::And => KnownBits::from_bits(width, a.zero() | b.zero(), a.one() & b.one())
                .with_unsigned(0, a.umax().min(b.umax()))
                .with_sign_of(a, b),
            Op::Or => KnownBits::from_bits(width, a.zero() & b.zero(), a.one() | b.one())
                .with_unsigned(a.umin().max(b.umin()), a.umax() + b.umax())
                .with_sign_of(a, b),
            Op::Xor => {
                let known = (a.zero() | a.one()) & (b.zero() | b.one());
                let ones = a.one() ^ b.one();
                KnownBits::from_bits(width, known & !ones, known & ones).with_sign_of(a, b)
            }
            Op::Shl | Op::LShr | Op::AShr if b.umin() >= width.into() => unknown,
            Op::Shl | Op::LShr | Op::AShr => a.shifted(op, flags, b),
            Op::UDiv => unknown.with_unsigned(a.umin() / b.umax().max(1), a.umax() / b.umin().max(1)),
            Op::SDiv if b.smin() > 0 => unknown.with_signed(
                (a.smin() / b.smin()).min(a.smin() / b.smax()),
                (a.smax() / b.smin()).max(a.smax() / b.smax()),
            ),
            Op::SDiv if a.signed_bits() < width => {
                let magnitude = a.smax().max(-a.smin());
                unknown.with_signed(
                    if a.is_non_negative() && b.is_non_negative() { 0 } else { -magnitude },
                    magnitude,
                )
            }
            Op::URem => a.remainder_bits(b).with_unsigned(0, a.umax().min(b.umax().saturating_sub(1))),
            Op::SRem => {
                let limit = (b.smax().max(-b.smin()) - 1).max(0);
                a.remainder_bits(b).with_signed(a.smin().clamp(-limit, 0), a.smax().clamp(0, limit))
            }
            _ => unknown,
        }
    }

    /// The result of `trunc`, `zext` or `sext`.
    pub fn resized(self, width: u32, signed: bool) -> KnownBits {
        let old = self.width();
        if width > 64 || old > 64 {
            return KnownBits::unknown(width);
        }
        let bits = KnownBits::from_bits(width, self.zero(), self.one());
        if width > old && !signed {
            bits.with_unsigned(self.umin(), self.umax())
        } else if self.signed_bits() <= width {
            bits.with_signed(self.smin(), self.smax())
        } else {
            bits
        }
    }

    /// Which of `nuw` and `nsw` are sure to hold for `add`, `sub`, `mul` or `shl`.
    pub fn no_wrap(self, op: Op, other: KnownBits) -> Flags {
        let mut flags = Flags::empty();
        if let Some([signed, unsigned]) = self.exact_bounds(op, other) {
            let all = low_mask(self.width()) as i128;
            flags.set(Flags::NSW, signed.0 >= !(all >> 1) && signed.1 <= all >> 1);
            flags.set(Flags::NUW, unsigned.0 >= 0 && unsigned.1 <= all);
        }
        flags
    }

    /// The bounds of the result at infinite width, for signed and then for unsigned operands.
    #[inline]
    fn exact_bounds(self, op: Op, b: KnownBits) -> Option<[(i128, i128); 2]> {
        let a = self;
        if a.width() > 64 {
            return None;
        }
        let unsigned = |known: KnownBits| (known.umin() as i128, known.umax() as i128);
        let (sa, sb, ua, ub) = ((a.smin(), a.smax()), (b.smin(), b.smax()), unsigned(a), unsigned(b));
        let products = |sb: (i128, i128), ub: (i128, i128)| {
            let corners = [sa.0 * sb.0, sa.0 * sb.1, sa.1 * sb.0, sa.1 * sb.1];
            let times = |x: i128, y: i128| (x as u64 as u128 * (y as u64 as u128)).min(1 << 64) as i128;
            let signed =
                corners.iter().fold((i128::MAX, i128::MIN), |(min, max), &x| (min.min(x), max.max(x)));
            [signed, (times(ua.0, ub.0), times(ua.1, ub.1))]
        };
        Some(match op {
            Op::Add => [(sa.0 + sb.0, sa.1 + sb.1), (ua.0 + ub.0, ua.1 + ub.1)],
            Op::Sub => [(sa.0 - sb.1, sa.1 - sb.0), (ua.0 - ub.1, ua.1 - ub.0)],
            Op::Mul => products(sb, ub),
            Op::Shl => {
                let power = |amount: i128| 1 << amount.min(i128::from(a.width()) - 1);
                let factor = (power(ub.0), power(ub.1));
                products(factor, factor)
            }
            _ => return None,
        })
    }

    /// Adds the interval of `a op b`, where it cannot wrap or has promised not to.
    #[inline]
    fn within(mut self, a: KnownBits, op: Op, flags: Flags, b: KnownBits) -> KnownBits {
        let Some([signed, unsigned]) = a.exact_bounds(op, b) else { return self };
        let all = low_mask(self.width()) as i128;
        if flags.contains(Flags::NSW) || signed.0 >= !(all >> 1) && signed.1 <= all >> 1 {
            self = self.with_signed(signed.0, signed.1);
        }
        if !self.is_non_negative() && (flags.contains(Flags::NUW) || unsigned.0 >= 0 && unsigned.1 <= all) {
            self = self.with_unsigned(unsigned.0.max(0) as u128, unsigned.1.max(0) as u128);
        }
        self
    }

    /// A bit of a sum is known where both operands' are and the carry into it is the same for the
    /// least and the greatest operands.
    #[inline]
    fn sum_bits(self, zero: u128, one: u128, carry: u128) -> KnownBits {
        let least = self.one() + one + carry;
        let open = !(self.zero() | self.one()) | !(zero | one);
        let greatest = self.maybe_one() + (!zero & low_mask(self.width())) + carry;
        let known = !(open | least ^ greatest);
        KnownBits::from_bits(self.width(), known & !least, known & least)
    }

    fn product_bits(self, other: KnownBits) -> KnownBits {
        let known_low = |known: KnownBits| (known.zero() | known.one()).trailing_ones();
        let count = (known_low(self) + other.trailing_zeros()).min(known_low(other) + self.trailing_zeros());
        let (product, known) = (self.one() * other.one(), low_mask(count));
        KnownBits::from_bits(self.width(), known & !product, known & product)
    }

    /// A remainder keeps the dividend's bits below the divisor's lowest.
    fn remainder_bits(self, divisor: KnownBits) -> KnownBits {
        let kept = low_mask(divisor.trailing_zeros());
        KnownBits::from_bits(self.width(), self.zero() & kept, self.one() & kept)
    }

    /// A bitwise operation keeps the sign bits that both operands have.
    #[inline]
    fn with_sign_of(self, a: KnownBits, b: KnownBits) -> KnownBits {
        if self.is_non_negative() {
            return self;
        }
        let limit = 1_i128 << (a.signed_bits().max(b.signed_bits()) - 1);
        self.with_signed(-limit, limit - 1)
    }

    fn shifted(self, op: Op, flags: Flags, amount: KnownBits) -> KnownBits {
        let width = self.width();
        let (least, most) = (amount.umin() as u32, amount.umax().min((width - 1).into()) as u32);
        let bits = match op {
            Op::Shl if least == most => {
                KnownBits::from_bits(width, self.zero() << least | low_mask(least), self.one() << least)
            }
            Op::Shl => KnownBits::from_bits(width, low_mask(self.trailing_zeros() + least), 0),
            _ if least == most => KnownBits::from_bits(width, self.zero() >> least, self.one() >> least),
            _ => KnownBits::unknown(width),
        };
        match op {
            Op::Shl => bits.within(self, op, flags, amount),
            Op::LShr => bits.with_unsigned(self.umin() >> most, self.umax() >> least),
            _ => bits.with_signed(
                (self.smin() >> least).min(self.smin() >> most),
                (self.smax() >> least).max(self.smax() >> most),
            ),
        }
    }

    /// The result of an intrinsic on integers. `arg` is asked only for those that matter.
    pub(super) fn intrinsic(intrinsic: Intrinsic, width: u32, arg: &dyn Fn(usize) -> KnownBits) -> KnownBits {
        use Intrinsic::*;
        let unknown = KnownBits::unknown(width);
        match intrinsic {
            Smin | Smax | Umin | Umax => {
                let (a, b) = (arg(0), arg(1));
                let either = a.or_else(b);
                match intrinsic {
                    Smin => either.with_signed(i128::MIN, a.smax().min(b.smax())),
                    Smax => either.with_signed(a.smin().max(b.smin()), i128::MAX),
                    Umin => either.with_unsigned(0, a.umax().min(b.umax())),
                    _ => either.with_unsigned(a.umin().max(b.umin()), u128::MAX),
                }
            }
            Abs => {
                let a = arg(0);
                let low = KnownBits::from_bits(width, low_mask(a.trailing_zeros()), 0);
                let may_wrap = a.smin() == unknown.smin() && arg(1).as_constant() != Some(1);
                if may_wrap { low } else { low.with_signed(0, a.smax().max(-a.smin())) }
            }
            Ctpop => unknown.with_unsigned(0, arg(0).maybe_one().count_ones().into()),
            Ctlz | Cttz => {
                let a = arg(0);
                let zero_excluded = a.is_non_zero() || arg(1).as_constant() == Some(1);
                let least = if intrinsic == Ctlz { a.leading_zeros() } else { a.trailing_zeros() };
                unknown.with_unsigned(least.into(), (width - u32::from(zero_excluded)).into())
            }
            UsubSat => unknown.with_unsigned(0, arg(0).umax()),
            Ucmp | Scmp => unknown.with_signed(-1, 1),
            MbcntLo | MbcntHi => {
                let count = arg(0).maybe_one().count_ones().min(if intrinsic == MbcntLo { 32 } else { 31 });
                unknown.with_unsigned(0, count.into()).binary(Op::Add, Flags::empty(), arg(1))
            }
            Wavefrontsize => KnownBits::constant(width, 32).or_else(KnownBits::constant(width, 64)),
            Ubfe if width == 32 => unknown.with_unsigned(0, low_mask((arg(2).maybe_one() & 31) as u32)),
            MulU24 | MulI24 => {
                let operand = |index| arg(index).resized(24, false).resized(width, intrinsic == MulI24);
                operand(0).binary(Op::Mul, Flags::empty(), operand(1))
            }
            MulhiU24 => unknown.with_unsigned(0, 0xffff),
            Groupstaticsize => unknown.with_unsigned(0, 1 << 20),
            FrexpExp if width >= 16 => unknown.with_signed(-1074, 1024),
            _ => unknown,
        }
    }

    /// Adds a half-open range that may wrap, as `range` attributes and metadata give it.
    pub fn with_range(self, start: u128, end: u128) -> KnownBits {
        let last = end.wrapping_sub(1) & low_mask(self.width());
        let (min, max) = (sign_extend(start, self.width()), sign_extend(last, self.width()));
        if min <= max { self.with_signed(min, max) } else { self }
    }
}
