//! Moves flat pointer arithmetic, and the accesses through it, to the address space that it is sure
//! to be in. Flat instructions are slower and wait on more counters, and their addresses are wider.
//!
//! An optimistic propagation finds the spaces. The instructions then change type in place, and a
//! cast back serves the users that need a flat pointer.
//!
//! Addresses in LDS and scratch have 32 bits, and their null is all ones. Arithmetic there finds the
//! same bytes as flat arithmetic does, but a cast back gives the same pointer only if that is in its
//! object or null. Other pointers keep their flat computation for the users that see their bits.

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use swell_analysis::{Transfer, constant_address, decompose_address};
use swell_ir::{
    Attr, Body, ConstKind, Constant, Flags, Header, Inst, Intrinsic, Op, Position, Type, Use, Value,
    ValueKind, space,
};
use swell_pass::Context;

use super::after_definition;
use super::bytes::is_global_as_flat;

const FLAT: Type = Type::ptr(space::FLAT);
/// The state of a pointer of which nothing has been seen but null and undefined values.
const ANY: u32 = u32::MAX;

/// What may be amiss with a flat pointer into LDS or scratch.
type Doubts = u8;
const MAY_BE_NULL: Doubts = 1;
/// It may be neither null nor in its object.
const MAY_STRAY: Doubts = 2;

pub fn run(body: &mut Body, cx: &Context) {
    let mut computed: Vec<Inst> = body.all_insts().filter(|&inst| body.ty(inst) == FLAT).collect();
    computed.iter().for_each(|&inst| undo_round_trip(body, inst));
    computed.retain(|&inst| matches!(body.op(inst), Op::Gep(_) | Op::Phi | Op::Select));
    let mut spaces = Spaces {
        header: cx.header,
        of_inst: Vec::new(),
        doubts: FxHashMap::default(),
        made: FxHashMap::default(),
    };
    spaces.solve(body, &computed);
    computed.retain(|inst| spaces.of_inst[inst.index()] != space::FLAT);
    spaces.find_doubts(body, &computed);
    let mut moves: Vec<(Use, u32)> = Vec::new();
    for inst in body.all_insts().filter(|&inst| may_take_any_space(body.op(inst))) {
        moves.extend(
            (0..2).map(|index| Use { inst, index }).filter_map(|at| Some((at, spaces.new_space(body, at)?))),
        );
    }
    spaces.keep_strays_flat(body, &mut computed, &moves);
    for &inst in &computed {
        moves.extend(inputs(body, inst).map(|index| (Use { inst, index }, spaces.of_inst[inst.index()])));
    }
    // Taking these operands away first leaves just the uses that need a flat pointer.
    let old: Vec<Value> = moves.iter().map(|(at, _)| body.operand(at.inst, at.index)).collect();
    let placeholder = body.poison(FLAT);
    moves.iter().for_each(|(at, _)| body.set_operand(at.inst, at.index, placeholder));
    computed.iter().for_each(|&inst| retype(body, inst, spaces.of_inst[inst.index()]));
    for (&(at, space), &pointer) in moves.iter().zip(&old) {
        let pointer = spaces.specific(body, pointer, space);
        body.set_operand(at.inst, at.index, pointer);
    }
    moves.iter().for_each(|&(at, space)| finish_user(body, at, space));
    for cast in old.iter().filter_map(|pointer| pointer.as_inst()) {
        if !body.is_removed(cast) && body.op(cast) == Op::AddrSpaceCast && body.is_unused(cast) {
            body.remove(cast);
        }
    }
}

fn may_take_any_space(op: Op) -> bool {
    op.access().is_some() || matches!(op, Op::AddrSpaceCast | Op::ICmp(_) | Op::Intrinsic(_))
}

/// Turns a global pointer's way through an integer to a flat one into a cast.
fn undo_round_trip(body: &mut Body, inst: Inst) {
    if body.op(inst) == Op::IntToPtr
        && let Some((number, Op::PtrToInt, &[pointer])) = body.def(body.operand(inst, 0))
        && body.ty(number) == Type::I64
        && is_global_as_flat(body.ty(pointer), FLAT)
    {
        body.set_op(inst, Op::AddrSpaceCast);
        body.set_operand(inst, 0, pointer);
    }
}

/// The operands that a computed pointer comes from.
fn inputs(body: &Body, inst: Inst) -> std::ops::Range<usize> {
    match body.op(inst) {
        Op::Select => 1..3,
        Op::Phi => 0..body.operands(inst).len(),
        _ => 0..1,
    }
}

fn join(a: u32, b: u32) -> u32 {
    match (a, b) {
        (ANY, other) | (other, ANY) => other,
        (space::GLOBAL, space::CONSTANT) | (space::CONSTANT, space::GLOBAL) => space::GLOBAL,
        _ if a == b => a,
        _ => space::FLAT,
    }
}

fn is_narrow(space: u32) -> bool {
    matches!(space, space::LDS | space::PRIVATE)
}
fn known_space(ty: Type) -> u32 {
    let known = ty
        .space()
        .filter(|&space| matches!(space, space::GLOBAL | space::LDS | space::CONSTANT | space::PRIVATE));
    known.unwrap_or(space::FLAT)
}

struct Spaces<'a> {
    header: &'a Header,
    of_inst: Vec<u32>,
    /// Of the computed pointers into LDS and scratch.
    doubts: FxHashMap<Inst, Doubts>,
    /// The casts made for pointers that are only known to be in a space.
    made: FxHashMap<(Value, u32), Value>,
}

impl Spaces<'_> {
    /// The space of a flat pointer.
    fn of(&self, body: &Body, pointer: Value) -> u32 {
        match pointer.kind() {
            // The host has no address of LDS or scratch to put in arguments or in constant memory.
            ValueKind::Param(_) if self.header.is_kernel() => space::GLOBAL,
            ValueKind::Param(_) => space::FLAT,
            ValueKind::Const(_) => constant_space(body.as_constant(pointer).expect("a constant")),
            ValueKind::Inst(inst) => match body.op(inst) {
                Op::AddrSpaceCast => known_space(body.ty(body.operand(inst, 0))),
                Op::Load(_) if body.ty(body.operand(inst, 0)).space() == Some(space::CONSTANT) => {
                    space::GLOBAL
                }
                _ => self.of_inst.get(inst.index()).copied().unwrap_or(space::FLAT),
            },
        }
    }

    fn solve(&mut self, body: &Body, computed: &[Inst]) {
        if computed.is_empty() {
            return;
        }
        self.of_inst = vec![space::FLAT; body.inst_limit()];
        computed.iter().for_each(|inst| self.of_inst[inst.index()] = ANY);
        let mut pending: Vec<Inst> = computed.iter().rev().copied().collect();
        // The second round gives up on pointers that never came from anywhere, such as an offset from null.
        for fallback in [ANY, space::FLAT] {
            while let Some(inst) = pending.pop() {
                let old = self.of_inst[inst.index()];
                let new = inputs(body, inst)
                    .fold(old, |all, index| join(all, self.of(body, body.operand(inst, index))));
                let new = if new == ANY { fallback } else { new };
                if new != old {
                    self.of_inst[inst.index()] = new;
                    let is_open = |user: &Inst| self.of_inst[user.index()] != space::FLAT;
                    pending.extend(body.users(inst).filter(is_open));
                }
            }
            pending.extend(computed.iter().filter(|inst| self.of_inst[inst.index()] == ANY));
        }
    }

    fn doubts(&self, body: &Body, pointer: Value) -> Doubts {
        match body.def(pointer) {
            Some((_, Op::AddrSpaceCast, &[source])) => {
                let base = decompose_address(body, source).base;
                let is_object = matches!(body.def(base), Some((_, Op::Alloca(..), _)))
                    || body.as_constant(base).is_some_and(is_in_variable);
                if is_object { 0 } else { MAY_BE_NULL }
            }
            Some((inst, ..)) => self.doubts.get(&inst).copied().unwrap_or(0),
            None => body.as_constant(pointer).map_or(0, constant_doubts),
        }
    }

    fn strays(&self, inst: Inst) -> bool {
        self.doubts.get(&inst).is_some_and(|doubts| doubts & MAY_STRAY != 0)
    }

    fn find_doubts(&mut self, body: &Body, computed: &[Inst]) {
        let mut pending: Vec<Inst> =
            computed.iter().rev().copied().filter(|inst| is_narrow(self.of_inst[inst.index()])).collect();
        self.doubts.extend(pending.iter().map(|&inst| (inst, 0)));
        while let Some(inst) = pending.pop() {
            let mut doubts =
                inputs(body, inst).fold(0, |all, index| all | self.doubts(body, body.operand(inst, index)));
            if let Op::Gep(_) = body.op(inst) {
                doubts = after_offset(doubts, body.flags(inst));
            }
            if self.doubts.insert(inst, doubts) != Some(doubts) {
                pending.extend(body.users(inst).filter(|user| self.doubts.contains_key(user)));
            }
        }
    }

    /// The stray pointers among `roots`, and those that they are computed from.
    fn strays_behind(&self, body: &Body, mut roots: Vec<Value>) -> FxHashSet<Inst> {
        let mut found = FxHashSet::default();
        while let Some(pointer) = roots.pop() {
            if let Some(inst) = pointer.as_inst().filter(|&inst| self.strays(inst) && found.insert(inst)) {
                roots.extend_from_slice(&body.operands(inst)[inputs(body, inst)]);
            }
        }
        found
    }

    /// Leaves flat the stray pointers that no operand in `moves` needs, and gives the others a flat twin
    /// if they have further users.
    fn keep_strays_flat(&mut self, body: &mut Body, computed: &mut Vec<Inst>, moves: &[(Use, u32)]) {
        if !computed.iter().any(|&inst| self.strays(inst)) {
            return;
        }
        let operand = |at: &Use| body.operand(at.inst, at.index);
        let narrowed = self.strays_behind(body, moves.iter().map(|(at, _)| operand(at)).collect());
        computed.retain(|inst| !self.strays(*inst) || narrowed.contains(inst));
        let moved: FxHashSet<Use> = moves.iter().map(|&(at, _)| at).collect();
        let mut flat_uses: Vec<Use> = Vec::new();
        for &inst in computed.iter().filter(|inst| narrowed.contains(inst)) {
            flat_uses
                .extend(body.uses(inst).filter(|at| !moved.contains(at) && !narrowed.contains(&at.inst)));
        }
        let doubled = self.strays_behind(body, flat_uses.iter().map(operand).collect());
        let mut twins: FxHashMap<Value, Value> = FxHashMap::default();
        for &inst in computed.iter().filter(|inst| doubled.contains(inst)) {
            let twin = body.duplicate(inst, Position::Before(inst));
            twins.insert(inst.into(), twin.into());
            flat_uses.extend(inputs(body, twin).map(|index| Use { inst: twin, index }));
        }
        for Use { inst, index } in flat_uses {
            if let Some(&twin) = twins.get(&body.operand(inst, index)) {
                body.set_operand(inst, index, twin);
            }
        }
    }
    /// The space to which an instruction's operand can move.
    fn new_space(&self, body: &Body, Use { inst, index }: Use) -> Option<u32> {
        let operands = body.operands(inst);
        let pointer = operands.get(index).copied().filter(|&pointer| body.ty(pointer) == FLAT)?;
        let space = Some(self.of(body, pointer)).filter(|&space| space != space::FLAT && space != ANY)?;
        let writable = space != space::CONSTANT;
        let doubts = |pointer| if is_narrow(space) { self.doubts(body, pointer) } else { 0 };
        let takes_it = match body.op(inst) {
            Op::Load(_) => true,
            Op::AddrSpaceCast => body.ty(inst).space() == Some(space) && !is_assumed(body, pointer),
            Op::ICmp(pred) => {
                pred.is_equality()
                    && self.of(body, operands[1 - index]) == space
                    && operands.iter().all(|&side| doubts(side) & MAY_STRAY == 0)
            }
            Op::Intrinsic(test @ (Intrinsic::IsShared | Intrinsic::IsPrivate)) => {
                doubts(pointer) == 0 || doubts(pointer) == MAY_BE_NULL && space != tested_space(test)
            }
            Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => true,
            Op::Intrinsic(_) => Transfer::of(body, inst).is_some() && (index == 1 || writable),
            op => op.pointer_index() == Some(index) && writable,
        };
        takes_it.then_some(space)
    }

    /// The counterpart in a space of a pointer that is or was flat.
    fn specific(&mut self, body: &mut Body, mut pointer: Value, space: u32) -> Value {
        if let Some(constant) = body.as_constant(pointer) {
            return body.constant(constant_in(constant, space));
        }
        if let Some((_, Op::AddrSpaceCast, &[source])) = body.def(pointer) {
            pointer = source;
        }
        if body.ty(pointer) == Type::ptr(space) {
            return pointer;
        }
        if let Some(constant) = body.as_constant(pointer) {
            return body.constant(constant_in(constant, space));
        }
        *self.made.entry((pointer, space)).or_insert_with(|| {
            body.at(after_definition(body, pointer)).op(Op::AddrSpaceCast, Type::ptr(space), &[pointer])
        })
    }
}

/// Whether a pointer's space follows from where it came from, and not from a cast.
fn is_assumed(body: &Body, pointer: Value) -> bool {
    pointer.as_param().is_some() || matches!(body.def(pointer), Some((_, Op::Load(_), _)))
}

/// Changes an instruction's type, and gives the users that it has left a cast back.
fn retype(body: &mut Body, inst: Inst, space: u32) {
    let uses: SmallVec<[Use; 4]> = body.uses(inst).collect();
    body.set_type(inst, Type::ptr(space));
    body.set_flags(inst, flags_in(body.flags(inst), space));
    if !uses.is_empty() {
        let cast = body.at(after_definition(body, inst.into())).op(Op::AddrSpaceCast, FLAT, &[inst.into()]);
        uses.iter().for_each(|at| body.set_operand(at.inst, at.index, cast));
    }
}

fn finish_user(body: &mut Body, Use { inst, index }: Use, space: u32) {
    match body.op(inst) {
        Op::AddrSpaceCast => body.replace(inst, body.operand(inst, 0)),
        Op::Intrinsic(test @ (Intrinsic::IsShared | Intrinsic::IsPrivate)) => {
            let answer = body.bool(space == tested_space(test));
            body.replace(inst, answer);
        }
        // Address zero is a valid one in LDS and in scratch.
        Op::Intrinsic(_) if body.call_site(inst).attrs.param(index).has(Attr::NON_NULL) => {
            let site =
                body.call_site(inst).edited(|site| site.attrs.param_mut(index).flags -= Attr::NON_NULL);
            body.set_call_site(inst, site);
        }
        _ => {}
    }
}

fn tested_space(test: Intrinsic) -> u32 {
    if test == Intrinsic::IsShared { space::LDS } else { space::PRIVATE }
}

/// A sum that does not wrap in 64 bits may do so in 32, unless it stays in its object.
fn flags_in(flags: Flags, space: u32) -> Flags {
    if is_narrow(space) && !flags.contains(Flags::INBOUNDS) { Flags::empty() } else { flags }
}

/// Front ends mark the address of a member `inbounds` even where the pointer may be null.
fn after_offset(doubts: Doubts, flags: Flags) -> Doubts {
    if doubts == 0 && flags.contains(Flags::INBOUNDS) { 0 } else { doubts | MAY_STRAY }
}

fn is_in_variable(pointer: &Constant) -> bool {
    constant_address(pointer).0.as_global().is_some()
}

fn constant_doubts(pointer: &Constant) -> Doubts {
    match &pointer.kind {
        ConstKind::Undef | ConstKind::Poison => 0,
        ConstKind::Expr(expr) if expr.op != Op::AddrSpaceCast => {
            after_offset(constant_doubts(&expr.operands[0]), expr.flags)
        }
        ConstKind::Expr(expr) if is_in_variable(&expr.operands[0]) => 0,
        _ => MAY_BE_NULL,
    }
}
fn constant_space(pointer: &Constant) -> u32 {
    match &pointer.kind {
        ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => ANY,
        ConstKind::Expr(expr) => match expr.op {
            Op::AddrSpaceCast => known_space(expr.operands[0].ty),
            Op::Gep(_) => {
                Some(constant_space(&expr.operands[0])).filter(|&space| space != ANY).unwrap_or(space::FLAT)
            }
            _ => space::FLAT,
        },
        _ => space::FLAT,
    }
}

fn constant_in(pointer: &Constant, space: u32) -> Constant {
    let ty = Type::ptr(space);
    match &pointer.kind {
        _ if pointer.ty == ty => pointer.clone(),
        ConstKind::Undef | ConstKind::Poison => Constant::poison(ty),
        ConstKind::Zero if ty.bits() == pointer.ty.bits() => Constant::zero(ty),
        ConstKind::Expr(expr) if matches!(expr.op, Op::AddrSpaceCast | Op::Gep(_)) => {
            let mut operands = expr.operands.clone();
            operands[0] = constant_in(&operands[0], space);
            if expr.op == Op::AddrSpaceCast {
                operands.remove(0)
            } else {
                Constant::expr(expr.op, flags_in(expr.flags, space), ty, operands)
            }
        }
        _ => Constant::expr(Op::AddrSpaceCast, Flags::empty(), ty, vec![pointer.clone()]),
    }
}
