//! Reads of other lanes: `readlane`, and DPP, which the operation that uses it can often do itself.

use swell_isa::Opcode::{self, *};
use swell_isa::{Dpp, DppControl, Modifiers};

use super::{Emitter, Kind, Val, Words};

/// Commutative operations whose first source takes DPP, each with the operand that changes nothing.
const WITH_DPP: &[(Opcode, Option<u32>)] = &[
    (V_ADD_NC_U32, Some(0)),
    (V_OR_B32, Some(0)),
    (V_XOR_B32, Some(0)),
    (V_AND_B32, Some(u32::MAX)),
    (V_MAX_U32, Some(0)),
    (V_MIN_U32, Some(u32::MAX)),
    (V_MAX_I32, Some(i32::MIN as u32)),
    (V_MIN_I32, Some(i32::MAX as u32)),
    (V_ADD_F32, None),
    (V_MUL_F32, None),
    (V_MAX_F32, None),
    (V_MIN_F32, None),
];

impl Emitter<'_> {
    /// One lane's dword: that of `lane`, or else of the first active one.
    pub fn read_lane(&self, value: Val, lane: Option<Val>) -> Val {
        if !value.vector {
            return value;
        }
        let opcode = if lane.is_some() { V_READLANE_B32 } else { V_READFIRSTLANE_B32 };
        let sources: Words = [value].into_iter().chain(lane).collect();
        let read = self.numbered(Kind::Lanes(opcode), &sources, || self.emit_plain(opcode, &sources))[0];
        read.uniform_if(true)
    }

    /// The lanes that DPP skips get `old`.
    pub fn move_with_dpp(&self, mut dpp: Dpp, value: Val, old: Val) -> Val {
        let all_enabled = dpp.row_mask == 15 && dpp.bank_mask == 15;
        let is_dpp8 = matches!(dpp.control, DppControl::Lanes8(_));
        dpp.bound_ctrl |= all_enabled && old.is(0) && !is_dpp8;
        let old = if is_dpp8 || all_enabled && dpp.bound_ctrl { Val::UNDEF } else { old };
        let value = self.in_vgpr(value);
        self.has_dpp.set(true);
        let moved =
            self.numbered(Kind::Dpp(dpp), &[value, old], || self.emit_dpp(V_MOV_B32, dpp, &[value], old));
        Val { uniform: false, ..moved[0] }
    }

    /// An operation that absorbs the DPP move of one of its sources.
    pub(super) fn with_dpp(&self, opcode: Opcode, sources: &[Val]) -> Option<Val> {
        let (&[a, b], true) = (sources, self.has_dpp.get()) else { return None };
        let &(_, identity) = WITH_DPP.iter().find(|row| row.0 == opcode)?;
        [(a, b), (b, a)].into_iter().find_map(|(moved, other)| {
            let source = self.source(moved).filter(|source| source.nearby && !moved.shared)?;
            let (Kind::Dpp(dpp), [value, old, _]) = (source.kind, source.inputs) else { return None };
            let skipped =
                if old.is_undef() { Some(old) } else { identity.filter(|&it| old.is(it)).map(|_| other) };
            let skipped = skipped.filter(|_| other.vector && other.is_plain())?;
            Some(self.emit_dpp(opcode, dpp, &[value, other], skipped)[0])
        })
    }

    fn emit_dpp(&self, opcode: Opcode, dpp: Dpp, sources: &[Val], skipped: Val) -> Words {
        let skipped = (!skipped.is_undef()).then(|| self.in_vgpr(skipped));
        let (mut inst, results) =
            self.build(opcode, Modifiers { dpp: Some(dpp), ..Modifiers::default() }, sources, true);
        skipped.into_iter().for_each(|skipped| inst.push_source(skipped.operand));
        self.push(inst);
        results
    }
}
