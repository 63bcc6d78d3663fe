//! Lays out compiled functions and a module's variables as one object, with a descriptor and
//! metadata for each kernel.

mod data;
mod debug;
mod descriptor;
mod metadata;
mod resources;

use rustc_hash::FxHashMap;
use swell_ir::{Diagnostic, Function, Linkage, Module, Name, Place};
use swell_isa::Target;
use swell_object::{
    Binding, Calls, KernelDescriptor, Object, Relocation, RelocationKind, SectionKind, Symbol, SymbolKind,
    Visibility,
};

use crate::emit::Compiled;

const KERNEL_ALIGN_BYTES: u64 = 256;

/// `code` gives the code of each function that has any. A symbol that is used but not defined stays
/// undefined in the object; [`check_defined`] refuses those.
pub fn link<'a>(
    target: &Target,
    module: &'a Module,
    code: &dyn Fn(&Name) -> Option<&'a Compiled>,
) -> Result<Object, Diagnostic> {
    let emitted =
        module.functions.iter().filter(|(_, it)| it.header.symbol.linkage != Linkage::AvailableExternally);
    let functions: Vec<_> = emitted.filter_map(|(name, function)| Some((function, code(name)?))).collect();
    let mut linker = Linker {
        module,
        object: Object::new(*target, code_object_version(target, module)?),
        symbols: FxHashMap::default(),
    };
    let (text, rodata) = (
        linker.object.section(".text", SectionKind::Code),
        linker.object.section(".rodata", SectionKind::ReadOnly),
    );
    let (mut kernels, mut located) = (Vec::new(), Vec::new());
    let mut calls = Calls::default();
    // The descriptors come first in `.rodata`, where tinygrad's loader expects its kernel's.
    for (&(function, compiled), mut needs) in functions.iter().zip(resources::totals(module, &functions)) {
        if !function.header.is_kernel() {
            calls.stack_bytes = calls.stack_bytes.max(needs.stack_bytes.min(u32::MAX.into()) as u32);
        } else {
            if needs.is_open {
                needs.assume_callees(&function.header, compiled);
                calls.open_kernels.push(function.header.name().to_string());
            }
            needs.leave_room_to_grow();
        }
        if compiled.has_calls || !function.header.is_kernel() {
            calls.wave_size = compiled.target.wave_size();
        }
        let symbol = linker.add_function(text, function, compiled);
        if let Some(source) = &function.source
            && let Some(subprogram) = &source.subprogram
        {
            located.push(debug::Placed { symbol, compiled, source, subprogram });
        }
        if function.header.is_kernel() {
            needs.check(&function.header, compiled)?;
            let kernel = metadata::kernel(module, function, compiled, &needs)?;
            linker.add_descriptor(
                rodata,
                symbol,
                &kernel.symbol,
                descriptor::describe(&function.header, compiled, &kernel, &needs),
            );
            kernels.push(kernel);
        }
    }
    linker.object.pad_code(text);
    if calls.wave_size != 0 {
        linker.object.set_calls(&calls);
    }
    linker.add_data()?;
    linker.object.metadata = Some(metadata::module(target, module, kernels));
    debug::add_debug_info(&mut linker.object, &located);
    Ok(linker.object)
}

/// Refuses an object that cannot be loaded because it uses a symbol that it does not define.
pub fn check_defined(object: &Object) -> Result<(), Diagnostic> {
    let is_missing = |symbol: &Symbol| symbol.place.is_none() && symbol.binding != Binding::Weak;
    let Some(missing) = object.symbols.iter().position(is_missing) else { return Ok(()) };
    let uses_it = |symbol: &&Symbol| {
        symbol.place.is_some_and(|(section, start)| {
            let mut inside = object.sections[section]
                .relocations
                .iter()
                .filter(|it| (start..start + symbol.size_bytes).contains(&it.offset));
            inside.any(|relocation| relocation.symbol == missing)
        })
    };
    let user = object.symbols.iter().find(uses_it).map(|user| format!(", which `@{}` uses", user.name));
    let name = &object.symbols[missing].name;
    Err(error(&Name::new(name), format!("undefined symbol `@{name}`{}", user.unwrap_or_default())))
}

/// Whether code loads a symbol's address from the global offset table. No distance from the code leads to null.
pub(crate) fn needs_offset_table(symbol: &swell_ir::Symbol) -> bool {
    symbol.linkage == Linkage::ExternWeak
}

/// What the object calls a global.
pub fn symbol_name(name: &Name, linkage: Linkage) -> String {
    let prefix = if linkage == Linkage::Private { ".L" } else { "" };
    // A leading 1 tells LLVM to leave the rest of a name as it is.
    format!("{prefix}{}", name.trim_start_matches('\u{1}'))
}

fn error(symbol: &Name, message: String) -> Diagnostic {
    Diagnostic::new(Place::Symbol(symbol.clone()), message)
}

fn code_object_version(target: &Target, module: &Module) -> Result<u8, Diagnostic> {
    let flags = module.named_metadata.get(&Name::new("llvm.module.flags")).into_iter().flatten();
    let mut versions = flags.filter_map(|flag| match flag.operands() {
        [_, key, value] if key.as_str()?.ends_with("_code_object_version") => value.as_int(),
        _ => None,
    });
    let message = match versions.next().unwrap_or(600) {
        600 => return Ok(6),
        500 if !target.is_generic() => return Ok(5),
        500 => format!("{} needs code object version 6, but the module asks for 5", target.name()),
        other => format!("code object version {} is not supported; use 5 or 6", other / 100),
    };
    Err(Diagnostic::new(Place::Nowhere, message))
}

struct Linker<'a> {
    module: &'a Module,
    object: Object,
    symbols: FxHashMap<Name, usize>,
}

impl Linker<'_> {
    /// The index of the object's symbol for a global, which starts out undefined.
    fn symbol(&mut self, name: &Name) -> usize {
        let Linker { module, object, symbols } = self;
        *symbols.entry(name.clone()).or_insert_with(|| {
            let declared = (module.functions.get(name).map(|it| &it.header.symbol))
                .or_else(|| module.variables.get(name).map(|it| &it.symbol))
                .or_else(|| module.aliases.get(name).map(|it| &it.symbol));
            let (linkage, visibility) = declared.map(|it| (it.linkage, it.visibility)).unwrap_or_default();
            let binding = match linkage {
                Linkage::Internal | Linkage::Private => Binding::Local,
                Linkage::External | Linkage::AvailableExternally | Linkage::Appending => Binding::Global,
                _ => Binding::Weak,
            };
            let visibility = match visibility {
                swell_ir::Visibility::Default => Visibility::Default,
                swell_ir::Visibility::Hidden => Visibility::Hidden,
                swell_ir::Visibility::Protected => Visibility::Protected,
            };
            let name = symbol_name(name, linkage);
            object.add_symbol(Symbol { name, binding, visibility, ..Symbol::default() })
        })
    }

    fn define(&mut self, name: &Name, kind: SymbolKind, place: (usize, u64), size_bytes: u64) -> usize {
        let index = self.symbol(name);
        let symbol = &mut self.object.symbols[index];
        (symbol.kind, symbol.place, symbol.size_bytes) = (kind, Some(place), size_bytes);
        index
    }

    /// Other linkers refuse a relative reference to a symbol that another object could replace.
    fn protect(&mut self, index: usize) {
        let symbol = &mut self.object.symbols[index];
        if symbol.binding != Binding::Local && symbol.visibility == Visibility::Default {
            symbol.visibility = Visibility::Protected;
        }
    }

    fn add_function(&mut self, text: usize, function: &Function, compiled: &Compiled) -> usize {
        let header = &function.header;
        let least = if header.is_kernel() { KERNEL_ALIGN_BYTES } else { 4 };
        let start = self.object.sections[text]
            .align(header.symbol.align.map_or(least, |it| it.bytes().clamp(least, 1 << 16)));
        self.object.sections[text].append(&compiled.code);
        for reference in &compiled.references {
            let symbol = self.symbol(&reference.symbol);
            let kind =
                match (self.module.symbol(&reference.symbol).is_some_and(needs_offset_table), reference.kind)
                {
                    (true, RelocationKind::Rel32Lo) => RelocationKind::GotPcRel32Lo,
                    (true, RelocationKind::Rel32Hi) => RelocationKind::GotPcRel32Hi,
                    (_, kind) => {
                        self.protect(symbol);
                        kind
                    }
                };
            let (offset, addend) = (start + u64::from(reference.offset), reference.addend);
            self.object.sections[text].relocations.push(Relocation { offset, kind, symbol, addend });
        }
        self.define(header.name(), SymbolKind::Function, (text, start), compiled.code.len() as u64)
    }

    fn add_descriptor(&mut self, rodata: usize, kernel: usize, name: &str, descriptor: KernelDescriptor) {
        self.protect(kernel);
        let section = &mut self.object.sections[rodata];
        let (offset, size_bytes) = (section.align(64), KernelDescriptor::SIZE as u64);
        section.append(&descriptor.0);
        section.relocations.push(Relocation::kernel_entry(offset, kernel));
        let Symbol { binding, visibility, .. } = self.object.symbols[kernel];
        let (name, kind, place) = (name.into(), SymbolKind::Variable, Some((rodata, offset)));
        self.object.add_symbol(Symbol { name, kind, binding, visibility, place, size_bytes });
    }
}
