//! Gives each web a *home*: registers that no other web needs while it is live.
//!
//! Webs are placed one by one at the lowest free registers, the hardest to place first. When all fit, the
//! function needs no copies but those that coalescing left. If the gaps between tuples cost occupancy,
//! other orders are tried.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::EntityRef;
use swell_isa::{Opcode, OperandType, Reg, Unit};

use super::pairs::{BANKS, Pairs};
use super::timeline::Timeline;
use super::{Context, File, NO_REG};
use crate::liveness::{NO_VALUE, Position, Segment, Value, gap};
use crate::mir::{Bank, Function, Operand, Part};
use crate::mir::{Index, RegSet};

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

/// Which webs go first.
#[derive(Clone, Copy)]
enum Order {
    Widest,
    Longest,
    Earliest,
}

/// Whose banks are chosen for the sake of dual issue.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Banks {
    None,
    Singles,
    All,
}

/// From the best code to the tightest packing.
const STRATEGIES: [(Order, Banks); 6] = [
    (Order::Widest, Banks::All),
    (Order::Longest, Banks::Singles),
    (Order::Widest, Banks::Singles),
    (Order::Earliest, Banks::Singles),
    (Order::Longest, Banks::None),
    (Order::Widest, Banks::None),
];

pub(super) fn plan(func: &Function, ctx: &Context, file: &File) -> Plan {
    let is_vector = file.bank == Bank::Vgpr;
    let peak = ctx.live.pressure(ctx.values.in_bank(func, file.bank)).into_iter().max().unwrap_or(0) as u32;
    let step = |registers| {
        ctx.target.vgprs_for_occupancy(ctx.target.occupancy_for_vgprs(registers)).min(256) as Index
    };
    let mut planner = Planner {
        ctx,
        file,
        is_kernel: func.is_kernel,
        members: Members::new(func, ctx, file.bank),
        pairs: is_vector.then(|| Pairs::new(func, ctx)),
        spare: step(peak).min(peak as Index + 8),
        timeline: Timeline::new(0),
        plan: Plan { homes: Vec::new(), ceiling: 0, complete: false },
    };
    let mut requests = planner.requests(func);
    let goal = if is_vector && !ctx.has_stack_pointer { step(peak) } else { 256 };
    let tries = if peak as usize > file.general.len() { 1 } else { STRATEGIES.len() };
    let mut best: Option<Plan> = None;
    for (order, banks) in STRATEGIES.into_iter().take(tries) {
        let plan = planner.attempt(&mut requests, order, banks);
        if plan.complete && plan.ceiling <= goal {
            return plan;
        }
        let rank = |plan: &Plan| (!plan.complete, step(plan.ceiling.into()));
        best = best.into_iter().chain([plan]).min_by_key(rank);
    }
    best.expect("some strategy is tried")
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
        ctx.values.in_bank(func, bank).filter(|&value| !ctx.live.segments(value).is_empty()).for_each(
            |value| {
                let first = &mut members.first[ctx.column(value) as usize];
                members.next[value as usize] = std::mem::replace(first, value);
            },
        );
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
    is_kernel: bool,
    pairs: Option<Pairs>,
    /// Going up to this register for a better bank costs no occupancy.
    spare: Index,
    plan: Plan,
}

impl Planner<'_> {
    fn attempt(&mut self, requests: &mut [Request], order: Order, banks: Banks) -> Plan {
        self.timeline = Timeline::new(self.ctx.live.gap_count());
        for (position, clobbers) in &self.ctx.clobbers {
            for reg in clobbers[self.file.bank].iter() {
                self.timeline.occupy(gap(*position)..gap(*position) + 2, reg);
            }
        }
        self.plan = Plan { homes: vec![NO_REG; self.ctx.values.len()], ceiling: 0, complete: true };
        requests
            .iter()
            .filter(|request| request.pin != NO_REG)
            .for_each(|request| self.try_at(request, request.pin));
        let mut masks: Vec<&Request> = requests.iter().filter(|request| request.likes_vcc).collect();
        masks.sort_by_key(|request| request.length);
        masks.into_iter().for_each(|request| self.try_at(request, Reg::VCC.0));
        requests.sort_by_cached_key(|request| {
            let width = request.columns.len() as Position;
            let priority = match order {
                Order::Widest => (width, 0),
                Order::Longest => ((request.length / width).max(1).ilog2(), width),
                Order::Earliest => (0, 0),
            };
            (Reverse(priority.0 << 8 | priority.1), request.start, request.columns.start)
        });
        for request in requests.iter() {
            if !self.is_placed(request) {
                match self.choose(request, banks) {
                    Some(first) => self.place(request, first),
                    None => self.plan.complete = false,
                }
            }
        }
        Plan { homes: std::mem::take(&mut self.plan.homes), ..self.plan }
    }

    fn is_placed(&self, request: &Request) -> bool {
        self.plan.homes[request.columns.start as usize] != NO_REG
    }

    fn choose(&self, request: &Request, banks: Banks) -> Option<Index> {
        let width = request.columns.len() as Index;
        let mut windows = self.windows(request, self.file.general);
        if !self.is_kernel {
            let unsaved = windows & self.file.clobbered.windows(width as u8, 1);
            windows = if unsaved == RegSet::EMPTY { windows } else { unsaved };
        }
        let pairs =
            self.pairs.as_ref().filter(|_| banks >= if width == 1 { Banks::Singles } else { Banks::All });
        let costs = pairs.map(|pairs| pairs.costs(request.columns.clone(), &self.plan.homes));
        let Some(costs) = costs.filter(|costs| costs.iter().any(|&cost| cost != 0)) else {
            return windows.first();
        };
        let lowest = |distance: u8| (windows & RegSet::aligned(BANKS as u8).shifted_down(distance)).first();
        let firsts = (0..BANKS as u8)
            .filter_map(lowest)
            .filter(|first| first + width <= self.spare.max(self.plan.ceiling));
        firsts.min_by_key(|&first| (costs[usize::from(first) % BANKS], first)).or(windows.first())
    }

    fn requests(&self, func: &Function) -> Vec<Request> {
        let ctx = self.ctx;
        let mut requests = Vec::with_capacity(func.vregs.len());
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
            let may_hold_masks =
                |opcode: &Opcode| self.file.bank == Bank::Sgpr && opcode.unit() == Unit::Valu;
            if let Some(info) = inst.opcode().filter(may_hold_masks).map(Opcode::info) {
                let operands = inst.operands().iter().zip(info.defs.iter().chain(info.sources));
                for (operand, _) in operands.filter(|(_, info)| info.ty == OperandType::Mask) {
                    if let Some(request) = operand.part().and_then(|part| requests.get_mut(locate(part).0)) {
                        request.likes_vcc = request.columns.len() == usize::from(func.mask_class().dwords);
                    }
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
            self.members.segments(self.ctx, column).for_each(|segment| {
                busy |= self.timeline.busy(segment.gaps());
                if self.ctx.has_call(segment) {
                    busy |= self.file.clobbered;
                }
            });
            windows &= (allowed & !busy).shifted_down(offset);
        }
        windows
    }

    fn try_at(&mut self, request: &Request, first: Index) {
        if !self.is_placed(request) && self.windows(request, self.file.all).contains(first) {
            self.place(request, first);
        }
    }

    fn place(&mut self, request: &Request, first: Index) {
        for (column, reg) in request.columns.clone().zip(first..) {
            self.plan.homes[column as usize] = reg;
            self.members
                .segments(self.ctx, column)
                .for_each(|segment| self.timeline.occupy(segment.gaps(), reg));
            if self.file.general.contains(reg) {
                self.plan.ceiling = self.plan.ceiling.max(reg + 1);
            }
        }
    }
}
