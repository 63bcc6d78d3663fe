//! Addresses. In canonical form a `getelementptr` has one index of the pointer's index type, a
//! constant one counts bytes, and constants come last, where a memory instruction's offset field
//! can take them.

use swell_analysis::{decompose_address, gep_step, strip_constant_offset};
use swell_ir::{Flags, Head, Inst, IntPred, Op, Type, TypeKind, Value, index_type, sign_extend, space};

use super::Combiner;
use crate::utils::conditions::signed_predicate;
use crate::utils::fold::has_zero_null;
use crate::utils::pattern::Match;

const IN_BOUNDS: Flags = Flags::INBOUNDS.union(Flags::NSW);

/// The type of an element of this size. Equal steps are spelled alike, so that they merge.
fn element_type(size: u64) -> Type {
    if size == 1 { Type::I8 } else { Type::array(Type::I8, size) }
}

impl Combiner<'_, '_> {
    pub(super) fn gep(&mut self, inst: Inst, head: Head, operands: &[Value]) -> Option<Value> {
        let (Op::Gep(source), true) = (head.op, head.ty.is_ptr()) else { return None };
        let index_ty = index_type(head.ty.space()?);
        let &[base, index] = operands else { return self.split_gep(inst, head, index_ty) };
        let is_bytes = source == Type::I8;
        if self.body.ty(index) != index_ty || self.body.as_int(index).is_some() && !is_bytes {
            return self.split_gep(inst, head, index_ty);
        }
        let size = source.size();
        if !is_bytes && !matches!(source.kind(), TypeKind::Array(Type::I8, 2..)) {
            self.body.set_op(inst, Op::Gep(element_type(size)));
            return Some(inst.into());
        }
        if head.flags.contains(Flags::NSW)
            && !head.flags.contains(Flags::NUW)
            && self.known(index).is_non_negative()
        {
            self.body.set_flags(inst, head.flags | Flags::NUW);
        }
        let flags = self.body.flags(inst);
        if let Some((inner, Op::Gep(Type::I8), &[root, offset])) = self.body.def(base)
            && let Some(offset) = self.body.as_signed(offset)
        {
            let both = flags & self.body.flags(inner);
            if let Some(more) = self.body.as_signed(index) {
                let flags = if both.contains(Flags::INBOUNDS) { both } else { both & Flags::NUW };
                return Some(self.offset(root, offset + more, flags));
            }
            if self.body.has_one_use(inner) {
                let flags = monotonic(both);
                let moved = self.make(head.with_flags(flags), &[root, index]);
                return Some(self.offset(moved, offset, flags));
            }
        }
        let (variable, extension, constant) = self.constant_term(index)?;
        let is_monotonic = constant >= 0 && self.known(variable).is_non_negative();
        let flags = if is_monotonic { monotonic(flags) } else { Flags::empty() };
        let variable = self.op(extension, index_ty, &[variable]);
        let moved = self.make(head.with_flags(flags), &[base, variable]);
        Some(self.offset(moved, constant.wrapping_mul(size.into()), flags))
    }

    /// An index as the extension of a variable, plus a constant.
    fn constant_term(&self, index: Value) -> Option<(Value, Op, i128)> {
        let (sum, extension, needs) = match self.body.def(index)? {
            (_, Op::SExt, &[sum]) => (sum, Op::SExt, Flags::NSW),
            (_, Op::ZExt, &[sum])
                if self.body.has_flags(sum, Flags::NUW) || self.body.has_flags(sum, Flags::DISJOINT) =>
            {
                (sum, Op::ZExt, Flags::NUW)
            }
            (inst, Op::ZExt, &[sum]) if self.body.flags(inst).contains(Flags::NNEG) => {
                (sum, Op::SExt, Flags::NSW)
            }
            _ => (index, Op::SExt, Flags::empty()),
        };
        let (variable, bits) = match self.body.with_int(sum, Op::Or) {
            Some(parts) => self.body.has_flags(sum, Flags::DISJOINT).then_some(parts)?,
            None => self.body.with_int(sum, Op::Add).filter(|_| self.body.has_flags(sum, needs))?,
        };
        // A sum that is needed anyway, such as a loop's next counter, is as good a base.
        let is_shared = !self.body.has_one_use(sum)
            && self.body.users(sum).take(4).any(|user| self.body.op(user) == Op::Phi);
        let constant =
            if extension == Op::SExt { sign_extend(bits, self.body.ty(sum).bits()) } else { bits as i128 };
        (!is_shared).then_some((variable, extension, constant))
    }

    fn split_gep(&mut self, inst: Inst, head: Head, index_ty: Type) -> Option<Value> {
        let address = gep_step(self.body, inst)?;
        if address.terms.iter().any(|term| term.1 < 0 || term.0.is_constant()) {
            return None;
        }
        let parts = address.terms.len() + usize::from(address.offset != 0);
        let rises =
            address.offset >= 0 && address.terms.iter().all(|term| self.known(term.0).is_non_negative());
        // The steps keep their promises if they keep their order, or if none goes down.
        let flags = if parts == 1 || rises { head.flags } else { monotonic(head.flags) };
        let mut pointer = address.base;
        for &(index, scale) in &address.terms {
            let index = self.resize(index, index_ty, true);
            pointer = self.make(
                Head::new(Op::Gep(element_type(scale as u64)), head.ty).with_flags(flags),
                &[pointer, index],
            );
        }
        Some(self.offset(pointer, address.offset.into(), flags))
    }

    pub(super) fn offset(&mut self, pointer: Value, bytes: i128, flags: Flags) -> Value {
        let ty = self.body.ty(pointer);
        let offset = self.body.int(index_type(ty.space().expect("a pointer")), bytes);
        if self.body.is_zero(offset) {
            return pointer;
        }
        self.make(Head::new(Op::Gep(Type::I8), ty).with_flags(flags), &[pointer, offset])
    }

    pub(super) fn pointer_cast(&mut self, head: Head, value: Value) -> Option<Value> {
        let (_, inner, &[source]) = self.body.def(value)? else { return None };
        let (middle, source_ty) = (self.body.ty(value), self.body.ty(source));
        match (head.op, inner) {
            (Op::PtrToInt, Op::IntToPtr)
                if middle.scalar_bits() >= source_ty.scalar_bits().min(head.ty.scalar_bits()) =>
            {
                Some(self.resize(source, head.ty, false))
            }
            // This is how HIP's kernels make their arguments flat.
            (Op::IntToPtr, Op::PtrToInt)
                if middle.scalar_bits() >= 64
                    && has_zero_null(source_ty)
                    && head.ty.space() == Some(space::FLAT) =>
            {
                Some(self.op(Op::AddrSpaceCast, head.ty, &[source]))
            }
            (Op::AddrSpaceCast, Op::AddrSpaceCast)
                if middle.space() == Some(space::FLAT)
                    && source_ty.scalar_bits() == 64
                    && head.ty.scalar_bits() == 64 =>
            {
                Some(self.make(head, &[source]))
            }
            _ => None,
        }
    }

    /// Two addresses off one base, as their offsets in bytes.
    fn offsets_from_common_base(&mut self, a: Value, b: Value, needs: Flags) -> Option<[Value; 2]> {
        let addresses = [a, b].map(|pointer| decompose_address(self.body, pointer));
        let variables = addresses[0].terms.len() + addresses[1].terms.len();
        let is_simple =
            variables <= 1 || variables == 2 && self.body.has_one_use(a) && self.body.has_one_use(b);
        if addresses[0].base != addresses[1].base
            || !is_simple
            || !(addresses[0].flags & addresses[1].flags).contains(needs)
        {
            return None;
        }
        let ty = index_type(self.body.ty(a).space()?);
        Some(addresses.map(|address| {
            let start = self.body.int(ty, address.offset.into());
            address.terms.iter().fold(start, |sum, &(index, scale)| {
                let index = self.resize(index, ty, true);
                let scale = self.body.int(ty, scale.into());
                let flags = address.flags & Flags::NSW;
                let single = if address.terms.len() == 1 { flags } else { Flags::empty() };
                let bytes = self.make(Head::new(Op::Mul, ty).with_flags(single), &[index, scale]);
                self.op(Op::Add, ty, &[bytes, sum])
            })
        }))
    }

    pub(super) fn pointer_difference(&mut self, ty: Type, a: Value, b: Value) -> Option<Value> {
        let (a, b) = (self.body.unary(a, Op::PtrToInt)?, self.body.unary(b, Op::PtrToInt)?);
        if !ty.is_int() || index_type(self.body.ty(a).space()?).bits() < ty.bits() {
            return None;
        }
        let offsets = self.offsets_from_common_base(a, b, Flags::empty())?;
        let difference = self.op(Op::Sub, self.body.ty(offsets[0]), &offsets);
        Some(self.resize(difference, ty, true))
    }

    /// Gives a pointer that steps through an array towards a fixed `end` an integer counter, so that
    /// the loop's trips can be counted.
    fn count_offsets(&mut self, pointer: Value, end: Value) -> Option<()> {
        let (phi, Op::Phi, &[first, second]) = self.body.def(strip_constant_offset(self.body, pointer).0)?
        else {
            return None;
        };
        let entries = [first, second].map(|entry| strip_constant_offset(self.body, entry));
        let back = entries.iter().position(|entry| entry.0 == phi.into())?;
        let ((base, start), step) = (entries[1 - back], entries[back].1);
        if base == phi.into() || base != strip_constant_offset(self.body, end).0 {
            return None;
        }
        let (ty, block) = (index_type(self.body.ty(phi).space()?), self.body.block_of(phi));
        let [entering, latch] = [1 - back, back].map(|index| self.body.block_operands(phi)[index]);
        let start = self.body.int(ty, start.into());
        let counter = self.body.add_phi(block, ty, &[(entering, start)]);
        let (top, bottom) = (self.body.first_non_phi(block), self.body.terminator(latch));
        let next = self.body.before(bottom).binary_int(Op::Add, counter.into(), step.into());
        self.body.add_incoming(counter, latch, next);
        let address = self.body.before(top).ptr_add(base, counter.into(), Flags::empty());
        self.queue_users(phi);
        self.body.replace_uses(phi, address);
        self.erase(phi);
        Some(())
    }

    pub(super) fn pointer_comparison(&mut self, pred: IntPred, a: Value, b: Value) -> Option<Value> {
        if pred.is_signed() {
            return None;
        }
        if self.count_offsets(a, b).or_else(|| self.count_offsets(b, a)).is_some() {
            return Some(self.at.into());
        }
        let offsets =
            self.offsets_from_common_base(a, b, if pred.is_equality() { Flags::empty() } else { IN_BOUNDS })?;
        Some(self.op(Op::ICmp(signed_predicate(pred)), Type::I1, &offsets))
    }
}

/// The flags that survive reordering the steps: all of them if no step goes down, and else none.
fn monotonic(flags: Flags) -> Flags {
    if flags.contains(Flags::NUW) { flags } else { Flags::empty() }
}
