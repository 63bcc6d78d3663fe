//! The registers that the hardware fills before a kernel's first instruction.

use bitflags::bitflags;
use swell_ir::{Attr, Header, Switch};
use swell_isa::{Feature, Reg, Target};

use super::{ArgumentLayout, Launch};

const MAX_USER_SGPRS: u16 = 16;

bitflags! {
    /// Values that a kernel can ask for, in the order of their registers.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Inputs: u16 {
        const DISPATCH_PTR = 1;
        const QUEUE_PTR = 1 << 1;
        const KERNARG_PTR = 1 << 2;
        const DISPATCH_ID = 1 << 3;
        const WORKGROUP_X = 1 << 4;
        const WORKGROUP_Y = 1 << 5;
        const WORKGROUP_Z = 1 << 6;
        const WORKITEM_X = 1 << 7;
        const WORKITEM_Y = 1 << 8;
        const WORKITEM_Z = 1 << 9;
    }
}

impl Inputs {
    pub const WORKGROUP: [Inputs; 3] = [Inputs::WORKGROUP_X, Inputs::WORKGROUP_Y, Inputs::WORKGROUP_Z];
    pub const WORKITEM: [Inputs; 3] = [Inputs::WORKITEM_X, Inputs::WORKITEM_Y, Inputs::WORKITEM_Z];
    const POINTERS: Inputs = Inputs::from_bits_retain(15);

    /// All that a function's `amdgpu-no-*` attributes do not rule out. `KERNARG_PTR` stands for
    /// the pointer to the hidden arguments.
    pub fn allowed_by(header: &Header) -> Inputs {
        const RULED_OUT_BY: [Switch; 10] = [
            Switch::NO_DISPATCH_PTR,
            Switch::NO_QUEUE_PTR,
            Switch::NO_IMPLICIT_ARGUMENTS,
            Switch::NO_DISPATCH_ID,
            Switch::NO_WORKGROUP_X,
            Switch::NO_WORKGROUP_Y,
            Switch::NO_WORKGROUP_Z,
            Switch::NO_WORKITEM_X,
            Switch::NO_WORKITEM_Y,
            Switch::NO_WORKITEM_Z,
        ];
        let allowed =
            Inputs::all().iter().zip(RULED_OUT_BY).filter(|&(_, switch)| !header.settings().has(switch));
        allowed.map(|(input, _)| input).collect()
    }
}

/// Where an input is on entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    /// An SGPR, a VGPR, or a `ttmp` register, which is never allocated.
    pub reg: Reg,
    pub dwords: u8,
    /// The first bit and the width, if the register holds other things too.
    pub bits: Option<(u8, u8)>,
}

/// The places of the inputs that one kernel asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InputLayout {
    inputs: Inputs,
    preloaded: u16,
    target: Target,
}

impl InputLayout {
    pub fn new(target: &Target, launch: &Launch) -> InputLayout {
        InputLayout { inputs: launch.inputs, preloaded: launch.preloaded, target: *target }
    }

    /// The dwords of the leading `inreg` arguments that fit in the user SGPRs beside `inputs`.
    pub fn preloadable(target: &Target, inputs: Inputs, header: &Header, arguments: &ArgumentLayout) -> u16 {
        if !target.has(Feature::KernargPreload) || !inputs.contains(Inputs::KERNARG_PTR) {
            return 0;
        }
        let room = MAX_USER_SGPRS - InputLayout { inputs, preloaded: 0, target: *target }.user_sgprs();
        let slots = arguments.explicit.iter().enumerate();
        let leading = slots
            .take_while(|(index, slot)| header.attrs.param(*index).has(Attr::INREG) && !slot.by_reference);
        let ends = leading.map(|(_, slot)| (slot.offset + slot.ty.store_size()).div_ceil(4));
        ends.take_while(|&end| end <= room.into()).last().unwrap_or(0) as u16
    }

    /// The SGPRs of the preloaded dwords, which are the last user SGPRs.
    pub fn preloaded(&self) -> impl ExactSizeIterator<Item = Reg> + use<> {
        (self.user_sgprs() - self.preloaded..self.user_sgprs()).map(Reg::sgpr)
    }

    /// Where one of the launch's inputs arrives.
    pub fn arrival(&self, input: Inputs) -> Arrival {
        assert!(self.inputs.contains(input), "{input:?} was not asked for");
        let earlier = self.inputs & Inputs::from_bits_retain(input.bits() - 1);
        let whole = |reg, dwords| Arrival { reg, dwords, bits: None };
        if let Some(dimension) = Inputs::WORKITEM.iter().position(|&id| id == input) {
            if !self.target.has(Feature::PackedWorkitemIds) {
                return whole(Reg::vgpr(dimension as u16), 1);
            }
            let bits = (self.highest_workitem_dimension() > 0).then_some((10 * dimension as u8, 10));
            return Arrival { reg: Reg::vgpr(0), dwords: 1, bits };
        }
        match input {
            _ if Inputs::POINTERS.contains(input) => whole(Reg::sgpr(2 * count(earlier)), 2),
            _ if !self.target.has(Feature::ArchitectedSgprs) => {
                whole(Reg::sgpr(self.user_sgprs() + count(earlier - Inputs::POINTERS)), 1)
            }
            Inputs::WORKGROUP_X => whole(Reg::ttmp(9), 1),
            _ => {
                let first_bit = if input == Inputs::WORKGROUP_Y { 0 } else { 16 };
                Arrival { reg: Reg::ttmp(7), dwords: 1, bits: Some((first_bit, 16)) }
            }
        }
    }

    /// The hardware sets up the work-item ids of this dimension and those below it.
    pub fn highest_workitem_dimension(&self) -> u8 {
        Inputs::WORKITEM.iter().rposition(|&id| self.inputs.contains(id)).unwrap_or(0) as u8
    }

    /// The SGPRs that the command processor fills, padding included.
    pub fn user_sgprs(&self) -> u16 {
        let used = 2 * (count(self.inputs & Inputs::POINTERS) + u16::from(self.scratch_setup_needed()))
            + self.preloaded;
        let padded = self.target.has(Feature::UserSgprInitBug) && !self.target.is_wave64();
        if padded { used.max(MAX_USER_SGPRS - self.workgroup_sgprs()) } else { used }
    }

    /// All SGPRs that may be filled on entry.
    pub fn sgprs(&self) -> u16 {
        self.user_sgprs() + self.workgroup_sgprs() + u16::from(self.scratch_setup_needed())
    }

    /// Where the kernel must set up scratch memory itself: the pair that holds the queue's scratch
    /// address, and the wave's offset from it. They keep their places whether or not they are used,
    /// because that is known only after register allocation.
    pub fn scratch_setup(&self) -> Option<(Reg, Reg)> {
        let base = Reg::sgpr(2 * count(self.inputs & Inputs::POINTERS));
        self.scratch_setup_needed().then(|| (base, Reg::sgpr(self.sgprs() - 1)))
    }

    fn scratch_setup_needed(&self) -> bool {
        !self.target.has(Feature::ArchitectedFlatScratch)
    }

    fn workgroup_sgprs(&self) -> u16 {
        let ids = count(self.inputs & Inputs::from_iter(Inputs::WORKGROUP));
        if self.target.has(Feature::ArchitectedSgprs) { 0 } else { ids }
    }
}

fn count(inputs: Inputs) -> u16 {
    inputs.bits().count_ones() as u16
}
