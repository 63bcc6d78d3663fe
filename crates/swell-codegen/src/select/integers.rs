//! One lane of an operation on integers or pointers. The bits above an integer's width are garbage.

use smallvec::smallvec;
use swell_ir::Intrinsic::*;
use swell_ir::{Flags, IntPred, Intrinsic, Op, Type};
use swell_isa::Opcode::*;

use super::Selector;
use super::emit::{Extra, Logic, MinMax, Shift, Val, Words, word_count};
use super::operation::Lane;

pub fn logic_of(op: Op) -> Option<Logic> {
    match op {
        Op::And => Some(Logic::And),
        Op::Or => Some(Logic::Or),
        Op::Xor => Some(Logic::Xor),
        _ => None,
    }
}

impl Selector<'_> {
    /// Takes masks to numbers and back where an operation on `i1` is not plain logic.
    pub(super) fn integer_lane(&self, lane: Lane) -> Words {
        let e = self.e;
        if lane.from != Type::I1 {
            return self.mask_if_bool(lane.ty, self.number_lane(lane));
        }
        let logic = logic_of(lane.op).or(match lane.op {
            Op::Add | Op::Sub | Op::ICmp(IntPred::Ne) => Some(Logic::Xor),
            _ => None,
        });
        if let Some(logic) = logic {
            return smallvec![e.mask_logic(logic, lane.arg(0), lane.arg(1))];
        }
        let number = |arg: &&[Val]| [e.mask_to_int(arg[0], lane.op == Op::SExt)];
        let numbers: Vec<[Val; 1]> = lane.args.iter().map(number).collect();
        let args: Vec<&[Val]> = numbers.iter().map(|number| &number[..]).collect();
        self.mask_if_bool(lane.ty, self.number_lane(Lane { args: &args, ..lane }))
    }

    /// Only comparisons give masks by themselves.
    fn mask_if_bool(&self, ty: Type, (mut words, is_mask): (Words, bool)) -> Words {
        if ty == Type::I1 && !is_mask && !words.is_empty() {
            words[0] = self.e.int_to_mask(words[0]);
        }
        words
    }

    /// The result, and whether it is a mask.
    fn number_lane(&self, lane: Lane) -> (Words, bool) {
        let (e, Lane { op, ty, args, .. }) = (self.e, lane);
        let (bits, count) = (lane.from.bits(), args[0].len());
        let extended = |index: usize, signed| e.resize(args[index], bits, signed, count);
        let amount = || e.zext(lane.arg(1), bits.min(32));
        let words = match op {
            Op::ICmp(pred) => return (smallvec![e.compare_bits(pred, args[0], args[1], bits)], true),
            Op::Add => e.wide_add(args[0], args[1]),
            Op::Sub => e.wide_sub(args[0], args[1]),
            Op::Mul if count == 1 => smallvec![e.mul_low(lane.arg(0), lane.arg(1), bits)],
            Op::Mul => e.wide_mul(args[0], args[1]),
            Op::And | Op::Or | Op::Xor => e.wide_logic(logic_of(op).expect("logic"), args[0], args[1]),
            Op::Shl if bits >= 5 => e.wide_shift(Shift::Left, args[0], lane.arg(1)),
            Op::Shl => e.wide_shift(Shift::Left, args[0], amount()),
            Op::LShr | Op::AShr => self.shift_right(
                args[0],
                if bits >= 5 { lane.arg(1) } else { amount() },
                bits,
                op == Op::AShr,
            ),
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => {
                assert!(count <= 2, "`amdgpu-expand` leaves no division beyond 64 bits");
                let signed = matches!(op, Op::SDiv | Op::SRem);
                let [quotient, remainder] = e.divide(signed, &extended(0, signed), &extended(1, signed));
                if matches!(op, Op::UDiv | Op::SDiv) { quotient } else { remainder }
            }
            Op::Trunc | Op::ZExt | Op::SExt | Op::PtrToInt | Op::IntToPtr => match word_count(ty.bits()) {
                count if ty.bits() <= bits => Words::from_slice(&args[0][..count]),
                count => e.resize(args[0], bits, op == Op::SExt, count),
            },
            Op::UiToFp | Op::SiToFp => smallvec![e.int_to_float(args[0], bits, op == Op::SiToFp, ty)],
            Op::Intrinsic(intrinsic) => self.integer_intrinsic(intrinsic, lane),
            _ => unreachable!("{op:?} is no integer operation"),
        };
        (words, false)
    }

    fn shift_right(&self, value: &[Val], amount: Val, bits: u32, signed: bool) -> Words {
        let e = self.e;
        match (value, amount.constant()) {
            (&[word], Some(amount)) if bits < 32 && amount < bits => {
                smallvec![e.extend(e.lshr(word, amount), bits - amount, signed)]
            }
            _ => {
                let shift = if signed { Shift::Arithmetic } else { Shift::Right };
                e.wide_shift(shift, &e.resize(value, bits, signed, value.len()), amount)
            }
        }
    }

    fn integer_intrinsic(&self, intrinsic: Intrinsic, lane: Lane) -> Words {
        let (e, args) = (self.e, lane.args);
        let (bits, count) = (lane.from.bits(), args[0].len());
        let extended = |index: usize, signed| e.resize(args[index], bits, signed, count);
        let small = |word: Val| e.resize(&[word], 32, false, count);
        let spare = 32 * count as u32 - bits;
        let reversed = |each: &dyn Fn(Val) -> Val| {
            e.shift_by(Shift::Right, &args[0].iter().rev().map(|&word| each(word)).collect::<Words>(), spare)
        };
        match intrinsic {
            Smin | Smax | Umin | Umax => {
                let signed = matches!(intrinsic, Smin | Smax);
                let which = [[MinMax::UMin, MinMax::UMax], [MinMax::SMin, MinMax::SMax]];
                let which = which[usize::from(signed)][usize::from(matches!(intrinsic, Smax | Umax))];
                e.wide_min_max(which, &extended(0, signed), &extended(1, signed))
            }
            Abs => e.wide_abs(&extended(0, true)),
            Ctpop => {
                small(extended(0, false).iter().fold(Val::ZERO, |sum, &word| e.add(e.count_ones(word), sum)))
            }
            Ctlz | Cttz => {
                let value = if intrinsic == Ctlz {
                    e.shift_by(Shift::Left, args[0], spare)
                } else {
                    extended(0, false)
                };
                let found = e.find_first(&value, intrinsic == Ctlz);
                let zero_is_poison = !lane.arg(1).is(0);
                small(if zero_is_poison { found } else { e.min_max(MinMax::UMin, found, Val::int(bits)) })
            }
            Bswap => reversed(&|word| e.swap_bytes(word)),
            Bitreverse => reversed(&|word| e.either([S_BREV_B32, V_BFREV_B32], &[word])),
            Fshl | Fshr => self.funnel_shift(intrinsic == Fshl, lane),
            Ucmp | Scmp => {
                let [greater, less] = if intrinsic == Scmp {
                    [IntPred::Sgt, IntPred::Slt]
                } else {
                    [IntPred::Ugt, IntPred::Ult]
                };
                let is = |pred| e.compare_bits(pred, args[0], args[1], bits);
                let order = e.select(is(less), Val::signed(-1), e.mask_to_int(is(greater), false));
                e.resize(&[order], 32, true, word_count(lane.ty.bits()))
            }
            Ptrmask => {
                let mask = args[1].iter().copied().chain(std::iter::repeat(Val::signed(-1))).take(count);
                e.wide_logic(Logic::And, args[0], &mask.collect::<Words>())
            }
            UaddWithOverflow | UsubWithOverflow | UmulWithOverflow | SaddWithOverflow | SsubWithOverflow
            | SmulWithOverflow => {
                let (mut words, overflow) = self.checked(intrinsic, lane);
                words.push(overflow);
                words
            }
            UaddSat | UsubSat | SaddSat | SsubSat | UshlSat | SshlSat => self.saturating(intrinsic, lane),
            _ => self.refuse(format!("`llvm.{}` is not supported for `{}`", intrinsic.name(), lane.from)),
        }
    }

    fn funnel_shift(&self, left: bool, lane: Lane) -> Words {
        let (e, bits, count) = (self.e, lane.from.bits(), lane.args[0].len());
        let (high, low) = (lane.args[0], lane.args[1]);
        let amount = match bits.is_power_of_two() {
            true => e.and(lane.arg(2), Val::int(bits - 1)),
            false => self.remainder_by_width(&e.resize(lane.args[2], bits, false, count), bits),
        };
        match amount.constant() {
            Some(0) => return Words::from_slice(if left { high } else { low }),
            Some(amount) if bits.is_multiple_of(32) => {
                let right = if left { bits - amount } else { amount };
                let joined: Words = low.iter().chain(high).copied().skip(right as usize / 32).collect();
                return (0..count)
                    .map(|index| {
                        e.funnel(*joined.get(index + 1).unwrap_or(&Val::ZERO), joined[index], Val::int(right))
                    })
                    .collect();
            }
            None if bits == 32 && !left => return smallvec![e.funnel(high[0], low[0], amount)],
            None if bits == 32 && high == low => {
                return smallvec![e.funnel(high[0], low[0], e.sub(Val::ZERO, lane.arg(2)))];
            }
            _ => {}
        }
        // Shifting the other half in two steps keeps each amount below the width.
        let (low, rest) = (e.resize(low, bits, false, count), e.sub(Val::int(bits - 1), amount));
        let (high, low) = if left {
            (
                e.wide_shift(Shift::Left, high, amount),
                e.wide_shift(Shift::Right, &e.shift_by(Shift::Right, &low, 1), rest),
            )
        } else {
            (
                e.wide_shift(Shift::Left, &e.shift_by(Shift::Left, high, 1), rest),
                e.wide_shift(Shift::Right, &low, amount),
            )
        };
        e.wide_logic(Logic::Or, &high, &low)
    }

    /// By Horner's rule on halves of dwords, so that each step fits in one.
    fn remainder_by_width(&self, words: &[Val], bits: u32) -> Val {
        let e = self.e;
        let reduce = |value| e.divide(false, &[value], &[Val::int(bits)])[1][0];
        let (&top, rest) = words.split_last().expect("an integer has a dword");
        let halves = rest.iter().rev().flat_map(|&word| [e.lshr(word, 16), e.zext(word, 16)]);
        halves.fold(reduce(top), |so_far, half| reduce(e.or(e.shl(so_far, 16), half)))
    }

    /// The wrapped result of an operation, and whether it overflowed.
    fn checked(&self, intrinsic: Intrinsic, lane: Lane) -> (Words, Val) {
        let (e, bits, &[a, b, ..]) = (self.e, lane.from.bits(), lane.args) else {
            unreachable!("two operands")
        };
        let plain = |op| self.number_lane(Lane { op, flags: Flags::empty(), ..lane }).0;
        let is = |pred, a: &[Val], b: &[Val]| e.compare_bits(pred, a, b, bits);
        let zero = e.wide_constant(0, a.len());
        if let UmulWithOverflow | SmulWithOverflow = intrinsic {
            let (signed, count) = (intrinsic == SmulWithOverflow, word_count(2 * bits));
            let product = e.wide_mul(&e.resize(a, bits, signed, count), &e.resize(b, bits, signed, count));
            let overflow = e.wide_compare(IntPred::Ne, &product, &e.resize(&product, bits, signed, count));
            return (Words::from_slice(&product[..a.len()]), overflow);
        }
        let result = plain(match intrinsic {
            UaddWithOverflow | UaddSat | SaddWithOverflow | SaddSat => Op::Add,
            UshlSat | SshlSat => Op::Shl,
            _ => Op::Sub,
        });
        let wrong_way = |lowers| e.mask_logic(Logic::Xor, is(IntPred::Slt, &result, a), is(lowers, b, &zero));
        let overflow = match intrinsic {
            UaddWithOverflow | UaddSat => is(IntPred::Ult, &result, a),
            UsubWithOverflow | UsubSat => is(IntPred::Ult, a, b),
            SaddWithOverflow | SaddSat => wrong_way(IntPred::Slt),
            SsubWithOverflow | SsubSat => wrong_way(IntPred::Sgt),
            _ => is(IntPred::Ne, &self.shift_right(&result, b[0], bits, intrinsic == SshlSat), a),
        };
        (result, overflow)
    }

    fn saturating(&self, intrinsic: Intrinsic, lane: Lane) -> Words {
        let (e, bits) = (self.e, lane.from.bits());
        let clamped = match intrinsic {
            UaddSat => Some([V_ADD_NC_U16, V_ADD_NC_U32]),
            UsubSat => Some([V_SUB_NC_U16, V_SUB_NC_U32]),
            SaddSat => Some([V_ADD_NC_I16, V_ADD_NC_I32]),
            SsubSat => Some([V_SUB_NC_I16, V_SUB_NC_I32]),
            _ => None,
        };
        if let Some(opcodes) = clamped.filter(|_| bits == 16 || bits == 32) {
            return e.op_with(opcodes[usize::from(bits == 32)], Extra::CLAMP, &[lane.arg(0), lane.arg(1)]);
        }
        let (result, overflow) = self.checked(intrinsic, lane);
        let signed = matches!(intrinsic, SaddSat | SsubSat | SshlSat);
        let [least, most] = e.limits(bits, signed);
        let limit = match intrinsic {
            UsubSat => least,
            // A signed operation overflows away from zero, on its first operand's side.
            _ if signed => {
                e.wide_select(e.is_negative(&e.resize(lane.args[0], bits, true, result.len())), &least, &most)
            }
            _ => most,
        };
        e.wide_select(overflow, &limit, &result)
    }
}
