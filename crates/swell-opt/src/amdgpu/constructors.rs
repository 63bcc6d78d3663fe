//! Turns the lists of constructors and destructors into the two kernels that runtimes launch, with one work-item,
//! when they load and unload a code object.

use swell_ir::{
    Body, CallConv, Constant, Function, Hashed, Module, Name, Op, Position, Switch, Type, Visibility, key,
};
use swell_pass::ModuleContext;

use crate::utils::calls::header;

/// Each list, and its kernel's name and attribute.
const LISTS: [(&str, &str, Switch); 2] = [
    ("llvm.global_ctors", "amdgcn.device.init", Switch::DEVICE_INIT),
    ("llvm.global_dtors", "amdgcn.device.fini", Switch::DEVICE_FINI),
];
const MAX_ENTRIES: u64 = 1 << 20;

pub fn run(module: &mut Module, cx: &ModuleContext) {
    for (list, name, kind) in LISTS {
        let (list, name) = (Name::new(list), Name::new(name));
        let Some(array) = module.variables.get(&list).and_then(|list| list.initializer.clone()) else {
            continue;
        };
        let Some(mut callees) = by_priority(&array) else {
            return cx.refuse(&list, format!("`@{list}` must be an array of priorities and functions"));
        };
        if kind == Switch::DEVICE_FINI {
            callees.reverse();
        }
        // LLVM leaves the list beside a kernel that walks `.init_array`, which swell does not make.
        if !callees.is_empty() && module.symbol(&name).is_some() {
            return cx.refuse(&name, format!("`@{name}` is the name of the kernel that runs `@{list}`"));
        }
        module.variables.shift_remove(&list);
        if !callees.is_empty() {
            let kernel = kernel(module, &name, kind, callees);
            module.functions.insert(name, kernel);
        }
    }
}

fn by_priority(array: &Constant) -> Option<Vec<Constant>> {
    (array.ty.member_count() <= MAX_ENTRIES).then_some(())?;
    let mut entries = Vec::new();
    for index in 0..array.ty.member_count() {
        let entry = array.member(index)?;
        let callee = entry.member(1).filter(|callee| callee.ty.is_ptr())?;
        if !callee.is_zero() {
            entries.push((entry.member(0)?.as_int()?, callee));
        }
    }
    entries.sort_by_key(|entry| entry.0);
    Some(entries.into_iter().map(|entry| entry.1).collect())
}

/// Its linkage is strong, so that linking two objects that each have one fails rather than drops constructors.
fn kernel(module: &Module, name: &Name, kind: Switch, callees: Vec<Constant>) -> Function {
    let mut header = header(name, Type::VOID, &[]);
    (header.conv, header.symbol.visibility) = (CallConv::KERNEL, Visibility::Protected);
    let attrs = &mut header.attrs.function;
    attrs.set_switch(kind, true);
    attrs.set_text(key::WORKGROUP_SIZE, Some("1,1"));
    if let Some(first) = callees[0].as_global().and_then(|name| module.functions.get(name)) {
        for key in [key::CPU, key::FEATURES, key::DENORMALS, key::DENORMALS_F32] {
            attrs.set_text(key, first.header.attrs.function.text(key));
        }
    }
    let mut body = Body::new(&[]);
    let entry = body.add_block();
    let end = body.set_terminator(entry, Op::Ret, &[], &[]);
    for callee in callees {
        let callee = body.constant(callee);
        body.at(Position::Before(end)).op(Op::Call, Type::VOID, &[callee]);
    }
    Function { header: Hashed::new(header), body: Some(body.seal().0), source: None }
}
