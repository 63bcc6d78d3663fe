//! Makes instructions that compute what scalar evolution has worked out.

use swell_analysis::{CountedExit, Factor, Factors, Polynomial, Recurrence, Widening};
use swell_ir::{Body, Builder, Flags, IntPred, Intrinsic, Op, Type, Value};

/// The pointer that an address is an offset from, and that offset.
pub(super) fn split_base(body: &Body, address: &Polynomial) -> Option<(Value, Polynomial)> {
    let is_pointer =
        |factors: &Factors| matches!(factors[..], [Factor::Value(value, _)] if body.ty(value).is_ptr());
    let (base, offset) = address.partition(is_pointer);
    match &base.terms[..] {
        [(factors, 1)] if let Factor::Value(pointer, _) = factors[0] => Some((pointer, offset)),
        _ => None,
    }
}

/// An integer that does not depend on the iteration.
pub(super) fn integer(b: &mut Builder, polynomial: &Polynomial) -> Value {
    let ty = Type::int(polynomial.bits);
    let mut sum: Option<Value> = None;
    for (factors, scale) in polynomial.terms.iter().filter(|term| !term.0.is_empty()) {
        let widen = |b: &mut Builder, factor| match factor {
            Factor::Value(value, widening) => b.resize(value, ty, widening == Widening::Signed),
            Factor::Iteration | Factor::Phi => unreachable!("the polynomial is invariant"),
        };
        let first = widen(b, factors[0]);
        let product = factors[1..].iter().fold(first, |product, &factor| {
            let factor = widen(b, factor);
            b.binary(Op::Mul, product, factor)
        });
        sum = Some(match sum {
            Some(sum) if *scale == -1 => b.binary(Op::Sub, sum, product),
            _ => {
                let term = scaled(b, product, *scale);
                sum.map_or(term, |sum| b.binary(Op::Add, sum, term))
            }
        });
    }
    match (sum, polynomial.offset()) {
        (None, offset) => b.int(ty, offset.into()),
        (Some(sum), 0) => sum,
        (Some(sum), offset) => b.binary_int(Op::Add, sum, offset.into()),
    }
}

fn scaled(b: &mut Builder, value: Value, scale: i64) -> Value {
    match scale {
        1 => value,
        2.. if scale.count_ones() == 1 => b.binary_int(Op::Shl, value, scale.trailing_zeros().into()),
        _ => b.binary_int(Op::Mul, value, scale.into()),
    }
}

/// An integer or an address that does not depend on the iteration.
pub(super) fn value(b: &mut Builder, polynomial: &Polynomial) -> Value {
    let Some((base, offset)) = split_base(b.body, polynomial) else { return integer(b, polynomial) };
    if offset.terms.is_empty() {
        return base;
    }
    let offset = integer(b, &offset);
    b.ptr_add(base, offset, Flags::empty())
}

/// How often the back edge is taken before a loop's only exit is.
pub(super) fn count(b: &mut Builder, exit: &CountedExit) -> Value {
    let (ty, step) = (Type::int(exit.start.bits), i128::from(exit.step.abs()));
    let divide = |b: &mut Builder, value| if step == 1 { value } else { b.binary_int(Op::UDiv, value, step) };
    if let Some(count) = exit.constant_count() {
        return b.int(ty, count.into());
    }
    let distance = integer(
        b,
        &exit.distance().plus_constant(-i64::from(exit.pred != IntPred::Ne && !exit.includes_bound())),
    );
    let whole_steps = divide(b, distance);
    if exit.pred == IntPred::Ne {
        return whole_steps;
    }
    let (start, bound) = (integer(b, &exit.start), integer(b, &exit.bound));
    if step == 1 && !exit.includes_bound() {
        let farthest = match (exit.pred.is_signed(), exit.step > 0) {
            (true, true) => Intrinsic::Smax,
            (true, false) => Intrinsic::Smin,
            (false, true) => Intrinsic::Umax,
            (false, false) => Intrinsic::Umin,
        };
        let end = b.intrinsic(farthest, ty, &[start, bound]);
        return if exit.step > 0 { b.binary(Op::Sub, end, start) } else { b.binary(Op::Sub, start, end) };
    }
    let (goes_on, count, zero) =
        (b.icmp(exit.pred, start, bound), b.binary_int(Op::Add, whole_steps, 1), b.int(ty, 0));
    b.select(goes_on, count, zero)
}

/// A recurrence's value in the iteration of this number.
pub(super) fn at_iteration(b: &mut Builder, recurrence: &Recurrence, iteration: Value) -> Value {
    let bits = recurrence.start.bits;
    let iteration = match b.body.as_int(iteration) {
        Some(number) => Polynomial::constant(bits, number as i64),
        None => Polynomial::factor(bits, Factor::Value(iteration, Widening::Unsigned)),
    };
    value(b, &recurrence.start.plus(&recurrence.step.times(&iteration), 1))
}
