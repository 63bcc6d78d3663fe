//! The dependences between the instructions of one block, and the registers that an order of them needs.

use std::ops::{Add, AddAssign, Range, Sub};

use rustc_hash::FxHashMap;
use swell_analysis::Lists;
use swell_isa::{Flags, Implicit, Opcode, Reg, Target, Unit, Waits};

use super::hints::{Hint, Kinds};
use super::timing::Timing;
use crate::analyses::Live;
use crate::canonicalize::is_scc_read;
use crate::liveness::Value;
use crate::mir::{Access, Bank, Block, Direct, Function, Half, Inst, Memory, Op, Operand, Part, Reach};

/// An index into [`Graph::nodes`].
pub(super) type NodeId = u32;
const NO_NODE: NodeId = NodeId::MAX;

/// AGPRs are not counted: they hold few values that come and go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Pressure {
    pub vgprs: i32,
    pub sgprs: i32,
}

impl Pressure {
    pub fn of(bank: Bank, dwords: u8) -> Pressure {
        let count = |counted| if bank == counted { dwords.into() } else { 0 };
        Pressure { vgprs: count(Bank::Vgpr), sgprs: count(Bank::Sgpr) }
    }

    pub fn max(self, other: Pressure) -> Pressure {
        Pressure { vgprs: self.vgprs.max(other.vgprs), sgprs: self.sgprs.max(other.sgprs) }
    }

    /// Whether adding `extra` takes some file beyond `limit`.
    pub fn is_exceeded_by(self, extra: Pressure, limit: Pressure) -> bool {
        extra.vgprs > 0 && self.vgprs + extra.vgprs > limit.vgprs
            || extra.sgprs > 0 && self.sgprs + extra.sgprs > limit.sgprs
    }
}

impl Add for Pressure {
    type Output = Pressure;
    fn add(self, other: Pressure) -> Pressure {
        Pressure { vgprs: self.vgprs + other.vgprs, sgprs: self.sgprs + other.sgprs }
    }
}

impl Sub for Pressure {
    type Output = Pressure;
    fn sub(self, other: Pressure) -> Pressure {
        Pressure { vgprs: self.vgprs - other.vgprs, sgprs: self.sgprs - other.sgprs }
    }
}

impl AddAssign for Pressure {
    fn add_assign(&mut self, other: Pressure) {
        *self = *self + other;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Alu,
    Load(Unit),
    /// A store, an atomic, or anything else that only memory accesses must not cross.
    Effect,
    /// Nothing crosses it.
    Barrier,
}

/// An instruction, or all from a writer of SCC to its last reader.
pub(super) struct Node {
    pub kind: Kind,
    /// Cycles until arithmetic's result can be read; 0 for anything else, and for a copy within a file.
    pub latency: u8,
    pub half: Option<Half>,
    pub kinds: Kinds,
    pub hint: Option<Hint>,
    pub insts: Range<u32>,
    preds: Range<u32>,
    uses: Range<u32>,
    defs: Range<u32>,
}

/// A value that the block defines or reads.
#[derive(Clone, Copy)]
pub(super) struct Local {
    bank: Bank,
    /// How many nodes read it, and one more if it outlives the block.
    pub readers: u32,
    pub definer: NodeId,
    last_reader: NodeId,
}

impl Local {
    pub fn pressure(&self) -> Pressure {
        Pressure::of(self.bank, 1)
    }

    pub fn definer(&self) -> Option<NodeId> {
        Some(self.definer).filter(|&node| node != NO_NODE)
    }
}

pub(super) struct Graph {
    /// In their first order.
    pub nodes: Vec<Node>,
    pub locals: Vec<Local>,
    /// After the phis.
    pub entry: Pressure,
    pub has_products: bool,
    pub has_groups: bool,
    /// Whether the block is a whole loop.
    pub repeats: bool,
    has_direct_loads: bool,
    /// By node, if it `has_products`.
    timings: Vec<Timing>,
    preds: Vec<NodeId>,
    uses: Vec<u32>,
    defs: Vec<u32>,
}

/// What the graphs of one function share.
pub(super) struct Scratch<'a> {
    live: &'a Live,
    /// The block in which each value last became a local, and which.
    locals: Vec<(Option<Block>, u32)>,
}

impl<'a> Scratch<'a> {
    pub fn new(live: &'a Live) -> Scratch<'a> {
        Scratch { live, locals: vec![(None, 0); live.values.len()] }
    }
}

/// The accesses to one kind of storage that later ones must follow.
#[derive(Default)]
struct Chain {
    /// Each follows the one before.
    writers: Vec<(NodeId, Memory)>,
    readers: Vec<NodeId>,
}

/// The phis of a loop of one block that have one dword. Stepping one before its old value is read would cost a copy.
struct Counters(FxHashMap<Part, (Part, Vec<NodeId>)>);

impl Counters {
    fn of(insts: &[Inst], block: Block) -> Counters {
        let counter = |phi: &Inst| {
            let next = phi.incoming().find(|it| it.1 == block)?.0.part().filter(|next| next.dwords == 1)?;
            Some((phi.defined().next()?, (next, Vec::new())))
        };
        Counters(insts.iter().take_while(|inst| inst.is_phi()).filter_map(counter).collect())
    }

    fn add(&mut self, inst: &Inst, id: NodeId, preds: &mut Vec<NodeId>) {
        if self.0.is_empty() {
            return;
        }
        for part in inst.used() {
            let Some((next, readers)) = self.0.get_mut(&part) else { continue };
            if inst.defined().any(|def| def == *next) {
                preds.extend(readers.drain(..).filter(|&reader| reader != id));
            } else {
                readers.push(id);
            }
        }
    }
}

const GLOBAL: usize = 0;
const LDS: usize = 1;
/// LDS again, as loads that go straight there write it.
const DIRECT: usize = 2;
const PRIVATE: usize = 3;
const M0: usize = 4;
const ASSEMBLY: usize = 5;

impl Graph {
    pub fn new(func: &Function, block: Block, target: &Target, scratch: &mut Scratch) -> Graph {
        let data = &func.blocks[block];
        let [vgprs, sgprs] =
            [Bank::Vgpr, Bank::Sgpr].map(|bank| scratch.live.pressure(bank)[scratch.live.gaps(block).start]);
        let (entry, timings) = (Pressure { vgprs, sgprs }, Vec::new());
        let has_products = func.has_products && data.insts.iter().any(|inst| inst.is(Flags::MATRIX));
        let has_direct_loads = data.insts.iter().any(|inst| inst.memory.direct == Direct::Is);
        let count = data.insts.len();
        let [preds, uses, defs] = [4 * count, 3 * count, 2 * count].map(Vec::with_capacity);
        let (nodes, locals) = (Vec::with_capacity(count), Vec::with_capacity(2 * count));
        let mut graph = Graph {
            nodes,
            locals,
            entry,
            has_products,
            has_groups: false,
            repeats: data.succs.contains(&block),
            has_direct_loads,
            timings,
            preds,
            uses,
            defs,
        };
        // The last barrier for each set of kinds that may cross, since the last that none may.
        let mut partial: Vec<(NodeId, Kinds)> = Vec::new();
        let mut chains: [Chain; 6] = Default::default();
        let mut counters = Counters::of(if has_products { &data.insts } else { &[] }, block);
        let (mut first, mut barrier) = (data.phi_count(), None);
        while first < data.insts.len() {
            let insts = &data.insts[first..glued_end(&data.insts, first)];
            let id = graph.nodes.len() as NodeId;
            let starts = [graph.preds.len(), graph.uses.len(), graph.defs.len()].map(|start| start as u32);
            let mut kind = Kind::Alu;
            for inst in insts {
                let own = kind_of(inst, target);
                if own != Kind::Alu {
                    kind = if insts.len() == 1 { own } else { Kind::Barrier };
                }
                graph.add_operands(func, block, inst, id, scratch);
                graph.add_order(inst, own, id, &mut chains);
                counters.add(inst, id, &mut graph.preds);
            }
            if kind == Kind::Barrier {
                graph.preds.extend(barrier.replace(id).unwrap_or(0)..id);
                partial.clear();
            } else {
                graph.preds.extend(barrier);
            }
            let (kinds, hint) = (Kinds::of(&insts[0]), Hint::of(&insts[0]));
            graph.preds.extend(partial.iter().filter(|it| !it.1.intersects(kinds)).map(|it| it.0));
            if let Some(Hint::Barrier(crossing)) = hint {
                let same =
                    partial.iter().position(|it| it.1 == crossing).map(|index| partial.swap_remove(index).0);
                let held = |&node: &NodeId| !graph.nodes[node as usize].kinds.intersects(crossing);
                graph.preds.extend((same.or(barrier).unwrap_or(0)..id).filter(held));
                partial.push((id, crossing));
            }
            graph.has_groups |= matches!(hint, Some(Hint::Group(..)));
            if has_products {
                graph.timings.push(Timing::of(&insts[0], func, target));
            }
            let half = Half::of(&insts[0], func, target);
            graph.nodes.push(Node {
                kind,
                latency: if half.is_some() { VALU_LATENCY } else { latency(&insts[0]) },
                half,
                kinds,
                hint,
                insts: first as u32..(first + insts.len()) as u32,
                preds: starts[0]..graph.preds.len() as u32,
                uses: starts[1]..graph.uses.len() as u32,
                defs: starts[2]..graph.defs.len() as u32,
            });
            first += insts.len();
        }
        graph
    }

    fn local(&mut self, value: Value, bank: Bank, block: Block, scratch: &mut Scratch) -> u32 {
        let (seen_in, local) = &mut scratch.locals[value as usize];
        if seen_in.replace(block) != Some(block) {
            *local = self.locals.len() as u32;
            let readers =
                scratch.live.liveness.is_live(value, scratch.live.liveness.block_end(block) - 1).into();
            self.locals.push(Local { bank, readers, definer: NO_NODE, last_reader: NO_NODE });
        }
        *local
    }

    fn add_operands(
        &mut self,
        func: &Function,
        block: Block,
        inst: &Inst,
        id: NodeId,
        scratch: &mut Scratch,
    ) {
        let first_pred = self.preds.len();
        for part in inst.used() {
            for value in scratch.live.values.of(part) {
                let index = self.local(value, func.bank(part), block, scratch);
                let local = &mut self.locals[index as usize];
                if local.definer != id && std::mem::replace(&mut local.last_reader, id) != id {
                    local.readers += 1;
                    self.uses.push(index);
                    let definer = local.definer();
                    self.preds.extend(
                        definer
                            .filter(|&it| first_pred == self.preds.len() || self.preds.last() != Some(&it)),
                    );
                }
            }
        }
        for part in inst.defined() {
            for value in scratch.live.values.of(part) {
                let index = self.local(value, func.bank(part), block, scratch);
                self.locals[index as usize].definer = id;
                self.defs.push(index);
            }
        }
    }

    /// Adds the dependences through memory and `m0`.
    fn add_order(&mut self, inst: &Inst, kind: Kind, id: NodeId, chains: &mut [Chain; 6]) {
        let mut access = |chain: &mut Chain, writes: bool, memory: Memory| {
            let mut earlier = chain.writers.iter().rev().enumerate();
            let passes =
                |passed, store| !writes && passed < Memory::MOST_STORES_PASSED && memory.may_pass(store);
            let last = earlier.find(|&(passed, &(_, store))| !passes(passed, store));
            self.preds.extend(last.map(|(_, &(writer, _))| writer).filter(|&writer| writer != id));
            if writes {
                self.preds.extend(chain.readers.drain(..).filter(|&reader| reader != id));
                chain.writers.push((id, memory));
            } else {
                chain.readers.push(id);
            }
        };
        let is_m0 = |operand: &Operand| matches!(operand, Operand::Reg(Reg::M0, _));
        let reads = inst.opcode().map_or(Implicit::empty(), |opcode| opcode.info().reads);
        if inst.operands().iter().any(is_m0) || reads.contains(Implicit::M0) {
            access(&mut chains[M0], inst.defs().iter().any(is_m0), Memory::default());
        }
        if inst.is_assembly() {
            access(&mut chains[ASSEMBLY], true, Memory::default());
        }
        let spaces = match (kind, inst.memory.access, inst.memory.space) {
            (Kind::Alu | Kind::Barrier, ..) | (_, Access::Invariant, _) => return,
            _ if !inst.is(Flags::LOAD | Flags::STORE | Flags::ATOMIC | Flags::EFFECT)
                && inst.unit() == Some(Unit::Lds) =>
            {
                return;
            }
            (_, Access::Plain, _) if inst.memory.direct == Direct::Is => {
                access(&mut chains[GLOBAL], false, inst.memory);
                DIRECT..DIRECT + 1
            }
            (_, Access::Ordered, _) | (.., 0) => GLOBAL..M0,
            (.., 3) if inst.memory.direct == Direct::Apart || !self.has_direct_loads => LDS..LDS + 1,
            (.., 3) => LDS..DIRECT + 1,
            (.., 5) => PRIVATE..PRIVATE + 1,
            _ => GLOBAL..GLOBAL + 1,
        };
        chains[spaces].iter_mut().for_each(|chain| access(chain, inst.has_effect(), inst.memory));
    }

    /// Makes each of these nodes follow the one before it.
    pub fn keep_in_order(&mut self, nodes: &[NodeId]) {
        for pair in nodes.windows(2) {
            let (start, node) = (self.preds.len() as u32, &mut self.nodes[pair[1] as usize]);
            self.preds.extend_from_within(node.preds.start as usize..node.preds.end as usize);
            self.preds.push(pair[0]);
            node.preds = start..self.preds.len() as u32;
        }
    }

    pub fn kind(&self, node: NodeId) -> Kind {
        self.nodes[node as usize].kind
    }

    pub fn timing(&self, node: NodeId) -> Timing {
        self.timings[node as usize]
    }

    /// Whether `node` reads a result of `pred`.
    pub fn reads(&self, node: NodeId, pred: NodeId) -> bool {
        self.uses(node).iter().any(|&local| self.locals[local as usize].definer == pred)
    }

    /// For each node, those that have it among their `preds`, as often as they do.
    pub fn succs(&self) -> Lists<NodeId> {
        let mut edges = Vec::with_capacity(self.preds.len());
        for node in 0..self.nodes.len() as NodeId {
            edges.extend(self.preds(node).iter().map(|&pred| (pred, node)));
        }
        Lists::new(self.nodes.len(), &edges)
    }

    /// The nodes that must come earlier, perhaps with repeats.
    pub fn preds(&self, node: NodeId) -> &[NodeId] {
        slice(&self.preds, &self.nodes[node as usize].preds)
    }

    /// Indices into `locals`, without repeats.
    pub fn uses(&self, node: NodeId) -> &[u32] {
        slice(&self.uses, &self.nodes[node as usize].uses)
    }

    pub fn defs(&self, node: NodeId) -> &[u32] {
        slice(&self.defs, &self.nodes[node as usize].defs)
    }

    /// How many readers each local has before anything is scheduled.
    pub fn readers(&self) -> Vec<u32> {
        self.locals.iter().map(|local| local.readers).collect()
    }

    /// How running `node` next changes the pressure, given the readers that each local has left.
    pub fn change(&self, node: NodeId, readers: &[u32]) -> Pressure {
        let total = |locals: &[u32], counts: fn(u32) -> bool| {
            let counted = locals.iter().filter(|&&local| counts(readers[local as usize]));
            counted.fold(Pressure::default(), |sum, &local| sum + self.locals[local as usize].pressure())
        };
        total(self.defs(node), |readers| readers > 0) - total(self.uses(node), |readers| readers == 1)
    }

    /// The pressure after each node of `order`.
    pub fn pressures(&self, order: &[NodeId]) -> Vec<Pressure> {
        let (mut pressure, mut readers) = (self.entry, self.readers());
        let run = |&node: &NodeId| {
            pressure += self.change(node, &readers);
            self.uses(node).iter().for_each(|&local| readers[local as usize] -= 1);
            pressure
        };
        order.iter().map(run).collect()
    }

    /// Puts the block's instructions in `order`.
    pub fn apply(&self, order: &[NodeId], insts: &mut [Inst]) {
        if order.is_sorted() {
            return;
        }
        let phis = 0..self.nodes[0].insts.start;
        let indices = phis.chain(order.iter().flat_map(|&node| self.nodes[node as usize].insts.clone()));
        let mut places = vec![0; insts.len()];
        indices.enumerate().for_each(|(place, index)| places[index as usize] = place);
        for index in 0..insts.len() {
            while places[index] != index {
                let place = places[index];
                insts.swap(index, place);
                places.swap(index, place);
            }
        }
    }
}

fn slice<'a>(items: &'a [u32], range: &Range<u32>) -> &'a [u32] {
    &items[range.start as usize..range.end as usize]
}

/// The end of the instructions from `first` on that SCC holds together.
fn glued_end(insts: &[Inst], first: usize) -> usize {
    let mut end = first + 1;
    while insts[first].writes_scc() && is_scc_read(&insts[end..]) {
        end += 1 + insts[end..].iter().take_while(|inst| !inst.reads_scc()).count();
    }
    end
}

const VALU_LATENCY: u8 = 5;

fn latency(inst: &Inst) -> u8 {
    match inst.unit() {
        Some(Unit::Valu) if inst.is(Flags::TRANS | Flags::DOUBLE | Flags::MATRIX) => 2 * VALU_LATENCY,
        Some(Unit::Valu) => VALU_LATENCY,
        Some(Unit::Salu) => 2,
        None if inst.is_assembly() => VALU_LATENCY,
        _ => 0,
    }
}

fn kind_of(inst: &Inst, target: &Target) -> Kind {
    let Some(opcode) = inst.opcode() else {
        return match inst.op {
            Op::RegSequence | Op::SymbolAddress | Op::Assembly { reach: Reach::Registers, .. } => Kind::Alu,
            Op::Assembly { reach: Reach::Memory, .. } | Op::Milestone(_) => Kind::Effect,
            _ if Hint::of(inst).is_some() => Kind::Alu,
            _ => Kind::Barrier,
        };
    };
    let sets_only_m0 = || matches!(inst.defs(), [Operand::Reg(Reg::M0, _)]);
    match opcode.unit() {
        Unit::Smem | Unit::Lds | Unit::Vmem if inst.has_effect() => Kind::Effect,
        unit @ (Unit::Smem | Unit::Lds | Unit::Vmem) => Kind::Load(unit),
        _ if matches!(opcode, Opcode::S_BARRIER | Opcode::S_BARRIER_SIGNAL | Opcode::S_BARRIER_WAIT) => {
            Kind::Effect
        }
        _ if Waits::of(opcode, 0, target).is_some() => Kind::Effect,
        _ if inst.has_effect() && !sets_only_m0() => Kind::Barrier,
        _ => Kind::Alu,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mir::Class;

    /// The scheduler seldom wants to lift a store, so running kernels hardly ever shows a missing edge.
    #[test]
    fn accesses_keep_their_order_unless_both_read() {
        let (target, mut func) = (Target::from_name("gfx1100").unwrap(), Function::new(true, false));
        let (block, address) = (func.add_block(), func.add_vreg(Class::vgpr(1)).into());
        func.push(block, Inst::new(Opcode::V_MOV_B32, &[address], &[Operand::Imm(0)]));
        for is_store in [false, false, true, true, false] {
            let mut inst = match is_store {
                true => Inst::new(Opcode::DS_STORE_B32, &[], &[address, address]),
                false => Inst::new(Opcode::DS_LOAD_B32, &[func.add_vreg(Class::vgpr(1)).into()], &[address]),
            };
            inst.memory.space = 3;
            func.push(block, inst);
        }
        func.push(block, Inst::new(Opcode::S_ENDPGM, &[], &[]));
        let func = crate::analyses::Analyzed::new(func, target);
        let graph = Graph::new(&func, block, &target, &mut Scratch::new(&func.live()));
        let earlier = |node| Vec::from_iter((1..node).filter(|other| graph.preds(node).contains(other)));
        assert_eq!([2, 3, 4, 5].map(earlier), [vec![], vec![1, 2], vec![3], vec![4]]);
    }
}
