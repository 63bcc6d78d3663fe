//! Finds the value of a load in earlier loads, stores and fills.
//!
//! Most loads touch bytes that nothing before them did, which one lookup shows. For the others a
//! walk goes back through the writing instructions of the blocks before, within a budget.

use std::ops::Range;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_analysis::{AliasAnalysis, DomTree, Location, StemId, Transfer};
use swell_ir::{Block, Body, Family, Inst, Op, Position, Value};
use swell_pass::Context;

use super::MAX_PREDS;
use crate::memory::bytes;
use crate::utils::merge::merge_into;
use crate::utils::scopes::forget_scopes;
use crate::utils::ssa::SsaUpdater;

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
    /// The instructions that may write, with a range for each block.
    writers: Vec<Inst>,
    writers_of: Vec<Range<u32>>,
    /// The place in `writers` of the next one to be visited.
    cursor: u32,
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
    /// The place in `writers` of the next writer.
    cursor: u32,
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
    pub fn new(body: &Body, cx: &'a Context<'c>, dominators: &'a DomTree) -> Self {
        let (mut writers, mut writers_of) = (Vec::new(), vec![0..0; body.block_limit()]);
        for &block in dominators.preorder().iter().filter(|_| body.has(Family::Load)) {
            let start = writers.len() as u32;
            writers.extend(body.insts(block).filter(|&inst| body.memory_effects(inst, cx.symbols).writes()));
            writers_of[block.index()] = start..writers.len() as u32;
        }
        let (aliases, walked) = (AliasAnalysis::new(cx.header, cx.symbols), vec![0; body.block_limit()]);
        let (accesses, latest) = Default::default();
        Loads {
            cx,
            dominators,
            aliases,
            writers,
            writers_of,
            cursor: 0,
            accesses,
            latest,
            walked,
            walks: 0,
            budget: 0,
            left_scope: false,
        }
    }

    /// To be called on each instruction in turn. Gives a load's value if it is known.
    #[inline]
    pub fn visit(&mut self, body: &mut Body, inst: Inst) -> Option<Value> {
        while self.writers.get(self.cursor as usize).is_some_and(|&writer| body.is_removed(writer)) {
            self.cursor += 1;
        }
        if self.writers.get(self.cursor as usize) == Some(&inst) {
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
        let copies = Transfer::of(body, writer).is_some_and(|transfer| transfer.source.is_some());
        self.aliases.overwritten(body, writer).filter(|location| !copies && location.size != 0)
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

    fn value(&mut self, body: &mut Body, load: Inst, location: Location) -> Option<Value> {
        let chain = |granule| {
            let access = |index: u32| self.accesses[index as usize];
            let latest = self.latest.get(&(location.stem, granule)).copied().map(access);
            std::iter::successors(latest, move |later| later.earlier.map(access)).take(MAX_CANDIDATES)
        };
        let all = chain(location.offset >> GRANULE_LOG2).chain(chain(LONG));
        let candidates =
            all.filter(|access| source(body, access.inst, &access.location, load, &location).is_some());
        let query = Query { load, location, candidates: candidates.collect() };
        let block = body.block_of(load);
        if query.candidates.is_empty() {
            return None;
        }
        if self.aliases.is_constant(body, &location) {
            let dominates = |access: &&Access| self.dominators.dominates(body.block_of(access.inst), block);
            if let Some(access) = query.candidates.iter().find(dominates) {
                return Some(materialize(
                    body,
                    load,
                    (access.inst, access.location.contains(&location)?),
                    load,
                ));
            }
        }
        (self.budget, self.left_scope) = (BUDGET, false);
        match self.scan(body, &query, block, self.cursor) {
            Found::Source(source) => Some(materialize(body, load, source, load)),
            Found::Clobber => None,
            Found::Nothing => self.value_from_preds(body, &query),
        }
    }

    /// Looks back through a block from a place in `writers`.
    fn scan(&mut self, body: &Body, query: &Query, block: Block, end: u32) -> Found {
        let here = query.candidates.iter().filter(|access| body.block_of(access.inst) == block);
        let nearest = here.max_by_key(|access| access.cursor);
        for index in (nearest.map_or(self.writers_of[block.index()].start, |access| access.cursor)..end).rev()
        {
            let writer = self.writers[index as usize];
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
        if let Some(access) = nearest {
            return Found::Source((
                access.inst,
                access.location.contains(&query.location).expect("a candidate"),
            ));
        }
        // Above the place where the address is computed, the same stem is another address.
        let mut computed = self.aliases.stem(query.location.stem).values().filter_map(Value::as_inst);
        let ends =
            block == body.entry() || computed.any(|def| body.is_removed(def) || body.block_of(def) == block);
        if ends { Found::Clobber } else { Found::Nothing }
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
            match self.scan(body, query, block, self.writers_of[block.index()].end) {
                Found::Source(source) => sources.push(source),
                Found::Nothing if self.budget != 0 => pending.extend_from_slice(body.preds(block)),
                _ => return false,
            }
        }
        true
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
                return Some(materialize(body, load, only, load));
            }
            _ => {}
        }
        let mut updater = SsaUpdater::new(body.ty(load));
        for source in sources {
            let from = body.block_of(source.0);
            let value = materialize(body, load, source, body.terminator(from));
            updater.define(from, value);
        }
        if let Some(pred) = missing {
            let end = Position::Before(body.terminator(pred));
            let address = body.operand(load, 0).as_inst().filter(|&def| body.block_of(def) == block);
            let address = address.map_or(body.operand(load, 0), |def| body.duplicate(def, end).into());
            let copy = body.duplicate(load, end);
            body.set_operand(copy, 0, address);
            forget_scopes(body, copy);
            updater.define(pred, copy.into());
        }
        Some(updater.value_at_start(body, block))
    }

    /// Whether a load can be made at the end of a predecessor, on no path that lacked it.
    fn can_load_in(&self, body: &Body, load: Inst, pred: Block) -> bool {
        let block = body.block_of(load);
        let is_outside = |value: &Value| value.as_inst().is_none_or(|def| body.block_of(def) != block);
        let address = body.operand(load, 0);
        let mut before = std::iter::successors(body.prev(load), |&inst| body.prev(inst)).enumerate();
        (2..=MAX_PREDS).contains(&body.preds(block).len())
            && body.succs(pred).len() == 1
            && !self.dominators.dominates(block, pred)
            && (is_outside(&address)
                || matches!(body.def(address), Some((_, Op::Gep(_), operands)) if operands.iter().all(is_outside)))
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

fn materialize(body: &mut Body, load: Inst, (access, offset): Source, before: Inst) -> Value {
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
        _ => {
            let byte = body.operand(access, 1);
            return bytes::splat(&mut body.before(before), byte, ty);
        }
    };
    bytes::extract(&mut body.before(before), whole, offset, ty)
}
