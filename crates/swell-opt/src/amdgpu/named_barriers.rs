//! Numbers the named barriers. They are variables in LDS's address space that take none of it.

use swell_ir::{Constant, Flags, Module, Name, NameMap, Op, Type, space};
use swell_pass::ModuleContext;

/// As in LLVM, an address is this plus 16 times the number, which starts at one.
const BASE: u64 = 0x80_2000;
const MOST: u64 = 16;

pub fn assign(module: &mut Module, cx: &ModuleContext) {
    let is_barrier =
        |ty: Type| std::iter::successors(Some(ty), |ty| ty.member(0)).any(|ty| ty == Type::NAMED_BARRIER);
    let barriers =
        module.variables.iter().filter(|(_, it)| it.symbol.space == space::LDS && is_barrier(it.ty));
    let mut barriers: Vec<(Name, u64)> =
        barriers.map(|(name, it)| (name.clone(), it.ty.size() / 16)).collect();
    if barriers.is_empty() {
        return;
    }
    barriers.sort();
    let (mut addresses, mut taken) = (NameMap::default(), 0_u64);
    for (name, count) in barriers {
        if count > MOST.saturating_sub(taken) {
            let message = format!("`@{name}` is past the {MOST} named barriers that a module may have");
            cx.refuse(&name, message);
        }
        let address = Constant::int(Type::I32, (BASE + 16 * (taken + 1)).into());
        addresses
            .insert(name, Constant::expr(Op::IntToPtr, Flags::empty(), Type::ptr(space::LDS), vec![address]));
        taken += count.min(MOST);
    }
    cx.replace_globals(module, &addresses);
    module.variables.retain(|name, _| !addresses.contains_key(name));
}
