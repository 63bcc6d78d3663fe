//! Brings selected code into the form that scheduling and allocation work on, and propagates copies.
//!
//! Afterwards:
//! - The only copy is `RegSequence`, with one source per dword.
//! - A phi is in a block with several predecessors, and reads registers of its own bank or undef.
//! - A tied source is a copy that nothing else reads.
//! - `EndCf`s and `EndIf`s directly follow the phis. The first half of an `Else` is an `EndCf` that returns the old
//!   `exec`, which the `Else` reads.
//! - There is no `IfBreak`, and no undefined operand of a target instruction.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_isa::{Kinds, Modifiers, Opcode, OperandType, Target, Unit};

use crate::mir::{Bank, Block, Class, Function, Inst, Op, Operand, Part, VReg, abi};

/// How many instructions a constant or a copy between banks stays in its register for another use.
const REUSE_DISTANCE: usize = 48;

type Dwords = SmallVec<[Operand; 4]>;

/// Requires dominators to be laid out first.
pub(crate) fn canonicalize(func: &mut Function, target: &Target) {
    copy_phi_sources(func, |func, def, source| match source {
        Operand::Virtual(part) => func.bank(part) != func.bank(def),
        _ => !matches!(source, Operand::Undef(_)),
    });
    let mut pass = Canonicalizer {
        copies: vec![NOT_A_COPY; func.vregs.len()],
        masked_in: vec![None; func.vregs.len()],
        func,
        target,
        pieces: Vec::new(),
        saved_by_if: SecondaryMap::new(),
        recent: FxHashMap::default(),
        out: Vec::new(),
    };
    for block in pass.func.blocks.keys() {
        pass.rewrite_block(block);
    }
    pass.resolve_phis();
}

/// Replaces the chosen phi sources by copies at the end of their predecessors.
fn copy_phi_sources(func: &mut Function, chosen: impl Fn(&Function, Part, Operand) -> bool) {
    for block in func.blocks.keys() {
        for index in 0..func.blocks[block].phi_count() {
            for pair in (0..func.blocks[block].insts[index].sources().len()).step_by(2) {
                let phi = &func.blocks[block].insts[index];
                let (Some(def), source) = (phi.defs()[0].part(), phi.sources()[pair]) else { continue };
                if let Some(from) = phi.sources()[pair + 1].block().filter(|_| chosen(func, def, source)) {
                    let copy = func.add_vreg(func.vregs[def.vreg]);
                    append(func, from, Inst::copy(copy, source));
                    func.blocks[block].insts[index].sources_mut()[pair] = copy.into();
                }
            }
        }
    }
}

fn append(func: &mut Function, block: Block, inst: Inst) {
    let data = &mut func.blocks[block];
    data.insts.insert(data.first_terminator(), inst);
}

const NOT_A_COPY: u32 = u32::MAX;

struct Canonicalizer<'a> {
    func: &'a mut Function,
    target: &'a Target,
    /// For a register that a copy defines, where its sources start in `pieces`.
    copies: Vec<u32>,
    pieces: Vec<Operand>,
    /// For the mask of an `If` or of its `Else`, the former.
    saved_by_if: SecondaryMap<VReg, Option<Part>>,
    /// For a lane mask, the block whose inactive lanes it is known to have clear.
    masked_in: Vec<Option<Block>>,
    /// The block's one-dword copies from outside their bank, and where each was last wanted.
    recent: FxHashMap<(Bank, Operand), (Part, usize)>,
    out: Vec<Inst>,
}

impl Canonicalizer<'_> {
    fn rewrite_block(&mut self, block: Block) {
        let mut insts = std::mem::take(&mut self.func.blocks[block].insts).into_iter();
        self.out = Vec::with_capacity(insts.len() + 4);
        self.recent.clear();
        let mut prologue = 0;
        while let Some(mut inst) = insts.next() {
            if inst.op == Op::Phi && inst.sources().len() > 2 {
                self.out.insert(prologue, inst);
                prologue += 1;
                continue;
            }
            if let Some(sources) = self.as_copy(&inst, block, insts.as_slice()) {
                self.emit_copy(inst.defs()[0], sources, inst.origin);
                continue;
            }
            self.rewrite_sources(&mut inst);
            match inst.op {
                Op::EndCf => {
                    if let Some(saved) = inst.sources()[0].part().and_then(|mask| self.saved_by_if[mask.vreg])
                    {
                        inst = Inst::new(Op::EndIf, &[], &[saved.into()]).with_origin(inst.origin);
                    }
                    self.out.insert(prologue, inst);
                    prologue += 1;
                }
                Op::Else => {
                    let saved = inst.sources()[0].part().and_then(|mask| self.saved_by_if[mask.vreg]);
                    inst.defined().for_each(|def| self.saved_by_if[def.vreg] = saved);
                    let begin =
                        Inst::new(Op::EndCf, inst.defs(), &inst.sources()[..1]).with_origin(inst.origin);
                    self.out.insert(prologue, begin);
                    self.out.push(
                        Inst::new(Op::Else, &[], &[inst.defs()[0], inst.sources()[1]])
                            .with_origin(inst.origin),
                    );
                }
                Op::If => {
                    inst.defined().for_each(|saved| self.saved_by_if[saved.vreg] = Some(saved));
                    self.out.push(inst);
                }
                Op::IfBreak => self.lower_break(&inst, block),
                _ => {
                    self.note_mask(&inst, block);
                    self.out.push(inst);
                }
            }
        }
        self.func.blocks[block].insts = std::mem::take(&mut self.out);
    }

    /// The dwords that `inst` copies, if that is all that it does.
    fn as_copy(&self, inst: &Inst, block: Block, following: &[Inst]) -> Option<Dwords> {
        let dwords = match *inst.defs().first()? {
            Operand::Virtual(part) => part.dwords,
            Operand::Reg(_, dwords) if inst.op == Op::Copy => dwords,
            _ => return None,
        };
        let source = match (inst.op, inst.sources()) {
            (Op::ImplicitDef, _) => Operand::Undef(dwords),
            (Op::RegSequence, pieces) => {
                return Some(pieces.iter().flat_map(|piece| piece.split(piece.dwords())).collect());
            }
            (Op::Phi | Op::Copy, &[source, ..]) => source,
            (Op::Target(Opcode::V_MOV_B32 | Opcode::S_MOV_B32 | Opcode::S_MOV_B64), &[source])
                if inst.modifiers == Modifiers::default() && !matches!(source, Operand::Reg(..)) =>
            {
                source
            }
            (Op::Target(Opcode::S_AND_B32 | Opcode::S_AND_B64), &[mask, exec] | &[exec, mask])
                if exec == self.func.exec() && self.is_masked(mask, block) && !is_scc_read(following) =>
            {
                mask
            }
            _ => return None,
        };
        Some(source.split(dwords).collect())
    }

    fn emit_copy(&mut self, def: Operand, mut sources: Dwords, origin: u32) {
        sources.iter_mut().for_each(|source| *source = self.resolve_dword(*source));
        let Operand::Virtual(def) = def else {
            for (def, source) in def.split(sources.len() as u8).zip(sources) {
                let source = if source == Operand::Undef(1) { Operand::Imm(0) } else { source };
                self.out.push(Inst::new(Opcode::S_MOV_B32, &[def], &[source]).with_origin(origin));
            }
            return;
        };
        let bank = self.func.bank(def);
        if let [source @ (Operand::Imm(_) | Operand::Virtual(_))] = sources[..]
            && source.part().is_none_or(|part| self.func.bank(part) != bank)
        {
            let now = self.out.len();
            let (earlier, wanted) = self.recent.entry((bank, source)).or_insert((def, now));
            if now - std::mem::replace(wanted, now) > REUSE_DISTANCE {
                *earlier = def;
            } else if *earlier != def {
                sources[0] = (*earlier).into();
            }
        }
        if let Some(copy) = self.copies.get_mut(def.vreg.index()) {
            *copy = self.pieces.len() as u32;
            self.pieces.extend_from_slice(&sources);
        }
        self.out.push(Inst::new(Op::RegSequence, &[def.into()], &sources).with_origin(origin));
    }

    /// What `part` is a copy of, dword by dword.
    fn copied(&self, part: Part) -> Option<&[Operand]> {
        let first = *self.copies.get(part.vreg.index()).filter(|&&first| first != NOT_A_COPY)?;
        Some(&self.pieces[first as usize + usize::from(part.offset)..][..part.dwords.into()])
    }

    /// The origin of one dword: a constant, or the first register of its bank to hold it.
    fn resolve_dword(&self, source: Operand) -> Operand {
        let Some(part) = source.part() else { return source };
        match self.copied(part) {
            Some(&[Operand::Virtual(origin)]) if self.func.bank(origin) == self.func.bank(part) => {
                self.resolve_dword(origin.into())
            }
            Some(&[constant @ (Operand::Imm(_) | Operand::Undef(_))]) => constant,
            _ => source,
        }
    }

    /// An earlier register of the same bank that holds all of `part`, suitably aligned.
    fn resolve(&self, part: Part) -> Part {
        let Some(pieces @ &[Operand::Virtual(first), ..]) = self.copied(part) else { return part };
        let class = Class { bank: self.func.bank(part), dwords: part.dwords };
        let follows =
            |(piece, index): (&Operand, u8)| *piece == Part { offset: first.offset + index, ..first }.into();
        let usable = self.func.bank(first) == class.bank
            && first.offset.is_multiple_of(class.alignment(self.target))
            && pieces.iter().zip(0..).all(follows);
        if usable { Part { dwords: part.dwords, ..first } } else { part }
    }

    fn rewrite_sources(&mut self, inst: &mut Inst) {
        for index in 0..inst.sources().len() {
            if let Operand::Undef(dwords) = inst.sources()[index] {
                let kinds = inst
                    .opcode()
                    .map(|opcode| opcode.info().sources.get(index).map_or(Kinds::VGPR, |info| info.kinds));
                let bank = if kinds.is_some_and(|kinds| kinds.contains(Kinds::VGPR)) {
                    Bank::Vgpr
                } else {
                    Bank::Sgpr
                };
                inst.sources_mut()[index] =
                    self.fresh_copy(Class { bank, dwords }, Operand::Undef(dwords), inst.origin).into();
            } else if let Some(part) = inst.sources_mut()[index].part_mut() {
                *part = self.resolve(*part);
            }
        }
        for def in 0..inst.defs().len() {
            let (Some(index), Some(def)) = (inst.tied_to(def), inst.defs()[def].part()) else { break };
            let copy = self.fresh_copy(self.func.vregs[def.vreg], inst.sources()[index], inst.origin);
            inst.sources_mut()[index] = copy.into();
        }
        // The epilogue restores the callee-saved registers, so the address must not be in one.
        if let (Op::Return, Some(&Operand::Virtual(address))) = (inst.op, inst.sources().first()) {
            inst.sources_mut()[0] = Operand::Pinned(address, abi::RETURN_ADDRESS);
        }
    }

    fn fresh_copy(&mut self, class: Class, source: Operand, origin: u32) -> Part {
        let copy = self.func.add_vreg(class);
        let sources: Dwords = source.split(class.dwords).map(|source| self.resolve_dword(source)).collect();
        self.out.push(Inst::new(Op::RegSequence, &[copy.into()], &sources).with_origin(origin));
        copy
    }

    fn is_masked(&self, mask: Operand, block: Block) -> bool {
        match mask {
            Operand::Virtual(part) => {
                let part = self.resolve(part);
                part.dwords == self.func.mask_class().dwords
                    && self.masked_in.get(part.vreg.index()) == Some(&Some(block))
            }
            _ => mask == self.func.exec() || mask == Operand::Imm(0),
        }
    }

    /// Records a result that is a lane mask with no inactive lane set.
    fn note_mask(&mut self, inst: &Inst, block: Block) {
        let (Some(opcode), Some(&Operand::Virtual(def))) = (inst.opcode(), inst.defs().first()) else {
            return;
        };
        if self.func.changes_exec {
            return;
        }
        let masked = |index: usize| self.is_masked(inst.sources()[index], block);
        let is_masked = match opcode {
            Opcode::S_AND_B32 | Opcode::S_AND_B64 => masked(0) || masked(1),
            Opcode::S_OR_B32 | Opcode::S_OR_B64 | Opcode::S_XOR_B32 | Opcode::S_XOR_B64 => {
                masked(0) && masked(1)
            }
            Opcode::S_AND_NOT1_B32 | Opcode::S_AND_NOT1_B64 => masked(0),
            _ => opcode.unit() == Unit::Valu && opcode.info().defs[0].ty == OperandType::Mask,
        };
        if is_masked && let Some(masked_in) = self.masked_in.get_mut(def.vreg.index()) {
            *masked_in = Some(block);
        }
    }

    fn lower_break(&mut self, inst: &Inst, block: Block) {
        let (mut leaving, finished) = (inst.sources()[0], inst.sources()[1]);
        if !self.is_masked(leaving, block) {
            let active = self.func.add_vreg(self.func.mask_class()).into();
            let and = self.func.mask_opcode(Opcode::S_AND_B32, Opcode::S_AND_B64);
            self.out.push(Inst::new(and, &[active], &[self.func.exec(), leaving]).with_origin(inst.origin));
            leaving = active;
        }
        let or = self.func.mask_opcode(Opcode::S_OR_B32, Opcode::S_OR_B64);
        self.out.push(Inst::new(or, inst.defs(), &[leaving, finished]).with_origin(inst.origin));
    }

    /// Phis come last, since they read values that are defined further on.
    fn resolve_phis(&mut self) {
        for block in self.func.blocks.keys() {
            for index in 0..self.func.blocks[block].phi_count() {
                let mut sources = self.func.blocks[block].insts[index].sources().to_vec();
                for pair in sources.chunks_exact_mut(2) {
                    if let [Operand::Virtual(part), Operand::Block(from)] = *pair {
                        pair[0] = self.resolve_phi_source(part, from);
                    }
                }
                self.func.blocks[block].insts[index].set_sources(&sources);
            }
        }
    }

    /// Gives each phi a constant of its own, which can then be made in the phi's register.
    fn resolve_phi_source(&mut self, part: Part, from: Block) -> Operand {
        let dwords: Dwords =
            Operand::from(part).split(part.dwords).map(|source| self.resolve_dword(source)).collect();
        if dwords.iter().any(|source| source.part().is_some()) {
            return self.resolve(part).into();
        }
        if dwords.iter().all(|&source| source == Operand::Undef(1)) {
            return Operand::Undef(part.dwords);
        }
        let copy = self.func.add_vreg(Class { bank: self.func.bank(part), dwords: part.dwords });
        append(self.func, from, Inst::new(Op::RegSequence, &[copy.into()], &dwords));
        copy.into()
    }
}

/// Whether the rest of a block reads SCC before it writes it.
pub(crate) fn is_scc_read(following: &[Inst]) -> bool {
    following.iter().find(|inst| inst.reads_scc() || inst.writes_scc()).is_some_and(Inst::reads_scc)
}
