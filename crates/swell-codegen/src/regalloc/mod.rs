//! Register allocation on SSA form, one dword at a time.
//!
//! 1. [`coalesce`] joins the registers that phis, copies and tied operands relate into webs.
//! 2. [`plan`] gives each web a home. In most functions all webs get one, and little is left to do.
//! 3. [`assign`] walks the code once for each file. It honours homes where it can, and otherwise moves
//!    values aside or evicts the one that is needed last. A value that is ever evicted is stored once,
//!    where it is defined. [`boundary`] decides what is in registers when a block starts, and what must move
//!    on each edge.
//! 4. [`slots`] numbers the slots of evicted values, and [`moves`] turns the parallel moves into instructions.
//!
//! The first two steps are only advice. SGPRs are evicted to lanes of VGPRs, and VGPRs to the AGPRs that are left
//! over, so the VGPRs go last.

mod assign;
mod boundary;
mod check;
mod coalesce;
mod evict;
mod moves;
mod observe;
mod pairs;
mod plan;
mod slots;
#[cfg(test)]
mod tests;
mod timeline;

use std::ops::Range;

use cranelift_entity::EntityRef;
use swell_ir::Cfg;
use swell_isa::{Reg, Target};

pub(crate) use self::check::check;
use self::coalesce::Webs;
pub(crate) use self::moves::move_inst;
pub use self::observe::{Observed, Pressure, Spill};
use self::slots::Slots;
use crate::analyses::{Analyzed, Live, Shape};
use crate::budget::Budget;
use crate::layout::Loops;
use crate::liveness::{Liveness, Position, Segment, Value, Values};
use crate::mir::{Bank, Block, Function, Index, Inst, Op, Operand, Part, RegSet, RegSets, StackObject, abi};

const NO_REG: Index = Index::MAX;

/// What is left to do once every operand is physical.
#[derive(Default)]
pub(crate) struct Allocation {
    /// For each block, the code to run on the way to each of its successors.
    pub edges: Vec<[EdgeCode; 2]>,
    /// The registers of each file that the function's body may write.
    pub used: RegSets,
    /// VGPRs whose lanes hold SGPRs.
    pub lane_vgprs: Vec<Reg>,
    /// The one of those that carries SGPRs to memory, if lanes ran out.
    pub carrier: Option<Reg>,
    /// The code that saves the callee-saved SGPRs, and the code that restores them.
    pub save_sgprs: Vec<Inst>,
    pub restore_sgprs: Vec<Inst>,
    /// The stack object that holds evicted values.
    pub spill_object: Option<StackObject>,
    /// How many scalar and how many vector values were evicted to a slot.
    pub spills: [u32; 2],
}

/// Scalar code must run when the wave takes the edge, and vector code for just the lanes that take it.
#[derive(Clone, Default)]
pub(crate) struct EdgeCode {
    pub scalar: EdgeMoves,
    pub vector: EdgeMoves,
}

#[derive(Clone, Default)]
pub(crate) struct EdgeMoves {
    pub insts: Vec<Inst>,
    /// Running this on the way to the other successor too would do harm.
    pub is_confined: bool,
}

/// Makes every operand physical. Requires the canonical form, with dominators laid out first.
pub(crate) fn allocate(func: &mut Analyzed, budget: &Budget, observed: Option<&mut Observed>) -> Allocation {
    let (target, shape, separate) = (func.target, func.shape(), func.live());
    let func = func.edit_insts();
    let ctx = Context::new(func, &target, &shape, &separate);
    let observer = observed.map(|observed| (observed, observe::Observer::new(func, &ctx)));
    let mut assignments = Vec::new();
    let mut slots = Slots::new(&ctx);
    let mut agprs = 0;
    for bank in Bank::FILES {
        let size = match bank {
            Bank::Sgpr => budget.sgprs,
            Bank::Agpr if func.vregs.values().all(|class| class.bank != bank) => continue,
            Bank::Agpr => agpr_share(func, &ctx, budget),
            _ => (budget.vector.saturating_sub(agprs) & if agprs == 0 { !0 } else { !3 }).min(budget.vgprs),
        };
        let mut file = File::new(func, &ctx, bank, size);
        if bank == Bank::Vgpr {
            slots.reserve_lane_vgprs(func, &mut file, &ctx);
            slots.take_agprs(func, &ctx, agprs, budget.vector.saturating_sub(size.next_multiple_of(4)));
        }
        let plan = plan::plan(func, &ctx, &file);
        let assignment = assign::assign(func, &ctx, file, plan);
        slots.add(func, &ctx, &assignment);
        if bank == Bank::Agpr {
            agprs = u32::from((assignment.used | assignment.temporary.into_iter().collect()).end());
        }
        assignments.push(assignment);
    }
    slots.number_vectors(func, &ctx, &assignments);
    if let Some((observed, observer)) = observer {
        *observed = observer.finish(func, &ctx, &assignments);
    }
    moves::emit(func, &ctx, slots, &assignments)
}

/// The AGPRs get what the VGPRs can spare, and at least half.
fn agpr_share(func: &Function, ctx: &Context, budget: &Budget) -> u32 {
    let vgprs = ctx.live.pressure(ctx.values.in_bank(func, Bank::Vgpr)).into_iter().max().unwrap_or(0);
    budget.vector - (vgprs as u32 + 4).next_multiple_of(4).min(budget.vector / 2)
}

/// The facts that the steps share.
struct Context<'a> {
    target: &'a Target,
    cfg: &'a Cfg,
    loops: &'a Loops,
    values: &'a Values,
    webs: Webs,
    /// Of leaders.
    live: Liveness,
    /// In order.
    calls: Vec<Position>,
    /// Where inline assembly overwrites registers of its own choosing.
    clobbers: Vec<(Position, RegSets)>,
    /// Whether the stack registers and the callee-saved ones have a meaning.
    has_stack_pointer: bool,
}

impl<'a> Context<'a> {
    /// `separate` is the liveness with each copy a value of its own.
    fn new(func: &Function, target: &'a Target, shape: &'a Shape, separate: &'a Live) -> Context<'a> {
        let (cfg, loops, values) = (&shape.cfg, &shape.loops, &separate.values);
        let webs = coalesce::coalesce(func, values, &separate.liveness, loops, target);
        let live = Liveness::new(func, cfg, values, target, |value| webs.leaders[value as usize]);
        let (mut calls, mut clobbers) = (Vec::new(), Vec::new());
        let mut has_stack_pointer = !func.is_kernel;
        for (block, data) in &func.blocks {
            for (index, inst) in data.insts.iter().enumerate() {
                has_stack_pointer |= inst.uses_stack_pointer();
                match inst.op {
                    Op::Call => calls.push(live.position(block, index)),
                    Op::Assembly { .. } => clobbers.push((live.position(block, index), inst.clobbers())),
                    _ => {}
                }
            }
        }
        Context { target, cfg, loops, values, webs, live, calls, clobbers, has_stack_pointer }
    }

    fn column(&self, value: Value) -> Value {
        self.webs.columns[value as usize]
    }

    fn leader(&self, value: Value) -> Value {
        self.webs.leaders[value as usize]
    }

    fn leaders(&self, part: Part) -> &[Value] {
        let Range { start, end } = self.values.of(part);
        &self.webs.leaders[start as usize..end as usize]
    }

    /// The whole of the widest register in the web of `value`.
    fn web(&self, func: &Function, value: Value) -> Part {
        func.whole(self.values.vregs[self.column(value) as usize])
    }

    /// Whether a value that is live in `segment` is live both before and after some call.
    fn has_call(&self, segment: Segment) -> bool {
        let next = self.calls.partition_point(|&call| call < segment.start);
        self.calls.get(next).is_some_and(|&call| call + 1 < segment.end)
    }
}

/// The registers of one bank that may be handed out.
struct File {
    bank: Bank,
    general: RegSet,
    /// Also `vcc`, which only lane masks get.
    all: RegSet,
    /// Those that a call may overwrite, and that a function may use without saving them.
    clobbered: RegSet,
}

impl File {
    fn new(func: &Function, ctx: &Context, bank: Bank, wanted: u32) -> File {
        let size = wanted.max(File::least_size(func, ctx, bank)).min(bank.size(ctx.target));
        let mut general = RegSet::range(0, size as Index) & !func.reserved[bank];
        let mut all = general;
        if bank == Bank::Sgpr {
            general &= !func.temporaries.set();
            if ctx.has_stack_pointer {
                general &= !RegSet::range(abi::STACK_POINTER.0, 3);
            }
            all = general | RegSet::range(Reg::VCC.0, 2) & !func.reserved[bank];
        }
        let clobbered = all.iter().filter(|&index| !abi::is_callee_saved(bank, index)).collect();
        File { bank, general, all, clobbered }
    }

    /// A size at which the operands of any one instruction fit, however they are scattered beforehand.
    fn least_size(func: &Function, ctx: &Context, bank: Bank) -> u32 {
        if bank == Bank::Sgpr && func.statements.is_empty() {
            return 64;
        }
        let mut least = 0;
        for inst in func.insts().filter(|inst| !inst.is_phi()) {
            let (mut total, mut widest) = (0, 0);
            for part in
                inst.operands().iter().filter_map(Operand::part).filter(|&part| func.bank(part) == bank)
            {
                total += u32::from(part.dwords);
                widest = widest.max(u32::from(part.dwords));
            }
            least = least.max(match inst.op {
                Op::RegSequence => widest,
                // What it names may lie anywhere, so the room must be above that.
                Op::Assembly { .. } if total > 0 => {
                    let named = func.pinned_by_assembly.with(inst.clobbers()).with(func.reserved)[bank];
                    named.size_with_room_for(total + 2 * widest + 8, widest as u8)
                }
                Op::Call | Op::TailCall | Op::Entry | Op::Return => 0,
                _ => total + 2 * widest,
            });
        }
        let is_plain = ctx.calls.is_empty() && func.is_kernel && func.reserved[bank].is_empty();
        let least = least + 2 + func.reserved[bank].len() as u32;
        if is_plain && bank != Bank::Sgpr || bank == Bank::Agpr { least.max(4) } else { least.max(64) }
    }

    fn remove(&mut self, index: Index) {
        self.general.remove(index);
        self.all.remove(index);
    }
}

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Place {
    Reg(Index),
    /// The slot of this value, or, once slots are numbered, the slot of this number.
    Slot(u32),
    /// A constant, or a register of another file.
    Outside(Operand),
}

#[derive(Clone, Copy, Debug)]
struct Move {
    to: Place,
    from: Place,
}

/// The result of walking the function for one file.
struct Assignment {
    file: File,
    used: RegSet,
    /// A register that is left free for moves between slots.
    temporary: Option<Index>,
    moves: Vec<Move>,
    /// Parallel moves, as ranges of `moves`, with the positions that they come before; in order.
    shuffles: Vec<(Position, Range<usize>)>,
    edges: Vec<EdgeShuffle>,
    /// The values that need a slot, in order, each with the register that it is defined in, if any.
    evicted: Vec<(Value, Index)>,
    /// By value, the register that it is defined in.
    born_in: Vec<Index>,
}

struct EdgeShuffle {
    from: Block,
    /// An index into the successors of `from`.
    successor: usize,
    moves: Range<usize>,
    is_confined: bool,
}

fn edge_number(from: Block, successor: usize) -> usize {
    2 * from.index() + successor
}
