//! Finding and making calls of functions that are known by name.

use swell_ir::{
    Body, Constant, Family, Function, Hashed, Header, Inst, Module, Name, Op, Symbol, Type, Value, space,
};

pub fn header(name: &str, ret: Type, params: &[Type]) -> Header {
    let symbol = Symbol { name: name.into(), ..Symbol::default() };
    Header {
        symbol,
        ret,
        params: params.into(),
        variadic: false,
        conv: Default::default(),
        attrs: Default::default(),
    }
}

/// Declares a function, unless the module has it.
pub fn declare(module: &mut Module, name: &str, ret: Type, params: &[Type]) -> Name {
    let function = || Function { header: Hashed::new(header(name, ret, params)), body: None, source: None };
    module.functions.entry(name.into()).or_insert_with(function).header.name().clone()
}

pub fn call(body: &mut Body, before: Inst, callee: &Name, ty: Type, args: &[Value]) -> Value {
    let callee = body.constant(Constant::global(callee.clone(), space::FLAT));
    body.before(before).op(Op::Call, ty, &[args, &[callee]].concat())
}

/// The calls of a function that have so many arguments, in layout order.
pub fn calls_to(body: &Body, callee: &str, arity: impl std::ops::RangeBounds<usize>) -> Vec<Inst> {
    let is_wanted = |&inst: &Inst| {
        body.direct_callee(inst).is_some_and(|name| **name == *callee)
            && arity.contains(&body.args(inst).len())
    };
    if body.has(Family::Call) { body.all_insts().filter(is_wanted).collect() } else { Vec::new() }
}

/// The functions that mention a function whose name starts so, in order of name.
pub fn users_of(module: &Module, prefix: &str) -> Vec<Name> {
    let mut users = Vec::new();
    if module.functions.keys().any(|name| name.starts_with(prefix)) {
        for (user, body) in
            module.functions.iter().filter_map(|(name, function)| Some((name, function.body.as_ref()?)))
        {
            body.for_each_global(&mut |name| users.extend(name.starts_with(prefix).then(|| user.clone())));
        }
    }
    users.sort();
    users.dedup();
    users
}

/// The bytes before the first zero of the constant that a pointer is the address of.
pub fn c_string(module: &Module, mut pointer: &Constant) -> Option<Vec<u8>> {
    while let [base, indices @ ..] = pointer.children() {
        pointer = Some(base).filter(|_| indices.iter().all(Constant::is_zero))?;
    }
    match &module.variables.get(pointer.as_global()?)?.fixed_value()?.kind {
        swell_ir::ConstKind::Bytes(bytes) => bytes.split(|&byte| byte == 0).next().map(<[u8]>::to_vec),
        swell_ir::ConstKind::Zero => Some(Vec::new()),
        _ => None,
    }
}
