//! Objects and arguments on the stack.
//!
//! Lanes allocate and free dynamic objects on their own, so each keeps its own top of the stack, in the frame.
//! The wave's one stack pointer stays at or above all of those, since a callee writes there in every lane.

use smallvec::smallvec;
use swell_ir::{Align, Family, Inst, IntPred, Op, Type, space};
use swell_isa::Cache;

use super::Address;
use super::access::{Path, Transfer};
use crate::mir::abi::STACK_ALIGN_BYTES;
use crate::mir::{self, Bank, Memory, ObjectLayout, Operand, Slot};
use crate::select::Selector;
use crate::select::emit::{Val, Words};
use crate::select::values::leaves;

#[derive(Clone, Copy)]
pub struct DynamicStack {
    /// Where each lane keeps its top.
    top: Val,
    /// The lanes that entered the function.
    lanes: Val,
}

impl Selector<'_> {
    pub(in crate::select) fn alloca(&self, inst: Inst, ty: Type, align: Align) -> Words {
        let (e, body, count) = (self.e, self.body, self.body.operand(inst, 0));
        if body.ty(inst).space() != Some(space::PRIVATE) {
            return self.refuse("an `alloca` must be in address space 5");
        }
        let (limit, align) = (e.target.max_scratch_bytes(), align.max(Align::DWORD));
        let size = body.as_int(count).map(|count| count.saturating_mul(ty.size().into()));
        let largest = size.unwrap_or(0).max(align.bytes().into());
        if largest > limit.into() {
            let name = e.target.name();
            return self.refuse(format!("this `alloca` needs {largest} bytes of scratch memory; {name} allows {limit} for each work-item"));
        }
        if let Some(size) = size.filter(|_| body.block_of(inst) == body.entry()) {
            return smallvec![self.stack_object(size as u32, align)];
        }
        let stack = self.arrived.dynamic_stack.expect("the function has a dynamic object");
        let round_up =
            |value, align: u32| e.and(e.add(value, Val::int(align - 1)), Val::int(align.wrapping_neg()));
        let count = e.zext(self.dwords(count)[0], body.ty(count).bits().min(32));
        let pointer = round_up(self.load_from_stack(stack.top), align.bytes() as u32);
        let end = e.add(pointer, e.mul(count, Val::int(ty.size() as u32)));
        self.write_stack(stack.top, 4, &[end]);
        let (highest, current) =
            (round_up(self.largest_in_wave(end), STACK_ALIGN_BYTES), self.stack_pointer());
        self.set_stack_pointer(e.select(e.compare(IntPred::Ugt, highest, current), highest, current));
        smallvec![pointer.at_most(limit.into())]
    }

    pub(in crate::select) fn stack_object(&self, size_bytes: u32, align: Align) -> Val {
        let layout = ObjectLayout { size_bytes, align_bytes: align.max(Align::DWORD).bytes() as u32 };
        let object = self.e.func.borrow_mut().stack.push(layout);
        Val::new(Operand::Slot(Slot::Object(object), 0), 1).at_most(self.e.target.max_scratch_bytes().into())
    }

    /// Starts a function that has dynamic objects.
    pub(in crate::select) fn prepare_stack(&mut self) {
        let (e, body) = (self.e, self.body);
        let is_dynamic = |inst: Inst| {
            matches!(body.op(inst), Op::Alloca(..))
                && (body.block_of(inst) != body.entry() || body.as_int(body.operand(inst, 0)).is_none())
        };
        if body.has(Family::Alloca) && body.all_insts().any(is_dynamic) {
            let top = self.stack_object(4, Align::DWORD);
            self.write_stack(top, 4, &[self.stack_pointer()]);
            self.arrived.dynamic_stack = Some(DynamicStack { top, lanes: e.ballot(e.mask(true)) });
            e.func.borrow_mut().has_dynamic_stack = true;
        }
    }

    pub(in crate::select) fn save_stack(&self) -> Val {
        match self.arrived.dynamic_stack {
            Some(stack) => self.load_from_stack(stack.top),
            None => self.stack_pointer(),
        }
    }

    /// The wave's pointer comes down only when all lanes go back to the same place.
    pub(in crate::select) fn restore_stack(&self, top: Val) -> Words {
        let e = self.e;
        if let Some(stack) = self.arrived.dynamic_stack {
            self.write_stack(stack.top, 4, &[top]);
            let first = e.read_lane(e.plain(top), None);
            let agreeing = e.ballot(e.compare(IntPred::Eq, top, first));
            let all_agree = e.wide_compare(IntPred::Eq, &agreeing.split(), &stack.lanes.split());
            let aligned =
                e.and(e.add(first, Val::int(STACK_ALIGN_BYTES - 1)), Val::int(!(STACK_ALIGN_BYTES - 1)));
            self.set_stack_pointer(e.select(all_agree, aligned, self.stack_pointer()));
        }
        Words::new()
    }

    fn stack_pointer(&self) -> Val {
        let pointer = self.e.fresh(Bank::Sgpr, 1).uniform_if(true);
        self.e.push(mir::Inst::new(mir::Op::ReadStackPointer, &[pointer.operand], &[]));
        pointer
    }

    fn set_stack_pointer(&self, pointer: Val) {
        let pointer = self.e.in_sgpr(pointer).operand;
        self.e.push(mir::Inst::new(mir::Op::WriteStackPointer, &[], &[pointer]));
    }

    /// Finds the maximum of the active lanes bit by bit. It must be an address in scratch memory.
    fn largest_in_wave(&self, value: Val) -> Val {
        let e = self.e;
        (0..=e.target.max_scratch_bytes().ilog2()).rev().fold(Val::ZERO, |found, bit| {
            let candidate = e.or(found, Val::int(1 << bit));
            let lanes = e.ballot(e.compare(IntPred::Uge, value, candidate)).split();
            e.select(e.wide_compare(IntPred::Ne, &lanes, &e.wide_constant(0, lanes.len())), candidate, found)
        })
    }

    fn on_stack(place: Val) -> Transfer {
        let memory = Memory::new(space::PRIVATE as u8, mir::Access::Plain);
        Transfer {
            path: Path::Scratch,
            address: Address::new(&[place]),
            align: Align::DWORD,
            cache: Cache::empty(),
            memory,
            buffer: None,
        }
    }

    pub(in crate::select) fn store_to_stack(&self, place: Val, ty: Type, words: &[Val]) {
        for leaf in leaves(ty) {
            self.store_value(Self::on_stack(place).plus(leaf.offset_bytes), leaf.ty, &words[leaf.words]);
        }
    }

    pub(in crate::select) fn load_value_from_stack(&self, place: Val, ty: Type) -> Words {
        let mut words = Words::new();
        for leaf in leaves(ty) {
            let transfer = Self::on_stack(place).plus(leaf.offset_bytes);
            words.extend(self.e.unpack(leaf.ty, &self.load_bytes(transfer, leaf.ty.store_size(), false)));
        }
        words
    }

    pub(in crate::select) fn read_stack(&self, place: Val, size_bytes: u32, align: Align) -> Words {
        self.load_bytes(Transfer { align, ..Self::on_stack(place) }, size_bytes.into(), false)
    }

    /// `place` has room for whole dwords.
    pub(in crate::select) fn write_stack(&self, place: Val, size_bytes: u32, dwords: &[Val]) {
        for (chunk, offset) in dwords[..size_bytes.div_ceil(4) as usize].chunks(4).zip((0..).step_by(16)) {
            self.store_value(Self::on_stack(place).plus(offset), Type::int(32 * chunk.len() as u32), chunk);
        }
    }

    pub(in crate::select) fn load_from_stack(&self, place: Val) -> Val {
        self.load_bytes(Self::on_stack(place), 4, false)[0]
    }
}
