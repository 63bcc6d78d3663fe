//! Simplifies calls of the OpenMP runtime.

use swell_ir::{Align, Attr, Body, Function, Hashed, Header, Module, Op, Position, Type, space};
use swell_pass::{ModuleContext, Scc, SccContext, for_each_reference_of};

use super::function_attrs::pointer_effects;
use crate::utils::calls::{calls_to, users_of};

const ALLOCATE: &str = "__kmpc_alloc_shared";
const FREE: &str = "__kmpc_free_shared";
const MAX_STACK_BYTES: u128 = 4096;

/// Their answers hold throughout a function, since each parallel region is a function of its own.
const QUERIES: [&str; 8] = [
    "omp_get_active_level",
    "omp_get_cancellation",
    "omp_get_level",
    "omp_get_num_procs",
    "omp_get_num_threads",
    "omp_get_thread_limit",
    "omp_in_final",
    "omp_in_parallel",
];

/// `openmp-opt`: a local that was put in shared memory goes back to the stack if it stays in its thread.
pub fn run(module: &mut Module, cx: &ModuleContext) {
    for user in users_of(module, ALLOCATE) {
        let mut callees = Vec::new();
        for_each_reference_of(module, &user, &mut |name| {
            callees.extend(module.functions.get(name).map(|it| it.header.clone()))
        });
        // A callee that synchronizes could lend the pointer to another thread for the time of the call.
        callees.retain(|header| header.has(Attr::NO_SYNC) || header.name().as_str() == FREE);
        cx.rewrite(module, &user, callees, |body, callees| move_to_stack(body, callees));
    }
}

fn move_to_stack(body: &mut Body, callees: &[Hashed<Header>]) {
    let declaration = |header: &Hashed<Header>| {
        (header.name().clone(), Function { header: header.clone(), body: None, source: None })
    };
    let symbols = Module { functions: callees.iter().map(declaration).collect(), ..Module::default() };
    for call in calls_to(body, ALLOCATE, 1..=1) {
        let Some(bytes) = body.as_int(body.operand(call, 0)).filter(|&bytes| bytes <= MAX_STACK_BYTES) else {
            continue;
        };
        let frees: Vec<_> = body
            .users(call)
            .filter(|&user| body.direct_callee(user).is_some_and(|name| name.as_str() == FREE))
            .collect();
        let &[free] = &frees[..] else { continue };
        if body.ty(call) != Type::ptr(space::FLAT)
            || !body.is_unused(free)
            || pointer_effects(body, call.into(), &symbols).is_none()
        {
            continue;
        }
        let (slot, one) =
            (Op::Alloca(Type::array(Type::I8, bytes as u64), Align::of(16)), body.int(Type::I32, 1));
        let mut entry = body.at(Position::Start(body.entry()));
        let slot = entry.op(slot, Type::ptr(space::PRIVATE), &[one]);
        let pointer = entry.cast(Op::AddrSpaceCast, slot, Type::ptr(space::FLAT));
        body.remove(free);
        body.replace(call, pointer);
    }
}

/// `openmp-opt-cgscc`: asks each question once, at the entry.
pub fn merge_queries(scc: &mut Scc, _: &SccContext) {
    for query in scc.env.0.keys().filter(|name| QUERIES.contains(&name.as_str())) {
        for body in scc.members.iter_mut().map(|member| &mut member.body) {
            let mut calls = calls_to(body, query, 0..=0);
            calls.retain(|&call| body.ty(call) == Type::I32);
            if let [first, ref others @ ..] = calls[..]
                && !others.is_empty()
            {
                body.move_inst(first, Position::Start(body.entry()));
                others.iter().for_each(|&other| body.replace(other, first));
            }
        }
    }
}
