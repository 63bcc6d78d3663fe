//! Ray tracing: intersections with the nodes of a hierarchy, and the stack of a traversal.
//!
//! Most of these instructions also write their address registers, as only inline assembly may in machine IR. So each
//! becomes a statement, which waits for its own results.

use swell_ir::Intrinsic::*;
use swell_ir::{Inst, Intrinsic, Type, Value};
use swell_isa::Opcode::{self, *};
use swell_isa::{Feature, Flags, ImageMode};

use super::Selector;
use super::emit::{Val, Words};
use crate::mir::Bank;

impl Selector<'_> {
    pub(super) fn traversal_stack(&self, inst: Inst, intrinsic: Intrinsic) -> Option<Words> {
        let opcode = match intrinsic {
            BvhStack | BvhStackPush4 => DS_BVH_STACK_RTN_B32,
            BvhStackPush8 => DS_BVH_STACK_PUSH8_POP1_RTN_B32,
            BvhStackPop2 => DS_BVH_STACK_PUSH8_POP2_RTN_B64,
            _ => return None,
        };
        if !self.require(inst, opcode) {
            return Some(Words::new());
        }
        let [address, last, nodes] =
            [0, 1, 2].map(|index| self.in_vgprs(&self.dwords(self.body.operand(inst, index))));
        let wait =
            if self.e.has(Feature::SplitWaitCounters) { "s_wait_dscnt 0" } else { "s_waitcnt lgkmcnt(0)" };
        let text =
            format!("{} $0, $1, $3, $4 offset:{}\n{wait}", opcode.name(), self.immediate(inst, 3) as u16);
        let dwords = opcode.info().defs[0].dwords(&self.e.target);
        Some(self.own_statement(&text, dwords, &[address, last, nodes]).concat().into())
    }

    /// `None` if the arguments have no form that is supported.
    pub(super) fn intersect_ray(&self, inst: Inst, name: &str) -> Option<Words> {
        let (e, body) = (self.e, self.body);
        let (&resource, args) = body.args(inst).split_last().filter(|last| body.ty(*last.0).bits() == 128)?;
        let opcode = match name.split_once("intersect.ray")?.0 {
            "bvh." if body.ty(*args.first()?) == Type::I64 => IMAGE_BVH64_INTERSECT_RAY,
            "bvh." => IMAGE_BVH_INTERSECT_RAY,
            "bvh.dual." => IMAGE_BVH_DUAL_INTERSECT_RAY,
            "bvh8." => IMAGE_BVH8_INTERSECT_RAY,
            _ => return None,
        };
        let mode =
            ImageMode { a16: body.ty(*args.get(3)?).scalar() == Type::F16, ..ImageMode::of_rays(&e.target) };
        let (address, dwords) = (self.ray_address(opcode, args, mode.a16)?, mode.data_dwords(opcode));
        let updated = if opcode.is(Flags::UPDATES) { 4..10 } else { 0..0 };
        let is_well_formed = address.len() == usize::from(mode.address_dwords(opcode))
            && Self::dword_count(body.ty(inst)) == usize::from(dwords) + updated.len();
        is_well_formed.then_some(())?;
        if !self.require(inst, opcode) {
            return Some(Words::new());
        }
        let wait = if e.has(Feature::SplitWaitCounters) { "s_wait_bvhcnt 0" } else { "s_waitcnt vmcnt(0)" };
        let text = format!("{} $0, $1, $3{}\n{wait}", opcode.name(), if mode.a16 { " a16" } else { "" });
        let resource =
            e.in_sgpr(e.tuple(&Words::from_iter(self.dwords(resource).iter().map(|&it| e.scalar(it)))));
        let [result, address] = self.own_statement(&text, dwords, &[self.in_vgprs(&address), resource]);
        Some(self.value_of_dwords(body.ty(inst), &[&result[..], &address[updated]].concat()))
    }

    fn ray_address(&self, opcode: Opcode, args: &[Value], has_halves: bool) -> Option<Words> {
        let mut address = Words::new();
        for (index, &arg) in args.iter().enumerate().take(if has_halves { 3 } else { usize::MAX }) {
            let is_mask = index == 2 && opcode.is(Flags::UPDATES);
            address.extend(self.dwords(arg).iter().map(|&it| if is_mask { self.e.zext(it, 8) } else { it }));
        }
        if has_halves {
            // The direction and its inverse follow each other in one tuple, and alternate where parts are named apart.
            let halves: Words = args[3..].iter().flat_map(|&arg| self.words(arg)).collect();
            let order =
                if self.e.has(Feature::SplitWaitCounters) { [0, 3, 1, 4, 2, 5] } else { [0, 1, 2, 3, 4, 5] };
            let halves: Words =
                order.iter().map(|&index| halves.get(index).copied()).collect::<Option<_>>()?;
            address.extend(self.e.pack(Type::vector(Type::F16, 6), &halves));
        }
        Some(address)
    }

    fn in_vgprs(&self, dwords: &[Val]) -> Val {
        self.e.in_vgpr(self.e.tuple_in(Bank::Vgpr, dwords))
    }
}
