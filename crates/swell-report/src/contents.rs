//! The code objects in a file, by the GPU that they are for.

use swell_isa::Target;
use swell_object::{DeviceCode, find_device_code};

/// What a file holds.
#[derive(Default)]
pub struct Found {
    /// The ids of the GPUs that swell knows, in the file's order. There is at least one.
    pub targets: Vec<String>,
    /// How many code objects are for others.
    pub unknown: usize,
}

/// Visits the code objects that `gpu` can run, or without one all for the GPUs that swell knows.
pub fn for_each_code_object(
    bytes: &[u8],
    gpu: Option<&str>,
    visit: &mut dyn FnMut(Target, DeviceCode) -> Result<(), String>,
) -> Result<Found, String> {
    let (mut found, mut unknown_flags, mut has_bitcode) = (Found::default(), None, false);
    find_device_code(bytes, &mut |code| {
        let Some(flags) = code.elf_flags() else {
            has_bitcode |= code.bytes.starts_with(b"BC\xc0\xde");
            return Ok(());
        };
        let Some(target) = Target::from_elf_flags(flags) else {
            found.unknown += 1;
            unknown_flags = Some(flags as u8);
            return Ok(());
        };
        let id = target.to_string();
        let is_wanted = gpu.is_none_or(|gpu| agree(gpu, &id));
        if !found.targets.contains(&id) {
            found.targets.push(id);
        }
        if is_wanted { visit(target, code) } else { Ok(()) }
    })?;
    match unknown_flags {
        _ if !found.targets.is_empty() => Ok(found),
        Some(flags) => Err(format!("the code object is for a GPU that swell does not know ({flags:#x})")),
        None if has_bitcode => {
            Err("its device code is bitcode, which is compiled at link time; name the linked program".into())
        }
        None => Err("it holds no code for an AMD GPU".into()),
    }
}

/// Whether two target ids, such as `gfx90a` and `gfx90a:xnack-`, can mean the same device.
pub(crate) fn agree(one: &str, other: &str) -> bool {
    let (mut one, mut other) = (one.split(':'), other.split(':'));
    let clash = |a: &str, b: &str| a != b && a.trim_end_matches(['+', '-']) == b.trim_end_matches(['+', '-']);
    one.next() == other.next() && !one.any(|a| other.clone().any(|b| clash(a, b)))
}
