//! Finds the internal variables whose addresses are only ever accessed through, and marks them, so that
//! alias analysis can tell them from any pointer that is passed or loaded.

use rustc_hash::FxHashSet;
use swell_analysis::{UNSHARED, constant_address};
use swell_ir::{Body, ConstKind, Constant, Header, Module, Name, Op};
use swell_pass::ModuleContext;

pub fn run(module: &mut Module, cx: &ModuleContext) {
    let is_candidate =
        |variable: &swell_ir::Variable| variable.symbol.linkage.is_local() && !variable.constant;
    if !module.variables.values().any(|variable| is_candidate(variable)) {
        return;
    }
    let mut shared = FxHashSet::default();
    for summary in module.functions.values().filter_map(|function| cx.summarize(function, shared_globals)) {
        shared.extend(summary.iter().cloned());
    }
    let initializers = module.variables.values().filter_map(|variable| variable.initializer.as_ref());
    for constant in initializers.chain(module.aliases.values().map(|alias| &alias.target)) {
        constant.for_each_global(&mut |name| _ = shared.insert(name.clone()));
    }
    for (name, variable) in &mut module.variables {
        let mark = (is_candidate(variable) && !shared.contains(name)).then_some("");
        if variable.attrs.text(UNSHARED) != mark {
            *variable = variable.edited(|variable| variable.attrs.set_text(UNSHARED, mark));
        }
    }
}

/// The globals whose addresses a body may pass on.
fn shared_globals(_: &Header, body: &Body) -> Vec<Name> {
    let mut shared = Vec::new();
    for inst in body.all_insts() {
        for (index, constant) in body
            .operands(inst)
            .iter()
            .enumerate()
            .filter_map(|(index, &v)| Some((index, body.as_constant(v)?)))
        {
            if !constant.ty.is_int() || !constant.children().is_empty() {
                let is_kept = || is_plain_address(constant) && is_only_accessed(body, inst, index);
                constant.for_each_global(&mut |name| shared.extend((!is_kept()).then(|| name.clone())));
            }
        }
    }
    shared
}

fn is_plain_address(constant: &Constant) -> bool {
    matches!(constant_address(constant).0.kind, ConstKind::Global(_))
}

/// Whether an operand is just the address of accesses, after any arithmetic.
fn is_only_accessed(body: &Body, inst: swell_ir::Inst, index: usize) -> bool {
    let mut pending = smallvec::SmallVec::<[_; 8]>::from_slice(&[swell_ir::Use { inst, index }]);
    while let Some(at) = pending.pop() {
        match body.op(at.inst) {
            Op::Gep(_) => pending.extend(body.uses(at.inst)),
            op if op.pointer_index() == Some(at.index) => {}
            _ => return false,
        }
    }
    true
}
