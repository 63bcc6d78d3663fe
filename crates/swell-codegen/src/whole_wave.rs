//! Runs computations with every lane enabled, for `llvm.amdgcn.strict.wwm`.
//!
//! The instructions that a `WholeWave` depends on are repeated in its place, back to the `SetInactive`s and
//! to whatever is not arithmetic of the same block. The copies work in VGPRs that are never allocated, since
//! the inactive lanes of any other may hold values. The originals die unless something else reads them.

use rustc_hash::FxHashMap;
use swell_isa::{Flags, Opcode, Reg, Unit};

use crate::mir::{Bank, Function, Inst, Op, Operand, Part, VReg, abi};
use crate::regalloc::{RegSet, move_inst};

pub(crate) fn lower_whole_wave(func: &mut Function) -> Result<(), String> {
    for block in func.blocks.keys() {
        if !func.blocks[block].insts.iter().any(|inst| matches!(inst.op, Op::WholeWave | Op::SetInactive)) {
            continue;
        }
        let insts = std::mem::take(&mut func.blocks[block].insts);
        let repeatable = insts.iter().enumerate().filter(|(_, inst)| is_repeatable(inst));
        let definers =
            repeatable.flat_map(|(index, inst)| inst.defined().map(move |def| (def.vreg, index))).collect();
        let mut out = Vec::new();
        for inst in &insts {
            match inst.op {
                Op::WholeWave => out.extend(
                    Region::build(func, &insts, &definers, inst)?
                        .into_iter()
                        .map(|new| new.with_origin(inst.origin)),
                ),
                Op::SetInactive => out.push(Inst::copy(inst.defs()[0], inst.sources()[0])),
                _ => out.push(inst.clone()),
            }
        }
        func.blocks[block].insts = out;
    }
    Ok(())
}

fn is_repeatable(inst: &Inst) -> bool {
    let is_permute = inst.unit() == Some(Unit::Lds) && !inst.is(Flags::LOAD);
    let is_arithmetic = matches!(inst.unit(), Some(Unit::Valu | Unit::Salu)) || is_permute;
    let is_pinned =
        inst.sources().iter().any(|source| matches!(source, Operand::Pinned(..) | Operand::Reg(Reg::M0, _)));
    matches!(inst.op, Op::SetInactive | Op::Copy | Op::RegSequence) && !inst.has_effect()
        || is_arithmetic && !inst.has_effect() && !inst.reads_scc() && !is_pinned
}

struct Region<'a> {
    func: &'a mut Function,
    /// What stands for each register inside the region.
    renamed: FxHashMap<VReg, Operand>,
    /// How many reads of each register are still to come.
    readers: FxHashMap<VReg, u32>,
    free: RegSet,
    out: Vec<Inst>,
}

impl Region<'_> {
    fn build(
        func: &mut Function,
        insts: &[Inst],
        definers: &FxHashMap<VReg, usize>,
        end: &Inst,
    ) -> Result<Vec<Inst>, String> {
        let free = abi::whole_wave_vgprs().map(Reg::index).collect();
        let mut it = Region {
            func,
            renamed: FxHashMap::default(),
            readers: FxHashMap::default(),
            free,
            out: Vec::new(),
        };
        let (mut pending, mut steps, mut inputs) = (vec![end], Vec::new(), Vec::new());
        while let Some(inst) = pending.pop() {
            for part in inst.used().filter(|_| inst.op != Op::SetInactive) {
                let readers = it.readers.entry(part.vreg).or_default();
                *readers += 1;
                match definers.get(&part.vreg) {
                    _ if *readers > 1 => {}
                    Some(&index) => {
                        steps.push(index);
                        pending.push(&insts[index]);
                    }
                    None if it.func.bank(part) == Bank::Vgpr => inputs.push(it.func.whole(part.vreg)),
                    None => {}
                }
            }
        }
        steps.sort_unstable();
        steps.dedup();
        let (sets, steps): (Vec<&Inst>, Vec<&Inst>) =
            steps.iter().map(|&index| &insts[index]).partition(|inst| inst.op == Op::SetInactive);
        for input in inputs {
            let place = it.place(input)?;
            it.copy(place, input.into());
        }
        for set in sets {
            let place = it.place(set.defs()[0].part().expect("a result"))?;
            it.enabled(|it| {
                it.copy(place, set.sources()[1]);
                Ok(())
            })?;
            it.copy(place, set.sources()[0]);
        }
        it.enabled(|it| steps.iter().try_for_each(|step| it.repeat(step)))?;
        let result = it.read(end.sources()[0]);
        it.out.push(match result {
            Operand::Reg(..) => Inst::new(Opcode::V_MOV_B32, end.defs(), &[result]),
            _ => Inst::copy(end.defs()[0], result),
        });
        Ok(it.out)
    }

    fn enabled(&mut self, emit: impl FnOnce(&mut Self) -> Result<(), String>) -> Result<(), String> {
        let saved = self.func.add_vreg(self.func.mask_class()).into();
        let enable = self.func.mask_opcode(Opcode::S_OR_SAVEEXEC_B32, Opcode::S_OR_SAVEEXEC_B64);
        self.out.push(Inst::new(enable, &[saved], &[Operand::Imm(-1)]));
        emit(self)?;
        self.out.push(move_inst(self.func.exec(), saved));
        Ok(())
    }

    /// Where the region keeps a register that it defines.
    fn place(&mut self, def: Part) -> Result<Operand, String> {
        let place = if self.func.bank(def) == Bank::Sgpr {
            self.func.add_vreg(self.func.vregs[def.vreg]).into()
        } else {
            let first = self
                .free
                .windows(def.dwords, def.dwords.min(2))
                .first()
                .ok_or("a whole-wave computation needs too many registers")?;
            self.free &= !RegSet::range(first, def.dwords.into());
            self.func.whole_wave_vgprs =
                self.func.whole_wave_vgprs.max(Some(Reg::vgpr(first + u16::from(def.dwords) - 1)));
            Operand::Reg(Reg::vgpr(first), def.dwords)
        };
        self.renamed.insert(def.vreg, place);
        Ok(place)
    }

    fn read(&mut self, source: Operand) -> Operand {
        let Some((part, &place)) = source.part().and_then(|part| Some((part, self.renamed.get(&part.vreg)?)))
        else {
            return source;
        };
        let Operand::Reg(first, dwords) = place else {
            return place.part().map_or(place, |whole| whole.slice(part.offset, part.dwords).into());
        };
        if self
            .readers
            .get_mut(&part.vreg)
            .is_some_and(|readers| std::mem::replace(readers, *readers - 1) == 1)
        {
            self.free |= RegSet::range(first.index(), dwords.into());
        }
        Operand::Reg(first.offset(part.offset.into()), part.dwords)
    }

    fn copy(&mut self, to: Operand, from: Operand) {
        let dwords = to.dwords();
        let moves = to.split(dwords).zip(from.split(dwords)).filter(|&(_, from)| from != Operand::Undef(1));
        self.out.extend(moves.map(|(to, from)| move_inst(to, from)));
    }

    fn repeat(&mut self, inst: &Inst) -> Result<(), String> {
        let mut new = inst.clone();
        for def in new.defs_mut() {
            *def = def.part().map_or(Ok(*def), |part| self.place(part))?;
        }
        new.sources_mut().iter_mut().for_each(|source| *source = self.read(*source));
        match (new.op, new.defs()[0]) {
            (Op::Copy, to @ Operand::Reg(..)) => self.copy(to, new.sources()[0]),
            (Op::RegSequence, to @ Operand::Reg(..)) => {
                let pieces = new.sources().iter().flat_map(|piece| piece.split(piece.dwords()));
                to.split(to.dwords()).zip(pieces).for_each(|(to, from)| self.copy(to, from));
            }
            (_, to) => {
                let tied = new.tied_source().filter(|_| to.part().is_none());
                tied.into_iter()
                    .for_each(|index| self.copy(to, std::mem::replace(&mut new.sources_mut()[index], to)));
                // An undefined source would be given an ordinary VGPR.
                if let Operand::Reg(first, _) = to {
                    new.sources_mut()
                        .iter_mut()
                        .filter(|source| matches!(source, Operand::Undef(_)))
                        .for_each(|source| *source = Operand::Reg(first, source.dwords()));
                }
                self.out.push(new);
            }
        }
        Ok(())
    }
}
