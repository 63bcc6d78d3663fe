//! What a function starts with: its arguments and the implicit inputs of the launch.

use smallvec::{SmallVec, smallvec};
use swell_ir::{Family, Inst, Intrinsic, Op, Switch, Value};
use swell_isa::{Feature, Reg};

use super::Selector;
use super::emit::{Shift, Val, Words, word_count};
use super::memory::{Address, DynamicStack};
use super::values::leaves;
use crate::abi::{ArgumentLayout, Arrival, InputLayout, Inputs, Launch};
use crate::mir::{self, Bank, Operand};

/// Each input's intrinsic, and the register in which a call passes it, as LLVM does.
const INPUTS: [(Inputs, Intrinsic, Reg); 10] = [
    (Inputs::DISPATCH_PTR, Intrinsic::DispatchPtr, Reg::sgpr(4)),
    (Inputs::QUEUE_PTR, Intrinsic::QueuePtr, Reg::sgpr(6)),
    (Inputs::KERNARG_PTR, Intrinsic::ImplicitargPtr, Reg::sgpr(8)),
    (Inputs::DISPATCH_ID, Intrinsic::DispatchId, Reg::sgpr(10)),
    (Inputs::WORKGROUP_X, Intrinsic::WorkgroupIdX, Reg::sgpr(12)),
    (Inputs::WORKGROUP_Y, Intrinsic::WorkgroupIdY, Reg::sgpr(13)),
    (Inputs::WORKGROUP_Z, Intrinsic::WorkgroupIdZ, Reg::sgpr(14)),
    (Inputs::WORKITEM_X, Intrinsic::WorkitemIdX, WORKITEM_IDS),
    (Inputs::WORKITEM_Y, Intrinsic::WorkitemIdY, WORKITEM_IDS),
    (Inputs::WORKITEM_Z, Intrinsic::WorkitemIdZ, WORKITEM_IDS),
];

/// The row of the kernel in the table of LDS addresses. A kernel knows it as a constant.
const LDS_KERNEL_ID: Reg = Reg::sgpr(15);

/// A call passes the three ids here, ten bits each.
const WORKITEM_IDS: Reg = Reg::vgpr(31);

pub fn input_of(intrinsic: Intrinsic) -> Option<Inputs> {
    INPUTS.iter().find(|row| row.1 == intrinsic).map(|row| row.0)
}

fn takes_lds_kernel_id(header: &swell_ir::Header) -> bool {
    !header.settings().has(Switch::NO_LDS_KERNEL_ID)
}

fn axis(input: Inputs) -> Option<usize> {
    Inputs::WORKITEM.iter().position(|&id| id == input)
}

#[derive(Default)]
pub struct Arrived {
    /// Each input's register, and which of its bits.
    inputs: SmallVec<[(Inputs, Val, Arrival); 8]>,
    /// From a kernel's arguments to its hidden ones.
    hidden_offset: u64,
    argument_offsets: Vec<u64>,
    pub return_address: Option<Val>,
    pub lds_kernel_id: Option<Val>,
    /// Where a result that is too large for registers goes.
    pub result_pointer: Option<Val>,
    pub dynamic_stack: Option<DynamicStack>,
}

impl Selector<'_> {
    /// Emits the function's entry and defines its parameters.
    pub(super) fn enter(&mut self) -> Launch {
        let (e, mut inputs) = (self.e, self.needed_inputs());
        let layout = self.header.is_kernel().then(|| ArgumentLayout::of(self.header));
        if layout.is_some() && self.body.params().any(|param| !self.body.is_unused(param)) {
            inputs |= Inputs::KERNARG_PTR;
        }
        let preloaded =
            layout.as_ref().map_or(0, |it| InputLayout::preloadable(&e.target, inputs, self.header, it));
        let dynamic_lds = self.header.settings().has(Switch::DYNAMIC_LDS);
        let launch = Launch { inputs, preloaded, lds_bytes: self.static_lds_bytes(), dynamic_lds };
        let places = InputLayout::new(&e.target, &launch);
        let mut pinned: Vec<(Val, Reg)> = Vec::new();
        for &(input, _, in_calls) in INPUTS.iter().filter(|row| inputs.contains(row.0)) {
            let arrival = match axis(input) {
                _ if layout.is_some() || self.is_architected(input) => places.arrival(input),
                Some(axis) => Arrival { reg: in_calls, dwords: 1, bits: Some((10 * axis as u8, 10)) },
                None => Arrival {
                    reg: in_calls,
                    dwords: 1 + u8::from(input.bits() < Inputs::WORKGROUP_X.bits()),
                    bits: None,
                },
            };
            let val = match pinned.iter().find(|(_, reg)| *reg == arrival.reg) {
                Some(&(val, _)) => val,
                None if !arrival.reg.is_sgpr() && !arrival.reg.is_vgpr() => Val::fixed(arrival.reg, 1),
                None => self.pin(&mut pinned, arrival.reg, arrival.dwords),
            };
            self.arrived.inputs.push((input, val, arrival));
        }
        self.arrived.lds_kernel_id = self.receive_lds_kernel_id(&mut pinned);
        match layout {
            Some(layout) => {
                let preloaded =
                    places.preloaded().map(|reg| self.pin(&mut pinned, reg, 1)).enumerate().collect();
                self.push_entry(&pinned);
                self.arrived.hidden_offset = layout.hidden_start;
                self.arrived.argument_offsets = layout.explicit.iter().map(|slot| slot.offset).collect();
                self.load_kernel_arguments(&layout, preloaded);
            }
            None => self.receive_arguments(pinned),
        }
        launch
    }

    fn receive_lds_kernel_id(&self, pinned: &mut Vec<(Val, Reg)>) -> Option<Val> {
        if self.header.is_kernel() {
            let id = self.header.symbol.metadata.get("llvm.amdgcn.lds.kernel.id")?.operands().first()?;
            return Some(Val::int(id.as_int()? as u32));
        }
        takes_lds_kernel_id(self.header).then(|| self.pin(pinned, LDS_KERNEL_ID, 1))
    }

    pub(super) fn static_lds_bytes(&self) -> u32 {
        self.header.settings().lds_bytes.unwrap_or(0)
    }

    /// A new value that arrives in `reg`.
    pub(super) fn pin(&self, pinned: &mut Vec<(Val, Reg)>, reg: Reg, dwords: u8) -> Val {
        let val = self
            .e
            .fresh(if reg.is_vgpr() { Bank::Vgpr } else { Bank::Sgpr }, dwords)
            .uniform_if(!reg.is_vgpr());
        pinned.push((val, reg));
        val
    }

    pub(super) fn pinned_operands(pinned: &[(Val, Reg)]) -> Vec<Operand> {
        pinned
            .iter()
            .map(|&(val, reg)| Operand::Pinned(val.operand.part().expect("a virtual register"), reg))
            .collect()
    }

    pub(super) fn push_entry(&self, pinned: &[(Val, Reg)]) {
        self.e.push(mir::Inst::new(mir::Op::Entry, &Self::pinned_operands(pinned), &[]));
    }

    fn needed_inputs(&self) -> Inputs {
        let (body, mut needed) = (self.body, Inputs::empty());
        for inst in body.all_insts().filter(|_| body.has(Family::Intrinsic) || body.has(Family::Call)) {
            needed |= match body.op(inst) {
                Op::Intrinsic(Intrinsic::KernargSegmentPtr) if self.header.is_kernel() => Inputs::KERNARG_PTR,
                Op::Intrinsic(intrinsic) => input_of(intrinsic).unwrap_or_default(),
                Op::Call => self.inputs_of_callee(inst) & Inputs::allowed_by(self.header),
                _ => continue,
            };
        }
        // An id that must be 0 need not arrive.
        needed.iter().filter(|&input| axis(input).is_none_or(|axis| self.workitem_limit(axis) > 0)).collect()
    }

    fn inputs_of_callee(&self, call: Inst) -> Inputs {
        match self
            .body
            .callee(call)
            .and_then(|callee| self.body.as_constant(callee))
            .map(|callee| &callee.kind)
        {
            Some(swell_ir::ConstKind::Asm(_)) => Inputs::empty(),
            Some(swell_ir::ConstKind::Global(name)) if name.starts_with("llvm.") => Inputs::empty(),
            _ => self.body.callee_header(call, self.symbols).map_or(Inputs::all(), Inputs::allowed_by),
        }
    }

    /// Whether an input stays in a register of the hardware's own, where callees find it too.
    fn is_architected(&self, input: Inputs) -> bool {
        Inputs::WORKGROUP.contains(&input) && self.e.has(Feature::ArchitectedSgprs)
    }

    fn workitem_limit(&self, axis: usize) -> u32 {
        swell_analysis::max_workgroup_size(self.header, axis) - 1
    }

    /// The register that holds an input, as it arrived.
    pub(super) fn arrival(&self, input: Inputs) -> Option<(Val, Arrival)> {
        self.arrived.inputs.iter().find(|row| row.0 == input).map(|&(_, val, arrival)| (val, arrival))
    }

    pub(super) fn hidden_arguments(&self) -> Option<Address> {
        Some(Address::aligned(
            &self.arrival(Inputs::KERNARG_PTR)?.0.split(),
            self.arrived.hidden_offset as i64,
        ))
    }

    /// `KERNARG_PTR` gives the pointer to the hidden arguments.
    pub(super) fn input(&self, input: Inputs) -> Words {
        let e = self.e;
        match (self.arrival(input), self.hidden_arguments()) {
            (None, _) => smallvec![Val::ZERO],
            (_, Some(hidden)) if input == Inputs::KERNARG_PTR => self.materialize(hidden),
            (Some((val, arrival)), _) if arrival.dwords == 2 => val.split(),
            (Some((val, arrival)), _) => {
                let val = if val.operand.part().is_none() {
                    e.op(swell_isa::Opcode::S_MOV_B32, &[val])
                } else {
                    val
                };
                let id = arrival
                    .bits
                    .map_or(val, |(first, width)| e.zext(e.lshr(val, first.into()), width.into()));
                smallvec![axis(input).map_or(id, |axis| id.at_most(self.workitem_limit(axis).into()))]
            }
        }
    }

    /// The implicit inputs that a call passes, with their registers.
    pub(super) fn inputs_for(&self, call: Inst) -> Vec<(Val, Reg)> {
        let (e, wanted) = (self.e, self.inputs_of_callee(call));
        let scalars = INPUTS
            .iter()
            .filter(|row| wanted.contains(row.0) && axis(row.0).is_none() && !self.is_architected(row.0))
            .filter(|row| self.arrival(row.0).is_some());
        let mut passed: Vec<_> =
            scalars.map(|&(input, _, reg)| (e.in_sgpr(e.tuple(&self.input(input))), reg)).collect();
        if self.body.callee_header(call, self.symbols).is_none_or(takes_lds_kernel_id) {
            passed.extend(self.arrived.lds_kernel_id.map(|id| (e.in_sgpr(id), LDS_KERNEL_ID)));
        }
        if wanted.intersects(Inputs::from_iter(Inputs::WORKITEM)) {
            let packed = !self.header.is_kernel() || e.has(Feature::PackedWorkitemIds);
            let ids = match Inputs::WORKITEM.iter().find_map(|&id| self.arrival(id)) {
                Some((ids, _)) if packed => ids,
                _ => Inputs::WORKITEM
                    .iter()
                    .zip(0..)
                    .fold(Val::ZERO, |ids, (&id, axis)| e.or(e.shl(self.input(id)[0], 10 * axis), ids)),
            };
            passed.push((e.in_vgpr(ids), WORKITEM_IDS));
        }
        passed
    }

    /// Loads the used arguments with as few scalar loads as cover them. The first dwords may be `loaded`.
    fn load_kernel_arguments(&mut self, layout: &ArgumentLayout, mut loaded: Vec<(usize, Val)>) {
        let e = self.e;
        let base = self.arrival(Inputs::KERNARG_PTR).map(|(base, _)| base.split());
        let is_used = |index: usize| !self.body.is_unused(Value::param(index));
        let slots = || layout.explicit.iter().enumerate();
        let span = |offset: u64, size: u64| (offset / 4) as usize..(offset + size).div_ceil(4) as usize;
        let mut wanted: Vec<usize> = slots()
            .filter(|&(index, slot)| is_used(index) && !slot.by_reference)
            .flat_map(|(_, slot)| span(slot.offset, slot.ty.store_size()))
            .filter(|&dword| dword >= loaded.len())
            .collect();
        wanted.dedup();

        let mut rest = &wanted[..];
        while let (Some(&first), Some(base)) = (rest.first(), &base) {
            let covered = |size: usize| rest.partition_point(|&dword| dword < first + size);
            let worthwhile =
                |&size: &usize| 4 * (first + size) as u64 <= layout.size_bytes && 2 * covered(size) > size;
            let size = [16, 8, 4, 2].into_iter().find(worthwhile).unwrap_or(1);
            loaded.extend((first..).zip(self.scalar_load(Address::aligned(base, 4 * first as i64), size)));
            rest = &rest[covered(size)..];
        }
        let dword = |index: usize| {
            loaded.binary_search_by_key(&index, |entry| entry.0).map_or(Val::UNDEF, |at| loaded[at].1)
        };
        let values: Vec<Words> = slots()
            .map(|(index, slot)| match &base {
                Some(base) if is_used(index) && slot.by_reference => {
                    self.materialize(Address::aligned(base, slot.offset as i64))
                }
                _ if !is_used(index) => Words::new(),
                _ => leaves(slot.ty)
                    .iter()
                    .flat_map(|leaf| {
                        let start = slot.offset + leaf.offset_bytes;
                        let window: Words = span(start, leaf.ty.store_size()).map(dword).collect();
                        e.unpack(
                            leaf.ty,
                            &e.shift_by(Shift::Right, &window, 8 * (start % 4) as u32)
                                [..word_count(leaf.ty.bits())],
                        )
                    })
                    .collect(),
            })
            .collect();
        values.into_iter().for_each(|words| self.define_param(words));
    }

    /// The address of a `byref` kernel argument.
    pub(super) fn argument_address(&self, index: usize) -> Option<Address> {
        let by_reference = self
            .header
            .attrs
            .param(index)
            .pointee
            .is_some_and(|(kind, _)| kind == swell_ir::PointeeKind::ByRef);
        let (base, _) =
            self.arrival(Inputs::KERNARG_PTR).filter(|_| by_reference && self.header.is_kernel())?;
        Some(Address::aligned(&base.split(), *self.arrived.argument_offsets.get(index)? as i64))
    }
}
