//! Where divergence comes from in generic machine IR.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use swell_analysis::{Analyses, DataFlow, Source, Uniformity};
use swell_ir::{Intrinsic, Traits};

use super::{Line, MirFunction};
use crate::mir::{Inst, Op, VReg};

/// Parts of the names of opcodes and intrinsics whose result differs between lanes.
const PER_LANE: &[&str] =
    &["ATOMIC", "atomic", "amdgcn.interp", "amdgcn.ps.live", "amdgcn.live.mask", "SI_CALL"];

impl MirFunction<'_> {
    /// Each register is the node of its number. After them come the blocks' branches, and last a node
    /// that stands for the lane's identity.
    pub(super) fn uniformity(&self) -> Arc<Uniformity> {
        let (func, cfg) = (&self.func, self.func.cfg());
        let lane = func.vregs.len() + func.blocks.len();
        let mut flow = DataFlow::new(lane + 1);
        flow.describe(lane, cfg.entry(), Source::Divergent, [].into_iter());
        for (block, data) in &func.blocks {
            for inst in &data.insts {
                let operands = || inst.used().map(|part| part.vreg.index());
                for def in inst.defined() {
                    flow.describe(def.vreg.index(), block, self.source(inst, def.vreg), operands());
                }
                if inst.is_terminator() {
                    let parts_lanes = matches!(inst.op, Op::If | Op::Else | Op::Loop).then_some(lane);
                    flow.describe(
                        func.vregs.len() + block.index(),
                        block,
                        Source::Branch,
                        operands().chain(parts_lanes),
                    );
                }
            }
        }
        Analyses::detached().shape_of(cfg).run(flow)
    }

    fn source(&self, inst: &Inst, def: VReg) -> Source {
        let register = &self.registers[def];
        // A scalar register of type `s1` holds a lane mask.
        if register.class == "sgpr" || register.class.starts_with('s') && register.ty != Some("s1") {
            return Source::Uniform;
        }
        if inst.is_phi() {
            let mut values = inst.used().filter(|value| value.vreg != def);
            let first = values.next();
            return if values.all(|value| Some(value) == first) { Source::Operands } else { Source::Merge };
        }
        self.lines.get(inst.origin as usize).map_or(Source::Operands, opcode_source)
    }
}

fn opcode_source(&Line { opcode, arguments, .. }: &Line) -> Source {
    let name = arguments
        .split_once("intrinsic(@")
        .and_then(|(_, rest)| rest.split_once(')'))
        .map_or(opcode, |name| name.0);
    let has = |traits| Intrinsic::from_name(name).is_some_and(|intrinsic| intrinsic.is(traits));
    let copied = arguments.trim_start().strip_prefix('$').filter(|_| opcode == "COPY");
    let is_private = !arguments.contains("addrspace") || arguments.contains("addrspace 5)");
    match copied {
        Some(register) if register.starts_with("vgpr") || register.starts_with("agpr") => Source::Divergent,
        Some(_) => Source::Uniform,
        None if has(Traits::UNIFORM) => Source::Uniform,
        None if has(Traits::DIVERGENT) || PER_LANE.iter().any(|part| name.contains(part)) => {
            Source::Divergent
        }
        None if matches!(opcode, "G_LOAD" | "G_ZEXTLOAD" | "G_SEXTLOAD") && is_private => Source::Divergent,
        None => Source::Operands,
    }
}
