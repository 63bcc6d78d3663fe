//! Chooses the GPU and its modes, from the options and from the IR.

use swell_ir::{Diagnostic, Header, Module, Place};
use swell_isa::Target;

use crate::tools::Recipe;

/// The IR's own choice counts where the options make none. Functions other than kernels often come from
/// libraries that suit any GPU, so they have a say only in a module without kernels.
pub fn choose(recipe: &Recipe, module: &Module) -> Result<Target, Diagnostic> {
    let defined = || module.functions.values().filter(|it| it.body.is_some()).map(|it| &*it.header);
    let has_kernels = defined().any(Header::is_kernel);
    let mut chosen: Option<(&Header, Target)> = None;
    let mut seen = Vec::new();
    for header in defined().filter(|header| header.is_kernel() == has_kernels) {
        let wish =
            (header.settings().cpu.as_deref(), header.settings().features.as_deref().unwrap_or_default());
        if wish == (None, "") || seen.contains(&wish) {
            continue;
        }
        seen.push(wish);
        let place = || Place::Symbol(header.name().clone());
        let target = resolve(recipe, wish.0, wish.1).map_err(|message| Diagnostic::new(place(), message))?;
        let (first, known) = *chosen.get_or_insert((header, target));
        if known != target && has_kernels && recipe.generates() {
            let message = format!(
                "`@{}` and `@{}` are for different GPUs or modes; compile them apart",
                first.name(),
                header.name()
            );
            return Err(Diagnostic::new(place(), message));
        }
    }
    let unwished = || resolve(recipe, None, "").map_err(|message| Diagnostic::new(Place::Nowhere, message));
    let target = chosen.map_or_else(unwished, |(_, target)| Ok(target))?;
    if recipe.generates() {
        crate::retarget::check(module, &target, &recipe.options.features)?;
    }
    Ok(target)
}

/// Checks what can be checked without the IR.
pub fn check_options(recipe: &Recipe) -> Result<(), String> {
    let mut features =
        recipe.options.features.split(',').filter_map(|item| item.trim().strip_prefix(['+', '-']));
    features.try_for_each(check_feature)?;
    recipe.options.gpu.iter().try_for_each(|gpu| resolve(recipe, Some(gpu), "").map(drop))
}

/// Most of LLVM's features follow from the GPU and are passed over, but a misspelt mode must not be.
/// Those in the IR are not checked: a front end wrote them, and it may be newer than this list.
fn check_feature(name: &str) -> Result<(), String> {
    let known = || include_str!("features.txt").split_ascii_whitespace();
    if known().any(|feature| feature == name) {
        return Ok(());
    }
    let nearest = known().map(|feature| (strsim::damerau_levenshtein(feature, name), feature)).min();
    let hint = nearest.filter(|it| it.0 <= 2).map(|it| format!("; did you mean `{}`?", it.1));
    Err(format!("unknown target feature `{name}`{}", hint.unwrap_or_default()))
}

pub fn resolve(recipe: &Recipe, gpu: Option<&str>, features: &str) -> Result<Target, String> {
    let named = recipe.options.gpu.as_deref().or(gpu.filter(|gpu| !gpu.is_empty() && *gpu != "generic"));
    let name = named
        .or(recipe.fallback_gpu)
        .ok_or("the IR names no GPU; choose one with `--mcpu`, such as `--mcpu gfx1100`")?;
    let named = Target::from_name(name).map_err(|error| error.0)?;
    // Each function asks for precise memory for itself, which code generation sees to.
    let wished = named.with_features(features).and_then(|it| it.with_features("-precise-memory"));
    wished
        .and_then(|it| it.with_id_of(named).with_features(&recipe.options.features))
        .map_err(|error| error.0)
}
