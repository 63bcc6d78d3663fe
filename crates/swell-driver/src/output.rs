//! Links the compiled functions and writes the output in the form that was asked for.

use object::{Object as _, ObjectSection, ObjectSymbol};
use rustc_hash::FxHashMap;
use swell_codegen::emit::Compiled;
use swell_codegen::link::{check_defined, link, symbol_name};
use swell_ir::{Diagnostic, Name, Place};
use swell_isa::Target;
use swell_object::Object;
use swell_reader::write_bitcode;

use crate::budgets::Excess;
use crate::built::Built;
use crate::tools::Recipe;
use crate::{Emit, Kernel};

/// Each takes a search of the symbol table, so more are no quicker than linking.
const MAX_PATCHES: usize = 16;

#[derive(Clone, Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    pub kernels: Vec<Kernel>,
    pub excesses: Vec<Excess>,
}

/// `last` is the output of the build that `built` was brought up to date from, if any.
pub fn write(
    built: &Built,
    last: Option<Output>,
    target: &Target,
    recipe: &Recipe,
) -> Result<Output, Diagnostic> {
    let patched = last.filter(|_| recipe.options.emit != Emit::Assembly).and_then(|last| patch(last, built));
    match patched {
        Some(patched) if recipe.options.verify => {
            let anew = write_anew(built, target, recipe)?;
            assert!(patched.bytes == anew.bytes, "the patched output is not what linking gives");
            Ok(anew)
        }
        Some(patched) => Ok(patched),
        None => write_anew(built, target, recipe),
    }
}

/// Writes new code over the old, if linking would place and describe all of it as before.
fn patch(mut output: Output, built: &Built) -> Option<Output> {
    for (name, old) in built.replaced.as_ref().filter(|replaced| replaced.len() <= MAX_PATCHES)? {
        let new = &built.code[name];
        if new.code.len() != old.code.len()
            || **old != (Compiled { code: old.code.clone(), ..Compiled::clone(new) })
        {
            return None;
        }
        let start = file_offset(&output.bytes, name, built)?;
        let place = &mut output.bytes[start..start + new.code.len()];
        let mut code = new.code.clone();
        for reference in &new.references {
            let address = reference.offset as usize..reference.offset as usize + reference.kind.size_bytes();
            code[address.clone()].copy_from_slice(&place[address]);
        }
        place.copy_from_slice(&code);
    }
    Some(output)
}

fn file_offset(elf: &[u8], function: &Name, built: &Built) -> Option<usize> {
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(elf).ok()?;
    let name = symbol_name(function, built.module.functions[function].header.symbol.linkage);
    let symbol = file.symbol_by_name(&name)?;
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    Some((section.file_range()?.0 + symbol.address() - section.address()) as usize)
}

fn write_anew(built: &Built, target: &Target, recipe: &Recipe) -> Result<Output, Diagnostic> {
    let _span = tracing::debug_span!("link").entered();
    if !recipe.generates() {
        let bytes =
            if recipe.bitcode { write_bitcode(&built.module) } else { built.module.to_string().into_bytes() };
        return Ok(Output { bytes, ..Output::default() });
    }
    let object = link(target, &built.module, &|name| built.code.get(name).map(|code| &**code))?;
    // An object that cannot be linked by itself has no addresses to follow.
    if let Some(Ok(linked)) = recipe.options.verify.then(|| object.to_shared()) {
        let refuse = |fault| Diagnostic::new(Place::Nowhere, format!("the generated code is wrong: {fault}"));
        swell_emu::check_paths(&linked).map_err(refuse)?;
    }
    let bytes = match recipe.options.emit {
        Emit::Object => object.to_relocatable(),
        Emit::Assembly => object.to_assembly().into_bytes(),
        _ => {
            check_defined(&object)?;
            object.to_shared().map_err(|message| Diagnostic::new(Place::Nowhere, message))?
        }
    };
    Ok(Output {
        bytes,
        kernels: kernels(&object),
        excesses: recipe.options.budgets.check(&object, &built.code),
    })
}

fn kernels(object: &Object) -> Vec<Kernel> {
    let sizes: FxHashMap<&str, u64> =
        object.symbols.iter().map(|it| (it.name.as_str(), it.size_bytes)).collect();
    let kernels = object.metadata.iter().flat_map(|metadata| &metadata.kernels).map(|kernel| Kernel {
        name: kernel.name.clone(),
        vgprs: kernel.vgpr_count,
        sgprs: kernel.sgpr_count,
        code_bytes: sizes.get(kernel.name.as_str()).copied().unwrap_or(0),
        lds_bytes: kernel.group_segment_fixed_size.into(),
        scratch_bytes: kernel.private_segment_fixed_size.into(),
    });
    kernels.collect()
}
