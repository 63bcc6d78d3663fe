//! Float arithmetic that takes one instruction or a few.

use swell_ir::{FloatPred, Type};
use swell_isa::Opcode::{self, *};

use super::{Emitter, Extra, Val};

/// The formats that the hardware computes in. `bfloat` is computed in `Single`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Half,
    Single,
    Double,
}

use Precision::{Double, Half, Single};

impl Precision {
    /// For `bfloat` this is `Half`, which is right for where its sign is and nothing else.
    pub fn of(ty: Type) -> Precision {
        match ty.scalar_bits() {
            16 => Half,
            32 => Single,
            _ => Double,
        }
    }

    pub fn constant(self, value: f64) -> Val {
        match self {
            Half => Val::int(half::f16::from_f64(value).to_bits().into()),
            Single => Val::f32(value as f32),
            Double => Val::f64(value),
        }
    }

    pub(super) fn fraction_bits(self) -> i32 {
        [10, 23, 52][self as usize]
    }

    fn sign(self) -> u64 {
        1 << ((16 << self as u32) - 1)
    }
}

impl Val {
    pub fn negated(self, precision: Precision) -> Val {
        self.with_modifiers(precision, |bits| bits ^ precision.sign(), self.abs, !self.neg)
    }

    pub fn magnitude(self, precision: Precision) -> Val {
        self.with_modifiers(precision, |bits| bits & !precision.sign(), true, false)
    }

    fn with_modifiers(self, precision: Precision, fold: impl Fn(u64) -> u64, abs: bool, neg: bool) -> Val {
        match self.imm() {
            Some(bits) if precision == Double => Val::long(fold(bits as u64)),
            Some(bits) => Val::int(fold(bits as u64) as u32),
            None if self.is_undef() => self,
            None => Val { abs, neg, half: precision == Half, max: u32::MAX, signed_bits: 32, ..self },
        }
    }

    fn without_modifiers(self) -> Val {
        Val { neg: false, abs: false, ..self }
    }
}

/// Single-precision opcodes that newer scalar units have too.
const SCALAR_TWINS: [(Opcode, Opcode); 16] = [
    (V_ADD_F32, S_ADD_F32),
    (V_SUB_F32, S_SUB_F32),
    (V_MUL_F32, S_MUL_F32),
    (V_FMA_F32, S_FMAC_F32),
    (V_MIN_F32, S_MIN_F32),
    (V_MAX_F32, S_MAX_F32),
    (V_CEIL_F32, S_CEIL_F32),
    (V_FLOOR_F32, S_FLOOR_F32),
    (V_TRUNC_F32, S_TRUNC_F32),
    (V_RNDNE_F32, S_RNDNE_F32),
    (V_CVT_F32_I32, S_CVT_F32_I32),
    (V_CVT_F32_U32, S_CVT_F32_U32),
    (V_CVT_I32_F32, S_CVT_I32_F32),
    (V_CVT_U32_F32, S_CVT_U32_F32),
    (V_CVT_F16_F32, S_CVT_F16_F32),
    (V_CVT_F32_F16, S_CVT_F32_F16),
];

impl Emitter<'_> {
    pub(super) fn suits_scalar_unit(&self, precision: Precision, opcode: Opcode, sources: &[Val]) -> bool {
        precision == Single
            && self.supports(opcode)
            && sources.iter().all(|source| !source.vector && source.is_plain())
    }

    /// One of three opcodes, by precision.
    pub fn float(&self, precision: Precision, opcodes: [Opcode; 3], sources: &[Val]) -> Val {
        self.float_op(opcodes[precision as usize], sources)
    }

    pub(super) fn float_op(&self, opcode: Opcode, sources: &[Val]) -> Val {
        if self.suits_scalar_unit(Single, S_ADD_F32, sources)
            && let Some(&(_, scalar)) = SCALAR_TWINS.iter().find(|twins| twins.0 == opcode)
        {
            return self.op(scalar, sources);
        }
        self.op(opcode, sources)
    }

    /// With `contract`, a product that allows it too is not rounded.
    pub fn fadd(&self, precision: Precision, a: Val, b: Val, contract: bool) -> Val {
        let order = if a.shared && !b.shared { [(b, a), (a, b)] } else { [(a, b), (b, a)] };
        for (product, addend) in
            order.into_iter().filter(|(product, _)| contract && product.contract && !product.abs)
        {
            let multiply = [V_MUL_F16, V_MUL_F32, V_MUL_F64][precision as usize];
            if let Some([x, y, _]) = self.inputs_of(product.without_modifiers(), multiply) {
                return self.fma(precision, if product.neg { x.negated(precision) } else { x }, y, addend);
            }
        }
        if self.absorbs_widening(precision, a, b) {
            return self.fma(Single, a, Val::f32(1.0), b);
        }
        // Without a modifier the instruction has a short form.
        match (a.neg, b.neg) {
            (_, true) if precision != Double => {
                self.float(precision, [V_SUB_F16, V_SUB_F32, V_ADD_F64], &[a, b.negated(precision)])
            }
            (true, _) if precision != Double => self.fadd(precision, b, a, false),
            _ => self.float(precision, [V_ADD_F16, V_ADD_F32, V_ADD_F64], &[a, b]),
        }
    }

    pub fn fsub(&self, precision: Precision, a: Val, b: Val) -> Val {
        self.fadd(precision, a, b.negated(precision), false)
    }

    pub fn fmul(&self, precision: Precision, a: Val, b: Val) -> Val {
        let (a, b) = cancel_signs(precision, a, b);
        self.float(precision, [V_MUL_F16, V_MUL_F32, V_MUL_F64], &[a, b])
    }

    pub fn fma(&self, precision: Precision, a: Val, b: Val, c: Val) -> Val {
        let (a, b) = cancel_signs(precision, a, b);
        let mut sources = [a, b, c];
        let mut op_sel_hi = 0;
        if precision == Single && self.supports(V_FMA_MIX_F32) {
            for (index, source) in sources.iter_mut().enumerate() {
                if let Some([narrow, ..]) = self.inputs_of(source.without_modifiers(), V_CVT_F32_F16) {
                    let narrow = if source.abs { narrow.magnitude(Half) } else { narrow };
                    *source = if source.neg { narrow.negated(Half) } else { narrow };
                    op_sel_hi |= 1 << index;
                }
            }
        }
        if op_sel_hi != 0 {
            return self.op_with(V_FMA_MIX_F32, Extra { op_sel_hi, ..Extra::NONE }, &sources)[0];
        }
        self.float(precision, [V_FMA_F16, V_FMA_F32, V_FMA_F64], &sources)
    }

    /// Ignores a quiet NaN, and takes -0 to be less than +0.
    pub fn fmin_max(&self, precision: Precision, max: bool, a: Val, b: Val) -> Val {
        let opcodes = if max { [V_MAX_F16, V_MAX_F32, V_MAX_F64] } else { [V_MIN_F16, V_MIN_F32, V_MIN_F64] };
        let fuse = |a, b| self.fuse(opcodes[precision as usize], a, b);
        fuse(a, b).or_else(|| fuse(b, a)).unwrap_or_else(|| self.float(precision, opcodes, &[a, b]))
    }

    /// Gives NaN if either operand is one.
    pub fn fmin_max_strict(&self, precision: Precision, max: bool, a: Val, b: Val) -> Val {
        let opcodes = if max {
            [V_MAXIMUM_F16, V_MAXIMUM_F32, V_MAXIMUM_F64]
        } else {
            [V_MINIMUM_F16, V_MINIMUM_F32, V_MINIMUM_F64]
        };
        if self.supports(opcodes[precision as usize]) {
            return self.float(precision, opcodes, &[a, b]);
        }
        let ordered = self.fcompare(precision, FloatPred::Ord, a, b);
        self.select(ordered, self.fmin_max(precision, max, a, b), precision.constant(f64::NAN))
    }

    /// Quiets a NaN, and flushes a denormal if the mode says so.
    pub fn canonicalize(&self, precision: Precision, value: Val) -> Val {
        self.float(precision, [V_MAX_F16, V_MAX_F32, V_MAX_F64], &[value, value])
    }

    pub fn ftrunc(&self, precision: Precision, value: Val) -> Val {
        self.float(precision, [V_TRUNC_F16, V_TRUNC_F32, V_TRUNC_F64], &[value])
    }

    pub fn round_even(&self, precision: Precision, value: Val) -> Val {
        self.float(precision, [V_RNDNE_F16, V_RNDNE_F32, V_RNDNE_F64], &[value])
    }

    /// Rounds halves away from zero.
    pub fn round_away(&self, precision: Precision, value: Val) -> Val {
        let whole = self.ftrunc(precision, value);
        let fraction = self.fsub(precision, value, whole).magnitude(precision);
        let up = self.fcompare(precision, FloatPred::Oge, fraction, precision.constant(0.5));
        let step = self.select(up, precision.constant(1.0), precision.constant(0.0));
        self.fadd(precision, whole, self.copy_sign(precision, step, value), false)
    }

    pub fn copy_sign(&self, precision: Precision, magnitude: Val, sign: Val) -> Val {
        let (magnitude, sign) = (magnitude.without_modifiers(), self.plain(sign));
        if precision == Double {
            return self
                .tuple(&[magnitude.dword(0), self.copy_sign(Single, magnitude.dword(1), sign.dword(1))]);
        }
        let bit = precision.sign() as u32;
        if magnitude.vector || sign.vector {
            return self.op(V_BFI_B32, &[Val::int(bit - 1), magnitude, sign]);
        }
        self.or(self.and(magnitude, Val::int(bit - 1)), self.and(sign, Val::int(bit)))
    }

    pub fn ldexp(&self, precision: Precision, value: Val, exponent: Val) -> Val {
        self.float(precision, [V_LDEXP_F16, V_LDEXP_F32, V_LDEXP_F64], &[value, exponent])
    }

    /// The significand, from a half up to one.
    pub fn significand(&self, precision: Precision, value: Val) -> Val {
        self.float(precision, [V_FREXP_MANT_F16, V_FREXP_MANT_F32, V_FREXP_MANT_F64], &[value])
    }

    pub fn exponent(&self, precision: Precision, value: Val) -> Val {
        let exponent =
            self.float(precision, [V_FREXP_EXP_I16_F16, V_FREXP_EXP_I32_F32, V_FREXP_EXP_I32_F64], &[value]);
        if precision == Half { self.sext(exponent, 16) } else { exponent.extending(12) }
    }

    /// `classes` has a bit for each of LLVM's ten classes, which are the hardware's too.
    pub fn is_class(&self, precision: Precision, value: Val, classes: Val) -> Val {
        self.float(precision, [V_CMP_CLASS_F16, V_CMP_CLASS_F32, V_CMP_CLASS_F64], &[value, classes])
    }

    /// Whether a mixed-precision instruction would save the conversion of an operand.
    fn absorbs_widening(&self, precision: Precision, a: Val, b: Val) -> bool {
        let widened = |val: Val| {
            self.absorbable(val.without_modifiers()).is_some_and(|(opcode, _)| opcode == V_CVT_F32_F16)
        };
        precision == Single && self.supports(V_FMA_MIX_F32) && (widened(a) || widened(b))
    }
}

/// Moves a factor's negation into the other factor where it vanishes there.
fn cancel_signs(precision: Precision, a: Val, b: Val) -> (Val, Val) {
    let absorbs = |val: Val| val.neg || val.imm().is_some();
    if a.neg && absorbs(b) || b.neg && absorbs(a) {
        (a.negated(precision), b.negated(precision))
    } else {
        (a, b)
    }
}
