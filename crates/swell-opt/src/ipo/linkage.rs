//! Passes that settle which symbols a module has and what they are called.

use rustc_hash::FxHashSet;
use swell_ir::{Constant, Linkage, Metadata, Module, Name, NameMap, Visibility};
use swell_pass::{ModuleContext, for_each_reference_of};

/// The definitions that must stay even if nothing mentions them.
pub fn roots(module: &Module) -> Vec<Name> {
    let kernels =
        module.functions.values().filter(|function| function.header.is_kernel() && function.body.is_some());
    let functions = module.functions.values().filter(|function| function.body.is_some());
    let variables = module.variables.values().filter(|variable| variable.initializer.is_some());
    let symbols = (functions.map(|function| &function.header.symbol))
        .chain(variables.map(|variable| &variable.symbol))
        .chain(module.aliases.values().map(|alias| &alias.symbol));
    let visible = symbols.filter(|symbol| !symbol.linkage.is_discardable()).map(|symbol| symbol.name.clone());
    let mut roots: Vec<Name> = visible.chain(kernels.map(|kernel| kernel.header.name().clone())).collect();
    // `amdgpu-printf-runtime-binding` turns calls of the first into calls of the second.
    let printing = ["printf", "__printf_alloc"].map(Name::new);
    if printing.iter().all(|name| module.functions.contains_key(name)) {
        roots.extend(printing.into_iter().skip(1));
    }
    let mut nodes: Vec<&Metadata> = module.named_metadata.values().flatten().collect();
    while let Some(node) = nodes.pop() {
        nodes.extend(node.operands());
        if let Some(constant) = node.as_constant() {
            constant.for_each_global(&mut |name| roots.push(name.clone()));
        }
    }
    roots
}

/// `globaldce`.
pub fn remove_dead_globals(module: &mut Module, _: &ModuleContext) {
    keep_reached(module, roots(module));
}

/// Deletes the definitions that inlining has left without a use.
pub fn remove_inlined(module: &mut Module, _: &ModuleContext) {
    let declarations =
        module.functions.iter().filter(|(_, function)| function.body.is_none()).map(|(name, _)| name);
    let others = declarations.chain(module.variables.keys()).chain(module.aliases.keys()).cloned();
    keep_reached(module, roots(module).into_iter().chain(others).collect());
}

fn keep_reached(module: &mut Module, mut work: Vec<Name>) {
    let mut live = FxHashSet::default();
    while let Some(name) = work.pop() {
        if live.insert(name.clone()) {
            for_each_reference_of(module, &name, &mut |name| {
                work.extend((!live.contains(name)).then(|| name.clone()))
            });
        }
    }
    module.functions.retain(|name, _| live.contains(name));
    module.variables.retain(|name, _| live.contains(name));
    module.aliases.retain(|name, _| live.contains(name));
}

/// `internalize`: whoever else needs a function that may be dropped has a copy of their own.
pub fn internalize(module: &mut Module, _: &ModuleContext) {
    let hide = |symbol: &mut swell_ir::Symbol| {
        (symbol.linkage, symbol.visibility, symbol.comdat) = (Linkage::Internal, Visibility::Default, None);
    };
    for function in module.functions.values_mut().filter(|function| function.body.is_some()) {
        let linkage = function.header.symbol.linkage;
        if matches!(linkage, Linkage::LinkOnceOdr | Linkage::AvailableExternally)
            && !function.header.is_kernel()
        {
            function.header = function.header.edited(|header| hide(&mut header.symbol));
        }
    }
    for variable in module.variables.values_mut() {
        if variable.symbol.linkage == Linkage::AvailableExternally && variable.fixed_value().is_some() {
            *variable = variable.edited(|variable| hide(&mut variable.symbol));
        }
    }
}

/// `elim-avail-extern`.
pub fn drop_available_externally(module: &mut Module, _: &ModuleContext) {
    for function in module.functions.values_mut() {
        if function.header.symbol.linkage == Linkage::AvailableExternally {
            function.header = function.header.edited(|header| header.symbol.linkage = Linkage::External);
            (function.body, function.source) = (None, None);
        }
    }
    for variable in module.variables.values_mut() {
        if variable.symbol.linkage == Linkage::AvailableExternally {
            *variable = variable.edited(|it| (it.symbol.linkage, it.initializer) = (Linkage::External, None));
        }
    }
}

/// `resolve-aliases`. The aliases themselves stay, for other modules to use.
pub fn resolve_aliases(module: &mut Module, cx: &ModuleContext) {
    // Each round halves every chain of aliases.
    loop {
        let targets: NameMap<Constant> =
            module.aliases.iter().map(|(name, alias)| (name.clone(), alias.target.clone())).collect();
        let mut chained = false;
        for target in targets.values() {
            target.for_each_global(&mut |name| chained |= targets.contains_key(name));
        }
        cx.replace_globals(module, &targets);
        if !chained {
            return;
        }
    }
}
