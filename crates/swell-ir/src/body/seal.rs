//! Sealing: from a body under edit to an immutable revision with a content hash.
//!
//! Equal hashes must mean equal futures. So the sealed body is rebuilt from the layout alone: the
//! numbers of all entities and the order of uses and predecessors follow from what is hashed.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Block, Body, Origin, Revision, Version};
use crate::{ContentHasher, Name, Type};

/// Where the parts of a revision came from. It is kept apart so that it cannot change the hash.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origins {
    /// By instruction number.
    pub insts: Vec<Origin>,
    /// By block number.
    pub blocks: Vec<Option<Block>>,
    /// In order of `first`.
    pub inlined: Vec<Inlined>,
}

/// One inlined call: the origins from `first` on are the instructions of the callee's revision.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inlined {
    pub callee: Name,
    pub call: Origin,
    pub first: u32,
}

impl Body {
    /// In the revision, every instruction and block is its own origin.
    pub fn seal(&self) -> (Revision, Origins) {
        let (sealed, origins) = self.renumbered();
        (Revision::new(sealed.sealed_hash(), sealed), origins)
    }

    /// As [`Body::seal`] for a revision that nothing will be remembered of. It equals only its clones.
    pub fn seal_without_hash(&self) -> (Revision, Origins) {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (sealed, origins) = self.renumbered();
        (Revision::new(COUNT.fetch_add(1, Ordering::Relaxed).into(), sealed), origins)
    }

    fn renumbered(&self) -> (Body, Origins) {
        let types: Vec<Type> = self.params.iter().map(|param| param.ty).collect();
        let mut sealed = Body::new(&types);

        sealed.import(self, &self.params().collect::<Vec<_>>(), None);
        let insts = sealed.insts.values_mut().zip(0..self.inst_count() as u32);
        let origins = Origins {
            insts: insts
                .map(|(data, number)| std::mem::replace(&mut data.head.origin, Origin(number)))
                .collect(),
            blocks: self.blocks().map(|block| self.block_origin(block)).collect(),
            inlined: self.inlined.clone(),
        };

        sealed.blocks.iter_mut().for_each(|(block, data)| data.origin = block.into());
        sealed.origin_limit = sealed.inst_limit() as u32;
        sealed.version = Version::default();
        (sealed, origins)
    }

    /// Terminators mark the ends of blocks, and each operation implies its number of blocks.
    fn sealed_hash(&self) -> u128 {
        let mut hasher = ContentHasher::default();
        hasher.write_usize(self.params.len());
        self.params.iter().for_each(|param| param.ty.hash(&mut hasher));
        hasher.write_usize(self.inst_limit());
        for data in self.insts.values() {
            let head = &data.head;
            (head.op, head.ty).hash(&mut hasher);
            let counts = u128::from(data.operand_count) << 64 | u128::from(head.flags.bits()) << 96;
            hasher.write_u128(u128::from(head.site) | u128::from(head.attachments) << 32 | counts);
            hasher.write_u32(data.mark);
        }
        self.operands.hash(&mut hasher);
        self.block_operands.hash(&mut hasher);
        self.constants.as_slice().hash(&mut hasher);
        self.sites.as_slice().hash(&mut hasher);
        self.attachments.as_slice().hash(&mut hasher);
        hasher.finish_wide()
    }
}
