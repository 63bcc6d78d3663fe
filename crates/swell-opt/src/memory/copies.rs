//! Shortens chains of copies: a copy of a copy reads the original, a copy of a fill is a fill, and a
//! private copy of constant memory is not made at all.

use swell_analysis::{
    ANY_SIZE, AliasAnalysis, Location, MemorySsa, MemoryState, Object, Transfer, alloca_size,
    constant_address, gep_step,
};
use swell_ir::{
    Access, Align, Body, Family, Flags, Inst, Intrinsic, Op, PointeeKind, Type, Use, Value, index_type,
};
use swell_pass::Context;

use super::fills::{form_fills, repeated_byte};
use super::temporaries::build_in_place;
use super::{retarget_transfer, sroa};

pub fn run(body: &mut Body, cx: &Context) {
    form_fills(body, cx);
    let is_copy = |&inst: &Inst| {
        Transfer::of(body, inst).is_some_and(|copy| copy.source.is_some())
            && !body.is_volatile_intrinsic(inst)
    };
    let copies: Vec<Inst> =
        body.all_insts().take_while(|_| body.has(Family::Intrinsic)).filter(is_copy).collect();
    if copies.is_empty() {
        return;
    }
    let ssa = cx.analyses.memory_ssa(body, cx.symbols);
    let mut chains = Chains { cx, ssa: &ssa, aliases: AliasAnalysis::new(cx.header, cx.symbols) };
    copies.iter().for_each(|&copy| _ = chains.shorten(body, copy));
    for &call in ssa.accesses.all.insts.iter() {
        if !body.is_removed(call) && body.op(call) == Op::Call {
            (0..body.args(call).len()).for_each(|index| _ = chains.pass_original(body, call, index));
        }
    }
    read_constants_in_place(body, cx);
    build_in_place(body, cx, &copies);
}

struct Chains<'a, 'c> {
    cx: &'a Context<'c>,
    ssa: &'a MemorySsa,
    aliases: AliasAnalysis<'a>,
}

impl Chains<'_, '_> {
    fn shorten(&mut self, body: &mut Body, copy: Inst) -> Option<()> {
        let Transfer { destination, source: Some(source), size } = Transfer::of(body, copy)? else {
            return None;
        };
        let [written, read] =
            [destination, source].map(|end| self.aliases.locate(body, end, size.unwrap_or(ANY_SIZE)));
        if body.intrinsic(copy) == Some(Intrinsic::Memmove) && self.are_apart(body, &read, &written) {
            body.set_op(copy, Op::Intrinsic(Intrinsic::Memcpy));
        }
        if let Some(byte) = self.constant_byte(body, source) {
            let byte = body.int(Type::I8, byte.into());
            make_fill(body, copy, byte);
            return None;
        }
        size?;
        let state = self.ssa.clobber(body, &mut self.aliases, self.ssa.before(copy)?, &read);
        if written.contains(&read).is_some() || size == Some(0) || self.is_undefined(body, state, &read) {
            body.remove(copy);
            return None;
        }
        let (writer, offset) = self.writer(body, state, &read)?;
        let Some(original) = Transfer::of(body, writer)?.source else {
            make_fill(body, copy, body.operand(writer, 1));
            return None;
        };
        let part = self.unchanged_part(body, writer, offset, read.size, copy)?;
        if !self.are_apart(body, &part, &written) {
            return None;
        }
        let address = body.before(copy).ptr_add_int(original, offset as i64, Flags::empty());
        retarget_transfer(body, copy, 1, address, Transfer::align(body, writer, 1).at_offset(offset));
        Some(())
    }

    /// A `byval` argument is copied anyway, so it need not be a copy itself.
    fn pass_original(&mut self, body: &mut Body, call: Inst, index: usize) -> Option<()> {
        let attrs = body.call_site(call).attrs.param(index);
        let (arg, Some((PointeeKind::ByVal, ty))) = (body.operand(call, index), attrs.pointee) else {
            return None;
        };
        let (align, read) = (attrs.align.unwrap_or(ty.align()), self.aliases.locate(body, arg, ty.size()));
        let state = self.ssa.clobber(body, &mut self.aliases, self.ssa.before(call)?, &read);
        let (writer, 0) = self.writer(body, state, &read)? else { return None };
        let original =
            Transfer::of(body, writer)?.source.filter(|&source| body.ty(source) == body.ty(arg))?;
        self.unchanged_part(body, writer, 0, read.size, call)?;
        (Transfer::align(body, writer, 1) >= align).then(|| body.set_operand(call, index, original))
    }

    fn are_apart(&mut self, body: &Body, read: &Location, written: &Location) -> bool {
        self.aliases.is_constant(body, read) || !self.aliases.may_alias(body, read, written)
    }

    /// The copy or fill that made a state, if it wrote all of `read`, and where that starts in it.
    fn writer(&mut self, body: &Body, state: MemoryState, read: &Location) -> Option<(Inst, u64)> {
        let MemoryState::After(writer) = state else { return None };
        Transfer::of(body, Some(writer).filter(|&writer| !body.is_removed(writer))?)?;
        Some((writer, self.aliases.overwritten(body, writer)?.contains(read)?))
    }

    /// A part of what a copy read, if `at` still finds it so.
    fn unchanged_part(
        &mut self,
        body: &Body,
        copy: Inst,
        offset: u64,
        size: u64,
        at: Inst,
    ) -> Option<Location> {
        let start = self.aliases.locate(body, body.operand(copy, 1), size);
        let part = Location { offset: start.offset.wrapping_add(offset as i64), ..start };
        let stays = !self.aliases.may_write(body, copy, &part)
            && self.ssa.is_unchanged(body, &mut self.aliases, &part, MemoryState::After(copy), at);
        stays.then_some(part)
    }

    /// Whether nothing has been put in a part of a variable since its life began.
    fn is_undefined(&self, body: &Body, state: MemoryState, read: &Location) -> bool {
        let Object::Alloca(alloca) = self.aliases.stem(read.stem).object else { return false };
        match state {
            MemoryState::Entry => !self.aliases.is_constant(body, read),
            MemoryState::After(inst) => {
                !body.is_removed(inst)
                    && body.intrinsic(inst) == Some(Intrinsic::LifetimeStart)
                    && body.operand(inst, 0) == alloca.into()
            }
            MemoryState::Phi(_) => false,
        }
    }

    /// The byte that a constant variable is full of.
    fn constant_byte(&self, body: &Body, source: Value) -> Option<u8> {
        let name = constant_address(body.as_constant(source)?).0.as_global()?;
        repeated_byte(self.cx.symbols.variable(name)?.fixed_value()?)
    }
}

/// The instruction stays, so memory SSA remains true.
fn make_fill(body: &mut Body, copy: Inst, byte: Value) {
    body.set_op(copy, Op::Intrinsic(Intrinsic::Memset));
    body.set_operand(copy, 1, byte);
    body.set_call_site(copy, body.call_site(copy).edited(|site| site.attrs.set_param(1, Default::default())));
    body.set_attachments(copy, Default::default());
}

/// Lets the readers of a private variable that is just a copy of constant memory read that instead.
/// Front ends make such copies of tables, and of kernel arguments that are structs.
pub(super) fn read_constants_in_place(body: &mut Body, cx: &Context) {
    let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
    for alloca in sroa::allocas(body) {
        let Some(uses) = ReadOnly::of(body, alloca) else { continue };
        let source = body.operand(uses.copy, 1);
        let location = aliases.locate(body, source, uses.size);
        if aliases.is_constant(body, &location)
            && uses.sees_source(body, cx, aliases.is_dereferenceable(body, &location))
        {
            uses.redirect(body, source);
        }
    }
}

/// The uses of a variable that one copy writes in full, and nothing else writes.
struct ReadOnly {
    size: u64,
    copy: Inst,
    readers: Vec<Use>,
    /// The `alloca` first, then its addresses and its markers.
    others: Vec<Inst>,
}

impl ReadOnly {
    fn of(body: &Body, alloca: Inst) -> Option<ReadOnly> {
        let size = alloca_size(body, alloca)?;
        let (mut copy, mut readers, mut others) = (None, Vec::new(), vec![alloca]);
        let mut pending = vec![(alloca, true, 0)];
        while let Some((address, at_start, depth)) = pending.pop() {
            for at in body.uses(address) {
                match body.op(at.inst) {
                    Op::Load(access) if access.is_plain() => readers.push(at),
                    Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => others.push(at.inst),
                    op @ (Op::Gep(_) | Op::AddrSpaceCast) if depth < 16 && body.ty(at.inst).is_ptr() => {
                        others.push(at.inst);
                        pending.push((at.inst, at_start && op == Op::AddrSpaceCast, depth + 1));
                    }
                    _ => {
                        match Transfer::of(body, at.inst).filter(|_| !body.is_volatile_intrinsic(at.inst))? {
                            _ if at.index == 1 => readers.push(at),
                            Transfer { source: Some(_), size: Some(copied), .. }
                                if at_start && copied == size && copy.is_none() =>
                            {
                                copy = Some(at.inst);
                            }
                            _ => return None,
                        }
                    }
                }
            }
        }
        Some(ReadOnly { size, copy: copy?, readers, others })
    }

    /// Whether at each reader the source is still the address that the copy read, and may be read.
    ///
    /// A reader that the copy does not dominate may find the copy of an earlier iteration, or none.
    fn sees_source(&self, body: &Body, cx: &Context, is_dereferenceable: bool) -> bool {
        let source = body.operand(self.copy, 1);
        if is_dereferenceable && source.as_inst().is_none() {
            return true;
        }
        let dominators = cx.analyses.dominators(body);
        let precedes =
            |value| self.readers.iter().all(|reader| dominators.value_dominates(body, value, reader.inst));
        precedes(self.copy.into()) || is_dereferenceable && precedes(source)
    }

    fn redirect(&self, body: &mut Body, source: Value) {
        let source_align = Transfer::align(body, self.copy, 1);
        for &Use { inst, index } in &self.readers {
            let address = rebase(body, body.operand(inst, index), source, inst);
            let lower = |align: Align| align.min(source_align);
            if let Op::Load(access) = body.op(inst) {
                body.set_op(inst, Op::Load(Access { align: lower(access.align), ..access }));
                body.set_operand(inst, index, address);
            } else {
                retarget_transfer(body, inst, index, address, lower(Transfer::align(body, inst, index)));
            }
        }
        self.others.iter().chain([&self.copy]).for_each(|&inst| body.remove(inst));
    }
}

/// Computes before `user` an address that lies as far from `base` as `address` does from its `alloca`.
fn rebase(body: &mut Body, mut address: Value, base: Value, user: Inst) -> Value {
    let (mut terms, mut offset, mut flags) = (Vec::new(), 0_i64, Flags::all());
    while let Some((inst, op @ (Op::Gep(_) | Op::AddrSpaceCast), operands)) = body.def(address) {
        if op != Op::AddrSpaceCast {
            let step = gep_step(body, inst).expect("a single address");
            terms.splice(0..0, step.terms);
            (offset, flags) = (offset.wrapping_add(step.offset), flags & step.flags);
        }
        address = operands[0];
    }
    let index_ty = index_type(body.ty(base).space().expect("a pointer"));
    let mut at = body.before(user);
    // Private addresses wrap at 32 bits, unless they promise not to.
    let ty = if flags.contains(Flags::NSW) { index_ty } else { Type::I32 };
    let mut parts = Vec::new();
    for (index, scale) in terms {
        let index = at.resize(index, ty, true);
        let part = at.binary_int(Op::Mul, index, scale.into());
        match parts.last_mut() {
            Some(sum) if ty != index_ty => *sum = at.binary(Op::Add, *sum, part),
            _ => parts.push(part),
        }
    }
    let flags =
        if parts.is_empty() { flags & (Flags::INBOUNDS | Flags::NSW | Flags::NUW) } else { Flags::empty() };
    let mut pointer = base;
    for part in parts {
        let part = at.resize(part, index_ty, true);
        pointer = at.ptr_add(pointer, part, Flags::empty());
    }
    at.ptr_add_int(pointer, (offset as i32).into(), flags)
}
