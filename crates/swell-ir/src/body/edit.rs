//! Adding, moving and removing instructions, blocks and edges.
//!
//! Predecessor lists follow the terminators by themselves. Phis do not, except where noted.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Block, BlockData, Body, Head, Inst, InstData, NO_SLOT, Origin, Param, Position, Value};
use crate::{Attachments, CallSite, Constant, Flags, Hashed, Op, Type};

impl Body {
    /// Makes an instruction. Without an origin of its own it gets one near its neighbour's.
    pub fn insert(&mut self, at: Position, mut head: Head, operands: &[Value], blocks: &[Block]) -> Inst {
        if head.origin == Origin::NONE {
            let neighbour = match at {
                Position::Before(inst) | Position::After(inst) => Some(inst),
                Position::Start(block) => self.first_inst(block),
                Position::End(block) => self.last_inst(block),
            };
            head.origin = neighbour.map_or(Origin::NONE, |inst| self.origin(inst).near());
        }
        let inst = self.create(head);
        self.fill(inst, operands, blocks);
        self.attach(inst, at);
        inst
    }

    /// Copies an instruction, with its operands, flags and metadata.
    pub fn duplicate(&mut self, inst: Inst, at: Position) -> Inst {
        let operands = self.copied_operands(inst);
        let blocks = SmallVec::<[Block; 4]>::from_slice(self.block_operands(inst));
        self.insert(at, self.head(inst), &operands, &blocks)
    }

    pub fn move_inst(&mut self, inst: Inst, to: Position) {
        if to != Position::Before(inst) && to != Position::After(inst) {
            self.detach(inst);
            self.attach(inst, to);
        }
    }

    /// Removes an instruction. Its remaining users, if any, must go too.
    pub fn remove(&mut self, inst: Inst) {
        self.detach(inst);
        self.drop_operands(inst);
    }

    /// Replaces every use of an instruction and removes it.
    pub fn replace(&mut self, inst: Inst, with: impl Into<Value>) {
        self.replace_uses(inst, with);
        self.remove(inst);
    }

    /// Changes what an instruction other than a phi or a terminator does.
    pub fn set_op(&mut self, inst: Inst, op: Op) {
        let old = std::mem::replace(&mut self.insts[inst].head.op, op);
        self.family_counts[old.family() as usize] -= 1;
        self.family_counts[op.family() as usize] += 1;
        self.note_edit(inst, old != op);
    }

    pub fn set_type(&mut self, inst: Inst, ty: Type) {
        let old = std::mem::replace(&mut self.insts[inst].head.ty, ty);
        self.note_edit(inst, old != ty);
    }

    pub fn set_flags(&mut self, inst: Inst, flags: Flags) {
        let old = std::mem::replace(&mut self.insts[inst].head.flags, flags);
        self.note_edit(inst, old != flags);
    }

    pub fn set_call_site(&mut self, inst: Inst, site: Hashed<CallSite>) {
        let index = self.sites.insert_full(site).0 as u32;
        let old = std::mem::replace(&mut self.insts[inst].head.site, index);
        self.note_edit(inst, old != index);
    }

    /// `distinct` nodes must have their numbers from [`Body::fresh_distinct`].
    pub fn set_attachments(&mut self, inst: Inst, attachments: Attachments) {
        let index = self.attachments.insert_full(attachments).0 as u32;
        let old = std::mem::replace(&mut self.insts[inst].head.attachments, index);
        self.note_edit(inst, old != index);
    }

    /// This is no edit: origins never influence a pass.
    pub fn set_origin(&mut self, inst: Inst, origin: Origin) {
        self.insts[inst].head.origin = origin;
    }

    pub fn set_block_origin(&mut self, block: Block, origin: Option<Block>) {
        self.blocks[block].origin = origin.into();
    }

    /// Substitutes constants wherever they are operands. `replace` sees each constant once.
    pub fn replace_constants(&mut self, mut replace: impl FnMut(&Constant) -> Option<Constant>) {
        let new: Vec<Option<Constant>> = self.constants.iter().map(&mut replace).collect();
        if new.iter().all(Option::is_none) {
            return;
        }
        let new: Vec<Option<Value>> = new.into_iter().map(|new| new.map(|new| self.constant(new))).collect();
        for inst in self.insts.keys() {
            for index in 0..self.operands(inst).len() {
                if let super::ValueKind::Const(old) = self.operand(inst, index).kind()
                    && let Some(value) = new[old]
                {
                    self.set_operand(inst, index, value);
                }
            }
        }
    }

    /// Adds a parameter at the end.
    pub fn add_param(&mut self, ty: Type) -> Value {
        self.params.push(Param { ty, first_use: NO_SLOT });
        self.version.edits += 1;
        Value::param(self.params.len() - 1)
    }

    /// Keeps just these parameters, in this order. The others must be unused.
    pub fn reorder_params(&mut self, kept: &[usize]) {
        let uses: Vec<Vec<_>> = kept.iter().map(|&old| self.uses(Value::param(old)).collect()).collect();
        for (new, uses) in uses.iter().enumerate() {
            for at in uses {
                self.operands[self.insts[at.inst].operands_start as usize + at.index] = Value::param(new);
            }
        }
        self.params = kept.iter().map(|&old| self.params[old].clone()).collect();
        self.version.edits += 1;
    }

    /// Adds an empty block at the end of the layout.
    pub fn add_block(&mut self) -> Block {
        self.add_block_behind(self.last_block.expand())
    }

    pub fn add_block_after(&mut self, after: Block) -> Block {
        self.add_block_behind(Some(after))
    }

    /// Before the entry, this makes a new entry.
    pub fn add_block_before(&mut self, before: Block) -> Block {
        self.add_block_behind(self.prev_block(before))
    }

    /// Changes the layout of any block but the entry.
    pub fn move_block_after(&mut self, block: Block, after: Block) {
        if block != after && self.next_block(after) != Some(block) {
            self.unlink_block(block);
            self.link_block(block, Some(after));
            self.version.edits += 1;
        }
    }

    /// Removes a block and its entries in its successors' phis. Remaining uses of its values become
    /// poison. Its remaining predecessors, if any, must go too.
    pub fn remove_block(&mut self, block: Block) {
        for succ in SmallVec::<[Block; 4]>::from_slice(self.succs(block)) {
            self.remove_phi_entries(succ, block);
        }
        while let Some(inst) = self.last_inst(block) {
            self.remove(inst);
            if !self.is_unused(inst) {
                let poison = self.poison(self.ty(inst));
                self.replace_uses(inst, poison);
            }
        }
        self.unlink_block(block);
        self.blocks[block].removed = true;
        self.block_count -= 1;
        self.note_cfg_edit();
    }

    /// Redirects one of a terminator's edges.
    pub fn set_successor(&mut self, terminator: Inst, index: usize, target: Block) {
        let old = self.block_operands(terminator)[index];
        if old == target {
            return;
        }
        let block = self.block_of(terminator);
        if !self.block_operands(terminator).contains(&target) {
            self.blocks[target].preds.push(block);
        }
        self.block_operands[self.insts[terminator].blocks_start as usize + index] = target;
        if !self.block_operands(terminator).contains(&old) {
            self.forget_pred(old, block);
        }
        self.note_cfg_edit();
    }

    /// Redirects every edge from `block` to `old`.
    pub fn replace_successor(&mut self, block: Block, old: Block, new: Block) {
        let terminator = self.terminator(block);
        for index in 0..self.block_operands(terminator).len() {
            if self.block_operands(terminator)[index] == old {
                self.set_successor(terminator, index, new);
            }
        }
    }

    /// Gives a block a new terminator in place of the one it has, if any.
    pub fn set_terminator(&mut self, block: Block, op: Op, operands: &[Value], targets: &[Block]) -> Inst {
        let mut head = Head::new(op, Type::VOID);
        if let Some(old) = self.last_inst(block).filter(|&last| self.op(last).is_terminator()) {
            head.origin = self.origin(old);
            self.remove(old);
        }
        self.insert(Position::End(block), head, operands, targets)
    }

    /// Drops the entries for `pred` from the phis of `block`.
    pub fn remove_phi_entries(&mut self, block: Block, pred: Block) {
        let mut next = self.first_inst(block);
        while let Some(phi) = next.filter(|&inst| self.op(inst) == Op::Phi) {
            self.remove_incoming(phi, pred);
            next = self.next(phi);
        }
    }

    /// Makes the phis of `block` take from `new` what they took from `old`.
    pub fn rename_phi_entries(&mut self, block: Block, old: Block, new: Block) {
        let mut next = self.first_inst(block);
        while let Some(phi) = next.filter(|&inst| self.op(inst) == Op::Phi) {
            if let Some(index) = self.incoming_index(phi, old) {
                self.set_incoming_block(phi, index, new);
            }
            next = self.next(phi);
        }
    }

    /// Moves `at` and all after it to a new block, which the old one branches to. Updates phis.
    pub fn split_block(&mut self, at: Inst) -> Block {
        let block = self.block_of(at);
        let tail = self.add_block_after(block);
        self.move_tail(at, tail);
        self.set_terminator(block, Op::Br, &[], &[tail]);
        tail
    }

    /// Puts a new block on the edges from `from` to `to`. Updates phis.
    pub fn split_edge(&mut self, from: Block, to: Block) -> Block {
        let middle = self.add_block_after(from);
        self.replace_successor(from, to, middle);
        let branch = self.set_terminator(middle, Op::Br, &[], &[to]);
        self.set_origin(branch, self.origin(self.terminator(from)).near());
        self.rename_phi_entries(to, from, middle);
        middle
    }

    /// Appends a block to its only predecessor, which must have no other successor. Updates phis.
    pub fn merge_into_pred(&mut self, block: Block) {
        let &[pred] = self.preds(block) else { panic!("{block} needs exactly one predecessor") };
        while let Some(phi) = self.first_inst(block).filter(|&inst| self.op(inst) == Op::Phi) {
            self.replace(phi, self.operand(phi, 0));
        }
        self.remove(self.terminator(pred));
        self.move_tail(self.first_non_phi(block), pred);
        self.remove_block(block);
    }

    fn move_tail(&mut self, first: Inst, to: Block) {
        let from = self.block_of(first);
        let mut inst = first;
        self.chain(from, self.prev(first), None);
        self.chain(to, self.last_inst(to), Some(first));
        loop {
            self.insts[inst].block = to.into();
            let Some(next) = self.next(inst) else { break };
            inst = next;
        }
        self.blocks[to].last = inst.into();
        self.version.edits += 1;
        if self.op(inst).is_terminator() {
            self.remove_edges(inst, from);
            self.add_edges(inst, to);
        }
        for succ in SmallVec::<[Block; 4]>::from_slice(self.succs(to)) {
            self.rename_phi_entries(succ, from, to);
        }
    }

    /// An instruction with no operands and no place yet.
    pub(super) fn create(&mut self, head: Head) -> Inst {
        self.insts.push(InstData {
            head,
            operands_start: 0,
            operand_count: 0,
            capacity: 0,
            blocks_start: 0,
            first_use: NO_SLOT,
            block: None.into(),
            prev: None.into(),
            next: None.into(),
            mark: 0,
        })
    }

    pub(super) fn fill(&mut self, inst: Inst, operands: &[Value], blocks: &[Block]) {
        self.place_operands(inst, operands, operands.len());
        if !blocks.is_empty() {
            self.place_blocks(inst, blocks, blocks.len());
        }
        debug_assert_eq!(self.block_operands(inst).len(), blocks.len());
    }

    pub(super) fn attach(&mut self, inst: Inst, at: Position) {
        let (block, prev, next) = match at {
            Position::Before(next) => (self.block_of(next), self.prev(next), Some(next)),
            Position::After(prev) => (self.block_of(prev), Some(prev), self.next(prev)),
            Position::Start(block) => (block, None, self.first_inst(block)),
            Position::End(block) => (block, self.last_inst(block), None),
        };
        self.insts[inst].block = block.into();
        self.chain(block, prev, Some(inst));
        self.chain(block, Some(inst), next);
        self.family_counts[self.op(inst).family() as usize] += 1;
        self.version.edits += 1;
        if self.op(inst).is_terminator() {
            self.add_edges(inst, block);
        }
    }

    fn targets(&self, terminator: Inst) -> Range<u32> {
        let start = self.insts[terminator].blocks_start;
        start..start + self.block_operands(terminator).len() as u32
    }

    pub(super) fn add_edges(&mut self, terminator: Inst, block: Block) {
        self.blocks[block].succs = self.targets(terminator);
        for index in 0..self.block_operands(terminator).len() {
            let target = self.block_operands(terminator)[index];
            if self.preds(target).last() != Some(&block) {
                self.blocks[target].preds.push(block);
            }
        }
        self.note_cfg_edit();
    }

    fn detach(&mut self, inst: Inst) {
        let block = self.block_of(inst);
        self.chain(block, self.prev(inst), self.next(inst));
        self.insts[inst].block = None.into();
        self.family_counts[self.op(inst).family() as usize] -= 1;
        self.version.edits += 1;
        if self.op(inst).is_terminator() {
            self.remove_edges(inst, block);
        }
    }

    fn remove_edges(&mut self, terminator: Inst, block: Block) {
        // A block may have a second terminator while one replaces the other.
        if self.blocks[block].succs == self.targets(terminator) {
            let other = self.last_inst(block).filter(|&last| self.op(last).is_terminator());
            self.blocks[block].succs = other.map_or(0..0, |other| self.targets(other));
        }
        for index in 0..self.block_operands(terminator).len() {
            self.forget_pred(self.block_operands(terminator)[index], block);
        }
        self.note_cfg_edit();
    }

    #[inline]
    fn chain(&mut self, block: Block, prev: Option<Inst>, next: Option<Inst>) {
        match prev {
            Some(prev) => self.insts[prev].next = next.into(),
            None => self.blocks[block].first = next.into(),
        }
        match next {
            Some(next) => self.insts[next].prev = prev.into(),
            None => self.blocks[block].last = prev.into(),
        }
    }

    fn forget_pred(&mut self, block: Block, pred: Block) {
        let preds = &mut self.blocks[block].preds;
        if let Some(index) = preds.iter().position(|&other| other == pred) {
            preds.swap_remove(index);
        }
    }

    fn add_block_behind(&mut self, prev: Option<Block>) -> Block {
        let block = self.blocks.push(BlockData::default());
        self.link_block(block, prev);
        self.block_count += 1;
        self.note_cfg_edit();
        block
    }

    fn link_block(&mut self, block: Block, prev: Option<Block>) {
        let next = prev.map_or(self.first_block.expand(), |prev| self.next_block(prev));
        self.chain_blocks(prev, Some(block));
        self.chain_blocks(Some(block), next);
    }

    fn unlink_block(&mut self, block: Block) {
        self.chain_blocks(self.prev_block(block), self.next_block(block));
    }

    fn chain_blocks(&mut self, prev: Option<Block>, next: Option<Block>) {
        match prev {
            Some(prev) => self.blocks[prev].next = next.into(),
            None => self.first_block = next.into(),
        }
        match next {
            Some(next) => self.blocks[next].prev = prev.into(),
            None => self.last_block = prev.into(),
        }
    }

    #[inline]
    pub(super) fn note_edit(&mut self, inst: Inst, changed: bool) {
        if changed {
            self.version.edits += 1;
            self.insts[inst].mark = 0;
        }
    }

    fn note_cfg_edit(&mut self) {
        self.version.edits += 1;
        self.version.cfg_edits += 1;
    }
}
