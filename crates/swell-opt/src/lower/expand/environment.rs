//! The floating-point environment, which is fields of the hardware's `MODE` and `TRAPSTS` registers.

use swell_ir::Intrinsic::*;
use swell_ir::{Body, Builder, Inst, IntPred, Op, Type, Value};
use swell_pass::Context;

use super::{division, powers};

/// The operand of `s_getreg` and `s_setreg` for the low bits of a register.
const fn field(register: u16, bits: u16) -> u16 {
    register | (bits - 1) << 11
}

const ROUNDING: u16 = field(1, 4);
/// The low and the high dword of an environment, as in LLVM.
const ENVIRONMENT: [u16; 2] = [field(1, 23), field(3, 5)];
/// All of the mode register, and its bits that concern floats.
const MODE: (u16, i128) = (field(1, 24), 0x87_f3ff);

/// `FLT_ROUNDS` for each value of the hardware's field, which has the mode of `float` in its low two bits and that of
/// `half` and `double` above them. Where the two differ, AMDGPUUsage numbers the pairs from 8.
const FLT_ROUNDS: [u8; 16] = [1, 11, 14, 17, 8, 2, 15, 18, 9, 12, 3, 19, 10, 13, 16, 0];
/// The numbers from 8 on lose this much, so that each fits four bits.
const GAP: u8 = 4;

pub fn expand(body: &mut Body, cx: &Context, inst: Inst) {
    let (intrinsic, ty) = (body.intrinsic(inst).expect("an intrinsic"), body.ty(inst));
    let argument = body.operands(inst).first().copied();
    let wanted = if matches!(intrinsic, GetFpenv | SetFpenv) { Type::I64 } else { Type::I32 };
    if argument.map_or(ty, |argument| body.ty(argument)) != wanted {
        return cx.refuse_inst(body, inst, format!("`llvm.{}` needs an `{wanted}`", intrinsic.name()));
    }
    let packed = |number: u8| i128::from(if number < 4 { number } else { number - GAP });
    let pairs = || (0_i128..).zip(FLT_ROUNDS.map(packed));
    let b = &mut body.before(inst);
    let result = match (intrinsic, argument) {
        (SetRounding, Some(number)) => {
            let (is_standard, lowered) =
                (b.icmp_int(IntPred::Ult, number, 4), b.binary_int(Op::Sub, number, GAP.into()));
            let index = b.select(is_standard, number, lowered);
            let mode = look_up(b, pairs().map(|(mode, number)| mode << (4 * number)).sum(), index);
            set(b, ROUNDING, mode);
            return body.remove(inst);
        }
        (_, Some(environment)) => {
            for (field, shift) in ENVIRONMENT.into_iter().zip([0, 32]) {
                let shifted = b.binary_int(Op::LShr, environment, shift);
                let dword = b.cast(Op::Trunc, shifted, Type::I32);
                set(b, field, dword);
            }
            return body.remove(inst);
        }
        (GetRounding, None) => {
            let mode = get(b, ROUNDING);
            let number = look_up(b, pairs().map(|(mode, number)| number << (4 * mode)).sum(), mode);
            let (is_standard, raised) =
                (b.icmp_int(IntPred::Ult, number, 4), b.binary_int(Op::Add, number, GAP.into()));
            b.select(is_standard, number, raised)
        }
        (GetFpmode, None) => {
            let mode = get(b, MODE.0);
            b.binary_int(Op::And, mode, MODE.1)
        }
        (_, None) => {
            let [low, high] = ENVIRONMENT.map(|field| {
                let dword = get(b, field);
                b.cast(Op::ZExt, dword, Type::I64)
            });
            let high = b.binary_int(Op::Shl, high, 32);
            b.binary(Op::Or, high, low)
        }
    };
    body.replace(inst, result);
}

/// A remainder is exact and a power is not correctly rounded anyway, so neither depends on the rounding mode.
pub fn expand_unconstrained(body: &mut Body, cx: &Context, inst: Inst) {
    let plain = body.constrained(inst).expect("a constrained operation");
    let (ty, operands) = (body.ty(inst), body.operands(inst)[..plain.operands].to_vec());
    let new = body.before(inst).inst(swell_ir::Head::new(plain.op, ty), &operands);
    body.replace(inst, new);
    match plain.op {
        Op::FRem => division::expand_float(body, cx, new),
        Op::Intrinsic(Pow) => powers::expand_float(body, cx, new),
        _ => powers::expand_integer(body, cx, new),
    }
}

fn get(b: &mut Builder, field: u16) -> Value {
    let field = b.int(Type::I32, field.into());
    b.intrinsic(SGetreg, Type::I32, &[field])
}

fn set(b: &mut Builder, field: u16, value: Value) {
    let field = b.int(Type::I32, field.into());
    b.intrinsic(SSetreg, Type::VOID, &[field, value]);
}

/// One of the sixteen groups of four bits in `table`.
fn look_up(b: &mut Builder, table: i128, index: Value) -> Value {
    let (table, index) = (b.int(Type::I64, table), b.cast(Op::ZExt, index, Type::I64));
    let position = b.binary_int(Op::Shl, index, 2);
    let shifted = b.binary(Op::LShr, table, position);
    let dword = b.cast(Op::Trunc, shifted, Type::I32);
    b.binary_int(Op::And, dword, 15)
}
