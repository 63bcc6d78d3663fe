//! Frees, for the first side of a divergent if-else, the VGPRs that only the second side reads.
//!
//! The control flow graph has a path through both sides, but no lane takes it. So the second side reads
//! such a register through a phi that is undefined for the lanes of the first.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::analyses::Analyzed;
use crate::mir::{Bank, Block, Inst, Op, Operand, Part, VReg};

/// Bounds the work where second sides nest deeply.
const MOST_BLOCKS: usize = 200;

/// Requires the canonical form, with dominators laid out first.
pub(crate) fn separate_sides(func: &mut Analyzed) {
    let branch = |block: Block, op| func.blocks[block].insts.iter().nth_back(1).filter(|inst| inst.op == op);
    let shape = func.shape();
    let cfg = &shape.cfg;
    let sides = |flow: Block| {
        let end = branch(flow, Op::Else)?.target()?;
        let head = *cfg
            .preds(flow)
            .iter()
            .find(|&&pred| branch(pred, Op::If).and_then(Inst::target) == Some(flow))?;
        let second = func.blocks[flow].insts.last()?.target()?;
        (second < end && end.index() - second.index() <= MOST_BLOCKS).then_some([head, flow, second, end])
    };
    let regions: Vec<[Block; 4]> = func.blocks.keys().filter_map(sides).collect();
    if regions.is_empty() {
        return;
    }
    let (analysis, dominators) = (func.live(), shape.dominators());
    let (values, live, func) = (&analysis.values, &analysis.liveness, func.edit_insts());
    // The register that each new phi stands for, whose liveness covers the phi's.
    let mut originals = SecondaryMap::<VReg, Option<VReg>>::new();
    let mut defined_in = SecondaryMap::<VReg, Option<Block>>::new();
    for [head, flow, second, end] in regions {
        if !dominators.dominates(head, flow) || cfg.preds(second).len() > 1 {
            continue;
        }
        let (mut phis, head_end) = (Vec::new(), live.block_end(head));
        let mut renamed = FxHashMap::<VReg, VReg>::default();
        let mut vregs = std::mem::take(&mut func.vregs);
        let mut rename = |part: &mut Part| {
            let (class, original) = (vregs[part.vreg], originals[part.vreg].unwrap_or(part.vreg));
            let whole = Part { vreg: part.vreg, offset: 0, dwords: class.dwords };
            let mut dwords = values.of(Part { vreg: original, ..whole });
            let is_earlier =
                defined_in[part.vreg].map_or(live.def(dwords.start) < head_end, |block| block <= head);
            let is_needed_by_first = |value| {
                let uses = live.uses(value);
                let next = uses.get(uses.partition_point(|&used| used < live.block_start(flow)));
                live.is_live(value, live.block_start(end))
                    || next.is_some_and(|&used| used < live.block_end(flow))
            };
            if class.bank == Bank::Vgpr
                && is_earlier
                && dwords
                    .all(|value| live.is_live(value, live.block_start(second)) && !is_needed_by_first(value))
            {
                part.vreg = *renamed.entry(part.vreg).or_insert_with(|| {
                    let vreg = vregs.push(class);
                    (originals[vreg], defined_in[vreg]) = (Some(original), Some(flow));
                    let incoming = |&pred: &Block| {
                        [if pred == head { whole.into() } else { Operand::Undef(class.dwords) }, pred.into()]
                    };
                    let sources: Vec<Operand> = cfg.preds(flow).iter().flat_map(incoming).collect();
                    phis.push(Inst::new(Op::Phi, &[Part { vreg, ..whole }.into()], &sources));
                    vreg
                });
            }
        };
        for block in (second.index()..=end.index()).map(Block::new) {
            let data = &mut func.blocks[block];
            let phi_count = data.phi_count();
            let (own_phis, others) = data.insts.split_at_mut(phi_count);
            for entry in own_phis.iter_mut().flat_map(|phi| phi.sources_mut().chunks_exact_mut(2)) {
                if entry[1].block().is_some_and(|from| dominators.dominates(second, from)) {
                    entry[0].part_mut().into_iter().for_each(&mut rename);
                }
            }
            if dominators.dominates(second, block) {
                others
                    .iter_mut()
                    .flat_map(Inst::sources_mut)
                    .filter_map(Operand::part_mut)
                    .for_each(&mut rename);
            }
        }
        func.vregs = vregs;
        func.blocks[flow].insts.splice(..0, phis);
    }
}
