//! Replaces switches by a binary search over ranges of cases.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use swell_ir::{Block, Body, Family, IntPred, Op, Origin, Value};
use swell_pass::Context;

use crate::utils::edges::{phis_of, remove_unreachable_blocks};

/// Up to these numbers, testing for each target in turn beats a further level of search.
const CHAIN_RANGES: usize = 8;
const CHAIN_TARGETS: usize = 3;

pub fn run(body: &mut Body, _: &Context) {
    if !body.has(Family::Switch) {
        return;
    }
    let blocks: Vec<Block> =
        body.blocks().filter(|&block| body.op(body.terminator(block)) == Op::Switch).collect();
    blocks.into_iter().for_each(|block| lower(body, block));
    remove_unreachable_blocks(body);
}

/// Consecutive cases with one target.
struct Range {
    first: Value,
    /// Signed. Unknown for integers of more than 128 bits.
    bounds: Option<(i128, i128)>,
    target: Block,
}

struct Search<'a> {
    body: &'a mut Body,
    value: Value,
    /// `None` if the cases cover every value that can occur.
    default: Option<Block>,
    origin: Origin,
    /// The new predecessors of each old successor.
    preds: IndexMap<Block, Vec<Block>, FxBuildHasher>,
    last_block: Block,
}

fn lower(body: &mut Body, block: Block) {
    let switch = body.terminator(block);
    let (value, default) = (body.operand(switch, 0), body.succs(block)[0]);
    let is_open = body.op(body.first_non_phi(default)) != Op::Unreachable;
    let ranges = ranges(body, &body.operands(switch)[1..], body.succs(block));
    let preds = body.succs(block).iter().map(|&succ| (succ, Vec::new())).collect();
    let (default, origin) = ((is_open || ranges.is_empty()).then_some(default), body.origin(switch).near());
    body.set_terminator(block, Op::Unreachable, &[], &[]);
    let mut search = Search { body, value, default, origin, preds, last_block: block };
    search.split(block, &ranges, (None, None));
    for (succ, preds) in search.preds {
        for phi in phis_of(body, succ) {
            let value = body.remove_incoming(phi, block).expect("a phi has a value for each predecessor");
            preds.iter().for_each(|&pred| body.add_incoming(phi, pred, value));
        }
    }
}

/// In signed order, without the cases that go to the default.
fn ranges(body: &Body, cases: &[Value], targets: &[Block]) -> Vec<Range> {
    let range = |(&first, &target)| Range { first, bounds: body.as_signed(first).map(|n| (n, n)), target };
    let mut ranges: Vec<Range> = cases.iter().zip(&targets[1..]).map(range).collect();
    ranges.retain(|range| range.target != targets[0]);
    ranges.sort_by_key(|range| range.bounds);
    ranges.dedup_by(|next, last| match (&mut last.bounds, next.bounds) {
        (Some((_, high)), Some((low, _))) if last.target == next.target && *high == low - 1 => {
            *high = low;
            true
        }
        _ => false,
    });
    ranges
}

/// The least and the greatest value that can reach a point of the search, where known.
type Limits = (Option<i128>, Option<i128>);

impl Search<'_> {
    /// The depth of the recursion is logarithmic.
    fn split(&mut self, block: Block, ranges: &[Range], limits: Limits) {
        let (below, above) = ranges.split_at(ranges.len() / 2);
        let is_short = ranges.len() <= CHAIN_RANGES && by_target(ranges).len() <= CHAIN_TARGETS;
        let Some((pivot, _)) = above.first().and_then(|range| range.bounds).filter(|_| !is_short) else {
            return self.chain(block, ranges, limits);
        };
        let mut side = |ranges, limits| {
            let side = self.new_block();
            self.split(side, ranges, limits);
            side
        };
        let sides = [side(below, (limits.0, Some(pivot - 1))), side(above, (Some(pivot), limits.1))];
        let is_below =
            self.body.before(self.body.terminator(block)).icmp(IntPred::Slt, self.value, above[0].first);
        self.branch(block, &[is_below], &sides);
    }

    fn chain(&mut self, mut block: Block, ranges: &[Range], limits: Limits) {
        let mut tests = by_target(ranges);
        let fallback = self.default.filter(|_| !covers(ranges, limits));
        let fallback = fallback.or_else(|| tests.pop().map(|test| test.0)).expect("a case or a default");
        if tests.is_empty() {
            return self.branch(block, &[], &[fallback]);
        }
        for (index, (target, ranges)) in tests.iter().enumerate() {
            let mut any = self.test(block, ranges[0]);
            for range in &ranges[1..] {
                let test = self.test(block, range);
                any = self.body.before(self.body.terminator(block)).binary(Op::Or, any, test);
            }
            let next = if index + 1 == tests.len() { fallback } else { self.new_block() };
            self.branch(block, &[any], &[*target, next]);
            block = next;
        }
    }

    fn test(&mut self, block: Block, range: &Range) -> Value {
        let mut builder = self.body.before(self.body.terminator(block));
        match range.bounds.filter(|(low, high)| low != high) {
            Some((0, high)) => builder.icmp_int(IntPred::Ule, self.value, high),
            Some((low, high)) => {
                let offset = builder.binary(Op::Sub, self.value, range.first);
                builder.icmp_int(IntPred::Ule, offset, high - low)
            }
            None => builder.icmp(IntPred::Eq, self.value, range.first),
        }
    }

    fn branch(&mut self, block: Block, condition: &[Value], targets: &[Block]) {
        self.body.set_terminator(
            block,
            if condition.is_empty() { Op::Br } else { Op::CondBr },
            condition,
            targets,
        );
        for target in targets {
            self.preds.get_mut(target).into_iter().for_each(|preds| preds.push(block));
        }
    }

    fn new_block(&mut self) -> Block {
        self.last_block = self.body.add_block_after(self.last_block);
        let end = self.body.set_terminator(self.last_block, Op::Unreachable, &[], &[]);
        self.body.set_origin(end, self.origin);
        self.last_block
    }
}

fn by_target(ranges: &[Range]) -> IndexMap<Block, Vec<&Range>, FxBuildHasher> {
    let mut targets = IndexMap::<_, Vec<_>, _>::default();
    ranges.iter().for_each(|range| targets.entry(range.target).or_default().push(range));
    targets
}

/// Whether the ranges leave no value between the limits to the default.
fn covers(ranges: &[Range], limits: Limits) -> bool {
    let (Some(least), Some(greatest)) = limits else { return false };
    let follow =
        |next, range: &Range| range.bounds.filter(|bounds| bounds.0 == next).map(|bounds| bounds.1 + 1);
    ranges.iter().try_fold(least, follow) == Some(greatest + 1)
}
