//! Moves vector registers to the AGPRs.
//!
//! Phis, copies and tied operands join registers into *families*, and a family moves as a whole. It must move if
//! inline assembly wants one of its members in an AGPR. Others move when the VGPRs are short, those first that
//! only matrix and memory instructions touch. Where an instruction cannot take an AGPR, or needs one, the value
//! crosses between the files just before it.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use swell_isa::{Feature, Flags, Kinds, Opcode, OperandType};

use super::{Excess, Victim, lives};
use crate::analyses::Analyzed;
use crate::budget::Budget;
use crate::mir::{Bank, Class, Function, Inst, Op, Operand, Part, VReg};

/// The VGPRs to leave for loads ahead of their uses, where that takes no crossings in a loop.
const ROOM_FOR_LOADS: i32 = 64;

/// The files in which an operand may be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Vgpr,
    Either,
    Agpr,
    /// That of the instruction's first result, or of the result that it is tied to.
    LikeResult(usize),
}

/// Requires the canonical form. Without a `budget`, only what must move does.
pub(crate) fn choose_accumulators(func: &mut Analyzed, budget: Option<&Budget>) {
    let is_short = |budget: &&Budget| {
        let has_agprs =
            budget.vector > budget.vgprs && !func.insts().any(Inst::uses_stack_pointer) && func.is_kernel;
        has_agprs && func.live().peak(Bank::Vgpr) > budget.most(func).vgprs
    };
    let budget = budget.filter(is_short);
    let is_asked = func.statements.values().any(|it| !it.accumulators.is_empty());
    if !func.target.has(Feature::Agprs) || budget.is_none() && !is_asked {
        return;
    }
    let mut families = Families::new(func);
    let mut moves = SecondaryMap::<VReg, bool>::new();
    for inst in func.insts().filter(|inst| inst.is_assembly()) {
        for (index, def) in inst.defs().iter().enumerate() {
            if let (Some(def), Need::Agpr) = (def.part(), need(func, inst, index)) {
                moves[families.root(def.vreg)] = true;
            }
        }
    }
    if let Some(budget) = budget {
        choose_for_pressure(func, budget, &mut families, &mut moves);
    }
    let func = func.edit_insts();
    for vreg in func.vregs.keys() {
        if moves[families.root(vreg)] {
            func.vregs[vreg].bank = Bank::Agpr;
        }
    }
    insert_crossings(func);
}

fn choose_for_pressure(
    func: &Analyzed,
    budget: &Budget,
    families: &mut Families,
    moves: &mut SecondaryMap<VReg, bool>,
) {
    let (live, shape) = (func.live(), func.shape());
    // By family: how often its values would cross, and whether it must stay or is worth moving.
    let mut costs = SecondaryMap::<VReg, u32>::new();
    let (mut stays, mut is_lasting) = (SecondaryMap::<VReg, bool>::new(), SecondaryMap::<VReg, bool>::new());
    for (block, data) in &func.blocks {
        for inst in &data.insts {
            for (index, operand) in inst.operands().iter().enumerate() {
                let Some(part) = operand.part().filter(|&part| func.bank(part) == Bank::Vgpr) else {
                    continue;
                };
                let (root, cost) =
                    (families.root(part.vreg), shape.frequency(block) * u32::from(part.dwords));
                stays[root] |= matches!(operand, Operand::Pinned(..));
                is_lasting[root] |= live.liveness.def(live.values.first(part.vreg))
                    < live.liveness.block_start(block)
                    || index == 0 && (inst.is(Flags::MATRIX) || inst.is_phi());
                match need(func, inst, index) {
                    Need::Vgpr => costs[root] += cost,
                    Need::LikeResult(def) => {
                        let result = inst.defs()[def].part().map(|def| families.root(def.vreg));
                        for family in
                            [Some(root), result].into_iter().flatten().filter(|_| result != Some(root))
                        {
                            costs[family] += cost;
                        }
                    }
                    Need::Either | Need::Agpr => {}
                }
            }
        }
    }
    let mut members = SecondaryMap::<VReg, Vec<_>>::new();
    for (vreg, _) in func.vregs.iter().filter(|(_, class)| class.bank == Bank::Vgpr) {
        members[families.root(vreg)].extend(lives(&live, live.values.of(func.whole(vreg))));
    }
    let mut excess = Excess::new(live.pressure(Bank::Vgpr), budget.most(func).vgprs - ROOM_FOR_LOADS);
    let mut taken = vec![0; live.pressure(Bank::Vgpr).len()];
    let (mut required, mut victims) = (Vec::new(), Vec::new());
    for (root, lives) in
        members.iter_mut().filter(|(root, _)| moves[*root] || is_lasting[*root] && !stays[*root])
    {
        let list = if moves[root] { &mut required } else { &mut victims };
        list.push(Victim { what: root, lives: std::mem::take(lives), cost: costs[root] });
    }
    excess.rank(&mut victims);
    for victim in required.into_iter().chain(victims) {
        // Crossings outside loops come to no more than a few for each dword that is live at once.
        let is_nearly_free = victim.cost <= 4 * widest(&victim.lives);
        if !moves[victim.what]
            && !excess.is_relieved_by(&victim, if is_nearly_free { 0 } else { ROOM_FOR_LOADS })
        {
            continue;
        }
        let add = |taken: &mut [i32], count: i32| {
            for life in &victim.lives {
                taken[life.clone()].iter_mut().for_each(|it| *it += count);
            }
        };
        add(&mut taken, 1);
        let room = (budget.vector - budget.vgprs) as i32;
        if moves[victim.what]
            || victim.lives.iter().all(|life| taken[life.clone()].iter().all(|&count| count <= room))
        {
            moves[victim.what] = true;
            excess.remove(&victim);
        } else {
            add(&mut taken, -1);
        }
    }
}

/// The most of these ranges that overlap.
fn widest(lives: &[std::ops::Range<usize>]) -> u32 {
    let mut ends: Vec<(usize, i32)> =
        lives.iter().flat_map(|life| [(life.start, 1), (life.end, -1)]).collect();
    ends.sort_unstable();
    let (mut count, mut most) = (0, 0);
    for (_, change) in ends {
        count += change;
        most = most.max(count);
    }
    most as u32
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
