//! Removes integer computations none of whose bits matter, and masks and extensions that change only
//! bits that do not.

use cranelift_entity::EntityRef;
use swell_analysis::DemandedBits;
use swell_ir::{Body, Flags, FunctionPrinter, Inst, Op, Value, low_mask};
use swell_pass::Context;

use crate::utils::dead::remove_if_dead;

pub fn run(body: &mut Body, cx: &Context) {
    let demanded = DemandedBits::new(body);
    let is_partial =
        |body: &Body, inst: Inst| demanded.of(body, inst) != low_mask(body.ty(inst).scalar_bits());
    let mut weakened = vec![false; body.inst_limit()];
    let mut replaced = Vec::new();
    for inst in body.all_insts().filter(|&inst| is_partial(body, inst)).collect::<Vec<_>>() {
        let (bits, ty) = (demanded.of(body, inst), body.ty(inst));
        let source = body.operand(inst, 0);
        let constant = body.operands(inst).get(1).and_then(|&operand| body.splat_bits(operand));
        let replacement: Option<Value> = match (body.op(inst), constant) {
            _ if bits == 0 => Some(body.int(ty, 0)),
            (Op::And, Some(mask)) if bits & !mask == 0 => Some(source),
            (Op::Or | Op::Xor, Some(mask)) if bits & mask == 0 => Some(source),
            (Op::SExt, _) if bits >> body.ty(source).scalar_bits() == 0 => None,
            _ => continue,
        };
        // The bits that change reach every user up to those whose results matter in full.
        let mut work: Vec<Inst> = body.users(inst).collect();
        while let Some(user) = work.pop() {
            if !std::mem::replace(&mut weakened[user.index()], true) {
                body.set_flags(user, body.flags(user) - Flags::POISON);
                work.extend(body.users(user).take(if is_partial(body, user) { usize::MAX } else { 0 }));
            }
        }
        match replacement {
            Some(value) => body.replace_uses(inst, value),
            None => body.set_op(inst, Op::ZExt),
        }
        replaced.push(inst);
    }
    replaced.into_iter().for_each(|inst| remove_if_dead(body, cx.symbols, inst));
}

pub fn print(body: &mut Body, cx: &Context) {
    let (demanded, printer) = (DemandedBits::new(body), FunctionPrinter::new(cx.header, body, cx.source));
    cx.print(format_args!(
        "Printing analysis 'Demanded Bits Analysis' for function '{}':\n",
        cx.header.name()
    ));
    for inst in body.all_insts().filter(|&inst| body.ty(inst).scalar().is_int()) {
        cx.print(format_args!("DemandedBits: {:#x} for {}\n", demanded.of(body, inst), printer.inst(inst)));
    }
}
