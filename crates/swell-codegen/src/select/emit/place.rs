//! Where a pure computation goes, and from where an earlier one may be reused.

use std::cell::Cell;

use cranelift_entity::EntityRef;
use swell_analysis::{DomTree, Loop, Loops};

use super::{Emitter, Kind, Val};
use crate::mir::{Bank, Block};

/// How many dwords of constants and copies may wait in registers throughout one loop.
const HOISTED_SGPRS: u8 = 32;
const HOISTED_VGPRS: u8 = 16;
/// How many loops a computation may leave.
const HOIST_DEPTH: usize = 8;

/// Machine IR has the blocks of the IR under the same numbers, so these analyses serve both.
pub struct Places<'a> {
    dominators: &'a DomTree,
    loops: &'a Loops,
    /// By block: the scalar and vector dwords copied there for a loop.
    hoisted: Vec<[Cell<u8>; 2]>,
}

impl<'a> Places<'a> {
    pub fn new(dominators: &'a DomTree, loops: &'a Loops, block_limit: usize) -> Places<'a> {
        Places { dominators, loops, hoisted: vec![Default::default(); block_limit] }
    }

    /// A mask or an SGPR that a loop computes is stale for the lanes that left it early.
    pub(super) fn reaches(&self, def: Block, user: Block) -> bool {
        def == user || self.dominators.dominates(def, user) && !self.leaves_loop(def, user)
    }

    pub fn leaves_loop(&self, from: Block, to: Block) -> bool {
        self.loops.loop_of(from).is_some_and(|inner| !self.loops.contains(inner, to))
    }

    fn before(&self, inner: Loop) -> Option<Block> {
        let header = self.loops.header(inner);
        self.dominators.idom(header).filter(|&before| !self.leaves_loop(before, header))
    }
}

impl Emitter<'_> {
    /// The block before the outermost loop that changes none of the inputs, else the current one.
    pub(super) fn place(&self, kind: Kind, inputs: &[Val]) -> Block {
        let mut place = self.block.get();
        // Which lanes these read depends on where they stand.
        let reads_lane = kind == Kind::Copy(Bank::Sgpr) && inputs[0].vector;
        if reads_lane || matches!(kind, Kind::Lanes(_) | Kind::Dpp(_) | Kind::HighHalf) {
            return place;
        }
        for _ in 0..HOIST_DEPTH {
            let Some(inner) = self.places.loops.loop_of(place) else { break };
            let varies = |input: &Val| {
                self.def_block(*input).is_some_and(|def| self.places.loops.contains(inner, def))
            };
            match self.places.before(inner) {
                Some(before) if !inputs.iter().any(varies) => place = before,
                _ => break,
            }
        }
        place
    }

    /// `place`, or the current block if a copy would exceed the registers set aside there.
    pub(super) fn reserve(&self, kind: Kind, inputs: &[Val], place: Block) -> Block {
        let here = self.block.get();
        let (Kind::Copy(bank) | Kind::Tuple(bank)) = kind else { return place };
        let dwords: u8 = inputs.iter().filter(|input| !input.vector).map(|input| input.dwords).sum();
        let (index, limit) = if bank == Bank::Sgpr { (0, HOISTED_SGPRS) } else { (1, HOISTED_VGPRS) };
        let used = &self.places.hoisted[place.index()][index];
        if place == here || used.get() + dwords > limit {
            return here;
        }
        used.set(used.get() + dwords);
        place
    }
}
