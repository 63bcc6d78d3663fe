//! Copies one iteration of a loop, simplifying as it goes.
//!
//! An instruction that folds is never made, nor a block that no edge reaches. A jump is left *open*,
//! without its terminator, so that a block with no other predecessor can be appended in place.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_analysis::{declared_scopes, scope_number};
use swell_ir::{
    Block, Body, ConstKind, Constant, Flags, Head, Inst, Intrinsic, Metadata, Op, Position, Value,
};
use swell_pass::Context;

use super::Shape;
use crate::utils::branches::target_for;
use crate::utils::edges::phis_of;
use crate::utils::scopes::declare_scope;
use crate::utils::simplify::simplify_op;

pub(super) struct Copier<'a, 'c> {
    pub cx: &'a Context<'c>,
    pub first_made: Inst,
    /// By instruction of the loop: its value in this iteration.
    values: Vec<Option<Value>>,
    /// By place in the loop's order.
    arrivals: Vec<Arrival>,
    /// The last block in the layout of the copies.
    last: Block,
    /// The alias scopes that the loop declares. Each iteration has its own.
    scopes: Vec<Metadata>,
    stand_ins: Vec<(Inst, Block)>,
}

#[derive(Clone, Default)]
struct Arrival {
    block: Option<Block>,
    edges: SmallVec<[Edge; 2]>,
}

#[derive(Clone, Copy)]
struct Edge {
    original: Block,
    from: Block,
    open: bool,
}

impl<'a, 'c> Copier<'a, 'c> {
    pub fn new(cx: &'a Context<'c>) -> Self {
        let (values, arrivals, scopes, stand_ins) = Default::default();
        Copier { cx, first_made: Inst::new(0), values, arrivals, last: Block::new(0), scopes, stand_ins }
    }

    pub fn prepare(&mut self, body: &mut Body, shape: &Shape) {
        if self.values.is_empty() {
            self.first_made = body.next_new_inst();
            self.values = vec![None; body.inst_limit()];
        }
        self.last = body.prev_block(shape.header).expect("the entry heads no loop");
        self.arrivals.resize(shape.blocks().len(), Arrival::default());
        self.scopes.clear();
        for inst in shape.blocks().iter().flat_map(|&block| body.insts(block)) {
            self.scopes.extend_from_slice(declared_scopes(body, inst));
        }
        // Accesses after the loop may belong to the last iteration's scopes, which must stay declared.
        for scope in &self.scopes {
            declare_scope(body, Position::Before(body.terminator(shape.preheader)), scope.clone());
        }
    }

    pub fn add_block(&mut self, body: &mut Body) -> Block {
        self.last = body.add_block_after(self.last);
        self.last
    }

    /// Sends the preheader to a new, open block.
    pub fn enter(&mut self, body: &mut Body, shape: &Shape) -> Block {
        let block = self.add_block(body);
        body.replace_successor(shape.preheader, shape.header, block);
        block
    }

    /// Ends an open block with a jump. Returns the block that now leads to `target`.
    pub fn close(&mut self, body: &mut Body, open: Block, target: Block) -> Block {
        if let (None, &[pred]) = (body.first_inst(open), body.preds(open))
            && open != target
        {
            body.replace_successor(pred, open, target);
            self.last =
                if self.last == open { body.prev_block(open).expect("not the entry") } else { self.last };
            body.remove_block(open);
            return pred;
        }
        body.set_terminator(open, Op::Br, &[], &[target]);
        open
    }

    /// Until its back edge is copied, a phi takes the original as a stand-in. Otherwise it would seem to
    /// have just its first value. The entry names the original's block, which has no edge to the copy, so
    /// that block's branch says nothing of the value.
    pub fn await_back_edge(&mut self, body: &mut Body, copy: Inst, original: Inst) {
        body.add_incoming(copy, body.block_of(original), original.into());
        self.stand_ins.push((copy, body.block_of(original)));
    }

    pub fn finish(&mut self, body: &mut Body) {
        self.stand_ins.drain(..).for_each(|(copy, block)| _ = body.remove_incoming(copy, block));
    }

    /// A value of the loop as of the iteration copied last.
    pub fn value(&self, body: &Body, shape: &Shape, value: Value) -> Value {
        match value.as_inst().filter(|&inst| shape.contains(body.block_of(inst))) {
            Some(inst) => self.values[inst.index()].expect("a definition is copied before its uses"),
            None => value,
        }
    }

    /// Appends an iteration to an open block, and turns `carried` from the values of the header's phis
    /// into their next ones. `leaves` says whether an exiting block is known to leave. Returns the open
    /// block that stands for the back edge, unless that is never taken.
    pub fn copy(
        &mut self,
        body: &mut Body,
        shape: &Shape,
        open: Block,
        carried: &mut [Value],
        leaves: Option<(Block, bool)>,
    ) -> Option<Block> {
        let first = body.next_new_inst();
        shape.phis.iter().zip(&*carried).for_each(|(phi, &value)| self.values[phi.index()] = Some(value));
        self.arrivals.fill(Arrival::default());
        for (place, &original) in shape.blocks().iter().enumerate() {
            let Some(block) = (if place == 0 { Some(open) } else { self.arrive(body, shape, place) }) else {
                continue;
            };
            let (mut inst, terminator) = (body.first_non_phi(original), body.terminator(original));
            while inst != terminator {
                self.values[inst.index()] = Some(self.copy_inst(body, shape, inst, block));
                inst = body.next(inst).expect("a terminator follows");
            }
            let leaves = leaves.filter(|&(exiting, _)| exiting == original).map(|(_, leaves)| leaves);
            self.copy_terminator(body, shape, terminator, block, leaves);
        }
        self.renew_scopes(body, first);
        let back = std::mem::take(&mut self.arrivals[0]);
        let edge = back.edges.first()?;
        for (&phi, value) in shape.phis.iter().zip(carried) {
            *value = self.value(body, shape, body.incoming_from(phi, shape.latch));
        }
        Some(back.block.unwrap_or(edge.from))
    }

    /// Finds or makes the block in which a block's copy goes, and copies the phis.
    fn arrive(&mut self, body: &mut Body, shape: &Shape, place: usize) -> Option<Block> {
        let original = shape.blocks()[place];
        let edges = std::mem::take(&mut self.arrivals[place].edges);
        let heads_loop = shape.loops.headed_by(original).is_some();
        let block = match (self.arrivals[place].block, &edges[..]) {
            (_, []) => return None,
            (None, [only]) if !heads_loop => only.from,
            (Some(block), _) => {
                body.move_block_after(block, self.last);
                self.last = block;
                block
            }
            _ => self.add_block(body),
        };
        self.arrivals[place].block = Some(block);
        for edge in edges.iter().filter(|edge| edge.open && edge.from != block) {
            body.set_terminator(edge.from, Op::Br, &[], &[block]);
        }
        let preds: SmallVec<[Block; 4]> = edges.iter().map(|edge| edge.from).collect();
        for phi in phis_of(body, original) {
            let incoming =
                edges.iter().map(|edge| self.value(body, shape, body.incoming_from(phi, edge.original)));
            let incoming: SmallVec<[Value; 4]> = incoming.collect();
            let is_needed = heads_loop || incoming.iter().any(|&value| value != incoming[0]);
            let copy =
                is_needed.then(|| body.insert(Position::End(block), body.head(phi), &incoming, &preds));
            self.values[phi.index()] = Some(copy.map_or(incoming[0], Value::from));
            if let Some(copy) = copy.filter(|_| heads_loop) {
                self.await_back_edge(body, copy, phi);
            }
        }
        Some(block)
    }

    fn copy_inst(&mut self, body: &mut Body, shape: &Shape, inst: Inst, block: Block) -> Value {
        let mut operands: SmallVec<[Value; 4]> =
            body.operands(inst).iter().map(|&v| self.value(body, shape, v)).collect();
        let mut head = body.head(inst);
        if head.op.is_commutative() && operands[0].is_constant() {
            operands.swap(0, 1);
        }
        join_steps(body, &mut head, &mut operands);
        let is_pure = || body.memory_effects(inst, self.cx.symbols).is_empty() && head.op != Op::Call;
        let may_fold = is_pure() || matches!(head.op, Op::Load(_)) && operands[0].is_constant();
        let folded = may_fold.then(|| simplify_op(body, self.cx, head, &operands)).flatten();
        // It may have looked through a phi into a loop that is about to be replaced.
        let home = folded.and_then(Value::as_inst).and_then(|def| shape.loops.loop_of(body.block_of(def)));
        let folded = folded.filter(|_| {
            home.is_none_or(|home| home != shape.id && shape.loops.contains_loop(home, shape.id))
        });
        folded.unwrap_or_else(|| body.insert(Position::End(block), head, &operands, &[]).into())
    }

    fn copy_terminator(
        &mut self,
        body: &mut Body,
        shape: &Shape,
        terminator: Inst,
        block: Block,
        leaves: Option<bool>,
    ) {
        let original = body.block_of(terminator);
        let mut operands = SmallVec::<[Value; 2]>::from_slice(body.operands(terminator));
        let mut targets = SmallVec::<[Block; 2]>::from_slice(body.block_operands(terminator));
        operands.iter_mut().for_each(|operand| *operand = self.value(body, shape, *operand));
        let decided = match leaves {
            Some(leaves) => targets.iter().copied().find(|&target| shape.contains(target) != leaves),
            None => operands.first().and_then(|&condition| target_for(body, terminator, condition)),
        };
        if let Some(target) = decided {
            (operands, targets) = (SmallVec::new(), SmallVec::from_slice(&[target]));
        }
        let start = shape.loops.range(shape.id).start;
        let place_of = |block| shape.loops.position(block).expect("a reachable block") - start;
        for target in &mut targets {
            let is_exit = !shape.contains(*target);
            if is_exit || *target != shape.header && place_of(*target) <= place_of(original) {
                let copy_of = |value| if is_exit { value } else { self.value(body, shape, value) };
                let phis: SmallVec<[_; 8]> =
                    body.phis(*target).map(|phi| (phi, copy_of(phi.into()))).collect();
                for (phi, copy) in phis {
                    let copy = copy.as_inst().expect("the phis of an inner loop are kept");
                    if body.block_operands(copy).last() != Some(&block) {
                        let value = self.value(body, shape, body.incoming_from(phi, original));
                        body.add_incoming(copy, block, value);
                    }
                }
                if !is_exit {
                    *target = self.arrivals[place_of(*target)].block.expect("an inner loop's header");
                }
                continue;
            }
            let arrival = &mut self.arrivals[place_of(*target)];
            if arrival.edges.last().is_none_or(|edge| edge.from != block) {
                arrival.edges.push(Edge { original, from: block, open: operands.is_empty() });
            }
            if operands.is_empty() {
                return;
            }
            *target = *arrival.block.get_or_insert_with(|| {
                self.last = body.add_block_after(self.last);
                self.last
            });
        }
        let mut head = body.head(terminator);
        head.op = if operands.is_empty() { Op::Br } else { head.op };
        let copy = body.insert(Position::End(block), head, &operands, &targets);
        if original == shape.latch || decided.is_some() && !shape.contains(targets[0]) {
            body.set_attachments(copy, Default::default());
        }
    }

    fn renew_scopes(&self, body: &mut Body, first: Inst) {
        if self.scopes.is_empty() {
            return;
        }
        let fresh: FxHashMap<u32, u32> =
            self.scopes.iter().filter_map(scope_number).map(|old| (old, body.fresh_distinct())).collect();
        let number = &mut |old| fresh.get(&old).copied().unwrap_or(old);
        for inst in (first.index()..body.inst_limit()).map(Inst::new) {
            body.set_attachments(inst, body.attachments(inst).renumbered(number));
            if body.intrinsic(inst) == Some(Intrinsic::NoaliasScopeDecl)
                && let Some(Constant { ty, kind: ConstKind::Metadata(list) }) =
                    body.as_constant(body.operand(inst, 0))
            {
                let list =
                    body.constant(Constant { ty: *ty, kind: ConstKind::Metadata(list.renumbered(number)) });
                body.set_operand(inst, 0, list);
            }
        }
    }
}

/// Turns `(x + a) + b` into `x + (a + b)`, so that the copies of a counter form no chain.
fn join_steps(body: &mut Body, head: &mut Head, operands: &mut [Value]) {
    let (Op::Add | Op::Gep(_), &[inner, step]) = (head.op, &*operands) else { return };
    let Some((inner, op, &[base, inner_step])) = body.def(inner) else { return };
    let ty = body.ty(step);
    if let (Some(a @ -0x10000..0x10000), Some(b @ -0x10000..0x10000)) =
        (body.as_signed(inner_step), body.as_signed(step))
        && op == head.op
        && ty == body.ty(inner_step)
        && ty.bits() >= 32
    {
        head.flags &= if (a < 0) == (b < 0) { body.flags(inner) } else { Flags::empty() };
        operands.copy_from_slice(&[base, body.int(ty, a + b)]);
    }
}
