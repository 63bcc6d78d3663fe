//! Shortens chains of copies: a copy of a copy reads the original, a copy of a fill is a fill, and a
//! private copy of constant memory is not made at all.

use swell_analysis::{AliasAnalysis, Location, Transfer, alloca_size, gep_step};
use swell_ir::{Access, Align, Body, Family, Flags, Inst, Intrinsic, Op, Position, Use, Value, index_type};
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
        let location = aliases.locate(body, source, 1);
        if !aliases.is_constant(body, &location) {
            continue;
        }
        let dominators = source.as_inst().map(|_| cx.analyses.dominators(body));
        let is_available = |reader: &Use| {
            dominators.as_ref().is_none_or(|tree| tree.value_dominates(body, source, reader.inst))
        };
        if uses.readers.iter().all(is_available) {
            uses.redirect(body, source);
        }
    }
}

/// The uses of a variable that one copy writes in full, and nothing else writes.
struct ReadOnly {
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
        Some(ReadOnly { copy: copy?, readers, others })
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
fn rebase(body: &mut Body, address: Value, base: Value, user: Inst) -> Value {
    let Some((inst, op @ (Op::Gep(_) | Op::AddrSpaceCast), operands)) = body.def(address) else {
        return base;
    };
    let pointer = rebase(body, operands[0], base, user);
    if op == Op::AddrSpaceCast {
        return pointer;
    }
    let step = gep_step(body, inst).expect("a single address");
    let (flags, index_ty) = (body.flags(inst), index_type(body.ty(base).space().expect("a pointer")));
    let mut at = body.at(Position::Before(user));
    let indexed = step.terms.iter().fold(pointer, |pointer, &(index, scale)| {
        let index = at.resize(index, index_ty, true);
        let offset = at.binary_int(Op::Mul, index, scale.into());
        at.ptr_add(pointer, offset, Flags::empty())
    });
    at.ptr_add_int(indexed, step.offset, if step.terms.is_empty() { flags } else { Flags::empty() })
}
