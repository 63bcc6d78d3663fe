//! Atomic operations that the hardware has. `amdgpu-expand` has made loops of the others.

use swell_ir::{Inst, IntPred, Op};
use swell_pass::atomics::atomic_opcode;

use super::access::Path;
use crate::mir::Bank;
use crate::select::Selector;
use crate::select::emit::{Val, Words};

impl Selector<'_> {
    pub(in crate::select) fn atomic(&self, inst: Inst) -> Words {
        let (e, body) = (self.e, self.body);
        let access = body.op(inst).access().expect("an atomic operation");
        let (ty, wanted) = (body.ty(body.operand(inst, 1)), !body.is_unused(inst));
        let Some(transfer) = self.transfer(inst, access) else { return Words::new() };
        let Some(opcode) = atomic_opcode(&e.target, self.header, body, inst)
            .filter(|_| access.align.bytes() >= ty.store_size())
        else {
            let (pointer, align) = (body.ty(body.operand(inst, 0)), access.align.bytes());
            return self.refuse(format!(
                "an atomic operation on `{ty}` through `{pointer}`, aligned to {align}, is not supported"
            ));
        };
        // The new value comes before the expected one.
        let values: Vec<Words> =
            body.operands(inst)[1..].iter().rev().map(|&value| self.dwords(value)).collect();
        let data: Words = match transfer.path {
            Path::Lds => values.iter().map(|dwords| e.tuple_in(Bank::Vgpr, dwords)).collect(),
            _ => Words::from_elem(
                e.tuple_in(Bank::Vgpr, &values.iter().flatten().copied().collect::<Words>()),
                1,
            ),
        };
        self.before_access(inst, access, transfer.path);
        let results = self.access(transfer, opcode, &data, wanted || transfer.path == Path::Lds);
        self.after_access(inst, access, transfer.path);
        let old = results.first().copied().unwrap_or(Val::undef(values[0].len() as u8)).split();
        let mut words = e.unpack(ty, &old);
        if let Op::CmpXchg { .. } = body.op(inst) {
            words.push(e.wide_compare(IntPred::Eq, &old, &values[1]));
        }
        words
    }
}
