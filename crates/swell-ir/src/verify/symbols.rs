//! Checks all of a module but its bodies.

use super::verify_constant;
use crate::spelling::POINTEES;
use crate::{
    Alias, Attr, AttrList, Attrs, Constant, Diagnostic, Header, Module, Name, Place, PointeeKind, Symbol,
    Type, Variable,
};

/// The first fault of a module's headers, variables and aliases.
pub fn verify_symbols(module: &Module) -> Result<(), Diagnostic> {
    for function in module.functions.values() {
        check_header(&function.header).map_err(|message| fault(&function.header.symbol, message))?;
    }
    for variable in module.variables.values() {
        check_variable(module, variable).map_err(|message| fault(&variable.symbol, message))?;
    }
    for alias in module.aliases.values() {
        check_alias(module, alias).map_err(|message| fault(&alias.symbol, message))?;
    }
    Ok(())
}

pub(super) fn fault(symbol: &Symbol, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Place::Symbol(symbol.name.clone()), message)
}

impl Module {
    /// The function, variable or alias of this name.
    pub fn symbol(&self, name: &Name) -> Option<&Symbol> {
        let function = self.functions.get(name).map(|function| &function.header.symbol);
        let variable = || self.variables.get(name).map(|variable| &variable.symbol);
        function.or_else(variable).or_else(|| self.aliases.get(name).map(|alias| &alias.symbol))
    }
}

/// Each global that a constant mentions must exist, in the address space that it is used in.
pub(super) fn check_references(module: &Module, constant: &Constant) -> Result<(), String> {
    let Some(name) = constant.as_global() else {
        return constant.children().iter().try_for_each(|child| check_references(module, child));
    };
    match module.symbol(name).map(|symbol| Type::ptr(symbol.space)) {
        None => Err(format!("`@{name}` is not declared")),
        Some(ty) if ty != constant.ty => {
            Err(format!("`@{name}` has type `{ty}`, but is used as `{}`", constant.ty))
        }
        Some(_) => Ok(()),
    }
}

fn check_header(header: &Header) -> Result<(), String> {
    let is_allowed = |ty: Type| {
        ty.is_sized() || header.name().starts_with("llvm.") && matches!(ty, Type::TOKEN | Type::METADATA)
    };
    let result = Some(&header.ret).filter(|&&ret| ret != Type::VOID);
    if let Some(ty) = header.params.iter().chain(result).find(|&&ty| !is_allowed(ty)) {
        return Err(format!("a function cannot take or return `{ty}`"));
    }
    if header.is_kernel() && (header.ret != Type::VOID || header.variadic) {
        return Err(format!(
            "kernel `@{}` must return `void` and take a fixed number of arguments",
            header.name()
        ));
    }
    let is_by_reference = |index| matches!(header.attrs.param(index).pointee, Some((PointeeKind::ByRef, _)));
    for (index, ty) in header.params.iter().enumerate() {
        if header.is_kernel() && is_by_reference(index) && ty.is_ptr() && ty.bits() != 64 {
            return Err(format!("`{ty}` cannot point to the arguments of kernel `@{}`", header.name()));
        }
    }
    check_attrs(&header.attrs, header.ret, header.params.iter().copied())
}

/// Attributes that give or imply a type must agree with the value that they are on.
pub(super) fn check_attrs(
    list: &AttrList,
    ret: Type,
    params: impl Iterator<Item = Type>,
) -> Result<(), String> {
    let misfit = |attrs: &Attrs, ty: Type| match (attrs.pointee, attrs.range.as_deref()) {
        (Some((kind, pointee)), _) if !ty.is_ptr() || !pointee.is_sized() => Some(POINTEES.spell(kind)),
        (_, Some(&(bounds, low, high))) if bounds != ty.scalar() || low == high && low != 0 => Some("range"),
        _ => (attrs.has(Attr::RETURNED) && ty != ret).then_some("returned"),
    };
    let mut places = list.params.iter().zip(params).chain([(&list.ret, ret)]);
    match places.find_map(|(attrs, ty)| Some((misfit(attrs, ty)?, ty))) {
        Some((keyword, ty)) => Err(format!("this `{keyword}` attribute does not fit a value of type `{ty}`")),
        None => Ok(()),
    }
}

fn check_variable(module: &Module, variable: &Variable) -> Result<(), String> {
    let Some(initializer) = &variable.initializer else { return Ok(()) };
    if initializer.ty != variable.ty || !variable.ty.is_sized() {
        return Err(format!("a variable of type `{}` cannot have this initializer", variable.ty));
    }
    verify_constant(initializer)?;
    check_references(module, initializer)
}

fn check_alias(module: &Module, alias: &Alias) -> Result<(), String> {
    const MAX_CHAIN: usize = 100;
    verify_constant(&alias.target)?;
    check_references(module, &alias.target)?;
    let mut target = &alias.target;
    for _ in 0..MAX_CHAIN {
        target = match (target.as_global().map(|name| module.aliases.get(name)), target.children()) {
            (Some(None), _) => return Ok(()),
            (Some(Some(next)), _) => &next.target,
            (None, [base, indices @ ..]) if indices.iter().all(|index| index.as_int().is_some()) => base,
            (None, _) => break,
        };
    }
    Err(format!("alias `@{}` does not lead to a function or a variable", alias.symbol.name))
}
