//! Makes a tuple as soon as its pieces are there, and lets later blocks read the pieces from it.
//!
//! The operand of a matrix product is often gathered from several loads, before a loop and again after it. The
//! pieces would then be alive beside the tuple, and be counted, moved or spilled twice.

use cranelift_entity::SecondaryMap;

use crate::analyses::Analyzed;
use crate::mir::{Bank, Block, Function, Inst, Op, Operand, Part, VReg};

/// The block and index of each definition but the phis.
type Homes = SecondaryMap<VReg, Option<(Block, usize)>>;

/// Requires the canonical form, with dominators laid out first.
pub(crate) fn gather_early(func: &mut Analyzed) {
    if !func.has_products || func.blocks.len() == 1 {
        return;
    }
    let shape = func.shape();
    let func = func.edit_insts();
    let (homes, is_own_copy) = survey(func);
    // For a piece or a second tuple of the same pieces: where it is in the tuple, and the block that makes that.
    let mut held = SecondaryMap::<VReg, Option<(Part, Block)>>::new();
    let mut moved = SecondaryMap::<Block, Vec<(usize, Inst)>>::new();
    let mut is_gone = SecondaryMap::<VReg, bool>::new();
    for (block, data) in &func.blocks {
        for inst in data.insts.iter().filter(|inst| inst.op == Op::RegSequence) {
            let Some(tuple) =
                inst.defined().find(|&def| func.bank(def) == Bank::Vgpr && !is_own_copy[def.vreg])
            else {
                continue;
            };
            let Some(pieces) = whole_pieces(func, inst).filter(|pieces| pieces.len() > 1) else { continue };
            let Some((home, _)) = homes[pieces[0].0.vreg].filter(|&(home, _)| home != block) else {
                continue;
            };
            if let Some((first, _)) = held[pieces[0].0.vreg] {
                let is_same = |&(piece, offset): &(Part, u8)| {
                    held[piece.vreg].is_some_and(|(it, _)| (it.vreg, it.offset) == (first.vreg, offset))
                };
                if pieces.iter().all(is_same) && func.vregs[first.vreg] == func.vregs[tuple.vreg] {
                    (held[tuple.vreg], is_gone[tuple.vreg]) = (Some((func.whole(first.vreg), home)), true);
                }
                continue;
            }
            let is_free = |(piece, _): &(Part, u8)| {
                held[piece.vreg].is_none() && homes[piece.vreg].is_some_and(|it| it.0 == home)
            };
            if pieces.iter().all(is_free) && shape.loops.depth(home) <= shape.loops.depth(block) {
                let last = pieces
                    .iter()
                    .filter_map(|(piece, _)| homes[piece.vreg])
                    .map(|it| it.1)
                    .max()
                    .unwrap_or(0);
                moved[home].push((func.blocks[home].body_start().max(last + 1), inst.clone()));
                is_gone[tuple.vreg] = true;
                for (piece, offset) in pieces {
                    held[piece.vreg] = Some((tuple.slice(offset, piece.dwords), home));
                }
            }
        }
    }
    for (block, data) in &mut func.blocks {
        // The places of the moved ones count the instructions that go.
        let leaves = |inst: &Inst| {
            inst.defined().any(|def| is_gone[def.vreg] && homes[def.vreg].is_some_and(|it| it.0 == block))
        };
        data.insert_all(std::mem::take(&mut moved[block]));
        data.insts.retain(|inst| !leaves(inst));
        for part in data.insts.iter_mut().flat_map(Inst::sources_mut).filter_map(Operand::part_mut) {
            if let Some((holder, _)) = held[part.vreg].filter(|&(_, home)| home != block) {
                *part = holder.slice(part.offset, part.dwords);
            }
        }
    }
}

/// Where each register is defined, and whether it is a copy that an instruction overwrites or a phi takes over.
fn survey(func: &Function) -> (Homes, SecondaryMap<VReg, bool>) {
    let (mut homes, mut is_own_copy) = (SecondaryMap::new(), SecondaryMap::new());
    for (block, data) in &func.blocks {
        for (index, inst) in data.insts.iter().enumerate() {
            inst.defined().for_each(|def| homes[def.vreg] = Some((block, index)).filter(|_| !inst.is_phi()));
            let tied = inst.ties().filter_map(|(_, source)| inst.sources()[source].part());
            tied.chain(inst.used().filter(|_| inst.is_phi())).for_each(|part| is_own_copy[part.vreg] = true);
        }
    }
    (homes, is_own_copy)
}

/// The different VGPRs that a tuple is made of, each whole and in order, with their offsets in it.
fn whole_pieces(func: &Function, inst: &Inst) -> Option<Vec<(Part, u8)>> {
    let mut pieces: Vec<(Part, u8)> = Vec::new();
    let mut offset = 0;
    while let Some(first) = inst.sources().get(usize::from(offset)) {
        let piece = func.whole(first.part().filter(|&part| func.bank(part) == Bank::Vgpr)?.vreg);
        let dwords = inst.sources().get(usize::from(offset)..usize::from(offset + piece.dwords))?;
        // A piece of several dwords may have to start at an even register.
        let is_aligned = piece.dwords == 1 || offset % 2 == 0;
        if !dwords.iter().copied().eq(Operand::from(piece).split(piece.dwords))
            || !is_aligned
            || pieces.iter().any(|other| other.0 == piece)
        {
            return None;
        }
        pieces.push((piece, offset));
        offset += piece.dwords;
    }
    Some(pieces)
}
