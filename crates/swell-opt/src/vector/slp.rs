//! Packs pairs of like operations on 16-bit values into one operation on two lanes.
//!
//! A tree grows upwards from a seed: two neighbouring stores, two neighbouring lanes of a vector
//! under construction, or two phis. Each packed operation takes the place of the later of its pair,
//! and other users get extractions, which `instcombine` then tidies.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_analysis::{AliasAnalysis, Location};
use swell_ir::{Block, Body, Constant, Inst, Intrinsic, Op, Position, Type, Value};
use swell_pass::Context;

use crate::utils::dead::remove_if_dead;
use crate::utils::merge::merge_into;
use crate::utils::pattern::Match;

const MAX_DEPTH: u32 = 64;
const MAX_NODES: usize = 256;
/// How far a load or a store may move to meet its partner.
const MAX_DISTANCE: usize = 128;

type Pair = [Value; 2];

fn is_packable(ty: Type) -> bool {
    ty == Type::F16 || ty == Type::I16
}

/// Whether the hardware does this to both halves of a register at once.
fn has_packed_form(op: Op) -> bool {
    use Intrinsic::*;
    matches!(
        op,
        Op::FAdd | Op::FSub | Op::FMul | Op::FNeg | Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor
    ) || op.is_shift()
        || matches!(op, Op::Intrinsic(Fma | Fmuladd | Minnum | Maxnum | Smin | Smax | Umin | Umax))
}

/// A pair of phis computes nothing, but takes one register where two would take two.
fn is_worth_packing(op: Op) -> bool {
    op == Op::Phi || has_packed_form(op)
}

pub fn run(body: &mut Body, cx: &Context) {
    if !body.all_insts().any(|inst| is_packable(body.ty(inst)) && is_worth_packing(body.op(inst))) {
        return;
    }
    let blocks = body.reverse_postorder();
    let mut places = vec![0; body.inst_limit()];
    for (place, inst) in blocks.iter().flat_map(|&block| body.insts(block)).enumerate() {
        places[inst.index()] = place;
    }
    let mut packer = Packer {
        aliases: AliasAnalysis::new(cx.header, cx.symbols),
        body,
        cx,
        places,
        nodes: Vec::new(),
        gain: 0,
    };
    // Later seeds first: their trees reach further up, and tell which phis belong together.
    for &block in blocks.iter().rev() {
        for seed in packer.seeds(block) {
            packer.pack(seed);
        }
    }
}

#[derive(Clone, Copy)]
enum Seed {
    /// The lower address first.
    Stores([Inst; 2]),
    /// The insertions of an even lane and the next.
    Lanes([Inst; 2]),
    Phis(Pair),
}

struct Packer<'a, 'cx> {
    body: &'a mut Body,
    cx: &'a Context<'cx>,
    aliases: AliasAnalysis<'cx>,
    /// Never falls along a block.
    places: Vec<usize>,
    /// The pairs of the present tree, users first.
    nodes: Vec<[Inst; 2]>,
    /// The instructions that the tree saves.
    gain: i32,
}

impl Packer<'_, '_> {
    fn seeds(&mut self, block: Block) -> Vec<Seed> {
        let body = &*self.body;
        let mut seeds = Vec::new();
        let mut stores = FxHashMap::default();
        for inst in body.insts(block) {
            match (body.op(inst), body.operands(inst)) {
                (Op::Store(access), &[value, _]) if access.is_plain() && is_packable(body.ty(value)) => {
                    let Some(Location { stem, offset, .. }) = self.aliases.location(body, inst) else {
                        continue;
                    };
                    if let Some(low) = stores.remove(&(stem, offset.wrapping_sub(2))) {
                        seeds.push(Seed::Stores([low, inst]));
                    } else if let Some(high) = stores.remove(&(stem, offset.wrapping_add(2))) {
                        seeds.push(Seed::Stores([inst, high]));
                    } else {
                        stores.insert((stem, offset), inst);
                    }
                }
                (Op::InsertElement, &[rest, high, lane]) if is_packable(body.ty(high)) => {
                    if let Some((first, Op::InsertElement, &[_, _, before])) = body.def(rest)
                        && body.has_one_use(first)
                        && body.block_of(first) == block
                        && body
                            .as_int(before)
                            .zip(body.as_int(lane))
                            .is_some_and(|(low, high)| low % 2 == 0 && high == low + 1)
                    {
                        seeds.push(Seed::Lanes([first, inst]));
                    }
                }
                _ => {}
            }
        }
        let phis: Vec<Inst> = body.phis(block).filter(|&phi| is_packable(body.ty(phi))).collect();
        seeds.extend(phis.windows(2).flat_map(|pair| {
            [[0, 1], [1, 0]].map(|order| Seed::Phis(order.map(|index| pair[index].into())))
        }));
        seeds
    }

    fn pack(&mut self, seed: Seed) {
        self.nodes.clear();
        let is_gone = |value: &Value| value.as_inst().is_some_and(|inst| self.body.is_removed(inst));
        match seed {
            Seed::Stores(stores) => {
                let values = stores.map(|store| self.body.operand(store, 0));
                if self.body.ty(values[0]) != self.body.ty(values[1]) || !self.may_meet(stores) {
                    return;
                }
                self.gain = 1;
                self.nodes.push(stores);
                self.grow(values, Some(stores), MAX_DEPTH);
            }
            Seed::Lanes(inserts) if inserts.iter().any(|&insert| self.body.is_removed(insert)) => return,
            Seed::Lanes(inserts) => {
                self.gain = 1;
                self.grow(inserts.map(|insert| self.body.operand(insert, 1)), Some(inserts), MAX_DEPTH);
            }
            Seed::Phis(values) if values.iter().any(is_gone) => return,
            Seed::Phis(values) => {
                self.gain = 0;
                self.grow(values, None, MAX_DEPTH);
            }
        }
        // Another user of an upper half needs it shifted down, but that matters little after a loop.
        let is_outside = |user: Inst, high: Inst| {
            self.body.block_of(user) == self.body.block_of(high)
                && self.body.op(user) != Op::InsertElement
                && !self.nodes.iter().any(|node| node[1] == user)
        };
        let unpacked = self
            .nodes
            .iter()
            .filter(|node| self.body.users(node[1]).any(|user| is_outside(user, node[1])))
            .count();
        if self.gain > unpacked as i32
            && self.nodes.iter().any(|node| is_worth_packing(self.body.op(node[0])))
        {
            if let Seed::Lanes([low, high]) = seed {
                self.body.move_inst(low, Position::Before(high));
                self.places[low.index()] = self.places[high.index()];
            }
            self.rewrite();
        }
    }

    fn in_order(&self, [a, b]: [Inst; 2]) -> [Inst; 2] {
        if self.places[a.index()] < self.places[b.index()] { [a, b] } else { [b, a] }
    }

    /// Whether the earlier of two accesses may move down to the later.
    fn may_meet(&mut self, pair: [Inst; 2]) -> bool {
        let ([first, last], body) = (self.in_order(pair), &*self.body);
        let Some(location) = self.aliases.location(body, first) else { return false };
        let is_store = matches!(body.op(first), Op::Store(_));
        let mut after = std::iter::successors(body.next(first), |&inst| body.next(inst)).take(MAX_DISTANCE);
        let stop = after.find(|&inst| {
            inst == last
                || self.aliases.may_write(body, inst, &location)
                || is_store
                    && (self.aliases.may_read(body, inst, &location) || !body.returns(inst, self.cx.symbols))
        });
        stop == Some(last)
    }

    /// The vector whose neighbouring lanes these are, and the first lane.
    fn as_lanes(&self, pair: Pair) -> Option<(Value, u32)> {
        let [low, high] = pair.map(|value| self.body.with_int(value, Op::ExtractElement));
        let ((vector, lane), high) = low.zip(high)?;
        (lane % 2 == 0 && high == (vector, lane + 1) && high.1 < self.body.ty(vector).lanes().into())
            .then_some((vector, lane as u32))
    }

    fn node_of(&self, pair: Pair) -> Option<usize> {
        self.nodes.iter().position(|node| node.map(Value::from) == pair)
    }

    fn grow(&mut self, pair: Pair, users: Option<[Inst; 2]>, depth: u32) {
        // An operand may take either half twice, so a splat costs nothing.
        if pair[0] == pair[1] || pair.iter().all(|value| value.is_constant()) || self.node_of(pair).is_some()
        {
            return;
        }
        if self.as_lanes(pair).is_some() {
            // The upper half need not be shifted down to enter a phi.
            self.gain += i32::from(users.is_some_and(|users| self.body.op(users[0]) == Op::Phi));
            return;
        }
        let Some(insts) = self.as_node(pair, users).filter(|_| depth > 0 && self.nodes.len() < MAX_NODES)
        else {
            self.gain -= 1;
            return;
        };
        self.nodes.push(insts);
        self.gain += i32::from(!matches!(self.body.op(insts[0]), Op::Phi | Op::FNeg));
        for operands in self.operand_pairs(insts) {
            self.grow(operands, Some(insts), depth - 1);
        }
    }

    fn operand_pairs(&self, [low, high]: [Inst; 2]) -> SmallVec<[Pair; 3]> {
        let body = &*self.body;
        match body.op(low) {
            Op::Phi => {
                body.incoming(low).map(|(pred, value)| [value, body.incoming_from(high, pred)]).collect()
            }
            Op::Load(_) => SmallVec::new(),
            Op::Store(_) => SmallVec::from_slice(&[[low, high].map(|store| body.operand(store, 0))]),
            _ => body.operands(low).iter().zip(body.operands(high)).map(|(&a, &b)| [a, b]).collect(),
        }
    }

    fn as_node(&mut self, pair: Pair, users: Option<[Inst; 2]>) -> Option<[Inst; 2]> {
        let (insts, body) = ([pair[0].as_inst()?, pair[1].as_inst()?], &*self.body);
        let ([first, last], [op, other]) = (self.in_order(insts), insts.map(|inst| body.op(inst)));
        let block = body.block_of(first);
        let can_wait = |user: Inst| {
            users.is_some_and(|users| users.contains(&user))
                || body.block_of(user) != block
                || body.op(user) == Op::Phi
                || self.places[user.index()] > self.places[last.index()]
        };
        let is_free = block == body.block_of(last)
            && body.ty(first) == body.ty(last)
            && self.places[first.index()] != self.places[last.index()]
            && !self.nodes.iter().any(|node| node.contains(&first) || node.contains(&last));
        let fits = match (op, other) {
            _ if !is_free => false,
            (Op::Phi, Op::Phi) => body.operands(first).len() <= 4,
            _ if !body.users(first).all(can_wait) => false,
            (Op::Load(low), Op::Load(high)) if low.is_plain() && high.is_plain() => {
                let (low, high) =
                    (self.aliases.location(body, insts[0])?, self.aliases.location(body, insts[1])?);
                (low.stem, low.offset.wrapping_add(2)) == (high.stem, high.offset) && self.may_meet(insts)
            }
            _ => op == other && has_packed_form(op),
        };
        fits.then_some(insts)
    }

    fn rewrite(&mut self) {
        let nodes = self.nodes.clone();
        let mut vectors = Vec::new();
        for &node in &nodes {
            let [low, high] = node;
            let (last, mut head) = (self.in_order(node)[1], self.body.head(low));
            head.ty = if head.ty == Type::VOID { head.ty } else { Type::vector(head.ty, 2) };
            let (operands, blocks) =
                (self.body.operands(low).to_vec(), self.body.block_operands(low).to_vec());
            let vector = self.body.insert(Position::Before(last), head, &operands, &blocks);
            merge_into(self.body, vector, high);
            self.body.set_attachments(
                vector,
                self.body.attachments(vector).filtered(|kind, _| !matches!(kind, "range" | "tbaa")),
            );
            self.place_new(last);
            vectors.push(vector);
        }
        for (&node, &vector) in nodes.iter().zip(&vectors) {
            for (index, pair) in self.operand_pairs(node).into_iter().enumerate() {
                let before = self
                    .body
                    .block_operands(vector)
                    .get(index)
                    .map_or(vector, |&pred| self.body.terminator(pred));
                let operand =
                    self.node_of(pair).map_or_else(|| self.gather(pair, before), |node| vectors[node].into());
                self.body.set_operand(vector, index, operand);
            }
        }
        let mut loose = Vec::new();
        for (&node, &vector) in nodes.iter().zip(&vectors) {
            let is_phi = self.body.op(vector) == Op::Phi;
            let before = if is_phi {
                self.body.first_non_phi(self.body.block_of(vector))
            } else {
                self.in_order(node)[1]
            };
            for (scalar, lane) in
                node.into_iter().zip(0..).filter(|_| self.body.ty(vector) != Type::VOID).collect::<Vec<_>>()
            {
                let extracted = self.body.before(before).extract_element(vector.into(), lane);
                self.body.replace_uses(scalar, extracted);
                loose.push(extracted);
            }
            self.place_new(before);
        }
        for &scalar in nodes.iter().flatten() {
            loose.extend_from_slice(self.body.operands(scalar));
            self.body.remove(scalar);
        }
        loose.into_iter().for_each(|value| remove_if_dead(self.body, self.cx.symbols, value));
    }

    fn place_new(&mut self, beside: Inst) {
        self.places.resize(self.body.inst_limit(), self.places[beside.index()]);
    }

    fn gather(&mut self, pair: Pair, before: Inst) -> Value {
        let ty = Type::vector(self.body.ty(pair[0]), 2);
        let constants: Option<Vec<Constant>> =
            pair.iter().map(|&value| self.body.as_constant(value).cloned()).collect();
        let vector = match (constants, self.as_lanes(pair)) {
            (Some(lanes), _) => self.body.constant(Constant::aggregate(ty, lanes)),
            (_, Some((vector, _))) if self.body.ty(vector) == ty => vector,
            (_, Some((vector, lane))) => {
                let poison = self.body.poison(self.body.ty(vector));
                self.body.before(before).shuffle(vector, poison, &[Some(lane), Some(lane + 1)])
            }
            _ => {
                let poison = self.body.poison(ty);
                let mut build = self.body.before(before);
                let low = build.insert_element(poison, pair[0], 0);
                build.insert_element(low, pair[1], 1)
            }
        };
        self.place_new(before);
        vector
    }
}
