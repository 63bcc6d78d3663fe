//! Turns what other versions of LLVM and loose front ends write into what LLVM 22 does, for text
//! and bitcode alike.

mod attrs;
mod calls;
pub(crate) mod quad;
mod tokens;

use rustc_hash::FxHashMap;
use swell_ir::{
    Access, Align, Attachments, Constant, Flags, Hashed, Linkage, Metadata, Module, Name, Op, Type,
    UnnamedAddr, Value, Variable, content_hash, key, space,
};

pub(crate) use self::attrs::AttrsBuilder;
pub(crate) use self::calls::Builtin;
pub(crate) use self::tokens::{CONVERGENCE_BUNDLE, STRAY_TOKEN, TokenUse, Tokens};
use crate::assemble::Assembler;

/// Moves the GPU's name from a triple such as `amdgpu11.00-amd-amdhsa` to the functions.
pub(crate) fn gpu_from_triple(module: &mut Module) {
    let Some(triple) = module.triple.clone() else { return };
    let Some((version, rest)) = triple.strip_prefix("amdgpu").and_then(|rest| rest.split_once('-')) else {
        return;
    };
    module.triple = Some(format!("amdgcn-{rest}").as_str().into());
    let cpu = match version.split_once('.') {
        _ if version.is_empty() => return,
        Some((major, minor)) if minor.len() == 2 => format!("gfx{major}{minor}"),
        _ => format!("gfx{}-generic", version.replace('.', "-")),
    };
    for function in module.functions.values_mut().filter(|function| function.header.settings().cpu.is_none())
    {
        function.header =
            function.header.edited(|header| header.attrs.function.set_text(key::CPU, Some(&cpu)));
    }
}

/// An `alloca` outside the private address space becomes a private one and a cast.
pub(crate) fn alloca(out: &mut Assembler, allocated: Type, align: Align, count: Value, ty: Type) -> Value {
    let private = Type::ptr(space::PRIVATE);
    let slot = out.push(Op::Alloca(allocated, align), private, Flags::empty(), &[count], &[]);
    if ty == private { slot } else { out.push(Op::AddrSpaceCast, ty, Flags::empty(), &[slot], &[]) }
}

/// `va_arg`. The list is a pointer to the next argument, and each argument takes whole dwords.
pub(crate) fn next_argument(out: &mut Assembler, list: Value, ty: Type) -> Value {
    let (pointer, none) = (Type::ptr(space::FLAT), Flags::empty());
    let access = Access::plain(Align::DWORD);
    let place = out.push(Op::Load(access), pointer, none, &[list], &[]);
    let size = out.constant(Constant::int(Type::I64, Align::DWORD.round_up(ty.size()).into()));
    let next = out.push(Op::Gep(Type::I8), pointer, none, &[place, size], &[]);
    out.push(Op::Store(access), Type::VOID, none, &[next, list], &[]);
    out.push(Op::Load(access), ty, none, &[place], &[])
}

/// A constant expression, without the casts between pointers that typed pointers needed.
pub(crate) fn constant_expr(op: Op, flags: Flags, ty: Type, mut operands: Vec<Constant>) -> Constant {
    match &operands[..] {
        [operand] if op == Op::BitCast && operand.ty == ty => operands.remove(0),
        _ => Constant::expr(op, flags, ty, operands),
    }
}

/// Whether an attachment is debug information or a source position, which bodies do not hold.
pub(crate) fn is_positional(kind: &[u8]) -> bool {
    matches!(kind, b"" | b"dbg" | b"srcloc" | b"DIAssignID" | b"heapallocsite" | b"call_target")
}

/// Drops a loop's node if it held only locations, so that `-g` changes no body.
pub(crate) fn attachments(entries: impl IntoIterator<Item = (Name, Metadata)>) -> Attachments {
    let mut entries: Vec<_> = entries.into_iter().collect();
    entries.retain(|(kind, node)| kind.as_str() != "llvm.loop" || node.operands().len() > 1);
    entries.into_iter().collect()
}

/// Numbers `distinct` nodes by first use, where the input numbered them through the whole module.
pub(crate) fn first_use_numbering() -> impl FnMut(u32) -> u32 {
    let mut numbers = FxHashMap::default();
    move |old| {
        let next = numbers.len() as u32;
        *numbers.entry(old).or_insert(next)
    }
}

/// Renames the constants whose address means nothing after their content, which merges equal ones.
/// Returns the new names by the old.
pub(crate) fn name_by_content(module: &mut Module) -> FxHashMap<Name, Name> {
    let mut renames = FxHashMap::default();
    for (old, variable) in std::mem::take(&mut module.variables) {
        let variable = match content_name(&variable) {
            Some(new) => {
                renames.insert(old, new.clone());
                variable.edited(|variable| variable.symbol.name = new)
            }
            None => variable,
        };
        module.variables.insert(variable.symbol.name.clone(), variable);
    }
    let spaces: FxHashMap<&Name, u32> =
        renames.values().map(|new| (new, module.variables[new].symbol.space)).collect();
    let rename = &mut |old: &Name| renames.get(old).map(|new| Constant::global(new.clone(), spaces[new]));
    for variable in module.variables.values_mut() {
        if let Some(initializer) =
            variable.initializer.as_ref().and_then(|initializer| initializer.replace_globals(rename))
        {
            *variable = variable.edited(|variable| variable.initializer = Some(initializer));
        }
    }
    renames
}

fn content_name(variable: &Hashed<Variable>) -> Option<Name> {
    let symbol = &variable.symbol;
    let mut anonymous = symbol.linkage == Linkage::Private && symbol.unnamed_addr == UnnamedAddr::Global;
    let content = variable.fixed_value().filter(|_| anonymous)?;
    content.for_each_global(&mut |_| anonymous = false);
    let hash = content_hash(&(content, symbol.space, symbol.align, &symbol.section));
    anonymous.then(|| format!(".const.{hash:032x}").as_str().into())
}

/// Lists that held only debug information are left out.
pub(crate) fn add_named_metadata(module: &mut Module, name: Name, nodes: impl Iterator<Item = Metadata>) {
    let mut number = first_use_numbering();
    let nodes: Vec<Metadata> = nodes
        .filter(|node| matches!(node, Metadata::Node(_)))
        .map(|node| node.renumbered(&mut number))
        .collect();
    if !nodes.is_empty() && !name.is_empty() {
        module.named_metadata.entry(name).or_default().extend(nodes);
    }
}
