//! What authors ask of the schedule with `llvm.amdgcn.sched.barrier` and `llvm.amdgcn.sched.group.barrier`.

use bitflags::bitflags;
use swell_isa::{Flags, Unit};

use super::graph::{Graph, Kind, NodeId};
use crate::mir::{Inst, Op, Operand};

bitflags! {
    /// The kinds of instruction, as the intrinsics number them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Kinds: u16 {
        const ALU = 1;
        const VALU = 1 << 1;
        const SALU = 1 << 2;
        const MATRIX = 1 << 3;
        const VMEM = 1 << 4;
        const VMEM_READ = 1 << 5;
        const VMEM_WRITE = 1 << 6;
        const LDS = 1 << 7;
        const LDS_READ = 1 << 8;
        const LDS_WRITE = 1 << 9;
        const TRANSCENDENTAL = 1 << 10;
        /// No instruction yet, so it is in no group and crosses every barrier that lets anything cross.
        const COPY = 1 << 15;
    }
}

impl Kinds {
    pub fn of(inst: &Inst) -> Kinds {
        let access = |any, read, write| any | if inst.is(Flags::STORE) { write } else { read };
        match inst.unit() {
            Some(Unit::Valu) if inst.is(Flags::MATRIX) => Kinds::ALU | Kinds::MATRIX,
            Some(Unit::Valu) if inst.is(Flags::TRANS) => Kinds::ALU | Kinds::TRANSCENDENTAL,
            Some(Unit::Valu) => Kinds::ALU | Kinds::VALU,
            Some(Unit::Salu) => Kinds::ALU | Kinds::SALU,
            Some(Unit::Vmem) => access(Kinds::VMEM, Kinds::VMEM_READ, Kinds::VMEM_WRITE),
            Some(Unit::Lds) => access(Kinds::LDS, Kinds::LDS_READ, Kinds::LDS_WRITE),
            None if matches!(inst.op, Op::RegSequence | Op::ScheduleGroup) => Kinds::COPY,
            _ => Kinds::empty(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hint {
    /// Only these kinds may cross.
    Barrier(Kinds),
    Group(Kinds, u16),
}

impl Hint {
    pub fn of(inst: &Inst) -> Option<Hint> {
        let kinds = |mask: i64| Kinds::from_bits_truncate(mask as u16) - Kinds::COPY;
        match (inst.op, inst.sources()) {
            (Op::ScheduleBarrier, &[Operand::Imm(mask @ 1..)]) => {
                Some(Hint::Barrier(kinds(mask) | Kinds::COPY))
            }
            (Op::ScheduleGroup, &[Operand::Imm(mask), Operand::Imm(count)]) => {
                Some(Hint::Group(kinds(mask), count.try_into().unwrap_or(u16::MAX)))
            }
            _ => None,
        }
    }
}

/// The order in which each group takes the earliest instructions of its kinds that are left, after what they need.
/// Groups act on the code since the last instruction that nothing crosses; what they leave follows them.
/// Also gives those that a group has taken.
pub(super) fn grouped_order(graph: &Graph) -> (Vec<NodeId>, Vec<NodeId>) {
    let (mut order, mut is_done) = (Vec::with_capacity(graph.nodes.len()), vec![false; graph.nodes.len()]);
    let (mut start, mut members) = (0, Vec::new());
    for (end, node) in graph.nodes.iter().enumerate() {
        if let Some(Hint::Group(kinds, mut count)) = node.hint {
            start += is_done[start..end].iter().take_while(|&&is_done| is_done).count();
            for member in start..end {
                if count > 0 && !is_done[member] && graph.nodes[member].kinds.intersects(kinds) {
                    run(graph, member as NodeId, &mut is_done, &mut order);
                    members.push(member as NodeId);
                    count -= 1;
                }
            }
        } else if node.kind == Kind::Barrier {
            run(graph, end as NodeId, &mut is_done, &mut order);
        }
    }
    (0..graph.nodes.len() as NodeId).for_each(|node| run(graph, node, &mut is_done, &mut order));
    (order, members)
}

/// Appends `node` to the order, after all that it depends on.
fn run(graph: &Graph, node: NodeId, is_done: &mut [bool], order: &mut Vec<NodeId>) {
    let mut stack = vec![(node, 0)];
    while let Some((node, next)) = stack.pop() {
        match graph.preds(node).get(next) {
            _ if is_done[node as usize] => {}
            Some(&pred) => stack.extend([(node, next + 1), (pred, 0)]),
            None => {
                is_done[node as usize] = true;
                order.push(node);
            }
        }
    }
}
