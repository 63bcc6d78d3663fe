//! A function's body: flat tables of instructions, blocks and operands, with use lists.
//!
//! A body owns its constants, call sites and metadata, so it means the same in any module. Its
//! editing methods keep use lists and predecessors right and count the edits, which is how
//! analyses learn that they must be asked again. Removed entities keep their numbers until the
//! body is sealed, so side tables stay valid throughout a pass.

mod copy;
mod edit;
mod entities;
mod operands;
mod revision;
mod seal;
#[cfg(test)]
mod tests;

use std::iter::successors;
use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

pub use self::copy::Copies;
pub use self::entities::*;
use self::operands::{Link, NO_SLOT};
pub use self::revision::Revision;
pub use self::seal::*;
use crate::{Attachments, CallSite, Constant, Family, Flags, Hashed, Intrinsic, Name, Op, Type};

#[derive(Clone, Debug)]
pub struct Body {
    params: Vec<Param>,
    insts: PrimaryMap<Inst, InstData>,
    blocks: PrimaryMap<Block, BlockData>,
    first_block: PackedOption<Block>,
    last_block: PackedOption<Block>,
    /// Every instruction's operands, with one link of a use list for each.
    operands: Vec<Value>,
    links: Vec<Link>,
    /// Every terminator's successors and every phi's incoming blocks.
    block_operands: Vec<Block>,
    constants: IndexSet<Constant, FxBuildHasher>,
    /// The places of the few constants that may mention a global.
    addresses: Vec<u32>,
    /// In both of these the first entry is the empty one.
    sites: IndexSet<Hashed<CallSite>, FxBuildHasher>,
    attachments: IndexSet<Attachments, FxBuildHasher>,
    next_distinct: u32,
    family_counts: [u32; Family::COUNT],
    block_count: u32,
    version: Version,
    origin_limit: u32,
    inlined: Vec<Inlined>,
}

/// Counts a body's edits. Equal counts mean that nothing of that kind changed in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub edits: u64,
    /// Edits to the edges and to the set of blocks. Each counts in `edits` too.
    pub cfg_edits: u64,
}

#[derive(Clone, Debug)]
struct Param {
    ty: Type,
    first_use: u32,
}

/// An instruction without its operands and its place. It is valid only in the body it came from.
#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub op: Op,
    pub ty: Type,
    pub flags: Flags,
    pub origin: Origin,
    site: u32,
    attachments: u32,
}

impl Head {
    pub fn new(op: Op, ty: Type) -> Head {
        Head { op, ty, flags: Flags::empty(), origin: Origin::NONE, site: 0, attachments: 0 }
    }

    pub fn with_flags(self, flags: Flags) -> Head {
        Head { flags, ..self }
    }
}

#[derive(Clone, Debug)]
struct InstData {
    head: Head,
    operands_start: u32,
    operand_count: u32,
    /// The room in `operands`; for a phi or a switch, in `block_operands` too.
    capacity: u32,
    blocks_start: u32,
    first_use: u32,
    block: PackedOption<Block>,
    prev: PackedOption<Inst>,
    next: PackedOption<Inst>,
    /// See [`Body::mark`].
    mark: u32,
}

#[derive(Clone, Debug, Default)]
struct BlockData {
    first: PackedOption<Inst>,
    last: PackedOption<Inst>,
    prev: PackedOption<Block>,
    next: PackedOption<Block>,
    preds: SmallVec<[Block; 4]>,
    /// The terminator's stretch of `block_operands`, so that a walk of the graph touches no instruction.
    succs: Range<u32>,
    origin: PackedOption<Block>,
    removed: bool,
}

impl Body {
    /// A body without blocks.
    pub fn new(params: &[Type]) -> Body {
        Body {
            params: params.iter().map(|&ty| Param { ty, first_use: NO_SLOT }).collect(),
            insts: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            first_block: None.into(),
            last_block: None.into(),
            operands: Vec::new(),
            links: Vec::new(),
            block_operands: Vec::new(),
            constants: IndexSet::default(),
            addresses: Vec::new(),
            sites: IndexSet::from_iter([Hashed::default()]),
            attachments: IndexSet::from_iter([Attachments::default()]),
            next_distinct: 0,
            family_counts: [0; Family::COUNT],
            block_count: 0,
            version: Version::default(),
            origin_limit: 0,
            inlined: Vec::new(),
        }
    }

    /// Makes room for about this many more instructions.
    pub fn reserve(&mut self, insts: usize) {
        self.insts.reserve(insts);
        self.operands.reserve(2 * insts);
        self.links.reserve(2 * insts);
    }

    /// A copy with room to grow, so that the first edit does not move its tables again.
    pub fn to_edit(&self) -> Body {
        fn roomy<T: Clone>(items: &[T]) -> Vec<T> {
            let mut copy = Vec::with_capacity(items.len() + items.len() / 2);
            copy.extend_from_slice(items);
            copy
        }
        Body {
            params: self.params.clone(),
            insts: roomy(self.insts.values().as_slice()).into(),
            blocks: self.blocks.clone(),
            operands: roomy(&self.operands),
            links: roomy(&self.links),
            block_operands: self.block_operands.clone(),
            constants: self.constants.clone(),
            addresses: self.addresses.clone(),
            sites: self.sites.clone(),
            attachments: self.attachments.clone(),
            inlined: self.inlined.clone(),
            ..*self
        }
    }

    #[inline]
    pub fn version(&self) -> Version {
        self.version
    }

    /// How many instructions of a family the body holds. Constant time.
    #[inline]
    pub fn count(&self, family: Family) -> usize {
        self.family_counts[family as usize] as usize
    }

    #[inline]
    pub fn has(&self, family: Family) -> bool {
        self.count(family) != 0
    }

    pub fn inst_count(&self) -> usize {
        self.family_counts.iter().sum::<u32>() as usize
    }

    #[inline]
    pub fn block_count(&self) -> usize {
        self.block_count as usize
    }

    /// One more than the highest instruction number: the size of a side table.
    #[inline]
    pub fn inst_limit(&self) -> usize {
        self.insts.len()
    }

    #[inline]
    pub fn block_limit(&self) -> usize {
        self.blocks.len()
    }

    pub fn params(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        (0..self.params.len()).map(Value::param)
    }

    #[inline]
    pub fn entry(&self) -> Block {
        self.first_block.expect("a body has an entry block")
    }

    /// In layout order.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone {
        successors(self.first_block.expand(), |&block| self.next_block(block))
    }

    #[inline]
    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.blocks[block].next.expand()
    }

    #[inline]
    pub fn prev_block(&self, block: Block) -> Option<Block> {
        self.blocks[block].prev.expand()
    }

    #[inline]
    pub fn is_block_removed(&self, block: Block) -> bool {
        self.blocks[block].removed
    }

    /// Each distinct predecessor once.
    #[inline]
    pub fn preds(&self, block: Block) -> &[Block] {
        &self.blocks[block].preds
    }

    /// The terminator's targets, with repeats; none while the block has no terminator.
    #[inline]
    pub fn succs(&self, block: Block) -> &[Block] {
        let Range { start, end } = self.blocks[block].succs;
        &self.block_operands[start as usize..end as usize]
    }

    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        successors(self.first_inst(block), |&inst| self.next(inst))
    }

    #[inline]
    pub fn insts_reversed(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        successors(self.last_inst(block), |&inst| self.prev(inst))
    }

    /// Every instruction, in layout order.
    #[inline]
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> + Clone {
        let (mut block, mut next) = (self.first_block.expand(), None);
        std::iter::from_fn(move || {
            while next.is_none() {
                (next, block) = (self.first_inst(block?), self.next_block(block?));
            }
            next.inspect(|&inst| next = self.next(inst))
        })
    }

    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        self.insts(block).take_while(|&inst| self.op(inst) == Op::Phi)
    }

    /// The first instruction after the phis.
    pub fn first_non_phi(&self, block: Block) -> Inst {
        self.insts(block).find(|&inst| self.op(inst) != Op::Phi).expect("a block has a terminator")
    }

    #[inline]
    pub fn first_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block].first.expand()
    }

    #[inline]
    pub fn last_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block].last.expand()
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.last_inst(block).expect("a block has a terminator")
    }

    #[inline]
    pub fn next(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].next.expand()
    }

    #[inline]
    pub fn prev(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].prev.expand()
    }

    #[inline]
    pub fn block_of(&self, inst: Inst) -> Block {
        self.insts[inst].block.expect("the instruction was removed")
    }

    #[inline]
    pub fn is_removed(&self, inst: Inst) -> bool {
        self.insts[inst].block.is_none()
    }

    #[inline]
    pub fn head(&self, inst: Inst) -> Head {
        self.insts[inst].head
    }

    #[inline]
    pub fn op(&self, inst: Inst) -> Op {
        self.insts[inst].head.op
    }

    #[inline]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.insts[inst].head.flags
    }

    #[inline]
    pub fn origin(&self, inst: Inst) -> Origin {
        self.insts[inst].head.origin
    }

    /// What a pass noted when it last found nothing to do with an instruction, or zero. An edit to the
    /// instruction clears it, and so does the loss of its last use but one. Marks outlive sealing and
    /// inlining, and are part of a revision's hash.
    #[inline]
    pub fn mark(&self, inst: Inst) -> u32 {
        self.insts[inst].mark
    }

    /// This is no edit.
    #[inline]
    pub fn set_mark(&mut self, inst: Inst, mark: u32) {
        self.insts[inst].mark = mark;
    }

    /// The block of the last sealed revision that this one is, or was copied from.
    pub fn block_origin(&self, block: Block) -> Option<Block> {
        self.blocks[block].origin.expand()
    }

    #[inline]
    pub fn ty(&self, value: impl Into<Value>) -> Type {
        match value.into().kind() {
            ValueKind::Inst(inst) => self.insts[inst].head.ty,
            ValueKind::Param(index) => self.params[index].ty,
            ValueKind::Const(index) => self.constants[index].ty,
        }
    }

    /// The instruction that defines `value`, with its operation and operands: for matching patterns.
    #[inline]
    pub fn def(&self, value: Value) -> Option<(Inst, Op, &[Value])> {
        value.as_inst().map(|inst| (inst, self.op(inst), self.operands(inst)))
    }

    #[inline]
    pub fn intrinsic(&self, inst: Inst) -> Option<Intrinsic> {
        match self.op(inst) {
            Op::Intrinsic(intrinsic) => Some(intrinsic),
            _ => None,
        }
    }

    /// The address that a load, a store or an atomic operation touches.
    #[inline]
    pub fn pointer(&self, inst: Inst) -> Option<Value> {
        self.op(inst).pointer_index().map(|index| self.operand(inst, index))
    }

    /// The arguments of a call or an intrinsic.
    #[inline]
    pub fn args(&self, inst: Inst) -> &[Value] {
        let operands = self.operands(inst);
        &operands[..operands.len() - usize::from(self.op(inst) == Op::Call)]
    }

    /// The arguments that are in no operand bundle.
    pub fn plain_args(&self, inst: Inst) -> &[Value] {
        let bundled: u32 = self.call_site(inst).bundles.iter().map(|(_, count)| count).sum();
        let args = self.args(inst);
        &args[..args.len().saturating_sub(bundled as usize)]
    }

    /// The tag and the operands of each operand bundle.
    pub fn bundles(&self, inst: Inst) -> impl Iterator<Item = (&Name, &[Value])> {
        let mut rest = &self.args(inst)[self.plain_args(inst).len()..];
        self.call_site(inst)
            .bundles
            .iter()
            .map(move |(tag, count)| (tag, rest.split_off(..*count as usize).unwrap_or_default()))
    }

    /// What a call calls; `None` for any other instruction.
    #[inline]
    pub fn callee(&self, inst: Inst) -> Option<Value> {
        if self.op(inst) == Op::Call { self.operands(inst).last().copied() } else { None }
    }

    #[inline(always)]
    pub fn direct_callee(&self, inst: Inst) -> Option<&Name> {
        self.as_constant(self.callee(inst)?)?.as_global()
    }

    #[inline]
    pub fn call_site(&self, inst: Inst) -> &Hashed<CallSite> {
        &self.sites[self.insts[inst].head.site as usize]
    }

    #[inline]
    pub fn attachments(&self, inst: Inst) -> &Attachments {
        &self.attachments[self.insts[inst].head.attachments as usize]
    }

    /// The value for a constant. Equal constants give equal values. This is no edit.
    pub fn constant(&mut self, constant: Constant) -> Value {
        let is_address = constant.may_mention_globals();
        let (index, is_new) = self.constants.insert_full(constant);
        if is_new && is_address {
            self.addresses.push(index as u32);
        }
        Value::constant(index)
    }

    /// Calls `visit` on each mention of a global. Unless the body is sealed, some may be in unused constants.
    pub fn for_each_global(&self, visit: &mut dyn FnMut(&Name)) {
        self.addresses.iter().for_each(|&index| self.constants[index as usize].for_each_global(visit));
    }

    /// An integer constant, or a splat of one.
    pub fn int(&mut self, ty: Type, value: i128) -> Value {
        self.constant(Constant::int(ty, value))
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Constant::bool(value))
    }

    pub fn poison(&mut self, ty: Type) -> Value {
        self.constant(Constant::poison(ty))
    }

    /// The table of constants. Until the body is sealed it may hold some that nothing uses.
    pub fn constants(&self) -> impl ExactSizeIterator<Item = (Value, &Constant)> {
        self.constants.iter().enumerate().map(|(index, constant)| (Value::constant(index), constant))
    }

    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<&Constant> {
        match value.kind() {
            ValueKind::Const(index) => Some(&self.constants[index]),
            _ => None,
        }
    }

    /// A scalar integer constant of at most 128 bits, zero-extended.
    #[inline]
    pub fn as_int(&self, value: Value) -> Option<u128> {
        self.as_constant(value)?.as_int()
    }

    /// A scalar integer constant of at most 128 bits, sign-extended.
    #[inline]
    pub fn as_signed(&self, value: Value) -> Option<i128> {
        let constant = self.as_constant(value)?;
        Some(crate::sign_extend(constant.as_int()?, constant.ty.bits()))
    }

    #[inline]
    pub fn is_undef_or_poison(&self, value: Value) -> bool {
        self.as_constant(value).is_some_and(Constant::is_undef_or_poison)
    }

    /// A number for a new `distinct` metadata node.
    pub fn fresh_distinct(&mut self) -> u32 {
        self.next_distinct += 1;
        self.next_distinct - 1
    }

    /// The number that the next new instruction gets. Those made since are numbered upwards from it.
    pub fn next_new_inst(&self) -> Inst {
        Inst::new(self.insts.len())
    }
}
