//! Copying blocks, within a body or from another one.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Block, Body, Head, Inlined, Inst, Origin, Position, Value, ValueKind};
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
        self.insts.reserve(from.inst_count());
        let mut blocks = vec![Block::new(0); from.block_limit()];
        let mut insts = vec![None; from.inst_limit()];
        for block in from.blocks() {
            blocks[block.index()] = match after {
                Some(after) => self.add_block_after(after),
                None => self.add_block(),
            };
            after = Some(blocks[block.index()]);
            for inst in from.insts(block) {
                let head = tables.head(self, inst);
                insts[inst.index()] = Some(self.create(head));
            }
        }
        let copy =
            |inst: Inst| insts[inst.index()].unwrap_or_else(|| panic!("{inst} is used but was removed"));
        let (mut operands, mut targets) = (Vec::new(), Vec::new());
        for inst in from.all_insts() {
            operands.clear();
            operands.extend(from.operands(inst).iter().map(|value| match value.kind() {
                ValueKind::Inst(inst) => copy(inst).into(),
                ValueKind::Param(index) => args[index],
                ValueKind::Const(index) => tables.constant(self, index),
            }));
            targets.clear();
            targets.extend(from.block_operands(inst).iter().map(|block| blocks[block.index()]));
            self.fill(copy(inst), &operands, &targets);
            self.attach(copy(inst), Position::End(blocks[from.block_of(inst).index()]));
        }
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
    fn head(&mut self, to: &mut Body, inst: Inst) -> Head {
        let head = self.from.head(inst);
        let site = *self.sites[head.site as usize]
            .get_or_insert_with(|| to.sites.insert_full(self.from.call_site(inst).clone()).0 as u32);
        let attachments = *self.attachments[head.attachments as usize].get_or_insert_with(|| {
            let number = &mut |old| *self.distinct.entry(old).or_insert_with(|| to.fresh_distinct());
            let renumbered = self.from.attachments(inst).renumbered(number);
            to.attachments.insert_full(renumbered).0 as u32
        });
        Head { site, attachments, ..head }
    }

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
