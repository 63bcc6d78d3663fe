//! One lane of an operation on floats.

use std::f64::consts::TAU;

use smallvec::smallvec;
use swell_ir::Intrinsic::*;
use swell_ir::{ConstKind, Flags, Intrinsic, Op, Type};
use swell_isa::Opcode::{self, *};

use super::Selector;
use super::emit::Precision::{self, Double, Half, Single};
use super::emit::{Accuracy, Base, MinMax, Val, Words, word_count};
use super::operation::Lane;

/// Intrinsics that are one instruction in each precision.
const BY_PRECISION: &[(Intrinsic, [Opcode; 3])] = &[
    (Floor, [V_FLOOR_F16, V_FLOOR_F32, V_FLOOR_F64]),
    (Ceil, [V_CEIL_F16, V_CEIL_F32, V_CEIL_F64]),
    (Trunc, [V_TRUNC_F16, V_TRUNC_F32, V_TRUNC_F64]),
    (Roundeven, [V_RNDNE_F16, V_RNDNE_F32, V_RNDNE_F64]),
    (Rcp, [V_RCP_F16, V_RCP_F32, V_RCP_F64]),
    (Rsq, [V_RSQ_F16, V_RSQ_F32, V_RSQ_F64]),
    (AmdSqrt, [V_SQRT_F16, V_SQRT_F32, V_SQRT_F64]),
    (Fract, [V_FRACT_F16, V_FRACT_F32, V_FRACT_F64]),
    (FrexpMant, [V_FREXP_MANT_F16, V_FREXP_MANT_F32, V_FREXP_MANT_F64]),
    (DivFixup, [V_DIV_FIXUP_F16, V_DIV_FIXUP_F32, V_DIV_FIXUP_F64]),
    (Class, [V_CMP_CLASS_F16, V_CMP_CLASS_F32, V_CMP_CLASS_F64]),
    (IsFpclass, [V_CMP_CLASS_F16, V_CMP_CLASS_F32, V_CMP_CLASS_F64]),
];

/// The same for those that have no double form.
const BY_SHORT_PRECISION: &[(Intrinsic, [Opcode; 2])] = &[
    (AmdExp2, [V_EXP_F16, V_EXP_F32]),
    (AmdLog, [V_LOG_F16, V_LOG_F32]),
    (AmdSin, [V_SIN_F16, V_SIN_F32]),
    (AmdCos, [V_COS_F16, V_COS_F32]),
    (Fmed3, [V_MED3_F16, V_MED3_F32]),
    (FmadFtz, [V_MAD_F16, V_MAD_F32]),
];

const EXPONENTIALS: [(Intrinsic, Intrinsic, Base); 3] =
    [(Exp2, Log2, Base::Two), (Exp, Log, Base::E), (Exp10, Log10, Base::Ten)];

impl Selector<'_> {
    pub(super) fn float_lane(&self, lane: Lane) -> Words {
        let (e, Lane { op, ty, from, .. }) = (self.e, lane);
        let (precision, a) = (Precision::of(from), lane.arg(0));
        let contract = lane.flags.contains(Flags::CONTRACT);
        smallvec![match op {
            Op::FNeg => a.negated(precision),
            Op::Intrinsic(Fabs) => a.magnitude(precision),
            Op::Intrinsic(Copysign) => e.copy_sign(precision, a, lane.arg(1)),
            Op::Intrinsic(ArithmeticFence) => Val { contract: false, ..a },
            Op::FpExt | Op::FpTrunc => e.convert_float(a, from, ty),
            Op::FpToSi | Op::FpToUi =>
                return self.integer_result(ty, e.float_to_int(a, from, ty.bits(), op == Op::FpToSi)),
            Op::Intrinsic(intrinsic @ (FptosiSat | FptouiSat)) => {
                return self.integer_result(
                    ty,
                    e.float_to_int_saturating(a, from, ty.bits(), intrinsic == FptosiSat),
                );
            }
            _ if from == Type::BF16 => return self.in_single(lane),
            Op::FDiv | Op::Intrinsic(Sqrt) if from == Type::F16 && e.rounds_dynamically() =>
                return self.in_single(lane),
            Op::FAdd => e.fadd(precision, a, lane.arg(1), contract),
            Op::FSub => e.fadd(precision, a, lane.arg(1).negated(precision), contract),
            Op::FMul => Val { contract, ..e.fmul(precision, a, lane.arg(1)) },
            Op::FDiv => self.float_division(lane),
            Op::FCmp(pred) => e.fcompare(precision, pred, a, lane.arg(1)),
            Op::Intrinsic(intrinsic) => return self.float_intrinsic(intrinsic, lane),
            _ => unreachable!("`amdgpu-expand` leaves no {op:?}"),
        }]
    }

    fn integer_result(&self, ty: Type, words: Words) -> Words {
        if ty == Type::I1 { smallvec![self.e.int_to_mask(words[0])] } else { words }
    }

    /// Does a 16-bit operation in single precision, which has more than twice the bits.
    fn in_single(&self, lane: Lane) -> Words {
        let (e, from) = (self.e, lane.from);
        let floats = if lane.second == from { lane.args.len() } else { 1 };
        let widened: Vec<[Val; 1]> =
            lane.args[..floats].iter().map(|arg| [e.convert_float(arg[0], from, Type::F32)]).collect();
        let args: Vec<&[Val]> =
            widened.iter().map(|arg| &arg[..]).chain(lane.args[floats..].iter().copied()).collect();
        // That is too few bits for a fused sum.
        if let (Op::Intrinsic(Intrinsic::Fma | Intrinsic::Fmuladd), &[[a], [b], [c]]) =
            (lane.op, &widened[..])
            && from == Type::BF16
            && !lane.flags.contains(Flags::AFN)
        {
            return smallvec![e.convert_float(e.fma_rounded_to_odd([a, b, c]), Type::F32, from)];
        }
        let widen = |ty| if ty == from { Type::F32 } else { ty };
        let flags = lane.flags - Flags::CONTRACT;
        let mut words = self.float_lane(Lane {
            ty: widen(lane.ty),
            from: Type::F32,
            second: widen(lane.second),
            args: &args,
            flags,
            ..lane
        });
        if let Some(result) = words.first_mut().filter(|_| lane.ty == from) {
            *result = e.convert_float(*result, Type::F32, from);
        }
        words
    }

    /// `relaxed_from` is the error, in units of the last place, of the cheaper routine.
    fn accuracy(&self, lane: Lane, relaxed_from: f32) -> Accuracy {
        let bound = lane
            .inst
            .and_then(|inst| self.body.attachments(inst).get("fpmath")?.operands().first()?.as_constant());
        match bound.map(|bound| &bound.kind) {
            _ if lane.flags.contains(Flags::AFN) => Accuracy::Approximate,
            Some(&ConstKind::Float(bits)) if f32::from_bits(bits as u32) >= relaxed_from => Accuracy::Relaxed,
            _ => Accuracy::Full,
        }
    }

    fn float_division(&self, lane: Lane) -> Val {
        let (e, precision, a, b) = (self.e, Precision::of(lane.ty), lane.arg(0), lane.arg(1));
        let is_reciprocal = a.magnitude(precision) == precision.constant(1.0);
        let allows_reciprocal = lane.flags.contains(Flags::ARCP);
        let accuracy = self.accuracy(lane, if is_reciprocal || allows_reciprocal { 1.0 } else { 2.5 });
        if accuracy == Accuracy::Approximate
            && let Some([square, ..]) = e.inputs_of(b, V_SQRT_F32)
        {
            let inverse = e.op(V_RSQ_F32, &[square]);
            return if a == Val::f32(1.0) { inverse } else { e.fmul(Single, a, inverse) };
        }
        match (precision, accuracy) {
            (Half, _) if allows_reciprocal => e.fdiv(Half, Accuracy::Approximate, a, b),
            (Single, Accuracy::Relaxed) if allows_reciprocal && !is_reciprocal => {
                e.fmul(Single, a, e.fdiv(Single, accuracy, Val::f32(1.0), b))
            }
            // Refining the reciprocal of 0 or of an infinity gives a NaN.
            (Double, Accuracy::Approximate) if !lane.flags.contains(Flags::NINF) => {
                e.op(V_DIV_FIXUP_F64, &[e.fdiv(Double, accuracy, a, b), b, a])
            }
            _ => e.fdiv(precision, accuracy, a, b),
        }
    }

    fn float_intrinsic(&self, intrinsic: Intrinsic, lane: Lane) -> Words {
        let (e, precision, a) = (self.e, Precision::of(lane.from), lane.arg(0));
        let sources = || lane.args.iter().map(|arg| arg[0]).collect::<Words>();
        let is_max = matches!(intrinsic, Maxnum | Maximum | Maximumnum);
        smallvec![match intrinsic {
            Fma | Fmuladd => e.fma(precision, a, lane.arg(1), lane.arg(2)),
            Minimum | Maximum if !lane.flags.contains(Flags::NNAN) =>
                e.fmin_max_strict(precision, is_max, a, lane.arg(1)),
            Minimumnum | Maximumnum => e.fmin_max(
                precision,
                is_max,
                e.canonicalize(precision, a),
                e.canonicalize(precision, lane.arg(1))
            ),
            Minnum | Maxnum | Minimum | Maximum => e.fmin_max(precision, is_max, a, lane.arg(1)),
            Canonicalize => e.canonicalize(precision, a),
            Round => e.round_away(precision, a),
            Rint | Nearbyint => e.round_by_mode(precision, a),
            Sqrt => e.sqrt(precision, self.accuracy(lane, 1.0), a),
            Lround | Llround | Lrint | Llrint => {
                let whole = if matches!(intrinsic, Lround | Llround) {
                    e.round_away(precision, a)
                } else {
                    e.round_by_mode(precision, a)
                };
                return self.integer_result(lane.ty, e.float_to_int(whole, lane.from, lane.ty.bits(), true));
            }
            Ldexp => e.ldexp(precision, a, self.small_exponent(lane, precision)),
            Frexp => {
                let exponent_type =
                    lane.inst.and_then(|inst| self.body.ty(inst).member(1)).unwrap_or(Type::I32);
                let mut words =
                    e.resize(&[e.exponent(precision, a)], 32, true, word_count(exponent_type.scalar_bits()));
                words.insert(0, e.significand(precision, a));
                return words;
            }
            FrexpExp => return e.resize(&[e.exponent(precision, a)], 32, true, word_count(lane.ty.bits())),
            RsqClamp => {
                let largest = precision
                    .constant([half::f16::MAX.into(), f32::MAX.into(), f64::MAX][precision as usize]);
                let inverse = e.float(precision, [V_RSQ_F16, V_RSQ_F32, V_RSQ_F64], &[a]);
                e.fmin_max(
                    precision,
                    true,
                    e.fmin_max(precision, false, inverse, largest),
                    largest.negated(precision),
                )
            }
            DivScale if precision != Half => {
                let (scaled, rescale) =
                    e.div_scale(precision, if lane.arg(2).is(0) { lane.arg(1) } else { a }, lane.arg(1), a);
                return smallvec![scaled, rescale];
            }
            DivFmas if precision != Half => e.div_fmas(precision, [0, 1, 2, 3].map(|index| lane.arg(index))),
            TrigPreop if precision == Double => e.op(V_TRIG_PREOP_F64, &sources()),
            FdivFast => e.fdiv(Single, Accuracy::Relaxed, a, lane.arg(1)),
            Powi if lane.arg(1).imm().is_some() =>
                self.integer_power(precision, a, e.sext(lane.arg(1), lane.second.bits().min(32))),
            _ => {
                if let Some(&(_, opcodes)) = BY_PRECISION.iter().find(|row| row.0 == intrinsic) {
                    return smallvec![e.float(precision, opcodes, &sources())];
                }
                let short = BY_SHORT_PRECISION.iter().find(|row| row.0 == intrinsic);
                match short.and_then(|row| row.1.get(precision as usize)) {
                    Some(&opcode) => e.op(opcode, &sources()),
                    None => return self.transcendental(intrinsic, lane),
                }
            }
        }]
    }

    /// `ldexp`'s exponent, saturated to what the instruction reads.
    fn small_exponent(&self, lane: Lane, precision: Precision) -> Val {
        let (e, bits, wanted) = (self.e, lane.second.bits(), if precision == Half { 16 } else { 32 });
        let mut exponent = e.resize(&e.pack(lane.second, lane.args[1]), bits, true, word_count(bits));
        if bits > wanted {
            for (limit, which) in e.limits(wanted, true).iter().zip([MinMax::SMax, MinMax::SMin]) {
                exponent = e.wide_min_max(which, &exponent, &e.resize(limit, 32, true, exponent.len()));
            }
        }
        exponent[0]
    }

    fn integer_power(&self, precision: Precision, base: Val, exponent: Val) -> Val {
        let (e, exponent, one) = (self.e, exponent.max as i32, precision.constant(1.0));
        let squares = std::iter::successors(Some(base), |&square| Some(e.fmul(precision, square, square)));
        let factors = squares
            .zip(0..32)
            .filter(|(_, bit)| exponent.unsigned_abs() >> bit & 1 != 0)
            .map(|(square, _)| square);
        let power = factors.reduce(|a, b| e.fmul(precision, a, b)).unwrap_or(one);
        if exponent < 0 { e.fdiv(precision, Accuracy::Full, one, power) } else { power }
    }

    /// These are only as good as the hardware, which has none of them in double precision.
    fn transcendental(&self, intrinsic: Intrinsic, lane: Lane) -> Words {
        let (e, a) = (self.e, lane.arg(0));
        let exponential = EXPONENTIALS.iter().find(|row| row.0 == intrinsic || row.1 == intrinsic);
        let known = exponential.is_some() || matches!(intrinsic, Sin | Cos | Pow);
        let turns = || e.fmul(Single, a, Single.constant(1.0 / TAU));
        smallvec![match (Precision::of(lane.from), intrinsic, exponential) {
            (Half, Exp2, _) => e.op(V_EXP_F16, &[a]),
            (Half, Log2, _) => e.op(V_LOG_F16, &[a]),
            (Half, ..) if known => return self.in_single(Lane { flags: lane.flags | Flags::AFN, ..lane }),
            (Single, _, Some(&(exp, _, base))) if exp == intrinsic =>
                e.exp(base, self.accuracy(lane, 3.0), a),
            (Single, _, Some(&(.., base))) => e.log(base, self.accuracy(lane, 3.0), a),
            (Single, Sin, _) => e.op(V_SIN_F32, &[turns()]),
            (Single, Cos, _) => e.op(V_COS_F32, &[turns()]),
            (Single, Pow, _) if lane.flags.contains(Flags::AFN) => {
                let product = e.op(V_MUL_DX9_ZERO_F32, &[lane.arg(1), e.log(Base::Two, Accuracy::Full, a)]);
                e.exp(Base::Two, Accuracy::Full, product)
            }
            _ => {
                let (name, ty) = (intrinsic.name(), lane.from);
                return self.refuse(format!(
                    "the GPU has no `llvm.{name}` for `{ty}`; call a maths library such as OCML"
                ));
            }
        }]
    }
}
