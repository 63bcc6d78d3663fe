//! Calls and returns.
//!
//! Arguments and results are split into dwords. These go in `v0` to `v30`, and the rest on the stack.

use swell_ir::{ConstKind, Inst};
use swell_isa::Reg;

use super::Selector;
use super::emit::{Val, Words};
use crate::mir::{self, Operand, Slot, abi};

const IN_REGISTERS: usize = 31;

impl Selector<'_> {
    pub(super) fn receive_arguments(&mut self, mut pinned: Vec<(Val, Reg)>) {
        self.arrived.return_address = Some(self.pin(&mut pinned, abi::RETURN_ADDRESS, 2));
        let count = self.header.params.iter().map(|&ty| Self::dword_count(ty)).sum();
        let mut dwords = self.pin_received(&mut pinned, count);
        self.push_entry(&pinned);
        self.receive_rest(&mut dwords, count, Slot::Incoming);
        let mut rest = &dwords[..];
        for (&ty, param) in self.header.params.iter().zip(self.body.params()) {
            let dwords = rest.split_off(..Self::dword_count(ty)).expect("its dwords");
            let uniform = self.uniformity.is_uniform(param);
            let dwords: Words =
                dwords.iter().map(|&dword| if uniform { self.e.in_sgpr(dword) } else { dword }).collect();
            self.define_param(self.value_of_dwords(ty, &dwords));
        }
    }

    pub(super) fn ret(&self, inst: Inst) {
        let dwords = self.body.operands(inst).first().map_or_else(Words::new, |&value| self.dwords(value));
        let mut sources = vec![self.arrived.return_address.expect("a function has a return address").operand];
        sources.extend(Self::pinned_operands(&self.pass(&dwords, Slot::Incoming)));
        self.e.push(mir::Inst::new(mir::Op::Return, &[], &sources));
    }

    pub(super) fn call(&mut self, inst: Inst) -> Words {
        let (e, body) = (self.e, self.body);
        let callee = body.callee(inst).expect("a call");
        if let Some(ConstKind::Asm(asm)) = body.as_constant(callee).map(|callee| &callee.kind) {
            return self.inline_assembly(inst, asm);
        }
        if let Some(name) = body.direct_callee(inst).filter(|name| name.starts_with("llvm.")) {
            return self.named_intrinsic(inst, name);
        }
        if body.callee_header(inst, self.symbols).is_some_and(|callee| callee.is_kernel()) {
            return self.refuse("a kernel cannot be called");
        }
        if body.call_site(inst).fixed_params.is_some() {
            return self.refuse("a call with variable arguments is not supported");
        }
        let dwords: Words = body.args(inst).iter().flat_map(|&arg| self.dwords(arg)).collect();
        let mut sources = vec![e.in_sgpr(e.tuple(&self.words(callee))).operand];
        sources.extend(Self::pinned_operands(&self.inputs_for(inst)));
        sources.extend(Self::pinned_operands(&self.pass(&dwords, Slot::Outgoing)));
        let (count, mut pinned) = (Self::dword_count(body.ty(inst)), Vec::new());
        let mut results = self.pin_received(&mut pinned, count);
        e.push(mir::Inst::new(mir::Op::Call, &Self::pinned_operands(&pinned), &sources));
        self.receive_rest(&mut results, count, Slot::Outgoing);
        self.value_of_dwords(body.ty(inst), &results)
    }

    /// Stores what goes on the stack, and gives the registers of the rest.
    fn pass(&self, dwords: &[Val], area: Slot) -> Vec<(Val, Reg)> {
        for (&dword, index) in dwords.iter().skip(IN_REGISTERS).zip(0..) {
            self.store_to_stack(self.stack_place(area, index), dword);
        }
        let defined = dwords.iter().take(IN_REGISTERS).zip(0..).filter(|(dword, _)| !dword.is_undef());
        defined.map(|(&dword, index)| (self.e.in_vgpr(dword), Reg::vgpr(index))).collect()
    }

    fn pin_received(&self, pinned: &mut Vec<(Val, Reg)>, count: usize) -> Words {
        (0..count.min(IN_REGISTERS)).map(|index| self.pin(pinned, Reg::vgpr(index as u16), 1)).collect()
    }

    fn receive_rest(&self, dwords: &mut Words, count: usize, area: Slot) {
        dwords.extend(
            (0..count.saturating_sub(IN_REGISTERS))
                .map(|index| self.load_from_stack(self.stack_place(area, index as u32))),
        );
    }

    /// The address of a dword in an area, which grows to hold it.
    fn stack_place(&self, area: Slot, index: u32) -> Val {
        let func = &mut *self.e.func.borrow_mut();
        let size = if area == Slot::Incoming { &mut func.incoming_bytes } else { &mut func.outgoing_bytes };
        *size = (*size).max(4 * index + 4);
        Val::new(Operand::Slot(area, 4 * index as i32), 1)
    }
}
