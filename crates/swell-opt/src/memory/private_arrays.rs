//! Keeps small private arrays that are indexed by variables in vectors, and so out of scratch memory.
//!
//! Each address into the array becomes the number of an element, and each access a few
//! `extractelement`s or `insertelement`s.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_analysis::{Transfer, alloca_size, gep_step, known_bits};
use swell_ir::{
    Align, Body, Builder, Family, Flags, Head, Header, Inst, Intrinsic, Op, Position, Type, Value,
};
use swell_pass::Context;

use super::promote::{Promoter, Variable};
use super::{accessed_type, bytes, copies, sroa};
use crate::utils::conditions::signed_predicate;

const MAX_BYTES: u64 = 128;
const MAX_LANES: u64 = 64;
/// For an array that is accessed both by words and by parts of them.
const MAX_MIXED_BYTES: u64 = 32;
/// The registers that all arrays of a kernel may take, in bytes, and of another function.
const KERNEL_BUDGET: u64 = 256;
const FUNCTION_BUDGET: u64 = 128;

/// Before the optimizer has unrolled loops and inlined calls, which may yet make indices constant.
pub fn run_early(body: &mut Body, cx: &Context) {
    if cx.header.is_kernel() && body.has(Family::Alloca) {
        promote_arrays(body, cx, true);
    }
}

pub fn run(body: &mut Body, cx: &Context) {
    copies::read_constants_in_place(body, cx);
    if body.has(Family::Alloca) {
        promote_arrays(body, cx, false);
    }
}

fn promote_arrays(body: &mut Body, cx: &Context, early: bool) {
    let is_indexed =
        |&alloca: &Inst| !early || matches!(body.op(alloca), Op::Alloca(ty, _) if ty.is_aggregate());
    let mut arrays: Vec<Array> = sroa::allocas(body)
        .into_iter()
        .filter(is_indexed)
        .filter_map(|alloca| Array::of(body, cx.header, alloca))
        .collect();
    arrays.retain(|array| !early || !array.indexed.is_empty());
    if arrays.is_empty() {
        return;
    }
    let loops = cx.analyses.loops(body);
    let depth = |&inst: &Inst| loops.block_depth(body.block_of(inst));
    arrays.retain(|array| !early || array.indexed.iter().all(|inst| depth(inst) == 0));
    arrays.sort_by_cached_key(|array| {
        Reverse(array.accesses.iter().map(|inst| 1 + 4 * depth(inst)).sum::<u32>())
    });
    let mut budget = if cx.header.is_kernel() { KERNEL_BUDGET } else { FUNCTION_BUDGET };
    let mut promoter = Promoter::default();
    let mut dead = Vec::new();
    for array in arrays {
        // Promoting another array may have turned a copy into an access to this one.
        if let Some(array) =
            Array::of(body, cx.header, array.addresses[0]).filter(|array| array.ty.store_size() <= budget)
        {
            budget -= array.ty.store_size();
            array.rewrite(body, &mut promoter);
            dead.extend(array.addresses);
        }
    }
    promoter.run(body, cx);
    dead.into_iter().for_each(|inst| body.remove(inst));
}

struct Array {
    ty: Type,
    /// The `alloca` and all addresses computed from it, each but a phi or a select after its operand.
    addresses: Vec<Inst>,
    /// Those that add a variable or choose.
    indexed: Vec<Inst>,
    accesses: Vec<Inst>,
    /// Whether an address may go round its 32 bits, which the number of an element does not do with it.
    may_wrap: bool,
}

impl Array {
    fn of(body: &Body, header: &Header, alloca: Inst) -> Option<Array> {
        let size = alloca_size(body, alloca).filter(|size| (1..=MAX_BYTES).contains(size))?;
        let mut array = Array {
            ty: Type::VOID,
            addresses: vec![alloca],
            indexed: Vec::new(),
            accesses: Vec::new(),
            may_wrap: false,
        };
        let mut seen = rustc_hash::FxHashSet::from_iter([alloca]);
        // Every offset and size is a multiple of the lowest bit here.
        let mut strides = size;
        let mut elements = Vec::new();
        let (mut variable, mut widest_indexed) = (rustc_hash::FxHashSet::default(), 0);
        let mut done = 0;
        while let Some(&address) = array.addresses.get(done) {
            done += 1;
            let is_indexed = match body.op(address) {
                Op::Alloca(..) => false,
                Op::Phi | Op::Select => true,
                _ => {
                    variable.contains(&body.operand(address, 0))
                        || !body.operands(address)[1..].iter().all(|index| index.is_constant())
                }
            };
            variable.extend(is_indexed.then_some(Value::from(address)));
            for at in body.uses(address) {
                let (inst, op) = (at.inst, body.op(at.inst));
                if !seen.insert(inst) {
                    matches!(op, Op::Phi | Op::Select | Op::ICmp(_)).then_some(())?;
                    continue;
                }
                match op {
                    Op::Gep(_) => {
                        let step = gep_step(body, inst)?;
                        strides |= step.terms.iter().fold(step.offset, |all, term| all | term.1) as u64;
                        array.indexed.extend((!step.terms.is_empty()).then_some(inst));
                    }
                    Op::Phi | Op::Select => array.indexed.push(inst),
                    Op::AddrSpaceCast
                    | Op::ICmp(_)
                    | Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => {}
                    Op::Load(access) | Op::Store(access)
                        if !access.volatile && op.pointer_index() == Some(at.index) =>
                    {
                        let ty = Some(accessed_type(body, inst))
                            .filter(|&ty| bytes::has_bytes(ty) && ty.store_size() <= size)?;
                        strides |= ty.store_size();
                        elements.push(ty.scalar());
                        widest_indexed =
                            widest_indexed.max(if is_indexed { ty.scalar().store_size() } else { 0 });
                    }
                    _ if body.is_volatile_intrinsic(inst) => return None,
                    _ => {
                        strides |=
                            Transfer::of(body, inst)?.size.filter(|length| (1..=size).contains(length))?
                    }
                }
                if body.ty(inst).is_ptr() && op.access().is_none() {
                    &mut array.addresses
                } else {
                    &mut array.accesses
                }
                .push(inst);
            }
        }
        let is_inside = |&value: &Value| {
            !body.ty(value).is_ptr()
                || body.is_undef_or_poison(value)
                || value.as_inst().is_some_and(|def| seen.contains(&def) && body.op(def).access().is_none())
        };
        let mut compares = array.accesses.iter().filter(|&&inst| matches!(body.op(inst), Op::ICmp(_)));
        array
            .indexed
            .iter()
            .chain(compares.clone())
            .all(|&inst| body.operands(inst).iter().all(is_inside))
            .then_some(())?;
        // Elements are numbered in 32 bits, which tells flat pointers apart only near the array.
        let may_go_far = |&inst: &Inst| {
            let is_near = |&(index, scale): &(Value, i64)| {
                known_bits(body, header, index).signed_bits() + scale.unsigned_abs().max(1).ilog2() <= 26
            };
            matches!(body.op(inst), Op::Gep(_))
                && !body.flags(inst).contains(Flags::INBOUNDS)
                && gep_step(body, inst).is_none_or(|step| {
                    step.offset.unsigned_abs() > 1 << 16 || !step.terms.iter().all(is_near)
                })
        };
        array.may_wrap = array.addresses.iter().any(may_go_far);
        if array.may_wrap && compares.next().is_some() {
            return None;
        }
        let unit = 1 << strides.trailing_zeros();
        let fits = |element: &Type| {
            u64::from(element.bits()) == 8 * element.store_size()
                && element.store_size().is_power_of_two()
                && element.store_size() <= unit
        };
        // Assembling an indexed access from bytes would cost more than memory does, and so would picking
        // a byte from many words.
        let is_mixed = elements.iter().any(|element| element.store_size() > unit);
        if unit < 4 && (widest_indexed > unit || is_mixed && size > MAX_MIXED_BYTES) {
            return None;
        }
        let element = elements.into_iter().filter(fits).max_by_key(|element| element.bits());
        let element = element.unwrap_or(Type::int(8 * unit.min(4) as u32));
        array.ty = Type::vector(
            element,
            Some(size / element.store_size()).filter(|&lanes| lanes <= MAX_LANES)? as u32,
        );
        Some(array)
    }

    fn rewrite(&self, body: &mut Body, promoter: &mut Promoter) {
        let variable = promoter.add_variable(self.ty);
        let lanes = self.number_lanes(body);
        let elements = u32::MAX / self.ty.scalar().store_size() as u32;
        for &inst in &self.accesses {
            let operands = body.operands(inst).to_vec();
            let number = |address: &Value| {
                let lane = *lanes.get(address)?;
                let wraps = self.may_wrap && elements < u32::MAX;
                Some((*address, if wraps { wrapped(&mut body.before(inst), lane, elements) } else { lane }))
            };
            let lanes = SmallVec::<[_; 2]>::from_iter(operands.iter().filter_map(number));
            let lane_of = |value: Value| lanes.iter().find(|it| it.0 == value).map(|it| it.1);
            let mut rewriter = Rewriter {
                at: body.before(inst),
                promoter,
                variable,
                ty: self.ty,
                address: self.addresses[0].into(),
            };
            match rewriter.at.body.op(inst) {
                Op::Load(_) => {
                    let value = rewriter.read(lanes[0].1, rewriter.at.body.ty(inst));
                    body.replace_uses(inst, value);
                }
                Op::Store(_) => rewriter.write(lanes[0].1, operands[0]),
                Op::ICmp(pred) => {
                    let [a, b] = [0, 1].map(|index| {
                        lane_of(operands[index]).unwrap_or_else(|| rewriter.at.int(Type::I32, 0))
                    });
                    // An address before the array has a negative number.
                    let outcome = rewriter.at.icmp(signed_predicate(pred), a, b);
                    body.replace_uses(inst, outcome);
                }
                Op::Intrinsic(Intrinsic::LifetimeStart) => {
                    promoter.reset(inst, variable..variable + 1);
                    continue;
                }
                _ => rewriter.transfer(inst, &lane_of),
            }
            body.remove(inst);
        }
    }

    /// The number of the element at each address.
    fn number_lanes(&self, body: &mut Body) -> FxHashMap<Value, Value> {
        let unit = self.ty.scalar().store_size() as i64;
        let zero = body.int(Type::I32, 0);
        let mut lanes: FxHashMap<Value, Value> = FxHashMap::default();
        for &address in &self.addresses {
            let lane = match body.op(address) {
                Op::Alloca(..) => zero,
                Op::AddrSpaceCast => lanes[&body.operand(address, 0)],
                Op::Gep(_) => {
                    let step = gep_step(body, address).expect("a single address");
                    let mut at = body.before(address);
                    let mut lane = lanes[&step.base];
                    for &(index, scale) in &step.terms {
                        let index = at.resize(index, Type::I32, true);
                        let term = if scale == unit {
                            index
                        } else {
                            at.binary_int(Op::Mul, index, (scale / unit).into())
                        };
                        lane = if lane == zero { term } else { at.binary(Op::Add, lane, term) };
                    }
                    add(&mut at, lane, step.offset / unit)
                }
                op => {
                    let (operands, blocks) =
                        (vec![zero; body.operands(address).len()], body.block_operands(address).to_vec());
                    body.insert(Position::Before(address), Head::new(op, Type::I32), &operands, &blocks)
                        .into()
                }
            };
            lanes.insert(address.into(), lane);
        }
        for &merge in &self.indexed {
            let Some(copy) =
                lanes[&merge.into()].as_inst().filter(|_| matches!(body.op(merge), Op::Phi | Op::Select))
            else {
                continue;
            };
            for index in 0..body.operands(merge).len() {
                let operand = body.operand(merge, index);
                let lane = if body.ty(operand).is_ptr() {
                    lanes.get(&operand).copied().unwrap_or(zero)
                } else {
                    operand
                };
                body.set_operand(copy, index, lane);
            }
        }
        lanes
    }
}

fn wrapped(at: &mut Builder, lane: Value, mask: u32) -> Value {
    match at.body.as_int(lane) {
        Some(number) => at.int(Type::I32, (number as u32 & mask).into()),
        None => at.binary_int(Op::And, lane, mask.into()),
    }
}

fn add(at: &mut Builder, lane: Value, offset: i64) -> Value {
    match at.body.as_signed(lane) {
        _ if offset == 0 => lane,
        Some(lane) => at.int(Type::I32, lane + i128::from(offset)),
        None => at.binary_int(Op::Add, lane, offset.into()),
    }
}

struct Rewriter<'a> {
    at: Builder<'a>,
    promoter: &'a mut Promoter,
    variable: Variable,
    ty: Type,
    address: Value,
}

impl Rewriter<'_> {
    fn current(&mut self) -> Value {
        let load = self.at.load(self.ty, self.address, Align::ONE);
        self.promoter.assign(load.as_inst().expect("a builder folds nothing"), self.variable);
        load
    }

    /// The elements that so many bytes take up.
    fn span(&self, size: u64) -> Type {
        let count = (size / self.ty.scalar().store_size()) as u32;
        if count == 1 { self.ty.scalar() } else { Type::vector(self.ty.scalar(), count) }
    }

    fn read(&mut self, first: Value, ty: Type) -> Value {
        let (vector, span) = (self.current(), self.span(ty.store_size()));
        if let Some(offset) = self.fixed_offset(first, ty) {
            return bytes::extract(&mut self.at, vector, offset, ty);
        }
        let mut value = if span == self.ty { vector } else { self.at.body.poison(span) };
        for index in (0..span.lanes()).filter(|_| span != self.ty) {
            let lane = add(&mut self.at, first, index.into());
            let element = self.at.op(Op::ExtractElement, span.scalar(), &[vector, lane]);
            value = if span.is_vector() { self.at.insert_element(value, element, index) } else { element };
        }
        bytes::convert(&mut self.at, value, ty)
    }

    fn write(&mut self, first: Value, value: Value) {
        if let Some(offset) = self.fixed_offset(first, self.at.body.ty(value)) {
            let vector = self.current();
            let vector = bytes::insert(&mut self.at, vector, offset, value);
            return self.set(vector);
        }
        let span = self.span(self.at.body.ty(value).store_size());
        let value = bytes::convert(&mut self.at, value, span);
        let mut vector = if span == self.ty { value } else { self.current() };
        for index in (0..span.lanes()).filter(|_| span != self.ty) {
            let element = if span.is_vector() { self.at.extract_element(value, index) } else { value };
            let lane = add(&mut self.at, first, index.into());
            vector = self.at.op(Op::InsertElement, self.ty, &[vector, element, lane]);
        }
        self.set(vector);
    }

    fn set(&mut self, vector: Value) {
        let store = self.at.store(vector, self.address, Align::ONE);
        self.promoter.assign(store, self.variable);
    }

    /// Where a word lies among narrower elements, if that is a constant.
    fn fixed_offset(&self, first: Value, ty: Type) -> Option<u64> {
        let unit = self.ty.scalar().store_size();
        let offset = u64::try_from(self.at.body.as_int(first)?).ok()?.checked_mul(unit)?;
        (unit < 4 && ty.scalar().store_size() > unit && offset + ty.store_size() <= self.ty.store_size())
            .then_some(offset)
    }

    fn transfer(&mut self, inst: Inst, lane_of: &dyn Fn(Value) -> Option<Value>) {
        let Some(Transfer { destination, source, size: Some(size) }) = Transfer::of(self.at.body, inst)
        else {
            return;
        };
        let (span, byte) = (self.span(size), self.at.body.operand(inst, 1));
        let value = match source {
            None => bytes::splat(&mut self.at, byte, span),
            Some(source) if let Some(lane) = lane_of(source) => self.read(lane, span),
            Some(source) => self.at.load(span, source, Transfer::align(self.at.body, inst, 1)),
        };
        match lane_of(destination) {
            Some(lane) => self.write(lane, value),
            None => _ = self.at.store(value, destination, Transfer::align(self.at.body, inst, 0)),
        }
    }
}
