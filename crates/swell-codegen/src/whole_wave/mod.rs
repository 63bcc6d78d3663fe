//! Runs computations with every lane enabled, for `llvm.amdgcn.strict.wwm`.
//!
//! Each value that a `WholeWave` depends on gets a *twin*, which holds it in all lanes. [`plan`] finds those
//! values, back to the `SetInactive`s. Their instructions are repeated on the twins, in their own blocks and
//! with `exec` full; the originals die unless something else reads them. [`place`] puts the twins in VGPRs
//! that are never allocated, since the inactive lanes of any other may hold values.

mod place;
mod plan;

use cranelift_entity::SecondaryMap;
use swell_isa::Opcode;

use self::plan::{Plan, scc_writer};
use crate::canonicalize::is_scc_read;
use crate::layout::lay_out;
use crate::mir::{Bank, Block, Class, Function, Inst, Op, Operand, Part, VReg};
use crate::pipeline::Refusal;
use crate::regalloc::move_inst;

pub(crate) fn lower_whole_wave(func: &mut Function) -> Result<(), Refusal> {
    if !func.insts().any(|inst| matches!(inst.op, Op::WholeWave | Op::SetInactive)) {
        return Ok(());
    }
    lay_out(func);
    let plan = Plan::new(func)?;
    let mut it = Repeater {
        twins: SecondaryMap::new(),
        arrivals: SecondaryMap::new(),
        wide: Vec::new(),
        on_leaving: SecondaryMap::new(),
        out: Vec::new(),
        pending: Vec::new(),
        func,
    };
    for &vreg in &plan.twinned {
        it.twins[vreg] = Some(it.new_twin(vreg));
    }
    for block in it.func.blocks.keys() {
        it.prepare_phis(block, &plan);
    }
    for block in it.func.blocks.keys() {
        it.rewrite(block, &plan);
    }
    let wide = it.wide;
    place::place(func, &wide)
}

struct Repeater<'a> {
    func: &'a mut Function,
    twins: SecondaryMap<VReg, Option<VReg>>,
    /// For a repeated vector phi, the register in which its predecessors leave the twin's next value.
    arrivals: SecondaryMap<VReg, Option<VReg>>,
    /// The vector registers that are written in all lanes. They are not in SSA form.
    wide: Vec<VReg>,
    /// The copies to arrivals that end each block.
    on_leaving: SecondaryMap<Block, Vec<Inst>>,
    out: Vec<Inst>,
    /// What is still to run in all lanes. It waits as long as it can, so that `exec` seldom changes.
    pending: Vec<Inst>,
}

impl Repeater<'_> {
    fn new_twin(&mut self, vreg: VReg) -> VReg {
        let class = self.func.vregs[vreg];
        let twin = self.func.vregs.push(class);
        self.wide.extend((class.bank == Bank::Vgpr).then_some(twin));
        twin
    }

    fn twin_of(&self, mut operand: Operand) -> Operand {
        if let Some(part) = operand.part_mut() {
            part.vreg = self.twins[part.vreg].unwrap_or(part.vreg);
        }
        operand
    }

    fn prepare_phis(&mut self, block: Block, plan: &Plan) {
        for index in 0..self.func.blocks[block].phi_count() {
            let phi = self.func.blocks[block].insts[index].clone();
            let def = phi.defined().next().expect("a phi has a result");
            if plan.is_repeated(block, index) && self.func.bank(def) == Bank::Vgpr {
                let arrival = self.new_twin(def.vreg);
                self.arrivals[def.vreg] = Some(arrival);
                for (source, from) in phi.incoming() {
                    let copy = Inst::copy(Part { vreg: arrival, ..def }, self.twin_of(source));
                    self.on_leaving[from].push(copy.with_origin(phi.origin));
                }
            }
        }
    }

    fn rewrite(&mut self, block: Block, plan: &Plan) {
        let insts = std::mem::take(&mut self.func.blocks[block].insts);
        let phi_count = insts.iter().take_while(|inst| inst.is_phi()).count();
        self.out.extend_from_slice(&insts[..phi_count]);
        for index in (0..phi_count).filter(|&index| plan.is_repeated(block, index)) {
            self.repeat_phi(&insts[index]);
        }
        for index in (0..phi_count).filter(|&index| !plan.is_repeated(block, index)) {
            self.copy_active_lanes(&insts[index]);
        }
        for (index, inst) in insts.iter().enumerate().skip(phi_count) {
            let rest = &insts[index..];
            if inst.target().is_some() {
                self.pending.append(&mut self.on_leaving[block]);
            }
            match inst.op {
                Op::WholeWave => {
                    let whole = self.twin_of(inst.sources()[0]);
                    if plan.is_repeated(block, index) {
                        self.pending.push(Inst::copy(self.twin_of(inst.defs()[0]), whole));
                    }
                    self.flush(rest);
                    self.out.push(Inst::copy(inst.defs()[0], whole).with_origin(inst.origin));
                }
                Op::SetInactive => {
                    self.out.push(Inst::copy(inst.defs()[0], inst.sources()[0]).with_origin(inst.origin));
                    if plan.is_repeated(block, index) {
                        let fill = Inst::copy(self.twin_of(inst.defs()[0]), self.twin_of(inst.sources()[1]));
                        self.pending.push(fill.with_origin(inst.origin));
                        self.flush(rest);
                        self.copy_active_lanes(inst);
                    }
                }
                _ => {
                    if inst.has_effect() && inst.op != Op::EndCf {
                        self.flush(rest);
                    }
                    self.out.push(inst.clone());
                    if plan.is_repeated(block, index) {
                        self.repeat(&insts, index, true);
                    } else {
                        self.copy_active_lanes(inst);
                    }
                }
            }
        }
        self.func.blocks[block].insts = std::mem::take(&mut self.out);
    }

    fn repeat_phi(&mut self, phi: &Inst) {
        let def = phi.defined().next().expect("a phi has a result");
        let twin = self.twin_of(def.into());
        match self.arrivals[def.vreg] {
            Some(arrival) => self.pending.push(Inst::copy(twin, Part { vreg: arrival, ..def })),
            None => {
                let sources: Vec<Operand> =
                    phi.sources().iter().map(|&source| self.twin_of(source)).collect();
                self.out.push(Inst::new(Op::Phi, &[twin], &sources).with_origin(phi.origin));
            }
        }
    }

    /// Gives the twins of an instruction's results their values in the active lanes.
    fn copy_active_lanes(&mut self, inst: &Inst) {
        for def in inst.defined().filter(|def| self.twins[def.vreg].is_some()) {
            self.out.push(Inst::copy(self.twin_of(def.into()), def).with_origin(inst.origin));
        }
    }

    /// An instruction that is repeated just for SCC does not define the twins.
    fn repeat(&mut self, insts: &[Inst], index: usize, defines_twins: bool) {
        if let Some(writer) = scc_writer(insts, index) {
            self.repeat(insts, writer, false);
        }
        let mut new = insts[index].clone();
        for part in new.defs_mut().iter_mut().filter_map(Operand::part_mut) {
            part.vreg = match self.twins[part.vreg].filter(|_| defines_twins) {
                Some(twin) => twin,
                None => self.new_twin(part.vreg),
            };
        }
        for source in new.sources_mut() {
            *source = self.twin_of(*source);
        }
        self.pending.push(new);
    }

    /// Runs what is pending. `rest` is what follows, which may need SCC.
    fn flush(&mut self, rest: &[Inst]) {
        if self.pending.is_empty() {
            return;
        }
        let (exec, origin) = (self.func.exec(), rest[0].origin);
        let saved = self.func.add_vreg(self.func.mask_class()).into();
        let keeps_scc = is_scc_read(rest);
        let scc = self.func.add_vreg(Class::sgpr(1)).into();
        let enable = self.func.mask_opcode(Opcode::S_OR_SAVEEXEC_B32, Opcode::S_OR_SAVEEXEC_B64);
        let mut insts = Vec::new();
        insts.extend(keeps_scc.then(|| Inst::new(Opcode::S_CSELECT_B32, &[scc], &[1, 0].map(Operand::Imm))));
        insts.push(Inst::new(enable, &[saved], &[Operand::Imm(-1)]));
        insts.append(&mut self.pending);
        insts.push(move_inst(exec, saved));
        insts.extend(keeps_scc.then(|| Inst::new(Opcode::S_CMP_LG_U32, &[], &[scc, Operand::Imm(0)])));
        for inst in insts {
            self.out.push(if inst.origin == Inst::NO_ORIGIN { inst.with_origin(origin) } else { inst });
        }
        self.func.changes_exec = true;
    }
}
