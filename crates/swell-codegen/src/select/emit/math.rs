//! Division, square roots, exponentials and logarithms.
//!
//! The hardware's `rcp`, `sqrt`, `exp` and `log` are good to one unit in the last place, and in single
//! precision they flush denormals whatever the mode. These routines scale around that and refine.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

use smallvec::smallvec;
use swell_ir::FloatPred::*;
use swell_isa::Opcode::*;
use swell_isa::{Modifiers, Reg};

use super::Precision::{self, Double, Half, Single};
use super::{Denormals, Emitter, Extra, Kind, Val};
use crate::mir::Operand;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accuracy {
    /// Correctly rounded for division and roots; about one unit in the last place for the others.
    Full,
    /// 2.5 units for division and one for roots, over the whole range.
    Relaxed,
    /// `afn`: whatever the hardware gives.
    Approximate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Two,
    E,
    Ten,
}

/// The classes +0, -0 and +infinity, which are their own square roots.
const ROOT_IS_ITSELF: u32 = 0x260;

/// A constant as the sum of two floats.
fn in_two_parts(value: f64) -> (Val, Val) {
    (Val::f32(value as f32), Val::f32((value - f64::from(value as f32)) as f32))
}

impl Emitter<'_> {
    pub fn rcp(&self, precision: Precision, value: Val) -> Val {
        self.float(precision, [V_RCP_F16, V_RCP_F32, V_RCP_F64], &[value])
    }

    /// `c - a * b`, rounded once.
    fn residual(&self, precision: Precision, a: Val, b: Val, c: Val) -> Val {
        self.fma(precision, a.negated(precision), b, c)
    }

    pub fn fdiv(&self, precision: Precision, accuracy: Accuracy, a: Val, b: Val) -> Val {
        let times = |value| match a {
            _ if a == precision.constant(1.0) => value,
            _ if a == precision.constant(-1.0) => Val::negated(value, precision),
            _ => self.fmul(precision, a, value),
        };
        let is_reciprocal = a.magnitude(precision) == precision.constant(1.0);
        match (precision, accuracy) {
            (Double, Accuracy::Approximate) => self.refine_quotient(Double, a, b).0,
            (_, Accuracy::Approximate) => times(self.rcp(precision, b)),
            (Half, _) => {
                let (wide_a, wide_b) = (self.widen_half(a), self.widen_half(b));
                let reciprocal = self.rcp(Single, wide_b);
                let estimate = self.fmul(Single, wide_a, reciprocal);
                // Exact ties come out exactly, and no other quotient of halves is this near to one.
                let quotient =
                    self.fma(Single, self.residual(Single, wide_b, estimate, wide_a), reciprocal, estimate);
                self.op(V_DIV_FIXUP_F16, &[self.op(V_CVT_F16_F32, &[quotient]), b, a])
            }
            (Single, Accuracy::Relaxed) if self.flushes_f32() && is_reciprocal => times(self.rcp(Single, b)),
            (Single, Accuracy::Relaxed) if self.flushes_f32() => {
                let huge = self.fcompare(Single, Ogt, b.magnitude(Single), Val::f32(2_f32.powi(96)));
                let scale = self.select(huge, Val::f32(2_f32.powi(-32)), Val::f32(1.0));
                self.fmul(Single, scale, times(self.rcp(Single, self.fmul(Single, b, scale))))
            }
            (Single, Accuracy::Relaxed) => {
                let reciprocal = self.rcp(Single, self.significand(Single, b));
                if is_reciprocal {
                    return self.ldexp(
                        Single,
                        times(reciprocal),
                        self.sub(Val::ZERO, self.exponent(Single, b)),
                    );
                }
                self.rescaled(self.fmul(Single, self.significand(Single, a), reciprocal), a, b)
            }
            // `v_div_scale` leaves residuals that are denormal; those of significands never are.
            (Single, Accuracy::Full) if self.flushes_f32() && !self.rounds_dynamically() => {
                let (top, bottom) = (self.significand(Single, a), self.significand(Single, b));
                let (estimate, reciprocal) = self.refine_quotient(Single, top, bottom);
                let quotient =
                    self.fma(Single, self.residual(Single, bottom, estimate, top), reciprocal, estimate);
                self.op(V_DIV_FIXUP_F32, &[self.rescaled(quotient, a, b), b, a])
            }
            _ => self.scaled_division(precision, a, b),
        }
    }

    /// A quotient of significands, times the quotient of their powers of two.
    fn rescaled(&self, quotient: Val, a: Val, b: Val) -> Val {
        self.ldexp(Single, quotient, self.sub(self.exponent(Single, a), self.exponent(Single, b)))
    }

    /// The reciprocal, to nearly full precision. The hardware gives a double only half of its bits.
    fn refine_reciprocal(&self, precision: Precision, b: Val) -> Val {
        (0..if precision == Double { 2 } else { 1 }).fold(self.rcp(precision, b), |reciprocal, _| {
            self.fma(
                precision,
                self.residual(precision, b, reciprocal, precision.constant(1.0)),
                reciprocal,
                reciprocal,
            )
        })
    }

    /// A quotient that is within one unit, and the reciprocal.
    fn refine_quotient(&self, precision: Precision, a: Val, b: Val) -> (Val, Val) {
        let reciprocal = self.refine_reciprocal(precision, b);
        let estimate = self.fmul(precision, a, reciprocal);
        (self.fma(precision, self.residual(precision, b, estimate, a), reciprocal, estimate), reciprocal)
    }

    /// The division that `v_div_scale`, `v_div_fmas` and `v_div_fixup` are made for.
    fn scaled_division(&self, precision: Precision, a: Val, b: Val) -> Val {
        let (bottom, _) = self.div_scale(precision, b, b, a);
        let (top, rescale) = self.div_scale(precision, a, b, a);
        // The last step rounds as the mode says, which is right only if an exact quotient is found before it.
        let needs_exact = precision == Single || self.rounds_dynamically();
        // `v_div_fmas` takes a denormal residual in any mode.
        let [residual, reciprocal, estimate] = self.in_standard_mode(precision, || {
            let (estimate, reciprocal) = if needs_exact {
                self.refine_quotient(precision, top, bottom)
            } else {
                let reciprocal = self.refine_reciprocal(Double, bottom);
                (self.fmul(Double, top, reciprocal), reciprocal)
            };
            [self.residual(precision, bottom, estimate, top), reciprocal, estimate]
        });
        let quotient = self.div_fmas(precision, [residual, reciprocal, estimate, rescale]);
        self.float(precision, [V_DIV_FIXUP_F16, V_DIV_FIXUP_F32, V_DIV_FIXUP_F64], &[quotient, b, a])
    }

    /// The first source must be the very register of one of the others, so at most one may be copied.
    pub fn div_scale(&self, precision: Precision, value: Val, bottom: Val, top: Val) -> (Val, Val) {
        let opcode = if precision == Double { V_DIV_SCALE_F64 } else { V_DIV_SCALE_F32 };
        let mut sources = [value, bottom, top];
        if !self.accepts(opcode, &sources) {
            sources = sources.map(|source| if source == bottom { self.in_vgpr(source) } else { source });
        }
        let results = self.op_with(opcode, Extra::NONE, &sources);
        (results[0], results[1])
    }

    /// The last input is the mask from `div_scale`.
    pub fn div_fmas(&self, precision: Precision, inputs: [Val; 4]) -> Val {
        let opcode = if precision == Double { V_DIV_FMAS_F64 } else { V_DIV_FMAS_F32 };
        self.numbered(Kind::Sequence(opcode), &inputs, || {
            let rescale = self.in_sgpr(inputs[3]).operand.part().expect("a register");
            let (mut inst, results) = self.build(opcode, Modifiers::default(), &inputs[..3], true);
            inst.push_source(Operand::Pinned(rescale, Reg::VCC));
            self.push(inst);
            smallvec![results[0]]
        })[0]
    }

    pub fn sqrt(&self, precision: Precision, accuracy: Accuracy, value: Val) -> Val {
        match (precision, accuracy) {
            (Half, _) => self.op(V_SQRT_F16, &[value]),
            (Single, Accuracy::Approximate) => self.op(V_SQRT_F32, &[value]),
            (Single, Accuracy::Relaxed) if self.flushes_f32() => self.op(V_SQRT_F32, &[value]),
            (Single, Accuracy::Relaxed) => {
                self.scaled_root(Single, value, -126, 32, |x| self.op(V_SQRT_F32, &[x]))
            }
            (Single, Accuracy::Full) if self.rounds_dynamically() => {
                self.scaled_root(Single, value, -96, 64, |x| self.root_by_mode(Single, x))
            }
            (Double, _) if self.rounds_dynamically() => {
                self.scaled_root(Double, value, -767, 256, |x| self.root_by_mode(Double, x))
            }
            // Newton's method needs no denormal.
            (Single, Accuracy::Full) if self.denormals(Single) != Denormals::Kept => {
                self.scaled_root(Single, value, -96, 64, |x| self.newton_root(Single, x))
            }
            (Single, Accuracy::Full) => self.scaled_root(Single, value, -96, 32, |x| self.nearest_root(x)),
            (Double, _) => self.scaled_root(Double, value, -767, 256, |x| self.newton_root(Double, x)),
        }
    }

    /// Scales a value below `2^tiny` by `2^scale`, so that neither it nor a residual is denormal.
    fn scaled_root(
        &self,
        precision: Precision,
        value: Val,
        tiny: i32,
        scale: i32,
        root: impl Fn(Val) -> Val,
    ) -> Val {
        let is_tiny = self.fcompare(precision, Olt, value, precision.constant(2_f64.powi(tiny)));
        let scaled =
            |value, scale| self.ldexp(precision, value, self.select(is_tiny, Val::signed(scale), Val::ZERO));
        scaled(root(scaled(value, scale)), -scale / 2)
    }

    /// Picks among the hardware's root and its two neighbours by the signs of the residuals.
    /// The neighbours of zero and infinity give residuals that pick neither.
    fn nearest_root(&self, value: Val) -> Val {
        let root = self.op(V_SQRT_F32, &[value]);
        let (below, above) = (self.add(root, Val::signed(-1)), self.add(root, Val::int(1)));
        let too_high = self.fcompare(Single, Ole, self.residual(Single, below, root, value), Val::ZERO);
        let too_low = self.fcompare(Single, Ogt, self.residual(Single, above, root, value), Val::ZERO);
        self.select(too_low, above, self.select(too_high, below, root))
    }

    /// Moves the nearest root a little towards the true one, and lets the mode round that.
    fn root_by_mode(&self, precision: Precision, value: Val) -> Val {
        let [root, step] = self.in_standard_mode(precision, || {
            let root =
                if precision == Single { self.nearest_root(value) } else { self.newton_root(Double, value) };
            let (residual, zero) = (self.residual(precision, root, root, value), precision.constant(0.0));
            let little =
                self.fmul(precision, root, precision.constant(2_f64.powi(-3 - precision.fraction_bits())));
            let steps =
                [(little, residual), (zero, root)].map(|(size, sign)| self.copy_sign(precision, size, sign));
            [root, self.select(self.fcompare(precision, One, residual, zero), steps[0], steps[1])]
        });
        self.fadd(precision, root, step, false)
    }

    /// One step of Goldschmidt's iteration on the reciprocal root, then Newton's on the root.
    fn newton_root(&self, precision: Precision, value: Val) -> Val {
        let half = precision.constant(0.5);
        let inverse = self.float(precision, [V_RSQ_F16, V_RSQ_F32, V_RSQ_F64], &[value]);
        let (root, slope) = (self.fmul(precision, value, inverse), self.fmul(precision, inverse, half));
        let error = self.residual(precision, slope, root, half);
        let [mut root, slope] = [root, slope].map(|estimate| self.fma(precision, estimate, error, estimate));
        for _ in 0..if precision == Double { 2 } else { 1 } {
            root = self.fma(precision, self.residual(precision, root, root, value), slope, root);
        }
        self.select(self.is_class(precision, value, Val::int(ROOT_IS_ITSELF)), value, root)
    }

    /// In single precision.
    pub fn exp(&self, base: Base, accuracy: Accuracy, value: Val) -> Val {
        let log2 = [1.0, LOG2_E, LOG2_10][base as usize];
        let (high, low) = in_two_parts(log2);
        if base == Base::Two {
            return self.exp2(value);
        }
        let product = self.fmul(Single, value, high);
        if accuracy == Accuracy::Approximate {
            return self.exp2(product);
        }
        let lost = self.fma(Single, value, low, self.fma(Single, value, high, product.negated(Single)));
        let whole = self.round_even(Single, product);
        let fraction = self.fadd(Single, self.fsub(Single, product, whole), lost, false);
        let result = self.ldexp(Single, self.op(V_EXP_F32, &[fraction]), self.op(V_CVT_I32_F32, &[whole]));
        // Far out of range the fraction is no longer small, or is NaN.
        let within = |pred, power: f64| self.fcompare(Single, pred, value, Single.constant(power / log2));
        self.select(
            within(Ule, 129.0),
            self.select(within(Uge, -151.0), result, Val::ZERO),
            Val::f32(f32::INFINITY),
        )
    }

    fn exp2(&self, value: Val) -> Val {
        if self.flushes_f32() {
            return self.op(V_EXP_F32, &[value]);
        }
        let denormal = self.fcompare(Single, Olt, value, Val::f32(-126.0));
        let raised = self.fadd(Single, value, self.select(denormal, Val::f32(64.0), Val::ZERO), false);
        self.ldexp(Single, self.op(V_EXP_F32, &[raised]), self.select(denormal, Val::signed(-64), Val::ZERO))
    }

    /// In single precision.
    pub fn log(&self, base: Base, accuracy: Accuracy, value: Val) -> Val {
        let log2 = if self.flushes_f32() {
            self.op(V_LOG_F32, &[value])
        } else {
            let denormal = self.fcompare(Single, Olt, value, Val::f32(f32::MIN_POSITIVE));
            let raised = self.ldexp(Single, value, self.select(denormal, Val::int(32), Val::ZERO));
            self.fsub(Single, self.op(V_LOG_F32, &[raised]), self.select(denormal, Val::f32(32.0), Val::ZERO))
        };
        let (high, low) = in_two_parts([1.0, LN_2, LOG10_2][base as usize]);
        match (base, accuracy) {
            (Base::Two, _) => log2,
            (_, Accuracy::Approximate) => self.fmul(Single, log2, high),
            _ => {
                let product = self.fma(Single, log2, high, self.fmul(Single, log2, low));
                self.select(
                    self.fcompare(Single, Olt, log2.magnitude(Single), Val::f32(f32::INFINITY)),
                    product,
                    log2,
                )
            }
        }
    }
}
