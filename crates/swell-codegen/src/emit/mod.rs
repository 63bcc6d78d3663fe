//! From allocated machine IR to bytes: shorter encodings, dual issue, waits, hazards and branches.
//!
//! These passes work on [`Item`]s. What they insert (waits, no-ops and hints) is recorded on the item
//! that it precedes, so no pass moves the others to make room.

mod dataflow;
mod encode;
mod errata;
mod hazards;
mod hints;
mod item;
mod pair;
mod preload;
mod shrink;
mod statement;
#[cfg(test)]
mod tests;
mod twins;
mod waits;

use serde::{Deserialize, Serialize};
use swell_ir::{Diagnostic, Header, Name};
use swell_isa::{Feature, Flags, Reg, Target};
use swell_object::RelocationKind;

use self::item::{Code, Item};
use crate::abi::{InputLayout, Launch};
use crate::mir;

/// What the passes before emission know about a function's needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Summary {
    /// Only meaningful for a kernel.
    pub launch: Launch,
    /// The function's own stack, per lane.
    pub frame_bytes: u32,
    pub dynamic_stack: bool,
    pub indirect_calls: bool,
    pub tail_calls: bool,
    /// The most that a call passes on the stack.
    pub outgoing_bytes: u32,
    pub sgpr_spills: u32,
    pub vgpr_spills: u32,
}

/// A function's machine code, and all that linking needs to know of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Compiled {
    /// With the function's own wave size and mode.
    pub target: Target,
    pub code: Vec<u8>,
    pub references: Vec<Reference>,
    pub registers: Registers,
    pub has_calls: bool,
    pub summary: Summary,
    /// The byte offsets at which the instructions' IR origin changes, with the new origin.
    pub origins: Vec<(u32, u32)>,
}

/// A dword of code that holds part of a symbol's address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reference {
    pub offset: u32,
    pub kind: RelocationKind,
    pub symbol: Name,
    pub addend: i64,
}

/// One more than the highest numbered register of each file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Registers {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
}

/// Encodes a function whose blocks are in their final order and whose operands are all physical.
pub fn emit(
    target: &Target,
    header: &Header,
    func: &mir::Function,
    summary: Summary,
    optimize: bool,
) -> Result<Compiled, Diagnostic> {
    let mut code = Code::from_mir(target, header, func)?;
    code.precise_memory |= header.settings().has_precise_memory;
    errata::work_around(&mut code);
    twins::move_to_agprs(&mut code)
        .map_err(|why| Diagnostic::new(swell_ir::Place::Symbol(header.name().clone()), why))?;
    let has_calls = summary.tail_calls || code.items().any(|item| item.is(Flags::CALL));
    let mut registers = Registers::default();
    let mut start = Vec::new();
    if func.is_kernel {
        let inputs = InputLayout::new(target, &summary.launch);
        start = preload::fallback(target, &inputs);
        registers.sgprs = inputs.sgprs().into();
        registers.vgprs = 1 + u32::from(inputs.highest_workitem_dimension())
            * u32::from(!target.has(Feature::PackedWorkitemIds));
        if let Some((base, wave_offset)) =
            inputs.scratch_setup().filter(|_| summary.uses_scratch() || has_calls)
        {
            code.set_up_scratch(base, wave_offset);
        }
    }
    code.items().for_each(|item| registers.count(item));
    let named = func.clobbered_by_assembly.with(func.pinned_by_assembly);
    let end = |bank: mir::Bank| (named[bank] & mir::RegSet::range(0, bank.size(target) as u16)).end().into();
    let [sgprs, agprs, vgprs] = mir::Bank::FILES.map(end);
    registers = registers.max(Registers { sgprs, vgprs, agprs });
    finish(&mut code, registers, optimize);
    let encoded =
        encode::encode(&mut code, &start, &func.symbols).map_err(|error| error.in_function(header))?;
    if encoded.has_long_branches {
        registers.sgprs = registers.sgprs.max(u32::from(code.spare_pair.0) + 2);
    }
    let (code, references, origins) = (encoded.bytes, encoded.references, encoded.origins);
    Ok(Compiled { target: *target, code, references, registers, has_calls, summary, origins })
}

/// Runs the passes between allocation and encoding.
fn finish(code: &mut Code, registers: Registers, optimize: bool) {
    shrink::shrink(code);
    if optimize {
        pair::pair(code);
    }
    waits::insert_waits(
        code,
        optimize && code.target.occupancy_for_vgprs(registers.vgprs) < code.target.max_waves(),
    );
    hazards::avoid_hazards(code);
    if optimize {
        hints::add_hints(code);
    }
}

impl Summary {
    pub fn uses_scratch(&self) -> bool {
        self.frame_bytes > 0 || self.dynamic_stack
    }
}

impl Registers {
    pub fn max(self, other: Registers) -> Registers {
        Registers {
            sgprs: self.sgprs.max(other.sgprs),
            vgprs: self.vgprs.max(other.vgprs),
            agprs: self.agprs.max(other.agprs),
        }
    }

    fn count(&mut self, item: &Item) {
        for operand in item.inst.defs.iter().chain(&item.inst.sources) {
            let swell_isa::Operand::Reg(reg, dwords) = *operand else { continue };
            let count = match reg {
                _ if reg.is_vgpr() => &mut self.vgprs,
                _ if reg.is_agpr() => &mut self.agprs,
                Reg(..106) if !item.sets_up_scratch => &mut self.sgprs,
                _ => continue,
            };
            *count = (*count).max(u32::from(reg.index()) + u32::from(dwords));
        }
    }
}
