//! What passes ask about a function of machine IR. Each answer is computed once for each state of it.
//!
//! A pass reads the function through [`Analyzed`] and asks for it mutably only to change it, which forgets the
//! answers. No pass says what it preserves. The answers are shared, so a pass may keep one while it edits.

use std::cell::OnceCell;
use std::ops::{Deref, Range};
use std::rc::Rc;

use swell_analysis::DomTree;
use swell_ir::Cfg;
use swell_isa::Target;

use crate::layout::Loops;
use crate::liveness::{Liveness, Segment, Values};
use crate::mir::{Bank, Block, Function};

pub(crate) struct Analyzed {
    func: Function,
    pub target: Target,
    shape: OnceCell<Rc<Shape>>,
    live: OnceCell<Rc<Live>>,
}

/// What follows from the blocks and their edges alone.
pub(crate) struct Shape {
    pub cfg: Cfg,
    pub loops: Loops,
    dominators: OnceCell<DomTree>,
}

/// Liveness and register pressure. They require SSA, with dominators laid out first.
pub(crate) struct Live {
    pub values: Values,
    pub liveness: Liveness,
    /// By file, how many dwords are live in each gap between instructions.
    pressures: [OnceCell<Vec<i32>>; 3],
    banks: Vec<Bank>,
}

impl Analyzed {
    pub fn new(func: Function, target: Target) -> Analyzed {
        Analyzed { func, target, shape: OnceCell::new(), live: OnceCell::new() }
    }

    /// For any change.
    pub fn edit(&mut self) -> &mut Function {
        self.shape.take();
        self.edit_insts()
    }

    /// For a change that leaves the blocks and their edges as they are.
    pub fn edit_insts(&mut self) -> &mut Function {
        self.live.take();
        &mut self.func
    }

    pub fn shape(&self) -> Rc<Shape> {
        let compute =
            || Shape { cfg: self.func.cfg(), loops: Loops::new(&self.func), dominators: OnceCell::new() };
        self.shape.get_or_init(|| Rc::new(compute())).clone()
    }

    pub fn live(&self) -> Rc<Live> {
        let compute = || {
            let values = Values::new(&self.func);
            let liveness = Liveness::new(&self.func, &self.shape().cfg, &values, &self.target, |value| value);
            let banks = self.func.vregs.values().map(|class| class.bank).collect();
            Live { values, liveness, pressures: Default::default(), banks }
        };
        self.live.get_or_init(|| Rc::new(compute())).clone()
    }
}

impl Deref for Analyzed {
    type Target = Function;

    fn deref(&self) -> &Function {
        &self.func
    }
}

impl Shape {
    pub fn dominators(&self) -> &DomTree {
        self.dominators.get_or_init(|| DomTree::new(&self.cfg))
    }

    /// How often a block is guessed to run.
    pub fn frequency(&self, block: Block) -> u32 {
        8_u32.pow(self.loops.depth(block).min(5))
    }
}

impl Live {
    pub fn pressure(&self, bank: Bank) -> &[i32] {
        self.pressures[bank as usize].get_or_init(|| {
            let vregs = self.values.vregs.iter().zip(0..);
            let in_bank = vregs.filter(|(vreg, _)| self.banks[vreg.as_u32() as usize] == bank);
            self.liveness.pressure(in_bank.map(|(_, value)| value))
        })
    }

    pub fn gaps(&self, block: Block) -> Range<usize> {
        Segment { start: self.liveness.block_start(block), end: self.liveness.block_end(block) }.gaps()
    }

    pub fn peak(&self, bank: Bank) -> i32 {
        self.pressure(bank).iter().copied().max().unwrap_or(0)
    }

    pub fn peak_in(&self, block: Block, bank: Bank) -> i32 {
        self.pressure(bank)[self.gaps(block)].iter().copied().max().unwrap_or(0)
    }
}
