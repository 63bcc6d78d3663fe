//! The kernels and the code in any compiler's output, and their figures.

use std::collections::BTreeMap;

use swell_isa::Target;
use swell_object::{
    CodeObject, Field, KernelMetadata, Object, SymbolKind, find_device_code, may_hold_device_code,
};

use crate::listing::Listing;
use crate::{Explained, Function, Kernel, Report, SCHEMA};

const ET_REL: [u8; 2] = [1, 0];

pub struct Binary {
    target: Target,
    kernels: BTreeMap<String, KernelMetadata>,
    /// By symbol, kernels too.
    code: BTreeMap<String, Vec<u8>>,
}

impl Binary {
    /// Reads a code object, a relocatable object or an offload bundle, of which `gpu` chooses a member.
    /// `None` if the bytes are none of these.
    pub fn read(bytes: &[u8], gpu: Option<&str>) -> Option<Result<Binary, String>> {
        if !may_hold_device_code(bytes) {
            return None;
        }
        let mut members = Vec::new();
        let found = find_device_code(bytes, &mut |code| {
            members.push(read_elf(code.bytes)?);
            Ok(())
        });
        Some(found.and_then(|()| choose(members, gpu)))
    }

    pub fn of(object: &Object) -> Binary {
        let functions = object.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Function);
        let code = functions.filter_map(|symbol| {
            let (section, offset) = symbol.place?;
            let bytes = object.sections.get(section)?.bytes.get(offset as usize..)?;
            Some((symbol.name.clone(), first(bytes, symbol.size_bytes)))
        });
        let kernels = object.metadata.iter().flat_map(|metadata| &metadata.kernels);
        let kernels = kernels.map(|kernel| (symbol_of(kernel), kernel.clone())).collect();
        Binary { target: object.target, kernels, code: code.collect() }
    }

    pub fn report(&self) -> Report {
        let code = |symbol: &str| self.listing(symbol).map(|listing| listing.figures()).unwrap_or_default();
        let kernel = |(symbol, metadata): (&String, _)| {
            (symbol.clone(), Kernel::new(metadata, &self.target_of(symbol), code(symbol)))
        };
        let others = self.code.keys().filter(|&symbol| !self.kernels.contains_key(symbol));
        Report {
            schema: SCHEMA,
            gpu: self.target.to_string(),
            kernels: self.kernels.iter().map(kernel).collect(),
            functions: others.map(|symbol| (symbol.clone(), code(symbol))).collect(),
        }
    }

    pub(crate) fn listing(&self, symbol: &str) -> Option<Listing> {
        Some(Listing::decode(self.target_of(symbol), self.code.get(symbol)?))
    }

    /// Nothing records the wave size of a function that is no kernel, but its callers share it.
    fn target_of(&self, symbol: &str) -> Target {
        let Some(kernel) = self.kernels.get(symbol).or(self.kernels.values().next()) else {
            return self.target;
        };
        let mode = if kernel.workgroup_processor_mode == Some(0) { "+cumode" } else { "" };
        let target = self.target.with_wave_size(kernel.wavefront_size);
        target.with_features(mode).expect("every GPU accepts the name of the mode")
    }
}

impl Report {
    pub fn add_reasons(&mut self, explained: &[Explained]) {
        for function in explained {
            let kernel = self.kernels.get_mut(&function.symbol).map(|kernel| &mut kernel.code);
            if let Some(code) = kernel.or(self.functions.get_mut(&function.symbol)) {
                code.reasons = Some(function.reasons());
            }
        }
    }
}

impl Kernel {
    /// `target` has the kernel's wave size and mode.
    pub fn new(metadata: &KernelMetadata, target: &Target, code: Function) -> Kernel {
        let occupancy = metadata.occupancy(target);
        Kernel {
            vgprs: metadata.vgpr_count,
            sgprs: metadata.sgpr_count,
            agprs: metadata.agpr_count.unwrap_or(0),
            lds_bytes: metadata.group_segment_fixed_size,
            scratch_bytes: metadata.private_segment_fixed_size,
            dynamic_stack: metadata.uses_dynamic_stack == Some(true),
            vgpr_spills: metadata.vgpr_spill_count.unwrap_or(0),
            sgpr_spills: metadata.sgpr_spill_count.unwrap_or(0),
            wave_size: target.wave_size(),
            workgroup_size: metadata.workgroup_size(),
            occupancy: occupancy.waves,
            max_occupancy: occupancy.max_waves,
            limited_by: occupancy.limited_by,
            next_step: occupancy.next,
            code,
        }
    }
}

fn read_elf(bytes: &[u8]) -> Result<Binary, String> {
    if bytes.get(16..18) == Some(&ET_REL) {
        return Ok(Binary::of(&Object::from_relocatable(bytes)?));
    }
    let object = CodeObject::read(bytes)?;
    let unknown =
        || format!("the code object is for a GPU that swell does not know ({:#x})", object.flags as u8);
    let target = Target::from_elf_flags(object.flags).ok_or_else(unknown)?;
    let code =
        object.functions.iter().map(|it| (it.name.into(), first(object.bytes_from(it.address), it.size)));
    let kernels = object.kernels.iter().map(|kernel| {
        // Older compilers leave the mode out of the metadata.
        let workgroup_processor_mode = Some(kernel.descriptor.get(Field::WGP_MODE) as u32);
        (symbol_of(&kernel.metadata), KernelMetadata { workgroup_processor_mode, ..kernel.metadata.clone() })
    });
    Ok(Binary { target, kernels: kernels.collect(), code: code.collect() })
}

fn choose(mut members: Vec<Binary>, gpu: Option<&str>) -> Result<Binary, String> {
    let held = members.iter().map(|it| it.target.to_string()).collect::<Vec<_>>().join(", ");
    if let Some(gpu) = gpu.filter(|_| members.len() > 1) {
        members.retain(|it| gpu == it.target.name() || gpu == it.target.to_string());
    }
    match <[Binary; 1]>::try_from(members) {
        Ok([only]) => Ok(only),
        Err(_) if held.is_empty() => Err("the bundle holds no code object".into()),
        Err(_) => Err(format!("the bundle holds code for {held}; choose one with `--mcpu`")),
    }
}

fn symbol_of(kernel: &KernelMetadata) -> String {
    kernel.symbol.strip_suffix(".kd").unwrap_or(&kernel.name).into()
}

fn first(bytes: &[u8], count: u64) -> Vec<u8> {
    bytes.get(..count as usize).unwrap_or(bytes).to_vec()
}
