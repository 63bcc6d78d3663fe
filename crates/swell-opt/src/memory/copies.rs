//! Shortens chains of copies: a copy of a copy reads the original, a copy of a fill is a fill, and a
//! private copy of constant memory is not made at all.

use swell_analysis::{AliasAnalysis, Location, Transfer, alloca_size, gep_step};
use swell_ir::{Access, Align, Body, Family, Flags, Inst, Intrinsic, Op, Type, Use, Value, index_type};
use swell_pass::Context;

use super::{retarget_transfer, sroa};

/// How far back from a copy its source's writer is looked for.
const MAX_DISTANCE: usize = 128;

pub fn run(body: &mut Body, cx: &Context) {
    if !body.has(Family::Intrinsic) {
        return;
    }
    let is_copy = |&inst: &Inst| {
        Transfer::of(body, inst).is_some_and(|copy| copy.source.is_some())
            && !body.is_volatile_intrinsic(inst)
    };
    let copies: Vec<Inst> = body.all_insts().filter(is_copy).collect();
    if !copies.is_empty() {
        let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
        copies.into_iter().for_each(|copy| _ = shorten(body, &mut aliases, copy));
        read_constants_in_place(body, cx);
    }
}

fn shorten(body: &mut Body, aliases: &mut AliasAnalysis, copy: Inst) -> Option<()> {
    let Transfer { destination, source: Some(source), size: Some(size) } = Transfer::of(body, copy)? else {
        return None;
    };
    let (written, read) = (aliases.locate(body, destination, size), aliases.locate(body, source, size));
    if written.contains(&read).is_some() || size == 0 {
        body.remove(copy);
        return None;
    }
    let before = || std::iter::successors(body.prev(copy), |&inst| body.prev(inst)).take(MAX_DISTANCE);
    let writer = before().find(|&inst| aliases.may_write(body, inst, &read))?;
    let (earlier, offset) =
        (Transfer::of(body, writer)?, aliases.overwritten(body, writer)?.contains(&read)?);
    let Some(original) = earlier.source else {
        let operands = [destination, body.operand(writer, 1), body.operand(copy, 2), body.operand(copy, 3)];
        let fill = body
            .before(copy)
            .inst(swell_ir::Head::new(Op::Intrinsic(Intrinsic::Memset), swell_ir::Type::VOID), &operands);
        retarget_transfer(body, fill, 0, destination, Transfer::align(body, copy, 0));
        body.remove(copy);
        return Some(());
    };
    let start = aliases.locate(body, original, size);
    let part = Location { offset: start.offset.wrapping_add(offset as i64), ..start };
    let mut since = before().take_while(|&inst| inst != writer).chain([writer]);
    if since.any(|inst| aliases.may_write(body, inst, &part))
        || !aliases.is_constant(body, &part) && aliases.may_alias(body, &part, &written)
    {
        return None;
    }
    let address = body.before(copy).ptr_add_int(original, offset as i64, Flags::empty());
    retarget_transfer(body, copy, 1, address, Transfer::align(body, writer, 1).at_offset(offset));
    Some(())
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
