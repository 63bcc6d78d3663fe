//! Holds each transfer function against plain arithmetic on members of random sets.

use swell_ir::{Flags, IntPred, Op, low_mask, sign_extend};

use super::KnownBits;

fn contains(known: KnownBits, value: u128) -> bool {
    let signed = sign_extend(value, known.width());
    value & known.zero() == 0
        && !value & known.one() == 0
        && (known.smin()..=known.smax()).contains(&signed)
        && (known.umin()..=known.umax()).contains(&value)
}

/// A few values, often close to each other or to an edge, and what is known of them all.
fn sample(rng: &mut fastrand::Rng, width: u32) -> (Vec<u128>, KnownBits) {
    let base = [0, u128::MAX, 1 << (width - 1), rng.u128(..)][rng.usize(..4)];
    let (spread, shift) = (low_mask(rng.u32(..=width)), rng.u32(..3));
    let member =
        |_| (base.wrapping_add(rng.u128(..) & spread).wrapping_sub(spread / 3) << shift) & low_mask(width);
    let values: Vec<u128> = (0..3).map(member).collect();
    let known = values.iter().map(|&value| KnownBits::constant(width, value)).reduce(KnownBits::or_else);
    (values, known.unwrap())
}

/// The result, and which of `nuw` and `nsw` hold; `None` if it is undefined.
fn evaluate(op: Op, width: u32, a: u128, b: u128) -> Option<(u128, Flags)> {
    let (sa, sb) = (sign_extend(a, width), sign_extend(b, width));
    if op.is_shift() && b >= width.into() || op.is_int_division() && b == 0 {
        return None;
    }
    let (unsigned, signed) = match op {
        Op::Add => (a + b, sa + sb),
        Op::Sub => (a.wrapping_sub(b), sa - sb),
        Op::Mul => (a * b, sa * sb),
        Op::Shl => (a << b, sa << b),
        Op::LShr => (a >> b, 0),
        Op::AShr => ((sa >> b) as u128, 0),
        Op::And => (a & b, 0),
        Op::Or => (a | b, 0),
        Op::Xor => (a ^ b, 0),
        Op::UDiv => (a / b, 0),
        Op::URem => (a % b, 0),
        _ if sign_extend((sa / sb) as u128, width) != sa / sb => return None,
        Op::SDiv => ((sa / sb) as u128, 0),
        _ => ((sa % sb) as u128, 0),
    };
    let result = unsigned & low_mask(width);
    let mut flags = Flags::empty();
    flags.set(Flags::NUW, result == unsigned);
    flags.set(Flags::NSW, sign_extend(result, width) == signed);
    Some((result, flags))
}

#[test]
fn binary_operations_cover_their_results() {
    use Op::*;
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..4000 {
        let width = [1, 3, 4, 8, 32, 64][rng.usize(..6)];
        let ((xs, a), (ys, b)) = (sample(&mut rng, width), sample(&mut rng, width));
        for op in [Add, Sub, Mul, Shl, LShr, AShr, And, Or, Xor, UDiv, URem, SDiv, SRem] {
            for (&x, &y) in xs.iter().zip(&ys) {
                let Some((result, flags)) = evaluate(op, width, x, y) else { continue };
                let promised = flags & Flags::from_bits_truncate(rng.u16(..));
                assert!(
                    contains(a.binary(op, promised, b), result),
                    "{op:?} {promised:?} {x} {y} {a:?} {b:?}"
                );
                assert!(flags.contains(a.no_wrap(op, b)), "{op:?} {x} {y} {a:?} {b:?}");
            }
        }
    }
}

#[test]
fn comparisons_and_casts_cover_their_results() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..4000 {
        let width = [1, 3, 4, 8, 32, 64][rng.usize(..6)];
        let ((xs, a), (ys, b)) = (sample(&mut rng, width), sample(&mut rng, width));
        for (&x, &y) in xs.iter().zip(&ys) {
            let (sx, sy) = (sign_extend(x, width), sign_extend(y, width));
            let outcomes =
                [x == y, x != y, x > y, x >= y, x < y, x <= y, sx > sy, sx >= sy, sx < sy, sx <= sy];
            for (pred, holds) in IntPred::ALL.into_iter().zip(outcomes) {
                assert_ne!(a.compare(pred, b), Some(!holds), "{pred:?} {x} {y}");
                assert!(!holds || contains(a.given(pred, b), x), "{pred:?} {x} {y}");
            }
            let to = rng.u32(1..=70);
            assert!(contains(a.resized(to, false), x & low_mask(to)));
            assert!(contains(a.resized(to, true), sx as u128 & low_mask(to)));
            assert_eq!(sign_extend(x, a.signed_bits()), sx);
        }
    }
}
