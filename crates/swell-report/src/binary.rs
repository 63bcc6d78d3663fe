//! The kernels and the code in any compiler's output, and their figures.

use std::collections::BTreeMap;

use swell_isa::Target;
use swell_object::{CodeObject, DeviceCode, Field, KernelMetadata, Object, SymbolKind, may_hold_device_code};

use crate::contents::agree;
use crate::listing::Listing;
use crate::{Explained, Function, Kernel, Report, SCHEMA, for_each_code_object, matrix};

const ET_REL: [u8; 2] = [1, 0];

pub struct Binary {
    target: Target,
    /// By symbol, kernels too.
    routines: BTreeMap<String, Routine>,
}

struct Routine {
    /// With its wave size and mode.
    target: Target,
    code: Vec<u8>,
    kernel: Option<KernelMetadata>,
    compiler: Option<String>,
}

impl Binary {
    /// Reads all the code that a file holds for one GPU, which `gpu` chooses among several. `None` if the file is
    /// of no kind that holds any.
    pub fn read(bytes: &[u8], gpu: Option<&str>) -> Option<Result<Binary, String>> {
        may_hold_device_code(bytes).then(|| Binary::read_for(bytes, gpu))
    }

    fn read_for(bytes: &[u8], gpu: Option<&str>) -> Result<Binary, String> {
        let mut all: Option<Binary> = None;
        let mut is_ambiguous = false;
        let found = for_each_code_object(bytes, gpu, &mut |target, code| {
            match &mut all {
                None => all = Some(Binary::read_elf(target, code)?),
                Some(all) if agree(&all.target.to_string(), &target.to_string()) => {
                    all.add(Binary::read_elf(target, code)?);
                }
                Some(_) => is_ambiguous = true,
            }
            Ok(())
        })?;
        match all {
            Some(all) if !is_ambiguous => Ok(all),
            None if found.targets.len() == 1 => Binary::read_for(bytes, None),
            _ => Err(format!("it holds code for {}; choose one with `--mcpu`", found.targets.join(", "))),
        }
    }

    pub fn of(object: &Object) -> Binary {
        let functions = object.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Function);
        let code = functions.filter_map(|symbol| {
            let (section, offset) = symbol.place?;
            let bytes = object.sections.get(section)?.bytes.get(offset as usize..)?;
            Some((symbol.name.clone(), first(bytes, symbol.size_bytes)))
        });
        let kernels = object.metadata.iter().flat_map(|metadata| &metadata.kernels);
        Binary::new(object.target, code, kernels.cloned())
    }

    fn new(
        target: Target,
        code: impl Iterator<Item = (String, Vec<u8>)>,
        kernels: impl Iterator<Item = KernelMetadata>,
    ) -> Binary {
        let kernels: BTreeMap<_, _> = kernels.map(|kernel| (symbol_of(&kernel), kernel)).collect();
        // Nothing records the wave size of a function that is no kernel, but its callers share it.
        let shared = kernels.values().next().map_or(target, |kernel| target_of(target, kernel));
        let routine = |code| Routine { target: shared, code, kernel: None, compiler: None };
        let mut routines: BTreeMap<_, _> = code.map(|(symbol, code)| (symbol, routine(code))).collect();
        for (symbol, kernel) in kernels {
            let routine = routines.entry(symbol).or_insert_with(|| routine(Vec::new()));
            routine.target = target_of(target, &kernel);
            routine.kernel = Some(kernel);
        }
        Binary { target, routines }
    }

    fn read_elf(target: Target, elf: DeviceCode) -> Result<Binary, String> {
        let mut binary = if elf.bytes.get(16..18) == Some(&ET_REL) {
            Binary::of(&Object::from_relocatable(elf.bytes)?)
        } else {
            let object = CodeObject::read(elf.bytes)?;
            let functions = object.functions.iter();
            let code = functions.map(|it| (it.name.into(), first(object.bytes_from(it.address), it.size)));
            let kernels = object.kernels.iter().map(|kernel| {
                // Older compilers leave the mode out of the metadata.
                let workgroup_processor_mode = Some(kernel.descriptor.get(Field::WGP_MODE) as u32);
                KernelMetadata { workgroup_processor_mode, ..kernel.metadata.clone() }
            });
            Binary::new(target, code, kernels)
        };
        let compiler = elf.compiler();
        for routine in binary.routines.values_mut() {
            routine.compiler.clone_from(&compiler);
        }
        Ok(binary)
    }

    /// Each source file of a program has a code object, with its own instances of templates and its own static
    /// functions. Equal ones count once, and others get a number.
    fn add(&mut self, other: Binary) {
        if other.target.to_string().len() > self.target.to_string().len() {
            self.target = other.target;
        }
        for (symbol, routine) in other.routines {
            let (mut name, mut number) = (symbol.clone(), 1);
            while self
                .routines
                .get(&name)
                .is_some_and(|it| (&it.code, &it.kernel) != (&routine.code, &routine.kernel))
            {
                number += 1;
                name = format!("{symbol}.{number}");
            }
            self.routines.insert(name, routine);
        }
    }

    pub fn report(&self) -> Report {
        let (mut kernels, mut functions) = (BTreeMap::new(), BTreeMap::new());
        for (symbol, Routine { target, code, kernel, compiler }) in &self.routines {
            let listing = Listing::decode(*target, code);
            let matrix_loops = matrix::loops(&listing, *target, kernel.as_ref());
            let figures = Function { matrix_loops, ..listing.figures() };
            if let Some(metadata) = kernel {
                let kernel = Kernel { compiler: compiler.clone(), ..Kernel::new(metadata, target, figures) };
                kernels.insert(symbol.clone(), kernel);
            } else {
                functions.insert(symbol.clone(), figures);
            }
        }
        Report { schema: SCHEMA, gpu: self.target.to_string(), kernels, functions }
    }

    pub(crate) fn listing(&self, symbol: &str) -> Option<Listing> {
        self.routines.get(symbol).map(|routine| Listing::decode(routine.target, &routine.code))
    }
}

impl Report {
    pub fn add_reasons(&mut self, explained: &[Explained]) {
        for function in explained {
            let kernel = self.kernels.get_mut(&function.symbol).map(|kernel| &mut kernel.code);
            if let Some(code) = kernel.or(self.functions.get_mut(&function.symbol)) {
                code.reasons = Some(function.reasons());
                for matrix_loop in &mut code.matrix_loops {
                    matrix_loop.place = function.place_of_code(matrix_loop.start..matrix_loop.branch + 1);
                }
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
            compiler: None,
            code,
        }
    }
}

fn target_of(target: Target, kernel: &KernelMetadata) -> Target {
    let mode = if kernel.workgroup_processor_mode == Some(0) { "+cumode" } else { "" };
    let target = target.with_wave_size(kernel.wavefront_size);
    target.with_features(mode).expect("every GPU accepts the name of the mode")
}

fn symbol_of(kernel: &KernelMetadata) -> String {
    kernel.symbol.strip_suffix(".kd").unwrap_or(&kernel.name).into()
}

fn first(bytes: &[u8], count: u64) -> Vec<u8> {
    bytes.get(..count as usize).unwrap_or(bytes).to_vec()
}
