//! Finds the value of a load in earlier loads, stores and fills.
//!
//! Most loads touch bytes that nothing before them did, which one lookup shows. For the others a
//! walk goes back through the writes of memory SSA, block by block and within a budget. Loads whose
//! address comes from phis get a second look once all accesses are known, since their values may
//! come round a back edge.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_analysis::{AliasAnalysis, DomTree, Location, MemorySsa, MemoryState, StemId, Transfer};
use swell_ir::{Block, Body, Flags, Head, Inst, Op, Type, Value};
use swell_pass::Context;

use super::MAX_PREDS;
use crate::memory::bytes;
use crate::utils::merge::merge_into;
use crate::utils::simplify::simplify_op;
use crate::utils::ssa::SsaUpdater;
use crate::utils::translate::{is_translatable, translate};

/// The blocks and writes that one walk may pass.
const BUDGET: u32 = 160;
const MAX_CANDIDATES: usize = 8;
/// Accesses are filed under each granule of this many bytes that they touch.
const GRANULE_LOG2: u32 = 2;
const MAX_GRANULES: u64 = 16;
/// The granule of accesses too long for that.
const LONG: i64 = i64::MIN;

pub(super) struct Loads<'a, 'c> {
    cx: &'a Context<'c>,
    dominators: &'a DomTree,
    aliases: AliasAnalysis<'a>,
    ssa: &'a MemorySsa,
    /// The place among the writers of the next one to be visited.
    cursor: usize,
    accesses: Vec<Access>,
    latest: FxHashMap<(StemId, i64), u32>,
    /// By block: the number of the last walk that came there.
    walked: Vec<u32>,
    walks: u32,
    budget: u32,
    /// Whether the present search has passed a declaration of one of its load's alias scopes.
    left_scope: bool,
}

#[derive(Clone, Copy)]
struct Access {
    inst: Inst,
    location: Location,
    /// The place among the writers of the next one.
    cursor: usize,
    earlier: Option<u32>,
}

/// An access that holds a load's bytes, and where they start in it.
type Source = (Inst, u64);

enum Found {
    Source(Source),
    Clobber,
    Nothing,
}

struct Query {
    load: Inst,
    location: Location,
    candidates: SmallVec<[Access; 4]>,
}

impl<'a, 'c> Loads<'a, 'c> {
    pub fn new(body: &Body, cx: &'a Context<'c>, dominators: &'a DomTree, ssa: &'a MemorySsa) -> Self {
        let (aliases, walked) = (AliasAnalysis::new(cx.header, cx.symbols), vec![0; body.block_limit()]);
        let (accesses, latest) = Default::default();
        Loads {
            cx,
            dominators,
            aliases,
            ssa,
            cursor: 0,
            accesses,
            latest,
            walked,
            walks: 0,
            budget: 0,
            left_scope: false,
        }
    }

    pub fn enter(&mut self, block: Block) {
        self.cursor = self.ssa.accesses.writers.range(block).start;
    }

    /// To be called on each instruction of the block in turn. Gives a load's value if it is known.
    #[inline]
    pub fn visit(&mut self, body: &mut Body, inst: Inst) -> Option<Value> {
        let writers = &self.ssa.accesses.writers.insts;
        while writers.get(self.cursor).is_some_and(|&writer| body.is_removed(writer)) {
            self.cursor += 1;
        }
        if writers.get(self.cursor) == Some(&inst) {
            self.cursor += 1;
            if let Some(location) = self.defined(body, inst) {
                self.record(inst, location);
            }
        } else if matches!(body.op(inst), Op::Load(access) if access.is_plain()) {
            let location = self.aliases.location(body, inst)?;
            let value = self.value(body, inst, location);
            if value.is_none() {
                self.record(inst, location);
            }
            return value;
        }
        None
    }

    /// The bytes whose values a writer states.
    fn defined(&mut self, body: &Body, writer: Inst) -> Option<Location> {
        if let Some(source) = Transfer::of(body, writer).and_then(|transfer| transfer.source) {
            let read = self.aliases.locate(body, source, 1);
            self.aliases.is_constant(body, &read).then_some(())?;
        }
        self.aliases.overwritten(body, writer).filter(|location| location.size != 0)
    }

    fn record(&mut self, inst: Inst, location: Location) {
        let last = location.offset.saturating_add(location.size.saturating_sub(1) as i64);
        let is_long = location.size >> GRANULE_LOG2 > MAX_GRANULES;
        for granule in
            if is_long { LONG..=LONG } else { location.offset >> GRANULE_LOG2..=last >> GRANULE_LOG2 }
        {
            let earlier = self.latest.insert((location.stem, granule), self.accesses.len() as u32);
            self.accesses.push(Access { inst, location, cursor: self.cursor, earlier });
        }
    }

    fn query(&self, body: &Body, load: Inst, location: Location) -> Query {
        let chain = |granule| {
            let access = |index: u32| self.accesses[index as usize];
            let latest = self.latest.get(&(location.stem, granule)).copied().map(access);
            std::iter::successors(latest, move |later| later.earlier.map(access)).take(MAX_CANDIDATES)
        };
        let all = chain(location.offset >> GRANULE_LOG2).chain(chain(LONG));
        let is_source = |access: &Access| {
            access.inst != load
                && !body.is_removed(access.inst)
                && source(body, access.inst, &access.location, load, &location).is_some()
        };
        Query { load, location, candidates: all.filter(is_source).collect() }
    }

    fn value(&mut self, body: &mut Body, load: Inst, location: Location) -> Option<Value> {
        let (query, block) = (self.query(body, load, location), body.block_of(load));
        if query.candidates.is_empty() {
            return None;
        }
        let (state, is_constant) = (self.ssa.before(load), self.aliases.is_constant(body, &location));
        let is_current = |access: &&Access| {
            let reads = matches!(body.op(access.inst), Op::Load(_));
            let left =
                if reads { self.ssa.before(access.inst) } else { Some(MemoryState::After(access.inst)) };
            (is_constant || state.is_some() && left == state)
                && self.dominators.dominates(body.block_of(access.inst), block)
        };
        if let Some(access) = query.candidates.iter().find(is_current) {
            return Some(self.materialize(
                body,
                load,
                (access.inst, access.location.contains(&location)?),
                load,
            ));
        }
        (self.budget, self.left_scope) = (BUDGET, false);
        match self.scan(body, &query, block, self.cursor) {
            Found::Source(source) => Some(self.materialize(body, load, source, load)),
            Found::Clobber => None,
            Found::Nothing => self.value_from_preds(body, &query),
        }
    }

    /// Looks back through a block from a place among the writers, unless the address is computed there.
    fn scan(&mut self, body: &Body, query: &Query, block: Block, end: usize) -> Found {
        let found = self.scan_writers(body, query, block, end);
        // Above the place where the address is computed, the same stem is another address.
        let mut computed = self.aliases.stem(query.location.stem).values().filter_map(Value::as_inst);
        let mut ends = || {
            block == body.entry() || computed.any(|def| body.is_removed(def) || body.block_of(def) == block)
        };
        if matches!(found, Found::Nothing) && ends() { Found::Clobber } else { found }
    }

    fn scan_writers(&mut self, body: &Body, query: &Query, block: Block, end: usize) -> Found {
        let writers = &self.ssa.accesses.writers;
        let here = query.candidates.iter().filter(|access| body.block_of(access.inst) == block);
        let nearest = here.max_by_key(|access| access.cursor);
        let start = nearest.map_or(writers.range(block).start, |access| access.cursor);
        for &writer in writers.insts[start..end.max(start)].iter().rev() {
            self.budget = self.budget.saturating_sub(1);
            if self.budget == 0 {
                return Found::Clobber;
            }
            if body.is_removed(writer) {
                continue;
            }
            if !self.left_scope && query.location.is_redeclared_by(body, writer) {
                // The blocks that were passed on the strength of the scope must be looked at again.
                (self.left_scope, self.walks) = (true, self.walks + 1);
            }
            if self.aliases.may_write(body, writer, &Location { scoped: !self.left_scope, ..query.location })
            {
                let written = self.defined(body, writer);
                let found =
                    written.and_then(|written| source(body, writer, &written, query.load, &query.location));
                return found.map_or(Found::Clobber, Found::Source);
            }
        }
        nearest.map_or(Found::Nothing, |access| {
            Found::Source((access.inst, access.location.contains(&query.location).expect("a candidate")))
        })
    }

    /// Adds a source for every path to the end of `from`, or fails.
    fn walk(&mut self, body: &Body, query: &Query, from: Block, sources: &mut Vec<Source>) -> bool {
        self.walks += 1;
        let mut pending = SmallVec::<[Block; 16]>::from_slice(&[from]);
        while let Some(block) = pending.pop() {
            if !self.dominators.is_reachable(block)
                || std::mem::replace(&mut self.walked[block.index()], self.walks) == self.walks
            {
                continue;
            }
            self.budget = self.budget.saturating_sub(body.preds(block).len() as u32);
            match self.scan(body, query, block, self.ssa.accesses.writers.range(block).end) {
                Found::Source(source) => sources.push(source),
                Found::Nothing if let Some(idom) = self.shortcut(body, query, block) => pending.push(idom),
                Found::Nothing if self.budget != 0 => pending.extend_from_slice(body.preds(block)),
                _ => return false,
            }
        }
        true
    }

    /// The block's dominator, if nothing on the ways from there writes, or holds the query's bytes.
    fn shortcut(&self, body: &Body, query: &Query, block: Block) -> Option<Block> {
        let idom = self
            .dominators
            .idom(block)
            .filter(|_| body.preds(block).len() > 1 && !self.ssa.has_phi(block))?;
        let is_between =
            |access: &Access| self.dominators.strictly_dominates(idom, body.block_of(access.inst));
        (!query.candidates.iter().any(is_between)).then_some(idom)
    }
    fn value_from_preds(&mut self, body: &mut Body, query: &Query) -> Option<Value> {
        let (load, block) = (query.load, body.block_of(query.load));
        let mut sources = Vec::new();
        let mut missing = None;
        for &pred in body.preds(block) {
            let known = sources.len();
            if !self.walk(body, query, pred, &mut sources) {
                sources.truncate(known);
                if missing.replace(pred).is_some() || !self.can_load_in(body, load, pred) {
                    return None;
                }
            }
        }
        sources.sort_unstable();
        sources.dedup();
        match (&sources[..], missing) {
            ([], _) => return None,
            (&[only], None) if body.block_of(only.0) != block => {
                return Some(self.materialize(body, load, only, load));
            }
            _ => {}
        }
        let mut updater = self.updater(body, load, sources);
        if let Some(pred) = missing {
            updater.define(pred, translate(body, pred, block, load.into()));
        }
        Some(updater.value_at_start(body, block))
    }

    fn updater(&self, body: &mut Body, load: Inst, sources: Vec<Source>) -> SsaUpdater {
        let mut updater = SsaUpdater::new(body.ty(load));
        for source in sources {
            let from = body.block_of(source.0);
            updater.define(from, self.materialize(body, load, source, body.terminator(from)));
        }
        updater
    }

    /// Replaces the loads that predecessors have under other addresses. Returns their addresses.
    pub fn look_through_phis(&mut self, body: &mut Body) -> Vec<Inst> {
        let mut loads: Vec<Access> = self.accesses.clone();
        loads.dedup_by_key(|access| access.inst);
        let mut addresses = Vec::new();
        for access in loads {
            if !body.is_removed(access.inst)
                && matches!(body.op(access.inst), Op::Load(_))
                && let Some(value) = self.value_through_phis(body, access)
            {
                addresses.extend(body.operand(access.inst, 0).as_inst());
                body.replace(access.inst, value);
            }
        }
        addresses
    }

    fn value_through_phis(&mut self, body: &mut Body, own: Access) -> Option<Value> {
        let (load, block) = (own.inst, body.block_of(own.inst));
        let is_here = |def| !body.is_removed(def) && body.block_of(def) == block;
        if !(2..=MAX_PREDS).contains(&body.preds(block).len())
            || !self.aliases.stem(own.location.stem).values().filter_map(Value::as_inst).any(is_here)
        {
            return None;
        }
        let mut queries = SmallVec::<[(Block, Query); 2]>::new();
        for &pred in body.preds(block) {
            let location = self.aliases.translate(body, &own.location, pred, block)?;
            queries.push((pred, self.query(body, load, location)));
        }
        if queries.iter().filter(|(_, query)| query.candidates.is_empty()).count() > 1 {
            return None;
        }
        (self.budget, self.left_scope) = (BUDGET, false);
        let here = Query { load, location: own.location, candidates: SmallVec::new() };
        matches!(self.scan_writers(body, &here, block, own.cursor), Found::Nothing).then_some(())?;
        let (mut found, mut missing) = (Vec::new(), None);
        for (pred, query) in &queries {
            let mut sources = Vec::new();
            if !query.candidates.is_empty() && self.walk(body, query, *pred, &mut sources) {
                found.push((*pred, sources));
            } else if missing.replace(*pred).is_some() || !self.can_load_in(body, load, *pred) {
                return None;
            }
        }
        let mut incoming = Vec::new();
        for (pred, sources) in found {
            incoming.push((pred, self.updater(body, load, sources).value_at_end(body, pred)));
        }
        incoming.extend(missing.map(|pred| (pred, translate(body, pred, block, load.into()))));
        Some(body.add_phi(block, body.ty(load), &incoming).into())
    }

    /// Whether a load can be made at the end of a predecessor, on no path that lacked it.
    fn can_load_in(&self, body: &Body, load: Inst, pred: Block) -> bool {
        let block = body.block_of(load);
        let mut before = std::iter::successors(body.prev(load), |&inst| body.prev(inst)).enumerate();
        (2..=MAX_PREDS).contains(&body.preds(block).len())
            && body.succs(pred).len() == 1
            && !self.dominators.dominates(block, pred)
            && is_translatable(body, block, body.operand(load, 0))
            && before
                .all(|(distance, inst)| distance < BUDGET as usize && body.returns(inst, self.cx.symbols))
    }
}

/// `access` as the source of a load's value, if it can be.
fn source(body: &Body, access: Inst, own: &Location, load: Inst, location: &Location) -> Option<Source> {
    let offset = own.contains(location)?;
    let ty = match body.op(access) {
        Op::Load(_) => body.ty(access),
        Op::Store(_) => body.ty(body.operand(access, 0)),
        _ => return bytes::has_bytes(body.ty(load)).then_some((access, offset)),
    };
    (ty == body.ty(load) || bytes::has_bytes(ty) && bytes::has_bytes(body.ty(load)))
        .then_some((access, offset))
}

impl Loads<'_, '_> {
    fn materialize(&self, body: &mut Body, load: Inst, (access, offset): Source, before: Inst) -> Value {
        let ty = body.ty(load);
        let whole = match body.op(access) {
            Op::Load(_) => {
                // What it promises of its value must now hold for both.
                let promises = |kind| body.attachments(access).get(kind).is_some();
                if ["range", "nonnull", "align"].into_iter().any(promises) {
                    merge_into(body, access, load);
                }
                access.into()
            }
            Op::Store(_) => body.operand(access, 0),
            _ if let Some(original) = Transfer::of(body, access).and_then(|copy| copy.source) => {
                let head = Head::new(
                    Op::Load(swell_ir::Access::plain(Transfer::align(body, access, 1).at_offset(offset))),
                    ty,
                );
                let index = body.int(Type::I64, offset.into());
                let step = Head::new(Op::Gep(Type::I8), body.ty(original));
                let address = simplify_op(body, self.cx, step, &[original, index]).unwrap_or_else(|| {
                    body.before(before).ptr_add_int(original, offset as i64, Flags::empty())
                });
                let folded = simplify_op(body, self.cx, head, &[address]);
                return folded.unwrap_or_else(|| body.before(before).inst(head, &[address]).into());
            }
            _ => {
                let byte = body.operand(access, 1);
                return bytes::splat(&mut body.before(before), byte, ty);
            }
        };
        bytes::extract(&mut body.before(before), whole, offset, ty)
    }
}
