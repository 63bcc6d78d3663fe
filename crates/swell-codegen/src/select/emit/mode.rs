//! The mode register: what is known of it, and code that depends on it or changes it for a moment.

use swell_ir::{FloatPred, Header};
use swell_isa::Modifiers;
use swell_isa::Opcode::*;

use super::Precision::{self, Double, Single};
use super::{Emitter, Kind, Val};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denormals {
    Kept,
    Flushed,
    /// The mode is dynamic, or treats operands and results differently.
    Unknown,
}

impl Denormals {
    /// For single precision, and for the others.
    pub fn of(header: &Header) -> [Denormals; 2] {
        [header.settings().denormals_f32, header.settings().denormals].map(|mode| {
            match mode.register_bits() {
                _ if mode.is_dynamic() => Denormals::Unknown,
                0 => Denormals::Flushed,
                3 => Denormals::Kept,
                _ => Denormals::Unknown,
            }
        })
    }
}

/// How closely the arithmetic that is being emitted is tied to the mode register.
#[derive(Clone, Copy, Debug, Default)]
pub struct Strictness {
    /// It is neither shared with other arithmetic nor moved out of loops.
    pub in_place: bool,
    /// Later passes neither move nor drop it.
    pub ordered: bool,
    /// It must round as the mode register says.
    pub rounds_dynamically: bool,
}

/// The rounding modes as the register numbers them.
#[derive(Clone, Copy)]
pub enum Rounding {
    NearestEven,
    Upward,
    Downward,
    TowardZero,
}

const MODE_REGISTER: u16 = 1;

impl Kind {
    pub(super) fn depends_on_mode(self) -> bool {
        let (Kind::Op(opcode, _) | Kind::Sequence(opcode)) = self else { return false };
        opcode.info().defs.first().is_some_and(|def| def.ty.is_float())
    }
}

impl Emitter<'_> {
    pub fn denormals(&self, precision: Precision) -> Denormals {
        self.denormals[usize::from(precision != Single)]
    }

    pub(super) fn flushes_f32(&self) -> bool {
        self.denormals(Single) == Denormals::Flushed
    }

    pub fn rounds_dynamically(&self) -> bool {
        self.strictness.get().rounds_dynamically
    }

    pub fn strictly<T>(&self, strictness: Strictness, emit: impl FnOnce() -> T) -> T {
        let outer = self.strictness.replace(strictness);
        let result = emit();
        self.strictness.set(outer);
        result
    }

    pub fn with_rounding<T>(&self, rounding: Rounding, emit: impl FnOnce() -> T) -> T {
        let strictness = Strictness { in_place: true, rounds_dynamically: true, ..self.strictness.get() };
        self.with_mode(4, 0b0101 * rounding as u32, strictness, emit)
    }

    /// Emits steps that need rounding to nearest and denormals, and switches to those if they may not hold.
    pub(super) fn in_standard_mode<T>(&self, precision: Precision, emit: impl FnOnce() -> T) -> T {
        if self.denormals(precision) == Denormals::Kept && !self.rounds_dynamically() {
            return emit();
        }
        let strictness = Strictness { in_place: true, rounds_dynamically: false, ..self.strictness.get() };
        self.with_mode(8, 0xf0, strictness, emit)
    }

    /// Sets the register's low `bits` for as long as `emit` runs.
    fn with_mode<T>(&self, bits: u16, value: u32, strictness: Strictness, emit: impl FnOnce() -> T) -> T {
        let field = Modifiers::imm(MODE_REGISTER | (bits - 1) << 11);
        let saved = self.emit(S_GETREG_B32, field, &[])[0];
        self.emit(S_SETREG_IMM32_B32, field, &[Val::int(value)]);
        let result = self.strictly(strictness, emit);
        self.emit(S_SETREG_B32, field, &[saved]);
        result
    }

    /// Rounds as the mode says to a multiple of the last place of `large`, which must exceed the value.
    fn rounded_beside(&self, precision: Precision, value: Val, large: Val) -> Val {
        let large = Val { shared: true, ..self.copy_sign(precision, large, value) };
        let sum = self.fadd(precision, value, large, false);
        self.copy_sign(precision, self.fsub(precision, sum, large), value)
    }

    /// `rint`. The hardware's always rounds to nearest.
    pub fn round_by_mode(&self, precision: Precision, value: Val) -> Val {
        if !self.rounds_dynamically() {
            return self.round_even(precision, value);
        }
        let whole_from = precision.constant(2_f64.powi(precision.fraction_bits()));
        let has_fraction = self.fcompare(precision, FloatPred::Olt, value.magnitude(precision), whole_from);
        self.select(has_fraction, self.rounded_beside(precision, value, whole_from), value)
    }

    /// The float that is a bfloat and that the mode rounds a float to.
    pub(super) fn bfloat_by_mode(&self, value: Val) -> Val {
        const BFLOAT_FRACTION_BITS: i32 = 7;
        let exponent =
            self.min_max(super::MinMax::SMax, self.exponent(Single, value), Val::signed(f32::MIN_EXP));
        let unit = Double.constant(2_f64.powi(Double.fraction_bits() - BFLOAT_FRACTION_BITS - 1));
        let wide = self.op(V_CVT_F64_F32, &[value]);
        self.op(V_CVT_F32_F64, &[self.rounded_beside(Double, wide, self.ldexp(Double, unit, exponent))])
    }
}
