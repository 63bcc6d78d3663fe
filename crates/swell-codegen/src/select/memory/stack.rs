//! Objects and arguments on the stack.

use smallvec::smallvec;
use swell_ir::{Align, Inst, IntPred, Type, space};
use swell_isa::Cache;

use super::Address;
use super::access::{Path, Transfer};
use crate::mir::{self, Bank, Memory, ObjectLayout, Operand, Slot};
use crate::select::Selector;
use crate::select::emit::{Val, Words};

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
            let layout = ObjectLayout { size_bytes: size as u32, align_bytes: align.bytes() as u32 };
            let object = e.func.borrow_mut().stack.push(layout);
            return smallvec![Val::new(Operand::Slot(Slot::Object(object), 0), 1).at_most(limit.into())];
        }
        let count = e.zext(self.dwords(count)[0], body.ty(count).bits().min(32));
        let size = e.in_sgpr(self.largest_in_wave(e.mul(count, Val::int(ty.size() as u32)), limit));
        let pointer = e.fresh(Bank::Sgpr, 1);
        e.push(mir::Inst::new(
            mir::Op::DynamicAlloca,
            &[pointer.operand],
            &[size.operand, Operand::Imm(align.bytes() as i64)],
        ));
        smallvec![pointer.at_most(limit.into())]
    }

    /// Finds the maximum of the active lanes bit by bit. It must not exceed `limit`.
    fn largest_in_wave(&self, value: Val, limit: u32) -> Val {
        let e = self.e;
        if value.uniform || !value.vector {
            return value;
        }
        (0..=limit.min(value.max).ilog2()).rev().fold(Val::ZERO, |found, bit| {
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

    pub(in crate::select) fn store_to_stack(&self, place: Val, dword: Val) {
        self.store_value(Self::on_stack(place), Type::I32, &[dword]);
    }

    pub(in crate::select) fn load_from_stack(&self, place: Val) -> Val {
        self.load_bytes(Self::on_stack(place), 4, false)[0]
    }
}
