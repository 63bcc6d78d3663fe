//! Builds a body and its source map from instructions in the order of the input.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use swell_ir::{
    Attachments, Block, Body, CallSite, Constant, Flags, Hashed, Head, Inst, Location, Op, Origin, Position,
    Revision, SourceMap, Type, Value,
};

use crate::upgrade::{TokenUse, Tokens};

/// A long body may be mostly comments, or damaged.
const MOST_RESERVED_INSTS: usize = 1 << 18;

pub(crate) struct Assembler {
    body: Body,
    /// By the number of the input's instruction and block, which each part has as its origin.
    pub(crate) source: SourceMap,
    /// The last block that was started.
    block: Option<Block>,
    started_blocks: u32,
    /// The last instruction that the current one of the input has become.
    last: Option<Inst>,
    tokens: Tokens,
}

impl Assembler {
    pub(crate) fn new(params: &[Type], expected_insts: usize) -> Assembler {
        let (mut body, expected_insts) = (Body::new(params), expected_insts.min(MOST_RESERVED_INSTS));
        body.reserve(expected_insts);
        Assembler {
            body,
            source: SourceMap { offsets: Vec::with_capacity(expected_insts), ..SourceMap::default() },
            block: None,
            started_blocks: 0,
            last: None,
            tokens: Tokens::default(),
        }
    }

    pub(crate) fn ty(&self, value: Value) -> Type {
        self.body.ty(value)
    }

    pub(crate) fn constant(&mut self, constant: Constant) -> Value {
        self.body.constant(constant)
    }

    pub(crate) fn as_constant(&self, value: Value) -> Option<&Constant> {
        self.body.as_constant(value)
    }

    pub(crate) fn def(&self, value: Value) -> Option<(Op, &[Value])> {
        self.body.def(value).map(|(_, op, operands)| (op, operands))
    }

    /// A block that can be mentioned before it starts.
    pub(crate) fn new_block(&mut self) -> Block {
        self.body.add_block()
    }

    pub(crate) fn start_block(&mut self, block: Block, name: Option<&str>) {
        if let Some(previous) = self.block.replace(block) {
            self.body.move_block_after(block, previous);
        }
        self.body.set_block_origin(block, Some(Block::from_u32(self.started_blocks)));
        if let Some(name) = name {
            self.source.blocks.set(self.started_blocks as usize, name);
        }
        self.started_blocks += 1;
    }

    /// Whether a block has started and has no terminator yet.
    pub(crate) fn is_in_block(&self) -> bool {
        self.block.is_some_and(|block| {
            self.body.last_inst(block).is_none_or(|last| !self.body.op(last).is_terminator())
        })
    }

    /// Stands for a value that is used before its definition.
    pub(crate) fn placeholder(&mut self, ty: Type) -> Value {
        self.body.insert(Position::Start(self.body.entry()), Head::new(Op::Freeze, ty), &[], &[]).into()
    }

    pub(crate) fn resolve(&mut self, placeholder: Value, value: Value) {
        if self.ty(placeholder) == Type::TOKEN {
            self.tokens.uses.iter_mut().filter(|it| it.token == placeholder).for_each(|it| it.token = value);
        }
        self.body.replace(placeholder.as_inst().expect("a placeholder is an instruction"), value);
    }

    pub(crate) fn new_token(&mut self) -> Value {
        let token = self.placeholder(Type::TOKEN);
        self.tokens.made.extend(self.block.map(|block| (token, block)));
        token
    }

    /// The current instruction has this convergence token.
    pub(crate) fn use_token(&mut self, token: Value) {
        let offset = self.source.offsets.last().copied().unwrap_or(0);
        self.tokens.uses.extend(self.block.map(|block| TokenUse { token, block, offset }));
    }

    /// Fails with the offset of an instruction that cannot do without its token. All blocks must be complete.
    pub(crate) fn drop_tokens(&mut self) -> Result<(), u32> {
        let tokens = std::mem::take(&mut self.tokens);
        for &(token, _) in &tokens.made {
            let none = self.constant(Constant::zero(Type::TOKEN));
            self.resolve(token, none);
        }
        tokens.stray_use(&self.body).map_or(Ok(()), Err)
    }

    /// Starts an instruction of the input, which may become any number of ours.
    pub(crate) fn start_inst(&mut self, offset: u32) {
        self.source.offsets.push(offset);
        self.last = None;
    }

    fn origin(&self) -> Origin {
        Origin(self.source.offsets.len() as u32 - 1)
    }

    pub(crate) fn push(
        &mut self,
        op: Op,
        ty: Type,
        flags: Flags,
        operands: &[Value],
        blocks: &[Block],
    ) -> Value {
        if let Some(helper) = self.last {
            self.body.set_origin(helper, self.origin().near());
        }
        let mut head = Head::new(op, ty).with_flags(flags);
        head.origin = self.origin();
        let inst =
            self.body.insert(Position::End(self.block.expect("a block has started")), head, operands, blocks);
        self.last = Some(inst);
        inst.into()
    }

    /// Keeps one entry for each predecessor. `None` if two entries for one disagree.
    pub(crate) fn push_phi(&mut self, ty: Type, flags: Flags, entries: &[(Value, Block)]) -> Option<Value> {
        let (mut values, mut blocks) = (Vec::new(), Vec::new());
        let mut seen = FxHashMap::default();
        for &(value, block) in entries {
            match seen.insert(block, value) {
                None => {
                    values.push(value);
                    blocks.push(block);
                }
                Some(other) if other != value => return None,
                Some(_) => {}
            }
        }
        Some(self.push(Op::Phi, ty, flags, &values, &blocks))
    }

    pub(crate) fn set_call_site(&mut self, site: Hashed<CallSite>) {
        if let Some(inst) = self.last {
            self.body.set_call_site(inst, site);
        }
    }

    /// What the current instruction of the input has become.
    pub(crate) fn last(&self) -> Option<Inst> {
        self.last
    }

    pub(crate) fn attach(&mut self, attachments: Attachments) {
        if let Some(inst) = self.last {
            self.attach_to(inst, attachments);
        }
    }

    /// Adds to the attachments that an upgrade has made, if any.
    pub(crate) fn attach_to(&mut self, inst: Inst, attachments: Attachments) {
        let all = match self.body.attachments(inst) {
            old if old.is_empty() => attachments,
            old => attachments.iter().fold(old.clone(), |all, (kind, value)| all.with(kind, value.clone())),
        };
        self.body.set_attachments(inst, all);
    }

    pub(crate) fn set_name(&mut self, name: &str) {
        self.source.insts.set(self.origin().0 as usize, name);
    }

    pub(crate) fn set_location(&mut self, location: Option<Arc<Location>>) {
        self.source.locations.resize(self.origin().0 as usize, None);
        self.source.locations.push(location);
    }

    /// All placeholders must have been resolved, and all blocks started.
    pub(crate) fn finish(self) -> (Revision, SourceMap) {
        let (revision, origins) = self.body.seal();
        let unmoved = (0..).zip(&origins.insts).all(|(index, &origin)| origin == Origin(index));
        let source = if unmoved && origins.insts.len() == self.source.offsets.len() {
            self.source
        } else {
            self.source.after(&origins, &|_| None)
        };
        (revision, source)
    }
}
