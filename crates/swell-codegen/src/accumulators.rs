//! Moves vector registers to the AGPRs.
//!
//! Phis, copies and tied operands join registers into *families*, and a family moves as a whole. It must move if
//! inline assembly wants one of its members in an AGPR. Where an instruction cannot take an AGPR, or needs one,
//! the value crosses between the files just before it.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use swell_isa::{Feature, Flags, Kinds, Opcode, OperandType, Target};

use crate::mir::{Bank, Class, Function, Inst, Op, Operand, Part, VReg};

/// The files in which an operand may be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Vgpr,
    Either,
    Agpr,
    /// That of the instruction's first result, or of the result that it is tied to.
    LikeResult(usize),
}

/// Requires the canonical form.
pub(crate) fn choose_accumulators(func: &mut Function, target: &Target) {
    if !target.has(Feature::Agprs) || func.statements.values().all(|it| it.accumulators.is_empty()) {
        return;
    }
    let mut families = Families::new(func);
    let mut moves = SecondaryMap::<VReg, bool>::new();
    for inst in func.insts() {
        for (index, def) in inst.defs().iter().enumerate() {
            if let (Some(def), Need::Agpr) = (def.part(), need(func, inst, index)) {
                moves[families.root(def.vreg)] = true;
            }
        }
    }
    for vreg in func.vregs.keys() {
        if moves[families.root(vreg)] {
            func.vregs[vreg].bank = Bank::Agpr;
        }
    }
    insert_crossings(func);
}

fn need(func: &Function, inst: &Inst, operand: usize) -> Need {
    let source = operand.checked_sub(inst.defs().len());
    if let Some((def, _)) = inst.ties().find(|&(_, tied)| Some(tied) == source) {
        return Need::LikeResult(def);
    }
    match inst.op {
        Op::Phi | Op::RegSequence if source.is_some() => Need::LikeResult(0),
        Op::Phi | Op::RegSequence => Need::Either,
        Op::Assembly { statement, .. } if func.statements[statement].accumulators.contains(&operand) => {
            Need::Agpr
        }
        Op::Target(opcode) => {
            let info = opcode.info();
            let data_count =
                info.defs.iter().chain(info.sources).filter(|it| it.kinds.contains(Kinds::AGPR)).count();
            let expected = source.map_or(info.defs.get(operand), |source| info.sources.get(source));
            // A memory instruction has one bit to say where all of its data are.
            let is_free = opcode.is(Flags::MATRIX) || data_count == 1 && !opcode.is(Flags::ATOMIC);
            if is_free && expected.is_some_and(|it| it.kinds.contains(Kinds::DATA)) {
                Need::Either
            } else {
                Need::Vgpr
            }
        }
        _ => Need::Vgpr,
    }
}

/// A union-find forest over the vector registers whose instructions can write an AGPR.
struct Families {
    parents: Vec<VReg>,
}

impl Families {
    fn new(func: &Function) -> Families {
        let mut can_move = vec![false; func.vregs.len()];
        for inst in func.insts() {
            for (index, def) in inst.defs().iter().enumerate() {
                if let Some(def) = def.part().filter(|&def| func.bank(def) == Bank::Vgpr) {
                    can_move[def.vreg.index()] = need(func, inst, index) != Need::Vgpr;
                }
            }
        }
        let mut families = Families { parents: func.vregs.keys().collect() };
        for inst in func.insts() {
            for (index, source) in inst.operands().iter().enumerate().skip(inst.defs().len()) {
                if let Some(source) = source.part().filter(|source| can_move[source.vreg.index()])
                    && let Need::LikeResult(def) = need(func, inst, index)
                    && let Some(def) = inst.defs()[def].part().filter(|def| can_move[def.vreg.index()])
                {
                    let root = families.root(source.vreg);
                    families.parents[root.index()] = families.root(def.vreg);
                }
            }
        }
        families
    }

    fn root(&mut self, mut vreg: VReg) -> VReg {
        while self.parents[vreg.index()] != vreg {
            self.parents[vreg.index()] = self.parents[self.parents[vreg.index()].index()];
            vreg = self.parents[vreg.index()];
        }
        vreg
    }
}

/// Puts each operand in a file that its instruction takes.
fn insert_crossings(func: &mut Function) {
    let mut for_phis = Vec::new();
    for block in func.blocks.keys() {
        let mut out = Vec::new();
        for mut inst in std::mem::take(&mut func.blocks[block].insts) {
            let mut after = Vec::new();
            for index in 0..inst.operands().len() {
                let operand = inst.operands()[index];
                let bank = match need(func, &inst, index) {
                    Need::Either => continue,
                    Need::Vgpr => Bank::Vgpr,
                    Need::Agpr => Bank::Agpr,
                    Need::LikeResult(def) => inst.defs()[def].part().map_or(Bank::Vgpr, |def| func.bank(def)),
                };
                let is_in_place = match operand {
                    Operand::Imm(bits) if inst.op == Op::RegSequence => {
                        bank != Bank::Agpr || OperandType::B32.is_inline(bits as u64)
                    }
                    Operand::Slot(..) | Operand::Reg(..) if inst.op == Op::RegSequence => bank != Bank::Agpr,
                    _ => operand
                        .part()
                        .is_none_or(|part| (func.bank(part) == Bank::Agpr) == (bank == Bank::Agpr)),
                };
                if is_in_place {
                    continue;
                }
                let new = func.add_vreg(Class { bank, dwords: operand.dwords() });
                if index < inst.defs().len() {
                    after.extend(crossing(func, operand.part().expect("a result"), new.into(), inst.origin));
                } else if inst.is_phi() {
                    let from = inst.operands()[index + 1].block().expect("a block follows each value");
                    for_phis.push((from, crossing(func, new, operand, inst.origin)));
                } else {
                    out.extend(crossing(func, new, operand, inst.origin));
                }
                inst.operands_mut()[index] = match operand {
                    Operand::Pinned(_, pin) => Operand::Pinned(new, pin),
                    _ => new.into(),
                };
            }
            out.push(inst);
            out.append(&mut after);
        }
        func.blocks[block].insts = out;
    }
    for (from, insts) in for_phis {
        let data = &mut func.blocks[from];
        let end = data.first_terminator();
        data.insts.splice(end..end, insts);
    }
}

/// Copies `from` to `to`, of which one is in the AGPRs.
fn crossing(func: &mut Function, to: Part, from: Operand, origin: u32) -> Vec<Inst> {
    let bank = func.bank(to);
    let opcode = if bank == Bank::Agpr { Opcode::V_ACCVGPR_WRITE_B32 } else { Opcode::V_ACCVGPR_READ_B32 };
    let (mut insts, mut pieces) = (Vec::new(), SmallVec::<[Operand; 4]>::new());
    for mut source in from.part().map_or(from, Operand::Virtual).split(to.dwords) {
        if source.part().is_none_or(|part| func.bank(part) == Bank::Sgpr) {
            let staged = func.add_vreg(Class::vgpr(1)).into();
            insts.push(Inst::new(Op::RegSequence, &[staged], &[std::mem::replace(&mut source, staged)]));
        }
        let piece = if to.dwords == 1 { to } else { func.add_vreg(Class { bank, dwords: 1 }) }.into();
        insts.push(Inst::new(opcode, &[piece], &[source]));
        pieces.push(piece);
    }
    if to.dwords > 1 {
        insts.push(Inst::new(Op::RegSequence, &[to.into()], &pieces));
    }
    insts.into_iter().map(|inst| inst.with_origin(origin)).collect()
}
