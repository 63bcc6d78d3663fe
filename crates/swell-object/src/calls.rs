//! Calls between objects: whether they can work, and what they add to the needs of a kernel.
//!
//! An object of ours that has functions or calls describes them in the section `.swell.calls`. Registers are
//! counted in the code itself, so those of other compilers' functions are known too. Their stack is not.

use serde::{Deserialize, Serialize};
use swell_isa::{Feature, Flags, Implicit, Operand, Target, decode};

use crate::{Field, KernelDescriptor, Object, Section, SectionKind, SymbolKind, special_sgprs};

pub(crate) const SECTION: &str = ".swell.calls";

/// The stack, per lane, that is allowed for callees of which nothing is known.
pub const ASSUMED_STACK_BYTES: u32 = 16 << 10;

/// The most registers that an instruction reaches beyond an operand when it indexes the file.
const INDEXED_VGPRS: u32 = 32;

/// The hardware may fill these whether or not the code names them.
const WORKITEM_ID_VGPRS: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Calls {
    /// Whether another compiler made some of the code.
    pub is_foreign: bool,
    /// 0 if it is not known.
    pub wave_size: u32,
    /// The deepest stack of any function that is not a kernel.
    pub stack_bytes: u32,
    /// The kernels that call a function of another object, and have [`ASSUMED_STACK_BYTES`] for it.
    pub open_kernels: Vec<String>,
}

impl Calls {
    pub(crate) fn foreign() -> Calls {
        Calls { is_foreign: true, stack_bytes: ASSUMED_STACK_BYTES, ..Calls::default() }
    }

    /// Covers the functions of both, which may call each other.
    pub(crate) fn add(&mut self, other: Calls) {
        let twice_assumed = if self.is_foreign && other.is_foreign { ASSUMED_STACK_BYTES } else { 0 };
        self.stack_bytes = self.stack_bytes.saturating_add(other.stack_bytes.saturating_sub(twice_assumed));
        self.is_foreign |= other.is_foreign;
        self.wave_size = self.wave_size.max(other.wave_size);
        self.open_kernels.extend(other.open_kernels);
    }
}

/// Why code of one object cannot use the function `name` of another.
pub(crate) fn check(
    caller: Option<&Calls>,
    callee: Option<&Calls>,
    name: &str,
    target: &Target,
) -> Result<(), String> {
    let (Some(caller), Some(callee)) = (caller, callee) else {
        return Err(format!(
            "`{name}` is called across objects, and one of them has no record of its calling convention, as from \
             an earlier swell; compile that one again"
        ));
    };
    if caller.is_foreign != callee.is_foreign && !target.has(Feature::ArchitectedFlatScratch) {
        return Err(format!(
            "`{name}` is called between code from swell and from another compiler, which keep the stack in \
             different ways on {}; compile both objects with one compiler",
            target.name()
        ));
    }
    match [caller.wave_size, callee.wave_size] {
        [ours, theirs] if ours != theirs && ours.min(theirs) != 0 => {
            Err(format!("`{name}` is for waves of {theirs} lanes, and is called from code for {ours}"))
        }
        _ => Ok(()),
    }
}

/// One more than the highest register of each file.
#[derive(Clone, Copy, Default)]
pub(crate) struct Registers {
    sgprs: u32,
    vgprs: u32,
    agprs: u32,
}

impl Object {
    /// `None` for an object with neither functions nor calls, and for one from the first release.
    pub fn calls(&self) -> Result<Option<Calls>, String> {
        let is_record = |section: &&Section| section.name == SECTION && section.size_bytes > 0;
        let Some(section) = self.sections.iter().find(is_record) else { return Ok(None) };
        // Another linker's `-r` puts several records one after the other.
        let (mut all, mut rest) = (Calls::default(), &section.bytes[..]);
        while !rest.is_empty() {
            all.add(
                rmp_serde::from_read(&mut rest).map_err(|_| format!("malformed code object: `{SECTION}`"))?,
            );
        }
        Ok(Some(all))
    }

    pub fn set_calls(&mut self, calls: &Calls) {
        let index = self.section(SECTION, SectionKind::Info);
        let bytes = rmp_serde::to_vec(calls).expect("the record has only numbers and strings");
        (self.sections[index].size_bytes, self.sections[index].bytes) = (bytes.len() as u64, bytes);
    }

    /// The registers that the functions other than kernels use.
    pub(crate) fn callee_registers(&self, wave_size: u32) -> Registers {
        let kernels = self.metadata.iter().flat_map(|metadata| &metadata.kernels);
        let kernels: std::collections::HashSet<&str> = kernels.map(|kernel| kernel.name.as_str()).collect();
        self.registers_of(|name| !kernels.contains(name), wave_size)
    }

    fn registers_of(&self, is_counted: impl Fn(&str) -> bool, wave_size: u32) -> Registers {
        let (target, mut registers) = (self.target.with_wave_size(wave_size), Registers::default());
        for symbol in self.symbols.iter().filter(|it| it.kind == SymbolKind::Function && is_counted(&it.name))
        {
            let Some((section, start)) = symbol.place else { continue };
            let rest = self.sections[section].bytes.get(start as usize..).unwrap_or_default();
            registers.count(&target, &rest[..rest.len().min(symbol.size_bytes as usize)]);
        }
        registers
    }

    /// Gives the kernel at `index` of the metadata room for callees. With `was_open`, that replaces the room
    /// which it was given for unknown ones.
    pub(crate) fn widen_kernel(
        &mut self,
        index: usize,
        callees: Registers,
        callee_stack_bytes: u32,
        was_open: bool,
    ) -> Result<(), String> {
        let kernel = &self.metadata.as_ref().expect("a kernel has metadata").kernels[index];
        let agprs = kernel.agpr_count.unwrap_or(0);
        let counted = if self.target.has(Feature::UnifiedRegisterFile) { agprs } else { 0 };
        let mut own = Registers { sgprs: 0, vgprs: kernel.vgpr_count.saturating_sub(counted), agprs };
        let mut stack_bytes = kernel.private_segment_fixed_size.saturating_add(callee_stack_bytes);
        if was_open {
            own = self.registers_of(|name| name == kernel.name, kernel.wavefront_size);
            own.vgprs = own.vgprs.max(WORKITEM_ID_VGPRS);
            stack_bytes = stack_bytes.saturating_sub(ASSUMED_STACK_BYTES);
        }
        let kernel = &mut self.metadata.as_mut().expect("a kernel has metadata").kernels[index];
        let (name, target) = (&kernel.name, self.target.with_wave_size(kernel.wavefront_size));
        let place =
            self.symbols.iter().find(|symbol| symbol.name == kernel.symbol).and_then(|symbol| symbol.place);
        let bytes = place.and_then(|(section, start)| self.sections[section].bytes.get_mut(start as usize..));
        let bytes = bytes.and_then(|bytes| bytes.first_chunk_mut());
        let bytes = bytes.ok_or_else(|| format!("the kernel descriptor `{}` is missing", kernel.symbol))?;
        let mut descriptor = KernelDescriptor(*bytes);

        let agprs = own.agprs.max(callees.agprs).min(target.max_agprs());
        let vgprs = own.vgprs.max(callees.vgprs).clamp(1, target.max_vgprs());
        let total = target.vector_registers(vgprs, agprs);
        let waves = kernel
            .max_flat_workgroup_size
            .div_ceil(target.wave_size())
            .div_ceil(target.simds_per_workgroup());
        if total > kernel.vgpr_count.max(target.vgprs_for_occupancy(waves)) {
            return Err(format!(
                "`{name}` and its callees need {total} vector registers, too many for its workgroups of {}",
                kernel.max_flat_workgroup_size
            ));
        }
        if stack_bytes > target.max_scratch_bytes() {
            let limit = target.max_scratch_bytes();
            return Err(format!(
                "`{name}` and its callees need {stack_bytes} bytes of stack; the limit is {limit}"
            ));
        }
        let sgprs = kernel.sgpr_count.max(callees.sgprs + special_sgprs(&target));
        (kernel.vgpr_count, kernel.sgpr_count) =
            (total, sgprs.min(target.max_sgprs() + special_sgprs(&target)));
        kernel.private_segment_fixed_size = stack_bytes;
        descriptor.set_register_counts(&target, kernel.vgpr_count, kernel.sgpr_count);
        kernel.agpr_count = target.has(Feature::Agprs).then_some(agprs);
        if target.has(Feature::UnifiedRegisterFile) {
            descriptor.set(Field::ACCUM_OFFSET, vgprs.div_ceil(4) - 1);
        }
        descriptor.set(Field::PRIVATE_SEGMENT_FIXED_SIZE, stack_bytes);
        if target.has(Feature::ArchitectedFlatScratch) && stack_bytes > 0 {
            descriptor.set(Field::ENABLE_PRIVATE_SEGMENT, true);
        }
        *bytes = descriptor.0;
        Ok(())
    }
}

impl Registers {
    pub(crate) fn max(self, other: Registers) -> Registers {
        Registers {
            sgprs: self.sgprs.max(other.sgprs),
            vgprs: self.vgprs.max(other.vgprs),
            agprs: self.agprs.max(other.agprs),
        }
    }

    /// Code that cannot be decoded counts as using what a function for the largest workgroup may.
    fn count(&mut self, target: &Target, mut code: &[u8]) {
        while !code.is_empty() {
            let Ok((packet, size)) = decode(target, code) else {
                let waves = 1024 / target.wave_size() / target.simds_per_workgroup();
                let vgprs = target.vgprs_for_occupancy(waves).min(target.max_vgprs());
                *self = self.max(Registers { sgprs: target.max_sgprs(), vgprs, agprs: 0 });
                return;
            };
            code = &code[size..];
            for inst in packet.instructions() {
                let is_indexed =
                    inst.opcode.is(Flags::EFFECT) && inst.opcode.info().reads.contains(Implicit::M0);
                for operand in inst.defs.iter().chain(&inst.sources) {
                    let Operand::Reg(first, dwords) = *operand else { continue };
                    let end = u32::from(first.index()) + u32::from(dwords);
                    if first.is_vgpr() {
                        self.vgprs = self.vgprs.max(end + if is_indexed { INDEXED_VGPRS } else { 0 });
                    } else if first.is_agpr() {
                        self.agprs = self.agprs.max(end);
                    } else if end <= target.max_sgprs() {
                        self.sgprs = self.sgprs.max(end);
                    }
                }
            }
        }
    }
}
