//! Tidies the branches of physical code, and lets blocks fall through.

use cranelift_entity::{EntityRef, SecondaryMap};
use swell_isa::Opcode::{V_READFIRSTLANE_B32, V_READLANE_B32, V_WRITELANE_B32};
use swell_isa::{Flags, Opcode, Reg, Unit};

use crate::layout::reorder;
use crate::mir::{Block, BlockData, Function, Inst, Op, Operand, abi};

/// The most instructions that are cheaper to run with no lane active than to test for that.
const SKIP_THRESHOLD: usize = 6;

const OPPOSITES: [(Opcode, Opcode); 3] = [
    (Opcode::S_CBRANCH_SCC0, Opcode::S_CBRANCH_SCC1),
    (Opcode::S_CBRANCH_VCCZ, Opcode::S_CBRANCH_VCCNZ),
    (Opcode::S_CBRANCH_EXECZ, Opcode::S_CBRANCH_EXECNZ),
];

/// Lays the blocks out in `order`. Each must end in explicit branches.
pub(crate) fn tidy_branches(func: &mut Function, order: &[Block]) {
    for &block in order {
        simplify_exec_updates(func, block);
    }
    thread_jumps(func, order);
    let mut is_reachable = SecondaryMap::<Block, bool>::new();
    func.cfg().reverse_postorder().into_iter().for_each(|block| is_reachable[block] = true);
    reorder(func, &order.iter().copied().filter(|&block| is_reachable[block]).collect::<Vec<_>>());
    for block in func.blocks.keys().rev() {
        fall_through(&mut func.blocks[block].insts, Block::new(block.index() + 1));
        drop_cheap_skip(func, block);
    }
    let count = func.blocks.len();
    for (block, data) in &mut func.blocks {
        update_successors(data);
        let next = Block::new(block.index() + 1);
        let jumps = data.insts.last().is_some_and(|last| last.is(Flags::JUMP));
        if !jumps && next.index() < count && !data.succs.contains(&next) {
            data.succs.push(next);
        }
    }
}

fn update_successors(data: &mut BlockData) {
    data.succs = data.insts.iter().rev().take(2).flat_map(Inst::targets).collect();
    data.succs.dedup();
}

fn enables_lanes(inst: &Inst) -> bool {
    matches!(inst.opcode(), Some(Opcode::S_OR_B32 | Opcode::S_OR_B64 | Opcode::S_MOV_B32 | Opcode::S_MOV_B64))
        && matches!(inst.defs(), [Operand::Reg(Reg::EXEC, _)])
}

/// Whether it does not matter which lanes are active before `inst`.
fn resets_lanes(inst: &Inst, exec: Operand) -> bool {
    match inst.opcode() {
        Some(Opcode::S_MOV_B32 | Opcode::S_MOV_B64) => inst.defs() == [exec] && inst.sources() != [exec],
        opcode => opcode == Some(Opcode::S_ENDPGM),
    }
}

fn simplify_exec_updates(func: &mut Function, block: Block) {
    let swap = func.mask_opcode(Opcode::S_AND_NOT1_SAVEEXEC_B32, Opcode::S_AND_NOT1_SAVEEXEC_B64);
    let exec = func.exec();
    let insts = &mut func.blocks[block].insts;
    // An `Else` whose halves have nothing between them.
    if let [begin, end, ..] = &insts[..]
        && matches!(begin.opcode(), Some(Opcode::S_OR_SAVEEXEC_B32 | Opcode::S_OR_SAVEEXEC_B64))
        && matches!(end.opcode(), Some(Opcode::S_XOR_B32 | Opcode::S_XOR_B64))
        && end.operands() == [exec, exec, begin.defs()[0]]
    {
        insts[0].op = Op::Target(swap);
        insts.remove(1);
    }
}

/// Sends branches past the blocks that only jump on, or only enable lanes that the next block enables too.
fn thread_jumps(func: &mut Function, order: &[Block]) {
    let mut destinations: Vec<Block> = func.blocks.keys().collect();
    let mut resets = vec![false; func.blocks.len()];
    let exec = func.exec();
    for &block in order.iter().rev() {
        let insts = &mut func.blocks[block].insts;
        let target = insts.last().and_then(Inst::target).map(|target| destinations[target.index()]);
        let jumps_to_reset = |inst: &Inst| {
            inst.opcode() == Some(Opcode::S_BRANCH) && target.is_some_and(|target| resets[target.index()])
        };
        let enabling = insts.iter().take_while(|inst| enables_lanes(inst)).count();
        let last_reset = insts
            .iter()
            .take(enabling + 1)
            .rposition(|inst| resets_lanes(inst, exec) || jumps_to_reset(inst));
        resets[block.index()] = last_reset.is_some();
        insts.drain(..last_reset.unwrap_or(0));
        if let (1, Some(target)) = (insts.len(), target) {
            destinations[block.index()] = target;
        }
    }
    for data in func.blocks.values_mut() {
        for source in data.insts.iter_mut().rev().take(2).flat_map(Inst::sources_mut) {
            if let Operand::Block(target) = source {
                *target = destinations[target.index()];
            }
        }
        update_successors(data);
    }
}

fn fall_through(insts: &mut Vec<Inst>, next: Block) {
    if let [.., branch, jump] = &mut insts[..]
        && let (Some(taken), Some(other)) = (branch.target(), jump.target())
    {
        let opposite =
            OPPOSITES.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).find(|&(a, _)| branch.opcode() == Some(a));
        if taken == other {
            insts.remove(insts.len() - 2);
        } else if let Some((_, opposite)) =
            opposite.filter(|_| taken == next || other != next && other < next)
        {
            // A jump backwards is taken more often than not, so it should be the conditional one.
            *branch = Inst::new(opposite, &[], &[other.into()]).with_origin(branch.origin);
            *jump = Inst::branch(taken).with_origin(jump.origin);
        }
    }
    insts.pop_if(|jump| jump.opcode() == Some(Opcode::S_BRANCH) && jump.targets().eq([next]));
}

/// Removes a branch round a few instructions that do no harm when no lane is active.
fn drop_cheap_skip(func: &mut Function, block: Block) {
    let Some(skip) =
        func.blocks[block].insts.last().filter(|last| last.opcode() == Some(Opcode::S_CBRANCH_EXECZ))
    else {
        return;
    };
    let Some(target) = skip.target().filter(|&target| target > block) else { return };
    let skipped = block.index() + 1..target.index();
    if skipped.len() > SKIP_THRESHOLD {
        return;
    }
    let insts = skipped.flat_map(|index| &func.blocks[Block::new(index)].insts);
    let is_harmless = |inst: &Inst| {
        let is_arithmetic = matches!(inst.unit(), Some(Unit::Valu | Unit::Salu));
        let has_effect = inst.is(Flags::EFFECT | Flags::CALL | Flags::JUMP | Flags::MATRIX)
            // These take a lane whether or not it is active, and so does all that follows if `exec` is set anew.
            || matches!(inst.opcode(), Some(V_READFIRSTLANE_B32 | V_READLANE_B32 | V_WRITELANE_B32))
            || func.changes_exec && inst.defs() == [func.exec()]
            || matches!(inst.defs(), [Operand::Reg(abi::STACK_POINTER, _)]);
        is_arithmetic && !has_effect
    };
    if insts.enumerate().all(|(count, inst)| count < SKIP_THRESHOLD && is_harmless(inst)) {
        func.blocks[block].insts.pop();
    }
}
