//! Copying blocks, within a body or from another one.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Block, Body, Head, Inlined, Inst, InstData, Link, NO_SLOT, Origin, Position, Value, ValueKind};
use crate::{ConstKind, Constant, Name};

/// What [`Body::copy_blocks`] made of each block and instruction.
#[derive(Debug, Default)]
pub struct Copies {
    pub blocks: FxHashMap<Block, Block>,
    pub insts: FxHashMap<Inst, Inst>,
}

impl Copies {
    /// The copy of a value, or the value itself if it was not copied.
    pub fn value(&self, value: Value) -> Value {
        value.as_inst().and_then(|inst| self.insts.get(&inst)).map_or(value, |&copy| copy.into())
    }

    pub fn block(&self, block: Block) -> Block {
        self.blocks.get(&block).copied().unwrap_or(block)
    }
}

impl Body {
    /// Copies blocks, laying them out after `after`. References among them go to the copies, and all
    /// others stay. Phis outside get no new entries, and metadata keeps its `distinct` nodes.
    pub fn copy_blocks(&mut self, blocks: &[Block], mut after: Block) -> Copies {
        let mut copies = Copies::default();
        let mut pairs = Vec::new();
        for &block in blocks {
            after = self.add_block_after(after);
            self.set_block_origin(after, self.block_origin(block));
            copies.blocks.insert(block, after);
            pairs.extend(self.insts(block).map(|inst| (inst, after)));
        }
        copies.insts.extend(pairs.iter().map(|&(inst, _)| (inst, self.create(self.head(inst)))));
        for (inst, block) in pairs {
            let operands: SmallVec<[Value; 8]> =
                self.operands(inst).iter().map(|&v| copies.value(v)).collect();
            let targets: SmallVec<[Block; 4]> =
                self.block_operands(inst).iter().map(|&b| copies.block(b)).collect();
            self.fill(copies.insts[&inst], &operands, &targets);
            self.attach(copies.insts[&inst], Position::End(block));
        }
        copies
    }

    /// Copies the sealed body of the function `name`, laid out after `after`, with `args` for its
    /// parameters and fresh `distinct` nodes. Returns the new blocks, entry first, their `ret`s intact.
    /// The new instructions are numbered in layout order from [`Body::next_new_inst`].
    pub fn copy_callee(
        &mut self,
        callee: &Body,
        name: &Name,
        call: Origin,
        args: &[Value],
        after: Block,
    ) -> Vec<Block> {
        let first = self.origin_limit;
        self.origin_limit += callee.origin_limit;
        self.inlined.push(Inlined { callee: name.clone(), call, first });
        let (first_inst, first_block) = (self.inst_limit(), self.block_limit());
        self.import(callee, args, Some(after));
        for inst in (first_inst..self.inst_limit()).map(Inst::new) {
            self.set_origin(inst, self.origin(inst).shifted(first));
        }
        (first_block..self.block_limit()).map(Block::new).collect()
    }

    /// Copies all of `from`. Whatever is new here gets its number in order of first use.
    pub(super) fn import(&mut self, from: &Body, args: &[Value], mut after: Option<Block>) {
        let mut tables = Importer {
            from,
            constants: vec![None; from.constants.len()],
            sites: vec![None; from.sites.len()],
            attachments: vec![None; from.attachments.len()],
            distinct: FxHashMap::default(),
        };
        let (mut count, mut operand_count) = (self.inst_limit(), 0);
        let is_whole = after.is_none();
        let mut blocks = vec![Block::new(0); from.block_limit()];
        let mut insts = vec![PackedOption::default(); from.inst_limit()];
        self.blocks.reserve(from.block_count());
        for block in from.blocks() {
            blocks[block.index()] = match after {
                Some(after) => self.add_block_after(after),
                None => self.add_block(),
            };
            after = Some(blocks[block.index()]);
            for inst in from.insts(block) {
                insts[inst.index()] = Inst::new(count).into();
                count += 1;
                operand_count += from.insts[inst].operand_count as usize;
            }
        }
        let copy = |inst: Inst| {
            insts[inst.index()].expand().unwrap_or_else(|| panic!("{inst} is used but was removed"))
        };
        let first_slot = self.operands.len();
        self.insts.reserve(from.inst_count());
        self.operands.reserve(operand_count);
        self.links.reserve(operand_count);
        self.constants.reserve(from.constants.len());
        if is_whole {
            self.block_operands.reserve(from.block_operands.len());
            self.sites.reserve(from.sites.len() - 1);
            self.attachments.reserve(from.attachments.len() - 1);
        }
        for old in from.blocks() {
            let block = blocks[old.index()];
            for inst in from.insts(old) {
                let (data, new) = (&from.insts[inst], self.next_new_inst());
                let mut data = InstData {
                    head: tables.head(self, inst),
                    operands_start: self.operands.len() as u32,
                    capacity: data.operand_count,
                    blocks_start: self.block_operands.len() as u32,
                    first_use: NO_SLOT,
                    block: block.into(),
                    prev: data.prev.map(|_| Inst::new(new.index() - 1)).into(),
                    next: data.next.map(|_| Inst::new(new.index() + 1)).into(),
                    ..*data
                };
                for &operand in from.operands(inst) {
                    let value = match operand.kind() {
                        ValueKind::Inst(inst) => copy(inst).into(),
                        ValueKind::Const(index) => tables.constant(self, index),
                        ValueKind::Param(index) => {
                            data.mark = if is_whole { data.mark } else { 0 };
                            args[index]
                        }
                    };
                    self.operands.push(value);
                    self.links.push(Link::unlinked(new));
                }
                from.block_operands(inst).iter().for_each(|it| self.block_operands.push(blocks[it.index()]));
                self.insts.push(data);
            }
            let ends = [from.first_inst(old), from.last_inst(old)].map(|end| end.map(copy));
            [self.blocks[block].first, self.blocks[block].last] = ends.map(Into::into);
            if let Some(last) = ends[1].filter(|&last| self.op(last).is_terminator()) {
                self.add_edges(last, block);
            }
        }
        (first_slot..self.operands.len()).for_each(|slot| self.link(slot, self.operands[slot]));
        self.family_counts.iter_mut().zip(from.family_counts).for_each(|(count, more)| *count += more);
    }
}

/// Carries entries of one body's tables over to another's, each once.
struct Importer<'a> {
    from: &'a Body,
    constants: Vec<Option<Value>>,
    sites: Vec<Option<u32>>,
    attachments: Vec<Option<u32>>,
    distinct: FxHashMap<u32, u32>,
}

impl Importer<'_> {
    #[inline]
    fn head(&mut self, to: &mut Body, inst: Inst) -> Head {
        let head = self.from.head(inst);
        if head.site == 0 && head.attachments == 0 {
            return head;
        }
        let site = *self.sites[head.site as usize]
            .get_or_insert_with(|| to.sites.insert_full(self.from.call_site(inst).clone()).0 as u32);
        let attachments = *self.attachments[head.attachments as usize].get_or_insert_with(|| {
            let number = &mut |old| *self.distinct.entry(old).or_insert_with(|| to.fresh_distinct());
            let renumbered = self.from.attachments(inst).renumbered(number);
            to.attachments.insert_full(renumbered).0 as u32
        });
        Head { site, attachments, ..head }
    }

    #[inline]
    fn constant(&mut self, to: &mut Body, index: usize) -> Value {
        *self.constants[index].get_or_insert_with(|| {
            let constant = match &self.from.constants[index] {
                Constant { ty, kind: ConstKind::Metadata(metadata) } => {
                    let number = &mut |old| *self.distinct.entry(old).or_insert_with(|| to.fresh_distinct());
                    Constant { ty: *ty, kind: ConstKind::Metadata(metadata.renumbered(number)) }
                }
                other => other.clone(),
            };
            to.constant(constant)
        })
    }
}
