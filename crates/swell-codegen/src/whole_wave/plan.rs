//! Finds the values that need a twin, and the instructions that are repeated in all lanes.
//!
//! What cannot be repeated, such as a call or a phi where lanes meet, gives its twin the active lanes only.
//! That is refused if a `SetInactive` feeds it, since the values for the other lanes would be lost.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use swell_isa::{Flags, Opcode, Reg, Unit};

use crate::mir::{Bank, Block, Function, Inst, Op, Operand, VReg};
use crate::pipeline::Refusal;

pub(super) struct Plan {
    pub twinned: Vec<VReg>,
    repeated: FxHashSet<(Block, usize)>,
}

/// What would hold for a value's twin.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Facts {
    /// It could differ from the value. All but some scalars do.
    differs: bool,
    /// It depends on a `SetInactive`.
    is_set: bool,
    /// Its inactive lanes may be garbage.
    is_partial: bool,
}

impl Facts {
    fn or(self, other: Facts) -> Facts {
        Facts {
            differs: self.differs || other.differs,
            is_set: self.is_set || other.is_set,
            is_partial: self.is_partial || other.is_partial,
        }
    }
}

impl Plan {
    /// Requires dominators to be laid out first.
    pub fn new(func: &Function) -> Result<Plan, Refusal> {
        let mut planner = Planner { func, facts: SecondaryMap::new(), joins_lanes: SecondaryMap::new() };
        let mut definers = SecondaryMap::<VReg, Option<(Block, usize)>>::new();
        let mut wanted = Vec::new();
        for (block, data) in &func.blocks {
            for (index, inst) in data.insts.iter().enumerate() {
                inst.defined().for_each(|def| definers[def.vreg] = Some((block, index)));
                planner.joins_lanes[block] |= matches!(inst.op, Op::EndCf | Op::Else);
                if inst.op == Op::WholeWave {
                    wanted.extend(inst.used().map(|part| part.vreg));
                }
            }
        }
        while planner.propagate() {}

        let mut plan = Plan { twinned: Vec::new(), repeated: FxHashSet::default() };
        let mut is_seen = SecondaryMap::<VReg, bool>::new();
        while let Some(vreg) = wanted.pop() {
            if std::mem::replace(&mut is_seen[vreg], true) || !planner.facts[vreg].differs {
                continue;
            }
            let (block, index) = definers[vreg].expect("a register that is used is defined");
            let (insts, inputs) = (&func.blocks[block].insts, planner.inputs(block, index));
            if planner.can_repeat(block, &insts[index], inputs) {
                plan.repeated.insert((block, index));
                wanted.extend(sources(insts, index).iter().filter_map(Operand::part).map(|part| part.vreg));
            } else if inputs.is_set {
                let message = "a value from `llvm.amdgcn.set.inactive` cannot reach `llvm.amdgcn.strict.wwm` \
                    through a divergent branch, a call or a memory access that inactive lanes cannot make";
                return Err(Refusal::at(&insts[index], message));
            } else if func.vregs[vreg].bank == Bank::Sgpr {
                continue;
            }
            plan.twinned.push(vreg);
        }
        Ok(plan)
    }

    pub fn is_repeated(&self, block: Block, index: usize) -> bool {
        self.repeated.contains(&(block, index))
    }
}

struct Planner<'a> {
    func: &'a Function,
    facts: SecondaryMap<VReg, Facts>,
    joins_lanes: SecondaryMap<Block, bool>,
}

impl Planner<'_> {
    /// Returns whether anything was learnt.
    fn propagate(&mut self) -> bool {
        let (func, mut changed) = (self.func, false);
        for (block, data) in &func.blocks {
            for (index, inst) in data.insts.iter().enumerate() {
                let inputs = self.inputs(block, index);
                let is_repeatable = self.can_repeat(block, inst, inputs);
                for def in inst.defined() {
                    let is_vector = func.bank(def) == Bank::Vgpr;
                    let is_launched = inst.op == Op::Entry && func.is_kernel;
                    let own = Facts {
                        differs: is_vector || is_repeatable && inst.unit() == Some(Unit::Valu),
                        is_set: inst.op == Op::SetInactive,
                        is_partial: !is_repeatable && !is_launched && (is_vector || inputs.differs),
                    };
                    let is_set = inputs.is_set && inst.op != Op::WholeWave;
                    let inherited =
                        Facts { is_set, differs: inputs.differs && (is_repeatable || is_set), ..inputs };
                    let facts = self.facts[def.vreg].or(own).or(inherited);
                    changed |= std::mem::replace(&mut self.facts[def.vreg], facts) != facts;
                }
            }
        }
        changed
    }

    fn inputs(&self, block: Block, index: usize) -> Facts {
        let mut all = Facts::default();
        for source in sources(&self.func.blocks[block].insts, index) {
            all.differs |= matches!(source, Operand::Reg(Reg::EXEC, _));
            all = source.part().map_or(all, |part| all.or(self.facts[part.vreg]));
        }
        all
    }

    fn can_repeat(&self, block: Block, inst: &Inst, inputs: Facts) -> bool {
        match inst.op {
            Op::Phi | Op::GenericPhi => !self.joins_lanes[block],
            Op::SetInactive | Op::WholeWave => true,
            _ if inst.has_effect() || inst.op == Op::IfBreak => false,
            // Selection reads uniform values so, and the first of all lanes may not hold one.
            Op::Target(Opcode::V_READFIRSTLANE_B32) => inputs.is_set || !inputs.is_partial,
            _ => !(inst.is(Flags::LOAD) && inputs.is_partial),
        }
    }
}

/// The instruction whose SCC the one at `index` reads.
pub(super) fn scc_writer(insts: &[Inst], index: usize) -> Option<usize> {
    insts[index].reads_scc().then(|| insts[..index].iter().rposition(Inst::writes_scc)).flatten()
}

/// What an instruction's twin reads, through SCC too.
fn sources(insts: &[Inst], index: usize) -> Vec<Operand> {
    let inst = &insts[index];
    let mut all = inst.sources()[usize::from(inst.op == Op::SetInactive)..].to_vec();
    if let Some(writer) = scc_writer(insts, index) {
        all.extend(sources(insts, writer));
    }
    all
}
