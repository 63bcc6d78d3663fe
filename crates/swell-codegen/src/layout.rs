//! Orders the blocks of a function, and finds the loops of that order.
//!
//! The order is a reverse postorder, so dominators come first. It stays inside a loop for as long as it
//! can, and otherwise keeps the order that the blocks had.

use cranelift_entity::{EntityRef, PrimaryMap};

use crate::mir::{Block, Function, Inst, Op, Operand};

/// The most dwords of constants that a block makes for a way that it may not take.
const MOST_CONSTANTS: u32 = 12;
/// How far the search for them looks.
const MOST_PHIS: usize = 64;
const MOST_ENTRIES: usize = 4;

/// Renumbers the blocks, and drops those that cannot be reached.
pub(crate) fn lay_out(func: &mut Function) {
    if func.blocks.len() == 1 {
        return;
    }
    give_constants_own_edges(func);
    for data in func.blocks.values_mut() {
        let masked =
            data.insts[data.first_terminator()..].iter().find(|inst| matches!(inst.op, Op::If | Op::Else));
        let skipped_to = masked.and_then(|inst| inst.target());
        data.succs.sort_by_key(|&succ| (Some(succ) == skipped_to, succ));
    }
    reorder(func, swell_analysis::Loops::cycles(&func.cfg()).order());
}

/// A phi's constant is made at the end of its predecessor. Where that has a uniform branch and makes many, they get
/// a block on their edge, so that the other way does not pay for them.
fn give_constants_own_edges(func: &mut Function) {
    let mut is_constant = vec![false; func.vregs.len()];
    for inst in func.insts().filter(|inst| matches!(inst.op, Op::Copy | Op::RegSequence)) {
        let has_only_constants = inst.sources().iter().all(|source| matches!(source, Operand::Imm(_)));
        inst.defined().for_each(|def| is_constant[def.vreg.index()] = has_only_constants);
    }
    for block in func.blocks.keys() {
        let data = &func.blocks[block];
        let end = data.first_terminator();
        let &[first, second] = &data.succs[..] else { continue };
        if first == second || data.insts[end..].iter().any(|inst| inst.opcode().is_none()) {
            continue;
        }
        for succ in [first, second] {
            let phis = func.blocks[succ].insts.iter().take(MOST_PHIS).filter(|inst| inst.is_phi());
            let takes_constant = |phi: &&Inst| {
                let source = phi.incoming().take(MOST_ENTRIES).find(|it| it.1 == block).map(|it| it.0);
                source.is_some_and(|it| {
                    matches!(it, Operand::Imm(_)) || it.part().is_some_and(|it| is_constant[it.vreg.index()])
                })
            };
            if phis.filter(takes_constant).map(|phi| u32::from(phi.defs()[0].dwords())).sum::<u32>()
                > MOST_CONSTANTS
            {
                let middle = func.add_block();
                func.push(middle, Inst::branch(succ));
                redirect(&mut func.blocks[block].insts[end..], succ, middle, Inst::is_terminator);
                func.blocks[block].succs.iter_mut().filter(|it| **it == succ).for_each(|it| *it = middle);
                redirect(&mut func.blocks[succ].insts, block, middle, Inst::is_phi);
            }
        }
    }
}

fn redirect(insts: &mut [Inst], old: Block, new: Block, is_wanted: fn(&Inst) -> bool) {
    let sources = insts.iter_mut().filter(|inst| is_wanted(inst)).flat_map(Inst::sources_mut);
    sources.filter(|source| source.block() == Some(old)).for_each(|source| *source = new.into());
}

/// Keeps just the blocks of `order`, numbered as they appear there.
pub(crate) fn reorder(func: &mut Function, order: &[Block]) {
    if order.iter().copied().eq(func.blocks.keys()) {
        return;
    }
    let mut numbers = vec![None; func.blocks.len()];
    for (number, block) in order.iter().enumerate() {
        numbers[block.index()] = Some(Block::new(number));
    }
    let renumber = |block: Block| numbers[block.index()].expect("a kept block's successors are kept");
    let mut blocks = PrimaryMap::with_capacity(order.len());
    for &block in order {
        let mut data = std::mem::take(&mut func.blocks[block]);
        data.succs.iter_mut().for_each(|succ| *succ = renumber(*succ));
        for inst in &mut data.insts {
            if inst.is_phi() && order.len() < numbers.len() {
                let kept = inst.incoming().filter(|(_, from)| numbers[from.index()].is_some());
                let sources: Vec<Operand> = kept.flat_map(|(value, from)| [value, from.into()]).collect();
                inst.set_sources(&sources);
            }
            for source in inst.sources_mut() {
                if let Operand::Block(target) = source {
                    *target = renumber(*target);
                }
            }
        }
        blocks.push(data);
    }
    func.blocks = blocks;
}

/// The blocks from the target of a backward branch to the last block that branches there.
#[derive(Clone, Copy)]
pub(crate) struct Loop {
    pub header: Block,
    pub last: Block,
    parent: Option<u32>,
    depth: u32,
}

/// Loops as properly nested spans of the layout. They guide heuristics alone, so need not be exact.
pub(crate) struct Loops {
    loops: Vec<Loop>,
    innermost: Vec<Option<u32>>,
}

impl Loops {
    pub fn new(func: &Function) -> Loops {
        let mut latches = vec![None; func.blocks.len()];
        for (block, data) in &func.blocks {
            data.succs
                .iter()
                .filter(|&&succ| succ <= block)
                .for_each(|succ| latches[succ.index()] = Some(block));
        }
        let mut loops: Vec<Loop> = Vec::new();
        let mut innermost = Vec::with_capacity(latches.len());
        let mut current: Option<u32> = None;
        for (header, latch) in func.blocks.keys().zip(latches) {
            if let Some(last) = latch {
                let depth = current.map_or(0, |parent| loops[parent as usize].depth) + 1;
                loops.push(Loop { header, last, parent: current, depth });
                current = Some(loops.len() as u32 - 1);
            }
            innermost.push(current);
            while let Some(ended) =
                current.map(|index| &mut loops[index as usize]).filter(|it| it.last <= header)
            {
                ended.last = header;
                current = ended.parent;
            }
        }
        Loops { loops, innermost }
    }

    pub fn depth(&self, block: Block) -> u32 {
        self.around(block).next().map_or(0, |innermost| innermost.depth)
    }

    /// The loops that contain `block`, from the innermost.
    pub fn around(&self, block: Block) -> impl Iterator<Item = &Loop> {
        let get = |index: Option<u32>| Some(&self.loops[index? as usize]);
        std::iter::successors(get(self.innermost[block.index()]), move |inner| get(inner.parent))
    }

    pub fn headed_by(&self, block: Block) -> Option<&Loop> {
        self.around(block).next().filter(|innermost| innermost.header == block)
    }
}
