//! Conversions to and from 8-bit floats, which come four to a dword.

use smallvec::smallvec;
use swell_ir::{Inst, Type};
use swell_isa::Opcode::{self, V_BFI_B32};

use super::Selector;
use super::emit::{Val, Words};

impl Selector<'_> {
    /// `name` is what follows `llvm.amdgcn.`. The last argument picks a byte, or a pair of bytes.
    pub(super) fn convert_narrow(&self, inst: Inst, name: &str) -> Option<Words> {
        let (e, body) = (self.e, self.body);
        let name = Some(name)
            .filter(|name| name.starts_with("cvt.") && (name.contains("fp8") || name.contains("bf8")))?;
        let opcode = Opcode::from_name(&format!("v_{}", name.replace('.', "_")))
            .filter(|&it| self.require(inst, it))?;
        let (&which, args) = body.args(inst).split_last()?;
        let bits = if name.starts_with("cvt.pk.") { 16 } else { 8 };
        let start = u32::try_from(body.as_int(which)?).ok().filter(|&which| which < 32 / bits)? * bits;
        let args: Words = args
            .iter()
            .map(|&arg| (body.ty(arg).bits() == 32).then(|| self.dwords(arg)[0]))
            .collect::<Option<_>>()?;
        let result = match *args {
            [packed] if opcode.info().sources.len() == 1 => e.op(opcode, &[e.plain(e.lshr(packed, start))]),
            [a, b, old] if opcode.info().sources.len() == 2 => {
                e.op(V_BFI_B32, &[Val::int(0xffff << start), e.shl(e.op(opcode, &[a, b]), start), old])
            }
            _ => return None,
        };
        match (body.ty(inst), result.dwords) {
            (Type::F32 | Type::I32, 1) => Some(smallvec![result]),
            (ty, 2) if ty == Type::vector(Type::F32, 2) => Some(result.split()),
            _ => None,
        }
    }
}
