//! Phis, branches, and the marks of structured control flow.

use cranelift_entity::EntityRef;
use smallvec::smallvec;
use swell_ir::{Block, Inst, Intrinsic, Op, Traits, Type, Value};
use swell_isa::Feature;
use swell_isa::Opcode::*;

use super::Selector;
use super::emit::{Val, Words, word_count};
use super::values::leaves;
use crate::mir::{self, Bank, Operand};

/// The machine phis of one IR phi: one for each mask, and for each register or tuple.
pub struct Phi {
    inst: Inst,
    /// The place of the first one in its block.
    position: usize,
    results: Words,
}

/// The widest register tuple.
const MAX_TUPLE: usize = 32;

impl Selector<'_> {
    pub(super) fn phi(&mut self, inst: Inst) -> Words {
        let (e, block) = (self.e, self.body.block_of(inst));
        let position = e.func.borrow().blocks[block].insts.len();
        let uniform = self.uniformity.is_uniform(inst);
        let mut results = Words::new();
        for leaf in leaves(self.body.ty(inst)) {
            let is_mask = leaf.ty.scalar() == Type::I1;
            let (bank, dwords, count) = if is_mask {
                (Bank::Sgpr, e.target.mask_dwords(), leaf.words.len())
            } else {
                let dwords = self.phi_dwords(inst, leaf.ty);
                (self.phi_bank(inst, leaf.ty), dwords as u8, word_count(leaf.ty.bits()) / dwords)
            };
            for _ in 0..count {
                let result = e.fresh(bank, dwords).uniform_if(uniform);
                let op = if is_mask && !uniform { mir::Op::GenericPhi } else { mir::Op::Phi };
                e.push(mir::Inst::new(op, &[result.operand], &[]));
                results.push(if is_mask && uniform { result.extending(1) } else { result });
            }
        }
        let mut rest = &results[..];
        let mut words = Words::new();
        for leaf in leaves(self.body.ty(inst)) {
            if leaf.ty.scalar() == Type::I1 {
                words.extend_from_slice(rest.split_off(..leaf.words.len()).expect("a mask for each lane"));
            } else {
                let count = word_count(leaf.ty.bits()) / usize::from(rest[0].dwords);
                let dwords: Words = rest
                    .split_off(..count)
                    .expect("its registers")
                    .iter()
                    .flat_map(|val| val.split())
                    .collect();
                words.extend(e.unpack(leaf.ty, &dwords));
            }
        }
        self.phis[block.index()].push(Phi { inst, position, results });
        words
    }

    /// A vector stays one tuple unless its elements come and go separately.
    fn phi_dwords(&self, phi: Inst, ty: Type) -> usize {
        let (body, all) = (self.body, word_count(ty.bits()));
        let takes_whole = |inst: Inst| match body.op(inst) {
            Op::Intrinsic(intrinsic) => !intrinsic.is(Traits::ELEMENTWISE),
            op => matches!(op, Op::Phi | Op::Load(_) | Op::Store(_)),
        };
        let mut neighbours =
            body.users(phi).chain(body.operands(phi).iter().filter_map(|value| value.as_inst()));
        match ty.scalar_bits() {
            _ if all <= MAX_TUPLE
                && (ty.space().is_some() && !ty.is_vector()
                    || ty.is_vector() && neighbours.all(takes_whole)) =>
            {
                all
            }
            64 => 2,
            _ => 1,
        }
    }

    fn phi_bank(&self, phi: Inst, ty: Type) -> Bank {
        let (body, block) = (self.body, self.body.block_of(phi));
        if self.uniformity.is_divergent(phi) {
            return Bank::Vgpr;
        }
        // The lanes that bring poison to a join would hold garbage in a VGPR.
        if self.uniformity.is_divergent_join(block) {
            return Bank::Sgpr;
        }
        let in_vgpr =
            |&value: &Value| !value.is_constant() && self.words(value).iter().any(|word| word.vector);
        let scalar_unit_has_it =
            !ty.scalar().is_float() && !ty.is_vector() || ty == Type::F32 && self.e.has(Feature::ScalarFloat);
        if scalar_unit_has_it && !body.operands(phi).iter().any(in_vgpr) { Bank::Sgpr } else { Bank::Vgpr }
    }

    /// Gives the phis of a block's successors their values from it.
    pub(super) fn feed_phis(&mut self, block: Block) {
        let mut succs = self.body.succs(block).to_vec();
        succs.dedup();
        for succ in succs {
            for phi in &self.phis[succ.index()] {
                let sources = self.phi_sources(phi, block, succ);
                let insts = &mut self.e.func.borrow_mut().blocks[succ].insts;
                let machine_phis = insts[phi.position..].iter_mut().filter(|inst| inst.is_phi());
                for (inst, source) in machine_phis.zip(sources) {
                    inst.push_source(source.operand);
                    inst.push_source(block);
                }
            }
        }
    }

    fn phi_sources(&self, phi: &Phi, pred: Block, block: Block) -> Words {
        let (e, words) = (self.e, self.words(self.body.incoming_from(phi.inst, pred)));
        let leaves_loop = self.uniformity.leaves_divergent_cycle(pred, block);
        let mut results = phi.results.iter();
        let mut sources = Words::new();
        for leaf in leaves(self.body.ty(phi.inst)) {
            let words = &words[leaf.words];
            if leaf.ty.scalar() == Type::I1 {
                sources.extend(
                    words
                        .iter()
                        .zip(&mut results)
                        .map(|(&mask, result)| if result.uniform { e.exact(mask) } else { mask }),
                );
                continue;
            }
            let mut dwords = &e.pack(leaf.ty, words)[..];
            while !dwords.is_empty() {
                let result = results.next().expect("a phi for each register");
                let source = e.tuple_in(
                    result.bank(),
                    &self.in_bank(result.bank(), dwords.split_off(..result.dwords.into()).expect("whole")),
                );
                // An SGPR goes on changing after a lane has left the loop.
                let changes = e.def_block(source).is_some_and(|def| e.places.leaves_loop(def, block));
                sources.push(if result.vector && leaves_loop && changes {
                    e.in_vgpr(source)
                } else {
                    source
                });
            }
        }
        sources
    }

    fn in_bank(&self, bank: Bank, dwords: &[Val]) -> Words {
        dwords.iter().map(|&dword| if bank == Bank::Sgpr { self.e.scalar(dword) } else { dword }).collect()
    }

    /// The marks that give a value. `terminate` emits those that belong to a branch.
    pub(super) fn control_mark(&self, inst: Inst, intrinsic: Intrinsic) -> Words {
        let e = self.e;
        let new_mask = || e.fresh(Bank::Sgpr, e.target.mask_dwords());
        match intrinsic {
            Intrinsic::AmdIf | Intrinsic::AmdElse => {
                [Val::UNDEF].into_iter().chain(new_mask().split()).collect()
            }
            Intrinsic::AmdLoop => smallvec![Val::UNDEF],
            Intrinsic::IfBreak => {
                let (sources, finished) = ([self.condition(inst), self.lanes(inst, 1)], new_mask());
                e.push(mir::Inst::new(mir::Op::IfBreak, &[finished.operand], &sources));
                finished.split()
            }
            _ => {
                // Operands come straight from other marks, so nothing is emitted before this.
                e.push(mir::Inst::new(mir::Op::EndCf, &[], &[self.lanes(inst, 0)]));
                Words::new()
            }
        }
    }

    fn condition(&self, inst: Inst) -> Operand {
        self.e.in_sgpr(self.operand(inst, 0)).operand
    }

    /// An operand that is a mask as an integer.
    fn lanes(&self, inst: Inst, index: usize) -> Operand {
        self.e.in_sgpr(self.e.tuple(&self.words(self.body.operand(inst, index)))).operand
    }

    pub(super) fn terminate(&mut self, block: Block) {
        let (e, body) = (self.e, self.body);
        // Code for one phi's value may have come before another phi.
        if !self.phis[block.index()].is_empty() {
            e.func.borrow_mut().blocks[block]
                .insts
                .sort_by_key(|inst| (!inst.is_phi(), inst.op != mir::Op::EndCf));
        }
        let inst = body.terminator(block);
        match (body.op(inst), body.block_operands(inst)) {
            (Op::CondBr, &[taken, other]) if taken != other => self.conditional_branch(inst, taken, other),
            (Op::Br | Op::CondBr, targets) => e.push(mir::Inst::branch(targets[0])),
            (Op::Ret, _) if !self.header.is_kernel() => self.ret(inst),
            (Op::Ret | Op::Unreachable, _) => _ = e.emit_plain(S_ENDPGM, &[]),
            (op, _) => unreachable!("`amdgpu-lower-control-flow` leaves no {op:?}"),
        }
    }

    fn conditional_branch(&self, inst: Inst, taken: Block, other: Block) {
        let (e, body) = (self.e, self.body);
        let condition = body.operand(inst, 0);
        let mark = match body.def(condition) {
            Some((_, Op::ExtractValue, &[pair, _])) => pair.as_inst(),
            _ => condition.as_inst(),
        };
        let saved = |mark: Inst| e.tuple(&self.words(mark.into())[1..]).operand;
        let (branch, next) = match mark.and_then(|mark| Some((mark, body.intrinsic(mark)?))) {
            Some((mark, Intrinsic::AmdIf)) => {
                (mir::Inst::new(mir::Op::If, &[saved(mark)], &[self.condition(mark), other.into()]), taken)
            }
            Some((mark, Intrinsic::AmdElse)) => {
                (mir::Inst::new(mir::Op::Else, &[saved(mark)], &[self.lanes(mark, 0), other.into()]), taken)
            }
            Some((mark, Intrinsic::AmdLoop)) => {
                (mir::Inst::new(mir::Op::Loop, &[], &[self.lanes(mark, 0), other.into()]), taken)
            }
            _ => {
                assert!(self.uniformity.is_uniform(condition), "a divergent branch has no mark");
                let (mask, holds) = e.without_not(self.words(condition)[0]);
                let branch = if e.is_fresh_comparison(mask) {
                    let vcc = Operand::Pinned(mask.operand.part().expect("a register"), swell_isa::Reg::VCC);
                    mir::Inst::new(
                        if holds { S_CBRANCH_VCCNZ } else { S_CBRANCH_VCCZ },
                        &[],
                        &[taken.into(), vcc],
                    )
                } else {
                    e.set_scc(mask);
                    mir::Inst::new(if holds { S_CBRANCH_SCC1 } else { S_CBRANCH_SCC0 }, &[], &[taken.into()])
                };
                (branch, other)
            }
        };
        e.push(branch);
        e.push(mir::Inst::branch(next));
    }
}
