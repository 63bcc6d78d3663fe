//! `.amdhsa_kernel` blocks, which become kernel descriptors.

use std::collections::BTreeMap;

use swell_isa::{Feature, Generation, Setting};

use super::Assembler;
use crate::directives::directives;
use crate::{Binding, Field, KernelDescriptor, Relocation, Symbol, SymbolKind, Visibility};

/// The user SGPRs that each field asks for.
const USER_SGPRS: [(Field, u64); 8] = [
    (Field::SGPR_PRIVATE_SEGMENT_BUFFER, 4),
    (Field::SGPR_DISPATCH_PTR, 2),
    (Field::SGPR_QUEUE_PTR, 2),
    (Field::SGPR_KERNARG_SEGMENT_PTR, 2),
    (Field::SGPR_DISPATCH_ID, 2),
    (Field::SGPR_FLAT_SCRATCH_INIT, 2),
    (Field::SGPR_PRIVATE_SEGMENT_SIZE, 1),
    (Field::KERNARG_PRELOAD_LENGTH, 1),
];

/// A block whose values may name later symbols.
pub(super) struct Kernel<'a> {
    line: usize,
    code: usize,
    descriptor: usize,
    /// By the directive's name after `.amdhsa_`.
    values: BTreeMap<&'a str, &'a str>,
}

impl<'a> Assembler<'a> {
    pub(super) fn kernel(&mut self, name: &str) -> Result<(), String> {
        let descriptor_name = format!("{name}.kd");
        let mut kernel = Kernel {
            line: self.line,
            code: self.symbol(name)?,
            descriptor: self.symbol(&descriptor_name)?,
            values: BTreeMap::new(),
        };
        self.label(&descriptor_name)?;
        // The marker fails in a section that holds only zeros, and is overwritten later.
        self.append(&[1; KernelDescriptor::SIZE])?;
        loop {
            let line = self.next_line().ok_or("`.amdhsa_kernel` has no end")?;
            match line.strip_prefix(".amdhsa_").and_then(|rest| rest.split_once(char::is_whitespace)) {
                Some((key, value)) => _ = kernel.values.insert(key, value),
                None if line == ".end_amdhsa_kernel" => break,
                None if line.is_empty() => {}
                None => return Err("expected an `.amdhsa_` directive and its value".into()),
            }
        }
        self.kernels.push(kernel);
        Ok(())
    }

    /// How many SGPRs gfx9 takes from the end of a wave's own for special registers.
    pub(super) fn extra_sgprs(&self, vcc: bool, flat_scratch: bool, xnack: bool) -> i64 {
        let flat_scratch = flat_scratch || self.object.target.has(Feature::ArchitectedFlatScratch);
        [(flat_scratch, 6), (xnack, 4), (vcc, 2)].into_iter().find(|it| it.0).map_or(0, |it| it.1)
    }

    pub(super) fn finish_kernel(&mut self, mut kernel: Kernel) -> Result<(), String> {
        self.line = kernel.line;
        let descriptor = self.descriptor(&mut kernel.values)?;
        // Floating-point exceptions are all that remains, and nothing can handle them.
        if let Some(key) = kernel
            .values
            .iter()
            .find(|(key, value)| !key.starts_with("exception_") || self.number(value) != Ok(0))
        {
            return Err(format!("`.amdhsa_{}` is not supported on {}", key.0, self.object.target.name()));
        }
        let code = &mut self.object.symbols[kernel.code];
        let (binding, visibility) = (code.binding, code.visibility);
        if visibility == Visibility::Default && binding != Binding::Local {
            code.visibility = Visibility::Protected;
        }
        let symbol = &mut self.object.symbols[kernel.descriptor];
        let size_bytes = KernelDescriptor::SIZE as u64;
        *symbol =
            Symbol { kind: SymbolKind::Variable, binding, visibility, size_bytes, ..std::mem::take(symbol) };
        let (section, offset) = symbol.place.expect("the descriptor's label was defined");
        let section = &mut self.object.sections[section];
        section.bytes[offset as usize..][..KernelDescriptor::SIZE].copy_from_slice(&descriptor.0);
        section.relocations.push(Relocation::kernel_entry(offset, kernel.code));
        Ok(())
    }

    /// Takes the values that it uses out of `values`.
    fn descriptor(&self, values: &mut BTreeMap<&str, &str>) -> Result<KernelDescriptor, String> {
        let target = self.object.target;
        let counts_user_sgprs = !values.contains_key("user_sgpr_count");
        let mut take = |key: &str, default: Option<u64>, most: u64| {
            let Some(text) = values.remove(key) else {
                return default.ok_or(format!("`.amdhsa_{key}` is missing"));
            };
            Some(self.number(text)? as u64)
                .filter(|&value| value <= most)
                .ok_or(format!("`.amdhsa_{key}` is out of range"))
        };
        let mut descriptor = KernelDescriptor::default();
        for (key, field, default) in directives(&target) {
            descriptor.set(field, take(key, Some(default), field.max())?);
        }
        if counts_user_sgprs {
            let count: u64 = USER_SGPRS.iter().map(|&(field, sgprs)| descriptor.get(field) * sgprs).sum();
            descriptor
                .set(Field::USER_SGPR_COUNT, Some(count).filter(|&it| it < 32).ok_or("too many user SGPRs")?);
        }
        if target.has(Feature::UnifiedRegisterFile) {
            descriptor.set(Field::ACCUM_OFFSET, (take("accum_offset", None, 256)? / 4).max(1) - 1);
        }
        let xnack = u64::from(matches!(target.xnack(), Setting::Any | Setting::On));
        let [vcc, flat_scratch, xnack] =
            [("reserve_vcc", 1), ("reserve_flat_scratch", 1), ("reserve_xnack_mask", xnack)]
                .map(|(key, default)| take(key, Some(default), 1).map(|value| value != 0));
        let extra = if target.generation() == Generation::Gfx9 {
            self.extra_sgprs(vcc?, flat_scratch?, xnack?)
        } else {
            0
        };
        let vgprs = take("next_free_vgpr", None, (target.max_vgprs() + target.max_agprs()).into())?;
        let sgprs = take("next_free_sgpr", None, 112)? + extra as u64;
        let target = target.with_wave_size(if descriptor.has(Field::WAVEFRONT_SIZE32) { 32 } else { 64 });
        descriptor.set_register_counts(&target, vgprs as u32, sgprs as u32);
        Ok(descriptor)
    }
}
