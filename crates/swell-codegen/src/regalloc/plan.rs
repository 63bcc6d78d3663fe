//! Gives each web a *home*: registers that no other web needs while it is live.
//!
//! Webs are placed one by one at the lowest free registers, the hardest to place first. When all fit, the
//! function needs no copies but those that coalescing left.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::EntityRef;
use swell_isa::{OperandType, Reg, Unit};

use super::pairs::{BANKS, Pairs};
use super::set::{Index, RegSet};
use super::{Context, File, NO_REG};
use crate::liveness::{NO_VALUE, Position, Segment, Value};
use crate::mir::{Bank, Function, Operand, Part};

pub(super) struct Plan {
    /// By column.
    pub homes: Vec<Index>,
    /// One more than the highest general register that is a home.
    pub ceiling: Index,
    /// Whether every web has a home.
    pub complete: bool,
}

/// A web, as the planner sees it.
struct Request {
    columns: Range<Value>,
    alignment: u8,
    start: Position,
    length: Position,
    /// Where an instruction demands the web's first dword.
    pin: Index,
    /// The web is a lane mask that has a shorter encoding in `vcc`.
    likes_vcc: bool,
}

pub(super) fn plan(func: &Function, ctx: &Context, file: &File) -> Plan {
    let mut planner = Planner {
        ctx,
        file,
        timeline: Timeline::new(ctx.live.gap_count()),
        members: Members::new(func, ctx, file.bank),
        plan: Plan { homes: vec![NO_REG; ctx.values.len()], ceiling: 0, complete: true },
    };
    let mut requests = planner.requests(func);
    requests.retain(|request| request.pin == NO_REG || !planner.try_at(request, request.pin));
    if file.bank == Bank::Sgpr {
        requests.sort_by_key(|request| request.length);
        requests.retain(|request| !request.likes_vcc || !planner.try_at(request, Reg::VCC.0));
    }
    requests.sort_unstable_by_key(|request| {
        (Reverse(request.columns.len()), request.start, request.columns.start)
    });
    let pairs = (file.bank == Bank::Vgpr).then(|| Pairs::new(func, ctx));
    let peak = ctx.live.pressure(ctx.values.in_bank(func, file.bank)).into_iter().max().unwrap_or(0) as u32;
    // Going a little higher for a better bank is free while the occupancy stays the same.
    let spare = ctx.target.vgprs_for_occupancy(ctx.target.occupancy_for_vgprs(peak)).min(peak + 8) as Index;
    for request in &requests {
        let mut windows = planner.windows(request, file.general);
        let width = request.columns.len() as Index;
        let mut prefer = |wanted: RegSet| {
            if windows & wanted != RegSet::EMPTY {
                windows &= wanted;
            }
        };
        if !func.is_kernel {
            prefer(file.clobbered.windows(width as u8, 1));
        }
        let costs = pairs.as_ref().map(|pairs| pairs.costs(request.columns.clone(), &planner.plan.homes));
        let in_bank = |bank: usize| {
            (windows & RegSet::aligned(BANKS as u8).shifted_down((BANKS - bank) as u8 % 4)).first()
        };
        let best = costs.filter(|costs| costs.iter().any(|&cost| cost != 0)).and_then(|costs| {
            let firsts = (0..BANKS)
                .filter_map(in_bank)
                .filter(|first| first + width <= spare.max(planner.plan.ceiling));
            firsts.min_by_key(|&first| (costs[usize::from(first) % BANKS], first))
        });
        match best.or(windows.first()) {
            Some(first) => planner.place(request, first),
            None => planner.plan.complete = false,
        }
    }
    planner.plan
}

/// The values of each column, as linked lists.
struct Members {
    first: Vec<Value>,
    next: Vec<Value>,
}

impl Members {
    fn new(func: &Function, ctx: &Context, bank: Bank) -> Members {
        let mut members =
            Members { first: vec![NO_VALUE; ctx.values.len()], next: vec![NO_VALUE; ctx.values.len()] };
        for value in ctx.values.in_bank(func, bank).filter(|&value| !ctx.live.segments(value).is_empty()) {
            let first = &mut members.first[ctx.column(value) as usize];
            members.next[value as usize] = std::mem::replace(first, value);
        }
        members
    }

    fn segments<'a>(&'a self, ctx: &'a Context, column: Value) -> impl Iterator<Item = Segment> + 'a {
        let some = |value: Value| Some(value).filter(|&value| value != NO_VALUE);
        std::iter::successors(some(self.first[column as usize]), move |&value| {
            some(self.next[value as usize])
        })
        .flat_map(|value| ctx.live.segments(value).iter().copied())
    }
}

struct Planner<'a> {
    ctx: &'a Context<'a>,
    file: &'a File,
    timeline: Timeline,
    members: Members,
    plan: Plan,
}

impl Planner<'_> {
    fn requests(&self, func: &Function) -> Vec<Request> {
        let ctx = self.ctx;
        let mut requests = Vec::new();
        let mut numbers = vec![usize::MAX; func.vregs.len()];
        for (vreg, _) in func.vregs.iter().filter(|(_, class)| class.bank == self.file.bank) {
            let columns = ctx.values.of(func.whole(vreg));
            let segments = columns.clone().flat_map(|column| self.members.segments(ctx, column));
            let (start, length) = segments.fold((Position::MAX, 0), |(start, length), segment| {
                (start.min(segment.start), Position::saturating_add(length, segment.end - segment.start))
            });
            if length != 0 {
                numbers[vreg.index()] = requests.len();
                let alignment = ctx.webs.alignments[vreg.index()];
                requests.push(Request { columns, alignment, start, length, pin: NO_REG, likes_vcc: false });
            }
        }
        let locate = |part: Part| {
            let column = ctx.column(ctx.values.of(part).start);
            (numbers[ctx.values.vregs[column as usize].index()], column)
        };
        for inst in func.insts() {
            let info = inst.opcode().filter(|opcode| opcode.unit() == Unit::Valu).map(|opcode| opcode.info());
            let types =
                info.iter().flat_map(|info| info.defs.iter().chain(info.sources)).map(|operand| operand.ty);
            for (operand, _) in inst.operands().iter().zip(types).filter(|&(_, ty)| ty == OperandType::Mask) {
                if let Some(request) = operand.part().and_then(|part| requests.get_mut(locate(part).0)) {
                    request.likes_vcc = request.columns.len() == usize::from(func.mask_class().dwords);
                }
            }
            for operand in inst.operands() {
                let &Operand::Pinned(part, reg) = operand else { continue };
                let (number, column) = locate(part);
                if let Some(request) = requests.get_mut(number).filter(|request| request.pin == NO_REG) {
                    request.pin =
                        reg.index().checked_sub((column - request.columns.start) as Index).unwrap_or(NO_REG);
                }
            }
        }
        requests
    }

    /// The registers of `allowed` at which the web could start.
    fn windows(&self, request: &Request, allowed: RegSet) -> RegSet {
        let mut windows = RegSet::aligned(request.alignment);
        for (column, offset) in request.columns.clone().zip(0..) {
            let mut busy = RegSet::EMPTY;
            for segment in self.members.segments(self.ctx, column) {
                busy |= self.timeline.busy(segment.gaps());
                if self.ctx.has_call(segment) {
                    busy |= self.file.clobbered;
                }
            }
            windows &= (allowed & !busy).shifted_down(offset);
        }
        windows
    }

    fn try_at(&mut self, request: &Request, first: Index) -> bool {
        let fits = self.windows(request, self.file.all).contains(first);
        if fits {
            self.place(request, first);
        }
        fits
    }

    fn place(&mut self, request: &Request, first: Index) {
        for (column, reg) in request.columns.clone().zip(first..) {
            self.plan.homes[column as usize] = reg;
            for segment in self.members.segments(self.ctx, column) {
                self.timeline.occupy(segment.gaps(), reg);
            }
            if self.file.general.contains(reg) {
                self.plan.ceiling = self.plan.ceiling.max(reg + 1);
            }
        }
    }
}

/// Which registers are taken in each gap: a segment tree whose nodes have [`Timeline::FAN_OUT`] children.
struct Timeline {
    leaves: Vec<RegSet>,
    levels: Vec<Vec<Node>>,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// Taken in every gap below this node, although the nodes there do not say so.
    throughout: RegSet,
    somewhere: RegSet,
}

impl Timeline {
    const FAN_OUT: usize = 8;

    fn new(gaps: usize) -> Timeline {
        let sizes = std::iter::successors(Some(gaps), |&size| {
            (size > 2 * Self::FAN_OUT).then(|| size.div_ceil(Self::FAN_OUT))
        });
        let levels = sizes.skip(1).map(|size| vec![Node::default(); size]).collect();
        Timeline { leaves: vec![RegSet::EMPTY; gaps], levels }
    }

    /// Splits a range of one level's nodes into two ends and the parents that cover the middle.
    fn split(range: Range<usize>, is_top: bool) -> (impl Iterator<Item = usize>, Range<usize>) {
        let parents = range.start.div_ceil(Self::FAN_OUT)..range.end / Self::FAN_OUT;
        if is_top || parents.is_empty() {
            return (range.chain(0..0), 0..0);
        }
        ((range.start..parents.start * Self::FAN_OUT).chain(parents.end * Self::FAN_OUT..range.end), parents)
    }

    fn busy(&self, gaps: Range<usize>) -> RegSet {
        let (mut first, mut last) = (gaps.start, gaps.end - 1);
        let (ends, mut middle) = Self::split(gaps, self.levels.is_empty());
        let mut busy = ends.fold(RegSet::EMPTY, |busy, gap| busy | self.leaves[gap]);
        for (height, level) in self.levels.iter().enumerate() {
            (first, last) = (first / Self::FAN_OUT, last / Self::FAN_OUT);
            busy |= level[first].throughout | level[last].throughout;
            let (ends, parents) = Self::split(middle, height + 1 == self.levels.len());
            ends.for_each(|node| busy |= level[node].somewhere);
            middle = parents;
        }
        busy
    }

    fn occupy(&mut self, gaps: Range<usize>, reg: Index) {
        let (mut first, mut last, top) = (gaps.start, gaps.end - 1, self.levels.len());
        let (ends, mut middle) = Self::split(gaps, top == 0);
        ends.for_each(|gap| self.leaves[gap].insert(reg));
        for (height, level) in self.levels.iter_mut().enumerate() {
            (first, last) = (first / Self::FAN_OUT, last / Self::FAN_OUT);
            level[first].somewhere.insert(reg);
            level[last].somewhere.insert(reg);
            let (ends, parents) = Self::split(middle, height + 1 == top);
            for node in ends {
                level[node].throughout.insert(reg);
                level[node].somewhere.insert(reg);
            }
            middle = parents;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timeline_agrees_with_a_plain_list_of_ranges() {
        let mut rng = fastrand::Rng::with_seed(1);
        for gaps in [1, 9, 17, 200, 3000] {
            let mut timeline = Timeline::new(gaps);
            let mut taken: Vec<(Range<usize>, Index)> = Vec::new();
            for reg in 0..256 {
                let start = rng.usize(..gaps);
                let longest = (gaps - start).min(1 << rng.u32(..12));
                let range = start..start + rng.usize(1..=longest);
                let overlapping =
                    taken.iter().filter(|(other, _)| other.start < range.end && range.start < other.end);
                assert_eq!(timeline.busy(range.clone()), overlapping.map(|&(_, reg)| reg).collect());
                timeline.occupy(range.clone(), reg);
                taken.push((range, reg));
            }
        }
    }
}
