//! Replaces instructions by values that exist already, and removes dead ones.

use swell_ir::{Body, Inst, Op};
use swell_pass::Context;

use crate::utils::dead::{is_dead, remove_if_dead};
use crate::utils::simplify::Simplifier;

pub fn run(body: &mut Body, cx: &Context) {
    let simplifier = Simplifier::new(cx.header, cx.symbols);
    let mut work: Vec<Inst> =
        body.reverse_postorder().into_iter().flat_map(|block| body.insts(block)).collect();
    work.reverse();
    while let Some(inst) = work.pop() {
        if body.is_removed(inst) {
            continue;
        }
        if !is_dead(body, cx.symbols, inst) {
            let Some(value) = simplifier.unsettled(body, inst) else { continue };
            // Only a phi, and what uses one, can have been passed already.
            let is_phi = body.op(inst) == Op::Phi;
            work.extend(body.users(inst).filter(|&user| is_phi || body.op(user) == Op::Phi));
            body.replace_uses(inst, value);
        }
        remove_if_dead(body, cx.symbols, inst);
    }
}
