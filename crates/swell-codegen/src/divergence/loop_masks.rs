//! Makes a divergent loop cost one scalar instruction for each iteration.
//!
//! All lanes that enter such a loop leave it through its one exit. So the mask of finished lanes,
//! which each iteration adds to, ends up equal to `exec` before the loop, and that can stand in for it.

use rustc_hash::FxHashMap;
use swell_isa::Opcode;

use crate::mir::{Block, BlockData, Function, Inst, Op, Operand};

/// Leaves the `IfBreak`s and their phis dead.
pub fn save_loop_masks(func: &mut Function) {
    let find_loop = |(block, data): (Block, &BlockData)| {
        let index = data.first_terminator();
        data.insts.get(index).filter(|inst| inst.op == Op::Loop).map(|_| (block, index))
    };
    let latches: Vec<(Block, usize)> = func.blocks.iter().filter_map(find_loop).collect();
    if latches.is_empty() {
        return;
    }
    let is_not = |inst: &&Inst| matches!(inst.opcode(), Some(Opcode::S_NOT_B32 | Opcode::S_NOT_B64));
    let negations: FxHashMap<Operand, Operand> =
        func.insts().filter(is_not).map(|not| (not.defs()[0], not.sources()[0])).collect();
    let cfg = func.cfg();
    let mut saves = Vec::new();
    for (latch, index) in latches {
        let insts = &func.blocks[latch].insts;
        let (finished, origin) = (insts[index].sources()[0], insts[index].origin);
        let header = insts[index].targets().next().expect("a `Loop` names its header");
        let exit = insts[index + 1].targets().next().expect("a jump to the exit follows a `Loop`");
        let is_break = |inst: &&Inst| inst.op == Op::IfBreak && inst.defs() == [finished];
        let is_end = |inst: &Inst| inst.op == Op::EndCf && inst.sources() == [finished];
        let (Some(leaves), Some(end)) =
            (insts.iter().rfind(is_break), func.blocks[exit].insts.iter().position(is_end))
        else {
            continue;
        };
        let leaves = leaves.sources()[0];
        let (op, mask) = negations.get(&leaves).map_or((Op::Loop, leaves), |&stays| (Op::LoopWhile, stays));
        let preheader =
            cfg.preds(header).iter().find(|&&pred| pred != latch).expect("a loop has a preheader");
        let entered = Operand::from(func.add_vreg(func.mask_class()));
        func.blocks[latch].insts[index] =
            Inst::new(op, &[], &[mask, header.into(), entered]).with_origin(origin);
        func.blocks[exit].insts[end].set_sources(&[entered]);
        let save =
            Inst::new(func.mask_opcode(Opcode::S_MOV_B32, Opcode::S_MOV_B64), &[entered], &[func.exec()]);
        saves.push((*preheader, save.with_origin(origin)));
    }
    for (preheader, save) in saves {
        let data = &mut func.blocks[preheader];
        data.insts.insert(data.first_terminator(), save);
    }
}
