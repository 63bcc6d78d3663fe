//! Conversions to and from floats of 8, 6 and 4 bits, and those that round at random.
//!
//! An intrinsic's name spells its opcode. Its arguments are the instruction's sources, and then constants
//! that say which part of a source is read and which part of the result is replaced.

use swell_ir::{Inst, Type, Value};
use swell_isa::{Flags, Modifiers, Opcode};

use super::Selector;
use super::emit::{Extra, Words};
use crate::mir::Bank;

impl Selector<'_> {
    /// `name` is what follows `llvm.amdgcn.`.
    pub(super) fn convert_narrow(&self, inst: Inst, name: &str) -> Option<Words> {
        let (e, body, ty) = (self.e, self.body, self.body.ty(inst));
        let is_narrow = ["fp8", "bf8", "scalef32", "cvt.sr."].iter().any(|word| name.contains(word));
        let name = Some(name).filter(|name| name.starts_with("cvt.") && is_narrow)?;
        let opcode = Opcode::from_name(&format!("v_{}", name.replace('.', "_")))?;
        if !self.require(inst, opcode) {
            return Some(Words::new());
        }
        let info = opcode.info();
        let (values, mut choices) = body.args(inst).split_at_checked(info.sources.len())?;
        let mut values = values.to_vec();
        let mut op_sel = 0;
        if opcode.is(Flags::PARTIAL) {
            // The value whose other parts are kept comes first, but for the oldest of these intrinsics.
            if name.contains("scalef32") || !opcode.is(Flags::FP8) {
                values.rotate_left(1);
            }
            let part = self.choice(*choices.split_off_last()?)?;
            op_sel = if opcode.is(Flags::BYTE) { part << 2 } else { Modifiers::OP_SEL_RESULT * (part & 1) };
        }
        let mut sources = Words::new();
        for (&value, expected) in values.iter().zip(info.sources) {
            let dwords =
                Some(self.dwords(value)).filter(|it| it.len() == usize::from(expected.dwords(&e.target)))?;
            sources.push(e.tuple_in(Bank::Vgpr, &dwords));
        }
        match (choices, &mut sources[..]) {
            ([], _) => {}
            // Each generation picks the part of a lone source in its own way, and a shift suits all.
            (&[part], [packed]) => {
                let bits = if body.ty(part) == Type::I1 { 16 } else { 8 };
                *packed = e.plain(e.lshr(*packed, bits * u32::from(self.choice(part)?)));
            }
            (&[part], _) => op_sel |= self.choice(part)?,
            _ => return None,
        }
        let result = e.op_with(opcode, Extra { op_sel, ..Extra::NONE }, &sources)[0];
        (ty.bits() == 32 * u32::from(result.dwords)).then(|| self.value_of_dwords(ty, &result.split()))
    }

    /// The number of a byte or of a half.
    fn choice(&self, value: Value) -> Option<u8> {
        self.body.as_int(value).filter(|&part| part < 4).map(|part| part as u8)
    }
}
