//! A sealed body, and the compact form in which it is serialized.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};

use cranelift_entity::EntityRef;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Block, Body, Head, Inst, Origin, Position, Value};
use crate::{Attachments, CallSite, Constant, Family, Flags, Hashed, Name, Op, Type};

/// An immutable, canonically numbered body. To edit it, clone the body inside.
///
/// It counts the looks at it, beyond those at its *outline*: the globals that it mentions, and whether it
/// calls. Whoever lends a revision out can so tell whether the borrower depends on more than that.
#[derive(Clone)]
pub struct Revision(Hashed<(Body, AtomicU32)>);

impl Revision {
    pub(super) fn new(hash: u128, body: Body) -> Revision {
        Revision(Hashed::with_hash(hash, (body, AtomicU32::new(0))))
    }

    pub fn content_hash(&self) -> u128 {
        self.note_look();
        self.0.content_hash()
    }

    pub fn for_each_global(&self, visit: &mut dyn FnMut(&Name)) {
        self.peek().for_each_global(visit);
    }

    pub fn has_calls(&self) -> bool {
        self.peek().has(Family::Call)
    }

    pub fn has_outline_of(&self, other: &Revision) -> bool {
        let mentions = |revision: &Revision| {
            let mut names = Vec::new();
            revision.for_each_global(&mut |name| names.push(name.clone()));
            names
        };
        self.has_calls() == other.has_calls() && mentions(self) == mentions(other)
    }

    pub fn looks(&self) -> u32 {
        self.0.1.load(Ordering::Relaxed)
    }

    /// The body, for the one who counts the looks.
    pub fn peek(&self) -> &Body {
        &self.0.0
    }

    /// Equality, for the one who counts the looks.
    pub fn is_same(&self, other: &Revision) -> bool {
        self.0 == other.0
    }

    #[inline]
    pub fn note_look(&self) {
        self.0.1.fetch_add(1, Ordering::Relaxed);
    }
}

impl Deref for Revision {
    type Target = Body;

    #[inline]
    fn deref(&self) -> &Body {
        self.note_look();
        self.peek()
    }
}

impl PartialEq for Revision {
    fn eq(&self, other: &Revision) -> bool {
        self.content_hash() == other.content_hash()
    }
}

impl Eq for Revision {}

impl Hash for Revision {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(self.content_hash());
    }
}

impl fmt::Debug for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Body::fmt(self, f)
    }
}

/// What the hash of a revision covers. Sealing makes the rest anew.
#[derive(Serialize, Deserialize)]
struct Parts {
    params: Vec<Type>,
    insts: Vec<InstParts>,
    /// With the bits of their kind lowest, which keeps the numbers small.
    operands: Vec<u32>,
    block_operands: Vec<u32>,
    constants: Vec<Constant>,
    sites: Vec<Hashed<CallSite>>,
    attachments: Vec<Attachments>,
}

#[derive(Serialize, Deserialize)]
struct InstParts {
    op: Op,
    ty: Type,
    flags: Flags,
    site: u32,
    attachments: u32,
    mark: u32,
    operand_count: usize,
    block_count: usize,
}

impl Serialize for Revision {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let body: &Body = self;
        let mut parts = Parts {
            params: body.params.iter().map(|param| param.ty).collect(),
            insts: Vec::with_capacity(body.inst_limit()),
            operands: Vec::with_capacity(body.operands.len()),
            block_operands: Vec::new(),
            constants: body.constants.iter().cloned().collect(),
            sites: body.sites.iter().cloned().collect(),
            attachments: body.attachments.iter().cloned().collect(),
        };
        for inst in body.all_insts() {
            let Head { op, ty, flags, site, attachments, origin: _ } = body.head(inst);
            let (operands, blocks, mark) = (body.operands(inst), body.block_operands(inst), body.mark(inst));
            let (operand_count, block_count) = (operands.len(), blocks.len());
            parts.insts.push(InstParts {
                op,
                ty,
                flags,
                site,
                attachments,
                mark,
                operand_count,
                block_count,
            });
            parts.operands.extend(operands.iter().map(|value| value.0.rotate_left(2)));
            parts.block_operands.extend(blocks.iter().map(|block| block.as_u32()));
        }
        parts.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Revision {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Revision, D::Error> {
        let parts = Parts::deserialize(deserializer)?;
        let mut body = Body::new(&parts.params);
        body.reserve(parts.insts.len());
        body.constants.extend(parts.constants);
        body.sites.extend(parts.sites);
        body.attachments.extend(parts.attachments);
        for &InstParts { op, ty, flags, site, attachments, .. } in &parts.insts {
            body.create(Head { op, ty, flags, site, attachments, origin: Origin::NONE });
            if op.is_terminator() {
                body.add_block();
            }
        }
        let operands: Vec<Value> = parts.operands.iter().map(|bits| Value(bits.rotate_right(2))).collect();
        let targets: Vec<Block> = parts.block_operands.into_iter().map(Block::from_u32).collect();
        let (mut operands, mut targets, mut block) = (&operands[..], &targets[..], 0);
        for (index, inst) in parts.insts.iter().enumerate() {
            let own = operands.split_off(..inst.operand_count).zip(targets.split_off(..inst.block_count));
            let (operands, targets) = own.ok_or_else(|| serde::de::Error::custom("operands are missing"))?;
            body.fill(Inst::new(index), operands, targets);
            body.attach(Inst::new(index), Position::End(Block::new(block)));
            block += usize::from(inst.op.is_terminator());
        }
        for (index, inst) in parts.insts.iter().enumerate() {
            body.set_mark(Inst::new(index), inst.mark);
        }
        Ok(body.seal().0)
    }
}
