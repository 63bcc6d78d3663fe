//! The remarks of `-Rpass-analysis=kernel-resource-usage`, in LLVM's words, which tools search build logs for.

use std::fmt::Write;

use swell_isa::{Feature, Target};
use swell_object::{CodeObject, KernelMetadata, Object};
use swell_reader::Unit;
use swell_report::Kernel;

/// `output` is a code object, a relocatable object or assembly. `modules` are the IR, which knows the lines.
pub fn remarks(output: &[u8], gpu: &str, modules: &[Vec<u8>]) -> String {
    let Some((target, kernels)) = read_kernels(output, gpu) else { return String::new() };
    let units: Vec<Unit> =
        modules.iter().flat_map(|bytes| Unit::open(bytes.clone(), Default::default())).collect();
    let mut text = String::new();
    for metadata in kernels {
        let mode = if metadata.workgroup_processor_mode == Some(0) { "+cumode" } else { "" };
        let target = target.with_wave_size(metadata.wavefront_size);
        let kernel =
            Kernel::new(&metadata, &target.with_features(mode).unwrap_or(target), Default::default());
        let stack = if metadata.uses_dynamic_stack == Some(true) { "True" } else { "False" };
        // Where the two kinds share a file, the metadata counts both.
        let is_shared = target.has(Feature::AlignedVgprTuples);
        let vgprs = kernel.vgprs - metadata.agpr_count.filter(|_| is_shared).unwrap_or(0);
        let mut lines = vec![format!("TotalSGPRs: {}", kernel.sgprs), format!("VGPRs: {vgprs}")];
        lines.extend(metadata.agpr_count.map(|count| format!("AGPRs: {count}")));
        lines.extend([
            format!("ScratchSize [bytes/lane]: {}", kernel.scratch_bytes),
            format!("Dynamic Stack: {stack}"),
            format!("Occupancy [waves/SIMD]: {}", kernel.occupancy),
            format!("SGPRs Spill: {}", kernel.sgpr_spills),
            format!("VGPRs Spill: {}", kernel.vgpr_spills),
            format!("LDS Size [bytes/block]: {}", kernel.lds_bytes),
        ]);
        let place = place(&units, &metadata.name).unwrap_or("<unknown>:0:0".into());
        let lines = lines.into_iter().map(|line| format!("    {line}"));
        for line in [format!("Function Name: {}", metadata.name)].into_iter().chain(lines) {
            _ = writeln!(text, "{place}: remark: {line} [-Rpass-analysis=kernel-resource-usage]");
        }
    }
    text
}

fn read_kernels(output: &[u8], gpu: &str) -> Option<(Target, Vec<KernelMetadata>)> {
    let object = if !CodeObject::is_elf(output) {
        swell_object::assemble(&Target::from_name(gpu).ok()?, str::from_utf8(output).ok()?).ok()?
    } else if let Ok(object) = Object::from_relocatable(output) {
        object
    } else {
        let code = CodeObject::read(output).ok()?;
        return Some((
            Target::from_elf_flags(code.flags)?,
            code.kernels.into_iter().map(|it| it.metadata).collect(),
        ));
    };
    Some((object.target, object.metadata?.kernels))
}

fn place(units: &[Unit], kernel: &str) -> Option<String> {
    let name = kernel.into();
    let (_, source) = units.iter().find(|unit| unit.is_defined(&name))?.body(&name).ok()?;
    source.subprogram.as_ref().map(|it| format!("{}:{}:1", it.file.name, it.line))
}
