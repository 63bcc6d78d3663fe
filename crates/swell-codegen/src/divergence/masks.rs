//! Emits the instructions that start, blend and carry lane masks.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use swell_analysis::PhiBuilder;
use swell_ir::Cfg;
use swell_isa::Opcode;

use super::{Form, NewRegisters, result_of};
use crate::mir::{Block, Function, Inst, Op, Operand, Part, VReg};

const NONE: Operand = Operand::Imm(0);
const ALL: Operand = Operand::Imm(-1);

#[derive(Clone, Copy)]
enum Logic {
    And,
    AndNot,
    Or,
    OrNot,
}

pub(super) struct Masks<'a> {
    pub func: &'a mut Function,
    cfg: &'a Cfg,
    form: Form,
    /// The result of the phi that is being lowered.
    result: Option<Part>,
    new_registers: NewRegisters,
    /// For generic IR, the block that defines each register.
    homes: SecondaryMap<VReg, Option<Block>>,
    /// For selected IR, the results of comparisons, which are clear in the lanes that their block masks off.
    comparisons: FxHashMap<Part, Block>,
}

impl<'a> Masks<'a> {
    pub fn new(func: &'a mut Function, cfg: &'a Cfg, form: Form) -> Self {
        let (mut homes, mut comparisons) = (SecondaryMap::new(), FxHashMap::default());
        for (block, data) in &func.blocks {
            for inst in &data.insts {
                match form {
                    Form::Generic => inst.defined().for_each(|part| homes[part.vreg] = Some(block)),
                    Form::Selected if inst.opcode().is_some_and(Opcode::is_comparison) => {
                        comparisons.extend(inst.defined().map(|part| (part, block)))
                    }
                    Form::Selected => {}
                }
            }
        }
        Masks { func, cfg, form, result: None, new_registers: Vec::new(), homes, comparisons }
    }

    pub fn finish(self) -> NewRegisters {
        self.new_registers
    }

    /// The phi to lower. It stays in place until [`Masks::end`], since it may be its own input.
    pub fn begin(&mut self, block: Block, result: Part) -> Inst {
        self.result = Some(result);
        self.func.blocks[block].insts[self.index_of(block, result)].clone()
    }

    /// Replaces the phi by a copy of the mask that reaches it.
    pub fn end(&mut self, block: Block, mask: Operand) {
        let result = self.result.expect("a phi is being lowered");
        let index = self.index_of(block, result);
        let origin = self.func.blocks[block].insts.remove(index).origin;
        let data = &mut self.func.blocks[block];
        let mut index = data.phi_count();
        if self.form == Form::Selected {
            index += usize::from(data.insts[index].op == Op::EndCf);
            data.insts.insert(index, Inst::copy(result, mask).with_origin(origin));
        } else {
            data.insts.insert(index, Inst::copy(result, mask));
        }
    }

    pub fn new_mask(&mut self) -> Part {
        self.new_register(self.result)
    }

    pub fn undefined_at_end(&mut self, block: Block) -> Operand {
        self.undefined_at(block, self.func.blocks[block].first_terminator())
    }

    /// The mask of the first lanes to arrive.
    pub fn start(&mut self, block: Block, value: Operand) -> Operand {
        if self.form == Form::Selected {
            return value;
        }
        let mask = self.new_register(None);
        self.append(block, Inst::copy(mask, value));
        mask.into()
    }

    /// Defines `mask` at the end of a block: `value` in the active lanes and `earlier` in the others.
    pub fn blend(&mut self, block: Block, mask: Part, mut earlier: Operand, mut value: Operand) {
        if self.form == Form::Generic {
            (earlier, value) = (self.copy_after_definition(earlier), self.copy_after_definition(value));
        }
        let kept = self.logic(block, Logic::AndNot, earlier, self.func.exec());
        let added = self.active_part(block, value);
        self.define(block, mask, Logic::Or, kept, added);
    }

    /// The same, in as few instructions as constants allow.
    pub fn blend_folded(&mut self, block: Block, earlier: Operand, value: Operand) -> Operand {
        let exec = self.func.exec();
        match (earlier, value) {
            _ if earlier == value => value,
            (Operand::Undef(_), only) | (only, Operand::Undef(_)) => only,
            (NONE, _) => self.active_part(block, value),
            (ALL, _) => self.logic(block, Logic::OrNot, value, exec),
            (_, NONE) => self.logic(block, Logic::AndNot, earlier, exec),
            (_, ALL) => self.logic(block, Logic::Or, earlier, exec),
            _ => {
                let mask = self.new_mask();
                self.blend(block, mask, earlier, value);
                mask.into()
            }
        }
    }

    fn active_part(&mut self, block: Block, value: Operand) -> Operand {
        match value.part().and_then(|part| self.comparisons.get(&part)) {
            Some(&home) if home == block => value,
            _ => self.logic(block, Logic::And, self.func.exec(), value),
        }
    }

    fn logic(&mut self, block: Block, logic: Logic, a: Operand, b: Operand) -> Operand {
        let result = self.new_mask();
        self.define(block, result, logic, a, b);
        result.into()
    }

    fn define(&mut self, block: Block, result: Part, logic: Logic, a: Operand, b: Operand) {
        use Opcode::*;
        let (wave32, wave64) = match logic {
            Logic::And => (S_AND_B32, S_AND_B64),
            Logic::AndNot => (S_AND_NOT1_B32, S_AND_NOT1_B64),
            Logic::Or => (S_OR_B32, S_OR_B64),
            Logic::OrNot => (S_OR_NOT1_B32, S_OR_NOT1_B64),
        };
        self.append(block, Inst::new(self.func.mask_opcode(wave32, wave64), &[result.into()], &[a, b]));
    }

    /// Puts an instruction last before the terminators, and before the comparison that they read SCC from.
    fn append(&mut self, block: Block, inst: Inst) {
        let data = &self.func.blocks[block];
        let mut index = data.first_terminator();
        if data.insts[index..].iter().any(Inst::reads_scc) {
            index = data.insts[..index].iter().rposition(Inst::writes_scc).expect("SCC is set in its block");
            let mut later = data.insts[index..].iter().flat_map(Inst::defined);
            assert!(
                !later.any(|part| inst.used().any(|used| used == part)),
                "a mask is made while SCC is live"
            );
        }
        self.insert(block, index, inst);
    }

    fn copy_after_definition(&mut self, value: Operand) -> Operand {
        let part = value.part().expect("the inputs of a generic phi are registers");
        let block = self.homes[part.vreg].expect("every register is defined");
        // A mask that is blended later has no definition yet, and is read at the end of its block.
        let data = &self.func.blocks[block];
        let defined = data.insts.iter().position(|inst| inst.defined().any(|defined| defined == part));
        let index = defined.map_or(data.first_terminator(), |index| data.phi_count().max(index + 1));
        let copy = self.new_mask();
        self.insert(block, index, Inst::copy(copy, value));
        copy.into()
    }

    fn undefined_at(&mut self, block: Block, index: usize) -> Operand {
        if self.form == Form::Selected {
            return Operand::Undef(self.func.mask_class().dwords);
        }
        let mask = self.new_mask();
        self.insert(block, index, Inst::new(Op::ImplicitDef, &[mask.into()], &[]));
        mask.into()
    }

    fn insert(&mut self, block: Block, index: usize, inst: Inst) {
        if self.form == Form::Generic {
            inst.defined().for_each(|part| self.homes[part.vreg] = Some(block));
        }
        self.func.blocks[block].insts.insert(index, inst);
    }

    fn new_register(&mut self, like: Option<Part>) -> Part {
        let class = like.or(self.result).map_or(self.func.mask_class(), |like| self.func.vregs[like.vreg]);
        let part = self.func.add_vreg(class);
        self.new_registers.push((part.vreg, like.map(|like| like.vreg)));
        part
    }

    fn index_of(&self, block: Block, phi: Part) -> usize {
        self.func.blocks[block]
            .insts
            .iter()
            .position(|inst| result_of(inst) == phi)
            .expect("a phi of the block")
    }
}

impl PhiBuilder<Operand> for Masks<'_> {
    fn preds(&self, block: Block) -> &[Block] {
        self.cfg.preds(block)
    }

    fn undefined(&mut self, block: Block) -> Operand {
        self.undefined_at(block, self.func.blocks[block].phi_count())
    }

    fn new_phi(&mut self, block: Block) -> Operand {
        let mask = self.new_mask();
        self.insert(block, 0, Inst::new(Op::Phi, &[mask.into()], &[]));
        mask.into()
    }

    fn fill_phi(&mut self, phi: Operand, block: Block, values: &[Operand]) {
        let index = self.index_of(block, phi.part().expect("a phi defines a register"));
        let sources =
            values.iter().zip(self.cfg.preds(block)).flat_map(|(&value, &pred)| [value, pred.into()]);
        self.func.blocks[block].insts[index].set_sources(&sources.collect::<Vec<_>>());
    }
}
