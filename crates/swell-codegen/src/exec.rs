//! Lowers `If`, `Else`, `Loop` and `EndCf` to changes of `exec`, and places the code of each edge.
//!
//! Scalar code runs just when the wave takes its edge. Vector code runs for just the lanes that do:
//! - before an `If` or `Else` disables the lanes that skip, under their mask if it could harm the others;
//! - after a `Loop` has disabled the finished lanes, for the back edge;
//! - after the loop and for all finished lanes, for its exit, since their registers have not changed.
//!
//! An `If` saves the whole of `exec`, rather than the lanes that it disables.

use cranelift_entity::EntityRef;
use swell_isa::{Opcode, Reg};

use crate::layout::Loops;
use crate::mir::{Block, Function, Inst, Op, Operand};
use crate::regalloc::{EdgeCode, EdgeMoves, move_inst};

/// The most instructions that are worth running for nothing to save a block on a forward edge.
const SPECULATED_MOVES: usize = 3;

/// Returns the order in which the blocks, old and new, belong.
pub(crate) fn lower_exec(func: &mut Function, edges: Vec<[EdgeCode; 2]>) -> Vec<Block> {
    let loops = Loops::new(func);
    let (mut order, mut cold) = (Vec::with_capacity(func.blocks.len()), Vec::new());
    for (block, mut edges) in func.blocks.keys().zip(edges) {
        order.push(block);
        lower_end_cfs(func, block);
        let data = &mut func.blocks[block];
        let Some(branch) = data.insts.iter().position(|inst| inst.target().is_some()) else { continue };
        let taken = data.insts[branch].target().expect("a branch has a target");
        if data.succs[0] != taken {
            edges.swap(0, 1);
        }
        let [mut taken_code, mut other_code] = edges;
        if data.insts[branch].op == Op::Target(Opcode::S_BRANCH)
            || data.succs.len() == 1 && data.insts[branch].opcode().is_some()
        {
            data.insts.truncate(branch);
            data.insts.extend(into_insts(taken_code).into_iter().chain([Inst::branch(taken)]));
            continue;
        }
        let other = data.insts.last().and_then(|last| last.target()).expect("a block ends with a jump");
        lower_branch(func, block, branch, &mut taken_code, &mut other_code);
        let is_worth_hoisting = |code: &EdgeMoves| {
            let stays = loops.depth(taken) >= loops.depth(block);
            !code.is_confined && (taken <= block || stays && code.insts.len() <= SPECULATED_MOVES)
        };
        for code in [&mut taken_code.vector, &mut taken_code.scalar]
            .into_iter()
            .filter(|code| is_worth_hoisting(code))
        {
            let insts = &mut func.blocks[block].insts;
            insts.splice(insts.len() - 2..insts.len() - 2, code.insts.drain(..));
        }
        let on_taken = split_edge(func, block, 2, into_insts(taken_code));
        let on_other = split_edge(func, block, 1, into_insts(other_code));
        if taken <= block {
            order.extend(on_taken.into_iter().chain(on_other));
        } else if other.index() == block.index() + 1 {
            order.extend(on_other);
            cold.extend(on_taken);
        } else {
            order.extend(on_other.into_iter().chain(on_taken));
        }
    }
    order.extend(cold);
    order
}

/// Vector code goes first, since it may need a mask that scalar code overwrites.
fn into_insts(mut code: EdgeCode) -> Vec<Inst> {
    code.vector.insts.append(&mut code.scalar.insts);
    code.vector.insts
}

fn lower_end_cfs(func: &mut Function, block: Block) {
    let exec = func.exec();
    let or = func.mask_opcode(Opcode::S_OR_B32, Opcode::S_OR_B64);
    let or_saving = func.mask_opcode(Opcode::S_OR_SAVEEXEC_B32, Opcode::S_OR_SAVEEXEC_B64);
    for inst in func.blocks[block].insts.iter_mut().filter(|inst| matches!(inst.op, Op::EndCf | Op::EndIf)) {
        let mask = inst.sources()[0];
        let lowered = if inst.op == Op::EndIf {
            move_inst(exec, mask)
        } else if inst.defs().is_empty() {
            Inst::new(or, &[exec], &[exec, mask])
        } else {
            Inst::new(or_saving, inst.defs(), &[mask])
        };
        *inst = lowered.with_origin(inst.origin);
    }
}

/// Leaves the block ending in a conditional branch and a jump, and deals with vector code that needs a mask.
fn lower_branch(func: &mut Function, block: Block, index: usize, taken: &mut EdgeCode, other: &mut EdgeCode) {
    use Opcode::*;
    let branch = func.blocks[block].insts[index].clone();
    let (exec, mask) = (func.exec(), branch.sources()[0]);
    let saved = Operand::Reg(func.temporaries.pair(), func.mask_class().dwords);
    let update = |wave32, wave64| Inst::new(func.mask_opcode(wave32, wave64), &[exec], &[exec, mask]);
    let and_saving = func.mask_opcode(S_AND_SAVEEXEC_B32, S_AND_SAVEEXEC_B64);
    // `enable` leaves just the skipping lanes, which are those of `mask` after an `Else` and the others after an `If`.
    let under = |enable: &[Inst], code: &mut EdgeMoves| {
        let insts = std::mem::take(&mut code.insts);
        if !code.is_confined {
            return insts;
        }
        let selects: Option<Vec<Inst>> =
            insts.iter().map(|inst| as_select(inst, mask, branch.op == Op::Else)).collect();
        selects.unwrap_or_else(|| [enable, &insts, &[move_inst(exec, saved)]].concat())
    };
    let (mut lowered, opcode) = match branch.op {
        Op::If => {
            let enable = if matches!(mask, Operand::Reg(Reg::EXEC, _)) {
                move_inst(exec, Operand::Imm(0))
            } else {
                update(S_AND_NOT1_B32, S_AND_NOT1_B64)
            };
            let skipping = under(&[move_inst(saved, exec), enable], &mut taken.vector);
            ([skipping, vec![Inst::new(and_saving, branch.defs(), &[mask])]].concat(), S_CBRANCH_EXECZ)
        }
        Op::Else => {
            let skipping = under(&[Inst::new(and_saving, &[saved], &[mask])], &mut taken.vector);
            ([skipping, vec![update(S_XOR_B32, S_XOR_B64)]].concat(), S_CBRANCH_EXECZ)
        }
        Op::Loop | Op::LoopWhile => {
            if !other.vector.insts.is_empty() {
                let finished = *branch.sources().get(2).unwrap_or(&mask);
                other
                    .vector
                    .insts
                    .insert(0, Inst::new(func.mask_opcode(S_OR_B32, S_OR_B64), &[exec], &[exec, finished]));
            }
            let disable = match branch.op {
                Op::Loop => update(S_AND_NOT1_B32, S_AND_NOT1_B64),
                _ => update(S_AND_B32, S_AND_B64),
            };
            ([vec![disable], std::mem::take(&mut taken.vector.insts)].concat(), S_CBRANCH_EXECNZ)
        }
        _ => return,
    };
    let insts = &mut func.blocks[block].insts;
    // The saved mask may be stored between the two terminators.
    lowered.extend(insts.drain(index + 1..insts.len() - 1));
    lowered.push(Inst::new(opcode, &[], &branch.sources()[1..2]));
    insts.splice(index..=index, lowered.into_iter().map(|inst| inst.with_origin(branch.origin)));
}

/// A vector move as a selection that changes only the lanes whose bit of `mask` is `bit`.
fn as_select(inst: &Inst, mask: Operand, bit: bool) -> Option<Inst> {
    let (Some(Opcode::V_MOV_B32), &[to, from], Operand::Reg(..)) = (inst.opcode(), inst.operands(), mask)
    else {
        return None;
    };
    let sources = if bit { [to, from, mask] } else { [from, to, mask] };
    matches!(from, Operand::Reg(reg, _) if reg.is_vgpr())
        .then(|| Inst::new(Opcode::V_CNDMASK_B32, &[to], &sources))
}

/// Sends the branch that is `from_end` from the end of `block` through a new block of `insts`, if any.
fn split_edge(func: &mut Function, block: Block, from_end: usize, insts: Vec<Inst>) -> Option<Block> {
    if insts.is_empty() {
        return None;
    }
    let middle = func.add_block();
    let branch = func.blocks[block].insts.iter_mut().nth_back(from_end - 1)?;
    let target = branch.sources_mut().iter_mut().find(|source| source.block().is_some())?;
    let target = std::mem::replace(target, middle.into()).block()?;
    func.blocks[block].succs.iter_mut().filter(|succ| **succ == target).for_each(|succ| *succ = middle);
    func.blocks[middle].insts = insts;
    func.push(middle, Inst::branch(target));
    Some(middle)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No lane is enabled when the wave falls out of a loop.
    #[test]
    fn moves_on_a_loop_exit_run_for_all_lanes_that_left() {
        let [finished, entered] = [4, 5].map(|index| Operand::Reg(Reg::sgpr(index), 1));
        for (op, masks) in [(Op::Loop, &[finished][..]), (Op::LoopWhile, &[finished, entered])] {
            let mut func = Function::new(true, false);
            let [entry, header, exit] = [(); 3].map(|()| func.add_block());
            func.push(entry, Inst::branch(header));
            func.push(header, Inst::new(op, &[], &[&[masks[0], header.into()], &masks[1..]].concat()));
            func.push(header, Inst::branch(exit));
            func.push(exit, Inst::new(Opcode::S_ENDPGM, &[], &[]));
            let mut edges = vec![<[EdgeCode; 2]>::default(); 3];
            let copy = move_inst(Operand::Reg(Reg::vgpr(1), 1), Operand::Reg(Reg::vgpr(2), 1));
            edges[header.index()][1].vector.insts.push(copy);
            let order = lower_exec(&mut func, edges);
            let [enable, copy, _] = &func.blocks[order[2]].insts[..] else { panic!("{func}") };
            assert_eq!(enable.opcode(), Some(Opcode::S_OR_B32));
            assert_eq!(enable.operands(), [func.exec(), func.exec(), masks[masks.len() - 1]]);
            assert_eq!(copy.opcode(), Some(Opcode::V_MOV_B32));
        }
    }
}
