//! Stands in for `clang-offload-bundler` in the usual case, since starting it takes a tenth of a short rebuild.

use std::path::Path;

use swell_isa::Target;

use crate::toolchain::step::Step;

/// The output's path and bytes. `None` for any other step.
pub fn make(step: &Step) -> Option<(&Path, Vec<u8>)> {
    let [program, kind, align, targets, host, inputs @ .., output] = &step.0[..] else { return None };
    let is_usual = Path::new(program).file_name()?.to_str()?.starts_with("clang-offload-bundler")
        && [kind, align, host] == ["-type=o", "-bundle-align=4096", "-input=/dev/null"]
        && std::env::var_os("OFFLOAD_BUNDLER_COMPRESS").is_none();
    let ids = targets.to_str()?.strip_prefix("-targets=host-x86_64-unknown-linux-gnu,")?.split(',');
    if !is_usual || ids.clone().count() != inputs.len() {
        return None;
    }
    let mut code_objects = Vec::new();
    for (id, input) in ids.zip(inputs) {
        let name = id.strip_prefix("hipv4-amdgcn-amd-amdhsa--")?;
        let target = Target::from_name(name).ok().filter(|target| target.to_string() == name)?;
        code_objects.push((target, std::fs::read(input.to_str()?.strip_prefix("-input=")?).ok()?));
    }
    Some((Path::new(output.to_str()?.strip_prefix("-output=")?), swell_object::offload_bundle(&code_objects)))
}
