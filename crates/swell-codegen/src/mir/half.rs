//! Which instructions could be half of a dual-issue pair, if their registers suit.

use swell_isa::{Feature, Modifiers, Opcode, Target, can_lead_pair};

use super::{Bank, Function, Inst, Op, Operand, Part};

#[derive(Clone, Copy)]
pub struct Half {
    can_lead: bool,
    /// The first two sources may be exchanged.
    pub commutes: bool,
    /// The first two sources, where they are VGPRs.
    pub ports: [Option<Part>; 2],
    /// A selector, which must be in `vcc`.
    mask: Option<Part>,
    literal: Option<i32>,
}

impl Half {
    pub fn of(inst: &Inst, func: &Function, target: &Target) -> Option<Half> {
        use Opcode::*;
        if !target.has(Feature::Vopd) || target.is_wave64() {
            return None;
        }
        let vgpr = |operand: Option<&Operand>| operand?.part().filter(|&part| func.bank(part) == Bank::Vgpr);
        let port = |index| vgpr(inst.sources().get(index));
        let opcode = match inst.op {
            Op::Target(V_FMA_F32) => V_FMAC_F32,
            Op::Target(
                opcode @ (V_FMAC_F32 | V_MUL_F32 | V_ADD_F32 | V_SUB_F32 | V_SUBREV_F32 | V_MAX_F32
                | V_MIN_F32 | V_CNDMASK_B32 | V_ADD_NC_U32 | V_LSHLREV_B32 | V_AND_B32),
            ) => opcode,
            Op::RegSequence
                if matches!(inst.sources(), [source] if !matches!(source, Operand::Undef(_)))
                    && port(0).is_none() =>
            {
                V_MOV_B32
            }
            _ => return None,
        };
        vgpr(inst.defs().first())?;
        let ports = [port(0), port(1)];
        let commutes = opcode.info().commuted.is_some();
        let has_short_form = opcode == V_MOV_B32 || ports[1].is_some() || commutes && ports[0].is_some();
        let literal = inst.sources().iter().find_map(|source| match *source {
            Operand::Imm(value) if !opcode.info().sources[0].ty.is_inline(value as u64) => Some(value as i32),
            _ => None,
        });
        let mask = inst.sources().get(2).and_then(Operand::part).filter(|_| opcode == V_CNDMASK_B32);
        (has_short_form && inst.modifiers == Modifiers::default()).then(|| Half {
            can_lead: can_lead_pair(opcode),
            commutes,
            ports,
            mask,
            literal,
        })
    }

    pub fn can_pair(a: Half, b: Half) -> bool {
        fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.is_none() || b.is_none() || a == b
        }
        let banks_differ = |[b0, b1]: [Option<Part>; 2]| {
            (a.ports[0] != b0 || b0.is_none()) && (a.ports[1] != b1 || b1.is_none())
        };
        let exchanges = |half: Half| half.commutes && half.ports.iter().all(Option::is_some);
        (a.can_lead || b.can_lead)
            && agree(a.mask, b.mask)
            && agree(a.literal, b.literal)
            && (banks_differ(b.ports)
                || (exchanges(a) || exchanges(b)) && banks_differ([b.ports[1], b.ports[0]]))
    }
}
