//! Does two like operations on `float` as one, on the GPUs that have `v_pk_mul_f32` and its kin.
//!
//! Those read aligned pairs of registers, so only operations whose sources lie side by side anyway are packed:
//! the results of matrix products, of wide loads, of other packed operations, and of functions such as `exp` on any
//! of those. A value that both halves read
//! needs a pair too, which is worth making if several operations share it.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_isa::Opcode::{self, *};
use swell_isa::{Flags, Modifiers, OperandType, Target, Unit};

use crate::mir::{Bank, Block, Class, Function, Inst, Op, Operand, Part, VReg};

const PACKED: &[(Opcode, Opcode)] = &[
    (V_MUL_F32, V_PK_MUL_F32),
    (V_ADD_F32, V_PK_ADD_F32),
    (V_SUB_F32, V_PK_ADD_F32),
    (V_FMA_F32, V_PK_FMA_F32),
];

/// The fewest reads for which a lone value gets a pair of registers.
const FEWEST_READS: u32 = 4;

/// Requires the canonical form, without dead code.
pub(crate) fn pack_floats(func: &mut Function, target: &Target) {
    if !target.supports(V_PK_MUL_F32) || !func.insts().any(|inst| packed_form(inst).is_some()) {
        return;
    }
    let mut reads = SecondaryMap::new();
    func.insts().flat_map(Inst::used).for_each(|part| reads[part.vreg] += 1);
    let (mates, renamed, times) = (phi_mates(func), SecondaryMap::new(), SecondaryMap::new());
    let mut packer =
        Packer { func, reads, mates, renamed, times, pairs: FxHashMap::default(), added: Vec::new() };
    for block in packer.func.blocks.keys() {
        packer.pack_block(block);
    }
    let Packer { func, renamed, .. } = packer;
    func.insts_mut().filter(|inst| inst.is_phi()).for_each(|phi| rename(phi, &renamed));
}

/// The packed opcode, and the sources to negate.
fn packed_form(inst: &Inst) -> Option<(Opcode, u8)> {
    let opcode = inst.opcode()?;
    let &(_, packed) = PACKED.iter().find(|row| row.0 == opcode)?;
    let is_plain = Modifiers { neg: 0, ..inst.modifiers } == Modifiers::default();
    is_plain.then_some((packed, inst.modifiers.neg ^ if opcode == V_SUB_F32 { 2 } else { 0 }))
}

fn rename(inst: &mut Inst, renamed: &SecondaryMap<VReg, Option<Part>>) {
    for part in inst.sources_mut().iter_mut().filter_map(Operand::part_mut) {
        *part = renamed[part.vreg].unwrap_or(*part);
    }
}

/// A dword's neighbour in an aligned pair, and whether the dword is the upper of the two.
type Mate = (Part, bool);

fn mate_in_tuple(func: &Function, part: Part) -> Option<Mate> {
    let offset = part.offset ^ 1;
    (offset < func.vregs[part.vreg].dwords).then_some((Part { offset, ..part }, part.offset & 1 != 0))
}

/// Phis that take neighbours will be given neighbouring registers.
fn phi_mates(func: &Function) -> SecondaryMap<VReg, Option<Mate>> {
    let mut mates = SecondaryMap::<VReg, Option<Mate>>::new();
    for data in func.blocks.values() {
        let mut takers = FxHashMap::<Part, Part>::default();
        for phi in &data.insts[..data.phi_count()] {
            let Some(def) = phi.defined().find(|&def| def.dwords == 1 && func.bank(def) == Bank::Vgpr) else {
                continue;
            };
            for source in phi.used() {
                let Some((mate, is_upper)) = mate_in_tuple(func, source).or(mates[source.vreg]) else {
                    continue;
                };
                if let Some(&other) = takers.get(&mate)
                    && other != def
                    && mates[other.vreg].is_none()
                    && mates[def.vreg].is_none()
                {
                    (mates[def.vreg], mates[other.vreg]) = (Some((other, is_upper)), Some((def, !is_upper)));
                }
                takers.insert(source, def);
            }
        }
    }
    mates
}

/// Where in the block at hand a register is defined and first read, counted from 1.
#[derive(Clone, Copy, Default)]
struct Times {
    block: Option<Block>,
    defined: usize,
    first_read: Option<usize>,
}

/// How a packed operation reads two dwords.
#[derive(Clone, Copy)]
enum Source {
    /// As it is, with the dword that feeds each half.
    Direct(Operand, [u8; 2]),
    /// From a new pair of registers, with the dword that feeds the upper half.
    Gathered([Operand; 2], u8),
}

struct Packer<'a> {
    func: &'a mut Function,
    reads: SecondaryMap<VReg, u32>,
    /// Lone registers that will be given neighbouring places.
    mates: SecondaryMap<VReg, Option<Mate>>,
    renamed: SecondaryMap<VReg, Option<Part>>,
    times: SecondaryMap<VReg, Times>,
    /// The pairs that the block has gathered, each with the index that it precedes.
    pairs: FxHashMap<[Operand; 2], (Part, usize)>,
    added: Vec<(usize, Inst)>,
}

impl Packer<'_> {
    fn pack_block(&mut self, block: Block) {
        let mut insts = std::mem::take(&mut self.func.blocks[block].insts);
        let mut waiting = FxHashMap::<(Opcode, usize, Part), usize>::default();
        let mut functions = FxHashMap::default();
        let mut is_gone = vec![false; insts.len()];
        self.pairs.clear();
        for index in insts.iter().take_while(|inst| inst.is_phi()).count()..insts.len() {
            rename(&mut insts[index], &self.renamed);
            let inst = &insts[index];
            inst.used().for_each(|part| _ = self.times[part.vreg].first_read.get_or_insert(index));
            inst.defined().for_each(|def| self.define(def, block, index));
            if inst.is(Flags::TRANS) {
                self.pass_mates_on(inst, &mut functions);
            }
            let Some((packed, _)) = packed_form(inst) else {
                if inst.has_effect() && !matches!(inst.unit(), Some(Unit::Vmem | Unit::Lds)) {
                    waiting.clear();
                }
                continue;
            };
            for (position, source) in inst.sources().iter().enumerate() {
                let Some((part, (mate, is_upper))) = source.part().and_then(|it| Some((it, self.mate(it)?)))
                else {
                    continue;
                };
                if let Some(&earlier) = waiting.get(&(packed, position, mate))
                    && !is_gone[earlier]
                    && earlier != index
                    && self.pack(block, [(earlier, &insts[earlier]), (index, inst)], is_upper)
                {
                    (is_gone[earlier], is_gone[index]) = (true, true);
                    break;
                }
                waiting.insert((packed, position, part), index);
            }
        }
        let mut added = std::mem::take(&mut self.added);
        added.sort_by_key(|&(before, _)| before);
        let (mut added, out) = (added.into_iter().peekable(), &mut self.func.blocks[block].insts);
        for (index, inst) in insts.into_iter().enumerate() {
            out.extend(std::iter::from_fn(|| added.next_if(|it| it.0 == index)).map(|it| it.1));
            out.extend((!is_gone[index]).then_some(inst));
        }
        out.iter_mut().for_each(|inst| rename(inst, &self.renamed));
    }

    /// A function of two neighbours can give two neighbours. `results` has the earlier results, by source.
    fn pass_mates_on(&mut self, inst: &Inst, results: &mut FxHashMap<Part, Part>) {
        let (&[Operand::Virtual(def)], &[Operand::Virtual(source)]) = (inst.defs(), inst.sources()) else {
            return;
        };
        let Some((mate, is_upper)) = self.mate(source).filter(|_| def.dwords == 1) else { return };
        match results.remove(&mate) {
            Some(other) => {
                (self.mates[def.vreg], self.mates[other.vreg]) =
                    (Some((other, is_upper)), Some((def, !is_upper)))
            }
            None => _ = results.insert(source, def),
        }
    }

    fn define(&mut self, def: Part, block: Block, index: usize) {
        self.times[def.vreg] = Times { block: Some(block), defined: index, first_read: None };
    }

    fn mate(&self, part: Part) -> Option<Mate> {
        let is_vgpr = self.func.bank(part) == Bank::Vgpr;
        mate_in_tuple(self.func, part).or(self.mates[part.vreg]).filter(|_| is_vgpr)
    }

    /// Puts one operation in the place of either of the two, if their sources and results allow.
    fn pack(
        &mut self,
        block: Block,
        [(earlier, first), (later, second)]: [(usize, &Inst); 2],
        is_upper: bool,
    ) -> bool {
        let mut halves =
            if is_upper { [first.clone(), second.clone()] } else { [second.clone(), first.clone()] };
        halves.iter_mut().for_each(|half| rename(half, &self.renamed));
        let pairs = halves[0].sources().iter().zip(halves[1].sources());
        let sources: Option<SmallVec<[Source; 3]>> =
            pairs.map(|(&low, &high)| self.source(low, high)).collect();
        let is_there = |part: Part| {
            self.times[part.vreg].block != Some(block) || self.times[part.vreg].defined < earlier
        };
        let is_unread = first.defined().all(|def| self.times[def.vreg].first_read.is_none());
        let place = if halves.iter().flat_map(Inst::used).all(is_there) { earlier } else { later };
        let Some(sources) = sources.filter(|_| place == earlier || is_unread) else { return false };
        let [Some((opcode, neg)), Some((_, neg_hi))] = halves.each_ref().map(packed_form) else {
            return false;
        };
        let mut modifiers = Modifiers { neg, neg_hi, ..Modifiers::default() };
        let mut operands = SmallVec::<[Operand; 3]>::new();
        for (position, source) in sources.into_iter().enumerate() {
            let (operand, [low, high]) = match source {
                Source::Direct(operand, dwords) => (operand, dwords),
                Source::Gathered(pieces, high) => {
                    (self.gather(pieces, place, first.origin).into(), [0, high])
                }
            };
            modifiers.op_sel |= low << position;
            modifiers.op_sel_hi |= high << position;
            operands.push(operand);
        }
        // The encoding has a bit for a third source, which must be set where there is none.
        modifiers.op_sel_hi |= 7 & (7 << operands.len());
        let result = self.func.add_vreg(Class::vgpr(2));
        self.define(result, block, place);
        for (half, offset) in halves.iter().zip(0..) {
            half.defined().for_each(|def| self.renamed[def.vreg] = Some(result.dword(offset)));
        }
        let packed = Inst::new(opcode, &[result.into()], &operands).with_modifiers(modifiers);
        self.added.push((place, packed.with_origin(first.origin)));
        true
    }

    fn source(&self, low: Operand, high: Operand) -> Option<Source> {
        match (low, high) {
            (Operand::Imm(bits), _) if low == high && OperandType::F32.is_inline(bits as u64) => {
                Some(Source::Direct(low, [0, 0]))
            }
            (Operand::Virtual(a), Operand::Virtual(b)) => {
                if mate_in_tuple(self.func, a).is_some_and(|(mate, _)| b == a || b == mate) {
                    let pair = Part { vreg: a.vreg, offset: a.offset & !1, dwords: 2 };
                    Some(Source::Direct(pair.into(), [a.offset & 1, b.offset & 1]))
                } else if self.mates[a.vreg] == Some((b, false)) {
                    Some(Source::Gathered([low, high], 1))
                } else {
                    let is_shared = a == b && self.reads[a.vreg] >= FEWEST_READS;
                    is_shared.then_some(Source::Gathered([low, Operand::Undef(1)], 0))
                }
            }
            _ => None,
        }
    }

    fn gather(&mut self, pieces: [Operand; 2], before: usize, origin: u32) -> Part {
        if let Some(&(pair, _)) = self.pairs.get(&pieces).filter(|made| made.1 <= before) {
            return pair;
        }
        let bank = pieces[0].part().map_or(Bank::Vgpr, |part| self.func.bank(part));
        let pair = self.func.add_vreg(Class { bank, dwords: 2 });
        self.added.push((before, Inst::new(Op::RegSequence, &[pair.into()], &pieces).with_origin(origin)));
        self.pairs.insert(pieces, (pair, before));
        pair
    }
}
