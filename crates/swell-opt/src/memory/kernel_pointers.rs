//! Casts the flat pointers that a kernel gets from the host to global memory and back, for
//! `infer-address-spaces` to follow. They are its arguments, and the pointers that it loads through
//! those before it can have stored one of its own.

use swell_analysis::unclobbered_loads;
use swell_ir::{Body, Op, Type, Use, Value, space};
use swell_pass::Context;

use super::after_definition;

const FLAT: Type = Type::ptr(space::FLAT);

pub fn run(body: &mut Body, cx: &Context) {
    if !cx.header.is_kernel() {
        return;
    }
    let mut unclobbered = None;
    let mut from_host: Vec<Value> = body.params().filter(|&param| body.ty(param).is_ptr()).collect();
    let mut addresses = Vec::new();
    let mut done = 0;
    while let Some(&pointer) = from_host.get(done) {
        done += 1;
        addresses.push(pointer);
        while let Some(address) = addresses.pop() {
            for user in body.users(address) {
                match body.op(user) {
                    Op::Gep(_) | Op::AddrSpaceCast => addresses.push(user.into()),
                    Op::Load(_) if body.ty(user).is_ptr() => {
                        let loads =
                            unclobbered.get_or_insert_with(|| unclobbered_loads(body, cx.header, cx.symbols));
                        from_host.extend(loads.contains(user.as_u32() as usize).then_some(Value::from(user)));
                    }
                    _ => {}
                }
            }
        }
    }
    for pointer in from_host {
        let uses: Vec<Use> = body.uses(pointer).filter(|at| body.op(at.inst) != Op::AddrSpaceCast).collect();
        if body.ty(pointer) == FLAT && !uses.is_empty() {
            let mut at = body.at(after_definition(body, pointer));
            let global = at.cast(Op::AddrSpaceCast, pointer, Type::ptr(space::GLOBAL));
            let flat = at.cast(Op::AddrSpaceCast, global, FLAT);
            uses.iter().for_each(|at| body.set_operand(at.inst, at.index, flat));
        }
    }
}
