//! Integer arithmetic at any width up to 128 bits. Operands and results are zero-extended.

use swell_ir::{Constant, Flags, IntPred, Intrinsic, Op, Type, low_mask, sign_extend};

/// `None` stands for poison, and for the result of a division that is undefined.
pub fn fold_int_binary(op: Op, flags: Flags, width: u32, a: u128, b: u128) -> Option<u128> {
    let (sa, sb, all) = (sign_extend(a, width), sign_extend(b, width), low_mask(width));
    let overflows = b == all && a == 1 << (width - 1) && matches!(op, Op::SDiv | Op::SRem);
    if op.is_shift() && b >= width.into() || op.is_int_division() && (b == 0 || overflows) {
        return None;
    }
    let unless = |flag: Flags, broken: bool| if broken { flag } else { Flags::empty() };
    let wrapping = |(unsigned, carried): (u128, bool), (signed, overflowed): (i128, bool)| {
        let wraps_signed = overflowed || sign_extend(signed as u128, width) != signed;
        (unsigned, unless(Flags::NUW, carried || unsigned > all) | unless(Flags::NSW, wraps_signed))
    };
    let (result, broken) = match op {
        Op::Add => wrapping(a.overflowing_add(b), sa.overflowing_add(sb)),
        Op::Sub => wrapping(a.overflowing_sub(b), sa.overflowing_sub(sb)),
        Op::Mul => wrapping(a.overflowing_mul(b), sa.overflowing_mul(sb)),
        Op::Shl => wrapping((a << b, a << b >> b != a), (sa << b, sa << b >> b != sa)),
        Op::LShr => (a >> b, unless(Flags::EXACT, a & low_mask(b as u32) != 0)),
        Op::AShr => ((sa >> b) as u128, unless(Flags::EXACT, a & low_mask(b as u32) != 0)),
        Op::UDiv => (a / b, unless(Flags::EXACT, !a.is_multiple_of(b))),
        Op::SDiv => ((sa / sb) as u128, unless(Flags::EXACT, sa % sb != 0)),
        Op::URem => (a % b, Flags::empty()),
        Op::SRem => ((sa % sb) as u128, Flags::empty()),
        Op::And => (a & b, Flags::empty()),
        Op::Or => (a | b, unless(Flags::DISJOINT, a & b != 0)),
        Op::Xor => (a ^ b, Flags::empty()),
        _ => panic!("{op:?} is not an integer operation"),
    };
    (!flags.intersects(broken)).then_some(result & all)
}

pub fn compare_ints(pred: IntPred, width: u32, a: u128, b: u128) -> bool {
    let order = if pred.is_signed() { sign_extend(a, width).cmp(&sign_extend(b, width)) } else { a.cmp(&b) };
    match pred {
        IntPred::Eq => order.is_eq(),
        IntPred::Ne => order.is_ne(),
        IntPred::Ugt | IntPred::Sgt => order.is_gt(),
        IntPred::Uge | IntPred::Sge => order.is_ge(),
        IntPred::Ult | IntPred::Slt => order.is_lt(),
        IntPred::Ule | IntPred::Sle => order.is_le(),
    }
}

pub(super) fn resize(op: Op, flags: Flags, from: u32, to: u32, bits: u128) -> Option<u128> {
    let signed = sign_extend(bits, from);
    let broken = flags.contains(Flags::NNEG) && signed < 0
        || flags.contains(Flags::NUW) && bits > low_mask(to)
        || flags.contains(Flags::NSW) && sign_extend(bits, to) != signed;
    (!broken).then_some(if op == Op::SExt { signed as u128 } else { bits })
}

/// `None` if the intrinsic is not known here, `Some(None)` for poison. `width` is that of the first
/// argument. The result may have stray bits above its width.
pub fn fold_int_intrinsic(intrinsic: Intrinsic, width: u32, args: &[u128]) -> Option<Option<u128>> {
    use Intrinsic::*;
    let arg = |index: usize| args.get(index).copied().unwrap_or(0);
    let (a, b, c, all) = (arg(0), arg(1), arg(2), low_mask(width));
    let (sa, sb, smax) = (sign_extend(a, width), sign_extend(b, width), (all >> 1) as i128);
    let saturated = |value: i128| value.clamp(!smax, smax) as u128;
    let funnel = |left: u32| a.checked_shl(left).unwrap_or(0) | b.checked_shr(width - left).unwrap_or(0);
    let turn = (c % u128::from(width)) as u32;
    let product24 = |signed: bool| {
        let low = |bits: u128| if signed { sign_extend(bits, 24) } else { (bits & 0xff_ffff) as i128 };
        (low(a) * low(b)) as u128
    };
    Some(Some(match intrinsic {
        Abs if b != 0 && sa == !smax => return Some(None),
        Ctlz | Cttz if b != 0 && a == 0 => return Some(None),
        Abs => sa.unsigned_abs(),
        Ctlz => (a.leading_zeros() - (128 - width)).into(),
        Cttz => a.trailing_zeros().min(width).into(),
        Ctpop => a.count_ones().into(),
        Bswap => a.swap_bytes() >> (128 - width),
        Bitreverse => a.reverse_bits() >> (128 - width),
        Fshl => funnel(turn),
        Fshr => funnel(width - turn),
        Smin => sa.min(sb) as u128,
        Smax => sa.max(sb) as u128,
        Umin => a.min(b),
        Umax => a.max(b),
        UaddSat => a.saturating_add(b).min(all),
        UsubSat => a.saturating_sub(b),
        SaddSat => saturated(sa.saturating_add(sb)),
        SsubSat => saturated(sa.saturating_sub(sb)),
        Ucmp => a.cmp(&b) as i128 as u128,
        Scmp => sa.cmp(&sb) as i128 as u128,
        MulU24 | MulI24 => product24(intrinsic == MulI24),
        MulhiU24 | MulhiI24 => product24(intrinsic == MulhiI24) >> 32,
        Alignbyte => (a << 32 | b) >> (8 * (c & 3)),
        Perm => (0..4)
            .map(|byte| permuted_byte((a << 32 | b) as u64, (c >> (8 * byte)) as u8) << (8 * byte))
            .sum(),
        _ => return None,
    }))
}

/// Selectors 0 to 7 pick a byte, 8 to 11 spread the sign of a 16-bit part, 12 is zero.
fn permuted_byte(source: u64, selector: u8) -> u128 {
    u128::from(match selector {
        0..8 => source >> (8 * selector) & 0xff,
        8..12 => (source >> (16 * (selector - 8) + 15) & 1) * 0xff,
        12 => 0,
        _ => 0xff,
    })
}

/// The operation of a `with.overflow` intrinsic, and the flag whose breach it reports.
pub fn overflow_operation(intrinsic: Intrinsic) -> Option<(Op, Flags)> {
    Some(match intrinsic {
        Intrinsic::UaddWithOverflow => (Op::Add, Flags::NUW),
        Intrinsic::SaddWithOverflow => (Op::Add, Flags::NSW),
        Intrinsic::UsubWithOverflow => (Op::Sub, Flags::NUW),
        Intrinsic::SsubWithOverflow => (Op::Sub, Flags::NSW),
        Intrinsic::UmulWithOverflow => (Op::Mul, Flags::NUW),
        Intrinsic::SmulWithOverflow => (Op::Mul, Flags::NSW),
        _ => return None,
    })
}

pub(super) fn with_overflow(intrinsic: Intrinsic, ty: Type, width: u32, args: &[u128]) -> Option<Constant> {
    let (op, flag) = overflow_operation(intrinsic)?;
    let result =
        Constant::from_bits(Type::int(width), fold_int_binary(op, Flags::empty(), width, args[0], args[1])?);
    let overflows = fold_int_binary(op, flag, width, args[0], args[1]).is_none();
    Some(Constant::aggregate(ty, vec![result, Constant::bool(overflows)]))
}
