//! Links the compiled functions and writes the output in the form that was asked for.

use rustc_hash::FxHashMap;
use swell_codegen::link::{check_defined, link};
use swell_ir::{Diagnostic, Place};
use swell_isa::Target;
use swell_object::Object;
use swell_reader::write_bitcode;

use crate::budgets::Excess;
use crate::built::Built;
use crate::tools::Recipe;
use crate::{Emit, Kernel};

#[derive(Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    pub kernels: Vec<Kernel>,
    pub excesses: Vec<Excess>,
}

pub fn write(built: &Built, target: &Target, recipe: &Recipe) -> Result<Output, Diagnostic> {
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
