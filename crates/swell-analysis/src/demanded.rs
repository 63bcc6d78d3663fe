//! Which bits of each integer can affect what the function does.

use cranelift_entity::EntityRef;
use swell_ir::{Body, Inst, Intrinsic, Op, low_mask};

/// Integers wider than 64 bits count as demanded in full.
pub struct DemandedBits(Vec<u64>);

impl DemandedBits {
    /// Works backwards from every instruction that is not plain integer arithmetic.
    pub fn new(body: &Body) -> DemandedBits {
        let mut demanded = vec![0_u64; body.inst_limit()];
        let mut queued = vec![true; body.inst_limit()];
        let mut work: Vec<Inst> = body.all_insts().collect();
        for &inst in work.iter().filter(|&&inst| !is_tracked(body, inst)) {
            demanded[inst.index()] = u64::MAX;
        }
        while let Some(inst) = work.pop() {
            queued[inst.index()] = false;
            let (result, is_whole) = (demanded[inst.index()], !is_tracked(body, inst));
            for (index, operand) in body.operands(inst).iter().enumerate() {
                let Some(def) = operand.as_inst().filter(|_| result != 0) else { continue };
                let needed = if is_whole {
                    u64::MAX
                } else {
                    demanded_of_operand(body, inst, index, result.into()) as u64
                };
                if needed & !demanded[def.index()] != 0 {
                    demanded[def.index()] |= needed;
                    if !std::mem::replace(&mut queued[def.index()], true) {
                        work.push(def);
                    }
                }
            }
        }
        DemandedBits(demanded)
    }

    pub fn of(&self, body: &Body, inst: Inst) -> u128 {
        let all = low_mask(body.ty(inst).scalar_bits());
        if is_tracked(body, inst) { u128::from(self.0[inst.index()]) & all } else { all }
    }
}

#[inline]
fn is_tracked(body: &Body, inst: Inst) -> bool {
    let (op, ty) = (body.op(inst), body.ty(inst).scalar());
    let is_arithmetic = op.is_int_binary() && !op.is_int_division()
        || matches!(op, Op::Trunc | Op::ZExt | Op::SExt | Op::Select | Op::Phi)
        || matches!(op, Op::Intrinsic(Intrinsic::Bswap | Intrinsic::Bitreverse));
    is_arithmetic && ty.is_int() && ty.bits() <= 64
}

/// The bits of an operand that the `demanded` bits of an integer result depend on, apart from what
/// its flags promise.
pub fn demanded_of_operand(body: &Body, inst: Inst, index: usize, demanded: u128) -> u128 {
    let operands = body.operands(inst);
    let width = body.ty(operands[index]).scalar_bits();
    let all = low_mask(width);
    if width > 64 || width == 0 {
        return u128::MAX;
    }
    let (demanded, sign) = (demanded & low_mask(body.ty(inst).scalar_bits()), 1 << (width - 1));
    let constant = || body.splat_bits(operands[1 - index]);
    let amount = || constant().filter(|&amount| index == 0 && amount < width.into());
    let carried = low_mask(128 - demanded.leading_zeros());
    let with_sign = |bits: u128| if bits > all { bits | sign } else { bits };
    all & match body.op(inst) {
        Op::Add | Op::Sub => carried,
        Op::Mul => carried >> constant().map_or(0, |factor| factor.trailing_zeros().min(width)),
        Op::And => demanded & constant().unwrap_or(all),
        Op::Or => demanded & !constant().unwrap_or(0),
        Op::Xor | Op::Phi | Op::Trunc | Op::ZExt => demanded,
        Op::Select if index != 0 => demanded,
        Op::SExt => with_sign(demanded),
        Op::Shl => amount().map_or(if index == 0 { carried } else { all }, |amount| demanded >> amount),
        Op::LShr => amount().map_or(all, |amount| demanded << amount),
        Op::AShr => amount().map_or(all, |amount| with_sign(demanded << amount)),
        Op::Intrinsic(Intrinsic::Bswap) => demanded.swap_bytes() >> (128 - width),
        Op::Intrinsic(Intrinsic::Bitreverse) => demanded.reverse_bits() >> (128 - width),
        _ => all,
    }
}
