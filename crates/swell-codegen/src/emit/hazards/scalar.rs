//! Hazards on scalar registers that do not pass by themselves, tracked as sets of registers.
//!
//! | where | trigger | cure |
//! |---|---|---|
//! | gfx12 | a vector instruction has read a register pair, which is then written and read again | wait for the write |
//! | gfx11, wave64 | the same, where the first read is of a lane mask | the same |
//! | RDNA 1 | a memory instruction reads a register, which a scalar one then writes | wait for the read |
//! | RDNA 1 | a scalar load reads a register, which a vector instruction then writes | a scalar instruction |
//! | RDNA 1 | another unit reads `exec`, which a vector instruction then writes | wait for scalar writes |
//! | RDNA 1 | LDS and vector memory are used on the two sides of a branch | wait for stores |
//! | XNACK | a run of loads, which may be replayed, overwrites one of its own sources | end the run |

use swell_isa::{Feature, Flags, Format, Generation, OperandType, Reg, Setting, Target, Unit, Waits};

use super::dependency::*;
use crate::emit::dataflow::{self, Forward};
use crate::emit::item::{Code, Item, RegSet};
use crate::mir::abi::RETURN_ADDRESS;

const VCC: u128 = 3 << Reg::VCC.0;
const EXEC: u128 = 3 << Reg::EXEC.0;
/// The SGPRs and `vcc`.
const GENERAL: u128 = (1 << (Reg::VCC.0 + 2)) - 1;

pub(super) fn avoid(code: &mut Code) {
    let target = code.target;
    let step: Option<fn(&Target, &mut Sets, &mut Item)> = match target.generation() {
        Generation::Gfx12 => Some(after_vector_read),
        Generation::Gfx11 if target.is_wave64() => Some(after_vector_read),
        _ if target.has(Feature::Rdna1Hazards) => Some(write_after_read),
        _ => None,
    };
    if let Some(step) = step {
        let entry = if code.is_kernel { [0; 4] } else { after_other_function(&target) };
        dataflow::run(&mut Tracker { target, step, sets: entry }, &mut code.blocks, entry);
    }
    if matches!(target.xnack(), Setting::Any | Setting::On) {
        end_replay_runs(code);
    }
}

type Sets = [u128; 4];

/// Another function may have read anything. It has waited for what it wrote, but the call itself
/// writes the return address.
fn after_other_function(target: &Target) -> Sets {
    if target.has(Feature::Rdna1Hazards) { [!0, 0, !0, 0] } else { [!0, 3 << RETURN_ADDRESS.0, 0, 0] }
}

struct Tracker {
    target: Target,
    step: fn(&Target, &mut Sets, &mut Item),
    sets: Sets,
}

impl Forward for Tracker {
    type State = Sets;

    fn restore(&mut self, state: &Sets) {
        self.sets = *state;
    }

    fn step(&mut self, item: &mut Item) {
        if !item.is_empty() {
            (self.step)(&self.target, &mut self.sets, item);
        }
    }

    fn save(&self) -> Sets {
        self.sets
    }

    fn join(state: &mut Sets, other: Sets) -> bool {
        let joined = std::array::from_fn(|index| state[index] | other[index]);
        std::mem::replace(state, joined) != joined
    }
}

/// The sets are what vector instructions have read, and what of that each unit has since written.
fn after_vector_read(target: &Target, sets: &mut Sets, item: &mut Item) {
    let [read, by_scalar, by_vector, _] = sets;
    let (reads, writes) = if item.leaves_function() {
        (GENERAL, 0)
    } else {
        (item.reads().scalars() & GENERAL, item.writes().scalars() & GENERAL)
    };
    let vector = item.unit() == Unit::Valu;
    let at_risk = if vector || item.leaves_function() || target.generation() == Generation::Gfx11 {
        *by_vector
    } else {
        0
    };
    for (pending, field) in
        [(*by_scalar, SALU_WRITES), (at_risk & VCC, VALU_VCC_WRITES), (at_risk & !VCC, VALU_SGPR_WRITES)]
    {
        if reads & pending != 0 {
            item.cure.dependencies |= field;
        }
    }
    let unless_awaited =
        |field: u16, regs: u128| if item.cure.dependencies & field != 0 { !regs } else { !0 };
    *by_scalar &= unless_awaited(SALU_WRITES, !0);
    *by_vector &= unless_awaited(VALU_VCC_WRITES, VCC) & unless_awaited(VALU_SGPR_WRITES, !VCC);
    if item.is(Flags::CALL) {
        *sets = after_other_function(target);
        return;
    }
    if vector {
        let first_reads =
            if target.generation() == Generation::Gfx11 { lane_masks_read(item) } else { reads };
        const EVEN: u128 = u128::MAX / 3;
        *read |= first_reads | (first_reads & EVEN) << 1 | (first_reads & !EVEN) >> 1;
        *by_vector |= writes & *read;
    } else if item.unit() == Unit::Salu {
        *by_scalar |= writes & *read;
    }
}

fn lane_masks_read(item: &Item) -> u128 {
    let info = item.inst.opcode.info();
    let mut masks = RegSet::default();
    let sources = item.inst.sources.iter().zip(info.sources);
    sources
        .filter(|(_, expected)| expected.ty == OperandType::Mask)
        .for_each(|(it, _)| masks.insert(it.reg_numbers()));
    masks.scalars() | if info.reads.contains(swell_isa::Implicit::VCC) { VCC } else { 0 }
}

/// The sets are what vector memory and LDS, scalar loads, and units other than the vector ALU have
/// read. The last holds flags: which kinds of memory were used since and before the last branch.
fn write_after_read(target: &Target, sets: &mut Sets, item: &mut Item) {
    const LDS: u128 = 1;
    const VMEM: u128 = 2;
    let [by_memory, by_scalar_load, by_others, kinds] = sets;
    let (reads, writes) = (item.reads().scalars(), item.writes().scalars());
    match item.unit() {
        Unit::Valu => {
            item.cure.scalar_nop |= writes & *by_scalar_load != 0;
            if writes & *by_others & EXEC != 0 {
                item.cure.dependencies |= SALU_WRITES;
            }
            *by_memory = 0;
        }
        Unit::Salu | Unit::Smem if writes & *by_memory != 0 => item.cure.dependencies |= VMEM_READS,
        _ => {}
    }
    let kind = match item.unit() {
        Unit::Lds => LDS,
        Unit::Vmem if item.inst.opcode.format() != Format::Flat => VMEM,
        _ => 0,
    };
    if kind != 0 && *kinds >> 2 & !kind != 0 || item.leaves_function() && *kinds != 0 {
        item.waits = item.waits.and(Waits { store: 0, ..Waits::NONE });
    }
    let cleared = |set: &mut u128, condition: bool| *set = if condition { 0 } else { *set };
    cleared(kinds, item.waits.store == 0 || kind != 0);
    cleared(by_memory, item.cure.dependencies & VMEM_READS != 0);
    cleared(by_others, item.cure.dependencies & SALU_WRITES != 0);
    let is_alu = item.unit() == Unit::Salu && !item.is(Flags::EFFECT);
    cleared(by_scalar_load, item.cure.scalar_nop || is_alu || item.waits.lds == 0);
    *kinds |= kind | if item.is(Flags::BRANCH) { (*kinds & 3) << 2 } else { 0 };
    *by_memory |= if matches!(item.unit(), Unit::Vmem | Unit::Lds) { reads } else { 0 };
    *by_scalar_load |= if item.unit() == Unit::Smem { reads } else { 0 };
    *by_others |= if item.unit() == Unit::Valu { 0 } else { reads };
    if item.is(Flags::CALL) {
        *sets = after_other_function(target);
    }
}

/// A load that faults is replayed along with its neighbours of the same kind, whose sources must
/// therefore be intact. A run never spans a branch, but may continue into a block that is fallen into.
fn end_replay_runs(code: &mut Code) {
    let (mut unit, mut reads, mut writes) = (Unit::Control, RegSet::default(), RegSet::default());
    for item in code.blocks.iter_mut().flatten().filter(|item| !item.is_empty() || item.waits != Waits::NONE)
    {
        let previous = std::mem::replace(&mut unit, item.unit());
        if !matches!(unit, Unit::Smem | Unit::Vmem) {
            continue;
        }
        let (new_reads, new_writes) = (item.reads(), item.writes());
        let continues = previous == unit && item.waits == Waits::NONE;
        // Stores alone can be replayed, but their sources count once loads have joined them.
        let has_load = continues && writes != RegSet::default();
        reads |= new_reads;
        writes |= new_writes;
        let conflict = has_load && (writes.intersects(&reads) || item.is(Flags::STORE | Flags::ATOMIC));
        if conflict {
            item.cure.wait_states = item.cure.wait_states.max(1);
        }
        if conflict || !continues {
            (reads, writes) = (new_reads, new_writes);
        }
    }
}
