//! Moves arithmetic that is the same in every iteration out of its loop, while registers are plentiful.
//!
//! The optimizer has done that for the IR. This is for what selection adds: constants, copies between
//! files, and the parts of expanded operations. Every lane that runs a loop is active before it.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_analysis::{Loop, Loops};
use swell_ir::Cfg;
use swell_isa::{Flags, Implicit, Modifiers, Opcode, Reg, Unit};

use super::graph::Pressure;
use crate::analyses::Analyzed;
use crate::budget::Budget;
use crate::canonicalize::is_scc_read;
use crate::mir::{Bank, Block, Function, Inst, Op, Operand, Part, Reach, VReg};

/// Requires the canonical form, with dominators laid out first.
pub(crate) fn hoist_invariants(func: &mut Analyzed, budget: &Budget) {
    if func.blocks.iter().all(|(block, data)| data.succs.iter().all(|&succ| succ > block)) {
        return;
    }
    let (shape, live) = (func.shape(), func.live());
    let loops = Loops::cycles(&shape.cfg);
    let mut own_blocks = SecondaryMap::<Loop, Vec<Block>>::new();
    let mut peaks = SecondaryMap::<Loop, Pressure>::new();
    let mut hoister = Hoister { limit: budget.comfortable(&func.target), ..Hoister::default() };
    for (block, data) in &func.blocks {
        data.insts.iter().for_each(|inst| hoister.note(inst, block));
        let Some(innermost) = loops.loop_of(block) else { continue };
        own_blocks[innermost].push(block);
        let [vgprs, sgprs] = [Bank::Vgpr, Bank::Sgpr].map(|bank| live.peak_in(block, bank));
        peaks[innermost] = peaks[innermost].max(Pressure { vgprs, sgprs });
        if data.insts.iter().any(|inst| inst.op == Op::Call) {
            peaks[innermost] = hoister.limit;
        }
    }
    for current in loops.inner_first() {
        hoister.peak = peaks[current];
        hoister.hoist(func, &shape.cfg, &loops, current, &own_blocks[current]);
        if let Some(parent) = loops.parent(current) {
            peaks[parent] = peaks[parent].max(hoister.peak);
        }
    }
    if hoister.has_repeats {
        func.edit_insts().insts_mut().for_each(|inst| hoister.rename(inst));
    }
}

#[derive(Default)]
struct Hoister {
    limit: Pressure,
    /// Of the current loop.
    peak: Pressure,
    homes: SecondaryMap<VReg, Option<Block>>,
    /// A phi or a tied result should take this register over, so a copy in the loop would be left anyway.
    is_overwritten: SecondaryMap<VReg, bool>,
    /// The register that replaces one whose instruction was hoisted twice.
    replacements: SecondaryMap<VReg, Option<VReg>>,
    has_repeats: bool,
    /// Arithmetic may then depend on where it stands.
    changes_mode: bool,
}

impl Hoister {
    fn note(&mut self, inst: &Inst, block: Block) {
        inst.defined().for_each(|def| self.homes[def.vreg] = Some(block));
        self.changes_mode |= changes_mode(inst);
        let tied = inst.ties().filter_map(|(_, index)| inst.sources()[index].part());
        for part in tied.chain(inst.used().filter(|_| inst.is_phi())) {
            self.is_overwritten[part.vreg] = true;
        }
    }

    fn rename(&self, inst: &mut Inst) {
        for part in inst.sources_mut().iter_mut().filter_map(Operand::part_mut) {
            while let Some(replacement) = self.replacements[part.vreg] {
                part.vreg = replacement;
            }
        }
    }

    fn hoist(&mut self, func: &mut Analyzed, cfg: &Cfg, loops: &Loops, current: Loop, blocks: &[Block]) {
        let Some(preheader) = loops.preheader(current, cfg).filter(|_| loops.is_reducible(current)) else {
            return;
        };
        let mut hoisted = Vec::new();
        let mut seen = FxHashMap::<(Op, Bank, SmallVec<[Operand; 4]>, Modifiers), VReg>::default();
        for &block in blocks {
            let insts = &func.blocks[block].insts;
            let mut leaving = Vec::new();
            for (index, inst) in insts.iter().enumerate() {
                let Some(def) = movable_result(func, inst) else { continue };
                let is_outside =
                    |part: Part| self.homes[part.vreg].is_some_and(|home| !loops.contains(current, home));
                let stays = self.is_overwritten[def.vreg]
                    || self.changes_mode && inst.opcode().is_some()
                    || inst.writes_scc() && is_scc_read(&insts[index + 1..]);
                if stays || !inst.used().all(is_outside) {
                    continue;
                }
                let (bank, mut inst) = (func.bank(def), inst.clone());
                self.rename(&mut inst);
                let key = (inst.op, bank, SmallVec::from_slice(inst.sources()), inst.modifiers);
                let extra = Pressure::of(bank, def.dwords);
                if let Some(&earlier) = seen.get(&key) {
                    (self.replacements[def.vreg], self.has_repeats) = (Some(earlier), true);
                } else if self.peak.is_exceeded_by(extra, self.limit) {
                    continue;
                } else {
                    self.peak += extra;
                    seen.insert(key, def.vreg);
                    hoisted.push(inst);
                }
                self.homes[def.vreg] = Some(preheader);
                leaving.push(index);
            }
            if !leaving.is_empty() {
                let mut indices = 0..;
                let insts = &mut func.edit_insts().blocks[block].insts;
                insts.retain(|_| indices.next().is_some_and(|index| leaving.binary_search(&index).is_err()));
            }
        }
        if !hoisted.is_empty() {
            let data = &mut func.edit_insts().blocks[preheader];
            let end = data.first_terminator();
            data.insts.splice(end..end, hoisted);
        }
    }
}

/// Whether arithmetic may give other results after this instruction than before it.
pub(crate) fn changes_mode(inst: &Inst) -> bool {
    use Opcode::*;
    matches!(
        inst.op,
        Op::Target(S_SETREG_B32 | S_SETREG_IMM32_B32 | S_DENORM_MODE | S_ROUND_MODE)
            | Op::Assembly { reach: Reach::Everything, .. }
    )
}

/// The one result of an instruction that depends on its sources alone, and in each lane on that lane alone.
pub(crate) fn movable_result(func: &Function, inst: &Inst) -> Option<Part> {
    let def = inst.defs().first()?.part()?;
    let is_pure = match inst.op {
        Op::RegSequence | Op::SymbolAddress => true,
        Op::Target(opcode) => {
            let is_lanewise =
                opcode.unit() == Unit::Valu && func.bank(def) == Bank::Vgpr && inst.modifiers.dpp.is_none();
            (is_lanewise || opcode.unit() == Unit::Salu && !opcode.info().reads.contains(Implicit::EXEC))
                && !opcode.is(Flags::CROSSLANE | Flags::MATRIX)
                && (opcode.info().reads - Implicit::EXEC).is_empty()
        }
        _ => false,
    };
    let is_fixed = |source: &Operand| {
        matches!(
            source,
            Operand::Pinned(..) | Operand::Reg(Reg::EXEC | Reg::EXEC_HI | Reg::M0 | Reg(256..), _)
        )
    };
    (is_pure && !inst.has_effect() && inst.defined().count() == 1 && !inst.sources().iter().any(is_fixed))
        .then_some(def)
}
