//! Alias analysis: whether two accesses can touch the same bytes.
//!
//! An address is a *stem*, which is its base with all its variable terms, plus a constant. Each
//! pointer is taken apart once, so a question costs a few comparisons. In turn they ask about
//! offsets from one stem, address spaces, the objects pointed into, and metadata.

mod effects;
mod linear;
mod metadata;
mod objects;
mod scopes;
mod stems;
mod transfer;
mod unclobbered;

use rustc_hash::FxHashMap;
use swell_ir::{Block, Body, Header, Inst, Op, Symbols, Value, space};

pub use self::effects::synchronizes;
pub use self::linear::{Extension, Linear, Term, operand_extension};
pub use self::metadata::have_same_type;
pub use self::objects::{Object, alloca_size, is_within_alloca};
pub use self::scopes::{SCOPE_LISTS, declared_scopes, mentioned_scopes, scope_number};
use self::stems::Stems;
pub use self::stems::{Base, Stem, StemId, absolute_address};
pub use self::transfer::Transfer;
pub use self::unclobbered::unclobbered_loads;

/// The size of an access that may reach anywhere in its object.
pub const ANY_SIZE: u64 = u64::MAX;

/// The bytes that an access touches.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub stem: StemId,
    pub offset: i64,
    pub size: u64,
    /// The access whose metadata applies.
    pub inst: Option<Inst>,
    /// Whether its alias scopes apply too.
    pub scoped: bool,
}

impl Location {
    /// Where `inner` starts in this location, if it is sure to lie wholly within.
    pub fn contains(&self, inner: &Location) -> Option<u64> {
        let start = u64::try_from(inner.offset.checked_sub(self.offset)?).ok()?;
        (self.stem == inner.stem && self.size != ANY_SIZE && start.checked_add(inner.size)? <= self.size)
            .then_some(start)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alias {
    No,
    May,
    /// They overlap, but start apart.
    Partial,
    /// They start at the same address.
    Must,
}

/// Answers hold for two accesses between which no value of their stems is computed anew. So a
/// question that reaches across a loop's back edge needs one stem that the loop does not change.
/// Nor may an alias scope be declared anew, so a question about more than a stretch of one block needs
/// [`Location::across`].
///
/// It may be kept while a pass edits, as long as each pointer keeps its value and none newly escapes.
pub struct AliasAnalysis<'a> {
    header: &'a Header,
    symbols: &'a dyn Symbols,
    stems: Stems,
    bounds: FxHashMap<StemId, Option<(i64, i64)>>,
    escapes: FxHashMap<Value, bool>,
    by_metadata: metadata::Cache,
}

impl<'a> AliasAnalysis<'a> {
    pub fn new(header: &'a Header, symbols: &'a dyn Symbols) -> Self {
        let (stems, bounds, escapes, by_metadata) = Default::default();
        AliasAnalysis { header, symbols, stems, bounds, escapes, by_metadata }
    }

    #[inline]
    pub fn locate(&mut self, body: &Body, pointer: Value, size: u64) -> Location {
        let (stem, offset) = self.stems.of(body, self.header, self.symbols, pointer);
        Location { stem, offset, size, inst: None, scoped: true }
    }

    /// What a load, a store or an atomic operation touches.
    #[inline]
    pub fn location(&mut self, body: &Body, inst: Inst) -> Option<Location> {
        let pointer = body.pointer(inst)?;
        let ty = match body.op(inst) {
            Op::Load(_) => body.ty(inst),
            Op::Store(_) => body.ty(body.operand(inst, 0)),
            _ => body.ty(body.operand(inst, 1)),
        };
        Some(Location { inst: Some(inst), ..self.locate(body, pointer, ty.store_size()) })
    }

    /// A location in `block` as it is at the end of `pred`, if its address comes from the phis between them
    /// and from values above.
    pub fn translate(
        &mut self,
        body: &Body,
        location: &Location,
        pred: Block,
        block: Block,
    ) -> Option<Location> {
        let (stem, offset) =
            self.stems.translate(body, (self.header, self.symbols), location.stem, pred, block)?;
        // The offsets of an object are small, so that their sum does not wrap.
        let offset = i32::try_from(offset.checked_add(location.offset)?).ok()?.into();
        Some(Location { stem, offset, scoped: false, ..*location })
    }
    /// What a plain store, copy or fill is sure to overwrite.
    pub fn overwritten(&mut self, body: &Body, inst: Inst) -> Option<Location> {
        if let Op::Store(access) = body.op(inst) {
            return self.location(body, inst).filter(|_| access.is_plain());
        }
        let transfer = Transfer::of(body, inst).filter(|_| !body.is_volatile_intrinsic(inst))?;
        Some(self.locate(body, transfer.destination, transfer.size?))
    }

    #[inline]
    pub fn stem(&self, id: StemId) -> &Stem {
        self.stems.get(id)
    }

    #[inline]
    pub fn may_alias(&mut self, body: &Body, a: &Location, b: &Location) -> bool {
        self.alias(body, a, b) != Alias::No
    }

    #[inline]
    pub fn alias(&mut self, body: &Body, a: &Location, b: &Location) -> Alias {
        let distance = b.offset.wrapping_sub(a.offset);
        if a.stem == b.stem && a.size != ANY_SIZE && b.size != ANY_SIZE {
            return match distance {
                0 => Alias::Must,
                _ if distance.unsigned_abs() < if distance > 0 { a.size } else { b.size } => Alias::Partial,
                _ => Alias::No,
            };
        }
        let (x, y) = (self.stems.get(a.stem), self.stems.get(b.stem));
        let (first, second) = (x.object, y.object);
        let apart = !spaces_overlap(x.space, y.space)
            || x.never_meets(y, distance, a.size, b.size)
            || x.base == y.base && self.lie_apart(body, a, b)
            || self.are_distinct(body, first, second)
            || a.inst
                .zip(b.inst)
                .is_some_and(|(x, y)| self.by_metadata.separates(body, x, y, a.scoped && b.scoped));
        if apart { Alias::No } else { Alias::May }
    }

    /// Whether the bounds of their terms keep two accesses from one base apart.
    fn lie_apart(&mut self, body: &Body, a: &Location, b: &Location) -> bool {
        let mut bytes = |location: &Location| {
            let bounds = self.bounds.entry(location.stem);
            let (low, high) =
                (*bounds.or_insert_with(|| self.stems.get(location.stem).bounds(body, self.header)))?;
            let start = i64::from(i32::try_from(location.offset).ok()?);
            Some((start + low, start + high + i64::from(u16::try_from(location.size).ok()?)))
        };
        let near = |(start, end): (i64, i64)| (start > -(1 << 30) && end < 1 << 30).then_some((start, end));
        bytes(a)
            .and_then(near)
            .is_some_and(|a| bytes(b).and_then(near).is_some_and(|b| a.1 <= b.0 || b.1 <= a.0))
    }

    /// Whether nothing can change these bytes while the function runs.
    #[inline]
    pub fn is_constant(&self, body: &Body, location: &Location) -> bool {
        self.stem(location.stem).constant
            || location.inst.is_some_and(|inst| body.attachments(inst).get("invariant.load").is_some())
    }
}

/// Whether pointers of two address spaces can reach the same memory.
fn spaces_overlap(a: u32, b: u32) -> bool {
    let is_apart = |space| matches!(space, space::LDS | space::PRIVATE | space::REGION);
    let is_flat = |space| space == space::FLAT || space > space::BUFFER_STRIDED;
    a == b || is_flat(a) || is_flat(b) || !(is_apart(a) || is_apart(b))
}
