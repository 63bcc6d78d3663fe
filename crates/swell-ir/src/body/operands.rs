//! Operands, and the use lists that run through them.

use std::iter::successors;

use smallvec::SmallVec;

use super::{Block, Body, Inst, Use, Value, ValueKind};
use crate::Op;

pub(super) const NO_SLOT: u32 = u32::MAX;

/// One operand's place in the doubly linked list of its value's uses. Constants have no list.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    user: Inst,
    prev: u32,
    next: u32,
}

impl Link {
    pub(super) fn unlinked(user: Inst) -> Link {
        Link { user, prev: NO_SLOT, next: NO_SLOT }
    }
}

impl Body {
    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Value] {
        let data = &self.insts[inst];
        &self.operands[data.operands_start as usize..][..data.operand_count as usize]
    }

    /// A copy that outlives edits. Taking a fixed number of slots spares a call of `memcpy`.
    #[inline]
    pub fn copied_operands(&self, inst: Inst) -> SmallVec<[Value; 4]> {
        let (start, count) =
            (self.insts[inst].operands_start as usize, self.insts[inst].operand_count as usize);
        match self.operands[start..].first_chunk() {
            Some(&slots) if count <= 4 => SmallVec::from_buf_and_len(slots, count),
            _ => SmallVec::from_slice(self.operands(inst)),
        }
    }

    #[inline]
    pub fn operand(&self, inst: Inst, index: usize) -> Value {
        self.operands(inst)[index]
    }

    /// A terminator's successors, or a phi's incoming blocks in the order of its operands.
    #[inline]
    pub fn block_operands(&self, inst: Inst) -> &[Block] {
        let data = &self.insts[inst];
        let count = match data.head.op {
            Op::Br => 1,
            Op::CondBr => 2,
            Op::Phi | Op::Switch => data.operand_count as usize,
            _ => return &[],
        };
        &self.block_operands[data.blocks_start as usize..][..count]
    }

    /// A phi's predecessors, each with its value.
    pub fn incoming(&self, phi: Inst) -> impl ExactSizeIterator<Item = (Block, Value)> + Clone {
        self.block_operands(phi).iter().copied().zip(self.operands(phi).iter().copied())
    }

    /// A phi's entries as LLVM has them: one for each edge, not for each predecessor.
    pub fn incoming_per_edge(&self, phi: Inst) -> impl Iterator<Item = (Block, Value)> + Clone {
        let edges = move |pred| self.succs(pred).iter().filter(|&&succ| succ == self.block_of(phi)).count();
        self.incoming(phi).flat_map(move |entry| std::iter::repeat_n(entry, edges(entry.0).max(1)))
    }

    pub fn incoming_index(&self, phi: Inst, pred: Block) -> Option<usize> {
        self.block_operands(phi).iter().position(|&block| block == pred)
    }

    pub fn incoming_from(&self, phi: Inst, pred: Block) -> Value {
        self.operand(phi, self.incoming_index(phi, pred).expect("a phi has a value for each predecessor"))
    }

    /// The uses of an instruction or a parameter, newest first. A constant has none on record.
    #[inline]
    pub fn uses(&self, value: impl Into<Value>) -> impl Iterator<Item = Use> + Clone {
        self.use_slots(value.into()).map(|slot| {
            let inst = self.links[slot].user;
            Use { inst, index: slot - self.insts[inst].operands_start as usize }
        })
    }

    /// The instruction of each use, so with repeats.
    #[inline]
    pub fn users(&self, value: impl Into<Value>) -> impl Iterator<Item = Inst> + Clone {
        self.use_slots(value.into()).map(|slot| self.links[slot].user)
    }

    #[inline]
    pub fn is_unused(&self, value: impl Into<Value>) -> bool {
        self.first_use(value.into()) == NO_SLOT
    }

    #[inline]
    pub fn has_one_use(&self, value: impl Into<Value>) -> bool {
        let first = self.first_use(value.into());
        first != NO_SLOT && self.links[first as usize].next == NO_SLOT
    }

    /// The block in which a use needs its value: for a phi, the predecessor.
    #[inline]
    pub fn use_block(&self, at: Use) -> Block {
        if self.op(at.inst) == Op::Phi {
            self.block_operands(at.inst)[at.index]
        } else {
            self.block_of(at.inst)
        }
    }

    pub fn set_operand(&mut self, inst: Inst, index: usize, value: Value) {
        if self.operand(inst, index) != value {
            self.overwrite(self.insts[inst].operands_start as usize + index, value);
        }
    }

    /// Replaces all operands of anything but a phi or a switch.
    pub fn set_operands(&mut self, inst: Inst, values: &[Value]) {
        debug_assert!(!matches!(self.op(inst), Op::Phi | Op::Switch));
        if self.operands(inst) != values {
            self.drop_operands(inst);
            self.place_operands(inst, values, values.len());
            self.note_edit(inst, true);
        }
    }

    /// Makes every use of `old`, an instruction or a parameter, a use of `new`.
    pub fn replace_uses(&mut self, old: impl Into<Value>, new: impl Into<Value>) {
        let (old, new) = (old.into(), new.into());
        debug_assert!(!old.is_constant());
        debug_assert_eq!(self.ty(old), self.ty(new));
        while old != new && !self.is_unused(old) {
            self.overwrite(self.first_use(old) as usize, new);
        }
    }

    /// Gives a phi its value for a new predecessor.
    pub fn add_incoming(&mut self, phi: Inst, pred: Block, value: Value) {
        debug_assert_eq!(self.op(phi), Op::Phi);
        let count = self.operands(phi).len();
        if count == self.insts[phi].capacity as usize {
            let (values, blocks) = (self.operands(phi).to_vec(), self.block_operands(phi).to_vec());
            let capacity = (2 * count).max(2);
            self.drop_operands(phi);
            self.place_operands(phi, &values, capacity);
            self.place_blocks(phi, &blocks, capacity);
        }
        let data = &mut self.insts[phi];
        data.operand_count += 1;
        self.block_operands[data.blocks_start as usize + count] = pred;
        let slot = data.operands_start as usize + count;
        self.link(slot, value);
        self.version.edits += 1;
    }

    /// Replaces all of a phi's entries.
    pub fn set_incoming(&mut self, phi: Inst, incoming: &[(Block, Value)]) {
        self.drop_operands(phi);
        self.version.edits += 1;
        incoming.iter().for_each(|&(pred, value)| self.add_incoming(phi, pred, value));
    }

    /// Takes out a phi's value for `pred`, if it has one. The last entry moves into the gap.
    pub fn remove_incoming(&mut self, phi: Inst, pred: Block) -> Option<Value> {
        let index = self.incoming_index(phi, pred)?;
        let (value, last) = (self.operand(phi, index), self.operands(phi).len() - 1);
        self.set_operand(phi, index, self.operand(phi, last));
        self.set_incoming_block(phi, index, self.block_operands(phi)[last]);
        self.unlink(self.insts[phi].operands_start as usize + last);
        self.insts[phi].operand_count -= 1;
        Some(value)
    }

    pub fn set_incoming_block(&mut self, phi: Inst, index: usize, pred: Block) {
        debug_assert!(self.op(phi) == Op::Phi && index < self.operands(phi).len());
        self.block_operands[self.insts[phi].blocks_start as usize + index] = pred;
        self.version.edits += 1;
    }

    /// Gives an instruction without operands these, in fresh room for `capacity`.
    pub(super) fn place_operands(&mut self, inst: Inst, values: &[Value], capacity: usize) {
        let start = self.operands.len();
        for _ in 0..capacity {
            self.operands.push(inst.into());
            self.links.push(Link::unlinked(inst));
        }
        let data = &mut self.insts[inst];
        data.operands_start = start as u32;
        data.operand_count = values.len() as u32;
        data.capacity = capacity as u32;
        for (index, &value) in values.iter().enumerate() {
            self.link(start + index, value);
        }
    }

    pub(super) fn place_blocks(&mut self, inst: Inst, blocks: &[Block], capacity: usize) {
        let start = self.block_operands.len();
        self.insts[inst].blocks_start = start as u32;
        self.block_operands.extend_from_slice(blocks);
        self.block_operands.resize(start + capacity, Block::from_u32(0));
    }

    pub(super) fn drop_operands(&mut self, inst: Inst) {
        let data = &mut self.insts[inst];
        let (start, count) = (data.operands_start as usize, std::mem::take(&mut data.operand_count));
        (start..start + count as usize).for_each(|slot| self.unlink(slot));
    }

    #[inline]
    fn use_slots(&self, value: Value) -> impl Iterator<Item = usize> + Clone {
        let present = |slot: u32| (slot != NO_SLOT).then_some(slot as usize);
        successors(present(self.first_use(value)), move |&slot| present(self.links[slot].next))
    }

    #[inline]
    fn first_use(&self, value: Value) -> u32 {
        match value.kind() {
            ValueKind::Inst(inst) => self.insts[inst].first_use,
            ValueKind::Param(index) => self.params[index].first_use,
            ValueKind::Const(_) => NO_SLOT,
        }
    }

    #[inline]
    fn first_use_mut(&mut self, value: Value) -> Option<&mut u32> {
        match value.kind() {
            ValueKind::Inst(inst) => Some(&mut self.insts[inst].first_use),
            ValueKind::Param(index) => Some(&mut self.params[index].first_use),
            ValueKind::Const(_) => None,
        }
    }

    fn overwrite(&mut self, slot: usize, value: Value) {
        self.unlink(slot);
        self.link(slot, value);
        self.note_edit(self.links[slot].user, true);
    }

    #[inline(always)]
    pub(super) fn link(&mut self, slot: usize, value: Value) {
        self.operands[slot] = value;
        let Some(first) = self.first_use_mut(value) else { return };
        let next = std::mem::replace(first, slot as u32);
        (self.links[slot].prev, self.links[slot].next) = (NO_SLOT, next);
        if next != NO_SLOT {
            self.links[next as usize].prev = slot as u32;
        }
    }

    #[inline]
    fn unlink(&mut self, slot: usize) {
        let Link { prev, next, .. } = self.links[slot];
        let Some(first) = self.first_use_mut(self.operands[slot]) else { return };
        match prev {
            NO_SLOT => *first = next,
            _ => self.links[prev as usize].next = next,
        }
        if next != NO_SLOT {
            self.links[next as usize].prev = prev;
        }
        if let Some(inst) = self.operands[slot].as_inst()
            && (self.insts[inst].head.ty.is_vector() || self.has_one_use(inst))
        {
            self.insts[inst].mark = 0;
        }
    }
}
